"""Cases that were drawn in clusters. A cluster's summed influence takes the place of a case's."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from reportgen import limits
from reportgen.engine.passes import Influences, ModelSlice, Quantity, StatsBySlice
from reportgen.engine.plan import DatasetPlan, Pairing, Plan, Tag
from reportgen.engine.runner import Step, summing
from reportgen.engine.sampling import base
from reportgen.engine.sampling.base import Estimate, Estimates, Independent, ModelEstimates, Sampling
from reportgen.engine.statistics import DatasetStats, ModelStats, statistics_of
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE
from reportgen.metrics.ranking import HAND_TILL
from reportgen.results.records import ClusterSummary
from reportgen.stats import clusters
from reportgen.stats.arrays import IN_CACHE, ROUNDING, Accumulators, Floats, Ints, Sums, Totals, dot, stretches
from reportgen.stats.batch import Batch, SliceId
from reportgen.stats.calibration import BINS, HIT, CalibrationBins, bin_and_outcome
from reportgen.stats.clusters import BinTable, ClassGroups, ClusterKeys, ClusterTable, DenseTable, SparseTable
from reportgen.stats.confusion import CELLS
from reportgen.stats.intervals import Confidence, Interval, fewest_df
from reportgen.stats.scores import Forecast
from reportgen.stats.significance import TestResult, least_variance, pseudo_variance, topped_up, z_test
from reportgen.stats.statistic import Span, Statistic
from reportgen.stats.tally import POSITIVE

CLUSTER, PAIRED_CLUSTER = "cluster", "paired-cluster"
_SINGLE_CLUSTER = Message("single_cluster")
_INFLUENCES_AT_ONCE = 2**23  # values, over all the numbers of one model
_WIDEST_DENSE = 2 * BINS

_Keys = Accumulators[SliceId, ClusterKeys]


class Clustered(Sampling):
    name = "clustered"
    confidence: Confidence
    needs_joint_counts = False

    def __init__(self, confidence: Confidence, place: str) -> None:
        super().__init__(confidence)
        self._place = place  # of `cluster` in the config
        self._keys: _Keys = Accumulators()
        self._sums: dict[Tag | None, _ClusterSums] = {}
        # By model, those last used in a test. A ranking asks for them again for each other model.
        self._last_influences: dict[str, tuple[Estimate, _Influences | None]] = {}

    def gather_steps(self, dataset_plan: DatasetPlan) -> list[Step]:
        return [summing(dataset_plan, self._keys, _gather_keys)]

    def count_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        if _sums_for_a_cluster(dataset_stats.dataset_plan) * sum(map(len, self._keys.values())) > limits.CLUSTER_SUMS:
            raise ReportgenError(
                f"{self._place}: the {len(self._keys[None]):,} clusters of {quote(dataset_stats.dataset)}"
                f" would pass the limit of {limits.CLUSTER_SUMS:,} sums\n"
                "  Use fewer slices, thresholds or models in one config, or larger clusters. If the rows are"
                " independent, set `cluster: false`."
            )
        steps = []
        for part in (*dataset_stats.tags, dataset_stats):
            sums = self._sums[part.dataset_plan.tag] = _ClusterSums(of_rows=part.sums)
            steps.append(summing(part.dataset_plan, sums, _count_tables, part.dataset_plan, self._keys, part.labels))
        return steps

    def influence_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        steps = []
        for part in (*dataset_stats.tags, dataset_stats):
            plan, own, sums = part.plan, part.dataset_plan, self._sums_of(part)
            # With clusters, every metric of the scores needs each row's influence.
            classes = plan.task.classes_in_keys(plan.class_count).values()
            keys = [Key(metric.name, klass) for metric in plan.metrics.of_ranking for klass in classes]
            keys += [Key(metric.name) for metric in plan.metrics.summed]
            if influences := base.row_influences(part, keys, (), of_costs=True):
                steps.append(summing(own, sums, _sum_influences, own, influences, self._keys, sums.classes))
        return steps

    def _sums_of(self, dataset_stats: DatasetStats) -> _ClusterSums:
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
        return _Cells(of_point, *np.divmod(of_point.columns, stats.plan.class_count + 1))

    def _estimates(self, stats: ModelStats) -> Estimates:
        by_point = {}
        for point, statistics in statistics_of(stats, with_variance=True).items():
            whole = self._cells(stats, point)
            by_class: dict[int | None, list[Key]] = defaultdict(list)  # the metrics of a class share corrections
            for key in statistics:
                by_class[key.klass].append(key)
            estimates: dict[Key, Estimate] = {}
            for klass, keys in by_class.items():
                cells = whole.against_the_rest(klass) if whole and point else whole
                estimates |= {key: self._estimate(stats, Quantity(point, key), statistics[key], cells) for key in keys}
            if whole and point:
                whole.table.forget_corrections()
            by_point[point] = {key: estimates[key] for key in statistics}
        return by_point

    def _estimate(self, stats: ModelStats, quantity: Quantity, statistic: Statistic, cells: _Cells | None) -> Estimate:
        metric = stats.plan.metrics[quantity.key.metric]
        if not base.needs_interval(statistic, metric):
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
        statistic = statistic.widened(self._design_effect(stats, statistic, variance))
        # Where a rate shows no variance, each cluster is one trial.
        statistic = statistic._replace(method=CLUSTER, kish_size=statistic.kish_size and df + 1)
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
            df = clusters.df_of_group(correction.clusters[1], correction.effective[1])
        else:
            # A share without a denominator of its own is one of all cases.
            groups = _class_groups(quantity.key, stats.plan) if statistic.kish_size is None else ClassGroups()
            correction, df = groups.correction(table, true)
        return _Influences(table.summed(statistic.influence(true, predicted), correction), df)

    def _from_rows(self, stats: ModelStats, quantity: Quantity, values: Floats) -> _Influences:
        table = self._classes(stats)
        correction, df = _class_groups(quantity.key, stats.plan).correction(table, table.columns)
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
        counts, effective = np.array(held).T
        if key.average == "macro":
            return clusters.satterthwaite_df(counts, effective)
        return clusters.df_of_group(counts.sum(), effective.sum())

    def _of_calibration_error(self, stats: ModelStats, statistic: Statistic, span: Span) -> Estimate:
        """The estimate of ECE. A cluster moves several bins at once, so their errors go together."""
        classes = self._classes(stats)
        _, df = ClassGroups().correction(classes, classes.columns)
        if not df or statistic.term_covariance is None:
            return _without_interval(statistic, _SINGLE_CLUSTER)
        bins: CalibrationBins = stats.sums.by_metric[ECE.name]
        filled = np.flatnonzero(bins.totals.weight.sum(axis=1))
        weight, squares = bins.totals.weight[filled], bins.totals.squares[filled]
        sizes = weight.sum(axis=1, keepdims=True)
        of_rates, _ = self._sums_of(stats.dataset_stats).bins[_name(stats)].rate_covariance
        covariance = of_rates[np.ix_(filled, filled)] * np.outer(sizes / sizes.sum(), sizes / sizes.sum())
        # A bin with few errors shows too little variance, so each keeps that of independent rows, widened like all.
        distances = weight[:, ::-1] / sizes  # of a miss and of a hit from the observed rate
        of_rows = float((squares * distances**2).sum() / weight.sum() ** 2)
        least = statistic.term_covariance.diagonal() * (max(covariance.trace() / of_rows, 1.0) if of_rows else 1.0)
        np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), least))
        signs = np.sign(weight[:, HIT] - bins.predicted.total[filled].sum(axis=1))
        variance = max(float(signs @ covariance @ signs), float(covariance.trace()))
        interval = self.confidence.interval(statistic._replace(term_covariance=covariance), variance, df, span)
        return Estimate(statistic, _named(interval), variance, df)

    def _compare(self, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> TestResult:
        own, other = ours.at[pairing.point][key], theirs.at[pairing.other_point][key]
        of_ours = self._influences_for_test(ours, Quantity(pairing.point, key))
        of_theirs = self._influences_for_test(theirs, Quantity(pairing.other_point, key))
        if of_ours is None or of_theirs is None:
            reason = own.statistic.no_interval or other.statistic.no_interval or base.NO_PAIRED_TEST
            return TestResult(Interval(absent=reason))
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
        return z_test(difference, variance, self.confidence.critical_value(df), span, PAIRED_CLUSTER, df)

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
        covariance, degrees = self._sums_of(stats.dataset_stats).bins[_name(stats)].rate_covariance
        variance, df = float(covariance[index, index]), degrees[index]
        return self._with_variance(stats, observed, variance, df, base.UNIT_SPAN, plain_scale=False).interval

    def why_no_rate_test(self, stats: ModelStats) -> Message | None:
        return Message("band_in_one_cluster") if self._classes(stats).clusters < 2 else None


class UncountedClusters(Independent):
    """Clusters under `intervals: false`. They change no value, so no pass counts them."""

    name = Clustered.name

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


@dataclass
class _Summed(Sums):
    values: Floats  # one for each cluster of a slice


@dataclass
class _ClusterSums(Sums):
    """Each cluster's weight in each class, cell and calibration bin, and its influence on the other numbers."""

    classes: Accumulators[SliceId, ClusterTable] = field(default_factory=Accumulators)
    # By operating point. A matrix has a column for each class, and one for no answer.
    cells: Accumulators[tuple[ModelSlice, str], ClusterTable] = field(default_factory=Accumulators)
    bins: Accumulators[ModelSlice, BinTable] = field(default_factory=Accumulators)
    influences: Accumulators[tuple[ModelSlice, Quantity], _Summed] = field(default_factory=Accumulators)
    # The averages' influences, summed as for independent rows, which says how much clusters widen their intervals.
    of_rows: StatsBySlice = field(default_factory=StatsBySlice)


def _gather_keys(found: _Keys, batch: Batch) -> None:
    """The first pass: the clusters of each slice."""
    for slice_id, rows in batch.slice_ids():
        found.setdefault(slice_id, ClusterKeys()).add(rows.design["cluster"])


def _count_tables(
    found: _ClusterSums, batch: Batch, dataset_plan: DatasetPlan, keys: _Keys, labels: Mapping[SliceId, Totals]
) -> None:
    """The second pass: each cluster's weight in each class, each cell of each matrix and each calibration bin."""
    classes, answers = dataset_plan.plan.class_count, dataset_plan.plan.class_count + 1
    for slice_id, rows, cluster in _pieces(batch, keys, IN_CACHE):
        size, weight = len(keys[slice_id]), rows.weights.weight
        # Plain counts take half the memory or less: none exceeds the slice's cases.
        kind = np.min_scalar_type(int(labels[slice_id].cases.sum())) if weight is None else float
        found.classes.get_or_make(slice_id, _table, size, classes, kind).add(cluster, rows.true_classes, weight)
        # Numbers over all tags get their sums in the third pass.
        for model in dataset_plan.models if batch.label.ndim == 1 else ():
            name = ModelSlice(slice_id, model.name)
            for point in model.points:
                if point.defined:
                    cell = rows.label.astype(np.int32) * answers + model.predicted(rows, point)
                    table = found.cells.get_or_make((name, point.name), _table, size, classes * answers, kind)
                    table.add(cluster, cell, weight)
            if model.scale and ECE.name in dataset_plan.plan.metrics and ECE.can_read(model.scale):
                column = bin_and_outcome(Forecast(rows.scores[model.name], rows.label, model.scale))
                found.bins.get_or_make(name, BinTable, size, 2 * BINS, kind).add(cluster, column, weight)


def _table(size: int, width: int, kind: Any) -> ClusterTable:
    return SparseTable(size, width) if width > _WIDEST_DENSE else DenseTable(size, width, kind)


def _sum_influences(
    found: _ClusterSums,
    batch: Batch,
    dataset_plan: DatasetPlan,
    influences: Influences,
    keys: _Keys,
    classes: Mapping[SliceId, ClusterTable],
) -> None:
    """The third pass: each cluster's corrected influence on the numbers that no table gives."""
    plan = dataset_plan.plan
    most_rows = _INFLUENCES_AT_ONCE // (4 * plan.class_count) if batch.label.ndim == 1 else IN_CACHE
    for slice_id, rows, cluster in _pieces(batch, keys, min(max(most_rows, IN_CACHE // 8), IN_CACHE)):
        table, true = classes[slice_id], rows.true_classes
        corrected: dict[ClassGroups, Floats] = {}
        for name in (ModelSlice(slice_id, model.name) for model in dataset_plan.models):
            for quantity, values in influences[name](rows).items() if name in influences else ():
                groups = _class_groups(quantity.key, plan)
                if groups not in corrected:
                    factors = table.factors_of_rows(groups.correction(table, table.columns)[0], cluster, true)
                    corrected[groups] = factors if rows.weights.weight is None else factors * rows.weights.weight
                if (name, quantity) not in found.influences:
                    found.influences[name, quantity] = _Summed(np.zeros(table.clusters))
                np.add.at(found.influences[name, quantity].values, cluster, values * corrected[groups])
                if quantity.key.average:
                    moments = rows.weights.moments(true, plan.true_class_count, values)
                    found.of_rows.on(*name).influences.absorb(quantity, moments)


def _pieces(batch: Batch, keys: _Keys, most_rows: int) -> Iterator[tuple[SliceId, Batch, Ints]]:
    """The rows of each slice in pieces, with the number of each row's cluster."""
    for slice_id, rows in batch.slice_ids():
        of_rows, order = rows.design["cluster"], None
        if len(keys[slice_id]) > IN_CACHE:  # their tables do not fit the cache, so the rows go in the tables' order
            order = (of_rows >> np.uint64(56)).astype(np.uint8).argsort(kind="stable")  # a radix sort
        for stretch in stretches(len(rows), most_rows):
            some = stretch if order is None else order[stretch]
            yield slice_id, rows.take(some), keys[slice_id].numbers(of_rows[some])


def _sums_for_a_cluster(dataset_plan: DatasetPlan) -> int:
    """About how many numbers are kept for a cluster, in each slice that it has rows in."""
    plan, sums = dataset_plan.plan, 0
    problems = len(plan.task.classes_in_keys(plan.class_count))
    for model in dataset_plan.models:
        sums += len(model.points) * len(plan.tags) * len(CELLS)
        if plan.of_a_tag:
            sums += len(model.points) * len(plan.metrics.of_matrix) * 3  # in each of the averages
        if model.scale:
            sums += problems * len(plan.metrics.of_ranking) + len(plan.tags) * (3 * BINS + len(plan.metrics.summed))
    return sums


def _class_groups(key: Key, plan: Plan) -> ClassGroups:
    """The groups of classes that a number compares. A rate does not ask: its only group is its denominator."""
    if plan.of_a_tag:
        return ClassGroups()
    if key.klass is not None or plan.task.positive is not None:
        return ClassGroups(plan.task.positive if key.klass is None else key.klass)
    mean_of = getattr(plan.metrics[key.metric], "mean_of", None)
    return ClassGroups(every_class=key.average in ("macro", HAND_TILL) or (key.average is None and mean_of is not None))


def _name(stats: ModelStats) -> ModelSlice:
    return ModelSlice(stats.slice_id, stats.model.name)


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
