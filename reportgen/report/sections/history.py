"""This run beside the earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reportgen.i18n.text import point_label
from reportgen.i18n.translation import gettext, labelled, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Item, Items, Table, Text, as_the_rest
from reportgen.report.plots.lines import trend
from reportgen.report.plots.rows import PlottedValue, Series
from reportgen.report.sections.changes import (
    OF_THE_LABELS,
    change_header,
    change_row,
    mark_cell,
    metric_cell,
    number_cells,
    psi_guide,
    repeats_the_first_model,
    shift_row,
)
from reportgen.report.view import View, in_dataset, with_undrawn_models
from reportgen.results.records import Addressed, Change, History, Restatement, Shift, Trend

_WITHOUT_LABELS = ("selection_rate", "mean_score", "psi")
_IN_VIEW = ("cases", "prevalence", "roc_auc", "accuracy", "precision", "recall", "f1", "coverage", *_WITHOUT_LABELS)


class _Quantity(NamedTuple):
    """What one trend figure shows of each model."""

    metric: str
    average: str | None
    point: str | None  # None for each model's main one


def history_section(view: View) -> Iterator[Block]:
    past = view.results.history
    if past is None:
        return
    if past.restatement:
        yield from _restatement(view, past.restatement)
    if past.previous:
        yield from view.each_dataset(
            lambda dataset: _dataset_blocks(view, past, dataset), _intro(view, past), needs_labels=False
        )
    elif past.doubt:
        yield Text(gettext("Nothing is compared: {reason}.", reason=past.doubt))
    elif view.config.period:
        yield Text(
            gettext("Nothing is compared: the history has no period before {period}.", period=view.config.period)
        )
    else:
        yield Text(gettext("Nothing is compared: this is the first run in the history."))


def restatement_lead(view: View) -> Iterator[Block]:
    """What opens the first page of a run that restates its period."""
    if view.results.history and (restated := view.results.history.restatement):
        yield Items([Item(_restatement_text(view, restated), "note")])


def _restatement_text(view: View, restated: Restatement) -> str:
    period = view.config.period
    if restated.created is None:
        return gettext(
            "This run restates {period}. Its earlier entry is damaged, so what differs is not known.", period=period
        )
    text = [
        gettext("This run restates {period}, which was last run on {day}.", period=period, day=_day(restated.created))
    ]
    before, after = restated.verdict, view.results.verdict
    if before and after and before != after:
        text.append(
            gettext("The verdict changes from {before} to {after}.", before=gettext(before), after=gettext(after))
        )
    elif before and after:
        text.append(gettext("The verdict was {verdict}, and stays so.", verdict=gettext(after)))
    lost_labels = any(finding.code == "period_lost_labels" for finding in view.results.findings)
    if not (_restated_changes(view, restated) or lost_labels):
        text.append(gettext("No headline number differs."))
    return sentences(*text)


def _restated_changes(view: View, restated: Restatement) -> list[Change]:
    return [change for change in worth_showing(view, restated.changes) if change.difference != 0]


def _restatement(view: View, restated: Restatement) -> Iterator[Block]:
    period, moved = view.config.period, _restated_changes(view, restated)
    yield Text(_restatement_text(view, restated))
    for dataset in view.config.datasets:
        if rows := [_unmarked_row(view, change) for change in in_dataset(moved, dataset)]:
            header = [
                gettext("Model"),
                gettext("Metric"),
                gettext("As reported"),
                gettext("Restated"),
                gettext("Change"),
            ]
            caption = view.caption(gettext("What was restated for {period}", period=period), dataset)
            yield view.by_model(Table(caption, header, rows, labels=2, topic="restated", dataset=dataset))


def _day(timestamp: str) -> str:
    return timestamp[: len("YYYY-MM-DD")]


def _dataset_blocks(view: View, past: History, dataset: str) -> Iterator[Block]:
    followed = _followed(view, past, dataset)
    figures = [_trend_figure(view, past, dataset, quantity) for quantity in followed]
    yield Grid(list(filter(None, figures)))
    main, others = [], []
    for change in worth_showing(view, in_dataset(past.changes, dataset)):
        if _quantity(view, change) in followed or (change.metric in _IN_VIEW and view.is_at_main_point(change)):
            main.append(change)
        else:
            others.append(change)
    caption = view.caption(gettext("Change since {previous}", previous=view.previous_name), dataset)
    yield change_table(view, caption, main, in_dataset(past.shifts, dataset))
    if others:
        yield Collapsible(
            gettext("Other changes"),
            [as_the_rest(change_table(view, gettext("{caption}, continued", caption=caption), others, []))],
        )
    yield from _against_earlier(view, past, dataset)


def _quantity(view: View, record: Addressed) -> _Quantity:
    return _Quantity(record.metric, record.average, None if view.is_at_main_point(record) else record.operating_point)


def _followed(view: View, past: History, dataset: str) -> list[_Quantity]:
    """What gets a trend: the metrics that decide, are checked, decay or make a rule; the usual ones; the volume."""
    ranked = [view.record_of(entry) for entry in view.ranking(dataset)]
    checks = [check for check in in_dataset(view.results.checks, dataset) if check.class_ is None]
    at_main_point = {check.metric for check in checks if view.is_at_main_point(check)}  # these need no other trend
    checked = [check for check in checks if view.is_at_main_point(check) or check.metric not in at_main_point]
    decays = in_dataset(past.decays, dataset)
    first = [_quantity(view, record) for record in [*ranked, *checked, *decays] if record]
    names = [rule.objective for model in view.models_of(dataset) for rule in view.rules(model).values()]
    names += [*view.task.headlines.over_time, *view.added_metrics(dataset), "cases"]
    names += ["psi"] if dataset in view.datasets else _WITHOUT_LABELS
    usual = [
        _Quantity(name, view.definitions[name].average, None) for name in names if name and name in view.definitions
    ]
    return list(dict.fromkeys([*first, *usual]))


def _trend_figure(view: View, past: History, dataset: str, quantity: _Quantity) -> Figure | None:
    metric, average, point = quantity
    trends = [record for record in in_dataset(past.trends, dataset) if _quantity(view, record) == quantity]
    if metric in OF_THE_LABELS:
        trends = trends[:1]
    candidates = [_series(view, past, record) for record in trends]
    drawn = [series for series in candidates if series.has_values]
    if not drawn:
        return None
    title = view.title(metric, average)
    values = {"metric": title, "context": view.context(dataset), "count": len(past.runs)}
    if past.periods:
        axis, caption = gettext("Period"), gettext("{metric} in each period: {context}.", **values)
        alternative = gettext("{metric} over {count:count} periods", **values)
    else:
        axis, caption = gettext("Run"), gettext("{metric} in each run: {context}.", **values)
        alternative = gettext("{metric} over {count:count} runs", **values)
    caption = sentences(caption, view.omissions(trends))
    if metric not in OF_THE_LABELS:
        caption = with_undrawn_models(caption, view, dataset, [view.models[one.index] for one in drawn])
    unusual = average if average != view.definitions[metric].average else None
    about: dict[str, str | list[str]] = {"metric": metric, "at": point or [], "of": unusual or []}
    draw = trend([name for name, _ in past.steps()], drawn, axis, title)
    return Figure("trend", caption, alternative, draw, dataset=dataset, about=about)


def slow_decay(view: View) -> Iterator[Block]:
    """For the first page: a number that is slowly getting worse, from where it started and with its trend."""
    past = view.results.history
    if past is None or not past.decays:
        return
    decay = next((one for one in past.decays if one.model == view.recommended), past.decays[0])
    text = gettext(
        "{metric} has gone from {before} ({start}) to {after}.",
        metric=view.title(decay.metric, decay.average),
        before=view.number(decay.before),
        after=view.number(decay.after),
        start=next(name for name, position in past.steps() if position == decay.start),
    )
    yield Text(labelled(subject, text) if (subject := view.subject(decay)) else text, "lead")
    if figure := _trend_figure(view, past, decay.dataset, _quantity(view, decay)):
        yield replace(figure, topic="decay")


def _series(view: View, past: History, record: Trend) -> Series:
    if record.metric in OF_THE_LABELS:
        label = gettext("all cases")
    elif record.operating_point:
        label = gettext("{model} at {point}", model=record.model, point=point_label(record.operating_point))
    else:
        label = record.model
    runs = [PlottedValue(*numbers) for numbers in zip(record.values, record.lower, record.upper, strict=True)]
    steps = [PlottedValue(None, None, None) if position is None else runs[position] for _, position in past.steps()]
    return Series(label, view.series(record.model), steps)


def _against_earlier(view: View, past: History, dataset: str) -> Iterator[Block]:
    """The table of this run against all earlier ones together. It is collapsed unless a number has moved."""
    rows, has_moved = [], False
    for change in in_dataset(past.against_earlier, dataset):
        is_in_view = change.metric in _IN_VIEW and view.is_at_main_point(change)
        if not repeats_the_first_model(view, change) and (is_in_view or change.beyond_noise):
            has_moved |= change.beyond_noise
            rows.append(change_row(view, change))
    if not rows:
        return
    title = (
        gettext("Against the earlier periods together")
        if past.periods
        else gettext("Against the earlier runs together")
    )
    header = change_header(gettext("Earlier"), gettext("Now"), gettext("Change"))
    note = sentences(gettext("The earlier value is their mean, weighted by their cases."), view.interval_note)
    table = view.by_model(
        Table(view.caption(title, dataset), header, rows, labels=2, note=note, topic="against-earlier")
    )
    yield table if has_moved else Collapsible(title, [table])


def _intro(view: View, past: History) -> str:
    previous = gettext("The previous run was on {day}.", day=_day(str(past.previous)))
    if view.previous_period:
        previous = gettext("The previous period is {period}.", period=view.previous_period)
    independent = gettext("Each run has its own cases, so the runs are compared as independent samples.")
    restated = gettext("Shown as restated: {periods:listed}.", periods=past.restated_periods)
    missing = gettext("The trends have a gap at {periods:listed}.", periods=past.missing_periods)
    return sentences(
        previous, independent, restated if past.restated_periods else "", missing if past.missing_periods else ""
    )


def worth_showing(view: View, changes: Sequence[Change]) -> list[Change]:
    """The changes of the whole dataset that have a value in either run, with the labels' own numbers only once."""
    shown = []
    for change in changes:
        of_the_whole = not change.slice and change.class_ is None
        has_value = change.value is not None or change.previous is not None
        if of_the_whole and has_value and not repeats_the_first_model(view, change):
            shown.append(change)
    return shown


def change_table(view: View, caption: str, changes: Sequence[Change], shifts: Sequence[Shift]) -> Table:
    marks = {change.address: change for change in view.results.changes if change.against == "previous"}
    rows = [[*_unmarked_row(view, change), mark_cell(marks.get(change.address))] for change in changes]
    rows += [shift_row(view, shift) for shift in shifts]
    header = change_header(gettext("Before"), gettext("Now"), gettext("Change"))
    note = sentences(view.interval_note, psi_guide(shifts))
    return view.by_model(Table(caption, header, rows, labels=2, note=note, topic="changes"))


def _unmarked_row(view: View, change: Change) -> list[Cell]:
    numbers = number_cells(view, change, change.previous, change.value)
    return [view.model_cell(change.model), metric_cell(view, change), *numbers]
