"""results.json: writing it, reading it, and its JSON Schema."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from reportgen.errors import ReportgenError
from reportgen.results.records import SCHEMA_VERSION, Evaluation

FILE_NAME = "results.json"


@cache
def _adapter() -> TypeAdapter[Evaluation]:
    return TypeAdapter(Evaluation)


def as_dict(evaluation: Evaluation) -> dict[str, Any]:
    plain: dict[str, Any] = _adapter().dump_python(evaluation, mode="json", by_alias=True)
    return plain


def as_json(plain: dict[str, Any]) -> str:
    """One record a line, so that files can be searched and compared as text."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode

    def member(key: str, value: Any) -> str:
        if isinstance(value, list) and value:
            return f' "{key}": [\n  ' + ",\n  ".join(map(encode, value)) + "\n ]"
        return f' "{key}": {encode(value)}'

    return "{\n" + ",\n".join(member(*item) for item in plain.items()) + "\n}\n"


def json_schema() -> dict[str, Any]:
    schema = _adapter().json_schema(by_alias=True)
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "reportgen results"}


def located(path: Path) -> Path:
    """A folder stands for the results in it."""
    return path / FILE_NAME if path.is_dir() else path


def load(path: Path) -> Evaluation:
    try:
        stored = json.loads(path.read_bytes(), parse_constant=_refuse_constant)
    except OSError as error:
        raise ReportgenError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ReportgenError(f"{path}: is damaged, or is not a {FILE_NAME}: {error}") from None
    version = stored.get("schema_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ReportgenError(f"{path}: is not a {FILE_NAME} of reportgen: it has no schema_version")
    if version > SCHEMA_VERSION:
        raise ReportgenError(
            f"{path}: has schema_version {version}, which is newer than this reportgen reads ({SCHEMA_VERSION})\n"
            "  Upgrade reportgen."
        )
    try:
        evaluation = _adapter().validate_python(stored)
    except ValidationError as failure:
        first = failure.errors()[0]
        raise ReportgenError(f"{path}: is damaged at {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    if not (evaluation.datasets and evaluation.metrics and evaluation.config.models):
        raise ReportgenError(f"{path}: is damaged: it holds no datasets, models or metrics")
    return evaluation


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")
