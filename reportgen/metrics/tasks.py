"""What differs between binary, multiclass and multilabel tasks."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple

from reportgen.i18n.translation import gettext_noop
from reportgen.metrics.catalog import point_metric
from reportgen.metrics.confusion import CaseMetric, GradeMetric, MatrixMetric, PointMetric
from reportgen.metrics.labels import CASES, PSI, SizeMetric
from reportgen.metrics.matrix import AtPrevalence, ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, MeanMetric
from reportgen.metrics.ranking import RankingMetric
from reportgen.stats.arrays import Totals
from reportgen.stats.statistic import Statistic
from reportgen.stats.tally import NEGATIVE, POSITIVE

MistakeKind = Literal["false_positive", "false_negative", "wrong_class"]

_MOST_CLASSES_WITH_PARITY = 20

SAMPLES = "samples"  # the average over the cases, instead of over the tags
_OVER_TAGS = ("macro", "micro", "weighted")
_OF_GRADES = ("kappa_quadratic", "mean_absolute_error", "within_one")
_macro = partial(Key, average="macro")


class Headlines(NamedTuple):
    """The metrics that a report puts first."""

    ranking: tuple[str, ...]
    at_point: tuple[str, ...]
    by_slice: tuple[str, ...]
    plotted_by_slice: tuple[str, ...]
    over_time: tuple[str, ...]


class CalibrationWords(NamedTuple):
    """What a probability promises in a task, and the axes of the plot that tests it."""

    promise: str
    x_label: str
    y_label: str


class Task(ABC):
    """A kind of task. It has no state, so a config has one before its classes are known. `classes` is their number."""

    name: str
    headlines: Headlines
    calibration_words: CalibrationWords
    always_stored: tuple[str, ...]  # the metrics that results of any release hold at every operating point
    gaps: tuple[Key, ...]  # what the slices of every slicing are compared on
    slice_rates: tuple[str, ...]  # on which a slice can be called weak
    deciding: tuple[str, str]  # what ranks the models: if all have scores, and if not
    class_noun = "class"
    has_thresholds = False  # whether scores become classes at a threshold, instead of by the top score
    # The one class that the task is about, which records then do not name. None if every class has its own records.
    positive: int | None = None

    @abstractmethod
    def offers(self, metric: Metric) -> bool: ...

    def adapted(self, metric: Metric) -> Metric:
        """The metric with the range that it has in this task."""
        if self.has_thresholds and isinstance(metric, MeanMetric) and metric.high_of_one_score is not None:
            return replace(metric, high=metric.high_of_one_score)
        return metric

    def averages(self, metric: Metric) -> list[str | None]:
        """The forms that a metric has beside the per-class one, the usual one first. None is a value of the whole."""
        return [None]

    def usual_average(self, metric: Metric) -> str | None:
        return next(iter(self.averages(metric)), None)

    def has_per_class(self, metric: Metric) -> bool:
        return False

    def classes_in_keys(self, classes: int) -> dict[int, int | None]:
        """Each class that is set against the rest, and the class that the keys of its metrics hold."""
        if self.positive is not None:
            return {self.positive: None}
        return {klass: klass for klass in range(classes)}

    def gap_keys(self, classes: int) -> list[Key]:
        """The `gaps` and, where the top score decides among a few classes, each one's selection rate."""
        with_parity = range(0 if self.has_thresholds or classes > _MOST_CLASSES_WITH_PARITY else classes)
        return [*self.gaps, *(Key("selection_rate", klass) for klass in with_parity)]

    def rates_of_slices(self, labels: Totals) -> dict[str, float]:
        """Each of `slice_rates`, with the weight of its denominator."""
        of_class = {"recall": POSITIVE, "specificity": NEGATIVE}
        return {name: labels.weight[of_class.get(name, slice(None))].sum() for name in self.slice_rates}

    def deciding_metric(self, *, all_scored: bool) -> str:
        """The one metric on which models are ranked, and called better or worse."""
        return self.deciding[0 if all_scored else 1]

    def matrix_statistics(
        self, metric: PointMetric | MatrixMetric, averages: Collection[str | None], matrix: ConfusionMatrix
    ) -> dict[Key, Statistic]:
        """The metric in each of `averages`, and for each class where the task has that."""
        name = metric.name
        if isinstance(metric, MatrixMetric):
            return {Key(name): matrix.of_whole(metric)}
        if self.positive is not None:
            return {Key(name): matrix.of_class(metric, self.positive)}
        statistics = {Key(name): matrix.of_whole(metric)} if metric.whole else {}
        if metric.mean_of:
            statistics[Key(name)] = matrix.mean(point_metric(metric.mean_of))
        for average in ("macro", "weighted"):
            if average in averages:
                statistics[Key(name, average=average)] = matrix.mean(metric, weighted=average == "weighted")
        if "micro" in averages:
            statistics[Key(name, average="micro")] = matrix.pooled(metric)
        return statistics | {Key(name, klass): matrix.of_class(metric, klass) for klass in range(matrix.classes)}

    def brier_of_guessing(self, labels: Totals) -> float:
        """The Brier score of always predicting the classes' shares."""
        shares = labels.weight / labels.weight.sum()
        of_all_classes = float((shares * (1 - shares)).sum())
        return of_all_classes if self.positive is None else of_all_classes / 2


class Binary(Task):
    """One positive class against everything else. A model gives one score a row."""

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
        promise=gettext_noop("Of the cases given a probability of 0.7, about 70% should be positive."),
        x_label=gettext_noop("Predicted probability"),
        y_label=gettext_noop("Observed share of positives"),
    )
    always_stored = ("tp", "fp", "fn", "tn")
    gaps = tuple(Key(name) for name in ("selection_rate", "recall", "fpr", "fnr", "precision"))
    slice_rates = ("recall", "specificity")
    deciding = ("roc_auc", "mcc")

    def offers(self, metric: Metric) -> bool:
        ranks_classes = isinstance(metric, MeanMetric) and metric.reads == "scores"
        orders_classes = isinstance(metric, MatrixMetric) and metric.needs_order
        return not (ranks_classes or orders_classes or isinstance(metric, CaseMetric))


class Multiclass(Task):
    """One of several classes for each case. A model gives a score for each class, in an array of (classes, rows)."""

    name = "multiclass"
    headlines = Headlines(
        ranking=("roc_auc",),
        at_point=("accuracy", "balanced_accuracy", "f1", "mcc"),
        by_slice=("accuracy", "balanced_accuracy", "f1"),
        plotted_by_slice=("accuracy", "roc_auc", "f1"),
        over_time=("accuracy", "f1", "roc_auc"),
    )
    calibration_words = CalibrationWords(
        promise=gettext_noop("Of the cases given a probability of 0.7, about 70% should have the right top class."),
        x_label=gettext_noop("Probability of the top class"),
        y_label=gettext_noop("Share that is right"),
    )
    always_stored = ("accuracy",)
    gaps = (Key("accuracy"), *map(_macro, ("recall", "fpr", "fnr", "precision", "f1")))
    slice_rates: tuple[str, ...] = ("accuracy",)
    deciding = ("accuracy", "accuracy")

    def offers(self, metric: Metric) -> bool:
        is_priced = isinstance(metric, PointMetric) and metric.price
        is_of_other_task = isinstance(metric, (CaseMetric, GradeMetric, AtPrevalence))
        return not (is_priced or metric.of_one_probability or is_of_other_task)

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


class Ordinal(Multiclass):
    """A multiclass task whose classes are grades, so that a model is judged by how far off it is."""

    headlines = Headlines(
        ranking=(),
        at_point=_OF_GRADES,
        by_slice=(*_OF_GRADES, "accuracy"),
        plotted_by_slice=("mean_absolute_error", "kappa_quadratic"),
        over_time=_OF_GRADES,
    )
    gaps = (*map(Key, _OF_GRADES), *Multiclass.gaps)
    slice_rates = ("within_one", "accuracy")
    deciding = ("kappa_quadratic", "kappa_quadratic")

    def offers(self, metric: Metric) -> bool:
        return isinstance(metric, GradeMetric) or super().offers(metric)


class Multilabel(Task):
    """Any number of tags for each case, each a binary task. Labels, scores and predictions are (tags, rows)."""

    name = "multilabel"
    class_noun = "tag"
    has_thresholds = True
    of_a_tag = Binary()
    headlines = Headlines(
        ranking=("roc_auc", "average_precision"),
        at_point=("precision", "recall", "f1", "subset_accuracy"),
        by_slice=("f1", "recall", "subset_accuracy", "hamming_loss"),
        plotted_by_slice=("f1", "roc_auc", "subset_accuracy"),
        over_time=("f1", "roc_auc", "subset_accuracy"),
    )
    calibration_words = CalibrationWords(
        promise=gettext_noop("Of the cases given a probability of 0.7, about 70% should have that tag."),
        x_label=gettext_noop("Predicted probability, all tags pooled"),
        y_label=gettext_noop("Share that has the tag"),
    )
    always_stored = ("subset_accuracy",)
    gaps = (Key("subset_accuracy"), Key("hamming_loss"), *map(_macro, ("recall", "fpr", "precision", "f1")))
    slice_rates = ("subset_accuracy",)
    deciding = ("roc_auc", "f1")

    def offers(self, metric: Metric) -> bool:
        if isinstance(metric, (MatrixMetric, AtPrevalence)):
            return False
        return isinstance(metric, CaseMetric) or self.of_a_tag.offers(metric)

    def averages(self, metric: Metric) -> list[str | None]:
        if not self.has_per_class(metric):
            return [None]
        if isinstance(metric, PointMetric):
            # Tags may have thresholds of their own, and so no common odds.
            if metric.is_count or metric.price == "odds":
                return []
            return [*_OVER_TAGS, SAMPLES] if metric.name == "f1" else [*_OVER_TAGS]
        if isinstance(metric, RankingMetric):
            return [average for average in _OVER_TAGS if average in metric.averages]
        if isinstance(metric, MeanMetric):
            return [*_OVER_TAGS]
        return ["micro"] if metric.name == ECE.name else []

    def has_per_class(self, metric: Metric) -> bool:
        return not (isinstance(metric, CaseMetric) or metric.name in (CASES.name, PSI.name))
