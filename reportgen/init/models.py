"""Drafts `models` from a label's outputs. Columns that say the same thing make one model."""

import numpy as np

from reportgen.config.yaml import MARK, choose
from reportgen.i18n.text import quote, quoted
from reportgen.init import hints
from reportgen.init.draft import Draft, Model
from reportgen.init.outputs import ClassScores, Outputs, Predictions, is_threshold_of
from reportgen.init.sample import BLANK, ENOUGH_ROWS, Column
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.stats.scores import sigmoid, softmax

_NEARLY_ALL = 0.99
_ROWS_TO_SHOW_SKILL = 100
_ROWS_TO_CALIBRATE = 200
_CALIBRATION_BINS = 5
_CALIBRATION_GAP = 0.05
_RIGHT_OR_WRONG = (
    "it has only two values, and may say whether each answer was right. Then the file needs a column with the answer"
    " itself. Confirm only if its values stand for classes"
)


def draft_models(draft: Draft, outputs: Outputs, positive: int | None) -> None:
    """Columns that say the same make one model. Probabilities come first, so that they stay and not their logits."""
    if not outputs.are_named and len(outputs.columns) > hints.MOST_UNNAMED_MODELS:
        options = [{"score": score.name, "scale": "raw"} for score in outputs.scores]
        options += [{"prediction": found.column.name} for found in outputs.predictions]
        why = "no column is named like a score or a prediction; these may all be inputs"
        draft.models.append(Model("model", choose(options), [], doubts=[why]))
        return
    for found in sorted(outputs.class_scores, key=lambda found: not found.group.add_up_to_one):
        _add_class_scores(draft, found, positive)
    if positive is not None:
        negatives = [one for one in outputs.scores if outputs.label.class_in(one.name) not in (None, positive)]
        for score in sorted(outputs.scores, key=lambda one: (not one.is_probability, one in negatives)):
            _add_score(draft, outputs, score, positive)
    for predictions in sorted(outputs.predictions, key=lambda found: found.confidence is None):
        _add_predictions(draft, predictions, positive)
    if positive is not None and not any("scores" in model.settings for model in draft.models):
        draft.keys.pop("classes", None)  # it gave the order of a vector that is left out
    # Where `class_map` has keys that are classes too, the run has to be told what each column holds.
    label, used, roles = outputs.label, draft.columns, {}
    for one in outputs.predictions:
        if one.column.name in used and any(key in label.names for key in one.keys):
            roles[one.column.name] = "classes" if one.basis == "name" else "keys"
    if "class_map" in draft.keys and "keys" in roles.values():
        draft.guess("stored_as", {label.name: "classes"} | roles, "which columns `class_map` applies to")


def keep_label_and_models_apart(draft: Draft) -> None:
    """Asks for a model's column if it may be the label, so that no choice of the label judges it against itself."""
    for model in draft.models:
        if model.columns and model.columns[-1] in draft.possible_labels:
            key = "score" if "score" in model.settings and "prediction" not in model.settings else "prediction"
            model.name = "model"
            model.ask(key, draft.possible_labels[::-1], "the one that is not the label")


def _named_alike(draft: Draft, name: str) -> list[Model]:
    """The models that a column may belong to, by its name."""
    likeness = {model: hints.likeness(name, model.name) for model in draft.models}
    return [model for model in draft.models if likeness[model] == max(1, *likeness.values())]


def _add_class_scores(draft: Draft, found: ClassScores, positive: int | None) -> None:
    group = found.group
    score = None if positive is None else found.of_class(positive)
    for other in () if group.add_up_to_one else _named_alike(draft, group.name):
        if other.decisions is not None and (found.codes == other.decisions).all():
            draft.leave_out(group.columns, f"the scores of {quote(other.name)} on another scale")
            return
    model = Model(group.name, {}, group.columns, score=score, decisions=found.codes)
    if group.members:
        _name_the_columns(model, found, positive)
    else:
        model.set("scores", group.name, "each cell has a score for each class")
    _set_scale_of_classes(model, found)
    # Of two classes, a rare one may never lead. Then its score still rises with it.
    is_numbered = group.is_numbered and not (found.label.is_binary and found.fit.is_clear)
    if is_numbered and group.complete.shape[1] >= ENOUGH_ROWS and (group.complete[1:] <= group.complete[:-1]).all():
        why = "the scores fall from first to last in every row, like the best k, which are not in the classes' order"
        fix = "If so, give the best class as `prediction` and its score as `confidence` instead"
        key, value = next(iter(model.settings.items()))
        model.ask(key, value.get(MARK, [value]) if isinstance(value, dict) else [value], f"{why}. {fix}")
    draft.models.append(model)


def _name_the_columns(model: Model, found: ClassScores, positive: int | None) -> None:
    group = found.group
    options = [dict(zip(classes, group.members, strict=True)) for classes in found.options]
    why = "the columns' names spell the classes" if found.basis == "name" else "the columns fit the classes in order"
    if found.basis == "doubt":
        model.ask("scores", options, "nothing says which class each column is for; the first option fits best")
    elif positive is not None and len(group.keys) == 2 and group.add_up_to_one:
        model.name = options[0][found.label.classes[positive]]
        model.set("score", model.name, why)
    else:
        patterns = [str(one) for one, fitting in hints.by_pattern(group.members).items() if fitting == options[0]]
        model.set("scores", patterns[0] if patterns else options[0], why)


def _set_scale_of_classes(model: Model, found: ClassScores) -> None:
    group, label = found.group, found.label
    if group.add_up_to_one:
        model.remarks.append("they add up to 1")
    elif hints.LOGIT.fits(group.name) or (group.name, label.name) == hints.TRAINER_COLUMNS:
        model.set("scale", "logit", "logits, by their name")
    elif np.allclose(np.exp(group.complete.clip(max=1)).sum(axis=0), 1, atol=0.01):
        model.set("scale", "logit", "they are the logarithms of probabilities")
    elif group.complete.min() >= 0 and (group.are_probabilities or np.ptp(group.complete.sum(axis=0)) <= 1):
        model.set("scale", "raw", "they do not add up to 1, so they are only ranked")
    elif hints.MARGIN.fits(group.name):
        model.set("scale", "raw", "margins, by their name, so they are only ranked")
    elif _is_calibrated(softmax(group.scores).max(axis=0), found.codes == label.codes):
        model.set("scale", "logit", "their softmax is calibrated, as that of logits would be")
    else:
        model.ask("scale", ["logit", "raw"], "logits need a softmax before they are ranked, and others do not")
    if found.fit.is_reversed and model.settings.get("scale") == "raw":
        model.ask("direction", ["lower", "higher"], "the true class tends to have the lowest score")


def _is_calibrated(probabilities: Floats, happened: Mask) -> bool:
    """Whether there are enough rows to say that things happen about as often as the probabilities claim."""
    used = np.flatnonzero(~np.isnan(probabilities))
    if len(used) < _ROWS_TO_CALIBRATE:
        return False
    bins = np.array_split(used[np.argsort(probabilities[used])], _CALIBRATION_BINS)
    gaps = [abs(probabilities[rows].mean() - happened[rows].mean()) for rows in bins]
    return bool(np.mean(gaps) <= _CALIBRATION_GAP)


def _add_score(draft: Draft, outputs: Outputs, column: Column, positive: int) -> None:
    name, label, fit = column.name, outputs.label, outputs.fit_of(column, positive)
    if same := next((model for model in draft.models if _restates(column, model)), None):
        draft.leave_out([name], f"it follows from the scores of {quote(same.name)}")
        return
    if column.is_log_probability and column.may_be_confidence and outputs.predictions:
        draft.leave_out([name], "the logarithm of the confidence in an answer, which is no score")
        return
    model = Model(name, {}, [name], score=-column.numbers if fit.is_reversed else column.numbers)
    gives_predictions = any(is_threshold_of(column.numbers, found.codes) for found in outputs.predictions)
    singles_out_a_class = not label.is_binary and fit.strength >= 0.5
    if not gives_predictions and not singles_out_a_class and label.may_be_marked_by(column, fit.either_way):
        model.ask("score", [name], _RIGHT_OR_WRONG)
    elif column.may_be_confidence and (column.is_probability or not fit.is_clear):
        why = "it may be the confidence in a predicted class, which is no score: then give `prediction` and"
        model.ask("score", [name], f"{why} `confidence` instead. Confirm if it is the positive class's score")
    else:
        model.set("score", name, "it predicts the label" if fit.either_way.is_clear else "it may be a score")
    if not column.is_probability:
        _set_scale(model, column, label.codes, positive)
    is_the_negatives = label.is_binary and label.class_in(name) == 1 - positive
    if is_the_negatives and fit.is_reversed:
        model.set("direction", "lower", "its name and its values say that it is the score of the negative class")
    elif fit.is_reversed or (fit.strength < 0 and (is_the_negatives or fit.strength < -0.2)):
        why = "positive cases have the lower scores; it may be the score of the negative class"
        model.ask("direction", ["lower", "higher"], why)
    elif label.is_binary and model.settings.get("scale") != "raw":
        flagged = column.numbers >= (0.5 if column.is_probability else 0)
        model.decisions = np.where(np.isnan(column.numbers), BLANK, np.where(flagged, positive, 1 - positive))
    draft.models.append(model)


def _restates(column: Column, model: Model) -> bool:
    """Whether a column is a model's score again: as its complement, its logit, or the confidence that it gives."""
    if (score := model.score) is None:
        return False
    forms = [score, 1 + score if np.nanmin(score) < 0 else 1 - score, np.maximum(score, 1 - score)]
    own = column.numbers if column.is_probability else sigmoid(column.numbers)
    return any(np.allclose(own, form, atol=0.001, equal_nan=True) for form in forms)


def _set_scale(model: Model, column: Column, labels: Ints, positive: int) -> None:
    """Sets the scale of a single score that is no probability."""
    shares = np.where(labels == BLANK, np.nan, sigmoid(column.numbers))
    is_signed = column.given.min() < 0 < column.given.max() and not column.is_named(hints.MARGIN)
    if column.is_named(hints.LOGIT) and not column.is_log_probability:
        model.set("scale", "logit", "a logit, by its name")
    elif is_signed and _is_calibrated(shares, labels == positive):
        model.set("scale", "logit", "its sigmoid is calibrated, as that of a logit would be")
    else:
        model.set("scale", "raw", "it is no probability, so it is only ranked")


def _add_predictions(draft: Draft, found: Predictions, positive: int | None) -> None:
    name, confidence = found.column.name, found.confidence
    alike = _named_alike(draft, name)
    if same := [one for one in alike if one.decisions is not None and np.array_equal(one.decisions, found.codes)]:
        columns = [name, confidence.name] if confidence else [name]
        draft.leave_out(columns, f"it follows from the scores or predictions of {quote(same[0].name)}")
        return
    owners = [model for model in alike if _decides(model, found, positive)]
    if len(owners) == 1 and "prediction" not in owners[0].settings:
        model = owners[0]
        model.set("prediction", name, f"{quote(name)} holds the decisions that were made from it")
    else:
        model = _model_of_predictions(draft, found)
        draft.models.append(model)
    model.columns = [*model.columns, name]
    if wordy := [answer for answer in found.abstentions if _mentions_a_class(answer, found.label.classes)]:
        why = f"answers such as {quoted(wordy, 2)} would count as abstentions; give them a class in `class_map` first"
        model.ask("abstain", ["rest"], why)
    elif found.abstentions:
        model.set("abstain", "rest", f"answers that are no class count as wrong: {quoted(found.abstentions, 3)}")
    elif found.column.has_blanks and list(model.settings) == ["prediction"]:
        model.set("abstain", "rest", "its empty cells count as wrong answers")
    if "abstain" in model.settings:
        draft.may_be_empty.update(model.columns)


def _decides(model: Model, found: Predictions, positive: int | None) -> bool:
    """Whether predictions were made from a model's scores, by a rule other than the default one."""
    if model.score is not None and positive is not None:
        return is_threshold_of(model.score, found.codes, positive)
    return model.decisions is not None and bool(np.mean(model.decisions == found.codes) >= _NEARLY_ALL)


def _model_of_predictions(draft: Draft, found: Predictions) -> Model:
    name, confidence = found.column.name, found.confidence
    model = Model(name, {}, [], decisions=found.codes)
    is_named = hints.may_be_output(name) or hints.ANSWER.fits(name)
    is_flag_among_many = found.column.is_flag and found.column.distinct == 2 and not found.label.is_binary
    if is_flag_among_many or (not confidence and found.label.may_be_marked_by(found.column, found.fit)):
        model.ask("prediction", [name], _RIGHT_OR_WRONG)
    elif not is_named and not found.fit.is_clear and len(found.codes) >= _ROWS_TO_SHOW_SKILL:
        why = "it holds the label's classes, but agrees with the label no more than chance would"
        model.ask("prediction", [name], f"{why}; confirm that it is a prediction")
    else:
        model.set("prediction", name, "it holds the label's classes")
    if confidence and (found.abstentions or found.column.has_blanks or not confidence.is_probability):
        why = "which can be used only if it runs from 0 to 1 and the model always answers"
        draft.leave_out([confidence.name], f"the confidence in {quote(name)}, {why}")
    elif confidence:
        model.set("confidence", confidence.name, f"{quote(confidence.name)} is the predicted class's probability")
        model.columns.append(confidence.name)
    return model


def _mentions_a_class(answer: str, classes: list[str]) -> bool:
    if hints.NO_ANSWER.fits(answer) or answer.lstrip("-").isdecimal():
        return False
    return any(f" {hints.words(name)} " in f" {hints.words(answer)} " for name in classes)
