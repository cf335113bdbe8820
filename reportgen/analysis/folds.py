"""Replaces the estimates of a card, which pool all rows, by their means over the folds."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from reportgen.analysis.card import Card
from reportgen.data.parse.fold_names import FoldName
from reportgen.measure.folding import Folding
from reportgen.measure.points import Point
from reportgen.metrics.metric import Key, Metric
from reportgen.metrics.prevalence import AtPrevalence
from reportgen.metrics.probability import ECE
from reportgen.metrics.sizes import MAJORITY_ACCURACY
from reportgen.results.records import FoldRecord
from reportgen.stats.extremes import Mistake
from reportgen.stats.inference.cross_validated import function_of_means, mean_of_folds, scatter_of_folds
from reportgen.stats.inference.estimate import Estimate
from reportgen.tasks.binary import POSITIVE
from reportgen.words.message import Message

_NO_CASES = Estimate(undefined=Message("no_cases"))


class _InFold(NamedTuple):
    name: FoldName
    estimate: Estimate


def average_over_folds(card: Card, folding: Folding) -> None:
    """A count is not averaged over the folds, but summed over them and averaged over the repeats."""
    of_folds = _cards_of_folds(card, folding)
    for point in (None, *card.model.points):
        estimates = card.estimates(point)
        for key, pooled in estimates.items():
            parts = [_InFold(name, own.estimates(point)[key] if own else _NO_CASES) for name, own in of_folds.items()]
            metric = card.measured.plan.metrics[key.metric]
            if pooled.undefined or metric.is_count:
                estimates[key] = Estimate(pooled.value / folding.repeats, pooled.undefined)
            elif point and isinstance(metric, AtPrevalence):
                estimates[key] = _restated(metric, point, of_folds, parts, folding)
            else:
                estimates[key] = _mean(pooled, parts, folding)
                _withhold_interval(metric, estimates[key], parts)
            estimates[key].by_fold = np.array([np.nan if own.undefined else own.value for _, own in parts])


def _cards_of_folds(card: Card, folding: Folding) -> dict[FoldName, Card | None]:
    """None where the segment has no rows in a fold."""
    cards: dict[FoldName, Card | None] = {}
    majority = int(card.labels.mass.argmax())
    for name, part in folding.parts(card.segment):
        if part not in card.measured.labels:
            cards[name] = None
            continue
        own = type(card)(card.measured, part, card.model)  # a Scorecard or a TagCard, as `card` is
        if Key(MAJORITY_ACCURACY.name) in own.overall:
            # A guess is one class for all folds. Each fold's own commonest class would take knowing its labels.
            own.overall[Key(MAJORITY_ACCURACY.name)] = Estimate(own.labels.mass[majority] / own.labels.mass.sum())
        cards[name] = own
    return cards


def _mean(pooled: Estimate, parts: list[_InFold], folding: Folding) -> Estimate:
    if lacking := [part for part in parts if part.estimate.undefined]:
        return Estimate(undefined=_lacking_in(lacking))
    values = np.array([part.estimate.value for part in parts])
    left_out: set[int] = set()
    for part in parts:
        left_out.update(part.estimate.left_out)
    return replace(
        mean_of_folds(values, folding.held_out_ratio),
        left_out=tuple(sorted(left_out)),
        certain=pooled.certain,
        error_bound=float(np.mean([part.estimate.error_bound for part in parts])),
        no_interval=next((part.estimate.no_interval for part in parts if part.estimate.no_interval), None),
        kish_size=pooled.kish_size and pooled.kish_size / folding.repeats,
    )


def _restated(
    metric: AtPrevalence, point: Point, cards: dict[FoldName, Card | None], parts: list[_InFold], folding: Folding
) -> Estimate:
    """From the mean recall and specificity. A fold without a false positive would give a precision of 1 anywhere."""
    if lacking := [part for part in parts if not _has_both_classes(cards[part.name])]:
        return Estimate(undefined=_lacking_in(lacking))
    matrices = np.stack([own.evidence.cells(point, POSITIVE).dense_mass() for own in cards.values() if own], axis=-1)
    return function_of_means(*metric.of_mean_rates(matrices), folding.held_out_ratio)


def _has_both_classes(card: Card | None) -> bool:
    return card is not None and bool(card.labels.cases.all())


def _withhold_interval(metric: Metric, mean: Estimate, parts: list[_InFold]) -> None:
    """Where the spread of the folds does not say how far the mean is from the truth."""
    if metric.reads == "labels":
        mean.scatter, mean.no_interval = None, Message("labels_by_design")
    elif metric.name == ECE.name:
        mean.scatter, mean.no_interval = None, Message("inflated_in_folds")
    elif bias := next((part.estimate.bias for part in parts if part.estimate.bias), None):
        mean.scatter, mean.no_interval = None, bias


def _fold_in_words(name: FoldName) -> Message:
    if name.repeat is None:
        return Message("a_fold", fold=name.fold)
    return Message("a_fold_of_repeat", fold=name.fold, repeat=name.repeat)


def _lacking_in(lacking: list[_InFold]) -> Message:
    (name, estimate), *others = lacking
    if others:
        return Message("undefined_in_folds", fold=_fold_in_words(name), reason=estimate.undefined, count=len(others))
    return Message("undefined_in_fold", fold=_fold_in_words(name), reason=estimate.undefined)


def observed_by_fold(card: Card, folding: Folding, index: int, observed: Estimate) -> None:
    """Of the pooled rate in one calibration bin. A fold may have no case in it, and then does not move the rate."""
    masses = [
        card.measured.evidence.on(part, card.model.name).sums[ECE.name].totals.mass for _, part in folding.parts(None)
    ]
    misses, hits = np.array(masses)[:, index].T
    sizes = misses + hits
    observed.scatter = scatter_of_folds((hits - observed.value * sizes) / sizes.mean(), folding.held_out_ratio)
    observed.kish_size = observed.kish_size and observed.kish_size / folding.repeats


def each_case_once(mistakes: list[Mistake], folding: Folding | None) -> list[Mistake]:
    """In the repeat in which the model was most confidently wrong. Without an id, no two rows are known to be one."""
    if folding is None or folding.repeats == 1 or not folding.case_id:
        return mistakes
    firsts: dict[object, Mistake] = {}
    for position, mistake in enumerate(mistakes):
        case = tuple(mistake.details[column] for column in folding.case_id)
        firsts.setdefault(position if None in case else case, mistake)  # a row with an empty id is a case of its own
    return list(firsts.values())


def fold_records(card: Card) -> Iterator[FoldRecord]:
    """Of a card of the whole dataset."""
    for point in (None, *card.model.points):
        for key in card.recorded(point):
            yield from _records_of(card, point, key)


def _records_of(card: Card, point: Point | None, key: Key) -> Iterator[FoldRecord]:
    measured, values = card.measured, card.estimates(point)[key].by_fold
    assert measured.folding and values is not None
    for name, value in zip(measured.folding.names.values(), values.tolist(), strict=True):
        yield FoldRecord(
            dataset=measured.dataset,
            model=card.model.name,
            repeat=name.repeat,
            fold=name.fold,
            class_=measured.lineup.class_name(key),
            average=key.average,
            operating_point=point.name if point else None,
            metric=key.metric,
            value=None if np.isnan(value) else value,
        )
