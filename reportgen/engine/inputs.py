"""Opening every dataset of a config, finding its classes or tags, and starting the engine."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from reportgen import limits
from reportgen.config.loading import Loaded, refuse_idle_keys
from reportgen.config.schema import Config
from reportgen.engine import backends
from reportgen.engine.backends import Engine, Passes, PassResult, Progress
from reportgen.engine.compile import compile_plan
from reportgen.engine.plan import Plan
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, natural_order, normalize, quote, quoted
from reportgen.io.batches import BatchReader
from reportgen.io.chunk import Chunk
from reportgen.io.class_map import scored_classes
from reportgen.io.columns import categories, spelling_counts
from reportgen.io.labels import ClassCoder, abstaining_values, count_answers, natural_classes, too_many_classes
from reportgen.io.opening import open_tables
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source, refuse_empty, run_with_inference
from reportgen.io.spellings import usual_spellings
from reportgen.io.store import Origin, Store
from reportgen.io.tags import listed_tags
from reportgen.io.vectors import vector_shape


@dataclass
class Inputs:
    plan: Plan
    passes: Passes
    max_cuts: int | None
    readers: dict[str, BatchReader]
    origins: dict[str, list[Origin]]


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
    engine: Engine = store.enter_context(backends.start_engine(config.engine, size))
    passes = Passes(engine, progress)
    if classes == ["auto"]:
        tables = [table for table, _ in opened.values()]
        if config.multilabel:
            scored = _classes_of_scores(config) + _classes_of_vectors(loaded, store, set())
            classes = _find_tags(tables, passes, scored, loaded.document.place("multilabel"))
        else:
            classes = _find_classes(loaded, store, tables, passes)
        opened = open_tables(loaded, store, classes)
    refuse_idle_keys(loaded, classes)
    plan = compile_plan(config, classes)
    store.start_hashing()
    readers = {name: BatchReader(table, config, _coder(table, classes, passes)) for name, (table, _) in opened.items()}
    max_cuts = config.engine.max_cuts or (None if engine.name == "memory" else limits.STREAMED_CUTS)
    origins = {name: own for name, (_, own) in opened.items()}
    return Inputs(plan, passes, max_cuts, readers, origins)


@dataclass(frozen=True)
class _CollectTags:
    columns: list[str]

    def start(self) -> ReadStats:
        return ReadStats()

    def add(self, read_stats: ReadStats, chunk: Chunk) -> None:
        for column in self.columns:
            read_stats.spellings[column].update(spelling_counts(listed_tags(chunk, column).found))
            if len(read_stats.spellings[column]) > limits.LABEL_VALUES:
                raise too_many_classes(chunk.place(0, column), column, limits.CLASSES)


@dataclass(frozen=True)
class _CollectSpellings:
    columns: tuple[str, ...]
    abstain: dict[str, list[str]]

    def start(self) -> ReadStats:
        return ReadStats()

    def add(self, read_stats: ReadStats, chunk: Chunk) -> None:
        for column in self.columns:
            found = categories(chunk, column)
            if column in self.abstain:  # no class is known yet, so under `rest` no answer adds one
                count_answers(read_stats, column, found, abstaining_values(found, self.abstain[column], Names([])))
            else:
                read_stats.spellings[column].update(spelling_counts(found))
            if len(read_stats.spellings[column]) > limits.LABEL_VALUES:
                raise too_many_classes(chunk.place(0, column), column, limits.CLASSES)


def _find_tags(sources: list[Source], passes: Passes, declared: list[str], config_place: str) -> list[str]:
    """The tags that the labels and predictions of any dataset list. `declared` are those that `scores` name."""
    counts: Counter[str] = Counter()
    true_tags = set(map(normalize, declared))
    predicted: list[tuple[Source, str, Counter[str]]] = []
    for source in sources:
        job = _CollectTags([where.columns[0] for where in source.layout.tags.values() if where.listed])
        release = partial(passes.engine.release, source)
        found, read_stats = run_with_inference(
            source, partial(passes.run, source.name, "finding the tags", source, job), release
        )
        refuse_empty(source, read_stats)
        release()
        for column, spellings in found.spellings.items():
            listed: Counter[str] = Counter()
            for spelling, rows in spellings.items():
                listed[source.layout.class_map.class_of(spelling, column)] += rows
            counts.update(listed)
            if column == source.layout.label:
                true_tags.update(map(normalize, listed))
            else:
                predicted.append((source, column, listed))
    tags = usual_spellings(counts) | {normalize(tag): tag for tag in declared}
    _refuse_doubt(tags, config_place)
    for source, column, listed in predicted:
        _refuse_foreign_tags(source, column, listed, true_tags)
    return sorted(tags.values(), key=natural_order)


def _refuse_foreign_tags(source: Source, column: str, listed: Counter[str], true_tags: set[str]) -> None:
    """Refuses predictions in another code than the labels, which would be tags of their own and all wrong."""
    if listed and true_tags and true_tags.isdisjoint(map(normalize, listed)):
        raise ReportgenError(
            f"{source.title}: no tag in column {quote(column)} is one that the labels list\n"
            f"  predictions: {quoted(sorted(listed, key=natural_order))}."
            f" labels: {quoted(sorted(true_tags, key=natural_order))}."
            " Map them in `class_map`. If these are all different tags, list them in `multilabel`."
        )


def _refuse_doubt(tags: dict[str, str], place: str) -> None:
    """Refuses tags that look misread. `tags` are keyed by their normalized spelling."""
    fix = "List the tags in `multilabel`."
    if len(tags) > limits.CLASSES:
        raise ReportgenError(f"{place}: the data lists more tags than the limit of {limits.CLASSES:,}\n  {fix}")
    if len(tags) < 2:
        raise ReportgenError(f"{place}: the data lists fewer than two tags\n  {fix}")
    if tags.keys() == {"0", "1"} or tags.keys() == {"true", "false"}:
        raise ReportgenError(f"{place}: the cells hold a 1 or a 0 for each tag, but not its name\n  {fix}")
    for normalized, tag in tags.items():
        words = normalized.split()
        if len(words) > 1 and all(word in tags for word in words):
            raise ReportgenError(f"{place}: {quote(tag)} could be one tag or several with blanks between them\n  {fix}")


def _coder(table: Source, classes: list[str] | None, passes: Passes) -> ClassCoder:
    coder = ClassCoder(table.layout, classes)
    if coder.needs_labels:
        # On a copy, because this pass reads no numbers and so must not settle how they are read.
        coder.learn_labels(table, _settled_spellings(replace(table), passes).spellings[table.layout.label])
    return coder


def _count_spellings(table: Source, passes: Passes) -> PassResult[ReadStats]:
    job = _CollectSpellings(table.layout.class_columns, table.layout.abstain)
    folded = passes.run(table.name, "finding the classes", table, job)
    refuse_empty(table, folded.read_stats)
    folded.read_stats.merge(folded.found)
    return folded


def _classes_of_scores(config: Config) -> list[str]:
    mapped: list[str] = []
    for model in config.models.values():
        if isinstance(model.scores, dict):
            mapped += model.scores
    return mapped


def _settled_spellings(table: Source, passes: Passes) -> ReadStats:
    release = partial(passes.engine.release, table)
    read_stats = run_with_inference(table, partial(_count_spellings, table, passes), release).read_stats
    release()
    return read_stats


def _classes_of_vectors(loaded: Loaded, store: Store, labels: set[str]) -> list[str]:
    """The classes that have a score in a vector column, although no label may hold them."""
    if not any(model.vector_column for model in loaded.config.models.values()):
        return []
    classes = []
    for table, _ in open_tables(loaded, store, ["auto"], with_vectors=True).values():
        for column in table.layout.vectors.values():
            classes += scored_classes(vector_shape(table.chunks(), column), column, table.layout.class_map, labels)
    return classes


def _find_classes(loaded: Loaded, store: Store, tables: list[Source], passes: Passes) -> list[str]:
    seen = [(table, _settled_spellings(table, passes)) for table in tables]
    labels: set[str] = set()
    for _, read_stats in seen:
        labels.update(*read_stats.spellings.values())
    classes = natural_classes(seen, _classes_of_scores(loaded.config) + _classes_of_vectors(loaded, store, labels))
    if len(classes) < 2:
        raise ReportgenError(
            f"{loaded.document.place('classes')}: {tables[0].title} holds fewer than two classes\n  List them in"
            " `classes`."
        )
    return classes
