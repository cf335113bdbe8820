"""Cases that were drawn in clusters. A cluster's summed influence takes the place of a case's."""

from __future__ import annotations

import math
from collections import defaultdict
from functools import partial
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.engine.plan import DatasetPlan, Pairing, Tag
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
from reportgen.engine.sampling.cluster_passes import (
    ClusterSums,
    CountClusters,
    GatherClusters,
    SumClusterInfluences,
    answers,
    class_groups_of,
    sums_needed,
)
from reportgen.engine.sampling.independent import Independent
from reportgen.engine.statistics import DatasetStats, ModelStats, statistics_of
from reportgen.engine.sufficient_stats import ModelSlice, Quantity
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote
from reportgen.i18n.translation import Message
from reportgen.metrics.calibration import OBSERVED_EXPECTED
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE
from reportgen.metrics.ranking import HAND_TILL
from reportgen.results.records import ClusterSummary
from reportgen.stats.arrays import ROUNDING, Accumulators, Floats, Ints, dot
from reportgen.stats.batch import SliceId
from reportgen.stats.calibration import HIT, CalibrationBins
from reportgen.stats.clusters import ClassGroups, ClusterKeys, ClusterTable, SparseTable, df_of_group, satterthwaite_df
from reportgen.stats.intervals import Confidence, Interval, fewest_df
from reportgen.stats.significance import TestResult, least_variance, pseudo_variance, topped_up, z_test
from reportgen.stats.statistic import Span, Statistic
from reportgen.stats.tally import POSITIVE

CLUSTER, PAIRED_CLUSTER = "cluster", "paired-cluster"
_SINGLE_CLUSTER = Message("single_cluster")


class Clustered(Sampling):
    confidence: Confidence

    def __init__(self, confidence: Confidence, place: str) -> None:
        super().__init__(confidence)
        self._place = place  # of `cluster` in the config
        self._keys: Accumulators[SliceId, ClusterKeys] = Accumulators()
        self._sums: dict[Tag | None, ClusterSums] = defaultdict(ClusterSums)
        # By model, those last used in a test. A ranking asks for them again for each other model.
        self._last_influences: dict[str, tuple[Estimate, _Influences | None]] = {}

    def gather_steps(self, dataset_plan: DatasetPlan) -> list[Step]:
        return [Step(dataset_plan, GatherClusters(), self._keys.merge)]

    def count_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        if sums_needed(dataset_stats.dataset_plan, sum(map(len, self._keys.values()))) > limits.CLUSTER_SUMS:
            raise ReportgenError(
                f"{self._place}: the {len(self._keys[None]):,} clusters of {quote(dataset_stats.dataset)}"
                f" would pass the limit of {limits.CLUSTER_SUMS:,} sums\n"
                "  Use fewer slices, thresholds or models in one config, or larger clusters. If the rows are"
                " independent, set `cluster: false`."
            )
        return [
            Step(
                part.dataset_plan, CountClusters(part.dataset_plan, self._keys, part.labels), self._sums_of(part).merge
            )
            for part in (*dataset_stats.tags, dataset_stats)
        ]

    def influence_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        steps = []
        for part in (*dataset_stats.tags, dataset_stats):
            if influences := row_influences(part, partial(_keys_of_rows, part), of_costs=True):
                job = SumClusterInfluences(part.dataset_plan, influences, self._keys, self._sums_of(part).classes)
                steps.append(Step(part.dataset_plan, job, partial(self._take_influences, part)))
        return steps

    def _take_influences(self, dataset_stats: DatasetStats, found: ClusterSums) -> None:
        self._sums_of(dataset_stats).influences.merge(found.influences)
        dataset_stats.sums.merge(found.of_rows)

    def _sums_of(self, dataset_stats: DatasetStats) -> ClusterSums:
        return self._sums[dataset_stats.dataset_plan.tag]

    def _classes(self, stats: ModelStats) -> ClusterTable:
        return self._sums_of(stats.dataset_stats).classes[stats.slice_id]

    def _cells(self, stats: ModelStats, point: str | None) -> _Cells | None:
        """The matrix at an operating point, or without one the classes. None where no such table is kept."""
        if point is None:
            table = self._classes(stats)
            return _Cells(table, table.columns, table.columns)
        of_point = self._sums_of(stats.dataset_stats).cells.get((_name(stats), point))
        if of_point is None:
            return None
        return _Cells(of_point, *np.divmod(of_point.columns, answers(stats.plan.class_count)))

    def _estimates(self, stats: ModelStats) -> dict[str | None, Estimates]:
        by_point = {}
        for point, statistics in statistics_of(stats, with_variance=True).items():
            whole = self._cells(stats, point)
            by_class: dict[int | None, list[Key]] = defaultdict(list)  # the metrics of a class share corrections
            for key in statistics:
                by_class[key.klass].append(key)
            estimates = {}
            for klass, keys in by_class.items():
                cells = whole.against_the_rest(klass) if whole and point else whole
                for key in keys:
                    estimates[key] = self._estimate(stats, Quantity(point, key), statistics[key], cells)
            if whole and point:
                whole.table.forget_corrections()
            by_point[point] = {key: estimates[key] for key in statistics}
        return by_point

    def _estimate(self, stats: ModelStats, quantity: Quantity, statistic: Statistic, cells: _Cells | None) -> Estimate:
        metric = stats.plan.metrics[quantity.key.metric]
        if not needs_interval(statistic, metric):
            return Estimate(statistic)
        if statistic.no_interval:
            return _without_interval(statistic, statistic.no_interval)
        if metric.name == ECE.name:
            return self._of_calibration_error(stats, statistic, metric.span)
        influences = self._influences(stats, quantity, statistic, cells)
        if influences is None:
            return _without_interval(statistic, Message("not_by_cluster"))
        variance = dot(influences.values, influences.values)
        return self._with_variance(stats, statistic, variance, influences.df, metric.span, metric.plain_scale)

    def _with_variance(
        self, stats: ModelStats, statistic: Statistic, variance: float, df: float, span: Span, plain_scale: bool
    ) -> Estimate:
        if not df:
            return _without_interval(statistic, _SINGLE_CLUSTER)
        of_rows, widening = statistic.variance, None
        if of_rows and variance <= of_rows * ROUNDING:
            variance = 0.0  # the clusters agree, and only rounding error is left
        if of_rows and 0 < variance < math.inf:
            widening = self.confidence.critical_value(df) / self.confidence.z * math.sqrt(variance / of_rows)
        statistic = statistic.widened(self._design_effect(stats, statistic, variance))._replace(
            method=CLUSTER,
            kish_size=statistic.kish_size and df + 1,  # where a rate shows no variance, each cluster is one trial
        )
        interval = self.confidence.interval(statistic, variance, df, span, plain_scale=plain_scale)
        return Estimate(statistic, _named(interval), variance, df, widening)

    def _design_effect(self, stats: ModelStats, statistic: Statistic, variance: float | None) -> float:
        """How many rows tell as much as an independent one. Without variance, all rows of a cluster may be alike."""
        of_rows = statistic.variance
        if variance and of_rows and statistic.varies_by(min(variance, of_rows)):
            return max(variance / of_rows, 1.0)
        return max(super().effective_cases(stats) / self.effective_cases(stats), 1.0)

    def _influences(
        self, stats: ModelStats, quantity: Quantity, statistic: Statistic, cells: _Cells | None
    ) -> _Influences | None:
        summed = self._sums_of(stats.dataset_stats).influences.get((_name(stats), quantity))
        if summed is not None:
            return self._from_rows(stats, quantity, summed.values)
        if statistic.influence is None or cells is None:
            return None
        table, true, predicted = cells
        if statistic.denominator:
            correction = table.correction(statistic.denominator(true, predicted).astype(np.intp))
            df = df_of_group(correction.clusters[1], correction.effective[1])
        else:
            # A share without a denominator of its own is one of all cases.
            groups = (
                class_groups_of(quantity.key, stats.dataset_stats.dataset_plan)
                if statistic.kish_size is None
                else ClassGroups()
            )
            correction = table.correction(groups.of(true))
            df = groups.df(correction)
        return _Influences(table.summed(statistic.influence(true, predicted), correction), df)

    def _from_rows(self, stats: ModelStats, quantity: Quantity, values: Floats) -> _Influences:
        table, groups = self._classes(stats), class_groups_of(quantity.key, stats.dataset_stats.dataset_plan)
        correction = table.correction(groups.of(table.columns))
        df = groups.df(correction)
        if quantity.key.average == HAND_TILL:  # every class weighs the same, so only the variation within it counts
            means = stats.sums.influences[quantity].total[table.columns] / stats.labels.weight[table.columns]
            values = values - table.summed(means, correction)
        if stats.dataset_stats.tags and quantity.key.average:
            df = min(df, self._df_of_tags(stats, quantity.key))
        return _Influences(values, df)

    def _df_of_tags(self, stats: ModelStats, key: Key) -> float:
        """The degrees of freedom of an average over tags, which the clusters that hold those tags limit."""
        sizes = [_holding(self._sums_of(tag).classes[stats.slice_id], POSITIVE) for tag in stats.dataset_stats.tags]
        held = [(count, effective) for count, effective in sizes if count]
        if not held:
            return math.inf
        clusters, effective = np.array(held).T
        if key.average == "macro":
            return satterthwaite_df(clusters, effective)
        return max(float(effective.sum()) - 1, 1.0) if clusters.sum() > 1 else 0.0

    def _of_calibration_error(self, stats: ModelStats, statistic: Statistic, span: Span) -> Estimate:
        """The estimate of ECE. A cluster moves several bins at once, so their errors go together."""
        classes = self._classes(stats)
        df = ClassGroups().df(classes.correction(ClassGroups().of(classes.columns)))
        if not df or statistic.term_covariance is None:
            return _without_interval(statistic, _SINGLE_CLUSTER)
        bins: CalibrationBins = stats.sums.by_metric[ECE.name]
        sizes = bins.totals.weight.sum(axis=1)
        filled = np.flatnonzero(sizes).tolist()
        shares = sizes[filled] / sizes.sum()
        of_rates = self._sums_of(stats.dataset_stats).bins[_name(stats)].rate_covariance.covariance
        covariance = of_rates[np.ix_(filled, filled)] * np.outer(shares, shares)
        # A bin with few errors shows too little variance, so each keeps that of independent rows, widened like all.
        least = statistic.term_covariance.diagonal() * _design_effect(float(covariance.trace()), bins, filled)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), least))
        signs = np.sign(bins.totals.weight[filled, HIT] - bins.predicted.total[filled].sum(axis=1))
        variance = max(float(signs @ covariance @ signs), float(covariance.trace()))
        interval = self.confidence.interval(statistic._replace(term_covariance=covariance), variance, df, span)
        return Estimate(statistic, _named(interval), variance, df)

    def _compare(
        self, confidence: Confidence, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key
    ) -> TestResult:
        own, other = ours.at[pairing.point][key], theirs.at[pairing.other_point][key]
        of_ours = self._influences_for_test(ours, Quantity(pairing.point, key))
        of_theirs = self._influences_for_test(theirs, Quantity(pairing.other_point, key))
        if of_ours is None or of_theirs is None:
            return TestResult(
                Interval(absent=own.statistic.no_interval or other.statistic.no_interval or NO_PAIRED_TEST)
            )
        df = fewest_df(min(of_ours.df, of_theirs.df), own.statistic, other.statistic)
        difference, influences = own.value - other.value, of_ours.values - of_theirs.values
        variance = dot(influences, influences)
        if pairing.point:
            design_effect = self._design_effect(ours, own.statistic, own.variance)
            variance = topped_up(variance, pseudo_variance(own.statistic, other.statistic, ours.labels) * design_effect)
        differing = self._differing_clusters(ours, theirs, pairing, own.statistic)
        if differing <= len(influences) / 2:  # if most of a few clusters differ, Student's t allows for it
            variance = max(variance, least_variance(difference, differing))
        span = ours.plan.metrics[key.metric].span
        return z_test(difference, variance, confidence.critical_value(df), span, PAIRED_CLUSTER, df)

    def _influences_for_test(self, estimates: ModelEstimates, quantity: Quantity) -> _Influences | None:
        """The clusters' influences, summed again for a test: kept for every estimate, they would take gigabytes."""
        estimate, model = estimates.at[quantity.point][quantity.key], estimates.model.name
        if estimate.variance is None:
            return None
        if model not in self._last_influences or self._last_influences[model][0] is not estimate:
            cells = self._cells(estimates, quantity.point)
            self._last_influences[model] = estimate, self._influences(estimates, quantity, estimate.statistic, cells)
        return self._last_influences[model][1]

    def _differing_clusters(self, ours: ModelStats, theirs: ModelStats, pairing: Pairing, statistic: Statistic) -> int:
        """How many clusters would change our value with the other model's answers. 0 for a metric of the scores."""
        if statistic.influence is None or pairing.point is None:
            return 0
        sums = []
        with np.errstate(invalid="ignore"):
            for cells in (self._cells(ours, pairing.point), self._cells(theirs, pairing.other_point)):
                assert cells
                # Corrected by true class, which is the same for both models.
                correction = cells.table.correction(cells.true)
                sums.append(cells.table.summed(statistic.influence(cells.true, cells.predicted), correction))
            own, other = sums
            # Where our influences cancel in every cluster, they are rounding error themselves, and no yardstick.
            size = max(np.abs(own).max(), abs(statistic.value), 1e-3)
            return int(np.count_nonzero(np.abs(own - other) > ROUNDING * size))

    def effective_cases(self, stats: ModelStats) -> float:
        """The effective number of clusters, as if all the rows of one were alike."""
        return _effective_clusters(self._classes(stats))

    def clusters_in(self, slice_id: SliceId) -> int:
        return len(self._keys[slice_id]) if slice_id in self._keys else 0

    def cluster_summary(self, dataset_stats: DatasetStats, column: str) -> ClusterSummary:
        table = self._sums_of(dataset_stats).classes[None]
        if not dataset_stats.plan.labelled:
            by_class = [(0, 0.0) for _ in dataset_stats.classes]
        elif dataset_stats.tags:
            by_class = [_holding(self._sums_of(tag).classes[None], POSITIVE) for tag in dataset_stats.tags]
        else:
            by_class = [_holding(table, klass) for klass in range(len(dataset_stats.classes))]
        return ClusterSummary(
            column=column,
            count=table.clusters,
            effective=_effective_clusters(table),
            holding=[count for count, _ in by_class],
            effective_holding=[effective for _, effective in by_class],
        )

    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        rate_covariance = self._sums_of(stats.dataset_stats).bins[_name(stats)].rate_covariance
        variance = float(rate_covariance.covariance[index, index])
        df = df_of_group(rate_covariance.clusters[index], rate_covariance.effective[index])
        return self._with_variance(stats, observed, variance, df, UNIT_SPAN, plain_scale=False).interval

    def observed_expected(self, estimates: ModelEstimates) -> Estimate:
        return estimates.overall[Key(OBSERVED_EXPECTED.name)]

    def has_equal_units(self, stats: ModelStats) -> bool:
        return False

    def why_no_rate_test(self, stats: ModelStats) -> Message | None:
        return Message("band_in_one_cluster") if self._classes(stats).clusters < 2 else None


class UncountedClusters(Independent):
    """Clusters under `intervals: false`. They change no value, so no pass counts them."""

    def why_no_rate_test(self, stats: ModelStats) -> Message | None:
        return Message("clusters_not_counted")


class _Cells(NamedTuple):
    """A table of the clusters' weights, with the true class and the answer of each of its columns."""

    table: ClusterTable
    true: Ints
    predicted: Ints

    def against_the_rest(self, klass: int | None) -> _Cells:
        """The four cells of one class. Of many classes, the whole table would be slow to sum for each."""
        if klass is None or not isinstance(self.table, SparseTable):
            return self
        table = self.table.collapsed(2 * (self.true == klass) + (self.predicted == klass), 4)
        classes = np.array([int(klass == 0), klass])  # any other class stands for the rest
        return _Cells(table, classes[table.columns // 2], classes[table.columns % 2])


class _Influences(NamedTuple):
    """Each cluster's corrected influence on a value, and the degrees of freedom of their variance."""

    values: Floats
    df: float


def _name(stats: ModelStats) -> ModelSlice:
    return ModelSlice(stats.slice_id, stats.model.name)


def _keys_of_rows(dataset_stats: DatasetStats, _slice_id: SliceId) -> list[Key]:
    """The metrics that need each row's influence, which with clusters is every metric of the scores."""
    plan, keys = dataset_stats.plan, averaged_keys(dataset_stats)
    for metric in plan.metrics.of_ranking:
        keys += [Key(metric.name, klass) for klass in plan.task.classes_in_keys(plan.class_count).values()]
    return keys + [Key(metric.name) for metric in plan.metrics.summed]


def _without_interval(statistic: Statistic, reason: Message) -> Estimate:
    return Estimate(statistic._replace(no_interval=reason), Interval(absent=reason))


def _named(interval: Interval) -> Interval:
    if interval.method and not interval.method.startswith(CLUSTER):
        return interval._replace(method=f"{CLUSTER}-{interval.method}")
    return interval


def _effective_clusters(table: ClusterTable) -> float:
    return float(table.correction(np.zeros(len(table.columns), np.intp)).effective[0])


def _holding(table: ClusterTable, klass: int) -> tuple[int, float]:
    """How many clusters hold a class, and their effective number."""
    if klass not in table.columns:
        return 0, 0.0
    correction = table.correction(table.columns)
    return int(correction.clusters[klass]), float(correction.effective[klass])


def _design_effect(clustered_variance: float, bins: CalibrationBins, filled: list[int]) -> float:
    weight, squares = bins.totals.weight[filled], bins.totals.squares[filled]
    distances = weight[:, ::-1] / weight.sum(axis=1, keepdims=True)  # of a miss and of a hit from the observed rate
    independent_variance = float((squares * distances**2).sum() / weight.sum() ** 2)
    return max(clustered_variance / independent_variance, 1.0) if independent_variance else 1.0
