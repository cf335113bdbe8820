"""Array types, and weighted sums over groups of rows, which merge across batches."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ParamSpec, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Keys = NDArray[np.uint64]  # hashes of ids

# Values this close are equal but for rounding.
ROUNDING = 1e-12
# A few arrays of this many values fit in a core's cache.
IN_CACHE = 2**16

K = TypeVar("K")
P = ParamSpec("P")


def stretches(size: int, length: int = IN_CACHE) -> Iterator[slice]:
    """Cuts a long array into stretches. Arithmetic on one at a time keeps its temporaries in the cache."""
    for start in range(0, size, length):
        yield slice(start, start + length)


def dot(a: Floats, b: Floats) -> float:
    """A sum of products that, unlike BLAS, gives the same bits on any number of threads."""
    return float(np.einsum("i,i->", a, b))


def total_by(index: Ints, weights: Floats | None, size: int) -> Floats:
    return np.bincount(index, weights, minlength=size).astype(np.float64, copy=False)


def ratio_or_zero(top: Floats | float, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def effective_size(weight: float, squares: float) -> float:
    """Kish's size: as many equal cases would give a mean the same variance. An empty group limits nothing."""
    return weight * weight / squares if weight else math.inf


def in_bounds(values: Floats | float, low: float | None, high: float | None) -> Mask:
    """Whether values lie within inclusive bounds, or miss one only by rounding. NaN meets no bound."""
    inside = ~np.isnan(values)
    if low is not None:
        inside &= values >= low - ROUNDING * max(abs(low), 1e-3)
    if high is not None:
        inside &= values <= high + ROUNDING * max(abs(high), 1e-3)
    return np.asarray(inside)


class Accumulator(Protocol):
    """Sums over some rows that can take in those over other rows."""

    def merge(self, other: Self) -> None:
        """Takes in `other`, whose rows come later in the data."""


A = TypeVar("A", bound=Accumulator)


class Accumulators(dict[K, A]):
    """Accumulators by key, which together are one again."""

    def absorb(self, key: K, accumulator: A) -> None:
        if key in self:
            self[key].merge(accumulator)
        else:
            self[key] = accumulator

    def merge(self, other: Self) -> None:
        for key, accumulator in other.items():
            self.absorb(key, accumulator)

    def get_or_make(self, key: K, make: Callable[P, A], *arguments: P.args, **options: P.kwargs) -> A:
        if key not in self:
            self[key] = make(*arguments, **options)
        return self[key]


class Sums:
    """An accumulator whose fields are accumulators too, or else add up."""

    def merge(self, other: Self) -> None:
        fields = vars(self)
        for name, theirs in vars(other).items():
            if hasattr(theirs, "merge"):
                fields[name].merge(theirs)
            else:  # not in place: two fields may be one array
                fields[name] = fields[name] + theirs


@dataclass
class Totals:
    """The size of each group. In the comments, w is a case's weight."""

    cases: Floats
    weight: Floats  # Σ w
    squares: Floats  # Σ w²

    @property
    def unweighted(self) -> bool:
        """Whether the three sums are one array, which saves two thirds of the work on them."""
        return self.cases is self.weight is self.squares

    @property
    def kish_size(self) -> float:
        """The effective size of all groups together."""
        return effective_size(float(self.weight.sum()), float(self.squares.sum()))

    def each(self, change: Callable[..., Floats], *others: "Totals") -> "Totals":
        """Applies `change` to each of the three sums, with the matching sum of `others` as further arguments."""
        parts = (self, *others)
        cases = change(*(part.cases for part in parts))
        if all(part.unweighted for part in parts):
            return Totals(cases, cases, cases)
        return Totals(cases, change(*(part.weight for part in parts)), change(*(part.squares for part in parts)))

    def merge(self, other: Self) -> None:
        added = self.each(np.add, other)
        self.cases, self.weight, self.squares = added.cases, added.weight, added.squares

    def without(self, part: "Totals") -> "Totals":
        rest = self.each(np.subtract, part)
        if rest.unweighted:
            return rest
        # Cases are counted exactly, and tell rounding error from a small weight.
        return rest.each(lambda sums: np.where(rest.cases > 0, np.maximum(sums, 0), 0))

    def take(self, groups: Ints | Mask) -> "Totals":
        return self.each(lambda sums: sums[groups])

    def of_all(self) -> "Totals":
        """Adds the groups up into one."""
        return self.each(lambda sums: sums.sum(keepdims=True))

    def reshape(self, *shape: int) -> "Totals":
        return self.each(lambda sums: sums.reshape(shape))


@dataclass
class Moments(Sums):
    """What the mean of a value v in each group, and the variance of that mean, are made of."""

    total: Floats  # Σ w v
    total_by_squares: Floats  # Σ w² v
    squares: Floats  # Σ w² v²

    def reshape(self, *shape: int) -> "Moments":
        return Moments(self.total.reshape(shape), self.total_by_squares.reshape(shape), self.squares.reshape(shape))
