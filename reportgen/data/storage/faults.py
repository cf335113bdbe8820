"""What to tell the user when a file cannot be read."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from reportgen.data.storage import remote
from reportgen.errors import ReportgenError, scrub

_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_LONGEST_REASON = 200


def not_text(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: cannot be decoded as text\n  Save it as UTF-8, or set the dataset's `encoding`, such as cp1252,"
        " gbk or utf-16. If it is not a text file, set `format`."
    )


def damaged(where: str, reason: str) -> ReportgenError:
    one_line = " ".join(reason.split())[:_LONGEST_REASON]
    return ReportgenError(
        f"{where}: the file is truncated, damaged or in another format ({one_line})\n"
        "  Export it again, or set the dataset's `format`."
    )


def encrypted(name: str) -> ReportgenError:
    return ReportgenError(f"{name}: the file is encrypted\n  Save a copy without the password.")


@contextmanager
def unzipping(name: str) -> Iterator[None]:
    """Explains why `zipfile` declines to open an archive, or a file in it."""
    try:
        yield
    except NotImplementedError as error:
        raise ReportgenError(
            f"{name}: the archive is packed in an unknown way, such as Deflate64 ({error})\n"
            "  Unpack it, or pack it again with plain Deflate. Save a workbook again from a spreadsheet program."
        ) from None
    except RuntimeError:
        raise encrypted(name) from None


@contextmanager
def explained(name: str, location: str) -> Iterator[None]:
    """Turns the errors of the system and of other libraries into ours. Any other error is a bug, and passes."""
    try:
        yield
    except (ReportgenError, MemoryError):
        raise
    except UnicodeError:
        raise not_text(name) from None
    except Exception as error:
        if remote.is_url(location):
            raise _remote_fault(name, location, error) from None
        if isinstance(error, OSError) and error.errno:
            raise ReportgenError(f"{name}: cannot be read: {error.strerror}") from None
        # The decompressors and Arrow report bad content as an OSError without a number.
        if isinstance(error, (*_DAMAGE, OSError)):
            raise damaged(name, str(error)) from None
        raise


def _remote_fault(name: str, url: str, error: Exception) -> ReportgenError:
    """Every store's client has its own kinds of error, so none is taken for a bug."""
    if isinstance(error, _DAMAGE):
        return damaged(name, scrub(str(error), url))
    if isinstance(error, ValueError) and remote.sends_only_whole_files(url):
        return ReportgenError(f"{name}: the server cannot send parts of a file\n  Download it first.")
    reason = scrub(f"{type(error).__name__}: {error}", url)
    return ReportgenError(f"{name}: cannot be read: {reason}\n  Check the URL and the credentials.")
