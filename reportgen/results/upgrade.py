"""Brings stored results up to today's records as they are read, so that no later code asks how old they are.

Each step fills in, from what the results do hold, something that an earlier release did not store. The judgements that
release 1.0 lacks need the analyses, so `commands.steps.open_saved` adds those.
"""

from reportgen.config.scope import slicing_of
from reportgen.i18n.text import slice_key
from reportgen.metrics import catalog
from reportgen.metrics.confusion import PointMetric
from reportgen.results.lookup import bare_definition, definition_of
from reportgen.results.records import Address, Evaluation, MetricRecord
from reportgen.stats.confusion import CELLS


def upgrade(results: Evaluation) -> None:
    """Completes `results` in place. It changes nothing that they hold."""
    if not results.definitions:  # release 1.0
        _add_left_out_classes(results)
        _add_slice_weights(results)
        _add_slicings_of_checks(results)
        results.stops = list(results.sweeps)  # its sliders moved along the sweeps
    _add_definitions(results)


def _add_definitions(results: Evaluation) -> None:
    """Describes each metric that has records but no definition."""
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
    """Names the classes that each average left out.

    An average covers the classes that have cases and a value of their own. One that leaves some out has a note.
    """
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


def _add_slice_weights(results: Evaluation) -> None:
    """The weight of a slice is the sum of any model's four confusion counts in it."""
    weighted = {dataset.name for dataset in results.datasets if dataset.weighted}
    cells: dict[Address, list[float]] = {}
    for record in results.metrics:
        if record.metric in CELLS and record.average is None and record.value is not None:
            cells.setdefault(record.address._replace(metric=""), []).append(record.value)
    weights = {(at.dataset, at.slice): sum(counts) for at, counts in cells.items() if len(counts) == len(CELLS)}
    for size in results.slices:
        if size.dataset in weighted:
            size.weight = weights.get((size.dataset, slice_key(size.slice)))


def _add_slicings_of_checks(results: Evaluation) -> None:
    """Gives each check of a gap its `across`. A check without a name of its own has that key read out in its name."""
    for check in results.config.checks:
        if not check.across:
            continue
        read_out = f" across {', '.join(check.across)}"
        for record in results.checks:
            without_bound = record.name.rsplit(" ", 2)[0]  # a name ends as in "across site ≥ 0.8"
            is_named = record.name == check.name if check.name else without_bound.endswith(read_out)
            if is_named and record.quantity in ("ratio", "difference"):
                record.across = slicing_of(check, results.config) or []
