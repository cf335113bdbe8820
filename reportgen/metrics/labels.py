"""Metrics of the labels alone, and those that need no labels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from math import inf, log, sqrt

import numpy as np

from reportgen.metrics.metric import Direction, Key, Metric, Reads, register
from reportgen.stats.arrays import Totals
from reportgen.stats.statistic import Statistic, proportion


@dataclass(frozen=True, kw_only=True)
class SizeMetric(Metric):
    reads: Reads = "labels"
    better: Direction | None = None
    of_a_class: bool = False


_count = partial(SizeMetric, high=inf, is_count=True)

CASES = _count("cases", "Cases", "N", "Number of cases, whatever their weights.")
POSITIVES = _count("positives", "Positives", "P", "Number of positive cases, whatever their weights.", of_a_class=True)
PREVALENCE = SizeMetric(
    "prevalence", "Prevalence", "(TP + FN) / N", "Share of cases that are positive.", of_a_class=True
)
MAJORITY_ACCURACY = SizeMetric(
    "majority_accuracy",
    "Majority-class accuracy",
    "largest class / N",
    "Accuracy of always guessing the most common class.",
)
PSI = Metric(
    name="psi",
    title="PSI",
    formula="Σ (share − reference's share) · ln(share / reference's share), over the reference's deciles",
    meaning="Population stability index: how far the scores are distributed from those of the `reference` dataset.",
    reads="scores",
    better="lower",
    high=inf,
)
register(CASES, POSITIVES, PREVALENCE, MAJORITY_ACCURACY, PSI)

_OF_OUTPUTS_ALONE = ("cases", "selection_rate", "mean_score", "coverage", PSI.name)


def size_statistics(labels: Totals, classes: Mapping[int, int | None]) -> Iterator[tuple[Key, Statistic]]:
    """The metrics of the labels. `classes` maps each class that has its own to the class in their keys."""
    yield Key(CASES.name), Statistic(float(labels.cases.sum()))
    for klass, in_key in classes.items():
        yield Key(POSITIVES.name, in_key), Statistic(float(labels.cases[klass]))
        yield Key(PREVALENCE.name, in_key), _share(labels, klass)
    # The largest of many alike shares is too high, by about as much as the largest of so many normal values.
    largest = _share(labels, int(labels.weight.argmax()))
    se = sqrt(largest.variance or 0.0)
    rivals = int((labels.weight / labels.weight.sum() >= largest.value - 3 * se).sum()) - 1
    yield Key(MAJORITY_ACCURACY.name), largest._replace(bias=se * sqrt(2 * log(max(rivals, 1))))


def needs_labels(metric: str, average: str | None) -> bool:
    """Whether a metric needs labels. A macro or weighted average does: it covers the classes that occur in them."""
    return metric not in _OF_OUTPUTS_ALONE or average not in (None, "micro")


def _share(labels: Totals, klass: int) -> Statistic:
    rest = np.arange(len(labels.weight)) != klass
    hits, misses = float(labels.weight[klass]), float(labels.weight[rest].sum())
    share = proportion(hits, misses, float(labels.squares[klass]), float(labels.squares[rest].sum()))
    return share._replace(influence=lambda true, _: ((true == klass) - share.value) / (hits + misses))
