"""The installed fonts, and the characters that a file with embedded fonts must be able to show."""

import hashlib
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing


def no_font_for(characters: Iterable[str], output: str) -> ReportgenError:
    shown = [f"{character} (U+{ord(character):04X})" for character in sorted(set(characters))]
    return ReportgenError(
        f"the format '{output}' cannot be written: no installed font has {listing(shown, 5)}\n"
        "  Install one that does, or leave the format out. On Debian and Ubuntu, for Chinese, Japanese and Korean:\n"
        "  sudo apt-get install fonts-noto-cjk   (for other scripts: fonts-noto-core; for symbols: fonts-symbola)"
    )


def is_drawn(character: str) -> bool:
    return not character.isspace() and unicodedata.category(character) not in ("Cf", "Cc")


def font_files() -> list[Path]:
    from matplotlib.font_manager import findSystemFonts

    return sorted(map(Path, findSystemFonts()))


def fonts_digest() -> str:
    """A digest of the names and sizes of the installed fonts."""
    installed = sorted(f"{path.name} {path.stat().st_size}" for path in font_files())
    return f"fonts {hashlib.sha256(ascii(installed).encode()).hexdigest()[:12]}"
