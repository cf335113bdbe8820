"""The last step of a run: which findings ask for action, one finding for each cause, and the verdict and light."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from reportgen.config.scope import ON_TRAINING_DATA, deciding_dataset
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.results.records import FLAWS_IN_USE, CheckResult, Evaluation, Finding, Light, Occurrence

_NO_SKILL = ("worse_than_chance", "no_better_than_majority")
_OFF = (*_NO_SKILL, "miscalibrated")
# By a finding's code, the warnings that explain it. None may rest on earlier runs, which `verify` does not read.
_EXPLAINED_BY = {
    "rows_dropped": ("many_rows_dropped",),
    "labels_unmatched": ("outcomes_missing",),
    "few_positives": ("outcomes_missing",),
    "no_better_than_majority": ("worse_than_chance", "never_answers"),
    "miscalibrated": _NO_SKILL,
    "bands_miscalibrated": _OFF,
    "weak_slice_found": ("slice_worse",),
}
# The values of a message that say what it is about. Findings that differ in one have different causes.
_SUBJECTS = ("column", "name", "of_class")
_MOST_TOLD = 3  # sentences about one model on one dataset


def add_verdict(results: Evaluation) -> None:
    """Settles the findings, and concludes. It must follow the last finding and the checks."""
    _demote_doubtful(results)  # first, since what may be chance explains nothing
    _demote_explained(results.findings)
    by_cause = defaultdict(list)
    for finding in results.findings:
        if reason := results.config.accept.get(finding.code):
            finding.level, finding.accepted = "note", reason
        by_cause[_cause(finding), finding.level].append(finding)
    results.findings = [_merged(results, findings) for findings in by_cause.values()]

    statuses = {check.status for check in results.checks if check.severity == "error"}
    if not results.config.checks:
        results.verdict = None
    elif "fail" in statuses:
        results.verdict = "fail"
    elif "inconclusive" in statuses or results.guards or results.nothing_judged:
        results.verdict = "inconclusive"
    else:
        results.verdict = "pass"
    add_lights(results)


def add_lights(results: Evaluation) -> None:
    """Gives a light to each check that has none yet, and to the results if they have a verdict."""
    for check in results.checks:
        check.light = check.light or _light(check, is_first_run=results.is_first_run)
        check.warns |= check.severity == "warn" and check.status in ("fail", "inconclusive")
    if results.verdict is None:
        return
    has_small_group = any(record.excluded == "small" for record in results.impact)
    if results.verdict == "fail":
        results.light = "red"
    elif results.verdict == "inconclusive" or results.alerts or results.is_first_run or has_small_group:
        results.light = "amber"
    else:
        results.light = "green" if all(check.light == "green" for check in results.checks) else "amber"


def _cause(finding: Finding) -> Hashable:
    return finding.code, slice_key(finding.slice), *(_value(finding, name) for name in _SUBJECTS)


def _value(finding: Finding, name: str) -> Any:
    """A value of the finding's message. The message of a stored finding is plain text."""
    return finding.message.values.get(name) if isinstance(finding.message, Message) else None


def _demote_explained(findings: Sequence[Finding]) -> None:
    warned = defaultdict(list)  # the slices, by code, dataset and model
    for finding in findings:
        if finding.level == "warning":
            warned[finding.code, finding.dataset, finding.model].append(finding.slice)

    def is_warned_of(codes: Sequence[str], finding: Finding, model: str | None) -> bool:
        """Whether the model has such a warning on the finding's cases, or on a slice that holds them."""
        slices = (one for code in codes for one in warned[code, finding.dataset, model])
        return any(one.items() <= finding.slice.items() for one in slices)

    for finding in findings:
        if is_warned_of(_EXPLAINED_BY.get(finding.code, ()), finding, finding.model):
            finding.level = "note"
        # Probabilities that are off win some rate at a shared threshold, as another threshold would for the winner.
        losses = [loss.values for loss in _value(finding, "losses") or ()]
        are_unfair = all("point" in loss and is_warned_of(_OFF, finding, loss["rival"]) for loss in losses)
        if losses and are_unfair and not is_warned_of(_OFF, finding, finding.model):
            finding.level = "note"


def _demote_doubtful(results: Evaluation) -> None:
    """Makes notes of what may be chance, and of flaws on past data, unless the model clearly has them elsewhere."""
    config = results.config
    past = {config.reference, *config.datasets_with_role("train")} - {None, deciding_dataset(config)}
    # These families of tests share the report's error rate. Each has adjusted its p-values for itself.
    # Weak slices take no share: one must pass two tests, which chance all but never does.
    of_history = [results.history.previous, results.history.against_earlier] if results.history else []
    families = [results.calibration, results.bands, config.reference, *of_history]
    error_rate = (1 - config.intervals.level) / max(sum(map(bool, families)), 1)  # Bonferroni

    def may_be_chance(finding: Finding) -> bool:
        return finding.p_adjusted is not None and finding.p_adjusted > error_rate

    warnings = [finding for finding in results.findings if finding.level == "warning"]
    in_force = [finding for finding in warnings if not (finding.dataset in past and finding.code in FLAWS_IN_USE)]
    clear = {(_cause(finding), finding.model) for finding in in_force if not may_be_chance(finding)}
    for finding in warnings:
        if (_cause(finding), finding.model) not in clear:
            finding.level = "note"
            if may_be_chance(finding):
                finding.message = Message("may_be_chance", finding=finding.message)


def _merged(results: Evaluation, findings: list[Finding]) -> Finding:
    """One finding for all. It tells of the recommended model on the deciding dataset, and names the others."""
    if len(findings) == 1:
        return findings[0]
    recommended, deciding = [record.model for record in results.recommendations], deciding_dataset(results.config)
    findings = sorted(findings, key=lambda finding: (finding.model not in recommended, finding.dataset != deciding))
    first = findings[0]
    is_one_dataset = all(finding.dataset == first.dataset for finding in findings)
    is_one_model = all(finding.model == first.model for finding in findings)
    message = _told(findings)
    if first.dataset and not is_one_dataset:
        message = Message("on_dataset", dataset=first.dataset, finding=message)
    dataset, model = first.dataset if is_one_dataset else None, first.model if is_one_model else None
    each = [Occurrence(dataset=f.dataset, model=f.model, message=f.message, p_adjusted=f.p_adjusted) for f in findings]
    return replace(first, dataset=dataset, model=model, message=message, occurrences=each)


def _told(findings: Sequence[Finding]) -> str:
    """The first finding's sentence, then those about the same model and dataset, then where else it was found."""
    first = findings[0]
    place = (first.dataset, first.model, _value(first, "point"))
    here = [one for one in findings if (one.dataset, one.model, _value(one, "point")) == place]
    _, *more = dict.fromkeys(one.message for one in here)
    if len(more) >= _MOST_TOLD:
        more = [Message("more_alike", count=len(more))]
    more += _elsewhere(findings)
    points = list(dict.fromkeys(filter(None, (_value(one, "point") for one in findings))))
    if len(points) > 1:
        more.append(Message("found_at", point=points))
    return Message("finding_and_more", finding=first.message, more=more) if more else first.message


def _elsewhere(findings: Sequence[Finding]) -> list[Message]:
    """The sentence that names the other models and datasets, if there are any."""
    models = list(dict.fromkeys(finding.model for finding in findings))
    if len(models) == 1:
        others = list(dict.fromkeys(finding.dataset for finding in findings if finding.dataset))[1:]
        return [Message("also_on", datasets=others)] if others else []
    if len({finding.dataset for finding in findings}) == 1:
        return [Message("also_for", models=models[1:])]
    models_on = defaultdict(list)
    for model in models:
        own = dict.fromkeys(finding.dataset for finding in findings if finding.dataset and finding.model == model)
        models_on[tuple(own)].append(model)
    places = [Message("models_on", models=alike, datasets=list(datasets)) for datasets, alike in models_on.items()]
    return [Message("found_for", places=places)]


def _light(check: CheckResult, *, is_first_run: bool) -> Light:
    if check.status == "skipped" and check.reason != ON_TRAINING_DATA:
        # A model or a dataset that cannot have the metric was never meant. These two were, and went unchecked.
        went_unchecked = check.slice or (is_first_run and check.quantity == "versus previous")
        return "amber" if went_unchecked else "green"
    if check.status in ("pass", "skipped"):
        return "green"
    return "red" if check.status == "fail" and check.severity == "error" else "amber"
