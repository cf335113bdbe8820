"""One positive class against everything else. A model gives one score a row."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from reportgen.metrics.cases import CaseMetric
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.point import MatrixMetric, PointMetric
from reportgen.metrics.probability import MeanMetric
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.forecast import Forecast, ScoreForecast
from reportgen.stats.inference.statistic import Statistic
from reportgen.stats.scale import Scale
from reportgen.stats.sums import Totals
from reportgen.tasks.task import CalibrationWords, Headlines, MistakeKind, Scored, SingleLabelTask, Wrong
from reportgen.words.saying import to_say

NEGATIVE, POSITIVE = 0, 1


class Binary(SingleLabelTask):
    name = "binary"
    positive = POSITIVE
    has_thresholds = True
    headlines = Headlines(
        ranking=("roc_auc", "average_precision"),
        at_point=("precision", "recall", "f1", "accuracy"),
        by_slice=("recall", "precision", "fpr", "selection_rate"),
        plotted_by_slice=("recall", "roc_auc", "fpr"),
        over_time=("roc_auc", "recall", "precision", "prevalence"),
    )
    calibration_words = CalibrationWords(
        promise=to_say("Of the cases given a probability of 0.7, about 70% should be positive."),
        x_label=to_say("Predicted probability"),
        y_label=to_say("Observed share of positives"),
    )
    always_stored = ("tp", "fp", "fn", "tn")

    def offers(self, metric: Metric) -> bool:
        ranks_classes = isinstance(metric, MeanMetric) and metric.reads == "scores"
        orders_classes = isinstance(metric, MatrixMetric) and metric.needs_order
        return not (ranks_classes or orders_classes or isinstance(metric, CaseMetric))

    def adapted(self, metric: Metric) -> Metric:
        if isinstance(metric, MeanMetric) and metric.high_of_one_score is not None:
            return replace(metric, high=metric.high_of_one_score)
        return metric

    def averages(self, metric: Metric) -> list[str | None]:
        return [None]

    def has_per_class(self, metric: Metric) -> bool:
        return False

    def gap_keys(self, classes: int) -> list[Key]:
        return [Key(name) for name in ("selection_rate", "recall", "fpr", "fnr", "precision")]

    def rates_of_slices(self, labels: Totals) -> dict[str, float]:
        return {"recall": labels.mass[POSITIVE], "specificity": labels.mass[NEGATIVE]}

    def deciding_metric(self, *, all_scored: bool) -> str:
        return "roc_auc" if all_scored else "mcc"

    def problems(self, scores: Floats, label: Ints) -> Iterator[tuple[OneVsRest, Scored]]:
        yield OneVsRest(POSITIVE), Scored(scores, label == POSITIVE)

    def blocks_of(self, problem: OneVsRest, scores: Floats, label: Ints) -> Iterator[Scored]:
        yield Scored(scores, label == POSITIVE)

    def forecast(self, scores: Floats, label: Ints, scale: Scale) -> Forecast:
        return ScoreForecast(scores, label, scale)

    def mistakes(self, scores: Floats, label: Ints, predicted: Ints) -> dict[MistakeKind, Wrong]:
        return {
            "false_positive": Wrong((predicted == POSITIVE) & (label == NEGATIVE), scores),
            "false_negative": Wrong((predicted == NEGATIVE) & (label == POSITIVE), -scores),
        }

    def matrix_statistics(
        self, metric: PointMetric | MatrixMetric, averages: Collection[str | None], matrix: ConfusionMatrix
    ) -> dict[Key, Statistic]:
        if isinstance(metric, MatrixMetric):
            return {Key(metric.name): matrix.of_whole(metric)}
        return {Key(metric.name): matrix.of_class(metric, POSITIVE)}

    def brier_of_guessing(self, labels: Totals) -> float:
        shares = labels.mass / labels.mass.sum()
        return float((shares * (1 - shares)).sum()) / 2
