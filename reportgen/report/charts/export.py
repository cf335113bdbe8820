"""A figure as PNG and PDF. Unlike its SVG, these carry their own glyphs, so fonts must be found for its text."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patches import Circle, Patch, PathPatch, Polygon
from matplotlib.path import Path as Outline
from matplotlib.text import Text

from reportgen.i18n.text import printable
from reportgen.report.charts.picture import Disc, Label, Picture, Shape, Stroke
from reportgen.report.charts.style import PAPER
from reportgen.report.fonts import font_files, is_drawn, no_font_for

_POINTS_PER_INCH = 72
_DOTS_PER_INCH = 300
_OWN_FONT = "DejaVu Sans"  # it comes with matplotlib
_NO_METADATA: dict[str, dict[str, Any]] = {"png": {"Software": None}, "pdf": {"CreationDate": None}}
_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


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


def exported(picture: Picture) -> Iterator[tuple[str, bytes]]:
    """The content of each file, after its ending."""
    with _our_settings(fonts_for("".join(printable(label.text) for label in picture.labels))):
        figure = Figure(figsize=(picture.width / _POINTS_PER_INCH, picture.height / _POINTS_PER_INCH))
        sheet = figure.add_axes((0, 0, 1, 1), xlim=(0, picture.width), ylim=(0, picture.height))
        sheet.set_axis_off()
        for shape in picture.shapes:
            sheet.add_artist(_patch(shape))
        for label in picture.labels:
            sheet.add_artist(_text(label))
        for ending, metadata in _NO_METADATA.items():
            content = io.BytesIO()
            figure.savefig(content, format=ending, dpi=_DOTS_PER_INCH, metadata=metadata)
            yield ending, content.getvalue()


def _patch(shape: Shape) -> Patch:
    look = shape.look
    patch: Patch
    if isinstance(shape, Stroke):
        patch = PathPatch(Outline.make_compound_path(*map(Outline, shape.lines)), fill=False, edgecolor=look.colour)
        patch.set(linewidth=look.width, linestyle=(0, look.dashes) if look.dashes else "solid")
    else:
        patch = Circle(shape.centre, shape.radius) if isinstance(shape, Disc) else Polygon(shape.corners)
        patch.set(facecolor=look.colour, edgecolor=PAPER, linewidth=look.halo)
    patch.set(alpha=look.opacity, joinstyle="round")
    return patch


def _text(label: Label) -> Text:
    lettering = label.lettering
    text = Text(*label.place, printable(label.text), color=lettering.colour, parse_math=False, rotation_mode="anchor")
    text.set(size=lettering.size, weight="bold" if lettering.is_bold else "normal")
    text.set(horizontalalignment=_ALIGNMENTS[lettering.anchor], rotation=90 if lettering.runs_up else 0)
    return text


@contextmanager
def _our_settings(fonts: Sequence[Path]) -> Iterator[None]:
    """Whatever the caller's."""
    # Journals ask for TrueType, but matplotlib can embed other outlines, such as Noto CJK's, only as Type 3.
    is_true_type = all(path.suffix.lower() == ".ttf" for path in fonts)
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams["font.family"] = [_OWN_FONT, *_families(fonts)]
        matplotlib.rcParams["pdf.fonttype"] = 42 if is_true_type else 3
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        font_log = logging.getLogger("matplotlib.font_manager")
        font_log.addFilter(_is_not_about_weight)
        try:
            yield
        finally:
            font_log.removeFilter(_is_not_about_weight)


def _is_not_about_weight(record: logging.LogRecord) -> bool:
    """A font that has no bold face is used as it is."""
    return "font weight" not in record.getMessage()


def _families(fonts: Sequence[Path]) -> Iterator[str]:
    for path in fonts:
        # matplotlib's list of fonts is as old as its cache.
        if all(entry.fname != str(path) for entry in font_manager.fontManager.ttflist):
            font_manager.fontManager.addfont(path)
        yield FT2Font(str(path)).family_name
