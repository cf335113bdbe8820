"""Judging the checks. No check passes for lack of evidence."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from reportgen.analysis.fairness import GapKey
from reportgen.analysis.operating_points import ChosenThresholds
from reportgen.config.fields import EQUALIZED_ODDS, IMPACT_RATIO
from reportgen.config.scope import ON_TRAINING_DATA, Limits, Target
from reportgen.engine.plan import Bound, Plan, PlannedCheck
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics.labels import PSI
from reportgen.monitoring.changes import ReferenceComparison, RunComparison
from reportgen.results.lookup import gain_by_abstaining, omitted_classes
from reportgen.results.records import (
    Address,
    Change,
    CheckResult,
    Evaluation,
    Gap,
    MetricChange,
    MetricRecord,
    PreviousCheck,
    Slice,
    SliceSize,
    Status,
)
from reportgen.stats.arrays import in_bounds

_CheckKey = tuple[str, str, float | None, float | None, tuple[str, ...], Address]


class _CheckedNumber(NamedTuple):
    address: Address
    skipped_because: Message | None = None
    unmeasured_because: Message | None = None


class _SliceInScope(NamedTuple):
    """A slice of a slicing."""

    size: SliceSize
    unmeasured_because: Message | None = None


class _CheckedValue(NamedTuple):
    """The number that a check sets against its bound."""

    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    reason: str | None = None  # why the value or its interval is absent
    error_bound: float | None = None  # how far the value can be from exact
    skipped: bool = False
    cannot_pass: Message | None = None  # why the value, though it can fail, is not all that the check covers
    caveat: str | None = None  # shown beside a pass or a failure
    before: float | None = None  # where the value is a difference between runs or datasets
    after: float | None = None
    df: float | None = None  # of the interval
    gap: Gap | None = None  # where the value is one
    # The variances of `after` and `before`, over that of their difference. The default is the worst of two samples.
    sides: tuple[float, float] = (0.0, 1.0)

    @property
    def has_interval(self) -> bool:
        return self.lower is not None and self.upper is not None

    def widened(self, factor: float) -> "_CheckedValue":
        """The same, with an interval that reaches so many times as far from the value."""
        if factor <= 1 or self.value is None or self.lower is None or self.upper is None:
            return self
        down, up = self.value - self.lower, self.upper - self.value
        return self._replace(lower=self.value - down * factor, upper=self.value + up * factor)


def judge(results: Evaluation, plan: Plan) -> list[CheckResult]:
    """The result of every check."""
    if not plan.checks:
        return []
    checker = _Checker(results, plan)
    judged: list[CheckResult] = []
    for check in plan.checks:
        judged += checker.results_of(check)
    return judged


def checked_against(versus: str, results: Evaluation, plan: Plan) -> set[Address]:
    """The numbers that the checks with this `versus` cover."""
    scope = _CheckScope(results, plan)
    addresses: set[Address] = set()
    for check in plan.checks:
        if check.versus == versus:
            addresses.update(found.address for found in scope.of(check))
    return addresses


def add_previous_checks(results: Evaluation, comparison: RunComparison) -> None:
    """Tells each check that did not pass how it stood in the earlier run or the reference, unless it knows."""
    missed = [check for check in results.checks if check.status in ("fail", "inconclusive") and not check.earlier]
    if not missed:
        return
    index = results.indexed()
    earlier = {check_key(check): check for check in comparison.old.checks}
    for check in missed:
        if check.dataset in comparison.datasets:
            check.earlier = _previous_check(check, index.get(check.address), comparison, earlier)


def check_key(check: CheckResult, address: Address | None = None) -> _CheckKey:
    return check.name, check.quantity, check.min, check.max, tuple(check.across), address or check.address


class _Checker:
    def __init__(self, results: Evaluation, plan: Plan) -> None:
        self._chosen_thresholds = ChosenThresholds(results)
        self._results, self._scope = results, _CheckScope(results, plan)
        self._metrics = results.indexed()
        self._comparisons = {record.address: record for record in results.comparisons}
        self._changes = {record.address: record for record in results.history.changes} if results.history else {}
        self._from_reference = {c.address: c for c in results.changes if c.against == "reference"}
        self._gaps = {GapKey(tuple(gap.across), gap.address): gap for gap in results.gaps}
        self._confidence = plan.confidence
        of_coverage = [check for check in plan.checks if check.keys[0].metric == "coverage"]
        self._coverage_checked = {(target.dataset, target.model) for check in of_coverage for target in check.targets}
        self._tolerant_checks = sum(check.tolerate_noise for check in plan.checks)

    def results_of(self, check: PlannedCheck) -> Iterator[CheckResult]:
        covered = []
        for number in self._scope.of(check):
            covered += [(number.address, bound, self._checked(check, number, bound)) for bound in check.bounds]
        # Bonferroni: the checks that tolerate noise share one chance of a false alarm, and so do the numbers of each.
        tests = self._tolerant_checks * sum(checked.has_interval and not checked.skipped for _, _, checked in covered)
        for address, bound, checked in covered:
            judged = checked
            if check.tolerate_noise and checked.has_interval and self._confidence:
                judged = checked.widened(self._confidence.bonferroni_factor(tests, checked.df))
            status, reason = _status(judged, bound.limits, check)
            gain = self._gain_by_abstaining(address) if status == "pass" else 0
            if gain and _status(judged._replace(error_bound=gain), bound.limits, check)[0] != "pass":
                status, reason = "inconclusive", Message("abstentions_could_explain")
            misses_warn = status == "pass" and _status(judged, bound.warn, check)[0] != "pass"
            values, gap = dict(address.slice), checked.gap
            yield CheckResult(
                name=bound.name,
                dataset=address.dataset,
                model=address.model,
                # In the order of the slicing's columns. It is empty where a check with `per` has no slice to speak of.
                slice={column: values[column] for column in check.per} if check.per and values else {},
                class_=address.class_,
                average=address.average,
                operating_point=address.point,
                metric=address.metric,
                quantity=bound.quantity,
                across=check.across or [],
                value=checked.value,
                lower=checked.lower,
                upper=checked.upper,
                min=bound.limits.low,
                max=bound.limits.high,
                warn_min=bound.warn.low,
                warn_max=bound.warn.high,
                relative=check.relative,
                status=status,
                light="amber" if misses_warn or (status == "pass" and gap and gap.small) else None,
                warns=misses_warn,
                severity=check.severity,
                reason=reason or checked.caveat,
                before=checked.before,
                after=checked.after,
                highest=gap.highest if gap else None,
                lowest=gap.lowest if gap else None,
                unknown=gap.unknown if gap else [],
                small=gap.small if gap else [],
            )

    def _checked(self, check: PlannedCheck, number: _CheckedNumber, bound: Bound) -> _CheckedValue:
        address, skipped_because, unmeasured_because = number
        absent_because = skipped_because or unmeasured_because
        if absent_because:
            checked = _CheckedValue(reason=absent_because, skipped=skipped_because is not None)
        else:
            checked = self._value(check, address, bound)
        if address.dataset in check.training_data:
            return checked._replace(reason=ON_TRAINING_DATA, skipped=True)
        if checked.value is None:
            return checked
        if omission := self._omission(check, address):
            checked = checked._replace(cannot_pass=checked.cannot_pass or omission, caveat=omission)
        if check.confident and not checked.cannot_pass:
            checked = checked._replace(cannot_pass=self._too_narrow(check, address))
        record = self._metrics.get(address)
        return checked._replace(df=checked.df or record.df) if record else checked

    def _value(self, check: PlannedCheck, address: Address, bound: Bound) -> _CheckedValue:
        if check.across:
            return self._gap_value(check.across, address, bound)
        if check.versus == "baseline":
            return self._versus_baseline(address, with_sides=check.relative)
        if check.versus == "previous":
            return self._versus_previous(address)
        if check.versus == "reference":
            return self._versus_reference(address)
        record = self._metrics[address]
        if record.metric == PSI.name:
            return _CheckedValue(record.value, reason=record.undefined, caveat=record.note)
        caveat = Message("leaves_out", classes=record.left_out) if record.left_out else None
        reason = record.undefined or record.note
        return _CheckedValue(record.value, record.lower, record.upper, reason, record.error_bound, caveat=caveat)

    def _omission(self, check: PlannedCheck, address: Address) -> Message | None:
        """Says so if an average that the check rests on leaves out a class with cases."""
        if check.across:
            metrics = ("recall", "fpr") if address.metric == EQUALIZED_ODDS else (address.metric,)
            for size, metric in product(self._scope.large_slices(address.dataset, check.across), metrics):
                of_slice = address._replace(metric=metric, slice=slice_key(size.slice))
                if omitted := omitted_classes(of_slice, self._metrics):
                    return Message("omits_classes_in", slice=size.slice, classes=omitted)
            return None
        # Two averages are compared only if they cover the same classes, so the baseline's needs no look.
        if omitted := omitted_classes(address, self._metrics):
            return Message("omits_classes", classes=omitted)
        if check.versus == "reference":
            of_reference = address._replace(dataset=str(self._results.config.reference))
            if omitted := omitted_classes(of_reference, self._metrics):
                return Message("in_the_reference", reason=Message("omits_classes", classes=omitted))
        return None

    def _gain_by_abstaining(self, address: Address) -> float:
        """How far abstentions could flatter the number, unless a check bounds them."""
        coverage = self._metrics.get(address._replace(metric="coverage"))
        if coverage is None or (address.dataset, address.model) in self._coverage_checked:
            return 0
        return gain_by_abstaining(self._results, address.metric, coverage)

    def _too_narrow(self, check: PlannedCheck, address: Address) -> Message | None:
        """Why the interval rests on a threshold that was fitted to its own rows."""
        if address.point is None:
            return None
        if reason := self._chosen_thresholds.why_too_narrow(address.dataset, address.model, address.point):
            return reason
        if check.versus == "baseline" and (compared := self._comparisons.get(address)):
            reason = self._chosen_thresholds.why_too_narrow(
                address.dataset, compared.baseline, compared.baseline_operating_point
            )
            return Message("for_the_baseline", reason=reason) if reason else None
        if check.versus == "reference":
            was_tuned = self._chosen_thresholds.why_too_narrow(
                str(self._results.config.reference), address.model, address.point
            )
            return Message("chosen_on_reference_rows") if was_tuned else None
        change = self._changes.get(address)
        if check.versus == "previous" and change and change.chosen_on_its_rows:
            return Message("chosen_on_earlier_rows")
        return None

    def _gap_value(self, across: list[str], address: Address, bound: Bound) -> _CheckedValue:
        gap = self._gaps[GapKey(tuple(across), address)]
        if bound.quantity == "difference":
            value, limits, error_bound = gap.difference, gap.difference_limits, gap.difference_error_bound
        else:
            value, limits, error_bound = gap.ratio, gap.ratio_limits, gap.ratio_error_bound
        lower, upper = limits or (None, None)
        # Slices without results are not in the gap's own lists.
        unknown, small, unmeasured = list(gap.unknown), list(gap.small), []
        for size, reason in self._scope.without_results(address.dataset, across):
            if across in self._results.config.group_names() and None in size.slice.values():
                unknown.append(size.slice)
            elif size.small and gap.metric != IMPACT_RATIO:
                small.append(size.slice)
            else:
                unmeasured.append(reason)
        if gap.undefined_in:
            unmeasured.append(Message("undefined_in", metric=gap.metric, slices=gap.undefined_in))
        return _CheckedValue(
            value,
            lower,
            upper,
            gap.undefined,
            error_bound,
            cannot_pass=unmeasured[0] if unmeasured else None,  # one more slice can only widen it, so a failure stands
            caveat=_left_out(small, unknown),
            gap=replace(gap, unknown=unknown, small=small),
        )

    def _versus_baseline(self, address: Address, *, with_sides: bool) -> _CheckedValue:
        compared = self._comparisons.get(address)
        if compared is None:
            return _CheckedValue(reason=Message("baseline_without_point"))
        checked = _CheckedValue(
            compared.difference, compared.lower, compared.upper, compared.note, compared.error_bound, df=compared.df
        )
        if not with_sides:
            return checked
        of_baseline = address._replace(model=compared.baseline, point=compared.baseline_operating_point)
        after, before = self._metrics[address], self._metrics[of_baseline]
        if compared.se and after.se and before.se:
            checked = checked._replace(sides=((after.se / compared.se) ** 2, (before.se / compared.se) ** 2))
        return checked._replace(before=before.value, after=after.value)

    def _versus_previous(self, address: Address) -> _CheckedValue:
        history = self._results.history
        if history is None:  # in `verify`, where the history is taken as stored
            return _CheckedValue(reason=Message("no_earlier_value"))
        if history.doubt:
            return _CheckedValue(reason=history.doubt)
        if not history.previous:
            return _CheckedValue(
                reason=Message("first_period" if self._results.config.period else "first_run"), skipped=True
            )
        change = self._changes.get(address)
        if change is None:
            return _CheckedValue(reason=Message("no_earlier_value"))
        return _change_value(change, change.previous, change.value)

    def _versus_reference(self, address: Address) -> _CheckedValue:
        change = self._from_reference.get(address)
        if change is None:
            return _CheckedValue(reason=Message("no_reference_value"))
        return _change_value(change, change.before, change.after)


class _CheckScope:
    """Lists every number that a check covers, including those that could not be measured."""

    def __init__(self, results: Evaluation, plan: Plan) -> None:
        self._plan, self._history = plan, results.history
        # By dataset and the slicing's columns.
        self._members: dict[tuple[str, ...], list[_SliceInScope]] = defaultdict(list)
        self._gone: dict[tuple[str | None, ...], list[_SliceInScope]] = defaultdict(list)  # first by `versus`
        for size in results.slices:
            self._members[size.dataset, *size.slice].append(_SliceInScope(size))
        for summary in results.datasets:
            for size in summary.slices_without_results:
                code = "a_slice_weightless" if size in summary.slices_weightless else "a_slice_dropped"
                self._members[size.dataset, *size.slice].append(_SliceInScope(size, Message(code, slice=size.slice)))
        if results.history:
            for size in results.history.slices_gone:
                member = _SliceInScope(size, Message("a_slice_gone", slice=size.slice))
                self._gone["previous", size.dataset, *size.slice].append(member)
        if any(check.versus == "reference" and check.per for check in plan.checks):
            for size in ReferenceComparison(results).slices_gone():
                member = _SliceInScope(size, Message("a_slice_of_the_reference", slice=size.slice))
                self._gone["reference", size.dataset, *size.slice].append(member)

    def of(self, check: PlannedCheck) -> Iterator[_CheckedNumber]:
        for target in check.targets:
            if target.lack:
                yield _CheckedNumber(
                    Address(target.dataset, target.model, check.keys[0].metric, target.point), target.lack
                )
            else:
                yield from self._numbers_of_target(check, target)

    def large_slices(self, dataset: str, slicing: list[str]) -> list[SliceSize]:
        return [member.size for member in self._members[dataset, *slicing] if not member.size.small]

    def without_results(self, dataset: str, slicing: list[str]) -> list[_SliceInScope]:
        return [member for member in self._members[dataset, *slicing] if member.unmeasured_because]

    def _numbers_of_target(self, check: PlannedCheck, target: Target) -> Iterator[_CheckedNumber]:
        dataset, model, point, _ = target
        members = []
        if check.per:
            members += self._members[dataset, *check.per]
            members += self._gone[check.versus, dataset, *check.per]
        too_small = Message("small_slice", least=self._plan.min_slice)
        for key in check.keys:
            whole = Address(dataset, model, key.metric, point, (), self._plan.class_name(key), key.average)
            for size, unmeasured_because in members:
                address = whole._replace(slice=slice_key(size.slice))
                yield _CheckedNumber(address, too_small if size.small else None, unmeasured_because)
            if not check.per:
                yield _CheckedNumber(whole)
            elif all(member.size.small for member in members):
                yield _CheckedNumber(whole, unmeasured_because=Message("all_slices_skipped"))
        if check.every_class and check.versus == "previous" and self._history:
            for name in self._history.classes_gone:
                address = Address(dataset, model, check.keys[0].metric, point, class_=name)
                yield _CheckedNumber(address, unmeasured_because=Message("a_class_gone", name=name))


def _left_out(small: list[Slice], unknown: list[Slice]) -> Message | None:
    """Names the slices that a gap does not cover."""
    notes = [Message(code, slices=of) for code, of in (("without_small", small), ("without_unknown", unknown)) if of]
    if len(notes) == 2:
        return Message("two_notes", first=notes[0], second=notes[1])
    return notes[0] if notes else None


def _status(checked: _CheckedValue, limits: Limits, check: PlannedCheck) -> tuple[Status, str | None]:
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


def _in_units_of_the_metric(checked: _CheckedValue, shares: Limits) -> tuple[_CheckedValue, Limits]:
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


def _change_value(change: Change | MetricChange, before: float | None, after: float | None) -> _CheckedValue:
    return _CheckedValue(
        change.difference, change.lower, change.upper, change.note, change.error_bound, before=before, after=after
    )


def _previous_check(
    check: CheckResult, now: MetricRecord | None, comparison: RunComparison, earlier: dict[_CheckKey, CheckResult]
) -> PreviousCheck | None:
    if now and comparison.other_meaning(now):
        return None
    old, new = (run.config.fairness for run in (comparison.old, comparison.new))
    if check.metric == IMPACT_RATIO and old and new and old.favourable != new.favourable:
        return None
    address = comparison.earlier_address(check.address)
    then = earlier.get(check_key(check, address))
    if then and then.status != "skipped":
        return PreviousCheck(against=comparison.against, value=then.value, status=then.status, was_checked=True)
    if check.quantity != "value" or now is None:
        return None
    was = comparison.comparable_earlier(now)
    if was is None or was.value is None:
        return None
    status: Status = "pass" if in_bounds(was.value, check.min, check.max) else "fail"
    return PreviousCheck(against=comparison.against, value=was.value, status=status, was_checked=False)
