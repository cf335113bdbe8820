"""Differences between two models on the same cases."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import ROUNDING, dot
from reportgen.stats.batch import CASES, MASS, SQUARES
from reportgen.stats.cells import Cells
from reportgen.stats.estimate import NO_VARIATION, TOO_FEW, Estimate, Interval, Key
from reportgen.stats.matrix import Influence
from reportgen.stats.registry import Metric

_HANDFUL = 10


class Tested(NamedTuple):
    interval: Interval
    p_value: float | None = None


def z_test(metric: Metric, difference: float, variance: float | None, z: float, method: str) -> Tested:
    if variance is None:
        return Tested(Interval(absent=TOO_FEW))
    se = math.sqrt(variance)
    if not ROUNDING < se < math.inf:
        return Tested(Interval(method=method, absent=NO_VARIATION), 1.0 if abs(difference) < ROUNDING else None)
    reach = metric.high - metric.low
    limits = max(difference - z * se, -reach), min(difference + z * se, reach)
    return Tested(Interval(se, *limits, method), math.erfc(abs(difference) / se / math.sqrt(2)))


def at_points(key: Key, ours: Estimate, theirs: Estimate, joint: Cells, z: float) -> Tested:
    """`joint` counts the cases by (true class, our prediction, their prediction)."""
    if ours.metric.is_tally or ours.influence is None or theirs.influence is None:
        return Tested(Interval())
    cases, mass, squares = (float(joint.totals[row].sum()) for row in (CASES, MASS, SQUARES))
    equal_weights = math.isclose(squares * cases, mass * mass, rel_tol=1e-10)
    if equal_weights and key.metric in ("accuracy", "recall", "specificity") and key.average is None:
        return _mcnemar(key, joint, z)
    true, our_class, their_class = joint.axes
    variance = dot((ours.influence(true, our_class) - theirs.influence(true, their_class)) ** 2, joint.totals[SQUARES])
    variance += 2 * _typical_disagreement(ours.influence, theirs.influence, joint)
    difference, differing = ours.value - theirs.value, float(joint.totals[CASES, our_class != their_class].sum())
    if 0 < differing <= _HANDFUL:
        # Slopes mislead at the edge of a range. The least is that of equal cases which all favour one model.
        variance = max(variance, difference**2 * (differing + 2) / differing**2)
    return z_test(ours.metric, difference, variance, z, "paired-influence")


def _typical_disagreement(ours: Influence, theirs: Influence, joint: Cells) -> float:
    """The variance that one case on which the models differ adds, leaning to the cases that matter most.

    As in Bonett and Price's interval, one is imagined in each model's favour, so that a handful is never proof.
    """
    true, our_class, their_class = joint.axes
    with np.errstate(invalid="ignore"):
        effects = sum(of(true, our_class) - of(true, their_class) for of in (ours, theirs)) / 2
    shares = effects**2 * joint.totals[SQUARES]
    return dot(shares / shares.sum(), shares / joint.totals[CASES]) if 0 < shares.sum() < math.inf else 0.0


def _mcnemar(key: Key, joint: Cells, z: float) -> Tested:
    """The exact test, with Bonett and Price's interval, which has width even without discordant cases."""
    from scipy.special import betainc

    true, ours, theirs = joint.axes
    if key.klass is not None or key.metric != "accuracy":
        true, ours, theirs = (axis == (1 if key.klass is None else key.klass) for axis in joint.axes)
    among = {"accuracy": np.ones(len(true)), "recall": true == 1, "specificity": true == 0}[key.metric]
    cases = joint.totals[CASES] * among
    wins, losses = (float(cases[(a == true) & (b != true)].sum()) for a, b in ((ours, theirs), (theirs, ours)))
    fewer, more = sorted((wins, losses))
    p_value = min(1.0, 2 * float(betainc(more, fewer + 1, 0.5))) if more else 1.0
    size = float(cases.sum())
    centre = (wins - losses) / (size + 2)
    se = math.sqrt(((wins + losses + 2) / (size + 2) - centre**2) / (size + 2))
    seen = (wins - losses) / size
    limits = min(max(centre - z * se, -1.0), seen), max(min(centre + z * se, 1.0), seen)
    return Tested(Interval(se, *limits, "mcnemar-exact"), p_value)


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)).clip(0, 1)
    return list(adjusted.tolist())
