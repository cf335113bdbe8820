"""The confusion matrices of a dataset's models, on each of its segments."""

import math

import numpy as np

from reportgen.measure.evidence import Evidence
from reportgen.measure.measurements import Measurements
from reportgen.measure.points import Contestant, Point
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import Segment
from reportgen.stats.matrix.confusion import ErrorCosts
from reportgen.tasks.binary import NEGATIVE, POSITIVE

_FEW_CLASSES = 20  # with more, a matrix is large enough to be worked on alone


def matrix_at(measured: Measurements, segment: Segment, model: Contestant, point: Point) -> ConfusionMatrix:
    odds = math.nan  # only a threshold has any
    if measured.plan.class_count > _FEW_CLASSES:
        return _matrix(measured, segment, model, point, odds)
    if (model.name, point.name) not in measured.matrices:
        if model.scale and point.threshold is not None:
            odds = float(model.scale.odds(np.array([point.threshold]))[0])
        matrices = {one: _matrix(measured, one, model, point, odds) for one in measured.labels}
        ConfusionMatrix.work_together(list(matrices.values()))
        measured.matrices[model.name, point.name] = matrices
    return measured.matrices[model.name, point.name][segment]


def _matrix(measured: Measurements, segment: Segment, model: Contestant, point: Point, odds: float) -> ConfusionMatrix:
    evidence, positive, costs = (
        measured.evidence.on(segment, model.name),
        measured.plan.task.positive,
        measured.plan.costs,
    )
    cells = evidence.cells(point, positive)
    if costs is None:
        costs = _mean_costs(evidence, point, cells.dense_mass())
    return ConfusionMatrix(cells, odds, costs, binary=positive is not None)


def _mean_costs(evidence: Evidence, point: Point, mass: Floats) -> ErrorCosts:
    """From a column. An error that was never made has the mean cost of its class, which its interval allows for."""
    errors = np.array([mass[NEGATIVE, POSITIVE], mass[POSITIVE, NEGATIVE]])
    lost = np.where(errors > 0, evidence.losses[point.name].total, evidence.at_stake)
    among = np.where(errors > 0, errors, mass.sum(axis=1))
    return ErrorCosts.on_average(lost[NEGATIVE], lost[POSITIVE], among[NEGATIVE], among[POSITIVE])
