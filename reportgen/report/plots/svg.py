"""Makes matplotlib's SVG several times smaller, and fit to stand in a page."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby, pairwise
from operator import itemgetter
from xml.etree import ElementTree

import numpy as np

from reportgen.stats.curves import simplify_line

_SVG, _LINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}href"
# The reader's own, so that the browser finds glyphs for any script.
_FONTS = "system-ui,-apple-system,Segoe UI,Roboto,Noto Sans,Noto Sans CJK SC,sans-serif"
_FONTS_ON_PAPER = "Liberation Sans,Arial,Helvetica,Noto Sans,Noto Sans CJK SC,sans-serif"
# The name that html/style.css has for each colour of figures.mplstyle.
_PAGE_VARIABLES = {"#1f2933": "ink", "#66727f": "muted", "#e4e7eb": "line", "#ffffff": "paper"}
_STRAY = 0.2  # points: less than a pixel, and than a line is thick
_FEW_POINTS = 13  # as many as a marker has
_FOR_ROW_NAMES = 0.3  # of a picture's width
_NEEDLESS = ("font-family", "stroke-linejoin", "stroke-dashoffset", "text-anchor:start")
_DECIMALS = re.compile(r"-?\d+\.\d+")


def compact(written: str, families: Sequence[str], font_size: float) -> str:
    """The same picture to a tenth of a point, with each style given once for the shapes or texts that share it."""
    root = ElementTree.fromstring(written)
    definitions = []  # markers, which take their style from where they are used, and clipping rectangles
    for element in root.iterfind(f".//{_SVG}defs/*"):
        if element.tag == f"{_SVG}path":
            definitions.append(f'<path id="{element.get("id")}" d="{_outline(element.attrib["d"])}"/>')
        elif element.tag == f"{_SVG}clipPath":
            box = " ".join(f'{name}="{_rounded(value)}"' for name, value in element[0].items())
            definitions.append(f'<clipPath id="{element.get("id")}"><rect {box}/></clipPath>')
    shapes, texts = [], defaultdict(list)
    for element, clip in _drawn(root, ""):
        look = _style(element, font_size)
        if element.tag == f"{_SVG}text":
            texts[look].append(_text(element))
        elif look != "fill:none":
            shapes.append((clip, look, element))
    groups = []
    for clip, clipped in groupby(shapes, itemgetter(0)):
        inner = "".join(_group(look, [one[2] for one in alike]) for look, alike in groupby(clipped, itemgetter(1)))
        groups.append(f'<g clip-path="{clip}">{inner}</g>' if clip else inner)
    groups += [f'<g style="{look}">{"".join(alike)}</g>' for look, alike in texts.items()]
    width, height = _rounded(root.attrib["viewBox"]).split()[2:]
    fonts = escape(",".join([*families, _FONTS]))
    return (
        f'<svg xmlns="{_SVG[1:-1]}" width="{width}pt" height="{height}pt" viewBox="0 0 {width} {height}"'
        f' font-family="{fonts}" font-size="{font_size:g}" stroke-linejoin="round">'
        f"<defs>{''.join(definitions)}</defs>{''.join(groups)}</svg>"
    )


def for_page(svg: str, colours: Sequence[str] | None, *, on_paper: bool) -> str:
    """The SVG for a page, which describes it in words. `colours` and the greys become the page's variables."""
    svg = svg.replace("<svg ", '<svg aria-hidden="true" ', 1)
    if on_paper:
        svg = svg.replace(_FONTS, _FONTS_ON_PAPER, 1)
    if colours is None:
        return svg
    names = {code: f"s{series}" for series, code in enumerate(colours)} | _PAGE_VARIABLES

    def with_variables(tag: re.Match[str]) -> str:
        return re.sub(r"(?<=:)#\w{6}", lambda code: f"var(--{names[code[0]]})" if code[0] in names else code[0], tag[0])

    return re.sub('<(g|path) style="[^"]*"', with_variables, svg)


def row_names(svg: str) -> str:
    """A copy of the names left of a picture's axes, which the page shows on a phone while the picture scrolls."""
    root = ElementTree.fromstring(svg)
    axes, whole = next(root.iter(f"{_SVG}rect")).attrib, float(root.attrib["viewBox"].split()[2])
    left, bottom = float(axes["x"]), float(axes["y"]) + float(axes["height"])
    width = min(left, _FOR_ROW_NAMES * whole)
    names = "".join(re.findall(r'<g style="[^"]*text-anchor:end.*?</g>', svg, re.DOTALL))
    return (
        f'<svg aria-hidden="true" class="row-names" display="none" style="width:{width / whole:.2%}"'
        f' viewBox="{left - width:g} 0 {width:g} {bottom:g}" font-family="{escape(root.attrib["font-family"])}"'
        f' font-size="{root.attrib["font-size"]}">{names}</svg>'
    )


def _drawn(parent: ElementTree.Element, clip: str) -> Iterator[tuple[ElementTree.Element, str]]:
    """The shapes and texts in order, each with the path that clips it."""
    for element in parent:
        own = element.get("clip-path", clip)
        if element.tag == f"{_SVG}g":
            yield from _drawn(element, own)
        elif element.get("d") or element.tag in (f"{_SVG}use", f"{_SVG}text"):
            yield element, own


def _style(element: ElementTree.Element, font_size: float) -> str:
    """An element's style, without what the root or the defaults of SVG already say."""
    needless = (*_NEEDLESS, f"font-size:{font_size:g}px")
    rules = element.get("style", "").replace(": ", ":").split("; ")
    kept = ";".join(rule for rule in rules if not rule.startswith(needless))
    # On a group, `opacity` would keep shapes that overlap from adding up.
    return escape(re.sub(r"(^|;)opacity:([\d.]+)", r"\1fill-opacity:\2;stroke-opacity:\2", kept))


def _group(look: str, elements: Sequence[ElementTree.Element]) -> str:
    """Shapes that look alike: one path for all outlines, and the markers."""
    outline = "".join(_outline(element.get("d", "")) for element in elements)
    markers = "".join(f'<use href="{one.get(_LINK)}" {_place(one)}/>' for one in elements if one.get(_LINK))
    path = f'<path style="{look}" d="{outline}"/>' if outline else ""
    return path + (f'<g style="{look}">{markers}</g>' if markers else "")


def _place(element: ElementTree.Element) -> str:
    return _rounded(f'x="{element.get("x", 0)}" y="{element.get("y", 0)}"')


def _text(element: ElementTree.Element) -> str:
    place = _place(element) if element.get("x") else ""
    transform = _rounded(re.sub(r"rotate\(-?0[ )][^)]*\)?", "", element.get("transform", "")))
    attributes = f'{place} transform="{transform}"' if transform else place
    return f"<text {attributes.strip()}>{escape(element.text or '', quote=False)}</text>"


def _outline(path: str) -> str:
    """A path of straight lines without its needless points, each step relative to the last. Curves are only rounded."""
    if "C" in path or "Q" in path:
        return re.sub(r" ?([A-Za-z-]) ?", r"\1", _rounded(" ".join(path.split())))
    commands = []
    for line in path.split("M")[1:]:
        x, y = np.array(line.replace("L", "").replace("z", "").split(), float).reshape(-1, 2).T
        if len(x) > _FEW_POINTS:
            x, y = simplify_line(x, y, _STRAY)
        tenths = np.column_stack([x * 10, y * 10]).round().tolist()
        commands.append(f"M{tenths[0][0] / 10:g} {tenths[0][1] / 10:g}")
        for (from_x, from_y), (to_x, to_y) in pairwise(tenths):
            right, down = (to_x - from_x) / 10, (to_y - from_y) / 10
            commands.append(f"l{right:g} {down:g}" if right and down else f"v{down:g}" if down else f"h{right:g}")
        commands.append("z" if "z" in line else "")
    return re.sub(r"(?<!\d)0\.", ".", "".join(commands)).replace(" -", "-")


def _rounded(text: str) -> str:
    return _DECIMALS.sub(lambda number: f"{round(float(number[0]), 1) + 0:g}", text)
