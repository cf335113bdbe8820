"""The mergeable sums that the passes leave behind, for each model and slice."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reportgen.engine.plan import Pairing, Point
from reportgen.metrics.metric import Key
from reportgen.metrics.ranking import CumulativeTallies, OneVsRest
from reportgen.metrics.tasks import MistakeKind
from reportgen.stats.arrays import Accumulators, Moments
from reportgen.stats.batch import SliceId
from reportgen.stats.confusion import Cells
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.tally import Tally


class ModelSlice(NamedTuple):
    slice_id: SliceId
    model: str


class Quantity(NamedTuple):
    """One of a model's numbers on a slice."""

    point: str | None
    key: Key


@dataclass
class SufficientStats:
    """The mergeable sums of one model on one slice."""

    tallies: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)
    # By a summed metric's `sums_name`, the accumulator that it brought.
    by_metric: Accumulators[str, Any] = field(default_factory=Accumulators)
    # By operating point. That of a threshold is read off the tally instead.
    matrices: Accumulators[str, Cells] = field(default_factory=Accumulators)
    # The true class, this model's and another's. Slices have it for the baseline only.
    joint: Accumulators[Pairing, Cells] = field(default_factory=Accumulators)
    # Per true class, the moments of the rows' influences; and of those minus another model's.
    influences: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)
    differences: Accumulators[tuple[Pairing, Key], Moments] = field(default_factory=Accumulators)
    case_sums: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)  # over all tags of a case
    # With costs from a column: by operating point, each true class's losses; and a whole dataset's tally of costs.
    losses: Accumulators[str, Moments] = field(default_factory=Accumulators)
    row_costs: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)
    class_costs: Moments | None = None  # each true class's losses if all its cases were classed wrongly
    clipped_cases: float = 0.0  # whose log loss is cut off
    # Kept for a whole dataset only.
    slider_tallies: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)  # over the cuts of the slider
    # For "scores" and "predictions", the later models that differ from this one in them on some row.
    other_outputs: set[tuple[str, str]] = field(default_factory=set)
    tied_cases: float = 0.0  # whose top score several classes share
    overlap: Overlap = field(default_factory=Overlap)
    mistakes: Accumulators[MistakeKind, Mistakes] = field(default_factory=Accumulators)

    def merge(self, other: SufficientStats) -> None:
        self.tallies.merge(other.tallies)
        self.by_metric.merge(other.by_metric)
        self.matrices.merge(other.matrices)
        self.joint.merge(other.joint)
        self.influences.merge(other.influences)
        self.differences.merge(other.differences)
        self.case_sums.merge(other.case_sums)
        self.losses.merge(other.losses)
        self.row_costs.merge(other.row_costs)
        if other.class_costs:
            self.add_class_costs(other.class_costs)
        self.other_outputs |= other.other_outputs
        self.clipped_cases += other.clipped_cases
        self.slider_tallies.merge(other.slider_tallies)
        self.tied_cases += other.tied_cases
        self.overlap.merge(other.overlap)
        self.mistakes.merge(other.mistakes)

    def add_class_costs(self, costs: Moments) -> None:
        if self.class_costs:
            self.class_costs.merge(costs)
        else:
            self.class_costs = costs

    def cells(self, point: Point, positive: int | None) -> Cells:
        if point.cut is None:
            return self.matrices[point.name]
        return self.tallies[OneVsRest(positive)].at_cut(point.cut)

    def cumulative_tallies(self) -> CumulativeTallies:
        """The cumulative form of each tally. It is made anew for each use, because it is as large as the tally."""
        return {problem: CumulativeTally(tally) for problem, tally in self.tallies.items()}


class StatsBySlice(Accumulators[ModelSlice, SufficientStats]):
    """The sums of a dataset, by slice and model."""

    def on(self, slice_id: SliceId, model: str) -> SufficientStats:
        model_slice = ModelSlice(slice_id, model)
        if model_slice not in self:
            self[model_slice] = SufficientStats()
        return self[model_slice]
