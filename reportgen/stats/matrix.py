"""Estimates from a confusion matrix of two or more classes: per class, averaged, and of the whole."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from reportgen.stats.agreement import WHOLE_MATRIX, Margins
from reportgen.stats.arrays import Floats, Ints, Mask, dot, total_by
from reportgen.stats.averages import NO_CLASS, class_weights
from reportgen.stats.batch import CASES, MASS, SQUARES
from reportgen.stats.cells import Cells
from reportgen.stats.confusion import CELLS, Confusion
from reportgen.stats.estimate import Estimate, Key, as_proportion
from reportgen.stats.registry import Metric

Influence = Callable[[Ints, Ints], Floats]


class Matrix:
    def __init__(self, cells: Cells, odds: float = np.nan, costs: tuple[float, float] = (np.nan, np.nan)) -> None:
        self.cells = cells
        self.size = cells.shape[0]
        self.true, self.predicted = cells.axes
        self.mass, self.squares = self._one_against_rest(MASS), self._one_against_rest(SQUARES)
        tp, fp, fn, tn = self.mass
        self.confusion = Confusion(tp, fp, fn, tn, odds, costs)

    def _one_against_rest(self, row: int) -> Floats:
        """TP, FP, FN and TN of every class."""
        totals, right = self.cells.totals[row], self.true == self.predicted
        tp = total_by(self.true[right], totals[right], self.size)
        fp = total_by(self.predicted[~right], totals[~right], self.size)
        fn = total_by(self.true[~right], totals[~right], self.size)
        if self.size == 2:
            return np.stack([tp, fp, fn, tp[::-1]])
        tn = np.maximum(totals.sum() - tp - fp - fn, 0)
        # Subtracting weights leaves dust where there are no cases.
        return np.stack([tp, fp, fn, tn if row == CASES else tn * (self._cases[3] > 0)])

    @cached_property
    def _cases(self) -> Floats:
        return self._one_against_rest(CASES)

    @cached_property
    def _padded_squares(self) -> Floats:
        """An empty cell counts as half a typical case of its true class: five hits in five are not certainty."""
        beside = [2, 3, 0, 1]
        with np.errstate(all="ignore"):
            typical = np.nan_to_num(self.squares[beside] / self.mass[beside])
        return np.where(self.mass > 0, self.squares, typical**2 / 2)

    def of_classes(self, metric: Metric, classes: Iterable[int]) -> dict[int, Estimate]:
        """One against the rest. A binary task is class 1 against the rest."""
        values, slopes = self.confusion.value(metric), self.confusion.gradient(metric)
        with np.errstate(all="ignore"):
            variances = (slopes**2 * (self.squares if metric.share_of else self._padded_squares)).sum(axis=0)
            if cells := [CELLS.index(cell) for cell in metric.share_of]:
                kish_sizes = self.mass[cells].sum(axis=0) ** 2 / self.squares[cells].sum(axis=0)
        estimates = {}
        for klass in classes:
            if np.isnan(values[klass]):
                estimates[klass] = Estimate(metric, undefined=self.confusion.reason(metric, klass))
                continue
            influence = partial(_class_influence, slopes[:, klass], klass)
            estimate = Estimate(metric, float(values[klass]), variance=float(variances[klass]), influence=influence)
            estimates[klass] = as_proportion(estimate, float(kish_sizes[klass])) if metric.share_of else estimate
        return estimates

    def multiclass(self, metric: Metric) -> dict[Key, Estimate]:
        name = metric.name
        estimates: dict[Key, Estimate] = {}
        if name in WHOLE_MATRIX:
            estimates[Key(name)] = self._whole(metric)
        elif name == "balanced_accuracy":
            estimates[Key(name)] = self._mean(replace(metric, compute=_recall, needs=("positives",)), "macro")
        elif metric.kind == "point":
            estimates[Key(name, average="macro")] = self._mean(metric, "macro")
            estimates[Key(name, average="weighted")] = self._mean(metric, "weighted")
            estimates[Key(name, average="micro")] = self._pooled(metric)
        if metric.kind != "matrix":
            estimates |= {Key(name, k): found for k, found in self.of_classes(metric, range(self.size)).items()}
        return estimates

    def _linearized(self, metric: Metric, value: float, influence: Influence, *, share: bool = False) -> Estimate:
        squares = self.cells.totals[SQUARES]
        variance = dot(influence(self.true, self.predicted) ** 2, squares)
        estimate = Estimate(metric, min(max(value, metric.low), metric.high), variance=variance, influence=influence)
        return as_proportion(estimate, float(self.cells.totals[MASS].sum() ** 2 / squares.sum())) if share else estimate

    def _whole(self, metric: Metric) -> Estimate:
        c = self.confusion
        margins = Margins(self.true, self.predicted, self.cells.totals[MASS], c.positives, c.flagged)
        found = WHOLE_MATRIX[metric.name](margins)
        if isinstance(found, str):
            return Estimate(metric, undefined=found)
        return self._linearized(metric, *found, share=bool(metric.share_of))

    def _mean(self, metric: Metric, average: str) -> Estimate:
        values = self.confusion.value(metric)
        mean = class_weights(values, self.confusion.positives, average)
        if mean is None:
            return Estimate(metric, undefined=NO_CLASS)
        tp, fp, fn, tn = np.where(mean.weights > 0, self.confusion.gradient(metric), 0) * mean.weights

        def influence(true: Ints, predicted: Ints) -> Floats:
            # Every case is a true negative of all classes but the one or two that it involves.
            involved = np.where(true == predicted, (tp - tn)[true], (fn - tn)[true] + (fp - tn)[predicted])
            return np.add(involved, tn.sum() + mean.drift[true])

        return replace(self._linearized(metric, mean.value, influence), left_out=mean.left_out)

    def _pooled(self, metric: Metric) -> Estimate:
        present: Mask = self.confusion.involved > 0
        pooled = Confusion(*self.mass[:, present].sum(axis=1, keepdims=True))
        value = float(pooled.value(metric)[0])
        if np.isnan(value):
            return Estimate(metric, undefined=pooled.reason(metric, 0))
        tp, fp, fn, tn = pooled.gradient(metric)[:, 0]
        right, wrong = tp + (present.sum() - 1) * tn, fp + fn + (present.sum() - 2) * tn
        is_accuracy = "tn" not in metric.share_of and len(metric.share_of) == 2
        return self._linearized(metric, value, lambda t, p: np.where(t == p, right, wrong), share=is_accuracy)


def _recall(c: Confusion) -> Floats:
    return np.divide(c.tp, c.positives)


def _class_influence(slopes: Floats, klass: int, true: Ints, predicted: Ints) -> Floats:
    return slopes[2 * (predicted != klass) + (true != klass)]
