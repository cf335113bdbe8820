"""The slices on which a model is weak.

A lower rate or AUC than elsewhere is not enough, since the true risk has those wherever base rates or spreads differ.
If a model's probabilities hold on the rest, a weak slice is one where they do not. Otherwise it must rank worse.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from reportgen.analysis.calibration import follows_the_scores, p_of_miscalibration
from reportgen.analysis.estimates import of_answered_cases
from reportgen.analysis.findings import finding
from reportgen.config.fields import PREDICTION
from reportgen.engine.plan import Plan
from reportgen.engine.sampling import ModelEstimates
from reportgen.engine.slice_search import Searched
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.lookup import title_in_sentence
from reportgen.results.records import Address, Evaluation, Finding, FoundSlice, Level, Slice, WorseSlice
from reportgen.stats import error_rates
from reportgen.stats.arrays import Totals, total_by
from reportgen.stats.error_rates import CALIBRATED_ABOVE, SECOND_TESTS, Errors, side_by_side
from reportgen.stats.intervals import effective_share
from reportgen.stats.significance import SliceValues, mean_of_the_rest, normal_is_lower, proportion_is_lower
from reportgen.stats.tally import NEGATIVE, POSITIVE

# Below this many cases of a class, the far tail of AUC's normal approximation cannot be trusted.
_CASES_FOR_AUC = 20
_BLIND = 0.25  # of the rest's Gini. With less a model tells next to nothing about a slice, calibrated or not
_CLASSES_OF_RATES = {"recall": [POSITIVE], "specificity": [NEGATIVE], "subset_accuracy": [NEGATIVE, POSITIVE]}

_Measure = tuple[str, str | None]  # a rate and its operating point, or AUC


class _Sample(NamedTuple):
    value: float
    weight: float
    spread: float  # a proportion's 1 / trials, or AUC's variance
    degrees: float | None
    errors: Errors | None = None  # behind a rate, by true class


@dataclass
class _Slicing:
    """One model on the slices of one slicing of a dataset. Slices go by their position."""

    dataset: str
    model: str
    repeats: int
    names: list[Slice] = field(default_factory=list)
    cases: list[int] = field(default_factory=list)
    p_values: list[float] = field(default_factory=list)  # of miscalibration
    samples: dict[_Measure, dict[int, _Sample]] = field(default_factory=lambda: defaultdict(dict))


class _Comparison:
    """One measure on each slice of a slicing, against the other slices."""

    def __init__(self, measure: _Measure, samples: dict[int, _Sample], alpha: float) -> None:
        (self.metric, self.point), self._alpha = measure, alpha
        self._positions = np.array(list(samples))
        spreads = [one.spread / effective_share(2 * alpha, one.degrees) for one in samples.values()]
        self._own = SliceValues(np.array([one.value for one in samples.values()]), np.array(spreads))
        self._weight = np.array([one.weight for one in samples.values()])
        self._rest = mean_of_the_rest(self._own, self._weight)
        self._is_lower = proportion_is_lower if self.point else normal_is_lower
        self._errors = None  # of (classes, slices)
        if errors := [one.errors for one in samples.values() if one.errors]:
            self._errors = Errors(side_by_side([e.all for e in errors]), side_by_side([e.wrong for e in errors]))

    def shortfalls(self) -> Iterator["_Shortfall"]:
        for at in np.flatnonzero(self._is_lower(self._own, self._rest, self._alpha)):
            yield _Shortfall(int(self._positions[at]), self, float(self._own.value[at]), float(self._rest.value[at]))

    def is_lower_without(self, position: int, left_out: Sequence[int]) -> bool:
        """Whether a slice is still lower than the rest if some slices are no part of that."""
        at, weight = self._positions == position, np.where(np.isin(self._positions, left_out), 0, self._weight)
        if not weight[~at].any():
            return False
        rest = mean_of_the_rest(self._own, weight)
        return self._is_lower(self._own.take(at), rest.take(at), self._alpha).item()

    def is_blind(self, position: int) -> bool:
        """Whether a slice's AUC is surely next to chance."""
        at = self._positions == position
        rest = self._rest.take(at)
        limit = SliceValues(0.5 + _BLIND * (rest.value - 0.5), _BLIND**2 * rest.spread)
        return self.point is None and normal_is_lower(self._own.take(at), limit, self._alpha).item()

    def is_beyond_base_rates(self, position: int, repeats: int, alpha: float) -> bool:
        """Whether a slice's shortfall is more than its other mix of classes would give."""
        if self._errors is None:  # AUC does not depend on the mix
            return True
        at = self._positions == position
        inside, others = self._errors.take(np.s_[:, at]), self._errors.take(np.s_[:, ~at])
        outside = others.each(lambda sums: sums.sum(axis=1, keepdims=True))
        if classes := _CLASSES_OF_RATES.get(self.metric):
            unevenness = error_rates.variance_of_log_odds(others.all)
            return any(
                error_rates.beyond_base_rates(inside, outside, np.array([klass]), unevenness[[klass]], repeats, alpha)
                for klass in classes
            )
        at_one_mix = error_rates.over_classes(inside.as_independent(repeats), outside.as_independent(repeats))
        return error_rates.log_p_of_more_errors(*at_one_mix, math.log(alpha)).item() <= math.log(alpha)


class _Shortfall(NamedTuple):
    position: int  # of the slice
    comparison: _Comparison
    value: float
    rest: float


class WeakSlices:
    """Finds the declared slices on which a model is weak.

    It collects the slices of every dataset, so that one adjustment covers the whole report.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._slicings: dict[tuple[str, int, str], _Slicing] = {}  # by dataset, slicing and model
        self._p_of_wholes: dict[tuple[str, str], float | None] = {}  # of miscalibration, by dataset and model
        self._ratings: dict[tuple[str, int], bool] = {}  # by dataset and slicing

    def add(self, estimates: ModelEstimates, tags: Sequence[ModelEstimates]) -> None:
        """Takes in a model on a slice, after the model on the whole dataset. `tags` are those of a multilabel task."""
        dataset_stats, slice_id, model = estimates.dataset_stats, estimates.slice_id, estimates.model.name
        dataset = dataset_stats.dataset
        if self._plan.confidence is None or len(dataset_stats.slices) == 1:
            return
        p_values = [p for p in map(p_of_miscalibration, tags or [estimates]) if p is not None]
        p_value = min(min(p_values) * len(p_values), 1.0) if p_values else None
        if slice_id is None:
            self._p_of_wholes[dataset, model] = p_value
            return
        if (dataset, slice_id[0]) not in self._ratings:
            self._ratings[dataset, slice_id[0]] = follows_the_scores(dataset_stats, slice_id[0])
        if self._ratings[dataset, slice_id[0]]:  # any model finds nothing in the safest grade
            return
        key = dataset, slice_id[0], model
        slicing = self._slicings.setdefault(key, _Slicing(dataset, model, dataset_stats.repeats))
        for measure, sample in _samples(estimates, tags):
            slicing.samples[measure][len(slicing.names)] = sample
        slicing.names.append(dataset_stats.slices[slice_id])
        slicing.cases.append(estimates.size)
        slicing.p_values.append(1.0 if p_value is None else p_value)

    def conclude(self, results: Evaluation) -> None:
        """Adds a record for each metric in which a slice is weak, and a finding for each such slice."""
        slicings = list(self._slicings.values())
        tests = sum(len(samples) for one in slicings for samples in one.samples.values() if len(samples) > 1)
        if self._plan.confidence is None or not tests:
            return
        alpha = 1 - self._plan.confidence.level
        alpha_of_a_slice = alpha * SECOND_TESTS / sum(len(slicing.names) for slicing in slicings)  # Bonferroni
        for slicing in slicings:
            off = {position for position, p_value in enumerate(slicing.p_values) if p_value < alpha_of_a_slice}
            holds = self._holds_on_the_rest(slicing, off)
            shortfalls: list[_Shortfall] = []
            for measure, samples in slicing.samples.items():
                if len(samples) > 1:
                    shortfalls += _Comparison(measure, samples, alpha / tests).shortfalls()
            shortfalls = [one for one in shortfalls if slicing.cases[one.position] >= self._plan.min_slice]
            # Miscalibrated slices first, and the largest first. Rounded, so that every engine orders equal ones alike.
            shortfalls.sort(key=lambda one: (one.position not in off, round(one.value - one.rest, 12)))
            weak: dict[int, list[WorseSlice]] = defaultdict(list)
            harder = []
            for shortfall in shortfalls:
                position, comparison = shortfall.position, shortfall.comparison
                if holds and comparison.point != PREDICTION:
                    is_weak = position in off or comparison.is_blind(position)
                else:
                    alpha_of_a_shortfall = alpha * SECOND_TESTS / len(shortfalls)
                    is_weak = comparison.is_beyond_base_rates(position, slicing.repeats, alpha_of_a_shortfall)
                # A slice whose scores are too low gives all others more false alarms than itself.
                if is_weak and comparison.is_lower_without(position, [one for one in weak if one != position]):
                    weak[position].append(self._record(slicing, shortfall))
                elif not is_weak and comparison.point is None:
                    harder.append(self._record(slicing, shortfall))
            for position, records in weak.items():
                results.worse_slices += records
                results.findings.append(_worse(results, records[0], "slice_worse", count=slicing.cases[position]))
            if harder:
                results.findings.append(_worse(results, harder[0], "slice_harder", "note"))

    def _holds_on_the_rest(self, slicing: _Slicing, off: set[int]) -> bool:
        """Whether the probabilities hold but for the slices that are `off`: the others dilute the whole's error."""
        p_of_whole = self._p_of_wholes[slicing.dataset, slicing.model]
        if p_of_whole is None:  # there are none
            return False
        are_few = 0 < len(off) <= len(slicing.names) / 2
        return p_of_whole > CALIBRATED_ABOVE or (are_few and min(slicing.p_values) <= p_of_whole)

    def _record(self, slicing: _Slicing, shortfall: _Shortfall) -> WorseSlice:
        position, comparison, value, rest = shortfall
        metric, point = comparison.metric, comparison.point
        # The tables show the false positive rate, which is the same thing unless some cases go unanswered.
        if metric == "specificity" and not (slicing.model in self._plan.abstaining and point == PREDICTION):
            metric, value, rest = "fpr", 1 - value, 1 - rest
        address = Address(slicing.dataset, slicing.model, metric, point)
        return WorseSlice(**address.keywords, slice=slicing.names[position], value=value, rest=rest)


def _samples(estimates: ModelEstimates, tags: Sequence[ModelEstimates]) -> Iterator[tuple[_Measure, _Sample]]:
    task, dataset_stats = estimates.plan.task, estimates.dataset_stats
    of_answered = of_answered_cases(estimates)
    for point in estimates.model.points:
        for name, weight in task.rates_of_slices(estimates.labels).items():
            rate = estimates.at[point.name][Key(name)]
            if trials := estimates.sampling.trials(rate):
                answered = estimates.at[point.name][Key("coverage")].value if name in of_answered else 1
                errors = _errors(tags or [estimates], point.name, tolerance=1 if name == "within_one" else 0)
                yield (name, point.name), _Sample(rate.value, weight * answered, 1 / trials, rate.df, errors)
    auc = estimates.overall.get(Key("roc_auc"))
    if auc is None or auc.variance is None or task.positive is None:
        return
    # Few clusters are as bad as few cases. Few folds are not, since each value rests on many cases.
    has_clusters_enough = dataset_stats.cross_validation or (auc.df or math.inf) >= _CASES_FOR_AUC - 1
    if has_clusters_enough and dataset_stats.cases(estimates.slice_id).min() >= _CASES_FOR_AUC:
        yield ("roc_auc", None), _Sample(auc.value, estimates.labels.weight[task.positive], auc.variance, auc.df)


def _errors(parts: Sequence[ModelEstimates], name: str, tolerance: int) -> Errors:
    """The errors at an operating point, in arrays of (true classes, 1). Those of several tags are pooled."""
    zeros = np.zeros(len(parts[0].labels.cases))
    errors = Errors(Totals(zeros, zeros, zeros), Totals(zeros, zeros, zeros))
    for estimates in parts:
        point = next(point for point in estimates.model.points if point.name == name)
        if point.defined:
            cells = estimates.sums.cells(point, estimates.plan.task.positive)
            true, predicted = cells.axes
            is_wrong = (np.abs(true - predicted) > tolerance) | (predicted == cells.abstention)
            by_class = partial(total_by, true[is_wrong], size=len(zeros))
            errors.merge(Errors(estimates.labels, cells.totals.take(is_wrong).each(by_class)))
    return errors.take(np.s_[:, np.newaxis])


def _worse(results: Evaluation, record: WorseSlice, code: str, level: Level = "warning", **values: int) -> Finding:
    evidence = Message("auc_against_rest", value=record.value, rest=record.rest)
    if point := record.operating_point:
        title = title_in_sentence(results, record.metric, None)
        evidence = Message("rate_against_rest", metric=title, point=point, value=record.value, rest=record.rest)
    model, within = record.model, record.slice
    message = Message(code, **values, model=model, slice=within, evidence=evidence)
    return Finding(code=code, dataset=record.dataset, model=model, slice=within, level=level, message=message)


def add_search(results: Evaluation, searched: Searched) -> None:
    """Adds the records and findings of `find_slices`."""
    search, found = searched
    results.slice_searches.append(search)
    results.weak_slices += found
    for model in dict.fromkeys(record.model for record in found):
        results.findings.append(_clearest(results, [record for record in found if record.model == model]))
    for left_out in [] if results.config.searches_all_columns else search.left_out:
        message = Message("column_not_searched", column=left_out.column, reason=left_out.reason)
        results.findings.append(finding(message, dataset=search.dataset))
    if not search.tests:
        results.findings.append(finding(Message("nothing_searched"), dataset=search.dataset, is_note=True))


def _clearest(results: Evaluation, found: list[FoundSlice]) -> Finding:
    """The finding about a model's clearest slice, at the first operating point that has any."""
    found = [record for record in found if record.operating_point == found[0].operating_point]
    best = min(found, key=lambda record: record.p_adjusted)
    others = [Message("rough_bounds", columns=best.rough_bounds)] if best.rough_bounds else []
    if len(found) > 1:
        others.append(Message("more_weak_slices", count=len(found) - 1))
    message = Message(
        "found_weak_slice_of_class" if best.class_ else "found_weak_slice",
        model=best.model,
        slice=best.slice,
        metric=title_in_sentence(results, best.metric, None),
        of_class=best.class_,
        point=best.operating_point,
        value=best.value,
        rest=best.rest,
        errors=best.share_of_errors,
        others=others,
    )
    return finding(message, code="weak_slice_found", dataset=best.dataset, model=best.model, slice=best.slice)
