"""A column whose cells each hold several scores, in whichever form they are stored."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.io import columns
from reportgen.io.chunk import Chunk, Column, is_list
from reportgen.io.columns import Categories, ListItems, as_floats, as_mask, encoded, list_items, single_array
from reportgen.io.nested import nested_text, parse_each_cell, parse_uniform_json, parse_vectors
from reportgen.io.numbers import is_text_column
from reportgen.stats.arrays import Ints, Mask

_SPARSE = 0  # the `type` of such a vector in Spark
_PAIR = {"label", "score"}
_FORMS = (
    "Give each cell a vector of numbers, a mapping from class to number, or a list of {label, score}."
    " A single {label, score} takes `prediction` and `confidence`."
)
_ROWS_SAMPLED = 1_000


class ScoreCells(NamedTuple):
    scores: ListItems  # numbers. A row without any has a missing value
    keys: Categories | None = None  # for each score, the name that it stands under. None in vectors


def score_cells(chunk: Chunk, name: str) -> ScoreCells:
    column = single_array(chunk.columns[name])
    cells = _text_cells(chunk, name, column) if is_text_column(column) else _typed_cells(chunk, name, column)
    if cells is None:
        fix = f'{_FORMS} A column for each class takes a pattern, such as "p_{{class}}", and a single one `score`.'
        raise chunk.refusal(name, as_mask(pc.is_valid(column)), "holds no scores by class", fix)
    if (long := cells.scores.lengths > limits.CLASSES).any():
        raise too_long(f"{chunk.place(int(long.argmax()), name)}: column {name!r}")
    return cells


def _text_cells(chunk: Chunk, name: str, column: Column) -> ScoreCells | None:
    text = nested_text(column)
    for parse in (parse_vectors, parse_uniform_json):
        parsed = parse(text)
        if parsed is not None and (cells := _typed_cells(chunk, name, parsed)):
            return cells
    return _python_cells(chunk, name, parse_each_cell(chunk, name, text))


def _typed_cells(chunk: Chunk, name: str, column: Column) -> ScoreCells | None:
    if column.null_count == len(column) or (pa.types.is_floating(column.type) and np.isnan(as_floats(column)).all()):
        return ScoreCells(ListItems(pa.array([], pa.float64()), np.zeros(len(column), np.int64)))
    if pa.types.is_struct(column.type):
        return _struct_cells(chunk, name, column)
    if not is_list(column.type):
        return None
    items = list_items(column)
    if pa.types.is_map(column.type):
        keys, scores = items.values.flatten()
        return _named_cells(keys, scores, items.lengths)
    if is_list(items.values.type) and items.lengths.max() <= 1:  # a batch of one case
        return _typed_cells(chunk, name, items.at(0))
    if pa.types.is_struct(items.values.type):
        pairs = columns.struct_fields(items.values)
        return _named_cells(pairs["label"], pairs["score"], items.lengths) if pairs.keys() >= _PAIR else None
    return ScoreCells(items) if _are_numbers(items.values) else None


def _struct_cells(chunk: Chunk, name: str, column: Column) -> ScoreCells | None:
    fields = columns.struct_fields(column)
    listed = {key: list_items(child) for key, child in fields.items() if is_list(child.type)}
    if "type" in fields and "values" in listed:  # Spark's vectors. Its classifiers give dense ones
        are_dense = _are_numbers(fields["type"]) and not (as_floats(fields["type"]) == _SPARSE).any()
        if are_dense and _are_numbers(listed["values"].values):
            return ScoreCells(listed["values"])
        return _python_cells(chunk, name, column.to_pylist())
    if "labels" in listed and "scores" in listed:  # as a zero-shot pipeline gives them, best first
        labels, scores = listed["labels"], listed["scores"]
        if (unequal := labels.lengths != scores.lengths).any():
            raise chunk.refusal(name, unequal, "holds more or fewer labels than scores", "Correct the cell.")
        return _named_cells(labels.values, scores.values, scores.lengths)
    if not fields or fields.keys() >= _PAIR or not all(_are_numbers(child) for child in fields.values()):
        return None
    # A struct has all keys in all rows, and null where a row lacked one.
    given: Mask = np.stack([as_mask(pc.is_valid(child)) for child in fields.values()], axis=1)
    children = list(fields.values())
    if len({child.type for child in children}) > 1:
        children = [pa.array(as_floats(child, as_written=True)) for child in children]
    rows, codes = np.nonzero(given)
    scores = ListItems(pa.concat_arrays(children).take(codes * len(given) + rows), given.sum(axis=1))
    return ScoreCells(scores, Categories(codes, pa.array([*fields, None], pa.string())))


def _are_numbers(column: Column) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
    return any(test(column.type) for test in tests) or column.null_count == len(column)


def _named_cells(keys: Column, scores: Column, lengths: Ints) -> ScoreCells | None:
    if not _are_numbers(scores) or pa.types.is_nested(keys.type):
        return None
    return ScoreCells(ListItems(scores, lengths), encoded(keys))


def _python_cells(chunk: Chunk, name: str, cells: list[Any]) -> ScoreCells | None:
    """The scores in cells that Python had to parse. None if no cell holds a list or a mapping."""
    if not any(isinstance(cell, list | dict) for cell in cells):
        return None
    keys: list[str | None] = []
    scores: list[float] = []
    lengths, named = np.zeros(len(cells), np.int64), np.zeros(len(cells), bool)
    for row, cell in enumerate(cells):
        try:
            own_keys, own_scores = _keys_and_scores(_dense(chunk, row, name, cell))
            if any(isinstance(score, str | bool) for score in own_scores):
                raise TypeError("not a number")
            scores += [np.nan if score is None else float(score) for score in own_scores]
        except (KeyError, TypeError, ValueError, OverflowError):
            raise chunk.refusal(name, np.arange(len(cells)) == row, "holds no scores by class", _FORMS) from None
        keys += [None if key is None else _key_text(key) for key in own_keys]
        lengths[row], named[row] = len(own_scores), bool(own_keys)
    if named.any() and (unnamed := ~named & (lengths > 0)).any():
        raise _mixed_forms(chunk, name, unnamed)
    return ScoreCells(ListItems(pa.array(scores, pa.float64()), lengths), encoded(pa.array(keys)) if keys else None)


def _dense(chunk: Chunk, row: int, name: str, vector: Any) -> Any:
    """Turns a Spark vector into a list, and leaves any other cell. A sparse one has a `size` and rising `indices`."""
    if isinstance(vector, list) and [type(item) for item in vector] == [int, list, list]:  # as a sparse one prints
        vector = dict(zip(("size", "indices", "values"), vector, strict=True), type=_SPARSE)
    if not (isinstance(vector, dict) and "type" in vector and isinstance(vector.get("values"), list)):
        return vector
    if vector["type"] != _SPARSE:
        return list(vector["values"])
    if vector["size"] > limits.CLASSES:
        raise too_long(f"{chunk.place(row, name)}: column {name!r}")
    positions, given = range(int(vector["size"])), dict(zip(vector["indices"], vector["values"], strict=True))
    if vector["size"] < 0 or sorted(given) != vector["indices"] or not given.keys() <= set(positions):
        raise ValueError("a broken sparse vector")
    return [given.get(position, 0) for position in positions]


def _keys_and_scores(cell: Any) -> tuple[list[Any], list[Any]]:
    if isinstance(cell, dict):
        if isinstance(cell.get("labels"), list):
            cell = [{"label": key, "score": score} for key, score in zip(cell["labels"], cell["scores"], strict=True)]
        elif cell.keys() >= _PAIR:
            raise TypeError("only the best class")
        else:
            given = {key: score for key, score in cell.items() if score is not None}
            return list(given), list(given.values())
    if cell is None:
        return [], []
    if not isinstance(cell, list):
        raise TypeError("a single value")
    if len(cell) == 1 and isinstance(cell[0], list):  # a batch of one case
        return _keys_and_scores(cell[0])
    if cell and isinstance(cell[0], dict):
        return [pair["label"] for pair in cell], [pair["score"] for pair in cell]
    return [], cell


def _key_text(key: Any) -> str:
    """A key as text. Half a surrogate pair is no character, and stays an escape."""
    return str(key).lower() if isinstance(key, bool) else str(key).encode(errors="backslashreplace").decode()


def _mixed_forms(chunk: Chunk, name: str, rows: Mask) -> ReportgenError:
    return chunk.refusal(name, rows, "holds a vector, where other rows name the classes", "Keep to one form.")


class VectorShape(NamedTuple):
    """What most of the first cells hold. The others are refused when they are read."""

    length: int = 0
    keys: tuple[str, ...] = ()  # none in vectors


def vector_shape(chunks: Iterable[Chunk], column: str) -> VectorShape:
    """The shape of a column's vectors, judged by its first cells, for what the config does not say."""
    for chunk in chunks:
        for start in range(0, len(chunk), _ROWS_SAMPLED):
            cells = score_cells(chunk.take(np.arange(start, min(start + _ROWS_SAMPLED, len(chunk)))), column)
            lengths = cells.scores.lengths[cells.scores.lengths > 0]
            if not len(lengths):
                continue
            length = int(np.bincount(lengths).argmax())
            if cells.keys is None:
                return VectorShape(length)
            # At least two keys if there are, since a cell with one holds only the best class.
            commonest = Counter(columns.spelling_counts(cells.keys)).most_common(max(length, 2))
            return VectorShape(length, tuple(sorted(key for key, _ in commonest)))
    return VectorShape()


def in_one_type(chunks: Sequence[Chunk], name: str) -> Column:
    """The cells of all chunks as one column, although the chunks may store them in several forms."""
    if len({chunk.columns[name].type for chunk in chunks}) == 1 and not is_text_column(chunks[0].columns[name]):
        return pa.chunked_array([single_array(chunk.columns[name]) for chunk in chunks])
    parsed = [score_cells(chunk, name) for chunk in chunks]
    named = any(cells.keys is not None for cells in parsed)
    pieces = []
    for chunk, (scores, keys) in zip(chunks, parsed, strict=True):
        values = pa.array(as_floats(scores.values, as_written=True))
        if named and keys is None and len(values):
            raise _mixed_forms(chunk, name, scores.lengths > 0)
        if named:
            labels = pa.array([], pa.string()) if keys is None else keys.values.take(keys.codes)
            values = pa.StructArray.from_arrays([labels, values], ["label", "score"])
        pieces.append(pa.LargeListArray.from_arrays(np.append(0, np.cumsum(scores.lengths)), values))
    return pa.chunked_array(pieces)


def too_long(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where} holds vectors longer than the limit of {limits.CLASSES:,} scores\n"
        "  It may hold embeddings. Name the column with a score for each class."
    )
