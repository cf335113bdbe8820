"""The smooth calibration curve: a logistic regression on a restricted cubic spline of the logit."""

from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, dot, total_by
from reportgen.stats.logistic.fit import Fit, Regression, log_odds_of, regress
from reportgen.stats.logistic.sums import Points

# Harrell's quantiles for each number of knots.
_KNOTS_AT = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95), 5: (0.05, 0.275, 0.5, 0.725, 0.95)}
_CASES_FOR_KNOTS = {5: 500, 4: 100, 3: 30}  # of the rarer class
_SLACK = 1e-9  # so that rounding error does not decide whether a share is reached


class Spline(NamedTuple):
    knots: Floats  # two make a straight line
    fit: Fit

    def at(self, logits: Floats) -> tuple[Floats, Floats]:
        """The fitted logits, and their standard errors for independent cases."""
        terms = _terms(logits, self.knots)
        variances = np.einsum("ji,jk,ki->i", terms, self.fit.sandwich, terms)
        return np.einsum("k,ki->i", self.fit.coefficients, terms), np.sqrt(np.maximum(variances, 0))


class Balanced:
    """The distribution of the logits with both classes weighing the same, so that a rare one has its say."""

    def __init__(self, points: Points) -> None:
        self._points = Points(*(values[points.mass > 0] for values in points))
        logit, outcome, mass, _ = self._points
        shares = mass / np.where(outcome == 1, dot(mass, outcome), dot(mass, 1 - outcome)) / 2
        order = np.argsort(logit, kind="stable")
        self._logits, self._reached = logit[order], shares[order].cumsum()

    def quantiles(self, shares: Floats) -> Floats:
        return self._logits[self._reached.searchsorted(shares - _SLACK)]

    def groups(self, count: int) -> tuple[Floats, Floats]:
        """The mean probability and the share of positives in each of at most `count` groups of equal weight."""
        logit, outcome, mass, _ = self._points
        tops = self.quantiles(np.arange(1, count) / count)
        group = (tops + _SLACK * (1 + np.abs(tops))).searchsorted(logit)
        sizes = total_by(group, mass, count)
        filled = sizes > 0
        predicted = total_by(group, mass * np.exp(-np.logaddexp(0, -logit)), count)
        return predicted[filled] / sizes[filled], total_by(group, mass * outcome, count)[filled] / sizes[filled]


def fit_spline(points: Points, balanced: Balanced, rarer_cases: float) -> Spline | None:
    """With as many knots as the cases bear, and with fewer where those give no fit."""
    candidates = [
        balanced.quantiles(np.array(_KNOTS_AT[count]))
        for count, least in _CASES_FOR_KNOTS.items()
        if rarer_cases >= least
    ]
    candidates.append(balanced.quantiles(np.array([0.0, 1.0])))
    for knots in candidates:
        if np.diff(knots).min() <= 1e-6 * (knots[-1] - knots[0]):
            continue
        start = [log_odds_of(points)] + [0.0] * (len(knots) - 1)
        (fit,) = regress([Regression(points, _terms(points.logit, knots), start, np.zeros(len(points.logit)))])
        if fit:
            return Spline(knots, fit)
    return None


def _terms(logits: Floats, knots: Floats) -> Floats:
    """Cubic between the knots and straight beyond them, on a scale on which the knots run from 0 to 1."""
    x, places = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (logits, knots))
    inside, beyond = x.clip(0, 1), np.maximum(x - 1, 0)

    def bend(place: float) -> Floats:
        """(x − place)³ from there to the last knot, and then along its tangent."""
        cubic: Floats = np.maximum(inside - place, 0) ** 3 + 3 * (1 - place) ** 2 * beyond
        return cubic / (1 - place)

    curved = [bend(place) - bend(places[-2]) for place in places[:-2]]
    return np.stack([np.ones(len(x)), x, *curved])
