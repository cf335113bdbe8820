"""Arrow columns: one layout for each type, their values as numpy arrays, text or categories, and their checksums."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote
from reportgen.io.chunk import Chunk, Column, is_list
from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Mask
from reportgen.stats.batch import Grouping, SliceKey

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Python has no time beyond the years 1 to 9999, so the offset of the nearest one stands in.
_EARLIEST = int(datetime(1, 1, 3, tzinfo=UTC).timestamp())
_LATEST = int(datetime(9999, 12, 29, tzinfo=UTC).timestamp())
EXACT_BELOW = 2.0**53  # a float holds every whole number up to here


class Categories(NamedTuple):
    """A column as its distinct values, and for each row the position of its value among them."""

    codes: Ints
    values: Column  # text. The last is null, and stands for every null of the column

    def names(self) -> list[str | None]:
        """The distinct values, with None for a blank."""
        return [value if value and value.strip() else None for value in self.values.to_pylist()]

    def blank_rows(self) -> Mask:
        return blank_texts(self.values)[self.codes]

    def in_use(self) -> Mask:
        """Which values some row holds. The others may be those of rows that were filtered out."""
        return np.bincount(self.codes, minlength=len(self.values)) > 0


class Coded(NamedTuple):
    """A column of slices. Several codes may share a name, as the days of a month do."""

    codes: Ints  # for each row
    names: Sequence[str | None]  # for each code


def categories(chunk: Chunk, name: str) -> Categories:
    try:
        return encoded(chunk.columns[name])
    except pa.ArrowException:
        raise unusable(chunk, name) from None


def encoded(column: Column) -> Categories:
    if not pa.types.is_dictionary(column.type):
        # Where it can, a column is encoded first, so that only its distinct values are turned into text.
        as_stored = pa.types.is_integer(column.type) or column.type in (pa.bool_(), pa.float64())
        column = pc.dictionary_encode(column if as_stored else as_text(column))
    if isinstance(column, pa.ChunkedArray):
        column = column.unify_dictionaries().combine_chunks()
    values = pa.concat_arrays([as_text(column.dictionary), pa.nulls(1, pa.string())])
    codes = as_numpy(column.indices.cast(pa.int32()), np.int32, null=len(values) - 1)
    return Categories(codes, values)


def spelling_counts(found: Categories | Coded) -> dict[str, int]:
    """The number of rows that hold each value, without blanks."""
    names = found.names() if isinstance(found, Categories) else found.names
    rows: dict[str, int] = {}
    for name, count in zip(names, np.bincount(found.codes, minlength=len(names)).tolist(), strict=True):
        if name and count:
            rows[name] = rows.get(name, 0) + count
    return rows


def split_by(grouping: Grouping | None, column: Coded) -> Grouping:
    """Splits each group by the values of a column. A pair of a group and a code is written as one number."""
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
        group, code = divmod(pair, width)
        new_codes.append(new_keys.setdefault((*keys[group], column.names[code]), len(new_keys)))
    if not by_table:
        return Grouping(np.array(new_codes)[occurring.searchsorted(pairs)], list(new_keys))
    table: Ints = np.zeros(possible, np.uint16)
    table[occurring] = np.array(new_codes)
    return Grouping(table[pairs], list(new_keys))


def blanks(column: Column) -> Mask:
    return as_mask(pc.is_null(column)) if pa.types.is_floating(column.type) else encoded(column).blank_rows()


def blank_texts(texts: Column) -> Mask:
    """Which texts are null or only whitespace."""
    is_blank: Mask = as_numpy(pc.utf8_length(pc.utf8_trim_whitespace(texts)), np.int32, 0) == 0
    return is_blank


def as_numpy(column: Column, dtype: Any, null: float) -> NDArray[Any]:
    """A numeric column as an array. Arrow's own conversion imports pandas, which takes longer than a small job."""
    values = np.empty(len(column), dtype)
    start = 0
    for piece in filter(len, pieces_of(column)):
        validity, data = piece.buffers()[:2]
        own = slice(piece.offset, piece.offset + len(piece))  # a slice of an array shares the buffers of the whole
        target = values[start : start + len(piece)]
        target[:] = np.frombuffer(data, dtype, own.stop)[own]
        if piece.null_count:
            target[np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[own] == 0] = null
        start += len(piece)
    return values


def as_floats(column: Column, *, as_written: bool = False) -> Floats:
    """A column as float64, with NaN for a null. `as_written` takes a narrow float for the decimal it prints as."""
    if as_written and column.type == pa.float16():  # Arrow would print 0.1 as 0.0999755859375
        distinct, of_row = np.unique(as_numpy(column, np.float16, np.nan), return_inverse=True)
        return distinct.astype(str).astype(np.float64)[of_row]
    # A decimal goes through text too, since Arrow's own cast can miss the nearest float.
    if (as_written and column.type == pa.float32()) or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())
    return as_numpy(column.cast(pa.float64(), safe=False), np.float64, np.nan)


def as_mask(column: Column) -> Mask:
    return as_numpy(column.cast(pa.uint8()), np.uint8, 0).view(np.bool_)


def as_text(column: Column) -> Column:
    """A column as text. NaN becomes null, as an empty cell would."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_floating(column.type):
        return _floats_as_text(column)
    if pa.types.is_timestamp(column.type) and column.type.tz:
        return _zoned_times_as_text(column)
    if isinstance(column.type, pa.BaseExtensionType):
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())
    return column.cast(pa.string())


def _floats_as_text(column: Column) -> Column:
    """Floats as text, with whole numbers spelled out, so that an id stored as a float still matches."""
    if column.type == pa.float16():
        exact = as_floats(column)
        column = pa.array(np.where(exact == np.floor(exact), exact, as_floats(column, as_written=True)))
    column = pc.if_else(pc.is_nan(column), None, column)
    is_whole = pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), EXACT_BELOW))
    integers = pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False)
    return pc.coalesce(integers.cast(pa.string()), column.cast(pa.string()))


def _zoned_times_as_text(column: Column) -> Column:
    """Times with a zone as Arrow prints them, but without its need for the system's zone files."""
    unit, zone = column.type.unit, column.type.tz
    ticks, per_second = as_numpy(column.cast(pa.int64()), np.int64, 0), _TICKS_PER_SECOND[unit]
    ahead = utc_offsets(ticks // per_second, zone)
    local = pa.array(ticks + ahead * per_second, pa.timestamp(unit), mask=as_mask(pc.is_null(column)))
    distinct, of_row = np.unique(ahead, return_inverse=True)
    offsets = (time(tzinfo=timezone(timedelta(seconds=seconds))) for seconds in distinct.tolist())
    suffixes = ["Z" if zone == "UTC" else offset.strftime("%z")[:5] for offset in offsets]
    return pc.binary_join_element_wise(local.cast(pa.string()), pa.array(suffixes, pa.string()).take(of_row), "")


def in_arrow_memory(data: bytes | bytearray) -> Any:
    """A copy of the bytes, for Arrow's parsers.

    Their threads may let go of the input after the call has returned. If Python owned it, that would take the
    interpreter lock, and hang or abort a program that is just ending.
    """
    copy = pa.allocate_buffer(len(data))
    pa.FixedSizeBufferWriter(copy).write(data)
    return copy


def pieces_of(column: Column) -> list[Column]:
    return column.chunks if isinstance(column, pa.ChunkedArray) else [column]


def single_array(column: Column) -> Column:
    """One array, without the wrapping of a tensor type."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def in_plain_layout(column: Column) -> Column:
    wanted = plain_type(column.type)
    if column.type == wanted:
        return column
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([in_plain_layout(piece) for piece in column.chunks], wanted)
    if pa.types.is_run_end_encoded(column.type):  # `pc.run_end_decode` takes neither views nor dictionaries
        rows = np.arange(column.offset, column.offset + len(column))
        return in_plain_layout(column.values).take(np.searchsorted(column.run_ends.to_numpy(), rows, side="right"))
    if pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(wanted):
        return in_plain_layout(column.dictionary).take(column.indices)
    return column.cast(wanted)


def plain_type(stored: Any) -> Any:
    """The usual one of Arrow's several layouts for these values, which all its functions take."""
    types = pa.types
    if types.is_string_view(stored):  # as Polars writes text
        return pa.large_string()
    if types.is_binary_view(stored):
        return pa.large_binary()
    if types.is_decimal(stored) and stored.bit_width < 128:
        return pa.decimal128(stored.precision, stored.scale)
    if types.is_run_end_encoded(stored):
        return plain_type(stored.value_type)
    if types.is_dictionary(stored):
        values = plain_type(stored.value_type)
        is_text = types.is_string(values) or types.is_large_string(values)
        return pa.dictionary(stored.index_type, values) if is_text else values
    if isinstance(stored, pa.BaseExtensionType):
        storage = plain_type(stored.storage_type)
        return stored if storage == stored.storage_type else storage
    if types.is_map(stored):
        return pa.map_(plain_type(stored.key_type), plain_type(stored.item_type))
    if types.is_struct(stored):
        return pa.struct([field.with_type(plain_type(field.type)) for field in stored])
    if types.is_list(stored) or types.is_large_list(stored) or types.is_fixed_size_list(stored):
        items = plain_type(stored.value_type)
        return stored if items == stored.value_type else pa.large_list(items)
    return stored


def from_array(values: NDArray[Any]) -> Column:
    """A numpy array as a column. Two dimensions make a column of vectors, and named fields one of mappings."""
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(from_array(values.reshape(-1, *values.shape[2:])), values.shape[1])
    if names := values.dtype.names:
        return pa.StructArray.from_arrays([from_array(values[name]) for name in names], names)
    if values.dtype.kind == "S":
        values = np.char.decode(values, "utf-8")
    elif values.dtype == np.longdouble:
        values = values.astype(np.float64)
    elif values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] not in ("D", "s", "ms", "us", "ns"):
        values = values.astype("datetime64[us]")
    return pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))


class ListItems(NamedTuple):
    """A column of lists, taken apart without a loop over its rows."""

    values: Column  # of all rows, end to end
    lengths: Ints  # for each row; 0 for a null

    def rows(self) -> Ints:
        """The row of each value."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def at(self, position: int) -> Column:
        """Each row's item at this position, or null."""
        starts = np.cumsum(self.lengths) - self.lengths
        return self.values.take(pa.array(starts + position, mask=self.lengths <= position))


def list_items(column: Column) -> ListItems:
    """The items of a column of lists. Those of a map are structs of a key and a value."""
    if pa.types.is_map(column.type):
        column = column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field])))
    lengths = as_numpy(pc.list_value_length(column).cast(pa.int64()), np.int64, 0)
    return ListItems(column.flatten(), lengths)


def struct_fields(column: Column) -> dict[str, Column]:
    """The fields of a column of structs. Where it is null, so are they."""
    return {field.name: child for field, child in zip(column.type, column.flatten(), strict=True)}


def checksum(columns: list[Column], *, nested: bool = False) -> int:
    """The fingerprint of a query or a frame: a 64-bit sum of row hashes, so the order of rows does not matter."""
    from pandas.util import hash_array

    row_hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        if (pa.types.is_nested(column.type) and not nested) or pa.types.is_binary(column.type):
            continue
        row_hashes = hash_array(row_hashes * np.uint64(31) + _cell_hashes(column))
    return int(row_hashes.sum())


def _cell_hashes(column: Column) -> Any:
    """A hash of each cell. For a nested one it is the sum over its values, each hashed with its key or position."""
    from pandas.util import hash_array

    if pa.types.is_floating(column.type) or pa.types.is_integer(column.type):
        return hash_array(column.to_numpy(zero_copy_only=False).astype(np.float64))
    if not (isinstance(column.type, pa.FixedShapeTensorType) or pa.types.is_nested(column.type)):
        found = encoded(column)
        return hash_array(found.values.to_numpy(zero_copy_only=False))[found.codes]
    column, hashes = single_array(column), np.zeros(len(column), np.uint64)
    if pa.types.is_struct(column.type):
        for key, child in struct_fields(column).items():
            if not pa.types.is_binary(child.type):
                of_key = hash_array(_cell_hashes(child) + hash_array(np.array([key], object)))
                hashes += np.where(as_mask(child.is_valid()), of_key, np.uint64(0))
    elif is_list(column.type):
        items = list_items(column)
        rows = items.rows()
        positions = np.arange(len(rows)) - (np.cumsum(items.lengths) - items.lengths)[rows]
        np.add.at(hashes, rows, hash_array(_cell_hashes(items.values) + positions.astype(np.uint64)))
    return hashes


def utc_offsets(seconds: Ints, zone: str) -> Ints:
    """The seconds by which the zone's clocks are ahead of UTC at each of these seconds since 1970.

    Arrow's own functions need the system's zone files, where `zoneinfo` falls back on the tzdata package.
    """
    if zone == "UTC":
        return np.zeros(len(seconds), np.int64)
    import pandas as pd

    in_utc = seconds.clip(_EARLIEST, _LATEST).astype("datetime64[s]")
    local = pd.DatetimeIndex(in_utc, tz=UTC).tz_convert(time_zone(zone)).tz_localize(None)
    ahead: Ints = (local.to_numpy() - in_utc).astype(np.int64)
    return ahead


def time_zone(zone: str) -> tzinfo:
    if re.fullmatch(r"[+-]\d\d:?\d\d", zone):  # as Arrow names a fixed offset
        return datetime.strptime(zone, "%z").tzinfo or UTC
    try:
        return ZoneInfo(zone)
    except (LookupError, ValueError, OSError):
        raise ReportgenError(f"a column of times has the unknown zone {quote(zone)}\n  Store them in UTC.") from None


def unusable(chunk: Chunk, name: str) -> ReportgenError:
    stored = str(chunk.columns[name].type)[:80]
    return ReportgenError(
        f"{chunk.place(0, name)}: column {quote(name)} holds values of type {stored}\n"
        "  Store one plain value in each cell: a number for a score, text or a number for a class."
        + (nested_hint(name) if pa.types.is_nested(chunk.columns[name].type) else "")
    )


def nested_hint(name: str) -> str:
    return f" A model takes vectors in `scores`, and a path such as {name}.0 or {name}.label takes one value of a cell."
