"""Writes that are whole or absent, and locks between runs."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from reportgen.errors import ReportgenError

_LOCK = ".reportgen.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder and waits for other runs to leave it. The system frees the lock of a run that is killed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # A run takes it twice if its history and its report share a folder.
        with FileLock(folder.resolve() / _LOCK, is_singleton=True):
            yield
    except OSError as error:
        raise ReportgenError(
            f"{error.filename or folder}: cannot be written: {error.strerror}\n"
            "  Check the path, its permissions and the free space."
        ) from None


@contextmanager
def signals_held() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect once the block is over. Take any lock first, so that they can end the wait."""
    if threading.current_thread() is not threading.main_thread():  # only that one is ever interrupted
        yield
        return
    came: list[int] = []
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    ours = [number for number, handler in handlers.items() if handler is not None]  # None was not set from Python
    try:
        for number in ours:
            signal.signal(number, lambda held, _frame: came.append(held))
        yield
    finally:
        for number in ours:
            signal.signal(number, handlers[number])
        for held in came:
            signal.raise_signal(held)


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def write_whole(path: Path, content: bytes) -> None:
    """Call it under the folder's lock: the draft always has the same name, so a killed run's is reused."""
    draft = path.with_name(".reportgen.draft")
    try:
        write_durably(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
