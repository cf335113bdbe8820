"""Models that give a score for each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from reportgen.config.choices import choose, open_choices
from reportgen.drafting import hints, pairing
from reportgen.drafting.agreement import ENOUGH_ROWS, PredictiveFit, is_calibrated, matching_fit, midranks, ranking_fit
from reportgen.drafting.excerpt import BLANK, ScoreGroup
from reportgen.drafting.families import pattern_for
from reportgen.drafting.pairing import Pairing
from reportgen.drafting.sketch import ModelSketch
from reportgen.drafting.truth import Truth
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.scale import softmax

_LARGEST = 1e100  # infinite logits are cut to this, so that they can be subtracted


@dataclass(eq=False)
class ClassScores:
    group: ScoreGroup
    truth: Truth
    pairing: Pairing

    @cached_property
    def positions(self) -> Ints:
        """For each key, the position of its class among those of the labels."""
        found = [self.truth.names.find(name) for name in self.pairing.classes]
        return np.array([BLANK if position is None else position for position in found])

    def of_class(self, position: int) -> Floats:
        """A class's score; unless it is a probability, as its lead over the row's mean."""
        scores = self.group.scores if self.group.add_up_to_one else _centred(self.group)
        of_class: Floats = scores[self.positions.tolist().index(position)]
        return of_class

    @cached_property
    def top(self) -> Ints:
        """For each row, the class with the highest score."""
        return np.where(np.isnan(self.group.scores).any(axis=0), BLANK, self.positions[self.group.scores.argmax(0)])

    @cached_property
    def fit(self) -> PredictiveFit:
        if self.truth.is_binary:
            return ranking_fit(midranks(self.of_class(1)), self.truth.codes, 1)
        return matching_fit(self.positions[_standardised(self.group).argmax(axis=0)], self.truth.codes)


def _centred(group: ScoreGroup) -> Floats:
    scores = group.scores.clip(-_LARGEST, _LARGEST)
    centred: Floats = scores - scores.mean(axis=0)
    return centred


def _standardised(group: ScoreGroup) -> Floats:
    """So that the score of a rare class can stand out too. A missing one is 0."""
    scores = np.nan_to_num(_centred(group))
    scores -= scores.mean(axis=1, keepdims=True)
    spread = scores.std(axis=1, keepdims=True)
    return scores / np.where(spread > 0, spread, 1)


def _affinity(group: ScoreGroup, truth: Truth) -> Floats:
    """The mean of each score in each class."""
    known = truth.codes != BLANK
    totals = [np.bincount(truth.codes[known], row[known], len(truth.classes)) for row in _standardised(group)]
    return np.array(totals) / np.maximum(truth.sizes, 1)


def as_class_scores(group: ScoreGroup, truth: Truth) -> ClassScores | None:
    """None unless the group is about these classes."""
    if not group.complete.size or (hints.INPUT.fits(group.name) and not hints.SCORE.fits(group.name)):
        return None
    paired = pairing.by_name(group.keys, truth)
    # `class_map` cannot give a key another class if the labels hold that key too.
    may_be_renamed = group.is_vector or group.members or not any(key in truth.names for key in group.keys)
    if paired is None and may_be_renamed and len(group.keys) == len(truth.classes):
        paired = pairing.by_data(group.keys, truth, _affinity(group, truth), in_order=bool(group.members))
    if paired is None or not _is_one_model(ClassScores(group, truth, paired)):
        return None
    return _checked(ClassScores(group, truth, paired))


def _is_one_model(found: ClassScores) -> bool:
    """Columns such as x0 and x1 may be inputs, and score_1 and score_2 may be two models."""
    group, truth = found.group, found.truth
    if group.add_up_to_one or (found.pairing.basis == "name" and truth.has_telling_classes):
        return True
    if not hints.sounds_like_output(group.name):
        return False
    if group.is_vector or len(group.keys) > 2:
        return True
    first, second = (ranking_fit(midranks(row), truth.codes, 1).strength for row in group.scores)
    if not hints.LOGIT.fits(group.name):
        return first * second < 0
    # The difference of a head's two logits predicts at least as well as either. That of two models does not.
    is_one_head = abs(found.fit.strength) >= max(abs(first), abs(second))
    return found.pairing.basis == "name" or first * second < 0 or is_one_head


def _checked(found: ClassScores) -> ClassScores:
    """An order that is only assumed must predict the labels, and no other order may do so clearly better."""
    group, truth, paired = found.group, found.truth, found.pairing
    if paired.basis == "order" and not found.fit.is_clear:
        return ClassScores(group, truth, paired._replace(basis="doubt"))
    if paired.basis == "name" and group.is_vector and len(group.keys) == len(truth.classes) and found.fit.z < 10:
        best = pairing.best_fit(truth, _affinity(group, truth))
        other = ClassScores(group, truth, Pairing(best, "doubt", paired.classes))
        if other.fit.is_clear and other.fit.z > found.fit.z + 2:
            return other
    return found


def class_scores_model(found: ClassScores, positive: int | None) -> ModelSketch:
    group = found.group
    model = ModelSketch(group.name, {"scores": group.name}, group.columns)
    if group.members:
        _name_the_members(model, found, positive)
    else:
        model.remarks.append("each cell has a score for each class")
    if group.add_up_to_one:
        model.remarks.append("they add up to 1")
    else:
        _set_scale(model, found)
    if _may_be_the_best_first(found):
        why = "the scores fall from first to last in every row, like the best k, which are not in the classes' order"
        fix = "If so, give the best class as `prediction` and its score as `confidence` instead"
        model.doubts.append(f"{why}. {fix}")
        if not any(open_choices(model.settings)):
            key = "scores" if "scores" in model.settings else "score"
            model.settings[key] = choose([model.settings[key]])
    return model


def _may_be_the_best_first(found: ClassScores) -> bool:
    """Of two classes, a rare one may never lead. Then its score still rises with it."""
    group = found.group
    is_numbered = all(key.isdecimal() for key in group.keys)
    if not is_numbered or group.complete.shape[1] < ENOUGH_ROWS or (found.truth.is_binary and found.fit.is_clear):
        return False
    return bool((group.complete[1:] <= group.complete[:-1]).all())


def _name_the_members(model: ModelSketch, found: ClassScores, positive: int | None) -> None:
    group, paired = found.group, found.pairing
    options = [dict(zip(classes, group.members, strict=True)) for classes in paired.options]
    if paired.basis == "doubt":
        model.leave_open("scores", options, "nothing says which class each column is for; the first option fits best")
        return
    if positive is not None and len(group.keys) == 2 and group.add_up_to_one:
        column = options[0][found.truth.classes[positive]]
        model.name, model.settings = column, {"score": column}
    else:
        model.settings["scores"] = pattern_for(options[0])
    if paired.basis == "name":
        model.remarks.append("the columns' names spell the classes")
    else:
        model.remarks.append("the columns fit the classes in their usual order")


def _set_scale(model: ModelSketch, found: ClassScores) -> None:
    group = found.group
    shares = softmax(group.scores)
    if hints.LOGIT.fits(group.name) or hints.are_from_trainer(group.name, found.truth.column.name):
        scale, why = "logit", "logits, by their name"
    elif np.allclose(np.exp(group.complete.clip(max=1)).sum(axis=0), 1, atol=0.01):
        scale, why = "logit", "they are the logarithms of probabilities"
    elif group.complete.min() >= 0 and (group.are_probabilities or np.ptp(group.complete.sum(axis=0)) <= 1):
        scale, why = "raw", "they do not add up to 1, so they are only ranked"
    elif hints.MARGIN.fits(group.name):
        scale, why = "raw", "margins, by their name, so they are only ranked"
    elif is_calibrated(shares.max(axis=0), found.top == found.truth.codes):
        scale, why = "logit", "their softmax is calibrated, as that of logits would be"
    else:
        model.leave_open("scale", ["logit", "raw"], "logits need a softmax before they are ranked, and others do not")
        return
    model.settings["scale"] = scale
    model.remarks.append(why)
    if found.fit.is_reversed and scale == "raw":
        model.leave_open("direction", ["lower", "higher"], "the true class tends to have the lowest score")
