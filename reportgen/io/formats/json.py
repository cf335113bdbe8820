"""JSON Lines, and JSON files that hold one list of records.

Python's parser defines what a file means, takes any block, and names the line of a fault. Arrow's is faster, and
declines any block that it might read differently.
"""

import codecs
import io
import json
import math
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen.config.schema import DataFile
from reportgen.errors import NoRows, ReportgenError
from reportgen.i18n.text import normalize, quote
from reportgen.io.chunk import Chunk, Column, Kind, MemoryPart, Part, Request, from_values
from reportgen.io.columns import EXACT_BELOW, as_floats, in_arrow_memory
from reportgen.io.files import File, damaged
from reportgen.io.formats.text import TextBlock, TextInput, TextPart, count_lines
from reportgen.io.headers import match_columns
from reportgen.io.vectors import is_exact, json_text, read_json_lines, too_deep, type_like

_Record = dict[str, Any]

_START_BYTES = 2**16
_REPEATED = object()  # the value of a key that stands twice. It is refused only in a column that is read


def open_json(file: File, settings: DataFile, request: Request) -> Part:
    """Opens JSON Lines or a list of records. The content tells which, since both are often named .json."""
    text = TextInput(file, settings.encoding)
    if text.block(0, _START_BYTES).data.lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"["):
        return _open_list(text.block(0, sys.maxsize), file.name, request)
    records = [record for _, record in LinesPart.rows(text.head())]
    keys = _find_keys(records, request, file.name)
    types = _arrow_types(records, {key: request.columns.get(name) for name, key in keys.items()})
    return LinesPart(text=text, request=request, keys=keys, types=types)


def _marking_repeats(pairs: list[tuple[str, Any]]) -> _Record:
    record = dict(pairs)
    if len(record) < len(pairs):
        record |= {key: _REPEATED for key, count in Counter(key for key, _ in pairs).items() if count > 1}
    return record


def _fraction(text: str) -> float:
    """A number with a decimal point. A long id that is written with .0 keeps the digits that a float would lose."""
    value, (whole, _, decimals) = float(text), text.partition(".")
    return int(whole) if abs(value) >= EXACT_BELOW and set(decimals) == {"0"} else value


_DECODER = json.JSONDecoder(object_pairs_hook=_marking_repeats, parse_float=_fraction)


def _open_list(block: TextBlock, name: str, request: Request) -> Part:
    try:
        items = _DECODER.decode(block.decoded())
    except ValueError as error:
        raise damaged(f"{name}:{getattr(error, 'lineno', 1)}", str(error)) from None
    except RecursionError:
        raise too_deep(f"{name}:1") from None
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise damaged(f"{name} record {number}", "expected an object of columns and values")
    numbers = [number for number, item in enumerate(items, 1) if _is_filled(item)]
    records = [items[number - 1] for number in numbers]
    columns = _as_columns(records, _find_keys(records, request, name), request, name)
    return MemoryPart([Chunk(columns, lambda row, _: f"{name} record {numbers[row]}")])


def _is_filled(record: _Record) -> bool:
    return any(value not in (None, "") for value in record.values())


def _find_keys(records: list[_Record], request: Request, where: str) -> dict[str, str]:
    """Each wanted column's key. The first record is the header, and later ones add the keys that it lacks."""
    if not records:
        raise NoRows(f"{where}: there are no records, so there are no rows to evaluate")
    header = [*records[0], *(key for key, value in records[0].items() if value is _REPEATED)]
    seen = set(map(normalize, header))
    for key in dict.fromkeys(key for record in records for key in record):
        if normalize(key) not in seen:
            header.append(key)
            seen.add(normalize(key))
    return {name: header[position] for name, position in match_columns(header, request.columns, where).items()}


def _as_columns(records: Iterable[_Record], keys: dict[str, str], request: Request, where: str) -> dict[str, Column]:
    """The wanted columns. `keys` gives each one's key; a record may spell it otherwise, or lack it."""

    @cache  # most records have the same keys
    def spellings(own_keys: tuple[str, ...]) -> dict[str, str]:
        normalized = set(map(normalize, own_keys))
        present = [key for key in keys.values() if normalize(key) in normalized]
        return {key: own_keys[at] for key, at in match_columns(own_keys, present, where).items()}

    cells: dict[str, list[Any]] = {key: [] for key in keys.values()}
    for record in records:
        own = spellings(tuple(record))
        for key, values in cells.items():
            values.append(record[own[key]] if key in own else None)
    columns = {}
    for name, key in keys.items():
        try:
            columns[name] = _typed_column(cells[key], request.columns.get(name))
        except RecursionError:
            raise too_deep(where) from None
        except TypeError:  # which `_REPEATED` raises in place of becoming text
            raise ReportgenError(
                f"{where}: column {quote(key)}, or a key in it, appears more than once in a record\n  Remove one."
            ) from None
    return columns


def _typed_column(values: list[Any], kind: Kind | None) -> Column:
    """A column that is typed if its values are of one type. Whole and long numbers that are names stay text."""
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pa.array(values, pa.bool_())
    if kind == "number" and not types <= {int, float}:  # a number has a decimal point, whatever the texts have
        return from_values([value if isinstance(value, float) else json_text(value) for value in values])
    text = pa.array([json_text(value) for value in values], pa.string())
    has_fractions = types in ({float}, {int, float}) and not any(abs(value or 0) >= EXACT_BELOW for value in values)
    return text.cast(pa.float64()) if kind == "number" or has_fractions else text


def _arrow_types(records: list[_Record], kinds: dict[str, Kind | None]) -> dict[str, Any]:
    """The types that Arrow is to expect of the wanted keys, going by the first value of each.

    It must not skip a key of a wanted mapping, and can only be told to skip none at all. Then all keys get a type.
    """
    examples: _Record = {}
    for record in records:
        examples |= {key: value for key, value in record.items() if examples.get(key) in (None, [], {})}
    types = {key: type_like(value) for key, value in examples.items()}
    for key, kind in kinds.items():
        if type(examples[key]) is int and kind != "number":
            types[key] = pa.int64()
        elif pa.types.is_nested(types[key]) and kind != "nested":
            types[key] = pa.string()  # which it is not, so Python's parser gives it as text
    return types if any(_has_keys(types[key]) for key in kinds) else {key: types[key] for key in kinds}


def _has_keys(stored: Any) -> bool:
    return _has_keys(stored.value_type) if pa.types.is_list(stored) else bool(pa.types.is_struct(stored))


@dataclass(frozen=True, kw_only=True)
class LinesPart(TextPart):
    keys: dict[str, str]  # by wanted column
    types: dict[str, Any]  # by key, for Arrow's parser

    @staticmethod
    def rows(block: TextBlock) -> Iterator[tuple[int, _Record]]:
        for lines_before, line in enumerate(io.StringIO(block.decoded(), newline=None)):
            try:
                record = {} if line.isspace() else _DECODER.decode(line)
            except ValueError:
                record = None
            except RecursionError:
                raise too_deep(block.where(lines_before)) from None
            if not isinstance(record, dict):
                reason = f"expected one JSON object on each line, or one list of them; found {quote(line.strip())}"
                raise damaged(block.where(lines_before), reason)
            if _is_filled(record):
                yield lines_before, record

    def chunks(self) -> Iterator[Chunk]:
        for block in self.blocks():
            columns = self.parse_with_arrow(block.data)
            if columns is None:
                records = (record for _, record in self.rows(block))
                columns = _as_columns(records, self.keys, self.request, self.text.file.name)
            yield Chunk(columns, self.places_in(block))

    def parse_with_arrow(self, data: bytes | bytearray) -> dict[str, Column] | None:
        """The wanted columns, or None if a value is absent or not of its key's type."""
        skips_keys = not any(map(_has_keys, self.types.values()))
        table = read_json_lines(in_arrow_memory(data), self.types, skips_keys=skips_keys)
        if table is None:
            return None
        # Arrow would also take two records on one line, or one on two. Usually no line is empty.
        if len(table) != count_lines(data) and len(table) != sum(bool(line.strip()) for line in data.splitlines()):
            return None
        for name, key in self.keys.items():
            column, largest = table[key], math.inf if self.request.columns.get(name) == "number" else EXACT_BELOW
            # NaN and infinity fail this too, as does a name or an id that has lost digits as a float.
            is_plain = (np.abs(as_floats(column)) < largest).all() if column.type == pa.float64() else is_exact(column)
            if column.null_count or not is_plain:
                return None
        return {name: table[key] for name, key in self.keys.items()}
