"""Opening every dataset of a config, and running passes over them on its engine."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVarTuple

import pyarrow as pa

from reportgen import limits
from reportgen.config.fields import AUTO
from reportgen.config.loading import Loaded, refuse_idle_keys
from reportgen.engine.backends import Found, Job, PassResult, Progress, Reader, start_engine
from reportgen.engine.plan import DatasetPlan, compile_plan
from reportgen.errors import ReportgenError
from reportgen.io.batches import BatchReader
from reportgen.io.labels import ClassCoder, CountSpellings, find_classes, find_tags
from reportgen.io.opening import classes_with_scores, open_tables
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source, refuse_empty, refuse_unmatched_labels, run_with_inference
from reportgen.io.store import Store
from reportgen.stats.arrays import Accumulators
from reportgen.stats.batch import Batch

Arguments = TypeVarTuple("Arguments")


class Step(NamedTuple):
    """A part of one pass, and who takes what it finds."""

    dataset_plan: DatasetPlan  # picks the step's view of each batch, such as one tag
    start: Callable[[], Any]  # gives a new accumulator
    add: Callable[..., None]  # takes that, a batch and the `arguments`
    receive: Callable[[Any], object]
    arguments: tuple[Any, ...] = ()


def summing(
    dataset_plan: DatasetPlan, into: Found, add: Callable[[Found, Batch, *Arguments], None], *arguments: *Arguments
) -> Step:
    """A step that calls `add(found, batch, *arguments)` on new accumulators, and merges those `into` one of a kind."""
    return Step(dataset_plan, type(into), add, into.merge, arguments)


class Runner:
    """The open datasets of a run, its plan and its engine. Steps that run side by side share one reading."""

    def __init__(self, loaded: Loaded, store: Store, progress: Progress | None) -> None:
        self.loaded, self._progress, config = loaded, progress, loaded.config
        self._rows: dict[str, int] = {}  # by dataset, once a pass has counted them
        if config.engine.address and (queried := [name for name, dataset in config.datasets.items() if dataset.sql]):
            raise ReportgenError(
                f"{loaded.document.place('datasets', queried[0], 'sql')}: the workers of a remote cluster cannot read a"
                " query\n  Use `engine: streaming`, or export the rows to Parquet where the workers can reach them."
            )
        classes = config.task_classes
        opened = open_tables(loaded, store, classes)
        size = sum(origin.size_in_memory for _, origins in opened.values() for origin in origins)
        self.engine = store.enter_context(start_engine(config.engine, size))
        if classes == AUTO:
            classes = self._find_classes(store, [source for source, _ in opened.values()])
            opened = open_tables(loaded, store, classes)
        refuse_idle_keys(loaded, classes)
        self.plan = compile_plan(config, classes)
        store.start_hashing()
        self.readers = {name: self._reader(source) for name, (source, _) in opened.items()}
        self.origins = {name: origins for name, (_, origins) in opened.items()}
        self.max_cuts = config.engine.max_cuts or (None if self.engine.name == "memory" else limits.STREAMED_CUTS)

    def first_pass(self, steps: Sequence[Step]) -> ReadStats:
        """Runs the steps, makes the refusals that need all the rows, and says what became of the rows."""
        dataset = steps[0].dataset_plan.dataset
        reader = self.readers[dataset]
        run = partial(self._run, dataset, "reading", reader, _Steps(steps))
        found, read_stats = run_with_inference(reader.table, run, partial(self.engine.release, reader))
        refuse_empty(reader.table, read_stats)
        refuse_unmatched_labels(reader.table, read_stats)
        is_own = "positive" in self.loaded.config.datasets[dataset].model_fields_set
        key = ("datasets", dataset, "positive") if is_own else ("positive",)
        reader.coder.check(reader.table, read_stats, self.loaded.document.place(*key))
        for position, step in enumerate(steps):
            step.receive(found[position])
        return read_stats

    def later_pass(self, purpose: str, steps: Sequence[Step]) -> None:
        """Runs the steps, if there are any."""
        if steps:
            dataset = steps[0].dataset_plan.dataset
            for position, found in self._run(dataset, purpose, self.readers[dataset], _Steps(steps)).found.items():
                steps[position].receive(found)

    def _run(self, dataset: str, purpose: str, reader: Reader, job: Job[Found]) -> PassResult[Found]:
        """Runs one job over a dataset, and reports its progress."""
        done = 0

        def advance(rows: int) -> None:
            nonlocal done
            done += rows
            if self._progress:
                self._progress(f"{dataset}: {purpose}", done, self._rows.get(dataset))

        advance(0)
        result = self.engine.reduce(reader, job, advance)
        pa.default_memory_pool().release_unused()  # Arrow would keep what it read with, which numpy cannot use
        self._rows[dataset] = result.read_stats.read
        return result

    def _reader(self, source: Source) -> BatchReader:
        coder = ClassCoder(source.layout, source.layout.classes)
        if coder.needs_labels:
            # On a copy, because this pass reads no numbers and so must not settle how they are read.
            coder.learn_labels(source, self._spellings(replace(source)).spellings[source.layout.label])
        return BatchReader(source, self.loaded.config, coder)

    def _find_classes(self, store: Store, sources: list[Source]) -> list[str]:
        """The classes or tags of `auto`."""
        loaded, seen = self.loaded, [(source, self._spellings(source)) for source in sources]
        if loaded.config.multilabel:
            return find_tags(seen, classes_with_scores(loaded, store, ()), loaded.document.place("multilabel"))
        values = {value for _, read_stats in seen for counts in read_stats.spellings.values() for value in counts}
        return find_classes(seen, classes_with_scores(loaded, store, values), loaded.document.place("classes"))

    def _spellings(self, source: Source) -> ReadStats:
        """Counts the values of the labels and predictions, before any class is known."""
        job = CountSpellings(ClassCoder(source.layout, []))

        def count() -> PassResult[ReadStats]:
            result = self._run(source.name, "finding the classes", source, job)
            refuse_empty(source, result.read_stats)
            result.read_stats.merge(result.found)
            return result

        read_stats = run_with_inference(source, count, partial(self.engine.release, source)).read_stats
        self.engine.release(source)
        return read_stats


class _Steps:
    """Several steps as one job. It goes to the workers, so it leaves their receivers behind."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.starts = [step.start for step in steps]
        self.adders = [(step.dataset_plan, step.add, step.arguments) for step in steps]

    def start(self) -> Accumulators[int, Any]:
        return Accumulators(enumerate(start() for start in self.starts))

    def add(self, found: Accumulators[int, Any], batch: Batch) -> None:
        for position, (dataset_plan, add, arguments) in enumerate(self.adders):
            add(found[position], dataset_plan.view(batch), *arguments)
