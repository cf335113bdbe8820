"""Choosing thresholds by rules and by queues, before anything is measured at them."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from reportgen.engine.passes import costs_as_weights
from reportgen.engine.plan import QUEUE_UNMET, RULE_UNMET, DatasetPlan, Point, Queue, RuleOn, Tag
from reportgen.engine.runner import Runner, Step, summing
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

_Scores = tuple[str, Tag | None]  # a model's, on a tag if the task has tags


class Filling(NamedTuple):
    """How full a queue is, in its own unit: cases, or a share."""

    size: float
    flagged: float
    left_empty: float  # because tied cases move together


class Chooser:
    """Settles the thresholds of all rules and queues."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._plan = runner, runner.plan
        self.chosen: dict[RuleOn, Point] = {}
        self.fillings: dict[RuleOn, Filling] = {}
        for dataset, reader in runner.readers.items():
            whole = DatasetPlan(self._plan, dataset, (), runner.max_cuts)
            self._choose_thresholds(whole, reader.scales)
            self._fill_queues(whole, reader.scales)

    def _choose_thresholds(self, whole: DatasetPlan, scales: dict[str, Scale]) -> None:
        rules = {model: own for model in scales if (own := self._plan.rules_chosen_on(whole.dataset, model))}
        if not rules:
            return
        every_score = {model: any(rule.needs_every_score for rule in own.values()) for model, own in rules.items()}
        candidates: Accumulators[_Scores, Cuts] = Accumulators()
        repeats = self._first_pass(summing(whole, candidates, _gather_candidates, whole, every_score))
        # The top score stands for flagging as little as possible.
        cuts = {key: found.finish([found.top]) for key, found in candidates.items()}
        for (model, _), found in candidates.items():
            if not found.complete:
                raise ReportgenError(
                    f"{self._runner.loaded.document.place('thresholds')}: the rule {quoted(rules[model])} cannot be"
                    f" chosen exactly: the model {quote(model)} has more than {whole.max_cuts:,} candidate scores in"
                    f" {quote(whole.dataset)}\n"
                    "  Raise `engine.max_cuts`, use `engine: memory`, or choose on a smaller dataset."
                )
        tallies: Accumulators[tuple[_Scores, str], Tally] = Accumulators()
        self._runner.later_pass("choosing thresholds", [summing(whole, tallies, _count_candidates, cuts)])
        for model, tag in cuts:
            cumulative = CumulativeTally(tallies[(model, tag), "cases"])
            costs = self._plan.costs or CumulativeTally(tallies[(model, tag), "costs"])
            for name, rule in rules[model].items():
                cut = rule.choose(cumulative, scales[model], costs, repeats)
                self.chosen[RuleOn(model, name, tag)] = _chosen_point(name, cut, scales[model], RULE_UNMET)

    def _fill_queues(self, whole: DatasetPlan, scales: dict[str, Scale]) -> None:
        queues: dict[RuleOn, Queue] = {}
        for tag, model in product(self._plan.tags, scales):
            specs = self._plan.points[model]
            queues |= {RuleOn(model, spec.name, tag, whole.dataset): spec.queue for spec in specs if spec.queue}
        if not queues:
            return
        everyone: Accumulators[None, Totals] = Accumulators()
        repeats = self._first_pass(summing(whole, everyone, _count_all))
        units = {key: float(everyone[None].weight.sum()) if own.is_share else repeats for key, own in queues.items()}
        tops: Accumulators[RuleOn, TopScores] = Accumulators()
        self._runner.later_pass("filling queues", [summing(whole, tops, _fill, queues, units)])
        for key, top in tops.items():
            cut, flagged, left_empty = top.filled()
            self.chosen[key] = _chosen_point(key.rule, cut, scales[key.model], QUEUE_UNMET)
            self.fillings[key] = Filling(queues[key].size, flagged / units[key], left_empty / units[key])

    def _first_pass(self, step: Step) -> int:
        """Runs the step, and says how often a cross-validation holds each case."""
        table = self._runner.readers[step.dataset_plan.dataset].table
        cross_validation = find_cross_validation(table, self._runner.first_pass([step]))
        return cross_validation.repeats if cross_validation else 1


def _gather_candidates(
    found: Accumulators[_Scores, Cuts], batch: Batch, whole: DatasetPlan, every_score: dict[str, bool]
) -> None:
    """The first pass of rules: the scores that they may choose. `every_score` adds those of the negatives."""
    for tag, model in product(whole.plan.tags, every_score):
        rows = batch.of_tag(tag.position) if tag else batch
        chosen = None if every_score[model] else rows.label == POSITIVE
        found.absorb((model, tag), Cuts.of(rows.scores[model], chosen, whole.max_cuts))


def _count_candidates(
    found: Accumulators[tuple[_Scores, str], Tally], batch: Batch, cuts: dict[_Scores, Floats]
) -> None:
    """The second pass of rules: the cases at each candidate and, where a column gives them, their costs."""
    for (model, tag), own in cuts.items():
        rows = batch.of_tag(tag.position) if tag else batch
        scores, positive = rows.scores[model], rows.label == POSITIVE
        found.get_or_make(((model, tag), "cases"), Tally, own).add(scores, positive, rows.weights)
        if rows.row_costs is not None:
            found.get_or_make(((model, tag), "costs"), Tally, own).add(scores, positive, costs_as_weights(rows))


def _count_all(found: Accumulators[None, Totals], batch: Batch) -> None:
    """The first pass of queues: the size of the dataset."""
    found.absorb(None, batch.weights.totals(np.zeros(len(batch), np.int8), 1))


def _fill(
    found: Accumulators[RuleOn, TopScores], batch: Batch, queues: dict[RuleOn, Queue], units: dict[RuleOn, float]
) -> None:
    """The second pass of queues: where each one ends. No label has a say in it."""
    for key, queue in queues.items():
        rows = batch.of_tag(key.tag.position) if key.tag else batch
        top = found.setdefault(key, TopScores(queue.size * units[key]))
        top.add(rows.scores[key.model], rows.weights.weight if queue.is_share else rows.weights.cases)


def _chosen_point(name: str, cut: float | None, scale: Scale, unmet: Message) -> Point:
    """The point at a cut as it would be typed, because other datasets may store that score in another precision."""
    if cut is None:
        return Point(name, unmet=unmet)
    threshold = scale.threshold(cut)
    return Point(name, threshold if math.isfinite(threshold) else None, scale.as_written(cut))
