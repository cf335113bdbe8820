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
from reportgen.engine.sufficient_stats import Quantity, StatsBySlice, Subject, SufficientStats
from reportgen.i18n.message import Message
from reportgen.io.folds import CrossValidation
from reportgen.io.read_stats import ReadStats
from reportgen.metrics.labels import CASES, size_statistics
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import SummedMetric
from reportgen.metrics.ranking import OneVsRest, RankingMetric, Rankings, averaged
from reportgen.metrics.tasks import NEGATIVE, POSITIVE
from reportgen.results.records import Slice
from reportgen.stats.arrays import Floats, Totals, stretches
from reportgen.stats.batch import SliceId
from reportgen.stats.confusion import ErrorCosts
from reportgen.stats.statistic import Statistic, variance_of_mean

# All that the passes found in one dataset.


class ThresholdGrid(NamedTuple):
    """Thresholds at which a model's counts are known, for plots and for PSI."""

    grid: Floats  # evenly spaced
    rungs: Floats  # the grid, and more where the scores crowd


@dataclass
class DatasetStats:
    dataset_plan: DatasetPlan
    classes: list[str]
    slices: dict[SliceId, Slice]  # in display order, the whole first
    labels: dict[SliceId, Totals]  # the size of each class
    ladders: dict[str, ThresholdGrid]  # by model, where it has one score a row
    evidence: StatsBySlice
    read_stats: ReadStats
    cross_validation: CrossValidation | None
    stops: dict[str, Floats] = field(default_factory=dict, kw_only=True)  # by model: thresholds tried for its slider
    # By model and operating point, or model and metric, once an analysis has asked for them.
    matrices: dict[tuple[str, str], dict[SliceId, ConfusionMatrix]] = field(default_factory=dict, kw_only=True)
    summed: dict[tuple[str, str], dict[SliceId, Statistic]] = field(default_factory=dict, kw_only=True)
    searched: Searched | None = field(default=None, kw_only=True)
    # In a multilabel task: each tag, and all tags pooled, as binary tasks. `labels` then counts all cases as one group.
    tags: list[DatasetStats] = field(default_factory=list, kw_only=True)
    pooled: DatasetStats | None = field(default=None, kw_only=True)
    averages: dict[Subject, TagAverages] = field(default_factory=dict, kw_only=True)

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
        """Of each class."""
        return self.labels[slice_id].cases / self.repeats

    def size(self, slice_id: SliceId) -> int:
        """All its cases. Where repeats differ it is their mean, and never less than one."""
        return max(round(self.cases(slice_id).sum()), 1)

    @property
    def class_cases(self) -> list[int]:
        """How many cases of the whole dataset are of each class, or have each tag."""
        if self.tags:
            return [tag.class_cases[POSITIVE] for tag in self.tags]
        return [round(cases) for cases in self.cases(None)]


# From the sums of one model on one slice to the statistics of all its metrics.


Statistics = dict[Key, Statistic]

_FEW_CLASSES = 20  # with more, a matrix is large enough to be worked on alone
_SLICES_TOGETHER = 24  # so that what a metric makes of their sums stays in the cache


@dataclass(frozen=True)
class ModelStats:
    """The sums of one model on one slice of a dataset."""

    measured: DatasetStats
    slice_id: SliceId
    model: ModelSpec
    rankings: Rankings

    @staticmethod
    def of(measured: DatasetStats, slice_id: SliceId, model: ModelSpec) -> ModelStats:
        return ModelStats(measured, slice_id, model, measured.evidence.on(slice_id, model.name).rankings())

    @property
    def plan(self) -> Plan:
        return self.measured.plan

    @property
    def evidence(self) -> SufficientStats:
        return self.measured.evidence.on(self.slice_id, self.model.name)

    @property
    def labels(self) -> Totals:
        return self.measured.labels[self.slice_id]

    @property
    def size(self) -> int:
        return self.measured.size(self.slice_id)


def statistics_of(subject: ModelStats, *, with_variance: bool) -> dict[str | None, Statistics]:
    """Every metric of the plan, by operating point. None holds those that need no point."""
    if subject.measured.tags:
        return _over_tags(subject)
    plan = subject.plan
    sizes = size_statistics(subject.labels, plan.task.classes_in_keys(plan.class_count))
    overall = {key: statistic for key, statistic in sizes if key.metric in plan.metrics}
    for ranking_metric in plan.metrics.of_ranking:
        overall |= _of_ranking(subject, ranking_metric, with_variance)
    for summed_metric in plan.metrics.summed:
        overall |= _of_sums(subject, summed_metric)
    by_point: dict[str | None, Statistics] = {None: overall}
    for point in subject.model.points:
        by_point[point.name] = _at_point(subject, point)
    return by_point


def _over_tags(subject: ModelStats) -> dict[str | None, Statistics]:
    by_point: dict[str | None, Statistics] = {None: {Key(CASES.name): Statistic(float(subject.labels.cases.sum()))}}
    by_point |= {point.name: {} for point in subject.model.points}
    averages = subject.measured.averages[Subject(subject.slice_id, subject.model.name)]
    for quantity, statistic in averages.statistics.items():
        by_point[quantity.point][quantity.key] = _with_variance_of_rows(subject, quantity, statistic)
    return by_point


def _with_variance_of_rows(subject: ModelStats, quantity: Quantity, statistic: Statistic) -> Statistic:
    """An average has its variance from the pass that sums the rows' influences."""
    influences = subject.evidence.influences.get(quantity)
    if influences is None or statistic.variance is not None:
        return statistic
    metric = subject.plan.metrics[quantity.key.metric]
    return statistic._replace(variance=variance_of_rows(metric, quantity.key, influences, subject.labels))


def _not_applicable(subject: ModelStats, metric: Metric) -> Statistics:
    """One undefined statistic, if the metric has a value of the whole."""
    if None not in subject.plan.averages(metric):
        return {}
    reason = Message("raw_scores" if subject.model.scale else "model_without_scores")
    return {Key(metric.name): Statistic(undefined=reason)}


def _of_ranking(subject: ModelStats, metric: RankingMetric, with_variance: bool) -> Statistics:
    plan, rankings = subject.plan, subject.rankings
    if not rankings:
        return _not_applicable(subject, metric)
    statistics = {}
    for average in filter(None, plan.averages(metric)):
        key = Key(metric.name, average=average)
        mean = averaged(metric, average, rankings, subject.labels.mass).statistic
        statistics[key] = _with_variance_of_rows(subject, Quantity(None, key), mean)
    for klass, in_key in plan.task.classes_in_keys(plan.class_count).items():
        statistics[Key(metric.name, in_key)] = metric.statistic(rankings[OneVsRest(klass)], with_variance=with_variance)
    return statistics


def _of_sums(subject: ModelStats, metric: SummedMetric) -> Statistics:
    """A metric is worked out for all slices when the first is asked for, which is quicker."""
    if metric.sums_name not in subject.evidence.sums:
        return _not_applicable(subject, metric)
    measured, model = subject.measured, subject.model.name
    if (model, metric.name) not in measured.summed:
        sums = [(measured.evidence.on(one, model).sums[metric.sums_name], of) for one, of in measured.labels.items()]
        statistics = []
        for some in stretches(len(sums), _SLICES_TOGETHER):
            statistics += metric.statistics(sums[some])
        measured.summed[model, metric.name] = dict(zip(measured.labels, statistics, strict=True))
    return {Key(metric.name): measured.summed[model, metric.name][subject.slice_id]}


def _at_point(subject: ModelStats, point: Point) -> Statistics:
    plan = subject.plan
    if not point.defined:
        return {Key(metric.name): Statistic(undefined=point.unmet) for metric in plan.metrics.of_matrix}
    matrix, task = _matrix_at(subject, point), subject.measured.dataset_plan.task
    statistics: Statistics = {}
    for metric in plan.metrics.of_matrix:
        statistics |= task.matrix_statistics(metric, plan.averages(metric), matrix)
    if plan.costs is None and not statistics[EXPECTED_COST].undefined:
        # Costs from a column differ within a cell of the matrix, so the cells do not tell the variance.
        cost, losses = statistics[EXPECTED_COST], subject.evidence.losses[point.name].of_all()
        statistics[EXPECTED_COST] = cost._replace(
            variance=variance_of_mean(losses, subject.labels, cost.pseudo_variance)
        )
    return statistics


def _matrix_at(subject: ModelStats, point: Point) -> ConfusionMatrix:
    """Small matrices are made for all slices when the first is asked for, and share the work on each formula."""
    measured, model = subject.measured, subject.model
    odds = math.nan  # only a threshold has any
    if measured.plan.class_count > _FEW_CLASSES:
        return _matrix(measured, subject.slice_id, model, point, odds)
    if (model.name, point.name) not in measured.matrices:
        if model.scale and point.threshold is not None:
            odds = float(model.scale.odds(np.array([point.threshold]))[0])
        matrices = {one: _matrix(measured, one, model, point, odds) for one in measured.labels}
        ConfusionMatrix.work_together(list(matrices.values()))
        measured.matrices[model.name, point.name] = matrices
    return measured.matrices[model.name, point.name][subject.slice_id]


def _matrix(measured: DatasetStats, slice_id: SliceId, model: ModelSpec, point: Point, odds: float) -> ConfusionMatrix:
    evidence, positive = measured.evidence.on(slice_id, model.name), measured.plan.task.positive
    cells = evidence.cells(point, positive)
    costs = measured.plan.costs or _mean_costs(evidence, point, cells.dense_mass())
    return ConfusionMatrix(cells, odds, costs, binary=positive is not None)


def _mean_costs(evidence: SufficientStats, point: Point, mass: Floats) -> ErrorCosts:
    """The mean cost of each kind of error. One that was never made has that of its class, for its interval."""
    errors = np.array([mass[NEGATIVE, POSITIVE], mass[POSITIVE, NEGATIVE]])
    lost = np.where(errors > 0, evidence.losses[point.name].total, evidence.at_stake)
    among = np.where(errors > 0, errors, mass.sum(axis=1))
    return ErrorCosts.on_average(lost[NEGATIVE], lost[POSITIVE], among[NEGATIVE], among[POSITIVE])
