"""Means of a per-class metric. One function serves every kind of metric and every task."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, dot
from reportgen.stats.inference.statistic import Span, Statistic
from reportgen.words.message import Message

NO_CLASS = Message("no_class_defined")


class ClassMean(NamedTuple):
    value: float
    weights: Floats  # of each class, zero for those left out
    drift: Floats  # how one more case of each class moves the mean, by shifting the weights
    left_out: tuple[int, ...]


def class_mean(values: Floats, class_mass: Floats, *, weighted: bool) -> ClassMean | None:
    """The mean covers the classes that occur in the labels and for which the metric is defined."""
    covered = (class_mass > 0) & ~np.isnan(values)
    if not covered.any():
        return None
    sizes = np.where(covered, class_mass if weighted else 1.0, 0.0)
    total = sizes.sum()
    mean = dot(np.where(covered, values, 0), sizes) / total
    drift = np.where(covered, values - mean, 0) / total if weighted else np.zeros(len(values))
    left_out = tuple(np.flatnonzero(~covered).tolist())
    return ClassMean(float(mean), sizes / total, drift, left_out)


def mean_of_statistics(mean: ClassMean, of_classes: Sequence[Statistic], span: Span) -> Statistic:
    """It is as far from exact as its parts make it, and what keeps one of them from an interval keeps it too."""
    return Statistic(
        span.clip(mean.value),
        left_out=mean.left_out,
        error_bound=dot(mean.weights, np.array([statistic.error_bound for statistic in of_classes])),
        no_interval=next((statistic.no_interval for statistic in of_classes if statistic.no_interval), None),
        bias=next((statistic.bias for statistic in of_classes if statistic.bias), None),
    )
