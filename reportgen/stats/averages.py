"""Macro and weighted means of a per-class metric."""

from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, dot

NO_CLASS = "it is undefined for every class"


class ClassMean(NamedTuple):
    value: float
    weights: Floats  # of each class, zero for those left out
    drift: Floats  # how one more case of each class moves the mean, by shifting the weights
    left_out: tuple[int, ...]


def class_weights(values: Floats, class_mass: Floats, average: str) -> ClassMean | None:
    """The mean covers the classes that occur in the labels and for which the metric is defined."""
    covered = (class_mass > 0) & ~np.isnan(values)
    if not covered.any():
        return None
    sizes = np.where(covered, class_mass if average == "weighted" else 1.0, 0.0)
    total = sizes.sum()
    mean = dot(np.where(covered, values, 0), sizes) / total
    drift = np.where(covered, values - mean, 0) / total if average == "weighted" else np.zeros(len(values))
    return ClassMean(float(mean), sizes / total, drift, tuple(np.flatnonzero(~covered).tolist()))
