"""Sums by cluster, for cluster-robust variances. A cluster is known in every batch by a 64-bit hash of its id."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Keys, ratio_or_zero, stretches, total_by
from reportgen.stats.calibration import BINS

_QUICKER_BY_SEARCH = 4096  # clusters

_CORRECTIONS_KEPT = 8


class ClusterKeys:
    """The distinct keys of many batches. Once all is merged, they number the clusters."""

    def __init__(self) -> None:
        self._known: Keys = np.empty(0, np.uint64)  # sorted
        self._waiting: list[Keys] = []  # sorted runs
        self._bucket_starts: Ints | None = None

    def add(self, keys: Keys) -> None:
        if len(self._known):  # most rows are of clusters that are known by now, and need no sorting
            keys = keys[self._known.take(self._places(np.minimum(keys, self._known[-1]))) != keys]
        self._wait([_distinct(np.sort(keys))])

    def merge(self, other: Self) -> None:
        self._wait([other._known, *other._waiting])

    def __len__(self) -> int:
        self._join_runs()
        return len(self._known)

    def numbers(self, keys: Keys) -> Ints:
        """The number of each key's cluster. Every key must have been added."""
        self._join_runs()
        return self._places(keys)

    def _wait(self, runs: list[Keys]) -> None:
        self._waiting += [run for run in runs if len(run)]
        if sum(map(len, self._waiting)) > len(self._known) / 2:  # so that small batches do not each sort all keys
            self._join_runs()

    def _join_runs(self) -> None:
        if self._waiting:  # a stable sort makes use of their order
            self._known = _distinct(np.sort(np.concatenate([self._known, *self._waiting]), kind="stable"))
            self._waiting, self._bucket_starts = [], None

    def _places(self, keys: Keys) -> Ints:
        """The position of each key among the known, as `searchsorted` gives it. None may be higher than the last."""
        known = self._known
        if len(known) < _QUICKER_BY_SEARCH:
            return known.searchsorted(keys)
        # A key's first bits are its bucket. Hashes spread evenly, so most get one of their own.
        shift = np.uint64(63 - len(known).bit_length())
        if self._bucket_starts is None:
            self._bucket_starts = np.cumsum(np.bincount((known >> shift).view(np.int64) + 1), dtype=np.int32)
        places = self._bucket_starts.take((keys >> shift).view(np.int64)).astype(np.intp)
        further = np.flatnonzero(known.take(places) < keys)
        while len(further):
            places[further] += 1
            further = further[known[places[further]] < keys[further]]
        return places


class Correction(NamedTuple):
    """The HC2 correction of a number that compares *groups* of cases, such as the positives and the negatives.

    The more of a group a cluster holds, the nearer the number lies to that cluster, and the less its influences show of
    how clusters vary. Dividing them by √(1 − its share) undoes that.
    """

    groups: Ints  # of each column
    factors: Floats  # laid out as its table likes
    clusters: Ints  # for each group, how many clusters have a part in it
    effective: Floats  # and their effective number


class ClusterTable(ABC):
    """The weight of each cluster in each class, or each cell of a matrix. Read it only once all is merged."""

    def __init__(self, clusters: int, width: int) -> None:
        self.clusters, self.width = clusters, width
        self._corrections: dict[bytes, Correction] = {}

    @abstractmethod
    def add(self, cluster: Ints, column: Ints, weight: Floats | None) -> None: ...

    @abstractmethod
    def merge(self, other: Self) -> None: ...

    @property
    @abstractmethod
    def columns(self) -> Ints:
        """The columns that hold a row. An array "for each column" follows these."""

    def correction(self, groups: Ints) -> Correction:
        """The correction where `groups` numbers each column's group. The last few are kept: many metrics share one."""
        key = groups.astype(np.int32).tobytes()
        if key not in self._corrections:
            if len(self._corrections) == _CORRECTIONS_KEPT:
                del self._corrections[next(iter(self._corrections))]
            self._corrections[key] = self._correction(groups)
        return self._corrections[key]

    def forget_corrections(self) -> None:
        """Frees the kept corrections, each of which is as large as a part of the table."""
        self._corrections.clear()

    @abstractmethod
    def _correction(self, groups: Ints) -> Correction: ...

    @abstractmethod
    def factors_of_rows(self, correction: Correction, cluster: Ints, column: Ints) -> Floats:
        """The correction factor of each row. The table must have counted these rows."""

    @abstractmethod
    def summed(self, influence: Floats, correction: Correction) -> Floats:
        """Each cluster's corrected influence, from that of one unit of weight in each column."""


class DenseTable(ClusterTable):
    """A table of few columns, with a place for every cluster in each."""

    def __init__(self, clusters: int, width: int, weight_type: DTypeLike) -> None:
        super().__init__(clusters, width)
        self._weight = np.zeros((width, clusters), weight_type)

    def add(self, cluster: Ints, column: Ints, weight: Floats | None) -> None:
        places = column.astype(np.intp) * self.clusters + cluster
        np.add.at(self._weight.ravel(), places, self._weight.dtype.type(1) if weight is None else weight)

    def merge(self, other: Self) -> None:
        self._weight += other._weight

    @cached_property
    def columns(self) -> Ints:
        return np.flatnonzero(self._weight.any(axis=1))

    def _correction(self, groups: Ints) -> Correction:
        shares = np.zeros((int(groups.max()) + 1, self.clusters))
        for column, group in zip(self.columns, groups, strict=True):
            shares[group] += self._weight[column]
        totals = shares.sum(axis=1, keepdims=True)
        shares /= np.where(totals > 0, totals, 1)
        clusters = np.array([np.count_nonzero(of_group > 0) for of_group in shares])
        effective = ratio_or_zero(1, np.einsum("sg,sg->s", shares, shares))
        for of_group in shares:  # in place, to spare memory
            for few in stretches(self.clusters):
                of_group[few] = _factors_of(of_group[few])
        return Correction(groups, shares, clusters, effective)

    def factors_of_rows(self, correction: Correction, cluster: Ints, column: Ints) -> Floats:
        start_of_group = np.zeros(self.width, np.intp)
        start_of_group[self.columns] = correction.groups.astype(np.intp) * self.clusters
        return correction.factors.take(start_of_group.take(column) + cluster)

    def summed(self, influence: Floats, correction: Correction) -> Floats:
        sums = np.zeros(self.clusters)
        for few in stretches(self.clusters):
            for column, group, slope in zip(self.columns, correction.groups, influence, strict=True):
                if slope:
                    sums[few] += slope * self._weight[column, few] * correction.factors[group, few]
        return sums


class SparseTable(ClusterTable):
    """A table of many columns, with an *entry* for each pair of a cluster and a column that holds a row."""

    def __init__(self, clusters: int, width: int) -> None:
        super().__init__(clusters, width)
        # Places in the flattened table, and their weights. Those of the first run are distinct and sorted.
        self._runs: list[tuple[Ints, Floats]] = [(np.empty(0, np.int64), np.empty(0))]
        self._waiting = 0

    def _places(self, cluster: Ints, column: Ints) -> Ints:
        return cluster.astype(np.int64) * self.width + column

    def add(self, cluster: Ints, column: Ints, weight: Floats | None) -> None:
        self._wait(self._places(cluster, column), np.ones(len(cluster)) if weight is None else weight)

    def merge(self, other: Self) -> None:
        self._wait(*other._entries())

    def _wait(self, places: Ints, weight: Floats) -> None:
        self._runs.append((places, weight))
        self._waiting += len(places)
        if self._waiting > 2 * len(self._runs[0][0]):  # so that many small batches do not each rebuild the table
            self._entries()

    def _entries(self) -> tuple[Ints, Floats]:
        if len(self._runs) > 1:
            places, weights = zip(*self._runs, strict=True)
            distinct, entry = np.unique(np.concatenate(places), return_inverse=True)
            self._runs, self._waiting = [(distinct, total_by(entry, np.concatenate(weights), len(distinct)))], 0
        return self._runs[0]

    @cached_property
    def _cluster_of_entry(self) -> Ints:
        return self._entries()[0] // self.width

    @cached_property
    def _columns(self) -> tuple[Ints, Ints]:
        """The columns that hold a row, and each entry's position among them."""
        return np.unique(self._entries()[0] % self.width, return_inverse=True)

    @property
    def columns(self) -> Ints:
        return self._columns[0]

    def collapsed(self, groups: Ints, width: int) -> DenseTable:
        """A narrow table in which each column has been added to that of its group."""
        table = DenseTable(self.clusters, width, float)
        table.add(self._cluster_of_entry, groups[self._columns[1]], self._entries()[1])
        return table

    def _correction(self, groups: Ints) -> Correction:
        count = int(groups.max()) + 1
        # A *part* is what one cluster has of one group.
        parts, part_of_entry = np.unique(self._cluster_of_entry * count + groups[self._columns[1]], return_inverse=True)
        group_of_part = parts % count
        shares = total_by(part_of_entry, self._entries()[1], len(parts))
        shares /= total_by(group_of_part, shares, count)[group_of_part]
        effective = ratio_or_zero(1, total_by(group_of_part, shares * shares, count))
        clusters = np.bincount(group_of_part, minlength=count)
        return Correction(groups, _factors_of(shares)[part_of_entry], clusters, effective)

    def factors_of_rows(self, correction: Correction, cluster: Ints, column: Ints) -> Floats:
        return correction.factors[self._entries()[0].searchsorted(self._places(cluster, column))]

    def summed(self, influence: Floats, correction: Correction) -> Floats:
        of_entries = influence[self._columns[1]] * self._entries()[1] * correction.factors
        return total_by(self._cluster_of_entry, of_entries, self.clusters)


class BinTable(DenseTable):
    """Each cluster's misses and hits in each calibration bin, in the columns of `bin_and_outcome`."""

    @cached_property
    def rate_covariance(self) -> tuple[Floats, list[float]]:
        """The cluster-robust covariance of the bins' observed rates, and each one's degrees of freedom."""
        misses, hits = self._weight[0::2], self._weight[1::2]
        hits_of_bin = hits.sum(axis=1, keepdims=True, dtype=float)
        sizes = hits_of_bin + misses.sum(axis=1, keepdims=True, dtype=float)
        sizes[sizes == 0] = 1
        rates = hits_of_bin / sizes
        covariance, clusters, squared_shares = np.zeros((BINS, BINS)), np.zeros(BINS, np.intp), np.zeros(BINS)
        # A few clusters at a time: the influences of all of them would be as large as the table.
        for few in stretches(self.clusters, IN_CACHE // BINS):
            shares = (misses[:, few] + hits[:, few]) / sizes
            influences = (hits[:, few] / sizes - rates * shares) * _factors_of(shares)
            covariance += np.einsum("ig,jg->ij", influences, influences)
            clusters += (shares > 0).sum(axis=1)
            squared_shares += np.einsum("ig,ig->i", shares, shares)
        return covariance, list(map(df_of_group, clusters.tolist(), ratio_or_zero(1, squared_shares)))


class ClassGroups(NamedTuple):
    """The groups of classes that a number compares, which decide its correction and its degrees of freedom.

    With neither field, all cases are one group.
    """

    klass: int | None = None  # this class and the rest
    every_class: bool = False  # as in a macro average

    def correction(self, table: ClusterTable, true: Ints) -> tuple[Correction, float]:
        """The correction in a table whose columns have these true classes, and the degrees of freedom."""
        if self.every_class:
            correction = table.correction(true)
            return correction, satterthwaite_df(correction.clusters, correction.effective)
        is_the_class = np.zeros(len(true), bool) if self.klass is None else true == self.klass
        correction = table.correction(is_the_class.astype(np.intp))
        sizes = zip(correction.clusters, correction.effective, strict=True)
        return correction, min(df_of_group(clusters, effective) for clusters, effective in sizes if clusters)


def df_of_group(clusters: int, effective: float) -> float:
    """The degrees of freedom of one group's variance. Zero for a single cluster, which gives no interval."""
    return max(float(effective) - 1, 1.0) if clusters > 1 else 0.0


def satterthwaite_df(clusters: Ints, effective: Floats) -> float:
    """The degrees of freedom of a mean over groups that weigh the same and whose variances fall with their clusters.

    They are never more than the largest group has, since the same clusters may make up every group.
    """
    sizes = effective[clusters > 1]
    if len(sizes) < min(int(np.count_nonzero(clusters)), 2) or not len(sizes):
        return 0.0
    df = np.maximum(sizes - 1, 1)
    return float(min((1 / sizes).sum() ** 2 / (1 / (sizes**2 * df)).sum(), df.max()))


def _factors_of(shares: Floats) -> Floats:
    """The HC2 factor of each share. A cluster that is all of its group has nothing to vary from, and gets 1."""
    rest = 1 - shares
    rest[rest <= 0] = 1
    return 1 / np.sqrt(rest)


def _distinct(ordered: Keys) -> Keys:
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]
