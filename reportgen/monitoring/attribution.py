"""Why a rate moved: how much is the mix of the slices, and how much lies within them. It reads the records alone."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reportgen.analysis.findings import FEW_CASES
from reportgen.i18n.message import Message
from reportgen.i18n.text import slice_key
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
    SlicePart,
    SliceSize,
)
from reportgen.stats.arrays import Floats
from reportgen.stats.confusion import CELLS
from reportgen.stats.intervals import z_score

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


def add_explanations(results: Evaluation, comparison: RunComparison, metric_changes: Sequence[MetricChange]) -> None:
    """Splits each change of a rate that is beyond noise over every slicing, and marks the one that leads."""
    moved = [m for m in metric_changes if m.beyond_noise and not m.slice and _denominator_of(m.address)]
    if not (moved and results.slices):
        return
    explainer = _Explainer(results, comparison)
    for metric_change in moved:
        candidates = list(explainer.candidates(metric_change))
        if leader := _leader(candidates):
            leader.explanation.leads, leader.explanation.parts = True, leader.parts
        results.explanations += [candidate.explanation for candidate in candidates]
    for dataset in dict.fromkeys(metric_change.dataset for metric_change in moved):
        if explainer.has_folds(dataset):
            message = Message(_NOT_SPLIT[comparison.against])
            results.findings.append(Finding(code=message.code, dataset=dataset, level="note", message=message))


def _denominator_of(address: Address) -> Denominator | None:
    """What a rate is a share of. None for what is no ratio of two sums: an area, MCC, or a mean of rates."""
    if isinstance(catalog.find(address.metric), MeanMetric | CaseMetric):
        return "all"
    denominator = "involved" if catalog.beta_of(address.metric) else _DENOMINATORS.get(address.metric)
    return denominator if denominator == "all" or address.average in (None, "micro") else None


class _Explainer:
    def __init__(self, results: Evaluation, comparison: RunComparison) -> None:
        self._comparison, self._alpha = comparison, 1 - results.config.intervals.level
        self._old, self._new = _Run(comparison.old, comparison.before), _Run(results, results.indexed())
        self._rows: dict[tuple[str, ...], list[_Row]] = {}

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
        excess = _excess(outlier, before, after, z_score(1 - self._alpha / len(rows))) / change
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
        return _Candidate(explanation, stored, explained, can_lead=is_comparable)


class _Run:
    def __init__(self, run: Evaluation, index: dict[Address, MetricRecord]) -> None:
        self._index, self._denominators = index, _Denominators(run, index)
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
            record = self._index.get(address)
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


def _excess(position: int, before: _Side, after: _Side, z: float) -> float:
    """What a slice adds by moving otherwise than the rest did. It is 0 if noise explains that."""
    moves = after.composition.rates - before.composition.rates
    shares = np.where(np.isnan(moves), 0, (before.composition.shares + after.composition.shares) / 2)
    variances = before.errors**2 + after.errors**2
    others = np.where(np.arange(len(shares)) == position, 0, shares)
    if not (shares[position] and others.any()):
        return 0.0
    others /= others.sum()
    apart = moves[position] - np.nansum(others * moves)
    error = math.sqrt(variances[position] + (others**2 * variances).sum())
    return float(shares[position] * apart) if abs(apart) > z * error else 0.0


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
