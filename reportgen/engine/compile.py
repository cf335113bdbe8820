"""From a config to its plan: the standard numbers, and whatever its checks and rules name."""

from collections.abc import Sequence
from dataclasses import replace

from reportgen.config.fields import BETWEEN_SLICES, EQUALIZED_ODDS, IMPACT_RATIO, share_of
from reportgen.config.schema import Check, Config, Threshold
from reportgen.config.scope import (
    Limits,
    average_of,
    deciding_dataset,
    deciding_key,
    headline_keys,
    limits_of,
    metric_of,
    per_class,
    points_asked_for,
    slicing_of,
    targets,
    unjudged_training_data,
)
from reportgen.engine.plan import Bound, Plan, PlannedCheck, PointSpec, Queue, RankingKeys, SearchPlan
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, bounds_text, is_number, one_of, quote
from reportgen.i18n.translation import gettext_noop
from reportgen.metrics import catalog
from reportgen.metrics.calibration import SLOPE
from reportgen.metrics.catalog import MetricSet
from reportgen.metrics.confusion import MatrixMetric, PointMetric, unordered
from reportgen.metrics.grades import for_grades
from reportgen.metrics.labels import PSI
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.tasks import Multilabel, Task
from reportgen.metrics.threshold_rules import Constraint, Rule
from reportgen.stats.confusion import UNPRICED, ErrorCosts
from reportgen.stats.intervals import Confidence
from reportgen.stats.statistic import DELONG


def compile_plan(config: Config, classes: list[str] | None) -> Plan:
    """The plan of a config. `classes` are those of a task that lists them, once `auto` has been settled."""
    task, class_count = config.task, len(classes) if classes else 2
    points = {model: _points(config, model) for model in config.models}
    metrics = _metrics(config, _names_asked_for(config, points), classes)
    planned = [_check(check, config, classes or []) for check in _one_for_each_slicing(config)]

    by_default = {task.deciding_metric(all_scored=True), task.deciding_metric(all_scored=False)}
    standard = [metric for metric in metrics if metric.compared or metric.name in by_default]
    compared = [Key(metric.name, average=task.usual_average(metric)) for metric in standard]
    ranking_keys = {dataset: _ranking_keys(config, dataset) for dataset in config.datasets}
    compared += [contest.deciding for contest in ranking_keys.values()]
    gaps = task.gap_keys(class_count)
    gaps += [Key(name, average=task.usual_average(metrics[name])) for name in config.metrics]
    if config.abstaining_models:
        gaps.append(Key("coverage"))
    for check in planned:
        if check.versus == "baseline":
            compared += check.keys
        if check.across:
            gaps += _gaps_behind(check.keys)

    intervals = config.intervals
    plan = Plan(
        task=task,
        classes=classes,
        metrics=metrics,
        confidence=Confidence(intervals.level, intervals.resamples, intervals.seed) if intervals.enabled else None,
        datasets=list(config.datasets),
        points=points,
        abstaining=config.abstaining_models,
        baseline=config.baseline_model,
        compared=list(dict.fromkeys(compared)),
        ranking_keys=ranking_keys,
        decide_at=points_asked_for(config),
        gaps=gaps,
        banded=config.banded_slicings,
        checks=planned,
        costs=_costs(config),
        min_slice=config.min_slice,
        worst_errors=config.worst_errors.rows if config.worst_errors else 0,
        search=SearchPlan(1 - config.intervals.level, len(config.labelled_datasets)) if config.find_slices else None,
    )
    return _with_binary_plans(plan, task.of_a_tag) if isinstance(task, Multilabel) else plan


def _ranking_keys(config: Config, dataset: str) -> RankingKeys:
    others = headline_keys(config, dataset) if dataset == deciding_dataset(config) else []
    return RankingKeys(deciding_key(config, dataset), others)


def _with_binary_plans(plan: Plan, binary: Task) -> Plan:
    metrics = MetricSet(metric for metric in plan.metrics if binary.offers(metric))
    names = {metric.name for metric in metrics}
    compared = dict.fromkeys(Key(key.metric) for key in plan.compared if key.metric in names)
    of_a_tag = replace(
        plan, task=binary, classes=None, metrics=metrics, compared=list(compared), ranking_keys={}, gaps=[], checks=[]
    )
    pooled = replace(of_a_tag, metrics=MetricSet([ECE, SLOPE]), confidence=None, compared=[], worst_errors=0)
    return replace(plan, of_a_tag=of_a_tag, of_tags_pooled=pooled)


def _points(config: Config, model: str) -> list[PointSpec]:
    points = {name: PointSpec(name) for name in config.points_of(model)}
    for threshold in config.thresholds_of(model):
        points[threshold.point] = PointSpec(
            threshold.point, threshold.value, _rule(threshold, config), _queue(threshold)
        )
    return list(points.values())


def _queue(threshold: Threshold) -> Queue | None:
    if isinstance(threshold.top, str):
        return Queue(share_of(threshold.top), is_share=True)
    return None if threshold.top is None else Queue(threshold.top, is_share=False)


def _costs(config: Config) -> ErrorCosts | None:
    if config.costs is None:
        return UNPRICED
    fp, fn = config.costs.fp, config.costs.fn
    return None if isinstance(fp, str) or isinstance(fn, str) else ErrorCosts(fp, fn)


def _rule(threshold: Threshold, config: Config) -> Rule | None:
    if threshold.objective is None:
        return None
    constraints = tuple(
        Constraint(_point_metric(name, config), bounds.min, bounds.max) for name, bounds in threshold.subject_to.items()
    )
    maximize = threshold.maximize is not None
    return Rule(_point_metric(threshold.objective, config), maximize, constraints, config.chosen_on(threshold))


def _point_metric(name: str, config: Config) -> PointMetric:
    metric = config.metric(name)
    assert isinstance(metric, PointMetric), name
    return metric


def _names_asked_for(config: Config, points: dict[str, list[PointSpec]]) -> list[str]:
    names = [*(check.metric for check in config.checks), *(config.report.headline or ())]
    if config.decide.metric:
        names.append(config.decide.metric)
    for of_model in points.values():
        for point in of_model:
            if point.rule:
                names.append(point.rule.objective.name)
                names += [constraint.metric.name for constraint in point.rule.constraints]
    return names


def _metrics(config: Config, asked_for: list[str], classes: list[str] | None) -> MetricSet:
    betas = set(config.betas)
    ks = {k for k in config.top_k if k < len(classes or ())}
    for name in asked_for:
        if beta := catalog.beta_of(name):
            betas.add(beta)
        if k := catalog.k_of(name):
            ks.add(k)
    others = [*catalog.of_rates(config.max_fpr, config.prevalences), *map(config.metric, config.metrics)]
    others += [config.metric(name) for name in asked_for if name not in BETWEEN_SLICES]
    metrics = [metric for metric in catalog.listed(betas, ks, others) if _applies(metric, config)]
    return MetricSet(_as_set_up(metric, config, classes or []) for metric in metrics)


def _applies(metric: Metric, config: Config) -> bool:
    lacks_costs = isinstance(metric, PointMetric) and metric.price == "costs" and not config.costs
    lacks_abstain = isinstance(metric, MatrixMetric) and metric.needs_abstain and not config.abstaining_models
    lacks_reference = metric is PSI and config.reference is None
    return config.task.offers(metric) and not (lacks_costs or lacks_abstain or lacks_reference)


def _as_set_up(metric: Metric, config: Config, classes: list[str]) -> Metric:
    is_given = config.classes != ["auto"] or all(map(is_number, classes))
    has_order = len(classes) == 2 or (config.ordinal is not False and is_given)
    if isinstance(metric, MatrixMetric) and metric.needs_order:
        if config.ordinal:
            metric = for_grades(metric, len(classes), abstentions=bool(config.abstaining_models))
        elif not has_order:
            metric = replace(metric, whole=unordered)
    is_auc = isinstance(metric, RankingMetric) and metric.method == DELONG
    if is_auc and config.intervals.auc == "wald":
        metric = replace(metric, plain_scale=True)
    if isinstance(metric, PointMetric) and metric.price == "costs" and _costs(config) is None:
        metric = replace(metric, formula=gettext_noop("Σ cost of each wrong case / N"), compared=True)
    return config.task.adapted(metric)


def _gaps_behind(keys: list[Key]) -> list[Key]:
    behind = []
    for key in keys:
        if key.metric == EQUALIZED_ODDS:
            behind += [key._replace(metric="recall"), key._replace(metric="fpr")]
        else:
            behind.append(key)
    return behind


def _one_for_each_slicing(config: Config) -> list[Check]:
    """The checks, with each one on the impact ratio repeated `across` every slicing of groups that it covers."""
    checks = []
    for check in config.checks:
        if check.metric == IMPACT_RATIO:
            named = slicing_of(check, config)
            slicings = [named] if named else config.group_names()
            checks += [check.model_copy(update={"across": names, "per": None}) for names in slicings]
        else:
            checks.append(check)
    return checks


def _check(check: Check, config: Config, classes: Sequence[str]) -> PlannedCheck:
    slicing, average = slicing_of(check, config), average_of(check, config)
    return PlannedCheck(
        targets=targets(check, config),
        training_data=unjudged_training_data(check, config),
        keys=[Key(check.metric, klass, average) for klass in _classes_of(check, config, classes)],
        bounds=_bounds(check, config),
        per=None if check.across else slicing,
        across=slicing if check.across else None,
        every_class=per_class(check, config) and not check.class_,
        versus=check.versus,
        relative=check.relative,
        confident=check.confident,
        tolerate_noise=check.tolerate_noise,
        severity=check.severity,
    )


def _classes_of(check: Check, config: Config, classes: Sequence[str]) -> list[int | None]:
    if not check.class_:
        return list(range(len(classes))) if per_class(check, config) else [None]
    names = Names(classes)
    for name in check.class_:
        if names.find(name) is None:
            raise ReportgenError(f"checks: there is no class {quote(name)}.{one_of(name, classes)}")
    return [names.find(name) for name in check.class_]


def _bounds(check: Check, config: Config) -> list[Bound]:
    metric = metric_of(check, config)
    warn = limits_of(check.warn, metric) if check.warn else {}
    bounds = []
    for bounded, limits in limits_of(check, metric).items():
        quantity = f"versus {check.versus}" if check.versus else bounded
        name = check.name or f"{_subject(check, quantity)} {bounds_text(*limits)}"
        bounds.append(Bound(name, quantity, limits, warn.get(bounded, Limits())))
    return bounds


def _subject(check: Check, quantity: str) -> str:
    """The name of a check that was given none: its keys, read out. History and JUnit know the check by it."""
    words = [check.average, check.metric] if check.average else [check.metric]
    if check.at:
        words.append(f"at {', '.join(check.at)}")
    if check.per:
        words.append(f"per {', '.join(check.per)}")
    if check.across:
        words += [] if quantity == "value" else [quantity]
        words.append(f"across {', '.join(check.across)}")
    if check.versus:
        words.append(f"relative to {check.versus}" if check.relative else f"minus {check.versus}")
    return " ".join(words)
