"""A model's mean score set against the share of positives, on as many trials as the cases are worth."""

from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.calibration import OBSERVED_EXPECTED, has_equal_weights
from reportgen.stats.calibration import HIT, CalibrationBins
from reportgen.stats.inference.predicted_rate import RateTest

_FEW_OF_A_CLASS = 20
# At odds that differ by less, a predicted 10% is between 9.2% and 10.9%.
_SMALLEST_ODDS_RATIO = 1.1


def rate_test(card: ModelEstimates, *, as_one_band: bool) -> RateTest:
    """`as_one_band` takes the mean score for every case's probability, as the binomial test of a rating band does."""
    bins: CalibrationBins = card.evidence.sums[OBSERVED_EXPECTED.sums_name]
    mass = float(bins.totals.mass.sum())
    observed = min(float(bins.totals.mass[:, HIT].sum()) / mass, 1.0)
    predicted = min(float(bins.predicted.total.sum()) / mass, 1.0)
    negatives, positives = card.measured.cases(card.segment).tolist()

    def trials_of(variance_of_ratio: float | None, repeats: int = 1) -> float:
        """How many trials give O:E this variance. Where it shows none, the fewest that the cases can be worth."""
        variance = (variance_of_ratio or 0.0) * predicted**2
        if not (variance and positives and negatives):
            return card.effective_cases
        return observed * (1 - observed) / variance / repeats

    are_equal, ratio = has_equal_weights(card.labels), card.sampling.observed_expected(card)
    trials = trials_of(ratio.statistic.variance, card.measured.repeats)
    if are_equal and as_one_band:
        trials = negatives + positives
    elif are_equal:  # few errors can be luck, so the outcomes vary at least as a calibrated model's would
        trials = min(trials, (negatives + positives) * _gain_from_spread(bins, predicted))

    if not card.sampling.rows_are_independent:
        trials = min(trials, trials_of(ratio.variance))

    # Where a class falls short, the cases that are missing may be the heavy ones, which a few light ones do not show.
    short = positives if observed < predicted else negatives
    if short < _FEW_OF_A_CLASS and not card.sampling.has_equal_units(card):
        trials = min(trials, card.effective_cases)
    return RateTest(observed, predicted, max(trials, 1.0), ratio.df)


def matters(test: RateTest) -> bool:
    """Whether the error is large enough to speak of."""
    lower, higher = sorted([test.observed, test.predicted])
    return higher * (1 - lower) > _SMALLEST_ODDS_RATIO * lower * (1 - higher)


def _gain_from_spread(bins: CalibrationBins, predicted: float) -> float:
    """Outcomes with probabilities of their own vary less than if all had the mean one."""
    variance = float((bins.predicted.total_by_squares - bins.predicted.squares).sum() / bins.totals.squares.sum())
    if variance <= 1e-12 * predicted:
        return 1.0
    return max(predicted * (1 - predicted) / variance, 1.0)
