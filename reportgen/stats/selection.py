"""Choosing a threshold by a rule, exactly, over all observed scores."""

from dataclasses import dataclass

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, Mask
from reportgen.stats.confusion import Confusion
from reportgen.stats.ranking import Ranking
from reportgen.stats.registry import Metric
from reportgen.stats.scale import Scale

_CANDIDATES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Rule:
    objective: Metric
    maximize: bool
    bounds: tuple[tuple[Metric, float | None, float | None], ...] = ()

    @property
    def needs_every_score(self) -> bool:
        """A negative's score loses to the next positive's above it, unless the rule can gain by false positives."""
        wishes = [(self.objective, self.maximize)]
        wishes += [(metric, True) for metric, low, _ in self.bounds if low is not None]
        wishes += [(metric, False) for metric, _, high in self.bounds if high is not None]
        return any(not metric.dislikes_fp or up != (metric.better == "higher") for metric, up in wishes)


def within(values: Floats | float, low: float | None, high: float | None) -> Mask:
    """Bounds are inclusive, also for a value that misses one only by rounding. NaN meets none."""
    inside = ~np.isnan(values)
    if low is not None:
        inside &= values >= low - ROUNDING * max(abs(low), 1e-3)
    if high is not None:
        inside &= values <= high + ROUNDING * max(abs(high), 1e-3)
    return np.asarray(inside)


def confusion_at(r: Ranking, index: slice | np.ndarray, odds: Floats, costs: tuple[float, float]) -> Confusion:
    tp, fp = r.tp[index], r.fp[index]
    return Confusion(tp, fp, r.positives - tp, r.negatives - fp, odds, costs)


def choose(rule: Rule, r: Ranking, scale: Scale, costs: tuple[float, float]) -> float | None:
    """The best cut; of equally good ones the highest, which flags fewest cases. None if no score meets the bounds."""
    merit = np.empty(len(r.cuts))
    for start in range(0, len(merit), _CANDIDATES_AT_ONCE):
        part = slice(start, start + _CANDIDATES_AT_ONCE)
        confusion = confusion_at(r, part, scale.odds(scale.thresholds(r.cuts[part])), costs)
        allowed = r.mass.positives[part] + r.mass.tied[part] > 0
        for metric, low, high in rule.bounds:
            allowed &= within(confusion.value(metric), low, high)
        merit[part] = np.where(allowed, confusion.value(rule.objective) * (1 if rule.maximize else -1), np.nan)
    if np.isnan(merit).all():
        return None
    return float(r.cuts[np.argmax(within(merit, float(np.nanmax(merit)), None))])
