"""Finding the header row and the config's columns in it, and telling cases from header and totals rows.

In a table without a header the first row is a case, which must not be lost by being taken for names.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, did_you_mean, normalize, quote, quoted, tidy
from reportgen.io.numbers import MISSING

_Row = Sequence[str]
_Content = Literal["nothing", "whole number", "fraction", "text"]

NO_SUCH_COLUMN = "\0"  # to ask for, in order to be told which columns there are
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+| ?%)?")
_WHOLE = re.compile(r"-?\d{1,9}")
_ADD_HEADER = "If the file has no header, name its columns with the dataset's `header`, as in `header: [y, p]`."
_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?|gesamt(ergebnis)?|summe|合计|总计")
# These mark totals rows too, but they are also ordinary values, as in poor, average and good.
_ORDINARY = ("sum", "average", "mean")
_ROWS_COMPARED = 10_000
_FEWEST_IDS = 10  # fewer values may all differ by chance
FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+| ?%)?")


class AbsentColumns(ReportgenError):
    names: list[str]
    present: list[str]
    where: str
    in_folder_names: Sequence[str] = ()


class HeaderIsACase(ReportgenError):
    cells: list[str]


@dataclass(frozen=True, order=True)
class HeaderFit:
    """How well a row would do as the header. Fits compare by their first field, then by the next."""

    columns_named: int = 0  # of those wanted
    rows_as_wide: int = 0  # from here down; 0 for a row with as few cells filled as a title has
    has_text: bool = False
    rows_above: int = field(default=0, compare=False)


def find_header(rows: Sequence[_Row], wanted: Iterable[str]) -> HeaderFit:
    """The first row that names most of the wanted columns. Failing that, the table's first."""
    wanted_names = set(map(normalize, wanted))
    widths = [len(row) for row in rows]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    most_in_a_title = max(1, max(filled, default=0) / 2)
    fits = []
    for index, row in enumerate(rows[: limits.TITLE_ROWS + 1]):
        columns_named = len(wanted_names.intersection(map(normalize, row)))
        rows_as_wide = widths[index:].count(len(row)) if filled[index] > most_in_a_title else 0
        fits.append(HeaderFit(columns_named, rows_as_wide, filled[index] > 0, index))
    return max(fits, default=HeaderFit())


def is_empty(row: _Row) -> bool:
    return not "".join(row).strip()


def columns_in_header(
    above: Sequence[_Row], header: _Row, below: Sequence[_Row], wanted: Collection[str], where: str
) -> dict[str, int]:
    """Each wanted column's position, unless the row that would be the header is a case."""
    if _is_a_case(above, header, below) or (not wanted and _may_be_a_case(header, below)):
        cells = [cell.strip() for cell in header]
        refusal = HeaderIsACase(
            f"{where}: this row looks like a case, not like a header: {quoted(cells, 6)}\n"
            f"  {_ADD_HEADER} If these are the columns' names, start one of them with a letter."
        )
        refusal.cells = cells
        raise refusal
    try:
        return match_columns(header, wanted, where)
    except AbsentColumns as error:
        if any(map(_is_number, header)):
            error.args = (f"{error}\n  {_ADD_HEADER}",)
        elif len(error.names) == len(wanted) and len(above) + len(below) >= limits.TITLE_ROWS:
            error.args = (f"{error}\n  No header is sought past the limit of {limits.TITLE_ROWS} title rows.",)
        raise


def _is_a_case(above: Sequence[_Row], header: _Row, below: Sequence[_Row]) -> bool:
    """Whether the row taken for the header is a case.

    Numbers can be names too: pandas numbers its columns from 0, and classes name the columns of their scores.
    """
    numbers = {position: tidy(cell) for position, cell in enumerate(header) if _is_number(cell)}
    words = [position for position, cell in enumerate(header) if cell.strip() and position not in numbers]
    if not numbers or not all(recurs(header, position, below) for position in words):
        return False  # no column holds its own name
    follows_numbers = any(len(row) == len(header) and is_numbered(row) for row in above)
    if follows_numbers or not all(map(_WHOLE.fullmatch, numbers.values())):
        return True
    names = [int(number) for number in numbers.values()]
    if names != sorted(set(names)):
        return True
    may_be_values = len(names) == 1 if words else names != list(range(len(names)))
    return may_be_values and any(recurs(header, position, below) for position in numbers)


def _may_be_a_case(header: _Row, below: Sequence[_Row]) -> bool:
    """Whether each cell recurs below, or some are fractions. It is for `init`, which knows no names yet."""
    recurring = [recurs(header, position, below) for position, cell in enumerate(header) if cell.strip()]
    has_fraction = any(_is_number(cell) and not _WHOLE.fullmatch(tidy(cell)) for cell in header)
    return any(recurring) and (all(recurring) or has_fraction)


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def is_numbered(header: _Row) -> bool:
    return not is_empty(header) and all(_is_number(cell) for cell in header if cell.strip())


def recurs(row: _Row, position: int, below: Sequence[_Row]) -> bool:
    """Whether a cell is filled, and its column holds the same further down."""
    name = normalize(row[position])
    return bool(name) and any(position < len(other) and normalize(other[position]) == name for other in below)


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
        present = [name for name in names if name.strip()]
        error = AbsentColumns(
            f"{where}: there is no column {quoted(absent)}\n"
            f"  found: {quoted(present, 30) or 'no columns'}.{did_you_mean(absent[0], present)}"
            " Correct the config, or map the name with the dataset's `columns`."
        )
        error.names, error.present, error.where = absent, present, where
        raise error
    for name, positions in found.items():
        if len(positions) > 1:
            numbers = " and ".join(str(position + 1) for position in positions)
            raise ReportgenError(
                f"{where}: column {quote(name)} appears more than once, as columns {numbers}\n  Rename or remove one."
            )
    return {name: positions[0] for name, positions in found.items()}


def means_total(cell: str) -> bool:
    return bool(_TOTAL.fullmatch(normalize(cell).rstrip(": ")))


def may_mean_total(cell: str) -> bool:
    return means_total(cell) or normalize(cell).rstrip(": ") in _ORDINARY


def totals_word(last_row: _Row, rows_above: Iterable[_Row], classes: Iterable[str]) -> str | None:
    """The word that makes the last row a totals row: its first cell with a letter, unless that is a declared class.

    A word that its column also holds further up is a value, such as a plan named "Total".
    An ordinary word needs more evidence: the row must be unlike the cases.
    """
    position = next((at for at, cell in enumerate(last_row) if _content(cell) == "text"), None)
    word = "" if position is None else last_row[position].strip()
    if position is None or not may_mean_total(word) or normalize(word) in map(normalize, classes):
        return None
    sample: list[_Row] = []
    for row in rows_above:
        if position < len(row) and row[position].strip().casefold() == word.casefold():
            return None
        if len(sample) < _ROWS_COMPARED:
            sample.append(row)
    return word if means_total(word) or _is_unlike(last_row, position, sample) else None


def _content(cell: str) -> _Content:
    normalized = normalize(cell)
    if normalized in MISSING:
        return "nothing"
    if FRACTION.fullmatch(normalized):
        return "fraction"
    return "text" if any(character.isalpha() for character in normalized) else "whole number"


def _is_unlike(last_row: _Row, word_position: int, cases: list[_Row]) -> bool:
    """Whether a cell is unlike its column: a word under numbers or ids, a mean under 0 and 1, a gap in a full one."""
    for position, cell in enumerate(last_row):
        above = [row[position] for row in cases if position < len(row)]
        contents = set(map(_content, set(above)))
        if "fraction" in contents:
            contents.add("whole number")
        holds_ids = len(set(above)) == len(above) >= _FEWEST_IDS
        if (position == word_position and holds_ids) or (above and _content(cell) not in contents):
            return True
    return False


def totals_refusal(where: str, word: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: the row marked {quote(word)} looks like a totals row, not a case\n"
        "  Remove the row. If the word is a class, list it in `negative` or `classes`. If it is a case, move it up."
    )
