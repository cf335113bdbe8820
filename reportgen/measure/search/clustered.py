"""What a candidate's cases are worth when they come in clusters. It takes a look at the rows for each candidate."""

from typing import NamedTuple

import numpy as np

from reportgen.measure.search.rows import SearchRows
from reportgen.stats.arrays import Ints, Mask
from reportgen.stats.search.errors import ByCluster
from reportgen.stats.search.lattice import Candidate, rows_in

# A slice of fewer would show how the model does on one patient or device.
LEAST_CLUSTERS = 5


class Worth(NamedTuple):
    """In trials. Both are 0 if either side has too few clusters."""

    inside: float
    outside: float


class ClusteredCases:
    """The `chosen` rows of one quarry: those of one class, or of all."""

    def __init__(self, rows: SearchRows, cluster: Ints, wrong: Mask, chosen: Mask) -> None:
        taken = np.flatnonzero(chosen)
        weights = rows.weights.take(taken)
        self._levels = rows.levels.take(taken, axis=1)
        self._mass = np.ones(len(taken)) if weights.mass is None else weights.mass
        self._squares = self._mass if weights.squares is None else weights.squares
        # The clusters that occur among these rows are numbered anew from 0, without a sort.
        occurs = np.bincount(cluster[taken]) > 0
        self._cluster = (occurs.cumsum() - 1)[cluster[taken]]
        self._clusters = int(occurs.sum())
        self._wrong_mass = self._mass * wrong[taken]
        self._whole = ByCluster.of(self._cluster, self._clusters, self._mass, self._wrong_mass)
        self._all_squares = float(self._squares.sum())
        residuals = wrong[taken] - self._wrong_mass.sum() / self._mass.sum()
        self._correlation = self._whole.correlation(self._all_squares, float((self._squares * residuals**2).sum()))

    def worth(self, candidate: Candidate, tail: float) -> Worth:
        rows = np.flatnonzero(rows_in(candidate, self._levels))
        inside = ByCluster.of(self._cluster[rows], self._clusters, self._mass[rows], self._wrong_mass[rows])
        outside = self._whole.without(inside)
        if min(np.count_nonzero(inside.mass), np.count_nonzero(outside.mass)) < LEAST_CLUSTERS:
            return Worth(0, 0)
        squares = float(self._squares[rows].sum())
        return Worth(
            inside.trials(squares, self._correlation, tail),
            outside.trials(max(self._all_squares - squares, 0), self._correlation, tail),
        )
