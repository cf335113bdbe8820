"""Calibration metrics of one class's probabilities: mean score, observed / expected, intercept and slope."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.metrics.metric import REASONS, Direction, register
from reportgen.metrics.probability import ECE, SummedMetric, TermInfluence, metric
from reportgen.stats.arrays import Floats, Totals
from reportgen.stats.batch import Weights
from reportgen.stats.calibration import HIT, LARGEST_LOGIT, CalibrationBins, Fit, LogitSums, Regression, regress
from reportgen.stats.scores import Forecast, sigmoid
from reportgen.stats.statistic import CANCELLED, Span, Statistic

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
        statistic = self.statistic(sums, labels)
        if statistic.undefined:
            return None
        return partial(self._influence, statistic.value, float(sums.predicted.total.sum()))

    def _influence(self, ratio: float, expected: float, forecast: Forecast) -> Floats:
        probability, outcome = forecast.claims
        return (outcome - ratio * probability) / expected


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
