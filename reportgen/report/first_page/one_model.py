"""How good a lone model is, and how sure that is, in sentences."""

from collections.abc import Iterator

import numpy as np

from reportgen.report.blocks import Text
from reportgen.report.first_page import counts
from reportgen.report.marks import marked
from reportgen.report.view import OWN_CLASSES, View, amount
from reportgen.results.records import MetricRecord, OperatingPoint
from reportgen.words.saying import say, say_counted, sentences
from reportgen.words.text import in_sentence, percent


def one_model(view: View, dataset: str, model: str, *, leads: bool) -> Iterator[Text]:
    """Unless it `leads`, something else is the news."""
    lead, *rest = filter(None, _Teller(view, dataset, model).sentences())
    if not leads:
        yield Text(sentences(lead, *rest))
        return
    yield Text(lead, "lead")
    if rest:
        yield Text(sentences(*rest))


class _Teller:
    def __init__(self, view: View, dataset: str, model: str) -> None:
        self._view, self._dataset, self._model, self._name = view, dataset, model, marked(model)
        self._data = view.datasets[dataset]
        self._point: OperatingPoint | None = view.main_point(model, dataset)

    def sentences(self) -> Iterator[str]:
        """The answer comes first. Any of them may be empty."""
        view = self._view
        if self._data.folds:
            yield self._over_folds()
        if finds := counts.finds(view, self._dataset, self._point):
            yield from self._of_tags(finds) if view.has_tags else self._of_positives(finds)
        elif answers := counts.answers(view, self._dataset, self._point):
            yield from self._of_classes(answers)
        else:
            yield self._of_ranking() or say("{model} could not be measured on this data.", model=self._name)

    def _record(self, metric: str, class_: str | None = None) -> MetricRecord | None:
        record = self._view.metric(self._dataset, self._model, metric, self._point, class_=class_)
        return record if record and record.value is not None else None

    def _share(self, record: MetricRecord) -> str:
        """A rate as a percentage, with how sure it is."""
        share = percent(record.value or 0)
        if record.lower is None or record.upper is None:
            return share
        return say(
            "{share} (likely {lower:percent} to {upper:percent})", share=share, lower=record.lower, upper=record.upper
        )

    def _with_point(self, claim: str) -> str:
        assert self._point
        if self._point.name in OWN_CLASSES:
            return claim
        if self._point.threshold is None:
            return say("At the operating point {name:quote}, {claim}", name=self._point.name, claim=claim)
        return say("At the threshold {name}, {claim}", name=self._view.point_name(self._point), claim=claim)

    def _over_folds(self) -> str:
        view = self._view
        record = view.record_of(view.ranking(self._dataset)[0])
        if record is None or record.value is None:
            return ""
        values = {"model": self._name, "metric": in_sentence(view.title(record.metric, record.average))}
        if limits := view.limits(record.lower, record.upper):
            return say(
                "Trained on data like this, {model} can be expected to reach {value} in {metric} (likely {limits}).",
                value=view.number(record.value),
                limits=limits,
                **values,
            )
        return say("Over the folds, {model} reaches {value} in {metric}.", value=view.number(record.value), **values)

    def _of_positives(self, finds: counts.Finds) -> Iterator[str]:
        name = self._data.classes[-1]
        claim = say_counted(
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
            yield say("It catches {share} of them.", share=self._share(recall))
        if precision := self._record("precision"):
            yield say("Of the cases that it flags, {share} are {name:quote}.", share=self._share(precision), name=name)
        yield self._against_guessing()

    def _of_classes(self, answers: counts.Answers) -> Iterator[str]:
        right, cases = amount(answers.right), amount(answers.cases)
        yield say("{model} gets {right} of {cases} cases right.", model=self._name, right=right, cases=cases)
        yield self._against_guessing()
        if weakest := self._weakest("recall"):
            share = self._share(weakest)
            yield say(
                "It does worst on class {name:quote}, of which it finds {share}.", name=weakest.class_, share=share
            )
        yield self._commonest_error()

    def _of_tags(self, finds: counts.Finds) -> Iterator[str]:
        claim = say(
            "{model} finds {found} of the {wanted} tags that the cases have, and adds {alarms} that they do not.",
            model=self._name,
            found=amount(finds.found),
            wanted=amount(finds.wanted),
            alarms=amount(finds.false_alarms),
        )
        yield self._with_point(claim)
        if all_right := self._record("subset_accuracy"):
            yield say("It gets every tag right on {share} of cases.", share=self._share(all_right))
        if weakest := self._weakest("f1"):
            value = self._view.number(weakest.value)
            yield say("It does worst on the tag {name:quote}, with an F1 of {value}.", name=weakest.class_, value=value)

    def _of_ranking(self) -> str:
        auc = self._record("roc_auc")
        if auc is None:
            return ""
        share = self._share(auc)
        if self._view.has_tags:
            return say(
                "On the average tag, {model} ranks a case that has it above one that does not {share} of the time.",
                model=self._name,
                share=share,
            )
        return say(
            "{model} ranks a positive case above a negative one {share} of the time.", model=self._name, share=share
        )

    def _against_guessing(self) -> str:
        accuracy, majority = self._record("accuracy"), self._record("majority_accuracy")
        if accuracy is None or majority is None:
            return ""
        return say(
            "It is right on {share} of all cases; always guessing the majority class is right on {majority:percent}.",
            share=percent(accuracy.value or 0) if self._view.has_positive_class else self._share(accuracy),
            majority=majority.value,
        )

    def _weakest(self, metric: str) -> MetricRecord | None:
        """None if all classes fare alike."""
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
        return say_counted(
            "Its commonest error is to take {true:quote} for {predicted:quote}, in {cases} case.",
            "Its commonest error is to take {true:quote} for {predicted:quote}, in {cases} cases.",
            float(errors.max()),
            true=matrix.classes[true],
            predicted=matrix.classes[predicted],
            cases=amount(float(errors.max())),
        )
