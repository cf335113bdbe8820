"""A model's scores, checked against its scale and turned so that higher means more likely."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from reportgen.data.chunk import Chunk
from reportgen.data.parse.numbers import numbers
from reportgen.data.vectors import VectorReader
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.scale import Scale, lead, log_odds, softmax
from reportgen.tasks.binary import POSITIVE
from reportgen.words.text import quote

_ROUNDING = 0.01  # a score no further than this outside 0 to 1 was probably meant as a probability
_DECIMALS = 15  # that a float holds of a number below 1


@dataclass(frozen=True)
class ScoreReader:
    model: str
    scale: Scale
    columns: list[str]  # one, or one for each class
    as_written: bool  # whether a float32 is taken for the decimal that it prints as
    vector: VectorReader | None = None  # if the one column holds the scores of all classes
    positive: int | None = None  # in a binary task with a score for each class, which of them is the positive one's
    prediction: str | None = None  # the column of predicted classes, if the scores are confidences in them
    of_tags: bool = False  # then each score stands alone: they need not add up to 1, and logits get no softmax

    @property
    def width(self) -> int:
        """How many classes it reads a score for."""
        return len(self.vector.classes if self.vector else self.columns)

    @property
    def is_one_of_many(self) -> bool:
        """Whether it picks the positive class's score among those of more than two classes."""
        return self.positive is not None and self.width > 2

    def parsed(self, chunk: Chunk) -> dict[str, Floats]:
        """By column, with NaN for a missing value. A column of vectors gives an array of (classes, rows)."""
        if self.vector:
            return {self.vector.column: self.vector.read(chunk, as_written=self.as_written)}
        small = self.scale.name == "probability"
        return {column: numbers(chunk, column, as_written=self.as_written, small=small) for column in self.columns}

    def by_class(self, chunk: Chunk, parsed: dict[str, Floats]) -> Floats:
        """An array of (classes, rows), whichever way it was stored. Nothing relates the classes to each other yet."""
        if self.scale.name == "probability":
            for column, values in parsed.items():
                self._check_range(chunk, column, values)
        if len(self.columns) == 1:
            return np.atleast_2d(parsed[self.columns[0]])
        return np.stack([parsed[column] for column in self.columns])

    def oriented(self, chunk: Chunk, parsed: dict[str, Floats], classes: Mapping[str, Ints]) -> Floats:
        """One score for each row in a binary task, else (classes, rows). `classes` has the coded predictions."""
        scores, scale = self.by_class(chunk, parsed), self.scale
        if self.of_tags:
            return -scores if scale.lower else scores
        if self.prediction:
            return np.where(classes[self.prediction] == POSITIVE, scores[0], _complement(scores[0]))
        if len(scores) == 1:
            only: Floats = scores[0]
            return -only if scale.lower else only
        if scale.name == "probability":
            _check_sums(chunk, self.model, self.columns[0], scores)
            return scores if self.positive is None else scores[self.positive].copy()
        if scale.name == "logit":
            return softmax(scores) if self.positive is None else log_odds(scores, self.positive)
        return scale.sign * scores if self.positive is None else lead(scale.sign * scores, self.positive)

    def _check_range(self, chunk: Chunk, column: str, values: Floats) -> None:
        if values.min() >= 0 and values.max() <= 1:
            return
        model = quote(self.model)
        if self.prediction:
            fix = "A `confidence` is a probability. Divide percentages by 100."
        elif values.min() >= -_ROUNDING and values.max() <= 1 + _ROUNDING:
            fix = f"If rounding did this, clip them to 0 and 1. Otherwise give the model {model} `scale: raw`."
        else:
            fix = f"Give the model {model} `scale: logit` for log-odds, or `scale: raw` for other units."
        outside = np.atleast_2d((values < 0) | (values > 1)).any(axis=0)
        raise chunk.refusal(column, outside, "holds scores outside 0 to 1", fix)


def _complement(probabilities: Floats) -> Floats:
    """Of 0.9 it is 0.1, and not the float just below, which would miss a threshold there."""
    is_short = probabilities.round(_DECIMALS) == probabilities
    return np.where(is_short, (1 - probabilities).round(_DECIMALS), 1 - probabilities)


def sum_tolerance(classes: int) -> float:
    """How far from 1 a row's probabilities may add up. It has room for those that were rounded to two decimals."""
    return min(0.005 * classes, 0.05) + 1e-6


def _check_sums(chunk: Chunk, model: str, first_column: str, scores: Floats) -> None:
    sums = scores.sum(axis=0)
    off = np.abs(sums - 1) > sum_tolerance(len(scores))
    if off.any():
        problem = f"and the other scores of the model {quote(model)} add up to {sums[off.argmax()]:.4g}, not 1"
        fix = "List every class in `classes`. If these are not probabilities, set `scale: raw` or `logit`."
        raise chunk.refusal(first_column, off, problem, fix)
