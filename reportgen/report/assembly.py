"""Puts sections together into a report, in its language and with the user's own text."""

import copy
import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain, count
from typing import TYPE_CHECKING, Any

from jinja2 import pass_context
from markupsafe import Markup

from reportgen import limits
from reportgen.config.fields import OwnSection
from reportgen.errors import ReportgenError
from reportgen.i18n import ENGLISH, current_language, translated, use_language
from reportgen.i18n.english import SENTENCES
from reportgen.i18n.text import in_sentence, metric_title, one_of, point_label, printable, quote
from reportgen.i18n.translation import Message, format_message, gettext, gettext_noop
from reportgen.report import blocks, escaping, prose
from reportgen.report.blocks import Block, Collapsible, Figure, Grid, Heading, Prose, Report, Section, Table, Text
from reportgen.report.names import FIGURES, TABLES, find_block, variables
from reportgen.report.plots.style import COLOURS, model_colours
from reportgen.report.sections import SECTIONS, appendix, checks, confusion, curves, fairness, slices, summary
from reportgen.report.templating import Filters, Sandbox, Templates, tint
from reportgen.report.view import View
from reportgen.results import storage
from reportgen.results.folder import Failure
from reportgen.results.lookup import NoMatch
from reportgen.results.records import DatasetSummary, Definition, Evaluation, Wording
from reportgen.results.storage import nested_records, text_fields

if TYPE_CHECKING:
    from reportgen.report.plots.painter import Painter

_PLAIN_WORDS = re.compile(r"[a-z0-9_]+( [a-z0-9_]+)*")
_WORD = re.compile(r"[a-z0-9_]+")
_LONGEST_STEM = 90
_PLAIN_ASCII = bytes(range(0x20, 0x7F)) + b"\n"

_NAMING_METRICS = ("metric", "metrics")  # the fields of a message that hold a metric's name or English title
_AVERAGES = (None, "macro", "micro", "weighted", "hand_till", "samples")
_TASKS = (gettext_noop("binary"), gettext_noop("multiclass"), gettext_noop("multilabel"))  # for the catalogue

_BELOW_SECTION, _DEEPEST_LEVEL = 3, 6
_PLACED = "\x00"  # around the number of a part. No escaped value holds a control character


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
        self.templates = templates
        self._colours = model_colours(results)
        # Those of the templates' filters that depend on the report.
        self.filters: Filters = {"inline_svg": self._inline_svg, "tint": partial(tint, self._colours)}

    @cached_property
    def painter(self) -> "Painter":
        from reportgen.report.plots.painter import Painter

        return Painter(self.results)

    @pass_context
    def _inline_svg(self, given: Mapping[str, Any], figure: Figure) -> Markup:
        return Markup(self.painter.inline_svg(figure, on_paper=given.get("on_paper", False)))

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
            content = escaping.with_controls_escaped(content.decode()).encode()
        return content

    @cached_property
    def view(self) -> View:
        view = View(translated_results(self.results))
        view.digest = hashlib.sha256(self.stored).hexdigest()
        return view

    @cached_property
    def report(self) -> Report:
        """The report with the sections that the config asks for."""
        return self._report(self.view.sections)

    def report_of(self, names: Sequence[str]) -> Report:
        """A report with these sections. Each of the user's own follows the last one that precedes it in the config."""
        merged: list[str | OwnSection] = list(names)
        position = 0
        for section in self.view.sections or ():
            if isinstance(section, OwnSection):
                merged.insert(position, section)
                position += 1
            elif section in names:
                position = merged.index(section) + 1
        return self._report(merged)

    @cached_property
    def _all_sections(self) -> list[Section]:
        return self._sections(None)

    @cached_property
    def figures(self) -> list[Figure]:
        """Every figure that the results can give, whichever sections the config asks for. None is drawn yet."""
        view = self.view
        matrices = [matrix for dataset in view.datasets for matrix in confusion.matrices(view, dataset)]
        scores = [figure for dataset in view.datasets for figure in curves.score_figures(view, dataset)]
        beside_the_report = [
            Section("summary", "", summary.first_page_figures(view, view.primary) if view.datasets else []),
            Section("confusion", "", [matrix.figure() for matrix in matrices]),
            Section("curves", "", scores),
        ]
        # A section's figure replaces the first page's copy of it.
        figures = _name_figures(beside_the_report) + _name_figures(self._all_sections)
        return list({(figure.topic, str(figure.selectors)): figure for figure in figures}.values())

    @cached_property
    def tables(self) -> list[Table]:
        """Every table that the results can give. One that the report splits or shortens for its pages is whole here."""
        view = self.view
        found = [block for section in self._all_sections for block in blocks.walk(section.blocks)]
        found.append(checks.table(view, checks.gravest_first(view)))
        for dataset in view.summaries:
            with_labels = (summary, confusion, slices) if dataset in view.datasets else ()
            for module in (*with_labels, fairness, appendix):
                found += blocks.of_dataset(dataset, list(module.whole_tables(view, dataset)))
        tables = [block for block in found if isinstance(block, Table) and block.rows]
        return list({(table.topic, str(table.selectors)): table for table in tables}.values())  # the last one stays

    def fill(self, template: str, **context: Any) -> bytes:
        """Renders a template. A user's templates also get `results`, a copy that can double a run's memory."""
        if self.templates.folder:
            context = {**variables(self.view), "results": self.plain, **context}
        return self.templates.fill(template, self.filters, **context)

    def fill_document(self, file: str, sandbox: Sandbox, place: Callable[[Sequence[Block]], str]) -> str:
        """Renders a template that the config names. `place` gives the text that stands for some blocks."""

        def part(kind: str, name: str, *, caption: Any = None, optional: bool = False, **keywords: Any) -> Markup:
            among: Any = self.tables if kind == "table" else self.figures
            try:
                block = find_block(kind, among, name, **keywords)
            except NoMatch:
                if optional and name in (TABLES if kind == "table" else FIGURES):
                    return Markup()
                raise
            return Markup(place([block if caption is None else replace(block, caption=str(caption or ""))]))

        def section(name: str) -> Markup:
            if name not in SECTIONS:
                with use_language(ENGLISH):
                    raise ReportgenError(f"there is no section {quote(str(name))}.{one_of(str(name), SECTIONS)}")
            built = self._sections([name])  # alone, it leaves nothing to another one, which a document may lack
            _name_figures(built)
            return Markup(place(next((one.blocks for one in built if one.name == name), [])))

        helpers = {"table": partial(part, "table"), "figure": partial(part, "figure"), "section": section}
        given = {**variables(self.view), **helpers, "results": self.plain}
        return self.templates.fill_document(file, self._stored_text(file), sandbox, given)

    def _stored_text(self, file: str) -> str:
        for stored in self.results.texts:
            if stored.file == file:
                return stored.text
        raise ReportgenError(f"the results are damaged: they lack the text of {quote(file)}")

    def _report(self, names: list[str | OwnSection] | None) -> Report:
        built, config = self._sections(names), self.view.config
        if self.failure:
            notice = [Text(out_of_date(self.results, self.failure), "lead"), Text(self.failure.error)]
            built.insert(0, Section("run-failed", gettext("Could not run"), notice))
        return Report(
            title=gettext("Evaluation report") if config.title == "Evaluation report" else config.title,  # the default
            description=config.description,
            scope=summary.scope(self.view),
            language=config.report.language,
            logo=self.results.logo,
            accent=config.report.accent,
            colours={series: code for series, code in enumerate(self._colours) if code != COLOURS[series]},
            sections=built,
            figures=_name_figures(built),
            prints_folds=config.report.print == "all",
        )

    def _sections(self, names: list[str | OwnSection] | None) -> list[Section]:
        """Those of the named sections that have something to show. None is all of ours."""
        view = copy.copy(self.view)
        view.sections = names
        built, own_numbers = [], count(1)
        if view.results.verdict and names is not None and "summary" not in names:
            built.append(Section("summary", gettext("Verdict"), [checks.banner(view)]))
        for name in SECTIONS if names is None else dict.fromkeys(names):
            if isinstance(name, OwnSection):
                built.append(Section(f"text-{next(own_numbers)}", name.title, self._own_blocks(name)))
            elif name in SECTIONS:  # results that a later release stored may name a section that this one lacks
                title, build = SECTIONS[name]
                if found := blocks.pruned(build(view)):
                    built.append(Section(name, gettext(title), found))
        for section in built:
            _set_levels(section.blocks, _BELOW_SECTION)
        return built

    def _own_blocks(self, section: OwnSection) -> list[Block]:
        """The user's Markdown. A template's is cut where it places a part, which each format lays out in its way."""
        if not (file := section.template):
            return [_prose(self._stored_text(section.file) if section.file else section.text or "", section.title)]
        placed: dict[str, Sequence[Block]] = {}

        def place(parts: Sequence[Block]) -> str:
            number = str(len(placed))
            placed[number] = parts
            return f"{_PLACED}{number}{_PLACED}"

        text = self.fill_document(file, self.templates.sandbox_for(file, "section", self.filters), place)
        found: list[Block] = []
        for position, piece in enumerate(text.split(_PLACED)):
            if position % 2:
                found += map(copy.copy, placed.get(piece, ()))  # the report gives its figures names of its own
            elif piece.strip():
                found.append(_prose(piece.lstrip(" "), file))
        return found


def _prose(text: str, source: str) -> Prose:
    if prose.nesting(text) > limits.TEXT_NESTING:
        raise ReportgenError(f"{source}: its text is nested deeper than the limit of {limits.TEXT_NESTING}")
    return Prose(text)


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
    translator = _Translator(results.messages, results.definitions)
    if current_language() == ENGLISH:  # a rule is stored with the names of its metrics, and shown with their titles
        return replace(results, operating_points=[translator.record(point) for point in results.operating_points])
    reworded: Evaluation = translator.record(results)
    return reworded


class _Translator:
    def __init__(self, wordings: Iterable[Wording], definitions: Iterable[Definition]) -> None:
        self._wordings = {wording.text: wording for wording in wordings if wording.code in SENTENCES}
        self._texts: dict[str, str] = {}
        self._metrics: dict[str, str] = {}
        for definition in definitions:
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


def _set_levels(nested: Sequence[Block], level: int) -> None:
    """Sets the levels of headings, so that none is more than one level below the one before it."""
    heading = None
    for block in nested:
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
        for block in blocks.walk(section.blocks):
            if isinstance(block, Figure):
                figures.append(block)
                kind = block.topic if block.topic == section.name else f"{section.name}-{block.topic}"
                names.append(file_stem(kind, list(chain(*block.selectors.values()))))
    # Names repeat only if a section leaves something out of `about`.
    for figure, name in zip(figures, made_distinct(names, "{name}-{number}"), strict=True):
        figure.name = name
    return figures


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
