"""What `find_slices` found, and what it searched."""

from collections.abc import Iterator

from reportgen.report.blocks import Block, Cell, Fold, Table, Text
from reportgen.report.cells import count_cell, number_cell
from reportgen.report.sections import SectionDefinition
from reportgen.report.standings import p_text
from reportgen.report.view import View, in_dataset
from reportgen.results.records import FoundSlice, SliceSearch
from reportgen.words.saying import say, sentences, to_say
from reportgen.words.text import percent, slice_name

_ROWS_IN_VIEW = 10
_ROWS_IN_REPORT = 200

# By metric, and by whether it is of one class or tag.
_LEADS = {
    ("recall", False): to_say(
        "Where {slice:slice}, {model} misses {wrong:percent} of the positive cases, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of the positive cases, but {errors:percent} of the misses."
    ),
    ("specificity", False): to_say(
        "Where {slice:slice}, {model} gets {wrong:percent} of the negative cases wrong, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of the negative cases, but {errors:percent} of those errors."
    ),
    ("accuracy", False): to_say(
        "Where {slice:slice}, {model} gets {wrong:percent} of the cases wrong, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of the cases, but {errors:percent} of the errors."
    ),
    ("recall", True): to_say(
        "Where {slice:slice}, {model} misses {wrong:percent} of the {name:quote} cases, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of those cases, but {errors:percent} of the misses."
    ),
    ("specificity", True): to_say(
        "Where {slice:slice}, {model} gives the tag {name:quote} to {wrong:percent} of the cases without it, against"
        " {rest:percent} elsewhere. The slice has {cases:percent} of those cases, but {errors:percent} of those errors."
    ),
}


def weak_slices(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _of_dataset(view, dataset))


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    for search in in_dataset(view.results.slice_searches, dataset):
        if found := in_dataset(view.results.weak_slices, dataset):
            yield from _found(view, search, found)
        elif search.tests:
            yield Text(say("The search found no slice that is weaker than the rest beyond chance."), "lead")
            yield Text(say("A small slice can be weak without showing it, and so can one that takes three columns."))
        else:
            nothing = say("The search could test nothing: no slice has enough cases of a class, or enough clusters.")
            yield Text(nothing, "lead")
        yield from _searched(view, search)


def _found(view: View, search: SliceSearch, found: list[FoundSlice]) -> Iterator[Block]:
    """Those at the models' main operating points first, the clearest first."""
    order = view.best_first(search.dataset)
    ordered = sorted(found, key=lambda one: (not view.is_at_main_point(one), order.index(one.model), one.p_adjusted))
    in_view = [record for record in ordered if view.is_at_main_point(record)] or ordered
    in_view = in_view[:_ROWS_IN_VIEW]
    yield Text(_lead(in_view[0]), "lead")
    yield _table(view, search.dataset, in_view)
    if folded := ordered[len(in_view) : _ROWS_IN_REPORT]:
        blocks: list[Block] = [_table(view, search.dataset, folded)]
        if len(ordered) > _ROWS_IN_REPORT:
            blocks.append(Text(say("The others are not shown."), "aside"))
        title = say("More weak slices") if any(map(view.is_at_main_point, folded)) else say("At other operating points")
        yield Fold(title, blocks)
    told_of = {record.model for record in found}.union(search.models_left_out)
    if others := [model for model in order if model not in told_of]:
        yield Text(say("No weak slice was found for {models:listed}.", models=others))


def _lead(record: FoundSlice) -> str:
    return say(
        _LEADS[record.metric, record.class_ is not None],
        model=record.model,
        slice=record.slice,
        name=record.class_,
        wrong=1 - record.value,
        rest=1 - record.rest,
        errors=record.share_of_errors,
        cases=record.share_of_tested,
    )


def _table(view: View, dataset: str, found: list[FoundSlice]) -> Table:
    labels = [say("Model"), say("Slice"), say("Metric")]
    numbers = [say("Value"), say("The rest"), say("Cases"), say("Errors"), say("Share of errors"), say("Adjusted p")]
    notes = [
        say("Errors are counted among the cases that the metric is about, such as the positive ones for recall."),
        say("These slices were picked for being low, so expect them to do a little better on new data."),
    ]
    if len(found) > 1:
        notes.append(say("Slices may overlap, but each is still weak without the rows of those found before it."))
    summary = view.datasets[dataset]
    if summary.weighted:
        notes.append(say("Rates and shares are weighted; cases and errors are not."))
    if summary.folds and summary.folds.repeats > 1:
        notes.append(say("Counts are those of an average repeat."))
    caption = view.caption(say("Weak slices"), dataset, pooled=True)
    rows = [_row(view, record) for record in found]
    return view.by_model(Table(caption, labels + numbers, rows, labels=len(labels), note=sentences(*notes)))


def _row(view: View, record: FoundSlice) -> list[Cell]:
    point = next(point for point in view.points(record.model) if point.name == record.operating_point)
    title = view.title(record.metric)
    if record.class_:
        title = say("{metric} of {name:quote}", metric=title, name=record.class_)
    errors = say("{errors:count} of {cases:count}", errors=record.errors, cases=record.tested_cases)
    among = say("in {share:percent} of cases", share=record.share_of_tested)
    return [
        view.model_cell(record.model),
        Cell(slice_name(record.slice)),
        Cell(title, view.at(point)),
        number_cell(view, record.value),
        number_cell(view, record.rest),
        count_cell(record.cases),
        Cell(errors, order=record.errors),
        Cell(percent(record.share_of_errors), among, order=record.share_of_errors),
        Cell(p_text(record.p_adjusted), order=record.p_adjusted),
    ]


def _searched(view: View, search: SliceSearch) -> Iterator[Block]:
    told = []
    if search.columns:
        told.append(say("Columns searched, alone and in pairs: {columns:names}.", columns=search.columns))
    if search.tests:
        method = say(
            "Each slice was set against the rest among cases of the same true class, with at least {least} on both"
            " sides. The p-values allow for the number of tests, here {tests:count}: if no slice is weak, at least"
            " {level} of reports show none.",
            least=search.least_cases,
            tests=search.tests,
            level=view.level,
        )
        told.append(method)
    if models := search.models_left_out:
        told.append(say("Models without an operating point were not searched: {models:listed}.", models=models))
    if told:
        yield Text(sentences(*told), "aside")
    if search.left_out:
        rows = [[Cell(left_out.column), Cell(left_out.reason)] for left_out in search.left_out]
        caption = say("Not searched in {dataset}", dataset=search.dataset)
        table = Table(caption, [say("Column"), say("Left out because")], rows, labels=2, style="prose")
        columns = [left_out.column for left_out in search.left_out]
        yield Fold(say("Columns left out: {columns:listed}", columns=columns), [table])


SECTION = SectionDefinition(name="weak_slices", title=to_say("Weak slices"), position=92, build=weak_slices)
