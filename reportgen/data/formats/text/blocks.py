"""Cutting a text file into blocks of whole rows, so that each block can take the quick parser or the careful one."""

from __future__ import annotations

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self

from reportgen import limits
from reportgen.data.chunk import Part, Request
from reportgen.data.formats.text.file import TextBlock, TextInput, line_start, row_too_long

_LARGEST_BLOCK = 2**24
_LARGEST_BLOCK_OF_GROUPS = 2**25
_BYTES_PER_ROW = 16
_TAIL_BYTES = 2**16
_EMPTY_ROW_BYTES = b'\r\n,;\t| "'


@dataclass(frozen=True, kw_only=True)
class TextPart(Part):
    text: TextInput
    request: Request
    start: int = 0
    stop: int | None = None  # None reads to the end of the file. A part with a stop is one block

    def last_row_end(self, data: bytearray, line_end: int) -> int:
        """The last line end, up to this one, that also ends a row; or 0."""
        return line_end

    def blocks(self) -> Iterator[TextBlock]:
        """The next one is fetched and decompressed while this one is parsed."""
        if self.stop is not None:
            yield self.text.block(self.start, self.stop - self.start)
            return
        with closing(self._blocks_to_the_end()) as blocks, ThreadPoolExecutor(1) as fetcher:
            coming = fetcher.submit(next, blocks, None)
            while block := coming.result():
                coming = fetcher.submit(next, blocks, None)
                yield block

    def _blocks_to_the_end(self) -> Generator[TextBlock]:
        enough_for_the_file = self.text.file.size * 8 + _TAIL_BYTES  # even if it is compressed
        largest = _LARGEST_BLOCK_OF_GROUPS if self.request.has_groups else _LARGEST_BLOCK
        block_size = min(largest, self.request.batch_rows * _BYTES_PER_ROW, enough_for_the_file)
        offset, carried = self.start, b""
        with self.text.open(self.start) as stream:
            while True:
                wanted = max(block_size, len(carried))  # doubles until a long row fits
                data = _extended(carried, stream, wanted)
                self.text.refuse_long_lines(data, offset)
                if len(data) < len(carried) + wanted:
                    break
                end = self.last_row_end(data, _last_line_end(data))
                if not end and len(data) > 2 * limits.ROW_BYTES:  # the row's own lines, and the one that stays behind
                    raise row_too_long(self.text.where(offset), "Check its quotes, and the dataset's `quote`.")
                carried = bytes(data[end:])
                del data[end:]
                if data:
                    yield TextBlock(self.text, offset, data)
                offset += end
            if data:
                yield TextBlock(self.text, offset, data, ends_file=True)

    def split(self) -> Sequence[Self]:
        if not self.text.seekable:
            return [self]
        return [
            replace(self, start=block.offset, stop=None if block.ends_file else block.offset + len(block.data))
            for block in self.blocks()
        ]


def _extended(carried: bytes, stream: Any, wanted: int) -> bytearray:
    """`carried` and the next `wanted` bytes, read straight into place."""
    data = bytearray(len(carried) + wanted)
    filled = len(carried)
    data[:filled] = carried
    while filled < len(data) and (got := stream.readinto(memoryview(data)[filled:])):
        filled += got
    del data[filled:]
    return data


def _last_line_end(data: bytearray) -> int:
    """Or 0. Some text always stays behind, so that the file's last row is in the block that ends the file."""
    tail_start = max(len(data) - _TAIL_BYTES, 0)
    text_end = tail_start + len(data[tail_start:].rstrip(_EMPTY_ROW_BYTES))
    return line_start(data, text_end)
