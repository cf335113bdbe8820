"""All that models have written about one label: scores by class, predictions, confidences and single scores."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from reportgen.drafting import hints
from reportgen.drafting.agreement import ENOUGH_ROWS, PredictiveFit, is_cut_of, midranks, ranking_fit
from reportgen.drafting.answers import AnswerColumn, as_answers
from reportgen.drafting.class_scores import ClassScores, as_class_scores
from reportgen.drafting.confidences import is_confidence
from reportgen.drafting.excerpt import Excerpt, Variable, is_part_of
from reportgen.drafting.families import families
from reportgen.drafting.truth import Truth
from reportgen.stats.arrays import Floats, Ints

MOST_UNNAMED_MODELS = 5
_MOST_UNNAMED = 30  # past this, columns without a telling name are inputs


@dataclass(eq=False)
class Outputs:
    truth: Truth
    by_class: list[ClassScores] = field(default_factory=list)
    answers: list[AnswerColumn] = field(default_factory=list)
    confidences: dict[AnswerColumn, Variable] = field(default_factory=dict)
    singles: list[Variable] = field(default_factory=list)  # one score for each row
    are_named: bool = True  # whether names or values mark them as outputs, or they are just all there is

    def __bool__(self) -> bool:
        return bool(self.by_class or self.answers or self.singles)

    @property
    def cover_all_classes(self) -> bool:
        return bool(self.by_class or self.answers or (self.singles and self.truth.is_binary))

    @property
    def single_out_a_class(self) -> bool:
        """Whether a score clearly tells one of many classes from the rest."""
        classes = range(len(self.truth.classes))
        return any(self.fit_of(self.singles[0], klass).is_clear for klass in classes) if self.singles else False

    @property
    def columns(self) -> list[str]:
        names = [column.name for column in (*self.singles, *self.confidences.values())]
        for found in self.by_class:
            names += found.group.columns
        return names + [answers.column.name for answers in self.answers]

    def fit_of(self, column: Variable, klass: int = 1) -> PredictiveFit:
        return ranking_fit(column.ranks, self.truth.codes, klass)

    @cached_property
    def fit(self) -> PredictiveFit:
        """That of the best model."""
        fits = [found.fit for found in self.by_class] + [answers.fit for answers in self.answers]
        if self.truth.is_binary:
            fits += [self.fit_of(column).either_way for column in self.singles]
        return max(fits, key=lambda fit: fit.z, default=PredictiveFit())

    @property
    def name_the_label(self) -> bool:
        """Whether they spell classes that only this label has, or its own name, as churn_prob does."""
        is_telling = self.truth.has_telling_classes
        for found in self.by_class:
            if found.pairing.basis == "name" and (is_telling or not self.truth.is_binary):
                return True
        for answers in self.answers:
            # Predictions of 0 and 1 are also values of any input that counts from 0.
            if answers.pairing.basis == "name" and (is_telling or (len(answers.keys) > 2 and answers.fit.is_clear)):
                return True
        own = hints.words(self.truth.column.name).removeprefix("is ")
        return len(own) > 2 and any(own in hints.words(name) for name in self.columns)

    @property
    def two_class_scores(self) -> list[Floats]:
        if not self.truth.is_binary:
            return []
        return [column.scores for column in self.singles] + [found.of_class(1) for found in self.by_class]

    @property
    def probabilities(self) -> list[Floats]:
        """Of one of two classes."""
        if not self.truth.is_binary:
            return []
        found = [column.scores for column in self.singles if column.is_probability]
        found += [one.of_class(1) for one in self.by_class if one.group.add_up_to_one]
        for answers, column in self.confidences.items():
            if column.is_probability:
                found.append(np.where(answers.codes == 1, column.scores, 1 - column.scores))
        return found

    @property
    def give_the_label(self) -> bool:
        """Whether the label follows from the scores in every row, as a prediction would."""
        codes = self.truth.codes
        if len(codes) < ENOUGH_ROWS:
            return False
        if any((found.top == codes).all() for found in self.by_class):
            return True
        first, second = codes == 0, codes == 1
        return any(is_cut_of(one, first, second) or is_cut_of(one, second, first) for one in self.two_class_scores)


def find_outputs(truth: Truth, excerpt: Excerpt) -> Outputs:
    outputs = Outputs(truth)
    free = {name: one for name, one in excerpt.variables.items() if one is not truth.column and _may_be_output(one)}
    for group in excerpt.groups:
        if not is_part_of(group.name, set(outputs.columns)) and (found := as_class_scores(group, truth)):
            outputs.by_class.append(found)
    numeric = {one.name: one for one in _unclaimed(list(free.values()), outputs) if len(one.given)}
    for group in families(truth, numeric):
        if set(group.columns).isdisjoint(outputs.columns) and (found := as_class_scores(group, truth)):
            outputs.by_class.append(found)
    rest = [one for one in _unclaimed(list(free.values()), outputs) if not one.tells_correctness]
    _add_answers(outputs, rest)
    predicted = [found.top for found in outputs.by_class] + [answers.codes for answers in outputs.answers]
    rest = [one for one in rest if not any(_marks_right_answers(one, codes, truth) for codes in predicted)]
    outputs.answers = [answers for answers in outputs.answers if answers.column in rest]
    _add_confidences(outputs, _unclaimed(rest, outputs))
    _add_singles(outputs, _unclaimed(rest, outputs))
    if not outputs:
        _add_whatever_could_serve(outputs, rest or list(free.values()))
    return outputs


def _marks_right_answers(column: Variable, predicted: Ints, truth: Truth) -> bool:
    """Whether a flag, under any name, is set in exactly the rows where a prediction is right, or where it is wrong."""
    if not column.is_flag or column.distinct != 2 or hints.is_surely_output(column.name):
        return False
    agrees = (column.codes == 0) == (predicted == truth.codes)
    return bool(agrees.all() or not agrees.any())


def _may_be_output(column: Variable) -> bool:
    name = column.name
    if hints.RATER.fits(name):
        return False
    is_described = hints.TRUTH.fits(name) or hints.ID.fits(name) or hints.ATTRIBUTE.fits(name)
    return hints.sounds_like_output(name) or not is_described or column.has_fractions


def _unclaimed(columns: list[Variable], outputs: Outputs) -> list[Variable]:
    """Without the parts of a claimed column, either."""
    claimed = set(outputs.columns)
    return [one for one in columns if one.name not in claimed and not is_part_of(one.name, claimed)]


def _add_answers(outputs: Outputs, columns: list[Variable]) -> None:
    truth, names = outputs.truth, {hints.words(column.name) for column in columns}
    for column in columns:
        # A pipeline's prediction is called `label`, and has a `score` beside it.
        own = hints.words(column.name)
        is_pipelines = own.endswith("label") and own.removesuffix("label") + "score" in names
        is_named = hints.PREDICTION.fits(column.name) or is_pipelines
        if hints.PROBABILITY.fits(column.name) and column.is_probability:  # a tree's are often all 0 and 1
            continue
        answers = as_answers(column, truth, is_named=is_named)
        is_marked = is_named or hints.sounds_like_output(column.name) or truth.has_telling_classes
        is_marked = is_marked or hints.REPLY.fits(column.name)
        if answers and is_marked and not _is_a_copy(answers, is_named=is_named):
            outputs.answers.append(answers)


def _is_a_copy(answers: AnswerColumn, *, is_named: bool) -> bool:
    """Of the label, as label_text is of label."""
    is_label_like = hints.label_sureness(answers.column.name) > 0
    return (is_label_like or not is_named) and bool((answers.codes == answers.truth.codes).all())


def _add_confidences(outputs: Outputs, columns: list[Variable]) -> None:
    """A confidence suits any prediction about as well, so the most alike names go together."""
    pairs = []
    for answers in outputs.answers:
        for column in columns:
            is_candidate = hints.SCORE.fits(column.name) or (column.is_probability and column.has_fractions)
            if len(outputs.answers) > 1 and not hints.likeness(answers.column.name, column.name):
                continue
            if is_candidate and not hints.BYPRODUCT.fits(column.name) and is_confidence(column, answers):
                pairs.append((answers, column))
    for answers, column in sorted(pairs, key=lambda pair: _likeness(pair[0].column.name, pair[1].name), reverse=True):
        if answers not in outputs.confidences and column not in outputs.confidences.values():
            outputs.confidences[answers] = column


def _likeness(prediction: str, confidence: str) -> tuple[int, bool]:
    return hints.likeness(prediction, confidence), hints.SCORE.fits(confidence)


def _add_singles(outputs: Outputs, columns: list[Variable]) -> None:
    if not outputs.truth.is_binary and outputs:
        return
    numeric = [column for column in columns if len(column.given) and not hints.BYPRODUCT.fits(column.name)]
    numeric = [column for column in numeric if not _is_a_class_code(column, outputs.truth)]
    outputs.singles = [column for column in numeric if hints.sounds_like_output(column.name)]
    unnamed = [column for column in numeric if column not in outputs.singles]
    # Among a model's inputs, a number from 0 to 1 is just another input.
    if len(unnamed) > _MOST_UNNAMED or any(one.has_fractions and not one.is_probability for one in unnamed):
        return
    shares = [one for one in unnamed if one.is_probability and one.has_fractions and not hints.INPUT.fits(one.name)]
    if outputs:
        shares = [one for one in shares if outputs.fit_of(one).either_way.is_clear]
    if outputs or len(shares) <= MOST_UNNAMED_MODELS:
        outputs.singles += shares


def _is_a_class_code(column: Variable, truth: Truth) -> bool:
    is_named = hints.PREDICTION.fits(column.name) and not hints.PROBABILITY.fits(column.name)
    return is_named and column.is_categorical and column.distinct <= len(truth.classes)


def _add_whatever_could_serve(outputs: Outputs, columns: list[Variable]) -> None:
    outputs.are_named = False
    for column in columns[:_MOST_UNNAMED]:
        answers = as_answers(column, outputs.truth, is_named=False)
        if answers and not _is_a_copy(answers, is_named=False):
            outputs.answers.append(answers)
        elif (
            len(column.given)
            and column.distinct > 2
            and not hints.BYPRODUCT.fits(column.name)
            and outputs.truth.is_binary
        ):
            outputs.singles.append(column)


def rank_alike(first: Floats, second: Floats) -> bool:
    """Whether two scores put the rows in the same order, but for ties from rounding."""
    known = ~np.isnan(first) & ~np.isnan(second)
    first, second = midranks(first[known]), midranks(second[known])
    return (
        len(first) > 2 and bool((np.diff(second[np.lexsort((second, first))]) >= 0).all()) and bool(np.ptp(first) > 0)
    )
