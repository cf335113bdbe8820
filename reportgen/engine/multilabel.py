"""A multilabel model's metrics over all its tags.

The tags share their rows, so their errors are not independent. Every number here therefore gets its variance from the
third pass, as the sum over the tags of each row's influence.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from reportgen.engine.passes import (
    THE_CURVE,
    Quantity,
    StatsBySlice,
    SufficientStats,
    compare_outputs,
    influence_table,
    table_slots,
)
from reportgen.engine.plan import DatasetPlan, ModelSpec, Plan, Point
from reportgen.i18n.translation import Message
from reportgen.metrics.confusion import CaseMetric, PointMetric
from reportgen.metrics.labels import CASES, needs_labels
from reportgen.metrics.matrix import ClassCounts
from reportgen.metrics.metric import NO_CLASS, ClassMean, Key, Metric, class_mean, mean_of_statistics
from reportgen.metrics.probability import MeanMetric, SummedMetric, mean_statistic
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.tasks import SAMPLES
from reportgen.stats.arrays import IN_CACHE, Floats, Ints, Totals, dot
from reportgen.stats.batch import Batch
from reportgen.stats.confusion import UNPRICED, Confusion
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.scores import Forecast, Scale
from reportgen.stats.statistic import INFLUENCE, Statistic
from reportgen.stats.tally import AT, POSITIVE, CutFinder

# The cases that have a tag or are given one. On the others a metric such as F1 is 0 / 0.
_INVOLVED = Key(CASES.name, average=SAMPLES)


def count_cases(found: StatsBySlice, batch: Batch, dataset_plan: DatasetPlan) -> None:
    """Sums the metrics that judge all the tags of a case together, beside the tags' second pass."""
    for slice_id, rows in batch.slice_ids():
        for few, model in product(rows.pieces(IN_CACHE), dataset_plan.models):
            sums = found.on(slice_id, model.name).case_sums
            for point in model.points:
                for key, terms in _case_terms(dataset_plan.plan, few.label, model.predicted(few, point)):
                    sums.absorb(Quantity(point.name, key), few.weights.moments_of_all(terms))
    compare_outputs(found, batch, dataset_plan)


class TagSums(NamedTuple):
    """The sums of one multilabel model on one slice."""

    tags: Sequence[SufficientStats]
    pooled: SufficientStats  # of every pair of a case and a tag, as one binary problem
    cases: SufficientStats
    positives: Floats  # the weight of each tag's positive cases
    all_cases: Totals  # as one group


class TagAverages:
    """One model's averages over the tags. `statistics` lack their variance, for which `of` gives the influences."""

    def __init__(self, plan: Plan, model: ModelSpec, sums: TagSums) -> None:
        self._plan, self._model, self._sums = plan, model, sums
        self._weight = float(sums.all_cases.weight.sum())
        self._typical_weight = self._weight / sums.all_cases.kish_size
        self.statistics: dict[Quantity, Statistic] = {}
        self._means: dict[Quantity, ClassMean] = {}  # of metrics of the scores
        # By operating point and key, the influence of a case that is a TP, FP, FN or TN of each tag.
        self._slopes: dict[str, dict[Key, Floats]] = {point.name: {} for point in model.points}
        self._tag_values: dict[MeanMetric, Floats] = {}
        self._tables: dict[RankingMetric, list[Floats | None]] = {}  # for each tag, and last for all of them pooled
        if model.scale:
            tallies = [CumulativeTally(found.tallies[THE_CURVE]) for found in (*sums.tags, sums.pooled)]
            for ranking_metric in filter(plan.averages, plan.metrics.of_ranking):
                self._add_ranking_metric(ranking_metric, tallies)
            for summed_metric in filter(plan.averages, plan.metrics.summed):
                if summed_metric.name in sums.tags[0].by_metric:
                    self._add_summed_metric(summed_metric, model.scale)
        for point in model.points:
            self._add_point(point)

    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        """How much one unit of each row's weight moves each number."""
        influences = {quantity: mean.reweighting @ rows.label for quantity, mean in self._means.items()}
        if self._model.scale:
            self._add_score_influences(influences, rows, self._model.scale)
        for point in self._model.points:
            influences |= self._point_influences(point, rows)
        return influences

    # Values

    def _average(self, quantity: Quantity, of_tags: Sequence[Statistic]) -> ClassMean | None:
        values = np.array([statistic.value for statistic in of_tags])
        mean = class_mean(values, self._sums.positives, weighted=quantity.key.average == "weighted")
        if mean is None:
            self.statistics[quantity] = Statistic(undefined=NO_CLASS)
            return None
        self.statistics[quantity] = mean_of_statistics(mean, of_tags, self._plan.metrics[quantity.key.metric].span)
        return mean

    def _add_score_averages(self, metric: Metric, of_tags: Sequence[Statistic], pooled: Statistic) -> None:
        for average in self._plan.averages(metric):
            quantity = Quantity(None, Key(metric.name, average=average))
            if average == "micro":
                self.statistics[quantity] = pooled
            elif mean := self._average(quantity, of_tags):
                self._means[quantity] = mean

    def _add_ranking_metric(self, metric: RankingMetric, tallies: list[CumulativeTally]) -> None:
        statistics = [metric.statistic(tally) for tally in tallies]
        self._add_score_averages(metric, statistics[:-1], statistics[-1]._replace(method=INFLUENCE))
        if self._plan.confidence:
            self._tables[metric] = [
                None if statistic.undefined else influence_table(tally, metric)
                for tally, statistic in zip(tallies, statistics, strict=True)
            ]

    def _add_summed_metric(self, metric: SummedMetric, scale: Scale) -> None:
        sums = self._sums
        if isinstance(metric, MeanMetric):
            totals = np.array([found.by_metric[metric.name].total for found in sums.tags])
            values = self._tag_values[metric] = totals / self._weight
            unseen = metric.loss_of_an_error / sums.all_cases.kish_size
            pooled = Statistic(float(values.mean()), unseen=unseen / len(values))
            self._add_score_averages(metric, [Statistic(value, unseen=unseen) for value in values], pooled)
            weighted = Quantity(None, Key(metric.name, average="weighted"))
            if weighted in self._means:
                self.statistics[weighted] = self.statistics[weighted]._replace(bias=self._weighting_bias(metric, scale))
        else:
            pooled = metric.statistic(sums.pooled.by_metric[metric.name], sums.all_cases)
            self._add_score_averages(metric, [], Statistic(pooled.value, no_interval=Message("tags_share_rows")))

    def _weighting_bias(self, metric: MeanMetric, scale: Scale) -> float:
        """A positive case moves both its tag's value and its tag's weight. Their covariance biases a weighted mean."""
        covariance = 0.0
        for found, value in zip(self._sums.tags, self._tag_values[metric], strict=True):
            tally = found.tallies[THE_CURVE]  # its cuts are the scores of the positives
            squares = tally.squares[POSITIVE, AT]
            scores = tally.cuts[squares > 0]
            terms = metric.compute(Forecast(scores, np.full(len(scores), POSITIVE), scale))
            covariance += dot(terms - value, squares[squares > 0]) / self._weight
        return covariance / float(self._sums.positives.sum())

    def _add_point(self, point: Point) -> None:
        of_tags = [_counts(found, own) for found, own in zip(self._sums.tags, point.of_tags, strict=True)]
        weight, squares = np.stack(of_tags, axis=-1)
        costs = self._plan.costs or UNPRICED
        counts = ClassCounts(weight, squares, math.nan, costs)
        pooled = ClassCounts(weight.sum(axis=1, keepdims=True), squares.sum(axis=1, keepdims=True), math.nan, costs)
        unmet = None if all(own.defined for own in point.of_tags) else Message("rule_unmet_for_a_tag")
        for metric in self._plan.metrics:
            for average in self._plan.averages(metric) if metric.at_point else ():
                quantity = Quantity(point.name, Key(metric.name, average=average))
                if isinstance(metric, PointMetric) and average in ("macro", "weighted"):
                    self._add_point_mean(quantity, metric, counts)
                elif unmet:
                    self.statistics[quantity] = Statistic(undefined=unmet)
                elif isinstance(metric, PointMetric) and average == "micro":
                    self._add_point_pooled(quantity, metric, pooled)
                else:
                    self.statistics[quantity] = self._mean_of_cases(quantity, metric)

    def _involved_weight(self, point: str | None) -> float:
        return float(self._sums.cases.case_sums[Quantity(point, _INVOLVED)].total)

    def _mean_of_cases(self, quantity: Quantity, metric: Metric) -> Statistic:
        sums, all_cases = self._sums.cases.case_sums[quantity], self._sums.all_cases
        if quantity.key.average != SAMPLES:
            is_share = isinstance(metric, CaseMetric) and metric.is_share
            step = (1 if is_share else 1 / len(self._sums.tags)) / all_cases.kish_size
            return mean_statistic(sums, all_cases, is_share=is_share)._replace(step=step)
        if weight := self._involved_weight(quantity.point):
            return Statistic(min(float(sums.total) / weight, 1.0), step=self._typical_weight / weight)
        return Statistic(undefined=Message("no_case_with_tags"))

    def _add_point_mean(self, quantity: Quantity, metric: PointMetric, counts: ClassCounts) -> None:
        found = counts.per_class(metric)
        if mean := self._average(quantity, [Statistic(value) for value in found.values]):
            slopes = np.where(mean.weights > 0, counts.summable(found.slopes), 0) * mean.weights
            is_positive = np.array([1, 0, 1, 0])[:, np.newaxis]
            skew, bias = counts.effects(metric).of_mean(mean.weights, weighted=quantity.key.average == "weighted")
            statistic = self.statistics[quantity]._replace(skew=skew, bias=bias)
            self._add_with_slopes(quantity, statistic, slopes + is_positive * mean.reweighting)

    def _add_point_pooled(self, quantity: Quantity, metric: PointMetric, pooled: ClassCounts) -> None:
        found = pooled.per_class(metric)
        (value,) = found.values
        if math.isnan(value):
            self.statistics[quantity] = Statistic(undefined=metric.why_undefined(pooled.confusion, 0))
            return
        # The selection rate does not depend on the labels, and without them two cells are always empty.
        is_skewed = pooled.thin_cells[0] if needs_labels(metric.name, "micro") else value in (0, 1)
        skew = pooled.effects(metric).of_mean(np.ones(1))[0] if is_skewed else None
        slopes = pooled.summable(found.slopes).repeat(len(self._sums.tags), axis=1)
        self._add_with_slopes(quantity, Statistic(value, skew=skew), slopes)

    def _add_with_slopes(self, quantity: Quantity, statistic: Statistic, slopes: Floats) -> None:
        tp, fp, fn, tn = self._slopes[str(quantity.point)][quantity.key] = slopes
        step = np.nan_to_num(np.abs([tp - fn, tn - fp])).max() * self._typical_weight
        self.statistics[quantity] = statistic._replace(step=float(step))

    # Influences

    def _add_score_influences(self, influences: dict[Quantity, Floats], rows: Batch, scale: Scale) -> None:
        def add(metric: Metric, tag: int, on_tag: Floats | None, on_pooled: Floats | None) -> None:
            for average in ("macro", "weighted"):
                quantity = Quantity(None, Key(metric.name, average=average))
                if on_tag is not None and quantity in self._means:
                    influences[quantity] += self._means[quantity].weights[tag] * on_tag
            if on_pooled is not None:
                micro = Quantity(None, Key(metric.name, average="micro"))
                influences[micro] = influences.get(micro, 0) + on_pooled

        of_pooled = CutFinder(self._sums.pooled.tallies[THE_CURVE].cuts)
        for tag, scores in enumerate(rows.scores[self._model.name]):
            positive = rows.label[tag] == POSITIVE
            slots = table_slots(CutFinder(self._sums.tags[tag].tallies[THE_CURVE].cuts), scores, positive)
            pooled_slots = table_slots(of_pooled, scores, positive)
            for metric, tables in self._tables.items():
                own, pooled = tables[tag], tables[-1]
                add(metric, tag, None if own is None else own[slots], None if pooled is None else pooled[pooled_slots])
            forecast = Forecast(scores, rows.label[tag], scale)
            for mean_metric, values in self._tag_values.items():
                own = (mean_metric.compute(forecast) - values[tag]) / self._weight
                add(mean_metric, tag, own, own / len(values))

    def _point_influences(self, point: Point, rows: Batch) -> dict[Quantity, Floats]:
        label, predicted = rows.label, self._model.predicted(rows, point)
        influences = {}
        if slopes := self._slopes[point.name]:
            tp, fp, fn, tn = np.stack(list(slopes.values()), axis=1)  # each of (keys, tags)
            with np.errstate(invalid="ignore"):  # a slope may be infinite at the edge of a range
                # From all true negatives, each tag that a case has or is given moves it to another cell.
                table = tn.sum(axis=1, keepdims=True) + (fn - tn) @ label + (fp - tn) @ predicted
                table += (tp - fn - fp + tn) @ (label & predicted)
            influences = {Quantity(point.name, key): values for key, values in zip(slopes, table, strict=True)}
        terms_of = dict(_case_terms(self._plan, label, predicted))
        involved = terms_of.pop(_INVOLVED)
        for key, terms in terms_of.items():
            quantity = Quantity(point.name, key)
            statistic = self.statistics[quantity]
            if statistic.undefined:
                continue
            if key.average == SAMPLES:
                influences[quantity] = (terms - statistic.value) * involved / self._involved_weight(point.name)
            else:
                influences[quantity] = (terms - statistic.value) / self._weight
        return influences


def _case_terms(plan: Plan, label: Ints, predicted: Ints) -> Iterator[tuple[Key, Floats]]:
    """What each case adds to each metric that is a mean over the cases."""
    tp = (label & predicted).sum(axis=0, dtype=np.float64)
    fp, fn = predicted.sum(axis=0) - tp, label.sum(axis=0) - tp
    counts = Confusion(tp, fp, fn, len(label) - tp - fp - fn)
    yield _INVOLVED, (counts.involved > 0).astype(np.float64)
    for metric in plan.metrics:
        if isinstance(metric, CaseMetric):
            yield Key(metric.name), metric.compute(counts)
        elif isinstance(metric, PointMetric) and SAMPLES in plan.averages(metric):
            yield Key(metric.name, average=SAMPLES), np.where(counts.involved > 0, metric.values(counts), 0.0)


def _counts(sums: SufficientStats, point: Point) -> Floats:
    """A tag's weights and squared weights, by kind of case. NaN where a rule is not met, to leave it out."""
    if not point.defined:
        return np.full((2, 6), np.nan)
    counts = []
    for squared in (False, True):
        (tn, fp, _), (fn, tp, _) = sums.cells(point, POSITIVE).dense_weights(squared=squared)
        counts.append([tp, fp, fn, tn, 0, 0])  # a tag has no abstentions
    return np.array(counts)
