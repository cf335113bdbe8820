"""Weighted logistic regressions, by Newton's method. Those of many slices take their steps together."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Mask, dot
from reportgen.stats.logistic.sums import Points

_MOST_STEPS = 100
_MOST_HALVINGS = 60
_LONGEST_STEP = 20.0  # in logits, beyond the size of the largest
_SAFE_STEP = 1.0  # one that moves no logit further always improves the fit
_SETTLED = 1e-7  # a step this small leaves an error of about its square


class Regression(NamedTuple):
    points: Points
    terms: Floats  # [coefficient, point]
    start: Sequence[float]
    offset: Floats


class Fit(NamedTuple):
    coefficients: Floats
    inverse_information: Floats
    sandwich: Floats  # the covariance that the residuals show
    if_model_holds: Floats  # the covariance if outcomes vary as the fitted probabilities say


def regress(regressions: Sequence[Regression]) -> list[Fit | None]:
    """They all have as many coefficients. None where the likelihood has no maximum that can be found."""
    return _Newton(regressions).fits() if regressions else []


def residuals(predictor: Floats, outcome: Floats) -> Floats:
    """y − μ."""
    sign = 2 * outcome - 1
    with np.errstate(over="ignore"):
        return sign / (1 + np.exp(sign * predictor))


def log_odds_of(points: Points) -> float:
    return math.log(dot(points.mass, points.outcome)) - math.log(dot(points.mass, 1 - points.outcome))


class _Newton:
    """The points of all its regressions lie end to end.

    Terms and logits are turned round for the negatives, so that a *margin* is the logit of a case's own outcome.
    """

    def __init__(self, regressions: Sequence[Regression]) -> None:
        self._sizes = np.array([len(one.offset) for one in regressions])
        self._firsts = self._sizes.cumsum() - self._sizes
        sign = 2 * np.concatenate([one.points.outcome for one in regressions]) - 1
        self._mass = np.concatenate([one.points.mass for one in regressions])
        self._squares = np.concatenate([one.points.squares for one in regressions])
        self._terms = sign * np.hstack([one.terms for one in regressions])
        self._products = self._terms[:, np.newaxis] * self._terms
        self._coefficients = np.array([one.start for one in regressions])
        self._margin = sign * np.concatenate([one.offset for one in regressions]) + self._effect(self._coefficients)
        self._is_settled = np.zeros(len(regressions), bool)
        self._has_failed = np.zeros(len(regressions), bool)

    def fits(self) -> list[Fit | None]:
        for _ in range(_MOST_STEPS):
            self._step()
            if self._is_settled.all():
                break
        miss, variance = _chances(self._margin)
        inverse, is_usable = _inverses(self._sums(self._products, self._mass * variance))
        sandwich = inverse @ self._sums(self._products, self._squares * miss**2) @ inverse
        if_model_holds = inverse @ self._sums(self._products, self._squares * variance) @ inverse
        fits = map(Fit, self._coefficients, inverse, sandwich, if_model_holds)
        is_found = self._is_settled & ~self._has_failed & is_usable & self._is_beyond_rounding(inverse, miss)
        return [fit if found else None for fit, found in zip(fits, is_found, strict=True)]

    def _is_beyond_rounding(self, inverse: Floats, miss: Floats) -> Mask:
        """Errors that were made with near certainty pull both ways, and only rounding error may be left of the sum."""
        pulls = self._sums(np.abs(self._terms), self._mass * miss)
        rounding = np.finfo(np.float64).eps * np.einsum("rjk,rk->rj", np.abs(inverse), pulls)
        return np.asarray((rounding <= _SETTLED * (1 + np.abs(self._coefficients))).all(axis=1))

    def _step(self) -> None:
        miss, variance = _chances(self._margin)
        inverse, is_usable = _inverses(self._sums(self._products, self._mass * variance))
        self._has_failed |= ~is_usable
        steps = np.einsum("rjk,rk->rj", inverse, self._sums(self._terms, self._mass * miss))
        steps[self._is_settled | self._has_failed] = 0  # and from then on both count as settled
        change = self._effect(steps)
        distance = np.abs(change)
        self._is_settled = np.logical_and.reduceat(distance <= _SETTLED * (1 + np.abs(self._margin)), self._firsts)
        for index in np.flatnonzero(np.maximum.reduceat(distance, self._firsts) > _SAFE_STEP):
            own = slice(self._firsts[index], self._firsts[index] + self._sizes[index])
            share = _share_that_helps(self._margin[own], change[own], self._mass[own])
            self._has_failed[index] = not share
            steps[index] *= share
            change[own] *= share
        self._coefficients += steps
        self._margin += change

    def _effect(self, coefficients: Floats) -> Floats:
        """On each margin, of coefficients by [regression, coefficient]."""
        effect: Floats = np.einsum("ki,ki->i", coefficients.T.repeat(self._sizes, axis=1), self._terms)
        return effect

    def _sums(self, values: Floats, weights: Floats) -> Floats:
        """Over the points of each regression, which the first axis of the result then counts."""
        return np.moveaxis(np.add.reduceat(values * weights, self._firsts, axis=-1), -1, 0)


def _chances(margin: Floats) -> tuple[Floats, Floats]:
    """That of the outcome which a case did not have, and μ (1 − μ). No digits are lost where μ is near 0 or 1."""
    odds = np.exp(-np.abs(margin))  # of the less likely outcome
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    return np.where(margin > 0, rarer, likelier), rarer * likelier


def _share_that_helps(margin: Floats, change: Floats, mass: Floats) -> float:
    """Of a long step, which is halved until the fit is no worse. 0 if that never happens."""
    # Where the likelihood is nearly flat, a step can be too long for any number of halvings.
    share = min(float((np.abs(margin).max() + _LONGEST_STEP) / np.abs(change).max()), 1.0)
    most_loss = _loss(margin, mass) * (1 + 1e-12)
    for _ in range(_MOST_HALVINGS):
        if _loss(margin + share * change, mass) <= most_loss:
            return share
        share /= 2
    return 0.0


def _loss(margin: Floats, mass: Floats) -> float:
    return dot(mass, np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0))


def _inverses(informations: Floats) -> tuple[Floats, Mask]:
    """Of each regression's matrix, and whether it can be used. One that cannot is given as zeros."""
    diagonals = informations.diagonal(axis1=1, axis2=2)
    is_usable = (diagonals.min(axis=1) > 1e-150) & (np.linalg.slogdet(informations).sign != 0)
    inverses = np.zeros(informations.shape)
    inverses[is_usable] = np.linalg.inv(informations[is_usable])
    # How much collinearity inflates each variance. Past this, rounding error would decide the fit.
    inflations = inverses.diagonal(axis1=1, axis2=2) * diagonals
    is_usable &= ((inflations > 0) & (inflations < 1e10)).all(axis=1)
    inverses[~is_usable] = 0
    return inverses, is_usable
