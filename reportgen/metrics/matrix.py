"""Statistics from a confusion matrix: per class, averaged, of the whole, and at another prevalence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from reportgen.i18n.text import number_text, percent_text
from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import Margins, MatrixMetric, PointMetric
from reportgen.metrics.metric import BUILT_IN, NO_CLASS, class_mean
from reportgen.stats.arrays import ROUNDING, Floats, Ints, dot, total_by
from reportgen.stats.confusion import CELLS, UNPRICED, Cells, Confusion, Counts, ErrorCosts
from reportgen.stats.intervals import ratio_limits, score_limits
from reportgen.stats.statistic import INFLUENCE, HitRate, OwnLimits, Skew, Statistic

# The kinds of case. Only a binary task has the last two.
TP, FP, FN, TN, UNANSWERED_POSITIVE, UNANSWERED_NEGATIVE = range(6)
# The kinds in each count that a metric can be a share of.
_KINDS_IN = {
    "total": [TP, FP, FN, TN, UNANSWERED_POSITIVE, UNANSWERED_NEGATIVE],
    "positives": [TP, FN, UNANSWERED_POSITIVE],
    "negatives": [FP, TN, UNANSWERED_NEGATIVE],
    "flagged": [TP, FP],
    "cleared": [FN, TN],
    "involved": [TP, FP, FN, UNANSWERED_POSITIVE],
}

_CASES_ADDED = 1.96**2  # as many as a 95% interval allows in an empty cell
_AS_GOOD_AS_INFINITE = 1e9
_FEW_CASES = 2.5  # in a cell, by Kish's effective size

RESTATED = ("precision", "npv", "f1", "accuracy")


class ConfusionMatrix:
    """A matrix of two or more classes, which gives the statistics of each metric.

    Among many classes, an abstention is one more wrong class to predict, and so belongs to every class's rest. In a
    `binary` task the rest is a class too, and an abstention is no more an answer for it than for the positive one.
    """

    def __init__(
        self, cells: Cells, odds: float = math.nan, costs: ErrorCosts = UNPRICED, *, binary: bool = False
    ) -> None:
        self.cells = cells
        self._binary = binary
        self.classes = cells.shape[0]
        self._true, self._predicted = cells.axes
        self._answered = self._predicted != cells.abstention
        weight, squares = self._one_against_rest(cells.totals.weight), self._one_against_rest(cells.totals.squares)
        if self.classes > 2:
            # Subtracting weights leaves dust where there are no cases.
            no_cases = self._one_against_rest(cells.totals.cases)[TN] == 0
            weight[TN, no_cases] = squares[TN, no_cases] = 0
        self._own = ClassCounts(weight, squares, odds, costs)
        self._confusion = self._own.confusion
        self._pooled = Confusion(*weight[: len(CELLS)].sum(axis=1, keepdims=True))
        self._shared, self._first = self._own, 0  # the table in which its formulas are worked out, and its place there

    @staticmethod
    def work_together(matrices: Sequence["ConfusionMatrix"]) -> None:
        """Has each formula worked out once for all these matrices, which have the same classes."""
        parts = [matrix._own for matrix in matrices]
        prices = [(part.confusion.odds, *part.confusion.costs) for part in parts]
        odds, fp, fn = np.array(prices, float).repeat(matrices[0].classes, axis=0).T
        weight, squares = np.hstack([part.weight for part in parts]), np.hstack([part.squares for part in parts])
        shared = ClassCounts(weight, squares, odds, ErrorCosts(fp, fn))
        for position, matrix in enumerate(matrices):
            matrix._shared, matrix._first = shared, position * matrix.classes

    def of_class(self, metric: PointMetric, klass: int) -> Statistic:
        """The statistic of one class against the rest. A binary task is class 1 against the rest."""
        found, place = self._shared.per_class(metric), self._first + klass
        value, variance = found.values[place], found.variances[place]
        if math.isnan(value):
            return Statistic(undefined=metric.why_undefined(self._confusion, klass))
        if metric.is_count:
            return Statistic(value)
        skew = limits = None
        thin_cells = self._shared.thin_cells[place]
        if value and thin_cells.intersection(metric.needs):  # a cell that it needs is one that it divides by
            spread = math.sqrt(max(variance / value**2, 1 / _FEW_CASES))  # even in a class of one case
            limits = OwnLimits(f"{INFLUENCE}-log", partial(ratio_limits, value, spread))
        elif thin_cells and not metric.share_of:
            effects = self._shared.effects(metric)
            skew = Skew(float(effects.down[place]), float(effects.up[place]))
            if isinstance(metric, AtPrevalence):
                limits = OwnLimits(f"{INFLUENCE}-score", partial(self._own.exact_score_limits, metric, klass))
        return Statistic(
            value,
            variance=variance,
            skew=skew,
            limits=limits,
            influence=partial(self._class_influence, found.slopes[:, place], klass),
            kish_size=None if found.kish_sizes is None else float(found.kish_sizes[place]),
            denominator=partial(self._class_influence, found.in_denominator, klass) if metric.share_of else None,
            hit_rate=HitRate(metric.hits_among, None if self._binary else klass) if metric.hits_among else None,
        )

    def of_whole(self, metric: PointMetric | MatrixMetric) -> Statistic:
        assert metric.whole
        totals = self.cells.totals
        rows = np.append(self._confusion.positives, 0)
        columns = np.append(self._confusion.flagged, totals.weight[~self._answered].sum())
        statistic = metric.whole(Margins(self._true, self._predicted, totals.weight, totals.squares, rows, columns))
        if isinstance(metric, PointMetric) and metric.hits_among:
            statistic = statistic._replace(hit_rate=HitRate(metric.hits_among, None))
        return self._completed(metric, statistic)

    def mean(self, metric: PointMetric, *, weighted: bool = False) -> Statistic:
        found, own = self._shared.per_class(metric), slice(self._first, self._first + self.classes)
        mean = class_mean(np.array(found.values[own]), self._confusion.positives, weighted=weighted)
        if mean is None:
            return Statistic(undefined=NO_CLASS)
        slopes = self._own.summable(found.slopes[:, own])
        tp, fp, fn, tn = np.where(mean.weights > 0, slopes, 0) * mean.weights
        of_wrong_answer = np.append(fp - tn, 0)  # an abstention is a false positive of no class

        def influence(true: Ints, predicted: Ints) -> Floats:
            # Every case is a true negative of all classes but the one or two that it involves.
            involved = np.where(true == predicted, (tp - tn)[true], (fn - tn)[true] + of_wrong_answer[predicted])
            return involved + (tn.sum() + mean.reweighting[true])

        skew, bias = self._shared.effects(metric).of_mean(mean.weights, self._first, weighted=weighted)
        statistic = Statistic(mean.value, left_out=mean.left_out, skew=skew, bias=bias, influence=influence)
        return self._completed(metric, statistic)

    def pooled(self, metric: PointMetric) -> Statistic:
        """The metric of the counts summed over all the task's classes, which are the same for every model and slice."""
        value = float(metric.values(self._pooled)[0])
        if math.isnan(value):
            return Statistic(undefined=metric.why_undefined(self._pooled, 0))
        tp, fp, fn, tn = metric.slopes(self._pooled)[: len(CELLS), 0]
        of_right = tp + (self.classes - 1) * tn
        of_wrong = fp + fn + (self.classes - 2) * tn
        of_abstention = fn + (self.classes - 1) * tn

        def influence(true: Ints, predicted: Ints) -> Floats:
            of_error = np.where(predicted == self.cells.abstention, of_abstention, of_wrong)
            return np.where(true == predicted, of_right, of_error)

        statistic = Statistic(value, influence=influence)
        # Pooled precision and recall, and their complements, count each case once.
        if metric.share_of == "positives":
            statistic = statistic._replace(kish_size=self.cells.totals.kish_size)
        elif metric.share_of == "flagged":
            statistic = statistic._replace(
                kish_size=self.cells.totals.take(self._answered).kish_size,
                denominator=lambda _, predicted: np.where(predicted == self.cells.abstention, 0.0, 1.0),
            )
        return self._completed(metric, statistic)

    def _one_against_rest(self, totals: Floats) -> Floats:
        """The six kinds of case, for every class."""
        right = self._true == self._predicted
        tp = total_by(self._true[right], totals[right], self.classes)
        wrong = self._answered & ~right
        fp = total_by(self._predicted[wrong], totals[wrong], self.classes)
        fn = total_by(self._true[wrong], totals[wrong], self.classes)
        unanswered = total_by(self._true[~self._answered], totals[~self._answered], self.classes)
        if self._binary:
            return np.stack([tp, fp, fn, tp[::-1], unanswered, unanswered[::-1]])
        fn = fn + unanswered
        tn = (tp + unanswered)[::-1] if self.classes == 2 else np.maximum(totals.sum() - tp - fp - fn, 0)
        none = np.zeros(self.classes)
        return np.stack([tp, fp, fn, tn, none, none])

    def _class_influence(self, slopes: Floats, klass: int, true: Ints, predicted: Ints) -> Floats:
        """The influence of a case in each cell, from `slopes` along the six kinds of case."""
        if_positive = np.where(predicted == klass, TP, FN)
        if self._binary:
            if_positive = np.where(predicted == self.cells.abstention, UNANSWERED_POSITIVE, if_positive)
        return slopes[if_positive + (true != klass)]  # each negative kind follows its positive one

    def _completed(self, metric: PointMetric | MatrixMetric, statistic: Statistic) -> Statistic:
        """The statistic with the variance of its influences over all cells."""
        if statistic.influence is None:
            return statistic
        variance = dot(statistic.influence(self._true, self._predicted) ** 2, self.cells.totals.squares)
        return statistic._replace(value=metric.span.clip(statistic.value), variance=variance)


class PerClass(NamedTuple):
    """One metric for each class."""

    values: list[float]
    slopes: Floats  # [kind, class]
    variances: list[float]
    # For a proportion: 1 for the kinds in its denominator, and the effective size of that.
    in_denominator: Floats
    kish_sizes: Floats | None


class CaseEffects(NamedTuple):
    """What whole cases do to one metric, which its slopes miss where cases are few. One entry for each class."""

    down: Floats  # as in `Skew`
    up: Floats
    bias: Floats
    weighted_bias: Floats  # in a mean weighted by size, where a positive case moves the weight too

    def of_mean(self, weights: Floats, first: int = 0, *, weighted: bool = False) -> tuple[Skew, float]:
        """The skew of the least favourable class, and the bias, of a mean over the classes from `first` on."""
        covered = np.flatnonzero(weights)
        of_classes = (self.down, self.up, self.weighted_bias if weighted else self.bias)
        down, up, bias = (values[first + covered] * weights[covered] for values in of_classes)
        return Skew(float(down.max()), float(up.max())), float(bias.sum())


class ClassCounts:
    """The counts of classes, each against its rest, and the metrics' formulas on them.

    A formula takes little longer for thousands of classes than for one. So the matrices of many slices share one table.
    """

    def __init__(self, weight: Floats, squares: Floats, odds: Floats | float, costs: ErrorCosts) -> None:
        """Takes `weight` and `squares` that are indexed by [kind, class]."""
        self.weight, self.squares = weight, squares
        self.confusion = _confusion_of(weight, odds, costs)
        self._per_class: dict[str, PerClass] = {}
        self._effects: dict[str, CaseEffects] = {}

    def per_class(self, metric: PointMetric) -> PerClass:
        if metric.name not in self._per_class:
            values, slopes = metric.values(self.confusion), metric.slopes(self.confusion)
            kinds, in_denominator = _KINDS_IN[metric.share_of] if metric.share_of else [], np.zeros(len(slopes))
            in_denominator[kinds] = 1
            with np.errstate(all="ignore"):
                variances = np.where(self.weight > 0, slopes**2 * self.squares, 0).sum(axis=0)
                sizes = self.weight[kinds].sum(axis=0) ** 2 / self.squares[kinds].sum(axis=0) if kinds else None
            self._per_class[metric.name] = PerClass(values.tolist(), slopes, variances.tolist(), in_denominator, sizes)
        return self._per_class[metric.name]

    def summable(self, slopes: Floats) -> Floats:
        """The slopes along the four cells. A root's infinite one at an empty cell would swamp any sum, and is 0."""
        slopes, is_empty = slopes[: len(CELLS)], np.array([getattr(self.confusion, cell) == 0 for cell in CELLS])
        return np.where(is_empty & (np.abs(slopes) * self.confusion.total > _AS_GOOD_AS_INFINITE), 0, slopes)

    @cached_property
    def thin_cells(self) -> list[set[str]]:
        """For each class, the names of the cells with too few cases for a variance to be trusted."""
        return [set(compress(CELLS, is_thin)) for is_thin in (self.weight**2 <= _FEW_CASES * self.squares).T.tolist()]

    def effects(self, metric: PointMetric) -> CaseEffects:
        if metric.name not in self._effects:
            values = np.array(self.per_class(metric).values)
            with_more, with_one_less, cases = self._changed_counts
            # The jackknife. It has no estimate where leaving a case out leaves the metric undefined.
            changes = metric.values(with_one_less) - values
            bias = (cases * changes).sum(axis=0)
            with np.errstate(all="ignore"):
                of_weight = (self.weight[TP] * changes[TP] + self.weight[FN] * changes[FN]) / self.confusion.positives
            down, up = _skews(metric, values, with_more, _CASES_ADDED)
            self._effects[metric.name] = CaseEffects(down, up, np.nan_to_num(bias), np.nan_to_num(bias - of_weight))
        return self._effects[metric.name]

    def exact_score_limits(self, metric: PointMetric, klass: int, z: float) -> tuple[float, float]:
        """The score interval with just z² cases added, for a formula that the first moves the most."""
        found = self.per_class(metric)
        down, up = _skews(metric, np.array(found.values), self._with_more(z * z), z * z)
        skew = Skew(float(down[klass]), float(up[klass]))
        return score_limits(found.values[klass], math.sqrt(found.variances[klass]), skew, z, metric.span)

    @cached_property
    def _changed_counts(self) -> tuple[Confusion, Confusion, Floats]:
        """By [cell, class]: the counts with a few cases more in that cell, with one less, and its cases."""
        with np.errstate(all="ignore"):
            of_a_case = np.nan_to_num(self.squares / self.weight)[: len(CELLS)]
            cases = np.nan_to_num(self.weight[: len(CELLS)] / of_a_case)
            return self._with_more(_CASES_ADDED), self._with_added(-of_a_case), cases

    def _with_more(self, cases: float) -> Confusion:
        """By [cell, class], the counts with so many typical cases more in that cell."""
        of_class = [_KINDS_IN[name] for name in ("positives", "negatives", "positives", "negatives")]
        with np.errstate(all="ignore"):
            typical = np.nan_to_num(self.squares[of_class].sum(axis=1) / self.weight[of_class].sum(axis=1))
            return self._with_added(cases * typical)

    def _with_added(self, added: Floats) -> Confusion:
        """The counts with weight added to each cell in turn. The total stays, since a user's formula may be a total."""
        cells, weight = np.arange(len(CELLS)), self.weight[:, np.newaxis].repeat(len(CELLS), axis=1)
        changed = self.weight[cells] + added
        weight[cells, cells] = np.where(changed < ROUNDING * self.weight[cells], 0, changed)
        weight *= self.weight.sum(axis=0) / weight.sum(axis=0)
        return _confusion_of(weight, self.confusion.odds, self.confusion.costs)


@dataclass(frozen=True, kw_only=True)
class AtPrevalence(PointMetric):
    """A rate as it would be at another prevalence, if recall and specificity stayed the same."""

    plain_name: str  # of the metric that it restates
    prevalence: float

    def of_mean_rates(self, matrices: Floats) -> tuple[float, Floats]:
        """The value, and each matrix's influence on it. The axes are the true class, the answer and the matrix."""
        of_negatives, of_positives = matrices / matrices.sum(axis=1, keepdims=True)
        tn, fp, unanswered_negatives = of_negatives
        fn, tp, unanswered_positives = of_positives
        rates = np.stack([tp, fp, fn, tn, unanswered_positives, unanswered_negatives])
        means = rates.mean(axis=1, keepdims=True)
        at_means = _confusion_of(means, math.nan, UNPRICED)
        return float(self.values(at_means)[0]), (self.slopes(at_means) * (rates - means)).sum(axis=0)


@cache
def at_prevalence(name: str, prevalence: float) -> AtPrevalence:
    plain = BUILT_IN[name]
    assert isinstance(plain, PointMetric)
    share = percent_text(prevalence)
    return AtPrevalence(
        name=f"{name}_at_prevalence_{number_text(prevalence)}",
        title=Message("restated_title", metric=plain.title, share=share),
        formula=Message("restated_formula", share=share),
        meaning=Message("restated_meaning", metric=plain.title),
        needs=("positives", "negatives", *plain.needs),
        compute=partial(_restated, plain, prevalence),
        dislikes_fp=plain.dislikes_fp,
        plain_name=name,
        prevalence=prevalence,
    )


def _confusion_of(kinds: Floats | list[Counts], odds: Floats | float, costs: ErrorCosts) -> Confusion:
    tp, fp, fn, tn, positives, negatives = kinds
    return Confusion(tp, fp, fn + positives, tn, odds, costs, positives, negatives)


def _skews(metric: PointMetric, values: Floats, with_more: Confusion, added: float) -> tuple[Floats, Floats]:
    tp, fp, fn, tn = np.nan_to_num(metric.values(with_more) - values) / added
    return -np.minimum(tp + fn, tn + fp), np.maximum(tp + fn, tn + fp)


def _restated(plain: PointMetric, prevalence: float, c: Confusion) -> Counts:
    of_positive, of_negative = prevalence / c.positives, (1 - prevalence) / c.negatives
    kinds = c.tp, c.fp, c.wrongly_cleared, c.tn, c.unanswered_positives, c.unanswered_negatives
    factors = of_positive, of_negative, of_positive, of_negative, of_positive, of_negative
    reweighted = [count * factor for count, factor in zip(kinds, factors, strict=True)]
    return plain.compute(_confusion_of(reweighted, c.odds, c.costs))
