"""A model's metrics at many thresholds: along an even grid for the plots, and at the stops of its slider."""

import math
from collections.abc import Iterable

import numpy as np

from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.catalog import beta_of, point_metric
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.point import PointMetric
from reportgen.results.records import SLIDER_METRICS, Sweep
from reportgen.stats.arrays import Floats
from reportgen.stats.matrix.confusion import CELLS, UNPRICED, Confusion, ErrorCosts
from reportgen.stats.ranking import stops
from reportgen.stats.ranking.ranking import Ranking
from reportgen.stats.scale import Scale

_ALONG_THE_GRID = {
    *CELLS,
    *("accuracy", "precision", "recall", "specificity", "mcc", "selection_rate", "net_benefit", "expected_cost"),
}


def along_the_grid(card: ModelEstimates, scale: Scale) -> Sweep:
    plan, problem = card.plan, OneVsRest(card.plan.task.positive)
    costs = plan.costs or Ranking(card.evidence.stakes[problem])
    grid = card.measured.ladders[card.model.name].grid
    thresholds, counts = _counts_at(card, grid, card.rankings[problem], scale, costs)
    swept = [metric for metric in plan.metrics if metric.name in _ALONG_THE_GRID or beta_of(metric.name)]
    sweep = _sweep(card, thresholds, counts, [metric for metric in swept if isinstance(metric, PointMetric)])
    none = np.zeros(len(thresholds))
    all_flagged = Confusion(counts.positives, counts.negatives, none, none, counts.odds)
    sweep.values["treat_all"] = _listed(point_metric("net_benefit").values(all_flagged))
    return sweep


def at_the_stops(card: ModelEstimates, scale: Scale) -> Sweep:
    ranking = Ranking(card.evidence.stops[OneVsRest(card.plan.task.positive)])
    tried = card.measured.stops[card.model.name]
    strictest_first = tried if scale.lower else tried[::-1]
    index = ranking.index_of(scale.cuts(strictest_first))
    kept = strictest_first[stops.chosen(strictest_first, ranking.tp[index], ranking.fp[index])]
    thresholds, counts = _counts_at(card, kept, ranking, scale, UNPRICED)
    return _sweep(card, thresholds, counts, map(point_metric, SLIDER_METRICS))


def _counts_at(
    card: ModelEstimates, wanted: Floats, ranking: Ranking, scale: Scale, costs: ErrorCosts | Ranking
) -> tuple[list[float], Confusion]:
    """The `wanted` thresholds and the model's own, in rising order, and the counts there."""
    cut_of = dict(zip(wanted.tolist(), scale.cuts(wanted).tolist(), strict=True))
    for point in card.model.points:
        if point.threshold is not None and point.cut is not None:
            cut_of[point.threshold] = point.cut
    thresholds = sorted(cut_of)
    index = ranking.index_of(np.array([cut_of[threshold] for threshold in thresholds]))
    return thresholds, ranking.confusion(index, scale.odds(np.array(thresholds)), costs)


def _sweep(card: ModelEstimates, thresholds: list[float], counts: Confusion, metrics: Iterable[PointMetric]) -> Sweep:
    values = {}
    for metric in metrics:
        values[metric.name] = _listed(metric.values(counts) / (card.measured.repeats if metric.is_count else 1))
    return Sweep(dataset=card.measured.dataset, model=card.model.name, thresholds=thresholds, values=values)


def _listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
