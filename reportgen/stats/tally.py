"""Exact histograms of the scores, which merge across batches and give every curve and area.

The *cuts* of a curve are the distinct scores at which it can turn: those of the positives. A tally counts each class at
the cuts and between them. Over fixed cuts, counts add, in any number of batches and on any number of machines.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Keys, Mask, Totals, stretches, total_by
from reportgen.stats.batch import Weights
from reportgen.stats.confusion import Cells

_SAMPLE_SIZE = 500

_FEW_CUTS = 256  # among which a binary search is as quick
_BUCKETS_IN_CACHE = 2 * IN_CACHE
_MOST_BUCKETS_FOR_A_CUT = 32
_STEPS_BEFORE_SEARCH = 4
_SMALLEST_BUCKETED = 1e-30  # on a log scale

NEGATIVE, POSITIVE = 0, 1
AT, ABOVE = 0, 1
_ROWS_AT_ONCE = 2**19
_SCORES_FOR_EACH_CUT = 32  # from here on, looking the scores up is no slower than sorting them


@dataclass
class Cuts:
    """A mergeable set of distinct scores, and the range of all scores."""

    cap: int | None = None
    complete: bool = True
    lowest: float = math.inf  # finite scores only
    highest: float = -math.inf
    top: float = -math.inf
    _pieces: list[Floats] = field(default_factory=list)

    @classmethod
    def of(cls, scores: Floats, chosen: Mask | None, cap: int | None = None) -> Self:
        lowest, highest = float(scores.min()), float(scores.max())
        top = highest
        if math.isinf(lowest) or math.isinf(highest):
            finite = scores[np.isfinite(scores)]
            lowest, highest = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
        return cls(cap, True, lowest, highest, top, [scores if chosen is None else scores.compress(chosen)])

    @classmethod
    def sample_of(cls, scores: Floats) -> Self:
        """An even sample of all the distinct scores, which shows where they crowd."""
        # Only the smallest hashes can end up in the sample, so unless there are many ties the rest needs no sorting.
        limit = np.uint64(min(2**64 * 30 * _SAMPLE_SIZE // len(scores), 2**64 - 1))
        pieces = np.array_split(scores, len(scores) // IN_CACHE + 1)
        few = np.unique(np.concatenate([piece[_hashes(piece) <= limit] for piece in pieces]))
        return cls(_SAMPLE_SIZE, _pieces=[few if len(few) >= _SAMPLE_SIZE else np.unique(scores)])

    def merge(self, other: Self) -> None:
        self.complete &= other.complete
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.top = max(self.top, other.top)
        self._pieces += other._pieces
        # Compacting only when the backlog has doubled keeps the total work at n log n.
        if sum(map(len, self._pieces[1:])) > max(2 * len(self._pieces[0]), min(self.cap or 2**22, 2**22)):
            self._compact()

    def _compact(self) -> Floats:
        values = np.unique(np.concatenate(self._pieces))
        if self.cap is not None and len(values) > self.cap:
            # Those with the smallest hashes are an even sample that does not depend on how rows were batched.
            hashes = _hashes(values)
            values, self.complete = values[hashes <= np.partition(hashes, self.cap - 1)[self.cap - 1]], False
        self._pieces = [values]
        return values

    def finish(self, extra: Sequence[float] | Floats = ()) -> Floats:
        """The cuts in rising order, with `extra` among them. The first is −inf, so every score has a cut below it."""
        values = self._compact()
        self._pieces = []
        wanted = np.unique(np.concatenate([[-np.inf], extra]))
        places = values.searchsorted(wanted)
        new = places == values.searchsorted(wanted, "right")
        return np.insert(values, places[new], wanted[new])


class Tally:
    """Weight of each class at each cut, and above it but below the next.

    With `keeps_highest` it also knows the highest score in each of those bins, so that a threshold can be rounded.
    """

    def __init__(self, cuts: Floats, *, keeps_highest: bool = False) -> None:
        self.cuts = cuts
        self.weight: Floats = np.zeros((2, 2, len(cuts)))  # [class, AT or ABOVE, cut]
        self._squares: Floats | None = None
        self._highest = np.full(len(cuts), -np.inf) if keeps_highest else None

    @property
    def squares(self) -> Floats:
        return self.weight if self._squares is None else self._squares

    def add(self, scores: Floats, positive: Mask, weights: Weights) -> None:
        """Counts rows by sorting them or, if they have weights or the cuts are few, by looking each one up."""
        has_few_cuts = len(scores) > max(_ROWS_AT_ONCE, _SCORES_FOR_EACH_CUT * len(self.cuts))
        if weights.weight is None and not has_few_cuts:
            # Sorting all rows and subtracting the positives is quicker than picking out the negatives.
            self._count(np.sort(scores), (NEGATIVE, 1))
            self._count(np.sort(scores.compress(positive)), (NEGATIVE, -1), (POSITIVE, 1))
            return
        for rows in stretches(len(scores), max(_ROWS_AT_ONCE, 10 * len(self.cuts))):
            slots = self.slots(scores[rows], positive[rows])
            self.add_in_slots(slots, weights.take(rows))
            if self._highest is not None:
                np.maximum.at(self._highest, slots % len(self.cuts), scores[rows])

    def slots(self, scores: Floats, positive: Mask) -> Ints:
        """Each row's place in the flattened `weight`: cut + (2 × class + AT or ABOVE) × the number of cuts."""
        slots, above = CutFinder(self.cuts).locate(scores)
        group = 2 * positive.view(np.int8) + above
        slots += group * np.intp(len(self.cuts))
        return slots

    def add_in_slots(self, slots: Ints, weights: Weights) -> None:
        _add_at(self.weight, slots, weights.weight)
        if weights.sampled:
            if self._squares is None:
                self._squares = np.zeros(self.weight.shape)
            _add_at(self._squares, slots, weights.squares)

    def _count(self, ordered: Floats, *into: tuple[int, int]) -> None:
        """Add sorted scores to each (class, sign) of `into`. The shorter array is looked up in the longer."""
        cuts = self.cuts
        if not len(ordered):
            return
        if 2 * len(ordered) < len(cuts):
            index = cuts.searchsorted(ordered)
            above = cuts.take(index, mode="clip") != ordered
            slots = index + above * (len(cuts) - 1)
            for klass, sign in into:
                np.add.at(self.weight[klass].reshape(-1), slots, float(sign))
            if self._highest is not None:
                np.maximum.at(self._highest, index - above, ordered)
            return
        for few in stretches(len(cuts)):  # since the temporaries for all cuts would be larger than the tally
            self._count_by_cut(ordered, few, into)

    def _count_by_cut(self, ordered: Floats, few: slice, into: Sequence[tuple[int, int]]) -> None:
        cuts, weight = self.cuts[few], self.weight[:, :, few]
        end = ordered.searchsorted(self.cuts[few.stop]) if few.stop < len(self.cuts) else len(ordered)
        ordered = ordered[ordered.searchsorted(cuts[0]) : end]
        if not len(ordered):
            return
        starts = ordered.searchsorted(cuts)
        ends = starts + (ordered.take(starts, mode="clip") == cuts)
        tied = np.flatnonzero((ordered.take(ends, mode="clip") == cuts) & (ends < len(ordered)))
        ends[tied] = ordered.searchsorted(cuts[tied], "right")
        at, between = ends - starts, np.append(starts[1:], len(ordered)) - ends
        for klass, sign in into:
            weight[klass, AT] += sign * at
            weight[klass, ABOVE] += sign * between
        if self._highest is not None:
            last, highest = ends + between - 1, self._highest[few]
            np.maximum(highest, ordered[last], out=highest, where=last >= 0)

    def merge(self, other: Self) -> None:
        self.weight += other.weight
        if other._squares is not None:
            self._squares = other._squares + (0 if self._squares is None else self._squares)
        if self._highest is not None and other._highest is not None:
            np.maximum(self._highest, other._highest, out=self._highest)

    def highest_below(self, cut: float) -> float:
        """The highest score that one of the cuts does not flag, or −inf."""
        assert self._highest is not None
        return float(self._highest[: self.cuts.searchsorted(cut)].max(initial=-np.inf))

    def at_cut(self, cut: float) -> Cells:
        """The matrix when scores from `cut` up are flagged."""
        index = int(self.cuts.searchsorted(cut))
        weight = _split_at(self.weight, index)
        squares = weight if self._squares is None else _split_at(self._squares, index)
        # A tally keeps no count of cases beside their weights, and a binary matrix needs none.
        return Cells((2, 3), np.array([0, 1, 3, 4]), Totals(weight, weight, squares))  # a threshold never abstains


class CutFinder:
    """Finds unsorted scores among sorted cuts, of which the first is −inf.

    Once it has been asked about enough scores, it makes a table, which spares the cache misses of a binary search.
    """

    def __init__(self, cuts: Floats) -> None:
        self._cuts, self._asked = cuts, 0
        self._table: _Table | None = None

    def locate(self, scores: Floats) -> tuple[Ints, Mask]:
        """The highest cut that each score reaches, and whether the score lies above that cut."""
        cuts = self._cuts
        self._asked += len(scores)
        worth_a_table = len(cuts) > _FEW_CUTS and len(scores) > IN_CACHE // 2 and self._asked > len(cuts) // 10
        if worth_a_table and not self._table:
            self._table = _Table(cuts, scores)
        if self._table and self._table.surely is not None:
            index = self._table.reached(scores)
        else:  # among many classes, most scores lie below all cuts and need no search
            reaching = np.flatnonzero(scores >= cuts[1]) if len(cuts) > 1 else np.empty(0, np.intp)
            index = np.ones(len(scores), np.intp)
            index[reaching] = cuts.searchsorted(scores.take(reaching), "right")
        index -= 1
        return index, scores != cuts.take(index)


class _Table:
    """How many cuts a score surely reaches, in each of many buckets of equal width. Most scores reach few more."""

    def __init__(self, cuts: Floats, typical_scores: Floats) -> None:
        self._padded = np.append(cuts, np.nan)
        outliers = len(cuts) // 1000 + 1
        self._low, self._high = float(cuts[outliers]), float(cuts[-outliers])
        # The probabilities of many classes crowd near zero, and are spread out on a log scale: that of their bits,
        # which rise like the logarithm when read as a whole number.
        sample = typical_scores[:: len(typical_scores) // 1000]
        on_log_scale = self._low >= 0 and (sample < self._high / 100).mean() > 0.5
        if on_log_scale:
            self._low = min(max(float(cuts[1]), _SMALLEST_BUCKETED), self._high)
        self._read_as = np.int64 if on_log_scale else np.float64
        self._start, end = np.array([self._low, self._high]).view(self._read_as).tolist()
        count = max(len(cuts), min(_BUCKETS_IN_CACHE, _MOST_BUCKETS_FOR_A_CUT * len(cuts)))
        self._density = count / (end - self._start) if end > self._start else math.nan
        self.surely = None  # where the cuts lie too close together, or too far apart, for buckets
        if 0 < self._density < math.inf:
            self.surely = np.cumsum(np.bincount(self._bucket(cuts) + 1), dtype=np.int32)
            self.surely[0] = 1

    def _bucket(self, values: Floats) -> Ints:
        return ((values.clip(self._low, self._high).view(self._read_as) - self._start) * self._density).astype(np.intp)

    def reached(self, scores: Floats) -> Ints:
        assert self.surely is not None
        padded, counts = self._padded, np.empty(len(scores), np.intp)
        for stretch in stretches(len(scores)):
            few, reached = scores[stretch], counts[stretch]
            reached[:] = self.surely.take(self._bucket(few))
            unsettled = np.flatnonzero(padded.take(reached) <= few)
            for _ in range(_STEPS_BEFORE_SEARCH):
                reached[unsettled] += 1
                unsettled = unsettled[padded[reached[unsettled]] <= few[unsettled]]
            unsettled = unsettled[few[unsettled].argsort()]
            reached[unsettled] = padded[:-1].searchsorted(few[unsettled], "right")
        return counts


def _hashes(values: Floats) -> Keys:
    hashes = (values + 0.0).view(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes ^= hashes >> np.uint64(31)
        hashes *= np.uint64(multiplier)
    return hashes


def _split_at(table: Floats, index: int) -> Floats:
    """TN, FP, FN and TP when the cuts from `index` up are flagged."""
    cleared = table[:, :, :index].sum(axis=(1, 2))
    flagged = table[:, :, index:].sum(axis=(1, 2))
    return np.stack([cleared, flagged], axis=1).ravel()


def _add_at(table: Floats, slots: Ints, values: Floats | None) -> None:
    flat = table.reshape(-1)
    if len(flat) < len(slots):
        flat += total_by(slots, values, len(flat))
    else:
        np.add.at(flat, slots, 1.0 if values is None else values)
