"""Falls that a comparison with the previous run does not show.

One that is too slow to see from run to run shows against all earlier runs. A model that fell and stays down passes
against its previous run, so it is followed back to where it last passed.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.monitoring import changes
from reportgen.monitoring.attribution import Explainer, change_values, is_all_mix, mix_finding, prevalence_behind
from reportgen.monitoring.changes import RunComparison, Uncertainties, Uncertainty
from reportgen.monitoring.history import Past
from reportgen.results import records
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, CheckResult, Decay, Evaluation, Finding, History, MetricChange
from reportgen.stats.arrays import in_bounds

_LEAST_RUNS = 2  # earlier ones. One is the previous run over again
_SHARE_OF_ALPHA = 0.3  # for each of the two tests, when it comes to a warning
_SUDDEN = 0.4  # the share of a fall that, in the last step, makes it no slow one
_LATER_START = 4.0  # by which a later start must lower the chi-square of the fit


class _Run(NamedTuple):
    """A number in one run."""

    position: int  # in the history
    value: float
    record: records.MetricRecord
    uncertainty: Uncertainty | None
    cases: int


_Runs = list[_Run]  # of one number, oldest first


class _Contrast(NamedTuple):
    """One weighted mean of a number's runs minus another. The last run is the current one."""

    change: MetricChange
    runs: _Runs
    weights: list[float]  # those of the first mean are negative


def add_decay(results: Evaluation, history: History, comparisons: list[RunComparison]) -> None:
    """Adds the headline numbers against the earlier runs together, and the findings on those that fell."""
    series = _series(results, comparisons)
    latest, trends = _tested(results, series, _against_earlier), _tested(results, series, _late_against_early)
    history.against_earlier += [contrast.change for contrast in latest]

    steps = (change for change in results.changes if change.against == "previous" and change.outcome == "worse")
    stepped = {(change.dataset, change.model) for change in steps if changes.is_headline(change, results)}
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

    return sorted(falls, key=importance, reverse=True)


def _series(results: Evaluation, comparisons: list[RunComparison]) -> list[_Runs]:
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


def _against_earlier(runs: _Runs) -> list[float]:
    """The weights that set the last run against the mean of the others, weighted by their cases."""
    total = sum(run.cases for run in runs[:-1])
    return [*(-run.cases / total for run in runs[:-1]), 1.0]


def _late_against_early(runs: _Runs) -> list[float]:
    """The weights of the least-squares slope, weighted by cases, and scaled to a difference of two means."""
    positions, cases = np.array([(run.position, run.cases) for run in runs], float).T
    weights = cases * (positions - np.average(positions, weights=cases))
    return list((weights / weights[weights > 0].sum()).tolist())


def _tested(results: Evaluation, series: list[_Runs], weigh: Callable[[_Runs], list[float]]) -> list[_Contrast]:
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


def _start(runs: _Runs) -> _Run:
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


def add_recovery(results: Evaluation, past: Past) -> None:
    """Warns of each checked number that is not back, and notes the levels that the next run is held to.

    A run sets a new level where its checks pass, it is back at the old one, and no guard doubts its data.
    """
    assert results.history
    checked = _checks_against_previous(results)
    previous = RunComparison(past.runs[-1], results) if past.runs and checked else None
    carried = _levels_after(previous.old) if previous else {}
    name = (previous.old.config.period or previous.old.provenance.created[: len("YYYY-MM-DD")]) if previous else ""
    is_doubted = any(guard.code not in results.config.accept for guard in results.guards)
    for address, checks in checked.items():
        level = records.PassedLevel(**checks[0].coordinates, value=checks[0].before, run=name)
        if previous and (older := carried.get(previous.earlier_address(address))):
            now = previous.after.get(address)
            if not (now and previous.other_meaning(now)):
                level.value, level.run = older
        passes = all(check.status == "pass" for check in checks)
        is_back = all(_is_back(check, level.value) for check in checks)
        if passes and not is_back:
            results.findings.append(_not_recovered(results, checks[0], level))
        has_no_level = level.value is None and all(check.status != "fail" for check in checks)
        if is_doubted or not ((passes and is_back) or has_no_level):
            results.history.last_passed.append(level)


def _checks_against_previous(run: Evaluation) -> dict[Address, list[CheckResult]]:
    grouped: dict[Address, list[CheckResult]] = {}
    for check in run.checks:
        if check.quantity == "versus previous":
            grouped.setdefault(check.address, []).append(check)
    return grouped


def _levels_after(run: Evaluation) -> dict[Address, tuple[float | None, str]]:
    """Each level that an earlier run fell short of, and its run. Release 1.2 shows them only in failed checks."""
    if run.history is None:
        return {}
    levels = {level.address: (level.value, level.run) for level in run.history.last_passed}
    names = [name for name, position in run.history.steps() if position is not None]
    for address, checks in _checks_against_previous(run).items():
        if address not in levels and checks[0].before is not None and any(one.status == "fail" for one in checks):
            levels[address] = checks[0].before, names[-2]
    return levels


def _is_back(check: CheckResult, level: float | None) -> bool:
    """Whether the check would be met against the level. Against the previous run's own, its status has said so."""
    if level is None or check.after is None or level == check.before:
        return True
    scale = abs(level) if check.relative else 1
    low, high = (None if bound is None else bound * scale for bound in (check.min, check.max))
    return bool(in_bounds(check.after - level, low, high))


def _not_recovered(results: Evaluation, check: CheckResult, level: records.PassedLevel) -> Finding:
    parts = [Message("recovery_of_class", name=check.class_)] if check.class_ is not None else []
    parts += [Message("recovery_in_slice", slice=check.slice)] if check.slice else []
    metric = title_at_point(results, check.metric, check.average, check.operating_point)
    values = {"value": check.after, "level": level.value, "run": level.run}
    message = Message("not_recovered", model=check.model, metric=metric, **values, where=parts)
    return Finding(code=message.code, dataset=check.dataset, model=check.model, slice=check.slice, message=message)
