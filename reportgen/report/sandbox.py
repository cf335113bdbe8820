"""All that a user's template can reach. An attribute or a method that is not listed here is refused."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import jinja2
from jinja2 import nodes
from jinja2.environment import TemplateModule
from jinja2.runtime import BlockReference, LoopContext, Macro
from jinja2.sandbox import SandboxedEnvironment
from jinja2.utils import Cycler, Namespace
from markupsafe import Markup

from reportgen.errors import ReportgenError
from reportgen.report.blocks import Block, Cell, ColumnGroup, Item, Report, Section

_FUNCTIONS = ("range", "dict", "namespace", "cycler", "joiner")  # of Jinja's own
_PARTS_OF_A_REPORT = (Report, Section, Item, Cell, ColumnGroup, *get_args(Block))
_OF_TEXT = {name for name in dir(str) if not name.startswith("_")} - {"encode"}
_OF_A_LOOP = {
    *("index", "index0", "revindex", "revindex0", "first", "last", "length"),
    *("depth", "depth0", "previtem", "nextitem", "cycle", "changed"),
}
# A subclass has only what its base has here: a NumPy number is a float, but has methods that write files.
_ATTRIBUTES: dict[type, set[str]] = {
    **{part: {"kind", "notes", *(field.name for field in fields(part))} for part in _PARTS_OF_A_REPORT},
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
        """Jinja refuses `set a.b = …` unless `a` is a namespace, but lets `set a.b` … `endset` change a dictionary."""
        template = super()._parse(source, name, filename)
        for parent in [template, *template.find_all(nodes.Stmt)]:
            for _, statements in parent.iter_fields(only=("body", "else_")):
                statements[:] = [step for statement in statements for step in _checked(statement)]
        return template


def _checked(statement: nodes.Node) -> list[nodes.Node]:
    """A block that sets an attribute, as two steps, of which Jinja checks the second."""
    if not (isinstance(statement, nodes.AssignBlock) and isinstance(statement.target, nodes.NSRef)):
        return [statement]
    attribute, statement.target = statement.target, nodes.Name("_captured", "store")
    return [statement, nodes.Assign(attribute, nodes.Name("_captured", "load"), lineno=statement.lineno)]


class FolderLoader(jinja2.FileSystemLoader):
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
