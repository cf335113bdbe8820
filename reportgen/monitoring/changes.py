"""What changed between two runs, or between two datasets of one, and which changes are beyond noise.

It reads the stored records alone, so the earlier side may be of any release.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from reportgen.analysis.findings import finding
from reportgen.analysis.operating_points import ChosenThresholds
from reportgen.config.schema import Config, Dataset, SliceColumn
from reportgen.i18n.text import normalize, slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics.catalog import beta_of
from reportgen.metrics.formulas import Formula
from reportgen.metrics.labels import needs_labels
from reportgen.metrics.probability import ECE
from reportgen.results import records
from reportgen.results.lookup import normalized
from reportgen.results.records import Address, Evaluation, Finding, MetricChange, MetricRecord, Shift, SliceSize
from reportgen.stats.intervals import effective_share, two_sided_p, z_score
from reportgen.stats.significance import Rate, fisher_p, holm, trials_of_wilson
from reportgen.stats.statistic import WILSON

_SMALLEST_SHARE = 1e-4  # keeps PSI finite when a bin is empty
_MOST_AMBIGUOUS = 0.02  # share of the cases that may lie on either side of a bin's edge
_DECILES = np.arange(1, 10) / 10

_HEADLINE = {"cases", "prevalence", "roc_auc", "average_precision", "brier", "accuracy", "precision", "recall", "mcc"}
_HEADLINE |= {"hamming_loss", "subset_accuracy", "coverage", "selective_accuracy", "psi"}  # which only some runs have
_DEFINING_KEYS = ("label", "negative", "weight", "count", "folds", "where")  # of a dataset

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


class RunComparison:
    """A run beside an earlier one. Each run's settings are read from its results."""

    against: records.Against = "previous"
    _ABSENT, _SMALL, _UNDEFINED = "no_earlier_value", "earlier_slice_small", "in_the_earlier_run"  # message codes

    def __init__(self, old: Evaluation, new: Evaluation) -> None:
        self.old, self.new = old, new
        self.before = old.indexed()
        self.datasets = [name for name in new.config.datasets if name in old.config.datasets]
        self._models = [name for name in new.config.models if name in old.config.models]
        self._spellings = {(size.dataset, normalized(size.slice)): slice_key(size.slice) for size in old.slices}
        self._normalized = {slice_key(size.slice): normalized(size.slice) for size in new.slices}
        self._was_small = {(size.dataset, slice_key(size.slice)) for size in old.slices if size.small}
        # Why numbers do not mean the same in both runs: by dataset, and by model and operating point.
        self._other_task = dict(self._task_changes())
        self._other_point = dict(self._point_changes())
        was = {one.name: one.formula for one in old.definitions if one.name in new.config.metrics}
        self._other_formula = {one.name for one in new.definitions if one.name in was and was[one.name] != one.formula}

    @cached_property
    def after(self) -> dict[Address, MetricRecord]:
        return self.before if self.new is self.old else self.new.indexed()

    def counterpart(self, dataset: str) -> str:
        """The dataset of the earlier run that this one is compared with."""
        return dataset

    def earlier_address(self, address: Address) -> Address:
        """The address of the same number in the earlier run, which may spell a slice in another way."""
        dataset = self.counterpart(address.dataset)
        within = self._spellings.get((dataset, self._normalized.get(address.slice, ())), address.slice)
        return address._replace(dataset=dataset, slice=within)

    def earlier(self, address: Address) -> MetricRecord | None:
        return self.before.get(self.earlier_address(address))

    def comparable_earlier(self, now: MetricRecord) -> MetricRecord | None:
        return None if self.why_not_comparable(now) else self.earlier(now.address)

    def other_meaning(self, now: MetricRecord) -> Message | None:
        """Why this number does not mean what it meant in the earlier run."""
        if now.metric == "psi" and self.old.config.reference != self.new.config.reference:
            return Message("other_reference")
        if now.metric == "expected_cost" and self.old.config.costs != self.new.config.costs:
            return Message("other_costs")
        if now.metric in self._other_formula:
            return Message("other_formula")
        return self._other_task.get(now.dataset) or self._other_point.get((now.model, now.operating_point or ""))

    def why_not_comparable(self, now: MetricRecord) -> Message | None:
        """Why this number cannot be compared with the earlier one."""
        if reason := self.other_meaning(now):
            return reason
        was = self.earlier(now.address)
        if was is None:
            earlier = self.old.config.datasets.get(self.counterpart(now.dataset))
            lacked_labels = earlier and not earlier.labelled and needs_labels(now.metric, now.average)
            return Message("earlier_unlabelled" if lacked_labels else self._ABSENT)
        if (was.dataset, slice_key(was.slice)) in self._was_small:
            return Message(self._SMALL)
        if was.value is not None and now.value is not None and was.left_out != now.left_out:
            return Message("other_coverage")
        return None

    def findings(self) -> Iterator[Finding]:
        """All that makes the runs unlike."""
        for reason in dict.fromkeys(self._other_task.values()):
            yield finding(Message("not_compared", reason=reason), code="positive_class_changed")
        for reason in dict.fromkeys(self._other_point.values()):
            yield finding(Message("not_compared", reason=reason), code="threshold_changed")
        for name in self.datasets:
            was, now = _apart_from_period(self.old.config, name), _apart_from_period(self.new.config, name)
            if keys := [key for key in _DEFINING_KEYS if getattr(was, key) != getattr(now, key)]:
                yield finding(Message("dataset_changed", dataset=name, keys=keys))
        for model in self._models:
            if self.old.config.models[model].abstain != self.new.config.models[model].abstain:
                yield finding(Message("abstentions_changed", model=model))
        for message in self._moved_thresholds():
            yield finding(message, code="threshold_changed", is_note=True)  # as the rule is meant to
        lists_classes = self.old.config.task.positive is None
        if lists_classes and not self._other_task and self.old.datasets[0].classes != self.new.datasets[0].classes:
            yield finding(Message("classes_changed"))

    def changes(self, numbers: Iterable[MetricRecord]) -> Iterator[records.Change]:
        why_too_narrow = ChosenThresholds(self.old).why_too_narrow
        for now in numbers:
            change = records.Change(
                **now.coordinates, previous=None, value=now.value, difference=None, lower=None, upper=None, note=None
            )
            change.note = self.why_not_comparable(now)
            if change.note is None and (was := self.earlier(now.address)):
                change.previous = was.value
                change.chosen_on_its_rows = bool(why_too_narrow(was.dataset, now.model, now.operating_point))
                if was.value is None or now.value is None:
                    change.note = now.undefined or Message(self._UNDEFINED, reason=was.undefined)
                else:
                    change.difference = now.value - was.value
                    change.lower, change.upper = limits_of_sum(change.difference, [(now, 1), (was, -1)])
                    change.error_bound = (now.error_bound or 0) + (was.error_bound or 0) or None
            yield change

    def shifts(self) -> Iterator[Shift]:
        before = {(found.dataset, found.model): found for found in self.old.distributions}
        pairs = []
        for now in self.new.distributions:
            was = before.get((self.counterpart(now.dataset), now.model)) if now.dataset in self.datasets else None
            if was and now.dataset not in self._other_task and self._same_units(now.model):
                pairs.append((was, now))
        for was, now in pairs:
            earlier, later = cases_in(self.old, was.dataset), cases_in(self.new, now.dataset)
            # Where the earlier effective size is unknown, its weights are taken to be as unequal as the later run's.
            efficiency = (now.effective_cases or later) / later
            alpha = (1 - self.new.config.intervals.level) / len(pairs)  # Bonferroni
            yield _psi_shift(was, now, was.effective_cases or earlier * efficiency, later * efficiency, alpha)

    def slices_gone(self) -> Iterator[SliceSize]:
        """The slices that only the earlier run has, in the slicings that both runs have."""
        slicings = self.new.config.slicing_names()
        without_results = [size for one in self.new.datasets for size in one.emptied_slices + one.slices_weightless]
        present = {(size.dataset, normalized(size.slice)) for size in self.new.slices + without_results}
        for dataset in self.datasets:
            for size in self.old.slices:
                is_comparable = size.dataset == self.counterpart(dataset) and list(size.slice) in slicings
                if is_comparable and (dataset, normalized(size.slice)) not in present:
                    yield replace(size, dataset=dataset)

    def slices_new(self) -> Iterator[SliceSize]:
        slicings = self.old.config.slicing_names()
        for size in self.new.slices:
            is_comparable = size.dataset in self.datasets and list(size.slice) in slicings
            if is_comparable and (self.counterpart(size.dataset), normalized(size.slice)) not in self._spellings:
                yield size

    def shared_slicings(self) -> list[list[SliceColumn]]:
        """The slicings that cut the cases alike in both runs."""
        earlier = [_cuts(slicing) for slicing in self.old.config.slicings]
        return [slicing for slicing in self.new.config.slicings if _cuts(slicing) in earlier]

    def classes_gone(self) -> list[str]:
        """The classes that `classes: auto` no longer finds."""
        if self.new.config.task_classes != ["auto"] or self._other_task:
            return []
        present = {normalize(name) for name in self.new.datasets[0].classes}
        return [name for name in self.old.datasets[0].classes if normalize(name) not in present]

    def _same_units(self, model: str) -> bool:
        was, now = self.old.config.models[model], self.new.config.models[model]
        return (was.scale == "raw") == (now.scale == "raw") and was.direction == now.direction

    def _task_changes(self) -> Iterator[tuple[str, Message]]:
        old, new = self.old.config, self.new.config
        for name in self.datasets:
            was, now = old.dataset(name).positive, new.dataset(name).positive
            if old.task.name != new.task.name:
                first, second = sorted((old.task.name, new.task.name))
                yield name, Message("other_task", first=first, second=second)
            elif was and now and normalize(was) != normalize(now):
                yield name, Message("other_positive", before=was, after=now)

    def _point_changes(self) -> Iterator[tuple[tuple[str, str], Message]]:
        for model in self._models:
            earlier = {threshold.point: threshold for threshold in self.old.config.thresholds_of(model)}
            for now in self.new.config.thresholds_of(model):
                point = now.point
                if not self._same_units(model):
                    yield (model, point), Message("other_scale", model=model)
                elif not earlier:
                    yield (model, point), Message("first_threshold", model=model, point=point)
                elif point not in earlier:
                    yield (model, point), Message("new_threshold", model=model, point=point, earlier=list(earlier))
                elif earlier[point] != now:
                    yield (model, point), Message("other_threshold", model=model, point=point)

    def _moved_thresholds(self) -> Iterator[Message]:
        earlier = {(point.model, point.name): point for point in self.old.operating_points}
        for point in self.new.operating_points:
            was = earlier.get((point.model, point.name))
            if not was or None in (was.threshold, point.threshold) or (point.model, point.name) in self._other_point:
                continue
            if was.threshold != point.threshold and point.top is None:  # a queue's threshold is meant to move
                before, after = (one.threshold if was.shown == point.shown else one.shown for one in (was, point))
                yield Message("threshold_moved", rule=point.name, model=point.model, before=before, after=after)


class ReferenceComparison(RunComparison):
    """The other datasets of a run beside its reference."""

    against: records.Against = "reference"
    _ABSENT, _SMALL, _UNDEFINED = "no_reference_value", "reference_slice_small", "in_the_reference"

    def __init__(self, results: Evaluation) -> None:
        super().__init__(results, results)
        self.reference = str(results.config.reference)
        self.datasets.remove(self.reference)

    def counterpart(self, dataset: str) -> str:
        return self.reference


def is_headline(record: records.Addressed, results: Evaluation) -> bool:
    overall = not record.slice and record.class_ is None and record.average in (None, "macro")
    if not results.config.datasets[record.dataset].labelled:
        return overall
    return overall and (record.metric in (*_HEADLINE, *results.config.metrics) or beta_of(record.metric) is not None)


def headline_records(results: Evaluation) -> list[MetricRecord]:
    return [record for record in results.metrics if is_headline(record, results)]


def limits_of_sum(total: float, terms: Sequence[tuple[MetricRecord, float]]) -> tuple[float | None, float | None]:
    """The MOVER interval of a weighted sum of independent values, such as a difference. It keeps their asymmetry."""
    below, above = [], []
    for record, weight in terms:
        if record.value is None or record.lower is None or record.upper is None:
            return None, None
        down, up = weight * (record.value - record.lower), weight * (record.upper - record.value)
        below.append(down if weight > 0 else up)
        above.append(up if weight > 0 else down)
    return total - math.hypot(*below), total + math.hypot(*above)


def cases_in(run: Evaluation, dataset: str) -> int:
    return next(summary.size for summary in run.datasets if summary.name == dataset)


def _psi_shift(was: records.Distribution, now: records.Distribution, n_was: float, n_now: float, alpha: float) -> Shift:
    """The population stability index of a model's scores between two runs or datasets, of these effective sizes.

    The bins are the earlier run's deciles, each moved to a rung nearby at which the later run's share is well known.
    """
    from scipy.special import chdtri

    # The share of the later run's cases that could lie on either side of each of the earlier run's rungs.
    steps = np.diff(now.below, prepend=now.below[0], append=now.below[-1])
    ambiguous = np.where(np.isin(was.rungs, now.rungs), 0, steps[np.searchsorted(now.rungs, was.rungs)])
    known = ambiguous <= _MOST_AMBIGUOUS
    if not known.any():
        return Shift(dataset=now.dataset, model=now.model, psi=None, bins=1)
    rungs, below, ambiguous = np.array(was.rungs)[known], np.array(was.below)[known], ambiguous[known]
    inner = np.flatnonzero((below > 0) & (below < 1))
    if len(inner):
        misfit = np.abs(below[inner] - _DECILES[:, np.newaxis]) + ambiguous[inner]
        edges = np.unique(inner[misfit.round(12).argmin(axis=1)])
    else:  # the earlier scores are all alike, so the bins are below them, at them and above them
        edges = np.concatenate([np.flatnonzero(below == 0)[-1:], np.flatnonzero(below == 1)[:1]])
    below_edges = [below[edges], np.interp(rungs[edges], now.rungs, now.below)]
    old, new = np.maximum(np.diff(below_edges, prepend=0, append=1), _SMALLEST_SHARE)
    psi = float(((new - old) * np.log(new / old)).sum())
    # One bin that holds both runs shows nothing, not even that they are alike.
    tells_something = psi > 0 or len(inner) > 0
    found = Shift(dataset=now.dataset, model=now.model, psi=psi if tells_something else None, bins=len(old))
    if tells_something and found.bins > 1:
        # Between samples of one distribution, PSI is a chi-square scaled by their sizes.
        found.noise = (1 / n_was + 1 / n_now) * float(chdtri(found.bins - 1, alpha))
        # Pearson's distance is near PSI in large samples, but is not inflated by a bin that is empty by chance.
        pooled = (n_was * old + n_now * new) / (n_was + n_now)
        found.beyond_noise = min(psi, float(((new - old) ** 2 / pooled).sum())) > found.noise
    return found


def _cuts(slicing: list[SliceColumn]) -> dict[str, object]:
    return {column.title: (column.column, column.bins, column.every) for column in slicing}


def _apart_from_period(config: Config, name: str) -> Dataset:
    """A dataset's settings without a `where` that picks the run's own period, as `{week: "${period}"}` does."""
    dataset, period = config.dataset(name), config.calendar_period
    own = [[period.name], [str(period.start)]] if period else []
    return dataset.model_copy(update={"where": {key: kept for key, kept in dataset.where.items() if kept not in own}})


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


def add_metric_changes(results: Evaluation, comparison: RunComparison, checked: set[Address]) -> list[MetricChange]:
    """Adds the changes against the previous run or the reference. `checked` are those that a check bounds."""
    followed = list(_followed_records(comparison, checked))
    earlier, later = Uncertainties(comparison.old, comparison.before), Uncertainties(results, comparison.after)
    metric_changes, tests = [], []
    for now, change in zip(followed, comparison.changes(followed), strict=True):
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


def mark_beyond_noise(tests: Sequence[tuple[MetricChange, Uncertainty, Uncertainty]], results: Evaluation) -> None:
    """Tests each change on its sides before and after. One beyond noise is better or worse, if it has a direction.

    Two families, each with Holm's adjustment, share the level, so that many slices cannot drown the whole dataset.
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
        address = Address(size.dataset, model, "cases", slice=slice_key(size.slice))
        if after and address in checked:
            continue
        yield MetricChange(
            **address.keywords,
            slice=size.slice,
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
