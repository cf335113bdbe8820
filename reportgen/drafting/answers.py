"""Columns of predicted classes, and the answers in them that are no class."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from reportgen.drafting import hints, pairing
from reportgen.drafting.agreement import PredictiveFit, matching_fit
from reportgen.drafting.excerpt import BLANK, Variable
from reportgen.drafting.pairing import Pairing
from reportgen.drafting.sketch import ModelSketch
from reportgen.drafting.truth import Truth, recoded
from reportgen.stats.arrays import Floats, Ints
from reportgen.words.text import quoted

_WORDS_IN_A_CLASS = 2


@dataclass(eq=False)
class AnswerColumn:
    column: Variable
    truth: Truth
    keys: list[str]  # the values that stand for a class
    pairing: Pairing
    strays: list[str] = field(default_factory=list)  # the other values

    @cached_property
    def codes(self) -> Ints:
        """For each row, the position of the predicted class."""
        classes = dict(zip(self.keys, self.pairing.classes, strict=True))
        return recoded(self.column, [self.truth.names.find(classes.get(value)) for value in self.column.values])

    @cached_property
    def fit(self) -> PredictiveFit:
        return matching_fit(self.codes, self.truth.codes)

    @cached_property
    def unseen_classes(self) -> list[str]:
        """Strays that look like classes which no label happens to hold."""
        if self.truth.is_binary or not all(self._looks_like_a_class(value) for value in self.strays):
            return []
        return self.strays

    @property
    def has_abstentions(self) -> bool:
        return self.column.has_blanks or bool(self.strays and not self.unseen_classes)

    def _looks_like_a_class(self, value: str) -> bool:
        if self.truth.column.numbers is not None:
            return value.isdecimal()
        return not hints.NO_ANSWER.fits(value) and len(hints.words(value).split()) <= _WORDS_IN_A_CLASS


def as_answers(column: Variable, truth: Truth, *, is_named: bool) -> AnswerColumn | None:
    """None unless the column predicts these classes. One that `is_named` as a prediction gets more leeway."""
    if not column.is_categorical:
        return None
    found = {value: position for value in column.values if (position := truth.find(value)) is not None}
    strays = [value for value in column.values if value not in found]
    answers = AnswerColumn(
        column, truth, list(found), Pairing([truth.classes[at] for at in found.values()], "name"), strays
    )
    if _flags_one_of_many(answers) and not column.tells_correctness:
        return None
    if not strays:
        return answers
    if is_named and column.distinct == len(truth.classes) and (not found or _is_another_flag(column, truth)):
        return _in_another_code(column, truth)
    if column.numbers is not None and (truth.is_binary or _is_shifted(answers)):
        return answers if strays == ["-1"] and is_named and found else None  # else points on a scale
    if is_named:
        return answers if found else None
    share = np.mean(answers.codes[column.codes != BLANK] != BLANK)
    return answers if truth.has_telling_classes and share >= 0.5 else None


def _flags_one_of_many(answers: AnswerColumn) -> bool:
    """Whether 0 and 1 say "is it this class?", and only happen to be two of the label's classes too."""
    truth = answers.truth
    if truth.is_binary or sorted(answers.keys) != ["0", "1"] or answers.strays:
        return False
    zero, one = truth.find("0"), truth.find("1")
    flagged = truth.codes[(answers.codes == one) & (truth.codes != BLANK)]
    covers_most = truth.sizes[zero] + truth.sizes[one] >= truth.sizes.sum() / 2
    return not covers_most or np.count_nonzero(flagged == one) < np.bincount(flagged, minlength=1).max() / 2


def _is_another_flag(column: Variable, truth: Truth) -> bool:
    """As 0 and 1 are against -1 and 1."""
    return hints.usual_positive(column.values) is not None and hints.usual_positive(truth.classes) is not None


def _is_shifted(answers: AnswerColumn) -> bool:
    """As 0, 1, 2 is against 1, 2, 3. No `class_map` can mend that, since it would change the labels too."""
    ours, theirs = answers.column.scores, answers.truth.column.scores
    return any(np.mean(ours + step == theirs) > np.mean(ours == theirs) for step in (-1, 1))


def _in_another_code(column: Variable, truth: Truth) -> AnswerColumn | None:
    paired = pairing.by_data(column.values, truth, _affinity(column, truth))
    if paired is None:
        return None
    answers = AnswerColumn(column, truth, column.values, paired)
    if paired.basis == "order" and not answers.fit.is_clear:
        return AnswerColumn(column, truth, column.values, paired._replace(basis="doubt"))
    return answers


def _affinity(column: Variable, truth: Truth) -> Floats:
    """The share of each class that gets each answer."""
    known = (column.codes != BLANK) & (truth.codes != BLANK)
    counts = np.zeros((column.distinct, len(truth.classes)))
    np.add.at(counts, (column.codes[known], truth.codes[known]), 1)
    return counts / np.maximum(truth.sizes, 1)


def add_prediction(model: ModelSketch, answers: AnswerColumn) -> None:
    model.settings["prediction"] = answers.column.name
    model.columns = [*model.columns, answers.column.name]
    strays = [] if answers.unseen_classes else answers.strays
    if wordy := [value for value in strays if _mentions_a_class(value, answers.truth)]:
        why = f"answers such as {quoted(wordy, 2)} would count as abstentions; give them a class in `class_map` first"
        model.leave_open("abstain", ["rest"], why)
    elif strays:
        model.settings["abstain"] = "rest"
        model.remarks.append(f"answers that are no class count as wrong: {quoted(strays, 3)}")
    elif answers.column.has_blanks and list(model.settings) == ["prediction"]:
        model.settings["abstain"] = "rest"
        model.remarks.append("its empty cells count as wrong answers")


def _mentions_a_class(answer: str, truth: Truth) -> bool:
    if hints.NO_ANSWER.fits(answer) or answer.lstrip("-").isdecimal():
        return False
    return any(f" {hints.words(name)} " in f" {hints.words(answer)} " for name in truth.classes)
