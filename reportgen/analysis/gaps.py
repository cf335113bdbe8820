"""Gaps: how far apart the slices of a slicing are."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.engine.plan import Plan
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.results.records import (
    Address,
    Gap,
    MetricRecord,
    SliceSize,
)
from reportgen.stats.arrays import ROUNDING, Floats
from reportgen.stats.statistic import Span

# By the key of a slice, why it is not compared with the others.
Exclusions = Mapping[tuple[tuple[str, str | None], ...], Literal["unknown", "small"]]


class GapKey(NamedTuple):
    across: tuple[str, ...]
    of: Address  # without a slice


def gaps(plan: Plan, metrics: Sequence[MetricRecord], sizes: Sequence[SliceSize], groups: Exclusions) -> Iterator[Gap]:
    """How far apart the slices of each slicing are. `groups` are those that `fairness` leaves out."""
    asked = {(key.metric, plan.class_name(key), key.average) for key in plan.gaps}
    by_gap = defaultdict(list)
    for record in metrics:
        if record.slice and (record.metric, record.class_, record.average) in asked:
            by_gap[GapKey(tuple(record.slice), record.address._replace(slice=()))].append(record)

    excluded = {slice_key(size.slice): "small" for size in sizes if size.small} | dict(groups)
    found = {}
    for key, records in by_gap.items():
        by_exclusion = defaultdict(list)
        for record in records:
            by_exclusion[excluded.get(slice_key(record.slice))].append(record)
        measured = [record for record in by_exclusion[None] if record.value is not None]
        ahead = _unknown_ahead(measured, plan.metrics[key.of.metric].better)
        gap = found[key] = _gap(key, [record for record in measured if record not in ahead], plan)
        gap.undefined_in = [record.slice for record in by_exclusion[None] if record.value is None]
        gap.unknown = [record.slice for record in by_exclusion["unknown"] + ahead]
        gap.small = [record.slice for record in by_exclusion["small"]]

    for key, gap in found.items():
        yield gap
        recall = GapKey(key.across, key.of._replace(metric="recall"))
        if gap.metric == "fpr" and recall in found:
            yield _equalized_odds(found[recall], gap)


def _unknown_ahead(slices: list[MetricRecord], better: str | None) -> list[MetricRecord]:
    """The slices of a missing value that would set the standard for all others. One that lags stays in the gap."""
    sign = -1 if better == "lower" else 1
    known = [sign * (record.value or 0.0) for record in slices if None not in record.slice.values()]
    best = max(known, default=math.inf)
    return [record for record in slices if sign * (record.value or 0.0) > best + ROUNDING]


def _gap(key: GapKey, slices: list[MetricRecord], plan: Plan) -> Gap:
    gap = Gap(
        dataset=key.of.dataset,
        model=key.of.model,
        across=list(key.across),
        class_=key.of.class_,
        average=key.of.average,
        operating_point=key.of.point,
        metric=key.of.metric,
    )
    if len(slices) < 2:
        gap.undefined = Message("too_few_slices")
        return gap
    # Rounded, so that every engine names the same one of equal slices.
    highest = max(slices, key=lambda record: round(record.value or 0.0, 12))
    lowest = min(slices, key=lambda record: round(record.value or 0.0, 12))
    assert highest.value is not None and lowest.value is not None
    gap.highest, gap.lowest = highest.slice, lowest.slice
    gap.difference = highest.value - lowest.value
    if highest.value > 0 and lowest.value >= 0:
        gap.ratio = lowest.value / highest.value
    else:
        gap.undefined = Message("no_ratio")
    if error := max(record.error_bound or 0 for record in slices):
        gap.difference_error_bound = 2 * error
        gap.ratio_error_bound = 2 * error / (highest.value - error) if highest.value > 3 * error else 1.0
    if plan.confidence and all(record.lower is not None for record in slices):
        by_degrees = {df: plan.confidence.bonferroni_factor(len(slices), df) for df in {record.df for record in slices}}
        _add_limits(gap, slices, np.array([by_degrees[record.df] for record in slices]), plan.metrics[gap.metric].span)
    return gap


def _add_limits(gap: Gap, slices: list[MetricRecord], widening: Floats, span: Span) -> None:
    """Gives a gap its limits, from the slices' intervals, widened so that all of them hold at once."""
    values, lowers, uppers = np.array([(record.value, record.lower, record.upper) for record in slices]).T
    lowers = np.maximum(values - widening * (values - lowers), span.low).tolist()
    uppers = np.minimum(values + widening * (uppers - values), span.high).tolist()
    gap.difference_limits = (max(max(lowers) - min(uppers), 0), max(uppers) - min(lowers))
    if gap.ratio is not None:
        least = max(min(lowers), 0) / max(uppers)
        most = min(min(uppers) / max(lowers), 1) if max(lowers) > 0 else 1
        gap.ratio_limits = (least, most)


def _equalized_odds(recall: Gap, fpr: Gap) -> Gap:
    """The worse of the gaps in recall and in FPR."""
    if recall.difference is None:
        return replace(recall, metric=EQUALIZED_ODDS)
    if fpr.difference is None:
        return replace(fpr, metric=EQUALIZED_ODDS)
    wider = recall if recall.difference >= fpr.difference - ROUNDING else fpr
    gap = replace(wider, metric=EQUALIZED_ODDS, ratio=None, difference_limits=None, ratio_limits=None)
    gap.undefined = recall.undefined or fpr.undefined
    gap.undefined_in = recall.undefined_in + [one for one in fpr.undefined_in if one not in recall.undefined_in]
    gap.unknown = recall.unknown + [one for one in fpr.unknown if one not in recall.unknown]
    if recall.ratio is not None and fpr.ratio is not None:
        gap.ratio = min(recall.ratio, fpr.ratio)
    if recall.difference_limits and fpr.difference_limits:
        lower, upper = map(max, recall.difference_limits, fpr.difference_limits)
        gap.difference_limits = (lower, upper)
    if recall.ratio_limits and fpr.ratio_limits:
        lower, upper = map(min, recall.ratio_limits, fpr.ratio_limits)
        gap.ratio_limits = (lower, upper)
    return gap
