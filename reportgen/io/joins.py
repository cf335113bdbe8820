"""Joining other tables to a dataset, and the matching of rows that long format shares.

The models' own files are joined in memory, on `id` or by position. Of late labels only the table of outcomes is held,
while the log streams.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.errors import NoRows, ReportgenError, redact
from reportgen.i18n.text import Names, counted, listing, normalize, quote
from reportgen.i18n.translation import Message
from reportgen.io.chunk import Chunk, Column, Kind, Places, Request, filled_chunks
from reportgen.io.columns import Categories, as_numpy, categories, encoded, pieces_of
from reportgen.io.headers import AbsentColumns
from reportgen.io.ids import is_bytes, is_fractional, read_ids, tidy_ids
from reportgen.io.layout import LABEL_ROW, JoinedFile, Layout, no_row_column
from reportgen.io.numbers import MISSING, numbers
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import FoldName
from reportgen.io.source import Source
from reportgen.io.store import Origin, Store
from reportgen.io.vectors import in_one_type
from reportgen.stats.arrays import Ints, Keys, Mask

IDS_SHOWN = 5
NO_ROW = -1
_DROP = "Correct the files, or set `missing: drop` to leave such rows out."
_ONLY_SOME_OUTCOMES = (
    "If the dataset lists only some outcomes, such as chargebacks, name this file as the dataset, and the outcomes as"
    " its `labels`, with `absent`. Otherwise correct the files. `missing: drop` is right only if these cases are like"
    " the others."
)


class Joiner:
    """Adds the columns of models' files to a source's `chunks`, and notes the unmatched rows in the source.

    Only the rows that `where` keeps need a partner. `before_where` has all rows, if `chunks` lack the others.
    """

    def __init__(self, source: Source, chunks: list[Chunk], before_where: Sequence[Chunk], *, drop: bool) -> None:
        self.chunks = chunks
        self._source, self._layout, self._before_where, self._drop = source, source.layout, before_where, drop
        self._selected = np.concatenate([source.selected(chunk, ReadStats()) for chunk in chunks])

    def join(self, model: str, theirs: list[Chunk]) -> None:
        file = self._layout.joined[model]
        name = redact(str(file.settings.path))
        if not theirs:
            raise ReportgenError(f"{name}: there are no rows to join")
        partners = self._by_id(theirs, file, name) if file.id else self._by_position(theirs, name)
        if file.fold and file.fold in theirs[0].columns:
            self._refuse_other_folds(_renamed(theirs, [file.fold], self._layout.folds[-1:]), partners)
        columns = {
            column: one_array(theirs, column, file.columns[column], small=key in self._layout.probabilities)
            for column, key in file.keys.items()
        }
        table = Chunk(columns, Places(theirs))
        ends = np.cumsum([len(chunk) for chunk in self.chunks])
        for position, rows in enumerate(np.split(partners, ends[:-1])):
            chunk = with_cells(self.chunks[position], table, {key: (column, rows) for column, key in file.keys.items()})
            chunk.columns[no_row_column(model)] = pa.array(rows == NO_ROW)
            self.chunks[position] = chunk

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

    def _by_id(self, theirs: list[Chunk], file: JoinedFile, name: str) -> Ints:
        """The row of the model's file that has each row's id."""
        layout, their_ids = self._layout, _renamed(theirs, file.id, self._layout.id)
        cases = case_numbers([*their_ids, *self.chunks, *self._before_where], layout.id)
        their_cases, known = np.split(cases, [sum(map(len, theirs))])
        our_cases, count = known[: len(self._selected)], int(cases.max()) + 1
        self._check_ids(self.chunks, layout.id, our_cases, self._selected)
        self._check_ids(theirs, file.id, their_cases, np.ones(len(their_cases), bool))
        partners = first_rows(their_cases, count)[our_cases]
        alone, stray = self._selected & (partners == NO_ROW), first_rows(known, count)[their_cases] == NO_ROW
        if layout.id_names_fold:
            ours = _text_table(self.chunks, layout.id).take(np.flatnonzero(alone))
            refuse_moved_cases(ours, _text_table(their_ids, layout.id).take(np.flatnonzero(stray)), layout)
        if alone.any():
            self._refuse_or_note(_id_texts(self.chunks, layout.id), alone, Message("ids_not_in_file", file=name), _DROP)
        if stray.any():
            fix = _ONLY_SOME_OUTCOMES if layout.settings.labelled and not layout.has_late_labels else _DROP
            self._refuse_or_note(_id_texts(theirs, file.id), stray, Message("ids_only_in_file", file=name), fix)
            self._source.outside_parts.read += int(stray.sum())
            self._source.outside_parts.dropped[Message("stray_id", file=name)] += int(stray.sum())
        return partners

    def _check_ids(self, chunks: list[Chunk], columns: list[str], cases: Ints, among: Mask) -> None:
        column, empty = " + ".join(columns), among & (cases < 0)
        if empty.any() and not self._drop:
            raise _id_texts(chunks, columns).refusal(column, empty, "has an empty id", _DROP)
        firsts = first_rows(np.where(among, cases, -1), int(cases.max()) + 1)[cases]
        if (repeated := among & ~empty & (firsts != np.arange(len(cases)))).any():
            fix = "Each id must stand once in each file of a join."
            raise _id_texts(chunks, columns).refusal(column, repeated, "repeats an id", fix)

    def _refuse_or_note(self, ids: Chunk, unmatched: Mask, reason: str, fix: str) -> None:
        ((column, texts),) = ids.columns.items()
        if not self._drop:
            raise ids.refusal(column, unmatched, f"has {reason}", fix)
        self._source.unmatched[reason] = texts.filter(unmatched)[:IDS_SHOWN].fill_null("").to_pylist()

    def _refuse_other_folds(self, theirs: list[Chunk], partners: Ints) -> None:
        """Refuses a case that the model held out in another fold. A row without a fold follows `missing`."""
        column = self._layout.folds[-1]
        both = _text_table([*self.chunks, *theirs], [column])
        found = categories(both, column)
        rows = np.flatnonzero(self._selected & (partners != NO_ROW) & ~found.blank_rows()[: len(partners)])
        others = len(partners) + partners[rows]
        if (bad := differ(found, rows, others, Names([]))).any():
            raise other_folds(both.take(others[bad]), both.take(rows[bad]), column)


@dataclass(frozen=True)
class LabelTable:
    """The label of each id, by the ids' hashes. Arrow's own look-up would build its index again for every chunk."""

    title: str
    hashes: Keys  # sorted
    labels: Column  # for each hash, and last the class of a case without a row
    count: int  # of the ids, and of the rows without one

    def added(self, id_columns: Sequence[str], label: str, chunk: Chunk) -> Chunk:
        """The chunk with the column `label`, and in `LABEL_ROW` the row of this table that each label came from."""
        keys, without_id = read_ids(chunk, id_columns)
        rows = self.hashes.searchsorted(keys)
        matched = ~without_id & (rows < len(self.hashes))
        matched[matched.copy()] = self.hashes[rows[matched]] == keys[matched]
        # Without an id, nothing says that the case has no row.
        labels = self.labels.take(pa.array(np.where(matched, rows, len(self.hashes)), mask=without_id))
        added = {label: labels, LABEL_ROW: pa.array(rows.astype(np.int32), mask=~matched)}
        in_log, title = chunk.place, self.title  # not the chunk and the table, which a worker would be sent whole

        def place(row: int, column: str) -> str:
            where = in_log(row, id_columns[0] if column == label else column)
            return f"{title}, for the case at {where}" if column == label and matched[row] else where

        return replace(chunk, columns=chunk.columns | added, place=place)


def read_labels(name: str, store: Store, layout: Layout, batch_rows: int) -> tuple[LabelTable, list[Origin]]:
    """The `labels` of the dataset `name`. Refuses an id with two different labels."""
    settings, label = layout.settings.labels, str(layout.settings.label)
    assert settings
    id_columns = [settings.columns.get(column, column) for column in layout.settings.id or ()]
    column = (layout.settings.columns | settings.columns).get(label, label)
    request = Request(dict.fromkeys(id_columns, "text"), batch_rows, ids=tuple(id_columns), refuses_uncalculated=True)
    request.columns[column] = "category"
    try:
        parts, origins = store.open_table(f"the labels of {name!r}", settings, request)
    except AbsentColumns as error:
        raise ReportgenError(f"{error} `labels` needs both the id and the label, and has its own `columns`.") from None
    except NoRows as error:  # the period may well have cases, so a backfill must not pass over it
        raise ReportgenError(str(error)) from None
    empty = Chunk(dict.fromkeys(request.columns, pa.array([], pa.string())), Places([]))
    chunks = [empty, *filled_chunks(parts)]
    keys, absent = map(np.concatenate, zip(*(read_ids(chunk, id_columns) for chunk in chunks), strict=True))
    texts = one_array(chunks, column)
    found = encoded(texts)
    # An empty cell beside a label, as of a dispute that was once open, gives way to it.
    blank, rows = found.blank_rows(), np.flatnonzero(~absent)
    rows = rows[np.argsort(blank[rows], kind="stable")]
    hashes, firsts, of_row = np.unique(keys[rows], return_index=True, return_inverse=True)
    firsts = rows[firsts]
    if (bad := differ(found, rows, firsts[of_row], Names([])) & ~blank[rows]).any():
        row, first, place = int(rows[bad][0]), int(firsts[of_row][bad][0]), Places(chunks)
        raise ReportgenError(
            f"{place(row, column)}: this id has two different labels: {quote(texts[row].as_py())} here, and"
            f" {quote(texts[first].as_py())} at {place(first, column)}\n"
            "  Keep one row for each id: the outcome that stands."
        )
    labels = pa.concat_arrays([texts.take(firsts), pa.array([settings.absent], pa.string())]).dictionary_encode()
    title = listing([origin.name for origin in origins], 3)
    return LabelTable(title, hashes, labels, len(hashes) + int(absent.sum())), store.lasting(origins)


def case_numbers(chunks: Sequence[Chunk], columns: Sequence[str]) -> Ints:
    """Numbers the distinct ids from 0, and gives each row that of its id, or −1 if a part of it is empty."""
    cases = None
    for column in columns:
        ids = as_stored(chunks, column)
        if ids is None or not (pa.types.is_integer(ids.type) or is_bytes(ids.type)):
            ids = tidied_ids(chunks, column)
        coded = pc.dictionary_encode(ids)
        if cases is not None:
            pairs = pc.add(pc.multiply(cases.cast(pa.int64()), len(coded.dictionary)), coded.indices)
            coded = pc.dictionary_encode(pairs)
        cases = coded.indices
    return as_numpy(cases, np.int32, -1)


def first_rows(cases: Ints, count: int) -> Ints:
    """The first row that has each of `count` numbers, or `NO_ROW`. One more entry, for −1, is always `NO_ROW`."""
    rows = np.full(count + 1, len(cases))
    np.minimum.at(rows, cases, np.arange(len(cases)))
    rows[rows == len(cases)] = rows[-1] = NO_ROW
    return rows


def differ(found: Categories, rows: Ints | slice, others: Ints, names: Names | None) -> Mask:
    """Which of the `rows` hold another value than the `others`. Spellings of one of the `names` are one value.

    Where there are no `names` at all, as in a column of dates, NA is an empty cell.
    """
    ours, theirs = found.codes[rows], found.codes[others]
    unequal: Mask = ours != theirs
    ours, theirs = ours[unequal], theirs[unequal]  # only these few values are looked at one by one
    codes = np.union1d(ours, theirs)
    meanings = np.arange(len(found.values))
    first_code: dict[int | str, int] = {}
    for code, text in zip(codes.tolist(), found.values.take(codes).to_pylist(), strict=True):
        normalized = normalize(text or "")
        if names is None and normalized in MISSING:
            normalized = ""
        declared = names.find(text) if names else None
        meanings[code] = first_code.setdefault(normalized if declared is None else declared, code)
    unequal[unequal.copy()] = meanings[ours] != meanings[theirs]
    return unequal


def with_cells(chunk: Chunk, table: Chunk, cells: Mapping[str, tuple[str, Ints]]) -> Chunk:
    """The chunk with more columns. `cells` has, by each new name, the column of `table` and each row's row there."""
    added = {
        name: table.columns[column].take(pa.array(rows, mask=rows == NO_ROW)) for name, (column, rows) in cells.items()
    }
    ours, theirs = chunk.place, table.place  # not the chunks, which a worker would be sent whole

    def place(row: int, name: str) -> str:
        if name in cells and (their_row := cells[name][1][row]) != NO_ROW:
            return theirs(int(their_row), cells[name][0])
        return ours(row, name)

    return replace(chunk, columns=chunk.columns | added, place=place)


def refuse_moved_cases(ours: Chunk, theirs: Chunk, layout: Layout) -> None:
    """Refuses a case that two models held out in different folds, given the rows of each that the other lacks.

    Where the id names the fold, it looks like two cases, and `missing: drop` would hide it.
    """
    if not (len(ours) and len(theirs)):
        return
    column, without_folds = layout.folds[-1], []
    for chunk in (ours, theirs):  # the repeat stays, which a name such as "Fold01.Rep1" holds too
        found = categories(chunk, column)
        repeats = [name and (FoldName.of([name.strip()]).repeat or "any") for name in found.names()]
        columns = chunk.columns | {column: pa.array(repeats, pa.string()).take(found.codes)}
        without_folds.append(replace(chunk, columns=columns))
    cases = case_numbers(without_folds, layout.id)
    partners = first_rows(cases[len(ours) :], int(cases.max()) + 1)[cases[: len(ours)]]
    if len(moved := np.flatnonzero(partners != NO_ROW)):
        raise other_folds(theirs.take(partners[moved]), ours.take(moved), column)


def other_folds(here: Chunk, there: Chunk, column: str) -> ReportgenError:
    """The error for the first rows of two chunks, which are of one case."""
    ours, theirs = (quote(one_array([chunk], column)[0].as_py() or "") for chunk in (here, there))
    return ReportgenError(
        f"{here.place(0, column)}: the folds differ between the models: this case has {ours} here, and {theirs} at"
        f" {there.place(0, column)}\n  Models are compared fold by fold. Run them on the same splits, as with one seed,"
        " or give each its own dataset."
    )


def as_stored(chunks: Sequence[Chunk], column: str) -> Column | None:
    """A column of all chunks as one array, or None unless they store it in one type."""
    pieces = [piece for chunk in chunks for piece in pieces_of(chunk.columns[column])]
    if len({piece.type for piece in pieces}) > 1:
        return None
    return pa.chunked_array(pieces).unify_dictionaries().combine_chunks()


def one_array(chunks: Sequence[Chunk], column: str, kind: Kind = "text", *, small: bool = False) -> Column:
    """A column of all chunks as one array of this kind, although they may store it in several types."""
    types = {chunk.columns[column].type for chunk in chunks}
    if kind == "nested":
        return in_one_type(chunks, column)
    if kind == "number":
        narrow = types in ({pa.float32()}, {pa.float16()})  # stays so, since thresholds are rounded to match it
        parsed = np.concatenate([numbers(chunk, column, as_written=not narrow, small=small) for chunk in chunks])
        return pa.array(parsed, from_pandas=True).cast(types.pop() if narrow else pa.float64())
    texts = []
    for chunk in chunks:
        if chunk.columns[column].type == pa.string():
            texts += pieces_of(chunk.columns[column])
        else:
            codes, values = categories(chunk, column)
            texts.append(values.take(codes))
    return pa.concat_arrays(texts)


def tidied_ids(chunks: Sequence[Chunk], column: str) -> Column:
    """A column of ids as text. If one chunk stores numbers, another's 0.50 is its 0.5."""
    numeric = any(is_fractional(chunk.columns[column].type) for chunk in chunks)
    return tidy_ids(one_array(chunks, column), numeric=numeric)


def _text_table(chunks: Sequence[Chunk], columns: Sequence[str]) -> Chunk:
    return Chunk({column: one_array(chunks, column) for column in columns}, Places(chunks))


def _id_texts(chunks: Sequence[Chunk], columns: Sequence[str]) -> Chunk:
    """The ids as messages show them, in one column."""
    texts = pc.binary_join_element_wise(*(tidied_ids(chunks, column) for column in columns), ", ")
    return Chunk({" + ".join(columns): texts}, Places(chunks))


def _renamed(chunks: Sequence[Chunk], columns: Sequence[str], names: Sequence[str]) -> list[Chunk]:
    """Some columns of the chunks, under other names."""
    pairs = list(zip(names, columns, strict=True))
    return [replace(chunk, columns={name: chunk.columns[column] for name, column in pairs}) for chunk in chunks]
