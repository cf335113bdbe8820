"""Rules for `decide`."""

from collections.abc import Iterator

from reportgen.config import checks
from reportgen.config.deciding import deciding_dataset, deciding_key, points_asked_for
from reportgen.config.document import Problem
from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.config.headline import without_a_value
from reportgen.config.name_faults import unknown_names
from reportgen.config.schema import Config
from reportgen.metrics.metric import Metric
from reportgen.words.text import listing, one_of, quote

_METRIC, _AVERAGE, _AT = ("decide", "metric"), ("decide", "average"), ("decide", "at")


def decide_problems(config: Config) -> Iterator[Problem]:
    decide = config.decide
    if decide.dataset is not None and decide.dataset not in config.datasets:
        yield from unknown_names(("decide", "dataset"), "dataset", [decide.dataset], config.datasets)
        return
    if decide.metric == EQUALIZED_ODDS:
        yield _METRIC, f"{EQUALIZED_ODDS} is a gap between slices, which cannot rank models; bound it in `checks`"
        return
    dataset = deciding_dataset(config)
    metric = config.metric(deciding_key(config, dataset).metric)
    if problem := _unfit(metric, config):
        yield _METRIC, problem
        return
    yield from _average_problems(metric, config)
    if decide.metric:
        yield from _model_problems(metric, config, dataset)
    if decide.at:
        yield from _point_problems(metric, config, dataset)


def _unfit(metric: Metric, config: Config) -> str | None:
    name = metric.name
    if problem := without_a_value(name, config):
        return problem
    if metric.better is None and name in config.metrics:
        return f"{name} needs `better: higher` or `better: lower` to rank models"
    if metric.better is None or metric.reads == "labels":
        return f"{name} is neither better high nor better low, so it cannot rank models"
    if metric.is_count:
        return f"{name} is a count, which has no test; rank on a rate, such as recall or fpr"
    return None


def _average_problems(metric: Metric, config: Config) -> Iterator[Problem]:
    averages = [average for average in config.task.averages(metric) if average]
    if config.decide.average is None or config.decide.average in averages:
        return
    if averages:
        yield _AVERAGE, f"{metric.name} takes one of: {listing(averages)}"
    else:
        yield _AVERAGE, f"{metric.name} is not averaged in a {config.task.name} task; remove `average`"


def _model_problems(metric: Metric, config: Config, dataset: str) -> Iterator[Problem]:
    """A metric that was asked for must cover every model of the deciding dataset."""
    for model in config.models_of(dataset):
        if missing := checks.missing_for(metric, config, model):
            fix = "Choose a metric that every model has"
            if missing == "threshold":
                fix = "Give it `thresholds`, or choose a metric of the scores"
            yield _METRIC, f"the model {quote(model)} has no {missing}, which {metric.name} needs. {fix}"


def _point_problems(metric: Metric, config: Config, dataset: str) -> Iterator[Problem]:
    typed = str(config.decide.at)
    if not metric.at_point:
        yield _AT, f"{metric.name} does not depend on an operating point; remove `at`, or name a `metric` that does"
        return
    models = config.models_of(dataset)
    if not any(checks.point_named(typed, config, model) for model in models):
        yield _AT, f"there is no operating point {quote(typed)}.{one_of(typed, checks.all_points(config, models))}"
        return
    asked_for = points_asked_for(config)
    for model in models:
        if asked_for[model] not in config.points_of(model):
            fix = "Give one threshold of each model that `name`, or remove `at` to rank each at its first"
            yield _AT, f"the model {quote(model)} has no operating point {quote(typed)}. {fix}"
