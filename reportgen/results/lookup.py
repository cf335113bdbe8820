"""Finding one number among the results, from as much of its address as a user gives."""

from collections.abc import Mapping
from typing import Any

from reportgen.config.fields import as_name
from reportgen.errors import ReportgenError
from reportgen.metrics import catalog
from reportgen.names import Names
from reportgen.results.records import Evaluation, MetricRecord
from reportgen.words.text import counted, fold, one_of, quote, quoted, slice_name

# By the argument of `Results.value`, the field of a record.
_FIELDS = {"dataset": "dataset", "model": "model", "at": "operating_point", "class_": "class_", "average": "average"}


def one_record(results: Evaluation, metric: str, within: Mapping[str, Any], given: Mapping[str, Any]) -> MetricRecord:
    """The only record of `metric` in the slice `within` that fits `given`, where None fits any value."""
    known = catalog.find(metric)
    records = [record for record in results.metrics if record.metric == (known.name if known else metric)]
    if not records:
        names = dict.fromkeys(record.metric for record in results.metrics)
        raise ReportgenError(f"these results have no metric {quote(metric)}.{one_of(metric, names)}")
    records = _in_slice(records, {column: _text(value) for column, value in within.items()})
    for argument, value in given.items():
        if value is not None:
            records = _narrowed(records, argument, str(_text(value)))
    # A value of the whole needs no class or average to be told from those of the classes.
    records = [record for record in records if record.class_ is None and record.average is None] or records
    if len(records) > 1:
        choices = {argument: _values(records, argument) for argument in _FIELDS if given[argument] is None}
        lines = [f"\n  {argument}: {quoted(values)}" for argument, values in choices.items() if len(values) > 1]
        raise ReportgenError(f"{counted(len(records), 'value')} of {metric} match. Say which, with{''.join(lines)}")
    return records[0]


def _text(value: Any) -> str | None:
    """A name as the config would take it. `item` turns numpy's scalars into Python's."""
    return None if value is None else str(as_name(value.item() if hasattr(value, "item") else value))


def _values(records: list[MetricRecord], argument: str) -> list[str]:
    values = dict.fromkeys(getattr(record, _FIELDS[argument]) for record in records)
    return [value for value in values if value is not None]


def _narrowed(records: list[MetricRecord], argument: str, wanted: str) -> list[MetricRecord]:
    values = _values(records, argument)
    position = Names(values).find(wanted)
    if position is None:
        fix = one_of(wanted, values) if values else f" Leave `{argument}` out."
        raise ReportgenError(f"{records[0].metric} has no value with {argument}={quote(wanted)}.{fix}")
    return [record for record in records if getattr(record, _FIELDS[argument]) == values[position]]


def _in_slice(records: list[MetricRecord], wanted: dict[str, str | None]) -> list[MetricRecord]:
    def folded(within: Mapping[str, str | None]) -> dict[str, str | None]:
        return {column: value and fold(value) for column, value in within.items()}

    target = folded(wanted)
    if found := [record for record in records if folded(record.slice) == target]:
        return found
    names = list(dict.fromkeys(slice_name(record.slice) for record in records if record.slice))
    fix = f"It has one for {quoted(names)}." if names else "It was measured on no slices."
    raise ReportgenError(f"{records[0].metric} has no value for the slice {quote(slice_name(wanted))}. {fix}")
