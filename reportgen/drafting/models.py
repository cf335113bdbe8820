"""From a label's outputs to models. Columns that say the same thing make one model."""

import numpy as np

from reportgen.config.choices import choose
from reportgen.drafting import hints
from reportgen.drafting.agreement import PredictiveFit, is_calibrated, is_cut_of
from reportgen.drafting.answers import AnswerColumn, add_prediction
from reportgen.drafting.class_scores import ClassScores, class_scores_model
from reportgen.drafting.confidences import is_log_probability, may_be_confidence
from reportgen.drafting.excerpt import BLANK, Variable
from reportgen.drafting.families import class_in_name
from reportgen.drafting.outputs import MOST_UNNAMED_MODELS, Outputs, rank_alike
from reportgen.drafting.sketch import ModelSketch, Sketch
from reportgen.stats.arrays import Floats, Ints
from reportgen.stats.scale import sigmoid
from reportgen.words.text import quote

_NEARLY_ALL = 0.99
_ROWS_TO_SHOW_SKILL = 100
_RIGHT_OR_WRONG = (
    "it has only two values, and may say whether each answer was right. Then it is no prediction, and the file needs"
    " a column with the answer itself. Confirm only if it holds the predicted class"
)


def _may_tell_correctness(column: Variable, fit: PredictiveFit) -> bool:
    """Whether nothing rules out that a flag is 1 for a right answer, and not for a class."""
    name = column.name
    if not column.is_flag or hints.PREDICTION.fits(name) or hints.PROBABILITY.fits(name) or hints.REPLY.fits(name):
        return column.tells_correctness
    return column.tells_correctness or not (hints.ALGORITHM.fits(name) and fit.is_clear)


class ModelDrafter:
    def __init__(self, sketch: Sketch, outputs: Outputs, positive: int | None) -> None:
        self._sketch, self._outputs, self._positive = sketch, outputs, positive
        self._truth = outputs.truth
        self._drafted: list[tuple[ModelSketch, Floats | None, Ints | None]] = []  # with its score, and its decisions

    def draft(self) -> None:
        """Probabilities come first, so that they stay when the same model's logits or margins are there too."""
        outputs = self._outputs
        if not outputs.are_named and len(outputs.columns) > MOST_UNNAMED_MODELS:
            self._ask_for_the_model()
            return
        for found in sorted(outputs.by_class, key=lambda found: not found.group.add_up_to_one):
            self._add_class_scores(found)
        if self._positive is not None:
            for column in sorted(outputs.singles, key=self._precedence):
                self._add_single(column, self._positive)
        for answers in outputs.answers:
            self._add_answers(answers)
        for model in self._sketch.models:
            if "abstain" in model.settings:
                self._sketch.may_be_empty.update(model.columns)

    def _precedence(self, column: Variable) -> tuple[bool, bool]:
        is_the_negatives = class_in_name(column.name, self._truth) not in (None, self._positive)
        return not column.is_probability, is_the_negatives

    def _keep(self, model: ModelSketch, score: Floats | None = None, decisions: Ints | None = None) -> None:
        self._sketch.models.append(model)
        self._drafted.append((model, score, decisions))

    def _named_alike(self, column: str) -> list[tuple[ModelSketch, Floats | None, Ints | None]]:
        """The models that a column may belong to, by its name."""
        likeness = [hints.likeness(column, model.name) for model, _, _ in self._drafted]
        return [one for one, own in zip(self._drafted, likeness, strict=True) if own == max(1, *likeness)]

    def _leave_out(self, columns: list[str], why: str) -> None:
        self._sketch.reasons.update(dict.fromkeys(columns, why))

    def _ask_for_the_model(self) -> None:
        outputs = self._outputs
        options = [{"score": column.name, "scale": "raw"} for column in outputs.singles]
        options += [{"prediction": answers.column.name} for answers in outputs.answers]
        why = "no column is named like a score or a prediction; these may all be inputs"
        self._keep(ModelSketch("model", choose(options), [], doubts=[why]))

    def _add_class_scores(self, found: ClassScores) -> None:
        score = None if self._positive is None else found.of_class(self._positive)
        if not found.group.add_up_to_one:
            for model, other, decisions in self._drafted if score is not None else self._named_alike(found.group.name):
                same_ranks = score is None or other is None or rank_alike(score, other)
                if decisions is not None and same_ranks and (decisions == found.top).all():
                    self._leave_out(found.group.columns, f"the scores of {quote(model.name)} on another scale")
                    return
        self._keep(class_scores_model(found, self._positive), score, found.top)

    def _add_single(self, column: Variable, positive: int) -> None:
        if twin := self._model_with(column):
            self._leave_out([column.name], f"it follows from the scores of {quote(twin.name)}")
            return
        fit = self._outputs.fit_of(column, positive)
        if is_log_probability(column) and may_be_confidence(column) and self._outputs.answers:
            self._leave_out([column.name], "the logarithm of the confidence in an answer, which is no score")
            return
        model = ModelSketch(column.name, {"score": column.name}, [column.name])
        if self._truth.is_binary and _may_tell_correctness(column, fit.either_way):
            model.leave_open("score", [column.name], _RIGHT_OR_WRONG)
        elif may_be_confidence(column) and not fit.is_clear:
            why = "it may be the confidence in a predicted class, which is no score: then give `prediction` and"
            model.leave_open("score", [column.name], f"{why} `confidence` instead")
        elif may_be_confidence(column) and column.is_probability:
            why = "it is never below 0.5, like the confidence in a predicted class; confirm that it is P(positive)"
            model.leave_open("score", [column.name], why)
        else:
            model.remarks.append("it predicts the label" if fit.either_way.is_clear else "it may be a score")
        if not column.is_probability:
            self._set_scale(model, column, positive)
        self._set_direction(model, column, positive)
        score = -column.scores if fit.is_reversed else column.scores
        self._keep(model, score, self._default_decisions(model, column, positive))

    def _model_with(self, column: Variable) -> ModelSketch | None:
        """One whose score this column only restates: as its complement, its logit, or the confidence that it gives."""
        for model, score, _ in self._drafted:
            if score is None:
                continue
            restated = [score, 1 + score if np.nanmin(score) < 0 else 1 - score, np.maximum(score, 1 - score)]
            own = column.scores if column.is_probability else sigmoid(column.scores)
            if any(np.allclose(own, other, atol=0.001, equal_nan=True) for other in restated):
                return model
        return None

    def _set_scale(self, model: ModelSketch, column: Variable, positive: int) -> None:
        labelled = np.where(self._truth.codes == BLANK, np.nan, sigmoid(column.scores))
        is_signed = column.given.min() < 0 < column.given.max() and not hints.MARGIN.fits(column.name)
        if is_log_probability(column):
            scale, why = "raw", "the logarithm of a probability is no logit, so it is only ranked"
        elif hints.LOGIT.fits(column.name):
            scale, why = "logit", "a logit, by its name"
        elif is_signed and is_calibrated(labelled, self._truth.codes == positive):
            scale, why = "logit", "its sigmoid is calibrated, as that of a logit would be"
        else:
            scale, why = "raw", "it is no probability, so it is only ranked"
        model.settings["scale"] = scale
        model.remarks.append(why)

    def _set_direction(self, model: ModelSketch, column: Variable, positive: int) -> None:
        fit = self._outputs.fit_of(column, positive)
        named = class_in_name(column.name, self._truth)
        is_the_negatives = self._truth.is_binary and named == 1 - positive
        if is_the_negatives and fit.is_reversed:
            model.settings["direction"] = "lower"
            model.remarks.append("its name and its values say that it is the score of the negative class")
        elif fit.is_reversed or (fit.strength < 0 and (is_the_negatives or fit.strength < -0.2)):
            why = "positive cases have the lower scores; it may be the score of the negative class"
            model.leave_open("direction", ["lower", "higher"], why)

    def _default_decisions(self, model: ModelSketch, column: Variable, positive: int) -> Ints | None:
        """At the threshold of 0.5."""
        scale = model.settings.get("scale")
        if scale == "raw" or "direction" in model.settings or not self._truth.is_binary:
            return None
        flagged = column.scores >= (0 if scale == "logit" else 0.5)
        return np.where(np.isnan(column.scores), BLANK, np.where(flagged, positive, 1 - positive))

    def _add_answers(self, answers: AnswerColumn) -> None:
        name, confidence = answers.column.name, self._outputs.confidences.get(answers)
        for model, _, decisions in self._named_alike(name):
            if decisions is not None and (decisions == answers.codes).all():
                columns = [name, confidence.name] if confidence else [name]
                self._leave_out(columns, f"it follows from the scores of {quote(model.name)}")
                return
        owners = [one for one, *its in self._named_alike(name) if self._decides_by(answers, *its)]
        if len(owners) == 1 and "prediction" not in owners[0].settings:
            add_prediction(owners[0], answers)
            owners[0].remarks.append(f"{quote(name)} holds the decisions that were made from it")
            return
        model = ModelSketch(name, {}, [], ["it holds the label's classes"])
        if confidence and answers.has_abstentions:
            self._leave_out([confidence.name], f"the confidence in {quote(name)}, which does not always answer")
        elif confidence and confidence.is_probability:
            model.settings["confidence"] = confidence.name
            model.columns.append(confidence.name)
            model.remarks = [f"{quote(confidence.name)} is the probability of whichever class is predicted"]
        elif confidence:
            self._leave_out([confidence.name], f"the confidence in {quote(name)}, but not from 0 to 1")
        add_prediction(model, answers)
        is_named = hints.sounds_like_output(name) or hints.REPLY.fits(name)
        if not confidence and _may_tell_correctness(answers.column, answers.fit):
            model.leave_open("prediction", [name], _RIGHT_OR_WRONG)
        elif not is_named and not answers.fit.is_clear and len(answers.codes) >= _ROWS_TO_SHOW_SKILL:
            why = "it holds the label's classes, but agrees with the label no more than chance would"
            model.leave_open("prediction", [name], f"{why}; confirm that it is a prediction")
        self._keep(model)

    def _decides_by(self, answers: AnswerColumn, score: Floats | None, decisions: Ints | None) -> bool:
        if score is not None and self._positive is not None:
            return is_cut_of(score, answers.codes == self._positive, answers.codes == 1 - self._positive)
        return decisions is not None and bool(np.mean(decisions == answers.codes) >= _NEARLY_ALL)
