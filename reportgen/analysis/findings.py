"""The findings about a dataset's labels, and about one model's numbers on it."""

import math
from collections.abc import Iterator
from typing import Literal

import numpy as np

from reportgen.analysis import curves
from reportgen.engine.sampling import Estimate, ModelEstimates
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.message import Message
from reportgen.metrics.metric import Key
from reportgen.results.records import Evaluation, Finding, MetricRecord, WorstError
from reportgen.stats.arrays import ROUNDING

# What a reader must be told about the labels of a dataset, and about one model's numbers on it.


FEW_CASES = 30
_MANY_TIES = 0.01  # share of the cases; so many can move accuracy by a point


def model_finding(
    card: ModelEstimates, message: Message, level: Literal["warning", "note"] = "warning", code: str | None = None
) -> Finding:
    dataset, model = card.dataset_stats.dataset, card.model.name
    return Finding(code=code or message.code, dataset=dataset, model=model, level=level, message=message)


def makes_no_error(card: ModelEstimates, metric: str) -> bool:
    """Whether a rate of errors is 0 at some operating point."""
    return any(card.at[point.name][Key(metric)].value == 0 for point in card.model.points)


def label_findings(dataset_stats: DatasetStats) -> Iterator[Finding]:
    dataset, cases = dataset_stats.dataset, dataset_stats.class_cases
    if dataset_stats.plan.task.positive is None:
        rare = [name for name, size in zip(dataset_stats.classes, cases, strict=True) if size < FEW_CASES]
        if rare:
            message = Message("rare_classes", least=FEW_CASES, classes=rare)
            yield Finding(code="few_positives", dataset=dataset, level="note", message=message)
        return
    negatives, positives = cases
    if positives < FEW_CASES:
        message = Message("few_positives", count=positives) if positives else Message("without_positives")
        yield Finding(code="few_positives", dataset=dataset, message=message)
    if negatives < FEW_CASES:
        message = Message("few_negatives", count=negatives) if negatives else Message("without_negatives")
        yield Finding(code="few_negatives", dataset=dataset, message=message)


def approximation_findings(dataset_stats: DatasetStats, metrics: list[MetricRecord]) -> Iterator[Finding]:
    """The bounds hold for every slice and class too."""
    bounds: dict[str, dict[str, float]] = {}  # by model, then by metric
    for record in metrics:
        if record.error_bound:
            model_findings = bounds.setdefault(record.model, {})
            model_findings[record.metric] = max(record.error_bound, model_findings.get(record.metric, 0))
    for model, largest in bounds.items():
        auc, precision = largest.get("roc_auc", 0), largest.get("average_precision", 0)
        message = Message(
            "areas_approximate", model=model, most=dataset_stats.dataset_plan.max_cuts, auc=auc, precision=precision
        )
        yield Finding(code=message.code, dataset=dataset_stats.dataset, model=model, message=message)


def model_findings(card: ModelEstimates) -> Iterator[Finding]:
    for find in (_majority, _chance, _perfection, _thresholds, _prediction_column, _ties, _clipping):
        yield from find(card)


def _majority(card: ModelEstimates) -> Iterator[Finding]:
    majority = card.overall[Key("majority_accuracy")].value
    accuracies = {
        point.name: card.at[point.name][Key("accuracy")].value for point in card.model.points if point.defined
    }
    poor = {point: share for point, share in accuracies.items() if share <= majority + ROUNDING}
    if not poor:
        return
    if len(card.model.points) > 1:
        shown = [Message("share_at", share=share, point=point) for point, share in poor.items()]
    else:
        shown = [Message("share", share=share) for share in poor.values()]
    message = Message("no_better_than_majority", model=card.model.name, accuracies=shown, majority=majority)
    yield model_finding(card, message, "warning" if len(poor) == len(accuracies) else "note")


def _usual_auc(card: ModelEstimates) -> Estimate | None:
    plan = card.plan
    return card.overall.get(Key("roc_auc", average=plan.task.usual_average(plan.metrics["roc_auc"])))


def _chance(card: ModelEstimates) -> Iterator[Finding]:
    auc = _usual_auc(card)
    if auc and auc.value < 0.5 - ROUNDING:
        wording = "classes_worse_than_chance" if card.plan.task.positive is None else "worse_than_chance"
        yield model_finding(card, Message(wording, model=card.model.name, auc=auc.value), code="worse_than_chance")


def chosen_here_findings(card: ModelEstimates) -> Iterator[Finding]:
    plan, model = card.plan, card.model
    here = plan.rules_chosen_on(card.dataset_stats.dataset, model.name)
    if chosen := [point.name for point in model.points if point.name in here and point.defined]:
        message = Message("threshold_chosen_here", model=model.name, rules=chosen)
        yield model_finding(card, message, "warning" if len(plan.datasets) == 1 else "note")


def _thresholds(card: ModelEstimates) -> Iterator[Finding]:
    yield from chosen_here_findings(card)
    model = card.model
    here = card.plan.rules_chosen_on(card.dataset_stats.dataset, model.name)
    if unmet := [point.name for point in model.points if point.name in here and not point.defined]:
        yield model_finding(card, Message("threshold_undefined", model=model.name, rules=unmet))


def _prediction_column(card: ModelEstimates) -> Iterator[Finding]:
    if card.sums.overlap.found:
        yield model_finding(card, Message("score_prediction_mismatch", model=card.model.name))


def _clipping(card: ModelEstimates) -> Iterator[Finding]:
    if cases := math.ceil(card.sums.clipped_cases / card.dataset_stats.repeats):
        yield model_finding(card, Message("log_loss_clipped", model=card.model.name, count=cases), "note")


def _perfection(card: ModelEstimates) -> Iterator[Finding]:
    if np.count_nonzero(card.labels.cases) < 2:
        return
    model, cases = card.model.name, card.size
    auc = _usual_auc(card)
    if makes_no_error(card, "error_rate"):
        yield model_finding(card, Message("makes_no_error", model=model, count=cases), code="perfect_model")
    elif auc and auc.value >= 1 - ROUNDING and not auc.statistic.error_bound:
        yield model_finding(card, Message("ranks_perfectly", model=model, count=cases), code="perfect_model")


def _ties(card: ModelEstimates) -> Iterator[Finding]:
    share = card.sums.tied_cases / float(card.labels.cases.sum())
    if share >= _MANY_TIES:
        yield model_finding(card, Message("ties_decide", model=card.model.name, share=share))


# The analysis of a multilabel dataset: each tag as a binary task, and the numbers over all tags.


_STANDARD_ERRORS_BELOW_CHANCE = 3  # among many rare tags, some rank below chance by luck


def analyse_the_whole(results: Evaluation, card: ModelEstimates, tags: list[ModelEstimates]) -> None:
    """`tags` are the same model's cards on the whole dataset."""
    results.findings += _findings(card, tags)
    if card.model.scale is None:
        return
    errors: list[WorstError] = []
    for tag in tags:
        results.curves += curves.curves(tag)
        errors += curves.worst_errors(tag)
    results.worst_errors += _most_confident(errors, card)
    _add_pooled_calibration(results, card, tags)


def rare_tags(dataset_stats: DatasetStats) -> Iterator[Finding]:
    if rare := [
        name for name, cases in zip(dataset_stats.classes, dataset_stats.class_cases, strict=True) if cases < FEW_CASES
    ]:
        message = Message("rare_tags", least=FEW_CASES, tags=rare)
        yield Finding(code="few_positives", dataset=dataset_stats.dataset, level="note", message=message)


def _most_confident(errors: list[WorstError], card: ModelEstimates) -> Iterator[WorstError]:
    assert card.model.scale
    for kind, sign in (("false_positive", card.model.scale.sign), ("false_negative", -card.model.scale.sign)):
        of_kind = [error for error in errors if error.kind == kind]
        confidence = [np.inf if error.score is None else sign * error.score for error in of_kind]
        for position in np.argsort(np.negative(confidence), kind="stable")[: card.plan.worst_errors]:
            yield of_kind[position]


def _add_pooled_calibration(results: Evaluation, card: ModelEstimates, tags: list[ModelEstimates]) -> None:
    if calibration := curves.calibration(curves.pooled_tags(card)):
        calibration.base_brier = float(
            np.mean([tag.dataset_stats.dataset_plan.task.brier_of_guessing(tag.labels) for tag in tags])
        )
        results.calibration.append(calibration)


def _findings(card: ModelEstimates, tags: list[ModelEstimates]) -> Iterator[Finding]:
    plan, model = card.plan, card.model
    names = card.dataset_stats.classes
    if below := [name for name, tag in zip(names, tags, strict=True) if _is_below_chance(tag)]:
        yield model_finding(
            card, Message("tags_worse_than_chance", model=model.name, tags=below), code="worse_than_chance"
        )
    if makes_no_error(card, "hamming_loss"):
        message = Message("makes_no_error", model=model.name, count=card.size)
        yield model_finding(card, message, code="perfect_model")
    here = plan.rules_chosen_on(card.dataset_stats.dataset, model.name)
    yield from chosen_here_findings(card)
    for point in model.points:
        unmet = [name for name, own in zip(names, point.of_tags, strict=True) if not own.defined]
        if unmet and point.name in here:
            message = Message("threshold_undefined_for_tags", model=model.name, rule=point.name, tags=unmet)
            yield model_finding(card, message, code="threshold_undefined")
    if mismatched := [name for name, tag in zip(names, tags, strict=True) if tag.sums.overlap.found]:
        message = Message("tags_without_a_threshold", model=model.name, tags=mismatched)
        yield model_finding(card, message, "note", code="score_prediction_mismatch")
    if clipped := math.ceil(sum(tag.sums.clipped_cases for tag in tags) / card.dataset_stats.repeats):
        yield model_finding(card, Message("log_loss_clipped", model=model.name, count=clipped), "note")


def _is_below_chance(tag: ModelEstimates) -> bool:
    auc = tag.overall[Key("roc_auc")]
    if auc.undefined:
        return False
    negatives, positives = tag.dataset_stats.cases(None)
    by_chance = np.sqrt((positives + negatives + 1) / (12 * positives * negatives))  # Mann and Whitney's
    return bool(auc.value < 0.5 - _STANDARD_ERRORS_BELOW_CHANCE * by_chance - ROUNDING)
