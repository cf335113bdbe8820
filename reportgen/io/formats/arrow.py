"""Typed columns: Parquet, Arrow's file (Feather) and stream formats, and the DataFrames of the Python API."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import ReportgenError
from reportgen.io.chunk import Chunk, Column, MemoryPart, Part, Request, from_values, narrow_floats
from reportgen.io.columns import from_array, in_plain_layout, plain_type, single_array
from reportgen.io.files import File, damaged
from reportgen.io.headers import match_columns

BYTES_PER_VALUE = 8
_ENOUGH_BYTES = 2**26
_FILE_START = b"ARROW1"
_STREAM_END = b"\xff\xff\xff\xff\x00\x00\x00\x00"
_NARROW_FLOATS = (np.float32, np.float16)


@contextmanager
def random_access(file: File) -> Iterator[Any]:
    with file.open() as stream:
        if file.compression:
            yield pa.BufferReader(stream.read())
        elif file.remote:
            yield stream
        else:
            with pa.OSFile(file.location) as native:  # Arrow reads its own kind of file without the interpreter lock
                yield native


def numbered_chunk(columns: dict[str, Column], name: str, rows_before: int) -> Chunk:
    """A chunk of an input that has no lines, so that a row's place is its number."""
    return Chunk(columns, lambda row, _column: f"{name} row {rows_before + row + 1}")


@dataclass(frozen=True)
class ColumnarPart(Part):
    """What Parquet and Feather share: typed columns, read in batches."""

    file: File
    request: Request
    fields: dict[str, Any]  # the wanted names, and the stored field of each
    rows_before: int

    def batches(self, stream: Any, names: list[str]) -> Iterator[Any]:
        """Arrow tables or record batches that have these columns."""
        raise NotImplementedError

    def float_types(self) -> dict[str, str]:
        return narrow_floats({name: plain_type(field.type) for name, field in self.fields.items()})

    def chunks(self) -> Iterator[Chunk]:
        rows_before = self.rows_before
        with random_access(self.file) as stream:
            for batch in self.batches(stream, list(dict.fromkeys(field.name for field in self.fields.values()))):
                columns = {name: in_plain_layout(batch[field.name]) for name, field in self.fields.items()}
                yield numbered_chunk(columns, self.file.name, rows_before)
                rows_before += len(batch)


def _wanted_fields(schema: Any, request: Request, file: File) -> dict[str, Any]:
    return {name: schema.field(at) for name, at in match_columns(schema.names, request.columns, file.name).items()}


def open_parquet(file: File, settings: DataFile, request: Request) -> Part:
    import pyarrow.parquet as pq

    with random_access(file) as stream:
        stored = pq.ParquetFile(stream)
        groups = [stored.metadata.row_group(number) for number in range(stored.num_row_groups)]
        fields = _wanted_fields(stored.schema_arrow, request, file)
        nested = tuple(f"{field.name}." for field in fields.values() if field.type.num_fields)
        leaves = [at for at in range(len(stored.schema)) if stored.schema.column(at).path.startswith(nested)]
    # How many values a row holds in its lists and mappings, in the row group with the most.
    cells = max((sum(one.column(at).num_values for at in leaves) // max(one.num_rows, 1) for one in groups), default=0)
    if cells * BYTES_PER_VALUE > limits.ROW_BYTES:  # a small file can unpack to any size
        raise ReportgenError(
            f"{file.name}: a row holds {cells:,} values in its lists, which is above the limit of"
            f" {limits.ROW_BYTES >> 20} MiB for a row\n  Save one row for each case."
        )
    request = replace(request, vector_cells=max(request.vector_cells, cells))
    sizes = [group.num_rows for group in groups]
    starts = [0, *accumulate(sizes)]
    count = max(request.rows // max([*sizes, 1]), 1)
    runs = {starts[at]: range(len(sizes))[at : at + count] for at in range(0, len(sizes), count)}
    return ParquetPart(file, request, fields, 0, runs)


@dataclass(frozen=True)
class ParquetPart(ColumnarPart):
    runs: dict[int, range]  # of as many row groups as fit into one batch, by the number of rows before each

    def batches(self, stream: Any, names: list[str]) -> Iterator[Any]:
        import pyarrow.parquet as pq

        categories = [self.fields[name] for name, kind in self.request.columns.items() if kind == "category"]
        texts = [field.name for field in categories if field.type == pa.string()]
        stored = pq.ParquetFile(stream, read_dictionary=texts, pre_buffer=False, buffer_size=2**20)
        for groups in self.runs.values():
            yield from stored.iter_batches(self.request.rows, list(groups), names)

    def split(self) -> Sequence[Part]:
        return [replace(self, runs={before: groups}, rows_before=before) for before, groups in self.runs.items()]


def open_feather(file: File, settings: DataFile, request: Request, rows_before: int = 0) -> Part:
    with random_access(file) as stream:
        fields = _wanted_fields(_reader(stream).schema, request, file)
    return FeatherPart(file, request, fields, rows_before)


def _reader(stream: Any, options: Any = None) -> Any:
    """The reader of an Arrow file or stream. Both are often named .arrow, so the content tells them apart."""
    stream.seek(0)
    is_file = stream.read(len(_FILE_START)) == _FILE_START
    stream.seek(0)
    return pa.ipc.open_file(stream, options=options) if is_file else pa.ipc.open_stream(stream, options=options)


class FeatherPart(ColumnarPart):
    def batches(self, stream: Any, names: list[str]) -> Iterator[Any]:
        """Joins the small batches that writers often store, since each costs as much overhead as a large one."""
        positions = sorted(map(_reader(stream).schema.get_field_index, names))
        reader = _reader(stream, pa.ipc.IpcReadOptions(included_fields=positions))
        is_file = isinstance(reader, pa.ipc.RecordBatchFileReader)
        held: list[Any] = []
        rows = size = 0
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            for start in range(0, len(batch), self.request.rows):
                piece = batch.slice(start, self.request.rows)
                if held and (rows + len(piece) > self.request.rows or size >= _ENOUGH_BYTES):
                    yield pa.Table.from_batches(held)
                    held, rows, size = [], 0, 0
                held.append(piece)
                rows, size = rows + len(piece), size + piece.nbytes
        if not is_file:  # Arrow stops without a word where a stream is cut between batches, or a second one follows
            stream.seek(stream.tell() - len(_STREAM_END))
            if stream.read(len(_STREAM_END) + 1) != _STREAM_END:
                raise damaged(self.file.name, "it does not end with the marker that closes its Arrow stream")
        if held:
            yield pa.Table.from_batches(held)


def rereadable(name: str, frame: Any) -> Any:
    """The frame in a form that can be read twice, which a stream cannot: a pandas DataFrame or an Arrow table."""
    if _is_pandas(frame):
        named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        return frame.reset_index(named_levels) if named_levels else frame
    try:
        if isinstance(frame, Mapping):
            if any(isinstance(values, Mapping | set) for values in frame.values()):  # its keys would pass for values
                raise TypeError('each column must be a list or an array, as `to_dict("list")` gives')
            return pa.table({str(column): column_of(values) for column, values in frame.items()})
        if hasattr(frame, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise ReportgenError(f"{name}: cannot be read as a table: {error}") from None
    raise ReportgenError(f"{name}: expected a DataFrame or an Arrow table, not a {type(frame).__name__}")


def open_frame(name: str, frame: Any, request: Request) -> Part:
    positions = match_columns(_column_names(frame), request.columns, name)
    try:
        columns = {wanted: _column(frame, at) for wanted, at in positions.items()}
    except UnicodeError as error:
        raise ReportgenError(f"{name}: cannot be read as a table: {error}\n  Remove the broken character.") from None
    chunks = []
    for start in range(0, len(frame), request.rows):
        pieces = {wanted: column.slice(start, request.rows) for wanted, column in columns.items()}
        chunks.append(numbered_chunk(pieces, name, start))
    return MemoryPart(chunks)


def _column_names(frame: Any) -> list[str]:
    return [str(name) for name in (frame.columns if _is_pandas(frame) else frame.column_names)]


def _is_pandas(frame: Any) -> bool:
    """Whether this is a pandas DataFrame. It avoids the slow import, which whoever made one has done."""
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def _column(frame: Any, at: int) -> Column:
    if not _is_pandas(frame):
        return in_plain_layout(frame.column(at))
    series = frame.iloc[:, at]
    if series.dtype.name.startswith("Sparse"):
        series = series.sparse.to_dense()
    values = getattr(series.dtype, "categories", series)
    if values.dtype.name.startswith(("period", "interval", "timedelta")):  # Arrow would show how they are stored
        series = series.astype(object).map(str, na_action="ignore").astype(object)
    if series.dtype == object:
        return in_plain_layout(_from_objects(series.where(series.notna(), None)))
    return in_plain_layout(from_values(series))


def _from_objects(values: Any) -> Column:
    """A column of Python values, in which a float32 that Arrow would widen is the decimal that it prints as."""
    column = from_values(values)
    may_be_widened = "double" in str(column.type) or column.type == pa.string()
    if may_be_widened and _holds_narrow_floats(values):
        return from_values([_as_printed(value) for value in values])
    return column


def _holds_narrow_floats(cells: Collection[Any]) -> bool:
    kinds = set(map(type, cells))
    if kinds.isdisjoint((list, tuple, dict, np.ndarray)):
        return not kinds.isdisjoint(_NARROW_FLOATS)
    for cell in cells:
        if isinstance(cell, np.ndarray | np.generic) and cell.dtype.type in _NARROW_FLOATS:
            return True
        inside = cell.values() if isinstance(cell, dict) else cell
        if isinstance(cell, list | tuple | dict) and _holds_narrow_floats(inside):
            return True
    return False


def _as_printed(cell: Any) -> Any:
    """The cell with each narrow float replaced by the decimal that it prints as."""
    if isinstance(cell, np.ndarray | np.generic) and cell.dtype.type in _NARROW_FLOATS:
        return cell.astype(str).astype(np.float64).tolist()
    if isinstance(cell, dict):
        return {key: _as_printed(value) for key, value in cell.items()}
    return [_as_printed(item) for item in cell] if isinstance(cell, list | tuple) else cell


def column_of(values: Any) -> Column:
    """A list, a series or any library's array as a column. A table becomes a column of mappings."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return in_plain_layout(values)
    if isinstance(values, list | tuple):
        return _from_objects(values)
    if (pandas := sys.modules.get("pandas")) and isinstance(values, pandas.api.extensions.ExtensionArray):
        return column_of(pandas.Series(values))  # NumPy would round long ids to floats if one is missing
    if hasattr(values, "toarray"):  # a sparse matrix, as scikit-learn gives for tags
        return from_array(values.toarray())
    if hasattr(values, "columns"):
        frame = values if _is_pandas(values) else pa.table(values)
        names = _column_names(frame)
        if len(names) == 1:
            return _column(frame, 0)
        if names != [str(position) for position in range(len(names))]:  # else pandas made them up
            return pa.StructArray.from_arrays([single_array(_column(frame, at)) for at in range(len(names))], names)
    elif hasattr(values, "to_frame"):
        return column_of(values.to_frame())
    array = np.asanyarray(values)
    if np.ma.isMaskedArray(array) and array.dtype.type in _NARROW_FLOATS:  # which `tolist` would widen
        return from_array(np.ma.filled(array, np.nan))
    if np.ma.isMaskedArray(array) or array.dtype == object:
        return _from_objects(array.tolist())
    return from_array(array)
