"""Each model against the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from reportgen.analysis.card import Card
from reportgen.analysis.scorecard import Scorecard
from reportgen.measure.costs import EXPECTED_COST
from reportgen.measure.evidence import Quantity
from reportgen.measure.influences import scatter_of_rows
from reportgen.measure.points import Point
from reportgen.metrics.metric import Key
from reportgen.metrics.mixtures import OneVsRest
from reportgen.results.records import CURVES, Comparison, Dominance
from reportgen.stats.inference.dependent import Dependent
from reportgen.stats.inference.estimate import Estimate
from reportgen.stats.inference.intervals import Interval
from reportgen.stats.inference.paired import Tested, holm
from reportgen.stats.matrix.cells import Cells
from reportgen.stats.ranking import curves
from reportgen.stats.sums import Moments
from reportgen.words.message import Message

_MIRRORED: dict[curves.Relation, curves.Relation] = {"encloses": "enclosed", "enclosed": "encloses"}


def compare(ours: Card, theirs: Card) -> Iterator[Comparison]:
    plan = ours.measured.plan
    both_scored = ours.model.scale and theirs.model.scale
    for key in plan.compared:
        comparable = both_scored or plan.metrics[key.metric].reads == "labels"
        if comparable and key in ours.overall and key in theirs.overall:
            yield _comparison(ours, theirs, key, None, None)
    for point, their_point in ours.measured.lineup.pairs(ours.model):
        for key in plan.compared:
            if key in ours.at[point.name] and key in theirs.at[their_point.name]:
                yield _comparison(ours, theirs, key, point, their_point)


def _comparison(ours: Card, theirs: Card, key: Key, point: Point | None, their_point: Point | None) -> Comparison:
    measured = ours.measured
    own, other = ours.estimates(point)[key], theirs.estimates(their_point)[key]
    obstacle = _obstacle(own, other, measured.classes)
    interval, p_value = Tested() if obstacle else _test_against_baseline(ours, point, key, own, other)
    return Comparison(
        dataset=measured.dataset,
        model=ours.model.name,
        baseline=theirs.model.name,
        slice=measured.slices[ours.segment],
        class_=measured.lineup.class_name(key),
        average=key.average,
        operating_point=point.name if point else None,
        baseline_operating_point=their_point.name if their_point else None,
        metric=key.metric,
        difference=None if obstacle else own.value - other.value,
        se=interval.se,
        lower=interval.lower,
        upper=interval.upper,
        p_value=p_value,
        p_adjusted=None,
        method=interval.method,
        note=Message("no_interval", reason=interval.absent) if interval.absent else obstacle,
        df=interval.df,
        error_bound=(own.error_bound + other.error_bound) or None,
    )


def _obstacle(own: Estimate, other: Estimate, classes: list[str]) -> Message | None:
    if own.undefined:
        return own.undefined
    if other.undefined:
        return Message("for_the_baseline", reason=other.undefined)
    if unshared := set(own.left_out) ^ set(other.left_out):
        return Message("unshared_classes", classes=[classes[klass] for klass in sorted(unshared)])
    return None


def _test_against_baseline(card: Card, point: Point | None, key: Key, own: Estimate, other: Estimate) -> Tested:
    differences = card.evidence.differences.get(Quantity(point.name if point else None, key))
    joint = card.evidence.joint.get(point.name) if point else None
    return paired_test(card, key, own, other, differences, joint)


def paired_test(
    card: Card, key: Key, own: Estimate, other: Estimate, differences: Moments | None, joint: Cells | None
) -> Tested:
    """Of the card's model against another.

    `differences` are those of the rows' influences, and `joint` counts the cases by true class and both predictions.
    """
    plan = card.measured.plan
    metric = plan.metrics[key.metric]
    if plan.sampling is None:
        return Tested()
    if isinstance(plan.sampling, Dependent):
        return plan.sampling.test(own, other, metric.span)
    if differences is not None:
        scatter = scatter_of_rows(metric, key, differences, card.labels)
        return plan.sampling.test_of_rows(own, other, metric.span, scatter, joint if key == EXPECTED_COST else None)
    if joint is not None:
        return plan.sampling.test_at_points(own, other, metric.span, joint)
    return Tested(Interval(absent=Message("no_paired_test")))


def adjust(comparisons: Sequence[Comparison]) -> None:
    """Holm's method. A family is all challengers, and all slices of a slicing, for one metric and operating point."""
    families = defaultdict(list)
    for c in comparisons:
        if c.p_value is not None:
            point = c.baseline_operating_point
            families[c.dataset, c.metric, point, c.average, c.class_ is None, tuple(c.slice)].append(c)
    for family in families.values():
        for c, adjusted in zip(family, holm([c.p_value or 0.0 for c in family]), strict=True):
            c.p_adjusted = adjusted


def dominance(cards: Sequence[Scorecard]) -> Iterator[Dominance]:
    """Of the exact curves of a task with one positive class."""
    measured = cards[0].measured
    dataset, positive = measured.dataset, measured.plan.task.positive
    if positive is None:
        return
    rankings = {card.model.name: card.rankings[OneVsRest(positive)] for card in cards if card.rankings}
    exact = {name: r for name, r in rankings.items() if r.positives and r.negatives and r.lumped is None}
    for model, other in combinations(exact, 2):
        relation = curves.dominance(exact[model], exact[other])
        mirrored = _MIRRORED.get(relation, relation)
        for curve in CURVES:
            yield Dominance(dataset=dataset, curve=curve, model=model, other=other, relation=relation)
            yield Dominance(dataset=dataset, curve=curve, model=other, other=model, relation=mirrored)
