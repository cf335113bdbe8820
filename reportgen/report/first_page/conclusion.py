"""Which of several models to take, and how sure that is, in sentences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reportgen.report.blocks import Text
from reportgen.report.marks import marked
from reportgen.report.standings import against_baseline, deciding_metric, values_apart
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Comparison, Standing
from reportgen.words.saying import listing_with_and, say, say_counted, sentences
from reportgen.words.text import listing

_MOST_NAMES = 4
_MANY_CLOSE = 3


def conclusion(view: View) -> Iterator[Text]:
    """On the dataset that decides."""
    ranking = view.ranking(view.primary)
    if len(ranking) > 1:
        ranked = [standing for standing in ranking if standing.rank]
        yield Text(sentences(_headline(view, ranking, ranked), *_disagreement(view)), "lead")
        yield Text(sentences(*_details(view, ranked), *_unranked(ranking), *_advice(view, ranked)))
    if len(view.datasets) > 1 and len(view.models) > 1:
        yield Text(_which_dataset(view), "aside")


def _headline(view: View, ranking: list[Standing], ranked: list[Standing]) -> str:
    metric, names_data = deciding_metric(view, ranking[0]), len(view.summaries) > 1
    if len(ranked) < 2 and names_data:
        return say(
            "On the {dataset} data, the models cannot be compared in {metric}.", dataset=view.primary, metric=metric
        )
    if len(ranked) < 2:
        return say("The models cannot be compared in {metric}.", metric=metric)
    claim = _claim(view, ranked, metric)
    return say("On the {dataset} data, {claim}", dataset=view.primary, claim=claim) if names_data else claim


def _claim(view: View, ranked: list[Standing], metric: str) -> str:
    """It starts with a model's name."""
    first, has_leader = marked(ranked[0].model), view.decisions[view.primary].leader
    if has_leader and len(ranked) == 2:
        return say("{first} beats {second} in {metric}.", first=first, second=marked(ranked[1].model), metric=metric)
    if has_leader:
        return say("{first} is the best of {count} models in {metric}.", first=first, count=len(ranked), metric=metric)
    contenders = [standing for standing in ranked if standing.could_be_best]
    if all(standing.rank == 1 for standing in contenders):
        return say("{models} are tied in {metric}.", models=_names(contenders), metric=metric)
    if all(standing.tested for standing in contenders[1:]):
        return say("{models} are too close to call in {metric}.", models=_names(contenders), metric=metric)
    ahead = [standing for standing in contenders if standing.rank == 1]
    return say_counted(
        "{models} is ahead in {metric}, but that may be noise.",
        "{models} are ahead in {metric}, but that may be noise.",
        len(ahead),
        models=_names(ahead),
        metric=metric,
    )


def _disagreement(view: View) -> Iterator[str]:
    for dataset, decision in view.decisions.items():
        if decision.disagrees:
            first = marked(next(model for model in decision.order if model in view.models_of(view.primary)))
            yield say(
                "But the datasets disagree: on the {dataset} data, {first} is ahead.", dataset=dataset, first=first
            )
            return


def _details(view: View, ranked: list[Standing]) -> Iterator[str]:
    if not ranked:
        return
    shown = values_apart(view, ranked)
    models = {standing.model for standing in ranked}
    for c in in_dataset(view.results.comparisons, view.primary):
        if c.decides and models == {c.model, c.baseline}:
            yield _reach(ranked, shown)
            yield against_baseline(view, c) if c.outcome == "borderline" else _gap(view, c)
            yield from _closeness(view, ranked)
            return
    yield _reach([standing for standing in ranked if standing.could_be_best], shown)
    yield from _ruled_out([standing for standing in ranked if not standing.could_be_best], shown)
    yield from _closeness(view, ranked)


def _gap(view: View, c: Comparison) -> str:
    """From the lower value to the higher."""
    if c.difference is None or c.lower is None or c.upper is None:
        return ""
    lower, upper = (c.lower, c.upper) if c.difference >= 0 else (-c.upper, -c.lower)
    return say(
        "The gap is {gap}, and its {level} interval is {limits}.",
        gap=view.number(abs(c.difference)),
        level=view.level,
        limits=view.limits(lower, upper),
    )


def _reach(contenders: list[Standing], shown: dict[str, str]) -> str:
    first, last = contenders[0], contenders[-1]
    values = {"first": marked(first.model), "best": shown[first.model], "last": marked(last.model)}
    if len(contenders) == 1:
        return say("{first} reaches {best}.", **values)
    if last.rank == 1:
        return say("Each reaches {best}.", **values)
    if len(contenders) == 2:
        return say("{first} reaches {best} and {last} {worst}.", worst=shown[last.model], **values)
    return say("They run from {best} for {first} to {worst} for {last}.", worst=shown[last.model], **values)


def _ruled_out(beaten: list[Standing], shown: dict[str, str]) -> Iterator[str]:
    groups = defaultdict(list)
    for standing in beaten:
        groups[standing.beaten_by, standing.narrowly].append(standing)
    if len(groups) > 2:
        yield say("The other {count} models are ruled out.", count=len(beaten))
        return
    for (rival, narrowly), group in groups.items():
        values = {"models": _names(group), "rival": marked(str(rival)), "value": shown[group[0].model]}
        if narrowly and len(group) == 1:
            yield say("{models} is narrowly ruled out by {rival}, at {value}.", **values)
        elif narrowly:
            yield say("{models} are narrowly ruled out by {rival}, at {value} or worse.", **values)
        elif len(group) == 1:
            yield say("{models} is clearly worse than {rival}, at {value}.", **values)
        else:
            yield say("{models} are clearly worse than {rival}, at {value} or worse.", **values)


def _closeness(view: View, ranked: list[Standing]) -> Iterator[str]:
    contenders, data = [standing for standing in ranked if standing.could_be_best], view.datasets[view.primary]
    first = marked(ranked[0].model)
    if not all(standing.tested for standing in contenders[1:]):
        yield say("Not every difference between the models was tested.")
    elif behind := next((standing for standing in contenders if standing.cases_needed), None):
        sizes = {"needed": behind.cases_needed, "cases": data.size}
        if len(ranked) == 2:
            yield say(
                "It would take roughly {needed:count} cases, not {cases:count}, to settle a gap of that size.", **sizes
            )
        else:
            yield say(
                "It would take roughly {needed:count} cases, not {cases:count}, to settle a gap like that between"
                " {first} and {second}.",
                first=first,
                second=marked(behind.model),
                **sizes,
            )
        if data.folds:
            yield say("Repeats add no cases, and models that are trained on more cases may differ by another amount.")
        elif data.clusters:
            yield say("They would have to come from new clusters.")
    if len(contenders) >= _MANY_CLOSE and contenders[-1].rank != 1:
        yield say(
            "As the best of {count} close values, that of {first} is flattered by luck: expect it to do a little worse"
            " on new data.",
            count=len(contenders),
            first=first,
        )


def _advice(view: View, ranked: list[Standing]) -> Iterator[str]:
    if len(ranked) < 2:
        yield say("To compare them on another metric or at another threshold, name it in `decide`.")
    elif view.decisions[view.primary].thresholds_chosen_here:
        yield say("Thresholds were chosen on these rows, so the ranking is less certain than it looks.")


def _unranked(ranking: list[Standing]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for standing in ranking:
        if not standing.rank:
            by_reason[standing.note].append(standing)
    for reason, group in by_reason.items():
        yield say_counted(
            "{models} has no rank, because {reason}.",
            "{models} have no rank, because {reason}.",
            len(group),
            models=_names(group),
            reason=reason,
        )


def _which_dataset(view: View) -> str:
    if view.config.decide.dataset:
        return say("The dataset {name:quote} decides, because `decide.dataset` names it.", name=view.primary)
    if view.primary == list(view.datasets)[-1]:
        why = say("The dataset {name:quote} decides, because it is the last one listed.", name=view.primary)
    else:
        why = say(
            "The dataset {name:quote} decides, because it is the last one listed among those with most models,"
            " preferring those on which no threshold was chosen.",
            name=view.primary,
        )
    if view.config.reference or view.unlabelled:
        why = sentences(why, say("A dataset without labels never decides, and the reference only if it must."))
    return sentences(why, say("To let another decide, name it in `decide.dataset`."))


def _names(standings: Sequence[Standing]) -> str:
    names = [marked(standing.model) for standing in standings]
    if len(names) > _MOST_NAMES:
        return listing(names, _MOST_NAMES - 1)
    return listing_with_and(names)
