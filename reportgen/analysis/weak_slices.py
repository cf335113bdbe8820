"""Slices on which a model is worse than on the rest, beyond noise."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.analysis.bands import follows_the_scores
from reportgen.measure.measurements import Measurements
from reportgen.measure.plan import Plan
from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.metric import Key
from reportgen.results.records import Finding, Slice
from reportgen.stats.inference import against_rest
from reportgen.stats.inference.against_rest import Measures
from reportgen.stats.inference.intervals import z_score
from reportgen.words.message import Message
from reportgen.words.text import slice_key

# Below this many cases of a class, the far tail of AUC's normal approximation cannot be trusted.
_CASES_FOR_AUC = 20


class Tried(NamedTuple):
    """What the slices of a slicing are tested on: a rate at an operating point, or AUC."""

    metric: str
    point: str | None = None


class Sample(NamedTuple):
    slice: Slice
    cases: int
    value: float
    mass: float
    spread: float  # a proportion's 1 / trials, or AUC's variance
    degrees: float | None


class Shortfall(NamedTuple):
    sample: Sample
    size: float
    evidence: Message


Samples = defaultdict[Tried, list[Sample]]


class Sliced(NamedTuple):
    dataset: str
    slicing: int
    model: str


class WeakSlices:
    """It collects the slices of every dataset, so that one adjustment covers the whole report."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._samples: dict[Sliced, Samples] = {}
        self._ratings: dict[tuple[str, int], bool] = {}  # by dataset and slicing

    def add(self, card: ModelEstimates) -> None:
        task = self._plan.task
        if card.segment is None or self._plan.confidence is None:
            return
        slicing, _ = card.segment
        if self._is_rating(card.measured, slicing):
            return
        samples = self._samples.setdefault(Sliced(card.measured.dataset, slicing, card.model.name), defaultdict(list))
        names, cases = card.measured.slices[card.segment], card.size
        for point in card.model.points:
            for name, mass in task.rates_of_slices(card.labels).items():
                rate = card.at[point.name][Key(name)]
                if trials := card.sampling.trials(rate):
                    samples[Tried(name, point.name)].append(Sample(names, cases, rate.value, mass, 1 / trials, rate.df))
        auc = card.overall.get(Key("roc_auc"))
        if auc is None or task.positive is None or card.measured.cases(card.segment).min() < _CASES_FOR_AUC:
            return
        if auc.variance is None:
            return
        # Few clusters are as bad as few cases. Few folds are not, since each value rests on many cases.
        if card.measured.folding or (auc.df or math.inf) >= _CASES_FOR_AUC - 1:
            sample = Sample(names, cases, auc.value, card.labels.mass[task.positive], auc.variance, auc.df)
            samples[Tried("roc_auc")].append(sample)

    def _is_rating(self, measured: Measurements, slicing: int) -> bool:
        """Any model finds nothing in the safest grade and flags all of the worst, which is no weakness."""
        if (measured.dataset, slicing) not in self._ratings:
            self._ratings[measured.dataset, slicing] = follows_the_scores(measured, slicing)
        return self._ratings[measured.dataset, slicing]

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
                    message = Message("slice_worse", model=model, slice=names, count=cases, evidence=shortfall.evidence)
                    yield Finding(code=message.code, dataset=dataset, model=model, slice=names, message=message)


def _worst_shortfalls(samples: Samples, alpha: float) -> list[Shortfall]:
    """One for each weak slice, the largest first."""
    found: list[Shortfall] = []
    for tried, of_slices in samples.items():
        found += _shortfalls(tried, of_slices, alpha)
    worst: dict[object, Shortfall] = {}
    # Rounded, so that every engine orders equal ones alike.
    for shortfall in sorted(found, key=lambda shortfall: -round(shortfall.size, 12)):
        worst.setdefault(slice_key(shortfall.sample.slice), shortfall)
    return list(worst.values())


def _shortfalls(tried: Tried, samples: list[Sample], alpha: float) -> Iterator[Shortfall]:
    if len(samples) < 2:
        return
    spreads = [sample.spread * _allowance(sample.degrees, alpha) for sample in samples]
    own = Measures(np.array([sample.value for sample in samples]), np.array(spreads))
    others = against_rest.of_the_rest(own, np.array([sample.mass for sample in samples]))
    is_lower = against_rest.proportion_is_lower if tried.point else against_rest.normal_is_lower
    for index in np.flatnonzero(is_lower(own, others, alpha)).tolist():
        value, rest = samples[index].value, float(others.value[index])
        if tried.point:
            evidence = Message("rate_against_rest", metric=tried.metric, point=tried.point, value=value, rest=rest)
        else:
            evidence = Message("auc_against_rest", value=value, rest=rest)
        yield Shortfall(samples[index], rest - value, evidence)


def _allowance(degrees: float | None, alpha: float) -> float:
    """For a variance that is itself unsure, as Korn and Graubard shrink a survey's size: (t / z)² in that far tail."""
    if degrees is None:
        return 1.0
    level = 1 - min(2 * alpha, 0.5)
    return (z_score(level, degrees) / z_score(level)) ** 2
