"""The finding that a model's probabilities are off: in their level, in their spread, or where they are certain."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reportgen.analysis.bands import Bands, band_findings
from reportgen.analysis.predicted_rates import matters, rate_test
from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.calibration import LOGIT_SUMS, SLOPE
from reportgen.metrics.metric import Key
from reportgen.results.records import Evaluation, Finding
from reportgen.stats.inference.intervals import two_sided_p
from reportgen.stats.inference.predicted_rate import RateTest
from reportgen.stats.logistic.sums import AT_ZERO, LogitSums
from reportgen.words.message import Message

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


class _Subject(NamedTuple):
    dataset: str
    model: str


class _Error(NamedTuple):
    """Large enough to matter, if it is not chance."""

    p_value: float
    message: Message
    tag: str | None


class CalibrationTests:
    """It takes in the models on every dataset before it judges any, since all its tests share one error rate."""

    def __init__(self) -> None:
        self._tests = 0
        self._errors: dict[_Subject, list[_Error]] = defaultdict(list)
        self._bands = Bands()

    def add(self, cards: Iterable[ModelEstimates]) -> None:
        for card in cards:
            if card.segment is None:
                self.add_whole(card)
            else:
                self._bands.add(card)

    def conclude(self, results: Evaluation) -> None:
        results.bands += self._bands.records()
        results.findings += self.findings()
        results.findings += band_findings(results.bands)

    def add_whole(self, card: ModelEstimates) -> None:
        measured = card.measured
        if card.plan.confidence is None or LOGIT_SUMS not in card.evidence.sums or not card.labels.cases.all():
            return
        tag = measured.lineup.tag.name if measured.lineup.tag else None
        tests = [_level(card), _spread(card), *_certainty(card)]
        self._tests += len(tests)
        for found in filter(None, tests):
            self._errors[_Subject(measured.dataset, card.model.name)].append(_Error(*found, tag))

    def findings(self) -> Iterator[Finding]:
        for (dataset, model), errors in self._errors.items():
            if sure := [error for error in errors if error.p_value * self._tests < _ALPHA]:
                ways = _by_tag(sure) if sure[0].tag is not None else [error.message for error in sure]
                message = Message("miscalibrated", model=model, ways=ways)
                yield Finding(code=message.code, dataset=dataset, model=model, message=message)


def _level(card: ModelEstimates) -> tuple[float, Message] | None:
    test = rate_test(card, as_one_band=False)
    if not matters(test):
        return None
    code = "too_low" if test.observed > test.predicted else "too_high"
    return test.likelihood_ratio(), Message(code, predicted=test.predicted, observed=test.observed)


def _spread(card: ModelEstimates) -> tuple[float, Message] | None:
    slope = card.overall[Key(SLOPE.name)]
    if not slope.variance or card.measured.cases(card.segment).min() < _CASES_FOR_SLOPE:
        return None
    sums: LogitSums = card.evidence.sums[LOGIT_SUMS].for_fit()
    is_near_one = 1 / _SMALLEST_FACTOR <= slope.value <= _SMALLEST_FACTOR
    if is_near_one or abs(slope.value - 1) * sums.deviation() < _SMALLEST_SHIFT:
        return None
    if slope.value > 1:
        code = "too_cautious"
    elif slope.value > 0:
        code = "too_extreme"
    else:
        code = "not_rising"
    p_value = two_sided_p((slope.value - 1) / math.sqrt(slope.variance), slope.df)
    return p_value, Message(code, slope=slope.value)


def _certainty(card: ModelEstimates) -> Iterator[tuple[float, Message]]:
    """Whether probabilities of 0, or of 1, are wrong more often than rounding explains."""
    sums: LogitSums = card.evidence.sums[LOGIT_SUMS]
    for errors in sums.certain_errors():
        trials = errors.cases * card.effective_cases / float(card.labels.cases.sum())
        test = RateTest(errors.error_rate, errors.rounding, max(trials, 1.0))
        code = "wrong_at_zero" if errors.side == AT_ZERO else "wrong_at_one"
        yield test.at_least(), Message(code, share=errors.error_rate)


def _by_tag(errors: list[_Error]) -> list[Message]:
    """A sentence for each way to err, with its tags."""
    tags = defaultdict(list)
    for error in errors:
        tags[_FOR_TAGS[error.message.code]].append(error.tag)
    return [Message(code, tags=list(dict.fromkeys(names))) for code, names in tags.items()]
