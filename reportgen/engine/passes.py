"""The three passes over the rows, and the sums that they leave. Sums merge, so any engine can run any pass."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, combinations, product
from typing import Any, NamedTuple

import numpy as np

from reportgen.config.fields import ARGMAX, PREDICTION
from reportgen.engine.plan import DatasetPlan, ModelSpec, Pairing, Point
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.probability import ECE, EPSILON, SummedMetric, TermInfluence
from reportgen.metrics.ranking import HAND_TILL, POOLED, CumulativeTallies, Mixture, OneVsRest, RankingMetric, averaged
from reportgen.metrics.tasks import MistakeKind
from reportgen.stats.arrays import IN_CACHE, Accumulators, Floats, Ints, Mask, Moments, Sums, Totals, stretches
from reportgen.stats.batch import Batch, SliceId, Weights
from reportgen.stats.confusion import Cells
from reportgen.stats.curves import CumulativeTally
from reportgen.stats.extremes import Mistakes, Overlap
from reportgen.stats.scores import Forecast, Scale
from reportgen.stats.significance import moments_of_differences
from reportgen.stats.statistic import variance_by_class, variance_of_groups
from reportgen.stats.tally import NEGATIVE, POSITIVE, CutFinder, Cuts, Tally

THE_CURVE = OneVsRest(POSITIVE)  # the only one of a binary task
EXPECTED_COST = Key("expected_cost")
_SCORES_AT_ONCE = 2**19


class ModelSlice(NamedTuple):
    slice_id: SliceId
    model: str


class Quantity(NamedTuple):
    """One of a model's numbers on a slice."""

    point: str | None
    key: Key


@dataclass
class Gathered(Sums):
    labels: Accumulators[SliceId, Totals] = field(default_factory=Accumulators)  # the size of each class
    cuts: Accumulators[tuple[SliceId, str, OneVsRest], Cuts] = field(default_factory=Accumulators)  # of each curve
    score_samples: Accumulators[str, Cuts] = field(default_factory=Accumulators)  # of models with one score a row


@dataclass
class SufficientStats(Sums):
    """The sums of one model on one slice."""

    tallies: Accumulators[OneVsRest, Tally] = field(default_factory=Accumulators)
    # By a summed metric's `sums_name`, the accumulator that it brought.
    by_metric: Accumulators[str, Any] = field(default_factory=Accumulators)
    # By operating point. That of a threshold is read off the tally instead.
    matrices: Accumulators[str, Cells] = field(default_factory=Accumulators)
    # The true class, this model's and another's. Slices have it for the baseline only.
    joint: Accumulators[Pairing, Cells] = field(default_factory=Accumulators)
    # Per true class, the moments of the rows' influences; and of those minus another model's.
    influences: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)
    differences: Accumulators[tuple[Pairing, Key], Moments] = field(default_factory=Accumulators)
    case_sums: Accumulators[Quantity, Moments] = field(default_factory=Accumulators)  # over all tags of a case
    # With costs from a column, each true class's losses: by operating point, and under None if every case were wrong.
    losses: Accumulators[str | None, Moments] = field(default_factory=Accumulators)
    clipped_cases: float = 0.0  # whose log loss is cut off
    # Kept for a whole dataset only.
    for_sweeps: Accumulators[str, Tally] = field(default_factory=Accumulators)  # of the "slider", and of the "costs"
    # For "scores" and "predictions", the later models that differ from this one in them on some row.
    other_outputs: Counter[tuple[str, str]] = field(default_factory=Counter)
    tied_cases: float = 0.0  # whose top score several classes share
    overlap: Overlap = field(default_factory=Overlap)
    mistakes: Accumulators[MistakeKind, Mistakes] = field(default_factory=Accumulators)

    def cells(self, point: Point, positive: int | None) -> Cells:
        return self.matrices[point.name] if point.cut is None else self.tallies[OneVsRest(positive)].at_cut(point.cut)

    def cumulative_tallies(self) -> CumulativeTallies:
        """The cumulative form of each tally. It is made anew for each use, because it is as large as the tally."""
        return {problem: CumulativeTally(tally) for problem, tally in self.tallies.items()}


class StatsBySlice(Accumulators[ModelSlice, SufficientStats]):
    """The sums of a dataset, by slice and model."""

    def on(self, slice_id: SliceId, model: str) -> SufficientStats:
        return self.get_or_make(ModelSlice(slice_id, model), SufficientStats)


def gather(found: Gathered, batch: Batch, dataset_plan: DatasetPlan) -> None:
    """The first pass: the size of each class and the cuts of each curve."""
    plan = dataset_plan.plan
    for slice_id, rows in batch.slice_ids():
        found.labels.absorb(slice_id, rows.weights.totals(rows.label, plan.class_count))
        for model in dataset_plan.scored if plan.has_curves else ():
            for problem, scores, positive in _problems(rows.scores[model.name], rows.label):
                found.cuts.absorb((slice_id, model.name, problem), Cuts.of(scores, positive, dataset_plan.max_cuts))
    for name, scores in batch.scores.items():
        if scores.ndim == 1:
            found.score_samples.absorb(name, Cuts.sample_of(scores))


def _problems(scores: Floats, label: Ints) -> Iterator[tuple[OneVsRest, Floats, Mask]]:
    """The binary problems in a model's scores that have cuts of their own, each with its scores and its positives."""
    if scores.ndim == 1:
        yield THE_CURVE, scores, label == POSITIVE
        return
    positive = np.arange(len(scores))[:, np.newaxis] == label
    for klass in range(len(scores)):
        yield OneVsRest(klass), scores[klass], positive[klass]
    yield POOLED, scores.ravel(), positive.ravel()


@dataclass(frozen=True)
class Count:
    """The second pass: tallies over the cuts, matrices, summed metrics and the worst errors."""

    dataset_plan: DatasetPlan
    cuts: dict[tuple[SliceId, str, OneVsRest], Floats]
    labels: dict[SliceId, Totals]
    repeats: int  # of a cross-validation, in each of which one case may be among the worst errors
    slider_cuts: dict[str, Floats]  # by model, where it has a slider
    joint: bool  # whether the predictions of pairs of models are counted together

    def add(self, found: StatsBySlice, batch: Batch) -> None:
        for slice_id, rows in batch.slice_ids():
            for model in self.dataset_plan.models:
                sums = found.on(slice_id, model.name)
                if model.scale and self.dataset_plan.plan.has_curves:
                    self._tally(sums, slice_id, model, rows)
                if model.scale:
                    self._add_up_metrics(sums, model.name, model.scale, rows)
                self._count_at_points(sums, model, rows)
            if self.joint:
                _count_pairs(found, slice_id, rows, self.dataset_plan)
        for model in self.dataset_plan.scored:
            self._keep_extremes(found.on(None, model.name), model, batch)
        for name, cuts in self.slider_cuts.items():
            sums, scores, positive = found.on(None, name), batch.scores[name], batch.label == POSITIVE
            sums.for_sweeps.get_or_make("slider", Tally, cuts).add(scores, positive, batch.weights)
            if batch.row_costs is not None:
                of_costs = sums.for_sweeps.get_or_make("costs", Tally, self.cuts[None, name, THE_CURVE])
                of_costs.add(scores, positive, costs_as_weights(batch))
        compare_outputs(found, batch, self.dataset_plan)

    def _tally(self, sums: SufficientStats, slice_id: SliceId, model: ModelSpec, rows: Batch) -> None:
        weights, has_one_score = rows.weights, self.dataset_plan.plan.task.has_thresholds
        if not has_one_score:
            of_class = (1 if weights.weight is None else weights.weight) / self.labels[slice_id].weight[rows.label]
        for problem, scores, positive in _problems(rows.scores[model.name], rows.label):
            cuts = self.cuts[slice_id, model.name, problem]
            tally = sums.tallies.get_or_make(problem, Tally, cuts, keeps_highest=has_one_score and slice_id is None)
            if has_one_score:
                tally.add(scores, positive, weights)
            elif problem == POOLED:
                tally.add(scores, positive, weights.repeated(self.dataset_plan.plan.class_count))
            else:  # the problem in which every class weighs the same has the same cuts
                balanced = sums.tallies.get_or_make(OneVsRest(problem.klass, balanced=True), Tally, cuts)
                slots = tally.slots(scores, positive)
                tally.add_in_slots(slots, weights)
                balanced.add_in_slots(slots, Weights(None, of_class, of_class))

    def _add_up_metrics(self, sums: SufficientStats, model: str, scale: Scale, rows: Batch) -> None:
        plan = self.dataset_plan.plan
        # Without curves, ECE's bins give the histogram of the top scores.
        summed = plan.metrics.summed if plan.has_curves else [ECE]
        metrics = {metric.sums_name: metric for metric in summed if metric.can_read(scale)}
        for few in rows.pieces(IN_CACHE):
            forecast = Forecast(few.scores[model], few.label, scale)
            for name, metric in metrics.items():
                sums.by_metric.absorb(name, metric.add_up(forecast, few.weights))
            if scale.name != "raw":
                sums.clipped_cases += few.weights.cases_among(forecast.truth < EPSILON)

    def _count_at_points(self, sums: SufficientStats, model: ModelSpec, rows: Batch) -> None:
        classes, weights = self.dataset_plan.plan.class_count, rows.weights
        if rows.row_costs is not None:
            sums.losses.absorb(None, weights.moments(rows.label, classes, rows.row_costs))
        for point in model.points:
            if point.defined and point.cut is None:
                sums.matrices.absorb(point.name, Cells.of(classes, weights, rows.label, model.predicted(rows, point)))
            if point.defined and rows.row_costs is not None:
                sums.losses.absorb(point.name, weights.moments(rows.label, classes, _losses(model, point, rows)))

    def _keep_extremes(self, sums: SufficientStats, model: ModelSpec, batch: Batch) -> None:
        plan, scores = self.dataset_plan.plan, batch.scores[model.name]
        if scores.ndim == 1 and any(point.name == PREDICTION for point in model.points):
            answers = batch.predictions[model.name]
            given = answers < plan.class_count
            sums.overlap.merge(Overlap.of(scores[given], answers[given] == plan.task.positive))
        if any(point.name == ARGMAX for point in model.points):
            at_the_top = np.count_nonzero(scores == scores.max(axis=0), axis=0)
            sums.tied_cases += batch.weights.cases_among(at_the_top > 1)
        if plan.worst_errors and model.main_point:
            predicted, most = model.predicted(batch, model.main_point), plan.worst_errors * self.repeats
            for kind, confidence, wrong in _mistakes(scores, batch.label, predicted):
                sums.mistakes.absorb(kind, Mistakes.of(most, confidence, wrong, batch.label, predicted, batch.details))


def _mistakes(scores: Floats, label: Ints, predicted: Ints) -> Iterator[tuple[MistakeKind, Floats, Mask]]:
    """Each kind of mistake, how confident each row's answer is, and the rows on which it is made."""
    if scores.ndim == 1:
        yield "false_positive", scores, (predicted == POSITIVE) & (label == NEGATIVE)
        yield "false_negative", -scores, (predicted == NEGATIVE) & (label == POSITIVE)
    else:
        answered = predicted < len(scores)  # an abstention has no score, and is no confident error
        yield "wrong_class", scores[predicted * answered, np.arange(len(label))], answered & (predicted != label)


def _count_pairs(found: StatsBySlice, slice_id: SliceId, rows: Batch, dataset_plan: DatasetPlan) -> None:
    """Counts each model's predictions together with the baseline's, and on the whole with every other model's."""
    models = {model.name: model for model in dataset_plan.models}
    pairs = [(name, pairing) for name, model in models.items() for pairing in dataset_plan.baseline_pairings(model)]
    for key in dataset_plan.ranked_on if slice_id is None else ():
        pairs += [(model, dataset_plan.ranking_pairing(model, other, key)) for model, other in combinations(models, 2)]

    @cache
    def predicted(model: str, name: str | None) -> Ints | None:
        point = models[model].point(name) if name else None
        return models[model].predicted(rows, point) if point and point.defined else None

    for model, pairing in dict.fromkeys(pairs):
        ours, theirs = predicted(model, pairing.point), predicted(pairing.other, pairing.other_point)
        if ours is not None and theirs is not None:
            cells = Cells.of(dataset_plan.plan.class_count, rows.weights, rows.label, ours, theirs)
            found.on(slice_id, model).joint.absorb(pairing, cells)


def compare_outputs(found: StatsBySlice, batch: Batch, dataset_plan: DatasetPlan) -> None:
    """Finds which pairs of models differ on some row. The others are one model under two names."""
    for kind, outputs in (("scores", batch.scores), ("predictions", batch.predictions)):
        for model, other in combinations([one.name for one in dataset_plan.models if one.name in outputs], 2):
            known = found.on(None, model).other_outputs
            if (kind, other) not in known and not np.array_equal(outputs[model], outputs[other]):
                known[kind, other] += 1


def _losses(model: ModelSpec, point: Point, rows: Batch) -> Floats:
    assert rows.row_costs is not None
    return np.where(model.predicted(rows, point) == rows.label, 0.0, rows.row_costs)


def costs_as_weights(rows: Batch) -> Weights:
    """The rows' costs as weights. A tally of them sums the cost of each kind of error at every cut."""
    assert rows.row_costs is not None
    weight = rows.row_costs if rows.weights.weight is None else rows.row_costs * rows.weights.weight
    return Weights(weight, weight, weight)


# For each model on each slice, what gives how much one unit of each row's weight moves each of its numbers.
Influences = Mapping[ModelSlice, Callable[[Batch], dict[Quantity, Floats]]]
_Term = tuple[CumulativeTally, RankingMetric, float]


class _Tables:
    """The influence tables of one class, or of all pooled. Side by side, they give a row all its values in one place.

    Each of the `terms` is the part that this problem has in a number: its tally, its metric and its weight.
    """

    def __init__(self, klass: int | None, terms: dict[Key, _Term]) -> None:
        cuts = next(iter(terms.values()))[0].tally.cuts
        self._klass, self._keys, self._finder = klass, list(terms), CutFinder(cuts)
        self._values = np.empty((3 * len(cuts), len(terms)))
        for column, term in enumerate(terms.values()):
            self._values[:, column] = influence_table(*term)

    def look_up(self, scores: Floats, label: Ints) -> Iterator[tuple[Key, Floats]]:
        """Each row's influence on each number. That of pooled classes comes in parts, each summed over a few."""
        if self._klass is not None:
            slots = table_slots(self._finder, scores if scores.ndim == 1 else scores[self._klass], label == self._klass)
            yield from zip(self._keys, self._values.take(slots, axis=0).T, strict=True)
            return
        classes = np.arange(len(scores))[:, np.newaxis]
        for few in stretches(len(scores), max(_SCORES_AT_ONCE // len(label), 1)):
            slots = table_slots(self._finder, scores[few].ravel(), (classes[few] == label).ravel())
            values = self._values.take(slots.reshape(-1, len(label)), axis=0).sum(axis=0)
            yield from zip(self._keys, values.T, strict=True)


class RowInfluence:
    """Each row's influence on one model's numbers in one slice: those of `keys` that are defined.

    It knows the metrics of the scores, and the expected cost where costs differ from case to case. Influences on Hand
    and Till's mean still have to be centred within each true class.
    """

    def __init__(
        self, dataset_plan: DatasetPlan, model: ModelSpec, keys: Iterable[Key], sums: SufficientStats, labels: Totals
    ) -> None:
        self._model, self._class_weight = model, labels.weight
        self._mean_losses: dict[str, float] = {}  # by operating point
        self._of_sums: dict[Key, TermInfluence] = {}
        self._reweightings: dict[Key, Floats] = {}  # how a case of each class shifts the weights of an average
        terms: dict[int | None, dict[Key, _Term]] = {}  # by class
        tallies = sums.cumulative_tallies()
        for key in keys:
            metric = dataset_plan.plan.metrics[key.metric]
            if key == EXPECTED_COST:
                weight = labels.weight.sum()
                self._mean_losses = {point: lost.total.sum() / weight for point, lost in sums.losses.items() if point}
            elif isinstance(metric, SummedMetric) and metric.sums_name in sums.by_metric:
                if influence := metric.influence(sums.by_metric[metric.sums_name], labels):
                    self._of_sums[key] = influence
            elif isinstance(metric, RankingMetric):
                if key.average:
                    mixture = averaged(metric, key.average, tallies, labels.weight)
                else:
                    problem = THE_CURVE if key.klass is None else OneVsRest(key.klass)
                    mixture = Mixture(metric.statistic(tallies[problem]), {problem: 1.0})
                if mixture.statistic.undefined:
                    continue
                if mixture.reweighting is not None and mixture.reweighting.any():
                    self._reweightings[key] = mixture.reweighting
                for problem, weight in mixture.parts.items():
                    terms.setdefault(problem.klass, {})[key] = tallies[problem], metric, weight
        self._tables = [_Tables(klass, own) for klass, own in terms.items()]

    def of(self, rows: Batch) -> dict[Quantity, Floats]:
        influences = {Quantity(None, key): values for key, values in self._of_scores(rows).items()}
        for point, mean in self._mean_losses.items():
            lost = _losses(self._model, self._model.point(point), rows)
            influences[Quantity(point, EXPECTED_COST)] = (lost - mean) / self._class_weight.sum()
        return influences

    def _of_scores(self, rows: Batch) -> dict[Key, Floats]:
        if self._model.scale is None:
            return {}
        scores, label = rows.scores[self._model.name], rows.label
        influences = {key: reweighting[label] for key, reweighting in self._reweightings.items()}
        for key, values in chain.from_iterable(tables.look_up(scores, label) for tables in self._tables):
            if key in influences:
                influences[key] += values
            else:
                influences[key] = values
        for key in influences:
            if key.average == HAND_TILL:
                influences[key] /= self._class_weight[label]
        forecast = Forecast(scores, label, self._model.scale)
        return influences | {key: influence(forecast) for key, influence in self._of_sums.items()}


def sum_influences(found: StatsBySlice, batch: Batch, dataset_plan: DatasetPlan, influences: Influences) -> None:
    """The third pass, for what tallies cannot give: the variance of averages and of paired differences."""
    for slice_id, rows in batch.slice_ids():
        # Over many tags there are a hundred numbers, each with a value for every row.
        for piece in rows.pieces(IN_CACHE if rows.label.ndim > 1 else len(rows)):
            _sum_in_slice(found, slice_id, piece, dataset_plan, influences)


def _sum_in_slice(
    found: StatsBySlice, slice_id: SliceId, rows: Batch, dataset_plan: DatasetPlan, influences: Influences
) -> None:
    def influences_on(model: str) -> dict[Quantity, Floats]:
        look_up = influences.get(ModelSlice(slice_id, model))
        return look_up(rows) if look_up else {}

    plan = dataset_plan.plan
    moments = partial(rows.weights.moments, rows.true_classes, plan.true_class_count)
    theirs = influences_on(plan.baseline)
    # By metric and model, the influences that must be kept until the other models' are known.
    ranked: dict[Key, dict[str, Floats]] = {key: {} for key in dataset_plan.ranked_on if slice_id is None}
    for model in dataset_plan.models:
        sums = found.on(slice_id, model.name)
        own = theirs if model.name == plan.baseline else influences_on(model.name)
        for quantity, values in own.items():
            if quantity.key.average:  # every other number has its variance from the second pass
                sums.influences.absorb(quantity, moments(values))
        for pairing, key in product(dataset_plan.baseline_pairings(model), plan.compared):
            ours, other = own.get(Quantity(pairing.point, key)), theirs.get(Quantity(pairing.other_point, key))
            if ours is not None and other is not None:
                sums.differences.absorb((pairing, key), moments(ours - other))
        for key, kept in ranked.items():
            ours = own.get(Quantity(dataset_plan.ranked_at(model.name, key), key))
            # A slope may be infinite at the edge of a range. That model's pairs get no test.
            if ours is not None and np.isfinite(ours).all():
                kept[model.name] = ours
    for key, kept in ranked.items():
        if len(kept) > 1:
            _sum_all_pairs(found, rows, dataset_plan, key, kept)


def _sum_all_pairs(
    found: StatsBySlice, rows: Batch, dataset_plan: DatasetPlan, key: Key, influences: dict[str, Floats]
) -> None:
    """Sums the differences of each pair of models for the ranking, unless those against the baseline hold them."""
    plan, models = dataset_plan.plan, [model for model in dataset_plan.models if model.name in influences]
    values = list(influences.values())
    for (a, b), moments in moments_of_differences(values, rows.weights, rows.true_classes, plan.true_class_count):
        pairing = dataset_plan.ranking_pairing(models[a].name, models[b].name, key)
        if not (pairing in dataset_plan.baseline_pairings(models[a]) and key in plan.compared):
            found.on(None, models[a].name).differences.absorb((pairing, key), moments)


def table_slots(finder: CutFinder, scores: Floats, positive: Mask) -> Ints:
    """Each row's place in an `influence_table`: 3 × its cut, plus 1 for a negative at it or 2 for one above it."""
    slots, above = finder.locate(scores)
    group = above.view(np.int8) + np.int8(1)
    group[positive] = 0
    slots *= 3
    slots += group
    return slots


def influence_table(cumulative: CumulativeTally, metric: RankingMetric, weight: float = 1.0) -> Floats:
    """The influence of a positive, of a negative at the cut and of one above it, for each cut in rising order."""
    table = np.empty((len(cumulative.cuts), 3))
    for group, values in enumerate(metric.compute(cumulative).influence()):
        np.multiply(values[::-1], weight, out=table[:, group])
    if cumulative.is_coarse is not None:
        table[cumulative.is_coarse, 2] = table[cumulative.is_coarse, 1]
    return table.ravel()


def variance_of_rows(metric: Metric, key: Key, influences: Moments, labels: Totals) -> float | None:
    """The variance from each class's moments of what `RowInfluence.of` gave, or of a difference of two such."""
    if isinstance(metric, RankingMetric):
        return variance_by_class(influences, labels, within_only=key.average == HAND_TILL)
    present = labels.weight > 0  # these influences were centred on all cases together
    return variance_of_groups([float(influences.squares[present].sum())], [labels.take(present).kish_size])
