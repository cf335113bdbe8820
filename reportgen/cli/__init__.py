"""The entry point of the command line, and its exit statuses. The commands are in commands.py."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from reportgen.cli.commands import reportgen
from reportgen.cli.interrupts import Interrupts
from reportgen.errors import ReportgenError, redact, scrub
from reportgen.i18n.text import printable

BAD_INPUT, OUR_BUG, INTERRUPTED = 2, 3, 130
_interrupts = Interrupts()


def status(arguments: Sequence[str] | None = None) -> int:
    """Runs a command, prints any error, and returns the exit status."""
    words = sys.argv[1:] if arguments is None else list(arguments)
    try:
        with reportgen.make_context("reportgen", words) as context:
            code = int(reportgen.invoke(context) or 0)
        return _complain("interrupted", INTERRUPTED) if _interrupts.came else code
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.ClickException as error:
        error.show()
        return BAD_INPUT
    except ReportgenError as error:
        return _complain(str(error), BAD_INPUT)
    except MemoryError:
        return _complain("out of memory\n  Try `--set engine=streaming`, or a smaller `engine.batch_rows`.", BAD_INPUT)
    except KeyboardInterrupt:
        return _complain("interrupted", INTERRUPTED)
    except Exception:
        details = redact(scrub(traceback.format_exc(), url=""))
        return _complain(f"{details}This is a bug in reportgen, not a fault in your input. Please report it.", OUR_BUG)


def _complain(message: str, code: int) -> int:
    if _interrupts.came:
        message, code = "interrupted", INTERRUPTED
    click.echo(printable(message), err=True)
    return code


def main() -> NoReturn:
    """The `reportgen` program."""
    _interrupts.listen()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    # Imports and records make millions of objects that all stay. Looking for cycles among them takes a tenth of a run.
    gc.set_threshold(500_000, 20, 100)
    # Our matrix products are small, and the idle threads of that library spin while numpy loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    code = status()
    gc.freeze()
    sys.exit(code)
