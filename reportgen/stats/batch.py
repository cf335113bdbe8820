"""Validated rows, as arrays: what every accumulator consumes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Keys, Mask, Moments, Totals, stretches, total_by

SliceKey = tuple[str | None, ...]
# A slicing's position in the config and one of its slices, or None for the whole dataset.
SliceId = tuple[int, SliceKey] | None
# Gives the cells that the list of the worst errors shows of some rows.
Details = Callable[[Ints], list[dict[str, str | None]]]
_ONLY_OF_WHOLE_BATCHES = ("groupings", "details", "ids", "searched", "class_scores")


class IdCells(NamedTuple):
    """A hash of each row's id or cluster, and the rows that have none."""

    keys: Keys
    absent: Mask


@dataclass(frozen=True)
class Weights:
    """The number of cases that each row stands for, their summed weights, and their summed squared weights."""

    cases: Floats | None = None
    weight: Floats | None = None
    squares: Floats | None = None

    @classmethod
    def of(cls, of_case: Floats | None, count: Floats | None) -> Weights:
        if of_case is None:
            return cls(count, count, count)
        weight = of_case if count is None else of_case * count
        return cls(count, weight, weight * of_case)

    @property
    def sampled(self) -> bool:
        """Whether cases have weights of their own, so that the squares differ from the weights."""
        return self.squares is not self.weight

    def _each(self, change: Callable[[Floats], Floats]) -> Weights:
        cases = None if self.cases is None else change(self.cases)
        if self.weight is None or self.squares is None or not self.sampled:
            return Weights(cases, cases, cases)
        return Weights(cases, change(self.weight), change(self.squares))

    def take(self, rows: Ints | slice) -> Weights:
        return self._each(lambda values: _of_rows(values, rows))

    def repeated(self, times: int) -> Weights:
        return self._each(lambda values: np.tile(values, times))

    def totals(self, group: Ints, groups: int) -> Totals:
        cases = total_by(group, self.cases, groups)
        if not self.sampled:
            return Totals(cases, cases, cases)
        return Totals(cases, total_by(group, self.weight, groups), total_by(group, self.squares, groups))

    def moments(self, group: Ints, groups: int, values: Floats) -> Moments:
        weighted = values if self.weight is None else values * self.weight
        total = total_by(group, weighted, groups)
        if self.squares is None or not self.sampled:
            return Moments(total, total, total_by(group, weighted * values, groups))
        weighted = values * self.squares
        return Moments(total, total_by(group, weighted, groups), total_by(group, weighted * values, groups))

    def moments_of_all(self, values: Floats) -> Moments:
        """The moments of all rows as one group, which needs no index."""
        if self.weight is None or self.squares is None:
            total = total_by_squares = values.sum()
            squares = np.einsum("i,i->", values, values)
        else:
            total = np.einsum("i,i->", self.weight, values)
            total_by_squares = np.einsum("i,i->", self.squares, values) if self.sampled else total
            squares = np.einsum("i,i,i->", self.squares, values, values)
        return Moments(total, total_by_squares, squares)

    def cases_among(self, chosen: Mask) -> float:
        return float(np.count_nonzero(chosen) if self.cases is None else self.cases[chosen].sum())


@dataclass(frozen=True)
class Batch:
    """Some validated rows. Classes are numbered, in a binary task 1 is positive, and a higher score is more likely."""

    label: Ints  # (rows,); in a multilabel task (tags, rows), as the scores and the predictions then are
    scores: dict[str, Floats] = field(default_factory=dict)  # (rows,), or (classes, rows) when multiclass
    predictions: dict[str, Ints] = field(default_factory=dict)  # an abstention is the number after the last class
    weights: Weights = Weights()
    groupings: tuple[Grouping, ...] = ()
    details: Details | None = None
    design: dict[str, Keys] = field(default_factory=dict)  # by a key such as "cluster", a hash of each row's value
    ids: Callable[[], IdCells] | None = None  # where cases are compared with a training set or earlier periods
    row_costs: Floats | None = None  # what each row costs if it is classed wrongly, where a column says so
    searched: Callable[[], SearchedCells] | None = None  # the columns of `find_slices`, which few passes read
    # In a binary task, by model with scores for more than two classes: gives them all, as (classes, rows).
    class_scores: dict[str, Callable[[], Floats]] = field(default_factory=dict)

    def take(self, rows: Ints | slice) -> Batch:
        """Some of the rows, with every field but those that only a whole batch has."""
        kept = {name: values for name, values in vars(self).items() if name not in _ONLY_OF_WHOLE_BATCHES}
        return type(self)(**_of_rows(kept, rows))

    def __len__(self) -> int:
        return int(self.label.shape[-1])

    @property
    def true_classes(self) -> Ints:
        """Each row's class. Cases with tags are all of one class."""
        return self.label if self.label.ndim == 1 else np.zeros(len(self), np.int8)

    def pieces(self, most_rows: int) -> Iterator[Batch]:
        return map(self.take, stretches(len(self), most_rows))

    def of_tag(self, tag: int) -> Batch:
        """One tag of a multilabel batch, as a binary one."""
        return replace(
            self,
            label=self.label[tag],
            scores={model: scores[tag] for model, scores in self.scores.items()},
            predictions={model: flags[tag] for model, flags in self.predictions.items()},
        )

    def of_tags_pooled(self) -> Batch:
        """A binary batch with a row for every pair of a row and a tag. It has the scores only."""
        tags = len(self.label)
        return Batch(
            self.label.ravel(),
            {model: scores.ravel() for model, scores in self.scores.items()},
            weights=self.weights.repeated(tags),
            groupings=tuple(Grouping(np.tile(found.codes, tags), found.keys) for found in self.groupings),
        )

    def slice_ids(self) -> Iterator[tuple[SliceId, Batch]]:
        yield None, self
        for position, grouping in enumerate(self.groupings):
            for key, rows in zip(grouping.keys, grouping.rows, strict=True):
                if len(rows):
                    yield (position, key), self.take(rows.astype(np.intp))


class Attribute(NamedTuple):
    """A column of one batch that is searched for weak slices.

    Whether it is text or numbers is settled only once all batches have been seen, so it holds both readings.
    """

    codes: Ints | None = None  # each row's position in `spellings`. None if there are too many of those
    spellings: tuple[str | None, ...] = ()  # None for an empty cell
    numbers: Floats | None = None  # for each spelling, or without `codes` for each row. None if any cell is text
    separators: frozenset[str] = frozenset()  # the decimal separators that the numbers were read with
    nested: bool = False


class SearchedCells(NamedTuple):
    attributes: Mapping[str, Attribute]
    clusters: Keys | None


@dataclass(frozen=True)
class Grouping:
    """Each row's slice in one slicing."""

    codes: Ints
    keys: list[SliceKey]

    @cached_property
    def rows(self) -> list[Ints]:
        # Codes of 16 bits get numpy's radix sort.
        order = np.argsort(self.codes.astype(np.uint16), kind="stable").astype(np.int32)
        return list(np.split(order, np.bincount(self.codes, minlength=len(self.keys)).cumsum()[:-1]))


def _of_rows(values: Any, rows: Ints | slice) -> Any:
    """The values of some rows, from an array, from weights, or from a dictionary of those."""
    if values is None:
        return None
    if isinstance(values, dict):
        return {name: _of_rows(own, rows) for name, own in values.items()}
    if isinstance(values, Weights):
        return values.take(rows)
    return values[..., rows] if isinstance(rows, slice) else values.take(rows, axis=-1)  # a third quicker than indexing
