"""Which cluster each row is in. A cluster is known by a 64-bit hash of its id, which is the same in every batch."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reportgen.stats.arrays import Ints, stretches

Keys = NDArray[np.uint64]

_QUICKER_BY_SEARCH = 4096  # clusters


class ClusterKeys:
    """The distinct keys of many batches. Once all is merged, they number the clusters."""

    def __init__(self) -> None:
        self._known = _SortedKeys(np.empty(0, np.uint64))
        self._waiting: list[Keys] = []  # sorted runs

    def add(self, keys: Keys) -> None:
        # Most rows are of clusters that are known by now, and need no sorting.
        others = [self._known.others_among(keys[few]) for few in stretches(len(keys))]
        self._wait([_distinct(np.sort(np.concatenate([keys[:0], *others])))])

    def merge(self, other: ClusterKeys) -> None:
        self._wait([other._known.keys, *other._waiting])

    def _wait(self, runs: list[Keys]) -> None:
        self._waiting += [run for run in runs if len(run)]
        if sum(map(len, self._waiting)) > len(self._known.keys) / 2:  # so that small batches do not each sort all keys
            self._all()

    def _all(self) -> _SortedKeys:
        if self._waiting:
            runs = np.concatenate([self._known.keys, *self._waiting])
            self._known = _SortedKeys(_distinct(np.sort(runs, kind="stable")))  # which makes use of their order
            self._waiting = []
        return self._known

    def __len__(self) -> int:
        return len(self._all().keys)

    def numbers(self, keys: Keys) -> Ints:
        """Of keys that it holds."""
        return self._all().places(keys)


class _SortedKeys:
    def __init__(self, keys: Keys) -> None:
        self.keys = keys

    def others_among(self, keys: Keys) -> Keys:
        if not len(self.keys):
            return keys
        return keys[self.keys.take(self.places(np.minimum(keys, self.keys[-1]))) != keys]

    def places(self, keys: Keys) -> Ints:
        """As `searchsorted`, for keys that are no higher than the last."""
        if len(self.keys) < _QUICKER_BY_SEARCH:
            return self.keys.searchsorted(keys)
        places = self._bucket_starts.take(self._bucket(keys)).astype(np.intp)
        further = np.flatnonzero(self.keys.take(places) < keys)
        while len(further):
            places[further] += 1
            further = further[self.keys[places[further]] < keys[further]]
        return places

    def _bucket(self, keys: Keys) -> Ints:
        """Hashes spread evenly, so their first bits put most of them in a bucket of their own."""
        return (keys >> np.uint64(63 - len(self.keys).bit_length())).view(np.int64)

    @cached_property
    def _bucket_starts(self) -> Ints:
        return np.cumsum(np.bincount(self._bucket(self.keys) + 1), dtype=np.int32)


def _distinct(ordered: Keys) -> Keys:
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return ordered[is_first]
