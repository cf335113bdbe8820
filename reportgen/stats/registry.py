"""Every metric's name, formula, range and direction. Validation, reports, docs and tests all read this."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

# count and point: functions of a Confusion. matrix: of a whole multiclass matrix. size: of the labels alone.
# ranking: of the order of the scores. top: of the true class's rank. probability: of the scores as probabilities.
Kind = Literal["count", "point", "matrix", "size", "ranking", "top", "probability"]
Direction = Literal["higher", "lower"]
Function = TypeVar("Function", bound=Callable[..., Any])

# What a metric may need to be above zero, and what to say when it is not.
REASONS = {
    "positives": "there are no positive cases",
    "negatives": "there are no negative cases",
    "flagged": "nothing was predicted positive",
    "cleared": "nothing was predicted negative",
    "involved": "there are no positive cases and nothing was predicted positive",
    "chance_errors": "all labels and predictions are of one class",
    "fp": "there are no false positives",
    "fn": "there are no false negatives",
    "tn": "there are no true negatives",
    "priced": "it needs a probability threshold below 1",
}


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    kind: Kind
    formula: str
    meaning: str
    better: Direction | None = "higher"
    low: float = 0.0
    high: float = 1.0
    needs: tuple[str, ...] = ()
    # For a proportion, the cells of its denominator: it gets a Wilson interval.
    share_of: tuple[str, ...] = ()
    # Whether one more false positive, all else equal, can never make it better or defined.
    dislikes_fp: bool = True
    compute: Any = field(default=None, compare=False, repr=False)

    @property
    def at_point(self) -> bool:
        """Whether it belongs to an operating point."""
        return self.kind in ("count", "point", "matrix")

    @property
    def is_tally(self) -> bool:
        """Whether it counts cases instead of estimating something, and so has no interval."""
        return self.kind in ("count", "size") and math.isinf(self.high)


METRICS: dict[str, Metric] = {}


def register(described: Metric) -> Metric:
    METRICS[described.name] = described
    return described


def metric(title: str, formula: str, kind: Kind = "point", **facts: Any) -> Callable[[Function], Function]:
    """Register a function as a metric, with its name and, as its meaning, its docstring."""

    def decorate(function: Function) -> Function:
        register(Metric(function.__name__, title, kind, formula, function.__doc__ or "", compute=function, **facts))
        return function

    return decorate
