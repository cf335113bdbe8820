"""A run of one period, or a backfill: each period of a span joins the history, and the report is of the last."""

from collections.abc import Callable, Sequence
from pathlib import Path

from reportgen import limits
from reportgen.commands import pipeline
from reportgen.config.loading import ConfigSource, Loaded
from reportgen.engine.backends import Progress
from reportgen.errors import NoRows, ReportgenError
from reportgen.io.store import Kept
from reportgen.report import formats
from reportgen.results.records import Evaluation

# Told of each period of a backfill: its name, and its results or why it has none.
Listener = Callable[[str, Evaluation | NoRows], None]


def load_periods(
    source: ConfigSource, settings: Sequence[str] = (), frames: Sequence[str] = (), period: str | None = None
) -> list[Loaded]:
    """The config for each period of a span such as 2026-W01..2026-W26, or else for the one run."""
    if period is None or ".." not in period:
        return [pipeline.load(source, settings, frames, period)]
    first, last = (pipeline.load(source, settings, frames, end).config.calendar_period for end in period.split("..", 1))
    if first is None or last is None:
        raise ReportgenError("--period: a span of periods needs `history.every`, such as `every: week`")
    if first > last:
        raise ReportgenError(f"--period: the span runs backwards. Write {last.name}..{first.name}")
    periods = first.through(last)
    if len(periods) > limits.PERIODS:
        raise ReportgenError(f"--period: the span has {len(periods):,} periods; the limit is {limits.PERIODS:,}")
    return [pipeline.load(source, settings, frames, one.name) for one in periods]


def run(
    periods: Sequence[Loaded],
    output: Path,
    chosen: Sequence[str] | None,
    listener: Listener,
    frames: pipeline.Frames = None,
    progress: Progress | None = None,
) -> tuple[Evaluation, list[str]]:
    """Runs the periods in order, and passes over those without rows. Gives what the run of the last one gave.

    Each joins the history before the next begins, and a repeat adds nothing, so it can be stopped and run again.
    """
    if len(periods) == 1:
        return pipeline.run(periods[0], output, chosen, frames, progress)
    formats.wanted(periods[-1].config, chosen)
    engine = periods[-1].config.engine
    holds_rows = engine.name in ("auto", "memory") and not engine.address
    kept, latest = Kept(limits.IN_MEMORY_BYTES if holds_rows else 0), None
    for loaded in periods:
        name = str(loaded.config.period)
        try:
            listener(name, pipeline.add_to_history(loaded, frames, progress, kept))
            latest = loaded
        except NoRows as error:
            listener(name, error)
        except ReportgenError as error:
            raise ReportgenError(f"{error}\nThe backfill stopped at {name}. Mend this, and run it again.") from None
    if latest is None:
        raise NoRows(f"no period from {periods[0].config.period} to {periods[-1].config.period} has rows")
    return pipeline.run(latest, output, chosen, frames, progress, kept)
