"""Where the numbers differ from those of the previous run and of the reference dataset, and why."""

from collections.abc import Iterator
from typing import NamedTuple

from reportgen.report import movements
from reportgen.report.blocks import Block, Cell, Fold, Heading, Table, of_dataset
from reportgen.report.cells import metric_name_cell
from reportgen.report.explaining import main_change, shown_metrics
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Against, Explanation, Movement, Shift
from reportgen.words.saying import say, sentences, to_say

_MOST_SPLITS = 40


class _Part(NamedTuple):
    dataset: str
    title: str
    blocks: list[Block]


def changes(view: View) -> Iterator[Block]:
    """The dataset with the main change is in the open, the others are folded."""
    parts = []
    for dataset in view.summaries:
        if blocks := list(_of_previous(view, dataset)):
            parts.append(_Part(dataset, _since_previous(view, dataset), blocks))
    for dataset in view.summaries:
        title = say("{dataset} against {reference}, the reference", dataset=dataset, reference=view.config.reference)
        if blocks := list(_of_reference(view, dataset)):
            parts.append(_Part(dataset, title, blocks))
    main = main_change(view)
    first = main.dataset if main else view.primary
    parts.sort(key=lambda part: part.dataset != first)
    for dataset, title, blocks in parts:
        if dataset == parts[0].dataset:
            yield Heading(title, dataset=dataset)
            yield from of_dataset(dataset, blocks)
        else:
            yield Fold(title, of_dataset(dataset, blocks))


def _since_previous(view: View, dataset: str) -> str:
    if len(view.summaries) > 1:
        return say("On {dataset}, since {previous}", dataset=dataset, previous=view.previous_name)
    return say("Since {previous}", previous=view.previous_name)


def _against(view: View, dataset: str, against: Against) -> list[Movement]:
    return [change for change in in_dataset(view.results.changes, dataset) if change.against == against]


def _of_previous(view: View, dataset: str) -> Iterator[Block]:
    """The changes of the whole dataset stand with the trends."""
    yield from movements.parts_that_moved(view, _against(view, dataset, "previous"), say("Before"), say("Now"))
    yield from _splits(view, dataset, "previous")


def _of_reference(view: View, dataset: str) -> Iterator[Block]:
    found, shifts = _against(view, dataset, "reference"), in_dataset(view.results.shifts, dataset)
    checked = {check.address for check in view.results.checks if check.quantity == "versus reference"}
    shown = ("cases", *shown_metrics(view, dataset))
    main, others = [], []
    for change in found:
        if change.slice or change.class_ is not None or movements.repeats_the_first_model(view, change):
            continue
        is_headline = change.metric in shown and change.average != "micro" and view.is_at_main_point(change)
        if is_headline or change.address in checked:
            main.append(change)
        else:
            others.append(change)
    if main or shifts:
        yield _table_of_the_whole(view, dataset, main, shifts)
    if others:
        yield Fold(say("Other differences"), [_table_of_the_whole(view, dataset, others, [])])
    yield from movements.parts_that_moved(view, found, str(view.config.reference), dataset)
    yield from _splits(view, dataset, "reference")


def _table_of_the_whole(view: View, dataset: str, found: list[Movement], shifts: list[Shift]) -> Table:
    rows = [movements.movement_row(view, change) for change in found]
    rows += [movements.shift_row(view, shift) for shift in shifts]
    header = [say("Model"), say("Metric"), str(view.config.reference), dataset, say("Difference"), say("Beyond noise")]
    independent = say("The two datasets are taken as independent samples.")
    note = sentences(view.interval_note, independent, movements.psi_guide(shifts))
    return view.by_model(Table(view.caption(say("Against the reference"), dataset), header, rows, labels=2, note=note))


def _splits(view: View, dataset: str, against: Against) -> Iterator[Block]:
    checked = {check.address._replace(slice=()) for check in view.results.checks}
    shown = shown_metrics(view, dataset)
    found = [
        explanation
        for explanation in in_dataset(view.results.explanations, dataset)
        if explanation.against == against and (explanation.metric in shown or explanation.address in checked)
    ]
    if not found:
        return
    found.sort(key=lambda one: (one.class_ is not None, -round(abs(one.change), 12), not one.leads))
    note = say(
        "Mix is what the slices' changed shares alone would do; within is what their own rates did. Only rates that"
        " moved beyond noise are split."
    )
    if len(found) > _MOST_SPLITS:
        note = sentences(note, say("The others are not shown."))
    header = [say("Model"), say("Metric"), say("Slicing"), say("Change"), say("Mix"), say("Within")]
    rows = [_split_row(view, explanation) for explanation in found[:_MOST_SPLITS]]
    table = Table(say("Each change as mix plus within"), header, rows, labels=3, note=note)
    yield Fold(say("Mix and within, for each slicing"), [view.by_model(table)])


def _split_row(view: View, explanation: Explanation) -> list[Cell]:
    title = view.title(explanation.metric, explanation.average)
    if explanation.class_ is not None:
        title = f"{title} · {view.class_name(explanation.class_)}"
    parts = (explanation.change, explanation.mix, explanation.within)
    return [
        view.model_cell(explanation.model),
        metric_name_cell(title, explanation.operating_point),
        Cell(" × ".join(explanation.across), say("explains most") if explanation.leads else None),
        *(Cell(view.number(round(part, 12), signed=True), order=part) for part in parts),
    ]


SECTION = SectionDefinition(name="changes", title=to_say("What changed"), position=24, build=changes)
