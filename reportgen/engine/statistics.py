"""All that the passes found in a dataset, and the statistics of each metric that follow from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from reportgen.engine.multilabel import TagAverages
from reportgen.engine.passes import EXPECTED_COST, ModelSlice, Quantity, StatsBySlice, SufficientStats, variance_of_rows
from reportgen.engine.plan import DatasetPlan, ModelSpec, Plan, Point
from reportgen.engine.slice_search import Searched
from reportgen.i18n.translation import Message
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import CrossValidation
from reportgen.metrics.labels import CASES, size_statistics
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import SummedMetric
from reportgen.metrics.ranking import CumulativeTallies, OneVsRest, RankingMetric, averaged
from reportgen.metrics.tasks import MistakeKind
from reportgen.results.records import Slice
from reportgen.stats.arrays import Floats, Totals, stretches
from reportgen.stats.batch import SliceId
from reportgen.stats.confusion import ErrorCosts
from reportgen.stats.extremes import Mistake
from reportgen.stats.statistic import Skew, Statistic, variance_of_mean
from reportgen.stats.tally import NEGATIVE, POSITIVE

Statistics = dict[Key, Statistic]
Sum = TypeVar("Sum", float, Floats)

_FEW_CLASSES = 20  # with more, a matrix is large enough to be worked on alone
_SLICES_TOGETHER = 24  # so that what a metric makes of their sums stays in the cache


@dataclass
class DatasetStats:
    """All that the passes found in one dataset."""

    dataset_plan: DatasetPlan
    classes: list[str]
    slices: dict[SliceId, Slice]  # in display order, the whole first
    labels: dict[SliceId, Totals]  # the size of each class
    read_stats: ReadStats
    cross_validation: CrossValidation | None
    sums: StatsBySlice = field(default_factory=StatsBySlice)
    # By model with one score a row, thresholds for plots and PSI: even ones, and those with more where scores crowd.
    grids: dict[str, tuple[Floats, Floats]] = field(default_factory=dict)
    slider_candidates: dict[str, Floats] = field(default_factory=dict)  # by model: thresholds tried for its slider
    # By model and operating point, or model and metric, once an analysis has asked for them.
    matrices: dict[tuple[str, str], dict[SliceId, ConfusionMatrix]] = field(default_factory=dict)
    summed: dict[tuple[str, str], dict[SliceId, Statistic]] = field(default_factory=dict)
    searched: Searched | None = None
    # In a multilabel task: each tag, and all tags pooled, as binary tasks. `labels` then counts all cases as one group.
    tags: list[DatasetStats] = field(default_factory=list)
    pooled: DatasetStats | None = None
    averages: dict[ModelSlice, TagAverages] = field(default_factory=dict)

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

    def of_cases(self, of_rows: Sum) -> Sum:
        """A sum over the rows as one over the cases, which a cross-validation may hold several times."""
        return of_rows / self.repeats

    def count(self, rows: float) -> int:
        """How many cases some rows are. One that is among them in only some repeats counts too."""
        return math.ceil(self.of_cases(rows))

    def cases(self, slice_id: SliceId) -> Floats:
        """The number of cases of each class in a slice."""
        return self.of_cases(self.labels[slice_id].cases)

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
        tallies = dataset_stats.sums.on(slice_id, model.name).cumulative_tallies()
        return ModelStats(dataset_stats, slice_id, model, tallies)

    @property
    def dataset(self) -> str:
        return self.dataset_stats.dataset

    @property
    def dataset_plan(self) -> DatasetPlan:
        return self.dataset_stats.dataset_plan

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

    def mistakes(self, kind: MistakeKind) -> list[Mistake]:
        """The worst errors of a kind. A case counts once, in the repeat in which it was most confidently wrong."""
        folds = self.dataset_stats.cross_validation
        case_id = folds.case_id if folds and folds.repeats > 1 else []
        firsts: dict[object, Mistake] = {}
        for position, mistake in enumerate(self.sums.mistakes[kind].found):
            case = tuple(mistake.details[column] for column in case_id)
            has_id = case and None not in case  # else the row is a case of its own
            firsts.setdefault(case if has_id else position, mistake)
        return list(firsts.values())[: self.plan.worst_errors]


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
    return {None: overall, **{point.name: _at_point(stats, point) for point in stats.model.points}}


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
    plan, tallies, statistics = stats.plan, stats.cumulative_tallies, {}
    if not tallies:
        return _not_applicable(stats, metric)
    for average in filter(None, plan.averages(metric)):
        key = Key(metric.name, average=average)
        mean = averaged(metric, average, tallies, stats.labels.weight).statistic
        statistics[key] = _with_variance_of_rows(stats, Quantity(None, key), mean)
    for klass, in_key in plan.task.classes_in_keys(plan.class_count).items():
        statistics[Key(metric.name, in_key)] = metric.statistic(tallies[OneVsRest(klass)], with_variance=with_variance)
    return statistics


def _of_sums(stats: ModelStats, metric: SummedMetric) -> Statistics:
    """A summed metric's statistic. It is worked out for all slices when the first is asked for, which is quicker."""
    if metric.sums_name not in stats.sums.by_metric:
        return _not_applicable(stats, metric)
    found, model = stats.dataset_stats, stats.model.name
    if (model, metric.name) not in found.summed:
        sums = [(found.sums.on(one, model).by_metric[metric.sums_name], sizes) for one, sizes in found.labels.items()]
        statistics = [one for some in stretches(len(sums), _SLICES_TOGETHER) for one in metric.statistics(sums[some])]
        found.summed[model, metric.name] = dict(zip(found.labels, statistics, strict=True))
    return {Key(metric.name): found.summed[model, metric.name][stats.slice_id]}


def _at_point(stats: ModelStats, point: Point) -> Statistics:
    plan = stats.plan
    if not point.defined:
        return {Key(metric.name): Statistic(undefined=point.unmet) for metric in plan.metrics.of_matrix}
    matrix, task = _matrix_at(stats, point), stats.plan.task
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
    at_stake = stats.sums.losses[None]
    with np.errstate(all="ignore"):
        by_cost, plain = at_stake.squares / at_stake.total, at_stake.total_by_squares / stats.labels.weight
        dear = float(np.nan_to_num(by_cost * np.minimum(by_cost / plain, 2) ** 2).max())
    variance = variance_of_mean(stats.sums.losses[point.name], stats.labels)
    of_seen = variance / cost.value if variance and cost.value else 0.0
    skew = Skew(-of_seen, max(of_seen, dear / float(stats.labels.weight.sum())))
    return cost._replace(variance=variance, skew=skew)


def _matrix_at(stats: ModelStats, point: Point) -> ConfusionMatrix:
    """The matrix at a point. Small ones are made for all slices at once, and share the work on each formula."""
    found, model, plan = stats.dataset_stats, stats.model, stats.plan
    odds = math.nan  # only a threshold has any
    if model.scale and point.threshold is not None:
        odds = float(model.scale.odds(np.array([point.threshold]))[0])

    def matrix_of(slice_id: SliceId) -> ConfusionMatrix:
        sums = found.sums.on(slice_id, model.name)
        cells = sums.cells(point, plan.task.positive)
        costs = plan.costs or _mean_costs(sums, point, cells.dense_weights())
        return ConfusionMatrix(cells, odds, costs, binary=plan.task.positive is not None)

    if plan.class_count > _FEW_CLASSES:
        return matrix_of(stats.slice_id)
    if (model.name, point.name) not in found.matrices:
        matrices = found.matrices[model.name, point.name] = {one: matrix_of(one) for one in found.labels}
        ConfusionMatrix.work_together(list(matrices.values()))
    return found.matrices[model.name, point.name][stats.slice_id]


def _mean_costs(sums: SufficientStats, point: Point, weight: Floats) -> ErrorCosts:
    """The mean cost of each kind of error. One that was never made has that of its class, for its interval."""
    errors = np.array([weight[NEGATIVE, POSITIVE], weight[POSITIVE, NEGATIVE]])
    lost = np.where(errors > 0, sums.losses[point.name].total, sums.losses[None].total)
    among = np.where(errors > 0, errors, weight.sum(axis=1))
    return ErrorCosts.on_average(lost[NEGATIVE], lost[POSITIVE], among[NEGATIVE], among[POSITIVE])
