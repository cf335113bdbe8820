"""The kernel. It counts each class at the cuts (the distinct positive scores) and between them.

Over fixed cuts, counts add. That makes every curve and area exact in any number of batches, on any number of machines.
"""

from __future__ import annotations

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Mask, ranks, stretches, total_by
from reportgen.stats.batch import Weights
from reportgen.stats.matrix.cells import Cells
from reportgen.stats.ranking.search import CutFinder
from reportgen.stats.sums import Totals

NEGATIVE, POSITIVE = 0, 1
AT, ABOVE = 0, 1
_ROWS_AT_ONCE = 2**19
_SCORES_FOR_EACH_CUT = 32  # from here on, looking the scores up is no slower than sorting them


class Tally:
    """Weight of each class at each cut, and above it but below the next."""

    def __init__(self, cuts: Floats) -> None:
        self.cuts = cuts
        self.mass: Floats = np.zeros((2, 2, len(cuts)))  # [class, AT or ABOVE, cut]
        self._squares: Floats | None = None

    @property
    def squares(self) -> Floats:
        return self.mass if self._squares is None else self._squares

    def add(self, scores: Floats, positive: Mask, weights: Weights, also: Tally | None = None) -> None:
        """`also` counts the same rows over other cuts, without sorting them again."""
        tallies = (self, also) if also else (self,)
        has_few_cuts = not also and len(scores) > max(_ROWS_AT_ONCE, _SCORES_FOR_EACH_CUT * len(self.cuts))
        if weights.mass is None and not has_few_cuts:
            ordered, ordered_positives = np.sort(scores), np.sort(scores.compress(positive))
            for tally in tallies:
                # Sorting all rows and subtracting the positives is quicker than picking out the negatives.
                tally._count(ordered, (NEGATIVE, 1))
                tally._count(ordered_positives, (NEGATIVE, -1), (POSITIVE, 1))
            return
        for tally in tallies:
            for rows in stretches(len(scores), max(_ROWS_AT_ONCE, 10 * len(tally.cuts))):
                tally.add_in_slots(tally.slots(scores[rows], positive[rows]), weights.take(rows))

    def slots(self, scores: Floats, positive: Mask) -> Ints:
        """Each row's place in the flattened `mass`: cut + (2 × class + AT or ABOVE) × the number of cuts."""
        slots, above = CutFinder(self.cuts).locate(scores)
        group = 2 * positive.view(np.int8) + above
        slots += group * np.intp(len(self.cuts))
        return slots

    def add_in_slots(self, slots: Ints, weights: Weights) -> None:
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

    def at_cut(self, cut: float) -> Cells:
        """The matrix when scores from `cut` up are flagged."""
        index = int(self.cuts.searchsorted(cut))
        mass = _split_at(self.mass, index)
        squares = mass if self._squares is None else _split_at(self._squares, index)
        # A tally keeps no count of cases beside their weights, and a binary matrix needs none.
        return Cells((2, 3), np.array([0, 1, 3, 4]), Totals(mass, mass, squares))  # a threshold never abstains


def _split_at(table: Floats, index: int) -> Floats:
    """TN, FP, FN and TP."""
    cleared = table[:, :, :index].sum(axis=(1, 2))
    flagged = table[:, :, index:].sum(axis=(1, 2))
    return np.stack([cleared, flagged], axis=1).ravel()


def _add_at(table: Floats, slots: Ints, values: Floats | None) -> None:
    flat = table.reshape(-1)
    if len(flat) < len(slots):
        flat += total_by(slots, values, len(flat))
    else:
        np.add.at(flat, slots, 1.0 if values is None else values)
