"""What each slice adds to the change of a rate."""

from collections.abc import Sequence
from typing import NamedTuple

from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, LegendEntry
from reportgen.report.charts.intervals import label_rows
from reportgen.report.charts.labels import LINE_HEIGHT, text_width, wrapped
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing

# In points.
_WIDEST_NAME = 135
_BAR = 8

_MIX, _WITHIN = Style(style.INK, 6), Style(style.MUTED, 6, opacity=0.45)


class Contribution(NamedTuple):
    name: str
    detail: str  # under the name
    mix: float
    within: float


def contributions(rows: Sequence[Contribution], x_label: str, *, mix: str, within: str) -> Drawing:
    """Two bars a row: a dark one for the mix, and a light one for the change within."""
    labels = [wrapped(row.name, _WIDEST_NAME) + ([row.detail] if row.detail else []) for row in rows]
    widest = max(max(map(text_width, lines)) for lines in labels)
    row_height = max(2 * _BAR + 9, LINE_HEIGHT * max(map(len, labels)) + 5)
    legend = [LegendEntry(mix, _MIX), LegendEntry(within, _WITHIN)]
    canvas = Canvas(x_label, "", legend, height=row_height * len(rows), left=14 + widest)
    bar = _BAR / row_height
    for y, row in enumerate(rows):
        canvas.ax.bar(y - bar / 2, 0, row.mix, bar, _MIX)
        canvas.ax.bar(y + bar / 2, 0, row.within, bar, _WITHIN)
    canvas.ax.vertical_rules(0, style.ZERO_LINE)
    label_rows(canvas, labels)
    canvas.ax.x.most_steps = 4
    return canvas.finish()
