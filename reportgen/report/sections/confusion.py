"""Confusion matrices, and the most confident errors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.i18n.text import listing, percent
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Table, as_the_rest
from reportgen.report.plots.labels import widest_word
from reportgen.report.plots.rows import MOST_COUNTS, class_labels, shaded_matrix
from reportgen.report.view import View, amount, count_cell, in_dataset, threshold_cell
from reportgen.results.records import Abstentions, OperatingPoint, WorstError

_LARGEST_TABLE = 12  # classes
_LARGEST_NARROW_PICTURE = 5
_LARGEST_PICTURE = 50
_PICTURED_OF_MANY = 30
# In points, on A4: the room for the columns of the classes, and what each takes beside its text.
_TABLE_WIDTH, _PADDING = 450, 6
_PAIRS_IN_VIEW = 8
_PAIRS_IN_REPORT = 200
# As a binary matrix is laid out, with the positive class first.
_OUTCOMES = (("tp", "fn"), ("fp", "tn"))
_OUTCOMES_WITH_ABSTENTIONS = (("tp", "fn", "fn"), ("fp", "tn", ""))

_MATRICES_IN_VIEW = 6
_RATE_ROWS_IN_VIEW = 12
_F_SCORES_SHOWN = 3
_ANSWERS_SHOWN = 20

_ERROR_TITLES = {
    "false_positive": gettext_noop("Most confident false positives of {model}"),
    "false_negative": gettext_noop("Most confident false negatives of {model}"),
    "wrong_class": gettext_noop("Most confident errors of {model}"),
}


def confusion_section(view: View) -> Iterator[Block]:
    if view.has_tags:  # each tag has its own four counts, which stand in the table of tags
        return iter(())
    intro = gettext(
        "Rows are what the cases are, columns what the model called them. Shading shows each cell's share of its row."
    )
    return view.each_dataset(lambda dataset: _confusion_blocks(view, dataset), intro)


def _confusion_blocks(view: View, dataset: str) -> Iterator[Block]:
    points = []
    for model in view.best_first(dataset):
        points += view.points(model, dataset)
    flags_any = any(view.value(dataset, point.model, "selection_rate", point) for point in points)
    if not points or (view.is_about_grades_alone(dataset) and not flags_any):  # no grade reaches the default threshold
        return
    defined = [point for point in points if not point.undefined]
    main_first = sorted(defined, key=lambda point: not point.main)
    if view.has_positive_class:
        yield from _binary_matrices(view, dataset, main_first)
    else:
        yield from _multiclass_matrices(view, dataset, main_first)
    yield from _rate_tables(view, dataset, points)
    for abstentions in in_dataset(view.results.abstentions, dataset):
        if abstentions.rows:
            title = gettext("Answers of {model} taken as abstentions", model=abstentions.model)
            yield Collapsible(title, [_answer_table(abstentions)])


def _binary_matrices(view: View, dataset: str, points: list[OperatingPoint]) -> Iterator[Block]:
    matrices = [_binary_matrix(view, dataset, point) for point in points]
    yield Grid(matrices[:_MATRICES_IN_VIEW])
    if rest := matrices[_MATRICES_IN_VIEW:]:
        yield Collapsible(ngettext("{count:count} more matrix", "{count:count} more matrices", len(rest)), [Grid(rest)])


def matrix_figures(view: View) -> Iterator[Figure]:
    """Every matrix as a figure, also those that the report shows as a table."""
    for dataset in () if view.has_tags else view.datasets:
        for model in view.models_of(dataset):
            for point in view.points(model, dataset):
                if not point.undefined:
                    yield _matrix_figure(view, dataset, point, *_names_and_counts(view, dataset, point))


def whole_tables(view: View, dataset: str) -> Iterator[Table]:
    """Every matrix as a table, also those that the report shows as a figure."""
    for model in () if view.has_tags else view.models_of(dataset):
        for point in view.points(model, dataset):
            if point.undefined:
                continue
            if view.has_positive_class:
                yield _binary_matrix(view, dataset, point)
            else:
                yield _matrix_table(view, dataset, point, *_names_and_counts(view, dataset, point))


def _names_and_counts(view: View, dataset: str, point: OperatingPoint) -> tuple[Sequence[str], np.ndarray]:
    """The classes of a matrix, with a positive one first, and its counts, with a last column for any abstentions."""
    stored = view.matrix(dataset, point)
    if not view.has_positive_class:
        assert stored
        matrix = np.array(stored.counts, float)
        return stored.classes, np.column_stack([matrix, stored.abstained]) if stored.abstained else matrix
    names = view.datasets[dataset].classes[::-1]
    if stored and stored.abstained:
        return names, np.column_stack([np.flip(stored.counts), np.flip(stored.abstained)]).astype(float)
    counts = [[view.value(dataset, point.model, outcome, point) for outcome in row] for row in _OUTCOMES]
    return names, np.array(counts, float)


def _binary_matrix(view: View, dataset: str, point: OperatingPoint) -> Table:
    names, counts = _names_and_counts(view, dataset, point)
    outcomes = _OUTCOMES_WITH_ABSTENTIONS if counts.shape[1] > len(names) else _OUTCOMES
    return _matrix_table(view, dataset, point, names, counts, outcomes)


def _matrix_table(
    view: View,
    dataset: str,
    point: OperatingPoint,
    names: Sequence[str],
    counts: np.ndarray,
    outcomes: Sequence[Sequence[str]] | None = None,
) -> Table:
    """A confusion matrix whose rows are the actual classes. `outcomes` gives each cell of `counts` a name."""
    actual_totals = counts.sum(axis=1)
    rows = []
    for actual, name in enumerate(names):
        total = float(actual_totals[actual])
        row = [Cell(name)]
        for predicted, count in enumerate(counts[actual].tolist()):
            row.append(_matrix_cell(count, total, outcomes[actual][predicted] if outcomes else None))
        rows.append([*row, Cell(amount(total))])
    predicted_totals = [Cell(amount(total)) for total in counts.sum(axis=0).tolist()]
    rows.append([Cell(gettext("Total")), *predicted_totals, Cell(amount(float(actual_totals.sum())))])
    caption = view.caption(view.model_at(point.model, point), dataset, pooled=True)
    header = [gettext("Actual ↓ Predicted →"), *_predicted_names(names, counts), gettext("Total")]
    return Table(
        caption,
        header,
        rows,
        style="matrix",
        series=view.series(point.model),
        topic="confusion",
        about={"model": point.model, "at": point.name},
    )


def _matrix_cell(count: float, row_total: float, outcome: str | None) -> Cell:
    details = [outcome.upper()] if outcome else []
    if not row_total:
        return Cell(amount(count), " · ".join(details) or None, shade=0)
    share = count / row_total
    # A large matrix is easier to read without "0.0%" in every empty cell.
    if count or outcome is not None:
        details.append(percent(share))
    return Cell(amount(count), " · ".join(details) or None, shade=share)


def _predicted_names(names: Sequence[str], counts: np.ndarray) -> list[str]:
    """The titles of a matrix's columns: the classes, and the abstentions if it has a column more."""
    return [*names, gettext("(abstained)")] if counts.shape[1] > len(names) else list(names)


def _multiclass_matrices(view: View, dataset: str, points: list[OperatingPoint]) -> Iterator[Block]:
    for point in points:
        blocks = list(_multiclass_matrix(view, dataset, point))
        if point is points[0]:
            yield from blocks
        else:
            yield Collapsible(view.model_at(point.model, point), blocks)


def _multiclass_matrix(view: View, dataset: str, point: OperatingPoint) -> Iterator[Block]:
    """The matrix and its most confused pairs. Beside a table, which has every count, those are collapsed."""
    names, counts = _names_and_counts(view, dataset, point)
    pairs, total = _most_confused_pairs(names, counts)
    title = gettext("Most confused pairs of {model}", model=view.model_at(point.model, point))
    caption = view.caption(title, dataset, pooled=True)
    if _fits_a_table(names, counts):
        yield _matrix_table(view, dataset, point, names, counts)
        if pairs:
            yield Collapsible(title, [_pair_table(point, caption, pairs[:_PAIRS_IN_VIEW], total)])
        return
    yield _matrix_figure(view, dataset, point, names, counts)
    if pairs:
        yield _pair_table(point, caption, pairs[:_PAIRS_IN_VIEW], total)
    if rest := pairs[_PAIRS_IN_VIEW:]:
        yield Collapsible(gettext("More confused pairs"), [as_the_rest(_pair_table(point, caption, rest, total))])


def _most_confused_pairs(names: Sequence[str], counts: np.ndarray) -> tuple[list[list[Cell]], int]:
    """The table rows of the most confused pairs, and how many pairs are confused at all."""
    errors, actual_totals = _errors(counts), counts.sum(axis=1)
    answers = _predicted_names(names, counts)
    pairs = list(_largest_first(errors))
    rows = []
    for actual, predicted in pairs[:_PAIRS_IN_REPORT]:
        cases = float(errors[actual, predicted])
        share = cases / float(actual_totals[actual])
        rows.append(
            [Cell(names[actual]), Cell(answers[predicted]), count_cell(cases), Cell(percent(share), order=share)]
        )
    return rows, len(pairs)


def _errors(counts: np.ndarray) -> np.ndarray:
    errors = counts.copy()
    np.fill_diagonal(errors, 0)
    return errors


def _largest_first(errors: np.ndarray) -> Iterator[tuple[int, int]]:
    """The row and the column of each cell that is not empty."""
    rows, columns = errors.nonzero()
    order = np.argsort(-errors[rows, columns], kind="stable")
    return zip(rows[order].tolist(), columns[order].tolist(), strict=True)


def _fits_a_table(names: Sequence[str], counts: np.ndarray) -> bool:
    """Whether the matrix fits on paper as a table without breaking a word."""
    if len(names) > _LARGEST_TABLE:
        return False
    width = 0.0
    for name, total in zip(_predicted_names(names, counts), counts.sum(axis=0).tolist(), strict=True):
        width += widest_word(f"{name} {amount(total)}") + _PADDING
    return width <= _TABLE_WIDTH


def _pair_table(point: OperatingPoint, caption: str, rows: list[list[Cell]], total: int) -> Table:
    header = [gettext("Actual"), gettext("Predicted"), gettext("Cases"), gettext("Share of the actual class")]
    note = gettext("These are {shown} of {count:count} confused pairs.", shown=len(rows), count=total)
    return Table(
        caption,
        header,
        rows,
        labels=2,
        note=note if total > len(rows) else "",
        topic="confused-pairs",
        about={"model": point.model, "at": point.name},
    )


def _matrix_figure(view: View, dataset: str, point: OperatingPoint, names: Sequence[str], counts: np.ndarray) -> Figure:
    subject = view.model_at(point.model, point)
    notes = [gettext("{subject}: {context}.", subject=subject, context=view.context(dataset, pooled=True))]
    if len(names) > _LARGEST_PICTURE:
        notes.append(
            gettext(
                "The {shown} of {count:count} classes that are confused most have their own row and column. The others"
                " are added up, so the cell where they meet holds both right and wrong answers.",
                shown=_PICTURED_OF_MANY,
                count=len(names),
            )
        )
        names, counts = _with_the_rest_merged(names, counts)
    columns = _predicted_names(names, counts)
    if np.count_nonzero(counts) > MOST_COUNTS:
        notes.append(gettext("The {count} largest counts stand in their cells.", count=MOST_COUNTS))
    labels = zip(columns, *class_labels(columns), strict=True)
    if key := [labelled(number, name) for name, label, number in labels if "…" in label and "…" not in name]:
        notes.append(gettext("The shortened names in full: {names}.", names=listing(key, len(key))))
    return Figure(
        topic="confusion",
        dataset=dataset,
        about={"model": point.model, "at": point.name},
        caption=sentences(*notes),
        alternative=gettext("The confusion matrix of {model}, as shaded cells", model=subject),
        draw=shaded_matrix(columns, counts, view.series(point.model)),
        wide=len(names) > _LARGEST_NARROW_PICTURE or not _fits_a_table(names, counts),
    )


def _with_the_rest_merged(names: Sequence[str], counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Keeps the most confused classes, side by side, and then the largest. The others are added up."""
    classes = len(names)
    ranked: dict[int, None] = {}
    for pair in _largest_first(_errors(counts[:, :classes])):
        ranked |= dict.fromkeys(pair)
    ranked |= dict.fromkeys(np.argsort(-counts.sum(axis=1), kind="stable").tolist())
    kept, rest = list(ranked)[:_PICTURED_OF_MANY], list(ranked)[_PICTURED_OF_MANY:]
    rows = np.vstack([counts[kept], counts[rest].sum(axis=0)])
    merged = np.column_stack([rows[:, kept], rows[:, rest].sum(axis=1), rows[:, classes:]])
    return [*(names[index] for index in kept), gettext("({count:count} others)", count=len(rest))], merged


def _rate_tables(view: View, dataset: str, points: list[OperatingPoint]) -> Iterator[Block]:
    """The rates at each operating point. If there are many, all but each model's main one are collapsed."""
    main = [point for point in points if point.main]
    whole = _rate_table(view, dataset, points, gettext("Rates at each operating point"))
    if len(points) <= _RATE_ROWS_IN_VIEW or len(main) in (0, len(points)):
        yield whole
    else:
        yield _rate_table(view, dataset, main, gettext("Rates at the main operating point"))
        yield Collapsible(gettext("Rates at each operating point"), [whole])


def _rate_table(view: View, dataset: str, points: list[OperatingPoint], title: str) -> Table:
    names = ["accuracy", "majority_accuracy"]
    if view.has_positive_class:
        names += ["precision", "recall", "specificity", *view.f_scores[:_F_SCORES_SHOWN]]
    else:
        names += ["balanced_accuracy", "mcc", "kappa"]
    names += view.added_metrics(dataset)
    rows = []
    for point in points:
        rates = [view.cell(view.metric(dataset, point.model, name, point)) for name in names]
        rows.append([view.model_cell(point.model, view.point_name(point)), *rates])
    advice = gettext("Accuracy means little unless it beats always guessing the majority class, shown beside it.")
    header = [gettext("Model"), *map(view.heading, names)]
    return Table(view.caption(title, dataset), header, rows, note=sentences(view.interval_note, advice), topic="rates")


def _answer_table(abstentions: Abstentions) -> Table:
    shown = abstentions.answers[:_ANSWERS_SHOWN]
    rows = []
    for one in shown:
        answer = gettext("(empty)") if one.answer is None else gettext("“{name}”", name=one.answer)
        rows.append([Cell(answer), count_cell(one.rows)])
    if others := abstentions.rows - sum(one.rows for one in shown):
        rows.append([Cell(gettext("(others)")), count_cell(others)])
    caption = gettext(
        "What {model} gave instead of a class: {dataset} data", model=abstentions.model, dataset=abstentions.dataset
    )
    return Table(
        caption,
        [gettext("Answer"), gettext("Rows")],
        rows,
        totals=1 if others else 0,
        topic="abstentions",
        about={"model": abstentions.model},
    )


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
        columns = list(errors[0].columns)
        table = Table(
            caption=view.caption(view.model_at(model, view.point(model, point, dataset)), dataset),
            header=[*columns, gettext("Actual"), gettext("Predicted"), gettext("Score")],
            rows=[_error_row(error, columns) for error in errors],
            labels=len(columns) + 2,
            topic="errors",
            about={"model": model, "at": point or [], "of": kind},
        )
        yield Collapsible(gettext(_ERROR_TITLES[kind], model=model), [table])


def _error_row(error: WorstError, columns: list[str]) -> list[Cell]:
    from_data = [Cell(error.columns[name] or "–") for name in columns]
    return [*from_data, Cell(error.label), Cell(error.predicted), threshold_cell(error.score)]
