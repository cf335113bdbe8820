"""What the plots show of one model: curves, threshold sweeps, distributions, gains and calibration bins."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from reportgen.analysis.calibration import smooth_curve
from reportgen.engine.passes import THE_CURVE
from reportgen.engine.sampling import Independent, ModelEstimates
from reportgen.metrics.catalog import beta_of, point_metric
from reportgen.metrics.confusion import PointMetric
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import ECE, LOGIT_SUMS
from reportgen.metrics.ranking import OneVsRest
from reportgen.metrics.threshold_rules import Rule
from reportgen.results import records
from reportgen.stats.arrays import Floats
from reportgen.stats.calibration import BINS, CalibrationBins
from reportgen.stats.confusion import CELLS, UNPRICED, Confusion
from reportgen.stats.curves import CumulativeTally, cuts_between, drawn_curves, slider_positions
from reportgen.stats.scores import Scale
from reportgen.stats.statistic import CertainCounts, proportion

_SWEPT_METRICS = {
    *CELLS,
    *("accuracy", "precision", "recall", "specificity", "mcc", "selection_rate", "net_benefit", "expected_cost"),
}

_CLASSES_WITH_CURVES = 30
_CASES_FOR_FINE_BINS = 2000


def add_plot_data(results: records.Evaluation, estimates: ModelEstimates, tags: list[ModelEstimates]) -> None:
    """Adds what the plots show of one model on a whole dataset, and its worst errors. `tags` are those on each tag."""
    scale, parts = estimates.model.scale, tags or [estimates]
    if scale is None:
        return
    results.curves += [curve for part in parts for curve in _curves(part)]
    errors = [error for part in parts for error in _worst_errors(part, scale)]
    results.worst_errors += _most_confident(errors, scale, estimates.plan.worst_errors) if tags else errors
    base_brier = float(np.mean([part.plan.task.brier_of_guessing(part.labels) for part in parts]))
    results.calibration += _calibration(_pooled_tags(estimates) if tags else estimates, base_brier)
    if estimates.plan.task.positive is not None:
        sweeper = _Sweeper(estimates, scale)
        results.sweeps.append(sweeper.for_plots())
        results.stops.append(sweeper.for_slider())
        results.gains += _gains(estimates)


def distributions(models: Iterable[ModelEstimates]) -> Iterator[records.Distribution]:
    """The distribution of each model's scores. Without labels it has no histogram by class."""
    for estimates in models:
        scale, stats = estimates.model.scale, estimates.dataset_stats
        if scale and stats.plan.task.has_thresholds:
            edges, positives, negatives, rungs, below = _histogram(estimates, scale)
        elif ECE.name in estimates.sums.by_metric:
            # That of the top class's probability. A positive is a case on which that class is right.
            negatives, positives = estimates.sums.by_metric[ECE.name].totals.weight.T
            edges = rungs = np.arange(BINS + 1) / BINS
            running = np.cumsum([0, *(positives + negatives)])
            below = running / running[-1]
        else:
            continue
        yield records.Distribution(
            dataset=estimates.dataset,
            model=estimates.model.name,
            edges=edges.tolist() if stats.plan.labelled else [],
            positives=stats.of_cases(positives).tolist() if stats.plan.labelled else [],
            negatives=stats.of_cases(negatives).tolist() if stats.plan.labelled else [],
            rungs=rungs.tolist(),
            below=below.tolist(),
            effective_cases=estimates.effective_cases,
        )


def _histogram(estimates: ModelEstimates, scale: Scale) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """The edges of bins and the weight of each class in them; then finer rungs and the share of scores below each."""
    if estimates.dataset_stats.tags:
        estimates = _pooled_tags(estimates)
    tally, (grid, rungs) = estimates.cumulative_tallies[THE_CURVE], estimates.dataset_stats.grids[estimates.model.name]
    step = 2 if estimates.size >= _CASES_FOR_FINE_BINS else 5
    edges = np.append(grid[:-1:step], grid[-1])
    at_edges, at_rungs = (
        tally.confusion(tally.index_of(scale.cuts(thresholds)), scale.odds(thresholds), UNPRICED)
        for thresholds in (edges[1:-1], rungs)
    )
    if scale.lower:
        positives_below, negatives_below, all_below = at_edges.tp, at_edges.fp, at_rungs.flagged
    else:
        positives_below, negatives_below, all_below = at_edges.fn, at_edges.tn, at_rungs.cleared
    positives = np.diff(positives_below, prepend=0, append=tally.positives)
    negatives = np.diff(negatives_below, prepend=0, append=tally.negatives)
    return edges, positives, negatives, rungs, all_below / at_rungs.total


def _pooled_tags(estimates: ModelEstimates) -> ModelEstimates:
    """A multilabel model on every pair of a case and a tag. Those pairs share rows, so they get no intervals."""
    assert estimates.dataset_stats.pooled
    return Independent(None).estimate(estimates.dataset_stats.pooled, replace(estimates.model, points=()), None)


def _curves(estimates: ModelEstimates) -> Iterator[records.Curve]:
    dataset, model, tallies = estimates.dataset, estimates.model.name, estimates.cumulative_tallies
    in_keys = estimates.plan.task.classes_in_keys(estimates.plan.class_count)
    classes = [klass for klass in in_keys if tallies[OneVsRest(klass)].positives]
    if len(classes) > _CLASSES_WITH_CURVES:
        aucs = {klass: estimates.overall[Key("roc_auc", klass)] for klass in classes}
        # A class that some fold lacks has a curve, but no mean.
        worst_first = sorted(classes, key=lambda klass: 0.0 if aucs[klass].undefined else round(aucs[klass].value, 12))
        classes = sorted(worst_first[:_CLASSES_WITH_CURVES])
    for klass in classes:
        name = estimates.dataset_plan.class_name(Key("roc_auc", in_keys[klass]))
        for curve, line in zip(records.CURVES, drawn_curves(tallies[OneVsRest(klass)]), strict=True):
            if line is not None:
                x, y = (axis.clip(0, 1).round(5).tolist() for axis in line)
                yield records.Curve(dataset=dataset, model=model, class_=name, curve=curve, x=x, y=y)


def _worst_errors(estimates: ModelEstimates, scale: Scale) -> Iterator[records.WorstError]:
    point, classes = estimates.model.main_point, estimates.dataset_stats.classes
    for kind in estimates.sums.mistakes:
        assert point
        # A missed positive is the more confident the lower its score.
        sign = -scale.sign if kind == "false_negative" else scale.sign
        for mistake in estimates.mistakes(kind):
            yield records.WorstError(
                dataset=estimates.dataset,
                model=estimates.model.name,
                operating_point=point.name,
                kind=kind,
                label=classes[mistake.true],
                predicted=classes[mistake.predicted],
                score=sign * mistake.confidence if math.isfinite(mistake.confidence) else None,
                columns=mistake.details,
            )


def _most_confident(errors: list[records.WorstError], scale: Scale, most: int) -> Iterator[records.WorstError]:
    """The worst of the errors on all tags."""
    for kind, sign in (("false_positive", scale.sign), ("false_negative", -scale.sign)):
        of_kind = [error for error in errors if error.kind == kind]
        yield from sorted(of_kind, key=lambda error: -math.inf if error.score is None else -sign * error.score)[:most]


def _calibration(estimates: ModelEstimates, base_brier: float) -> Iterator[records.Calibration]:
    stats, sums = estimates.dataset_stats, estimates.sums.by_metric
    if ECE.name not in sums:
        return
    bins: CalibrationBins = sums[ECE.name]
    filled = []
    for index in np.flatnonzero(bins.totals.weight.sum(axis=1)).tolist():
        misses, hits = bins.totals.weight[index].tolist()
        miss_squares, hit_squares = bins.totals.squares[index].tolist()
        observed = proportion(hits, misses, hit_squares, miss_squares)
        interval = estimates.sampling.bin_interval(estimates, index, observed)
        one = records.CalibrationBin(
            low=index / BINS,
            high=(index + 1) / BINS,
            cases=max(round(stats.of_cases(bins.totals.cases[index].sum())), 1),
            predicted=float(bins.predicted.total[index].sum()) / (hits + misses),
            observed=observed.value,
            lower=interval.lower,
            upper=interval.upper,
        )
        filled.append(one)
    certain = sums[LOGIT_SUMS].certain_counts() if LOGIT_SUMS in sums else CertainCounts()
    yield records.Calibration(
        dataset=estimates.dataset,
        model=estimates.model.name,
        base_brier=base_brier,
        bins=filled,
        curve=smooth_curve(estimates),
        certain_cases=stats.count(certain.left_out),
        certain_cases_fitted=stats.count(certain.fitted),
    )


class _Sweeper:
    """A model's metrics along thresholds, among which are its own and those of its best cost and F-scores."""

    def __init__(self, estimates: ModelEstimates, scale: Scale) -> None:
        self._estimates, self._stats, self._scale = estimates, estimates.dataset_stats, scale
        self._cumulative = estimates.cumulative_tallies[THE_CURVE]
        self._costs = estimates.plan.costs or CumulativeTally(estimates.sums.for_sweeps["costs"])
        swept = [metric for metric in estimates.plan.metrics if metric.name in _SWEPT_METRICS or beta_of(metric.name)]
        self._metrics = [metric for metric in swept if isinstance(metric, PointMetric)]
        self._best: dict[str, float] = {}  # by metric, its threshold
        self._best_cuts: dict[float, float] = {}  # by threshold
        for metric in self._metrics:
            if metric.price == "costs" or beta_of(metric.name):
                rule = Rule(metric, maximize=metric.better == "higher", constraints=(), chosen_on=estimates.dataset)
                cut = rule.choose(self._cumulative, scale, self._costs)
                if cut is not None and math.isfinite(cut):
                    threshold = scale.rounded(scale.threshold(cut), self._cumulative.tally.highest_below(cut))
                    self._best[metric.name], self._best_cuts[threshold] = threshold, cut

    def for_plots(self) -> records.Sweep:
        """Along an even grid, finer steps toward its ends, and the scores that crowd between those."""
        cumulative, scale = self._cumulative, self._scale
        even, _ = self._stats.grids[self._estimates.model.name]
        finer = scale.refined_grid(even, np.empty(0))
        flagged = cumulative.flagged[cumulative.index_of(scale.cuts(finer))]
        grid = np.union1d(even, finer[(flagged > 0) & (flagged < cumulative.flagged[-1])])
        crowded = cuts_between(cumulative, scale.cuts(grid))
        cut_of = {scale.threshold(cut): cut for cut in crowded[np.isfinite(crowded)].tolist()}
        cut_of = dict(sorted((cut_of | self._best_cuts | self._with_own_points(grid)).items()))

        thresholds = list(cut_of)
        index = cumulative.index_of(np.array(list(cut_of.values())))
        counts = cumulative.confusion(index, scale.odds(np.array(thresholds)), self._costs)
        sweep = self._sweep(thresholds, counts, self._metrics)
        none = np.zeros(len(thresholds))
        all_flagged = Confusion(counts.positives, counts.negatives, none, none, counts.odds)
        sweep.values["treat_all"] = _listed(point_metric("net_benefit").values(all_flagged))
        return replace(sweep, best=self._best)

    def for_slider(self) -> records.Sweep:
        of_slider, scale = CumulativeTally(self._estimates.sums.for_sweeps["slider"]), self._scale
        tried = self._stats.slider_candidates[self._estimates.model.name]
        strictest_first = tried if scale.lower else tried[::-1]
        index = of_slider.index_of(scale.cuts(strictest_first))
        kept = strictest_first[slider_positions(strictest_first, of_slider.tp[index], of_slider.fp[index])]

        cells = {}  # by threshold. The slider's own tally was counted before the best cuts were known
        for tally, cut_of in ((self._cumulative, self._best_cuts), (of_slider, self._with_own_points(kept))):
            for threshold, at in zip(cut_of, tally.index_of(np.array(list(cut_of.values()))), strict=True):
                tp, fp = tally.tp[at], tally.fp[at]
                cells[threshold] = tp, fp, tally.positives - tp, tally.negatives - fp
        thresholds = sorted(cells)
        tp, fp, fn, tn = np.array([cells[threshold] for threshold in thresholds]).T
        counts = Confusion(tp, fp, fn, tn, scale.odds(np.array(thresholds)))
        return self._sweep(thresholds, counts, map(point_metric, records.SLIDER_METRICS))

    def _with_own_points(self, thresholds: Floats) -> dict[float, float]:
        """The cut of each of `thresholds`, and of each of the model's own."""
        cut_of = dict(zip(thresholds.tolist(), self._scale.cuts(thresholds).tolist(), strict=True))
        for point in self._estimates.model.points:
            if point.threshold is not None and point.cut is not None:
                cut_of[point.threshold] = point.cut
        return cut_of

    def _sweep(self, thresholds: list[float], counts: Confusion, metrics: Iterable[PointMetric]) -> records.Sweep:
        values = {}
        for metric in metrics:
            own = metric.values(counts)
            values[metric.name] = _listed(self._stats.of_cases(own) if metric.is_count else own)
        model = self._estimates.model.name
        return records.Sweep(dataset=self._stats.dataset, model=model, thresholds=thresholds, values=values)


def _listed(values: Floats) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]


def _gains(estimates: ModelEstimates) -> Iterator[records.Gains]:
    cumulative = estimates.cumulative_tallies[THE_CURVE]
    if not cumulative.positives:
        return
    shares = np.arange(1, 101) / 100
    flagged = shares * (cumulative.positives + cumulative.negatives)
    found = cumulative.found_among(flagged)
    yield records.Gains(
        dataset=estimates.dataset,
        model=estimates.model.name,
        shares=shares.tolist(),
        recall=(found / cumulative.positives).tolist(),
        precision=np.minimum(found / flagged, 1).tolist(),
        lift=(found / cumulative.positives / shares).tolist(),
    )
