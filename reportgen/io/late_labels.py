"""Late labels: a table of outcomes that is held in memory, and joined on `id` to a log while that streams."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import listing, normalize, quote
from reportgen.io.chunk import Chunk, Column, Places, Request, WrappedPart, filled_chunks
from reportgen.io.columns import as_mask, as_numpy, categories, encoded, unusable
from reportgen.io.headers import AbsentColumns
from reportgen.io.ids import as_ids, joined_ids, text_hashes
from reportgen.io.layout import LABEL_ROW, Layout
from reportgen.io.store import Origin, Store
from reportgen.stats.arrays import Ints, Keys

_NO_ROW = -1


@dataclass(frozen=True)
class LabelTable:
    """The label of each id, in the order of the ids' hashes.

    Arrow's own look-up would build its index again for every chunk of the log.
    """

    title: str
    hashes: Keys
    ids: Column
    codes: Ints  # of each id's label, among `values`
    values: Column  # text, with null for an empty cell
    without_id: int  # rows

    def __len__(self) -> int:
        return len(self.hashes)

    def rows_of(self, ids: Column) -> Ints:
        """The row of each id, or `_NO_ROW`."""
        rows = np.full(len(ids), _NO_ROW, np.int32)
        if len(self):
            named, hashes = np.flatnonzero(as_mask(ids.is_valid())), text_hashes(ids.drop_null())
            nearest = self.hashes.searchsorted(hashes).clip(max=len(self) - 1)
            likely = np.flatnonzero(self.hashes[nearest] == hashes)
            found = likely[as_mask(pc.equal(ids.take(named[likely]), self.ids.take(nearest[likely])))]
            rows[named[found]] = nearest[found]
        return rows


class LabelsRead(NamedTuple):
    table: LabelTable
    origins: list[Origin]


def read_labels(name: str, store: Store, layout: Layout, batch_rows: int) -> LabelsRead:
    """The `labels` of the dataset `name`, which are read once. Refuses an id with two different labels."""
    return store.kept.get(("labels", name), layout.settings.labels, partial(_read, name, store, layout, batch_rows))


def _read(name: str, store: Store, layout: Layout, batch_rows: int) -> LabelsRead:
    settings, label = layout.settings.labels, str(layout.settings.label)
    assert settings
    id_columns = [settings.columns.get(column, column) for column in layout.settings.id or ()]
    column = (layout.settings.columns | settings.columns).get(label, label)
    request = Request(dict.fromkeys(id_columns, "text"), batch_rows, ids=tuple(id_columns), refuses_uncalculated=True)
    request.columns[column] = "category"
    try:
        parts, origins = store.open_labels(name, settings, request)
    except AbsentColumns as error:
        raise ReportgenError(f"{error} `labels` takes `columns` of its own.") from None
    except NoRows as error:  # the period may well have cases, so a backfill must not pass over it
        raise ReportgenError(str(error)) from None
    title = listing([origin.name for origin in origins], 3)
    return LabelsRead(_as_table(title, list(filled_chunks(parts)), id_columns, column), store.lasting(origins))


def _as_table(title: str, chunks: list[Chunk], id_columns: list[str], column: str) -> LabelTable:
    none = pa.array([], pa.string())
    ids = pa.concat_arrays([none, *(_ids_of(chunk, id_columns) for chunk in chunks)])
    cells = (categories(chunk, column) for chunk in chunks)
    labels = encoded(pa.concat_arrays([none, *(values.take(codes) for codes, values in cells)]))
    known: dict[str, int] = {}
    classes = np.array([known.setdefault(normalize(name), len(known)) if name else -1 for name in labels.names()])
    classes = classes[labels.codes]
    # An empty cell beside a label, as of a dispute that was once open, gives way to it.
    rows = np.flatnonzero(as_mask(ids.is_valid()))
    rows = rows[np.argsort(classes[rows] < 0, kind="stable")]
    firsts = rows[as_numpy(pc.index_in(ids.take(rows), ids.take(rows)), np.int32, _NO_ROW)]
    if (differs := (classes[rows] >= 0) & (classes[rows] != classes[firsts])).any():
        row, first, place = int(rows[differs][0]), int(firsts[differs][0]), Places(chunks)
        here, there = (quote(labels.values[labels.codes[at]].as_py()) for at in (row, first))
        raise ReportgenError(
            f"{place(row, column)}: the id {quote(ids[row].as_py())} has two different labels: {here} here, and"
            f" {there} at {place(first, column)}\n  Keep one row for each id: the outcome that stands."
        )
    rows = rows[rows == firsts]
    hashes = text_hashes(ids.take(rows))
    order = np.argsort(hashes)
    rows = rows[order]
    return LabelTable(title, hashes[order], ids.take(rows), labels.codes[rows], labels.values, ids.null_count)


def _ids_of(chunk: Chunk, columns: Sequence[str]) -> Column:
    parts = []
    for name in columns:
        stored = chunk.columns[name]
        try:
            parts.append(as_ids(stored.combine_chunks() if isinstance(stored, pa.ChunkedArray) else stored))
        except pa.ArrowException:
            raise unusable(chunk, name) from None
    return joined_ids(parts)


@dataclass(frozen=True)
class LabelledPart(WrappedPart):
    """Adds the column `label`, and in `LABEL_ROW` the row of the table that each label came from."""

    table: LabelTable
    id: tuple[str, ...]
    label: str
    absent: str | None

    def chunks(self) -> Iterator[Chunk]:
        for chunk in filled_chunks([self.part]):
            yield self._labelled(chunk)

    def _labelled(self, chunk: Chunk) -> Chunk:
        ids = _ids_of(chunk, self.id)
        rows = self.table.rows_of(ids)
        values = pa.concat_arrays([self.table.values, pa.array([self.absent], pa.string())])
        codes = np.full(len(rows), len(values) - 1, np.int32)
        codes[rows != _NO_ROW] = self.table.codes[rows[rows != _NO_ROW]]
        # Without an id, nothing says that the case has no row.
        labels = values.dictionary_encode().take(pa.array(codes, mask=as_mask(ids.is_null())))
        added = {self.label: labels, LABEL_ROW: pa.array(rows, mask=rows == _NO_ROW)}
        return replace(chunk, columns=chunk.columns | added, place=partial(self._place, chunk, rows))

    def _place(self, chunk: Chunk, rows: Ints, row: int, column: str) -> str:
        if column != self.label:
            return chunk.place(row, column)
        in_log = chunk.place(row, self.id[0])
        return in_log if rows[row] == _NO_ROW else f"{self.table.title}, for the case at {in_log}"
