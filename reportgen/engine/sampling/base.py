"""The interface of a sampling, and the frozen estimates that it gives."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from reportgen.config.fields import PREDICTION
from reportgen.engine.influences import Combined, CostInfluence, Influences, RowInfluence
from reportgen.engine.plan import DatasetPlan, ModelSpec, Pairing
from reportgen.engine.runner import Step
from reportgen.engine.statistics import DatasetStats, ModelStats
from reportgen.engine.sufficient_stats import ModelSlice
from reportgen.i18n.translation import Message
from reportgen.metrics.calibration import INTERCEPT, SLOPE, has_equal_weights
from reportgen.metrics.metric import Key, Metric
from reportgen.results.records import ClusterSummary
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import SliceId
from reportgen.stats.intervals import Confidence, Interval
from reportgen.stats.significance import TestResult
from reportgen.stats.statistic import Span, Statistic

IDENTICAL = "identical"
UNIT_SPAN = Span(0, 1)
NO_PAIRED_TEST = Message("no_paired_test")


class Estimate(NamedTuple):
    """A metric's value and how sure it is, under the sampling of its dataset."""

    statistic: Statistic
    interval: Interval = Interval()
    variance: float | None = None
    df: float | None = None  # of the variance, where it rests on so few units as to call for Student's t
    widening: float | None = None  # of the interval, against one that takes the rows as independent
    by_fold: Floats | None = None  # the value in each fold of a cross-validation; NaN where it has none
    fold_influences: Floats | None = None  # of a value that is not the mean of those
    sd: float | None = None  # of the values by fold
    pooled: Statistic | None = None  # of the rows of all folds together

    @property
    def value(self) -> float:
        return self.statistic.value

    @property
    def undefined(self) -> Message | None:
        return self.statistic.undefined


Estimates = dict[Key, Estimate]


@dataclass(frozen=True)
class ModelEstimates(ModelStats):
    """Every estimate of one model on one slice."""

    sampling: Sampling
    at: dict[str | None, Estimates]  # by operating point. None holds those that need none

    @property
    def overall(self) -> Estimates:
        return self.at[None]

    @property
    def effective_cases(self) -> float:
        return self.sampling.effective_cases(self)


class Sampling(ABC):
    """One dataset's way from sums to estimates and tests. No other code computes a variance for its rows.

    A sampling may add steps to each of the three passes, and keeps what they find. In a multilabel task the same one
    serves the whole dataset and each of its tags.
    """

    rows_are_independent = False
    needs_joint_counts = False  # whether its tests read how often each pair of models agrees

    def __init__(self, confidence: Confidence | None) -> None:
        self.confidence = confidence  # None without intervals and tests

    # What it adds to the passes

    def gather_steps(self, dataset_plan: DatasetPlan) -> list[Step]:
        return []

    def count_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        return []

    def influence_steps(self, dataset_stats: DatasetStats) -> list[Step]:
        return []

    # Estimates and tests

    def estimate(self, dataset_stats: DatasetStats, model: ModelSpec, slice_id: SliceId) -> ModelEstimates:
        """Every metric of the plan, for one model on one slice."""
        stats = ModelStats.of(dataset_stats, slice_id, model)
        return ModelEstimates(dataset_stats, slice_id, model, stats.cumulative_tallies, self, self._estimates(stats))

    @abstractmethod
    def _estimates(self, stats: ModelStats) -> dict[str | None, Estimates]: ...

    def compare(self, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> TestResult:
        """The paired test of one model's value minus another's on the same cases. Both values are defined."""
        if self.confidence is None:
            return TestResult()
        if _are_identical(ours, theirs, pairing):
            return TestResult(Interval(None, 0.0, 0.0, IDENTICAL), 1.0)
        return self._compare(self.confidence, ours, theirs, pairing, key)

    @abstractmethod
    def _compare(
        self, confidence: Confidence, ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key
    ) -> TestResult: ...

    def trials(self, estimate: Estimate) -> float | None:
        """The effective sample size of a proportion. None for any other estimate, and without a variance."""
        return None if estimate.variance is None else estimate.statistic.trials(estimate.variance)

    def effective_cases(self, stats: ModelStats) -> float:
        """The least effective sample size of the slice, in independent cases of equal weight."""
        return stats.labels.kish_size / stats.dataset_stats.repeats

    def clusters_in(self, slice_id: SliceId) -> int | None:
        """How many clusters have a case in the slice. None where cases come in no clusters."""
        return None

    def cluster_summary(self, dataset_stats: DatasetStats, column: str) -> ClusterSummary | None:
        return None

    # Calibration

    @abstractmethod
    def bin_interval(self, stats: ModelStats, index: int, observed: Statistic) -> Interval:
        """The interval of the share of hits in one calibration bin."""

    def curve_critical_value(self, estimates: ModelEstimates) -> float | None:
        """The half-width of the calibration curve's band, in standard errors of independent rows. None for no band.

        It widens as much as the interval of the intercept or of the slope does.
        """
        if self.confidence is None:
            return None
        half_width = self.confidence.z * math.sqrt(estimates.dataset_stats.repeats)
        for metric in (INTERCEPT, SLOPE):
            estimate = estimates.overall[Key(metric.name)]
            of_rows = estimate.statistic.variance
            if not (estimate.variance and of_rows):
                return None
            half_width = max(
                half_width, self.confidence.critical_value(estimate.df) * math.sqrt(estimate.variance / of_rows)
            )
        return half_width

    @abstractmethod
    def observed_expected(self, estimates: ModelEstimates) -> Estimate:
        """O:E of the pooled rows, for the test of the predicted rate."""

    def has_equal_units(self, stats: ModelStats) -> bool:
        """Whether all that was drawn weighs the same, so that a few cases cannot hide a heavy one."""
        return has_equal_weights(stats.labels)

    def why_no_rate_test(self, stats: ModelStats) -> Message | None:
        return None


def needs_interval(statistic: Statistic, metric: Metric) -> bool:
    return not (statistic.undefined or metric.is_count)


def row_influences(
    dataset_stats: DatasetStats, keys_of: Callable[[SliceId], Iterable[Key]], *, of_costs: bool
) -> dict[ModelSlice, Influences]:
    """Each model's lookup of the rows' influences on these keys, on each slice. Empty if none is needed."""
    if dataset_stats.tags:
        return {of: averages for of, averages in dataset_stats.averages.items() if of.slice_id in dataset_stats.slices}
    influences: dict[ModelSlice, Influences] = {}
    for slice_id in dataset_stats.slices:
        sizes = dataset_stats.labels[slice_id]
        keys = list(dict.fromkeys(keys_of(slice_id)))
        for model in dataset_stats.dataset_plan.models:
            sums = dataset_stats.sums.on(slice_id, model.name)
            parts: list[Influences] = []
            if keys and model.scale:
                parts.append(RowInfluence(dataset_stats.dataset_plan, model, keys, sums, sizes))
            if of_costs and dataset_stats.plan.costs is None:
                parts.append(CostInfluence(model, sums.losses, float(sizes.weight.sum())))
            if parts:
                influences[ModelSlice(slice_id, model.name)] = Combined(parts)
    return influences


def averaged_keys(dataset_stats: DatasetStats) -> list[Key]:
    """The averages of the ranking metrics over the classes, whose variance no single tally gives."""
    keys = []
    for metric in dataset_stats.plan.metrics.of_ranking:
        keys += [Key(metric.name, average=average) for average in dataset_stats.plan.averages(metric) if average]
    return keys


def _are_identical(ours: ModelStats, theirs: ModelStats, pairing: Pairing) -> bool:
    """Whether both models give the same outputs on every row of the dataset, and are read in the same way."""
    sums, names = ours.dataset_stats.sums, (ours.model.name, theirs.model.name)

    def agree_in(kind: str) -> bool:
        return all((kind, other) not in sums.on(None, one).other_outputs for one, other in (names, names[::-1]))

    if PREDICTION in (pairing.point, pairing.other_point):
        return pairing.point == pairing.other_point and agree_in("predictions")
    if ours.model.scale is None or ours.model.scale != theirs.model.scale:
        return False
    return agree_in("scores") and _cuts(ours.model, pairing.point) == _cuts(theirs.model, pairing.other_point)


def _cuts(model: ModelSpec, name: str | None) -> list[float | None]:
    """The cut of an operating point, or its cut on each tag."""
    return [own.cut for point in model.points if point.name == name for own in point.of_tags or (point,)]
