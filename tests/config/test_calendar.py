"""The calendar of periods, against pandas."""

from datetime import date, timedelta

import pandas as pd
import pytest

from reportgen.config.periods import Period

FREQUENCIES = {"day": "D", "week": "W-SUN", "month": "M", "quarter": "Q", "year": "Y"}


@pytest.mark.parametrize("every", FREQUENCIES)
def test_periods_begin_and_end_as_those_of_pandas(every):
    for day in (date(2019, 12, 20) + timedelta(days) for days in range(0, 800, 3)):
        period, expected = Period.holding(day, every), pd.Period(day, FREQUENCIES[every])
        assert (period.start, period.last_day) == (expected.start_time.date(), expected.end_time.date())
        assert period.next.start == (expected + 1).start_time.date()
        assert period.previous.start == (expected - 1).start_time.date()
        assert Period.named(period.name, every) == period


def test_a_span_of_weeks_runs_through_a_year_of_53():
    first, last = Period.named("2020-w52", "week"), Period.named("2021-W1", "week")
    assert [period.name for period in first.through(last)] == ["2020-W52", "2020-W53", "2021-W01"]
    assert last.through(first) == []


@pytest.mark.parametrize(
    ("name", "every"),
    [("2025-W53", "week"), ("2026-03", "week"), ("2026-13", "month"), ("2026-Q0", "quarter"), ("2026-02-30", "day")],
)
def test_a_name_outside_the_calendar_is_no_period(name, every):
    assert Period.named(name, every) is None
