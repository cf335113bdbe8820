"""The output formats. Their modules import heavy libraries only when they write."""

import hashlib
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n import use_language
from reportgen.i18n.text import one_of, quote
from reportgen.report.assembly import RenderContext
from reportgen.report.formats import pages, pdf, records, xlsx

ALWAYS_WRITTEN = "json"

Files = dict[str, bytes]


@dataclass(frozen=True)
class OutputFormat:
    name: str
    file: str
    write: Callable[[RenderContext], bytes]
    other_files: str | None = None  # a regular expression for what it writes beside `file`
    write_others: Callable[[RenderContext], Files] | None = None
    # The libraries and fonts that a binary format depends on. `verify` makes it again only where they are the same.
    made_with: Callable[[], str] | None = None


def typesetter_versions() -> str:
    """The libraries and fonts on which the bytes of a PDF depend."""
    return f"{_libraries('weasyprint', 'pydyf', 'fonttools', 'pillow')}, {pdf.system_libraries()}, {_fonts()}"


_FORMATS = (
    OutputFormat("html", "report.html", lambda context: context.fill("html/report.html.j2", report=context.report)),
    OutputFormat("pdf", "report.pdf", pdf.write_pdf, made_with=typesetter_versions),
    OutputFormat(
        "markdown",
        "report.md",
        pages.write_markdown,
        other_files=r"figures/[\w-]+\.svg",
        write_others=lambda context: pages.write_figures(context, ["svg"]),
    ),
    OutputFormat(
        "figures",
        "figures/captions.txt",
        pages.write_captions,
        other_files=r"figures/[\w-]+\.(png|pdf|tiff)",  # an SVG counts as Markdown's, which links to it
        write_others=pages.write_figures,
        made_with=lambda: f"{_libraries('pillow', 'fonttools')}, {_fonts()}",
    ),
    OutputFormat("csv", "metrics.csv", records.write_csv),
    OutputFormat("xlsx", "report.xlsx", xlsx.write_xlsx, made_with=lambda: _libraries("xlsxwriter")),
    OutputFormat("json", "results.json", lambda context: context.stored),
    OutputFormat("junit", "junit.xml", records.write_junit),
    OutputFormat("model-card", "model-card.md", pages.write_model_card),
)
FORMATS = {output.name: output for output in _FORMATS}


def write(context: RenderContext, names: Sequence[str]) -> Files:
    """The files of the formats `names`, by their paths."""
    files: Files = {}
    with use_language(context.results.config.report.language):
        for name in names:
            output = FORMATS[name]
            files[output.file] = output.write(context)
            if output.write_others and not context.alone:
                files |= output.write_others(context)
    return files


def checked(names: Sequence[str]) -> list[str]:
    """The formats to write when the user asks for `names`."""
    if isinstance(names, str):
        names = [names]
    for name in names:
        if name not in FORMATS:
            raise ReportgenError(f"there is no format {quote(str(name))}.{one_of(str(name), FORMATS)}")
    return list(dict.fromkeys([*names, ALWAYS_WRITTEN]))


def wanted(config: Config, chosen: Sequence[str] | None) -> list[str]:
    """The formats to write: those `chosen`, or else the config's."""
    if chosen is None:
        chosen = [*config.report.formats, "figures"] if config.report.figures.formats else config.report.formats
    return checked(chosen)


def file_patterns() -> dict[str, str]:
    """Maps each format's main file to a regular expression for all of its files."""
    return {output.file: "|".join(filter(None, [re.escape(output.file), output.other_files])) for output in _FORMATS}


def _libraries(*names: str) -> str:
    return ", ".join([*(f"{name} {_version(name)}" for name in names), f"zlib {zlib.ZLIB_RUNTIME_VERSION}"])


def _fonts() -> str:
    """A digest of the names and sizes of the installed fonts."""
    from matplotlib.font_manager import findSystemFonts

    installed = sorted(f"{path.name} {path.stat().st_size}" for path in map(Path, findSystemFonts()))
    return f"fonts {hashlib.sha256(ascii(installed).encode()).hexdigest()[:12]}"


def _version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "absent"
