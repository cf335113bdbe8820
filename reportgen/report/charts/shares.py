"""Groups of cases as bars, each split into those that a model got right and those that it got wrong."""

from collections.abc import Sequence
from typing import NamedTuple

from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas
from reportgen.report.charts.picture import Lettering
from reportgen.report.charts.style import Style
from reportgen.report.charts.svg import Drawing

_ROW_HEIGHT = 52  # points
_BAR = 0.3  # of a row


class SplitBar(NamedTuple):
    title: str
    share: float
    right: str
    wrong: str


def split_bars(groups: Sequence[SplitBar], series: int) -> Drawing:
    """The words stand above and below a bar, where they fit however thin its parts are."""
    canvas = Canvas("", "", height=_ROW_HEIGHT * len(groups), left=12)
    for row, group in enumerate(groups):
        canvas.ax.bar(row, 0, group.share, _BAR, Style(style.colour(series)))
        canvas.ax.bar(row, group.share, 1, _BAR, Style(style.MUTED, opacity=0.35))
        canvas.ax.text(0, row - 0.22, group.title, Lettering())
        canvas.ax.text(0, row + 0.37, group.right, Lettering("start", style.colour(series)))
        canvas.ax.text(1, row + 0.37, group.wrong, Lettering("end", style.MUTED))
    canvas.ax.x.limits, canvas.ax.y.limits = (0, 1), (len(groups) - 0.55, -0.45)
    canvas.ax.has_frame = False
    return canvas.finish()
