"""Check a document against the schema and report all that is wrong with it at once."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from reportgen.config import coherence, long_format
from reportgen.config.choices import open_choices
from reportgen.config.document import Document, Problem
from reportgen.config.fields import OWN_METRICS, ReportNames
from reportgen.config.headline import headline_problems
from reportgen.config.idle_keys import idle_key_problems
from reportgen.config.key_paths import shorthand_at
from reportgen.config.mistakes import explain
from reportgen.config.schema import Config
from reportgen.config.variables import expand_variables
from reportgen.errors import ReportgenError
from reportgen.words.text import nearest, one_of, quote

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_MOST_PROBLEMS = 50


@dataclass(frozen=True)
class Loaded:
    config: Config
    document: Document
    is_stored: bool = False  # with results, so what later releases came to refuse must still be computed again

    def path(self, relative: str) -> Path:
        return self.document.folder / os.path.expanduser(relative)  # noqa: PTH111  (Path's raises on "~$book.xlsx")


def load(
    source: ConfigSource,
    settings: Sequence[str] = (),
    frames: Iterable[str] = (),
    *,
    report_names: ReportNames | None = None,
) -> Loaded:
    """`frames` names the datasets that the caller supplies as DataFrames.

    Without `report_names`, the names of formats and sections are not checked.
    """
    if isinstance(source, Mapping):
        document = Document.of_mapping(source, Path())
    elif isinstance(source, (str, os.PathLike)):
        document = Document.of_file(Path(source))
    else:
        raise ReportgenError(f"the config must be a path or a mapping, not a {type(source).__name__}")
    if not isinstance(document.tree, dict):
        raise ReportgenError(f"{document.name}: a config is a mapping with the keys label, datasets and models")
    for setting in settings:
        document.set(setting, shorthand_at)
    if undecided := list(open_choices(document.tree)):
        raise ReportgenError(_report(document, undecided))
    frames = list(frames)
    problems = [*document.problems, *_place_frames(document.tree, frames), *expand_variables(document.tree)]
    validated = _validate(document.tree, report_names)
    problems += validated.problems
    problems += coherence.problems(validated.config, validated.broken_keys, set(frames))
    if problems:
        raise ReportgenError(_report(document, problems))
    loaded = Loaded(validated.config, document)
    refuse_idle_keys(loaded)
    return loaded


def refuse_idle_keys(loaded: Loaded, classes: list[str] | None = None) -> None:
    """Of a config that is otherwise sound, and again once the data has shown its models and its `classes`."""
    written = config = loaded.config
    if config.models_from:
        config = long_format.with_models(config, config.models_from.names or [long_format.ANY_MODEL])
    problems = [(long_format.as_written(path, written), text) for path, text in idle_key_problems(config, classes)]
    if problems and not loaded.is_stored:
        raise ReportgenError(_report(loaded.document, problems))


def with_report_settings(config: Config, folder: Path, settings: Sequence[str], report_names: ReportNames) -> Loaded:
    """A stored config, changed only in how its results are shown."""
    tree = config.model_dump(mode="json", by_alias=True, include={"report", OWN_METRICS}, exclude_defaults=True)
    document = Document("results.json", folder, tree)
    for setting in settings:
        key = setting.partition("=")[0]
        if key.partition(".")[0] != "report":
            raise ReportgenError(
                f"--set {quote(key)}: `render` takes only keys under `report`, as in report.digits=2\n"
                "  Any other needs a new `run`."
            )
        document.set(setting, shorthand_at)
    validated = _validate(document.tree, report_names)
    changed = config.model_copy(update={"report": validated.config.report})
    if problems := [*document.problems, *validated.problems, *headline_problems(changed)]:
        raise ReportgenError(_report(document, problems))
    return Loaded(changed, document)


def with_models(loaded: Loaded, names: list[str]) -> Loaded:
    """With the models that `models_from` found in the data, and checked by the rules that had to wait for them."""
    config = loaded.config
    if problems := coherence.problems_with_models(config, names, broken=set(), frames=set(config.datasets)):
        raise ReportgenError(_report(loaded.document, problems))
    return replace(loaded, config=long_format.with_models(config, names))


def _report(document: Document, problems: list[Problem]) -> str:
    def line_of(problem: Problem) -> int:
        line = document.place(*problem[0]).rpartition(":")[2]
        return int(line) if line.isdecimal() else 0

    lines = []
    for path, message in sorted(dict.fromkeys(problems), key=line_of):
        place = document.place(*path)
        dotted = ".".join(str(key)[:60] for key in path)
        lines.append(f"{place}: {dotted}: {message}" if dotted else f"{place}: {message}")
    if len(lines) > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"and {len(lines) - _MOST_PROBLEMS:,} more problems"]
    return "\n".join(lines)


class _Validated(NamedTuple):
    config: Config  # without the broken keys, so that the rules between the others can still be checked
    broken_keys: set[str]  # of the top level
    problems: list[Problem]


def _validate(tree: dict[str, Any], report_names: ReportNames | None) -> _Validated:
    own_metrics = tree.get(OWN_METRICS)
    named = {OWN_METRICS: list(map(str, own_metrics)) if isinstance(own_metrics, dict) else []}
    try:
        return _Validated(Config.model_validate(tree, context={**(report_names or {}), **named}), set(), [])
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    problems = explain(errors[: _MOST_PROBLEMS * 4], tree)
    broken = {str(error["loc"][0]) for error in errors}
    sound = {key: value for key, value in tree.items() if str(key) not in broken}
    # A misspelt key must not be reported a second time, as the right key missing.
    for key in list(broken)[:_MOST_PROBLEMS]:
        if meant := nearest(key, Config.model_fields):
            broken.add(meant)
    return _Validated(Config.model_validate(sound, context=named), broken, problems)


def _place_frames(tree: dict[str, Any], frames: list[str]) -> list[Problem]:
    """A dataset that is supplied as a DataFrame needs no settings, and no `datasets` key if all are."""
    if frames and not tree.get("datasets"):
        tree["datasets"] = {name: {} for name in frames}
    datasets = tree.get("datasets")
    if not isinstance(datasets, dict):
        return []
    problems: list[Problem] = []
    for name in frames:
        if name not in datasets:
            message = f"`data` names {quote(str(name))}, which is not here.{one_of(str(name), datasets)}"
            problems.append((("datasets",), message))
        elif datasets[name] is None:
            datasets[name] = {}
    return problems
