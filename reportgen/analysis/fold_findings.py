"""What a reader must be told about the folds of a dataset."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reportgen.analysis.findings import FEW_CASES
from reportgen.data.leaks import Leaks
from reportgen.data.shape.layout import Layout
from reportgen.measure.folding import Folding
from reportgen.measure.measurements import Measurements
from reportgen.results.records import Finding, MetricRecord
from reportgen.words.message import Message

_LACKING = ("undefined_in_fold", "undefined_in_folds")
_UNEVEN = 3  # the largest fold over the smallest


def of_the_split(measured: Measurements, layout: Layout) -> Iterator[Finding]:
    if measured.folding is None:
        return
    for message in _leaks(measured, measured.folding, layout):
        yield Finding(code="fold_leak", dataset=measured.dataset, message=message)
    for message in _unlike_repeats(measured, measured.folding):
        yield Finding(code="repeats_differ", dataset=measured.dataset, message=message)
    sizes = _fold_sizes(measured, measured.folding)
    if max(sizes) > _UNEVEN * min(sizes):
        message = Message("uneven_folds", fewest=min(sizes), most=max(sizes))
        yield Finding(code=message.code, dataset=measured.dataset, level="note", message=message)
    for message in _small_folds(measured, measured.folding):
        yield Finding(code="small_folds", dataset=measured.dataset, level="note", message=message)


def _small_folds(measured: Measurements, folding: Folding) -> Iterator[Message]:
    """The mean has the bias of a sample of one fold's size, which no number of folds averages away."""
    positive = measured.plan.task.positive
    cases = measured.cases(None).tolist()
    if positive is not None:
        cases = [cases[positive]]
    in_a_fold = [own * folding.repeats / len(folding.names) for own in cases if own]
    if measured.lineup.scored and in_a_fold and min(in_a_fold) < FEW_CASES:
        yield Message("small_folds_of_classes" if positive is None else "small_folds", least=FEW_CASES)


def _fold_sizes(measured: Measurements, folding: Folding) -> list[int]:
    return [int(measured.labels[part].cases.sum()) for _, part in folding.parts(None)]


def _leaks(measured: Measurements, folding: Folding, layout: Layout) -> Iterator[Message]:
    ids = measured.census.leaks["id"].leaks()
    # With the fold in the id, the rest may only number the rows within each fold.
    numbers_rows = layout.id_names_fold and ids.ids <= max(_fold_sizes(measured, folding))
    if ids.leaking and not numbers_rows and layout.case_id != [layout.cluster]:
        code = "ids_leak" if folding.repeats > 1 else "ids_leak_or_repeat"
        yield Message(code, extent=_extent(" + ".join(layout.case_id), ids))
    clusters = measured.census.leaks["cluster"].leaks()
    if clusters.leaking:
        yield Message("clusters_leak", extent=_extent(str(layout.cluster), clusters))


def _extent(column: str, leaks: Leaks) -> Message:
    code = "leaks_counted" if leaks.exact else "leaks_sampled"
    return Message(code, column=column, count=leaks.leaking, total=leaks.ids)


def _unlike_repeats(measured: Measurements, folding: Folding) -> Iterator[Message]:
    cases: Counter[str | None] = Counter()
    for name, size in zip(folding.names.values(), _fold_sizes(measured, folding), strict=True):
        cases[name.repeat] += size
    for code, sizes in (("repeats_differ_in_folds", folding.folds_in_repeat), ("repeats_differ_in_cases", cases)):
        smallest, largest = min(sizes, key=sizes.__getitem__), max(sizes, key=sizes.__getitem__)
        if sizes[smallest] < sizes[largest]:
            yield Message(code, smallest=smallest, fewest=sizes[smallest], largest=largest, most=sizes[largest])


def of_undefined_means(measured: Measurements, metrics: Sequence[MetricRecord]) -> Iterator[Finding]:
    """Of the headline numbers that the pooled rows would have: once for each model, and once for all slices."""
    plan = measured.plan
    headlines = (*plan.task.headlines.ranking, *plan.task.headlines.at_point)
    of_models: dict[str, list[MetricRecord]] = {}
    slices = {}
    for record in metrics:
        is_lacking = isinstance(record.undefined, Message) and record.undefined.code in _LACKING
        if is_lacking and record.metric in headlines and record.class_ is None:
            if record.slice:
                slices[tuple(record.slice.items())] = record.slice
            else:
                of_models.setdefault(record.model, []).append(record)
    for model, records in of_models.items():
        names = list(dict.fromkeys(record.metric for record in records))
        message = Message("means_undefined", model=model, metrics=names, reason=records[0].undefined)
        yield Finding(code=message.code, dataset=measured.dataset, model=model, message=message)
    if slices:
        message = Message("slice_means_undefined", slices=list(slices.values()))
        yield Finding(code=message.code, dataset=measured.dataset, level="note", message=message)
