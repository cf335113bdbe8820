"""A figure of fixed width, with its legend below the axes, where it can cover no data."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, ParamSpec

from reportgen.report.charts.labels import FONT_SIZE, LINE_HEIGHT, shortened, text_width, wrapped
from reportgen.report.charts.style import GRID, INK, MUTED, PAPER, Style
from reportgen.report.charts.svg import compact
from reportgen.report.charts.ticks import ticks_of

Arguments = ParamSpec("Arguments")

# Lengths are in points.
WIDTH = 330
_POINTS_PER_INCH = 72
_SIDE_MARGIN = 12
_TOP_MARGIN = 8
_BELOW_AXES = 34  # for the tick labels and the axis's title
_ABOVE_STRIP = 8
_ABOVE_PANEL = 19  # for its title
_TITLE_INDENT = 4
_SAMPLE_WIDTH = 25  # of the line or dot in front of a legend's label
_BETWEEN_ENTRIES = 8
_BELOW_LEGEND = 5
_TICK_GAP = 7  # between the axes and a tick's label
_DIGIT_HEIGHT = 6.4

_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_SETTINGS = {
    "font.size": FONT_SIZE,
    "font.family": "DejaVu Sans",
    "text.parse_math": False,
    "svg.fonttype": "none",  # the browser finds glyphs for any script
    "svg.hashsalt": "reportgen",
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.linewidth": 0.6,
    "axes.facecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "figure.facecolor": PAPER,
    "lines.solid_capstyle": "butt",
}


@dataclass
class LegendEntry:
    label: str
    look: Style


@dataclass
class _PlacedEntry:
    x: float
    depth: float  # of its first line, below the top of the legend
    lines: list[str]
    look: Style


class Canvas:
    """Text is anchored at its start, middle or end, a line at a time: matplotlib cannot measure every script."""

    def __init__(
        self,
        x_label: str,
        y_label: str,
        legend: Sequence[LegendEntry] = (),
        *,
        height: float = 190,
        left: float = 42,
        strip: float = 0,
        width: float = WIDTH,
        length: float | None = None,
        below: float = 0,
    ) -> None:
        """`left` is the room beside the axes, and `below` more room under them. By default they reach the right edge.

        `strip` is the height of a second, low pair of axes under the first.
        """
        from matplotlib.figure import Figure

        self._width, self._left = width, left
        self._length = length or width - left - _SIDE_MARGIN
        entries = _place_entries(legend, width)
        legend_height = _legend_height(entries)
        middle = left + self._length / 2
        x_lines = wrapped(x_label, 2 * min(middle, width - middle) - 2)
        y_lines = wrapped(y_label, width - 2 * _TITLE_INDENT) if y_label else []
        self._bottom = legend_height + _BELOW_AXES + below + LINE_HEIGHT * (len(x_lines) - 1)
        self._top = self._bottom + strip + height
        self._height = self._top + _TOP_MARGIN + LINE_HEIGHT * len(y_lines)
        inches = (width / _POINTS_PER_INCH, self._height / _POINTS_PER_INCH)
        self._figure = Figure(figsize=inches, dpi=_POINTS_PER_INCH)

        self.ax: Any = self._axes(self._bottom + strip, height)
        self.strip: Any = None
        if strip:
            self.strip = self._axes(self._bottom, strip - _ABOVE_STRIP)

        self._write(middle, legend_height + 7, x_lines, ha="center")
        # Level above the axes, since text on its side is hard to read, and Chinese most of all.
        self._write(_TITLE_INDENT, self._top + _TOP_MARGIN + 1, y_lines)
        for entry in entries:
            self._legend_entry(entry, y=legend_height - entry.depth)

    def _axes(self, bottom: float, height: float) -> Any:
        box = (self._left / self._width, bottom / self._height, self._length / self._width, height / self._height)
        axes = self._figure.add_axes(box)
        axes.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10])
        axes.set_title("", y=1)  # a fixed position spares matplotlib from looking for one
        axes.xaxis.set_visible(False)
        axes.yaxis.set_visible(False)
        return axes

    def split(self, titles: Sequence[str]) -> list[Any]:
        """Replaces the axes by panels, one above the other, each under its title."""
        self.ax.remove()
        step = (self._top - self._bottom) / len(titles)
        panels = []
        for number, title in enumerate(titles):
            bottom = self._top - (number + 1) * step
            panels.append(self._axes(bottom, step - _ABOVE_PANEL))
            lines = wrapped(title, self._length, most_lines=1)
            self._write(self._left, bottom + step - _ABOVE_PANEL + 4, lines, fontweight="bold")
        return panels

    def _write(self, x: float, y: float, lines: Sequence[str], **look: Any) -> None:
        """The last line stands on `y`."""
        for number, line in enumerate(lines):
            if line:
                baseline = y + (len(lines) - 1 - number) * LINE_HEIGHT
                self._figure.text(x / self._width, baseline / self._height, line, **look)

    def label_row(self, y: float, lines: Sequence[str]) -> None:
        """Left of the axes, whose vertical limits must be set."""
        middle = self.ax.transData.transform((0, y))[1]
        self._write(self._left - 5, middle - 3 - (len(lines) - 1) * LINE_HEIGHT / 2, lines, ha="right")

    def label_column(self, x: float, text: str, *, upright: bool) -> None:
        """Below the axes, whose horizontal limits must be set."""
        middle = self.ax.transData.transform((x, 0))[0]
        if upright:
            self._write(middle, self._bottom - 12, [text], ha="center")
        else:
            self._write(middle + 3, self._bottom - 5, [text], ha="right", rotation=90, rotation_mode="anchor")

    def _legend_entry(self, entry: _PlacedEntry, y: float) -> None:
        from matplotlib.lines import Line2D

        # A short line, with its marker in the middle.
        xs = [(entry.x + offset) / self._width for offset in (0, 10, 20)]
        ys = [(y + 3) / self._height] * len(xs)
        self._figure.add_artist(Line2D(xs, ys, markevery=[1], **entry.look))
        self._write(entry.x + _SAMPLE_WIDTH, y - (len(entry.lines) - 1) * LINE_HEIGHT, entry.lines)

    def unit_square(self) -> None:
        self.ax.set(xlim=(-0.015, 1.015), ylim=(-0.015, 1.015))

    def finish(self) -> Any:
        """The matplotlib figure, with the ticks that the limits of its axes now call for."""
        all_axes = self._figure.axes
        for axes in all_axes:
            if axes.axison:
                self._draw_x_ticks(axes, labelled=axes is all_axes[-1])  # the lowest
                self._draw_y_ticks(axes)
        return self._figure

    def _draw_x_ticks(self, axes: Any, *, labelled: bool) -> None:
        ticks = ticks_of(axes.xaxis)
        _draw_grid(axes, [[(x, 0), (x, 1)] for x in ticks.places], axes.get_xaxis_transform())
        if labelled:
            baseline = axes.bbox.y0 - _TICK_GAP - _DIGIT_HEIGHT
            free_from = 0.0
            for x, label in zip(ticks.places, ticks.labels, strict=True):
                middle, half = axes.transData.transform((x, 0))[0], text_width(label) / 2
                if free_from <= middle - half and middle + half <= self._width:  # long labels cannot all be shown
                    self._write(middle, baseline, [label], ha="center", color=MUTED)
                    free_from = middle + half
            self._write(axes.bbox.x1, baseline - LINE_HEIGHT, [ticks.factor], ha="right", color=MUTED)

    def _draw_y_ticks(self, axes: Any) -> None:
        ticks = ticks_of(axes.yaxis)
        _draw_grid(axes, [[(0, y), (1, y)] for y in ticks.places], axes.get_yaxis_transform())
        for y, label in zip(ticks.places, ticks.labels, strict=True):
            baseline = axes.transData.transform((0, y))[1] - _DIGIT_HEIGHT / 2
            self._write(self._left - _TICK_GAP, baseline, [label], ha="right", color=MUTED)
        self._write(self._left, axes.bbox.y1 + 1, [ticks.factor], color=MUTED)

    def svg(self) -> str:
        from matplotlib.backends.backend_svg import FigureCanvasSVG

        text = io.StringIO()
        FigureCanvasSVG(self.finish()).print_svg(text, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
        return compact(text.getvalue())


def _draw_grid(axes: Any, lines: list[list[tuple[float, float]]], transform: Any) -> None:
    from matplotlib.collections import LineCollection

    grid = LineCollection(lines, transform=transform, color=GRID, linewidth=0.6, zorder=0.5)  # under the data
    axes.add_collection(grid, autolim=False)


def _place_entries(legend: Sequence[LegendEntry], room: float) -> list[_PlacedEntry]:
    """Side by side as far as they fit, and then in a new row."""
    placed = []
    x: float = _SIDE_MARGIN
    depth = LINE_HEIGHT
    lines_in_row = 0
    labels = shortened([entry.label for entry in legend], room - 2 * _SIDE_MARGIN - _SAMPLE_WIDTH)
    for entry, lines in zip(legend, labels, strict=True):
        width = _SAMPLE_WIDTH + max(text_width(line) for line in lines)
        if x + width > room - _SIDE_MARGIN:
            x = _SIDE_MARGIN
            depth += lines_in_row * LINE_HEIGHT
            lines_in_row = 0
        placed.append(_PlacedEntry(x, depth, lines, entry.look))
        x = x + width + _BETWEEN_ENTRIES
        lines_in_row = max(lines_in_row, len(lines))
    return placed


def _legend_height(entries: list[_PlacedEntry]) -> float:
    if not entries:
        return 0
    last_line = max(entry.depth + (len(entry.lines) - 1) * LINE_HEIGHT for entry in entries)
    return last_line + _BELOW_LEGEND


class Drawing(str):
    """The SVG of a figure. For another kind of file, `draw` makes the figure again."""

    draw: Callable[[], Canvas]


@contextmanager
def our_settings(changes: Mapping[str, Any]) -> Iterator[None]:
    """Whatever the caller's."""
    import matplotlib

    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_SETTINGS | dict(changes))  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def plot(draw: Callable[Arguments, Canvas]) -> Callable[Arguments, Drawing]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawing:
        with our_settings({}):
            drawing = Drawing(draw(*args, **kwargs).svg())
        drawing.draw = partial(draw, *args, **kwargs)
        return drawing

    return drawn
