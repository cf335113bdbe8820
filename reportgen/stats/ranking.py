"""Metrics of the order of the scores, from a tally."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, dot
from reportgen.stats.estimate import DELONG, INFLUENCE, Estimate, small_sample_factor
from reportgen.stats.registry import REASONS, Metric, metric
from reportgen.stats.tally import ABOVE, AT, NEGATIVE, POSITIVE, Tally


class Groups(NamedTuple):
    """Something per cut, highest cut first, for three groups of cases."""

    positives: Floats  # at the cut
    tied: Floats  # negatives at the cut
    ahead: Floats  # negatives between the cut and the one before


class Measured(NamedTuple):
    value: float
    # How much one unit of weight in each of the three groups moves the value. Lazy, to keep one array alive at a time.
    influence: Callable[[], Iterator[Floats]]


class Ranking:
    """A tally, read from the highest score down."""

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
    def _corrections(self) -> list[float | None]:
        squares = self.squares
        totals = ((self.positives, squares.positives.sum()), (self.negatives, squares.tied.sum() + squares.ahead.sum()))
        return [small_sample_factor(mass, float(square)) if mass else 1.0 for mass, square in totals]

    def index_of(self, cuts: Floats) -> Ints:
        return len(self.cuts) - 1 - self.tally.cuts.searchsorted(cuts)

    def found_among(self, flagged: Floats) -> Floats:
        """Positives among this many of the highest-scored cases, ties shared in proportion."""
        index = np.minimum(self.flagged.searchsorted(flagged), len(self.tp) - 1)
        positives = self.mass.positives[index]
        tie = positives + self.mass.tied[index]
        unflagged = np.clip((self.flagged[index] - flagged) / np.where(tie > 0, tie, 1), 0, 1)
        return np.maximum(self.tp[index] - positives * unflagged, 0)

    def undefined(self, metric: Metric) -> str | None:
        return next((REASONS[need] for need in metric.needs if not getattr(self, need)), None)

    def estimate(self, metric: Metric, *, with_variance: bool = True) -> Estimate:
        if reason := self.undefined(metric):
            return Estimate(metric, undefined=reason)
        value, influence = metric.compute(self)
        estimate = Estimate(metric, min(max(value, metric.low), metric.high))
        estimate.method = DELONG if metric.name in ("roc_auc", "gini") else INFLUENCE
        of_positives, of_negatives = self._corrections
        if with_variance and of_positives and of_negatives:
            groups = zip(influence(), self.squares, (of_positives, of_negatives, of_negatives), strict=True)
            estimate.variance = sum(factor * float(np.einsum("i,i,i->", u, u, square)) for u, square, factor in groups)
        return estimate

    def error_bounds(self) -> tuple[float, float] | None:
        """How far AUC and average precision can be from exact, if positives lie between the cuts."""
        if self.lumped is None or not self.negatives:
            return None
        gap = self.lumped[::-1]
        positives, negatives, tp, fp = self.mass.positives[gap], self.mass.tied[gap], self.tp[gap], self.fp[gap]
        best, worst = tp / (tp + fp - negatives), (tp - positives) / np.maximum(tp - positives + fp, 1e-300)
        auc_bound = dot(positives, negatives) / 2 / self.positives / self.negatives
        return auc_bound, dot(positives, np.where(fp > 0, best - worst, 0)) / self.positives


@metric("ROC AUC", "area under the ROC curve", "ranking", needs=("positives", "negatives"))
def roc_auc(r: Ranking) -> Measured:
    """Chance that a random positive case outranks a random negative one; ties count half. Guessing gives 0.5."""

    def outranked() -> Floats:
        below = r.mass.tied / 2
        below += r.negatives
        below -= r.fp
        return below

    pairs = r.positives * r.negatives
    area = dot(r.mass.positives, outranked()) / pairs

    def influence() -> Iterator[Floats]:
        yield (outranked() - area * r.negatives) / pairs
        yield (r.tp - r.mass.positives / 2 - area * r.positives) / pairs
        yield (r.tp - r.mass.positives - area * r.positives) / pairs

    return Measured(area, influence)


@metric("Gini", "2 AUC − 1", "ranking", low=-1, needs=("positives", "negatives"))
def gini(r: Ranking) -> Measured:
    """AUC rescaled so that guessing gives 0."""
    area, influence = roc_auc(r)
    return Measured(2 * area - 1, lambda: (2 * group for group in influence()))


@metric("KS", "largest |TPR − FPR|", "ranking", needs=("positives", "negatives"))
def ks(r: Ranking) -> Measured:
    """Kolmogorov–Smirnov distance between the scores of the two classes."""

    def peak(gaps: Floats) -> tuple[float, int]:
        # The first of peaks that differ only by rounding, so that all engines agree on it.
        highest = float(gaps.max())
        return highest, int(np.argmax(gaps >= highest - 1e-13))

    above, at = peak(r.tp / r.positives - r.fp / r.negatives)
    below, before = peak((r.fp - r.mass.tied) / r.negatives - (r.tp - r.mass.positives) / r.positives)
    sign, last, last_ahead = (1, at, at) if above >= below - 1e-13 else (-1, before - 1, before)

    def step(until: int, rate: float, size: float) -> Floats:
        values = np.full(len(r.tp), -rate / size)
        values[: until + 1] = (1 - rate) / size
        return values

    def influence() -> Iterator[Floats]:
        tpr = r.mass.positives[: last + 1].sum() / r.positives
        fpr = (r.mass.tied[: last + 1].sum() + r.mass.ahead[: last_ahead + 1].sum()) / r.negatives
        yield step(last, tpr, sign * r.positives)
        yield step(last, fpr, -sign * r.negatives)
        yield step(last_ahead, fpr, -sign * r.negatives)

    return Measured(max(above, below), influence)


@metric("Average precision", "Σ (gain in recall × precision)", "ranking", needs=("positives",))
def average_precision(r: Ranking) -> Measured:
    """Mean precision over the positive cases: the step sum under the precision-recall curve."""

    def per_flagged(values: Floats, flagged: Floats = r.flagged) -> Floats:
        shares: Floats = np.divide(values, flagged, out=np.zeros(len(values)), where=flagged > 0)
        return shares

    area = dot(r.mass.positives, per_flagged(r.tp)) / r.positives

    def from_here_down(effect: Floats) -> Floats:
        """A case also changes the precision of every positive ranked at or below it."""
        effect *= per_flagged(r.mass.positives)
        return np.cumsum(effect[::-1])[::-1]

    def influence() -> Iterator[Floats]:
        yield (from_here_down(per_flagged(r.fp)) + per_flagged(r.tp) - area) / r.positives
        # Near the top, precision bends too much for its slope to tell what a heavy negative does. So, as in a
        # jackknife, take the effect of leaving out a whole negative of typical weight.
        typical = (r.squares.tied.sum() + r.squares.ahead.sum()) / (r.negatives or 1)
        negatives = from_here_down(per_flagged(r.tp, np.maximum(r.flagged - typical, r.tp))) / -r.positives
        yield negatives
        yield negatives

    return Measured(area, influence)


@metric("Break-even point", "precision when flagged cases = positive cases", "ranking", needs=("positives",))
def break_even(r: Ranking) -> Measured:
    """Where precision equals recall. Ties are shared in proportion."""
    size = r.positives
    value = float(r.found_among(np.array([size]))[0]) / size

    def influence() -> Iterator[Floats]:
        # A case moves the cut-off too, which lets in or out a case with the local chance of being positive.
        reach = size * (size**2 / r.squares.positives.sum()) ** (-1 / 3)
        window = np.clip([size - reach, size + reach], 0, size + r.negatives)
        local = float(np.diff(r.found_among(window))[0] / np.diff(window)[0])
        share, share_ahead = _shares_among_first(r, size)
        yield ((1 - local) * share + (local - value)) / size
        yield share * (-local / size)
        yield share_ahead * (-local / size)

    return Measured(value, influence)


def _shares_among_first(r: Ranking, size: float) -> tuple[Floats, Floats]:
    """How much of the cases at each cut, and of the negatives ahead of it, is among the `size` highest-scored.

    A run of negatives between two positives counts as one group, however other thresholds have cut it up.
    """
    whole = int(r.flagged.searchsorted(size, "right"))
    found = r.tp[whole - 1] if whole else 0.0
    first, last = int(r.tp.searchsorted(found)) + 1 if found else 0, int(r.tp.searchsorted(found, "right"))
    tie = float(r.mass.positives[last] + r.mass.tied[last]) if last < len(r.tp) else 0.0
    start, end = r.flagged[first - 1] if first else 0.0, r.flagged[min(last, len(r.tp) - 1)] - tie
    ahead = np.zeros(len(r.tp))
    ahead[:first] = 1
    ahead[first : last + 1] = np.clip((size - start) / (end - start), 0, 1) if end > start else 1
    at = ahead.copy()
    at[last : last + 1] = np.clip((size - end) / tie, 0, 1) if tie else 0
    return at, ahead
