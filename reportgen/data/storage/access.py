"""One file, on disk or behind a URL: opening, decompressing and fingerprinting it."""

from __future__ import annotations

import bz2
import gzip
import hashlib
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from reportgen.data.storage import remote
from reportgen.data.storage.faults import explained, unzipping
from reportgen.errors import ReportgenError
from reportgen.words.text import quoted

_DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
# What the various stores say about a file that changes when its content does.
_VERSION_FACTS = ("size", "ETag", "etag", "generation", "mtime", "modify", "CRC", "created")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Large reads let the hashing run beside the parser without waiting for the interpreter lock.
_HASHED_AT_ONCE = 2**23


@dataclass(frozen=True)
class File:
    name: str  # as the config spells it, without credentials
    location: str  # an absolute path, or a URL
    path: str  # with forward slashes, and without the host, the query and the other links of a URL
    size: int
    stamp: str  # changes whenever the content does

    @classmethod
    def at(cls, location: str, name: str) -> File:
        with explained(name, location):
            if remote.is_url(location):
                system, path = remote.file_system(location)
                facts = system.info(path)
                stamp = " ".join(str(facts.get(fact)) for fact in _VERSION_FACTS)
                return cls(name, location, path.partition("?")[0], facts["size"] or 0, stamp)
            status = Path(location).stat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            return cls(name, location, PurePath(location).as_posix(), status.st_size, stamp)

    @property
    def remote(self) -> bool:
        return remote.is_url(self.location)

    @property
    def compression(self) -> str | None:
        return compression_of(self.path)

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
                stream = stack.enter_context(self._stored())
                if decompress and self.compression:
                    stream = stack.enter_context(self._decompressed(stream, self.compression))
                yield stream
            except Exception:
                self.check_unchanged()  # if it did change, that is the real cause
                raise

    @contextmanager
    def _stored(self) -> Iterator[Any]:
        if self.remote:
            # `system` must outlive the stream: that of an archive closes its files when it is dropped.
            system, path = remote.file_system(self.location)
            with system.open(path, "rb") as stream:
                yield stream
        else:
            with Path(self.location).open("rb") as stream:
                yield stream

    def _decompressed(self, stream: Any, compression: str) -> Any:
        if compression in _DECOMPRESSORS:
            return _DECOMPRESSORS[compression](stream)
        with unzipping(self.name):
            archive = zipfile.ZipFile(stream)
            members = [name for name in archive.namelist() if _is_data(name)]
            if len(members) != 1:
                raise ReportgenError(f"{self.name}: a zip archive must hold exactly one file; found {quoted(members)}")
            return archive.open(members[0])

    def sha256(self) -> str:
        digest = hashlib.sha256()
        with self.open(decompress=False) as stream:
            while data := stream.read(_HASHED_AT_ONCE):
                digest.update(data)
        return digest.hexdigest()

    def check_unchanged(self) -> None:
        if File.at(self.location, self.name).stamp != self.stamp:
            raise ReportgenError(
                f"{self.name}: the file changed while it was being read\n  Run again once nothing is writing to it."
            )


def compression_of(path: str) -> str | None:
    """The ".gz" of scores.csv.gz."""
    last = PurePosixPath(path).suffix.lower()
    return last if last in _DECOMPRESSORS or last == ".zip" else None


def uncompressed(path: str) -> PurePosixPath:
    """The scores.csv of scores.csv.gz."""
    return PurePosixPath(path).with_suffix("") if compression_of(path) else PurePosixPath(path)


def is_hidden(name: str) -> bool:
    """Of a file or folder: .git, a marker such as _SUCCESS or an office lock file, but not a partition like _day=1."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name)


def _is_data(member: str) -> bool:
    path = member.replace("\\", "/")  # as Windows PowerShell writes folders
    return not path.endswith("/") and not any(is_hidden(step) for step in PurePosixPath(path).parts)
