"""What the plots show of one model: curves, threshold sweeps, distributions, gains and calibration bins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.calibration import smooth_curve
from reportgen.engine.sampling import Independent, ModelEstimates
from reportgen.io.folds import CrossValidation
from reportgen.metrics.calibration import LOGIT_SUMS
from reportgen.metrics.catalog import beta_of, point_metric
from reportgen.metrics.confusion import PointMetric
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE
from reportgen.metrics.ranking import OneVsRest
from reportgen.results import records
from reportgen.results.records import SLIDER_METRICS, Sweep
from reportgen.stats.arrays import Floats
from reportgen.stats.calibration import BINS, CalibrationBins
from reportgen.stats.confusion import CELLS, UNPRICED, Confusion, ErrorCosts
from reportgen.stats.curves import CumulativeTally, drawn_curves, slider_positions
from reportgen.stats.extremes import Mistake
from reportgen.stats.scores import Scale
from reportgen.stats.statistic import CertainCounts, proportion

# A model's metrics at many thresholds: along an even grid for the plots, and at the stops of its slider.


_ALONG_THE_GRID = {
    *CELLS,
    *("accuracy", "precision", "recall", "specificity", "mcc", "selection_rate", "net_benefit", "expected_cost"),
}


def along_the_grid(card: ModelEstimates, scale: Scale) -> Sweep:
    plan, problem = card.plan, OneVsRest(card.plan.task.positive)
    costs = plan.costs or CumulativeTally(card.sums.row_costs[problem])
    grid = card.dataset_stats.grids[card.model.name].even
    thresholds, counts = _counts_at(card, grid, card.cumulative_tallies[problem], scale, costs)
    swept = [metric for metric in plan.metrics if metric.name in _ALONG_THE_GRID or beta_of(metric.name)]
    sweep = _sweep(card, thresholds, counts, [metric for metric in swept if isinstance(metric, PointMetric)])
    none = np.zeros(len(thresholds))
    all_flagged = Confusion(counts.positives, counts.negatives, none, none, counts.odds)
    sweep.values["treat_all"] = _listed(point_metric("net_benefit").values(all_flagged))
    return sweep


def at_the_stops(card: ModelEstimates, scale: Scale) -> Sweep:
    cumulative = CumulativeTally(card.sums.slider_tallies[OneVsRest(card.plan.task.positive)])
    tried = card.dataset_stats.slider_candidates[card.model.name]
    strictest_first = tried if scale.lower else tried[::-1]
    index = cumulative.index_of(scale.cuts(strictest_first))
    kept = strictest_first[slider_positions(strictest_first, cumulative.tp[index], cumulative.fp[index])]
    thresholds, counts = _counts_at(card, kept, cumulative, scale, UNPRICED)
    return _sweep(card, thresholds, counts, map(point_metric, SLIDER_METRICS))


def _counts_at(
    card: ModelEstimates, wanted: Floats, cumulative: CumulativeTally, scale: Scale, costs: ErrorCosts | CumulativeTally
) -> tuple[list[float], Confusion]:
    """The `wanted` thresholds and the model's own, in rising order, and the counts there."""
    cut_of = dict(zip(wanted.tolist(), scale.cuts(wanted).tolist(), strict=True))
    for point in card.model.points:
        if point.threshold is not None and point.cut is not None:
            cut_of[point.threshold] = point.cut
    thresholds = sorted(cut_of)
    index = cumulative.index_of(np.array([cut_of[threshold] for threshold in thresholds]))
    return thresholds, cumulative.confusion(index, scale.odds(np.array(thresholds)), costs)


def _sweep(card: ModelEstimates, thresholds: list[float], counts: Confusion, metrics: Iterable[PointMetric]) -> Sweep:
    values = {}
    for metric in metrics:
        values[metric.name] = _listed(metric.values(counts) / (card.dataset_stats.repeats if metric.is_count else 1))
    return Sweep(dataset=card.dataset_stats.dataset, model=card.model.name, thresholds=thresholds, values=values)


def _listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


# What the plots show of one model on a whole dataset: curves, sweeps, distributions, gains and calibration.


_CLASSES_WITH_CURVES = 30
_CASES_FOR_FINE_BINS = 2000


def add_profiles(results: records.Evaluation, card: ModelEstimates) -> None:
    scale = card.model.scale
    if scale is None:
        return
    results.curves += curves(card)
    results.worst_errors += worst_errors(card)
    if reliability := calibration(card):
        results.calibration.append(reliability)
    if card.plan.task.positive is not None:
        cumulative = card.cumulative_tallies[OneVsRest(card.plan.task.positive)]
        results.sweeps.append(along_the_grid(card, scale))
        results.stops.append(at_the_stops(card, scale))
        results.gains += _gains(card, cumulative)


def pooled_tags(card: ModelEstimates) -> ModelEstimates:
    """A multilabel model on every pair of a case and a tag. Those pairs share rows, so they get no intervals."""
    assert card.dataset_stats.pooled
    return Independent(None).estimate(card.dataset_stats.pooled, replace(card.model, points=()), None)


def distributions(cards: Iterable[ModelEstimates]) -> Iterator[records.Distribution]:
    """The distribution of each model's scores. Without labels it has no histogram by class."""
    for card in cards:
        if card.model.scale is None:
            continue
        if card.dataset_stats.tags:
            found = replace(_distribution(pooled_tags(card)), effective_cases=card.effective_cases)
        elif card.plan.task.positive is not None:
            found = _distribution(card)
        elif ECE.name in card.sums.by_metric:
            found = _confidence(card, card.sums.by_metric[ECE.name])
        else:
            continue
        yield found if card.plan.labelled else replace(found, edges=[], positives=[], negatives=[])


def curves(card: ModelEstimates) -> Iterator[records.Curve]:
    plan = card.plan
    in_keys = plan.task.classes_in_keys(plan.class_count)
    classes = [klass for klass in in_keys if card.cumulative_tallies[OneVsRest(klass)].positives]
    if len(classes) > _CLASSES_WITH_CURVES:
        worst_first = sorted(classes, key=lambda klass: round(_auc_or_zero(card, klass), 12))
        classes = sorted(worst_first[:_CLASSES_WITH_CURVES])
    for klass in classes:
        name = card.dataset_stats.dataset_plan.class_name(Key("roc_auc", in_keys[klass]))
        for curve, line in zip(records.CURVES, drawn_curves(card.cumulative_tallies[OneVsRest(klass)]), strict=True):
            if line is None:
                continue
            x, y = (axis.clip(0, 1).round(5).tolist() for axis in line)
            yield records.Curve(
                dataset=card.dataset_stats.dataset, model=card.model.name, class_=name, curve=curve, x=x, y=y
            )


def _auc_or_zero(card: ModelEstimates, klass: int) -> float:
    """A class that some fold lacks has a curve, but no mean over the folds."""
    auc = card.overall[Key("roc_auc", klass)]
    return 0.0 if auc.undefined else auc.value


def _distribution(card: ModelEstimates) -> records.Distribution:
    assert card.model.scale
    cumulative, scale = card.cumulative_tallies[OneVsRest(card.plan.task.positive)], card.model.scale

    def at(thresholds: Floats) -> Confusion:
        index = cumulative.index_of(scale.cuts(thresholds))
        return cumulative.confusion(index, scale.odds(thresholds), UNPRICED)

    grid, rungs = card.dataset_stats.grids[card.model.name]
    step = 2 if card.size >= _CASES_FOR_FINE_BINS else 5
    edges = np.append(grid[:-1:step], grid[-1])
    at_edges, at_rungs = at(edges[1:-1]), at(rungs)
    if scale.lower:
        positives_below, negatives_below, all_below = at_edges.tp, at_edges.fp, at_rungs.flagged
    else:
        positives_below, negatives_below, all_below = at_edges.fn, at_edges.tn, at_rungs.cleared
    return records.Distribution(
        dataset=card.dataset_stats.dataset,
        model=card.model.name,
        edges=edges.tolist(),
        positives=(
            np.diff(positives_below, prepend=0, append=cumulative.positives) / card.dataset_stats.repeats
        ).tolist(),
        negatives=(
            np.diff(negatives_below, prepend=0, append=cumulative.negatives) / card.dataset_stats.repeats
        ).tolist(),
        rungs=rungs.tolist(),
        below=(all_below / at_rungs.total).tolist(),
        effective_cases=card.effective_cases,
    )


def _confidence(card: ModelEstimates, bins: CalibrationBins) -> records.Distribution:
    """Of the top class's probability. Here a positive is a case on which that class is right."""
    wrong, right = bins.totals.weight.T / card.dataset_stats.repeats
    edges = (np.arange(BINS + 1) / BINS).tolist()
    running = np.cumsum([0, *(right + wrong)])
    return records.Distribution(
        dataset=card.dataset_stats.dataset,
        model=card.model.name,
        edges=edges,
        positives=right.tolist(),
        negatives=wrong.tolist(),
        rungs=edges,
        below=(running / running[-1]).tolist(),
        effective_cases=card.effective_cases,
    )


def _gains(card: ModelEstimates, cumulative: CumulativeTally) -> Iterator[records.Gains]:
    if not cumulative.positives:
        return
    shares = np.arange(1, 101) / 100
    flagged = shares * (cumulative.positives + cumulative.negatives)
    found = cumulative.found_among(flagged)
    yield records.Gains(
        dataset=card.dataset_stats.dataset,
        model=card.model.name,
        shares=shares.tolist(),
        recall=(found / cumulative.positives).tolist(),
        precision=np.minimum(found / flagged, 1).tolist(),
        lift=(found / cumulative.positives / shares).tolist(),
    )


def calibration(card: ModelEstimates) -> records.Calibration | None:
    bins: CalibrationBins | None = card.sums.by_metric.get(ECE.name)
    if bins is None:
        return None
    filled = []
    for index in np.flatnonzero(bins.totals.weight.sum(axis=1)).tolist():
        misses, hits = bins.totals.weight[index].tolist()
        miss_squares, hit_squares = bins.totals.squares[index].tolist()
        observed = proportion(hits, misses, hit_squares, miss_squares)
        interval = card.sampling.bin_interval(card, index, observed)
        one = records.CalibrationBin(
            low=index / BINS,
            high=(index + 1) / BINS,
            cases=max(round(bins.totals.cases[index].sum() / card.dataset_stats.repeats), 1),
            predicted=float(bins.predicted.total[index].sum()) / (hits + misses),
            observed=observed.value,
            lower=interval.lower,
            upper=interval.upper,
        )
        filled.append(one)
    certain = card.sums.by_metric[LOGIT_SUMS].certain_counts() if LOGIT_SUMS in card.sums.by_metric else CertainCounts()
    base = card.dataset_stats.dataset_plan.task.brier_of_guessing(card.labels)
    return records.Calibration(
        dataset=card.dataset_stats.dataset,
        model=card.model.name,
        base_brier=base,
        bins=filled,
        curve=smooth_curve(card),
        certain_cases=math.ceil(certain.left_out / card.dataset_stats.repeats),
        certain_cases_fitted=math.ceil(certain.fitted / card.dataset_stats.repeats),
    )


def worst_errors(card: ModelEstimates) -> Iterator[records.WorstError]:
    point, scale, classes = card.model.main_point, card.model.scale, card.dataset_stats.classes
    for kind, mistakes in card.sums.mistakes.items():
        assert point and scale
        # A missed positive is the more confident the lower its score.
        sign = -scale.sign if kind == "false_negative" else scale.sign
        for mistake in _each_case_once(mistakes.found, card.dataset_stats.cross_validation)[: card.plan.worst_errors]:
            yield records.WorstError(
                dataset=card.dataset_stats.dataset,
                model=card.model.name,
                operating_point=point.name,
                kind=kind,
                label=classes[mistake.true],
                predicted=classes[mistake.predicted],
                score=sign * mistake.confidence if math.isfinite(mistake.confidence) else None,
                columns=mistake.details,
            )


def _each_case_once(mistakes: list[Mistake], cross_validation: CrossValidation | None) -> list[Mistake]:
    """Keeps a case in the repeat in which it was most confidently wrong. Without an id, no two rows are one case."""
    if cross_validation is None or cross_validation.repeats == 1 or not cross_validation.case_id:
        return mistakes
    firsts: dict[object, Mistake] = {}
    for position, mistake in enumerate(mistakes):
        case = tuple(mistake.details[column] for column in cross_validation.case_id)
        firsts.setdefault(position if None in case else case, mistake)  # a row with an empty id is a case of its own
    return list(firsts.values())
