"""The quick CSV parser, which is Arrow's. It declines any block that it might read otherwise than the careful one."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from reportgen.data.chunk import Column, Kind
from reportgen.data.formats.text.csv_layout import CsvLayout
from reportgen.data.formats.text.file import count_byte, count_lines, line_start
from reportgen.data.parse.columns import blanks
from reportgen.data.parse.numbers import MISSING

_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_NULLS = ["NaN", *MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)]


def parse(
    data: bytes | bytearray, layout: CsvLayout, kinds: dict[str, Kind], decimal: str | None, missing: Sequence[str] = ()
) -> dict[str, Column] | None:
    """The wanted columns, or None to decline. Numbers come as floats if all are plain, and otherwise as text."""
    has_quotes = layout.quote is not None and layout.quote.encode() in data
    if has_quotes and _has_irregular_quotes(data, layout):
        return None
    table = None
    dots_may_group = not decimal and layout.delimiter == ";" and b"." in data
    if not dots_may_group:
        table = _read(data, layout, _column_types(layout, kinds, pa.float64()), decimal, missing)
    if table is None or any(_has_nan(column) for column in table.columns):
        table = _read(data, layout, _column_types(layout, kinds, pa.string()), decimal, missing)
    if table is None:
        return None
    if has_quotes and len(table) != count_lines(data):  # quotes may have swallowed some
        return None
    if not all(blanks(table[str(position)]).all() for position in _padding(layout)):
        return None
    columns = {name: table[str(position)] for name, position in layout.positions.items()}
    return None if _has_blank_row(columns) else columns


def _has_irregular_quotes(data: bytes | bytearray, layout: CsvLayout) -> bool:
    """One without a partner, one after a space, which Arrow takes for text, or one left open at the end."""
    mark = str(layout.quote).encode()
    if count_byte(data, mark) % 2 == 1:
        return True
    spaced = b" " + mark
    if spaced in data:
        cell_starts = (layout.delimiter.encode(), b"\n", b"\r", b" ")
        if data.startswith(spaced) or any(before + spaced in data for before in cell_starts):
            return True
    return data.count(mark, line_start(data, len(data) - 1)) % 2 == 1


def _has_nan(column: Column) -> bool:
    """The spellings of a missing value became nulls, so a NaN was other text, such as `nan(1)`."""
    return bool(column.type == pa.float64() and pc.any(pc.is_nan(column)).as_py())


def _padding(layout: CsvLayout) -> range:
    """The positions that must be empty, where the rows are wider than the header."""
    return range(layout.named_width, layout.first_width) if layout.first_width > layout.header_width else range(0)


def _column_types(layout: CsvLayout, kinds: dict[str, Kind], number_type: Any) -> dict[str, Any]:
    """The columns to read, named by their positions."""
    type_of = {"number": number_type, "category": _CODED_TEXT, "text": pa.string(), "nested": pa.string()}
    types = {str(position): _CODED_TEXT for position in _padding(layout)}
    for name, position in layout.positions.items():
        wanted = type_of[kinds.get(name, "text")]
        if types.setdefault(str(position), wanted) != wanted:  # one column is wanted in two ways
            types[str(position)] = pa.string()
    return types


def _read(
    data: bytes | bytearray, layout: CsvLayout, types: dict[str, Any], decimal: str | None, missing: Sequence[str]
) -> Any | None:
    """None if a row has another width than the first, or a cell is not of its column's type."""
    width = max(layout.first_width, layout.named_width)
    names = [str(position) for position in range(width)]
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)),
            arrow_csv.ReadOptions(column_names=names, block_size=max(2**20, width * 4096)),
            arrow_csv.ParseOptions(delimiter=layout.delimiter, quote_char=layout.quote or False),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[*_NULLS, *missing],
                decimal_point=decimal or ".",
            ),
        )
    except pa.ArrowInvalid:
        return None


def _has_blank_row(columns: dict[str, Column]) -> bool:
    """Whether a row is blank in all the columns read. Only the other columns can tell if it is an empty row."""
    if any(column.type == pa.float64() and not column.null_count for column in columns.values()):
        return False  # the usual case, and known without a look at the values
    blank = None
    for column in columns.values():
        blank = blanks(column) if blank is None else blank & blanks(column)
        if not blank.any():
            return False
    return True
