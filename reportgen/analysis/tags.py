"""The analysis of a multilabel dataset: each tag as a binary task, and the numbers over all tags."""

import math
from collections.abc import Iterator

import numpy as np

from reportgen.analysis import profiles
from reportgen.analysis.findings import FEW_CASES, makes_no_error, model_finding, of_rules_chosen_here
from reportgen.measure.measurements import Measurements
from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.metric import Key
from reportgen.results.records import Evaluation, Finding, WorstError
from reportgen.stats.arrays import ROUNDING
from reportgen.words.message import Message

_STANDARD_ERRORS_BELOW_CHANCE = 3  # among many rare tags, some rank below chance by luck


def analyse_the_whole(results: Evaluation, card: ModelEstimates, tags: list[ModelEstimates]) -> None:
    """`tags` are the same model's cards on the whole dataset."""
    results.findings += _findings(card, tags)
    if card.model.scale is None:
        return
    errors: list[WorstError] = []
    for tag in tags:
        results.curves += profiles.curves(tag)
        errors += profiles.worst_errors(tag)
    results.worst_errors += _most_confident(errors, card)
    _add_pooled_calibration(results, card, tags)


def rare_tags(measured: Measurements) -> Iterator[Finding]:
    if rare := [name for name, cases in zip(measured.classes, measured.class_cases, strict=True) if cases < FEW_CASES]:
        message = Message("rare_tags", least=FEW_CASES, tags=rare)
        yield Finding(code="few_positives", dataset=measured.dataset, level="note", message=message)


def _most_confident(errors: list[WorstError], card: ModelEstimates) -> Iterator[WorstError]:
    assert card.model.scale
    for kind, sign in (("false_positive", card.model.scale.sign), ("false_negative", -card.model.scale.sign)):
        of_kind = [error for error in errors if error.kind == kind]
        confidence = [np.inf if error.score is None else sign * error.score for error in of_kind]
        for position in np.argsort(np.negative(confidence), kind="stable")[: card.plan.worst_errors]:
            yield of_kind[position]


def _add_pooled_calibration(results: Evaluation, card: ModelEstimates, tags: list[ModelEstimates]) -> None:
    if calibration := profiles.calibration(profiles.pooled_tags(card)):
        calibration.base_brier = float(
            np.mean([tag.measured.lineup.task.brier_of_guessing(tag.labels) for tag in tags])
        )
        results.calibration.append(calibration)


def _findings(card: ModelEstimates, tags: list[ModelEstimates]) -> Iterator[Finding]:
    plan, model = card.plan, card.model
    names = card.measured.classes
    if below := [name for name, tag in zip(names, tags, strict=True) if _is_below_chance(tag)]:
        yield model_finding(
            card, Message("tags_worse_than_chance", model=model.name, tags=below), code="worse_than_chance"
        )
    if makes_no_error(card, "hamming_loss"):
        message = Message("makes_no_error", model=model.name, count=card.size)
        yield model_finding(card, message, code="perfect_model")
    here = plan.rules_chosen_on(card.measured.dataset, model.name)
    yield from of_rules_chosen_here(card)
    for point in model.points:
        unmet = [name for name, own in zip(names, point.of_tags, strict=True) if not own.defined]
        if unmet and point.name in here:
            message = Message("threshold_undefined_for_tags", model=model.name, rule=point.name, tags=unmet)
            yield model_finding(card, message, code="threshold_undefined")
    if mismatched := [name for name, tag in zip(names, tags, strict=True) if tag.evidence.overlap.found]:
        message = Message("tags_without_a_threshold", model=model.name, tags=mismatched)
        yield model_finding(card, message, "note", code="score_prediction_mismatch")
    if clipped := math.ceil(sum(tag.evidence.clipped_cases for tag in tags) / card.measured.repeats):
        yield model_finding(card, Message("log_loss_clipped", model=model.name, count=clipped), "note")


def _is_below_chance(tag: ModelEstimates) -> bool:
    auc = tag.overall[Key("roc_auc")]
    if auc.undefined:
        return False
    negatives, positives = tag.measured.cases(None)
    by_chance = np.sqrt((positives + negatives + 1) / (12 * positives * negatives))  # Mann and Whitney's
    return bool(auc.value < 0.5 - _STANDARD_ERRORS_BELOW_CHANCE * by_chance - ROUNDING)
