"""Judging the checks, and how they stood before. No check passes for lack of evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from reportgen.analysis.operating_points import ChosenThresholds
from reportgen.config.fields import EQUALIZED_ODDS, IMPACT_RATIO
from reportgen.config.schema import Check
from reportgen.config.scope import ON_TRAINING_DATA, Limits
from reportgen.engine.plan import Bound, Plan, PlannedCheck
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics.labels import PSI
from reportgen.monitoring.changes import ReferenceComparison, RunComparison
from reportgen.monitoring.history import Past
from reportgen.results import records
from reportgen.results.lookup import gain_by_abstaining, omitted_classes, title_at_point
from reportgen.results.records import Address, CheckResult, Evaluation, Finding, Gap, PreviousCheck, SliceSize, Status
from reportgen.stats.arrays import in_bounds


@dataclass
class _Value:
    """The number that a check sets against its bound."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    reason: str | None = None  # why the value or its interval is absent
    error_bound: float | None = None  # how far the value can be from exact
    before: float | None = None  # where the value is a difference between runs or datasets
    after: float | None = None
    skipped: bool = False
    cannot_pass: Message | None = None  # why the value, though it can fail, is not all that the check covers
    caveat: str | None = None  # shown beside a pass or a failure
    df: float | None = None  # of the interval
    gap: Gap | None = None  # where the value is one
    # The variances of `after` and `before`, over that of their difference. The default is the worst of two samples.
    sides: tuple[float, float] = (0.0, 1.0)

    @property
    def has_interval(self) -> bool:
        return self.lower is not None and self.upper is not None

    def widened(self, factor: float) -> "_Value":
        """The same, with an interval that reaches so many times as far from the value."""
        if factor <= 1 or self.value is None or self.lower is None or self.upper is None:
            return self
        down, up = self.value - self.lower, self.upper - self.value
        return replace(self, lower=self.value - down * factor, upper=self.value + up * factor)


def judge(results: Evaluation, plan: Plan) -> list[CheckResult]:
    """The result of every check."""
    if not plan.checks:
        return []
    checker = _Checker(results, plan)
    return [result for check in plan.checks for result in checker.results_of(check)]


def checked_against(versus: str, results: Evaluation, plan: Plan) -> set[Address]:
    """The numbers that the checks with this `versus` cover."""
    checks = [check for check in plan.checks if check.settings.versus == versus]
    return {address for check in checks for address, _ in _covered(check, results, plan)}


def add_previous_checks(results: Evaluation, comparison: RunComparison) -> None:
    """Tells each check that did not pass how it stood in the earlier run or the reference, unless it knows."""
    earlier = {check_key(check): check for check in comparison.old.checks}
    old, new = comparison.old.config.fairness, results.config.fairness
    favours_other = old and new and old.favourable != new.favourable
    for check in results.checks:
        if check.status not in ("fail", "inconclusive") or check.earlier or check.dataset not in comparison.datasets:
            continue
        now, against = comparison.after.get(check.address), comparison.against
        if (now and comparison.other_meaning(now)) or (check.metric == IMPACT_RATIO and favours_other):
            continue
        then = earlier.get(check_key(check, comparison.earlier_address(check.address)))
        was = comparison.comparable_earlier(now) if now and check.quantity == "value" else None
        if then and then.status != "skipped":
            check.earlier = PreviousCheck(against=against, value=then.value, status=then.status, was_checked=True)
        elif was and was.value is not None:
            status: Status = "pass" if in_bounds(was.value, check.min, check.max) else "fail"
            check.earlier = PreviousCheck(against=against, value=was.value, status=status, was_checked=False)


def check_key(check: CheckResult, address: Address | None = None) -> tuple[object, ...]:
    return check.name, check.quantity, check.min, check.max, tuple(check.across), address or check.address


def _covered(check: PlannedCheck, results: Evaluation, plan: Plan) -> Iterator[tuple[Address, _Value | None]]:
    """Every number that a check covers. One that was skipped or could not be measured comes with an empty value."""
    gone: list[tuple[SliceSize, Message | None]] = []
    history = results.history if check.settings.versus == "previous" else None
    if check.per and history:
        gone = [(size, Message("a_slice_gone", slice=size.slice)) for size in history.slices_gone]
    elif check.per and check.settings.versus == "reference":
        sizes = ReferenceComparison(results).slices_gone()
        gone = [(size, Message("a_slice_of_the_reference", slice=size.slice)) for size in sizes]
    too_small = _Value(reason=Message("small_slice", least=plan.min_slice), skipped=True)
    for dataset, model, point, lack in check.targets:
        first = Address(dataset, model, check.keys[0].metric, point)
        if lack:
            yield first, _Value(reason=lack, skipped=True)
            continue
        members = _slices(results, dataset, check.per) if check.per else []
        members += [(size, reason) for size, reason in gone if (size.dataset, list(size.slice)) == (dataset, check.per)]
        for key in check.keys:
            whole = first._replace(metric=key.metric, class_=plan.class_name(key), average=key.average)
            for size, reason in members:
                unmeasured = _Value(reason=reason) if reason else None
                yield whole._replace(slice=slice_key(size.slice)), too_small if size.small else unmeasured
            if not check.per:
                yield whole, None
            elif all(size.small for size, _ in members):
                yield whole, _Value(reason=Message("all_slices_skipped"))
        for name in history.classes_gone if history and check.every_class else ():
            yield first._replace(class_=name), _Value(reason=Message("a_class_gone", name=name))


def _slices(results: Evaluation, dataset: str, slicing: list[str]) -> list[tuple[SliceSize, Message | None]]:
    """The slices of a slicing that have rows. One without results comes with the reason."""
    summary = next(summary for summary in results.datasets if summary.name == dataset)
    found: list[tuple[SliceSize, Message | None]] = [(size, None) for size in results.slices if size.dataset == dataset]
    found += [(size, Message("a_slice_dropped", slice=size.slice)) for size in summary.emptied_slices]
    found += [(size, Message("a_slice_weightless", slice=size.slice)) for size in summary.slices_weightless]
    return [(size, reason) for size, reason in found if list(size.slice) == slicing]


class _Checker:
    def __init__(self, results: Evaluation, plan: Plan) -> None:
        self._results, self._plan, self._chosen_thresholds = results, plan, ChosenThresholds(results)
        self._metrics, self._reference = results.indexed(), str(results.config.reference)
        self._comparisons = {record.address: record for record in results.comparisons}
        self._changes = {record.address: record for record in results.history.changes} if results.history else {}
        self._from_reference = {c.address: c for c in results.changes if c.against == "reference"}
        self._gaps = {(*gap.across, gap.address): gap for gap in results.gaps}
        of_coverage = [check for check in plan.checks if check.keys[0].metric == "coverage"]
        self._coverage_checked = {(target.dataset, target.model) for check in of_coverage for target in check.targets}

    def results_of(self, check: PlannedCheck) -> Iterator[CheckResult]:
        covered = []
        has_other_data = any(not one.lack and one.dataset not in check.training_data for one in check.targets)
        for (address, absent), bound in product(_covered(check, self._results, self._plan), check.bounds):
            checked = absent or self._value(check, address, bound)
            if address.dataset in check.training_data and not has_other_data:
                checked = _Value(reason=ON_TRAINING_DATA)
            elif address.dataset in check.training_data:
                checked = replace(checked, reason=ON_TRAINING_DATA, skipped=True)
            elif checked.value is not None:
                self._add_doubts(checked, check, address)
            covered.append((address, bound, checked))
        # Bonferroni: the checks that tolerate noise share one chance of a false alarm, and so do the numbers of each.
        tolerant_checks = sum(one.settings.tolerate_noise for one in self._plan.checks)
        tests = tolerant_checks * sum(checked.has_interval and not checked.skipped for _, _, checked in covered)
        for address, bound, checked in covered:
            judged = checked
            if check.settings.tolerate_noise and checked.has_interval and self._plan.confidence:
                judged = checked.widened(self._plan.confidence.bonferroni_factor(tests, checked.df))
            status, reason = _status(judged, bound.limits, check.settings)
            gain = self._gain_by_abstaining(address) if status == "pass" else 0
            if gain and _status(replace(judged, error_bound=gain), bound.limits, check.settings)[0] != "pass":
                status, reason = "inconclusive", Message("abstentions_could_explain")
            misses_warn = status == "pass" and _status(judged, bound.warn, check.settings)[0] != "pass"
            values, gap = dict(address.slice), checked.gap
            yield CheckResult(
                name=bound.name,
                **address.keywords,
                # In the order of the slicing's columns. It is empty where a check with `per` has no slice to speak of.
                slice={column: values[column] for column in check.per} if check.per and values else {},
                quantity=bound.quantity,
                across=check.across or [],
                value=checked.value,
                lower=checked.lower,
                upper=checked.upper,
                min=bound.limits.low,
                max=bound.limits.high,
                warn_min=bound.warn.low,
                warn_max=bound.warn.high,
                relative=check.settings.relative,
                status=status,
                light="amber" if misses_warn or (status == "pass" and gap and gap.small) else None,
                warns=misses_warn,
                severity=check.settings.severity,
                reason=reason or checked.caveat,
                before=checked.before,
                after=checked.after,
                highest=gap.highest if gap else None,
                lowest=gap.lowest if gap else None,
                unknown=gap.unknown if gap else [],
                small=gap.small if gap else [],
            )

    def _value(self, check: PlannedCheck, address: Address, bound: Bound) -> _Value:
        if check.across:
            return self._gap_value(check.across, address, bound)
        if check.settings.versus == "baseline":
            return self._versus_baseline(address, with_sides=check.settings.relative)
        if check.settings.versus == "previous":
            return self._versus_previous(address)
        if check.settings.versus == "reference":
            if c := self._from_reference.get(address):
                return _Value(c.difference, c.lower, c.upper, c.note, c.error_bound, c.before, c.after)
            return _Value(reason=Message("no_reference_value"))
        record = self._metrics[address]
        if record.metric == PSI.name:
            return _Value(record.value, reason=record.undefined, caveat=record.note)
        caveat = Message("leaves_out", classes=record.left_out) if record.left_out else None
        reason = record.undefined or record.note
        return _Value(record.value, record.lower, record.upper, reason, record.error_bound, caveat=caveat)

    def _gap_value(self, across: list[str], address: Address, bound: Bound) -> _Value:
        gap = self._gaps[*across, address]
        if bound.quantity == "difference":
            value, limits, error_bound = gap.difference, gap.difference_limits, gap.difference_error_bound
        else:
            value, limits, error_bound = gap.ratio, gap.ratio_limits, gap.ratio_error_bound
        lower, upper = limits or (None, None)
        # Slices without results are not in the gap's own lists.
        gap, unmeasured = replace(gap, unknown=list(gap.unknown), small=list(gap.small)), []
        for size, reason in _slices(self._results, address.dataset, across):
            if reason is None:
                continue
            if across in self._results.config.group_names() and None in size.slice.values():
                gap.unknown.append(size.slice)
            elif size.small and gap.metric != IMPACT_RATIO:
                gap.small.append(size.slice)
            else:
                unmeasured.append(reason)
        if gap.undefined_in:
            unmeasured.append(Message("undefined_in", metric=gap.metric, slices=gap.undefined_in))
        small = Message("without_small", slices=gap.small) if gap.small else None
        unknown = Message("without_unknown", slices=gap.unknown) if gap.unknown else None
        caveat = Message("two_notes", first=small, second=unknown) if small and unknown else small or unknown
        cannot_pass = unmeasured[0] if unmeasured else None  # one more slice can only widen it, so a failure stands
        return _Value(value, lower, upper, gap.undefined, error_bound, cannot_pass=cannot_pass, caveat=caveat, gap=gap)

    def _versus_baseline(self, address: Address, *, with_sides: bool) -> _Value:
        c = self._comparisons.get(address)
        if c is None:
            return _Value(reason=Message("baseline_without_point"))
        checked = _Value(c.difference, c.lower, c.upper, c.note, c.error_bound, df=c.df)
        if with_sides:
            before = self._metrics[address._replace(model=c.baseline, point=c.baseline_operating_point)]
            after = self._metrics[address]
            checked.before, checked.after = before.value, after.value
            if c.se and after.se and before.se:
                checked.sides = (after.se / c.se) ** 2, (before.se / c.se) ** 2
        return checked

    def _versus_previous(self, address: Address) -> _Value:
        history = self._results.history  # in `verify` it is taken as stored, and so may be missing
        if history and history.doubt:
            return _Value(reason=history.doubt)
        if history and not history.previous:
            return _Value(reason=Message("first_period" if self._results.config.period else "first_run"), skipped=True)
        if c := self._changes.get(address):
            return _Value(c.difference, c.lower, c.upper, c.note, c.error_bound, c.previous, c.value)
        return _Value(reason=Message("no_earlier_value"))

    def _add_doubts(self, checked: _Value, check: PlannedCheck, address: Address) -> None:
        """Notes what keeps a measured value from passing, and the degrees of freedom of its interval."""
        if omission := self._omission(check, address):
            checked.cannot_pass, checked.caveat = checked.cannot_pass or omission, omission
        if check.settings.confident and not checked.cannot_pass and address.point is not None:
            checked.cannot_pass = self._too_narrow(check, address)
        if record := self._metrics.get(address):
            checked.df = checked.df or record.df

    def _omission(self, check: PlannedCheck, address: Address) -> Message | None:
        """Says so if an average that the check rests on leaves out a class with cases."""
        if check.across:
            metrics = ("recall", "fpr") if address.metric == EQUALIZED_ODDS else (address.metric,)
            for (size, _), metric in product(_slices(self._results, address.dataset, check.across), metrics):
                of_slice = address._replace(metric=metric, slice=slice_key(size.slice))
                if not size.small and (omitted := omitted_classes(of_slice, self._metrics)):
                    return Message("omits_classes_in", slice=size.slice, classes=omitted)
            return None
        # Two averages are compared only if they cover the same classes, so the baseline's needs no look.
        if omitted := omitted_classes(address, self._metrics):
            return Message("omits_classes", classes=omitted)
        of_reference = address._replace(dataset=self._reference)
        if check.settings.versus == "reference" and (omitted := omitted_classes(of_reference, self._metrics)):
            return Message("in_the_reference", reason=Message("omits_classes", classes=omitted))
        return None

    def _too_narrow(self, check: PlannedCheck, address: Address) -> Message | None:
        """Why the interval rests on a threshold that was fitted to its own rows."""
        why_too_narrow = self._chosen_thresholds.why_too_narrow
        if reason := why_too_narrow(address.dataset, address.model, address.point):
            return reason
        if check.settings.versus == "baseline" and (compared := self._comparisons.get(address)):
            reason = why_too_narrow(address.dataset, compared.baseline, compared.baseline_operating_point)
            return Message("for_the_baseline", reason=reason) if reason else None
        if check.settings.versus == "reference" and why_too_narrow(self._reference, address.model, address.point):
            return Message("chosen_on_reference_rows")
        if check.settings.versus == "previous" and (change := self._changes.get(address)) and change.chosen_on_its_rows:
            return Message("chosen_on_earlier_rows")
        return None

    def _gain_by_abstaining(self, address: Address) -> float:
        """How far abstentions could flatter the number, unless a check bounds them."""
        coverage = self._metrics.get(address._replace(metric="coverage"))
        if coverage is None or (address.dataset, address.model) in self._coverage_checked:
            return 0
        return gain_by_abstaining(self._results, address.metric, coverage)


def _status(checked: _Value, limits: Limits, check: Check) -> tuple[Status, str | None]:
    if checked.skipped:
        return "skipped", checked.reason
    value = checked.value
    if value is None:
        return "inconclusive", checked.reason
    if check.relative:
        checked, limits = _in_units_of_the_metric(checked, limits)
    is_met = in_bounds(value, *limits)
    lower, upper = checked.lower, checked.upper
    if not check.confident and not (check.tolerate_noise and (checked.has_interval or not is_met)):
        lower = upper = value
    if lower is None or upper is None:
        return "inconclusive", checked.reason or Message("interval_absent")
    if check.tolerate_noise:
        lower = upper = _most_favourable(lower, upper, limits)
    error = checked.error_bound or 0
    status = _side_of(limits, lower - error, upper + error)
    if status == "pass" and checked.cannot_pass:
        return "inconclusive", checked.cannot_pass
    if status == "pass" and not is_met:
        return status, Message("within_noise")
    if status != "inconclusive":
        return status, None
    if _side_of(limits, lower, upper) == "inconclusive":
        return status, Message("interval_straddles")
    return status, Message("too_approximate", error=error)


def _in_units_of_the_metric(checked: _Value, shares: Limits) -> tuple[_Value, Limits]:
    """Turns relative bounds into bounds on the difference.

    A bound of r times the other's value has that value's noise, so the interval widens to that of after − r · before.
    """
    other = checked.before or 0.0
    low, high = (None if share is None else share * abs(other) for share in shares)
    of_after, of_before = checked.sides
    ratios = [1 + bound / other for bound in (low, high) if bound]
    variances = [ratio + (1 - ratio) * (of_after - ratio * of_before) for ratio in ratios]
    return checked.widened(max([1.0, *variances]) ** 0.5), Limits(low, high)


def _most_favourable(lower: float, upper: float, limits: Limits) -> float:
    """The value in an interval that lies best within the bounds."""
    if limits.high is None:
        return upper
    if limits.low is None:
        return lower
    return min(max((limits.low + limits.high) / 2, lower), upper)


def _side_of(limits: Limits, lower: float, upper: float) -> Status:
    if in_bounds(lower, limits.low, None) and in_bounds(upper, None, limits.high):
        return "pass"
    if in_bounds(upper, limits.low, None) and in_bounds(lower, None, limits.high):
        return "inconclusive"
    return "fail"


def add_recovery(results: Evaluation, past: Past) -> None:
    """Warns of each checked number that is not back, and notes the levels that the next run is held to.

    A model that fell and stays down passes against its previous run, so it is followed back to where it last passed.
    A run sets a new level where its checks pass, it is back at the old one, and no guard doubts its data.
    """
    assert results.history
    checked = _checks_against_previous(results)
    previous = RunComparison(past.runs[-1], results) if past.runs and checked else None
    carried = _levels_after(previous.old) if previous else {}
    name = (previous.old.config.period or previous.old.provenance.created[: len("YYYY-MM-DD")]) if previous else ""
    is_doubted = any(guard.code not in results.config.accept for guard in results.guards)
    for address, checks in checked.items():
        level = records.PassedLevel(**checks[0].coordinates, value=checks[0].before, run=name)
        if previous and (older := carried.get(previous.earlier_address(address))):
            now = previous.after.get(address)
            if not (now and previous.other_meaning(now)):
                level.value, level.run = older
        passes = all(check.status == "pass" for check in checks)
        is_back = all(_is_back(check, level.value) for check in checks)
        if passes and not is_back:
            results.findings.append(_not_recovered(results, checks[0], level))
        has_no_level = level.value is None and all(check.status != "fail" for check in checks)
        if is_doubted or not ((passes and is_back) or has_no_level):
            results.history.last_passed.append(level)


def _checks_against_previous(run: Evaluation) -> dict[Address, list[CheckResult]]:
    grouped: dict[Address, list[CheckResult]] = {}
    for check in run.checks:
        if check.quantity == "versus previous":
            grouped.setdefault(check.address, []).append(check)
    return grouped


def _levels_after(run: Evaluation) -> dict[Address, tuple[float | None, str]]:
    """Each level that an earlier run fell short of, and its run. Release 1.2 shows them only in failed checks."""
    if run.history is None:
        return {}
    levels = {level.address: (level.value, level.run) for level in run.history.last_passed}
    names = [name for name, position in run.history.steps() if position is not None]
    for address, checks in _checks_against_previous(run).items():
        if address not in levels and checks[0].before is not None and any(one.status == "fail" for one in checks):
            levels[address] = checks[0].before, names[-2]
    return levels


def _is_back(check: CheckResult, level: float | None) -> bool:
    """Whether the check would be met against the level. Against the previous run's own, its status has said so."""
    if level is None or check.after is None or level == check.before:
        return True
    scale = abs(level) if check.relative else 1
    low, high = (None if bound is None else bound * scale for bound in (check.min, check.max))
    return bool(in_bounds(check.after - level, low, high))


def _not_recovered(results: Evaluation, check: CheckResult, level: records.PassedLevel) -> Finding:
    parts = [Message("recovery_of_class", name=check.class_)] if check.class_ is not None else []
    parts += [Message("recovery_in_slice", slice=check.slice)] if check.slice else []
    metric = title_at_point(results, check.metric, check.average, check.operating_point)
    values = {"value": check.after, "level": level.value, "run": level.run}
    message = Message("not_recovered", model=check.model, metric=metric, **values, where=parts)
    return Finding(code=message.code, dataset=check.dataset, model=check.model, slice=check.slice, message=message)
