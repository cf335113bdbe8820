"""Nested values, and dotted paths into them.

They may be typed, or stored as text: JSON, or what Python, numpy, PyTorch and PostgreSQL print. The path `out.label` is
the key `label` of the column `out`, and `out.0` its first item.
"""

import ast
import json
import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, quote
from reportgen.io.chunk import Chunk, Column, MappedPart, Part, Request, cell_text, from_values, is_list, narrow_floats
from reportgen.io.columns import EXACT_BELOW, as_mask, as_numpy, encoded, list_items, single_array, struct_fields
from reportgen.io.headers import AbsentColumns
from reportgen.io.numbers import MISSING, is_text_column

_NUMPY_SCALAR = r"np\.(?:float|int|uint|str_)\d*\(([^()]*)\)"
# Group 1 is what stands between the brackets of [1 2], c(1, 2), {1,2} or tensor([[1, 2]], device='cuda:0').
_VECTOR = r"^\w*[\[({]+\s*([^\[\](){}:'\"]*?)[\s,]*[\])}]+(?:,\s*\w+=[^\[\]]*\))?$"
_OPENS_BRACKET = r"^(?:array\(|tensor\(|DenseVector\(|c\(|[\[({])"
_SEPARATOR = r"\s*,\s*|\s+"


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
    columns = {name: kind for name, kind in request.columns.items() if name not in steps}
    for name, step in steps.items():
        if step.rest.count(".") >= limits.NESTING:
            raise too_deep(f"the path {quote(name)}")
        columns[step.key] = "nested"

    def with_paths(chunk: Chunk) -> Chunk:
        found = chunk.columns | dict.fromkeys(steps, pa.nulls(len(chunk), pa.string())) | follow_paths(chunk, steps)
        return replace(chunk, columns={name: found[name] for name in request.columns})

    parts = open_parts(replace(request, columns=columns))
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
        fields = struct_fields(column)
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
    sizes = np.abs(as_numpy(column, np.float64, 0))
    return not (np.isfinite(sizes) & (sizes >= EXACT_BELOW)).any()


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
            problem = "holds a list or mapping that cannot be read"
            fix = "Write it as JSON, such as [0.2, 0.8], with each key once."
            if "..." in cells[row]:
                problem = "holds a shortened vector"
                fix = "It was printed with `...` in place of some numbers. Save the column as lists (`.tolist()`)."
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
