"""Cases that were held out fold by fold. An estimate is the mean of the folds' values, whose spread gives its variance.

The folds' models share most of their training cases, so their values are correlated. Nadeau and Bengio take that
correlation to be the share of the cases that is held out, which gives the mean a variance of s² (1/J + 1/(k − 1)).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from reportgen.engine.plan import Pairing
from reportgen.engine.sampling.base import (
    NO_PAIRED_TEST,
    UNIT_SPAN,
    Estimate,
    Estimates,
    ModelEstimates,
    Sampling,
    needs_interval,
)
from reportgen.engine.statistics import ModelStats, Statistics, statistics_of
from reportgen.i18n.message import Message
from reportgen.io.folds import CrossValidation, FoldName
from reportgen.metrics.calibration import OBSERVED_EXPECTED
from reportgen.metrics.labels import MAJORITY_ACCURACY
from reportgen.metrics.matrix import AtPrevalence
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE
from reportgen.stats.arrays import ROUNDING, Floats, Moments, Totals
from reportgen.stats.calibration import BINS, HIT, CalibrationBins
from reportgen.stats.intervals import Confidence, Interval
from reportgen.stats.significance import TestResult, z_test
from reportgen.stats.statistic import Span, Statistic
from reportgen.stats.tally import POSITIVE

FOLDS, PAIRED_FOLDS = "nadeau-bengio", "paired-nadeau-bengio"
_FOLDS_AGREE = Message("folds_agree")
_NO_CASES = Statistic(undefined=Message("no_cases"))


class CrossValidated(Sampling):
    def _estimates(self, stats: ModelStats) -> dict[str | None, Estimates]:
        folds, by_point = _folds_of(stats), {}
        for point, statistics in statistics_of(stats, with_variance=False).items():
            by_point[point] = {key: self._estimate(stats, folds, point, key, own) for key, own in statistics.items()}
        return by_point

    def _estimate(
        self, stats: ModelStats, folds: list[_Fold], point: str | None, key: Key, pooled: Statistic
    ) -> Estimate:
        metric, cross_validation = stats.plan.metrics[key.metric], _folding(stats)
        parts = {fold.name: fold.statistic(point, key) for fold in folds}
        values = np.array([np.nan if part.undefined else part.value for part in parts.values()])
        if not needs_interval(pooled, metric):  # a count is summed over the folds, and averaged over the repeats
            return Estimate(Statistic(pooled.value / cross_validation.repeats, pooled.undefined), by_fold=values)
        if isinstance(metric, AtPrevalence):
            lacking = {
                fold.name: parts[fold.name] for fold in folds if not (fold.stats and fold.stats.labels.cases.all())
            }
        else:
            lacking = {name: part for name, part in parts.items() if part.undefined}
        if lacking:
            return Estimate(Statistic(undefined=_lacking_in(lacking)), by_fold=values)
        if isinstance(metric, AtPrevalence):
            return self._restated(stats, metric, str(point), folds)._replace(by_fold=values)
        mean = _mean_statistic(metric, pooled, list(parts.values()), cross_validation.repeats)
        return self.mean_of_folds(mean, values, cross_validation.held_out_ratio, metric.span)

    def mean_of_folds(self, mean: Statistic, values: Floats, held_out_ratio: float, span: Span) -> Estimate:
        """The estimate of a mean over folds. `held_out_ratio` is a fold's test cases for each training case."""
        estimate = Estimate(mean, by_fold=values, sd=_spread(values))
        if self.confidence is None:
            return estimate
        if mean.no_interval:
            return estimate._replace(interval=Interval(absent=mean.no_interval))
        variance, df = _variance_of_mean(values, held_out_ratio), len(values) - 1
        if not variance:
            return estimate._replace(interval=Interval(absent=_FOLDS_AGREE), variance=0.0, df=df)
        se = math.sqrt(variance)
        margin = self.confidence.critical_value(df) * se
        interval = Interval(se, span.clip(mean.value - margin), span.clip(mean.value + margin), FOLDS, df=df)
        return estimate._replace(interval=interval, variance=variance, df=df)

    def _restated(self, stats: ModelStats, metric: AtPrevalence, point: str, folds: list[_Fold]) -> Estimate:
        """A rate at another prevalence, from the mean recall and specificity, by the delta method.

        A mean of the folds would not do: one without a false positive has a precision of 1 at any prevalence.
        """
        (at,) = (own for own in stats.model.points if own.name == point)
        matrices = [fold.stats.sums.cells(at, POSITIVE).dense_weights() for fold in folds if fold.stats]
        value, influences = metric.of_mean_rates(np.stack(matrices, axis=-1))
        statistic, df = Statistic(value, method=FOLDS), len(folds) - 1
        variance = _variance_of_mean(influences, _folding(stats).held_out_ratio)
        interval = self.confidence.interval(statistic, variance, df, metric.span) if self.confidence else Interval()
        return Estimate(statistic, interval, variance, df, fold_influences=influences)

    def _compare(
        self, confidence: Confidence, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key
    ) -> TestResult:
        own, other = ours.at[pairing.point][key], theirs.at[pairing.other_point][key]
        span = ours.plan.metrics[key.metric].span
        return corrected_t_test(confidence, own, other, _folding(ours).held_out_ratio, span)

    def trials(self, estimate: Estimate) -> float | None:
        """The effective sample size of a rate. Folds that agree by chance do not raise it above that of its cases."""
        trials, kish_size = super().trials(estimate), estimate.statistic.kish_size
        return min(trials, kish_size) if trials and kish_size else None

    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        """The interval of a bin's pooled rate. A fold may have no case in the bin, and then does not move it."""
        if self.confidence is None:
            return Interval()
        cross_validation = _folding(stats)
        misses, hits = np.array([bins.totals.weight[index] for bins in _bins_by_fold(stats)]).T
        sizes = misses + hits
        variance = _variance_of_mean((hits - observed.value * sizes) / sizes.mean(), cross_validation.held_out_ratio)
        assert observed.kish_size
        in_one_repeat = observed._replace(kish_size=observed.kish_size / cross_validation.repeats)
        least = observed.value * (1 - observed.value) / (observed.kish_size / cross_validation.repeats)
        return self.confidence.interval(in_one_repeat, max(variance, least), len(sizes) - 1, UNIT_SPAN)

    def observed_expected(self, estimates: ModelEstimates) -> Estimate:
        by_fold = _bins_by_fold(estimates)
        observed = np.array([bins.totals.weight[:, HIT].sum() for bins in by_fold])
        expected = np.array([bins.predicted.total.sum() for bins in by_fold])
        pooled = OBSERVED_EXPECTED.statistic(estimates.sums.by_metric[ECE.name], estimates.labels)
        if pooled.undefined or not pooled.value:
            return Estimate(pooled)
        influences = (observed - pooled.value * expected) / expected.mean()
        variance = _variance_of_mean(influences, _folding(estimates).held_out_ratio)
        return Estimate(pooled, variance=variance, df=len(by_fold) - 1)


class _Fold(NamedTuple):
    """A model on the part of a slice that lies in one fold. `stats` is None where that part has no rows."""

    name: FoldName
    stats: ModelStats | None
    statistics: dict[str | None, Statistics]

    def statistic(self, point: str | None, key: Key) -> Statistic:
        return self.statistics[point][key] if self.stats else _NO_CASES


def corrected_t_test(
    confidence: Confidence, ours: Estimate, theirs: Estimate, held_out_ratio: float, span: Span
) -> TestResult:
    """The corrected resampled t-test, of any two models' estimates on the same folds."""
    own, other = (one.by_fold if one.fold_influences is None else one.fold_influences for one in (ours, theirs))
    if own is None or other is None or ours.variance is None:
        return TestResult(Interval(absent=ours.statistic.no_interval or NO_PAIRED_TEST))
    variance, df = _variance_of_mean(own, held_out_ratio, minus=other), len(own) - 1
    if not variance:
        return TestResult(Interval(method=PAIRED_FOLDS, absent=_FOLDS_AGREE))
    return z_test(ours.value - theirs.value, variance, confidence.critical_value(df), span, PAIRED_FOLDS, df)


def _spread(values: Floats, minus: Floats | float = 0.0) -> float:
    """The standard deviation. It is 0 where values differ by rounding error alone, which goes by the larger term."""
    spread = float(np.std(values - minus, ddof=1))
    size = float(np.maximum(np.abs(values), np.abs(minus)).max())
    return spread if spread > ROUNDING * max(size, 1e-3) else 0.0


def _variance_of_mean(values: Floats, held_out_ratio: float, minus: Floats | float = 0.0) -> float:
    return _spread(values, minus) ** 2 * (1 / len(values) + held_out_ratio)


def _folding(stats: ModelStats) -> CrossValidation:
    assert stats.dataset_stats.cross_validation
    return stats.dataset_stats.cross_validation


def _folds_of(stats: ModelStats) -> list[_Fold]:
    folds, majority = [], int(stats.labels.weight.argmax())
    for name, part in _folding(stats).parts(stats.slice_id):
        if part not in stats.dataset_stats.labels:
            folds.append(_Fold(name, None, {}))
            continue
        sums = ModelStats.of(stats.dataset_stats, part, stats.model)
        statistics = statistics_of(sums, with_variance=False)
        if Key(MAJORITY_ACCURACY.name) in statistics[None]:
            # A guess is one class for all folds. Each fold's own commonest class would take knowing its labels.
            weight = sums.labels.weight
            statistics[None][Key(MAJORITY_ACCURACY.name)] = Statistic(weight[majority] / weight.sum())
        folds.append(_Fold(name, sums, statistics))
    return folds


def _bins_by_fold(stats: ModelStats) -> list[CalibrationBins]:
    """The calibration bins of each fold, which are empty where the slice has no rows in it."""
    found = []
    for _, part in _folding(stats).parts(stats.slice_id):
        if part in stats.dataset_stats.labels:
            found.append(stats.dataset_stats.sums.on(part, stats.model.name).by_metric[ECE.name])
        else:
            found.append(CalibrationBins(Totals(*np.zeros((3, BINS, 2))), Moments(*np.zeros((3, BINS, 2)))))
    return found


def _mean_statistic(metric: Metric, pooled: Statistic, parts: list[Statistic], repeats: int) -> Statistic:
    values = np.array([part.value for part in parts])
    left_out: set[int] = set()
    for part in parts:
        left_out.update(part.left_out)
    return Statistic(
        float(values.mean().clip(values.min(), values.max())),  # rounding must not take it out of its range
        left_out=tuple(sorted(left_out)),
        certain=pooled.certain,
        error_bound=float(np.mean([part.error_bound for part in parts])),
        variance=pooled.variance,
        no_interval=_why_no_interval(metric, parts),
        kish_size=pooled.kish_size and pooled.kish_size / repeats,
    )


def _why_no_interval(metric: Metric, parts: list[Statistic]) -> Message | None:
    """Why the spread of the folds does not say how far their mean is from the truth."""
    if metric.reads == "labels":
        return Message("labels_by_design")
    if metric.name == ECE.name:
        return Message("inflated_in_folds")
    reasons = [part.bias for part in parts] + [part.no_interval for part in parts]
    return next(filter(None, reasons), None)


def _lacking_in(lacking: dict[FoldName, Statistic]) -> Message:
    (name, statistic), *others = lacking.items()
    if name.repeat is None:
        fold = Message("a_fold", fold=name.fold)
    else:
        fold = Message("a_fold_of_repeat", fold=name.fold, repeat=name.repeat)
    if others:
        return Message("undefined_in_folds", fold=fold, reason=statistic.undefined, count=len(others))
    return Message("undefined_in_fold", fold=fold, reason=statistic.undefined)
