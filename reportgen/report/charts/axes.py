"""A pair of axes. What is drawn on them is kept as values, until their limits are known."""

import math
from itertools import groupby

import numpy as np
from numpy.typing import ArrayLike

from reportgen.report.charts.geometry import Box, Point
from reportgen.report.charts.picture import Area, Label, Lettering, Picture
from reportgen.report.charts.ruler import Ruler
from reportgen.report.charts.style import Style
from reportgen.stats.arrays import Floats


class Axes:
    """One number may stand for a whole series of equal ones. None and NaN are not drawn."""

    def __init__(self, box: Box) -> None:
        self.box = box
        self.x, self.y = Ruler(box.left, box.right), Ruler(box.bottom, box.top)
        self.has_frame = True  # and with it ticks and a grid
        self._areas: list[tuple[Floats, Style]] = []
        self._lines: list[tuple[Floats, Style]] = []
        self._labels: list[Label] = []

    def line(self, x: ArrayLike, y: ArrayLike, look: Style) -> None:
        self._lines.append((self._taken_in(x, y), look))

    def horizontal_lines(self, y: ArrayLike, left: ArrayLike, right: ArrayLike, look: Style) -> None:
        self.line(*_separate_lines(left, y, right, y), look)

    def vertical_lines(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, look: Style) -> None:
        self.line(*_separate_lines(x, low, x, high), look)

    def horizontal_rules(self, y: ArrayLike, look: Style) -> None:
        """From edge to edge."""
        self.horizontal_lines(y, -math.inf, math.inf, look)

    def vertical_rules(self, x: ArrayLike, look: Style) -> None:
        self.vertical_lines(x, -math.inf, math.inf, look)

    def area(self, x: ArrayLike, y: ArrayLike, look: Style) -> None:
        self._areas.append((self._taken_in(x, y), look))

    def band(self, x: ArrayLike, lower: ArrayLike, upper: ArrayLike, look: Style) -> None:
        for is_known, rows in groupby(_series(x, lower, upper).T, key=lambda row: not np.isnan(row).any()):
            if is_known:
                along, low, high = np.array(list(rows)).T
                self.area(np.append(along, along[::-1]), np.append(low, high[::-1]), look)

    def bar(self, y: float, left: float, right: float, thickness: float, look: Style) -> None:
        self.band([left, right], y - thickness / 2, y + thickness / 2, look)

    def histogram(self, edges: ArrayLike, heights: ArrayLike, look: Style) -> None:
        """Its outline; or its area, if the look has no width."""
        draw = self.line if look.width else self.area
        draw(np.repeat(edges, 2), np.pad(np.repeat(heights, 2), 1), look)
        self.y.rests_on_zero = True

    def text(self, x: float, y: float, text: str, lettering: Lettering) -> None:
        self._labels.append(Label((x, y), text, lettering))

    def draw_on(self, picture: Picture) -> None:
        """Areas lie under lines. Nothing is drawn beyond the box, but a marker on its edge is drawn whole."""
        for values, look in self._areas:
            picture.shapes.append(Area([self.box.nearest(point) for point in self._points(values)], look))
        for values, look in self._lines:
            points = self._points(values)
            picture.stroke(self.box.parts_of(points), look)
            for point in filter(self.box.holds, points) if look.marker else ():
                picture.mark(point, look)
        for (x, y), text, lettering in self._labels:
            picture.write((self.x.place(x), self.y.place(y)), text, lettering)

    def _taken_in(self, x: ArrayLike, y: ArrayLike) -> Floats:
        values = _series(x, y)
        self.x.make_room_for(values[0])
        self.y.make_room_for(values[1])
        return values

    def _points(self, values: Floats) -> list[Point]:
        return list(zip(self.x.places(values[0]).tolist(), self.y.places(values[1]).tolist(), strict=True))


def _series(*values: ArrayLike) -> Floats:
    """A row for each, all of one length."""
    return np.array(np.broadcast_arrays(*(np.array(one, dtype=float, ndmin=1) for one in values)))


def _separate_lines(x: ArrayLike, y: ArrayLike, to_x: ArrayLike, to_y: ArrayLike) -> tuple[Floats, Floats]:
    """As one line, which goes to each start, its end, and a NaN that breaks it."""
    from_x, from_y, end_x, end_y, breaks = _series(x, y, to_x, to_y, math.nan)
    return np.column_stack([from_x, end_x, breaks]).ravel(), np.column_stack([from_y, end_y, breaks]).ravel()
