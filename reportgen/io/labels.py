"""Which class a label or a prediction stands for, which predictions abstain, and whether the classes fit the config."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.config.fields import REST
from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.text import Names, counted, did_you_mean, listing, natural_order, normalize, quote, quoted, tidy
from reportgen.io.chunk import Chunk
from reportgen.io.class_map import ClassMap
from reportgen.io.columns import Categories, categories, spelling_counts
from reportgen.io.headers import may_mean_total, means_total, totals_refusal
from reportgen.io.layout import Layout
from reportgen.io.read_stats import EMPTY, ReadStats
from reportgen.io.source import Source
from reportgen.io.spellings import most_common_first, near_misses
from reportgen.io.tags import listed_tags
from reportgen.io.vectors import vector_shape
from reportgen.stats.arrays import Ints, Mask

_OTHER_SPELLING = {
    "1": "true",
    "true": "1",
    "0": "false",
    "false": "0",
}  # as when parts store a label in different types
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
        """Which of the column's distinct values are abstentions."""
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
            ambiguous = bool(near_misses(found.names(), self.names))
            raise chunk.refusal(column, unknown, "holds an unknown class", fix, ambiguous=ambiguous)

    def others(self, counts: Counter[str]) -> Counter[str]:
        """Rows by normalized value, for the values in use that the config does not name."""
        normalized: Counter[str] = Counter()
        for spelling, rows in sorted(counts.items()):
            if rows and spelling not in self.names:
                normalized[normalize(spelling)] += rows
        return normalized

    def check(self, source: Source, read_stats: ReadStats, config_place: str) -> None:
        """Refuses what only the whole dataset can show.

        Most of it matters where the config leaves the negatives open.
        """
        _refuse_abstaining_classes(source, [*self.names.declared, *self.others(read_stats.spellings[self._label])])
        if self.closed:
            return
        for column in source.layout.class_columns:
            if sum(rows > 0 for rows in read_stats.spellings[column].values()) > limits.LABEL_VALUES:
                raise too_many_classes(source.title, column, limits.LABEL_VALUES)
        label = source.layout.label
        labels = read_stats.spellings[label]
        if source.layout.settings.labelled and not any(spelling in self.names for spelling in labels):
            raise ReportgenError(
                f"{config_place}: positive class {quote(self.positive)} is not in column {quote(label)} of"
                f" {source.title}\n"
                f"  found: {_values_found(labels)}.{did_you_mean(self.positive, labels)}"
                " If there are no positives, name these values in `negative`."
            )
        undeclared = [spelling for spelling in labels if spelling not in self.names]
        _refuse_totals(source, label, undeclared)
        _refuse_repeated_header(source, read_stats, self.names)
        if self.rest:
            _refuse_a_last_average(source, [spelling for spelling in undeclared if labels[spelling] == 1])
            self._check_rest(source, read_stats)
        else:
            self._check_one_negative(source, read_stats)

    def _check_one_negative(self, source: Source, read_stats: ReadStats) -> None:
        """Refuses all values but the positive class and one negative class.

        That is the most common other label or, if all labels are positive, the most common other prediction.
        """
        negative = None
        for column in source.layout.class_columns:
            others = self.others(read_stats.spellings[column])
            if negative is None and others:
                negative = max(others, key=others.__getitem__)
            if surplus := {value for value in others if value != negative}:
                raise self._surplus_refusal(source, read_stats, column, surplus)

    def _check_rest(self, source: Source, read_stats: ReadStats) -> None:
        """Refuses predictions that are scores or in another code. They may call the rest by a name of their own."""
        labels = read_stats.spellings[source.layout.label]
        negative_labels = self.others(labels).keys()
        labels_have_decimals = any(_FRACTION.fullmatch(normalize(spelling)) for spelling in labels)
        for column in source.layout.class_columns:
            counts = read_stats.spellings[column]
            others = self.others(counts)
            shares_no_label = others.total() == counts.total() and negative_labels.isdisjoint(others)
            if shares_no_label and len(others) > 1:
                raise self._surplus_refusal(source, read_stats, column, set(others))
            surplus = {value for value in others if value == _OTHER_SPELLING.get(normalize(self.positive))}
            if not labels_have_decimals:
                surplus |= {value for value in others if _FRACTION.fullmatch(value)}
            if surplus:
                raise self._surplus_refusal(source, read_stats, column, surplus)

    def _surplus_refusal(self, source: Source, read_stats: ReadStats, column: str, surplus: set[str]) -> ReportgenError:
        counts = read_stats.spellings[column]
        spellings = {spelling for spelling in counts if normalize(spelling) in surplus}
        if not source.layout.settings.labelled:
            fix = f"Spell the predictions as `positive` does, or list the others in `negative`.{_ABSTAIN_HINT}"
        elif column != source.layout.label:
            labels = _values_found(read_stats.spellings[source.layout.label])
            fix = f"Predictions must be spelled like the labels ({labels}), or be listed in `negative`.{_ABSTAIN_HINT}"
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


def _refuse_abstaining_classes(source: Source, classes: Iterable[str]) -> None:
    normalized = set(map(normalize, classes))
    for column, abstain in source.layout.abstain.items():
        if abstain != REST and (both := [answer for answer in abstain if normalize(answer) in normalized]):
            raise ReportgenError(
                f"{source.title}: `abstain` lists {quote(both[0])} for column {quote(column)}, but that is a class\n"
                "  Remove it from `abstain`. If it is no class, no label may hold it, and every model that gives it"
                " needs `abstain`."
            )


def _values_found(counts: Counter[str]) -> str:
    return listing([f"{quote(value)} ({counted(counts[value], 'row')})" for value in most_common_first(counts)], 10)


def _refuse_totals(source: Source, column: str, spellings: Iterable[str]) -> None:
    for spelling in spellings:
        if means_total(spelling):
            raise totals_refusal(source.place_of(column, {spelling}), spelling)


def _refuse_repeated_header(source: Source, read_stats: ReadStats, known: Names) -> None:
    """Refuses files that were joined end to end, which otherwise only a column of scores shows."""
    columns = set(source.layout.class_columns)
    if len(columns) <= 1 or not source.layout.settings.labelled:
        return
    headings = {normalize(column) for column in columns}

    def headings_in(column: str) -> set[str]:
        return {
            value
            for value in read_stats.with_abstentions(column)
            if normalize(value) in headings and value not in known
        }

    def holds_only_its_own(column: str) -> bool:
        return {normalize(heading) for heading in headings_in(column)} == {normalize(column)}

    if all(holds_only_its_own(column) for column in columns):
        label = source.layout.label
        raise ReportgenError(
            f"{source.place_of(label, headings_in(label))}: the row repeats the header\n"
            "  Remove it, or name the separate files with a glob. If these are classes, list them in the config."
        )


def _refuse_a_last_average(source: Source, lone_labels: list[str]) -> None:
    """Refuses a label such as "Average" that only the last row has. It would pass among the rest."""
    suspects = [spelling for spelling in lone_labels if may_mean_total(spelling)]
    if not suspects:
        return
    (last_chunk,) = deque(source.chunks(), maxlen=1)
    found = categories(last_chunk, source.layout.label)
    last_label = found.names()[found.codes[-1]]
    if last_label in suspects:
        raise totals_refusal(last_chunk.place(len(last_chunk) - 1, source.layout.label), str(last_label))


def natural_classes(seen: list[tuple[Source, ReadStats]], declared: Iterable[str]) -> list[str]:
    """The classes of `classes: auto`: those in any dataset's labels and predictions, and in `scores`."""
    known = Names(list(dict.fromkeys(declared)))
    found: dict[str, str] = {}  # by normalized name
    for source, read_stats in seen:
        _refuse_repeated_header(source, read_stats, known)
        for column, counts in read_stats.spellings.items():
            spellings = sorted(spelling for spelling in counts if spelling not in known)
            _refuse_totals(source, column, spellings)
            for spelling in spellings:
                first = found.setdefault(normalize(spelling), tidy(spelling))
                if first != tidy(spelling):
                    raise _letter_case_refusal(source, column, spelling, first)
            if len(known.declared) + len(found) > limits.CLASSES:
                raise too_many_classes(source.title, column, limits.CLASSES)
    _refuse_foreign_predictions(seen, known)
    return sorted({*known.declared, *found.values()}, key=natural_order)


def _letter_case_refusal(source: Source, column: str, spelling: str, first: str) -> ReportgenError:
    return ReportgenError(
        f"{source.place_of(column, {spelling})}: column {quote(column)} spells a class {quote(spelling)},"
        f" which differs only by letter case from {quote(first)}\n"
        "  List the classes in `classes`: one spelling to merge them, or both to keep them apart."
    )


def _refuse_foreign_predictions(seen: list[tuple[Source, ReadStats]], known: Names) -> None:
    """Refuses predictions in another code than the labels, which would all count as wrong."""
    true_classes = set(map(normalize, known.declared))
    for source, read_stats in seen:
        true_classes.update(map(normalize, read_stats.spellings[source.layout.label]))
    for source, read_stats in seen:
        labels = read_stats.spellings[source.layout.label]
        own_classes = set(map(normalize, labels))
        # A model can be wrong on all of a dataset that has only one class.
        expected = own_classes if len(own_classes) > 1 else true_classes
        for column in source.layout.predictions.values():
            predictions = read_stats.spellings[column]
            if labels and predictions and expected.isdisjoint(map(normalize, predictions)):
                raise ReportgenError(
                    f"{source.place_of(column, set(predictions))}: no prediction in column {quote(column)} is one of"
                    f" the labels\n  predictions: {_values_found(predictions)}. labels: {_values_found(labels)}."
                    " Spell them alike. If these are all different classes, list them in `classes`."
                )


def infer_class_map_columns(loaded: Loaded, source: Source) -> None:
    """Tells the source's class map which columns hold classes already, where some values are also keys.

    With `{0: 1, 1: 2, 2: 3}`, a column that has a 0 holds keys and one that has a 3 holds classes. All rows of a column
    decide together, before any is mapped, so parts and batches have no say.
    """
    class_map = source.layout.class_map
    if not class_map.overlaps:
        return
    names = _config_names(loaded, source)
    for column, values in _values_by_role(source, list(names)).items():
        if not values["either"]:
            continue
        shown = {role for role in ("keys", "classes") if values[role]}
        if declared := loaded.config.stored_as.get(names[column]):
            shown.add(declared)
        if shown == {"classes"}:
            class_map.columns_of_classes.add(column)
        elif shown != {"keys"} and not loaded.is_stored:  # a release that did not ask took them for keys
            raise _class_map_refusal(loaded, source, names[column], values)


def _config_names(loaded: Loaded, source: Source) -> dict[str, str]:
    """The config's name for each column that is mapped when this source is read."""
    layout, models = source.layout, loaded.config.models
    names = {layout.label: str(layout.settings.label)}
    names |= {column: str(models[model].prediction) for model, column in layout.predictions.items()}
    names = {column: names[column] for column in layout.mapped_columns}
    for model, where in layout.tags.items():
        # In long format, the true tags are checked before the pairing and the predicted ones after it.
        if where.listed and (not loaded.config.models_from or layout.stacked == (model is None)):
            names[where.columns[0]] = str(models[model].prediction if model else layout.settings.label)
    if not layout.stacked:
        names |= {column: str(models[model].scores) for model, column in layout.vectors.items()}
    return names


def _values_by_role(source: Source, columns: list[str]) -> dict[str, dict[str, set[str]]]:
    """Each column's values by their role in `class_map`, also in the rows that `where` leaves out."""
    layout = source.layout
    found: dict[str, dict[str, set[str]]] = {column: defaultdict(set) for column in columns}
    for column in found.keys() & layout.vectors.values():  # every cell has the same keys
        _sort_into(found[column], list(vector_shape(source.chunks(), column).keys), layout.class_map)
    others = [column for column in columns if column not in layout.vectors.values()]
    for chunk in source.unfiltered_chunks() if others else ():
        for column in others:
            if layout.tags:
                listed = spelling_counts(listed_tags(chunk, column, layout.classes or ()).found)
                values = [*listed, *" ".join(listed).split()]
            else:
                values = list(spelling_counts(categories(chunk, column)))
            _sort_into(found[column], values, layout.class_map)
    return found


def _sort_into(by_role: dict[str, set[str]], values: list[str], class_map: ClassMap) -> None:
    for value in values:
        if role := class_map.role_of(value):
            by_role[role].add(value)


def _class_map_refusal(loaded: Loaded, source: Source, name: str, values: dict[str, set[str]]) -> ReportgenError:
    def some(role: str) -> str:
        return quoted(sorted(values[role], key=natural_order), 4)

    if values["keys"] and values["classes"]:
        fix = (
            f"It mixes keys ({some('keys')}) and classes ({some('classes')}). Store it in one way. If all are keys,"
            " give each an entry in `class_map`, also one that stands for itself."
        )
    elif values["keys"] or values["classes"]:
        role = "keys" if values["keys"] else "classes"
        fix = f"{some(role)} can only be among the {role}, against what `stored_as` says. Correct that, or the data."
    else:
        fix = f"No other value shows which. Say so: `stored_as: {{{name}: keys}}` or `stored_as: {{{name}: classes}}`."
    return ReportgenError(
        f"{loaded.document.place('class_map')}: in column {quote(name)} of {source.title}, {some('either')} could be"
        f" keys of `class_map` or its classes\n  {fix}"
    )


def abstaining_values(found: Categories, abstain: list[str], classes: Names) -> Mask:
    """Which of a column's distinct values are abstentions."""
    if abstain == REST:
        return np.array([name not in classes for name in found.names()])
    listed = set(map(normalize, abstain))
    return np.array([name is None or normalize(name) in listed for name in found.names()])


def count_answers(read_stats: ReadStats, column: str, found: Categories, abstains: Mask) -> None:
    """Counts a column's values, with abstentions apart from spellings, so that none is taken for a class."""
    counts = np.bincount(found.codes, minlength=len(abstains))
    for name, rows, abstained in zip(found.names(), counts.tolist(), abstains.tolist(), strict=True):
        if not rows:
            continue
        if name is None or abstained:
            read_stats.abstentions[column].add(name or EMPTY, rows)
        else:
            read_stats.spellings[column][name] += rows


def too_many_classes(where: str, column: str, limit: int) -> ReportgenError:
    return ReportgenError(
        f"{where}: column {quote(column)} has more distinct values than the limit of {limit:,} classes\n"
        "  It may hold ids or scores. Name the column of classes instead."
    )


def class_names(source: Source, coder: ClassCoder, read_stats: ReadStats) -> list[str]:
    """The names of a binary task's negative class and positive class."""
    label = source.layout.label
    usual = read_stats.usual_spellings(label)
    negatives = coder.negatives or [usual[value] for value in coder.others(read_stats.spellings[label])]
    negative = negatives[0] if len(negatives) == 1 else f"not {coder.positive}"
    return [negative, coder.positive]


class Merge(NamedTuple):
    column: str
    spelling: str
    read_as: str
    rows: int


def merged_spellings(source: Source, coder: ClassCoder, read_stats: ReadStats) -> Iterator[Merge]:
    for column in sorted(read_stats.spellings):
        holds_classes = column in source.layout.class_columns
        usual = read_stats.usual_spellings(column)
        if holds_classes:
            usual |= read_stats.usual_spellings(source.layout.label)
        for spelling, rows in sorted(read_stats.spellings[column].items()):
            match = coder.names.find(spelling) if holds_classes else None
            read_as = usual[normalize(spelling)] if match is None else coder.names.declared[match]
            if rows and spelling != read_as:
                yield Merge(column, spelling, read_as, rows)
    for alias, rows in sorted(read_stats.read_as.items()):
        yield Merge(*alias, rows)
