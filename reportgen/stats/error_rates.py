"""Error rates of groups of cases, and Fisher's test of one group against the rest."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, Ints, Totals, total_by

_TERMS = 200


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
        logs: Floats = gammaln(some + others + 1) - gammaln(some + 1) - gammaln(others + 1)
        return logs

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


def over_classes(inside: ErrorRates, outside: ErrorRates) -> tuple[ErrorRates, ErrorRates]:
    """Pools arrays of (classes, comparisons) over the classes, so that both sides have the same mix of them.

    The mix is Mantel and Haenszel's. A class that one side lacks has no say.
    """
    shared = (inside.trials > 0) & (outside.trials > 0)
    mix = _ratio_or_zero(inside.trials * outside.trials, inside.trials + outside.trials) * shared
    mix = _ratio_or_zero(mix, mix.sum(axis=0))

    def mixed(side: ErrorRates) -> ErrorRates:
        variance = _ratio_or_zero(mix**2, side.trials).sum(axis=0)
        return ErrorRates(
            np.minimum((mix * side.rate).sum(axis=0), 1), _ratio_or_zero(np.ones_like(variance), variance)
        )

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

    def without(self, part: Errors) -> Errors:
        return Errors(self.all.without(part.all), self.wrong.without(part.wrong))

    @property
    def rate(self) -> Floats:
        rate = np.minimum(_ratio_or_zero(self.wrong.weight, self.all.weight), 1)
        return np.where((self.wrong.cases == self.all.cases) & (self.all.cases > 0), 1, rate)

    @property
    def squared_residuals(self) -> Floats:
        """Σ w² (error − rate)²"""
        rate, of_right = self.rate, np.maximum(self.all.squares - self.wrong.squares, 0)
        return self.wrong.squares * (1 - rate) ** 2 + of_right * rate**2

    def as_independent(self, repeats: int) -> ErrorRates:
        """The rates with Kish's size, or less where the errors are heavy. All `repeats` of a case are one trial."""
        rate, trials = self.rate, self.all.cases
        if not self.all.unweighted:
            kish = np.minimum(_ratio_or_zero(self.all.weight**2, self.all.squares), trials)
            trials = np.minimum(kish, _trials_by_variance(rate, self.all.weight, self.squared_residuals, kish))
        return ErrorRates(rate, trials / repeats)


@dataclass(frozen=True)
class ByCluster:
    """The weight of some cases in each cluster, and that of the errors among them."""

    weight: Floats
    wrong: Floats

    @classmethod
    def of(cls, cluster: Ints, clusters: int, weight: Floats, wrong_weight: Floats) -> ByCluster:
        return cls(total_by(cluster, weight, clusters), total_by(cluster, wrong_weight, clusters))

    def without(self, part: ByCluster) -> ByCluster:
        is_left = self.weight - part.weight > ROUNDING * self.weight
        return ByCluster((self.weight - part.weight) * is_left, np.maximum(self.wrong - part.wrong, 0) * is_left)

    def correlation(self, squares: float, squared_residuals: float) -> float:
        """The intraclass correlation of the errors. The arguments are sums over the same cases, one by one."""
        rate = self.wrong.sum() / self.weight.sum()
        of_pairs = rate * (1 - rate) * ((self.weight**2).sum() - squares)
        if of_pairs <= ROUNDING * squares:
            return 0.0
        together = ((self.wrong - rate * self.weight) ** 2).sum() - squared_residuals
        return float(np.clip(together / of_pairs, 0, 1))

    def trials(self, squares: float, correlation: float, tail: float) -> float:
        """The effective sample size: the lesser of what the dataset's `correlation` and these clusters' variance allow.

        That variance is itself unsure, so it is widened by (t / z)² at the `tail` that the test reaches into, as Korn
        and Graubard do. But no widening makes a cluster count for less than one trial.
        """
        from scipy.special import ndtri, stdtrit

        held = self.weight > 0
        total = self.weight.sum()
        shares, wrong = self.weight[held] / total, self.wrong[held] / total
        rate, clusters = min(wrong.sum(), 1), 1 / (shares**2).sum()
        if clusters < 1.5:
            return 1.0
        by_correlation = 1 / (correlation / clusters + (1 - correlation) * squares / total**2)
        variance = ((wrong - rate * shares) ** 2 / (1 - shares)).sum()  # HC2
        varies = rate * (1 - rate) > ROUNDING and variance > 0
        by_variance = rate * (1 - rate) / variance if varies else by_correlation
        widened = by_variance * (ndtri(tail) / stdtrit(clusters - 1, tail)) ** 2
        return float(min(by_correlation, by_variance, max(widened, clusters)))


def _ratio_or_zero(top: Floats, bottom: Floats) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.zeros_like(top, dtype=float), where=bottom > 0)
    return ratio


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


def _trials_by_variance(rate: Floats, weight: Floats, squared_residuals: Floats, at_the_edge: Floats) -> Floats:
    """The number of trials that gives the rate the variance that it shows. At 0 and 1 it shows none."""
    of_one_trial = rate * (1 - rate)
    varies = (of_one_trial > ROUNDING) & (squared_residuals > 0)
    return np.where(varies, _ratio_or_zero(of_one_trial * weight**2, squared_residuals), at_the_edge)
