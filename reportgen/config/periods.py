"""Calendar periods (days, ISO weeks, months, quarters and years), the time, and which period a run is about."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal, Self

from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote

Every = Literal["day", "week", "month", "quarter", "year"]

_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_SPELLINGS = {
    "day": r"(\d{4})-(\d\d?)-(\d\d?)",
    "week": r"(\d{4})-W(\d\d?)",
    "month": r"(\d{4})-(\d\d?)",
    "quarter": r"(\d{4})-Q(\d)",
    "year": r"(\d{4})",
}
_ISO_LENGTHS = {"day": len("2026-01-31"), "month": len("2026-01"), "year": len("2026")}


@dataclass(frozen=True, order=True)
class Period:
    """One day, week, month, quarter or year. Periods of one kind sort in the order of time."""

    start: date
    every: Every

    @classmethod
    def holding(cls, day: date, every: Every) -> Self:
        """The period that a day falls into."""
        if every in _MONTHS:
            return cls(date(day.year, day.month - (day.month - 1) % _MONTHS[every], 1), every)
        return cls(day - timedelta(day.weekday() if every == "week" else 0), every)

    @classmethod
    def named(cls, name: str, every: Every) -> Self | None:
        """The period of that name, such as 2026-W09 or 2026-w9. None if the calendar has no such period."""
        match = re.fullmatch(_SPELLINGS[every], name.strip(), re.IGNORECASE | re.ASCII)
        if match is None:
            return None
        year, *within = map(int, match.groups())
        try:
            if every == "day":
                return cls(date(year, *within), every)
            if every == "week":
                return cls(date.fromisocalendar(year, within[0], 1), every)
            number = within[0] if within else 1
            return cls(date(year, (number - 1) * _MONTHS[every] + 1, 1), every)
        except ValueError:
            return None

    @property
    def name(self) -> str:
        """Such as 2026-03-04, 2026-W10, 2026-03, 2026-Q1 or 2026."""
        if self.every == "week":
            iso = self.start.isocalendar()
            return f"{iso.year:04}-W{iso.week:02}"
        if self.every == "quarter":
            return f"{self.start.year:04}-Q{(self.start.month + 2) // 3}"
        return self.start.isoformat()[: _ISO_LENGTHS[self.every]]

    @property
    def end(self) -> date:
        """The day after the period."""
        if self.every in _MONTHS:
            years, month = divmod(self.start.month - 1 + _MONTHS[self.every], 12)
            return date(self.start.year + years, month + 1, 1)
        return self.start + timedelta(7 if self.every == "week" else 1)

    @property
    def last_day(self) -> date:
        return self.end - timedelta(1)

    @property
    def next(self) -> Self:
        return self.holding(self.end, self.every)

    @property
    def previous(self) -> Self:
        return self.holding(self.start - timedelta(1), self.every)

    def through(self, last: Self) -> list[Self]:
        """This period, `last` and those between them. Empty if `last` is earlier."""
        periods = [self] if self <= last else []
        while periods and periods[-1] < last:
            periods.append(periods[-1].next)
        return periods


def now() -> datetime:
    """The time in UTC. SOURCE_DATE_EPOCH overrides it, for repeatable output."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise ReportgenError("SOURCE_DATE_EPOCH must be a whole number of seconds since 1970") from None


def period_of_run(name: str | None, every: Every, day: date, days_to_mature: int) -> Period:
    """The period of that name, or else the last that has ended by `day` and whose labels are mature.

    Raises ValueError for one that is not in the calendar, or has not ended.
    """
    if name is None:
        return Period.holding(day - timedelta(max(days_to_mature - 1, 0)), every).previous
    period, current = Period.named(name, every), Period.holding(day, every)
    if period is None:
        raise ValueError(f"there is no {every} {quote(name)}. Write it like {current.previous.name}")
    if period >= current:
        state = "has not ended" if period == current else "lies in the future"
        raise ValueError(f"{period.name} {state}. Today is {day}, so the last whole {every} is {current.previous.name}")
    return period
