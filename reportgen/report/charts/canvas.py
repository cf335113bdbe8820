"""A figure of fixed width, with its legend below the axes, where it can cover no data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from reportgen.report.charts.axes import Axes
from reportgen.report.charts.geometry import Box
from reportgen.report.charts.labels import LINE_HEIGHT, shortened, text_width, wrapped
from reportgen.report.charts.picture import Lettering, Picture
from reportgen.report.charts.style import AXIS_LINE, GRID_LINE, MUTED, Style
from reportgen.report.charts.svg import Drawing

# Lengths are in points.
WIDTH = 330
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
_BETWEEN_TICK_LABELS = 3
_DIGIT_HEIGHT = 6.4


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
        self._width, self._left = width, left
        self._length = length or width - left - _SIDE_MARGIN
        entries = _place_entries(legend, width)
        legend_height = _legend_height(entries)
        middle = left + self._length / 2
        x_lines = wrapped(x_label, 2 * min(middle, width - middle) - 2)
        y_lines = wrapped(y_label, width - 2 * _TITLE_INDENT) if y_label else []
        self._bottom = legend_height + _BELOW_AXES + below + LINE_HEIGHT * (len(x_lines) - 1)
        self._top = self._bottom + strip + height
        self._picture = Picture(width, self._top + _TOP_MARGIN + LINE_HEIGHT * len(y_lines))

        self.ax = self._axes(self._bottom + strip, height)
        self._all_axes = [self.ax]  # from the top down
        if strip:
            self._all_axes.append(self._axes(self._bottom, strip - _ABOVE_STRIP))

        self._write(middle, legend_height + 7, x_lines, Lettering("middle"))
        # Level above the axes, since text on its side is hard to read, and Chinese most of all.
        self._write(_TITLE_INDENT, self._top + _TOP_MARGIN + 1, y_lines, Lettering())
        for entry in entries:
            self._legend_entry(entry, y=legend_height - entry.depth)

    @property
    def strip(self) -> Axes:
        return self._all_axes[1]

    def _axes(self, bottom: float, height: float) -> Axes:
        return Axes(Box(self._left, bottom, self._left + self._length, bottom + height))

    def split(self, titles: Sequence[str]) -> list[Axes]:
        """Replaces the axes by panels, one above the other, each under its title."""
        step = (self._top - self._bottom) / len(titles)
        self._all_axes = []
        for number, title in enumerate(titles):
            bottom = self._top - (number + 1) * step
            self._all_axes.append(self._axes(bottom, step - _ABOVE_PANEL))
            lines = wrapped(title, self._length, most_lines=1)
            self._write(self._left, bottom + step - _ABOVE_PANEL + 4, lines, Lettering(is_bold=True))
        return self._all_axes

    def _write(self, x: float, y: float, lines: Sequence[str], lettering: Lettering) -> None:
        """The last line stands on `y`."""
        for number, line in enumerate(lines):
            self._picture.write((x, y + (len(lines) - 1 - number) * LINE_HEIGHT), line, lettering)

    def label_row(self, y: float, lines: Sequence[str]) -> None:
        """Left of the axes, whose vertical limits must be set."""
        middle = self.ax.y.place(y)
        self._write(self._left - 5, middle - 3 - (len(lines) - 1) * LINE_HEIGHT / 2, lines, Lettering("end"))

    def label_column(self, x: float, text: str, *, upright: bool) -> None:
        """Below the axes, whose horizontal limits must be set."""
        middle = self.ax.x.place(x)
        if upright:
            self._write(middle, self._bottom - 12, [text], Lettering("middle"))
        else:
            self._write(middle + 3, self._bottom - 5, [text], Lettering("end", runs_up=True))

    def _legend_entry(self, entry: _PlacedEntry, y: float) -> None:
        """A short line, with its marker in the middle."""
        self._picture.stroke([[(entry.x, y + 3), (entry.x + 20, y + 3)]], entry.look)
        self._picture.mark((entry.x + 10, y + 3), entry.look)
        self._write(entry.x + _SAMPLE_WIDTH, y - (len(entry.lines) - 1) * LINE_HEIGHT, entry.lines, Lettering())

    def unit_square(self) -> None:
        self.ax.x.limits = self.ax.y.limits = (-0.015, 1.015)

    def finish(self) -> Drawing:
        for axes in self._all_axes:
            if axes.has_frame:
                self._draw_x_ticks(axes, labelled=axes is self._all_axes[-1])
                self._draw_y_ticks(axes)
            axes.draw_on(self._picture)
            if axes.has_frame:
                left, bottom, right, top = axes.box
                self._picture.stroke([[(left, top), (left, bottom), (right, bottom)]], AXIS_LINE)
        return Drawing.of(self._picture)

    def _draw_x_ticks(self, axes: Axes, *, labelled: bool) -> None:
        ticks, box = axes.x.shown_ticks(), axes.box
        places = [axes.x.place(value) for value in ticks.values]
        self._picture.stroke([[(x, box.bottom), (x, box.top)] for x in places], GRID_LINE)
        if not labelled:
            return
        baseline = box.bottom - _TICK_GAP - _DIGIT_HEIGHT
        free_from = 0.0
        for middle, label in zip(places, ticks.labels, strict=True):
            half = text_width(label) / 2
            if free_from <= middle - half and middle + half <= self._width:  # long labels cannot all be shown
                self._write(middle, baseline, [label], Lettering("middle", MUTED))
                free_from = middle + half + _BETWEEN_TICK_LABELS
        self._write(box.right, baseline - LINE_HEIGHT, [ticks.factor], Lettering("end", MUTED))

    def _draw_y_ticks(self, axes: Axes) -> None:
        ticks, box = axes.y.shown_ticks(), axes.box
        places = [axes.y.place(value) for value in ticks.values]
        self._picture.stroke([[(box.left, y), (box.right, y)] for y in places], GRID_LINE)
        for middle, label in zip(places, ticks.labels, strict=True):
            self._write(box.left - _TICK_GAP, middle - _DIGIT_HEIGHT / 2, [label], Lettering("end", MUTED))
        self._write(box.left + 2, box.top - 0.5, [ticks.factor], Lettering("start", MUTED))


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
