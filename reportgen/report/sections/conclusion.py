"""Sentences on how good a model is, alone and against the baseline. Those on a lone model open its report."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.config.scope import is_among_answered
from reportgen.i18n.text import in_sentence, percent, rounded
from reportgen.i18n.translation import (
    clauses,
    gettext,
    gettext_noop,
    ngettext,
    sentences,
    with_detail,
)
from reportgen.report.blocks import Text, marked
from reportgen.report.view import OWN_CLASSES, View, amount
from reportgen.results.records import Addressed, Comparison, MetricRecord, ModelRank, OperatingPoint, Outcome

_CLAIMS: dict[Outcome, str] = {
    "better": gettext_noop("{model} is better than {baseline}: {evidence}."),
    "worse": gettext_noop("{model} is worse than {baseline}: {evidence}."),
    "unclear": gettext_noop("{model} is not distinguishable from {baseline} on this data: {evidence}."),
    "untested": gettext_noop("{model} was not tested against {baseline}: {evidence}."),
}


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


def one_model(view: View, dataset: str, model: str, *, leads: bool) -> Iterator[Text]:
    """Says how good a lone model is. With `leads`, the first sentence is set as the page's conclusion."""
    lead, *rest = filter(None, _LoneModelWording(view, dataset, model).sentences())
    if not leads:
        yield Text(sentences(lead, *rest))
        return
    yield Text(lead, "lead")
    if rest:
        yield Text(sentences(*rest))


def counts_sentence(view: View, dataset: str, model: str) -> str:
    """Says what a model gets right and wrong at its main operating point. It is empty if the model has none."""
    return next(_LoneModelWording(view, dataset, model).at_its_point(), "")


class _LoneModelWording:
    """Words the results of a lone model on one dataset."""

    def __init__(self, view: View, dataset: str, model: str) -> None:
        self._view, self._dataset, self._model, self._name = view, dataset, model, marked(model)
        self._data = view.datasets[dataset]
        self._point: OperatingPoint | None = view.main_point(model, dataset)

    def sentences(self) -> Iterator[str]:
        """The sentences, with the answer first. Any of them may be empty."""
        if self._data.folds:
            yield self._over_folds()
        if counted := list(self.at_its_point()):
            yield from counted
        else:
            yield self._auc_sentence() or gettext("{model} could not be measured on this data.", model=self._name)
        yield self._on_holdout()

    def at_its_point(self) -> Iterator[str]:
        """The sentences on the main operating point, with its counts first."""
        view = self._view
        if found := finds(view, self._dataset, self._point):
            yield from self._multilabel_sentences(found) if view.has_tags else self._binary_sentences(found)
        elif answered := answers(view, self._dataset, self._point):
            yield from self._multiclass_sentences(answered)

    def _on_holdout(self) -> str:
        if self._view.config.role_of(self._dataset) != "holdout":
            return ""
        said = gettext("These are its results on the holdout ({dataset}).", dataset=self._dataset)
        if self._point and self._point.chosen_on:
            return sentences(said, gettext("The threshold was chosen on {dataset}.", dataset=self._point.chosen_on))
        return said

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
        values["value"] = view.number(record.value)
        if limits := view.limits(record.lower, record.upper):
            said = gettext(
                "Trained on data like this, {model} can be expected to reach {value} in {metric} (likely {limits}).",
                limits=limits,
                **values,
            )
        else:
            said = gettext("Over the folds, {model} reaches {value} in {metric}.", **values)
        return sentences(said, average_leaves_out(view, record))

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

    def _how_far_off(self) -> str:
        error, near = self._record("mean_absolute_error"), self._record("within_one")
        if not (self._view.config.ordinal and error and near):
            return ""
        values = {"model": self._name, "error": self._view.number(error.value), "share": self._share(near)}
        if self._model in self._view.config.abstaining_models:
            return gettext(
                "Where it answers, {model} is off by {error} grades on average, and within one grade on {share}"
                " of cases.",
                **values,
            )
        return gettext(
            "{model} is off by {error} grades on average, and within one grade on {share} of cases.", **values
        )

    def _multiclass_sentences(self, answers: Answers) -> Iterator[str]:
        yield self._how_far_off()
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


def average_leaves_out(view: View, record: Addressed | None) -> str:
    """The sentence to follow one that quotes an average, if that leaves out a class with cases."""
    omission = view.omission(record.address) if record else None
    return gettext("That average {omission}.", omission=omission) if omission else ""


def answers_fewer(view: View, one: ModelRank, other: ModelRank) -> bool:
    """Whether `one` is ranked on fewer cases than `other`, because it abstains more."""
    if not is_among_answered(one.metric, view.config):
        return False
    ours, theirs = (view.value(entry.dataset, entry.model, "coverage", entry.operating_point) for entry in (one, other))
    return (ours or 0) < (theirs or 0)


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
    if behind.could_be_best and answers_fewer(view, ahead, behind):
        return sentences(claim, gettext("{model} answers fewer cases.", model=marked(ahead.model)))
    if behind.could_be_best:
        return sentences(claim, gettext("Among all the models, that is too little to rule {model} out.", model=loser))
    return sentences(claim, gettext("The ranking, which tests on one side only, just rules {model} out.", model=loser))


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
