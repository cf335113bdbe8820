"""Each row's fold of a cross-validation.

The folds are measured as slicings that the config does not list. After a batch's own groupings comes one of the folds
alone, and then each of its own crossed with the folds. Their keys end with the values of the fold columns.
"""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from reportgen import limits
from reportgen.data.census import Census
from reportgen.data.chunk import Chunk
from reportgen.data.parse.columns import Categories, Coded, spelling_counts
from reportgen.data.parse.fold_names import FoldName
from reportgen.data.parse.ids import case_hashes
from reportgen.data.shape.layout import Layout
from reportgen.data.slicing import split_by
from reportgen.errors import ReportgenError
from reportgen.stats.batch import Grouping, Segment, SliceKey
from reportgen.stats.clusters.keys import Keys
from reportgen.words import text

LEAVE_ONE_OUT = "For leave-one-out predictions, remove `folds`: each case stands once, and the rows are pooled."


def fold_grouping(columns: Mapping[str, Categories], census: Census, where: str) -> Grouping:
    """`columns` are the repeat's, if there is one, and the fold's."""
    folds = None
    for column, found in columns.items():
        if np.count_nonzero(found.in_use()) > limits.FOLDS:
            raise too_many_folds(where, list(columns))
        census.spellings[column].update(spelling_counts(found))
        folds = split_by(folds, Coded(found.codes, [name and text.fold(name) for name in found.names()]))
    assert folds is not None
    if len(folds.keys) > limits.FOLDS:
        raise too_many_folds(where, list(columns))
    census.folds.update(folds.keys)
    return folds


def too_many_folds(where: str, columns: Sequence[str]) -> ReportgenError:
    return ReportgenError(
        f"{where}: there are more folds in {text.quoted(columns)} than the limit of {limits.FOLDS:,}\n  {LEAVE_ONE_OUT}"
    )


def too_many_slices_in_folds(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: a slicing's slices times the folds are more than the limit of {limits.SLICES_IN_FOLDS:,}\n"
        "  Every slice is measured in every fold. Use coarser slices or fewer repeats."
    )


def with_folds(slicings: Sequence[Grouping], folds: Grouping, where: str) -> tuple[Grouping, ...]:
    return (*slicings, folds, *(_crossed(slicing, folds, where) for slicing in slicings))


def segment_in_fold(segment: Segment, fold: SliceKey, slicings: int) -> Segment:
    """The rows of a segment that lie in one fold. `slicings` is the number that the config lists."""
    if segment is None:
        return slicings, fold
    position, key = segment
    return slicings + 1 + position, (*key, *fold)


def _crossed(slicing: Grouping, folds: Grouping, where: str) -> Grouping:
    width = len(folds.keys)
    pairs = slicing.codes.astype(np.int64) * width + folds.codes
    occurs = np.bincount(pairs) > 0
    if np.count_nonzero(occurs) > limits.SLICES_IN_FOLDS:
        raise too_many_slices_in_folds(where)
    keys = [(*slicing.keys[pair // width], *folds.keys[pair % width]) for pair in np.flatnonzero(occurs).tolist()]
    return Grouping((occurs.cumsum() - 1)[pairs], keys)


def count_by_fold(census: Census, chunk: Chunk, layout: Layout, folds: Grouping, clusters: Keys | None) -> None:
    """The ids and clusters of each fold. A case stands once in each repeat, so there its id counts as another one."""
    for key, rows in zip(folds.keys, folds.rows, strict=True):
        name = FoldName.of(key)
        if layout.case_id:
            hashes = case_hashes([chunk.columns[column].take(rows) for column in layout.case_id])
            scope = f"{name.repeat} {name.fold}" if layout.id_names_fold else name.repeat or ""
            census.ids.add(hashes ^ np.uint64(zlib.crc32(scope.encode())))
            census.leaks["id"].add(hashes, *name)
        if clusters is not None:
            census.leaks["cluster"].add(clusters[rows], *name)
