"""Finding a number, or a metric's definition, among the results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from reportgen.config.fields import ARGMAX, IMPACT_RATIO, PREDICTION, as_name
from reportgen.config.scope import is_among_answered
from reportgen.errors import ReportgenError
from reportgen.i18n import ENGLISH, text, use_language
from reportgen.i18n.text import is_number, one_of, quote, quoted, slice_name
from reportgen.i18n.translation import Message
from reportgen.metrics import catalog
from reportgen.metrics.metric import Metric
from reportgen.metrics.tasks import Task
from reportgen.results.records import Address, Definition, Evaluation, MetricRecord

# By the keyword of `Results.value`, the field of a record.
_FIELDS = {"dataset": "dataset", "model": "model", "at": "operating_point", "class_": "class_", "average": "average"}
_SAME_THRESHOLD = 1e-7  # relative; a float32 is no more exact

Found = TypeVar("Found")
Candidate = tuple[Found, Mapping[str, str | None]]  # with its value for each keyword


class NoMatch(ReportgenError):
    """The results hold nothing that fits."""


def numbers(results: Evaluation) -> list[MetricRecord]:
    """The metrics, and the groups' impact ratios in the same form."""
    if not results.impact:
        return results.metrics
    thresholds = {r.address: r.threshold for r in results.metrics if r.metric == "selection_rate" and not r.slice}
    ratios = [
        MetricRecord(
            **one.address.keywords,
            slice=one.slice,
            threshold=thresholds.get(Address(one.dataset, one.model, "selection_rate", one.operating_point)),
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
def one_record(results: Evaluation, metric: str, slice: Any = None, **keywords: Any) -> MetricRecord:
    """The only record of `metric` that fits the keywords of `Results.value`, where None fits anything."""
    if slice is not None and not isinstance(slice, Mapping):
        raise ReportgenError('`slice` maps columns to values, as in slice={"region": "EU"}')
    known = catalog.find(metric)
    among = numbers(results) if metric == IMPACT_RATIO else results.metrics
    records = [record for record in among if record.metric == (known.name if known else metric)]
    if not records:
        names = dict.fromkeys(record.metric for record in results.metrics)
        raise ReportgenError(f"these results have no metric {quote(metric)}.{one_of(metric, names)}")
    records = _in_slice(records, {column: as_text(value) for column, value in (slice or {}).items()})
    found: list[Candidate[MetricRecord]] = [
        (record, {keyword: getattr(record, field) for keyword, field in _FIELDS.items()}) for record in records
    ]
    found = narrowed(f"value of {metric}", found, keywords)
    # A value of the whole needs no class or average to be told from those of the classes.
    whole = [(record, values) for record, values in found if record.class_ is None and record.average is None]
    return the_only(f"values of {metric}", whole or found)


def narrowed(noun: str, found: list[Candidate[Found]], keywords: Mapping[str, Any]) -> list[Candidate[Found]]:
    """The candidates that fit the keywords. If none does, it raises with the choices."""
    for keyword, value in keywords.items():
        if (wanted := as_text(value)) is None:
            continue
        choices = _choices(found)
        if keyword not in choices:
            taken = text.listing(list(choices)) or "none"
            raise ReportgenError(f"the {noun} takes no `{keyword}` here. It takes: {taken}.")
        values = choices[keyword]
        position = _position_of(keyword, wanted, values)
        if position is None:
            raise NoMatch(f"there is no {noun} with {keyword}={quote(wanted)}.{one_of(wanted, values)}")
        found = [(one, own) for one, own in found if own.get(keyword) == values[position]]
    return found


def the_only(plural: str, found: Sequence[Candidate[Found]]) -> Found:
    """The only candidate. If there are several, it raises with the keywords that tell them apart."""
    if len(found) > 1:
        lines = [f"\n  {keyword}: {quoted(values, 20)}" for keyword, values in _choices(found).items() if values[1:]]
        raise ReportgenError(f"{len(found):,} {plural} match. Say which, with{''.join(lines)}")
    return found[0][0]


def as_text(value: Any) -> str | None:
    """A name as the config would take it. `item` turns numpy's scalars into Python's."""
    return None if value is None else str(as_name(value.item() if hasattr(value, "item") else value))


def _choices(found: Sequence[Candidate[Any]]) -> dict[str, list[str]]:
    """The values that each keyword has among the candidates."""
    choices = {}
    for keyword in dict.fromkeys(keyword for _, own in found for keyword in own):
        if values := [value for _, own in found if (value := own.get(keyword)) is not None]:
            choices[keyword] = list(dict.fromkeys(values))
    return choices


def _position_of(keyword: str, wanted: str, values: list[str]) -> int | None:
    """The position of the value that `wanted` names. A threshold may differ by rounding, as `np.linspace` makes it."""
    position = text.Names(values).find(wanted)
    if position is not None or keyword != "at" or not is_number(wanted):
        return position
    numbers = {index: float(value) for index, value in enumerate(values) if is_number(value)}
    close = [at for at in numbers if math.isclose(numbers[at], float(wanted), rel_tol=_SAME_THRESHOLD, abs_tol=1e-15)]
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


def gain_by_abstaining(results: Evaluation, metric: str, coverage: MetricRecord) -> float:
    """How far a metric of the answered cases could be flattered by the others. It is 0 for any other metric."""
    if not is_among_answered(metric, results.config):
        return 0
    farthest = next(definition.high or 0 for definition in results.definitions if definition.name == metric)
    return (1 - (coverage.value or 0)) * farthest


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
    return text.in_sentence(text.metric_title(title, average))


def title_at_point(results: Evaluation, metric: str, average: str | None, point: str | None) -> str:
    """A metric's title within a finding, with the threshold or queue at which it was taken."""
    title = title_in_sentence(results, metric, average)
    return title if point in (None, PREDICTION, ARGMAX) else Message("metric_at", metric=title, point=point)


def _in_slice(records: list[MetricRecord], wanted: dict[str, str | None]) -> list[MetricRecord]:
    target = normalized(wanted)
    if found := [record for record in records if normalized(record.slice) == target]:
        return found
    names = list(dict.fromkeys(slice_name(record.slice) for record in records if record.slice))
    fix = f"It has one for {quoted(names)}." if names else "It was measured on no slices."
    raise ReportgenError(f"{records[0].metric} has no value for the slice {quote(slice_name(wanted))}. {fix}")


def normalized(within: Mapping[str, str | None]) -> tuple[tuple[str, str | None], ...]:
    """A key for a slice that does not depend on how its values are spelt."""
    return text.slice_key({column: value and text.normalize(value) for column, value in within.items()})
