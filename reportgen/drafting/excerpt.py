"""The rows that guesses are tested on, as arrays."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from reportgen import limits
from reportgen.data.scores import sum_tolerance
from reportgen.drafting import hints
from reportgen.drafting.agreement import midranks
from reportgen.stats.arrays import Floats, Ints

BLANK = -1
_FLAGS = {"0", "1", "false", "true", "no", "yes", "否", "是", "错误", "正确"}
_ROWS_FROM_COUNTS = 200_000


@dataclass(eq=False)
class Variable:
    """A column with one plain value in each cell."""

    name: str
    codes: Ints  # for each row, the number of its value, or BLANK
    distinct: int
    values: list[str]  # by number; empty if there are too many to be classes
    numbers: Floats | None  # if all are numbers; NaN where one is missing
    holds_dates: bool = False

    def take(self, rows: Ints) -> Variable:
        return replace(self, codes=self.codes[rows], numbers=None if self.numbers is None else self.numbers[rows])

    @cached_property
    def sizes(self) -> Ints:
        """The rows that hold each value."""
        return np.bincount(self.codes[self.codes != BLANK], minlength=self.distinct)

    @cached_property
    def given(self) -> Floats:
        """Its numbers, without the missing ones."""
        return np.empty(0) if self.numbers is None else self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def scores(self) -> Floats:
        return np.full(len(self.codes), np.nan) if self.numbers is None else self.numbers

    @cached_property
    def ranks(self) -> Floats:
        return midranks(self.scores)

    @property
    def has_blanks(self) -> bool:
        return bool((self.codes == BLANK).any())

    @cached_property
    def has_fractions(self) -> bool:
        return bool((self.given != np.round(self.given)).any())

    @cached_property
    def is_probability(self) -> bool:
        return bool(len(self.given) and self.given.min() >= 0 and self.given.max() <= 1)

    @property
    def is_categorical(self) -> bool:
        return bool(self.values) and not self.has_fractions

    @property
    def may_be_classes(self) -> bool:
        return self.is_categorical and 2 <= self.distinct <= limits.CLASSES

    @property
    def is_flag(self) -> bool:
        """Whether it holds only 0 and 1, false and true, or no and yes."""
        return bool(self.values) and {value.lower() for value in self.values} <= _FLAGS

    @property
    def tells_correctness(self) -> bool:
        """Whether it is named like a flag that says if an answer was right, as an evaluation harness's `acc` is."""
        is_flag = self.is_flag and hints.label_sureness(self.name) < 2
        return is_flag and hints.CORRECTNESS.fits(self.name)


@dataclass(eq=False)
class ScoreGroup:
    """Several scores for each row: from a family of columns, or from one column of vectors or mappings."""

    name: str
    keys: list[str]  # what each score goes by; in a vector, its position
    scores: Floats  # (keys, rows)
    members: list[str] = field(default_factory=list)  # of a family: the column of each key
    is_vector: bool = False

    @property
    def columns(self) -> list[str]:
        return self.members or [self.name]

    @cached_property
    def complete(self) -> Floats:
        """The scores of the rows that have them all."""
        return self.scores[:, ~np.isnan(self.scores).any(axis=0)]

    @cached_property
    def are_probabilities(self) -> bool:
        return bool(self.complete.size and self.complete.min() >= 0 and self.complete.max() <= 1)

    @cached_property
    def add_up_to_one(self) -> bool:
        tolerance = sum_tolerance(len(self.keys))
        return self.are_probabilities and bool((np.abs(self.complete.sum(axis=0) - 1) <= tolerance).all())


@dataclass
class Excerpt:
    rows: int
    variables: dict[str, Variable] = field(default_factory=dict)
    groups: list[ScoreGroup] = field(default_factory=list)  # the columns of vectors or mappings
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by column

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.variables, *(group.name for group in self.groups), *self.unreadable]))

    def without(self, names: set[str]) -> Excerpt:
        return replace(self, variables={name: one for name, one in self.variables.items() if name not in names})

    def expanded(self, counts: Floats) -> Excerpt:
        """Each row as often as its count says. Large counts are scaled down, but none to zero."""
        counts = np.nan_to_num(counts)
        times = np.ceil(counts * min(1, _ROWS_FROM_COUNTS / counts.sum())).astype(np.int64)
        rows = np.repeat(np.arange(self.rows), times)
        variables = {name: variable.take(rows) for name, variable in self.variables.items()}
        groups = [replace(group, scores=group.scores[:, rows]) for group in self.groups]
        return replace(self, rows=len(rows), variables=variables, groups=groups)


def combinations(variables: list[Variable]) -> Ints:
    """For each row, a number from 0 that it shares with the rows that agree in all these columns."""
    codes: Ints = np.zeros(len(variables[0].codes), np.int64)
    for variable in variables:
        codes = np.unique(codes * (variable.distinct + 1) + variable.codes + 1, return_inverse=True)[1]
    return codes


def count_combinations(variables: list[Variable]) -> int:
    return int(combinations(variables).max()) + 1


def determine(variables: list[Variable], other: Variable) -> bool:
    """Whether rows that agree in `variables` also agree in `other`."""
    return count_combinations([*variables, other]) == count_combinations(variables)


def is_part_of(name: str, nested: set[str]) -> bool:
    """Whether it is a path into one of these columns."""
    steps = name.split(".")
    return any(".".join(steps[:length]) in nested for length in range(1, len(steps)))
