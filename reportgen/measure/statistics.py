"""From the sums of one model on one slice to the statistics of all its metrics."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from reportgen.measure.costs import EXPECTED_COST
from reportgen.measure.evidence import Evidence, Quantity, Subject
from reportgen.measure.influences import variance_of_rows
from reportgen.measure.measurements import Measurements
from reportgen.measure.plan import Plan
from reportgen.measure.points import Contestant, Point
from reportgen.metrics import mixtures
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.mixtures import OneVsRest, Rankings
from reportgen.metrics.probability import SummedMetric
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.sizes import CASES, size_statistics
from reportgen.stats.arrays import Floats, stretches
from reportgen.stats.batch import Segment
from reportgen.stats.inference.statistic import Statistic
from reportgen.stats.inference.variance import variance_of_mean
from reportgen.stats.matrix.confusion import ErrorCosts
from reportgen.stats.sums import Totals
from reportgen.tasks.binary import NEGATIVE, POSITIVE
from reportgen.words.message import Message

Statistics = dict[Key, Statistic]

_FEW_CLASSES = 20  # with more, a matrix is large enough to be worked on alone
_SLICES_TOGETHER = 24  # so that what a metric makes of their sums stays in the cache


@dataclass(frozen=True)
class ModelStats:
    """The sums of one model on one slice of a dataset."""

    measured: Measurements
    segment: Segment
    model: Contestant
    rankings: Rankings

    @staticmethod
    def of(measured: Measurements, segment: Segment, model: Contestant) -> ModelStats:
        return ModelStats(measured, segment, model, measured.evidence.on(segment, model.name).rankings())

    @property
    def plan(self) -> Plan:
        return self.measured.plan

    @property
    def evidence(self) -> Evidence:
        return self.measured.evidence.on(self.segment, self.model.name)

    @property
    def labels(self) -> Totals:
        return self.measured.labels[self.segment]

    @property
    def size(self) -> int:
        return self.measured.size(self.segment)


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
    averages = subject.measured.averages[Subject(subject.segment, subject.model.name)]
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
        mean = mixtures.averaged(metric, average, rankings, subject.labels.mass).statistic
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
    return {Key(metric.name): measured.summed[model, metric.name][subject.segment]}


def _at_point(subject: ModelStats, point: Point) -> Statistics:
    plan = subject.plan
    if not point.defined:
        return {Key(metric.name): Statistic(undefined=point.unmet) for metric in plan.metrics.of_matrix}
    matrix, task = _matrix_at(subject, point), subject.measured.lineup.task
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
        return _matrix(measured, subject.segment, model, point, odds)
    if (model.name, point.name) not in measured.matrices:
        if model.scale and point.threshold is not None:
            odds = float(model.scale.odds(np.array([point.threshold]))[0])
        matrices = {one: _matrix(measured, one, model, point, odds) for one in measured.labels}
        ConfusionMatrix.work_together(list(matrices.values()))
        measured.matrices[model.name, point.name] = matrices
    return measured.matrices[model.name, point.name][subject.segment]


def _matrix(measured: Measurements, segment: Segment, model: Contestant, point: Point, odds: float) -> ConfusionMatrix:
    evidence, positive = measured.evidence.on(segment, model.name), measured.plan.task.positive
    cells = evidence.cells(point, positive)
    costs = measured.plan.costs or _mean_costs(evidence, point, cells.dense_mass())
    return ConfusionMatrix(cells, odds, costs, binary=positive is not None)


def _mean_costs(evidence: Evidence, point: Point, mass: Floats) -> ErrorCosts:
    """The mean cost of each kind of error. One that was never made has that of its class, for its interval."""
    errors = np.array([mass[NEGATIVE, POSITIVE], mass[POSITIVE, NEGATIVE]])
    lost = np.where(errors > 0, evidence.losses[point.name].total, evidence.at_stake)
    among = np.where(errors > 0, errors, mass.sum(axis=1))
    return ErrorCosts.on_average(lost[NEGATIVE], lost[POSITIVE], among[NEGATIVE], among[POSITIVE])
