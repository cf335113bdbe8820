"""Metrics of a whole multiclass matrix. Each gives its value and its influence, or why it is undefined."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, dot
from reportgen.stats.registry import REASONS, Metric, register

Found = tuple[float, Callable[[Ints, Ints], Floats]] | str


class Margins(NamedTuple):
    true: Ints
    predicted: Ints
    mass: Floats  # of each (true, predicted) cell
    rows: Floats
    columns: Floats


def _share(m: Margins, *, right: bool) -> Found:
    total = float(m.mass.sum())
    share = float(m.mass[(m.true == m.predicted) == right].sum()) / total
    return share, lambda true, predicted: (((true == predicted) == right) - share) / total


def _mcc(m: Margins) -> Found:
    if np.count_nonzero(m.rows) < 2:
        return "all labels are of one class"
    if np.count_nonzero(m.columns) < 2:
        return "all predictions are of one class"
    total, right = float(m.mass.sum()), float(m.mass[m.true == m.predicted].sum())
    row_spread, column_spread = dot(m.rows, total - m.rows), dot(m.columns, total - m.columns)
    scale = math.sqrt(row_spread * column_spread)
    value = (right * total - dot(m.rows, m.columns)) / scale

    def influence(true: Ints, predicted: Ints) -> Floats:
        covariance = (true == predicted) * total + right - m.columns[true] - m.rows[predicted]
        spreads = (total - m.rows[true]) / row_spread + (total - m.columns[predicted]) / column_spread
        return np.subtract(covariance / scale, value * spreads)

    return value, influence


def _kappa(m: Margins, power: int) -> Found:
    """Disagreement costs |true − predicted| to this power; at 0, every error costs the same."""

    def cost(true: Ints, predicted: Ints) -> Floats:
        return np.where(true == predicted, 0.0, np.abs(true - predicted) ** power)

    classes = np.arange(len(m.rows))
    costs = cost(classes[:, np.newaxis], classes)
    row_costs, column_costs = np.einsum("ij,j->i", costs, m.columns), np.einsum("ij,i->j", costs, m.rows)
    total, observed, by_chance = float(m.mass.sum()), dot(cost(m.true, m.predicted), m.mass), dot(m.rows, row_costs)
    if by_chance == 0:
        return REASONS["chance_errors"]
    ratio = total * observed / by_chance

    def influence(true: Ints, predicted: Ints) -> Floats:
        chance = ratio * (row_costs[true] + column_costs[predicted])
        return np.divide(chance - observed - total * cost(true, predicted), by_chance)

    return 1 - ratio, influence


WHOLE_MATRIX: dict[str, Callable[[Margins], Found]] = {
    "accuracy": lambda m: _share(m, right=True),
    "error_rate": lambda m: _share(m, right=False),
    "mcc": _mcc,
    "kappa": lambda m: _kappa(m, 0),
    "kappa_linear": lambda m: _kappa(m, 1),
    "kappa_quadratic": lambda m: _kappa(m, 2),
}

for _name, _cost in (("linear", "distance"), ("quadratic", "squared distance")):
    _meaning = f"Kappa for ordered classes: an error costs the {_cost} between the two classes."
    _formula = f"1 − mean {_cost} / mean {_cost} by chance"
    register(Metric(f"kappa_{_name}", f"Kappa, {_name}", "matrix", _formula, _meaning, low=-1))
