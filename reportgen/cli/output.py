"""What the commands print, and the progress bar."""

import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reportgen.engine.backends import Progress
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import counted, printable
from reportgen.report import terminal
from reportgen.report.blocks import Block, Items, Text
from reportgen.report.index import Audit
from reportgen.report.sections import checks, fairness
from reportgen.report.sections.changes import why_it_moved
from reportgen.report.sections.data import overview
from reportgen.report.sections.findings import by_importance, item
from reportgen.report.sections.recommendation import recommendation
from reportgen.report.sections.summary import leaderboard
from reportgen.report.view import View
from reportgen.results.records import Evaluation, Finding

_SECONDS_BEFORE_SHOWN = 1.0

_MOST_WARNINGS = 12


def summary(results: Evaluation, *, quiet: bool) -> None:
    """Prints the warnings, the leaderboards and the verdict of a run. `quiet` keeps only what is not green."""
    view = View(results)
    blocks: list[Block] = []
    if not quiet:
        _warn(view, by_importance(view, "warning"))
        blocks += [leaderboard(view, dataset) for dataset in view.datasets]
        blocks += [overview(view, dataset) for dataset in view.unlabelled]
        blocks += fairness.lead(view)
        blocks += recommendation(view)
        blocks += map(Text, _advice_on_deciding(view))
        blocks += why_it_moved(view, with_picture=False)
    elif not results.verdict:  # so there is no banner to show the guards
        _warn(view, results.alerts)
    if results.verdict and not (quiet and results.light == "green"):
        blocks.append(checks.banner(view))
    show(blocks, details=False)


def period_done(period: str, outcome: Evaluation | NoRows, *, quiet: bool, audit: str = "") -> None:
    """Prints a line on one period of a backfill. `quiet` keeps only what is not green."""
    period = f"{audit} {period}".lstrip()
    if isinstance(outcome, NoRows):
        print(printable(f"{period}: is empty, and was passed over ({str(outcome).splitlines()[0]})"), file=sys.stderr)
    elif not quiet or outcome.guards or outcome.light not in (None, "green"):
        parts = [" and ".join(counted(dataset.size, "case") for dataset in outcome.datasets)]  # they may overlap
        if outcome.verdict:
            parts.append(f"{outcome.verdict} ({outcome.light})")
        print_line(f"{period}: {', '.join([*parts, *dict.fromkeys(guard.code for guard in outcome.guards)])}")


def audit_done(heading: str, audit: Audit, *, quiet: bool) -> None:
    """Prints a line on one audit of a portfolio. `quiet` keeps only what is not green."""
    if audit.reason or not quiet:
        outcome = f"{audit.verdict} ({audit.light})" if audit.verdict else "no checks"
        print_line(f"{heading}: {outcome}. {audit.reason or ''}".rstrip())


def written(folder: Path, names: Sequence[str]) -> None:
    """Prints which files were written. A subfolder stands for all the files in it."""
    shown = dict.fromkeys(re.sub("/.*", "/", name) for name in names)
    print_line(f"Wrote {', '.join(shown)} to {folder}")


def show(blocks: Sequence[Block], *, details: bool = True) -> None:
    _write(terminal.as_text(blocks, on_terminal=sys.stdout.isatty(), details=details))


def print_line(text: str) -> None:
    _write(printable(text) + "\n")


def print_error(text: str) -> None:
    print(printable(text), file=sys.stderr)


def document(content: bytes) -> None:
    """Prints the bytes of a report as its file would have them, whatever the terminal's encoding."""
    with _writing():
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()


@contextmanager
def progress_bar(*, hidden: bool) -> Iterator[Progress | None]:
    """Gives the callback of a progress bar, or None if it is hidden or there is no terminal."""
    if hidden or not sys.stderr.isatty():
        yield None
        return
    bar = _Bar()
    try:
        yield bar.advance
    finally:
        bar.close()


def _advice_on_deciding(view: View) -> Iterator[str]:
    """The config keys that would settle or change the recommendation. The report's readers have no use for them."""
    for record in view.results.recommendations:
        is_by_default = not view.config.decide.dataset and view.config.role_of(record.dataset) == "evaluation"
        if is_by_default and len(view.config.datasets_with_role("evaluation")) > 1:
            yield "To say which dataset counts, give it `role: selection`, or name it in `decide.dataset`."
        ranking = view.ranking(record.dataset)
        if ranking[0].worse_elsewhere or not all(entry.rank for entry in ranking):
            yield "To rank on another metric or at another threshold, name it in `decide`."


def _warn(view: View, findings: list[Finding]) -> None:
    warnings = [item(view, finding) for finding in findings]
    blocks: list[Block] = [Items(warnings[:_MOST_WARNINGS])]
    if len(warnings) > _MOST_WARNINGS:
        blocks.append(Text(f"and {counted(len(warnings) - _MOST_WARNINGS, 'more warning')}"))
    sys.stderr.write(terminal.as_text(blocks, on_terminal=sys.stderr.isatty()))


def _write(text: str) -> None:
    with _writing():
        print(text, end="", flush=True)


@contextmanager
def _writing() -> Iterator[None]:
    """Reports a failure to print. A reader that has gone away, as `head` does, must not change the exit status."""
    try:
        yield
    except OSError as error:
        # Otherwise Python tries again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise ReportgenError(f"standard output cannot be written: {error.strerror}") from None


class _Bar:
    """Shows the latest stage, and only once the run has taken a while."""

    def __init__(self) -> None:
        from rich import console, progress

        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.completed:,} rows"),
            console=console.Console(stderr=True),
            transient=True,
        )
        self._began = time.monotonic()
        self._tasks: dict[str, Any] = {}  # by stage

    def advance(self, stage: str, rows: int, total: int | None) -> None:
        if time.monotonic() - self._began <= _SECONDS_BEFORE_SHOWN:
            return
        if not self._tasks:
            self._display.start()
        if stage not in self._tasks:
            for finished in self._tasks.values():
                self._display.update(finished, visible=False)
            self._tasks[stage] = self._display.add_task(printable(stage), total=total)
        self._display.update(self._tasks[stage], completed=rows)

    def close(self) -> None:
        if self._tasks:
            self._display.stop()
