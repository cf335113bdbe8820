"""How a command ends: its exit status, the message of an error, Ctrl-C and a scheduler's request to stop."""

import _thread
import signal
import sys
import threading
import traceback
from types import FrameType
from typing import NoReturn

from reportgen.errors import ReportgenError, error_text, redact, scrub

NOT_A_PASS, BAD_INPUT, OUR_BUG, INTERRUPTED = 1, 2, 3, 130

_SECONDS_TO_LEAVE_A_FINALIZER = 0.05


def explained(error: Exception) -> tuple[str, int]:
    if isinstance(error, (ReportgenError, MemoryError)):
        return error_text(error), BAD_INPUT
    details = redact(scrub("".join(traceback.format_exception(error)), url=""))
    return f"{details}This is a bug in reportgen, not a fault in your input. Please report it.", OUR_BUG


class Interrupts:
    """Remembers the signal, because a library may swallow its KeyboardInterrupt, or turn it into any other error."""

    came = False

    def listen(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # a shell's background job ignores it
            signal.signal(signal.SIGINT, self._stop)
        sys.unraisablehook = _repeat_dropped_interrupt

    def _stop(self, _number: int, _frame: FrameType | None) -> NoReturn:
        self.came = True
        raise KeyboardInterrupt


interrupts = Interrupts()


def keep_signals_from_arrow() -> None:
    """Turns off Arrow's own signal handlers, which lose a signal that comes as a block of CSV ends.

    The setting holds for the whole process and cannot be read back, so only the command line may change it.
    """
    import pyarrow as pa

    pa.enable_signal_handlers(False)


def _repeat_dropped_interrupt(dropped: "sys.UnraisableHookArgs") -> None:
    """Raises again an interrupt that came in a finalizer, where Python drops it and the run would go on."""
    if dropped.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(dropped)
        return
    # As SIGTERM, which is never ignored.
    again = threading.Timer(_SECONDS_TO_LEAVE_A_FINALIZER, _thread.interrupt_main, [signal.SIGTERM])
    again.daemon = True
    again.start()
