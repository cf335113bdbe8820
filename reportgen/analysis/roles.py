"""Findings that follow from the roles of datasets: a model that is overfitted, or perfect only where it was trained."""

import math
from collections.abc import Iterator

from reportgen.config.scope import deciding_dataset
from reportgen.i18n.translation import Message
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, Definition, Evaluation, Finding, MetricRecord, ModelRank

# A smaller gap to the training data is usual, and no reason to act. It also stands in for a missing margin of error.
_LARGE_GAP = 0.05


def role_findings(results: Evaluation) -> Iterator[Finding]:
    """The warning `overfitted`. It needs the ranking."""
    config, deciding = results.config, deciding_dataset(results.config)
    for train in config.datasets_with_role("train"):
        yield from _overfitted(results, train, deciding)


def excuse_perfect_fits(results: Evaluation) -> None:
    """Makes `perfect_model` a note on training data that does not decide. There it is no sign of a leak."""
    excused = set(results.config.datasets_with_role("train")) - {deciding_dataset(results.config)}
    for finding in results.findings:
        if finding.code == "perfect_model" and finding.dataset in excused:
            finding.level = "note"


def _overfitted(results: Evaluation, train: str, deciding: str) -> Iterator[Finding]:
    """Compares each model on `train` with itself on new cases: those of the deciding dataset, or else of the last."""
    unseen = [entry for entry in results.ranking if results.config.role_of(entry.dataset) != "train"]
    by_model = {entry.model: entry for entry in sorted(unseen, key=lambda entry: entry.dataset == deciding)}
    definitions, index = {definition.name: definition for definition in results.definitions}, results.indexed()
    for model, entry in by_model.items():
        for address in _addresses_to_compare(results, entry, definitions):
            fitted, new = index.get(address._replace(dataset=train)), index.get(address)
            if fitted and new and _is_much_better(fitted, new, definitions[address.metric]):
                message = Message(
                    "overfitted",
                    model=model,
                    metric=title_at_point(results, address.metric, address.average, address.point),
                    fitted=fitted.value,
                    value=new.value,
                    other=entry.dataset,
                )
                yield Finding(code=message.code, dataset=train, model=model, message=message)
                break


def _addresses_to_compare(
    results: Evaluation, entry: ModelRank, definitions: dict[str, Definition]
) -> Iterator[Address]:
    """The number by which the model is ranked, then the task's usual one, since a cost has no scale to judge by."""
    yield Address(entry.dataset, entry.model, entry.metric, entry.operating_point, average=entry.average)
    name = results.config.task.deciding_metric(all_scored=results.config.is_scored(entry.model))
    if usual := definitions.get(name):
        main = [point.name for point in results.operating_points if point.model == entry.model and point.main]
        point = main[0] if main and usual.at_point else None
        yield Address(entry.dataset, entry.model, name, point, average=usual.average)


def _is_much_better(fitted: MetricRecord, new: MetricRecord, metric: Definition) -> bool:
    """Whether the gap is large, and beyond the two intervals joined in quadrature. The metric must end at 0 or 1."""
    if fitted.value is None or new.value is None or metric.low not in (-1, 0) or metric.high != 1:
        return False
    if metric.better == "lower":
        gap, margins = new.value - fitted.value, (_margin(fitted.value, fitted.upper), _margin(new.value, new.lower))
    else:
        gap, margins = fitted.value - new.value, (_margin(fitted.value, fitted.lower), _margin(new.value, new.upper))
    return gap > max(_LARGE_GAP, math.hypot(*margins))


def _margin(value: float, limit: float | None) -> float:
    return _LARGE_GAP if limit is None else abs(value - limit)
