"""What the plots show of one model: curves, threshold sweeps, distributions, gains and calibration bins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.calibration import smooth_curve
from reportgen.engine.sampling import Independent, ModelEstimates
from reportgen.io.slices import CrossValidation
from reportgen.metrics.calibration import LOGIT_SUMS
from reportgen.metrics.catalog import beta_of, point_metric
from reportgen.metrics.confusion import PointMetric
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE
from reportgen.metrics.ranking import OneVsRest
from reportgen.metrics.threshold_rules import Rule
from reportgen.results.records import (
    CURVES,
    SLIDER_METRICS,
    Calibration,
    CalibrationBin,
    Curve,
    Distribution,
    Evaluation,
    Gains,
    Sweep,
    WorstError,
)
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.calibration import BINS, CalibrationBins
from reportgen.stats.confusion import CELLS, UNPRICED, Confusion
from reportgen.stats.curves import CumulativeTally, cuts_between, drawn_curves, slider_positions
from reportgen.stats.extremes import Mistake
from reportgen.stats.scores import Scale
from reportgen.stats.statistic import CertainCounts, proportion

_SWEPT_METRICS = {
    *CELLS,
    *("accuracy", "precision", "recall", "specificity", "mcc", "selection_rate", "net_benefit", "expected_cost"),
}

_CLASSES_WITH_CURVES = 30
_CASES_FOR_FINE_BINS = 2000


def add_plot_data(results: Evaluation, estimates: ModelEstimates) -> None:
    """Adds what the plots show of one model on a whole dataset, and its worst errors."""
    scale = estimates.model.scale
    if scale is None:
        return
    results.curves += _curves(estimates)
    results.worst_errors += _worst_errors(estimates)
    if reliability := _calibration(estimates):
        results.calibration.append(reliability)
    if estimates.plan.task.positive is not None:
        cumulative = estimates.cumulative_tallies[OneVsRest(estimates.plan.task.positive)]
        sweeper = _Sweeper(estimates, cumulative, scale)
        results.sweeps.append(sweeper.for_plots())
        results.stops.append(sweeper.for_slider())
        results.gains += _gains(estimates, cumulative)


def add_multilabel_plot_data(results: Evaluation, estimates: ModelEstimates, tags: list[ModelEstimates]) -> None:
    """Adds the curves, worst errors and calibration of a multilabel model. `tags` are its estimates on each tag."""
    if estimates.model.scale is None:
        return
    errors: list[WorstError] = []
    for tag in tags:
        results.curves += _curves(tag)
        errors += _worst_errors(tag)
    results.worst_errors += _most_confident(errors, estimates)
    _add_pooled_calibration(results, estimates, tags)


def distributions(models: Iterable[ModelEstimates]) -> Iterator[Distribution]:
    """The distribution of each model's scores. Without labels it has no histogram by class."""
    for estimates in models:
        if estimates.model.scale is None:
            continue
        if estimates.dataset_stats.tags:
            found = replace(_distribution(_pooled_tags(estimates)), effective_cases=estimates.effective_cases)
        elif estimates.plan.task.positive is not None:
            found = _distribution(estimates)
        elif ECE.name in estimates.sums.by_metric:
            found = _confidence_distribution(estimates, estimates.sums.by_metric[ECE.name])
        else:
            continue
        yield found if estimates.plan.labelled else replace(found, edges=[], positives=[], negatives=[])


def _curves(estimates: ModelEstimates) -> Iterator[Curve]:
    plan = estimates.plan
    in_keys = plan.task.classes_in_keys(plan.class_count)
    classes = [klass for klass in in_keys if estimates.cumulative_tallies[OneVsRest(klass)].positives]
    if len(classes) > _CLASSES_WITH_CURVES:
        worst_first = sorted(classes, key=lambda klass: round(_auc_or_zero(estimates, klass), 12))
        classes = sorted(worst_first[:_CLASSES_WITH_CURVES])
    for klass in classes:
        name = estimates.dataset_stats.dataset_plan.class_name(Key("roc_auc", in_keys[klass]))
        for curve, line in zip(CURVES, drawn_curves(estimates.cumulative_tallies[OneVsRest(klass)]), strict=True):
            if line is None:
                continue
            x, y = (axis.clip(0, 1).round(5).tolist() for axis in line)
            yield Curve(
                dataset=estimates.dataset_stats.dataset, model=estimates.model.name, class_=name, curve=curve, x=x, y=y
            )


def _auc_or_zero(estimates: ModelEstimates, klass: int) -> float:
    """The AUC of a class, or 0 where some fold lacks the class, which then has a curve but no mean."""
    auc = estimates.overall[Key("roc_auc", klass)]
    return 0.0 if auc.undefined else auc.value


def _worst_errors(estimates: ModelEstimates) -> Iterator[WorstError]:
    point, scale, classes = estimates.model.main_point, estimates.model.scale, estimates.dataset_stats.classes
    for kind, mistakes in estimates.sums.mistakes.items():
        assert point and scale
        # A missed positive is the more confident the lower its score.
        sign = -scale.sign if kind == "false_negative" else scale.sign
        for mistake in _each_case_once(mistakes.found, estimates.dataset_stats.cross_validation)[
            : estimates.plan.worst_errors
        ]:
            yield WorstError(
                dataset=estimates.dataset_stats.dataset,
                model=estimates.model.name,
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


def _calibration(estimates: ModelEstimates) -> Calibration | None:
    bins: CalibrationBins | None = estimates.sums.by_metric.get(ECE.name)
    if bins is None:
        return None
    filled = []
    for index in np.flatnonzero(bins.totals.weight.sum(axis=1)).tolist():
        misses, hits = bins.totals.weight[index].tolist()
        miss_squares, hit_squares = bins.totals.squares[index].tolist()
        observed = proportion(hits, misses, hit_squares, miss_squares)
        interval = estimates.sampling.bin_interval(estimates, index, observed)
        one = CalibrationBin(
            low=index / BINS,
            high=(index + 1) / BINS,
            cases=max(round(bins.totals.cases[index].sum() / estimates.dataset_stats.repeats), 1),
            predicted=float(bins.predicted.total[index].sum()) / (hits + misses),
            observed=observed.value,
            lower=interval.lower,
            upper=interval.upper,
        )
        filled.append(one)
    certain = (
        estimates.sums.by_metric[LOGIT_SUMS].certain_counts()
        if LOGIT_SUMS in estimates.sums.by_metric
        else CertainCounts()
    )
    base = estimates.dataset_stats.dataset_plan.task.brier_of_guessing(estimates.labels)
    return Calibration(
        dataset=estimates.dataset_stats.dataset,
        model=estimates.model.name,
        base_brier=base,
        bins=filled,
        curve=smooth_curve(estimates),
        certain_cases=math.ceil(certain.left_out / estimates.dataset_stats.repeats),
        certain_cases_fitted=math.ceil(certain.fitted / estimates.dataset_stats.repeats),
    )


class _Sweeper:
    """A model's metrics along thresholds, among which are its own and those of its best cost and F-scores."""

    def __init__(self, estimates: ModelEstimates, cumulative: CumulativeTally, scale: Scale) -> None:
        self._estimates, self._stats = estimates, estimates.dataset_stats
        self._cumulative, self._scale = cumulative, scale
        self._problem = OneVsRest(estimates.plan.task.positive)
        self._costs = estimates.plan.costs or CumulativeTally(estimates.sums.row_costs[self._problem])
        swept = [metric for metric in estimates.plan.metrics if metric.name in _SWEPT_METRICS or beta_of(metric.name)]
        self._metrics = [metric for metric in swept if isinstance(metric, PointMetric)]
        self._best: dict[str, float] = {}  # by metric, its threshold
        self._best_cuts: dict[float, float] = {}  # by threshold
        for metric in self._metrics:
            if metric.price == "costs" or beta_of(metric.name):
                self._find_best(metric)

    def _find_best(self, metric: PointMetric) -> None:
        rule = Rule(metric, maximize=metric.better == "higher", constraints=(), chosen_on=self._stats.dataset)
        cut = rule.choose(self._cumulative, self._scale, self._costs)
        if cut is not None and math.isfinite(cut):
            threshold = self._scale.rounded(self._scale.threshold(cut), self._cumulative.tally.highest_below(cut))
            self._best[metric.name], self._best_cuts[threshold] = threshold, cut

    def for_plots(self) -> Sweep:
        """Along an even grid, finer steps toward its ends, and the scores that crowd between those."""
        cumulative, scale = self._cumulative, self._scale
        even = self._stats.grids[self._estimates.model.name].even
        finer = scale.refined_grid(even, np.empty(0))
        flagged = cumulative.flagged[cumulative.index_of(scale.cuts(finer))]
        grid = np.union1d(even, finer[(flagged > 0) & (flagged < cumulative.flagged[-1])])
        crowded = cuts_between(cumulative, scale.cuts(grid))
        cut_of = {scale.threshold(cut): cut for cut in crowded[np.isfinite(crowded)].tolist()}
        cut_of = dict(sorted((cut_of | self._best_cuts | self._with_own_points(grid)).items()))

        thresholds = list(cut_of)
        counts = cumulative.confusion(self._index(cumulative, cut_of), scale.odds(np.array(thresholds)), self._costs)
        sweep = self._sweep(thresholds, counts, self._metrics)
        none = np.zeros(len(thresholds))
        all_flagged = Confusion(counts.positives, counts.negatives, none, none, counts.odds)
        sweep.values["treat_all"] = _listed(point_metric("net_benefit").values(all_flagged))
        return replace(sweep, best=self._best)

    def for_slider(self) -> Sweep:
        of_slider, scale = CumulativeTally(self._estimates.sums.slider_tallies[self._problem]), self._scale
        tried = self._stats.slider_candidates[self._estimates.model.name]
        strictest_first = tried if scale.lower else tried[::-1]
        index = of_slider.index_of(scale.cuts(strictest_first))
        kept = strictest_first[slider_positions(strictest_first, of_slider.tp[index], of_slider.fp[index])]

        cells = {}  # by threshold. The slider's own tally was counted before the best cuts were known
        for tally, cut_of in ((self._cumulative, self._best_cuts), (of_slider, self._with_own_points(kept))):
            for threshold, at in zip(cut_of, self._index(tally, cut_of), strict=True):
                tp, fp = tally.tp[at], tally.fp[at]
                cells[threshold] = tp, fp, tally.positives - tp, tally.negatives - fp
        thresholds = sorted(cells)
        tp, fp, fn, tn = np.array([cells[threshold] for threshold in thresholds]).T
        counts = Confusion(tp, fp, fn, tn, scale.odds(np.array(thresholds)))
        return self._sweep(thresholds, counts, map(point_metric, SLIDER_METRICS))

    def _with_own_points(self, thresholds: Floats) -> dict[float, float]:
        """The cut of each of `thresholds`, and of each of the model's own."""
        cut_of = dict(zip(thresholds.tolist(), self._scale.cuts(thresholds).tolist(), strict=True))
        for point in self._estimates.model.points:
            if point.threshold is not None and point.cut is not None:
                cut_of[point.threshold] = point.cut
        return cut_of

    @staticmethod
    def _index(cumulative: CumulativeTally, cut_of: dict[float, float]) -> Ints:
        return cumulative.index_of(np.array(list(cut_of.values())))

    def _sweep(self, thresholds: list[float], counts: Confusion, metrics: Iterable[PointMetric]) -> Sweep:
        values = {}
        for metric in metrics:
            values[metric.name] = _listed(metric.values(counts) / (self._stats.repeats if metric.is_count else 1))
        model = self._estimates.model.name
        return Sweep(dataset=self._stats.dataset, model=model, thresholds=thresholds, values=values)


def _listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _gains(estimates: ModelEstimates, cumulative: CumulativeTally) -> Iterator[Gains]:
    if not cumulative.positives:
        return
    shares = np.arange(1, 101) / 100
    flagged = shares * (cumulative.positives + cumulative.negatives)
    found = cumulative.found_among(flagged)
    yield Gains(
        dataset=estimates.dataset_stats.dataset,
        model=estimates.model.name,
        shares=shares.tolist(),
        recall=(found / cumulative.positives).tolist(),
        precision=np.minimum(found / flagged, 1).tolist(),
        lift=(found / cumulative.positives / shares).tolist(),
    )


def _most_confident(errors: list[WorstError], estimates: ModelEstimates) -> Iterator[WorstError]:
    assert estimates.model.scale
    for kind, sign in (("false_positive", estimates.model.scale.sign), ("false_negative", -estimates.model.scale.sign)):
        of_kind = [error for error in errors if error.kind == kind]
        confidence = [np.inf if error.score is None else sign * error.score for error in of_kind]
        for position in np.argsort(np.negative(confidence), kind="stable")[: estimates.plan.worst_errors]:
            yield of_kind[position]


def _add_pooled_calibration(results: Evaluation, estimates: ModelEstimates, tags: list[ModelEstimates]) -> None:
    if calibration := _calibration(_pooled_tags(estimates)):
        calibration.base_brier = float(
            np.mean([tag.dataset_stats.dataset_plan.task.brier_of_guessing(tag.labels) for tag in tags])
        )
        results.calibration.append(calibration)


def _pooled_tags(estimates: ModelEstimates) -> ModelEstimates:
    """A multilabel model on every pair of a case and a tag. Those pairs share rows, so they get no intervals."""
    assert estimates.dataset_stats.pooled
    return Independent(None).estimate(estimates.dataset_stats.pooled, replace(estimates.model, points=()), None)


def _distribution(estimates: ModelEstimates) -> Distribution:
    assert estimates.model.scale
    cumulative, scale = estimates.cumulative_tallies[OneVsRest(estimates.plan.task.positive)], estimates.model.scale

    def at(thresholds: Floats) -> Confusion:
        index = cumulative.index_of(scale.cuts(thresholds))
        return cumulative.confusion(index, scale.odds(thresholds), UNPRICED)

    grid, rungs = estimates.dataset_stats.grids[estimates.model.name]
    step = 2 if estimates.size >= _CASES_FOR_FINE_BINS else 5
    edges = np.append(grid[:-1:step], grid[-1])
    at_edges, at_rungs = at(edges[1:-1]), at(rungs)
    if scale.lower:
        positives_below, negatives_below, all_below = at_edges.tp, at_edges.fp, at_rungs.flagged
    else:
        positives_below, negatives_below, all_below = at_edges.fn, at_edges.tn, at_rungs.cleared
    return Distribution(
        dataset=estimates.dataset_stats.dataset,
        model=estimates.model.name,
        edges=edges.tolist(),
        positives=(
            np.diff(positives_below, prepend=0, append=cumulative.positives) / estimates.dataset_stats.repeats
        ).tolist(),
        negatives=(
            np.diff(negatives_below, prepend=0, append=cumulative.negatives) / estimates.dataset_stats.repeats
        ).tolist(),
        rungs=rungs.tolist(),
        below=(all_below / at_rungs.total).tolist(),
        effective_cases=estimates.effective_cases,
    )


def _confidence_distribution(estimates: ModelEstimates, bins: CalibrationBins) -> Distribution:
    """The distribution of the top class's probability. A positive is a case on which that class is right."""
    wrong, right = bins.totals.weight.T / estimates.dataset_stats.repeats
    edges = (np.arange(BINS + 1) / BINS).tolist()
    running = np.cumsum([0, *(right + wrong)])
    return Distribution(
        dataset=estimates.dataset_stats.dataset,
        model=estimates.model.name,
        edges=edges,
        positives=right.tolist(),
        negatives=wrong.tolist(),
        rungs=edges,
        below=(running / running[-1]).tolist(),
        effective_cases=estimates.effective_cases,
    )
