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
    message = None
    try:
        with reportgen.make_context("reportgen", list(sys.argv[1:] if arguments is None else arguments)) as context:
            code = int(reportgen.invoke(context) or 0)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except KeyboardInterrupt:
        message, code = "interrupted", INTERRUPTED
    except Exception as error:
        message, code = explained(error)
    if interrupts.came:
        message, code = "interrupted", INTERRUPTED
    if message is not None:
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
