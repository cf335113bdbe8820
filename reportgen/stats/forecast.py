"""A model's scores on some rows, set against what happened."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, top_class
from reportgen.stats.scale import Scale


class Claims(NamedTuple):
    """Probabilities that calibration is judged on, and whether each came true (1) or not (0)."""

    probability: Floats
    outcome: Ints


class Forecast(ABC):
    def __init__(self, scores: Floats, label: Ints, scale: Scale) -> None:
        self.scores, self.label, self.scale = scores, label, scale

    @property
    @abstractmethod
    def truth(self) -> Floats:
        """The probability of each row's true class."""

    @property
    @abstractmethod
    def squared_error(self) -> Floats: ...

    @property
    @abstractmethod
    def claims(self) -> Claims: ...

    @property
    def logits(self) -> Floats:
        """Of the positive class. Infinite at a probability of 0 or 1."""
        raise NotImplementedError("no class is the positive one")

    @property
    def classes_ahead(self) -> Ints:
        """How many classes outrank the true one."""
        raise NotImplementedError("one score ranks no classes")


class ScoreForecast(Forecast):
    """One score a row, of the positive class."""

    @cached_property
    def truth(self) -> Floats:
        if self.scale.name == "logit":
            return self.scale.probabilities(self.scores * (2 * self.label - 1))
        # Oriented scores run from 0 to 1, or from −1 to 0 where lower means positive.
        return np.abs(self.scores + (self.label if self.scale.lower else self.label - 1))

    @property
    def squared_error(self) -> Floats:
        return (1 - self.truth) ** 2

    @cached_property
    def claims(self) -> Claims:
        return Claims(self.scale.probabilities(self.scores), self.label)

    @cached_property
    def logits(self) -> Floats:
        if self.scale.name == "logit":
            return self.scores
        probability = self.claims.probability
        complement = np.abs(self.scores) if self.scale.lower else 1 - probability
        with np.errstate(divide="ignore", over="ignore"):
            return np.log(probability / complement)


class VectorForecast(Forecast):
    """A score for each class, in an array of (classes, rows). Logits have been through the softmax."""

    @cached_property
    def truth(self) -> Floats:
        return self.scores[self.label, np.arange(len(self.label))]

    @property
    def squared_error(self) -> Floats:
        of_other_classes = np.einsum("ij,ij->j", self.scores, self.scores) - self.truth**2
        return np.maximum(of_other_classes, 0) + (1 - self.truth) ** 2

    @cached_property
    def claims(self) -> Claims:
        top_is_right = top_class(self.scores) == self.label
        return Claims(self.scores.max(axis=0), top_is_right.astype(np.int8))

    @cached_property
    def classes_ahead(self) -> Ints:
        # Tied classes rank in their configured order, as they do for argmax.
        earlier = np.arange(len(self.scores))[:, np.newaxis] < self.label
        return ((self.scores > self.truth) | (earlier & (self.scores == self.truth))).sum(axis=0)
