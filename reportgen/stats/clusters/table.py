"""The weight that each cluster has in each of some columns: the classes, or the cells of a matrix."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

import numpy as np

from reportgen.stats.arrays import Floats, Ints

_CORRECTIONS_KEPT = 8


class Correction(NamedTuple):
    """For a number that sets some *sides* against each other, such as the positives and the negatives.

    The more of a side a cluster holds, the nearer the number lies to that cluster, and the less its influences show
    of how clusters vary. Dividing them by √(1 − its share) undoes that, as in the HC2 sandwich.
    """

    sides: Ints  # of each column
    factors: Floats  # laid out as its table likes
    clusters: Ints  # for each side, how many clusters have a part in it
    effective: Floats  # and how many equal ones they are worth


def factors_of(shares: Floats) -> Floats:
    """A cluster that is all of its side has nothing to vary from."""
    rest = 1 - shares
    rest[rest <= 0] = 1
    factors: Floats = 1 / np.sqrt(rest)
    return factors


def effective_counts(squared_shares: Floats) -> Floats:
    counts: Floats = np.divide(1, squared_shares, out=np.zeros(len(squared_shares)), where=squared_shares > 0)
    return counts


def _as_key(sides: Ints) -> bytes:
    return sides.astype(np.int32).tobytes()


class ClusterTable(ABC):
    """Read it only once all is added and merged."""

    def __init__(self, clusters: int, width: int) -> None:
        self.clusters, self.width = clusters, width
        self._corrections: dict[bytes, Correction] = {}

    @abstractmethod
    def add(self, cluster: Ints, column: Ints, mass: Floats | None) -> None: ...

    @abstractmethod
    def merge(self, other: Self) -> None: ...

    @property
    @abstractmethod
    def columns(self) -> Ints:
        """Those that hold a row. An array "for each column" follows these."""

    def correction(self, sides: Ints) -> Correction:
        """`sides` numbers the side that each column is on. The last few are kept, since many metrics share one."""
        correction = self._kept(sides)
        if correction is None:
            if len(self._corrections) == _CORRECTIONS_KEPT:
                del self._corrections[next(iter(self._corrections))]
            correction = self._corrections[_as_key(sides)] = self._correction(sides)
        return correction

    def forget_corrections(self) -> None:
        """Each is as large as a part of the table."""
        self._corrections.clear()

    def _kept(self, sides: Ints) -> Correction | None:
        return self._corrections.get(_as_key(sides))

    @abstractmethod
    def _correction(self, sides: Ints) -> Correction: ...

    @abstractmethod
    def factors_of_rows(self, correction: Correction, cluster: Ints, column: Ints) -> Floats:
        """Of rows that the table has counted."""

    @abstractmethod
    def summed(self, influence: Floats, correction: Correction) -> Floats:
        """Each cluster's corrected influence, from that of one unit of weight in each column."""
