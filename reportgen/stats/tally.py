"""The kernel. Gather *cuts* (the distinct positive scores), then count each class at and between them.

Over fixed cuts, counts add. That makes every curve and area exact in any number of batches, on any number of machines.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Mask, distinct, ranks, total_by
from reportgen.stats.batch import Weights
from reportgen.stats.search import locate

NEGATIVE, POSITIVE = 0, 1
AT, ABOVE = 0, 1
_LANDMARKS = 500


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
    def of(cls, scores: Floats, chosen: Mask | None, cap: int | None = None) -> Cuts:
        lowest, highest = float(scores.min()), float(scores.max())
        top = highest
        if math.isinf(lowest) or math.isinf(highest):
            finite = scores[np.isfinite(scores)]
            lowest, highest = float(finite.min(initial=math.inf)), float(finite.max(initial=-math.inf))
        return cls(cap, True, lowest, highest, top, [scores if chosen is None else scores.compress(chosen)])

    @classmethod
    def landmarks(cls, scores: Floats) -> Cuts:
        """An even sample of all the distinct scores, which shows where they crowd."""
        # Only the smallest hashes can end up in the sample, so unless there are many ties the rest needs no sorting.
        limit = np.uint64(min(2**64 * 30 * _LANDMARKS // len(scores), 2**64 - 1))
        pieces = np.array_split(scores, len(scores) // IN_CACHE + 1)
        few = distinct(np.concatenate([piece[_hashes(piece) <= limit] for piece in pieces]))
        return cls(_LANDMARKS, _pieces=[few if len(few) >= _LANDMARKS else distinct(scores)])

    def merge(self, other: Cuts) -> None:
        self.complete &= other.complete
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.top = max(self.top, other.top)
        self._pieces += other._pieces
        # Compacting only when the backlog has doubled keeps the total work at n log n.
        if sum(map(len, self._pieces[1:])) > max(2 * len(self._pieces[0]), min(self.cap or 2**22, 2**22)):
            self._compact()

    def _compact(self) -> Floats:
        values = distinct(np.concatenate(self._pieces))
        if self.cap is not None and len(values) > self.cap:
            values, self.complete = _sample(values, self.cap), False
        self._pieces = [values]
        return values

    def finish(self, extra: Sequence[float] | Floats = ()) -> Floats:
        """The cuts in rising order, with `extra` among them. The first is −inf, so every score has a cut below it."""
        values = self._compact()
        self._pieces = []
        wanted = distinct(np.concatenate([[-np.inf], extra]))
        places = values.searchsorted(wanted)
        new = places == values.searchsorted(wanted, "right")
        return np.insert(values, places[new], wanted[new])


def _hashes(values: Floats) -> NDArray[np.uint64]:
    hashes = (values + 0.0).view(np.uint64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes ^= hashes >> np.uint64(31)
        hashes *= np.uint64(multiplier)
    return hashes


def _sample(values: Floats, size: int) -> Floats:
    """The values with the smallest hashes: an even sample that does not depend on how rows were batched."""
    hashes = _hashes(values)
    return values[hashes <= np.partition(hashes, size - 1)[size - 1]]


class Tally:
    """Weight of each class at each cut, and above it but below the next."""

    def __init__(self, cuts: Floats) -> None:
        self.cuts = cuts
        self.mass: Floats = np.zeros((2, 2, len(cuts)))  # [class, AT or ABOVE, cut]
        self._squares: Floats | None = None

    @property
    def squares(self) -> Floats:
        return self.mass if self._squares is None else self._squares

    def add(self, scores: Floats, positive: Mask, weights: Weights) -> None:
        if weights.mass is None or weights.squares is None:
            ordered_positives = np.sort(scores.compress(positive))
            # Sorting all rows and subtracting the positives is quicker than picking out the negatives.
            self._count(np.sort(scores), (NEGATIVE, 1))
            self._count(ordered_positives, (NEGATIVE, -1), (POSITIVE, 1))
            return
        index, above = locate(self.cuts, scores)
        slots = index + (2 * positive + above) * len(self.cuts)
        _add_at(self.mass, slots, weights.mass)
        if weights.sampled:
            if self._squares is None:
                self._squares = np.zeros(self.mass.shape)
            _add_at(self._squares, slots, weights.squares)

    def _count(self, ordered: Floats, *into: tuple[int, int]) -> None:
        """Add sorted scores to each (class, sign) of `into`. The shorter array is looked up in the longer."""
        cuts = self.cuts
        if not len(ordered):
            return
        if 2 * len(ordered) < len(cuts):
            index = ranks(cuts, ordered)
            above = cuts.take(index, mode="clip") != ordered
            slots = index + above * (len(cuts) - 1)
            for klass, sign in into:
                np.add.at(self.mass[klass].reshape(-1), slots, float(sign))
            return
        starts = ranks(ordered, cuts)
        ends = starts + (ordered.take(starts, mode="clip") == cuts)
        tied = np.flatnonzero((ordered.take(ends, mode="clip") == cuts) & (ends < len(ordered)))
        ends[tied] = ordered.searchsorted(cuts[tied], "right")
        at, between = ends - starts, np.append(starts[1:], len(ordered)) - ends
        for klass, sign in into:
            combine = np.add if sign > 0 else np.subtract
            combine(self.mass[klass, AT], at, out=self.mass[klass, AT])
            if between.any():
                combine(self.mass[klass, ABOVE], between, out=self.mass[klass, ABOVE])

    def merge(self, other: Tally) -> None:
        self.mass += other.mass
        if other._squares is not None:
            self._squares = other._squares + (0 if self._squares is None else self._squares)

    def at_cut(self, cut: float) -> Floats:
        """Mass and squares of [true class, predicted class] when scores from `cut` up are flagged."""
        index = int(self.cuts.searchsorted(cut))
        sides = (slice(None, index), slice(index, None))
        mass = np.stack([self.mass[:, :, side].sum(axis=(1, 2)) for side in sides], axis=1)
        if self._squares is None:
            return np.stack([mass, mass])
        return np.stack([mass, np.stack([self._squares[:, :, side].sum(axis=(1, 2)) for side in sides], axis=1)])


def _add_at(table: Floats, slots: Ints, values: Floats) -> None:
    flat = table.reshape(-1)
    if len(flat) < len(slots):
        flat += total_by(slots, values, len(flat))
    else:
        np.add.at(flat, slots, values)
