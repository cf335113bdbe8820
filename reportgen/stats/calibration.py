"""Calibration bins, and logistic regressions of the outcome on the logit of a probability, from sums that merge.

The smooth calibration curve is such a regression on a restricted cubic spline of the logit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Mask, Moments, Sums, Totals, dot, total_by
from reportgen.stats.batch import Weights
from reportgen.stats.scores import Forecast, sigmoid
from reportgen.stats.statistic import CertainCounts

BINS = 10
MISS, HIT = 0, 1

LARGEST_LOGIT = 1e12  # one further out stands for a probability of 0 or 1
_NARROWEST = 2.0**-30
_MOST_FILLED = 512
_MOST_SPANNED = 2**14  # from the lowest bin to the highest, filled or not
_EVEN_UP_TO = 32.0  # beyond this logit, bins widen in step with it
_CANCELLED = 1e-14  # a variance that is a smaller share of the mean square is rounding error
_COARSEST_ROUNDING = 0.005  # of a probability saved with two decimals

WEIGHT, SQUARES = 0, 1
AT_ZERO, AT_ONE = 0, 1

_MOST_STEPS = 100
_MOST_HALVINGS = 60
_LONGEST_STEP = 20.0  # in logits, beyond the size of the largest
_SAFE_STEP = 1.0  # one that moves no logit further always improves the fit
_SETTLED = 1e-7  # a step this small leaves an error of about its square

# The cases of the rarer class that each number of knots needs, and Harrell's quantiles for them.
_KNOTS = ((500, (0.05, 0.275, 0.5, 0.725, 0.95)), (100, (0.05, 0.35, 0.65, 0.95)), (30, (0.1, 0.5, 0.9)), (0, (0, 1)))
_SLACK = 1e-9  # so that rounding error does not decide whether a share is reached


@dataclass
class CalibrationBins(Sums):
    """Predicted probabilities and outcomes in equal-width bins. Each array is indexed by [bin, MISS or HIT]."""

    totals: Totals
    predicted: Moments

    @classmethod
    def of(cls, forecast: Forecast, weights: Weights) -> Self:
        index = bin_and_outcome(forecast)
        totals = weights.totals(index, 2 * BINS)
        predicted = weights.moments(index, 2 * BINS, forecast.claims.probability)
        return cls(totals.reshape(BINS, 2), predicted.reshape(BINS, 2))


def bin_and_outcome(forecast: Forecast) -> Ints:
    """Each row's place in a flattened array of [bin, MISS or HIT]."""
    probability, outcome = forecast.claims
    # The slack lets a score reach the edge that is written the same way: 0.7 in float32, or 1 − 0.9.
    slack = 2e-15 if forecast.scale.lower else 0.0
    if forecast.scale.precision != "float64":
        slack = 3e-7
    return 2 * np.minimum(probability * BINS + slack, BINS - 1).astype(np.intp) + outcome


class Points(NamedTuple):
    """Weighted cases. One with a weight of 0 counts only in a variance."""

    logit: Floats
    outcome: Floats  # 0 or 1
    weight: Floats  # Σ w
    squares: Floats  # Σ w²

    def log_odds(self) -> float:
        return math.log(dot(self.weight, self.outcome)) - math.log(dot(self.weight, 1 - self.outcome))


class CertainErrors(NamedTuple):
    """The cases that were given a probability of 0, or those given 1, where some of them turned out otherwise."""

    side: int  # AT_ZERO or AT_ONE
    cases: float
    error_rate: float
    rounding: float  # the largest chance of error that rounding could have hidden

    @property
    def logit(self) -> float:
        """The logit at which a fit places them: that of the probability within rounding that suits them best."""
        chance = max(min(self.error_rate, self.rounding), 1e-300)
        logit = math.log(chance) - math.log1p(-chance)
        return logit if self.side == AT_ZERO else -logit


@dataclass
class LogitSums:
    """Sums over fine bins of the logit, which stand in for the rows in a logistic regression.

    The bins are as narrow as two limits allow, and are joined in pairs when more rows break one. Their width therefore
    follows from all the rows together, however these were split into batches.
    """

    doublings: int  # of the narrowest width
    bins: Ints  # the numbers of those that are filled, rising
    # Σ w, Σ w x and Σ w x² of the logits x, indexed by [WEIGHT or SQUARES, power, bin, outcome]. SQUARES has w² for w,
    # and is there only with sampling weights.
    sums: Floats
    lowest: Floats  # logit of each outcome; infinite where it has none
    highest: Floats
    certain: Totals  # the cases with a probability of 0 or 1, which has no logit, by [AT_ZERO or AT_ONE, outcome]

    @classmethod
    def of(cls, logits: Floats, label: Ints, weights: Weights) -> Self:
        certain, sizes = Totals(*np.zeros((3, 2, 2))), np.abs(logits)
        if (is_certain := sizes > LARGEST_LOGIT).any():
            rows, kept = np.flatnonzero(is_certain), np.flatnonzero(~is_certain)
            certain = weights.take(rows).totals(2 * (logits[rows] > 0) + label[rows], 4).reshape(2, 2)
            logits, sizes, label, weights = logits[kept], sizes[kept], label[kept], weights.take(kept)
        # Far logits are binned on a log scale, so that a few of them do not widen the bins of all the others.
        positions, far = logits * (1 / _NARROWEST), np.flatnonzero(sizes > _EVEN_UP_TO)
        positions[far] = np.copysign(_EVEN_UP_TO * (1 + np.log(sizes[far] / _EVEN_UP_TO)), logits[far]) / _NARROWEST
        doublings, bins, place = _coarsened(np.floor(positions).astype(np.int64), 0)
        cell, sums = 2 * place + label, []
        for weight in [weights.weight, weights.squares] if weights.sampled else [weights.weight]:
            weighted = logits if weight is None else logits * weight
            sums.append([total_by(cell, terms, 2 * len(bins)) for terms in (weight, weighted, weighted * logits)])
        by_outcome = [logits.compress(label == outcome) for outcome in (0, 1)]
        lowest = np.array([own.min(initial=np.inf) for own in by_outcome])
        highest = np.array([own.max(initial=-np.inf) for own in by_outcome])
        return cls(doublings, bins, np.array(sums).reshape(len(sums), 3, len(bins), 2), lowest, highest, certain)

    def merge(self, other: Self) -> None:
        doublings = max(self.doublings, other.doublings)
        bins = np.concatenate([part.bins >> (doublings - part.doublings) for part in (self, other)])
        self.doublings, self.bins, place = _coarsened(bins, doublings)
        parts = np.concatenate([self.sums, other.sums], axis=2)
        kinds, filled = len(parts), len(self.bins)
        # One count adds up every kind and power of sum: each has a stretch of cells of its own.
        stretches = np.arange(kinds * 3).reshape(kinds, 3, 1, 1) * (2 * filled)
        cells = stretches + (2 * place[:, np.newaxis] + (0, 1))
        self.sums = total_by(cells.ravel(), parts.ravel(), kinds * 6 * filled).reshape(kinds, 3, filled, 2)
        self.lowest, self.highest = np.minimum(self.lowest, other.lowest), np.maximum(self.highest, other.highest)
        self.certain.merge(other.certain)

    def certain_errors(self) -> list[CertainErrors]:
        """The errors at a probability of 0 or 1. A 0 may stand for up to half of the smallest other probability."""
        found = []
        for side in (AT_ZERO, AT_ONE):
            weight = self.certain.weight[side]
            if wrong := float(weight[1 - side]):
                nearest = float(sigmoid(self.lowest.min() if side == AT_ZERO else -self.highest.max()))
                cases, rounding = float(self.certain.cases[side].sum()), min(nearest / 2, _COARSEST_ROUNDING)
                found.append(CertainErrors(side, cases, wrong / float(weight.sum()), rounding))
        return found

    def certain_counts(self) -> CertainCounts:
        fitted = sum(errors.cases for errors in self.certain_errors())
        return CertainCounts(left_out=float(self.certain.cases.sum()) - fitted, fitted=fitted)

    def for_fit(self) -> Self:
        """These sums with the cases of `certain_errors`. A side without errors stays out: it would not move a fit."""
        fitted = self
        for errors in self.certain_errors():
            weights = np.array([self.certain.weight[errors.side], self.certain.squares[errors.side]])[: len(self.sums)]
            one_bin = np.einsum("ko,p->kpo", weights, [1, errors.logit, errors.logit**2])[:, :, np.newaxis]
            logits = np.where(weights[WEIGHT] > 0, errors.logit, np.nan)
            lowest, highest = np.fmin(fitted.lowest, logits), np.fmax(fitted.highest, logits)
            fitted = replace(self, sums=np.concatenate([fitted.sums, one_bin], axis=2), lowest=lowest, highest=highest)
        return fitted

    @property
    def width(self) -> float:
        return _NARROWEST * 2.0**self.doublings

    @property
    def weight(self) -> float:
        return float(self.sums[WEIGHT][0].sum())

    def deviation(self) -> float:
        """The standard deviation of the logits."""
        weight, total, total_of_squares = self.sums[WEIGHT].sum(axis=(1, 2))
        return math.sqrt(max(total_of_squares / weight - (total / weight) ** 2, 0.0))

    def points(self) -> Points:
        """Cases with the same sums: those of a class in a bin, in halves at their mean ± their standard deviation."""
        logit, outcome, weight = _halves(self.sums[WEIGHT])
        if len(self.sums) == 1:
            return Points(logit, outcome, weight, weight)
        other_logit, other_outcome, squares = _halves(self.sums[SQUARES])
        of_weights = Points(logit, outcome, weight, np.zeros(len(weight)))
        of_squares = Points(other_logit, other_outcome, np.zeros(len(squares)), squares)
        return Points(*np.hstack([of_weights, of_squares]))


class Regression(NamedTuple):
    points: Points
    terms: Floats  # [coefficient, point]
    start: Sequence[float]
    offset: Floats
    centre: float = 0.0  # what was taken off the logits in the terms


class Fit(NamedTuple):
    coefficients: Floats
    inverse_information: Floats
    sandwich: Floats  # the covariance that the residuals show
    if_model_holds: Floats  # the covariance if outcomes vary as the fitted probabilities say


def regress(regressions: Sequence[Regression]) -> list[Fit | None]:
    """Fits weighted logistic regressions with equally many coefficients. None where no maximum can be found."""
    return _Newton(regressions).fits() if regressions else []


class _Newton:
    """Newton's method for many regressions at once, whose points lie end to end.

    Terms and logits are turned round for the negatives, so that a *margin* is the logit of a case's own outcome.
    """

    def __init__(self, regressions: Sequence[Regression]) -> None:
        self._sizes = np.array([len(one.offset) for one in regressions])
        self._firsts = self._sizes.cumsum() - self._sizes
        sign = 2 * np.concatenate([one.points.outcome for one in regressions]) - 1
        self._weight = np.concatenate([one.points.weight for one in regressions])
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
        inverse, is_usable = _inverses(self._sums(self._products, self._weight * variance))
        sandwich = inverse @ self._sums(self._products, self._squares * miss**2) @ inverse
        if_model_holds = inverse @ self._sums(self._products, self._squares * variance) @ inverse
        # Near-certain errors both ways may leave a fit that is nothing but rounding error.
        pulls = self._sums(np.abs(self._terms), self._weight * miss)
        rounding = np.finfo(np.float64).eps * np.einsum("rjk,rk->rj", np.abs(inverse), pulls)
        is_usable &= (rounding <= _SETTLED * (1 + np.abs(self._coefficients))).all(axis=1)
        fits = map(Fit, self._coefficients, inverse, sandwich, if_model_holds)
        is_found = self._is_settled & ~self._has_failed & is_usable
        return [fit if found else None for fit, found in zip(fits, is_found, strict=True)]

    def _step(self) -> None:
        miss, variance = _chances(self._margin)
        inverse, is_usable = _inverses(self._sums(self._products, self._weight * variance))
        self._has_failed |= ~is_usable
        steps = np.einsum("rjk,rk->rj", inverse, self._sums(self._terms, self._weight * miss))
        steps[self._is_settled | self._has_failed] = 0  # and from then on both count as settled
        change = self._effect(steps)
        distance = np.abs(change)
        self._is_settled = np.logical_and.reduceat(distance <= _SETTLED * (1 + np.abs(self._margin)), self._firsts)
        for index in np.flatnonzero(np.maximum.reduceat(distance, self._firsts) > _SAFE_STEP):
            own = slice(self._firsts[index], self._firsts[index] + self._sizes[index])
            share = _share_that_helps(self._margin[own], change[own], self._weight[own])
            self._has_failed[index] = not share
            steps[index] *= share
            change[own] *= share
        self._coefficients += steps
        self._margin += change

    def _effect(self, coefficients: Floats) -> Floats:
        """The effect on each margin of coefficients that are indexed by [regression, coefficient]."""
        return np.einsum("ki,ki->i", coefficients.T.repeat(self._sizes, axis=1), self._terms)

    def _sums(self, values: Floats, weights: Floats) -> Floats:
        """Sums over the points of each regression, which the first axis of the result then counts."""
        return np.moveaxis(np.add.reduceat(values * weights, self._firsts, axis=-1), -1, 0)


class Spline(NamedTuple):
    knots: Floats  # two make a straight line
    fit: Fit

    def at(self, logits: Floats) -> tuple[Floats, Floats]:
        """The fitted logits, and their standard errors for independent cases."""
        terms = _terms(logits, self.knots)
        variances = np.einsum("ji,jk,ki->i", terms, self.fit.sandwich, terms)
        return np.einsum("k,ki->i", self.fit.coefficients, terms), np.sqrt(np.maximum(variances, 0))


class BalancedLogits:
    """The distribution of the logits with both classes weighing the same, so that a rare one has its say."""

    def __init__(self, points: Points) -> None:
        self._points = Points(*(values[points.weight > 0] for values in points))
        logit, outcome, weight, _ = self._points
        shares = weight / np.where(outcome == 1, dot(weight, outcome), dot(weight, 1 - outcome)) / 2
        order = np.argsort(logit, kind="stable")
        self._logits, self._reached = logit[order], shares[order].cumsum()

    def quantiles(self, shares: Floats) -> Floats:
        return self._logits[self._reached.searchsorted(shares - _SLACK)]

    def groups(self, count: int) -> tuple[Floats, Floats]:
        """The mean probability and the share of positives in each of at most `count` groups of equal weight."""
        logit, outcome, weight, _ = self._points
        tops = self.quantiles(np.arange(1, count) / count)
        group = (tops + _SLACK * (1 + np.abs(tops))).searchsorted(logit)
        sizes = total_by(group, weight, count)
        filled = sizes > 0
        predicted = total_by(group, weight * np.exp(-np.logaddexp(0, -logit)), count)
        return predicted[filled] / sizes[filled], total_by(group, weight * outcome, count)[filled] / sizes[filled]


def fit_spline(points: Points, balanced: BalancedLogits, rarer_cases: float) -> Spline | None:
    """Fits the calibration curve with as many knots as the cases bear, and with fewer where those give no fit."""
    for least_cases, shares in _KNOTS:
        knots = balanced.quantiles(np.array(shares))
        if rarer_cases < least_cases or np.diff(knots).min() <= 1e-6 * (knots[-1] - knots[0]):
            continue
        start = [points.log_odds()] + [0.0] * (len(knots) - 1)
        (fit,) = regress([Regression(points, _terms(points.logit, knots), start, np.zeros(len(points.logit)))])
        if fit:
            return Spline(knots, fit)
    return None


def _coarsened(bins: Ints, doublings: int) -> tuple[int, Ints, Ints]:
    """Joins bins in pairs until they are within both limits: the doublings, the new bins, and each old one's place."""
    if not len(bins):
        return doublings, bins, bins
    low, high, for_span = int(bins.min()), int(bins.max()), 0
    while (high >> for_span) - (low >> for_span) >= _MOST_SPANNED:
        for_span += 1
    first = low >> for_span
    offsets = (bins >> for_span) - first
    is_filled = np.zeros(_MOST_SPANNED, bool)
    is_filled[offsets] = True
    filled_offsets = np.flatnonzero(is_filled)

    joined, for_count = filled_offsets + first, 0
    while np.count_nonzero(is_new := joined[1:] != joined[:-1]) >= _MOST_FILLED:
        joined >>= 1
        for_count += 1
    starts = np.concatenate([[True], is_new])
    place_of_offset = np.empty(_MOST_SPANNED, np.intp)
    place_of_offset[filled_offsets] = starts.cumsum() - 1
    return doublings + for_span + for_count, joined[starts], place_of_offset.take(offsets)


def _halves(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The logit, the outcome and the weight of each point. Cases that share one logit stay one point."""
    cells = np.flatnonzero(sums[0])
    weight, total, total_of_squares = sums.reshape(3, -1).take(cells, axis=1)
    outcome = (cells & 1).astype(np.float64)
    mean, mean_square = total / weight, total_of_squares / weight
    variance = mean_square - mean**2
    varies = variance > _CANCELLED * mean_square
    deviation = np.sqrt(np.where(varies, variance, 0))
    weight = np.where(varies, weight / 2, weight)
    with_halves = np.append(np.arange(len(cells)), np.flatnonzero(varies))
    return np.append(mean - deviation, (mean + deviation)[varies]), outcome[with_halves], weight[with_halves]


def _chances(margin: Floats) -> tuple[Floats, Floats]:
    """The chance of the outcome that a case did not have, and μ (1 − μ). No digits are lost near 0 or 1."""
    odds = np.exp(-np.abs(margin))  # of the less likely outcome
    likelier = 1 / (1 + odds)
    rarer = odds * likelier
    return np.where(margin > 0, rarer, likelier), rarer * likelier


def _share_that_helps(margin: Floats, change: Floats, weight: Floats) -> float:
    """The share of a long step that is left after halving it until the fit is no worse. 0 if that never happens."""
    # Where the likelihood is nearly flat, a step can be too long for any number of halvings.
    share = min(float((np.abs(margin).max() + _LONGEST_STEP) / np.abs(change).max()), 1.0)
    most_loss = dot(weight, np.logaddexp(0, -margin)) * (1 + 1e-12)
    for _ in range(_MOST_HALVINGS):
        if dot(weight, np.logaddexp(0, -margin - share * change)) <= most_loss:
            return share
        share /= 2
    return 0.0


def _inverses(informations: Floats) -> tuple[Floats, Mask]:
    """The inverse of each regression's matrix, and whether it can be used. One that cannot is given as zeros."""
    diagonals = informations.diagonal(axis1=1, axis2=2)
    is_usable = (diagonals.min(axis=1) > 1e-150) & (np.linalg.slogdet(informations).sign != 0)
    inverses = np.zeros(informations.shape)
    inverses[is_usable] = np.linalg.inv(informations[is_usable])
    # How much collinearity inflates each variance. Past this, rounding error would decide the fit.
    inflations = inverses.diagonal(axis1=1, axis2=2) * diagonals
    is_usable &= ((inflations > 0) & (inflations < 1e10)).all(axis=1)
    inverses[~is_usable] = 0
    return inverses, is_usable


def _terms(logits: Floats, knots: Floats) -> Floats:
    """The spline's basis: cubic between the knots and straight beyond them, with the knots scaled from 0 to 1."""
    x, places = ((values - knots[0]) / (knots[-1] - knots[0]) for values in (logits, knots))
    inside, beyond = x.clip(0, 1), np.maximum(x - 1, 0)

    def bend(place: float) -> Floats:
        """(x − place)³ from there to the last knot, and then along its tangent."""
        return (np.maximum(inside - place, 0) ** 3 + 3 * (1 - place) ** 2 * beyond) / (1 - place)

    curved = [bend(place) - bend(places[-2]) for place in places[:-2]]
    return np.stack([np.ones(len(x)), x, *curved])
