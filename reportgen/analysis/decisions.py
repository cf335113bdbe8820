"""Judgements: which model is better, which is best, and which dataset decides. A report only words them.

They follow from the records alone, so results that were stored without them get them when they are opened.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from reportgen.analysis.standings import field_of, standings
from reportgen.analysis.tuning import Tuning
from reportgen.config import deciding
from reportgen.results.definitions import title_in_sentence
from reportgen.results.records import (
    Comparison,
    DatasetSummary,
    Decision,
    Definition,
    Evaluation,
    Finding,
    Outcome,
    Standing,
)
from reportgen.stats.inference.intervals import Interval
from reportgen.stats.inference.paired import Tested
from reportgen.words.message import Message

Ranks = dict[str, Standing]  # the ranked models of a dataset, from the best down


def decide(results: Evaluation) -> None:
    definitions = {definition.name: definition for definition in results.definitions}
    alpha = 1 - results.config.intervals.level
    for comparison in results.comparisons:
        comparison.outcome = _outcome(comparison, definitions[comparison.metric], alpha)
    _mark_main_points(results)

    primary, tuning = deciding.deciding_dataset(results.config), Tuning(results)
    for dataset in results.labelled_datasets:
        ranking = [standing for standing in results.ranking if standing.dataset == dataset.name]
        ranks = _ranks(results, dataset.name)
        for comparison in _deciding_comparisons(results, ranking):
            comparison.decides = True
            if _is_borderline(comparison, ranks):
                comparison.outcome = "borderline"
        contenders = [model for model, standing in ranks.items() if standing.could_be_best]
        decision = Decision(
            dataset=dataset.name,
            metric=ranking[0].metric,
            order=[standing.model for standing in ranking],
            leader=contenders[0] if len(contenders) == 1 and len(ranks) > 1 else None,
            primary=dataset.name == primary,
            disagrees=_reversal(_ranks(results, primary), ranks) is not None,
            thresholds_chosen_here=any(tuning.doubt(s.dataset, s.model, s.operating_point) for s in ranks.values()),
        )
        results.decisions.append(decision)


def disagreements(results: Evaluation) -> Iterator[Finding]:
    primary = deciding.deciding_dataset(results.config)
    ours = _ranks(results, primary)
    for dataset in results.labelled_datasets:
        theirs = _ranks(results, dataset.name)
        if reversal := _reversal(ours, theirs):
            first, second = reversal
            message = Message(
                "datasets_disagree",
                metric=title_in_sentence(results, ours[first].metric, ours[first].average),
                first=first,
                second=second,
                deciding=primary,
                other=dataset.name,
                first_value=ours[first].value,
                second_value=ours[second].value,
                first_elsewhere=theirs[first].value,
                second_elsewhere=theirs[second].value,
            )
            yield Finding(code=message.code, message=message)


def _ranks(results: Evaluation, dataset: str) -> Ranks:
    return {standing.model: standing for standing in results.ranking if standing.dataset == dataset and standing.rank}


def _reversal(ours: Ranks, theirs: Ranks) -> tuple[str, str] | None:
    """Of the models that both datasets rank, the first of each, if they swap places by more than noise explains."""
    shared = [model for model in ours if model in theirs and ours[model].metric == theirs[model].metric]
    if not shared:
        return None
    first = shared[0]
    for second in (model for model in theirs if model in shared):
        if not (_is_ahead(ours[first], ours[second]) and _is_ahead(theirs[second], theirs[first])):
            continue
        leads_there = not any(_is_ahead(theirs[model], theirs[second]) for model in shared)
        runners_up = ours[second], theirs[first]
        is_beyond_noise = any(standing.beaten_by in shared for standing in runners_up)
        is_untested = not any(standing.tested for standing in runners_up)
        if leads_there and (is_beyond_noise or is_untested):
            return first, second
    return None


def _is_ahead(one: Standing, other: Standing) -> bool:
    return (one.rank or 0) < (other.rank or 0)


def _outcome(comparison: Comparison, metric: Definition, alpha: float) -> Outcome:
    if comparison.difference is None or comparison.p_adjusted is None or metric.better is None:
        return "untested"
    if comparison.p_adjusted >= alpha:
        return "unclear"
    is_higher = comparison.difference > 0
    return "better" if is_higher == (metric.better == "higher") else "worse"


def _is_borderline(comparison: Comparison, ranks: Ranks) -> bool:
    """Whether only one of the comparison and the ranking tells the two models apart."""
    if comparison.model not in ranks or comparison.baseline not in ranks:
        return False
    ahead, behind = sorted((ranks[comparison.model], ranks[comparison.baseline]), key=lambda one: one.rank or 0)
    if comparison.outcome == "unclear":
        return behind.beaten_by == ahead.model
    return comparison.outcome != "untested" and bool(behind.could_be_best)


def _mark_main_points(results: Evaluation) -> None:
    """Of each model, the one that `decide` names or else the first, among those that are defined if any is."""
    asked_for = deciding.points_asked_for(results.config)
    for model in results.config.models:
        points = [point for point in results.operating_points if point.model == model]
        candidates = [point for point in points if not point.undefined] or points
        named = [point for point in candidates if point.name == asked_for.get(model)]
        if candidates:
            (named or candidates)[0].main = True


def _deciding_comparisons(results: Evaluation, ranking: Sequence[Standing]) -> list[Comparison]:
    """Those of the very numbers by which the two models are ranked."""
    first = ranking[0]
    points = {standing.model: standing.operating_point for standing in ranking}
    found = []
    for c in results.comparisons:
        is_on_it = (c.dataset, c.metric, c.average) == (first.dataset, first.metric, first.average)
        if not is_on_it or c.slice or c.class_ is not None:
            continue
        if (c.operating_point, c.baseline_operating_point) == (points[c.model], points[c.baseline]):
            found.append(c)
    return found


def ranking_from_comparisons(results: Evaluation, dataset: DatasetSummary) -> list[Standing]:
    """Ranks the models from the stored comparisons alone, which test each model only against the baseline."""
    defined = {}
    for model in dataset.models:
        defined[model] = {point.name: not point.undefined for point in results.operating_points if point.model == model}
    points = deciding.deciding_points(deciding.points_asked_for(results.config), defined)
    key = deciding.deciding_key(results.config, dataset.name)
    # A ranking without tests shows which of the stored comparisons are on the numbers that it ranks.
    untested = field_of(results, dataset.name, key, points, results.metrics, test=lambda _first, _second: Tested())
    tests = {}
    for c in _deciding_comparisons(results, standings(results, untested, dataset.size)):
        tests[c.model, c.baseline] = tests[c.baseline, c.model] = Tested(Interval(c.se), c.p_value)
    tested = replace(untested, test=lambda first, second: tests.get((first, second), Tested()))
    return standings(results, tested, dataset.size)
