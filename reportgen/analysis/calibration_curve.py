"""The smooth calibration curve of one model on a whole dataset."""

import numpy as np

from reportgen.measure.sampling import ModelEstimates
from reportgen.metrics.calibration import LOGIT_SUMS, SLOPE
from reportgen.results.records import SmoothCurve
from reportgen.stats.arrays import Floats
from reportgen.stats.logistic.spline import Balanced, fit_spline
from reportgen.stats.logistic.sums import LogitSums
from reportgen.stats.scale import sigmoid

_DRAWN_SHARES = np.array([0.005, 0.995])  # of the logits; beyond them a curve would rest on next to nothing
_STEPS = 40
_FARTHEST_DRAWN = 12.0  # a logit
_MOST_GROUPS = 10
_CASES_IN_A_GROUP = 5  # of the rarer class, for each group


def smooth_curve(card: ModelEstimates) -> SmoothCurve | None:
    """None where there is no slope either."""
    sums: LogitSums | None = card.evidence.sums.get(LOGIT_SUMS)
    if sums is None or SLOPE.statistic(sums, card.labels).undefined:
        return None
    points, rarer_cases = sums.for_fit().points(), float(card.measured.cases(None).min())
    balanced = Balanced(points)
    spline = fit_spline(points, balanced, rarer_cases)
    low, high = balanced.quantiles(_DRAWN_SHARES).clip(-_FARTHEST_DRAWN, _FARTHEST_DRAWN)
    if spline is None or low == high:
        return None
    logits = np.linspace(low, high, _STEPS + 1)
    fitted, errors = spline.at(logits)
    reach = card.sampling.curve_critical_value(card)
    predicted, observed = balanced.groups(int(np.clip(rarer_cases // _CASES_IN_A_GROUP, 3, _MOST_GROUPS)))
    return SmoothCurve(
        knots=len(spline.knots),
        predicted=_probabilities(logits),
        observed=_probabilities(fitted),
        lower=_probabilities(fitted - reach * errors) if reach else None,
        upper=_probabilities(fitted + reach * errors) if reach else None,
        groups_predicted=predicted.round(8).tolist(),
        groups_observed=observed.round(8).tolist(),
    )


def _probabilities(logits: Floats) -> list[float]:
    """Rounded as finely as a plot needs, near 0 and 1 too."""
    probabilities: list[float] = sigmoid(logits.round(4)).round(9).tolist()
    return probabilities
