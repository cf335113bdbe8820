"""Whether stored results can be compared with a later run. Those that a run wrote always can; edited ones may not.

Only what the history reads of an earlier run is checked, so that a damaged entry is reported and never compared.
"""

from collections import Counter
from collections.abc import Iterator, Sized

from reportgen.results.records import (
    Address,
    Definition,
    Distribution,
    Evaluation,
    MatrixRecord,
    MetricRecord,
    SliceSize,
)
from reportgen.words.text import quote, slice_key, slice_name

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
