"""Array types, and the few array operations that several accumulators share."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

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


def within(values: Floats | float, low: float | None, high: float | None) -> Mask:
    """Bounds are inclusive, also for a value that misses one only by rounding. NaN meets none."""
    inside = ~np.isnan(values)
    if low is not None:
        inside &= values >= low - ROUNDING * max(abs(low), 1e-3)
    if high is not None:
        inside &= values <= high + ROUNDING * max(abs(high), 1e-3)
    return np.asarray(inside)
