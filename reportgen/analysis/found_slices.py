"""The records of `find_slices`. The slices that the config declares are judged in weak_slices.py."""

import math
from collections.abc import Iterator

from reportgen.measure.search.hunt import LEAST_CASES, Catch
from reportgen.measure.search.rows import Quarry
from reportgen.measure.search.searcher import Searched
from reportgen.results.records import Evaluation, Finding, FoundSlice, SliceSearch, UnsearchedColumn
from reportgen.words.message import Message


def add_search(results: Evaluation, searched: Searched) -> None:
    lineup = searched.lineups[0]
    with_points = {model.name for strand in searched.lineups for model in strand.models if model.main_point}
    search = SliceSearch(
        dataset=lineup.dataset,
        columns=searched.columns,
        left_out=[UnsearchedColumn(column=column, reason=reason) for column, reason in searched.left_out.items()],
        models_left_out=[model.name for model in lineup.models if model.name not in with_points],
        tests=searched.tests,
        least_cases=LEAST_CASES,
    )
    found = [_record(searched, quarry, catch) for quarry, catch in searched.catches]
    results.slice_searches.append(search)
    results.weak_slices += found
    results.findings += _of_the_slices(found)
    results.findings += _of_the_search(search, chosen=searched.chosen)


def _record(searched: Searched, quarry: Quarry, catch: Catch) -> FoundSlice:
    lineup = searched.lineups[quarry.strand]
    candidate, klass = catch.region
    task, classes = lineup.plan.task, lineup.plan.classes
    class_name = lineup.tag.name if lineup.tag else None
    if klass is None:
        metric = "accuracy"
    elif task.positive is None and classes:
        metric, class_name = "recall", classes[klass]
    else:
        metric = "recall" if klass == task.positive else "specificity"
    inside, outside = catch.inside, catch.outside
    return FoundSlice(
        dataset=lineup.dataset,
        model=quarry.model.name,
        slice={searched.columns[axis]: condition.name for axis, condition in candidate},
        class_=class_name,
        average=None,
        operating_point=quarry.point.name,
        metric=metric,
        value=1 - inside.rate.item(),
        rest=1 - outside.rate.item(),
        cases=round(catch.cases / searched.repeats),
        tested_cases=round(inside.all.cases.item() / searched.repeats),
        errors=round(inside.wrong.cases.item() / searched.repeats),
        share_of_tested=(inside.all.mass / (inside.all.mass + outside.all.mass)).item(),
        share_of_errors=(inside.wrong.mass / (inside.wrong.mass + outside.wrong.mass)).item(),
        # Further digits would differ between engines.
        p_adjusted=float(f"{math.exp(catch.log_p + searched.log_adjustment):.3g}"),
    )


def _of_the_slices(found: list[FoundSlice]) -> Iterator[Finding]:
    """One for each model, on its first operating point that has any, about the clearest slice there."""
    for model in dict.fromkeys(record.model for record in found):
        own = [record for record in found if record.model == model]
        own = [record for record in own if record.operating_point == own[0].operating_point]
        first = min(own, key=lambda record: record.p_adjusted)
        message = Message(
            "found_weak_slice_of_class" if first.class_ else "found_weak_slice",
            model=model,
            slice=first.slice,
            metric=first.metric,
            of_class=first.class_,
            point=first.operating_point,
            value=first.value,
            rest=first.rest,
            errors=first.share_of_errors,
            others=[Message("more_weak_slices", count=len(own) - 1)] if len(own) > 1 else [],
        )
        yield Finding(code="weak_slice_found", dataset=first.dataset, model=model, slice=first.slice, message=message)


def _of_the_search(search: SliceSearch, *, chosen: bool) -> Iterator[Finding]:
    if chosen:
        for left_out in search.left_out:
            message = Message("column_not_searched", column=left_out.column, reason=left_out.reason)
            yield Finding(code=message.code, dataset=search.dataset, message=message)
    if not search.tests:
        message = Message("nothing_searched")
        yield Finding(code=message.code, dataset=search.dataset, level="note", message=message)
