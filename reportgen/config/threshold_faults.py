"""Rules for `thresholds`."""

from collections.abc import Iterator

from reportgen.config.checks import unmet_need
from reportgen.config.document import KeyPath, Problem
from reportgen.config.fields import ARGMAX, EQUALIZED_ODDS, PREDICTION
from reportgen.config.name_faults import repeated_names, unknown_names
from reportgen.config.schema import Config, Threshold
from reportgen.metrics.point import PointMetric
from reportgen.words.text import quote


def threshold_problems(config: Config) -> Iterator[Problem]:
    if not config.task.has_thresholds:
        for key in ("thresholds", "costs"):
            if getattr(config, key):
                yield (key,), "apply to a binary task only, or to each tag of a multilabel one"
        return
    sharing = [name for name, model in config.models.items() if model.thresholds is None and config.is_scored(name)]
    yield from _list_of_thresholds(("thresholds",), config.thresholds or [], sharing, config)
    for name, model in config.models.items():
        yield from _list_of_thresholds(("models", name, "thresholds"), model.thresholds or [], [name], config)


def _list_of_thresholds(
    path: KeyPath, thresholds: list[Threshold], models: list[str], config: Config
) -> Iterator[Problem]:
    yield from repeated_names(path, "threshold", (threshold.point for threshold in thresholds if threshold.point))
    for index, threshold in enumerate(thresholds):
        yield from _threshold((*path, index), threshold, models, config)


def _threshold(path: KeyPath, threshold: Threshold, models: list[str], config: Config) -> Iterator[Problem]:
    if threshold.name in (PREDICTION, ARGMAX):
        yield (*path, "name"), f"{quote(threshold.name)} is reserved; choose another name"
    if sum(way is not None for way in (threshold.value, threshold.top, threshold.maximize, threshold.minimize)) != 1:
        yield path, "needs exactly one of `value`, `top`, `maximize` and `minimize`"
    elif threshold.objective:
        yield from _rule(path, threshold, models, config)
    elif threshold.subject_to or threshold.chosen_on:
        yield path, "`subject_to` and `chosen_on` need `maximize` or `minimize`"
    elif threshold.value is not None and not 0 <= threshold.value <= 1:
        fix = "Give a model with other units `scale: raw` and its own `thresholds`"
        for name in models:
            if config.models[name].scale != "raw":
                yield path, f"is not a probability from 0 to 1, as the model {quote(name)} needs. {fix}"


def _rule(path: KeyPath, rule: Threshold, models: list[str], config: Config) -> Iterator[Problem]:
    if not rule.name:
        yield path, "a rule needs a `name`"
    for name in (str(rule.objective), *rule.subject_to):
        if name == EQUALIZED_ODDS or not isinstance(config.metric(name), PointMetric):
            yield path, f"{name} does not depend on a threshold, so it cannot choose one"
            continue
        metric = config.metric(name)
        if not config.task.offers(metric):
            yield path, f"{name} does not apply to a {config.task.name} task"
        if need := unmet_need(metric, config):
            yield path, need
    for name, bounds in rule.subject_to.items():
        if bounds.min is None and bounds.max is None:
            yield (*path, "subject_to", name), "needs `min` or `max`"
    yield from unknown_names((*path, "chosen_on"), "dataset", [rule.chosen_on], config.datasets)
    if not rule.chosen_on and len(config.datasets) != 1:
        yield path, "needs `chosen_on`, the dataset to choose it on"
    elif (dataset := config.chosen_on(rule)) in config.datasets:
        for name in models:
            if name not in config.models_of(dataset):
                yield path, f"the model {quote(name)} did not score {quote(dataset)}; give it its own `thresholds`"
