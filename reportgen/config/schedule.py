"""Which period a run is about, and whether that period's labels are mature."""

import os
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from reportgen.config.periods import Every, Period
from reportgen.config.schema import Config
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote


def now() -> datetime:
    """The time in UTC. SOURCE_DATE_EPOCH overrides it, for repeatable output."""
    epoch = os.environ.get("SOURCE_DATE_EPOCH")
    try:
        return datetime.fromtimestamp(int(epoch), UTC) if epoch else datetime.now(UTC)
    except (ValueError, OverflowError, OSError):
        raise ReportgenError("SOURCE_DATE_EPOCH must be a whole number of seconds since 1970") from None


def today(zone: str) -> date:
    try:
        return now().astimezone(ZoneInfo(zone)).date()
    except (LookupError, ValueError, OSError):  # the rules refuse an unknown zone, along with all other problems
        return now().date()


def period_of_run(config: Config, every: Every, day: date) -> Period:
    """The period that `history.period` names, or else the last that has ended by `day` and whose labels are mature.

    Raises ValueError for one that is not in the calendar, or has not ended.
    """
    if config.period is None:
        wait = max((config.days_to_mature(name) for name in config.labelled_datasets), default=0)
        return Period.holding(day - timedelta(max(wait - 1, 0)), every).previous
    period, current = Period.named(config.period, every), Period.holding(day, every)
    if period is None:
        raise ValueError(f"there is no {every} {quote(config.period)}. Write it like {current.previous.name}")
    if period >= current:
        state = "has not ended" if period == current else "lies in the future"
        raise ValueError(f"{period.name} {state}. Today is {day}, so the last whole {every} is {current.previous.name}")
    return period


def variables_of(period: Period) -> dict[str, str]:
    return {"period": period.name, "period_start": str(period.start), "period_end": str(period.end)}


def mature_from(config: Config, dataset: str) -> date | None:
    """The day on which the youngest case of the run's period is `mature_after_days` old. None without that key."""
    period, days = config.calendar_period, config.days_to_mature(dataset)
    return period.last_day + timedelta(days) if period and days else None


def without_young_labels(config: Config, day: date) -> Config:
    """The config in which each dataset whose labels are not mature on `day` has none.

    Results store it so, and therefore still verify when the labels have matured.
    """
    datasets = dict(config.datasets)
    for name in config.labelled_datasets:
        if config.follows_period(name) and (mature_from(config, name) or day) > day:
            datasets[name] = datasets[name].model_copy(update={"labelled": False})
    return config.model_copy(update={"datasets": datasets})
