"""What clusters add to each of the three passes: their keys, their tables, and their summed influences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from reportgen.measure.evidence import Dossier, Evidence, Quantity, Subject
from reportgen.measure.influences import Influences
from reportgen.measure.points import Contestant, Lineup
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import HAND_TILL
from reportgen.metrics.probability import ECE
from reportgen.stats.arrays import IN_CACHE, Floats, Ints, stretches
from reportgen.stats.batch import Batch, Segment
from reportgen.stats.calibration import BINS, bin_and_outcome
from reportgen.stats.clusters.bins import BinTable
from reportgen.stats.clusters.dense import DenseTable
from reportgen.stats.clusters.keys import ClusterKeys
from reportgen.stats.clusters.sides import Sides
from reportgen.stats.clusters.sparse import SparseTable
from reportgen.stats.clusters.table import ClusterTable
from reportgen.stats.matrix.confusion import CELLS
from reportgen.stats.merging import Accumulators
from reportgen.stats.sums import Totals

_INFLUENCES_AT_ONCE = 2**23  # values, over all the numbers of one model
_WIDEST_DENSE = 2 * BINS

K = TypeVar("K")


def sides_of(key: Key, lineup: Lineup) -> Sides:
    """Of a number that is no rate. A rate's only side is its denominator."""
    task = lineup.plan.task
    if lineup.plan.of_a_tag:
        return Sides()
    if key.klass is not None or task.positive is not None:
        return Sides(task.positive if key.klass is None else key.klass)
    mean_of = getattr(lineup.plan.metrics[key.metric], "mean_of", None)
    return Sides(every_class=key.average in ("macro", HAND_TILL) or (key.average is None and mean_of is not None))


def _true_classes(rows: Batch) -> Ints:
    """Cases with tags are all of one class."""
    return rows.label if rows.label.ndim == 1 else np.zeros(len(rows), np.int8)


class _Piece(NamedTuple):
    segment: Segment
    rows: Batch
    cluster: Ints  # the number of each row's
    clusters: int  # in the whole segment


def _pieces(batch: Batch, keys: Mapping[Segment, ClusterKeys], most_rows: int) -> Iterator[_Piece]:
    for segment, unordered in batch.segments():
        own = keys[segment]
        for rows in _in_table_order(unordered, most_rows) if len(own) > IN_CACHE else unordered.pieces(most_rows):
            assert rows.clusters is not None
            yield _Piece(segment, rows, own.numbers(rows.clusters), len(own))


def _in_table_order(rows: Batch, most_rows: int) -> Iterator[Batch]:
    """Tables of many clusters do not fit the cache, so it pays to go through them from one end to the other."""
    assert rows.clusters is not None
    first_bytes = (rows.clusters >> np.uint64(56)).astype(np.uint8)  # which get numpy's radix sort
    order = first_bytes.argsort(kind="stable")
    return (rows.take(order[some]) for some in stretches(len(rows), most_rows))


@dataclass(frozen=True)
class GatherClusters:
    def start(self) -> Accumulators[Segment, ClusterKeys]:
        return Accumulators()

    def add(self, found: Accumulators[Segment, ClusterKeys], batch: Batch) -> None:
        for segment, rows in batch.segments():
            assert rows.clusters is not None
            found.setdefault(segment, ClusterKeys()).add(rows.clusters)


@dataclass
class ClusterInfluences:
    values: Floats  # one for each cluster of a segment

    def merge(self, other: ClusterInfluences) -> None:
        self.values += other.values


@dataclass
class ClusterSums:
    """Each cluster's weight in each class, cell and calibration bin, and its influence on the other numbers."""

    classes: Accumulators[Segment, ClusterTable] = field(default_factory=Accumulators)
    cells: Accumulators[tuple[Subject, str], ClusterTable] = field(default_factory=Accumulators)  # by operating point
    bins: Accumulators[Subject, BinTable] = field(default_factory=Accumulators)
    influences: Accumulators[tuple[Subject, Quantity], ClusterInfluences] = field(default_factory=Accumulators)
    of_rows: Dossier = field(default_factory=Dossier)  # the averages' influences, summed as for independent rows

    def merge(self, other: ClusterSums) -> None:
        self.classes.merge(other.classes)
        self.cells.merge(other.cells)
        self.bins.merge(other.bins)
        self.influences.merge(other.influences)
        self.of_rows.merge(other.of_rows)


@dataclass(frozen=True)
class CountClusters:
    """Each cluster's weight in each class, in each cell of each matrix, and in each calibration bin."""

    lineup: Lineup
    keys: Mapping[Segment, ClusterKeys]
    labels: Mapping[Segment, Totals]

    def start(self) -> ClusterSums:
        return ClusterSums()

    def add(self, found: ClusterSums, batch: Batch) -> None:
        for piece in _pieces(batch, self.keys, IN_CACHE):
            self._count(found.classes, piece.segment, piece, _true_classes(piece.rows), self.lineup.plan.class_count)
            # Numbers over all tags get their sums in the third pass.
            for model in self.lineup.models if batch.label.ndim == 1 else ():
                self._add_model(found, model, piece)

    def _add_model(self, found: ClusterSums, model: Contestant, piece: _Piece) -> None:
        classes, rows, subject = self.lineup.plan.class_count, piece.rows, Subject(piece.segment, model.name)
        for point in model.points:
            if point.defined:
                cell = rows.label.astype(np.int32) * answers(classes) + model.predicted(rows, point)
                self._count(found.cells, (subject, point.name), piece, cell, classes * answers(classes))
        if model.scale and ECE.name in self.lineup.plan.metrics and ECE.can_read(model.scale):
            forecast = self.lineup.task.forecast(rows.scores[model.name], rows.label, model.scale)
            if subject not in found.bins:
                found.bins[subject] = BinTable(piece.clusters, 2 * BINS, self._weight_type(piece))
            found.bins[subject].add(piece.cluster, bin_and_outcome(forecast), rows.weights.mass)

    def _count(self, tables: Accumulators[K, ClusterTable], key: K, piece: _Piece, column: Ints, width: int) -> None:
        if key not in tables and width > _WIDEST_DENSE:
            tables[key] = SparseTable(piece.clusters, width)
        elif key not in tables:
            tables[key] = DenseTable(piece.clusters, width, self._weight_type(piece))
        tables[key].add(piece.cluster, column, piece.rows.weights.mass)

    def _weight_type(self, piece: _Piece) -> DTypeLike:
        """Plain counts take half the memory of weights, or less. No count exceeds the segment's cases."""
        if piece.rows.weights.mass is not None:
            return float
        return np.min_scalar_type(int(self.labels[piece.segment].cases.sum()))


def answers(classes: int) -> int:
    """How many columns a matrix has: one for each class, and one for no answer."""
    return classes + 1


@dataclass(frozen=True)
class SpreadClusters:
    """Each cluster's corrected influence on the numbers that no table gives."""

    lineup: Lineup
    influences: Mapping[Subject, Influences]
    keys: Mapping[Segment, ClusterKeys]
    classes: Mapping[Segment, ClusterTable]

    def start(self) -> ClusterSums:
        return ClusterSums()

    def add(self, found: ClusterSums, batch: Batch) -> None:
        most_rows = _INFLUENCES_AT_ONCE // (4 * self.lineup.plan.class_count) if batch.label.ndim == 1 else IN_CACHE
        for piece in _pieces(batch, self.keys, min(max(most_rows, IN_CACHE // 8), IN_CACHE)):
            self._add_piece(found, piece)

    def _add_piece(self, found: ClusterSums, piece: _Piece) -> None:
        segment, rows, cluster, _ = piece
        table, true = self.classes[segment], _true_classes(rows)
        corrected: dict[Sides, Floats] = {}
        for model in self.lineup.models:
            subject = Subject(segment, model.name)
            influences, evidence = self.influences.get(subject), found.of_rows.on(*subject)
            for quantity, values in influences.of(rows).items() if influences else ():
                sides = sides_of(quantity.key, self.lineup)
                if sides not in corrected:
                    factors = table.factors_of_rows(table.correction(sides.of(table.columns)), cluster, true)
                    corrected[sides] = factors if rows.weights.mass is None else factors * rows.weights.mass
                if (subject, quantity) not in found.influences:
                    found.influences[subject, quantity] = ClusterInfluences(np.zeros(table.clusters))
                np.add.at(found.influences[subject, quantity].values, cluster, values * corrected[sides])
                self._add_moments(evidence, quantity, values, rows, true)

    def _add_moments(self, evidence: Evidence, quantity: Quantity, values: Floats, rows: Batch, true: Ints) -> None:
        """As for independent rows, which says how much the clusters widen an average's interval."""
        if quantity.key.average:
            groups = self.lineup.plan.class_count if rows.label.ndim == 1 else 1
            evidence.influences.absorb(quantity, rows.weights.moments(true, groups, values))


def sums_needed(lineup: Lineup, clusters: int) -> int:
    """About how many numbers are kept for clusters. `clusters` counts each once in every slice that it has rows in."""
    plan = lineup.plan
    problems = len(plan.task.classes_in_keys(plan.class_count))
    for_one = 0
    for model in lineup.models:
        for_one += len(model.points) * len(plan.tags) * len(CELLS)
        if plan.of_a_tag:
            for_one += len(model.points) * len(plan.metrics.of_matrix) * 3  # in each of the averages
        if model.scale:
            for_one += problems * len(plan.metrics.of_ranking) + len(plan.tags) * (3 * BINS + len(plan.metrics.summed))
    return clusters * for_one
