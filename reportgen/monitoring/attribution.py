"""Why a rate moved: how much is the mix of the slices, and how much lies within them. It reads the records alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from reportgen.analysis.findings import FEW_CASES
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics import catalog
from reportgen.metrics.confusion import CaseMetric
from reportgen.metrics.probability import MeanMetric
from reportgen.monitoring.changes import RunComparison, normalized_slice
from reportgen.results.records import (
    Address,
    Denominator,
    Evaluation,
    Explanation,
    Finding,
    MetricChange,
    MetricRecord,
    Slice,
    SlicePart,
    SliceSize,
)
from reportgen.stats.arrays import Floats
from reportgen.stats.confusion import CELLS
from reportgen.stats.intervals import z_score
from reportgen.stats.significance import SliceValues, mean_of_the_rest

_DENOMINATORS: dict[str, Denominator] = {
    "prevalence": "all",
    "accuracy": "all",
    "error_rate": "all",
    "selection_rate": "all",
    "coverage": "all",
    "net_benefit": "all",
    "expected_cost": "all",
    "recall": "positives",
    "fnr": "positives",
    "specificity": "negatives",
    "fpr": "negatives",
    "precision": "flagged",
    "false_discovery_rate": "flagged",
    "npv": "cleared",
    "false_omission_rate": "cleared",
    "jaccard": "involved",
    "selective_accuracy": "answered",
}

_NOT_SPLIT = {"previous": "folds_not_split_against_previous", "reference": "folds_not_split_against_reference"}
_PARTS_STORED = 6
_NEARLY_AS_MUCH = 0.05  # of the change; a slicing with fewer slices leads if it explains at most this much less
_MOST_ONE_SIDED = 0.2  # of the denominator, in small slices that only one side has
_FOLLOW_PREVALENCE = {"precision", "npv", "accuracy", "error_rate", "mcc", "kappa", "average_precision", "brier"}
_LEAST_SHIFT = 0.02  # the share of the cases that must have moved to other slices for the mix to have changed
_SHIFT_ALPHA = 0.001
_FARTHEST_RATE = 0.02  # from 0 or 1. Past it, a few cases would multiply the odds


class MixShift(NamedTuple):
    """A slicing whose mix has changed, by the slice whose share of the cases, or of the positive ones, grew most."""

    slice: Slice
    before: float
    after: float
    of_positives: bool


class MixPart(NamedTuple):
    """What a slicing's mix adds to the change of a metric, and the range of the metric over its slices."""

    mix: float
    lowest: float
    highest: float


class _Composition(NamedTuple):
    """Each slice's share of the rate's denominator, and its rate, which is NaN where the share is 0."""

    shares: Floats
    rates: Floats

    @property
    def overall(self) -> float:
        return float(np.nansum(self.shares * self.rates))


class _Split(NamedTuple):
    """What each slice adds to a change. All of them together add up to it."""

    mix: Floats
    within: Floats


class _Row(NamedTuple):
    """One slice on both sides. It is absent from one at most."""

    before: SliceSize | None
    after: SliceSize | None

    @property
    def either(self) -> SliceSize:
        size = self.after or self.before
        assert size
        return size


class _Side(NamedTuple):
    composition: _Composition
    errors: Floats  # of each slice's rate


class _Candidate(NamedTuple):
    explanation: Explanation
    parts: list[SlicePart]
    explained: float  # the share of the change that mix, and one slice that moved unlike the rest, account for
    can_lead: bool
    is_even: bool  # whether every slice moved as the rest did, within noise


def add_explanations(results: Evaluation, comparison: RunComparison, metric_changes: Sequence[MetricChange]) -> None:
    """Splits each change of a rate that is beyond noise over every slicing, and marks the one that leads."""
    moved = [m for m in metric_changes if m.beyond_noise and not m.slice and _denominator_of(m.address)]
    if not (moved and results.slices):
        return
    explainer = Explainer(results, comparison)
    for metric_change in moved:
        candidates = list(explainer.candidates(metric_change))
        if leader := _leader(candidates):
            leader.explanation.leads, leader.explanation.parts = True, leader.parts
            is_even = all(candidate.is_even for candidate in candidates if candidate.can_lead)
            leader.explanation.everywhere = is_even and leader.explanation.mostly == "within"
        results.explanations += [candidate.explanation for candidate in candidates]
    for dataset in dict.fromkeys(metric_change.dataset for metric_change in moved):
        if explainer.has_folds(dataset):
            message = Message(_NOT_SPLIT[comparison.against])
            results.findings.append(Finding(code=message.code, dataset=dataset, level="note", message=message))


def follows_prevalence(metric: str) -> bool:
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
    if isinstance(catalog.find(address.metric), MeanMetric | CaseMetric):
        return "all"
    denominator = "involved" if catalog.beta_of(address.metric) else _DENOMINATORS.get(address.metric)
    return denominator if denominator == "all" or address.average in (None, "micro") else None


class Explainer:
    """Splits the changes between the two sides of a comparison over their slicings."""

    def __init__(self, results: Evaluation, comparison: RunComparison) -> None:
        self._comparison, self._alpha = comparison, 1 - results.config.intervals.level
        self._old, self._new = _Run(comparison.old, comparison.before), _Run(results, results.indexed())
        self._rows: dict[tuple[str, ...], list[_Row]] = {}
        self.shifts = cache(self._find_shifts)
        self._mix_parts: dict[tuple[Address, tuple[str, ...]], MixPart | None] = {}

    def _find_shifts(self, dataset: str) -> list[MixShift]:
        """The slicings whose mix has changed. Periods do by their nature, and rating grades whenever the scores do."""
        shifts = []
        for slicing in self._comparison.shared_slicings():
            if not any(column.every or (column.calibration and (column.order or column.bins)) for column in slicing):
                rows = self._paired_slices(dataset, [column.title for column in slicing])
                if shift := _shift(rows, of_positives=False) or _shift(rows, of_positives=True):
                    shifts.append(shift)
        return shifts

    def mix_part(self, change: MetricChange, shift: MixShift) -> MixPart | None:
        """A metric's change less that within the slices. For a metric that is no rate they are weighted by cases."""
        key = (change.address, tuple(shift.slice))
        if key not in self._mix_parts:
            self._mix_parts[key] = self._mix_part(change.address, list(shift.slice))
        return self._mix_parts[key]

    def _mix_part(self, address: Address, across: list[str]) -> MixPart | None:
        among, rows = _denominator_of(address) or "all", self._paired_slices(address.dataset, across)
        before = self._old.side(address, among, [row.before for row in rows])
        after = self._new.side(address, among, [row.after for row in rows])
        was, now = self._comparison.earlier(address), self._new.index.get(address)
        if not (before and after and was and now) or was.value is None or now.value is None:
            return None
        if _one_sided_share(rows, before.composition, after.composition) > _MOST_ONE_SIDED:
            return None
        if follows_prevalence(address.metric) and _prevalences_moved(rows):
            return MixPart(now.value - was.value, -math.inf, math.inf)  # a real fall still shows in recall or AUC
        within, rates = _split(before.composition, after.composition).within.sum(), after.composition.rates
        return MixPart(now.value - was.value - float(within), float(np.nanmin(rates)), float(np.nanmax(rates)))

    def has_folds(self, dataset: str) -> bool:
        """Whether either side is a mean over folds, which is not the weighted mean of its slices."""
        earlier = self._comparison.old.config.dataset(self._comparison.counterpart(dataset))
        return bool(earlier.folds or self._comparison.new.config.dataset(dataset).folds)

    def candidates(self, metric_change: MetricChange) -> Iterator[_Candidate]:
        among = _denominator_of(metric_change.address)
        if among is None or self.has_folds(metric_change.dataset):
            return
        for slicing in self._comparison.shared_slicings():
            across = [column.title for column in slicing]
            rows = self._paired_slices(metric_change.dataset, across)
            before = self._old.side(metric_change.address, among, [row.before for row in rows])
            after = self._new.side(metric_change.address, among, [row.after for row in rows])
            if before is None or after is None or not _adds_up(metric_change, before, after):
                continue
            candidate = self._candidate(metric_change, across, among, rows, before, after)
            # Calendar periods come and go by their nature.
            yield candidate._replace(can_lead=False) if any(column.every for column in slicing) else candidate

    def _paired_slices(self, dataset: str, across: list[str]) -> list[_Row]:
        if (dataset, *across) not in self._rows:
            counterpart = self._comparison.counterpart(dataset)
            earlier = {normalized_slice(size): size for size in self._old.sizes[counterpart, frozenset(across)]}
            later = self._new.sizes[dataset, frozenset(across)]
            rows = [_Row(earlier.pop(normalized_slice(size), None), size) for size in later]
            self._rows[dataset, *across] = rows + [_Row(size, None) for size in earlier.values()]
        return self._rows[dataset, *across]

    def _candidate(
        self,
        metric_change: MetricChange,
        across: list[str],
        among: Denominator,
        rows: list[_Row],
        before: _Side,
        after: _Side,
    ) -> _Candidate:
        assert metric_change.difference and metric_change.before is not None and metric_change.after is not None
        change = metric_change.difference
        parts = _split(before.composition, after.composition)
        explanation = Explanation(
            dataset=metric_change.dataset,
            model=metric_change.model,
            against=metric_change.against,
            across=across,
            class_=metric_change.class_,
            average=metric_change.average,
            operating_point=metric_change.operating_point,
            metric=metric_change.metric,
            among=among,
            before=metric_change.before,
            after=metric_change.after,
            change=change,
            mix=float(parts.mix.sum()),
            within=float(parts.within.sum()),
            slices=len(rows),
        )
        outlier = _largest(parts.within / change)
        tests = len(rows) * len(self._comparison.new.config.slicings)  # Bonferroni
        excesses = _excesses(before, after, z_score(1 - self._alpha / tests))
        excess = float(excesses[outlier]) / change
        of_mix = round(explanation.mix / change, 9)
        named = None
        if of_mix >= 0.5:
            explanation.mostly, named = "mix", _mover(parts.mix / change, before.composition, after.composition)
        elif excess >= explanation.within / change / 2:
            explanation.mostly, named = "slice", outlier
        is_comparable = (
            len(rows) > 1 and _one_sided_share(rows, before.composition, after.composition) <= _MOST_ONE_SIDED
        )
        explained = min(max(of_mix, 0) + max(excess, 0), 1)
        stored = _stored_parts(rows, before.composition, after.composition, parts, named)
        return _Candidate(explanation, stored, explained, can_lead=is_comparable, is_even=not excesses.any())


class _Run:
    def __init__(self, run: Evaluation, index: dict[Address, MetricRecord]) -> None:
        self.index, self._denominators = index, _Denominators(run, index)
        self._z = z_score(run.config.intervals.level)
        self.sizes: dict[tuple[str, frozenset[str]], list[SliceSize]] = defaultdict(list)  # by dataset and slicing
        for size in run.slices:
            self.sizes[size.dataset, frozenset(size.slice)].append(size)

    def side(self, rate: Address, among: Denominator, sizes: Sequence[SliceSize | None]) -> _Side | None:
        weights, rates, errors = np.zeros(len(sizes)), np.full(len(sizes), np.nan), np.zeros(len(sizes))
        for position, size in enumerate(sizes):
            if size is None:
                continue
            address = rate._replace(dataset=size.dataset, slice=slice_key(size.slice))
            record = self.index.get(address)
            if record is None or record.value is None:
                continue
            weight = self._denominators.weight(address, among)
            if weight is None:
                return None
            weights[position], rates[position] = weight, record.value
            if record.lower is None or record.upper is None:
                errors[position] = 1.0  # so large that a rate's move never stands out
            else:
                errors[position] = (record.upper - record.lower) / 2 / self._z
        return _Side(_Composition(weights / weights.sum(), rates), errors) if weights.any() else None


class _Denominators:
    """Reads from one run's records how much of a rate's denominator each slice holds."""

    def __init__(self, run: Evaluation, index: dict[Address, MetricRecord]) -> None:
        self._config, self._index = run.config, index
        self._datasets = {dataset.name: dataset for dataset in run.datasets}
        self._sizes = {(size.dataset, slice_key(size.slice)): size for size in run.slices}

    def weight(self, address: Address, denominator: Denominator) -> float | None:
        """The denominator of the rate at `address`, which names a slice. None if the records do not show it."""
        total = self._total(address)
        if total is None or denominator == "all":
            return total
        coverage = self._value(address._replace(metric="coverage", class_=None, average=None))
        unanswered = 0.0 if coverage is None else total * (1 - coverage)
        if denominator == "answered":
            return total - unanswered
        classes = self._datasets[address.dataset].classes if address.average == "micro" else [address.class_]
        counts = [self._counts(address._replace(class_=name, average=None)) for name in classes]
        if not all(counts):
            return None
        tp, fp, fn, tn = (sum(of_classes) for of_classes in zip(*counts, strict=True))
        # In a binary task an unanswered negative is in none of the four counts, and an unanswered positive in FN.
        is_apart = self._config.binary and unanswered > 0
        beta = catalog.beta_of(address.metric)
        weights = {
            "positives": tp + fn,
            "negatives": total - tp - fn if is_apart else fp + tn,
            "flagged": tp + fp,
            "cleared": total - unanswered - tp - fp if is_apart else fn + tn,
            "involved": beta**2 * (tp + fn) + tp + fp if beta else tp + fp + fn,
        }
        return weights[denominator]

    def _total(self, address: Address) -> float | None:
        size, dataset = self._sizes[address.dataset, address.slice], self._datasets[address.dataset]
        return size.weight if dataset.weighted else size.cases

    def _counts(self, address: Address) -> list[float]:
        """The four confusion counts, or an empty list if any is missing."""
        values = [self._value(address._replace(metric=cell)) for cell in CELLS]
        return [] if None in values else [value or 0.0 for value in values]

    def _value(self, address: Address) -> float | None:
        record = self._index.get(address)
        return record.value if record else None


def _adds_up(metric_change: MetricChange, before: _Side, after: _Side) -> bool:
    """Whether the slices give the overall rates. They do not where an average covers other classes in a slice."""
    pairs = [(metric_change.before, before.composition), (metric_change.after, after.composition)]
    return all(math.isclose(value or 0, slices.overall, rel_tol=1e-9, abs_tol=1e-12) for value, slices in pairs)


def _split(before: _Composition, after: _Composition) -> _Split:
    """Kitagawa's split of a change. A slice that one side lacks is taken to have kept its rate, so it is all mix."""
    old = np.nan_to_num(np.where(before.shares > 0, before.rates, after.rates))
    new = np.where(after.shares > 0, after.rates, old)
    # Measured from the overall rate, a slice's mix says which way its growth pulls. The sum stays the same.
    middle = (before.overall + after.overall) / 2
    return _Split(
        mix=(after.shares - before.shares) * ((old + new) / 2 - middle),
        within=(before.shares + after.shares) / 2 * (new - old),
    )


def _largest(values: Floats) -> int:
    # Rounded, so that every engine names the same one of equal slices.
    return int(values.round(12).argmax())


def moves_unlike_the_rest(before: Floats, moves: SliceValues, weights: Floats, z: float) -> Floats:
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


def _excesses(before: _Side, after: _Side, z: float) -> Floats:
    """What each slice adds by moving otherwise than the rest did."""
    moves = after.composition.rates - before.composition.rates
    shares = np.where(np.isnan(moves), 0, (before.composition.shares + after.composition.shares) / 2)
    own = SliceValues(np.nan_to_num(moves), before.errors**2 + after.errors**2)
    return shares * moves_unlike_the_rest(np.nan_to_num(before.composition.rates), own, shares, z)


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
    for before, after in rows:
        if before and after and before.positives is not None and after.positives is not None:
            pooled = (before.positives + after.positives) / (before.cases + after.cases)
            if variance := pooled * (1 - pooled) * (1 / before.cases + 1 / after.cases):
                terms.append((after.positives / after.cases - before.positives / before.cases) ** 2 / variance)
    return bool(terms) and chdtrc(len(terms), sum(terms)) < _SHIFT_ALPHA


def _mover(shares_of_change: Floats, before: _Composition, after: _Composition) -> int:
    """The slice whose share did most. One that grew is preferred, since the others shrink because of it."""
    largest = _largest(shares_of_change)
    grown = _largest(np.where(after.shares > before.shares, shares_of_change, -np.inf))
    return grown if shares_of_change[grown] >= shares_of_change[largest] / 2 else largest


def _one_sided_share(rows: list[_Row], before: _Composition, after: _Composition) -> float:
    """The share of small slices that one side lacks by chance. They count as mix, whatever the model did."""
    is_small = np.array([row.either.cases < FEW_CASES for row in rows])
    on_one_side = (before.shares == 0) | (after.shares == 0)
    if on_one_side.all():
        return 1.0
    return float(np.maximum(before.shares, after.shares)[is_small & on_one_side].sum() / 2)


def _stored_parts(
    rows: list[_Row], before: _Composition, after: _Composition, parts: _Split, named: int | None
) -> list[SlicePart]:
    """The slices that add most to the change, after the one that is `named`."""
    sizes = (np.abs(parts.mix) + np.abs(parts.within)).round(12)
    if named is not None:
        sizes[named] = np.inf
    stored = []
    for position in np.argsort(-sizes, kind="stable")[:_PARTS_STORED].tolist():
        share_before, share_after = float(before.shares[position]), float(after.shares[position])
        if share_before or share_after:
            part = SlicePart(
                slice=rows[position].either.slice,
                share_before=share_before,
                share_after=share_after,
                before=float(before.rates[position]) if share_before else None,
                after=float(after.rates[position]) if share_after else None,
                mix=float(parts.mix[position]),
                within=float(parts.within[position]),
            )
            stored.append(part)
    return stored


def _leader(candidates: list[_Candidate]) -> _Candidate | None:
    eligible = [candidate for candidate in candidates if candidate.can_lead]
    if not eligible:
        return None
    most = max(candidate.explained for candidate in eligible)
    close = [candidate for candidate in eligible if candidate.explained >= most - _NEARLY_AS_MUCH]
    return min(close, key=lambda one: (len(one.explanation.across), -round(one.explained, 9), one.explanation.slices))
