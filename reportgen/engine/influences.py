"""How much each row moves a model's metrics, looked up in tables made from its sums."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from reportgen.engine.plan import DatasetPlan, ModelSpec, Point
from reportgen.engine.sufficient_stats import Quantity, SufficientStats
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import SummedMetric, TermInfluence
from reportgen.metrics.ranking import HAND_TILL, CumulativeTallies, OneVsRest, RankingMetric, alone, averaged
from reportgen.stats.arrays import Floats, Ints, Mask, Moments, Totals
from reportgen.stats.batch import Batch, Weights
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.statistic import variance_by_class, variance_of_all
from reportgen.stats.tally import CutFinder

EXPECTED_COST = Key("expected_cost")


def losses(model: ModelSpec, point: Point, rows: Batch) -> Floats:
    assert rows.row_costs is not None
    return np.where(model.predicted(rows, point) == rows.label, 0.0, rows.row_costs)


def costs_as_weights(rows: Batch) -> Weights:
    """The rows' costs as weights. A tally of them sums the cost of each kind of error at every cut."""
    assert rows.row_costs is not None
    weight = rows.row_costs if rows.weights.weight is None else rows.row_costs * rows.weights.weight
    return Weights(weight, weight, weight)


@dataclass(frozen=True)
class CostInfluence:
    """Each row's influence on one model's expected cost in one slice, where costs differ from case to case."""

    model: ModelSpec
    summed: Mapping[str, Moments]  # the losses, by operating point
    weight: float

    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        influences = {}
        for point in self.model.points:
            if point.defined:
                mean = self.summed[point.name].total.sum() / self.weight
                influences[Quantity(point.name, EXPECTED_COST)] = (losses(self.model, point, rows) - mean) / self.weight
        return influences


class Influences(Protocol):
    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        """How much one unit of each row's weight moves each number."""


@dataclass(frozen=True)
class Combined:
    parts: Sequence[Influences]

    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        influences: dict[Quantity, Floats] = {}
        for part in self.parts:
            influences |= part.of(rows)
        return influences


class _Term(NamedTuple):
    """The part that one binary problem has in a number."""

    cumulative: CumulativeTally
    metric: RankingMetric
    weight: float


class _Tables:
    """The influence tables of one problem. They lie side by side, so that a row finds all its values in one place."""

    def __init__(self, terms: dict[Key, _Term]) -> None:
        cuts = next(iter(terms.values())).cumulative.tally.cuts
        self._keys, self._finder = list(terms), CutFinder(cuts)
        self._values = np.empty((3 * len(cuts), len(terms)))
        for column, term in enumerate(terms.values()):
            self._values[:, column] = influence_table(*term)

    def look_up(self, scores: Floats, positive: Mask) -> dict[Key, Floats]:
        """Each row's influence. Those of several classes' scores, as in a micro average, are summed for each row."""
        slots = table_slots(self._finder, scores.ravel(), positive.ravel()).reshape(scores.shape)
        values = self._values.take(slots, axis=0)
        if scores.ndim > 1:
            values = values.sum(axis=0)
        return dict(zip(self._keys, values.T, strict=True))


class RowInfluence:
    """Each row's influence on one model's metrics of the scores in one slice: those of `keys` that are defined."""

    def __init__(
        self,
        dataset_plan: DatasetPlan,
        model: ModelSpec,
        keys: Iterable[Key],
        sums: SufficientStats,
        labels: Totals,
    ) -> None:
        assert model.scale
        plan = dataset_plan.plan
        self._task, self._model, self._scale, self._class_weight = (
            dataset_plan.task,
            model.name,
            model.scale,
            labels.weight,
        )
        self._of_sums: dict[Key, TermInfluence] = {}
        self._reweightings: dict[Key, Floats] = {}
        terms: dict[OneVsRest, dict[Key, _Term]] = {}
        cumulative_tallies = sums.cumulative_tallies()
        for key in keys:
            metric = plan.metrics[key.metric]
            if isinstance(metric, RankingMetric):
                for problem, weight in self._parts_of(metric, key, cumulative_tallies).items():
                    terms.setdefault(problem.plain, {})[key] = _Term(cumulative_tallies[problem], metric, weight)
            elif isinstance(metric, SummedMetric) and metric.sums_name in sums.by_metric:
                influence = metric.influence(sums.by_metric[metric.sums_name], labels)
                if influence:
                    self._of_sums[key] = influence
        self._tables = {problem: _Tables(own) for problem, own in terms.items()}

    def _parts_of(
        self, metric: RankingMetric, key: Key, cumulative_tallies: CumulativeTallies
    ) -> dict[OneVsRest, float]:
        """The weight of each problem in the number. How a case shifts those weights is noted too."""
        if key.average:
            mixture = averaged(metric, key.average, cumulative_tallies, self._class_weight)
        else:
            mixture = alone(metric, self._task.problem_of(key), cumulative_tallies)
        if mixture.statistic.undefined:
            return {}
        self._reweightings[key] = (
            np.zeros(len(self._class_weight)) if mixture.reweighting is None else mixture.reweighting
        )
        return mixture.parts

    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        scores, label = rows.scores[self._model], rows.label
        influences = {key: reweighting[label] for key, reweighting in self._reweightings.items() if reweighting.any()}
        for problem, tables in self._tables.items():
            for block, positive in self._task.blocks_of(problem, scores, label):
                for key, values in tables.look_up(block, positive).items():
                    if key in influences:
                        influences[key] += values
                    else:
                        influences[key] = values
        for key in influences:
            if key.average == HAND_TILL:
                influences[key] /= self._class_weight[label]
        forecast = self._task.forecast(scores, label, self._scale)
        for key, influence in self._of_sums.items():
            influences[key] = influence(forecast)
        return {Quantity(None, key): values for key, values in influences.items()}


def table_slots(finder: CutFinder, scores: Floats, positive: Mask) -> Ints:
    """Each row's place in an `influence_table`: 3 × its cut, plus 1 for a negative at it or 2 for one above it."""
    slots, above = finder.locate(scores)
    group = above.view(np.int8) + np.int8(1)
    group[positive] = 0
    slots *= 3
    slots += group
    return slots


def influence_table(cumulative: CumulativeTally, metric: RankingMetric, weight: float = 1.0) -> Floats:
    """The influence of a positive, of a negative at the cut and of one above it, for each cut in rising order."""
    table = np.empty((len(cumulative.cuts), 3))
    for group, values in enumerate(metric.compute(cumulative).influence()):
        np.multiply(values[::-1], weight, out=table[:, group])
    if cumulative.is_coarse is not None:
        table[cumulative.is_coarse, 2] = table[cumulative.is_coarse, 1]
    return table.ravel()


def variance_of_rows(metric: Metric, key: Key, influences: Moments, labels: Totals) -> float | None:
    """The variance from each class's moments of what `RowInfluence.of` gave, or of a difference of two such."""
    if isinstance(metric, RankingMetric):
        return variance_by_class(influences, labels, within_only=key.average == HAND_TILL)
    return variance_of_all(influences, labels)
