"""One dataset's rows, filtered by `where`, with one reading of each column."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.config.schema import Range, SliceColumn, is_date_range, range_end
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, counted
from reportgen.io import dates
from reportgen.io.chunk import AmbiguousRows, Chunk, Marks, Part
from reportgen.io.columns import categories, spelling_counts
from reportgen.io.dates import BLANK, EPOCH
from reportgen.io.layout import Layout, NamedColumns
from reportgen.io.numbers import find_marks, marks_in_play, numbers
from reportgen.io.read_stats import Alias, ReadStats
from reportgen.io.spellings import Printer, find_aliases, has_twins, near_misses
from reportgen.stats.arrays import Floats, Mask


@dataclass(frozen=True)
class ParseOptions:
    marks: Marks = field(default_factory=dict)
    aliases: dict[str, dict[str, str]] = field(default_factory=dict)  # by column: what each spelling is read as

    def names(self, column: str, spellings: list[str | None]) -> list[str | None]:
        aliases = self.aliases.get(column, {})
        return [aliases.get(spelling, spelling) if spelling else None for spelling in spellings]

    def applied(self, chunk: Chunk, read_stats: ReadStats) -> Chunk:
        """The census notes each spelling that is read as another."""
        if not self.aliases and not self.marks:
            return chunk
        columns = dict(chunk.columns)
        for column, aliases in self.aliases.items():
            found = categories(chunk, column)
            for spelling, rows in spelling_counts(found).items():
                if spelling in aliases:
                    read_stats.read_as[Alias(column, spelling, aliases[spelling])] += rows
            columns[column] = pa.array(self.names(column, found.names()), pa.string()).take(found.codes)
        return replace(chunk, columns=columns, marks=self.marks)


def date_spelling(chunks: Iterable[Chunk], column: str, span: Range) -> str:
    return span.date_format or dates.find_spelling(chunks, column, _by_day(column, span))


def within(chunk: Chunk, column: str, span: Range, spelling: str) -> Mask:
    """`spelling` is that of the column's dates, if the range is one of days."""
    values = _day_numbers(chunk, column, span, spelling) if is_date_range(span) else _numbers_in_range(chunk, column)
    inside: Mask = (values >= _end(span.min, -np.inf)) & (values <= _end(span.max, np.inf))
    return inside


def _end(text: str | None, open_end: float) -> float:
    end = range_end(text or "")
    if end is None:
        return open_end
    return (end - EPOCH).days if isinstance(end, date) else end


def _numbers_in_range(chunk: Chunk, column: str) -> Floats:
    if pa.types.is_temporal(chunk.columns[column].type):
        fix = "Write the range's `min` and `max` as days, such as 2026-01-31."
        raise chunk.refusal(column, np.arange(len(chunk)) == 0, "holds dates, but its range is of numbers", fix)
    return numbers(chunk, column, as_written=True)


def _day_numbers(chunk: Chunk, column: str, span: Range, spelling: str) -> Floats:
    found = dates.day_numbers(chunk, column, _by_day(column, span), spelling)
    return np.where(found == BLANK, np.nan, found)


def _by_day(column: str, span: Range) -> SliceColumn:
    return SliceColumn(column=column, every="day", timezone=span.timezone)


@dataclass
class Source:
    name: str
    title: str  # the inputs' names, for messages
    layout: Layout
    parts: list[Part]
    unmatched: dict[str, list[str]] = field(default_factory=dict)  # by reason, a few of the ids
    outside_parts: ReadStats = field(default_factory=ReadStats)  # rows such as predictions without a case
    readings: ParseOptions = field(default_factory=ParseOptions)
    settled: bool = False  # whether `readings` is final; see data/settling.py
    reopen_as_written: Callable[[], list[Part]] | None = None  # the same parts, with a text file's numbers as text
    selects: bool = True  # False if `where` has been applied to the parts already
    date_spellings: dict[str, str] = field(default_factory=dict)  # of the columns that have a range of days

    def read(self, part: Part) -> Iterator[tuple[Chunk, ReadStats]]:
        """The rows that `where` keeps, chunk by chunk, each with a count of what was read and left out."""
        for chunk in part.chunks():
            read_stats = ReadStats(read=len(chunk))
            in_doubt = not self.settled and self.layout.has_doubtful_marks
            if self.selects and self.layout.settings.where and len(chunk):
                if in_doubt:  # also in the rows that a range leaves out
                    read_stats.marks = marks_in_play(chunk, self.layout.number_ranges)
                chunk = chunk.take(np.flatnonzero(self.selected(chunk, read_stats)))
                read_stats.filtered = read_stats.read - len(chunk)
            if in_doubt:
                read_stats.marks |= marks_in_play(chunk, self.layout.number_columns)
            chunk = self.layout.class_map.applied(chunk, self.layout.mapped_columns)
            yield self.readings.applied(chunk, read_stats), read_stats

    def without_parts(self) -> Source:
        return replace(self, parts=[], reopen_as_written=None)

    def chunks(self) -> Iterator[Chunk]:
        for part in self.parts:
            yield from (chunk for chunk, _ in self.read(part) if len(chunk))

    def unfiltered_chunks(self) -> Iterator[Chunk]:
        """As they are stored."""
        for part in self.parts:
            yield from (chunk for chunk in part.chunks() if len(chunk))

    def selected(self, chunk: Chunk, read_stats: ReadStats) -> Mask:
        """The rows that `where` keeps. The census notes which of its values occur."""
        keep = np.ones(len(chunk), bool)
        if not self.selects:
            return keep
        for column, values in self.layout.where.items():
            found, names = categories(chunk, column), Names(list(dict.fromkeys(values)))
            spellings = self.readings.names(column, found.names())
            matches = [names.find(spelling) for spelling in spellings]
            read_stats.nearly_wanted |= {(column, spelling) for spelling in near_misses(spellings, names)}
            read_stats.wanted_seen |= {(column, names.declared[match]) for match in matches if match is not None}
            keep &= np.array([match is not None for match in matches])[found.codes]
        for column, span in self.layout.ranges.items():
            if keep.any():  # a row that is left out already need not be readable
                rows = replace(chunk, columns={column: chunk.columns[column]}, marks=self.readings.marks)
                rows = rows if keep.all() else rows.take(np.flatnonzero(keep))
                keep[keep.copy()] = within(rows, column, span, self.date_spellings.get(column, ""))
        return keep

    def place_of(self, column: str, values: set[str]) -> str:
        """Where one of `values` first stands."""
        for chunk in self.chunks():
            found = categories(chunk, column)
            hits = np.array([value in values for value in found.names()])[found.codes]
            if hits.any():
                return chunk.place(int(hits.argmax()), column)
        return self.title


class _Outcome(Protocol):
    @property
    def read_stats(self) -> ReadStats: ...


Outcome = TypeVar("Outcome", bound=_Outcome)


def run_with_inference(source: Source, run: Callable[[], Outcome], forget: Callable[[], None]) -> Outcome:
    """Runs a pass over `source`. `forget` drops the batches that an engine has kept."""
    if source.settled:
        return run()
    try:
        outcome = run()
    except AmbiguousRows:
        _settle_aliases(source, source.layout.named_columns)
        _settle_marks(source)
    else:
        read_stats = outcome.read_stats
        _settle_aliases(
            source, [group for group in source.layout.named_columns if _may_have_aliases(group, read_stats)]
        )
        if len(read_stats.marks) > 1:
            _settle_marks(source)
        elif not source.readings.aliases:
            source.settled = True
            return outcome
    source.settled = True
    forget()
    return run()


def _may_have_aliases(group: NamedColumns, read_stats: ReadStats) -> bool:
    spellings = set(group.names.declared)
    for column in group.columns:
        if read_stats.nearly_wanted_in(column):
            return True
        spellings.update(read_stats.with_abstentions(column))
    return has_twins(spellings)


def _settle_aliases(source: Source, groups: list[NamedColumns]) -> None:
    aliases: dict[str, dict[str, str]] = {}
    for group in groups:
        if found := find_aliases(_printed(source, group), group.names):
            aliases |= dict.fromkeys(group.columns, found)
    source.readings = replace(source.readings, aliases=aliases)


def _printed(source: Source, group: NamedColumns) -> dict[Printer, Counter[str]]:
    """Of all rows, since those that `where` leaves out also show how a file prints."""
    printed: defaultdict[Printer, Counter[str]] = defaultdict(Counter)
    kept: set[str] = set()
    for chunk in source.unfiltered_chunks():
        for column in group.columns:
            counts = spelling_counts(categories(chunk, column))
            if len(kept) > limits.LABEL_VALUES:  # as with ids. Only what the config asks for can still matter
                counts = {text: counts[text] for text in (counts.keys() & kept) | near_misses(counts, group.names)}
            kept.update(counts)
            printed[Printer(chunk.file, column)].update(counts)
    return printed


def _settle_marks(source: Source) -> None:
    if source.layout.has_doubtful_marks and source.reopen_as_written:
        source.parts = source.reopen_as_written()
        # The columns of ranges decide which rows are kept, so all rows decide how they are read.
        chunks = source.unfiltered_chunks() if source.layout.number_ranges else source.chunks()
        source.readings = replace(source.readings, marks=find_marks(chunks, source.layout.number_columns))


def refuse_empty(source: Source, read_stats: ReadStats) -> None:
    if read_stats.used:
        return
    fates = {"left out by `where`": read_stats.filtered, "with zero weight": read_stats.weightless}
    fates |= {f"dropped for {reason}": rows for reason, rows in read_stats.dropped.items()}
    why = "; ".join(f"{counted(rows, 'row')} {fate}" for fate, rows in fates.items() if rows)
    raise ReportgenError(f"{source.title}: there are no rows to evaluate\n  {why or 'It holds a header at most'}.")
