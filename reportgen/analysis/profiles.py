"""What the plots show of one model on a whole dataset: curves, sweeps, distributions, gains and calibration."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis import sweeps
from reportgen.analysis.calibration_curve import smooth_curve
from reportgen.measure.folding import Folding
from reportgen.measure.sampling import Independent, ModelEstimates
from reportgen.metrics.calibration import LOGIT_SUMS
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import OneVsRest
from reportgen.metrics.probability import ECE
from reportgen.results import records
from reportgen.stats.arrays import Floats
from reportgen.stats.calibration import BINS, CalibrationBins
from reportgen.stats.extremes import Mistake
from reportgen.stats.inference.statistic import CertainCounts, proportion
from reportgen.stats.matrix.confusion import UNPRICED, Confusion
from reportgen.stats.ranking.curves import drawn_curves
from reportgen.stats.ranking.ranking import Ranking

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
        ranking = card.rankings[OneVsRest(card.plan.task.positive)]
        results.sweeps.append(sweeps.along_the_grid(card, scale))
        results.stops.append(sweeps.at_the_stops(card, scale))
        results.gains += _gains(card, ranking)


def pooled_tags(card: ModelEstimates) -> ModelEstimates:
    """A multilabel model on every pair of a case and a tag. Those pairs share rows, so they get no intervals."""
    assert card.measured.pooled
    return Independent(None).estimate(card.measured.pooled, replace(card.model, points=()), None)


def distributions(cards: Iterable[ModelEstimates]) -> Iterator[records.Distribution]:
    """The distribution of each model's scores. Without labels it has no histogram by class."""
    for card in cards:
        if card.model.scale is None:
            continue
        if card.measured.tags:
            found = replace(_distribution(pooled_tags(card)), effective_cases=card.effective_cases)
        elif card.plan.task.positive is not None:
            found = _distribution(card)
        elif ECE.name in card.evidence.sums:
            found = _confidence(card, card.evidence.sums[ECE.name])
        else:
            continue
        yield found if card.plan.labelled else replace(found, edges=[], positives=[], negatives=[])


def curves(card: ModelEstimates) -> Iterator[records.Curve]:
    plan = card.plan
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


def _auc_or_zero(card: ModelEstimates, klass: int) -> float:
    """A class that some fold lacks has a curve, but no mean over the folds."""
    auc = card.overall[Key("roc_auc", klass)]
    return 0.0 if auc.undefined else auc.value


def _distribution(card: ModelEstimates) -> records.Distribution:
    assert card.model.scale
    ranking, scale = card.rankings[OneVsRest(card.plan.task.positive)], card.model.scale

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


def _confidence(card: ModelEstimates, bins: CalibrationBins) -> records.Distribution:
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


def _gains(card: ModelEstimates, ranking: Ranking) -> Iterator[records.Gains]:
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


def calibration(card: ModelEstimates) -> records.Calibration | None:
    bins: CalibrationBins | None = card.evidence.sums.get(ECE.name)
    if bins is None:
        return None
    filled = []
    for index in np.flatnonzero(bins.totals.mass.sum(axis=1)).tolist():
        misses, hits = bins.totals.mass[index].tolist()
        miss_squares, hit_squares = bins.totals.squares[index].tolist()
        observed = proportion(hits, misses, hit_squares, miss_squares)
        interval = card.sampling.bin_interval(card, index, observed)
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
    base = card.measured.lineup.task.brier_of_guessing(card.labels)
    return records.Calibration(
        dataset=card.measured.dataset,
        model=card.model.name,
        base_brier=base,
        bins=filled,
        curve=smooth_curve(card),
        certain_cases=math.ceil(certain.left_out / card.measured.repeats),
        certain_cases_fitted=math.ceil(certain.fitted / card.measured.repeats),
    )


def worst_errors(card: ModelEstimates) -> Iterator[records.WorstError]:
    point, scale, classes = card.model.main_point, card.model.scale, card.measured.classes
    for kind, mistakes in card.evidence.mistakes.items():
        assert point and scale
        # A missed positive is the more confident the lower its score.
        sign = -scale.sign if kind == "false_negative" else scale.sign
        for mistake in _each_case_once(mistakes.found, card.measured.folding)[: card.plan.worst_errors]:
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


def _each_case_once(mistakes: list[Mistake], folding: Folding | None) -> list[Mistake]:
    """Keeps a case in the repeat in which it was most confidently wrong. Without an id, no two rows are one case."""
    if folding is None or folding.repeats == 1 or not folding.case_id:
        return mistakes
    firsts: dict[object, Mistake] = {}
    for position, mistake in enumerate(mistakes):
        case = tuple(mistake.details[column] for column in folding.case_id)
        firsts.setdefault(position if None in case else case, mistake)  # a row with an empty id is a case of its own
    return list(firsts.values())
