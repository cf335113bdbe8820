"""The mark that a run which could not run leaves beside the earlier report, until the next good run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from reportgen.config import periods
from reportgen.errors import ReportgenError, error_text
from reportgen.results.folder import MANIFEST
from reportgen.results.storage import FILE_NAME

MARK = "run-failed.json"


class Failure(BaseModel):
    """When the latest run failed, and why."""

    model_config = ConfigDict(defer_build=True)

    time: str
    error: str

    @classmethod
    def of(cls, error: BaseException) -> "Failure":
        try:
            now = periods.now()
        except ReportgenError:  # which may be the very error
            now = datetime.now(UTC)
        return cls(time=_timestamp(now), error=error_text(error).encode(errors="replace").decode())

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
            return cls(time=_timestamp(written), error=f"{MARK} cannot be read, so the cause is not known")

    def mark(self, folder: Path) -> None:
        """Writes the mark, if `folder` holds a report. It takes no lock, since a stopped run must not wait."""
        with suppress(OSError):  # the run's own error is the one to report
            if (folder / FILE_NAME).is_file():
                remove_mark(folder)  # it may be another account's, which we cannot write to
                (folder / MARK).write_bytes(self.model_dump_json(indent=1).encode() + b"\n")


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
            Failure.of(error).mark(folder)
        raise


def _published(folder: Path) -> int | None:
    """When a report was last written to `folder`."""
    try:
        return (folder / MANIFEST).stat().st_mtime_ns
    except OSError:
        return None


def _timestamp(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
