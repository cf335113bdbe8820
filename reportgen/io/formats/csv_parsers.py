"""The two CSV parsers.

Python's defines what a file means, takes any block, and names the line of a fault. Arrow's is faster, and declines any
block that it might read differently.

Between two quotes a line break is part of a cell, so two stray quotes could swallow rows. Both parsers guard against
that.
"""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, quote
from reportgen.io.chunk import Column, Kind, ambiguous_empty_row
from reportgen.io.columns import blanks
from reportgen.io.formats.text import TextBlock, count_byte, count_lines, line_start
from reportgen.io.numbers import MISSING

_SPACE, _TAB, _FEED, _RETURN = b" \t\n\r"
_NO_CELL_LIMIT = 2**31 - 1
_UNQUOTED = "If quotes are plain text in this file, set the dataset's `quote: none`."
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_NULLS = ["NaN", *MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)]


@dataclass(frozen=True)
class CsvLayout:
    """How the rows of a CSV file are cut into cells, and which cells are wanted."""

    delimiter: str
    quote: str | None  # None if quotes are plain text
    positions: dict[str, int]  # of the wanted columns
    header_width: int
    named_width: int  # without the unnamed cells that end the header
    first_width: int  # of the first row of data
    empty_rows_ambiguous: bool = False  # whether a row of nothing but delimiters could be a case
    blanks: bool = False  # whether the file has runs of blanks where the parsers get a tab


def parse_with_arrow(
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
    """Whether a quote has no partner, follows a space (Arrow takes it for text) or is left open."""
    quote_char = str(layout.quote).encode()
    if count_byte(data, quote_char) % 2 == 1:
        return True
    spaced = b" " + quote_char
    if spaced in data:
        cell_starts = (layout.delimiter.encode(), b"\n", b"\r", b" ")
        if data.startswith(spaced) or any(before + spaced in data for before in cell_starts):
            return True
    return data.count(quote_char, line_start(data, len(data) - 1)) % 2 == 1


def _read(
    data: bytes | bytearray, layout: CsvLayout, types: dict[str, Any], decimal: str | None, missing: Sequence[str]
) -> Any | None:
    """The block as a table, or None if a row has another width than the first or a cell is not of its type."""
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


def _column_types(layout: CsvLayout, kinds: dict[str, Kind], number_type: Any) -> dict[str, Any]:
    """The columns to read, named by their positions."""
    type_of = {"number": number_type, "category": _CODED_TEXT, "text": pa.string(), "nested": pa.string()}
    types = {str(position): _CODED_TEXT for position in _padding(layout)}
    for name, position in layout.positions.items():
        wanted = type_of[kinds.get(name, "text")]
        if types.setdefault(str(position), wanted) != wanted:  # one column is wanted in two ways
            types[str(position)] = pa.string()
    return types


def _padding(layout: CsvLayout) -> range:
    """The positions that must be empty, where the rows are wider than the header."""
    return range(layout.named_width, layout.first_width) if layout.first_width > layout.header_width else range(0)


def _has_nan(column: Column) -> bool:
    """Whether Arrow parsed text such as `nan(1)` as NaN. The spellings of a missing value became nulls."""
    return bool(column.type == pa.float64() and pc.any(pc.is_nan(column)).as_py())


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


def parse_with_python(block: TextBlock, layout: CsvLayout, may_span_lines: Callable[[], bool]) -> dict[str, Column]:
    """The wanted columns, as text. `may_span_lines` tells whether the file is known to have cells of several lines."""
    cells: dict[int, list[str]] = {position: [] for position in layout.positions.values()}
    for _, row in numbered_rows(block, layout, may_span_lines):
        for position, column in cells.items():
            column.append(row[position])
    return {name: pa.array(cells[position], pa.string()) for name, position in layout.positions.items()}


def numbered_rows(
    block: TextBlock, layout: CsvLayout, may_span_lines: Callable[[], bool]
) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, each after the number of lines above it in the block."""
    # With a line after the last, a quote that is still open at the end makes a row of several lines too.
    lines = [*split_lines(block.decoded()), "\n"]
    reader = row_reader(lines, layout.delimiter, layout.quote)
    lines_before = 0
    for row in reader:
        if reader.line_num > lines_before + 1:
            own_lines = lines[lines_before : reader.line_num]
            if _may_be_several_rows(own_lines, layout) and not may_span_lines():
                raise _ambiguous_quote(block.where(lines_before), layout)
            _check_quotes(own_lines, layout, partial(block.where, lines_before))
        if not is_empty(row):
            if len(row) != layout.header_width and not _only_padding_differs(row, layout):
                raise _ragged(row, lines[lines_before], layout, block.where(lines_before))
            yield lines_before, row
        elif layout.empty_rows_ambiguous and len(row) == layout.header_width:
            raise ambiguous_empty_row(block.where(lines_before))
        lines_before = reader.line_num


def _may_be_several_rows(lines: list[str], layout: CsvLayout) -> bool:
    return len([line for line in lines if line.strip()]) > 1 and are_whole_rows(lines, layout)


def _ambiguous_quote(where: str, layout: CsvLayout) -> ReportgenError:
    return ReportgenError(
        f"{where}: a quote here would make one cell of several lines that each look like a row\n"
        f"  If quotes are plain text in this file, set the dataset's `quote: none`. If they enclose cells, set"
        f" `quote: {quote(str(layout.quote))}`."
    )


def _check_quotes(lines: list[str], layout: CsvLayout, where: Callable[[], str]) -> None:
    """Refuses loose quoting across lines, where it may swallow rows. Within a line it does no harm."""
    try:
        next(row_reader(lines, layout.delimiter, layout.quote, strict=True))
    except csv.Error as error:
        quote_char = layout.quote
        raise ReportgenError(
            f"{where()}: a quote is not closed where it should be ({error})\n"
            f"  The file may be truncated. Inside a quoted cell, write {quote_char} as {quote_char}{quote_char}."
            f" {_UNQUOTED}"
        ) from None


def _only_padding_differs(row: list[str], layout: CsvLayout) -> bool:
    """Whether a row that is not as wide as the header only has more or fewer empty cells at its end."""
    if len(row) < layout.header_width:
        return len(row) >= layout.named_width
    if not is_empty(row[layout.named_width :]):
        return False
    if len(row) == layout.first_width:
        return True
    # A stray delimiter in a row whose last cell is empty also looks like padding, but it shifts the columns.
    last = layout.named_width - 1
    return last in layout.positions.values() and bool(row[last].strip())


def _ragged(row: list[str], line: str, layout: CsvLayout, where: str) -> ReportgenError:
    if line.count(layout.delimiter) + 1 == layout.header_width:
        fix = f"Quotes join some of its cells. {_UNQUOTED}"
    elif len(row) > layout.header_width:
        fix = f"Put quotes around a value that holds {quote(layout.delimiter)}, such as a decimal comma."
    else:
        fix = "Complete or remove the row; a truncated file or a footnote ends this way."
    return ReportgenError(
        f"{where}: the row has {counted(len(row), 'cell')} and the header {layout.header_width}:"
        f" {quote(layout.delimiter.join(row))}\n  {fix}"
    )


def split_lines(text: str) -> list[str]:
    """The lines with their ends. `str.splitlines` would also cut at characters that a cell may hold."""
    return list(io.StringIO(text, newline=""))


def row_reader(lines: Iterable[str], delimiter: str, quote: str | None, *, strict: bool = False) -> Any:
    csv.field_size_limit(_NO_CELL_LIMIT)  # rows are held to our own limit, with our own message
    if quote is None:
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quoting=csv.QUOTE_NONE, quotechar=None)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, quotechar=quote, strict=strict)


def is_empty(row: list[str]) -> bool:
    return not "".join(row).strip()


def with_delimiters(block: TextBlock, quote: str | None, *, blanks: bool) -> TextBlock:
    """The block with one character between cells, as the parsers need it."""
    return replace(block, data=_with_tabs(block.data, quote)) if blanks else block


def _with_tabs(data: bytes | bytearray, quote: str | None) -> bytes:
    """Turns each run of blanks between cells into one tab, for `delimiter: space`.

    Blanks at the ends of a line go, and those inside quotes stay. The lines stay the same lines.
    """
    data = data.removeprefix(codecs.BOM_UTF8)
    has_quotes = quote is not None and quote.encode() in data
    quote_char = str(quote).encode()
    if has_quotes:
        data = data.replace(b"\\" + quote_char, quote_char + quote_char)  # as R's write.table escapes a quote
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    blank = (codes == _SPACE) | (codes == _TAB)
    if has_quotes:
        blank &= ~np.logical_xor.accumulate(codes == ord(quote_char))
    last_of_run = ~(blank & np.roll(blank, -1))
    codes, blank = codes[last_of_run], blank[last_of_run]
    codes[blank] = _TAB
    ends_line = (codes == _FEED) | (codes == _RETURN)
    outer = blank & (np.roll(ends_line, 1) | np.roll(ends_line, -1))
    return bytes(codes[~outer][1:-1].data)


def last_row_end(data: bytearray, line_end: int, layout: CsvLayout) -> int:
    """Steps back from `line_end` for as long as it lies inside a quoted cell."""
    if not layout.quote or layout.quote.encode() not in data:
        return line_end
    quote_char, end = layout.quote.encode(), line_end
    if layout.blanks:
        data = data.replace(b"\\" + quote_char, quote_char + quote_char)  # as R's write.table escapes a quote
    quotes_above = count_byte(memoryview(data)[:end], quote_char)
    if quotes_above % 2 == 0:
        return end
    unpaired = data.replace(quote_char + quote_char, b"  ")  # a doubled quote is text
    while quotes_above % 2:
        last_quote = unpaired.rfind(quote_char, 0, end)
        start = line_start(data, last_quote)
        before = unpaired[start:last_quote].rstrip(b" ")
        after_blanks = layout.blanks and len(before) < last_quote - start
        if before and not after_blanks and not before.endswith(layout.delimiter.encode()):
            break  # it opens no cell, so the odd one is text inside a cell, as in 5" disk
        quotes_above -= data.count(quote_char, start, end)
        end = start
    return end


def are_whole_rows(lines: Iterable[str], layout: CsvLayout) -> bool:
    """Whether each line has the cells of a row, if no quote reaches past the end of its line."""
    for line in lines:
        unquoted = line.split() if layout.blanks else line.split(layout.delimiter)
        if not _fits(unquoted, layout) and not _fits(_cells_alone(line, layout), layout):
            return False
    return True


def _fits(row: list[str], layout: CsvLayout) -> bool:
    is_padded = len(row) >= layout.named_width and is_empty(row[layout.named_width :])
    return len(row) == layout.header_width or is_padded or is_empty(row)


def _cells_alone(line: str, layout: CsvLayout) -> list[str]:
    if layout.blanks:  # under a quote that was open in a line above, its blanks were taken for text
        line = _with_tabs(line.encode(), layout.quote).decode()
    return next(row_reader([line], layout.delimiter, layout.quote), [])
