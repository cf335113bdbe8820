"""Whether the labels show that a model's scores stand in another order than the config says.

Each class is paired with the scores that go with it best. Where that is not the config's pairing, the classes that
trade places form cycles. A cycle is refused only if chance cannot explain it, so a weak or random model is not.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing, quote
from reportgen.io.batches import BatchReader
from reportgen.io.scores import ScoreReader
from reportgen.stats.arrays import Accumulators, Floats, Ints, Keys, total_by
from reportgen.stats.batch import Batch
from reportgen.stats.clusters import ClusterKeys
from reportgen.stats.tally import POSITIVE

# Evidence is minus the logarithm of a bound on a p-value. So much is needed beyond what picking the best order gives.
_AGAINST_NO_SKILL = 9.0
_AGAINST_A_TIE = 5.0
# In standard deviations, about an AUC of 0.58. Among millions of rows, less than that is significant and means nothing.
_LEAST_SEPARATION = 0.3
_LEAST_VARIANCE = 1e-12  # of the mean square. Below it, the scores are constant but for rounding
_MOST_GROUPS = 2_000  # so many are evidence enough, even if each counts as one case
_CHANCE_OF_MORE_DEPENDENCE = 0.001


@dataclass(frozen=True)
class SumScores:
    """A job for the first pass, which sums each model's scores by true class."""

    readers: dict[str, ScoreReader | None]  # by model to test. None if it has only predictions
    classes: int

    @classmethod
    def of(cls, loaded: Loaded, reader: BatchReader) -> SumScores:
        layout = reader.table.layout
        readers = {}
        for model in layout.settings.models or ():
            spec = loaded.config.models[model]
            if layout.settings.labelled and spec.check_order and loaded.config.has_order(model):
                readers[model] = reader.score_readers[model] if spec.scores else None
        return cls(readers, len(layout.classes) if layout.classes else 2)

    def start(self) -> Accumulators[str, ScoresByClass]:
        found: Accumulators[str, ScoresByClass] = Accumulators()
        for model, reader in self.readers.items():
            found[model] = ScoresByClass(reader.width if reader and reader.is_one_of_many else self.classes)
        return found

    def add(self, found: Accumulators[str, ScoresByClass], batch: Batch) -> None:
        for model, reader in self.readers.items():
            sums, label = found[model], batch.label
            cases = np.ones(len(batch)) if batch.weights.cases is None else batch.weights.cases
            if reader and reader.positive is not None and reader.is_one_of_many:
                label = np.where(label == POSITIVE, reader.positive, -1)  # the negative cases are of no known class
                scores = _bounded(batch.class_scores[model](), reader.scale.name, label)
                sums.add_scores(scores, label, cases, batch.clusters)
            elif reader:
                sums.add_scores(_bounded(batch.scores[model], reader.scale.name, label), label, cases, batch.clusters)
            elif label.ndim > 1:
                sums.add_scores(batch.predictions[model].astype(np.float64), label, cases, batch.clusters)
            else:
                sums.add_predictions(batch.predictions[model], label, cases, batch.clusters)


def _bounded(scores: Floats, scale: str, label: Ints) -> Floats:
    """A row for each class, in which a few huge scores cannot hide the rest."""
    had_softmax = scale == "logit" and scores.ndim > label.ndim
    if scale != "probability" and not had_softmax:
        scores = np.arcsinh(np.nan_to_num(scores))
    return np.stack([-scores, scores]) if scores.ndim == 1 else scores


class ScoresByClass:
    """Sums of each class's scores over the cases of each true class, as (true classes, scores)."""

    def __init__(self, classes: int) -> None:
        # The last row is of all cases, since a case may have any number of tags.
        self.cases = np.zeros(classes + 1)
        self.sums, self.squares = np.zeros((classes + 1, classes)), np.zeros((classes + 1, classes))
        self.highest = np.full(classes, -np.inf)
        self.groups = _Groups()

    def add_scores(self, scores: Floats, label: Ints, cases: Floats, clusters: Keys | None = None) -> None:
        """Adds `scores` of shape (classes, rows), which `label` has too in a multilabel task."""
        scores = np.ascontiguousarray(scores)  # or each `take` would copy them all
        self._add(-1, scores, cases)
        self.highest = np.maximum(self.highest, scores.max(axis=1))
        for klass in range(len(scores)):
            rows = np.flatnonzero(label[klass] if label.ndim > 1 else label == klass)
            if len(rows):
                self._add(klass, scores.take(rows, axis=1), cases[rows])
        if clusters is None:
            return
        for group, members in self.groups.split(clusters, label):
            own, counts = scores.take(members, axis=1), cases[members]
            self.groups.add(group, counts.sum(), own @ counts, own**2 @ counts)

    def _add(self, row: int, scores: Floats, cases: Floats) -> None:
        self.cases[row] += cases.sum()
        self.sums[row] += scores @ cases
        self.squares[row] += np.einsum("ij,ij,j->i", scores, scores, cases)

    def add_predictions(self, predicted: Ints, label: Ints, cases: Floats, clusters: Keys | None = None) -> None:
        """Adds predictions as scores of 1 for their class and 0 for the others. Abstentions are left out."""
        size = len(self.highest)
        cases, predicted = cases * (predicted < size), np.minimum(predicted, size - 1)
        counts = np.bincount(label.astype(np.intp) * size + predicted, cases, size * size).reshape(size, size)
        counts = np.vstack([counts, counts.sum(axis=0)])
        self.cases += counts.sum(axis=1)
        self.sums += counts
        self.squares += counts
        self.highest[:] = 1
        if clusters is None:
            return
        for group, rows in self.groups.split(clusters, label):
            own = total_by(predicted[rows], cases[rows], size)
            self.groups.add(group, own.sum(), own, own)

    def merge(self, other: ScoresByClass) -> None:
        self.cases += other.cases
        self.sums += other.sums
        self.squares += other.squares
        self.highest = np.maximum(self.highest, other.highest)
        self.groups.merge(other.groups)


class _Groups:
    """Sums of the scores in each *group*, the rows of one class in one cluster, while there are few groups."""

    def __init__(self) -> None:
        self.clusters = ClusterKeys()
        # By cluster and class: the cases, the sum of each score, and the sum of its squares. None once too many.
        self._sums: dict[tuple[int, int], Floats] | None = {}

    def split(self, clusters: Keys, label: Ints) -> Iterator[tuple[tuple[int, int], Ints]]:
        """Notes a batch's clusters, and gives each of its groups with its rows."""
        self.clusters.add(clusters)
        if self._sums is None:
            return
        classes, rows = np.nonzero(label) if label.ndim > 1 else (label, np.arange(len(label)))
        order = np.lexsort((classes, clusters[rows]))
        classes, rows = classes[order], rows[order]
        starts = np.flatnonzero((np.diff(classes) != 0) | (np.diff(clusters[rows]) != 0)) + 1
        if len(starts) >= _MOST_GROUPS:
            self._sums = None
        elif len(rows):
            for start, own in zip([0, *starts], np.split(rows, starts), strict=True):
                yield (int(clusters[own[0]]), int(classes[start])), own

    def add(self, group: tuple[int, int], *sums: Floats) -> None:
        if self._sums is not None:
            self._sums[group] = self._sums.get(group, 0) + np.hstack(sums)
            if len(self._sums) > _MOST_GROUPS:
                self._sums = None

    def merge(self, other: _Groups) -> None:
        self.clusters.merge(other.clusters)
        if other._sums is None:
            self._sums = None
        for group, sums in (other._sums or {}).items():
            self.add(group, sums)

    def independent(self, cases: Floats) -> Floats:
        """How many independent cases those of each class are worth. The last of `cases` counts all."""
        if not len(self.clusters):
            return cases[:-1]
        if self._sums is None:
            return np.asarray(cases[:-1] * max(len(self.clusters), _MOST_GROUPS) / cases[-1])
        filled = {group: sums for group, sums in self._sums.items() if sums[0] > 0}
        if not filled:
            return np.zeros(len(cases) - 1)
        table = np.array(list(filled.values()))
        classes = np.array([klass for _, klass in filled]) % len(cases)  # rows of no known class go last
        squared_sizes = np.bincount(classes, table[:, 0] ** 2, len(cases))[:-1]
        groups = cases[:-1] ** 2 / np.where(squared_sizes > 0, squared_sizes, np.inf)  # Kish's effective number
        return np.asarray(groups / _variance_of_means(table, classes, len({cluster for cluster, _ in filled})))


def _variance_of_means(table: Floats, classes: Ints, clusters: int) -> float:
    """An upper bound on the variance of a group's mean score, as a share of that of one case in its class.

    It is 1 where a group is no more than copies of one case, or where too few clusters hold several classes to tell.
    """
    from scipy.special import chdtri  # slow to import

    present, position = np.unique(classes, return_inverse=True)
    df = len(table) - max(clusters, len(present))
    if df < 1:
        return 1.0
    by_class = np.zeros((len(present), table.shape[1]))
    np.add.at(by_class, position, table)
    width = table.shape[1] // 2
    squares = table[:, 1 + width :].sum(axis=0)
    of_groups, of_classes = ((one[:, 1 : 1 + width] ** 2 / one[:, :1]).sum(axis=0) for one in (table, by_class))
    varies = squares - of_classes > 1e3 * _LEAST_VARIANCE * squares
    if not varies.any():
        return 1.0
    between = ((of_groups - of_classes)[varies] / (squares - of_classes)[varies]).max()
    return float(np.clip(between * len(table) / chdtri(df, 1 - _CHANCE_OF_MORE_DEPENDENCE), 1e-9, 1))


def refuse_other_orders(loaded: Loaded, reader: BatchReader, found: dict[str, ScoresByClass], repeats: int) -> None:
    layout = reader.table.layout
    for model, sums in found.items():
        spec = loaded.config.models[model]
        if not (moves := misplaced(sums, repeats, are_named=not spec.scores and not loaded.config.class_map)):
            continue
        key, outputs = ("scores", "scores") if spec.scores else ("prediction", "predictions")
        fix = "Give the model's own order in `class_map`"
        if isinstance(spec.scores, dict):
            fix = "Correct the columns in `scores`"
        elif spec.scores and not loaded.config.class_map:
            fix += f" or in `{'multilabel' if layout.tags else 'classes'}`"
        if spec.scale == "raw":
            fix += ", or check `direction`"
        if classes := layout.classes:
            pairs = sorted((taken_for, klass) for klass, taken_for in moves.items())
            fits = [f"{quote(classes[taken_for])} fit {quote(classes[klass])}" for taken_for, klass in pairs]
            seen = f"Those taken for {listing(fits, 6)}"
        else:
            seen = f"Those taken for {quote(reader.coder.positive)} seem to be another class's"
        raise ReportgenError(
            f"{loaded.document.place('models', model, key)}: in {reader.table.title}, the {outputs} of the model"
            f" {quote(model)} fit the labels far better with the classes in another order\n"
            f"  {seen}. {fix}. If the order is right, give the model `check_order: false`."
        )


def misplaced(found: ScoresByClass, repeats: int = 1, *, are_named: bool = False) -> dict[int, int]:
    """Maps each class whose scores clearly stand elsewhere to the class that they are taken for.

    The rows of a case in the `repeats` of a cross-validation count as one. Predictions that `are_named` by the model
    itself, with no map between, must look like another code for the classes, and not like a bias.
    """
    if not found.cases[-1]:
        return {}
    fit = _Fit.of(found, np.minimum(found.groups.independent(found.cases), found.cases[:-1] / repeats))
    beats_own = fit.mean > fit.mean.diagonal()[:, None]
    if not (beats_own & (fit.evidence > np.log(len(fit.cases)) + 1)).any():
        return {}
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    correlation = fit.mean * np.sqrt(fit.cases / np.maximum(fit.others, 1e-9))[:, None]
    _, best = linear_sum_assignment(correlation, maximize=True)
    clear = [cycle for cycle in _cycles(best) if fit.is_clear(cycle, best[cycle])]
    if are_named:
        clear = [cycle for cycle in clear if _is_another_code(found, fit, cycle, best[cycle])]
    return {int(klass): int(best[klass]) for cycle in clear for klass in cycle}


def _is_another_code(found: ScoresByClass, fit: _Fit, classes: Ints, better: Ints) -> bool:
    """Whether every prediction in a cycle fits its new class, as 0 to 4 do 1 to 5.

    With a grader that is mostly one grade too high, the step that closes the cycle does not fit.
    """
    fits = fit.mean[classes, better] > np.maximum(fit.mean[classes, classes], 0)
    is_never_given = found.sums[-1, better] == 0
    has_other_scale = (found.cases[classes] == 0).any()
    return bool((fits | (is_never_given & has_other_scale)).all())


class _Fit(NamedTuple):
    """Scores in standard deviations from their mean over all cases. Tables are (true classes, scores)."""

    cases: Floats  # of each class, counted as independent ones
    others: Floats  # for each class, the share of the cases outside it
    mean: Floats
    mean_square: Floats
    evidence: Floats  # that the mean is above 0

    @classmethod
    def of(cls, found: ScoresByClass, cases: Floats) -> _Fit:
        divisor = np.where(found.cases > 0, found.cases, np.inf)[:, None]
        means, squares = found.sums / divisor, found.squares / divisor
        centre, variance = means[-1], squares[-1] - means[-1] ** 2
        deviation = np.sqrt(np.where(variance > _LEAST_VARIANCE * squares[-1], variance, np.inf))
        mean = np.where(found.cases[:-1, None] > 0, (means[:-1] - centre) / deviation, 0)
        mean_square = (squares[:-1] - 2 * centre * means[:-1] + centre**2) / deviation**2
        # Bennett's inequality, which also holds for a rare class and scores that are nearly always 0.
        reach = np.maximum((found.highest - centre) / deviation, 1e-3)
        excess = np.maximum(mean, 0) * reach
        evidence = cases[:, None] / reach**2 * ((1 + excess) * np.log1p(excess) - excess)
        return cls(cases, 1 - found.cases[:-1] / divisor[-1], mean, mean_square, evidence)

    def is_clear(self, classes: Ints, better: Ints) -> bool:
        """Whether the scores at the positions `better` are those of these classes, rather than their own."""
        present = self.cases[classes] * self.others[classes] > 0
        classes, better = classes[present], better[present]
        cases, choices = self.cases[classes], np.log(len(self.cases))
        if self.evidence[classes, better].sum() < len(classes) * (choices + 1) + _AGAINST_NO_SKILL:
            return False
        own, other = self.mean[classes, classes], self.mean[classes, better]
        # A model that cannot tell two classes apart fits one of their orders better by chance.
        spread = cases @ (self.mean_square[classes, classes] + self.mean_square[classes, better])
        if (cases @ (other - own)) ** 2 / (2 * spread) < len(classes) * np.log(2) + choices + _AGAINST_A_TIE:
            return False
        gain = (other - np.maximum(own, 0)) / self.others[classes]
        is_far_better = cases @ own < cases @ other / 2 or (len(classes) > 1 and (gain > 0).all())
        return bool(is_far_better and np.average(gain, weights=cases) >= _LEAST_SEPARATION)


def _cycles(permutation: Ints) -> Iterator[Ints]:
    moved = {start for start, end in enumerate(permutation.tolist()) if start != end}
    while moved:
        cycle = [min(moved)]
        while (following := int(permutation[cycle[-1]])) != cycle[0]:
            cycle.append(following)
        moved.difference_update(cycle)
        yield np.array(cycle)
