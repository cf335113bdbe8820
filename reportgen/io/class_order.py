"""Whether the labels show that a model's scores stand in another order than the config says.

Each class is paired with the scores that go with it best. Where that is not the config's pairing, the classes that
trade places form cycles. A cycle is refused only if chance cannot explain it, so a weak or random model is not.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Self

import numpy as np

from reportgen.config.loading import Loaded
from reportgen.errors import ReportgenError
from reportgen.i18n.text import listing, quote
from reportgen.io.batches import BatchReader
from reportgen.io.scores import ScoreReader
from reportgen.stats.arrays import Accumulators, Floats, Ints, Keys, total_by
from reportgen.stats.batch import Batch, Grouping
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


class ScoresByClass:
    """Sums of each class's scores by true class and, while these are few, by *group*: one class in one cluster.

    The sums of some rows are their cases, then the total of each score, then the total of each score's square.
    """

    def __init__(self, classes: int) -> None:
        self.sums = np.zeros((classes + 1, 1 + 2 * classes))  # the last are of all rows, which may have several tags
        self.highest = np.full(classes, -np.inf)
        self._clusters = ClusterKeys()
        self._groups: dict[tuple[int, int], Floats] = {}  # by cluster and class, until there are too many

    def add_scores(self, scores: Floats, label: Ints, cases: Floats, clusters: Keys | None = None) -> None:
        """Adds `scores` of shape (classes, rows), which `label` has too in a multilabel task."""
        scores = np.ascontiguousarray(scores)  # or each `take` would copy them all

        def sums_of(rows: Ints | None) -> Floats:
            own, counts = (scores, cases) if rows is None else (scores.take(rows, axis=1), cases[rows])
            return np.hstack([counts.sum(), own @ counts, np.einsum("ij,ij,j->i", own, own, counts)])

        self.highest = np.maximum(self.highest, scores.max(axis=1))
        self.sums[-1] += sums_of(None)
        for klass in range(len(scores)):
            if len(rows := np.flatnonzero(label[klass] if label.ndim > 1 else label == klass)):
                self.sums[klass] += sums_of(rows)
        if clusters is not None:
            self._add_groups(sums_of, label, clusters)

    def add_predictions(self, predicted: Ints, label: Ints, cases: Floats, clusters: Keys | None = None) -> None:
        """Adds predictions as scores of 1 for their class and 0 for the others. Abstentions are left out."""
        size = len(self.highest)

        def sums_of(rows: Ints) -> Floats:
            given = total_by(predicted[rows], cases[rows], size)[:size]
            return np.hstack([given.sum(), given, given])

        counts = total_by(label.astype(np.intp) * (size + 1) + predicted, cases, size * (size + 1))
        counts = counts.reshape(size, -1)[:, :size]
        counts = np.vstack([counts, counts.sum(axis=0)])
        self.sums += np.column_stack([counts.sum(axis=1), counts, counts])
        self.highest[:] = 1
        if clusters is not None:
            self._add_groups(sums_of, label, clusters)

    def _add_groups(self, sums_of: Callable[[Ints], Floats], label: Ints, clusters: Keys) -> None:
        self._clusters.add(clusters)
        if len(self._groups) > _MOST_GROUPS:
            return
        last = len(self.highest)  # the place of the rows of no known class, whose label is -1
        by_class = map(np.flatnonzero, label) if label.ndim > 1 else Grouping(label % (last + 1), []).rows
        for klass, rows in enumerate(by_class):
            rows = rows[np.argsort(clusters[rows], kind="stable")]
            keys, starts = np.unique(clusters[rows], return_index=True)
            for key, (start, end) in zip(keys.tolist(), pairwise([*starts, len(rows)]), strict=True):
                self._groups[key, klass] = self._groups.get((key, klass), 0) + sums_of(rows[start:end])
                if len(self._groups) > _MOST_GROUPS:
                    return

    def merge(self, other: Self) -> None:
        self.sums += other.sums
        self.highest = np.maximum(self.highest, other.highest)
        self._clusters.merge(other._clusters)
        if len(self._groups) <= _MOST_GROUPS:
            for group, sums in other._groups.items():
                self._groups[group] = self._groups.get(group, 0) + sums

    def independent_cases(self) -> Floats:
        """How many independent cases those of each class are worth."""
        cases = self.sums[:-1, 0]
        if not len(self._clusters):
            return cases
        if len(self._groups) > _MOST_GROUPS:
            return np.asarray(cases * max(len(self._clusters), _MOST_GROUPS) / self.sums[-1, 0])
        filled = {group: sums for group, sums in self._groups.items() if sums[0] > 0}
        if not filled:
            return np.zeros(len(cases))
        table, classes = np.array(list(filled.values())), np.array([klass for _, klass in filled])
        squared_sizes = total_by(classes, table[:, 0] ** 2, len(cases))[: len(cases)]
        groups = cases**2 / np.where(squared_sizes > 0, squared_sizes, np.inf)  # Kish's effective number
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


class SumScores:
    """A job for the first pass, which sums each model's scores by true class."""

    def __init__(self, loaded: Loaded, reader: BatchReader) -> None:
        layout = reader.table.layout
        self.classes = len(layout.classes) if layout.classes else 2
        self.readers: dict[str, ScoreReader | None] = {}  # by model to test. None if it has only predictions
        for model in layout.settings.models or ():
            spec = loaded.config.models[model]
            if layout.settings.labelled and spec.check_order and loaded.config.has_order(model):
                self.readers[model] = reader.score_readers[model] if spec.scores else None

    def start(self) -> Accumulators[str, ScoresByClass]:
        widths = {model: reader.width for model, reader in self.readers.items() if reader and reader.is_one_of_many}
        return Accumulators({model: ScoresByClass(widths.get(model, self.classes)) for model in self.readers})

    def add(self, found: Accumulators[str, ScoresByClass], batch: Batch) -> None:
        for model, reader in self.readers.items():
            label, cases = batch.label, np.ones(len(batch)) if batch.weights.cases is None else batch.weights.cases
            if not reader and label.ndim == 1:
                found[model].add_predictions(batch.predictions[model], label, cases, batch.design.get("cluster"))
                continue
            scores = batch.scores[model] if reader else batch.predictions[model].astype(np.float64)
            if reader and reader.positive is not None and reader.is_one_of_many:
                label = np.where(label == POSITIVE, reader.positive, -1)  # the negative cases are of no known class
                scores = batch.class_scores[model]()
            had_softmax = reader and reader.scale.name == "logit" and scores.ndim > label.ndim
            if reader and reader.scale.name != "probability" and not had_softmax:
                scores = np.arcsinh(np.nan_to_num(scores))  # so that a few huge scores cannot hide the rest
            scores = np.stack([-scores, scores]) if scores.ndim == 1 else scores
            found[model].add_scores(scores, label, cases, batch.design.get("cluster"))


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
    if not found.sums[-1, 0]:
        return {}
    fit = _Fit(found, repeats)
    beats_own = fit.mean > fit.mean.diagonal()[:, None]
    if not (beats_own & (fit.evidence > np.log(len(fit.cases)) + 1)).any():
        return {}
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed
    from scipy.sparse.csgraph import connected_components

    correlation = fit.mean * np.sqrt(fit.cases / np.maximum(fit.others, 1e-9))[:, None]
    _, best = linear_sum_assignment(correlation, maximize=True)
    count, cycle_of = connected_components(np.eye(len(best))[best])
    cycles = [np.flatnonzero(cycle_of == number) for number in range(count)]
    clear = [cycle for cycle in cycles if len(cycle) > 1 and fit.is_clear(cycle, best[cycle])]
    if are_named:
        clear = [cycle for cycle in clear if fit.is_another_code(cycle, best[cycle])]
    return {int(klass): int(best[klass]) for cycle in clear for klass in cycle}


class _Fit:
    """Scores in standard deviations from their mean over all cases. Tables are (true classes, scores)."""

    def __init__(self, found: ScoresByClass, repeats: int) -> None:
        self._counts = counts = found.sums[:, 0]
        divisor = np.where(counts > 0, counts, np.inf)[:, None]
        means, squares = np.hsplit(found.sums[:, 1:] / divisor, 2)
        self._centre = centre = means[-1]
        variance = squares[-1] - centre**2
        deviation = np.sqrt(np.where(variance > _LEAST_VARIANCE * squares[-1], variance, np.inf))
        self.cases = np.minimum(found.independent_cases(), counts[:-1] / repeats)  # of each class
        self.others = 1 - counts[:-1] / divisor[-1]  # for each class, the share of the cases outside it
        self.mean = np.where(counts[:-1, None] > 0, (means[:-1] - centre) / deviation, 0)
        self.mean_square = (squares[:-1] - 2 * centre * means[:-1] + centre**2) / deviation**2
        # That the mean is above 0, by Bennett's inequality, which holds even for a rare class and scores mostly 0.
        reach = np.maximum((found.highest - centre) / deviation, 1e-3)
        excess = np.maximum(self.mean, 0) * reach
        self.evidence = self.cases[:, None] / reach**2 * ((1 + excess) * np.log1p(excess) - excess)

    def is_another_code(self, classes: Ints, better: Ints) -> bool:
        """Whether every prediction in a cycle fits its new class, as 0 to 4 do 1 to 5.

        With a grader that is mostly one grade too high, the step that closes the cycle does not fit.
        """
        fits = self.mean[classes, better] > np.maximum(self.mean[classes, classes], 0)
        is_never_given, has_other_scale = self._centre[better] == 0, (self._counts[classes] == 0).any()
        return bool((fits | (is_never_given & has_other_scale)).all())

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
