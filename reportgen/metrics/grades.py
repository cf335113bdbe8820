"""The metrics of classes that are grades: how far off the answers are."""

from dataclasses import dataclass, replace
from functools import partial
from math import inf

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import Margins, MatrixMetric, WholeMatrix, mean_credit
from reportgen.metrics.metric import register
from reportgen.stats.arrays import ROUNDING, Floats, Ints, dot, total_by
from reportgen.stats.intervals import wilson_limits
from reportgen.stats.statistic import WILSON, CellInfluence, OwnLimits, Statistic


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
    return replace(metric, title=title, whole=partial(_among_answered, metric.whole), leaves_out_abstentions=True)


def _among_answered(whole: WholeMatrix, m: Margins) -> Statistic:
    answered = m.predicted != m.abstention
    if not m.weight[answered].any():
        return Statistic(undefined=Message("nothing_answered"))
    true, predicted, weight = m.true[answered], m.predicted[answered], m.weight[answered]
    rows, columns = total_by(true, weight, len(m.rows)), total_by(predicted, weight, len(m.columns))
    statistic = whole(Margins(true, predicted, weight, m.squares[answered], rows, columns))
    if statistic.influence is None:
        return statistic

    def if_answered(of_cell: CellInfluence, true: Ints, predicted: Ints) -> Floats:
        return np.where(predicted == m.abstention, 0.0, of_cell(true, predicted))

    denominator = partial(if_answered, lambda true, _predicted: np.ones(np.shape(true)))
    return statistic._replace(influence=partial(if_answered, statistic.influence), denominator=denominator)


def _within_one(m: Margins) -> Statistic:
    return mean_credit(m, lambda true, predicted: np.abs(true - predicted) <= 1)


def _mean_absolute_error(m: Margins) -> Statistic:
    """As a share of the farthest error it has Wilson's limits, which also hold where there are few errors or none."""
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

    def influence(true: Ints, predicted: Ints) -> Floats:
        return of_share(true, predicted) * farthest

    return Statistic(share.value * farthest, influence=influence, limits=OwnLimits(WILSON, limits))


register(
    GradeMetric(
        name="mean_absolute_error",
        title="Mean absolute error",
        formula="mean distance in grades",
        meaning="By how many grades an answer is off, on average.",
        better="lower",
        high=inf,
        whole=_mean_absolute_error,
    )
)
register(
    GradeMetric(
        name="within_one",
        title="Within one grade",
        formula="cases at most one grade off / N",
        meaning="Share of cases whose answer is the right grade or one next to it.",
        whole=_within_one,
    )
)
