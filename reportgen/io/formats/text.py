"""Text files as UTF-8 bytes, cut into blocks of whole rows, so that each block can choose its parser."""

from __future__ import annotations

import codecs
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.io.chunk import Part, Place, Request
from reportgen.io.files import File, not_text

_READ_AT_ONCE = 2**20
_LEAST_HEAD_LINES = 3
_LARGEST_BLOCK = 12 * 2**20
_LARGEST_BLOCK_OF_GROUPS = 2**25
_BYTES_PER_ROW = 16
_EMPTY_ROW_BYTES = b'\r\n,;\t| "'
TAIL_BYTES = 2**16  # of a block, in which its last row is sought


@dataclass(frozen=True)
class TextInput:
    """A text file as UTF-8 bytes, whatever its encoding and compression. Offsets count those bytes."""

    file: File
    encoding: str | None

    @property
    def _transcoded(self) -> bool:
        return codecs.lookup(self.encoding or "utf-8").name not in ("utf-8", "utf-8-sig")

    @property
    def seekable(self) -> bool:
        return not (self._transcoded or self.file.compression)

    @contextmanager
    def open(self, start: int = 0) -> Iterator[Any]:
        with self.file.open() as stream:
            if self._transcoded:
                stream = pa.transcoding_input_stream(pa.PythonFile(stream, mode="r"), self.encoding, "utf-8")
            if self.seekable and start:
                stream.seek(start)
            else:
                for _skipped in _pieces(stream, start):
                    pass
            yield stream

    def block(self, start: int, size: int) -> TextBlock:
        with self.open(start) as stream:
            return TextBlock(self, start, b"".join(_pieces(stream, size)))

    def head(self) -> TextBlock:
        """The first whole lines: enough for the title rows, the header and some rows of data."""
        size = _READ_AT_ONCE
        while True:
            block = self.block(0, size)
            block.refuse_long_lines()
            lines = block.data.splitlines(keepends=True)
            is_whole_file = len(block.data) < size
            if is_whole_file or len(lines) > _LEAST_HEAD_LINES:
                whole_lines = lines if is_whole_file else lines[:-1]
                return TextBlock(self, 0, b"".join(whole_lines[: 2 * limits.TITLE_ROWS]))
            size *= 2

    def where(self, offset: int, lines_further: int = 0) -> str:
        """The file and the line at `offset`. It reads the file up to there, so it is for errors only."""
        line, previous = 1, b""
        with self.open() as stream:
            for data in _pieces(stream, offset):
                line += _count_line_ends(data)
                if previous.endswith(b"\r") and data.startswith(b"\n"):  # one line end, counted in both pieces
                    line -= 1
                previous = data
        return f"{self.file.name}:{line + lines_further}"


def _pieces(stream: Any, size: int) -> Iterator[bytes]:
    """The next `size` bytes, or as many as there are."""
    while size and (data := stream.read(min(size, _READ_AT_ONCE))):
        size -= len(data)
        yield data


@dataclass(frozen=True)
class TextBlock:
    """Whole rows of a file."""

    text: TextInput
    offset: int
    data: bytes | bytearray
    ends_file: bool = False

    def decoded(self) -> str:
        try:
            return self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise not_text(self.text.where(self.offset + error.start)) from None

    def where(self, lines_before: int) -> str:
        return self.text.where(self.offset, lines_before)

    def refuse_long_lines(self) -> None:
        if len(self.data) > limits.ROW_BYTES:
            for lines_before, line in enumerate(self.data.splitlines()):
                if len(line) > limits.ROW_BYTES:
                    raise _row_too_long(self.where(lines_before))


def _row_too_long(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: a row is longer than the limit of {limits.ROW_BYTES >> 20} MiB\n"
        "  Check its quotes, and the dataset's `quote` and `format`."
    )


@dataclass(frozen=True, kw_only=True)
class TextPart(Part):
    text: TextInput
    request: Request
    start: int = 0
    stop: int | None = None  # None reads to the end of the file. A part with a stop is one block

    def rows(self, block: TextBlock) -> Iterator[tuple[int, Any]]:
        """The rows that are not empty, each after the number of lines above it in the block."""
        raise NotImplementedError

    def last_row_end(self, data: bytearray, line_end: int) -> int:
        """The last line end, up to this one, that also ends a row; or 0."""
        return line_end

    def places_in(self, block: TextBlock) -> Place:
        """The file and line of each row. The block is read again, so that no chunk has to keep its text."""
        return partial(self._place, block.offset, len(block.data))

    def _place(self, offset: int, size: int, row: int, _column: str) -> str:
        lines_before, _ = next(islice(self.rows(self.text.block(offset, size)), row, None))
        return self.text.where(offset, lines_before)

    def blocks(self) -> Iterator[TextBlock]:
        """The part's blocks. The next one is fetched and decompressed while the last is parsed."""
        if self.stop is not None:
            yield self.text.block(self.start, self.stop - self.start)
            return
        with closing(self._blocks_to_the_end()) as blocks, ThreadPoolExecutor(1) as fetcher:
            coming = fetcher.submit(next, blocks, None)
            while block := coming.result():
                coming = fetcher.submit(next, blocks, None)
                yield block

    def _blocks_to_the_end(self) -> Generator[TextBlock]:
        largest = _LARGEST_BLOCK_OF_GROUPS if self.request.has_groups else _LARGEST_BLOCK
        block_size = min(largest, self.request.batch_rows * _BYTES_PER_ROW)
        offset, data = self.start, bytearray()
        with self.text.open(self.start) as stream:
            while True:
                size = len(data) + max(block_size, len(data))  # doubles until a long row fits
                for piece in _pieces(stream, size - len(data)):
                    data += piece
                TextBlock(self.text, offset, data).refuse_long_lines()
                if len(data) < size:
                    break
                if end := self.last_row_end(data, _last_line_end(data)):
                    rest = data[end:]
                    del data[end:]
                    yield TextBlock(self.text, offset, data)
                    offset, data = offset + end, rest
                elif len(data) > 2 * limits.ROW_BYTES:  # the row's own lines, and the one that stays behind
                    raise _row_too_long(self.text.where(offset))
            if data:
                yield TextBlock(self.text, offset, data, ends_file=True)

    def split(self) -> Sequence[Self]:
        if not self.text.seekable:
            return [self]
        return [
            replace(self, start=block.offset, stop=None if block.ends_file else block.offset + len(block.data))
            for block in self.blocks()
        ]


def _last_line_end(data: bytearray) -> int:
    """The last line end with text after it, or 0. So the file's last row is in the block that ends it."""
    tail_start = max(len(data) - TAIL_BYTES, 0)
    return line_start(data, tail_start + len(data[tail_start:].rstrip(_EMPTY_ROW_BYTES)))


def line_start(data: bytes | bytearray, position: int) -> int:
    """The start of the line that `position` is in."""
    return data.rfind(b"\n" if b"\n" in data else b"\r", 0, position) + 1


def count_byte(data: bytes | bytearray | memoryview, byte: bytes) -> int:
    """How often a byte occurs. Several times as fast as `data.count(byte)`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte)))


def _count_line_ends(data: bytes | bytearray) -> int:
    """The number of line ends, where each of LF, CR and CR LF is one."""
    if b"\r" not in data:
        return count_byte(data, b"\n")
    codes = np.frombuffer(data, np.uint8)
    lone_returns = (codes == ord("\r")) & (np.append(codes[1:], np.uint8(0)) != ord("\n"))
    return count_byte(data, b"\n") + int(np.count_nonzero(lone_returns))


def count_lines(data: bytes | bytearray) -> int:
    return _count_line_ends(data) if data.endswith((b"\n", b"\r")) else _count_line_ends(data) + 1
