"""Puts sections together into a report, in its language and with the user's own text."""

import copy
import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, count
from typing import Any

from reportgen import limits
from reportgen.config.fields import OwnSection
from reportgen.errors import ReportgenError
from reportgen.i18n.english import SENTENCES
from reportgen.i18n.language import ENGLISH, current_language, translated, use_language
from reportgen.i18n.message import Message, format_message
from reportgen.i18n.text import in_sentence, metric_title, point_label, printable
from reportgen.i18n.translation import gettext, gettext_noop
from reportgen.report import prose
from reportgen.report.blocks import (
    Block,
    Collapsible,
    Figure,
    Grid,
    Heading,
    Prose,
    Report,
    Section,
    Text,
    walk,
    without_empty,
)
from reportgen.report.escaping import with_controls_escaped
from reportgen.report.plots.painter import Painter
from reportgen.report.plots.style import COLOURS
from reportgen.report.sections import SECTIONS, checks, confusion, curves, summary
from reportgen.report.templating import Templates
from reportgen.report.view import View
from reportgen.results import storage
from reportgen.results.failure import Failure
from reportgen.results.records import DatasetSummary, Definition, Evaluation, Wording
from reportgen.results.storage import nested_records, text_fields

_PLAIN_WORDS = re.compile(r"[a-z0-9_]+( [a-z0-9_]+)*")
_WORD = re.compile(r"[a-z0-9_]+")
_LONGEST_STEM = 90
_PLAIN_ASCII = bytes(range(0x20, 0x7F)) + b"\n"

_NAMING_METRICS = ("metric", "metrics")  # the fields of a message that hold a metric's name or English title
_AVERAGES = (None, "macro", "micro", "weighted", "hand_till", "samples")
_TASKS = (gettext_noop("binary"), gettext_noop("multiclass"), gettext_noop("multilabel"))  # for the catalogue

_BELOW_SECTION, _DEEPEST_LEVEL = 3, 6


class RenderContext:
    """What the formats are made from. Those of one run share it, so each part is made at most once."""

    def __init__(
        self,
        results: Evaluation,
        templates: Templates,
        *,
        alone: bool = False,
        saved: bytes | None = None,
        failure: Failure | None = None,
    ) -> None:
        self._saved = saved  # the file that the results were read from
        self.alone = alone  # the file will have no others beside it
        self.failure = failure  # of a later run, which makes these results out of date
        self.results = results
        self.painter = Painter(results)
        self._templates = templates

    @property
    def created(self) -> datetime:
        """The date to give a file: that of its results, so that the same file can be made again."""
        try:
            return datetime.fromisoformat(self.results.provenance.created)
        except ValueError:  # edited by hand
            return datetime.fromtimestamp(0, UTC)

    @cached_property
    def plain(self) -> dict[str, Any]:
        """The content of results.json, as dictionaries and lists."""
        return storage.as_dict(self.results)

    @cached_property
    def stored(self) -> bytes:
        """The bytes of results.json. A saved file stays as its release wrote it, so that it verifies."""
        if self._saved is not None:
            return self._saved
        content = storage.as_json(self.results)
        # JSON escapes only the controls below the space. A terminal obeys others too.
        unusual = content.translate(None, delete=_PLAIN_ASCII).decode()  # far quicker to look through than the whole
        if printable(unusual) != unusual:
            content = with_controls_escaped(content.decode()).encode()
        return content

    @cached_property
    def view(self) -> View:
        view = View(translated_results(self.results))
        view.digest = hashlib.sha256(self.stored).hexdigest()
        return view

    @cached_property
    def report(self) -> Report:
        """The report with the sections that the config asks for."""
        return self._with_failure(_assemble(self.view, self.painter))

    def report_of(self, sections: Sequence[str]) -> Report:
        """A report with `sections` and the user's own sections."""
        view = copy.copy(self.view)
        view.sections = _with_own_sections(sections, self.view.sections or ())
        return self._with_failure(_assemble(view, self.painter))

    @cached_property
    def figures(self) -> list[Figure]:
        """Every figure that the results can give, whichever sections the config asks for. None is drawn yet."""
        view = copy.copy(self.view)
        view.sections = None
        beside_the_report = [
            Section("summary", "", list(summary.first_page_figures(view, view.primary)) if view.datasets else []),
            Section("confusion", "", list(confusion.matrix_figures(view))),
            Section("curves", "", list(curves.score_figures(view))),
        ]
        # A section's figure replaces the first page's copy of it.
        figures = _name_figures(beside_the_report) + _name_figures(_build_sections(view, SECTIONS))
        return list({(figure.topic, str(figure.selectors)): figure for figure in figures}.values())

    def fill(self, template: str, **context: Any) -> bytes:
        """Renders a template. A user's templates also get `results`, a copy that can double a run's memory."""
        if self._templates.folder:
            context["results"] = self.plain
        return self._templates.fill(template, self.painter, **context)

    def _with_failure(self, report: Report) -> Report:
        if self.failure:
            blocks: list[Block] = [Text(out_of_date(self.results, self.failure), "lead"), Text(self.failure.error)]
            report.sections.insert(0, Section("run-failed", gettext("Could not run"), blocks))
        return report


def out_of_date(results: Evaluation, failure: Failure) -> str:
    """The notice that `results` are from before a run that failed."""
    return gettext(
        "The latest run, at {time}, could not run. This is the earlier report of {created}, and its verdict is out of"
        " date.",
        time=failure.time,
        created=results.provenance.created,
    )


def translated_results(results: Evaluation) -> Evaluation:
    """The results with their findings, reasons and definitions worded again in the current language."""
    if current_language() == ENGLISH:
        return results
    reworded: Evaluation = _Translator(results.messages, results.definitions).record(results)
    return reworded


class _Translator:
    def __init__(self, wordings: Iterable[Wording], definitions: Iterable[Definition]) -> None:
        self._wordings = {wording.text: wording for wording in wordings if wording.code in SENTENCES}
        self._texts: dict[str, str] = {}
        self._metrics: dict[str, str] = {}
        for definition in definitions:
            self._add_metric(definition)

    def _add_metric(self, definition: Definition) -> None:
        title = self.text(definition.title)
        self._metrics[definition.name] = in_sentence(title)
        for average in _AVERAGES:
            with use_language(ENGLISH):
                english = metric_title(definition.title, average)
            self._metrics[english] = metric_title(title, average)
            self._metrics[in_sentence(english)] = in_sentence(metric_title(title, average))

    def record(self, record: Any) -> Any:
        """A copy, or the record itself if it holds no words."""
        changes: dict[str, Any] = {name: self.text(text) for name, text in text_fields(record)}
        for name, part in nested_records(record):
            changes[name] = self.record(part) if is_dataclass(part) else [self.record(item) for item in part]
        if isinstance(record, DatasetSummary):
            changes["rows_dropped"] = {self.text(reason): rows for reason, rows in record.rows_dropped.items()}
        return replace(record, **changes) if changes else record

    def text(self, english: str) -> str:
        """The text in the language being spoken. One that has no code is looked up in the catalogue as it stands."""
        if english not in self._texts:
            wording = english if isinstance(english, Message) else self._wordings.get(english)
            self._texts[english] = self._worded_again(wording, english) if wording else translated(english)
        return self._texts[english]

    def _worded_again(self, wording: Message | Wording, english: str) -> str:
        self._texts[english] = english  # an edited file may name a message among its own values
        values = {name: self._value(name, value) for name, value in wording.values.items()}
        if wording.code == "other_task":
            values = {name: translated(str(task)) for name, task in values.items()}
        try:
            return format_message(wording.code, values)
        except (KeyError, TypeError, ValueError):  # a later release gave this code other fields
            return english

    def _value(self, name: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._value(name, item) for item in value]
        if not isinstance(value, str):
            return value
        if name == "point":
            return point_label(value)
        if name in _NAMING_METRICS:
            return self._metrics.get(value) or self.text(value)
        return self.text(value) if isinstance(value, Message) or value in self._wordings else value


def _assemble(view: View, painter: Painter) -> Report:
    built = _build_sections(view, SECTIONS if view.sections is None else view.sections)
    for section in built:
        _set_levels(section.blocks, _BELOW_SECTION)
    return Report(
        title=view.config.title,
        description=view.config.description,
        scope=summary.scope(view),
        language=view.config.report.language,
        logo=view.results.logo,
        accent=view.config.report.accent,
        colours={series: code for series, code in enumerate(painter.colours) if code != COLOURS[series]},
        sections=built,
        figures=_name_figures(built),
        prints_folds=view.config.report.print == "all",
    )


def _build_sections(view: View, names: Iterable[str | OwnSection]) -> list[Section]:
    chosen = dict.fromkeys(names)
    built = []
    if view.results.verdict and "summary" not in chosen:
        built.append(Section("summary", gettext("Verdict"), [checks.banner(view)]))
    own_numbers = count(1)
    for name in chosen:
        if isinstance(name, OwnSection):
            built.append(_own_section(view.results, name, next(own_numbers)))
        # Results that a later release stored may name a section that this one lacks.
        elif name in SECTIONS and (blocks := without_empty(SECTIONS[name].build(view))):
            built.append(Section(name, gettext(SECTIONS[name].title), blocks))
    return built


def _own_section(results: Evaluation, section: OwnSection, number: int) -> Section:
    text = section.text
    if section.file:
        text = next((stored.text for stored in results.texts if stored.file == section.file), None)
    if text is None or prose.nesting(text) > limits.TEXT_NESTING:
        raise ReportgenError(f"the results are damaged: they lack a sound text for the section {section.title!r}")
    return Section(f"text-{number}", section.title, [Prose(text)])


def _set_levels(blocks: Sequence[Block], level: int) -> None:
    """Sets the levels of headings, so that none is more than one level below the one before it."""
    heading = None
    for block in blocks:
        if isinstance(block, Heading):
            heading = block
            block.level = min(level, _DEEPEST_LEVEL)
        elif isinstance(block, Collapsible):
            is_under_heading = heading is not None and heading.dataset == block.dataset
            block.level = min(level + 1 if is_under_heading else level, _DEEPEST_LEVEL)
            _set_levels(block.blocks, block.level + 1)
        elif isinstance(block, Grid):
            _set_levels(block.blocks, level + 1 if heading else level)


def _name_figures(built: list[Section]) -> list[Figure]:
    figures, names = [], []
    for section in built:
        for block in walk(section.blocks):
            if isinstance(block, Figure):
                figures.append(block)
                kind = block.topic if block.topic == section.name else f"{section.name}-{block.topic}"
                names.append(file_stem(kind, list(chain(*block.selectors.values()))))
    # Names repeat only if a section leaves something out of `about`.
    for figure, name in zip(figures, made_distinct(names, "{name}-{number}"), strict=True):
        figure.name = name
    return figures


def _with_own_sections(names: Sequence[str], configured: Sequence[str | OwnSection]) -> list[str | OwnSection]:
    """Inserts each of the user's sections into `names`, after the last one that precedes it in the config."""
    merged: list[str | OwnSection] = list(names)
    position = 0
    for section in configured:
        if isinstance(section, OwnSection):
            merged.insert(position, section)
            position += 1
        elif section in names:
            position = merged.index(section) + 1
    return merged


def file_stem(kind: str, names: Sequence[str]) -> str:
    """A file name that depends on nothing else, and differs for different `names` even where case is ignored.

    It is ASCII. Where that loses something of the names, it ends in their digest.
    """
    parts = ["-".join(_WORD.findall(name.lower())) for name in names]
    stem = "--".join([kind, *filter(None, parts)])
    if len(stem) <= _LONGEST_STEM and all(_PLAIN_WORDS.fullmatch(name) for name in names):
        return stem
    digest = hashlib.sha256(json.dumps(list(names)).encode()).hexdigest()[:8]
    return f"{stem[:_LONGEST_STEM].rstrip('-')}--{digest}"


def made_distinct(names: Sequence[str], numbered: str) -> list[str]:
    """The names with each repeat numbered from 2, in the form `numbered`, such as "{name} ({number})"."""
    taken = set(names)
    last_number: Counter[str] = Counter()
    distinct = []
    for name in names:
        last_number[name] += 1
        candidate = name
        if last_number[name] > 1:
            while (candidate := numbered.format(name=name, number=last_number[name])) in taken:
                last_number[name] += 1
            taken.add(candidate)
        distinct.append(candidate)
    return distinct
