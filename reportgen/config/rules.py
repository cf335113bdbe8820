"""The rules between the config's keys: datasets, tasks, models, slices, and keys that would have no effect.

`problems` applies these and the rules of metric_rules.py.
"""

import codecs
import re
import string
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import PurePath
from typing import get_args

from reportgen.config import metric_rules, schema
from reportgen.config.fields import AUTO, CLASS, REST, Settings
from reportgen.config.metric_rules import one_sided_problems, repeated_names, unknown_names
from reportgen.config.schema import Config, DataFile, FileOrQuery, Model, Range, SliceColumn
from reportgen.config.yaml import KeyPath, Problem
from reportgen.i18n.text import Names, are_evenly_spaced, is_number, normalize, one_of, quote, quoted

_MODEL_NAMES = "the names of the models"  # stands among the broken keys while they are unknown
_FORMATS_OF_KEY = {
    "encoding": ("csv", "tsv", "json", "jsonl"),
    "delimiter": ("csv", "tsv"),
    "quote": ("csv", "tsv"),
    "row_names": ("csv", "tsv"),
    "header": ("csv", "tsv", "xlsx"),
    "sheet": ("xlsx",),
}


def problems(
    config: Config, broken: Collection[str] = (), frames: Collection[str] = (), found: list[str] | None = None
) -> list[Problem]:
    """All that is wrong between the keys. A rule is passed over if a key that it reads is already `broken`.

    `frames` names the datasets that are given as DataFrames, and `found` the models that `models_from` has found.
    """
    task = {"datasets", "positive", "negative", "classes", "multilabel"}
    models = task | {"models", "models_from", "id"}
    points = models | {_MODEL_NAMES, "thresholds", "costs", "metrics"}
    checks = points | {"slices", "fairness", "history", "reference", "intervals", "baseline"}
    # The keys that must be sound, and the rules that read them.
    rules: list[tuple[set[str], list[Callable[[Config], Iterator[Problem]]]]] = [
        (set(), [_slicing_problems, _fold_problems, _history_problems, metric_rules.own_metric_problems]),
        ({"datasets"}, [partial(_dataset_problems, frames=frames), _role_problems]),
        (task | {"label"}, [_task_problems]),
        (models, [_model_problems, _class_order_problems, _unlabelled_problems, _late_label_problems, _band_problems]),
        (models | {_MODEL_NAMES}, [_model_name_problems]),
        (points, [metric_rules.point_problems, metric_rules.headline_problems, _fairness_problems]),
        (checks, [metric_rules.check_problems]),
    ]
    broken = {*broken, _MODEL_NAMES} if config.models_from and found is None else set(broken)
    whole = with_models(config, found)
    applicable = [rule for reads, group in rules if not reads & broken for rule in group]
    between_keys = [problem for rule in applicable for problem in rule(whole)]
    if not (between_keys or broken):  # it rests on nearly every other key
        between_keys += metric_rules.decide_problems(whole)
    return [*(_as_written(problem, config) for problem in between_keys), *_long_format_problems(config, broken)]


def with_models(config: Config, names: list[str] | None) -> Config:
    """The config with an entry in `models` for each model that `models_from` found. Until then, one stands for all."""
    if config.models_from is None:
        return config
    names = ["(each)"] if names is None else names
    models = {name: model for name, model in config.models.items() if name not in names}
    shared = {key: getattr(config.models_from, key) for key in Model.model_fields}
    for name in names:
        models[name] = config.models.get(name) or Model.model_construct(**shared)
    models_from = config.models_from.model_copy(update={"names": list(names)})
    return config.model_copy(update={"models": models, "models_from": models_from})


def _as_written(problem: Problem, config: Config) -> Problem:
    """The problem under the user's own key, if it is about a model that `with_models` added to `config`."""
    path, message = problem
    is_added = len(path) > 1 and path[0] == "models" and path[1] not in config.models
    return (("models_from", *path[2:]), message) if is_added else problem


def file_problems(path: KeyPath, file: DataFile) -> Iterator[Problem]:
    """What is wrong with the keys that say how a file is read."""
    try:
        "".encode(codecs.lookup(file.encoding or "utf-8").name)
    except (LookupError, ValueError):
        yield (*path, "encoding"), "unknown encoding. Common ones: utf-8, cp1252, latin-1, utf-16, gbk, shift_jis"
    is_one_character = len(str(file.delimiter).encode()) == 1 and file.delimiter not in ('"', "\n", "\r")
    if file.delimiter not in (None, "tab", r"\t", "space") and not is_one_character:
        yield (*path, "delimiter"), "must be one ASCII character, tab, or space"
    if file.header in ([], ["true"], ["false"], ["none"], ["0"]):
        yield (*path, "header"), "must list the names of the columns, for a file without a header: `header: [y, p]`"
    elif file.header and file.row_names:
        yield (*path, "row_names"), "cannot stand beside `header`; give the row names a name in `header`"
    if file.quote is not None and (file.quote == file.delimiter or file.quote not in ("none", *string.punctuation)):
        yield (*path, "quote"), "must be one ASCII punctuation mark other than the delimiter, or none"


def _source_problems(path: KeyPath, source: FileOrQuery, *, is_given: bool = False) -> Iterator[Problem]:
    """What is wrong with a file or a query. One that `is_given` as a DataFrame needs neither."""
    yield from file_problems(path, source)
    if not is_given and bool(source.path) == bool(source.sql):
        yield path, "needs either `path` or `sql`"
    if bool(source.sql) != bool(source.url_env):
        yield path, "`sql` and `url_env` go together; `url_env` names the variable that holds the database URL"
    if source.url_env and not source.url_env.isidentifier():
        yield (*path, "url_env"), "must be the name of an environment variable, not the URL itself"
    for name in source.params:
        place = rf"(?<![:\w\\']):{re.escape(name)}\b"
        if not re.search(place, source.sql or ""):
            yield _no_effect((*path, "params", name), f"no `sql` holds :{name}, outside quotes")
        elif re.search(f"{place}::", source.sql or ""):
            yield (*path, "sql"), f"cannot take :: after a parameter. Write cast(:{name} as ...)"


def _dataset_problems(config: Config, frames: Collection[str]) -> Iterator[Problem]:
    if not config.datasets:
        yield ("datasets",), "name at least one dataset, such as `datasets: {test: data.csv}`"
    for name, dataset in config.datasets.items():
        path = ("datasets", name)
        yield from _source_problems(path, dataset, is_given=name in frames)
        for column, condition in dataset.where.items():
            if isinstance(condition, Range):
                yield from _range_problems((*path, "where", column), condition)
        yield from repeated_names((*path, "id") if dataset.id else ("id",), "column", dataset.id or config.id or ())
        for value in dataset.missing_values:
            if value in (dataset.positive or config.positive, *(config.classes or ())):
                yield (*path, "missing_values"), f"{quote(value)} is a class, so it cannot also be a missing value"


def _range_problems(path: KeyPath, span: Range) -> Iterator[Problem]:
    written = [text for text in (span.min, span.max) if text is not None]
    ends = [schema.range_end(text) for text in written]
    if not ends:
        yield path, "a range needs `min` or `max`"
    elif None in ends or type(ends[0]) is not type(ends[-1]):
        yield path, f"`min` and `max` must both be numbers or each a day written like 2026-01-31, not {quoted(written)}"
    elif ends[0] > ends[-1]:  # type: ignore[operator]
        yield (*path, "min"), "is above `max`"
    elif not schema.is_date_range(span) and (span.date_format or span.timezone != "UTC"):
        yield path, "`date_format` and `timezone` need days as `min` and `max`, written like 2026-01-31"


def _history_problems(config: Config) -> Iterator[Problem]:
    if history := config.history:
        if not history.every and (history.column or history.timezone != "UTC"):
            yield ("history",), "`column` and `timezone` need `every`, such as `every: week`"
        if history.date_format and not history.column:
            yield ("history", "date_format"), "needs `column`, the column of dates"


def _late_label_problems(config: Config) -> Iterator[Problem]:
    for name in config.datasets:
        path, dataset = ("datasets", name, "labels"), config.dataset(name)
        if dataset.labels is None:
            continue
        yield from _source_problems(path, dataset.labels)
        if config.multilabel is not None:
            yield path, "does not work in a multilabel task. Join the tags to the cases beforehand"
        if not dataset.id:
            yield path, "are joined on `id`; name that column with a top-level `id` key"
        if dataset.labels.mature_after_days and not (config.history and config.history.every):
            yield (*path, "mature_after_days"), "needs `history.every`, whose periods say how old the cases are"
        elif dataset.labels.mature_after_days and not config.follows_period(name):
            yield _no_effect((*path, "mature_after_days"), f"{quote(name)} is read whole, whatever the period")


def _role_problems(config: Config) -> Iterator[Problem]:
    yield from unknown_names(("reference",), "dataset", [config.reference], config.datasets)
    yield from unknown_names(("decide", "dataset"), "dataset", [config.decide.dataset], config.datasets)
    if list(config.datasets) == [config.reference]:
        yield ("reference",), "there is no other dataset to compare with it; add one to `datasets`"
    holdouts = config.datasets_with_role("holdout")
    for name, dataset in config.datasets.items():
        path = ("datasets", name, "role")
        if name in holdouts[1:]:
            yield path, f"there can be only one holdout, and {quote(holdouts[0])} is one. Give this `role: evaluation`"
        if dataset.role in ("selection", "holdout") and not dataset.labelled:
            yield path, f"`{dataset.role}` needs labels; remove it, or `labelled: false`"
    if config.decide.dataset in holdouts and config.datasets_with_role("selection"):
        problem = f"{quote(str(config.decide.dataset))} is the holdout, which only reports on the chosen model"
        yield ("decide", "dataset"), f"{problem}. Remove this key, or the roles"


def _unlabelled_problems(config: Config) -> Iterator[Problem]:
    for name, own in config.datasets.items():
        if own.labelled:
            continue
        if own.folds:
            yield ("datasets", name, "folds"), "cannot be used without labels; remove it, or `labelled: false`"
        if name == config.decide.dataset:
            yield ("decide", "dataset"), f"{quote(name)} has no labels, so it cannot show which model is best"
        # `mature_after_days` leaves a young period without labels.
        path = ("datasets", name, *(("labels", "mature_after_days") if config.days_to_mature(name) else ("labelled",)))
        for model in config.models_of(name):
            for rule in config.thresholds_of(model):
                if rule.objective and (rule.chosen_on == name or len(config.datasets) == 1):
                    problem = f"the rule {quote(rule.point)} cannot choose a threshold without labels"
                    yield path, f"{problem}; give it a `value`"
            if config.binary and config.models[model].abstain == REST and config.dataset(name).negative in (None, REST):
                problem = "without labels, `abstain: rest` cannot tell a negative answer from none"
                yield path, f"{problem}; name it in `negative`"


def _task_problems(config: Config) -> Iterator[Problem]:
    datasets = [config.dataset(name) for name in config.datasets]
    if config.multilabel is not None:
        path, tags = ("multilabel",), config.multilabel
        names_classes = config.positive or config.negative or any(own.positive or own.negative for own in datasets)
        if names_classes or config.classes is not None:
            yield path, "is a task of its own, which takes none of `classes`, `positive` and `negative`"
        if tags == AUTO and any(not own.label or CLASS in own.label for own in datasets if own.labelled):
            yield path, "`auto` needs `label`, a column whose cells list the tags. Otherwise name the tags here"
        if tags != AUTO and len(tags) < 2:
            yield path, "must list at least two tags, or be `auto`. One tag is a binary task, with `positive`"
        yield from repeated_names(path, "tag", tags)
        return
    if not config.label and not (datasets and all(dataset.label for dataset in datasets if dataset.labelled)):
        yield ("label",), "is required; it names the column of true classes"
    if config.classes not in (None, AUTO) and len(config.classes or ()) < 2:
        yield ("classes",), "must list at least two classes, or be `auto`"
    yield from repeated_names(("classes",), "class", config.classes or ())
    if config.binary and not config.positive and not (datasets and all(dataset.positive for dataset in datasets)):
        yield ("positive",), "is required; it names the positive class. For a multiclass task, give `classes` instead"
    for dataset in datasets:
        if dataset.positive in (dataset.negative or ()) and dataset.negative != REST:
            yield ("negative",), f"{quote(str(dataset.positive))} cannot be both positive and negative"


def _class_order_problems(config: Config) -> Iterator[Problem]:
    """Checks `classes` beside `positive`, where it only says which classes the `scores` are for."""
    datasets = [config.dataset(name) for name in config.datasets]
    looks_binary = config.binary or config.negative or any(own.negative for own in datasets)
    if config.classes is None or config.multilabel is not None or not looks_binary:
        return
    if not config.binary or config.classes == AUTO or not any(model.scores for model in config.models.values()):
        yield ("classes",), "is for a multiclass task and `positive` and `negative` for a binary one; keep one"
        return
    for positive in dict.fromkeys(dataset.positive for dataset in datasets):
        if positive and positive not in Names(config.classes):
            yield ("classes",), f"lacks the positive class {quote(positive)}.{one_of(positive, config.classes)}"


def _model_problems(config: Config) -> Iterator[Problem]:
    if not config.models:
        yield ("models",), "name at least one model, such as `models: {mine: {score: p}}`"
    classes, noun = config.task_classes, config.task.class_noun
    for name, model in config.models.items():
        path = ("models", name)
        yield from _output_problems(name, config)
        if isinstance(model.scores, dict):
            yield from repeated_names((*path, "scores"), "column", model.scores.values())
            if classes and classes != AUTO:
                yield from unknown_names((*path, "scores"), noun, model.scores, classes)
                if lacking := [klass for klass in classes if klass not in model.scores]:
                    yield (*path, "scores"), f"has no column for the {noun} {quoted(lacking)}"
        if model.confidence:
            yield from _confidence_problems((*path, "confidence"), model, config)
        for dataset, file in model.files.items():
            yield from _model_file_problems((*path, "files", dataset), file, dataset, config)


def _output_problems(name: str, config: Config) -> Iterator[Problem]:
    path, model = ("models", name), config.models[name]
    if not (model.score or model.scores or model.prediction or model.confidence):
        yield path, "needs `score`, `scores` or `prediction`"
    if model.score and not config.binary:
        key = "classes" if config.multilabel is None else "multilabel"
        yield (*path, "score"), f"is for a binary task (`positive`). With `{key}`, give `scores` or `prediction`"
    elif model.score and model.scores:
        yield path, "takes `score` or `scores`, not both"
    for key in ("abstain", "confidence"):
        if getattr(model, key) is not None and config.multilabel is not None:
            yield (*path, key), "does not work in a multilabel task"
        elif getattr(model, key) is not None and not model.prediction:
            yield (*path, key), "needs `prediction`, the column of predicted classes"
    if model.thresholds and not config.takes_thresholds(name):
        yield (*path, "thresholds"), "need a `score` to apply to"
    if model.scores and config.multilabel is None and model.direction == "lower" and model.scale != "raw":
        yield (*path, "direction"), "`lower` needs `scale: raw` where each class has a score"


def _confidence_problems(path: KeyPath, model: Model, config: Config) -> Iterator[Problem]:
    if config.binary and model.abstain is not None:
        yield path, "gives no score where the model abstains. Remove it, or give a `score` for every case"
    if model.score or model.scores:
        yield path, "adds nothing to `score` or `scores`; keep one"
    if model.scale != "probability" or model.direction == "lower":
        yield path, "is a probability, so it takes no `scale` or `direction`"
    negatives = [config.dataset(name).negative or [] for name in config.datasets]
    if any(negative == REST or len(negative) > 1 for negative in negatives):
        yield path, "gives no score where `negative` covers several classes. Give `scores`, or `prediction` alone"


def _model_file_problems(path: KeyPath, file: schema.ModelFile, dataset: str, config: Config) -> Iterator[Problem]:
    yield from file_problems(path, file)
    if not file.path:
        yield path, "needs `path`"
    if dataset not in config.datasets:
        yield from unknown_names(path[:-1], "dataset", [dataset], config.datasets)
    elif file.join == "id":
        if not config.dataset(dataset).id:
            yield path[:-1], "are joined on `id`; name that column with a top-level `id` key, or set `join: position`"
    elif config.models_from:
        yield (*path, "join"), "`position` does not work in long format, where `id` pairs the rows"
    elif (sql := config.datasets[dataset].sql) and not re.search(r"\border\s+by\b", sql, re.IGNORECASE):
        yield (*path, "join"), "`position` needs an `order by` in the query, or its rows have no order"


def _model_name_problems(config: Config) -> Iterator[Problem]:
    yield from unknown_names(("baseline",), "model", [config.baseline], config.models)
    for name, dataset in config.datasets.items():
        yield from unknown_names(("datasets", name, "models"), "model", dataset.models or (), config.models)
    for name, model in config.models.items():
        if model.files and config.models_from and name in (config.models_from.names or ()):
            yield ("models", name, "files"), "cannot be used for a model that has rows of its own in long format"
        if config.datasets and all(own.models and name not in own.models for own in config.datasets.values()):
            yield ("models", name), "is in no dataset's `models`"


def _long_format_problems(config: Config, broken: set[str]) -> Iterator[Problem]:
    if config.models_from is None:
        return
    if config.models_from.files:
        yield ("models_from", "files"), "cannot be used in long format; the dataset's own rows hold the predictions"
    yield from repeated_names(("models_from", "names"), "model", config.models_from.names or ())
    if {"id", "datasets"} & broken:
        return
    for dataset in map(config.dataset, config.datasets):
        if not dataset.id:
            yield ("models_from",), "needs `id`, the column or columns that name a case, such as `id: rowIndex`"
        for column in set(dataset.id or ()) & set(config.models_from.column):
            yield ("id",), f"holds {quote(column)}, which names the model. An id must be the same for all models"


def _slicing_problems(config: Config) -> Iterator[Problem]:
    fix = "; give one of them a `name`"
    slicings = [", ".join(sorted(names)) for names in config.slicing_names()]
    yield from repeated_names(("slices",) if config.slices else ("fairness", "groups"), "slicing", slicings, fix)
    for path, slicing in config.slicings_by_key.items():
        yield from repeated_names(path, "column", (column.title for column in slicing), fix)
        for column in slicing:
            if [column.bins, column.every, column.order].count(None) < 2:
                yield path, "takes only one of `bins`, `every` and `order`, since each gives its slices an order"
            if column.bins is not None and (not column.bins or column.bins != sorted(set(column.bins))):
                yield (*path, "bins"), "must be rising numbers"
            if not column.every and (column.date_format or column.timezone != "UTC"):
                yield path, "`date_format` and `timezone` need `every`"
            why = ". Slices ignore letter case and outer spaces"
            yield from repeated_names((*path, "order"), "value", map(normalize, column.order or ()), why)
    yield from repeated_names(("find_slices",), "column", map(normalize, config.find_slices))
    if config.find_slices in (["true"], ["false"]):
        yield ("find_slices",), "must be a list of columns, or `auto`. For no search, remove the key"


def _band_problems(config: Config) -> Iterator[Problem]:
    if not config.binary or (config.models and not any(map(config.gives_probabilities, config.models))):
        problem = "needs a binary task (`positive`), and a model whose `score` is a probability or a logit"
        yield from ((("slices", index, "calibration"), problem) for index in config.banded_slicings)


def _fairness_problems(config: Config) -> Iterator[Problem]:
    if config.fairness is None:
        return
    fix = "Name the favourable class in `positive`, with `negative: rest`"
    if not config.binary:
        yield ("fairness",), f"needs a binary task, and this one is {config.task.name}. {fix}"
    elif config.models and not any(map(config.points_of, config.models)):
        yield ("fairness",), "compares decisions, and no model makes any. Add `thresholds`"
    elif config.abstaining_models and config.fairness.favourable == "negative":
        problem = f"{quote(config.abstaining_models[0])} has `abstain`, so not every unflagged case is a negative one"
        yield ("fairness", "favourable"), f"{problem}. Make the favourable class the `positive` one"
    sliced = {schema.name_set(slicing): slicing for slicing in config.slices}
    for index, slicing in enumerate(config.fairness.groups):
        path, same = ("fairness", "groups", index), sliced.get(schema.name_set(slicing))
        if same and any(column not in (*same, SliceColumn(column=column.column)) for column in slicing):
            yield path, "is defined in another way in `slices`. Give only its name here, or another `name`"
        elif not same and any(column.calibration for column in slicing):
            yield path, "`calibration` applies in `slices` only"


def _fold_problems(config: Config) -> Iterator[Problem]:
    sliced = {column.column for slicing in config.slicings for column in slicing}
    of_datasets = [(("datasets", name, "folds"), dataset.folds) for name, dataset in config.datasets.items()]
    for path, folds in [(("folds",), config.folds), *of_datasets]:
        if folds and folds.fold == folds.repeat:
            yield path, "`fold` and `repeat` name one column. For values such as Fold01.Rep1, give only `fold`"
        for column in sliced.intersection(folds.columns if folds else ()):
            yield path, f"{quote(column)} cannot also be in `slices`. The report shows each fold's values without that"


def idle_key_problems(written: Config, classes: list[str] | None = None) -> list[Problem]:
    """The keys that would have no effect. Whoever sets one expects something of it, so it is refused.

    A key that holds its default asks for nothing. Nor is one idle for want of labels, which may come later. Settings of
    the engine, and `thresholds` that every model overrides, are defaults that another run may need.
    `classes` are those that `auto` found, once it has.
    """
    config = with_models(written, written.models_from.names if written.models_from else None)
    found = [*_idle_top_level_keys(config, classes or config.task_classes), *one_sided_problems(config)]
    if config.ordinal and config.classes == AUTO and classes:
        are_numbers = all(map(is_number, classes))
        if not (are_numbers and are_evenly_spaced(classes)):
            why = "between which a grade seems to be missing" if are_numbers else "which are not all numbers"
            fix = "List every grade in `classes`, from the lowest to the highest"
            found.append((("ordinal",), f"needs an order, and `classes: auto` found {quoted(classes)}, {why}. {fix}"))
    for name, dataset in config.datasets.items():
        found += _idle_file_keys(("datasets", name), dataset)
        found += _idle_file_keys(("datasets", name, "labels"), dataset.labels) if dataset.labels else []
    for name, model in config.models.items():
        if not config.is_scored(name):
            found += _idle(("models", name), model, ["scale", "direction"], "the model has no scores")
        if not config.has_order(name):
            found += _idle(("models", name), model, ["check_order"], "the model has no order of classes to test")
        for scored, file in model.files.items():
            path = ("models", name, "files", scored)
            found += _idle_file_keys(path, file)
            if name not in config.models_of(scored):
                found.append(_no_effect(path, f"the `models` of {quote(scored)} lack this one"))
    return [_as_written(problem, written) for problem in found]


def _idle_top_level_keys(config: Config, classes: list[str] | None) -> Iterator[Problem]:
    scored = [name for name in config.models if config.is_scored(name)]
    pointed = [name for name in config.models if config.points_of(name)]
    has_many_classes = not config.task.has_thresholds and len(config.classes or ()) != 2
    has_top_k = not classes or classes == AUTO or any(k < len(classes) for k in config.top_k)
    # Keys, what they need in order to have an effect, and the reason if that is lacking.
    needs = [
        (["min_slice"], config.slicings or config.find_slices, "there are no `slices` or `find_slices`"),
        (["stored_as"], config.class_map, "there is no `class_map`"),
        (["ordinal"], has_many_classes, "it takes more than two classes to have an order"),
        (["metrics"], pointed, "no model has `thresholds` or a `prediction`"),
        (["thresholds", "worst_errors", "top_k"], scored, "no model has scores"),
        (["worst_errors"], not scored or set(scored) & set(pointed), "no model with scores has `thresholds`"),
        (["top_k"], not (scored and config.task.has_thresholds), f"this is a {config.task.name} task, not multiclass"),
        (["top_k"], not scored or config.task.has_thresholds or has_top_k, f"there are {len(classes or ())} classes"),
    ]
    for keys, needed, reason in needs:
        if not needed:
            yield from _idle((), config, keys, reason)
    if not scored:
        yield from _idle(("intervals",), config.intervals, ["auc"], "no model has scores")
    read = [config.dataset(name).label for name in config.datasets]
    read += [column for model in config.models.values() for column in (model.prediction, model.vector_column)]
    for column in config.stored_as:
        if column not in read:
            yield _no_effect(("stored_as", column), "this is no column of labels, of predictions or of `scores`")


def _idle_file_keys(path: KeyPath, file: DataFile) -> list[Problem]:
    if isinstance(file, FileOrQuery) and file.sql:
        return _idle(path, file, ["format", *_FORMATS_OF_KEY], "the rows come from `sql`")
    kind = file.format or PurePath(file.path or "").suffix.lower().removeprefix(".")
    if kind not in get_args(schema.DataFormat):  # as of a folder or an archive, which may hold any
        return []
    of_other_formats = [key for key, kinds in _FORMATS_OF_KEY.items() if kind not in kinds]
    return _idle(path, file, of_other_formats, f"the format is {kind}")


def _idle(path: KeyPath, settings: Settings, keys: list[str], reason: str) -> list[Problem]:
    """A problem for each of these keys that does not hold its default."""
    fields = type(settings).model_fields
    return [_no_effect((*path, key), reason) for key in keys if getattr(settings, key) not in (fields[key].default, [])]


def _no_effect(path: KeyPath, reason: str) -> Problem:
    return path, f"has no effect, since {reason}. Remove it"
