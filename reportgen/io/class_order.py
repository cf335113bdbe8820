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
from reportgen.stats.arrays import Accumulators, Floats, Ints
from reportgen.stats.batch import Batch
from reportgen.stats.clusters import ClusterKeys
from reportgen.stats.tally import POSITIVE

# Evidence is minus the logarithm of a bound on a p-value. So much is needed beyond what picking the best order gives.
_AGAINST_NO_SKILL = 9.0
_AGAINST_A_TIE = 5.0
# In standard deviations, about an AUC of 0.58. Among millions of rows, less than that is significant and means nothing.
_LEAST_SEPARATION = 0.3
_LEAST_VARIANCE = 1e-12  # of the mean square. Below it, the scores are constant but for rounding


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
                sums.add_scores(_bounded(batch.class_scores[model](), reader.scale.name, label), label, cases)
            elif reader:
                sums.add_scores(_bounded(batch.scores[model], reader.scale.name, label), label, cases)
            elif label.ndim > 1:
                sums.add_scores(batch.predictions[model].astype(np.float64), label, cases)
            else:
                sums.add_predictions(batch.predictions[model], label, cases)
            if batch.clusters is not None:
                sums.clusters.add(batch.clusters)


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
        self.clusters = ClusterKeys()

    def add_scores(self, scores: Floats, label: Ints, cases: Floats) -> None:
        """Adds `scores` of shape (classes, rows), which `label` has too in a multilabel task."""
        self._add(-1, scores, cases)
        self.highest = np.maximum(self.highest, scores.max(axis=1))
        for klass in range(len(scores)):
            rows = np.flatnonzero(label[klass] if label.ndim > 1 else label == klass)
            if len(rows):
                self._add(klass, scores.take(rows, axis=1), cases[rows])

    def _add(self, row: int, scores: Floats, cases: Floats) -> None:
        self.cases[row] += cases.sum()
        self.sums[row] += scores @ cases
        self.squares[row] += np.einsum("ij,ij,j->i", scores, scores, cases)

    def add_predictions(self, predicted: Ints, label: Ints, cases: Floats) -> None:
        """Adds predictions as scores of 1 for their class and 0 for the others. Abstentions are left out."""
        answered = predicted < len(self.highest)
        predicted, label, cases = predicted[answered], label[answered], cases[answered]
        for row in (label, np.full(len(label), -1)):
            np.add.at(self.cases, row, cases)
            np.add.at(self.sums, (row, predicted), cases)
            np.add.at(self.squares, (row, predicted), cases)
        self.highest[:] = 1

    def merge(self, other: ScoresByClass) -> None:
        self.cases += other.cases
        self.sums += other.sums
        self.squares += other.squares
        self.highest = np.maximum(self.highest, other.highest)
        self.clusters.merge(other.clusters)


def refuse_other_orders(loaded: Loaded, reader: BatchReader, found: dict[str, ScoresByClass], repeats: int) -> None:
    layout = reader.table.layout
    for model, sums in found.items():
        if not (moves := misplaced(sums, repeats)):
            continue
        spec = loaded.config.models[model]
        key, outputs = ("scores", "scores") if spec.scores else ("prediction", "predictions")
        if classes := layout.classes:
            pairs = sorted((taken_for, klass) for klass, taken_for in moves.items())
            fits = [f"{quote(classes[taken_for])} fit {quote(classes[klass])}" for taken_for, klass in pairs]
            seen = f"Those taken for {listing(fits, 6)}"
        else:
            seen = f"Those taken for {quote(reader.coder.positive)} seem to be another class's"
        raise ReportgenError(
            f"{loaded.document.place('models', model, key)}: in {reader.table.title}, the {outputs} of the model"
            f" {quote(model)} fit the labels far better with the classes in another order\n"
            f"  {seen}. {_order_fix(loaded, model)} If the order is right, give the model `check_order: false`."
        )


def _order_fix(loaded: Loaded, model: str) -> str:
    config, spec = loaded.config, loaded.config.models[model]
    if isinstance(spec.scores, dict):
        fix = "Correct the columns in `scores`"
    elif config.class_map:
        fix = "Correct `class_map`"
    else:
        fix = f"List them in the model's own order in `{'multilabel' if config.multilabel else 'classes'}`"
    return f"{fix}, or check `direction`." if spec.scale == "raw" else f"{fix}."


def misplaced(found: ScoresByClass, repeats: int = 1) -> dict[int, int]:
    """Maps each class whose scores clearly stand elsewhere to the class that they are taken for.

    A cluster counts as one case, and so do the rows of a case in the `repeats` of a cross-validation.
    """
    if not found.cases[-1]:
        return {}
    fit = _Fit.of(found, len(found.clusters) / found.cases[-1] or 1 / repeats)
    beats_own = fit.mean > fit.mean.diagonal()[:, None]
    if not (beats_own & (fit.evidence > np.log(len(fit.cases)) + 1)).any():
        return {}
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    correlation = fit.mean * np.sqrt(fit.cases / np.maximum(fit.others, 1e-9))[:, None]
    _, best = linear_sum_assignment(correlation, maximize=True)
    clear = [cycle for cycle in _cycles(best) if fit.is_clear(cycle, best[cycle])]
    return {int(klass): int(best[klass]) for cycle in clear for klass in cycle}


class _Fit(NamedTuple):
    """Scores in standard deviations from their mean over all cases. Tables are (true classes, scores)."""

    cases: Floats  # of each class, counted as independent ones
    others: Floats  # for each class, the share of the cases outside it
    mean: Floats
    mean_square: Floats
    evidence: Floats  # that the mean is above 0

    @classmethod
    def of(cls, found: ScoresByClass, independent: float) -> _Fit:
        divisor = np.where(found.cases > 0, found.cases, np.inf)[:, None]
        means, squares = found.sums / divisor, found.squares / divisor
        centre, variance = means[-1], squares[-1] - means[-1] ** 2
        deviation = np.sqrt(np.where(variance > _LEAST_VARIANCE * squares[-1], variance, np.inf))
        mean = np.where(found.cases[:-1, None] > 0, (means[:-1] - centre) / deviation, 0)
        mean_square = (squares[:-1] - 2 * centre * means[:-1] + centre**2) / deviation**2
        # Bennett's inequality, which also holds for a rare class and scores that are nearly always 0.
        cases, reach = found.cases[:-1] * independent, np.maximum((found.highest - centre) / deviation, 1e-3)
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
