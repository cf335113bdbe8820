"""Numbers as people write them, with decimal commas, digit groups and percentages, parsed to the nearest float.

The decimal separator decides whether 1.200 is 1.2 or 1200. Where a chunk does not show it, the whole dataset does.
"""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.i18n.text import is_number
from reportgen.io.chunk import Chunk, Column, DecimalSeparators
from reportgen.io.columns import as_floats, as_mask, as_numpy, as_text, categories, encoded, nested_hint, unusable
from reportgen.stats.arrays import Floats, Mask

MISSING = ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "\\n"]
_SPACES = " '’\u00a0\u202f"
# Two of the other separator can only group digits, as in 1.200.000.
_SIGNS_OF = {".": r"\.|,.*,", ",": r",|\..*\."}
# Not 01, which is a code, nor 9,000, which may be thousands.
_PLAIN_NUMBER = r"^[+-]?(0|[1-9]\d*)(\.\d*|,\d{1,2}|,\d{4,})?(e[+-]\d{1,3})?$"
_GROUPED_BY_A_DOT = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


def numbers(chunk: Chunk, name: str, *, whole: bool = False, as_written: bool = False, small: bool = False) -> Floats:
    """A column as floats, with NaN for a missing value. `as_written` takes a float32 for the decimal it prints as.

    Whether 1.000 is a thousand depends on the dataset. Among `whole` numbers it may be; among `small` ones it is not.
    """
    column = chunk.columns[name]
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean, pa.types.is_null)
    if any(test(column.type) for test in tests):
        return as_floats(column, as_written=as_written)
    if pa.types.is_temporal(column.type):
        raise unusable(chunk, name)
    return TextNumbers(chunk, name).read(dots_may_group=whole or chunk.dots_may_group, small=small)


class TextNumbers:
    """A chunk's column of numbers that are stored as text. The masks run over its distinct values."""

    def __init__(self, chunk: Chunk, name: str) -> None:
        self._chunk, self._name = chunk, name
        found = categories(chunk, name)
        self._codes = found.codes
        self._text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(found.values)), "−", "-")
        is_missing = as_mask(pc.or_(pc.is_null(self._text), pc.is_in(self._text, pa.array(MISSING))))
        self._given = found.in_use() & ~is_missing
        self._fits_point = self._given & self._matches(_pattern(".")) & (chunk.decimal != ",")
        self._fits_comma = self._given & self._matches(_pattern(",")) & (chunk.decimal != ".")
        # Such as 1.200: it fits both separators, and is another number with each.
        self.ambiguous = self._fits_point & self._fits_comma & self._matches("[.,]")
        self.are_text = self._given & ~self._fits_point & ~self._fits_comma

    def _matches(self, pattern: str) -> Mask:
        return as_mask(pc.match_substring_regex(self._text, pattern))

    def separators_shown(self) -> set[str]:
        """The decimal separators that some value shows beyond doubt, as 0,5 does."""
        only = {".": self._fits_point & ~self._fits_comma, ",": self._fits_comma & ~self._fits_point}
        return {separator for separator, values in only.items() if values.any()}

    def read(self, *, dots_may_group: bool, small: bool) -> Floats:
        """Each row's number, or a refusal of text and of numbers whose decimal separator nothing shows."""
        chunk, name = self._chunk, self._name
        if self.are_text.any():
            fix = "Correct the value, or empty the cell and set `missing: drop`."
            fix += " Remove any totals or repeated header row."
            if (self.are_text & self._matches(r"^\w*[\[{(].*[\]})]$")).any():
                fix += nested_hint(name)
            raise chunk.refusal(name, self.are_text[self._codes], "holds text where a number belongs", fix)
        if not self.ambiguous.any():
            return self.parse(".")
        with_comma = self.ambiguous & self._matches(",")
        if small:  # both 1.000 and 1,000 are one
            return self._parse(self._fits_point & ~with_comma)
        if name in chunk.separators:
            separator = chunk.separators[name]
        elif shown := self.separators_shown():
            separator = _only(shown)
        else:
            separator = chunk.decimal_seen or (None if dots_may_group or with_comma.any() else ".")
        if separator is None:
            problem = "holds numbers that can be read in two ways"
            fix = """Set the dataset's `decimal` to "." or "," to say which mark starts the decimals."""
            raise chunk.refusal(name, self.ambiguous[self._codes], problem, fix, ambiguous=True)
        return self.parse(separator)

    def parse(self, separator: str) -> Floats:
        """Each row's number. `separator` decides only for the ambiguous values."""
        return self._parse(self._fits_point if separator == "." else self._fits_point & ~self.ambiguous)

    def _parse(self, has_point: Mask) -> Floats:
        read_with_point = pc.replace_substring(self._text, ",", "")
        read_with_comma = pc.replace_substring(pc.replace_substring(self._text, ".", ""), ",", ".")
        plain = pc.if_else(self._given, pc.if_else(has_point, read_with_point, read_with_comma), None)
        plain = pc.replace_substring_regex(plain, f"[{_SPACES}]", "")
        # "30%" is parsed as 30e-2, which is exactly the float 0.3; dividing by 100 would round twice.
        plain = pc.replace_substring(plain, "%", "e-2")
        return as_floats(plain)[self._codes]


def _pattern(separator: str) -> str:
    """The pattern of a number in lower case with this decimal separator. The other one may group its digits."""
    group = "," if separator == "." else "."
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+)"
    digits = rf"({whole}([{separator}]\d*)?|[{separator}]\d+)"
    exponent_or_percent = rf"(e[+-]?\d+|[{_SPACES}]?%)"
    return rf"^[+-]?({digits}{exponent_or_percent}?|inf|infinity)$"


def decimal_separator(cells: Iterable[str]) -> str | None:
    """The decimal separator that these cells show beyond doubt, if they agree on one."""
    shown = set()
    for cell in cells:
        fitting = [separator for separator in ".," if re.match(_pattern(separator), cell.strip().lower())]
        if len(fitting) == 1:
            shown.add(fitting[0])
    return _only(shown)


def is_text_column(column: Column) -> bool:
    """Whether the column is stored as text."""
    stored = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def possible_separators(chunk: Chunk, columns: Iterable[str]) -> set[str]:
    """The decimal separators that a chunk may be read with. If a dataset has only one, nothing can disagree."""
    separators = {chunk.decimal_seen} if chunk.decimal_seen else set()
    for name in columns:
        column = chunk.columns[name]
        if not is_text_column(column):
            separators.add(chunk.decimal_seen or ".")  # Arrow's parser may have made these floats from text
            continue
        for separator, sign in _SIGNS_OF.items():
            if pc.any(pc.match_substring_regex(as_text(column), sign)).as_py():
                separators.add(separator)
    return separators


def infer_separators(chunks: Iterable[Chunk], columns: Collection[str]) -> DecimalSeparators:
    """The decimal separator that each column shows beyond doubt, or else the one that the others show.

    The chunks must hold the numbers as written. If no column shows a separator, none gets one.
    """
    shown: dict[str, set[str]] = {name: set() for name in columns}
    anywhere: set[str] = set()
    for chunk in chunks:
        for name in columns:
            if is_text_column(chunk.columns[name]):
                shown[name] |= TextNumbers(chunk, name).separators_shown()
        if chunk.decimal_seen:
            anywhere.add(chunk.decimal_seen)
    anywhere = anywhere.union(*shown.values())
    return {name: _only(shown[name] or anywhere) for name in columns} if anywhere else {}


def _only(separators: set[str]) -> str | None:
    return next(iter(separators)) if len(separators) == 1 else None


def without_zero_decimals(column: Column, chunk: Chunk) -> Column:
    """A column of classes or slices with 2 for 2,000, if the file has decimal commas. Elsewhere that is thousands."""
    separator = chunk.decimal or chunk.decimal_seen
    if separator == "." or not (separator or chunk.dots_may_group) or not is_text_column(column):
        return column
    codes, texts = encoded(column)
    if not separator and pc.any(pc.utf8_is_digit(texts)).as_py():  # semicolons are only a hint, which a bare 10 belies
        return column
    return pc.replace_substring_regex(texts, r"^\s*(-?\d+),000\s*$", r"\1").dictionary_encode().take(codes)


def without_placeholders(column: Column, placeholders: Iterable[str], chunk: Chunk) -> Column:
    """A column of `chunk` with null for such values as ? and -999, whatever their spaces, case and trailing zeros."""
    words = [text.strip().lower() for text in placeholders]
    values = np.array([float(word) for word in words if is_number(word) or word.lstrip("+-") in ("inf", "infinity")])
    if pa.types.is_floating(column.type):
        stored = np.dtype(f"float{column.type.bit_width}")  # a float32 column holds -99.9 rounded to float32
        with np.errstate(over="ignore"):
            missing = np.isin(as_numpy(column, stored, np.nan), values.astype(stored))
    else:
        try:
            codes, texts = encoded(column)
        except pa.ArrowException:  # such as lists, which no spelling stands for
            return column
        texts = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
        is_placeholder = as_mask(pc.is_in(texts, pa.array(words, pa.string())))
        if len(values):
            is_plain = pc.match_substring_regex(texts, _PLAIN_NUMBER)
            if chunk.dots_may_group or chunk.decimal == ",":
                is_plain = pc.and_not(is_plain, pc.match_substring_regex(texts, _GROUPED_BY_A_DOT))
            written = pc.replace_substring(pc.if_else(is_plain, texts, None), ",", ".")
            is_placeholder |= np.isin(as_floats(written), values)
        missing = is_placeholder[codes]
    return column.take(pa.array(np.arange(len(column)), mask=missing)) if missing.any() else column
