"""Colours and line styles."""

from dataclasses import dataclass, replace

from reportgen.report.charts.markers import Marker

INK, MUTED, GRID, PAPER = "#1f2933", "#66727f", "#e4e7eb", "#ffffff"
# After Okabe and Ito, safe for colour-blind readers. Dashes and markers tell them apart in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b8609a", "#b98500", "#3d9bd1", "#6a4c9c", "#7a7a52")
_DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.6, 1.4), (8, 1.4, 1.2, 1.4, 1.2, 1.4), (9, 2.5))
_MARKERS: tuple[Marker, ...] = ("circle", "square", "diamond", "up", "down", "plus")
# The name that html/style.css has for each colour.
PAGE_VARIABLES = {INK: "ink", MUTED: "muted", GRID: "line", PAPER: "paper"}
PAGE_VARIABLES |= {code: f"s{series}" for series, code in enumerate(COLOURS)}


@dataclass(frozen=True)
class Style:
    """Of a line and the markers on it. Lengths are in points."""

    colour: str
    width: float = 0  # 0 leaves only the markers
    dashes: tuple[float, ...] = ()  # drawn and left out in turn, in widths of the line
    opacity: float = 1
    marker: Marker | None = None
    marker_size: float = 5
    halo: float = 0  # the width of a rim that parts a marker from the line under it


REFERENCE = Style(MUTED, 0.9, dashes=(3, 2.5))
SOLID_REFERENCE = Style(MUTED, 0.9)
GRID_LINE = Style(GRID, 0.6)
AXIS_LINE = Style(MUTED, 0.6)
ZERO_LINE = Style(INK, 0.8)


def colour(series: int) -> str:
    return COLOURS[series % len(COLOURS)]


def line(series: int) -> Style:
    return Style(colour(series), 1.5, _DASHES[series % len(_DASHES)])


def dot(series: int, size: float = 5) -> Style:
    return Style(colour(series), marker=_MARKERS[series % len(_MARKERS)], marker_size=size)


def line_with_dots(series: int) -> Style:
    return replace(line(series), marker=dot(series).marker)
