"""JSON Lines, and JSON files that hold one list of records.

Python's parser defines what a file means, takes any block, and names the line of a fault. Arrow's is faster, and
declines any block that it might read differently.
"""

from __future__ import annotations

import codecs
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from reportgen import limits
from reportgen.config.schema import DataFile
from reportgen.errors import NoRows
from reportgen.i18n.text import normalize, quote
from reportgen.io.chunk import Chunk, Column, Kind, MemoryPart, Part, Request, from_values
from reportgen.io.columns import EXACT_BELOW, as_numpy
from reportgen.io.files import File, damaged
from reportgen.io.formats.text import TextBlock, TextInput, TextPart, count_lines
from reportgen.io.headers import match_columns
from reportgen.io.nested import TooDeep, is_exact, type_like

_START_BYTES = 2**16


def open_json(file: File, settings: DataFile, request: Request) -> Part:
    """Opens JSON Lines or a list of records. The content tells which, since both are often named .json."""
    text = TextInput(file, settings.encoding)
    if text.read(0, _START_BYTES).lstrip(codecs.BOM_UTF8 + b" \t\r\n").startswith(b"["):
        return _open_list(text, settings, request)
    return _open_lines(text.head(), settings, request)


def _open_list(text: TextInput, settings: DataFile, request: Request) -> MemoryPart:
    name = text.file.name
    by_number = _records_of_list(text.whole())
    numbers, records = list(by_number), list(by_number.values())
    columns = _as_columns(records, _find_keys(records, request, name), request.columns, name)
    return MemoryPart([Chunk(columns, lambda row, _: f"{name} record {numbers[row]}", settings.decimal)])


def _records_of_list(block: TextBlock) -> dict[int, _JsonObject]:
    """The records that are not empty, by their number in the list that the file holds."""
    name = block.text.file.name
    try:
        items = _DECODER.decode(block.decoded())
    except json.JSONDecodeError as error:
        raise damaged(f"{name}:{error.lineno}", error.msg) from None
    except RecursionError:
        raise TooDeep(f"{name}:1") from None
    records = {}
    for number, item in enumerate(items, 1):
        if not isinstance(item, _JsonObject):
            raise damaged(f"{name} record {number}", "expected an object of columns and values")
        if not item.is_empty():
            records[number] = item
    return records


class _JsonObject(list[tuple[str, Any]]):
    """Keys and values. Unlike a dict it keeps a repeated key, so that it can be refused."""

    def names(self) -> tuple[str, ...]:
        return tuple(key for key, _ in self)

    def is_empty(self) -> bool:
        return all(value in (None, "") for _, value in self)


class _JsonNumber(str):
    """A number, as written."""

    @property
    def is_whole(self) -> bool:
        return self.lstrip("-").isdecimal() and self != "-0"


_DECODER = json.JSONDecoder(
    object_pairs_hook=_JsonObject, parse_float=_JsonNumber, parse_int=_JsonNumber, parse_constant=_JsonNumber
)


def _as_columns(
    records: Iterable[_JsonObject], keys: dict[str, str], kinds: dict[str, Kind], where: str
) -> dict[str, Column]:
    """The wanted columns. `keys` gives each one's key; a record may spell it otherwise, or lack it."""
    cells: dict[str, list[Any]] = {name: [] for name in keys}
    known_positions: dict[tuple[str, ...], dict[str, int]] = {}  # most records have the same keys
    for record in records:
        own_keys = record.names()
        if own_keys not in known_positions:
            known_positions[own_keys] = _positions(own_keys, keys.values(), where)
        positions = known_positions[own_keys]
        for name, key in keys.items():
            value = None
            if key in positions:
                _, value = record[positions[key]]
            cells[name].append(value)
    return {name: _typed_column(values, kinds.get(name)) for name, values in cells.items()}


def _positions(own_keys: tuple[str, ...], wanted: Iterable[str], where: str) -> dict[str, int]:
    normalized = {normalize(key) for key in own_keys}
    present = [key for key in wanted if normalize(key) in normalized]
    return match_columns(own_keys, present, where) if present else {}


def _typed_column(values: list[Any], kind: Kind | None) -> Column:
    """A column that is typed if its values are of one type, so that 0.50 is 0.5.

    Whole and long numbers that are names stay text.
    """
    if kind in ("nested", None):
        values = [_as_json(value) if isinstance(value, list) else value for value in values]
    given = [value for value in values if value is not None]
    if given and all(isinstance(value, bool) for value in given):
        return pa.array(values, pa.bool_())
    text = pa.array([_as_text(value) for value in values], pa.string())
    if not all(isinstance(value, _JsonNumber) for value in given):
        if kind == "number":  # a JSON number has a decimal point, whatever the texts beside it have
            return from_values(
                [float(value) if isinstance(value, _JsonNumber) else _as_text(value) for value in values]
            )
        return text
    if kind == "number":
        return text.cast(pa.float64())
    if all(number.is_whole for number in given) or any(abs(float(number)) >= EXACT_BELOW for number in given):
        return text
    return text.cast(pa.float64())


def _as_json(value: Any, depth: int = 0) -> str:
    """A parsed value as text again. Past the limit of nesting it is cut short, but still too deep to be accepted."""
    if not isinstance(value, list):
        return value if isinstance(value, _JsonNumber) else json.dumps(value)
    if depth > limits.NESTING:
        return "[]"
    if isinstance(value, _JsonObject):
        return "{" + ", ".join(f"{json.dumps(key)}: {_as_json(item, depth + 1)}" for key, item in value) + "}"
    return "[" + ", ".join(_as_json(item, depth + 1) for item in value) + "]"


def _as_text(value: Any) -> str | None:
    if value is None or (isinstance(value, _JsonNumber) and value == "NaN"):
        return None
    if not isinstance(value, str):
        return json.dumps(value)
    # Text that was cut inside an emoji leaves half a surrogate pair, which is no character. It stays an escape.
    return value if value.isascii() else value.encode(errors="backslashreplace").decode()


def _find_keys(records: list[_JsonObject], request: Request, where: str) -> dict[str, str]:
    """Each wanted column's key. The first record is the header, and later ones add the keys that it lacks."""
    if not records:
        raise NoRows(f"{where}: there are no records, so there are no rows to evaluate")
    header = list(records[0].names())
    seen = {normalize(key) for key in header}
    for own_keys in dict.fromkeys(record.names() for record in records):
        for key in own_keys:
            if normalize(key) not in seen:
                header.append(key)
                seen.add(normalize(key))
    return {name: header[position] for name, position in match_columns(header, request.columns, where).items()}


def _open_lines(head: TextBlock, settings: DataFile, request: Request) -> _LinesPart:
    records = [record for _, record in _records_by_line(head)]
    keys = _find_keys(records, request, head.text.file.name)
    first = dict(records[0])
    for key in (key for name, key in keys.items() if request.columns.get(name) == "nested"):
        first[key] = next(filter(None, (dict(record).get(key) for record in records)), None)  # the first may lack it
    types = {key: _expected_type(first.get(key), request.columns.get(name)) for name, key in keys.items()}
    types = _with_other_keys(types, records)
    return _LinesPart(text=head.text, request=request, keys=keys, types=types, decimal=settings.decimal)


@dataclass(frozen=True, kw_only=True)
class _LinesPart(TextPart):
    keys: dict[str, str]  # by wanted column
    types: dict[str, Any]  # by key, for Arrow's parser
    decimal: str | None

    def chunks(self) -> Iterator[Chunk]:
        for block in self.blocks():
            columns = parse_with_arrow(block.data, self.keys, self.types, self.request.columns)
            if columns is None:
                columns = _parse_with_python(block, self.keys, self.request.columns)
            yield Chunk(columns, partial(self._place, block.offset, len(block.data)), self.decimal)

    def _place(self, offset: int, size: int, row: int, _column: str) -> str:
        """The file and line of a row. It reads the block again, so that no chunk has to keep its text."""
        block = self.text.block(offset, size)
        lines_before, _ = next(islice(_records_by_line(block), row, None))
        return block.where(lines_before)


def _records_by_line(block: TextBlock) -> Iterator[tuple[int, _JsonObject]]:
    """The records that are not empty, each after the number of lines above it in the block."""
    # Not splitlines(), which also cuts at characters that a JSON string may hold.
    lines = block.decoded().replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for lines_before, line in enumerate(lines):
        if not line.strip():
            continue
        try:
            record = _DECODER.decode(line)
        except json.JSONDecodeError:
            record = None
        except RecursionError:
            raise TooDeep(block.where(lines_before)) from None
        if not isinstance(record, _JsonObject):
            reason = f"expected one JSON object on each line, or one list of them; found {quote(line)}"
            raise damaged(block.where(lines_before), reason)
        if not record.is_empty():
            yield lines_before, record


def _expected_type(first_value: Any, kind: Kind | None) -> Any:
    """The Arrow type to ask for, going by a column's value in the first record."""
    if kind == "nested" and isinstance(first_value, list):
        return _type_of(first_value)
    if isinstance(first_value, _JsonNumber):
        return pa.int64() if first_value.is_whole and kind != "number" else pa.float64()
    return pa.bool_() if isinstance(first_value, bool) else pa.string()


def _type_of(value: Any) -> Any:
    try:
        return type_like(json.loads(_as_json(value)))
    except ValueError:  # no value fits this, so Python's parser gets the block
        return pa.null()


def _with_other_keys(types: dict[str, Any], records: list[_JsonObject]) -> dict[str, Any]:
    """Adds the types of all keys if a wanted column holds mappings.

    Arrow must not skip a key of such a mapping, and can only be told to skip none at all.
    """
    if not any(map(_has_keys, types.values())):
        return types
    examples: dict[str, Any] = {}
    for record in records:
        for key, value in record:
            if not examples.get(key) and examples.get(key) is not False:
                examples[key] = value
    return {key: _type_of(value) for key, value in examples.items()} | types


def _has_keys(stored: Any) -> bool:
    return _has_keys(stored.value_type) if pa.types.is_list(stored) else bool(pa.types.is_struct(stored))


def _parse_with_python(block: TextBlock, keys: dict[str, str], kinds: dict[str, Kind]) -> dict[str, Column]:
    return _as_columns((record for _, record in _records_by_line(block)), keys, kinds, block.text.file.name)


def parse_with_arrow(
    data: bytes | bytearray, keys: dict[str, str], types: dict[str, Any], kinds: dict[str, Kind]
) -> dict[str, Column] | None:
    """The wanted columns, or None if a value is absent or not of its key's type."""
    import pyarrow.json as arrow_json

    other_keys = "error" if any(map(_has_keys, types.values())) else "ignore"
    try:
        options = arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior=other_keys)
        table = arrow_json.read_json(pa.BufferReader(pa.py_buffer(data)), parse_options=options)
    except (pa.ArrowException, UnicodeError):
        return None
    columns = {name: table[key] for name, key in keys.items()}
    if not _has_lines(data, len(table)) or not all(_is_plain(columns[name], kinds.get(name)) for name in columns):
        return None
    return columns


def _has_lines(data: bytes | bytearray, records: int) -> bool:
    """Whether each record has a line of its own. Arrow would also take two on one line, or one on two."""
    if count_lines(data) == records:  # the usual case: no line is empty
        return True
    return len([line for line in data.splitlines() if line.strip()]) == records


def _is_plain(column: Column, kind: Kind | None) -> bool:
    """Whether no value is absent, NaN or infinite, and no name or id has lost digits as a float."""
    if column.null_count:
        return False
    if pa.types.is_nested(column.type):
        return all(map(is_exact, column.chunks))
    if column.type != pa.float64():
        return True
    bound = math.inf if kind == "number" else EXACT_BELOW
    return bool((np.abs(as_numpy(column, np.float64, np.nan)) < bound).all())
