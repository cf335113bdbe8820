"""A figure as PNG and PDF. Unlike its SVG, these carry their own glyphs, so fonts must be found for its text."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from reportgen.report.charts.canvas import Drawing, our_settings
from reportgen.report.glyphs import is_drawn, no_font_for
from reportgen.report.toolchain import font_files

_DOTS_PER_INCH = 300
_OWN_FONT = "DejaVu Sans"  # it comes with matplotlib
_NO_METADATA: dict[str, dict[str, Any]] = {"png": {"Software": None}, "pdf": {"CreationDate": None}}


def text_of(svg: str) -> str:
    return "".join(ElementTree.fromstring(svg).itertext())


def fonts_for(text: str) -> list[Path]:
    """Those of the system that are needed beside matplotlib's own."""
    missing = _lacking(Path(font_manager.findfont(_OWN_FONT)), set(filter(is_drawn, text)))
    needed = []
    for path in _plainest_first() if missing else ():
        if (still_missing := _lacking(path, missing)) != missing:
            needed.append(path)
            missing = still_missing
        if not missing:
            break
    if missing:
        raise no_font_for(missing, "figures")
    return needed


def _plainest_first() -> list[Path]:
    def fanciness(path: Path) -> tuple[bool, bool]:
        name = path.name.lower()
        return any(style in name for style in ("bold", "italic", "oblique", "light")), "sans" not in name

    return sorted(font_files(), key=fanciness)


def _lacking(path: Path, characters: set[str]) -> set[str]:
    with suppress(OSError, RuntimeError):  # not a font that FreeType reads
        font = FT2Font(str(path))
        if font.scalable:
            return {character for character in characters if not font.get_char_index(ord(character))}
    return characters


def exported(drawing: Drawing) -> Iterator[tuple[str, bytes]]:
    """The content of each file, after its ending."""
    fonts = fonts_for(text_of(drawing))
    # Journals ask for TrueType, but matplotlib can embed other outlines, such as Noto CJK's, only as Type 3.
    is_true_type = all(path.suffix.lower() == ".ttf" for path in fonts)
    with our_settings({"font.family": [_OWN_FONT, *_families(fonts)], "pdf.fonttype": 42 if is_true_type else 3}):
        figure = drawing.draw().finish()
        for ending, metadata in _NO_METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=ending, dpi=_DOTS_PER_INCH, metadata=metadata)
            yield ending, content.getvalue()


def _families(fonts: Sequence[Path]) -> Iterator[str]:
    for path in fonts:
        # matplotlib's list of fonts is as old as its cache.
        if all(entry.fname != str(path) for entry in font_manager.fontManager.ttflist):
            font_manager.fontManager.addfont(path)
        yield FT2Font(str(path)).family_name
