"""The candidates of a search: conditions on one column, and pairs of conditions on two.

Each row is at one *level* of each column: a value, a bin, or empty. Rows are counted in the cells that the levels of
one or two columns make, and a condition adds up a run of levels.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from math import prod
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Mask
from reportgen.stats.batch import Weights
from reportgen.stats.sums import Totals


class Condition(NamedTuple):
    name: str | None  # None for the empty cells
    levels: range


@dataclass(frozen=True)
class Axis:
    """One searched column."""

    title: str
    levels: int
    alone: Sequence[Condition]
    in_pairs: Sequence[Condition]


class Term(NamedTuple):
    axis: int
    condition: Condition


Candidate = tuple[Term, ...]


class _Crossing(NamedTuple):
    axes: tuple[int, ...]
    conditions: tuple[Sequence[Condition], ...]
    shape: tuple[int, ...]  # the levels of each axis

    @property
    def candidates(self) -> int:
        return prod(map(len, self.conditions))


class Lattice:
    """Single columns come first, in cells and in candidates."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes
        self._crossings = [_Crossing((at,), (axis.alone,), (axis.levels,)) for at, axis in enumerate(axes)]
        for (at, axis), (other_at, other) in combinations(enumerate(axes), 2):
            conditions = axis.in_pairs, other.in_pairs
            self._crossings.append(_Crossing((at, other_at), conditions, (axis.levels, other.levels)))
        self._first_candidates = [0, *accumulate(crossing.candidates for crossing in self._crossings)]
        self._first_cells = [0, *accumulate(prod(crossing.shape) for crossing in self._crossings)]
        self.singles = self._first_candidates[len(axes)]
        self.candidates, self.cells = self._first_candidates[-1], self._first_cells[-1]

    def candidate(self, number: int) -> Candidate:
        at = bisect_right(self._first_candidates, number) - 1
        axes, conditions, _ = self._crossings[at]
        within = number - self._first_candidates[at]
        chosen = divmod(within, len(conditions[1])) if len(axes) == 2 else (within,)
        return tuple(Term(axis, of_axis[one]) for axis, of_axis, one in zip(axes, conditions, chosen, strict=True))

    def count(self, levels: Ints, label: Ints, classes: int, weights: Weights) -> Totals:
        """Arrays of (classes, cells), from the `levels` of (axes, rows)."""
        summed = [weights.cases, weights.mass, weights.squares] if weights.sampled else [weights.cases]
        tables = np.zeros((len(summed), classes, self.cells))
        step = max(IN_CACHE // 2, classes * self.cells // len(self._crossings))
        # Narrow numbers are quicker. These hold the number of any cell of a class and two axes.
        narrow = np.min_scalar_type(classes * max(axis.levels for axis in self.axes) ** 2)
        for start in range(0, len(label), step):
            rows = slice(start, start + step)
            of_rows = [None if values is None else values[rows] for values in summed]
            self._count_piece(tables, levels[:, rows].astype(narrow), label[rows].astype(narrow), of_rows)
        if weights.sampled:
            return Totals(*tables)
        cases = tables[0]
        return Totals(cases, cases, cases)

    def _count_piece(self, tables: Floats, levels: Ints, label: Ints, summed: Sequence[Floats | None]) -> None:
        classes = tables.shape[1]
        with_class = [label * axis.levels + own for axis, own in zip(self.axes, levels, strict=True)]
        for (axes, _, shape), first in zip(self._crossings, self._first_cells, strict=False):
            cell, cells = with_class[axes[0]], prod(shape)
            if len(axes) == 2:
                cell = cell * shape[1]
                cell += levels[axes[1]]
            for table, values in zip(tables, summed, strict=True):
                table[:, first : first + cells] += np.bincount(cell, values, classes * cells).reshape(classes, cells)

    def of_whole(self, table: Floats) -> Floats:
        """From (classes, cells) to (classes, 1)."""
        return table[:, : self.axes[0].levels].sum(axis=1, keepdims=True)

    def of_candidates(self, table: Floats) -> Floats:
        """From (classes, cells) to (classes, candidates)."""
        sums = []
        for (axes, _, shape), first in zip(self._crossings, self._first_cells, strict=False):
            cells = table[:, first : first + prod(shape)].reshape(len(table), *shape)
            if len(axes) == 1:
                sums.append(cells @ _membership(self.axes[axes[0]].alone, shape[0]).T)
            else:
                down, across = (self._in_pairs[axis] for axis in axes)
                sums.append((down @ cells @ across.T).reshape(len(table), -1))
        return np.concatenate(sums, axis=1)

    @cached_property
    def _in_pairs(self) -> list[Floats]:
        return [_membership(axis.in_pairs, axis.levels) for axis in self.axes]


def _membership(conditions: Sequence[Condition], levels: int) -> Floats:
    """1 where a condition holds a level."""
    matrix = np.zeros((len(conditions), levels))
    for row, (_, held) in zip(matrix, conditions, strict=True):
        row[held.start : held.stop] = 1
    return matrix


def rows_in(candidate: Candidate, levels: Ints) -> Mask:
    inside = np.ones(levels.shape[1], bool)
    for axis, (_, held) in candidate:
        inside &= (levels[axis] >= held.start) & (levels[axis] < held.stop)
    return inside
