"""Each row's slice and fold, and the names, order and limits of both."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.config.schema import SliceColumn
from reportgen.errors import ReportgenError
from reportgen.i18n import text
from reportgen.i18n.text import counted, natural_order, normalize, number_text, quote, quoted
from reportgen.io.chunk import Chunk, InDoubt
from reportgen.io.columns import Categories, Coded, spelling_counts
from reportgen.io.ids import FoldName, case_hashes
from reportgen.io.labels import ClassCoder
from reportgen.io.layout import Layout, SlicedColumn
from reportgen.io.numbers import numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.io.spellings import has_twins
from reportgen.stats.arrays import IN_CACHE, Ints, Keys, Totals
from reportgen.stats.batch import Batch, Grouping, SliceId, SliceKey

# Each row's slice.


def bin_names(edges: Sequence[float]) -> list[str]:
    texts = [number_text(edge) for edge in edges]
    between = [f"[{low}, {high})" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *between, f">={texts[-1]}"]


def binned(chunk: Chunk, column: str, edges: Sequence[float]) -> Coded:
    values = numbers(chunk, column, as_written=True)
    names = [*bin_names(edges), None]
    codes = np.where(np.isnan(values), len(names) - 1, np.searchsorted(edges, values, "right"))
    return Coded(codes, names)


def crossed(columns: Sequence[Coded], specs: Sequence[SliceColumn], where: str) -> Grouping:
    """The combinations that occur, built up a column at a time."""
    grouping = None
    for column in columns:
        grouping = split_by(grouping, column)
        if len(grouping.keys) > limits.SLICES:
            raise too_many_slices(specs, where)
    assert grouping is not None
    return grouping


def split_by(grouping: Grouping | None, column: Coded) -> Grouping:
    """A pair of a slice so far and a code of the column is written as one number."""
    width = len(column.names)
    keys = grouping.keys if grouping else [()]
    pairs = grouping.codes.astype(np.int64) * width + column.codes if grouping else column.codes
    possible = len(keys) * width
    # A table of all possible pairs is quicker than sorting, unless it is much larger than the data.
    by_table = possible <= max(len(pairs), IN_CACHE)
    occurring = np.flatnonzero(np.bincount(pairs, minlength=possible)) if by_table else np.unique(pairs)

    new_keys: dict[SliceKey, int] = {}
    new_codes = []
    for pair in occurring.tolist():
        slice_so_far, code = divmod(pair, width)
        key = (*keys[slice_so_far], column.names[code])
        new_codes.append(new_keys.setdefault(key, len(new_keys)))

    if not by_table:
        return Grouping(np.array(new_codes)[occurring.searchsorted(pairs)], list(new_keys))
    table: Ints = np.zeros(possible, np.uint16)
    table[occurring] = np.array(new_codes)
    return Grouping(table[pairs], list(new_keys))


def too_many_slices(specs: Sequence[SliceColumn], where: str, problem: str | None = None) -> ReportgenError:
    problem = problem or f"gives more slices than the limit of {limits.SLICES:,}"
    return ReportgenError(
        f"{where}: slicing by {quoted(spec.column for spec in specs)} {problem}\n"
        "  An id makes no useful slices. Give numbers `bins` and dates `every`, or use a coarser column."
    )


# Each row's fold of a cross-validation.
#
# The folds are measured as slicings that the config does not list. After a batch's own groupings comes one of the folds
# alone, and then each of its own crossed with the folds. Their keys end with the values of the fold columns.


LEAVE_ONE_OUT = "For leave-one-out predictions, remove `folds`: each case stands once, and the rows are pooled."


def fold_grouping(columns: Mapping[str, Categories], read_stats: ReadStats, where: str) -> Grouping:
    """`columns` are the repeat's, if there is one, and the fold's."""
    folds = None
    for column, found in columns.items():
        if np.count_nonzero(found.in_use()) > limits.FOLDS:
            raise too_many_folds(where, list(columns))
        read_stats.spellings[column].update(spelling_counts(found))
        folds = split_by(folds, Coded(found.codes, [name and text.normalize(name) for name in found.names()]))
    assert folds is not None
    if len(folds.keys) > limits.FOLDS:
        raise too_many_folds(where, list(columns))
    read_stats.folds.update(folds.keys)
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


def segment_in_fold(slice_id: SliceId, fold: SliceKey, slicings: int) -> SliceId:
    """The rows of a segment that lie in one fold. `slicings` is the number that the config lists."""
    if slice_id is None:
        return slicings, fold
    position, key = slice_id
    return slicings + 1 + position, (*key, *fold)


def _crossed(slicing: Grouping, folds: Grouping, where: str) -> Grouping:
    width = len(folds.keys)
    pairs = slicing.codes.astype(np.int64) * width + folds.codes
    occurs = np.bincount(pairs) > 0
    if np.count_nonzero(occurs) > limits.SLICES_IN_FOLDS:
        raise too_many_slices_in_folds(where)
    keys = [(*slicing.keys[pair // width], *folds.keys[pair % width]) for pair in np.flatnonzero(occurs).tolist()]
    return Grouping((occurs.cumsum() - 1)[pairs], keys)


def count_by_fold(read_stats: ReadStats, chunk: Chunk, layout: Layout, folds: Grouping, clusters: Keys | None) -> None:
    """The ids and clusters of each fold. A case stands once in each repeat, so there its id counts as another one."""
    for key, rows in zip(folds.keys, folds.rows, strict=True):
        name = FoldName.of(key)
        if layout.case_id:
            hashes = case_hashes([chunk.columns[column].take(rows) for column in layout.case_id])
            scope = f"{name.repeat} {name.fold}" if layout.id_names_fold else name.repeat or ""
            read_stats.ids.add(hashes ^ np.uint64(zlib.crc32(scope.encode())))
            read_stats.leaks["id"].add(hashes, *name)
        if clusters is not None:
            read_stats.leaks["cluster"].add(clusters[rows], *name)


# The folds of a cross-validated dataset, once its first pass has seen them all.


# How R, pandas and databases print a missing value.
_LIKE_MISSING = {"na", "nan", "<na>", "n/a", "null", "none"}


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
            yield name, segment_in_fold(slice_id, key, self.slicings)


def settle_folds(source: Source, read_stats: ReadStats) -> CrossValidation | None:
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


def refuse_leave_one_out(source: Source, cross_validation: CrossValidation, labels: Mapping[SliceId, Totals]) -> None:
    if all(labels[part].cases.sum() == 1 for _, part in cross_validation.parts(None)):
        raise ReportgenError(
            f"{source.title}: every fold in column {quote(source.layout.folds[-1])} holds a single case, on which most"
            f" metrics are undefined\n  {LEAVE_ONE_OUT}"
        )


def _refuse_printed_gaps(source: Source, column: str, names: set[str]) -> None:
    """Among numbered folds, NA is no fold. Among regions it may be one."""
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


# The limits on slices and folds, held while the batches come in, so that a run past one stops early.


@dataclass(frozen=True)
class LimitSlices:
    """A job for the first pass."""

    where: str
    slicings: list[list[SliceColumn]]
    fold_columns: list[str]

    @classmethod
    def of(cls, source: Source) -> LimitSlices:
        slicings = [[sliced.spec for sliced in slicing] for slicing in source.layout.slicings]
        return cls(source.title, slicings, source.layout.folds)

    def start(self) -> SeenSlices:
        return SeenSlices(self, [set() for _ in range(len(self.slicings) + 1)])

    def add(self, found: SeenSlices, batch: Batch) -> None:
        groupings = batch.groupings[: len(self.slicings) + bool(self.fold_columns)]
        found.merge(SeenSlices(self, [set(grouping.keys) for grouping in groupings]))


@dataclass
class SeenSlices:
    job: LimitSlices
    keys: list[set[SliceKey]]  # of each slicing, and then of the folds

    def merge(self, other: SeenSlices) -> None:
        for ours, theirs in zip(self.keys, other.keys, strict=False):
            ours.update(theirs)
        *slicings, folds = self.keys
        if len(folds) > limits.FOLDS:
            raise _unless_twins(too_many_folds(self.job.where, self.job.fold_columns), folds)
        for specs, slices in zip(self.job.slicings, slicings, strict=True):
            if len(slices) > limits.SLICES:
                raise _unless_twins(too_many_slices(specs, self.job.where), slices)
            if len(slices) * len(folds) > limits.SLICES_IN_FOLDS:
                raise _unless_twins(too_many_slices_in_folds(self.job.where), slices | folds)


def _unless_twins(refusal: ReportgenError, keys: set[SliceKey]) -> ReportgenError:
    """Parts that print one value as 0.5 and as 0.50 count it twice, until the dataset is settled."""
    return InDoubt(str(refusal)) if has_twins({value for key in keys for value in key if value}) else refusal


# Names that only the whole dataset can settle: of its slices, of its negative class, and of what was merged.


# A column is taken for an id if it has more slices than this, and more than this share of them hold a single case.
_SLICES_BEFORE_ID_TEST = 100
_SHARE_OF_SINGLES = 0.9

SliceName = dict[str, str | None]  # as in the results: {"region": "EU"}


def refuse_empty(source: Source, read_stats: ReadStats) -> None:
    if read_stats.used:
        return
    fates = {"left out by `where`": read_stats.filtered, "with zero weight": read_stats.weightless}
    fates |= {f"dropped for {reason}": rows for reason, rows in read_stats.dropped.items()}
    why = "; ".join(f"{counted(rows, 'row')} {fate}" for fate, rows in fates.items() if rows)
    raise ReportgenError(f"{source.title}: there are no rows to evaluate\n  {why or 'It holds a header at most'}.")


def refuse_id_slicings(source: Source, labels: Mapping[SliceId, Totals]) -> None:
    for position, slicing in enumerate(source.layout.slicings):
        specs = [sliced.spec for sliced in slicing]
        keys = _keys_of_slicing(position, labels)
        may_be_id = len(specs) == 1 and not specs[0].every and len(keys) > _SLICES_BEFORE_ID_TEST
        singles = sum(labels[position, key].cases.sum() == 1 for key in keys)
        if may_be_id and singles > _SHARE_OF_SINGLES * len(keys):
            raise too_many_slices(specs, source.title, f"gives {len(keys):,} slices, nearly all of a single case")


def _keys_of_slicing(position: int, slice_ids: Iterable[SliceId]) -> list[SliceKey]:
    slices = [slice_id for slice_id in slice_ids if slice_id is not None]
    return [key for slicing, key in slices if slicing == position]


def name_slices(source: Source, read_stats: ReadStats, slice_ids: Collection[SliceId]) -> dict[SliceId, SliceName]:
    """In display order."""
    named: dict[SliceId, SliceName] = {None: {}} if None in slice_ids else {}
    for position, slicing in enumerate(source.layout.slicings):
        namer = _SliceNamer(slicing, read_stats)
        for key in sorted(_keys_of_slicing(position, slice_ids), key=namer.order):
            named[position, key] = namer.name(key)
    return named


class _SliceNamer:
    """Names and orders the slices of one slicing, whose keys hold folded values."""

    def __init__(self, slicing: list[SlicedColumn], read_stats: ReadStats) -> None:
        self._titles = [spec.title for spec, _ in slicing]
        self._places = [_places(spec) for spec, _ in slicing]
        self._usual = [
            {} if spec.bins or spec.every else read_stats.usual_spellings(column) for spec, column in slicing
        ]

    def _shown(self, key: SliceKey) -> list[str | None]:
        return [value and usual.get(value, value) for value, usual in zip(key, self._usual, strict=True)]

    def name(self, key: SliceKey) -> SliceName:
        return dict(zip(self._titles, self._shown(key), strict=True))

    def order(self, key: SliceKey) -> list[tuple[object, ...]]:
        return [_order(value, places) for value, places in zip(self._shown(key), self._places, strict=True)]


def _places(spec: SliceColumn) -> dict[str, int]:
    """Of the folded values whose order the config sets."""
    values = bin_names(spec.bins) if spec.bins else spec.order or []
    return {normalize(value): place for place, value in enumerate(values)}


def _order(value: str | None, places: dict[str, int]) -> tuple[object, ...]:
    """Values with a place (−1), then numbers (0), then text (1), then the missing value."""
    if value is None:
        return (2,)
    return (-1, places[normalize(value)]) if normalize(value) in places else natural_order(value)


def class_names(source: Source, coder: ClassCoder, read_stats: ReadStats) -> list[str]:
    """Of a binary coder: the negative class, then the positive one."""
    label = source.layout.label
    usual = read_stats.usual_spellings(label)
    negatives = coder.negatives or [usual[value] for value in coder.others(read_stats.spellings[label])]
    negative = negatives[0] if len(negatives) == 1 else f"not {coder.positive}"
    return [negative, coder.positive]


class Merge(NamedTuple):
    column: str
    spelling: str
    read_as: str
    rows: int


def merged_spellings(source: Source, coder: ClassCoder, read_stats: ReadStats) -> Iterator[Merge]:
    for column in sorted(read_stats.spellings):
        holds_classes = column in source.layout.class_columns
        usual = read_stats.usual_spellings(column)
        if holds_classes:
            usual |= read_stats.usual_spellings(source.layout.label)
        for spelling, rows in sorted(read_stats.spellings[column].items()):
            match = coder.names.find(spelling) if holds_classes else None
            read_as = usual[normalize(spelling)] if match is None else coder.names.declared[match]
            if rows and spelling != read_as:
                yield Merge(column, spelling, read_as, rows)
    for reading, rows in sorted(read_stats.read_as.items()):
        yield Merge(*reading, rows)


# A slicing's `order`, held against the values that the data has.


class OrderCheck:
    """It is shown the slices of each dataset in turn."""

    def __init__(self, loaded: Loaded) -> None:
        self._config, self._document = loaded.config, loaded.document
        self._unchecked = set(loaded.config.datasets)
        self._found: dict[tuple[int, str], dict[str, str]] = {}  # by slicing and column: each value, by its folded form

    def check(self, dataset: str, slices: Mapping[SliceId, SliceName], lost: Mapping[SliceId, SliceName]) -> None:
        """`lost` are the slices whose rows were all dropped."""
        self._unchecked.discard(dataset)
        for position, slicing in enumerate(self._config.slices):
            for column in slicing:
                if column.order:
                    values = _values(slices, position, column.title)
                    found = self._found.setdefault((position, column.title), {})
                    found |= values | _values(lost, position, column.title)
                    place = self._document.place("slices", position, "order")
                    where = f"column {quote(column.column)}"
                    _refuse_unlisted(place, f"{where} of {quote(dataset)}", column.order, values)
                    # From one run of a history to the next, a band may come and go. The history reports that.
                    if not self._unchecked and not self._config.history:
                        _refuse_invented(place, where, column.order, found)


def _values(slices: Mapping[SliceId, SliceName], position: int, title: str) -> dict[str, str]:
    values = [names[title] for slice_id, names in slices.items() if slice_id and slice_id[0] == position]
    return {normalize(value): value for value in values if value is not None}


def _refuse_unlisted(place: str, where: str, order: list[str], values: dict[str, str]) -> None:
    listed = {normalize(value) for value in order}
    if unlisted := [value for folded, value in values.items() if folded not in listed]:
        unused = [value for value in order if normalize(value) not in values]
        fix = f"It lists {quoted(unused)}, which no row there has. " if unused else ""
        raise ReportgenError(
            f"{place}: `order` lacks {quoted(unlisted)}, found in {where}\n"
            f"  {fix}List every value, or leave rows out with `where`."
        )


def _refuse_invented(place: str, where: str, order: list[str], found: dict[str, str]) -> None:
    if invented := [value for value in order if normalize(value) not in found]:
        raise ReportgenError(
            f"{place}: `order` lists {quoted(invented)}, which no row that is evaluated has in {where}\n"
            f"  Found: {quoted(found.values()) or 'only empty cells'}. Remove what does not occur."
        )
