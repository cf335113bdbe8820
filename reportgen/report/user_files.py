"""Reads and checks, before any data, the files that a config names for its report: logo, texts and templates."""

import base64
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from jinja2 import Environment, TemplateNotFound, nodes

from reportgen import limits
from reportgen.config.fields import IMPACT_RATIO, OwnSection, as_name
from reportgen.config.loading import Loaded
from reportgen.config.schema import Config
from reportgen.config.yaml import read_limited
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, did_you_mean, listing, one_of, quote, quoted
from reportgen.metrics import catalog
from reportgen.report import documents, prose
from reportgen.report.formats import pdf
from reportgen.report.names import FIGURES, METRIC_KEYWORDS, SELECTORS, TABLES, VARIABLES
from reportgen.report.plots.style import read_style_sheet
from reportgen.report.sections import SECTIONS
from reportgen.report.templating import Templates, located, template_path
from reportgen.results.records import TextFile

_OF_A_PART = (*SELECTORS, "caption", "optional")
_KEYWORDS = {"metric": METRIC_KEYWORDS, "table": _OF_A_PART, "figure": _OF_A_PART, "section": ()}
_NAMES = {"table": list(TABLES), "figure": list(FIGURES), "section": list(SECTIONS)}
_OF_A_REPORT = dict.fromkeys(("inline_svg", "tint"), str)  # filters that a template needs to compile
_JINJAS_OWN = ("loop", "self", "super", "caller", "varargs", "kwargs")

_SHOWN_BY_BROWSERS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "ICO")  # whatever the file's ending says
_SVG = "{http://www.w3.org/2000/svg}"
_LINKS = ("href", "{http://www.w3.org/1999/xlink}href")

Key = tuple[str | int, ...]  # under `report`
Problem = tuple[int, str]  # with its line


def read_logo(loaded: Loaded) -> str | None:
    """The logo as a data URI. One that a browser or the PDF would leave blank is refused."""
    if not loaded.config.report.logo:
        return None
    path = loaded.path(loaded.config.report.logo)
    try:
        if path.stat().st_size > limits.LOGO_BYTES:
            raise ReportgenError(f"{path}: report.logo is larger than the limit of {limits.LOGO_BYTES:,} bytes")
        content = path.read_bytes()
    except OSError as error:
        raise ReportgenError(f"{path}: report.logo cannot be read: {error.strerror}") from None
    media_type = _type_of_svg(content) or _type_of_bitmap(content)
    if media_type is None:
        raise ReportgenError(
            f"{path}: report.logo must be a PNG, JPEG or SVG file that is whole and links to no other picture\n"
            "  Export it again, as a PNG or a plain SVG."
        )
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _type_of_svg(content: bytes) -> str | None:
    try:
        root = ElementTree.fromstring(content)
    except (ElementTree.ParseError, LookupError, ValueError):
        return None
    pictures = [*root.iter(f"{_SVG}image"), *root.iter(f"{_SVG}use")]
    holds_all = all(one.get(link, "#").strip().startswith(("#", "data:")) for one in pictures for link in _LINKS)
    return "image/svg+xml" if root.tag == f"{_SVG}svg" and holds_all else None


def _type_of_bitmap(content: bytes) -> str | None:
    from PIL import Image, ImageFile

    is_lenient = ImageFile.LOAD_TRUNCATED_IMAGES  # importing WeasyPrint sets it
    ImageFile.LOAD_TRUNCATED_IMAGES = False
    try:
        with Image.open(io.BytesIO(content), formats=_SHOWN_BY_BROWSERS) as image:
            image.load()
            return "image/jpeg" if image.format == "MPO" else Image.MIME[str(image.format)]
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError):
        return None
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = is_lenient


def read_texts(loaded: Loaded, stored: Sequence[TextFile] = ()) -> list[TextFile]:
    """The files of the config's sections, its templates and its figures' style sheet.

    Of those among `stored`, only templates are read again, so that one can be edited without a new run.
    """
    texts = {text.file: text.text for text in stored}
    for index, section in enumerate(loaded.config.report.sections or ()):
        if not isinstance(section, OwnSection):
            continue
        where = _place(loaded, "sections", index, "file" if section.file else "text")
        if section.file and section.file not in texts:
            texts[section.file] = read_text(loaded.path(section.file), where)
        if prose.nesting(texts[section.file] if section.file else section.text or "") > limits.TEXT_NESTING:
            raise ReportgenError(
                f"{where}: its lists, quotes or emphasis are nested deeper than the limit of {limits.TEXT_NESTING}"
            )
    for key, file in named_templates(loaded.config):
        path = template_path(file, loaded.document.folder)
        if path.exists() or file not in texts:  # the stored copy serves where the results have left their config
            texts[file] = read_text(path, _place(loaded, *key))
    if sheet := loaded.config.report.figures.style:
        if sheet not in texts:
            texts[sheet] = read_text(loaded.path(sheet), _place(loaded, "figures", "style"))
        read_style_sheet(texts[sheet], sheet)
    return [TextFile(file=file, text=text) for file, text in texts.items()]


def named_templates(config: Config) -> Iterator[tuple[Key, str]]:
    """The key and the file of each document, and of each section that is a template."""
    for index, section in enumerate(config.report.sections or ()):
        if isinstance(section, OwnSection) and section.template:
            yield ("sections", index, "template"), section.template
    for index, file in enumerate(config.report.documents):
        yield ("documents", index), file


def read_text(path: Path, where: str) -> str:
    text = read_limited(path, limits.TEXT_CHARACTERS, f"{where}: {path}")
    if not text.strip():
        raise ReportgenError(f"{where}: {path} is empty\n  Write its text, or remove it from the config.")
    return text


def check_report(loaded: Loaded, texts: Sequence[TextFile], names: Sequence[str]) -> None:
    """Refuses a report in the formats `names` that could not be written, with each mistake under its file and line."""
    config, sources = loaded.config, {text.file: text.text for text in texts}
    templates, as_pdf = Templates.of(config, loaded.document.folder), "pdf" in names
    found = [f"{_place(loaded, 'documents', at)}: {why}" for at, why in documents.name_problems(config, as_pdf=as_pdf)]
    for key, file in named_templates(config):
        where, path = _place(loaded, *key), template_path(file, loaded.document.folder)
        if not file.endswith(documents.ENDING):
            found.append(f"{where}: the name of a template ends in .j2, as in {path.name}.j2")
            continue
        if "sections" in key and documents.syntax_of(file) in ("html", "latex"):
            found.append(f"{where}: a section is written in Markdown, for every format\n  List {file} in `documents`.")
        sandbox = templates.sandbox_for(file, documents.syntax_of(file), _OF_A_REPORT)
        try:
            sandbox.compile(sources[file], file, str(path))
            tree = sandbox.parse(sources[file])
            problems = [*_missing_files(tree, sandbox), *_unknown_variables(tree, sandbox), *_wrong_calls(tree, config)]
        except Exception as error:
            raise located(error, path) from None
        found += [f"{path}:{line}: {problem}" for line, problem in sorted(set(problems))]
    if found:
        raise ReportgenError("\n".join(found[:20]))
    if as_pdf or any(documents.is_pdf(file.removesuffix(documents.ENDING)) for file in config.report.documents):
        pdf.require_typesetter(config)


def _place(loaded: Loaded, *key: str | int) -> str:
    """The config's file and line of a key under `report`, and the key."""
    return f"{loaded.document.place('report', *key)}: report.{'.'.join(map(str, key))}"


def _missing_files(tree: nodes.Template, sandbox: Environment) -> Iterator[Problem]:
    node: Any
    for node in tree.find_all((nodes.Include, nodes.Extends, nodes.Import, nodes.FromImport)):
        if isinstance(name := _constant(node.template), str) and not getattr(node, "ignore_missing", False):
            try:
                sandbox.get_template(name)
            except TemplateNotFound:
                yield node.lineno, f"there is no template {quote(name)}. It must lie beside this one, and end in .j2"


def _unknown_variables(tree: nodes.Template, sandbox: Environment) -> Iterator[Problem]:
    if tree.find(nodes.Extends):  # its parent may set any
        return
    given = [*VARIABLES, *_NAMES, "results"]
    known = {*given, *sandbox.globals, *_JINJAS_OWN, *_own_names(tree)}
    guard: Any
    for guard in tree.find_all((nodes.Test, nodes.Filter)):
        if guard.name in ("defined", "undefined", "default", "d") and isinstance(guard.node, nodes.Name):
            known.add(guard.node.name)
    for node in tree.find_all(nodes.Name):
        if node.name not in known:
            yield node.lineno, f"{quote(node.name)} is undefined.{one_of(node.name, given)}"


def _own_names(tree: nodes.Template) -> set[str]:
    """The names that the template gives a value anywhere."""
    names = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
    names |= {macro.name for macro in tree.find_all(nodes.Macro)}
    names |= {imported.target for imported in tree.find_all(nodes.Import)}
    for imported in tree.find_all(nodes.FromImport):
        names |= {name if isinstance(name, str) else name[1] for name in imported.names}
    return names


def _wrong_calls(tree: nodes.Template, config: Config) -> Iterator[Problem]:
    # A template for several configs may ask, under a condition, for a model that this one lacks.
    conditional: set[int] = set()
    for branch in tree.find_all((nodes.If, nodes.CondExpr, nodes.For, nodes.Macro)):
        conditional.update(map(id, branch.find_all(nodes.Call)))
    helpers = _KEYWORDS.keys() - _own_names(tree)
    for call in tree.find_all(nodes.Call):
        if not (isinstance(call.node, nodes.Name) and call.node.name in helpers):
            continue
        kind = call.node.name
        name = _constant(call.args[0]) if call.args else None
        keywords = {keyword.key: _constant(keyword.value) for keyword in call.kwargs}
        problems = list(_wrong_words(kind, name, keywords, config))
        if id(call) not in conditional and not (problems or call.dyn_kwargs or "optional" in keywords):
            problems += _wrong_choices(kind, name, keywords, config)
        yield from ((call.lineno, problem) for problem in problems)


def _wrong_words(kind: str, name: Any, keywords: dict[str, Any], config: Config) -> Iterator[str]:
    own = [*config.metrics, IMPACT_RATIO] if config.fairness else list(config.metrics)
    if isinstance(name, str) and kind == "metric" and not (name in own or catalog.find(name)):
        known = [*own, *(metric.name for metric in catalog.listed((0.5, 2), (2,))), *catalog.SYNONYMS]
        yield f"there is no metric {quote(name)}.{one_of(name, known)}"
    elif isinstance(name, str) and kind != "metric" and name not in _NAMES[kind]:
        choices = listing(_NAMES[kind], len(_NAMES[kind]))
        yield f"there is no {kind} {quote(name)}.{did_you_mean(name, _NAMES[kind])}\n  Choose from: {choices}."
    for keyword in keywords.keys() - _KEYWORDS[kind]:
        yield f"`{kind}` takes no `{keyword}`. It takes: {listing(_KEYWORDS[kind], 20) or 'only a name'}."


def _wrong_choices(kind: str, name: Any, keywords: dict[str, Any], config: Config) -> Iterator[str]:
    known = {"dataset": list(config.datasets)}
    if config.models_from is None:  # or else the data names the models
        known["model"] = list(config.models)
    for keyword, names in known.items():
        if keywords.get(keyword) is not None and (value := str(as_name(keywords[keyword]))) not in Names(names):
            yield f"there is no {keyword} {quote(value)}. Choose from: {quoted(names, 20)}."
    if kind == "metric" and isinstance(name, str) and not keywords.keys() & {"model", "at", "dataset"}:
        alike = [model for model in config.models if config.gives_probabilities(model) and config.points_of(model)]
        if len(alike) > 1:
            yield f"{name} of several models would match. Say which, with\n  model: {quoted(config.models, 20)}"


def _constant(node: nodes.Node) -> Any:
    return node.value if isinstance(node, nodes.Const) else None
