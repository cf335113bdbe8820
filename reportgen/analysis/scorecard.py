"""Every metric of one model on one segment of a dataset, in a task with one class for each case."""

from collections.abc import Iterator

import numpy as np

from reportgen.analysis.card import Card, Estimates
from reportgen.analysis.matrices import matrix_at
from reportgen.analysis.summed import summed_estimate
from reportgen.config.fields import PREDICTION
from reportgen.measure.costs import EXPECTED_COST
from reportgen.measure.evidence import Quantity
from reportgen.measure.influences import scatter_of_rows
from reportgen.measure.measurements import Measurements
from reportgen.measure.points import Contestant, Point
from reportgen.metrics import mixtures
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.probability import SummedMetric
from reportgen.metrics.ranking import RankingMetric
from reportgen.metrics.sizes import size_estimates
from reportgen.results.records import MatrixRecord
from reportgen.stats.batch import Segment
from reportgen.stats.inference.estimate import Estimate
from reportgen.stats.inference.scatter import scatter_of_mean
from reportgen.words.message import Message


class Scorecard(Card):
    def __init__(self, measured: Measurements, segment: Segment, model: Contestant) -> None:
        super().__init__(measured, segment, model)
        self.task = measured.lineup.task
        self.rankings = self.evidence.rankings()
        plan = measured.plan
        self._classes = plan.task.classes_in_keys(plan.class_count)

        self.overall = dict(size_estimates(self.labels, self._classes))
        for ranking_metric in plan.metrics.of_ranking:
            self.overall |= self._of_ranking(ranking_metric)
        for summed_metric in plan.metrics.summed:
            self.overall |= self._of_sums(summed_metric)
        self.at = {point.name: self._at_point(point) for point in model.points}

    def matrix_records(self) -> Iterator[MatrixRecord]:
        """The matrix of a task with one positive class is in its metrics TP, FP, FN and TN, unless it can abstain."""
        for point in self.model.points:
            can_abstain = point.name == PREDICTION and self.model.name in self._plan.abstaining
            if self.task.positive is not None and not can_abstain:
                continue
            cells = self.evidence.cells(point, self.task.positive)
            counts = cells.dense_mass() / self.measured.repeats
            if np.array_equal(cells.totals.cases, cells.totals.mass) and self.measured.repeats == 1:
                counts = counts.astype(int)
            yield MatrixRecord(
                dataset=self.measured.dataset,
                model=self.model.name,
                slice=self.measured.slices[self.segment],
                operating_point=point.name,
                classes=self.measured.classes,
                counts=counts[:, : cells.abstention].tolist(),
                abstained=counts[:, cells.abstention].tolist() if can_abstain else None,
            )

    def _not_applicable(self, metric: Metric) -> Estimates:
        """One record says so, if the metric has a value of the whole."""
        if None not in self.task.averages(metric):
            return {}
        reason = Message("raw_scores" if self.model.scale else "model_without_scores")
        return {Key(metric.name): Estimate(undefined=reason)}

    def _of_ranking(self, metric: RankingMetric) -> Estimates:
        if not self.rankings:
            return self._not_applicable(metric)
        estimates = {}
        for average in self.task.averages(metric):
            if average:
                key = Key(metric.name, average=average)
                estimates[key] = mixtures.averaged(metric, average, self.rankings, self.labels.mass).estimate
                if influences := self.evidence.influences.get(Quantity(None, key)):
                    estimates[key].scatter = scatter_of_rows(metric, key, influences, self.labels)
        for klass, in_key in self._classes.items():
            ranking = self.rankings[OneVsRest(klass)]
            estimates[Key(metric.name, in_key)] = metric.estimate(ranking, with_scatter=self._plan.sampling is not None)
        return estimates

    def _of_sums(self, metric: SummedMetric) -> Estimates:
        if metric.sums_name not in self.evidence.sums:
            return self._not_applicable(metric)
        return {Key(metric.name): summed_estimate(self.measured, self.segment, self.model.name, metric)}

    def _at_point(self, point: Point) -> Estimates:
        metrics = self._plan.metrics.of_matrix
        if not point.defined:
            return {Key(metric.name): Estimate(undefined=point.unmet) for metric in metrics}
        matrix = matrix_at(self.measured, self.segment, self.model, point)
        estimates: Estimates = {}
        for metric in metrics:
            estimates.update(self.task.matrix_estimates(metric, matrix))
        if self._plan.costs is None and not estimates[EXPECTED_COST].undefined:
            # Its cases differ within a cell of the matrix, so the cells do not tell its scatter.
            cost = estimates[EXPECTED_COST]
            scatter = scatter_of_mean(self.evidence.losses[point.name].of_all(), self.labels)
            cost.scatter = scatter._replace(sums=[sum(scatter.sums) + cost.imagined * scatter.divisor])
        return estimates
