"""Where calendar periods stand on an axis of time, which leaves room for those that have no rows."""

from collections.abc import Sequence
from datetime import date
from itertools import accumulate, pairwise

_IN_A_YEAR = {"month": 12, "quarter": 4, "year": 1}
_LONGEST_STEP = 32  # so that one stray date does not squeeze all the others


def places_in_time(periods: Sequence[str], every: str) -> list[int]:
    """Of periods in their order. The first is at 0."""
    try:
        numbers = [_number(period, every) for period in periods]
    except ValueError:  # edited by hand
        return list(range(len(periods)))
    steps = [min(max(later - earlier, 1), _LONGEST_STEP) for earlier, later in pairwise(numbers)]
    return list(accumulate(steps, initial=0))


def _number(period: str, every: str) -> int:
    """From a name such as 2026-03-09, 2026-W11, 2026-03, 2026-Q1 or 2026."""
    if every == "day":
        return date.fromisoformat(period).toordinal()
    if every == "week":
        return date.fromisoformat(f"{period}-1").toordinal() // 7
    year, _, part = period.partition("-")
    return int(year) * _IN_A_YEAR[every] + int(part.removeprefix("Q") or 0)
