"""What the plots show of one model on a whole dataset: curves, sweeps, distributions, gains and calibration."""

import math
from collections.abc import Iterator

import numpy as np

from reportgen.analysis import sweeps
from reportgen.analysis.calibration_curve import smooth_curve
from reportgen.analysis.clusters import observed_by_cluster
from reportgen.analysis.folds import each_case_once, observed_by_fold
from reportgen.analysis.scorecard import Scorecard
from reportgen.metrics.calibration import LOGIT_SUMS
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.probability import ECE
from reportgen.results import records
from reportgen.stats.arrays import Floats
from reportgen.stats.calibration import BINS, CalibrationBins
from reportgen.stats.inference.estimate import CertainCounts, Span, proportion
from reportgen.stats.inference.intervals import Interval
from reportgen.stats.matrix.confusion import UNPRICED, Confusion
from reportgen.stats.ranking.curves import drawn_curves
from reportgen.stats.ranking.ranking import Ranking

_CLASSES_WITH_CURVES = 30
_CASES_FOR_FINE_BINS = 2000


def add_profiles(results: records.Evaluation, card: Scorecard) -> None:
    scale = card.model.scale
    if scale is None:
        return
    results.curves += curves(card)
    results.worst_errors += worst_errors(card)
    if reliability := calibration(card):
        results.calibration.append(reliability)
    if card.task.positive is not None:
        ranking = card.rankings[OneVsRest(card.task.positive)]
        results.sweeps.append(sweeps.along_the_grid(card, scale))
        results.stops.append(sweeps.at_the_stops(card, scale))
        results.distributions.append(distribution(card))
        results.gains += _gains(card, ranking)
    elif reliability:
        results.distributions.append(_confidence(card, card.evidence.sums[ECE.name]))


def curves(card: Scorecard) -> Iterator[records.Curve]:
    plan = card.measured.plan
    in_keys = plan.task.classes_in_keys(plan.class_count)
    classes = [klass for klass in in_keys if card.rankings[OneVsRest(klass)].positives]
    if len(classes) > _CLASSES_WITH_CURVES:
        worst_first = sorted(classes, key=lambda klass: round(_auc_or_zero(card, klass), 12))
        classes = sorted(worst_first[:_CLASSES_WITH_CURVES])
    for klass in classes:
        name = card.measured.lineup.class_name(Key("roc_auc", in_keys[klass]))
        for curve, line in zip(records.CURVES, drawn_curves(card.rankings[OneVsRest(klass)]), strict=True):
            if line is None:
                continue
            x, y = (axis.clip(0, 1).round(5).tolist() for axis in line)
            yield records.Curve(
                dataset=card.measured.dataset, model=card.model.name, class_=name, curve=curve, x=x, y=y
            )


def _auc_or_zero(card: Scorecard, klass: int) -> float:
    """A class that some fold lacks has a curve, but no mean over the folds."""
    auc = card.overall[Key("roc_auc", klass)]
    return 0.0 if auc.undefined else auc.value


def distribution(card: Scorecard) -> records.Distribution:
    assert card.model.scale
    ranking, scale = card.rankings[OneVsRest(card.task.positive)], card.model.scale

    def at(thresholds: Floats) -> Confusion:
        index = ranking.index_of(scale.cuts(thresholds))
        return ranking.confusion(index, scale.odds(thresholds), UNPRICED)

    grid, rungs = card.measured.ladders[card.model.name]
    step = 2 if card.size >= _CASES_FOR_FINE_BINS else 5
    edges = np.append(grid[:-1:step], grid[-1])
    at_edges, at_rungs = at(edges[1:-1]), at(rungs)
    if scale.lower:
        positives_below, negatives_below, all_below = at_edges.tp, at_edges.fp, at_rungs.flagged
    else:
        positives_below, negatives_below, all_below = at_edges.fn, at_edges.tn, at_rungs.cleared
    return records.Distribution(
        dataset=card.measured.dataset,
        model=card.model.name,
        edges=edges.tolist(),
        positives=(np.diff(positives_below, prepend=0, append=ranking.positives) / card.measured.repeats).tolist(),
        negatives=(np.diff(negatives_below, prepend=0, append=ranking.negatives) / card.measured.repeats).tolist(),
        rungs=rungs.tolist(),
        below=(all_below / at_rungs.total).tolist(),
        effective_cases=card.effective_cases,
    )


def _confidence(card: Scorecard, bins: CalibrationBins) -> records.Distribution:
    """Of the top class's probability. Here a positive is a case on which that class is right."""
    wrong, right = bins.totals.mass.T / card.measured.repeats
    edges = (np.arange(BINS + 1) / BINS).tolist()
    running = np.cumsum([0, *(right + wrong)])
    return records.Distribution(
        dataset=card.measured.dataset,
        model=card.model.name,
        edges=edges,
        positives=right.tolist(),
        negatives=wrong.tolist(),
        rungs=edges,
        below=(running / running[-1]).tolist(),
        effective_cases=card.effective_cases,
    )


def _gains(card: Scorecard, ranking: Ranking) -> Iterator[records.Gains]:
    if not ranking.positives:
        return
    shares = np.arange(1, 101) / 100
    flagged = shares * (ranking.positives + ranking.negatives)
    found = ranking.found_among(flagged)
    yield records.Gains(
        dataset=card.measured.dataset,
        model=card.model.name,
        shares=shares.tolist(),
        recall=(found / ranking.positives).tolist(),
        precision=np.minimum(found / flagged, 1).tolist(),
        lift=(found / ranking.positives / shares).tolist(),
    )


def calibration(card: Scorecard) -> records.Calibration | None:
    bins: CalibrationBins | None = card.evidence.sums.get(ECE.name)
    if bins is None:
        return None
    plan = card.measured.plan
    filled = []
    for index in np.flatnonzero(bins.totals.mass.sum(axis=1)).tolist():
        misses, hits = bins.totals.mass[index].tolist()
        miss_squares, hit_squares = bins.totals.squares[index].tolist()
        observed = proportion(hits, misses, hit_squares, miss_squares)
        if card.measured.clusters:
            observed_by_cluster(card, index, observed)
        if card.measured.folding:
            observed_by_fold(card, card.measured.folding, index, observed)
        interval = plan.sampling.interval(observed, Span(0, 1)) if plan.sampling else Interval()
        one = records.CalibrationBin(
            low=index / BINS,
            high=(index + 1) / BINS,
            cases=max(round(bins.totals.cases[index].sum() / card.measured.repeats), 1),
            predicted=float(bins.predicted.total[index].sum()) / (hits + misses),
            observed=observed.value,
            lower=interval.lower,
            upper=interval.upper,
        )
        filled.append(one)
    certain = card.evidence.sums[LOGIT_SUMS].certain_counts() if LOGIT_SUMS in card.evidence.sums else CertainCounts()
    base = card.task.brier_of_guessing(card.labels)
    return records.Calibration(
        dataset=card.measured.dataset,
        model=card.model.name,
        base_brier=base,
        bins=filled,
        curve=smooth_curve(card),
        certain_cases=math.ceil(certain.left_out / card.measured.repeats),
        certain_cases_fitted=math.ceil(certain.fitted / card.measured.repeats),
    )


def worst_errors(card: Scorecard) -> Iterator[records.WorstError]:
    point, scale, classes = card.model.main_point, card.model.scale, card.measured.classes
    for kind, mistakes in card.evidence.mistakes.items():
        assert point and scale
        # A missed positive is the more confident the lower its score.
        sign = -scale.sign if kind == "false_negative" else scale.sign
        for mistake in each_case_once(mistakes.found, card.measured.folding)[: card.measured.plan.worst_errors]:
            yield records.WorstError(
                dataset=card.measured.dataset,
                model=card.model.name,
                operating_point=point.name,
                kind=kind,
                label=classes[mistake.true],
                predicted=classes[mistake.predicted],
                score=sign * mistake.confidence if math.isfinite(mistake.confidence) else None,
                columns=mistake.details,
            )
