"""This run beside the earlier ones."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from reportgen.i18n.translation import gettext, gettext_noop, labelled, sentences
from reportgen.report.blocks import Block, Collapsible, Figure, Grid, Item, Items, Table, Text, as_the_rest
from reportgen.report.plots.charts import PlottedValue, Series, trend
from reportgen.report.sections.changes import OF_THE_LABELS, is_of_the_whole, table_of_changes
from reportgen.report.sections.conclusion import at_point
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Addressed, Change, History, Restatement, Shift, Trend

_DAY = slice(len("YYYY-MM-DD"))  # of a timestamp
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
        period, restated, missing = view.previous_period, past.restated_periods, past.missing_periods
        previous = gettext("The previous run was on {day}.", day=str(past.previous)[_DAY])
        intro = sentences(
            gettext("The previous period is {period}.", period=period) if period else previous,
            gettext("Each run has its own cases, so the runs are compared as independent samples."),
            gettext("Shown as restated: {periods:listed}.", periods=restated) if restated else "",
            gettext("The trends have a gap at {periods:listed}.", periods=missing) if missing else "",
        )
        yield from view.each_dataset(lambda dataset: _dataset_blocks(view, past, dataset), intro, needs_labels=False)
    elif past.doubt:
        yield Text(gettext("Nothing is compared: {reason}.", reason=past.doubt))
    elif period := view.config.period:
        yield Text(gettext("Nothing is compared: the history has no period before {period}.", period=period))
    else:
        yield Text(gettext("Nothing is compared: this is the first run in the history."))


def restatement_lead(view: View) -> Iterator[Block]:
    """What opens the first page of a run that restates its period."""
    if view.results.history and (restated := view.results.history.restatement):
        yield Items([Item(_restatement_text(view, restated), "note")])


def _restatement_text(view: View, restated: Restatement) -> str:
    period, day = view.config.period, restated.created and restated.created[_DAY]
    if day is None:
        text = gettext_noop("This run restates {period}. Its earlier entry is damaged, so what differs is not known.")
        return gettext(text, period=period)
    text = gettext("This run restates {period}, which was last run on {day}.", period=period, day=day)
    verdict = numbers = ""
    if restated.verdict and view.results.verdict:
        before, after = gettext(restated.verdict), gettext(view.results.verdict)
        verdict = gettext("The verdict was {verdict}, and stays so.", verdict=after)
        if restated.verdict != view.results.verdict:
            verdict = gettext("The verdict changes from {before} to {after}.", before=before, after=after)
    lost_labels = any(finding.code == "period_lost_labels" for finding in view.results.findings)
    if not lost_labels and all(change.difference == 0 for change in worth_showing(view, restated.changes)):
        numbers = gettext("No headline number differs.")
    return sentences(text, verdict, numbers)


def _restatement(view: View, restated: Restatement) -> Iterator[Block]:
    yield Text(_restatement_text(view, restated))
    moved = [change for change in worth_showing(view, restated.changes) if change.difference != 0]
    titles = [gettext("As reported"), gettext("Restated"), gettext("Change")]
    for dataset in view.config.datasets:
        caption = view.caption(gettext("What was restated for {period}", period=view.config.period), dataset)
        table = table_of_changes(view, "restated", caption, titles, in_dataset(moved, dataset), "")
        # Without the column of marks, since both runs are about the same cases.
        yield replace(table, header=table.header[:-1], rows=[row[:-1] for row in table.rows], dataset=dataset)


def _dataset_blocks(view: View, past: History, dataset: str) -> Iterator[Block]:
    followed = _followed(view, past, dataset)
    figures = [_trend_figure(view, past, dataset, quantity) for quantity in followed]
    yield Grid(list(filter(None, figures)))
    changes = worth_showing(view, in_dataset(past.changes, dataset))
    usual = [one for one in changes if one.metric in _IN_VIEW and view.is_at_main_point(one)]
    main = [one for one in changes if _quantity(view, one) in followed or one in usual]
    others = [change for change in changes if change not in main]
    caption = view.caption(gettext("Change since {previous}", previous=view.previous_name), dataset)
    yield change_table(view, caption, main, in_dataset(past.shifts, dataset))
    rest = change_table(view, gettext("{caption}, continued", caption=caption), others, [])
    yield Collapsible(gettext("Other changes"), [as_the_rest(rest)])
    yield _against_earlier(view, past, dataset)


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
    usual = [_Quantity(one.name, one.average, None) for name in names if (one := view.definitions.get(name or ""))]
    return list(dict.fromkeys([*first, *usual]))


def _trend_figure(view: View, past: History, dataset: str, quantity: _Quantity) -> Figure | None:
    metric, average, point = quantity
    trends = [record for record in in_dataset(past.trends, dataset) if _quantity(view, record) == quantity]
    if metric in OF_THE_LABELS:
        trends = trends[:1]
    drawn = [series for record in trends if (series := _series(view, past, record)).has_values]
    if not drawn:
        return None
    title = view.title(metric, average)
    axis, subject = gettext("Run"), gettext("{metric} in each run", metric=title)
    if past.periods:
        axis, subject = gettext("Period"), gettext("{metric} in each period", metric=title)
    models = view.models if metric in OF_THE_LABELS else [view.models[one.index] for one in drawn]
    caption = view.figure_caption(subject, dataset, models, view.omissions(trends))
    unusual = average if average != view.definitions[metric].average else None
    about: dict[str, str | list[str]] = {"metric": metric, "at": point or [], "of": unusual or []}
    draw = trend([name for name, _ in past.steps()], drawn, axis, title)
    return Figure("trend", caption, subject, draw, dataset=dataset, about=about)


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
    label = gettext("all cases") if record.metric in OF_THE_LABELS else at_point(record.model, record.operating_point)
    runs = [PlottedValue(*numbers) for numbers in zip(record.values, record.lower, record.upper, strict=True)]
    steps = [PlottedValue() if position is None else runs[position] for _, position in past.steps()]
    return Series(label, view.series(record.model), steps)


def _against_earlier(view: View, past: History, dataset: str) -> Block:
    """The table of this run against all earlier ones together. It is collapsed unless a number has moved."""
    changes = [change for change in in_dataset(past.against_earlier, dataset) if is_of_the_whole(view, change)]
    shown = [one for one in changes if one.beyond_noise or (one.metric in _IN_VIEW and view.is_at_main_point(one))]
    title = gettext("Against the earlier runs together")
    if past.periods:
        title = gettext("Against the earlier periods together")
    titles = [gettext("Earlier"), gettext("Now"), gettext("Change")]
    note = sentences(gettext("The earlier value is their mean, weighted by their cases."), view.interval_note)
    table = table_of_changes(view, "against-earlier", view.caption(title, dataset), titles, shown, note)
    return table if any(change.beyond_noise for change in shown) else Collapsible(title, [table])


def worth_showing(view: View, changes: Sequence[Change]) -> list[Change]:
    """The changes of the whole dataset that have a value in either run."""
    return [one for one in changes if is_of_the_whole(view, one) and (one.value, one.previous) != (None, None)]


def change_table(view: View, caption: str, changes: Sequence[Change], shifts: Sequence[Shift]) -> Table:
    titles = [gettext("Before"), gettext("Now"), gettext("Change")]
    return table_of_changes(view, "changes", caption, titles, changes, view.interval_note, shifts)
