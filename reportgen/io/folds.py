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

from reportgen.errors import ReportgenError
from reportgen.i18n.text import natural_order, quote, quoted
from reportgen.io.chunk import Chunk
from reportgen.io.ids import row_ids
from reportgen.io.layout import Layout
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.stats.arrays import Keys, Totals
from reportgen.stats.batch import Grouping, SliceId, SliceKey

# caret's `Resample` column holds both: "Fold01.Rep1".
FOLD_AND_REPEAT = re.compile(r"(fold\d+)\.(rep\d+)", re.IGNORECASE)
LEAVE_ONE_OUT = "For leave-one-out predictions, remove `folds`: each case stands once, and the rows are pooled."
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
            if slice_id is None:
                yield name, (self.slicings, key)
            else:
                yield name, (self.slicings + 1 + slice_id[0], (*slice_id[1], *key))


def find_cross_validation(source: Source, read_stats: ReadStats) -> CrossValidation | None:
    """The folds of a dataset, once its first pass has seen them all. None if it has no `folds`."""
    layout, columns = source.layout, source.layout.folds
    if not columns:
        return None
    usual = [read_stats.usual_spellings(column) for column in columns]
    shown = {key: [own[str(value)] for value, own in zip(key, usual, strict=True)] for key in read_stats.folds}
    for position, column in enumerate(columns):
        _refuse_printed_gaps(source, column, {values[position] for values in shown.values()})
    names = {key: FoldName.of(values) for key, values in shown.items()}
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
    for repeat, fold in cross_validation.names.values():
        if cross_validation.folds_in_repeat[repeat] == 1:
            among = " outside the repeats" if cross_validation.repeats > 1 else ""
            among = f" in the repeat {quote(repeat)}" if repeat else among
            raise ReportgenError(
                f"{source.title}: column {quote(source.layout.folds[-1])} holds only the fold {quote(fold)}"
                f"{among}, and a spread needs two\n"
                "  Add the other folds, leave these rows out with `where`, or remove `folds` to evaluate one test set."
                " Repeated random holdouts are not supported."
            )


def refuse_leave_one_out(source: Source, cross_validation: CrossValidation, labels: Mapping[SliceId, Totals]) -> None:
    if all(labels[part].cases.sum() == 1 for _, part in cross_validation.parts(None)):
        raise ReportgenError(
            f"{source.title}: every fold in column {quote(source.layout.folds[-1])} holds a single case, on which most"
            f" metrics are undefined\n  {LEAVE_ONE_OUT}"
        )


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
            read_stats.leaks["id"].add_fold(hashes, *name)
        if clusters is not None:
            read_stats.leaks["cluster"].add_fold(clusters[rows], *name)
