"""NumPy's files. An .npz is a table of its arrays, and an .npy one column. Nothing is ever unpickled."""

from __future__ import annotations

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
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import ReportgenError
from reportgen.i18n.text import counted, normalize, quote
from reportgen.io.chunk import Chunk, Part, Request
from reportgen.io.columns import from_array
from reportgen.io.files import File, damaged, uncompressed, unzipping
from reportgen.io.formats.arrow import random_access, row_place
from reportgen.io.headers import match_columns
from reportgen.io.vectors import too_long

_BYTES_PER_CELL = 8
_LONGEST_HEADER = 2**16


def open_arrays(file: File, settings: DataFile, request: Request) -> ArraysPart:
    """Opens an .npy or an .npz file. The content tells which it is."""
    with random_access(file) as stream:
        arrays = _npz_arrays(stream, file, request) if stream.read(2) == b"PK" else _npy_array(stream, file, request)
    if not request.columns:  # the arrays that form a table, without others such as the names of the classes
        usable = {name: array for name, array in arrays.items() if not array.fault(file.name)}
        lengths = Counter(array.shape[0] for array in usable.values())
        rows = max(lengths, key=lambda length: (lengths[length], length), default=0)
        arrays = {name: array for name, array in usable.items() if array.shape[0] == rows} or arrays
    if not arrays:
        raise ReportgenError(f"{file.name}: there are no arrays, so there are no rows to evaluate")
    first = next(iter(arrays.values()))
    for array in arrays.values():
        if fault := array.fault(file.name):
            raise fault
        if array.shape[0] != first.shape[0]:
            raise ReportgenError(
                f"{file.name}: the arrays have unequal lengths: {quote(first.name)} has"
                f" {counted(first.shape[0], 'row')} and {quote(array.name)} has {array.shape[0]:,}\n"
                "  Save one row for each case in every array."
            )
    cells = sum(max(array.width, array.row_bytes // _BYTES_PER_CELL) for array in arrays.values())
    return ArraysPart(file, request.with_vector_cells(cells), arrays, settings.decimal, range(first.shape[0]))


@dataclass(frozen=True)
class ArraysPart(Part):
    file: File
    request: Request
    arrays: dict[str, StoredArray]  # by wanted column
    decimal: str | None
    span: range  # of rows

    def chunks(self) -> Iterator[Chunk]:
        with ExitStack() as stack:
            streams = {name: self._opened(array, stack) for name, array in self.arrays.items()}
            for first in self.span[:: self.request.rows]:
                count = min(self.request.rows, self.span.stop - first)
                columns = {name: self._column(name, streams[name], first, count) for name in self.arrays}
                yield Chunk(columns, partial(row_place, self.file.name, first), self.decimal)

    def _opened(self, array: StoredArray, stack: ExitStack) -> Any:
        stream = stack.enter_context(random_access(self.file))
        if array.member is None:
            return stream
        member = stack.enter_context(zipfile.ZipFile(stream).open(array.member))  # noqa: SIM115
        if not array.by_column:
            return member
        # Each batch takes a piece of every column, and a packed stream can only go back by starting again.
        unpacked = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(member, unpacked)
        return unpacked

    def _column(self, name: str, stream: Any, first: int, count: int) -> Any:
        array = self.arrays[name]
        values = array.rows(stream, first, count)
        # A shape of (rows, 1) serves as plain values too.
        is_vector = array.width > 1 or (len(array.shape) > 1 and self.request.columns.get(name) == "nested")
        try:
            return from_array(values if is_vector else values[:, 0])
        except pa.ArrowException:
            raise ReportgenError(
                f"{self.file.name}: the array {quote(array.name)} holds values of type {array.dtype}\n"
                "  Save it as real numbers or text."
            ) from None

    def split(self) -> Sequence[Part]:
        if self.file.compression or any(array.member for array in self.arrays.values()):
            return [self]
        rows = self.request.rows
        return [replace(self, span=self.span[at : at + rows]) for at in range(0, len(self.span), rows)]

    def float_types(self) -> dict[str, str]:
        names = {name: array.dtype.name for name, array in self.arrays.items()}
        return {name: dtype for name, dtype in names.items() if dtype in ("float32", "float16")}


@dataclass(frozen=True)
class StoredArray:
    name: str
    member: str | None  # of an .npz
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    by_column: bool  # Fortran's order
    start: int  # of the values, in bytes

    @property
    def width(self) -> int:
        return math.prod(self.shape[1:])

    @property
    def row_bytes(self) -> int:
        return self.width * self.dtype.itemsize

    def fault(self, file_name: str) -> ReportgenError | None:
        """The reason why the array cannot be a column, if there is one."""
        where = f"{file_name}: the array {quote(self.name)}"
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

    def rows(self, stream: Any, first: int, count: int) -> NDArray[Any]:
        """An array of (rows, width)."""
        if not self.by_column:
            return self._values(stream, first * self.width, count * self.width).reshape(count, self.width)
        return np.stack([self._values(stream, at * self.shape[0] + first, count) for at in range(self.width)], axis=1)

    def _values(self, stream: Any, first: int, count: int) -> NDArray[Any]:
        stream.seek(self.start + first * self.dtype.itemsize)
        data = stream.read(count * self.dtype.itemsize)
        if len(data) < count * self.dtype.itemsize:
            raise EOFError(f"the array {quote(self.name)} ends early")
        return np.frombuffer(data, self.dtype)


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
        arrays = {}
        for name, at in positions.items():
            with archive.open(members[at]) as member:
                arrays[name] = _stored_array(member, members[at].file_size, names[at], members[at].filename, file)
    return arrays


def _stored_array(stream: Any, size: int, name: str, member: str | None, file: File) -> StoredArray:
    """An array as its header describes it. `size` is that of the whole stream."""
    head = pa.BufferReader(stream.read(_LONGEST_HEADER))
    try:
        shape, by_column, dtype = _read_header(head)
    except (ValueError, SyntaxError, TypeError, RecursionError, tokenize.TokenError):
        raise damaged(file.name, f"{quote(name)} does not start as a NumPy array does") from None
    # Also where np.save was called twice on one open file: the second array would go unread.
    stored = size - head.tell()
    if not dtype.hasobject and (
        math.prod(shape) * dtype.itemsize != stored or min(shape, default=0) < 0 or dtype.shape
    ):
        raise damaged(file.name, f"{quote(name)} has {stored:,} bytes, which do not fit its shape {shape}")
    return StoredArray(name, member, shape, dtype, by_column and len(shape) > 1, head.tell())


def _read_header(head: Any) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, order and type. `np.load` would read all values too, or map a local file that must not change."""
    version = np.lib.format.read_magic(head)
    if version == (1, 0):
        return np.lib.format.read_array_header_1_0(head, max_header_size=_LONGEST_HEADER)
    if version == (3, 0):  # 2.0 in UTF-8, for which NumPy has no public reader
        text = head.read(int.from_bytes(head.read(4), "little")).decode()
        escaped = text.encode("ascii", "backslashreplace")
        head = pa.BufferReader(len(escaped).to_bytes(4, "little") + escaped)
    elif version != (2, 0):
        raise ValueError(f"unknown version {version}")
    return np.lib.format.read_array_header_2_0(head, max_header_size=_LONGEST_HEADER)


def _npy_array(stream: Any, file: File, request: Request) -> dict[str, StoredArray]:
    name = uncompressed(file.path).stem
    without_number = re.sub(r"[-_.]\d+$", "", name)  # logits-00.npy and logits-01.npy are parts of `logits`
    if normalize(without_number) in map(normalize, request.columns):
        name = without_number
    size = stream.seek(0, 2)
    stream.seek(0)
    array = _stored_array(stream, size, name, None, file)
    return dict.fromkeys(match_columns([name], request.columns, file.name), array)
