"""How much each row moves a model's metrics, looked up in tables made from its sums, and the pass that sums it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from reportgen.engine.passes import ModelSlice, Quantity, StatsBySlice, SufficientStats, losses
from reportgen.engine.plan import DatasetPlan, ModelSpec
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import SummedMetric, TermInfluence
from reportgen.metrics.ranking import HAND_TILL, OneVsRest, RankingMetric, alone, averaged
from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Mask, Moments, Totals
from reportgen.stats.batch import Batch, SliceId
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.significance import moments_of_differences
from reportgen.stats.statistic import variance_by_class, variance_of_all
from reportgen.stats.tally import CutFinder

EXPECTED_COST = Key("expected_cost")

# For each model on each slice, what gives how much one unit of each row's weight moves each of its numbers.
Influences = Mapping[ModelSlice, Callable[[Batch], dict[Quantity, Floats]]]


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
    """Each row's influence on one model's numbers in one slice: those of `keys` that are defined.

    It knows the metrics of the scores, and the expected cost where costs differ from case to case.
    """

    def __init__(
        self, dataset_plan: DatasetPlan, model: ModelSpec, keys: Iterable[Key], sums: SufficientStats, labels: Totals
    ) -> None:
        self._task, self._model, self._class_weight = dataset_plan.task, model, labels.weight
        self._mean_losses: dict[str, float] = {}  # by operating point
        self._of_sums: dict[Key, TermInfluence] = {}
        self._reweightings: dict[Key, Floats] = {}  # how a case of each class shifts the weights of an average
        terms: dict[OneVsRest, dict[Key, _Term]] = {}
        tallies = sums.cumulative_tallies()
        for key in keys:
            metric = dataset_plan.plan.metrics[key.metric]
            if key == EXPECTED_COST:
                weight = labels.weight.sum()
                self._mean_losses = {point: lost.total.sum() / weight for point, lost in sums.losses.items() if point}
            elif isinstance(metric, SummedMetric) and metric.sums_name in sums.by_metric:
                if influence := metric.influence(sums.by_metric[metric.sums_name], labels):
                    self._of_sums[key] = influence
            elif isinstance(metric, RankingMetric):
                if key.average:
                    mixture = averaged(metric, key.average, tallies, labels.weight)
                else:
                    mixture = alone(metric, self._task.problem_of(key), tallies)
                if mixture.statistic.undefined:
                    continue
                if mixture.reweighting is not None and mixture.reweighting.any():
                    self._reweightings[key] = mixture.reweighting
                for problem, weight in mixture.parts.items():
                    terms.setdefault(problem.plain, {})[key] = _Term(tallies[problem], metric, weight)
        self._tables = {problem: _Tables(own) for problem, own in terms.items()}

    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        influences = {Quantity(None, key): values for key, values in self._of_scores(rows).items()}
        for point, mean in self._mean_losses.items():
            lost = losses(self._model, self._model.point(point), rows)
            influences[Quantity(point, EXPECTED_COST)] = (lost - mean) / self._class_weight.sum()
        return influences

    def _of_scores(self, rows: Batch) -> dict[Key, Floats]:
        if self._model.scale is None:
            return {}
        scores, label = rows.scores[self._model.name], rows.label
        influences = {key: reweighting[label] for key, reweighting in self._reweightings.items()}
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
        forecast = self._task.forecast(scores, label, self._model.scale)
        return influences | {key: influence(forecast) for key, influence in self._of_sums.items()}


def sum_influences(found: StatsBySlice, batch: Batch, dataset_plan: DatasetPlan, influences: Influences) -> None:
    """The third pass, for what tallies cannot give: the variance of averages and of paired differences."""
    for slice_id, rows in batch.slice_ids():
        # Over many tags there are a hundred numbers, each with a value for every row.
        for piece in rows.pieces(IN_CACHE if rows.label.ndim > 1 else len(rows)):
            _sum_in_slice(found, slice_id, piece, dataset_plan, influences)


def _sum_in_slice(
    found: StatsBySlice, slice_id: SliceId, rows: Batch, dataset_plan: DatasetPlan, influences: Influences
) -> None:
    def influences_on(model: str) -> dict[Quantity, Floats]:
        look_up = influences.get(ModelSlice(slice_id, model))
        return look_up(rows) if look_up else {}

    plan = dataset_plan.plan
    moments = partial(rows.weights.moments, rows.true_classes, plan.true_class_count)
    theirs = influences_on(plan.baseline)
    # By metric and model, the influences that must be kept until the other models' are known.
    ranked: dict[Key, dict[str, Floats]] = {key: {} for key in dataset_plan.ranked_on if slice_id is None}
    for model in dataset_plan.models:
        sums = found.on(slice_id, model.name)
        own = theirs if model.name == plan.baseline else influences_on(model.name)
        for quantity, values in own.items():
            if quantity.key.average:  # every other number has its variance from the second pass
                sums.influences.absorb(quantity, moments(values))
        for pairing, key in product(dataset_plan.baseline_pairings(model), plan.compared):
            ours, other = own.get(Quantity(pairing.point, key)), theirs.get(Quantity(pairing.other_point, key))
            if ours is not None and other is not None:
                sums.differences.absorb((pairing, key), moments(ours - other))
        for key, kept in ranked.items():
            ours = own.get(Quantity(dataset_plan.ranked_at(model.name, key), key))
            # A slope may be infinite at the edge of a range. That model's pairs get no test.
            if ours is not None and np.isfinite(ours).all():
                kept[model.name] = ours
    for key, kept in ranked.items():
        if len(kept) > 1:
            _sum_all_pairs(found, rows, dataset_plan, key, kept)


def _sum_all_pairs(
    found: StatsBySlice, rows: Batch, dataset_plan: DatasetPlan, key: Key, influences: dict[str, Floats]
) -> None:
    """Sums the differences of each pair of models for the ranking, unless those against the baseline hold them."""
    plan, models = dataset_plan.plan, [model for model in dataset_plan.models if model.name in influences]
    values = list(influences.values())
    for (a, b), moments in moments_of_differences(values, rows.weights, rows.true_classes, plan.true_class_count):
        pairing = dataset_plan.ranking_pairing(models[a].name, models[b].name, key)
        if not (pairing in dataset_plan.baseline_pairings(models[a]) and key in plan.compared):
            found.on(None, models[a].name).differences.absorb((pairing, key), moments)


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
