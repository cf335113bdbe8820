"""A run against the earlier ones as a whole, which shows a fall that is too slow to see from one to the next."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reportgen.analysis.changes import Contrast, ErrorBar, cases_in, error_bar_of, is_headline, limits_of_difference
from reportgen.analysis.movements import judge_directions, largest_first
from reportgen.analysis.noise import Observation, Observer, Trial, mark
from reportgen.results.definitions import title_in_sentence
from reportgen.results.records import Evaluation, Finding, MetricRecord, Movement
from reportgen.words.message import Message

_LEAST_RUNS = 2  # one is the previous run over again


class _Earlier(NamedTuple):
    record: MetricRecord
    seen: Observation | None
    cases: int


def against_earlier(results: Evaluation, records: Sequence[MetricRecord], contrasts: list[Contrast]) -> list[Movement]:
    """The earlier value is the mean of the runs that can be compared, weighted by their cases."""
    counts = {definition.name for definition in results.definitions if definition.is_count}
    observers = [Observer(contrast.old, contrast.before) for contrast in contrasts]
    observer = Observer(results, results.indexed())
    movements, trials = [], []
    for now in records:
        earlier = list(_earlier_values(now, contrasts, observers))
        if now.value is None or now.metric in counts or len(earlier) < _LEAST_RUNS:
            continue
        total = sum(one.cases for one in earlier)
        weights = [one.cases / total for one in earlier]
        movement = _movement(now, [one.record for one in earlier], weights)
        movements.append(movement)
        seen = [one.seen for one in earlier if one.seen]
        after = observer.observe(now)
        if after and len(seen) == len(earlier):
            trials.append(Trial(movement, _pooled(seen, weights), after))
    mark(trials, 1 - results.config.intervals.level)
    judge_directions(movements, results)
    return movements


def _earlier_values(now: MetricRecord, contrasts: list[Contrast], observers: list[Observer]) -> Iterator[_Earlier]:
    for contrast, observer in zip(contrasts, observers, strict=True):
        was = contrast.comparable_earlier(now)
        if was and was.value is not None:
            yield _Earlier(was, observer.observe(was), cases_in(contrast.old, now.dataset))


def _mean(values: Sequence[float], weights: Sequence[float]) -> float:
    """Exact where all are equal, as they are for a dataset that every run has."""
    return values[0] + sum(weight * (value - values[0]) for value, weight in zip(values, weights, strict=True))


def _error_of_mean(errors: Sequence[float], weights: Sequence[float]) -> float:
    return math.hypot(*(weight * error for error, weight in zip(errors, weights, strict=True)))


def _movement(now: MetricRecord, earlier: list[MetricRecord], weights: list[float]) -> Movement:
    assert now.value is not None
    before = _mean([record.value or 0.0 for record in earlier], weights)
    difference = now.value - before
    movement = Movement(
        **now.coordinates,
        against="earlier",
        before=before,
        after=now.value,
        difference=difference,
        lower=None,
        upper=None,
    )
    after = error_bar_of(now)
    of_runs = [bar for bar in map(error_bar_of, earlier) if bar]
    if after and len(of_runs) == len(earlier):
        down = _error_of_mean([bar.down for bar in of_runs], weights)
        up = _error_of_mean([bar.up for bar in of_runs], weights)
        movement.lower, movement.upper = limits_of_difference(difference, ErrorBar(down, up), after)
    return movement


def _pooled(seen: list[Observation], weights: list[float]) -> Observation:
    trials = None
    if all(one.trials for one in seen):
        trials = 1 / sum(weight**2 / (one.trials or 1) for one, weight in zip(seen, weights, strict=True))
    # Satterthwaite's, with the weights for each run's share of the variance.
    # The floor keeps it finite where no run has a limit on its degrees.
    degrees = 1 / max(sum(weight**2 / one.degrees for one, weight in zip(seen, weights, strict=True)), 1e-9)
    return Observation(
        value=_mean([one.value for one in seen], weights),
        down=_error_of_mean([one.down for one in seen], weights),
        up=_error_of_mean([one.up for one in seen], weights),
        se=_error_of_mean([one.se for one in seen], weights),
        degrees=degrees,
        trials=trials,
        has_few_cases=all(one.has_few_cases for one in seen),
        error_bound=_mean([one.error_bound for one in seen], weights),
    )


def decay_findings(results: Evaluation, movements: list[Movement]) -> Iterator[Finding]:
    """For each model, the largest fall, unless the comparison with the previous run shows one already."""
    told = set()
    for change in results.changes:
        if change.against == "previous" and change.outcome == "worse" and is_headline(change, results):
            told.add((change.dataset, change.model))
    for movement in largest_first([one for one in movements if one.outcome == "worse"]):
        if (movement.dataset, movement.model) in told:
            continue
        told.add((movement.dataset, movement.model))
        message = Message(
            "worse_than_earlier_periods" if results.config.period else "worse_than_earlier_runs",
            model=movement.model,
            metric=title_in_sentence(results, movement.metric, movement.average),
            before=movement.before,
            after=movement.after,
        )
        yield Finding(code="slow_decay", dataset=movement.dataset, model=movement.model, message=message)
