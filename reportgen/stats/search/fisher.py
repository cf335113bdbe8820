"""Whether a slice has more errors than the rest: Fisher's test, on as many trials as the cases are worth."""

from typing import NamedTuple

import numpy as np

from reportgen.stats.arrays import Floats

_TERMS = 200


class ErrorRates(NamedTuple):
    """Of one side of many comparisons. `trials` is the number of equal, independent cases that would tell as much."""

    rate: Floats
    trials: Floats


def log_p_of_more_errors(inside: ErrorRates, outside: ErrorRates, of_interest: float) -> Floats:
    """The log of the one-sided p-value; or 0, where that is surely above `of_interest`. Counts need not be whole."""
    from scipy.special import gammaln

    def log_choose(some: Floats, others: Floats) -> Floats:
        logs: Floats = gammaln(some + others + 1) - gammaln(some + 1) - gammaln(others + 1)
        return logs

    log_p = np.zeros(len(inside.rate))
    worse = np.flatnonzero(inside.rate > outside.rate)
    wrong, others_wrong = (inside.rate * inside.trials)[worse], (outside.rate * outside.trials)[worse]
    right, others_right = inside.trials[worse] - wrong, outside.trials[worse] - others_wrong
    of_this_table = log_choose(wrong, right) + log_choose(others_wrong, others_right)
    of_this_table -= log_choose(wrong + others_wrong, right + others_right)
    rare = of_this_table <= of_interest  # a p-value is at least the chance of its own table
    tail = _tail(wrong[rare], right[rare], others_wrong[rare], others_right[rare])
    log_p[worse[rare]] = np.minimum(of_this_table[rare] + np.log(tail), 0)
    return log_p


def _tail(wrong: Floats, right: Floats, others_wrong: Floats, others_right: Floats) -> Floats:
    """The chance of this table or a more extreme one, over that of this table."""
    total, term, ratio = np.ones(len(wrong)), np.ones(len(wrong)), np.zeros(len(wrong))
    for moved in range(_TERMS):
        ratio = np.maximum(right - moved, 0) * np.maximum(others_wrong - moved, 0)
        ratio /= (wrong + moved + 1) * (others_right + moved + 1)
        term *= ratio
        total += term
        if not (term > 1e-17 * total).any():
            break
    # The ratios only fall, so a geometric series bounds the terms that are left.
    return total + term * ratio / np.maximum(1 - ratio, 1e-300)


def over_classes(inside: ErrorRates, outside: ErrorRates) -> tuple[ErrorRates, ErrorRates]:
    """Arrays of (classes, comparisons) become one comparison each, in which both sides have the same mix of classes.

    The mix is Mantel and Haenszel's. A class that one side lacks has no say.
    """
    shared = (inside.trials > 0) & (outside.trials > 0)
    mix = ratio_or_zero(inside.trials * outside.trials, inside.trials + outside.trials) * shared
    mix = ratio_or_zero(mix, mix.sum(axis=0))

    def mixed(side: ErrorRates) -> ErrorRates:
        spread = ratio_or_zero(mix**2, side.trials).sum(axis=0)
        return ErrorRates(np.minimum((mix * side.rate).sum(axis=0), 1), ratio_or_zero(np.ones_like(spread), spread))

    return mixed(inside), mixed(outside)


def ratio_or_zero(top: Floats, bottom: Floats) -> Floats:
    ratio: Floats = np.divide(top, bottom, out=np.zeros_like(top, dtype=float), where=bottom > 0)
    return ratio
