"""What differs between one kind of task and another."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.point import MatrixMetric, PointMetric
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.stats.batch import Weights
from reportgen.stats.forecast import Forecast
from reportgen.stats.inference.statistic import Statistic
from reportgen.stats.scale import Scale
from reportgen.stats.sums import Totals

MistakeKind = Literal["false_positive", "false_negative", "wrong_class"]


class Scored(NamedTuple):
    """The rows of one binary problem."""

    scores: Floats
    positive: Mask


class Wrong(NamedTuple):
    """The rows on which a model makes one kind of mistake."""

    rows: Mask
    confidence: Floats


class Weighings(NamedTuple):
    """The weights of some rows in each kind of binary problem."""

    plain: Weights
    pooled: Weights | None = None
    balanced: Weights | None = None

    def of(self, problem: OneVsRest) -> Iterator[tuple[OneVsRest, Weights]]:
        """Each problem that shares the scores of `problem`."""
        if problem.klass is None:
            assert self.pooled
            yield problem, self.pooled
            return
        yield problem, self.plain
        if self.balanced:
            yield OneVsRest(problem.klass, balanced=True), self.balanced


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
    """It keeps no state, so a config has one before its classes are known. `classes` is always their number."""

    name: str
    headlines: Headlines
    calibration_words: CalibrationWords
    always_stored: tuple[str, ...]  # the metrics that results of any release hold at every operating point
    class_noun = "class"
    has_thresholds = False  # whether scores become classes at a threshold, instead of by the top score
    # The one class that the task is about, which records then do not name. None if every class has its own records.
    positive: int | None = None

    @abstractmethod
    def offers(self, metric: Metric) -> bool: ...

    def adapted(self, metric: Metric) -> Metric:
        """With the range that it has in this task."""
        return metric

    @abstractmethod
    def averages(self, metric: Metric) -> list[str | None]:
        """The forms that a metric has beside the per-class one, the usual one first. None is a value of the whole."""

    def usual_average(self, metric: Metric) -> str | None:
        averages = self.averages(metric)
        return averages[0] if averages else None

    @abstractmethod
    def has_per_class(self, metric: Metric) -> bool: ...

    def classes_in_keys(self, classes: int) -> dict[int, int | None]:
        """Each class that is set against the rest, and the class that the keys of its metrics hold."""
        if self.positive is not None:
            return {self.positive: None}
        return {klass: klass for klass in range(classes)}

    @abstractmethod
    def gap_keys(self, classes: int) -> list[Key]:
        """What the slices of every slicing are compared on."""

    @abstractmethod
    def rates_of_slices(self, labels: Totals) -> dict[str, float]:
        """The rates on which a slice can be called weak, each with the weight of its denominator."""

    @abstractmethod
    def deciding_metric(self, *, all_scored: bool) -> str:
        """The one metric on which models are ranked, and called better or worse."""


class SingleLabelTask(Task):
    """Each case is of exactly one class. The passes work on such a task."""

    # What to add up

    def problem_of(self, key: Key) -> OneVsRest:
        """For a key that is no average."""
        return OneVsRest(self.positive if key.klass is None else key.klass)

    @abstractmethod
    def problems(self, scores: Floats, label: Ints) -> Iterator[tuple[OneVsRest, Scored]]:
        """The binary problems in a model's scores that have cuts of their own."""

    @abstractmethod
    def blocks_of(self, problem: OneVsRest, scores: Floats, label: Ints) -> Iterator[Scored]:
        """A problem's scores: of (rows,), or of (classes, rows) for some of the classes that it pools."""

    def weighings(self, label: Ints, weights: Weights, labels: Totals) -> Weighings:
        """`labels` is of the whole segment, of which these rows are a batch."""
        return Weighings(weights)

    @abstractmethod
    def forecast(self, scores: Floats, label: Ints, scale: Scale) -> Forecast: ...

    @abstractmethod
    def mistakes(self, scores: Floats, label: Ints, predicted: Ints) -> dict[MistakeKind, Wrong]: ...

    # From the sums to statistics

    @abstractmethod
    def matrix_statistics(
        self, metric: PointMetric | MatrixMetric, averages: Collection[str | None], matrix: ConfusionMatrix
    ) -> dict[Key, Statistic]:
        """The metric in each of `averages`, and for each class where the task has that."""

    @abstractmethod
    def brier_of_guessing(self, labels: Totals) -> float:
        """The Brier score of always predicting the classes' shares."""
