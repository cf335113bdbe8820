"""Confusion matrices, and the most confident errors."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from reportgen.i18n.text import listing, percent
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, sentences
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Table, as_the_rest
from reportgen.report.plots.charts import MOST_COUNTS, class_labels, shaded_matrix
from reportgen.report.plots.labels import widest_word
from reportgen.report.view import View, amount, count_cell, in_dataset
from reportgen.results.records import Abstentions, OperatingPoint

_LARGEST_TABLE = 12  # classes
_LARGEST_NARROW_PICTURE = 5
_LARGEST_PICTURE = 50
_PICTURED_OF_MANY = 30
# In points, on A4: the room for the columns of the classes, and what each takes beside its text.
_TABLE_WIDTH, _PADDING = 450, 6
_PAIRS_IN_VIEW = 8
_PAIRS_IN_REPORT = 200
# As a binary matrix is laid out: the positive class first, and any abstentions last.
_MATRIX_CELLS = (("tp", "fn", "fn"), ("fp", "tn", ""))

_MATRICES_IN_VIEW = 6
_F_SCORES_SHOWN = 3
_ANSWERS_SHOWN = 20

_ERROR_TITLES = {
    "false_positive": gettext_noop("Most confident false positives of {model}"),
    "false_negative": gettext_noop("Most confident false negatives of {model}"),
    "wrong_class": gettext_noop("Most confident errors of {model}"),
}
_INTRO = gettext_noop(
    "Rows are what the cases are, columns what the model called them. Shading shows each cell's share of its row."
)
_ERRORS_INTRO = gettext_noop(
    "The cases on which a model is most confidently wrong. They are often mislabelled. These tables hold rows of the"
    " data."
)


@views.per_dataset(_INTRO)
def confusion_section(view: View, dataset: str) -> Iterator[Block]:
    points = [] if view.has_tags else view.all_points(dataset)  # each tag's four counts stand in the table of tags
    flags_any = any(view.value(dataset, point.model, "selection_rate", point) for point in points)
    if not points or (view.is_about_grades_alone(dataset) and not flags_any):  # no grade reaches the default threshold
        return
    main_first = sorted(matrices(view, dataset), key=lambda matrix: not matrix.point.main)
    if view.has_positive_class:
        tables = [matrix.table() for matrix in main_first]
        yield Grid(tables[:_MATRICES_IN_VIEW])
        rest = tables[_MATRICES_IN_VIEW:]
        yield Collapsible(ngettext("{count:count} more matrix", "{count:count} more matrices", len(rest)), [Grid(rest)])
    elif main_first:
        yield from main_first[0].with_pairs()
        yield from (Collapsible(matrix.subject, list(matrix.with_pairs())) for matrix in main_first[1:])
    yield _rate_table(view, dataset, points)
    for abstentions in in_dataset(view.results.abstentions, dataset):
        title = gettext("Answers of {model} taken as abstentions", model=abstentions.model)
        yield Collapsible(title, [_answer_table(abstentions)])


class Matrix:
    """The confusion matrix at one operating point. Its rows are the actual classes, with a positive one first."""

    def __init__(self, view: View, dataset: str, point: OperatingPoint) -> None:
        self._view, self._dataset, self.point = view, dataset, point
        self.subject = view.model_at(point.model, point)
        self._about = {"model": point.model, "at": point.name}
        order = slice(None, None, -1 if view.has_positive_class else 1)
        self._names = view.datasets[dataset].classes[order]
        stored = view.matrix(dataset, point)
        self._last_column = [gettext("(abstained)")] if stored and stored.abstained else []
        if stored and stored.abstained:
            self._counts = np.column_stack([np.array(stored.counts, float)[order, order], stored.abstained[order]])
        elif stored and not view.has_positive_class:
            self._counts = np.array(stored.counts, float)
        else:
            counts = [view.value(dataset, point.model, outcome, point) for outcome in ("tp", "fn", "fp", "tn")]
            self._counts = np.array(counts, float).reshape(2, 2)

    def table(self) -> Table:
        rows, is_binary = [], self._view.has_positive_class
        for actual, (name, counts) in enumerate(zip(self._names, self._counts, strict=True)):
            row, total = [Cell(name)], float(counts.sum())
            for predicted, count in enumerate(counts.tolist()):
                details = [_MATRIX_CELLS[actual][predicted].upper()] if is_binary else []
                if total and (count or is_binary):  # a large matrix is easier to read without "0.0%" in empty cells
                    details.append(percent(count / total))
                detail = " · ".join(filter(None, details)) or None
                row.append(Cell(amount(count), detail, order=count, shade=count / (total or 1)))
            rows.append([*row, count_cell(total)])
        totals = [*self._counts.sum(axis=0).tolist(), float(self._counts.sum())]
        rows.append([Cell(gettext("Total")), *map(count_cell, totals)])
        caption = self._view.caption(self.subject, self._dataset, pooled=True)
        header = [gettext("Actual ↓ Predicted →"), *self._names, *self._last_column, gettext("Total")]
        series = self._view.series(self.point.model)
        return Table(caption, header, rows, style="matrix", series=series, topic="confusion", about=self._about)

    def figure(self) -> Figure:
        names, counts, context = self._names, self._counts, self._view.context(self._dataset, pooled=True)
        said = [gettext("{subject}: {context}.", subject=self.subject, context=context)]
        if len(names) > _LARGEST_PICTURE:
            merged = gettext_noop(
                "The {shown} of {count:count} classes that are confused most have their own row and column. The others"
                " are added up, so the cell where they meet holds both right and wrong answers."
            )
            said.append(gettext(merged, shown=_PICTURED_OF_MANY, count=len(names)))
            names, counts = self._with_the_rest_merged()
        columns = names + self._last_column
        if np.count_nonzero(counts) > MOST_COUNTS:
            said.append(gettext("The {count} largest counts stand in their cells.", count=MOST_COUNTS))
        labels = zip(columns, *class_labels(columns), strict=True)
        if key := [labelled(number, name) for name, label, number in labels if "…" in label and "…" not in name]:
            said.append(gettext("The shortened names in full: {names}.", names=listing(key, len(key))))
        alternative = gettext("The confusion matrix of {model}, as shaded cells", model=self.subject)
        draw = shaded_matrix(columns, counts, self._view.series(self.point.model))
        wide = len(names) > _LARGEST_NARROW_PICTURE or not self._fits_a_table()
        return Figure("confusion", sentences(*said), alternative, draw, wide, dataset=self._dataset, about=self._about)

    def with_pairs(self) -> Iterator[Block]:
        """The matrix and its most confused pairs. Beside a table, which has every count, those are collapsed."""
        title, pairs = gettext("Most confused pairs of {model}", model=self.subject), _confused_pairs(self._counts)
        first = self._pair_table(title, pairs[:_PAIRS_IN_VIEW], len(pairs))
        if self._fits_a_table():
            yield from (self.table(), Collapsible(title, [first]))
        else:
            rest = self._pair_table(title, pairs[_PAIRS_IN_VIEW:_PAIRS_IN_REPORT], len(pairs))
            yield from (self.figure(), first, Collapsible(gettext("More confused pairs"), [as_the_rest(rest)]))

    def _pair_table(self, title: str, pairs: list[tuple[int, int]], total: int) -> Table:
        rows, columns = [], self._names + self._last_column
        for actual, predicted in pairs:
            cases = float(self._counts[actual, predicted])
            share = cases / float(self._counts[actual].sum())
            labels = [Cell(self._names[actual]), Cell(columns[predicted])]
            rows.append([*labels, count_cell(cases), Cell(percent(share), order=share)])
        header = [gettext("Actual"), gettext("Predicted"), gettext("Cases"), gettext("Share of the actual class")]
        which = gettext("These are {shown} of {count:count} confused pairs.", shown=len(rows), count=total)
        caption, note = self._view.caption(title, self._dataset, pooled=True), which if total > len(rows) else ""
        return Table(caption, header, rows, labels=2, note=note, topic="confused-pairs", about=self._about)

    def _fits_a_table(self) -> bool:
        """Whether the matrix fits on paper as a table without breaking a word."""
        columns = zip(self._names + self._last_column, self._counts.sum(axis=0).tolist(), strict=True)
        widths = (widest_word(f"{name} {amount(total)}") + _PADDING for name, total in columns)
        return len(self._names) <= _LARGEST_TABLE and sum(widths) <= _TABLE_WIDTH

    def _with_the_rest_merged(self) -> tuple[list[str], np.ndarray]:
        """Keeps the most confused classes, side by side, and then the largest. The others are added up."""
        counts, classes = self._counts, len(self._names)
        confused = [index for pair in _confused_pairs(counts[:, :classes]) for index in pair]
        ranked = list(dict.fromkeys([*confused, *np.argsort(-counts.sum(axis=1), kind="stable").tolist()]))
        kept, rest = ranked[:_PICTURED_OF_MANY], ranked[_PICTURED_OF_MANY:]
        rows = np.vstack([counts[kept], counts[rest].sum(axis=0)])
        merged = np.column_stack([rows[:, kept], rows[:, rest].sum(axis=1), rows[:, classes:]])
        return [*(self._names[index] for index in kept), gettext("({count:count} others)", count=len(rest))], merged


def matrices(view: View, dataset: str) -> list[Matrix]:
    points = [] if view.has_tags else view.all_points(dataset)
    return [Matrix(view, dataset, point) for point in points if not point.undefined]


def whole_tables(view: View, dataset: str) -> list[Table]:
    """Every matrix as a table, also those that the report shows as a figure."""
    return [matrix.table() for matrix in matrices(view, dataset)]


def _confused_pairs(counts: np.ndarray) -> list[tuple[int, int]]:
    """The row and the column of each cell that holds errors, the largest first."""
    rows, columns = np.nonzero((counts != 0) & ~np.eye(*counts.shape, dtype=np.bool_))
    order = np.argsort(-counts[rows, columns], kind="stable")
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def _rate_table(view: View, dataset: str, points: list[OperatingPoint]) -> Table:
    names = ["accuracy", "majority_accuracy"]
    if view.has_positive_class:
        names += ["precision", "recall", "specificity", *view.f_scores[:_F_SCORES_SHOWN]]
    else:
        names += ["balanced_accuracy", "mcc", "kappa"]
    names += view.added_metrics(dataset)
    rows = [
        [view.model_cell(at.model, view.point_name(at)), *view.cells(dataset, at.model, names, at)] for at in points
    ]
    advice = gettext("Accuracy means little unless it beats always guessing the majority class, shown beside it.")
    caption = view.caption(gettext("Rates at each operating point"), dataset)
    header = [gettext("Model"), *map(view.heading, names)]
    return Table(caption, header, rows, note=sentences(view.interval_note, advice), topic="rates")


def _answer_table(abstentions: Abstentions) -> Table:
    shown, rows, model = abstentions.answers[:_ANSWERS_SHOWN], [], abstentions.model
    for one in shown:
        answer = gettext("(empty)") if one.answer is None else gettext("“{name}”", name=one.answer)
        rows.append([Cell(answer), count_cell(one.rows)])
    if others := abstentions.rows - sum(one.rows for one in shown):
        rows.append([Cell(gettext("(others)")), count_cell(others)])
    caption = gettext("What {model} gave instead of a class: {dataset} data", model=model, dataset=abstentions.dataset)
    header = [gettext("Answer"), gettext("Rows")]
    return Table(caption, header, rows, totals=1 if others else 0, topic="abstentions", about={"model": model})


@views.per_dataset(_ERRORS_INTRO)
def worst_errors_section(view: View, dataset: str) -> Iterator[Block]:
    groups = defaultdict(list)
    for error in in_dataset(view.results.worst_errors, dataset):
        groups[error.model, error.operating_point, error.kind].append(error)
    for (model, point, kind), errors in groups.items():
        columns, rows = list(errors[0].columns), []
        for error in errors:
            from_data = [Cell(error.columns[name] or "–") for name in columns]
            rows.append([*from_data, Cell(error.label), Cell(error.predicted), views.threshold_cell(error.score)])
        caption = view.caption(view.model_at(model, view.point(model, point, dataset)), dataset)
        header = [*columns, gettext("Actual"), gettext("Predicted"), gettext("Score")]
        about = {"model": model, "at": point or "", "of": kind}
        table = Table(caption, header, rows, labels=len(columns) + 2, topic="errors", about=about)
        yield Collapsible(gettext(_ERROR_TITLES[kind], model=model), [table])
