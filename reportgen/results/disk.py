"""Writes that are whole or absent, and locks between runs."""

import os
import signal
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from reportgen.errors import ReportgenError

_LOCK = ".reportgen.lock"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder and waits for other runs to leave it. The system frees the lock of a run that is killed."""
    try:
        _make_with_parents(folder)
        lock = folder.resolve() / _LOCK
        # A run takes it twice if its history and its report share a folder.
        with FileLock(lock, is_singleton=True):
            _share(lock)
            yield
    except OSError as error:
        # Of the two ends of a move, one is a temporary file of ours.
        path = error.filename2 if error.filename2 and ".reportgen." in str(error.filename) else error.filename
        raise ReportgenError(
            f"{path or folder}: cannot be written: {error.strerror}\n"
            "  Close it if another program has it open. Check the path, its permissions and the free space."
        ) from None


def _make_with_parents(folder: Path) -> None:
    """A new folder is shared only within one that is marked as a group's, so not within /tmp."""
    for path in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
        path.mkdir(exist_ok=True)
        if path.parent.stat().st_mode & stat.S_ISGID:
            _share(path)


def make_subfolder(path: Path) -> None:
    """Whoever may write to the folder above may write to this one."""
    if not path.is_dir():
        path.mkdir()
        _share(path)


def _share(path: Path) -> None:
    """Opens a lock or a folder to all who may write to the folder that it is in, whatever the umask."""
    above = path.parent.stat()
    if os.name != "posix" or not above.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        return
    with suppress(OSError):  # it is another account's, or we are not in the group
        os.chown(path, -1, above.st_gid)
    if path.stat().st_gid != above.st_gid and not above.st_mode & stat.S_IWOTH:
        return  # the permissions would go to the wrong group
    with suppress(OSError):  # it is another account's, or the file system has no modes
        path.chmod(stat.S_IMODE(above.st_mode) if path.is_dir() else above.st_mode & 0o666)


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
    """Call it under the folder's lock: the draft always has the same name, so a killed run's is removed."""
    draft = path.with_name(".reportgen.draft")
    draft.unlink(missing_ok=True)  # it may be another account's, which we cannot write to
    try:
        write_durably(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
