"""How differently groups of cases fare: the gaps between slices, and the impact ratios of `fairness`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from reportgen.config.fields import EQUALIZED_ODDS
from reportgen.config.schema import Config
from reportgen.engine.plan import Plan, Point
from reportgen.engine.sampling import ModelEstimates, Sampling
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.text import slice_key
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.records import Address, Evaluation, Gap, Impact, MetricRecord, SliceSize
from reportgen.stats.arrays import ROUNDING, Floats
from reportgen.stats.intervals import Confidence, ratio_lower_limits, wilson_limits, z_score
from reportgen.stats.tally import NEGATIVE, POSITIVE

# By the key of a slice, why it is not compared with the others.
Exclusions = dict[tuple[tuple[str, str | None], ...], Literal["unknown", "small"]]

_EXCLUDED = {"unknown": Message("unknown_group"), "small": Message("small_group")}


def gaps(plan: Plan, metrics: Sequence[MetricRecord], sizes: Sequence[SliceSize], groups: Exclusions) -> Iterator[Gap]:
    """How far apart the slices of each slicing are. `groups` are those that `fairness` leaves out."""
    asked = {(key.metric, plan.class_name(key), key.average) for key in plan.gaps}
    by_gap = defaultdict(list)
    for record in metrics:
        if record.slice and (record.metric, record.class_, record.average) in asked:
            by_gap[tuple(record.slice), record.address._replace(slice=())].append(record)

    excluded = {slice_key(size.slice): "small" for size in sizes if size.small} | groups
    found = {}
    for key, records in by_gap.items():
        by_exclusion = defaultdict(list)
        for record in records:
            by_exclusion[excluded.get(slice_key(record.slice))].append(record)
        measured = [record for record in by_exclusion[None] if record.value is not None]
        # A slice of a missing value must not set the standard for all others. One that lags stays in the gap.
        sign = -1 if plan.metrics[records[0].metric].better == "lower" else 1
        known = [sign * (record.value or 0.0) for record in measured if None not in record.slice.values()]
        best = max(known, default=math.inf)
        ahead = [record for record in measured if sign * (record.value or 0.0) > best + ROUNDING]
        gap = found[key] = _gap(*key, [record for record in measured if record not in ahead], plan)
        gap.undefined_in = [record.slice for record in by_exclusion[None] if record.value is None]
        gap.unknown = [record.slice for record in by_exclusion["unknown"] + ahead]
        gap.small = [record.slice for record in by_exclusion["small"]]

    for (across, address), gap in found.items():
        yield gap
        if gap.metric == "fpr" and (recall := found.get((across, address._replace(metric="recall")))):
            yield _equalized_odds(recall, gap)


def _gap(across: Sequence[str], address: Address, slices: list[MetricRecord], plan: Plan) -> Gap:
    gap = Gap(**address.keywords, across=list(across))
    if len(slices) < 2:
        return replace(gap, undefined=Message("too_few_slices"))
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
        # The slices' intervals are widened so that all of them hold at once.
        by_degrees = {df: plan.confidence.bonferroni_factor(len(slices), df) for df in {record.df for record in slices}}
        widening, span = np.array([by_degrees[record.df] for record in slices]), plan.metrics[gap.metric].span
        values, lowers, uppers = np.array([(record.value, record.lower, record.upper) for record in slices]).T
        lowers = np.maximum(values - widening * (values - lowers), span.low).tolist()
        uppers = np.minimum(values + widening * (uppers - values), span.high).tolist()
        gap.difference_limits = (max(max(lowers) - min(uppers), 0), max(uppers) - min(lowers))
        if gap.ratio is not None:
            most = min(min(uppers) / max(lowers), 1) if max(lowers) > 0 else 1
            gap.ratio_limits = (max(min(lowers), 0) / max(uppers), most)
    return gap


def _equalized_odds(recall: Gap, fpr: Gap) -> Gap:
    """The worse of the gaps in recall and in FPR."""
    if recall.difference is None or fpr.difference is None:
        return replace(recall if recall.difference is None else fpr, metric=EQUALIZED_ODDS)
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


class _Group(NamedTuple):
    record: Impact
    trials: float | None = None  # the effective sample size of its rate
    df: float | None = None
    clusters: int = 0  # those with a case in it


class GroupRates:
    """Collects the rate of each group of one dataset, and then compares them. Without `fairness` it does nothing."""

    def __init__(self, config: Config, dataset_stats: DatasetStats, sampling: Sampling) -> None:
        self._config, self._stats, self._sampling = config, dataset_stats, sampling
        self._groups: dict[tuple[object, ...], list[_Group]] = defaultdict(list)  # by slicing, model and point
        self.excluded: Exclusions = {}

    def add(self, models: Sequence[ModelEstimates]) -> None:
        """Adds one slice, if it is a group."""
        fairness, names = self._config.fairness, self._stats.slices[models[0].slice_id]
        if fairness is None or list(names) not in self._config.group_names():
            return
        if None in names.values():
            self.excluded[slice_key(names)] = "unknown"
        elif models[0].size / self._stats.size(None) < fairness.min_share:
            self.excluded[slice_key(names)] = "small"
        for estimates in models:
            for point in estimates.model.points:
                group = self._group(estimates, point, favours_positive=fairness.favourable == "positive")
                self._groups[tuple(names), estimates.model.name, point.name].append(group)

    def compare(self, results: Evaluation) -> None:
        """Adds each group's record, and for each slicing a gap that holds its lowest impact ratio."""
        for groups in self._groups.values():
            share_clusters = sum(group.clusters for group in groups) > (self._sampling.clusters_in(None) or 0)
            results.gaps.append(_compare(groups, self._stats.plan.confidence, share_clusters))
            results.impact += [group.record for group in groups]

    def _group(self, estimates: ModelEstimates, point: Point, *, favours_positive: bool) -> _Group:
        names, flagged = self._stats.slices[estimates.slice_id], estimates.at[point.name][Key("selection_rate")]
        rate = flagged.value if favours_positive else 1 - flagged.value
        record = Impact(
            dataset=estimates.dataset,
            model=estimates.model.name,
            operating_point=point.name,
            slice=names,
            cases=estimates.size,
            favoured=None,
            rate=None if flagged.undefined else rate,
            excluded=self.excluded.get(slice_key(names)),
            undefined=flagged.undefined,
        )
        if point.defined:
            weights = estimates.sums.cells(point, POSITIVE).dense_weights()
            favoured = self._stats.of_cases(float(weights[:, POSITIVE if favours_positive else NEGATIVE].sum()))
            record.favoured = int(favoured) if favoured.is_integer() else favoured
        lower, upper = flagged.interval.lower, flagged.interval.upper
        if flagged.undefined or lower is None or upper is None:
            return _Group(record)
        record.rate_lower, record.rate_upper = (lower, upper) if favours_positive else (1 - upper, 1 - lower)
        clusters = self._sampling.clusters_in(estimates.slice_id) or 0
        return _Group(record, self._sampling.trials(flagged), flagged.interval.df, clusters)


def _compare(groups: list[_Group], confidence: Confidence | None, share_clusters: bool) -> Gap:
    """Gives the groups that count their ratios, and returns the gap between the lowest and the highest."""
    records = [group.record for group in groups]
    gap = Gap(**records[0].address.keywords, across=list(records[0].slice))
    gap.undefined_in = [record.slice for record in records if record.rate is None and not record.excluded]
    gap.unknown = [record.slice for record in records if record.excluded == "unknown"]
    gap.small = [record.slice for record in records if record.excluded == "small"]
    counted = [group for group in groups if group.record.rate is not None and not group.record.excluded]
    rates = np.array([group.record.rate for group in counted], float)
    if all(record.favoured is None for record in records):  # the operating point has no threshold
        gap.undefined = records[0].undefined
    elif len(counted) < 2:
        gap.undefined = Message("too_few_groups")
    elif not rates.any():
        gap.undefined = Message("nobody_favoured")
    for record in records:
        reason = _EXCLUDED[record.excluded] if record.excluded else gap.undefined
        record.undefined = record.undefined or reason
    if gap.undefined:
        return gap
    for group, ratio in zip(counted, (rates / rates.max()).tolist(), strict=True):
        group.record.impact_ratio = ratio
    # Rounded, so that every engine names the same ones of equal groups. The sort keeps them two.
    lowest, *_, highest = (counted[index].record for index in np.argsort(rates.round(12), kind="stable"))
    gap.lowest, gap.highest = lowest.slice, highest.slice
    gap.ratio, gap.difference = float(rates.min() / rates.max()), float(np.ptp(rates))
    if confidence and all(group.trials for group in counted):
        gap.ratio_limits = _add_ratio_limits(counted, rates, confidence.level, share_clusters)
    return gap


def _add_ratio_limits(groups: list[_Group], rates: Floats, level: float, share_clusters: bool) -> tuple[float, float]:
    """Gives each impact ratio its limits, and returns those of the lowest one.

    The highest rate may be so by chance. So a ratio is taken as the least of the group's ratios to all groups: the
    least of their lower limits holds as it is, and the least of their upper limits after Bonferroni's adjustment.
    """

    def lower_limits(comparisons: int) -> Floats:
        """Of the rate of each row's group over that of each column's."""
        z = {df: z_score(1 - (1 - level) / comparisons, df) for df in {group.df for group in groups}}
        limits = [wilson_limits(rate, one.trials or 0, z[one.df]) for rate, one in zip(rates, groups, strict=True)]
        lowers, uppers = np.array(limits).T
        # Within a cluster one group's gain may be another's loss, so both rates may be at their limits at once.
        ratios = np.outer(lowers, 1 / uppers) if share_clusters else ratio_lower_limits(rates, lowers, uppers)
        np.fill_diagonal(ratios, 1)
        return ratios

    count = len(groups)
    lowers = lower_limits(1).min(axis=1)
    uppers = 1 / lower_limits(count - 1).max(axis=0)  # an upper limit of a / b is one over a lower limit of b / a
    for group, lower, upper in zip(groups, lowers.tolist(), uppers.tolist(), strict=True):
        group.record.lower, group.record.upper = lower, upper
    return float(lowers.min()), float(1 / lower_limits(count * (count - 1) // 2).max())
