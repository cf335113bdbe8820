"""Variances from the sums of the cases' influences, if the cases are independent. None where too few give none."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from reportgen.stats.sums import Moments, Totals

# A difference of sums that is a smaller share of them than this is only rounding error.
CANCELLED = 1e-11


def effective_size(mass: float, squares: float) -> float:
    """Kish's size: as many equal cases would give a mean the same variance. An empty group limits nothing."""
    return mass * mass / squares if mass else math.inf


def variance_of_groups(sums: Sequence[float], sizes: Sequence[float], *, allow_singles: bool = False) -> float | None:
    """The total of each group's squared influences, times n / (n − 1) for its effective size n.

    With `allow_singles`, a group of one case does not keep the others from showing their variation.
    """
    are_enough = [size > 1 + 1e-9 for size in sizes]
    if not (any(are_enough) if allow_singles else all(are_enough)):
        return None
    corrected = []
    for total, size, is_enough in zip(sums, sizes, are_enough, strict=True):
        corrected.append(total * (size / (size - 1)) if is_enough and math.isfinite(size) else total)
    return math.fsum(corrected)


def variance_of_mean(moments: Moments, labels: Totals, added: float = 0.0) -> float | None:
    """The variance of a weighted mean, from the moments of its terms. `added` is variance that they do not show."""
    mass, squares = float(labels.mass.sum()), float(labels.squares.sum())
    mean = float(moments.total) / mass
    spread = float(moments.squares - 2 * mean * moments.total_by_squares + mean * mean * squares)
    if spread <= moments.squares * CANCELLED:
        spread = 0.0
    return variance_of_groups([spread / mass**2 + added], [effective_size(mass, squares)])


def variance_of_all(influences: Moments, labels: Totals) -> float | None:
    """The variance from each class's moments of influences that were centred on all cases together."""
    present = labels.mass > 0
    size = effective_size(float(labels.mass[present].sum()), float(labels.squares[present].sum()))
    return variance_of_groups([float(influences.squares[present].sum())], [size])


def variance_by_class(influences: Moments, labels: Totals, *, within_only: bool = False) -> float | None:
    """The variance from each class's moments. `within_only` suits a value in which all classes weigh the same."""
    present = labels.mass > 0
    influences, labels = influences.take(present), labels.take(present)
    sums = influences.squares
    if within_only:
        means = influences.total / labels.mass
        within = sums - 2 * means * influences.total_by_squares + means**2 * labels.squares
        sums = np.where(within > sums * CANCELLED, within, 0)
    sizes = labels.mass * labels.mass / labels.squares
    return variance_of_groups(sums.tolist(), sizes.tolist(), allow_singles=len(sizes) > 2)
