"""What the searched columns hold, and the candidates of a search: conditions on one column, and pairs on two.

Each row is at one *level* of each column: a value, a bin, or empty. Rows are counted in the cells that the levels of
one or two columns make, and a condition adds up a run of levels.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, combinations
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reportgen import limits
from reportgen.i18n.text import natural_order, normalize, number_text, tidy
from reportgen.i18n.translation import Message
from reportgen.io.spellings import most_common_first, usual_spellings
from reportgen.stats.arrays import IN_CACHE, Accumulators, Floats, Ints, Mask, Totals, total_by
from reportgen.stats.batch import Attribute, Batch, Weights

_MOST_BUCKETS = 2**13
_SIGN = np.uint64(2**63)
_ROUNDING_MAY_MOVE = 0.01  # of the cases

_Keys = NDArray[np.uint64]

_MOST_VALUES = 200  # the most common ones are searched
_ONLY_BY_VALUE = 12  # different numbers, such as months or grades
_ALSO_BY_VALUE = 50  # different whole numbers, which may be codes
_WIDEST_RANGE = 0.65  # of the cases. A wider one is rather the rest of a strong slice
_LONGEST_CATEGORY = 60  # characters
_MOST_WORDS = 6
_CHANCE_REPEATS = 10  # where so many are expected and none occurs, whole numbers are ids


@dataclass(frozen=True)
class Survey:
    """Gathers what the searched columns hold, in the first pass. It never sees a label or a prediction."""

    def start(self) -> Accumulators[str, ColumnSurvey]:
        return Accumulators()

    def add(self, found: Accumulators[str, ColumnSurvey], batch: Batch) -> None:
        if batch.searched is None:
            return
        for title, attribute in batch.searched().attributes.items():
            found.absorb(title, ColumnSurvey.of(attribute, len(batch), batch.weights.cases))


def levels_of(title: str, survey: ColumnSurvey, least: int, *, chosen: bool) -> Levels | Message:
    """The levels and conditions of a column, or the reason why it is not searched.

    A value needs the `least` cases to be searched. A column that the user has `chosen` gets the benefit of doubt.
    """
    if survey.nested:
        return Message("no_plain_values")
    if survey.numbers:
        if len(survey.separators) > 1:
            return Message("two_decimal_marks")
        if not chosen and _is_a_serial_number(survey, survey.numbers):
            return Message("serial_numbers")
        return _number_levels(title, survey, survey.numbers, least)
    if survey.spellings is None:
        return Message("too_many_values")
    return _text_levels(title, survey.spellings, least, chosen=chosen)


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
    """Numbers the cells and the candidates of all columns and pairs of columns. Single columns come first."""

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
        """Counts the rows into arrays of (classes, cells), from the `levels` of (axes, rows)."""
        summed = [weights.cases, weights.weight, weights.squares] if weights.sampled else [weights.cases]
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
        """Adds a table of (classes, cells) up into one of (classes, 1)."""
        return table[:, : self.axes[0].levels].sum(axis=1, keepdims=True)

    def of_axis(self, table: Floats, axis: int) -> Floats:
        """The part of a table of (classes, cells) that is of one column's levels."""
        return table[:, self._first_cells[axis] : self._first_cells[axis + 1]]

    def of_candidates(self, table: Floats) -> Floats:
        """Adds a table of (classes, cells) up into one of (classes, candidates)."""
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


def rows_in(candidate: Candidate, levels: Ints) -> Mask:
    inside = np.ones(levels.shape[1], bool)
    for axis, (_, held) in candidate:
        inside &= (levels[axis] >= held.start) & (levels[axis] < held.stop)
    return inside


@dataclass
class Histogram:
    """The cases at each number. Numbers lose as few of their last bits as it takes to keep the buckets few.

    How many bits that is depends only on the set of numbers, so histograms merge to one result in any order.
    """

    keys: _Keys  # rising
    cases: Floats
    lost_bits: int = 0

    @classmethod
    def of(cls, numbers: Floats, cases: Floats | None) -> Histogram:
        """The histogram of the numbers that are finite."""
        finite = np.isfinite(numbers)
        if cases is None:
            values, counts = np.unique(numbers[finite], return_counts=True)
            return cls(_as_keys(values), counts.astype(float))._compacted()
        order = np.argsort(numbers[finite])
        return cls(_as_keys(numbers[finite][order]), cases[finite][order])._compacted()

    def merge(self, other: Histogram) -> None:
        lost_bits = max(self.lost_bits, other.lost_bits)
        keys = np.concatenate([one.keys >> np.uint64(lost_bits - one.lost_bits) for one in (self, other)])
        order = np.argsort(keys, kind="stable")  # quick on two sorted runs
        merged = Histogram(keys[order], np.concatenate([self.cases, other.cases])[order], lost_bits)._compacted()
        self.keys, self.cases, self.lost_bits = merged.keys, merged.cases, merged.lost_bits

    def _compacted(self) -> Histogram:
        if not len(self.keys):
            return self
        # Two neighbours stay apart as long as the highest bit in which they differ is kept.
        differences = self.keys[1:] ^ self.keys[:-1]
        bits = 0
        if len(differences) >= _MOST_BUCKETS:
            bits = int(np.sort(differences)[-_MOST_BUCKETS]).bit_length()
        starts = np.append(0, np.flatnonzero(differences >> np.uint64(bits)) + 1)
        keys = self.keys[starts] >> np.uint64(bits)
        return Histogram(keys, np.add.reduceat(self.cases, starts), self.lost_bits + bits)

    @property
    def floors(self) -> Floats:
        """The lowest number of each bucket."""
        keys = self.keys << np.uint64(self.lost_bits)
        return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)

    def share_below(self, edges: Any) -> Floats:
        below = np.append(0, self.cases.cumsum())
        shares: Floats = below[self.floors.searchsorted(edges)] / below[-1]
        return shares

    def edge_near(self, share: float) -> float | None:
        """A short number that has about this share of the cases below it. None if all the numbers are equal."""
        floors = self.floors[1:]
        if not len(floors):
            return None
        shares = self.share_below(floors)
        nearest = int(np.abs(shares - share).argmin())
        exact = float(floors[nearest])
        for digits in range(17):
            edge = float(f"{exact:.{digits}e}")
            below = float(self.share_below(edge))
            if 0 < below < 1 and math.isfinite(edge) and abs(below - shares[nearest]) <= _ROUNDING_MAY_MOVE:
                return 0.0 if abs(edge) < np.finfo(float).tiny else edge
        return exact


@dataclass
class NumberSurvey:
    histogram: Histogram
    lowest: float
    highest: float
    whole: bool
    has_empty: bool

    @classmethod
    def of(cls, numbers: Floats, cases: Floats | None) -> NumberSurvey:
        is_empty = np.isnan(numbers)
        given = numbers[~is_empty]
        return cls(
            histogram=Histogram.of(numbers, cases),
            lowest=float(given.min(initial=np.inf)),
            highest=float(given.max(initial=-np.inf)),
            whole=bool((given == np.floor(given)).all()),
            has_empty=bool(is_empty.any()),
        )

    def merge(self, other: NumberSurvey) -> None:
        self.histogram.merge(other.histogram)
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.whole &= other.whole
        self.has_empty |= other.has_empty


@dataclass
class ColumnSurvey:
    rows: int
    spellings: Counter[str | None] | None  # the cases with each. None if there are too many
    numbers: NumberSurvey | None  # None if any cell is text
    separators: frozenset[str]
    nested: bool
    values: dict[str | None, float] = field(default_factory=dict)  # of the spellings, where those are numbers

    @classmethod
    def of(cls, attribute: Attribute, rows: int, cases: Floats | None) -> ColumnSurvey:
        survey = cls(rows, spellings=None, numbers=None, separators=attribute.separators, nested=attribute.nested)
        if attribute.codes is not None:
            cases = total_by(attribute.codes, cases, len(attribute.spellings))
            survey.spellings = Counter()
            for spelling, count in zip(attribute.spellings, cases.tolist(), strict=True):
                survey.spellings[spelling] += int(count)
            if attribute.numbers is not None:
                survey.values = dict(zip(attribute.spellings, attribute.numbers.tolist(), strict=True))
        if attribute.numbers is not None:
            survey.numbers = NumberSurvey.of(attribute.numbers, cases)
        return survey

    def merge(self, other: ColumnSurvey) -> None:
        self.rows += other.rows
        self.separators |= other.separators
        self.nested |= other.nested
        if self.numbers and other.numbers:
            self.numbers.merge(other.numbers)
        else:
            self.numbers = None
        if self.spellings is not None and other.spellings is not None:
            self.spellings.update(other.spellings)
            self.values |= other.values
        if self.spellings is None or other.spellings is None or len(self.spellings) > limits.SEARCHED_VALUES:
            self.spellings, self.values = None, {}


@dataclass(frozen=True)
class TextLevels:
    """A level for each common value, then one for the empty cells, and one for the rare values."""

    axis: Axis
    by_normalized: dict[str | None, int]

    def of(self, attribute: Attribute) -> Ints:
        assert attribute.codes is not None
        rare = self.axis.levels - 1
        levels = [self.by_normalized.get(spelling and normalize(spelling), rare) for spelling in attribute.spellings]
        return np.array(levels, np.uint8).take(attribute.codes)


@dataclass(frozen=True)
class NumberLevels:
    """A level below the first edge and one from each edge on, then one for any empty cells."""

    axis: Axis
    edges: Floats

    def of(self, attribute: Attribute) -> Ints:
        assert attribute.numbers is not None
        levels = np.zeros(len(attribute.numbers), np.uint8)
        for edge in self.edges:  # quicker than a search among so few
            levels += attribute.numbers >= edge
        levels[np.isnan(attribute.numbers)] = len(self.edges) + 1
        return levels if attribute.codes is None else levels.take(attribute.codes)


Levels = TextLevels | NumberLevels


def _membership(conditions: Sequence[Condition], levels: int) -> Floats:
    """A matrix with 1 where a condition holds a level."""
    matrix = np.zeros((len(conditions), levels))
    for row, (_, held) in zip(matrix, conditions, strict=True):
        row[held.start : held.stop] = 1
    return matrix


def _as_keys(numbers: Floats) -> _Keys:
    """Whole numbers that sort as the floats do."""
    bits = (numbers + 0.0).view(np.uint64)  # −0 becomes 0
    keys: _Keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN)
    return keys


def _text_levels(title: str, spellings: Counter[str | None], least: int, *, chosen: bool) -> TextLevels | Message:
    filled = Counter({spelling: cases for spelling, cases in spellings.items() if spelling is not None})
    normalized: Counter[str] = Counter()
    for spelling, cases in filled.items():
        normalized[normalize(spelling)] += cases
    if _is_constant(len(normalized), has_empty=None in spellings):
        return Message("single_value")
    common = [value for value in most_common_first(normalized)[:_MOST_VALUES] if normalized[value] >= least]
    in_common = sum(normalized[value] for value in common)
    if not common or (not chosen and in_common < normalized.total() / 2):
        return Message("too_many_values")
    if not chosen and sum(cases for value, cases in normalized.items() if _is_prose(value)) > normalized.total() / 2:
        return Message("free_text")
    usual = usual_spellings(filled)
    by_normalized: dict[str | None, int] = {}
    conditions = []
    for level, value in enumerate(sorted(common, key=natural_order)):
        by_normalized[value] = level
        conditions.append(_one_level(usual[value], level))
    by_normalized[None] = len(common)
    if None in spellings:
        conditions.append(_one_level(None, len(common)))
    return TextLevels(Axis(title, len(by_normalized) + 1, alone=conditions, in_pairs=conditions), by_normalized)


def _one_level(name: str | None, level: int) -> Condition:
    return Condition(name, range(level, level + 1))


def _is_constant(values: int, *, has_empty: bool) -> bool:
    """Whether a column has a single value. Empty cells count as one more."""
    return values < (1 if has_empty else 2)


def _is_prose(value: str) -> bool:
    return len(value) > _LONGEST_CATEGORY or len(value.split()) > _MOST_WORDS


def _is_a_serial_number(survey: ColumnSurvey, numbers: NumberSurvey) -> bool:
    span = numbers.highest - numbers.lowest + 1
    if not numbers.whole or numbers.has_empty or survey.rows <= _ALSO_BY_VALUE:
        return False
    if survey.spellings is None:  # too many to tell whether any repeats
        return span == survey.rows
    return len(survey.spellings) == survey.rows and survey.rows**2 / (2 * span) >= _CHANCE_REPEATS


def _number_levels(title: str, survey: ColumnSurvey, numbers: NumberSurvey, least: int) -> NumberLevels | Message:
    values = sorted({value for value in survey.values.values() if not math.isnan(value)})  # none if there are many
    if survey.spellings is not None and _is_constant(len(values), has_empty=numbers.has_empty):
        return Message("single_value")
    deciles = []
    if not 0 < len(values) <= _ONLY_BY_VALUE:
        deciles = [numbers.histogram.edge_near(tenths / 10) for tenths in range(1, 10)]
    if 0 < len(values) <= (_ALSO_BY_VALUE if numbers.whole else _ONLY_BY_VALUE):
        edges, single = np.array(values[1:]), list(_each_value(values, survey, least))
    else:
        edges, single = np.array(_distinct(deciles)), []
    levels = len(edges) + 1
    if numbers.has_empty:
        single.append(_one_level(None, levels))
        levels += 1
    alone = _without_twins(single + _ranges(_distinct(deciles), edges, numbers))
    quintiles = deciles[1::2]
    in_pairs = _without_twins(single + _ranges(_distinct(quintiles), edges, numbers))
    if not alone:
        return Message("too_many_values")
    return NumberLevels(Axis(title, levels, alone, in_pairs), edges)


def _each_value(values: list[float], survey: ColumnSurvey, least: int) -> Iterator[Condition]:
    """A condition for each common number, named as it is usually written, so that the code 007 stays that."""
    spellings: dict[float, Counter[str]] = {value: Counter() for value in values}
    for spelling, cases in (survey.spellings or {}).items():
        if spelling and survey.values[spelling] in spellings:
            spellings[survey.values[spelling]][tidy(spelling)] += cases
    for level, written in enumerate(spellings.values()):
        if written.total() >= least:
            yield _one_level(most_common_first(written)[0], level)


def _distinct(bounds: list[float | None]) -> list[float]:
    return sorted({bound for bound in bounds if bound is not None})


def _ranges(bounds: list[float], edges: Floats, numbers: NumberSurvey) -> list[Condition]:
    """A condition from each bound to each later one, named like the bins of `slices`."""
    if not bounds:
        return []
    texts = [None, *map(number_text, bounds), None]
    levels = [0, *(edges.searchsorted(bounds) + 1).tolist(), len(edges) + 1]
    shares = [0, *numbers.histogram.share_below(bounds).tolist(), 1]
    conditions = []
    for low, high in combinations(range(len(texts)), 2):
        if high == low + 1 or shares[high] - shares[low] <= _WIDEST_RANGE:
            conditions.append(Condition(_range_name(texts[low], texts[high]), range(levels[low], levels[high])))
    return conditions


def _range_name(low: str | None, high: str | None) -> str:
    if low is None:
        return f"<{high}"
    return f">={low}" if high is None else f"[{low}, {high})"


def _without_twins(conditions: list[Condition]) -> list[Condition]:
    """Keeps only the first of conditions that hold the same levels."""
    by_levels: dict[range, Condition] = {}
    for condition in conditions:
        by_levels.setdefault(condition.levels, condition)
    return list(by_levels.values())
