"""Rating bands: the predicted against the observed rate in each slice of a slicing with `calibration: true`."""

from collections import defaultdict
from collections.abc import Iterator

from reportgen.analysis.predicted_rates import matters, rate_test
from reportgen.measure.measurements import Measurements
from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.calibration import LOGIT_SUMS, OBSERVED_EXPECTED
from reportgen.results.records import Band, Finding
from reportgen.stats.batch import Segment
from reportgen.stats.inference.intervals import Interval, wilson
from reportgen.stats.inference.paired import holm
from reportgen.stats.inference.predicted_rate import RateTest
from reportgen.stats.logistic.sums import LogitSums
from reportgen.tasks.binary import POSITIVE
from reportgen.words.message import Message

_ALPHA = 0.05  # for all bands of a report together
_WORDING = {"too_low": "bands_too_low", "too_high": "bands_too_high"}


class Bands:
    def __init__(self) -> None:
        self._records: list[Band] = []
        self._judged: list[tuple[Band, RateTest]] = []

    def add(self, card: ModelEstimates) -> None:
        measured, segment = card.measured, card.segment
        if segment is None or segment[0] not in measured.plan.banded:
            return
        if OBSERVED_EXPECTED.sums_name not in card.evidence.sums:
            return
        test = rate_test(card, as_one_band=True)
        untested, confidence = card.sampling.why_no_rate_test(card), card.plan.confidence
        interval = Interval()
        if confidence and not untested:
            interval = wilson(test.observed, 0.0, test.trials, confidence.critical_value(test.degrees))
        band = Band(
            dataset=measured.dataset,
            model=card.model.name,
            slice=measured.slices[segment],
            cases=card.size,
            positives=round(measured.cases(segment)[POSITIVE]),
            mean_score=test.predicted,
            observed=test.observed,
            lower=interval.lower,
            upper=interval.upper,
            trials=None if untested else test.trials,
            df=None if untested else test.degrees,
            binomial_p=None if untested else test.at_least(),
            jeffreys_p=None if untested else test.jeffreys(),
            undefined=untested,
        )
        self._records.append(band)
        if not untested and card.size >= measured.plan.min_slice:
            self._judged.append((band, test))

    def records(self) -> list[Band]:
        """Judged by the two-sided binomial test, after Holm's adjustment over the whole report."""
        p_values = [min(2 * test.at_least(), 2 * test.at_most(), 1.0) for _, test in self._judged]
        for (band, test), adjusted in zip(self._judged, holm(p_values) if p_values else [], strict=True):
            band.p_adjusted = adjusted
            if adjusted < _ALPHA and matters(test):
                band.prediction = "too_low" if test.observed > test.predicted else "too_high"
        return self._records


def follows_the_scores(measured: Measurements, slicing: int) -> bool:
    """Whether the bands were cut from some model's scores, as grades are and regions are not.

    Most of the variance of its logits then lies between the bands.
    """
    if slicing not in measured.plan.banded:
        return False
    segments = [segment for segment in measured.slices if segment and segment[0] == slicing]
    for model in measured.lineup.scored:
        if LOGIT_SUMS in measured.evidence.on(None, model.name).sums:
            within_bands = sum(_squared_deviations(measured, segment, model.name) for segment in segments)
            if within_bands < _squared_deviations(measured, None, model.name) / 2:
                return True
    return False


def _squared_deviations(measured: Measurements, segment: Segment, model: str) -> float:
    sums: LogitSums = measured.evidence.on(segment, model).sums[LOGIT_SUMS]
    return sums.mass * sums.deviation() ** 2 if sums.mass else 0.0


def band_findings(bands: list[Band]) -> Iterator[Finding]:
    off = defaultdict(list)
    for band in bands:
        if band.prediction:
            off[band.dataset, band.model, band.prediction].append(band.slice)
    for (dataset, model, prediction), slices in off.items():
        message = Message(_WORDING[prediction], model=model, slices=slices)
        yield Finding(code="bands_miscalibrated", dataset=dataset, model=model, message=message)
