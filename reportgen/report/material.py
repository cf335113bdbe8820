"""What the output formats are made from."""

import copy
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from reportgen.report.assembly import assemble
from reportgen.report.blocks import Report
from reportgen.report.own_texts import with_own_sections
from reportgen.report.templating import Templates
from reportgen.report.translation import translated_results
from reportgen.report.view import View
from reportgen.results import storage
from reportgen.results.records import Evaluation


class Material:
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
