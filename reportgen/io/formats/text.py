"""Text files as UTF-8 bytes, cut into blocks of whole rows, so that each block can choose its parser."""

import codecs
import io
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self

import pyarrow as pa

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.io.chunk import Part, Place, Request
from reportgen.io.files import File, not_text

_READ_AT_ONCE = 2**20
_LEAST_HEAD_LINES = 3
_LARGEST_BLOCK = 2**23
_LARGEST_BLOCK_OF_GROUPS = 2**25
_BYTES_PER_ROW = 16
_EMPTY_ROW_BYTES = b'\r\n,;\t| "'
TAIL_BYTES = 2**16  # of a block, in which its last row is sought


class TextBlock(NamedTuple):
    """Whole rows of a file."""

    text: "TextInput"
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
        for lines_before, line in enumerate(self.data.splitlines() if len(self.data) > limits.ROW_BYTES else ()):
            if len(line) > limits.ROW_BYTES:
                raise _row_too_long(self.where(lines_before))


class TextInput:
    """A text file as UTF-8 bytes, whatever its encoding and compression. Offsets count those bytes."""

    def __init__(self, file: File, encoding: str | None) -> None:
        self.file = file
        self._other_encoding = None if codecs.lookup(encoding or "utf-8").name.startswith("utf-8") else encoding
        self.seekable = not (self._other_encoding or file.compression)

    @contextmanager
    def open(self, start: int = 0) -> Iterator[Any]:
        with self.file.open() as stream:
            if self._other_encoding:
                stream = pa.transcoding_input_stream(pa.PythonFile(stream, mode="r"), self._other_encoding, "utf-8")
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
        newlines = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("latin-1")(), translate=True)
        with self.open() as stream:
            above = sum(newlines.decode(data).count("\n") for data in _pieces(stream, offset))
        above += len(newlines.decode(b"", final=True))  # it holds back a last CR, in case LF follows
        return f"{self.file.name}:{above + lines_further + 1}"


def _pieces(stream: Any, size: int) -> Iterator[bytes]:
    """The next `size` bytes, or as many as there are."""
    while size and (data := stream.read(min(size, _READ_AT_ONCE))):
        size -= len(data)
        yield data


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
        offset, size = block.offset, len(block.data)

        def place(row: int, _column: str) -> str:
            lines_before, _ = next(islice(self.rows(self.text.block(offset, size)), row, None))
            return self.text.where(offset, lines_before)

        return place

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
                # The last line with text stays behind, so that the file's last row is in the block that ends it.
                tail = data[-TAIL_BYTES:]
                text_end = len(data) - len(tail) + len(tail.rstrip(_EMPTY_ROW_BYTES))
                if end := self.last_row_end(data, line_start(data, text_end)):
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


def line_start(data: bytes | bytearray, position: int) -> int:
    """The start of the line that `position` is in."""
    return data.rfind(b"\n" if b"\n" in data else b"\r", 0, position) + 1


def count_lines(data: bytes | bytearray) -> int:
    """The number of lines, where each of LF, CR and CR LF ends one."""
    lone_returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone_returns + (not data.endswith((b"\n", b"\r")))
