"""The four counts of an operating point, as arrays: one formula serves a threshold, a curve or a thousand classes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reportgen.stats.arrays import Floats
from reportgen.stats.registry import REASONS, Metric

Values = NDArray[Any]  # real, or complex while a gradient is taken
CELLS = ("tp", "fp", "fn", "tn")


@dataclass(frozen=True)
class Confusion:
    tp: Values
    fp: Values
    fn: Values
    tn: Values
    odds: Floats | float = np.nan  # of the threshold, for net benefit
    costs: tuple[float, float] = (np.nan, np.nan)  # of a false positive and of a false negative

    @property
    def positives(self) -> Values:
        return np.add(self.tp, self.fn)

    @property
    def negatives(self) -> Values:
        return np.add(self.fp, self.tn)

    @property
    def flagged(self) -> Values:
        return np.add(self.tp, self.fp)

    @property
    def cleared(self) -> Values:
        return np.add(self.fn, self.tn)

    @property
    def involved(self) -> Values:
        return np.add(self.flagged, self.fn)

    @property
    def total(self) -> Values:
        return np.add(self.positives, self.negatives)

    @property
    def chance_errors(self) -> Values:
        return np.add(self.flagged * self.negatives, self.positives * self.cleared)

    @property
    def priced(self) -> Values:
        return np.broadcast_to(np.isfinite(self.odds), self.tp.shape)

    def value(self, metric: Metric) -> Floats:
        """NaN where the metric is undefined."""
        with np.errstate(all="ignore"):
            values = metric.compute(self).clip(metric.low, metric.high)
        defined = np.isfinite(values)
        for need in metric.needs:
            defined &= getattr(self, need) > 0
        return np.where(defined, values, np.nan)

    def reason(self, metric: Metric, index: int) -> str:
        """Why the metric is undefined at `index`."""
        empty = (REASONS[need] for need in metric.needs if not getattr(self, need)[index] > 0)
        return next(empty, "the weights are too small or too unequal to compute it")

    @cached_property
    def _nudged(self) -> tuple["Confusion", Floats]:
        step = self.total * 1e-30
        nudges = 1j * step * np.eye(4)[:, :, np.newaxis]
        tp, fp, fn, tn = (getattr(self, cell) + nudge for cell, nudge in zip(CELLS, nudges, strict=True))
        return replace(self, tp=tp, fp=fp, fn=fn, tn=tn), step

    def gradient(self, metric: Metric) -> Floats:
        """The metric's slope along each of the four cells. A complex step has no subtraction, so no rounding error."""
        nudged, step = self._nudged
        with np.errstate(all="ignore"):
            slopes: Floats = metric.compute(nudged).imag / step
        return slopes
