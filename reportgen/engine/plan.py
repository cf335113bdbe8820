"""What a run is to measure and to judge, how that applies to one dataset's models, and how a config gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from reportgen.config.fields import ARGMAX, BETWEEN_SLICES, EQUALIZED_ODDS, IMPACT_RATIO, PREDICTION, share_of
from reportgen.config.schema import Check, Config, Threshold
from reportgen.config.scope import (
    Limits,
    Target,
    average_of,
    deciding_dataset,
    deciding_key,
    deciding_points,
    headline_keys,
    limits_of,
    metric_of,
    per_class,
    points_asked_for,
    slicing_of,
    targets,
    unjudged_training_data,
)
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, bounds_text, is_number, one_of, quote
from reportgen.i18n.translation import Message, gettext_noop
from reportgen.metrics import catalog
from reportgen.metrics.calibration import SLOPE
from reportgen.metrics.catalog import MetricSet
from reportgen.metrics.confusion import MatrixMetric, PointMetric, unordered
from reportgen.metrics.grades import for_grades
from reportgen.metrics.labels import PSI, needs_labels
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, SummedMetric
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.tasks import Multilabel, SingleLabelTask, Task
from reportgen.metrics.threshold_rules import Constraint, Rule
from reportgen.stats.arrays import Ints
from reportgen.stats.batch import Batch
from reportgen.stats.confusion import UNPRICED, ErrorCosts
from reportgen.stats.intervals import Confidence
from reportgen.stats.scores import Scale
from reportgen.stats.statistic import DELONG

RULE_UNMET, QUEUE_UNMET = Message("rule_unmet"), Message("queue_unmet")


class Queue(NamedTuple):
    """How much of a dataset may be flagged: so many cases, or a share of its weight."""

    size: float
    is_share: bool


class PointSpec(NamedTuple):
    """An operating point as it was asked for: a threshold, a rule, a queue, or else the model's own classes."""

    name: str
    threshold: float | None = None
    rule: Rule | None = None
    queue: Queue | None = None


class Tag(NamedTuple):
    position: int
    name: str


class RankingKeys(NamedTuple):
    """What all pairs of a dataset's models are tested on."""

    deciding: Key
    others: list[Key]  # the headline metrics on which the winner may turn out worse


class SearchPlan(NamedTuple):
    alpha: float  # the chance of a false finding in the whole report
    datasets: int  # which share it equally


class Bound(NamedTuple):
    name: str
    quantity: str
    limits: Limits
    warn: Limits


@dataclass(frozen=True)
class PlannedCheck:
    targets: list[Target]
    training_data: list[str]  # the datasets of its targets on which it is measured, but not judged
    keys: list[Key]
    bounds: list[Bound]
    per: list[str] | None  # the columns of the slicing whose slices are each checked
    across: list[str] | None  # or of the one whose gap is
    every_class: bool
    versus: Literal["baseline", "previous", "reference"] | None
    relative: bool
    confident: bool
    tolerate_noise: bool
    severity: Literal["error", "warn"]


@dataclass(frozen=True)
class Plan:
    task: Task
    classes: list[str] | None  # None in a binary task, where each dataset names its own two
    metrics: MetricSet
    confidence: Confidence | None  # None without intervals and tests
    datasets: list[str]
    points: dict[str, list[PointSpec]]  # by model
    abstaining: list[str]  # the models whose predictions may abstain
    baseline: str
    compared: list[Key]  # what each model is compared with the baseline on
    ranking_keys: dict[str, RankingKeys]  # by dataset
    decide_at: dict[str, str]  # by model, the operating point that `decide` names, if it names one
    gaps: list[Key]  # what the slices of each slicing are compared on
    banded: list[int]  # the positions of the slicings whose predicted rates are tested
    checks: list[PlannedCheck]
    costs: ErrorCosts | None  # None where a column gives each case its own
    min_slice: int
    worst_errors: int  # rows of each kind
    search: SearchPlan | None = None
    labelled: bool = True
    # In a multilabel task, the binary plans of one tag, and of all pairs of a case and a tag.
    of_a_tag: Plan | None = None
    of_tags_pooled: Plan | None = None

    def without_labels(self) -> Plan:
        """The part of the plan that needs no labels. Columns of costs and of details are not read then."""
        return replace(
            self,
            labelled=False,
            metrics=MetricSet(metric for metric in self.metrics if not needs_labels(metric.name, None)),
            compared=[key for key in self.compared if not needs_labels(key.metric, key.average)],
            ranking_keys={},
            banded=[],
            costs=UNPRICED,
            worst_errors=0,
            of_a_tag=self.of_a_tag and self.of_a_tag.without_labels(),
            of_tags_pooled=self.of_tags_pooled and self.of_tags_pooled.without_labels(),
        )

    def averages(self, metric: Metric) -> list[str | None]:
        """The forms in which a metric is measured, beside the per-class one. None is a value of the whole."""
        averages = self.task.averages(metric)
        return averages if self.labelled else [one for one in averages if not needs_labels(metric.name, one)]

    @property
    def has_curves(self) -> bool:
        """Whether scores are tallied. Without labels, a tally still gives a binary model's thresholds and histogram."""
        return self.labelled or self.task.has_thresholds

    @property
    def summed(self) -> list[SummedMetric]:
        """The metrics whose sums are counted. Without curves, ECE's bins give the histogram of the top scores."""
        return self.metrics.summed if self.has_curves else [ECE]

    @property
    def class_count(self) -> int:
        return len(self.classes) if self.classes else 2

    @property
    def true_class_count(self) -> int:
        """How many values `Batch.true_classes` can take."""
        return 1 if self.of_a_tag else self.class_count

    def class_name(self, key: Key) -> str | None:
        return None if key.klass is None or self.classes is None else self.classes[key.klass]

    @property
    def tags(self) -> list[Tag | None]:
        """The problems that have operating points: each tag of a multilabel task, or else None."""
        if self.of_a_tag is None:
            return [None]
        return [Tag(position, name) for position, name in enumerate(self.classes or ())]

    def queues(self, model: str) -> dict[str, Queue]:
        return {point.name: point.queue for point in self.points[model] if point.queue}

    def rules_chosen_on(self, dataset: str, model: str) -> dict[str, Rule]:
        return {
            point.name: point.rule for point in self.points[model] if point.rule and point.rule.chosen_on == dataset
        }


@dataclass(frozen=True)
class Point:
    """An operating point: one way to turn a model's output into a class for every case."""

    name: str
    threshold: float | None = None
    cut: float | None = None
    of_tags: tuple[Point, ...] = ()  # in a multilabel task, what it is on each tag
    unmet: Message | None = None  # why a rule or a queue has no threshold

    @property
    def defined(self) -> bool:
        """Whether the point classes cases. A rule that no threshold satisfies does not."""
        if self.of_tags:
            return any(point.defined for point in self.of_tags)
        return self.cut is not None or self.name in (PREDICTION, ARGMAX)


class Pairing(NamedTuple):
    """What a model is set against on the same cases. The operating points are None for a metric of the scores."""

    point: str | None
    other: str  # the other model
    other_point: str | None


class RuleOn(NamedTuple):
    """Whose threshold a rule or a queue chooses."""

    model: str
    rule: str
    tag: Tag | None
    dataset: str | None = None  # of a queue, which ends at another score in each


Chosen = Mapping[RuleOn, Point]


@dataclass(frozen=True)
class ModelSpec:
    """A model, as one dataset holds it."""

    name: str
    scale: Scale | None  # None without scores
    points: tuple[Point, ...]
    decide_at: str | None = None  # the point that `decide` names

    @property
    def main_point(self) -> Point | None:
        defined = [point for point in self.points if point.defined]
        asked_for = [point for point in defined if point.name == self.decide_at]
        return next(iter(asked_for or defined), None)

    def predicted(self, batch: Batch, point: Point) -> Ints:
        if point.name == PREDICTION:
            return batch.predictions[self.name]
        scores = batch.scores[self.name]
        if point.of_tags:
            cuts = np.array([own.cut for own in point.of_tags], float)  # NaN, which flags nothing, for None
            return (scores >= cuts[:, np.newaxis]).view(np.int8)
        classes: Ints = scores.argmax(axis=0) if point.cut is None else (scores >= point.cut).view("int8")
        return classes


@dataclass(frozen=True)
class DatasetPlan:
    """A plan, as it applies to one dataset."""

    plan: Plan
    dataset: str
    models: tuple[ModelSpec, ...]
    max_cuts: int | None
    # In a multilabel task: the tag that it is about, or whether it pools them all.
    tag: Tag | None = None
    pools_tags: bool = False

    @property
    def task(self) -> SingleLabelTask:
        assert isinstance(self.plan.task, SingleLabelTask)
        return self.plan.task

    def view(self, batch: Batch) -> Batch:
        if self.pools_tags:
            return batch.of_tags_pooled()
        return batch.of_tag(self.tag.position) if self.tag else batch

    def class_name(self, key: Key) -> str | None:
        return self.tag.name if self.tag else self.plan.class_name(key)

    @property
    def scored(self) -> list[ModelSpec]:
        return [model for model in self.models if model.scale]

    @property
    def baseline(self) -> ModelSpec | None:
        return next((model for model in self.models if model.name == self.plan.baseline), None)

    def pairs(self, model: ModelSpec) -> list[tuple[Point, Point]]:
        """Operating points to compare with the baseline's: those of the same name or, without any, the first ones.

        Those that `decide` names are compared too, unless the model's already has a partner.
        """
        baseline = self.baseline
        if baseline is None or model is baseline or not (model.points and baseline.points):
            return []
        theirs = {point.name: point for point in baseline.points}
        same = [(point, theirs[point.name]) for point in model.points if point.name in theirs]
        paired = same or [(model.points[0], baseline.points[0])]
        unpaired = [point for point in model.points if all(point is not ours for ours, _ in paired)]
        if baseline.decide_at in theirs:
            paired += [(point, theirs[baseline.decide_at]) for point in unpaired if point.name == model.decide_at]
        return paired

    def baseline_pairings(self, model: ModelSpec) -> list[Pairing]:
        """How a model is compared with the baseline: on its scores, and at each pair of operating points."""
        baseline = self.baseline
        if baseline is None or model is baseline:
            return []
        at_points = [Pairing(ours.name, baseline.name, theirs.name) for ours, theirs in self.pairs(model)]
        return [Pairing(None, baseline.name, None), *at_points]

    def ranking_pairing(self, model: str, other: str, key: Key) -> Pairing:
        """How any two models are compared for the ranking."""
        if not self.plan.metrics[key.metric].at_point:
            return Pairing(None, other, None)
        return Pairing(self.deciding_points[model].name, other, self.deciding_points[other].name)

    @cached_property
    def deciding_points(self) -> dict[str, Point]:
        """The operating point at which each model is ranked."""
        defined = {}
        for model in self.models:
            defined[model.name] = {point.name: point.defined for point in model.points}
        names = deciding_points(self.plan.decide_at, defined)
        found = {}
        for model in self.models:
            if model.name in names:
                found[model.name] = next(point for point in model.points if point.name == names[model.name])
        return found

    @property
    def ranked_on(self) -> list[Key]:
        """What all pairs of models are tested on."""
        contest = self.plan.ranking_keys.get(self.dataset)
        if contest is None or len(self.models) < 2:
            return []
        return [contest.deciding, *contest.others]


def model_spec(plan: Plan, dataset: str, model: str, scale: Scale | None, chosen: Chosen, tag: Tag | None) -> ModelSpec:
    points = []
    for spec in plan.points[model]:
        point = Point(spec.name, spec.threshold)
        if spec.rule or spec.queue:
            point = chosen[RuleOn(model, spec.name, tag, dataset if spec.queue else None)]
        if scale and point.cut is not None:
            # A chosen cut is not derived again, because a logit's probability may have been rounded to 0 or 1.
            point = Point(point.name, point.threshold, scale.as_stored(point.cut))
        elif scale and point.threshold is not None:
            point = Point(point.name, point.threshold, scale.cut(point.threshold))
        points.append(point)
    return ModelSpec(model, scale, tuple(points), plan.decide_at.get(model))


def models_over_tags(tags: Sequence[DatasetPlan]) -> tuple[ModelSpec, ...]:
    """The models, with the cuts that each operating point has on the tags."""
    models = []
    for position, model in enumerate(tags[0].models):
        of_tags = zip(*(tag.models[position].points for tag in tags), strict=True)
        models.append(replace(model, points=tuple(_point_of_all(points) for points in of_tags)))
    return tuple(models)


def _point_of_all(points: Sequence[Point]) -> Point:
    thresholds = {point.threshold for point in points}
    return Point(
        points[0].name, thresholds.pop() if len(thresholds) == 1 else None, of_tags=tuple(points), unmet=points[0].unmet
    )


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
