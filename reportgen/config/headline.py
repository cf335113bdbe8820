"""Whether a model as a whole has a number for a metric, as `report.headline` and `decide` need."""

from collections.abc import Iterator

from reportgen.config.checks import unmet_need
from reportgen.config.document import Problem
from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.config.schema import Config
from reportgen.metrics.stability import PSI


def headline_problems(config: Config) -> Iterator[Problem]:
    for position, name in enumerate(config.report.headline or ()):
        if problem := without_a_value(name, config):
            yield ("report", "headline", position), problem


def without_a_value(name: str, config: Config) -> str | None:
    if name == EQUALIZED_ODDS:
        return f"{name} is a gap between slices; bound it in `checks`"
    if name == PSI.name:
        return f"{name} says how the scores have moved, not how good they are; bound it in `checks`"
    task, metric = config.task, config.metric(name)
    if not task.offers(metric):
        return f"{name} does not apply to a {task.name} task"
    if not task.averages(metric):
        return f"{name} has a value for each {task.class_noun} only, and none for a model as a whole"
    return unmet_need(metric, config)
