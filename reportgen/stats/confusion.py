"""Confusion counts: sparse tables of classes, the four counts of a class, and the slopes of formulas on them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from reportgen.stats.arrays import Floats, Ints, Totals, total_by
from reportgen.stats.batch import Weights

_DENSE_CELLS = 4096

# On complex numbers these carry the slope along by themselves.
_SMOOTH = {
    *(np.add, np.subtract, np.multiply, np.divide, np.negative, np.positive, np.reciprocal),
    *(np.power, np.square, np.sqrt, np.exp, np.log, np.log2, np.log10),
}
# On complex numbers these would lose it, so they are decided by the real part.
_WITH_A_CORNER: dict[Any, Callable[..., Any]] = {
    np.absolute: lambda x: np.where(np.real(x) < 0, -x, x),
    np.fabs: lambda x: np.where(np.real(x) < 0, -x, x),
    np.minimum: lambda x, y: np.where(np.real(x) <= np.real(y), x, y),
    np.maximum: lambda x, y: np.where(np.real(x) >= np.real(y), x, y),
}
# These have no slope.
_FLAT = {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal),
    *(np.sign, np.bitwise_and, np.bitwise_or, np.invert),
}

Counts = Any  # an array, or a ComplexStep one while a slope is taken
CELLS = ("tp", "fp", "fn", "tn")
_STEP = 1e-30  # as a share of all cases
_ONE_CELL_AT_A_TIME = np.eye(6)[:, :, np.newaxis]


@dataclass
class Cells:
    """Mergeable counts by (true, predicted) or by (true, predicted by A, predicted by B).

    They are sparse, because a thousand classes have a billion triples. An axis of predictions has one position more
    than there are classes. That last one is an abstention.
    """

    shape: tuple[int, ...]
    keys: Ints  # each cell's position in the flattened table
    totals: Totals

    @classmethod
    def of(cls, classes: int, weights: Weights, *axes: Ints) -> Self:
        shape = (classes, *[classes + 1 for _ in axes[1:]])
        keys = axes[0].astype(np.int64)
        for axis in axes[1:]:
            keys = keys * (classes + 1) + axis
        size = math.prod(shape)
        used, index = (np.arange(size), keys) if size <= _DENSE_CELLS else np.unique(keys, return_inverse=True)
        totals = weights.totals(index, len(used))
        filled = totals.cases > 0
        return cls(shape, used[filled], totals.take(filled))

    def merge(self, other: Self) -> None:
        self.keys, index = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        self.totals = self.totals.each(lambda *both: total_by(index, np.hstack(both), len(self.keys)), other.totals)

    @property
    def abstention(self) -> int:
        """The predicted class that stands for no answer."""
        return self.shape[0]

    @cached_property
    def axes(self) -> tuple[Ints, ...]:
        """Each cell's class on each axis. Read it only once all is merged."""
        return np.unravel_index(self.keys, self.shape)

    def dense_weights(self, *, squared: bool = False) -> Floats:
        table = np.zeros(self.shape)
        table.flat[self.keys] = self.totals.squares if squared else self.totals.weight
        return table


class ErrorCosts(NamedTuple):
    """The cost of one error of each kind."""

    fp: Floats | float = math.nan
    fn: Floats | float = math.nan

    @classmethod
    def on_average(cls, fp_total: Floats, fn_total: Floats, fp: Floats, fn: Floats) -> Self:
        """The mean cost of each kind of error, where each case has a cost of its own."""
        return cls(fp_total / np.where(fp > 0, fp, 1), fn_total / np.where(fn > 0, fn, 1))


class ComplexStep(NDArrayOperatorsMixin):
    """Numbers with a tiny imaginary step: f(x + ih) is f(x) + ih × slope, with no subtraction to round.

    An operation that would lose the step raises instead.
    """

    def __init__(self, numbers: Any) -> None:
        self.numbers = numbers

    def __array_ufunc__(self, operation: Any, method: str, *operands: Any, **options: Any) -> Any:
        numbers = [_unwrapped(operand) for operand in operands]
        if method == "__call__" and not options:
            if operation in _SMOOTH:
                return ComplexStep(operation(*numbers))
            if operation in _WITH_A_CORNER:
                return ComplexStep(_WITH_A_CORNER[operation](*numbers))
            if operation in _FLAT:
                return ComplexStep(operation(*map(np.real, numbers)))
        raise _no_slope(operation)

    def __array_function__(self, operation: Any, types: Any, operands: Any, options: Any) -> Any:
        if operation is np.where:
            return ComplexStep(np.where(*map(_unwrapped, operands)))
        raise _no_slope(operation)


UNPRICED = ErrorCosts()


@dataclass(frozen=True)
class Confusion:
    """The four counts as arrays, so that one formula serves a threshold, a curve or a thousand classes."""

    tp: Counts
    fp: Counts
    fn: Counts
    tn: Counts
    odds: Floats | float = math.nan  # of the threshold, for net benefit
    costs: ErrorCosts = UNPRICED
    # The abstentions of a binary task. A positive one is missed, so `fn` includes it. A negative one is in no count.
    unanswered_positives: Counts = 0.0
    unanswered_negatives: Counts = 0.0

    @cached_property
    def positives(self) -> Counts:
        return self.tp + self.fn

    @cached_property
    def negatives(self) -> Counts:
        return self.fp + self.tn + self.unanswered_negatives

    @cached_property
    def flagged(self) -> Counts:
        return self.tp + self.fp

    @cached_property
    def wrongly_cleared(self) -> Counts:
        return self.fn - self.unanswered_positives

    @cached_property
    def cleared(self) -> Counts:
        return self.wrongly_cleared + self.tn

    @cached_property
    def unanswered(self) -> Counts:
        return self.unanswered_positives + self.unanswered_negatives

    @property
    def all_answered(self) -> Counts:
        return np.broadcast_to(self.unanswered == 0, self.tp.shape)

    @cached_property
    def involved(self) -> Counts:
        return self.flagged + self.fn

    @cached_property
    def total(self) -> Counts:
        return self.positives + self.negatives

    @property
    def chance_errors(self) -> Counts:
        return self.flagged * self.negatives + self.positives * self.cleared + self.unanswered * self.total

    @property
    def beyond_chance(self) -> Counts:
        """Half of N × (right answers − those expected by chance). Without abstentions it is TP·TN − FP·FN."""
        of_answers = self.tp * self.tn - self.fp * self.wrongly_cleared
        on_positives, on_negatives = self.tp - self.wrongly_cleared, self.tn - self.fp
        return of_answers + (self.unanswered_negatives * on_positives + self.unanswered_positives * on_negatives) / 2

    @property
    def priced(self) -> Counts:
        return np.broadcast_to(np.isfinite(self.odds), self.tp.shape)

    def slopes(self, formula: Callable[[Self], Counts]) -> Floats:
        """The formula's slopes along TP, FP, FN, TN, an unanswered positive and an unanswered negative, in six rows."""
        with np.errstate(all="ignore"):
            return formula(self._stepped).numbers.imag / (self.total * _STEP)

    @cached_property
    def _stepped(self) -> Self:
        """Six copies, in each of which one kind of case has taken an imaginary step."""
        tp, fp, fn, tn, positive, negative = 1j * (self.total * _STEP) * _ONE_CELL_AT_A_TIME
        steps = {"tp": tp, "fp": fp, "fn": fn + positive, "tn": tn}
        steps |= {"unanswered_positives": positive, "unanswered_negatives": negative}
        stepped: dict[str, Any] = {name: ComplexStep(getattr(self, name) + step) for name, step in steps.items()}
        return replace(self, **stepped)


def _unwrapped(operand: Any) -> Any:
    return operand.numbers if isinstance(operand, ComplexStep) else operand


def _no_slope(operation: Any) -> TypeError:
    return TypeError(f"a metric's formula cannot use {operation.__name__} in this way, because its slope is not known")
