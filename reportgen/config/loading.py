"""Checks a document against the schema, and reports all that is wrong with it at once."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from reportgen.config import inheritance, periods, rules, variables
from reportgen.config.fields import OWN_METRICS, TYPED_METRICS, ReportNames
from reportgen.config.metric_rules import headline_problems, unknown_names
from reportgen.config.schema import Config, settings_at
from reportgen.config.yaml import Document, Inapplicable, KeyPath, Problem, open_choices
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, did_you_mean, nearest, number_text, one_of, quote, quoted
from reportgen.metrics.catalog import SYNONYM_TITLES

# By pydantic's type of error.
_EXPECTED = {
    "float_parsing": "a number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "int_parsing": "a whole number",
    "int_type": "a whole number",
    "int_from_float": "a whole number",
    "bool_parsing": "true or false",
    "bool_type": "true or false",
    "string_pattern_mismatch": 'a colour such as "#0b6e4f"',
    "dict_type": "a mapping of names to values",
    "model_type": "a mapping of keys to values",
}
# By key, what to write instead of a list.
_INSTEAD_OF_A_LIST = {
    "path": "For several files, name their folder or a pattern such as data/*.csv",
    "scores": 'Name one column, map each class to its column, or give a pattern such as "p_{class}"',
    "class_map": "Map each value to its class, or name a JSON file",
}

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

_RESTYLED = ("title", "description", "report")  # the keys that change no number
_MOST_PROBLEMS = 50


@dataclass(frozen=True)
class Loaded:
    """A checked config, with the document that knows where each key was written."""

    config: Config
    document: Document
    is_stored: bool = False  # with results, so what later releases came to refuse must still be computed again
    portfolio: tuple[str, ...] = ()  # the names of the audits that it runs with

    @property
    def name(self) -> str | None:
        """The audit's name. A config that is no file has one only if it says so."""
        return self.config.name or self.document.stem

    def path(self, relative: str) -> Path:
        """A path of the config, resolved from the config's folder."""
        return self.document.folder / os.path.expanduser(relative)  # noqa: PTH111  (Path's raises on "~$book.xlsx")


class _Validated(NamedTuple):
    config: Config  # without the broken keys, so that the rules between the others can still be checked
    broken_keys: set[str]  # of the top level
    problems: list[Problem]


def load(
    source: ConfigSource,
    settings: Sequence[str] = (),
    frames: Iterable[str] = (),
    *,
    period: str | None = None,
    report_names: ReportNames | None = None,
    finding_codes: Sequence[str] = (),
) -> Loaded:
    """Reads a config, applies the `--set` settings and checks it. Raises ReportgenError with all its problems.

    `frames` names the datasets that the caller supplies as DataFrames. Without `report_names`, the names of formats
    and sections are not checked. `finding_codes` are those that `accept` may name. `period` replaces
    `history.period`.
    """
    document = read_document(source, settings)
    if undecided := list(open_choices(document.tree)):
        raise ReportgenError(_problem_text(document, undecided))
    frames = list(frames)
    problems = [*document.problems, *_place_frames(document.tree, frames)]
    if period is not None:
        _set_period(document, period)
    validated = _validate_for_period(document.tree, report_names)
    problems += validated.problems
    config, between_keys = _checked(
        validated.config, document, lambda config: rules.problems(config, validated.broken_keys, set(frames))
    )
    problems += between_keys
    for code in validated.config.accept:
        problems += unknown_names(("accept", code), "finding", [code], finding_codes)
    if problems:
        raise ReportgenError(_problem_text(document, problems))
    loaded = Loaded(config, document)
    refuse_idle_keys(loaded)
    return loaded


def read_document(source: ConfigSource, settings: Sequence[str] = ()) -> Document:
    """A config with the keys that it inherits and its `--set` settings, before it is checked."""
    if isinstance(source, Mapping):
        document = Document.of_mapping(source, Path())
    elif isinstance(source, (str, os.PathLike)):
        document = Document.of_file(Path(source))
    else:
        raise ReportgenError(f"the config must be a path or a mapping, not a {type(source).__name__}")
    if not isinstance(document.tree, dict):
        raise ReportgenError(f"{document.name}: a config is a mapping with the keys label, datasets and models")
    of_parent = [setting for setting in settings if setting.startswith(f"{inheritance.EXTENDS}=")]
    for setting in of_parent:
        document.set(setting)
    if parents := inheritance.read_parents(document):
        for file in (document, *parents):  # now, while each key is still where it was written
            if file.problems:
                raise ReportgenError(_problem_text(file, file.problems))
        inheritance.inherit(document, parents)
    for setting in settings:
        if setting not in of_parent:
            document.set(setting)
    return document


def refuse_idle_keys(loaded: Loaded, classes: list[str] | None = None) -> None:
    """Refuses keys without effect. It is called again once the data has shown its models and its `classes`.

    An inherited key is let be, since it may be meant for other audits.
    """
    written = config = loaded.config
    if config.models_from:
        config = rules.with_models(config, config.models_from.names or [rules.ANY_MODEL])
    problems = [(rules.as_written(path, written), text) for path, text in rules.idle_key_problems(config, classes)]
    problems = [problem for problem in problems if not loaded.document.is_inherited(*problem[0])]
    if problems and not loaded.is_stored:
        raise ReportgenError(_problem_text(loaded.document, problems))


def with_report_settings(config: Config, folder: Path, settings: Sequence[str], report_names: ReportNames) -> Loaded:
    """A stored config, changed only in how its results are shown."""
    tree = config.model_dump(mode="json", by_alias=True, include={*_RESTYLED, OWN_METRICS}, exclude_defaults=True)
    document = Document("results.json", folder, tree)
    for setting in settings:
        key = setting.partition("=")[0]
        if key.partition(".")[0] not in _RESTYLED:
            raise ReportgenError(
                f"--set {quote(key)}: `render` takes only keys under `report`, as in report.digits=2, and `title` and"
                " `description`.\n"
                "  Any other needs a new `run`."
            )
        document.set(setting)
    validated = _validate(document.tree, report_names, of_period=None)
    changed = config.model_copy(update={key: getattr(validated.config, key) for key in _RESTYLED})
    if problems := [*document.problems, *validated.problems, *headline_problems(changed)]:
        raise ReportgenError(_problem_text(document, problems))
    return Loaded(changed, document)


def with_models(loaded: Loaded, names: list[str]) -> Loaded:
    """Adds the models that `models_from` found in the data, and applies the rules that had to wait for them."""
    config, problems = _checked(
        loaded.config,
        loaded.document,
        lambda config: rules.problems_with_models(config, names, broken=set(), frames=set(config.datasets)),
    )
    if problems:
        raise ReportgenError(_problem_text(loaded.document, problems))
    return replace(loaded, config=rules.with_models(config, names))


def _checked(
    config: Config, document: Document, find: Callable[[Config], list[Problem]]
) -> tuple[Config, list[Problem]]:
    """The config without the inherited keys that are meant for other kinds of audit, and the problems that remain."""
    problems = find(config)
    keys = [str(path[0]) for path, text in problems if isinstance(text, Inapplicable) and document.is_inherited(*path)]
    if not keys:
        return config, problems
    config = config.model_copy(update={key: Config.model_fields[key].get_default() for key in keys})
    return config, find(config)


def _problem_text(document: Document, problems: list[Problem]) -> str:
    def line_of(problem: Problem) -> tuple[str, int]:
        file, _, line = document.place(*problem[0]).rpartition(":")
        return (file, int(line)) if line.isdecimal() else ("", 0)

    lines = []
    for path, message in sorted(dict.fromkeys(problems), key=line_of):
        place = document.place(*path)
        dotted = ".".join(str(key)[:60] for key in path)
        message += _inherited_keys_text(document, path, message)
        lines.append(f"{place}: {dotted}: {message}" if dotted else f"{place}: {message}")
    if len(lines) > _MOST_PROBLEMS:
        lines[_MOST_PROBLEMS:] = [f"and {len(lines) - _MOST_PROBLEMS:,} more problems"]
    return "\n".join(lines)


def _inherited_keys_text(document: Document, path: KeyPath, message: str) -> str:
    """Where the keys that a problem names come from, if the file at fault does not hold them itself."""
    text = ""
    for key in dict.fromkeys(re.findall(r"`(\w+)`", message)):
        for other in ((*path, key), (*path[:-1], key)):
            if other in document.places and document.is_inherited(*other) and not document.is_inherited(*path):
                text += f"\n  `{key}` is inherited from {document.place(*other)}. `{key}: null` removes it."
                break
    return text


def _place_frames(tree: dict[str, Any], frames: list[str]) -> list[Problem]:
    """Gives each dataset that is supplied as a DataFrame an entry in `tree`, since it needs no settings."""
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


def _set_period(document: Document, period: str) -> None:
    history = document.tree.get("history")
    if history is None:
        raise ReportgenError(f"{document.name}: a period needs `history`, such as {{path: history/, every: week}}")
    keys = history if isinstance(history, dict) else {"path": history}
    document.tree["history"] = keys | {"period": variables.escaped(period)}
    document.places["history", "period"] = "--period"


def _validate_for_period(tree: dict[str, Any], report_names: ReportNames | None) -> _Validated:
    """Validates once to learn the period, and again with the period's own variables."""
    draft = _validate(tree, report_names, of_period={})
    config, history = draft.config, draft.config.history
    if of_history := [problem for problem in draft.problems if problem[0][:1] == ("history",)]:
        # Without a period, every value that names its variables would be at fault too.
        return _Validated(config, set(Config.model_fields), of_history)
    if history is None or history.every is None:
        return _validate(tree, report_names, {"period": config.period}) if config.period else draft
    today = periods.today(history.timezone)
    wait = max(map(config.days_to_mature, config.labelled_datasets), default=0)
    try:
        period = periods.period_of_run(history.period, history.every, today, wait)
    except ValueError as error:
        return _Validated(config, set(Config.model_fields), [(("history", "period"), str(error))])
    of_period = {"period": period.name, "period_start": str(period.start), "period_end": str(period.end)}
    validated = _validate(tree | {"history": tree["history"] | {"period": period.name}}, report_names, of_period)
    return validated._replace(config=_without_young_labels(validated.config, today))


def _without_young_labels(config: Config, day: date) -> Config:
    """A dataset whose labels are not mature on `day` has none. Results store it so, and thus still verify later."""
    datasets = dict(config.datasets)
    for name in config.labelled_datasets:
        if config.follows_period(name) and (config.mature_from(name) or day) > day:
            datasets[name] = datasets[name].model_copy(update={"labelled": False})
    return config.model_copy(update={"datasets": datasets})


def _validate(
    tree: dict[str, Any], report_names: ReportNames | None, of_period: Mapping[str, str] | None
) -> _Validated:
    """Expands the variables, unless `of_period` is None as for a stored config, and applies the schema."""
    tree, problems = (tree, []) if of_period is None else variables.expanded(tree, of_period)
    own_metrics = tree.get(OWN_METRICS)
    named = {OWN_METRICS: list(map(str, own_metrics)) if isinstance(own_metrics, dict) else []}
    typed: dict[str, str] = {}
    try:
        config = Config.model_validate(tree, context={**(report_names or {}), **named, TYPED_METRICS: typed})
        return _Validated(_with_metric_titles(config, typed), set(), problems)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    unexpanded = {path for path, _ in problems}
    for error in errors[: _MOST_PROBLEMS * 4]:
        if (path := _path_in(tree, error["loc"])) not in unexpanded:
            problems.append((path, _message(error, path)))
    broken = {str(error["loc"][0]) for error in errors}
    sound = {key: value for key, value in tree.items() if str(key) not in broken}
    # A misspelt key must not be reported a second time, as the right key missing.
    for key in list(broken)[:_MOST_PROBLEMS]:
        if meant := nearest(key, Config.model_fields):
            broken.add(meant)
    return _Validated(Config.model_validate(sound, context=named), broken, problems)


def _with_metric_titles(config: Config, typed: dict[str, str]) -> Config:
    """Keeps the synonyms by which the config calls its metrics, since validation leaves only their own names."""
    titles = {name: SYNONYM_TITLES[spelling] for name, spelling in typed.items() if spelling in SYNONYM_TITLES}
    report = config.report.model_copy(update={"metric_titles": titles | config.report.metric_titles})
    return config.model_copy(update={"report": report})


def _path_in(tree: Any, location: KeyPath) -> KeyPath:
    """The part of an error's location that the user wrote, without the steps that shorthands and unions add."""
    path: list[str | int] = []
    for key in location:
        is_key = isinstance(tree, dict) and key in tree
        is_position = isinstance(tree, list) and isinstance(key, int)
        if is_key or is_position:
            path.append(key)
            tree = tree[key]
    return tuple(path)


def _message(error: ErrorDetails, path: KeyPath) -> str:
    """One of pydantic's errors in the user's terms."""
    kind, given, context = error["type"], error["input"], error.get("ctx", {})
    not_this = _instead(given)
    if kind == "extra_forbidden":
        return _unknown_key(path)
    if kind == "string_type":
        return _not_text(error, path)
    if kind == "missing":
        return f"the key {quote(str(error['loc'][-1]))} is required"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return f"must be {context['expected']}{not_this}.{did_you_mean(str(given)[:99], choices)}"
    if kind == "too_short":
        return "lists nothing; give a value or remove the key"
    if kind == "too_long":
        return f"has {context['actual_length'] or 'more'} items; the limit is {context['max_length']:,}"
    if kind in _EXPECTED:
        return f"must be {_EXPECTED[kind]}{not_this}"
    if kind == "greater_than_equal":
        return f"must be greater than or equal to {number_text(context['ge'])}{not_this}"
    if kind == "less_than_equal":
        return f"must be less than or equal to {number_text(context['le'])}{not_this}"
    return error["msg"] + not_this


def _instead(given: Any) -> str:
    if isinstance(given, dict):
        keys = quoted([str(key) for key in given], 4)
        return f", not a mapping of {keys}" if given else ", not an empty mapping"
    if isinstance(given, list):
        return f", not a list of {counted(len(given), 'item')}"
    return f", not {quote(str(given))}" if isinstance(given, (str, int, float)) else ""


def _unknown_key(path: KeyPath) -> str:
    key, settings = str(path[-1]), settings_at(path[:-1])
    if key.isdecimal():  # between braces, YAML splits "0,5" at the comma
        return "unknown key. Write decimals with a point. Only a list that the config has takes an item's number."
    known = [field.alias or name for name, field in settings.model_fields.items()] if settings else []
    return f"unknown key.{one_of(key, known)}"


def _not_text(error: ErrorDetails, path: KeyPath) -> str:
    given = error["input"]
    if given is None:
        return "it is empty; give a value or remove it"
    if not isinstance(given, (dict, list)):  # only a config from Python holds other types
        return f"must be text, not the {type(given).__name__} {quote(str(given))}"
    # The schema put the value in a list, which shows that the key takes one.
    takes_a_list = isinstance(error["loc"][-1], int) and not isinstance(path[-1], int)
    message = f"must be {'a value or a list of values' if takes_a_list else 'a single value'}{_instead(given)}"
    if isinstance(given, list) and path[-1] in _INSTEAD_OF_A_LIST:
        return f"{message}. {_INSTEAD_OF_A_LIST[str(path[-1])]}"
    if isinstance(given, list) and len(given) == 1:
        return f"{message}. Remove the brackets, or put quotes around the text if they are part of it"
    if isinstance(given, dict) and all(value is None for value in given.values()):
        return f"{message}. If the braces are part of the text, put quotes around it"
    return message
