"""A weighted logistic regression, by Newton's method."""

import math
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, dot
from reportgen.stats.logistic.sums import Points

_MOST_STEPS = 100
_MOST_HALVINGS = 60
_LONGEST_STEP = 20.0  # in logits, beyond the size of the largest
_SAFE_STEP = 1.0  # one that moves no logit further always improves the fit
_SETTLED = 1e-7  # a step this small leaves an error of about its square


class Fit(NamedTuple):
    coefficients: Floats
    inverse_information: Floats
    sandwich: Floats  # the covariance that the residuals show
    if_model_holds: Floats  # the covariance if outcomes vary as the fitted probabilities say


class Fitted(NamedTuple):
    """What a linear predictor says of each case."""

    residual: Floats  # y − μ
    variance: Floats  # μ (1 − μ)


def fitted(predictor: Floats, sign: Floats) -> Fitted:
    """`sign` is 1 for a positive and −1 for a negative. No digits are lost where μ is near 0 or 1."""
    margin = sign * predictor
    odds = np.exp(-np.abs(margin))  # of the less likely outcome
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    return Fitted(sign * np.where(margin > 0, rarer, likelier), rarer * likelier)


def residuals(predictor: Floats, outcome: Floats) -> Floats:
    """As in `fitted`, at half the work."""
    sign = 2 * outcome - 1
    with np.errstate(over="ignore"):
        return sign / (1 + np.exp(sign * predictor))


def log_odds_of(points: Points) -> float:
    return math.log(dot(points.mass, points.outcome)) - math.log(dot(points.mass, 1 - points.outcome))


def regress(points: Points, terms: Floats, start: Floats, offset: Floats | float = 0.0) -> Fit | None:
    """`terms` is indexed by [coefficient, point]. None if the likelihood has no maximum that can be found."""
    coefficients, sign, weighted_terms = start, 2 * points.outcome - 1, terms * points.mass
    predictor = offset + np.einsum("k,ki->i", start, terms)
    for _ in range(_MOST_STEPS):
        cases = fitted(predictor, sign)
        inverse = _inverse(_cross_products(terms, points.mass * cases.variance))
        if inverse is None:
            return None
        step = inverse @ np.einsum("ki,i->k", weighted_terms, cases.residual)
        change = np.einsum("k,ki->i", step, terms)
        distance = np.abs(change)
        is_settled = bool((distance <= _SETTLED * (1 + np.abs(predictor))).all())
        if not distance.max() <= _SAFE_STEP:
            share = _share_that_helps(sign * predictor, sign * change, points.mass)
            if share is None:
                return None
            step, change = share * step, share * change
        coefficients, predictor = coefficients + step, predictor + change
        if is_settled:
            return _with_covariances(coefficients, points, terms, fitted(predictor, sign))
    return None


def _share_that_helps(margin: Floats, change: Floats, mass: Floats) -> float | None:
    """Of a long step: it is halved until the fit is no worse. `margin` is the logit of each case's own outcome."""
    # Where the likelihood is nearly flat, a step can be too long for any number of halvings.
    share = min(float((np.abs(margin).max() + _LONGEST_STEP) / np.abs(change).max()), 1.0)
    most_loss = _loss(margin, mass) * (1 + 1e-12)
    for _ in range(_MOST_HALVINGS):
        if _loss(margin + share * change, mass) <= most_loss:
            return share
        share /= 2
    return None


def _loss(margin: Floats, mass: Floats) -> float:
    return dot(mass, np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0))


def _with_covariances(coefficients: Floats, points: Points, terms: Floats, cases: Fitted) -> Fit | None:
    inverse = _inverse(_cross_products(terms, points.mass * cases.variance))
    if inverse is None:
        return None
    sandwich = inverse @ _cross_products(terms, points.squares * cases.residual**2) @ inverse
    if_model_holds = inverse @ _cross_products(terms, points.squares * cases.variance) @ inverse
    return Fit(coefficients, inverse, sandwich, if_model_holds)


def _cross_products(terms: Floats, weights: Floats) -> Floats:
    """Unlike BLAS, einsum gives the same bits on any number of threads."""
    products: Floats = np.einsum("ji,ki->jk", terms * weights, terms)
    return products


def _inverse(information: Floats) -> Floats | None:
    diagonal = information.diagonal()
    if not min(diagonal.tolist()) > 1e-150:
        return None
    if len(information) == 1:
        return 1 / information
    try:
        inverse = np.asarray(np.linalg.inv(information), np.float64)
    except np.linalg.LinAlgError:
        return None
    # How much collinearity inflates each variance. Past this, rounding error would decide the fit.
    inflations = (inverse.diagonal() * diagonal).tolist()
    return inverse if all(0 < inflation < 1e10 for inflation in inflations) else None
