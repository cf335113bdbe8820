"""Where the numbers differ from those of the previous run or the reference, and why."""

from collections.abc import Iterator, Sequence

from reportgen.i18n.text import in_sentence, percent, point_label, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, ngettext, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Heading, Table, Text, as_the_rest, of_dataset
from reportgen.report.plots.rows import Contribution, contributions
from reportgen.report.view import View, in_dataset, metric_name_cell, omission_note
from reportgen.results.records import Addressed, Against, Change, Explanation, MetricChange, Shift, SlicePart

_IN_VIEW = 10
_IN_REPORT = 100
_MARK_NOTE = gettext_noop("A change is marked if it is beyond noise, allowing for how many were tested.")
OF_THE_LABELS = ("cases", "prevalence")  # these come from the labels alone, so they are the same for every model

_SLICES_DRAWN = 4
_MOVED = {
    ("previous", False): gettext_noop("{metric} fell by {size}, from {before} in the previous run to {after}."),
    ("previous", True): gettext_noop("{metric} rose by {size}, from {before} in the previous run to {after}."),
    ("named", False): gettext_noop("{metric} fell by {size}, from {before} in {earlier} to {after} in {later}."),
    ("named", True): gettext_noop("{metric} rose by {size}, from {before} in {earlier} to {after} in {later}."),
}
# By the least share of the change that is mix.
_MIX = {
    0.995: gettext_noop("All of that is mix: {growth}."),
    0.85: gettext_noop("Nearly all of that is mix: {growth}."),
    0.6: gettext_noop("Most of that is mix: {growth}."),
    0.0: gettext_noop("About half of that is mix: {growth}."),
}
_AMONG = {
    "all": gettext_noop("all cases"),
    "positives": gettext_noop("the {name:quote} cases"),
    "negatives": gettext_noop("the cases that are not {name:quote}"),
    "flagged": gettext_noop("the cases flagged as {name:quote}"),
    "cleared": gettext_noop("the cases not flagged as {name:quote}"),
    "involved": gettext_noop("the {name:quote} cases and flags"),
    "answered": gettext_noop("the answered cases"),
}
_AMONG_ALL_CLASSES = {
    "positives": gettext_noop("the true labels"),
    "negatives": gettext_noop("the labels that do not apply"),
    "flagged": gettext_noop("the predicted labels"),
    "cleared": gettext_noop("the labels not predicted"),
    "involved": gettext_noop("the true and predicted labels"),
}

_MOST_SPLITS = 40


def changes_section(view: View) -> Iterator[Block]:
    """What changed in each dataset. All but the dataset with the main change are collapsed."""
    parts = []  # each a dataset, a title and blocks
    for dataset in view.summaries:
        if blocks := list(_against_previous(view, dataset)):
            parts.append((dataset, _since_previous(view, dataset), blocks))
    for dataset in view.summaries:
        title = gettext(
            "{dataset} against {reference}, the reference", dataset=dataset, reference=view.config.reference
        )
        if blocks := list(_against_reference(view, dataset)):
            parts.append((dataset, title, blocks))
    main = main_change(view)
    first = main.dataset if main else view.primary
    parts.sort(key=lambda part: part[0] != first)
    for dataset, title, blocks in parts:
        if dataset == parts[0][0]:
            yield Heading(title, dataset=dataset)
            yield from of_dataset(dataset, blocks)
        else:
            yield Collapsible(title, of_dataset(dataset, blocks))


def _against_previous(view: View, dataset: str) -> Iterator[Block]:
    """The changes of slices and classes since the previous run. The history section has those of the whole."""
    yield from parts_that_moved(view, _changes_against(view, dataset, "previous"), gettext("Before"), gettext("Now"))
    yield from _splits(view, dataset, "previous")


def _changes_against(view: View, dataset: str, against: Against) -> list[MetricChange]:
    return [change for change in in_dataset(view.results.changes, dataset) if change.against == against]


def _splits(view: View, dataset: str, against: Against) -> Iterator[Block]:
    checked = {check.address._replace(slice=()) for check in view.results.checks}
    shown = _shown_metrics(view, dataset)
    found = [
        explanation
        for explanation in in_dataset(view.results.explanations, dataset)
        if explanation.against == against and (explanation.metric in shown or explanation.address in checked)
    ]
    if not found:
        return
    found.sort(key=lambda one: (one.class_ is not None, -round(abs(one.change), 12), not one.leads))
    note = gettext(
        "Mix is what the slices' changed shares alone would do; within is what their own rates did. Only rates that"
        " moved beyond noise are split."
    )
    note = sentences(note, omission_note(len(found), _MOST_SPLITS))
    header = [
        gettext("Model"),
        gettext("Metric"),
        gettext("Slicing"),
        gettext("Change"),
        gettext("Mix"),
        gettext("Within"),
    ]
    rows = [_split_row(view, explanation) for explanation in found[:_MOST_SPLITS]]
    table = Table(
        gettext("Each change as mix plus within"),
        header,
        rows,
        labels=3,
        note=note,
        topic="mix-and-within",
        about={"against": against},
    )
    yield Collapsible(gettext("Mix and within, for each slicing"), [view.by_model(table)])


def _split_row(view: View, explanation: Explanation) -> list[Cell]:
    title = view.title(explanation.metric, explanation.average)
    if explanation.class_ is not None:
        title = f"{title} · {view.class_name(explanation.class_)}"
    parts = (explanation.change, explanation.mix, explanation.within)
    return [
        view.model_cell(explanation.model),
        metric_name_cell(title, explanation.operating_point),
        Cell(" × ".join(explanation.across), gettext("explains most") if explanation.leads else None),
        *(Cell(view.number(round(part, 12), signed=True), order=part) for part in parts),
    ]


def _since_previous(view: View, dataset: str) -> str:
    if len(view.summaries) > 1:
        return gettext("On {dataset}, since {previous}", dataset=dataset, previous=view.previous_name)
    return gettext("Since {previous}", previous=view.previous_name)


def _against_reference(view: View, dataset: str) -> Iterator[Block]:
    found, shifts = _changes_against(view, dataset, "reference"), in_dataset(view.results.shifts, dataset)
    checked = {check.address for check in view.results.checks if check.quantity == "versus reference"}
    shown = ("cases", *_shown_metrics(view, dataset))
    main, others = [], []
    for change in found:
        if change.slice or change.class_ is not None or repeats_the_first_model(view, change):
            continue
        is_headline = change.metric in shown and change.average != "micro" and view.is_at_main_point(change)
        if is_headline or change.address in checked:
            main.append(change)
        else:
            others.append(change)
    if main or shifts:
        yield _table_of_the_whole(view, dataset, main, shifts)
    if others:
        yield Collapsible(gettext("Other differences"), [as_the_rest(_table_of_the_whole(view, dataset, others, []))])
    yield from parts_that_moved(view, found, str(view.config.reference), dataset)
    yield from _splits(view, dataset, "reference")


def _table_of_the_whole(view: View, dataset: str, found: list[MetricChange], shifts: list[Shift]) -> Table:
    rows = [change_row(view, change) for change in found]
    rows += [shift_row(view, shift) for shift in shifts]
    header = change_header(str(view.config.reference), dataset, gettext("Difference"))
    independent = gettext("The two datasets are taken as independent samples.")
    note = sentences(view.interval_note, independent, psi_guide(shifts))
    return view.by_model(
        Table(
            view.caption(gettext("Against the reference"), dataset),
            header,
            rows,
            labels=2,
            note=note,
            topic="against-reference",
        )
    )


def repeats_the_first_model(view: View, change: Addressed) -> bool:
    return change.metric in OF_THE_LABELS and change.model != view.models_of(change.dataset)[0]


def mark_cell(change: MetricChange | None) -> Cell:
    if change is None or change.p_adjusted is None:
        return Cell("–", change.note if change and change.difference is not None and change.metric != "cases" else None)
    return _mark(change.outcome or "moved") if change.beyond_noise else Cell(gettext("no"))


def number_cells(view: View, change: Change | MetricChange, before: float | None, after: float | None) -> list[Cell]:
    """The cells of the value before, the value after and their difference."""
    difference = view.number(change.difference, change.metric, signed=True)
    reason = change.note if change.difference is None else None
    return [
        Cell("–" if before is None else view.number(before, change.metric), order=before),
        Cell(view.number(after, change.metric), order=after, caveat=view.omission(change.address)),
        Cell(difference, view.limits(change.lower, change.upper, signed=True), change.difference, reason=reason),
    ]


def metric_cell(view: View, change: Addressed) -> Cell:
    return metric_name_cell(view.title(change.metric, change.average), change.operating_point)


def change_row(view: View, change: MetricChange) -> list[Cell]:
    numbers = number_cells(view, change, change.before, change.after)
    return [view.model_cell(change.model), metric_cell(view, change), *numbers, mark_cell(change)]


def shift_row(view: View, shift: Shift) -> list[Cell]:
    reason = gettext("the scores cannot be split into bins") if shift.psi is None else None
    by_chance = None if shift.noise is None else gettext("chance gives up to {noise}", noise=view.number(shift.noise))
    return [
        view.model_cell(shift.model),
        Cell(
            gettext("Score distribution (PSI)"), ngettext("in {count:count} bin", "in {count:count} bins", shift.bins)
        ),
        Cell("–"),
        Cell("–"),
        Cell(view.number(shift.psi), by_chance, order=shift.psi, reason=reason),
        _mark("moved") if shift.beyond_noise else Cell("–" if shift.noise is None else gettext("no")),
    ]


def _mark(status: str) -> Cell:
    return Cell(gettext(status), status=status)


def psi_guide(shifts: Sequence[Shift]) -> str:
    if not shifts:
        return ""
    return gettext("A PSI over 0.25 is usually read as a large shift, unless chance alone can give as much.")


def parts_that_moved(view: View, changes: Sequence[MetricChange], before: str, after: str) -> Iterator[Block]:
    """The changes of slices and classes that are beyond noise, in columns headed `before` and `after`."""
    of_parts = [change for change in changes if change.slice or change.class_ is not None]
    tested = sum(change.p_adjusted is not None for change in of_parts)
    moved = [change for change in of_parts if change.beyond_noise]
    moved.sort(key=lambda change: (change.outcome != "worse", -round(abs(change.difference or 0), 12)))
    note = sentences(view.interval_note, gettext(_MARK_NOTE))
    if any(change.slice for change in moved):
        note = sentences(note, gettext("A mark blames no slice: it may have moved with the whole, or with the mix."))
    if moved:
        caption = gettext(
            "Changes in slices and classes that are beyond noise, the worst first ({moved:count} of {tested:count})",
            moved=len(moved),
            tested=tested,
        )
        yield _table_of_parts(view, caption, moved[:_IN_VIEW], before, after, note)
    elif tested:
        yield Text(
            gettext("In the slices and classes, no change is beyond noise ({tested:count} tested).", tested=tested)
        )
    if len(moved) > _IN_VIEW:
        note = omission_note(len(moved), _IN_REPORT)
        rest = _table_of_parts(
            view, gettext("Slices and classes, continued"), moved[_IN_VIEW:_IN_REPORT], before, after, note
        )
        yield Collapsible(
            ngettext("{count:count} more change", "{count:count} more changes", len(moved) - _IN_VIEW),
            [as_the_rest(rest)],
        )
    counts = [change for change in of_parts if change.metric == "cases"]
    if new := [change.slice for change in counts if change.before == 0]:
        yield Text(gettext("Slices that are new: {slices:slices 6}.", slices=new))
    if gone := [change.slice for change in counts if change.after == 0]:
        yield Text(gettext("Slices that are gone: {slices:slices 6}.", slices=gone))


def _table_of_parts(
    view: View, caption: str, changes: Sequence[MetricChange], before: str, after: str, note: str
) -> Table:
    rows = []
    for change in changes:
        where = [slice_name(change.slice)] if change.slice else []
        if change.class_ is not None:
            where.append(view.class_name(change.class_))
        model, *others = change_row(view, change)
        rows.append([model, Cell(" · ".join(where)), *others])
    header = change_header(before, after, gettext("Change"))
    header.insert(1, gettext("Where"))
    return view.by_model(
        Table(caption, header, rows, labels=3, note=note, topic="moved", about={"against": changes[0].against})
    )


def main_change(view: View) -> MetricChange | None:
    """The change to report first: one behind a missed check, or else the largest that is worse and can be split.

    Only changes beyond noise count.
    """
    missed = set()
    for check in view.results.checks:
        if check.status in ("fail", "inconclusive"):
            missed.add(check.address._replace(slice=()))
    candidates = []
    for change in view.results.changes:
        if not change.beyond_noise or change.slice:
            continue
        is_headline = change.metric in _shown_metrics(view, change.dataset) and change.class_ is None
        is_headline &= not (change.operating_point and view.is_about_grades_alone(change.dataset))
        if change.address in missed or (is_headline and view.is_at_main_point(change) and change.average != "micro"):
            candidates.append(change)

    explained = {(found.address, found.against) for found in view.results.explanations if found.leads}

    def importance(change: MetricChange) -> tuple[bool, bool, bool, bool, float]:
        is_explained = (change.address, change.against) in explained
        size = round(abs(change.difference or 0), 12)
        return change.address in missed, change.outcome == "worse", change.against == "previous", is_explained, size

    return max(candidates, key=importance, default=None)


def _shown_metrics(view: View, dataset: str) -> tuple[str, ...]:
    """The metrics whose changes a reader is shown first."""
    headlines = view.task.headlines
    of_outputs = ("selection_rate", "mean_score")
    return (*headlines.ranking, *headlines.at_point, *view.added_metrics(dataset), "prevalence", *of_outputs)


def why_it_moved(view: View, *, with_picture: bool = True) -> Iterator[Block]:
    """The main change and where it lies, in one sentence and one figure. They claim no cause."""
    change = main_change(view)
    if change is None:
        return
    explanation = _leading_explanation(view, change)
    yield Text(
        sentences(_change_sentence(view, change), _explanation_sentence(view, explanation) if explanation else ""),
        "lead",
    )
    if explanation and with_picture and not explanation.everywhere:
        yield _contribution_figure(view, explanation)


def _leading_explanation(view: View, change: MetricChange) -> Explanation | None:
    for explanation in view.results.explanations:
        if explanation.leads and (explanation.address, explanation.against) == (change.address, change.against):
            return explanation
    return None


def _change_sentence(view: View, change: MetricChange) -> str:
    assert change.difference
    earlier, later = view.previous_period, view.config.period
    if change.against == "reference":
        earlier, later = view.config.reference, change.dataset
    moved = gettext(
        _MOVED["named" if earlier and later else "previous", change.difference > 0],
        metric=_title(view, change),
        size=view.number(abs(change.difference)),
        before=view.number(change.before),
        after=view.number(change.after),
        earlier=earlier,
        later=later,
    )
    return sentences(moved, view.omissions([change]))


def _title(view: View, change: MetricChange | Explanation) -> str:
    """The metric's title, with whatever is needed to tell it from the report's other numbers."""
    details = [change.model] if len(view.models) > 1 else []
    if change.against != "reference" and len(view.results.datasets) > 1:
        details.append(change.dataset)
    if change.class_ is not None:
        details.append(view.class_name(change.class_))
    if change.operating_point and len(view.points(change.model)) > 1:
        details.append(gettext("at {point}", point=point_label(change.operating_point)))
    title = view.title(change.metric, change.average)
    return f"{title} [{' · '.join(details)}]" if details else title


def _explanation_sentence(view: View, explanation: Explanation) -> str:
    part, slicing = explanation.parts[0], " × ".join(explanation.across)
    of_mix = explanation.mix / explanation.change
    if explanation.mostly == "mix":
        wording = next(sentence for least, sentence in _MIX.items() if of_mix >= least)
        text = gettext(wording, growth=_growth(view, explanation, part))
        if of_mix > 1.05:
            within = view.number(explanation.within, signed=True)
            return sentences(text, gettext("Within the slices it moved the other way, by {within}.", within=within))
        return text
    if explanation.mostly == "slice":
        return gettext(
            "The largest part lies in one slice: on {slice:slice} it went from {before} to {after}.",
            slice=part.slice,
            before=view.number(part.before),
            after=view.number(part.after),
        )
    if explanation.everywhere:
        return gettext("That is much the same everywhere: no slice moved otherwise than the rest, beyond noise.")
    mix = view.number(round(explanation.mix, 12), signed=True)
    return gettext(
        "No single slice of {slicing} holds most of that, and their mix accounts for {mix}.",
        slicing=slicing,
        mix=mix,
    )


def _growth(view: View, explanation: Explanation, part: SlicePart) -> str:
    before, after = _shares(part)
    values = {"slice": part.slice, "before": before, "after": after, "cases": _denominator(view, explanation)}
    if part.share_after > part.share_before:
        return gettext("{slice:slice} grew from {before} to {after} of {cases}", **values)
    return gettext("{slice:slice} shrank from {before} to {after} of {cases}", **values)


def _shares(part: SlicePart) -> tuple[str, str]:
    """A slice's shares before and after, in whole percent unless that hides a difference or rounds to none or all."""
    shares = (part.share_before, part.share_after)
    before, after = (f"{share:.0%}" for share in shares)
    if before == after or any(0 < min(share, 1 - share) < 0.01 for share in shares):
        return percent(part.share_before), percent(part.share_after)
    return before, after


def _denominator(view: View, explanation: Explanation) -> str:
    name = explanation.class_
    if view.task.positive is not None:
        name = view.summaries[explanation.dataset].classes[view.task.positive]
    if name is None and explanation.among in _AMONG_ALL_CLASSES:
        return gettext(_AMONG_ALL_CLASSES[explanation.among])
    return gettext(_AMONG[explanation.among], name=name)


def _contribution_figure(view: View, explanation: Explanation) -> Figure:
    metric, slicing = in_sentence(view.title(explanation.metric, explanation.average)), " × ".join(explanation.across)
    has_room_for_all = explanation.slices <= _SLICES_DRAWN + 1  # a last slice can take the row for the rest
    drawn = explanation.parts if has_room_for_all else explanation.parts[:_SLICES_DRAWN]
    rows = [Contribution(gettext("All slices"), "", explanation.mix, explanation.within)]
    for part in drawn:
        rows.append(Contribution(slice_name(part.slice), _part_detail(part, metric), part.mix, part.within))
    if others := explanation.slices - len(drawn):
        mix = explanation.mix - sum(part.mix for part in drawn)
        within = explanation.within - sum(part.within for part in drawn)
        name = ngettext("{count:count} other slice", "{count:count} other slices", others)
        rows.append(Contribution(name, "", mix, within))
    axis = gettext("Part of the change in {metric}", metric=metric)
    return Figure(
        topic="why-it-moved",
        dataset=explanation.dataset,
        about={"model": explanation.model, "metric": explanation.metric, "slicing": list(explanation.across)},
        caption=gettext(
            "Under each slice, its share of {cases} and its {metric}, before and after."
            " The parts add up to the change. They show where it lies, not what caused it.",
            cases=_denominator(view, explanation),
            metric=metric,
        ),
        alternative=gettext(
            "The change in {metric}, split by {slicing} into mix and within-slice parts", metric=metric, slicing=slicing
        ),
        draw=contributions(rows, axis),
    )


def _part_detail(part: SlicePart, metric: str) -> str:
    """Two lines on a slice: its share, and its rate."""
    rates = ["–" if rate is None else f"{rate:.2f}" for rate in (part.before, part.after)]
    lines = []
    for name, (before, after) in ((gettext("share"), _shares(part)), (metric, rates)):
        if before == after:
            lines.append(gettext("{name} stayed at {value}", name=name, value=after))
        else:
            lines.append(gettext("{name} from {before} to {after}", name=name, before=before, after=after))
    return "\n".join(lines)


def change_header(before: str, after: str, difference: str) -> list[str]:
    """The titles of the cells of `change_row`."""
    return [gettext("Model"), gettext("Metric"), before, after, difference, gettext("Beyond noise")]
