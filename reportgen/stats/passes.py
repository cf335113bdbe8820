"""The passes over the rows. Each folds a batch into a State; States merge, so any engine can run any pass."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Mask
from reportgen.stats.batch import MASS, Batch, Segment, Weights
from reportgen.stats.cells import Cells
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.influence import RowInfluence
from reportgen.stats.losses import Sums, calibration_sums, case_losses, loss_sums
from reportgen.stats.mixtures import POOLED, Balanced, View
from reportgen.stats.plan import PREDICTION, ModelPlan, Plan
from reportgen.stats.state import State
from reportgen.stats.tally import Cuts, Tally


def _segments(plan: Plan, batch: Batch) -> Iterable[tuple[Segment, Batch]]:
    return [(None, batch)] if plan.ranking_only else batch.segments()


def _views(scores: Floats, label: Ints) -> Iterator[tuple[View, Floats, Mask]]:
    """The binary problems in a model's scores: each class against the rest, and all of those pooled."""
    if scores.ndim == 1:
        yield 1, scores, label == 1
        return
    positive = np.arange(len(scores))[:, np.newaxis] == label
    yield from zip(range(len(scores)), scores, positive, strict=True)
    yield POOLED, scores.ravel(), positive.ravel()


@dataclass(frozen=True)
class Gather:
    """First pass: the size of each class and the cuts of each curve."""

    plan: Plan

    def __call__(self, state: State, batch: Batch) -> None:
        for segment, rows in _segments(self.plan, batch):
            state.absorb(("labels", segment), Sums(rows.weights.totals(rows.label, self.plan.classes)))
            for model in self.plan.models:
                for view, scores, positive in _views(rows.scores[model.name], rows.label) if model.scale else ():
                    cuts = Cuts.of(scores, None if model.every_score else positive, self.plan.cap)
                    state.absorb(("cuts", segment, model.name, view), cuts)
        for name, scores in batch.scores.items() if self.plan.binary and not self.plan.ranking_only else ():
            state.absorb(("landmarks", name), Cuts.landmarks(scores))


@dataclass(frozen=True)
class Count:
    """Second pass: tallies over the cuts, matrices, losses and the worst errors."""

    plan: Plan
    cuts: dict[tuple[Segment, str, View], Floats]
    labels: dict[Segment, Floats]

    def __call__(self, state: State, batch: Batch) -> None:
        for segment, rows in _segments(self.plan, batch):
            for model in self.plan.models:
                if model.scale:
                    self._tally(state, segment, model.name, rows)
                if not self.plan.ranking_only:
                    self._losses(state, segment, model, rows)
                    self._matrices(state, segment, model, rows)
        for model in () if self.plan.ranking_only else self.plan.models:
            self._extremes(state, model, batch)

    def _tally(self, state: State, segment: Segment, model: str, rows: Batch) -> None:
        def add(view: View, cuts_of: View, scores: Floats, positive: Mask, weights: Weights) -> None:
            key = ("tally", segment, model, view)
            if key not in state:
                state[key] = Tally(self.cuts[segment, model, cuts_of])
            state[key].add(scores, positive, weights)

        balanced = None
        if not self.plan.binary:
            shares = (1 if rows.weights.mass is None else rows.weights.mass) / self.labels[segment][MASS, rows.label]
            balanced = Weights(None, shares, shares)
        for view, scores, positive in _views(rows.scores[model], rows.label):
            if view == POOLED:
                add(view, view, scores, positive, rows.weights.repeated(self.plan.classes))
                continue
            add(view, view, scores, positive, rows.weights)
            if balanced and isinstance(view, int):
                add(Balanced(view), view, scores, positive, balanced)

    def _losses(self, state: State, segment: Segment, model: ModelPlan, rows: Batch) -> None:
        if model.scale is None:
            return
        for start in range(0, len(rows.label), IN_CACHE):
            few = rows.take(slice(start, start + IN_CACHE))
            scores = few.scores[model.name]
            for name, values in case_losses(scores, few.label, model.scale, self.plan.ks).items():
                state.absorb(("mean", segment, model.name, name), loss_sums(values, few.weights))
            if model.scale.name != "raw":
                bins = calibration_sums(scores, few.label, model.scale, few.weights)
                state.absorb(("calibration", segment, model.name), bins)

    def _matrices(self, state: State, segment: Segment, model: ModelPlan, rows: Batch) -> None:
        classes, baseline = self.plan.classes, self.plan.baseline
        # The matrix at a threshold is read off the tally instead.
        for point in (point for point in model.points if point.defined and point.cut is None):
            cells = Cells.of(classes, rows.weights, rows.label, model.predicted(rows, point))
            state.absorb(("matrix", segment, model.name, point.name), cells)
        for ours, theirs in self.plan.pairs(model):
            if baseline and ours.defined and theirs.defined:
                axes = rows.label, model.predicted(rows, ours), baseline.predicted(rows, theirs)
                state.absorb(("joint", segment, model.name, ours.name), Cells.of(classes, rows.weights, *axes))

    def _extremes(self, state: State, model: ModelPlan, batch: Batch) -> None:
        scores = batch.scores.get(model.name)
        if scores is None:
            return
        if self.plan.binary and any(point.name == PREDICTION for point in model.points):
            state.absorb(("overlap", model.name), Overlap.of(scores, batch.predictions[model.name] == 1))
        point = next((point for point in model.points if point.defined), None)
        if not self.plan.worst_errors or point is None:
            return
        predicted = model.predicted(batch, point)
        kinds: dict[str, tuple[Any, Any]]
        if self.plan.binary:
            kinds = {"false_positive": (scores, predicted > batch.label)}
            kinds["false_negative"] = (-scores, predicted < batch.label)
        else:
            kinds = {"wrong_class": (scores[predicted, np.arange(len(predicted))], predicted != batch.label)}
        for kind, (confidence, wrong) in kinds.items():
            found = Mistakes.of(self.plan.worst_errors, confidence, wrong, batch.label, predicted, batch.details)
            state.absorb(("mistakes", model.name, point.name, kind), found)


@dataclass(frozen=True)
class Spread:
    """Third pass, for what tallies cannot give: the variance of means over classes and of paired differences."""

    plan: Plan
    influences: dict[tuple[Segment, str], RowInfluence]

    def __call__(self, state: State, batch: Batch) -> None:
        baseline = self.plan.baseline
        for segment, rows in batch.segments():

            def terms(model: ModelPlan | None, segment: Segment = segment, rows: Batch = rows) -> dict[Any, Floats]:
                if model is None or model.scale is None:
                    return {}
                return self.influences[segment, model.name].of(rows.scores[model.name], rows.label)

            theirs = terms(baseline)
            for model in self.plan.models:
                for key, ours in (theirs if model is baseline else terms(model)).items():
                    wanted = {"spread": ours} if key.average else {}
                    if model is not baseline and key in theirs:
                        wanted["paired"] = ours - theirs[key]
                    for kind, values in wanted.items():
                        moments = rows.weights.moments(rows.label, self.plan.classes, values)
                        state.absorb((kind, segment, model.name, key), Sums(moments))
