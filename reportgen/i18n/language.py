"""The language that a report is being written in. Outside `speaking`, as in errors and results.json, it is English."""

import gettext
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

ENGLISH = "en"
LOCALES = Path(__file__).parent / "locales"

_spoken: ContextVar[str] = ContextVar("language", default=ENGLISH)


def languages() -> list[str]:
    """A language is one catalogue file, named after its tag."""
    return [ENGLISH, *sorted(path.stem for path in LOCALES.glob("*.po"))]


def spoken() -> str:
    return _spoken.get()


@contextmanager
def speaking(language: str) -> Iterator[None]:
    token = _spoken.set(language)
    try:
        yield
    finally:
        _spoken.reset(token)


def translated(english: str) -> str:
    """A text that the catalogue lacks stays as it is."""
    return _catalogue(spoken()).gettext(english) if english else ""


def translated_for(singular: str, plural: str, count: float) -> str:
    return _catalogue(spoken()).ngettext(singular, plural, int(count) if count == int(count) else 2)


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
