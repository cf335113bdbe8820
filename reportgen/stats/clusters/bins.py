"""Each cluster's misses and hits in each calibration bin, and how they make the observed rates vary."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, stretches
from reportgen.stats.calibration import BINS
from reportgen.stats.clusters.dense import DenseTable
from reportgen.stats.clusters.table import effective_counts, factors_of


class RateSpread(NamedTuple):
    """Of the observed rates of all bins. An empty bin has zeros."""

    covariance: Floats  # a cluster moves several bins at once
    clusters: Ints  # how many have a part in each bin
    effective: Floats  # and how many equal ones they are worth


class BinTable(DenseTable):
    """Its columns are those of `bin_and_outcome`, and each bin is a side."""

    @cached_property
    def spread(self) -> RateSpread:
        misses, hits = self._mass[0::2], self._mass[1::2]
        hits_of_bin = hits.sum(axis=1, keepdims=True, dtype=float)
        sizes = hits_of_bin + misses.sum(axis=1, keepdims=True, dtype=float)
        sizes[sizes == 0] = 1
        rates = hits_of_bin / sizes
        covariance, clusters, squared_shares = np.zeros((BINS, BINS)), np.zeros(BINS, np.intp), np.zeros(BINS)
        # A few clusters at a time: the influences of all of them would be as large as the table.
        for few in stretches(self.clusters, IN_CACHE // BINS):
            shares = (misses[:, few] + hits[:, few]) / sizes
            influences = (hits[:, few] / sizes - rates * shares) * factors_of(shares)
            covariance += np.einsum("ig,jg->ij", influences, influences)
            clusters += (shares > 0).sum(axis=1)
            squared_shares += np.einsum("ig,ig->i", shares, shares)
        return RateSpread(covariance, clusters, effective_counts(squared_shares))
