"""The language that a report is being written in, and its catalogue. Errors and results.json are always in English."""

import gettext
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

ENGLISH = "en"
LOCALES = Path(__file__).parent / "locales"

_current: ContextVar[str] = ContextVar("language", default=ENGLISH)


def languages() -> list[str]:
    """The tags of the known languages. Each but English is one catalogue file, named after its tag."""
    return [ENGLISH, *sorted(path.stem for path in LOCALES.glob("*.po"))]


def current_language() -> str:
    return _current.get()


@contextmanager
def use_language(language: str) -> Iterator[None]:
    """Makes `language` the current one within the block."""
    token = _current.set(language)
    try:
        yield
    finally:
        _current.reset(token)


def translated(english: str) -> str:
    """A text in the current language. One that the catalogue lacks stays as it is."""
    return _catalogue(current_language()).gettext(english) if english else ""


def translated_for(singular: str, plural: str, count: float) -> str:
    """The form of a text that the current language uses for `count`."""
    return _catalogue(current_language()).ngettext(singular, plural, int(count) if count == int(count) else 2)


@cache
def _catalogue(language: str) -> gettext.NullTranslations:
    if language == ENGLISH or language not in languages():  # a later release may have stored another
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    with (LOCALES / f"{language}.po").open("rb") as file:
        mofile.write_mo(compiled, pofile.read_po(file))
    compiled.seek(0)
    return gettext.GNUTranslations(compiled)
