"""The value of each model in each fold of a cross-validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, LegendEntry
from reportgen.report.charts.intervals import WIDEST_NAME, PlottedValue, label_rows, widest
from reportgen.report.charts.labels import LINE_HEIGHT, shortened
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing

_ROW_HEIGHT = 34  # in points
# In rows, from the middle of one. The folds lie in a band above the mean, first to last, so that equal ones show.
_BAND, _MEAN_AT = (-0.34, 0.06), 0.26
_FOLD = Style(style.MUTED, opacity=0.6, marker="circle", marker_size=3)
_MEAN = Style(style.MUTED, marker="diamond")


class ModelFolds(NamedTuple):
    label: str
    series: int  # picks the colour
    values: Sequence[float | None]
    mean: PlottedValue


def fold_strips(models: Sequence[ModelFolds], x_label: str) -> Drawing:
    labels = shortened([model.label for model in models], WIDEST_NAME)
    row_height = max(_ROW_HEIGHT, LINE_HEIGHT * max(map(len, labels)) + 4)
    legend = [LegendEntry(gettext("one fold"), _FOLD)]
    if any(model.mean.value is not None for model in models):
        has_intervals = any(model.mean.lower is not None for model in models)
        look = replace(_MEAN, width=1.5) if has_intervals else _MEAN
        legend.append(LegendEntry(gettext("mean, with its interval") if has_intervals else gettext("mean"), look))
    left = 14 + max(widest(lines) for lines in labels)
    canvas = Canvas(x_label, "", legend, height=max(row_height * len(models), 50), left=left)
    for row, model in enumerate(models):
        colour = style.colour(model.series)
        heights = row + np.linspace(*_BAND, len(model.values))
        canvas.ax.line(np.array(model.values, float), heights, replace(_FOLD, colour=colour))
        value, lower, upper = np.array(model.mean, float)
        canvas.ax.horizontal_lines(row + _MEAN_AT, lower, upper, Style(colour, 1.4))
        canvas.ax.line(value, row + _MEAN_AT, replace(_MEAN, colour=colour))
    label_rows(canvas, labels)
    canvas.ax.x.most_steps = 4
    return canvas.finish()
