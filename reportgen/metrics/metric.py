"""What every metric has: a name, a formula, a range, a direction, and its averages over classes."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from reportgen.i18n.translation import Message
from reportgen.stats.arrays import ROUNDING, Floats, dot
from reportgen.stats.statistic import Skew, Span, Statistic

# What a metric takes from a model: nothing, its classes at an operating point, or its scores. Metrics are shown in this
# order.
Reads = Literal["labels", "point", "scores", "probabilities"]
Direction = Literal["higher", "lower"]
Function = TypeVar("Function", bound=Callable[..., Any])

# What a metric may need to be above zero, and what to say when it is not.
REASONS = {
    "positives": Message("no_positives"),
    "negatives": Message("no_negatives"),
    "flagged": Message("nothing_flagged"),
    "cleared": Message("nothing_cleared"),
    "involved": Message("nothing_involved"),
    "chance_errors": Message("all_of_one_class"),
    "fp": Message("no_false_positives"),
    "fn": Message("no_false_negatives"),
    "tn": Message("no_true_negatives"),
    "priced": Message("no_odds"),
    "answered": Message("nothing_answered"),
    "all_answered": Message("some_unanswered"),
}
OUT_OF_RANGE = Message("out_of_range")
# A value may stray this far from its range, as rounded probabilities make it do, and is then clipped.
RANGE_SLACK = 0.01

NO_CLASS = Message("no_class_defined")


class Key(NamedTuple):
    """A metric of the whole, of one class, or averaged over the classes."""

    metric: str
    klass: int | None = None
    average: str | None = None


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    formula: str
    meaning: str
    _: KW_ONLY
    reads: Reads
    better: Direction | None = "higher"
    low: float = 0.0
    high: float = 1.0
    needs: tuple[str, ...] = ()  # keys of REASONS
    is_count: bool = False  # it estimates nothing, and so has no interval
    plain_scale: bool = False  # its interval is symmetric, instead of on the logit or log scale
    of_one_probability: bool = False  # that of the positive class or of a tag, so a multiclass task lacks it
    compared: bool = False  # challengers are compared with the baseline on it even if no check asks

    @property
    def at_point(self) -> bool:
        return self.reads == "point"

    @cached_property
    def span(self) -> Span:
        return Span(self.low, self.high)

    def in_range(self, statistic: Statistic) -> Statistic:
        """Clips a value that strays a little from the range, and makes one that strays further undefined."""
        clipped = self.span.clip(statistic.value)
        if not abs(statistic.value - clipped) <= RANGE_SLACK:
            return Statistic(undefined=OUT_OF_RANGE)
        return statistic if clipped == statistic.value else statistic._replace(value=clipped)


BUILT_IN: dict[str, Metric] = {}


def register(*metrics: Metric) -> None:
    BUILT_IN.update({metric.name: metric for metric in metrics})


def declared_as(kind: Callable[..., Metric], role: str = "compute") -> Callable[..., Callable[[Function], Function]]:
    """A decorator that registers a function as the field `role` of a new metric. Its docstring is the meaning."""

    def metric(title: str, formula: str, **facts: Any) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            register(kind(function.__name__, title, formula, function.__doc__ or "", **{role: function}, **facts))
            return function

        return decorate

    return metric


class ClassMean(NamedTuple):
    value: float
    weights: Floats  # of each class, zero for those left out
    reweighting: Floats  # how one more case of each class moves the mean, by shifting the weights
    left_out: tuple[int, ...]


def class_mean(values: Floats, class_weight: Floats, *, weighted: bool) -> ClassMean | None:
    """The mean over the classes that occur in the labels and have a value. None if there are none."""
    covered = (class_weight > 0) & ~np.isnan(values)
    if not covered.any():
        return None
    sizes = np.where(covered, class_weight if weighted else 1.0, 0.0)
    total = sizes.sum()
    mean = dot(np.where(covered, values, 0), sizes) / total
    reweighting = np.where(covered, values - mean, 0) / total if weighted else np.zeros(len(values))
    left_out = tuple(np.flatnonzero(~covered).tolist())
    return ClassMean(float(mean), sizes / total, reweighting, left_out)


def mean_of_statistics(mean: ClassMean, of_classes: Sequence[Statistic], span: Span) -> Statistic:
    """The statistic of a mean over classes. It takes on their biases and error bounds, which no mean shrinks."""
    skews = [weight * np.array(one.skew) for weight, one in zip(mean.weights, of_classes, strict=True) if one.skew]
    steps = mean.weights * [statistic.unseen for statistic in of_classes]
    return Statistic(
        span.clip(mean.value),
        skew=Skew(*np.max(skews, axis=0).tolist()) if skews else None,
        left_out=mean.left_out,
        error_bound=dot(mean.weights, np.array([statistic.error_bound for statistic in of_classes])),
        no_interval=next((statistic.no_interval for statistic in of_classes if statistic.no_interval), None),
        no_interval_in_folds=next(filter(None, (one.no_interval_in_folds for one in of_classes)), None),
        bias=dot(mean.weights, np.array([statistic.bias for statistic in of_classes])),
        # The longest. Of two that differ only in direction it is the one downward, however they are rounded.
        unseen=steps.max() if steps.max() > ROUNDING - steps.min() else steps.min(),
    )
