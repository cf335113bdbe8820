"""Columns that belong together because their names differ only by a class: p_low, p_mid and p_high."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from reportgen.drafting import hints
from reportgen.drafting.excerpt import ScoreGroup, Variable
from reportgen.drafting.truth import Truth
from reportgen.words.text import fold

_LONGEST_NAME = 200
_EDGE = re.compile(rf"^|$|(?<=[\W_]|{hints.HAN})|(?=[\W_]|{hints.HAN})|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")


class Affixes(NamedTuple):
    before: str
    after: str

    @property
    def stem(self) -> str:
        return (self.before + self.after).strip("_-.:()[] ") or "scores"

    @property
    def pattern(self) -> str:
        return f"{self.before}{{class}}{self.after}"

    def middle(self, name: str) -> str | None:
        if not (name.startswith(self.before) and name.endswith(self.after)):
            return None
        return name[len(self.before) : len(name) - len(self.after)] or None


_NO_AFFIXES = Affixes("", "")


@cache
def cuts(name: str) -> list[tuple[Affixes, str]]:
    """Each way to cut a run of whole words out of a name."""
    edges = _EDGE.finditer(name)
    places = [edge.start() for edge in edges] if len(name) <= _LONGEST_NAME else []
    found = []
    for index, start in enumerate(places):
        found += [(Affixes(name[:start], name[end:]), name[start:end]) for end in places[index + 1 :]]
    return found


def spelling_out(truth: Truth, names: list[str]) -> dict[Affixes, dict[int, str]]:
    """The families among these names that have a column for every class, by the position of the class."""
    found: defaultdict[Affixes, dict[int, str]] = defaultdict(dict)
    for name in names:
        for affixes, middle in cuts(name):
            has_clean_ends = middle[0] not in "_ ." and middle[-1] not in "_ ."
            position = truth.find(middle) if has_clean_ends else truth.names.find(middle)
            if position is not None and middle == middle.strip():
                found[affixes].setdefault(position, name)
    whole = {affixes: members for affixes, members in found.items() if len(members) == len(truth.classes)}
    by_members = {frozenset(members.values()): affixes for affixes, members in whole.items()}
    return {affixes: whole[affixes] for affixes in by_members.values()}


def families(truth: Truth, columns: dict[str, Variable]) -> Iterator[ScoreGroup]:
    """Candidates for a score per class: columns that spell the classes, then any as many columns as there are classes.

    Those must be named alike, or stand side by side and add up to 1.
    """
    size = len(truth.classes)
    for affixes, members in spelling_out(truth, list(columns)).items():
        own = [members[position] for position in sorted(members)]
        yield _with_unseen_classes(_group(affixes, own, columns), affixes, columns)
    alike = defaultdict(list)
    for name in columns:
        for affixes, middle in cuts(name):
            if middle == middle.strip("_-. ") and affixes != _NO_AFFIXES:
                alike[affixes].append(name)
    # A name has its model before its class, so a_logit_cat goes with a_logit_dog rather than with b_logit_cat.
    for affixes in sorted(alike, key=lambda affixes: (-len(affixes.before), -len(affixes.after))):
        if len(alike[affixes]) == size:
            group = _group(affixes, alike[affixes], columns)
            is_numbered = all(key.isdecimal() for key in group.keys)
            are_opposites = hints.usual_positive(group.keys) is not None
            if group.add_up_to_one or is_numbered or are_opposites or hints.LOGIT.fits(group.name):
                yield group
    shares = [name for name, column in columns.items() if column.is_probability]
    for start in range(len(shares) - size + 1):
        group = _group(_NO_AFFIXES, shares[start : start + size], columns)
        if group.add_up_to_one and any(columns[name].has_fractions for name in group.members):
            yield group


def _group(affixes: Affixes, members: list[str], columns: dict[str, Variable]) -> ScoreGroup:
    keys = [str(affixes.middle(name)) for name in members]
    return ScoreGroup(affixes.stem, keys, np.stack([columns[name].scores for name in members]), members)


def _with_unseen_classes(group: ScoreGroup, affixes: Affixes, columns: dict[str, Variable]) -> ScoreGroup:
    """A model may know classes that no label holds."""
    if group.add_up_to_one:
        return group
    others = [name for name in columns if name not in group.members and affixes.middle(name)]
    if group.are_probabilities:
        others = [name for name in others if columns[name].is_probability and columns[name].has_fractions]
    elif all(key.isdecimal() for key in group.keys):
        others = [name for name in others if str(affixes.middle(name)).isdecimal()]
    wider = _group(affixes, group.members + others, columns)
    return wider if wider.add_up_to_one or hints.LOGIT.fits(group.name) else group


def pattern_for(columns: dict[str, str]) -> str | dict[str, str]:
    """A pattern such as "p_{class}" that gives each class its column or, failing that, the mapping itself."""
    klass, column = next(iter(columns.items()))
    for affixes, middle in cuts(column):
        before, after = affixes
        if fold(middle) == fold(klass) and all(before + key + after == name for key, name in columns.items()):
            return affixes.pattern
    return columns


def class_in_name(name: str, truth: Truth) -> int | None:
    """The one class that a name such as p_cat holds."""
    found = {middle: truth.names.find(middle) for _, middle in cuts(name) if middle in truth.names}
    longest = max(found, key=len, default="")  # p_not_fraud holds `fraud` too
    return found.get(longest) if all(middle in longest for middle in found) else None
