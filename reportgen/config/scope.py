"""Which models, datasets and operating points a check applies to, and on which `decide` ranks."""

from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from reportgen.config.fields import BETWEEN_SLICES, PREDICTION
from reportgen.config.schema import Check, CheckBounds, Config
from reportgen.i18n.text import normalize, number_text
from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import MatrixMetric, PointMetric
from reportgen.metrics.labels import PSI, needs_labels
from reportgen.metrics.metric import Key, Metric

DATASET_UNLABELLED, REFERENCE_UNLABELLED = Message("dataset_unlabelled"), Message("reference_unlabelled")
ON_TRAINING_DATA = Message("on_training_data")
# By what `missing_for` gives.
MODEL_WITHOUT = {
    "scores": Message("model_without_scores"),
    "probabilities": Message("model_without_probabilities"),
    "threshold": Message("model_without_threshold"),
}
_BASELINE_WITHOUT = {
    "scores": Message("baseline_without_scores"),
    "probabilities": Message("baseline_without_probabilities"),
    "threshold": Message("baseline_without_threshold"),
}

# From the least suited to the most: to choose among several models, and to speak of a lone one.
_ROLES_TO_CHOOSE_ON = ("train", "holdout", "evaluation", "selection")
_ROLES_TO_REPORT_ON = ("train", "selection", "evaluation", "holdout")


class Target(NamedTuple):
    """A model on a dataset, at an operating point, that a check applies to."""

    dataset: str
    model: str
    point: str | None
    lack: Message | None = None  # why the model cannot be checked


class Limits(NamedTuple):
    """Inclusive bounds. None leaves a side open."""

    low: float | None = None
    high: float | None = None


def targets(check: Check, config: Config) -> list[Target]:
    """Everything that a check applies to, including the models that lack what it needs."""
    found: list[Target] = []
    for dataset in check.dataset or config.datasets:
        if dataset == config.reference and needs_reference(check):
            continue
        for model in config.models_of(dataset):
            is_its_own_baseline = check.versus == "baseline" and model == config.baseline_model
            if is_its_own_baseline or (check.model and model not in check.model):
                continue
            lack = _lack(check, config, dataset, model)
            if lack or not metric_of(check, config).at_point:
                found.append(Target(dataset, model, None, lack))
                continue
            for typed in check.at or config.points_of(model):
                point = point_named(typed, config, model)
                lack = None if point else Message("model_without_point", point=typed)
                found.append(Target(dataset, model, point, lack))
    return found


def _lack(check: Check, config: Config, dataset: str, model: str) -> Message | None:
    """Why the check cannot be made of the model on the dataset, if it cannot."""
    metric = metric_of(check, config)
    if needs_reference(check) and model not in config.models_of(str(config.reference)):
        return Message("model_without_reference")
    if check.versus == "baseline" and config.baseline_model not in config.models_of(dataset):
        return Message("model_without_baseline")
    if check.versus == "baseline" and (missing := missing_for(metric, config, config.baseline_model)):
        return _BASELINE_WITHOUT[missing]
    if missing := missing_for(metric, config, model):
        return MODEL_WITHOUT[missing]
    if needs_labels(metric.name, average_of(check, config)):
        if not config.datasets[dataset].labelled:
            return DATASET_UNLABELLED
        if check.versus == "reference" and config.reference not in config.labelled_datasets:
            return REFERENCE_UNLABELLED
    return None


def unjudged_training_data(check: Check, config: Config) -> list[str]:
    """The training data on which a check against the baseline would favour the model that is more overfitted."""
    if check.versus != "baseline" or check.dataset:
        return []
    return [name for name in config.datasets_with_role("train") if name != deciding_dataset(config)]


def limits_of(bounds: CheckBounds, metric: Metric) -> dict[str, Limits]:
    """The lowest and the highest allowed value of what is bounded: the `value`, or a gap's `ratio` or `difference`."""
    low, high = bounds.min, bounds.max
    if bounds.no_worse_by is not None and metric.better == "higher":
        low = 0.0 - bounds.no_worse_by  # never -0
    elif bounds.no_worse_by is not None:
        high = bounds.no_worse_by
    found = {
        "value": Limits(low, high),
        "ratio": Limits(low=bounds.min_ratio),
        "difference": Limits(high=bounds.max_difference),
    }
    return {quantity: limits for quantity, limits in found.items() if limits != Limits()}


def metric_of(check: Check, config: Config) -> Metric:
    return config.metric(BETWEEN_SLICES.get(check.metric, check.metric))


def per_class(check: Check, config: Config) -> bool:
    """Whether the check is made for each class. `per: class` means that, unless a slicing has that name."""
    names_classes = config.task.positive is None
    return names_classes and "class" in (check.per or ()) and _slicing(check.per or [], config) is None


def slice_columns(check: Check, config: Config) -> list[str]:
    """The columns to slice by, as typed in `per` or `across`."""
    return check.across or [name for name in check.per or () if name != "class" or not per_class(check, config)]


def slicing_of(check: Check, config: Config) -> list[str] | None:
    """The column names of the slicing that `per` or `across` refers to."""
    return _slicing(slice_columns(check, config), config)


def average_of(check: Check, config: Config) -> str | None:
    if check.class_ or per_class(check, config):
        return None
    return check.average or config.task.usual_average(metric_of(check, config))


def point_named(typed: str, config: Config, model: str) -> str | None:
    """The model's operating point that `typed` names, if any. A threshold may be typed as 0.50 for 0.5."""
    points = config.points_of(model)
    if typed not in points:
        with suppress(ValueError):
            typed = number_text(float(typed))
    return typed if typed in points else None


def needs_reference(check: Check) -> bool:
    return check.versus == "reference" or check.metric == PSI.name


def missing_for(metric: Metric, config: Config, name: str) -> str | None:
    """What the metric needs and the model lacks: scores, probabilities or a threshold."""
    model = config.models[name]
    if metric.at_point:
        needs_odds = isinstance(metric, PointMetric) and metric.price == "odds"
        if needs_odds and (not config.takes_thresholds(name) or model.scale == "raw"):
            return "probabilities"
        return None if config.points_of(name) else "threshold"
    if metric.reads != "labels" and not config.is_scored(name):
        return "scores"
    if metric.reads == "probabilities" and model.scale == "raw":
        return "probabilities"
    return None


def deciding_dataset(config: Config) -> str:
    """The dataset that says which model is best.

    Unless `decide` names one, it is the selection data. Failing that, it is the last of those with most models on
    which no threshold is chosen, and not the reference. A holdout decides only if the others are training data, or if
    there is no model to choose. It has labels, unless no dataset has. Then nothing is decided.
    """
    if config.decide.dataset:
        return config.decide.dataset
    roles = _ROLES_TO_CHOOSE_ON if len(config.models) > 1 else _ROLES_TO_REPORT_ON

    def merit(name: str) -> tuple[int, bool, int, bool]:
        role = roles.index(config.role_of(name))
        return role, name not in config.tuning_datasets, len(config.models_of(name)), name != config.reference

    candidates = config.labelled_datasets or list(config.datasets)
    return max(reversed(candidates), key=merit)  # of equals, `max` takes the first


def deciding_key(config: Config, dataset: str) -> Key:
    """The metric and average on which all the models of the dataset are ranked."""
    all_scored = all(config.is_scored(model) for model in config.models_of(dataset))
    name = config.decide.metric or config.task.deciding_metric(all_scored=all_scored)
    return Key(name, average=config.decide.average or config.task.usual_average(config.metric(name)))


def headline_keys(config: Config, dataset: str) -> list[Key]:
    """The standard metrics of the first page, but for the one on which the dataset's models are ranked."""
    task = config.task
    names = task.headlines.ranking + task.headlines.at_point
    if is_among_answered(deciding_key(config, dataset).metric, config):
        names += ("coverage",)
    keys = [Key(name, average=task.usual_average(config.metric(name))) for name in names]
    return [key for key in keys if key != deciding_key(config, dataset)]


def is_among_answered(name: str, config: Config) -> bool:
    """Whether this is a metric of grades that leaves out the cases on which a model abstains."""
    metric = config.metric(name) if config.ordinal and config.abstaining_models else None
    return isinstance(metric, MatrixMetric) and metric.needs_order


def points_asked_for(config: Config) -> dict[str, str]:
    """By model, the operating point that `decide.at` names. A model without scores has just one, which stands in."""
    if config.decide.at is None:
        return {}
    points = {}
    for name in config.models:
        point = point_named(config.decide.at, config, name) if config.is_scored(name) else PREDICTION
        points[name] = point or config.decide.at
    return points


def deciding_points(asked_for: Mapping[str, str], defined: Mapping[str, Mapping[str, bool]]) -> dict[str, str]:
    """The operating point at which each model is ranked, for each model that has one.

    `defined` says, by model and in order, whether each point has a threshold. A model that cannot meet a rule is not
    judged at its next point instead, unless no model can meet it.
    """
    met = {name for points in defined.values() for name, is_defined in points.items() if is_defined}
    chosen = {}
    for model, points in defined.items():
        if asked_for:
            candidates = [name for name in points if name == asked_for[model]]
        else:
            candidates = [name for name in points if name in met] or list(points)
        if candidates:
            chosen[model] = candidates[0]
    return chosen


def _slicing(columns: list[str], config: Config) -> list[str] | None:
    wanted = sorted(map(normalize, columns))
    return next((names for names in config.slicing_names() if sorted(map(normalize, names)) == wanted), None)
