"""The first two passes over the rows, and the sums that they leave. Sums merge, so any engine can run any pass."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.engine.plan import DatasetPlan, ModelSpec, Pairing, Point
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE, EPSILON
from reportgen.metrics.ranking import CumulativeTallies, OneVsRest
from reportgen.metrics.tasks import MistakeKind
from reportgen.stats.arrays import IN_CACHE, Accumulators, Floats, Ints, Moments, Totals
from reportgen.stats.batch import Batch, SliceId, Weights
from reportgen.stats.confusion import Cells
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.scores import Scale
from reportgen.stats.tally import POSITIVE, Cuts, Tally

THE_CURVE = OneVsRest(POSITIVE)  # the only one of a binary task


class ModelSlice(NamedTuple):
    slice_id: SliceId
    model: str


class Quantity(NamedTuple):
    """One of a model's numbers on a slice."""

    point: str | None
    key: Key


class Sums:
    """An accumulator whose fields are accumulators too, or else add up."""

    def merge(self, other: Self) -> None:
        fields = vars(self)
        for name, theirs in vars(other).items():
            if hasattr(theirs, "merge"):
                fields[name].merge(theirs)
            else:
                fields[name] += theirs


@dataclass
class Gathered(Sums):
    labels: Accumulators[SliceId, Totals] = field(default_factory=Accumulators)  # the size of each class
    cuts: Accumulators[tuple[SliceId, str, OneVsRest], Cuts] = field(default_factory=Accumulators)  # of each curve
    score_samples: Accumulators[str, Cuts] = field(default_factory=Accumulators)  # of models with one score a row


@dataclass
class SufficientStats(Sums):
    """The sums of one model on one slice."""

    tallies: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)
    # By a summed metric's `sums_name`, the accumulator that it brought.
    by_metric: Accumulators[str, Any] = field(default_factory=Accumulators)
    # By operating point. That of a threshold is read off the tally instead.
    matrices: Accumulators[str, Cells] = field(default_factory=Accumulators)
    # The true class, this model's and another's. Slices have it for the baseline only.
    joint: Accumulators[Pairing, Cells] = field(default_factory=Accumulators)
    # Per true class, the moments of the rows' influences; and of those minus another model's.
    influences: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)
    differences: Accumulators[tuple[Pairing, Key], Moments] = field(default_factory=Accumulators)
    case_sums: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)  # over all tags of a case
    # With costs from a column, each true class's losses: by operating point, and under None if every case were wrong.
    losses: Accumulators[str | None, Moments] = field(default_factory=Accumulators)
    clipped_cases: float = 0.0  # whose log loss is cut off
    # Kept for a whole dataset only.
    for_sweeps: Accumulators[str, Tally] = field(default_factory=Accumulators)  # of the "slider", and of the "costs"
    # For "scores" and "predictions", the later models that differ from this one in them on some row.
    other_outputs: Counter[tuple[str, str]] = field(default_factory=Counter)
    tied_cases: float = 0.0  # whose top score several classes share
    overlap: Overlap = field(default_factory=Overlap)
    mistakes: Accumulators[MistakeKind, Mistakes] = field(default_factory=Accumulators)

    def cells(self, point: Point, positive: int | None) -> Cells:
        return self.matrices[point.name] if point.cut is None else self.tallies[OneVsRest(positive)].at_cut(point.cut)

    def cumulative_tallies(self) -> CumulativeTallies:
        """The cumulative form of each tally. It is made anew for each use, because it is as large as the tally."""
        return {problem: CumulativeTally(tally) for problem, tally in self.tallies.items()}


class StatsBySlice(Accumulators[ModelSlice, SufficientStats]):
    """The sums of a dataset, by slice and model."""

    def on(self, slice_id: SliceId, model: str) -> SufficientStats:
        model_slice = ModelSlice(slice_id, model)
        if model_slice not in self:
            self[model_slice] = SufficientStats()
        return self[model_slice]


def gather(found: Gathered, batch: Batch, dataset_plan: DatasetPlan) -> None:
    """The first pass: the size of each class and the cuts of each curve."""
    plan = dataset_plan.plan
    for slice_id, rows in batch.slice_ids():
        found.labels.absorb(slice_id, rows.weights.totals(rows.label, plan.class_count))
        for model in dataset_plan.scored if plan.has_curves else ():
            for problem, (scores, positive) in dataset_plan.task.problems(rows.scores[model.name], rows.label):
                found.cuts.absorb((slice_id, model.name, problem), Cuts.of(scores, positive, dataset_plan.max_cuts))
    for name, scores in batch.scores.items():
        if scores.ndim == 1:
            found.score_samples.absorb(name, Cuts.sample_of(scores))


@dataclass(frozen=True)
class Count:
    """The second pass: tallies over the cuts, matrices, summed metrics and the worst errors."""

    dataset_plan: DatasetPlan
    cuts: dict[tuple[SliceId, str, OneVsRest], Floats]
    labels: dict[SliceId, Totals]
    repeats: int  # of a cross-validation, in each of which one case may be among the worst errors
    slider_cuts: dict[str, Floats]  # by model, where it has a slider
    joint: bool  # whether the predictions of pairs of models are counted together

    def add(self, found: StatsBySlice, batch: Batch) -> None:
        for slice_id, rows in batch.slice_ids():
            for model in self.dataset_plan.models:
                sums = found.on(slice_id, model.name)
                if model.scale and self.dataset_plan.plan.has_curves:
                    self._tally(sums, slice_id, model, rows)
                if model.scale:
                    self._add_up_metrics(sums, model.name, model.scale, rows)
                self._count_at_points(sums, model, rows)
            if self.joint:
                _count_pairs(found, slice_id, rows, self.dataset_plan)
        for model in self.dataset_plan.scored:
            self._keep_extremes(found.on(None, model.name), model, batch)
        for name, cuts in self.slider_cuts.items():
            sums, scores, positive = found.on(None, name), batch.scores[name], batch.label == POSITIVE
            tally_in(sums.for_sweeps, "slider", cuts).add(scores, positive, batch.weights)
            if batch.row_costs is not None:
                of_costs = tally_in(sums.for_sweeps, "costs", self.cuts[None, name, THE_CURVE])
                of_costs.add(scores, positive, costs_as_weights(batch))
        compare_outputs(found, batch, self.dataset_plan)

    def _tally(self, sums: SufficientStats, slice_id: SliceId, model: ModelSpec, rows: Batch) -> None:
        task = self.dataset_plan.task
        weighings = task.weighings(rows.label, rows.weights, self.labels[slice_id])
        keeps_highest = slice_id is None and task.has_thresholds
        for plain, (scores, positive) in task.problems(rows.scores[model.name], rows.label):
            cuts, weighed = self.cuts[slice_id, model.name, plain], dict(weighings.of(plain))
            tally = tally_in(sums.tallies, plain, cuts, keeps_highest=keeps_highest)
            if len(weighed) == 1:
                tally.add(scores, positive, weighed[plain])
                continue
            slots = tally.slots(scores, positive)  # these problems have the same cuts
            for problem, weights in weighed.items():
                tally_in(sums.tallies, problem, cuts).add_in_slots(slots, weights)

    def _add_up_metrics(self, sums: SufficientStats, model: str, scale: Scale, rows: Batch) -> None:
        plan = self.dataset_plan.plan
        # Without curves, ECE's bins give the histogram of the top scores.
        summed = plan.metrics.summed if plan.has_curves else [ECE]
        metrics = {metric.sums_name: metric for metric in summed if metric.can_read(scale)}
        for few in rows.pieces(IN_CACHE):
            forecast = self.dataset_plan.task.forecast(few.scores[model], few.label, scale)
            for name, metric in metrics.items():
                sums.by_metric.absorb(name, metric.add_up(forecast, few.weights))
            if scale.name != "raw":
                sums.clipped_cases += few.weights.cases_among(forecast.truth < EPSILON)

    def _count_at_points(self, sums: SufficientStats, model: ModelSpec, rows: Batch) -> None:
        classes, weights = self.dataset_plan.plan.class_count, rows.weights
        if rows.row_costs is not None:
            sums.losses.absorb(None, weights.moments(rows.label, classes, rows.row_costs))
        for point in model.points:
            if point.defined and point.cut is None:
                sums.matrices.absorb(point.name, Cells.of(classes, weights, rows.label, model.predicted(rows, point)))
            if point.defined and rows.row_costs is not None:
                sums.losses.absorb(point.name, weights.moments(rows.label, classes, losses(model, point, rows)))

    def _keep_extremes(self, sums: SufficientStats, model: ModelSpec, batch: Batch) -> None:
        plan, scores = self.dataset_plan.plan, batch.scores[model.name]
        if scores.ndim == 1 and any(point.name == PREDICTION for point in model.points):
            answers = batch.predictions[model.name]
            given = answers < plan.class_count
            sums.overlap.merge(Overlap.of(scores[given], answers[given] == plan.task.positive))
        if any(point.name == ARGMAX for point in model.points):
            at_the_top = np.count_nonzero(scores == scores.max(axis=0), axis=0)
            sums.tied_cases += batch.weights.cases_among(at_the_top > 1)
        if plan.worst_errors and model.main_point:
            predicted, most = model.predicted(batch, model.main_point), plan.worst_errors * self.repeats
            for kind, wrong in self.dataset_plan.task.mistakes(scores, batch.label, predicted).items():
                worst = Mistakes.of(most, wrong.confidence, wrong.rows, batch.label, predicted, batch.details)
                sums.mistakes.absorb(kind, worst)


def _count_pairs(found: StatsBySlice, slice_id: SliceId, rows: Batch, dataset_plan: DatasetPlan) -> None:
    """Counts each model's predictions together with the baseline's, and on the whole with every other model's."""
    models = {model.name: model for model in dataset_plan.models}
    pairs = [(name, pairing) for name, model in models.items() for pairing in dataset_plan.baseline_pairings(model)]
    for key in dataset_plan.ranked_on if slice_id is None else ():
        pairs += [(model, dataset_plan.ranking_pairing(model, other, key)) for model, other in combinations(models, 2)]

    @cache
    def predicted(model: str, name: str | None) -> Ints | None:
        point = models[model].point(name) if name else None
        return models[model].predicted(rows, point) if point and point.defined else None

    for model, pairing in dict.fromkeys(pairs):
        ours, theirs = predicted(model, pairing.point), predicted(pairing.other, pairing.other_point)
        if ours is not None and theirs is not None:
            cells = Cells.of(dataset_plan.plan.class_count, rows.weights, rows.label, ours, theirs)
            found.on(slice_id, model).joint.absorb(pairing, cells)


def compare_outputs(found: StatsBySlice, batch: Batch, dataset_plan: DatasetPlan) -> None:
    """Finds which pairs of models differ on some row. The others are one model under two names."""
    for kind, outputs in (("scores", batch.scores), ("predictions", batch.predictions)):
        for model, other in combinations([one.name for one in dataset_plan.models if one.name in outputs], 2):
            known = found.on(None, model).other_outputs
            if (kind, other) not in known and not np.array_equal(outputs[model], outputs[other]):
                known[kind, other] += 1


def tally_in(tallies: Accumulators[Any, Tally], key: object, cuts: Floats, *, keeps_highest: bool = False) -> Tally:
    """The tally of a key, which is made when it is first needed."""
    if key not in tallies:
        tallies[key] = Tally(cuts, keeps_highest=keeps_highest)
    return tallies[key]


def losses(model: ModelSpec, point: Point, rows: Batch) -> Floats:
    assert rows.row_costs is not None
    return np.where(model.predicted(rows, point) == rows.label, 0.0, rows.row_costs)


def costs_as_weights(rows: Batch) -> Weights:
    """The rows' costs as weights. A tally of them sums the cost of each kind of error at every cut."""
    assert rows.row_costs is not None
    weight = rows.row_costs if rows.weights.weight is None else rows.row_costs * rows.weights.weight
    return Weights(weight, weight, weight)
