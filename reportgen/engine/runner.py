"""Running several jobs side by side in one pass over a dataset."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from reportgen.config.loading import Loaded
from reportgen.engine.backends import Job
from reportgen.engine.inputs import Inputs
from reportgen.engine.plan import DatasetPlan
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import refuse_empty, refuse_unmatched_labels, run_with_inference
from reportgen.stats.arrays import Accumulators
from reportgen.stats.batch import Batch


class Step(NamedTuple):
    """A job for one pass, and who takes what it finds."""

    dataset_plan: DatasetPlan  # picks the job's view of each batch, such as one tag
    job: Job[Any]
    receive: Callable[[Any], object]


class Runner:
    """Runs steps side by side, so that they share one reading of their dataset."""

    def __init__(self, loaded: Loaded, inputs: Inputs) -> None:
        self._loaded, self._inputs = loaded, inputs

    def first_pass(self, steps: Sequence[Step]) -> ReadStats:
        """Runs the steps, makes the refusals that need all the rows, and says what became of the rows."""
        dataset = steps[0].dataset_plan.dataset
        reader, passes = self._inputs.readers[dataset], self._inputs.passes
        run = partial(passes.run, dataset, "reading", reader, _Jobs.of(steps))
        found, read_stats = run_with_inference(reader.table, run, partial(passes.engine.release, reader))
        refuse_empty(reader.table, read_stats)
        refuse_unmatched_labels(reader.table, read_stats)
        key: tuple[str, ...] = ("positive",)
        if "positive" in self._loaded.config.datasets[dataset].model_fields_set:
            key = ("datasets", dataset, "positive")
        reader.coder.check(reader.table, read_stats, self._loaded.document.place(*key))
        _hand_over(found, steps)
        return read_stats

    def later_pass(self, purpose: str, steps: Sequence[Step]) -> None:
        """Runs the steps, if there are any."""
        if steps:
            dataset = steps[0].dataset_plan.dataset
            found, _ = self._inputs.passes.run(dataset, purpose, self._inputs.readers[dataset], _Jobs.of(steps))
            _hand_over(found, steps)


@dataclass(frozen=True)
class _Jobs:
    """Several jobs as one. It goes to the workers, so it leaves the steps' receivers behind."""

    jobs: Sequence[tuple[DatasetPlan, Job[Any]]]

    @classmethod
    def of(cls, steps: Sequence[Step]) -> Self:
        return cls([(step.dataset_plan, step.job) for step in steps])

    def start(self) -> Accumulators[int, Any]:
        return Accumulators(enumerate(job.start() for _, job in self.jobs))

    def add(self, found: Accumulators[int, Any], batch: Batch) -> None:
        for position, (dataset_plan, job) in enumerate(self.jobs):
            job.add(found[position], dataset_plan.view(batch))


def _hand_over(found: Accumulators[int, Any], steps: Sequence[Step]) -> None:
    for position, step in enumerate(steps):
        step.receive(found[position])
