"""Choosing thresholds by rules and by queues, before anything is measured at them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reportgen.engine.influences import costs_as_weights
from reportgen.engine.plan import QUEUE_UNMET, RULE_UNMET, DatasetPlan, Point, Queue, RuleOn
from reportgen.engine.runner import Runner, Step
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote, quoted
from reportgen.i18n.translation import Message
from reportgen.io.slices import find_cross_validation
from reportgen.stats.arrays import Accumulators, Floats, Totals
from reportgen.stats.batch import Batch
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.extremes import TopScores
from reportgen.stats.scores import Scale
from reportgen.stats.tally import POSITIVE, Cuts, Tally


class Filling(NamedTuple):
    """How full a queue is, in its own unit: cases, or a share."""

    flagged: float
    left_empty: float  # because tied cases move together


class Chooser:
    """Settles the thresholds of all rules and queues."""

    def __init__(self, runner: Runner) -> None:
        self._loaded, self._runner, self._plan = runner.loaded, runner, runner.plan
        self.chosen: dict[RuleOn, Point] = {}
        self.fillings: dict[RuleOn, Filling] = {}
        for dataset in self._plan.datasets:
            self._choose_thresholds(dataset)
            self._fill_queues(dataset)

    def _choose_thresholds(self, dataset: str) -> None:
        reader, max_cuts = self._runner.readers[dataset], self._runner.max_cuts
        rules, every_score = {}, {}
        for model in reader.scales:
            if own := self._plan.rules_chosen_on(dataset, model):
                rules[model] = own
                every_score[model] = any(rule.needs_every_score for rule in own.values())
        if not rules:
            return

        views = self._views(dataset)
        gathered: list[Mapping[str, Cuts]] = []
        gather = _GatherCandidates(every_score, max_cuts)
        repeats = self._first_pass([Step(view, gather, gathered.append) for view in views])

        counts: list[Mapping[str, Tally]] = []
        row_costs: list[Mapping[str, Tally]] = []
        steps = []
        for view, of_models in zip(views, gathered, strict=True):
            cuts = {model: self._candidates(found, dataset, model) for model, found in of_models.items()}
            steps.append(Step(view, _CountCandidates(cuts), counts.append))
            if self._plan.costs is None:
                steps.append(Step(view, _CountCandidates(cuts, of_costs=True), row_costs.append))
        self._runner.later_pass("choosing thresholds", steps)

        for position, view in enumerate(views):
            for model, tally in counts[position].items():
                cumulative, scale = CumulativeTally(tally), reader.scales[model]
                costs = self._plan.costs or CumulativeTally(row_costs[position][model])
                for name, rule in rules[model].items():
                    cut = rule.choose(cumulative, scale, costs, repeats)
                    self.chosen[RuleOn(model, name, view.tag)] = _chosen_point(name, cut, scale, RULE_UNMET)

    def _fill_queues(self, dataset: str) -> None:
        scales = self._runner.readers[dataset].scales
        queues: dict[_QueueOf, Queue] = {}
        for model in scales:
            queues |= {_QueueOf(model, name): queue for name, queue in self._plan.queues(model).items()}
        if not queues:
            return
        views, everyone = self._views(dataset), Totals(*np.zeros((3, 1)))
        repeats = self._first_pass([Step(views[0], _CountAll(), everyone.merge)])
        job = _FillQueues(queues, float(everyone.weight.sum()), repeats)
        filled: list[Mapping[_QueueOf, TopScores]] = []
        self._runner.later_pass("filling queues", [Step(view, job, filled.append) for view in views])
        for view, tops in zip(views, filled, strict=True):
            for queue, top in tops.items():
                key = RuleOn(queue.model, queue.point, view.tag, dataset)
                self.chosen[key] = _chosen_point(queue.point, top.cut(), scales[queue.model], QUEUE_UNMET)
                self.fillings[key] = job.filling(queue, top)

    def _views(self, dataset: str) -> list[DatasetPlan]:
        """A plan without models for each tag, or one for the dataset. These passes need only its view of a batch."""
        return [DatasetPlan(self._plan, dataset, (), None, tag) for tag in self._plan.tags]

    def _first_pass(self, steps: list[Step]) -> int:
        """Runs the steps, and says how often a cross-validation holds each case."""
        table = self._runner.readers[steps[0].dataset_plan.dataset].table
        cross_validation = find_cross_validation(table, self._runner.first_pass(steps))
        return cross_validation.repeats if cross_validation else 1

    def _candidates(self, found: Cuts, dataset: str, model: str) -> Floats:
        cuts = found.finish([found.top])  # the top score stands for flagging as little as possible
        if not found.complete:
            rules = quoted(self._plan.rules_chosen_on(dataset, model))
            raise ReportgenError(
                f"{self._loaded.document.place('thresholds')}: the rule {rules} cannot be chosen exactly: the model"
                f" {quote(model)} has more than {self._runner.max_cuts:,} candidate scores in {quote(dataset)}\n"
                "  Raise `engine.max_cuts`, use `engine: memory`, or choose on a smaller dataset."
            )
        return cuts


@dataclass(frozen=True)
class _GatherCandidates:
    """The first pass of threshold rules: the scores that they may choose."""

    every_score: dict[str, bool]  # by model: whether the negatives' scores are candidates too
    max_cuts: int | None

    def start(self) -> Accumulators[str, Cuts]:
        return Accumulators()

    def add(self, found: Accumulators[str, Cuts], batch: Batch) -> None:
        for model, every_score in self.every_score.items():
            chosen = None if every_score else batch.label == POSITIVE
            found.absorb(model, Cuts.of(batch.scores[model], chosen, self.max_cuts))


@dataclass(frozen=True)
class _CountCandidates:
    """The second pass of threshold rules: the counts at each candidate."""

    cuts: dict[str, Floats]  # by model
    of_costs: bool = False  # each case weighs what an error on it costs

    def start(self) -> Accumulators[str, Tally]:
        return Accumulators({model: Tally(cuts) for model, cuts in self.cuts.items()})

    def add(self, found: Accumulators[str, Tally], batch: Batch) -> None:
        weights = costs_as_weights(batch) if self.of_costs else batch.weights
        for model, tally in found.items():
            tally.add(batch.scores[model], batch.label == POSITIVE, weights)


class _QueueOf(NamedTuple):
    model: str
    point: str


@dataclass(frozen=True)
class _CountAll:
    """The first pass of queues: the size of the dataset."""

    def start(self) -> Totals:
        return Totals(np.zeros(1), np.zeros(1), np.zeros(1))

    def add(self, found: Totals, batch: Batch) -> None:
        found.merge(batch.weights.totals(np.zeros(len(batch), np.int8), 1))


@dataclass(frozen=True)
class _FillQueues:
    """The second pass of queues: where each one ends. No label has a say in it."""

    queues: Mapping[_QueueOf, Queue]
    weight: float  # of the whole dataset
    repeats: int  # how often it holds each case

    def start(self) -> Accumulators[_QueueOf, TopScores]:
        return Accumulators({key: TopScores(queue.size * self._unit(queue)) for key, queue in self.queues.items()})

    def add(self, found: Accumulators[_QueueOf, TopScores], batch: Batch) -> None:
        for key, queue in self.queues.items():
            found[key].add(batch.scores[key.model], batch.weights.weight if queue.is_share else batch.weights.cases)

    def filling(self, key: _QueueOf, top: TopScores) -> Filling:
        unit = self._unit(self.queues[key])
        return Filling(top.flagged() / unit, top.left_by_a_tie() / unit)

    def _unit(self, queue: Queue) -> float:
        return self.weight if queue.is_share else self.repeats


def _chosen_point(name: str, cut: float | None, scale: Scale, unmet: Message) -> Point:
    """The point at a cut as it would be typed, because other datasets may store that score in another precision."""
    if cut is None:
        return Point(name, unmet=unmet)
    threshold = scale.threshold(cut)
    return Point(name, threshold if math.isfinite(threshold) else None, scale.as_written(cut))
