"""Accumulators that keep only extreme cases: the worst errors and the highest scores."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from reportgen.stats.arrays import ROUNDING, Floats, Ints, Mask, total_by
from reportgen.stats.batch import Details


class Mistake(NamedTuple):
    confidence: float
    true: int
    predicted: int
    details: dict[str, str | None]


@dataclass
class Mistakes:
    """The most confident errors; of equally confident ones, the first in the data."""

    most: int
    found: list[Mistake]

    @classmethod
    def of(
        cls, most: int, confidence: Floats, wrong: Mask, true: Ints, predicted: Ints, details: Details | None
    ) -> Self:
        rows = np.flatnonzero(wrong)
        if len(rows) > most:
            least_kept = np.partition(confidence[rows], -most)[-most]
            rows = rows[confidence[rows] >= least_kept]
        rows = rows[np.argsort(-confidence[rows], kind="stable")[:most]]
        shown = details(rows) if details else [{} for _ in rows]
        columns = confidence[rows].tolist(), true[rows].tolist(), predicted[rows].tolist()
        return cls(most, list(map(Mistake, *columns, shown)))

    def merge(self, other: Self) -> None:
        self.found = sorted(self.found + other.found, key=lambda mistake: -mistake.confidence)[: self.most]


@dataclass
class Overlap:
    """Whether an unflagged case outscores a flagged one, in which case no threshold explains a prediction column."""

    lowest_flagged: float = math.inf
    highest_cleared: float = -math.inf

    @classmethod
    def of(cls, scores: Floats, flagged: Mask) -> Self:
        return cls(float(scores[flagged].min(initial=math.inf)), float(scores[~flagged].max(initial=-math.inf)))

    def merge(self, other: Self) -> None:
        self.lowest_flagged = min(self.lowest_flagged, other.lowest_flagged)
        self.highest_cleared = max(self.highest_cleared, other.highest_cleared)

    @property
    def found(self) -> bool:
        return self.highest_cleared > self.lowest_flagged


@dataclass
class TopScores:
    """The highest distinct scores whose cases fit into `room`, and the first that does not.

    Memory grows with the queue, not with the rows.
    """

    room: float
    scores: Floats = field(default_factory=lambda: np.empty(0))  # falling
    sizes: Floats = field(default_factory=lambda: np.empty(0))

    def add(self, scores: Floats, sizes: Floats | None) -> None:
        """Takes in more scores. Without `sizes`, each is one case."""
        floor = self.scores[-1] if self._fitting() < len(self.scores) else -np.inf
        if sizes is None and len(scores) > self.room + 2:
            rank = len(scores) - int(self.room) - 2
            floor = max(floor, np.partition(scores, rank)[rank])
        high = scores >= floor
        self._absorb(scores[high], np.ones(np.count_nonzero(high)) if sizes is None else sizes[high])

    def merge(self, other: Self) -> None:
        self._absorb(other.scores, other.sizes)

    def _absorb(self, scores: Floats, sizes: Floats) -> None:
        rising, position = np.unique(np.concatenate([self.scores, scores]), return_inverse=True)
        totals = total_by(position, np.concatenate([self.sizes, sizes]), len(rising))
        self.scores, self.sizes = rising[::-1], totals[::-1]
        kept = self._fitting() + 1
        self.scores, self.sizes = self.scores[:kept].copy(), self.sizes[:kept].copy()

    def _fitting(self) -> int:
        return int(np.cumsum(self.sizes).searchsorted(self.room * (1 + ROUNDING), "right"))

    def filled(self) -> tuple[float | None, float, float]:
        """The lowest score that fits, if any does; the room taken; and that which a tie too large for it leaves."""
        fitting = self._fitting()
        taken = float(self.sizes[:fitting].sum())
        left_empty = self.room - taken if fitting < len(self.scores) else 0.0
        return float(self.scores[fitting - 1]) if fitting else None, taken, left_empty
