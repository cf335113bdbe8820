"""results.json: writing it, reading it, and its JSON Schema."""

import io
import json
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator, Sized
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import from_json

from reportgen.config.fields import STORED
from reportgen.config.schema import DIALECT
from reportgen.errors import ReportgenError
from reportgen.i18n.message import Message
from reportgen.i18n.text import quote, slice_key, slice_name
from reportgen.results.records import (
    SCHEMA_VERSION,
    Address,
    DatasetSummary,
    Definition,
    Distribution,
    Evaluation,
    MatrixRecord,
    MetricRecord,
    Provenance,
    SliceSize,
    Wording,
)
from reportgen.results.upgrade import upgrade

# The list `messages`: the code and the values of each distinct finding and reason in the results.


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


# Whether stored results can be compared with a later run. Those that a run wrote always can; edited ones may not.
#
# Only what the history reads of an earlier run is checked, so that a damaged entry is reported and never compared.


_LARGEST = 1e300  # past this, the difference of two runs and its limits can overflow
_ROUNDING = 1e-6


def first_fault(results: Evaluation) -> str | None:
    """What is wrong with `results`, or None. Each group of rules relies on those before it."""
    for faults in (_outline, _references, _metrics, _lengths):
        if fault := next(faults(results), None):
            return fault
    return None


def _outline(results: Evaluation) -> Iterator[str]:
    """The datasets, models and operating points are those of the config."""
    config = results.config
    if Counter(dataset.name for dataset in results.datasets) != Counter(list(config.datasets)):
        yield "`datasets` does not list the datasets of the config"
    for dataset in results.datasets:
        if not dataset.models or dataset.models != config.dataset(dataset.name).models:
            yield f"`datasets` does not give {quote(dataset.name)} the models of the config"
        if dataset.labelled != config.datasets[dataset.name].labelled:
            yield f"`datasets` and the config disagree on whether {quote(dataset.name)} has labels"
        if not dataset.classes or (config.binary and len(dataset.classes) != 2):
            yield f"`datasets` does not give {quote(dataset.name)} the classes of its task"
        if dataset.folds and not 0 < dataset.folds.repeats < dataset.folds.count:
            yield f"`datasets` does not count the folds of {quote(dataset.name)}"
        if len(dataset.cases) != len(dataset.classes) or min(dataset.cases) < 0 or dataset.size <= 0:
            yield f"`datasets` does not count the cases of each class in {quote(dataset.name)}"
    configured: Counter[tuple[str, str]] = Counter()
    for model in config.models:
        configured.update((model, point) for point in config.points_of(model))
    if Counter((point.model, point.name) for point in results.operating_points) != configured:
        yield "`operating_points` does not list the operating points of the config"


def _references(results: Evaluation) -> Iterator[str]:
    """Every record is about a dataset and a model that the results have."""
    models = {dataset.name: dataset.models for dataset in results.datasets}
    for name in ("metrics", "matrices", "distributions", "slices"):
        for record in getattr(results, name):
            if record.dataset not in models:
                yield f"`{name}` names the dataset {quote(record.dataset)}, which the results lack"
            elif not isinstance(record, SliceSize) and record.model not in models[record.dataset]:
                yield f"`{name}` names the model {quote(record.model)}, which did not score {quote(record.dataset)}"


def _metrics(results: Evaluation) -> Iterator[str]:
    """Each number is there once, and is one that its metric can have."""
    index = results.indexed()
    if len(index) != len(results.metrics):
        yield "`metrics` holds a number twice"
    for address in _required_metrics(results):
        if address not in index:
            where = f" in {slice_name(dict(address.slice))}" if address.slice else ""
            yield f"`metrics` lacks {address.metric} of {quote(address.model)} on {quote(address.dataset)}{where}"
    definitions = {definition.name: definition for definition in results.definitions}
    for record in results.metrics:
        if record.value is None and not record.undefined:
            yield f"`metrics` gives {record.metric} of {quote(record.model)} neither a value nor a reason"
        elif record.value is not None and not _is_possible(record, definitions[record.metric]):
            yield f"`metrics` gives {record.metric} of {quote(record.model)} a number that it cannot have"


def _required_metrics(results: Evaluation) -> Iterator[Address]:
    for dataset in results.datasets:
        slices = [slice_key(size.slice) for size in results.slices if size.dataset == dataset.name]
        for model in dataset.models:
            for within in [(), *slices]:
                yield Address(dataset.name, model, "cases", slice=within)
            if not dataset.labelled:
                continue
            for point in results.config.points_of(model):
                for metric in results.config.task.always_stored:
                    yield Address(dataset.name, model, metric, point)


def _is_possible(record: MetricRecord, definition: Definition) -> bool:
    value = record.value or 0
    if max(abs(value), abs(record.lower or 0), abs(record.upper or 0)) > _LARGEST:
        return False
    is_too_low = definition.low is not None and value < definition.low - _ROUNDING
    is_too_high = definition.high is not None and value > definition.high + _ROUNDING
    return not is_too_low and not is_too_high


def _lengths(results: Evaluation) -> Iterator[str]:
    labelled = results.config.labelled_datasets
    if not all(map(_is_square, results.matrices)):
        yield "in `matrices`, lists that belong together are empty or differ in length"
    if not all(_is_binned(found, labelled=found.dataset in labelled) for found in results.distributions):
        yield "in `distributions`, lists that belong together are empty or differ in length"


def _in_step(*lists: Sized) -> bool:
    """Whether the lists have one length, and are not empty."""
    lengths = {len(items) for items in lists}
    return len(lengths) == 1 and 0 not in lengths


def _is_square(matrix: MatrixRecord) -> bool:
    abstained = [] if matrix.abstained is None else [matrix.abstained]
    return _in_step(matrix.classes, matrix.counts, *matrix.counts, *abstained)


def _is_binned(distribution: Distribution, *, labelled: bool) -> bool:
    if labelled and not _in_step(distribution.edges[1:], distribution.positives, distribution.negatives):
        return False
    return _in_step(distribution.rungs, distribution.below)


# results.json: writing it, reading it, and its JSON Schema.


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
