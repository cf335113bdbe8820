"""Renders Jinja2 templates: their layout filters, and the sandbox in which a user's own run."""

import re
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial, wraps
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self, get_args

import jinja2
from jinja2 import nodes
from jinja2.environment import TemplateModule
from jinja2.filters import make_attrgetter
from jinja2.runtime import BlockReference, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Cycler, Namespace
from jinja2.visitor import NodeTransformer
from markupsafe import Markup
from markupsafe import escape as html_escape
from rich.cells import cell_len

from reportgen.config.fields import BUILT_IN_TEMPLATES
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing, printable
from reportgen.i18n.translation import gettext, phrases, with_detail
from reportgen.report import TEMPLATES, blocks, escaping, prose
from reportgen.report.blocks import Block, Cell, Collapsible, Grid, Heading, Item, Report, Section, Slider, Table, Text
from reportgen.report.names import Advice, MetricValue, Number
from reportgen.report.plots.labels import widest_word
from reportgen.report.view import UNDEFINED

_ROWS_KEPT_TOGETHER = 5  # on paper; a longer table would leave a large gap at the foot of a page
_ROWS_SIDE_BY_SIDE = 10  # on paper; beside another block, a table cannot go on to the next page
_COLUMNS_SIDE_BY_SIDE = 5  # more do not fit in half a page
_WIDE, _DENSE = 8, 10  # columns
_LONGEST_WHOLE_WORD = 110  # points
_DARKEST_SHADE = 0.36
_PLAIN_NUMBER = re.compile(r"[+−]?[\d,.]+")

# All that a user's template can reach. An attribute or a method that is not listed here is refused.
_FUNCTIONS = ("range", "dict", "namespace", "cycler", "joiner")  # of Jinja's own
_PARTS_OF_A_REPORT = (Report, Section, Item, Cell, blocks.ColumnGroup, Number, MetricValue, Advice, *get_args(Block))
_OF_TEXT = {name for name in dir(str) if not name.startswith("_")} - {"encode"}
_OF_A_LOOP = {
    *("index", "index0", "revindex", "revindex0", "first", "last", "length"),
    *("depth", "depth0", "previtem", "nextitem", "cycle", "changed"),
}
# A subclass has only what its base has here: a NumPy number is a float, but has methods that write files.
_ATTRIBUTES: dict[type, set[str]] = {
    **{part: {"kind", "notes", *(field.name for field in fields(part))} - {"draw"} for part in _PARTS_OF_A_REPORT},
    str: _OF_TEXT,
    Markup: _OF_TEXT | {"striptags", "unescape"},
    float: {"is_integer"},
    list: {"count", "index", "copy"},
    tuple: {"count", "index", "grouper", "list"},  # the last two are of what the filter `groupby` gives
    dict: {"get", "items", "keys", "values", "copy"},
    LoopContext: _OF_A_LOOP,
    Cycler: {"current", "next", "reset"},
    Macro: {"name", "arguments"},
    BlockReference: {"super"},
}

_ENDINGS = (".j2", ".css", ".js")
_BLANK_LINES = re.compile(r"\n{3,}")
_OF_CHANGES = ("changes", "against-earlier", "against-reference", "moved", "restated", "mix-and-within")
_SETTINGS: dict[str, Any] = {
    "undefined": jinja2.StrictUndefined,
    "trim_blocks": True,
    "lstrip_blocks": True,
    "keep_trailing_newline": True,
}

Filters = Mapping[str, Callable[..., Any]]
# What a document is written in. A "section" is Markdown that the report then writes out again in each of its formats.
Syntax = Literal["html", "markdown", "section", "latex", "text"]
_ESCAPES: dict[Syntax, Callable[[str], str]] = {
    "html": lambda text: html_escape(printable(text)),
    "markdown": prose.escaped_words,
    "section": partial(prose.escaped_words, escape=escaping.markdown_escaped),
    "latex": escaping.latex_text,
    "text": printable,
}


class TemplateFailed(ReportgenError):
    """An error that already names its template."""


class Templates:
    """Renders templates. The user's folder is searched first, in a sandbox; `builtin/` always reaches our own."""

    def __init__(self, folder: Path | None = None, config_folder: Path = Path()) -> None:
        self.folder = folder  # of the user's own templates
        self._config_folder = config_folder
        builtin = jinja2.FileSystemLoader(TEMPLATES)
        loaders: list[jinja2.BaseLoader] = [jinja2.PrefixLoader({"builtin": builtin})]
        if folder:
            own = _FolderLoader(folder)
            names = [name for name in builtin.list_templates() if name.endswith(_ENDINGS)]
            for name in names:  # now, before any data is read
                own.require_inside(name)
            if not any((folder / name).is_file() for name in names):
                problem = "overrides no template" if folder.is_dir() else "is not a folder"
                raise ReportgenError(f"{folder}: the template folder {problem}\n  It may hold: {listing(names, 20)}.")
            loaders.append(own)
        self._loader = jinja2.ChoiceLoader([*loaders, builtin])

    @classmethod
    def of(cls, config: Config, config_folder: Path) -> Self:
        return cls(config_folder / config.report.templates if config.report.templates else None, config_folder)

    def fill(self, name: str, filters: Filters | None = None, /, **context: Any) -> bytes:
        """Renders the template `name`. One that shows figures or shaded cells needs the report's `filters`."""
        for_markdown = name.startswith("markdown/")
        # The sandbox doubles the time of a long table, and our own templates need none.
        kind = Sandbox if self.folder else jinja2.Environment
        finalize = escaping.markdown_text if for_markdown else escaping.markup_text
        environment = kind(loader=self._loader, autoescape=not for_markdown, finalize=finalize, **_SETTINGS)
        _equip(environment, filters or {}, for_markdown=for_markdown)
        try:
            text = environment.get_template(name).render(context)
        except Exception as error:
            if self.folder is None:
                raise  # the fault is ours
            raise located(error, self.folder) from None
        return (tidied(text).rstrip() + "\n").encode()

    def fill_document(self, file: str, source: str, sandbox: "Sandbox", variables: Mapping[str, Any]) -> str:
        """Renders the text `source` of the template that the config names as `file`."""
        sandbox.globals.update(variables)  # so that imported macros have them too
        path = template_path(file, self._config_folder)
        try:
            code = sandbox.compile(source, file, str(path))
            return sandbox.template_class.from_code(sandbox, code, sandbox.make_globals(None)).render()
        except Exception as error:
            raise located(error, path) from None

    def sandbox_for(self, file: str, syntax: Syntax, filters: Filters) -> "Sandbox":
        """The sandbox of the template `file`, which writes `syntax` and can include the templates beside it."""
        escaped = partial(_escaped, syntax)

        @jinja2.pass_context  # keeps Jinja from escaping a constant for HTML before it gets here
        def finalize(_context: Any, value: Any) -> Markup:
            return escaped(value)

        beside = _TemplatesOnlyLoader(template_path(file, self._config_folder).parent)
        loader = jinja2.ChoiceLoader([beside, self._loader])
        # With `autoescape`, what a macro or a block gives counts as escaped.
        sandbox = _DocumentSandbox(escaped, loader=loader, autoescape=True, finalize=finalize, **_SETTINGS)
        _equip(sandbox, filters, for_markdown=syntax in ("markdown", "section"))
        return sandbox


def template_path(file: str, config_folder: Path) -> Path:
    if file.startswith(BUILT_IN_TEMPLATES):
        return TEMPLATES / file.removeprefix(BUILT_IN_TEMPLATES)
    return config_folder / Path(file).expanduser()


def tidied(text: str) -> str:
    return _BLANK_LINES.sub("\n\n", text)


def located(error: Exception, otherwise: Path) -> ReportgenError:
    """The error under the file and line of the user's template that caused it, or else under `otherwise`."""
    if isinstance(error, TemplateFailed):
        return error
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(_ENDINGS)]
    where = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else None
    if isinstance(error, ReportgenError):
        return TemplateFailed(f"{where}: {error}") if where else error
    return TemplateFailed(f"{where or otherwise}: the template failed: {type(error).__name__}: {error}")


def _equip(environment: jinja2.Environment, filters: Filters, *, for_markdown: bool) -> None:
    environment.globals["say"] = gettext
    environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":"), "ensure_ascii": False}
    environment.filters.update(
        filters,
        prose=prose.as_markdown if for_markdown else prose.as_html,
        sentence=escaping.markdown_sentence if for_markdown else escaping.html_sentence,
        wrapping=escaping.with_break_hints,
        leaves_out_folds=_leaves_out_collapsibles,
        is_interactive=_is_interactive,
        only_folds=_has_only_collapsibles,
        introduces_only_folds=_introduces_only_collapsibles,
        table_classes=_table_classes,
        may_continue=_may_continue,
        is_of_small_blocks=_is_of_small_blocks,
        must_break=_must_break,
        sort_key=_sort_key,
        in_full=_in_full,
        aligned=_aligned,
    )


class _FolderLoader(jinja2.FileSystemLoader):
    """Reads the files of one folder, and follows no link out of it."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, encoding="utf-8-sig")
        self._folder = folder

    def require_inside(self, name: str) -> None:
        path = self._folder.joinpath(*jinja2.loaders.split_template_path(name))
        if not path.resolve().is_relative_to(self._folder.resolve()):
            raise ReportgenError(f"{path}: is a link out of the template folder\n  Copy the file into the folder.")

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        self.require_inside(template)
        return super().get_source(environment, template)


class _TemplatesOnlyLoader(_FolderLoader):
    """A document may lie beside data and secrets, which it must not include."""

    def get_source(self, environment: jinja2.Environment, template: str) -> tuple[str, str, Callable[[], bool]]:
        if template.startswith(BUILT_IN_TEMPLATES) or not template.endswith(_ENDINGS):
            raise jinja2.TemplateNotFound(template)
        return super().get_source(environment, template)


def _in_full(cell: Cell) -> str:
    """A cell's text and its small print, on one line."""
    return phrases(with_detail(cell.text, cell.detail), cell.caveat or "")


def _aligned(table: Table) -> str:
    """A table as plain text, for a font of fixed width."""
    texts = [table.header, *(map(_in_full, row) for row in table.rows)]
    rows = [[" ".join(text.split()) for text in row] for row in texts]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = []
    for row in rows:
        cells = []
        for position, (text, width) in enumerate(zip(row, widths, strict=True)):
            padding = " " * (width - cell_len(text))
            cells.append(text + padding if position < table.labels else padding + text)
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def _leaves_out_collapsibles(report: Report) -> bool:
    if report.prints_folds:
        return False
    return any(isinstance(block, Collapsible) for section in report.sections for block in section.blocks)


def _has_only_collapsibles(blocks: Sequence[Block]) -> bool:
    """Whether a printout that leaves out collapsible blocks would show only headings and explanations."""
    return any(isinstance(block, Collapsible) for block in blocks) and not any(_is_content(block) for block in blocks)


def _is_interactive(block: Block) -> bool:
    """Whether a block has nothing to show on paper."""
    if isinstance(block, (Grid, Collapsible)):
        return all(_is_interactive(inner) for inner in block.blocks)
    return isinstance(block, Slider)


def _is_content(block: Block) -> bool:
    if isinstance(block, Grid):
        return any(_is_content(inner) for inner in block.blocks)
    if isinstance(block, Text):
        return block.tone != "aside"
    return not isinstance(block, (Heading, Collapsible, Slider))


def _introduces_only_collapsibles(blocks: Sequence[Block], position: int) -> bool:
    """Whether the heading or text at `position` is in a part that `_has_only_collapsibles` holds for."""
    starts = [index for index, block in enumerate(blocks) if isinstance(block, Heading)]
    parts = pairwise([*starts, len(blocks)])
    return any(start <= position < end and _has_only_collapsibles(blocks[start:end]) for start, end in parts)


def _table_classes(table: Table) -> str:
    applies = {
        "wide": len(table.header) >= _WIDE,
        "dense": len(table.header) >= _DENSE,
        "short": not _may_continue(table),
        "tall": len(table.rows) > _ROWS_SIDE_BY_SIDE,
        "broad": len(table.header) > _COLUMNS_SIDE_BY_SIDE,
        "of-changes": table.topic in _OF_CHANGES,
    }
    return " ".join(["table", table.style, *filter(applies.get, applies)])


def _may_continue(table: Table) -> bool:
    """Whether a table may continue on another page. A matrix may not, since it is read as a whole."""
    return table.style != "matrix" and len(table.rows) > _ROWS_KEPT_TOGETHER


def _is_of_small_blocks(grid: Grid) -> bool:
    """Whether a grid's blocks fit three to a row, and that leaves none alone in its row."""
    are_small = all(
        block.kind == "explorer" or (isinstance(block, Table) and block.style == "matrix" and len(block.header) <= 4)
        for block in grid.blocks
    )
    return are_small and len(grid.blocks) not in (1, 2, 4)


def _must_break(text: str) -> bool:
    """Whether the text holds a word so long that a table may break it anywhere."""
    return len(text) > 10 and widest_word(text) > _LONGEST_WHOLE_WORD


def _sort_key(cell: Cell) -> str:
    """The number to sort a cell by. It is empty if there is none, or if the cell's text will do."""
    if cell.order is None or _PLAIN_NUMBER.fullmatch(cell.text):
        return ""
    return f"{cell.order:.9g}"


def tint(colours: Sequence[str], shade: float, series: int) -> str:
    """The colour of a shaded cell. It is translucent, so that it suits light and dark paper."""
    return f"{colours[series % len(colours)]}{round(255 * _DARKEST_SHADE * shade):02x}"


class Sandbox(SandboxedEnvironment):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.globals = {name: self.globals[name] for name in _FUNCTIONS}

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, (Namespace, TemplateModule)):  # they hold only what a template put there
            return not attr.startswith("_")
        for kind in type(obj).__mro__:
            if kind in _ATTRIBUTES:
                return attr in _ATTRIBUTES[kind]
        return False

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        """Also refuses `set a.b` … `endset` on a dictionary, where Jinja refuses only `set a.b = …`."""
        template = super()._parse(source, name, filename)
        for parent in [template, *template.find_all(nodes.Stmt)]:
            for _, statements in parent.iter_fields(only=("body", "else_")):
                statements[:] = [step for statement in statements for step in _checked(statement)]
        return template


class _DocumentSandbox(Sandbox):
    """Here an undefined number stays undefined through arithmetic and filters. Jinja's `float` would make it 0.

    Text that is joined to markup is `escaped` for the document's own syntax, where Jinja would escape it for HTML.
    """

    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "**", "%"})

    def __init__(self, escaped: Callable[[Any], Markup], **settings: Any) -> None:
        super().__init__(**settings)
        self._escaped = escaped
        self.filters.update(e=escaped, escape=escaped, join=self._joined)
        for name in ("float", "int", "round", "abs"):
            self.filters[name] = partial(_of_a_number, self.filters[name])
        for name in ("upper", "lower", "title", "capitalize", "string", "trim", "replace", "center", "truncate"):
            self.filters[name] = _keeping_none(self.filters[name])
        self.filters["format"] = lambda text, *values, **named: self.call_binop(None, "%", text, named or values)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            return _formatted(left, right)
        if operator == "+" and isinstance(left, str) and isinstance(right, str):
            return self._joined([left, right])
        left, right = _number_of(left), _number_of(right)
        return None if left is None or right is None else super().call_binop(context, operator, left, right)

    def wrap_str_format(self, value: Any) -> Callable[..., Any] | None:
        """Lets `"{:.1%}".format(…)` take a metric, and give None for an undefined one."""
        fill = super().wrap_str_format(value)
        if fill is None:
            return None

        def filled(*values: Any, **named: Any) -> str | None:
            return None if _any_undefined([*values, *named.values()]) else fill(*values, **named)

        return filled

    def _joined(self, items: Iterable[Any], d: str = "", attribute: str | int | None = None) -> str:
        """The filter `join`, with Jinja's keywords."""
        parts = list(items if attribute is None else map(make_attrgetter(self, attribute), items))
        if any(isinstance(part, Markup) for part in [d, *parts]):
            separator = self._escaped(d) if d.strip("\n") else Markup(d)  # escaped, a line break would be a space
            return separator.join(map(self._escaped, parts))
        return str(d).join(map(_as_text, parts))

    def _parse(self, source: str, name: str | None, filename: str | None) -> nodes.Template:
        template = super()._parse(source, name, filename)
        _ConcatAsJoin().visit(template).set_environment(self)
        return template


class _ConcatAsJoin(NodeTransformer):
    """Rewrites `a ~ b` as `[a, b] | join`, since a sandbox cannot intercept that operator."""

    def visit_Concat(self, node: nodes.Concat) -> nodes.Filter:
        self.generic_visit(node)
        return nodes.Filter(nodes.List(node.nodes), "join", [], [], None, None, lineno=node.lineno)


def _as_text(value: Any) -> str:
    return gettext(UNDEFINED) if value is None else str(value)


def _escaped(syntax: Syntax, value: Any) -> Markup:
    return value if isinstance(value, Markup) else Markup(_ESCAPES[syntax](_as_text(value)))


def _any_undefined(values: Iterable[Any]) -> bool:
    return any(_number_of(value) is None for value in values)


def _number_of(value: Any) -> Any:
    return value.value if isinstance(value, Number) else value


def _of_a_number(convert: Callable[..., Any], value: Any, *arguments: Any, **named: Any) -> Any:
    return None if _number_of(value) is None else convert(_number_of(value), *arguments, **named)


def _keeping_none(text_filter: Callable[..., Any]) -> Callable[..., Any]:
    """A filter of text that leaves None as it is, where Jinja's would work on the word "None"."""
    position = 1 if hasattr(text_filter, "jinja_pass_arg") else 0  # some take a context first

    @wraps(text_filter)
    def kept(*arguments: Any, **named: Any) -> Any:
        return None if arguments[position] is None else text_filter(*arguments, **named)

    return kept


def _formatted(pattern: str, given: Any) -> str | None:
    """`pattern % given`, or None if a value is undefined."""
    values = given.values() if isinstance(given, dict) else given if isinstance(given, tuple) else [given]
    return None if _any_undefined(values) else pattern % given


def _checked(statement: nodes.Node) -> list[nodes.Node]:
    """Splits a block that sets an attribute into two steps, of which Jinja checks the second."""
    if not (isinstance(statement, nodes.AssignBlock) and isinstance(statement.target, nodes.NSRef)):
        return [statement]
    attribute, statement.target = statement.target, nodes.Name("_captured", "store")
    return [statement, nodes.Assign(attribute, nodes.Name("_captured", "load"), lineno=statement.lineno)]
