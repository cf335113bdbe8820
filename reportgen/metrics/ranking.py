"""Metrics of the order of the scores, such as ROC AUC, and their averages over classes.

Each is one function that gives the value and its influence. Its `error` bounds how far it can be from exact past
`engine.max_cuts`, where the cases of a coarse bin count as tied.
"""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from reportgen.i18n.text import number_text, percent_text
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import NO_CLASS, REASONS, Metric, Reads, class_mean, declared_as, mean_of_statistics
from reportgen.stats.arrays import ROUNDING, Floats, dot, ratio_or_zero
from reportgen.stats.curves import CoarseBins, CumulativeTally
from reportgen.stats.intervals import wilson_limits
from reportgen.stats.statistic import DELONG, INFLUENCE, OwnLimits, Skew, Statistic, proportion

HAND_TILL = "hand_till"

_UNSEEN_LOSS = 0.5  # an unseen case is taken to lie this far from a perfect one toward guessing
_FIRST_POSITIVES = 10_000  # each later one adds next to nothing to the bias of AP
_KS_OF_NOISE = 1.36  # times √(1/P + 1/N), which KS passes in 5% of the samples of a model without skill
# With fewer negative cases below a rate, that part of the curve is a step or two, and shows nothing of its own error.
_FEWEST_NEGATIVES = 3
_SLOPE_WINDOW = 2.0  # the curve's slope is taken over this many standard errors of the rate, to either side


def _error_of_auc(r: CumulativeTally, coarse_bins: CoarseBins) -> float:
    """The error bound of AUC: each pair within a coarse bin counts half, and is in truth right or wrong."""
    return dot(coarse_bins.positives, coarse_bins.negatives) / 2 / r.positives / r.negatives


def _error_of_ks(r: CumulativeTally, coarse_bins: CoarseBins) -> float:
    """The error bound of KS: within a coarse bin, the curves can part by the smaller of its two shares."""
    return float(np.minimum(coarse_bins.positives / r.positives, coarse_bins.negatives / r.negatives).max())


def _error_of_average_precision(r: CumulativeTally, coarse_bins: CoarseBins) -> float:
    """The error bound of AP: a coarse bin's positives could all come before its negatives, or all after."""
    positives, negatives, tp, fp = coarse_bins
    best = tp / (tp + fp - negatives)
    worst = (tp - positives) / np.maximum(tp - positives + fp, 1e-300)
    return dot(positives, np.where(fp > 0, best - worst, 0)) / r.positives


def _error_of_break_even(r: CumulativeTally, coarse_bins: CoarseBins) -> float:
    """The error bound of the break-even point: the cut-off splits at most one coarse bin, whose order is unknown."""
    return float(np.minimum(coarse_bins.positives, coarse_bins.negatives).max()) / r.positives


class ValueAndInfluence(NamedTuple):
    value: float
    # Yields three arrays with an entry for each cut, as in `Groups`: how much one unit of weight moves the value if it
    # is a positive at the cut, a negative tied with it, or a negative ahead of it. Lazy, to keep one alive at a time.
    influence: Callable[[], Iterator[Floats]]


@dataclass(frozen=True, kw_only=True)
class RankingMetric(Metric):
    compute: Callable[[CumulativeTally], ValueAndInfluence] = field(compare=False, repr=False)
    reads: Reads = "scores"
    needs: tuple[str, ...] = ("positives", "negatives")
    averages: tuple[str, ...] = ("macro", "weighted", "micro")  # over the classes
    method: str = INFLUENCE
    # How far it can be from exact where the cuts were capped. Without this, it could be anywhere in its range.
    error: Callable[[CumulativeTally, CoarseBins], float] | None = field(default=None, compare=False, repr=False)
    # Adds to a statistic what its interval must allow for in a small sample, beside its variance.
    in_small_samples: Callable[[CumulativeTally, Statistic], Statistic] | None = field(default=None, compare=False)

    def statistic(self, cumulative: CumulativeTally, *, with_variance: bool = False) -> Statistic:
        for need in self.needs:
            if not getattr(cumulative, need):
                return Statistic(undefined=REASONS[need])
        value, influence = self.compute(cumulative)
        variance = cumulative.variance(influence()) if with_variance else None
        error = 0.0
        if bins := cumulative.coarse_bins():
            error = self.error(cumulative, bins) if self.error else min(self.high - self.low, sys.float_info.max)
        statistic = Statistic(value, variance=variance, method=self.method, error_bound=error)
        return self.in_range(self.in_small_samples(cumulative, statistic) if self.in_small_samples else statistic)


metric = declared_as(RankingMetric)


def _with_unseen_case(r: CumulativeTally, statistic: Statistic, guessing: float = 0.5) -> Statistic:
    """Allows for cases of the rarer class that rank nearer to guessing than any seen."""
    step = _UNSEEN_LOSS * (1 - guessing) / min(r.effective_positives, r.effective_negatives)
    return statistic._replace(unseen=-step if statistic.value >= guessing - ROUNDING else step)


def _as_a_share(r: CumulativeTally, statistic: Statistic) -> Statistic:
    """Gives a value the skew of a share of the positives, so that it has an interval where none is missed."""
    down = (2 * statistic.value - 1) / r.effective_positives
    return statistic._replace(skew=Skew(max(down, 0), max(-down, 0)))


def _as_a_maximum(r: CumulativeTally, statistic: Statistic) -> Statistic:
    """Allows for KS being the peak of a noisy curve, which is too high, and often lies where no positive is missed."""
    scale = math.sqrt(1 / r.effective_positives + 1 / r.effective_negatives)
    if statistic.value < _KS_OF_NOISE * scale:
        bias = statistic.value
    else:
        bias = (2 * math.sqrt(statistic.variance or 0.0)) ** (4 / 3)  # it falls like n^(−2/3)
    return statistic._replace(bias=bias, skew=Skew(statistic.value * scale**2, 0.0))


def _without_counting_itself(r: CumulativeTally, statistic: Statistic) -> Statistic:
    """Takes as AP's bias the part that comes from each positive case counting itself in the precision at its score."""
    held = np.flatnonzero(r.weight.positives)[:_FIRST_POSITIVES]
    weight, tp, flagged = r.weight.positives[held], r.tp[held], r.flagged[held]
    own = r.squares.positives[held] / weight
    is_alone = flagged - own <= ROUNDING * flagged
    of_others = (tp - own) / np.where(is_alone, 1, flagged - own)
    if is_alone[0]:  # no case lies above the first, so the next one below stands in
        of_others[0] = float(len(held) > 1 and r.fp[held[1]] == 0)
    bias = dot(weight, tp / flagged - of_others) / r.positives
    return statistic._replace(bias=bias, unseen=-statistic.value / 4 / r.effective_positives)


@metric(
    "ROC AUC",
    "area under the ROC curve",
    averages=("macro", "weighted", "micro", HAND_TILL),
    method=DELONG,
    error=_error_of_auc,
    in_small_samples=_with_unseen_case,
    compared=True,
)
def roc_auc(r: CumulativeTally) -> ValueAndInfluence:
    """Chance that a random positive case outranks a random negative one; ties count half. Guessing gives 0.5."""

    def outranked() -> Floats:
        below = r.weight.tied / 2
        below += r.negatives
        below -= r.fp
        return below

    pairs = r.positives * r.negatives
    area = dot(r.weight.positives, outranked()) / pairs

    def influence() -> Iterator[Floats]:
        yield (outranked() - area * r.negatives) / pairs
        yield (r.tp - r.weight.positives / 2 - area * r.positives) / pairs
        yield (r.tp - r.weight.positives - area * r.positives) / pairs

    return ValueAndInfluence(area, influence)


@metric(
    "Gini",
    "2 AUC − 1",
    low=-1,
    averages=(),
    method=DELONG,
    error=lambda r, coarse_bins: 2 * _error_of_auc(r, coarse_bins),
    in_small_samples=partial(_with_unseen_case, guessing=0.0),
)
def gini(r: CumulativeTally) -> ValueAndInfluence:
    """AUC rescaled so that guessing gives 0."""
    area, influence = roc_auc(r)
    return ValueAndInfluence(2 * area - 1, lambda: (2 * group for group in influence()))


@metric("KS", "largest |TPR − FPR|", averages=(), error=_error_of_ks, in_small_samples=_as_a_maximum)
def ks(r: CumulativeTally) -> ValueAndInfluence:
    """Kolmogorov–Smirnov distance between the scores of the two classes."""

    def peak(gaps: Floats) -> tuple[float, int]:
        # The first of peaks that differ only by rounding, so that all engines agree on it.
        highest = float(gaps.max())
        return highest, int(np.argmax(gaps >= highest - 1e-13))

    above, at = peak(r.tp / r.positives - r.fp / r.negatives)
    below, before = peak((r.fp - r.weight.tied) / r.negatives - (r.tp - r.weight.positives) / r.positives)
    # The last cuts whose cases, and whose negatives ahead, come before the peak.
    if above >= below - 1e-13:
        sign, last, last_ahead = 1, at, at
    else:
        sign, last, last_ahead = -1, before - 1, before

    def step(until: int, rate: float, size: float) -> Floats:
        values = np.full(len(r.tp), -rate / size)
        values[: until + 1] = (1 - rate) / size
        return values

    def influence() -> Iterator[Floats]:
        tpr = r.weight.positives[: last + 1].sum() / r.positives
        fpr = (r.weight.tied[: last + 1].sum() + r.weight.ahead[: last_ahead + 1].sum()) / r.negatives
        yield step(last, tpr, sign * r.positives)
        yield step(last, fpr, -sign * r.negatives)
        yield step(last_ahead, fpr, -sign * r.negatives)

    return ValueAndInfluence(max(above, below), influence)


@metric(
    "Average precision",
    "Σ (gain in recall × precision)",
    needs=("positives",),
    error=_error_of_average_precision,
    in_small_samples=_without_counting_itself,
    compared=True,
)
def average_precision(r: CumulativeTally) -> ValueAndInfluence:
    """Mean precision over the positive cases: the step sum under the precision-recall curve."""
    area = dot(r.weight.positives, ratio_or_zero(r.tp, r.flagged)) / r.positives

    def from_here_down(effect: Floats) -> Floats:
        """A case also changes the precision of every positive ranked at or below it."""
        effect *= ratio_or_zero(r.weight.positives, r.flagged)
        return np.cumsum(effect[::-1])[::-1]

    def influence() -> Iterator[Floats]:
        yield (from_here_down(ratio_or_zero(r.fp, r.flagged)) + ratio_or_zero(r.tp, r.flagged) - area) / r.positives
        # Near the top, precision bends too much for its slope to tell what a heavy negative does. So, as in a
        # jackknife, take the effect of leaving out a whole negative of typical weight.
        typical = (r.squares.tied.sum() + r.squares.ahead.sum()) / (r.negatives or 1)
        negatives = from_here_down(ratio_or_zero(r.tp, np.maximum(r.flagged - typical, r.tp))) / -r.positives
        yield negatives
        yield negatives

    return ValueAndInfluence(area, influence)


@metric(
    "Break-even point",
    "precision when flagged cases = positive cases",
    needs=("positives",),
    averages=(),
    error=_error_of_break_even,
    in_small_samples=_as_a_share,
)
def break_even(r: CumulativeTally) -> ValueAndInfluence:
    """Where precision equals recall. Ties are shared in proportion."""
    size = r.positives
    value = float(r.found_among(np.array([size]))[0]) / size

    def influence() -> Iterator[Floats]:
        # A case moves the cut-off too, which lets in or out a case with the local chance of being positive.
        half_width = size * (size**2 / r.squares.positives.sum()) ** (-1 / 3)
        window = np.clip([size - half_width, size + half_width], 0, size + r.negatives)
        local = float(np.diff(r.found_among(window))[0] / np.diff(window)[0])
        share, share_ahead = _shares_among_first(r, size)
        yield ((1 - local) * share + (local - value)) / size
        yield share * (-local / size)
        yield share_ahead * (-local / size)

    return ValueAndInfluence(value, influence)


def _shares_among_first(r: CumulativeTally, size: float) -> tuple[Floats, Floats]:
    """How much of the cases at each cut, and of the negatives ahead of it, is among the `size` highest-scored.

    A run of negatives between two positives counts as one group, however other thresholds have cut it up.
    """
    first, last = r.run_of_negatives(int(r.flagged.searchsorted(size, "right")))
    tie = float(r.weight.positives[last] + r.weight.tied[last]) if last < len(r.tp) else 0.0
    start = r.flagged[first - 1] if first else 0.0
    end = r.flagged[min(last, len(r.tp) - 1)] - tie
    ahead = np.zeros(len(r.tp))
    ahead[:first] = 1
    ahead[first : last + 1] = np.clip((size - start) / (end - start), 0, 1) if end > start else 1
    at = ahead.copy()
    at[last : last + 1] = np.clip((size - end) / tie, 0, 1) if tie else 0
    return at, ahead


@dataclass(frozen=True, kw_only=True)
class BelowARate(RankingMetric):
    """A metric of the part of the ROC curve that lies below a false positive rate."""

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
        in_small_samples=_with_unseen_case,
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
        in_small_samples=_as_a_share,
        compared=True,
        max_fpr=max_fpr,
    )


def _standardized(area: float, max_fpr: float) -> float:
    """A partial area on McClish's scale."""
    of_guessing = max_fpr**2 / 2
    return (1 + (area - of_guessing) / (max_fpr - of_guessing)) / 2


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
    return share * (room - inside / 2)


def _partial_area(r: CumulativeTally, max_fpr: float) -> ValueAndInfluence:
    budget, pairs = max_fpr * r.negatives, r.positives * r.negatives
    outranked = _mean_room(budget, r.fp - r.weight.tied, r.weight.tied)
    area = dot(r.weight.positives, outranked) / pairs

    def influence() -> Iterator[Floats]:
        scale = 1 / (2 * max_fpr - max_fpr**2) / pairs  # on McClish's scale
        yield (outranked - area * r.negatives) * scale
        # The height is TP on the curve at the rate, with a tie shared in proportion.
        cut = min(_cuts_within(r, max_fpr), len(r.tp) - 1)
        tied = r.weight.tied[cut]
        beyond = min(max((r.fp[cut] - budget) / tied, 0.0), 1.0) if tied else 1.0
        height, before = float(r.tp[cut] - beyond * r.weight.positives[cut]), r.tp - r.weight.positives
        # A negative case pushes the positives between itself and the end of the part out of it.
        usual = max_fpr * height - area * r.positives
        yield (usual - _mean_room(height, before, r.weight.positives)) * scale
        yield (usual - np.maximum(height - before, 0)) * scale

    return ValueAndInfluence(_standardized(area, max_fpr), influence)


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
    return dot(coarse_bins.positives, within) / r.positives / r.negatives / (2 * max_fpr - max_fpr**2)


def _error_of_recall(r: CumulativeTally, coarse_bins: CoarseBins, max_fpr: float) -> float:
    """The error bound of the recall: the rate may run out inside a coarse bin."""
    budget = max_fpr * r.negatives * (1 + ROUNDING)
    straddles = (coarse_bins.fp - coarse_bins.negatives <= budget) & (budget < coarse_bins.fp)
    return float(coarse_bins.positives[straddles].sum()) / r.positives


class OneVsRest(NamedTuple):
    """A binary problem in a model's scores."""

    klass: int | None  # None pools the problems of all classes
    # Every class weighs the same, whatever its size. Hand and Till's AUC is the mean of such problems.
    balanced: bool = False


POOLED = OneVsRest(None)
CumulativeTallies = Mapping[OneVsRest, CumulativeTally]


class Mixture(NamedTuple):
    """A ranking metric of a model, as a weighted sum of that metric over binary problems."""

    statistic: Statistic
    parts: dict[OneVsRest, float]  # the weight of each problem
    reweighting: Floats | None = None  # how one more case of each class moves the value, by shifting those weights


def averaged(metric: RankingMetric, average: str, tallies: CumulativeTallies, class_weight: Floats) -> Mixture:
    if average == "micro":
        # A row is in it once for each class, which no other method allows for.
        return Mixture(metric.statistic(tallies[POOLED])._replace(method=INFLUENCE), {POOLED: 1.0})
    problems = [OneVsRest(klass, balanced=average == HAND_TILL) for klass in range(len(class_weight))]
    statistics = [metric.statistic(tallies[problem]) for problem in problems]
    values = np.array([statistic.value for statistic in statistics])
    mean = class_mean(values, class_weight, weighted=average == "weighted")
    if mean is None:
        return Mixture(Statistic(undefined=NO_CLASS), {})
    parts = {problem: weight for problem, weight in zip(problems, mean.weights.tolist(), strict=True) if weight}
    return Mixture(mean_of_statistics(mean, statistics, metric.span), parts, mean.reweighting)
