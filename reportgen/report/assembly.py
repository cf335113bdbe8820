"""Puts sections together into a report, in its language and with the user's own text."""

import base64
import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from reportgen import limits
from reportgen.config.fields import OwnSection
from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.english import SENTENCES
from reportgen.i18n.language import ENGLISH, speaking, spoken, translated
from reportgen.i18n.message import Message, worded
from reportgen.i18n.text import in_sentence, metric_title, point_label
from reportgen.i18n.translation import gettext, gettext_noop
from reportgen.report import prose, sections
from reportgen.report.blocks import Block, Figure, Fold, Grid, Heading, Prose, Report, Section, walk, without_empty
from reportgen.report.sections import checks
from reportgen.report.sections.summary import scope
from reportgen.report.view import View
from reportgen.results.records import DatasetSummary, Definition, Evaluation, TextFile, Wording
from reportgen.results.storage import parts_of, words_of

# Names for programs that take two things of one name for one thing.


_PLAIN_WORDS = re.compile(r"[a-z0-9_]+( [a-z0-9_]+)*")
_WORD = re.compile(r"[a-z0-9_]+")
_LONGEST_STEM = 90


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
    """The first of each name stays. Its repeats are counted from 2, in the form `numbered`: "{name} ({number})"."""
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


# The user's logo, as a data URI.


_ENDINGS = (".png", ".jpg", ".jpeg", ".svg")
_SHOWN_BY_BROWSERS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO")  # whatever the file's ending says
_SVG = "{http://www.w3.org/2000/svg}"
_LINKS = ("href", "{http://www.w3.org/1999/xlink}href")


def read_logo(path: Path) -> str:
    if path.suffix.lower() not in _ENDINGS:
        raise ReportgenError(f"{path}: report.logo must be a PNG, JPEG or SVG file")
    try:
        if path.stat().st_size > limits.LOGO_BYTES:
            raise ReportgenError(f"{path}: report.logo is larger than the limit of {limits.LOGO_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise ReportgenError(f"{path}: report.logo cannot be read: {error.strerror}") from None
    try:
        media_type = _type_of_svg(content) if _is_xml(content) else _type_of_bitmap(content)
    except ValueError as problem:
        advice = "Export it again, as a PNG or a plain SVG."
        raise ReportgenError(f"{path}: report.logo cannot be shown: {problem}\n  {advice}") from None
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _is_xml(content: bytes) -> bool:
    """It starts with a tag, after any spaces and byte order mark, in UTF-8 or UTF-16."""
    return content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def _type_of_svg(content: bytes) -> str:
    """Raises ValueError for what a browser or the PDF would leave blank."""
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not well-formed XML ({error})") from None
    if root.tag != f"{_SVG}svg":
        raise ValueError(f'it does not start with <svg xmlns="{_SVG[1:-1]}">')
    for element in [*root.iter(f"{_SVG}image"), *root.iter(f"{_SVG}use")]:
        if not all(element.get(link, "#").strip().startswith(("#", "data:")) for link in _LINKS):
            raise ValueError("it links to a picture that it does not hold")
    return "image/svg+xml"


def _type_of_bitmap(content: bytes) -> str:
    """Raises ValueError unless all of it can be decoded."""
    from PIL import Image, ImageFile

    is_lenient = ImageFile.LOAD_TRUNCATED_IMAGES  # importing WeasyPrint sets it
    ImageFile.LOAD_TRUNCATED_IMAGES = False
    try:
        with Image.open(io.BytesIO(content), formats=_SHOWN_BY_BROWSERS) as image:
            image.load()
            return "image/jpeg" if image.format == "MPO" else Image.MIME[str(image.format)]
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        raise ValueError("it is damaged, or is not a picture") from None
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = is_lenient


# Results in the language being spoken: their findings, reasons and definitions, worded again from codes and values.


_NAMING_METRICS = ("metric", "metrics")  # the fields of a message that hold a metric's name or English title
_AVERAGES = (None, "macro", "micro", "weighted", "hand_till", "samples")
_TASKS = (gettext_noop("binary"), gettext_noop("multiclass"), gettext_noop("multilabel"))  # for the catalogue


def translated_results(results: Evaluation) -> Evaluation:
    if spoken() == ENGLISH:
        return results
    copy: Evaluation = _Translator(results.messages, results.definitions).record(results)
    return copy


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
            with speaking(ENGLISH):
                english = metric_title(definition.title, average)
            self._metrics[english] = metric_title(title, average)
            self._metrics[in_sentence(english)] = in_sentence(metric_title(title, average))

    def record(self, record: Any) -> Any:
        """A copy, or the record itself if it holds no words."""
        changes: dict[str, Any] = {name: self.text(text) for name, text in words_of(record)}
        for name, part in parts_of(record):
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
            return worded(wording.code, values)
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


# The user's own sections: reading their files, and their place in a report.


def read_texts(loaded: Loaded, stored: Sequence[TextFile] = ()) -> list[TextFile]:
    """The files that the config's sections name. Those among `stored` are not read again."""
    texts = {text.file: text for text in stored}
    for index, section in enumerate(loaded.config.report.sections or ()):
        if not isinstance(section, OwnSection):
            continue
        key = ("report", "sections", index, "file" if section.file else "text")
        where = f"{loaded.document.place(*key)}: {'.'.join(map(str, key))}"
        if section.file and section.file not in texts:
            texts[section.file] = TextFile(file=section.file, text=read_text(loaded.path(section.file), where))
        if prose.nesting(texts[section.file].text if section.file else section.text or "") > limits.TEXT_NESTING:
            raise ReportgenError(
                f"{where}: its lists, quotes or emphasis are nested deeper than the limit of {limits.TEXT_NESTING}"
            )
    return list(texts.values())


def read_text(path: Path, where: str) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.TEXT_CHARACTERS + 1)
    except OSError as error:
        advice = "Its path starts from the config's folder."
        raise ReportgenError(f"{where}: {path} cannot be read: {error.strerror}\n  {advice}") from None
    except UnicodeDecodeError:
        raise ReportgenError(f"{where}: {path} is not UTF-8 text\n  Save it as Markdown, in UTF-8.") from None
    if len(text) > limits.TEXT_CHARACTERS:
        problem = f"is longer than the limit of {limits.TEXT_CHARACTERS:,} characters"
        raise ReportgenError(f"{where}: {path} {problem}\n  Shorten it, and link to the rest.")
    if not text.strip():
        raise ReportgenError(f"{where}: {path} is empty\n  Write its text, or remove the section.")
    return text


def own_section(results: Evaluation, section: OwnSection, number: int) -> Section:
    text = section.text
    if section.file:
        text = next((stored.text for stored in results.texts if stored.file == section.file), None)
    if text is None or prose.nesting(text) > limits.TEXT_NESTING:
        raise ReportgenError(f"the results are damaged: they lack a sound text for the section {section.title!r}")
    return Section(f"text-{number}", section.title, [Prose(text)])


def with_own_sections(names: Sequence[str], configured: Sequence[str | OwnSection]) -> list[str | OwnSection]:
    """`names`, and each of the user's sections after the last of them that comes before it in the config."""
    merged: list[str | OwnSection] = list(names)
    position = 0
    for section in configured:
        if isinstance(section, OwnSection):
            merged.insert(position, section)
            position += 1
        elif section in names:
            position = merged.index(section) + 1
    return merged


# Puts sections together into a report.


_BELOW_SECTION, _DEEPEST_LEVEL = 3, 6


def assemble(view: View) -> Report:
    built = _build_sections(view, sections.known() if view.sections is None else view.sections)
    for section in built:
        _set_levels(section.blocks, _BELOW_SECTION)
    return Report(
        title=view.config.title,
        description=view.config.description,
        scope=scope(view),
        logo=view.results.logo,
        accent=view.config.report.accent,
        sections=built,
        figures=_name_figures(built),
        prints_folds=view.config.report.print == "all",
    )


def _build_sections(view: View, names: Iterable[str | OwnSection]) -> list[Section]:
    known = sections.known()
    chosen = dict.fromkeys(names)
    built = []
    if view.results.verdict and "summary" not in chosen:
        built.append(Section("summary", gettext("Verdict"), [checks.banner(view)]))
    own_numbers = count(1)
    for name in chosen:
        if isinstance(name, OwnSection):
            built.append(own_section(view.results, name, next(own_numbers)))
        # Results that a later release stored may name a section that this one lacks.
        elif name in known and (blocks := without_empty(known[name].build(view))):
            built.append(Section(name, gettext(known[name].title), blocks))
    return built


def _name_figures(built: list[Section]) -> list[Figure]:
    figures, names = [], []
    for section in built:
        for block in walk(section.blocks):
            if isinstance(block, Figure):
                figures.append(block)
                kind = block.topic if block.topic == section.name else f"{section.name}-{block.topic}"
                names.append(file_stem(kind, [block.dataset, *block.about] if block.dataset else block.about))
    # Names repeat only if a section leaves something out of `about`.
    for figure, name in zip(figures, made_distinct(names, "{name}-{number}"), strict=True):
        figure.name = name
    return figures


def _set_levels(blocks: Sequence[Block], level: int) -> None:
    """So that no heading is more than one level below the one before it."""
    heading = None
    for block in blocks:
        if isinstance(block, Heading):
            heading = block
            block.level = min(level, _DEEPEST_LEVEL)
        elif isinstance(block, Fold):
            is_under_heading = heading is not None and heading.dataset == block.dataset
            block.level = min(level + 1 if is_under_heading else level, _DEEPEST_LEVEL)
            _set_levels(block.blocks, block.level + 1)
        elif isinstance(block, Grid):
            _set_levels(block.blocks, level + 1 if heading else level)
