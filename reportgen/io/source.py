"""One dataset's rows, filtered by `where`, with each column parsed in one way throughout."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.config.schema import Range, is_date_range, range_end
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import Names, counted, quote
from reportgen.io.chunk import AmbiguousRows, Chunk, DecimalSeparators, Part, filled_chunks
from reportgen.io.columns import as_mask, categories, spelling_counts
from reportgen.io.dates import BLANK, EPOCH, day_numbers
from reportgen.io.layout import DAY, LABEL_ROW, Layout
from reportgen.io.numbers import infer_separators, numbers, possible_separators
from reportgen.io.read_stats import Matches, ReadStats
from reportgen.io.spellings import find_aliases, has_equivalent_spellings, near_misses
from reportgen.stats.arrays import Mask

_Outcome = TypeVar("_Outcome", bound=tuple[Any, ReadStats])  # of a pass: what it found, and what became of the rows


@dataclass
class Source:
    name: str
    title: str  # the inputs' names, for messages
    layout: Layout
    parts: list[Part]
    unmatched: dict[str, list[str]] = field(default_factory=dict)  # by reason, a few of the ids
    outside_parts: ReadStats = field(default_factory=ReadStats)  # rows such as predictions without a case
    # How the cells are parsed where one chunk alone cannot tell. `run_with_inference` finds out.
    separators: DecimalSeparators = field(default_factory=dict)
    aliases: dict[str, dict[str, str]] = field(default_factory=dict)  # by column: what each spelling is read as
    is_inferred: bool = False  # whether those two are final
    reopen_as_written: Callable[[], list[Part]] | None = None  # the same parts, with a text file's numbers as text
    selects: bool = True  # False if `where` has been applied to the parts already
    date_formats: dict[str, str] = field(default_factory=dict)  # of the columns that have a range of days
    label_count: int = 0  # the ids in the dataset's `labels`

    def read(self, part: Part) -> Iterator[tuple[Chunk, ReadStats]]:
        """The rows that `where` and the period keep, by chunk, each with a count of those read and left out."""
        for chunk in part.chunks():
            read_stats = ReadStats(read=len(chunk))
            ambiguous = not self.is_inferred and self.layout.may_have_ambiguous_numbers
            if self.label_count:  # also the rows that are left out are cases
                read_stats.labels = Matches(self.label_count, chunk.columns[LABEL_ROW].drop_null().to_numpy())
            if self.selects and self.layout.leaves_rows_out:
                self._note_positives(chunk, read_stats)
                if ambiguous:  # also in the rows that a range leaves out
                    read_stats.separators = possible_separators(chunk, self.layout.number_ranges)
                chunk = chunk.take(np.flatnonzero(self.selected(chunk, read_stats)))
                read_stats.filtered = read_stats.read - len(chunk)
            if ambiguous:
                read_stats.separators |= possible_separators(chunk, self.layout.number_columns)
            chunk = self.layout.class_map.applied(chunk, self.layout.mapped_columns)
            columns = dict(chunk.columns)
            for column, aliases in self.aliases.items():
                found = categories(chunk, column)
                for spelling, rows in spelling_counts(found).items():
                    if spelling in aliases:
                        read_stats.read_as[column, spelling, aliases[spelling]] += rows
                columns[column] = pa.array(self._read_as(column, found.names()), pa.string()).take(found.codes)
            yield replace(chunk, columns=columns, separators=self.separators or chunk.separators), read_stats

    def _read_as(self, column: str, spellings: list[str | None]) -> list[str | None]:
        aliases = self.aliases.get(column, {})
        return [aliases.get(spelling, spelling) if spelling else None for spelling in spellings]

    def _note_positives(self, chunk: Chunk, read_stats: ReadStats) -> None:
        """Notes the positive class in any period, which shows that it is spelt right in one without positives."""
        layout, positive = self.layout, self.layout.settings.positive
        if positive and layout.date_column and layout.settings.labelled:
            labels = filter(None, categories(chunk, layout.label).names())
            if any(layout.class_map.class_of(label, layout.label) in Names([positive]) for label in labels):
                read_stats.note_unused(layout.label, [positive])

    def without_parts(self) -> Self:
        return replace(self, parts=[], reopen_as_written=None)

    def chunks(self) -> Iterator[Chunk]:
        return (chunk for part in self.parts for chunk, _ in self.read(part) if len(chunk))

    def unfiltered_chunks(self) -> Iterator[Chunk]:
        """The chunks as they are stored, before `where` and `class_map`."""
        return filled_chunks(self.parts)

    def selected(self, chunk: Chunk, read_stats: ReadStats) -> Mask:
        """The rows that `where` and the period keep. `read_stats` notes which of its values occur."""
        keep = np.ones(len(chunk), bool)
        if not self.selects:
            return keep
        for column, values in self.layout.where.items():
            found, names = categories(chunk, column), Names(list(dict.fromkeys(values)))
            spellings = self._read_as(column, found.names())
            matches = [names.find(spelling) for spelling in spellings]
            read_stats.nearly_wanted[column] |= near_misses(spellings, names)
            read_stats.wanted_seen |= {(column, names.declared[match]) for match in matches if match is not None}
            keep &= np.array([match is not None for match in matches])[found.codes]
        if (period := self.layout.period) and self.layout.date_column:
            days = chunk.columns[DAY].to_numpy()
            inside = (days >= (period.start - EPOCH).days) & (days < (period.end - EPOCH).days)
            read_stats.of_other_periods = int(np.count_nonzero(~inside & (days != BLANK)))
            read_stats.undated = int(np.count_nonzero(keep & (days == BLANK)))
            if self.label_count:
                has_label = as_mask(chunk.columns[LABEL_ROW].is_valid())
                read_stats.labels_in_period = int(np.count_nonzero(inside & has_label))
            keep &= inside
        for column, span in self.layout.ranges.items():
            if keep.any():  # a row that is left out already need not be readable
                rows = replace(chunk, columns={column: chunk.columns[column]}, separators=self.separators)
                rows = rows if keep.all() else rows.take(np.flatnonzero(keep))
                keep[keep.copy()] = _in_range(rows, column, span, self.date_formats.get(column, ""))
        return keep

    def place_of(self, column: str, values: set[str]) -> str:
        """The place where one of `values` first stands in a column."""
        for chunk in self.chunks():
            found = categories(chunk, column)
            hits = np.array([value in values for value in found.names()])[found.codes]
            if hits.any():
                return chunk.place(int(hits.argmax()), column)
        return self.title


def _in_range(chunk: Chunk, column: str, span: Range, date_format: str) -> Mask:
    """The rows in a range of `where`. Both ends count, and a row without a value lies in no range.

    `date_format` is that of the column, if the range is one of days.
    """
    if is_date_range(span):
        days = day_numbers(chunk, column, date_format, span.timezone)
        values = np.where(days == BLANK, np.nan, days)
    elif pa.types.is_temporal(chunk.columns[column].type):
        fix = "Write the range's `min` and `max` as days, such as 2026-01-31."
        raise chunk.refusal(column, np.arange(len(chunk)) == 0, "holds dates, but its range is of numbers", fix)
    else:
        values = numbers(chunk, column, as_written=True)
    inside = np.ones(len(chunk), bool)
    for text, is_within in ((span.min, np.greater_equal), (span.max, np.less_equal)):
        if (end := range_end(text or "")) is not None:
            inside &= is_within(values, (end - EPOCH).days if isinstance(end, date) else end)
    return inside


def run_with_inference(
    source: Source, run: Callable[[], _Outcome], forget: Callable[[], None] = lambda: None
) -> _Outcome:
    """Runs a pass over `source`, and again if its aliases or separators first have to be inferred.

    The first run parses each chunk by itself, which is fast and nearly always enough. If the chunks may disagree, or
    one is ambiguous, they are inferred from the whole dataset. `forget` drops the batches that an engine has
    kept from the first run.
    """
    if source.is_inferred:
        return run()
    layout, read_stats, broke_off = source.layout, ReadStats(), True
    with suppress(AmbiguousRows):
        outcome = run()
        read_stats, broke_off = outcome[1], False
    # Rows that the pass has missed, as where `where` has another spelling, may spell any column in another way.
    missed_rows = broke_off or any(read_stats.nearly_wanted.values())
    for columns, names in layout.named_columns.items():
        seen = set(names.declared).union(*map(read_stats.with_abstentions, columns))
        if (missed_rows or has_equivalent_spellings(seen)) and (found := _aliases_of(source, columns, names)):
            source.aliases |= dict.fromkeys(columns, found)
    separators_differ = broke_off or len(read_stats.separators) > 1
    if separators_differ and layout.may_have_ambiguous_numbers and source.reopen_as_written:
        source.parts = source.reopen_as_written()
        # The columns of ranges decide which rows are kept, so all rows decide how they are read.
        chunks = source.unfiltered_chunks() if layout.number_ranges else source.chunks()
        source.separators = infer_separators(chunks, layout.number_columns)
    source.is_inferred = True
    if not separators_differ and not source.aliases:
        return outcome
    forget()
    return run()


def _aliases_of(source: Source, columns: tuple[str, ...], names: Names) -> dict[str, str]:
    """What to read each spelling in these columns as. Also the rows that `where` leaves out show how a file writes."""
    by_file: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    kept: set[str] = set()
    for chunk in source.unfiltered_chunks():
        for column in columns:
            counts = spelling_counts(categories(chunk, column))
            if len(kept) > limits.LABEL_VALUES:  # as with ids. Only what the config asks for can still matter
                counts = {text: counts[text] for text in (counts.keys() & kept) | near_misses(counts, names)}
            kept.update(counts)
            by_file[chunk.file, column].update(counts)
    return find_aliases(by_file, names)


def refuse_empty(source: Source, read_stats: ReadStats) -> None:
    if read_stats.used:
        return
    is_empty, layout = read_stats.read == read_stats.filtered, source.layout
    if is_empty and layout.period and layout.date_column:
        kept = " that `where` keeps" if layout.settings.where else ""
        raise NoRows(
            f"{source.title}: the period {layout.period.name} is empty\n  No row{kept} has a date from"
            f" {layout.period.start} to {layout.period.last_day} in column {quote(layout.date_column)}."
        )
    fates = {"left out by `where`": read_stats.filtered, "with zero weight": read_stats.weightless}
    fates |= {f"dropped for {reason}": rows for reason, rows in read_stats.dropped.items()}
    why = "; ".join(f"{counted(rows, 'row')} {fate}" for fate, rows in fates.items() if rows)
    of_period = f" in the period {layout.period.name}" if layout.period else ""
    error = NoRows if is_empty else ReportgenError
    raise error(f"{source.title}: there are no rows to evaluate{of_period}\n  {why or 'It holds a header at most'}.")


def holds_one_period(layout: Layout, read_stats: ReadStats) -> bool:
    """Whether the log may be of the run's period alone, and so have no case for the labels of the others."""
    return layout.period is not None and not read_stats.of_other_periods


def refuse_unmatched_labels(source: Source, read_stats: ReadStats) -> None:
    """Refuses late labels of which none has a case. With `absent`, all cases would pass for that class."""
    whole = ReadStats()
    for some in (read_stats, source.outside_parts):
        whole.labels.merge(some.labels)
        whole.of_other_periods += some.of_other_periods
    if 0 < whole.labels.unmatched == whole.labels.total and not holds_one_period(source.layout, whole):
        raise ReportgenError(
            f"{source.title}: no id in its `labels` matches a case\n"
            "  Check that both tables write their ids alike. Letter case and leading zeros count."
        )
