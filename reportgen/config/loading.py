"""Checks a document against the schema, and reports all that is wrong with it at once."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from reportgen.config import inheritance, rules, schedule, variables
from reportgen.config.fields import OWN_METRICS, TYPED_METRICS, ReportNames, Settings
from reportgen.config.metric_rules import headline_problems, unknown_names
from reportgen.config.schema import Config
from reportgen.config.yaml import Document, Inapplicable, KeyPath, Problem, open_choices
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, did_you_mean, nearest, number_text, one_of, quote, quoted
from reportgen.metrics.catalog import SYNONYM_TITLES

# The keys of these mappings are the user's own names.
_BY_NAME = ("datasets", "models", "metrics", "files", "subject_to", "where", "params")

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
        document.set(setting, _shorthand_at)
    if parents := inheritance.read_parents(document):
        for file in (document, *parents):  # now, while each key is still where it was written
            if file.problems:
                raise ReportgenError(_problem_text(file, file.problems))
        inheritance.inherit(document, parents)
    for setting in settings:
        if setting not in of_parent:
            document.set(setting, _shorthand_at)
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
        document.set(setting, _shorthand_at)
    validated = _validate(document.tree, report_names)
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


def _shorthand_at(path: KeyPath) -> str | None:
    """The key that a lone value stands for there."""
    settings = _settings_at(path)
    return settings.shorthand if settings else None


def _settings_at(path: KeyPath) -> type[Settings] | None:
    """The class of the mapping at a path. Steps that are no key, such as positions in a list, are passed over."""
    settings: type[Settings] | None = Config
    steps = iter(path)
    for key in steps:
        if settings and isinstance(key, str) and key in settings.model_fields:
            settings = _settings_in(settings.model_fields[key].annotation)
            if key in _BY_NAME:
                next(steps, None)
    return settings


def _settings_in(annotation: Any) -> type[Settings] | None:
    """The settings class within a type annotation: `Check` in `list[Check] | None`."""
    if isinstance(annotation, type) and issubclass(annotation, Settings):
        return annotation
    for argument in get_args(annotation):
        if settings := _settings_in(argument):
            return settings
    return None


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
    """Expands the variables and validates: once to learn the period, and again with the period's own variables."""
    draft = _validate_expanded(tree, {}, report_names)
    history = draft.config.history
    if of_history := [problem for problem in draft.problems if problem[0][:1] == ("history",)]:
        # Without a period, every value that names its variables would be at fault too.
        return draft._replace(problems=of_history, broken_keys=set(Config.model_fields))
    if history is None or history.every is None:
        return _validate_expanded(tree, {"period": draft.config.period}, report_names) if draft.config.period else draft
    today = schedule.today(history.timezone)
    try:
        period = schedule.period_of_run(draft.config, history.every, today)
    except ValueError as error:
        return draft._replace(problems=[(("history", "period"), str(error))], broken_keys=set(Config.model_fields))
    named = tree | {"history": tree["history"] | {"period": period.name}}
    validated = _validate_expanded(named, schedule.variables_of(period), report_names)
    return validated._replace(config=schedule.without_young_labels(validated.config, today))


def _validate_expanded(
    tree: dict[str, Any], of_period: Mapping[str, str], report_names: ReportNames | None
) -> _Validated:
    expanded, problems = variables.expanded(tree, of_period)
    validated = _validate(expanded, report_names)
    unexpanded = {path for path, _ in problems}
    return validated._replace(problems=problems + [one for one in validated.problems if one[0] not in unexpanded])


def _validate(tree: dict[str, Any], report_names: ReportNames | None) -> _Validated:
    own_metrics = tree.get(OWN_METRICS)
    named = {OWN_METRICS: list(map(str, own_metrics)) if isinstance(own_metrics, dict) else []}
    typed: dict[str, str] = {}
    try:
        config = Config.model_validate(tree, context={**(report_names or {}), **named, TYPED_METRICS: typed})
        return _Validated(_with_metric_titles(config, typed), set(), [])
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    problems = _explain(errors[: _MOST_PROBLEMS * 4], tree)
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


def _explain(errors: list[ErrorDetails], tree: Any) -> list[Problem]:
    """Puts pydantic's errors in the user's terms.

    A key that takes a value or a mapping fails in both ways. Only one of them is what the user meant.
    """
    problems = []
    for error in errors:
        path = _path_in(tree, error["loc"])
        if _is_of_scores(error["loc"]) and error["type"] in ("string_type", "dict_type", "value_error"):
            if message := _scores_message(error):
                problems.append((path, message))
        elif _is_of_class_map(error):
            if not isinstance(error["input"], (dict, str)):  # else it is right in the other of its two forms
                problems.append((path, f"must map values to classes, or name a JSON file{_instead(error['input'])}"))
        elif error["type"] == "string_type":
            problems.append((path, _not_text(error, path)))
        else:
            problems.append((path, _message(error)))
    return problems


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


def _is_of_scores(location: KeyPath) -> bool:
    """Whether the error is about `scores`. The last step is pydantic's name for one of its two forms."""
    of_a_model = len(location) == 4 and location[0] == "models"
    return (of_a_model or (len(location) == 3 and location[0] == "models_from")) and location[-2] == "scores"


def _scores_message(error: ErrorDetails) -> str | None:
    given = error["input"]
    if error["type"] == "value_error":
        return _message(error)
    if isinstance(given, (dict, str)):  # the right shape, so another error says what is wrong within it
        return None
    return f'must name a column or one for each class, or be a pattern such as "p_{{class}}"{_instead(given)}'


def _message(error: ErrorDetails) -> str:
    kind, given, context = error["type"], error["input"], error.get("ctx", {})
    not_this = _instead(given)
    if kind == "extra_forbidden":
        return _unknown_key(error["loc"])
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


def _unknown_key(location: KeyPath) -> str:
    key = str(location[-1])
    if key.isdecimal():  # between braces, YAML splits "0,5" at the comma
        return "unknown key. Write decimals with a point. Only a list that the config has takes an item's number."
    settings = _settings_at(location[:-1])
    known = [field.alias or name for name, field in settings.model_fields.items()] if settings else []
    return f"unknown key.{one_of(key, known)}"


def _is_of_class_map(error: ErrorDetails) -> bool:
    return len(error["loc"]) == 2 and error["loc"][0] == "class_map" and error["type"] in ("string_type", "dict_type")


def _not_text(error: ErrorDetails, path: KeyPath) -> str:
    given = error["input"]
    if given is None:
        return "it is empty; give a value or remove it"
    if not isinstance(given, (dict, list)):  # only a config from Python holds other types
        return f"must be text, not the {type(given).__name__} {quote(str(given))}"
    # The schema put the value in a list, which shows that the key takes one.
    takes_a_list = isinstance(error["loc"][-1], int) and not isinstance(path[-1], int)
    message = f"must be {'a value or a list of values' if takes_a_list else 'a single value'}{_instead(given)}"
    if isinstance(given, list) and path[-1] == "path":
        return f"{message}. For several files, name their folder or a pattern such as data/*.csv"
    if isinstance(given, list) and len(given) == 1:
        return f"{message}. Remove the brackets, or put quotes around the text if they are part of it"
    if isinstance(given, dict) and all(value is None for value in given.values()):
        return f"{message}. If the braces are part of the text, put quotes around it"
    return message
