"""Ids of cases and clusters: one spelling for each, their hashes, and counts of those that repeat or lie in two folds.

The counts take bounded memory. Up to `limits.TRACKED_IDS` distinct ids, all are tracked. Past that, those with the
lowest hashes are: a random sample of the ids, each with all its rows, and the same however the rows are cut into
batches.
"""

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.io.chunk import Chunk, Column
from reportgen.io.columns import as_mask, as_numpy, as_text, blank_texts, unusable
from reportgen.io.numbers import MISSING, is_text_column
from reportgen.stats.arrays import Ints, Keys, Mask, stretches
from reportgen.stats.batch import IdCells

_HIGHEST_HASH = 2**64 - 1
_PRINTABLE = bytes(range(ord("!"), ord("~") + 1))
_WORD = 8  # bytes
_FIRST_BYTES = np.array([2 ** (8 * size) - 1 for size in range(_WORD + 1)], np.uint64)  # masks, by their number
_LONGEST_MISSING = max(map(len, MISSING))
_FOLD_BITS = 32  # a place is a checksum of the repeat's name, followed by one of the fold's


def tidy_ids(texts: Column, *, numeric: bool = False) -> Column:
    """Ids without outer spaces or a trailing .0, and `numeric` ones without any trailing zeros. Null if empty.

    Letter case stays, since it tells many kinds of id apart.
    """
    # Most columns of ids need no tidying, which one search of their bytes shows much sooner than the patterns.
    data = bytes(texts.buffers()[2] or b"")
    ids = pc.utf8_trim_whitespace(texts) if data.translate(None, _PRINTABLE) else texts
    if b"." in data or b",0" in data:
        ids = pc.replace_substring_regex(ids, r"^(-?\d+)(\.0+|,0)$", r"\1")  # not 1,000, which may be a thousand
        if numeric:
            ids = pc.replace_substring_regex(ids, r"^(-?\d+\.\d*[1-9])0+$", r"\1")
    if b"E" in data and b"0E-" in data:  # a single byte is found sooner
        ids = pc.replace_substring_regex(ids, r"^0E-\d+$", "0")  # a decimal zero
    has_empty = pc.min(pc.binary_length(ids)).as_py() == 0
    return pc.if_else(pc.equal(ids, ""), None, ids) if has_empty else ids


def empty_ids(ids: Column) -> Mask:
    return blank_texts(as_text(ids)) if is_text_column(ids) else as_mask(pc.is_null(ids, nan_is_null=True))


def is_fractional(stored: Any) -> bool:
    return bool(pa.types.is_floating(stored) or pa.types.is_decimal(stored))


def is_bytes(stored: Any) -> bool:
    return bool(stored in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(stored))


def _text_hashes(ids: Column) -> Keys:
    """Hashes all texts at once, eight bytes at a time. Neither Arrow nor numpy has a hash of text."""
    if not len(ids):
        return np.empty(0, np.uint64)
    _, offsets, data = ids.buffers()
    edges = np.frombuffer(offsets, np.int32)[ids.offset : ids.offset + len(ids) + 1].astype(np.intp)
    padded = data.to_pybytes() + bytes(_WORD)
    word_at = np.ndarray(len(padded) - _WORD + 1, "<u8", padded, strides=(1,))  # the word that starts at each byte
    pieces = []
    for few in stretches(len(ids)):
        starts, lengths = edges[:-1][few], edges[1:][few] - edges[:-1][few]
        first_words = word_at[starts] & _FIRST_BYTES.take(lengths, mode="clip")
        hashes = mixed(mixed(lengths.astype(np.uint64)) ^ first_words)
        rows, done = np.flatnonzero(lengths > _WORD), _WORD
        while len(rows):
            bytes_left = lengths[rows] - done
            words = word_at[starts[rows] + done] & _FIRST_BYTES.take(bytes_left, mode="clip")
            hashes[rows] = mixed(hashes[rows] ^ words)
            rows, done = rows[bytes_left > _WORD], done + _WORD
        pieces.append(hashes)
    return np.concatenate(pieces)


def mixed(values: Keys) -> Keys:
    """The last step of SplitMix64: one to one, and each bit changes half the others."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def read_ids(chunk: Chunk, columns: Sequence[str]) -> IdCells:
    """Each row's id or cluster. `NA` is none, or all the rows of unknown patients would be one patient."""
    cells = []
    for column in columns:
        try:
            cells.append(_id_cells(chunk.columns[column]))
        except pa.ArrowException:
            raise unusable(chunk, column) from None
    return combined(cells)


def row_ids(columns: Sequence[Column]) -> IdCells:
    """Each row's id, where it is optional: a type that is neither text nor bytes gives no row an id."""
    try:
        return combined([_id_cells(column) for column in columns])
    except pa.ArrowException:
        return IdCells(np.zeros(len(columns[0]), np.uint64), np.ones(len(columns[0]), bool))


def combined(columns: Sequence[IdCells]) -> IdCells:
    """One key for each row's values in all these columns. It is absent if any of them is."""
    (keys, absent), *others = columns
    for other in others:
        keys, absent = mixed(keys) ^ other.keys, absent | other.absent
    return IdCells(keys, absent)


def _id_cells(cells: Column) -> IdCells:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if is_bytes(cells.type) or pa.types.is_integer(cells.type):  # which need no tidying
        ids = cells.cast(pa.binary() if is_bytes(cells.type) else pa.string())
        absent = as_mask(pc.is_null(ids))
    else:
        ids = tidy_ids(as_text(cells), numeric=is_fractional(cells.type))
        absent = as_mask(pc.is_null(ids))
        is_short = as_numpy(pc.binary_length(ids), np.int32, 0) <= _LONGEST_MISSING
        words = np.flatnonzero(is_short & ~as_mask(pc.ascii_is_decimal(ids)))
        if len(words):  # Arrow imports pandas to make an array, which is slow
            absent[words] |= as_mask(pc.is_in(pc.ascii_lower(ids.take(words)), pa.array(MISSING)))
    return IdCells(_text_hashes(ids.fill_null("") if ids.null_count else ids), absent)


class Repeats(NamedTuple):
    rows: int  # that have an id
    repeating: int  # those of them whose id an earlier row has
    exact: bool  # otherwise `repeating` is estimated from the sample


class Leaks(NamedTuple):
    ids: int  # distinct ones that were tracked
    leaking: int  # those of them that lie in two folds of one repeat
    exact: bool  # whether all were tracked


class Tracked(NamedTuple):
    """Each distinct pair of an id's hash and a value, in rising order, and its number of rows."""

    ids: Keys
    values: Keys
    rows: Ints


class IdCounter:
    """Counts the rows of each id, or of each pair of an id and a value. It tracks at most `most_tracked` of them."""

    def __init__(self, most_tracked: int | None = None) -> None:
        self._most_tracked = most_tracked or limits.TRACKED_IDS
        self._rows = 0
        self._ceiling = _HIGHEST_HASH  # no higher hash is tracked
        self._tracked = Tracked(np.empty(0, np.uint64), np.empty(0, np.uint8), np.empty(0, np.int64))
        self._waiting: list[tuple[Keys, Keys | None]] = []  # sorting rows in is put off until there are many
        self._rows_waiting = 0

    def add(self, ids: Keys, values: Keys | None = None) -> None:
        """Adds rows. A counter is given `values` either always or never."""
        self._rows += len(ids)
        kept = ids <= np.uint64(self._ceiling)
        ids, values = ids[kept], None if values is None else values[kept]
        self._waiting.append((ids, values))
        self._rows_waiting += len(ids)
        if self._rows_waiting > self._most_tracked:
            self.tracked()

    def merge(self, other: Self) -> None:
        self._rows += other._rows - other._rows_waiting  # `add` counts those
        self._ceiling = min(self._ceiling, other._ceiling)
        if len(other._tracked.ids):
            self._absorb(other._tracked)
        for ids, values in other._waiting:
            self.add(ids, values)

    def tracked(self) -> Tracked:
        if self._waiting:
            ids = np.concatenate([ids for ids, _ in self._waiting])
            if values := [values for _, values in self._waiting if values is not None]:
                self._absorb(Tracked(ids, np.concatenate(values), np.ones(len(ids), np.int64)))
            else:  # numpy sorts plain numbers several times as fast
                ids, rows = np.unique(ids, return_counts=True)
                self._absorb(Tracked(ids, np.zeros(len(ids), np.uint8), rows))
            self._waiting, self._rows_waiting = [], 0
        return self._tracked

    def repeats(self) -> Repeats:
        ids, _, rows = self.tracked()
        sampled = int(rows.sum())
        repeating = round(self._rows * (sampled - len(ids)) / max(sampled, 1))
        return Repeats(self._rows, repeating, exact=self._ceiling == _HIGHEST_HASH)

    def one_for_each(self, other: Self) -> tuple[Keys, Keys]:
        """Each id once, with the lowest of its values, as far as `other` would track it too."""
        ids, values, _ = self.tracked()
        other.tracked()  # which settles its ceiling
        ids, first = np.unique(ids[ids <= np.uint64(min(self._ceiling, other._ceiling))], return_index=True)
        return ids, values[first]

    def _absorb(self, more: Tracked) -> None:
        ids, values = np.concatenate([self._tracked.ids, more.ids]), np.concatenate([self._tracked.values, more.values])
        rows = np.concatenate([self._tracked.rows, more.rows])
        order = np.lexsort((values, ids))  # quick on two sorted runs
        ids, values, rows = ids[order], values[order], rows[order]
        is_first = np.ones(len(ids), bool)
        is_first[1:] = (ids[1:] != ids[:-1]) | (values[1:] != values[:-1])
        ids, values, rows = ids[is_first], values[is_first], np.add.reduceat(rows, np.flatnonzero(is_first))
        if len(ids) > self._most_tracked:
            self._ceiling = min(self._ceiling, int(ids[self._most_tracked - 1]))
        kept = ids <= np.uint64(self._ceiling)
        self._tracked = Tracked(ids[kept], values[kept], rows[kept])


class LeakCounter(IdCounter):
    """Counts the ids that lie in two folds of one repeat."""

    def add_fold(self, ids: Keys, repeat: str | None, fold: str) -> None:
        place = zlib.crc32((repeat or "").encode()) << _FOLD_BITS | zlib.crc32(fold.encode())
        self.add(ids, np.full(len(ids), place, np.uint64))

    def leaks(self) -> Leaks:
        ids, places, _ = self.tracked()
        repeats = places >> np.uint64(_FOLD_BITS)
        is_in_another_fold = (ids[1:] == ids[:-1]) & (repeats[1:] == repeats[:-1])
        leaking = np.unique(ids[1:][is_in_another_fold])
        return Leaks(len(np.unique(ids)), len(leaking), exact=self._ceiling == _HIGHEST_HASH)
