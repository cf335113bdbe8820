"""The shapes that mark a point."""

import math
from typing import Literal

from reportgen.report.charts.geometry import Point

Marker = Literal["circle", "square", "diamond", "up", "down", "plus", "cross", "bar"]


def _plus(reach: float, half_width: float) -> list[Point]:
    right_arm = [(reach, -half_width), (reach, half_width), (half_width, half_width)]
    return [corner for degrees in (0, 90, 180, 270) for corner in _turned(right_arm, degrees)]


def _turned(corners: list[Point], degrees: float) -> list[Point]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return [(x * cos - y * sin, x * sin + y * cos) for x, y in corners]


_SQUARE = [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]
_TRIANGLE = [(0, 0.5), (-0.5, -0.5), (0.5, -0.5)]
# Around (0, 0), for a size of 1.
_CORNERS: dict[Marker, list[Point]] = {
    "square": _SQUARE,
    "diamond": _turned(_SQUARE, 45),
    "up": _TRIANGLE,
    "down": _turned(_TRIANGLE, 180),
    "plus": _plus(0.5, 1 / 6),
    "cross": _turned(_plus(0.7, 0.12), 45),
    "bar": [(x / 4.5, y) for x, y in _SQUARE],
}


def corners_of(marker: Marker, centre: Point, size: float) -> list[Point]:
    """Of any but the circle."""
    return [(centre[0] + x * size, centre[1] + y * size) for x, y in _CORNERS[marker]]
