"""Calibration metrics of one class's probabilities: mean score, observed / expected, intercept and slope."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.metrics.metric import REASONS, Direction, register
from reportgen.metrics.probability import ECE, SummedMetric, TermInfluence, metric
from reportgen.stats.arrays import Floats, Totals
from reportgen.stats.batch import Weights
from reportgen.stats.calibration import (
    AT_ZERO,
    HIT,
    LARGEST_LOGIT,
    CalibrationBins,
    CertainErrors,
    Fit,
    LogitSums,
    Regression,
    log_odds_of,
    regress,
    residuals,
)
from reportgen.stats.scores import Forecast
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
    @property
    def sums_name(self) -> str:
        return ECE.name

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
        return partial(_influence_on_ratio, statistic.value, float(sums.predicted.total.sum()))


class FittedLine(NamedTuple):
    """The fitted logit is `level + slope × (x − centre)` at a logit of x. The metric is the fit's last coefficient."""

    fit: Fit
    level: float
    slope: float
    centre: float


class RegressionMetric(TargetMetric):
    @property
    def sums_name(self) -> str:
        return LOGIT_SUMS

    def add_up(self, forecast: Forecast, weights: Weights) -> LogitSums:
        return LogitSums.of(forecast.logits, forecast.label, weights)

    @abstractmethod
    def lines(self, of_slices: Sequence[LogitSums]) -> list[FittedLine | Message]:
        """The fitted line of each slice, or the reason why there is none. Both classes have cases in each."""

    def statistic(self, sums: LogitSums, labels: Totals) -> Statistic:
        return self.statistics([(sums, labels)])[0]

    def statistics(self, of_slices: Sequence[tuple[LogitSums, Totals]]) -> list[Statistic]:
        lacks = [_lack(sums, labels) for sums, labels in of_slices]
        fitted = [sums.for_fit() for (sums, _), lack in zip(of_slices, lacks, strict=True) if not lack]
        lines = iter(self.lines(fitted))
        return [_statistic(lack or next(lines), *slice_id) for slice_id, lack in zip(of_slices, lacks, strict=True)]

    def influence(self, sums: LogitSums, labels: Totals) -> TermInfluence | None:
        line = _lack(sums, labels) or self.lines([sums.for_fit()])[0]
        return None if isinstance(line, Message) else partial(_influence_on_line, line, sums.certain_errors())


def has_equal_weights(labels: Totals) -> bool:
    return math.isclose(labels.kish_size, float(labels.cases.sum()), rel_tol=1e-10)


class Intercept(RegressionMetric):
    def lines(self, of_slices: Sequence[LogitSums]) -> list[FittedLine | Message]:
        regressions = []
        for sums in of_slices:
            points = sums.points()
            regressions.append(Regression(points, np.ones((1, len(points.logit))), [0.0], offset=points.logit))
        lines: list[FittedLine | Message] = []
        for regression, first_try in zip(regressions, regress(regressions), strict=True):
            fit = first_try or _from_among_the_cases(regression)
            lines.append(FittedLine(fit, float(fit.coefficients[0]), 1.0, 0.0) if fit else _NO_FIT)
        return lines


class Slope(RegressionMetric):
    def lines(self, of_slices: Sequence[LogitSums]) -> list[FittedLine | Message]:
        lines: dict[int, FittedLine | Message] = {}  # by the slice's position
        regressions, centres = {}, {}
        for position, sums in enumerate(of_slices):
            if reason := _why_no_slope(sums):
                lines[position] = reason
            else:
                regressions[position], centres[position] = _on_the_logit(sums)
        for position, fit in zip(regressions, regress(list(regressions.values())), strict=True):
            lines[position] = _sloped_line(fit, of_slices[position], centres[position])
        return [lines[position] for position in range(len(of_slices))]


OBSERVED_EXPECTED = ObservedToExpected(
    name="observed_expected",
    title="Observed / expected",
    formula="Σ y / Σ p",
    meaning="Positives observed for each one predicted (O:E). 1 is best; above it the probabilities are too low.",
)
INTERCEPT = Intercept(
    name="calibration_intercept",
    title="Calibration intercept",
    formula="a in logit P(y = 1) = a + logit p",
    meaning="What would have to be added to every logit. 0 is best; above it the probabilities are too low.",
    low=-math.inf,
)
SLOPE = Slope(
    name="calibration_slope",
    title="Calibration slope",
    formula="b in logit P(y = 1) = a + b logit p",
    meaning="What the logits would have to be multiplied by. 1 is best; below it the probabilities are too extreme.",
    low=-math.inf,
)
for _metric in (OBSERVED_EXPECTED, INTERCEPT, SLOPE):
    register(_metric)


def _covariance_of(fit: Fit, labels: Totals) -> Floats:
    """The covariance of a fit's coefficients.

    The sandwich holds for any model and any weights, but few cases can make it small by luck. With equal weights, the
    usual covariance of a logistic regression is therefore taken if it is the larger.
    """
    is_larger = fit.if_model_holds[-1, -1] > fit.sandwich[-1, -1]
    return fit.if_model_holds if is_larger and has_equal_weights(labels) else fit.sandwich


def _influence_on_ratio(ratio: float, expected: float, forecast: Forecast) -> Floats:
    probability, outcome = forecast.claims
    return (outcome - ratio * probability) / expected


def _statistic(line: FittedLine | Message, sums: LogitSums, labels: Totals) -> Statistic:
    if isinstance(line, Message):
        return Statistic(undefined=line)
    variance = float(_covariance_of(line.fit, labels)[-1, -1])
    return Statistic(float(line.fit.coefficients[-1]), variance=variance, certain=sums.certain_counts())


def _lack(sums: LogitSums, labels: Totals) -> Message | None:
    negatives, positives = labels.cases
    if not (positives and negatives):
        return REASONS["negatives" if positives else "positives"]
    if sums.negatives.is_empty and sums.positives.is_empty:
        return Message("all_certain")
    fitted = sums.for_fit()
    if fitted.negatives.is_empty or fitted.positives.is_empty:
        return Message("one_class_uncertain")
    return None


def _influence_on_line(line: FittedLine, certain_errors: list[CertainErrors], forecast: Forecast) -> Floats:
    logits = forecast.logits
    for errors in certain_errors:
        is_on_side = logits < -LARGEST_LOGIT if errors.side == AT_ZERO else logits > LARGEST_LOGIT
        logits = np.where(is_on_side, errors.logit, logits)
    has_logit = np.abs(logits) <= LARGEST_LOGIT
    distance = np.where(has_logit, logits - line.centre, 0)
    residual = residuals(line.level + line.slope * distance, forecast.label.astype(np.float64))
    of_level, *of_slope = line.fit.inverse_information[-1]
    leverage = of_level + of_slope[0] * distance if of_slope else of_level
    return np.where(has_logit, residual * leverage, 0)


def _from_among_the_cases(regression: Regression) -> Fit | None:
    """Fits again from a logit that occurs. Where none is near 0, the likelihood is too flat there to start."""
    logits = regression.points.logit
    first, second = regress([regression._replace(start=[-start]) for start in (logits[0], np.median(logits))])
    return first or second


def _why_no_slope(sums: LogitSums) -> Message | None:
    negatives, positives = sums.negatives, sums.positives
    lowest, highest = negatives.joined(positives)
    if highest - lowest <= _SAME_LOGIT * max(abs(lowest), abs(highest), 1e-3):
        return Message("constant_probability")
    if negatives.highest <= positives.lowest or positives.highest <= negatives.lowest:
        return Message("classes_separated")
    return None


def _on_the_logit(sums: LogitSums) -> tuple[Regression, float]:
    """The regression for the slope, and its centre, where the classes overlap. A far centre would cost digits."""
    negatives, positives, points = sums.negatives, sums.positives, sums.points()
    overlap = Span(max(negatives.lowest, positives.lowest), min(negatives.highest, positives.highest))
    centre = overlap.clip(float(np.median(points.logit)))
    terms = np.array([np.ones(len(points.logit)), points.logit - centre])
    return Regression(points, terms, [log_odds_of(points), 0.0], offset=np.zeros(len(points.logit))), centre


def _sloped_line(fit: Fit | None, sums: LogitSums, centre: float) -> FittedLine | Message:
    if fit is None:
        return _NO_FIT
    level, slope = fit.coefficients.tolist()
    if abs(slope) * sums.width > _STEEPEST:
        return Message("nearly_separated")
    return FittedLine(fit, level, slope, centre)
