"""Which class a label or a prediction stands for, whether the classes fit the config, and those of `auto`."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reportgen import limits
from reportgen.config.fields import REST
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, counted, did_you_mean, listing, natural_order, normalize, quote, quoted, tidy
from reportgen.io.chunk import Chunk
from reportgen.io.columns import Categories, categories, spelling_counts
from reportgen.io.headers import FRACTION, may_mean_total, means_total, totals_refusal
from reportgen.io.layout import Layout
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.io.spellings import most_common_first, near_misses, usual_spellings
from reportgen.io.tags import listed_tags
from reportgen.stats.arrays import Ints, Mask

# As when parts store a label in different types.
_OTHER_SPELLING = {"1": "true", "true": "1", "0": "false", "false": "0"}
_ABSTAIN_HINT = " If it is no answer, list it in the model's `abstain`, or set that to `rest`."

Counted = Sequence[tuple[Source, ReadStats]]  # every dataset, with what `CountSpellings` found in it


class ClassCoder:
    """Numbers the classes: by their position in `classes`, or 1 for the positive class and 0 for any other.

    An abstention gets the number after the last class.
    """

    def __init__(self, layout: Layout, classes: list[str] | None) -> None:
        settings = layout.settings
        self.layout = layout
        self.binary = classes is None
        self.rest = settings.negative == REST
        self.negatives = [] if self.rest else list(dict.fromkeys(settings.negative or ()))
        self.positive = str(settings.positive)
        self.names = Names([self.positive, *self.negatives] if classes is None else classes)
        self.closed = not self.binary or bool(self.negatives)  # whether the config names every class
        self._answers = self.names  # what `abstain: rest` takes for a class
        # Whether only the labels can tell a negative answer from an abstention.
        self.needs_labels = not self.closed and REST in layout.abstain.values()

    def learn_labels(self, source: Source, labels: Counter[str]) -> None:
        negatives = self.others(labels)
        if not negatives and labels:
            raise ReportgenError(
                f"{source.title}: every label is {quote(self.positive)}, so `abstain: rest` cannot tell a negative"
                " answer from an abstention\n  Name the negative class in `negative`."
            )
        self._answers = Names([self.positive, *negatives])

    def abstains(self, column: str, found: Categories) -> Mask:
        """Which of the column's distinct values are abstentions."""
        abstain = self.layout.abstain.get(column)
        if abstain is None:
            return np.zeros(len(found.values), bool)
        if abstain == REST:
            return np.array([name not in self._answers for name in found.names()])
        listed = set(map(normalize, abstain))
        return np.array([name is None or normalize(name) in listed for name in found.names()])

    def count(self, chunk: Chunk, column: str, found: Categories, read_stats: ReadStats) -> Mask:
        """Counts a column's values, with abstentions apart, so that none is taken for a class. Gives `abstains`."""
        abstains = self.abstains(column, found)
        counts = np.bincount(found.codes, minlength=len(abstains))
        for name, rows, abstained in zip(found.names(), counts.tolist(), abstains.tolist(), strict=True):
            if rows and abstained:
                read_stats.abstentions[column].add(name or "", rows)
            elif rows and name:
                read_stats.spellings[column][name] += rows
                if len(read_stats.spellings[column]) > limits.LABEL_VALUES:
                    limit = limits.LABEL_VALUES if self.binary else limits.CLASSES
                    raise _too_many_classes(chunk.place(0, column), column, limit)
        return abstains

    def codes(self, chunk: Chunk, column: str, found: Categories, read_stats: ReadStats) -> Ints:
        """Each row's class. The values are counted in `read_stats`."""
        abstains = self.count(chunk, column, found, read_stats)
        matches = [self.names.find(name) for name in found.names()]
        unknown = np.array([match is None for match in matches]) & ~abstains
        # The last value is the null: an abstention, or in no row in use.
        if self.closed and unknown[:-1].any() and unknown[found.codes].any():
            key = "`negative`" if self.binary else "`classes`"
            fix = f"The config names {quoted(self.names.declared)}. Add the value to {key}, or correct the data."
            if column != self.layout.label:
                fix += _ABSTAIN_HINT
            ambiguous = bool(near_misses(found.names(), self.names))
            raise chunk.refusal(column, unknown[found.codes], "holds an unknown class", fix, ambiguous=ambiguous)
        if self.binary:
            return np.where(abstains, 2, [match == 0 for match in matches]).astype(np.int8).take(found.codes)
        classes = np.where(abstains, len(self.names.declared), [match or 0 for match in matches])
        return classes.astype(np.int32).take(found.codes)

    def others(self, counts: Counter[str]) -> Counter[str]:
        """Rows by normalized value, for the values in use that the config does not name."""
        normalized: Counter[str] = Counter()
        for spelling, rows in sorted(counts.items()):
            if rows and spelling not in self.names:
                normalized[normalize(spelling)] += rows
        return normalized

    def binary_names(self, read_stats: ReadStats) -> list[str]:
        """The names of a binary task's negative class and positive class."""
        usual, labels = read_stats.usual_spellings(self.layout.label), read_stats.spellings[self.layout.label]
        negatives = self.negatives or [usual[value] for value in self.others(labels)]
        return [negatives[0] if len(negatives) == 1 else f"not {self.positive}", self.positive]

    def merged_spellings(self, read_stats: ReadStats) -> Iterator[tuple[str, str, str, int]]:
        """Each column and spelling that is read as another one, with that one and the number of rows."""
        for column in sorted(read_stats.spellings):
            holds_classes = column in self.layout.class_columns
            usual = read_stats.usual_spellings(column)
            if holds_classes:
                usual |= read_stats.usual_spellings(self.layout.label)
            for spelling, rows in sorted(read_stats.spellings[column].items()):
                match = self.names.find(spelling) if holds_classes else None
                read_as = usual[normalize(spelling)] if match is None else self.names.declared[match]
                if rows and spelling != read_as:
                    yield column, spelling, read_as, rows
        for alias, rows in sorted(read_stats.read_as.items()):
            yield *alias, rows

    def check(self, source: Source, read_stats: ReadStats, config_place: str) -> None:
        """Refuses what only the whole dataset can show. Most of it matters where the negatives are left open."""
        layout = self.layout
        labels = read_stats.spellings[layout.label]
        classes = set(map(normalize, [*self.names.declared, *self.others(labels)]))
        for column, abstain in layout.abstain.items():
            if abstain != REST and (both := [answer for answer in abstain if normalize(answer) in classes]):
                raise ReportgenError(
                    f"{source.title}: `abstain` lists {quote(both[0])} for column {quote(column)}, but that is a class"
                    "\n  Remove it from `abstain`. If it is no class, no label may hold it, and every model that gives"
                    " it needs `abstain`."
                )
        if self.closed:
            return
        for column in layout.class_columns:
            if len(+read_stats.spellings[column]) > limits.LABEL_VALUES:
                raise _too_many_classes(source.title, column, limits.LABEL_VALUES)
        if layout.settings.labelled and not any(spelling in self.names for spelling in labels):
            raise ReportgenError(
                f"{config_place}: positive class {quote(self.positive)} is not in column {quote(layout.label)} of"
                f" {source.title}\n  found: {_values_found(labels)}.{did_you_mean(self.positive, labels)}"
                " If there are no positives, name these values in `negative`."
            )
        undeclared = [spelling for spelling in labels if spelling not in self.names]
        _refuse_totals(source, layout.label, undeclared)
        _refuse_repeated_header(source, read_stats, self.names)
        if self.rest and (suspects := [label for label in undeclared if labels[label] == 1 and may_mean_total(label)]):
            _refuse_a_last_average(source, suspects)
        for column in layout.class_columns:
            if surplus := self._surplus(read_stats, column):
                raise self._surplus_refusal(source, read_stats, column, surplus)

    def _surplus(self, read_stats: ReadStats, column: str) -> set[str]:
        """A column's values that cannot be negative classes, where the config does not name those."""
        labels, counts = read_stats.spellings[self.layout.label], read_stats.spellings[column]
        others = self.others(counts)
        if not self.rest:  # the one negative is the commonest other label or, if all are positive, prediction
            by_column = (self.others(read_stats.spellings[one]) for one in self.layout.class_columns)
            return set(others) - {next((own.most_common(1)[0][0] for own in by_column if own), None)}
        # The rest holds no scores and no other code, although predictions may call it by a name of their own.
        if len(others) > 1 and others.total() == counts.total() and others.keys().isdisjoint(self.others(labels)):
            return set(others)
        surplus = {value for value in others if value == _OTHER_SPELLING.get(normalize(self.positive))}
        if not any(FRACTION.fullmatch(normalize(spelling)) for spelling in labels):
            surplus |= {value for value in others if FRACTION.fullmatch(value)}
        return surplus

    def _surplus_refusal(self, source: Source, read_stats: ReadStats, column: str, surplus: set[str]) -> ReportgenError:
        counts = read_stats.spellings[column]
        spellings = {spelling for spelling in counts if normalize(spelling) in surplus}
        if column != self.layout.label:
            labels = _values_found(read_stats.spellings[self.layout.label])
            like = f"the labels ({labels})" if self.layout.settings.labelled else "`positive`"
            fix = f"Predictions must be spelled like {like}, or be listed in `negative`.{_ABSTAIN_HINT}"
        elif self.rest:
            fix = "Spell the positive class one way, or list the negative classes in `negative`."
        else:
            fix = "List the negative classes in `negative`, or set `negative: rest`."
        other = "plainly another class" if self.rest else "the one negative class"
        return ReportgenError(
            f"{source.place_of(column, spellings)}: column {quote(column)} holds {quoted(sorted(spellings), 4)},"
            f" which is neither the positive class {quote(self.positive)} nor {other}\n"
            f"  found: {_values_found(counts)}. {fix}"
        )


def _values_found(counts: Counter[str]) -> str:
    return listing([f"{quote(value)} ({counted(counts[value], 'row')})" for value in most_common_first(counts)], 10)


def _refuse_totals(source: Source, column: str, spellings: Iterable[str]) -> None:
    if total := next(filter(means_total, spellings), None):
        raise totals_refusal(source.place_of(column, {total}), total)


def _refuse_repeated_header(source: Source, read_stats: ReadStats, known: Names) -> None:
    """Refuses files that were joined end to end, which otherwise only a column of scores shows."""
    columns, label = set(source.layout.class_columns), source.layout.label
    if len(columns) <= 1 or not source.layout.settings.labelled:
        return
    headings = set(map(normalize, columns))
    for column in columns:
        values = {normalize(value) for value in read_stats.with_abstentions(column) if value not in known}
        if values & headings != {normalize(column)}:
            return
    spellings = {value for value in read_stats.spellings[label] if normalize(value) == normalize(label)}
    raise ReportgenError(
        f"{source.place_of(label, spellings)}: the row repeats the header\n"
        "  Remove it, or name the separate files with a glob. If these are classes, list them in the config."
    )


def _refuse_a_last_average(source: Source, suspects: list[str]) -> None:
    """Refuses a label such as "Average" that only the last row has. It would pass among the rest."""
    (last_chunk,) = deque(source.chunks(), maxlen=1)
    found = categories(last_chunk, source.layout.label)
    if (last_label := found.names()[found.codes[-1]]) in suspects:
        raise totals_refusal(last_chunk.place(len(last_chunk) - 1, source.layout.label), str(last_label))


def _too_many_classes(where: str, column: str, limit: int) -> ReportgenError:
    return ReportgenError(
        f"{where}: column {quote(column)} has more distinct values than the limit of {limit:,} classes\n"
        "  It may hold ids or scores. Name the column of classes instead."
    )


@dataclass(frozen=True)
class CountSpellings:
    """A job that counts the values in the labels and predictions, or the tags that these list."""

    coder: ClassCoder

    def start(self) -> ReadStats:
        return ReadStats()

    def add(self, read_stats: ReadStats, chunk: Chunk) -> None:
        layout = self.coder.layout
        for column in layout.class_columns:
            self.coder.count(chunk, column, categories(chunk, column), read_stats)
        for column in (where.columns[0] for where in layout.tags.values() if where.listed):
            for tag, rows in spelling_counts(listed_tags(chunk, column).found).items():
                read_stats.spellings[column][layout.class_map.class_of(tag, column)] += rows
            if len(read_stats.spellings[column]) > limits.LABEL_VALUES:
                raise _too_many_classes(chunk.place(0, column), column, limits.CLASSES)


def find_classes(seen: Counted, scored: list[str], place: str) -> list[str]:
    """The classes of `classes: auto`: those in any dataset's labels and predictions, and those that are `scored`."""
    known = Names(list(dict.fromkeys(scored)))
    found: dict[str, str] = {}  # by normalized name
    for source, read_stats in seen:
        _refuse_repeated_header(source, read_stats, known)
        for column, counts in read_stats.spellings.items():
            spellings = sorted(spelling for spelling in counts if spelling not in known)
            _refuse_totals(source, column, spellings)
            for spelling in spellings:
                first = found.setdefault(normalize(spelling), tidy(spelling))
                if first != tidy(spelling):
                    raise ReportgenError(
                        f"{source.place_of(column, {spelling})}: column {quote(column)} spells a class"
                        f" {quote(spelling)}, which differs only by letter case from {quote(first)}\n"
                        "  List the classes in `classes`: one spelling to merge them, or both to keep them apart."
                    )
            if len(known.declared) + len(found) > limits.CLASSES:
                raise _too_many_classes(source.title, column, limits.CLASSES)
    _refuse_foreign_predictions(seen, scored)
    classes = sorted({*scored, *found.values()}, key=natural_order)
    if len(classes) < 2:
        raise ReportgenError(f"{place}: {seen[0][0].title} holds fewer than two classes\n  List them in `classes`.")
    return classes


def find_tags(seen: Counted, scored: list[str], place: str) -> list[str]:
    """The tags of `multilabel: auto`: those that any dataset's labels and predictions list, and those `scored`."""
    counts = sum((counts for _, read_stats in seen for counts in read_stats.spellings.values()), Counter[str]())
    tags = usual_spellings(counts) | {normalize(tag): tag for tag in scored}
    fix = "List the tags in `multilabel`."
    if len(tags) > limits.CLASSES:
        raise ReportgenError(f"{place}: the data lists more tags than the limit of {limits.CLASSES:,}\n  {fix}")
    if len(tags) < 2:
        raise ReportgenError(f"{place}: the data lists fewer than two tags\n  {fix}")
    if tags.keys() in ({"0", "1"}, {"true", "false"}):
        raise ReportgenError(f"{place}: the cells hold a 1 or a 0 for each tag, but not its name\n  {fix}")
    for normalized, tag in tags.items():
        words = normalized.split()
        if len(words) > 1 and all(word in tags for word in words):
            raise ReportgenError(f"{place}: {quote(tag)} could be one tag or several with blanks between them\n  {fix}")
    _refuse_foreign_predictions(seen, scored)
    return sorted(tags.values(), key=natural_order)


def _refuse_foreign_predictions(seen: Counted, scored: list[str]) -> None:
    """Refuses predictions in another code than the labels, which would all count as wrong."""
    everywhere = Counter(dict.fromkeys(scored, 0))
    for source, read_stats in seen:
        everywhere.update(read_stats.spellings[source.layout.label])
    for source, read_stats in seen:
        layout, labels = source.layout, read_stats.spellings[source.layout.label]
        # A model can be wrong on all of a dataset that has only one class, or on all of one's tags.
        if layout.tags or len(set(map(normalize, labels))) == 1:
            labels = everywhere
        for column, predictions in read_stats.spellings.items():
            if labels and predictions and set(map(normalize, labels)).isdisjoint(map(normalize, predictions)):
                place = source.title if layout.tags else source.place_of(column, set(predictions))
                raise ReportgenError(
                    f"{place}: no prediction in column {quote(column)} is one of the labels\n"
                    f"  predictions: {_values_found(predictions)}. labels: {_values_found(labels)}. Spell them alike,"
                    " or map them in `class_map`. If these are all different, list them in"
                    f" `{'multilabel' if layout.tags else 'classes'}`."
                )
