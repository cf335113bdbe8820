"""The report's tables and the user's texts as an Excel workbook.

Each number is a number there, in a cell of its own. Text is only ever written as text, so none is taken for a formula
or a link.
"""

import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice, zip_longest
from tempfile import TemporaryDirectory
from typing import Any

from reportgen.errors import ReportgenError
from reportgen.i18n.text import printable
from reportgen.i18n.translation import clauses, gettext, sentences, with_detail
from reportgen.report import prose
from reportgen.report.assembly import RenderContext
from reportgen.report.blocks import Cell, IntervalText, Prose, Section, Table, Tiles, walk
from reportgen.report.formats.records import COLUMNS, record_rows
from reportgen.report.names import TABLES
from reportgen.report.plots.labels import FONT_SIZE, text_width
from reportgen.report.sections.checks import banner
from reportgen.report.view import UNDEFINED
from reportgen.results.lookup import numbers

_NUMBER = re.compile(r"[+−]?\d+(?:,\d{3})*(?:\.(?P<decimals>\d+))?(?:e(?P<exponent>[+−]?\d+))?(?P<percent>%)?")

# Excel's own limits.
_MOST_ROWS = 1_000_000
_LONGEST_NAME = 31
_LONGEST_TEXT = 32_767
_NOT_IN_NAME = re.compile(r"[\[\]:*?/\\\s\U00010000-\U0010ffff]+")  # the last count as two characters
_RESERVED_NAME = "history"

_NARROWEST, _WIDEST, _PROSE_WIDTH = 11, 50, 110  # in digits
_ROWS_MEASURED = 200


@dataclass(frozen=True)
class Number:
    value: float
    pattern: str = "General"  # how the spreadsheet shows it


Value = Number | str | None


@dataclass
class Sheet:
    name: Sequence[str]  # a title, and what tells the sheet from others of that title
    caption: str
    header: Sequence[str]  # none for a text
    rows: Iterable[Sequence[Value]]
    note: str = ""
    preface: Sequence[str] = ()  # lines under the caption
    is_long: bool = False  # its rows go to disk as they come


def write_xlsx(context: RenderContext) -> bytes:
    """A workbook with a list of contents, a sheet for each table of the report, and one with every metric record."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    report = context.report
    sheets = [sheet for section in report.sections for sheet in sheets_of(section)]
    records = list(numbers(context.results))  # the report's tables leave out some of many slices and classes
    for start in range(0, len(records), _MOST_ROWS):
        plain = record_rows(records[start : start + _MOST_ROWS])
        rows = ([Number(value) if isinstance(value, (int, float)) else value for value in row] for row in plain)
        caption = gettext("Every metric record, as in results.json")
        sheets.append(Sheet([gettext("All records")], caption, COLUMNS, rows, is_long=True))
    verdict = ""
    if context.results.verdict:
        shown = banner(context.view)
        verdict = sentences(gettext("Verdict: {verdict}.", verdict=gettext(shown.status).upper()), shown.text)
    preface = [line for line in (report.description, report.scope, verdict, context.view.interval_note) if line]
    first, *names = sheet_names([gettext("Contents"), *(_fitted(sheet.name) for sheet in sheets)])
    listed = [[name, sheet.caption] for name, sheet in zip(names, sheets, strict=True)]
    contents = Sheet([], report.title, [gettext("Sheet"), gettext("Table")], listed, preface=preface)
    content = io.BytesIO()
    try:
        with (
            TemporaryDirectory(prefix="reportgen-") as folder,
            Workbook(content, {"tmpdir": folder, "use_zip64": True}) as book,
        ):
            book.set_properties({"title": printable(report.title), "created": context.created})
            writer = _Writer(book)
            writer.add(first, contents)
            for name, sheet in zip(names, sheets, strict=True):
                writer.add(name, sheet)
    except (OSError, FileCreateError) as error:
        raise ReportgenError(
            f"report.xlsx: cannot write its temporary files: {error}\n  Set TMPDIR to a folder with room for them."
        ) from None
    return content.getvalue()


class _Writer:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._caption = book.add_format({"bold": True, "font_size": 12})
        self._header = book.add_format({"bold": True, "bottom": 1, "text_wrap": True, "bg_color": "#f5f7fa"})
        self._text = book.add_format({"valign": "top"})
        self._wrapped = book.add_format({"valign": "top", "text_wrap": True})
        self._number_style = cache(lambda pattern: book.add_format({"num_format": pattern, "valign": "top"}))

    def add(self, name: str, sheet: Sheet) -> None:
        # Not for the whole book: each such sheet holds a file open, and a report may have thousands of tables.
        self._book.constant_memory = sheet.is_long
        page = self._book.add_worksheet(name)
        self._book.constant_memory = False
        rows = iter(sheet.rows)
        first_rows = list(islice(rows, _ROWS_MEASURED))
        row = self._row(page, 0, [sheet.caption], self._caption)
        for line in (*sheet.preface, ""):
            row += self._row(page, row, [line], self._text)
        if sheet.header:
            self._row(page, row, sheet.header, self._header)
            row += 1
            page.freeze_panes(row, 1)
            for column in range(len(sheet.header)):
                page.set_column(column, column, _width([values[column] for values in first_rows]))
        else:
            page.set_column(0, 0, _PROSE_WIDTH)
        for values in chain(first_rows, rows):
            row += self._row(page, row, values, self._wrapped)
        self._row(page, row + 1, [sheet.note], self._text)

    def _row(self, page: Any, row: int, values: Sequence[Value], style: Any) -> int:
        """Writes a row and returns how many rows it took: a text that is too long for a cell goes on below it."""
        lines = list(zip_longest(*map(_pieces, values)))
        for offset, line in enumerate(lines):  # in order, since a row on disk takes no more cells
            for column, value in enumerate(line):
                if isinstance(value, Number):
                    page.write_number(row + offset, column, value.value, self._number_style(value.pattern))
                elif value and value.startswith("<r>") and value.endswith("</r>"):
                    # XlsxWriter would take it for its own markup.
                    page.write_rich_string(row + offset, column, value[0], value[1], value[2:], style)
                elif value:
                    page.write_string(row + offset, column, value, style)
        return max(len(lines), 1)


def _width(values: Sequence[Value]) -> float:
    widest = max((text_width(value[:_PROSE_WIDTH]) for value in values if isinstance(value, str)), default=0)
    return min(max(round(widest / (0.6 * FONT_SIZE)) + 2, _NARROWEST), _WIDEST)


def _pieces(value: Value) -> Sequence[Value]:
    if not isinstance(value, str):
        return [value]
    text, size = printable(value), _LONGEST_TEXT // 2  # Excel counts an emoji twice
    return [text[start : start + size] for start in range(0, len(text), size)]


def sheets_of(section: Section) -> Iterator[Sheet]:
    tables = [block for block in walk(section.blocks) if isinstance(block, Table)]
    for block in walk(section.blocks):
        if isinstance(block, Table):
            yield _table_sheet(_name_of(block, tables), block)
        elif isinstance(block, Tiles):
            titles, cells = [title for title, _ in block.tiles], [cell for _, cell in block.tiles]
            yield _table_sheet([section.title], Table(block.caption, titles, [cells], labels=0))
        elif isinstance(block, Prose):
            yield Sheet([section.title], section.title, [], list(_prose_rows(block.markdown)))


def _name_of(table: Table, tables: Sequence[Table]) -> list[str]:
    """The table's title, its slicing, and whatever else tells it from others of its topic."""
    alike = [other.selectors for other in tables if other.topic == table.topic]
    parts = [gettext(TABLES[table.topic])]
    for keyword, names in table.selectors.items():
        if keyword == "slicing" or any(other.get(keyword) != names for other in alike):
            parts.append("×".join(names))
    return parts


def _fitted(parts: Sequence[str]) -> str:
    """The parts as one name that Excel takes. The longest are cut first, so that each still shows."""
    for longest in range(_LONGEST_NAME, 0, -1):
        name = " ".join(part[:longest].strip() for part in parts)
        if len(name) <= _LONGEST_NAME:
            break
    return name


def as_frame(table: Table) -> Any:
    """The table as a DataFrame with the columns of its sheet. A missing or undefined number is NaN."""
    import pandas as pd

    if table.style == "matrix":  # its small print only repeats the counts as shares
        table = replace(table, rows=[[replace(cell, detail=None) for cell in row] for row in table.rows])
    sheet = _table_sheet([], table)
    lacking = {"–", gettext(UNDEFINED)}
    labels = table.header[: table.labels]
    rows = []
    for values in sheet.rows:
        row: list[Any] = []
        for title, value in zip(sheet.header, values, strict=True):
            if isinstance(value, Number):
                row.append(int(value.value) if value.pattern == "#,##0" and value.value % 1 == 0 else value.value)
            else:
                row.append(math.nan if value is None or (value in lacking and title not in labels) else str(value))
        rows.append(row)
    frame = pd.DataFrame(rows, columns=list(sheet.header))
    frame.attrs.update(caption=table.caption, note=table.notes)
    return frame


def _table_sheet(name: Sequence[str], table: Table) -> Sheet:
    header, columns = [], []
    for index, title in enumerate(table.header):
        cells = [row[index] for row in table.rows]
        for heading, values in _columns(title, cells, holds_numbers=index >= table.labels):
            header.append(heading)
            columns.append(values)
    return Sheet(name, table.caption, header, list(zip(*columns, strict=True)), table.notes)


def _columns(title: str, cells: list[Cell], *, holds_numbers: bool) -> Iterator[tuple[str, Sequence[Value]]]:
    """A column of the report, then the ends of its intervals and its small print, if it has any."""
    found = []
    for cell in cells:
        is_number = holds_numbers or (cell.order is not None and _NUMBER.fullmatch(cell.text))
        found.append((cell, _number_in(cell) if is_number else None))
    yield title, [number or cell.text for cell, number in found]
    if any(isinstance(cell.detail, IntervalText) for cell in cells):
        yield with_detail(title, gettext("lower limit")), [_end(cell, number, 0) for cell, number in found]
        yield with_detail(title, gettext("upper limit")), [_end(cell, number, 1) for cell, number in found]
    if any(details := [_detail(cell, number) for cell, number in found]):
        yield with_detail(title, gettext("detail")), details


def _end(cell: Cell, number: Number | None, which: int) -> Value:
    """An end of the cell's interval, shown like its number."""
    if not isinstance(cell.detail, IntervalText):
        return None
    return Number(cell.detail.ends[which], number.pattern if number else "General")


def _number_in(cell: Cell) -> Number | None:
    """The cell's number, at full precision if known. `order` counts only if the cell shows it or a bound on it."""
    exact = cell.order
    for written in _NUMBER.finditer(cell.text):
        shown = _as_shown(written)
        if exact is not None and cell.text.startswith("<") and exact < shown.value:
            return Number(exact, "0.00E+00")
        if exact is not None and abs(exact - shown.value) <= _last_place(written):
            return Number(exact, shown.pattern)
        if written[0] == cell.text:
            return shown
    return None


def _as_shown(written: re.Match[str]) -> Number:
    value = float(written[0].replace("−", "-").replace(",", "").removesuffix("%"))
    decimals = "." + "0" * len(written["decimals"]) if written["decimals"] else ""
    if written["percent"]:
        return Number(value / 100, f"0{decimals}%")
    return Number(value, f"0{decimals}E+00" if written["exponent"] else f"#,##0{decimals}")


def _last_place(written: re.Match[str]) -> float:
    power = int((written["exponent"] or "0").replace("−", "-")) - len(written["decimals"] or "")
    return float(f"1e{power - 2 if written['percent'] else power}")


def _detail(cell: Cell, number: Number | None) -> Value:
    """The cell's small print, with its text if that says more than its number, as "36 of 45" does."""
    detail = None if isinstance(cell.detail, IntervalText) else cell.detail
    if cell.caveat:
        detail = clauses(detail or "", cell.caveat)
    if number and not _NUMBER.fullmatch(cell.text):
        return with_detail(cell.text, detail)
    if number and detail and (written := _NUMBER.fullmatch(detail)):
        return _as_shown(written)
    return detail


def _prose_rows(markdown: str) -> Iterator[list[Value]]:
    """A row for each paragraph, heading, item and row of a table."""
    row: list[Value] = []
    marker, depth, in_row = "", 0, False
    for token in prose.parsed(markdown):
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
            marker = f"{token.info}. " if token.info else "• "
        elif token.type in ("tr_open", "tr_close"):
            in_row = token.type == "tr_open"
        elif token.content or token.type == "inline":
            text = prose.plain_text(token.children) if token.children else token.content.rstrip("\n")
            row.append(f"{'    ' * (depth - 1)}{marker}{text}" if depth else text)
            marker = ""
        if row and not in_row:
            yield row
            row = []


def sheet_names(titles: Sequence[str]) -> list[str]:
    """Names for the sheets that are valid in Excel, and differ even where case is ignored."""
    taken, names = {_RESERVED_NAME}, []
    for title in titles:
        stem = _NOT_IN_NAME.sub(" ", printable(title)).strip(" '") or gettext("Sheet")
        name, number = stem[:_LONGEST_NAME].rstrip(" '"), 1
        while name.casefold() in taken:
            number += 1
            name = f"{stem[: _LONGEST_NAME - len(f' {number}')].rstrip()} {number}"
        taken.add(name.casefold())
        names.append(name)
    return names
