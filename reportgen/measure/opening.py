"""Opening every dataset of a config, and starting the engine that suits their size."""

from dataclasses import dataclass, replace
from functools import partial

from reportgen import limits
from reportgen.config.loading import Loaded, refuse_idle_keys
from reportgen.config.schema import Config
from reportgen.data.abstentions import abstaining_values, count_answers
from reportgen.data.auto_classes import natural_classes
from reportgen.data.batches import BatchReader
from reportgen.data.census import Census
from reportgen.data.chunk import Chunk
from reportgen.data.class_map import class_map_origins
from reportgen.data.class_order import scored_classes
from reportgen.data.classes import ClassCoder, too_many_classes
from reportgen.data.glimpse import glimpse
from reportgen.data.parse.columns import categories, spelling_counts
from reportgen.data.settling import settled_pass
from reportgen.data.shape.long_format import open_long_table
from reportgen.data.shape.opening import open_table
from reportgen.data.shape.source import Source
from reportgen.data.storage.store import Origin, Store
from reportgen.errors import ReportgenError
from reportgen.measure import engines
from reportgen.measure.compiling import compile_plan
from reportgen.measure.engines.base import Engine, Folded
from reportgen.measure.finding_tags import find_tags
from reportgen.measure.plan import Plan
from reportgen.measure.progress import Passes, Progress
from reportgen.names import Names


@dataclass
class Inputs:
    plan: Plan
    passes: Passes
    max_cuts: int | None
    readers: dict[str, BatchReader]
    origins: dict[str, list[Origin]]


def open_tables(
    loaded: Loaded, store: Store, classes: list[str] | None, *, with_vectors: bool = False
) -> dict[str, tuple[Source, list[Origin]]]:
    """While the classes are still `auto`, without the score columns that are named after them."""
    undecided = classes == ["auto"]
    open_one = open_long_table if loaded.config.models_from else open_table
    return {
        name: open_one(
            loaded, name, store, None if undecided else classes, labels_only=undecided, with_vectors=with_vectors
        )
        for name in loaded.config.datasets
    }


def open_inputs(loaded: Loaded, store: Store, progress: Progress | None) -> Inputs:
    config = loaded.config
    if config.engine.address and (queried := [name for name, dataset in config.datasets.items() if dataset.sql]):
        raise ReportgenError(
            f"{loaded.document.place('datasets', queried[0], 'sql')}: the workers of a remote cluster cannot read a"
            " query\n"
            "  Use `engine: streaming`, or export the rows to Parquet where the workers can reach them."
        )
    classes = config.task_classes
    opened = open_tables(loaded, store, classes)
    size = sum(origin.size_in_memory for _, origins in opened.values() for origin in origins)
    engine: Engine = store.enter_context(engines.start(config.engine, size))
    passes = Passes(engine, progress)
    if classes == ["auto"]:
        tables = [table for table, _ in opened.values()]
        if config.multilabel:
            scored = _classes_of_scores(config) + _classes_of_vectors(loaded, store, set())
            classes = find_tags(tables, passes, scored, loaded.document.place("multilabel"))
        else:
            classes = _find_classes(loaded, store, tables, passes)
        opened = open_tables(loaded, store, classes)
    refuse_idle_keys(loaded, classes)
    plan = compile_plan(config, classes)
    store.start_hashing()
    readers = {name: BatchReader(table, config, _coder(table, classes, passes)) for name, (table, _) in opened.items()}
    max_cuts = config.engine.max_cuts or (None if engine.name == "memory" else limits.STREAMED_CUTS)
    origins = {name: own + class_map_origins(config, store) for name, (_, own) in opened.items()}
    return Inputs(plan, passes, max_cuts, readers, origins)


def _coder(table: Source, classes: list[str] | None, passes: Passes) -> ClassCoder:
    coder = ClassCoder(table.layout, classes)
    if coder.needs_labels:
        # On a copy, because this pass reads no numbers and so must not settle how they are read.
        coder.learn_labels(table, _settled_spellings(replace(table), passes).spellings[table.layout.label])
    return coder


@dataclass(frozen=True)
class _CollectSpellings:
    columns: tuple[str, ...]
    abstain: dict[str, list[str]]

    def start(self) -> Census:
        return Census()

    def add(self, census: Census, chunk: Chunk) -> None:
        for column in self.columns:
            found = categories(chunk, column)
            if column in self.abstain:  # no class is known yet, so under `rest` no answer adds one
                count_answers(census, column, found, abstaining_values(found, self.abstain[column], Names([])))
            else:
                census.spellings[column].update(spelling_counts(found))
            if len(census.spellings[column]) > limits.LABEL_VALUES:
                raise too_many_classes(chunk.place(0, column), column, limits.CLASSES)


def _count_spellings(table: Source, passes: Passes) -> Folded[Census]:
    job = _CollectSpellings(table.layout.class_columns, table.layout.abstain)
    folded = passes.run(table.name, "finding the classes", table, job)
    folded.census.merge(folded.found)
    return folded


def _classes_of_scores(config: Config) -> list[str]:
    mapped: list[str] = []
    for model in config.models.values():
        if isinstance(model.scores, dict):
            mapped += model.scores
    return mapped


def _settled_spellings(table: Source, passes: Passes) -> Census:
    release = partial(passes.engine.release, table)
    census = settled_pass(table, partial(_count_spellings, table, passes), release).census
    release()
    return census


def _classes_of_vectors(loaded: Loaded, store: Store, labels: set[str]) -> list[str]:
    """Those that have a score, although no label may hold them."""
    if not any(model.vector_column for model in loaded.config.models.values()):
        return []
    classes = []
    for table, _ in open_tables(loaded, store, ["auto"], with_vectors=True).values():
        for column in table.layout.vectors.values():
            classes += scored_classes(glimpse(table.chunks(), column), column, table.layout.class_map, labels)
    return classes


def _find_classes(loaded: Loaded, store: Store, tables: list[Source], passes: Passes) -> list[str]:
    seen = [(table, _settled_spellings(table, passes)) for table in tables]
    labels: set[str] = set()
    for _, census in seen:
        labels.update(*census.spellings.values())
    classes = natural_classes(seen, _classes_of_scores(loaded.config) + _classes_of_vectors(loaded, store, labels))
    if len(classes) < 2:
        raise ReportgenError(
            f"{loaded.document.place('classes')}: {tables[0].title} holds fewer than two classes\n  List them in"
            " `classes`."
        )
    return classes
