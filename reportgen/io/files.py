"""One file, on disk or behind a URL: opening, decompressing and fingerprinting it, and explaining what goes wrong."""

import bz2
import gzip
import hashlib
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any, Self
from urllib.parse import quote, unquote

import pyarrow as pa

from reportgen.errors import NoRows, ReportgenError, missing_extra, scrub
from reportgen.i18n.text import quoted

CHAIN = "::"  # as in zip://part-0.csv::s3://bucket/parts.zip
# The web client would otherwise undo escapes such as %2F, which breaks a signed URL.
_AS_WRITTEN = {"encoded": True, "client_kwargs": {"requote_redirect_url": False}}
_LONE_PERCENT = re.compile("%(?![0-9a-fA-F]{2})")
_URL_PUNCTUATION = "%/:?#[]@!$&'()*+,;="
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_LONGEST_REASON = 200
_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_PACKED = (*_DECOMPRESSORS, ".zip")
# What the various stores say about a file that changes when its content does.
_VERSION_FACTS = ("size", "ETag", "etag", "generation", "mtime", "modify", "CRC", "created")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class File:
    name: str  # as the config spells it, without credentials
    location: str  # an absolute path, or a URL
    path: str  # with forward slashes, and without the host, the query and the other links of a URL
    size: int
    stamp: str  # changes whenever the content does

    @classmethod
    def at(cls, location: str, name: str) -> Self:
        with explained(name, location):
            if is_url(location):
                system, path = file_system(location)
                facts = system.info(path)
                stamp = " ".join(str(facts.get(fact)) for fact in _VERSION_FACTS)
                return cls(name, location, path.partition("?")[0], facts["size"] or 0, stamp)
            status = Path(location).stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            return cls(name, location, PurePath(location).as_posix(), status.st_size, stamp)

    @property
    def remote(self) -> bool:
        return is_url(self.location)

    @property
    def compression(self) -> str | None:
        """The ".gz" of scores.csv.gz."""
        ending = PurePosixPath(self.path).suffix.lower()
        return ending if ending in _PACKED else None

    @property
    def partitions(self) -> dict[str, str | None]:
        """Columns that a warehouse export keeps in folder names, as in country=DE/part-0.parquet."""
        columns = {}
        for folder in PurePosixPath(self.path if self.remote else self.name).parent.parts:
            column, equals, value = folder.partition("=")
            if equals:
                columns[column] = None if value == _NULL_PARTITION else unquote(value)
        return columns

    @contextmanager
    def open(self, *, decompress: bool = True) -> Iterator[Any]:
        """A binary stream. Whatever goes wrong while it is read becomes an error that names the file."""
        with explained(self.name, self.location), ExitStack() as stack:
            try:
                if self.remote:
                    system, path = file_system(self.location)  # that of an archive must outlive its stream
                    stream = stack.enter_context(system.open(path, "rb"))
                else:
                    stream = stack.enter_context(Path(self.location).open("rb"))
                if decompress and self.compression:
                    stream = stack.enter_context(self._decompressed(stream, self.compression))
                yield stream
            except Exception:
                self.check_unchanged()  # if it did change, that is the real cause
                raise

    def _decompressed(self, stream: Any, compression: str) -> Any:
        if compression in _DECOMPRESSORS:
            return _DECOMPRESSORS[compression](stream)
        with unzipping(self.name):
            archive = zipfile.ZipFile(stream)
            # Windows PowerShell writes folders with backslashes.
            paths = {name: PureWindowsPath(name) for name in archive.namelist() if not name.endswith(("/", "\\"))}
            members = [name for name, path in paths.items() if not any(map(is_hidden, path.parts))]
            if len(members) != 1:
                raise ReportgenError(f"{self.name}: a zip archive must hold exactly one file; found {quoted(members)}")
            return archive.open(members[0])

    def sha256(self) -> str:
        with self.open(decompress=False) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def check_unchanged(self) -> None:
        if File.at(self.location, self.name).stamp != self.stamp:
            raise ReportgenError(
                f"{self.name}: the file changed while it was being read\n  Run again once nothing is writing to it."
            )


def uncompressed(path: str) -> PurePosixPath:
    """The scores.csv of scores.csv.gz."""
    whole = PurePosixPath(path)
    return whole.with_suffix("") if whole.suffix.lower() in _PACKED else whole


def is_hidden(name: str) -> bool:
    """Whether a file or folder is hidden, like .git, _SUCCESS or an office lock file. A partition _day=1 is not."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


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
        if is_url(location) and not isinstance(error, _DAMAGE):  # each store's client has its own kinds of error
            reason = scrub(f"{type(error).__name__}: {error}", location)
            ranges = " A web server must answer range requests." if is_web_address(location) else ""
            kind = NoRows if isinstance(error, FileNotFoundError) else ReportgenError
            raise kind(f"{name}: cannot be read: {reason}\n  Check the URL and the credentials.{ranges}") from None
        if isinstance(error, OSError) and error.errno:
            raise ReportgenError(f"{name}: cannot be read: {error.strerror}") from None
        # The decompressors and Arrow report bad content as an OSError without a number.
        if isinstance(error, (*_DAMAGE, OSError)):
            raise damaged(name, scrub(str(error), location) if is_url(location) else str(error)) from None
        raise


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


def is_url(location: str) -> bool:
    return "://" in location


def is_web_address(url: str) -> bool:
    return url.startswith(("http://", "https://"))


def file_system(url: str) -> tuple[Any, str]:
    """The file system that serves `url`, and the path within it."""
    links, options = url.split(CHAIN), {}
    for at, link in enumerate(links):
        if web := re.fullmatch(r"((https?)://[^/?#]*)(.*)", link, re.DOTALL):
            # Escapes what a browser would, such as spaces, and leaves the escapes that are there.
            links[at] = web[1] + quote(_LONE_PERCENT.sub("%25", web[3]), safe=_URL_PUNCTUATION)
            options[web[2]] = _AS_WRITTEN
    try:
        import fsspec

        system, path = fsspec.core.url_to_fs(CHAIN.join(links), **options)
    except ImportError as error:
        if error.name == "fsspec" or url.startswith(("s3", "http")):
            raise missing_extra("cloud", f"{url}: reading this URL") from None
        raise ReportgenError(f"{url}: its driver is not installed: {error}") from None
    system.invalidate_cache()  # a remembered listing would hide a change
    return system, path
