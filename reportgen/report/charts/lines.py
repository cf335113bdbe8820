"""Plots of lines: curves, sweeps over thresholds, distributions and reliability."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reportgen.i18n.translation import gettext
from reportgen.report.charts import style
from reportgen.report.charts.axes import Axes
from reportgen.report.charts.canvas import Canvas, LegendEntry
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing
from reportgen.report.charts.ticks import Ticks
from reportgen.results.records import CalibrationBin, Distribution

Values = Sequence[float | None]

# In points.
_LEFT_OF_LONG_TICKS = 42
_LEFT_OF_SHORT_TICKS = 28
_HEIGHT = 150
_SQUARE = 220
_PANEL_HEIGHT = 62


@dataclass
class AxisRange:
    low: float
    high: float

    def with_margins(self) -> tuple[float, float]:
        span = (self.high - self.low) or abs(self.low) or 1
        return self.low - 0.02 * span, self.high + 0.02 * span


@dataclass
class Line:
    label: str | None  # None keeps it out of the legend
    x: Values
    y: Values
    look: Style = style.REFERENCE
    key: Style | None = None  # how the legend shows it, if not as it is drawn


@dataclass
class Panel:
    title: str
    lines: Sequence[Line]


@dataclass
class ModelCalibration:
    model: str
    series: int
    bins: Sequence[CalibrationBin]


def _floats(values: Values) -> np.ndarray:
    """With NaN, which is not drawn, for None."""
    return np.array(values, dtype=float)


def _legend(drawn: Sequence[Line]) -> list[LegendEntry]:
    return [LegendEntry(line.label, line.key or line.look) for line in drawn if line.label]


def _draw(axes: Axes, drawn: Sequence[Line]) -> None:
    for line in drawn:
        axes.line(_floats(line.x), _floats(line.y), line.look)


def lines(
    x_label: str,
    y_label: str,
    drawn: Sequence[Line],
    *,
    x: AxisRange | None = None,
    y: AxisRange | None = None,
    height: float = _HEIGHT,
    square: bool = False,
) -> Drawing:
    """An axis without a range runs from 0 to 1."""
    canvas = Canvas(
        x_label,
        y_label,
        _legend(drawn),
        left=_LEFT_OF_LONG_TICKS if y else _LEFT_OF_SHORT_TICKS,
        height=_SQUARE if square else height,
        length=_SQUARE if square else None,
    )
    _draw(canvas.ax, drawn)
    canvas.unit_square()
    if x:
        canvas.ax.x.limits = x.with_margins()
    if y:
        canvas.ax.y.limits = y.with_margins()
    return canvas.finish()


def panels(x_label: str, drawn: Sequence[Panel], x: AxisRange) -> Drawing:
    """One above the other, each from 0 to 1. The first one's lines make the legend."""
    height = _PANEL_HEIGHT * max(len(drawn), 3)
    canvas = Canvas(x_label, "", _legend(drawn[0].lines), height=height, left=_LEFT_OF_SHORT_TICKS)
    for axes, panel in zip(canvas.split([panel.title for panel in drawn]), drawn, strict=True):
        _draw(axes, panel.lines)
        axes.x.limits, axes.y.limits = x.with_margins(), (-0.04, 1.04)
        axes.y.ticks = Ticks([0, 0.5, 1], ["0.0", "0.5", "1.0"])
    return canvas.finish()


def distribution(
    record: Distribution, *, x_label: str, positive: str, negative: str, series: int, thresholds: Sequence[float]
) -> Drawing:
    """Each class on its own scale, so that a rare one is as visible as a common one."""
    outline, shaded = Style(style.colour(series), 1.5), Style(style.MUTED, opacity=0.35)
    legend = [LegendEntry(positive, outline), LegendEntry(negative, replace(shaded, width=6))]
    if thresholds:
        legend.append(LegendEntry(gettext("threshold"), style.REFERENCE))
    canvas = Canvas(x_label, gettext("Share of the class"), legend, height=140, left=_LEFT_OF_LONG_TICKS)
    if negatives := sum(record.negatives):
        canvas.ax.histogram(record.edges, _floats(record.negatives) / negatives, shaded)
    if positives := sum(record.positives):
        canvas.ax.histogram(record.edges, _floats(record.positives) / positives, outline)
    canvas.ax.vertical_rules(thresholds, style.REFERENCE)
    return canvas.finish()


def reliability(models: Sequence[ModelCalibration], x_label: str, y_label: str) -> Drawing:
    """Observed against predicted, over a strip that shows the cases in each bin."""
    legend = [LegendEntry(one.model, style.line_with_dots(one.series)) for one in models]
    legend.append(LegendEntry(gettext("perfect calibration"), style.REFERENCE))
    canvas = Canvas(x_label, y_label, legend, height=170, strip=48, left=_LEFT_OF_LONG_TICKS)
    canvas.ax.line([0, 1], [0, 1], style.REFERENCE)
    for one in models:
        _draw_observed_shares(canvas, one)
    canvas.unit_square()
    _draw_bin_sizes(canvas, models)
    return canvas.finish()


def _draw_observed_shares(canvas: Canvas, one: ModelCalibration) -> None:
    predicted = _floats([bin_.predicted for bin_ in one.bins])
    observed = _floats([bin_.observed for bin_ in one.bins])
    lower = _floats([bin_.lower for bin_ in one.bins])
    upper = _floats([bin_.upper for bin_ in one.bins])
    canvas.ax.vertical_lines(predicted, lower, upper, Style(style.colour(one.series), 0.8, opacity=0.55))
    canvas.ax.line(predicted, observed, replace(style.line_with_dots(one.series), width=1, marker_size=4))


def _draw_bin_sizes(canvas: Canvas, models: Sequence[ModelCalibration]) -> None:
    # A bin is 0.1 wide. The models' bars share it, but for 0.01 on each side.
    bar_width = 0.08 / len(models)
    points_per_unit = 250
    largest = 0
    for position, one in enumerate(models):
        centres = [bin_.low + 0.01 + bar_width * (position + 0.5) for bin_ in one.bins]
        cases = [bin_.cases for bin_ in one.bins]
        canvas.strip.vertical_lines(centres, 0, cases, Style(style.colour(one.series), bar_width * points_per_unit))
        largest = max([largest, *cases])
    canvas.strip.x.limits, canvas.strip.y.limits = canvas.ax.x.limits, (0, largest * 1.1)
    canvas.strip.y.ticks = Ticks([0, largest], [gettext("cases"), _abbreviated(largest)])


def _abbreviated(count: int) -> str:
    for size, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= 10 * size:
            return f"{count / size:,.0f}{unit}"
    return f"{count:,}"
