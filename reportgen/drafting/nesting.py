"""Nested columns: the dotted paths into them, and the cells that hold a score for each class."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.data.chunk import Chunk, MemoryPart
from reportgen.data.parse import printed
from reportgen.data.parse.columns import as_floats
from reportgen.data.parse.lists import whole
from reportgen.data.parse.numbers import is_written
from reportgen.data.parse.vectors import score_cells
from reportgen.data.shape.paths import PathPart, Step
from reportgen.drafting.excerpt import ScoreGroup
from reportgen.errors import ReportgenError

_CELLS_LOOKED_AT = 20
_MOST_KEYS = 50  # a mapping with more is not taken apart
_OPENS_A_BRACKET = re.compile(r"\s*((array|tensor)\()?[\[{]|\s*\([-\d.]+,")


def _first_cells(chunk: Chunk, name: str) -> Chunk:
    return replace(chunk, columns={name: chunk.columns[name].drop_null().slice(0, _CELLS_LOOKED_AT)})


def is_nested(chunk: Chunk, name: str) -> bool:
    column = chunk.columns[name]
    if not is_written(column):
        return bool(pa.types.is_nested(whole(column.slice(0, 1)).type))
    cells = printed.tidied(_first_cells(chunk, name).columns[name]).drop_null().to_pylist()
    return bool(cells) and all(_OPENS_A_BRACKET.match(cell) for cell in cells)


def with_paths(chunk: Chunk) -> Chunk:
    """With a column for each path into a nested one."""
    columns = {}
    for name, column in chunk.columns.items():
        columns[name] = column
        if is_nested(chunk, name):
            try:
                reached = _reached(chunk, name)
            except ReportgenError:  # text that only looks nested
                continue
            columns |= {path: found for path, found in reached.items() if path not in chunk.columns}
    return replace(chunk, columns=columns)


def _reached(chunk: Chunk, name: str) -> dict[str, Any]:
    first = _first_cells(chunk, name)
    column = first.columns[name]
    cells = printed.one_by_one(first, name, printed.tidied(column)) if is_written(column) else column.to_pylist()
    steps = {}
    for cell in cells:
        # A lone array is a table, whose positions are its columns.
        for path in _paths(cell, is_table=len(chunk.columns) == 1):
            steps[f"{name}.{path}"] = Step(name, path)
    if not steps:
        return {}
    return next(PathPart(MemoryPart([chunk]), steps, tuple(steps)).chunks()).columns


def _paths(cell: Any, *, is_table: bool = False) -> Iterator[str]:
    """The paths to a mapping's values, to a list's only or best item, and to the number that leads each inner list."""
    parts: dict[str, Any] = {}
    if isinstance(cell, dict) and not {"type", "values"} <= cell.keys():  # that is one of Spark's vectors
        parts = cell
    elif isinstance(cell, list) and is_table:
        parts = {str(position): item for position, item in enumerate(cell)}
    elif isinstance(cell, list) and cell and (len(cell) == 1 or _is_best_first(cell)):
        parts = {"0": cell[0]}
    elif isinstance(cell, list) and all(map(_is_log_likelihood, cell)):
        parts = {f"{position}.0": None for position in range(len(cell))}
    if len(parts) <= _MOST_KEYS:
        for key, part in parts.items():
            yield key
            yield from (f"{key}.{path}" for path in _paths(part))


def _is_best_first(items: list[Any]) -> bool:
    scores = [item.get("score") if isinstance(item, dict) else None for item in items]
    return all(isinstance(score, int | float) for score in scores) and scores[0] == max(scores)  # type: ignore[type-var]


def _is_log_likelihood(item: Any) -> bool:
    """lm-evaluation-harness gives each choice a pair: its log-likelihood, and whether it is the greedy answer."""
    return isinstance(item, list) and len(item) == 2 and str(item[1]).lower() in ("true", "false")


def score_group(chunk: Chunk, name: str) -> ScoreGroup | None:
    """None unless each cell that is not empty has a score for the same two or more keys."""
    cells = score_cells(chunk, name)
    lengths, rows = cells.scores.lengths, cells.scores.rows()
    width = int(lengths.max())
    if not 2 <= width <= limits.CLASSES or ((lengths != 0) & (lengths != width)).any():
        return None
    if cells.keys is None:
        keys, positions = [str(position) for position in range(width)], np.arange(len(rows)) % width
    else:
        used, positions = np.unique(cells.keys.codes, return_inverse=True)
        names = cells.keys.names()
        keys = [names[code] or "" for code in used]
    if len(keys) != width:
        return None
    scores = np.full((width, len(chunk)), np.nan)
    scores[positions, rows] = as_floats(cells.scores.values)
    return ScoreGroup(name, keys, scores, is_vector=cells.keys is None)
