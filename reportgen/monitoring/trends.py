"""A run beside the earlier ones of its history, and a dataset beside its reference."""

from collections.abc import Iterator, Sequence
from typing import get_args

from reportgen.analysis.findings import finding
from reportgen.config.fields import period_key
from reportgen.config.periods import Every, Period
from reportgen.config.schema import Config
from reportgen.engine.plan import Plan
from reportgen.i18n.translation import Message
from reportgen.metrics.labels import PSI
from reportgen.monitoring.attribution import add_explanations, change_findings
from reportgen.monitoring.changes import ReferenceComparison, RunComparison, add_metric_changes, is_headline
from reportgen.monitoring.checks import checked_against
from reportgen.monitoring.decay import add_decay
from reportgen.monitoring.guards import against_history
from reportgen.monitoring.history import Past
from reportgen.results.records import Address, Evaluation, Finding, History, MetricRecord, Restatement, Shift, Trend

_MOST_MISSING = 400  # periods, the latest ones
_LARGE_PSI = 0.25


def add_history(results: Evaluation, plan: Plan, past: Past) -> RunComparison | None:
    """Adds the run's trends and changes. Returns the comparison with the previous run, if that can be relied on."""
    history = results.history = History(
        previous=past.runs[-1].provenance.created if past.runs else None,
        doubt=past.unreliable,
        runs=[run.provenance.created for run in (*past.runs, results)],
        changes=[],
        shifts=[],
        trends=[],
        restatement=_restatement(results, past),
        audit=past.audit,
    )
    periods = [run.config.period for run in (*past.runs, results)]
    if any(periods):
        history.periods += periods
        history.restated_periods += [period for period in past.restated_periods if period in periods]
        history.missing_periods += _skipped_periods(results.config, periods)
    results.findings += _period_findings(results, history, past)
    if past.lost:
        results.findings.append(finding(past.lost, code="history_lost"))
    for problem in past.damaged:
        results.findings.append(finding(Message("history_damaged", problem=problem)))
    comparisons = [RunComparison(run, results) for run in past.runs]
    results.findings += list(against_history(results, past, comparisons))
    if not past.runs:
        return None

    deciding = {Address(r.dataset, r.model, r.metric, r.operating_point, average=r.average) for r in results.ranking}
    named = {check.metric for check in results.config.checks}
    named |= {rule.objective or "" for model in results.config.models for rule in results.config.thresholds_of(model)}
    of_the_whole = [record for record in results.metrics if not record.slice and record.class_ is None]
    followed = [r for r in of_the_whole if is_headline(r, results) or r.address in deciding or r.metric in named]
    history.trends += [_trend(record, comparisons) for record in followed]
    previous = comparisons[-1]
    checked = checked_against("previous", results, plan)
    history.changes += previous.changes(r for r in results.metrics if is_headline(r, results) or r.address in checked)
    history.shifts += previous.shifts()
    history.slices_gone += previous.slices_gone()
    history.classes_gone += previous.classes_gone()
    results.findings += previous.findings()
    results.findings += _slices_gone_findings(history, results)
    results.findings += _shift_findings(history.shifts, "scores_shifted")
    if not past.unreliable:
        _add_changes(results, previous, checked)
    add_decay(results, history, comparisons)
    return None if past.unreliable else previous


def add_reference(results: Evaluation, plan: Plan) -> None:
    """Adds how every other dataset differs from the config's `reference`."""
    if results.config.reference is None:
        return
    comparison = ReferenceComparison(results)
    _add_changes(results, comparison, checked_against("reference", results, plan))
    results.shifts += comparison.shifts()
    results.metrics += _psi_records(results)
    results.findings += _shift_findings(results.shifts, "scores_unlike_reference", reference=comparison.reference)


def _shift_findings(shifts: list[Shift], code: str, **values: str) -> Iterator[Finding]:
    for shift in shifts:
        if shift.psi is not None and shift.psi >= _LARGE_PSI and shift.beyond_noise:
            message = Message(code, model=shift.model, **values, psi=shift.psi)
            yield finding(message, dataset=shift.dataset, model=shift.model)


def _add_changes(results: Evaluation, comparison: RunComparison, checked: set[Address]) -> None:
    metric_changes = add_metric_changes(results, comparison, checked)
    add_explanations(results, comparison, metric_changes)
    results.findings += change_findings(results, comparison, metric_changes)


def _restatement(results: Evaluation, past: Past) -> Restatement | None:
    if not past.restates:
        return None
    if past.replaced is None:
        return Restatement(created=None, verdict=None, changes=[])
    headlines = (record for record in results.metrics if is_headline(record, results))
    changes = list(RunComparison(past.replaced, results).changes(headlines))
    for change in changes:
        change.lower = change.upper = None  # both runs are about the same cases
    return Restatement(created=past.replaced.provenance.created, verdict=past.replaced.verdict, changes=changes)


def _period_findings(results: Evaluation, history: History, past: Past) -> Iterator[Finding]:
    """What a reader must know about a run's place among the periods of its history."""
    period = results.config.period
    if past.restates:
        message = Message("period_restated", period=period)
        if past.later_periods:
            message = Message("period_restated_late", period=period, later=past.later_periods)
        yield finding(message, code="period_restated", is_note=True)
    elif past.later_periods:
        message = Message("period_out_of_order", period=period, later=past.later_periods)
        # The calendar's names cannot sort wrongly, and a backfill often comes after the first scheduled run.
        yield finding(message, is_note=bool(results.config.calendar_period))
    for name, dataset in results.config.datasets.items():
        was = past.replaced.config.datasets.get(name) if past.replaced else None
        if was and was.labelled and not dataset.labelled:
            yield finding(Message("period_lost_labels", period=period), dataset=name)
    if period is None and past.periods:
        yield finding(Message("run_without_period"), code="periods_mixed")
    if period is not None and (without := sum(run.config.period is None for run in past.runs)):
        yield finding(Message("runs_without_period", count=without), code="periods_mixed", is_note=True)
    entered = set(map(period_key, past.periods))  # a damaged entry has a finding of its own
    if missing := [name for name in history.missing_periods if period_key(name) not in entered]:
        # A warning in the first period after a gap, and a note while the trends show it.
        is_new = period_key(missing[-1]) > period_key(history.periods[-2] or "")
        yield finding(Message("period_missing", count=len(missing), periods=missing[::-1]), is_note=not is_new)


def _skipped_periods(config: Config, names: Sequence[str | None]) -> list[str]:
    """The periods of the calendar that are not among `names`, from the first of those to this run's."""
    kinds = [config.history.every] if config.history and config.history.every else get_args(Every)
    own = next(filter(None, (Period.named(config.period or "", every) for every in kinds)), None)
    if own is None:
        return []
    present = {period for name in names if name and (period := Period.named(name, own.every))}
    # A day may also be the name of a week or a month.
    if own.every == "day" and len(kinds) > 1 and not any(day.next in present for day in present if day < own):
        return []
    return [period.name for period in min(present).through(own) if period not in present][-_MOST_MISSING:]


def _trend(now: MetricRecord, comparisons: list[RunComparison]) -> Trend:
    records = [*(comparison.comparable_earlier(now) for comparison in comparisons), now]
    return Trend(
        **now.coordinates,
        values=[record.value if record else None for record in records],
        lower=[record.lower if record else None for record in records],
        upper=[record.upper if record else None for record in records],
    )


def _slices_gone_findings(history: History, results: Evaluation) -> Iterator[Finding]:
    """Warnings about the slices that are gone, but for calendar periods, which come and go by their nature."""
    periods = {column.title for slicing in results.config.slicings for column in slicing if column.every}
    for dataset in results.config.datasets:
        gone = [size for size in history.slices_gone if size.dataset == dataset and not size.small]
        if names := [size.slice for size in gone if periods.isdisjoint(size.slice)]:
            yield finding(Message("slices_gone", slices=names), dataset=dataset)


def _psi_records(results: Evaluation) -> Iterator[MetricRecord]:
    config, of_reference = results.config, results.config.models_of(str(results.config.reference))
    shifts = {(shift.dataset, shift.model): shift for shift in results.shifts}
    for dataset in results.datasets:
        for model in dataset.models if dataset.name != config.reference else ():
            if shift := shifts.get((dataset.name, model)):
                undefined = Message("no_bins") if shift.psi is None else None
            elif not config.is_scored(model):
                undefined = Message("model_without_scores")
            else:
                undefined = Message("raw_scores" if model in of_reference else "model_without_reference")
            yield MetricRecord(
                **Address(dataset.name, model, PSI.name).keywords,
                slice={},
                threshold=None,
                value=shift.psi if shift else None,
                undefined=undefined,
                se=None,
                lower=None,
                upper=None,
                method=None,
                note=Message("psi_noise", noise=shift.noise) if shift and shift.noise else None,
            )
