"""An output folder: publishing a report, marking a failed run, and the locks and writes that a history folder shares.

At every moment an output folder holds the files of one run only, and results.json comes last.
"""

import hashlib
import os
import re
import shutil
import signal
import stat
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from reportgen.config import periods
from reportgen.errors import ReportgenError, error_text
from reportgen.results.storage import FILE_NAME

_LOCK = ".reportgen.lock"

MANIFEST = "reportgen-manifest.json"
_STAGING = ".reportgen.staging"
DOCUMENT_NAME = r"[^./\\:\x00-\x1f][^/\\:\x00-\x1f]*"  # of a file directly in the folder, and not a hidden one
DOCUMENTS = "documents"  # their key in a manifest's `renderings`

# By the main file of each output format, a regular expression for all the files that the format writes.
FilePatterns = Mapping[str, str]

MARK = "run-failed.json"
_TIME = "%Y-%m-%dT%H:%M:%SZ"


class Rendering(BaseModel, defer_build=True):
    """What a format's files depend on, besides the results."""

    settings: list[str] = []  # of `render --set`
    made_with: str | None = None


def config_folder(folder: Path) -> Path:
    """Where the config of the results in `folder` was."""
    manifest = Manifest.read(folder, patterns={})
    return Path(os.path.normpath(folder.resolve() / manifest.config_folder)) if manifest else folder


class Manifest(BaseModel, defer_build=True):
    """The files that reportgen wrote here, with their SHA-256."""

    complete: bool = False
    config_folder: str = "."  # relative to this one
    files: dict[str, str] = {}
    renderings: dict[str, Rendering] = {}  # by the format's main file
    documents: list[str] = []  # those of `files` that only the user's documents need

    @classmethod
    def read(cls, folder: Path, patterns: FilePatterns) -> "Manifest | None":
        """The folder's manifest, or None if it is missing or damaged."""
        try:
            manifest = cls.model_validate_json((folder / MANIFEST).read_bytes())
        except (OSError, ValueError):
            return None
        # A manifest is a file that anyone can edit, so it may name for removal only what a run could have written.
        named = {name for name in manifest.documents if re.fullmatch(DOCUMENT_NAME, name)}
        ours = named | {name for name in manifest.files if _matches(name, patterns.values())}
        manifest.files = {name: digest for name, digest in manifest.files.items() if name in ours}
        return manifest

    def as_bytes(self) -> bytes:
        empty = {name for name in ("renderings", "documents") if not getattr(self, name)}
        return self.model_dump_json(indent=1, exclude=empty).encode() + b"\n"


def publish(
    folder: Path,
    files: Mapping[str, bytes],
    patterns: FilePatterns,
    config_at: Path,
    renderings: Mapping[str, Rendering],
    *,
    documents: Mapping[str, bytes] | None = None,
    keep_same_run: bool = False,
) -> None:
    """Replaces the report in `folder` with `files` and the user's `documents`, wholly or not at all.

    `keep_same_run` leaves other formats in place if they came from the same results.
    """
    of_formats, files = files, {**files, **(documents or {})}
    hashes = {name: sha256(content) for name, content in sorted(files.items())}
    with locked(folder), signals_held():
        old = Manifest.read(folder, patterns) or Manifest()
        kept: dict[str, str] = {}
        if keep_same_run and old.complete and old.files.get(FILE_NAME) == hashes[FILE_NAME]:
            rewritten = [pattern for main_file, pattern in patterns.items() if main_file in of_formats]
            for name, digest in old.files.items():
                if name not in old.documents and not _matches(name, rewritten):
                    kept[name] = digest
        spared = kept.keys() - files.keys()
        # Results that are rendered again in place may be the only copy, so they are not touched.
        if keep_same_run and _holds(folder / FILE_NAME, hashes[FILE_NAME]):
            spared.add(FILE_NAME)
        new = Manifest(complete=True, config_folder=relative_path(config_at, folder), files=kept | hashes)
        new.renderings = {name: how for name, how in old.renderings.items() if name in kept} | dict(renderings)
        unfinished = Manifest(complete=False, config_folder=new.config_folder, files=old.files | hashes)
        new.documents = sorted(files.keys() - of_formats.keys() - kept.keys())
        unfinished.documents = sorted({*old.documents, *new.documents})
        # A document can have any name, so a former one is removed only as it was written.
        for name in old.files.keys() - files.keys():
            if not _matches(name, patterns.values()) and not _holds(folder / name, old.files[name]):
                spared.add(name)
        coming = {name: content for name, content in files.items() if name not in spared}
        paths = {name: folder / name for name in unfinished.files.keys() - spared}
        going = [name for name, path in paths.items() if path.is_symlink() or path.is_file()]  # a folder is the user's
        try:
            _exchange(folder, going, coming, unfinished, new)
        finally:
            for subfolder in {(folder / name).parent for name in unfinished.files if "/" in name}:
                with suppress(OSError):  # it still holds files
                    subfolder.rmdir()


def refuse_overwriting(folder: Path, names: Iterable[str], inputs: Iterable[Path]) -> None:
    """Raises ReportgenError if a file to be written is a folder, or one of the run's inputs."""
    sources = {path.resolve() for path in inputs}
    for target in (folder / name for name in names):
        if target.is_dir() or target.resolve() in sources:
            what = "a folder" if target.is_dir() else "an input of this run"
            raise ReportgenError(f"{target}: is {what}, so it will not be overwritten\n  Choose another output folder.")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Creates the folder and waits for other runs to leave it. The system frees the lock of a run that is killed."""
    try:
        for missing in reversed([path for path in (folder, *folder.parents) if not path.is_dir()]):
            missing.mkdir(exist_ok=True)
            if missing.parent.stat().st_mode & stat.S_ISGID:  # only within a group's folder, so not within /tmp
                _share(missing)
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


@contextmanager
def signals_held() -> Iterator[None]:
    """Delays Ctrl-C and SIGTERM until the block is over. Take any lock first, so that they can end the wait."""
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


def write_whole(path: Path, content: bytes) -> None:
    """Writes a file atomically. Call it under the folder's lock, since the draft always has the same name."""
    draft = path.with_name(".reportgen.draft")
    draft.unlink(missing_ok=True)  # it may be another account's, which we cannot write to
    try:
        _write_durably(draft, content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in patterns)


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and sha256(path.read_bytes()) == digest


def relative_path(target: Path, start: Path) -> str:
    """The way from the folder `start` to `target`, as JSON can hold it."""
    try:
        path = Path(os.path.relpath(target.resolve(), start.resolve()))
    except ValueError:  # on another drive
        path = target.resolve()
    # JSON cannot hold a name that is not in UTF-8. `verify` then needs `--config-folder`.
    return path.as_posix().encode(errors="replace").decode()


def _exchange(
    folder: Path, going: Sequence[str], coming: Mapping[str, bytes], unfinished: Manifest, finished: Manifest
) -> None:
    """Swaps the old files for the new ones.

    Files that go are only moved aside, so they can be put back if one cannot move, as an open one on Windows.
    """
    staging = folder / _STAGING
    earlier, later = staging / "earlier", staging / "later"
    shutil.rmtree(staging, ignore_errors=True)
    moves = [(folder / name, earlier / name) for name in reversed(_in_publishing_order(going))]
    moves += [(later / name, folder / name) for name in [*_in_publishing_order(coming), MANIFEST]]
    made: list[tuple[Path, Path]] = []
    is_marked = False
    try:
        # Whatever can fail for lack of space is done before the earlier report is touched.
        for path in sorted({staging, earlier, later, *(path.parent for move in moves for path in move)}):
            if not path.is_dir():
                path.mkdir()
                _share(path)
        for name, content in {**coming, MANIFEST: finished.as_bytes()}.items():
            _write_durably(later / name, content)
        if (folder / MANIFEST).exists():
            _write_durably(earlier / MANIFEST, (folder / MANIFEST).read_bytes())
        write_whole(folder / MANIFEST, unfinished.as_bytes())
        is_marked = True
        for source, target in moves:
            source.replace(target)
            made.append((source, target))
    except BaseException:
        if is_marked:
            _put_back(folder, earlier, made)
        shutil.rmtree(staging, ignore_errors=True)
        raise
    shutil.rmtree(staging, ignore_errors=True)


def _in_publishing_order(names: Iterable[str]) -> list[str]:
    """Files in subfolders, such as figures, before the pages that show them, and the results last."""
    return sorted(names, key=lambda name: (name == FILE_NAME, "/" not in name, name))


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


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def _put_back(folder: Path, earlier: Path, moves: Sequence[tuple[Path, Path]]) -> None:
    try:
        for source, target in reversed(moves):
            target.replace(source)
        if (earlier / MANIFEST).exists():
            (earlier / MANIFEST).replace(folder / MANIFEST)
        else:
            (folder / MANIFEST).unlink()
    except OSError as error:
        raise ReportgenError(
            f"{folder}: cannot be written, and the earlier report cannot be put back: {error.strerror}\n"
            f"  Its missing files are in {earlier} until the next run."
        ) from None


class Failure(BaseModel, defer_build=True):
    """When the latest run failed, and why."""

    time: str
    error: str

    @classmethod
    def read(cls, folder: Path) -> "Failure | None":
        """The mark in `folder`, if there is one. A damaged mark still counts."""
        path = folder / MARK
        if not path.is_file():
            return None
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            return cls(time=written.strftime(_TIME), error=f"{MARK} cannot be read, so the cause is not known")


def remove_mark(folder: Path) -> None:
    (folder / MARK).unlink(missing_ok=True)


@contextmanager
def marking_failure(folder: Path) -> Iterator[None]:
    """Marks the report in `folder` if the block fails, or is stopped before it has replaced that report."""
    before = _published(folder)
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, Exception) or _published(folder) == before:
            _mark(folder, error)
        raise


def _mark(folder: Path, error: BaseException) -> None:
    """Writes the mark, if `folder` holds a report. It takes no lock, since a stopped run must not wait."""
    try:
        now = periods.now()
    except ReportgenError:  # which may be the very error
        now = datetime.now(UTC)
    failure = Failure(time=now.strftime(_TIME), error=error_text(error).encode(errors="replace").decode())
    with suppress(OSError):  # the run's own error is the one to report
        if (folder / FILE_NAME).is_file():
            remove_mark(folder)  # it may be another account's, which we cannot write to
            (folder / MARK).write_bytes(failure.model_dump_json(indent=1).encode() + b"\n")


def _published(folder: Path) -> int | None:
    """When a report was last written to `folder`."""
    try:
        return (folder / MANIFEST).stat().st_mtime_ns
    except OSError:
        return None
