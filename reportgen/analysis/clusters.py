"""Replaces the scatter of a card's estimates, which takes rows as independent, by that of the clusters."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from reportgen.analysis.card import Card
from reportgen.measure.clusters import answers, sides_of
from reportgen.measure.evidence import Quantity
from reportgen.measure.measurements import TagMeasurements
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import HAND_TILL
from reportgen.metrics.probability import ECE
from reportgen.stats.arrays import ROUNDING, Floats, Ints, dot
from reportgen.stats.calibration import HIT, CalibrationBins
from reportgen.stats.clusters.sides import Sides, degrees_of_a_mean, degrees_of_a_side
from reportgen.stats.clusters.table import ClusterTable
from reportgen.stats.inference.clustered import CLUSTER, SINGLE_CLUSTER
from reportgen.stats.inference.estimate import CellInfluence, Estimate
from reportgen.stats.inference.independent import Independent
from reportgen.stats.inference.scatter import Scatter, effective_size
from reportgen.tasks.binary import POSITIVE
from reportgen.words.message import Message


def sum_by_cluster(card: Card) -> None:
    for point in (None, *card.model.points):
        for key, estimate in card.estimates(point).items():
            if not (estimate.undefined or estimate.no_interval or card.measured.plan.metrics[key.metric].is_count):
                _sum_one(card, Quantity(point.name if point else None, key), estimate)
        if point and point.name in card.evidence.cluster_cells:
            card.evidence.cluster_cells[point.name].forget_corrections()


def _sum_one(card: Card, quantity: Quantity, estimate: Estimate) -> None:
    point, key = quantity
    if estimate.influence and point:
        estimate.cells_by_cluster = partial(_sums_of_cells, *_cells_at(card, point))
    if quantity in card.evidence.cluster_sums:
        _from_rows(card, quantity, estimate)
    elif estimate.influence and point:
        _from_table(card, key, estimate, *_cells_at(card, point))
    elif estimate.influence:
        classes = card.measured.clusters[card.segment]
        _from_table(card, key, estimate, classes, classes.columns, classes.columns)
    elif key.metric in card.evidence.cluster_bins:
        _from_bins(card, estimate)
    else:
        estimate.scatter, estimate.no_interval = None, Message("not_by_cluster")


def _cells_at(card: Card, point: str) -> tuple[ClusterTable, Ints, Ints]:
    """The table, and the true class and the answer of each of its columns."""
    table = card.evidence.cluster_cells[point]
    true, predicted = np.divmod(table.columns, answers(card.measured.plan.class_count))
    return table, true, predicted


def _settle(card: Card, estimate: Estimate, by_cluster: Callable[[], Floats], degrees: float) -> None:
    sums = by_cluster()
    _settle_variance(card, estimate, dot(sums, sums), degrees)
    if estimate.scatter:
        estimate.by_cluster = by_cluster


def _settle_variance(card: Card, estimate: Estimate, variance: float, degrees: float) -> None:
    if not degrees:
        estimate.scatter, estimate.no_interval = None, SINGLE_CLUSTER
        return
    sampling = card.measured.plan.sampling
    assert sampling
    as_independent = Independent(sampling.level, sampling.resamples, sampling.seed).variance(estimate.scatter)
    if as_independent and variance <= as_independent * ROUNDING:
        variance = 0.0  # the clusters agree, and only rounding error is left
    if variance:
        variance += estimate.imagined
    if as_independent and 0 < variance < math.inf:
        estimate.widening = sampling.reach(degrees) / sampling.z * math.sqrt(variance / as_independent)
    if estimate.limits:
        estimate.limits = estimate.limits._replace(stretch=_stretch(card, variance, as_independent))
    estimate.scatter, estimate.method = Scatter([variance], degrees=degrees), CLUSTER
    if estimate.kish_size is not None:
        estimate.kish_size = degrees + 1  # where a rate shows no variance, as at 0 or 1, each cluster is one trial


def _stretch(card: Card, variance: float, as_independent: float | None) -> float:
    """Where the rows show no variance, all those of a cluster may be alike."""
    if as_independent and variance:
        return math.sqrt(max(variance / as_independent, 1.0))
    rows = effective_size(float(card.labels.mass.sum()), float(card.labels.squares.sum()))
    return math.sqrt(max(rows / card.effective_cases, 1.0))


def _from_table(card: Card, key: Key, estimate: Estimate, table: ClusterTable, true: Ints, predicted: Ints) -> None:
    assert estimate.influence
    if estimate.denominator:
        correction = table.correction(estimate.denominator(true, predicted).astype(np.intp))
        degrees = degrees_of_a_side(correction.clusters[1], correction.effective[1])
    else:
        # A share without a denominator of its own is one of all cases.
        sides = sides_of(key, card.measured.lineup) if estimate.kish_size is None else Sides()
        correction = table.correction(sides.of(true))
        degrees = sides.degrees(correction)
    _settle(
        card, estimate, partial(_corrected_sums, table, estimate.influence(true, predicted), correction.sides), degrees
    )


def _corrected_sums(table: ClusterTable, influence: Floats, sides: Ints) -> Floats:
    return table.summed(influence, table.correction(sides))


def _sums_of_cells(table: ClusterTable, true: Ints, predicted: Ints, influence: CellInfluence) -> Floats:
    """Corrected by true class, which is the same for every model."""
    return _corrected_sums(table, influence(true, predicted), true)


def _from_rows(card: Card, quantity: Quantity, estimate: Estimate) -> None:
    table, sides = card.measured.clusters[card.segment], sides_of(quantity.key, card.measured.lineup)
    correction = table.correction(sides.of(table.columns))
    sums, degrees = card.evidence.cluster_sums[quantity].values, sides.degrees(correction)
    if quantity.key.average == HAND_TILL:  # every class weighs the same, so only the variation within it counts
        means = card.evidence.influences[quantity].total[table.columns] / card.labels.mass[table.columns]
        sums = sums - table.summed(means, correction)
    if isinstance(card.measured, TagMeasurements) and quantity.key.average:
        degrees = min(degrees, _degrees_of_tags(card, card.measured, quantity.key))
    _settle(card, estimate, lambda: sums, degrees)


def _degrees_of_tags(card: Card, measured: TagMeasurements, key: Key) -> float:
    """An average over tags is no surer than the clusters that hold those tags allow."""
    clusters, effective = [], []
    for tag in measured.tags:
        table = tag.clusters[card.segment]
        if POSITIVE in table.columns:
            correction = table.correction(Sides(POSITIVE).of(table.columns))
            clusters.append(correction.clusters[POSITIVE])
            effective.append(correction.effective[POSITIVE])
    if not clusters:
        return math.inf
    if key.average == "macro":
        return degrees_of_a_mean(np.array(clusters), np.array(effective))
    return max(sum(effective) - 1, 1.0) if sum(clusters) > 1 else 0.0


def observed_by_cluster(card: Card, index: int, observed: Estimate) -> None:
    """Of the rate that was observed in one calibration bin."""
    spread = card.evidence.cluster_bins[ECE.name].spread
    degrees = degrees_of_a_side(spread.clusters[index], spread.effective[index])
    _settle_variance(card, observed, float(spread.covariance[index, index]), degrees)


def _from_bins(card: Card, estimate: Estimate) -> None:
    """A cluster moves several bins at once, so their errors go together."""
    classes, table = card.measured.clusters[card.segment], card.evidence.cluster_bins[ECE.name]
    degrees = Sides().degrees(classes.correction(Sides().of(classes.columns)))
    if not degrees or estimate.term_errors is None:
        estimate.scatter, estimate.no_interval = None, SINGLE_CLUSTER
        return
    bins: CalibrationBins = card.evidence.sums[ECE.name]
    sizes = bins.totals.mass.sum(axis=1)
    filled = np.flatnonzero(sizes).tolist()
    shares = sizes[filled] / sizes.sum()
    covariance = table.spread.covariance[np.ix_(filled, filled)] * np.outer(shares, shares)
    # A bin with few errors shows too little variance, so each keeps that of independent rows, widened like all bins.
    least = estimate.term_errors**2 * _design_effect(float(covariance.trace()), bins, filled)
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), least))
    signs = np.sign(bins.totals.mass[filled, HIT] - bins.predicted.total[filled].sum(axis=1))
    estimate.term_errors, estimate.term_covariance = np.sqrt(covariance.diagonal()), covariance
    estimate.scatter = Scatter([max(float(signs @ covariance @ signs), float(covariance.trace()))], degrees=degrees)


def _design_effect(clustered_variance: float, bins: CalibrationBins, filled: list[int]) -> float:
    mass, squares = bins.totals.mass[filled], bins.totals.squares[filled]
    distances = mass[:, ::-1] / mass.sum(axis=1, keepdims=True)  # of a miss and of a hit from the observed rate
    independent_variance = float((squares * distances**2).sum() / mass.sum() ** 2)
    return max(clustered_variance / independent_variance, 1.0) if independent_variance else 1.0
