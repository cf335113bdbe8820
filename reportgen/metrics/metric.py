"""What every metric has: a name, a formula, a range and a direction. Validation, reports, docs and tests read this."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from reportgen.stats.inference.statistic import Span, Statistic
from reportgen.words.message import Message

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


class Key(NamedTuple):
    """A metric of the whole, of one class, or averaged over the classes."""

    metric: str
    klass: int | None = None
    average: str | None = None


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    title: str
    formula: str
    meaning: str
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
        """A range that was declared too narrow must not turn into a wrong value."""
        clipped = self.span.clip(statistic.value)
        if not abs(statistic.value - clipped) <= RANGE_SLACK:
            return Statistic(undefined=OUT_OF_RANGE)
        return statistic if clipped == statistic.value else statistic._replace(value=clipped)


BUILT_IN: dict[str, Metric] = {}


def register(metric: Metric) -> None:
    BUILT_IN[metric.name] = metric


def declared_as(kind: Callable[..., Metric]) -> Callable[..., Callable[[Function], Function]]:
    """A decorator that registers a function as a metric of this kind. Its docstring is the metric's meaning."""

    def metric(title: str, formula: str, **facts: Any) -> Callable[[Function], Function]:
        def decorate(function: Function) -> Function:
            name, meaning = function.__name__, function.__doc__ or ""
            register(kind(name=name, title=title, formula=formula, meaning=meaning, compute=function, **facts))
            return function

        return decorate

    return metric
