"""An axis of probabilities: even, or on the logit scale, which opens up the room near 0 and 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reportgen.report.charts.ticks import Ticks
from reportgen.stats.arrays import Floats
from reportgen.stats.scores import sigmoid

_MOST_TICKS = 7
_SMALLEST = 1e-6
# From the finest to the coarsest. They are mirrored above one half.
_TICK_SETS = (
    (1e-6, 2e-6, 5e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5),
    (1e-6, 3e-6, 1e-5, 3e-5, 1e-4, 3e-4, 0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5),
    (1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 0.5),
    (1e-6, 1e-4, 0.01, 0.5),
)


@dataclass(frozen=True)
class RateAxis:
    """`low` and `high` are places on it. A rate beyond one of them is drawn there."""

    is_logit: bool = False
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def logit_over(cls, rates: Sequence[float]) -> "RateAxis":
        """It holds those of `rates` that are between 0 and 1, with a margin."""
        inside = [rate for rate in rates if 0 < rate < 1] or [0.5]
        low, high = _logit(np.array([min(inside), max(inside)]).clip(_SMALLEST, 1 - _SMALLEST))
        margin = max((2 - (high - low)) / 2, 0.04 * (high - low))
        return cls(True, float(low - margin), float(high + margin))

    def places(self, rates: Sequence[float | None] | Floats) -> Floats:
        """NaN, which is not drawn, for None."""
        values = np.array(rates, dtype=float)
        return _logit(values) if self.is_logit else values

    def within(self, rates: Sequence[float | None] | Floats) -> Floats:
        return self.places(rates).clip(self.low, self.high)

    def rates(self, places: Floats) -> Floats:
        return sigmoid(places) if self.is_logit else places

    @property
    def limits(self) -> tuple[float, float]:
        margin = 0.015 * (self.high - self.low)
        return self.low - margin, self.high + margin

    def ticks(self) -> Ticks:
        rates = [0.0, 0.2, 0.4, 0.6, 0.8, 1.0]
        for below_half in _TICK_SETS if self.is_logit else ():
            both = np.array(sorted({*below_half, *(1 - rate for rate in below_half)}))
            rates = both[(self.places(both) >= self.low) & (self.places(both) <= self.high)].tolist()
            if len(rates) <= _MOST_TICKS:
                break
        labels = [f"{100 * rate:.4f}".rstrip("0").rstrip(".") + "%" for rate in rates]
        return Ticks(self.places(rates).tolist(), labels)


def _logit(rates: Floats) -> Floats:
    """Finite at 0 and 1, and there beyond every axis."""
    inside = rates.clip(1e-15, 1 - 1e-15)
    logits: Floats = np.log(inside / (1 - inside))
    return logits
