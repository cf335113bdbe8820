"""The analysis of a multilabel dataset: each tag as a binary task, and the numbers over all tags."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis import profiles
from reportgen.analysis.card import Card
from reportgen.analysis.findings import FEW_CASES, of_rules_chosen_here
from reportgen.analysis.scorecard import Scorecard
from reportgen.measure.evidence import Quantity, Subject
from reportgen.measure.influences import scatter_of_rows
from reportgen.measure.measurements import TagMeasurements
from reportgen.measure.points import Contestant
from reportgen.metrics.metric import Key
from reportgen.metrics.sizes import CASES
from reportgen.results.records import Evaluation, Finding, WorstError
from reportgen.stats.arrays import ROUNDING
from reportgen.stats.batch import Segment
from reportgen.stats.inference.estimate import Estimate
from reportgen.words.message import Message

_STANDARD_ERRORS_BELOW_CHANCE = 3  # among many rare tags, some rank below chance by luck


class TagCard(Card):
    """A model's numbers over all tags, on one segment."""

    measured: TagMeasurements

    def __init__(self, measured: TagMeasurements, segment: Segment, model: Contestant) -> None:
        super().__init__(measured, segment, model)
        self.overall = {Key(CASES.name): Estimate(float(self.labels.cases.sum()))}
        self.at = {point.name: {} for point in model.points}
        for quantity, estimate in measured.averages[Subject(segment, model.name)].estimates.items():
            self._add_scatter(quantity, estimate)
            if quantity.point is None:
                self.overall[quantity.key] = estimate
            else:
                self.at[quantity.point][quantity.key] = estimate

    def _add_scatter(self, quantity: Quantity, estimate: Estimate) -> None:
        if estimate.scatter is None and quantity in self.evidence.influences:
            metric = self.measured.plan.metrics[quantity.key.metric]
            estimate.scatter = scatter_of_rows(metric, quantity.key, self.evidence.influences[quantity], self.labels)


def analyse_the_whole(results: Evaluation, card: TagCard, tags: list[Scorecard]) -> None:
    """`tags` are the same model's cards on the whole dataset."""
    results.findings += _findings(card, tags)
    if card.model.scale is None:
        return
    errors: list[WorstError] = []
    for tag in tags:
        results.curves += profiles.curves(tag)
        errors += profiles.worst_errors(tag)
    results.worst_errors += _most_confident(errors, card)
    _add_pooled_profiles(results, card, tags)


def rare_tags(measured: TagMeasurements) -> Iterator[Finding]:
    if rare := [name for name, cases in zip(measured.classes, measured.class_cases, strict=True) if cases < FEW_CASES]:
        message = Message("rare_tags", least=FEW_CASES, tags=rare)
        yield Finding(code="few_positives", dataset=measured.dataset, level="note", message=message)


def _most_confident(errors: list[WorstError], card: TagCard) -> Iterator[WorstError]:
    assert card.model.scale
    for kind, sign in (("false_positive", card.model.scale.sign), ("false_negative", -card.model.scale.sign)):
        of_kind = [error for error in errors if error.kind == kind]
        confidence = [np.inf if error.score is None else sign * error.score for error in of_kind]
        for position in np.argsort(np.negative(confidence), kind="stable")[: card.measured.plan.worst_errors]:
            yield of_kind[position]


def _add_pooled_profiles(results: Evaluation, card: TagCard, tags: list[Scorecard]) -> None:
    """Calibration and the distribution of scores, over every pair of a case and a tag."""
    pooled = Scorecard(card.measured.pooled, None, replace(card.model, points=()))
    distribution = profiles.distribution(pooled)
    distribution.effective_cases = card.effective_cases  # a case's tags are not independent
    results.distributions.append(distribution)
    if calibration := profiles.calibration(pooled):
        calibration.base_brier = float(np.mean([tag.task.brier_of_guessing(tag.labels) for tag in tags]))
        results.calibration.append(calibration)


def _findings(card: TagCard, tags: list[Scorecard]) -> Iterator[Finding]:
    plan, model = card.measured.plan, card.model
    names = card.measured.classes
    if below := [name for name, tag in zip(names, tags, strict=True) if _is_below_chance(tag)]:
        yield card.finding(Message("tags_worse_than_chance", model=model.name, tags=below), code="worse_than_chance")
    if any(estimates[Key("hamming_loss")].value == 0 for estimates in card.at.values()):
        message = Message("makes_no_error", model=model.name, count=card.size)
        yield card.finding(message, code="perfect_model")
    here = plan.rules_chosen_on(card.measured.dataset, model.name)
    yield from of_rules_chosen_here(card)
    for point in model.points:
        unmet = [name for name, own in zip(names, point.of_tags, strict=True) if not own.defined]
        if unmet and point.name in here:
            message = Message("threshold_undefined_for_tags", model=model.name, rule=point.name, tags=unmet)
            yield card.finding(message, code="threshold_undefined")
    if mismatched := [name for name, tag in zip(names, tags, strict=True) if tag.evidence.overlap.found]:
        message = Message("tags_without_a_threshold", model=model.name, tags=mismatched)
        yield card.finding(message, "note", code="score_prediction_mismatch")
    if clipped := math.ceil(sum(tag.evidence.clipped_cases for tag in tags) / card.measured.repeats):
        yield card.finding(Message("log_loss_clipped", model=model.name, count=clipped), "note")


def _is_below_chance(tag: Scorecard) -> bool:
    auc = tag.overall[Key("roc_auc")]
    if auc.undefined:
        return False
    negatives, positives = tag.measured.cases(None)
    by_chance = np.sqrt((positives + negatives + 1) / (12 * positives * negatives))  # Mann and Whitney's
    return bool(auc.value < 0.5 - _STANDARD_ERRORS_BELOW_CHANCE * by_chance - ROUNDING)
