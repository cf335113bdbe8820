"""Confidence intervals from a standard error, or from a number of trials. `z` is always a critical value."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.stats.arrays import ROUNDING, Floats, ratio_or_zero
from reportgen.stats.statistic import WILSON, Skew, Span, Statistic

SINGLE_CASE = Message("single_case")
NO_VARIATION = Message("no_variation")
_AT_THE_EDGE = Message("at_the_edge")
_LARGEST_EXPONENT = 100


class Interval(NamedTuple):
    se: float | None = None
    lower: float | None = None
    upper: float | None = None
    method: str | None = None
    absent: Message | None = None  # why there are no limits
    df: float | None = None  # of Student's t; None for the normal distribution


@dataclass(frozen=True)
class Confidence:
    """The confidence level of a run, and the choice of an interval for each kind of statistic."""

    level: float
    resamples: int  # for an interval that is simulated
    seed: int

    @cached_property
    def z(self) -> float:
        return z_score(self.level)

    def critical_value(self, df: float | None) -> float:
        """Two-sided critical value at `level`: Student's t, or normal if `df` is None."""
        return self.z if df is None else z_score(self.level, df)

    def bonferroni_factor(self, intervals: int, df: float | None = None) -> float:
        """How much wider so many intervals must be to hold all at once."""
        return z_score(1 - (1 - self.level) / intervals, df) / self.critical_value(df)

    def interval(
        self, statistic: Statistic, variance: float | None, df: float | None, span: Span, *, plain_scale: bool = False
    ) -> Interval:
        """The interval of a statistic that has this variance, on `df` degrees of freedom."""
        if variance is None or statistic.no_interval:
            return Interval(absent=statistic.no_interval or SINGLE_CASE)
        if not statistic.limits:
            df = fewest_df(df, statistic)
        z = self.critical_value(df)
        interval = self._around(statistic, variance, z, span, plain_scale)
        if interval.lower is None or interval.upper is None:
            return interval
        if (statistic.bias or statistic.unseen) and not plain_scale:
            # Makes room for the value without its bias, and for z² unseen cases, as Wilson allows where none is seen.
            with_unseen = statistic.value + z * z * statistic.unseen
            lower = min(interval.lower - max(statistic.bias, 0), with_unseen)
            upper = max(interval.upper - min(statistic.bias, 0), with_unseen)
            interval = interval._replace(lower=span.clip(lower), upper=span.clip(upper))
        return interval if df is None else interval._replace(df=df)

    def _around(self, statistic: Statistic, variance: float, z: float, span: Span, plain_scale: bool) -> Interval:
        value, se = statistic.value, math.sqrt(max(variance, 0.0))
        if statistic.limits:
            lower, upper = statistic.limits.at(z)
            return Interval(se if se > ROUNDING else None, lower, upper, statistic.limits.method)
        if (trials := statistic.trials(variance)) is not None:
            return wilson(value, se, trials, z)
        if statistic.term_covariance is not None:
            floor = self._noise_floor(statistic.term_covariance) * (z / self.z)
            lower, upper = span.clip(value - floor), span.clip(value + z * se)
            if lower < upper:
                return Interval(se or None, lower, upper, statistic.method)
        if statistic.skew:
            return _score(statistic, statistic.skew, se, z, span)
        return _symmetric(value, se, z, span, statistic.method, plain_scale=plain_scale)

    def _noise_floor(self, covariance: Floats) -> float:
        """A simulated upper quantile of what the noise in its terms adds to a sum of absolute values."""
        variances, axes = np.linalg.eigh(covariance)
        root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
        noise = np.abs(_normal_draws(self.seed, self.resamples, len(root)) @ root).sum(axis=1)
        return float(np.quantile(noise, 0.5 + self.level / 2))


def fewest_df(df: float | None, *statistics: Statistic) -> float | None:
    """The lowest of `df` and the statistics' own limits on it. None stands for the normal distribution."""
    fewest = min(df or math.inf, *(statistic.max_df for statistic in statistics))
    return fewest if math.isfinite(fewest) else None


def z_score(level: float, df: float | None = None) -> float:
    """The two-sided critical value at `level`: Student's t, or normal if `df` is None."""
    if df is None:
        return NormalDist().inv_cdf(0.5 + level / 2)
    from scipy.special import stdtrit

    return float(stdtrit(df, 0.5 + level / 2))


def effective_share(alpha: float, df: float | None) -> float:
    """Korn and Graubard's (z / t)² at a two-sided `alpha`: the share of its trials that an unsure variance leaves."""
    level = 1 - min(alpha, 0.5)
    return (z_score(level) / z_score(level, df)) ** 2 if df else 1.0


def two_sided_p(z: float, df: float | None = None) -> float:
    if df is None:
        return math.erfc(abs(z) / math.sqrt(2))
    from scipy.special import stdtr

    return 2 * float(stdtr(df, -abs(z)))


def wilson_limits(share: float, trials: float, z: float) -> tuple[float, float]:
    pull = z * z / trials
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull)
    lower = max(centre - half, 0.0) if share > 0 else 0.0
    upper = min(centre + half, 1.0) if share < 1 else 1.0
    return lower, upper


def wilson(share: float, se: float, trials: float, z: float) -> Interval:
    lower, upper = wilson_limits(share, trials, z)
    varies = 0 < share < 1 - ROUNDING and se > ROUNDING
    return Interval(se if varies else None, lower, upper, WILSON)


def ratio_lower_limits(rates: Floats, lowers: Floats, uppers: Floats) -> Floats:
    """The lower limit of each row's rate over each column's, from the limits of independent rates (MOVER).

    It is the r at which a − r·b equals its own margin: (a − r·b)² = (a − lower of a)² + r²·(upper of b − b)².
    """
    products = np.outer(rates, rates)
    of_rows, of_columns = (lowers * (2 * rates - lowers))[:, np.newaxis], uppers * (2 * rates - uppers)
    return ratio_or_zero(of_rows, products + np.sqrt(np.maximum(products**2 - of_rows * of_columns, 0)))


def _symmetric(value: float, se: float, z: float, span: Span, method: str, *, plain_scale: bool) -> Interval:
    """An interval that is symmetric on a scale without edges (logit or log), unless the plain scale is asked for."""
    low, high = span
    margin = ROUNDING if math.isfinite(high) else 0
    if value <= low + margin or value >= high - ROUNDING:
        return Interval(absent=_AT_THE_EDGE)
    if not ROUNDING * max(abs(value), 1e-3) < se < math.inf:
        return Interval(absent=NO_VARIATION)
    if plain_scale or math.isinf(low):
        return Interval(se, max(value - z * se, low), min(value + z * se, high), f"{method}-wald")
    if math.isinf(high):
        factor = math.exp(min(z * se / (value - low), _LARGEST_EXPONENT))
        return Interval(se, low + (value - low) / factor, low + (value - low) * factor, f"{method}-log")
    odds = (value - low) / (high - value)
    factor = math.exp(min(z * se * (high - low) / ((value - low) * (high - value)), _LARGEST_EXPONENT))
    lower = high - (high - low) / (1 + odds / factor)
    upper = high - (high - low) / (1 + odds * factor)
    return Interval(se, lower, upper, f"{method}-logit")


def score_limits(value: float, se: float, skew: Skew, z: float, span: Span) -> tuple[float, float]:
    """The values that lie within z of the standard errors that they would have themselves, as in Wilson's interval."""
    down, up = (z * z * growth / 2 + math.hypot(z * z * growth / 2, z * se) for growth in skew)
    return span.clip(value - down), span.clip(value + up)


def ratio_limits(value: float, spread: float, z: float) -> tuple[float, float]:
    """Limits of a ratio to a count of one or two, from the standard error of its log. The upper is about mid-p."""
    return value * math.exp(-z * spread), value * math.exp(min(z * spread + spread**2, _LARGEST_EXPONENT))


def _score(statistic: Statistic, skew: Skew, se: float, z: float, span: Span) -> Interval:
    if not math.isfinite(se):
        return Interval(absent=NO_VARIATION)
    value, rounding = statistic.value, ROUNDING * max(abs(statistic.value), 1e-3)
    lower, upper = score_limits(value, se, skew, z, span)
    if math.isinf(span.high) and value > span.low:  # a ratio to a small count can be many times as high
        upper = max(upper, _symmetric(value, se, z, span, "", plain_scale=False).upper or upper)
    if upper - lower <= rounding:
        return Interval(absent=NO_VARIATION)
    return Interval(se if se > rounding else None, lower, upper, f"{statistic.method}-score")


@lru_cache(maxsize=16)
def _normal_draws(seed: int, draws: int, terms: int) -> Floats:
    """Standard normal draws, which every slice shares."""
    return np.random.default_rng(seed).standard_normal((draws, terms))
