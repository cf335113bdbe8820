"""Late labels: a table of outcomes that is held in memory, and joined on `id` to a log while that streams."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import Names, listing, quote
from reportgen.io.chunk import Chunk, Column, Place, Places, Request, WrappedPart, filled_chunks
from reportgen.io.columns import encoded
from reportgen.io.headers import AbsentColumns
from reportgen.io.ids import read_ids
from reportgen.io.joins import differ, one_array
from reportgen.io.layout import LABEL_ROW, Layout
from reportgen.io.store import Origin, Store
from reportgen.stats.arrays import Keys, Mask


@dataclass(frozen=True)
class LabelTable:
    """The label of each id, by the ids' hashes. Arrow's own look-up would build its index again for every chunk."""

    title: str
    hashes: Keys  # sorted
    labels: Column  # for each hash, and last the class of a case without a row
    count: int  # of the ids, and of the rows without one


def read_labels(name: str, store: Store, layout: Layout, batch_rows: int) -> tuple[LabelTable, list[Origin]]:
    """The `labels` of the dataset `name`. Refuses an id with two different labels."""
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


@dataclass(frozen=True)
class LabelledPart(WrappedPart):
    """Adds the column `label`, and in `LABEL_ROW` the row of the table that each label came from."""

    table: LabelTable
    id: tuple[str, ...]
    label: str

    def chunks(self) -> Iterator[Chunk]:
        hashes = self.table.hashes
        for chunk in filled_chunks([self.part]):
            keys, without_id = read_ids(chunk, self.id)
            rows = hashes.searchsorted(keys)
            matched = ~without_id & (rows < len(hashes))
            matched[matched.copy()] = hashes[rows[matched]] == keys[matched]
            # Without an id, nothing says that the case has no row.
            labels = self.table.labels.take(pa.array(np.where(matched, rows, len(hashes)), mask=without_id))
            added = {self.label: labels, LABEL_ROW: pa.array(rows.astype(np.int32), mask=~matched)}
            yield replace(chunk, columns=chunk.columns | added, place=partial(self._place, chunk.place, matched))

    def _place(self, in_log: Place, matched: Mask, row: int, column: str) -> str:
        if column != self.label:
            return in_log(row, column)
        place = in_log(row, self.id[0])
        return f"{self.table.title}, for the case at {place}" if matched[row] else place
