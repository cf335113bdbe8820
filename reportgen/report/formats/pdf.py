"""The report as PDF, by WeasyPrint, which may read nothing but the page itself and the system's fonts."""

import io
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from html import escape
from logging.handlers import BufferingHandler
from typing import Any
from xml.etree.ElementTree import Element

from reportgen.config.fields import OwnSection
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError, missing_extra
from reportgen.i18n import use_language
from reportgen.i18n.text import printable
from reportgen.i18n.translation import gettext, phrases
from reportgen.report.assembly import RenderContext
from reportgen.report.view import View

_INSTALL_PANGO = """the format 'pdf' needs the system library Pango
  Debian and Ubuntu: sudo apt-get install libpango-1.0-0 libpangoft2-1.0-0 libharfbuzz-subset0
  Fedora: sudo dnf install pango    macOS: brew install pango    conda: conda install -c conda-forge pango"""
_MISSING_GLYPH = ".notdef glyph"  # how WeasyPrint's warning starts; the character is its first value
# Content, that is. A style sheet or a font that cannot be loaded changes only the look.
_MISSING_PART = re.compile(r"Failed to (load|render) (image|inline SVG|SVG image|attachment)|This row has more columns")
_EMBEDDED = re.compile(r"(data:[\w/+.-]*)[;,][^\s']*")


def write_pdf(context: RenderContext) -> bytes:
    view = context.view
    # What stands at the top of a printed page, for each dataset.
    titles = {dataset: phrases(view.context(dataset), _threshold(view, dataset)) for dataset in view.datasets}
    page = context.fill("pdf/report.html.j2", report=context.report, on_paper=True).decode()
    margins = context.fill("pdf/pages.css", running=titles).decode()
    return typeset(page, margins, context.report.title, titles, context.created)


def _threshold(view: View, dataset: str) -> str:
    models = view.models_of(dataset)
    main_points = [point for model in models if (point := view.main_point(model, dataset))]
    if all(point.threshold is None for point in main_points):
        return ""
    ways = {view.at(point) for point in main_points}
    if len(ways) > 1 and len({point.name for point in main_points}) == 1:  # one rule, at a threshold for each model
        ways = {gettext("at {point}", point=main_points[0].name)}
    if len(ways) > 1:
        return gettext("each model at its own threshold")
    if any(len(view.points(model)) > 1 for model in models):
        return gettext("{threshold} unless stated", threshold=ways.pop())
    return ways.pop()


def require_typesetter(config: Config) -> None:
    """Refuses, before any data is read, unless the words that the report is sure to show can be typeset."""
    with use_language(config.report.language):
        words = [gettext("Model"), config.title, *config.datasets]
    words += [section.title for section in config.report.sections or () if isinstance(section, OwnSection)]
    require_glyphs(printable(" ".join(words)))


def system_libraries() -> str:
    try:
        _weasyprint()
    except ReportgenError:
        return "pango absent"
    from weasyprint.text.ffi import harfbuzz_subset, pango

    return f"pango {pango.pango_version()}, subsets by {'harfbuzz' if harfbuzz_subset else 'fonttools'}"


def require_glyphs(text: str) -> None:
    """Refuses without WeasyPrint, or without a font for each character."""
    _weasyprint()
    if not text.isascii():
        with _nothing_left_out():
            _opened(f"<p>{escape(text)}</p>").write_pdf()


def typeset(page: str, margins: str, title: str, running: Mapping[str, str], created: datetime) -> bytes:
    """Lays out an HTML page as PDF.

    `margins` is the style sheet of what stands around the text. `running` has the running title of each dataset.
    """
    from unittest.mock import patch

    with (
        _nothing_left_out(),
        # fontTools, which cuts the fonts where HarfBuzz cannot, would stamp them with the time.
        patch.dict(os.environ, SOURCE_DATE_EPOCH="0"),
        # Pillow would run Ghostscript on a PostScript picture, which is a program and can read files.
        patch("PIL.EpsImagePlugin.gs_binary", False),
    ):
        html = _opened(page)
        html.etree_element.set("data-title", printable(title))
        _set_running_titles(html.etree_element, running)
        document = html.render(stylesheets=[_weasyprint().CSS(string=margins, url_fetcher=html.url_fetcher)])
        document.metadata.created = created.isoformat()
        content: bytes = document.write_pdf()
    return content


@contextmanager
def _nothing_left_out() -> Iterator[None]:
    """Raises if WeasyPrint leaves anything out, which it only logs. None of its remarks reach the caller's log."""
    logger, log = logging.getLogger("weasyprint"), BufferingHandler(sys.maxsize)
    level, propagates = logger.level, logger.propagate
    logger.addHandler(log)
    logger.setLevel(logging.WARNING)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(log)
        logger.setLevel(level)
        logger.propagate = propagates
    if glyphs := [record.args for record in log.buffer if str(record.msg).startswith(_MISSING_GLYPH)]:
        from reportgen.report.fonts import no_font_for

        raise no_font_for([str(values[0]) for values in glyphs if isinstance(values, tuple)], "pdf")
    if parts := [record.getMessage() for record in log.buffer if _MISSING_PART.match(record.getMessage())]:
        part = printable(_EMBEDDED.sub(r"\1…", parts[0]))[:300]
        raise ReportgenError(
            f"the format 'pdf' cannot be written: it would lack a part of the page: {part}\n"
            "  Check report.logo and your templates. A picture must be a whole PNG, JPEG or SVG, at a data: address.\n"
            "  To show something only on screen, put it within {% if on_paper is undefined %}."
        )


def _opened(page: str) -> Any:
    weasyprint = _weasyprint()
    fetcher = weasyprint.URLFetcher(allowed_protocols=["data"])
    # Without a base, the log would not tell a picture at a relative path from a style sheet.
    return weasyprint.HTML(string=page, base_url="about:blank", url_fetcher=fetcher)


def _weasyprint() -> Any:
    try:
        with redirect_stdout(io.StringIO()):  # it prints advice of its own
            import weasyprint
    except ImportError:
        raise missing_extra("pdf", "the format 'pdf'") from None
    except OSError:
        raise ReportgenError(_INSTALL_PANGO) from None
    if not hasattr(weasyprint, "URLFetcher"):  # an old release, installed for something else
        raise missing_extra("pdf", "the format 'pdf'")
    return weasyprint


def _set_running_titles(root: Element, running: Mapping[str, str]) -> None:
    """Gives each dataset a named string, which pdf/pages.css empties on every page and its blocks fill."""
    for number, (dataset, title) in enumerate(running.items()):
        showing = [element for element in root.iter() if element.get("data-dataset") == printable(dataset)]
        if len(running) == 1:  # then it applies to every page
            showing = list(root.iter("body"))
        for element in showing:
            element.set("data-running", printable(title) + "\n")
            element.set("style", f"string-set: dataset-{number} attr(data-running); {element.get('style', '')}")
