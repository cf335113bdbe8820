"""A model that fell and stays down passes against its previous run. This follows it back to where it last passed."""

from reportgen.i18n.translation import Message
from reportgen.monitoring.changes import RunComparison
from reportgen.monitoring.history import Past
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, CheckResult, Evaluation, Finding, PassedLevel
from reportgen.stats.arrays import in_bounds


def add_recovery(results: Evaluation, past: Past) -> None:
    """Warns of each checked number that is not back, and notes the levels that the next run is held to.

    A run sets a new level where its checks pass, it is back at the old one, and no guard doubts its data.
    """
    assert results.history
    checked = _checks_against_previous(results)
    previous = RunComparison(past.runs[-1], results) if past.runs and checked else None
    carried = _levels_after(previous.old) if previous else {}
    index = results.indexed() if carried else {}
    is_doubted = any(guard.code not in results.config.accept for guard in results.guards)
    for address, checks in checked.items():
        level = None
        if previous:
            level = carried.get(previous.earlier_address(address))
            if address in index and previous.other_meaning(index[address]):
                level = None
        if level is None:
            level = _level(checks[0], checks[0].before, _name(previous.old) if previous else "")
        passes = all(check.status == "pass" for check in checks)
        is_back = all(_is_back(check, level) for check in checks)
        if passes and not is_back:
            results.findings.append(_finding(results, checks[0], level))
        has_no_level = level.value is None and all(check.status != "fail" for check in checks)
        if is_doubted or not ((passes and is_back) or has_no_level):
            results.history.last_passed.append(_level(checks[0], level.value, level.run))


def _checks_against_previous(run: Evaluation) -> dict[Address, list[CheckResult]]:
    grouped: dict[Address, list[CheckResult]] = {}
    for check in run.checks:
        if check.quantity == "versus previous":
            grouped.setdefault(check.address, []).append(check)
    return grouped


def _levels_after(run: Evaluation) -> dict[Address, PassedLevel]:
    """The levels that an earlier run fell short of. An entry of release 1.2 shows them only in its failed checks."""
    if run.history is None:
        return {}
    levels = {level.address: level for level in run.history.last_passed}
    for address, checks in _checks_against_previous(run).items():
        if address not in levels and checks[0].before is not None and any(one.status == "fail" for one in checks):
            names = [name for name, position in run.history.steps() if position is not None]
            levels[address] = _level(checks[0], checks[0].before, names[-2])
    return levels


def _level(check: CheckResult, value: float | None, run: str) -> PassedLevel:
    return PassedLevel(**check.coordinates, value=value, run=run)


def _name(run: Evaluation) -> str:
    return run.config.period or run.provenance.created[: len("YYYY-MM-DD")]


def _is_back(check: CheckResult, level: PassedLevel) -> bool:
    """Whether the check would be met against the level. Against the previous run's own, its status has said so."""
    if level.value is None or check.after is None or level.value == check.before:
        return True
    scale = abs(level.value) if check.relative else 1
    low, high = (None if bound is None else bound * scale for bound in (check.min, check.max))
    return bool(in_bounds(check.after - level.value, low, high))


def _finding(results: Evaluation, check: CheckResult, level: PassedLevel) -> Finding:
    parts = [Message("recovery_of_class", name=check.class_)] if check.class_ is not None else []
    parts += [Message("recovery_in_slice", slice=check.slice)] if check.slice else []
    message = Message(
        "not_recovered",
        model=check.model,
        metric=title_at_point(results, check.metric, check.average, check.operating_point),
        value=check.after,
        level=level.value,
        run=level.run,
        where=parts,
    )
    return Finding(code=message.code, dataset=check.dataset, model=check.model, slice=check.slice, message=message)
