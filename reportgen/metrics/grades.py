"""The metrics of classes that are grades: how far off the answers are."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import Margins, MatrixMetric, among_answered, mean_credit
from reportgen.metrics.metric import declared_as
from reportgen.stats.arrays import ROUNDING, dot
from reportgen.stats.intervals import wilson_limits
from reportgen.stats.statistic import WILSON, OwnLimits, Statistic


@dataclass(frozen=True, kw_only=True)
class GradeMetric(MatrixMetric):
    """A metric that only a task with `ordinal` has."""

    needs_order: bool = True
    compared: bool = True


def for_grades(metric: MatrixMetric, grades: int, *, abstentions: bool) -> MatrixMetric:
    """A metric that needs an order, on a scale of so many grades. An abstention is no distance from any grade."""
    metric = replace(metric, high=min(metric.high, grades - 1))
    if not abstentions:
        return metric
    title = Message("of_answered_title", metric=metric.title)
    return replace(metric, title=title, whole=partial(among_answered, metric.whole), leaves_out_abstentions=True)


_of_grades = declared_as(GradeMetric, "whole")


@_of_grades("Mean absolute error", "mean distance in grades", better="lower", high=inf)
def mean_absolute_error(m: Margins) -> Statistic:
    """By how many grades an answer is off, on average."""
    # As a share of the farthest error it has Wilson's limits, which also hold where there are few errors or none.
    farthest = m.abstention - 1
    share = mean_credit(m, lambda true, predicted: np.abs(true - predicted) / farthest)
    of_share = share.influence
    assert of_share
    variance = dot(of_share(m.true, m.predicted) ** 2, m.squares)
    trials = share.trials(variance if variance > ROUNDING**2 else 0.0)  # equal errors leave only rounding error
    assert trials

    def limits(z: float) -> tuple[float, float]:
        lower, upper = wilson_limits(share.value, trials, z)
        return lower * farthest, upper * farthest

    return Statistic(
        share.value * farthest,
        influence=lambda true, predicted: of_share(true, predicted) * farthest,
        limits=OwnLimits(WILSON, limits),
    )


@_of_grades("Within one grade", "cases at most one grade off / N")
def within_one(m: Margins) -> Statistic:
    """Share of cases whose answer is the right grade or one next to it."""
    return mean_credit(m, lambda true, predicted: np.abs(true - predicted) <= 1)
