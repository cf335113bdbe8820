"""Which cases a number sets against each other. That decides its correction and its degrees of freedom."""

from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.clusters.table import Correction


class Sides(NamedTuple):
    """With neither field, all cases are on one side."""

    klass: int | None = None  # this class and the rest
    every_class: bool = False  # as in a macro average

    def of(self, true: Ints) -> Ints:
        if self.klass is not None:
            return (true == self.klass).astype(np.intp)
        return true if self.every_class else np.zeros(len(true), np.intp)

    def degrees(self, correction: Correction) -> float:
        if self.every_class:
            return degrees_of_a_mean(correction.clusters, correction.effective)
        present = np.flatnonzero(correction.clusters).tolist()
        return min(degrees_of_a_side(correction.clusters[side], correction.effective[side]) for side in present)


def degrees_of_a_side(clusters: int, effective: float) -> float:
    """Zero for a single cluster, which gives no interval."""
    if clusters < 2:
        return 0.0
    return max(float(effective) - 1, 1.0)


def degrees_of_a_mean(clusters: Ints, effective: Floats) -> float:
    """Satterthwaite's, over sides that weigh the same and whose variances fall with their clusters.

    They are never more than the largest side has, since the same clusters may make up every side.
    """
    sizes = effective[clusters > 1]
    if len(sizes) < min(int(np.count_nonzero(clusters)), 2) or not len(sizes):
        return 0.0
    degrees = np.maximum(sizes - 1, 1)
    return float(min((1 / sizes).sum() ** 2 / (1 / (sizes**2 * degrees)).sum(), degrees.max()))
