"""What the commands print: summaries, blocks as text, and the progress bar."""

import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import rich.box
import rich.console
import rich.progress
import rich.table
import rich.text

from reportgen.engine.backends import Progress
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import counted, printable
from reportgen.i18n.translation import clauses
from reportgen.metrics.catalog import SYNONYMS, listed
from reportgen.report.blocks import Banner, Block, Cell, Heading, Items, Table, Text
from reportgen.report.sections import changes, checks, conclusion, data, fairness
from reportgen.report.sections.findings import by_importance, item
from reportgen.report.sections.summary import leaderboard
from reportgen.report.view import View
from reportgen.results.records import Evaluation, Finding

_MOST_WARNINGS = 12
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "warning": "yellow"}
_LIGHTS = {"green": "green", "amber": "yellow", "red": "red"}
_WIDTH_OFF_TERMINAL = 1000  # so that no table in a log is wrapped


def summary(results: Evaluation, *, quiet: bool) -> None:
    """Prints the warnings, the leaderboards and the verdict of a run. `quiet` keeps only what is not green."""
    view = View(results)
    blocks: list[Block] = []
    if not quiet:
        _warn(view, by_importance(view, "warning"))
        blocks += [leaderboard(view, dataset) for dataset in view.datasets]
        blocks += [data.overview(view, dataset) for dataset in view.unlabelled]
        blocks += fairness.lead(view)
        blocks += conclusion.recommendation(view)
        blocks += map(Text, _advice_on_deciding(view))
        blocks += changes.why_it_moved(view, with_picture=False)
    elif not results.verdict:  # so there is no banner to show the guards
        _warn(view, results.alerts)
    if results.verdict and not (quiet and results.light == "green"):
        blocks.append(checks.banner(view))
    show(blocks, details=False)


def period_done(period: str, outcome: Evaluation | NoRows, *, quiet: bool, audit: str = "") -> None:
    """Prints a line on one period of a backfill. `quiet` keeps only what is not green."""
    period = f"{audit} {period}".lstrip()
    if isinstance(outcome, NoRows):
        print_error(f"{period}: is empty, and was passed over ({str(outcome).splitlines()[0]})")
    elif not quiet or outcome.guards or outcome.light not in (None, "green"):
        parts = [" and ".join(counted(dataset.size, "case") for dataset in outcome.datasets)]  # they may overlap
        if outcome.verdict:
            parts.append(f"{outcome.verdict} ({outcome.light})")
        print_line(f"{period}: {', '.join([*parts, *dict.fromkeys(guard.code for guard in outcome.guards)])}")


def written(folder: Path, names: Sequence[str]) -> None:
    """Prints which files were written. A subfolder stands for all the files in it."""
    shown = dict.fromkeys(re.sub("/.*", "/", name) for name in names)
    print_line(f"Wrote {', '.join(shown)} to {folder}")


def show(blocks: Sequence[Block], *, details: bool = True) -> None:
    write(_as_text(blocks, on_terminal=sys.stdout.isatty(), details=details))


def print_line(text: str) -> None:
    write(f"{printable(text)}\n")


def print_error(text: str) -> None:
    print(printable(text), file=sys.stderr)


def write(content: str | bytes) -> None:
    """Prints text, or the bytes of a report as its file would have them, whatever the terminal's encoding."""
    try:
        if isinstance(content, bytes):
            sys.stdout.buffer.write(content)
            sys.stdout.buffer.flush()
        else:
            print(content, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again on its way out
        if not isinstance(error, BrokenPipeError):  # a reader that has gone, as `head` does, changes no exit status
            raise ReportgenError(f"standard output cannot be written: {error.strerror}") from None


@contextmanager
def progress_bar(*, hidden: bool) -> Iterator[Progress | None]:
    """Gives the callback of a progress bar, or None if it is hidden or there is no terminal."""
    if hidden or not sys.stderr.isatty():
        yield None
        return
    columns = [
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TextColumn("{task.completed:,} rows"),
    ]
    console = rich.console.Console(stderr=True)
    # What is printed meanwhile goes above the bar, unless standard output is a file or a pipe.
    with rich.progress.Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        latest: dict[str, rich.progress.TaskID] = {}  # a task cannot forget its total, so each stage has its own

        def advance(stage: str, rows: int, total: int | None) -> None:
            if stage not in latest:
                if latest:
                    bar.remove_task(latest.popitem()[1])
                latest[stage] = bar.add_task(printable(stage), total=total)
            bar.update(latest[stage], completed=rows)

        yield advance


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
    sys.stderr.write(_as_text(blocks, on_terminal=sys.stderr.isatty()))


def _as_text(blocks: Iterable[Block], *, on_terminal: bool, details: bool = True) -> str:
    """Blocks as text, in colour only on a terminal. `details` adds the small type of cells, such as intervals."""
    stream = io.StringIO()
    width = None if on_terminal else _WIDTH_OFF_TERMINAL
    console = rich.console.Console(file=stream, force_terminal=on_terminal, width=width)
    for block in blocks:
        if isinstance(block, Banner):
            console.print(_plain(block.status.upper(), f"bold {_LIGHTS[block.light]}") + _plain(f"  {block.text}"))
        if isinstance(block, (Banner, Items)):
            indent = _plain("  " if isinstance(block, Banner) else "")
            for one in block.items:
                status = _plain(f"{one.status}: " if one.status else "", _COLOURS.get(one.status or "", ""))
                console.print(indent + status + _plain(one.text), soft_wrap=True)
        elif isinstance(block, (Text, Heading)):
            console.print(_plain(block.text), soft_wrap=True)
        elif isinstance(block, Table):
            console.print(_plain(block.caption, "bold"), soft_wrap=True)
            console.print(_table(block, details=details))
            console.print()
    return "".join(f"{line.rstrip()}\n" for line in stream.getvalue().splitlines())


def _plain(text: str, style: str = "") -> rich.text.Text:
    """Text in which neither rich nor the terminal finds a command."""
    return rich.text.Text(printable(text), style)


def _table(block: Table, *, details: bool) -> rich.table.Table:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, title in enumerate(block.header):
        table.add_column(_plain(title), justify="left" if position < block.labels else "right", overflow="fold")
    for row in block.rows:
        remarks = [clauses((cell.detail or "") if details else "", cell.caveat or "") for cell in row]
        small = [_plain(f" ({remark})" if remark else "", "dim") for remark in remarks]
        table.add_row(*[_plain(cell.text) + remark for cell, remark in zip(row, small, strict=True)])
    return table


def catalogue() -> Table:
    """The table of metrics that `reportgen metrics` prints."""
    rows = []
    for metric in listed((0.5, 2), (2,)):
        synonyms = ", ".join(synonym for synonym, name in SYNONYMS.items() if name == metric.name)
        span = f"{metric.low:g} to {metric.high:g}".replace("inf", "∞")
        rows.append([Cell(metric.name, synonyms or None), Cell(metric.formula), Cell(span), Cell(metric.better or "–")])
    caption = "Metrics, with their synonyms. Any other F-beta and top-k accuracy is named in the same way."
    return Table(caption, ["Name", "Formula", "Range", "Better"], rows, labels=4)
