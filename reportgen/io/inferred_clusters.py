"""Clusters that the config does not name: rows that repeat an id, or that share a part of it and their label."""

import math
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reportgen import limits
from reportgen.io.chunk import Chunk
from reportgen.io.ids import IdCounter, combined, mixed, row_ids
from reportgen.io.layout import Layout
from reportgen.io.read_stats import ReadStats
from reportgen.stats.arrays import Ints, Keys
from reportgen.stats.batch import IdCells

_LABEL_BITS = np.uint64(2**12 - 1)  # a hash ends in the label, so that the labels of one value sort together
_MOST_CHANCE = 0.001  # that independent rows would share their labels as well


def count_ids(read_stats: ReadStats, chunk: Chunk, layout: Layout, label: Ints) -> None:
    """Counts the rows of each id and, where clusters may be inferred, of each part of it with each label."""
    may_repeat = not (layout.joins_on_id or layout.long)  # those refuse a repeated id
    has_parts = layout.infers_clusters and layout.settings.labelled and len(set(layout.id)) > 1
    if not (may_repeat or has_parts):
        return
    cells = {column: row_ids([chunk.columns[column]]) for column in layout.id}
    if may_repeat:
        keys, absent = combined(list(cells.values()))
        read_stats.ids.add(keys[~absent])
    if has_parts:
        _count_parts(read_stats, cells, label)


def _count_parts(read_stats: ReadStats, cells: Mapping[str, IdCells], label: Ints) -> None:
    """The parts are each column, and all but each one, as where questions are numbered within their task."""
    labels = np.zeros(label.shape[-1], np.uint64)
    for of_rows in np.atleast_2d(label):  # the class, or each tag in turn
        labels = mixed(labels) + of_rows.astype(np.uint64)
    parts: list[tuple[str, ...]] = [(column,) for column in cells]
    parts += [tuple(column for column in cells if column != left_out) for left_out in cells]
    for part in dict.fromkeys(parts):
        keys, absent = combined([cells[column] for column in part])
        read_stats.id_parts[part] = IdCounter(limits.TRACKED_ID_PARTS)
        read_stats.id_parts[part].add((keys & ~_LABEL_BITS | labels & _LABEL_BITS)[~absent])


class _Groups(NamedTuple):
    """The tracked values of a part of the id, each of which has one label."""

    sizes: Ints
    labels: Ints

    @property
    def log_chance(self) -> float:
        """The log of the probability that labels drawn one by one would agree within every group."""
        from scipy.special import logsumexp

        of_label = np.bincount(self.labels, self.sizes)
        log_shares = np.log(of_label[of_label > 0] / of_label.sum())
        sizes, groups = np.unique(self.sizes, return_counts=True)
        return float(groups @ logsumexp(np.outer(sizes, log_shares), axis=1))


def _groups_of_one_label(counter: IdCounter) -> _Groups | None:
    """None if some value has two labels, or if there are no values."""
    hashes, _, sizes = counter.tracked()
    values = hashes & ~_LABEL_BITS
    if not len(values) or (values[1:] == values[:-1]).any():
        return None
    return _Groups(sizes, (hashes & _LABEL_BITS).astype(np.intp))


def infer_cluster(layout: Layout, read_stats: ReadStats) -> list[str]:
    """The columns of the id that make the largest clusters, given the counts of all rows. Empty if there are none."""
    if not layout.infers_clusters:
        return []
    classes = len(+read_stats.spellings[layout.label]) if layout.class_columns else 0
    with_one_label = {
        part: groups for part, counter in read_stats.id_parts.items() if (groups := _groups_of_one_label(counter))
    }
    mean_sizes = {}
    for part, groups in with_one_label.items():
        is_the_label = layout.label in part or len(groups.sizes) <= classes
        adds_nothing = len(part) > 1 and any((column,) in with_one_label for column in part)
        is_shared = groups.sizes.max() > 1
        if is_shared and not (is_the_label or adds_nothing) and groups.log_chance < math.log(_MOST_CHANCE):
            mean_sizes[part] = float(groups.sizes.mean())
    if mean_sizes:
        return list(max(mean_sizes, key=mean_sizes.__getitem__))
    return _case_in_one_class(with_one_label) or (layout.id if read_stats.ids.repeats().repeating else [])


def _case_in_one_class(with_one_label: Mapping[tuple[str, ...], _Groups]) -> list[str]:
    """The column with most values, if they repeat and all rows have one label, which then shows nothing.

    If such rows are independent after all, so many small clusters change an interval little.
    """
    columns = {part: groups for part, groups in with_one_label.items() if len(part) == 1}
    if not columns:
        return []
    part, groups = min(columns.items(), key=lambda pair: pair[1].sizes.mean())
    is_one_class = len(groups.labels) > 1 and np.ptp(groups.labels) == 0
    return list(part) if is_one_class and groups.sizes.max() > 1 else []


def inferred_keys(chunk: Chunk, columns: list[str], first_row: int, values: Iterable[NDArray[np.generic]]) -> Keys:
    """Each row's cluster. A row without an id is one of its own.

    Such a row needs the same key in every pass, on any worker. So its key comes from its place in the chunk, the
    chunk's `first_row` in its part, and a checksum of the chunk's parsed `values`, which tells the parts apart.
    """
    keys, absent = row_ids([chunk.columns[column] for column in columns])
    if absent.any():
        checksum = zlib.crc32(chunk.file.encode(errors="replace"))
        for array in (keys, *values):
            checksum = zlib.crc32(array.tobytes(), checksum)
        rows = (first_row + np.flatnonzero(absent)).astype(np.uint64)
        keys[absent] = mixed(mixed(rows) + np.uint64(checksum))
    return keys
