"""Mergeable counts of combinations of classes: (true, predicted), or (true, predicted by A, predicted by B)."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from reportgen.stats.arrays import Floats, Ints, total_by
from reportgen.stats.batch import Weights

_DENSE_CELLS = 4096


@dataclass
class Cells:
    """Sparse, because a thousand classes have a billion triples."""

    shape: tuple[int, ...]
    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    totals: Floats = field(default_factory=lambda: np.empty((3, 0)))  # cases, mass and squares of each key

    @classmethod
    def of(cls, classes: int, weights: Weights, *axes: Ints) -> Cells:
        keys = axes[0].astype(np.int64)
        for axis in axes[1:]:
            keys *= classes
            keys += axis
        size = classes ** len(axes)
        used, index = (np.arange(size), keys) if size <= _DENSE_CELLS else np.unique(keys, return_inverse=True)
        totals = weights.totals(index, len(used))
        filled = totals[0] > 0
        return cls((classes,) * len(axes), used[filled], totals[:, filled])

    def merge(self, other: Cells) -> None:
        self.keys, index = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        both = np.concatenate([self.totals, other.totals], axis=1)
        self.totals = np.stack([total_by(index, row, len(self.keys)) for row in both])

    @property
    def axes(self) -> tuple[Ints, ...]:
        return np.unravel_index(self.keys, self.shape)

    def dense(self, row: int) -> Floats:
        table = np.zeros(self.shape)
        table.flat[self.keys] = self.totals[row]
        return table
