"""The three passes over the rows. Each fills an accumulator that merges, so any engine can run any pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.engine.influences import Influences, costs_as_weights, losses
from reportgen.engine.plan import DatasetPlan, ModelSpec, Pairing
from reportgen.engine.sufficient_stats import ModelSlice, Quantity, StatsBySlice, SufficientStats
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import EPSILON
from reportgen.metrics.ranking import OneVsRest
from reportgen.stats.arrays import IN_CACHE, Accumulators, Floats, Moments, Totals
from reportgen.stats.batch import Batch, SliceId
from reportgen.stats.confusion import Cells
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.significance import moments_of_differences
from reportgen.stats.tally import Cuts, Tally


class CurveKey(NamedTuple):
    slice_id: SliceId
    model: str
    problem: OneVsRest


@dataclass
class Gathered:
    labels: Accumulators[SliceId, Totals] = field(default_factory=Accumulators)  # the size of each class
    cuts: Accumulators[CurveKey, Cuts] = field(default_factory=Accumulators)
    score_samples: Accumulators[str, Cuts] = field(default_factory=Accumulators)  # of models with one score a row

    def merge(self, other: Gathered) -> None:
        self.labels.merge(other.labels)
        self.cuts.merge(other.cuts)
        self.score_samples.merge(other.score_samples)


@dataclass(frozen=True)
class Gather:
    """First pass: the size of each class and the cuts of each curve."""

    dataset_plan: DatasetPlan

    def start(self) -> Gathered:
        return Gathered()

    def add(self, found: Gathered, batch: Batch) -> None:
        plan = self.dataset_plan.plan
        for slice_id, rows in batch.slice_ids():
            found.labels.absorb(slice_id, rows.weights.totals(rows.label, plan.class_count))
            for model in self.dataset_plan.scored if plan.has_curves else ():
                for problem, (scores, positive) in self.dataset_plan.task.problems(rows.scores[model.name], rows.label):
                    cuts = Cuts.of(scores, positive, self.dataset_plan.max_cuts)
                    found.cuts.absorb(CurveKey(slice_id, model.name, problem), cuts)
        for name, scores in batch.scores.items():
            if scores.ndim == 1:
                found.score_samples.absorb(name, Cuts.sample_of(scores))


@dataclass(frozen=True)
class Count:
    """Second pass: tallies over the cuts, matrices, summed metrics and the worst errors."""

    dataset_plan: DatasetPlan
    cuts: dict[CurveKey, Floats]
    labels: dict[SliceId, Totals]
    repeats: int  # of a cross-validation, in each of which one case may be among the worst errors
    slider_cuts: dict[str, Floats]  # by model, where it has a slider
    joint: bool  # whether the predictions of pairs of models are counted together

    def start(self) -> StatsBySlice:
        return StatsBySlice()

    def add(self, found: StatsBySlice, batch: Batch) -> None:
        for slice_id, rows in batch.slice_ids():
            for model in self.dataset_plan.models:
                sums = found.on(slice_id, model.name)
                if model.scale and self.dataset_plan.plan.has_curves:
                    self._tally(sums, slice_id, model, rows)
                if model.scale:
                    self._add_up_metrics(sums, model, rows)
                self._count_matrices(sums, model, rows)
                if rows.row_costs is not None:
                    self._add_up_costs(sums, slice_id, model, rows)
        for model in self.dataset_plan.scored:
            self._keep_extremes(found.on(None, model.name), model, batch)
        if self.joint:
            _count_pairs(found, self.dataset_plan, batch)

    def _tally(self, sums: SufficientStats, slice_id: SliceId, model: ModelSpec, rows: Batch) -> None:
        task = self.dataset_plan.task
        weighings = task.weighings(rows.label, rows.weights, self.labels[slice_id])
        for plain, (scores, positive) in task.problems(rows.scores[model.name], rows.label):
            weighed = dict(weighings.of(plain))
            for problem in weighed:
                if problem not in sums.tallies:
                    cuts = self.cuts[CurveKey(slice_id, model.name, plain)]
                    sums.tallies[problem] = Tally(cuts, keeps_highest=slice_id is None and task.has_thresholds)
                    if slice_id is None and model.name in self.slider_cuts:
                        sums.slider_tallies[problem] = Tally(self.slider_cuts[model.name])
            if len(weighed) == 1:
                sums.tallies[plain].add(scores, positive, weighed[plain])
                if plain in sums.slider_tallies:
                    sums.slider_tallies[plain].add(scores, positive, weighed[plain])
                continue
            slots = sums.tallies[plain].slots(scores, positive)  # these problems have the same cuts
            for problem, weights in weighed.items():
                sums.tallies[problem].add_in_slots(slots, weights)

    def _add_up_metrics(self, sums: SufficientStats, model: ModelSpec, rows: Batch) -> None:
        assert model.scale
        plan = self.dataset_plan.plan
        metrics = {metric.sums_name: metric for metric in plan.summed if metric.can_read(model.scale)}
        for few in rows.pieces(IN_CACHE):
            forecast = self.dataset_plan.task.forecast(few.scores[model.name], few.label, model.scale)
            for name, metric in metrics.items():
                sums.by_metric.absorb(name, metric.add_up(forecast, few.weights))
            if model.scale.name != "raw":
                sums.clipped_cases += few.weights.cases_among(forecast.truth < EPSILON)

    def _count_matrices(self, sums: SufficientStats, model: ModelSpec, rows: Batch) -> None:
        classes, baseline = self.dataset_plan.plan.class_count, self.dataset_plan.baseline
        for point in model.points:
            if point.defined and point.cut is None:
                cells = Cells.of(classes, rows.weights, rows.label, model.predicted(rows, point))
                sums.matrices.absorb(point.name, cells)
        for ours, theirs in self.dataset_plan.pairs(model) if self.joint else ():
            if baseline and ours.defined and theirs.defined:
                axes = rows.label, model.predicted(rows, ours), baseline.predicted(rows, theirs)
                sums.joint.absorb(
                    Pairing(ours.name, baseline.name, theirs.name), Cells.of(classes, rows.weights, *axes)
                )

    def _add_up_costs(self, sums: SufficientStats, slice_id: SliceId, model: ModelSpec, rows: Batch) -> None:
        plan = self.dataset_plan.plan
        assert rows.row_costs is not None
        sums.add_class_costs(rows.weights.moments(rows.label, plan.class_count, rows.row_costs))
        for point in model.points:
            if point.defined:
                lost = rows.weights.moments(rows.label, plan.class_count, losses(model, point, rows))
                sums.losses.absorb(point.name, lost)
        if slice_id is None and model.scale:
            for problem, (scores, positive) in self.dataset_plan.task.problems(rows.scores[model.name], rows.label):
                if problem not in sums.row_costs:
                    sums.row_costs[problem] = Tally(self.cuts[CurveKey(None, model.name, problem)])
                sums.row_costs[problem].add(scores, positive, costs_as_weights(rows))

    def _keep_extremes(self, sums: SufficientStats, model: ModelSpec, batch: Batch) -> None:
        plan, scores = self.dataset_plan.plan, batch.scores[model.name]
        if scores.ndim == 1 and any(point.name == PREDICTION for point in model.points):
            answers = batch.predictions[model.name]
            given = answers < plan.class_count
            sums.overlap.merge(Overlap.of(scores[given], answers[given] == plan.task.positive))
        if any(point.name == ARGMAX for point in model.points):
            at_the_top = np.count_nonzero(scores == scores.max(axis=0), axis=0)
            sums.tied_cases += batch.weights.cases_among(at_the_top > 1)
        if not plan.worst_errors or model.main_point is None:
            return
        predicted = model.predicted(batch, model.main_point)
        for kind, wrong in self.dataset_plan.task.mistakes(scores, batch.label, predicted).items():
            most = plan.worst_errors * self.repeats
            worst = Mistakes.of(most, wrong.confidence, wrong.rows, batch.label, predicted, batch.details)
            sums.mistakes.absorb(kind, worst)


@dataclass(frozen=True)
class SumInfluences:
    """Third pass, for what tallies cannot give: the variance of averages and of paired differences."""

    dataset_plan: DatasetPlan
    influences: Mapping[ModelSlice, Influences]

    def start(self) -> StatsBySlice:
        return StatsBySlice()

    def add(self, found: StatsBySlice, batch: Batch) -> None:
        for slice_id, rows in batch.slice_ids():
            # Over many tags there are a hundred numbers, each with a value for every row.
            for piece in rows.pieces(IN_CACHE if rows.label.ndim > 1 else len(rows)):
                self._add_slice(found, slice_id, piece)

    def _add_slice(self, found: StatsBySlice, slice_id: SliceId, rows: Batch) -> None:
        baseline = self.dataset_plan.baseline
        theirs = self._influences(slice_id, baseline, rows)
        ranked_on = {}
        for model in self.dataset_plan.models:
            sums = found.on(slice_id, model.name)
            own = theirs if model is baseline else self._influences(slice_id, model, rows)
            for quantity, values in own.items():
                if quantity.key.average:  # every other number has its variance from the second pass
                    sums.influences.absorb(quantity, self._moments(rows, values))
            for pairing, key in product(self.dataset_plan.baseline_pairings(model), self.dataset_plan.plan.compared):
                ours, other = own.get(Quantity(pairing.point, key)), theirs.get(Quantity(pairing.other_point, key))
                if ours is not None and other is not None:
                    sums.differences.absorb((pairing, key), self._moments(rows, ours - other))
            if slice_id is None:
                ranked_on[model.name] = _ranking_influences(self.dataset_plan, model, own)
        if slice_id is None:
            _sum_pair_differences(found, self.dataset_plan, rows, ranked_on)

    def _influences(self, slice_id: SliceId, model: ModelSpec | None, rows: Batch) -> dict[Quantity, Floats]:
        influences = self.influences.get(ModelSlice(slice_id, model.name)) if model else None
        return influences.of(rows) if influences else {}

    def _moments(self, rows: Batch, values: Floats) -> Moments:
        return rows.weights.moments(rows.true_classes, self.dataset_plan.plan.true_class_count, values)


@dataclass(frozen=True)
class CompareOutputs:
    """Finds which pairs of models differ on some row. The others are one model under two names."""

    models: list[str]

    def start(self) -> StatsBySlice:
        return StatsBySlice()

    def add(self, found: StatsBySlice, batch: Batch) -> None:
        for kind, outputs in (("scores", batch.scores), ("predictions", batch.predictions)):
            for model, other in combinations([name for name in self.models if name in outputs], 2):
                known, ours, theirs = found.on(None, model).other_outputs, outputs[model], outputs[other]
                if (kind, other) not in known and not np.array_equal(ours, theirs):
                    known.add((kind, other))


def _count_pairs(found: StatsBySlice, dataset_plan: DatasetPlan, batch: Batch) -> None:
    """Counts the joint predictions of each pair of models at their deciding points, in the second pass."""
    key = next((key for key in dataset_plan.ranked_on if dataset_plan.plan.metrics[key.metric].at_point), None)
    if key is None:
        return
    points = dataset_plan.deciding_points
    models = [model for model in dataset_plan.models if model.name in points and points[model.name].defined]
    predictions = [model.predicted(batch, points[model.name]) for model in models]
    for a, b in combinations(range(len(models)), 2):
        pairing = dataset_plan.ranking_pairing(models[a].name, models[b].name, key)
        if pairing not in dataset_plan.baseline_pairings(models[a]):  # those are counted on every slice
            cells = Cells.of(dataset_plan.plan.class_count, batch.weights, batch.label, predictions[a], predictions[b])
            found.on(None, models[a].name).joint.absorb(pairing, cells)


def _ranking_influences(
    dataset_plan: DatasetPlan, model: ModelSpec, own: Mapping[Quantity, Floats]
) -> dict[Key, Floats]:
    """The influences of a model that must be kept until the other models' are known."""
    kept, point = {}, dataset_plan.deciding_points.get(model.name)
    for key in dataset_plan.ranked_on:
        at_point = dataset_plan.plan.metrics[key.metric].at_point
        values = own.get(Quantity(point.name if point and at_point else None, key))
        # A slope may be infinite at the edge of a range. That model's pairs get no test.
        if values is not None and np.isfinite(values).all():
            kept[key] = values
    return kept


def _sum_pair_differences(
    found: StatsBySlice, dataset_plan: DatasetPlan, rows: Batch, influences: Mapping[str, Mapping[Key, Floats]]
) -> None:
    """Sums the moments of the difference of each pair of models' influences by true class, in the third pass."""
    group, groups = rows.true_classes, dataset_plan.plan.true_class_count
    for key in dataset_plan.ranked_on:
        models = [model for model in dataset_plan.models if key in influences[model.name]]
        if len(models) < 2:
            continue
        values = [influences[model.name][key] for model in models]
        for (a, b), moments in moments_of_differences(values, rows.weights, group, groups):
            pairing = dataset_plan.ranking_pairing(models[a].name, models[b].name, key)
            if not (pairing in dataset_plan.baseline_pairings(models[a]) and key in dataset_plan.plan.compared):
                found.on(None, models[a].name).differences.absorb((pairing, key), moments)
