"""The interface of a sampling, the frozen estimates that it gives, and the plainest one: cases drawn one by one."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.engine import passes
from reportgen.engine.passes import EXPECTED_COST, Influences, ModelSlice, RowInfluence
from reportgen.engine.plan import DatasetPlan, ModelSpec, Pairing
from reportgen.engine.runner import Step, summing
from reportgen.engine.statistics import DatasetStats, ModelStats, statistics_of
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, INTERCEPT, LOGIT_SUMS, OBSERVED_EXPECTED, SLOPE, has_equal_weights
from reportgen.results.records import ClusterSummary
from reportgen.stats import significance
from reportgen.stats.arrays import Floats, dot
from reportgen.stats.batch import SliceId
from reportgen.stats.calibration import HIT, CalibrationBins
from reportgen.stats.intervals import Confidence, Interval, fewest_df, two_sided_p, wilson
from reportgen.stats.significance import RateTest, TestResult
from reportgen.stats.statistic import DELONG, Span, Statistic

IDENTICAL = "identical"
UNIT_SPAN = Span(0, 1)
NO_PAIRED_TEST = Message("no_paired_test")
_FEW_OF_A_CLASS = 20


class Estimate(NamedTuple):
    """A metric's value and how sure it is, under the sampling of its dataset."""

    statistic: Statistic
    interval: Interval = Interval()
    variance: float | None = None
    df: float | None = None  # of the variance, where it rests on so few units as to call for Student's t
    widening: float | None = None  # of the interval, against one that takes the rows as independent
    by_fold: Floats | None = None  # the value in each fold of a cross-validation; NaN where it has none
    fold_influences: Floats | None = None  # of a value that is not the mean of those
    sd: float | None = None  # of the values by fold
    pooled: Statistic | None = None  # of the rows of all folds together

    @property
    def value(self) -> float:
        return self.statistic.value

    @property
    def undefined(self) -> Message | None:
        return self.statistic.undefined

    def p_value(self, expected: float) -> float | None:
        """The two-sided p-value of the hypothesis that the true value is `expected`. None without a variance."""
        return two_sided_p((self.value - expected) / math.sqrt(self.variance), self.df) if self.variance else None


Estimates = dict[str | None, dict[Key, Estimate]]  # by operating point. None holds those that need none


@dataclass(frozen=True)
class ModelEstimates(ModelStats):
    """Every estimate of one model on one slice."""

    sampling: Sampling
    at: Estimates

    @property
    def overall(self) -> dict[Key, Estimate]:
        return self.at[None]

    @property
    def effective_cases(self) -> float:
        return self.sampling.effective_cases(self)


class Sampling(ABC):
    """One dataset's way from sums to estimates and tests. No other code computes a variance for its rows.

    A sampling may add steps to each of the three passes, and keeps what they find. In a multilabel task the same one
    serves the whole dataset and each of its tags.
    """

    name: str  # in `DatasetSummary.sampling`
    rows_are_independent = False
    needs_joint_counts = True  # whether its tests read how often each pair of models agrees

    def __init__(self, confidence: Confidence | None) -> None:
        self.confidence = confidence  # None without intervals and tests

    # What it adds to the passes

    def gather_steps(self, dataset_plan: DatasetPlan) -> list[Step]:
        return []

    def count_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        return []

    def influence_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        """The steps of the third pass. These serve the averages and `test_of_rows`."""
        steps = []
        for part in (*dataset_stats.tags, dataset_stats) if self.confidence else ():
            own = part.dataset_plan
            scored = [model.name for model in own.scored] if len(own.scored) > 1 else []
            compared = part.plan.compared if part.plan.baseline in scored else []
            ranked = own.ranked_on if scored else []
            if influences := row_influences(part, compared, ranked, of_costs=len(own.models) > 1):
                steps.append(summing(own, part.sums, passes.sum_influences, own, influences))
        return steps

    # Estimates and tests

    def estimate(self, dataset_stats: DatasetStats, model: ModelSpec, slice_id: SliceId) -> ModelEstimates:
        """Every metric of the plan, for one model on one slice."""
        stats = ModelStats.of(dataset_stats, slice_id, model)
        return ModelEstimates(dataset_stats, slice_id, model, stats.cumulative_tallies, self, self._estimates(stats))

    @abstractmethod
    def _estimates(self, stats: ModelStats) -> Estimates: ...

    def compare(self, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> TestResult:
        """The paired test of one model's value minus another's on the same cases. Both values are defined."""
        if self.confidence is None:
            return TestResult()
        if _are_identical(ours, theirs, pairing):
            return TestResult(Interval(None, 0.0, 0.0, IDENTICAL), 1.0)
        return self._compare(ours, theirs, pairing, key)

    @abstractmethod
    def _compare(self, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> TestResult: ...

    def trials(self, estimate: Estimate) -> float | None:
        """A proportion's effective sample size, p (1 − p) / variance. None for others, and without a variance.

        Slices and groups are compared on it as if they were independent samples, and on `Estimate.variance` for AUC.
        """
        return None if estimate.variance is None else estimate.statistic.trials(estimate.variance)

    def effective_cases(self, stats: ModelStats) -> float:
        """A lower bound on the effective sample size of the slice, in independent cases of equal weight."""
        return stats.dataset_stats.of_cases(stats.labels.kish_size)

    def clusters_in(self, slice_id: SliceId) -> int | None:
        """How many clusters have a case in the slice. None where cases come in no clusters."""
        return None

    def cluster_summary(self, dataset_stats: DatasetStats, column: str) -> ClusterSummary | None:
        return None

    # Calibration

    @abstractmethod
    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        """The interval of the share of hits in one calibration bin."""

    def curve_critical_value(self, estimates: ModelEstimates) -> float | None:
        """The half-width of the calibration curve's band, in standard errors of independent rows. None for no band.

        It widens as much as the interval of the intercept or of the slope does.
        """
        if self.confidence is None or self.rows_are_independent:
            return self.confidence.z if self.confidence else None
        half_widths = [self.confidence.z * math.sqrt(estimates.dataset_stats.repeats)]
        for metric in (INTERCEPT, SLOPE):
            estimate = estimates.overall[Key(metric.name)]
            of_rows = estimate.statistic.variance
            if not (estimate.variance and of_rows):
                return None
            half_widths.append(self.confidence.critical_value(estimate.df) * math.sqrt(estimate.variance / of_rows))
        return max(half_widths)

    def rate_test(self, estimates: ModelEstimates, *, as_one_band: bool) -> RateTest:
        """Tests the mean score against the share of positives, on the effective number of trials.

        `as_one_band` takes the mean score for every case's probability, as the binomial test of a rating band does.
        """
        bins: CalibrationBins = estimates.sums.by_metric[ECE.name]
        weight = float(bins.totals.weight.sum())
        observed = min(float(bins.totals.weight[:, HIT].sum()) / weight, 1.0)
        predicted = min(float(bins.predicted.total.sum()) / weight, 1.0)
        negatives, positives = estimates.dataset_stats.cases(estimates.slice_id).tolist()

        def trials_of(variance_of_ratio: float | None, repeats: int = 1) -> float:
            """How many trials give O:E this variance. Where it shows none, the fewest that the cases can be worth."""
            variance = (variance_of_ratio or 0.0) * predicted**2
            if not (variance and positives and negatives):
                return estimates.effective_cases
            return observed * (1 - observed) / variance / repeats

        are_equal, ratio = has_equal_weights(estimates.labels), self._observed_expected(estimates)
        trials = trials_of(ratio.statistic.variance, estimates.dataset_stats.repeats)
        if are_equal and as_one_band:
            trials = negatives + positives
        elif are_equal:  # few errors can be luck, so the outcomes vary at least as a calibrated model's would
            trials = min(trials, (negatives + positives) * _gain_from_spread(bins, predicted))
        if not self.rows_are_independent:
            trials = min(trials, trials_of(ratio.variance))
        # Where a class falls short, the cases or clusters that are missing may be the heavy ones.
        short = positives if observed < predicted else negatives
        if short < _FEW_OF_A_CLASS and (self.clusters_in(None) or not are_equal):
            trials = min(trials, estimates.effective_cases)
        return RateTest(observed, predicted, max(trials, 1.0), ratio.df)

    def _observed_expected(self, estimates: ModelEstimates) -> Estimate:
        """O:E of all the rows together."""
        return estimates.overall[Key(OBSERVED_EXPECTED.name)]

    def why_no_rate_test(self, stats: ModelStats) -> Message | None:
        return None

    def rate_interval(self, test: RateTest) -> Interval:
        """The interval of the observed rate of a test."""
        confidence = self.confidence
        return wilson(test.observed, 0.0, test.trials, confidence.critical_value(test.df)) if confidence else Interval()

    def certainty_tests(self, stats: ModelStats) -> Iterator[tuple[int, RateTest]]:
        """For probabilities of 0, and of 1: that side, and the test of their errors against what rounding explains."""
        for errors in stats.sums.by_metric[LOGIT_SUMS].certain_errors():
            trials = errors.cases * self.effective_cases(stats) / float(stats.labels.cases.sum())
            yield errors.side, RateTest(errors.error_rate, errors.rounding, max(trials, 1.0))

    def top_class_test(self, estimates: ModelEstimates) -> RateTest | None:
        """Tests the mean probability of the top class against the accuracy. None without either."""
        accuracy, bins = estimates.at.get(ARGMAX, {}).get(Key("accuracy")), estimates.sums.by_metric.get(ECE.name)
        if not (accuracy and bins and (trials := self.trials(accuracy))):
            return None
        promised = float(bins.predicted.total.sum() / estimates.labels.weight.sum())
        return RateTest(accuracy.value, min(promised, 1.0), trials, accuracy.df)


class Independent(Sampling):
    """Cases that were drawn one by one."""

    name = "independent"
    rows_are_independent = True

    def _estimates(self, stats: ModelStats) -> Estimates:
        metrics, by_point = stats.plan.metrics, {}
        for point, statistics in statistics_of(stats, with_variance=self.confidence is not None).items():
            by_point[point] = {key: self._estimate(own, metrics[key.metric]) for key, own in statistics.items()}
        return by_point

    def _estimate(self, statistic: Statistic, metric: Metric) -> Estimate:
        if self.confidence is None or not needs_interval(statistic, metric):
            return Estimate(statistic)
        variance = statistic.variance
        interval = self.confidence.interval(statistic, variance, None, metric.span, plain_scale=metric.plain_scale)
        return Estimate(statistic, interval, variance)

    def _compare(self, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> TestResult:
        own, other = ours.at[pairing.point][key], theirs.at[pairing.other_point][key]
        return test_of_rows(ours, pairing, key, own.statistic, other.statistic)

    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        return self.confidence.interval(observed, observed.variance, None, UNIT_SPAN) if self.confidence else Interval()


def test_of_rows(stats: ModelStats, pairing: Pairing, key: Key, own: Statistic, other: Statistic) -> TestResult:
    """The paired test on independent rows. `stats` are those of the model whose statistic is `own`."""
    metric, confidence, difference = stats.plan.metrics[key.metric], stats.plan.confidence, own.value - other.value
    differences, joint = stats.sums.differences.get((pairing, key)), stats.sums.joint.get(pairing)
    assert confidence
    if absent := own.no_interval or other.no_interval:
        return TestResult(Interval(absent=absent))
    if differences is not None:
        variance = passes.variance_of_rows(metric, key, differences, stats.labels)
        if variance is not None and pairing.point:
            variance = significance.topped_up(variance, significance.pseudo_variance(own, other, stats.labels))
    elif joint is None:
        return TestResult(Interval(absent=NO_PAIRED_TEST))
    elif own.influence is None or other.influence is None:
        return TestResult()
    elif own.hit_rate and has_equal_weights(joint.totals):
        return significance.mcnemar(own.hit_rate, joint, confidence.z)
    else:
        true, ours, theirs = joint.axes
        variance = dot((own.influence(true, ours) - other.influence(true, theirs)) ** 2, joint.totals.squares)
        variance += significance.pseudo_variance(own, other, stats.labels)
    if variance is not None and joint:  # slopes mislead at the edge of a range
        differing = float(joint.totals.cases[joint.axes[1] != joint.axes[2]].sum())
        variance = max(variance, significance.least_variance(difference, differing))
    method, df = DELONG if own.method == DELONG else significance.PAIRED_INFLUENCE, fewest_df(None, own, other)
    return significance.z_test(difference, variance, confidence.critical_value(df), metric.span, method, df)


def needs_interval(statistic: Statistic, metric: Metric) -> bool:
    return not (statistic.undefined or metric.is_count)


def row_influences(stats: DatasetStats, keys: Sequence[Key], of_whole: Sequence[Key], *, of_costs: bool) -> Influences:
    """What gives the rows' influences on the metrics of the scores among `keys`, and on the whole among `of_whole` too.

    With `of_costs` the expected cost is among them, if costs differ by case. Metrics of a matrix carry their own, as
    `Statistic.influence`. The averages over the classes are always added, since no tally gives their variance.
    """
    if stats.tags:
        return {of: averages.of for of, averages in stats.averages.items() if of.slice_id in stats.slices}
    plan, influences = stats.plan, {}
    averaged = [Key(own.name, average=one) for own in plan.metrics.of_ranking for one in plan.averages(own) if one]
    for slice_id in stats.slices:
        wanted = dict.fromkeys([*averaged, *keys, *(() if slice_id else of_whole)])
        of_scores = [key for key in wanted if not plan.metrics[key.metric].at_point]
        for model in stats.dataset_plan.models:
            own = (of_scores if model.scale else []) + ([EXPECTED_COST] if of_costs and plan.costs is None else [])
            if own:
                key, labels = ModelSlice(slice_id, model.name), stats.labels[slice_id]
                influences[key] = RowInfluence(stats.dataset_plan, model, own, stats.sums[key], labels).of
    return influences


def _gain_from_spread(bins: CalibrationBins, predicted: float) -> float:
    """How many times less the outcomes vary with probabilities of their own than if all had the mean one."""
    variance = float((bins.predicted.total_by_squares - bins.predicted.squares).sum() / bins.totals.squares.sum())
    return max(predicted * (1 - predicted) / variance, 1.0) if variance > 1e-12 * predicted else 1.0


def _are_identical(ours: ModelStats, theirs: ModelStats, pairing: Pairing) -> bool:
    """Whether both models give the same outputs on every row of the dataset, and are read in the same way."""
    sums, names = ours.dataset_stats.sums, (ours.model.name, theirs.model.name)

    def agree_in(kind: str) -> bool:
        return all((kind, other) not in sums.on(None, one).other_outputs for one, other in (names, names[::-1]))

    def cuts(model: ModelSpec, name: str | None) -> list[float | None]:
        return [own.cut for point in model.points if point.name == name for own in point.of_tags or (point,)]

    if PREDICTION in (pairing.point, pairing.other_point):
        return pairing.point == pairing.other_point and agree_in("predictions")
    if ours.model.scale is None or ours.model.scale != theirs.model.scale:
        return False
    return agree_in("scores") and cuts(ours.model, pairing.point) == cuts(theirs.model, pairing.other_point)
