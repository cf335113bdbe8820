"""Means over cases (Brier, log loss, top-k) and calibration bins, as mergeable sums."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.batch import MASS, SQUARES, Weights
from reportgen.stats.catalog import named
from reportgen.stats.estimate import Estimate, proportion, small_sample_factor
from reportgen.stats.scale import Scale, sigmoid

EPSILON = float(np.finfo(np.float64).eps)
BINS = 10


@dataclass
class Sums:
    values: Floats

    def merge(self, other: Sums) -> None:
        self.values = self.values + other.values


def case_losses(scores: Floats, label: Ints, scale: Scale, ks: tuple[int, ...]) -> dict[str, Floats]:
    """What each case adds to each mean. "clipped" marks the cases whose log loss is cut off."""
    losses: dict[str, Floats] = {}
    if scores.ndim == 1:
        if scale.name == "raw":
            return losses
        if scale.name == "logit":
            truth = sigmoid(scores * (2 * label - 1))
        else:
            truth = np.abs(scores + (label if scale.lower else label - 1))
        losses["brier"] = (1 - truth) ** 2
    else:
        truth = scores[label, np.arange(len(label))]
        if ks:
            # Tied classes rank in their configured order, as they do for argmax.
            earlier = np.arange(len(scores))[:, np.newaxis] < label
            ahead = ((scores > truth) | (earlier & (scores == truth))).sum(axis=0)
            losses |= {f"top_{k}_accuracy": (ahead < k).astype(np.float64) for k in ks}
        if scale.name == "raw":
            return losses
        losses["brier"] = np.maximum(np.einsum("ij,ij->j", scores, scores) - truth**2, 0) + (1 - truth) ** 2
    losses["log_loss"] = -np.log(np.clip(truth, EPSILON, 1 - EPSILON))
    losses["clipped"] = (truth < EPSILON).astype(np.float64)
    return losses


def loss_sums(values: Floats, weights: Weights) -> Sums:
    """The sums of w·v, w²·v, w²·v², and of v over the cases."""

    def total(factor: Floats | None, *terms: Floats) -> Any:
        factors = terms if factor is None else (factor, *terms)
        return factors[0].sum() if len(factors) == 1 else np.einsum(",".join("i" * len(factors)) + "->", *factors)

    first = total(weights.mass, values)
    second, plain = (
        (total(weights.squares, values), total(weights.cases, values)) if weights.sampled else (first, first)
    )
    return Sums(np.array([first, second, total(weights.squares, values, values), plain]))


def mean_estimate(name: str, sums: Sums, mass: float, squares: float, *, binary: bool) -> Estimate:
    metric = named(name)
    first, second, third, _ = sums.values.tolist()
    if metric.kind == "top":
        misses = mass - first if mass - first > mass * 1e-13 else 0.0
        return proportion(metric, first, misses, second, squares - second if misses else 0.0)
    if binary and name == "brier":
        metric = replace(metric, high=1.0)
    mean = first / mass
    spread = third - 2 * mean * second + mean * mean * squares
    factor = small_sample_factor(mass, squares)
    # Equal losses leave only the rounding error of that subtraction.
    variance = None if factor is None else factor * spread / mass**2 if spread > third * 1e-11 else 0.0
    return Estimate(metric, min(mean, metric.high), variance=variance)


def calibration_sums(scores: Floats, label: Ints, scale: Scale, weights: Weights) -> Sums:
    """Per bin and outcome: the totals of the weights, then the moments of the predicted probability."""
    if scores.ndim == 1:
        probability, outcome = scale.probabilities(scores), label
    else:
        probability, outcome = scores.max(axis=0), (scores.argmax(axis=0) == label).astype(np.int8)
    # An edge counts as reached by the score that is written the same way: 0.7 in float32, or 1 − 0.9.
    slack = 3e-7 if scale.precision != "float64" else 2e-15 * scale.lower
    index = np.minimum(probability * BINS + slack, BINS - 1).astype(np.intp)
    index *= 2
    index += outcome
    sums = np.concatenate([weights.totals(index, 2 * BINS), weights.moments(index, 2 * BINS, probability)])
    return Sums(sums.reshape(6, BINS, 2))


def calibration_error(sums: Sums, z: float, level: float, resamples: int, seed: int) -> Estimate:
    """Noise in any bin adds to the error, so the lower limit subtracts a simulated quantile of that noise."""
    mass, squares = sums.values[MASS], sums.values[SQUARES]
    predicted, predicted_squares, second_moment = sums.values[3:]
    total, filled = mass.sum(), mass.sum(axis=1) > 0
    gaps = (mass[:, 1] - predicted.sum(axis=1))[filled]
    estimate = Estimate(named("ece"), min(float(np.abs(gaps).sum() / total), 1.0), method="bin-simulation")
    if small_sample_factor(total, squares.sum()) is None:
        return estimate
    residual_squares = (squares[:, 1] - 2 * predicted_squares[:, 1] + second_moment.sum(axis=1))[filled]
    # A bin without errors has small residuals by luck; a calibrated model would have p (1 − p).
    if_calibrated = (predicted_squares - second_moment).sum(axis=1)[filled]
    errors = np.sqrt(np.maximum(np.maximum(residual_squares, if_calibrated), 0)) / total
    noise = (np.abs(np.random.default_rng(seed).standard_normal((resamples, len(errors)))) * errors).sum(axis=1)
    estimate.variance = float((errors**2).sum())
    lower = estimate.value - float(np.quantile(noise, 0.5 + level / 2))
    estimate.limits = (max(lower, 0.0), min(estimate.value + z * math.sqrt(estimate.variance), 1.0))
    return estimate
