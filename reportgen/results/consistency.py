"""Whether the records of saved results fit together. Those that a run wrote always do; edited ones may not."""

from collections import Counter
from collections.abc import Iterator, Sized
from dataclasses import fields
from typing import Any, NamedTuple

from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.metrics.stability import PSI
from reportgen.results.records import (
    SLIDER_METRICS,
    Address,
    Definition,
    Distribution,
    Evaluation,
    History,
    MatrixRecord,
    MetricRecord,
    Restatement,
    SmoothCurve,
)
from reportgen.stats.matrix.confusion import CELLS
from reportgen.words.text import quote, slice_key, slice_name

_LARGEST = 1e300  # past this, the difference of two runs and its limits can overflow
_ROUNDING = 1e-6
_PERCENTS = range(1, 101)  # the shares of cases at which gains are stored


def first_fault(results: Evaluation) -> str | None:
    """Each group of rules relies on those before it."""
    groups = (
        _outline,
        _references,
        _undescribed_metrics,
        _ranges,
        _lengths,
        _completeness,
        _changes,
        _sweeps,
        _judgements,
    )
    for faults in groups:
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
    if config.baseline_model not in config.models:
        yield f"the baseline {quote(config.baseline_model)} is not a model of the config"


def _lists(holder: Evaluation | History | Restatement) -> Iterator[tuple[str, list[Any]]]:
    for field in fields(holder):
        value = getattr(holder, field.name)
        if isinstance(value, list):
            yield field.name, value
        elif isinstance(value, History | Restatement):
            yield from _lists(value)


def _references(results: Evaluation) -> Iterator[str]:
    """Every record is about a dataset, model, class and operating point that the results have."""
    datasets = {dataset.name: dataset for dataset in results.datasets}
    points = {(point.model, point.name) for point in results.operating_points}
    classes_gone = results.history.classes_gone if results.history else []  # checks still ask for them
    for name, records in _lists(results):
        for subject in dict.fromkeys(_RecordSubject.of(record) for record in records):
            if subject.dataset is None:
                continue
            dataset = datasets.get(subject.dataset)
            if dataset is None:
                yield f"`{name}` names the dataset {quote(subject.dataset)}, which the results lack"
                continue
            for model in (subject.model, subject.other):
                if model is not None and model not in dataset.models:
                    yield f"`{name}` names the model {quote(model)}, which did not score {quote(dataset.name)}"
            if subject.class_ and subject.class_ not in dataset.classes and subject.class_ not in classes_gone:
                yield f"`{name}` names the class {quote(subject.class_)}, which {quote(dataset.name)} lacks"
            if subject.point is not None and (subject.model, subject.point) not in points:
                yield f"`{name}` names the operating point {quote(subject.point)}, which its model lacks"


class _RecordSubject(NamedTuple):
    """What a record of any list is about. None where it has no such field."""

    dataset: str | None
    model: str | None
    other: str | None
    class_: str | None
    point: str | None

    @classmethod
    def of(cls, record: Any) -> "_RecordSubject":
        return cls(
            dataset=getattr(record, "dataset", None),
            model=getattr(record, "model", None),
            other=getattr(record, "other", None) or getattr(record, "baseline", None),
            class_=getattr(record, "class_", None),
            point=getattr(record, "operating_point", None),
        )


def _undescribed_metrics(results: Evaluation) -> Iterator[str]:
    described = {None, EQUALIZED_ODDS, *(definition.name for definition in results.definitions)}
    for name, records in _lists(results):
        if unknown := {getattr(record, "metric", None) for record in records} - described:
            yield f"`{name}` names the metric {quote(min(map(str, unknown)))}, which `metrics` lacks"


def _ranges(results: Evaluation) -> Iterator[str]:
    definitions = {definition.name: definition for definition in results.definitions}
    for record in results.metrics:
        if record.value is not None and not _is_possible(record, definitions.get(record.metric)):
            yield f"`metrics` gives {record.metric} of {quote(record.model)} a number that it cannot have"


def _is_possible(record: MetricRecord, definition: Definition | None) -> bool:
    value = record.value or 0
    if max(abs(value), abs(record.lower or 0), abs(record.upper or 0)) > _LARGEST:
        return False
    if definition is None:
        return True
    is_too_low = definition.low is not None and value < definition.low - _ROUNDING
    is_too_high = definition.high is not None and value > definition.high + _ROUNDING
    return not is_too_low and not is_too_high


def _in_step(*lists: Sized) -> bool:
    """Whether they have one length, and are not empty."""
    lengths = {len(items) for items in lists}
    return len(lengths) == 1 and 0 not in lengths


def _is_square(matrix: MatrixRecord) -> bool:
    abstained = [] if matrix.abstained is None else [matrix.abstained]
    return _in_step(matrix.classes, matrix.counts, *matrix.counts, *abstained)


def _is_binned(distribution: Distribution, *, labelled: bool) -> bool:
    if labelled and not _in_step(distribution.edges[1:], distribution.positives, distribution.negatives):
        return False
    return _in_step(distribution.rungs, distribution.below)


def _is_drawable(curve: SmoothCurve) -> bool:
    limits = [limit for limit in (curve.lower, curve.upper) if limit is not None]
    has_groups = _in_step(curve.groups_predicted, curve.groups_observed)
    return has_groups and _in_step(curve.predicted, curve.observed, *limits)


def _lengths(results: Evaluation) -> Iterator[str]:
    history, labelled = results.history, results.config.labelled_datasets
    sound = {
        "matrices": all(_is_square(matrix) for matrix in results.matrices),
        "curves": all(_in_step(curve.x, curve.y) for curve in results.curves),
        "sweeps": all(_in_step(sweep.thresholds, *sweep.values.values()) for sweep in results.sweeps),
        "stops": all(_in_step(sweep.thresholds, *sweep.values.values()) for sweep in results.stops),
        "gains": all(_in_step(_PERCENTS, g.shares, g.recall, g.precision, g.lift) for g in results.gains),
        "distributions": all(_is_binned(d, labelled=d.dataset in labelled) for d in results.distributions),
        "calibration": all(_is_drawable(record.curve) for record in results.calibration if record.curve),
        "history": not history or all(_in_step(history.runs, t.values, t.lower, t.upper) for t in history.trends),
        "history.periods": not (history and history.periods) or _in_step(history.runs, history.periods),
    }
    for name, is_sound in sound.items():
        if not is_sound:
            yield f"in `{name}`, lists that belong together are empty or differ in length"


def _completeness(results: Evaluation) -> Iterator[str]:
    """The records and keys that others rest on."""
    index = results.indexed()
    if len(index) != len(results.metrics):
        yield "`metrics` holds a number twice"
    for address in _required_metrics(results):
        if address not in index:
            where = f" in {slice_name(dict(address.slice))}" if address.slice else ""
            yield f"`metrics` lacks {address.metric} of {quote(address.model)} on {quote(address.dataset)}{where}"
    for record in results.metrics:
        if record.value is None and not record.undefined:
            yield f"`metrics` gives {record.metric} of {quote(record.model)} neither a value nor a reason"
    if not results.config.task.has_thresholds:
        yield from _missing_matrices(results)
    yield from _missing_abstentions(results)
    yield from _search(results)
    yield from _missing_bands(results)
    distributed = {(record.dataset, record.model) for record in results.distributions}
    if any((record.dataset, record.model) not in distributed for record in results.calibration):
        yield "`distributions` lacks that of a model in `calibration`"
    yield from _missing_folds(results)
    if results.config.history and results.history is None:
        yield "`history` is missing, although the config has one"


def _changes(results: Evaluation) -> Iterator[str]:
    for change in results.changes:
        if change.beyond_noise and not change.difference:
            yield f"`changes` marks {change.metric} of {quote(change.model)}, but gives no difference"
    for earlier in filter(None, (check.earlier for check in results.checks)):
        if earlier.status == "skipped" or (earlier.status == "inconclusive" and not earlier.was_checked):
            yield "`checks` gives an earlier status that no run can give"
    for explanation in results.explanations:
        if not explanation.change or (explanation.leads and not explanation.parts):
            yield f"`explanations` has no change or no parts for {explanation.metric} of {quote(explanation.model)}"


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


def _missing_folds(results: Evaluation) -> Iterator[str]:
    """Every number of the whole dataset has a record for each fold, except PSI, which compares two datasets."""
    stored = Counter(
        Address(r.dataset, r.model, r.metric, r.operating_point, (), r.class_, r.average) for r in results.folds
    )
    folds = {dataset.name: dataset.folds.count if dataset.folds else 0 for dataset in results.datasets}
    for record in results.metrics:
        if not record.slice and record.metric != PSI.name and stored[record.address] != folds[record.dataset]:
            yield f"`folds` does not hold {record.metric} of {quote(record.model)} once for each fold"


def _missing_matrices(results: Evaluation) -> Iterator[str]:
    stored = {(matrix.dataset, matrix.model, matrix.operating_point) for matrix in results.matrices if not matrix.slice}
    for dataset in results.labelled_datasets:
        for point in results.operating_points:
            if point.model in dataset.models and (dataset.name, point.model, point.name) not in stored:
                yield f"`matrices` lacks that of {quote(point.model)} on {quote(dataset.name)}"


def _missing_abstentions(results: Evaluation) -> Iterator[str]:
    listed = {(found.dataset, found.model) for found in results.abstentions}
    counted = {(m.dataset, m.model) for m in results.matrices if m.abstained and not m.slice}
    for dataset in results.labelled_datasets:
        for model in dataset.models:
            may_abstain = results.config.models[model].abstain is not None
            is_listed, is_counted = (dataset.name, model) in listed, (dataset.name, model) in counted
            if is_listed != may_abstain or is_counted != may_abstain:
                yield f"the abstentions of {quote(model)} on {quote(dataset.name)} do not fit its `abstain`"


def _search(results: Evaluation) -> Iterator[str]:
    searched = {search.dataset for search in results.slice_searches}
    for found in results.weak_slices:
        if found.dataset not in searched:
            yield f"`slice_searches` lacks that of {quote(found.dataset)}"
        rates = ("recall", "specificity") if found.class_ else ("recall", "specificity", "accuracy")
        if found.metric not in rates or found.operating_point is None:
            yield f"`weak_slices` has a record of {quote(found.metric)} that no search gives"


def _missing_bands(results: Evaluation) -> Iterator[str]:
    config = results.config
    banded = [config.slicing_names()[position] for position in config.banded_slicings]
    models = {dataset.name: dataset.models for dataset in results.datasets}
    expected: Counter[object] = Counter()
    for size in results.slices:
        if list(size.slice) in banded and size.positives is not None:  # only labels can test a band
            for model in filter(config.gives_probabilities, models[size.dataset]):
                expected[size.dataset, model, slice_key(size.slice)] += 1
    if Counter((band.dataset, band.model, slice_key(band.slice)) for band in results.bands) != expected:
        yield "`bands` does not list the slices of the slicings with `calibration`"


def _sweeps(results: Evaluation) -> Iterator[str]:
    for stops in results.stops:
        if missing := set(SLIDER_METRICS) - stops.values.keys():
            yield f"`stops` lacks {min(missing)} of {quote(stops.model)}"
    for sweep in results.sweeps:
        if missing := _swept(results, sweep.model) - sweep.values.keys():
            yield f"`sweeps` lacks {min(missing)} of {quote(sweep.model)}"
        for point in results.operating_points:
            if point.model == sweep.model and point.threshold not in (None, *sweep.thresholds):
                yield f"`sweeps` lacks the threshold of {quote(point.name)} for {quote(sweep.model)}"


def _swept(results: Evaluation, model: str) -> set[str]:
    names = {*CELLS, "accuracy", "precision", "recall", "specificity", "f1", "mcc"}
    if results.config.models[model].scale != "raw":
        names |= {"net_benefit", "treat_all"}
    if results.config.costs:
        names.add("expected_cost")
    return names


def _judgements(results: Evaluation) -> Iterator[str]:
    """Release 1.0 stored none."""
    if not results.decisions:
        return
    ranked = {decision.dataset: sorted(decision.order) for decision in results.decisions}
    if ranked != {dataset.name: sorted(dataset.models) for dataset in results.labelled_datasets}:
        yield "`decisions` does not rank the models of each dataset"
    yield from _ranking(results)
    if sum(decision.primary for decision in results.decisions) != 1:
        yield "`decisions` does not have one primary dataset"
    if any(decision.leader not in (None, *decision.order) for decision in results.decisions):
        yield "`decisions` has a leader that is not among the models"
    points = results.operating_points
    if sorted(point.model for point in points if point.main) != sorted({point.model for point in points}):
        yield "`operating_points` does not give each model one main point"


def _ranking(results: Evaluation) -> Iterator[str]:
    for dataset in results.labelled_datasets:
        standings = [standing for standing in results.ranking if standing.dataset == dataset.name]
        if sorted(standing.model for standing in standings) != sorted(dataset.models):
            yield f"`ranking` does not list the models of {quote(dataset.name)}"
        ranked = [standing for standing in standings if standing.rank is not None]
        rivals = [standing.model for standing in ranked]
        if any(not s.could_be_best and s.beaten_by not in rivals for s in ranked):
            yield f"`ranking` rules out a model of {quote(dataset.name)} without one that beats it"
        if ranked and not ranked[0].could_be_best:
            yield f"`ranking` rules out the first model of {quote(dataset.name)}"
