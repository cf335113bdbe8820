"""Metrics that add something up over the cases' scores. Most are a mean, and take one function that gives each term."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from math import inf
from typing import Any

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Metric, Reads, declared_as, register
from reportgen.stats.arrays import Accumulator, Floats, Moments, Totals
from reportgen.stats.batch import Weights
from reportgen.stats.calibration import HIT, CalibrationBins
from reportgen.stats.scores import Forecast, Scale
from reportgen.stats.statistic import Statistic, proportion, variance_of_mean

EPSILON = float(np.finfo(np.float64).eps)

# How much one unit of each row's weight moves a value. It goes to the workers, so it must pickle.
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
        return partial(self._influence, float(sums.total) / weight, weight)

    def _influence(self, mean: float, weight: float, forecast: Forecast) -> Floats:
        return (self.compute(forecast) - mean) / weight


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
    return forecast.squared_error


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
