"""The verdict and the light, from the checks' results and the findings."""

from reportgen.analysis.triage import triage
from reportgen.config.scope import ON_TRAINING_DATA
from reportgen.results.records import CheckResult, Evaluation, Light, Verdict


def add_verdict(results: Evaluation) -> None:
    """Settles the findings, and concludes. It must follow the last finding and the checks."""
    triage(results)
    results.verdict = _verdict(results) if results.config.checks else None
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


def _verdict(results: Evaluation) -> Verdict:
    statuses = {check.status for check in results.checks if check.severity == "error"}
    if "fail" in statuses:
        return "fail"
    if "inconclusive" in statuses or results.guards or results.nothing_judged:
        return "inconclusive"
    return "pass"


def _light(check: CheckResult, *, is_first_run: bool) -> Light:
    if check.status == "skipped" and check.reason != ON_TRAINING_DATA:
        # A model or a dataset that cannot have the metric was never meant. These two were, and went unchecked.
        went_unchecked = check.slice or (is_first_run and check.quantity == "versus previous")
        return "amber" if went_unchecked else "green"
    if check.status in ("pass", "skipped"):
        return "green"
    return "red" if check.status == "fail" and check.severity == "error" else "amber"
