"""Keys that would have no effect in their config. Whoever sets one expects something of it, so it is refused.

A key that holds its default asks for nothing. Nor is one idle for want of labels, which may come later.
"""

from collections.abc import Iterator
from pathlib import PurePath
from typing import get_args

from reportgen.config.document import KeyPath, Problem
from reportgen.config.fields import AUTO, Settings
from reportgen.config.schema import Config, DataFile, DataFormat, Dataset
from reportgen.words.text import quote

# Keys, whether they have an effect, and the reason if not.
Need = tuple[list[str], bool, str]

_FORMATS_OF_KEY = {
    "encoding": ("csv", "tsv", "json", "jsonl"),
    "delimiter": ("csv", "tsv"),
    "quote": ("csv", "tsv"),
    "row_names": ("csv", "tsv"),
    "header": ("csv", "tsv", "xlsx"),
    "sheet": ("xlsx",),
}


def idle_key_problems(config: Config, classes: list[str] | None = None) -> Iterator[Problem]:
    """`classes` are those that `auto` found, once it has."""
    yield from _idle((), config, _of_config(config, classes or config.task_classes))
    has_scores = any(map(config.is_scored, config.models))
    yield from _idle(("intervals",), config.intervals, [(["auc"], has_scores, "no model has scores")])
    yield from _idle(("engine",), config.engine, _of_engine(config))
    for name, dataset in config.datasets.items():
        yield from _idle(("datasets", name), dataset, _of_file(dataset))
    for name, model in config.models.items():
        of_scores = (["scale", "direction"], config.is_scored(name), "the model has no scores")
        yield from _idle(("models", name), model, [of_scores])
        for scored, file in model.files.items():
            yield from _idle(("models", name, "files", scored), file, _of_file(file))
            if name not in config.models_of(scored):
                yield _problem(("models", name, "files", scored), f"the `models` of {quote(scored)} lack this one")
    read = [config.dataset(name).label for name in config.datasets]
    for model in config.models.values():
        read += [model.prediction, model.vector_column]
    for column in config.stored_as:
        if column not in read:
            yield _problem(("stored_as", column), "this is no column of labels, of predictions or of `scores`")


def _idle(path: KeyPath, settings: Settings, needs: list[Need]) -> Iterator[Problem]:
    for keys, has_effect, reason in needs:
        for key in keys:
            if not has_effect and getattr(settings, key) not in (type(settings).model_fields[key].default, []):
                yield _problem((*path, key), reason)


def _problem(path: KeyPath, reason: str) -> Problem:
    return path, f"has no effect, since {reason}. Remove it"


def _of_config(config: Config, classes: list[str] | None) -> list[Need]:
    scored = [name for name in config.models if config.is_scored(name)]
    pointed = [name for name in config.models if config.points_of(name)]
    sharing = [name for name in scored if config.models[name].thresholds is None]
    needs = [
        (["min_slice"], bool(config.slices or config.find_slices), "there are no `slices` or `find_slices`"),
        (["stored_as"], bool(config.class_map), "there is no `class_map`"),
        (["metrics"], bool(pointed), "no model has `thresholds` or a `prediction`"),
    ]
    if not scored:
        return [*needs, (["thresholds", "worst_errors", "top_k"], False, "no model has scores")]
    needs.append((["thresholds"], bool(sharing), "every model with scores has `thresholds` of its own"))
    needs.append((["worst_errors"], bool(set(scored) & set(pointed)), "no model with scores has `thresholds`"))
    if config.task.has_thresholds:
        needs.append((["top_k"], False, f"this is a {config.task.name} task, not a multiclass one"))
    elif classes and classes != AUTO:
        needs.append((["top_k"], any(k < len(classes) for k in config.top_k), f"there are {len(classes)} classes"))
    return needs


def _of_file(file: DataFile) -> list[Need]:
    if isinstance(file, Dataset) and file.sql:
        return [(["format", *_FORMATS_OF_KEY], False, "the rows come from `sql`")]
    kind = file.format or PurePath(file.path or "").suffix.lower().removeprefix(".")
    if kind not in get_args(DataFormat):  # as of a folder or an archive, which may hold any
        return []
    return [([key], kind in kinds, f"the format is {kind}") for key, kinds in _FORMATS_OF_KEY.items()]


def _of_engine(config: Config) -> list[Need]:
    engine = config.engine
    return [
        (["address"], engine.name in ("auto", "dask"), f"the engine is `{engine.name}`, not `dask`"),
        (["workers"], engine.name == "dask" and not engine.address, "only `dask` without an `address` starts any"),
    ]
