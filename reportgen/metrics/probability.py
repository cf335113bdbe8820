"""Metrics that add something up over the cases' scores: losses, and the calibration of one class's probabilities.

Most are a mean, and take one function that gives each term.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.metrics.metric import REASONS, Direction, Metric, Reads, declared_as, register
from reportgen.stats.arrays import Accumulator, Floats, Moments, Totals
from reportgen.stats.batch import Weights
from reportgen.stats.calibration import HIT, LARGEST_LOGIT, CalibrationBins, Fit, LogitSums, Regression, regress
from reportgen.stats.scores import Forecast, Scale, sigmoid
from reportgen.stats.statistic import CANCELLED, Span, Statistic, proportion, variance_of_mean

EPSILON = float(np.finfo(np.float64).eps)

# How much one unit of each row's weight moves a value.
TermInfluence = Callable[[Forecast], Floats]


@dataclass(frozen=True, kw_only=True)
class SummedMetric(Metric, ABC):
    """A metric that brings its own accumulator, which the counting pass fills for every model and slice."""

    reads: Reads = "probabilities"
    shared_sums: str | None = None  # the name of its accumulator, if other metrics use that too

    @property
    def sums_name(self) -> str:
        return self.shared_sums or self.name

    def can_read(self, scale: Scale) -> bool:
        return self.reads == "scores" or scale.name != "raw"

    @abstractmethod
    def add_up(self, forecast: Forecast, weights: Weights) -> Accumulator: ...

    @abstractmethod
    def statistic(self, sums: Any, labels: Totals) -> Statistic:
        """The statistic from `sums`, which is all that `add_up` gave, merged."""

    def statistics(self, of_slices: Sequence[tuple[Any, Totals]]) -> list[Statistic]:
        """The statistics of many slices from their sums and labels. Some metrics are quicker at them together."""
        return [self.statistic(sums, labels) for sums, labels in of_slices]

    def influence(self, sums: Any, labels: Totals) -> TermInfluence | None:
        """What gives each row's influence, for paired tests and clusters. None if the metric has none."""
        return None


@dataclass(frozen=True, kw_only=True)
class MeanMetric(SummedMetric):
    compute: Callable[[Forecast], Floats] = field(compare=False, repr=False)  # each case's term
    is_share: bool = False  # every term is 0 or 1
    loss_of_an_error: float = 0.0  # the term of a confident mistake, which a small sample may lack
    high_of_one_score: float | None = None  # where one score reaches less than a vector of them

    def add_up(self, forecast: Forecast, weights: Weights) -> Moments:
        return weights.moments_of_all(self.compute(forecast))

    def statistic(self, sums: Moments, labels: Totals) -> Statistic:
        mean = mean_statistic(sums, labels, is_share=self.is_share)
        return self.in_range(mean._replace(unseen=self.loss_of_an_error / labels.kish_size))

    def influence(self, sums: Moments, labels: Totals) -> TermInfluence:
        weight = float(labels.weight.sum())
        mean = float(sums.total) / weight
        return lambda forecast: (self.compute(forecast) - mean) / weight


def mean_statistic(sums: Moments, labels: Totals, *, is_share: bool) -> Statistic:
    weight, total = float(labels.weight.sum()), float(sums.total)
    if not is_share:
        return Statistic(total / weight, variance=variance_of_mean(sums, labels))
    hit_squares = float(sums.total_by_squares)
    if weight - total <= weight * 1e-13:  # less is the rounding error of that subtraction
        return proportion(total, 0.0, hit_squares, 0.0)
    return proportion(total, weight - total, hit_squares, float(labels.squares.sum()) - hit_squares)


metric = declared_as(MeanMetric)


@metric(
    "Brier score",
    "mean of (p − y)², summed over the classes when multiclass",
    better="lower",
    high=2,
    high_of_one_score=1.0,
    loss_of_an_error=0.9,  # at a probability of 0.05
    compared=True,
)
def brier(forecast: Forecast) -> Floats:
    """Mean squared error of the probabilities."""
    if forecast.scores.ndim == 1:
        return (1 - forecast.truth) ** 2
    of_other_classes = np.einsum("ij,ij->j", forecast.scores, forecast.scores) - forecast.truth**2
    return np.maximum(of_other_classes, 0) + (1 - forecast.truth) ** 2


@metric("Log loss", "mean of −ln p(true class)", better="lower", high=inf, loss_of_an_error=3.0, compared=True)
def log_loss(forecast: Forecast) -> Floats:
    """Punishes confident mistakes most. Probabilities are clipped at float64 epsilon."""
    return -np.log(np.clip(forecast.truth, EPSILON, 1 - EPSILON))


@cache
def top_k(k: int) -> MeanMetric:
    return MeanMetric(
        name=f"top_{k}_accuracy",
        title=Message("top_k_title", k=k),
        formula=Message("top_k_formula", k=k),
        meaning=Message("top_k_meaning", k=k),
        reads="scores",
        is_share=True,
        compute=lambda forecast: (forecast.classes_ahead < k).astype(np.float64),
    )


class CalibrationError(SummedMetric):
    def add_up(self, forecast: Forecast, weights: Weights) -> CalibrationBins:
        return CalibrationBins.of(forecast, weights)

    def statistic(self, sums: CalibrationBins, labels: Totals) -> Statistic:
        weight, squares, predicted = sums.totals.weight, sums.totals.squares, sums.predicted
        total, filled = weight.sum(), weight.sum(axis=1) > 0
        gaps = weight[:, HIT] - predicted.total.sum(axis=1)
        statistic = Statistic(min(float(np.abs(gaps[filled]).sum() / total), 1.0), method="bin-simulation")
        if sums.totals.kish_size <= 1 + 1e-9:
            return statistic
        residuals = squares[:, HIT] - 2 * predicted.total_by_squares[:, HIT] + predicted.squares.sum(axis=1)
        # A bin without errors has small residuals by luck; a calibrated model would have p (1 − p).
        if_calibrated = (predicted.total_by_squares - predicted.squares).sum(axis=1)
        variances = np.maximum(np.maximum(residuals, if_calibrated), 0)[filled] / total**2
        return statistic._replace(variance=float(variances.sum()), term_covariance=np.diag(variances))


ECE = CalibrationError(
    name="ece",
    title="Calibration error",
    formula="mean over cases of |observed − predicted| in ten equal-width bins",
    meaning="How far predicted probabilities are from observed rates (ECE). Multiclass uses the top class.",
    better="lower",
)
register(ECE)


LOGIT_SUMS = "logits"
_SAME_LOGIT = 1e-5  # logits that differ by less, for their size, are one but for rounding
_STEEPEST = 1.0  # the most that the fitted logit may rise across one bin
_NO_FIT = Message("no_fit")


@metric("Mean score", "mean of p", better=None, of_one_probability=True)
def mean_score(forecast: Forecast) -> Floats:
    """The share of positives that the model predicts. It should match the prevalence."""
    return forecast.claims.probability


@dataclass(frozen=True, kw_only=True)
class TargetMetric(SummedMetric):
    """A metric that is best at one value, so that neither higher nor lower is better."""

    better: Direction | None = None
    of_one_probability: bool = True
    high: float = math.inf


class ObservedToExpected(TargetMetric):
    def add_up(self, forecast: Forecast, weights: Weights) -> CalibrationBins:
        return CalibrationBins.of(forecast, weights)

    def statistic(self, sums: CalibrationBins, labels: Totals) -> Statistic:
        observed, expected = float(sums.totals.weight[:, HIT].sum()), float(sums.predicted.total.sum())
        if expected <= observed * 1e-100:
            return Statistic(undefined=Message("nothing_expected"))
        ratio = observed / expected
        # Σ w² (y − ratio p)², multiplied out.
        hit_squares = float(sums.totals.squares[:, HIT].sum())
        cross = float(sums.predicted.total_by_squares[:, HIT].sum())
        spread = hit_squares - 2 * ratio * cross + ratio**2 * float(sums.predicted.squares.sum())
        if spread <= hit_squares * CANCELLED:
            spread = 0.0
        return Statistic(ratio, variance=spread / expected / expected if spread else 0.0)

    def influence(self, sums: CalibrationBins, labels: Totals) -> TermInfluence | None:
        ratio, expected = self.statistic(sums, labels), float(sums.predicted.total.sum())
        if ratio.undefined:
            return None
        return lambda forecast: (forecast.claims.outcome - ratio.value * forecast.claims.probability) / expected


class FittedLine(NamedTuple):
    """The fitted logit is `level + slope × (x − centre)` at a logit of x. The metric is the fit's last coefficient."""

    fit: Fit
    level: float
    slope: float
    centre: float

    def influence(self, certain_logits: list[float], forecast: Forecast) -> Floats:
        """Each row's influence. `certain_logits` are where the fit placed a probability of 0 and one of 1."""
        logits, (of_zero, of_one) = forecast.logits, certain_logits
        logits = np.where(logits < -LARGEST_LOGIT, of_zero, np.where(logits > LARGEST_LOGIT, of_one, logits))
        has_logit = np.isfinite(logits)
        distance = np.where(has_logit, logits - self.centre, 0)
        sign = 2.0 * forecast.label - 1
        residual = sign * sigmoid(-sign * (self.level + self.slope * distance))  # y − μ, with all its digits
        of_level, *of_slope = self.fit.inverse_information[-1]
        leverage = of_level + of_slope[0] * distance if of_slope else of_level
        return np.where(has_logit, residual * leverage, 0)


@dataclass(frozen=True, kw_only=True)
class RegressionMetric(TargetMetric):
    shared_sums: str | None = LOGIT_SUMS
    low: float = -math.inf

    def add_up(self, forecast: Forecast, weights: Weights) -> LogitSums:
        return LogitSums.of(forecast.logits, forecast.label, weights)

    @abstractmethod
    def regression(self, sums: LogitSums) -> Regression | Message:
        """What to fit to sums that hold both classes, or the reason why there is nothing."""

    @abstractmethod
    def line(self, sums: LogitSums, regression: Regression, fit: Fit | None) -> FittedLine | Message: ...

    def statistic(self, sums: LogitSums, labels: Totals) -> Statistic:
        return self.statistics([(sums, labels)])[0]

    def statistics(self, of_slices: Sequence[tuple[LogitSums, Totals]]) -> list[Statistic]:
        return [_statistic(line, *one) for line, one in zip(self._lines(of_slices), of_slices, strict=True)]

    def influence(self, sums: LogitSums, labels: Totals) -> TermInfluence | None:
        (line,) = self._lines([(sums, labels)])
        certain_logits = [-math.inf, math.inf]
        for errors in sums.certain_errors():
            certain_logits[errors.side] = errors.logit
        return None if isinstance(line, Message) else partial(line.influence, certain_logits)

    def _lines(self, of_slices: Sequence[tuple[LogitSums, Totals]]) -> Iterator[FittedLine | Message]:
        """The line of each slice, or the reason why there is none. All are fitted together."""
        wanted = [_lack(sums, labels) or self.regression(sums.for_fit()) for sums, labels in of_slices]
        fits = iter(regress([one for one in wanted if isinstance(one, Regression)]))
        for (sums, _), one in zip(of_slices, wanted, strict=True):
            yield self.line(sums, one, next(fits)) if isinstance(one, Regression) else one


class Intercept(RegressionMetric):
    def regression(self, sums: LogitSums) -> Regression:
        points = sums.points()
        return Regression(points, np.ones((1, len(points.logit))), [0.0], offset=points.logit)

    def line(self, sums: LogitSums, regression: Regression, fit: Fit | None) -> FittedLine | Message:
        if not fit:  # where no logit is near 0, the likelihood is too flat there, so start from one that occurs
            logits = regression.points.logit
            first, second = regress([regression._replace(start=[-start]) for start in (logits[0], np.median(logits))])
            fit = first or second
        return FittedLine(fit, float(fit.coefficients[0]), 1.0, 0.0) if fit else _NO_FIT


class Slope(RegressionMetric):
    def regression(self, sums: LogitSums) -> Regression | Message:
        lowest, highest = sums.lowest.min(), sums.highest.max()
        if highest - lowest <= _SAME_LOGIT * max(abs(lowest), abs(highest), 1e-3):
            return Message("constant_probability")
        if (sums.highest <= sums.lowest[::-1]).any():  # one class ends before the other begins
            return Message("classes_separated")
        points, overlap = sums.points(), Span(float(sums.lowest.max()), float(sums.highest.min()))
        centre = overlap.clip(float(np.median(points.logit)))  # a far one would cost digits
        terms = np.array([np.ones(len(points.logit)), points.logit - centre])
        return Regression(points, terms, [points.log_odds(), 0.0], np.zeros(len(points.logit)), centre)

    def line(self, sums: LogitSums, regression: Regression, fit: Fit | None) -> FittedLine | Message:
        if not fit:
            return _NO_FIT
        level, slope = fit.coefficients.tolist()
        if abs(slope) * sums.width > _STEEPEST:
            return Message("nearly_separated")
        return FittedLine(fit, level, slope, regression.centre)


OBSERVED_EXPECTED = ObservedToExpected(
    name="observed_expected",
    title="Observed / expected",
    formula="Σ y / Σ p",
    meaning="Positives observed for each one predicted (O:E). 1 is best; above it the probabilities are too low.",
    shared_sums=ECE.name,
)
INTERCEPT = Intercept(
    name="calibration_intercept",
    title="Calibration intercept",
    formula="a in logit P(y = 1) = a + logit p",
    meaning="What would have to be added to every logit. 0 is best; above it the probabilities are too low.",
)
SLOPE = Slope(
    name="calibration_slope",
    title="Calibration slope",
    formula="b in logit P(y = 1) = a + b logit p",
    meaning="What the logits would have to be multiplied by. 1 is best; below it the probabilities are too extreme.",
)
register(OBSERVED_EXPECTED, INTERCEPT, SLOPE)


def has_equal_weights(labels: Totals) -> bool:
    return math.isclose(labels.kish_size, float(labels.cases.sum()), rel_tol=1e-10)


def _statistic(line: FittedLine | Message, sums: LogitSums, labels: Totals) -> Statistic:
    if isinstance(line, Message):
        return Statistic(undefined=line)
    # The sandwich holds for any model and any weights, but few cases can make it small by luck. With equal weights,
    # the usual variance of a logistic regression is therefore taken if it is the larger.
    variance = float(line.fit.sandwich[-1, -1])
    if has_equal_weights(labels):
        variance = max(variance, float(line.fit.if_model_holds[-1, -1]))
    return Statistic(float(line.fit.coefficients[-1]), variance=variance, certain=sums.certain_counts())


def _lack(sums: LogitSums, labels: Totals) -> Message | None:
    negatives, positives = labels.cases
    if not (positives and negatives):
        return REASONS["negatives" if positives else "positives"]
    if np.isinf(sums.lowest).all():
        return Message("all_certain")
    return Message("one_class_uncertain") if np.isinf(sums.for_fit().lowest).any() else None
