"""NumPy's files. An .npz is a table of its arrays, and an .npy one column. Nothing is ever unpickled.

They are read in batches. `np.load` would hold all values, or map a local file, which crashes if the file shrinks.
"""

import math
import re
import shutil
import tempfile
import tokenize
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, normalize, quote
from reportgen.io.chunk import Chunk, Column, Kind, Part, Request
from reportgen.io.columns import from_array
from reportgen.io.files import File, damaged, uncompressed, unzipping
from reportgen.io.formats.arrow import BYTES_PER_VALUE, numbered_chunk, random_access
from reportgen.io.headers import match_columns
from reportgen.io.vectors import too_long

_LONGEST_HEADER = 2**16


class StoredArray:
    """An array as its header describes it. `member` names it in an .npz, and `size` is that of the whole stream."""

    def __init__(self, file: File, name: str, member: str | None, stream: Any, size: int) -> None:
        self.file, self.name, self.member = file, name, member
        head = pa.BufferReader(stream.read(_LONGEST_HEADER))
        try:
            self.shape, fortran_order, self.dtype = _read_header(head)
        except (ValueError, SyntaxError, TypeError, RecursionError, tokenize.TokenError):
            raise damaged(file.name, f"{quote(name)} does not start as a NumPy array does") from None
        self.start, self.by_column = head.tell(), fortran_order and len(self.shape) > 1
        self.width = math.prod(self.shape[1:])
        self.row_bytes = self.width * self.dtype.itemsize
        # Also where np.save was called twice on one open file: the second array would go unread.
        fits = math.prod(self.shape) * self.dtype.itemsize == size - self.start and min(self.shape, default=0) >= 0
        if not self.dtype.hasobject and (self.dtype.shape or not fits):
            reason = f"{quote(name)} has {size - self.start:,} bytes, which do not fit its shape {self.shape}"
            raise damaged(file.name, reason)

    def fault(self) -> ReportgenError | None:
        """The reason why the array cannot be a column, if there is one."""
        where = f"{self.file.name}: the array {quote(self.name)}"
        if self.dtype.hasobject:
            return ReportgenError(
                f"{where} holds pickled Python objects, which are never loaded, since they can run code\n"
                "  Save it with a plain type: `.astype(str)` for classes, `np.stack` for vectors."
            )
        if self.width > limits.CLASSES and self.width in self.shape:
            return too_long(where)
        is_table = self.shape and self.width == max(self.shape[1:], default=1)
        if not is_table or not 0 < self.row_bytes <= limits.ROW_BYTES:
            return ReportgenError(
                f"{where} has the shape {self.shape}\n"
                f"  Save one value or one vector for each case, within the limit of {limits.ROW_BYTES >> 20} MiB."
            )
        return None

    def columns(self, batches: Sequence[range], kind: Kind | None) -> Iterator[Column]:
        """The rows of each batch. A shape of (rows, 1) gives plain values, unless nested ones are wanted."""
        is_vector = self.width > 1 or (kind == "nested" and len(self.shape) > 1)
        with random_access(self.file) as stream, ExitStack() as stack:
            if self.member:
                stream = stack.enter_context(zipfile.ZipFile(stream).open(self.member))
            if self.member and self.by_column:  # a packed stream can only go back by starting again
                packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(packed, stream)
            for rows in batches:
                if self.by_column:
                    starts = range(rows.start, self.width * self.shape[0], self.shape[0])
                    values = np.stack([self._values(stream, start, len(rows)) for start in starts], axis=1)
                else:
                    values = self._values(stream, rows.start * self.width, len(rows) * self.width)
                try:
                    column = from_array(values.reshape((len(rows), self.width) if is_vector else len(rows)))
                except pa.ArrowException:
                    raise ReportgenError(
                        f"{self.file.name}: the array {quote(self.name)} holds values of type {self.dtype}\n"
                        "  Save it as real numbers or text."
                    ) from None
                yield column

    def _values(self, stream: Any, first: int, count: int) -> Any:
        stream.seek(self.start + first * self.dtype.itemsize)
        data = stream.read(count * self.dtype.itemsize)
        if len(data) < count * self.dtype.itemsize:
            raise EOFError(f"the array {quote(self.name)} ends early")
        return np.frombuffer(data, self.dtype)


def _read_header(head: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the order is Fortran's, and the type."""
    version = np.lib.format.read_magic(head)
    if version == (1, 0):
        return np.lib.format.read_array_header_1_0(head, max_header_size=_LONGEST_HEADER)
    if version == (3, 0):  # 2.0 in UTF-8, for which NumPy has no public reader
        escaped = head.read(int.from_bytes(head.read(4), "little")).decode().encode("ascii", "backslashreplace")
        head = pa.BufferReader(len(escaped).to_bytes(4, "little") + escaped)
    elif version != (2, 0):
        raise ValueError(f"unknown version {version}")
    return np.lib.format.read_array_header_2_0(head, max_header_size=_LONGEST_HEADER)


def open_arrays(file: File, settings: DataFile, request: Request) -> Part:
    """Opens an .npy or an .npz file. The content tells which it is."""
    with random_access(file) as stream:
        arrays = _npz_arrays(stream, file, request) if stream.read(2) == b"PK" else _npy_array(stream, file, request)
    if not request.columns:  # the arrays that form a table, without others such as the names of the classes
        usable = {name: array for name, array in arrays.items() if not array.fault()}
        lengths = Counter(array.shape[0] for array in usable.values())
        rows = max(lengths, key=lambda length: (lengths[length], length), default=0)
        arrays = {name: array for name, array in usable.items() if array.shape[0] == rows} or arrays
    if not arrays:
        raise ReportgenError(f"{file.name}: there are no arrays, so there are no rows to evaluate")
    first = next(iter(arrays.values()))
    for array in arrays.values():
        if fault := array.fault():
            raise fault
        if array.shape[0] != first.shape[0]:
            raise ReportgenError(
                f"{file.name}: the arrays have unequal lengths: {quote(first.name)} has"
                f" {counted(first.shape[0], 'row')} and {quote(array.name)} has {array.shape[0]:,}\n"
                "  Save one row for each case in every array."
            )
    cells = sum(max(array.width, array.row_bytes // BYTES_PER_VALUE) for array in arrays.values())
    span, step = range(first.shape[0]), replace(request, vector_cells=max(request.vector_cells, cells)).rows
    return ArraysPart(file, request, arrays, [span[at : at + step] for at in span[::step]])


def _npy_array(stream: Any, file: File, request: Request) -> dict[str, StoredArray]:
    name = uncompressed(file.path).stem
    without_number = re.sub(r"[-_.]\d+$", "", name)  # logits-00.npy and logits-01.npy are parts of `logits`
    if normalize(without_number) in map(normalize, request.columns):
        name = without_number
    size = stream.seek(0, 2)
    stream.seek(0)
    array = StoredArray(file, name, None, stream, size)
    return dict.fromkeys(match_columns([name], request.columns, file.name), array)


def _npz_arrays(stream: Any, file: File, request: Request) -> dict[str, StoredArray]:
    with unzipping(file.name):
        archive = zipfile.ZipFile(stream)
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        names = [member.filename.removesuffix(".npy") for member in members]
        positions = match_columns(names, request.columns, file.name)
        if sum(members[at].file_size for at in positions.values()) > limits.NPZ_BYTES:
            raise ReportgenError(
                f"{file.name}: its arrays unpack to more than the limit of {limits.NPZ_BYTES >> 30} GiB\n"
                "  Save them in several files, or as Parquet."
            )
        return {
            name: StoredArray(file, names[at], members[at].filename, archive.open(members[at]), members[at].file_size)
            for name, at in positions.items()
        }


@dataclass(frozen=True)
class ArraysPart(Part):
    file: File
    request: Request
    arrays: dict[str, StoredArray]  # by wanted column
    batches: list[range]  # of rows

    def chunks(self) -> Iterator[Chunk]:
        readers = [array.columns(self.batches, self.request.columns.get(name)) for name, array in self.arrays.items()]
        for rows, *columns in zip(self.batches, *readers, strict=True):
            yield numbered_chunk(dict(zip(self.arrays, columns, strict=True)), self.file.name, rows.start)

    def split(self) -> Sequence[Part]:
        if self.file.compression or any(array.member for array in self.arrays.values()):
            return [self]
        return [replace(self, batches=[rows]) for rows in self.batches]

    def float_types(self) -> dict[str, str]:
        names = {name: array.dtype.name for name, array in self.arrays.items()}
        return {name: dtype for name, dtype in names.items() if dtype in ("float32", "float16")}
