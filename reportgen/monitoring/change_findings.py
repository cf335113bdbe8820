"""What is to blame for a fall: one slice, one class, the mix of the cases, or nothing in particular."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np

from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.monitoring.attribution import Explainer, MixShift, follows_prevalence, is_all_mix, moves_unlike_the_rest
from reportgen.monitoring.changes import RunComparison, cases_in, is_headline
from reportgen.results.lookup import title_at_point
from reportgen.results.records import Address, Evaluation, Finding, MetricChange
from reportgen.stats.intervals import z_score
from reportgen.stats.significance import SliceValues

_FINDINGS_FOR_A_MODEL = 3
_BETTER_WITH_MORE_POSITIVES = ("precision", "average_precision", "f1")
# `verify` tells by its code whether a finding can be made again.
_SLICE_WORSE = {"previous": "slice_worse_than_previous", "reference": "slice_worse_than_reference"}
_CLASS_WORSE = {"previous": "class_worse_than_previous", "reference": "class_worse_than_reference"}
_EVERYWHERE = {"previous": "worse_everywhere_than_previous", "reference": "worse_everywhere_than_reference"}
_MIX = {"previous": "mix_unlike_previous", "reference": "mix_unlike_reference", "earlier": "mix_unlike_earlier"}

_Slicing = tuple[Address, tuple[str, ...]]  # a number of the whole dataset, and the columns that slice it


def change_findings(
    results: Evaluation, comparison: RunComparison, metric_changes: Sequence[MetricChange]
) -> Iterator[Finding]:
    """The findings on what got worse for each model, at its main operating point."""
    small = {(size.dataset, slice_key(size.slice)) for size in results.slices if size.small}
    worse = defaultdict(list)
    falls = [change for change in metric_changes if change.outcome == "worse"]
    # Rounded, so that every engine orders equal ones alike.
    for change in sorted(falls, key=lambda change: -round(abs(change.difference or 0), 12)):
        if results.is_at_main_point(change) and (change.dataset, slice_key(change.slice)) not in small:
            worse[change.dataset, change.model].append(change)
    if worse:
        judge = _Judge(results, comparison, metric_changes)
        for of_model in worse.values():
            yield from judge.findings(of_model)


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
        slicing, code = " × ".join(cause.across), "share_of_positives" if cause.of_positives else "share_of_cases"
        growth = Message(code, slice=cause.slice, before=cause.before, after=cause.after)
    message = Message(_MIX[change.against], slicing=slicing, growth=growth, **_values(results, change))
    return Finding(code=message.code, dataset=change.dataset, model=change.model, level="note", message=message)


class _Judge:
    def __init__(self, results: Evaluation, comparison: RunComparison, changes: Sequence[MetricChange]) -> None:
        self._results, self._explainer = results, Explainer(comparison)
        self._cases = {(size.dataset, slice_key(size.slice)): size.cases for size in results.slices}
        self._changes = {change.address: change for change in changes}
        self._by_slicing: dict[_Slicing, list[MetricChange]] = defaultdict(list)
        for change in changes:
            if change.slice and change.lower is not None:
                self._by_slicing[_slicing_of(change)].append(change)
        level, tests = results.config.intervals.level, sum(map(len, self._by_slicing.values()))
        self._z, self._far_z = z_score(level), z_score(1 - (1 - level) / max(tests, 1))  # Bonferroni
        self._to_blame = cache(self._find_to_blame)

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
                if change.address in self._to_blame(_slicing_of(change)):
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
            part = self._explainer.mix_part(whole.address, shift.across)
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
            part = self._explainer.mix_part(whole.address, shift.across)
            if part is None or shift.slice.keys() <= change.slice.keys() or not is_all_mix(whole, part.mix):
                continue
            noise = self._far_z * self._error(change)
            # No mix of some slices is worse than the worst of them.
            is_within_reach = part.lowest - noise <= change.after <= part.highest + noise
            if is_within_reach and part.mix / change.difference >= share / 2:
                return True
        return False

    def _find_to_blame(self, slicing: _Slicing) -> set[Address]:
        """Of the slices that got worse, those that did not merely fall with all others, in a fall of the whole."""
        changes = self._by_slicing[slicing]
        fell = np.array([change.outcome == "worse" for change in changes])
        if not fell.any():
            return set()
        before, moves = np.array([(change.before, change.difference) for change in changes], float).T
        variances = np.array([self._error(change) ** 2 for change in changes])
        cases = np.array([self._cases[change.dataset, slice_key(change.slice)] for change in changes], float)
        worse = np.sign(moves[fell][0])
        excesses = worse * moves_unlike_the_rest(before, SliceValues(moves, variances), cases, self._far_z)
        to_blame = excesses > 0
        if (excesses[~fell] < 0).any():  # most slices may have fallen, but one was spared
            to_blame |= worse * (moves - np.average(moves, weights=cases)) > 0
        whole = self._changes.get(slicing[0])
        if whole and whole.outcome != "worse" and fell.sum() > 1:  # a better mix can hide their fall in the whole
            to_blame = fell
        return {changes[at].address for at in np.flatnonzero(to_blame)}

    def _error(self, change: MetricChange) -> float:
        assert change.lower is not None and change.upper is not None
        return (change.upper - change.lower) / 2 / self._z

    def _finding(self, fall: MetricChange, codes: dict[str, str]) -> Finding:
        values = _values(self._results, fall)
        if fall.slice:
            values["slice"] = fall.slice
        elif fall.class_ is not None:
            values["name"] = fall.class_
        message = Message(codes[fall.against], **values)
        return Finding(code=message.code, dataset=fall.dataset, model=fall.model, slice=fall.slice, message=message)


def _slicing_of(change: MetricChange) -> _Slicing:
    return change.address._replace(slice=()), tuple(change.slice)


def _values(results: Evaluation, change: MetricChange) -> dict[str, object]:
    metric = title_at_point(results, change.metric, change.average, change.operating_point)
    return {"model": change.model, "metric": metric, "before": change.before, "after": change.after}
