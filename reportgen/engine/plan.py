"""What a run is to measure and to judge, how that applies to one dataset's models, and how a config gives it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen.config import scope
from reportgen.config.fields import ARGMAX, BETWEEN_SLICES, EQUALIZED_ODDS, IMPACT_RATIO, PREDICTION, share_of
from reportgen.config.schema import Check, Config, Threshold
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, bounds_text, is_number, one_of, quote
from reportgen.i18n.translation import Message, gettext_noop
from reportgen.metrics import catalog
from reportgen.metrics.catalog import MetricSet
from reportgen.metrics.confusion import MatrixMetric, PointMetric, for_grades
from reportgen.metrics.labels import PSI, needs_labels
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, SLOPE
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.tasks import Multilabel, Task
from reportgen.metrics.threshold_rules import Constraint, Rule
from reportgen.stats.arrays import Ints
from reportgen.stats.batch import Batch
from reportgen.stats.confusion import UNPRICED, ErrorCosts
from reportgen.stats.intervals import Confidence
from reportgen.stats.scores import Scale
from reportgen.stats.statistic import DELONG, Statistic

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


class Bound(NamedTuple):
    name: str
    quantity: str
    limits: scope.Limits
    warn: scope.Limits


@dataclass(frozen=True)
class PlannedCheck:
    settings: Check
    targets: list[scope.Target]
    training_data: list[str]  # the datasets of its targets on which it is measured, but not judged
    keys: list[Key]
    bounds: list[Bound]
    per: list[str] | None  # the columns of the slicing whose slices are each checked
    across: list[str] | None  # or of the one whose gap is
    every_class: bool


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
        return [Tag(position, name) for position, name in enumerate(self.classes or ())] if self.of_a_tag else [None]

    def rules_chosen_on(self, dataset: str, model: str) -> dict[str, Rule]:
        return {spec.name: spec.rule for spec in self.points[model] if spec.rule and spec.rule.chosen_on == dataset}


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
    points: Sequence[Point]
    decide_at: str | None = None  # the point that `decide` names

    def point(self, name: str | None) -> Point:
        return next(point for point in self.points if point.name == name)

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
    models: Sequence[ModelSpec]
    max_cuts: int | None
    # In a multilabel task: the tag that it is about, or whether it pools them all.
    tag: Tag | None = None
    pools_tags: bool = False

    def view(self, batch: Batch) -> Batch:
        if self.pools_tags:
            return batch.of_tags_pooled()
        return batch.of_tag(self.tag.position) if self.tag else batch

    def class_name(self, key: Key) -> str | None:
        return self.tag.name if self.tag else self.plan.class_name(key)

    @property
    def scored(self) -> list[ModelSpec]:
        return [model for model in self.models if model.scale]

    def baseline_pairings(self, model: ModelSpec) -> list[Pairing]:
        """How a model is compared with the baseline: on its scores, and at pairs of operating points.

        Points of the same name are paired or, without any, the first ones. Those that `decide` names are paired too,
        unless the model's already has a partner.
        """
        baseline = next((other for other in self.models if other.name == self.plan.baseline), None)
        if baseline is None or model is baseline:
            return []
        ours, theirs = [point.name for point in model.points], [point.name for point in baseline.points]
        partners = {name: name for name in ours if name in theirs} or dict(zip(ours[:1], theirs[:1], strict=False))
        if model.decide_at in ours and baseline.decide_at in theirs:
            partners.setdefault(model.decide_at, baseline.decide_at)
        return [Pairing(own, baseline.name, other) for own, other in [(None, None), *partners.items()]]

    def ranking_pairing(self, model: str, other: str, key: Key) -> Pairing:
        """How any two models are compared for the ranking."""
        return Pairing(self.ranked_at(model, key), other, self.ranked_at(other, key))

    def ranked_at(self, model: str, key: Key) -> str | None:
        """The operating point at which a model is ranked on a metric. None for a metric of the scores."""
        point = self.deciding_points.get(model)
        return point.name if point and self.plan.metrics[key.metric].at_point else None

    @cached_property
    def deciding_points(self) -> dict[str, Point]:
        """The operating point at which each model is ranked."""
        defined = {model.name: {point.name: point.defined for point in model.points} for model in self.models}
        names = scope.deciding_points(self.plan.decide_at, defined)
        return {model.name: model.point(names[model.name]) for model in self.models if model.name in names}

    @property
    def ranked_on(self) -> list[Key]:
        """What all pairs of models are tested on."""
        keys = self.plan.ranking_keys.get(self.dataset)
        return [keys.deciding, *keys.others] if keys and len(self.models) > 1 else []

    def of_tags(self) -> Iterator[DatasetPlan]:
        """In a multilabel task, the binary plan of each tag, and last that of all tags pooled."""
        if self.plan.of_a_tag and self.plan.of_tags_pooled:
            for position, tag in enumerate(self.plan.tags):
                models = [replace(one, points=[at.of_tags[position] for at in one.points]) for one in self.models]
                yield replace(self, plan=self.plan.of_a_tag, models=models, tag=tag)
            scored = [replace(model, points=()) for model in self.scored]
            yield replace(self, plan=self.plan.of_tags_pooled, models=scored, pools_tags=True)


def model_spec(plan: Plan, dataset: str, model: str, scale: Scale | None, chosen: Chosen) -> ModelSpec:
    """A model with the cuts that its operating points have in a dataset, and on each of its tags."""
    points = []
    for spec in plan.points[model]:
        of_tags = [Point(spec.name, spec.threshold)] * len(plan.tags)
        if spec.rule or spec.queue:
            of_tags = [chosen[RuleOn(model, spec.name, tag, dataset if spec.queue else None)] for tag in plan.tags]
        of_tags = [_with_cut(point, scale) for point in of_tags]
        of_all = Point(spec.name, shared_threshold(of_tags), of_tags=tuple(of_tags), unmet=of_tags[0].unmet)
        points.append(of_all if plan.of_a_tag else of_tags[0])
    return ModelSpec(model, scale, points, plan.decide_at.get(model))


def _with_cut(point: Point, scale: Scale | None) -> Point:
    if scale and point.cut is not None:
        # A chosen cut is not derived again, because a logit's probability may have been rounded to 0 or 1.
        return replace(point, cut=scale.as_stored(point.cut))
    return replace(point, cut=scale.cut(point.threshold)) if scale and point.threshold is not None else point


def shared_threshold(points: Sequence[Point]) -> float | None:
    """The threshold of some points, if it is the same for all."""
    thresholds = {point.threshold for point in points}
    return thresholds.pop() if len(thresholds) == 1 else None


def compile_plan(config: Config, classes: list[str] | None) -> Plan:
    """The plan of a config. `classes` are those of a task that lists them, once `auto` has been settled."""
    task, intervals = config.task, config.intervals
    points = {model: _points(config, model) for model in config.models}
    metrics = _metrics(config, points, classes or [])
    planned = [_check(check, config, classes or []) for check in _one_for_each_slicing(config)]
    ranking_keys = {}
    for dataset in config.datasets:
        others = scope.headline_keys(config, dataset) if dataset == scope.deciding_dataset(config) else []
        ranking_keys[dataset] = RankingKeys(scope.deciding_key(config, dataset), others)

    by_default = {task.deciding_metric(all_scored=True), task.deciding_metric(all_scored=False)}
    standard = [metric for metric in metrics if metric.compared or metric.name in by_default]
    compared = [Key(metric.name, average=task.usual_average(metric)) for metric in standard]
    compared += [keys.deciding for keys in ranking_keys.values()]
    gaps = task.gap_keys(len(classes) if classes else 2)
    gaps += [Key(name, average=task.usual_average(metrics[name])) for name in config.metrics]
    if config.abstaining_models:
        gaps.append(Key("coverage"))
    for check in planned:
        if check.settings.versus == "baseline":
            compared += check.keys
        for key in check.keys if check.across else ():
            names = ["recall", "fpr"] if key.metric == EQUALIZED_ODDS else [key.metric]
            gaps += [key._replace(metric=name) for name in names]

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
        decide_at=scope.points_asked_for(config),
        gaps=gaps,
        banded=config.banded_slicings,
        checks=planned,
        costs=_costs(config),
        min_slice=config.min_slice,
        worst_errors=config.worst_errors.rows if config.worst_errors else 0,
    )
    if not isinstance(task, Multilabel):
        return plan
    metrics = MetricSet(filter(task.of_a_tag.offers, metrics))
    compared = list(dict.fromkeys(Key(key.metric) for key in plan.compared if key.metric in metrics))
    of_a_tag = replace(plan, task=task.of_a_tag, classes=None, metrics=metrics, compared=compared, ranking_keys={})
    pooled = replace(of_a_tag, metrics=MetricSet([ECE, SLOPE]), confidence=None, compared=[], worst_errors=0)
    return replace(plan, of_a_tag=of_a_tag, of_tags_pooled=pooled)


def _points(config: Config, model: str) -> list[PointSpec]:
    points = {name: PointSpec(name) for name in config.points_of(model)}
    for threshold in config.thresholds_of(model):
        top, queue = threshold.top, None
        if top is not None:
            queue = Queue(share_of(top), is_share=True) if isinstance(top, str) else Queue(top, is_share=False)
        points[threshold.point] = PointSpec(threshold.point, threshold.value, _rule(threshold, config), queue)
    return list(points.values())


def _costs(config: Config) -> ErrorCosts | None:
    if config.costs is None:
        return UNPRICED
    fp, fn = config.costs.fp, config.costs.fn
    return None if isinstance(fp, str) or isinstance(fn, str) else ErrorCosts(fp, fn)


def _rule(threshold: Threshold, config: Config) -> Rule | None:
    if threshold.objective is None:
        return None
    bounds = threshold.subject_to.items()
    constraints = tuple(Constraint(_point_metric(name, config), bound.min, bound.max) for name, bound in bounds)
    maximize = threshold.maximize is not None
    return Rule(_point_metric(threshold.objective, config), maximize, constraints, config.chosen_on(threshold))


def _point_metric(name: str, config: Config) -> PointMetric:
    metric = config.metric(name)
    assert isinstance(metric, PointMetric), name
    return metric


def _metrics(config: Config, points: dict[str, list[PointSpec]], classes: list[str]) -> MetricSet:
    """The metrics that apply to the task, with those that the config asks for by name."""
    names = [*(check.metric for check in config.checks), *(config.report.headline or ())]
    if config.decide.metric:
        names.append(config.decide.metric)
    for rule in (spec.rule for specs in points.values() for spec in specs if spec.rule):
        names += [rule.objective.name, *(constraint.metric.name for constraint in rule.constraints)]
    betas = {*config.betas, *filter(None, map(catalog.beta_of, names))}
    ks = {k for k in config.top_k if k < len(classes)} | set(filter(None, map(catalog.k_of, names)))
    others = [*catalog.of_rates(config.max_fpr, config.prevalences), *map(config.metric, config.metrics)]
    others += [config.metric(name) for name in names if name not in BETWEEN_SLICES]
    metrics = [metric for metric in catalog.listed(betas, ks, others) if _applies(metric, config)]
    return MetricSet(_as_set_up(metric, config, classes) for metric in metrics)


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
        elif not has_order:  # but that of the alphabet
            metric = replace(metric, whole=lambda _: Statistic(undefined=Message("classes_unordered")))
    if isinstance(metric, RankingMetric) and metric.method == DELONG and config.intervals.auc == "wald":
        metric = replace(metric, plain_scale=True)
    if isinstance(metric, PointMetric) and metric.price == "costs" and _costs(config) is None:
        metric = replace(metric, formula=gettext_noop("Σ cost of each wrong case / N"), compared=True)
    return config.task.adapted(metric)


def _one_for_each_slicing(config: Config) -> Iterator[Check]:
    """The checks, with each one on the impact ratio repeated `across` every slicing of groups that it covers."""
    for check in config.checks:
        if check.metric == IMPACT_RATIO:
            named = scope.slicing_of(check, config)
            for names in [named] if named else config.group_names():
                yield check.model_copy(update={"across": names, "per": None})
        else:
            yield check


def _check(check: Check, config: Config, classes: Sequence[str]) -> PlannedCheck:
    slicing, average = scope.slicing_of(check, config), scope.average_of(check, config)
    return PlannedCheck(
        settings=check,
        targets=scope.targets(check, config),
        training_data=scope.unjudged_training_data(check, config),
        keys=[Key(check.metric, klass, average) for klass in _classes_of(check, config, classes)],
        bounds=_bounds(check, config),
        per=None if check.across else slicing,
        across=slicing if check.across else None,
        every_class=scope.per_class(check, config) and not check.class_,
    )


def _classes_of(check: Check, config: Config, classes: Sequence[str]) -> list[int | None]:
    if not check.class_:
        return list(range(len(classes))) if scope.per_class(check, config) else [None]
    names = Names(classes)
    for name in check.class_:
        if names.find(name) is None:
            raise ReportgenError(f"checks: there is no class {quote(name)}.{one_of(name, classes)}")
    return [names.find(name) for name in check.class_]


def _bounds(check: Check, config: Config) -> list[Bound]:
    metric = scope.metric_of(check, config)
    warn = scope.limits_of(check.warn, metric) if check.warn else {}
    bounds = []
    for bounded, limits in scope.limits_of(check, metric).items():
        quantity = f"versus {check.versus}" if check.versus else bounded
        name = check.name or f"{_subject(check, quantity)} {bounds_text(*limits)}"
        bounds.append(Bound(name, quantity, limits, warn.get(bounded, scope.Limits())))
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
