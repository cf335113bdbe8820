"""A model's mean score set against the share of positives, on as many trials as the cases are worth."""

import numpy as np

from reportgen.analysis.card import Card
from reportgen.metrics.calibration import OBSERVED_EXPECTED, has_equal_weights
from reportgen.metrics.metric import Key
from reportgen.stats.calibration import HIT, CalibrationBins
from reportgen.stats.inference.cross_validated import scatter_of_folds
from reportgen.stats.inference.predicted_rate import RateTest
from reportgen.stats.inference.scatter import Scatter

_FEW_OF_A_CLASS = 20
# At odds that differ by less, a predicted 10% is between 9.2% and 10.9%.
_SMALLEST_ODDS_RATIO = 1.1


def rate_test(card: Card, *, as_one_band: bool) -> RateTest:
    """`as_one_band` takes the mean score for every case's probability, as the binomial test of a rating band does."""
    bins: CalibrationBins = card.evidence.sums[OBSERVED_EXPECTED.sums_name]
    mass = float(bins.totals.mass.sum())
    observed = min(float(bins.totals.mass[:, HIT].sum()) / mass, 1.0)
    predicted = min(float(bins.predicted.total.sum()) / mass, 1.0)
    negatives, positives = card.measured.cases(card.segment).tolist()

    def trials_of(scatter: Scatter | None, repeats: int = 1) -> float:
        """As many as give O:E this variance. Where it shows none, the fewest that the cases can be worth."""
        variance = sum(scatter.sums) / scatter.divisor * predicted**2 if scatter else 0.0
        if not (variance and positives and negatives):
            return card.effective_cases
        return observed * (1 - observed) / variance / repeats

    are_equal = has_equal_weights(card.labels)
    trials = trials_of(OBSERVED_EXPECTED.estimate(bins, card.labels).scatter, card.measured.repeats)
    if are_equal and as_one_band:
        trials = negatives + positives
    elif are_equal:  # few errors can be luck, so the outcomes vary at least as a calibrated model's would
        trials = min(trials, (negatives + positives) * _gain_from_spread(bins, predicted))

    degrees = None
    if card.measured.folding or card.measured.clusters:
        if card.measured.folding:
            scatter = _scatter_of_folds(card, observed / predicted if predicted > 1e-100 else 0.0)
        else:
            scatter = card.overall[Key(OBSERVED_EXPECTED.name)].scatter
        trials = min(trials, trials_of(scatter))
        degrees = scatter.degrees if scatter else None

    # Where a class falls short, the cases that are missing may be the heavy ones, which a few light ones do not show.
    short = positives if observed < predicted else negatives
    if short < _FEW_OF_A_CLASS and (card.measured.clusters or not are_equal):
        trials = min(trials, card.effective_cases)
    return RateTest(observed, predicted, max(trials, 1.0), degrees)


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


def _scatter_of_folds(card: Card, ratio: float) -> Scatter | None:
    """Of the pooled O:E. A fold may have no case in the segment, and then does not move it."""
    measured, folding = card.measured, card.measured.folding
    assert folding
    if not ratio:
        return None
    observed, expected = np.zeros((2, len(folding.names)))
    for position, (_, part) in enumerate(folding.parts(card.segment)):
        if part in measured.labels:
            bins = measured.evidence.on(part, card.model.name).sums[OBSERVED_EXPECTED.sums_name]
            observed[position], expected[position] = bins.totals.mass[:, HIT].sum(), bins.predicted.total.sum()
    return scatter_of_folds((observed - ratio * expected) / expected.mean(), folding.held_out_ratio)
