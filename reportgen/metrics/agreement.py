"""Metrics of a whole matrix. Each gives its value and its influence, or why it is undefined."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Mask, dot
from reportgen.stats.inference.statistic import HitRate, Statistic
from reportgen.stats.inference.variance import effective_size
from reportgen.words.message import Message


class Margins(NamedTuple):
    true: Ints
    predicted: Ints
    mass: Floats  # of each (true, predicted) cell
    squares: Floats  # of the weights in each cell
    # Of each true and each predicted class. Both end with the abstention, which is never the true class.
    rows: Floats
    columns: Floats

    @property
    def abstention(self) -> int:
        return len(self.rows) - 1


WholeMatrix = Callable[[Margins], Statistic]


def unordered(m: Margins) -> Statistic:
    """Stands in for a metric that needs an order, where the classes have only that of the alphabet."""
    return Statistic(undefined=Message("classes_unordered"))


def accuracy(m: Margins) -> Statistic:
    return _share(m, np.equal)


def error_rate(m: Margins) -> Statistic:
    return _share(m, np.not_equal)


def coverage(m: Margins) -> Statistic:
    statistic = _share(m, lambda true, predicted: predicted != m.abstention)
    kish_size = effective_size(float(m.mass.sum()), float(m.squares.sum()))
    return statistic._replace(kish_size=kish_size, hit_rate=HitRate("all", None, any_answer=True))


def selective_accuracy(m: Margins) -> Statistic:
    answered = m.predicted != m.abstention
    total = float(m.mass[answered].sum())
    if total == 0:
        return Statistic(undefined=Message("nothing_answered"))
    share = float(m.mass[m.true == m.predicted].sum()) / total

    def influence(true: Ints, predicted: Ints) -> Floats:
        return np.where(predicted == m.abstention, 0.0, ((true == predicted) - share) / total)

    def denominator(_true: Ints, predicted: Ints) -> Floats:
        return np.where(predicted == m.abstention, 0.0, 1.0)

    kish_size = effective_size(total, float(m.squares[answered].sum()))
    return Statistic(share, influence=influence, kish_size=kish_size, denominator=denominator)


def _share(m: Margins, counted: Callable[[Ints, Ints], Mask]) -> Statistic:
    total = float(m.mass.sum())
    share = float(m.mass[counted(m.true, m.predicted)].sum()) / total

    def influence(true: Ints, predicted: Ints) -> Floats:
        return (counted(true, predicted) - share) / total

    return Statistic(share, influence=influence)


def mcc(m: Margins) -> Statistic:
    if np.count_nonzero(m.rows) < 2:
        return Statistic(undefined=Message("labels_of_one_class"))
    if not m.columns[: m.abstention].any():
        return Statistic(undefined=Message("nothing_answered"))
    if np.count_nonzero(m.columns) < 2:
        return Statistic(undefined=Message("predictions_of_one_class"))
    total = float(m.mass.sum())
    right = float(m.mass[m.true == m.predicted].sum())
    row_spread = dot(m.rows, total - m.rows)
    column_spread = dot(m.columns, total - m.columns)
    scale = math.sqrt(row_spread * column_spread)
    value = (right * total - dot(m.rows, m.columns)) / scale

    def influence(true: Ints, predicted: Ints) -> Floats:
        covariance = (true == predicted) * total + right - m.columns[true] - m.rows[predicted]
        spreads = (total - m.rows[true]) / row_spread + (total - m.columns[predicted]) / column_spread
        return covariance / scale - value * spreads

    return Statistic(value, influence=influence)


def kappa(m: Margins, power: int = 0) -> Statistic:
    """Disagreement costs |true − predicted| to this power; at 0, every error costs the same."""
    if power and m.columns[m.abstention]:
        return Statistic(undefined=Message("abstention_unordered"))

    def cost(true: Ints, predicted: Ints) -> Floats:
        return np.where(true == predicted, 0.0, np.abs(true - predicted) ** power)

    classes = np.arange(len(m.rows))
    costs = cost(classes[:, np.newaxis], classes)
    row_costs = np.einsum("ij,j->i", costs, m.columns)
    column_costs = np.einsum("ij,i->j", costs, m.rows)
    total = float(m.mass.sum())
    observed = dot(cost(m.true, m.predicted), m.mass)
    by_chance = dot(m.rows, row_costs)
    if by_chance == 0:
        return Statistic(undefined=Message("all_of_one_class"))
    ratio = total * observed / by_chance

    def influence(true: Ints, predicted: Ints) -> Floats:
        chance = ratio * (row_costs[true] + column_costs[predicted])
        return (chance - observed - total * cost(true, predicted)) / by_chance

    return Statistic(1 - ratio, influence=influence)
