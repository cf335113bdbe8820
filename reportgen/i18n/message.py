"""What the results say in words: findings, and the reasons why a number is absent."""

from collections.abc import Mapping
from typing import Any, Self

from reportgen.i18n.english import SENTENCES
from reportgen.i18n.language import ENGLISH, translated, translated_for, use_language
from reportgen.i18n.translation import format_sentence


class Message(str):
    """A code and its values. As text it is the English sentence, which is what results.json shows.

    The results also keep the code and the values, so that a report can word it again. Logic reads `code`, never the
    text. Values are plain data or other messages. Of two sentences for a code, the value `count` picks one.
    """

    code: str
    values: dict[str, Any]

    def __new__(cls, code: str, /, **values: Any) -> Self:
        message = super().__new__(cls, in_english(code, values))
        message.code = code
        message.values = values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]:
        """The arguments from which pickle and copy make the message again."""
        return (self.code,), self.values


def in_english(code: str, values: Mapping[str, Any]) -> str:
    with use_language(ENGLISH):
        return format_message(code, values)


def format_message(code: str, values: Mapping[str, Any]) -> str:
    """The sentence of a message in the current language."""
    sentence = SENTENCES[code]
    if isinstance(sentence, tuple):
        return format_sentence(translated_for(*sentence, values["count"]), values)
    return format_sentence(translated(sentence), values)
