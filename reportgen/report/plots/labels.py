"""Fitting text into a figure or a table. Lengths are in points at FONT_SIZE."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from reportgen.i18n.text import printable

FONT_SIZE = 8.5
LINE_HEIGHT = 11.5

_MOST_LINES = 3
_MOST_CHARACTERS = 400  # far more than those lines hold
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_IDEOGRAPH = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_OPENING, _CLOSING = "“（《【「", "”）》】」，。、；：？！"  # noqa: RUF001
# A line may break after an ideograph with its punctuation, or a word with its space, underscore, slash or hyphen.
_WORD = re.compile(
    rf"[{_OPENING}]*[{_IDEOGRAPH}][{_CLOSING})]*\s?|[{_OPENING}]*[^\s_/\-{_IDEOGRAPH}{_OPENING}]*[\s_/-]?"
)
_PART = re.compile(rf"[{_IDEOGRAPH}]|[^\s_/,;|\-{_IDEOGRAPH}]+[\s_/,;|-]*|.", re.DOTALL)


def text_width(text: str) -> float:
    """A generous estimate: the reader's font is not known."""
    return FONT_SIZE * sum(map(_width_in_ems, text))


def widest_line(labels: Sequence[str]) -> float:
    return max(map(text_width, "\n".join(labels).split("\n")))


def widest_word(text: str) -> float:
    """The least width in which a table can show `text` without breaking a word."""
    return max(text_width(word) for word in re.split(r"(?<=[\s-])", text)) if text else 0


def wrapped(text: str, width: float, most_lines: int = _MOST_LINES) -> str:
    """The text with line breaks. If it needs too many, it loses its middle."""
    lines = _lines(text, width)
    kept = min(len(text), _MOST_CHARACTERS) // 2
    while kept and (len(lines) > most_lines or len(text) > _MOST_CHARACTERS):
        kept = int(0.93 * kept)
        lines = _lines(f"{text[:kept].rstrip()}…{text[len(text) - kept :].lstrip()}", width)
        if len(lines) <= most_lines:
            break
    return "\n".join(line.strip() for line in lines)


def shortened(names: Sequence[str], width: float, most_lines: int = _MOST_LINES) -> list[str]:
    """Wraps names so that different ones stay different. Those that are too long first lose what they share."""
    families = defaultdict(list)  # of names that are too long, by their first part
    for name in dict.fromkeys(names):
        if len(_lines(name, width)) > most_lines:
            families[_PART.findall(name)[0]].append(name)
    label_of = {name: wrapped(name, width, most_lines) for name in names}
    for family in families.values():
        if len(family) > 1:
            for name, essence in zip(family, _without_shared_parts(family), strict=True):
                label_of[name] = wrapped(essence, width, most_lines)
    if len(set(label_of.values())) < len(label_of):
        for number, (name, label) in enumerate(label_of.items(), 1):
            label_of[name] = wrapped(f"({number}) {label}", width, most_lines)
    return [label_of[name] for name in names]


def _without_shared_parts(names: Sequence[str]) -> list[str]:
    """Each name with its first part, the parts in which the names differ, and the word in front of a number."""
    split = [_PART.findall(name) for name in names]
    # A part is told by the one before it, so that the 6 of depth_6 is not taken for that of seed_6.
    shared = set.intersection(*(set(zip(["", *parts], parts, strict=False)) for parts in split))
    in_all = set.intersection(*map(set, split))
    essences = []
    for parts in split:
        kept = [parts[0], *("…" for _ in parts[1:])]
        for index in range(1, len(parts)):
            before, part = parts[index - 1], parts[index]
            if part[0].isdigit() and (before, part) not in shared:
                kept[index - 1 : index + 1] = before, part
            elif part not in in_all:
                # One ideograph alone says too little.
                around = slice(index - 1, index + 2) if re.match(f"[{_IDEOGRAPH}]", part) else slice(index, index + 1)
                kept[around] = parts[around]
        essences.append(re.sub("[_/,;| -]*…+", "…", "".join(kept)))
    return essences


@cache
def _width_in_ems(character: str) -> float:
    if unicodedata.combining(character):
        return 0
    kind = unicodedata.east_asian_width(character)
    # Signs such as “ × … ≥ are full width in a Chinese font.
    if kind in ("W", "F") or (kind == "A" and not character.isalpha()) or character in "MW@%mw":
        return 1.05
    if character.isupper() or character in "<>=+&#":
        return 0.76
    if character in " .,:;il|()":
        return 0.36
    return 0.63


def _lines(text: str, width: float) -> list[str]:
    """Breaks between words, and within a word only if it is wider than a line."""
    lines = [""]
    for word in _WORD.findall(printable(_CONTROL.sub(" ", text[:_MOST_CHARACTERS]))):
        for piece in [word] if text_width(word.rstrip()) <= width + 0.01 else word:
            if lines[-1] and piece and text_width(lines[-1] + piece.rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return lines
