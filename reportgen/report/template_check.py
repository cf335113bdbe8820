"""Finds the mistakes in a config's documents and section templates that show before any data is read."""

from collections.abc import Iterator, Sequence
from typing import Any

from jinja2 import Environment, TemplateNotFound, nodes

from reportgen.config.fields import IMPACT_RATIO, as_name
from reportgen.config.loading import Loaded
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, did_you_mean, listing, one_of, quote, quoted
from reportgen.metrics import catalog
from reportgen.report import documents
from reportgen.report.formats import pdf
from reportgen.report.names import FIGURES, SELECTORS, TABLES
from reportgen.report.prose import named_templates
from reportgen.report.sections import SECTIONS
from reportgen.report.templating import Templates, located
from reportgen.report.variables import METRIC_KEYWORDS, VARIABLES
from reportgen.results.records import TextFile

_OF_A_PART = (*SELECTORS, "caption", "optional")
_KEYWORDS = {"metric": METRIC_KEYWORDS, "table": _OF_A_PART, "figure": _OF_A_PART, "section": ()}
_NAMES = {"table": list(TABLES), "figure": list(FIGURES), "section": list(SECTIONS)}
_JINJAS_OWN = ("loop", "self", "super", "caller", "varargs", "kwargs")

Problem = tuple[int, str]  # with its line


def check_templates(loaded: Loaded, texts: Sequence[TextFile], templates: Templates, *, as_pdf: bool) -> None:
    """Raises ReportgenError with the mistakes that it finds, each under its file and line."""
    config, sources = loaded.config, {text.file: text.text for text in texts}
    found = []
    for index, problem in documents.name_problems(config, as_pdf=as_pdf):
        found.append(f"{loaded.document.place('report', 'documents', index)}: report.documents.{index}: {problem}")
    for key, file in named_templates(config):
        where, path = f"{loaded.document.place(*key)}: {'.'.join(map(str, key))}", templates.path_of(file)
        if not file.endswith(documents.ENDING):
            found.append(f"{where}: the name of a template ends in .j2, as in {path.name}.j2")
            continue
        if "sections" in key and documents.syntax_of(file) in ("html", "latex"):
            found.append(f"{where}: a section is written in Markdown, for every format\n  List {file} in `documents`.")
        sandbox = templates.sandbox_for(file, documents.syntax_of(file))
        try:
            sandbox.compile(sources[file], file, str(path))
            tree = sandbox.parse(sources[file])
            problems = [*_missing_files(tree, sandbox), *_unknown_variables(tree, sandbox), *_wrong_calls(tree, config)]
        except Exception as error:
            raise located(error, path) from None
        found += [f"{path}:{line}: {problem}" for line, problem in sorted(set(problems))]
    if found:
        raise ReportgenError("\n".join(found[:20]))
    if documents.needs_typesetter(config, as_pdf=as_pdf):
        pdf.require_typesetter(config)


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
