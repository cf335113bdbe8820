"""What is to blame for a fall: one slice, one class, the mix of the cases, or nothing in particular."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.monitoring.attribution import Explainer, MixShift, follows_prevalence, is_all_mix
from reportgen.monitoring.changes import RunComparison, cases_in, is_headline
from reportgen.monitoring.metric_changes import largest_first
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, Addressed, Evaluation, Finding, MetricChange
from reportgen.stats.intervals import z_score

_FINDINGS_FOR_A_MODEL = 3
_BETTER_WITH_MORE_POSITIVES = ("precision", "average_precision", "f1")
# `verify` tells by its code whether a finding can be made again.
_SLICE_WORSE = {"previous": "slice_worse_than_previous", "reference": "slice_worse_than_reference"}
_CLASS_WORSE = {"previous": "class_worse_than_previous", "reference": "class_worse_than_reference"}
_EVERYWHERE = {"previous": "worse_everywhere_than_previous", "reference": "worse_everywhere_than_reference"}
_MIX = {"previous": "mix_unlike_previous", "reference": "mix_unlike_reference", "earlier": "mix_unlike_earlier"}


def change_findings(
    results: Evaluation, comparison: RunComparison, metric_changes: Sequence[MetricChange]
) -> Iterator[Finding]:
    """The findings on what got worse for each model, at its main operating point."""
    small = {(size.dataset, slice_key(size.slice)) for size in results.slices if size.small}
    worse = defaultdict(list)
    for change in largest_first([change for change in metric_changes if change.outcome == "worse"]):
        if is_at_main_point(change, results) and (change.dataset, slice_key(change.slice)) not in small:
            worse[change.dataset, change.model].append(change)
    if worse:
        judge = _Judge(results, comparison, metric_changes)
        for of_model in worse.values():
            yield from judge.findings(of_model)


def is_at_main_point(record: Addressed, results: Evaluation) -> bool:
    main = ((point.model, point.name) for point in results.operating_points if point.main)
    return record.operating_point is None or (record.model, record.operating_point) in main


def prevalence_behind(change: MetricChange, changes: Mapping[Address, MetricChange]) -> MetricChange | None:
    """The change in prevalence that would move this metric even if recall and specificity stayed the same."""
    if not follows_prevalence(change.metric):
        return None
    moved = changes.get(change.address._replace(metric="prevalence", point=None, average=None))
    if moved is None or moved.lower is None or moved.upper is None or moved.lower <= 0 <= moved.upper:
        return None
    return None if moved.lower > 0 and change.metric in _BETTER_WITH_MORE_POSITIVES else moved


def mix_finding(results: Evaluation, change: MetricChange, cause: MixShift | MetricChange) -> Finding:
    """The note that a fall comes from the mix of some slices, or from a change in prevalence."""
    slicing: str = Message("the_classes")
    growth = Message("prevalence_moved", before=cause.before, after=cause.after)
    if isinstance(cause, MixShift):
        slicing, code = " × ".join(cause.slice), "share_of_positives" if cause.of_positives else "share_of_cases"
        growth = Message(code, slice=cause.slice, before=cause.before, after=cause.after)
    message = Message(_MIX[change.against], slicing=slicing, growth=growth, **_values(results, change))
    return Finding(code=message.code, dataset=change.dataset, model=change.model, level="note", message=message)


class _Judge:
    def __init__(self, results: Evaluation, comparison: RunComparison, changes: Sequence[MetricChange]) -> None:
        self._results, self._explainer = results, Explainer(results, comparison)
        self._cases = {(size.dataset, slice_key(size.slice)): size.cases for size in results.slices}
        self._changes = {change.address: change for change in changes}
        self._by_slicing: dict[tuple[Address, tuple[str, ...]], list[MetricChange]] = defaultdict(list)
        for change in changes:
            if change.slice and change.lower is not None:
                self._by_slicing[change.address._replace(slice=()), tuple(change.slice)].append(change)
        level, tests = results.config.intervals.level, sum(map(len, self._by_slicing.values()))
        self._widening = z_score(1 - (1 - level) / max(tests, 1)) / z_score(level)  # Bonferroni

    def findings(self, worse: list[MetricChange]) -> Iterator[Finding]:
        """The findings on one model and dataset, from its falls, the largest first."""
        wholes = [change for change in worse if is_headline(change, self._results)]
        for change in sorted(wholes, key=lambda change: follows_prevalence(change.metric)):
            if shift := self._mix_behind(change, share=0.5):
                yield mix_finding(self._results, change, shift)
                break
        alone: dict[object, MetricChange] = {}
        with_the_rest = []
        for change in worse:
            if prevalence_behind(change, self._changes):
                continue
            if change.slice and change.class_ is None and not self._fell_with_the_mix(change):
                if self._differs_from_the_rest(change):
                    alone.setdefault(slice_key(change.slice), change)
                else:
                    with_the_rest.append(change)
            elif change.class_ is not None and not change.slice and not self._mix_behind(change):
                alone.setdefault(change.class_, change)
        for change in list(alone.values())[:_FINDINGS_FOR_A_MODEL]:
            yield self._finding(change, _SLICE_WORSE if change.slice else _CLASS_WORSE)
        if alone:
            return
        in_slices = {change.address._replace(slice=()) for change in with_the_rest}
        for change in wholes:
            is_mix = self._mix_behind(change) or prevalence_behind(change, self._changes)
            if change.address in in_slices and not is_mix:
                yield self._finding(change, _EVERYWHERE)
                return

    def _mix_behind(self, whole: MetricChange, share: float = np.inf) -> MixShift | None:
        """A shift in the mix that explains all of a change, or at least this `share` of it."""
        for shift in self._explainer.shifts(whole.dataset):
            part = self._explainer.mix_part(whole, shift)
            if part and whole.difference and (is_all_mix(whole, part.mix) or part.mix / whole.difference >= share):
                return shift
        return None

    def _fell_with_the_mix(self, change: MetricChange) -> bool:
        """Whether a slice's fall may all come from a shift in the mix of another slicing, which may lie within it."""
        whole = self._changes.get(change.address._replace(slice=()))
        if whole is None or not change.difference or change.after is None:
            return False
        share = self._cases[change.dataset, slice_key(change.slice)] / cases_in(self._results, change.dataset)
        for shift in self._explainer.shifts(change.dataset):
            part = self._explainer.mix_part(whole, shift)
            if part is None or shift.slice.keys() <= change.slice.keys() or not is_all_mix(whole, part.mix):
                continue
            noise = self._widening * _errors(change)[0]
            # No mix of some slices is worse than the worst of them.
            is_within_reach = part.lowest - noise <= change.after <= part.highest + noise
            if is_within_reach and part.mix / change.difference >= share / 2:
                return True
        return False

    def _differs_from_the_rest(self, change: MetricChange) -> bool:
        """Whether a slice fell by more than the others of its slicing did, weighted by their cases."""
        slicing = self._by_slicing[change.address._replace(slice=()), tuple(change.slice)]
        others = [other for other in slicing if other is not change]
        if not others or not change.difference:
            return False
        weights = np.array([self._cases[other.dataset, slice_key(other.slice)] for other in others], float)
        weights /= weights.sum()
        sign = np.sign(change.difference)
        excess = sign * (change.difference - weights @ np.array([other.difference for other in others]))
        of_others = np.array([_errors(other, sign)[1] for other in others])
        return bool(excess > self._widening * np.hypot(_errors(change)[0], np.linalg.norm(weights * of_others)))

    def _finding(self, change: MetricChange, codes: dict[str, str]) -> Finding:
        values = _values(self._results, change)
        if change.slice:
            values["slice"] = change.slice
        elif change.class_ is not None:
            values["name"] = change.class_
        message = Message(codes[change.against], **values)
        return Finding(
            code=message.code, dataset=change.dataset, model=change.model, slice=change.slice, message=message
        )


def _errors(change: MetricChange, direction: float | None = None) -> tuple[float, float]:
    """How far a change's interval reaches against a `direction`, by default its own, and along it."""
    assert change.difference is not None and change.lower is not None and change.upper is not None
    down, up = change.difference - change.lower, change.upper - change.difference
    return (up, down) if (direction or change.difference) < 0 else (down, up)


def _values(results: Evaluation, change: MetricChange) -> dict[str, object]:
    metric = title_at_point(results, change.metric, change.average, change.operating_point)
    return {"model": change.model, "metric": metric, "before": change.before, "after": change.after}
