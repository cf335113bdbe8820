"""A run beside the earlier ones of its history, and a dataset beside its reference.

A decay is a fall that is too slow to see from run to run. It shows against all earlier runs together.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple, get_args

import numpy as np

from reportgen.analysis.findings import finding
from reportgen.config.fields import period_key
from reportgen.config.periods import Every, Period
from reportgen.config.schema import Config
from reportgen.engine.plan import Plan
from reportgen.i18n.translation import Message
from reportgen.metrics.labels import PSI
from reportgen.monitoring import attribution, changes
from reportgen.monitoring.attribution import Explainer, change_values, is_all_mix, mix_finding, prevalence_behind
from reportgen.monitoring.changes import ReferenceComparison, RunComparison, Uncertainties, Uncertainty, is_headline
from reportgen.monitoring.checks import checked_against
from reportgen.monitoring.guards import against_history
from reportgen.monitoring.history import Past
from reportgen.results import records
from reportgen.results.records import Address, Decay, Evaluation, Finding, History, MetricChange, MetricRecord
from reportgen.stats.arrays import in_bounds

_MOST_MISSING = 400  # periods, the latest ones
_LARGE_PSI = 0.25

_LEAST_RUNS = 2  # earlier ones. One is the previous run over again
_SHARE_OF_ALPHA = 0.3  # for each of the two tests, when it comes to a warning
_SUDDEN = 0.4  # the share of a fall that, in the last step, makes it no slow one
_LATER_START = 4.0  # by which a later start must lower the chi-square of the fit


class _Run(NamedTuple):
    """A number in one run."""

    position: int  # in the history
    value: float
    record: MetricRecord
    uncertainty: Uncertainty | None
    cases: int


class _Contrast(NamedTuple):
    """One weighted mean of a number's runs minus another. The last run is the current one."""

    change: MetricChange
    runs: list[_Run]  # oldest first
    weights: list[float]  # those of the first mean are negative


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


def _shift_findings(shifts: list[records.Shift], code: str, **values: str) -> Iterator[Finding]:
    for shift in shifts:
        if shift.psi is not None and shift.psi >= _LARGE_PSI and shift.beyond_noise:
            message = Message(code, model=shift.model, **values, psi=shift.psi)
            yield finding(message, dataset=shift.dataset, model=shift.model)


def _add_changes(results: Evaluation, comparison: RunComparison, checked: set[Address]) -> None:
    metric_changes = changes.add_metric_changes(results, comparison, checked)
    attribution.add_explanations(results, comparison, metric_changes)
    results.findings += attribution.change_findings(results, comparison, metric_changes)


def _restatement(results: Evaluation, past: Past) -> records.Restatement | None:
    if not past.restates:
        return None
    if past.replaced is None:
        return records.Restatement(created=None, verdict=None, changes=[])
    moves = list(RunComparison(past.replaced, results).changes(changes.headline_records(results)))
    for change in moves:
        change.lower = change.upper = None  # both runs are about the same cases
    return records.Restatement(created=past.replaced.provenance.created, verdict=past.replaced.verdict, changes=moves)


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


def _trend(now: MetricRecord, comparisons: list[RunComparison]) -> records.Trend:
    of_runs = [*(comparison.comparable_earlier(now) for comparison in comparisons), now]
    return records.Trend(
        **now.coordinates,
        values=[record.value if record else None for record in of_runs],
        lower=[record.lower if record else None for record in of_runs],
        upper=[record.upper if record else None for record in of_runs],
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


def add_decay(results: Evaluation, history: History, comparisons: list[RunComparison]) -> None:
    """Adds the headline numbers against the earlier runs together, and the findings on those that fell."""
    series = _series(results, comparisons)
    latest, trends = _tested(results, series, _against_earlier), _tested(results, series, _late_against_early)
    history.against_earlier += [contrast.change for contrast in latest]

    steps = (change for change in results.changes if change.against == "previous" and change.outcome == "worse")
    stepped = {(change.dataset, change.model) for change in steps if is_headline(change, results)}
    told = set()
    explainer = cache(lambda position: Explainer(comparisons[position]))
    prevalences = {runs[-1].record.dataset: runs for runs in series if runs[-1].record.metric == "prevalence"}
    notes: dict[tuple[str, str], Finding] = {}
    for fall in _falls(results, trends + latest):
        subject, start = (fall.change.dataset, fall.change.model), _start(fall.runs)
        *earlier, now = fall.runs
        if subject in told or (now.value - start.value) * (fall.change.difference or 0) <= 0:
            continue
        if subject in stepped and (now.value - earlier[-1].value) / (now.value - start.value) >= _SUDDEN:
            continue  # the comparison with the previous run tells of it
        since_start, is_mix = replace(fall.change, before=start.value, after=now.value), False
        for shift in explainer(start.position).shifts(fall.change.dataset):
            # A part is what the mix adds from its run to this one.
            parts = [explainer(run.position).mix_part(fall.change.address, tuple(shift.slice)) for run in earlier]
            mix = -sum(weight * part.mix for weight, part in zip(fall.weights, parts, strict=False) if part)
            if is_all_mix(fall.change, mix) or mix / (fall.change.difference or 1) >= 0.5:
                notes.setdefault(subject, mix_finding(results, since_start, shift))
                is_mix |= is_all_mix(fall.change, mix)
        alike = trends if any(fall is one for one in trends) else latest
        if moved := prevalence_behind(fall.change, {one.change.address: one.change for one in alike}):
            values = {run.position: run.value for run in prevalences[moved.dataset]}
            moved = replace(moved, before=values.get(start.position, moved.before), after=values[now.position])
            notes.setdefault(subject, mix_finding(results, since_start, moved))
        elif not is_mix:
            told.add(subject)
            decay = Decay(**now.record.coordinates, start=start.position, before=start.value, after=now.value)
            history.decays.append(decay)
            results.findings.append(_slow_decay(results, history, decay))
    results.findings += notes.values()


def _falls(results: Evaluation, contrasts: list[_Contrast]) -> list[_Contrast]:
    """The contrasts that are worse surely enough for a warning: first those that the report draws, and the largest."""
    alpha = _SHARE_OF_ALPHA * (1 - results.config.intervals.level)
    falls = [one for one in contrasts if one.change.outcome == "worse" and (one.change.p_adjusted or 0) < alpha]

    def importance(fall: _Contrast) -> tuple[bool, bool, float]:
        is_drawn = fall.change.metric in results.config.task.headlines.over_time
        return results.is_at_main_point(fall.change), is_drawn, round(abs(fall.change.difference or 0), 12)

    return sorted((fall for fall in falls if not _is_over(fall)), key=importance, reverse=True)


def _is_over(fall: _Contrast) -> bool:
    """Whether the last run has recovered from a dip, which still makes the late runs worse than the early ones."""
    now, early, late = fall.runs[-1], fall.change.before or 0, fall.change.after or 0
    return abs(now.value - early) < abs(now.value - late) and not in_bounds(late, now.record.lower, now.record.upper)


def _series(results: Evaluation, comparisons: list[RunComparison]) -> list[list[_Run]]:
    """Each headline number in the earlier runs that can be compared, and in this one."""
    counts = {definition.name for definition in results.definitions if definition.is_count}
    of_runs = [Uncertainties(comparison.old, comparison.before) for comparison in comparisons]
    current = Uncertainties(results, comparisons[-1].after)
    series = []
    for now in changes.headline_records(results):
        runs = []
        for position, comparison in enumerate(comparisons):
            was = comparison.comparable_earlier(now)
            if was and was.value is not None:
                cases = changes.cases_in(comparison.old, now.dataset)
                runs.append(_Run(position, was.value, was, of_runs[position].of(was), cases))
        if now.value is not None and now.metric not in counts and len(runs) >= _LEAST_RUNS:
            cases = changes.cases_in(results, now.dataset)
            series.append([*runs, _Run(len(comparisons), now.value, now, current.of(now), cases)])
    return series


def _against_earlier(runs: list[_Run]) -> list[float]:
    """The weights that set the last run against the mean of the others, weighted by their cases."""
    total = sum(run.cases for run in runs[:-1])
    return [*(-run.cases / total for run in runs[:-1]), 1.0]


def _late_against_early(runs: list[_Run]) -> list[float]:
    """The weights of the least-squares slope, weighted by cases, and scaled to a difference of two means."""
    positions, cases = np.array([(run.position, run.cases) for run in runs], float).T
    weights = cases * (positions - np.average(positions, weights=cases))
    return list((weights / weights[weights > 0].sum()).tolist())


def _tested(results: Evaluation, series: list[list[_Run]], weigh: Callable[..., list[float]]) -> list[_Contrast]:
    contrasts, tests = [], []
    for runs in series:
        weights = weigh(runs)
        terms = [(run, weight) for run, weight in zip(runs, weights, strict=True) if weight]
        early = _Mean([(run, -weight) for run, weight in terms if weight < 0])
        late = _Mean([(run, weight) for run, weight in terms if weight > 0])
        difference = late.value - early.value
        lower, upper = changes.limits_of_sum(difference, [(run.record, weight) for run, weight in terms])
        change = MetricChange(
            **runs[-1].record.coordinates,
            against="earlier",
            before=early.value,
            after=late.value,
            difference=difference,
            lower=lower,
            upper=upper,
        )
        contrasts.append(_Contrast(change, runs, weights))
        if changes.may_be_the_size(change, results, [early.cases, late.cases]):
            change.note = Message("queue_of_other_share")
        elif all(run.uncertainty for run in runs):
            tests.append((change, early.uncertainty(), late.uncertainty()))
    changes.mark_beyond_noise(tests, results)
    return contrasts


class _Mean:
    """A weighted mean of a number over some runs."""

    def __init__(self, terms: list[tuple[_Run, float]]) -> None:
        self._runs, self._weights = zip(*terms, strict=True)
        self.value = self._of([run.value for run in self._runs])
        self.cases = self._of([run.cases for run in self._runs])

    def uncertainty(self) -> Uncertainty:
        sides = [run.uncertainty for run in self._runs]
        is_proportion = all(one.trials for one in sides)
        return Uncertainty(
            value=self.value,
            down=self._error([one.down for one in sides]),
            up=self._error([one.up for one in sides]),
            se=self._error([one.se for one in sides]),
            # Satterthwaite's, with the weights for each run's share of the variance.
            # The floor keeps it finite where no run has a limit on its degrees.
            degrees=1 / max(self._error([one.degrees**-0.5 for one in sides]) ** 2, 1e-9),
            trials=self._error([one.trials**-0.5 for one in sides]) ** -2 if is_proportion else None,
            has_few_cases=all(one.has_few_cases for one in sides),
            error_bound=self._of([one.error_bound for one in sides]),
        )

    def _of(self, values: list[float]) -> float:
        """The mean. It is exact where all values are equal, as they are for a dataset that every run has."""
        moves = [weight * (one - values[0]) for one, weight in zip(values, self._weights, strict=True)]
        return values[0] + float(sum(moves))

    def _error(self, errors: list[float]) -> float:
        return math.hypot(*(weight * error for error, weight in zip(errors, self._weights, strict=True)))


def _start(runs: list[_Run]) -> _Run:
    """The run at which a fall began: the first, unless a level line and then a slope fit clearly better."""
    positions, values = np.array([(run.position, run.value) for run in runs]).T
    errors = np.array([(one.down + one.up) / 2 for run in runs if (one := run.uncertainty)])
    misfits = []
    for start in positions[:-1]:
        since = np.maximum(positions - start, 0)
        line = np.polyfit(since, values, 1, w=1 / errors)
        misfits.append((((np.polyval(line, since) - values) / errors) ** 2).sum())
    best = int(np.round(misfits, 6).argmin())
    return runs[best if misfits[0] - misfits[best] > _LATER_START else 0]


def _slow_decay(results: Evaluation, history: History, decay: Decay) -> Finding:
    steps = history.steps()
    first = next(step for step, (_, position) in enumerate(steps) if position == decay.start)
    per_step = abs(decay.after - decay.before) / (len(steps) - 1 - first)
    code = "decay_over_periods" if results.config.period else "decay_over_runs"
    message = Message(code, **change_values(results, decay), start=steps[first][0], step=per_step)
    return Finding(code="slow_decay", dataset=decay.dataset, model=decay.model, message=message)
