"""Characters that a file with embedded fonts must be able to show."""

import unicodedata
from collections.abc import Iterable

from reportgen.config.fields import OwnSection
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n.language import speaking
from reportgen.i18n.text import listing, printable
from reportgen.i18n.translation import gettext


def known_beforehand(config: Config) -> str:
    """Words that a report is sure to show, before any data is read."""
    with speaking(config.report.language):
        words = [gettext("Model"), config.title, *config.datasets]
    for section in config.report.sections or ():
        if isinstance(section, OwnSection):
            words.append(section.title)
    return printable(" ".join(words))


def no_font_for(characters: Iterable[str], output: str) -> ReportgenError:
    shown = [f"{character} (U+{ord(character):04X})" for character in sorted(set(characters))]
    return ReportgenError(
        f"the format '{output}' cannot be written: no installed font has {listing(shown, 5)}\n"
        "  Install one that does, or leave the format out. On Debian and Ubuntu, for Chinese, Japanese and Korean:\n"
        "  sudo apt-get install fonts-noto-cjk   (for other scripts: fonts-noto-core; for symbols: fonts-symbola)"
    )


def is_drawn(character: str) -> bool:
    return not character.isspace() and unicodedata.category(character) not in ("Cf", "Cc")
