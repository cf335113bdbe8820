"""Draws a report's figures in its style: on a caller's Axes, as SVG, and as files with their own glyphs."""

import io
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any

import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.font_manager import FontProperties
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.transforms import Bbox
from PIL import Image

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n import use_language
from reportgen.report import TEMPLATES, fonts
from reportgen.report.blocks import Figure
from reportgen.report.plots import Layout, style, svg
from reportgen.report.plots.labels import FONT_SIZE, shortened, widest_line
from reportgen.results.records import Evaluation

# In points.
_WIDTH = 330  # of a column of the page
_MARGIN = 4
_LEGEND_KEY = 36  # the room of an entry beside its label

_STYLE_SHEET = "figures.mplstyle"
_NO_METADATA: dict[str, dict[str, Any]] = {"png": {"Software": None}, "pdf": {"CreationDate": None}}
_DRAWING = threading.RLock()  # matplotlib has one set of rcParams for all threads
# Lays out every SVG. matplotlib remembers the sizes of texts by renderer, and their font is always the same.
_RULER = RendererSVG(_WIDTH, _WIDTH, io.StringIO())  # type: ignore[no-untyped-call]


class Painter:
    """Draws the figures of one report. Only those that are asked for are drawn, and each SVG only once."""

    def __init__(self, results: Evaluation) -> None:
        self._report, self._colours = results.config.report, style.model_colours(results)
        self._width = self._report.figures.points or _WIDTH
        self._own_style = style.own_style(results)
        ours = style.read_style_sheet((TEMPLATES / _STYLE_SHEET).read_text("utf-8"), _STYLE_SHEET)
        fixed = {"axes.prop_cycle": cycler(color=self._colours), "text.parse_math": False, "svg.fonttype": "none"}
        self._settings: Mapping[Any, Any] = ours | self._own_style | fixed
        self._svgs: dict[tuple[str, float], str] = {}

    def draw(self, figure: Figure, ax: Axes | None = None) -> Axes:
        """Draws on `ax`, which keeps the caller's style but for the colours, or on a new figure like the saved ones."""
        if ax is None:
            with self._styled():
                ax = _new_figure(figure, self._width, for_svg=False, require_fonts=False)
            ax.figure.set_dpi(self._report.figures.dpi)
            return ax
        before = {text: text.get_text() for text in ax.figure.findobj(Text)}
        colours: Any = {"axes.prop_cycle": cycler(color=self._colours), "lines.markeredgewidth": 0}
        with _DRAWING, matplotlib.rc_context(colours), use_language(self._report.language):
            room = max(style.room(ax), _WIDTH)
            layout = figure.draw(ax)
            beside: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if layout.is_full else {}
            if layout.legend:
                ax.legend(layout.legend, _legend_labels(layout, room), **beside)
        ours = [text for text in ax.figure.findobj(Text) if text.get_text() != before.get(text, "")]
        for text in ours:
            text.set(parse_math=False, usetex=False)
        fonts.add_fallbacks(ours, required=False)
        return ax

    def inline_svg(self, figure: Figure, *, on_paper: bool = False) -> str:
        """The SVG for a page, at the width of its columns. On a screen it follows the page into dark mode."""
        sets_colours = any("color" in key or "cycle" in key for key in self._own_style)
        # WeasyPrint draws a CSS variable black.
        colours = None if on_paper or sets_colours else self._colours
        picture = svg.for_page(self._svg(figure, _WIDTH), colours, on_paper=on_paper)
        return picture + svg.row_names(picture) if figure.wide and not on_paper else picture

    def files(self, figure: Figure, formats: Sequence[str]) -> dict[str, bytes]:
        """The figure's files at the width and resolution of `report.figures`, by their paths in the output folder."""
        contents = {"svg": self._svg(figure, self._width).encode()} if "svg" in formats else {}
        if others := [ending for ending in formats if ending != "svg"]:
            with self._styled(), fonts.all_installed():
                fonts.require_family()
                ax = _new_figure(figure, self._width, for_svg=False, require_fonts=True)
                contents |= {ending: _saved(ax.figure, ending, self._report.figures.dpi) for ending in others}
        return {f"figures/{figure.name}.{ending}": content for ending, content in contents.items()}

    @contextmanager
    def _styled(self) -> Iterator[None]:
        """Sets the report's style and language, whatever the caller's are, and then restores those."""
        with _DRAWING, matplotlib.rc_context(), warnings.catch_warnings(), use_language(self._report.language):
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(self._settings)
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            try:
                yield
            except (ValueError, TypeError, RuntimeError, OverflowError) as error:
                if not self._own_style:
                    raise  # the fault is ours
                raise ReportgenError(f"{self._report.figures.style}: matplotlib cannot draw with it: {error}") from None

    def _svg(self, figure: Figure, width: float) -> str:
        if (figure.name, width) not in self._svgs:
            with self._styled():
                sets_font = {"font.family", "font.sans-serif"} & set(self._own_style)
                families = fonts.families_in_style() if sets_font else []
                # Measured in matplotlib's own font, so that the bytes do not depend on the machine's.
                matplotlib.rcParams.update({"font.family": fonts.OWN_FONT, "svg.hashsalt": figure.name})
                canvas: Any = _new_figure(figure, width, for_svg=True, require_fonts=False).figure.canvas
                written = io.StringIO()
                canvas.print_svg(written)
                self._svgs[figure.name, width] = svg.compact(written.getvalue(), families, style.setting("font.size"))
        return self._svgs[figure.name, width]


def _new_figure(figure: Figure, width: float, *, for_svg: bool, require_fonts: bool) -> Axes:
    """Draws on a figure that is `width` points wide, or twice that for a wide one, and as high as it needs."""
    sheet = matplotlib.figure.Figure(((2 if figure.wide else 1) * width / 72, 3), dpi=72)
    ax = sheet.add_axes((0, 0, 1, 1))
    room = style.room(ax)
    layout = figure.draw(ax)
    if layout.legend:
        labels = _legend_labels(layout, room)
        place: Any = {"loc": "lower center", "bbox_to_anchor": (0.5, 0), "bbox_transform": sheet.transFigure}
        ax.legend(layout.legend, labels, ncols=_legend_columns(labels, room), borderaxespad=0.2, **place)
    if for_svg:
        FigureCanvasSVG(sheet)
    else:
        fonts.add_fallbacks(sheet.findobj(Text), required=require_fonts)
    _fit(sheet, ax, layout, _RULER if for_svg else copy(_RULER))
    return ax


def _legend_labels(layout: Layout, room: float) -> list[str]:
    labels = [str(entry.get_label()) for entry in layout.legend]
    return shortened(labels, max(room - _LEGEND_KEY - 2 * _MARGIN, 60), most_lines=2)


def _legend_columns(labels: list[str], room: float) -> int:
    """The most columns that fit, which matplotlib fills one after the other."""
    scale = FontProperties(size=style.setting("legend.fontsize")).get_size() / FONT_SIZE / style.font_scale()
    widths = [scale * (widest_line([label]) + _LEGEND_KEY) for label in labels]
    for count in range(min(len(labels), 8), 1, -1):
        if sum(column.max() for column in np.array_split(widths, count)) <= room:
            return count
    return 1


def _fit(sheet: Any, ax: Axes, layout: Layout, renderer: RendererSVG) -> None:
    """Sets the figure's height and margins so that the labels and the legend fit around the axes.

    matplotlib's layout engines keep the height and squeeze the axes, so a long legend would leave no room for the data.
    """
    width, height = sheet.bbox.width, layout.height * style.font_scale()
    sheet.set_figheight(height / 72)
    ax.set_position((0.15, 0, 0.85, 1))  # near its final width, on which the overhang of the outer ticks depends
    boxes = [one.get_tightbbox(renderer, bbox_extra_artists=[], for_layout_only=True) for one in sheet.axes]
    around = Bbox.union(boxes)
    legend = ax.get_legend()
    left = min(0.15 * width - around.x0 + _MARGIN, 0.75 * width)
    length = max(width - left - (around.x1 - width) - 2 * _MARGIN, 0.1 * width)
    bottom = _MARGIN - around.y0 + (legend.get_window_extent(renderer).height + _MARGIN if legend else 0)
    if layout.is_square and length > height:
        left, length = left + (length - height) / 2, height
    whole = bottom + around.y1 + _MARGIN
    sheet.set_figheight(whole / 72)
    for one in sheet.axes:
        one.set_position((left / width, bottom / whole, length / width, height / whole))


def _saved(sheet: Any, ending: str, dpi: int) -> bytes:
    if ending == "pdf" and not fonts.are_true_type(sheet.findobj(Text)):
        matplotlib.rcParams["pdf.fonttype"] = 3  # matplotlib would pass other outlines off as TrueType
    if ending != "pdf" and np.prod(sheet.get_size_inches() * dpi) > limits.FIGURE_PIXELS:
        raise ReportgenError(
            f"a figure would have more than the limit of {limits.FIGURE_PIXELS:,} pixels\n"
            "  Lower report.figures.dpi or report.figures.width, or save it as pdf."
        )
    content = io.BytesIO()
    if ending == "tiff":  # as journals ask for it: compressed, and without an alpha channel
        with Image.open(io.BytesIO(_saved(sheet, "png", dpi))) as picture:
            picture.convert("RGB").save(content, "TIFF", compression="tiff_lzw", dpi=(dpi, dpi))
    else:
        sheet.savefig(content, format=ending, dpi=dpi, metadata=_NO_METADATA[ending])
    return content.getvalue()
