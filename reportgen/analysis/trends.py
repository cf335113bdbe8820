"""A run beside the earlier ones of its history."""

from collections.abc import Iterator

from reportgen.analysis.changes import Contrast, headline_records, is_headline
from reportgen.analysis.coverage import checked_against
from reportgen.analysis.decay import against_earlier, decay_findings
from reportgen.analysis.explanations import add_explanations
from reportgen.analysis.movements import add_movements
from reportgen.analysis.periods import period_findings, restatement
from reportgen.analysis.shifts import is_large
from reportgen.measure.plan import Plan
from reportgen.results.history import Past
from reportgen.results.records import Evaluation, Finding, History, MetricRecord, Trend
from reportgen.words.message import Message


def add_history(results: Evaluation, plan: Plan, past: Past) -> Contrast | None:
    """Gives the contrast with the previous run, if that can be relied on."""
    history = History(
        previous=past.runs[-1].provenance.created if past.runs else None,
        doubt=past.doubt,
        runs=[run.provenance.created for run in (*past.runs, results)],
        changes=[],
        shifts=[],
        trends=[],
        restatement=restatement(results, past),
    )
    results.history = history
    periods = [run.config.period for run in (*past.runs, results)]
    if any(periods):
        history.periods += periods
        history.restated_periods += [period for period in past.restated_periods if period in periods]
    results.findings += period_findings(results, past)
    for problem in past.damaged:
        results.findings.append(Finding(code="history_damaged", message=Message("history_damaged", problem=problem)))
    if not past.runs:
        return None

    contrasts = [Contrast(run, results) for run in past.runs]
    headlines = headline_records(results)
    history.trends += [_trend(record, contrasts) for record in headlines]
    previous = contrasts[-1]
    checked = checked_against("previous", results, plan)
    history.changes += previous.changes(r for r in results.metrics if is_headline(r, results) or r.address in checked)
    history.shifts += previous.shifts()
    history.slices_gone += previous.slices_gone()
    history.classes_gone += previous.classes_gone()
    results.findings += previous.findings()
    results.findings += _gone(history, results)
    for shift in filter(is_large, history.shifts):
        message = Message("scores_shifted", model=shift.model, psi=shift.psi)
        results.findings.append(Finding(code=message.code, dataset=shift.dataset, model=shift.model, message=message))
    if not past.doubt:
        movements = add_movements(results, previous, checked)
        add_explanations(results, previous, movements)
    history.against_earlier += against_earlier(results, headlines, contrasts)
    results.findings += decay_findings(results, history.against_earlier)
    return None if past.doubt else previous


def _gone(history: History, results: Evaluation) -> Iterator[Finding]:
    """Calendar periods come and go by their nature."""
    periods = set()
    for slicing in results.config.slices:
        periods |= {column.title for column in slicing if column.every}
    for dataset in results.config.datasets:
        gone = [size for size in history.slices_gone if size.dataset == dataset and not size.small]
        if names := [size.slice for size in gone if periods.isdisjoint(size.slice)]:
            yield Finding(code="slices_gone", dataset=dataset, message=Message("slices_gone", slices=names))


def _trend(now: MetricRecord, contrasts: list[Contrast]) -> Trend:
    records = [contrast.comparable_earlier(now) for contrast in contrasts]
    records.append(now)
    return Trend(
        **now.coordinates,
        values=[record.value if record else None for record in records],
        lower=[record.lower if record else None for record in records],
        upper=[record.upper if record else None for record in records],
    )
