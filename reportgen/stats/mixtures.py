"""A ranking metric of a model, as a weighted sum of that metric over binary problems."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats
from reportgen.stats.averages import NO_CLASS, class_weights
from reportgen.stats.catalog import named
from reportgen.stats.estimate import Key
from reportgen.stats.ranking import Ranking


@dataclass(frozen=True)
class Balanced:
    """A class against the rest, with every class weighing the same. Hand and Till's AUC is the mean of these."""

    klass: int


POOLED = "pooled"
View = int | str | Balanced

AVERAGED = (
    *(Key(name, average=average) for name in ("roc_auc", "average_precision") for average in ("macro", "weighted")),
    Key("roc_auc", average="micro"),
    Key("roc_auc", average="hand_till"),
    Key("average_precision", average="micro"),
)


class Mixture(NamedTuple):
    value: float
    parts: dict[View, float]
    drift: Floats | None = None
    left_out: tuple[int, ...] = ()


def mixture(key: Key, rankings: Mapping[View, Ranking], class_mass: Floats) -> Mixture | str:
    """The mixture, or why it is undefined."""
    metric = named(key.metric)
    if key.average in (None, "micro"):
        view: View = POOLED if key.average else 1 if key.klass is None else key.klass
        estimate = rankings[view].estimate(metric, with_variance=False)
        return estimate.undefined or Mixture(estimate.value, {view: 1.0})
    views: list[View] = [Balanced(k) if key.average == "hand_till" else k for k in range(len(class_mass))]
    values = np.array([rankings[view].estimate(metric, with_variance=False).value for view in views])
    mean = class_weights(values, class_mass, str(key.average))
    if mean is None:
        return NO_CLASS
    parts = {view: weight for view, weight in zip(views, mean.weights.tolist(), strict=True) if weight}
    return Mixture(min(mean.value, metric.high), parts, mean.drift, mean.left_out)
