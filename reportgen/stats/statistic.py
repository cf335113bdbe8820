"""A metric's value on some rows, each row's influence on it, and its variance if the rows are independent.

A case's *influence* is how much one unit of its weight moves the value. A variance is None where too few cases give
none. A sampling turns a statistic into an estimate.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.stats.arrays import ROUNDING, Floats, Ints, Moments, Totals, effective_size

WILSON, DELONG, INFLUENCE = "wilson", "delong", "influence"

# The influence of a case in each cell (true, predicted) of a matrix. `predicted` may be an abstention.
CellInfluence = Callable[[Ints, Ints], Floats]
Among = Literal["all", "positives", "negatives"]

# A difference of sums that is a smaller share of them than this is only rounding error.
CANCELLED = 1e-11


class Span(NamedTuple):
    """The range of a metric."""

    low: float
    high: float

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)


class HitRate(NamedTuple):
    """The share of right answers among cases that the labels alone pick, so that two models share them."""

    among: Among
    klass: int | None  # that is told from the rest; None if an answer must name the very class
    any_answer: bool = False  # a hit is any answer, right or wrong, as against an abstention


class CertainCounts(NamedTuple):
    """What a calibration fit did with the cases whose probability is 0 or 1."""

    left_out: float = 0.0
    fitted: float = 0.0


class OwnLimits(NamedTuple):
    """The interval of a value whose error no one variance describes."""

    method: str
    at: Callable[[float], tuple[float, float]]  # the limits, at a critical value for independent rows


class Skew(NamedTuple):
    """How much the variance would grow for each unit by which the true value lay lower, or higher.

    For a share p of n cases they are (2p − 1) / n and its opposite. They give a score interval, such as Wilson's.
    """

    down: float
    up: float


class Statistic(NamedTuple):
    value: float = math.nan
    undefined: Message | None = None
    left_out: tuple[int, ...] = ()  # classes that an average does not cover
    certain: CertainCounts | None = None  # of a calibration fit
    error_bound: float = 0.0  # how far the value can be from exact
    method: str = INFLUENCE
    variance: float | None = None  # if the rows are independent. None where too few cases give none
    skew: Skew | None = None  # where a cell is empty or a class small, so that the variance alone misleads
    unseen: float = 0.0  # how one bad case would move the value, of a kind that the sample may lack by chance
    bias: float = 0.0  # by how much the value is estimated to be too high
    step: float = 0.0  # the most that one answer, turned from right to wrong, moves a value without `influence`
    max_df: float = math.inf  # where much of the variance rests on a few cases
    no_interval: Message | None = None  # why it can have none
    no_interval_in_folds: Message | None = None  # why a mean of it over folds can have none
    limits: OwnLimits | None = None
    term_covariance: Floats | None = None  # of a sum of absolute values
    influence: CellInfluence | None = None  # of a metric of a matrix
    # Of a proportion:
    kish_size: float | None = None  # the effective size of its denominator
    denominator: CellInfluence | None = None  # 1 in the cells that it is a share of. None for all cells
    hit_rate: HitRate | None = None

    def widened(self, design_effect: float) -> Self:
        """Scales the allowances for small samples by a design effect. `variance` stays that of independent rows."""
        root, own = math.sqrt(design_effect), self.limits
        return self._replace(
            skew=self.skew and Skew(self.skew.down * design_effect, self.skew.up * design_effect),
            unseen=self.unseen * design_effect,
            bias=self.bias * root,
            limits=own and OwnLimits(own.method, lambda z: own.at(z * root)),
        )

    def varies_by(self, variance: float | None) -> bool:
        """Whether a variance of this value is more than rounding error."""
        return variance is not None and variance > (ROUNDING * max(abs(self.value), 1e-3)) ** 2

    def trials(self, variance: float | None) -> float | None:
        """How many trials give a proportion this variance. At 0 and 1, which have none, it is Kish's size."""
        if self.kish_size is None:
            return None
        of_one_trial = self.value * (1 - self.value)
        return of_one_trial / variance if variance and of_one_trial > ROUNDING else self.kish_size


def proportion(hits: float, misses: float, hit_squares: float, miss_squares: float) -> Statistic:
    """The share of hits, from the summed weights and squared weights of the hits and the misses."""
    total = hits + misses
    share, rest = hits / total, misses / total
    variance = (hit_squares * rest**2 + miss_squares * share**2) / total**2
    return Statistic(share, variance=variance, kish_size=total**2 / (hit_squares + miss_squares))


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


def variance_of_mean(moments: Moments, labels: Totals) -> float | None:
    """The variance of a weighted mean, from the moments of its terms in one group or several."""
    weight, squares = float(labels.weight.sum()), float(labels.squares.sum())
    mean, of_terms = float(moments.total.sum()) / weight, float(moments.squares.sum())
    spread = float(of_terms - 2 * mean * moments.total_by_squares.sum() + mean * mean * squares)
    if spread <= of_terms * CANCELLED:
        spread = 0.0
    return variance_of_groups([spread / weight**2], [effective_size(weight, squares)])


def variance_by_class(influences: Moments, labels: Totals, *, within_only: bool = False) -> float | None:
    """The variance from each class's moments. `within_only` suits a value in which all classes weigh the same."""
    present = labels.weight > 0
    labels, sums = labels.take(present), influences.squares[present]
    if within_only:
        means = influences.total[present] / labels.weight
        within = sums - 2 * means * influences.total_by_squares[present] + means**2 * labels.squares
        sums = np.where(within > sums * CANCELLED, within, 0)
    sizes = labels.weight * labels.weight / labels.squares
    return variance_of_groups(sums.tolist(), sizes.tolist(), allow_singles=len(sizes) > 2)
