"""What a run is to measure and to judge. compiling.py makes it from the config, which no pass or analysis reads."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from reportgen.config.checks import Target
from reportgen.metrics.catalog import MetricSet
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, SummedMetric
from reportgen.metrics.rules import Rule
from reportgen.metrics.stability import needs_labels
from reportgen.stats.inference.intervals import Confidence
from reportgen.stats.matrix.confusion import UNPRICED, ErrorCosts
from reportgen.tasks.task import Task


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


class Contest(NamedTuple):
    """What all pairs of a dataset's models are tested on."""

    deciding: Key
    others: list[Key]  # the headline metrics on which the winner may turn out worse


class SearchPlan(NamedTuple):
    alpha: float  # the chance of a false finding in the whole report
    datasets: int  # which share it equally


class Bound(NamedTuple):
    name: str
    quantity: str
    low: float | None
    high: float | None


@dataclass(frozen=True)
class PlannedCheck:
    targets: list[Target]
    keys: list[Key]
    bounds: list[Bound]
    per: list[str] | None  # the columns of the slicing whose slices are each checked
    across: list[str] | None  # or of the one whose gap is
    every_class: bool
    versus: Literal["baseline", "previous", "reference"] | None
    confident: bool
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
    contests: dict[str, Contest]  # by dataset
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
            contests={},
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

    def class_name(self, key: Key) -> str | None:
        return None if key.klass is None or self.classes is None else self.classes[key.klass]

    @property
    def tags(self) -> list[Tag | None]:
        """Of the strands that have operating points: each tag of a multilabel task, or else None."""
        if self.of_a_tag is None:
            return [None]
        return [Tag(position, name) for position, name in enumerate(self.classes or ())]

    def queues(self, model: str) -> dict[str, Queue]:
        return {point.name: point.queue for point in self.points[model] if point.queue}

    def rules_chosen_on(self, dataset: str, model: str) -> dict[str, Rule]:
        return {
            point.name: point.rule for point in self.points[model] if point.rule and point.rule.chosen_on == dataset
        }
