"""Which changes are beyond noise, on the whole dataset and on each slice and class.

It reads the stored records alone, so the earlier side may be of any release.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics.formulas import Formula
from reportgen.metrics.probability import ECE
from reportgen.monitoring.changes import RunComparison, cases_in
from reportgen.results.records import Address, Evaluation, MetricChange, MetricRecord
from reportgen.stats.intervals import effective_share, two_sided_p, z_score
from reportgen.stats.significance import Rate, fisher_p, holm, trials_of_wilson
from reportgen.stats.statistic import WILSON

# Below this many cases of a class, the far tail of a normal approximation cannot be trusted.
_LEAST_CASES = 20
# A metric that follows from another is the same test over again.
_EQUIVALENT_METRICS = {
    "error_rate": "accuracy",
    "fnr": "recall",
    "specificity": "fpr",
    "false_discovery_rate": "precision",
    "false_omission_rate": "npv",
    "gini": "roc_auc",
    "youden_j": "balanced_accuracy",
}
_z_score = cache(z_score)

# Every metric of every slice would double the results. These are followed, and whatever a check names.
_OF_A_SLICE = {"prevalence", "roc_auc", "accuracy", "precision", "recall", "f1", "selection_rate", "mean_score"}
_OF_A_CLASS = _OF_A_SLICE - {"accuracy"}
_POOLED = {"precision", "recall", "f1"}
_OTHER_SIZE = 1.25  # a ratio of two datasets' cases past which a queue of one length is another operating point


class Uncertainty(NamedTuple):
    """A value, and how far off it may be: a standard error in each direction, as its interval shows."""

    value: float
    down: float
    up: float
    se: float
    degrees: float
    trials: float | None = None  # of a proportion
    has_few_cases: bool = False
    error_bound: float = 0.0


ChangeTest = tuple[MetricChange, Uncertainty, Uncertainty]  # a change to be tested, and its sides before and after


def add_metric_changes(results: Evaluation, comparison: RunComparison, checked: set[Address]) -> list[MetricChange]:
    """Adds the changes against the previous run or the reference. `checked` are those that a check bounds."""
    records = list(_followed_records(comparison, checked))
    earlier, later = Uncertainties(comparison.old, comparison.before), Uncertainties(results, comparison.after)
    metric_changes, tests = [], []
    for now, change in zip(records, comparison.changes(records), strict=True):
        if change.difference is None and now.address not in checked:
            continue
        metric_change = MetricChange(
            **change.coordinates,
            against=comparison.against,
            before=change.previous,
            after=change.value,
            difference=change.difference,
            lower=change.lower,
            upper=change.upper,
            note=change.note,
            error_bound=change.error_bound,
        )
        metric_changes.append(metric_change)
        if change.difference is not None and (was := comparison.earlier(now.address)):
            sizes = [cases_in(comparison.old, was.dataset), cases_in(results, now.dataset)]
            if may_be_the_size(metric_change, results, sizes):
                metric_change.note = Message("queue_of_other_share")
            elif (before := earlier.of(was)) and (after := later.of(now)):
                tests.append((metric_change, before, after))
    mark_beyond_noise(tests, results)
    metric_changes += _slices_on_one_side(comparison, checked)
    results.changes += metric_changes
    return metric_changes


class Uncertainties:
    """Reads from one run's records how far off each of their values may be."""

    def __init__(self, run: Evaluation, index: dict[Address, MetricRecord]) -> None:
        self._level, self._index = run.config.intervals.level, index
        self._is_binary = run.config.binary
        self._classes = {dataset.name: dataset.classes for dataset in run.datasets}
        self._rarest = cache(self._find_rarest)
        # These move with the number of cases: calibration error grows as they get fewer, and a total shrinks.
        totals = [name for name, own in run.config.metrics.items() if Formula(own.formula).is_a_total()]
        self._untested = {ECE.name, *totals}

    def of(self, record: MetricRecord) -> Uncertainty | None:
        """The uncertainty of a record's value, or None if its change cannot be tested."""
        value, lower, upper = record.value, record.lower, record.upper
        if value is None or lower is None or upper is None or lower == upper or record.metric in self._untested:
            return None
        critical_value = _z_score(self._level, record.df)
        down, up = (value - lower) / critical_value, (upper - value) / critical_value
        se, degrees = record.se or 0.0, record.df or math.inf
        if record.method and record.method.endswith(WILSON):
            return Uncertainty(value, down, up, se, degrees, trials_of_wilson(value, lower, upper, critical_value))
        at = Address(record.dataset, record.model, "positives", slice=record.address.slice, class_=record.class_)
        cases = self._rarest(at)
        degrees = min(degrees, max(cases - 1, 1))
        error_bound = record.error_bound or 0.0
        return Uncertainty(value, down, up, se, degrees, has_few_cases=cases < _LEAST_CASES, error_bound=error_bound)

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


def mark_beyond_noise(tests: Sequence[ChangeTest], results: Evaluation) -> None:
    """Tests the changes, with Holm's adjustment. One beyond noise is better or worse, if its metric has a direction.

    Two families share the level, so that many slices cannot drown the whole dataset.
    """
    alpha = 1 - results.config.intervals.level
    better = {definition.name: definition.better for definition in results.definitions}
    families = defaultdict(list)
    for change, before, after in tests:
        if not (before.has_few_cases or after.has_few_cases):
            families[bool(change.slice) or change.class_ is not None].append((change, before, after))
    for family in families.values():
        far_tail = alpha / len(families) / len(family)
        keys = []  # which are equal for the same test over again
        for change, before, after in family:
            address = change.address._replace(metric=_EQUIVALENT_METRICS.get(change.metric, change.metric))
            # Equivalent metrics, and engines, differ in the last digits.
            keys.append((address, float(f"{_p_value(before, after, far_tail):.6g}")))
        distinct = dict.fromkeys(keys)
        adjusted = dict(zip(distinct, holm([p for _, p in distinct]), strict=True))
        for (change, _, _), key in zip(family, keys, strict=True):
            change.p_adjusted = min(adjusted[key] * len(families), 1.0)
            change.beyond_noise = change.p_adjusted < alpha
            if change.beyond_noise and change.difference and (direction := better[change.metric]):
                change.outcome = "better" if (change.difference > 0) == (direction == "higher") else "worse"


def may_be_the_size(change: MetricChange, results: Evaluation, sizes: Sequence[float]) -> bool:
    """Whether a number at a queue of fixed length may have moved only because the datasets have these `sizes`.

    Such a queue is a smaller share of a larger dataset, and so finds less of it.
    """
    queues = [(point.model, point.name) for point in results.operating_points if isinstance(point.top, int)]
    if max(sizes) == min(sizes) or (change.model, change.operating_point) not in queues:
        return False
    ratio = max(sizes) / min(sizes)
    if ratio > _OTHER_SIZE or change.lower is None or change.upper is None:
        return True
    reach = (ratio - 1) * max(abs(change.before or 0), abs(change.after or 0))
    return change.lower < reach and change.upper > -reach


def _followed_records(comparison: RunComparison, checked: set[Address]) -> Iterator[MetricRecord]:
    """The numbers whose changes are stored: the usual ones, and all that a check names."""
    results, datasets = comparison.new, set(comparison.datasets)
    # The changes of a reference that every run has would all be zero.
    of_reference = (now for now in results.metrics if now.dataset == results.config.reference)
    if not any((was := comparison.earlier(now.address)) and was.value != now.value for now in of_reference):
        datasets -= {results.config.reference}
    counts = {definition.name for definition in results.definitions if definition.is_count}
    of_a_slice = {*_OF_A_SLICE, *results.config.task.headlines.by_slice, "coverage"}
    for record in results.metrics:
        if record.class_ is not None:
            is_usual = not record.slice and record.metric in _OF_A_CLASS
        elif record.slice:
            is_usual = record.average in (None, "macro") and record.metric in of_a_slice
        elif record.average in (None, "macro"):
            is_usual = record.metric == "cases" or record.metric not in counts
        else:
            is_usual = record.average == "micro" and record.metric in _POOLED
        if (is_usual and record.dataset in datasets) or record.address in checked:
            yield record


def _slices_on_one_side(comparison: RunComparison, checked: set[Address]) -> Iterator[MetricChange]:
    """The change in cases of each slice that only one side has. Nothing else of it can be compared."""
    counted = [(size, 0, size.cases) for size in comparison.slices_new()]
    counted += [(size, size.cases, 0) for size in comparison.slices_gone()]
    for size, before, after in counted:
        model = next(summary.models[0] for summary in comparison.new.datasets if summary.name == size.dataset)
        if after and Address(size.dataset, model, "cases", slice=slice_key(size.slice)) in checked:
            continue
        yield MetricChange(
            dataset=size.dataset,
            model=model,
            slice=size.slice,
            class_=None,
            average=None,
            operating_point=None,
            metric="cases",
            against=comparison.against,
            before=before,
            after=after,
            difference=after - before,
            lower=None,
            upper=None,
            note=Message("slice_is_new" if after else "slice_is_gone"),
        )


def _p_value(before: Uncertainty, after: Uncertainty, far_tail: float) -> float:
    if before.trials and after.trials:
        # With few clusters a proportion has fewer trials.
        first, second = (effective_share(far_tail, _finite(side.degrees)) for side in (before, after))
        return fisher_p(Rate(before.value, before.trials * first), Rate(after.value, after.trials * second))
    low, high = sorted((before, after), key=lambda side: side.value)
    distance = high.value - low.value - low.error_bound - high.error_bound
    # The parts of the two intervals that face each other, unless plain standard errors are wider.
    error = max(math.hypot(low.up, high.down), math.hypot(low.se, high.se))
    if distance <= 0 or not error:
        return 1.0
    return two_sided_p(distance / error, _finite(min(before.degrees, after.degrees)))


def _finite(degrees: float) -> float | None:
    return None if math.isinf(degrees) else degrees
