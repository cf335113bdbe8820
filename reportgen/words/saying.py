"""The report's own sentences, in the language being spoken. Each is whole, so that it can be translated.

A field may name a style after its colon, perhaps with a number: "{count:count} of {classes:quoted 5}".
"""

import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from reportgen.words import text
from reportgen.words.language import spoken, translated, translated_for
from reportgen.words.spacing import spaced


def say(sentence: str, /, **values: Any) -> str:
    return filled(translated(sentence), values)


def say_counted(singular: str, plural: str, count: float, /, **values: Any) -> str:
    """The field `count` holds the count."""
    return filled(translated_for(singular, plural, count), {"count": count, **values})


def to_say(sentence: str) -> str:
    """Marks a constant for the catalogue. It is translated where it is passed to `say`."""
    return sentence


def sentences(*parts: str) -> str:
    """Those of `parts` that are not empty, as one text. Not every language puts a space between them."""
    return _joined(to_say("{first} {second}"), parts)


def phrases(*parts: str) -> str:
    """The same with commas, for parts that are not the items of a list."""
    return _joined(to_say("{first}, {second}"), parts)


def clauses(*parts: str) -> str:
    return _joined(to_say("{first}; {second}"), parts)


def labelled(label: str, content: str) -> str:
    return say("{label}: {content}", label=label, content=content)


def with_detail(main: str, detail: str | None) -> str:
    return say("{text} ({detail})", text=main, detail=detail) if detail else main


def listing_with_and(items: Sequence[str]) -> str:
    """Of one or more: "a, b and c"."""
    *others, last = items
    return say("{first} and {second}", first=text.listing(others), second=last) if others else last


def _joined(pattern: str, parts: Iterable[str]) -> str:
    joined = ""
    for part in parts:
        if part:
            joined = say(pattern, first=joined, second=part) if joined else part
    return joined


def filled(sentence: str, values: Mapping[str, Any]) -> str:
    if spoken().startswith("zh"):
        return spaced(_Styled().pieces(sentence, values))
    return _Styled().vformat(sentence, (), values)


_STYLES: dict[str, Callable[..., str]] = {
    "message": str,
    "messages": text.listing,
    "sentences": lambda parts: "".join(say("{first} {second}", first="", second=part) for part in parts),
    "all": lambda parts: _joined(to_say("{first} and {second}"), parts),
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
    "slices": lambda slices, most: text.listing([text.slice_name(one) for one in slices], most),
}


class _Styled(string.Formatter):
    def pieces(self, sentence: str, values: Mapping[str, Any]) -> Iterator[str]:
        """The sentence's own words and its values, in turn."""
        for words, name, style, conversion in self.parse(sentence):
            yield words
            if name:
                value, _ = self.get_field(name, (), values)
                yield self.format_field(self.convert_field(value, conversion), style or "")

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, str]:
        """A field is only a name. Templates write sentences too, and `{a.b}` would lead them out of their sandbox."""
        return kwargs[field_name], field_name

    def format_field(self, value: Any, format_spec: str) -> str:
        style, _, number = format_spec.partition(" ")
        if style not in _STYLES:
            return format(value, format_spec)
        if number:
            return _STYLES[style](value, int(number))
        return _STYLES[style](value)
