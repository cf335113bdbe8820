"""The outline of an SVG path, in few characters."""

from itertools import pairwise

import numpy as np

from reportgen.report.charts.geometry import Point
from reportgen.stats.curves import simplify_line

_STRAY = 0.2  # points: less than a pixel, and than a line is thick
_FEW_POINTS = 12  # as many as a marker has


def outline_of(lines: list[list[Point]]) -> str:
    """To a tenth of a point, each step relative to the last."""
    commands = []
    for line in lines:
        tenths = [(round(10 * x), round(10 * y)) for x, y in _thinned(line)]
        commands.append(f"M{_length(tenths[0][0])} {_length(tenths[0][1])}")
        for (x, y), (next_x, next_y) in pairwise(tenths):
            commands.append(_step(next_x - x, next_y - y))
    return "".join(commands).replace(" -", "-")


def _thinned(line: list[Point]) -> list[Point]:
    if len(line) <= _FEW_POINTS:
        return line
    x, y = np.array(line).T
    x, y = simplify_line(x, y, _STRAY)
    return list(zip(x.tolist(), y.tolist(), strict=True))


def _step(right: int, down: int) -> str:
    if not down:
        return f"h{_length(right)}"
    if not right:
        return f"v{_length(down)}"
    return f"l{_length(right)} {_length(down)}"


def _length(tenths: int) -> str:
    return f"{tenths / 10:.1f}".removesuffix(".0")
