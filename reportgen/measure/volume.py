"""About how many records a dataset will give, known before the heavy passes."""

from collections import Counter
from collections.abc import Iterable

from reportgen.measure.points import Lineup
from reportgen.results.records import Slice

_WITHOUT_A_POINT, _AT_A_POINT = 16, 30
_MATRIX_CELLS_IN_A_RECORD = 50


def metric_records(lineup: Lineup, segments: int) -> int:
    classes = lineup.plan.class_count
    per_point = _AT_A_POINT * len(lineup.plan.task.classes_in_keys(classes))
    if lineup.plan.of_a_tag is None:
        per_point += classes**2 // _MATRIX_CELLS_IN_A_RECORD
    return segments * sum(_WITHOUT_A_POINT + per_point * max(len(model.points), 1) for model in lineup.models)


def check_records(lineup: Lineup, slices: Iterable[Slice]) -> int:
    slices_of = Counter(tuple(names) for names in slices)  # by the slicing's columns; the whole dataset has none
    records = 0
    for check in lineup.plan.checks:
        targets = sum(target.dataset == lineup.dataset for target in check.targets)
        records += targets * len(check.keys) * len(check.bounds) * slices_of[tuple(check.per or ())]
    return records
