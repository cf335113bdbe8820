"""Cases that were drawn one by one."""

from __future__ import annotations

from functools import partial

from reportgen.engine.influences import variance_of_rows
from reportgen.engine.passes import SumInfluences
from reportgen.engine.plan import Pairing
from reportgen.engine.runner import Step
from reportgen.engine.sampling.base import (
    NO_PAIRED_TEST,
    UNIT_SPAN,
    Estimate,
    Estimates,
    ModelEstimates,
    Sampling,
    averaged_keys,
    needs_interval,
    row_influences,
)
from reportgen.engine.statistics import DatasetStats, ModelStats, statistics_of
from reportgen.metrics.calibration import OBSERVED_EXPECTED, has_equal_weights
from reportgen.metrics.metric import Key, Metric
from reportgen.stats.batch import SliceId
from reportgen.stats.intervals import Confidence, Interval, fewest_df
from reportgen.stats.significance import (
    PAIRED_INFLUENCE,
    TestResult,
    differing_cases,
    least_variance,
    mcnemar,
    pseudo_variance,
    topped_up,
    variance_over_cells,
    z_test,
)
from reportgen.stats.statistic import DELONG, Statistic


class Independent(Sampling):
    rows_are_independent = True

    def __init__(self, confidence: Confidence | None) -> None:
        super().__init__(confidence)
        self.needs_joint_counts = confidence is not None

    def influence_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        steps = []
        for part in (*dataset_stats.tags, dataset_stats) if self.confidence else ():
            influences = row_influences(part, partial(_keys_of_rows, part), of_costs=len(part.dataset_plan.models) > 1)
            if influences:
                steps.append(Step(part.dataset_plan, SumInfluences(part.dataset_plan, influences), part.sums.merge))
        return steps

    def _estimates(self, stats: ModelStats) -> dict[str | None, Estimates]:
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

    def _compare(
        self, confidence: Confidence, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key
    ) -> TestResult:
        own, other = ours.at[pairing.point][key].statistic, theirs.at[pairing.other_point][key].statistic
        return test_of_rows(confidence, ours, pairing, key, own, other)

    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        return self.confidence.interval(observed, observed.variance, None, UNIT_SPAN) if self.confidence else Interval()

    def curve_critical_value(self, estimates: ModelEstimates) -> float | None:
        return self.confidence.z if self.confidence else None

    def observed_expected(self, estimates: ModelEstimates) -> Estimate:
        statistic = estimates.overall[Key(OBSERVED_EXPECTED.name)].statistic
        return Estimate(statistic, variance=statistic.variance)


def test_of_rows(
    confidence: Confidence, stats: ModelStats, pairing: Pairing, key: Key, own: Statistic, other: Statistic
) -> TestResult:
    """The paired test on independent rows. `stats` are those of the model whose statistic is `own`."""
    metric, difference = stats.plan.metrics[key.metric], own.value - other.value
    differences, joint = stats.sums.differences.get((pairing, key)), stats.sums.joint.get(pairing)
    if absent := own.no_interval or other.no_interval:
        return TestResult(Interval(absent=absent))
    if differences is not None:
        variance = variance_of_rows(metric, key, differences, stats.labels)
        if variance is not None and pairing.point:
            variance = topped_up(variance, pseudo_variance(own, other, stats.labels))
    elif joint is None:
        return TestResult(Interval(absent=NO_PAIRED_TEST))
    elif own.influence is None or other.influence is None:
        return TestResult()
    elif own.hit_rate and has_equal_weights(joint.totals):
        return mcnemar(own.hit_rate, joint, confidence.z)
    else:
        variance = variance_over_cells(own.influence, other.influence, joint) + pseudo_variance(
            own, other, stats.labels
        )
    if variance is not None and joint:  # slopes mislead at the edge of a range
        variance = max(variance, least_variance(difference, differing_cases(joint)))
    method, df = DELONG if own.method == DELONG else PAIRED_INFLUENCE, fewest_df(None, own, other)
    return z_test(difference, variance, confidence.critical_value(df), metric.span, method, df)


def _keys_of_rows(dataset_stats: DatasetStats, slice_id: SliceId) -> list[Key]:
    """The metrics of the scores whose variance or paired test needs each row's influence."""
    dataset_plan, keys = dataset_stats.dataset_plan, averaged_keys(dataset_stats)
    if len(dataset_plan.scored) > 1 and dataset_plan.baseline and dataset_plan.baseline.scale:
        keys += dataset_plan.plan.compared
    if len(dataset_plan.scored) > 1 and slice_id is None:
        keys += [key for key in dataset_plan.ranked_on if not dataset_plan.plan.metrics[key.metric].at_point]
    return keys
