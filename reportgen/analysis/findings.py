"""The findings about a dataset's labels, about one model's numbers on it, and about a model that is overfitted."""

import math
from collections.abc import Iterator

import numpy as np

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.config.scope import deciding_dataset
from reportgen.engine.sampling import Estimate, ModelEstimates
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, Definition, Evaluation, Finding, Level, MetricRecord, ModelRank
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


def label_findings(dataset_stats: DatasetStats) -> Iterator[Finding]:
    """The classes with few cases. Intervals allow for that, so it is a note unless a binary task has next to none."""
    dataset, cases = dataset_stats.dataset, dataset_stats.class_cases
    if dataset_stats.tags or dataset_stats.plan.task.positive is None:
        rare = [name for name, size in zip(dataset_stats.classes, cases, strict=True) if size < FEW_CASES]
        if rare:
            if dataset_stats.tags:
                message = Message("rare_tags", least=FEW_CASES, tags=rare)
            else:
                message = Message("rare_classes", least=FEW_CASES, classes=rare)
            yield Finding(code="few_positives", dataset=dataset, level="note", message=message)
        return
    negatives, positives = cases
    for code, wording_of_none, count in (
        ("few_positives", "without_positives", positives),
        ("few_negatives", "without_negatives", negatives),
    ):
        if count < FEW_CASES:
            message = Message(code, count=count) if count else Message(wording_of_none)
            yield Finding(code=code, dataset=dataset, level="warning" if count < _TOO_FEW else "note", message=message)


def model_findings(estimates: ModelEstimates) -> Iterator[Finding]:
    """The findings about one model on a whole dataset, in a binary or multiclass task."""
    for find in (_skill, _perfection, _thresholds, _prediction_column, _ties, _clipping):
        yield from find(estimates)


def multilabel_findings(estimates: ModelEstimates, tags: list[ModelEstimates]) -> Iterator[Finding]:
    """The findings about one multilabel model on a whole dataset. `tags` are its estimates on each tag."""
    plan, model = estimates.plan, estimates.model
    names = estimates.dataset_stats.classes
    if below := [name for name, tag in zip(names, tags, strict=True) if _is_below_chance(tag)]:
        yield _model_finding(
            estimates, Message("tags_worse_than_chance", model=model.name, tags=below), code="worse_than_chance"
        )
    if _makes_no_error(estimates, "hamming_loss"):
        message = Message("makes_no_error", model=model.name, count=estimates.size)
        yield _model_finding(estimates, message, code="perfect_model")
    here = plan.rules_chosen_on(estimates.dataset_stats.dataset, model.name)
    yield from _chosen_here_findings(estimates)
    for point in model.points:
        unmet = [name for name, own in zip(names, point.of_tags, strict=True) if not own.defined]
        if unmet and point.name in here:
            message = Message("threshold_undefined_for_tags", model=model.name, rule=point.name, tags=unmet)
            yield _model_finding(estimates, message, code="threshold_undefined")
    if mismatched := [name for name, tag in zip(names, tags, strict=True) if tag.sums.overlap.found]:
        message = Message("tags_without_a_threshold", model=model.name, tags=mismatched)
        yield _model_finding(estimates, message, "note", code="score_prediction_mismatch")
    if clipped := math.ceil(sum(tag.sums.clipped_cases for tag in tags) / estimates.dataset_stats.repeats):
        yield _model_finding(estimates, Message("log_loss_clipped", model=model.name, count=clipped), "note")


def approximation_findings(dataset_stats: DatasetStats, metrics: list[MetricRecord]) -> Iterator[Finding]:
    """The largest error bound of each model's areas, over all slices and classes, past `engine.max_cuts`."""
    bounds: dict[str, dict[str, float]] = {}  # by model, then by metric
    for record in metrics:
        if record.error_bound:
            of_model = bounds.setdefault(record.model, {})
            of_model[record.metric] = max(record.error_bound, of_model.get(record.metric, 0))
    for model, largest in bounds.items():
        auc, precision = largest.get("roc_auc", 0), largest.get("average_precision", 0)
        message = Message(
            "areas_approximate", model=model, most=dataset_stats.dataset_plan.max_cuts, auc=auc, precision=precision
        )
        level: Level = "note" if max(largest.values()) < _UNSEEN_ERROR else "warning"
        yield Finding(code=message.code, dataset=dataset_stats.dataset, model=model, level=level, message=message)


def _skill(estimates: ModelEstimates) -> Iterator[Finding]:
    """Whether the model ranks worse than chance, or is no more accurate than the majority class.

    The latter is usual with a rare class or a threshold for high recall, and a warning only without skill.
    """
    model, auc = estimates.model.name, _usual_auc(estimates)
    majority = estimates.overall[Key("majority_accuracy")].value
    accuracies = {
        point.name: estimates.at[point.name][Key("accuracy")].value for point in estimates.model.points if point.defined
    }
    poor = {point: share for point, share in accuracies.items() if share <= majority + ROUNDING}
    luck = min(_MOST_LUCK, 1 / math.sqrt(estimates.effective_cases))  # two standard errors of an accuracy
    is_useless = all(share <= majority + luck for share in accuracies.values()) and _lacks_skill(estimates)
    if poor:
        wording = "without_skill" if is_useless else "no_better_than_majority"
        shown = [_share_at(share, point) for point, share in poor.items()]
        message = Message(wording, model=model, accuracies=shown, majority=majority)
        yield _model_finding(estimates, message, "warning" if is_useless else "note", "no_better_than_majority")
    elif is_useless:
        yield _model_finding(estimates, Message("no_skill", model=model), code="no_better_than_majority")
    if auc and auc.value < 0.5 - ROUNDING:
        error = _auc_error_by_chance(estimates)
        is_clear = auc.value < 0.5 - 1.645 * error  # one-sided, at 5%
        wording = "classes_worse_than_chance" if estimates.plan.task.positive is None else "worse_than_chance"
        level: Level = "warning" if is_clear or (error <= _TOO_NOISY and not is_useless) else "note"
        yield _model_finding(estimates, Message(wording, model=model, auc=auc.value), level, "worse_than_chance")


def _share_at(share: float, point: str) -> Message:
    if point in (PREDICTION, ARGMAX):
        return Message("share", share=share)
    return Message("share_at", share=share, point=point)


def _lacks_skill(estimates: ModelEstimates) -> bool:
    """Whether chance could tell the classes apart as well: by AUC, or without one by MCC at every operating point."""
    if np.count_nonzero(estimates.labels.cases) < 2:
        return False
    auc = _usual_auc(estimates)
    if auc is None or auc.undefined:
        least = min(_SKILLED_MCC, _STANDARD_ERRORS / math.sqrt(estimates.effective_cases))
        mccs = [estimates.at[point.name][Key("mcc")].value for point in estimates.model.points if point.defined]
        return bool(mccs) and not any(mcc >= least for mcc in mccs)
    if abs(auc.value - 0.5) <= ROUNDING:  # as for a constant score, however few the cases
        return True
    error = _auc_error_by_chance(estimates)
    design_effect = estimates.size / estimates.effective_cases
    return error <= _TOO_NOISY and auc.value < min(_SKILLED_AUC, 0.5 + _STANDARD_ERRORS * error * design_effect**0.5)


def _auc_error_by_chance(estimates: ModelEstimates) -> float:
    """Mann and Whitney's standard error of the AUC of random scores, or of the mean of the classes' AUCs."""
    cases = estimates.dataset_stats.cases(None)
    own, total = cases[cases > 0], cases.sum()
    variances = (total + 1) / (12 * own * (total - own))
    return math.sqrt(variances.mean() / (len(own) - 1))


def _model_finding(
    estimates: ModelEstimates, message: Message, level: Level = "warning", code: str | None = None
) -> Finding:
    dataset, model = estimates.dataset_stats.dataset, estimates.model.name
    return Finding(code=code or message.code, dataset=dataset, model=model, level=level, message=message)


def _usual_auc(estimates: ModelEstimates) -> Estimate | None:
    plan = estimates.plan
    return estimates.overall.get(Key("roc_auc", average=plan.task.usual_average(plan.metrics["roc_auc"])))


def _perfection(estimates: ModelEstimates) -> Iterator[Finding]:
    if np.count_nonzero(estimates.labels.cases) < 2:
        return
    model, cases = estimates.model.name, estimates.size
    auc = _usual_auc(estimates)
    if _makes_no_error(estimates, "error_rate"):
        yield _model_finding(estimates, Message("makes_no_error", model=model, count=cases), code="perfect_model")
    elif auc and auc.value >= 1 - ROUNDING and not auc.statistic.error_bound:
        yield _model_finding(estimates, Message("ranks_perfectly", model=model, count=cases), code="perfect_model")


def _makes_no_error(estimates: ModelEstimates, metric: str) -> bool:
    """Whether a rate of errors is 0 at some operating point."""
    return any(estimates.at[point.name][Key(metric)].value == 0 for point in estimates.model.points)


def _thresholds(estimates: ModelEstimates) -> Iterator[Finding]:
    yield from _chosen_here_findings(estimates)
    model = estimates.model
    here = estimates.plan.rules_chosen_on(estimates.dataset_stats.dataset, model.name)
    if unmet := [point.name for point in model.points if point.name in here and not point.defined]:
        yield _model_finding(estimates, Message("threshold_undefined", model=model.name, rules=unmet))


def _chosen_here_findings(estimates: ModelEstimates) -> Iterator[Finding]:
    plan, model = estimates.plan, estimates.model
    here = plan.rules_chosen_on(estimates.dataset_stats.dataset, model.name)
    if chosen := [point.name for point in model.points if point.name in here and point.defined]:
        if len(plan.datasets) == 1:
            yield _model_finding(estimates, Message("threshold_chosen_here", model=model.name, rules=chosen))
        else:
            message = Message("threshold_chosen_for_other_data", model=model.name, rules=chosen)
            yield _model_finding(estimates, message, "note", code="threshold_chosen_here")


def _prediction_column(estimates: ModelEstimates) -> Iterator[Finding]:
    if estimates.sums.overlap.found:
        yield _model_finding(estimates, Message("score_prediction_mismatch", model=estimates.model.name))


def _ties(estimates: ModelEstimates) -> Iterator[Finding]:
    share = estimates.sums.tied_cases / float(estimates.labels.cases.sum())
    if share >= _MANY_TIES:
        yield _model_finding(estimates, Message("ties_decide", model=estimates.model.name, share=share))


def _clipping(estimates: ModelEstimates) -> Iterator[Finding]:
    if cases := math.ceil(estimates.sums.clipped_cases / estimates.dataset_stats.repeats):
        yield _model_finding(estimates, Message("log_loss_clipped", model=estimates.model.name, count=cases), "note")


def _is_below_chance(tag: ModelEstimates) -> bool:
    auc = tag.overall[Key("roc_auc")]
    return not auc.undefined and auc.value < 0.5 - _STANDARD_ERRORS * _auc_error_by_chance(tag) - ROUNDING


def role_findings(results: Evaluation) -> Iterator[Finding]:
    """The warning `overfitted`. It needs the ranking."""
    config, deciding = results.config, deciding_dataset(results.config)
    for train in config.datasets_with_role("train"):
        yield from _overfitted(results, train, deciding)


def excuse_perfect_fits(results: Evaluation) -> None:
    """Makes `perfect_model` a note on training data that does not decide. There it is no sign of a leak."""
    excused = set(results.config.datasets_with_role("train")) - {deciding_dataset(results.config)}
    for finding in results.findings:
        if finding.code == "perfect_model" and finding.dataset in excused:
            finding.level = "note"


def _overfitted(results: Evaluation, train: str, deciding: str) -> Iterator[Finding]:
    """Compares each model on `train` with itself on new cases: those of the deciding dataset, or else of the last."""
    unseen = [entry for entry in results.ranking if results.config.role_of(entry.dataset) != "train"]
    by_model = {entry.model: entry for entry in sorted(unseen, key=lambda entry: entry.dataset == deciding)}
    definitions, index = {definition.name: definition for definition in results.definitions}, results.indexed()
    for model, entry in by_model.items():
        for address in _addresses_to_compare(results, entry, definitions):
            fitted, new = index.get(address._replace(dataset=train)), index.get(address)
            if fitted and new and _is_much_better(fitted, new, definitions[address.metric]):
                message = Message(
                    "overfitted",
                    model=model,
                    metric=title_at_point(results, address.metric, address.average, address.point),
                    fitted=fitted.value,
                    value=new.value,
                    other=entry.dataset,
                )
                yield Finding(code=message.code, dataset=train, model=model, message=message)
                break


def _addresses_to_compare(
    results: Evaluation, entry: ModelRank, definitions: dict[str, Definition]
) -> Iterator[Address]:
    """The number by which the model is ranked, then the task's usual one, since a cost has no scale to judge by."""
    yield Address(entry.dataset, entry.model, entry.metric, entry.operating_point, average=entry.average)
    name = results.config.task.deciding_metric(all_scored=results.config.is_scored(entry.model))
    if usual := definitions.get(name):
        main = [point.name for point in results.operating_points if point.model == entry.model and point.main]
        point = main[0] if main and usual.at_point else None
        yield Address(entry.dataset, entry.model, name, point, average=usual.average)


def _is_much_better(fitted: MetricRecord, new: MetricRecord, metric: Definition) -> bool:
    """Whether the gap is large, and beyond the two intervals joined in quadrature. The metric must end at 0 or 1."""
    if fitted.value is None or new.value is None or metric.low not in (-1, 0) or metric.high != 1:
        return False
    if metric.better == "lower":
        gap, margins = new.value - fitted.value, (_margin(fitted.value, fitted.upper), _margin(new.value, new.lower))
    else:
        gap, margins = fitted.value - new.value, (_margin(fitted.value, fitted.lower), _margin(new.value, new.upper))
    return gap > max(_LARGE_GAP, math.hypot(*margins))


def _margin(value: float, limit: float | None) -> float:
    return _LARGE_GAP if limit is None else abs(value - limit)
