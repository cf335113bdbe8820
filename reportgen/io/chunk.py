"""What readers are asked for, and what they return: a run of rows, as they were stored."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa

from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, quote, quoted
from reportgen.stats.arrays import Ints

Column = Any  # an Arrow array or chunked array
# A hint for formats without types. A category has few distinct values; text may have any number.
# A nested column holds lists or mappings.
Kind = Literal["number", "category", "text", "nested"]
# From a row of a chunk and a column to "data.csv:17". It may read the file again, so call it on errors only.
Place = Callable[[int, str], str]
# By column, its decimal separator. None if the column shows both.
DecimalSeparators = Mapping[str, str | None]

CELLS_PER_BATCH = 8_000_000
_ROWS_SAMPLED = 50
_VALUES_SHOWN = 4


@dataclass(frozen=True)
class Request:
    """The columns to read, and hints on how to read them. No columns means all of them."""

    columns: dict[str, Kind]
    batch_rows: int = 2_000_000
    classes: tuple[str, ...] = ()  # declared, so never the word that starts a totals row
    as_written: bool = False  # whether a text file's numbers must stay text, which tells 1.200 from 1.2
    only_tag_lists: bool = False  # if so, a case can leave all these columns empty
    ids: tuple[str, ...] = ()  # the columns that name a case
    vector_cells: int = 0  # how many scores the vectors of one row are expected to hold
    has_groups: bool = False  # slices or clusters. Each takes time in every batch, so larger batches pay
    refuses_uncalculated: bool = False  # formulas in a workbook. If not, they are empty cells
    optional: frozenset[str] = frozenset()  # the columns that the config does not name. No formula in them is refused

    @property
    def rows(self) -> int:
        return max(1, min(self.batch_rows, CELLS_PER_BATCH // max(len(self.columns) + self.vector_cells, 1)))


@dataclass(frozen=True)
class Chunk:
    columns: dict[str, Column]
    place: Place
    decimal: str | None = None  # the decimal separator that the config declares
    decimal_seen: str | None = None  # the one that the top of the file shows
    dots_may_group: bool = False  # as in a file with semicolons, where 1.200 can be 1200
    separators: DecimalSeparators = field(default_factory=dict)  # those that the whole dataset shows, once inferred
    file: str = ""  # the name of the file that the rows come from, if any

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def take(self, rows: Ints) -> Self:
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, place=lambda row, column: self.place(int(rows[row]), column))

    def refusal(self, column: str, bad: Any, problem: str, fix: str, *, ambiguous: bool = False) -> ReportgenError:
        """An error about the rows that the mask `bad` marks, with the first one's place and a few of their values."""
        rows = np.flatnonzero(bad)
        message = f"{self.place(int(rows[0]), column)}: column {quote(column)} {problem}"
        cells = self.columns[column].take(rows[:_ROWS_SAMPLED])
        if examples := [text for text in dict.fromkeys(map(cell_text, cells)) if text and text.strip()]:
            message += f": {quoted(examples[:_VALUES_SHOWN])}"
        error = (AmbiguousRows if ambiguous else BadRows)(f"{message}{and_others(len(rows) - 1)}\n  {fix}")
        error.rows = rows
        return error


class Part:
    """A piece of a dataset that can be read on its own, any number of times, in any process."""

    def chunks(self) -> Iterator[Chunk]:
        raise NotImplementedError

    def split(self) -> Sequence["Part"]:
        """Smaller parts, for workers to read side by side."""
        return [self]

    def float_types(self) -> dict[str, str]:
        """The columns stored as floats narrower than float64, with their types."""
        return {}


@dataclass(frozen=True)
class MemoryPart(Part):
    held: list[Chunk]

    def chunks(self) -> Iterator[Chunk]:
        return iter(self.held)

    def split(self) -> Sequence[Part]:
        return [MemoryPart([chunk]) for chunk in self.held]

    def float_types(self) -> dict[str, str]:
        return narrow_floats({name: column.type for chunk in self.held for name, column in chunk.columns.items()})


@dataclass(frozen=True)
class MappedPart(Part):
    """Another part, with a function applied to each chunk that has rows."""

    part: Part
    change: Callable[[Chunk], Chunk]
    floats: dict[str, str] = field(default_factory=dict)  # the `float_types` of the columns that this adds
    finish: Callable[[], None] | None = None  # called after the last chunk

    def chunks(self) -> Iterator[Chunk]:
        yield from map(self.change, filled_chunks([self.part]))
        if self.finish:
            self.finish()

    def split(self) -> Sequence[Part]:
        return [replace(self, part=part) for part in self.part.split()]

    def float_types(self) -> dict[str, str]:
        return self.part.float_types() | self.floats


def filled_chunks(parts: Iterable[Part]) -> Iterator[Chunk]:
    """The chunks of all parts, without those that have no rows."""
    return (chunk for part in parts for chunk in part.chunks() if len(chunk))


class Places:
    """The place of each row in a run of chunks. It keeps none of the values."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._starts = np.cumsum([0, *map(len, chunks)])
        self._places = [chunk.place for chunk in chunks]

    def __call__(self, row: int, column: str) -> str:
        chunk = int(self._starts.searchsorted(row, "right")) - 1
        return self._places[chunk](row - int(self._starts[chunk]), column)


class BadRows(ReportgenError):
    rows: Ints  # of the chunk


class AmbiguousRows(BadRows):
    """Rows that the rest of the dataset may show how to read. If it does not, this is the refusal."""


def and_others(count: int, noun: str = "later row") -> str:
    """What a message about one fault adds if there are more of its kind."""
    return f" (and in {counted(count, noun)})" if count else ""


def cell_text(cell: Any) -> str | None:
    """An Arrow scalar as text to show, or None for a null."""
    try:
        value = cell.as_py()
    except (OverflowError, ValueError):  # a time that Python cannot hold, such as a database's `infinity`
        value = pa.repeat(cell, 1).to_numpy(zero_copy_only=False)[0]
    if isinstance(value, Decimal):
        return f"{value:f}"  # Python would print a zero as 0E-9
    return None if value is None else str(value)


def narrow_floats(types: dict[str, Any]) -> dict[str, str]:
    names = {pa.float32(): "float32", pa.float16(): "float16"}
    of_values = {column: stored.field(0).type if is_list(stored) else stored for column, stored in types.items()}
    return {column: names[stored] for column, stored in of_values.items() if stored in names}


def is_list(stored: Any) -> bool:
    """Whether a type is any of Arrow's lists. A map is one too, of keys and values."""
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType, pa.MapType)
    return isinstance(stored, kinds)


def from_values(values: Sequence[Any]) -> Column:
    """A column of Python values: typed if they agree on a type, and text otherwise."""
    with suppress(pa.ArrowException, OverflowError, TypeError):
        column = pa.array(values, from_pandas=True)
        has_own_type = getattr(values, "dtype", object) != np.dtype(object)
        if has_own_type or not pa.types.is_temporal(column.type) or _are_alike(values):
            return column
    has_commas = any(isinstance(value, str) and "," in value for value in values)
    return pa.array([None if _is_missing(value) else _as_text(value, has_commas) for value in values], pa.string())


def _is_missing(value: Any) -> bool:
    return value is None or (not getattr(value, "ndim", 0) and bool(value != value))  # only NaN and NaT are unequal


def _as_text(value: Any, among_commas: bool) -> str:
    """A value as text. The stored number 1.234 gains a 0, so as not to pass for a thousand among texts like 2,5."""
    text = str(value.tolist() if getattr(value, "ndim", 0) else value)  # an array would print only some of its digits
    looks_grouped = among_commas and isinstance(value, float) and len(text.partition(".")[2]) == len("234")
    return text + "0" if looks_grouped else text


def _are_alike(times: Sequence[Any]) -> bool:
    """Whether all values are times, and all or none have a zone.

    Arrow would take a number among dates for days since 1970, and a local time among zoned ones for UTC.
    """
    given = [time for time in times if not _is_missing(time)]
    zoned = {getattr(time, "tzinfo", None) is not None for time in given}
    return len(zoned) == 1 and not any(isinstance(time, int | float | np.number) for time in given)


def ambiguous_empty_row(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: the row could be empty, or a case that has no tag and is given none\n"
        "  Write [] for no tags, or add a column that every case fills, such as an id."
    )
