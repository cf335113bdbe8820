"""How much each row moves a model's score metrics, looked up in tables made from the tallies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.batch import MASS, SQUARES
from reportgen.stats.catalog import named
from reportgen.stats.estimate import Key, small_sample_factor
from reportgen.stats.losses import case_losses
from reportgen.stats.mixtures import POOLED, Balanced, View, mixture
from reportgen.stats.ranking import Ranking
from reportgen.stats.scale import Scale
from reportgen.stats.search import locate


class RowInfluence:
    def __init__(
        self,
        keys: Iterable[Key],
        rankings: Mapping[View, Ranking],
        class_mass: Floats,
        means: Mapping[str, float],
        scale: Scale,
        ks: tuple[int, ...],
    ) -> None:
        self._scale, self._ks, self._class_mass = scale, ks, class_mass
        self._means: dict[str, float] = {}
        self._drifts: dict[Key, Floats] = {}
        self._cuts: dict[View, Floats] = {}
        self._tables: dict[View, dict[Key, Floats]] = {}
        for key in keys:
            if key.metric in means:
                self._means[key.metric] = means[key.metric]
            elif named(key.metric).kind == "ranking" and not isinstance(
                mixed := mixture(key, rankings, class_mass), str
            ):
                self._drifts[key] = np.zeros(len(class_mass)) if mixed.drift is None else mixed.drift
                for view, weight in mixed.parts.items():
                    column = view.klass if isinstance(view, Balanced) else view
                    self._cuts[column] = rankings[view].tally.cuts
                    self._tables.setdefault(column, {})[key] = _table(rankings[view], key.metric, weight)

    def of(self, scores: Floats, label: Ints) -> dict[Key, Floats]:
        """Per unit of each row's weight."""
        terms = {key: drift[label] for key, drift in self._drifts.items()}
        for view, tables in self._tables.items():
            columns = range(len(scores)) if view == POOLED else [view]
            for column in columns:
                assert isinstance(column, int)
                index, above = locate(self._cuts[view], scores if scores.ndim == 1 else scores[column])
                slots = 3 * index + (label != column) * (1 + above)
                for key, table in tables.items():
                    terms[key] += table[slots]
        for key in (key for key in terms if key.average == "hand_till"):
            terms[key] /= self._class_mass[label]
        losses = case_losses(scores, label, self._scale, self._ks) if self._means else {}
        total = self._class_mass.sum()
        return terms | {Key(name): (losses[name] - mean) / total for name, mean in self._means.items()}


def _table(ranking: Ranking, metric: str, weight: float) -> Floats:
    """For each cut in rising order: the influence of a positive, of a negative at it, and of a negative above it."""
    table = np.empty((len(ranking.cuts), 3))
    for group, values in enumerate(named(metric).compute(ranking).influence()):
        np.multiply(values[::-1], weight, out=table[:, group])
    if ranking.lumped is not None:
        table[ranking.lumped, 2] = table[ranking.lumped, 1]
    return table.ravel()


def row_variance(key: Key, moments: Floats, labels: Floats) -> float | None:
    """From each class's moments of the row influences. None where too few cases give no variance."""
    present = labels[MASS] > 0
    (first, second, third), mass, squares = moments[:, present], labels[MASS, present], labels[SQUARES, present]
    if named(key.metric).kind != "ranking":
        factor = small_sample_factor(mass.sum(), squares.sum())
        return factor and factor * float(third.sum())
    if key.average == "hand_till":
        # Every class weighs the same whatever its size, so only variation within classes counts.
        within = third - 2 * first / mass * second + (first / mass) ** 2 * squares
        third = np.where(within > third * 1e-11, within, 0)  # less is the rounding error of that subtraction
    factors = list(map(small_sample_factor, mass.tolist(), squares.tolist()))
    if not any(factors) or (len(factors) <= 2 and not all(factors)):
        return None
    return float((third * [factor or 1 for factor in factors]).sum())
