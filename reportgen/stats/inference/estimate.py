"""A metric's value, with all that a Sampling needs to say how sure it is."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.inference.scatter import Scatter
from reportgen.words.message import Message

WILSON, DELONG, INFLUENCE = "wilson", "delong", "influence"

# The influence of a case in each cell (true, predicted) of a matrix. `predicted` may be an abstention.
CellInfluence = Callable[[Ints, Ints], Floats]
Among = Literal["all", "positives", "negatives"]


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
    """For a value whose error no one variance describes."""

    method: str
    reaching: Callable[[float], tuple[float, float]]  # the limits, at so many standard errors of independent rows
    stretch: float = 1.0  # how much less the rows tell than independent ones


@dataclass(slots=True)
class Estimate:
    value: float = math.nan
    undefined: Message | None = None
    left_out: tuple[int, ...] = ()  # classes that an average does not cover
    certain: CertainCounts | None = None
    error_bound: float = 0.0  # how far the value can be from exact
    method: str = INFLUENCE
    scatter: Scatter | None = None
    imagined: float = 0.0  # the part of its variance that stands for cases which an empty cell might have held
    no_interval: Message | None = None  # why it can have none
    bias: Message | None = None  # which its own limits allow for, but those of a mean over folds would not
    influence: CellInfluence | None = None  # of a metric of a matrix
    kish_size: float | None = None  # of a proportion's denominator
    hit_rate: HitRate | None = None
    most_degrees: float = math.inf  # of freedom, where much of its variance rests on a few cases
    limits: OwnLimits | None = None
    term_errors: Floats | None = None  # of a sum of absolute values: the standard error of each
    term_covariance: Floats | None = None  # if they are not independent
    denominator: CellInfluence | None = None  # of a share: 1 in the cells that it is a share of. None for all cells
    by_cluster: Callable[[], Floats] | None = None  # each cluster's influence. Lazy, since clusters may be millions
    cells_by_cluster: Callable[[CellInfluence], Floats] | None = None  # sums any influence over its model's answers
    widening: float | None = None  # of its interval, against one that takes the rows as independent
    by_fold: Floats | None = None  # its value in each fold of a cross-validation; NaN where it has none
    sd: float | None = None  # of those values
    fold_influences: Floats | None = None  # of a value that is not the mean of those


def proportion(hits: float, misses: float, hit_squares: float, miss_squares: float) -> Estimate:
    """From the summed weights and squared weights of the hits and the misses."""
    total = hits + misses
    share, rest = hits / total, misses / total
    scatter = Scatter([hit_squares * rest**2 + miss_squares * share**2], divisor=total**2)
    return Estimate(share, scatter=scatter, kish_size=total**2 / (hit_squares + miss_squares))
