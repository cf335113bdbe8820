"""Metrics of the part of the ROC curve that lies below a false positive rate."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from reportgen.i18n.text import number_text, percent_text
from reportgen.i18n.translation import Message
from reportgen.metrics.ranking import RankingMetric, ValueAndInfluence, as_a_share, with_unseen_case
from reportgen.stats.arrays import ROUNDING, Floats, dot
from reportgen.stats.curves import CoarseBins, CumulativeTally
from reportgen.stats.intervals import wilson_limits
from reportgen.stats.statistic import OwnLimits, Statistic, proportion

# With fewer negative cases below the rate, the part of the curve is a step or two, and shows nothing of its own error.
_FEWEST_NEGATIVES = 3
_SLOPE_WINDOW = 2.0  # the curve's slope is taken over this many standard errors of the rate, to either side


@dataclass(frozen=True, kw_only=True)
class BelowARate(RankingMetric):
    max_fpr: float
    is_area: bool = False  # or else the recall at the end of that part

    def statistic(self, cumulative: CumulativeTally, *, with_variance: bool = False) -> Statistic:
        """The statistic, with no more degrees of freedom than there are positives, or negatives below the rate."""
        statistic = super().statistic(cumulative, with_variance=with_variance)
        if statistic.undefined:
            return statistic
        negatives = self.max_fpr * cumulative.effective_negatives
        statistic = statistic._replace(max_df=max(min(negatives, cumulative.effective_positives - 1), 1.0))
        has_few = negatives < _FEWEST_NEGATIVES - ROUNDING
        if self.is_area:
            reason = Message("few_below_the_rate", fewest=_FEWEST_NEGATIVES)
            return statistic._replace(no_interval=reason) if has_few else statistic
        if with_variance:
            limits = OwnLimits("mover", partial(_limits_of_recall, cumulative, self.max_fpr))
            statistic = statistic._replace(limits=limits)
        # The best threshold lies just above the next negative case, so new cases pass it at a higher rate.
        reason = Message("few_below_the_rate_in_fold", fewest=_FEWEST_NEGATIVES)
        return statistic._replace(no_interval_in_folds=reason) if has_few else statistic


@cache
def partial_auc(max_fpr: float) -> BelowARate:
    return BelowARate(
        name=f"partial_auc_{number_text(max_fpr)}",
        title=Message("partial_auc_title", rate=percent_text(max_fpr)),
        formula=Message("partial_auc_formula", rate=max_fpr),
        meaning="The area under the start of the ROC curve, rescaled so that guessing gives 0.5 and the best model 1.",
        low=_standardized(0.0, max_fpr),
        compute=partial(_partial_area, max_fpr=max_fpr),
        error=partial(_error_of_area, max_fpr=max_fpr),
        in_small_samples=with_unseen_case,
        compared=True,
        max_fpr=max_fpr,
        is_area=True,
    )


@cache
def recall_at_fpr(max_fpr: float) -> BelowARate:
    return BelowARate(
        name=f"recall_at_fpr_{number_text(max_fpr)}",
        title=Message("recall_at_fpr_title", rate=percent_text(max_fpr)),
        formula=Message("recall_at_fpr_formula", rate=max_fpr),
        meaning="Share of positive cases found by the loosest threshold that keeps to this false positive rate.",
        compute=partial(_recall_within, max_fpr=max_fpr),
        error=partial(_error_of_recall, max_fpr=max_fpr),
        in_small_samples=as_a_share,
        compared=True,
        max_fpr=max_fpr,
    )


def _standardized(area: float, max_fpr: float) -> float:
    """A partial area on McClish's scale."""
    of_guessing = max_fpr**2 / 2
    return (1 + (area - of_guessing) / (max_fpr - of_guessing)) / 2


def _per_area(max_fpr: float) -> float:
    return 1 / (2 * max_fpr - max_fpr**2)


def _cuts_within(r: CumulativeTally, fpr: float) -> int:
    """How many cuts, from the highest down, keep to the rate."""
    return int(r.fp.searchsorted(fpr * r.negatives * (1 + ROUNDING), "right"))


def _recall(r: CumulativeTally, fpr: float) -> float:
    cuts = _cuts_within(r, fpr)
    return float(r.tp[cuts - 1]) / r.positives if cuts else 0.0


def _mean_room(limit: float, start: Floats, width: Floats) -> Floats:
    """The mean of max(limit − x, 0) as x runs over a tie, from `start` on."""
    room = np.maximum(limit - start, 0)
    inside = np.minimum(room, width)
    share = np.divide(inside, width, out=np.ones(len(width)), where=width > 0)
    means: Floats = share * (room - inside / 2)
    return means


def _partial_area(r: CumulativeTally, max_fpr: float) -> ValueAndInfluence:
    budget, pairs = max_fpr * r.negatives, r.positives * r.negatives
    outranked = _mean_room(budget, r.fp - r.weight.tied, r.weight.tied)
    area = dot(r.weight.positives, outranked) / pairs

    def influence() -> Iterator[Floats]:
        scale = _per_area(max_fpr) / pairs
        yield (outranked - area * r.negatives) * scale
        # A negative case pushes the positives between itself and the end of the part out of it.
        height, before = _height(r, max_fpr), r.tp - r.weight.positives
        usual = max_fpr * height - area * r.positives
        yield (usual - _mean_room(height, before, r.weight.positives)) * scale
        yield (usual - np.maximum(height - before, 0)) * scale

    return ValueAndInfluence(_standardized(area, max_fpr), influence)


def _height(r: CumulativeTally, fpr: float) -> float:
    """TP on the curve at this rate, with a tie shared in proportion."""
    cut = min(_cuts_within(r, fpr), len(r.tp) - 1)
    tied = r.weight.tied[cut]
    beyond = min(max((r.fp[cut] - fpr * r.negatives) / tied, 0.0), 1.0) if tied else 1.0
    return float(r.tp[cut] - beyond * r.weight.positives[cut])


def _recall_within(r: CumulativeTally, max_fpr: float) -> ValueAndInfluence:
    recall = _recall(r, max_fpr)

    def influence() -> Iterator[Floats]:
        found = np.arange(len(r.tp)) < _cuts_within(r, max_fpr)
        yield (found - recall) / r.positives
        # A negative case above the threshold raises it, which loses the positives just there.
        lowest, highest = wilson_limits(max_fpr, _trials_of_rate(r, max_fpr), _SLOPE_WINDOW)
        slope = (_recall(r, highest) - _recall(r, lowest)) / (highest - lowest)
        negatives = (max_fpr - _shares_flagged(r, max_fpr)) * (slope / r.negatives)
        yield negatives
        yield negatives

    return ValueAndInfluence(recall, influence)


def _shares_flagged(r: CumulativeTally, fpr: float) -> Floats:
    """How much of the negatives at each cut, and ahead of it, fits into the rate.

    All those between the last positive that is found and the next count alike, however other thresholds cut them up.
    """
    first, last = r.run_of_negatives(_cuts_within(r, fpr))
    last = min(last, len(r.tp) - 1)
    start, end = r.fp[first - 1] if first else 0.0, r.fp[last]
    shares = np.zeros(len(r.tp))
    shares[:first] = 1
    if end > start:
        shares[first : last + 1] = np.clip((fpr * r.negatives - start) / (end - start), 0, 1)
    return shares


def _trials(share: float, hit_squares: float, all_squares: float, weight: float) -> float:
    """How many equal cases would give the share the same variance."""
    rate = proportion(share * weight, (1 - share) * weight, hit_squares, all_squares - hit_squares)
    return rate.trials(rate.variance) or 0.0


def _trials_of_rate(r: CumulativeTally, fpr: float) -> float:
    squares = r.squares.tied + r.squares.ahead
    return _trials(fpr, dot(_shares_flagged(r, fpr), squares), float(squares.sum()), r.negatives)


def _limits_of_recall(r: CumulativeTally, max_fpr: float, z: float) -> tuple[float, float]:
    """Joins the error of the recall at one threshold with that of where the threshold belongs."""
    recall, squares = _recall(r, max_fpr), r.squares.positives
    trials = _trials(recall, float(squares[: _cuts_within(r, max_fpr)].sum()), float(squares.sum()), r.positives)
    lower, upper = wilson_limits(recall, trials, z)
    lowest_rate, highest_rate = wilson_limits(max_fpr, _trials_of_rate(r, max_fpr), z)
    # Short of a single negative case, the rate may lie above all the scores seen.
    at_lowest = _recall(r, lowest_rate) if lowest_rate * r.effective_negatives >= 0.5 else 0.0
    return (
        max(recall - math.hypot(recall - lower, recall - at_lowest), 0.0),
        min(recall + math.hypot(upper - recall, _recall(r, highest_rate) - recall), 1.0),
    )


def _error_of_area(r: CumulativeTally, coarse_bins: CoarseBins, max_fpr: float) -> float:
    """The error bound of the area: a coarse bin's positives could all come before its negatives, or all after."""
    within = np.clip(max_fpr * r.negatives - (coarse_bins.fp - coarse_bins.negatives), 0, coarse_bins.negatives)
    return dot(coarse_bins.positives, within) / r.positives / r.negatives * _per_area(max_fpr)


def _error_of_recall(r: CumulativeTally, coarse_bins: CoarseBins, max_fpr: float) -> float:
    """The error bound of the recall: the rate may run out inside a coarse bin."""
    budget = max_fpr * r.negatives * (1 + ROUNDING)
    straddles = (coarse_bins.fp - coarse_bins.negatives <= budget) & (budget < coarse_bins.fp)
    return float(coarse_bins.positives[straddles].sum()) / r.positives
