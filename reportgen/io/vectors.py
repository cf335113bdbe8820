"""Cells that hold several values: dotted paths into them, and vectors or mappings of scores.

They may be typed, or stored as text: JSON, or what Python, numpy, PyTorch and PostgreSQL print. The path `out.label` is
the key `label` of the column `out`, and `out.0` its first item.
"""

import ast
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, quote
from reportgen.io import columns
from reportgen.io.chunk import Chunk, Column, MappedPart, Part, Request, cell_text, from_values, is_list, narrow_floats
from reportgen.io.columns import Categories, ListItems, as_floats, as_mask, encoded, list_items, single_array
from reportgen.io.headers import AbsentColumns
from reportgen.io.numbers import MISSING, is_text_column
from reportgen.stats.arrays import Ints, Mask

_NUMPY_SCALAR = r"np\.(?:float|int|uint|str_)\d*\(([^()]*)\)"
# Group 1 is what stands between the brackets of [1 2], c(1, 2), {1,2} or tensor([[1, 2]], device='cuda:0').
_VECTOR = r"^\w*[\[({]+\s*([^\[\](){}:'\"]*?)[\s,]*[\])}]+(?:,\s*\w+=[^\[\]]*\))?$"
_OPENS_BRACKET = r"^(?:array\(|tensor\(|DenseVector\(|c\(|[\[({])"
_SEPARATOR = r"\s*,\s*|\s+"
_SPARSE = 0  # the `type` of such a vector in Spark
_PAIR = {"label", "score"}
_FORMS = (
    "Give each cell a vector of numbers, a mapping from class to number, or a list of {label, score}."
    " A single {label, score} takes `prediction` and `confidence`."
)
_ROWS_SAMPLED = 1_000


class Step(NamedTuple):
    key: str
    rest: str  # of the path


def open_with_paths(open_parts: Callable[[Request], list[Part]], request: Request) -> list[Part]:
    """Opens the parts, and tries as a path each wanted name that no column has."""
    try:
        return open_parts(request)
    except AbsentColumns as absent:
        steps = {name: step for name in absent.names if (step := _step(name, absent.present)) and step.rest}
        if not steps:
            raise
        failure = absent
    wanted = {name: kind for name, kind in request.columns.items() if name not in steps}
    for name, step in steps.items():
        if step.rest.count(".") >= limits.NESTING:
            raise too_deep(f"the path {quote(name)}")
        wanted[step.key] = "nested"

    def with_paths(chunk: Chunk) -> Chunk:
        found = chunk.columns | dict.fromkeys(steps, pa.nulls(len(chunk), pa.string())) | follow_paths(chunk, steps)
        return replace(chunk, columns={name: found[name] for name in request.columns})

    parts = open_parts(replace(request, columns=wanted))
    floats = narrow_floats(_path_types(parts, steps, failure))
    return [MappedPart(part, with_paths, floats) for part in parts]


def _step(path: str, keys: Collection[str]) -> Step | None:
    """The longest start of the path that is one of the keys, since a key may hold dots itself."""
    names, pieces = Names(list(keys)), path.split(".")
    for length in range(len(pieces), 0, -1):
        found = names.find(".".join(pieces[:length]))
        if found is not None:
            return Step(names.declared[found], ".".join(pieces[length:]))
    return None


def _path_types(parts: list[Part], steps: dict[str, Step], failure: AbsentColumns) -> dict[str, Any]:
    """The type that each path leads to. One that all rows lack is refused; in a single row it is a missing value."""
    types: dict[str, Any] = {}
    examples: dict[str, str] = {}  # by column
    for chunk in (chunk for part in parts for chunk in part.chunks() if len(chunk)):
        types |= {path: column.type for path, column in follow_paths(chunk, steps).items()}
        if len(types) == len(steps):
            break
        for key, _ in steps.values():
            if key not in examples and len(cells := chunk.columns[key].drop_null()):
                examples[key] = str(cell_text(cells[0])).strip()
    failure.names = [path for path, step in steps.items() if path not in types and step.key in examples]
    if not failure.names:  # all were found, or their columns are empty
        return types
    key, rest = steps[failure.names[0]]
    if re.match(_OPENS_BRACKET, examples[key]):
        failure.args = (
            f"{failure.where}: there is no column {quote(failure.names[0])}, and no cell of {quote(key)} holds"
            f" {quote(rest)}\n  The first is {quote(examples[key])}. Correct the config."
            f" The items of a list go by their position, as in {key}.0",
        )
    raise failure


def follow_paths(chunk: Chunk, steps: dict[str, Step]) -> dict[str, Column]:
    """The column that each path leads to, without the paths that no row has."""
    roots = {step.key: chunk.columns[step.key] for step in steps.values()}
    for key, column in roots.items():
        if is_text_column(column):
            text = nested_text(column)
            roots[key] = parse_uniform_json(text) or parse_vectors(text) or parse_each_cell(chunk, key, text)
    reached = {path: _follow(roots[key], rest) for path, (key, rest) in steps.items()}
    return {path: column for path, column in reached.items() if column is not None}


def _follow(column: Column | list[Any], path: str) -> Column | None:
    if isinstance(column, list):
        values = [_follow_in_cell(cell, path) for cell in column]
        return None if all(value is None for value in values) else from_values(values)
    if not path:
        return column
    column = single_array(column)
    if pa.types.is_struct(column.type):
        fields = columns.struct_fields(column)
        step = _step(path, fields)
        return _follow(fields[step.key], step.rest) if step else None
    if not is_list(column.type):
        return None
    items = list_items(column)
    if pa.types.is_map(column.type):
        keys, values_of_keys = items.values.flatten()
        found = encoded(keys)
        if not (step := _step(path, [name for name in found.names() if name])):
            return None
        hits = np.flatnonzero(found.codes == found.names().index(step.key))
        chosen = np.full(len(column), -1)
        chosen[items.rows()[hits]] = hits
        return _follow(values_of_keys.take(pa.array(chosen, mask=chosen < 0)), step.rest)
    key, _, rest = path.partition(".")
    return _follow(items.at(int(key)), rest) if _is_position(key, items.lengths.max(initial=0)) else None


def _follow_in_cell(cell: Any, path: str) -> Any:
    if not path:
        return json.dumps(cell) if isinstance(cell, dict | list | bool) else cell
    if isinstance(cell, dict):
        step = Step(path, "") if path in cell else _step(path, cell)
        return _follow_in_cell(cell[step.key], step.rest) if step else None
    key, _, rest = path.partition(".")
    return _follow_in_cell(cell[int(key)], rest) if isinstance(cell, list) and _is_position(key, len(cell)) else None


def _is_position(text: str, length: int) -> bool:
    return text.isdecimal() and len(text) < 10 and int(text) < length


def too_deep(where: str) -> ReportgenError:
    return ReportgenError(
        f"{where}: values are nested deeper than the limit of {limits.NESTING} levels\n"
        "  Store those that are needed nearer the top."
    )


def nested_text(column: Column) -> Column:
    """One array of text, in which the spellings of a missing value are null."""
    text = single_array(pc.utf8_trim_whitespace(column.cast(pa.large_string())))
    start = pc.utf8_lower(pc.utf8_slice_codeunits(text, 0, 8))  # longer than any of those spellings
    text = pc.if_else(pc.is_in(start, pa.array(MISSING, pa.large_string())), None, text)
    if pc.any(pc.match_substring(text, "np.")).as_py():
        text = pc.replace_substring_regex(text, _NUMPY_SCALAR, r"\1")
    return text


def parse_vectors(text: Column) -> Column | None:
    """Lists of numbers, or None unless every cell is one."""
    inner = pc.utf8_trim(text, "[] ")
    is_plain = pc.and_(pc.starts_with(text, "["), pc.ends_with(text, "]"))
    if pc.all(is_plain).as_py() and (found := _numbers_in(pc.split_pattern(inner, ","))) is not None:
        return found  # as JSON and Python write them, without the cost of a regular expression
    if not pc.all(pc.match_substring_regex(text, _VECTOR), min_count=0).as_py():
        return None
    inner = pc.replace_substring_regex(text, _VECTOR, r"\1")
    has_commas = pc.any(pc.match_substring(inner, ",")).as_py()
    return _numbers_in(pc.split_pattern_regex(inner, _SEPARATOR) if has_commas else pc.ascii_split_whitespace(inner))


def _numbers_in(lists: Column) -> Column | None:
    try:
        values = pc.ascii_trim_whitespace(lists.values).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return pa.ListArray.from_arrays(lists.offsets, values, mask=pc.is_null(lists))


def parse_uniform_json(text: Column) -> Column | None:
    """The cells as Arrow's JSON parser reads them, or None unless all are built like the first."""
    if text.null_count == len(text):
        return pa.nulls(len(text))
    if not pc.any(pc.match_substring_regex(text, r'["\\]')).as_py():  # as Python prints a dict
        text = pc.replace_substring_regex(pc.replace_substring(text, "'", '"'), r"([{,]\s*)(-?\d+):", r'\1"\2":')
    try:
        first = json.loads(text.drop_null()[0].as_py())
    except (ValueError, RecursionError):
        return None
    start, end, nothing = (pa.scalar(piece, text.type) for piece in ('{"cell":', "}\n", ""))
    lines = pc.binary_join_element_wise(start, text.fill_null("null"), end, nothing)
    data = lines.buffers()[2].slice(0, pc.sum(pc.binary_length(lines)).as_py())
    table = read_json_lines(data, {"cell": type_like(first)})
    if table is None or len(table) != len(text) or not is_exact(table["cell"]):
        return None
    return table["cell"].combine_chunks()


def read_json_lines(data: Any, types: dict[str, Any], *, skips_keys: bool = False) -> Any | None:
    """A table of these types by key, or None if Arrow's parser meets anything else. It may skip other keys."""
    import pyarrow.json as arrow_json

    others = "ignore" if skips_keys else "error"
    try:
        options = arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior=others)
        return arrow_json.read_json(pa.BufferReader(data), parse_options=options)
    except (pa.ArrowException, UnicodeError):
        return None


def type_like(value: Any, depth: int = 0) -> Any:
    """The Arrow type for values that are built like this one. No value fits it if that is nested past the limit."""
    if isinstance(value, dict | list) and depth >= limits.NESTING:
        return pa.null()
    if isinstance(value, dict):
        # Half a surrogate pair is no name for Arrow.
        return pa.struct({key.encode(errors="replace"): type_like(item, depth + 1) for key, item in value.items()})
    if isinstance(value, list):
        return pa.list_(type_like(value[0] if value else 0.0, depth + 1))
    if isinstance(value, bool):
        return pa.bool_()
    return pa.float64() if isinstance(value, int | float) else pa.string()


def is_exact(column: Column) -> bool:
    """Whether no number in it can be an id that has lost digits as a float."""
    if pa.types.is_struct(column.type):
        return all(is_exact(child) for child in column.flatten())
    if pa.types.is_list(column.type):
        return is_exact(pc.list_flatten(column))
    if column.type != pa.float64():
        return True
    sizes = np.abs(columns.as_numpy(column, np.float64, 0))
    return not (np.isfinite(sizes) & (sizes >= columns.EXACT_BELOW)).any()


def parse_each_cell(chunk: Chunk, name: str, text: Column) -> list[Any]:
    """Parses cells of any structure with Python. Text that opens no bracket stays text."""
    cells: list[Any] = text.to_pylist()
    for row in np.flatnonzero(as_mask(pc.match_substring_regex(text, _OPENS_BRACKET))).tolist():
        try:
            cells[row] = _parsed(cells[row])
            is_too_deep = _is_deeper(cells[row], limits.NESTING)
        except (RecursionError, MemoryError):
            is_too_deep = True
        except (ValueError, SyntaxError, TypeError):
            problem = "holds a shortened vector, or a list or mapping that cannot be read"
            fix = "Write it as JSON, such as [0.2, 0.8], with each key once and no `...`. Save arrays with `.tolist()`."
            raise chunk.refusal(name, np.arange(len(chunk)) == row, problem, fix) from None
        if is_too_deep:
            raise too_deep(chunk.place(row, name))
    return cells


def _parsed(cell: str) -> Any:
    with suppress(json.JSONDecodeError):
        return json.loads(cell, object_pairs_hook=_without_repeats)
    if vector := re.match(_VECTOR, cell):
        items = re.split(_SEPARATOR, vector[1]) if vector[1] else []
        return [None if item.lower() in MISSING else float(item) for item in items]
    return _literal(ast.parse(cell, mode="eval").body)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError("a key stands twice")
    return mapping


def _literal(node: ast.expr) -> Any:
    """The value of a literal. Like `ast.literal_eval` it runs no code, but takes nan and inf, and keys as text."""
    if isinstance(node, ast.Dict):
        keys = [str(_literal(key)) for key in node.keys if key]
        return _without_repeats(list(zip(keys, map(_literal, node.values), strict=True)))
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Call) and ast.unparse(node.func) in ("array", "tensor") and node.args:
        return _literal(node.args[0])
    if isinstance(node, ast.Name | ast.UnaryOp) and ast.unparse(node) in ("nan", "inf", "-inf"):
        return float(ast.unparse(node))
    value = ast.literal_eval(node)
    if not isinstance(value, str | int | float | None):
        raise ValueError("neither a number nor text")
    return value


def _is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_is_deeper(item, levels - 1) for item in items)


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
        keys += map(json_text, own_keys)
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


def json_text(value: Any) -> str | None:
    """A value that was parsed from JSON as text, or None for a null or a NaN."""
    if isinstance(value, str):
        # Text that was cut inside an emoji leaves half a surrogate pair, which is no character. It stays an escape.
        return value if value.isascii() else value.encode(errors="backslashreplace").decode()
    if type(value) in (int, float):
        return str(value) if value == value else None  # only NaN differs from itself
    return None if value is None else json.dumps(value)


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
