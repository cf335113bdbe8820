"""The passes over the rows. Each folds batches into an accumulator; those merge, so any engine can run any pass."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

import numpy as np

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.measure import costs, rivals
from reportgen.measure.evidence import Dossier, Evidence, Quantity, Subject
from reportgen.measure.influences import Influences
from reportgen.measure.points import Contestant, Lineup, Pairing
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.probability import EPSILON
from reportgen.stats.arrays import IN_CACHE, Floats
from reportgen.stats.batch import Batch, Segment
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.matrix.cells import Cells
from reportgen.stats.merging import Accumulators
from reportgen.stats.ranking.cuts import Cuts
from reportgen.stats.ranking.tally import Tally
from reportgen.stats.sums import Moments, Totals


class CurveKey(NamedTuple):
    segment: Segment
    model: str
    problem: OneVsRest


@dataclass
class Gathered:
    labels: Accumulators[Segment, Totals] = field(default_factory=Accumulators)  # the size of each class
    cuts: Accumulators[CurveKey, Cuts] = field(default_factory=Accumulators)
    landmarks: Accumulators[str, Cuts] = field(default_factory=Accumulators)  # by model, where it has one score a row

    def merge(self, other: Gathered) -> None:
        self.labels.merge(other.labels)
        self.cuts.merge(other.cuts)
        self.landmarks.merge(other.landmarks)


@dataclass(frozen=True)
class Gather:
    """First pass: the size of each class and the cuts of each curve."""

    lineup: Lineup

    def start(self) -> Gathered:
        return Gathered()

    def add(self, found: Gathered, batch: Batch) -> None:
        plan = self.lineup.plan
        for segment, rows in batch.segments():
            found.labels.absorb(segment, rows.weights.totals(rows.label, plan.class_count))
            for model in self.lineup.scored if plan.has_curves else ():
                for problem, (scores, positive) in self.lineup.task.problems(rows.scores[model.name], rows.label):
                    cuts = Cuts.of(scores, positive, self.lineup.max_cuts)
                    found.cuts.absorb(CurveKey(segment, model.name, problem), cuts)
        for name, scores in batch.scores.items():
            if scores.ndim == 1:
                found.landmarks.absorb(name, Cuts.landmarks(scores))


@dataclass(frozen=True)
class Count:
    """Second pass: tallies over the cuts, matrices, summed metrics and the worst errors."""

    lineup: Lineup
    cuts: dict[CurveKey, Floats]
    labels: dict[Segment, Totals]
    repeats: int  # of a cross-validation, in each of which one case may be among the worst errors
    stop_cuts: dict[str, Floats]  # by model, where it has a slider
    joint: bool  # whether the predictions of pairs of models are counted together

    def start(self) -> Dossier:
        return Dossier()

    def add(self, found: Dossier, batch: Batch) -> None:
        for segment, rows in batch.segments():
            for model in self.lineup.models:
                evidence = found.on(segment, model.name)
                if model.scale and self.lineup.plan.has_curves:
                    self._tally(evidence, segment, model, rows)
                if model.scale:
                    self._add_up_metrics(evidence, model, rows)
                self._count_matrices(evidence, model, rows)
                if rows.stakes is not None:
                    self._add_up_costs(evidence, segment, model, rows)
        for model in self.lineup.scored:
            self._keep_extremes(found.on(None, model.name), model, batch)
        if self.joint:
            rivals.count_rivals(found, self.lineup, batch)

    def _tally(self, evidence: Evidence, segment: Segment, model: Contestant, rows: Batch) -> None:
        task = self.lineup.task
        weighings = task.weighings(rows.label, rows.weights, self.labels[segment])
        for plain, (scores, positive) in task.problems(rows.scores[model.name], rows.label):
            weighed = dict(weighings.of(plain))
            for problem in weighed:
                if problem not in evidence.tallies:
                    evidence.tallies[problem] = Tally(self.cuts[CurveKey(segment, model.name, plain)])
                    if segment is None and model.name in self.stop_cuts:
                        evidence.stops[problem] = Tally(self.stop_cuts[model.name])
            if len(weighed) == 1:
                evidence.tallies[plain].add(scores, positive, weighed[plain], also=evidence.stops.get(plain))
                continue
            slots = evidence.tallies[plain].slots(scores, positive)  # these problems have the same cuts
            for problem, weights in weighed.items():
                evidence.tallies[problem].add_in_slots(slots, weights)

    def _add_up_metrics(self, evidence: Evidence, model: Contestant, rows: Batch) -> None:
        assert model.scale
        plan = self.lineup.plan
        metrics = {metric.sums_name: metric for metric in plan.summed if metric.can_read(model.scale)}
        for few in rows.pieces(IN_CACHE):
            forecast = self.lineup.task.forecast(few.scores[model.name], few.label, model.scale)
            for name, metric in metrics.items():
                evidence.sums.absorb(name, metric.add_up(forecast, few.weights))
            if model.scale.name != "raw":
                evidence.clipped_cases += few.weights.cases_among(forecast.truth < EPSILON)

    def _count_matrices(self, evidence: Evidence, model: Contestant, rows: Batch) -> None:
        classes, baseline = self.lineup.plan.class_count, self.lineup.baseline
        for point in model.points:
            if point.defined and point.cut is None:
                cells = Cells.of(classes, rows.weights, rows.label, model.predicted(rows, point))
                evidence.matrices.absorb(point.name, cells)
        for ours, theirs in self.lineup.pairs(model) if self.joint else ():
            if baseline and ours.defined and theirs.defined:
                axes = rows.label, model.predicted(rows, ours), baseline.predicted(rows, theirs)
                evidence.joint.absorb(
                    Pairing(ours.name, baseline.name, theirs.name), Cells.of(classes, rows.weights, *axes)
                )

    def _add_up_costs(self, evidence: Evidence, segment: Segment, model: Contestant, rows: Batch) -> None:
        plan = self.lineup.plan
        assert rows.stakes is not None
        evidence.at_stake = evidence.at_stake + rows.weights.moments(rows.label, plan.class_count, rows.stakes).total
        for point in model.points:
            if point.defined:
                lost = rows.weights.moments(rows.label, plan.class_count, costs.losses(model, point, rows))
                evidence.losses.absorb(point.name, lost)
        if segment is None and model.scale:
            for problem, (scores, positive) in self.lineup.task.problems(rows.scores[model.name], rows.label):
                if problem not in evidence.stakes:
                    evidence.stakes[problem] = Tally(self.cuts[CurveKey(None, model.name, problem)])
                evidence.stakes[problem].add(scores, positive, costs.stakes_as_weights(rows))

    def _keep_extremes(self, evidence: Evidence, model: Contestant, batch: Batch) -> None:
        plan, scores = self.lineup.plan, batch.scores[model.name]
        if scores.ndim == 1 and any(point.name == PREDICTION for point in model.points):
            answers = batch.predictions[model.name]
            given = answers < plan.class_count
            evidence.overlap.merge(Overlap.of(scores[given], answers[given] == plan.task.positive))
        if any(point.name == ARGMAX for point in model.points):
            at_the_top = np.count_nonzero(scores == scores.max(axis=0), axis=0)
            evidence.tied_cases += batch.weights.cases_among(at_the_top > 1)
        if not plan.worst_errors or model.main_point is None:
            return
        predicted = model.predicted(batch, model.main_point)
        for kind, wrong in self.lineup.task.mistakes(scores, batch.label, predicted).items():
            most = plan.worst_errors * self.repeats
            worst = Mistakes.of(most, wrong.confidence, wrong.rows, batch.label, predicted, batch.details)
            evidence.mistakes.absorb(kind, worst)


@dataclass(frozen=True)
class Spread:
    """Third pass, for what tallies cannot give: the variance of averages and of paired differences."""

    lineup: Lineup
    influences: Mapping[Subject, Influences]

    def start(self) -> Dossier:
        return Dossier()

    def add(self, found: Dossier, batch: Batch) -> None:
        for segment, rows in batch.segments():
            # Over many tags there are a hundred numbers, each with a value for every row.
            for piece in rows.pieces(IN_CACHE if rows.label.ndim > 1 else len(rows)):
                self._add_segment(found, segment, piece)

    def _add_segment(self, found: Dossier, segment: Segment, rows: Batch) -> None:
        baseline = self.lineup.baseline
        theirs = self._influences(segment, baseline, rows)
        contested = {}
        for model in self.lineup.models:
            evidence = found.on(segment, model.name)
            own = theirs if model is baseline else self._influences(segment, model, rows)
            for quantity, values in own.items():
                if quantity.key.average:  # every other number has its variance from the second pass
                    evidence.influences.absorb(quantity, self._moments(rows, values))
            for pairing, key in product(self.lineup.baseline_pairings(model), self.lineup.plan.compared):
                ours, other = own.get(Quantity(pairing.point, key)), theirs.get(Quantity(pairing.other_point, key))
                if ours is not None and other is not None:
                    evidence.differences.absorb((pairing, key), self._moments(rows, ours - other))
            if segment is None:
                contested[model.name] = rivals.contested_influences(self.lineup, model, own)
        if segment is None:
            rivals.spread_rivals(found, self.lineup, rows, contested)

    def _influences(self, segment: Segment, model: Contestant | None, rows: Batch) -> dict[Quantity, Floats]:
        influences = self.influences.get(Subject(segment, model.name)) if model else None
        return influences.of(rows) if influences else {}

    def _moments(self, rows: Batch, values: Floats) -> Moments:
        """For each true class. Cases with tags are one group."""
        if rows.label.ndim > 1:
            return rows.weights.moments_of_all(values).reshape(1)
        return rows.weights.moments(rows.label, self.lineup.plan.class_count, values)
