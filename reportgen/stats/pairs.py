"""Sums for every pair of models, at much less than the cost of one sweep over the rows for each pair."""

from collections.abc import Iterator, Sequence
from itertools import combinations, combinations_with_replacement, product

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Moments, Totals, stretches
from reportgen.stats.batch import Weights
from reportgen.stats.confusion import Cells
from reportgen.stats.statistic import CANCELLED

Pair = tuple[int, int]  # the positions of two models, the lower first

_ROWS_AT_ONCE = 2**13  # of fifty models, these fit in a core's cache
_LARGEST_TABLE = 2**18


def moments_of_differences(
    values: Sequence[Floats], weights: Weights, group: Ints, groups: int
) -> Iterator[tuple[Pair, Moments]]:
    """In each group of rows, of one model's values minus another's. One matrix product holds all pairs."""
    total, by_squares = np.zeros((2, groups, len(values)))
    products = np.zeros((groups, len(values), len(values)))
    for own_group, rows in _pieces_of_groups(group, groups):
        table = np.stack([own[rows] for own in values])
        table -= table[0].copy()  # what all models share cancels here, before it is squared
        weight = np.ones(len(rows)) if weights.weight is None else weights.weight[rows]
        squares = weight if weights.squares is None else weights.squares[rows]
        total[own_group] += np.einsum("mr,r->m", table, weight)
        by_squares[own_group] += np.einsum("mr,r->m", table, squares)
        table *= np.sqrt(squares)
        products[own_group] += table @ table.T
    for a, b in combinations(range(len(values)), 2):
        both = products[:, a, a] + products[:, b, b]
        squared = both - 2 * products[:, a, b]
        squared[squared <= both * CANCELLED] = 0
        yield (a, b), Moments(total[:, a] - total[:, b], by_squares[:, a] - by_squares[:, b], squared)


def _pieces_of_groups(group: Ints, groups: int) -> Iterator[tuple[int, Ints]]:
    order = np.argsort(group.astype(np.uint16), kind="stable")
    ends = np.bincount(group, minlength=groups).cumsum()
    for own_group, rows in enumerate(np.split(order, ends[:-1])):
        for few in stretches(len(rows), _ROWS_AT_ONCE):
            yield own_group, rows[few]


def joint_cells(
    classes: int, weights: Weights, label: Ints, predictions: Sequence[Ints]
) -> Iterator[tuple[Pair, Cells]]:
    """The cases by (true class, one model's prediction, another's).

    Where the classes are few, the predictions of a *team* of models are the digits of one number. One count of two
    teams' numbers then holds the table of every pair between them.
    """
    answers = classes + 1  # with an abstention
    size = _team_size(classes, answers, len(predictions), len(label))
    if size == 1:
        for a, b in combinations(range(len(predictions)), 2):
            yield (a, b), Cells.of(classes, weights, label, predictions[a], predictions[b])
        return
    teams = [range(start, min(start + size, len(predictions))) for start in range(0, len(predictions), size)]
    numbers = {team: _as_digits([predictions[model] for model in team], answers) for team in teams}
    for first, second in combinations_with_replacement(teams, 2):
        members, keys = list(first), label.astype(np.int32) * answers ** len(first) + numbers[first]
        if second != first:
            members, keys = [*first, *second], keys * answers ** len(second) + numbers[second]
        totals = weights.totals(keys, classes * answers ** len(members))
        table = np.stack([totals.cases, totals.weight, totals.squares]).reshape(3, classes, *[answers] * len(members))
        for a, b in combinations(first, 2) if second == first else product(first, second):
            yield (a, b), _margin(table, members.index(a), members.index(b))


def _team_size(classes: int, answers: int, models: int, rows: int) -> int:
    """The largest at which adding up a table for each of its pairs costs no more than counting the rows into it."""
    size = 1
    while size < models:
        cells = classes * answers ** (2 * size + 2)
        if cells > _LARGEST_TABLE or cells * (size + 1) ** 2 > 2 * rows:
            break
        size += 1
    return size


def _as_digits(predictions: Sequence[Ints], base: int) -> Ints:
    number = np.zeros(len(predictions[0]), np.int32)
    for predicted in predictions:
        number *= base
        number += predicted
    return number


def _margin(table: Floats, a: int, b: int) -> Cells:
    """`table` has an axis for the three kinds of total, one for the true class, and one for each model."""
    _, classes, answers, *_ = table.shape
    # The axes before, between and after the two become one each, which is much quicker to add up.
    grouped = table.reshape(3 * classes, answers**a, answers, answers ** (b - a - 1), answers, -1)
    kept = np.einsum("tiajbk->tab", grouped)
    cases, weight, squares = kept.reshape(3, -1)
    filled = np.flatnonzero(cases)
    return Cells((classes, answers, answers), filled, Totals(cases, weight, squares).take(filled))
