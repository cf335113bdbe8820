"""A confusion matrix as a table or, where that would not fit a page, as a picture."""

from collections.abc import Iterator, Sequence

import numpy as np

from reportgen.report.blocks import Block, Cell, Figure, Fold, Table
from reportgen.report.cells import count_cell
from reportgen.report.charts.labels import widest_word
from reportgen.report.charts.matrix import shaded_matrix
from reportgen.report.view import View, amount
from reportgen.results.records import OperatingPoint
from reportgen.words.saying import say, sentences
from reportgen.words.text import percent

_LARGEST_TABLE = 12  # classes
_LARGEST_PICTURE = 50
_PICTURED_OF_MANY = 30
# In points, on A4: the room for the columns of the classes, and what each takes beside its text.
_TABLE_WIDTH, _PADDING = 450, 6
_PAIRS_IN_VIEW = 8
_PAIRS_FOLDED = 200
# As a binary matrix is laid out, with the positive class first.
_OUTCOMES = (("tp", "fn"), ("fp", "tn"))
_OUTCOMES_WITH_ABSTENTIONS = (("tp", "fn", "fn"), ("fp", "tn", ""))


def binary_matrix(view: View, dataset: str, point: OperatingPoint) -> Table:
    negative, positive = view.datasets[dataset].classes
    stored = view.matrix(dataset, point)
    if stored and stored.abstained:
        positive_first = np.column_stack([np.flip(stored.counts), np.flip(stored.abstained)]).astype(float)
        return _table(view, dataset, point, [positive, negative], positive_first, _OUTCOMES_WITH_ABSTENTIONS)
    counts = []
    for outcomes in _OUTCOMES:
        counts.append([view.value(dataset, point.model, outcome, point) for outcome in outcomes])
    return _table(view, dataset, point, [positive, negative], np.array(counts, float), _OUTCOMES)


def multiclass_matrix(view: View, dataset: str, point: OperatingPoint) -> Iterator[Block]:
    """With the pairs of classes that it confuses. Beside a table, which has every count, those are folded."""
    matrix = view.matrix(dataset, point)
    assert matrix
    names, counts = matrix.classes, np.array(matrix.counts, float)
    if matrix.abstained:
        counts = np.column_stack([counts, matrix.abstained])
    pairs, total = _most_confused_pairs(names, counts)
    title = say("Most confused pairs of {model}", model=view.model_at(point.model, point))
    caption = view.caption(title, dataset, pooled=True)
    if _fits_a_table(names, counts):
        yield _table(view, dataset, point, names, counts)
        if pairs:
            yield Fold(title, [_pair_table(caption, pairs[:_PAIRS_IN_VIEW], total)])
        return
    yield _picture(view, dataset, point, names, counts)
    if pairs:
        yield _pair_table(caption, pairs[:_PAIRS_IN_VIEW], total)
    if rest := pairs[_PAIRS_IN_VIEW:]:
        yield Fold(say("More confused pairs"), [_pair_table(caption, rest, total)])


def _predicted_names(names: Sequence[str], counts: np.ndarray) -> list[str]:
    """A column after those of the classes holds the abstentions."""
    return [*names, say("(abstained)")] if counts.shape[1] > len(names) else list(names)


def _fits_a_table(names: Sequence[str], counts: np.ndarray) -> bool:
    """On paper, without breaking a word."""
    if len(names) > _LARGEST_TABLE:
        return False
    width = 0.0
    for name, total in zip(_predicted_names(names, counts), counts.sum(axis=0).tolist(), strict=True):
        width += widest_word(f"{name} {amount(total)}") + _PADDING
    return width <= _TABLE_WIDTH


def _table(
    view: View,
    dataset: str,
    point: OperatingPoint,
    names: Sequence[str],
    counts: np.ndarray,
    outcomes: Sequence[Sequence[str]] | None = None,
) -> Table:
    """The rows of `counts` are the actual classes. `outcomes` gives each of its cells a name."""
    actual_totals = counts.sum(axis=1)
    rows = []
    for actual, name in enumerate(names):
        total = float(actual_totals[actual])
        row = [Cell(name)]
        for predicted, count in enumerate(counts[actual].tolist()):
            row.append(_cell(count, total, outcomes[actual][predicted] if outcomes else None))
        rows.append([*row, Cell(amount(total))])
    predicted_totals = [Cell(amount(total)) for total in counts.sum(axis=0).tolist()]
    rows.append([Cell(say("Total")), *predicted_totals, Cell(amount(float(actual_totals.sum())))])
    caption = view.caption(view.model_at(point.model, point), dataset, pooled=True)
    header = [say("Actual ↓ Predicted →"), *_predicted_names(names, counts), say("Total")]
    return Table(caption, header, rows, style="matrix", series=view.series(point.model))


def _cell(count: float, row_total: float, outcome: str | None) -> Cell:
    details = [outcome.upper()] if outcome else []
    if not row_total:
        return Cell(amount(count), " · ".join(details) or None, shade=0)
    share = count / row_total
    # A large matrix is easier to read without "0.0%" in every empty cell.
    if count or outcome is not None:
        details.append(percent(share))
    return Cell(amount(count), " · ".join(details) or None, shade=share)


def _picture(view: View, dataset: str, point: OperatingPoint, names: Sequence[str], counts: np.ndarray) -> Figure:
    subject = view.model_at(point.model, point)
    notes = [say("{subject}: {context}.", subject=subject, context=view.context(dataset, pooled=True))]
    if len(names) > _LARGEST_PICTURE:
        notes.append(
            say(
                "The {shown} of {count:count} classes that are confused most have their own row and column. The others"
                " are added up, so the cell where they meet holds both right and wrong answers.",
                shown=_PICTURED_OF_MANY,
                count=len(names),
            )
        )
        names, counts = _with_the_rest_merged(names, counts)
    notes.append(say("A count stands in its cell where there is room."))
    svg = shaded_matrix(names, _predicted_names(names, counts), counts, view.series(point.model))
    return Figure(
        topic="confusion",
        about=[point.model, point.name],
        caption=sentences(*notes),
        alternative=say("The confusion matrix of {model}, as shaded cells", model=subject),
        svg=svg,
        wide=True,
    )


def _errors(counts: np.ndarray) -> np.ndarray:
    errors = counts.copy()
    np.fill_diagonal(errors, 0)
    return errors


def _largest_first(errors: np.ndarray) -> Iterator[tuple[int, int]]:
    """The row and the column of each cell that is not empty."""
    rows, columns = errors.nonzero()
    order = np.argsort(-errors[rows, columns], kind="stable")
    return zip(rows[order].tolist(), columns[order].tolist(), strict=True)


def _with_the_rest_merged(names: Sequence[str], counts: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The classes of the largest confusions stay, side by side, and then the largest classes."""
    classes = len(names)
    ranked: dict[int, None] = {}
    for pair in _largest_first(_errors(counts[:, :classes])):
        ranked |= dict.fromkeys(pair)
    ranked |= dict.fromkeys(np.argsort(-counts.sum(axis=1), kind="stable").tolist())
    kept, rest = list(ranked)[:_PICTURED_OF_MANY], list(ranked)[_PICTURED_OF_MANY:]
    rows = np.vstack([counts[kept], counts[rest].sum(axis=0)])
    merged = np.column_stack([rows[:, kept], rows[:, rest].sum(axis=1), rows[:, classes:]])
    return [*(names[index] for index in kept), say("({count:count} others)", count=len(rest))], merged


def _most_confused_pairs(names: Sequence[str], counts: np.ndarray) -> tuple[list[list[Cell]], int]:
    """Their rows, and how many pairs are confused at all."""
    errors, actual_totals = _errors(counts), counts.sum(axis=1)
    answers = _predicted_names(names, counts)
    pairs = list(_largest_first(errors))
    rows = []
    for actual, predicted in pairs[:_PAIRS_FOLDED]:
        cases = float(errors[actual, predicted])
        share = cases / float(actual_totals[actual])
        rows.append(
            [Cell(names[actual]), Cell(answers[predicted]), count_cell(cases), Cell(percent(share), order=share)]
        )
    return rows, len(pairs)


def _pair_table(caption: str, rows: list[list[Cell]], total: int) -> Table:
    header = [say("Actual"), say("Predicted"), say("Cases"), say("Share of the actual class")]
    note = say("These are {shown} of {count:count} confused pairs.", shown=len(rows), count=total)
    return Table(caption, header, rows, labels=2, note=note if total > len(rows) else "")
