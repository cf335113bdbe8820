"""Tests of the difference between two models on the same cases."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import ROUNDING, dot
from reportgen.stats.inference.intervals import NO_VARIATION, SINGLE_CASE, Interval, two_sided_p
from reportgen.stats.inference.statistic import CellInfluence, HitRate, Span
from reportgen.stats.matrix.cells import Cells

PAIRED_INFLUENCE = "paired-influence"
_HANDFUL = 10


class Tested(NamedTuple):
    interval: Interval = Interval()
    p_value: float | None = None


def z_test(
    difference: float, variance: float | None, z: float, span: Span, method: str, degrees: float | None = None
) -> Tested:
    """With `degrees` it is a t test, and `z` is the quantile of t."""
    if variance is None:
        return Tested(Interval(absent=SINGLE_CASE))
    se = math.sqrt(variance)
    if not ROUNDING < se < math.inf:
        p_value = 1.0 if abs(difference) < ROUNDING else None
        return Tested(Interval(method=method, absent=NO_VARIATION), p_value)
    reach = span.high - span.low
    lower, upper = max(difference - z * se, -reach), min(difference + z * se, reach)
    return Tested(Interval(se, lower, upper, method, df=degrees), two_sided_p(difference / se, degrees))


def variance_over_cells(difference: float, ours: CellInfluence, theirs: CellInfluence, joint: Cells) -> float:
    """For independent cases. `joint` counts them by (true class, our prediction, their prediction)."""
    true, our_class, their_class = joint.axes
    variance = dot((ours(true, our_class) - theirs(true, their_class)) ** 2, joint.totals.squares)
    variance += 2 * _typical_disagreement(ours, theirs, joint)
    return max(variance, least_variance(difference, differing_cases(joint)))  # slopes mislead at the edge of a range


def differing_cases(joint: Cells) -> float:
    _, our_class, their_class = joint.axes
    return float(joint.totals.cases[our_class != their_class].sum())


def least_variance(difference: float, differing: float) -> float:
    """If the models differ on a handful of cases or clusters, that of equal ones which all favour one model."""
    return difference**2 * (differing + 2) / differing**2 if 0 < differing <= _HANDFUL else 0.0


def _typical_disagreement(ours: CellInfluence, theirs: CellInfluence, joint: Cells) -> float:
    """The variance that one case on which the models differ adds, leaning to the cases that matter most.

    As in Bonett and Price's interval, one is imagined in each model's favour, so that a handful is never proof.
    """
    true, our_class, their_class = joint.axes
    with np.errstate(invalid="ignore"):
        on_ours = ours(true, our_class) - ours(true, their_class)
        on_theirs = theirs(true, our_class) - theirs(true, their_class)
        effects = (on_ours + on_theirs) / 2
    shares = effects**2 * joint.totals.squares
    if not 0 < shares.sum() < math.inf:
        return 0.0
    return dot(shares / shares.sum(), shares / joint.totals.cases)


def mcnemar(rate: HitRate, joint: Cells, z: float) -> Tested:
    """The exact test, with Bonett and Price's interval, which has width even without discordant cases."""
    from scipy.special import betainc

    true, ours, theirs = joint.axes if rate.klass is None else [axis == rate.klass for axis in joint.axes]
    cases = joint.totals.cases
    if rate.among != "all":
        cases = np.where(true == (rate.among == "positives"), cases, 0)
    if rate.any_answer:
        our_hits, their_hits = ours != joint.abstention, theirs != joint.abstention
    else:
        our_hits, their_hits = ours == true, theirs == true
    wins = float(cases[our_hits & ~their_hits].sum())
    losses = float(cases[their_hits & ~our_hits].sum())
    fewer, more = sorted((wins, losses))
    p_value = min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0

    size = float(cases.sum())
    centre = (wins - losses) / (size + 2)
    se = math.sqrt(((wins + losses + 2) / (size + 2) - centre**2) / (size + 2))
    seen = (wins - losses) / size
    lower = min(max(centre - z * se, -1.0), seen)
    upper = max(min(centre + z * se, 1.0), seen)
    return Tested(Interval(se, lower, upper, "mcnemar-exact"), p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    tests_left = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * tests_left).clip(0, 1)
    return list(adjusted.tolist())
