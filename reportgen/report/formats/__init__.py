"""The output formats, and what they are made from."""

from __future__ import annotations

import copy
import hashlib
import re
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from reportgen.errors import ReportgenError
from reportgen.i18n.language import speaking
from reportgen.i18n.text import one_of, quote
from reportgen.report.assembly import assemble, translated_results, with_own_sections
from reportgen.report.blocks import Report
from reportgen.report.discovery import declarations
from reportgen.report.templating import Templates
from reportgen.report.view import View
from reportgen.results import storage
from reportgen.results.records import Evaluation

# What the output formats are made from.


class RenderContext:
    """The formats of one run share it, so each part is made at most once."""

    def __init__(self, results: Evaluation, templates: Templates, *, alone: bool = False) -> None:
        self.alone = alone  # the file will have no others beside it
        self.results = results
        self._templates = templates

    @property
    def created(self) -> datetime:
        """A file's own date is that of its results, so that it can be made again."""
        try:
            return datetime.fromisoformat(self.results.provenance.created)
        except ValueError:  # edited by hand
            return datetime.fromtimestamp(0, UTC)

    @cached_property
    def plain(self) -> dict[str, Any]:
        """As in results.json."""
        return storage.as_dict(self.results)

    @cached_property
    def view(self) -> View:
        return View(translated_results(self.results))

    @cached_property
    def report(self) -> Report:
        """With the sections that the config asks for."""
        return assemble(self.view)

    def report_of(self, sections: Sequence[str]) -> Report:
        """With `sections`, and the user's own."""
        view = copy.copy(self.view)
        view.sections = with_own_sections(sections, self.view.sections or ())
        return assemble(view)

    def fill(self, template: str, **context: Any) -> bytes:
        if self._templates.folder:
            results = self.plain
        else:  # our own templates read no records, and a copy of them all can double a run's memory
            results = storage.as_dict(Evaluation(config=self.results.config, provenance=self.results.provenance))
        return self._templates.fill(template, results=results, **context)


# What the bytes of a binary file depend on, besides the results. `verify` makes it again only where that is equal.


def libraries(*names: str) -> str:
    return ", ".join([*(f"{name} {_version(name)}" for name in names), f"zlib {zlib.ZLIB_RUNTIME_VERSION}"])


def _version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "absent"


def font_files() -> list[Path]:
    from matplotlib.font_manager import findSystemFonts

    return sorted(map(Path, findSystemFonts()))


def fonts() -> str:
    """A digest of those that are installed."""
    installed = sorted(f"{path.name} {path.stat().st_size}" for path in font_files())
    return f"fonts {hashlib.sha256(ascii(installed).encode()).hexdigest()[:12]}"


# The output formats. Each module here declares one, as its `FORMAT`.
#
# `reportgen run --help` imports them all for their names, so they import heavy libraries only when they write.


if TYPE_CHECKING:
    from reportgen.config.schema import Config
    from reportgen.report.templating import Templates
    from reportgen.results.records import Evaluation

Files = dict[str, bytes]

ALWAYS_WRITTEN = "json"


@dataclass(frozen=True, kw_only=True)
class OutputFormat:
    name: str
    position: int  # in lists of the formats
    file: str
    write: Callable[[RenderContext], Files]
    other_files: str | None = None  # a regular expression for what it writes beside `file`
    is_text: bool = True
    require: Callable[[Config], None] | None = None  # refuses, before any work, if this machine cannot write it
    made_with: Callable[[], str] | None = None  # the libraries and fonts that its bytes depend on

    @property
    def file_pattern(self) -> str:
        """A regular expression for all of its files."""
        if self.other_files:
            return f"{re.escape(self.file)}|{self.other_files}"
        return re.escape(self.file)


@cache
def known() -> dict[str, OutputFormat]:
    return declarations(__name__, OutputFormat)


def file_patterns() -> dict[str, str]:
    """By each format's main file, the pattern of all its files."""
    return {output.file: output.file_pattern for output in known().values()}


def checked(names: Sequence[str]) -> list[str]:
    """The formats to write when the user asks for `names`."""
    if isinstance(names, str):
        names = [names]
    for name in names:
        if name not in known():
            raise ReportgenError(f"there is no format {quote(str(name))}.{one_of(str(name), known())}")
    return list(dict.fromkeys([*names, ALWAYS_WRITTEN]))


def wanted(config: Config, chosen: Sequence[str] | None) -> list[str]:
    """The formats to write, once it is sure that this machine can."""
    names = checked(config.report.formats if chosen is None else chosen)
    for name in names:
        if require := known()[name].require:
            require(config)
    return names


def render(results: Evaluation, names: Sequence[str], templates: Templates, *, alone: bool = False) -> Files:
    """`alone` is for a file that will have no others beside it."""

    context = RenderContext(results, templates, alone=alone)
    files: Files = {}
    with speaking(results.config.report.language):
        for name in names:
            files |= known()[name].write(context)
    return files
