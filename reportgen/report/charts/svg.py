"""A picture as SVG: for a file of its own, for a page on screen, and for one on paper."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from html import escape
from itertools import groupby

from reportgen.i18n.text import printable
from reportgen.report.charts.geometry import Point
from reportgen.report.charts.labels import FONT_SIZE
from reportgen.report.charts.paths import outline_of
from reportgen.report.charts.picture import Area, Disc, Label, Lettering, Picture, Shape, Stroke
from reportgen.report.charts.style import PAGE_VARIABLES, PAPER, Style

# The reader's own, so that the browser finds glyphs for any script.
_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, 'Noto Sans', sans-serif"
_FONTS_ON_PAPER = "Liberation Sans,Arial,Helvetica,Noto Sans,Noto Sans CJK SC,sans-serif"
_PAGE_COLOURS = {code: f"var(--{name})" for code, name in PAGE_VARIABLES.items()}
_HIDDEN = ' aria-hidden="true"'  # a page describes the figure in words


class Drawing(str):
    """The SVG file of a figure."""

    picture: Picture

    @classmethod
    def of(cls, picture: Picture) -> Drawing:
        drawing = cls(_Writer(picture, {}).svg(_FONTS))
        drawing.picture = picture
        return drawing


def inline(picture: Picture, *, on_paper: bool = False) -> str:
    """For an HTML page. On a screen its colours are the page's, which follow dark mode."""
    if on_paper:  # WeasyPrint draws a CSS variable black
        return _Writer(picture, {}).svg(_FONTS_ON_PAPER, _HIDDEN)
    return _Writer(picture, _PAGE_COLOURS).svg(_FONTS, _HIDDEN)


class _Writer:
    """Shapes and labels that look alike share a group, which gives their style once."""

    def __init__(self, picture: Picture, colours: Mapping[str, str]) -> None:
        self._picture, self._colours = picture, colours

    def svg(self, fonts: str, more_attributes: str = "") -> str:
        width, height = _number(self._picture.width), _number(self._picture.height)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt"'
            f' viewBox="0 0 {width} {height}" font-family="{fonts}" font-size="{FONT_SIZE}"'
            f' stroke-linejoin="round"{more_attributes}>'
            f'<rect width="{width}" height="{height}" style="fill:{self._colour(PAPER)}"/>'
            f"{''.join(self._shapes())}{''.join(self._labels())}</svg>"
        )

    def _shapes(self) -> Iterator[str]:
        for style, shapes in groupby(self._picture.shapes, self._style_of):
            yield f'<g style="{style}">{"".join(map(self._shape, shapes))}</g>'

    def _shape(self, shape: Shape) -> str:
        if isinstance(shape, Disc):
            x, y = map(_number, self._from_the_top(shape.centre))
            return f'<circle cx="{x}" cy="{y}" r="{shape.radius:g}"/>'
        if isinstance(shape, Area):
            return f'<path d="{self._outline([shape.corners])}z"/>'
        return f'<path d="{self._outline(shape.lines)}"/>'

    def _outline(self, lines: list[list[Point]]) -> str:
        return outline_of([list(map(self._from_the_top, line)) for line in lines])

    def _style_of(self, shape: Shape) -> str:
        return self._stroke_style(shape.look) if isinstance(shape, Stroke) else self._fill_style(shape.look)

    def _stroke_style(self, look: Style) -> str:
        style = f"fill:none;stroke:{self._colour(look.colour)};stroke-width:{look.width:.3g}"
        if look.dashes:
            style += ";stroke-dasharray:" + ",".join(f"{dash * look.width:.3g}" for dash in look.dashes)
        if look.opacity < 1:
            style += f";stroke-opacity:{look.opacity:.2g}"
        return style

    def _fill_style(self, look: Style) -> str:
        style = f"fill:{self._colour(look.colour)}"
        if look.opacity < 1:
            style += f";fill-opacity:{look.opacity:.2g}"
        if look.halo:
            style += f";stroke:{self._colour(PAPER)};stroke-width:{look.halo:g}"
        return style

    def _labels(self) -> Iterator[str]:
        alike: dict[Lettering, list[str]] = defaultdict(list)
        for label in self._picture.labels:
            alike[label.lettering].append(self._label(label))
        for lettering, texts in alike.items():
            style = f"fill:{self._colour(lettering.colour)}"
            if lettering.anchor != "start":
                style += f";text-anchor:{lettering.anchor}"
            if lettering.size != FONT_SIZE:
                style += f";font-size:{lettering.size:g}px"
            if lettering.is_bold:
                style += ";font-weight:700"
            yield f'<g style="{style}">{"".join(texts)}</g>'

    def _label(self, label: Label) -> str:
        x, y = map(_number, self._from_the_top(label.place))
        turn = f' transform="rotate(-90 {x} {y})"' if label.lettering.runs_up else ""
        return f'<text x="{x}" y="{y}"{turn}>{escape(printable(label.text), quote=False)}</text>'

    def _from_the_top(self, point: Point) -> Point:
        return point[0], self._picture.height - point[1]

    def _colour(self, code: str) -> str:
        return self._colours.get(code, code)


def _number(length: float) -> str:
    return f"{length:.1f}".removesuffix(".0")
