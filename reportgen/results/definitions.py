"""The metrics of a run, as its results describe them. A report needs no other knowledge of a metric."""

import math

from reportgen.metrics.metric import Metric
from reportgen.results.records import Definition, Evaluation
from reportgen.tasks.task import Task
from reportgen.words.text import in_sentence, metric_title


def definition_of(metric: Metric, task: Task) -> Definition:
    return Definition(
        name=metric.name,
        title=metric.title,
        formula=metric.formula,
        meaning=metric.meaning,
        better=metric.better,
        low=metric.low if math.isfinite(metric.low) else None,
        high=metric.high if math.isfinite(metric.high) else None,
        at_point=metric.at_point,
        is_count=metric.is_count,
        average=task.usual_average(metric),
    )


def bare_definition(name: str, *, at_point: bool) -> Definition:
    """The definition of a metric that neither the results nor this release describe."""
    return Definition(
        name=name,
        title=name,
        formula="",
        meaning="",
        better=None,
        low=None,
        high=None,
        at_point=at_point,
        is_count=False,
        average=None,
    )


def title_in_sentence(results: Evaluation, metric: str, average: str | None) -> str:
    """What a finding calls a metric."""
    title = next(definition.title for definition in results.definitions if definition.name == metric)
    return in_sentence(metric_title(title, average))
