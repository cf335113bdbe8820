"""Rules for the keys that name metrics: thresholds, checks, `decide` and the user's own."""

from collections import Counter
from collections.abc import Iterable, Iterator

from reportgen.config import scope
from reportgen.config.fields import ARGMAX, BETWEEN_SLICES, EQUALIZED_ODDS, IMPACT_RATIO, PREDICTION
from reportgen.config.schema import Check, CheckBounds, Config, Threshold
from reportgen.config.yaml import Inapplicable, KeyPath, Problem
from reportgen.i18n.text import listing, number_text, one_of, quote
from reportgen.metrics.confusion import GradeMetric, MatrixMetric, PointMetric
from reportgen.metrics.formulas import Formula
from reportgen.metrics.labels import PSI
from reportgen.metrics.metric import Metric
from reportgen.metrics.tasks import Binary, Multiclass, Multilabel


def unknown_names(path: KeyPath, noun: str, names: Iterable[str | None], known: Iterable[str]) -> Iterator[Problem]:
    for name in names:
        if name is not None and name not in known:
            yield path, f"there is no {noun} {quote(name)}.{one_of(name, known)}"


def repeated_names(path: KeyPath, noun: str, names: Iterable[str], fix: str = "") -> Iterator[Problem]:
    for name, times in Counter(names).items():
        if times > 1:
            yield path, f"the {noun} {quote(name)} appears twice{fix}"


def own_metric_problems(config: Config) -> Iterator[Problem]:
    yield from repeated_names(("metrics",), "name", map(str.lower, config.metrics))
    has_folds = config.folds or any(dataset.folds for dataset in config.datasets.values())
    for name, own in config.metrics.items():
        if has_folds and Formula(own.formula).is_a_total():
            problem = "depends on the number of cases, so with `folds` its mean would depend on the number of folds"
            yield ("metrics", name), f"{problem}. Make it a rate, such as (5 * tp - fp) / n"
        if own.min is not None and own.max is not None and own.min >= own.max:
            yield ("metrics", name, "min"), "must be below `max`"


def point_problems(config: Config) -> Iterator[Problem]:
    """What is wrong with `thresholds`, and with the keys that need scores or an operating point."""
    for key in ("max_fpr", "prevalences"):
        yield from repeated_names((key,), "rate", map(number_text, getattr(config, key)))
    lacks_scores = config.models and not any(map(config.is_scored, config.models))
    lacks_points = config.models and not any(map(config.points_of, config.models))
    # Keys, whether they are for another kind of task or model, and why.
    kinds = [
        (["thresholds", "costs"], not config.task.has_thresholds, "apply to a binary task only, or a multilabel one"),
        (["max_fpr"], lacks_scores, "needs a model with scores. Predicted classes have just one false positive rate"),
        (["prevalences"], not config.binary, f"apply to a binary task only, not to a {config.task.name} one"),
        (["prevalences", "find_slices"], lacks_points, "needs an operating point; no model has one. Add `thresholds`"),
    ]
    for keys, is_inapplicable, why in kinds:
        yield from (((key,), Inapplicable(why)) for key in keys if is_inapplicable and getattr(config, key))
    if config.costs and config.costs.columns and config.multilabel is not None:
        yield ("costs",), "can come from a column in a binary task only. A multilabel one takes two numbers"
    if config.task.has_thresholds:
        sharing = [name for name, model in config.models.items() if model.thresholds is None and config.is_scored(name)]
        yield from _threshold_problems(("thresholds",), config.thresholds or [], sharing, config)
        for name, model in config.models.items():
            yield from _threshold_problems(("models", name, "thresholds"), model.thresholds or [], [name], config)


def _threshold_problems(at: KeyPath, listed: list[Threshold], models: list[str], config: Config) -> Iterator[Problem]:
    yield from repeated_names(at, "threshold", (threshold.point for threshold in listed if threshold.point))
    for index, threshold in enumerate(listed):
        path = (*at, index)
        if threshold.name in (PREDICTION, ARGMAX):
            yield (*path, "name"), f"{quote(threshold.name)} is reserved; choose another name"
        if [threshold.value, threshold.top, threshold.maximize, threshold.minimize].count(None) != 3:
            yield path, "needs exactly one of `value`, `top`, `maximize` and `minimize`"
        elif threshold.objective:
            yield from _rule_problems(path, threshold, models, config)
        elif threshold.subject_to or threshold.chosen_on:
            yield path, "`subject_to` and `chosen_on` need `maximize` or `minimize`"
        elif threshold.value is not None and not 0 <= threshold.value <= 1:
            fix = "Give a model with other units `scale: raw` and its own `thresholds`"
            for name in models:
                if config.models[name].scale != "raw":
                    yield path, f"is not a probability from 0 to 1, as the model {quote(name)} needs. {fix}"


def _rule_problems(path: KeyPath, rule: Threshold, models: list[str], config: Config) -> Iterator[Problem]:
    if not rule.name:
        yield path, "a rule needs a `name`"
    for name in (str(rule.objective), *rule.subject_to):
        if name in BETWEEN_SLICES or not isinstance(config.metric(name), PointMetric):
            yield path, f"{name} does not depend on a threshold, so it cannot choose one"
        elif problem := _why_unavailable(config.metric(name), config):
            yield path, problem
    for name, bounds in rule.subject_to.items():
        if bounds.min is None and bounds.max is None:
            yield (*path, "subject_to", name), "needs `min` or `max`"
    yield from unknown_names((*path, "chosen_on"), "dataset", [rule.chosen_on], config.datasets)
    if not rule.chosen_on and len(config.datasets_with_role("selection") or config.datasets) != 1:
        yield path, "needs `chosen_on`, the dataset to choose it on"
    elif (dataset := config.chosen_on(rule)) in config.datasets:
        if config.role_of(dataset) == "holdout":
            yield path, f"would be chosen on {quote(dataset)}, but nothing is chosen on a holdout. Name another dataset"
        for name in [name for name in models if name not in config.models_of(dataset)]:
            yield path, f"the model {quote(name)} did not score {quote(dataset)}; give it its own `thresholds`"


def check_problems(config: Config) -> Iterator[Problem]:
    """The checks that contradict themselves, name what does not exist, or could apply to nothing."""
    if not (config.models and config.datasets and config.reference in (None, *config.datasets)):
        return  # which other rules refuse
    for index, check in enumerate(config.checks):
        metric = scope.metric_of(check, config)
        found = list(_bound_problems(check, check, metric))
        if check.warn and not found:
            of_warn = list(_bound_problems(check.warn, check, metric)) or _idle_warning(check, check.warn, metric)
            found += [(("warn", *path), text) for path, text in of_warn]
        for find in (_setting_problems, _name_problems, _class_problems):
            found += find(check, metric, config)
        # Only a sound check has targets. The paths so far start within the check.
        for path, text in found or _match_problems(check, config):
            yield ("checks", index, *path), text


def _bound_problems(bounds: CheckBounds, check: Check, metric: Metric) -> Iterator[Problem]:
    """What is wrong with a check's own bounds, or with those under its `warn`."""
    limits = scope.limits_of(bounds, metric)
    bounds_value, bounds_gap = "value" in limits, "ratio" in limits or "difference" in limits
    if check.metric == IMPACT_RATIO:
        if not bounds.min or bounds_gap or bounds.max is not None or check.versus:
            yield (), f"{IMPACT_RATIO} takes a `min` above 0, such as 0.8, and no other bound or `versus`"
    elif check.across:
        if bounds_value or not bounds_gap or check.versus or check.per:
            problem = "takes `min_ratio` or `max_difference`, and none of `min`, `max`, `per` and `versus`"
            yield ("across",) if bounds is check else (), problem
    elif bounds_gap or check.metric == EQUALIZED_ODDS:
        yield (), "a bound on a gap needs `across`, the slicing to compare"
    elif not bounds_value:
        yield (), "needs `no_worse_by`, `min` or `max`" if check.versus else "needs `min` or `max`"
    low, high = limits.get("value", scope.Limits())
    if bounds.no_worse_by is not None and (why := _why_no_margin(bounds.no_worse_by, bounds, check, metric)):
        yield ("no_worse_by",), why
    elif low is not None and high is not None and low > high:
        yield (("min",), "is above `max`") if bounds.no_worse_by is None else ((), "no value can meet both bounds")
    for key, bound in (("min", bounds.min), ("max", bounds.max)):
        if bound is not None and not check.versus and not metric.low <= bound <= metric.high:
            yield (key,), f"is outside the range of {check.metric}, {metric.low:g} to {metric.high:g}"


def _why_no_margin(margin: float, bounds: CheckBounds, check: Check, metric: Metric) -> str | None:
    """Why `no_worse_by` cannot apply."""
    if not check.versus:
        return "needs `versus`: `baseline`, `previous` or `reference`"
    if metric.better is None:
        return f"{metric.name} is neither better high nor better low; bound its change with `min` and `max`"
    same_side = "min" if metric.better == "higher" else "max"
    if getattr(bounds, same_side) is not None:
        return f"bounds the same side as `{same_side}`; keep one of them"
    if check.relative and metric.better == "higher" and margin >= 1:
        return "would let the whole value be lost. With `relative` it is a share, such as 0.1 or 10%"
    if not check.relative and margin >= metric.high - metric.low:
        return f"would let any model pass, since {metric.name} runs from {metric.low:g} to {metric.high:g}"
    return None


def _idle_warning(check: Check, warn: CheckBounds, metric: Metric) -> Iterator[Problem]:
    if check.severity == "warn":
        yield (), "has no effect beside `severity: warn`, where every bound only warns"
    own = scope.limits_of(check, metric)
    for quantity, (warn_low, warn_high) in scope.limits_of(warn, metric).items():
        low, high = own.get(quantity, scope.Limits())
        is_too_low = warn_low is not None and low is not None and warn_low <= low
        if quantity not in own:
            yield (), f"bounds the {quantity}, which the check does not. Give it a check with `severity: warn`"
        elif is_too_low or (warn_high is not None and high is not None and warn_high >= high):
            yield (), "must be stricter than the check's own bound, or the check fails before it can warn"


def one_sided_problems(config: Config) -> Iterator[Problem]:
    """The `versus` checks whose only bound limits improvement, so that any worse model passes."""
    for index, check in enumerate(config.checks):
        metric = scope.metric_of(check, config)
        good_side, bad_side = ("max", "min") if metric.better == "higher" else ("min", "max")
        if check.versus and metric.better and check.no_worse_by is None and getattr(check, bad_side) is None:
            problem = f"only limits improvement, since a {metric.better} {metric.name} is better: any worse one passes"
            yield ("checks", index, good_side), f"{problem}. Say how much worse it may be with `no_worse_by`"


def _setting_problems(check: Check, metric: Metric, config: Config) -> Iterator[Problem]:
    if check.at and not metric.at_point:
        yield ("at",), f"{metric.name} does not depend on an operating point; remove `at`"
    for key in ("confident", "tolerate_noise"):
        if getattr(check, key) and (not config.intervals.enabled or metric.is_count):
            yield (key,), "needs an interval, which counts and runs with `intervals: false` lack"
    if check.confident and check.tolerate_noise:
        yield ("tolerate_noise",), "passes where in doubt, and `confident` does not; keep one of them"
    if check.relative and not check.versus:
        yield ("relative",), "needs `versus`, of whose value the bounds are shares"
    if problem := _why_unavailable(metric, config):
        yield ("metric",), problem
    if check.metric == IMPACT_RATIO and check.across and check.per:
        yield ("per",), "names the groups, as `across` does; keep one of them"
    for key in ("versus", "per", "across", "confident", "tolerate_noise"):
        if check.metric == PSI.name and getattr(check, key):
            yield (key,), f"{PSI.name} is one number for a whole dataset against the reference; remove `{key}`"


def _name_problems(check: Check, metric: Metric, config: Config) -> Iterator[Problem]:
    """What the check refers to, and the config lacks."""
    if check.versus == "previous" and not config.history:
        yield ("versus",), "`previous` needs `history`, the folder that keeps earlier runs"
    if check.metric == IMPACT_RATIO and config.fairness is None:
        yield ("metric",), f"{IMPACT_RATIO} needs `fairness`, such as `fairness: {{groups: sex, favourable: positive}}`"
    if scope.needs_reference(check) and config.reference is None:
        key, subject = ("metric", PSI.name) if metric.name == PSI.name else ("versus", "`versus: reference`")
        yield (key,), f"{subject} needs `reference`, the dataset to compare with"
    elif scope.needs_reference(check) and config.reference in (check.dataset or ()):
        yield ("dataset",), f"{quote(str(config.reference))} is the reference, which is not compared with itself"
    yield from unknown_names(("dataset",), "dataset", check.dataset or (), config.datasets)
    yield from unknown_names(("model",), "model", check.model or (), config.models)
    for typed in check.at or ():
        yield from _unknown_point(("at",), typed, config, list(config.models))
    is_of_groups = check.metric == IMPACT_RATIO
    key, known = ("fairness.groups", config.group_names()) if is_of_groups else ("slices", config.slicing_names())
    if (wanted := ", ".join(scope.slice_columns(check, config))) and scope.slicing_of(check, config) not in known:
        choices = one_of(wanted, [", ".join(names) for names in known])
        yield ("across" if check.across else "per",), f"{quote(wanted)} is not in `{key}`.{choices}"


def _unknown_point(path: KeyPath, typed: str, config: Config, models: list[str]) -> list[Problem]:
    if any(scope.point_named(typed, config, model) for model in models):
        return []
    points = dict.fromkeys(point for model in models for point in config.points_of(model))
    return [(path, f"there is no operating point {quote(typed)} in `thresholds`.{one_of(typed, points)}")]


def _class_problems(check: Check, metric: Metric, config: Config) -> Iterator[Problem]:
    task = config.task
    if not task.offers(metric):
        return
    if task.positive is not None:
        if check.class_ or check.average:
            yield (), "`class` and `average` apply to a multiclass or multilabel task only"
    elif check.class_ or scope.per_class(check, config):
        if check.average:
            yield (), "takes `class` or `average`, not both"
        elif not task.has_per_class(metric):
            yield (), f"{metric.name} has no per-class value"
    elif scope.average_of(check, config) not in task.averages(metric):
        forms = [f"`average: {average}`" if average else "no `average`" for average in task.averages(metric)]
        per_class = ["`class`", "`per: class`"] if task.has_per_class(metric) else []
        yield (), f"{metric.name} takes one of: {listing(forms + per_class)}"


def _match_problems(check: Check, config: Config) -> Iterator[Problem]:
    targets = scope.targets(check, config)
    # Labels may come later, and the same config then serves.
    unlabelled = (scope.DATASET_UNLABELLED.code, scope.REFERENCE_UNLABELLED.code)
    live = [target for target in targets if not target.lack or target.lack.code in unlabelled]
    for model in check.model or ():
        if all(target.model != model for target in live):
            why = next((one.lack for one in targets if one.model == model), "it is the baseline or is not scored")
            yield ("model",), f"the check can match nothing of {quote(model)}: {why}"
    for dataset in check.dataset or ():
        if live and all(target.dataset != dataset for target in live):
            yield ("dataset",), f"the check can match nothing in {quote(dataset)}"
    if not live and not check.model:
        reasons = (f"for {quote(target.model)}, {target.lack}" for target in targets)
        yield (), f"the check can match nothing: {next(reasons, 'there is no model beside the baseline')}"


def headline_problems(config: Config) -> Iterator[Problem]:
    for position, name in enumerate(config.report.headline or ()):
        if problem := _why_no_value(name, config):
            yield ("report", "headline", position), problem


def decide_problems(config: Config) -> Iterator[Problem]:
    decide = config.decide
    if decide.metric and (problem := _why_no_value(decide.metric, config) or _why_no_rank(decide.metric, config)):
        yield ("decide", "metric"), problem
        return
    dataset = scope.deciding_dataset(config)
    metric, models = config.metric(scope.deciding_key(config, dataset).metric), config.models_of(dataset)
    averages = [average for average in config.task.averages(metric) if average]
    if decide.average not in (None, *averages):
        takes = f"takes one of: {listing(averages)}" if averages else f"is not averaged in a {config.task.name} task"
        yield ("decide", "average"), f"{metric.name} {takes}"
    for model in models:
        if decide.metric and (missing := scope.missing_for(metric, config, model)):
            fix = "Give it `thresholds`, or choose" if missing == "threshold" else "Choose"
            problem = f"the model {quote(model)} has no {missing}, which {metric.name} needs"
            yield ("decide", "metric"), f"{problem}. {fix} a metric that every model has"
    path = ("decide", "at")
    if decide.at and not metric.at_point:
        yield path, f"{metric.name} does not depend on an operating point; remove `at`, or name a `metric` that does"
    elif decide.at and (unknown := _unknown_point(path, decide.at, config, models)):
        yield from unknown
    elif decide.at:
        fix = "Give one threshold of each model that `name`, or remove `at` to rank each at its first"
        for model, point in scope.points_asked_for(config).items():
            if model in models and point not in config.points_of(model):
                yield path, f"the model {quote(model)} has no operating point {quote(decide.at)}. {fix}"


def _why_no_rank(name: str, config: Config) -> str | None:
    metric = config.metric(name)
    if metric.better is None or metric.reads == "labels":
        fix = ". It needs `better: higher` or `better: lower`" if name in config.metrics else ""
        return f"{name} is neither better high nor better low, so it cannot rank models{fix}"
    return f"{name} is a count, which has no test; rank on a rate, such as recall or fpr" if metric.is_count else None


def _why_no_value(name: str, config: Config) -> str | None:
    """Why a model as a whole has no number for the metric, as `report.headline` and `decide` need."""
    if name in BETWEEN_SLICES:
        return f"{name} is a gap between slices; bound it in `checks`"
    if name == PSI.name:
        return f"{name} says how the scores have moved, not how good they are; bound it in `checks`"
    task, metric = config.task, config.metric(name)
    if task.offers(metric) and not task.averages(metric):
        return f"{name} has a value for each {task.class_noun} only, and none for a model as a whole"
    return _why_unavailable(metric, config)


def _why_unavailable(metric: Metric, config: Config) -> str | None:
    """Why the metric cannot be computed: the task lacks it, or the config lacks a key that it needs."""
    if not config.task.offers(metric):
        if isinstance(metric, GradeMetric):
            return f"{metric.name} needs grades: list them in order in `classes`, and set `ordinal: true`"
        others = " or ".join(task.name for task in (Binary(), Multiclass(), Multilabel()) if task.offers(metric))
        return f"{metric.name} does not apply to a {config.task.name} task. It is for a {others} task only"
    if isinstance(metric, PointMetric) and metric.price == "costs" and not config.costs:
        return f"{metric.name} needs `costs`, such as `costs: {{fp: 1, fn: 20}}`"
    if isinstance(metric, MatrixMetric) and metric.needs_abstain and not config.abstaining_models:
        return f"{metric.name} needs a model with `abstain`"
    return None
