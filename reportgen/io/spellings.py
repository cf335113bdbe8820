"""One value as different files spell it: true and 1, 0.5 and 0.50, a date and its midnight.

Such spellings are not merged blindly, because the version 1.10 is not the version 1.1.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

from reportgen.i18n.text import Names, normalize, tidy
from reportgen.io.numbers import MISSING

_Value = Decimal | datetime

_TRUTHS = {"true": Decimal(1), "false": Decimal(0)}
_DIGITS = {"0", "1"}
# Not 01, which is a code, nor 1e5, which may be a name.
_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]\d+)?(e[+-]\d{1,3})?", re.ASCII)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d([t ]\d\d:\d\d[\d:.z+-]*)?")
_DECIMALS = re.compile(r"-?\d+[.,](\d+)")


def find_aliases(by_file: Mapping[tuple[str, str], Counter[str]], names: Names) -> dict[str, str]:
    """What to read each spelling as, where that is another one.

    `by_file` counts the rows of each spelling by file and column, since each of those spells its values in one way.
    """
    rows = sum(by_file.values(), Counter[str]())
    words = {origin: set(map(normalize, counts)) for origin, counts in by_file.items()}
    truths = {spelling for spelling in rows if normalize(spelling) in _TRUTHS}
    digits = {spelling for spelling in rows if normalize(spelling) in _DIGITS}
    spellings = truths | digits if _digits_are_names(list(words.values())) else set(rows)
    mixes_truths = _truths_are_digits(words)
    prefers_words = sum(rows[truth] for truth in truths) > sum(rows[digit] for digit in digits)

    def plainness(spelling: str) -> tuple[bool, bool, int, str]:
        """The usual way to print truth values comes first, then a point before a comma, then the shortest."""
        return (spelling in truths) != prefers_words, "," in spelling, len(normalize(spelling)), spelling

    declared = _by_value(name for name in names.declared if mixes_truths or normalize(name) not in _TRUTHS)
    aliases: dict[str, str] = {}
    for value, group in _by_value(spellings if mixes_truths else spellings - truths).items():
        if isinstance(value, datetime) and len(group) == 1:
            continue  # `where` must not take the one row at midnight for the whole day
        read_as = declared[value][0] if value in declared else min(group, key=plainness)
        aliases |= {text: read_as for text in group if normalize(text) != normalize(read_as) and text not in names}
    return aliases


def _truths_are_digits(by_file: dict[tuple[str, str], set[str]]) -> bool:
    """Whether a column holds both true or false and 1 or 0, for the same thing.

    In one file among other values, as in the answers to a quiz, they are different things.
    """
    by_column: defaultdict[str, set[str]] = defaultdict(set)
    for (_, column), words in by_file.items():
        if words & _TRUTHS.keys() and words & _DIGITS and not words <= {*_TRUTHS, *_DIGITS, *MISSING}:
            return False
        by_column[column] |= words
    return any(words & _TRUTHS.keys() and words & _DIGITS for words in by_column.values())


def _digits_are_names(by_file: list[set[str]]) -> bool:
    """Whether the values are versions or codes, in which a last zero counts."""
    for words in by_file:
        # No way of printing numbers pads some decimals and not others, as in 1.2 and 1.10.
        decimals = [match[1] for match in map(_DECIMALS.fullmatch, words) if match]
        fewest = min(map(len, decimals), default=0)
        pads_unevenly = any(digits.endswith("0") and len(digits) > fewest for digits in decimals)
        if pads_unevenly or has_equivalent_spellings(words - _TRUTHS.keys()):
            return True
    everywhere = {word for words in by_file for word in words}
    counted_past_nine = (word.removesuffix(".10") for word in everywhere if word.endswith(".10"))
    return any(f"{major}.9" in everywhere and f"{major}.90" not in everywhere for major in counted_past_nine)


def _by_value(spellings: Iterable[str]) -> dict[_Value, list[str]]:
    groups = defaultdict(list)
    for spelling in spellings:
        if (value := _value_of(spelling)) is not None:
            groups[value].append(spelling)
    return groups


def _value_of(spelling: str) -> _Value | None:
    text = normalize(spelling)
    if text in _TRUTHS:
        return _TRUTHS[text]
    if _NUMBER.fullmatch(text):
        return Decimal(text.replace(",", "."))
    if _MOMENT.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    return None


def has_equivalent_spellings(spellings: Iterable[str]) -> bool:
    """Whether one value has two spellings that `normalize` keeps apart."""
    return any(len(set(map(normalize, group))) > 1 for group in _by_value(spellings).values())


def near_misses(spellings: Iterable[str | None], names: Names) -> set[str]:
    """The spellings that match no declared name, but have the value of one."""
    wanted = _by_value(names.declared)
    return {text for text in spellings if wanted and text and _value_of(text) in wanted and text not in names}


def usual_spellings(counts: Counter[str]) -> dict[str, str]:
    """The most common spelling of each normalized value."""
    tidied: Counter[str] = Counter()
    for spelling, rows in counts.items():
        tidied[tidy(spelling)] += rows
    return {normalize(spelling): spelling for spelling in reversed(most_common_first(tidied))}  # the last one stays


def most_common_first(counts: Counter[str]) -> list[str]:
    """The values by falling count. Ties go by the alphabet, so that the order of rows does not matter."""
    return sorted(counts, key=lambda value: (-counts[value], value))
