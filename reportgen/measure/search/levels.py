"""From the survey of a column to its levels and conditions, or to the reason why it is not searched."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from reportgen.data.census import most_common_first, usual_spellings
from reportgen.measure.search.survey import ColumnSurvey, NumberSurvey
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.search.attribute import Attribute
from reportgen.stats.search.lattice import Axis, Condition
from reportgen.words.message import Message
from reportgen.words.text import fold, natural_order, number_text, tidy

MOST_VALUES = 200  # the most common ones are searched
_ONLY_BY_VALUE = 12  # different numbers, such as months or grades
_ALSO_BY_VALUE = 50  # different whole numbers, which may be codes
_WIDEST_RANGE = 0.65  # of the cases. A wider one is rather the rest of a strong slice
_LONGEST_CATEGORY = 60  # characters
_MOST_WORDS = 6
_CHANCE_REPEATS = 10  # where so many are expected and none occurs, whole numbers are ids


@dataclass(frozen=True)
class TextLevels:
    """A level for each common value, then one for the empty cells, and one for the rare values."""

    axis: Axis
    by_fold: dict[str | None, int]

    def of(self, attribute: Attribute) -> Ints:
        assert attribute.codes is not None
        rare = self.axis.levels - 1
        levels = [self.by_fold.get(spelling and fold(spelling), rare) for spelling in attribute.spellings]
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


def levels_of(title: str, survey: ColumnSurvey, least: int, *, chosen: bool) -> Levels | Message:
    """A value needs the `least` cases to be searched. A column that the user has `chosen` gets the benefit of doubt."""
    if survey.nested:
        return Message("no_plain_values")
    if survey.numbers:
        if len(survey.marks) > 1:
            return Message("two_decimal_marks")
        if not chosen and _is_a_serial_number(survey, survey.numbers):
            return Message("serial_numbers")
        return _number_levels(title, survey, survey.numbers, least)
    if survey.spellings is None:
        return Message("too_many_values")
    return _text_levels(title, survey.spellings, least, chosen=chosen)


def _text_levels(title: str, spellings: Counter[str | None], least: int, *, chosen: bool) -> TextLevels | Message:
    filled = Counter({spelling: cases for spelling, cases in spellings.items() if spelling is not None})
    folded: Counter[str] = Counter()
    for spelling, cases in filled.items():
        folded[fold(spelling)] += cases
    if _is_constant(len(folded), has_empty=None in spellings):
        return Message("single_value")
    common = [value for value in most_common_first(folded)[:MOST_VALUES] if folded[value] >= least]
    in_common = sum(folded[value] for value in common)
    if not common or (not chosen and in_common < folded.total() / 2):
        return Message("too_many_values")
    if not chosen and sum(cases for value, cases in folded.items() if _is_prose(value)) > folded.total() / 2:
        return Message("free_text")
    usual = usual_spellings(filled)
    by_fold: dict[str | None, int] = {}
    conditions = []
    for level, value in enumerate(sorted(common, key=natural_order)):
        by_fold[value] = level
        conditions.append(_one_level(usual[value], level))
    by_fold[None] = len(common)
    if None in spellings:
        conditions.append(_one_level(None, len(common)))
    return TextLevels(Axis(title, len(by_fold) + 1, alone=conditions, in_pairs=conditions), by_fold)


def _one_level(name: str | None, level: int) -> Condition:
    return Condition(name, range(level, level + 1))


def _is_constant(values: int, *, has_empty: bool) -> bool:
    """Empty cells count as one more value."""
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
    """Named as it is usually written, so that the code 007 stays that."""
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
    """From each bound to each later one, named like the bins of `slices`."""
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
    """Of those that hold the same levels, the first."""
    by_levels: dict[range, Condition] = {}
    for condition in conditions:
        by_levels.setdefault(condition.levels, condition)
    return list(by_levels.values())
