"""Each model against the baseline."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

from reportgen.engine.passes import THE_CURVE
from reportgen.engine.plan import Pairing
from reportgen.engine.sampling import ModelEstimates
from reportgen.i18n.translation import Message
from reportgen.metrics.metric import Key
from reportgen.results.records import CURVES, Address, Comparison, Dominance
from reportgen.stats import curves
from reportgen.stats.significance import TestResult, holm
from reportgen.stats.statistic import Statistic

_MIRRORED: dict[curves.Relation, curves.Relation] = {"encloses": "enclosed", "enclosed": "encloses"}


def against_baseline(models: Sequence[ModelEstimates]) -> Iterator[Comparison]:
    """Compares each of the models on one slice with the baseline, if that is among them."""
    plan, dataset_plan = models[0].plan, models[0].dataset_plan
    by_name = {estimates.model.name: estimates for estimates in models}
    for ours in models:
        for pairing in dataset_plan.baseline_pairings(ours.model):
            theirs = by_name[pairing.other]
            both_scored = ours.model.scale and theirs.model.scale
            for key in plan.compared:
                comparable = both_scored or plan.metrics[key.metric].reads in ("labels", "point")
                if comparable and key in ours.at[pairing.point] and key in theirs.at[pairing.other_point]:
                    yield _comparison(ours, theirs, pairing, key)


def adjust(comparisons: Sequence[Comparison]) -> None:
    """Adjusts the p-values by Holm's method.

    A family is all challengers, and all slices of a slicing, for one metric and operating point.
    """
    families = defaultdict(list)
    for c in comparisons:
        if c.p_value is not None:
            point = c.baseline_operating_point
            families[c.dataset, c.metric, point, c.average, c.class_ is None, tuple(c.slice)].append(c)
    for family in families.values():
        for c, adjusted in zip(family, holm([c.p_value or 0.0 for c in family]), strict=True):
            c.p_adjusted = adjusted


def dominance(models: Sequence[ModelEstimates]) -> Iterator[Dominance]:
    """Whether one model's exact curves enclose another's, in a task with one positive class."""
    dataset = models[0].dataset
    if models[0].plan.task.positive is None:
        return
    tallies = {one.model.name: one.cumulative_tallies[THE_CURVE] for one in models if one.cumulative_tallies}
    exact = {name: own for name, own in tallies.items() if own.positives and own.negatives and own.is_coarse is None}
    for model, other in combinations(exact, 2):
        relation = curves.dominance(exact[model], exact[other])
        mirrored = _MIRRORED.get(relation, relation)
        for curve in CURVES:
            yield Dominance(dataset=dataset, curve=curve, model=model, other=other, relation=relation)
            yield Dominance(dataset=dataset, curve=curve, model=other, other=model, relation=mirrored)


def _comparison(ours: ModelEstimates, theirs: ModelEstimates, pairing: Pairing, key: Key) -> Comparison:
    dataset_stats = ours.dataset_stats
    own, other = ours.at[pairing.point][key].statistic, theirs.at[pairing.other_point][key].statistic
    not_comparable = _why_not_comparable(own, other, dataset_stats.classes)
    interval, p_value = TestResult() if not_comparable else ours.sampling.compare(ours, theirs, pairing, key)
    class_ = dataset_stats.dataset_plan.class_name(key)
    address = Address(ours.dataset, ours.model.name, key.metric, pairing.point, class_=class_, average=key.average)
    return Comparison(
        **address.keywords,
        slice=dataset_stats.slices[ours.slice_id],
        baseline=theirs.model.name,
        baseline_operating_point=pairing.other_point,
        difference=None if not_comparable else own.value - other.value,
        se=interval.se,
        lower=interval.lower,
        upper=interval.upper,
        p_value=p_value,
        p_adjusted=None,
        method=interval.method,
        note=Message("no_interval", reason=interval.absent) if interval.absent else not_comparable,
        df=interval.df,
        error_bound=(own.error_bound + other.error_bound) or None,
    )


def _why_not_comparable(own: Statistic, other: Statistic, classes: list[str]) -> Message | None:
    if own.undefined:
        return own.undefined
    if other.undefined:
        return Message("for_the_baseline", reason=other.undefined)
    if unshared := set(own.left_out) ^ set(other.left_out):
        return Message("unshared_classes", classes=[classes[klass] for klass in sorted(unshared)])
    return None
