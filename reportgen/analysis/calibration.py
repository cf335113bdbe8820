"""Calibration: the tests of the probabilities, rating bands, and the smooth curve."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from reportgen.engine.sampling import ModelEstimates
from reportgen.engine.statistics import DatasetStats
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.metrics.probability import LOGIT_SUMS, OBSERVED_EXPECTED, SLOPE
from reportgen.results.records import Band, Evaluation, Finding, SmoothCurve
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import SliceId
from reportgen.stats.calibration import AT_ZERO, BalancedLogits, LogitSums, fit_spline
from reportgen.stats.intervals import Interval
from reportgen.stats.scores import sigmoid
from reportgen.stats.significance import RateTest, holm
from reportgen.stats.tally import POSITIVE

# At odds that differ by less, a predicted 10% is between 9.2% and 10.9%.
_SMALLEST_ODDS_RATIO = 1.1

_BAND_ALPHA = 0.05  # for all bands of a report together
_WORDING = {"too_low": "bands_too_low", "too_high": "bands_too_high"}

# For all tests of a report together. It is below the 5% that is promised, because the tests are approximate.
_ALPHA = 0.03
_SMALLEST_FACTOR = 1.1  # by which a slope must differ from 1
_SMALLEST_SHIFT = 0.1  # by which that slope must move a logit one standard deviation from the mean
_CASES_FOR_SLOPE = 10  # of each class
_FOR_TAGS = {
    "too_low": "too_low_for_tags",
    "too_high": "too_high_for_tags",
    "too_extreme": "too_extreme_for_tags",
    "too_cautious": "too_cautious_for_tags",
    "not_rising": "not_rising_for_tags",
    "wrong_at_zero": "certain_and_wrong_for_tags",
    "wrong_at_one": "certain_and_wrong_for_tags",
}

_DRAWN_SHARES = np.array([0.005, 0.995])  # of the logits; beyond them a curve would rest on next to nothing
_STEPS = 40
_FARTHEST_DRAWN = 12.0  # a logit
_MOST_GROUPS = 10
_CASES_IN_A_GROUP = 5  # of the rarer class, for each group

_Error = tuple[float, Message]  # the p-value of a miscalibration that is large enough to matter, and what it is


class CalibrationTests:
    """Tests whether probabilities are off: in their level, in their spread, or where they are certain.

    It takes in the models on every dataset before it judges any, since all its tests share one error rate.
    """

    def __init__(self) -> None:
        self._tests = 0
        # By dataset and model, each error with its tag.
        self._errors: dict[tuple[str, str], list[tuple[float, Message, str | None]]] = defaultdict(list)
        self.bands = Bands()

    def conclude(self, results: Evaluation) -> None:
        results.bands += self.bands.records()
        results.findings += self.findings()
        off = defaultdict(list)
        for band in results.bands:
            if band.prediction:
                off[band.dataset, band.model, band.prediction].append(band)
        for (dataset, model, prediction), alike in off.items():
            message = Message(_WORDING[prediction], model=model, slices=[band.slice for band in alike])
            p = min(band.p_adjusted or 0.0 for band in alike)
            found = Finding(code="bands_miscalibrated", dataset=dataset, model=model, message=message, p_adjusted=p)
            results.findings.append(found)

    def add_whole(self, estimates: ModelEstimates) -> None:
        tests = _tests(estimates) if estimates.plan.confidence else []
        self._tests += len(tests)
        tag = estimates.dataset_plan.tag
        for p_value, message in filter(None, tests):
            self._errors[estimates.dataset, estimates.model.name].append((p_value, message, tag.name if tag else None))

    def findings(self) -> Iterator[Finding]:
        for (dataset, model), errors in self._errors.items():
            ways, tags = [], defaultdict(list)
            for p_value, way, tag in errors:
                if p_value * self._tests < _ALPHA and tag is None:
                    ways.append(way)
                elif p_value * self._tests < _ALPHA:
                    tags[_FOR_TAGS[way.code]].append(tag)
            ways += [Message(code, tags=list(dict.fromkeys(names))) for code, names in tags.items()]
            if ways:
                message = Message("miscalibrated", model=model, ways=ways)
                p_adjusted = min(p_value for p_value, _, _ in errors) * self._tests
                yield Finding(code=message.code, dataset=dataset, model=model, message=message, p_adjusted=p_adjusted)


class Bands:
    """Collects the rating bands: the slices of each slicing with `calibration: true`."""

    def __init__(self) -> None:
        self._records: list[Band] = []
        self._judged: list[tuple[Band, RateTest]] = []

    def add(self, estimates: ModelEstimates) -> None:
        dataset_stats, slice_id, sampling = estimates.dataset_stats, estimates.slice_id, estimates.sampling
        is_band = slice_id is not None and slice_id[0] in estimates.plan.banded
        if not is_band or OBSERVED_EXPECTED.sums_name not in estimates.sums.by_metric:
            return
        test, untested = sampling.rate_test(estimates, as_one_band=True), sampling.why_no_rate_test(estimates)
        interval = Interval() if untested else sampling.rate_interval(test)
        band = Band(
            dataset=dataset_stats.dataset,
            model=estimates.model.name,
            slice=dataset_stats.slices[slice_id],
            cases=estimates.size,
            positives=round(dataset_stats.cases(slice_id)[POSITIVE]),
            mean_score=test.predicted,
            observed=test.observed,
            lower=interval.lower,
            upper=interval.upper,
            trials=None if untested else test.trials,
            df=None if untested else test.df,
            binomial_p=None if untested else test.at_least(),
            jeffreys_p=None if untested else test.jeffreys(),
            undefined=untested,
        )
        self._records.append(band)
        if not untested and estimates.size >= dataset_stats.plan.min_slice:
            self._judged.append((band, test))

    def records(self) -> list[Band]:
        """The bands, judged by the two-sided binomial test after Holm's adjustment over the whole report."""
        p_values = [min(2 * test.at_least(), 2 * test.at_most(), 1.0) for _, test in self._judged]
        for (band, test), adjusted in zip(self._judged, holm(p_values) if p_values else [], strict=True):
            band.p_adjusted = adjusted
            if adjusted < _BAND_ALPHA and _matters(test):
                band.prediction = "too_low" if test.observed > test.predicted else "too_high"
        return self._records


def follows_the_scores(dataset_stats: DatasetStats, slicing: int) -> bool:
    """Whether the bands were cut from some model's scores, as grades are and regions are not.

    Most of the variance of its logits then lies between the bands.
    """
    if slicing not in dataset_stats.plan.banded:
        return False
    slice_ids = [slice_id for slice_id in dataset_stats.slices if slice_id and slice_id[0] == slicing]
    for model in dataset_stats.dataset_plan.scored:
        if LOGIT_SUMS in dataset_stats.sums.on(None, model.name).by_metric:
            within_bands = sum(_squared_deviations(dataset_stats, slice_id, model.name) for slice_id in slice_ids)
            if within_bands < _squared_deviations(dataset_stats, None, model.name) / 2:
                return True
    return False


def p_of_miscalibration(estimates: ModelEstimates) -> float | None:
    """The adjusted p-value of the largest error in a model's probabilities on one slice. None without any."""
    if estimates.plan.task.positive is None:
        test = estimates.sampling.top_class_test(estimates)
        if test is None:
            return None
        return test.likelihood_ratio() if _matters(test) else 1.0
    tests = _tests(estimates)
    return min([1.0, *(p_value * len(tests) for p_value, _ in filter(None, tests))]) if tests else None


def smooth_curve(estimates: ModelEstimates) -> SmoothCurve | None:
    """The smooth calibration curve of one model on a whole dataset. None where there is no slope either."""
    sums: LogitSums | None = estimates.sums.by_metric.get(LOGIT_SUMS)
    if sums is None or SLOPE.statistic(sums, estimates.labels).undefined:
        return None
    points, rarer_cases = sums.for_fit().points(), float(estimates.dataset_stats.cases(None).min())
    balanced = BalancedLogits(points)
    spline = fit_spline(points, balanced, rarer_cases)
    low, high = balanced.quantiles(_DRAWN_SHARES).clip(-_FARTHEST_DRAWN, _FARTHEST_DRAWN)
    if spline is None or low == high:
        return None
    logits = np.linspace(low, high, _STEPS + 1)
    fitted, errors = spline.at(logits)
    critical_value = estimates.sampling.curve_critical_value(estimates)
    predicted, observed = balanced.groups(int(np.clip(rarer_cases // _CASES_IN_A_GROUP, 3, _MOST_GROUPS)))
    return SmoothCurve(
        knots=len(spline.knots),
        predicted=_probabilities(logits),
        observed=_probabilities(fitted),
        lower=_probabilities(fitted - critical_value * errors) if critical_value else None,
        upper=_probabilities(fitted + critical_value * errors) if critical_value else None,
        groups_predicted=predicted.round(8).tolist(),
        groups_observed=observed.round(8).tolist(),
    )


def _tests(estimates: ModelEstimates) -> list[_Error | None]:
    """The tests of a binary model's level, slope and certain cases. None for each that finds nothing to speak of."""
    if LOGIT_SUMS not in estimates.sums.by_metric or not estimates.dataset_stats.labels[None].cases.all():
        return []
    level = estimates.sampling.rate_test(estimates, as_one_band=False)
    code = "too_low" if level.observed > level.predicted else "too_high"
    message = Message(code, predicted=level.predicted, observed=level.observed)
    tests = [(level.likelihood_ratio(), message) if _matters(level) else None, _slope_error(estimates)]
    for side, test in estimates.sampling.certainty_tests(estimates):
        code = "wrong_at_zero" if side == AT_ZERO else "wrong_at_one"
        tests.append((test.at_least(), Message(code, share=test.observed)))
    return tests


def _matters(test: RateTest) -> bool:
    """Whether the error is large enough to speak of."""
    lower, higher = sorted([test.observed, test.predicted])
    return higher * (1 - lower) > _SMALLEST_ODDS_RATIO * lower * (1 - higher)


def _slope_error(estimates: ModelEstimates) -> _Error | None:
    slope = estimates.overall[Key(SLOPE.name)]
    p_value = slope.p_value(1)
    if p_value is None or estimates.dataset_stats.cases(estimates.slice_id).min() < _CASES_FOR_SLOPE:
        return None
    sums: LogitSums = estimates.sums.by_metric[LOGIT_SUMS].for_fit()
    is_near_one = 1 / _SMALLEST_FACTOR <= slope.value <= _SMALLEST_FACTOR
    if is_near_one or abs(slope.value - 1) * sums.deviation() < _SMALLEST_SHIFT:
        return None
    if slope.value > 1:
        return p_value, Message("too_cautious", slope=slope.value)
    return p_value, Message("too_extreme" if slope.value > 0 else "not_rising", slope=slope.value)


def _squared_deviations(dataset_stats: DatasetStats, slice_id: SliceId, model: str) -> float:
    sums: LogitSums = dataset_stats.sums.on(slice_id, model).by_metric[LOGIT_SUMS]
    return sums.weight * sums.deviation() ** 2 if sums.weight else 0.0


def _probabilities(logits: Floats) -> list[float]:
    """The probabilities of logits, rounded as finely as a plot needs, near 0 and 1 too."""
    return list(sigmoid(logits.round(4)).round(9).tolist())
