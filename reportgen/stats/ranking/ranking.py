"""A tally, read from the highest score down."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.inference.variance import effective_size, variance_of_groups
from reportgen.stats.matrix.confusion import Confusion, ErrorCosts
from reportgen.stats.ranking.tally import ABOVE, AT, NEGATIVE, POSITIVE, Tally


class Groups(NamedTuple):
    """Something per cut, highest cut first, for three groups of cases."""

    positives: Floats  # at the cut
    tied: Floats  # negatives at the cut
    ahead: Floats  # negatives between the cut and the one before


class Lumps(NamedTuple):
    """Where the cuts were capped: the groups of cases whose order is not known, with the counts up to their end."""

    positives: Floats
    negatives: Floats
    tp: Floats
    fp: Floats


class Ranking:
    """`tp` and `fp` are the positives and negatives that each cut flags."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.cuts = tally.cuts[::-1]
        # Past the cap on cuts, positives also lie between cuts. Such a gap is treated as a tie with the cut below it.
        gaps = tally.mass[POSITIVE, ABOVE]
        self.lumped = gaps > 0 if gaps.any() else None
        self.mass = self._groups(tally.mass)
        self.tp = np.cumsum(self.mass.positives)
        self.fp = np.add(self.mass.tied, self.mass.ahead)
        np.cumsum(self.fp, out=self.fp)
        self.positives, self.negatives = float(self.tp[-1]), float(self.fp[-1])

    def _groups(self, table: Floats) -> Groups:
        positives, tied, ahead = table[POSITIVE, AT], table[NEGATIVE, AT], table[NEGATIVE, ABOVE]
        if self.lumped is not None:
            positives = positives + table[POSITIVE, ABOVE]
            tied, ahead = tied + ahead * self.lumped, ahead * ~self.lumped
        return Groups(positives[::-1], tied[::-1], ahead[::-1])

    @cached_property
    def squares(self) -> Groups:
        return self.mass if self.tally.squares is self.tally.mass else self._groups(self.tally.squares)

    @cached_property
    def flagged(self) -> Floats:
        return self.tp + self.fp

    @cached_property
    def effective_negatives(self) -> float:
        return effective_size(self.negatives, float(self.squares.tied.sum() + self.squares.ahead.sum()))

    @cached_property
    def _sizes(self) -> tuple[float, float, float]:
        """The effective size of the class of each group."""
        positives = effective_size(self.positives, float(self.squares.positives.sum()))
        return positives, self.effective_negatives, self.effective_negatives

    def variance(self, influences: Iterable[Floats]) -> float | None:
        """The variance of a metric, from the influence of a case in each of the three groups."""
        sums = []
        for influence, squares in zip(influences, self.squares, strict=True):
            sums.append(float(np.einsum("i,i,i->", influence, influence, squares)))
        return variance_of_groups(sums, self._sizes)

    def confusion(self, index: Ints | slice, odds: Floats, costs: ErrorCosts | Ranking) -> Confusion:
        """`costs` may be a ranking over the same cuts in which each case weighs what it costs."""
        tp, fp = self.tp[index], self.fp[index]
        if isinstance(costs, Ranking):
            costs = ErrorCosts.on_average(costs.fp[index], costs.positives - costs.tp[index], fp, self.positives - tp)
        return Confusion(tp, fp, self.positives - tp, self.negatives - fp, odds, costs)

    def index_of(self, cuts: Floats) -> Ints:
        return len(self.cuts) - 1 - self.tally.cuts.searchsorted(cuts)

    def found_among(self, flagged: Floats) -> Floats:
        """Positives among this many of the highest-scored cases, ties shared in proportion."""
        index = np.minimum(self.flagged.searchsorted(flagged), len(self.tp) - 1)
        positives = self.mass.positives[index]
        tie = positives + self.mass.tied[index]
        unflagged = np.clip((self.flagged[index] - flagged) / np.where(tie > 0, tie, 1), 0, 1)
        return np.maximum(self.tp[index] - positives * unflagged, 0)

    def lumps(self) -> Lumps | None:
        """None where the order of positives and negatives is known throughout."""
        if self.lumped is None or not self.negatives:
            return None
        lumped = self.lumped[::-1]
        return Lumps(self.mass.positives[lumped], self.mass.tied[lumped], self.tp[lumped], self.fp[lumped])
