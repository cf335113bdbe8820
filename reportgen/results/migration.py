"""Completes the records of results that release 1.0 stored, from what they do hold."""

from reportgen.metrics import catalog
from reportgen.metrics.point import PointMetric
from reportgen.results.definitions import bare_definition, definition_of
from reportgen.results.records import Address, Evaluation, MetricRecord


def complete(results: Evaluation) -> None:
    if not results.definitions:
        _add_left_out_classes(results)
    _add_definitions(results)


def _add_definitions(results: Evaluation) -> None:
    task = results.config.task
    described = {definition.name for definition in results.definitions}
    for record in results.metrics:
        if record.metric in described:
            continue
        described.add(record.metric)
        if metric := catalog.find(record.metric):
            results.definitions.append(definition_of(task.adapted(metric), task))
        else:
            results.definitions.append(bare_definition(record.metric, at_point=record.operating_point is not None))


def _add_left_out_classes(results: Evaluation) -> None:
    """An average covers the classes that have cases and a value of their own. One that does not has a note."""
    if results.config.task.positive is not None:
        return
    values = {record.address: record.value for record in results.metrics}
    for record in results.metrics:
        averaged = _averaged_metric(record) if record.note else None
        if averaged is None:
            continue
        at, left_out = record.address, []
        for name in results.datasets[0].classes:
            cases = values.get(Address(at.dataset, at.model, "positives", slice=at.slice, class_=name))
            value = values.get(at._replace(metric=averaged, class_=name, average=None))
            if not cases or value is None:
                left_out.append(name)
        record.left_out = tuple(left_out)


def _averaged_metric(record: MetricRecord) -> str | None:
    """The per-class metric of which the record is a mean."""
    if record.average in ("macro", "weighted", "hand_till"):
        return record.metric
    metric = catalog.find(record.metric)
    return metric.mean_of if isinstance(metric, PointMetric) and record.class_ is None else None
