"""The limits on slices and folds, held while the batches come in, so that a run past one stops early."""

from __future__ import annotations

from dataclasses import dataclass

from reportgen import limits
from reportgen.config.schema import SliceColumn
from reportgen.data.chunk import InDoubt
from reportgen.data.folds import too_many_folds, too_many_slices_in_folds
from reportgen.data.parse.printings import has_twins
from reportgen.data.shape.source import Source
from reportgen.data.slicing import too_many_slices
from reportgen.errors import ReportgenError
from reportgen.stats.batch import Batch, SliceKey


@dataclass(frozen=True)
class LimitSlices:
    """A job for the first pass."""

    where: str
    slicings: list[list[SliceColumn]]
    fold_columns: list[str]

    @classmethod
    def of(cls, source: Source) -> LimitSlices:
        slicings = [[sliced.spec for sliced in slicing] for slicing in source.layout.slicings]
        return cls(source.title, slicings, source.layout.folds)

    def start(self) -> SeenSlices:
        return SeenSlices(self, [set() for _ in range(len(self.slicings) + 1)])

    def add(self, found: SeenSlices, batch: Batch) -> None:
        groupings = batch.groupings[: len(self.slicings) + bool(self.fold_columns)]
        found.merge(SeenSlices(self, [set(grouping.keys) for grouping in groupings]))


@dataclass
class SeenSlices:
    job: LimitSlices
    keys: list[set[SliceKey]]  # of each slicing, and then of the folds

    def merge(self, other: SeenSlices) -> None:
        for ours, theirs in zip(self.keys, other.keys, strict=False):
            ours.update(theirs)
        *slicings, folds = self.keys
        if len(folds) > limits.FOLDS:
            raise _unless_twins(too_many_folds(self.job.where, self.job.fold_columns), folds)
        for specs, slices in zip(self.job.slicings, slicings, strict=True):
            if len(slices) > limits.SLICES:
                raise _unless_twins(too_many_slices(specs, self.job.where), slices)
            if len(slices) * len(folds) > limits.SLICES_IN_FOLDS:
                raise _unless_twins(too_many_slices_in_folds(self.job.where), slices | folds)


def _unless_twins(refusal: ReportgenError, keys: set[SliceKey]) -> ReportgenError:
    """Parts that print one value as 0.5 and as 0.50 count it twice, until the dataset is settled."""
    return InDoubt(str(refusal)) if has_twins({value for key in keys for value in key if value}) else refusal
