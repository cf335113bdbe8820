"""Runs one pass over a dataset."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from reportgen.config.loading import Loaded
from reportgen.data.census import Census
from reportgen.data.settling import settled_pass
from reportgen.data.summary import refuse_empty
from reportgen.measure.engines.base import Folded, Found, Job
from reportgen.measure.opening import Inputs
from reportgen.measure.strands import Assignment, Step, Together


class Runner:
    def __init__(self, loaded: Loaded, inputs: Inputs) -> None:
        self._loaded, self._inputs = loaded, inputs

    def first_pass(self, dataset: str, job: Job[Found]) -> Folded[Found]:
        """With the refusals that need all the rows."""
        reader = self._inputs.readers[dataset]
        passes = self._inputs.passes
        run = partial(passes.run, dataset, "reading", reader, job)
        folded = settled_pass(reader.table, run, partial(passes.engine.release, reader))
        refuse_empty(reader.table, folded.census)
        key: tuple[str, ...] = ("positive",)
        if "positive" in self._loaded.config.datasets[dataset].model_fields_set:
            key = ("datasets", dataset, "positive")
        reader.coder.check(reader.table, folded.census, self._loaded.document.place(*key))
        return folded

    def first_steps(self, steps: Sequence[Step]) -> Census:
        """Runs the first pass over a dataset, and says what became of its rows."""
        together = Together([Assignment(step.lineup, step.job) for step in steps])
        found, census = self.first_pass(steps[0].lineup.dataset, together)
        for step, own in zip(steps, found.values(), strict=True):
            step.receive(own)
        return census

    def run_steps(self, purpose: str, steps: Sequence[Step]) -> None:
        """Runs the steps side by side in one pass, if there are any."""
        if steps:
            found = self.run(purpose, [Assignment(step.lineup, step.job) for step in steps])
            for step, own in zip(steps, found, strict=True):
                step.receive(own)

    def run(self, purpose: str, assignments: list[Assignment]) -> list[Any]:
        """What each assignment finds."""
        dataset = assignments[0].lineup.dataset
        folded = self._inputs.passes.run(dataset, purpose, self._inputs.readers[dataset], Together(assignments))
        return list(folded.found.values())
