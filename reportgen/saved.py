"""Opening a saved results.json: parsing it, upgrading it, and checking that its records fit together.

Results of every release come out as today's records, so no later code asks how old they are.
"""

import math
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from pydantic_core import from_json

from reportgen.analysis.ranking import decide_stored
from reportgen.analysis.verdict import add_lights
from reportgen.config.fields import STORED
from reportgen.config.scope import slicing_of
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote, slice_key, slice_name
from reportgen.metrics import catalog
from reportgen.metrics.confusion import PointMetric
from reportgen.metrics.metric import Metric
from reportgen.results import records
from reportgen.results.lookup import definition_of
from reportgen.results.records import SCHEMA_VERSION, Address, Evaluation, MetricRecord, SliceSize, WorseSlice
from reportgen.results.storage import FILE_NAME, wordings
from reportgen.stats.confusion import CELLS

_LARGEST = 1e300  # past this, the difference of two runs and its limits can overflow
_ROUNDING = 1e-6
_SIGNS_OF_DAMAGE = (LookupError, StopIteration, ValueError, TypeError, AttributeError, ArithmeticError)


@dataclass(frozen=True)
class SavedResults:
    """A results file: its bytes, and its records as this release has them."""

    content: bytes
    evaluation: Evaluation
    inconsistency: str | None  # how the records fail to fit together, if they do


def read_results(path: Path) -> SavedResults:
    """Reads, upgrades and checks a results file. Raises ReportgenError if it is damaged or too new."""
    saved = read_unchecked(path)
    if saved.inconsistency:
        raise ReportgenError(f"{path}: is damaged: {saved.inconsistency}\n  Restore the file as its run wrote it")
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
    results = _as_evaluation(path, stored)
    return SavedResults(content, results, inconsistency=_upgrade(results, is_decided="recommendations" in stored))


def results_file(path: Path) -> Path:
    """The results file that `path` names. A folder stands for the results in it."""
    return path / FILE_NAME if path.is_dir() else path


def starts_like_results(path: Path) -> bool:
    """Whether the file begins as a results.json does, even if the rest is damaged."""
    try:
        with path.open("rb") as file:
            return b'"schema_version"' in file.read(32)
    except OSError:
        return False


@contextmanager
def reporting_damage() -> Iterator[None]:
    """Reports a failure on saved results as damage: an edit may have removed a record that others rest on."""
    try:
        yield
    except _SIGNS_OF_DAMAGE as error:
        advice = "Restore the file as its run wrote it. If nobody has changed it, please report this as a bug."
        raise ReportgenError(f"{FILE_NAME}: is damaged: {_damage_text(error)}\n  {advice}") from error


def _damage_text(error: Exception) -> str:
    return f"its records do not fit together ({type(error).__name__}: {error})"


def _as_evaluation(path: Path, stored: Any) -> Evaluation:
    version = stored.get("schema_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise ReportgenError(f"{path}: is not a {FILE_NAME} of reportgen: it has no schema_version")
    if version > SCHEMA_VERSION:
        problem = f"has schema_version {version}, which is newer than this reportgen reads ({SCHEMA_VERSION})"
        raise ReportgenError(f"{path}: {problem}\n  Upgrade reportgen.")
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
    return evaluation


@cache
def _reader() -> TypeAdapter[tuple[Evaluation]]:
    """pydantic takes settings for a dataclass only through a type that holds it."""
    return TypeAdapter(tuple[Evaluation], config=ConfigDict(allow_inf_nan=False))


def _upgrade(results: Evaluation, *, is_decided: bool) -> str | None:
    """Fills in what an earlier release did not store, from what `results` do hold.

    Models can be ranked only from records that fit together, so it stops at the first inconsistency and returns it.
    """
    if not results.definitions:  # release 1.0
        _add_left_out_classes(results)
        _add_slice_weights(results)
        _add_slicings_of_checks(results)
        results.stops = list(results.sweeps)  # its sliders moved along the sweeps
        # Raw scores without a threshold have no records of the metrics that their sweeps show.
        task, swept = results.config.task, dict.fromkeys(name for sweep in results.sweeps for name in sweep.values)
        results.definitions = [definition_of(task.adapted(one), task) for one in map(catalog.find, swept) if one]
    _add_definitions(results)
    # Only what the history reads of an earlier run is checked, so that a damaged entry is reported and never compared.
    for find in (_config_problems, _record_problems, _metric_problems):  # each relies on those before it
        if inconsistency := next(find(results), None):
            return inconsistency
    for dataset in results.datasets:  # up to release 1.2, no field named the sampling
        if dataset.folds or dataset.clusters or results.config.dataset(dataset.name).cluster:
            dataset.sampling = "cross-validated" if dataset.folds else "clustered"
    if not (is_decided and results.decisions):  # releases up to 1.2
        try:
            decide_stored(results)
            _add_worse_slices(results)
        except _SIGNS_OF_DAMAGE as error:
            return _damage_text(error)
        results.messages += wordings(results)  # of the new findings; stored ones are plain text by now
    if results.light is None:  # up to release 1.2
        add_lights(results)
    return None


def _add_worse_slices(results: Evaluation) -> None:
    """Gives each `slice_worse` its record, from the values behind its sentence. Release 1.0 stored none."""
    if results.worse_slices:
        return
    values = {wording.text: wording.values for wording in results.messages}
    for finding in results.findings:
        if finding.code == "slice_worse" and finding.dataset and finding.model and finding.message in values:
            evidence = values[values[finding.message]["evidence"]]
            at = Address(finding.dataset, finding.model, evidence.get("metric", "roc_auc"), evidence.get("point"))
            record = WorseSlice(**at.keywords, slice=finding.slice, value=evidence["value"], rest=evidence["rest"])
            results.worse_slices.append(record)


def _add_left_out_classes(results: Evaluation) -> None:
    """Names the classes that each average left out.

    An average covers the classes that have cases and a value of their own. One that leaves some out has a note.
    """
    if results.config.task.positive is not None:
        return
    values = {record.address: record.value for record in results.metrics}
    for record in results.metrics:
        averaged: str | None = record.metric  # the per-class metric of which the record is a mean
        if record.average not in ("macro", "weighted", "hand_till"):
            metric = catalog.find(record.metric)
            averaged = metric.mean_of if isinstance(metric, PointMetric) and record.class_ is None else None
        if averaged is None or not record.note:
            continue
        at, left_out = record.address, []
        for name in results.datasets[0].classes:
            cases = values.get(Address(at.dataset, at.model, "positives", slice=at.slice, class_=name))
            value = values.get(at._replace(metric=averaged, class_=name, average=None))
            if not cases or value is None:
                left_out.append(name)
        record.left_out = tuple(left_out)


def _add_slice_weights(results: Evaluation) -> None:
    """Gives each slice of a weighted dataset its weight: the sum of any model's four confusion counts in it."""
    weighted = {dataset.name for dataset in results.datasets if dataset.weighted}
    cells: dict[Address, list[float]] = {}
    for record in results.metrics:
        if record.metric in CELLS and record.average is None and record.value is not None:
            cells.setdefault(record.address._replace(metric=""), []).append(record.value)
    weights = {(at.dataset, at.slice): sum(counts) for at, counts in cells.items() if len(counts) == len(CELLS)}
    for size in results.slices:
        if size.dataset in weighted:
            size.weight = weights.get((size.dataset, slice_key(size.slice)))


def _add_slicings_of_checks(results: Evaluation) -> None:
    """Gives each check of a gap its `across`. A check without a name of its own has that key read out in its name."""
    for check in results.config.checks:
        if not check.across:
            continue
        read_out = f" across {', '.join(check.across)}"
        for record in results.checks:
            without_bound = record.name.rsplit(" ", 2)[0]  # a name ends as in "across site ≥ 0.8"
            is_named = record.name == check.name if check.name else without_bound.endswith(read_out)
            if is_named and record.quantity in ("ratio", "difference"):
                record.across = slicing_of(check, results.config) or []


def _add_definitions(results: Evaluation) -> None:
    """Describes each metric that has records but no definition."""
    task, described = results.config.task, {definition.name for definition in results.definitions}
    at_point = {record.metric: record.operating_point is not None for record in results.metrics}
    for name in (name for name in at_point if name not in described):
        if metric := catalog.find(name):
            results.definitions.append(definition_of(task.adapted(metric), task))
        else:  # this release does not know it either
            unknown = Metric(name, name, "", "", reads="labels", better=None, low=-math.inf, high=math.inf)
            results.definitions.append(replace(definition_of(unknown, task), at_point=at_point[name], average=None))


def _config_problems(results: Evaluation) -> Iterator[str]:
    """Checks that the datasets, models and operating points are those of the config."""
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
    configured = Counter((model, point) for model in config.models for point in config.points_of(model))
    if Counter((point.model, point.name) for point in results.operating_points) != configured:
        yield "`operating_points` does not list the operating points of the config"


def _record_problems(results: Evaluation) -> Iterator[str]:
    """Checks that every record is about a dataset and a model that the results have, and that its lists match."""
    models = {dataset.name: dataset.models for dataset in results.datasets}
    for name in ("metrics", "matrices", "distributions", "slices"):
        for record in getattr(results, name):
            if record.dataset not in models:
                yield f"`{name}` names the dataset {quote(record.dataset)}, which the results lack"
            elif not isinstance(record, SliceSize) and record.model not in models[record.dataset]:
                yield f"`{name}` names the model {quote(record.model)}, which did not score {quote(record.dataset)}"
    together: list[tuple[str, list[list[Any]]]] = []
    for matrix in results.matrices:
        abstained = [] if matrix.abstained is None else [matrix.abstained]
        together.append(("matrices", [matrix.classes, matrix.counts, *matrix.counts, *abstained]))
    for found in results.distributions:
        together.append(("distributions", [found.rungs, found.below]))
        if found.dataset in results.config.labelled_datasets:
            together.append(("distributions", [found.edges[1:], found.positives, found.negatives]))
    for name, lists in together:
        if not lists[0] or len(set(map(len, lists))) > 1:
            yield f"in `{name}`, lists that belong together are empty or differ in length"


def _metric_problems(results: Evaluation) -> Iterator[str]:
    """Checks that each number is there once, and is one that its metric can have."""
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
        metrics = results.config.task.always_stored if dataset.labelled else ()
        for model in dataset.models:
            yield from (Address(dataset.name, model, "cases", slice=within) for within in [(), *slices])
            for point in results.config.points_of(model):
                yield from (Address(dataset.name, model, metric, point) for metric in metrics)


def _is_possible(record: MetricRecord, definition: records.Definition) -> bool:
    value = record.value or 0
    is_too_low = definition.low is not None and value < definition.low - _ROUNDING
    is_too_high = definition.high is not None and value > definition.high + _ROUNDING
    return not (is_too_low or is_too_high or max(abs(value), abs(record.lower or 0), abs(record.upper or 0)) > _LARGEST)
