"""Reads a config with the files that it `extends`, checks it, and reports all that is wrong with it at once."""

import glob
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, get_origin
from zoneinfo import ZoneInfo

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from reportgen import limits
from reportgen.config import periods, rules, variables, yaml
from reportgen.config.fields import BUILT_IN_TEMPLATES, OWN_METRICS, TYPED_METRICS, ReportNames
from reportgen.config.metric_rules import headline_problems, unknown_names
from reportgen.config.schema import Config, settings_at, shorthand_at, type_at
from reportgen.config.yaml import MOST_PROBLEMS, Document, Inapplicable, KeyPath, Problem
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, did_you_mean, nearest, one_of, quote, quoted
from reportgen.metrics.catalog import SYNONYM_TITLES

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]
Problems = list[Problem]
# A config without its broken top-level keys, so that the rules between the others can be checked; those keys; and why.
_Validated = tuple[Config, set[str], Problems]

PATH_KEYS = ("path", "class_map", "documents", "templates", "logo", "style", "file", "template")
_RESTYLED = ("title", "description", "report")  # the keys that change no number
# By pydantic's type of error, or its first word.
_EXPECTED = {
    "float": "a number",
    "int": "a whole number",
    "bool": "true or false",
    "string_pattern_mismatch": 'a colour such as "#0b6e4f"',
    "dict": "a mapping of names to values",
    "model": "a mapping of keys to values",
}
# By key, what to write instead of a list.
_INSTEAD_OF_A_LIST = {
    "path": "For several files, name their folder or a pattern such as data/*.csv",
    "scores": 'Name one column, map each class to its column, or give a pattern such as "p_{class}"',
    "class_map": "Map each value to its class, or name a JSON file",
}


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


def load(
    source: ConfigSource,
    settings: Sequence[str] = (),
    frames: Sequence[str] = (),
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
    tree = document.tree
    document.refuse(yaml.open_choices(tree))
    problems = [*document.problems, *_place_frames(tree, frames)]
    history = tree.get("history")
    if period is not None:
        if history is None:
            raise ReportgenError(f"{document.name}: a period needs `history`, such as {{path: history/, every: week}}")
        keys = history if isinstance(history, dict) else {"path": history}
        tree["history"] = keys | {"period": variables.escaped(period)}
        document.places["history", "period"] = "--period"
    elif isinstance(history, dict) and history.get("period", "") is None:
        history["period"] = ""  # to be refused. Taken as absent, it would put the run elsewhere in the history
    config, broken, within_keys = _validate_for_period(tree)
    config, between_keys = _checked(config, document, lambda config: rules.problems(config, broken, frames))
    for code in config.accept:
        between_keys += unknown_names(("accept", code), "finding", [code], finding_codes)
    document.refuse([*problems, *within_keys, *between_keys, *_unknown_parts(config, report_names or {})])
    loaded = Loaded(config, document)
    refuse_idle_keys(loaded)
    return loaded


def read_document(source: ConfigSource, settings: Sequence[str] = ()) -> Document:
    """A config with the keys that it inherits and its `--set` settings, before it is checked."""
    if not isinstance(source, (str, os.PathLike, Mapping)):
        raise ReportgenError(f"the config must be a path or a mapping, not a {type(source).__name__}")
    document = Document.of_mapping(source) if isinstance(source, Mapping) else Document.of_file(Path(source))
    document.set(setting for setting in settings if setting.startswith("extends="))
    _inherit(document)
    document.set(setting for setting in settings if not setting.startswith("extends="))
    return document


def refuse_idle_keys(loaded: Loaded, classes: list[str] | None = None) -> None:
    """Refuses keys without effect. It is called again once the data has shown its models and its `classes`.

    An inherited key is let be, since it may be meant for other audits.
    """
    if not loaded.is_stored:
        problems = rules.idle_key_problems(loaded.config, classes)
        loaded.document.refuse((path, text) for path, text in problems if not loaded.document.is_inherited(*path))


def with_report_settings(config: Config, folder: Path, settings: Sequence[str], names: ReportNames) -> Loaded:
    """A stored config, changed only in how its results are shown."""
    for key in (setting.partition("=")[0] for setting in settings):
        if key.partition(".")[0] not in _RESTYLED:
            raise ReportgenError(
                f"--set {quote(key)}: `render` takes only keys under `report`, as in report.digits=2, and `title` and"
                " `description`.\n  Any other needs a new `run`."
            )
    tree = config.model_dump(mode="json", by_alias=True, include={*_RESTYLED, OWN_METRICS}, exclude_defaults=True)
    document = Document("results.json", folder, tree)
    document.set(settings)
    restyled, _, problems = _validate(document.tree, of_period=None)
    changed = config.model_copy(update={key: getattr(restyled, key) for key in _RESTYLED})
    document.refuse([*document.problems, *problems, *headline_problems(changed), *_unknown_parts(changed, names)])
    return Loaded(changed, document)


def with_models(loaded: Loaded, names: list[str]) -> Loaded:
    """Adds the models that `models_from` found in the data, and applies the rules that had to wait for them."""
    document, frames = loaded.document, loaded.config.datasets
    config, problems = _checked(loaded.config, document, lambda config: rules.problems(config, (), frames, names))
    document.refuse(problems)
    return replace(loaded, config=rules.with_models(config, names))


def _checked(config: Config, document: Document, find: Callable[[Config], Problems]) -> tuple[Config, Problems]:
    """The config without the inherited keys that are meant for other kinds of audit, and the problems that remain."""
    problems = find(config)
    keys = [str(path[0]) for path, text in problems if isinstance(text, Inapplicable) and document.is_inherited(*path)]
    config = config.model_copy(update={key: Config.model_fields[key].get_default() for key in keys})
    return config, find(config) if keys else problems


def _unknown_parts(config: Config, report_names: ReportNames) -> Iterable[Problem]:
    for key, known in report_names.items():
        for index, name in enumerate(getattr(config.report, key) or ()):
            if isinstance(name, str):  # and not a section of the user's own
                yield from unknown_names(("report", key, index), key.removesuffix("s"), [name], known)


def _place_frames(tree: dict[str, Any], frames: Sequence[str]) -> Iterable[Problem]:
    """Gives each dataset that is supplied as a DataFrame an entry in `tree`, since it needs no settings."""
    if frames and not tree.get("datasets"):
        tree["datasets"] = {name: {} for name in frames}
    if isinstance(datasets := tree.get("datasets"), dict):
        for name in frames:
            if name not in datasets:
                yield ("datasets",), f"`data` names {quote(str(name))}, which is not here.{one_of(str(name), datasets)}"
            elif datasets[name] is None:
                datasets[name] = {}


def _validate_for_period(tree: dict[str, Any]) -> _Validated:
    """Validates once to learn the period, and again with the period's own variables."""
    config, _, problems = draft = _validate(tree, of_period={})
    if of_history := [problem for problem in problems if problem[0][:1] == ("history",)]:
        # Without a period, every value that names its variables would be at fault too.
        return config, set(Config.model_fields), of_history
    history = config.history
    if history is None or history.every is None:
        return _validate(tree, {"period": config.period}) if config.period else draft
    today = periods.now().astimezone(ZoneInfo(history.timezone)).date()
    wait = max(map(config.days_to_mature, config.labelled_datasets), default=0)
    try:
        period = periods.period_of_run(history.period, history.every, today, wait)
    except ValueError as error:
        return config, set(Config.model_fields), [(("history", "period"), str(error))]
    of_period = {"period": period.name, "period_start": str(period.start), "period_end": str(period.end)}
    tree = tree | {"history": tree["history"] | {"period": period.name}}
    config, broken, problems = _validate(tree, of_period)
    # A dataset whose labels are not yet mature has none. Results store it so, and thus still verify later.
    datasets = dict(config.datasets)
    for name in config.labelled_datasets:
        if config.follows_period(name) and (config.mature_from(name) or today) > today:
            datasets[name] = datasets[name].model_copy(update={"labelled": False})
    return config.model_copy(update={"datasets": datasets}), broken, problems


def _validate(tree: Any, of_period: Mapping[str, str] | None) -> _Validated:
    """Expands the variables, unless `of_period` is None as for a stored config, and applies the schema."""
    tree, problems = (tree, []) if of_period is None else variables.expanded(tree, of_period)
    own_metrics = tree.get(OWN_METRICS)
    named = {OWN_METRICS: list(map(str, own_metrics)) if isinstance(own_metrics, dict) else []}
    typed: dict[str, str] = {}
    try:
        config = Config.model_validate(tree, context={**named, TYPED_METRICS: typed})
    except ValidationError as failure:
        errors, unexpanded = failure.errors(include_url=False), {path for path, _ in problems}
        for error in errors[: MOST_PROBLEMS * 4]:
            if (path := _path_in(tree, error["loc"])) not in unexpanded:
                problems.append((path, _message(error, path)))
        broken = {str(error["loc"][0]) for error in errors}
        sound = {key: value for key, value in tree.items() if str(key) not in broken}
        # A misspelt key must not be reported a second time, as the right key missing.
        broken |= {nearest(key, Config.model_fields) or key for key in list(broken)[:MOST_PROBLEMS]}
        return Config.model_validate(sound, context=named), broken, problems
    # Validation leaves only the metrics' own names, so the synonyms by which the config calls them become their titles.
    titles = {name: SYNONYM_TITLES[spelling] for name, spelling in typed.items() if spelling in SYNONYM_TITLES}
    report = config.report.model_copy(update={"metric_titles": titles | config.report.metric_titles})
    return config.model_copy(update={"report": report}), set(), problems


def _path_in(tree: Any, location: KeyPath) -> KeyPath:
    """The part of an error's location that the user wrote, without the steps that shorthands and unions add."""
    path: list[Any] = []
    for key in location:
        if (isinstance(tree, dict) and key in tree) or (isinstance(tree, list) and isinstance(key, int)):
            path.append(key)
            tree = tree[path[-1]]
    return tuple(path)


def _message(error: ErrorDetails, path: KeyPath) -> str:
    """One of pydantic's errors in the user's terms."""
    kind, given, context, key = error["type"], error["input"], error.get("ctx", {}), str(error["loc"][-1])
    if kind == "extra_forbidden" and key.isdecimal():  # between braces, YAML splits "0,5" at the comma
        return "unknown key. Write decimals with a point. Only a list that the config has takes an item's number."
    if kind == "extra_forbidden":
        fields = settings.model_fields if (settings := settings_at(path[:-1])) else {}
        return f"unknown key.{one_of(key, [field.alias or name for name, field in fields.items()])}"
    if kind == "string_type":
        return _not_text(error, path)
    if kind == "missing":
        return f"the key {quote(key)} is required"
    if kind == "value_error":
        return str(context["error"])
    if kind == "literal_error":
        choices = re.findall(r"'([^']*)'", context["expected"])
        return f"must be {context['expected']}{_instead(given)}.{did_you_mean(str(given)[:99], choices)}"
    if kind == "too_short":
        return "lists nothing; give a value or remove the key"
    if kind == "too_long":
        return f"has {context['actual_length'] or 'more'} items; the limit is {context['max_length']:,}"
    expected = _EXPECTED.get(kind) or _EXPECTED.get(kind.partition("_")[0])
    return (f"must be {expected}" if expected else error["msg"].replace("Input should", "must")) + _instead(given)


def _instead(given: Any) -> str:
    if isinstance(given, dict):
        return f", not a mapping of {quoted([str(key) for key in given], 4)}" if given else ", not an empty mapping"
    if isinstance(given, list):
        return f", not a list of {counted(len(given), 'item')}"
    return f", not {quote(str(given))}" if isinstance(given, (str, int, float)) else ""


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


def _inherit(document: Document) -> None:
    """Reads the files that `document` extends, lists them in its `parents`, and lays each over the one it extends."""
    chain, name = [document], Path()
    while typed := _take_extends(child := chain[-1]):
        where, path = f"{child.place('extends')}: extends", _joined(Path(), child.folder, typed)
        names = " → ".join([*(link.name for link in chain), str(path)])
        if not os.path.isfile(path):  # noqa: PTH113  (Path's raises on a name that is too long)
            raise ReportgenError(f"{where}: {path} is not a file\n  The path starts from the folder of {child.name}.")
        if any(os.path.realpath(link.name) == os.path.realpath(path) for link in chain):
            raise ReportgenError(f"{where}: these files extend each other in a circle: {names}")
        if len(chain) > limits.PARENTS:
            raise ReportgenError(f"{where}: the chain is deeper than the limit of {limits.PARENTS} parents: {names}")
        parent = Document.of_file(path)
        name = _joined(document.folder, name.parent, typed)
        document.parents.append(parent.name)
        document.digests[name.as_posix()] = hashlib.sha256(path.read_bytes()).hexdigest()
        if name.parent != Path():
            parent.tree = yaml.with_texts(parent.tree, partial(_rebased, base=document.folder, folder=name.parent))
        chain.append(parent)
    for parent, child in pairwise(reversed(chain)):
        for file in (child, parent):  # now, while each key is still where it was written
            file.refuse(file.problems)
        _merge(parent, child)


def _take_extends(document: Document) -> str | None:
    """Removes the key `extends`, and gives the path that it held."""
    tree, problems = variables.expanded({"extends": document.tree.pop("extends", None)}, {})
    document.refuse(problems)
    typed = tree["extends"]
    if typed is not None and (not isinstance(typed, str) or not typed.strip() or "://" in typed):
        document.refuse([(("extends",), "must name one local file, which may itself extend another")])
    return os.path.expanduser(typed) if typed else None  # noqa: PTH111  (Path's raises on an unknown user)


def _merge(parent: Document, child: Document) -> None:
    """Merges the parent into the child. Mappings merge, `checks` add up, and other values replace."""
    places: dict[KeyPath, str] = {}

    def taken(source: Document, written_at: KeyPath, path: KeyPath, value: Any) -> Any:
        """Gives `value`, once the places of all its keys are noted under `path`."""
        places[path] = source.place(*written_at)
        if isinstance(value, (dict, list)):
            for key in value if isinstance(value, dict) else range(len(value)):
                taken(source, (*written_at, key), (*path, key), value[key])
        return value

    def merged(path: KeyPath, old: Any, new: Any) -> Any:
        places[path] = child.place(*path)
        if path == ("checks",):
            checks = [(source, *check) for source in (parent, child) for check in _checks_of(source)]
            return [taken(source, at, (*path, index), check) for index, (source, at, check) in enumerate(checks)]
        inherited, own = _as_mapping(path, old), _as_mapping(path, new)
        if inherited is None or own is None:
            return taken(child, path, path, new)
        mapping = {}
        for key, value in (inherited | own).items():
            at = (*path, key)
            if key not in own or key not in inherited:
                mapping[key] = taken(child if key in own else parent, at, at, value)
            elif value is not None or at == ("checks",):  # null removes an inherited key
                mapping[key] = merged(at, inherited[key], value)
        return mapping

    child.tree = merged((), parent.tree, child.tree)
    child.places = places


def _checks_of(document: Document) -> list[tuple[KeyPath, Any]]:
    """Each check with its path. A lone one may stand for the list."""
    checks = document.tree["checks"]
    if isinstance(checks, list):
        return [(("checks", index), check) for index, check in enumerate(checks)]
    return [] if checks is None else [(("checks",), checks)]


def _as_mapping(path: KeyPath, value: Any) -> dict[Any, Any] | None:
    """The mapping that a value is or stands for. A lone item of a list is none, even if it has keys."""
    kind = type_at(path)
    if kind is None or get_origin(kind) is list or value is None or isinstance(value, list):
        return None
    if isinstance(value, dict):
        return value
    return {key: value} if (key := shorthand_at(path)) else None


def _rebased(text: str, path: KeyPath, base: Path, folder: Path) -> str:
    """A value of a config in `folder`. If it is a path, it now starts from `base`, as `folder` does."""
    *parents, key = path[:-1] if isinstance(path[-1], int) else path
    owner = settings_at(parents)  # of other mappings, the keys are the user's own names
    is_path = shorthand_at(path) == "path" or (owner and key in owner.model_fields and key in PATH_KEYS)
    meant = os.path.expandvars(text)
    is_anchored = "://" in meant or meant.startswith(("~/", BUILT_IN_TEMPLATES)) or Path(meant).is_absolute()
    if not is_path or not text.strip() or is_anchored:
        return text
    if glob.has_magic(meant):  # then brackets in the folder's name would be a pattern too
        folder = Path(glob.escape(str(folder)))
    return (folder / text if "${" in text else _joined(base, folder, text)).as_posix()


def _joined(base: Path, folder: Path, typed: str) -> Path:
    """`folder / typed`, both starting from `base`. Steps of .. are taken out, unless they pass through a link."""
    path = folder / typed
    short = Path(os.path.normpath(path))
    return short if "\0" in typed or os.path.realpath(base / short) == os.path.realpath(base / path) else path
