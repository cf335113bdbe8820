"""Sentences in the current language: the report's own, and the messages that results hold. Each is translated whole.

A field may name a style after its colon, perhaps with a number: "{count:count} of {classes:quoted 5}".
"""

import re
import string
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from reportgen.i18n import ENGLISH, current_language, text, translated, translated_for, use_language
from reportgen.i18n.english import SENTENCES

_HAN = "\u3400-\u9fff"
_WIDE = f"{_HAN}\u3001-\u303f\uff01-\uff5e“”"  # with the punctuation that brings its own space
_UNSEEN = "\u2068\u2069"  # the marks around a model's name
# Slow to compile, so that is left until a report is in Chinese.
_NEEDS_NO_SPACE = f"[{_WIDE}] [{_WIDE}]"
_NEEDS_A_SPACE = rf"[{_HAN}][A-Za-z0-9(\[+−≤≥]|[A-Za-z0-9%)\]][{_HAN}]"


def gettext(sentence: str, /, **values: Any) -> str:
    """Translates a sentence and fills in its fields."""
    return format_sentence(translated(sentence), values)


def _joined(pattern: str, parts: Iterable[str]) -> str:
    joined = ""
    for part in parts:
        if part:
            joined = gettext(pattern, first=joined, second=part) if joined else part
    return joined


def gettext_noop(sentence: str) -> str:
    """Marks a constant for the catalogue. It is translated where it is passed to `gettext`."""
    return sentence


_STYLES: dict[str, Callable[..., str]] = {
    "message": str,
    "messages": text.listing,
    "sentences": lambda parts: "".join(gettext("{first} {second}", first="", second=part) for part in parts),
    "clauses": lambda parts: clauses(*parts),
    "all": lambda parts: _joined(gettext_noop("{first} and {second}"), parts),
    "names": lambda names: text.listing(names, len(names)),
    "listed": text.listing,
    "quote": text.quote,
    "quoted": text.quoted,
    "count": "{:,.0f}".format,
    "exact": text.number_text,
    "rounded": text.rounded,
    "auc": lambda value: text.rounded(value, apart_from=(0.5,)),
    "percent": text.percent,
    "rate": text.rate,
    "slice": text.slice_name,
    "slices": text.slice_names,
}


def ngettext(singular: str, plural: str, count: float, /, **values: Any) -> str:
    """Translates the singular or the plural, as `count` asks, and fills in its fields, `count` among them."""
    return format_sentence(translated_for(singular, plural, count), {"count": count, **values})


def sentences(*parts: str) -> str:
    """Joins the parts that are not empty as sentences. Not every language puts a space between them."""
    return _joined(gettext_noop("{first} {second}"), parts)


def phrases(*parts: str) -> str:
    """Joins the parts that are not empty with commas, where they are not the items of a list."""
    return _joined(gettext_noop("{first}, {second}"), parts)


def clauses(*parts: str) -> str:
    """Joins the parts that are not empty with semicolons."""
    return _joined(gettext_noop("{first}; {second}"), parts)


def labelled(label: str, content: str) -> str:
    return gettext("{label}: {content}", label=label, content=content)


def with_detail(main: str, detail: str | None) -> str:
    return gettext("{text} ({detail})", text=main, detail=detail) if detail else main


def listing_with_and(items: Sequence[str]) -> str:
    """Lists one or more items: "a, b and c"."""
    *others, last = items
    return gettext("{first} and {second}", first=text.listing(others), second=last) if others else last


def format_sentence(sentence: str, values: Mapping[str, Any]) -> str:
    """Fills in the fields of a sentence that is already translated."""
    pieces = []
    for words, name, style, _ in string.Formatter().parse(sentence):
        pieces.append(words)
        if name is not None:  # looked up by name alone, since `{a.b}` would lead a template out of its sandbox
            pieces.append(_styled(values[name], style or ""))
    return _spaced(pieces) if current_language().startswith("zh") else "".join(pieces)


def _styled(value: Any, spec: str) -> str:
    style, _, number = spec.partition(" ")
    if style not in _STYLES:
        return format(value, spec)
    return _STYLES[style](value, int(number)) if number else _STYLES[style](value)


def _spaced(pieces: Iterable[str]) -> str:
    """Joins pieces with a space between Chinese and Latin text, and none within Chinese.

    The spaces around a value depend on its script, which a catalogue cannot know. Only the seams change.
    """
    text = ""
    for piece in pieces:
        end, start = text.rstrip(_UNSEEN), piece.lstrip(_UNSEEN)
        if re.fullmatch(_NEEDS_NO_SPACE, end[-1:] + start[:2]):
            piece = piece.removeprefix(" ")
        elif re.fullmatch(_NEEDS_NO_SPACE, end[-2:] + start[:1]):
            text = text.removesuffix(" ")
        elif re.fullmatch(_NEEDS_A_SPACE, end[-1:] + start[:1]):
            text += " "
        text += piece
    return text


class Message(str):
    """A code and its values. As text it is the English sentence, which is what results.json shows.

    The results also keep the code and the values, so that a report can word it again. Logic reads `code`, never the
    text. Values are plain data or other messages. Of two sentences for a code, the value `count` picks one.
    """

    code: str
    values: dict[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> Self:
        with use_language(ENGLISH):
            message = super().__new__(cls, format_message(code, values))
        message.code = code
        message.values = values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        """The arguments from which pickle and copy make the message again."""
        return (self.code,), self.values


def format_message(code: str, values: Mapping[str, Any]) -> str:
    """The sentence of a message in the current language."""
    sentence = SENTENCES[code]
    if isinstance(sentence, tuple):
        return format_sentence(translated_for(*sentence, values["count"]), values)
    return format_sentence(translated(sentence), values)
