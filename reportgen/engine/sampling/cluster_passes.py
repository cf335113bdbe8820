"""What clusters add to each of the three passes: their keys, their tables, and their summed influences."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from reportgen.engine.influences import Influences
from reportgen.engine.plan import DatasetPlan, ModelSpec
from reportgen.engine.sufficient_stats import ModelSlice, Quantity, StatsBySlice
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE
from reportgen.metrics.ranking import HAND_TILL
from reportgen.stats.arrays import IN_CACHE, Accumulators, Floats, Ints, Totals, stretches
from reportgen.stats.batch import Batch, SliceId
from reportgen.stats.calibration import BINS, bin_and_outcome
from reportgen.stats.clusters import BinTable, ClassGroups, ClusterKeys, ClusterTable, DenseTable, SparseTable
from reportgen.stats.confusion import CELLS

_INFLUENCES_AT_ONCE = 2**23  # values, over all the numbers of one model
_WIDEST_DENSE = 2 * BINS

K = TypeVar("K")


def class_groups_of(key: Key, dataset_plan: DatasetPlan) -> ClassGroups:
    """The groups of classes that a number compares. A rate does not ask: its only group is its denominator."""
    task = dataset_plan.plan.task
    if dataset_plan.plan.of_a_tag:
        return ClassGroups()
    if key.klass is not None or task.positive is not None:
        return ClassGroups(task.positive if key.klass is None else key.klass)
    mean_of = getattr(dataset_plan.plan.metrics[key.metric], "mean_of", None)
    return ClassGroups(every_class=key.average in ("macro", HAND_TILL) or (key.average is None and mean_of is not None))


class _Piece(NamedTuple):
    slice_id: SliceId
    rows: Batch
    cluster: Ints  # the number of each row's
    clusters: int  # in the whole slice


@dataclass(frozen=True)
class GatherClusters:
    def start(self) -> Accumulators[SliceId, ClusterKeys]:
        return Accumulators()

    def add(self, found: Accumulators[SliceId, ClusterKeys], batch: Batch) -> None:
        for slice_id, rows in batch.slice_ids():
            assert rows.clusters is not None
            found.setdefault(slice_id, ClusterKeys()).add(rows.clusters)


@dataclass
class ClusterInfluences:
    values: Floats  # one for each cluster of a slice

    def merge(self, other: ClusterInfluences) -> None:
        self.values += other.values


@dataclass
class ClusterSums:
    """Each cluster's weight in each class, cell and calibration bin, and its influence on the other numbers."""

    classes: Accumulators[SliceId, ClusterTable] = field(default_factory=Accumulators)
    cells: Accumulators[tuple[ModelSlice, str], ClusterTable] = field(
        default_factory=Accumulators
    )  # by operating point
    bins: Accumulators[ModelSlice, BinTable] = field(default_factory=Accumulators)
    influences: Accumulators[tuple[ModelSlice, Quantity], ClusterInfluences] = field(default_factory=Accumulators)
    # The averages' influences, summed as for independent rows.
    of_rows: StatsBySlice = field(default_factory=StatsBySlice)

    def merge(self, other: ClusterSums) -> None:
        self.classes.merge(other.classes)
        self.cells.merge(other.cells)
        self.bins.merge(other.bins)
        self.influences.merge(other.influences)
        self.of_rows.merge(other.of_rows)


@dataclass(frozen=True)
class CountClusters:
    """Each cluster's weight in each class, in each cell of each matrix, and in each calibration bin."""

    dataset_plan: DatasetPlan
    keys: Mapping[SliceId, ClusterKeys]
    labels: Mapping[SliceId, Totals]

    def start(self) -> ClusterSums:
        return ClusterSums()

    def add(self, found: ClusterSums, batch: Batch) -> None:
        for piece in _pieces(batch, self.keys, IN_CACHE):
            self._count(
                found.classes, piece.slice_id, piece, piece.rows.true_classes, self.dataset_plan.plan.class_count
            )
            # Numbers over all tags get their sums in the third pass.
            for model in self.dataset_plan.models if batch.label.ndim == 1 else ():
                self._add_model(found, model, piece)

    def _add_model(self, found: ClusterSums, model: ModelSpec, piece: _Piece) -> None:
        classes, rows, model_slice = (
            self.dataset_plan.plan.class_count,
            piece.rows,
            ModelSlice(piece.slice_id, model.name),
        )
        for point in model.points:
            if point.defined:
                cell = rows.label.astype(np.int32) * answers(classes) + model.predicted(rows, point)
                self._count(found.cells, (model_slice, point.name), piece, cell, classes * answers(classes))
        if model.scale and ECE.name in self.dataset_plan.plan.metrics and ECE.can_read(model.scale):
            forecast = self.dataset_plan.task.forecast(rows.scores[model.name], rows.label, model.scale)
            if model_slice not in found.bins:
                found.bins[model_slice] = BinTable(piece.clusters, 2 * BINS, self._weight_type(piece))
            found.bins[model_slice].add(piece.cluster, bin_and_outcome(forecast), rows.weights.weight)

    def _count(self, tables: Accumulators[K, ClusterTable], key: K, piece: _Piece, column: Ints, width: int) -> None:
        if key not in tables and width > _WIDEST_DENSE:
            tables[key] = SparseTable(piece.clusters, width)
        elif key not in tables:
            tables[key] = DenseTable(piece.clusters, width, self._weight_type(piece))
        tables[key].add(piece.cluster, column, piece.rows.weights.weight)

    def _weight_type(self, piece: _Piece) -> DTypeLike:
        """The smallest type for a table. Plain counts take half the memory or less: none exceeds the slice's cases."""
        if piece.rows.weights.weight is not None:
            return float
        return np.min_scalar_type(int(self.labels[piece.slice_id].cases.sum()))


def answers(classes: int) -> int:
    """How many columns a matrix has: one for each class, and one for no answer."""
    return classes + 1


@dataclass(frozen=True)
class SumClusterInfluences:
    """Each cluster's corrected influence on the numbers that no table gives."""

    dataset_plan: DatasetPlan
    influences: Mapping[ModelSlice, Influences]
    keys: Mapping[SliceId, ClusterKeys]
    classes: Mapping[SliceId, ClusterTable]

    def start(self) -> ClusterSums:
        return ClusterSums()

    def add(self, found: ClusterSums, batch: Batch) -> None:
        most_rows = (
            _INFLUENCES_AT_ONCE // (4 * self.dataset_plan.plan.class_count) if batch.label.ndim == 1 else IN_CACHE
        )
        for piece in _pieces(batch, self.keys, min(max(most_rows, IN_CACHE // 8), IN_CACHE)):
            self._add_piece(found, piece)

    def _add_piece(self, found: ClusterSums, piece: _Piece) -> None:
        slice_id, rows, cluster, _ = piece
        table, true = self.classes[slice_id], rows.true_classes
        corrected: dict[ClassGroups, Floats] = {}
        for model in self.dataset_plan.models:
            model_slice = ModelSlice(slice_id, model.name)
            influences, sums = self.influences.get(model_slice), found.of_rows.on(*model_slice)
            for quantity, values in influences.of(rows).items() if influences else ():
                class_groups = class_groups_of(quantity.key, self.dataset_plan)
                if class_groups not in corrected:
                    factors = table.factors_of_rows(table.correction(class_groups.of(table.columns)), cluster, true)
                    corrected[class_groups] = factors if rows.weights.weight is None else factors * rows.weights.weight
                if (model_slice, quantity) not in found.influences:
                    found.influences[model_slice, quantity] = ClusterInfluences(np.zeros(table.clusters))
                np.add.at(found.influences[model_slice, quantity].values, cluster, values * corrected[class_groups])
                if quantity.key.average:  # as for independent rows, which says how much clusters widen its interval
                    moments = rows.weights.moments(true, self.dataset_plan.plan.true_class_count, values)
                    sums.influences.absorb(quantity, moments)


def sums_needed(dataset_plan: DatasetPlan, clusters: int) -> int:
    """About how many numbers are kept for clusters. `clusters` counts each once in every slice that it has rows in."""
    plan = dataset_plan.plan
    problems = len(plan.task.classes_in_keys(plan.class_count))
    for_one = 0
    for model in dataset_plan.models:
        for_one += len(model.points) * len(plan.tags) * len(CELLS)
        if plan.of_a_tag:
            for_one += len(model.points) * len(plan.metrics.of_matrix) * 3  # in each of the averages
        if model.scale:
            for_one += problems * len(plan.metrics.of_ranking) + len(plan.tags) * (3 * BINS + len(plan.metrics.summed))
    return clusters * for_one


def _pieces(batch: Batch, keys: Mapping[SliceId, ClusterKeys], most_rows: int) -> Iterator[_Piece]:
    for slice_id, unordered in batch.slice_ids():
        own = keys[slice_id]
        for rows in _in_table_order(unordered, most_rows) if len(own) > IN_CACHE else unordered.pieces(most_rows):
            assert rows.clusters is not None
            yield _Piece(slice_id, rows, own.numbers(rows.clusters), len(own))


def _in_table_order(rows: Batch, most_rows: int) -> Iterator[Batch]:
    """The rows in the order of their clusters, since tables of many clusters do not fit the cache."""
    assert rows.clusters is not None
    first_bytes = (rows.clusters >> np.uint64(56)).astype(np.uint8)  # which get numpy's radix sort
    order = first_bytes.argsort(kind="stable")
    return (rows.take(order[some]) for some in stretches(len(rows), most_rows))
