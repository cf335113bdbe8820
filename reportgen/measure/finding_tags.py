"""For `multilabel: auto`: the tags that the labels and the predictions of any dataset list."""

from collections import Counter
from dataclasses import dataclass
from functools import partial

from reportgen import limits
from reportgen.data.census import Census, usual_spellings
from reportgen.data.chunk import Chunk
from reportgen.data.classes import too_many_classes
from reportgen.data.parse.columns import spelling_counts
from reportgen.data.settling import settled_pass
from reportgen.data.shape.source import Source
from reportgen.data.tags import items_of
from reportgen.errors import ReportgenError
from reportgen.measure.progress import Passes
from reportgen.words.text import fold, natural_order, quote, quoted


@dataclass(frozen=True)
class _CollectTags:
    columns: list[str]

    def start(self) -> Census:
        return Census()

    def add(self, census: Census, chunk: Chunk) -> None:
        for column in self.columns:
            census.spellings[column].update(spelling_counts(items_of(chunk, column).found))
            if len(census.spellings[column]) > limits.LABEL_VALUES:
                raise too_many_classes(chunk.place(0, column), column, limits.CLASSES)


def find_tags(sources: list[Source], passes: Passes, declared: list[str], config_place: str) -> list[str]:
    """`declared` are those that the models' `scores` name."""
    counts: Counter[str] = Counter()
    true_tags = set(map(fold, declared))
    predicted: list[tuple[Source, str, Counter[str]]] = []
    for source in sources:
        job = _CollectTags([where.columns[0] for where in source.layout.tags.values() if where.listed])
        release = partial(passes.engine.release, source)
        found = settled_pass(source, partial(passes.run, source.name, "finding the tags", source, job), release).found
        release()
        for column, spellings in found.spellings.items():
            listed: Counter[str] = Counter()
            for spelling, rows in spellings.items():
                listed[source.layout.class_map.class_of(spelling, column)] += rows
            counts.update(listed)
            if column == source.layout.label:
                true_tags.update(map(fold, listed))
            else:
                predicted.append((source, column, listed))
    tags = usual_spellings(counts) | {fold(tag): tag for tag in declared}
    _refuse_doubt(tags, config_place)
    for source, column, listed in predicted:
        _refuse_foreign_tags(source, column, listed, true_tags)
    return sorted(tags.values(), key=natural_order)


def _refuse_foreign_tags(source: Source, column: str, listed: Counter[str], true_tags: set[str]) -> None:
    """Predictions in another code than the labels would be tags of their own, and all wrong."""
    if listed and true_tags and true_tags.isdisjoint(map(fold, listed)):
        raise ReportgenError(
            f"{source.title}: no tag in column {quote(column)} is one that the labels list\n"
            f"  predictions: {quoted(sorted(listed, key=natural_order))}."
            f" labels: {quoted(sorted(true_tags, key=natural_order))}."
            " Map them in `class_map`. If these are all different tags, list them in `multilabel`."
        )


def _refuse_doubt(tags: dict[str, str], place: str) -> None:
    """`tags` are keyed by their folded spelling."""
    fix = "List the tags in `multilabel`."
    if len(tags) > limits.CLASSES:
        raise ReportgenError(f"{place}: the data lists more tags than the limit of {limits.CLASSES:,}\n  {fix}")
    if len(tags) < 2:
        raise ReportgenError(f"{place}: the data lists fewer than two tags\n  {fix}")
    if tags.keys() == {"0", "1"} or tags.keys() == {"true", "false"}:
        raise ReportgenError(f"{place}: the cells hold a 1 or a 0 for each tag, but not its name\n  {fix}")
    for folded, tag in tags.items():
        words = folded.split()
        if len(words) > 1 and all(word in tags for word in words):
            raise ReportgenError(f"{place}: {quote(tag)} could be one tag or several with blanks between them\n  {fix}")
