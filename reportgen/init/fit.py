"""How well one column predicts another. These figures only steer the guesses; no report shows them."""

from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats, Ints, Mask

BLANK = -1  # the code of a row without a value
_CLEAR_Z = 2.0
_ROWS_TO_CALIBRATE = 200
_CALIBRATION_BINS = 5
_CALIBRATION_GAP = 0.05


class Fit(NamedTuple):
    """How well a model's output agrees with a label."""

    strength: float = 0.0  # 1 if perfect, 0 by chance, and negative if the wrong way round
    z: float = 0.0  # in standard errors from chance

    @property
    def is_clear(self) -> bool:
        return self.z >= _CLEAR_Z

    @property
    def is_reversed(self) -> bool:
        return self.z <= -_CLEAR_Z

    @property
    def either_way(self) -> "Fit":
        return Fit(abs(self.strength), abs(self.z))


def midranks(scores: Floats) -> Floats:
    """Ranks in which ties share their mean. NaN stays NaN."""
    _, codes, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    return np.where(np.isnan(scores), np.nan, (np.cumsum(sizes) - (sizes - 1) / 2)[codes])


def ranking_fit(ranks: Floats, codes: Ints, klass: int = 1) -> Fit:
    """Whether the rows of a class rank higher: 2 AUC − 1, and the Mann-Whitney test. Blanks are left out."""
    used = (codes != BLANK) & ~np.isnan(ranks)
    ranks, inside = ranks[used], codes[used] == klass
    if inside.all() or not inside.any() or ranks.min() == ranks.max():
        return Fit()
    strength = 2 * (ranks[inside].mean() - ranks[~inside].mean()) / (len(ranks) if used.all() else ranks.max())
    return Fit(float(strength), float(np.corrcoef(ranks, inside)[0, 1] * np.sqrt(len(ranks) - 1)))


def matching_fit(predicted: Ints, codes: Ints) -> Fit:
    """Cohen's kappa, and its test. Blanks are left out."""
    used = (predicted != BLANK) & (codes != BLANK)
    if not used.any():
        return Fit()
    predicted, codes = predicted[used], codes[used]
    size = int(max(predicted.max(), codes.max())) + 1
    ours, theirs = (np.bincount(one, minlength=size) / len(one) for one in (predicted, codes))
    chance = ours @ theirs
    variance = (chance + chance**2 - (ours * theirs) @ (ours + theirs)) / len(codes)
    if variance < 1e-15:
        return Fit()
    excess = (predicted == codes).mean() - chance
    return Fit(float(excess / (1 - chance)), float(excess / np.sqrt(variance)))


def is_threshold_of(scores: Floats, codes: Ints, high: int | None = None) -> bool:
    """Whether some threshold on the scores gives the codes 0 and 1, with `high` above it, or else either of them."""
    if high is None:
        return is_threshold_of(scores, codes, 0) or is_threshold_of(scores, codes, 1)
    above, below = (scores[(codes == code) & ~np.isnan(scores)] for code in (high, 1 - high))
    # Rounded scores may tie at the threshold.
    return bool(len(above) and len(below) and above.min() >= below.max() and above.max() > below.min())


def is_calibrated(probabilities: Floats, happened: Mask) -> bool:
    """Whether there are enough rows to say that things happen about as often as the probabilities claim."""
    used = np.flatnonzero(~np.isnan(probabilities))
    if len(used) < _ROWS_TO_CALIBRATE:
        return False
    bins = np.array_split(used[np.argsort(probabilities[used])], _CALIBRATION_BINS)
    gaps = [abs(probabilities[rows].mean() - happened[rows].mean()) for rows in bins]
    return bool(np.mean(gaps) <= _CALIBRATION_GAP)
