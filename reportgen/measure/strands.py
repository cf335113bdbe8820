"""Several jobs in one pass over the rows. A multilabel dataset has a binary *strand* for each tag."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from reportgen.measure.engines.base import Job
from reportgen.measure.points import Contestant, Lineup, Point
from reportgen.stats.batch import Batch
from reportgen.stats.merging import Accumulators


class Assignment(NamedTuple):
    lineup: Lineup  # picks the job's view of each batch
    job: Job[Any]


class Step(NamedTuple):
    """A job for one pass, and who takes what it finds."""

    lineup: Lineup
    job: Job[Any]
    receive: Callable[[Any], object]


@dataclass(frozen=True)
class Together:
    """What it finds is keyed by the assignments' positions."""

    assignments: Sequence[Assignment]

    def start(self) -> Accumulators[int, Any]:
        return Accumulators(enumerate(job.start() for _, job in self.assignments))

    def add(self, found: Accumulators[int, Any], batch: Batch) -> None:
        for position, (lineup, job) in enumerate(self.assignments):
            job.add(found[position], lineup.view(batch))


def of_all_tags(first: Lineup, tags: Sequence[Lineup]) -> tuple[Contestant, ...]:
    """The models, with the cuts that each operating point has on the tags."""
    models = []
    for position, model in enumerate(first.models):
        of_tags = zip(*(tag.models[position].points for tag in tags), strict=True)
        models.append(replace(model, points=tuple(_point_of_all(points) for points in of_tags)))
    return tuple(models)


def _point_of_all(points: Sequence[Point]) -> Point:
    thresholds = {point.threshold for point in points}
    return Point(
        points[0].name, thresholds.pop() if len(thresholds) == 1 else None, of_tags=tuple(points), unmet=points[0].unmet
    )
