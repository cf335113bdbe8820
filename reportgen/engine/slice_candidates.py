"""What the searched columns hold, and the candidates of a search: conditions on one column, and pairs on two.

Each row is at one *level* of each column: a value, a bin, or empty. Rows are counted in the cells that the levels of
one or two columns make, and a condition adds up a run of levels.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, combinations
from typing import Any, NamedTuple, Self

import numpy as np

from reportgen import limits
from reportgen.i18n.text import natural_order, normalize, number_text, tidy
from reportgen.i18n.translation import Message
from reportgen.io.spellings import most_common_first, usual_spellings
from reportgen.stats.arrays import IN_CACHE, Accumulators, Floats, Ints, Keys, Mask, Totals, stretches, total_by
from reportgen.stats.batch import Attribute, Batch, Weights
from reportgen.stats.error_rates import side_by_side

_MOST_BUCKETS = 2**13
_SIGN = np.uint64(2**63)
_ROUNDING_MAY_MOVE = 0.01  # of the cases

_MOST_VALUES = 200  # the most common ones are searched
_ONLY_BY_VALUE = 12  # different numbers, such as months or grades
_ALSO_BY_VALUE = 50  # different whole numbers, which may be codes
_WIDEST_RANGE = 0.65  # of the cases. A wider one is rather the rest of a strong slice
_LONGEST_CATEGORY = 60  # characters
_MOST_WORDS = 6
_CHANCE_REPEATS = 10  # where so many are expected and none occurs, whole numbers are ids


class Histogram:
    """The cases at each finite number. Numbers lose as few of their last bits as it takes to keep the buckets few.

    How many bits that is depends only on the set of numbers, so histograms merge to one result in any order.
    """

    def __init__(self, numbers: Floats, cases: Floats | None) -> None:
        given, finite = numbers[~np.isnan(numbers)], np.isfinite(numbers)
        self.lowest, self.highest = float(given.min(initial=np.inf)), float(given.max(initial=-np.inf))
        self.whole, self.has_empty = bool((given == np.floor(given)).all()), len(given) < len(numbers)
        if cases is None:
            rising, cases = np.sort(numbers[finite]), np.ones(np.count_nonzero(finite))
        else:
            order = np.argsort(numbers[finite])
            rising, cases = numbers[finite][order], cases[finite][order]
        bits = (rising + 0.0).view(np.uint64)  # −0 becomes 0
        self.keys: Keys = np.where(bits >= _SIGN, ~bits, bits | _SIGN)  # whole numbers that sort as the floats do
        self.cases, self.lost_bits = cases, 0
        self._compact()

    def merge(self, other: Self) -> None:
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.whole &= other.whole
        self.has_empty |= other.has_empty
        lost_bits = max(self.lost_bits, other.lost_bits)
        keys = np.concatenate([one.keys >> np.uint64(lost_bits - one.lost_bits) for one in (self, other)])
        order = np.argsort(keys, kind="stable")  # quick on two sorted runs
        self.keys, self.cases, self.lost_bits = keys[order], np.append(self.cases, other.cases)[order], lost_bits
        self._compact()

    def _compact(self) -> None:
        if not len(self.keys):
            return
        # Two neighbours stay apart as long as the highest bit in which they differ is kept.
        differences = self.keys[1:] ^ self.keys[:-1]
        bits = int(np.sort(differences)[-_MOST_BUCKETS]).bit_length() if len(differences) >= _MOST_BUCKETS else 0
        starts = np.append(0, np.flatnonzero(differences >> np.uint64(bits)) + 1)
        self.keys, self.cases = self.keys[starts] >> np.uint64(bits), np.add.reduceat(self.cases, starts)
        self.lost_bits += bits

    @property
    def floors(self) -> Floats:
        """The lowest number of each bucket."""
        keys = self.keys << np.uint64(self.lost_bits)
        return np.where(keys >= _SIGN, keys ^ _SIGN, ~keys).view(np.float64)

    def share_below(self, edges: Any) -> Floats:
        below = np.append(0, self.cases.cumsum())
        return below[self.floors.searchsorted(edges)] / below[-1]

    def edge_near(self, share: float) -> float:
        """A short number that has about this share of the cases below it. It needs two buckets."""
        floors = self.floors[1:]
        shares = self.share_below(floors)
        nearest = int(np.abs(shares - share).argmin())
        exact = float(floors[nearest])
        for digits in range(17):
            edge = float(f"{exact:.{digits}e}")
            below = float(self.share_below(edge))
            if 0 < below < 1 and math.isfinite(edge) and abs(below - shares[nearest]) <= _ROUNDING_MAY_MOVE:
                return 0.0 if abs(edge) < np.finfo(float).tiny else edge
        return exact


class ColumnSurvey:
    """What a searched column holds."""

    def __init__(self, attribute: Attribute, rows: int, cases: Floats | None) -> None:
        self.rows, self.separators, self.nested = rows, attribute.separators, attribute.nested
        self.spellings: Counter[str | None] | None = None  # the cases with each. None if there are too many
        self.values: dict[str | None, float] = {}  # of the spellings, where those are numbers
        if attribute.codes is not None:
            cases = total_by(attribute.codes, cases, len(attribute.spellings))
            self.spellings = Counter()
            for spelling, count in zip(attribute.spellings, cases.tolist(), strict=True):
                self.spellings[spelling] += int(count)
            if attribute.numbers is not None:
                self.values = dict(zip(attribute.spellings, attribute.numbers.tolist(), strict=True))
        self.numbers = None if attribute.numbers is None else Histogram(attribute.numbers, cases)

    def merge(self, other: Self) -> None:
        self.rows += other.rows
        self.separators |= other.separators
        self.nested |= other.nested
        if self.numbers and other.numbers:
            self.numbers.merge(other.numbers)
        else:  # one cell of text makes the column text
            self.numbers = None
        if self.spellings is not None and other.spellings is not None:
            self.spellings.update(other.spellings)
            self.values |= other.values
        if self.spellings is None or other.spellings is None or len(self.spellings) > limits.SEARCHED_VALUES:
            self.spellings, self.values = None, {}


def survey_columns(found: Accumulators[str, ColumnSurvey], batch: Batch) -> None:
    """Gathers what the searched columns hold, in the first pass. It never sees a label or a prediction."""
    assert batch.searched
    for title, attribute in batch.searched().attributes.items():
        found.absorb(title, ColumnSurvey(attribute, len(batch), batch.weights.cases))


class Condition(NamedTuple):
    name: str | None  # None for the empty cells
    levels: range
    is_range: bool = False  # of numbers


Candidate = dict[int, Condition]  # by the position of each of its axes


@dataclass(frozen=True)
class Axis:
    """One searched column."""

    title: str
    levels: int
    alone: Sequence[Condition]
    in_pairs: Sequence[Condition]
    # Numbers have a level below the first edge and one from each edge on, then one for any empty cells.
    edges: Floats | None = None
    # Text has a level for each common value, then one for the empty cells, and one for the rare values.
    by_text: dict[str | None, int] = field(default_factory=dict)

    def levels_of(self, attribute: Attribute) -> Ints:
        """The level of each row."""
        if self.edges is None:
            texts = (spelling and normalize(spelling) for spelling in attribute.spellings)
            levels = np.array([self.by_text.get(text, self.levels - 1) for text in texts], np.uint8)
        else:
            assert attribute.numbers is not None
            levels = np.zeros(len(attribute.numbers), np.uint8)
            for edge in self.edges:  # quicker than a search among so few
                levels += attribute.numbers >= edge
            levels[np.isnan(attribute.numbers)] = len(self.edges) + 1
        return levels if attribute.codes is None else levels.take(attribute.codes)


def axis_of(title: str, survey: ColumnSurvey, least: int, *, chosen: bool) -> Axis | Message:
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
        return _number_axis(title, survey, survey.numbers, least)
    if survey.spellings is None:
        return Message("too_many_values")
    return _text_axis(title, survey.spellings, least, chosen=chosen)


def _text_axis(title: str, spellings: Counter[str | None], least: int, *, chosen: bool) -> Axis | Message:
    filled = Counter({spelling: cases for spelling, cases in spellings.items() if spelling is not None})
    cases: Counter[str] = Counter()
    for spelling, count in filled.items():
        cases[normalize(spelling)] += count
    if len(cases) + (None in spellings) < 2:
        return Message("single_value")
    common = [value for value in most_common_first(cases)[:_MOST_VALUES] if cases[value] >= least]
    if not common or (not chosen and sum(cases[value] for value in common) < cases.total() / 2):
        return Message("too_many_values")
    prose = [value for value in cases if len(value) > _LONGEST_CATEGORY or len(value.split()) > _MOST_WORDS]
    if not chosen and sum(cases[value] for value in prose) > cases.total() / 2:
        return Message("free_text")
    common.sort(key=natural_order)
    usual = usual_spellings(filled)
    names = [usual[value] for value in common] + ([None] if None in spellings else [])
    conditions = [Condition(name, range(level, level + 1)) for level, name in enumerate(names)]
    by_text = {value: level for level, value in enumerate([*common, None])}
    return Axis(title, len(by_text) + 1, conditions, conditions, by_text=by_text)


def _is_a_serial_number(survey: ColumnSurvey, numbers: Histogram) -> bool:
    span = numbers.highest - numbers.lowest + 1
    if not numbers.whole or numbers.has_empty or survey.rows <= _ALSO_BY_VALUE:
        return False
    if survey.spellings is None:  # too many to tell whether any repeats
        return span == survey.rows
    return len(survey.spellings) == survey.rows and survey.rows**2 / (2 * span) >= _CHANCE_REPEATS


def _number_axis(title: str, survey: ColumnSurvey, numbers: Histogram, least: int) -> Axis | Message:
    values = sorted({value for value in survey.values.values() if not math.isnan(value)})  # none if there are many
    if survey.spellings is not None and len(values) + numbers.has_empty < 2:
        return Message("single_value")
    deciles = []
    if not 0 < len(values) <= _ONLY_BY_VALUE and len(numbers.keys) > 1:
        deciles = [numbers.edge_near(tenths / 10) for tenths in range(1, 10)]
    if 0 < len(values) <= (_ALSO_BY_VALUE if numbers.whole else _ONLY_BY_VALUE):
        edges, single = np.array(values[1:]), list(_each_value(values, survey, least))
    else:
        edges, single = np.unique(deciles), []
    levels = len(edges) + 1
    if numbers.has_empty:
        single.append(Condition(None, range(levels, levels + 1)))
        levels += 1

    def conditions(bounds: list[float]) -> list[Condition]:
        """Of conditions that hold the same levels, only the first stays."""
        by_levels: dict[range, Condition] = {}
        for condition in [*single, *_ranges(sorted(set(bounds)), edges, numbers)]:
            by_levels.setdefault(condition.levels, condition)
        return list(by_levels.values())

    alone, quintiles = conditions(deciles), deciles[1::2]
    return Axis(title, levels, alone, conditions(quintiles), edges) if alone else Message("too_many_values")


def _each_value(values: list[float], survey: ColumnSurvey, least: int) -> Iterator[Condition]:
    """A condition for each common number, named as it is usually written, so that the code 007 stays that."""
    spellings: dict[float, Counter[str]] = {value: Counter() for value in values}
    for spelling, cases in (survey.spellings or {}).items():
        if spelling and survey.values[spelling] in spellings:
            spellings[survey.values[spelling]][tidy(spelling)] += cases
    for level, written in enumerate(spellings.values()):
        if written.total() >= least:
            yield Condition(most_common_first(written)[0], range(level, level + 1))


def _ranges(bounds: list[float], edges: Floats, numbers: Histogram) -> Iterator[Condition]:
    """A condition from each bound to each later one, named like the bins of `slices`."""
    if not bounds:
        return
    texts = [None, *map(number_text, bounds), None]
    levels = [0, *(edges.searchsorted(bounds) + 1).tolist(), len(edges) + 1]
    shares = [0, *numbers.share_below(bounds).tolist(), 1]
    for start, end in combinations(range(len(texts)), 2):
        if end == start + 1 or shares[end] - shares[start] <= _WIDEST_RANGE:
            low, high = texts[start], texts[end]
            name = f"[{low}, {high})" if low and high else f">={low}" if low else f"<{high}"
            yield Condition(name, range(levels[start], levels[end]), is_range=True)


class Lattice:
    """Numbers the cells and the candidates of all columns and pairs of columns. Single columns come first."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes, self._pairs = axes, list(combinations(range(len(axes)), 2))
        candidates = [len(axis.alone) for axis in axes]
        candidates += [len(axes[down].in_pairs) * len(axes[across].in_pairs) for down, across in self._pairs]
        cells = [axis.levels for axis in axes]
        cells += [axes[down].levels * axes[across].levels for down, across in self._pairs]
        self._first_candidates, self._first_cells = [0, *accumulate(candidates)], [0, *accumulate(cells)]
        self.singles, self.candidates, self.cells = self._first_candidates[len(axes)], sum(candidates), sum(cells)

    def candidate(self, number: int) -> Candidate:
        at = bisect_right(self._first_candidates, number) - 1
        within = number - self._first_candidates[at]
        if at < len(self.axes):
            return {at: self.axes[at].alone[within]}
        down, across = self._pairs[at - len(self.axes)]
        row, column = divmod(within, len(self.axes[across].in_pairs))
        return {down: self.axes[down].in_pairs[row], across: self.axes[across].in_pairs[column]}

    def count(self, levels: Ints, label: Ints, classes: int, weights: Weights) -> Totals:
        """Counts the rows into arrays of (classes, cells), from the `levels` of (axes, rows)."""
        sizes, zeros = [axis.levels for axis in self.axes], np.zeros((classes, self.cells))
        counted = Totals(zeros, zeros, zeros)
        # Narrow numbers are quicker. These hold the number of any cell of a class and two axes.
        narrow = np.min_scalar_type(classes * max(sizes) ** 2)
        for rows in stretches(len(label), max(IN_CACHE // 2, classes * self.cells // (len(sizes) + len(self._pairs)))):
            own, labels, totals = levels[:, rows].astype(narrow), label[rows].astype(narrow), weights.take(rows).totals
            with_class = [labels * size + of_axis for size, of_axis in zip(sizes, own, strict=True)]
            tables = [totals(cell, classes * size) for size, cell in zip(sizes, with_class, strict=True)]
            for down, across in self._pairs:
                cell = with_class[down] * sizes[across] + own[across]
                tables.append(totals(cell, classes * sizes[down] * sizes[across]))
            counted.merge(side_by_side([table.reshape(classes, -1) for table in tables]))
        return counted

    def part_of(self, table: Floats, at: int) -> Floats:
        """The part of a table of (classes, cells) that is of one column or, past the last column, of one pair."""
        return table[:, self._first_cells[at] : self._first_cells[at + 1]]

    def of_whole(self, table: Floats) -> Floats:
        """Adds a table of (classes, cells) up into one of (classes, 1)."""
        return self.part_of(table, 0).sum(axis=1, keepdims=True)

    def of_candidates(self, table: Floats) -> Floats:
        """Adds a table of (classes, cells) up into one of (classes, candidates)."""
        sums = [self.part_of(table, at) @ _membership(axis.alone, axis.levels).T for at, axis in enumerate(self.axes)]
        in_pairs = [_membership(axis.in_pairs, axis.levels) for axis in self.axes]
        for at, (down, across) in enumerate(self._pairs, len(self.axes)):
            cells = self.part_of(table, at).reshape(len(table), self.axes[down].levels, -1)
            sums.append((in_pairs[down] @ cells @ in_pairs[across].T).reshape(len(table), -1))
        return np.concatenate(sums, axis=1)


def rows_in(candidate: Candidate, levels: Ints) -> Mask:
    inside = np.ones(levels.shape[1], bool)
    for axis, condition in candidate.items():
        inside &= (levels[axis] >= condition.levels.start) & (levels[axis] < condition.levels.stop)
    return inside


def _membership(conditions: Sequence[Condition], levels: int) -> Floats:
    """A matrix with 1 where a condition holds a level."""
    matrix = np.zeros((len(conditions), levels))
    for row, condition in zip(matrix, conditions, strict=True):
        row[condition.levels.start : condition.levels.stop] = 1
    return matrix
