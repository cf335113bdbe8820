"""The installed fonts, and the characters that a file with embedded fonts must be able to show."""

import logging
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font
from matplotlib.text import Text

from reportgen.errors import ReportgenError
from reportgen.i18n import ENGLISH, use_language
from reportgen.i18n.text import listing

OWN_FONT = "DejaVu Sans"  # it comes with matplotlib

# Chinese and Japanese share characters but draw them differently, and one file often holds a face for each.
_CHINESE_FACE = re.compile(r"\b(SC|CN|GB)\b|YaHei|SimHei|WenQuanYi")
_JAPANESE_FACE = re.compile(r"\bJP\b")
_KANA = re.compile("[\u3040-\u30ff]")


@use_language(ENGLISH)  # for its errors
def no_font_for(characters: Iterable[str], output: str) -> ReportgenError:
    shown = [f"{character} (U+{ord(character):04X})" for character in sorted(set(characters))]
    return ReportgenError(
        f"the format '{output}' cannot be written: no installed font has {listing(shown, 5)}\n"
        "  Install one that does, or leave the format out. On Debian and Ubuntu, for Chinese, Japanese and Korean:\n"
        "  sudo apt-get install fonts-noto-cjk   (for other scripts: fonts-noto-core; for symbols: fonts-symbola)"
    )


def families_in_style() -> list[str]:
    """The font families that matplotlib's settings name. A generic one, such as `serif`, follows its members."""
    settings: Any = matplotlib.rcParams
    families = []
    for family in settings["font.family"]:
        families += [*settings.get(f"font.{family}", []), family]
    return list(dict.fromkeys(families))


@use_language(ENGLISH)  # for its errors
def require_family() -> None:
    """Refuses if no font that matplotlib's settings name is installed, where matplotlib would take its own."""
    families = families_in_style()
    if not any(map(_file_of, families)):
        raise ReportgenError(
            f"the format 'figures' cannot be written: the font {listing(families)} is not installed\n"
            "  Install it, or name another as font.family in the style sheet."
        )


def are_true_type(texts: Sequence[Text]) -> bool:
    """Whether all fonts of these texts are .ttf files. Noto CJK is not."""
    families = {family for text in texts for family in text.get_fontfamily()}
    return all(file.lower().endswith(".ttf") for file in map(_file_of, families) if file)


def fallbacks_for(text: str, *, required: bool = True) -> list[str]:
    """The families that are needed beside matplotlib's own to draw `text`. If none will do, it raises if `required`."""
    drawn = {one for one in text if not one.isspace() and unicodedata.category(one) not in ("Cf", "Cc")}
    missing = _lacking(OWN_FONT, drawn)
    if not missing:
        return []
    face = _JAPANESE_FACE if _KANA.search(text) else _CHINESE_FACE
    installed = {entry.name for entry in fontManager.ttflist if not entry.name.startswith("Last Resort")}
    needed = []
    for family in sorted(installed, key=lambda name: ("Sans" not in name, not face.search(name), len(name), name)):
        if missing and (still_missing := _lacking(family, missing)) != missing:
            needed.append(family)
            missing = still_missing
    if missing and required:
        raise no_font_for(missing, "figures")
    return needed


def add_fallbacks(texts: Sequence[Text], *, required: bool) -> None:
    """Gives texts of matplotlib the fonts in which to look for the characters that their own lack."""
    fallbacks = [OWN_FONT, *fallbacks_for("".join(text.get_text() for text in texts), required=required)]
    for text in texts:
        text.set_fontfamily([*text.get_fontfamily(), *fallbacks])


@contextmanager
def all_installed() -> Iterator[None]:
    """Lets matplotlib find the fonts that are newer than its cache, and keeps its remarks on fonts out of the log."""
    cached, log = list(fontManager.ttflist), logging.getLogger("matplotlib.font_manager")
    log.addFilter(_is_an_error)
    try:
        for path in sorted(set(map(Path, findSystemFonts())) - {Path(entry.fname) for entry in cached}):
            with suppress(OSError, RuntimeError):  # not a font that matplotlib can draw
                fontManager.addfont(path)
        yield
    finally:
        fontManager.ttflist[:] = cached
        log.removeFilter(_is_an_error)


def _is_an_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


def _file_of(family: str) -> str | None:
    try:
        return findfont(FontProperties(family=[family]), fallback_to_default=False, rebuild_if_missing=False)
    except ValueError:
        return None


def _lacking(family: str, characters: set[str]) -> set[str]:
    if (file := _file_of(family)) is None:  # removed since matplotlib listed it
        return characters
    font = get_font(file)
    return {character for character in characters if not font.get_char_index(ord(character))}
