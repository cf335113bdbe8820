"""Sentences on how good a model is, alone and against the baseline. Those on a lone model open its report."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.config.scope import is_among_answered
from reportgen.i18n.text import in_sentence, number_text, percent, rate, rounded
from reportgen.i18n.translation import (
    clauses,
    gettext,
    gettext_noop,
    ngettext,
    phrases,
    sentences,
    with_detail,
)
from reportgen.report.blocks import Numeral, Text, marked
from reportgen.report.sections.classes import too_few_note, weakest
from reportgen.report.view import OWN_CLASSES, View, amount, slice_label
from reportgen.results.records import Addressed, Comparison, MetricRecord, ModelRank, OperatingPoint, Outcome

_CLAIMS: dict[Outcome, str] = {
    "better": gettext_noop("{model} is better than {baseline}: {evidence}."),
    "worse": gettext_noop("{model} is worse than {baseline}: {evidence}."),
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
    if view.is_about_grades_alone(dataset):
        return next(_LoneModelWording(view, dataset, model).on_grades(), "")
    return next(_LoneModelWording(view, dataset, model).at_its_point(), "")


def job_sentences(view: View, dataset: str, model: str) -> str:
    """Says how a model does on the grades and in the queue of the config. It is empty without those."""
    wording = _LoneModelWording(view, dataset, model)
    return sentences(*wording.on_queue(), *wording.on_grades())


def count_text(count: float) -> str:
    """A count for the first page. A mean or a sum of weights has one decimal, unless it is small."""
    return amount(count) if count < 1 or count == round(count) else Numeral.of(rounded(count, 1), count)


def how_counted(view: View, dataset: str) -> str:
    """The words that a count needs if it is not one of cases, such as "by weight"."""
    data = view.summaries[dataset]
    repeats = data.folds.repeats if data.folds else 1
    on_average = gettext("on average over {count:count} repeats", count=repeats) if repeats > 1 else ""
    return phrases(gettext("by weight") if data.weighted else "", on_average)


class _LoneModelWording:
    """Words the results of a lone model on one dataset."""

    def __init__(self, view: View, dataset: str, model: str, point: OperatingPoint | None = None) -> None:
        self._view, self._dataset, self._model, self._name = view, dataset, model, marked(model)
        self._data = view.datasets[dataset]
        self._point = point or view.main_point(model, dataset)

    def sentences(self) -> Iterator[str]:
        """The sentences, with the answer first. Any of them may be empty."""
        yield from self.on_queue()
        yield from self.on_grades()
        if self._data.folds:
            yield self._over_folds()
        counted = [] if self._view.is_about_grades_alone(self._dataset) else list(self.at_its_point())
        if not counted:
            yield self._auc_sentence() or gettext("{model} could not be measured on this data.", model=self._name)
        elif not (self._point and self._point.top):  # or else they were those of the queue
            yield from counted
        if self._view.config.role_of(self._dataset) == "holdout":
            yield gettext("These are its results on the holdout ({dataset}).", dataset=self._dataset)

    def on_grades(self) -> Iterator[str]:
        """The sentences on whether each grade has the rate that the model predicts."""
        bands = self._view.grades(self._dataset, self._model)
        tested = [band for band in bands if not band.undefined]
        if not tested:
            return
        values = {"model": self._name, "all": len(tested), "slicing": " × ".join(bands[0].slice)}
        off = [band for band in tested if band.prediction]
        if not off:
            yield gettext(
                "The rate that {model} predicts is not clearly off in any of the {all} bands of {slicing:quote}.",
                **values,
            )
        for prediction, sentence in _GRADES_OFF.items():
            if names := [slice_label(band.slice) for band in off if band.prediction == prediction]:
                yield gettext(sentence, count=len(names), bands=names, **values)
        if len(tested) < len(bands):
            yield gettext("Another {count:count} could not be tested.", count=len(bands) - len(tested))
        if off:
            worst = min(off, key=lambda band: band.p_adjusted or 0)
            observed = rate(worst.observed, 2)
            if not self._data.weighted:
                observed = with_detail(
                    observed, gettext("{part:count} of {whole:count}", part=worst.positives, whole=worst.cases)
                )
            yield gettext(
                "In {band:quote} it predicts {predicted:rate 2} positives, and {observed} were observed.",
                band=slice_label(worst.slice),
                predicted=worst.mean_score,
                observed=observed,
            )
        mean_score, prevalence = self._record("mean_score"), self._record("prevalence")
        if mean_score and prevalence:
            yield gettext(
                "Overall it predicts {predicted:rate 2}, and {observed:rate 2} were observed.",
                predicted=mean_score.value,
                observed=prevalence.value,
            )

    def on_queue(self) -> Iterator[str]:
        """The sentences on the model's first queue, or on its main point if that is one."""
        queues = [point for point in self._view.points(self._model, self._dataset) if point.top]
        if queues:
            queue = max(queues, key=lambda point: point.main)
            yield from _LoneModelWording(self._view, self._dataset, self._model, queue).at_its_point()

    def at_its_point(self) -> Iterator[str]:
        """The sentences on the operating point, with its counts first."""
        view = self._view
        found = finds(view, self._dataset, self._point)
        if found and view.has_tags:
            yield from self._multilabel_sentences(found)
        elif found and self._point and self._point.top:
            yield from self._queue_sentences(self._point, found)
        elif found:
            yield from self._binary_sentences(found)
        elif answered := answers(view, self._dataset, self._point):
            yield from self._multiclass_sentences(answered)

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
            found=count_text(finds.found),
            wanted=count_text(finds.wanted),
            name=name,
            alarms=count_text(finds.false_alarms),
        )
        yield self._with_point(claim)
        if recall := self._record("recall"):
            yield gettext("It catches {share} of the {name:quote} cases.", share=self._share(recall), name=name)
        if precision := self._record("precision"):
            yield gettext(
                "Of the cases that it flags, {share} are {name:quote}.", share=self._share(precision), name=name
            )
        yield self._against_guessing()

    def _queue_sentences(self, queue: OperatingPoint, finds: Detections) -> Iterator[str]:
        values = {"name": self._data.classes[-1], "model": self._name, "wanted": count_text(finds.wanted)}
        values |= {"found": count_text(finds.found), "flagged": count_text(finds.flagged)}
        yield self._with_point(
            gettext("{model} finds {found} {name:quote} cases among the {flagged} that it picks.", **values)
        )
        precision, prevalence = self._record("precision"), self._record("prevalence")
        if precision and prevalence:
            yield gettext(
                "That is {share} of the queue, against {chance:rate} of a random pick.",
                share=self._share(precision),
                chance=prevalence.value,
            )
        if recall := self._record("recall"):
            yield gettext(
                "The queue holds {share} of all {wanted} {name:quote} cases.", share=self._share(recall), **values
            )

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
        right, cases = count_text(answers.right), count_text(answers.cases)
        claim = gettext("{model} gets {right} of {cases} cases right.", model=self._name, right=right, cases=cases)
        yield self._with_point(claim)
        yield self._against_guessing()
        yield self._weakest()
        yield self._commonest_error()

    def _multilabel_sentences(self, finds: Detections) -> Iterator[str]:
        claim = gettext(
            "{model} finds {found} of the {wanted} tags that the cases have, and adds {alarms} that they do not.",
            model=self._name,
            found=count_text(finds.found),
            wanted=count_text(finds.wanted),
            alarms=count_text(finds.false_alarms),
        )
        yield self._with_point(claim)
        if all_right := self._record("subset_accuracy"):
            yield gettext("It gets every tag right on {share} of cases.", share=self._share(all_right))
        yield self._weakest()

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

    def _weakest(self) -> str:
        """Names the weakest class or tag with its counts. It is empty if all fare alike."""
        records = weakest(self._view, self._dataset, self._model)
        if len({record.value for record in records}) < 2 or not (self._point and self._point.main):
            return ""
        worst = records[0]
        counts = {}
        for field, metric in (("found", "tp"), ("wanted", "positives"), ("alarms", "fp")):
            record = self._record(metric, worst.class_)
            counts[field] = count_text(record.value or 0) if record else "–"
        if self._view.has_tags:
            said = gettext(
                "It does worst on the tag {name:quote}, with an F1 of {value}: it finds {found} of {wanted} and adds"
                " {alarms} wrongly.",
                name=worst.class_,
                value=self._view.number(worst.value),
                **counts,
            )
        else:
            said = gettext(
                "It does worst on class {name:quote}, of which it finds {share}, or {found} of {wanted}.",
                name=worst.class_,
                share=self._share(worst),
                **counts,
            )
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
