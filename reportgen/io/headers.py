"""Finding the header row and the config's columns in it, and telling cases from header and totals rows.

In a table without a header the first row is a case, which must not be lost by being taken for names.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, did_you_mean, normalize, quote, quoted, tidy
from reportgen.io.numbers import MISSING

_Row = Sequence[str]
_Content = Literal["nothing", "whole number", "fraction", "text"]

ROWS_SEARCHED = 10_000  # for a header that lies past the limit
NO_SUCH_COLUMN = "\0"  # to ask for, in order to be told which columns there are
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+| ?%)?")
_WHOLE = re.compile(r"-?\d{1,9}")
_ADD_HEADER = "If the file has no header, name its columns with the dataset's `header`, as in `header: [y, p]`."
_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?|gesamt(ergebnis)?|summe|合计|总计")
# These mark totals rows too, but they are also ordinary values, as in poor, average and good.
_ORDINARY = ("sum", "average", "mean")
_ROWS_COMPARED = 10_000
_FEWEST_IDS = 10  # fewer values may all differ by chance
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+| ?%)?")


class AbsentColumns(ReportgenError):
    names: list[str]
    present: list[str]
    where: str
    in_folder_names: Sequence[str] = ()


class HeaderIsACase(ReportgenError):
    cells: list[str]


class HeaderFit(NamedTuple):
    """How well a row would do as the header. Fits compare by their first field, then by the next."""

    columns_named: int = 0  # of those wanted
    rows_as_wide: int = 0  # from here down; 0 for a row with as few cells filled as a title has
    has_text: bool = False


class FoundHeader(NamedTuple):
    rows_above: int
    fit: HeaderFit

    def is_unconvincing(self, wanted: Collection[str]) -> bool:
        """Whether it names so few of the columns that it may be a title."""
        return self.fit.columns_named < min(len(wanted), 2)


def find_header(rows: Sequence[Sequence[str]], wanted: Iterable[str]) -> FoundHeader:
    """The first row that names most of the wanted columns. Failing that, the table's first."""
    wanted_names = {normalize(name) for name in wanted}
    widths = [len(row) for row in rows]
    filled = [_filled_cells(row) for row in rows]
    most_in_a_title = max(1, max(filled, default=0) / 2)
    fits = []
    for index, row in enumerate(rows[: limits.TITLE_ROWS + 1]):
        columns_named = len(wanted_names & {normalize(cell) for cell in row})
        rows_as_wide = widths[index:].count(len(row)) if filled[index] > most_in_a_title else 0
        fits.append(HeaderFit(columns_named, rows_as_wide, has_text=filled[index] > 0))
    if not fits:
        return FoundHeader(0, HeaderFit())
    best = max(fits)
    return FoundHeader(fits.index(best), best)


def _filled_cells(row: Sequence[str]) -> int:
    return len([cell for cell in row if cell.strip()])


def columns_in_header(
    above: Sequence[_Row], header: _Row, below: Sequence[_Row], wanted: Collection[str], where: str
) -> dict[str, int]:
    """Each wanted column's position, unless the row that would be the header is a case."""
    if _is_a_case(above, header, below) or (not wanted and _may_be_a_case(header, below)):
        refusal = HeaderIsACase(
            f"{where}: this row looks like a case, not like a header: {quoted([cell.strip() for cell in header], 6)}\n"
            f"  {_ADD_HEADER} If these are the columns' names, start one of them with a letter."
        )
        refusal.cells = [cell.strip() for cell in header]
        raise refusal
    try:
        return match_columns(header, wanted, where)
    except AbsentColumns as error:
        if any(_is_number(cell) for cell in header):
            error.args = (f"{error}\n  {_ADD_HEADER}",)
        raise


def _is_a_case(above: Sequence[_Row], header: _Row, below: Sequence[_Row]) -> bool:
    """Whether the row taken for the header is a case.

    Numbers can be names too: pandas numbers its columns from 0, and classes name the columns of their scores.
    """
    numbers = {position: tidy(cell) for position, cell in enumerate(header) if _is_number(cell)}
    words = [position for position, cell in enumerate(header) if cell.strip() and position not in numbers]
    if not numbers or not all(_recurs(header, position, below) for position in words):
        return False  # no column holds its own name
    if any(len(row) == len(header) and is_numbered(row) for row in above):
        return True
    if not all(map(_WHOLE.fullmatch, numbers.values())):
        return True
    names = [int(number) for number in numbers.values()]
    if names != sorted(set(names)):
        return True
    if words:
        return len(names) == 1 and _recurs(header, next(iter(numbers)), below)
    return names != list(range(len(names))) and any(_recurs(header, position, below) for position in numbers)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _recurs(header: _Row, position: int, below: Sequence[_Row]) -> bool:
    name = normalize(header[position])
    return any(position < len(row) and normalize(row[position]) == name for row in below)


def _may_be_a_case(header: _Row, below: Sequence[_Row]) -> bool:
    """Whether each cell recurs below, or some are fractions. It is for `init`, which knows no names yet."""
    filled = [position for position, cell in enumerate(header) if cell.strip()]
    recurring = [position for position in filled if _recurs(header, position, below)]
    has_fraction = any(_is_number(cell) and not _WHOLE.fullmatch(tidy(cell)) for cell in header)
    return bool(recurring) and (recurring == filled or has_fraction)


def columns_named(names: _Row, first_row: _Row, wanted: Collection[str], where: str) -> dict[str, int]:
    """Each wanted column's position in a table whose `header` stands in the config."""
    if first_row and (len(first_row) < len(names) or any(cell.strip() for cell in first_row[len(names) :])):
        raise ReportgenError(
            f"{where}: the row has {counted(len(first_row), 'cell')}, and `header` names {len(names)}\n"
            "  Name every column, also those that are not read, and check `delimiter`. Remove any title row."
        )
    for name, cell in zip(names, first_row, strict=False):
        if normalize(name) == normalize(cell) and not _is_number(cell):
            raise ReportgenError(
                f"{where}: the first row holds the name {quote(name)}, so the file has a header of its own\n"
                "  Remove `header`, which is for files without one. To rename columns, use `columns`."
            )
    return match_columns(names, wanted, f"{where} (the names in `header`)")


def match_columns(names: Sequence[str], wanted: Iterable[str], where: str) -> dict[str, int]:
    """Each wanted column's position. With none wanted, that of every column that has a name of its own."""
    exact, loose = defaultdict(list), defaultdict(list)
    for position, name in enumerate(names):
        exact[name].append(position)
        loose[normalize(name)].append(position)
    found = {name: exact.get(name) or loose.get(normalize(name), []) for name in wanted}
    if not found:
        return {name.strip(): at for at, name in enumerate(names) if name.strip() and len(exact[name]) == 1}
    if absent := [name for name, positions in found.items() if not positions]:
        raise _no_column(absent, names, where)
    for name, positions in found.items():
        if len(positions) > 1:
            raise _repeated_column(name, positions, where)
    return {name: positions[0] for name, positions in found.items()}


def _no_column(absent: list[str], names: Sequence[str], where: str) -> ReportgenError:
    present = [name for name in names if name.strip()]
    error = AbsentColumns(
        f"{where}: there is no column {quoted(absent)}\n"
        f"  found: {quoted(present, 30) or 'no columns'}.{did_you_mean(absent[0], present)}"
        " Correct the config, or map the name with the dataset's `columns`."
    )
    error.names, error.present, error.where = absent, present, where
    return error


def _repeated_column(name: str, positions: list[int], where: str) -> ReportgenError:
    numbers = " and ".join(str(position + 1) for position in positions)
    return ReportgenError(
        f"{where}: column {quote(name)} appears more than once, as columns {numbers}\n  Rename or remove one."
    )


def late_header(rows: Iterable[Sequence[str]], wanted: Iterable[str]) -> int | None:
    """How many rows stand above one that names all the wanted columns, if that is more than the limit."""
    wanted_names = {normalize(name) for name in wanted}
    for index, row in enumerate(islice(rows, ROWS_SEARCHED)):
        if len(row) >= len(wanted_names) and wanted_names <= {normalize(cell) for cell in row}:
            return index if index > limits.TITLE_ROWS else None
    return None


def late_header_refusal(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: the header stands under more than the limit of {limits.TITLE_ROWS} title rows\n"
        "  Remove the rows above it."
    )


def is_numbered(header: _Row) -> bool:
    filled = [cell for cell in header if cell.strip()]
    return bool(filled) and all(map(_is_number, filled))


def recurs_anywhere(row: _Row, below: Sequence[_Row]) -> bool:
    return any(_recurs(row, position, below) for position, cell in enumerate(row) if cell.strip())


def means_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(_word(cell)))


def _word(cell: str) -> str:
    return normalize(cell).rstrip(": ")


def may_mean_total(cell: str) -> bool:
    return means_total(cell) or _word(cell) in _ORDINARY


def totals_word(last_row: _Row, rows_above: Callable[[], Iterable[_Row]], classes: Iterable[str]) -> str | None:
    """The word that makes the last row a totals row: its first cell with a letter, unless that is a declared class.

    A word that its column also holds further up is a value, such as a plan named "Total".
    An ordinary word needs more evidence: the row must be unlike the cases.
    """
    position = next((at for at, cell in enumerate(last_row) if _content(cell) == "text"), None)
    if position is None:
        return None
    word = last_row[position].strip()
    if not may_mean_total(word) or normalize(word) in map(normalize, classes):
        return None
    sample: list[_Row] = []
    for row in rows_above():
        if position < len(row) and row[position].strip().casefold() == word.casefold():
            return None
        if len(sample) < _ROWS_COMPARED:
            sample.append(row)
    return word if means_total(word) or _is_unlike(last_row, position, sample) else None


def _content(cell: str) -> _Content:
    normalized = normalize(cell)
    if normalized in MISSING:
        return "nothing"
    if _FRACTION.fullmatch(normalized):
        return "fraction"
    return "text" if any(character.isalpha() for character in normalized) else "whole number"


def _is_unlike(last_row: _Row, word_position: int, cases: list[_Row]) -> bool:
    for position, cell in enumerate(last_row):
        above = [row[position] for row in cases if position < len(row)]
        holds_ids = len(set(above)) == len(above) >= _FEWEST_IDS
        if (position == word_position and holds_ids) or _stands_out(cell, set(map(_content, set(above)))):
            return True
    return False


def _stands_out(cell: str, contents_above: set[_Content]) -> bool:
    """Whether a cell is unlike its column: a word under numbers, a mean under 0 and 1, a gap in a full one."""
    content = _content(cell)
    if not contents_above or (content == "whole number" and "fraction" in contents_above):
        return False
    return content not in contents_above


def totals_refusal(where: str, word: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: the row marked {quote(word)} looks like a totals row, not a case\n"
        "  Remove the row. If the word is a class, list it in `negative` or `classes`. If it is a case, move it up."
    )
