"""Finds what models have written about a label: scores by class, predictions, confidences and single scores."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from reportgen.init import hints
from reportgen.init.classes import ClassMatch, Label
from reportgen.init.sample import (
    BLANK,
    YES,
    Column,
    Fit,
    Sample,
    ScoreGroup,
    is_part_of,
    is_threshold_of,
    matching_fit,
    midranks,
    ranking_fit,
)
from reportgen.stats.arrays import Floats, Ints

MOST_UNNAMED_MODELS = 5
_MOST_UNNAMED = 30  # past this, columns whose names say nothing are inputs
_LARGEST = 1e100  # infinite logits are cut to this, so that they can be subtracted
_ROUNDING = 0.005


@dataclass(eq=False)
class ClassScores:
    """A model's score for each class."""

    group: ScoreGroup
    label: Label
    match: ClassMatch

    @cached_property
    def positions(self) -> Ints:
        """For each key, the position of its class among those of the label."""
        found = [self.label.names.find(name) for name in self.match.classes]
        return np.array([BLANK if position is None else position for position in found])

    def of_class(self, position: int) -> Floats:
        """A class's score; unless it is a probability, as its lead over the row's mean."""
        scores = self.group.scores if self.group.add_up_to_one else _centred(self.group)
        return np.asarray(scores[self.positions.tolist().index(position)])

    @cached_property
    def codes(self) -> Ints:
        """For each row, the position of the class with the highest score."""
        return np.where(np.isnan(self.group.scores).any(axis=0), BLANK, self.positions[self.group.scores.argmax(0)])

    @cached_property
    def fit(self) -> Fit:
        if self.label.is_binary:
            return ranking_fit(midranks(self.of_class(1)), self.label.codes)
        return matching_fit(self.positions[_standardised(self.group).argmax(axis=0)], self.label.codes)


@dataclass(eq=False)
class Predictions:
    """A column of predicted classes."""

    column: Column
    label: Label
    keys: list[str]  # the values that stand for a class
    match: ClassMatch
    confidence: Column | None = None

    @cached_property
    def codes(self) -> Ints:
        """For each row, the position of the predicted class."""
        classes = dict(zip(self.keys, self.match.classes, strict=True))
        return self.column.recoded([self.label.names.find(classes.get(value)) for value in self.column.values])

    @cached_property
    def fit(self) -> Fit:
        return matching_fit(self.codes, self.label.codes)

    @cached_property
    def unmatched(self) -> list[str]:
        return sorted(set(self.column.values) - set(self.keys))

    @cached_property
    def abstentions(self) -> list[str]:
        """The unmatched values, unless they all look like classes that no label happens to hold."""
        if self.label.column.is_numeric:
            like_classes = [value.isdecimal() for value in self.unmatched]
        else:
            like_classes = [not hints.NO_ANSWER.fits(one) and hints.words(one).count(" ") < 2 for one in self.unmatched]
        return [] if all(like_classes) and not self.label.is_binary else self.unmatched


@dataclass(eq=False)
class Outputs:
    label: Label
    class_scores: list[ClassScores] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    scores: list[Column] = field(default_factory=list)  # with one score for each row
    are_named: bool = True  # whether names or values mark them as outputs, or they are just all there is

    def __bool__(self) -> bool:
        return bool(self.class_scores or self.predictions or self.scores)

    @property
    def by_class(self) -> list[ClassScores | Predictions]:
        """The outputs that pick a class in each row."""
        return [*self.class_scores, *self.predictions]

    @property
    def cover_all_classes(self) -> bool:
        return bool(self.by_class or (self.scores and self.label.is_binary))

    @property
    def columns(self) -> set[str]:
        columns = [*self.scores, *(one.column for one in self.predictions)]
        columns += [one.confidence for one in self.predictions if one.confidence]
        return {column.name for column in columns}.union(*(one.group.columns for one in self.class_scores))

    def unclaimed(self, columns: list[Column]) -> list[Column]:
        """Those of the columns that are neither among the outputs nor a part of one."""
        claimed = self.columns
        return [one for one in columns if one.name not in claimed and not is_part_of(one.name, claimed)]

    def fit_of(self, score: Column, klass: int = 1) -> Fit:
        return ranking_fit(score.ranks, self.label.codes, klass)

    @cached_property
    def fit(self) -> Fit:
        """The fit of the best model."""
        fits = [one.fit for one in self.by_class]
        fits += [self.fit_of(score).either_way for score in self.scores if self.label.is_binary]
        return max(fits, key=lambda fit: fit.z, default=Fit())


def find_outputs(label: Label, sample: Sample) -> Outputs:
    outputs = Outputs(label)
    free = [one for one in sample.columns.values() if one is not label.column and not _describes_the_case(one)]
    _add_class_scores(outputs, sample.groups)
    _add_class_scores(outputs, list(_score_groups(label, [one for one in outputs.unclaimed(free) if one.is_numeric])))
    rest = [one for one in outputs.unclaimed(free) if not one.tells_correctness]
    outputs.predictions = [found for column in rest if (found := _named_predictions(column, label, rest))]
    rest = [one for one in rest if not any(_marks_right_answers(one, found) for found in outputs.by_class)]
    outputs.predictions = [one for one in outputs.predictions if one.column in rest]
    _add_confidences(outputs, outputs.unclaimed(rest))
    if label.is_binary or not outputs:
        _add_scores(outputs, outputs.unclaimed(rest))
    if not outputs:
        _add_unnamed(outputs, (rest or free)[:_MOST_UNNAMED])
    return outputs


def _describes_the_case(column: Column) -> bool:
    name = column.name
    is_named_so = hints.TRUTH.fits(name) or hints.ID.fits(name) or hints.ATTRIBUTE.fits(name)
    return hints.RATER.fits(name) or (is_named_so and not hints.may_be_output(name) and not column.has_fractions)


def _marks_right_answers(column: Column, output: ClassScores | Predictions) -> bool:
    """Whether a flag, under any name, is set in exactly the rows where a model is right, or where it is wrong."""
    if not column.is_flag or column.distinct != 2 or hints.is_surely_output(column.name):
        return False
    agrees = (column.codes == 0) == (output.codes == output.label.codes)
    return bool(agrees.all() or not agrees.any())


def _score_groups(label: Label, columns: list[Column]) -> Iterator[ScoreGroup]:
    """Columns that may hold a score for each class, the likeliest first.

    Their names spell the classes. Or they are as many as the classes, and are named alike or stand side by side.
    """
    size, by_name = len(label.classes), {column.name: column for column in columns}

    def group(pattern: hints.Pattern, members: dict[str, str]) -> ScoreGroup:
        scores = np.stack([by_name[name].numbers for name in members.values()])
        return ScoreGroup(pattern.stem, list(members), scores, list(members.values()))

    # A name has its model before its class, so a_logit_cat goes with a_logit_dog rather than with b_logit_cat.
    alike = [item for item in hints.by_pattern(list(by_name)).items() if len(item[1]) >= size]
    alike.sort(key=lambda item: (-len(item[0].before), -len(item[0].after)))
    for pattern, members in alike:
        spelled = {position: key for key in reversed(members) if (position := label.find(key)) is not None}
        if len(spelled) == size:
            own = {key: members[key] for _, key in sorted(spelled.items())}
            found = group(pattern, own)
            if not found.add_up_to_one:  # the model may know classes that no label holds
                others = {key: name for key, name in members.items() if _may_extend(found, key, by_name[name])}
                wider = group(pattern, own | others)
                found = wider if wider.add_up_to_one or hints.LOGIT.fits(found.name) else found
            yield found
    for pattern, members in alike:
        if len(members) == size and pattern != hints.Pattern():
            found = group(pattern, members)
            are_codes = all(key.isdecimal() for key in members) or hints.usual_positive(list(members)) is not None
            if are_codes or found.add_up_to_one or hints.LOGIT.fits(found.name) or size > 2:
                yield found
    shares = [column for column in columns if column.is_probability]
    totals = np.cumsum([0, *(column.given.mean() for column in shares)])
    for start in np.flatnonzero(np.isclose(totals[size:] - totals[:-size], 1, atol=0.02)):
        adjacent = shares[start : start + size]
        found = group(hints.Pattern(), {column.name: column.name for column in adjacent})
        if found.add_up_to_one and any(column.has_fractions for column in adjacent):
            yield found


def _may_extend(group: ScoreGroup, key: str, column: Column) -> bool:
    """Whether a column looks like one more of a group's."""
    if group.are_probabilities:
        return column.is_probability and column.has_fractions
    return key.isdecimal() or not all(own.isdecimal() for own in group.keys)


def _centred(group: ScoreGroup) -> Floats:
    scores = group.scores.clip(-_LARGEST, _LARGEST)
    return np.asarray(scores - scores.mean(axis=0))


def _standardised(group: ScoreGroup) -> Floats:
    """Each class's scores in standard deviations, so that a rare class can stand out too. A missing one is 0."""
    scores = np.nan_to_num(_centred(group))
    scores -= scores.mean(axis=1, keepdims=True)
    spread = scores.std(axis=1, keepdims=True)
    return scores / np.where(spread > 0, spread, 1)


def _add_class_scores(outputs: Outputs, groups: list[ScoreGroup]) -> None:
    for group in groups:
        claimed = outputs.columns
        is_input = hints.INPUT.fits(group.name) and not hints.SCORE.fits(group.name)
        if (
            is_input
            or not group.complete.size
            or any(one in claimed or is_part_of(one, claimed) for one in group.columns)
        ):
            continue
        found = _matched(group, outputs.label)
        if found and _is_one_model(found):
            outputs.class_scores.append(found)


def _matched(group: ScoreGroup, label: Label) -> ClassScores | None:
    """The group with a class for each score. An order that is only assumed must be borne out by the labels."""
    by_name = label.match_by_name(group.keys)
    named = ClassScores(group, label, by_name) if by_name else None
    # Only a vector's positions are no proof. A cell's key that is a class is that class, unless it is a number.
    is_settled = named and not group.is_vector
    is_fixed = not group.members and any(key in label.names and not key.isdecimal() for key in group.keys)
    if is_settled or is_fixed or len(group.keys) != len(label.classes):
        return named
    known = label.codes != BLANK
    totals = [np.bincount(label.codes[known], row[known], len(label.classes)) for row in _standardised(group)]
    match = label.match_by_data(group.keys, np.array(totals) / np.maximum(label.sizes, 1), in_order=bool(group.members))
    fitted = ClassScores(group, label, match)
    if named is None:
        is_assumed = match.basis == "order" and not fitted.fit.is_clear
        return replace(fitted, match=match._replace(basis="doubt")) if is_assumed else fitted
    if fitted.fit.is_clear and fitted.fit.z > named.fit.z + 2:
        return replace(fitted, match=ClassMatch(match.classes, "doubt", named.match.classes))
    return named


def _is_one_model(found: ClassScores) -> bool:
    """Columns such as x0 and x1 may be inputs, and score_1 and score_2 may be two models."""
    group, label = found.group, found.label
    is_numbered = all(key.isdecimal() for key in group.keys)
    if group.add_up_to_one or (found.match.basis == "name" and label.has_distinctive_classes and not is_numbered):
        return True
    if not hints.may_be_output(group.name):
        return False
    if group.is_vector or len(group.keys) > 2:
        return is_numbered or not group.members or found.fit.z > 4
    first, second = (ranking_fit(midranks(row), label.codes).strength for row in group.scores)
    # The difference of a head's two logits predicts at least as well as either. That of two models does not.
    is_one_head = found.match.basis == "name" or abs(found.fit.strength) >= max(abs(first), abs(second))
    return first * second < 0 or (is_one_head and hints.LOGIT.fits(group.name))


def _named_predictions(column: Column, label: Label, columns: list[Column]) -> Predictions | None:
    """The column as predictions, if its name or its classes mark it as such."""
    name, own = column.name, hints.words(column.name)
    if not column.is_categorical or _is_named_as_score(column, label, columns):
        return None
    # A pipeline's prediction is called `label`, and has a `score` beside it.
    score = own.removesuffix("label") + "score"
    is_pipelines = own.endswith("label") and any(hints.words(other.name) == score for other in columns)
    is_named = hints.PREDICTION.fits(name) or is_pipelines
    found = _as_predictions(column, label, is_named=is_named)
    spells_classes = label.has_distinctive_classes and not column.is_numeric
    if found is None or is_pipelines or spells_classes or hints.ANSWER.fits(name):
        return found
    # A name such as vip_flag may be an input's, so its values have to bear it out.
    is_borne_out = hints.is_surely_output(name) or not hints.model_words(name) or found.fit.is_clear
    return found if hints.may_be_output(name) and is_borne_out else None


def _is_named_as_score(column: Column, label: Label, columns: list[Column]) -> bool:
    """Whether a column of 0 and 1 holds probabilities, as a tree's often does: by its name, or by others like it."""
    name = column.name
    if not column.is_probability or hints.ANSWER.fits(name):
        return False
    if hints.SCORE.fits(name) or hints.PREDICTION.fits(name):
        is_of_a_class = not label.column.is_numeric and label.class_in(name) is not None  # as .pred_yes is
        return hints.PROBABILITY.fits(name) or is_of_a_class or not hints.PREDICTION.fits(name)
    others = [one.name for one in columns if one.has_fractions and one.is_probability]
    return hints.ALGORITHM.fits(name) and any(hints.ALGORITHM.fits(one) and not hints.SCORE.fits(one) for one in others)


def _as_predictions(column: Column, label: Label, *, is_named: bool) -> Predictions | None:
    """The column as predictions, if it holds the label's classes. One that `is_named` as such gets more leeway."""
    if not column.is_categorical:
        return None
    classes = {value: label.classes[at] for value in column.values if (at := label.find(value)) is not None}
    found = Predictions(column, label, list(classes), ClassMatch(list(classes.values()), "name"))
    is_copy = (hints.label_sureness(column.name) > 0 or not is_named) and (found.codes == label.codes).all()
    if is_copy or _flags_one_of_many(found) or (not label.is_binary and may_tell_correctness(column, label, found.fit)):
        return None
    is_a_models = is_named or hints.ALGORITHM.fits(column.name) or not column.is_numeric
    if is_a_models and (renumbered := _renumbered(found)):
        return renumbered
    if not found.unmatched:
        return found
    are_flags = None not in (hints.usual_positive(column.values), hints.usual_positive(label.classes))
    if is_named and column.distinct == len(label.classes) and (not classes or are_flags):
        return _in_another_code(column, label)
    if column.is_numeric and (label.is_binary or _is_shifted(column.numbers, label.column.numbers)):
        return found if found.unmatched == ["-1"] and is_named and classes else None  # else points on a scale
    is_mostly_classes = np.mean(found.codes[column.codes != BLANK] != BLANK) >= 0.5
    return found if (is_named and classes) or (label.has_distinctive_classes and is_mostly_classes) else None


def may_tell_correctness(column: Column, label: Label, fit: Fit) -> bool:
    """Whether nothing rules out that a flag is 1 for a right answer, and not for a class."""
    if not column.is_flag or column.tells_correctness:
        return column.tells_correctness
    if any(hint.fits(column.name) for hint in (hints.PREDICTION, hints.PROBABILITY, hints.ANSWER)):
        return False
    if not hints.ALGORITHM.fits(column.name) or not fit.is_clear or not label.is_binary:
        return True
    # Only a model's name is left. The data tells if the answers that such a flag would imply are no better than chance.
    is_right = column.recoded([int(value.lower() in YES) for value in column.values])
    answers = np.where(is_right == BLANK, BLANK, np.where(is_right == 1, label.codes, 1 - label.codes))
    implied = matching_fit(answers, label.codes)
    return implied.is_clear or implied.strength >= fit.strength


def _flags_one_of_many(found: Predictions) -> bool:
    """Whether 0 and 1 say "is it this class?", and only happen to be two of the label's classes too."""
    label = found.label
    if label.is_binary or found.keys != ["0", "1"] or found.unmatched:
        return False
    zero, one = label.find("0"), label.find("1")
    flagged = label.codes[(found.codes == one) & (label.codes != BLANK)]
    covers_most = label.sizes[zero] + label.sizes[one] >= label.sizes.sum() / 2
    return not covers_most or np.count_nonzero(flagged == one) < np.bincount(flagged, minlength=1).max() / 2


def _is_shifted(predicted: Floats, true: Floats) -> bool:
    """Whether they agree more often when one of them counts from another number."""
    return any(np.mean(predicted + step == true) > np.mean(predicted == true) for step in (-1, 1))


def _renumbered(named: Predictions) -> Predictions | None:
    """The predictions in the labels' numbers, if one counts from 0 and the other from 1, as LABEL_0 beside 1 to 5."""
    column, label = named.column, named.label
    keys = [value for value in column.values if (hints.number_in(value) or value).isdecimal()]
    if not label.column.is_numeric or column.tells_correctness or not 2 <= len(keys) <= len(label.classes) + 1:
        return None
    has_strays = not set(keys).issubset(named.keys)
    shifts = []
    for step in (1, -1):
        classes = [str(int(hints.number_in(key) or key) + step) for key in keys]
        shifted = Predictions(column, label, keys, ClassMatch(classes, "doubt"))
        are_labels = all(name in label.names for name in classes)
        is_whole = are_labels and len(keys) == len(label.classes)
        if is_whole and len(keys) == column.distinct:
            return _in_another_code(column, label)
        fits_better = np.mean(shifted.codes == label.codes) > np.mean(named.codes == label.codes)
        if are_labels and has_strays and (is_whole or fits_better or not named.fit.is_clear):
            return replace(shifted, match=ClassMatch(classes, "order")) if shifted.fit.is_clear else shifted
        if fits_better and has_strays and not label.is_binary:
            shifts.append(shifted)
        elif fits_better and are_labels and shifted.fit.is_clear and not column.is_numeric:
            shifts.append(replace(shifted, match=ClassMatch(classes, "doubt", named.match.classes)))
    return max(shifts, key=lambda one: one.fit.z, default=None)


def _in_another_code(column: Column, label: Label) -> Predictions:
    known = (column.codes != BLANK) & (label.codes != BLANK)
    counts = np.zeros((column.distinct, len(label.classes)))
    np.add.at(counts, (column.codes[known], label.codes[known]), 1)
    match = label.match_by_data(column.values, counts / np.maximum(label.sizes, 1))
    found = Predictions(column, label, column.values, match)
    is_assumed = match.basis == "order" and not found.fit.is_clear
    return replace(found, match=match._replace(basis="doubt")) if is_assumed else found


def _add_confidences(outputs: Outputs, columns: list[Column]) -> None:
    """A confidence suits any prediction about as well, so the most alike names go together."""
    pairs = []
    for found in outputs.predictions:
        for column in columns:
            likeness = hints.likeness(found.column.name, column.name)
            if (likeness or len(outputs.predictions) == 1) and _is_confidence(column, found):
                pairs.append(((likeness, hints.SCORE.fits(column.name)), found, column))
    for _, found, column in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if found.confidence is None and column.name not in outputs.columns:
            found.confidence = column


def _is_confidence(column: Column, found: Predictions) -> bool:
    """Whether a number, maybe in percent, is the probability of whichever class is predicted, and not of one class."""
    is_named = hints.SCORE.fits(column.name) and column.is_numeric
    is_candidate = is_named or (column.is_probability and column.has_fractions)
    if not is_candidate or hints.DIAGNOSTIC.fits(column.name) or column.given.min() < 0 or column.given.max() > 100:
        return False
    shares, label = column.numbers / (1 if column.is_probability else 100), found.label
    if not label.is_binary:
        return hints.CONFIDENCE.fits(column.name) or bool(np.nanmin(shares) >= 1 / len(label.classes) - _ROUNDING)
    if is_threshold_of(shares, found.codes):
        return False
    # A confidence rises with being right. The probability of a class falls with it, where the other is predicted.
    for predicted in (0, 1):
        rows = found.codes == predicted
        if ranking_fit(midranks(shares[rows]), label.codes[rows], predicted).z < -3:
            return False
    implied = np.where(found.codes == 1, shares, 1 - shares)
    return is_threshold_of(implied, found.codes, 1) or hints.CONFIDENCE.fits(column.name)


def is_log_probability(column: Column) -> bool:
    return hints.LOG_PROBABILITY.fits(column.name) and bool(column.given.max() <= 0)


def may_be_confidence(column: Column) -> bool:
    """Whether a score is never below a half, as the probability of the likelier of two classes is."""
    if column.is_probability:
        return bool(column.given.min() >= 0.5)
    if is_log_probability(column):
        return bool(np.exp(column.given.min()) >= 0.5 - _ROUNDING)
    return hints.CONFIDENCE.fits(column.name)


def _add_scores(outputs: Outputs, columns: list[Column]) -> None:
    numeric = []
    for column in columns:
        is_named = hints.PREDICTION.fits(column.name) and not _is_named_as_score(column, outputs.label, columns)
        is_class_code = is_named and column.is_categorical and column.distinct <= len(outputs.label.classes)
        is_constant = column.distinct < 2 and not column.is_probability  # such as a model's version
        if column.is_numeric and not is_constant and not is_class_code and not hints.DIAGNOSTIC.fits(column.name):
            numeric.append(column)
    numeric = [column for column in numeric if not _is_flag_of_no_class(column, outputs)]
    outputs.scores = [column for column in numeric if hints.may_be_output(column.name)]
    unnamed = [column for column in numeric if column not in outputs.scores]
    # Among a model's inputs, a number from 0 to 1 is just another input.
    if len(unnamed) > _MOST_UNNAMED or any(one.has_fractions and not one.is_probability for one in unnamed):
        return
    shares = [one for one in unnamed if one.is_probability and one.has_fractions and not hints.INPUT.fits(one.name)]
    if outputs:
        outputs.scores += [one for one in shares if outputs.fit_of(one).either_way.is_clear]
    elif len(shares) <= MOST_UNNAMED_MODELS:
        outputs.scores = shares


def _is_flag_of_no_class(column: Column, outputs: Outputs) -> bool:
    """Whether a flag beside several classes may mark right answers, and singles out none of the classes."""
    label = outputs.label
    if label.is_binary or not may_tell_correctness(column, label, Fit()):
        return False
    return all(outputs.fit_of(column, klass).strength < 0.5 for klass in range(len(label.classes)))


def _add_unnamed(outputs: Outputs, columns: list[Column]) -> None:
    """Where nothing is marked as an output, takes every column that could serve as one."""
    outputs.are_named = False
    for column in columns:
        is_score = column.is_numeric and column.distinct > 2 and not hints.DIAGNOSTIC.fits(column.name)
        if found := _as_predictions(column, outputs.label, is_named=False):
            outputs.predictions.append(found)
        elif is_score and outputs.label.is_binary and hints.label_sureness(column.name) < 2:
            outputs.scores.append(column)
