"""Summaries of a dataset's cases by which the same cases are known again: in a later period, or in a training set."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from reportgen.io.ids import IdCounter, mixed
from reportgen.results.records import Sketch
from reportgen.stats.arrays import Accumulators, Floats, Keys, total_by
from reportgen.stats.batch import Batch

# Stored sketches are compared with new ones, so these numbers and the hashes must stay as they are.
_BUCKETS = 256
_BUCKET_SHIFT = np.uint64(56)  # a hash's first byte is its bucket
_EMPTY = np.uint64(2**64 - 1)
_SEED = 0x9E3779B97F4A7C15  # the mixing leaves zero as it is
_DIGEST = 2**24

_FEWEST_IDS = 20  # among fewer, a digest would say too much about each


@dataclass
class ScoreHashes:
    """Sums over the hashes of one model's outputs. None depends on the order of the rows."""

    of_scores: int = 0
    of_pairs: int = 0  # of an id and its score
    ids: int = 0
    cases: Floats = field(default_factory=lambda: np.zeros(_BUCKETS))  # by the bucket of their score
    lowest: Keys = field(default_factory=lambda: np.full(_BUCKETS, _EMPTY))  # of the pairs in each bucket

    def merge(self, other: Self) -> None:
        self.of_scores += other.of_scores
        self.of_pairs += other.of_pairs
        self.ids += other.ids
        self.cases += other.cases
        self.lowest = np.minimum(self.lowest, other.lowest)

    def record(self, dataset: str, model: str) -> Sketch:
        """What the history keeps. The MinHash has a byte for each bucket, which one in 255 of all cases would fit."""
        from scipy.special import i0e

        cases = float(self.cases.sum())
        # Two Poisson counts of mean c are equal with the chance i0e(2c). The root allows for their equal totals.
        chance = float(np.prod(i0e(2 * self.cases))) * math.sqrt(4 * math.pi * cases)
        sketch = Sketch(
            dataset=dataset,
            model=model,
            scores=f"{self.of_scores % _DIGEST:06x}",
            chance=min(round(chance, 9), 1.0),
            ties=round(float(((self.cases / cases) ** 2).sum()), 9),
        )
        if self.ids >= _FEWEST_IDS:
            sketch.pairs = f"{self.of_pairs % _DIGEST:06x}"
            kept = np.where(self.lowest == _EMPTY, 0, self.lowest % 255 + 1)
            sketch.minhash = kept.astype(np.uint8).tobytes().hex()
        return sketch


def hash_scores(found: Accumulators[str, ScoreHashes], batch: Batch) -> None:
    """Hashes each model's outputs, in the first pass of a run that has a period."""
    ids, counts = batch.ids() if batch.ids else None, batch.weights.cases
    for model, outputs in (batch.predictions | batch.scores).items():
        # As float32, so that an export in another format has the same hashes. The sum turns -0 into 0.
        columns = ((column.astype(np.float32) + 0).view(np.uint32) for column in np.atleast_2d(outputs))
        with np.errstate(over="ignore"):
            hashes = _of_rows(columns, len(batch))
        sums = found.setdefault(model, ScoreHashes())
        sums.of_scores += int((hashes if counts is None else hashes * counts.astype(np.uint64)).sum())
        sums.cases += total_by(_bucket(hashes), counts, _BUCKETS)
        if ids:
            pairs = mixed(hashes ^ ids.keys)[~ids.absent]
            sums.of_pairs += int(pairs.sum())
            sums.ids += len(pairs)
            np.minimum.at(sums.lowest, _bucket(pairs), pairs)


def sample_labels(found: IdCounter, batch: Batch) -> None:
    """Keeps the ids, each with a hash of its label, in the first pass of a run with a training set or a holdout."""
    if batch.ids:
        ids = batch.ids()
        labels = _of_rows(np.atleast_2d(batch.label), len(batch))
        found.add(ids.keys[~ids.absent], labels[~ids.absent])


def _of_rows(columns: Iterable[np.ndarray], rows: int) -> Keys:
    """One hash for each row of some columns of whole numbers."""
    hashes = np.full(rows, _SEED, np.uint64)
    for column in columns:
        hashes = mixed(hashes ^ column.astype(np.uint64))
    return hashes


def _bucket(hashes: Keys) -> np.ndarray:
    return (hashes >> _BUCKET_SHIFT).astype(np.intp)
