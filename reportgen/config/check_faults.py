"""Checks that contradict themselves, name what does not exist, or could apply to nothing."""

from collections.abc import Iterator
from typing import NamedTuple

from reportgen.config import checks
from reportgen.config.checks import Target
from reportgen.config.document import Problem
from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.config.schema import Check, Config
from reportgen.metrics.cases import CaseMetric
from reportgen.metrics.metric import Metric
from reportgen.metrics.stability import PSI
from reportgen.tasks.binary import Binary
from reportgen.tasks.multiclass import Multiclass
from reportgen.tasks.multilabel import SAMPLES, Multilabel
from reportgen.words.text import listing, one_of, quote

# To follow a model's name, by the code of the reason why it cannot be checked.
_LACKS = {
    "model_without_scores": "has no scores",
    "model_without_probabilities": "has no probabilities",
    "model_without_threshold": "has no threshold",
    "model_without_point": "has no operating point {point!r}",
    "model_without_baseline": "has no baseline in this dataset",
    "model_without_reference": "did not score the reference dataset",
    "baseline_without_scores": "has a baseline that has no scores",
    "baseline_without_probabilities": "has a baseline that has no probabilities",
    "baseline_without_threshold": "has a baseline that has no threshold",
}


class Fault(NamedTuple):
    key: str | None  # None for the check as a whole
    text: str


def check_problems(config: Config) -> Iterator[Problem]:
    for index, check in enumerate(config.checks):
        faults: list[Fault] = []
        for find in (_bound_faults, _setting_faults, _reference_faults, _name_faults, _class_faults):
            faults += find(check, config)
        if not faults:  # only a sound check has targets
            faults += _match_faults(check, config)
        for key, text in faults:
            path = ("checks", index, key) if key else ("checks", index)
            yield path, text


def _bound_faults(check: Check, config: Config) -> Iterator[Fault]:
    metric = checks.metric_of(check, config)
    bounds_value = check.min is not None or check.max is not None
    bounds_gap = check.min_ratio is not None or check.max_difference is not None
    if check.across:
        if bounds_value or not bounds_gap or check.versus or check.per:
            yield Fault("across", "takes `min_ratio` or `max_difference`, and none of `min`, `max`, `per` and `versus`")
    elif bounds_gap or check.metric == EQUALIZED_ODDS:
        yield Fault(None, "a bound on a gap needs `across`, the slicing to compare")
    elif not bounds_value:
        yield Fault(None, "needs `min` or `max`")
    if check.min is not None and check.max is not None and check.min > check.max:
        yield Fault("min", "is above `max`")
    for key, bound in (("min", check.min), ("max", check.max)):
        if bound is not None and not check.versus and not metric.low <= bound <= metric.high:
            yield Fault(key, f"is outside the range of {metric.name}, {metric.low:g} to {metric.high:g}")


def _setting_faults(check: Check, config: Config) -> Iterator[Fault]:
    metric = checks.metric_of(check, config)
    if check.at and not metric.at_point:
        yield Fault("at", f"{metric.name} does not depend on an operating point; remove `at`")
    if check.versus == "previous" and not config.history:
        yield Fault("versus", "`previous` needs `history`, the folder that keeps earlier runs")
    if check.confident and (not config.intervals.enabled or metric.is_count):
        yield Fault("confident", "needs an interval, which counts and runs with `intervals: false` lack")
    if need := checks.unmet_need(metric, config):
        yield Fault("metric", need)


def _reference_faults(check: Check, config: Config) -> Iterator[Fault]:
    if not checks.needs_reference(check):
        return
    key, subject = ("metric", PSI.name) if check.metric == PSI.name else ("versus", "`versus: reference`")
    if config.reference is None:
        yield Fault(key, f"{subject} needs `reference`, the dataset to compare with")
    elif config.reference in (check.dataset or ()):
        yield Fault("dataset", f"{quote(config.reference)} is the reference, which is not compared with itself")
    if check.metric != PSI.name:
        return
    for other in ("versus", "per", "across", "confident"):
        if getattr(check, other):
            yield Fault(other, f"{PSI.name} is one number for a whole dataset against the reference; remove `{other}`")


def _name_faults(check: Check, config: Config) -> Iterator[Fault]:
    for key, names, known in (("dataset", check.dataset, config.datasets), ("model", check.model, config.models)):
        for name in names or ():
            if name not in known:
                yield Fault(key, f"there is no {key} {quote(name)}.{one_of(name, known)}")
    for typed in check.at or ():
        if not any(checks.point_named(typed, config, model) for model in config.models):
            choices = one_of(typed, checks.all_points(config, config.models))
            yield Fault("at", f"there is no operating point {quote(typed)} in `thresholds`.{choices}")
    columns = checks.slice_columns(check, config)
    if columns and not checks.slicing_of(check, config):
        wanted = ", ".join(columns)
        choices = one_of(wanted, [", ".join(names) for names in config.slicing_names()])
        yield Fault("across" if check.across else "per", f"{quote(wanted)} is not in `slices`.{choices}")


def _class_faults(check: Check, config: Config) -> Iterator[Fault]:
    task, metric = config.task, checks.metric_of(check, config)
    if task.positive is not None:
        if check.class_ or check.average or not task.offers(metric):
            other = "multilabel" if isinstance(metric, CaseMetric) or check.average == SAMPLES else "multiclass"
            yield Fault(None, f"applies to a {other} task only")
    elif not task.offers(metric):
        yield Fault("metric", f"{metric.name} applies to a {_task_that_offers(metric)} task only")
    elif check.class_ or checks.per_class(check, config):
        if check.average:
            yield Fault(None, "takes `class` or `average`, not both")
        elif not task.has_per_class(metric):
            yield Fault(None, f"{metric.name} has no per-class value")
    elif checks.average_of(check, config) not in task.averages(metric):
        forms = [f"`average: {average}`" for average in task.averages(metric) if average]
        if task.has_per_class(metric):
            forms += ["`class`", "`per: class`"]
        if None in task.averages(metric):
            forms.append("no `average`")
        yield Fault(None, f"{metric.name} takes one of: {listing(forms)}")


def _task_that_offers(metric: Metric) -> str:
    return next(task.name for task in (Binary(), Multiclass(), Multilabel()) if task.offers(metric))


def _match_faults(check: Check, config: Config) -> Iterator[Fault]:
    targets = checks.targets(check, config)
    # Labels may come later, and the same config then serves.
    live = [target for target in targets if not target.lack or checks.lacks_labels(target.lack)]
    for model in check.model or ():
        if all(target.model != model for target in live):
            own = [target for target in targets if target.model == model]
            why = _lack(own[0]) if own else f"{quote(model)} is the baseline or is not scored"
            yield Fault("model", f"the check can match nothing: {why}")
    for dataset in check.dataset or ():
        if live and all(target.dataset != dataset for target in live):
            yield Fault("dataset", f"the check can match nothing in {quote(dataset)}")
    if not live and not check.model:
        why = _lack(targets[0]) if targets else "there is no model beside the baseline"
        yield Fault(None, f"the check can match nothing: {why}")


def _lack(target: Target) -> str:
    assert target.lack
    return f"{quote(target.model)} {_LACKS[target.lack.code].format(**target.lack.values)}"
