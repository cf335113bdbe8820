"""What to measure on one dataset."""

from dataclasses import dataclass

from reportgen.stats.arrays import Ints
from reportgen.stats.batch import Batch
from reportgen.stats.scale import Scale

PREDICTION, ARGMAX = "prediction", "argmax"


@dataclass(frozen=True)
class Point:
    """An operating point: one way to turn a model's output into a class for every case."""

    name: str
    threshold: float | None = None
    cut: float | None = None

    @property
    def defined(self) -> bool:
        """False for a rule that no threshold satisfies."""
        return self.cut is not None or self.name in (PREDICTION, ARGMAX)


@dataclass(frozen=True)
class ModelPlan:
    name: str
    scale: Scale | None  # None without scores
    points: tuple[Point, ...] = ()
    every_score: bool = False  # make cuts of the negatives' scores too

    def predicted(self, batch: Batch, point: Point) -> Ints:
        if point.name == PREDICTION:
            return batch.predictions[self.name]
        scores = batch.scores[self.name]
        classes: Ints = scores.argmax(axis=0) if point.cut is None else (scores >= point.cut).view("int8")
        return classes


@dataclass(frozen=True)
class Plan:
    classes: int
    binary: bool
    models: tuple[ModelPlan, ...]
    baseline: ModelPlan | None = None
    ks: tuple[int, ...] = ()
    worst_errors: int = 0
    cap: int | None = None
    ranking_only: bool = False  # for choosing thresholds: no slices, losses or matrices

    def pairs(self, model: ModelPlan) -> list[tuple[Point, Point]]:
        """Operating points to compare with the baseline's: those of the same name or, without any, the first ones."""
        if self.baseline is None or model is self.baseline:
            return []
        theirs = {point.name: point for point in self.baseline.points}
        same = [(point, theirs[point.name]) for point in model.points if point.name in theirs]
        return same or list(zip(model.points[:1], self.baseline.points[:1], strict=False))
