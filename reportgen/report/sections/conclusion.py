"""The sentences that open a report: which model to take, or how good the only one is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reportgen.i18n.text import in_sentence, listing, percent, rounded
from reportgen.i18n.translation import (
    clauses,
    gettext,
    gettext_noop,
    listing_with_and,
    ngettext,
    sentences,
    with_detail,
)
from reportgen.report.blocks import Text, marked
from reportgen.report.view import OWN_CLASSES, View, amount, in_dataset
from reportgen.results.records import Comparison, MetricRecord, ModelRank, OperatingPoint, Outcome

_CLAIMS: dict[Outcome, str] = {
    "better": gettext_noop("{model} is better than {baseline}: {evidence}."),
    "worse": gettext_noop("{model} is worse than {baseline}: {evidence}."),
    "unclear": gettext_noop("{model} is not distinguishable from {baseline} on this data: {evidence}."),
    "untested": gettext_noop("{model} was not tested against {baseline}: {evidence}."),
}

_MOST_NAMES = 4
_MANY_CLOSE = 3


class Detections(NamedTuple):
    """The counts of found, actual and falsely flagged positives, of the positive class or summed over the tags."""

    found: float
    wanted: float
    false_alarms: float

    @property
    def flagged(self) -> float:
        return self.found + self.false_alarms


class Answers(NamedTuple):
    right: float
    cases: float


def comparison_conclusion(view: View) -> Iterator[Text]:
    """Says which of several models to take and how sure that is, on the dataset that decides."""
    ranking = view.ranking(view.primary)
    if len(ranking) > 1:
        ranked = [entry for entry in ranking if entry.rank]
        yield Text(sentences(_headline(view, ranking, ranked), *_disagreement(view)), "lead")
        yield Text(sentences(*_details(view, ranked), *_unranked(ranking), *_advice(view, ranked)))
    if len(view.datasets) > 1 and len(view.models) > 1:
        yield Text(_which_dataset(view), "aside")


def _headline(view: View, ranking: list[ModelRank], ranked: list[ModelRank]) -> str:
    metric, names_data = deciding_metric(view, ranking[0]), len(view.summaries) > 1
    if len(ranked) < 2 and names_data:
        return gettext(
            "On the {dataset} data, the models cannot be compared in {metric}.", dataset=view.primary, metric=metric
        )
    if len(ranked) < 2:
        return gettext("The models cannot be compared in {metric}.", metric=metric)
    claim = _claim(view, ranked, metric)
    return gettext("On the {dataset} data, {claim}", dataset=view.primary, claim=claim) if names_data else claim


def _claim(view: View, ranked: list[ModelRank], metric: str) -> str:
    """The sentence that says which model is best. It starts with a model's name."""
    first, has_leader = marked(ranked[0].model), view.decisions[view.primary].leader
    if has_leader and len(ranked) == 2:
        return gettext(
            "{first} beats {second} in {metric}.", first=first, second=marked(ranked[1].model), metric=metric
        )
    if has_leader:
        return gettext(
            "{first} is the best of {count} models in {metric}.", first=first, count=len(ranked), metric=metric
        )
    contenders = [entry for entry in ranked if entry.could_be_best]
    if all(entry.rank == 1 for entry in contenders):
        return gettext("{models} are tied in {metric}.", models=_names(contenders), metric=metric)
    if all(entry.tested for entry in contenders[1:]):
        return gettext("{models} are too close to call in {metric}.", models=_names(contenders), metric=metric)
    ahead = [entry for entry in contenders if entry.rank == 1]
    return ngettext(
        "{models} is ahead in {metric}, but that may be noise.",
        "{models} are ahead in {metric}, but that may be noise.",
        len(ahead),
        models=_names(ahead),
        metric=metric,
    )


def _names(entries: Sequence[ModelRank]) -> str:
    names = [marked(entry.model) for entry in entries]
    if len(names) > _MOST_NAMES:
        return listing(names, _MOST_NAMES - 1)
    return listing_with_and(names)


def _disagreement(view: View) -> Iterator[str]:
    for dataset, decision in view.decisions.items():
        if decision.disagrees:
            first = marked(next(model for model in decision.order if model in view.models_of(view.primary)))
            yield gettext(
                "But the datasets disagree: on the {dataset} data, {first} is ahead.", dataset=dataset, first=first
            )
            return


def _details(view: View, ranked: list[ModelRank]) -> Iterator[str]:
    if not ranked:
        return
    shown = values_apart(view, ranked)
    models = {entry.model for entry in ranked}
    for c in in_dataset(view.results.comparisons, view.primary):
        if c.decides and models == {c.model, c.baseline}:
            yield _values_reached(ranked, shown)
            yield against_baseline(view, c) if c.outcome == "borderline" else _gap(view, c)
            yield from _closeness(view, ranked)
            return
    yield _values_reached([entry for entry in ranked if entry.could_be_best], shown)
    yield from _ruled_out([entry for entry in ranked if not entry.could_be_best], shown)
    yield from _closeness(view, ranked)


def _values_reached(contenders: list[ModelRank], shown: dict[str, str]) -> str:
    first, last = contenders[0], contenders[-1]
    values = {"first": marked(first.model), "best": shown[first.model], "last": marked(last.model)}
    if len(contenders) == 1:
        return gettext("{first} reaches {best}.", **values)
    if last.rank == 1:
        return gettext("Each reaches {best}.", **values)
    if len(contenders) == 2:
        return gettext("{first} reaches {best} and {last} {worst}.", worst=shown[last.model], **values)
    return gettext("They run from {best} for {first} to {worst} for {last}.", worst=shown[last.model], **values)


def _gap(view: View, c: Comparison) -> str:
    """The sentence on the gap between two models, measured from the lower value to the higher."""
    if c.difference is None or c.lower is None or c.upper is None:
        return ""
    lower, upper = (c.lower, c.upper) if c.difference >= 0 else (-c.upper, -c.lower)
    return gettext(
        "The gap is {gap}, and its {level} interval is {limits}.",
        gap=view.number(abs(c.difference)),
        level=view.level,
        limits=view.limits(lower, upper),
    )


def _closeness(view: View, ranked: list[ModelRank]) -> Iterator[str]:
    contenders, data = [entry for entry in ranked if entry.could_be_best], view.datasets[view.primary]
    first = marked(ranked[0].model)
    if not all(entry.tested for entry in contenders[1:]):
        yield gettext("Not every difference between the models was tested.")
    elif behind := next((entry for entry in contenders if entry.cases_needed), None):
        sizes = {"needed": behind.cases_needed, "cases": data.size}
        if len(ranked) == 2:
            yield gettext(
                "It would take roughly {needed:count} cases, not {cases:count}, to settle a gap of that size.", **sizes
            )
        else:
            yield gettext(
                "It would take roughly {needed:count} cases, not {cases:count}, to settle a gap like that between"
                " {first} and {second}.",
                first=first,
                second=marked(behind.model),
                **sizes,
            )
        if data.folds:
            yield gettext(
                "Repeats add no cases, and models that are trained on more cases may differ by another amount."
            )
        elif data.clusters:
            yield gettext("They would have to come from new clusters.")
    if len(contenders) >= _MANY_CLOSE and contenders[-1].rank != 1:
        yield gettext(
            "As the best of {count} close values, that of {first} is flattered by luck: expect it to do a little worse"
            " on new data.",
            count=len(contenders),
            first=first,
        )


def _ruled_out(beaten: list[ModelRank], shown: dict[str, str]) -> Iterator[str]:
    groups = defaultdict(list)
    for entry in beaten:
        groups[entry.beaten_by, entry.narrowly].append(entry)
    if len(groups) > 2:
        yield gettext("The other {count} models are ruled out.", count=len(beaten))
        return
    for (winner, narrowly), group in groups.items():
        values = {"models": _names(group), "rival": marked(str(winner)), "value": shown[group[0].model]}
        if narrowly and len(group) == 1:
            yield gettext("{models} is narrowly ruled out by {rival}, at {value}.", **values)
        elif narrowly:
            yield gettext("{models} are narrowly ruled out by {rival}, at {value} or worse.", **values)
        elif len(group) == 1:
            yield gettext("{models} is clearly worse than {rival}, at {value}.", **values)
        else:
            yield gettext("{models} are clearly worse than {rival}, at {value} or worse.", **values)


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


def _advice(view: View, ranked: list[ModelRank]) -> Iterator[str]:
    if len(ranked) < 2:
        yield gettext("To compare them on another metric or at another threshold, name it in `decide`.")
    elif view.decisions[view.primary].thresholds_chosen_here:
        yield gettext("Thresholds were chosen on these rows, so the ranking is less certain than it looks.")


def _which_dataset(view: View) -> str:
    if view.config.decide.dataset:
        return gettext("The dataset {name:quote} decides, because `decide.dataset` names it.", name=view.primary)
    if view.primary == list(view.datasets)[-1]:
        why = gettext("The dataset {name:quote} decides, because it is the last one listed.", name=view.primary)
    else:
        why = gettext(
            "The dataset {name:quote} decides, because it is the last one listed among those with most models,"
            " preferring those on which no threshold was chosen.",
            name=view.primary,
        )
    if view.config.reference or view.unlabelled:
        why = sentences(why, gettext("A dataset without labels never decides, and the reference only if it must."))
    return sentences(why, gettext("To let another decide, name it in `decide.dataset`."))


def one_model(view: View, dataset: str, model: str, *, leads: bool) -> Iterator[Text]:
    """Says how good a lone model is. With `leads`, the first sentence is set as the page's conclusion."""
    lead, *rest = filter(None, _LoneModelWording(view, dataset, model).sentences())
    if not leads:
        yield Text(sentences(lead, *rest))
        return
    yield Text(lead, "lead")
    if rest:
        yield Text(sentences(*rest))


class _LoneModelWording:
    """Words the results of a lone model on one dataset."""

    def __init__(self, view: View, dataset: str, model: str) -> None:
        self._view, self._dataset, self._model, self._name = view, dataset, model, marked(model)
        self._data = view.datasets[dataset]
        self._point: OperatingPoint | None = view.main_point(model, dataset)

    def sentences(self) -> Iterator[str]:
        """The sentences, with the answer first. Any of them may be empty."""
        view = self._view
        if self._data.folds:
            yield self._over_folds()
        if found := finds(view, self._dataset, self._point):
            yield from self._multilabel_sentences(found) if view.has_tags else self._binary_sentences(found)
        elif answered := answers(view, self._dataset, self._point):
            yield from self._multiclass_sentences(answered)
        else:
            yield self._auc_sentence() or gettext("{model} could not be measured on this data.", model=self._name)

    def _record(self, metric: str, class_: str | None = None) -> MetricRecord | None:
        record = self._view.metric(self._dataset, self._model, metric, self._point, class_=class_)
        return record if record and record.value is not None else None

    def _share(self, record: MetricRecord) -> str:
        """A rate as a percentage, with how sure it is."""
        share = percent(record.value or 0)
        if record.lower is None or record.upper is None:
            return share
        return gettext(
            "{share} (likely {lower:percent} to {upper:percent})", share=share, lower=record.lower, upper=record.upper
        )

    def _with_point(self, claim: str) -> str:
        assert self._point
        if self._point.name in OWN_CLASSES:
            return claim
        if self._point.threshold is None:
            return gettext("At the operating point {name:quote}, {claim}", name=self._point.name, claim=claim)
        return gettext("At the threshold {name}, {claim}", name=self._view.point_name(self._point), claim=claim)

    def _over_folds(self) -> str:
        view = self._view
        record = view.record_of(view.ranking(self._dataset)[0])
        if record is None or record.value is None:
            return ""
        values = {"model": self._name, "metric": in_sentence(view.title(record.metric, record.average))}
        if limits := view.limits(record.lower, record.upper):
            return gettext(
                "Trained on data like this, {model} can be expected to reach {value} in {metric} (likely {limits}).",
                value=view.number(record.value),
                limits=limits,
                **values,
            )
        return gettext(
            "Over the folds, {model} reaches {value} in {metric}.", value=view.number(record.value), **values
        )

    def _binary_sentences(self, finds: Detections) -> Iterator[str]:
        name = self._data.classes[-1]
        claim = ngettext(
            "{model} finds {found} of the {wanted} {name:quote} cases and raises {alarms} false alarm.",
            "{model} finds {found} of the {wanted} {name:quote} cases and raises {alarms} false alarms.",
            finds.false_alarms,
            model=self._name,
            found=amount(finds.found),
            wanted=amount(finds.wanted),
            name=name,
            alarms=amount(finds.false_alarms),
        )
        yield self._with_point(claim)
        if recall := self._record("recall"):
            yield gettext("It catches {share} of them.", share=self._share(recall))
        if precision := self._record("precision"):
            yield gettext(
                "Of the cases that it flags, {share} are {name:quote}.", share=self._share(precision), name=name
            )
        yield self._against_guessing()

    def _multiclass_sentences(self, answers: Answers) -> Iterator[str]:
        right, cases = amount(answers.right), amount(answers.cases)
        yield gettext("{model} gets {right} of {cases} cases right.", model=self._name, right=right, cases=cases)
        yield self._against_guessing()
        if weakest := self._weakest("recall"):
            share = self._share(weakest)
            yield gettext(
                "It does worst on class {name:quote}, of which it finds {share}.", name=weakest.class_, share=share
            )
        yield self._commonest_error()

    def _multilabel_sentences(self, finds: Detections) -> Iterator[str]:
        claim = gettext(
            "{model} finds {found} of the {wanted} tags that the cases have, and adds {alarms} that they do not.",
            model=self._name,
            found=amount(finds.found),
            wanted=amount(finds.wanted),
            alarms=amount(finds.false_alarms),
        )
        yield self._with_point(claim)
        if all_right := self._record("subset_accuracy"):
            yield gettext("It gets every tag right on {share} of cases.", share=self._share(all_right))
        if weakest := self._weakest("f1"):
            value = self._view.number(weakest.value)
            yield gettext(
                "It does worst on the tag {name:quote}, with an F1 of {value}.", name=weakest.class_, value=value
            )

    def _auc_sentence(self) -> str:
        auc = self._record("roc_auc")
        if auc is None:
            return ""
        share = self._share(auc)
        if self._view.has_tags:
            return gettext(
                "On the average tag, {model} ranks a case that has it above one that does not {share} of the time.",
                model=self._name,
                share=share,
            )
        return gettext(
            "{model} ranks a positive case above a negative one {share} of the time.", model=self._name, share=share
        )

    def _against_guessing(self) -> str:
        accuracy, majority = self._record("accuracy"), self._record("majority_accuracy")
        if accuracy is None or majority is None:
            return ""
        return gettext(
            "It is right on {share} of all cases; always guessing the majority class is right on {majority:percent}.",
            share=percent(accuracy.value or 0) if self._view.has_positive_class else self._share(accuracy),
            majority=majority.value,
        )

    def _weakest(self, metric: str) -> MetricRecord | None:
        """The record of the class that is lowest in `metric`, or None if all fare alike."""
        records = [record for name in self._data.classes if (record := self._record(metric, name))]
        if len({record.value for record in records}) < 2:
            return None
        return min(records, key=lambda record: record.value or 0)

    def _commonest_error(self) -> str:
        assert self._point
        matrix = self._view.matrix(self._dataset, self._point)
        assert matrix
        errors = np.array(matrix.counts, float)
        np.fill_diagonal(errors, 0)
        true, predicted = np.unravel_index(errors.argmax(), errors.shape)
        if np.count_nonzero(errors == errors.max()) > 1:
            return ""
        return ngettext(
            "Its commonest error is to take {true:quote} for {predicted:quote}, in {cases} case.",
            "Its commonest error is to take {true:quote} for {predicted:quote}, in {cases} cases.",
            float(errors.max()),
            true=matrix.classes[true],
            predicted=matrix.classes[predicted],
            cases=amount(float(errors.max())),
        )


def deciding_metric(view: View, entry: ModelRank) -> str:
    """The ranking's metric as named within a sentence, with the operating point if the models share it."""
    points = {one.operating_point for one in view.ranking(entry.dataset) if one.operating_point}
    title = in_sentence(view.title(entry.metric, entry.average))
    return at_point(title, *points) if len(points) == 1 else title


def at_point(subject: str, point: str | None) -> str:
    """Adds the operating point to `subject`, unless that is only the model's own classes."""
    if point is None or point in OWN_CLASSES:
        return subject
    return gettext("{subject} at {point}", subject=subject, point=point)


def values_apart(view: View, ranked: list[ModelRank]) -> dict[str, str]:
    """Each model's value, with enough digits to tell the best value from the next."""
    values = list({entry.rank: entry.value or 0.0 for entry in ranked}.values())
    digits = view.digits
    while digits < 12 and len(values) > 1 and round(values[0], digits) == round(values[1], digits):
        digits += 1
    return {entry.model: rounded(entry.value or 0.0, digits) for entry in ranked}


def against_baseline(view: View, c: Comparison) -> str:
    """Words a deciding comparison with the baseline, and says where the ranking claims more or less."""
    ahead, behind = [entry for entry in view.ranking(c.dataset) if entry.model in (c.model, c.baseline)]
    values = {"model": marked(c.model), "baseline": marked(c.baseline), "evidence": _evidence(view, c)}
    loser = marked(behind.model)
    if c.outcome != "borderline":
        claim = gettext(_CLAIMS[c.outcome], **values)
        if c.outcome == "unclear" and ahead.could_be_best and behind.beaten_by:
            return sentences(
                claim, gettext("It is {rival} that rules {model} out.", rival=marked(behind.beaten_by), model=loser)
            )
        return claim
    if ahead.model == c.model:
        claim = gettext("{model} is ahead of {baseline}, but the evidence is borderline: {evidence}.", **values)
    else:
        claim = gettext("{model} is behind {baseline}, but the evidence is borderline: {evidence}.", **values)
    if behind.could_be_best:
        return sentences(claim, gettext("Among all the models, that is too little to rule {model} out.", model=loser))
    return sentences(claim, gettext("The ranking, which tests on one side only, just rules {model} out.", model=loser))


def _evidence(view: View, c: Comparison) -> str:
    metric = at_point(in_sentence(view.title(c.metric, c.average)), c.operating_point)
    facts = []
    if limits := view.limits(c.lower, c.upper, signed=True):
        facts.append(gettext("{level} interval {limits}", level=view.level, limits=limits))
    if c.note:
        facts.append(c.note)
    if c.p_adjusted is not None:
        relation = p_text(c.p_adjusted) if c.p_adjusted < 0.001 else f"= {p_text(c.p_adjusted)}"
        facts.append(gettext("adjusted p {relation}", relation=relation))
    return with_detail(f"{metric} {view.number(c.difference, signed=True)}", clauses(*facts))


def p_text(p: float | None) -> str:
    if p is None:
        return "–"
    if p < 0.001:
        return "< 0.001"
    could_pass_for_five_percent = abs(p - 0.05) < 0.0005
    return f"{p:.4f}" if could_pass_for_five_percent else f"{p:.3f}"


def finds(view: View, dataset: str, point: OperatingPoint | None) -> Detections | None:
    """A model's counts at `point`. None in a multiclass task, and where a count is undefined."""
    if point is None or not view.task.has_thresholds:
        return None
    totals = dict.fromkeys(("tp", "fn", "fp"), 0.0)
    tags = view.datasets[dataset].classes if view.has_tags else [None]
    for tag in tags:
        for name in totals:
            record = view.metric(dataset, point.model, name, point, class_=tag)
            if record is None or record.value is None:
                return None
            totals[name] += record.value
    return Detections(totals["tp"], totals["tp"] + totals["fn"], totals["fp"])


def answers(view: View, dataset: str, point: OperatingPoint | None) -> Answers | None:
    matrix = view.matrix(dataset, point) if point else None
    if matrix is None:
        return None
    right = sum(row[index] for index, row in enumerate(matrix.counts))
    return Answers(right, sum(map(sum, matrix.counts)) + sum(matrix.abstained or ()))
