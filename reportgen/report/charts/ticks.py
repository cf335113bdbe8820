"""Where an axis has its ticks, and what they say.

matplotlib chooses them, but the canvas draws them: matplotlib's own tick objects take half the time of a figure.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Ticks(NamedTuple):
    places: list[float]
    labels: list[str]
    factor: str  # such as 1e6, if the labels leave it out


def ticks_of(axis: Any) -> Ticks:
    """Those within its limits."""
    places, formatter = axis.get_majorticklocs(), axis.get_major_formatter()
    labels = formatter.format_ticks(places)
    low, high = sorted(axis.get_view_interval())
    slack = (high - low) * 1e-10
    shown = [index for index, place in enumerate(places) if low - slack <= place <= high + slack]
    return Ticks([places[index] for index in shown], [labels[index] for index in shown], formatter.get_offset())


def fix_ticks(axis: Any, places: Iterable[float], labels: Sequence[str] | None = None) -> None:
    from matplotlib.ticker import FixedFormatter, FixedLocator

    axis.set_major_locator(FixedLocator(list(places)))
    if labels is not None:
        axis.set_major_formatter(FixedFormatter(labels))
