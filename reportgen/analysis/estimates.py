"""The records of a model's estimates: its metrics, its values by fold, and its confusion matrices."""

import math
from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np

from reportgen.config.fields import PREDICTION
from reportgen.engine.plan import Plan, Point
from reportgen.engine.sampling import Estimate, ModelEstimates
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import MatrixMetric
from reportgen.metrics.labels import CASES
from reportgen.metrics.matrix import AtPrevalence
from reportgen.metrics.metric import Key
from reportgen.results.records import Address, FoldRecord, MatrixRecord, MetricRecord, RestatedRate


def metric_records(estimates: ModelEstimates) -> Iterator[MetricRecord]:
    # Looked up once, since many slices or classes make a million records.
    dataset_stats, dataset_plan = estimates.dataset_stats, estimates.dataset_plan
    dataset, within = estimates.dataset, dataset_stats.slices[estimates.slice_id]
    of_answered = of_answered_cases(estimates)
    for point, key, estimate in _recorded(estimates):
        statistic, interval = estimate.statistic, estimate.interval
        left_out = tuple(dataset_stats.classes[klass] for klass in statistic.left_out) if statistic.left_out else ()
        among_answered = key.metric in of_answered and point is not None and point.name == PREDICTION
        yield MetricRecord(
            dataset=dataset,
            model=estimates.model.name,
            slice=within,
            class_=dataset_plan.class_name(key),
            average=key.average,
            operating_point=point.name if point else None,
            threshold=point.threshold if point else None,
            metric=key.metric,
            value=None if statistic.undefined else statistic.value,
            undefined=statistic.undefined,
            se=interval.se,
            lower=interval.lower,
            upper=interval.upper,
            method=interval.method,
            note=_note(estimate, left_out, dataset_stats, among_answered),
            left_out=left_out,
            error_bound=statistic.error_bound or None,
            sd=estimate.sd,
            df=interval.df,
            pooled=estimate.pooled.value if estimate.pooled else None,
            widening=estimate.widening if interval.se else None,
        )


def fold_records(estimates: ModelEstimates) -> Iterator[FoldRecord]:
    """Each metric's value in each fold, if the dataset has folds."""
    dataset_stats = estimates.dataset_stats
    if dataset_stats.cross_validation is None:
        return
    for point, key, estimate in _recorded(estimates):
        assert estimate.by_fold is not None
        at, class_ = point.name if point else None, dataset_stats.dataset_plan.class_name(key)
        address = Address(estimates.dataset, estimates.model.name, key.metric, at, class_=class_, average=key.average)
        for name, value in zip(dataset_stats.cross_validation.names.values(), estimate.by_fold.tolist(), strict=True):
            defined = None if math.isnan(value) else value
            yield FoldRecord(**address.keywords, repeat=name.repeat, fold=name.fold, value=defined)


def matrix_records(estimates: ModelEstimates) -> Iterator[MatrixRecord]:
    """The confusion matrices. A binary one is in the metrics TP, FP, FN and TN instead, unless it can abstain."""
    dataset_stats, positive = estimates.dataset_stats, estimates.plan.task.positive
    for point in estimates.model.points:
        can_abstain = point.name == PREDICTION and estimates.model.name in estimates.plan.abstaining
        if positive is not None and not can_abstain:
            continue
        cells = estimates.sums.cells(point, positive)
        of_rows = cells.dense_weights()
        counts = dataset_stats.of_cases(of_rows)
        if np.array_equal(cells.totals.cases, cells.totals.weight) and np.array_equal(counts, of_rows):
            counts = counts.astype(int)
        yield MatrixRecord(
            dataset=dataset_stats.dataset,
            model=estimates.model.name,
            slice=dataset_stats.slices[estimates.slice_id],
            operating_point=point.name,
            classes=dataset_stats.classes,
            counts=counts[:, : cells.abstention].tolist(),
            abstained=counts[:, cells.abstention].tolist() if can_abstain else None,
        )


def restated_rates(plan: Plan, metrics: Iterable[MetricRecord]) -> Iterator[RestatedRate]:
    """The list `at_prevalence`: the metrics at other prevalences, under the names of those that they restate."""
    restating = {metric.name: metric for metric in plan.metrics if isinstance(metric, AtPrevalence)}
    for record in metrics if restating else ():
        if metric := restating.get(record.metric):
            yield RestatedRate(
                dataset=record.dataset,
                model=record.model,
                slice=record.slice,
                operating_point=str(record.operating_point),
                prevalence=metric.prevalence,
                metric=metric.plain_name,
                value=record.value,
                undefined=record.undefined,
                lower=record.lower,
                upper=record.upper,
            )


def _recorded(estimates: ModelEstimates) -> Iterator[tuple[Point | None, Key, Estimate]]:
    """All estimates but a tag's number of cases, which is the same for every tag."""
    of_a_tag = estimates.dataset_plan.tag is not None
    for point in (None, *estimates.model.points):
        for key, estimate in estimates.at[point.name if point else None].items():
            if not (of_a_tag and key.metric == CASES.name):
                yield point, key, estimate


def of_answered_cases(estimates: ModelEstimates) -> set[str]:
    """The metrics that leave out the model's abstentions."""
    if estimates.model.name not in estimates.plan.abstaining:
        return set()
    metrics = estimates.plan.metrics.of_matrix
    return {metric.name for metric in metrics if isinstance(metric, MatrixMetric) and metric.leaves_out_abstentions}


def _note(estimate: Estimate, left_out: tuple[str, ...], stats: DatasetStats, among_answered: bool) -> Message | None:
    notes, certain = [], estimate.statistic.certain
    if among_answered:
        notes.append(Message("among_answered"))
    if estimate.interval.absent:
        notes.append(Message("no_interval", reason=estimate.interval.absent))
    if left_out:
        notes.append(Message("leaves_out", classes=left_out))
    if certain and certain.left_out:
        notes.append(Message("leaves_out_certain", count=stats.count(certain.left_out)))
    if certain and certain.fitted:
        notes.append(Message("fits_certain", count=stats.count(certain.fitted)))
    return reduce(lambda first, second: Message("two_notes", first=first, second=second), notes) if notes else None
