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
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import IO, Any
from xml.etree.ElementTree import Element, ParseError, fromstring, iterparse

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import normalize, one_of, quote, quoted
from reportgen.io import headers
from reportgen.io.chunk import Chunk, MemoryPart, Request, ambiguous_empty_row, from_values
from reportgen.io.files import File, damaged, encrypted, unzipping
from reportgen.io.headers import AbsentColumns, HeaderFit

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
    header: Sequence[str] = ()


@dataclass
class _Sheet:
    """A sheet's cells, and what its XML adds to them. Rows and columns count from 0."""

    file_name: str
    name: str
    rows: list[list[Any]]  # all of one width. An empty cell is "", and so is an error
    header: HeaderFit
    merged: dict[_Cell, int]  # the last row that a merged cell covers
    error_rows: set[int] = field(default_factory=set)
    uncalculated: set[_Cell] = field(default_factory=set)  # formulas

    def where(self, index: int) -> str:
        return f"{self.file_name} sheet {quote(self.name)} row {index + 1}"

    def words(self, index: int) -> list[str]:
        return [str(cell) for cell in self.rows[index]] if index < len(self.rows) else []


def open_workbook(file: File, settings: DataFile, request: Request) -> SheetPart:
    sheet, hidden = _read_sheet(file, settings, request)
    at = sheet.header.rows_above
    header = settings.header or sheet.words(at)
    under_header = range(at + 1, len(sheet.rows))
    filled = [index for index in under_header if any(str(cell).strip() for cell in sheet.rows[index])]
    if settings.header:
        positions = _named_columns(sheet, filled, settings.header, request)
    else:
        positions = _columns_in_header(sheet, hidden, request)
    failed = {index for index in sheet.error_rows.union(row for row, _ in sheet.uncalculated) if index > at}
    cases = sorted(failed.union(filled))
    empty = set(under_header).difference(cases)
    if empty and request.only_tag_lists and len(header) == len(positions):
        raise ambiguous_empty_row(sheet.where(min(empty)))
    if filled and (
        word := headers.totals_word(sheet.words(filled[-1]), map(sheet.words, filled[:-1]), request.classes)
    ):
        raise headers.totals_refusal(sheet.where(filled[-1]), word)
    first_rows = {column: row for row, column in sorted(sheet.uncalculated, reverse=True) if row > at}
    for name, position in positions.items():
        if position in first_rows and request.refuses_uncalculated and name not in request.optional:
            raise ReportgenError(
                f"{sheet.where(first_rows[position])}: column {quote(name)} has a formula that was never calculated\n"
                "  Recalculate the workbook in a spreadsheet program and save it, or write values in place of the"
                " formulas."
            )
    cells = _cells(sheet, set(positions.values()), cases)
    columns = {name: from_values([cells[position][row] for row in cases]) for name, position in positions.items()}
    chunk = Chunk(columns, lambda row, _column: sheet.where(cases[row]), settings.decimal)
    return SheetPart([chunk], sheet.name, len(empty), header)


def _read_sheet(file: File, settings: DataFile, request: Request) -> tuple[_Sheet, list[str]]:
    """The sheet that the config names or that fits best, and the names of those that were passed over as hidden."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

    with file.open() as stream:
        content = stream.read()
        parts = _zipped_parts(content, file.name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = [_named_sheet(book.sheet_names, settings.sheet, file)] if settings.sheet else visible
        sheet = _best_sheet([_load_sheet(book, name, file, settings, request) for name in names], file, request)
        if "content.xml" in parts:
            _add_open_document_markup(sheet, parts)
        elif "xl/workbook.xml" in parts:  # which the binary formats, .xls and .xlsb, lack
            _add_excel_markup(sheet, parts, book.sheet_names.index(sheet.name))
    except PasswordError:
        raise encrypted(file.name) from None
    except (CalamineError, ParseError, zipfile.BadZipFile, zlib.error, LookupError, ValueError) as error:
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


def _named_sheet(names: list[str], typed: str, file: File) -> str:
    matches = [typed] if typed in names else [name for name in names if normalize(name) == normalize(typed)]
    if len(matches) != 1:
        raise ReportgenError(f"{file.name}: there is no sheet {quote(typed)}.{one_of(typed, names)}")
    return matches[0]


def _load_sheet(book: Any, name: str, file: File, settings: DataFile, request: Request) -> _Sheet:
    from python_calamine import MergedCellsNotSupported

    try:
        stored = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = {(first, left): last for (first, left), (last, _) in stored.merged_cell_ranges}
    except MergedCellsNotSupported:  # an .ods file, whose markup has them
        stored, merged = book.get_sheet_by_name(name, load_merged_cells=False), {}
    rows = stored.to_python(skip_empty_area=False)
    if settings.header:  # as if it stood above the first row, in any sheet that has rows
        header = HeaderFit(len(set(map(normalize, request.columns))), len(rows), bool(rows), rows_above=-1)
    else:
        header = headers.find_header([list(map(str, row)) for row in rows[: 2 * limits.TITLE_ROWS]], request.columns)
    return _Sheet(file.name, name, rows, header, merged)


def _best_sheet(sheets: list[_Sheet], file: File, request: Request) -> _Sheet:
    wanted = len(set(map(normalize, request.columns)))
    complete = [sheet.name for sheet in sheets if sheet.header.columns_named == wanted and sheet.header.rows_as_wide]
    if len(complete) > 1 or not sheets:
        problem = f"the sheets {quoted(complete)} all fit" if sheets else "no sheet is visible"
        raise ReportgenError(f"{file.name}: {problem}\n  Pick one with the dataset's `sheet`.")
    return max(sheets, key=lambda sheet: sheet.header)


def _named_columns(sheet: _Sheet, filled: list[int], names: list[str], request: Request) -> dict[str, int]:
    """The wanted columns' positions, with the config's `header` starting at the first filled column."""
    if not filled:
        raise NoRows(f"{sheet.where(0)}: the sheet is empty, so there are no rows to evaluate")
    left = next(at for at in range(len(sheet.rows[0])) if any(row[at] != "" for row in sheet.rows))
    positions = headers.columns_named(names, sheet.words(filled[0])[left:], request.columns, sheet.where(filled[0]))
    return {name: left + position for name, position in positions.items()}


def _columns_in_header(sheet: _Sheet, hidden: list[str], request: Request) -> dict[str, int]:
    at, top = sheet.header.rows_above, [sheet.words(index) for index in range(2 * limits.TITLE_ROWS)][: len(sheet.rows)]
    try:
        return headers.columns_in_header(top[:at], sheet.words(at), top[at + 1 :], request.columns, sheet.where(at))
    except AbsentColumns as error:
        if hidden:
            error.args = (f"{error}\n  A hidden sheet is read only if `sheet` names it: {quoted(hidden)}.",)
        raise


def _cells(sheet: _Sheet, positions: set[int], cases: list[int]) -> dict[int, list[Any]]:
    """The values by column and row. A merged cell holds for its rows, but not sideways, where it would be a heading."""
    past_the_end = [None] * (max(cases, default=0) + 1 - len(sheet.rows))  # calamine leaves out last rows of errors
    cells = {at: [None if row[at] == "" else row[at] for row in sheet.rows] + past_the_end for at in positions}
    for index, position in sheet.uncalculated:
        if position in positions and index > sheet.header.rows_above:
            cells[position][index] = None
    covered: Counter[int] = Counter()  # by row
    for (first, position), last in sheet.merged.items():
        if position in positions and first > sheet.header.rows_above:
            for index in range(first + 1, min(last + 1, len(sheet.rows))):
                cells[position][index] = cells[position][first]
                covered[index] += 1
    for index in cases:
        if covered.get(index) == len(positions):
            raise ReportgenError(
                f"{sheet.where(index)}: every column that is read is merged with the row above, so this may be a case"
                " or the rest of one\n  Unmerge the cells, and give each case one row."
            )
    return cells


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
                if any(key.endswith("}value-type") and value == "error" for key, value in cell.items()):
                    sheet.error_rows.update(rows)
                elif _attribute(cell, "formula"):
                    stored = (value for key, value in cell.items() if key.endswith(("}value", "-value")))
                    result = next(stored, "".join(cell.itertext()) if len(cell) else None)
                    results |= dict.fromkeys(product(rows, columns), result)
                if spanned := _attribute(cell, "number-rows-spanned"):
                    sheet.merged[index, column] = index + int(spanned) - 1
                column = columns.stop
            index = rows.stop
    if "meta.xml" not in parts or not _SAVED_BY_A_SPREADSHEET_PROGRAM.search(parts["meta.xml"].read_bytes()):
        sheet.uncalculated = _uncalculated(results, may_hold_placeholders=True)


def _add_excel_markup(sheet: _Sheet, parts: _Parts, position: int) -> None:
    """Adds the errors and formulas of the sheet at this position. Its name may be escaped in the XML."""
    book = parts["xl/workbook.xml"].read_bytes()
    link = _attribute(fromstring(book).findall(".//{*}sheet")[position], "id")
    relations = fromstring(parts["xl/_rels/workbook.xml.rels"].read_bytes())
    target = {entry.get("Id"): entry.attrib["Target"] for entry in relations}[link].lower().replace("\\", "/")
    content = parts[posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")].read_bytes()
    if not _ERROR_OR_FORMULA.search(content):  # the usual case, and much quicker than parsing
        return
    from xlsxwriter.utility import xl_cell_to_rowcol

    results: dict[_Cell, str | None] = {}
    array_ends: dict[int, int] = {}  # by column, the last row of an array formula, which only its first cell holds
    row = -1
    for cells in _elements(io.BytesIO(content), "row"):
        row, column = int(cells.get("r", row + 2)) - 1, -1  # one that does not give its place follows the one before
        for cell in cells:
            column = xl_cell_to_rowcol(cell.attrib["r"].upper())[1] if "r" in cell.attrib else column + 1
            if cell.get("t") == "e":
                sheet.error_rows.add(row)
            formula = cell.find("{*}f")
            if formula is not None and formula.get("t") == "array" and (covered := formula.get("ref")):
                last_row, last_column = xl_cell_to_rowcol(covered.rpartition(":")[2].upper())
                array_ends |= dict.fromkeys(range(column, last_column + 1), last_row)
            if formula is not None or row <= array_ends.get(column, -1):
                result = cell.findtext("{*}v")
                results[row, column] = result if cell.get("t") == "str" else result or None  # text may well be empty
    is_flagged = any(_ASKS_FOR_CALCULATION.search(part) for part in (book, content.rpartition(b"sheetData>")[2]))
    sheet.uncalculated = _uncalculated(results, may_hold_placeholders=is_flagged)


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


def _elements(stream: IO[bytes], tag: str) -> Iterator[Element]:
    """The XML elements with this tag. Each is emptied after its turn, to bound the memory."""
    for _, element in iterparse(stream):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _attribute(element: Element, name: str) -> str | None:
    """The value of an attribute in any namespace."""
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)
