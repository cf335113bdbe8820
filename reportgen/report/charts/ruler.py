"""One direction of a plot: where on the figure each value lies."""

import math
from dataclasses import dataclass

import numpy as np

from reportgen.report.charts.ticks import Ticks, round_ticks
from reportgen.stats.arrays import Floats

_MARGIN = 0.05  # of the span of what is drawn
_LARGEST, _SMALLEST = 1e307, 1e-307  # beyond these, spans and steps would not fit in a float
_ONLY_ROUNDING = 1e-13  # a span that is a smaller share of its ends
_FAR = 1e6  # lengths of the axis


@dataclass
class Ruler:
    """Limits and ticks that are not set follow from what is drawn."""

    start: float
    end: float
    limits: tuple[float, float] | None = None  # the values at its start and its end
    ticks: Ticks | None = None
    most_steps: int = 5  # between ticks
    rests_on_zero: bool = False  # and so needs no margin there
    _lowest: float = math.inf
    _highest: float = -math.inf

    def make_room_for(self, values: Floats) -> None:
        finite = values[np.isfinite(values)]
        self._lowest = float(finite.min(initial=self._lowest))
        self._highest = float(finite.max(initial=self._highest))

    def places(self, values: Floats) -> Floats:
        """An infinite value lies far beyond an end. NaN stays NaN."""
        first, last = self._ends()
        with np.errstate(over="ignore"):
            shares: Floats = ((values - first) / (last - first)).clip(-_FAR, _FAR)
        return self.start + shares * (self.end - self.start)

    def place(self, value: float) -> float:
        return float(self.places(np.array([value]))[0])

    def shown_ticks(self) -> Ticks:
        low, high = sorted(self._ends())
        return round_ticks(low, high, self.most_steps) if self.ticks is None else self.ticks

    def _ends(self) -> tuple[float, float]:
        if self.limits:
            return _apart(*self.limits)
        low, high = _apart(self._lowest, self._highest) if self._lowest <= self._highest else (0, 1)
        margin = _MARGIN * (high - low)
        return 0 if self.rests_on_zero else low - margin, high + margin


def _apart(first: float, last: float) -> tuple[float, float]:
    """Ends that are the same but for rounding are moved to either side."""
    first, last = (min(max(end, -_LARGEST), _LARGEST) for end in (first, last))
    size = max(abs(first), abs(last))
    if abs(last - first) > max(_ONLY_ROUNDING * size, _SMALLEST):
        return first, last
    reach = _MARGIN * (size if _MARGIN * size > _SMALLEST else 1)
    return first - reach, last + reach
