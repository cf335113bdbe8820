"""Error rates of groups of cases, and Fisher's test of one group against the rest."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, Ints, Mask, Totals, ratio_or_zero, total_by
from reportgen.stats.batch import Weights

_TERMS = 200
LEAST_CLUSTERS = 5  # a slice of fewer would show how the model does on one patient or device
CALIBRATED_ABOVE = 0.004  # a p-value. It is small because a model wrongly doubted loses the benefit of its calibration
_SAME_ERRORS = 1.1  # an odds ratio of errors to those expected that is too near 1 to speak of
# Real ROC curves are not quite binormal.
_SAME_SEPARATION = 0.9  # a ratio of two d-primes
_STRONGEST_PULL = 1.25  # of a base rate on an error rate, against that on a binormal curve
_LEAST_SEPARATION = 0.3
_MOST_OF_POOLING = 0.6  # the share of a squared d-prime that may be put down to it
SECOND_TESTS = 0.3  # their share of 1 − level


class ErrorRates(NamedTuple):
    """The error rates on one side of many comparisons. `trials` is the effective sample size of each."""

    rate: Floats
    trials: Floats

    def take(self, index: Any) -> ErrorRates:
        return ErrorRates(self.rate[index], self.trials[index])


def log_p_of_more_errors(inside: ErrorRates, outside: ErrorRates, of_interest: float) -> Floats:
    """The log of the one-sided p-value; or 0, where that is surely above `of_interest`. Counts need not be whole."""
    from scipy.special import gammaln

    def log_choose(some: Floats, others: Floats) -> Floats:
        return gammaln(some + others + 1) - gammaln(some + 1) - gammaln(others + 1)

    log_p = np.zeros(len(inside.rate))
    worse = np.flatnonzero(inside.rate > outside.rate)
    wrong, others_wrong = (inside.rate * inside.trials)[worse], (outside.rate * outside.trials)[worse]
    right, others_right = inside.trials[worse] - wrong, outside.trials[worse] - others_wrong
    of_this_table = log_choose(wrong, right) + log_choose(others_wrong, others_right)
    of_this_table -= log_choose(wrong + others_wrong, right + others_right)
    rare = of_this_table <= of_interest  # a p-value is at least the chance of its own table
    tail = _tail(wrong[rare], right[rare], others_wrong[rare], others_right[rare])
    log_p[worse[rare]] = np.minimum(of_this_table[rare] + np.log(tail), 0)
    return log_p


def log_p_with_other_error(log_p: Floats, of_other_class: Floats) -> Floats:
    """A slice that ranks badly has more errors of both kinds, so the clearer kind may take Fisher's combination.

    That is a further test. It pays with a factor of 2, and with the slack of the exact ones.
    """
    product = log_p + of_other_class
    combined = product + np.log1p(-product) + np.log(2)
    return np.where(log_p <= of_other_class, np.minimum(log_p, combined), log_p)


def over_classes(inside: ErrorRates, outside: ErrorRates) -> tuple[ErrorRates, ErrorRates]:
    """Pools arrays of (classes, comparisons) over the classes, so that both sides have the same mix of them.

    The mix is Mantel and Haenszel's. A class that one side lacks has no say.
    """
    shared = (inside.trials > 0) & (outside.trials > 0)
    mix = ratio_or_zero(inside.trials * outside.trials, inside.trials + outside.trials) * shared
    mix = ratio_or_zero(mix, mix.sum(axis=0))

    def mixed(side: ErrorRates) -> ErrorRates:
        variance = ratio_or_zero(mix**2, side.trials).sum(axis=0)
        return ErrorRates(np.minimum((mix * side.rate).sum(axis=0), 1), ratio_or_zero(1, variance))

    return mixed(inside), mixed(outside)


@dataclass
class Errors:
    """The sizes of some groups, and of the part of each that a model gets wrong."""

    all: Totals
    wrong: Totals

    def merge(self, other: Errors) -> None:
        # Not in place: several models may share `all`.
        self.all, self.wrong = self.all.each(np.add, other.all), self.wrong.each(np.add, other.wrong)

    def each(self, change: Callable[[Floats], Floats]) -> Errors:
        return Errors(self.all.each(change), self.wrong.each(change))

    def take(self, index: Any) -> Errors:
        return self.each(lambda sums: sums[index])

    def without(self, part: Errors) -> Errors:
        return Errors(self.all.without(part.all), self.wrong.without(part.wrong))

    @property
    def rate(self) -> Floats:
        rate = np.minimum(ratio_or_zero(self.wrong.weight, self.all.weight), 1)
        return np.where((self.wrong.cases == self.all.cases) & (self.all.cases > 0), 1, rate)

    def as_independent(self, repeats: int) -> ErrorRates:
        """The rates with Kish's size, or less where the errors are heavy. All `repeats` of a case are one trial."""
        rate, trials = self.rate, self.all.cases
        if not self.all.unweighted:
            kish = np.minimum(ratio_or_zero(self.all.weight**2, self.all.squares), trials)
            of_right = np.maximum(self.all.squares - self.wrong.squares, 0)
            residuals = self.wrong.squares * (1 - rate) ** 2 + of_right * rate**2  # Σ w² (error − rate)²
            # As many trials would give the rate the variance that it shows. At 0 and 1 it shows none.
            by_variance = ratio_or_zero(rate * (1 - rate) * self.all.weight**2, residuals)
            trials = np.where((rate * (1 - rate) > ROUNDING) & (residuals > 0), np.minimum(kish, by_variance), kish)
        return ErrorRates(rate, trials / repeats)


def beyond_base_rates(
    inside: Errors, outside: Errors, tested: Ints, unevenness: Floats, repeats: int, alpha: float
) -> Mask:
    """Whether a group's higher error rate on the class `tested` is more than other base rates would give.

    The sums are of (classes, comparisons). Where a class is rarer, the best model misses more of it: on a binormal ROC
    curve the probit of the error rate rises by the fall in the class's log odds, over d-prime. So either the rate must
    be higher than that, or the group's d-prime lower than the rest's.

    A rest that pools groups looks better than any of them. `unevenness` is the variance of their log odds: it adds to
    the square of d-prime, and half of it to the log odds at which the average case of the class lies.
    """
    from scipy.special import ndtri

    own, rest = (_TwoClasses(side, tested, repeats) for side in (inside, outside))
    variances, z = own.variances + rest.variances, -ndtri(alpha)
    own_apart, pooled_apart = own.probits.sum(axis=0), rest.probits.sum(axis=0)
    unevenness = np.minimum(unevenness, _MOST_OF_POOLING * pooled_apart**2)
    rest_apart = np.sign(pooled_apart) * np.sqrt(pooled_apart**2 - unevenness)
    pull = _STRONGEST_PULL / np.maximum(rest_apart, _LEAST_SEPARATION)
    excess = rest.probits[0] - own.probits[0] - pull * (rest.log_odds + unevenness / 2 - own.log_odds)
    errs_more = excess > z * np.sqrt(variances[0] + pull**2 * (own.odds_variance + rest.odds_variance))
    separates_less = _SAME_SEPARATION * rest_apart - own_apart > z * np.sqrt(variances.sum(axis=0))
    return errs_more | separates_less | (own.is_only_class & rest.is_only_class)


def variance_of_log_odds(sizes: Totals) -> Floats:
    """For each class, how much its log odds vary between some groups, beyond noise. `sizes` is of (classes, groups)."""
    cases, weight = sizes.cases.sum(axis=0), sizes.weight.sum(axis=0)
    own = cases * ratio_or_zero(sizes.weight, weight) + 0.5
    others, shares = cases + 1 - own, ratio_or_zero(weight, weight.sum())
    log_odds = np.log(own / others)
    squares = (log_odds - (log_odds @ shares)[:, np.newaxis]) ** 2
    return np.maximum((squares - (1 - shares) * (1 / own + 1 / others)) @ shares, 0)


def against_expected(errors: Errors, expected: Floats, repeats: int) -> tuple[Floats, Mask]:
    """Sets errors against the weight of them that a model's own probabilities foresee.

    Gives the binomial p-value of so many errors, and whether they are as many as expected, within noise.
    """
    from scipy.special import betainc

    rate, trials = errors.as_independent(repeats)
    chance = np.clip(ratio_or_zero(expected, errors.all.weight), 0, 1)
    wrong, right = rate * trials, (1 - rate) * trials
    above, below = rate * (1 - chance), chance * (1 - rate)  # their ratio is the odds ratio
    p_of_more = np.where(above > _SAME_ERRORS * below, betainc(wrong, right + 1, chance), 1)
    p_of_fewer = np.where(below > _SAME_ERRORS * above, betainc(right, wrong + 1, 1 - chance), 1)
    return p_of_more, 2 * np.minimum(p_of_more, p_of_fewer) > CALIBRATED_ABOVE


class _TwoClasses:
    """One side of some comparisons, as the tested class and all others. Each count has half a case added."""

    def __init__(self, errors: Errors, tested: Ints, repeats: int) -> None:
        from scipy.special import ndtri

        is_tested = np.arange(len(errors.all.cases))[:, np.newaxis] == tested
        errors = errors.each(lambda sums: np.stack([sums.sum(0, where=is_tested), sums.sum(0, where=~is_tested)]))
        rate, trials = errors.as_independent(repeats)
        right = ((1 - rate) * trials + 0.5) / (trials + 1)
        self.probits = ndtri(right)  # in (2, comparisons). The two add up to d-prime
        self.variances = right * (1 - right) / (trials + 1) * 2 * np.pi * np.exp(self.probits**2)
        of_a_trial = ratio_or_zero(errors.all.weight, trials)
        heavier = np.where(of_a_trial.all(axis=0), ratio_or_zero(of_a_trial[0], of_a_trial[1]), 1)
        self.log_odds = np.log(heavier * (trials[0] + 0.5) / (trials[1] + 0.5))  # of the tested class
        self.odds_variance = (1 / (trials + 0.5)).sum(axis=0)
        self.is_only_class = trials[1] == 0


class ClusteredErrors:
    """The errors of rows that come in clusters, which make some of them tell less than their number."""

    def __init__(self, cluster: Ints, wrong: Mask, weights: Weights) -> None:
        # The clusters that occur among these rows are numbered anew from 0, without a sort.
        self._cluster = ((np.bincount(cluster) > 0).cumsum() - 1)[cluster]
        self._weight = np.ones(len(cluster)) if weights.weight is None else weights.weight
        self._squares = self._weight if weights.squares is None else weights.squares
        self._wrong = self._weight * wrong
        weight, errors = np.bincount(self._cluster, self._weight), np.bincount(self._cluster, self._wrong)
        self._by_cluster = weight, errors
        rate, self._all_squares = errors.sum() / weight.sum(), float(self._squares.sum())
        of_pairs = rate * (1 - rate) * ((weight**2).sum() - self._all_squares)
        together = ((errors - rate * weight) ** 2).sum() - (self._squares * (wrong - rate) ** 2).sum()
        # The intraclass correlation of the errors.
        self._correlation = np.clip(together / of_pairs, 0, 1) if of_pairs > ROUNDING * self._all_squares else 0.0

    def log_p(self, rows: Ints, inside: ErrorRates, outside: ErrorRates, log_alpha: float) -> float:
        """`log_p_of_more_errors` of some `rows` against the rest, with no more trials than the clusters allow."""
        all_weight, all_wrong = self._by_cluster
        weight = total_by(self._cluster[rows], self._weight[rows], len(all_weight))
        wrong = total_by(self._cluster[rows], self._wrong[rows], len(all_weight))
        is_left = all_weight - weight > ROUNDING * all_weight
        if min(np.count_nonzero(weight), np.count_nonzero(is_left)) < LEAST_CLUSTERS:
            return 0.0
        squares, tail = float(self._squares[rows].sum()), math.exp(log_alpha)
        other_weight, other_wrong = (all_weight - weight) * is_left, np.maximum(all_wrong - wrong, 0)
        inside = self._limited(inside, weight, wrong, squares, tail)
        outside = self._limited(outside, other_weight, other_wrong, max(self._all_squares - squares, 0), tail)
        return log_p_of_more_errors(inside, outside, log_alpha).item()

    def _limited(self, side: ErrorRates, weight: Floats, wrong: Floats, squares: float, tail: float) -> ErrorRates:
        """A side with no more trials than the correlation and the variance of its clusters' sums allow.

        That variance is itself unsure, so it is widened by (t / z)² at the `tail` that the test reaches into, as Korn
        and Graubard do. But no widening makes a cluster count for less than one trial.
        """
        from scipy.special import ndtri, stdtrit

        held, total = weight > 0, weight.sum()
        shares, wrong = weight[held] / total, wrong[held] / total
        rate, clusters = min(wrong.sum(), 1), 1 / (shares**2).sum()
        if clusters < 1.5:
            return ErrorRates(side.rate, np.minimum(side.trials, 1))
        by_correlation = 1 / (self._correlation / clusters + (1 - self._correlation) * squares / total**2)
        variance = ((wrong - rate * shares) ** 2 / (1 - shares)).sum()  # HC2
        varies = rate * (1 - rate) > ROUNDING and variance > 0
        by_variance = rate * (1 - rate) / variance if varies else by_correlation
        widened = by_variance * (ndtri(tail) / stdtrit(clusters - 1, tail)) ** 2
        return ErrorRates(side.rate, np.minimum(side.trials, min(by_correlation, by_variance, max(widened, clusters))))


def side_by_side(columns: list[Totals]) -> Totals:
    """Joins sums of (classes, groups) into one table."""
    return columns[0].each(lambda *sums: np.hstack(sums), *columns[1:])


def _tail(wrong: Floats, right: Floats, others_wrong: Floats, others_right: Floats) -> Floats:
    """The chance of this table or a more extreme one, over that of this table."""
    total, term, ratio = np.ones(len(wrong)), np.ones(len(wrong)), np.zeros(len(wrong))
    for moved in range(_TERMS):
        ratio = np.maximum(right - moved, 0) * np.maximum(others_wrong - moved, 0)
        ratio /= (wrong + moved + 1) * (others_right + moved + 1)
        term *= ratio
        total += term
        if not (term > 1e-17 * total).any():
            break
    # The ratios only fall, so a geometric series bounds the terms that are left.
    return total + term * ratio / np.maximum(1 - ratio, 1e-300)
