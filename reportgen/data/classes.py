"""Which class a label or a prediction stands for, and whether a dataset's classes fit the config."""

import re
from collections import Counter, deque
from collections.abc import Iterable

import numpy as np

from reportgen import limits
from reportgen.config.fields import REST
from reportgen.data.abstentions import abstaining_values, refuse_abstaining_classes
from reportgen.data.census import Census, most_common_first
from reportgen.data.chunk import Chunk
from reportgen.data.parse.columns import Categories, categories
from reportgen.data.parse.printings import near_misses
from reportgen.data.parse.totals import may_mean_total, means_total, totals_refusal
from reportgen.data.shape.layout import Layout
from reportgen.data.shape.source import Source
from reportgen.errors import ReportgenError
from reportgen.names import Names
from reportgen.stats.arrays import Ints, Mask
from reportgen.words.text import counted, did_you_mean, fold, listing, quote, quoted

_TWINS = {"1": "true", "true": "1", "0": "false", "false": "0"}  # as when parts store a label in different types
_ABSTAIN_HINT = " If it is no answer, list it in the model's `abstain`, or set that to `rest`."
_FRACTION = re.compile(r"[+-]?\d*[.,]\d+(e[+-]?\d+|%)?")


class ClassCoder:
    """Numbers the classes: by their position in `classes`, or 1 for the positive class and 0 for any other.

    An abstention gets the number after the last class.
    """

    def __init__(self, layout: Layout, classes: list[str] | None) -> None:
        settings = layout.settings
        self._label, self._abstain = layout.label, layout.abstain
        self.binary = classes is None
        self.rest = settings.negative == REST
        self.negatives = [] if self.rest else list(dict.fromkeys(settings.negative or ()))
        self.positive = str(settings.positive)
        self.names = Names([self.positive, *self.negatives] if classes is None else classes)
        self._answers = self.names  # what `abstain: rest` takes for a class

    @property
    def closed(self) -> bool:
        """Whether the config names every class."""
        return not self.binary or bool(self.negatives)

    @property
    def needs_labels(self) -> bool:
        """Whether only the labels can tell a negative answer from an abstention."""
        return not self.closed and REST in self._abstain.values()

    def learn_labels(self, source: Source, labels: Counter[str]) -> None:
        negatives = self.others(labels)
        if not negatives and labels:
            raise ReportgenError(
                f"{source.title}: every label is {quote(self.positive)}, so `abstain: rest` cannot tell a negative"
                " answer from an abstention\n  Name the negative class in `negative`."
            )
        self._answers = Names([self.positive, *negatives])

    def abstains(self, column: str, found: Categories) -> Mask:
        """For each distinct value."""
        if column not in self._abstain:
            return np.zeros(len(found.values), bool)
        return abstaining_values(found, self._abstain[column], self._answers)

    def codes(self, chunk: Chunk, column: str, found: Categories, abstains: Mask) -> Ints:
        abstention = 2 if self.binary else len(self.names.declared)
        values = zip(found.names(), abstains.tolist(), strict=True)
        matches = [abstention if abstained else self.names.find(name) for name, abstained in values]
        if self.closed and None in matches[:-1]:  # the last value is the null: an abstention, or in no row in use
            self._refuse_unknown(chunk, column, found, matches)
        if self.binary:
            is_positive = [match == 0 for match in matches]
            return np.where(abstains, abstention, is_positive).astype(np.int8).take(found.codes)
        return np.array([match or 0 for match in matches], np.int32).take(found.codes)

    def _refuse_unknown(self, chunk: Chunk, column: str, found: Categories, matches: list[int | None]) -> None:
        unknown = np.array([match is None for match in matches])[found.codes]
        if unknown.any():
            key = "`negative`" if self.binary else "`classes`"
            fix = f"The config names {quoted(self.names.declared)}. Add the value to {key}, or correct the data."
            if column != self._label:
                fix += _ABSTAIN_HINT
            in_doubt = bool(near_misses(found.names(), self.names))
            raise chunk.refusal(column, unknown, "holds an unknown class", fix, in_doubt=in_doubt)

    def others(self, counts: Counter[str]) -> Counter[str]:
        """Rows by folded value, for the values in use that the config does not name."""
        folded: Counter[str] = Counter()
        for spelling, rows in sorted(counts.items()):
            if rows and spelling not in self.names:
                folded[fold(spelling)] += rows
        return folded

    def check(self, source: Source, census: Census, config_place: str) -> None:
        """What only the whole dataset can show. Most of it matters where the config leaves the negatives open."""
        refuse_abstaining_classes(source, [*self.names.declared, *self.others(census.spellings[self._label])])
        if self.closed:
            return
        for column in source.layout.class_columns:
            if sum(rows > 0 for rows in census.spellings[column].values()) > limits.LABEL_VALUES:
                raise too_many_classes(source.title, column, limits.LABEL_VALUES)
        label = source.layout.label
        labels = census.spellings[label]
        if source.layout.settings.labelled and not any(spelling in self.names for spelling in labels):
            raise ReportgenError(
                f"{config_place}: positive class {quote(self.positive)} is not in column {quote(label)} of"
                f" {source.title}\n"
                f"  found: {values_found(labels)}.{did_you_mean(self.positive, labels)}"
                " If there are no positives, name these values in `negative`."
            )
        undeclared = [spelling for spelling in labels if spelling not in self.names]
        refuse_totals(source, label, undeclared)
        refuse_repeated_header(source, census, self.names)
        if self.rest:
            _refuse_a_last_average(source, [spelling for spelling in undeclared if labels[spelling] == 1])
            self._check_rest(source, census)
        else:
            self._check_one_negative(source, census)

    def _check_one_negative(self, source: Source, census: Census) -> None:
        """It is the most common other label or, if all labels are positive, the most common other prediction."""
        negative = None
        for column in source.layout.class_columns:
            others = self.others(census.spellings[column])
            if negative is None and others:
                negative = max(others, key=others.__getitem__)
            if surplus := {value for value in others if value != negative}:
                raise self._surplus_refusal(source, census, column, surplus)

    def _check_rest(self, source: Source, census: Census) -> None:
        """Predictions may call the rest by a name of their own, but cannot be scores, or in another code altogether."""
        labels = census.spellings[source.layout.label]
        negative_labels = self.others(labels).keys()
        labels_have_decimals = any(_FRACTION.fullmatch(fold(spelling)) for spelling in labels)
        for column in source.layout.class_columns:
            counts = census.spellings[column]
            others = self.others(counts)
            shares_no_label = others.total() == counts.total() and negative_labels.isdisjoint(others)
            if shares_no_label and len(others) > 1:
                raise self._surplus_refusal(source, census, column, set(others))
            surplus = {value for value in others if value == _TWINS.get(fold(self.positive))}
            if not labels_have_decimals:
                surplus |= {value for value in others if _FRACTION.fullmatch(value)}
            if surplus:
                raise self._surplus_refusal(source, census, column, surplus)

    def _surplus_refusal(self, source: Source, census: Census, column: str, surplus: set[str]) -> ReportgenError:
        counts = census.spellings[column]
        spellings = {spelling for spelling in counts if fold(spelling) in surplus}
        if not source.layout.settings.labelled:
            fix = f"Spell the predictions as `positive` does, or list the others in `negative`.{_ABSTAIN_HINT}"
        elif column != source.layout.label:
            labels = values_found(census.spellings[source.layout.label])
            fix = f"Predictions must be spelled like the labels ({labels}), or be listed in `negative`.{_ABSTAIN_HINT}"
        elif self.rest:
            fix = "Spell the positive class one way, or list the negative classes in `negative`."
        else:
            fix = "List the negative classes in `negative`, or set `negative: rest`."
        other = "plainly another class" if self.rest else "the one negative class"
        return ReportgenError(
            f"{source.place_of(column, spellings)}: column {quote(column)} holds {quoted(sorted(spellings), 4)},"
            f" which is neither the positive class {quote(self.positive)} nor {other}\n"
            f"  found: {values_found(counts)}. {fix}"
        )


def values_found(counts: Counter[str]) -> str:
    return listing([f"{quote(value)} ({counted(counts[value], 'row')})" for value in most_common_first(counts)], 10)


def refuse_totals(source: Source, column: str, spellings: Iterable[str]) -> None:
    for spelling in spellings:
        if means_total(spelling):
            raise totals_refusal(source.place_of(column, {spelling}), spelling)


def _refuse_a_last_average(source: Source, lone_labels: list[str]) -> None:
    """A label such as "Average" that only the last row has would pass among the rest."""
    suspects = [spelling for spelling in lone_labels if may_mean_total(spelling)]
    if not suspects:
        return
    (last_chunk,) = deque(source.chunks(), maxlen=1)
    found = categories(last_chunk, source.layout.label)
    last_label = found.names()[found.codes[-1]]
    if last_label in suspects:
        raise totals_refusal(last_chunk.place(len(last_chunk) - 1, source.layout.label), str(last_label))


def refuse_repeated_header(source: Source, census: Census, known: Names) -> None:
    """Files that were joined end to end. Only a column of scores would show it otherwise."""
    columns = set(source.layout.class_columns)
    if len(columns) <= 1 or not source.layout.settings.labelled:
        return
    headings = {fold(column) for column in columns}

    def headings_in(column: str) -> set[str]:
        return {value for value in census.with_abstentions(column) if fold(value) in headings and value not in known}

    def holds_only_its_own(column: str) -> bool:
        return {fold(heading) for heading in headings_in(column)} == {fold(column)}

    if all(holds_only_its_own(column) for column in columns):
        label = source.layout.label
        raise ReportgenError(
            f"{source.place_of(label, headings_in(label))}: the row repeats the header\n"
            "  Remove it, or name the separate files with a glob. If these are classes, list them in the config."
        )


def too_many_classes(where: str, column: str, limit: int) -> ReportgenError:
    return ReportgenError(
        f"{where}: column {quote(column)} has more distinct values than the limit of {limit:,} classes\n"
        "  It may hold ids or scores. Name the column of classes instead."
    )
