"""DataFrames from the Python API: pandas, and anything with the Arrow stream interface."""

import sys
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen.config.schema import DataFile
from reportgen.data.chunk import Chunk, Column, MemoryPart, Request, from_values
from reportgen.data.formats.arrow_types import from_array, plain
from reportgen.data.formats.columnar import row_place
from reportgen.data.parse.header import match_columns
from reportgen.data.parse.lists import whole
from reportgen.errors import ReportgenError

_NARROW_FLOATS = (np.float32, np.float16)


def _is_pandas(frame: Any) -> bool:
    """Without importing pandas, which is slow: whoever made a DataFrame has imported it."""
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def rereadable(name: str, frame: Any) -> Any:
    """Something that can be read twice, which a stream cannot."""
    if _is_pandas(frame):
        named_levels = [level for level in frame.index.names if level is not None and level not in frame.columns]
        return frame.reset_index(named_levels) if named_levels else frame
    try:
        if isinstance(frame, Mapping):
            return pa.table({str(column): _from_sequence(values) for column, values in frame.items()})
        if hasattr(frame, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise ReportgenError(f"{name}: cannot be read as a table: {error}") from None
    raise ReportgenError(f"{name}: expected a DataFrame or an Arrow table, not a {type(frame).__name__}")


def _from_sequence(values: Any) -> Column:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if getattr(values, "ndim", 1) > 1 or hasattr(values, "to_frame"):
        return column_of(values)
    return _from_objects(values)


def _from_objects(values: Any) -> Column:
    """Among values of other types Arrow would widen a float32, which must still meet the threshold it prints as."""
    column = from_values(values)
    has_own_type = getattr(values, "dtype", object) != np.dtype(object)
    may_be_widened = "double" in str(column.type) or column.type == pa.string()
    if not has_own_type and may_be_widened and _holds_narrow_floats(values):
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
    """With each narrow float replaced by the decimal that it prints as."""
    if isinstance(cell, np.ndarray | np.generic) and cell.dtype.type in _NARROW_FLOATS:
        return cell.astype(str).astype(np.float64).tolist()
    if isinstance(cell, dict):
        return {key: _as_printed(value) for key, value in cell.items()}
    return [_as_printed(item) for item in cell] if isinstance(cell, list | tuple) else cell


def column_of(values: Any) -> Column:
    """Of a list, a series, or an array of any library. A table makes a column of mappings by its columns' names."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return plain(values)
    if isinstance(values, list | tuple):
        return _from_objects(values)
    if hasattr(values, "toarray"):  # a sparse matrix, as scikit-learn gives for tags
        return from_array(values.toarray())
    if hasattr(values, "columns"):
        frame = values if _is_pandas(values) else pa.table(values)
        names = _column_names(frame)
        if len(names) == 1:
            return plain(_column(frame, 0))
        if names != [str(position) for position in range(len(names))]:  # else pandas made them up
            return pa.StructArray.from_arrays([whole(plain(_column(frame, at))) for at in range(len(names))], names)
    elif hasattr(values, "to_frame"):
        return column_of(values.to_frame())
    array = np.asanyarray(values)
    if np.ma.isMaskedArray(array) and array.dtype.type in _NARROW_FLOATS:  # which `tolist` would widen
        return from_array(np.ma.filled(array, np.nan))
    if np.ma.isMaskedArray(array) or array.dtype == object:
        return _from_objects(array.tolist())
    return from_array(array)


def _column_names(frame: Any) -> list[str]:
    return [str(name) for name in (frame.columns if _is_pandas(frame) else frame.column_names)]


def _column(frame: Any, at: int) -> Column:
    if not _is_pandas(frame):
        return frame.column(at)
    series = frame.iloc[:, at]
    if series.dtype.name.startswith("Sparse"):
        series = series.sparse.to_dense()
    values = getattr(series.dtype, "categories", series)
    if values.dtype.name.startswith(("period", "interval", "timedelta")):  # Arrow would show how they are stored
        series = series.astype(object).map(str, na_action="ignore").astype(object)
    if series.dtype == object:
        series = series.where(series.notna(), None)
    return _from_objects(series)


def open_frame(name: str, frame: Any, settings: DataFile, request: Request) -> MemoryPart:
    names = _column_names(frame)
    positions = match_columns(names, request.columns, name)
    try:
        columns = {wanted: plain(_column(frame, at)) for wanted, at in positions.items()}
    except UnicodeError as error:
        raise ReportgenError(f"{name}: cannot be read as a table: {error}\n  Remove the broken character.") from None
    chunks = []
    for start in range(0, len(frame), request.rows):
        pieces = {wanted: column.slice(start, request.rows) for wanted, column in columns.items()}
        chunks.append(Chunk(pieces, partial(row_place, name, start), settings.decimal))
    return MemoryPart(chunks)
