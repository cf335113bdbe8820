"""Each row's slice and fold, and the names, order and limits of a dataset's slices and folds.

The folds are measured as slicings that the config does not list. After a batch's own groupings comes one of the folds
alone, and then each of its own crossed with the folds. Their keys end with the values of the fold columns.
"""

import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.text import natural_order, normalize, number_text, quote, quoted
from reportgen.io import dates
from reportgen.io.chunk import AmbiguousRows, Chunk
from reportgen.io.columns import Coded, categories, spelling_counts, split_by
from reportgen.io.ids import row_ids
from reportgen.io.layout import Layout, SlicedColumn
from reportgen.io.numbers import MISSING, numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.io.spellings import has_equivalent_spellings
from reportgen.stats.arrays import Keys, Totals
from reportgen.stats.batch import Batch, Grouping, SliceId, SliceKey

SliceName = dict[str, str | None]  # as in the results: {"region": "EU"}

# A column is taken for an id if it has more slices than this, and more than this share of them hold a single case.
_SLICES_BEFORE_ID_TEST = 100
_SHARE_OF_SINGLES = 0.9

# caret's `Resample` column holds both: "Fold01.Rep1".
FOLD_AND_REPEAT = re.compile(r"(fold\d+)\.(rep\d+)", re.IGNORECASE)
LEAVE_ONE_OUT = "For leave-one-out predictions, remove `folds`: each case stands once, and the rows are pooled."


@dataclass
class SeenSlices:
    """The keys that the batches have held so far. It stops a run as soon as they are past a limit."""

    slicer: "Slicer"
    keys: list[set[SliceKey]]  # of each slicing, and then of the folds

    def merge(self, other: Self) -> None:
        for ours, theirs in zip(self.keys, other.keys, strict=False):
            ours.update(theirs)
        *slicings, folds = self.keys
        if len(folds) > limits.FOLDS:
            raise _unless_spellings_differ(self.slicer.too_many_folds, folds)
        for too_many, slices in zip(self.slicer.too_many_slices, slicings, strict=True):
            if len(slices) > limits.SLICES:
                raise _unless_spellings_differ(too_many, slices)
            if len(slices) * len(folds) > limits.SLICES_IN_FOLDS:
                raise _unless_spellings_differ(self.slicer.too_many_in_folds, slices | folds)


class Slicer:
    """Groups each chunk's rows by slice and by fold. It is also the first pass's job that checks their limits."""

    def __init__(self, source: Source) -> None:
        self._layout, self._title = source.layout, source.title
        self.too_many_slices = [_too_many_slices(slicing, source.title) for slicing in source.layout.slicings]
        problem = f"there are more folds in {quoted(source.layout.folds)} than the limit of {limits.FOLDS:,}"
        self.too_many_folds = ReportgenError(f"{source.title}: {problem}\n  {LEAVE_ONE_OUT}")
        self.too_many_in_folds = ReportgenError(
            f"{source.title}: a slicing's slices times the folds are more than the limit of {limits.SLICES_IN_FOLDS:,}"
            "\n  Every slice is measured in every fold. Use coarser slices or fewer repeats."
        )
        self._date_formats = {}  # which must be the same in every chunk
        for sliced in source.layout.sliced_columns:
            spec, column = sliced
            if spec.every:
                date_format = spec.date_format or dates.infer_date_format(source.chunks(), column, spec.every)
                self._date_formats[sliced.key] = date_format

    def slicings(self, chunk: Chunk, read_stats: ReadStats) -> list[Grouping]:
        coded = {sliced.key: self._coded(chunk, sliced, read_stats) for sliced in self._layout.sliced_columns}
        return [
            crossed([coded[sliced.key] for sliced in slicing], limits.SLICES, too_many)
            for slicing, too_many in zip(self._layout.slicings, self.too_many_slices, strict=True)
        ]

    def folds(self, chunk: Chunk, slicings: Sequence[Grouping], read_stats: ReadStats) -> list[Grouping]:
        """The rows by fold, and then by each of the `slicings` crossed with the folds."""
        columns = [self._named(chunk, column, read_stats, self.too_many_folds) for column in self._layout.folds]
        folds = crossed(columns, limits.FOLDS, self.too_many_folds)
        read_stats.folds.update(folds.keys)
        return [folds, *(crossed(columns, limits.SLICES_IN_FOLDS, self.too_many_in_folds, one) for one in slicings)]

    def start(self) -> SeenSlices:
        return SeenSlices(self, [set() for _ in range(len(self._layout.slicings) + 1)])

    def add(self, found: SeenSlices, batch: Batch) -> None:
        found.merge(replace(found, keys=[set(grouping.keys) for grouping in batch.groupings[: len(found.keys)]]))

    def _coded(self, chunk: Chunk, sliced: SlicedColumn, read_stats: ReadStats) -> Coded:
        spec, column = sliced
        if spec.every:
            return dates.periods(chunk, column, spec, self._date_formats[sliced.key])
        if not spec.bins:
            return self._named(chunk, column, read_stats, _too_many_slices([sliced], self._title))
        values, names = numbers(chunk, column, as_written=True), [*_bin_names(spec.bins), None]
        return Coded(np.where(np.isnan(values), len(names) - 1, np.searchsorted(spec.bins, values, "right")), names)

    def _named(self, chunk: Chunk, column: str, read_stats: ReadStats, too_many: ReportgenError) -> Coded:
        """A column by its normalized values, whose spellings are counted."""
        found = categories(chunk, column)
        if np.count_nonzero(found.in_use()) > limits.LABEL_VALUES:
            raise too_many
        if column not in self._layout.class_columns:  # those are counted already
            read_stats.spellings[column].update(spelling_counts(found))
        return Coded(found.codes, [name and normalize(name) for name in found.names()])


def _bin_names(edges: Sequence[float]) -> list[str]:
    texts = [number_text(edge) for edge in edges]
    between = [f"[{low}, {high})" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *between, f">={texts[-1]}"]


def crossed(columns: Sequence[Coded], most: int, too_many: Exception, grouping: Grouping | None = None) -> Grouping:
    """The combinations of values that occur, within the groups of `grouping` if there is one."""
    for column in columns:
        grouping = split_by(grouping, column)
        if len(grouping.keys) > most:
            raise too_many
    assert grouping is not None
    return grouping


def _too_many_slices(slicing: Sequence[SlicedColumn], where: str, problem: str | None = None) -> ReportgenError:
    problem = problem or f"gives more slices than the limit of {limits.SLICES:,}"
    return ReportgenError(
        f"{where}: slicing by {quoted(spec.column for spec, _ in slicing)} {problem}\n"
        "  An id makes no useful slices. Give numbers `bins` and dates `every`, or use a coarser column."
    )


def _unless_spellings_differ(refusal: ReportgenError, keys: set[SliceKey]) -> ReportgenError:
    """Makes the refusal provisional if spellings such as 0.5 and 0.50 may have counted one value twice."""
    values = {value for key in keys for value in key if value}
    return AmbiguousRows(str(refusal)) if has_equivalent_spellings(values) else refusal


def refuse_id_slicings(source: Source, labels: Mapping[SliceId, Totals]) -> None:
    for position, slicing in enumerate(source.layout.slicings):
        keys = _keys_of_slicing(position, labels)
        may_be_id = len(slicing) == 1 and not slicing[0].spec.every and len(keys) > _SLICES_BEFORE_ID_TEST
        singles = sum(labels[position, key].cases.sum() == 1 for key in keys)
        if may_be_id and singles > _SHARE_OF_SINGLES * len(keys):
            raise _too_many_slices(slicing, source.title, f"gives {len(keys):,} slices, nearly all of a single case")


def _keys_of_slicing(position: int, slice_ids: Iterable[SliceId]) -> list[SliceKey]:
    return [key for slicing, key in filter(None, slice_ids) if slicing == position]


def name_slices(source: Source, read_stats: ReadStats, slice_ids: Collection[SliceId]) -> dict[SliceId, SliceName]:
    """The name of each slice, in display order."""
    named: dict[SliceId, SliceName] = {None: {}} if None in slice_ids else {}
    for position, slicing in enumerate(source.layout.slicings):
        columns = [{} if spec.bins or spec.every else read_stats.usual_spellings(column) for spec, column in slicing]
        names = {
            key: [value and usual.get(value, value) for value, usual in zip(key, columns, strict=True)]
            for key in _keys_of_slicing(position, slice_ids)
        }
        orders = [_bin_names(spec.bins) if spec.bins else spec.order or [] for spec, _ in slicing]
        places = [{normalize(value): place for place, value in enumerate(order)} for order in orders]
        for key in sorted(names, key=lambda key: list(map(_sort_key, names[key], places))):
            named[position, key] = {spec.title: value for (spec, _), value in zip(slicing, names[key], strict=True)}
    return named


def _sort_key(value: str | None, places: dict[str, int]) -> tuple[object, ...]:
    """A sort key: values with a place (−1), then numbers (0), then text (1), then the missing value."""
    if value is None:
        return (2,)
    return (-1, places[normalize(value)]) if normalize(value) in places else natural_order(value)


def check_orders(
    loaded: Loaded, dataset: str, slices: Mapping[SliceId, SliceName], so_far: Mapping[SliceId, SliceName]
) -> None:
    """Checks each slicing's `order` against a dataset's `slices`. The datasets come in the config's order.

    `so_far` has the slices of this one and those before it, also the slices whose rows were all dropped.
    """
    # From one run of a history to the next, a band may come and go. The history reports that.
    needs_all_values = dataset == list(loaded.config.datasets)[-1] and not loaded.config.history
    for position, (key, slicing) in enumerate(loaded.config.slicings_by_key.items()):
        for spec in slicing:
            if not spec.order:
                continue
            place, listed = loaded.document.place(*key, "order"), set(map(normalize, spec.order))
            own, found = (_slice_values(some, position, spec.title) for some in (slices, so_far))
            if unlisted := [value for normalized, value in own.items() if normalized not in listed]:
                unused = [value for value in spec.order if normalize(value) not in own]
                fix = f"It lists {quoted(unused)}, which no row there has. " if unused else ""
                raise ReportgenError(
                    f"{place}: `order` lacks {quoted(unlisted)}, found in column {quote(spec.column)} of"
                    f" {quote(dataset)}\n  {fix}List every value, or leave rows out with `where`."
                )
            if needs_all_values and (invented := [value for value in spec.order if normalize(value) not in found]):
                raise ReportgenError(
                    f"{place}: `order` lists {quoted(invented)}, which no row that is evaluated has in column"
                    f" {quote(spec.column)}\n  Found: {quoted(found.values()) or 'only empty cells'}. Remove what does"
                    " not occur."
                )


def _slice_values(slices: Mapping[SliceId, SliceName], position: int, title: str) -> dict[str, str]:
    values = [slices[position, key][title] for key in _keys_of_slicing(position, slices)]
    return {normalize(value): value for value in values if value is not None}


class FoldName(NamedTuple):
    repeat: str | None
    fold: str

    @classmethod
    def of(cls, values: Sequence[str | None]) -> Self:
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
        slicing, values = slice_id or (-1, ())  # the folds alone come before the first slicing crossed with them
        for key, name in self.names.items():
            yield name, (self.slicings + 1 + slicing, (*values, *key))


def find_cross_validation(source: Source, read_stats: ReadStats) -> CrossValidation | None:
    """The folds of a dataset, once its first pass has seen them all. None if it has no `folds`."""
    layout, columns = source.layout, source.layout.folds
    if not columns:
        return None
    usual = [read_stats.usual_spellings(column) for column in columns]
    shown = {key: [own[str(value)] for value, own in zip(key, usual, strict=True)] for key in read_stats.folds}
    for position, column in enumerate(columns):
        values = {own[position] for own in shown.values()}
        gaps = {value for value in values if value.casefold() in MISSING}
        if gaps and all(any(map(str.isdigit, value)) for value in values - gaps):  # among regions, NA may be a fold
            raise ReportgenError(
                f"{source.place_of(column, gaps)}: column {quote(column)} holds {quoted(sorted(gaps))} among numbered"
                " folds\n  If these rows were in no fold, list the value in `missing_values` and set `missing: drop`."
            )
    names = {key: FoldName.of(values) for key, values in shown.items()}
    in_order = sorted(names, key=lambda key: (natural_order(names[key].repeat or ""), natural_order(names[key].fold)))
    case_id = [name for name, column in layout.details.items() if column in layout.case_id]
    found = CrossValidation({key: names[key] for key in in_order}, len(layout.slicings), case_id)
    for repeat, fold in found.names.values():
        if found.folds_in_repeat[repeat] == 1:
            among = " outside the repeats" if found.repeats > 1 else ""
            among = f" in the repeat {quote(repeat)}" if repeat else among
            raise ReportgenError(
                f"{source.title}: column {quote(columns[-1])} holds only the fold {quote(fold)}{among}, and a spread"
                " needs two\n  Add the other folds, leave these rows out with `where`, or remove `folds` to evaluate"
                " one test set. Repeated random holdouts are not supported."
            )
    return found


def refuse_leave_one_out(source: Source, cross_validation: CrossValidation, labels: Mapping[SliceId, Totals]) -> None:
    if all(labels[part].cases.sum() == 1 for _, part in cross_validation.parts(None)):
        raise ReportgenError(
            f"{source.title}: every fold in column {quote(source.layout.folds[-1])} holds a single case, on which most"
            f" metrics are undefined\n  {LEAVE_ONE_OUT}"
        )


def count_by_fold(read_stats: ReadStats, chunk: Chunk, layout: Layout, folds: Grouping, clusters: Keys | None) -> None:
    """Counts the ids and clusters of each fold. A case stands once in each repeat, which is no duplicate."""
    ids = row_ids([chunk.columns[column] for column in layout.case_id]) if layout.case_id else None
    for key, rows in zip(folds.keys, folds.rows, strict=True):
        name = FoldName.of(key)
        if ids:
            hashes = ids.keys[rows[~ids.absent[rows]]]
            scope = f"{name.repeat} {name.fold}" if layout.id_names_fold else name.repeat or ""
            read_stats.ids.add(hashes ^ np.uint64(zlib.crc32(scope.encode())))
            read_stats.leaks["id"].add_fold(hashes, *name)
        if clusters is not None:
            read_stats.leaks["cluster"].add_fold(clusters[rows], *name)
