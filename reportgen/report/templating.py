"""Jinja2. The user's folder is searched first, and runs in a sandbox; `builtin/` always reaches our own templates."""

from __future__ import annotations

import re
import traceback
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.report import page_layout, printing
from reportgen.report.blocks import Figure
from reportgen.report.charts.svg import inline
from reportgen.report.escaping import html_sentence, markdown_sentence, markdown_text, markup_text, with_break_hints
from reportgen.report.prose import as_html
from reportgen.report.prose_markdown import as_markdown
from reportgen.report.sandbox import FolderLoader, Sandbox
from reportgen.words.saying import say
from reportgen.words.text import listing

_PACKAGE = Path(__file__).resolve().parent.parent
_TEMPLATE_ENDINGS = (".j2", ".css", ".js")
_BLANK_LINES = re.compile(r"\n{3,}")
_LAYOUT_FILTERS: dict[str, Any] = {
    "leaves_out_folds": printing.leaves_out_folds,
    "only_folds": printing.only_folds,
    "introduces_only_folds": printing.introduces_only_folds,
    "table_classes": page_layout.table_classes,
    "may_continue": page_layout.may_continue,
    "is_of_small_blocks": page_layout.is_of_small_blocks,
    "must_break": page_layout.must_break,
    "sort_key": page_layout.sort_key,
    "tint": page_layout.tint,
}


class Templates:
    def __init__(self, folder: Path | None = None) -> None:
        """`folder` holds the user's own templates."""
        self.folder = folder
        builtin = jinja2.FileSystemLoader(_builtin_folder())
        loaders: list[jinja2.BaseLoader] = [jinja2.PrefixLoader({"builtin": builtin})]
        if folder:
            own, names = FolderLoader(folder), builtin.list_templates()
            for name in names:  # now, before any data is read
                own.require_inside(name)
            _require_an_override(folder, names)
            loaders.append(own)
        self._loader = jinja2.ChoiceLoader([*loaders, builtin])

    @classmethod
    def of(cls, config: Config, config_folder: Path) -> Templates:
        return cls(config_folder / config.report.templates if config.report.templates else None)

    def fill(self, name: str, **context: Any) -> bytes:
        environment = self._environment(for_markdown=name.startswith("markdown/"))
        try:
            text = environment.get_template(name).render(context)
        except ReportgenError:
            raise
        except Exception as error:
            if self.folder is None:
                raise  # the fault is ours
            where = _place_in_template(error) or self.folder
            raise ReportgenError(f"{where}: the template failed: {type(error).__name__}: {error}") from None
        tidied = _BLANK_LINES.sub("\n\n", text).rstrip() + "\n"
        return tidied.encode()

    def _environment(self, *, for_markdown: bool) -> jinja2.Environment:
        # The sandbox doubles the time of a long table, and our own templates need none.
        kind = Sandbox if self.folder else jinja2.Environment
        environment = kind(
            loader=self._loader,
            autoescape=not for_markdown,
            finalize=markdown_text if for_markdown else markup_text,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.globals["say"] = say
        environment.filters["inline_svg"] = _inline_svg
        environment.filters["prose"] = as_markdown if for_markdown else as_html
        environment.filters["sentence"] = markdown_sentence if for_markdown else html_sentence
        environment.filters["wrapping"] = with_break_hints
        environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False}
        environment.filters.update(_LAYOUT_FILTERS)
        return environment


def _builtin_folder() -> Path:
    """A wheel has it inside the package. A clone, and so an editable install, has it beside the package."""
    inside = _PACKAGE / "templates"
    return inside if inside.is_dir() else _PACKAGE.parent / "templates"


def _require_an_override(folder: Path, names: list[str]) -> None:
    if not any((folder / name).is_file() for name in names):
        problem = "overrides no template" if folder.is_dir() else "is not a folder"
        raise ReportgenError(f"{folder}: the template folder {problem}\n  It may hold: {listing(names, 20)}.")


def _place_in_template(error: Exception) -> str | None:
    """The file and line of the innermost template in the traceback."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename.endswith(_TEMPLATE_ENDINGS):
            return f"{frame.filename}:{frame.lineno}"
    return None


@jinja2.pass_context
def _inline_svg(context: jinja2.runtime.Context, figure: Figure) -> Markup:
    return Markup(inline(figure.svg.picture, on_paper=context.get("on_paper", False)))
