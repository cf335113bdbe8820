"""Dates and times as day numbers counted from 1970, and the calendar periods that they fall into.

One date format must fit a whole column.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen.config.periods import Every, Period
from reportgen.config.schema import SliceColumn
from reportgen.io.chunk import Chunk, Column
from reportgen.io.columns import Categories, Coded, as_mask, as_numpy, categories, encoded, time_zone, utc_offsets
from reportgen.io.layout import DAY
from reportgen.io.numbers import MISSING
from reportgen.stats.arrays import Ints

EPOCH = date(1970, 1, 1)
_FIRST_DAY = (date.min - EPOCH).days
_LAST_DAY = (date.max - EPOCH).days
# In place of a day number. Every real one is above them.
BLANK = -(2**31)
_IMPOSSIBLE = BLANK + 1  # shaped like a date, but not in the calendar
_UNREADABLE = BLANK + 2
_EPOCH_SECONDS = "%s"  # a format that strptime lacks
_SECONDS = r"^-?\d+(\.\d+)?([eE]\+?\d+)?$"
_FAR_SECONDS = 1e15  # beyond the calendar, and within an integer
_DATE_AND_TIME = (
    r"(?i)^\s*(?P<date>.*?)(?:[ T,]+(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::\d{2}(?:[.,]\d+)?)?\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>Z|UTC|GMT|[+-]\d{2}(?::?\d{2})?)?)?\s*$"
)
# Orders of day, month and year. Separators are turned into spaces before these are tried.
_DAY_FORMATS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y"),
)
_MONTH_FORMATS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_FIX = (
    "Write all dates one way, or give the slice, range or history a `date_format`, such as '%d/%m/%Y', or '%s' for"
    " seconds since 1970. A number such as 46030 may be a spreadsheet's date that lost its format: format it as a date."
)
_FIX_ORDER = (
    "Give the slice, range or history a `date_format`: '%d/%m/%Y' if the day comes first, '%m/%d/%Y' if the month does."
    " A year of two digits is %y."
)
_SECONDS_PER_DAY = 86_400


def infer_date_format(chunks: Iterable[Chunk], column: str, every: Every) -> str:
    """The date format of a column. It reads only as far as it takes to rule out all formats but one."""
    date_formats = list(_DAY_FORMATS if every in ("day", "week") else _DAY_FORMATS + _MONTH_FORMATS)
    first_ambiguity = None
    for chunk in chunks:
        if _is_dated(chunk.columns[column]):
            continue
        texts = _texts(chunk, column)
        dates = encoded(pc.extract_regex(texts.values, _DATE_AND_TIME).flatten()[0])
        dates = dates._replace(codes=dates.codes[texts.codes])
        names, in_use = dates.names(), dates.in_use()
        days = {date_format: _days_of_dates(names, date_format) for date_format in date_formats}
        date_formats = [date_format for date_format, read in days.items() if _UNREADABLE not in read[in_use]]
        if not date_formats:
            fewest = min(((read == _UNREADABLE)[dates.codes] for read in days.values()), key=np.count_nonzero)
            kind = "in a known spelling" if fewest.all() else "like the others"
            raise chunk.refusal(column, fewest, f"holds a value that is not a date {kind}", _FIX)
        if len(date_formats) == 1:
            return date_formats[0]
        by_format = np.array([_periods(days[date_format].tolist(), every) for date_format in date_formats])
        ambiguous = (by_format != by_format[0]).any(axis=0)[dates.codes]
        if first_ambiguity is None and ambiguous.any():
            first_ambiguity = partial(chunk.refusal, column, ambiguous)
    if first_ambiguity:
        raise first_ambiguity("holds dates whose order of day, month and year is ambiguous", _FIX_ORDER)
    return date_formats[0]


def _is_dated(column: Column) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _texts(chunk: Chunk, column: str) -> Categories:
    """The column as text, with null for the words that mean no date."""
    codes, values = categories(chunk, column)
    missing = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(values)), pa.array([*MISSING, "nat"]))
    return Categories(codes, pc.if_else(missing, None, values))


def _days_of_dates(texts: list[str | None], date_format: str) -> Ints:
    """The day numbers of texts without a time of day."""
    spaced = _spaced(date_format)
    return np.array([BLANK if text is None else _day_of_date(text, spaced) for text in texts], np.int32)


def _spaced(text: str) -> str:
    return re.sub(r"[\s,./年月日-]+", " ", text).strip()


@lru_cache(2**16)
def _day_of_date(text: str, date_format: str) -> int:
    if date_format == "%Y%m%d" and len(text) != 8:  # strptime would take 2026111 for a date
        return _UNREADABLE
    if moment := _parse(_spaced(text), date_format):
        return (moment.date() - EPOCH).days
    # A mistyped 31/04/26 is no evidence that the year comes first.
    if "%y" in date_format and _parse(re.sub(r"\b(29|30|31)\b", "28", _spaced(text)), date_format):
        return _IMPOSSIBLE
    return _UNREADABLE


def _parse(text: str, date_format: str) -> datetime | None:
    try:
        return datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return None


def _periods(numbers: list[int], every: Every) -> list[str | None]:
    return [Period.holding(EPOCH + timedelta(day), every).name if day > _UNREADABLE else None for day in numbers]


def periods(chunk: Chunk, column: str, spec: SliceColumn, date_format: str) -> Coded:
    assert spec.every
    coded = pc.dictionary_encode(pa.array(day_numbers(chunk, column, date_format, spec.timezone)))
    return Coded(as_numpy(coded.indices, np.int32, 0), _periods(coded.dictionary.to_pylist(), spec.every))


def with_days(chunk: Chunk, column: str, date_format: str, zone: str) -> Chunk:
    """The chunk with the column `DAY`, the day number of each row."""
    return replace(chunk, columns=chunk.columns | {DAY: pa.array(day_numbers(chunk, column, date_format, zone))})


def day_numbers(chunk: Chunk, column: str, date_format: str, zone: str) -> Ints:
    """Each row's day, counted from 1970, or `BLANK`."""
    stored = chunk.columns[column]
    if _is_dated(stored):
        row_days = days_of_stored(stored, zone)
    else:
        codes, texts = _texts(chunk, column)
        if date_format != _EPOCH_SECONDS and pa.types.is_floating(stored.type):
            shortened = as_mask(pc.match_substring_regex(texts, r"^\d{4}\.1$"))[codes]  # it may have been 2026.10
            if shortened.any():
                problem = "holds a number that may be January or October"
                raise chunk.refusal(column, shortened, problem, "Store months as text or as dates.")
        row_days = days_of_texts(texts, date_format, zone)[codes]
    if (misfits := (row_days == _UNREADABLE) | (row_days == _IMPOSSIBLE)).any():
        raise chunk.refusal(column, misfits, f"holds a value that does not fit the date format '{date_format}'", _FIX)
    outside = (row_days != BLANK) & ((row_days < _FIRST_DAY) | (row_days > _LAST_DAY))
    if outside.any():
        problem = f"holds a time that lies outside the years 1 to 9999 in {zone}"
        fix = "If it is a placeholder, empty the cell. If it counts milliseconds, divide it by 1,000."
        raise chunk.refusal(column, outside, problem, fix)
    return row_days


def days_of_stored(column: Column, zone: str) -> Ints:
    """The day numbers of a column of a date or timestamp type."""
    if pa.types.is_date(column.type):
        return as_numpy(column.cast(pa.date32(), safe=False).cast(pa.int32()), np.int32, BLANK)
    ticks = as_numpy(column.cast(pa.int64()), np.int64, 0).view(f"datetime64[{column.type.unit}]")
    days = _days_of_seconds(ticks.astype("datetime64[s]").view(np.int64), zone if column.type.tz else "UTC")
    days[as_mask(pc.is_null(column))] = BLANK
    return days


def _days_of_seconds(seconds: Ints, zone: str) -> Ints:
    """The day numbers of seconds since 1970. A day outside the calendar stays outside it."""
    days = (seconds + utc_offsets(seconds, zone)) // _SECONDS_PER_DAY
    return days.clip(_FIRST_DAY - 1, _LAST_DAY + 1).astype(np.int32)


def days_of_texts(texts: Column, date_format: str, zone: str) -> Ints:
    """The day numbers of texts. A format without a time of day lets any usual one follow the date."""
    if date_format == _EPOCH_SECONDS:
        return _days_of_epoch_seconds(texts, zone)
    if re.search("%[HIcX]", date_format):
        return np.array([_day_of_moment(text, date_format, zone) for text in texts.to_pylist()], np.int32)
    dates, *times = pc.extract_regex(texts, _DATE_AND_TIME).flatten()
    dates, clocks = encoded(dates), encoded(pc.binary_join_element_wise(*times, "|"))
    days = _days_of_dates(dates.names(), date_format)[dates.codes]
    of_clock = [_minutes_in_utc(*(clock or "|||").lower().split("|")) for clock in clocks.names()]
    minutes = np.array(of_clock)[clocks.codes]
    has_offset = ~np.isnan(minutes) & (days > _UNREADABLE)
    if has_offset.any():
        seconds = days[has_offset].astype(np.int64) * _SECONDS_PER_DAY + minutes[has_offset].astype(np.int64) * 60
        days[has_offset] = _days_of_seconds(seconds, zone)
    return days


def _minutes_in_utc(hour: str, minute: str, half: str, zone: str) -> float:
    """A time as minutes since midnight UTC of the date written, which may lie outside that day. NaN without a zone."""
    if not zone:
        return np.nan
    hours = int(hour) % 12 + (12 if half == "pm" else 0) if half else int(hour)
    ahead = "+0000" if zone.isalpha() else zone.replace(":", "").ljust(5, "0")
    return (hours - int(ahead[:3])) * 60 + int(minute) - int(ahead[0] + ahead[3:])


def _days_of_epoch_seconds(texts: Column, zone: str) -> Ints:
    texts = pc.utf8_trim_whitespace(texts)
    is_number = pc.match_substring_regex(texts, _SECONDS)
    seconds = as_numpy(pc.if_else(is_number, texts, None).cast(pa.float64()), np.float64, 0)
    days = _days_of_seconds(np.floor(seconds.clip(-_FAR_SECONDS, _FAR_SECONDS)).astype(np.int64), zone)
    days[~as_mask(is_number)] = _UNREADABLE
    days[as_mask(pc.is_null(texts))] = BLANK
    return days


def _day_of_moment(text: str | None, date_format: str, zone: str) -> int:
    if text is None or not text.strip():
        return BLANK
    moment = _parse(text.strip(), date_format)
    if moment is None:
        return _UNREADABLE
    try:
        return ((moment.astimezone(time_zone(zone)) if moment.tzinfo else moment).date() - EPOCH).days
    except OverflowError:
        return _LAST_DAY + 1
