"""Sums over fine bins of the logit, which stand in for the rows in a logistic regression.

The bins are as narrow as two limits allow, and are joined in pairs when more rows break one. Their width therefore
follows from all the rows together, however these were split into batches.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, total_by
from reportgen.stats.batch import Weights
from reportgen.stats.inference.statistic import CertainCounts
from reportgen.stats.scale import sigmoid
from reportgen.stats.sums import Totals

LARGEST_LOGIT = 1e12  # one further out stands for a probability of 0 or 1
_NARROWEST = 2.0**-30
_MOST_FILLED = 512
_MOST_SPANNED = 2**14  # from the lowest bin to the highest, filled or not
_EVEN_UP_TO = 32.0  # beyond this logit, bins widen in step with it
_CANCELLED = 1e-14  # a variance that is a smaller share of the mean square is rounding error
_COARSEST_ROUNDING = 0.005  # of a probability saved with two decimals

MASS, SQUARES = 0, 1
AT_ZERO, AT_ONE = 0, 1


class Points(NamedTuple):
    """Weighted cases. One with a mass of 0 counts only in a variance."""

    logit: Floats
    outcome: Floats  # 0 or 1
    mass: Floats  # Σ w
    squares: Floats  # Σ w²


class Extent(NamedTuple):
    """Of the logits of one class."""

    lowest: float = math.inf
    highest: float = -math.inf

    @classmethod
    def of(cls, logits: Floats) -> Extent:
        return cls(float(logits.min()), float(logits.max())) if len(logits) else cls()

    def joined(self, other: Extent) -> Extent:
        return Extent(min(self.lowest, other.lowest), max(self.highest, other.highest))

    @property
    def is_empty(self) -> bool:
        return self.lowest > self.highest


class CertainErrors(NamedTuple):
    """The cases that were given a probability of 0, or those given 1, where some of them turned out otherwise."""

    side: int  # AT_ZERO or AT_ONE
    cases: float
    error_rate: float
    rounding: float  # the largest chance of error that rounding could have hidden

    @property
    def logit(self) -> float:
        """Where a fit places them: at the probability within rounding that suits them best."""
        chance = max(min(self.error_rate, self.rounding), 1e-300)
        logit = math.log(chance) - math.log1p(-chance)
        return logit if self.side == AT_ZERO else -logit


class _Binning(NamedTuple):
    doublings: int  # of the narrowest width
    filled: Ints  # the numbers of the bins, rising
    place: Ints  # among those, of each value that was binned


@dataclass
class LogitSums:
    doublings: int
    bins: Ints
    # Σ w, Σ w x and Σ w x² of the logits x, indexed by [MASS or SQUARES, power, bin, outcome]. SQUARES has w² for w,
    # and is there only with sampling weights.
    sums: Floats
    negatives: Extent
    positives: Extent
    certain: Totals  # the cases with a probability of 0 or 1, which has no logit, by [AT_ZERO or AT_ONE, outcome]

    @classmethod
    def of(cls, logits: Floats, label: Ints, weights: Weights) -> LogitSums:
        certain, reach = Totals(*np.zeros((3, 2, 2))), _reach(logits)
        if reach > LARGEST_LOGIT:
            is_certain = np.abs(logits) > LARGEST_LOGIT
            rows, kept = np.flatnonzero(is_certain), np.flatnonzero(~is_certain)
            certain = weights.take(rows).totals(2 * (logits[rows] > 0) + label[rows], 4).reshape(2, 2)
            logits, label, weights = logits[kept], label[kept], weights.take(kept)
            reach = _reach(logits)
        positions = logits if reach <= _EVEN_UP_TO else _drawn_in(logits)
        binning = _coarsened(np.floor(positions * (1 / _NARROWEST)).astype(np.int64), 0)
        cell, cells = 2 * binning.place + label, 2 * len(binning.filled)
        sums = []
        for weight in [weights.mass, weights.squares] if weights.sampled else [weights.mass]:
            weighted = logits if weight is None else logits * weight
            sums.append([total_by(cell, terms, cells) for terms in (weight, weighted, weighted * logits)])
        by_bin = np.array(sums).reshape(len(sums), 3, len(binning.filled), 2)
        negatives, positives = (Extent.of(logits.compress(label == outcome)) for outcome in (0, 1))
        return cls(binning.doublings, binning.filled, by_bin, negatives, positives, certain)

    def merge(self, other: LogitSums) -> None:
        doublings = max(self.doublings, other.doublings)
        bins = np.concatenate([part.bins >> (doublings - part.doublings) for part in (self, other)])
        binning = _coarsened(bins, doublings)
        parts = np.concatenate([self.sums, other.sums], axis=2)
        kinds, filled = len(parts), len(binning.filled)
        # One count adds up every kind and power of sum: each has a stretch of cells of its own.
        stretches = np.arange(kinds * 3).reshape(kinds, 3, 1, 1) * (2 * filled)
        cells = stretches + (2 * binning.place[:, np.newaxis] + (0, 1))
        self.sums = total_by(cells.ravel(), parts.ravel(), kinds * 6 * filled).reshape(kinds, 3, filled, 2)
        self.doublings, self.bins = binning.doublings, binning.filled
        self.negatives, self.positives = self.negatives.joined(other.negatives), self.positives.joined(other.positives)
        self.certain.merge(other.certain)

    def certain_errors(self) -> list[CertainErrors]:
        """A 0 may stand for up to half of the smallest other probability, and a 1 likewise."""
        found = []
        for side in (AT_ZERO, AT_ONE):
            mass = self.certain.mass[side]
            if wrong := float(mass[1 - side]):
                lowest, highest = self.negatives.joined(self.positives)
                nearest = float(sigmoid(np.array(lowest if side == AT_ZERO else -highest)))
                cases, rounding = float(self.certain.cases[side].sum()), min(nearest / 2, _COARSEST_ROUNDING)
                found.append(CertainErrors(side, cases, wrong / float(mass.sum()), rounding))
        return found

    def certain_counts(self) -> CertainCounts:
        fitted = sum(errors.cases for errors in self.certain_errors())
        return CertainCounts(left_out=float(self.certain.cases.sum()) - fitted, fitted=fitted)

    def for_fit(self) -> LogitSums:
        """These sums with the cases of `certain_errors`. A side without errors stays out: it would not move a fit."""
        fitted = self
        for errors in self.certain_errors():
            fitted = fitted._with_side(errors.side, errors.logit)
        return fitted

    def _with_side(self, side: int, logit: float) -> LogitSums:
        weights = np.array([self.certain.mass[side], self.certain.squares[side]])[: len(self.sums)]
        one_bin = np.einsum("ko,p->kpo", weights, [1, logit, logit**2])[:, :, np.newaxis]
        negatives, positives = (Extent(logit, logit) if mass else Extent() for mass in self.certain.mass[side])
        return replace(
            self,
            sums=np.concatenate([self.sums, one_bin], axis=2),
            negatives=self.negatives.joined(negatives),
            positives=self.positives.joined(positives),
        )

    @property
    def width(self) -> float:
        return _NARROWEST * 2.0**self.doublings

    @property
    def mass(self) -> float:
        return float(self.sums[MASS][0].sum())

    def deviation(self) -> float:
        """The standard deviation of the logits."""
        mass, total, total_of_squares = self.sums[MASS].sum(axis=(1, 2))
        return math.sqrt(max(total_of_squares / mass - (total / mass) ** 2, 0.0))

    def points(self) -> Points:
        """Cases with the same sums: those of a class in a bin, in halves at their mean ± their standard deviation."""
        logit, outcome, mass = _halves(self.sums[MASS])
        if len(self.sums) == 1:
            return Points(logit, outcome, mass, mass)
        other_logit, other_outcome, squares = _halves(self.sums[SQUARES])
        return Points(
            np.concatenate([logit, other_logit]),
            np.concatenate([outcome, other_outcome]),
            np.concatenate([mass, np.zeros(len(squares))]),
            np.concatenate([np.zeros(len(mass)), squares]),
        )


def _reach(logits: Floats) -> float:
    return float(max(logits.max(initial=0), -logits.min(initial=0)))


def _drawn_in(logits: Floats) -> Floats:
    """Far logits go on a log scale, so that a few of them do not widen the bins of all the others."""
    sizes = np.abs(logits)
    on_log_scale = _EVEN_UP_TO * (1 + np.log(np.maximum(sizes, _EVEN_UP_TO) / _EVEN_UP_TO))
    return np.where(sizes <= _EVEN_UP_TO, logits, np.copysign(on_log_scale, logits))


def _coarsened(bins: Ints, doublings: int) -> _Binning:
    """Joins the bins in pairs, by halving their numbers, until they are within both limits."""
    if not len(bins):
        return _Binning(doublings, bins, bins)
    low, high, for_span = int(bins.min()), int(bins.max()), 0
    while (high >> for_span) - (low >> for_span) >= _MOST_SPANNED:
        for_span += 1
    first = low >> for_span
    offsets = (bins >> for_span) - first
    is_filled = np.zeros(_MOST_SPANNED, bool)
    is_filled[offsets] = True
    filled_offsets = np.flatnonzero(is_filled)

    joined, for_count = filled_offsets + first, 0
    while np.count_nonzero(is_new := joined[1:] != joined[:-1]) >= _MOST_FILLED:
        joined >>= 1
        for_count += 1
    starts = np.concatenate([[True], is_new])
    place_of_offset = np.empty(_MOST_SPANNED, np.intp)
    place_of_offset[filled_offsets] = starts.cumsum() - 1
    return _Binning(doublings + for_span + for_count, joined[starts], place_of_offset.take(offsets))


def _halves(sums: Floats) -> tuple[Floats, Floats, Floats]:
    """The logit, the outcome and the weight of each point. Cases that share one logit stay one point."""
    cells = np.flatnonzero(sums[0])
    weight, total, total_of_squares = sums.reshape(3, -1).take(cells, axis=1)
    outcome = (cells & 1).astype(np.float64)
    mean, mean_square = total / weight, total_of_squares / weight
    variance = mean_square - mean**2
    varies = variance > _CANCELLED * mean_square
    deviation = np.sqrt(np.where(varies, variance, 0))
    weight = np.where(varies, weight / 2, weight)
    halved = np.flatnonzero(varies)
    return (
        np.concatenate([mean - deviation, (mean + deviation).take(halved)]),
        np.concatenate([outcome, outcome.take(halved)]),
        np.concatenate([weight, weight.take(halved)]),
    )
