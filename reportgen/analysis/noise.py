"""Which changes are beyond noise. It reads the stored records alone, so the earlier side may be of any release."""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from reportgen.metrics.formulas import Formula
from reportgen.metrics.probability import ECE
from reportgen.results.records import Address, Evaluation, MetricRecord, Movement
from reportgen.stats.inference.intervals import two_sided_p, z_score
from reportgen.stats.inference.paired import holm
from reportgen.stats.inference.statistic import WILSON
from reportgen.stats.inference.unpaired import Rate, fisher_p, trials_of_wilson

# Below this many cases of a class, the far tail of a normal approximation cannot be trusted.
_LEAST_CASES = 20
# A metric that follows from another is the same test over again.
_TWINS = {
    "error_rate": "accuracy",
    "fnr": "recall",
    "specificity": "fpr",
    "false_discovery_rate": "precision",
    "false_omission_rate": "npv",
    "gini": "roc_auc",
    "youden_j": "balanced_accuracy",
}
_z_score = cache(z_score)


class Observation(NamedTuple):
    """A value, and how far off it may be: a standard error in each direction, as its interval shows."""

    value: float
    down: float
    up: float
    se: float
    degrees: float
    trials: float | None = None  # of a proportion
    has_few_cases: bool = False
    error_bound: float = 0.0


class Observer:
    """Of the records of one run."""

    def __init__(self, run: Evaluation, index: dict[Address, MetricRecord]) -> None:
        self._level, self._index = run.config.intervals.level, index
        self._is_binary = run.config.binary
        self._classes = {dataset.name: dataset.classes for dataset in run.datasets}
        self._rarest = cache(self._find_rarest)
        # These move with the number of cases: calibration error grows as they get fewer, and a total shrinks.
        totals = [name for name, own in run.config.metrics.items() if Formula(own.formula).is_a_total()]
        self._untested = {ECE.name, *totals}

    def observe(self, record: MetricRecord) -> Observation | None:
        """None for what cannot be tested."""
        value, lower, upper = record.value, record.lower, record.upper
        if value is None or lower is None or upper is None or lower == upper or record.metric in self._untested:
            return None
        reach = _z_score(self._level, record.df)
        down, up = (value - lower) / reach, (upper - value) / reach
        se, degrees = record.se or 0.0, record.df or math.inf
        if record.method and record.method.endswith(WILSON):
            return Observation(value, down, up, se, degrees, trials=trials_of_wilson(value, lower, upper, reach))
        at = Address(record.dataset, record.model, "positives", slice=record.address.slice, class_=record.class_)
        cases = self._rarest(at)
        degrees = min(degrees, max(cases - 1, 1))
        error_bound = record.error_bound or 0.0
        return Observation(value, down, up, se, degrees, has_few_cases=cases < _LEAST_CASES, error_bound=error_bound)

    def _find_rarest(self, at: Address) -> float:
        """The cases on the smaller side of a class. For a number over all classes, those of the average class.

        `at` is the address of the class's count of positives.
        """
        cases = self._count(at._replace(metric="cases", class_=None))
        if self._is_binary or at.class_ is not None:
            if at not in self._index:  # without labels
                return cases
            positives = self._count(at)
            return min(positives, cases - positives)
        of_classes = [self._count(at._replace(class_=name)) for name in self._classes[at.dataset]]
        present = [count for count in of_classes if count]
        # The harmonic mean, because the rare classes bring most of an average's noise.
        return len(present) / sum(1 / count for count in present) if present else cases

    def _count(self, address: Address) -> float:
        record = self._index.get(address)
        return (record.value or 0) if record else 0


class Trial(NamedTuple):
    movement: Movement
    before: Observation
    after: Observation


def mark(trials: Sequence[Trial], alpha: float) -> None:
    """Holm's adjustment, in two families that share `alpha`, so that many slices cannot drown the whole dataset."""
    of_wholes, of_parts = [], []
    for trial in trials:
        if trial.before.has_few_cases or trial.after.has_few_cases:
            continue
        if trial.movement.slice or trial.movement.class_ is not None:
            of_parts.append(trial)
        else:
            of_wholes.append(trial)
    families = [family for family in (of_wholes, of_parts) if family]
    for family in families:
        _mark_family(family, alpha, len(families))


def _mark_family(trials: list[Trial], alpha: float, families: int) -> None:
    far_tail = alpha / families / len(trials)
    tests: dict[tuple[Address, float], int] = {}  # the position of each distinct one
    positions = []
    for movement, before, after in trials:
        address = movement.address._replace(metric=_TWINS.get(movement.metric, movement.metric))
        p = float(f"{_p_value(before, after, far_tail):.6g}")  # twins, and engines, differ in the last digits
        positions.append(tests.setdefault((address, p), len(tests)))
    adjusted = holm([p for _, p in tests])
    for trial, position in zip(trials, positions, strict=True):
        trial.movement.p_adjusted = min(adjusted[position] * families, 1.0)
        trial.movement.beyond_noise = trial.movement.p_adjusted < alpha


def _p_value(before: Observation, after: Observation, far_tail: float) -> float:
    if before.trials and after.trials:
        return fisher_p(_rate(before, far_tail), _rate(after, far_tail))
    low, high = sorted((before, after), key=lambda seen: seen.value)
    distance = high.value - low.value - low.error_bound - high.error_bound
    # The parts of the two intervals that face each other, unless plain standard errors are wider.
    error = max(math.hypot(low.up, high.down), math.hypot(low.se, high.se))
    if distance <= 0 or not error:
        return 1.0
    degrees = min(before.degrees, after.degrees)
    return two_sided_p(distance / error, None if math.isinf(degrees) else degrees)


def _rate(seen: Observation, far_tail: float) -> Rate:
    """With few clusters the variance is itself unsure. Korn and Graubard then shrink the trials by (z / t)²."""
    assert seen.trials
    if math.isinf(seen.degrees):
        return Rate(seen.value, seen.trials)
    level = 1 - far_tail
    return Rate(seen.value, seen.trials * (_z_score(level) / _z_score(level, seen.degrees)) ** 2)
