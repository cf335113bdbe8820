"""What the passes leave behind."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reportgen.measure.points import Point
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import OneVsRest, Rankings
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import Segment
from reportgen.stats.clusters.bins import BinTable
from reportgen.stats.clusters.table import ClusterTable
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.matrix.cells import Cells
from reportgen.stats.merging import Accumulators
from reportgen.stats.ranking.ranking import Ranking
from reportgen.stats.ranking.tally import Tally
from reportgen.stats.sums import Moments
from reportgen.tasks.task import MistakeKind


class Subject(NamedTuple):
    segment: Segment
    model: str


class Quantity(NamedTuple):
    """One of a model's numbers on a segment."""

    point: str | None
    key: Key


class Rivalry(NamedTuple):
    """A later model of the lineup, and what it is tested against on."""

    model: str
    key: Key


@dataclass
class ClusterSums:
    values: Floats  # one for each cluster of a segment

    def merge(self, other: ClusterSums) -> None:
        self.values += other.values


@dataclass
class Evidence:
    """The mergeable sums of one model on one segment."""

    tallies: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)
    # By a summed metric's `sums_name`, the accumulator that it brought.
    sums: Accumulators[str, Any] = field(default_factory=Accumulators)
    # By operating point. That of a threshold is read off the tally instead.
    matrices: Accumulators[str, Cells] = field(default_factory=Accumulators)
    # By operating point: the true class, this model's and the baseline's.
    joint: Accumulators[str, Cells] = field(default_factory=Accumulators)
    # Per true class, the moments of the rows' influences; and of those minus the baseline's.
    influences: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)
    differences: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)
    case_sums: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)  # over all tags of a case
    # With clusters: their weights in the cells of each operating point and in calibration bins, and their influences.
    cluster_cells: Accumulators[str, ClusterTable] = field(default_factory=Accumulators)
    cluster_bins: Accumulators[str, BinTable] = field(default_factory=Accumulators)
    cluster_sums: Accumulators[Quantity, ClusterSums] = field(default_factory=Accumulators)
    # With costs from a column: by operating point, each true class's losses; and a whole dataset's tally of stakes.
    losses: Accumulators[str, Moments] = field(default_factory=Accumulators)
    stakes: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)
    at_stake: Floats | float = 0.0  # each true class's loss if all its cases were classed wrongly
    clipped_cases: float = 0.0  # whose log loss is cut off
    # Kept for a whole dataset only.
    stops: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)  # over the cuts of the slider
    joint_with: Accumulators[str, Cells] = field(default_factory=Accumulators)  # as `joint`, with each later model
    differences_from: Accumulators[Rivalry, Moments] = field(default_factory=Accumulators)
    tied_cases: float = 0.0  # whose top score several classes share
    overlap: Overlap = field(default_factory=Overlap)
    mistakes: Accumulators[MistakeKind, Mistakes] = field(default_factory=Accumulators)

    def merge(self, other: Evidence) -> None:
        self.tallies.merge(other.tallies)
        self.sums.merge(other.sums)
        self.matrices.merge(other.matrices)
        self.joint.merge(other.joint)
        self.influences.merge(other.influences)
        self.differences.merge(other.differences)
        self.case_sums.merge(other.case_sums)
        self.cluster_cells.merge(other.cluster_cells)
        self.cluster_bins.merge(other.cluster_bins)
        self.cluster_sums.merge(other.cluster_sums)
        self.losses.merge(other.losses)
        self.stakes.merge(other.stakes)
        self.at_stake = self.at_stake + other.at_stake
        self.clipped_cases += other.clipped_cases
        self.stops.merge(other.stops)
        self.joint_with.merge(other.joint_with)
        self.differences_from.merge(other.differences_from)
        self.tied_cases += other.tied_cases
        self.overlap.merge(other.overlap)
        self.mistakes.merge(other.mistakes)

    def cells(self, point: Point, positive: int | None) -> Cells:
        if point.cut is None:
            return self.matrices[point.name]
        return self.tallies[OneVsRest(positive)].at_cut(point.cut)

    def rankings(self) -> Rankings:
        """Made anew for each use, because they are as large as the tallies."""
        return {problem: Ranking(tally) for problem, tally in self.tallies.items()}


class Dossier(Accumulators[Subject, Evidence]):
    """The evidence of a dataset."""

    def on(self, segment: Segment, model: str) -> Evidence:
        subject = Subject(segment, model)
        if subject not in self:
            self[subject] = Evidence()
        return self[subject]
