"""A column taken as the label: its classes, and whether `a` and `A` are one of them or two."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reportgen.data.census import usual_spellings
from reportgen.drafting import hints
from reportgen.drafting.agreement import matching_fit
from reportgen.drafting.excerpt import BLANK, Excerpt, Variable, determine
from reportgen.names import Names
from reportgen.stats.arrays import Ints
from reportgen.words.text import fold, natural_order


@dataclass(eq=False)
class Truth:
    column: Variable
    classes: list[str]
    aliases: dict[str, str]  # the class of each value in a copy of the label, as label_id is of label

    @cached_property
    def names(self) -> Names:
        return Names(self.classes)

    @cached_property
    def codes(self) -> Ints:
        """For each row, the position of its class."""
        return recoded(self.column, [self.names.find(value) for value in self.column.values])

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.codes[self.codes != BLANK], minlength=len(self.classes))

    @property
    def is_binary(self) -> bool:
        return len(self.classes) == 2

    @property
    def merges_spellings(self) -> bool:
        return len(self.classes) < self.column.distinct

    @cached_property
    def has_telling_classes(self) -> bool:
        """Any column may hold 0 and 1, or yes and no. One that also holds `cat` and `dog` is about the same thing."""
        plain = {"true", "false", "yes", "no", "y", "n", "t", "f"}
        return self.column.numbers is None and not {fold(name) for name in self.classes} <= plain

    @cached_property
    def _by_words(self) -> Names:
        return Names([hints.words(name) or name for name in self.classes])

    def find(self, name: str) -> int | None:
        """The class that a name stands for, also as `Positive.`, `LABEL_1` or R's `not.fraud`."""
        found = self.names.find(name)
        if found is None:
            found = self.names.find(hints.number_in(name))
        if found is None and self.column.numbers is None:  # the words of -1 are those of 1
            found = self._by_words.find(hints.words(name))
        if found is None:
            found = self.names.find(self.aliases.get(hints.number_in(name) or fold(name)))
        return found


def recoded(column: Variable, positions: list[int | None]) -> Ints:
    """For each row, the position that is given for its value."""
    lookup = [BLANK if position is None else position for position in positions]
    return np.array([*lookup, BLANK])[column.codes]


def as_truth(column: Variable, excerpt: Excerpt) -> Truth:
    usual = usual_spellings(Counter(dict(zip(column.values, column.sizes.tolist(), strict=True))))
    apart = len(usual) == 1 or (len(usual) < column.distinct and _case_matters(column, excerpt))
    return Truth(
        column, sorted(column.values if apart else usual.values(), key=natural_order), _aliases(column, excerpt)
    )


def is_recoding(first: Variable, second: Variable) -> bool:
    """Whether two columns that are named like a label hold the same classes, maybe in another code."""
    if (
        first.distinct != second.distinct
        or not hints.label_sureness(first.name)
        or not hints.label_sureness(second.name)
    ):
        return False
    return determine([first], second) and determine([second], first)


def _aliases(column: Variable, excerpt: Excerpt) -> dict[str, str]:
    aliases = {}
    for other in excerpt.variables.values():
        if other.is_categorical and (other.numbers is None) != (column.numbers is None) and is_recoding(column, other):
            for code, row in zip(*np.unique(other.codes, return_index=True), strict=True):
                if BLANK not in (code, column.codes[row]):
                    aliases[fold(other.values[code])] = column.values[column.codes[row]]
    return aliases


def spelled_alike(column: Variable) -> list[list[str]]:
    """The sets of its values that differ only by letter case."""
    by_fold = defaultdict(list)
    for value in sorted(column.values):
        by_fold[fold(value)].append(value)
    return [spellings for spellings in by_fold.values() if len(spellings) > 1]


def _case_matters(column: Variable, excerpt: Excerpt) -> bool:
    """Whether a model has a score for each spelling, or predicts which one a row has."""
    spellings = spelled_alike(column)[0]
    for group in excerpt.groups:
        if set(spellings) <= set(group.keys) or (group.is_vector and len(group.keys) == column.distinct):
            return True
    for name, other in excerpt.variables.items():
        if all(spellings[0] in name and twin in excerpt.variables for twin in _respelled(name, spellings)):
            return True
        if other is not column and set(spellings) <= set(other.values):
            ours, theirs = (_among(one, spellings) for one in (column, other))
            if matching_fit(theirs, ours).is_clear:
                return True
    return False


def _respelled(name: str, spellings: list[str]) -> list[str]:
    before, _, after = name.rpartition(spellings[0])
    return [before + spelling + after for spelling in spellings]


def _among(column: Variable, spellings: list[str]) -> Ints:
    return recoded(column, [spellings.index(value) if value in spellings else None for value in column.values])
