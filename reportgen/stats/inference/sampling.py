"""How the rows came to be in a dataset, which decides how sure a number is."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, quantile
from reportgen.stats.calibration import BINS
from reportgen.stats.inference import intervals
from reportgen.stats.inference.estimate import DELONG, Estimate, Span
from reportgen.stats.inference.intervals import Interval, z_score
from reportgen.stats.inference.paired import PAIRED_INFLUENCE, Tested, differing_cases, least_variance, z_test
from reportgen.stats.inference.scatter import Scatter
from reportgen.stats.matrix.cells import Cells


def fewest_degrees(degrees: float | None, *estimates: Estimate) -> float | None:
    """None stands for the normal distribution."""
    fewest = degrees or math.inf
    for estimate in estimates:
        fewest = min(fewest, estimate.most_degrees)
    return fewest if math.isfinite(fewest) else None


@dataclass(frozen=True)
class Sampling(ABC):
    """Influences go in; variances, intervals and tests come out. No other code computes them."""

    level: float
    resamples: int  # for an interval that is simulated
    seed: int

    @abstractmethod
    def variance(self, scatter: Scatter | None) -> float | None:
        """None where too few cases give none."""

    @abstractmethod
    def test_at_points(self, ours: Estimate, theirs: Estimate, span: Span, joint: Cells) -> Tested:
        """Of two metrics of a matrix. `joint` counts the cases by (true class, our prediction, their prediction)."""

    @cached_property
    def z(self) -> float:
        """How many standard errors an interval reaches."""
        return z_score(self.level)

    def reach(self, degrees: float | None) -> float:
        """The same for a standard error with so many degrees of freedom."""
        return self.z if degrees is None else z_score(self.level, degrees)

    def widening(self, together: int, degrees: float | None = None) -> float:
        """The factor that makes so many intervals hold all at once (Bonferroni)."""
        return z_score(1 - (1 - self.level) / together, degrees) / self.reach(degrees)

    def trials(self, estimate: Estimate) -> float | None:
        """Of a proportion: as many trials give the same variance. At 0 and 1, which have none, it is Kish's size."""
        if estimate.kish_size is None:
            return None
        variance = self.variance(estimate.scatter)
        of_one_trial = estimate.value * (1 - estimate.value)
        return of_one_trial / variance if variance and of_one_trial > ROUNDING else estimate.kish_size

    def interval(self, estimate: Estimate, span: Span, *, plain_scale: bool = False) -> Interval:
        variance = self.variance(estimate.scatter)
        if variance is None or estimate.no_interval:
            return Interval(absent=estimate.no_interval or intervals.SINGLE_CASE)
        degrees = estimate.scatter.degrees if estimate.scatter else None
        if not estimate.limits:
            degrees = fewest_degrees(degrees, estimate)
        interval = self._around(estimate, math.sqrt(max(variance, 0.0)), self.reach(degrees), span, plain_scale)
        return interval if degrees is None or interval.absent else interval._replace(df=degrees)

    def _around(self, estimate: Estimate, se: float, z: float, span: Span, plain_scale: bool) -> Interval:
        if limits := estimate.limits:
            lower, upper = limits.reaching(z * limits.stretch)
            return Interval(se if se > ROUNDING else None, lower, upper, limits.method)
        trials = self.trials(estimate)
        if trials is not None:
            return intervals.wilson(estimate.value, se, trials, z)
        if estimate.term_errors is not None:
            floor = self._noise_floor(estimate.term_errors, estimate.term_covariance) * (z / self.z)
            lower, upper = span.clip(estimate.value - floor), span.clip(estimate.value + z * se)
            if lower < upper:
                return Interval(se or None, lower, upper, estimate.method)
        interval = intervals.symmetric(estimate.value, se, z, span, estimate.method, plain_scale=plain_scale)
        return intervals.tamed(interval, estimate.value, z, span) if 2 * estimate.imagined > se * se else interval

    def test_of_rows(
        self, ours: Estimate, theirs: Estimate, span: Span, differences: Scatter, joint: Cells | None = None
    ) -> Tested:
        """From the scatter of each case's influence on one minus that on the other.

        At an operating point, `joint` counts the cases by true class and the two predictions.
        """
        if absent := ours.no_interval or theirs.no_interval:
            return Tested(Interval(absent=absent))
        method = DELONG if ours.method == DELONG else PAIRED_INFLUENCE
        degrees = fewest_degrees(None, ours, theirs)
        difference, variance = ours.value - theirs.value, self.variance(differences)
        if joint and variance is not None:
            variance = max(variance, least_variance(difference, differing_cases(joint)))
        return z_test(difference, variance, self.reach(degrees), span, method, degrees)

    def _noise_floor(self, errors: Floats, covariance: Floats | None) -> float:
        """Noise in any term adds to a sum of absolute values. This is a simulated upper quantile of that noise."""
        draws = _normal_draws(self.seed, self.resamples, len(errors))
        if covariance is None:
            noise = np.einsum("dt,t->d", np.abs(draws), errors)
        else:
            variances, axes = np.linalg.eigh(covariance)
            root = (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
            noise = np.abs(draws @ root).sum(axis=1)
        return quantile(noise, 0.5 + self.level / 2)


@lru_cache(maxsize=BINS)
def _normal_draws(seed: int, draws: int, terms: int) -> Floats:
    """The same for every slice."""
    return np.random.default_rng(seed).standard_normal((draws, terms))
