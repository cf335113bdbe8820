"""A model's scores: their scale, their thresholds, and the probabilities that they claim."""

import math
from dataclasses import dataclass
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints

ScaleName = Literal["probability", "logit", "raw"]

LARGEST_DRAWN = 1e300
FLOAT_DIGITS = 17
_GRID_STEPS = 100
_MANTISSAS = (1, 1.5, 2, 3, 5, 7)


def sigmoid(z: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-z))


def softmax(z: Floats) -> Floats:
    """The softmax over the first axis."""
    top = z.max(axis=0)
    with np.errstate(invalid="ignore"):
        powers = np.exp(np.where(z == top, 0, z - top))
    # Summed in sorted order, so that rows with the same logits in other columns tie exactly.
    return powers / np.sort(powers, axis=0).cumsum(axis=0)[-1]


def log_odds(logits: Floats, chosen: int) -> Floats:
    """The log odds of one class's share in the softmax. They still rank the cases where the share rounds to 1."""
    others = np.sort(np.delete(logits, chosen, axis=0), axis=0)
    return _difference(logits[chosen], np.logaddexp.reduce(others, axis=0))


def class_margin(scores: Floats, chosen: int) -> Floats:
    """The score of one class minus the best of the others."""
    return _difference(scores[chosen], np.delete(scores, chosen, axis=0).max(axis=0))


@dataclass(frozen=True)
class Scale:
    """Converts between a user's thresholds and the oriented scores that are ranked.

    A *cut* is a threshold on the oriented score: a case is flagged when its oriented score is at least the cut.
    """

    name: ScaleName = "probability"
    lower: bool = False
    precision: str = "float64"

    @property
    def sign(self) -> float:
        return -1.0 if self.lower else 1.0

    def cuts(self, thresholds: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            scores = np.log(thresholds / (1 - thresholds)) if self.name == "logit" else thresholds
            return self.sign * scores.astype(self.precision).astype(np.float64) + 0.0

    def as_written(self, score: float) -> float:
        """The decimal that a score prints as: 0.3, not 0.30000001, for a float32."""
        return float(str(np.dtype(self.precision).type(score)))

    def as_stored(self, score: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.dtype(self.precision).type(score))

    def cut(self, threshold: float) -> float:
        return float(self.cuts(np.array([threshold], np.float64))[0])

    def thresholds(self, cuts: Floats) -> Floats:
        scores = self.sign * cuts + 0.0
        return sigmoid(scores) if self.name == "logit" else scores

    def threshold(self, cut: float) -> float:
        """A threshold that, typed into a config, still flags the score at `cut`."""
        threshold = float(self.thresholds(np.array([cut]))[0])
        while self.cut(threshold) > cut:
            threshold = math.nextafter(threshold, -self.sign * math.inf)
        return threshold if self.name == "logit" else self.as_written(threshold)

    def rounded(self, threshold: float, highest_cleared: float) -> float:
        """The threshold in the fewest digits that flag no more cases: not the oriented score `highest_cleared`."""
        for digits in range(1, FLOAT_DIGITS):
            leniently = Context(prec=digits, rounding=ROUND_CEILING if self.lower else ROUND_FLOOR)
            rounded = float(leniently.create_decimal(repr(threshold)))
            if math.isfinite(rounded) and self.cut(rounded) > highest_cleared:
                return rounded
        return threshold

    def odds(self, thresholds: Floats) -> Floats:
        """What a false positive costs against a true positive, to someone who acts at this probability."""
        if self.name == "raw":
            return np.full_like(thresholds, np.nan)
        probability = 1 - thresholds if self.lower else thresholds
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(probability < 1, probability / (1 - probability), np.nan)

    def grid(self, lowest_cut: float, highest_cut: float) -> Floats:
        """Evenly spaced round thresholds that span the scores."""
        if self.name != "raw":
            return np.arange(_GRID_STEPS + 1) / _GRID_STEPS
        low, high = sorted((self.sign * lowest_cut, self.sign * highest_cut))
        if math.isinf(low):  # no score is finite
            low = high = 0.0
        # Scores past this fall into the end bins, so that sums and differences of thresholds stay finite.
        low, high = (min(max(end, -LARGEST_DRAWN), LARGEST_DRAWN) for end in (low, high))
        span = max(high - low, 1e-9 * max(abs(low), abs(high))) or 1.0
        exponent = math.floor(math.log10(max(span, 1e-290) / _GRID_STEPS))
        unit = next((unit for unit in (1, 2, 5) if span <= unit * 10.0**exponent * _GRID_STEPS), 10)
        step = unit * 10.0**exponent
        multiples = range(math.floor(low / step) - 1, math.ceil(high / step) + 2)
        return np.array([float(f"{multiple * unit}e{exponent}") for multiple in multiples])

    def refined_grid(self, grid: Floats, score_samples: Floats) -> Floats:
        """The grid, refined at `score_samples` and toward 0 (and 1), where the scores of rare classes crowd."""
        top = 0 if self.name != "raw" else math.ceil(math.log10(np.abs(grid).max()))
        refined = np.array([float(f"{rung}e{power}") for power, rung in product(range(top - 7, top), _MANTISSAS)])
        mirrored = -refined if self.name == "raw" else np.round(1 - refined, 9)
        refined = np.concatenate([refined, mirrored, self.thresholds(score_samples)])
        return np.union1d(grid, refined[(refined > grid[0]) & (refined < grid[-1])])


class Claims(NamedTuple):
    """Probabilities that calibration is judged on, and whether each came true (1) or not (0)."""

    probability: Floats
    outcome: Ints


@dataclass
class Forecast:
    """A model's scores on some rows, with what happened in them."""

    # One a row, of the positive class. Or (classes, rows), where logits have been through the softmax.
    scores: Floats
    label: Ints
    scale: Scale

    @cached_property
    def truth(self) -> Floats:
        """The probability of each row's true class."""
        if self.scores.ndim == 2:
            return self.scores[self.label, np.arange(len(self.label))]
        if self.scale.name == "logit":
            return sigmoid(self.scores * (2 * self.label - 1))
        # Oriented scores run from 0 to 1, or from −1 to 0 where lower means positive.
        return np.abs(self.scores + (self.label if self.scale.lower else self.label - 1))

    @cached_property
    def claims(self) -> Claims:
        if self.scores.ndim == 2:
            top_is_right = self.scores.argmax(axis=0) == self.label
            return Claims(self.scores.max(axis=0), top_is_right.astype(np.int8))
        if self.scale.name == "logit":
            return Claims(sigmoid(self.scores), self.label)
        return Claims(1 + self.scores if self.scale.lower else self.scores, self.label)

    @cached_property
    def logits(self) -> Floats:
        """The logit of the positive class. Infinite at a probability of 0 or 1."""
        assert self.scores.ndim == 1, "no class is the positive one"
        if self.scale.name == "logit":
            return self.scores
        probability = self.claims.probability
        complement = np.abs(self.scores) if self.scale.lower else 1 - probability
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(probability / complement)

    @cached_property
    def classes_ahead(self) -> Ints:
        """How many classes outrank the true one. Tied ones rank in their configured order, as they do for argmax."""
        assert self.scores.ndim == 2, "one score ranks no classes"
        earlier = np.arange(len(self.scores))[:, np.newaxis] < self.label
        return ((self.scores > self.truth) | (earlier & (self.scores == self.truth))).sum(axis=0)


def _difference(ours: Floats, theirs: Floats) -> Floats:
    """Our scores minus theirs, where equal infinities tie."""
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(ours == theirs, 0.0, ours - theirs)
