"""Results class by class or tag by tag: the confusion matrices, the rates of each, and the most confident errors."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from reportgen.i18n.text import listing, percent
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, sentences, with_detail
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Table, as_the_rest
from reportgen.report.plots.charts import MOST_COUNTS, Series, class_labels, dots, shaded_matrix
from reportgen.report.plots.labels import widest_word
from reportgen.report.view import View, amount, count_cell, in_dataset, plotted_value
from reportgen.results.records import Abstentions, MetricRecord, OperatingPoint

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

_ALL_IN_VIEW = 20  # classes or tags
_WEAKEST_IN_VIEW = 12  # of more than that
_ON_FIRST_PAGE = 6
_ENOUGH_CASES = 10  # with fewer, a low rate says little
_MODELS_WITH_THREE_RATES = 3
_COUNTS = {"positives": gettext_noop("Cases"), "tp": gettext_noop("Found"), "fp": gettext_noop("False alarms")}
_CLASS_AVERAGES = {
    "macro": gettext_noop("Macro average"),
    "weighted": gettext_noop("Weighted average"),
    "micro": gettext_noop("Micro average"),
}

_TAG_AVERAGES = {
    "macro": (gettext_noop("Macro"), gettext_noop("each tag counts the same")),
    "weighted": (gettext_noop("Weighted"), gettext_noop("each tag counts by its cases")),
    "micro": (gettext_noop("Micro"), gettext_noop("all tags pooled")),
    "samples": (gettext_noop("Samples"), gettext_noop("over the cases that have or are given a tag")),
}


def confusion_section(view: View) -> Iterator[Block]:
    intro = gettext(
        "Rows are what the cases are, columns what the model called them. Shading shows each cell's share of its row."
    )
    if not view.has_tags:  # each tag has its own four counts, which stand in the table of tags
        yield from view.each_dataset(lambda dataset: _confusion_blocks(view, dataset), intro)


def _confusion_blocks(view: View, dataset: str) -> Iterator[Block]:
    points = view.all_points(dataset)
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
                row.append(Cell(amount(count), " · ".join(filter(None, details)) or None, shade=count / (total or 1)))
            rows.append([*row, Cell(amount(total))])
        totals = [*self._counts.sum(axis=0).tolist(), float(self._counts.sum())]
        rows.append([Cell(gettext("Total")), *(Cell(amount(total)) for total in totals)])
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


def worst_errors_section(view: View) -> Iterator[Block]:
    intro = gettext(
        "The cases on which a model is most confidently wrong. They are often mislabelled. These tables hold rows of"
        " the data."
    )
    return view.each_dataset(lambda dataset: _worst_errors(view, dataset), intro)


def _worst_errors(view: View, dataset: str) -> Iterator[Block]:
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


def _weakness_metric(view: View, model: str) -> str:
    """The metric by which a model's classes or tags are called weak."""
    if view.main_point(model) is None:
        return "roc_auc"
    return "f1" if view.has_tags else "recall"


def weakest(view: View, dataset: str, model: str) -> list[MetricRecord]:
    """A model's records of the classes or tags that have enough cases to be judged, the lowest first."""
    summary, point, metric = view.datasets[dataset], view.main_point(model), _weakness_metric(view, model)
    judged = [name for name, cases in zip(summary.classes, summary.cases, strict=True) if cases >= _ENOUGH_CASES]
    records = [view.metric(dataset, model, metric, point, class_=name) for name in judged]
    return sorted((one for one in records if one and one.value is not None), key=lambda one: one.value or 0)


def too_few_note(view: View, dataset: str) -> str:
    """Says how many classes or tags `weakest` leaves out, if any."""
    count = sum(cases < _ENOUGH_CASES for cases in view.datasets[dataset].cases)
    if not count:
        return ""
    return ngettext(
        "{count:count} other has fewer than {least} cases, too few to judge.",
        "{count:count} others have fewer than {least} cases each, too few to judge.",
        count,
        least=_ENOUGH_CASES,
    )


def _weakest_names(view: View, dataset: str, model: str, most: int) -> tuple[list[str], str]:
    """The weakest classes or tags, or if none can be judged the commonest; and a sentence that says which."""
    cases = dict(zip(view.datasets[dataset].classes, view.datasets[dataset].cases, strict=True))
    names = [str(record.class_) for record in weakest(view, dataset, model)[:most]]
    if not names:
        names = sorted(cases, key=lambda name: -cases[name])[:most]
        return names, gettext("These are the {shown} most common of {count:count}.", shown=len(names), count=len(cases))
    fields = {"shown": len(names), "count": len(cases), "metric": view.word(_weakness_metric(view, model))}
    which = gettext(
        "These are the {shown} of {count:count} on which {model} has the lowest {metric}.", model=model, **fields
    )
    return names, sentences(which, too_few_note(view, dataset))


def _in_view(view: View, dataset: str, model: str) -> tuple[list[str], str]:
    """All classes or tags, or of many the weakest; and a sentence that says which."""
    names = view.datasets[dataset].classes
    return (names, "") if len(names) <= _ALL_IN_VIEW else _weakest_names(view, dataset, model, _WEAKEST_IN_VIEW)


def classes_section(view: View) -> Iterator[Block]:
    if not (view.has_positive_class or view.has_tags):
        intro = gettext(
            "Each class is scored against all the others. A macro average weighs classes equally, a weighted one by"
            " their size, and a micro one pools their counts."
        )
        yield from view.each_dataset(lambda dataset: _class_blocks(view, dataset), intro)


def _class_blocks(view: View, dataset: str) -> Iterator[Block]:
    if not (points := view.all_points(dataset)):
        return
    names = view.datasets[dataset].classes
    shown, which = _in_view(view, dataset, points[0].model)
    which = sentences(which, gettext("The averages are of all.")) if which else ""
    if len(points) > 1:
        yield _side_by_side(view, dataset, points, shown, which)
    else:
        yield _class_table(view, dataset, points[0], shown, which)
    if len(points) > 1 or len(shown) < len(names):
        for at in points:
            title = gettext("All {count:count} classes of {model}", count=len(names), model=view.model_at(at.model, at))
            yield Collapsible(title, [_class_table(view, dataset, at, names)])


def _side_by_side(view: View, dataset: str, points: list[OperatingPoint], names: list[str], which: str) -> Table:
    shown = points[: views.MODELS_SIDE_BY_SIDE]
    metrics = ["precision", "recall", "f1"] if len(shown) <= _MODELS_WITH_THREE_RATES else ["recall" if which else "f1"]
    titles, groups = views.side_by_side(view, [(point.model, point) for point in shown], list(map(view.title, metrics)))
    rows = _class_rows(view, dataset, names, [(shown[0], "positives"), *product(shown, metrics)])
    note = sentences(which, views.best_models_note(len(shown), len(points)), view.interval_note)
    for point in shown:
        if omissions := _omissions(view, dataset, point.model, point, metrics):
            note = sentences(note, gettext("For {model}: {notes}", model=point.model, notes=omissions))
    caption, header = view.caption(gettext("Class by class"), dataset), [gettext("Class"), gettext("Cases"), *titles]
    return Table(caption, header, rows, note=note, totals=len(_CLASS_AVERAGES), groups=groups, topic="classes-by-model")


def _class_table(view: View, dataset: str, point: OperatingPoint, names: list[str], which: str = "") -> Table:
    rates = _rates(view, point.model, point)
    rows = _class_rows(view, dataset, names, [(point, metric) for metric in (*_COUNTS, *rates)])
    header = [gettext("Class"), *map(gettext, _COUNTS.values()), *map(view.title, rates)]
    note = sentences(which, view.interval_note, _omissions(view, dataset, point.model, point, rates))
    caption, about = view.caption(view.model_at(point.model, point), dataset), {"model": point.model, "at": point.name}
    return Table(caption, header, rows, note=note, totals=len(_CLASS_AVERAGES), topic="classes", about=about)


def _class_rows(
    view: View, dataset: str, names: list[str], columns: list[tuple[OperatingPoint, str]]
) -> list[list[Cell]]:
    """A row for each class, and then one for each average."""
    rows = []
    for name in names:
        records = [view.metric(dataset, point.model, metric, point, class_=name) for point, metric in columns]
        rows.append([Cell(name), *map(view.cell, records)])
    for average, title in _CLASS_AVERAGES.items():
        records = [view.averaged(dataset, point.model, metric, point, average) for point, metric in columns]
        rows.append([Cell(gettext(title)), *map(view.cell, records)])
    return rows


def _rates(view: View, model: str, point: OperatingPoint | None) -> list[str]:
    rates = ["precision", "recall", *view.f_scores] if point else []
    return [*rates, "roc_auc", "average_precision"] if view.config.is_scored(model) else rates


def _omissions(view: View, dataset: str, model: str, point: OperatingPoint | None, metrics: list[str]) -> str:
    """A sentence for each macro average that does not cover all classes or tags."""
    found = []
    for metric in metrics:
        record = view.averaged(dataset, model, metric, point, "macro")
        if record and record.left_out:
            title = view.title(metric, "macro")
            found.append(gettext("{metric} leaves out {names:quoted}.", metric=title, names=record.left_out))
    return sentences(*found)


def tags_section(view: View) -> Iterator[Block]:
    if view.has_tags:
        intro = gettext("A case can have any number of tags, so each tag is judged as a yes-or-no question of its own.")
        yield from view.each_dataset(lambda dataset: _tag_blocks(view, dataset), intro)


def _tag_blocks(view: View, dataset: str) -> Iterator[Block]:
    models, names = view.best_first(dataset), view.datasets[dataset].classes
    first = view.main_point(models[0])
    shown, which = _in_view(view, dataset, models[0])
    yield from _figure(view, dataset, models, shown, which, "tags")
    yield from _tag_tables(view, dataset, models[0], first, shown, which)
    for model in models:
        points: list[OperatingPoint | None] = [*view.points(model)]
        for point in points or [None]:
            tables = _tag_tables(view, dataset, model, point, names)
            if (model, point) != (models[0], first):
                yield Collapsible(view.model_at(model, point), tables)
            elif len(shown) < len(names):
                yield Collapsible(gettext("All tags of {model}", model=view.model_at(model, point)), tables[:1])


def _tag_tables(
    view: View, dataset: str, model: str, point: OperatingPoint | None, names: list[str], which: str = ""
) -> list[Table]:
    """The table of some tags, and that of the averages over all."""
    counts, rates = list(_COUNTS) if point else ["positives"], _rates(view, model, point)
    subject, about = view.model_at(model, point), {"model": model, "at": point.name if point else ""}
    header = [gettext("Tag"), *(gettext(_COUNTS[count]) for count in counts), *map(view.title, rates)]
    rows = [[Cell(name), *view.cells(dataset, model, counts + rates, point, name)] for name in names]
    note = sentences(view.interval_note, which)
    of_tags = Table(view.caption(subject, dataset), header, rows, note=note, topic="tags", about=about)

    header, rows = [gettext("Average"), *map(view.title, rates)], []
    for average, (title, meaning) in _TAG_AVERAGES.items():
        records = [view.averaged(dataset, model, metric, point, average) for metric in rates]
        if any(records):
            rows.append([Cell(gettext(title), gettext(meaning)), *map(view.cell, records)])
    caption = view.caption(gettext("Averages of {model}", model=subject), dataset)
    note = sentences(view.interval_note, _omissions(view, dataset, model, point, rates))
    return [of_tags, Table(caption, header, rows, note=note, topic="tag-averages", about=about)]


def weakest_figure(view: View, dataset: str, most_models: int) -> Iterator[Figure]:
    """For the first page: the weakest classes or tags, as their own section picks them, for the best models."""
    if models := [model for model in view.best_first(dataset) if view.main_point(model)][:most_models]:
        every_class = view.datasets[dataset].classes
        names, which = _weakest_names(view, dataset, models[0], _ON_FIRST_PAGE)
        if len(every_class) <= _ON_FIRST_PAGE:
            names, which = list(dict.fromkeys([*names, *every_class])), ""
        yield from _figure(view, dataset, models, names, which, "weakest")


def _figure(view: View, dataset: str, models: list[str], names: list[str], which: str, topic: str) -> Iterator[Figure]:
    """Some classes or tags, each with its cases, in the metric by which those of the first model are called weak."""
    summary, metric = view.datasets[dataset], _weakness_metric(view, models[0])
    series = []
    for model in models:
        point = view.main_point(model)
        values = [plotted_value(view.metric(dataset, model, metric, point, class_=name)) for name in names]
        series.append(Series(view.model_at(model, point), view.series(model), values))
    if not any(one.has_values for one in series):
        return
    title, cases_of = view.title(metric), dict(zip(summary.classes, summary.cases, strict=True))
    labels = [with_detail(name, amount(cases_of[name])) for name in names]
    fields = {"metric": title, "context": view.context(dataset)}
    if view.has_tags:
        caption = gettext("{metric} of each tag, with its cases in brackets: {context}.", **fields)
    else:
        caption = gettext("{metric} of each class, with its cases in brackets: {context}.", **fields)
    caption = sentences(caption, which, view.undrawn(dataset, models))
    said = [f"{label} {view.number(one.value)}" for label, one in zip(labels, series[0].estimates, strict=True)]
    yield Figure(topic, caption, labelled(title, listing(said)), dots(labels, series, title))
