"""The classes of a column that is taken as the label, and which of them a model's own names stand for."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Literal, NamedTuple

import numpy as np

from reportgen.i18n.text import Names, natural_order, normalize
from reportgen.init import hints
from reportgen.init.sample import BLANK, Column, Sample, determine, matching_fit
from reportgen.io.spellings import usual_spellings
from reportgen.stats.arrays import Floats

_PLAIN_CLASSES = {"true", "false", "yes", "no", "not", "y", "n", "t", "f"}


class ClassMatch(NamedTuple):
    """The class that each of a model's names stands for: its columns' endings, its keys, positions or answers."""

    classes: list[str]  # a name that is no class of the labels stands for itself
    basis: Literal["name", "meaning", "order", "doubt"]
    other: list[str] | None = None  # where there is doubt, another match that could be meant

    @property
    def options(self) -> list[list[str]]:
        return [self.classes] if self.other is None or self.other == self.classes else [self.classes, self.other]


class Label:
    """A column taken as the label. Values that differ only by letter case are one class, unless a model parts them."""

    def __init__(self, column: Column, sample: Sample) -> None:
        usual = usual_spellings(Counter(dict(zip(column.values, column.sizes.tolist(), strict=True))))
        self.column, self.name = column, column.name
        self.case_variants = _case_variants(column)
        self.merges_spellings = bool(self.case_variants) and len(usual) > 1 and not self._case_matters(sample)
        self.classes = sorted(usual.values() if self.merges_spellings else column.values, key=natural_order)
        self.is_binary = len(self.classes) == 2
        self.names = Names(self.classes)
        self.codes = column.recoded([self.names.find(value) for value in column.values])
        self.sizes = np.bincount(self.codes[self.codes != BLANK], minlength=len(self.classes))
        # Any column may hold 0 and 1, or yes and no. One that also holds `cat` and `dog` is about the same thing.
        class_words = [hints.words(name) or name for name in self.classes]
        self.has_distinctive_classes = not column.is_numeric and not set(class_words) <= _PLAIN_CLASSES
        self._words = Names([] if column.is_numeric else class_words)  # the words of -1 are those of 1
        self._aliases = _aliases(column, sample)

    def _case_matters(self, sample: Sample) -> bool:
        """Whether a model has a score for each spelling, or predicts which one a row has."""
        variants = set(self.case_variants)
        keys = [*(group.keys for group in sample.groups), *hints.by_pattern(list(sample.columns)).values()]
        if any(variants <= set(own) for own in keys):
            return True
        if any(group.is_vector and len(group.keys) == self.column.distinct for group in sample.groups):
            return True
        positions = {value: position for position, value in enumerate(self.case_variants)}
        ours = self.column.recoded([positions.get(value) for value in self.column.values])
        others = [one for one in sample.columns.values() if one is not self.column and variants <= set(one.values)]
        return any(matching_fit(one.recoded(list(map(positions.get, one.values))), ours).is_clear for one in others)

    def find(self, name: str) -> int | None:
        """The position of the class that a name stands for, also as `Positive.`, `LABEL_1` or R's `not.fraud`."""
        number = hints.number_in(name)
        alias = self._aliases.get(number or normalize(name))
        found = (self.names.find(name), self.names.find(number), self._words.find(hints.words(name)))
        return next((position for position in found if position is not None), self.names.find(alias))

    def class_in(self, name: str) -> int | None:
        """The position of the one class that a name such as p_cat holds."""
        found = {key: self.names.find(key) for _, key in hints.patterns_in(name) if key in self.names}
        longest = max(found, key=len, default="")  # p_not_fraud holds `fraud` too
        return found.get(longest) if all(key in longest for key in found) else None

    def match_by_name(self, names: list[str]) -> ClassMatch | None:
        """The match, if every class has exactly one of the names."""
        found = [self.find(name) for name in names]
        if sorted(position for position in found if position is not None) != list(range(len(self.classes))):
            return None
        classes = []
        for name, position in zip(names, found, strict=True):
            if position is not None:
                classes.append(self.classes[position])
            else:
                classes.append((hints.number_in(name) or name) if self.column.is_numeric else name)
        return ClassMatch(classes, "name")

    def match_by_data(self, names: list[str], affinity: Floats, *, in_order: bool = False) -> ClassMatch:
        """Matches as many names in another code. `affinity` says how much each name (a row) goes with each class.

        The best fit alone would flatter a model, so it counts only where it is also the usual one: by meaning, in
        sorted order or, if the names are `in_order` as columns are, in theirs.
        """
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        best = [self.classes[at] for at in linear_sum_assignment(np.nan_to_num(affinity), maximize=True)[1]]
        ours, theirs = hints.usual_positive(names), hints.usual_positive(self.classes)
        if ours is not None and theirs is not None:
            usual = self.classes if ours == theirs else self.classes[::-1]
            return ClassMatch(best, "meaning" if best == usual else "doubt", usual)
        ordered = sorted(names, key=natural_order)
        usual = [self.classes[ordered.index(name)] for name in names]
        if best == usual or (in_order and best == self.classes):
            return ClassMatch(best, "order")
        return ClassMatch(best, "doubt", usual)


def _case_variants(column: Column) -> list[str]:
    """The first values of a column that differ only by letter case, if there are any."""
    by_normalized = defaultdict(list)
    for value in sorted(column.values):
        by_normalized[normalize(value)].append(value)
    return next((spellings for spellings in by_normalized.values() if len(spellings) > 1), [])


def is_same_label(first: Column, second: Column) -> bool:
    """Whether a column that is named like a label has a copy, maybe in another code, as label has in label_id."""
    are_named = hints.label_sureness(first.name) > 0 and not hints.may_be_output(second.name)
    return are_named and first.distinct == second.distinct and determine([first], [second])


def _aliases(column: Column, sample: Sample) -> dict[str, str]:
    """The class of each value in the label's copies: of each number beside names, or each name beside numbers."""
    aliases = {}
    for other in sample.columns.values():
        if other.is_categorical and other.is_numeric != column.is_numeric and is_same_label(column, other):
            for code, row in zip(*np.unique(other.codes, return_index=True), strict=True):
                if BLANK not in (code, column.codes[row]):
                    aliases[normalize(other.values[code])] = column.values[column.codes[row]]
    return aliases
