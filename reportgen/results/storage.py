"""results.json: writing it, reading it, and its JSON Schema."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import to_json

from reportgen.config.fields import STORED
from reportgen.config.json_schema import DIALECT
from reportgen.errors import ReportgenError
from reportgen.results.consistency import first_fault
from reportgen.results.records import SCHEMA_VERSION, Evaluation, MetricRecord
from reportgen.results.upgrade import upgrade
from reportgen.stats.arrays import stretches

FILE_NAME = "results.json"
_RECORDS_AT_ONCE = 200
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")


@dataclass(frozen=True)
class SavedResults:
    """A results file. In `evaluation`, the fields that were added since it was written have their defaults."""

    content: bytes
    evaluation: Evaluation

    def as_written(self) -> dict[str, Any]:
        plain: dict[str, Any] = json.loads(self.content)
        return plain


@cache
def _adapter() -> TypeAdapter[Evaluation]:
    return TypeAdapter(Evaluation)


@cache
def _reader() -> TypeAdapter[tuple[Evaluation]]:
    """pydantic takes settings for a dataclass only through a type that holds it."""
    return TypeAdapter(tuple[Evaluation], config=ConfigDict(allow_inf_nan=False))


@cache
def _metrics_writer() -> TypeAdapter[list[MetricRecord]]:
    return TypeAdapter(list[MetricRecord], config=ConfigDict(ser_json_inf_nan="constants"))


def as_dict(evaluation: Evaluation) -> dict[str, Any]:
    plain: dict[str, Any] = _adapter().dump_python(evaluation, mode="json", by_alias=True)
    return plain


def as_json(evaluation: Evaluation) -> bytes:
    """One record a line, so that files can be searched and compared as text."""
    pieces: list[bytes] = []  # joined only once, since the whole may be very long
    for key, value in as_dict(replace(evaluation, metrics=[])).items():
        pieces.append(b'%s\n "%s": ' % (b"," if pieces else b"{", key.encode()))
        if key == "metrics":
            pieces += _listed(_metric_lines(evaluation.metrics))
        elif isinstance(value, list):
            pieces += _listed(_on_one_line(to_json(record, indent=0)) for record in value)
        else:
            pieces.append(_on_one_line(to_json(value, indent=0)))
    content = b"".join([*pieces, b"\n}\n"])
    if b"NaN" in content or b"Infinity" in content:
        json.loads(content, parse_constant=_refuse_constant)  # raises, unless they only stand in some text
    return content


def _listed(lines: Iterable[bytes]) -> list[bytes]:
    pieces: list[bytes] = []
    for line in lines:
        pieces += [b",\n  " if pieces else b"[\n  ", line]
    return [*pieces, b"\n ]"] if pieces else [b"[]"]


def _metric_lines(records: list[MetricRecord]) -> Iterator[bytes]:
    """Many at a time. These records hold no list of objects, so braces meet only between two of them."""
    for some in stretches(len(records), _RECORDS_AT_ONCE):
        written = _metrics_writer().dump_json(records[some], by_alias=True, indent=0)[1:-1]
        yield b"},\n  {".join(map(_on_one_line, written.split(b"},\n{")))


def _on_one_line(indented: bytes) -> bytes:
    """pydantic is three times quicker than the json module, but it spaces only what it also breaks into lines."""
    return indented.replace(b",\n", b", ").replace(b"\n", b"")


def json_schema() -> dict[str, Any]:
    schema = _adapter().json_schema(by_alias=True)
    return {"$schema": DIALECT, **schema, "title": "reportgen results"}


def located(path: Path) -> Path:
    """A folder stands for the results in it."""
    return path / FILE_NAME if path.is_dir() else path


def load(path: Path) -> Evaluation:
    return read(path).evaluation


def starts_like_results(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b'"schema_version"' in file.read(32)
    except OSError:
        return False


def read(path: Path) -> SavedResults:
    saved = read_unchecked(path)
    if fault := first_fault(saved.evaluation):
        raise ReportgenError(f"{path}: is damaged: {fault}\n  Restore the file as its run wrote it")
    return saved


def read_unchecked(path: Path) -> SavedResults:
    """Each record is sound, but they may not fit together."""
    try:
        content = path.read_bytes()
        stored = json.loads(content, parse_constant=_refuse_constant)
        if _SURROGATE.search(content):  # half of a pair is valid JSON, but cannot be written again
            json.dumps(stored, ensure_ascii=False).encode()
    except OSError as error:
        raise ReportgenError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ReportgenError(f"{path}: is damaged, or is not a {FILE_NAME}: {error}") from None
    _check_version(path, stored)
    return SavedResults(content, _as_evaluation(path, stored))


def _check_version(path: Path, stored: Any) -> None:
    version = stored.get("schema_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ReportgenError(f"{path}: is not a {FILE_NAME} of reportgen: it has no schema_version")
    if version > SCHEMA_VERSION:
        raise ReportgenError(
            f"{path}: has schema_version {version}, which is newer than this reportgen reads ({SCHEMA_VERSION})\n"
            "  Upgrade reportgen."
        )


def _as_evaluation(path: Path, stored: dict[str, Any]) -> Evaluation:
    try:
        (evaluation,) = _reader().validate_python([stored], context=STORED)
    except ValidationError as failure:
        first = failure.errors()[0]
        where = ".".join(str(key) for key in first["loc"][1:])
        if first["type"] == "extra_forbidden":
            problem = f"holds the key {where}, which this release does not know"
            raise ReportgenError(f"{path}: {problem}\n  If a later release wrote it, upgrade reportgen.") from None
        raise ReportgenError(f"{path}: is damaged at {where}: {first['msg']}") from None
    if not (evaluation.datasets and evaluation.metrics and evaluation.config.models):
        raise ReportgenError(f"{path}: is damaged: it holds no datasets, models or metrics")
    upgrade(evaluation)
    return evaluation


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")
