"""Arrow's several layouts of the same values, brought into the usual one."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from reportgen.io.chunk import Column
from reportgen.io.columns import as_numpy
from reportgen.stats.arrays import Ints

# Arrow has several layouts for the same values. Readers hand on the usual one, which all its functions take.


def plain_type(stored: Any) -> Any:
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
    return _plain_container(stored)


def _plain_container(stored: Any) -> Any:
    if isinstance(stored, pa.BaseExtensionType):
        storage = plain_type(stored.storage_type)
        return stored if storage == stored.storage_type else storage
    if pa.types.is_map(stored):
        return pa.map_(plain_type(stored.key_type), plain_type(stored.item_type))
    if pa.types.is_struct(stored):
        return pa.struct([field.with_type(plain_type(field.type)) for field in stored])
    if pa.types.is_list(stored) or pa.types.is_large_list(stored) or pa.types.is_fixed_size_list(stored):
        items = plain_type(stored.value_type)
        return stored if items == stored.value_type else pa.large_list(items)
    return stored


def from_array(values: NDArray[Any]) -> Column:
    """Of a numpy array. Two dimensions make a column of vectors, and named fields one of mappings."""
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


def plain(column: Column) -> Column:
    wanted = plain_type(column.type)
    if column.type == wanted:
        return column
    if isinstance(column, pa.ChunkedArray):
        return pa.chunked_array([plain(piece) for piece in column.chunks], wanted)
    if isinstance(column, pa.ExtensionArray):
        return plain(column.storage)
    if pa.types.is_run_end_encoded(column.type):
        rows = np.arange(column.offset, column.offset + len(column))
        return plain(column.values).take(np.searchsorted(column.run_ends.to_numpy(), rows, side="right"))
    if pa.types.is_dictionary(column.type):
        values = plain(column.dictionary)
        if pa.types.is_dictionary(wanted):
            return pa.DictionaryArray.from_arrays(column.indices, values)
        return values.take(column.indices)
    return column.cast(wanted)


# Arrow's several kinds of list, taken apart without a loop over rows.


class ListItems(NamedTuple):
    values: Column  # of all rows, end to end
    lengths: Ints  # for each row; 0 for a null

    def rows(self) -> Ints:
        """For each value, its row."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def positions(self) -> Ints:
        """For each value, its position in its row."""
        positions: Ints = np.arange(len(self.values)) - np.repeat(np.cumsum(self.lengths) - self.lengths, self.lengths)
        return positions

    def at(self, position: int) -> Column:
        """Each row's item at this position, or null."""
        starts = np.cumsum(self.lengths) - self.lengths
        return self.values.take(pa.array(starts + position, mask=self.lengths <= position))


def whole(column: Column) -> Column:
    """One array, without the wrapping of a tensor type."""
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def items(column: Column) -> ListItems:
    """Of a list. Those of a map are structs of a key and a value."""
    if pa.types.is_map(column.type):
        column = column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field])))
    lengths = as_numpy(pc.list_value_length(column).cast(pa.int64()), np.int64, 0)
    return ListItems(column.flatten(), lengths)


def fields(column: Column) -> dict[str, Column]:
    """Of a struct. Where it is null, so are they."""
    return {field.name: child for field, child in zip(column.type, column.flatten(), strict=True)}
