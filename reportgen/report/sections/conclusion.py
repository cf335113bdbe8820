"""The sentences that open a report: how good a model is, which one to take, and how it did on the holdout."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from reportgen.config.scope import is_among_answered
from reportgen.i18n import translation
from reportgen.i18n.text import in_sentence, listing, number_text, percent, rate, rounded
from reportgen.i18n.translation import clauses, gettext, gettext_noop, ngettext, phrases, sentences, with_detail
from reportgen.report.blocks import Text, marked
from reportgen.report.sections.classes import too_few_note, weakest
from reportgen.report.view import OWN_CLASSES, View, amount, slice_label
from reportgen.results.records import Comparison, ModelRank, OperatingPoint, Outcome, Recommendation

_MOST_NAMES = 4
_CLAIMS: dict[Outcome, str] = {
    "better": gettext_noop("{model} is better than {baseline}: {evidence}."),
    "worse": gettext_noop("{model} is worse than {baseline}: {evidence}."),
    "borderline": gettext_noop("{model} is ahead of {baseline}, but the evidence is borderline: {evidence}."),
    "unclear": gettext_noop("{model} is not distinguishable from {baseline} on this data: {evidence}."),
    "untested": gettext_noop("{model} was not tested against {baseline}: {evidence}."),
}
_GRADES_OFF = {
    "too_low": gettext_noop(
        "{model} predicts too low a rate in {count} of the {all} bands of {slicing:quote}: {bands:listed 5}."
    ),
    "too_high": gettext_noop(
        "{model} predicts too high a rate in {count} of the {all} bands of {slicing:quote}: {bands:listed 5}."
    ),
}
_GRADES_HOLD = gettext_noop(
    "The rate that {model} predicts is not clearly off in any of the {all} bands of {slicing:quote}."
)
_OFF = gettext_noop("{model} is off by {error} grades on average, and within one grade on {share} of cases.")
_WORST_CLASS = gettext_noop("It does worst on class {name:quote}, of which it finds {share}, or {found} of {wanted}.")
_WORST_TAG = gettext_noop(
    "It does worst on the tag {name:quote}, with an F1 of {value}: it finds {found} of {wanted} and adds"
    " {alarms} wrongly."
)


class Counts(NamedTuple):
    """Of the positive class, or summed over the tags. In a multiclass task, every case is wanted."""

    found: float
    wanted: float
    false_alarms: float

    @property
    def texts(self) -> dict[str, str]:
        """The fields of a sentence."""
        counts = {"found": self.found, "wanted": self.wanted, "missed": self.wanted - self.found}
        counts |= {"alarms": self.false_alarms, "flagged": self.found + self.false_alarms}
        return {name: count_text(count) for name, count in counts.items()}


def counts_at(view: View, dataset: str, point: OperatingPoint | None) -> Counts | None:
    """A model's counts at `point`, unless one of them is undefined."""
    if point is None:
        return None
    if not view.task.has_thresholds:
        if (matrix := view.matrix(dataset, point)) is None:
            return None
        right, answered = sum(row[index] for index, row in enumerate(matrix.counts)), sum(map(sum, matrix.counts))
        return Counts(right, answered + sum(matrix.abstained or ()), answered - right)
    totals = dict.fromkeys(("tp", "fn", "fp"), 0.0)
    for tag in view.datasets[dataset].classes if view.has_tags else [None]:
        for name in totals:
            if (count := view.value(dataset, point.model, name, point, tag)) is None:
                return None
            totals[name] += count
    return Counts(totals["tp"], totals["tp"] + totals["fn"], totals["fp"])


def count_text(count: float) -> str:
    """A count for the first page. A mean or a sum of weights has one decimal, unless it is small."""
    return amount(count) if count < 1 or count == round(count) else rounded(count, 1)


def how_counted(view: View, dataset: str) -> str:
    """The words that a count needs if it is not one of cases, such as "by weight"."""
    data = view.summaries[dataset]
    repeats = data.folds.repeats if data.folds else 1
    on_average = gettext("on average over {count:count} repeats", count=repeats) if repeats > 1 else ""
    return phrases(gettext("by weight") if data.weighted else "", on_average)


class ModelWording:
    """Words the results of one model on one dataset. Any of the sentences but the first of a kind may be empty."""

    def __init__(self, view: View, dataset: str, model: str, point: OperatingPoint | None = None) -> None:
        self._view, self._dataset, self._model, self._name = view, dataset, model, marked(model)
        self._data = view.datasets[dataset]
        self._point = point or view.main_point(model, dataset)
        self._value = partial(view.value, dataset, model, point=self._point)

    def sentences(self) -> Iterator[str]:
        """All that there is to say of a lone model, with the answer first."""
        yield from self.on_its_job()
        yield self._over_folds()
        counted = [] if self._view.is_about_grades_alone(self._dataset) else list(self.at_its_point())
        if not counted:
            yield self._ranking_sentence()
        elif not (self._point and self._point.top):  # or else they were those of the queue
            yield from counted
        if self._view.config.role_of(self._dataset) == "holdout":
            yield gettext("These are its results on the holdout ({dataset}).", dataset=self._dataset)

    def on_its_job(self) -> Iterator[str]:
        """The sentences on the model's first queue, or on its main point if that is one, and on any grades."""
        if queues := [point for point in self._view.points(self._model, self._dataset) if point.top]:
            queue = max(queues, key=lambda point: point.main)
            yield from ModelWording(self._view, self._dataset, self._model, queue).at_its_point()
        yield from self.on_grades()

    def on_grades(self) -> Iterator[str]:
        """The sentences on whether each grade has the rate that the model predicts."""
        bands = self._view.grades(self._dataset, self._model)
        if not (tested := [band for band in bands if not band.undefined]):
            return
        values = {"model": self._name, "all": len(tested), "slicing": " × ".join(bands[0].slice)}
        if not (off := [band for band in tested if band.prediction]):
            yield gettext(_GRADES_HOLD, **values)
        for prediction, sentence in _GRADES_OFF.items():
            if names := [slice_label(band.slice) for band in off if band.prediction == prediction]:
                yield gettext(sentence, count=len(names), bands=names, **values)
        if len(tested) < len(bands):
            yield gettext("Another {count:count} could not be tested.", count=len(bands) - len(tested))
        if off:
            worst = min(off, key=lambda band: band.p_adjusted or 0)
            cases = gettext("{part:count} of {whole:count}", part=worst.positives, whole=worst.cases)
            yield gettext(
                "In {band:quote} it predicts {predicted:rate 2} positives, and {observed} were observed.",
                band=slice_label(worst.slice),
                predicted=worst.mean_score,
                observed=with_detail(rate(worst.observed, 2), None if self._data.weighted else cases),
            )
        predicted, observed = self._value("mean_score"), self._value("prevalence")
        if predicted is not None and observed is not None:
            overall = gettext_noop("Overall it predicts {predicted:rate 2}, and {observed:rate 2} were observed.")
            yield gettext(overall, predicted=predicted, observed=observed)

    def at_its_point(self) -> Iterator[str]:
        """The sentences on the operating point, with its counts first."""
        counts = counts_at(self._view, self._dataset, self._point)
        if not (counts and self._point):
            return
        fields = {"model": self._name, "name": self._data.classes[-1], **counts.texts}
        if self._view.has_tags:
            yield from self._on_tags(fields)
        elif not self._view.has_positive_class:
            yield from self._on_classes(fields)
        elif self._point.top:
            yield from self._on_queue(fields)
        else:
            yield from self._on_positives(fields, counts.false_alarms)

    def _on_positives(self, fields: dict[str, str], false_alarms: float) -> Iterator[str]:
        claim = ngettext(
            "{model} finds {found} of the {wanted} {name:quote} cases and raises {alarms} false alarm.",
            "{model} finds {found} of the {wanted} {name:quote} cases and raises {alarms} false alarms.",
            false_alarms,
            **fields,
        )
        yield self._with_point(claim)
        if share := self._share("recall"):
            yield gettext("It catches {share} of the {name:quote} cases.", share=share, **fields)
        if share := self._share("precision"):
            yield gettext("Of the cases that it flags, {share} are {name:quote}.", share=share, **fields)
        yield self._against_guessing()

    def _on_queue(self, fields: dict[str, str]) -> Iterator[str]:
        claim = gettext("{model} finds {found} {name:quote} cases among the {flagged} that it picks.", **fields)
        yield self._with_point(claim)
        share, base = self._share("precision"), self._value("prevalence")
        if share and base is not None:
            sentence = gettext_noop("That is {share} of the queue, against {chance:rate} of a random pick.")
            yield gettext(sentence, share=share, chance=base)
        if share := self._share("recall"):
            yield gettext("The queue holds {share} of all {wanted} {name:quote} cases.", share=share, **fields)

    def _on_classes(self, fields: dict[str, str]) -> Iterator[str]:
        error, near = self._value("mean_absolute_error"), self._share("within_one")
        if self._view.config.ordinal and error is not None and near:
            off = gettext(_OFF, model=self._name, error=self._view.number(error), share=near)
            abstains = self._model in self._view.config.abstaining_models
            yield gettext("Where it answers, {claim}", claim=off) if abstains else off
        right = {"model": self._name, "right": fields["found"], "cases": fields["wanted"]}
        yield self._with_point(gettext("{model} gets {right} of {cases} cases right.", **right))
        yield self._against_guessing()
        yield self._weakest()
        yield self._commonest_error()

    def _on_tags(self, fields: dict[str, str]) -> Iterator[str]:
        claim = gettext_noop(
            "{model} finds {found} of the {wanted} tags that the cases have, and adds {alarms} that they do not."
        )
        yield self._with_point(gettext(claim, **fields))
        if share := self._share("subset_accuracy"):
            yield gettext("It gets every tag right on {share} of cases.", share=share)
        yield self._weakest()

    def _share(self, metric: str, class_: str | None = None) -> str:
        """A rate as a percentage, with how sure it is. It is empty if the rate is undefined."""
        record = self._view.metric(self._dataset, self._model, metric, self._point, class_=class_)
        if record is None or record.value is None:
            return ""
        share, lower, upper = percent(record.value), record.lower, record.upper
        if lower is None or upper is None:
            return share
        return gettext("{share} (likely {lower:percent} to {upper:percent})", share=share, lower=lower, upper=upper)

    def _with_point(self, claim: str) -> str:
        """A claim about counts, after the operating point and the way of counting where those need saying."""
        assert self._point
        point, counted = self._point, how_counted(self._view, self._dataset)
        if point.name in OWN_CLASSES:
            return gettext("Counted {how}, {claim}", how=counted, claim=claim) if counted else claim
        claim = phrases(counted, claim)
        if point.top:
            return gettext("In the queue {name:quote}, {claim}", name=point.name, claim=claim)
        if point.shown is None:
            return gettext("At the operating point {name:quote}, {claim}", name=point.name, claim=claim)
        threshold = number_text(point.shown)
        name = with_detail(threshold, point.name if point.name != threshold else None)
        return gettext("At the threshold {name}, {claim}", name=name, claim=claim)

    def _over_folds(self) -> str:
        view = self._view
        record = view.record_of(view.ranking(self._dataset)[0]) if self._data.folds else None
        if record is None or record.value is None:
            return ""
        sentence = gettext_noop("Over the folds, {model} reaches {value} in {metric}.")
        if limits := view.limits(record.lower, record.upper):
            sentence = gettext_noop(
                "Trained on data like this, {model} can be expected to reach {value} in {metric} (likely {limits})."
            )
        metric = in_sentence(view.title(record.metric, record.average))
        said = gettext(sentence, model=self._name, metric=metric, value=view.number(record.value), limits=limits)
        return sentences(said, view.omissions([record]))

    def _ranking_sentence(self) -> str:
        sentence = gettext_noop("{model} ranks a positive case above a negative one {share} of the time.")
        if not (share := self._share("roc_auc")):
            sentence = gettext_noop("{model} could not be measured on this data.")
        elif self._view.has_tags:
            sentence = gettext_noop(
                "On the average tag, {model} ranks a case that has it above one that does not {share} of the time."
            )
        return gettext(sentence, model=self._name, share=share)

    def _against_guessing(self) -> str:
        accuracy, majority = self._value("accuracy"), self._value("majority_accuracy")
        if accuracy is None or majority is None:
            return ""
        return gettext(
            "It is right on {share} of all cases; always guessing the majority class is right on {majority:percent}.",
            share=percent(accuracy) if self._view.has_positive_class else self._share("accuracy"),
            majority=majority,
        )

    def _weakest(self) -> str:
        """Names the weakest class or tag with its counts. It is empty if all fare alike."""
        records = weakest(self._view, self._dataset, self._model)
        if len({record.value for record in records}) < 2 or not (self._point and self._point.main):
            return ""
        worst = records[0]
        fields = {"value": self._view.number(worst.value), "share": self._share(worst.metric, worst.class_)}
        for field, metric in (("found", "tp"), ("wanted", "positives"), ("alarms", "fp")):
            count = self._value(metric, class_=worst.class_)
            fields[field] = "–" if count is None else count_text(count)
        said = gettext(_WORST_TAG if self._view.has_tags else _WORST_CLASS, name=worst.class_, **fields)
        return sentences(said, too_few_note(self._view, self._dataset))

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
            cases=count_text(float(errors.max())),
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
    digits = view.digits_apart(*values[:2]) if len(values) > 1 else view.digits
    return {entry.model: rounded(entry.value or 0.0, digits) for entry in ranked}


def _answers_fewer(view: View, one: ModelRank, other: ModelRank) -> bool:
    """Whether `one` is ranked on fewer cases than `other`, because it abstains more."""
    if not is_among_answered(one.metric, view.config):
        return False
    ours, theirs = (view.value(entry.dataset, entry.model, "coverage", entry.operating_point) for entry in (one, other))
    return (ours or 0) < (theirs or 0)


def against_baseline(view: View, c: Comparison) -> str:
    """Words a deciding comparison with the baseline, and says where the ranking claims more or less."""
    ahead, behind = [entry for entry in view.ranking(c.dataset) if entry.model in (c.model, c.baseline)]
    claim = _CLAIMS[c.outcome]
    if c.outcome == "borderline" and ahead.model != c.model:
        claim = gettext_noop("{model} is behind {baseline}, but the evidence is borderline: {evidence}.")
    loser, remark = marked(behind.model), ""
    if c.outcome == "unclear" and ahead.could_be_best and behind.beaten_by:
        remark = gettext("It is {rival} that rules {model} out.", rival=marked(behind.beaten_by), model=loser)
    elif c.outcome == "borderline" and not behind.could_be_best:
        remark = gettext("The ranking, which tests on one side only, just rules {model} out.", model=loser)
    elif c.outcome == "borderline" and _answers_fewer(view, ahead, behind):
        remark = gettext("{model} answers fewer cases.", model=marked(ahead.model))
    elif c.outcome == "borderline":
        remark = gettext("Among all the models, that is too little to rule {model} out.", model=loser)
    said = gettext(claim, model=marked(c.model), baseline=marked(c.baseline), evidence=_evidence(view, c))
    return sentences(said, remark)


def _evidence(view: View, c: Comparison) -> str:
    metric = at_point(in_sentence(view.title(c.metric, c.average)), c.operating_point)
    facts = []
    if limits := view.limits(c.lower, c.upper, signed=True):
        facts.append(gettext("{level} interval {limits}", level=view.level, limits=limits))
    facts += filter(None, [view.omission(c.address), c.note])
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


def recommendation(view: View) -> Iterator[Text]:
    """The answer, then its reason, then the holdout's result. A lone model has none."""
    for record in view.results.recommendations:
        model, dataset = record.model, record.dataset
        reasons = [*_reason(view, record), *_unranked(view.ranking(dataset))]
        if model is None:
            yield from (Text(gettext("No model can be recommended."), "lead"), Text(sentences(*reasons)))
            continue
        answer = gettext_noop("Keep {model}.") if model == view.config.baseline else gettext_noop("Take {model}.")
        yield Text(gettext(answer, model=marked(model)), "lead")
        yield Text(sentences(*reasons, *_caveats(view, model, dataset)))
        for holdout in view.config.datasets_with_role("holdout"):
            if holdout != dataset:
                yield Text(sentences(*_on_holdout(view, model, holdout)))


def _reason(view: View, record: Recommendation) -> Iterator[str]:
    ranking = view.ranking(record.dataset)
    ranked, metric = [entry for entry in ranking if entry.rank], deciding_metric(view, ranking[0])
    if record.reason == "datasets_disagree":
        yield _disagreement(view, record.dataset, metric)
        return
    if len(view.summaries) > 1:
        metric = gettext("{metric} on the {dataset} data", metric=metric, dataset=record.dataset)
    if record.model is None:
        yield gettext("The models cannot be compared in {metric}.", metric=metric)
        return
    (chosen,) = (entry for entry in ranked if entry.model == record.model)
    worse = [entry for entry in ranked if entry.could_be_best and entry.worse_elsewhere]
    yield _standing(view, chosen, ranked, metric)
    yield view.omissions([view.record_of(chosen)])
    if record.reason == "baseline_holds" and chosen.rank != 1:
        yield gettext("That is no reason to replace the baseline.")
    if chosen.worse_elsewhere:
        yield gettext("But a rival is clearly better in another metric.")
    elif record.reason == "leads" and worse:
        yield ngettext(
            "{models} is clearly worse in another metric.",
            "{models} are each clearly worse in another metric.",
            len(worse),
            models=_names(worse),
        )


def _standing(view: View, chosen: ModelRank, ranked: list[ModelRank], metric: str) -> str:
    """How the chosen model stands against the best of the others, in the metric that decides."""
    shown, others = values_apart(view, ranked), [entry for entry in ranked if entry is not chosen]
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
    if chosen.rank != 1 and _answers_fewer(view, others[0], chosen):
        return gettext("{rival} leads it in {metric} ({theirs} against {value}), but answers fewer cases.", **values)
    if chosen.rank != 1 and chosen.tested:
        return gettext("{rival} leads it in {metric} ({theirs} against {value}), but not beyond noise.", **values)
    if chosen.rank != 1:
        return gettext("{rival} leads it in {metric} ({theirs} against {value}), but that was not tested.", **values)
    sentence = gettext_noop("It leads in {metric} ({value}), though its lead over {models} may be noise.")
    unsure = gettext_noop("It leads in {metric} ({value}), but not every difference was tested, so that may be noise.")
    return gettext(sentence if all(entry.tested for entry in close) else unsure, models=_names(close), **values)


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


def _caveats(view: View, model: str, dataset: str) -> Iterator[str]:
    if absent := [marked(other) for other in view.models if other not in view.models_of(dataset)]:
        yield gettext("That data has no predictions of {models}.", models=listing(absent, _MOST_NAMES))
    if view.config.role_of(dataset) == "train" and not view.datasets[dataset].folds:
        yield gettext("That is training data, which favours a model that learns its cases by heart.")
    elif view.decisions[dataset].thresholds_chosen_here:
        yield gettext("Thresholds were chosen on these rows, so the ranking is less certain than it looks.")
    if any((check.model, check.severity, check.status) == (model, "error", "fail") for check in view.results.checks):
        yield gettext("But {model} does not pass its checks.", model=marked(model))


def _on_holdout(view: View, model: str, holdout: str) -> Iterator[str]:
    values = {"model": marked(model), "dataset": holdout}
    entry = next((entry for entry in view.ranking(holdout) if entry.model == model), None)
    if entry is None:
        yield gettext("The holdout ({dataset}) has no predictions of {model}, so the choice is unconfirmed.", **values)
        return
    record, values["metric"] = view.record_of(entry), deciding_metric(view, entry)
    if record is None or record.value is None:
        yield gettext("On the holdout ({dataset}), {model} has no value of {metric}.", **values)
    else:
        reached = view.number(record.value)
        if limits := view.limits(record.lower, record.upper):
            reached = gettext("{value} (likely {limits})", value=reached, limits=limits)
        yield gettext("On the holdout ({dataset}), {model} reaches {value} in {metric}.", value=reached, **values)
        yield view.omissions([record])
    wording = ModelWording(view, holdout, model)  # its first sentence says what the model gets right and wrong
    yield next(wording.on_grades() if view.is_about_grades_alone(holdout) else wording.at_its_point(), "")
    if entry.beaten_by:
        yield gettext("But on the holdout, {rival} beats it.", rival=marked(entry.beaten_by))


def _names(entries: Sequence[ModelRank]) -> str:
    names = [marked(entry.model) for entry in entries]
    if len(names) > _MOST_NAMES:
        return listing(names, _MOST_NAMES - 1)
    return translation.listing_with_and(names)
