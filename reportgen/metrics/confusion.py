"""The metrics of an operating point.

Most are plain arithmetic on a Confusion, and `needs` says when they are undefined. A metric of a whole matrix gives its
value and its influence, or why it is undefined.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from math import inf
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from reportgen.i18n.text import number_text
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import OUT_OF_RANGE, RANGE_SLACK, REASONS, Metric, Reads, declared_as, register
from reportgen.stats.arrays import ROUNDING, Floats, Ints, Mask, dot, effective_size, total_by
from reportgen.stats.confusion import Confusion, Counts
from reportgen.stats.intervals import wilson_limits
from reportgen.stats.statistic import WILSON, Among, HitRate, OwnLimits, Statistic

_BOTH_CLASSES = ("positives", "negatives")


class Margins(NamedTuple):
    """The filled cells of a confusion matrix, with its row and column sums."""

    true: Ints
    predicted: Ints
    weight: Floats  # of each (true, predicted) cell
    squares: Floats  # of the weights in each cell
    # Of each true and each predicted class. Both end with the abstention, which is never the true class.
    rows: Floats
    columns: Floats

    @property
    def abstention(self) -> int:
        return len(self.rows) - 1


WholeMatrix = Callable[[Margins], Statistic]
Compute = Callable[[Confusion], Counts]


def mean_credit(m: Margins, credit: Callable[[Ints, Ints], Floats | Mask]) -> Statistic:
    """The mean over the cases of a term that lies between 0 and 1, such as a share."""
    total = float(m.weight.sum())
    mean = float((credit(m.true, m.predicted) * m.weight).sum()) / total
    return Statistic(
        mean,
        influence=lambda true, predicted: (credit(true, predicted) - mean) / total,
        kish_size=effective_size(total, float(m.squares.sum())),
    )


def among_answered(whole: WholeMatrix, m: Margins) -> Statistic:
    """A metric of the cases that the model answers."""
    answered = m.predicted != m.abstention
    if not m.weight[answered].any():
        return Statistic(undefined=REASONS["answered"])
    true, predicted, weight = m.true[answered], m.predicted[answered], m.weight[answered]
    rows, columns = total_by(true, weight, len(m.rows)), total_by(predicted, weight, len(m.columns))
    statistic = whole(Margins(true, predicted, weight, m.squares[answered], rows, columns))
    if not (influence := statistic.influence):
        return statistic
    return statistic._replace(
        influence=lambda true, predicted: np.where(predicted == m.abstention, 0.0, influence(true, predicted)),
        denominator=lambda _, predicted: np.where(predicted == m.abstention, 0.0, 1.0),
    )


_matrix_accuracy = partial(mean_credit, credit=np.equal)
_matrix_error_rate = partial(mean_credit, credit=np.not_equal)


def _matrix_mcc(m: Margins) -> Statistic:
    if np.count_nonzero(m.rows) < 2:
        return Statistic(undefined=Message("labels_of_one_class"))
    if not m.columns[: m.abstention].any():
        return Statistic(undefined=Message("nothing_answered"))
    if np.count_nonzero(m.columns) < 2:
        return Statistic(undefined=Message("predictions_of_one_class"))
    total = float(m.weight.sum())
    right = float(m.weight[m.true == m.predicted].sum())
    row_spread = dot(m.rows, total - m.rows)
    column_spread = dot(m.columns, total - m.columns)
    scale = math.sqrt(row_spread * column_spread)
    value = (right * total - dot(m.rows, m.columns)) / scale

    def influence(true: Ints, predicted: Ints) -> Floats:
        covariance = (true == predicted) * total + right - m.columns[true] - m.rows[predicted]
        spreads = (total - m.rows[true]) / row_spread + (total - m.columns[predicted]) / column_spread
        return covariance / scale - value * spreads

    return Statistic(value, influence=influence)


def _matrix_kappa(m: Margins, power: int = 0) -> Statistic:
    """Cohen's kappa, where disagreement costs |true − predicted| to this power. At 0, every error costs the same."""
    if power and m.columns[m.abstention]:
        return Statistic(undefined=Message("abstention_unordered"))

    def cost(true: Ints, predicted: Ints) -> Floats:
        return np.where(true == predicted, 0.0, np.abs(true - predicted) ** power)

    classes = np.arange(len(m.rows))
    costs = cost(classes[:, np.newaxis], classes)
    row_costs = np.einsum("ij,j->i", costs, m.columns)
    column_costs = np.einsum("ij,i->j", costs, m.rows)
    total = float(m.weight.sum())
    observed = dot(cost(m.true, m.predicted), m.weight)
    by_chance = dot(m.rows, row_costs)
    if by_chance == 0:
        return Statistic(undefined=Message("all_of_one_class"))
    ratio = total * observed / by_chance

    def influence(true: Ints, predicted: Ints) -> Floats:
        chance = ratio * (row_costs[true] + column_costs[predicted])
        return (chance - observed - total * cost(true, predicted)) / by_chance

    # Far errors are rare and dear, so a sample may lack them. An unseen one is taken to cost twice a random answer.
    unseen = 2 * (ratio - 1) / effective_size(total, float(m.squares.sum())) if power else 0.0
    return Statistic(1 - ratio, influence=influence, unseen=unseen)


@dataclass(frozen=True, kw_only=True)
class PointMetric(Metric):
    """Arithmetic on the four counts of one class against the rest."""

    compute: Compute = field(compare=False, repr=False)
    reads: Reads = "point"
    # For a proportion, the count of a Confusion that it is a share of: it gets a Wilson interval.
    share_of: str | None = None
    # For a share of right answers, the cases that it is a share of: it gets an exact paired test.
    hits_among: Among | None = None
    # Whether one more false positive, all else equal, can never make it better or defined. Rules then try fewer scores.
    dislikes_fp: bool = False
    # What puts a price on its errors: the threshold's odds, or the config's costs.
    price: Literal["odds", "costs"] | None = None
    # Of many classes it is averaged, unless it has a value of the whole matrix, or is the mean of another metric.
    whole: WholeMatrix | None = field(default=None, compare=False, repr=False)
    mean_of: str | None = None

    def values(self, confusion: Confusion) -> Floats:
        """The metric at each entry of the counts. NaN where it is undefined."""
        with np.errstate(all="ignore"):
            values = self.compute(confusion)
            clipped = np.minimum(np.maximum(values, self.low), self.high)
            defined = np.abs(values - clipped) <= RANGE_SLACK  # which no NaN or infinity is
        for need in self.needs:
            defined &= getattr(confusion, need) > 0
        return np.where(defined, clipped, np.nan)

    def slopes(self, confusion: Confusion) -> Floats:
        return confusion.slopes(self.compute)

    def why_undefined(self, confusion: Confusion, index: int) -> Message:
        for need in self.needs:
            if not getattr(confusion, need)[index] > 0:
                return REASONS[need]
        return OUT_OF_RANGE


@dataclass(frozen=True, kw_only=True)
class MatrixMetric(Metric):
    """A metric of a whole matrix, with no value for one class."""

    whole: WholeMatrix = field(compare=False, repr=False)
    reads: Reads = "point"
    needs_order: bool = False  # of the classes
    needs_abstain: bool = False  # on some model of the run
    leaves_out_abstentions: bool = False


@dataclass(frozen=True, kw_only=True)
class CaseMetric(Metric):
    """A multilabel metric that judges each case's set of tags, and is the mean of that over the cases."""

    # From the four counts over each case's tags to that case's term.
    compute: Callable[[Confusion], Floats] = field(compare=False, repr=False)
    reads: Reads = "point"
    is_share: bool = False  # every term is 0 or 1


case_metric = declared_as(CaseMetric)


@case_metric("Hamming loss", "wrong tags / (N × tags)", better="lower", compared=True)
def hamming_loss(c: Confusion) -> Floats:
    """Share of all decisions on a case and a tag that are wrong."""
    return (c.fp + c.fn) / c.total


@case_metric("Subset accuracy", "cases without a wrong tag / N", is_share=True, compared=True)
def subset_accuracy(c: Confusion) -> Floats:
    """Share of cases whose tags are all right."""
    return (c.fp + c.fn == 0).astype(np.float64)


metric = declared_as(PointMetric)
# Of the built-in metrics, only three can gain by a false positive.
_usual = partial(metric, dislikes_fp=True)


def _share(title: str, formula: str, of: str, **facts: Any) -> Callable[[Compute], Compute]:
    """Declares a proportion, which is undefined where the count that it is a share `of` is zero."""
    return _usual(title, formula, share_of=of, needs=() if of == "total" else (of,), **facts)


for _cell, _title, _meaning in (
    ("tp", "True positives", "Positive cases that were flagged."),
    ("fp", "False positives", "Negative cases that were flagged."),
    ("fn", "False negatives", "Positive cases that were missed."),
    ("tn", "True negatives", "Negative cases that were not flagged."),
):
    _count = partial(PointMetric, compute=attrgetter(_cell), high=inf, is_count=True, dislikes_fp=True)
    register(_count(_cell, _title, _cell.upper(), _meaning, better="lower" if _cell in ("fp", "fn") else "higher"))


@_share("Accuracy", "(TP + TN) / N", of="total", hits_among="all", whole=_matrix_accuracy, compared=True)
def accuracy(c: Confusion) -> Any:
    """Share of all cases that are classed correctly."""
    return (c.tp + c.tn) / c.total


@_share("Error rate", "(FP + FN) / N", of="total", better="lower", whole=_matrix_error_rate)
def error_rate(c: Confusion) -> Any:
    """Share of all cases that are classed wrongly."""
    return (c.fp + c.fn + c.unanswered_negatives) / c.total


@_usual("Balanced accuracy", "(recall + specificity) / 2", needs=_BOTH_CLASSES, mean_of="recall")
def balanced_accuracy(c: Confusion) -> Any:
    """Mean recall of the classes: accuracy as if they were equally common."""
    return (recall(c) + specificity(c)) / 2


@_share("Precision", "TP / (TP + FP)", of="flagged", compared=True)
def precision(c: Confusion) -> Any:
    """Share of flagged cases that are positive."""
    return c.tp / c.flagged


@_share("Recall", "TP / (TP + FN)", of="positives", hits_among="positives", compared=True)
def recall(c: Confusion) -> Any:
    """Share of positive cases that are flagged; also called sensitivity or true positive rate."""
    return c.tp / c.positives


@_share("Specificity", "TN / (TN + FP)", of="negatives", hits_among="negatives", compared=True)
def specificity(c: Confusion) -> Any:
    """Share of negative cases that are not flagged."""
    return c.tn / c.negatives


@_share("Negative predictive value", "TN / (TN + FN)", of="cleared")
def npv(c: Confusion) -> Any:
    """Share of unflagged cases that are negative."""
    return c.tn / c.cleared


@_share("False positive rate", "FP / (FP + TN)", of="negatives", better="lower")
def fpr(c: Confusion) -> Any:
    """Share of negative cases that are flagged."""
    return c.fp / c.negatives


@_share("False negative rate", "FN / (FN + TP)", of="positives", better="lower")
def fnr(c: Confusion) -> Any:
    """Share of positive cases that are missed."""
    return c.fn / c.positives


@_share("False discovery rate", "FP / (FP + TP)", of="flagged", better="lower")
def false_discovery_rate(c: Confusion) -> Any:
    """Share of flagged cases that are negative."""
    return c.fp / c.flagged


@_share("False omission rate", "FN / (FN + TN)", of="cleared", better="lower")
def false_omission_rate(c: Confusion) -> Any:
    """Share of unflagged cases that are positive."""
    return c.wrongly_cleared / c.cleared


@cache
def f_beta(beta: float) -> PointMetric:
    name, square = number_text(beta), beta * beta
    if beta == 1:
        formula, leaning = "2 TP / (2 TP + FP + FN)", "weighs them equally"
    else:
        formula = f"(1 + {name}²) TP / ((1 + {name}²) TP + {name}² FN + FP)"
        leaning = "favours recall" if beta > 1 else "favours precision"

    def compute(c: Confusion) -> Any:
        return (1 + square) * c.tp / ((1 + square) * c.tp + square * c.fn + c.fp)

    meaning = f"A harmonic mean of precision and recall that {leaning}."
    return PointMetric(
        f"f{name}", f"F{name}", formula, meaning, compute=compute, needs=("involved",), dislikes_fp=True, compared=True
    )


register(f_beta(1))


@_usual(
    "MCC",
    "(TP·TN − FP·FN) / √((TP + FP)(TP + FN)(TN + FP)(TN + FN))",
    low=-1,
    needs=(*_BOTH_CLASSES, "flagged", "cleared"),
    whole=_matrix_mcc,
    compared=True,
)
def mcc(c: Confusion) -> Any:
    """Matthews correlation of predictions and labels: 0 for guessing, 1 when perfect."""
    unlike_answers = c.flagged * c.cleared + c.unanswered * (c.flagged + c.cleared)
    return c.beyond_chance / np.sqrt(unlike_answers * (c.positives * c.negatives))


@_usual(
    "Kappa",
    "(accuracy − chance accuracy) / (1 − chance accuracy)",
    low=-1,
    needs=("chance_errors",),
    whole=_matrix_kappa,
)
def kappa(c: Confusion) -> Any:
    """Cohen's agreement with the labels beyond what chance would give."""
    return 2 * c.beyond_chance / c.chance_errors


@_usual("Youden's J", "recall + specificity − 1", low=-1, needs=_BOTH_CLASSES)
def youden_j(c: Confusion) -> Any:
    """Height of the operating point above the ROC diagonal."""
    return recall(c) - (c.fp + c.unanswered_negatives) / c.negatives


@_usual("Markedness", "precision + NPV − 1", low=-1, needs=("flagged", "cleared"))
def markedness(c: Confusion) -> Any:
    """How much more often flagged cases are positive than unflagged ones."""
    return precision(c) - false_omission_rate(c)


@_share("Jaccard index", "TP / (TP + FP + FN)", of="involved")
def jaccard(c: Confusion) -> Any:
    """Overlap of the flagged cases and the positive ones."""
    return c.tp / c.involved


@_usual("G-mean", "√(recall × specificity)", needs=_BOTH_CLASSES)
def g_mean(c: Confusion) -> Any:
    """High only when both classes are recognised."""
    return np.sqrt(recall(c) * specificity(c))


@_usual("Fowlkes–Mallows", "√(precision × recall)", needs=("positives", "flagged"))
def fowlkes_mallows(c: Confusion) -> Any:
    """Geometric mean of precision and recall."""
    return c.tp / np.sqrt(c.flagged * c.positives)


@metric("Positive likelihood ratio", "recall / FPR", high=inf, needs=(*_BOTH_CLASSES, "fp"))
def lr_plus(c: Confusion) -> Any:
    """Factor by which a flag multiplies the odds of being positive."""
    return recall(c) / fpr(c)


@_usual("Negative likelihood ratio", "FNR / specificity", better="lower", high=inf, needs=(*_BOTH_CLASSES, "tn"))
def lr_minus(c: Confusion) -> Any:
    """Factor by which the lack of a flag multiplies the odds of being positive."""
    return c.wrongly_cleared / c.positives / specificity(c)


@metric("Diagnostic odds ratio", "(TP·TN) / (FP·FN)", high=inf, needs=("all_answered", *_BOTH_CLASSES, "fp", "fn"))
def diagnostic_odds_ratio(c: Confusion) -> Any:
    """Odds of a flag for a positive case over those for a negative one."""
    return (c.tp * c.tn) / (c.fp * c.fn)


@_share("Selection rate", "(TP + FP) / N", of="total", better=None)
def selection_rate(c: Confusion) -> Any:
    """Share of all cases that are flagged."""
    return c.flagged / c.total


@_usual("Lift", "precision / prevalence", high=inf, needs=("positives", "flagged"))
def lift(c: Confusion) -> Any:
    """How many times more often a flagged case is positive than a random one."""
    return precision(c) * c.total / c.positives


@metric("Net benefit", "(TP − FP · t / (1 − t)) / N", low=-inf, needs=("priced",), price="odds")
def net_benefit(c: Confusion) -> Any:
    """True positives per case, less false positives priced at the odds of the threshold t."""
    return (c.tp - c.fp * c.odds) / c.total


@_usual(
    "Expected cost",
    "(FP · cost of FP + FN · cost of FN) / N",
    better="lower",
    high=inf,
    needs=("all_answered",),
    price="costs",
)
def expected_cost(c: Confusion) -> Any:
    """Mean cost of errors per case."""
    return (c.fp * c.costs.fp + c.fn * c.costs.fn) / c.total


_of_matrix = declared_as(MatrixMetric, "whole")


@_of_matrix("Coverage", "answered / N", needs_abstain=True, compared=True)
def coverage(m: Margins) -> Statistic:
    """Share of all cases that the model answers."""
    statistic = mean_credit(m, lambda true, predicted: predicted != m.abstention)
    return statistic._replace(hit_rate=HitRate("all", None, any_answer=True))


@_of_matrix("Selective accuracy", "right / answered", needs=("answered",), needs_abstain=True, compared=True)
def selective_accuracy(m: Margins) -> Statistic:
    """Accuracy among the cases that the model answers."""
    return among_answered(_matrix_accuracy, m)


@_of_matrix("Kappa, linear", "1 − mean distance / mean distance by chance", low=-1, needs_order=True)
def kappa_linear(m: Margins) -> Statistic:
    """Kappa for ordered classes: an error costs the distance between the two classes."""
    return _matrix_kappa(m, power=1)


@_of_matrix("Kappa, quadratic", "1 − mean squared distance / mean squared distance by chance", low=-1, needs_order=True)
def kappa_quadratic(m: Margins) -> Statistic:
    """Kappa for ordered classes: an error costs the squared distance between the two classes."""
    return _matrix_kappa(m, power=2)


@dataclass(frozen=True, kw_only=True)
class GradeMetric(MatrixMetric):
    """A metric that only a task with `ordinal` has."""

    needs_order: bool = True
    compared: bool = True


def for_grades(metric: MatrixMetric, grades: int, *, abstentions: bool) -> MatrixMetric:
    """A metric that needs an order, on a scale of so many grades. An abstention is no distance from any grade."""
    metric = replace(metric, high=min(metric.high, grades - 1))
    if not abstentions:
        return metric
    title = Message("of_answered_title", metric=metric.title)
    return replace(metric, title=title, whole=partial(among_answered, metric.whole), leaves_out_abstentions=True)


_of_grades = declared_as(GradeMetric, "whole")


@_of_grades("Mean absolute error", "mean distance in grades", better="lower", high=inf)
def mean_absolute_error(m: Margins) -> Statistic:
    """By how many grades an answer is off, on average."""
    # As a share of the farthest error it has Wilson's limits, which also hold where there are few errors or none.
    farthest = m.abstention - 1
    share = mean_credit(m, lambda true, predicted: np.abs(true - predicted) / farthest)
    of_share = share.influence
    assert of_share
    variance = dot(of_share(m.true, m.predicted) ** 2, m.squares)
    trials = share.trials(variance if variance > ROUNDING**2 else 0.0)  # equal errors leave only rounding error
    assert trials

    def limits(z: float) -> tuple[float, float]:
        lower, upper = wilson_limits(share.value, trials, z)
        return lower * farthest, upper * farthest

    return Statistic(
        share.value * farthest,
        influence=lambda true, predicted: of_share(true, predicted) * farthest,
        limits=OwnLimits(WILSON, limits),
    )


@_of_grades("Within one grade", "cases at most one grade off / N")
def within_one(m: Margins) -> Statistic:
    """Share of cases whose answer is the right grade or one next to it."""
    return mean_credit(m, lambda true, predicted: np.abs(true - predicted) <= 1)
