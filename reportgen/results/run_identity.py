"""Run identity: whether a run repeats an earlier one, on the same files or on another export of its predictions."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from reportgen.config.schema import Dataset, SliceColumn
from reportgen.results.folder import sha256
from reportgen.results.records import Address, Evaluation
from reportgen.words.text import slice_key

# These decide how results are shown and judged, not what they are.
_PRESENTATION = {
    "title",
    "description",
    "checks",
    "history",
    "engine",
    "model_card",
    "report",
    "worst_errors",
    "decide",
}
_OF_LABELS = {"cases", "positives"}
# Enough to fix the confusion counts and the scores' quality. Left out are those that rounding the scores can make jump.
_OF_PREDICTIONS = {"roc_auc", "average_precision", "brier", "accuracy", "precision", "recall", "mcc"}
_WITHOUT_LABELS = {"selection_rate", "mean_score"}  # all that a dataset without labels says of its predictions


class Identity(NamedTuple):
    """Two digests, which are part of an entry's name and so must stay as they are."""

    inputs: str  # of the rows evaluated, whatever their files are called and whichever dataset has them
    settings: str  # of the settings that decide the numbers


def identity(run: Evaluation) -> Identity:
    """The digests of a run's inputs and of its settings."""
    config = run.config
    contents = sorted(str(source.sha256 or source.checksum) for source in run.provenance.inputs)
    selections = sorted(json.dumps([_conditions(d), d.sheet], sort_keys=True) for d in config.datasets.values())
    settings = config.model_dump(mode="json", exclude=_PRESENTATION, exclude_defaults=True)
    sources = list(settings["datasets"].values())
    for model in settings["models"].values():
        sources += model.get("files", {}).values()
    for source in sources:
        source.pop("path", None)
    return Identity(_digest([contents, selections], 12), _digest(settings, 8))


def _conditions(dataset: Dataset) -> Any:
    return dataset.model_dump(mode="json", include={"where"})["where"]


def _digest(value: Any, length: int) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode())[:length]


class Role(NamedTuple):
    """What files are read for: a dataset, or one model's predictions on it."""

    dataset: str
    model: str | None = None


def roles(run: Evaluation) -> dict[Role, str]:
    """A digest of the rows in each role."""
    found = {}
    for name, dataset in run.config.datasets.items():
        inputs = [source for source in run.provenance.inputs if source.dataset == name]
        contents = [source.sha256 or source.checksum for source in inputs]
        found[Role(name)] = _digest([contents, _conditions(dataset), dataset.sheet], 12)
        for model, settings in run.config.models.items():
            if file := settings.files.get(name):
                own = [source.sha256 for source in inputs if source.name == file.path]
                found[Role(name, model)] = _digest([own, file.sheet], 12)
    return found


def roles_agree(old: Mapping[Role, str], new: Mapping[Role, str]) -> bool:
    """Whether each dataset and model that both runs have read the same rows in both."""
    return all(old[role] == new[role] for role in old.keys() & new.keys())


@dataclass
class Signature:
    """The numbers by which the same predictions are known in other bytes."""

    values: dict[Address, float | None]
    matrices: dict[Address, dict[tuple[str, str], float]]  # the filled cells, by true and predicted class
    slicings: dict[frozenset[str], list[SliceColumn]]  # by the names of their columns

    @classmethod
    def of(cls, run: Evaluation) -> "Signature":
        metrics = _OF_LABELS | _OF_PREDICTIONS | _WITHOUT_LABELS
        values = {r.address: r.value for r in run.metrics if r.metric in metrics and r.average is None}
        matrices = {}
        for matrix in run.matrices:
            within = slice_key(matrix.slice)
            address = Address(matrix.dataset, matrix.model, "counts", matrix.operating_point, within)
            matrices[address] = _filled_cells(matrix.classes, matrix.counts)
        slicings = {}
        for slicing in run.config.slices:
            defining = [column.model_copy(update={"order": None, "calibration": False}) for column in slicing]
            slicings[frozenset(column.title for column in slicing)] = sorted(defining, key=lambda column: column.title)
        return cls(values, matrices, slicings)

    def repeats(self, other: "Signature") -> bool:
        """Whether what both runs measured is equal in every slice and class. One may have more models or datasets."""
        own, others = self._by_subject(other), other._by_subject(self)
        if not (own.keys() <= others.keys() or others.keys() <= own.keys()):
            return False
        return all(self._agrees(other, own[subject], others[subject]) for subject in own.keys() & others.keys())

    def _by_subject(self, other: "Signature") -> dict[tuple[str, str], set[Address]]:
        """The addresses by dataset and model, without the slicings that `other` lacks or defines differently."""
        grouped = defaultdict(set)
        for address in [*self.values, *self.matrices]:
            columns = frozenset(column for column, _ in address.slice)
            if self.slicings.get(columns) == other.slicings.get(columns):
                grouped[address.dataset, address.model].add(address)
        return grouped

    def _agrees(self, other: "Signature", own: set[Address], others: set[Address]) -> bool:
        shared = own & others
        if {address.slice for address in own} != {address.slice for address in others}:
            return False
        if all(address.metric in _OF_LABELS for address in shared):  # equal labels show nothing
            return False
        for address in shared & self.matrices.keys():
            old, new = self.matrices[address], other.matrices[address]
            if not all(is_close(old.get(cell), new.get(cell)) for cell in old.keys() | new.keys()):
                return False
        return all(is_close(self.values[address], other.values[address]) for address in shared & self.values.keys())


def _filled_cells(classes: list[str], counts: list[list[int | float]]) -> dict[tuple[str, str], float]:
    cells = {}
    for label, row in zip(classes, counts, strict=True):
        for predicted, count in zip(classes, row, strict=True):
            if count:
                cells[label, predicted] = count
    return cells


def is_close(old: float | None, new: float | None) -> bool:
    """Whether two numbers are equal, within what an export of the scores as float32 can move them."""
    if old is None or new is None:
        return old is new
    return math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-8)
