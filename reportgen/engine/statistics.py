"""All that the passes found in a dataset, and the statistics of each metric that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from reportgen.engine.influences import EXPECTED_COST, variance_of_rows
from reportgen.engine.multilabel import TagAverages
from reportgen.engine.plan import DatasetPlan, ModelSpec, Plan, Point
from reportgen.engine.slice_search import Searched
from reportgen.engine.sufficient_stats import ModelSlice, Quantity, StatsBySlice, SufficientStats
from reportgen.i18n.translation import Message
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import CrossValidation
from reportgen.metrics.labels import CASES, size_statistics
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import SummedMetric
from reportgen.metrics.ranking import CumulativeTallies, OneVsRest, RankingMetric, averaged
from reportgen.results.records import Slice
from reportgen.stats.arrays import Floats, Totals, stretches
from reportgen.stats.batch import SliceId
from reportgen.stats.confusion import ErrorCosts
from reportgen.stats.statistic import Skew, Statistic, variance_of_mean
from reportgen.stats.tally import NEGATIVE, POSITIVE

Statistics = dict[Key, Statistic]

_FEW_CLASSES = 20  # with more, a matrix is large enough to be worked on alone
_SLICES_TOGETHER = 24  # so that what a metric makes of their sums stays in the cache


class ThresholdGrid(NamedTuple):
    """Thresholds at which a model's counts are known, for plots and for PSI."""

    even: Floats  # evenly spaced
    refined: Floats  # those, and more where the scores crowd


@dataclass
class DatasetStats:
    """All that the passes found in one dataset."""

    dataset_plan: DatasetPlan
    classes: list[str]
    slices: dict[SliceId, Slice]  # in display order, the whole first
    labels: dict[SliceId, Totals]  # the size of each class
    grids: dict[str, ThresholdGrid]  # by model, where it has one score a row
    sums: StatsBySlice
    read_stats: ReadStats
    cross_validation: CrossValidation | None
    slider_candidates: dict[str, Floats] = field(
        default_factory=dict, kw_only=True
    )  # by model: thresholds tried for its slider
    # By model and operating point, or model and metric, once an analysis has asked for them.
    matrices: dict[tuple[str, str], dict[SliceId, ConfusionMatrix]] = field(default_factory=dict, kw_only=True)
    summed: dict[tuple[str, str], dict[SliceId, Statistic]] = field(default_factory=dict, kw_only=True)
    searched: Searched | None = field(default=None, kw_only=True)
    # In a multilabel task: each tag, and all tags pooled, as binary tasks. `labels` then counts all cases as one group.
    tags: list[DatasetStats] = field(default_factory=list, kw_only=True)
    pooled: DatasetStats | None = field(default=None, kw_only=True)
    averages: dict[ModelSlice, TagAverages] = field(default_factory=dict, kw_only=True)

    @property
    def plan(self) -> Plan:
        return self.dataset_plan.plan

    @property
    def dataset(self) -> str:
        return self.dataset_plan.dataset

    @property
    def repeats(self) -> int:
        """How often a cross-validation holds each case. Every sum over the rows is so many times that of the cases."""
        return self.cross_validation.repeats if self.cross_validation else 1

    def cases(self, slice_id: SliceId) -> Floats:
        """The number of cases of each class in a slice."""
        return self.labels[slice_id].cases / self.repeats

    def size(self, slice_id: SliceId) -> int:
        """The number of cases in a slice. Where repeats differ it is their mean, and never less than one."""
        return max(round(self.cases(slice_id).sum()), 1)

    @property
    def class_cases(self) -> list[int]:
        """How many cases of the whole dataset are of each class, or have each tag."""
        if self.tags:
            return [tag.class_cases[POSITIVE] for tag in self.tags]
        return [round(cases) for cases in self.cases(None)]


@dataclass(frozen=True)
class ModelStats:
    """The sums of one model on one slice of a dataset."""

    dataset_stats: DatasetStats
    slice_id: SliceId
    model: ModelSpec
    cumulative_tallies: CumulativeTallies

    @staticmethod
    def of(dataset_stats: DatasetStats, slice_id: SliceId, model: ModelSpec) -> ModelStats:
        return ModelStats(
            dataset_stats, slice_id, model, dataset_stats.sums.on(slice_id, model.name).cumulative_tallies()
        )

    @property
    def plan(self) -> Plan:
        return self.dataset_stats.plan

    @property
    def sums(self) -> SufficientStats:
        return self.dataset_stats.sums.on(self.slice_id, self.model.name)

    @property
    def labels(self) -> Totals:
        return self.dataset_stats.labels[self.slice_id]

    @property
    def size(self) -> int:
        return self.dataset_stats.size(self.slice_id)


def statistics_of(stats: ModelStats, *, with_variance: bool) -> dict[str | None, Statistics]:
    """Every metric of the plan, by operating point. None holds those that need no point."""
    if stats.dataset_stats.tags:
        return _over_tags(stats)
    plan = stats.plan
    sizes = size_statistics(stats.labels, plan.task.classes_in_keys(plan.class_count))
    overall = {key: statistic for key, statistic in sizes if key.metric in plan.metrics}
    for ranking_metric in plan.metrics.of_ranking:
        overall |= _of_ranking(stats, ranking_metric, with_variance)
    for summed_metric in plan.metrics.summed:
        overall |= _of_sums(stats, summed_metric)
    by_point: dict[str | None, Statistics] = {None: overall}
    for point in stats.model.points:
        by_point[point.name] = _at_point(stats, point)
    return by_point


def _over_tags(stats: ModelStats) -> dict[str | None, Statistics]:
    by_point: dict[str | None, Statistics] = {None: {Key(CASES.name): Statistic(float(stats.labels.cases.sum()))}}
    by_point |= {point.name: {} for point in stats.model.points}
    averages = stats.dataset_stats.averages[ModelSlice(stats.slice_id, stats.model.name)]
    for quantity, statistic in averages.statistics.items():
        by_point[quantity.point][quantity.key] = _with_variance_of_rows(stats, quantity, statistic)
    return by_point


def _with_variance_of_rows(stats: ModelStats, quantity: Quantity, statistic: Statistic) -> Statistic:
    """Gives an average its variance, from the pass that sums the rows' influences."""
    influences = stats.sums.influences.get(quantity)
    if influences is None or statistic.variance is not None:
        return statistic
    metric = stats.plan.metrics[quantity.key.metric]
    return statistic._replace(variance=variance_of_rows(metric, quantity.key, influences, stats.labels))


def _not_applicable(stats: ModelStats, metric: Metric) -> Statistics:
    """One undefined statistic, if the metric has a value of the whole."""
    if None not in stats.plan.averages(metric):
        return {}
    reason = Message("raw_scores" if stats.model.scale else "model_without_scores")
    return {Key(metric.name): Statistic(undefined=reason)}


def _of_ranking(stats: ModelStats, metric: RankingMetric, with_variance: bool) -> Statistics:
    plan, cumulative_tallies = stats.plan, stats.cumulative_tallies
    if not cumulative_tallies:
        return _not_applicable(stats, metric)
    statistics = {}
    for average in filter(None, plan.averages(metric)):
        key = Key(metric.name, average=average)
        mean = averaged(metric, average, cumulative_tallies, stats.labels.weight).statistic
        statistics[key] = _with_variance_of_rows(stats, Quantity(None, key), mean)
    for klass, in_key in plan.task.classes_in_keys(plan.class_count).items():
        statistics[Key(metric.name, in_key)] = metric.statistic(
            cumulative_tallies[OneVsRest(klass)], with_variance=with_variance
        )
    return statistics


def _of_sums(stats: ModelStats, metric: SummedMetric) -> Statistics:
    """A summed metric's statistic. It is worked out for all slices when the first is asked for, which is quicker."""
    if metric.sums_name not in stats.sums.by_metric:
        return _not_applicable(stats, metric)
    dataset_stats, model = stats.dataset_stats, stats.model.name
    if (model, metric.name) not in dataset_stats.summed:
        sums = [
            (dataset_stats.sums.on(one, model).by_metric[metric.sums_name], of)
            for one, of in dataset_stats.labels.items()
        ]
        statistics = []
        for some in stretches(len(sums), _SLICES_TOGETHER):
            statistics += metric.statistics(sums[some])
        dataset_stats.summed[model, metric.name] = dict(zip(dataset_stats.labels, statistics, strict=True))
    return {Key(metric.name): dataset_stats.summed[model, metric.name][stats.slice_id]}


def _at_point(stats: ModelStats, point: Point) -> Statistics:
    plan = stats.plan
    if not point.defined:
        return {Key(metric.name): Statistic(undefined=point.unmet) for metric in plan.metrics.of_matrix}
    matrix, task = _matrix_at(stats, point), stats.dataset_stats.dataset_plan.task
    statistics: Statistics = {}
    for metric in plan.metrics.of_matrix:
        statistics |= task.matrix_statistics(metric, plan.averages(metric), matrix)
    if plan.costs is None and not statistics[EXPECTED_COST].undefined:
        statistics[EXPECTED_COST] = _with_own_costs(stats, point, statistics[EXPECTED_COST])
    return statistics


def _with_own_costs(stats: ModelStats, point: Point, cost: Statistic) -> Statistic:
    """Costs from a column differ within a cell of the matrix, so the cells do not tell the variance.

    The errors seen may lack the dear ones. All cases show how dear those are: the mean cost, weighted by cost. The
    further that lies above the plain mean, the more it is raised (up to fourfold), as the dearest may be lacking.
    """
    at_stake = stats.sums.class_costs
    assert at_stake
    with np.errstate(all="ignore"):
        by_cost, plain = at_stake.squares / at_stake.total, at_stake.total_by_squares / stats.labels.weight
        dear = float(np.nan_to_num(by_cost * np.minimum(by_cost / plain, 2) ** 2).max())
    variance = variance_of_mean(stats.sums.losses[point.name].of_all(), stats.labels)
    of_seen = variance / cost.value if variance and cost.value else 0.0
    skew = Skew(-of_seen, max(of_seen, dear / float(stats.labels.weight.sum())))
    return cost._replace(variance=variance, skew=skew)


def _matrix_at(stats: ModelStats, point: Point) -> ConfusionMatrix:
    """The matrix at a point. Small ones are made for all slices at once, and share the work on each formula."""
    dataset_stats, model = stats.dataset_stats, stats.model
    odds = math.nan  # only a threshold has any
    if dataset_stats.plan.class_count > _FEW_CLASSES:
        return _matrix(dataset_stats, stats.slice_id, model, point, odds)
    if (model.name, point.name) not in dataset_stats.matrices:
        if model.scale and point.threshold is not None:
            odds = float(model.scale.odds(np.array([point.threshold]))[0])
        matrices = {one: _matrix(dataset_stats, one, model, point, odds) for one in dataset_stats.labels}
        ConfusionMatrix.work_together(list(matrices.values()))
        dataset_stats.matrices[model.name, point.name] = matrices
    return dataset_stats.matrices[model.name, point.name][stats.slice_id]


def _matrix(
    dataset_stats: DatasetStats, slice_id: SliceId, model: ModelSpec, point: Point, odds: float
) -> ConfusionMatrix:
    sums, positive = dataset_stats.sums.on(slice_id, model.name), dataset_stats.plan.task.positive
    cells = sums.cells(point, positive)
    costs = dataset_stats.plan.costs or _mean_costs(sums, point, cells.dense_weights())
    return ConfusionMatrix(cells, odds, costs, binary=positive is not None)


def _mean_costs(sums: SufficientStats, point: Point, weight: Floats) -> ErrorCosts:
    """The mean cost of each kind of error. One that was never made has that of its class, for its interval."""
    errors = np.array([weight[NEGATIVE, POSITIVE], weight[POSITIVE, NEGATIVE]])
    assert sums.class_costs
    lost = np.where(errors > 0, sums.losses[point.name].total, sums.class_costs.total)
    among = np.where(errors > 0, errors, weight.sum(axis=1))
    return ErrorCosts.on_average(lost[NEGATIVE], lost[POSITIVE], among[NEGATIVE], among[POSITIVE])
