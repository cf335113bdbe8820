"""A ranking metric of a model, as a weighted sum of that metric over binary problems."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from reportgen.metrics.averages import NO_CLASS, class_mean, mean_of_statistics
from reportgen.metrics.ranking import RankingMetric
from reportgen.stats.arrays import Floats
from reportgen.stats.inference.statistic import INFLUENCE, Statistic
from reportgen.stats.ranking.ranking import Ranking

HAND_TILL = "hand_till"


class OneVsRest(NamedTuple):
    """A binary problem in a model's scores."""

    klass: int | None  # None pools the problems of all classes
    # Every class weighs the same, whatever its size. Hand and Till's AUC is the mean of such problems.
    balanced: bool = False

    @property
    def plain(self) -> "OneVsRest":
        """The problem with the same scores and cuts."""
        return OneVsRest(self.klass)


POOLED = OneVsRest(None)
Rankings = Mapping[OneVsRest, Ranking]


class Mixture(NamedTuple):
    statistic: Statistic
    parts: dict[OneVsRest, float]  # the weight of each problem
    drift: Floats | None = None  # how one more case of each class moves the value, by shifting those weights


def alone(metric: RankingMetric, problem: OneVsRest, rankings: Rankings) -> Mixture:
    return Mixture(metric.statistic(rankings[problem]), {problem: 1.0})


def averaged(metric: RankingMetric, average: str, rankings: Rankings, class_mass: Floats) -> Mixture:
    if average == "micro":
        pooled = alone(metric, POOLED, rankings)
        # A row is in it once for each class, which no other method allows for.
        return pooled._replace(statistic=pooled.statistic._replace(method=INFLUENCE))
    problems = [OneVsRest(klass, balanced=average == HAND_TILL) for klass in range(len(class_mass))]
    statistics = [metric.statistic(rankings[problem]) for problem in problems]
    values = np.array([statistic.value for statistic in statistics])
    mean = class_mean(values, class_mass, weighted=average == "weighted")
    if mean is None:
        return Mixture(Statistic(undefined=NO_CLASS), {})
    parts = {problem: weight for problem, weight in zip(problems, mean.weights.tolist(), strict=True) if weight}
    return Mixture(mean_of_statistics(mean, statistics, metric.span), parts, mean.drift)
