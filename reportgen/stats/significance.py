"""Significance tests: paired, unpaired, of a slice against the rest, and of a predicted rate."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, Ints, Mask, Moments, Totals, stretches
from reportgen.stats.batch import Grouping, Weights
from reportgen.stats.confusion import Cells
from reportgen.stats.intervals import NO_VARIATION, SINGLE_CASE, Interval, two_sided_p
from reportgen.stats.statistic import CANCELLED, HitRate, Span, Statistic

PAIRED_INFLUENCE = "paired-influence"
_HANDFUL = 10
_AS_GOOD_AS_INFINITE = 1e9
_ROWS_AT_ONCE = 2**13  # of fifty models, these fit in a core's cache

_LARGEST_EXACT_VARIANCE = 2_500  # of the hypergeometric count; beyond it the normal curve is as good


class TestResult(NamedTuple):
    interval: Interval = Interval()
    p_value: float | None = None


def z_test(
    difference: float, variance: float | None, z: float, span: Span, method: str, df: float | None = None
) -> TestResult:
    """Tests a difference against 0. With `df` it is a t test, and `z` is the critical value of t."""
    if variance is None:
        return TestResult(Interval(absent=SINGLE_CASE))
    se = math.sqrt(variance)
    if not ROUNDING < se < math.inf:
        p_value = 1.0 if abs(difference) < ROUNDING else None
        return TestResult(Interval(method=method, absent=NO_VARIATION), p_value)
    widest = span.high - span.low
    lower, upper = max(difference - z * se, -widest), min(difference + z * se, widest)
    return TestResult(Interval(se, lower, upper, method, df=df), two_sided_p(difference / se, df))


def pseudo_variance(ours: Statistic, theirs: Statistic, labels: Totals) -> float:
    """The variance of one more case in each model's favour, of the kind that matters most.

    Models that agree on all cases of a small class may still differ there, as Bonett and Price's interval allows.
    """
    return _largest_step(ours, labels) ** 2 + _largest_step(theirs, labels) ** 2


def topped_up(variance: float, pseudo: float) -> float:
    """Adds `pseudo_variance` to a small variance, up to three times that. A larger one rests on enough cases."""
    return max(variance, min(variance + pseudo, 3 * pseudo))


def least_variance(difference: float, differing: float) -> float:
    """A floor on the variance where models differ on a handful of cases or clusters, as if all favoured one model."""
    return difference**2 * (differing + 2) / differing**2 if 0 < differing <= _HANDFUL else 0.0


def mcnemar(rate: HitRate, joint: Cells, z: float) -> TestResult:
    """McNemar's exact test, with Bonett and Price's interval, which has width even without discordant cases."""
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
    return TestResult(Interval(se, lower, upper, "mcnemar-exact"), p_value)


def moments_of_differences(
    values: Sequence[Floats], weights: Weights, group: Ints, groups: int
) -> Iterator[tuple[tuple[int, int], Moments]]:
    """The moments of each pair of models' difference in each group. One matrix product holds all pairs."""
    total, by_squares = np.zeros((2, groups, len(values)))
    products = np.zeros((groups, len(values), len(values)))
    of_groups = enumerate(Grouping(group, []).rows)
    pieces = [(own_group, rows[few]) for own_group, rows in of_groups for few in stretches(len(rows), _ROWS_AT_ONCE)]
    for own_group, rows in pieces:
        table = np.stack([own[rows] for own in values])
        table -= table[0].copy()  # what all models share cancels here, before it is squared
        weight = np.ones(len(rows)) if weights.weight is None else weights.weight[rows]
        squares = weight if weights.squares is None else weights.squares[rows]
        total[own_group] += np.einsum("mr,r->m", table, weight)
        by_squares[own_group] += np.einsum("mr,r->m", table, squares)
        table *= np.sqrt(squares)
        products[own_group] += table @ table.T
    for a, b in combinations(range(len(values)), 2):
        both = products[:, a, a] + products[:, b, b]
        squared = both - 2 * products[:, a, b]
        squared[squared <= both * CANCELLED] = 0
        yield (a, b), Moments(total[:, a] - total[:, b], by_squares[:, a] - by_squares[:, b], squared)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values, kind="stable")
    tests_left = np.arange(len(order), 0, -1)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * tests_left).clip(0, 1)
    return list(adjusted.tolist())


class Rate(NamedTuple):
    value: float
    trials: float


def trials_of_wilson(value: float, lower: float, upper: float, z: float) -> float:
    """The number of trials behind a Wilson interval, from the limit that lies further from the value."""
    limit = lower if value - lower > upper - value else upper
    return z * z * limit * (1 - limit) / (limit - value) ** 2


def fisher_p(first: Rate, second: Rate) -> float:
    """Fisher's exact test, as twice the smaller tail, on the whole counts that are nearest to the rates."""
    # The table [[a, b], [c, d]] has the higher rate first. It is rounded twice, so that all engines take a half alike.
    rates = sorted((first, second), reverse=True)
    a, b, c, d = (round(round(share * trials, 6)) for value, trials in rates for share in (value, 1 - value))
    margins, total = (a + b, c + d, a + c, b + d), a + b + c + d
    if a * d <= b * c:
        return 1.0
    variance = math.prod(margins) / (total * total * (total - 1))
    if variance > _LARGEST_EXACT_VARIANCE:
        excess = (a * d - b * c) / total
        return two_sided_p(max(excess - 0.5, 0) / math.sqrt(variance))
    chance = math.exp(_log_choose(a + b, a) + _log_choose(c + d, c) - _log_choose(total, a + c))
    tail = chance
    while chance > tail * 1e-16:
        chance *= b * c / ((a + 1) * (d + 1))
        a, b, c, d = a + 1, b - 1, c - 1, d + 1
        tail += chance
    return min(2 * tail, 1.0)


class SliceValues(NamedTuple):
    """A metric's value and its variance in each slice of a slicing."""

    value: Floats
    spread: Floats  # a proportion's 1 / trials, or else the variance

    def take(self, chosen: Mask) -> "SliceValues":
        return SliceValues(self.value[chosen], self.spread[chosen])


def mean_of_the_rest(slices: SliceValues, weight: Floats) -> SliceValues:
    """The weighted mean of all other slices, for each slice."""
    other_weight = _sum_of_others(weight)
    value = np.minimum(_sum_of_others(slices.value * weight) / other_weight, slices.value.max())
    return SliceValues(value, _sum_of_others(weight**2 * slices.spread) / other_weight**2)


def proportion_is_lower(own: SliceValues, rest: SliceValues, alpha: float) -> Mask:
    """Whether each slice's rate is lower than the rest's, by Clopper–Pearson limits that MOVER joins.

    Those limits hold in the far tails that many slices push the test into.
    """
    from scipy.special import betaincinv

    hits, misses = own.value / own.spread, (1 - own.value) / own.spread
    upper = np.where(own.value < 1, betaincinv(hits + 1, misses + 1e-9, 1 - alpha), 1)
    hits, misses = rest.value / rest.spread, (1 - rest.value) / rest.spread
    lower = np.where(rest.value > 0, betaincinv(hits + 1e-9, misses + 1, alpha), 0)
    return rest.value - own.value > np.hypot(upper - own.value, rest.value - lower)


def normal_is_lower(own: SliceValues, rest: SliceValues, alpha: float) -> Mask:
    z = NormalDist().inv_cdf(1 - alpha)
    return rest.value - own.value > z * np.sqrt(own.spread + rest.spread) + ROUNDING


class RateTest(NamedTuple):
    """Tests of whether an observed rate agrees with a predicted one."""

    observed: float
    predicted: float
    trials: float  # as many independent, equal cases would tell as much. It need not be whole
    df: float | None = None  # of freedom, where `trials` was estimated from clusters or folds

    def at_least(self) -> float:
        """P(X ≥ D) for D positives, if X is binomial."""
        hits, misses = self._counts()
        return self._beta_below(hits, misses + 1, self.predicted) if hits else 1.0

    def at_most(self) -> float:
        """P(X ≤ D) for D positives, if X is binomial."""
        hits, misses = self._counts()
        return self._beta_below(misses, hits + 1, 1 - self.predicted) if misses else 1.0

    def jeffreys(self) -> float:
        """The probability, under Jeffreys' prior, that the true rate is no higher than the predicted one."""
        hits, misses = self._counts()
        return self._beta_below(hits + 0.5, misses + 0.5, self.predicted)

    def likelihood_ratio(self) -> float:
        """The two-sided p-value, corrected for continuity. It is close to the binomial test's, and needs no SciPy."""
        gap = abs(self.observed - self.predicted) - 0.5 / self.trials
        if gap <= 0:
            return 1.0
        if not 0 < self.predicted < 1:
            return 0.0
        rate = self.predicted + math.copysign(gap, self.observed - self.predicted)
        divergence = 0.0
        for seen, expected in ((rate, self.predicted), (1 - rate, 1 - self.predicted)):
            if seen > 0:
                divergence += seen * (math.log(seen) - math.log(expected))
        return two_sided_p(math.sqrt(max(2 * self.trials * divergence, 0.0)), self.df)

    def _counts(self) -> tuple[float, float]:
        return self.observed * self.trials, (1 - self.observed) * self.trials

    def _beta_below(self, a: float, b: float, limit: float) -> float:
        from scipy.special import betainc, stdtr

        tail = float(betainc(a, b, limit))
        if self.df is None:
            return tail
        # The same distance in standard errors, read off Student's t.
        return float(stdtr(self.df, NormalDist().inv_cdf(min(max(tail, 1e-300), 1 - 1e-16))))


def _largest_step(statistic: Statistic, labels: Totals) -> float:
    """The most that one typical case of any class moves the value by turning from right to wrong."""
    if statistic.influence is None:
        return statistic.step
    classes, true = len(labels.weight), np.flatnonzero(labels.weight)
    abstains = statistic.hit_rate and statistic.hit_rate.any_answer
    wrong = np.full(len(true), classes) if abstains else (true + 1) % classes
    with np.errstate(invalid="ignore"):
        slopes = np.abs(statistic.influence(true, true) - statistic.influence(true, wrong))
    # A root's infinite slope at an empty cell is no measure of what a whole case does.
    is_usable = slopes * labels.weight.sum() < _AS_GOOD_AS_INFINITE * max(abs(statistic.value), 1)
    return float((slopes * labels.squares[true] / labels.weight[true]).max(where=is_usable, initial=0.0))


def _log_choose(n: int, k: int) -> float:
    """The log of a binomial coefficient, also where a difference of log factorials would be rounding error."""
    k = min(k, n - k)
    if n < 1e7 or k > n / 1e4:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)
    return k * math.log(n - (k - 1) / 2) - math.lgamma(k + 1)


def _sum_of_others(terms: Floats) -> Floats:
    """The sum of all other terms, for each term. Subtracting a much larger one would leave only rounding error."""
    up_to, from_on = np.cumsum(terms), np.cumsum(terms[::-1])[::-1]
    return np.append(0, up_to[:-1]) + np.append(from_on[1:], 0)
