"""Running several jobs side by side in one pass over a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from reportgen.config.loading import Loaded
from reportgen.engine.backends import Found, Job, PassResult
from reportgen.engine.inputs import Inputs
from reportgen.engine.plan import DatasetPlan, ModelSpec, Point
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import refuse_empty, run_with_inference
from reportgen.stats.arrays import Accumulators
from reportgen.stats.batch import Batch

# Several jobs in one pass over the rows. A multilabel dataset has a binary *strand* for each tag.


class Assignment(NamedTuple):
    dataset_plan: DatasetPlan  # picks the job's view of each batch
    job: Job[Any]


class Step(NamedTuple):
    """A job for one pass, and who takes what it finds."""

    dataset_plan: DatasetPlan
    job: Job[Any]
    receive: Callable[[Any], object]


@dataclass(frozen=True)
class Together:
    """What it finds is keyed by the assignments' positions."""

    assignments: Sequence[Assignment]

    def start(self) -> Accumulators[int, Any]:
        return Accumulators(enumerate(job.start() for _, job in self.assignments))

    def add(self, found: Accumulators[int, Any], batch: Batch) -> None:
        for position, (dataset_plan, job) in enumerate(self.assignments):
            job.add(found[position], dataset_plan.view(batch))


def of_all_tags(first: DatasetPlan, tags: Sequence[DatasetPlan]) -> tuple[ModelSpec, ...]:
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


# Runs one pass over a dataset.


class Runner:
    def __init__(self, loaded: Loaded, inputs: Inputs) -> None:
        self._loaded, self._inputs = loaded, inputs

    def first_pass(self, dataset: str, job: Job[Found]) -> PassResult[Found]:
        """With the refusals that need all the rows."""
        reader = self._inputs.readers[dataset]
        passes = self._inputs.passes
        run = partial(passes.run, dataset, "reading", reader, job)
        result = run_with_inference(reader.table, run, partial(passes.engine.release, reader))
        refuse_empty(reader.table, result.read_stats)
        key: tuple[str, ...] = ("positive",)
        if "positive" in self._loaded.config.datasets[dataset].model_fields_set:
            key = ("datasets", dataset, "positive")
        reader.coder.check(reader.table, result.read_stats, self._loaded.document.place(*key))
        return result

    def first_steps(self, steps: Sequence[Step]) -> ReadStats:
        """Runs the first pass over a dataset, and says what became of its rows."""
        together = Together([Assignment(step.dataset_plan, step.job) for step in steps])
        found, read_stats = self.first_pass(steps[0].dataset_plan.dataset, together)
        for step, own in zip(steps, found.values(), strict=True):
            step.receive(own)
        return read_stats

    def run_steps(self, purpose: str, steps: Sequence[Step]) -> None:
        """Runs the steps side by side in one pass, if there are any."""
        if steps:
            found = self.run(purpose, [Assignment(step.dataset_plan, step.job) for step in steps])
            for step, own in zip(steps, found, strict=True):
                step.receive(own)

    def run(self, purpose: str, assignments: list[Assignment]) -> list[Any]:
        """What each assignment finds."""
        dataset = assignments[0].dataset_plan.dataset
        result = self._inputs.passes.run(dataset, purpose, self._inputs.readers[dataset], Together(assignments))
        return list(result.found.values())
