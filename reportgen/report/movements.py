"""Tables of changes, with their marks."""

from collections.abc import Iterator, Sequence

from reportgen.report.blocks import Block, Cell, Fold, Table, Text
from reportgen.report.cells import metric_name_cell
from reportgen.report.view import View
from reportgen.results.records import Addressed, Change, Movement, Shift
from reportgen.words.saying import say, say_counted, sentences, to_say
from reportgen.words.text import slice_name

_IN_VIEW = 10
_IN_REPORT = 100
_MARK_NOTE = to_say("A change is marked if it is beyond noise, allowing for how many were tested.")
OF_THE_LABELS = ("cases", "prevalence")  # these come from the labels alone, so they are the same for every model


def repeats_the_first_model(view: View, change: Addressed) -> bool:
    return change.metric in OF_THE_LABELS and change.model != view.models_of(change.dataset)[0]


def mark_cell(change: Movement | None) -> Cell:
    if change is None or change.p_adjusted is None:
        return Cell("–")
    return _mark(change.outcome or "moved") if change.beyond_noise else Cell(say("no"))


def _mark(status: str) -> Cell:
    return Cell(say(status), status=status)


def number_cells(view: View, change: Change | Movement, before: float | None, after: float | None) -> list[Cell]:
    """Before, after and the difference."""
    difference = view.number(change.difference, change.metric, signed=True)
    return [
        Cell("–" if before is None else view.number(before, change.metric), order=before),
        Cell(view.number(after, change.metric), order=after),
        Cell(difference, view.limits(change.lower, change.upper, signed=True), change.difference, reason=change.note),
    ]


def metric_cell(view: View, change: Addressed) -> Cell:
    return metric_name_cell(view.title(change.metric, change.average), change.operating_point)


def movement_row(view: View, change: Movement) -> list[Cell]:
    numbers = number_cells(view, change, change.before, change.after)
    return [view.model_cell(change.model), metric_cell(view, change), *numbers, mark_cell(change)]


def shift_row(view: View, shift: Shift) -> list[Cell]:
    reason = say("the scores cannot be split into bins") if shift.psi is None else None
    by_chance = None if shift.noise is None else say("chance gives up to {noise}", noise=view.number(shift.noise))
    return [
        view.model_cell(shift.model),
        Cell(say("Score distribution (PSI)"), say_counted("in {count:count} bin", "in {count:count} bins", shift.bins)),
        Cell("–"),
        Cell("–"),
        Cell(view.number(shift.psi), by_chance, order=shift.psi, reason=reason),
        _mark("moved") if shift.beyond_noise else Cell("–" if shift.noise is None else say("no")),
    ]


def psi_guide(shifts: Sequence[Shift]) -> str:
    if not shifts:
        return ""
    return say("A PSI over 0.25 is usually read as a large shift, unless chance alone can give as much.")


def parts_that_moved(view: View, changes: Sequence[Movement], before: str, after: str) -> Iterator[Block]:
    """The changes of slices and classes that are beyond noise, in columns headed `before` and `after`."""
    of_parts = [change for change in changes if change.slice or change.class_ is not None]
    tested = sum(change.p_adjusted is not None for change in of_parts)
    moved = [change for change in of_parts if change.beyond_noise]
    moved.sort(key=lambda change: (change.outcome != "worse", -round(abs(change.difference or 0), 12)))
    if moved:
        caption = say(
            "Changes in slices and classes that are beyond noise, the worst first ({moved:count} of {tested:count})",
            moved=len(moved),
            tested=tested,
        )
        yield _table(view, caption, moved[:_IN_VIEW], before, after, sentences(view.interval_note, say(_MARK_NOTE)))
    elif tested:
        yield Text(say("In the slices and classes, no change is beyond noise ({tested:count} tested).", tested=tested))
    if len(moved) > _IN_VIEW:
        note = say("The others are not shown.") if len(moved) > _IN_REPORT else ""
        rest = _table(view, say("Slices and classes, continued"), moved[_IN_VIEW:_IN_REPORT], before, after, note)
        yield Fold(
            say_counted("{count:count} more change", "{count:count} more changes", len(moved) - _IN_VIEW), [rest]
        )
    counts = [change for change in of_parts if change.metric == "cases"]
    if new := [change.slice for change in counts if change.before == 0]:
        yield Text(say("Slices that are new: {slices:slices 6}.", slices=new))
    if gone := [change.slice for change in counts if change.after == 0]:
        yield Text(say("Slices that are gone: {slices:slices 6}.", slices=gone))


def _table(view: View, caption: str, changes: Sequence[Movement], before: str, after: str, note: str) -> Table:
    rows = []
    for change in changes:
        where = [slice_name(change.slice)] if change.slice else []
        if change.class_ is not None:
            where.append(view.class_name(change.class_))
        model, *others = movement_row(view, change)
        rows.append([model, Cell(" · ".join(where)), *others])
    header = [say("Model"), say("Where"), say("Metric"), before, after, say("Change"), say("Beyond noise")]
    return view.by_model(Table(caption, header, rows, labels=3, note=note))
