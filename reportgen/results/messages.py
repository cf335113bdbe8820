"""The list `messages`: the code and the values of each distinct finding and reason in the results."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_args

from reportgen.results.records import DatasetSummary, Evaluation, Provenance, Wording
from reportgen.words.message import Message

# In any record, the fields of these names hold words for a reader. No logic reads them.
WORDED = frozenset({"undefined", "note", "reason", "rule", "message", "doubt", "title", "formula", "meaning"})


@cache
def _worded_fields(kind: type) -> list[str]:
    return [field.name for field in fields(kind) if field.name in WORDED]


def words_of(record: object) -> Iterator[tuple[str, str]]:
    """The name and the text of each field of `record` that holds words for a reader."""
    kind: type = type(record)
    for name in _worded_fields(kind):
        if text := getattr(record, name):
            yield name, text


@cache
def _fields_with_records(kind: type) -> list[str]:
    """The fields of `kind` that hold a record or a list of records. The provenance has codes only."""
    names = []
    for field in fields(kind):
        kinds = (field.type, *get_args(field.type))
        if Provenance not in kinds and any(map(is_dataclass, kinds)):
            names.append(field.name)
    return names


def parts_of(record: object) -> Iterator[tuple[str, Any]]:
    """The records and lists of records within a record, by field."""
    kind: type = type(record)
    for name in _fields_with_records(kind):
        if part := getattr(record, name):
            yield name, part


def wordings(results: Evaluation) -> list[Wording]:
    """One record for each distinct message anywhere in `results`."""
    found: dict[str, Wording] = {}
    _note_record(results, found)
    return list(found.values())


def _note_record(record: Any, found: dict[str, Wording]) -> None:
    for _, text in words_of(record):
        _note_messages_in(text, found)
    if isinstance(record, DatasetSummary):
        _note_messages_in(list(record.rows_dropped), found)
    for _, part in parts_of(record):
        for inner in part if isinstance(part, list) else [part]:
            _note_record(inner, found)


def _note_messages_in(value: Any, found: dict[str, Wording]) -> None:
    """A message among the values of another stands there as its text, and has a record of its own."""
    if isinstance(value, Message) and value not in found:
        found[value] = Wording(text=value, code=value.code, values=value.values)
        _note_messages_in(list(value.values.values()), found)
    elif isinstance(value, list):
        for item in value:
            _note_messages_in(item, found)
