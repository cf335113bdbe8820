"""Statistics from a confusion matrix of two or more classes: per class, averaged, and of the whole."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from reportgen.metrics.agreement import Margins
from reportgen.metrics.averages import NO_CLASS, class_mean
from reportgen.metrics.class_counts import FN, TN, TP, UNANSWERED_POSITIVE, ClassCounts
from reportgen.metrics.point import MatrixMetric, PointMetric
from reportgen.stats.arrays import Floats, Ints, dot, total_by
from reportgen.stats.inference.statistic import HitRate, OwnLimits, Statistic
from reportgen.stats.matrix.cells import Cells
from reportgen.stats.matrix.confusion import CELLS, UNPRICED, Confusion, ErrorCosts


class ConfusionMatrix:
    """Among many classes, an abstention is one more wrong class to predict, and so belongs to every class's rest.

    In a `binary` task the rest is a class too, and an abstention is no more an answer for it than for the positive one.
    """

    def __init__(
        self, cells: Cells, odds: float = math.nan, costs: ErrorCosts = UNPRICED, *, binary: bool = False
    ) -> None:
        self.cells = cells
        self._binary = binary
        self.classes = cells.shape[0]
        self._true, self._predicted = cells.axes
        self._answered = self._predicted != cells.abstention
        self._mass = self._one_against_rest(cells.totals.mass)
        self._squares = self._one_against_rest(cells.totals.squares)
        if self.classes > 2:
            # Subtracting weights leaves dust where there are no cases.
            no_cases = self._one_against_rest(cells.totals.cases)[TN] == 0
            self._mass[TN, no_cases] = self._squares[TN, no_cases] = 0
        self._own = ClassCounts(self._mass, self._squares, odds, costs)
        self._confusion = self._own.confusion
        self._shared, self._first = self._own, 0  # the table in which its formulas are worked out, and its place there

    @staticmethod
    def work_together(matrices: Sequence["ConfusionMatrix"]) -> None:
        """Each formula is then worked out once for all these matrices, which have the same classes."""
        shared = ClassCounts.side_by_side([matrix._own for matrix in matrices])
        for position, matrix in enumerate(matrices):
            matrix._shared, matrix._first = shared, position * matrix.classes

    def of_class(self, metric: PointMetric, klass: int) -> Statistic:
        """Against the rest. A binary task is class 1 against the rest."""
        place = self._first + klass
        value = self._shared.values(metric)[place]
        if math.isnan(value):
            return Statistic(undefined=metric.why_undefined(self._confusion, klass))
        if metric.is_count:
            return Statistic(value)
        found = self._shared.uncertainty(metric)
        kish_size = denominator = hit_rate = limits = None
        if found.in_denominator is not None:
            kish_size = found.kish_sizes[place]
            denominator = partial(self._class_influence, found.in_denominator, klass)
        if metric.hits_among:
            hit_rate = HitRate(metric.hits_among, None if self._binary else klass)
        if metric.pads_empty_cells and self._own.has_empty_cell(klass):
            limits = OwnLimits("padded-logit", partial(self._own.padded_limits, metric, klass, value))
        return Statistic(
            value,
            variance=found.variances[place],
            pseudo_variance=found.imagined[place],
            limits=limits,
            influence=partial(self._class_influence, found.slopes[:, place], klass),
            kish_size=kish_size,
            denominator=denominator,
            hit_rate=hit_rate,
        )

    def of_whole(self, metric: PointMetric | MatrixMetric) -> Statistic:
        assert metric.whole
        totals = self.cells.totals
        rows = np.append(self._confusion.positives, 0)
        columns = np.append(self._confusion.flagged, totals.mass[~self._answered].sum())
        statistic = metric.whole(Margins(self._true, self._predicted, totals.mass, totals.squares, rows, columns))
        if isinstance(metric, MatrixMetric):
            return self._completed(metric, statistic)
        if metric.hits_among:
            statistic = statistic._replace(hit_rate=HitRate(metric.hits_among, None))
        if metric.share_of:
            statistic = statistic._replace(kish_size=self._kish_size(with_abstentions=True))
        return self._completed(metric, statistic)

    def mean(self, metric: PointMetric, *, weighted: bool = False) -> Statistic:
        mean = class_mean(metric.values(self._confusion), self._confusion.positives, weighted=weighted)
        if mean is None:
            return Statistic(undefined=NO_CLASS)
        slopes = metric.summable_slopes(self._confusion)
        tp, fp, fn, tn = np.where(mean.weights > 0, slopes, 0) * mean.weights
        of_wrong_answer = np.append(fp - tn, 0)  # an abstention is a false positive of no class

        def influence(true: Ints, predicted: Ints) -> Floats:
            # Every case is a true negative of all classes but the one or two that it involves.
            involved = np.where(true == predicted, (tp - tn)[true], (fn - tn)[true] + of_wrong_answer[predicted])
            return involved + (tn.sum() + mean.drift[true])

        return self._completed(metric, Statistic(mean.value, left_out=mean.left_out, influence=influence))

    def pooled(self, metric: PointMetric) -> Statistic:
        """The metric of the counts summed over all the task's classes, which are the same for every model and slice."""
        pooled = Confusion(*self._mass[: len(CELLS)].sum(axis=1, keepdims=True))
        value = float(metric.values(pooled)[0])
        if math.isnan(value):
            return Statistic(undefined=metric.why_undefined(pooled, 0))
        tp, fp, fn, tn = metric.slopes(pooled)[: len(CELLS), 0]
        of_right = tp + (self.classes - 1) * tn
        of_wrong = fp + fn + (self.classes - 2) * tn
        of_abstention = fn + (self.classes - 1) * tn

        def influence(true: Ints, predicted: Ints) -> Floats:
            of_error = np.where(predicted == self.cells.abstention, of_abstention, of_wrong)
            return np.where(true == predicted, of_right, of_error)

        statistic = Statistic(value, influence=influence)
        # Pooled precision and recall, and their complements, count each case once.
        if len(metric.share_of) == 2 and "tn" not in metric.share_of:
            statistic = statistic._replace(kish_size=self._kish_size(with_abstentions="fn" in metric.share_of))
            if "fn" not in metric.share_of:
                statistic = statistic._replace(denominator=self._is_answered)
        return self._completed(metric, statistic)

    def _is_answered(self, _true: Ints, predicted: Ints) -> Floats:
        return np.where(predicted == self.cells.abstention, 0.0, 1.0)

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
        """`slopes` are along the six kinds of case."""
        if_positive = np.where(predicted == klass, TP, FN)
        if self._binary:
            if_positive = np.where(predicted == self.cells.abstention, UNANSWERED_POSITIVE, if_positive)
        return slopes[if_positive + (true != klass)]  # each negative kind follows its positive one

    def _kish_size(self, *, with_abstentions: bool) -> float:
        totals = self.cells.totals if with_abstentions else self.cells.totals.take(self._answered)
        return float(totals.mass.sum() ** 2 / totals.squares.sum())

    def _completed(self, metric: PointMetric | MatrixMetric, statistic: Statistic) -> Statistic:
        """The statistic with the variance of its influences over all cells."""
        if statistic.influence is None:
            return statistic
        variance = dot(statistic.influence(self._true, self._predicted) ** 2, self.cells.totals.squares)
        return statistic._replace(value=metric.span.clip(statistic.value), variance=variance)
