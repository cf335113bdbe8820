"""results.json: writing it, its JSON Schema, and its list of messages. `reportgen.saved` reads it."""

import io
import json
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter

from reportgen.config.schema import DIALECT
from reportgen.i18n.translation import Message
from reportgen.results.records import DatasetSummary, Evaluation, Provenance, Wording

# In any record, the fields of these names hold words for a reader. No logic reads them.
TEXT_FIELDS = frozenset({"undefined", "note", "reason", "rule", "message", "doubt", "title", "formula", "meaning"})

FILE_NAME = "results.json"

_adapter = cache(TypeAdapter)


def as_json(evaluation: Evaluation) -> bytes:
    """The content of results.json. It has one record a line, so that files can be searched and compared as text."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    content = io.BytesIO()  # written piece by piece, since the whole may be very long
    for position, field in enumerate(fields(evaluation)):
        value = getattr(evaluation, field.name)
        content.write(b",\n" if position else b"{\n")
        content.write(f' "{field.name}": '.encode())
        if value and isinstance(value, list):
            for number, record in enumerate(value):
                content.write(b",\n  " if number else b"[\n  ")
                content.write(encode(_plain(record)).encode())
            content.write(b"\n ]")
        else:
            content.write(encode(_plain(value)).encode())
    content.write(b"\n}\n")
    return content.getvalue()


def as_dict(evaluation: Evaluation) -> dict[str, Any]:
    """The content of results.json as plain JSON values."""
    plain: dict[str, Any] = _plain(evaluation)
    return plain


def json_schema() -> dict[str, Any]:
    """The JSON Schema of results.json."""
    schema = _adapter(Evaluation).json_schema(by_alias=True)
    return {"$schema": DIALECT, **schema, "title": "reportgen results"}


def wordings(results: Evaluation) -> list[Wording]:
    """The list `messages`: the code and the values of each distinct finding and reason in `results`."""
    found: dict[str, Wording] = {}
    _collect(results, found)
    return list(found.values())


def text_fields(record: object) -> list[tuple[str, str]]:
    """The name and the text of each field of `record` that holds words for a reader."""
    kind: type = type(record)
    return [(name, text) for name in _text_field_names(kind) if (text := getattr(record, name))]


def nested_records(record: object) -> list[tuple[str, Any]]:
    """The records and lists of records within a record, by field."""
    kind: type = type(record)
    return [(name, part) for name in _fields_with_records(kind) if (part := getattr(record, name))]


def _plain(value: object) -> Any:
    """A record, or any other value in the results, as plain JSON values."""
    kind: type = type(value)
    return _adapter(kind).dump_python(value, mode="json", by_alias=True)


def _collect(value: Any, found: dict[str, Wording]) -> None:
    """Adds the messages in `value` to `found`. One among the values of another gets a record of its own."""
    if isinstance(value, Message) and value not in found:
        found[value] = Wording(text=value, code=value.code, values=value.values)
        _collect(list(value.values.values()), found)
    elif isinstance(value, list):
        for item in value:
            _collect(item, found)
    elif is_dataclass(value):
        for _, text in text_fields(value):
            _collect(text, found)
        if isinstance(value, DatasetSummary):
            _collect(list(value.rows_dropped), found)
        for _, part in nested_records(value):
            _collect(part, found)


@cache
def _text_field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.name in TEXT_FIELDS]


@cache
def _fields_with_records(kind: type) -> list[str]:
    """The fields of `kind` that hold a record or a list of records. The provenance has codes only."""
    kinds = {field.name: (field.type, *get_args(field.type)) for field in fields(kind)}
    return [name for name, held in kinds.items() if Provenance not in held and any(map(is_dataclass, held))]
