"""Finds what models have written about a label: scores by class, predictions, confidences and single scores."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from reportgen.i18n.text import Names, natural_order, normalize
from reportgen.init import hints
from reportgen.init.sample import BLANK, ROUNDING, Column, Sample, ScoreGroup, determine, is_part_of, midranks
from reportgen.io.scores import sum_tolerance
from reportgen.io.spellings import usual_spellings
from reportgen.stats.arrays import Floats, Ints

_MOST_UNNAMED = 30  # past this, columns whose names say nothing are inputs
_CLEAR_Z = 2.0
_PLAIN_CLASSES = {"true", "false", "yes", "no", "not", "y", "n", "t", "f"}


class Fit(NamedTuple):
    """How well a model's output agrees with a label. It only steers the guesses; no report shows it."""

    strength: float = 0.0  # 1 if perfect, 0 by chance, and negative if the wrong way round
    z: float = 0.0  # in standard errors from chance

    @property
    def is_clear(self) -> bool:
        return self.z >= _CLEAR_Z

    @property
    def is_reversed(self) -> bool:
        return self.z <= -_CLEAR_Z

    @property
    def either_way(self) -> "Fit":
        return Fit(abs(self.strength), abs(self.z))


def ranking_fit(ranks: Floats, codes: Ints, klass: int = 1) -> Fit:
    """Whether the rows of a class rank higher: 2 AUC − 1, and the Mann-Whitney test. Blanks are left out."""
    used = (codes != BLANK) & ~np.isnan(ranks)
    ranks, inside = ranks[used], codes[used] == klass
    if inside.all() or not inside.any() or ranks.min() == ranks.max():
        return Fit()
    strength = 2 * (ranks[inside].mean() - ranks[~inside].mean()) / (len(ranks) if used.all() else ranks.max())
    return Fit(float(strength), float(np.corrcoef(ranks, inside)[0, 1] * np.sqrt(len(ranks) - 1)))


def matching_fit(predicted: Ints, codes: Ints) -> Fit:
    """Cohen's kappa, and its test. Blanks are left out."""
    used = (predicted != BLANK) & (codes != BLANK)
    if not used.any():
        return Fit()
    predicted, codes = predicted[used], codes[used]
    size = int(max(predicted.max(), codes.max())) + 1
    ours, theirs = (np.bincount(one, minlength=size) / len(one) for one in (predicted, codes))
    chance = ours @ theirs
    variance = (chance + chance**2 - (ours * theirs) @ (ours + theirs)) / len(codes)
    if variance < 1e-15:
        return Fit()
    excess = (predicted == codes).mean() - chance
    return Fit(float(excess / (1 - chance)), float(excess / np.sqrt(variance)))


def is_threshold_of(scores: Floats, codes: Ints, high: int | None = None) -> bool:
    """Whether some threshold on the scores gives the codes 0 and 1, with `high` above it, or else either of them."""
    if high is None:
        return is_threshold_of(scores, codes, 0) or is_threshold_of(scores, codes, 1)
    above, below = (scores[(codes == code) & ~np.isnan(scores)] for code in (high, 1 - high))
    # Rounded scores may tie at the threshold.
    return bool(len(above) and len(below) and above.min() >= below.max() and above.max() > below.min())


class Label:
    """A column taken as the label. Values that differ only by letter case are one class, unless a model parts them."""

    def __init__(self, column: Column, sample: Sample) -> None:
        usual = usual_spellings(Counter(dict(zip(column.values, column.sizes.tolist(), strict=True))))
        self.column, self.name = column, column.name
        spellings = Counter(map(normalize, column.values))
        repeated = next((name for name in spellings if spellings[name] > 1), None)
        self.case_variants = [value for value in column.values if normalize(value) == repeated]  # the first such
        self.merges_spellings = bool(self.case_variants) and len(usual) > 1 and not self._case_matters(sample)
        self.classes = sorted(usual.values() if self.merges_spellings else column.values, key=natural_order)
        self.is_binary = len(self.classes) == 2
        self.names = Names(self.classes)
        self.codes = column.recoded([self.names.find(value) for value in column.values])
        self.sizes = np.bincount(self.codes[self.codes != BLANK], minlength=len(self.classes))
        # Any column may hold 0 and 1, or yes and no. One that also holds `cat` and `dog` is about the same thing.
        class_words = [hints.words(name) or name for name in self.classes]
        self.has_distinctive_classes = not column.is_numeric and not set(class_words) <= _PLAIN_CLASSES
        self._words = Names([] if column.is_numeric else class_words)  # the words of -1 are those of 1
        self._aliases = {}  # the class of each value in a copy: of a number beside names, or a name beside numbers
        for other in sample:
            if other.is_categorical and other.is_numeric != column.is_numeric and self.has_copy(other):
                for code, row in zip(*np.unique(other.codes, return_index=True), strict=True):
                    if BLANK not in (code, column.codes[row]):
                        self._aliases[normalize(other.values[code])] = column.values[column.codes[row]]

    def has_copy(self, other: Column) -> bool:
        """Whether it is named like a label and stands in another column too, as label does in label_id."""
        are_named = self.column.sureness > 0 and not other.may_be_output
        return are_named and self.column.distinct == other.distinct and determine([self.column], [other])

    def _case_matters(self, sample: Sample) -> bool:
        """Whether a model has a score for each spelling, or predicts which one a row has."""
        widths = [len(group.keys) for group in sample.groups if group.is_vector]
        if self.column.distinct in widths or any(own.issuperset(self.case_variants) for own in sample.class_sets):
            return True
        positions = {value: position for position, value in enumerate(self.case_variants)}
        alike = [self.column, *(one for one in sample.without({self.name}) if positions.keys() <= set(one.values))]
        ours, *others = (one.recoded(list(map(positions.get, one.values))) for one in alike)
        return any(matching_fit(theirs, ours).is_clear for theirs in others)

    def find(self, name: str) -> int | None:
        """The position of the class that a name stands for, also as `Positive.`, `LABEL_1` or R's `not.fraud`."""
        number = hints.number_in(name)
        alias = self._aliases.get(number or normalize(name))
        found = (self.names.find(name), self.names.find(number), self._words.find(hints.words(name)))
        return next((position for position in found if position is not None), self.names.find(alias))

    def may_be_marked_by(self, column: Column, fit: Fit) -> bool:
        """Whether nothing rules out that a flag is 1 for a right answer, and not for a class."""
        if not column.is_flag or column.tells_correctness:
            return column.tells_correctness
        if column.is_named(hints.PREDICTION, hints.PROBABILITY, hints.ANSWER):
            return False
        if not column.is_named(hints.ALGORITHM) or not fit.is_clear or not self.is_binary:
            return True
        # Only a model's name is left. The data rules it out if the answers that it implies are no better than chance.
        is_right = column.yes_or_no
        answers = np.where(is_right == BLANK, BLANK, np.where(is_right == 1, self.codes, 1 - self.codes))
        implied = matching_fit(answers, self.codes)
        return implied.is_clear or implied.strength >= fit.strength

    def class_in(self, name: str) -> int | None:
        """The position of the one class that a name such as p_cat holds."""
        found = {key: self.names.find(key) for _, key in hints.patterns_in(name) if key in self.names}
        longest = max(found, key=len, default="")  # p_not_fraud holds `fraud` too
        return found.get(longest) if all(key in longest for key in found) else None


@dataclass(eq=False)
class ByClass:
    """An output that picks a class in each row, with the class that each of its keys stands for."""

    label: Label
    keys: list[str]  # its columns' endings, its positions, or its answers
    classes: list[str]  # a key that is no class of the labels stands for itself
    basis: Literal["name", "order", "doubt"] = "name"
    other: list[str] | None = None  # where there is doubt, other classes that could be meant
    codes: Ints = field(init=False)  # for each row, the position of the class that it picks

    def __post_init__(self) -> None:
        self.options = [self.classes, self.other] if self.other and self.other != self.classes else [self.classes]
        # For each key, the position of its class among those of the label.
        self.positions = np.array([BLANK if at is None else at for at in map(self.label.names.find, self.classes)])

    @cached_property
    def fit(self) -> Fit:
        return matching_fit(self.codes, self.label.codes)

    def fitted(self, evidence: Iterable[Floats], *, in_order: bool = False) -> Self:
        """The output with its keys as another code for the classes, matched as fits the labels best.

        `evidence` says, for each key, how much each row speaks for it. The best fit alone would flatter a model, so it
        counts only where it is also the usual one: by meaning or, if the fit is clear, in sorted order or that of keys
        that are `in_order` as columns are.
        """
        from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

        label, classes, known = self.label, self.label.classes, self.label.codes != BLANK
        totals = np.array([np.bincount(label.codes[known], row[known], len(classes)) for row in evidence])
        best = [classes[at] for at in linear_sum_assignment(totals / np.maximum(label.sizes, 1), maximize=True)[1]]
        found = replace(self, classes=best, basis="order")
        ours, theirs = hints.usual_positive(self.keys), hints.usual_positive(classes)
        if ours is not None and theirs is not None:
            usual = classes if ours == theirs else classes[::-1]
            is_sure = best == usual
        else:
            ordered = sorted(self.keys, key=natural_order)
            usual = [classes[ordered.index(key)] for key in self.keys]
            is_sure = found.fit.is_clear and (best == usual or (in_order and best == classes))
        return found if is_sure else replace(found, basis="doubt", other=usual)


@dataclass(eq=False, kw_only=True)
class ClassScores(ByClass):
    """A model's score for each class."""

    group: ScoreGroup

    def __post_init__(self) -> None:
        super().__post_init__()
        self.codes = np.where(self.group.is_complete, self.positions[self.group.scores.argmax(axis=0)], BLANK)

    def of_class(self, position: int) -> Floats:
        """A class's score; unless it is a probability, as its lead over the row's mean."""
        scores = self.group.scores if self.group.add_up_to_one else self.group.centred
        return np.asarray(scores[self.positions.tolist().index(position)])

    @cached_property
    def fit(self) -> Fit:
        if self.label.is_binary:
            return ranking_fit(midranks(self.of_class(1)), self.label.codes)
        return matching_fit(self.positions[self.group.standardised.argmax(axis=0)], self.label.codes)


@dataclass(eq=False, kw_only=True)
class Predictions(ByClass):
    """A column of predicted classes. Its `keys` are the values that stand for one."""

    column: Column
    confidence: Column | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.codes = self.column.recoded(map(dict(zip(self.keys, self.positions, strict=True)).get, self.column.values))
        self.accuracy = float(np.mean(self.codes == self.label.codes))
        self.unmatched = sorted(set(self.column.values) - set(self.keys))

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
    sureness: int  # how surely the label's column is named like one
    class_scores: list[ClassScores] = field(default_factory=list)
    predictions: list[Predictions] = field(default_factory=list)
    scores: list[Column] = field(default_factory=list)  # with one score for each row
    are_named: bool = True  # whether names or values mark them as outputs, or they are just all there is

    def __bool__(self) -> bool:
        return bool(self.class_scores or self.predictions or self.scores)

    @property
    def by_class(self) -> list[ByClass]:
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
    outputs = Outputs(label, label.column.sureness)
    free = [one for one in sample if one is not label.column and not _describes_the_case(one)]
    _add_class_scores(outputs, sample.groups)
    _add_class_scores(outputs, _score_groups(label, [one for one in outputs.unclaimed(free) if one.is_numeric]))
    rest = [one for one in outputs.unclaimed(free) if not one.tells_correctness]
    outputs.predictions = [found for column in rest if (found := _named_predictions(column, label, rest))]
    rest = [one for one in rest if not any(_marks_right_answers(one, found) for found in outputs.by_class)]
    outputs.predictions = [one for one in outputs.predictions if one.column in rest]
    _add_confidences(outputs, outputs.unclaimed(rest))
    if label.is_binary or not outputs:
        _add_scores(outputs, outputs.unclaimed(rest))
    outputs.are_named = bool(outputs)
    # Where nothing is marked as an output, every column that could serve as one is taken.
    for column in () if outputs else (rest or free)[:_MOST_UNNAMED]:
        if column.is_categorical and (found := _as_predictions(column, label, is_named=False)):
            outputs.predictions.append(found)
        elif column.may_be_score and column.distinct > 2 and label.is_binary and column.sureness < 2:
            outputs.scores.append(column)
    return outputs


def _describes_the_case(column: Column) -> bool:
    is_named_so = column.is_named(hints.TRUTH, hints.ID, hints.ATTRIBUTE) and not column.may_be_output
    return column.is_named(hints.RATER) or (is_named_so and not column.has_fractions)


def _marks_right_answers(column: Column, output: ByClass) -> bool:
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
                if found.are_probabilities:
                    others = {key: name for key, name in members.items() if by_name[name].is_share}
                else:
                    others = {key: name for key, name in members.items() if key.isdecimal() or not found.is_numbered}
                wider = group(pattern, own | others)
                found = wider if wider.add_up_to_one or hints.LOGIT.fits(found.name) else found
            yield found
    for pattern, members in alike:
        if len(members) == size and pattern != hints.Pattern():
            found = group(pattern, members)
            are_codes = found.is_numbered or hints.usual_positive(list(members)) is not None
            if are_codes or found.add_up_to_one or hints.LOGIT.fits(found.name) or size > 2:
                yield found
    shares = [column for column in columns if column.is_probability]
    for start in range(len(shares) - size + 1):
        adjacent = shares[start : start + size]
        # A wide file gives thousands to try, and a few rows rule out nearly all.
        if (np.abs(sum(column.numbers[:5] for column in adjacent) - 1) > sum_tolerance(size)).any():
            continue
        found = group(hints.Pattern(), {column.name: column.name for column in adjacent})
        if found.add_up_to_one and any(column.has_fractions for column in adjacent):
            yield found


def _add_class_scores(outputs: Outputs, groups: Iterable[ScoreGroup]) -> None:
    for group in groups:
        is_input = hints.INPUT.fits(group.name) and not hints.SCORE.fits(group.name)
        claimed = outputs.columns
        is_free = not any(one in claimed or is_part_of(one, claimed) for one in group.columns)
        found = _matched(group, outputs.label) if is_free and group.complete.size and not is_input else None
        if found and _is_one_model(found):
            outputs.class_scores.append(found)


def _matched(group: ScoreGroup, label: Label) -> ClassScores | None:
    """The group with a class for each score."""
    named, found = None, [label.find(key) for key in group.keys]
    if sorted(at for at in found if at is not None) == list(range(len(label.classes))):  # each class has one key
        own = [hints.number_in(key) or key for key in group.keys] if label.column.is_numeric else group.keys
        classes = [name if at is None else label.classes[at] for name, at in zip(own, found, strict=True)]
        named = ClassScores(label, group.keys, classes, group=group)
    # Only a vector's positions are no proof. A cell's key that is a class is that class, unless it is a number.
    is_fixed = not group.members and any(key in label.names and not key.isdecimal() for key in group.keys)
    if (named and not group.is_vector) or is_fixed or len(group.keys) != len(label.classes):
        return named
    in_turn = ClassScores(label, group.keys, label.classes, group=group)
    fitted = in_turn.fitted(group.standardised, in_order=bool(group.members))
    if named and fitted.fit.is_clear and fitted.fit.z > named.fit.z + 2:
        return replace(fitted, basis="doubt", other=named.classes)
    return named or fitted


def _is_one_model(found: ClassScores) -> bool:
    """Columns such as x0 and x1 may be inputs, and score_1 and score_2 may be two models."""
    group, label = found.group, found.label
    if group.add_up_to_one or (found.basis == "name" and label.has_distinctive_classes and not group.is_numbered):
        return True
    if not hints.may_be_output(group.name):
        return False
    if group.is_vector or len(group.keys) > 2:
        return group.is_numbered or not group.members or found.fit.z > 4
    first, second = (ranking_fit(midranks(row), label.codes).strength for row in group.scores)
    # The difference of a head's two logits predicts at least as well as either. That of two models does not.
    is_one_head = found.basis == "name" or abs(found.fit.strength) >= max(abs(first), abs(second))
    return first * second < 0 or (is_one_head and hints.LOGIT.fits(group.name))


def _named_predictions(column: Column, label: Label, columns: list[Column]) -> Predictions | None:
    """The column as predictions, if its name or its classes mark it as such."""
    name, own = column.name, hints.words(column.name)
    if not column.is_categorical or _is_named_as_score(column, label, columns):
        return None
    # A pipeline's prediction is called `label`, and has a `score` beside it.
    score = own.removesuffix("label") + "score"
    is_pipelines = own.endswith("label") and any(hints.words(other.name) == score for other in columns)
    is_named = column.is_named(hints.PREDICTION) or is_pipelines
    if is_pipelines or column.is_named(hints.ANSWER) or (label.has_distinctive_classes and not column.is_numeric):
        return _as_predictions(column, label, is_named=is_named)
    found = _as_predictions(column, label, is_named=is_named) if column.may_be_output else None
    # A name such as vip_flag may be an input's, so its values have to bear it out.
    is_surely_named = hints.is_surely_output(name) or not hints.model_words(name)
    return found if found and (is_surely_named or found.fit.is_clear) else None


def _is_named_as_score(column: Column, label: Label, columns: list[Column]) -> bool:
    """Whether a column of 0 and 1 holds probabilities, as a tree's often does: by its name, or by others like it."""
    name = column.name
    if not column.is_probability or hints.ANSWER.fits(name):
        return False
    if column.is_named(hints.SCORE, hints.PREDICTION):
        is_of_a_class = not label.column.is_numeric and label.class_in(name) is not None  # as .pred_yes is
        return hints.PROBABILITY.fits(name) or is_of_a_class or not hints.PREDICTION.fits(name)
    others = [one.name for one in columns if one.is_share]
    return hints.ALGORITHM.fits(name) and any(hints.ALGORITHM.fits(one) and not hints.SCORE.fits(one) for one in others)


def _as_predictions(column: Column, label: Label, *, is_named: bool) -> Predictions | None:
    """The column as predictions, if it holds the label's classes. One that `is_named` as such gets more leeway."""
    classes = {value: label.classes[at] for value in column.values if (at := label.find(value)) is not None}
    found = Predictions(label, list(classes), list(classes.values()), column=column)
    is_copy = (column.sureness > 0 or not is_named) and (found.codes == label.codes).all()
    if is_copy or (not label.is_binary and label.may_be_marked_by(column, found.fit)):
        return None
    are_flags = None not in (hints.usual_positive(column.values), hints.usual_positive(label.classes))
    if is_named and found.unmatched and column.distinct == len(label.classes) and (not classes or are_flags):
        in_turn = replace(found, keys=column.values, classes=label.classes)
        return in_turn.fitted(1.0 * (column.codes == at) for at in range(column.distinct))
    is_a_models = is_named or column.is_named(hints.ALGORITHM) or not column.is_numeric
    if is_a_models and (shifted := _renumbered(found)):
        return shifted
    if not found.unmatched:
        return found
    if column.is_numeric and label.is_binary and found.unmatched != ["-1"]:  # points on a scale
        return None
    is_mostly_classes = np.mean(found.codes[column.codes != BLANK] != BLANK) >= 0.5
    return found if (is_named and classes) or (label.has_distinctive_classes and is_mostly_classes) else None


def _renumbered(named: Predictions) -> Predictions | None:
    """The predictions in the labels' numbers, if one counts from 0 and the other from 1, as LABEL_0 beside 1 to 5."""
    column, label = named.column, named.label
    keys = [value for value in column.values if (hints.number_in(value) or value).isdecimal()]
    has_strays = not set(keys).issubset(named.keys)
    if not label.column.is_numeric or len(keys) < 2 or (column.is_numeric and not has_strays):
        return None
    shifts = [[str(int(hints.number_in(key) or key) + step) for key in keys] for step in (1, -1)]
    options = [replace(named, keys=keys, classes=classes, basis="order") for classes in shifts]
    within = [one for one in options if has_strays and set(one.classes) <= set(label.classes)]
    best = max(within or options, key=lambda one: one.accuracy)
    fits_better = best.accuracy > named.accuracy
    if within and best.fit.is_clear and (fits_better or label.is_binary):
        return best
    if within or (fits_better and not label.is_binary):
        return replace(best, basis="doubt", other=None if has_strays else named.classes)
    return None


def _add_confidences(outputs: Outputs, columns: list[Column]) -> None:
    """A confidence suits any prediction about as well, so the most alike names go together."""
    columns = sorted(columns, key=lambda column: not column.is_named(hints.SCORE))
    for likeness in (2, 1, 0) if len(outputs.predictions) == 1 else (2, 1):
        for found in outputs.predictions:
            free = outputs.unclaimed(columns)
            alike = [one for one in free if hints.likeness(found.column.name, one.name) == likeness]
            found.confidence = found.confidence or next((one for one in alike if _is_confidence(one, found)), None)


def _is_confidence(column: Column, found: Predictions) -> bool:
    """Whether a number, maybe in percent, is the probability of whichever class is predicted, and not of one class."""
    is_named = column.is_named(hints.SCORE) and column.is_numeric
    is_candidate = is_named or column.is_share
    if not is_candidate or column.is_named(hints.DIAGNOSTIC) or column.given.min() < 0 or column.given.max() > 100:
        return False
    shares, label = column.numbers / (1 if column.is_probability else 100), found.label
    if not label.is_binary:
        return column.is_named(hints.CONFIDENCE) or bool(np.nanmin(shares) >= 1 / len(label.classes) - ROUNDING)
    implied = np.where(found.codes == 1, shares, 1 - shares)
    may_be_one = column.is_named(hints.CONFIDENCE) or is_threshold_of(implied, found.codes, 1)
    if not may_be_one or is_threshold_of(shares, found.codes):
        return False
    # A confidence rises with being right. The probability of a class falls with it, where the other is predicted.
    for predicted in (0, 1):
        rows = found.codes == predicted
        if ranking_fit(midranks(shares[rows]), label.codes[rows], predicted).z < -3:
            return False
    return True


def _add_scores(outputs: Outputs, columns: list[Column]) -> None:
    label = outputs.label
    codes = [one for one in columns if one.is_categorical and one.distinct <= len(label.classes)]
    answers = [one for one in codes if one.is_named(hints.PREDICTION) and not _is_named_as_score(one, label, columns)]
    numeric = [one for one in columns if one.may_be_score and one not in answers]
    outputs.scores = [column for column in numeric if column.may_be_output]
    unnamed = [column for column in numeric if column not in outputs.scores]
    # Among a model's inputs, a number from 0 to 1 is just another input.
    if len(unnamed) > _MOST_UNNAMED or any(one.has_fractions and not one.is_probability for one in unnamed):
        return
    shares = [one for one in unnamed if one.is_share and not one.is_named(hints.INPUT)]
    if outputs:
        outputs.scores += [one for one in shares if outputs.fit_of(one).either_way.is_clear]
    elif len(shares) <= hints.MOST_UNNAMED_MODELS:
        outputs.scores = shares
