"""Each figure as PNG and PDF, for a paper or slides, with a list of their captions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reportgen.i18n.text import printable
from reportgen.report.formats import Files, OutputFormat

if TYPE_CHECKING:
    from reportgen.config.schema import Config
    from reportgen.report.formats import RenderContext


def _write_figures(context: RenderContext) -> Files:
    from reportgen.report.charts.export import exported

    files, captions = {}, []
    for figure in context.report.figures:
        captions.append(f"{figure.name}\t{' '.join(printable(figure.caption).split())}\n")
        for ending, content in exported(figure.svg.picture):
            files[f"figures/{figure.name}.{ending}"] = content
    return files | {FIGURES_FORMAT.file: "".join(captions).encode()}


def _require_fonts(config: Config) -> None:
    from reportgen.i18n.language import speaking
    from reportgen.i18n.translation import gettext
    from reportgen.report.charts.export import fonts_for

    with speaking(config.report.language):
        fonts_for(gettext("Model"))


def _made_with() -> str:
    from reportgen.report.formats import fonts, libraries

    return f"{libraries('pillow', 'fonttools')}, {fonts()}"


FIGURES_FORMAT = OutputFormat(
    name="figures",
    position=25,
    file="figures/captions.txt",
    other_files=r"figures/[\w-]+\.(png|pdf)",
    write=_write_figures,
    is_text=False,
    require=_require_fonts,
    made_with=_made_with,
)
