"""The user's documents: templates of any name, written as Markdown, HTML, PDF, LaTeX or plain text."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from reportgen.config.schema import Config
from reportgen.i18n import use_language
from reportgen.i18n.text import quote
from reportgen.report import formats
from reportgen.report.assembly import RenderContext
from reportgen.report.blocks import Block, Figure, walk
from reportgen.report.formats import Files, pdf
from reportgen.report.templating import Syntax, tidied
from reportgen.results.folder import DOCUMENT_NAME, MANIFEST, MARK

ENDING = ".j2"
_SYNTAXES: dict[str, Syntax] = {
    ".md": "markdown",
    ".markdown": "markdown",
    ".qmd": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
    ".pdf": "html",
}
# By syntax, the template that lays out a part, and the type of file that a figure is linked as.
_LAYOUTS = {
    "markdown": ("markdown/blocks.md.j2", "svg"),
    "html": ("html/parts.html.j2", None),
    "latex": ("latex/parts.tex.j2", "pdf"),
    "text": ("text/parts.txt.j2", "svg"),
}
_PAGE = "@page { size: A4; margin: 15mm; }"  # a document's own rule comes before it


def syntax_of(file: str) -> Syntax:
    return _SYNTAXES.get(PurePath(file.removesuffix(ENDING)).suffix.lower(), "text")


def names_of(file: str, *, as_pdf: bool) -> list[str]:
    """The files that a template is written as. `as_pdf` adds the PDF of an HTML one."""
    name = PurePath(file).name.removesuffix(ENDING)
    if as_pdf and syntax_of(file) == "html" and not is_pdf(name):
        return [name, f"{PurePath(name).stem}.pdf"]
    return [name]


def name_problems(config: Config, *, as_pdf: bool) -> Iterator[tuple[int, str]]:
    """The position of each document that cannot be written under its name, and why."""
    ours = [MANIFEST, MARK, "figures", *(output.file for output in formats.FORMATS.values())]
    taken = dict.fromkeys(ours, "a file of reportgen's own")
    for index, file in enumerate(config.report.documents):
        for name in names_of(file, as_pdf=as_pdf):
            if not re.fullmatch(DOCUMENT_NAME, name):
                yield index, f"{quote(name)} cannot be the name of a document\n  Rename it, as in factsheet.md.j2."
            elif other := taken.get(name.casefold()):
                yield index, f"{quote(file)} would overwrite {name}, {other}\n  Give the template another name."
            taken[name.casefold()] = f"which {quote(file)} writes"


def write(context: RenderContext, *, as_pdf: bool) -> Files:
    """The documents, and the figures that they link to."""
    config = context.results.config
    files: Files = {}
    with use_language(config.report.language):
        for file in config.report.documents:
            text, figures = _filled(context, file)
            for name in names_of(file, as_pdf=as_pdf):
                if is_pdf(name):
                    files[name] = pdf.typeset(text, _PAGE, config.title, {}, context.created)
                else:
                    files[name] = text.encode()
            linked = _LAYOUTS[syntax_of(file)][1]
            endings = dict.fromkeys(filter(None, [linked, *(config.report.figures.formats or ())]))
            for figure in figures:
                files |= context.painter.files(figure, list(endings))
    return files


def _filled(context: RenderContext, file: str) -> tuple[str, list[Figure]]:
    """The document's text, and the figures that it places."""
    syntax = syntax_of(file)
    sandbox = context.templates.sandbox_for(file, syntax, context.filters)
    layout = _LAYOUTS[syntax][0]
    figures: dict[str, Figure] = {}

    def place(blocks: Sequence[Block]) -> str:
        figures.update({block.name: block for block in walk(blocks) if isinstance(block, Figure)})
        # Drawn as for paper, a figure has its own colours and needs none of our CSS.
        text = tidied(sandbox.get_template(layout).render(blocks=blocks, on_paper=True)).strip("\n")
        return f"\n\n{text}\n\n" if syntax in ("markdown", "text") and text else text

    text = context.fill_document(file, sandbox, place)
    return tidied(text).lstrip("\n") if syntax in ("markdown", "text") else text, list(figures.values())


def is_pdf(name: str) -> bool:
    return name.lower().endswith(".pdf")
