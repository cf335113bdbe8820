"""Finding a number, or a metric's definition, among the results."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reportgen.config.fields import ARGMAX, IMPACT_RATIO, PREDICTION, as_name
from reportgen.errors import ReportgenError
from reportgen.i18n import ENGLISH, use_language
from reportgen.i18n.text import (
    Names,
    counted,
    in_sentence,
    is_number,
    metric_title,
    normalize,
    one_of,
    quote,
    quoted,
    slice_name,
)
from reportgen.i18n.translation import Message
from reportgen.metrics import catalog
from reportgen.metrics.metric import Metric
from reportgen.metrics.tasks import Task
from reportgen.results.records import Address, Definition, Evaluation, MetricRecord

# By the argument of `Results.value`, the field of a record.
_FIELDS = {"dataset": "dataset", "model": "model", "at": "operating_point", "class_": "class_", "average": "average"}
_SAME_THRESHOLD = 1e-7  # relative; a float32 is no more exact


def numbers(results: Evaluation) -> list[MetricRecord]:
    """The metrics, and the groups' impact ratios in the same form."""
    if not results.impact:
        return results.metrics
    thresholds = {r.address: r.threshold for r in results.metrics if r.metric == "selection_rate" and not r.slice}
    ratios = [
        MetricRecord(
            dataset=one.dataset,
            model=one.model,
            slice=one.slice,
            class_=None,
            average=None,
            operating_point=one.operating_point,
            threshold=thresholds.get(Address(one.dataset, one.model, "selection_rate", one.operating_point)),
            metric=IMPACT_RATIO,
            value=one.impact_ratio,
            undefined=one.undefined,
            se=None,
            lower=one.lower,
            upper=one.upper,
            method=None if one.lower is None else "mover",
            note=None,
        )
        for one in results.impact
    ]
    return results.metrics + ratios


@use_language(ENGLISH)  # for its errors
def one_record(results: Evaluation, metric: str, within: Mapping[str, Any], given: Mapping[str, Any]) -> MetricRecord:
    """The only record of `metric` in the slice `within` that fits `given`, where None fits any value."""
    known = catalog.find(metric)
    among = numbers(results) if metric == IMPACT_RATIO else results.metrics
    records = [record for record in among if record.metric == (known.name if known else metric)]
    if not records:
        names = dict.fromkeys(record.metric for record in results.metrics)
        raise ReportgenError(f"these results have no metric {quote(metric)}.{one_of(metric, names)}")
    records = _in_slice(records, {column: _as_text(value) for column, value in within.items()})
    for argument, value in given.items():
        if value is not None:
            records = _narrowed(records, argument, str(_as_text(value)))
    # A value of the whole needs no class or average to be told from those of the classes.
    records = [record for record in records if record.class_ is None and record.average is None] or records
    if len(records) > 1:
        choices = {argument: _values(records, argument) for argument in _FIELDS if given[argument] is None}
        lines = [f"\n  {argument}: {quoted(values)}" for argument, values in choices.items() if len(values) > 1]
        raise ReportgenError(f"{counted(len(records), 'value')} of {metric} match. Say which, with{''.join(lines)}")
    return records[0]


def position_of(keyword: str, wanted: str, values: list[str]) -> int | None:
    """The position of the value that `wanted` names. A threshold may differ by rounding, as `np.linspace` makes it."""
    position = Names(values).find(wanted)
    if position is not None or keyword != "at" or not is_number(wanted):
        return position
    close = [
        index
        for index, value in enumerate(values)
        if is_number(value) and math.isclose(float(value), float(wanted), rel_tol=_SAME_THRESHOLD, abs_tol=1e-15)
    ]
    return close[0] if len(close) == 1 else None


def omitted_classes(address: Address, index: Mapping[Address, MetricRecord]) -> list[str]:
    """The classes or tags that have cases, but that the average at `address` leaves out."""
    record = index.get(address)
    omitted = []
    for name in record.left_out if record else ():
        cases = index.get(Address(address.dataset, address.model, "positives", slice=address.slice, class_=name))
        if cases is None or cases.value != 0:
            omitted.append(name)
    return omitted


def definition_of(metric: Metric, task: Task) -> Definition:
    """The stored description of a metric. A report needs no other knowledge of it."""
    return Definition(
        name=metric.name,
        title=metric.title,
        formula=metric.formula,
        meaning=metric.meaning,
        better=metric.better,
        low=metric.low if math.isfinite(metric.low) else None,
        high=metric.high if math.isfinite(metric.high) else None,
        at_point=metric.at_point,
        is_count=metric.is_count,
        average=task.usual_average(metric),
    )


def with_titles(definitions: list[Definition], titles: Mapping[str, str]) -> list[Definition]:
    """The definitions under the titles that the config gives their metrics."""
    return [replace(definition, title=titles.get(definition.name, definition.title)) for definition in definitions]


def title_in_sentence(results: Evaluation, metric: str, average: str | None) -> str:
    """A metric's title as it stands within the sentence of a finding."""
    title = next(definition.title for definition in results.definitions if definition.name == metric)
    return in_sentence(metric_title(title, average))


def title_at_point(results: Evaluation, metric: str, average: str | None, point: str | None) -> str:
    """A metric's title within a finding, with the threshold or queue at which it was taken."""
    title = title_in_sentence(results, metric, average)
    return title if point in (None, PREDICTION, ARGMAX) else Message("metric_at", metric=title, point=point)


def _in_slice(records: list[MetricRecord], wanted: dict[str, str | None]) -> list[MetricRecord]:
    def normalized(within: Mapping[str, str | None]) -> dict[str, str | None]:
        return {column: value and normalize(value) for column, value in within.items()}

    target = normalized(wanted)
    if found := [record for record in records if normalized(record.slice) == target]:
        return found
    names = list(dict.fromkeys(slice_name(record.slice) for record in records if record.slice))
    fix = f"It has one for {quoted(names)}." if names else "It was measured on no slices."
    raise ReportgenError(f"{records[0].metric} has no value for the slice {quote(slice_name(wanted))}. {fix}")


def _as_text(value: Any) -> str | None:
    """A name as the config would take it. `item` turns numpy's scalars into Python's."""
    return None if value is None else str(as_name(value.item() if hasattr(value, "item") else value))


def _narrowed(records: list[MetricRecord], argument: str, wanted: str) -> list[MetricRecord]:
    values = _values(records, argument)
    position = position_of(argument, wanted, values)
    if position is None:
        fix = one_of(wanted, values) if values else f" Leave `{argument}` out."
        raise ReportgenError(f"{records[0].metric} has no value with {argument}={quote(wanted)}.{fix}")
    return [record for record in records if getattr(record, _FIELDS[argument]) == values[position]]


def _values(records: list[MetricRecord], argument: str) -> list[str]:
    values = dict.fromkeys(getattr(record, _FIELDS[argument]) for record in records)
    return [value for value in values if value is not None]
