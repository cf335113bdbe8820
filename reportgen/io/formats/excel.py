"""Excel and OpenDocument workbooks, read with calamine.

For a formula calamine gives the stored result, which a library that cannot calculate leaves out or sets to 0. So the
formulas are looked up in the XML inside .xlsx and .ods files, as are the merged cells of an .ods file.
"""

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

import python_calamine as calamine

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import Names, normalize, one_of, quote, quoted
from reportgen.io import headers
from reportgen.io.chunk import Chunk, MemoryPart, Request, ambiguous_empty_row, from_values
from reportgen.io.files import File, damaged, encrypted, unzipping

_Cell = tuple[int, int]  # row and column, from 0
_Parts = dict[str, zipfile.Path]  # by name in lower case, since a workbook's parts are named without regard to it

_FORMULA = re.compile(rb"[<:]f[ />]")
_ASKS_FOR_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calc(OnSave|Completed|Id)=["'](0|false)["']""")
# An .ods file has no such flag, but names its writer: LibreOffice, MicrosoftOffice and so on.
_SAVED_BY_A_SPREADSHEET_PROGRAM = re.compile(rb"generator[^<]*>[^<]*(office|gnumeric|calligra)", re.IGNORECASE)
_ZERO = re.compile(r"0(\.0*)?")


@dataclass(frozen=True)
class SheetPart(MemoryPart):
    sheet: str
    empty_rows: int  # under the header
    header: list[str]


class _Sheet:
    """A sheet's cells, and what its XML adds to them. Rows and columns count from 0."""

    def __init__(self, stored: Any, file: File, settings: DataFile, request: Request) -> None:
        self.name, self.title = stored.name, f"{file.name} sheet {quote(stored.name)}"
        self.rows = stored.to_python(skip_empty_area=False, preserve_errors=True)  # of one width. An empty cell is ""
        self.top = [self.words(row) for row in range(min(len(self.rows), 2 * limits.TITLE_ROWS))]
        if settings.header:  # as if it stood above the first row, in any sheet that has rows
            named = len(set(map(normalize, request.columns)))
            self.header = headers.HeaderFit(named, len(self.rows), bool(self.rows), rows_above=-1)
        else:
            self.header = headers.find_header(self.top, request.columns)
        self.merged: dict[_Cell, int] = {}  # for a cell that is merged with those above, the row of the first
        self.uncalculated: set[_Cell] = set()  # the formulas under the header that have no true result
        with suppress(calamine.MergedCellsNotSupported):  # an .ods file, whose markup has them
            for (first, left), (last, _) in stored.merged_cell_ranges:
                self.merge(first, last, left)

    def where(self, row: int) -> str:
        return f"{self.title} row {row + 1}"

    def words(self, row: int) -> list[str]:
        return list(map(_word, self.rows[row])) if row < len(self.rows) else []

    def value(self, row: int, column: int) -> Any:
        row = self.merged.get((row, column), row)
        cell = self.rows[row][column] if row < len(self.rows) and (row, column) not in self.uncalculated else ""
        return None if cell == "" or isinstance(cell, calamine.CellError) else cell

    def merge(self, first: int, last: int, column: int) -> None:
        """A merged cell holds for its rows, but not sideways, where it would be a heading."""
        if first > self.header.rows_above:
            self.merged |= {(row, column): first for row in range(first + 1, min(last + 1, len(self.rows)))}

    def add_formulas(self, results: dict[_Cell, str | None], *, may_hold_placeholders: bool) -> None:
        """Notes the formulas that have no stored result, or a 0 that only stands in for one.

        Libraries ask for a calculation even where they store true results, so a 0 is true if another formula of its
        column has any other result.
        """
        calculated = {column for (_, column), result in results.items() if result and not _ZERO.fullmatch(result)}
        for (row, column), result in results.items():
            is_placeholder = may_hold_placeholders and result and column not in calculated
            if row > self.header.rows_above and (result is None or is_placeholder):
                self.uncalculated.add((row, column))


def _word(cell: Any) -> str:
    return "" if isinstance(cell, calamine.CellError) else str(cell)


def open_workbook(file: File, settings: DataFile, request: Request) -> SheetPart:
    sheet, hidden = _read_sheet(file, settings, request)
    header = settings.header or sheet.words(sheet.header.rows_above)
    under_header = range(sheet.header.rows_above + 1, len(sheet.rows))
    filled = [row for row in under_header if any(_word(cell).strip() for cell in sheet.rows[row])]
    positions = _positions(sheet, filled, hidden, settings.header, request)
    # A row of nothing but errors such as #N/A, or formulas without a result, is a case whose values are missing.
    failed = {row for row in set(under_header).difference(filled) if calamine.CellError in map(type, sheet.rows[row])}
    cases = sorted(failed.union(filled, (row for row, _ in sheet.uncalculated)))
    empty = set(under_header).difference(cases)
    if empty and request.only_tag_lists and len(header) == len(positions):
        raise ambiguous_empty_row(sheet.where(min(empty)))
    last_row = sheet.words(filled[-1]) if filled else []
    if word := headers.totals_word(last_row, map(sheet.words, filled[:-1]), request.classes):
        raise headers.totals_refusal(sheet.where(filled[-1]), word)
    first_formulas = {column: row for row, column in sorted(sheet.uncalculated, reverse=True)}
    for name, at in positions.items():
        if at in first_formulas and request.refuses_uncalculated and name not in request.optional:
            raise ReportgenError(
                f"{sheet.where(first_formulas[at])}: column {quote(name)} has a formula that was never calculated\n"
                "  Recalculate the workbook in a spreadsheet program and save it, or write values in place of the"
                " formulas."
            )
    for row in cases if sheet.merged and positions else ():
        if all((row, at) in sheet.merged for at in positions.values()):
            raise ReportgenError(
                f"{sheet.where(row)}: every column that is read is merged with the row above, so this may be a case"
                " or the rest of one\n  Unmerge the cells, and give each case one row."
            )
    columns = {name: from_values([sheet.value(row, at) for row in cases]) for name, at in positions.items()}
    title = sheet.title  # the chunk must not keep all the sheet's cells
    chunk = Chunk(columns, lambda row, _column: f"{title} row {cases[row] + 1}")
    return SheetPart([chunk], sheet.name, len(empty), header)


def _positions(
    sheet: _Sheet, filled: list[int], hidden: list[str], names: list[str] | None, request: Request
) -> dict[str, int]:
    """The wanted columns' positions. The `names` of the config's `header` start at the first filled column."""
    if names:
        if not filled:
            raise NoRows(f"{sheet.where(0)}: the sheet is empty, so there are no rows to evaluate")
        left = next(at for at in range(len(sheet.rows[0])) if any(row[at] != "" for row in sheet.rows))
        first_row = sheet.words(filled[0])[left:]
        named = headers.columns_named(names, first_row, request.columns, sheet.where(filled[0]))
        return {name: left + position for name, position in named.items()}
    at, top = sheet.header.rows_above, sheet.top
    try:
        return headers.columns_in_header(top[:at], sheet.words(at), top[at + 1 :], request.columns, sheet.where(at))
    except headers.AbsentColumns as error:
        if hidden:
            error.args = (f"{error}\n  A hidden sheet is read only if `sheet` names it: {quoted(hidden)}.",)
        raise


def _read_sheet(file: File, settings: DataFile, request: Request) -> tuple[_Sheet, list[str]]:
    """The sheet that the config names or that fits best, and the names of those that were passed over as hidden."""
    with file.open() as stream:
        content = stream.read()
        parts = _zipped_parts(content, file.name)
    is_open_document = "content.xml" in parts
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == calamine.SheetVisibleEnum.Visible]
        typed, position = settings.sheet, Names(book.sheet_names).find(settings.sheet)
        if typed and position is None:
            raise ReportgenError(f"{file.name}: there is no sheet {quote(typed)}.{one_of(typed, book.sheet_names)}")
        names = visible if position is None else [book.sheet_names[position]]
        stored = (book.get_sheet_by_name(name, load_merged_cells=not is_open_document) for name in names)
        sheet = _best_sheet([_Sheet(one, file, settings, request) for one in stored], file, request)
        if is_open_document:
            _add_open_document_markup(sheet, parts)
        elif "xl/workbook.xml" in parts:  # which the binary formats, .xls and .xlsb, lack
            _add_excel_formulas(sheet, parts, book.sheet_names.index(sheet.name))
    except calamine.PasswordError:
        raise encrypted(file.name) from None
    except (calamine.CalamineError, ParseError, zipfile.BadZipFile, zlib.error, LookupError, ValueError) as error:
        raise damaged(file.name, str(error)) from None
    return sheet, [] if settings.sheet else [name for name in book.sheet_names if name not in visible]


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


def _best_sheet(sheets: list[_Sheet], file: File, request: Request) -> _Sheet:
    wanted = len(set(map(normalize, request.columns)))
    complete = [sheet.name for sheet in sheets if sheet.header.columns_named == wanted and sheet.header.rows_as_wide]
    if len(complete) > 1 or not sheets:
        problem = f"the sheets {quoted(complete)} all fit" if sheets else "no sheet is visible"
        raise ReportgenError(f"{file.name}: {problem}\n  Pick one with the dataset's `sheet`.")
    return max(sheets, key=lambda sheet: sheet.header)


def _add_open_document_markup(sheet: _Sheet, parts: _Parts) -> None:
    index = 0
    results: dict[_Cell, str | None] = {}
    with parts["content.xml"].open("rb") as stream:
        table = next(table for table in _elements(stream, "table") if _attribute(table, "name") == sheet.name)
        for row in table.iterfind(".//{*}table-row"):
            rows = range(index, index + int(_attribute(row, "number-rows-repeated") or 1))
            column = 0
            for cell in row:
                columns = range(column, column + int(_attribute(cell, "number-columns-repeated") or 1))
                if _attribute(cell, "formula"):
                    stored = (value for key, value in cell.items() if key.endswith(("}value", "-value")))
                    result = next(stored, "".join(cell.itertext()) if len(cell) else None)
                    results |= dict.fromkeys(product(rows, columns), result)
                if spanned := _attribute(cell, "number-rows-spanned"):
                    sheet.merge(index, index + int(spanned) - 1, column)
                column = columns.stop
            index = rows.stop
    if "meta.xml" not in parts or not _SAVED_BY_A_SPREADSHEET_PROGRAM.search(parts["meta.xml"].read_bytes()):
        sheet.add_formulas(results, may_hold_placeholders=True)


def _add_excel_formulas(sheet: _Sheet, parts: _Parts, position: int) -> None:
    """Adds the formulas of the sheet at this position. Its name may be escaped in the XML."""
    book = parts["xl/workbook.xml"].read_bytes()
    link = _attribute(fromstring(book).findall(".//{*}sheet")[position], "id")
    relations = fromstring(parts["xl/_rels/workbook.xml.rels"].read_bytes())
    target = {entry.get("Id"): entry.attrib["Target"] for entry in relations}[link].lower().replace("\\", "/")
    content = parts[posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")].read_bytes()
    if not _FORMULA.search(content):  # the usual case, and much quicker than parsing
        return
    from xlsxwriter.utility import xl_cell_to_rowcol

    results: dict[_Cell, str | None] = {}
    array_ends: dict[int, int] = {}  # by column, the last row of an array formula, which only its first cell holds
    row = -1
    for cells in _elements(io.BytesIO(content), "row"):
        row, column = int(cells.get("r", row + 2)) - 1, -1  # one that does not give its place follows the one before
        for cell in cells:
            column = xl_cell_to_rowcol(cell.attrib["r"].upper())[1] if "r" in cell.attrib else column + 1
            formula = cell.find("{*}f")
            if formula is not None and formula.get("t") == "array" and (covered := formula.get("ref")):
                last_row, last_column = xl_cell_to_rowcol(covered.rpartition(":")[2].upper())
                array_ends |= dict.fromkeys(range(column, last_column + 1), last_row)
            if formula is not None or row <= array_ends.get(column, -1):
                result = cell.findtext("{*}v")
                results[row, column] = result if cell.get("t") == "str" else result or None  # text may well be empty
    is_flagged = any(_ASKS_FOR_CALCULATION.search(part) for part in (book, content.rpartition(b"sheetData>")[2]))
    sheet.add_formulas(results, may_hold_placeholders=is_flagged)


def _elements(stream: IO[bytes], tag: str) -> Iterator[Element]:
    """The XML elements with this tag. Each is emptied after its turn, to bound the memory."""
    for _, element in iterparse(stream):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _attribute(element: Element, name: str) -> str | None:
    """The value of an attribute in any namespace."""
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)
