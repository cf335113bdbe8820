"""Excel and OpenDocument workbooks."""

import io
import zlib
from collections import Counter
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.data.chunk import Chunk, Column, MemoryPart, Request, empty_row_in_doubt, from_values
from reportgen.data.formats.declaration import InputFormat
from reportgen.data.formats.sheet_markup import Cell, MergedRows, read_markup, zipped_parts
from reportgen.data.parse import headless
from reportgen.data.parse.header import (
    AbsentColumns,
    FoundHeader,
    HeaderFit,
    find_header,
    late_header,
    late_header_refusal,
)
from reportgen.data.parse.totals import totals_mark, totals_refusal
from reportgen.data.storage.access import File
from reportgen.data.storage.faults import damaged, encrypted
from reportgen.errors import ReportgenError
from reportgen.words.text import fold, one_of, quote, quoted

_NEVER_CALCULATED = " (its formula was never calculated: recalculate the workbook in a spreadsheet program and save it)"


@dataclass(frozen=True)
class SheetPart(MemoryPart):
    sheet: str = ""
    empty_rows: int = 0  # under the header
    numbered: bool = False  # whether the header is all numbers


@dataclass(frozen=True)
class StoredSheet:
    file_name: str
    name: str
    rows: list[list[Any]]  # from the first row and column on. An empty cell is "", and so is an error
    header: FoundHeader
    merged: list[MergedRows]

    def where(self, index: int) -> str:
        return f"{self.file_name} sheet {quote(self.name)} row {index + 1}"

    def column_names(self) -> list[str]:
        return _words(self.rows[self.header.rows_above]) if self.rows else []

    def column(self, position: int, indexes: list[int]) -> Column:
        """Rows of errors at the end of the sheet may lie past `rows`."""
        cells = (self.rows[index][position] if index < len(self.rows) else "" for index in indexes)
        return from_values([None if cell == "" else cell for cell in cells])


def open_workbook(file: File, settings: DataFile, request: Request) -> SheetPart:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    with file.open() as stream:
        content = stream.read()
        parts = zipped_parts(content, file.name)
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
        markup = read_markup(parts, sheet.name, book.sheet_names)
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
        raise empty_row_in_doubt(sheet.where(min(empty)))
    _refuse_totals(sheet, filled, request)
    _clear_cells(sheet, markup.uncalculated)
    _fill_merged_cells(sheet, sheet.merged + markup.merged, cases, set(positions.values()))
    columns = {name: sheet.column(position, cases) for name, position in positions.items()}

    def place(row: int, column: str) -> str:
        is_uncalculated = (cases[row], positions.get(column)) in markup.uncalculated
        return sheet.where(cases[row]) + (_NEVER_CALCULATED if is_uncalculated else "")

    chunk = Chunk(columns, place, settings.decimal)
    numbered = not settings.header and headless.is_numbered(sheet.column_names())
    return SheetPart([chunk], sheet.name, len(empty), numbered)


def _named_sheet(book: Any, typed: str, file: File) -> str:
    names: list[str] = book.sheet_names
    matches = [typed] if typed in names else [name for name in names if fold(name) == fold(typed)]
    if len(matches) != 1:
        raise ReportgenError(f"{file.name}: there is no sheet {quote(typed)}.{one_of(typed, names)}")
    return matches[0]


def _visible_sheets(book: Any, file: File) -> list[str]:
    from python_calamine import SheetVisibleEnum

    names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    if not names:
        raise ReportgenError(f"{file.name}: no sheet is visible\n  Pick one with `sheet`: {quoted(book.sheet_names)}.")
    return names


def _read_sheet(book: Any, name: str, file: File, settings: DataFile, request: Request) -> StoredSheet:
    from python_calamine import MergedCellsNotSupported

    try:
        stored = book.get_sheet_by_name(name, load_merged_cells=True)
        ranges = stored.merged_cell_ranges
    except MergedCellsNotSupported:  # an .ods file, whose markup has them
        stored, ranges = book.get_sheet_by_name(name, load_merged_cells=False), []
    rows = stored.to_python(skip_empty_area=False)
    top = [_words(row) for row in rows[: 2 * limits.TITLE_ROWS]]
    merged = [MergedRows(left, first, last) for (first, left), (last, _) in ranges]
    if settings.header:  # as if it stood above the first row, in any sheet that has rows
        fit = HeaderFit(len({fold(column) for column in request.columns}), len(rows), has_text=bool(rows))
        return StoredSheet(file.name, name, rows, FoundHeader(-1, fit), merged)
    return StoredSheet(file.name, name, rows, find_header(top, request.columns), merged)


def _best_sheet(sheets: list[StoredSheet], request: Request) -> StoredSheet:
    wanted = len({fold(name) for name in request.columns})
    complete = [
        sheet.name for sheet in sheets if sheet.header.fit.columns_named == wanted and sheet.header.fit.rows_as_wide
    ]
    if len(complete) > 1:
        raise ReportgenError(
            f"{sheets[0].file_name}: the sheets {quoted(complete)} all fit\n  Pick one with the dataset's `sheet`."
        )
    return max(sheets, key=lambda sheet: sheet.header.fit)


def _named_columns(sheet: StoredSheet, names: list[str], request: Request) -> dict[str, int]:
    """The names start at the first column that holds anything."""
    first = next((index for index, row in enumerate(sheet.rows) if not _is_empty(row)), None)
    if first is None:
        raise ReportgenError(f"{sheet.where(0)}: the sheet is empty, so there are no rows to evaluate")
    left = next(at for at in range(len(sheet.rows[first])) if any(row[at] != "" for row in sheet.rows))
    positions = headless.columns_named(names, _words(sheet.rows[first][left:]), request.columns, sheet.where(first))
    return {name: left + position for name, position in positions.items()}


def _find_columns(
    sheet: StoredSheet, visible: list[StoredSheet], hidden: list[str], request: Request
) -> dict[str, int]:
    at = sheet.header.rows_above
    top = [_words(row) for row in sheet.rows[: 2 * limits.TITLE_ROWS]]
    try:
        return headless.columns_in_header(
            top[:at], sheet.column_names(), top[at + 1 :], request.columns, sheet.where(at)
        )
    except AbsentColumns as error:
        for other in visible:
            if index := late_header(map(_words, other.rows), request.columns):
                raise late_header_refusal(other.where(index)) from None
        if hidden:
            error.args = (f"{error}\n  A hidden sheet is read only if `sheet` names it: {quoted(hidden)}.",)
        raise


def _clear_cells(sheet: StoredSheet, cells: set[Cell]) -> None:
    for index, position in cells:
        if sheet.header.rows_above < index < len(sheet.rows) and position < len(sheet.rows[index]):
            sheet.rows[index][position] = ""


def _fill_merged_cells(sheet: StoredSheet, merged: list[MergedRows], cases: list[int], positions: set[int]) -> None:
    """A merged cell's value holds for each of its rows. It does not spread sideways, where it would be a heading."""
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


def _refuse_totals(sheet: StoredSheet, filled: list[int], request: Request) -> None:
    above = (_words(sheet.rows[index]) for index in filled[:-1])
    if filled and (word := totals_mark(_words(sheet.rows[filled[-1]]), lambda: above, request.classes)):
        raise totals_refusal(sheet.where(filled[-1]), word)


def _words(row: list[Any]) -> list[str]:
    return [str(cell) for cell in row]


def _is_empty(row: list[Any]) -> bool:
    return not any(str(cell).strip() for cell in row)


FORMATS = [InputFormat("xlsx", (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), open_workbook, compressed=True)]
