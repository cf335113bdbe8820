"""Array types, and weighted sums over groups of rows, which merge across batches."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

# Array types, and the few array operations that several accumulators share.


Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Keys = NDArray[np.uint64]  # hashes of ids

# Values this close are equal but for rounding.
ROUNDING = 1e-12
# A few arrays of this many values fit in a core's cache.
IN_CACHE = 2**16


def stretches(size: int, length: int = IN_CACHE) -> Iterator[slice]:
    """Of a long array. Arithmetic on one stretch at a time keeps its temporaries in the cache."""
    for start in range(0, size, length):
        yield slice(start, start + length)


def distinct(values: Floats) -> Floats:
    """Sorted distinct values."""
    ordered = np.sort(values)
    repeats = ordered[1:] == ordered[:-1]
    return ordered[np.concatenate(([True], ~repeats))] if repeats.any() else ordered


def dot(a: Floats, b: Floats) -> float:
    """A sum of products that, unlike BLAS, gives the same bits on any number of threads."""
    return float(np.einsum("i,i->", a, b))


def quantile(values: Floats, share: float) -> float:
    """As `np.quantile`, whose set-up takes ten times as long as the work on a thousand values."""
    position = share * (len(values) - 1)
    below, above = math.floor(position), math.ceil(position)
    ordered = np.partition(values, above)
    low, high = float(ordered[: below + 1].max()), float(ordered[above])
    return low + (high - low) * (position - below)


def top_class(scores: Floats) -> Ints:
    """As `scores.argmax(axis=0)`, which would first copy them all to turn them round. No score may be NaN."""
    classes, rows = scores.shape
    klass, row = np.divmod(np.flatnonzero(scores == scores.max(axis=0)), rows)
    first = np.full(rows, classes)
    np.minimum.at(first, row, klass)
    return first


def total_by(index: Ints, weights: Floats | None, size: int) -> Floats:
    return np.bincount(index, weights, minlength=size).astype(np.float64, copy=False)


def ranks(ordered: Floats, ordered_keys: Floats) -> Ints:
    """`ordered.searchsorted(ordered_keys)`, a stretch at a time so that each search stays in the cache."""
    step = 2048
    if len(ordered_keys) <= step:
        return ordered.searchsorted(ordered_keys)
    edges = [*ordered.searchsorted(ordered_keys[::step]).tolist(), len(ordered)]
    found = np.empty(len(ordered_keys), np.intp)
    for index, start in enumerate(edges[:-1]):
        keys = slice(index * step, (index + 1) * step)
        np.add(ordered[start : edges[index + 1]].searchsorted(ordered_keys[keys]), start, out=found[keys])
    return found


def in_bounds(values: Floats | float, low: float | None, high: float | None) -> Mask:
    """Bounds are inclusive, also for a value that misses one only by rounding. NaN meets none."""
    inside = ~np.isnan(values)
    if low is not None:
        inside &= values >= low - ROUNDING * max(abs(low), 1e-3)
    if high is not None:
        inside &= values <= high + ROUNDING * max(abs(high), 1e-3)
    return np.asarray(inside)


# Accumulators: sums over some rows that can take in those over other rows.


class Accumulator(Protocol):
    def merge(self, other: Self) -> None:
        """Takes in `other`, whose rows come later in the data."""


K = TypeVar("K")
A = TypeVar("A", bound=Accumulator)


class Accumulators(dict[K, A]):
    """Accumulators by key, which together are one again."""

    def absorb(self, key: K, accumulator: A) -> None:
        if key in self:
            self[key].merge(accumulator)
        else:
            self[key] = accumulator

    def merge(self, other: Accumulators[K, A]) -> None:
        for key, accumulator in other.items():
            self.absorb(key, accumulator)


# Weighted sums over groups of rows. In the comments, w is a case's weight and v its value.


@dataclass
class Totals:
    """The size of each group."""

    cases: Floats
    weight: Floats  # Σ w
    squares: Floats  # Σ w²

    def merge(self, other: Totals) -> None:
        # Not in place: without weights, the three are one array.
        self.cases = self.cases + other.cases
        self.weight = self.weight + other.weight
        self.squares = self.squares + other.squares

    def take(self, groups: Ints | Mask) -> Totals:
        cases, weight, squares = np.stack([self.cases, self.weight, self.squares])[:, groups]
        return Totals(cases, weight, squares)

    def of_all(self) -> Totals:
        """As one group."""
        return Totals(self.cases.sum(keepdims=True), self.weight.sum(keepdims=True), self.squares.sum(keepdims=True))

    def reshape(self, *shape: int) -> Totals:
        return Totals(self.cases.reshape(shape), self.weight.reshape(shape), self.squares.reshape(shape))


@dataclass
class Moments:
    """What the mean of a value in each group, and the variance of that mean, are made of."""

    total: Floats  # Σ w v
    total_by_squares: Floats  # Σ w² v
    squares: Floats  # Σ w² v²

    def merge(self, other: Moments) -> None:
        self.total = self.total + other.total
        self.total_by_squares = self.total_by_squares + other.total_by_squares
        self.squares = self.squares + other.squares

    def take(self, groups: Ints | Mask) -> Moments:
        return Moments(self.total[groups], self.total_by_squares[groups], self.squares[groups])

    def of_all(self) -> Moments:
        """As one group, without an axis."""
        return Moments(self.total.sum(), self.total_by_squares.sum(), self.squares.sum())

    def reshape(self, *shape: int) -> Moments:
        return Moments(self.total.reshape(shape), self.total_by_squares.reshape(shape), self.squares.reshape(shape))
