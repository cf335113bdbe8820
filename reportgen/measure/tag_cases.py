"""The sums of the multilabel metrics that judge all the tags of a case together."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reportgen.measure.evidence import Dossier, Evidence, Quantity
from reportgen.measure.plan import Plan
from reportgen.measure.points import Contestant, Lineup
from reportgen.metrics.cases import CaseMetric
from reportgen.metrics.metric import Key
from reportgen.metrics.point import PointMetric
from reportgen.metrics.sizes import CASES
from reportgen.stats.arrays import IN_CACHE, Floats, Ints
from reportgen.stats.batch import Batch
from reportgen.stats.matrix.confusion import Confusion
from reportgen.tasks.multilabel import SAMPLES

# The cases that have a tag or are given one. On the others a metric such as F1 is 0 / 0.
INVOLVED = Key(CASES.name, average=SAMPLES)


def case_terms(plan: Plan, label: Ints, predicted: Ints) -> Iterator[tuple[Key, Floats]]:
    """Of each metric that is a mean over the cases, what each case adds."""
    tp = (label & predicted).sum(axis=0, dtype=np.float64)
    fp, fn = predicted.sum(axis=0) - tp, label.sum(axis=0) - tp
    counts = Confusion(tp, fp, fn, len(label) - tp - fp - fn)
    yield INVOLVED, (counts.involved > 0).astype(np.float64)
    for metric in plan.metrics:
        if isinstance(metric, CaseMetric):
            yield Key(metric.name), metric.compute(counts)
        elif isinstance(metric, PointMetric) and SAMPLES in plan.averages(metric):
            yield Key(metric.name, average=SAMPLES), np.where(counts.involved > 0, metric.values(counts), 0.0)


@dataclass(frozen=True)
class CountCases:
    """It runs beside the tags' second pass."""

    lineup: Lineup

    def start(self) -> Dossier:
        return Dossier()

    def add(self, found: Dossier, batch: Batch) -> None:
        for segment, rows in batch.segments():
            for model in self.lineup.models:
                evidence = found.on(segment, model.name)
                for few in rows.pieces(IN_CACHE):
                    self._add_up(evidence, model, few)

    def _add_up(self, evidence: Evidence, model: Contestant, rows: Batch) -> None:
        for point in model.points:
            for key, terms in case_terms(self.lineup.plan, rows.label, model.predicted(rows, point)):
                evidence.case_sums.absorb(Quantity(point.name, key), rows.weights.moments_of_all(terms))
