"""The counts of classes, each against its rest, and the metrics' formulas on them.

A formula takes little longer for thousands of classes than for one. So the matrices of many slices share one table.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen.metrics.point import PointMetric
from reportgen.stats.arrays import Floats, dot
from reportgen.stats.inference.intervals import symmetric
from reportgen.stats.matrix.confusion import CELLS, Confusion, ErrorCosts

# The kinds of case. Only a binary task has the last two.
TP, FP, FN, TN, UNANSWERED_POSITIVE, UNANSWERED_NEGATIVE = range(6)
_POSITIVES, _NEGATIVES = [TP, FN, UNANSWERED_POSITIVE], [FP, TN, UNANSWERED_NEGATIVE]


class Uncertainty(NamedTuple):
    """Of one metric, for each class."""

    slopes: Floats  # [kind, class]
    variances: list[float]
    imagined: list[float]  # the part of each variance that comes from empty cells
    # For a proportion: 1 for the kinds in its denominator, and the effective size of that.
    in_denominator: Floats | None
    kish_sizes: list[float]


class ClassCounts:
    def __init__(self, mass: Floats, squares: Floats, odds: Floats | float, costs: ErrorCosts) -> None:
        """`mass` and `squares` are indexed by [kind, class]."""
        self.mass, self.squares = mass, squares
        self.confusion = confusion_of(mass, odds, costs)
        self._values: dict[str, list[float]] = {}
        self._uncertainties: dict[str, Uncertainty] = {}

    @classmethod
    def side_by_side(cls, parts: Sequence[ClassCounts]) -> ClassCounts:
        """Each part has as many classes, and one price for all of them."""
        prices = [(part.confusion.odds, *part.confusion.costs) for part in parts]
        odds, fp, fn = np.array(prices, float).repeat(parts[0].mass.shape[1], axis=0).T
        mass, squares = np.hstack([part.mass for part in parts]), np.hstack([part.squares for part in parts])
        return cls(mass, squares, odds, ErrorCosts(fp, fn))

    def values(self, metric: PointMetric) -> list[float]:
        if metric.name not in self._values:
            self._values[metric.name] = metric.values(self.confusion).tolist()
        return self._values[metric.name]

    def uncertainty(self, metric: PointMetric) -> Uncertainty:
        if metric.name not in self._uncertainties:
            self._uncertainties[metric.name] = self._find_uncertainty(metric)
        return self._uncertainties[metric.name]

    def _find_uncertainty(self, metric: PointMetric) -> Uncertainty:
        slopes, kinds = metric.slopes(self.confusion), _kinds_in(metric.share_of)
        with np.errstate(all="ignore"):
            variances = (slopes**2 * (self.squares if kinds else self._padded_squares)).sum(axis=0)
            if not kinds:
                imagined = np.where(self.mass > 0, 0, slopes**2 * self._padded_squares).sum(axis=0)
                return Uncertainty(slopes, variances.tolist(), imagined.tolist(), None, [])
            kish_sizes = self.mass[kinds].sum(axis=0) ** 2 / self.squares[kinds].sum(axis=0)
        in_denominator = np.zeros(len(slopes))
        in_denominator[kinds] = 1
        return Uncertainty(slopes, variances.tolist(), [0.0] * len(variances), in_denominator, kish_sizes.tolist())

    @cached_property
    def _typical_weights(self) -> Floats:
        """For each of the four cells, that of a case of its true class."""
        typical = np.zeros_like(self.mass)
        for answers, of_class in (([TP, FN], _POSITIVES), ([FP, TN], _NEGATIVES)):
            with np.errstate(all="ignore"):
                typical[answers] = np.nan_to_num(self.squares[of_class].sum(axis=0) / self.mass[of_class].sum(axis=0))
        return typical

    @cached_property
    def _padded_squares(self) -> Floats:
        """An empty cell counts as half a typical case of its true class: five hits in five are not certainty."""
        return np.where(self.mass > 0, self.squares, self._typical_weights**2 / 2)

    def has_empty_cell(self, klass: int) -> bool:
        return not self.mass[: len(CELLS), klass].all()

    def padded_limits(self, metric: PointMetric, klass: int, value: float, z: float) -> tuple[float, float]:
        """With z²/2 typical cases more in each cell, and stretched to hold the value."""
        added = self._typical_weights * (z * z / 2)
        padded = confusion_of(self.mass + added, math.nan, ErrorCosts())
        squares = self.squares + added * self._typical_weights
        se = math.sqrt(dot(metric.slopes(padded)[:, klass] ** 2, squares[:, klass]))
        around = symmetric(float(metric.values(padded)[klass]), se, z, metric.span, "", plain_scale=False)
        if around.lower is None or around.upper is None:
            return metric.span
        return min(around.lower, value), max(around.upper, value)


def confusion_of(kinds: Floats, odds: Floats | float, costs: ErrorCosts) -> Confusion:
    tp, fp, fn, tn, positives, negatives = kinds
    return Confusion(tp, fp, fn + positives, tn, odds, costs, positives, negatives)


def _kinds_in(denominator: tuple[str, ...]) -> list[int]:
    kinds = [CELLS.index(cell) for cell in denominator]
    # A share of all the positive cases, or all the negative ones, includes those without an answer.
    if TP in kinds and FN in kinds:
        kinds.append(UNANSWERED_POSITIVE)
    if FP in kinds and TN in kinds:
        kinds.append(UNANSWERED_NEGATIVE)
    return kinds
