"""results.json: writing it, reading it, and its JSON Schema."""

import io
import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import from_json

from reportgen.config.fields import STORED
from reportgen.config.json_schema import DIALECT
from reportgen.errors import ReportgenError
from reportgen.results.consistency import first_fault
from reportgen.results.records import SCHEMA_VERSION, Evaluation
from reportgen.results.upgrade import upgrade

FILE_NAME = "results.json"


@dataclass(frozen=True)
class SavedResults:
    """A results file: its bytes, and its records as this release has them."""

    content: bytes
    evaluation: Evaluation

    def as_written(self) -> dict[str, Any]:
        plain: dict[str, Any] = json.loads(self.content)
        return plain


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


@cache
def _reader() -> TypeAdapter[tuple[Evaluation]]:
    """pydantic takes settings for a dataclass only through a type that holds it."""
    return TypeAdapter(tuple[Evaluation], config=ConfigDict(allow_inf_nan=False))


def _plain(value: object) -> Any:
    """A record, or any other value in the results, as plain JSON values."""
    kind: type = type(value)
    return _adapter(kind).dump_python(value, mode="json", by_alias=True)


def as_dict(evaluation: Evaluation) -> dict[str, Any]:
    plain: dict[str, Any] = _plain(evaluation)
    return plain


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


def json_schema() -> dict[str, Any]:
    schema = _adapter(Evaluation).json_schema(by_alias=True)
    return {"$schema": DIALECT, **schema, "title": "reportgen results"}


def located(path: Path) -> Path:
    """The results file that `path` names. A folder stands for the results in it."""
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
    """Reads, upgrades and checks a results file. Raises ReportgenError if it is damaged or too new."""
    saved = read_unchecked(path)
    if fault := first_fault(saved.evaluation):
        raise ReportgenError(f"{path}: is damaged: {fault}\n  Restore the file as its run wrote it")
    return saved


def read_unchecked(path: Path) -> SavedResults:
    """Reads results whose records are each sound, but may not fit together."""
    try:
        content = path.read_bytes()
        stored = from_json(content.removeprefix(BOM_UTF8), allow_inf_nan=False)
    except OSError as error:
        raise ReportgenError(f"{path}: cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise ReportgenError(f"{path}: is damaged, or is not a {FILE_NAME}: {error}") from None
    _check_version(path, stored)
    return SavedResults(content, _as_evaluation(path, stored))


@contextmanager
def reporting_damage() -> Iterator[None]:
    """For work on results that were read from a file, where an edit may have removed a record that others rest on."""
    try:
        yield
    except (LookupError, StopIteration, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise ReportgenError(
            f"{FILE_NAME}: is damaged: its records do not fit together ({type(error).__name__}: {error})\n"
            "  Restore the file as its run wrote it. If nobody has changed it, please report this as a bug."
        ) from error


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
