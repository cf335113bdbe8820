"""Applies the rules between the config's keys. The rules themselves are in the files named *_faults.py."""

from collections.abc import Callable, Iterator

from reportgen.config import long_format
from reportgen.config.check_faults import check_problems
from reportgen.config.dataset_faults import dataset_problems, fold_problems
from reportgen.config.decide_faults import decide_problems
from reportgen.config.document import Problem
from reportgen.config.headline import headline_problems
from reportgen.config.metric_faults import own_metric_problems, rate_and_cost_problems
from reportgen.config.model_faults import (
    abstention_problems,
    join_problems,
    long_format_problems,
    model_name_problems,
    model_problems,
    score_problems,
)
from reportgen.config.reference_faults import reference_problems, unlabelled_problems
from reportgen.config.schema import Config
from reportgen.config.slice_faults import band_problems, search_problems, slicing_problems
from reportgen.config.task_faults import class_order_problems, label_problems, task_problems
from reportgen.config.threshold_faults import threshold_problems

_MODEL_NAMES = "the names of the models"  # stands among the broken keys while they are unknown


def problems(config: Config, broken: set[str], frames: set[str]) -> list[Problem]:
    """A rule is passed over if a key that it reads is already known to be `broken`."""
    if "models_from" in broken:
        broken = broken | {"models"}
    if config.models_from is None:
        return _problems(config, broken, frames)
    # Until the data shows the models, one stands in for them all, and the rules that read their names must wait.
    found = problems_with_models(config, [long_format.ANY_MODEL], broken | {_MODEL_NAMES}, frames)
    return [*found, *long_format_problems(config, broken)]


def problems_with_models(config: Config, names: list[str], broken: set[str], frames: set[str]) -> list[Problem]:
    """Those of the config once `models_from` has given these models."""
    found = _problems(long_format.with_models(config, names), broken, frames)
    return [(long_format.as_written(path, config), message) for path, message in found]


def _problems(config: Config, broken: set[str], frames: set[str]) -> list[Problem]:
    # Each rule, with the keys that it reads.
    task = {"positive", "classes", "multilabel", "datasets"}
    rules: list[tuple[Callable[[Config], Iterator[Problem]], set[str]]] = [
        (lambda config: dataset_problems(config, frames), {"datasets"}),
        (label_problems, {"label", "multilabel", "datasets"}),
        (task_problems, task | {"negative"}),
        (model_problems, task | {"models"}),
        (score_problems, task | {"models", "negative", "class_map"}),
        (class_order_problems, task | {"models"}),
        (join_problems, {"models", "datasets", "id"}),
        (abstention_problems, {"models", "multilabel"}),
        (model_name_problems, {_MODEL_NAMES, "models", "datasets", "id"}),
        (threshold_problems, task | {_MODEL_NAMES, "models", "costs", "metrics"}),
        (slicing_problems, set()),
        (headline_problems, task | {"metrics", "costs", "models", _MODEL_NAMES}),
        (rate_and_cost_problems, task | {_MODEL_NAMES, "models", "thresholds"}),
        (search_problems, task | {"models", "thresholds"}),
        (reference_problems, {"datasets"}),
        (unlabelled_problems, task | {"models", "negative"}),
        (band_problems, task | {"models"}),
        (own_metric_problems, set()),
        (fold_problems, {"folds", "datasets", "slices"}),
    ]
    found: list[Problem] = []
    for rule, reads in rules:
        if not reads & broken:
            found += rule(config)
    read_by_checks = task | {
        "metrics",
        _MODEL_NAMES,
        "models",
        "thresholds",
        "slices",
        "costs",
        "history",
        "reference",
        "intervals",
        "baseline",
    }
    if config.reference not in (None, *config.datasets):
        broken = broken | {"reference"}
    if config.models and config.datasets and not read_by_checks & broken:
        found += check_problems(config)
    if not (found or broken):  # it rests on nearly every other key
        found += decide_problems(config)
    return found
