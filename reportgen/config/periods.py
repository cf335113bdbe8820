"""Calendar periods: days, ISO weeks, months, quarters and years."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal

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
    def holding(cls, day: date, every: Every) -> Period:
        """The period that a day falls into."""
        if every == "day":
            return cls(day, every)
        if every == "week":
            return cls(day - timedelta(day.weekday()), every)
        return cls(date(day.year, day.month - (day.month - 1) % _MONTHS[every], 1), every)

    @classmethod
    def named(cls, name: str, every: Every) -> Period | None:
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
    def next(self) -> Period:
        return Period(self.end, self.every)

    @property
    def previous(self) -> Period:
        return Period.holding(self.start - timedelta(1), self.every)

    def through(self, last: Period) -> list[Period]:
        """This period, `last` and those between them. Empty if `last` is earlier."""
        periods = [self] if self <= last else []
        while periods and periods[-1] < last:
            periods.append(periods[-1].next)
        return periods
