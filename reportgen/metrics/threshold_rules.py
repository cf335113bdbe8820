"""Choosing a threshold by a rule, exactly, over all observed scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reportgen.metrics.confusion import PointMetric
from reportgen.stats.arrays import in_bounds, stretches
from reportgen.stats.confusion import ErrorCosts
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.scores import Scale

_CANDIDATES_AT_ONCE = 2**18


class Constraint(NamedTuple):
    metric: PointMetric
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Rule:
    objective: PointMetric
    maximize: bool
    constraints: tuple[Constraint, ...]
    chosen_on: str  # the dataset

    @property
    def needs_every_score(self) -> bool:
        """Whether a negative's score can win, which it does only if the rule can gain by false positives."""
        wanted_high = [(self.objective, self.maximize)]
        wanted_high += [(metric, True) for metric, low, _ in self.constraints if low is not None]
        wanted_high += [(metric, False) for metric, _, high in self.constraints if high is not None]
        return not all(metric.dislikes_fp and high == (metric.better == "higher") for metric, high in wanted_high)

    def choose(
        self, cumulative: CumulativeTally, scale: Scale, costs: ErrorCosts | CumulativeTally, repeats: int = 1
    ) -> float | None:
        """The best cut; of equally good ones the highest, which flags fewest cases. None if no score is allowed.

        The tally holds each case `repeats` times, and a bound on a count speaks of cases.
        """
        sign = 1 if self.maximize else -1
        merit = np.empty(len(cumulative.cuts))
        for part in stretches(len(merit), _CANDIDATES_AT_ONCE):
            confusion = cumulative.confusion(part, scale.odds(scale.thresholds(cumulative.cuts[part])), costs)
            allowed = cumulative.weight.positives[part] + cumulative.weight.tied[part] > 0
            for metric, low, high in self.constraints:
                values = metric.values(confusion)
                allowed &= in_bounds(values / repeats if metric.is_count else values, low, high)
            merit[part] = np.where(allowed, sign * self.objective.values(confusion), np.nan)
        if np.isnan(merit).all():
            return None
        best = in_bounds(merit, float(np.nanmax(merit)), None)
        return float(cumulative.cuts[np.argmax(best)])
