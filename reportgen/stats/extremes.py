"""Accumulators that keep only extreme cases."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Mask


class Mistake(NamedTuple):
    confidence: float
    true: int
    predicted: int
    details: dict[str, Any]


@dataclass
class Mistakes:
    """The most confident errors; of equally confident ones, the first in the data."""

    most: int
    found: list[Mistake]

    @classmethod
    def of(cls, most: int, confidence: Floats, wrong: Mask, true: Ints, predicted: Ints, details: Any) -> Mistakes:
        rows = np.flatnonzero(wrong)
        if len(rows) > most:
            rows = rows[confidence[rows] >= np.partition(confidence[rows], -most)[-most]]
        rows = rows[np.argsort(-confidence[rows], kind="stable")[:most]]
        shown = details(rows) if details else [{}] * len(rows)
        columns = confidence[rows].tolist(), true[rows].tolist(), predicted[rows].tolist(), shown
        return cls(most, [Mistake(*row) for row in zip(*columns, strict=True)])

    def merge(self, other: Mistakes) -> None:
        self.found = sorted(self.found + other.found, key=lambda mistake: -mistake.confidence)[: self.most]


@dataclass
class Overlap:
    """If a threshold explains a prediction column, no unflagged case outscores a flagged one."""

    lowest_flagged: float
    highest_cleared: float

    @classmethod
    def of(cls, scores: Floats, flagged: Mask) -> Overlap:
        return cls(float(scores[flagged].min(initial=math.inf)), float(scores[~flagged].max(initial=-math.inf)))

    def merge(self, other: Overlap) -> None:
        self.lowest_flagged = min(self.lowest_flagged, other.lowest_flagged)
        self.highest_cleared = max(self.highest_cleared, other.highest_cleared)
