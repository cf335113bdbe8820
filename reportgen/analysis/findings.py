"""The findings about a dataset's labels, about one model's numbers on it, and about a model that is overfitted."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.config.scope import deciding_dataset
from reportgen.engine.sampling import Estimate, ModelEstimates
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, Definition, Evaluation, Finding, MetricRecord
from reportgen.stats.arrays import ROUNDING

FEW_CASES = 30
_TOO_FEW = 5  # to tell a good model from one without skill
_MANY_TIES = 0.01  # share of the cases; so many can move accuracy by a point

_STANDARD_ERRORS = 3  # beyond which a model differs from chance; among many rare tags, fewer would be luck
# Where cases are too few for that, a model has skill if it reaches these.
_SKILLED_AUC, _SKILLED_MCC = 0.65, 0.3
_MOST_LUCK = 0.03  # by which a model without skill beats the majority class
_TOO_NOISY = 0.14  # a standard error of AUC, as with four positives. A good model then often has a poor one
_UNSEEN_ERROR = 0.0005  # of an area, which reports round to three decimals

# A smaller gap to the training data is usual, and no reason to act. It also stands in for a missing margin of error.
_LARGE_GAP = 0.05


def finding(message: Message, *, code: str | None = None, is_note: bool = False, **more: Any) -> Finding:
    """A warning or a note, with `more` of its fields. It needs a `code` only if that is not its message's."""
    return Finding(code=code or message.code, level="note" if is_note else "warning", message=message, **more)


def about(dataset: str, model: str | None, findings: Iterable[Finding]) -> list[Finding]:
    """The findings, as being about a dataset, or about one model on it."""
    return [replace(one, dataset=dataset, model=model) for one in findings]


def label_findings(dataset_stats: DatasetStats) -> list[Finding]:
    """The classes with few cases. Intervals allow for that, so it is a note unless a binary task has next to none."""
    cases, found = dataset_stats.class_cases, []
    rare = [name for name, size in zip(dataset_stats.classes, cases, strict=True) if size < FEW_CASES]
    if rare and dataset_stats.tags:
        found = [finding(Message("rare_tags", least=FEW_CASES, tags=rare), code="few_positives", is_note=True)]
    elif rare and dataset_stats.plan.task.positive is None:
        found = [finding(Message("rare_classes", least=FEW_CASES, classes=rare), code="few_positives", is_note=True)]
    elif rare:
        kinds = ("few_positives", "without_positives", cases[1]), ("few_negatives", "without_negatives", cases[0])
        for code, wording_of_none, count in kinds:
            if count < FEW_CASES:
                message = Message(code, count=count) if count else Message(wording_of_none)
                found.append(finding(message, code=code, is_note=count >= _TOO_FEW))
    return about(dataset_stats.dataset, None, found)


def model_findings(estimates: ModelEstimates, tags: list[ModelEstimates]) -> list[Finding]:
    """The findings about one model on a whole dataset. In a multilabel task, `tags` are its estimates on each tag."""
    model, stats = estimates.model.name, estimates.dataset_stats
    found = list(_of_tags(estimates, tags) if tags else _of_classes(estimates))
    found += _rules_chosen_here(estimates)
    if clipped := stats.count(sum(part.sums.clipped_cases for part in tags or [estimates])):
        found.append(finding(Message("log_loss_clipped", model=model, count=clipped), is_note=True))
    return about(stats.dataset, model, found)


def _of_classes(estimates: ModelEstimates) -> Iterator[Finding]:
    model, auc = estimates.model.name, _usual_auc(estimates)
    yield from _skill(estimates)
    if np.count_nonzero(estimates.labels.cases) >= 2:
        if 0 in _at_each_point(estimates, "error_rate").values():
            yield finding(Message("makes_no_error", model=model, count=estimates.size), code="perfect_model")
        elif auc and auc.value >= 1 - ROUNDING and not auc.statistic.error_bound:
            yield finding(Message("ranks_perfectly", model=model, count=estimates.size), code="perfect_model")
    if estimates.sums.overlap.found:
        yield finding(Message("score_prediction_mismatch", model=model))
    if (tied := estimates.sums.tied_cases / float(estimates.labels.cases.sum())) >= _MANY_TIES:
        yield finding(Message("ties_decide", model=model, share=tied))


def _of_tags(estimates: ModelEstimates, tags: list[ModelEstimates]) -> Iterator[Finding]:
    model, by_name = estimates.model.name, dict(zip(estimates.dataset_stats.classes, tags, strict=True))
    if below := [name for name, tag in by_name.items() if _is_below_chance(tag)]:
        yield finding(Message("tags_worse_than_chance", model=model, tags=below), code="worse_than_chance")
    if 0 in _at_each_point(estimates, "hamming_loss").values():
        yield finding(Message("makes_no_error", model=model, count=estimates.size), code="perfect_model")
    if mismatched := [name for name, tag in by_name.items() if tag.sums.overlap.found]:
        message = Message("tags_without_a_threshold", model=model, tags=mismatched)
        yield finding(message, code="score_prediction_mismatch", is_note=True)


def approximation_findings(dataset_stats: DatasetStats, metrics: list[MetricRecord]) -> Iterator[Finding]:
    """The largest error bound of each model's areas, over all slices and classes, past `engine.max_cuts`."""
    bounds: dict[str, dict[str, float]] = {}  # by model, then by metric
    for record in metrics:
        if record.error_bound:
            of_model = bounds.setdefault(record.model, {})
            of_model[record.metric] = max(record.error_bound, of_model.get(record.metric, 0))
    dataset, most = dataset_stats.dataset, dataset_stats.dataset_plan.max_cuts
    for model, largest in bounds.items():
        auc, precision = largest.get("roc_auc", 0), largest.get("average_precision", 0)
        message = Message("areas_approximate", model=model, most=most, auc=auc, precision=precision)
        yield finding(message, dataset=dataset, model=model, is_note=max(largest.values()) < _UNSEEN_ERROR)


def _skill(estimates: ModelEstimates) -> Iterator[Finding]:
    """Whether the model ranks worse than chance, or is no more accurate than the majority class.

    The latter is usual with a rare class or a threshold for high recall, and a warning only without skill.
    """
    model, auc = estimates.model.name, _usual_auc(estimates)
    majority, accuracies = estimates.overall[Key("majority_accuracy")].value, _at_each_point(estimates, "accuracy")
    luck = min(_MOST_LUCK, 1 / math.sqrt(estimates.effective_cases))  # two standard errors of an accuracy
    is_useless = all(share <= majority + luck for share in accuracies.values()) and _lacks_skill(estimates)
    poor = [
        Message("share", share=share) if at in (PREDICTION, ARGMAX) else Message("share_at", share=share, point=at)
        for at, share in accuracies.items()
        if share <= majority + ROUNDING
    ]
    if poor:
        wording = "without_skill" if is_useless else "no_better_than_majority"
        message = Message(wording, model=model, accuracies=poor, majority=majority)
        yield finding(message, code="no_better_than_majority", is_note=not is_useless)
    elif is_useless:
        yield finding(Message("no_skill", model=model), code="no_better_than_majority")
    if auc and auc.value < 0.5 - ROUNDING:
        error = _auc_error_by_chance(estimates)
        is_clear = auc.value < 0.5 - 1.645 * error  # one-sided, at 5%
        wording = "classes_worse_than_chance" if estimates.plan.task.positive is None else "worse_than_chance"
        is_note = not is_clear and (error > _TOO_NOISY or is_useless)
        yield finding(Message(wording, model=model, auc=auc.value), code="worse_than_chance", is_note=is_note)


def _lacks_skill(estimates: ModelEstimates) -> bool:
    """Whether chance could tell the classes apart as well: by AUC, or without one by MCC at every operating point."""
    if np.count_nonzero(estimates.labels.cases) < 2:
        return False
    auc = _usual_auc(estimates)
    if auc is None or auc.undefined:
        least = min(_SKILLED_MCC, _STANDARD_ERRORS / math.sqrt(estimates.effective_cases))
        mccs = _at_each_point(estimates, "mcc").values()
        return bool(mccs) and not any(mcc >= least for mcc in mccs)
    if abs(auc.value - 0.5) <= ROUNDING:  # as for a constant score, however few the cases
        return True
    error = _auc_error_by_chance(estimates)
    design_effect = estimates.size / estimates.effective_cases
    return error <= _TOO_NOISY and auc.value < min(_SKILLED_AUC, 0.5 + _STANDARD_ERRORS * error * design_effect**0.5)


def _is_below_chance(tag: ModelEstimates) -> bool:
    auc = tag.overall[Key("roc_auc")]
    return not auc.undefined and auc.value < 0.5 - _STANDARD_ERRORS * _auc_error_by_chance(tag) - ROUNDING


def _auc_error_by_chance(estimates: ModelEstimates) -> float:
    """Mann and Whitney's standard error of the AUC of random scores, or of the mean of the classes' AUCs."""
    cases = estimates.dataset_stats.cases(None)
    own, total = cases[cases > 0], cases.sum()
    variances = (total + 1) / (12 * own * (total - own))
    return math.sqrt(variances.mean() / (len(own) - 1))


def _usual_auc(estimates: ModelEstimates) -> Estimate | None:
    plan = estimates.plan
    return estimates.overall.get(Key("roc_auc", average=plan.task.usual_average(plan.metrics["roc_auc"])))


def _at_each_point(estimates: ModelEstimates, metric: str) -> dict[str, float]:
    return {one.name: estimates.at[one.name][Key(metric)].value for one in estimates.model.points if one.defined}


def _rules_chosen_here(estimates: ModelEstimates) -> Iterator[Finding]:
    """The rules that chose a threshold on this dataset, and those that no threshold meets."""
    plan, model, stats = estimates.plan, estimates.model.name, estimates.dataset_stats
    here = [point for point in estimates.model.points if point.name in plan.rules_chosen_on(stats.dataset, model)]
    if chosen := [point.name for point in here if point.defined]:
        has_other_data = len(plan.datasets) > 1
        wording = "threshold_chosen_for_other_data" if has_other_data else "threshold_chosen_here"
        yield finding(Message(wording, model=model, rules=chosen), code="threshold_chosen_here", is_note=has_other_data)
    if stats.tags:
        for point in here:
            if unmet := [name for name, own in zip(stats.classes, point.of_tags, strict=True) if not own.defined]:
                message = Message("threshold_undefined_for_tags", model=model, rule=point.name, tags=unmet)
                yield finding(message, code="threshold_undefined")
    elif unmet := [point.name for point in here if not point.defined]:
        yield finding(Message("threshold_undefined", model=model, rules=unmet))


def overfitted(results: Evaluation, train: str) -> Iterator[Finding]:
    """Compares each model on `train` with itself on new cases: those of the deciding dataset, or else of the last."""
    config, deciding = results.config, deciding_dataset(results.config)
    unseen = [entry for entry in results.ranking if config.role_of(entry.dataset) != "train"]
    by_model = {entry.model: entry for entry in sorted(unseen, key=lambda entry: entry.dataset == deciding)}
    definitions, index = {definition.name: definition for definition in results.definitions}, results.indexed()
    for model, entry in by_model.items():
        # The number by which the model is ranked, then the task's usual one, since a cost has no scale to judge by.
        addresses = [Address(entry.dataset, model, entry.metric, entry.operating_point, average=entry.average)]
        if usual := definitions.get(config.task.deciding_metric(all_scored=config.is_scored(model))):
            main = [point.name for point in results.operating_points if point.model == model and point.main]
            point = main[0] if main and usual.at_point else None
            addresses.append(Address(entry.dataset, model, usual.name, point, average=usual.average))
        for address in addresses:
            fitted, new = index.get(address._replace(dataset=train)), index.get(address)
            if fitted and new and _is_much_better(fitted, new, definitions[address.metric]):
                metric = title_at_point(results, address.metric, address.average, address.point)
                message = Message(
                    "overfitted", model=model, metric=metric, fitted=fitted.value, value=new.value, other=entry.dataset
                )
                yield finding(message, dataset=train, model=model)
                break


def _is_much_better(fitted: MetricRecord, new: MetricRecord, metric: Definition) -> bool:
    """Whether the gap is large, and beyond the two intervals joined in quadrature. The metric must end at 0 or 1."""
    high, low = (new, fitted) if metric.better == "lower" else (fitted, new)
    if high.value is None or low.value is None or metric.low not in (-1, 0) or metric.high != 1:
        return False
    below = _LARGE_GAP if high.lower is None else high.value - high.lower
    above = _LARGE_GAP if low.upper is None else low.upper - low.value
    return high.value - low.value > max(_LARGE_GAP, math.hypot(below, above))
