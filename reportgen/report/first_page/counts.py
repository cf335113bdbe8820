"""The counts behind a model's rates, at one operating point. With weights they are sums of weights."""

from typing import NamedTuple

from reportgen.report.view import View
from reportgen.results.records import OperatingPoint


class Finds(NamedTuple):
    """Of the positive class, or summed over the tags."""

    found: float
    wanted: float
    false_alarms: float

    @property
    def flagged(self) -> float:
        return self.found + self.false_alarms


class Answers(NamedTuple):
    right: float
    cases: float


def finds(view: View, dataset: str, point: OperatingPoint | None) -> Finds | None:
    """None in a multiclass task, and where a count is undefined."""
    if point is None or not view.task.has_thresholds:
        return None
    totals = dict.fromkeys(("tp", "fn", "fp"), 0.0)
    tags = view.datasets[dataset].classes if view.has_tags else [None]
    for tag in tags:
        for name in totals:
            record = view.metric(dataset, point.model, name, point, class_=tag)
            if record is None or record.value is None:
                return None
            totals[name] += record.value
    return Finds(totals["tp"], totals["tp"] + totals["fn"], totals["fp"])


def answers(view: View, dataset: str, point: OperatingPoint | None) -> Answers | None:
    matrix = view.matrix(dataset, point) if point else None
    if matrix is None:
        return None
    right = sum(row[index] for index, row in enumerate(matrix.counts))
    return Answers(right, sum(map(sum, matrix.counts)) + sum(matrix.abstained or ()))
