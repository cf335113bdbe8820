"""What a reader must know about a run's place among the periods of its history."""

from collections.abc import Iterator

from reportgen.analysis.changes import Contrast, headline_records
from reportgen.results.history import Past
from reportgen.results.records import Evaluation, Finding, Restatement
from reportgen.words.message import Message


def restatement(results: Evaluation, past: Past) -> Restatement | None:
    if not past.restates:
        return None
    replaced = past.replaced
    if replaced is None:
        return Restatement(created=None, verdict=None, changes=[])
    changes = list(Contrast(replaced, results).changes(headline_records(results)))
    for change in changes:
        change.lower = change.upper = None  # both runs are about the same cases
    return Restatement(created=replaced.provenance.created, verdict=replaced.verdict, changes=changes)


def period_findings(results: Evaluation, past: Past) -> Iterator[Finding]:
    period = results.config.period
    if past.restates:
        message = Message("period_restated", period=period)
        if past.later_periods:
            message = Message("period_restated_late", period=period, later=past.later_periods)
        yield Finding(code="period_restated", level="note", message=message)
    elif past.later_periods:
        message = Message("period_out_of_order", period=period, later=past.later_periods)
        yield Finding(code=message.code, message=message)
    for name, dataset in results.config.datasets.items():
        was = past.replaced.config.datasets.get(name) if past.replaced else None
        if was and was.labelled and not dataset.labelled:
            message = Message("period_lost_labels", period=period)
            yield Finding(code=message.code, dataset=name, message=message)
    if period is None and past.has_periods:
        yield Finding(code="periods_mixed", message=Message("run_without_period"))
    if period is not None and (without := sum(run.config.period is None for run in past.runs)):
        yield Finding(code="periods_mixed", level="note", message=Message("runs_without_period", count=without))
    if past.repeats_previous:
        message = Message("period_repeats", period=period, previous=past.runs[-1].config.period)
        yield Finding(code=message.code, message=message)
