"""The entry point of the command line. The commands are in commands.py."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from reportgen.cli.commands import reportgen
from reportgen.cli.exits import BAD_INPUT, INTERRUPTED, explained, interrupts
from reportgen.i18n.text import printable


def status(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, prints any error, and returns the exit status."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    try:
        with reportgen.make_context("reportgen", words) as context:
            code = int(reportgen.invoke(context) or 0)
        return _complain("interrupted", INTERRUPTED) if interrupts.came else code
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except KeyboardInterrupt:
        return _complain("interrupted", INTERRUPTED)
    except Exception as error:
        return _complain(*explained(error))


def _complain(message: str, code: int) -> int:
    if interrupts.came:
        message, code = "interrupted", INTERRUPTED
    click.echo(printable(message), err=True)
    return code


def main() -> NoReturn:
    """The `reportgen` program."""
    interrupts.listen()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Imports and records make millions of objects that all stay. Looking for cycles among them takes a tenth of a run.
    gc.set_threshold(500_000, 20, 100)
    # Our matrix products are small, and the idle threads of that library spin while numpy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    code = status()
    gc.freeze()
    sys.exit(code)
