"""The colours, dashes and markers of the models, and matplotlib's style sheets."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

from reportgen.errors import ReportgenError
from reportgen.i18n.text import did_you_mean, quote
from reportgen.report.plots.labels import FONT_SIZE
from reportgen.results.records import Evaluation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

Look = dict[str, Any]  # keywords of `Axes.plot`

MUTED = "#66727f"
# After Okabe and Ito, safe for colour-blind readers. Dashes and markers tell them apart in grey.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#b8609a", "#b98500", "#2b2b2b", "#6a4c9c", "#7a7a52")
REFERENCE: Look = {"color": MUTED, "linewidth": 0.9, "linestyle": (0, (3, 2.5))}

_DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.6, 1.4), (8, 1.4, 1.2, 1.4, 1.2, 1.4), (9, 2.5))
_MARKERS = "osD^vP"

# What a style sheet may set. Other keys choose a backend, run programs or decide what `report.figures` decides.
_OF_THE_LOOK = re.compile(
    r"(axes|font|grid|legend|lines|markers|patch|xtick|ytick)\.(?!formatter\.use_|enable_last_resort).+"
    r"|text\.color|figure\.facecolor|pdf\.fonttype"
)
_BEFORE_COMMENT = re.compile(r'(?:"[^"]*"|[^#])*')
_SMALLEST_FONT, _LARGEST_FONT = 4, 24


def model_colours(results: Evaluation) -> list[str]:
    """The colours of the first eight models, which the others repeat: those of the user's style sheet, or ours.

    The accent comes first among ours, and the colour nearest to it gives way.
    """
    colours, cycle = list(COLOURS), own_style(results).get("axes.prop_cycle")
    if cycle is not None and "color" in cycle.keys:
        from matplotlib.colors import to_hex

        return [to_hex(colour) for colour in (cycle.by_key()["color"] * len(COLOURS))[: len(COLOURS)]]
    if accent := results.config.report.accent:
        nearest = min(COLOURS, key=lambda code: math.dist(bytes.fromhex(code[1:]), bytes.fromhex(accent[1:])))
        colours[COLOURS.index(nearest)] = COLOURS[0]
        colours[0] = accent.lower()
    return colours


def own_style(results: Evaluation) -> dict[str, Any]:
    """The settings of the user's style sheet, if there is one."""
    file = results.config.report.figures.style
    return read_style_sheet({one.file: one.text for one in results.texts}[file], file) if file else {}


def read_style_sheet(text: str, file: str) -> dict[str, Any]:
    """The settings of a .mplstyle file that change the look, as matplotlib validates them."""
    import matplotlib

    known, settings = matplotlib.RcParams.validate, {}
    for number, line in enumerate(text.splitlines(), 1):
        key, colon, value = (part.strip() for part in _BEFORE_COMMENT.findall(line)[0].partition(":"))
        if not key and not colon:
            continue
        if not colon or key not in known:
            problem = f"{quote(key)} is not a setting of matplotlib, such as `font.size: 7`"
            raise ReportgenError(f"{file}:{number}: {problem}.{did_you_mean(key, known)}")
        try:
            if key == "text.usetex" and known[key](value):
                raise ValueError("a style sheet may not run TeX. Remove the line, and choose a font with font.family")
            if _OF_THE_LOOK.fullmatch(key):
                settings[key] = known[key](value[1:-1] if re.fullmatch('".*"', value) else value)
            if key == "font.size" and not _SMALLEST_FONT <= settings[key] <= _LARGEST_FONT:
                raise ValueError(f"it must lie between {_SMALLEST_FONT} and {_LARGEST_FONT}")
        except (ValueError, TypeError) as error:
            advice = "\n  A # starts a comment, so write a colour without it." if "#" in line else ""
            raise ReportgenError(f"{file}:{number}: {key}: {error}{advice}") from None
    return settings


def setting(key: Any) -> Any:
    """The value of one of matplotlib's rcParams, in the style that is being drawn."""
    import matplotlib

    return matplotlib.rcParams[key]


def font_scale() -> float:
    return float(setting("font.size")) / FONT_SIZE


def room(ax: Axes) -> float:
    """The width that a plot has with its labels, in points at the usual font size."""
    return ax.bbox.width * 72 / ax.figure.dpi / font_scale()


def colour(series: int) -> str:
    colours: list[str] = setting("axes.prop_cycle").by_key()["color"]
    return colours[series % len(colours)]


def reference(series: int) -> Look:
    return REFERENCE | {"color": colour(series)}


def line(series: int) -> Look:
    dashes = _DASHES[series % len(_DASHES)]
    return {"color": colour(series), "linestyle": (0, dashes) if dashes else "solid"}


def dot(series: int, scale: float = 1) -> Look:
    marker, size = _MARKERS[series % len(_MARKERS)], scale * setting("lines.markersize")
    return {"color": colour(series), "linestyle": "none", "marker": marker, "markersize": size}


def line_with_dots(series: int, scale: float = 1) -> Look:
    return dot(series, scale) | line(series)


def key(label: str, look: Look) -> Line2D:
    """An entry of a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], label=label, **look)
