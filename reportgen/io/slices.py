"""Each row's slice, and the names, order and limits of a dataset's slices."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.config.schema import SliceColumn
from reportgen.errors import ReportgenError
from reportgen.i18n.text import natural_order, normalize, number_text, quote, quoted
from reportgen.io.chunk import AmbiguousRows, Chunk
from reportgen.io.columns import Coded, split_by
from reportgen.io.folds import too_many_folds, too_many_slices_in_folds
from reportgen.io.layout import SlicedColumn
from reportgen.io.numbers import numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.io.spellings import has_equivalent_spellings
from reportgen.stats.arrays import Totals
from reportgen.stats.batch import Batch, Grouping, SliceId, SliceKey

SliceName = dict[str, str | None]  # as in the results: {"region": "EU"}

# A column is taken for an id if it has more slices than this, and more than this share of them hold a single case.
_SLICES_BEFORE_ID_TEST = 100
_SHARE_OF_SINGLES = 0.9


def binned(chunk: Chunk, column: str, edges: Sequence[float]) -> Coded:
    values = numbers(chunk, column, as_written=True)
    names = [*_bin_names(edges), None]
    codes = np.where(np.isnan(values), len(names) - 1, np.searchsorted(edges, values, "right"))
    return Coded(codes, names)


def _bin_names(edges: Sequence[float]) -> list[str]:
    texts = [number_text(edge) for edge in edges]
    between = [f"[{low}, {high})" for low, high in pairwise(texts)]
    return [f"<{texts[0]}", *between, f">={texts[-1]}"]


def crossed(columns: Sequence[Coded], specs: Sequence[SliceColumn], where: str) -> Grouping:
    """The combinations that occur, built up a column at a time."""
    grouping = None
    for column in columns:
        grouping = split_by(grouping, column)
        if len(grouping.keys) > limits.SLICES:
            raise too_many_slices(specs, where)
    assert grouping is not None
    return grouping


def too_many_slices(specs: Sequence[SliceColumn], where: str, problem: str | None = None) -> ReportgenError:
    problem = problem or f"gives more slices than the limit of {limits.SLICES:,}"
    return ReportgenError(
        f"{where}: slicing by {quoted(spec.column for spec in specs)} {problem}\n"
        "  An id makes no useful slices. Give numbers `bins` and dates `every`, or use a coarser column."
    )


@dataclass(frozen=True)
class LimitSlices:
    """A job for the first pass, which stops a run as soon as it is past a limit on slices or folds."""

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
            raise _unless_spellings_differ(too_many_folds(self.job.where, self.job.fold_columns), folds)
        for specs, slices in zip(self.job.slicings, slicings, strict=True):
            if len(slices) > limits.SLICES:
                raise _unless_spellings_differ(too_many_slices(specs, self.job.where), slices)
            if len(slices) * len(folds) > limits.SLICES_IN_FOLDS:
                raise _unless_spellings_differ(too_many_slices_in_folds(self.job.where), slices | folds)


def _unless_spellings_differ(refusal: ReportgenError, keys: set[SliceKey]) -> ReportgenError:
    """Makes the refusal provisional if spellings such as 0.5 and 0.50 may have counted one value twice."""
    return (
        AmbiguousRows(str(refusal))
        if has_equivalent_spellings({value for key in keys for value in key if value})
        else refusal
    )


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
    """The name of each slice, in display order."""
    named: dict[SliceId, SliceName] = {None: {}} if None in slice_ids else {}
    for position, slicing in enumerate(source.layout.slicings):
        namer = _SliceNamer(slicing, read_stats)
        for key in sorted(_keys_of_slicing(position, slice_ids), key=namer.order):
            named[position, key] = namer.name(key)
    return named


class _SliceNamer:
    """Names and orders the slices of one slicing, whose keys hold normalized values."""

    def __init__(self, slicing: list[SlicedColumn], read_stats: ReadStats) -> None:
        self._titles = [spec.title for spec, _ in slicing]
        self._places = [_declared_positions(spec) for spec, _ in slicing]
        self._usual = [
            {} if spec.bins or spec.every else read_stats.usual_spellings(column) for spec, column in slicing
        ]

    def _shown(self, key: SliceKey) -> list[str | None]:
        return [value and usual.get(value, value) for value, usual in zip(key, self._usual, strict=True)]

    def name(self, key: SliceKey) -> SliceName:
        return dict(zip(self._titles, self._shown(key), strict=True))

    def order(self, key: SliceKey) -> list[tuple[object, ...]]:
        return [_sort_key(value, places) for value, places in zip(self._shown(key), self._places, strict=True)]


def _declared_positions(spec: SliceColumn) -> dict[str, int]:
    """The position of each normalized value whose order the config sets."""
    values = _bin_names(spec.bins) if spec.bins else spec.order or []
    return {normalize(value): place for place, value in enumerate(values)}


def _sort_key(value: str | None, places: dict[str, int]) -> tuple[object, ...]:
    """A sort key: values with a place (−1), then numbers (0), then text (1), then the missing value."""
    if value is None:
        return (2,)
    return (-1, places[normalize(value)]) if normalize(value) in places else natural_order(value)


class OrderCheck:
    """Checks each slicing's `order` against the values in the data, one dataset after another."""

    def __init__(self, loaded: Loaded) -> None:
        self._config, self._document = loaded.config, loaded.document
        self._unchecked = set(loaded.config.datasets)
        self._found: dict[
            tuple[int, str], dict[str, str]
        ] = {}  # by slicing and column: each value, by its normalized form

    def check(self, dataset: str, slices: Mapping[SliceId, SliceName], lost: Mapping[SliceId, SliceName]) -> None:
        """Checks one dataset's slices. `lost` are those whose rows were all dropped."""
        self._unchecked.discard(dataset)
        for position, (key, slicing) in enumerate(self._config.slicings_by_key.items()):
            for column in slicing:
                if column.order:
                    values = _slice_values(slices, position, column.title)
                    found = self._found.setdefault((position, column.title), {})
                    found |= values | _slice_values(lost, position, column.title)
                    place = self._document.place(*key, "order")
                    where = f"column {quote(column.column)}"
                    _refuse_unlisted(place, f"{where} of {quote(dataset)}", column.order, values)
                    # From one run of a history to the next, a band may come and go. The history reports that.
                    if not self._unchecked and not self._config.history:
                        _refuse_invented(place, where, column.order, found)


def _slice_values(slices: Mapping[SliceId, SliceName], position: int, title: str) -> dict[str, str]:
    values = [names[title] for slice_id, names in slices.items() if slice_id and slice_id[0] == position]
    return {normalize(value): value for value in values if value is not None}


def _refuse_unlisted(place: str, where: str, order: list[str], values: dict[str, str]) -> None:
    listed = {normalize(value) for value in order}
    if unlisted := [value for normalized, value in values.items() if normalized not in listed]:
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
