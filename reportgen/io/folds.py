"""Each row's fold of a cross-validation, and the folds of a whole dataset.

The folds are measured as slicings that the config does not list. After a batch's own groupings comes one of the folds
alone, and then each of its own crossed with the folds. Their keys end with the values of the fold columns.
"""

from __future__ import annotations

import re
import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import natural_order, normalize, quote, quoted
from reportgen.io.chunk import Chunk
from reportgen.io.columns import Categories, Coded, spelling_counts, split_by
from reportgen.io.ids import row_ids
from reportgen.io.layout import Layout
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.stats.arrays import Keys, Totals
from reportgen.stats.batch import Grouping, SliceId, SliceKey

# caret's `Resample` column holds both: "Fold01.Rep1".
FOLD_AND_REPEAT = re.compile(r"(fold\d+)\.(rep\d+)", re.IGNORECASE)
_LEAVE_ONE_OUT = "For leave-one-out predictions, remove `folds`: each case stands once, and the rows are pooled."
# How R, pandas and databases print a missing value.
_LIKE_MISSING = {"na", "nan", "<na>", "n/a", "null", "none"}


class FoldName(NamedTuple):
    repeat: str | None
    fold: str

    @classmethod
    def of(cls, values: Sequence[str | None]) -> FoldName:
        """The name in the values of the repeat's column, if there is one, and of the fold's."""
        if len(values) == 2:
            return cls(values[0], str(values[1]))
        both = FOLD_AND_REPEAT.fullmatch(str(values[0]))
        return cls(both[2], both[1]) if both else cls(None, str(values[0]))


@dataclass(frozen=True)
class CrossValidation:
    names: dict[SliceKey, FoldName]  # in display order, by the key that the batches have for the fold
    slicings: int  # how many the config lists
    case_id: list[str]  # those of the columns shown with the worst errors that name a case in every repeat

    @cached_property
    def folds_in_repeat(self) -> Counter[str | None]:
        return Counter(name.repeat for name in self.names.values())

    @property
    def repeats(self) -> int:
        return len(self.folds_in_repeat)

    @cached_property
    def held_out_ratio(self) -> float:
        """The cases that a model was tested on, for each that it was trained on: 1 / (k − 1) with k folds."""
        return sum(k / (k - 1) for k in self.folds_in_repeat.values()) / len(self.names)

    def parts(self, slice_id: SliceId) -> Iterator[tuple[FoldName, SliceId]]:
        """The part of `slice_id` in each fold, whether or not it has rows there."""
        for key, name in self.names.items():
            yield name, _slice_in_fold(slice_id, key, self.slicings)


def _slice_in_fold(slice_id: SliceId, fold: SliceKey, slicings: int) -> SliceId:
    """The part of a slice that lies in one fold. `slicings` is the number that the config lists."""
    if slice_id is None:
        return slicings, fold
    position, key = slice_id
    return slicings + 1 + position, (*key, *fold)


def find_cross_validation(source: Source, read_stats: ReadStats) -> CrossValidation | None:
    """The folds of a dataset, once its first pass has seen them all. None if it has no `folds`."""
    layout, columns = source.layout, source.layout.folds
    if not columns:
        return None
    if len(read_stats.folds) > limits.FOLDS:
        raise too_many_folds(source.title, columns)
    usual = [read_stats.usual_spellings(column) for column in columns]
    for column, spellings in zip(columns, usual, strict=True):
        _refuse_printed_gaps(source, column, {spellings[str(key[columns.index(column)])] for key in read_stats.folds})
    names = {}
    for key in read_stats.folds:
        names[key] = FoldName.of([spellings[str(value)] for value, spellings in zip(key, usual, strict=True)])
    in_order = sorted(names, key=lambda key: (natural_order(names[key].repeat or ""), natural_order(names[key].fold)))
    case_id = [name for name, column in layout.details.items() if column in layout.case_id]
    cross_validation = CrossValidation({key: names[key] for key in in_order}, len(layout.slicings), case_id)
    _refuse_single_folds(source, cross_validation)
    return cross_validation


def _refuse_printed_gaps(source: Source, column: str, names: set[str]) -> None:
    """Refuses NA among numbered folds. Among regions it may be a fold."""
    gaps = {name for name in names if name.casefold() in _LIKE_MISSING}
    if gaps and all(any(map(str.isdigit, name)) for name in names - gaps):
        raise ReportgenError(
            f"{source.place_of(column, gaps)}: column {quote(column)} holds {quoted(sorted(gaps))} among numbered"
            " folds\n  If these rows were in no fold, list the value in `missing_values` and set `missing: drop`."
        )


def _refuse_single_folds(source: Source, cross_validation: CrossValidation) -> None:
    column = quote(source.layout.folds[-1])
    for name in cross_validation.names.values():
        if len(cross_validation.names) == 1:
            raise ReportgenError(
                f"{source.title}: column {column} holds only the fold {quote(name.fold)}, and a spread needs two\n"
                "  Give the predictions of all folds, or remove `folds` to evaluate these rows as one test set."
            )
        if cross_validation.folds_in_repeat[name.repeat] > 1:
            continue
        if name.repeat is None:
            raise ReportgenError(
                f"{source.title}: in column {column}, the fold {quote(name.fold)} names no repeat, but the others do\n"
                "  Give the predictions of one cross-validation, or pick them with `where`."
            )
        raise ReportgenError(
            f"{source.title}: the repeat {quote(name.repeat)} has only the fold {quote(name.fold)} in column {column}\n"
            "  Each repeat must split the cases into two folds or more. Add its other folds, or leave it out with"
            " `where`. Repeated random holdouts are not supported."
        )


def refuse_leave_one_out(source: Source, cross_validation: CrossValidation, labels: Mapping[SliceId, Totals]) -> None:
    if all(labels[part].cases.sum() == 1 for _, part in cross_validation.parts(None)):
        raise ReportgenError(
            f"{source.title}: every fold in column {quote(source.layout.folds[-1])} holds a single case, on which most"
            f" metrics are undefined\n  {_LEAVE_ONE_OUT}"
        )


def fold_grouping(columns: Mapping[str, Categories], read_stats: ReadStats, where: str) -> Grouping:
    """Groups the rows by fold. `columns` are the repeat's, if there is one, and the fold's."""
    folds = None
    for column, found in columns.items():
        if np.count_nonzero(found.in_use()) > limits.FOLDS:
            raise too_many_folds(where, list(columns))
        read_stats.spellings[column].update(spelling_counts(found))
        folds = split_by(folds, Coded(found.codes, [name and normalize(name) for name in found.names()]))
    assert folds is not None
    if len(folds.keys) > limits.FOLDS:
        raise too_many_folds(where, list(columns))
    read_stats.folds.update(folds.keys)
    return folds


def too_many_folds(where: str, columns: Sequence[str]) -> ReportgenError:
    return ReportgenError(
        f"{where}: there are more folds in {quoted(columns)} than the limit of {limits.FOLDS:,}\n  {_LEAVE_ONE_OUT}"
    )


def too_many_slices_in_folds(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: a slicing's slices times the folds are more than the limit of {limits.SLICES_IN_FOLDS:,}\n"
        "  Every slice is measured in every fold. Use coarser slices or fewer repeats."
    )


def with_folds(slicings: Sequence[Grouping], folds: Grouping, where: str) -> tuple[Grouping, ...]:
    return (*slicings, folds, *(_crossed(slicing, folds, where) for slicing in slicings))


def _crossed(slicing: Grouping, folds: Grouping, where: str) -> Grouping:
    width = len(folds.keys)
    pairs = slicing.codes.astype(np.int64) * width + folds.codes
    occurs = np.bincount(pairs) > 0
    if np.count_nonzero(occurs) > limits.SLICES_IN_FOLDS:
        raise too_many_slices_in_folds(where)
    keys = [(*slicing.keys[pair // width], *folds.keys[pair % width]) for pair in np.flatnonzero(occurs).tolist()]
    return Grouping((occurs.cumsum() - 1)[pairs], keys)


def count_by_fold(read_stats: ReadStats, chunk: Chunk, layout: Layout, folds: Grouping, clusters: Keys | None) -> None:
    """Counts the ids and clusters of each fold. A case stands once in each repeat, which is no duplicate."""
    if layout.case_id:
        ids, absent = row_ids([chunk.columns[column] for column in layout.case_id])
    for key, rows in zip(folds.keys, folds.rows, strict=True):
        name = FoldName.of(key)
        if layout.case_id:
            hashes = ids[rows[~absent[rows]]]
            scope = f"{name.repeat} {name.fold}" if layout.id_names_fold else name.repeat or ""
            read_stats.ids.add(hashes ^ np.uint64(zlib.crc32(scope.encode())))
            read_stats.leaks["id"].add(hashes, *name)
        if clusters is not None:
            read_stats.leaks["cluster"].add(clusters[rows], *name)
