"""Groups of cases as bars, each split into those that a model got right and those that it got wrong."""

from collections.abc import Sequence
from typing import NamedTuple

from reportgen.report.charts import style
from reportgen.report.charts.canvas import Canvas, plot

_ROW_HEIGHT = 52  # points
_BAR = 0.3  # of a row


class SplitBar(NamedTuple):
    title: str
    share: float
    right: str
    wrong: str


@plot
def split_bars(groups: Sequence[SplitBar], series: int) -> Canvas:
    """The words stand above and below a bar, where they fit however thin its parts are."""
    canvas = Canvas("", "", height=_ROW_HEIGHT * len(groups), left=12)
    for row, group in enumerate(groups):
        canvas.ax.barh(row, group.share, _BAR, color=style.colour(series), linewidth=0)
        canvas.ax.barh(row, 1 - group.share, _BAR, left=group.share, color=style.MUTED, alpha=0.35, linewidth=0)
        canvas.ax.text(0, row - 0.22, group.title)
        canvas.ax.text(0, row + 0.37, group.right, color=style.colour(series))
        canvas.ax.text(1, row + 0.37, group.wrong, color=style.MUTED, ha="right")
    canvas.ax.set(xlim=(0, 1), ylim=(len(groups) - 0.55, -0.45))
    canvas.ax.set_axis_off()
    return canvas
