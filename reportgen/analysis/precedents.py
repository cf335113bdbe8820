"""How each check that did not pass stood before: in the previous run, or else on the reference dataset."""

from reportgen.analysis.changes import Contrast
from reportgen.results.records import Address, CheckResult, Evaluation, MetricRecord, Precedent, Status
from reportgen.stats.arrays import within

CheckKey = tuple[str, str, float | None, float | None, Address]


def check_key(check: CheckResult, address: Address | None = None) -> CheckKey:
    return check.name, check.quantity, check.min, check.max, address or check.address


def add_precedents(results: Evaluation, contrast: Contrast) -> None:
    """To the checks that have none yet."""
    missed = [check for check in results.checks if check.status in ("fail", "inconclusive") and not check.earlier]
    if not missed:
        return
    index = results.indexed()
    earlier = {check_key(check): check for check in contrast.old.checks}
    for check in missed:
        if check.dataset in contrast.datasets:
            check.earlier = _precedent(check, index.get(check.address), contrast, earlier)


def _precedent(
    check: CheckResult, now: MetricRecord | None, contrast: Contrast, earlier: dict[CheckKey, CheckResult]
) -> Precedent | None:
    if now and contrast.other_meaning(now):
        return None
    address = contrast.earlier_address(check.address)
    then = earlier.get(check_key(check, address))
    if then and then.status != "skipped":
        return Precedent(against=contrast.against, value=then.value, status=then.status, was_checked=True)
    if check.quantity != "value" or now is None:
        return None
    was = contrast.comparable_earlier(now)
    if was is None or was.value is None:
        return None
    status: Status = "pass" if within(was.value, check.min, check.max) else "fail"
    return Precedent(against=contrast.against, value=was.value, status=status, was_checked=False)
