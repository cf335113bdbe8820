"""How names are matched, ordered and quoted, and how numbers are written."""

import difflib
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise

from reportgen.i18n import ENGLISH, current_language, translated

_WHOLE_NUMBER = re.compile(r"(?![+-]?[1-9]\d{0,2},000$)([+-]?\d+)[.,]0+")  # but 10,000 may be ten thousand
_DECIMAL_ZERO = re.compile(r"0E-\d+")  # as Python, Java and Arrow print 0.000000000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_LONGEST_QUOTE = 60


def tidy(text: str) -> str:
    """Drop what a spreadsheet adds to a value: outer spaces, another Unicode form, a trailing `.0`."""
    text = unicodedata.normalize("NFC", text).strip()
    if _DECIMAL_ZERO.fullmatch(text):
        return "0"
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def normalize(text: str) -> str:
    """The form in which two spellings of one name are equal."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


_FORMS = (str, tidy, normalize)  # from the strictest to the loosest


def is_number(text: str) -> bool:
    return re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,2})?", text) is not None


def are_evenly_spaced(texts: Sequence[str]) -> bool:
    """Whether all are numbers that rise in equal steps, as the grades of a whole scale do."""
    if not all(map(is_number, texts)):
        return False
    steps = [float(higher) - float(lower) for lower, higher in pairwise(texts)]
    return all(step > 0 and math.isclose(step, steps[0], rel_tol=0.05) for step in steps)


def natural_order(text: str) -> tuple[object, ...]:
    """A sort key that puts -1 before 2 before 10, and "c2" before "c10"."""
    if is_number(text):
        return (0, float(text), text)
    pieces = re.split(r"(\d{1,30})", text.casefold())  # text and digits in turn, text first
    return (1, [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)], text)


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`: "0.5", "7"."""
    return repr(float(value or 0)).removesuffix(".0")  # never -0


def percent_text(share: float) -> str:
    """A share that the user typed as a percentage with all its digits: "0.25%"."""
    return f"{Decimal(number_text(share)).scaleb(2):f}%"


def quote(text: str) -> str:
    shown = repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…")
    return shown if current_language() == ENGLISH else translated("“{name}”").format(name=shown[1:-1])


def listing(items: Sequence[str], most: int = 8) -> str:
    shown = translated(", ").join(items[:most])
    if len(items) <= most:
        return shown
    return translated("{items} and {count:,} more").format(items=shown, count=len(items) - most)


def quoted(items: Iterable[str], most: int = 8) -> str:
    return listing([quote(item) for item in items], most)


def counted(count: float, noun: str, plural: str | None = None) -> str:
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,.0f} {noun}"


def in_sentence(title: str) -> str:
    """Lower-cases a title's first letter, unless it starts a name or an abbreviation."""
    keeps = not title[1:2].islower() or title.startswith(("Brier", "Youden", "Jaccard", "Gini", "Fowlkes"))
    return title if keeps else title[0].lower() + title[1:]


def metric_title(title: str, average: str | None) -> str:
    if average is None:
        return title
    averages = {
        "macro": translated("macro"),
        "micro": translated("micro"),
        "weighted": translated("weighted"),
        "samples": translated("samples"),
        "hand_till": "Hand–Till",
    }
    return translated("{text} ({detail})").format(text=title, detail=averages.get(average, average))


def point_label(name: str) -> str:
    """The name of an operating point, translated unless the user gave it."""
    return {"prediction": translated("prediction"), "argmax": translated("argmax")}.get(name, name)


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_normalized = {normalize(choice): choice for choice in choices}
    close = difflib.get_close_matches(normalize(word[:100]), by_normalized, n=1)
    return by_normalized[close[0]] if close else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    guess = nearest(word, choices)
    return f" Did you mean {quote(guess)}?" if guess else ""


def one_of(word: str, choices: Iterable[str]) -> str:
    """The fix for an unknown name: the nearest valid one, or else all of them."""
    choices = list(choices)
    return did_you_mean(word, choices) or f" Choose from: {listing(choices, 30) or '(none)'}."


def rounded(value: float, digits: int = 3, *, signed: bool = False, apart_from: Sequence[float] = ()) -> str:
    """A number as text, with more digits where it would pass for 0, 1 or one of `apart_from`: 0.9996 is not 1.000."""
    sign = "+" if signed and value else ""
    is_tiny = 0 < abs(value) < 10.0 ** -(digits + 2)
    if is_tiny or abs(value) >= 1e12:
        return f"{value:{sign}.{min(digits, 2)}e}".replace("-", "−")
    if abs(value) >= 1000:
        digits = min(digits, 1)
    # A value within the rounding error of arithmetic is that mark.
    special = [mark for mark in (0, 1, -1, *apart_from) if not math.isclose(value, mark, rel_tol=1e-12, abs_tol=1e-300)]
    while digits < 15 and round(value, digits) in special:
        digits += 1
    return f"{float(value or 0):{sign},.{digits}f}".replace("-", "−")


def percent(share: float) -> str:
    return rounded(100 * share, 1, apart_from=(100,)) + "%"


def rate(share: float, digits: int = 1) -> str:
    """A percentage that still tells rare rates apart: 0.29% from 0.33%."""
    rarer = min(share, 1 - share)
    if 0 < rarer < 0.01:
        digits = max(digits, 2 if rarer >= 0.001 else 3)
    return rounded(100 * share, digits, apart_from=(100,)) + "%"


def slice_key(slice_: Mapping[str, str | None]) -> tuple[tuple[str, str | None], ...]:
    """A hashable key for a slice that does not depend on the order of its columns."""
    return tuple(sorted(slice_.items())) if slice_ else ()


def slice_name(slice_: Mapping[str, str | None]) -> str:
    return listing([_condition(column, value) for column, value in slice_.items()], len(slice_))


def slice_names(slices: Sequence[Mapping[str, str | None]], most: int) -> str:
    """A list of slices. Brackets keep the conditions of crossed ones together."""
    names = [f"({slice_name(one)})" if len(one) > 1 and len(slices) > 1 else slice_name(one) for one in slices]
    return listing(names, most)


def bounds_text(low: float | None, high: float | None) -> str:
    if low is None:
        return f"≤ {number_text(high or 0)}"
    if high is None:
        return f"≥ {number_text(low)}"
    return f"from {number_text(low)} to {number_text(high)}"


def has_stray_bytes(text: str) -> bool:
    """Whether a name or an argument from the system holds bytes that are not UTF-8."""
    return text.encode(errors="replace").decode() != text


def printable(text: str) -> str:
    """The text without the control characters that a terminal would obey and XML would reject."""
    return _CONTROL.sub("\ufffd", text)


class Names:
    """Matches values to the names that a config declares: exactly if it can, and else ever more loosely."""

    def __init__(self, declared: Sequence[str]) -> None:
        self.declared = list(declared)
        self._positions: dict[Callable[[str], str], dict[str, int | None]] = {form: {} for form in _FORMS}
        for form, positions in self._positions.items():
            for position, name in enumerate(map(form, declared)):
                positions[name] = None if name in positions else position

    def find(self, value: str | None) -> int | None:
        """The position of the name that `value` stands for. A value that fits two names equally well fits none."""
        if value is None:
            return None
        for form, positions in self._positions.items():
            if form(value) in positions:
                return positions[form(value)]
        return None

    def __contains__(self, value: str | None) -> bool:
        return self.find(value) is not None


def _condition(column: str, value: str | None) -> str:
    """One column of a slice in words. Bins are named "<25", "[25, 45)" and ">=45"."""
    if value is None:
        return translated("{column} missing").format(column=column)
    if value.startswith(("<", ">=")):
        return f"{column} {value}"
    if value.startswith("["):
        return translated("{column} in {bin}").format(column=column, bin=value)
    return f"{column} = {value}"
