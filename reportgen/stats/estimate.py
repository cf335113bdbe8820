"""A metric's value with its uncertainty, and the interval that follows from them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

from reportgen.stats.arrays import ROUNDING, Floats, Ints
from reportgen.stats.registry import Metric

WILSON, DELONG, INFLUENCE = "wilson", "delong", "influence"
TOO_FEW = "a class has only one case"
NO_VARIATION = "the cases show no variation in it"


class Key(NamedTuple):
    metric: str
    klass: int | None = None
    average: str | None = None


@dataclass
class Estimate:
    metric: Metric
    value: float = math.nan
    undefined: str | None = None
    variance: float | None = None
    method: str = INFLUENCE
    trials: float | None = None  # a proportion's effective sample size
    limits: tuple[float, float] | None = None  # an interval found in another way
    left_out: tuple[int, ...] = ()  # classes that an average does not cover
    # For a metric of a matrix: how much one unit of weight in the cell (true, predicted) moves it.
    influence: Callable[[Ints, Ints], Floats] | None = None


class Interval(NamedTuple):
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    method: str | None = None
    absent: str | None = None


def z_score(level: float) -> float:
    return NormalDist().inv_cdf(0.5 + level / 2)


def proportion(metric: Metric, hits: float, misses: float, hit_squares: float, miss_squares: float) -> Estimate:
    """From the summed weights and squared weights of the hits and the misses."""
    total = hits + misses
    share, rest = hits / total, misses / total
    variance = (hit_squares * rest**2 + miss_squares * share**2) / total**2
    return as_proportion(Estimate(metric, share, variance=variance), total**2 / (hit_squares + miss_squares))


def as_proportion(estimate: Estimate, kish_size: float) -> Estimate:
    """The effective size is the one that gives the same variance; at 0 and 1, which have none, it is Kish's."""
    spread = estimate.value * (1 - estimate.value)
    estimate.trials = spread / estimate.variance if estimate.variance and spread > ROUNDING else kish_size
    estimate.method = WILSON
    return estimate


def wilson(share: float, trials: float, z: float) -> tuple[float, float]:
    pull = z * z / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    return (max(centre - half, 0.0) if share > 0 else 0.0, min(centre + half, 1.0) if share < 1 else 1.0)


def interval(estimate: Estimate, z: float, *, wald: bool = False) -> Interval:
    """A symmetric interval on a scale that has no edges (logit or log), unless `wald` asks for the plain scale."""
    value, low, high = estimate.value, estimate.metric.low, estimate.metric.high
    if estimate.undefined or estimate.metric.is_tally:
        return Interval()
    if estimate.variance is None:
        return Interval(absent=TOO_FEW)
    se = math.sqrt(max(estimate.variance, 0.0))
    if estimate.trials is not None:
        return Interval(
            se if 0 < value < 1 - ROUNDING and se > ROUNDING else None, *wilson(value, estimate.trials, z), WILSON
        )
    if estimate.limits is not None and estimate.limits[0] < estimate.limits[1]:
        return Interval(se or None, *estimate.limits, estimate.method)
    if value <= low + (ROUNDING if math.isfinite(high) else 0) or value >= high - ROUNDING:
        return Interval(absent="the value is at the edge of its range")
    if not ROUNDING * max(abs(value), 1e-3) < se < math.inf:
        return Interval(absent=NO_VARIATION)
    if wald or math.isinf(low):
        return Interval(se, max(value - z * se, low), min(value + z * se, high), f"{estimate.method}-wald")
    if math.isinf(high):
        factor = math.exp(min(z * se / value, 100))
        return Interval(se, value / factor, value * factor, f"{estimate.method}-log")
    odds = (value - low) / (high - value)
    factor = math.exp(min(z * se * (high - low) / ((value - low) * (high - value)), 100))
    lower, upper = (high - (high - low) / (1 + end) for end in (odds / factor, odds * factor))
    return Interval(se, lower, upper, f"{estimate.method}-logit")


def small_sample_factor(mass: float, squares: float) -> float | None:
    """n / (n − 1) for the effective number of cases n; None where a single case gives no variance."""
    size = mass * mass / squares
    return size / (size - 1) if size > 1 + 1e-9 else None
