"""Tables and text for the terminal."""

import io
from collections.abc import Iterable

import rich.box
import rich.console
import rich.table
import rich.text

from reportgen.i18n.text import printable
from reportgen.i18n.translation import clauses
from reportgen.metrics.catalog import SYNONYMS, listed
from reportgen.report.blocks import Banner, Block, Cell, Heading, Item, Items, Table, Text

_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "warning": "yellow"}
_LIGHTS = {"green": "green", "amber": "yellow", "red": "red"}
_WIDTH_OFF_TERMINAL = 1000  # so that no table in a log is wrapped


def as_text(blocks: Iterable[Block], *, on_terminal: bool, details: bool = True) -> str:
    """Blocks as text, in colour only on a terminal. `details` adds the small type of cells, such as intervals."""
    stream = io.StringIO()
    width = None if on_terminal else _WIDTH_OFF_TERMINAL
    console = rich.console.Console(file=stream, force_terminal=on_terminal, width=width)
    for block in blocks:
        if isinstance(block, Banner):
            console.print(_plain(block.status.upper(), f"bold {_LIGHTS[block.light]}") + _plain(f"  {block.text}"))
            _print_items(console, block.items, indent="  ")
        elif isinstance(block, Items):
            _print_items(console, block.items)
        elif isinstance(block, (Text, Heading)):
            console.print(_plain(block.text), soft_wrap=True)
        elif isinstance(block, Table):
            _print_table(console, block, details=details)
    return "".join(f"{line.rstrip()}\n" for line in stream.getvalue().splitlines())


def _plain(text: str, style: str = "") -> rich.text.Text:
    """Text in which neither rich nor the terminal finds a command."""
    return rich.text.Text(printable(text), style)


def _print_items(console: rich.console.Console, items: list[Item], indent: str = "") -> None:
    for item in items:
        line = _plain(indent)
        if item.status:
            line += _plain(f"{item.status}: ", _COLOURS.get(item.status, ""))
        console.print(line + _plain(item.text), soft_wrap=True)


def _print_table(console: rich.console.Console, block: Table, *, details: bool) -> None:
    table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for position, title in enumerate(block.header):
        table.add_column(_plain(title), justify="left" if position < block.labels else "right", overflow="fold")
    for row in block.rows:
        table.add_row(*[_cell(cell, details=details) for cell in row])
    console.print(_plain(block.caption, "bold"), soft_wrap=True)
    console.print(table)
    console.print()


def _cell(cell: Cell, *, details: bool) -> rich.text.Text:
    remarks = clauses((cell.detail or "") if details else "", cell.caveat or "")
    return _plain(cell.text) + _plain(f" ({remarks})" if remarks else "", "dim")


def catalogue() -> Table:
    """The table of metrics that `reportgen metrics` prints and the manual shows."""
    rows = []
    for metric in listed((0.5, 2), (2,)):
        synonyms = ", ".join(synonym for synonym, name in SYNONYMS.items() if name == metric.name)
        span = f"{metric.low:g} to {metric.high:g}".replace("inf", "∞")
        rows.append([Cell(metric.name, synonyms or None), Cell(metric.formula), Cell(span), Cell(metric.better or "–")])
    caption = "Metrics, with their synonyms. Any other F-beta and top-k accuracy is named in the same way."
    return Table(caption, ["Name", "Formula", "Range", "Better"], rows, labels=4)
