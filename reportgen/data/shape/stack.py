"""The chunks of a table that is held in memory, seen as one run of rows."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from reportgen.data.chunk import Chunk, Column
from reportgen.data.parse.columns import categories, pieces_of
from reportgen.data.parse.numbers import numbers


class Places:
    """Where each row came from. It keeps none of the values."""

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self._starts = np.cumsum([0, *map(len, chunks)])
        self._places = [chunk.place for chunk in chunks]

    def __call__(self, row: int, column: str) -> str:
        chunk = int(self._starts.searchsorted(row, "right")) - 1
        return self._places[chunk](row - int(self._starts[chunk]), column)


def as_stored(chunks: Sequence[Chunk], column: str) -> Column | None:
    """One array, if all chunks store the column in one type."""
    pieces: list[Column] = []
    for chunk in chunks:
        pieces += pieces_of(chunk.columns[column])
    if len({piece.type for piece in pieces}) > 1:
        return None
    return pa.chunked_array(pieces).unify_dictionaries().combine_chunks()


def all_text(chunks: Sequence[Chunk], column: str) -> Column:
    """One array of one type, although the chunks may store the column in several."""
    if all(chunk.columns[column].type == pa.string() for chunk in chunks):
        return as_stored(chunks, column)
    found = (categories(chunk, column) for chunk in chunks)
    return pa.concat_arrays([values.take(codes) for codes, values in found])


def all_numbers(chunks: Sequence[Chunk], column: str, *, small: bool) -> Column:
    """A column that is float32 or float16 throughout stays so, since thresholds are rounded to match it."""
    types = {chunk.columns[column].type for chunk in chunks}
    narrow = types in ({pa.float32()}, {pa.float16()})
    parsed = np.concatenate([numbers(chunk, column, as_written=not narrow, small=small) for chunk in chunks])
    return pa.array(parsed, from_pandas=True).cast(types.pop() if narrow else pa.float64())
