"""The changes of the whole dataset and of every slice and class, against the previous run or the reference."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reportgen.analysis.changes import Contrast
from reportgen.analysis.noise import Observer, Trial, mark
from reportgen.results.definitions import title_in_sentence
from reportgen.results.records import Address, Against, Change, Evaluation, Finding, MetricRecord, Movement
from reportgen.words.message import Message
from reportgen.words.text import slice_key

# Every metric of every slice would double the results. These are followed, and whatever a check names.
_OF_A_SLICE = {"prevalence", "roc_auc", "accuracy", "precision", "recall", "f1", "selection_rate", "mean_score"}
_OF_A_CLASS = _OF_A_SLICE - {"accuracy"}
_POOLED = {"precision", "recall", "f1"}
_FINDINGS_FOR_A_MODEL = 3
# `verify` tells by its code whether a finding can be made again.
_SLICE_WORSE = {"previous": "slice_worse_than_previous", "reference": "slice_worse_than_reference"}
_CLASS_WORSE = {"previous": "class_worse_than_previous", "reference": "class_worse_than_reference"}


def add_movements(results: Evaluation, contrast: Contrast, checked: set[Address]) -> list[Movement]:
    """`checked` are the numbers that a check bounds."""
    datasets = [name for name in contrast.datasets if not _is_unchanged_reference(name, contrast)]
    followed = _Followed(results)
    records = [
        record
        for record in results.metrics
        if (record.dataset in datasets and followed.includes(record)) or record.address in checked
    ]
    earlier, later = Observer(contrast.old, contrast.before), Observer(results, results.indexed())
    movements, trials = [], []
    for now, change in zip(records, contrast.changes(records), strict=True):
        if change.difference is None and now.address not in checked:
            continue
        movement = _movement(change, contrast.against)
        movements.append(movement)
        was = contrast.earlier(now.address) if change.difference is not None else None
        if was and (before := earlier.observe(was)) and (after := later.observe(now)):
            trials.append(Trial(movement, before, after))
    mark(trials, 1 - results.config.intervals.level)
    judge_directions(movements, results)
    movements += _slices_on_one_side(results, contrast, checked)
    results.changes += movements
    results.findings += _findings(results, movements)
    return movements


def _is_unchanged_reference(dataset: str, contrast: Contrast) -> bool:
    """Every run has it, and its changes would all be zero."""
    if dataset != contrast.new.config.reference:
        return False
    for now in contrast.new.metrics:
        was = contrast.earlier(now.address) if now.dataset == dataset else None
        if was and was.value != now.value:
            return False
    return True


class _Followed:
    """The numbers whose changes are stored even if no check names them."""

    def __init__(self, results: Evaluation) -> None:
        self._counts = {definition.name for definition in results.definitions if definition.is_count}
        self._of_a_slice = {*_OF_A_SLICE, *results.config.task.headlines.by_slice, "coverage"}

    def includes(self, record: MetricRecord) -> bool:
        if record.class_ is not None:
            return not record.slice and record.metric in _OF_A_CLASS
        if record.slice:
            return record.average in (None, "macro") and record.metric in self._of_a_slice
        if record.average in (None, "macro"):
            return record.metric == "cases" or record.metric not in self._counts
        return record.average == "micro" and record.metric in _POOLED


def _movement(change: Change, against: Against) -> Movement:
    return Movement(
        **change.coordinates,
        against=against,
        before=change.previous,
        after=change.value,
        difference=change.difference,
        lower=change.lower,
        upper=change.upper,
        note=change.note,
        error_bound=change.error_bound,
    )


def judge_directions(movements: Sequence[Movement], results: Evaluation) -> None:
    better = {definition.name: definition.better for definition in results.definitions}
    for movement in movements:
        if movement.beyond_noise and movement.difference and better[movement.metric]:
            is_better = (movement.difference > 0) == (better[movement.metric] == "higher")
            movement.outcome = "better" if is_better else "worse"


def _slices_on_one_side(results: Evaluation, contrast: Contrast, checked: set[Address]) -> Iterator[Movement]:
    """Their cases are all that can be compared."""
    counted = [(size, 0, size.cases) for size in contrast.slices_new()]
    counted += [(size, size.cases, 0) for size in contrast.slices_gone()]
    for size, before, after in counted:
        model = next(summary.models[0] for summary in results.datasets if summary.name == size.dataset)
        if after and Address(size.dataset, model, "cases", slice=slice_key(size.slice)) in checked:
            continue
        yield Movement(
            dataset=size.dataset,
            model=model,
            slice=size.slice,
            class_=None,
            average=None,
            operating_point=None,
            metric="cases",
            against=contrast.against,
            before=before,
            after=after,
            difference=after - before,
            lower=None,
            upper=None,
            note=Message("slice_is_new" if after else "slice_is_gone"),
        )


def _findings(results: Evaluation, movements: list[Movement]) -> Iterator[Finding]:
    """The slices and classes of each model that got worse by most."""
    main_points = {(point.model, point.name) for point in results.operating_points if point.main}
    small = {(size.dataset, slice_key(size.slice)) for size in results.slices if size.small}
    worst: dict[tuple[str, str], dict[object, Movement]] = defaultdict(dict)
    for movement in largest_first([movement for movement in movements if movement.outcome == "worse"]):
        within = slice_key(movement.slice)
        is_part = bool(movement.slice) != (movement.class_ is not None)  # a slice or a class, but not both
        is_at_main_point = movement.operating_point is None or (movement.model, movement.operating_point) in main_points
        if is_part and is_at_main_point and (movement.dataset, within) not in small:
            worst[movement.dataset, movement.model].setdefault((within, movement.class_), movement)
    for of_model in worst.values():
        for movement in list(of_model.values())[:_FINDINGS_FOR_A_MODEL]:
            yield _finding(results, movement)


def largest_first(movements: Sequence[Movement]) -> list[Movement]:
    # Rounded, so that every engine orders equal ones alike.
    return sorted(movements, key=lambda movement: -round(abs(movement.difference or 0), 12))


def _finding(results: Evaluation, movement: Movement) -> Finding:
    values = {
        "model": movement.model,
        "metric": title_in_sentence(results, movement.metric, movement.average),
        "before": movement.before,
        "after": movement.after,
    }
    if movement.slice:
        message = Message(_SLICE_WORSE[movement.against], slice=movement.slice, **values)
    else:
        message = Message(_CLASS_WORSE[movement.against], name=movement.class_, **values)
    return Finding(
        code=message.code, dataset=movement.dataset, model=movement.model, slice=movement.slice, message=message
    )
