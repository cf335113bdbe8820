"""Opening a dataset as a `Source`, and joining the models' own files to it in memory, on `id` or by position."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError, redact
from reportgen.i18n.message import Message
from reportgen.i18n.text import counted, listing, natural_order, normalize, quote, quoted
from reportgen.io.chunk import Chunk, Column, MemoryPart, Part, Place, Places, Request, filled_chunks
from reportgen.io.class_map import read_class_map
from reportgen.io.columns import as_mask, as_numpy, categories, encoded, pieces_of
from reportgen.io.dates import DatedPart, infer_date_format
from reportgen.io.folds import FoldName
from reportgen.io.headers import AbsentColumns
from reportgen.io.ids import is_fractional, joined_ids, tidy_ids
from reportgen.io.labels import infer_class_map_columns
from reportgen.io.late_labels import LabelledPart, read_labels
from reportgen.io.layout import JoinedFile, Layout, presence_column
from reportgen.io.numbers import infer_separators, is_text_column, numbers, possible_separators
from reportgen.io.read_stats import ReadStats
from reportgen.io.search_columns import other_columns
from reportgen.io.source import Source
from reportgen.io.store import Opened, Origin, Store
from reportgen.io.vectors import in_one_type
from reportgen.stats.arrays import Ints, Mask

_DROP = "Correct the files, or set `missing: drop` to leave such rows out."
_ONLY_SOME_OUTCOMES = (
    "If the dataset lists only some outcomes, such as chargebacks, name this file as the dataset, and the outcomes as"
    " its `labels`, with `absent`. Otherwise correct the files. `missing: drop` is right only if these cases are like"
    " the others."
)
IDS_SHOWN = 5
_NO_PARTNER = -1


def open_table(
    loaded: Loaded,
    name: str,
    store: Store,
    classes: list[str] | None,
    *,
    labels_only: bool = False,
    with_vectors: bool = False,
) -> tuple[Source, list[Origin]]:
    class_map = read_class_map(loaded.config, store)
    layout = Layout(loaded, name, classes, class_map, labels_only=labels_only, with_vectors=with_vectors)
    if loaded.config.searches_all_columns and layout.settings.labelled and not labels_only:
        layout.read_searched(other_columns(loaded, name, store, layout, request_for(loaded, layout, classes)))
    request = request_for(loaded, layout, classes)
    opened = None
    if layout.settings.id and not layout.id and not labels_only:
        with_id = Layout(loaded, name, classes, class_map)
        with_id.read_id()
        if layout.searched:
            with_id.read_searched(layout.searched)
        with suppress(ReportgenError):  # if the id's absence is not the cause, the fault comes up again below
            opened = _open_joined(loaded, name, store, with_id, request_for(loaded, with_id, classes))
    source, origins = opened or _open_joined(loaded, name, store, layout, request)
    infer_class_map_columns(loaded, source)
    return source, origins


def _open_joined(
    loaded: Loaded, name: str, store: Store, layout: Layout, request: Request
) -> tuple[Source, list[Origin]]:
    source, origins = open_rows(loaded, name, store, layout, request)
    source.reopen_as_written = lambda: (
        _open_joined(loaded, name, store, layout, replace(request, as_written=True))[0].parts
    )
    join_files(loaded, source, store, request, origins)
    return source, origins


def open_rows(loaded: Loaded, name: str, store: Store, layout: Layout, request: Request) -> tuple[Source, list[Origin]]:
    """The dataset's own files, query or frame, with its late labels."""
    parts, origins = _labelled_rows(loaded, name, store, layout, request)
    source = Source(name, listing([origin.name for origin in origins], 3), layout, parts)
    source.reopen_as_written = lambda: (
        _labelled_rows(loaded, name, store, layout, replace(request, as_written=True)).parts
    )
    if layout.has_late_labels:
        table = read_labels(name, store, layout, request.batch_rows).table
        source.label_count = len(table) + table.without_id
    for column, span in layout.ranges.items():
        if column not in layout.number_ranges:
            date_format = span.date_format or infer_date_format(source.unfiltered_chunks(), column, "day")
            source.date_formats[column] = date_format
    return source, origins


def _labelled_rows(loaded: Loaded, name: str, store: Store, layout: Layout, request: Request) -> Opened:
    settings = layout.settings
    dated = partial(_dated_rows, loaded, name, store, layout, request)
    slot = (name, tuple(request.columns), request.as_written)
    parts, origins = store.hold(("dated", *slot), (settings.model_copy(update={"labels": None}), request), dated)
    if not (settings.labels and layout.has_late_labels):
        return Opened(parts, origins)
    table = read_labels(name, store, layout, request.batch_rows).table
    ids = tuple(settings.columns.get(column, column) for column in settings.id or ())
    labelled = Opened([LabelledPart(part, table, ids, layout.label, settings.labels.absent) for part in parts], origins)
    return store.hold(("labelled", *slot), (settings, request), lambda: labelled)


def _dated_rows(loaded: Loaded, name: str, store: Store, layout: Layout, request: Request) -> Opened:
    parts, origins = store.open_dataset(name, layout.settings, request)
    history, column = loaded.config.history, layout.date_column
    if history and history.every and column:
        date_format = history.date_format or infer_date_format(filled_chunks(parts), column, history.every)
        parts = [DatedPart(part, column, date_format, history.timezone) for part in parts]
    return Opened(parts, origins)


def request_for(loaded: Loaded, layout: Layout, classes: list[str] | None) -> Request:
    declared = tuple(classes or [str(layout.settings.positive), *(layout.settings.negative or ())])
    return Request(
        layout.stored_columns,
        loaded.config.engine.batch_rows,
        declared,
        only_tag_lists=layout.only_tag_lists,
        ids=tuple(layout.id),
        vector_cells=len(layout.vectors) * len(declared),
        has_groups=bool(layout.slicings or layout.cluster),
        refuses_uncalculated=not loaded.is_stored,  # earlier releases took them for missing values, and said so
        optional=frozenset(layout.only_searched if loaded.config.searches_all_columns else ()),
    )


def join_files(
    loaded: Loaded,
    source: Source,
    store: Store,
    request: Request,
    origins: list[Origin],
    before_where: Sequence[Chunk] = (),
) -> None:
    """Adds the columns of the models' own files to the source, and those files to `origins`."""
    own_origins = list(origins)
    to_join = []
    for file in source.layout.joined.values():
        if file.columns:
            own_request = replace(request, columns=file.columns | dict.fromkeys(file.id, "text"), ids=tuple(file.id))
            opened, own_request = _open_model_file(store, file, own_request)
            if not file.id:
                _refuse_ambiguous_order(own_origins)
                _refuse_ambiguous_order(opened.origins)
            to_join.append((file, opened.parts, own_request))
            origins += opened.origins
    if not to_join:
        return
    refuse_past_memory(loaded, source.name, origins)
    if chunks := list(source.unfiltered_chunks()):
        joiner = _Joiner(source, chunks, before_where, drop=loaded.config.missing == "drop")
        for file, parts, own_request in to_join:
            joiner.join(file, _read_model_file(store, file, parts, own_request, source.layout))
        source.parts = [MemoryPart(joiner.chunks)]


def _open_model_file(store: Store, file: JoinedFile, request: Request) -> tuple[Opened, Request]:
    """Opens a model's file, with its column of folds if it has one."""
    if file.fold and file.fold not in request.columns:
        with_fold = replace(request, columns=request.columns | {file.fold: "category"})
        with suppress(AbsentColumns):
            return store.open_files(file.settings, with_fold), with_fold
    return store.open_files(file.settings, request), request


def _read_model_file(
    store: Store, file: JoinedFile, parts: list[Part], request: Request, layout: Layout
) -> list[Chunk]:
    """The chunks of a model's file, read again as text if their decimal separators have to be inferred."""
    chunks = list(filled_chunks(parts))
    scores = [column for column in file.keys if file.columns[column] == "number"]
    may_be_large = any(file.keys[column] not in layout.probabilities for column in scores)
    if not may_be_large or not _has_ambiguous_separators(chunks, scores):
        return chunks
    chunks = list(filled_chunks(store.open_files(file.settings, replace(request, as_written=True)).parts))
    separators = infer_separators(chunks, scores)
    return [replace(chunk, separators=separators) for chunk in chunks]


def _has_ambiguous_separators(chunks: list[Chunk], columns: list[str]) -> bool:
    separators: set[str] = set()
    for chunk in chunks:
        if any(is_text_column(chunk.columns[column]) for column in columns):
            return True
        separators |= possible_separators(chunk, columns)
    return len(separators) > 1


def _refuse_ambiguous_order(origins: list[Origin]) -> None:
    """Refuses numbered parts that sort otherwise than they count, as part-10 does before part-2."""
    names = [origin.name for origin in origins if origin.file]
    if names != sorted(names, key=natural_order):
        raise ReportgenError(
            f"{names[0]}: `join: position` cannot tell the order of the parts {quoted(names)}\n"
            "  Pad their numbers with zeros, so that they sort as they count, or join on `id`."
        )


class _Joiner:
    """Adds columns to a source's `chunks`, and notes the unmatched rows in the source.

    Only the rows that `where` keeps need a partner. `before_where` has all rows, if `chunks` lack the others.
    """

    def __init__(self, source: Source, chunks: list[Chunk], before_where: Sequence[Chunk], *, drop: bool) -> None:
        self.chunks = chunks
        self._source, self._layout, self._drop = source, source.layout, drop
        self._selected = np.concatenate([source.selected(chunk, ReadStats()) for chunk in chunks])
        if self._layout.joins_on_id:  # else all joins are by position
            self._all_ids = _Ids(list(before_where), self._layout.id) if before_where else None
            self._ids = _Ids(chunks, self._layout.id)
            self._ids.check(self._selected, may_be_empty=drop)

    def join(self, file: JoinedFile, their_chunks: list[Chunk]) -> None:
        name = redact(str(file.settings.path))
        if not their_chunks:
            raise ReportgenError(f"{name}: there are no rows to join")
        partners = self._by_id(_Ids(their_chunks, file.id), name) if file.id else self._by_position(their_chunks, name)
        if file.fold and file.fold in their_chunks[0].columns:
            self._refuse_other_folds(their_chunks, file.fold, partners)
        found = pa.array(partners, mask=partners == _NO_PARTNER)
        joined = {}
        for column, key in file.keys.items():
            if file.columns[column] == "number":
                joined[key] = all_numbers(their_chunks, column, small=key in self._layout.probabilities).take(found)
            elif file.columns[column] == "nested":
                joined[key] = in_one_type(their_chunks, column).take(found)
            else:
                joined[key] = all_text(their_chunks, column).take(found)
                joined[presence_column(key)] = found
        self._attach(joined, partners, Places(their_chunks))

    def _by_id(self, their_ids: _Ids, name: str) -> Ints:
        """The row of the model's file that has each row's id."""
        their_ids.check(np.ones(len(their_ids), bool), may_be_empty=self._drop)
        partners = as_numpy(self._ids.positions_in(their_ids), np.int32, _NO_PARTNER)
        if self._layout.id_names_fold:
            self._refuse_unmatched_folds(partners, their_ids)
        self._account_for_unmatched(partners, their_ids, name)
        return partners

    def _by_position(self, their_chunks: list[Chunk], name: str) -> Ints:
        """Pairs the rows in order. None can be dropped for lack of a partner, since nothing tells which it is."""
        ours, theirs = sum(map(len, self.chunks)), sum(map(len, their_chunks))
        if ours == theirs:
            return np.arange(ours)
        left_over = Places(self.chunks if ours > theirs else their_chunks)(min(ours, theirs), "")
        before_where = "" if self._selected.all() else " Rows are paired before `where` leaves any out."
        raise ReportgenError(
            f"{name}: `join: position` needs equal lengths, but it has {counted(theirs, 'row')} and the dataset"
            f" has {ours:,}. The first row left over is {left_over}\n"
            f"  Save one row for each row of the dataset, in its order, or join on `id`.{before_where}"
        )

    def _refuse_other_folds(self, their_chunks: list[Chunk], their_column: str, partners: Ints) -> None:
        """Refuses a case that the model held out in another fold. A row without a fold follows `missing`."""
        column = self._layout.folds[-1]
        ours, theirs = all_text(self.chunks, column), all_text(their_chunks, their_column)
        known: dict[str, int] = {}
        our_numbers, their_numbers = _numbered(ours, known), _numbered(theirs, known)[partners]
        differ = self._selected & (partners != _NO_PARTNER) & (our_numbers >= 0) & (our_numbers != their_numbers)
        if differ.any():
            row = int(differ.argmax())
            partner = int(partners[row])
            place, our_place = Places(their_chunks)(partner, their_column), Places(self.chunks)(row, column)
            raise other_folds(place, theirs[partner].as_py(), our_place, ours[row].as_py())

    def _refuse_unmatched_folds(self, partners: Ints, their_ids: _Ids) -> None:
        """Refuses a case in another fold, which has no partner if the id names the fold.

        `missing: drop` would otherwise hide it.
        """
        alone = np.flatnonzero((partners == _NO_PARTNER) & self._selected)
        extra = np.setdiff1d(np.arange(len(their_ids)), partners)
        column = self._layout.folds[-1]
        fold_at = self._layout.id.index(column)
        ours, theirs = self._ids.parts_of(alone), their_ids.parts_of(extra)
        if pair := first_shared(ours, theirs, fold_at):
            row, extra_row = pair
            place, our_place = their_ids.place(int(extra[extra_row]), column), self._ids.place(int(alone[row]), column)
            raise other_folds(place, theirs[fold_at][extra_row].as_py(), our_place, ours[fold_at][row].as_py())

    def _account_for_unmatched(self, partners: Ints, their_ids: _Ids, name: str) -> None:
        alone = (partners == _NO_PARTNER) & self._selected
        if alone.any():
            self._refuse_or_note(self._ids, alone, Message("ids_not_in_file", file=name), _DROP)
        extra = np.ones(len(their_ids), bool)
        extra[partners[partners != _NO_PARTNER]] = False
        if self._all_ids is not None:
            extra &= as_mask(pc.is_null(their_ids.positions_in(self._all_ids)))
        if extra.any():
            fix = _ONLY_SOME_OUTCOMES if self._layout.settings.labelled and not self._layout.has_late_labels else _DROP
            self._refuse_or_note(their_ids, extra, Message("ids_only_in_file", file=name), fix)
            self._source.outside_parts.read += int(extra.sum())
            self._source.outside_parts.dropped[Message("stray_id", file=name)] += int(extra.sum())

    def _refuse_or_note(self, ids: _Ids, unmatched: Mask, reason: str, fix: str) -> None:
        if not self._drop:
            raise ids.refusal(unmatched, f"has {reason}", fix)
        some = ids.values.take(np.flatnonzero(unmatched)[:IDS_SHOWN]).to_pylist()
        self._source.unmatched[reason] = [value or "" for value in some]

    def _attach(self, joined: dict[str, Column], partners: Ints, theirs: Place) -> None:
        start = 0
        for index, chunk in enumerate(self.chunks):
            added = {key: column.slice(start, len(chunk)) for key, column in joined.items()}
            place = _JoinedPlace(chunk.place, theirs, set(joined), partners[start : start + len(chunk)])
            self.chunks[index] = replace(chunk, columns=chunk.columns | added, place=place)
            start += len(chunk)


class _Ids:
    """The ids of one side of a join, as one array."""

    def __init__(self, chunks: list[Chunk], columns: list[str]) -> None:
        self._numeric, self._parts = [], []  # for each column
        for column in columns:
            self._numeric.append(any(is_fractional(chunk.columns[column].type) for chunk in chunks))
            self._parts.append(tidy_ids(all_text(chunks, column), numeric=self._numeric[-1]))
        self.values = joined_ids(self._parts)
        self.place = Places(chunks)
        self._column = " + ".join(columns)

    def __len__(self) -> int:
        return len(self.values)

    def parts_of(self, rows: Ints) -> list[Column]:
        return [part.take(rows) for part in self._parts]

    def refusal(self, bad: Mask, problem: str, fix: str) -> ReportgenError:
        return Chunk({self._column: self.values}, self.place).refusal(self._column, bad, problem, fix)

    def positions_in(self, other: _Ids) -> Column:
        """Each id's row in `other`, or null. If one side stores numbers, the other's 0.50 is its 0.5."""
        if self._numeric == other._numeric:
            return pc.index_in(self.values, other.values, skip_nulls=True)
        return pc.index_in(self._comparable_with(other), other._comparable_with(self), skip_nulls=True)

    def _comparable_with(self, other: _Ids) -> Column:
        sides = zip(self._parts, self._numeric, other._numeric, strict=True)
        return joined_ids([part if ours == theirs else _without_padding(part) for part, ours, theirs in sides])

    def check(self, among: Mask, *, may_be_empty: bool) -> None:
        empty = as_mask(pc.is_null(self.values))
        if not may_be_empty and (empty & among).any():
            raise self.refusal(empty & among, "has an empty id", _DROP)
        rows = np.flatnonzero(among & ~empty)
        ids = self.values.take(rows)
        first_with_same_id = as_numpy(pc.index_in(ids, ids), np.int32, -1)
        repeated = np.zeros(len(self), bool)
        repeated[rows] = first_with_same_id != np.arange(len(rows))
        if repeated.any():
            raise self.refusal(repeated, "repeats an id", "Each id must stand once in each file of a join.")


def _without_padding(ids: Column) -> Column:
    """The ids without trailing zeros, unless that would make two of them one."""
    shorter = tidy_ids(ids, numeric=True)
    return shorter if shorter.equals(ids) or pc.count_distinct(shorter) == pc.count_distinct(ids) else ids


def _numbered(folds: Column, known: dict[str, int]) -> Ints:
    """A number for each row's fold, shared by its spellings, and −1 for none. `known` gains the new ones."""
    found = encoded(folds)
    numbers = [known.setdefault(normalize(name), len(known)) if name else -1 for name in found.names()]
    return np.array(numbers)[found.codes]


@dataclass(frozen=True)
class _JoinedPlace:
    """Points into the file that a cell came from."""

    ours: Place
    theirs: Place
    their_columns: set[str]
    partners: Ints

    def __call__(self, row: int, column: str) -> str:
        if column in self.their_columns and self.partners[row] != _NO_PARTNER:
            return self.theirs(int(self.partners[row]), column)
        return self.ours(row, column)


def as_stored(chunks: Sequence[Chunk], column: str) -> Column | None:
    """A column of all chunks as one array, or None unless they store it in one type."""
    pieces: list[Column] = []
    for chunk in chunks:
        pieces += pieces_of(chunk.columns[column])
    if len({piece.type for piece in pieces}) > 1:
        return None
    return pa.chunked_array(pieces).unify_dictionaries().combine_chunks()


def all_text(chunks: Sequence[Chunk], column: str) -> Column:
    """A column of all chunks as one array of text, although they may store it in several types."""
    if all(chunk.columns[column].type == pa.string() for chunk in chunks):
        return as_stored(chunks, column)
    found = (categories(chunk, column) for chunk in chunks)
    return pa.concat_arrays([values.take(codes) for codes, values in found])


def all_numbers(chunks: Sequence[Chunk], column: str, *, small: bool) -> Column:
    """A column of all chunks as one array of floats.

    One that is float32 or float16 throughout stays so, since thresholds are rounded to match it.
    """
    types = {chunk.columns[column].type for chunk in chunks}
    narrow = types in ({pa.float32()}, {pa.float16()})
    parsed = np.concatenate([numbers(chunk, column, as_written=not narrow, small=small) for chunk in chunks])
    return pa.array(parsed, from_pandas=True).cast(types.pop() if narrow else pa.float64())


def other_folds(place: str, name: str | None, other_place: str, other_name: str | None) -> ReportgenError:
    return ReportgenError(
        f"{place}: the folds differ between the models: this case has {quote(name or '')} here, and"
        f" {quote(other_name or '')} at {other_place}\n"
        "  Models are compared fold by fold. Run them on the same splits, as with one seed, or give each its own"
        " dataset."
    )


def first_shared(ours: Sequence[Column], theirs: Sequence[Column], fold_at: int) -> tuple[int, int] | None:
    """A row of each side whose ids differ at most in the fold. Each side is the tidied columns of an id."""
    found = pc.index_in(_without_fold(ours, fold_at), _without_fold(theirs, fold_at), skip_nulls=True)
    partners = as_numpy(found, np.int32, -1)
    rows = np.flatnonzero(partners >= 0)
    return (int(rows[0]), int(partners[rows[0]])) if len(rows) else None


def _without_fold(parts: Sequence[Column], fold_at: int) -> Column:
    """The ids without their fold. The repeat of a name such as "Fold01.Rep1" stays."""
    found = encoded(parts[fold_at])
    repeats = [name and (FoldName.of([name]).repeat or "") for name in found.names()]
    return joined_ids([*parts[:fold_at], pa.array(repeats, pa.string()).take(found.codes), *parts[fold_at + 1 :]])


def refuse_past_memory(loaded: Loaded, name: str, origins: list[Origin]) -> None:
    engine = loaded.config.engine.name
    if engine != "memory" and sum(origin.size_in_memory for origin in origins) > limits.IN_MEMORY_BYTES:
        raise ReportgenError(
            f"{loaded.document.place('datasets', name)}: the join of {quote(name)} is larger than the limit of"
            f" {limits.IN_MEMORY_BYTES >> 20} MiB for the {engine} engine\n"
            "  Joins, and the pairing of long format, are made in memory. Set `engine: memory` if it fits, or save one"
            " row for each case beforehand."
        )
