"""Why a rate moved: how much is the mix of the slices, how much lies within them, and what is to blame for a fall.

It reads the records alone.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from reportgen.analysis.findings import FEW_CASES, finding
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics import catalog
from reportgen.metrics.confusion import CaseMetric
from reportgen.metrics.probability import MeanMetric
from reportgen.monitoring.changes import RunComparison, cases_in, is_headline
from reportgen.results import records
from reportgen.results.lookup import normalized, title_at_point
from reportgen.results.records import Address, Denominator, Evaluation, Finding, MetricChange, SliceSize
from reportgen.stats.arrays import Floats
from reportgen.stats.confusion import CELLS
from reportgen.stats.intervals import z_score
from reportgen.stats.significance import SliceValues, mean_of_the_rest

_RATES: dict[Denominator, tuple[str, ...]] = {
    "all": ("prevalence", "accuracy", "error_rate", "selection_rate", "coverage", "net_benefit", "expected_cost"),
    "positives": ("recall", "fnr"),
    "negatives": ("specificity", "fpr"),
    "flagged": ("precision", "false_discovery_rate"),
    "cleared": ("npv", "false_omission_rate"),
    "involved": ("jaccard",),
    "answered": ("selective_accuracy",),
}
_NOT_SPLIT = {"previous": "folds_not_split_against_previous", "reference": "folds_not_split_against_reference"}
_PARTS_STORED = 6
_NEARLY_AS_MUCH = 0.05  # of the change; a slicing with fewer slices leads if it explains at most this much less
_MOST_ONE_SIDED = 0.2  # of the denominator, in small slices that only one side has
_FOLLOW_PREVALENCE = {"precision", "npv", "accuracy", "error_rate", "mcc", "kappa", "average_precision", "brier"}
_LEAST_SHIFT = 0.02  # the share of the cases that must have moved to other slices for the mix to have changed
_SHIFT_ALPHA = 0.001
_FARTHEST_RATE = 0.02  # from 0 or 1. Past it, a few cases would multiply the odds
_FINDINGS_FOR_A_MODEL = 3
_BETTER_WITH_MORE_POSITIVES = ("precision", "average_precision", "f1")
# `verify` tells by its code whether a finding can be made again.
_SLICE_WORSE = {"previous": "slice_worse_than_previous", "reference": "slice_worse_than_reference"}
_CLASS_WORSE = {"previous": "class_worse_than_previous", "reference": "class_worse_than_reference"}
_EVERYWHERE = {"previous": "worse_everywhere_than_previous", "reference": "worse_everywhere_than_reference"}
_MIX = {"previous": "mix_unlike_previous", "reference": "mix_unlike_reference", "earlier": "mix_unlike_earlier"}

_Slicing = tuple[Address, tuple[str, ...]]  # a number of the whole dataset, and the columns that slice it


class MixShift(NamedTuple):
    """A slicing whose mix has changed, by the slice whose share of the cases, or of the positive ones, grew most."""

    slice: records.Slice
    before: float
    after: float
    of_positives: bool


class MixPart(NamedTuple):
    """What a slicing's mix adds to the change of a metric, and the range of the metric over its slices."""

    mix: float
    lowest: float
    highest: float


class _Row(NamedTuple):
    """One slice on both sides. It is absent from one at most."""

    before: SliceSize | None
    after: SliceSize | None
    either: SliceSize


class _Side(NamedTuple):
    """Each slice's share of a rate's denominator, its rate, which is NaN where the share is 0, and the rate's error."""

    shares: Floats
    rates: Floats
    errors: Floats

    @property
    def overall(self) -> float:
        return float(np.nansum(self.shares * self.rates))


class _Candidate(NamedTuple):
    """A slicing that may lead the explanations of a change."""

    explanation: records.Explanation
    parts: list[records.SlicePart]
    explained: float  # the share of the change that mix, and one slice that moved unlike the rest, account for
    is_even: bool  # whether every slice moved as the rest did, within noise


def add_explanations(results: Evaluation, comparison: RunComparison, metric_changes: Sequence[MetricChange]) -> None:
    """Splits each change of a rate that is beyond noise over every slicing, and marks the one that leads."""
    moved = [m for m in metric_changes if m.beyond_noise and not m.slice and _denominator_of(m.address)]
    if not (moved and results.slices):
        return
    explainer = Explainer(comparison)
    for dataset in dict.fromkeys(change.dataset for change in moved):
        earlier = comparison.old.config.dataset(comparison.counterpart(dataset))
        if earlier.folds or results.config.dataset(dataset).folds:  # their mean is not the weighted mean of the slices
            results.findings.append(finding(Message(_NOT_SPLIT[comparison.against]), dataset=dataset, is_note=True))
            moved = [change for change in moved if change.dataset != dataset]
    for change in moved:
        results.explanations += explainer.explanations(change)


def _follows_prevalence(metric: str) -> bool:
    """Whether a metric moves with the share of positives, although the model does as well on each class."""
    return metric in _FOLLOW_PREVALENCE or catalog.beta_of(metric) is not None


def is_all_mix(change: MetricChange, mix: float) -> bool:
    """Whether the mix is nearly all of a change, or so much of it that noise explains the remainder."""
    if not change.difference or change.lower is None or change.upper is None:
        return False
    share = mix / change.difference
    noise = 0.75 * (change.upper - change.lower)  # about three standard errors
    return share >= 0.9 or (share >= 0.25 and abs(change.difference - mix) <= noise)


def _denominator_of(address: Address) -> Denominator | None:
    """What a rate is a share of. None for what is no ratio of two sums: an area, MCC, or a mean of rates."""
    if address.metric in _RATES["all"] or isinstance(catalog.find(address.metric), MeanMetric | CaseMetric):
        return "all"
    if address.average not in (None, "micro"):
        return None
    if catalog.beta_of(address.metric):
        return "involved"
    return next((among for among, rates in _RATES.items() if address.metric in rates), None)


class _Split:
    """Kitagawa's split of a rate's change into what each slice adds by its `mix`, and `within` itself."""

    def __init__(self, rows: list[_Row], before: _Side, after: _Side) -> None:
        self.rows, self.before, self.after = rows, before, after
        # A slice that one side lacks is taken to have kept its rate, so it is all mix.
        old = np.nan_to_num(np.where(before.shares > 0, before.rates, after.rates))
        new = np.where(after.shares > 0, after.rates, old)
        # Measured from the overall rate, a slice's mix says which way its growth pulls. The sum stays the same.
        middle = (before.overall + after.overall) / 2
        self.mix = (after.shares - before.shares) * ((old + new) / 2 - middle)
        self.within = (before.shares + after.shares) / 2 * (new - old)
        # Small slices that one side lacks by chance count as mix, whatever the model did.
        is_small = np.array([row.either.cases < FEW_CASES for row in rows])
        on_one_side = (before.shares == 0) | (after.shares == 0)
        by_chance = np.maximum(before.shares, after.shares)[is_small & on_one_side].sum() / 2
        self.is_sound = not on_one_side.all() and by_chance <= _MOST_ONE_SIDED

    def excesses(self, z: float) -> Floats:
        """What each slice adds by moving otherwise than the rest did."""
        moves = self.after.rates - self.before.rates
        shares = np.where(np.isnan(moves), 0, (self.before.shares + self.after.shares) / 2)
        own = SliceValues(np.nan_to_num(moves), self.before.errors**2 + self.after.errors**2)
        return shares * _moves_unlike_the_rest(np.nan_to_num(self.before.rates), own, shares, z)

    def mover(self, change: float) -> int:
        """The slice whose share did most. One that grew is preferred, since the others shrink because of it."""
        of_change = self.mix / change
        largest = _largest(of_change)
        grown = _largest(np.where(self.after.shares > self.before.shares, of_change, -np.inf))
        return grown if of_change[grown] >= of_change[largest] / 2 else largest

    def parts(self, named: int | None) -> Iterator[records.SlicePart]:
        """The slices that add most to the change, after the one that is `named`."""
        sizes = (np.abs(self.mix) + np.abs(self.within)).round(12)
        if named is not None:
            sizes[named] = np.inf
        for at in np.argsort(-sizes, kind="stable")[:_PARTS_STORED].tolist():
            share_before, share_after = float(self.before.shares[at]), float(self.after.shares[at])
            if share_before or share_after:
                yield records.SlicePart(
                    slice=self.rows[at].either.slice,
                    share_before=share_before,
                    share_after=share_after,
                    before=float(self.before.rates[at]) if share_before else None,
                    after=float(self.after.rates[at]) if share_after else None,
                    mix=float(self.mix[at]),
                    within=float(self.within[at]),
                )


class Explainer:
    """Splits the changes between the two sides of a comparison over their slicings."""

    def __init__(self, comparison: RunComparison) -> None:
        self._comparison = comparison
        self._old, self._new = _Run(comparison.old, comparison.before), _Run(comparison.new, comparison.after)
        self._rows = cache(self._pair_slices)
        self.mix_part, self.shifts = cache(self._find_mix_part), cache(self._find_shifts)

    def explanations(self, change: MetricChange) -> list[records.Explanation]:
        """The change of a rate, split over each slicing. The one that explains most leads."""
        among, config = _denominator_of(change.address), self._comparison.new.config
        assert among and change.difference and change.before is not None and change.after is not None
        found, candidates = [], []
        for slicing in self._comparison.shared_slicings():
            across = [column.title for column in slicing]
            split = self._split(change.address, tuple(across))
            if split is None or not (_adds_up(split.before, change.before) and _adds_up(split.after, change.after)):
                continue
            explanation = records.Explanation(
                **change.address.keywords,
                against=change.against,
                across=across,
                among=among,
                before=change.before,
                after=change.after,
                change=change.difference,
                mix=float(split.mix.sum()),
                within=float(split.within.sum()),
                slices=len(split.rows),
            )
            found.append(explanation)
            tests = len(split.rows) * len(config.slicings)  # Bonferroni
            candidate = _located(explanation, split, z_score(1 - (1 - config.intervals.level) / tests))
            # Calendar periods come and go by their nature.
            if len(split.rows) > 1 and split.is_sound and not any(column.every for column in slicing):
                candidates.append(candidate)
        if candidates:
            most = max(candidate.explained for candidate in candidates)
            close = [candidate for candidate in candidates if candidate.explained >= most - _NEARLY_AS_MUCH]
            best = min(close, key=lambda c: (len(c.explanation.across), -round(c.explained, 9), c.explanation.slices))
            best.explanation.leads, best.explanation.parts = True, best.parts
            best.explanation.everywhere = best.explanation.mostly == "within" and all(c.is_even for c in candidates)
        return found

    def _find_mix_part(self, address: Address, across: tuple[str, ...]) -> MixPart | None:
        """A metric's change less that within the slices. For a metric that is no rate they are weighted by cases."""
        split = self._split(address, across)
        was, now = self._comparison.earlier(address), self._comparison.after.get(address)
        if not (split and split.is_sound and was and now) or was.value is None or now.value is None:
            return None
        if _follows_prevalence(address.metric) and _prevalences_moved(split.rows):
            return MixPart(now.value - was.value, -math.inf, math.inf)  # a real fall still shows in recall or AUC
        within, rates = float(split.within.sum()), split.after.rates
        return MixPart(now.value - was.value - within, float(np.nanmin(rates)), float(np.nanmax(rates)))

    def _find_shifts(self, dataset: str) -> list[MixShift]:
        """The slicings whose mix has changed. Periods do by their nature, and rating grades whenever the scores do."""
        shifts = []
        for slicing in self._comparison.shared_slicings():
            if not any(column.every or (column.calibration and (column.order or column.bins)) for column in slicing):
                rows = self._rows(dataset, tuple(column.title for column in slicing))
                if shift := _shift(rows, of_positives=False) or _shift(rows, of_positives=True):
                    shifts.append(shift)
        return shifts

    def _split(self, address: Address, across: tuple[str, ...]) -> _Split | None:
        rows = self._rows(address.dataset, across)
        before = self._old.side(address, [row.before for row in rows])
        after = self._new.side(address, [row.after for row in rows])
        return _Split(rows, before, after) if before and after else None

    def _pair_slices(self, dataset: str, across: tuple[str, ...]) -> list[_Row]:
        sizes = self._old.sizes[self._comparison.counterpart(dataset), frozenset(across)]
        earlier, later = {normalized(size.slice): size for size in sizes}, self._new.sizes[dataset, frozenset(across)]
        rows = [_Row(earlier.pop(normalized(size.slice), None), size, size) for size in later]
        return rows + [_Row(size, None, size) for size in earlier.values()]


class _Run:
    """Reads from one run's records each slice's rate, and how much of the rate's denominator it holds."""

    def __init__(self, run: Evaluation, index: dict[Address, records.MetricRecord]) -> None:
        self._index, self._is_binary, self._z = index, run.config.binary, z_score(run.config.intervals.level)
        self._datasets = {dataset.name: dataset for dataset in run.datasets}
        self.sizes: dict[tuple[str, frozenset[str]], list[SliceSize]] = defaultdict(list)  # by dataset and slicing
        for size in run.slices:
            self.sizes[size.dataset, frozenset(size.slice)].append(size)

    def side(self, rate: Address, sizes: Sequence[SliceSize | None]) -> _Side | None:
        among = _denominator_of(rate) or "all"
        weights, rates = np.zeros(len(sizes)), np.full(len(sizes), np.nan)
        errors = np.ones(len(sizes))  # without an interval, so large that a rate's move never stands out
        for position, size in enumerate(sizes):
            record = self._index.get(rate._replace(dataset=size.dataset, slice=slice_key(size.slice))) if size else None
            if size is None or record is None or record.value is None:
                continue
            weight = self._weight(record.address, size, among)
            if weight is None:
                return None
            weights[position], rates[position] = weight, record.value
            if record.lower is not None and record.upper is not None:
                errors[position] = (record.upper - record.lower) / 2 / self._z
        return _Side(weights / weights.sum(), rates, errors) if weights.any() else None

    def _weight(self, address: Address, size: SliceSize, among: Denominator) -> float | None:
        """The denominator of a slice's rate. None if the records do not show it."""
        dataset = self._datasets[address.dataset]
        total = size.weight if dataset.weighted else size.cases
        if total is None or among == "all":
            return total
        coverage = self._value(address, "coverage", None)
        unanswered = 0.0 if coverage is None else total * (1 - coverage)
        if among == "answered":
            return total - unanswered
        classes = dataset.classes if address.average == "micro" else [address.class_]
        counts = [[self._value(address, cell, name) for name in classes] for cell in CELLS]
        if any(None in of_classes for of_classes in counts):
            return None
        tp, fp, fn, tn = (sum(filter(None, of_classes)) for of_classes in counts)
        # In a binary task an unanswered negative is in none of the four counts, and an unanswered positive in FN.
        is_apart = self._is_binary and unanswered > 0
        beta = catalog.beta_of(address.metric)
        weights = {
            "positives": tp + fn,
            "negatives": total - tp - fn if is_apart else fp + tn,
            "flagged": tp + fp,
            "cleared": total - unanswered - tp - fp if is_apart else fn + tn,
            "involved": beta**2 * (tp + fn) + tp + fp if beta else tp + fp + fn,
        }
        return weights[among]

    def _value(self, beside: Address, metric: str, class_: str | None) -> float | None:
        record = self._index.get(beside._replace(metric=metric, class_=class_, average=None))
        return record.value if record else None


def _adds_up(side: _Side, overall: float) -> bool:
    """Whether the slices give the overall rate. They do not where an average covers other classes in a slice."""
    return math.isclose(overall, side.overall, rel_tol=1e-9, abs_tol=1e-12)


def _located(explanation: records.Explanation, split: _Split, z: float) -> _Candidate:
    """Marks where the change mostly lies: in the mix, in one slice that moved unlike the rest, or within them all."""
    change, excesses = explanation.change, split.excesses(z)
    outlier, named = _largest(split.within / change), None
    of_mix, excess = round(explanation.mix / change, 9), float(excesses[outlier]) / change
    if of_mix >= 0.5:
        explanation.mostly, named = "mix", split.mover(change)
    elif excess >= explanation.within / change / 2:
        explanation.mostly, named = "slice", outlier
    explained = min(max(of_mix, 0) + max(excess, 0), 1)
    return _Candidate(explanation, list(split.parts(named)), explained, is_even=not excesses.any())


def _largest(values: Floats) -> int:
    # Rounded, so that every engine names the same one of equal slices.
    return int(values.round(12).argmax())


def _moves_unlike_the_rest(before: Floats, moves: SliceValues, weights: Floats, z: float) -> Floats:
    """By how much each slice's move differs from the mean of the others' moves. It is 0 where noise explains that.

    One cause moves a rate near 0.5 further than one near 1. So a slice also moves like the rest if its odds do.
    """
    from scipy.special import expit, logit

    if np.count_nonzero(weights) < 2:
        return np.zeros(len(weights))
    rest = mean_of_the_rest(moves, weights)
    scale = np.ones(len(weights))  # of the move that the rest's change in odds would give a slice, to the rest's own
    if before.min() >= 0 and before.max() <= 1:
        start = mean_of_the_rest(SliceValues(before, moves.spread), weights).value
        own, was, now = logit(np.clip([before, start, start + rest.value], _FARTHEST_RATE, 1 - _FARTHEST_RATE))
        has_moved = np.abs(rest.value) > 2 * np.sqrt(rest.spread)
        np.divide(expit(own + now - was) - expit(own), rest.value, out=scale, where=has_moved)
    apart = np.array([moves.value - factor * rest.value for factor in (1, scale)])
    noise = np.array([z * np.sqrt(moves.spread + factor**2 * rest.spread) for factor in (1, scale)])
    return np.where((apart > noise).all(axis=0) | (apart < -noise).all(axis=0), apart[0], 0)


def _shift(rows: list[_Row], *, of_positives: bool) -> MixShift | None:
    """How the slices' shares of the cases, or of the positive ones, have changed, if beyond noise by Pearson's test."""
    from scipy.special import chdtrc

    def count(size: SliceSize | None) -> float:
        return 0 if size is None else (size.positives or 0) if of_positives else size.cases

    counts = np.array([[count(row.before), count(row.after)] for row in rows], float).reshape(-1, 2)
    filled = np.flatnonzero(counts.any(axis=1))
    counts = counts[filled]
    if len(counts) < 2 or not counts.any(axis=0).all():
        return None
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    before, after = (counts / counts.sum(axis=0)).T
    p_value = chdtrc(len(counts) - 1, ((counts - expected) ** 2 / expected).sum())
    if p_value > _SHIFT_ALPHA or np.abs(after - before).sum() / 2 < _LEAST_SHIFT:
        return None
    grown = _largest(after - before)
    return MixShift(rows[filled[grown]].either.slice, float(before[grown]), float(after[grown]), of_positives)


def _prevalences_moved(rows: list[_Row]) -> bool:
    """Whether the share of positives within the slices has changed, beyond noise by Pearson's test."""
    from scipy.special import chdtrc

    terms = []
    for before, after, _ in rows:
        if before and after and before.positives is not None and after.positives is not None:
            pooled = (before.positives + after.positives) / (before.cases + after.cases)
            if variance := pooled * (1 - pooled) * (1 / before.cases + 1 / after.cases):
                terms.append((after.positives / after.cases - before.positives / before.cases) ** 2 / variance)
    return bool(terms) and chdtrc(len(terms), sum(terms)) < _SHIFT_ALPHA


def change_findings(results: Evaluation, comparison: RunComparison, changes: list[MetricChange]) -> Iterator[Finding]:
    """The findings on what got worse for each model, at its main operating point."""
    small = {(size.dataset, slice_key(size.slice)) for size in results.slices if size.small}
    worse = defaultdict(list)
    falls = [change for change in changes if change.outcome == "worse"]
    # Rounded, so that every engine orders equal ones alike.
    for change in sorted(falls, key=lambda change: -round(abs(change.difference or 0), 12)):
        if results.is_at_main_point(change) and (change.dataset, slice_key(change.slice)) not in small:
            worse[change.dataset, change.model].append(change)
    if worse:
        judge = _Judge(results, comparison, changes)
        for of_model in worse.values():
            yield from judge.findings(of_model)


def prevalence_behind(change: MetricChange, changes: Mapping[Address, MetricChange]) -> MetricChange | None:
    """The change in prevalence that would move this metric even if recall and specificity stayed the same."""
    if not _follows_prevalence(change.metric):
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
    message = Message(_MIX[change.against], slicing=slicing, growth=growth, **change_values(results, change))
    return finding(message, dataset=change.dataset, model=change.model, is_note=True)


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
        for change in sorted(wholes, key=lambda change: _follows_prevalence(change.metric)):
            if shift := self._mix_behind(change, share=0.5):
                yield mix_finding(self._results, change, shift)
                break
        alone: dict[object, Finding] = {}
        with_the_rest = []
        for change in worse:
            if prevalence_behind(change, self._changes):
                continue
            if change.slice and change.class_ is None and not self._fell_with_the_mix(change):
                if change.address in self._to_blame(_slicing_of(change)):
                    alone.setdefault(slice_key(change.slice), self._finding(change, _SLICE_WORSE, slice=change.slice))
                else:
                    with_the_rest.append(change)
            elif change.class_ is not None and not change.slice and not self._mix_behind(change):
                alone.setdefault(change.class_, self._finding(change, _CLASS_WORSE, name=change.class_))
        if alone:
            yield from list(alone.values())[:_FINDINGS_FOR_A_MODEL]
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
            part = self._explainer.mix_part(whole.address, tuple(shift.slice))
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
            part = self._explainer.mix_part(whole.address, tuple(shift.slice))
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
        excesses = worse * _moves_unlike_the_rest(before, SliceValues(moves, variances), cases, self._far_z)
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

    def _finding(self, fall: MetricChange, codes: dict[str, str], **subject: object) -> Finding:
        message = Message(codes[fall.against], **change_values(self._results, fall), **subject)
        return finding(message, dataset=fall.dataset, model=fall.model, slice=fall.slice)


def _slicing_of(change: MetricChange) -> _Slicing:
    return change.address._replace(slice=()), tuple(change.slice)


def change_values(results: Evaluation, change: MetricChange | records.Decay) -> dict[str, object]:
    """The values that every finding on a change names."""
    metric = title_at_point(results, change.metric, change.average, change.operating_point)
    return {"model": change.model, "metric": metric, "before": change.before, "after": change.after}
