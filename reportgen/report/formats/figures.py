"""Each figure as PNG and PDF, for a paper or slides, with a list of their captions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reportgen.report.formats import Files, OutputFormat
from reportgen.words.text import printable

if TYPE_CHECKING:
    from reportgen.config.schema import Config
    from reportgen.report.material import Material


def write(material: Material) -> Files:
    from reportgen.report.charts.export import exported

    files, captions = {}, []
    for figure in material.report.figures:
        captions.append(f"{figure.name}\t{' '.join(printable(figure.caption).split())}\n")
        for ending, content in exported(figure.svg.picture):
            files[f"figures/{figure.name}.{ending}"] = content
    return files | {FORMAT.file: "".join(captions).encode()}


def _require_fonts(config: Config) -> None:
    from reportgen.report.charts.export import fonts_for
    from reportgen.words.language import speaking
    from reportgen.words.saying import say

    with speaking(config.report.language):
        fonts_for(say("Model"))


def _made_with() -> str:
    from reportgen.report.toolchain import fonts, libraries

    return f"{libraries('pillow', 'fonttools')}, {fonts()}"


FORMAT = OutputFormat(
    name="figures",
    position=25,
    file="figures/captions.txt",
    other_files=r"figures/[\w-]+\.(png|pdf)",
    write=write,
    is_text=False,
    require=_require_fonts,
    made_with=_made_with,
)
