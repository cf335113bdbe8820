"""Dates, times and time zones, and the calendar periods that they fall into."""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.config.schema import SliceColumn
from reportgen.io.chunk import Chunk, Column
from reportgen.io.columns import (
    SECONDS_PER_DAY,
    TICKS_PER_SECOND,
    Categories,
    Coded,
    as_mask,
    as_numpy,
    categories,
    encoded,
    offsets,
    rules_of,
)
from reportgen.io.numbers import MISSING
from reportgen.stats.arrays import Ints, Mask

# Dates and times as day numbers, counted from 1970.


EPOCH = date(1970, 1, 1)
FIRST_DAY = (date.min - EPOCH).days
LAST_DAY = (date.max - EPOCH).days

# In place of a day number. Every real one is above them.
BLANK = -(2**31)
IMPOSSIBLE = BLANK + 1  # shaped like a date, but not in the calendar
UNREADABLE = BLANK + 2

EPOCH_SECONDS = "%s"  # the spelling, which strptime lacks
_SECONDS = r"^-?\d+(\.\d+)?([eE]\+?\d+)?$"
_FAR_SECONDS = 1e15  # beyond the calendar, and within an integer

_DATE_AND_TIME = (
    r"(?i)^\s*(?P<date>.*?)(?:[ T,]+(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::\d{2}(?:[.,]\d+)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>Z|UTC|GMT|[+-]\d{2}(?::?\d{2})?)?)?\s*$"
)


class _Clock(NamedTuple):
    """What follows the date in each text."""

    hours: Categories
    minutes: Categories
    halves: Categories  # am or pm
    zones: Categories


def of_stored(column: Column, zone: str) -> Ints:
    """For a column of a date or timestamp type."""
    if pa.types.is_date(column.type):
        return as_numpy(column.cast(pa.date32(), safe=False).cast(pa.int32()), np.int32, BLANK)
    seconds = as_numpy(column.cast(pa.int64()), np.int64, 0) // TICKS_PER_SECOND[column.type.unit]
    days = _of_seconds(seconds, zone if column.type.tz else "UTC")
    if column.null_count:
        days[as_mask(pc.is_null(column))] = BLANK
    return days


def _of_seconds(seconds: Ints, zone: str) -> Ints:
    """A day outside the calendar stays outside it."""
    days = (seconds + offsets(seconds, zone)) // SECONDS_PER_DAY
    return days.clip(FIRST_DAY - 1, LAST_DAY + 1).astype(np.int32)


def _of_epoch_seconds(texts: Column, zone: str) -> Ints:
    texts = pc.utf8_trim_whitespace(texts)
    is_number = pc.match_substring_regex(texts, _SECONDS)
    seconds = as_numpy(pc.if_else(is_number, texts, None).cast(pa.float64()), np.float64, 0)
    days = _of_seconds(np.floor(seconds.clip(-_FAR_SECONDS, _FAR_SECONDS)).astype(np.int64), zone)
    days[~as_mask(is_number)] = UNREADABLE
    days[as_mask(pc.is_null(texts))] = BLANK
    return days


def of_texts(texts: Column, spelling: str, zone: str) -> Ints:
    """A spelling without a time of day lets any usual one follow the date."""
    if spelling == EPOCH_SECONDS:
        return _of_epoch_seconds(texts, zone)
    if re.search("%[HIcX]", spelling):
        return np.array([_day_of_moment(text, spelling, zone) for text in texts.to_pylist()], np.int32)
    dates, *times = map(encoded, pc.extract_regex(texts, _DATE_AND_TIME).flatten())
    clock = _Clock(*times)
    days = of_dates(dates.names(), spelling)[dates.codes]
    has_offset = np.array([name is not None for name in clock.zones.names()])[clock.zones.codes] & (days > UNREADABLE)
    if has_offset.any():
        minutes = days.astype(np.int64) * 24 * 60 + _minutes_in_utc(clock)
        days[has_offset] = _of_seconds(minutes[has_offset] * 60, zone)
    return days


def without_times(texts: Column) -> Categories:
    return encoded(pc.extract_regex(texts, _DATE_AND_TIME).flatten()[0])


def of_dates(texts: list[str | None], spelling: str) -> Ints:
    """For texts without a time of day."""
    spaced = _spaced(spelling)
    return np.array([BLANK if text is None else _day_of_date(text, spaced) for text in texts], np.int32)


def _minutes_in_utc(clock: _Clock) -> Ints:
    """Since midnight in UTC of the date written. They can be negative, or more than a day has."""
    hour = _integers(clock.hours)
    half = np.array([(text or "").lower() for text in clock.halves.names()])[clock.halves.codes]
    hour = np.where(half == "", hour, hour % 12 + np.where(half == "pm", 12, 0))
    ahead = np.array([_minutes_ahead(zone or "") for zone in clock.zones.names()])[clock.zones.codes]
    minutes: Ints = hour * 60 + _integers(clock.minutes) - ahead
    return minutes


def _integers(digits: Categories) -> Ints:
    return np.array([int(text or 0) for text in digits.names()])[digits.codes]


def _minutes_ahead(zone: str) -> int:
    if not zone.startswith(("+", "-")):
        return 0
    digits = zone[1:].replace(":", "").ljust(4, "0")
    minutes = int(digits[:2]) * 60 + int(digits[2:])
    return -minutes if zone.startswith("-") else minutes


def _day_of_moment(text: str | None, spelling: str, zone: str) -> int:
    if text is None or not text.strip():
        return BLANK
    moment = _parse(text.strip(), spelling)
    if moment is None:
        return UNREADABLE
    if moment.tzinfo:
        try:
            moment = moment.astimezone(rules_of(zone))
        except OverflowError:
            return LAST_DAY + 1
    return (moment.date() - EPOCH).days


@lru_cache(2**16)
def _day_of_date(text: str, spelling: str) -> int:
    if spelling == "%Y%m%d" and len(text) != 8:  # strptime would take 2026111 for a date
        return UNREADABLE
    if moment := _parse(_spaced(text), spelling):
        return (moment.date() - EPOCH).days
    # A mistyped 31/04/26 is no evidence that the year comes first.
    if "%y" in spelling and _parse(re.sub(r"\b(29|30|31)\b", "28", _spaced(text)), spelling):
        return IMPOSSIBLE
    return UNREADABLE


def _spaced(text: str) -> str:
    return re.sub(r"[\s,./年月日-]+", " ", text).strip()


def _parse(text: str, spelling: str) -> datetime | None:
    try:
        return datetime.strptime(text, spelling)
    except (ValueError, re.error):
        return None


# Calendar periods from a column of dates. One spelling must fit the whole column.


# Orders of day, month and year. Separators are turned into spaces before these are tried.
_DAY_SPELLINGS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"),
)
_MONTH_SPELLINGS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_ISO_LENGTHS = {"day": len("2026-01-31"), "month": len("2026-01"), "year": len("2026")}
_FIX = "Write all dates one way, or give the slice or range a `date_format`, such as '%d/%m/%Y'."
_FIX_ORDER = (
    "Give the slice or range a `date_format`: '%d/%m/%Y' if the day comes first, '%m/%d/%Y' if the month does."
    " A year of two digits is %y."
)


def find_spelling(chunks: Iterable[Chunk], column: str, spec: SliceColumn) -> str:
    """Reads only as far as it takes to rule out all spellings but one."""
    spellings = list(_DAY_SPELLINGS)
    if spec.every not in ("day", "week"):
        spellings += _MONTH_SPELLINGS
    first_doubt = None
    for chunk in chunks:
        if _is_dated(chunk.columns[column]):
            continue
        trial = _Trial(chunk, column, spellings)
        spellings = trial.fitting()
        if len(spellings) == 1:
            return spellings[0]
        doubtful = trial.rows_in_doubt(spellings, spec)
        if first_doubt is None and doubtful.any():
            first_doubt = partial(chunk.refusal, column, doubtful)
    if first_doubt:
        raise first_doubt("holds dates whose order of day, month and year is ambiguous", _FIX_ORDER)
    return spellings[0]


class _Trial:
    """One chunk's dates, read in each of several spellings."""

    def __init__(self, chunk: Chunk, column: str, spellings: list[str]) -> None:
        self._chunk, self._column = chunk, column
        texts = _texts(chunk, column)
        dates = without_times(texts.values)
        self._codes = dates.codes[texts.codes]
        names = dates.names()
        self._days = {spelling: of_dates(names, spelling) for spelling in spellings}
        self._in_use = np.bincount(self._codes, minlength=len(names)) > 0

    def fitting(self) -> list[str]:
        """The spellings that fit every row. It is an error if none does."""
        misfits = {spelling: self._in_use & (read == UNREADABLE) for spelling, read in self._days.items()}
        if fitting := [spelling for spelling, misfit in misfits.items() if not misfit.any()]:
            return fitting
        fewest = min((misfit[self._codes] for misfit in misfits.values()), key=np.count_nonzero)
        kind = "in a known spelling" if fewest.all() else "like the others"
        fix = _fix_for(self._chunk, self._column, fewest)
        raise self._chunk.refusal(self._column, fewest, f"holds a value that is not a date {kind}", fix)

    def rows_in_doubt(self, spellings: list[str], spec: SliceColumn) -> Mask:
        """The rows whose period depends on the spelling."""
        readings = np.array([_periods(self._days[spelling].tolist(), spec) for spelling in spellings])
        differs: Mask = (readings != readings[0]).any(axis=0)
        return differs[self._codes]


def periods(chunk: Chunk, column: str, spec: SliceColumn, spelling: str) -> Coded:
    coded = pc.dictionary_encode(pa.array(day_numbers(chunk, column, spec, spelling)))
    return Coded(as_numpy(coded.indices, np.int32, 0), _periods(coded.dictionary.to_pylist(), spec))


def day_numbers(chunk: Chunk, column: str, spec: SliceColumn, spelling: str) -> Ints:
    """Each row's day, counted from 1970, or `days.BLANK`."""
    row_days = _row_days(chunk, column, spec, spelling)
    outside = (row_days != BLANK) & ((row_days < FIRST_DAY) | (row_days > LAST_DAY))
    if outside.any():
        problem = f"holds a time that lies outside the years 1 to 9999 in {spec.timezone}"
        fix = "If it is a placeholder, empty the cell."
        if spelling == EPOCH_SECONDS:
            fix += " If these are milliseconds, divide them by 1,000."
        raise chunk.refusal(column, outside, problem, fix)
    return row_days


def _row_days(chunk: Chunk, column: str, spec: SliceColumn, spelling: str) -> Ints:
    if _is_dated(chunk.columns[column]):
        return of_stored(chunk.columns[column], spec.timezone)
    texts = _texts(chunk, column)
    if spelling != EPOCH_SECONDS and pa.types.is_floating(chunk.columns[column].type):
        _refuse_lost_zeros(chunk, column, texts)
    row_days = of_texts(texts.values, spelling, spec.timezone)[texts.codes]
    misfits = (row_days == UNREADABLE) | (row_days == IMPOSSIBLE)
    if misfits.any():
        problem = f"holds a value that does not fit the date format '{spelling}'"
        raise chunk.refusal(column, misfits, problem, _fix_for(chunk, column, misfits))
    return row_days


def _refuse_lost_zeros(chunk: Chunk, column: str, texts: Categories) -> None:
    """Stored as a number, the month 2026.10 is 2026.1, which reads as January."""
    shortened = as_mask(pc.match_substring_regex(texts.values, r"^\d{4}\.1$"))[texts.codes]
    if shortened.any():
        problem = "holds a number that may be January or October"
        raise chunk.refusal(column, shortened, problem, "Store months as text or as dates.")


def _fix_for(chunk: Chunk, column: str, misfits: Mask) -> str:
    first = str(chunk.columns[column][int(misfits.argmax())].as_py()).strip()
    if re.fullmatch(r"\d{5}([.,]\d+)?", first):
        return f"It may be a spreadsheet's date that lost its format: format the cell as a date. {_FIX}"
    if re.fullmatch(r"\d{9,10}(\.\d+)?", first):
        return "For seconds since 1970, give the slice or range `date_format: '%s'`."
    return _FIX


def _texts(chunk: Chunk, column: str) -> Categories:
    """With null for the words that mean no date."""
    codes, values = categories(chunk, column)
    missing = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(values)), pa.array([*MISSING, "nat"]))
    return Categories(codes, pc.if_else(missing, None, values))


def _is_dated(column: Column) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _periods(numbers: list[int], spec: SliceColumn) -> list[str | None]:
    return [_period(day, str(spec.every)) if day > UNREADABLE else None for day in numbers]


def _period(day: int, every: str) -> str:
    when = EPOCH + timedelta(day)
    if every == "week":
        iso = when.isocalendar()
        return f"{iso.year:04}-W{iso.week:02}"
    if every == "quarter":
        return f"{when.year:04}-Q{(when.month + 2) // 3}"
    return when.isoformat()[: _ISO_LENGTHS[every]]
