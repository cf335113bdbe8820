"""Finding unsorted scores among sorted cuts, without the cache misses and wrong guesses of a binary search."""

from __future__ import annotations

import math

import numpy as np

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Mask, stretches

_FEW_CUTS = 256  # among which a binary search is as quick
_BUCKETS_IN_CACHE = 2 * IN_CACHE
_MOST_BUCKETS_FOR_A_CUT = 32
_STEPS_BEFORE_SEARCH = 4
_SMALLEST_BUCKETED = 1e-30  # on a log scale


class CutFinder:
    """The first cut is −inf. Once it has been asked about enough scores, it makes a table and keeps it."""

    def __init__(self, cuts: Floats) -> None:
        self._cuts, self._asked = cuts, 0
        self._table: _Table | None = None

    def locate(self, scores: Floats) -> tuple[Ints, Mask]:
        """For each score: the highest cut that it reaches, and whether it lies above that cut."""
        cuts = self._cuts
        self._asked += len(scores)
        worth_a_table = len(cuts) > _FEW_CUTS and len(scores) > IN_CACHE // 2 and self._asked > len(cuts) // 10
        if worth_a_table and not self._table:
            self._table = _Table(cuts, scores)
        index = self._table.reached(scores) if self._table else _by_search(cuts, scores)
        index -= 1
        return index, scores != cuts.take(index)


def _by_search(cuts: Floats, scores: Floats) -> Ints:
    """Among many classes, most cases score below all of a class's own, and need no search."""
    reaching = np.flatnonzero(scores >= cuts[1]) if len(cuts) > 1 else np.empty(0, np.intp)
    counts = np.ones(len(scores), np.intp)
    counts[reaching] = cuts.searchsorted(scores.take(reaching), "right")
    return counts


class _Buckets:
    """Of equal width, from the lowest cuts to the highest."""

    def __init__(self, cuts: Floats, scores: Floats) -> None:
        outliers = len(cuts) // 1000 + 1
        self._low, self._high = float(cuts[outliers]), float(cuts[-outliers])
        # The probabilities of many classes crowd near zero, and are spread out on a log scale.
        sample = scores[:: len(scores) // 1000]
        self._on_log_scale = self._low >= 0 and (sample < self._high / 100).mean() > 0.5
        if self._on_log_scale:
            self._low = min(max(float(cuts[1]), _SMALLEST_BUCKETED), self._high)
        self._start, end = self._positions(np.array([self._low, self._high])).tolist()
        count = max(len(cuts), min(_BUCKETS_IN_CACHE, _MOST_BUCKETS_FOR_A_CUT * len(cuts)))
        self.density = count / (end - self._start) if end > self._start else math.nan

    def _positions(self, values: Floats) -> Floats | Ints:
        """The bits of a positive float, read as a whole number, rise like its logarithm."""
        return values.view(np.int64) if self._on_log_scale else values

    def of(self, values: Floats) -> Ints:
        return ((self._positions(values.clip(self._low, self._high)) - self._start) * self.density).astype(np.intp)


class _Table:
    """A score's bucket says how many cuts it surely reaches. Most scores reach few more."""

    def __init__(self, cuts: Floats, typical_scores: Floats) -> None:
        self._buckets, self._padded = _Buckets(cuts, typical_scores), np.append(cuts, np.nan)
        self._surely = None
        if 0 < self._buckets.density < math.inf:
            self._surely = np.cumsum(np.bincount(self._buckets.of(cuts) + 1), dtype=np.int32)
            self._surely[0] = 1

    def reached(self, scores: Floats) -> Ints:
        padded, cuts = self._padded, self._padded[:-1]
        if self._surely is None:
            return cuts.searchsorted(scores, "right")
        counts = np.empty(len(scores), np.intp)
        for stretch in stretches(len(scores)):
            few, reached = scores[stretch], counts[stretch]
            reached[:] = self._surely.take(self._buckets.of(few))
            unsettled = np.flatnonzero(padded.take(reached) <= few)
            for _ in range(_STEPS_BEFORE_SEARCH):
                reached[unsettled] += 1
                unsettled = unsettled[padded[reached[unsettled]] <= few[unsettled]]
            unsettled = unsettled[few[unsettled].argsort()]
            reached[unsettled] = cuts.searchsorted(few[unsettled], "right")
        return counts
