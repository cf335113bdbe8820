"""Cases that were held out fold by fold. An estimate is the mean of the folds' values, whose spread gives its variance.

The folds' models share most of their training cases, so their values are correlated. Nadeau and Bengio take that
correlation to be the share of the cases that is held out, which gives the mean a variance of s² (1/J + 1/(k − 1)).
That is too little for a model that changes much with its training cases, so the pooled rows put a floor under it.
"""

import math
from itertools import compress

import numpy as np

from reportgen.engine.plan import Pairing
from reportgen.engine.sampling import base
from reportgen.engine.sampling.base import Estimate, Estimates, ModelEstimates, Sampling
from reportgen.engine.statistics import ModelStats, Statistics, statistics_of
from reportgen.i18n.translation import Message
from reportgen.io.slices import CrossValidation, FoldName
from reportgen.metrics.labels import MAJORITY_ACCURACY
from reportgen.metrics.matrix import AtPrevalence
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, OBSERVED_EXPECTED
from reportgen.stats.arrays import ROUNDING, Floats
from reportgen.stats.batch import SliceId
from reportgen.stats.calibration import BINS, HIT
from reportgen.stats.intervals import Confidence, Interval
from reportgen.stats.significance import TestResult, pseudo_variance, z_test
from reportgen.stats.statistic import Skew, Span, Statistic
from reportgen.stats.tally import POSITIVE

FOLDS, PAIRED_FOLDS = "nadeau-bengio", "paired-nadeau-bengio"
_FOLDS_AGREE = Message("folds_agree")
_TIMES_THE_ROWS = 1.5  # the floor of a variance, over that of one test set of as many independent cases
_TIMES_THE_ROWS_UNREPEATED = 0.5  # the same in a paired test without repeats, where the correction is cautious already
_NEAR_THE_TOP = 0.05
_NO_CASES = Statistic(undefined=Message("no_cases"))


class CrossValidated(Sampling):
    name = "cross-validated"

    def _estimates(self, stats: ModelStats) -> Estimates:
        folds, by_point = [_statistics_in(stats, part) for part in _parts(stats)], {}
        for point, statistics in statistics_of(stats, with_variance=self.confidence is not None).items():
            by_point[point] = {
                key: self._estimate(stats, point, key, pooled, [own[point][key] if own else _NO_CASES for own in folds])
                for key, pooled in statistics.items()
            }
        return by_point

    def _estimate(
        self, stats: ModelStats, point: str | None, key: Key, pooled: Statistic, parts: list[Statistic]
    ) -> Estimate:
        """The estimate of a number, from its statistic on the pooled rows and that in each fold."""
        metric, cross_validation = stats.plan.metrics[key.metric], _cross_validation(stats)
        values = np.array([np.nan if part.undefined else part.value for part in parts])
        if not base.needs_interval(pooled, metric):  # a count is summed over the folds, and averaged over the repeats
            return Estimate(Statistic(pooled.value / cross_validation.repeats, pooled.undefined), by_fold=values)
        lacking = [bool(part.undefined) for part in parts]
        if isinstance(metric, AtPrevalence):  # which needs only both classes in every fold
            labels = stats.dataset_stats.labels
            lacking = [not (part in labels and labels[part].cases.all()) for part in _parts(stats)]
        if any(lacking):
            named = zip(cross_validation.names.values(), parts, strict=True)
            return Estimate(Statistic(undefined=_lacking_in(list(compress(named, lacking)))), by_fold=values)
        mean = _mean_statistic(metric, pooled, parts, cross_validation.repeats)
        if isinstance(metric, AtPrevalence):
            # It comes from the mean recall and specificity. A mean of the folds would not do: one without a false
            # positive has a precision of 1 at any prevalence.
            sums, at = stats.dataset_stats.sums, stats.model.point(point)
            matrices = [sums.on(part, stats.model.name).cells(at, POSITIVE).dense_weights() for part in _parts(stats)]
            value, influences = metric.of_mean_rates(np.stack(matrices, axis=-1))
            estimate = Estimate(mean._replace(value=value), by_fold=values, fold_influences=influences, pooled=pooled)
        else:
            estimate = Estimate(mean, by_fold=values, sd=_spread(values), pooled=pooled)
        if self.confidence is None:
            return estimate
        if mean.no_interval:
            return estimate._replace(interval=Interval(absent=mean.no_interval))
        return _with_interval(self.confidence, estimate, pooled, cross_validation, metric.span)

    def _compare(self, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> TestResult:
        """The corrected resampled t-test, with a floor from the test on the pooled rows."""
        own, other = ours.at[pairing.point][key], theirs.at[pairing.other_point][key]
        if self.confidence is None or own.pooled is None or other.pooled is None or own.variance is None:
            return TestResult(Interval(absent=own.statistic.no_interval or base.NO_PAIRED_TEST))
        cross_validation = _cross_validation(ours)
        repeats, df = cross_validation.repeats, len(cross_validation.names) - 1
        variance = _variance_of_mean(_what_varies(own), cross_validation.held_out_ratio, minus=_what_varies(other))
        of_rows = (base.test_of_rows(ours, pairing, key, own.pooled, other.pooled).interval.se or 0.0) ** 2
        if pairing.point:  # the pseudo-count is of a case, which has a row in every repeat
            of_rows += pseudo_variance(own.pooled, other.pooled, ours.labels) * (repeats - 1)
        variance = max(variance, of_rows * repeats * (_TIMES_THE_ROWS if repeats > 1 else _TIMES_THE_ROWS_UNREPEATED))
        if not variance:
            return TestResult(Interval(method=PAIRED_FOLDS, absent=_FOLDS_AGREE))
        span = ours.plan.metrics[key.metric].span
        return z_test(own.value - other.value, variance, self.confidence.critical_value(df), span, PAIRED_FOLDS, df)

    def trials(self, estimate: Estimate) -> float | None:
        """The effective sample size of a rate. Folds that agree by chance do not raise it above that of its cases."""
        trials, kish_size = super().trials(estimate), estimate.statistic.kish_size
        return min(trials, kish_size) if trials and kish_size else None

    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        """The interval of a bin's pooled rate. A fold may have no case in the bin, and then does not move it."""
        if self.confidence is None:
            return Interval()
        cross_validation = _cross_validation(stats)
        misses, hits = _bins_by_fold(stats)[0][:, index].T
        sizes = misses + hits
        variance = _variance_of_mean((hits - observed.value * sizes) / sizes.mean(), cross_validation.held_out_ratio)
        assert observed.kish_size
        cases = observed.kish_size / cross_validation.repeats
        variance = max(variance, observed.value * (1 - observed.value) / cases)
        return self.confidence.interval(observed._replace(kish_size=cases), variance, len(sizes) - 1, base.UNIT_SPAN)

    def _observed_expected(self, estimates: ModelEstimates) -> Estimate:
        pooled = OBSERVED_EXPECTED.statistic(estimates.sums.by_metric[ECE.name], estimates.labels)
        if pooled.undefined or not pooled.value:
            return Estimate(pooled)
        weight, predicted = _bins_by_fold(estimates)
        observed, expected = weight[:, :, HIT].sum(axis=1), predicted.sum(axis=(1, 2))
        influences = (observed - pooled.value * expected) / expected.mean()
        variance = _variance_of_mean(influences, _cross_validation(estimates).held_out_ratio)
        return Estimate(pooled, variance=variance, df=len(weight) - 1)


def _with_interval(
    confidence: Confidence, estimate: Estimate, pooled: Statistic, cross_validation: CrossValidation, span: Span
) -> Estimate:
    """Gives a mean over folds the interval that holds one around itself and one around the pooled value.

    A mean of small folds keeps their bias, and the pooled value has little of it.
    """
    of_folds = _variance_of_mean(_what_varies(estimate), cross_validation.held_out_ratio)
    df, repeats = len(cross_validation.names) - 1, cross_validation.repeats
    of_rows, kish_size = pooled.variance or 0.0, estimate.statistic.kish_size
    floor, critical = of_rows * repeats * _TIMES_THE_ROWS, confidence.critical_value(df)
    # The floor rests on all the cases, and so needs no allowance for few folds.
    times_the_rows = _TIMES_THE_ROWS * (confidence.z / critical) ** 2
    variance = max(of_folds, of_rows * repeats * times_the_rows)
    design_effect = variance / of_rows if pooled.varies_by(of_rows) else repeats * times_the_rows
    around_pooled = pooled.widened(design_effect)._replace(kish_size=kish_size and kish_size / times_the_rows)
    around_mean = around_pooled._replace(value=estimate.value, bias=0.0, limits=None)
    centres = [_near_the_top(one, variance, critical, span) for one in (around_pooled, around_mean)]
    intervals = [confidence.interval(one, variance, df, span) for one in centres]
    limits = [limit for one in intervals for limit in (one.lower, one.upper) if limit is not None]
    estimate = estimate._replace(variance=max(of_folds, floor), df=df)
    if not limits:
        return estimate._replace(interval=Interval(absent=_FOLDS_AGREE))
    limits.append(estimate.value)
    return estimate._replace(interval=Interval(math.sqrt(of_folds) or None, min(limits), max(limits), FOLDS, df=df))


def _near_the_top(statistic: Statistic, variance: float, critical: float, span: Span) -> Statistic:
    """Gives a value just under its best a score interval. With few folds, the logit would reach absurdly far down."""
    room = span.high - statistic.value
    if statistic.skew or not ROUNDING < room < min(critical * math.sqrt(variance), _NEAR_THE_TOP):
        return statistic
    return statistic._replace(skew=Skew(variance / room, -variance / room))


def _what_varies(estimate: Estimate) -> Floats:
    assert estimate.by_fold is not None
    return estimate.by_fold if estimate.fold_influences is None else estimate.fold_influences


def _spread(values: Floats, minus: Floats | float = 0.0) -> float:
    """The standard deviation. It is 0 where values differ by rounding error alone, which goes by the larger term."""
    spread = float(np.std(values - minus, ddof=1))
    size = float(np.maximum(np.abs(values), np.abs(minus)).max())
    return spread if spread > ROUNDING * max(size, 1e-3) else 0.0


def _variance_of_mean(values: Floats, held_out_ratio: float, minus: Floats | float = 0.0) -> float:
    return _spread(values, minus) ** 2 * (1 / len(values) + held_out_ratio)


def _cross_validation(stats: ModelStats) -> CrossValidation:
    assert stats.dataset_stats.cross_validation
    return stats.dataset_stats.cross_validation


def _parts(stats: ModelStats) -> list[SliceId]:
    """The part of the slice in each fold, whether or not it has rows there."""
    return [part for _, part in _cross_validation(stats).parts(stats.slice_id)]


def _statistics_in(stats: ModelStats, part: SliceId) -> dict[str | None, Statistics] | None:
    """The model's statistics on one such part. None where it has no rows."""
    if part not in stats.dataset_stats.labels:
        return None
    statistics = statistics_of(ModelStats.of(stats.dataset_stats, part, stats.model), with_variance=False)
    if Key(MAJORITY_ACCURACY.name) in statistics[None]:
        # A guess is one class for all folds. Each fold's own commonest class would take knowing its labels.
        weight = stats.dataset_stats.labels[part].weight
        statistics[None][Key(MAJORITY_ACCURACY.name)] = Statistic(weight[stats.labels.weight.argmax()] / weight.sum())
    return statistics


def _bins_by_fold(stats: ModelStats) -> tuple[Floats, Floats]:
    """The weight and the summed probabilities by fold, calibration bin and outcome. Zero in a fold without rows."""
    parts = _parts(stats)
    weight, predicted = np.zeros((2, len(parts), BINS, 2))
    for fold, part in enumerate(parts):
        if part in stats.dataset_stats.labels:
            bins = stats.dataset_stats.sums.on(part, stats.model.name).by_metric[ECE.name]
            weight[fold], predicted[fold] = bins.totals.weight, bins.predicted.total
    return weight, predicted


def _mean_statistic(metric: Metric, pooled: Statistic, parts: list[Statistic], repeats: int) -> Statistic:
    values = np.array([part.value for part in parts])
    # Why the spread of the folds may not say how far their mean is from the truth.
    reasons = [part.no_interval_in_folds for part in parts] + [part.no_interval for part in parts]
    if metric.reads == "labels":
        reasons = [Message("labels_by_design")]
    elif metric.name == ECE.name:
        reasons = [Message("inflated_in_folds")]
    return Statistic(
        float(values.mean().clip(values.min(), values.max())),  # rounding must not take it out of its range
        left_out=tuple(sorted({klass for part in parts for klass in part.left_out})),
        certain=pooled.certain,
        error_bound=float(np.mean([part.error_bound for part in parts])),
        variance=pooled.variance,
        no_interval=next(filter(None, reasons), None),
        kish_size=pooled.kish_size and pooled.kish_size / repeats,
    )


def _lacking_in(lacking: list[tuple[FoldName, Statistic]]) -> Message:
    (name, statistic), *others = lacking
    if name.repeat is None:
        fold = Message("a_fold", fold=name.fold)
    else:
        fold = Message("a_fold_of_repeat", fold=name.fold, repeat=name.repeat)
    if others:
        return Message("undefined_in_folds", fold=fold, reason=statistic.undefined, count=len(others))
    return Message("undefined_in_fold", fold=fold, reason=statistic.undefined)
