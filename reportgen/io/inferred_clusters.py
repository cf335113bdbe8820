"""Clusters that the config does not name: rows that repeat an id, or that share a part of it and their label."""

import zlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from reportgen.io.chunk import Chunk
from reportgen.io.ids import combined, mixed, row_ids
from reportgen.io.layout import Layout
from reportgen.io.read_stats import ReadStats
from reportgen.stats.arrays import Ints, Keys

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
    if not has_parts:
        return
    labels = np.zeros(label.shape[-1], np.uint64)
    for of_rows in np.atleast_2d(label):  # the class, or each tag in turn
        labels = mixed(labels) + of_rows.astype(np.uint64)
    # The parts are each column, and all but each one, as where questions are numbered within their task.
    parts: list[tuple[str, ...]] = [(column,) for column in cells]
    parts += [tuple(column for column in cells if column != left_out) for left_out in cells]
    for part in dict.fromkeys(parts):
        keys, absent = combined([cells[column] for column in part])
        read_stats.id_parts[part].add((keys & ~_LABEL_BITS | labels & _LABEL_BITS)[~absent])


def infer_cluster(layout: Layout, read_stats: ReadStats) -> list[str]:
    """The columns of the id that make the largest clusters, given the counts of all rows. Empty if there are none."""
    if not layout.infers_clusters:
        return []
    groups = {}  # by part of the id whose values each have one label: the rows and the label of each value
    for part, counter in read_stats.id_parts.items():
        hashes, _, sizes = counter.tracked()
        if len(hashes) and np.diff(hashes & ~_LABEL_BITS).all():
            groups[part] = sizes, (hashes & _LABEL_BITS).astype(np.intp)
    mean_size = {part: sizes.mean() for part, (sizes, _) in groups.items()}
    classes = len(+read_stats.spellings[layout.label]) if layout.class_columns else 0
    for part in sorted(groups, key=lambda part: -mean_size[part]):
        sizes, labels = groups[part]
        is_the_label = layout.label in part or len(sizes) <= classes
        adds_nothing = len(part) > 1 and any((column,) in groups for column in part)
        if sizes.max() > 1 and not (is_the_label or adds_nothing) and _is_beyond_chance(sizes, labels):
            return list(part)
    # If all rows have one label, that shows nothing. Then the column with most values is taken, if they repeat: should
    # the rows be independent after all, so many small clusters change an interval little.
    if columns := [part for part in groups if len(part) == 1]:
        sizes, labels = groups[finest := min(columns, key=mean_size.__getitem__)]
        if len(labels) > 1 and np.ptp(labels) == 0 and sizes.max() > 1:
            return list(finest)
    return layout.id if read_stats.ids.repeats().repeating else []


def _is_beyond_chance(sizes: Ints, labels: Ints) -> bool:
    """Whether labels that were drawn one by one would hardly agree within every group of these sizes."""
    from scipy.special import logsumexp

    of_label = np.bincount(labels, sizes)
    log_shares = np.log(of_label[of_label > 0] / of_label.sum())
    distinct, groups = np.unique(sizes, return_counts=True)
    return bool(groups @ logsumexp(np.outer(distinct, log_shares), axis=1) < np.log(_MOST_CHANCE))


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
