"""The sentences that open a comparison: which model to take, why, and how it did on the holdout."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from reportgen.i18n.text import listing
from reportgen.i18n.translation import gettext, listing_with_and, ngettext, sentences
from reportgen.report.blocks import Text, marked
from reportgen.report.sections import conclusion
from reportgen.report.view import View
from reportgen.results.records import ModelRank, Recommendation

_MOST_NAMES = 4


def recommendation(view: View) -> Iterator[Text]:
    """The answer, then its reason, then the holdout's result. A lone model has none."""
    for record in view.results.recommendations:
        ranking = view.ranking(record.dataset)
        if record.model is None:
            yield Text(gettext("No model can be recommended."), "lead")
        elif record.model == view.config.baseline:
            yield Text(gettext("Keep {model}.", model=marked(record.model)), "lead")
        else:
            yield Text(gettext("Take {model}.", model=marked(record.model)), "lead")
        yield Text(sentences(*_reason(view, record), *_unranked(ranking), *_caveats(view, record)))
        for holdout in view.config.datasets_with_role("holdout"):
            if record.model and holdout != record.dataset:
                yield Text(sentences(*_on_holdout(view, record.model, holdout)))


def _reason(view: View, record: Recommendation) -> Iterator[str]:
    ranking = view.ranking(record.dataset)
    ranked, metric = [entry for entry in ranking if entry.rank], conclusion.deciding_metric(view, ranking[0])
    if record.reason == "datasets_disagree":
        yield _disagreement(view, record.dataset, metric)
        return
    if len(view.summaries) > 1:
        metric = gettext("{metric} on the {dataset} data", metric=metric, dataset=record.dataset)
    if record.model is None:
        yield gettext("The models cannot be compared in {metric}.", metric=metric)
        return
    (chosen,) = (entry for entry in ranked if entry.model == record.model)
    close = [entry for entry in ranked if entry.could_be_best and entry is not chosen]
    yield _standing(view, chosen, ranked, metric)
    yield conclusion.average_leaves_out(view, view.record_of(chosen))
    if record.reason == "baseline_holds" and chosen.rank != 1:
        yield gettext("That is no reason to replace the baseline.")
    if chosen.worse_elsewhere:
        yield gettext("But a rival is clearly better in another metric.")
    elif record.reason == "leads" and (worse := [entry for entry in close if entry.worse_elsewhere]):
        yield ngettext(
            "{models} is clearly worse in another metric.",
            "{models} are each clearly worse in another metric.",
            len(worse),
            models=_names(worse),
        )


def _standing(view: View, chosen: ModelRank, ranked: list[ModelRank], metric: str) -> str:
    """How the chosen model stands against the best of the others, in the metric that decides."""
    shown, others = conclusion.values_apart(view, ranked), [entry for entry in ranked if entry is not chosen]
    values = {"metric": metric, "value": shown[chosen.model]}
    if not others:
        return gettext("It is the only model that can be ranked in {metric}, and reaches {value}.", **values)
    values |= {"rival": marked(others[0].model), "theirs": shown[others[0].model]}
    close = [entry for entry in others if entry.could_be_best]
    if not close:
        return ngettext(
            "It beats {rival} in {metric}: {value} against {theirs}.",
            "It beats all other models in {metric}: {value}, against {theirs} for the next, {rival}.",
            len(others),
            **values,
        )
    if chosen.rank == others[0].rank:
        tied = _names([entry for entry in others if entry.rank == chosen.rank])
        return gettext("It is tied with {models} in {metric}, at {value}.", models=tied, **values)
    if chosen.rank != 1 and conclusion.answers_fewer(view, others[0], chosen):
        return gettext("{rival} leads it in {metric} ({theirs} against {value}), but answers fewer cases.", **values)
    if chosen.rank != 1 and chosen.tested:
        return gettext("{rival} leads it in {metric} ({theirs} against {value}), but not beyond noise.", **values)
    if chosen.rank != 1:
        return gettext("{rival} leads it in {metric} ({theirs} against {value}), but that was not tested.", **values)
    if all(entry.tested for entry in close):
        return gettext(
            "It leads in {metric} ({value}), though its lead over {models} may be noise.",
            models=_names(close),
            **values,
        )
    return gettext(
        "It leads in {metric} ({value}), but not every difference was tested, so that may be noise.", **values
    )


def _disagreement(view: View, dataset: str, metric: str) -> str:
    role = view.config.role_of(dataset)
    other = next(name for name, one in view.decisions.items() if one.disagrees and view.config.role_of(name) == role)
    shared = set(view.models_of(dataset)) & set(view.models_of(other))
    first, second = (next(model for model in view.best_first(name) if model in shared) for name in (dataset, other))
    return gettext(
        "The datasets disagree: {first} is ahead in {metric} on the {dataset} data, and {second} on the {other} data.",
        first=marked(first),
        second=marked(second),
        metric=metric,
        dataset=dataset,
        other=other,
    )


def _unranked(ranking: list[ModelRank]) -> Iterator[str]:
    by_reason = defaultdict(list)
    for entry in ranking:
        if not entry.rank:
            by_reason[entry.note].append(entry)
    for reason, group in by_reason.items():
        yield ngettext(
            "{models} has no rank, because {reason}.",
            "{models} have no rank, because {reason}.",
            len(group),
            models=_names(group),
            reason=reason,
        )


def _caveats(view: View, record: Recommendation) -> Iterator[str]:
    if record.model is None:
        return
    if absent := [marked(model) for model in view.models if model not in view.models_of(record.dataset)]:
        yield gettext("That data has no predictions of {models}.", models=listing(absent, _MOST_NAMES))
    if view.config.role_of(record.dataset) == "train" and not view.datasets[record.dataset].folds:
        yield gettext("That is training data, which favours a model that learns its cases by heart.")
    elif view.decisions[record.dataset].thresholds_chosen_here:
        yield gettext("Thresholds were chosen on these rows, so the ranking is less certain than it looks.")
    checks = [check for check in view.results.checks if check.model == record.model and check.severity == "error"]
    if any(check.status == "fail" for check in checks):
        yield gettext("But {model} does not pass its checks.", model=marked(record.model))


def _on_holdout(view: View, model: str, holdout: str) -> Iterator[str]:
    values = {"model": marked(model), "dataset": holdout}
    entry = next((entry for entry in view.ranking(holdout) if entry.model == model), None)
    if entry is None:
        yield gettext("The holdout ({dataset}) has no predictions of {model}, so the choice is unconfirmed.", **values)
        return
    record, values["metric"] = view.record_of(entry), conclusion.deciding_metric(view, entry)
    if record is None or record.value is None:
        yield gettext("On the holdout ({dataset}), {model} has no value of {metric}.", **values)
    else:
        reached = view.number(record.value)
        if limits := view.limits(record.lower, record.upper):
            reached = gettext("{value} (likely {limits})", value=reached, limits=limits)
        yield gettext("On the holdout ({dataset}), {model} reaches {value} in {metric}.", value=reached, **values)
        yield conclusion.average_leaves_out(view, record)
    yield conclusion.counts_sentence(view, holdout, model)
    if entry.beaten_by:
        yield gettext("But on the holdout, {rival} beats it.", rival=marked(entry.beaten_by))


def _names(entries: Sequence[ModelRank]) -> str:
    names = [marked(entry.model) for entry in entries]
    if len(names) > _MOST_NAMES:
        return listing(names, _MOST_NAMES - 1)
    return listing_with_and(names)
