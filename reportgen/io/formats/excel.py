"""Excel and OpenDocument workbooks, read with calamine.

What calamine does not tell is read from the XML inside .xlsx and .ods files. It gives an error such as #N/A as an empty
cell, so a row of errors looks like no row at all. For a formula it gives the stored result, which a library that cannot
calculate leaves out or sets to 0.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse
from zipfile import BadZipFile

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import normalize, one_of, quote, quoted
from reportgen.io.chunk import (
    Chunk,
    Column,
    MemoryPart,
    Request,
    ambiguous_empty_row,
    from_values,
    uncalculated_formula,
)
from reportgen.io.files import File, damaged, encrypted, unzipping
from reportgen.io.headers import (
    AbsentColumns,
    FoundHeader,
    HeaderFit,
    columns_in_header,
    columns_named,
    find_header,
    is_numbered,
    late_header,
    late_header_refusal,
    totals_refusal,
    totals_word,
)

_Cell = tuple[int, int]  # row and column, from 0
_Parts = dict[str, zipfile.Path]  # by name in lower case, since a workbook's parts are named without regard to it

_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[ />]""")
_ASKS_FOR_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calc(OnSave|Completed|Id)=["'](0|false)["']""")
# An .ods file has no such flag, but names its writer: LibreOffice, MicrosoftOffice and so on.
_SAVED_BY_A_SPREADSHEET_PROGRAM = re.compile(rb"generator[^<]*>[^<]*(office|gnumeric|calligra)", re.IGNORECASE)
_ZERO = re.compile(r"0(\.0*)?")


@dataclass(frozen=True)
class SheetPart(MemoryPart):
    sheet: str = ""
    empty_rows: int = 0  # under the header
    numbered: bool = False  # whether the header is all numbers


def open_workbook(file: File, settings: DataFile, request: Request) -> SheetPart:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    with file.open() as stream:
        content = stream.read()
        parts = _zipped_parts(content, file.name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = [_named_sheet(book, settings.sheet, file)] if settings.sheet else _visible_sheets(book, file)
        sheets = [_read_sheet(book, name, file, settings, request) for name in names]
        hidden = [] if settings.sheet else [name for name in book.sheet_names if name not in names]
        sheet = _best_sheet(sheets, request)
    except PasswordError:
        raise encrypted(file.name) from None
    except CalamineError as error:
        raise damaged(file.name, str(error)) from None
    try:
        markup = _read_markup(parts, sheet.name, book.sheet_names)
    except (ParseError, BadZipFile, zlib.error, LookupError, ValueError) as error:
        raise damaged(file.name, str(error)) from None
    if settings.header:
        positions = _named_columns(sheet, settings.header, request)
    else:
        positions = _find_columns(sheet, sheets, hidden, request)
    under_header = range(sheet.header.rows_above + 1, len(sheet.rows))
    filled = [index for index in under_header if not _is_empty(sheet.rows[index])]
    failed = {index for index in markup.failed_rows if index > sheet.header.rows_above}
    cases = sorted(failed.union(filled))
    empty = set(under_header).difference(cases)
    if empty and request.only_tag_lists and len(settings.header or sheet.column_names()) == len(positions):
        raise ambiguous_empty_row(sheet.where(min(empty)))
    _refuse_totals(sheet, filled, request)
    first_rows = {column: row for row, column in sorted(markup.uncalculated, reverse=True) if row in failed}
    for name, at in positions.items():
        if at in first_rows and request.refuses_uncalculated and name not in request.optional:
            raise uncalculated_formula(sheet.where(first_rows[at]), name)
    _clear_cells(sheet, markup.uncalculated)
    _fill_merged_cells(sheet, sheet.merged + markup.merged, cases, set(positions.values()))
    columns = {name: sheet.column(position, cases) for name, position in positions.items()}
    chunk = Chunk(columns, lambda row, _column: sheet.where(cases[row]), settings.decimal)
    numbered = not settings.header and is_numbered(sheet.column_names())
    return SheetPart([chunk], sheet.name, len(empty), numbered)


def _zipped_parts(content: bytes, file_name: str) -> _Parts:
    """The files inside a workbook. An .xls file is no archive, and has none."""
    if not content.startswith(b"PK"):
        return {}
    with unzipping(file_name):
        archive = zipfile.ZipFile(io.BytesIO(content))
        for member in archive.infolist():
            archive.open(member).close()  # calamine would not say why it cannot
    parts = {name.lower().replace("\\", "/"): zipfile.Path(archive, name) for name in archive.namelist()}
    if "meta-inf/manifest.xml" in parts and b"encryption-data" in parts["meta-inf/manifest.xml"].read_bytes():
        raise encrypted(file_name)
    return parts


def _named_sheet(book: Any, typed: str, file: File) -> str:
    names: list[str] = book.sheet_names
    matches = [typed] if typed in names else [name for name in names if normalize(name) == normalize(typed)]
    if len(matches) != 1:
        raise ReportgenError(f"{file.name}: there is no sheet {quote(typed)}.{one_of(typed, names)}")
    return matches[0]


def _visible_sheets(book: Any, file: File) -> list[str]:
    from python_calamine import SheetVisibleEnum

    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if not names:
        raise ReportgenError(f"{file.name}: no sheet is visible\n  Pick one with `sheet`: {quoted(book.sheet_names)}.")
    return names


def _read_sheet(book: Any, name: str, file: File, settings: DataFile, request: Request) -> _StoredSheet:
    from python_calamine import MergedCellsNotSupported

    try:
        stored = book.get_sheet_by_name(name, load_merged_cells=True)
        ranges = stored.merged_cell_ranges
    except MergedCellsNotSupported:  # an .ods file, whose markup has them
        stored, ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = stored.to_python(skip_empty_area=False)
    top = [_words(row) for row in rows[: 2 * limits.TITLE_ROWS]]
    merged = [_MergedRows(left, first, last) for (first, left), (last, _) in ranges]
    if settings.header:  # as if it stood above the first row, in any sheet that has rows
        fit = HeaderFit(len({normalize(column) for column in request.columns}), len(rows), has_text=bool(rows))
        return _StoredSheet(file.name, name, rows, FoundHeader(-1, fit), merged)
    return _StoredSheet(file.name, name, rows, find_header(top, request.columns), merged)


@dataclass(frozen=True)
class _StoredSheet:
    file_name: str
    name: str
    rows: list[list[Any]]  # from the first row and column on. An empty cell is "", and so is an error
    header: FoundHeader
    merged: list[_MergedRows]

    def where(self, index: int) -> str:
        return f"{self.file_name} sheet {quote(self.name)} row {index + 1}"

    def column_names(self) -> list[str]:
        return _words(self.rows[self.header.rows_above]) if self.rows else []

    def column(self, position: int, indexes: list[int]) -> Column:
        """The cells of one column in these rows. Rows of errors at the end of the sheet may lie past `rows`."""
        cells = (self.rows[index][position] if index < len(self.rows) else "" for index in indexes)
        return from_values([None if cell == "" else cell for cell in cells])


class _MergedRows(NamedTuple):
    """A cell that also covers the rows under it. Indexes count from 0."""

    column: int
    first: int
    last: int


def _words(row: list[Any]) -> list[str]:
    return [str(cell) for cell in row]


def _best_sheet(sheets: list[_StoredSheet], request: Request) -> _StoredSheet:
    wanted = len({normalize(name) for name in request.columns})
    complete = [
        sheet.name for sheet in sheets if sheet.header.fit.columns_named == wanted and sheet.header.fit.rows_as_wide
    ]
    if len(complete) > 1:
        raise ReportgenError(
            f"{sheets[0].file_name}: the sheets {quoted(complete)} all fit\n  Pick one with the dataset's `sheet`."
        )
    return max(sheets, key=lambda sheet: sheet.header.fit)


def _read_markup(parts: _Parts, sheet: str, all_sheets: list[str]) -> _SheetMarkup:
    """The markup of one sheet. It is empty for the binary formats, .xls and .xlsb."""
    if "content.xml" in parts:
        return _open_document_markup(parts, sheet)
    if "xl/workbook.xml" in parts:
        return _excel_markup(parts, all_sheets.index(sheet))  # by position, since a name may be escaped
    return _SheetMarkup()


@dataclass
class _SheetMarkup:
    """What a sheet's XML shows and calamine does not."""

    error_rows: set[int] = field(default_factory=set)
    uncalculated: set[_Cell] = field(default_factory=set)  # formulas
    merged: list[_MergedRows] = field(default_factory=list)  # of .ods only: calamine has those of the other formats

    @property
    def failed_rows(self) -> set[int]:
        """The rows with an error, or with a formula that was never calculated."""
        return self.error_rows | {row for row, _ in self.uncalculated}


def _open_document_markup(parts: _Parts, sheet: str) -> _SheetMarkup:
    markup, index = _SheetMarkup(), 0
    results: dict[_Cell, str | None] = {}
    with parts["content.xml"].open("rb") as stream:
        table = next(table for table in _elements(stream, "table") if _attribute(table, "name") == sheet)
        for row in table.iterfind(".//{*}table-row"):
            rows = range(index, index + int(_attribute(row, "number-rows-repeated") or 1))
            column = 0
            for cell in row:
                columns = range(column, column + int(_attribute(cell, "number-columns-repeated") or 1))
                if any(key.endswith("}value-type") and value == "error" for key, value in cell.items()):
                    markup.error_rows.update(rows)
                elif _attribute(cell, "formula"):
                    results |= dict.fromkeys(product(rows, columns), _open_document_result(cell))
                if (spanned := int(_attribute(cell, "number-rows-spanned") or 1)) > 1:
                    markup.merged.append(_MergedRows(column, index, index + spanned - 1))
                column = columns.stop
            index = rows.stop
    if "meta.xml" not in parts or not _SAVED_BY_A_SPREADSHEET_PROGRAM.search(parts["meta.xml"].read_bytes()):
        markup.uncalculated = _uncalculated(results, may_hold_placeholders=True)
    return markup


def _elements(stream: IO[bytes], tag: str) -> Iterator[Element]:
    """The XML elements with this tag. Each is emptied after its turn, to bound the memory."""
    for _, element in iterparse(stream):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _attribute(element: Element, name: str) -> str | None:
    """The value of an attribute in any namespace."""
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)


def _open_document_result(cell: Element) -> str | None:
    stored = (value for key, value in cell.items() if key.endswith(("}value", "-value")))
    return next(stored, "".join(cell.itertext()) if len(cell) else None)


def _uncalculated(results: dict[_Cell, str | None], *, may_hold_placeholders: bool) -> set[_Cell]:
    """The formulas that have no stored result, or a 0 that only stands in for one.

    Libraries ask for a calculation even where they store true results, so a 0 is true if another formula of its column
    has any other result.
    """
    absent = {cell for cell, result in results.items() if result is None}
    if not may_hold_placeholders:
        return absent
    calculated = {column for (_, column), result in results.items() if result and not _ZERO.fullmatch(result)}
    return absent | {cell for cell, result in results.items() if result and cell[1] not in calculated}


def _excel_markup(parts: _Parts, sheet: int) -> _SheetMarkup:
    markup, book = _SheetMarkup(), parts["xl/workbook.xml"].read_bytes()
    content = _excel_sheet(parts, book, sheet).read_bytes()
    if not _ERROR_OR_FORMULA.search(content):  # the usual case, and much quicker than parsing
        return markup
    results: dict[_Cell, str | None] = {}
    array_ends: dict[int, int] = {}  # by column, the last row of an array formula, which only its first cell holds
    for (row, column), cell in _excel_cells(content):
        if cell.get("t") == "e":
            markup.error_rows.add(row)
        formula = cell.find("{*}f")
        if formula is not None and formula.get("t") == "array" and (covered := formula.get("ref")):
            last_row, last_column = _excel_place(covered.rpartition(":")[2])
            array_ends |= dict.fromkeys(range(column, last_column + 1), last_row)
        if formula is not None or row <= array_ends.get(column, -1):
            result = cell.findtext("{*}v")
            results[row, column] = result if cell.get("t") == "str" else result or None  # text may well be empty
    is_flagged = any(_ASKS_FOR_CALCULATION.search(part) for part in (book, content.rpartition(b"sheetData>")[2]))
    markup.uncalculated = _uncalculated(results, may_hold_placeholders=is_flagged)
    return markup


def _excel_sheet(parts: _Parts, book: bytes, sheet: int) -> zipfile.Path:
    link = _attribute(fromstring(book).findall(".//{*}sheet")[sheet], "id")
    relations = fromstring(parts["xl/_rels/workbook.xml.rels"].read_bytes())
    targets = {entry.get("Id"): entry.attrib["Target"] for entry in relations}
    target = targets[link].lower().replace("\\", "/")
    return parts[posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")]


def _excel_cells(content: bytes) -> Iterator[tuple[_Cell, Element]]:
    """Each cell with its place. A row or a cell that does not give its place follows the one before it."""
    number = 0
    for row in _elements(io.BytesIO(content), "row"):
        number, column = int(row.get("r", number + 1)), -1
        for cell in row:
            column = _excel_place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
            yield (number - 1, column), cell


def _excel_place(reference: str) -> _Cell:
    """The row and column of a reference: B7 is (6, 1)."""
    column = 0
    for letter in filter(str.isalpha, reference.upper()):
        column = column * 26 + ord(letter) - ord("A") + 1
    return int("".join(filter(str.isdigit, reference))) - 1, column - 1


def _named_columns(sheet: _StoredSheet, names: list[str], request: Request) -> dict[str, int]:
    """The wanted columns' positions, with the config's `header` starting at the first filled column."""
    first = next((index for index, row in enumerate(sheet.rows) if not _is_empty(row)), None)
    if first is None:
        raise NoRows(f"{sheet.where(0)}: the sheet is empty, so there are no rows to evaluate")
    left = next(at for at in range(len(sheet.rows[first])) if any(row[at] != "" for row in sheet.rows))
    positions = columns_named(names, _words(sheet.rows[first][left:]), request.columns, sheet.where(first))
    return {name: left + position for name, position in positions.items()}


def _is_empty(row: list[Any]) -> bool:
    return not any(str(cell).strip() for cell in row)


def _find_columns(
    sheet: _StoredSheet, visible: list[_StoredSheet], hidden: list[str], request: Request
) -> dict[str, int]:
    at = sheet.header.rows_above
    top = [_words(row) for row in sheet.rows[: 2 * limits.TITLE_ROWS]]
    try:
        return columns_in_header(top[:at], sheet.column_names(), top[at + 1 :], request.columns, sheet.where(at))
    except AbsentColumns as error:
        for other in visible:
            if index := late_header(map(_words, other.rows), request.columns):
                raise late_header_refusal(other.where(index)) from None
        if hidden:
            error.args = (f"{error}\n  A hidden sheet is read only if `sheet` names it: {quoted(hidden)}.",)
        raise


def _refuse_totals(sheet: _StoredSheet, filled: list[int], request: Request) -> None:
    above = (_words(sheet.rows[index]) for index in filled[:-1])
    if filled and (word := totals_word(_words(sheet.rows[filled[-1]]), lambda: above, request.classes)):
        raise totals_refusal(sheet.where(filled[-1]), word)


def _clear_cells(sheet: _StoredSheet, cells: set[_Cell]) -> None:
    for index, position in cells:
        if sheet.header.rows_above < index < len(sheet.rows) and position < len(sheet.rows[index]):
            sheet.rows[index][position] = ""


def _fill_merged_cells(sheet: _StoredSheet, merged: list[_MergedRows], cases: list[int], positions: set[int]) -> None:
    """Copies a merged cell's value to each of its rows, but not sideways, where it would be a heading."""
    cells_filled: Counter[int] = Counter()
    for cell in merged:
        if cell.column in positions and cell.first > sheet.header.rows_above:
            for index in range(cell.first + 1, min(cell.last + 1, len(sheet.rows))):
                sheet.rows[index][cell.column] = sheet.rows[cell.first][cell.column]
                cells_filled[index] += 1
    for index in cases:
        if index in cells_filled and cells_filled[index] == len(positions):
            raise ReportgenError(
                f"{sheet.where(index)}: every column that is read is merged with the row above, so this may be a case"
                " or the rest of one\n  Unmerge the cells, and give each case one row."
            )
