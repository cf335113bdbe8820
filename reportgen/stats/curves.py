"""ROC and precision-recall curves from a tally, simplified for drawing or compared exactly, and slider thresholds."""

from collections.abc import Iterable
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple, Self

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, Ints, effective_size
from reportgen.stats.confusion import Confusion, ErrorCosts
from reportgen.stats.scores import FLOAT_DIGITS, Scale
from reportgen.stats.statistic import variance_of_groups
from reportgen.stats.tally import ABOVE, AT, NEGATIVE, POSITIVE, Tally

Relation = Literal["encloses", "enclosed", "crosses", "equal"]
Polyline = tuple[Floats, Floats]

# Between two points of the outline no rate moves by more than this; thinning may stray by twice as much again.
_STEP = 0.001

_CUTS_TRIED = 1000
# From one slider position to the next, recall or the false positive rate moves by about one of so many steps.
_RECALL_STEPS, _FPR_STEPS = 100, 40


class Groups(NamedTuple):
    """A value at each cut, highest cut first, for three groups of cases."""

    positives: Floats  # at the cut
    tied: Floats  # negatives at the cut
    ahead: Floats  # negatives between the cut and the one before


class CoarseBins(NamedTuple):
    """The bins whose cases are in unknown order because the cuts were capped, with the counts up to their end."""

    positives: Floats
    negatives: Floats
    tp: Floats
    fp: Floats


class CumulativeTally:
    """A tally, read from the highest score down. `tp` and `fp` are the positives and negatives that each cut flags."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.cuts = tally.cuts[::-1]
        # Past the cap on cuts, positives also lie between cuts. Such a gap is treated as a tie with the cut below it.
        gaps = tally.weight[POSITIVE, ABOVE]
        self.is_coarse = gaps > 0 if gaps.any() else None
        self.weight = self._groups(tally.weight)
        self.tp = np.cumsum(self.weight.positives)
        self.fp = np.add(self.weight.tied, self.weight.ahead)
        np.cumsum(self.fp, out=self.fp)
        self.positives, self.negatives = float(self.tp[-1]), float(self.fp[-1])

    def _groups(self, table: Floats) -> Groups:
        positives, tied, ahead = table[POSITIVE, AT], table[NEGATIVE, AT], table[NEGATIVE, ABOVE]
        if self.is_coarse is not None:
            positives = positives + table[POSITIVE, ABOVE]
            tied, ahead = tied + ahead * self.is_coarse, ahead * ~self.is_coarse
        return Groups(positives[::-1], tied[::-1], ahead[::-1])

    @cached_property
    def squares(self) -> Groups:
        return self.weight if self.tally.squares is self.tally.weight else self._groups(self.tally.squares)

    @cached_property
    def flagged(self) -> Floats:
        return self.tp + self.fp

    @cached_property
    def effective_negatives(self) -> float:
        return effective_size(self.negatives, float(self.squares.tied.sum() + self.squares.ahead.sum()))

    @cached_property
    def effective_positives(self) -> float:
        return effective_size(self.positives, float(self.squares.positives.sum()))

    def variance(self, influences: Iterable[Floats]) -> float | None:
        """The variance of a metric, from the influence of a case in each of the three groups."""
        groups = zip(influences, self.squares, strict=True)
        sums = [float(np.einsum("i,i,i->", influence, influence, squares)) for influence, squares in groups]
        return variance_of_groups(sums, (self.effective_positives, self.effective_negatives, self.effective_negatives))

    def confusion(self, index: Ints | slice, odds: Floats, costs: ErrorCosts | Self) -> Confusion:
        """The four counts at some cuts. `costs` may be a tally over the same cuts in which a case weighs its cost."""
        tp, fp = self.tp[index], self.fp[index]
        if isinstance(costs, CumulativeTally):
            costs = ErrorCosts.on_average(costs.fp[index], costs.positives - costs.tp[index], fp, self.positives - tp)
        return Confusion(tp, fp, self.positives - tp, self.negatives - fp, odds, costs)

    def index_of(self, cuts: Floats) -> Ints:
        return len(self.cuts) - 1 - self.tally.cuts.searchsorted(cuts)

    def found_among(self, flagged: Floats) -> Floats:
        """Positives among this many of the highest-scored cases, ties shared in proportion."""
        index = np.minimum(self.flagged.searchsorted(flagged), len(self.tp) - 1)
        positives = self.weight.positives[index]
        tie = positives + self.weight.tied[index]
        unflagged = np.clip((self.flagged[index] - flagged) / np.where(tie > 0, tie, 1), 0, 1)
        return np.maximum(self.tp[index] - positives * unflagged, 0)

    def run_of_negatives(self, cuts: int) -> tuple[int, int]:
        """The cut after the last positive among the highest `cuts` cuts, and the cut of the next positive."""
        found = self.tp[cuts - 1] if cuts else 0.0
        first = int(self.tp.searchsorted(found)) + 1 if found else 0
        return first, int(self.tp.searchsorted(found, "right"))

    def coarse_bins(self) -> CoarseBins | None:
        """The bins in which the order of positives and negatives is unknown. None if there are none."""
        if self.is_coarse is None or not self.negatives:
            return None
        bins = self.is_coarse[::-1]
        return CoarseBins(self.weight.positives[bins], self.weight.tied[bins], self.tp[bins], self.fp[bins])


def simplify_line(x: Floats, y: Floats, tolerance: float = 2 * _STEP) -> Polyline:
    """Douglas–Peucker: the fewest points from which the line strays by no more than `tolerance`."""
    points = x + 1j * y
    keep = np.zeros(len(x), bool)
    keep[[0, -1]] = True
    undecided = np.arange(1, len(x) - 1)
    while len(undecided):  # each round splits every span between two kept points that still strays
        kept = np.flatnonzero(keep)
        span = kept.searchsorted(undecided)
        start, end = points[kept[span - 1]], points[kept[span]]
        offsets, chord = points[undecided] - start, end - start
        along = (offsets / np.where(chord == 0, 1, chord)).real.clip(0, 1)
        # Rounded, so that every engine picks the same one of equally far points.
        distances = np.abs(offsets - along * chord).round(9)
        largest = np.zeros(len(kept))
        np.maximum.at(largest, span, distances)
        strays = largest[span] > tolerance
        is_farthest = strays & (distances == largest[span])
        _, firsts = np.unique(span[is_farthest], return_index=True)
        keep[undecided[is_farthest][firsts]] = True
        undecided = undecided[strays & ~keep[undecided]]
    return x[keep], y[keep]


def drawn_curves(r: CumulativeTally) -> tuple[Polyline | None, Polyline | None]:
    """The ROC curve (FPR, TPR) and the precision-recall curve (recall, precision), where they are defined."""
    if not r.positives:
        return None, None
    tp, fp = _outline(r)
    roc = simplify_line(fp / r.negatives, tp / r.positives) if r.negatives else None
    # A long tie is straight in ROC space but bends in precision-recall space, so it gets points along the way.
    flagged = tp + fp
    along = np.union1d(flagged, np.geomspace(flagged[flagged > 0][0], flagged[-1], 400))
    along = along[along > flagged[-1] * 1e-14]
    found = np.interp(along, flagged, tp)
    recall, precision = found / r.positives, found / along
    return roc, simplify_line(np.concatenate([[0], recall]), np.concatenate([precision[:1], precision]))


def dominance(model: CumulativeTally, other: CumulativeTally) -> Relation:
    """How two ROC curves lie. On the same cases, one encloses another exactly when its precision-recall curve does."""
    ours, theirs = _diagonal_view(model), _diagonal_view(other)
    leads = [ours[1] - np.interp(ours[0], *theirs), np.interp(theirs[0], *ours) - theirs[1]]
    above = any(lead.max() > ROUNDING for lead in leads)
    below = any(lead.min() < -ROUNDING for lead in leads)
    if above:
        return "crosses" if below else "encloses"
    return "enclosed" if below else "equal"


def slider_candidates(scale: Scale, cuts: Floats, refined: Floats) -> Floats:
    """Thresholds of few digits between the scores at which a curve turns (`cuts`), and between those of a grid."""
    marks = np.union1d(cuts[:: len(cuts) // _CUTS_TRIED + 1], scale.cuts(refined))
    marks = marks[np.isfinite(marks)]
    # Each gap gets the threshold of fewest digits whose cut is above `low` and at most `high`, if it has one.
    found, low, high = [refined[[0, -1]]], marks[:-1], marks[1:]
    for digits, share_of_high in product(range(1, FLOAT_DIGITS + 1), (0.5, 1)):
        near = (1 - share_of_high) * scale.thresholds(low) + share_of_high * scale.thresholds(high)
        rounded = np.array([float(f"{threshold:.{digits}g}") for threshold in near.tolist()])
        cuts = scale.cuts(rounded)
        fits = (low < cuts) & (cuts <= high) & np.isfinite(rounded)
        found.append(rounded[fits])
        low, high = low[~fits], high[~fits]
        if not len(low):
            break
    return np.unique(np.concatenate(found))


def slider_positions(thresholds: Floats, tp: Floats, fp: Floats) -> Ints:
    """The positions of those `thresholds` that a slider offers. They run from the strictest to the most lenient."""
    shortest: dict[tuple[float, float], int] = {}
    for index in sorted(range(len(thresholds)), key=lambda index: len(repr(float(thresholds[index])))):
        shortest.setdefault((tp[index], fp[index]), index)
    distinct = np.array(sorted(shortest.values()))
    if len(distinct) <= _RECALL_STEPS + _FPR_STEPS:
        return distinct
    moves = np.diff(_steps(tp[distinct] / (tp[-1] or 1), fp[distinct] / (fp[-1] or 1)))
    reaches_a_step = np.append(True, moves > 0)
    is_before_a_leap = np.append(moves > 2, True)
    return distinct[reaches_a_step | is_before_a_leap]


def cuts_between(r: CumulativeTally, known: Floats) -> Floats:
    """The cuts that a plot needs beside the `known` ones, where the scores crowd between two of those."""
    # Half as fine as a slider, so that scores which are spread out need few.
    steps = _steps(r.tp / (r.positives or 1), r.fp / (r.negatives or 1)) // 2
    firsts = np.flatnonzero(np.diff(steps, prepend=0))
    return r.cuts[firsts[~np.isin(steps[firsts], steps[r.index_of(known)])]]


def _steps(recall: Floats, fpr: Floats) -> Floats:
    """How many steps each point lies along a ROC curve. It is rounded first, so that every engine picks the same."""
    return np.floor((_RECALL_STEPS * recall + _FPR_STEPS * fpr).round(6))


def _outline(r: CumulativeTally) -> Polyline:
    """TP and FP at points on the exact curve, close enough together for both plots."""
    total = r.positives + r.negatives
    first = float(r.flagged[r.flagged.searchsorted(0, "right")])
    shares = np.arange(0, 1, _STEP)
    # Precision moves by no more than the flagged cases grow, so those are spaced by ratio.
    by_ratio = np.geomspace(max(first, total * 1e-12), total, 2 + int(np.log(min(total / first, 1e12)) / _STEP))
    picks = [
        r.tp.searchsorted(shares * r.positives, "right"),
        r.fp.searchsorted(shares * r.negatives, "right"),
        r.flagged.searchsorted(by_ratio),
    ]
    index = np.unique(np.concatenate(picks).clip(0, len(r.tp) - 1))
    tp, fp = r.tp[index], r.fp[index]
    before_tp, before_fp = tp - r.weight.positives[index], fp - r.weight.tied[index]
    return _path(before_tp, before_tp, tp), _path(before_fp - r.weight.ahead[index], before_fp, fp)


def _path(*corners: Floats) -> Floats:
    """A rising path from 0 through the corners of each cut in turn. Rounding must not let it fall."""
    in_turn = np.stack(corners, axis=1).ravel()
    return np.maximum.accumulate(np.concatenate([[0], in_turn]))


def _diagonal_view(r: CumulativeTally) -> Polyline:
    """TPR against TPR + FPR. Turned by 45 degrees, a ROC curve has no vertical steps and can be interpolated."""
    tpr = np.stack([r.tp - r.weight.positives, r.tp], axis=1).ravel() / r.positives
    fpr = np.stack([r.fp - r.weight.tied, r.fp], axis=1).ravel() / r.negatives
    return np.maximum.accumulate(np.concatenate([[0], tpr + fpr])), np.concatenate([[0], tpr])
