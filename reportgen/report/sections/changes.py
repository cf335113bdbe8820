"""Where the numbers differ from those of the previous run or the reference, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reportgen.i18n.text import in_sentence, percent, point_label, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, ngettext, sentences
from reportgen.report import blocks
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Heading, Table, Text, as_the_rest
from reportgen.report.plots.charts import Contribution, contributions
from reportgen.report.view import View, difference_cell, in_dataset, metric_name_cell, omission_note
from reportgen.results.records import Addressed, Against, Change, Explanation, MetricChange, Shift, SlicePart

_IN_VIEW = 10
_IN_REPORT = 100
_MOST_SPLITS = 40
_SLICES_DRAWN = 4
OF_THE_LABELS = ("cases", "prevalence")  # these come from the labels alone, so they are the same for every model
Changes = Sequence[Change | MetricChange]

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


def changes_section(view: View) -> Iterator[Block]:
    """What changed in each dataset. All but the dataset with the main change are collapsed."""
    parts = []  # each a dataset, a title and blocks
    for dataset in view.summaries:
        title = gettext("Since {previous}", previous=view.previous_name)
        if len(view.summaries) > 1:
            title = gettext("On {dataset}, since {previous}", dataset=dataset, previous=view.previous_name)
        # The history section has the changes of the whole.
        found = [change for change in in_dataset(view.results.changes, dataset) if change.against == "previous"]
        moved = parts_that_moved(view, found, gettext("Before"), gettext("Now"))
        parts.append((dataset, title, blocks.pruned([*moved, _splits(view, dataset, "previous")])))
    reference = str(view.config.reference)
    for dataset in view.summaries:
        title = gettext("{dataset} against {reference}, the reference", dataset=dataset, reference=reference)
        parts.append((dataset, title, blocks.pruned(_against_reference(view, dataset, reference))))
    main = main_change(view)
    first = main.dataset if main else view.primary
    parts = sorted((part for part in parts if part[2]), key=lambda part: part[0] != first)
    for dataset, title, shown in parts:
        if dataset == parts[0][0]:
            yield Heading(title, dataset=dataset)
            yield from blocks.of_dataset(dataset, shown)
        else:
            yield Collapsible(title, blocks.of_dataset(dataset, shown))


def _splits(view: View, dataset: str, against: Against) -> Collapsible:
    checked, shown = {check.address._replace(slice=()) for check in view.results.checks}, _shown_metrics(view, dataset)
    found = [one for one in in_dataset(view.results.explanations, dataset) if one.against == against]
    found = [one for one in found if one.metric in shown or one.address in checked]
    found.sort(key=lambda one: (one.class_ is not None, -round(abs(one.change), 12), not one.leads))
    rows = []
    for one in found[:_MOST_SPLITS]:
        title = view.title(one.metric, one.average)
        if one.class_ is not None:
            title = f"{title} · {view.class_name(one.class_)}"
        slicing = Cell(" × ".join(one.across), gettext("explains most") if one.leads else None)
        numbers = (one.change, one.mix, one.within)
        parts = [Cell(view.number(round(number, 12), signed=True), order=number) for number in numbers]
        rows.append([view.model_cell(one.model), metric_name_cell(title, one.operating_point), slicing, *parts])
    note = gettext(
        "Mix is what the slices' changed shares alone would do; within is what their own rates did. Only rates that"
        " moved beyond noise are split."
    )
    caption, note = gettext("Each change as mix plus within"), sentences(note, omission_note(len(found), _MOST_SPLITS))
    header = [gettext("Model"), gettext("Metric"), gettext("Slicing")]
    header += [gettext("Change"), gettext("Mix"), gettext("Within")]
    table = Table(caption, header, rows, labels=3, note=note, topic="mix-and-within", about={"against": against})
    return Collapsible(gettext("Mix and within, for each slicing"), [view.by_model(table)])


def _against_reference(view: View, dataset: str, reference: str) -> Iterator[Block]:
    def table(changes: list[MetricChange], shifts: list[Shift]) -> Table:
        caption = view.caption(gettext("Against the reference"), dataset)
        titles = [reference, dataset, gettext("Difference")]
        note = sentences(view.interval_note, gettext("The two datasets are taken as independent samples."))
        return table_of_changes(view, "against-reference", caption, titles, changes, note, shifts)

    found = [change for change in in_dataset(view.results.changes, dataset) if change.against == "reference"]
    checked = {check.address for check in view.results.checks if check.quantity == "versus reference"}
    shown, shifts = ("cases", *_shown_metrics(view, dataset)), in_dataset(view.results.shifts, dataset)
    whole = [change for change in found if is_of_the_whole(view, change)]
    headlines = [one for one in whole if one.metric in shown and one.average != "micro" and view.is_at_main_point(one)]
    main = [change for change in whole if change in headlines or change.address in checked]
    others = [change for change in whole if change not in main]
    yield table(main, shifts)
    yield Collapsible(gettext("Other differences"), [as_the_rest(table(others, []))])
    yield from parts_that_moved(view, found, reference, dataset)
    yield _splits(view, dataset, "reference")


def is_of_the_whole(view: View, change: Addressed) -> bool:
    """Whether a change is of no slice or class. The labels' own numbers count only for the first model."""
    is_repeat = change.metric in OF_THE_LABELS and change.model != view.models_of(change.dataset)[0]
    return not change.slice and change.class_ is None and not is_repeat


def table_of_changes(
    view: View, topic: str, caption: str, titles: list[str], changes: Changes, note: str, shifts: Sequence[Shift] = ()
) -> Table:
    """A row for each change, and for each shift of the scores. `titles` head the two values and their difference."""
    tests = {change.address: change for change in view.results.changes if change.against == "previous"}
    rows = [_change_row(view, one, tests.get(one.address) if isinstance(one, Change) else one) for one in changes]
    rows += [_shift_row(view, shift) for shift in shifts]
    guide = gettext("A PSI over 0.25 is usually read as a large shift, unless chance alone can give as much.")
    note = sentences(note, guide if shifts else "")
    header = [gettext("Model"), gettext("Metric"), *titles, gettext("Beyond noise")]
    return view.by_model(Table(caption, header, rows, labels=2, note=note, topic=topic))


def _change_row(view: View, change: Change | MetricChange, test: MetricChange | None) -> list[Cell]:
    """The cells of a change. The last is the mark that its `test` gave."""
    before, after = (change.previous, change.value) if isinstance(change, Change) else (change.before, change.after)
    if test is None or test.p_adjusted is None:
        mark = Cell("–", test.note if test and test.difference is not None and test.metric != "cases" else None)
    else:
        mark = _mark(test.outcome or "moved") if test.beyond_noise else Cell(gettext("no"))
    return [
        view.model_cell(change.model),
        metric_name_cell(view.title(change.metric, change.average), change.operating_point),
        Cell("–" if before is None else view.number(before, change.metric), order=before),
        Cell(view.number(after, change.metric), order=after, caveat=view.omission(change.address)),
        difference_cell(view, change),
        mark,
    ]


def _shift_row(view: View, shift: Shift) -> list[Cell]:
    psi, mark = Cell(view.number(shift.psi), order=shift.psi), Cell("–")
    if shift.psi is None:
        psi.reason = gettext("the scores cannot be split into bins")
    if shift.noise is not None:
        psi.detail = gettext("chance gives up to {noise}", noise=view.number(shift.noise))
        mark = _mark("moved") if shift.beyond_noise else Cell(gettext("no"))
    bins = ngettext("in {count:count} bin", "in {count:count} bins", shift.bins)
    title = Cell(gettext("Score distribution (PSI)"), bins)
    return [view.model_cell(shift.model), title, Cell("–"), Cell("–"), psi, mark]


def _mark(status: str) -> Cell:
    return Cell(gettext(status), status=status)


def parts_that_moved(view: View, changes: Sequence[MetricChange], before: str, after: str) -> Iterator[Block]:
    """The changes of slices and classes that are beyond noise, in columns headed `before` and `after`."""

    def table(caption: str, shown: list[MetricChange], note: str) -> Table:
        plain = table_of_changes(view, "moved", caption, [before, after, gettext("Change")], shown, note)
        plain.header.insert(plain.labels - 1, gettext("Where"))  # before the metric
        for change, row in zip(shown, plain.rows, strict=True):
            where = [slice_name(change.slice)] if change.slice else []
            where += [view.class_name(change.class_)] if change.class_ is not None else []
            row.insert(plain.labels - 1, Cell(" · ".join(where)))
        return replace(plain, labels=plain.labels + 1, about={"against": shown[0].against})

    of_parts = [change for change in changes if change.slice or change.class_ is not None]
    tested = sum(change.p_adjusted is not None for change in of_parts)
    moved = [change for change in of_parts if change.beyond_noise]
    moved.sort(key=lambda change: (change.outcome != "worse", -round(abs(change.difference or 0), 12)))
    if moved:
        note = gettext("A change is marked if it is beyond noise, allowing for how many were tested.")
        if any(change.slice for change in moved):
            no_blame = gettext("A mark blames no slice: it may have moved with the whole, or with the mix.")
            note = sentences(note, no_blame)
        caption = gettext(
            "Changes in slices and classes that are beyond noise, the worst first ({moved:count} of {tested:count})",
            moved=len(moved),
            tested=tested,
        )
        yield table(caption, moved[:_IN_VIEW], sentences(view.interval_note, note))
    elif tested:
        text = gettext("In the slices and classes, no change is beyond noise ({tested:count} tested).", tested=tested)
        yield Text(text)
    if rest := moved[_IN_VIEW:_IN_REPORT]:
        title = ngettext("{count:count} more change", "{count:count} more changes", len(moved) - _IN_VIEW)
        note = omission_note(len(moved), _IN_REPORT)
        yield Collapsible(title, [as_the_rest(table(gettext("Slices and classes, continued"), rest, note))])
    counts = [change for change in of_parts if change.metric == "cases"]
    if new := [change.slice for change in counts if change.before == 0]:
        yield Text(gettext("Slices that are new: {slices:slices 6}.", slices=new))
    if gone := [change.slice for change in counts if change.after == 0]:
        yield Text(gettext("Slices that are gone: {slices:slices 6}.", slices=gone))


def main_change(view: View) -> MetricChange | None:
    """The change beyond noise to report first: one behind a missed check, or else the largest fall that is split."""
    checks = [check for check in view.results.checks if check.status in ("fail", "inconclusive")]
    missed = {check.address._replace(slice=()) for check in checks}
    explained = {(found.address, found.against) for found in view.results.explanations if found.leads}
    candidates = []
    for change in view.results.changes:
        if not change.beyond_noise or change.slice:
            continue
        is_headline = change.metric in _shown_metrics(view, change.dataset) and change.class_ is None
        is_headline &= not (change.operating_point and view.is_about_grades_alone(change.dataset))
        if change.address in missed or (is_headline and view.is_at_main_point(change) and change.average != "micro"):
            candidates.append(change)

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
    leading = (one for one in view.results.explanations if one.leads and one.against == change.against)
    explanation = next((one for one in leading if one.address == change.address), None)
    where = _explanation_sentence(view, explanation) if explanation else ""
    assert change.difference
    earlier, later = view.previous_period, view.config.period
    if change.against == "reference":
        earlier, later = view.config.reference, change.dataset
    words, title = _MOVED["named" if earlier and later else "previous", change.difference > 0], _title(view, change)
    size, before, after = map(view.number, (abs(change.difference), change.before, change.after))
    said = gettext(words, metric=title, size=size, before=before, after=after, earlier=earlier, later=later)
    yield Text(sentences(said, view.omissions([change]), where), "lead")
    if explanation and with_picture and not explanation.everywhere:
        yield _contribution_figure(view, explanation)


def _title(view: View, change: MetricChange) -> str:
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
        before, after = _shares(part)
        growth = gettext_noop("{slice:slice} shrank from {before} to {after} of {cases}")
        if part.share_after > part.share_before:
            growth = gettext_noop("{slice:slice} grew from {before} to {after} of {cases}")
        cases = cases_among(view, explanation, explanation.among)
        growth = gettext(growth, slice=part.slice, before=before, after=after, cases=cases)
        text = gettext(next(sentence for least, sentence in _MIX.items() if of_mix >= least), growth=growth)
        if of_mix > 1.05:
            within = view.number(explanation.within, signed=True)
            return sentences(text, gettext("Within the slices it moved the other way, by {within}.", within=within))
        return text
    if explanation.mostly == "slice":
        text = gettext_noop("The largest part lies in one slice: on {slice:slice} it went from {before} to {after}.")
        return gettext(text, slice=part.slice, before=view.number(part.before), after=view.number(part.after))
    if explanation.everywhere:
        return gettext("That is much the same everywhere: no slice moved otherwise than the rest, beyond noise.")
    text = gettext_noop("No single slice of {slicing} holds most of that, and their mix accounts for {mix}.")
    return gettext(text, slicing=slicing, mix=view.number(round(explanation.mix, 12), signed=True))


def _shares(part: SlicePart) -> tuple[str, str]:
    """A slice's shares before and after, in whole percent unless that hides a difference or rounds to none or all."""
    shares = (part.share_before, part.share_after)
    before, after = (f"{share:.0%}" for share in shares)
    if before == after or any(0 < min(share, 1 - share) < 0.01 for share in shares):
        return percent(part.share_before), percent(part.share_after)
    return before, after


def cases_among(view: View, record: Addressed | Explanation, among: str) -> str:
    """The words for the cases that a rate is about, such as "the 'yes' cases"."""
    name = record.class_
    if view.task.positive is not None:
        name = view.summaries[record.dataset].classes[view.task.positive]
    if name is None and among in _AMONG_ALL_CLASSES:
        return gettext(_AMONG_ALL_CLASSES[among])
    return gettext(_AMONG[among], name=name)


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
    caption = gettext(
        "Under each slice, its share of {cases} and its {metric}, before and after."
        " The parts add up to the change. They show where it lies, not what caused it.",
        cases=cases_among(view, explanation, explanation.among),
        metric=metric,
    )
    alternative = gettext(
        "The change in {metric}, split by {slicing} into mix and within-slice parts", metric=metric, slicing=slicing
    )
    draw = contributions(rows, gettext("Part of the change in {metric}", metric=metric))
    figure = Figure("why-it-moved", caption, alternative, draw, dataset=explanation.dataset)
    figure.about = {"model": explanation.model, "metric": explanation.metric, "slicing": list(explanation.across)}
    return figure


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
