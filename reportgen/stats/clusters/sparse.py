"""A table of many columns, with an *entry* for each pair of a cluster and a column that holds a row."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from reportgen.stats.arrays import Floats, Ints, total_by
from reportgen.stats.clusters.dense import DenseTable
from reportgen.stats.clusters.table import ClusterTable, Correction, effective_counts, factors_of


class SparseTable(ClusterTable):
    def __init__(self, clusters: int, width: int) -> None:
        super().__init__(clusters, width)
        # Places in the flattened table, and their weights. Those of the first run are distinct and sorted.
        self._runs: list[tuple[Ints, Floats]] = [(np.empty(0, np.int64), np.empty(0))]
        self._waiting = 0

    def _places(self, cluster: Ints, column: Ints) -> Ints:
        return cluster.astype(np.int64) * self.width + column

    def add(self, cluster: Ints, column: Ints, mass: Floats | None) -> None:
        self._wait(self._places(cluster, column), np.ones(len(cluster)) if mass is None else mass)

    def merge(self, other: SparseTable) -> None:
        self._wait(*other._entries())

    def _wait(self, places: Ints, mass: Floats) -> None:
        self._runs.append((places, mass))
        self._waiting += len(places)
        if self._waiting > 2 * len(self._runs[0][0]):  # so that many small batches do not each rebuild the table
            self._entries()

    def _entries(self) -> tuple[Ints, Floats]:
        if len(self._runs) > 1:
            places, masses = zip(*self._runs, strict=True)
            distinct, entry = np.unique(np.concatenate(places), return_inverse=True)
            self._runs, self._waiting = [(distinct, total_by(entry, np.concatenate(masses), len(distinct)))], 0
        return self._runs[0]

    @cached_property
    def _cluster_of_entry(self) -> Ints:
        return self._entries()[0] // self.width

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        """And each entry's position among them."""
        return np.unique(self._entries()[0] % self.width, return_inverse=True)

    @property
    def columns(self) -> Ints:
        return self._columns[0]

    def collapsed(self, groups: Ints, width: int) -> DenseTable:
        """A narrow table in which each column has been added to that of its group."""
        table = DenseTable(self.clusters, width, float)
        table.add(self._cluster_of_entry, groups[self._columns[1]], self._entries()[1])
        return table

    def _correction(self, sides: Ints) -> Correction:
        count = int(sides.max()) + 1
        # A *part* is what one cluster has of one side.
        parts, part_of_entry = np.unique(self._cluster_of_entry * count + sides[self._columns[1]], return_inverse=True)
        side_of_part = parts % count
        shares = total_by(part_of_entry, self._entries()[1], len(parts))
        shares /= total_by(side_of_part, shares, count)[side_of_part]
        effective = effective_counts(total_by(side_of_part, shares * shares, count))
        return Correction(
            sides, factors_of(shares)[part_of_entry], np.bincount(side_of_part, minlength=count), effective
        )

    def factors_of_rows(self, correction: Correction, cluster: Ints, column: Ints) -> Floats:
        return correction.factors[self._entries()[0].searchsorted(self._places(cluster, column))]

    def summed(self, influence: Floats, correction: Correction) -> Floats:
        of_entries = influence[self._columns[1]] * self._entries()[1] * correction.factors
        return total_by(self._cluster_of_entry, of_entries, self.clusters)
