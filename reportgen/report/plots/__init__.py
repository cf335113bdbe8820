"""The figures, drawn by matplotlib, which is imported only when one is drawn.

A section calls a function of `charts` and keeps what it returns as the `draw` of a `Figure` block.
A `Painter` then draws that block on an Axes, or saves it.
Only `painter` and `fonts` load matplotlib as they are imported, so other modules import those two within functions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Concatenate, NamedTuple, ParamSpec

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Arguments = ParamSpec("Arguments")


class Layout(NamedTuple):
    """What a plot asks of the figure around it."""

    height: float  # of the axes, in points at the usual font size
    legend: Sequence[Artist] = ()  # with their labels
    is_square: bool = False
    is_full: bool = False  # a legend inside the axes would cover data


Draw = Callable[["Axes"], Layout]


def lazy(plot: Callable[Concatenate[Axes, Arguments], Layout]) -> Callable[Arguments, Draw]:
    """Turns `plot(ax, ...)` into a function that takes the other arguments now, and the Axes later."""

    @wraps(plot)
    def prepare(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Draw:
        return lambda ax: plot(ax, *args, **kwargs)

    return prepare
