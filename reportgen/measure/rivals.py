"""What the passes keep so that any two models can be tested against each other, on a whole dataset."""

from collections.abc import Mapping

import numpy as np

from reportgen.measure.evidence import Dossier, Quantity
from reportgen.measure.points import Contestant, Lineup
from reportgen.metrics.metric import Key
from reportgen.stats import pairs
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import Batch


def quantity_of(lineup: Lineup, model: Contestant, key: Key) -> Quantity:
    """The number by which a model stands on a key."""
    point = lineup.deciding_points.get(model.name) if lineup.plan.metrics[key.metric].at_point else None
    return Quantity(point.name if point else None, key)


def count_rivals(found: Dossier, lineup: Lineup, batch: Batch) -> None:
    """In the second pass: the joint predictions of each pair, at their deciding points."""
    key = next((key for key in lineup.contested if lineup.plan.metrics[key.metric].at_point), None)
    if key is None:
        return
    points = lineup.deciding_points
    models = [model for model in lineup.models if model.name in points and points[model.name].defined]
    predictions = [model.predicted(batch, points[model.name]) for model in models]
    for (a, b), cells in pairs.joint_cells(lineup.plan.class_count, batch.weights, batch.label, predictions):
        pairing = lineup.ranking_pairing(models[a].name, models[b].name, key)
        if pairing not in lineup.baseline_pairings(models[a]):  # those are counted on every slice
            found.on(None, models[a].name).joint.absorb(pairing, cells)


def contested_influences(lineup: Lineup, model: Contestant, own: Mapping[Quantity, Floats]) -> dict[Key, Floats]:
    """Those of a model's influences that must be kept until the other models' are known."""
    quantities = [quantity_of(lineup, model, key) for key in lineup.contested]
    return {quantity.key: own[quantity] for quantity in quantities if quantity in own}


def spread_rivals(found: Dossier, lineup: Lineup, rows: Batch, influences: Mapping[str, Mapping[Key, Floats]]) -> None:
    """In the third pass: for each pair and true class, the moments of the difference of their influences."""
    group, groups = rows.label, lineup.plan.class_count
    if group.ndim > 1:  # cases with tags are one group
        group, groups = np.zeros(len(rows), np.int8), 1
    for key in lineup.contested:
        # A slope may be infinite at the edge of a range. That model's pairs get no test.
        models = [model for model in lineup.models if _is_finite(influences[model.name].get(key))]
        if len(models) < 2:
            continue
        values = [influences[model.name][key] for model in models]
        for (a, b), moments in pairs.moments_of_differences(values, rows.weights, group, groups):
            pairing = lineup.ranking_pairing(models[a].name, models[b].name, key)
            if not (pairing in lineup.baseline_pairings(models[a]) and key in lineup.plan.compared):
                found.on(None, models[a].name).differences.absorb((pairing, key), moments)


def _is_finite(values: Floats | None) -> bool:
    return values is not None and bool(np.isfinite(values).all())
