"""Each case is of one of several classes. A model gives a score for each class, in an array of (classes, rows)."""

from collections.abc import Collection, Iterator

import numpy as np

from reportgen.metrics.cases import CaseMetric
from reportgen.metrics.catalog import point_metric
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.mixtures import POOLED, OneVsRest
from reportgen.metrics.point import MatrixMetric, PointMetric
from reportgen.metrics.prevalence import AtPrevalence
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.sizes import SizeMetric
from reportgen.stats.arrays import Floats, Ints, stretches
from reportgen.stats.batch import Weights
from reportgen.stats.forecast import Forecast, VectorForecast
from reportgen.stats.inference.statistic import Statistic
from reportgen.stats.scale import Scale
from reportgen.stats.sums import Totals
from reportgen.tasks.task import CalibrationWords, Headlines, MistakeKind, Scored, SingleLabelTask, Weighings, Wrong
from reportgen.words.saying import to_say

_MOST_CLASSES_WITH_PARITY = 20
_SCORES_AT_ONCE = 2**19


class Multiclass(SingleLabelTask):
    name = "multiclass"
    headlines = Headlines(
        ranking=("roc_auc",),
        at_point=("accuracy", "balanced_accuracy", "f1", "mcc"),
        by_slice=("accuracy", "balanced_accuracy", "f1"),
        plotted_by_slice=("accuracy", "roc_auc", "f1"),
        over_time=("accuracy", "f1", "roc_auc"),
    )
    calibration_words = CalibrationWords(
        promise=to_say("Of the cases given a probability of 0.7, about 70% should have the right top class."),
        x_label=to_say("Probability of the top class"),
        y_label=to_say("Share that is right"),
    )
    always_stored = ("accuracy",)

    def offers(self, metric: Metric) -> bool:
        is_priced = isinstance(metric, PointMetric) and metric.price
        return not (is_priced or metric.of_one_probability or isinstance(metric, (CaseMetric, AtPrevalence)))

    def averages(self, metric: Metric) -> list[str | None]:
        if isinstance(metric, RankingMetric):
            return list(metric.averages)
        if isinstance(metric, PointMetric) and not (metric.whole or metric.mean_of):
            return [] if metric.is_count else ["macro", "micro", "weighted"]
        if isinstance(metric, SizeMetric) and metric.of_a_class:
            return []
        return [None]

    def has_per_class(self, metric: Metric) -> bool:
        if isinstance(metric, SizeMetric):
            return metric.of_a_class
        return isinstance(metric, (PointMetric, RankingMetric))

    def gap_keys(self, classes: int) -> list[Key]:
        keys = [Key("accuracy")]
        keys += [Key(name, average="macro") for name in ("recall", "fpr", "fnr", "precision", "f1")]
        if classes <= _MOST_CLASSES_WITH_PARITY:
            keys += [Key("selection_rate", klass) for klass in range(classes)]
        return keys

    def rates_of_slices(self, labels: Totals) -> dict[str, float]:
        return {"accuracy": labels.mass.sum()}

    def deciding_metric(self, *, all_scored: bool) -> str:
        return "accuracy"

    def problems(self, scores: Floats, label: Ints) -> Iterator[tuple[OneVsRest, Scored]]:
        positive = np.arange(len(scores))[:, np.newaxis] == label
        for klass in range(len(scores)):
            yield OneVsRest(klass), Scored(scores[klass], positive[klass])
        yield POOLED, Scored(scores.ravel(), positive.ravel())

    def blocks_of(self, problem: OneVsRest, scores: Floats, label: Ints) -> Iterator[Scored]:
        if problem.klass is not None:
            yield Scored(scores[problem.klass], label == problem.klass)
            return
        classes = np.arange(len(scores))[:, np.newaxis]
        for some in stretches(len(scores), max(_SCORES_AT_ONCE // len(label), 1)):
            yield Scored(scores[some], classes[some] == label)

    def weighings(self, label: Ints, weights: Weights, labels: Totals) -> Weighings:
        share_of_class = (1 if weights.mass is None else weights.mass) / labels.mass[label]
        balanced = Weights(None, share_of_class, share_of_class)
        return Weighings(weights, weights.repeated(len(labels.mass)), balanced)

    def forecast(self, scores: Floats, label: Ints, scale: Scale) -> Forecast:
        return VectorForecast(scores, label, scale)

    def mistakes(self, scores: Floats, label: Ints, predicted: Ints) -> dict[MistakeKind, Wrong]:
        return {"wrong_class": Wrong(predicted != label, scores[predicted, np.arange(len(predicted))])}

    def matrix_statistics(
        self, metric: PointMetric | MatrixMetric, averages: Collection[str | None], matrix: ConfusionMatrix
    ) -> dict[Key, Statistic]:
        name = metric.name
        if isinstance(metric, MatrixMetric):
            return {Key(name): matrix.of_whole(metric)}
        statistics = {}
        if metric.whole:
            statistics[Key(name)] = matrix.of_whole(metric)
        elif metric.mean_of:
            statistics[Key(name)] = matrix.mean(point_metric(metric.mean_of))
        for average in ("macro", "weighted"):
            if average in averages:
                statistics[Key(name, average=average)] = matrix.mean(metric, weighted=average == "weighted")
        if "micro" in averages:
            statistics[Key(name, average="micro")] = matrix.pooled(metric)
        for klass in range(matrix.classes):
            statistics[Key(name, klass)] = matrix.of_class(metric, klass)
        return statistics

    def brier_of_guessing(self, labels: Totals) -> float:
        shares = labels.mass / labels.mass.sum()
        return float((shares * (1 - shares)).sum())
