"""What calamine does not tell about a sheet, read from the XML inside .xlsx and .ods files.

It gives an error such as #N/A as an empty cell, so a row of errors looks like no row at all. For a formula it gives the
stored result, which a library that cannot calculate leaves out or sets to 0.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, fromstring, iterparse

from reportgen.data.storage.faults import encrypted, unzipping

Cell = tuple[int, int]  # row and column, from 0
Parts = dict[str, zipfile.Path]  # by name in lower case, since a workbook's parts are named without regard to it

_ERROR_OR_FORMULA = re.compile(rb"""t=["']e["']|[<:]f[ />]""")
_ASKS_FOR_CALCULATION = re.compile(rb"""fullCalcOnLoad=["'](1|true)|calc(OnSave|Completed|Id)=["'](0|false)["']""")
# An .ods file has no such flag, but names its writer: LibreOffice, MicrosoftOffice and so on.
_SAVED_BY_A_SPREADSHEET_PROGRAM = re.compile(rb"generator[^<]*>[^<]*(office|gnumeric|calligra)", re.IGNORECASE)
_ZERO = re.compile(r"0(\.0*)?")


class MergedRows(NamedTuple):
    """A cell that also covers the rows under it. Indexes count from 0."""

    column: int
    first: int
    last: int


@dataclass
class SheetMarkup:
    error_rows: set[int] = field(default_factory=set)
    uncalculated: set[Cell] = field(default_factory=set)  # formulas
    merged: list[MergedRows] = field(default_factory=list)  # of .ods only: calamine has those of the other formats

    @property
    def failed_rows(self) -> set[int]:
        """Those with an error, or a formula that was never calculated."""
        return self.error_rows | {row for row, _ in self.uncalculated}


def zipped_parts(content: bytes, file_name: str) -> Parts:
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


def read_markup(parts: Parts, sheet: str, all_sheets: list[str]) -> SheetMarkup:
    """Empty for the binary formats, .xls and .xlsb."""
    if "content.xml" in parts:
        return _open_document_markup(parts, sheet)
    if "xl/workbook.xml" in parts:
        return _excel_markup(parts, all_sheets.index(sheet))  # by position, since a name may be escaped
    return SheetMarkup()


def _uncalculated(results: dict[Cell, str | None], *, may_hold_placeholders: bool) -> set[Cell]:
    """Of the formulas with these stored results, those without one, and those whose 0 only stands in for one.

    Libraries ask for a calculation even where they store true results, so a 0 is true if another formula of its column
    has any other result.
    """
    absent = {cell for cell, result in results.items() if result is None}
    if not may_hold_placeholders:
        return absent
    calculated = {column for (_, column), result in results.items() if result and not _ZERO.fullmatch(result)}
    return absent | {cell for cell, result in results.items() if result and cell[1] not in calculated}


def _excel_markup(parts: Parts, sheet: int) -> SheetMarkup:
    markup, book = SheetMarkup(), parts["xl/workbook.xml"].read_bytes()
    content = _excel_sheet(parts, book, sheet).read_bytes()
    if not _ERROR_OR_FORMULA.search(content):  # the usual case, and much quicker than parsing
        return markup
    results: dict[Cell, str | None] = {}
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


def _excel_sheet(parts: Parts, book: bytes, sheet: int) -> zipfile.Path:
    link = _attribute(fromstring(book).findall(".//{*}sheet")[sheet], "id")
    relations = fromstring(parts["xl/_rels/workbook.xml.rels"].read_bytes())
    targets = {entry.get("Id"): entry.attrib["Target"] for entry in relations}
    target = targets[link].lower().replace("\\", "/")
    return parts[posixpath.normpath(posixpath.join("/xl", target)).lstrip("/")]


def _excel_cells(content: bytes) -> Iterator[tuple[Cell, Element]]:
    """A row or a cell that does not give its place follows the one before it."""
    number = 0
    for row in _elements(io.BytesIO(content), "row"):
        number, column = int(row.get("r", number + 1)), -1
        for cell in row:
            column = _excel_place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
            yield (number - 1, column), cell


def _excel_place(reference: str) -> Cell:
    """B7 is (6, 1)."""
    column = 0
    for letter in filter(str.isalpha, reference.upper()):
        column = column * 26 + ord(letter) - ord("A") + 1
    return int("".join(filter(str.isdigit, reference))) - 1, column - 1


def _open_document_markup(parts: Parts, sheet: str) -> SheetMarkup:
    markup, index = SheetMarkup(), 0
    results: dict[Cell, str | None] = {}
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
                    markup.merged.append(MergedRows(column, index, index + spanned - 1))
                column = columns.stop
            index = rows.stop
    if "meta.xml" not in parts or not _SAVED_BY_A_SPREADSHEET_PROGRAM.search(parts["meta.xml"].read_bytes()):
        markup.uncalculated = _uncalculated(results, may_hold_placeholders=True)
    return markup


def _open_document_result(cell: Element) -> str | None:
    stored = (value for key, value in cell.items() if key.endswith(("}value", "-value")))
    return next(stored, "".join(cell.itertext()) if len(cell) else None)


def _elements(stream: IO[bytes], tag: str) -> Iterator[Element]:
    """Each is emptied after its turn, to bound the memory."""
    for _, element in iterparse(stream):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _attribute(element: Element, name: str) -> str | None:
    """In any namespace."""
    return next((value for key, value in element.items() if key.endswith("}" + name)), None)
