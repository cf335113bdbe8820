"""The two kinds of metric that belong to an operating point."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from reportgen.metrics.agreement import WholeMatrix
from reportgen.metrics.metric import OUT_OF_RANGE, RANGE_SLACK, REASONS, Metric, Reads
from reportgen.stats.arrays import Floats
from reportgen.stats.inference.statistic import Among
from reportgen.stats.matrix.confusion import CELLS, Confusion, Counts
from reportgen.words.message import Message

_AS_GOOD_AS_INFINITE = 1e9


@dataclass(frozen=True, kw_only=True)
class PointMetric(Metric):
    """Arithmetic on the four counts of one class against the rest."""

    compute: Callable[[Confusion], Counts] = field(compare=False, repr=False)
    reads: Reads = "point"
    # For a proportion, the cells of its denominator: it gets a Wilson interval.
    share_of: tuple[str, ...] = ()
    # For a share of right answers, the cases that it is a share of: it gets an exact paired test.
    hits_among: Among | None = None
    # Whether one more false positive, all else equal, can never make it better or defined. Rules then try fewer scores.
    dislikes_fp: bool = False
    # Whether its interval, where a cell is empty, is that of a matrix with a few cases more in every cell.
    pads_empty_cells: bool = False
    # What puts a price on its errors: the threshold's odds, or the config's costs.
    price: Literal["odds", "costs"] | None = None
    # Of many classes it is averaged, unless it has a value of the whole matrix, or is the mean of another metric.
    whole: WholeMatrix | None = field(default=None, compare=False, repr=False)
    mean_of: str | None = None

    def values(self, confusion: Confusion) -> Floats:
        """NaN where the metric is undefined."""
        with np.errstate(all="ignore"):
            values = self.compute(confusion)
            clipped = np.minimum(np.maximum(values, self.low), self.high)
            defined = np.abs(values - clipped) <= RANGE_SLACK  # which no NaN or infinity is
        for need in self.needs:
            defined &= getattr(confusion, need) > 0
        return np.where(defined, clipped, np.nan)

    def slopes(self, confusion: Confusion) -> Floats:
        return confusion.slopes(self.compute)

    def summable_slopes(self, confusion: Confusion) -> Floats:
        """Along the four cells. A root's infinite slope at an empty cell moves no case, but would swamp any sum."""
        slopes = self.slopes(confusion)[: len(CELLS)]
        is_empty = np.array([getattr(confusion, cell) == 0 for cell in CELLS])
        return np.where(is_empty & (np.abs(slopes) * confusion.total > _AS_GOOD_AS_INFINITE), 0, slopes)

    def why_undefined(self, confusion: Confusion, index: int) -> Message:
        for need in self.needs:
            if not getattr(confusion, need)[index] > 0:
                return REASONS[need]
        return OUT_OF_RANGE


@dataclass(frozen=True, kw_only=True)
class MatrixMetric(Metric):
    """Of a whole matrix, with no value for one class."""

    whole: WholeMatrix = field(compare=False, repr=False)
    reads: Reads = "point"
    needs_order: bool = False  # of the classes
    needs_abstain: bool = False  # on some model of the run
