"""The slices on which a model is weak."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.analysis.calibration import follows_the_scores
from reportgen.analysis.estimates import of_answered_cases
from reportgen.engine.plan import Plan
from reportgen.engine.sampling import ModelEstimates
from reportgen.engine.slice_search import LEAST_CASES, Searched, SearchHit, SearchTarget
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.message import Message
from reportgen.i18n.text import slice_key
from reportgen.metrics.metric import Key
from reportgen.results.records import (
    Evaluation,
    Finding,
    FoundSlice,
    Slice,
    SliceSearch,
    UnsearchedColumn,
)
from reportgen.stats.intervals import z_score
from reportgen.stats.significance import SliceValues, mean_of_the_rest, normal_is_lower, proportion_is_lower

# Below this many cases of a class, the far tail of AUC's normal approximation cannot be trusted.
_CASES_FOR_AUC = 20


class _TestedMetric(NamedTuple):
    """What the slices of a slicing are tested on: a rate at an operating point, or AUC."""

    metric: str
    point: str | None = None


class _Sample(NamedTuple):
    slice: Slice
    cases: int
    value: float
    weight: float
    spread: float  # a proportion's 1 / trials, or AUC's variance
    degrees: float | None


class _Shortfall(NamedTuple):
    sample: _Sample
    size: float
    explanation: Message


_Samples = defaultdict[_TestedMetric, list[_Sample]]


class _ModelSlicing(NamedTuple):
    dataset: str
    slicing: int
    model: str


class WeakSlices:
    """Finds the declared slices on which a model is worse than on the rest, beyond noise.

    It collects the slices of every dataset, so that one adjustment covers the whole report.
    """

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._samples: dict[_ModelSlicing, _Samples] = {}
        self._ratings: dict[tuple[str, int], bool] = {}  # by dataset and slicing

    def add(self, estimates: ModelEstimates) -> None:
        task = self._plan.task
        if estimates.slice_id is None or self._plan.confidence is None:
            return
        slicing, _ = estimates.slice_id
        if self._is_rating(estimates.dataset_stats, slicing):
            return
        samples = self._samples.setdefault(
            _ModelSlicing(estimates.dataset_stats.dataset, slicing, estimates.model.name), defaultdict(list)
        )
        names, cases = estimates.dataset_stats.slices[estimates.slice_id], estimates.size
        of_answered = of_answered_cases(estimates)
        for point in estimates.model.points:
            for name, weight in task.rates_of_slices(estimates.labels).items():
                rate = estimates.at[point.name][Key(name)]
                if trials := estimates.sampling.trials(rate):
                    answered = estimates.at[point.name][Key("coverage")].value if name in of_answered else 1
                    samples[_TestedMetric(name, point.name)].append(
                        _Sample(names, cases, rate.value, weight * answered, 1 / trials, rate.df)
                    )
        auc = estimates.overall.get(Key("roc_auc"))
        if (
            auc is None
            or task.positive is None
            or estimates.dataset_stats.cases(estimates.slice_id).min() < _CASES_FOR_AUC
        ):
            return
        if auc.variance is None:
            return
        # Few clusters are as bad as few cases. Few folds are not, since each value rests on many cases.
        if estimates.dataset_stats.cross_validation or (auc.df or math.inf) >= _CASES_FOR_AUC - 1:
            sample = _Sample(names, cases, auc.value, estimates.labels.weight[task.positive], auc.variance, auc.df)
            samples[_TestedMetric("roc_auc")].append(sample)

    def _is_rating(self, dataset_stats: DatasetStats, slicing: int) -> bool:
        """Whether the slices are grades. Any model finds nothing in the safest, which is no weakness."""
        if (dataset_stats.dataset, slicing) not in self._ratings:
            self._ratings[dataset_stats.dataset, slicing] = follows_the_scores(dataset_stats, slicing)
        return self._ratings[dataset_stats.dataset, slicing]

    def findings(self) -> Iterator[Finding]:
        if self._plan.confidence is None:
            return
        tests = 0
        for samples in self._samples.values():
            tests += sum(len(of_slices) for of_slices in samples.values() if len(of_slices) > 1)
        alpha = (1 - self._plan.confidence.level) / max(tests, 1)  # Bonferroni
        for (dataset, _, model), samples in self._samples.items():
            for shortfall in _worst_shortfalls(samples, alpha):
                names, cases = shortfall.sample.slice, shortfall.sample.cases
                if cases >= self._plan.min_slice:
                    message = Message(
                        "slice_worse", model=model, slice=names, count=cases, evidence=shortfall.explanation
                    )
                    yield Finding(code=message.code, dataset=dataset, model=model, slice=names, message=message)


def add_search(results: Evaluation, searched: Searched) -> None:
    """Adds the records and findings of `find_slices`."""
    dataset_plan = searched.dataset_plans[0]
    with_points = {model.name for part in searched.dataset_plans for model in part.models if model.main_point}
    search = SliceSearch(
        dataset=dataset_plan.dataset,
        columns=searched.columns,
        left_out=[UnsearchedColumn(column=column, reason=reason) for column, reason in searched.left_out.items()],
        models_left_out=[model.name for model in dataset_plan.models if model.name not in with_points],
        tests=searched.tests,
        least_cases=LEAST_CASES,
    )
    found = [_found_slice(searched, target, hit) for target, hit in searched.hits]
    results.slice_searches.append(search)
    results.weak_slices += found
    results.findings += _found_slice_findings(found)
    results.findings += _search_findings(search, chosen=searched.chosen)


def _worst_shortfalls(samples: _Samples, alpha: float) -> list[_Shortfall]:
    """The worst shortfall of each weak slice, the largest first."""
    found: list[_Shortfall] = []
    for tested, of_slices in samples.items():
        found += _shortfalls(tested, of_slices, alpha)
    worst: dict[object, _Shortfall] = {}
    # Rounded, so that every engine orders equal ones alike.
    for shortfall in sorted(found, key=lambda shortfall: -round(shortfall.size, 12)):
        worst.setdefault(slice_key(shortfall.sample.slice), shortfall)
    return list(worst.values())


def _shortfalls(tested: _TestedMetric, samples: list[_Sample], alpha: float) -> Iterator[_Shortfall]:
    if len(samples) < 2:
        return
    spreads = [sample.spread * _allowance(sample.degrees, alpha) for sample in samples]
    own = SliceValues(np.array([sample.value for sample in samples]), np.array(spreads))
    others = mean_of_the_rest(own, np.array([sample.weight for sample in samples]))
    is_lower = proportion_is_lower if tested.point else normal_is_lower
    for index in np.flatnonzero(is_lower(own, others, alpha)).tolist():
        value, rest = samples[index].value, float(others.value[index])
        if tested.point:
            explanation = Message("rate_against_rest", metric=tested.metric, point=tested.point, value=value, rest=rest)
        else:
            explanation = Message("auc_against_rest", value=value, rest=rest)
        yield _Shortfall(samples[index], rest - value, explanation)


def _allowance(degrees: float | None, alpha: float) -> float:
    """The factor (t / z)² in that far tail for a variance that is itself unsure, as Korn and Graubard use it."""
    if degrees is None:
        return 1.0
    level = 1 - min(2 * alpha, 0.5)
    return (z_score(level, degrees) / z_score(level)) ** 2


def _found_slice(searched: Searched, target: SearchTarget, hit: SearchHit) -> FoundSlice:
    dataset_plan = searched.dataset_plans[target.problem]
    candidate, klass = hit.region
    task, classes = dataset_plan.plan.task, dataset_plan.plan.classes
    class_name = dataset_plan.tag.name if dataset_plan.tag else None
    if klass is None:
        metric = "accuracy"
    elif task.positive is None and classes:
        metric, class_name = "recall", classes[klass]
    else:
        metric = "recall" if klass == task.positive else "specificity"
    inside, outside = hit.inside, hit.outside
    return FoundSlice(
        dataset=dataset_plan.dataset,
        model=target.model.name,
        slice={searched.columns[axis]: condition.name for axis, condition in candidate},
        class_=class_name,
        average=None,
        operating_point=target.point.name,
        metric=metric,
        value=1 - inside.rate.item(),
        rest=1 - outside.rate.item(),
        cases=round(hit.cases / searched.repeats),
        tested_cases=round(inside.all.cases.item() / searched.repeats),
        errors=round(inside.wrong.cases.item() / searched.repeats),
        share_of_tested=(inside.all.weight / (inside.all.weight + outside.all.weight)).item(),
        share_of_errors=(inside.wrong.weight / (inside.wrong.weight + outside.wrong.weight)).item(),
        # Further digits would differ between engines.
        p_adjusted=float(f"{math.exp(hit.log_p + searched.log_adjustment):.3g}"),
    )


def _found_slice_findings(found: list[FoundSlice]) -> Iterator[Finding]:
    """A finding for each model about its clearest slice, at the first operating point that has any."""
    for model in dict.fromkeys(record.model for record in found):
        own = [record for record in found if record.model == model]
        own = [record for record in own if record.operating_point == own[0].operating_point]
        first = min(own, key=lambda record: record.p_adjusted)
        message = Message(
            "found_weak_slice_of_class" if first.class_ else "found_weak_slice",
            model=model,
            slice=first.slice,
            metric=first.metric,
            of_class=first.class_,
            point=first.operating_point,
            value=first.value,
            rest=first.rest,
            errors=first.share_of_errors,
            others=[Message("more_weak_slices", count=len(own) - 1)] if len(own) > 1 else [],
        )
        yield Finding(code="weak_slice_found", dataset=first.dataset, model=model, slice=first.slice, message=message)


def _search_findings(search: SliceSearch, *, chosen: bool) -> Iterator[Finding]:
    if chosen:
        for left_out in search.left_out:
            message = Message("column_not_searched", column=left_out.column, reason=left_out.reason)
            yield Finding(code=message.code, dataset=search.dataset, message=message)
    if not search.tests:
        message = Message("nothing_searched")
        yield Finding(code=message.code, dataset=search.dataset, level="note", message=message)
