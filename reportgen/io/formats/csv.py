"""CSV and other delimited text: finding the delimiter and the header, and parsing block by block.

Python's parser defines what a file means, takes any block, and names the line of a fault. Arrow's is faster, and
declines any block that it might read differently. Between two quotes a line break is part of a cell, so two stray
quotes could swallow rows. Both parsers guard against that.
"""

import codecs
import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, normalize, quote
from reportgen.io import headers
from reportgen.io.chunk import Chunk, Column, Request, ambiguous_empty_row
from reportgen.io.columns import blanks, in_arrow_memory
from reportgen.io.files import File
from reportgen.io.formats.text import TAIL_BYTES, TextBlock, TextInput, TextPart, count_lines, line_start
from reportgen.io.headers import is_empty
from reportgen.io.numbers import MISSING, decimal_separator

_Row = list[str]

_ROW_NAMES = "row.names"  # what R calls the column when it reads it as one
_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t", "space": "\t"}
_COLUMNS_SAMPLED = 20
_BYTES_ABOVE_TOTALS = 2**24
_SPACE, _TAB, _FEED, _RETURN = b" \t\n\r"
_UNQUOTED = "If quotes are plain text in this file, set the dataset's `quote: none`."
_CODED_TEXT = pa.dictionary(pa.int32(), pa.string())
_NULLS = ["NaN", *MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)]


class ShortHeader(ReportgenError):
    first_name: str


class Dialect(NamedTuple):
    """How lines are cut into cells."""

    delimiter: str
    quote: str  # empty if quotes are plain text
    blanks: bool  # whether the file has runs of blanks where the parsers get a tab

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        csv.field_size_limit(2**31 - 1)  # rows are held to our own limit, with our own message
        quotechar = self.quote or None
        return csv.reader(lines, delimiter=self.delimiter, quotechar=quotechar, skipinitialspace=True, strict=strict)

    def delimited(self, data: bytes | bytearray) -> bytes | bytearray:
        """The text with one character between cells: with `blanks`, each run of them becomes one tab.

        Blanks at the ends of a line go, and those inside quotes stay. The lines stay the same lines.
        """
        if not self.blanks:
            return data
        codes = np.frombuffer(b"\n" + self.with_doubled_quotes(data.removeprefix(codecs.BOM_UTF8)) + b"\n", np.uint8)
        blank = (codes == _SPACE) | (codes == _TAB)
        if self.has_quotes(data):
            blank &= ~np.logical_xor.accumulate(codes == ord(self.quote))
        last_of_run = ~(blank & np.roll(blank, -1))
        codes, blank = codes[last_of_run], blank[last_of_run]
        codes[blank] = _TAB
        ends_line = (codes == _FEED) | (codes == _RETURN)
        outer = blank & (np.roll(ends_line, 1) | np.roll(ends_line, -1))
        return bytes(codes[~outer][1:-1].data)

    def has_quotes(self, data: bytes | bytearray) -> bool:
        return bool(self.quote) and self.quote.encode() in data

    def has_irregular_quotes(self, data: bytes | bytearray) -> bool:
        """Whether a quote has no partner, follows a space (Arrow takes it for text) or is left open."""
        mark = self.quote.encode()
        if data.count(mark) % 2 or data.count(mark, line_start(data, len(data) - 1)) % 2:
            return True
        spaced, cell_starts = b" " + mark, (self.delimiter.encode(), b"\n", b"\r", b" ")
        return spaced in data and (data.startswith(spaced) or any(before + spaced in data for before in cell_starts))

    def with_doubled_quotes(self, data: bytes | bytearray) -> bytes | bytearray:
        """Among blanks, R's write.table escapes a quote with a backslash, where CSV doubles it."""
        mark = self.quote.encode()
        return data.replace(b"\\" + mark, mark + mark) if self.blanks and mark else data

    def lines(self, block: TextBlock) -> list[str]:
        """The lines with their ends. `str.splitlines` would also cut at characters that a cell may hold."""
        return list(io.StringIO(block._replace(data=self.delimited(block.data)).decoded(), newline=""))

    def filled_rows(self, data: bytes | bytearray) -> Iterator[_Row]:
        """The rows that are not empty, without any check."""
        lines = io.StringIO(self.delimited(data).decode(errors="replace"), newline="")
        return (row for row in self.reader(lines) if not is_empty(row))


def open_delimited(file: File, settings: DataFile, request: Request) -> "DelimitedPart":
    text = TextInput(file, settings.encoding)
    head, mark = text.head(), "" if settings.quote == "none" else settings.quote or '"'
    possible = [",", ";", *(rarer for rarer in "\t|" if rarer.encode() in head.data), "space"]
    names = [settings.delimiter] if settings.delimiter else [name for name in possible if name != mark]
    tops = [_Top(head, Dialect(_DELIMITER_NAMES.get(name, name), mark, name == "space"), request) for name in names]
    header = settings.header or []
    if header:
        top, at = max(tops, key=lambda top: top.fit_for_width(len(header))), -1
        first, first_row = next(((index, row) for index, row in enumerate(top.rows) if not is_empty(row)), (0, []))
        positions = headers.columns_named(header, first_row, request.columns, top.where(first))
    else:
        top = _best_top(tops, request)
        at = top.header.rows_above
        if not request.columns and top.has_short_header_above(at):
            at -= 1
        header = top.column_names(at, settings, request)
        positions = headers.columns_in_header(top.rows[:at], header, top.rows[at + 1 :], request.columns, top.where(at))
    first_rows = top.rows_below(at)
    numeric = [position for name, position in positions.items() if request.columns.get(name, "number") == "number"]
    first_numbers = [row[place] for row in first_rows for place in numeric[:_COLUMNS_SAMPLED] if place < len(row)]
    data_start = sum(map(len, head.data.splitlines(keepends=True)[: top.lines_above[at + 1]]))
    return DelimitedPart(
        text=text,
        request=request,
        settings=settings,
        start=data_start,
        data_start=data_start,
        dialect=top.dialect,
        header=header,
        positions=positions,
        named_width=max((position + 1 for position, name in enumerate(header) if name.strip()), default=0),
        first_width=len(first_rows[0] if first_rows else header),
        decimal_seen=decimal_separator(first_numbers),
    )


class _Top:
    """The top of a file, cut into cells in one of the possible dialects."""

    def __init__(self, head: TextBlock, dialect: Dialect, request: Request) -> None:
        self.dialect, self._name, self._lines = dialect, head.text.file.name, dialect.lines(head)
        self.rows: list[_Row] = []
        self.lines_above = [0]  # for each row, and for the end. A row with quoted line breaks has several lines
        reader = dialect.reader(self._lines or ["\n"])
        for row in reader:
            self.rows.append(row)
            self.lines_above.append(reader.line_num)
        self.header = headers.find_header(self.rows, request.columns)

    def where(self, index: int) -> str:
        return f"{self._name}:{self.lines_above[index] + 1}"

    def rows_below(self, index: int) -> list[_Row]:
        return [row for row in self.rows[index + 1 :] if not is_empty(row)]

    def fit_for_width(self, width: int) -> tuple[int, bool, int]:
        """A sort key: how many rows have so many cells. In a tie, a comma is taken for a decimal separator."""
        fitting = sum(len(row) == width for row in self.rows)
        has_decimal_commas = self.dialect.delimiter != "," and not self.dialect.blanks
        return fitting, bool(fitting) and has_decimal_commas, 0 if fitting else max(map(len, self.rows))

    def has_short_header_above(self, at: int) -> bool:
        """Whether the row above is R's short header, which passes for a title if no names are sought."""
        if at == 0 or len(self.rows[at - 1]) < 2 or not all(cell.strip() for cell in self.rows[at - 1]):
            return False
        rows = self.rows_below(at - 1)[: limits.TITLE_ROWS]
        is_short = _is_short(self.rows[at - 1], rows)
        return is_short and any(headers.recurs(rows[0], position, rows[1:]) for position in range(len(rows[0])))

    def column_names(self, at: int, settings: DataFile, request: Request) -> _Row:
        """The header in row `at`, with a name for each cell of the rows below.

        R's row names get an empty cell in the header from write.csv, and none from write.table.
        """
        header, below = self.rows[at], self.rows_below(at)
        width = len(below[0]) if below else None
        if self.dialect.blanks and header[:1] == ["#"] and width == len(header) - 1:
            header = header[1:]  # numpy.savetxt writes its header as a comment
        has_row_names = self._has_row_names(at) if settings.row_names is None else settings.row_names
        if has_row_names and not (width == len(header) and not header[0]):
            header = ["", *header]
        is_asked_for = _ROW_NAMES in map(normalize, request.columns) and _ROW_NAMES not in map(normalize, header)
        return [_ROW_NAMES, *header[1:]] if is_asked_for and header and not header[0].strip() else header

    def _has_row_names(self, at: int) -> bool:
        """Whether the header is short, and quoted as R quotes it. Unquoted, it may lack its last name instead."""
        header, rows = self.rows[at], self.rows_below(at)
        if len(rows) > 1 and len(self._lines) >= 2 * limits.TITLE_ROWS:
            rows.pop()  # the top of the file may end inside it
        if not _is_short(header, rows):
            return False
        first = self.rows.index(rows[0], at + 1)
        names, first_line = self._lines[self.lines_above[at + 1] - 1].strip(), self._lines[self.lines_above[first]]
        is_quoted = names.startswith('"') and names.endswith('"') and first_line.startswith('"')
        # Between commas, two columns of digits side by side may be one of decimals.
        has_commas, columns = self.dialect.delimiter == ",", list(zip(*rows, strict=True))[1:]
        are_digits = [all(cell.strip().removeprefix("-").isdecimal() for cell in cells) for cells in columns]
        if is_quoted and not (has_commas and (True, True) in pairwise(are_digits)):
            return True
        refusal = ShortHeader(
            f"{self.where(first)}: the row has {counted(len(header) + 1, 'cell')} and the header {len(header)}, as do"
            " the rows below\n  If they start with row names, as R's write.table writes them, set the dataset's"
            " `row_names: true`. Otherwise "
            + ("put quotes around values that hold a comma." if has_commas else "complete the header.")
        )
        refusal.first_name = header[0]
        raise refusal


def _best_top(tops: list[_Top], request: Request) -> _Top:
    """The dialect in which some row fits best as the header. Blanks come last, since titles hold them too."""
    best = max([top for top in tops if not top.dialect.blanks] or tops, key=lambda top: top.header)
    spaced = tops[-1]
    named, named_with_blanks = best.header.columns_named, spaced.header.columns_named
    if any(len(row) > 1 for row in best.rows):  # then blanks must give all the columns
        wanted = {*map(normalize, request.columns)} - {headers.NO_SUCH_COLUMN}
        return spaced if named < named_with_blanks == len(wanted) else best
    return spaced if named < named_with_blanks or (not named and spaced.header.rows_as_wide) else best


def _is_short(header: _Row, rows: list[_Row]) -> bool:
    """Whether each row has a cell more than the header, which is not padding, and starts with a name of its own."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    return any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


@dataclass(frozen=True, kw_only=True)
class DelimitedPart(TextPart):
    settings: DataFile
    dialect: Dialect
    header: _Row
    positions: dict[str, int]  # of the wanted columns
    data_start: int  # the offset of the line under the header
    named_width: int  # of the header, without the unnamed cells that end it
    first_width: int  # of the first row of data
    decimal_seen: str | None  # the decimal separator that the top of the file shows

    def chunks(self) -> Iterator[Chunk]:
        dots_may_group = self.dialect.delimiter == ";"
        for block in self.blocks():
            if block.ends_file:
                self._refuse_totals(block)
            columns = self.parse_with_arrow(self.dialect.delimited(block.data)) or self._parse_with_python(block)
            yield Chunk(columns, self.places_in(block), decimal_seen=self.decimal_seen, dots_may_group=dots_may_group)

    def last_row_end(self, data: bytearray, line_end: int) -> int:
        """Steps back from `line_end` for as long as it lies inside a quoted cell."""
        mark, end, text = self.dialect.quote.encode(), line_end, self.dialect.with_doubled_quotes(data)
        quotes_above = text.count(mark, 0, end) if self.dialect.has_quotes(data) else 0
        if quotes_above % 2 == 0:
            return end
        unpaired = text.replace(mark + mark, b"  ")  # a doubled quote is text
        while quotes_above % 2:
            last_quote = unpaired.rfind(mark, 0, end)
            start = line_start(text, last_quote)
            before = unpaired[start:last_quote].rstrip(b" ")
            after_blanks = self.dialect.blanks and len(before) < last_quote - start
            if before and not after_blanks and not before.endswith(self.dialect.delimiter.encode()):
                break  # it opens no cell, so the odd one is text inside a cell, as in 5" disk
            quotes_above -= text.count(mark, start, end)
            end = start
        return end

    def _refuse_totals(self, block: TextBlock) -> None:
        tail_start = max(len(block.data) - TAIL_BYTES, 0)
        tail = block.data[tail_start:].rstrip(b"\r\n " + self.dialect.delimiter.encode())
        last_line = tail.splitlines()[-1] if tail else b""
        row = next(self.dialect.filled_rows(last_line), [])
        row += [""] * (self.named_width - len(row))  # the empty cells that were stripped with the tail
        row_start = block.offset + tail_start + len(tail) - len(last_line)
        if word := headers.totals_word(row, self._rows_above(row_start), self.request.classes):
            raise headers.totals_refusal(self.text.where(row_start), word)

    def _rows_above(self, offset: int) -> Iterator[_Row]:
        start = max(offset - _BYTES_ABOVE_TOTALS, self.data_start)
        data = self.text.block(start, offset - start).data
        if start > self.data_start:
            data = b"".join(data.splitlines(keepends=True)[1:])  # the first line may be cut short
        yield from self.dialect.filled_rows(data)

    def parse_with_arrow(self, data: bytes | bytearray) -> dict[str, Column] | None:
        """The wanted columns, or None to decline. Numbers come as floats if all are plain, and otherwise as text."""
        has_quotes = self.dialect.has_quotes(data)
        if has_quotes and self.dialect.has_irregular_quotes(data):
            return None
        decimal = self.settings.decimal or self.decimal_seen
        dots_may_group = not decimal and self.dialect.delimiter == ";" and b"." in data
        table = None if dots_may_group or self.request.as_written else self._table(data, pa.float64())
        if table is None:
            table = self._table(data, pa.string())
        if table is None or (has_quotes and len(table) != count_lines(data)):  # quotes may have swallowed some
            return None
        columns = {name: table[str(position)] for name, position in self.positions.items()}
        return None if _has_blank_row(list(columns.values())) else columns

    def _table(self, data: bytes | bytearray, number_type: Any) -> Any | None:
        """The wanted columns by position, or None if a row has another width or a cell is not of its type."""
        width = max(self.first_width, self.named_width)
        padding = [str(position) for position in range(self.named_width, width) if width > len(self.header)]
        types, of_kind = dict.fromkeys(padding, _CODED_TEXT), {"number": number_type, "category": _CODED_TEXT}
        for name, position in self.positions.items():
            wanted = of_kind.get(self.request.columns.get(name, "text"), pa.string())
            if types.setdefault(str(position), wanted) != wanted:  # one column is wanted in two ways
                types[str(position)] = pa.string()
        layout = arrow_csv.ReadOptions(column_names=list(map(str, range(width))), block_size=max(2**20, width * 4096))
        cells = arrow_csv.ParseOptions(delimiter=self.dialect.delimiter, quote_char=self.dialect.quote or False)
        values = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types))
        values.null_values = [*_NULLS, *self.settings.missing_values]
        values.decimal_point = self.settings.decimal or self.decimal_seen or "."
        try:
            table = arrow_csv.read_csv(pa.BufferReader(in_arrow_memory(data)), layout, cells, values)
        except pa.ArrowInvalid:
            return None
        # The spellings of a missing value became nulls, so a NaN comes from text such as `nan(1)`.
        has_nan = any(pc.any(pc.is_nan(column)).as_py() for column in table.columns if column.type == pa.float64())
        return None if has_nan or not all(blanks(table[name]).all() for name in padding) else table

    def _parse_with_python(self, block: TextBlock) -> dict[str, Column]:
        cells: dict[int, list[str]] = {position: [] for position in self.positions.values()}
        for _, row in self.rows(block):
            for position, column in cells.items():
                column.append(row[position])
        return {name: pa.array(cells[position], pa.string()) for name, position in self.positions.items()}

    def rows(self, block: TextBlock) -> Iterator[tuple[int, _Row]]:
        # With a line after the last, a quote that is still open at the end makes a row of several lines too.
        lines = [*self.dialect.lines(block), "\n"]
        reader, lines_before, width = self.dialect.reader(lines), 0, len(self.header)
        for row in reader:
            if reader.line_num > lines_before + 1:
                self._check_quotes(lines[lines_before : reader.line_num], block, lines_before)
            if not is_empty(row):
                if len(row) != width and not self._only_padding_differs(row):
                    raise self._ragged(row, lines[lines_before], block.where(lines_before))
                yield lines_before, row
            elif self.request.only_tag_lists and len(row) == width == len(self.request.columns):
                raise ambiguous_empty_row(block.where(lines_before))
            lines_before = reader.line_num

    def _check_quotes(self, lines: list[str], block: TextBlock, lines_before: int) -> None:
        """Checks a row of several lines. Loose quoting does no harm within a line, but may swallow rows."""
        mark = self.dialect.quote
        if sum(not line.isspace() for line in lines) > 1 and self._are_rows(lines) and self._all_lines_may_be_rows:
            raise ReportgenError(
                f"{block.where(lines_before)}: a quote here would make one cell of several lines that each look like a"
                f" row\n  {_UNQUOTED} If they enclose cells, set `quote: {quote(mark)}`."
            )
        try:
            next(self.dialect.reader(lines, strict=True))
        except csv.Error as error:
            raise ReportgenError(
                f"{block.where(lines_before)}: a quote is not closed where it should be ({error})\n"
                f"  The file may be truncated. Inside a quoted cell, write {mark} as {mark}{mark}. {_UNQUOTED}"
            ) from None

    @cached_property
    def _all_lines_may_be_rows(self) -> bool:
        """False once cells are known to hold line breaks: the config sets `quote`, or some line is no row."""
        blocks = TextPart(text=self.text, request=self.request, start=self.data_start).blocks()
        return not self.settings.quote and all(self._are_rows(self.dialect.lines(block)) for block in blocks)

    def _are_rows(self, lines: list[str]) -> bool:
        """Whether each line has the cells of a row, if no quote reaches past the end of its line."""

        def fits(row: _Row) -> bool:
            is_padded = len(row) >= self.named_width and is_empty(row[self.named_width :])
            return len(row) == len(self.header) or is_padded or is_empty(row)

        separator = None if self.dialect.blanks else self.dialect.delimiter
        return all(
            fits(line.split(separator)) or all(map(fits, self.dialect.filled_rows(line.encode()))) for line in lines
        )

    def _only_padding_differs(self, row: _Row) -> bool:
        """Whether a row that is not as wide as the header only has more or fewer empty cells at its end."""
        if len(row) < len(self.header):
            return len(row) >= self.named_width
        # A stray delimiter in a row whose last cell is empty also looks like padding, but it shifts the columns.
        last = self.named_width - 1
        is_unshifted = len(row) == self.first_width or (last in self.positions.values() and bool(row[last].strip()))
        return is_unshifted and is_empty(row[self.named_width :])

    def _ragged(self, row: _Row, line: str, where: str) -> ReportgenError:
        delimiter, width = self.dialect.delimiter, len(self.header)
        if line.count(delimiter) + 1 == width:
            fix = f"Quotes join some of its cells. {_UNQUOTED}"
        elif len(row) > width:
            fix = f"Put quotes around a value that holds {quote(delimiter)}, such as a decimal comma."
        else:
            fix = "Complete or remove the row; a truncated file or a footnote ends this way."
        return ReportgenError(
            f"{where}: the row has {counted(len(row), 'cell')} and the header {width}: {quote(delimiter.join(row))}\n"
            f"  {fix}"
        )


def _has_blank_row(columns: list[Column]) -> bool:
    """Whether a row is blank in all the columns read. Only the other columns can tell if it is an empty row."""
    floats_first = sorted(columns, key=lambda column: column.type != pa.float64())  # they usually settle it at once
    return all(blank.any() for blank in accumulate(map(blanks, floats_first), np.logical_and))
