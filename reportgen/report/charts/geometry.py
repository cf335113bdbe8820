"""Points and boxes on a figure, which is measured in points from its lower left corner."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

Point = tuple[float, float]

_SLACK = 0.01  # a point on the edge may miss it by rounding


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float

    def holds(self, point: Point) -> bool:
        x, y = point
        return self.left - _SLACK <= x <= self.right + _SLACK and self.bottom - _SLACK <= y <= self.top + _SLACK

    def nearest(self, point: Point) -> Point:
        x, y = point
        return min(max(x, self.left), self.right), min(max(y, self.bottom), self.top)

    def parts_of(self, line: Sequence[Point]) -> list[list[Point]]:
        """Those inside. The line is also broken at each point with a NaN."""
        parts: list[list[Point]] = []
        for step in pairwise(line):
            if inside := self._part_of_step(*step):
                start, end = inside
                if not parts or parts[-1][-1] != start:
                    parts.append([start])
                parts[-1].append(end)
        return parts

    def _part_of_step(self, start: Point, end: Point) -> tuple[Point, Point] | None:
        if self.holds(start) and self.holds(end):
            return start, end
        if any(map(math.isnan, (*start, *end))):
            return None
        # As shares of the step: from where it is within both pairs of edges, to where it leaves one.
        enters, leaves = 0.0, 1.0
        for origin, target, low, high in zip(start, end, self[:2], self[2:], strict=True):
            if origin != target:
                crossings = [(edge - origin) / (target - origin) for edge in (low, high)]
                enters, leaves = max(enters, min(crossings)), min(leaves, max(crossings))
            elif not low - _SLACK <= origin <= high + _SLACK:
                return None
        if enters >= leaves:
            return None
        return _between(start, end, enters), _between(start, end, leaves)


def _between(start: Point, end: Point, share: float) -> Point:
    return start[0] * (1 - share) + end[0] * share, start[1] * (1 - share) + end[1] * share
