"""A table of few columns, with a place for every cluster in each."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike

from reportgen.stats.arrays import Floats, Ints, stretches
from reportgen.stats.clusters.table import ClusterTable, Correction, effective_counts, factors_of


class DenseTable(ClusterTable):
    def __init__(self, clusters: int, width: int, weight_type: DTypeLike) -> None:
        super().__init__(clusters, width)
        self._mass = np.zeros((width, clusters), weight_type)

    def add(self, cluster: Ints, column: Ints, mass: Floats | None) -> None:
        places = column.astype(np.intp) * self.clusters + cluster
        np.add.at(self._mass.ravel(), places, self._mass.dtype.type(1) if mass is None else mass)

    def merge(self, other: DenseTable) -> None:
        self._mass += other._mass

    @cached_property
    def columns(self) -> Ints:
        return np.flatnonzero(self._mass.any(axis=1))

    def _correction(self, sides: Ints) -> Correction:
        mirrored = self._kept(1 - sides) if sides.min() == 0 and sides.max() == 1 else None
        if mirrored:  # as for recall and specificity
            return Correction(sides, mirrored.factors[::-1], mirrored.clusters[::-1], mirrored.effective[::-1])
        shares = np.zeros((int(sides.max()) + 1, self.clusters))
        for column, side in zip(self.columns, sides, strict=True):
            shares[side] += self._mass[column]
        totals = shares.sum(axis=1, keepdims=True)
        shares /= np.where(totals > 0, totals, 1)
        clusters = np.array([np.count_nonzero(of_side > 0) for of_side in shares])
        effective = effective_counts(np.einsum("sg,sg->s", shares, shares))
        for of_side in shares:  # in place, to spare memory
            for few in stretches(self.clusters):
                of_side[few] = factors_of(of_side[few])
        return Correction(sides, shares, clusters, effective)

    def factors_of_rows(self, correction: Correction, cluster: Ints, column: Ints) -> Floats:
        start_of_side = np.zeros(self.width, np.intp)
        start_of_side[self.columns] = correction.sides.astype(np.intp) * self.clusters
        factors: Floats = correction.factors.take(start_of_side.take(column) + cluster)
        return factors

    def summed(self, influence: Floats, correction: Correction) -> Floats:
        sums = np.zeros(self.clusters)
        for few in stretches(self.clusters):
            for column, side, slope in zip(self.columns, correction.sides, influence, strict=True):
                if slope:
                    sums[few] += slope * self._mass[column, few] * correction.factors[side, few]
        return sums
