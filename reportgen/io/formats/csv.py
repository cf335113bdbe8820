"""CSV and other delimited text: finding the delimiter and the header, and reading block by block.

R's row names get an empty cell in the header from write.csv, and none from write.table.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import NamedTuple

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, normalize
from reportgen.io.chunk import Chunk, Request
from reportgen.io.files import File
from reportgen.io.formats.csv_parsers import (
    CsvLayout,
    are_whole_rows,
    is_empty,
    last_row_end,
    numbered_rows,
    parse_with_arrow,
    parse_with_python,
    row_reader,
    split_lines,
    with_delimiters,
)
from reportgen.io.formats.text import TextBlock, TextInput, TextPart
from reportgen.io.headers import (
    NO_SUCH_COLUMN,
    ROWS_SEARCHED,
    FoundHeader,
    columns_in_header,
    columns_named,
    find_header,
    is_numbered,
    late_header,
    late_header_refusal,
    recurs_anywhere,
    totals_refusal,
    totals_word,
)
from reportgen.io.numbers import decimal_separator

_Rows = Sequence[Sequence[str]]

_ROW_NAMES = "row.names"  # what R calls the column when it reads it as one
_BLANKS = "space"
_USUAL_DELIMITERS = (",", ";", "\t", "|", _BLANKS)
_DELIMITER_NAMES = {"tab": "\t", r"\t": "\t"}
_COLUMNS_SAMPLED = 20
_TAIL_BYTES = 2**16
_BYTES_ABOVE_TOTALS = 2**24


class ShortHeader(ReportgenError):
    first_name: str


def open_delimited(file: File, settings: DataFile, request: Request) -> DelimitedPart:
    text = TextInput(file, settings.encoding)
    top = _read_top(text, settings, request)
    return DelimitedPart(
        text=text,
        request=request,
        start=top.data_start,
        data_start=top.data_start,
        layout=top.layout,
        decimal=settings.decimal,
        quote_declared=settings.quote is not None,
        numbered=top.numbered,
        missing_values=tuple(settings.missing_values),
        decimal_seen=decimal_separator(_first_numbers(top, request)),
    )


@dataclass(frozen=True, kw_only=True)
class DelimitedPart(TextPart):
    layout: CsvLayout
    data_start: int  # of the whole file
    decimal: str | None  # the decimal separator that the config declares
    decimal_seen: str | None  # the one that the top of the file shows
    quote_declared: bool
    numbered: bool  # whether the header is all numbers
    missing_values: tuple[str, ...]

    def last_row_end(self, data: bytearray, line_end: int) -> int:
        return last_row_end(data, line_end, self.layout)

    def _delimited(self, block: TextBlock) -> TextBlock:
        return with_delimiters(block, self.layout.quote, blanks=self.layout.blanks)

    def _may_span_lines(self) -> bool:
        """Whether cells may hold line breaks: the config sets `quote`, or some line is no row of its own."""
        if self.quote_declared:
            return True
        whole_file = TextPart(text=self.text, request=self.request, start=self.data_start)
        for block in whole_file.blocks():
            if not are_whole_rows(split_lines(self._delimited(block).decoded()), self.layout):
                return True
        return False

    def chunks(self) -> Iterator[Chunk]:
        may_span_lines = cache(self._may_span_lines)
        for stored in self.blocks():
            if stored.ends_file:
                self._refuse_totals(stored)
            block = self._delimited(stored)
            columns = parse_with_arrow(
                block.data, self.layout, self.request.kinds, self.decimal or self.decimal_seen, self.missing_values
            )
            if columns is None:
                columns = parse_with_python(block, self.layout, may_span_lines)
            place = partial(self._place, stored.offset, len(stored.data))
            yield Chunk(columns, place, self.decimal, self.decimal_seen, self.layout.delimiter == ";")

    def _place(self, offset: int, size: int, row: int, _column: str) -> str:
        """The file and line of a row. It reads the block again, so that no chunk has to keep its text."""
        block = self._delimited(self.text.block(offset, size))
        rows = numbered_rows(block, self.layout, may_span_lines=lambda: True)
        lines_before, _ = next(islice(rows, row, None))
        return block.where(lines_before)

    def _refuse_totals(self, block: TextBlock) -> None:
        delimiter = self.layout.delimiter
        tail_start = max(len(block.data) - _TAIL_BYTES, 0)
        tail = block.data[tail_start:].rstrip(b"\r\n " + delimiter.encode())
        last_line = tail.splitlines()[-1] if tail else b""
        row: list[str] = next(self._rows_of(last_line), [])
        row_start = block.offset + tail_start + len(tail) - len(last_line)
        row += [""] * (self.layout.named_width - len(row))  # the empty cells that were stripped with the tail
        if word := totals_word(row, partial(self._rows_above, row_start), self.request.classes):
            raise totals_refusal(self.text.where(row_start), word)

    def _rows_above(self, offset: int) -> Iterator[list[str]]:
        start = max(offset - _BYTES_ABOVE_TOTALS, self.data_start)
        data = self.text.read(start, offset - start)
        if start > self.data_start:
            data = b"".join(data.splitlines(keepends=True)[1:])  # the first line may be cut short
        return self._rows_of(data)

    def _rows_of(self, data: bytes | bytearray) -> Iterator[list[str]]:
        lines = split_lines(self._delimited(TextBlock(self.text, 0, data)).data.decode(errors="replace"))
        return (row for row in row_reader(lines, self.layout.delimiter, self.layout.quote) if not is_empty(row))


def _read_top(text: TextInput, settings: DataFile, request: Request) -> _CsvTop:
    head, quote = text.head(), _quote(settings)
    ways = [_Split.of(head, delimiter, quote) for delimiter in _possible_delimiters(settings, quote)]
    if settings.header:
        return _top_without_header(text, settings.header, ways, quote, request)
    way, found = _best_split(ways, request)
    if not request.columns and _has_short_header_above(way, found.rows_above):
        found = found._replace(rows_above=found.rows_above - 1)
    if found.is_unconvincing(request.columns):
        _refuse_a_late_header(text, [way.delimiter for way in ways], quote, request)

    header = way.rows[found.rows_above] if way.rows else []
    header_end = way.ends[found.rows_above] if way.rows else 0
    below = [index for index in range(found.rows_above + 1, len(way.rows)) if not is_empty(way.rows[index])]
    first_rows = [way.rows[index] for index in below]
    if way.blanks and header[:1] == ["#"] and first_rows and len(first_rows[0]) == len(header) - 1:
        header = header[1:]  # numpy.savetxt writes its header as a comment
    if settings.row_names or (settings.row_names is None and _has_row_names(text, way, found.rows_above, below)):
        has_a_cell_for_them = first_rows and len(first_rows[0]) == len(header) and not header[0]
        if not has_a_cell_for_them:
            header = ["", *header]
    numbered = is_numbered(header)
    where = f"{text.file.name}:{max(header_end, 1)}"
    names = _with_row_names(header, request.columns)
    positions = columns_in_header(way.rows[: found.rows_above], names, first_rows, request.columns, where)
    lines_above_data = head.data.splitlines(keepends=True)[:header_end]
    layout = _layout(way, quote, names, positions, first_rows, request)
    return _CsvTop(layout, sum(len(line) for line in lines_above_data), first_rows, numbered)


class _CsvTop(NamedTuple):
    layout: CsvLayout
    data_start: int  # the offset of the line under the header
    first_rows: list[list[str]]
    numbered: bool  # whether the header is all numbers


def _quote(settings: DataFile) -> str | None:
    return None if settings.quote == "none" else settings.quote or '"'


class _Split(NamedTuple):
    """The top of a file, cut into cells in one of the possible ways."""

    delimiter: str
    blanks: bool
    lines: list[str]
    rows: list[list[str]]
    ends: list[int]  # for each row, the lines up to its end. A row with quoted line breaks has several

    @classmethod
    def of(cls, head: TextBlock, written: str, quote: str | None) -> _Split:
        blanks = written == _BLANKS
        delimiter = "\t" if blanks else written
        lines = split_lines(with_delimiters(head, quote, blanks=blanks).decoded())
        split = cls(delimiter, blanks, lines, [], [])
        reader = row_reader(lines, delimiter, quote)
        for row in reader:
            split.rows.append(row)
            split.ends.append(reader.line_num)
        return split


def _possible_delimiters(settings: DataFile, quote: str | None) -> list[str]:
    if settings.delimiter:
        return [_DELIMITER_NAMES.get(settings.delimiter, settings.delimiter)]
    return [delimiter for delimiter in _USUAL_DELIMITERS if delimiter != quote]


def _top_without_header(
    text: TextInput, names: list[str], ways: list[_Split], quote: str | None, request: Request
) -> _CsvTop:
    """The layout of a file whose `header` is in the config.

    The delimiter is the one that gives most rows a cell for each name. In a tie, a comma is taken for a decimal
    separator.
    """

    def fit(way: _Split) -> tuple[int, bool, int]:
        fitting = sum(len(row) == len(names) for row in way.rows)
        has_decimal_commas = way.delimiter != "," and not way.blanks
        return fitting, bool(fitting) and has_decimal_commas, 0 if fitting else max(map(len, way.rows), default=0)

    way = max(ways, key=fit)
    filled = [index for index, row in enumerate(way.rows) if not is_empty(row)]
    first_rows = [way.rows[index] for index in filled]
    where = f"{text.file.name}:{way.ends[filled[0]] if filled else 1}"
    positions = columns_named(names, first_rows[0] if filled else [], request.columns, where)
    return _CsvTop(_layout(way, quote, names, positions, first_rows, request), 0, first_rows, numbered=False)


def _layout(
    way: _Split,
    quote: str | None,
    header: list[str],
    positions: dict[str, int],
    rows: list[list[str]],
    request: Request,
) -> CsvLayout:
    return CsvLayout(
        delimiter=way.delimiter,
        blanks=way.blanks,
        quote=quote,
        positions=positions,
        header_width=len(header),
        named_width=max((position + 1 for position, name in enumerate(header) if name.strip()), default=0),
        empty_rows_ambiguous=request.only_tag_lists and len(header) == len(request.columns),
        first_width=len(rows[0]) if rows else len(header),
    )


def _best_split(ways: list[_Split], request: Request) -> tuple[_Split, FoundHeader]:
    """The split in which some row fits best as the header. Blanks come last, since titles hold them too."""
    headers = [(way, find_header(way.rows, request.columns)) for way in ways]
    usual = [pair for pair in headers if not pair[0].blanks] or headers
    way, found = max(usual, key=lambda pair: pair[1].fit)
    spaced, with_blanks = headers[-1]
    names_more = with_blanks.fit.columns_named > found.fit.columns_named
    if names_more and with_blanks.fit.columns_named == len({*map(normalize, request.columns)} - {NO_SUCH_COLUMN}):
        return spaced, with_blanks
    is_one_column = all(len(row) <= 1 for row in way.rows)
    if is_one_column and (names_more or (not found.fit.columns_named and with_blanks.fit.rows_as_wide)):
        return spaced, with_blanks
    return way, found


def _has_short_header_above(way: _Split, at: int) -> bool:
    """Whether the row above is R's short header, which passes for a title if no names are sought."""
    if at == 0 or len(way.rows[at - 1]) < 2 or not all(cell.strip() for cell in way.rows[at - 1]):
        return False
    rows = [row for row in way.rows[at : at + limits.TITLE_ROWS] if not is_empty(row)]
    return _header_is_short(way.rows[at - 1], rows) and recurs_anywhere(rows[0], rows[1:])


def _header_is_short(header: Sequence[str], rows: _Rows) -> bool:
    """Whether each row has a cell more, which is not padding, and starts with a name of its own."""
    if not rows or any(len(row) != len(header) + 1 for row in rows):
        return False
    return any(row[-1].strip() for row in rows) and len({row[0] for row in rows}) == len(rows)


def _refuse_a_late_header(text: TextInput, delimiters: list[str], quote: str | None, request: Request) -> None:
    lines = [line.decode(errors="replace") for line in text.first_lines()[:ROWS_SEARCHED]]
    for delimiter in dict.fromkeys(delimiters):
        reader = row_reader(lines, delimiter, quote)
        if late_header(reader, request.columns):
            raise late_header_refusal(f"{text.file.name}:{reader.line_num}")


def _has_row_names(text: TextInput, way: _Split, header_at: int, below: list[int]) -> bool:
    header, rows = way.rows[header_at] if below else [], [way.rows[index] for index in below]
    if len(rows) > 1 and way.ends[below[-1]] >= 2 * limits.TITLE_ROWS:
        rows.pop()  # the top of the file may end inside it
    if not _header_is_short(header, rows):
        return False
    first_line = way.ends[below[0] - 1]
    if _looks_like_r(way.lines[way.ends[header_at] - 1], way.lines[first_line], rows, way.delimiter):
        return True
    raise _short_header_refusal(f"{text.file.name}:{first_line + 1}", header, way.delimiter)


def _looks_like_r(header_line: str, first_line: str, rows: _Rows, delimiter: str) -> bool:
    """Whether the header's cells and the row names are quoted, as R writes them.

    Otherwise it may be the header's last name that is missing.
    """
    if not (header_line.lstrip().startswith('"') and header_line.rstrip().endswith('"') and first_line.startswith('"')):
        return False
    return delimiter != "," or not _may_hold_decimal_commas(rows)


def _may_hold_decimal_commas(rows: _Rows) -> bool:
    positions = range(1, len(rows[0]) - 1)
    return any(_are_digits(rows, position) and _are_digits(rows, position + 1) for position in positions)


def _are_digits(rows: _Rows, position: int) -> bool:
    return all(row[position].strip().removeprefix("-").isdecimal() for row in rows)


def _short_header_refusal(where: str, header: Sequence[str], delimiter: str) -> ReportgenError:
    cause = "put quotes around values that hold a comma" if delimiter == "," else "complete the header"
    refusal = ShortHeader(
        f"{where}: the row has {counted(len(header) + 1, 'cell')} and the header {len(header)}, as do the rows below\n"
        "  If they start with row names, as R's write.table writes them, set the dataset's `row_names: true`."
        f" Otherwise {cause}."
    )
    refusal.first_name = header[0]
    return refusal


def _with_row_names(header: list[str], wanted: Collection[str]) -> list[str]:
    """The header, with an unnamed first column called row.names if the config asks for that."""
    asked_for = _ROW_NAMES in map(normalize, wanted) and _ROW_NAMES not in map(normalize, header)
    return [_ROW_NAMES, *header[1:]] if asked_for and header and not header[0].strip() else header


def _first_numbers(top: _CsvTop, request: Request) -> Iterator[str]:
    numeric = [at for name, at in top.layout.positions.items() if request.columns.get(name, "number") == "number"]
    for row in top.first_rows:
        yield from (row[at] for at in numeric[:_COLUMNS_SAMPLED] if at < len(row))
