"""Cases with one class each: which column is the label, the keys that give its classes, and the models.

Each candidate for the label is tried: do the models' outputs name its classes, and predict it?
"""

import numpy as np

from reportgen import limits
from reportgen.config.yaml import MARK, choose
from reportgen.errors import ReportgenError
from reportgen.i18n.text import natural_order, quote, quoted
from reportgen.init import hints
from reportgen.init.draft import Draft, Guess, Model
from reportgen.init.outputs import ClassScores, Label, Outputs, Predictions, find_outputs, is_threshold_of
from reportgen.init.sample import BLANK, ENOUGH_ROWS, Column, Sample
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.stats.scores import sigmoid, softmax

_MOST_GRADES = 11  # as from 0 to 10
_MOST_TRIED = 100
_MOST_OPTIONS = 8
_CLEAR_LEAD = 2  # times the strength of the next best
_NEARLY_ALL = 0.99
_ROWS_TO_SHOW_SKILL = 100
_ROWS_TO_CALIBRATE = 200
_CALIBRATION_BINS = 5
_CALIBRATION_GAP = 0.05
_RIGHT_OR_WRONG = (
    "it has only two values, and may say whether each answer was right. Then the file needs a column with the answer"
    " itself. Confirm only if its values stand for classes"
)


def draft_label(draft: Draft, sample: Sample, chosen: str | None, path: str) -> Outputs:
    """Drafts `label`, and gives the outputs for the likeliest one. `chosen` is the user's own choice."""
    columns = _candidates(sample) if chosen is None else [one for one in sample if one.name == chosen]
    found = [find_outputs(Label(column, sample), sample) for column in columns if column.may_be_classes]
    tried = _plausible(found) if chosen is None else list(filter(None, found))
    if not tried:
        raise _refusal(sample, [one.label for one in found], chosen, path)
    favourites, why = (tried, "you named it") if chosen else _favourites(tried)
    doubt = None if chosen else _doubt(favourites, tried, sample)
    if doubt is None:
        draft.guess_column("label", favourites[0].label.name, why)
        return favourites[0]
    options = [one for one in tried if one in favourites or one.fit.is_clear]
    options.sort(
        key=lambda one: (_is_derived(one, tried), not _is_predicted(one), _is_unlikely(one), -one.sureness, -one.fit.z)
    )
    names = [one.label.name for one in options[:_MOST_OPTIONS]]
    if len(names) > 1:
        doubt += f". The rest is drafted for {quote(names[0])}; for another, run `reportgen init` with --label"
    draft.ask_for_label(names, doubt)
    return options[0]


def _candidates(sample: Sample) -> list[Column]:
    """The surest names first; then from the right, where labels stand more often than inputs."""
    found = []
    for name, column in reversed(sample.columns.items()):
        is_id = hints.ID.fits(name) and column.distinct > min(20, sample.rows / 2)
        is_score = hints.SCORE.fits(name) and column.is_numeric and column.distinct > 2
        is_pipelines = name.endswith(".label") and name.removesuffix("label") + "score" in sample.columns
        is_other = (is_id or is_score or hints.is_surely_output(name)) and not hints.label_sureness(name)
        if column.may_be_classes and not is_pipelines and not is_other:
            found.append(column)
    return sorted(found, key=lambda column: -column.sureness)[:_MOST_TRIED]


def _refusal(sample: Sample, labels: list[Label], chosen: str | None, path: str) -> ReportgenError:
    found = f"found: {quoted(sample.names, 20)}."
    if not labels:
        problem = f"{quote(chosen)} does not look" if chosen else "no column looks"
        fix = "Name it with --label, or give the file that holds the labels first."
        return ReportgenError(f"{path}: {problem} like a label, with 2 to {limits.CLASSES:,} classes\n  {found} {fix}")
    if flags := [column.name for column in sample if column.is_flag and column is not labels[0].column]:
        found += f" If {quoted(flags, 3)} says whether an answer was right, save the answer itself too."
    return ReportgenError(
        f"{path}: no column looks like a score or a prediction of {quote(labels[0].name)}, which holds"
        f" {quoted(labels[0].classes, 6)}\n  {found} If another is the label, name it with --label."
    )


def _plausible(found: list[Outputs]) -> list[Outputs]:
    """The candidates that have outputs. Of a label and its copy in another code, one that the models name."""
    tried = [one for one in found if one.cover_all_classes or (one and one.sureness >= 2)]
    if not tried and len(found) == 1 and (only := found[0]).scores:
        classes = range(len(only.label.classes))
        return found if any(only.fit_of(only.scores[0], klass).is_clear for klass in classes) else []
    if any(one.are_named for one in tried):
        tried = [one for one in tried if one.are_named or one.sureness >= 2]

    def merit(one: Outputs) -> tuple[int, int, bool]:
        named = sum(output.basis == "name" for output in one.by_class)
        return named, one.sureness, not one.label.column.is_numeric

    kept: list[Outputs] = []
    for one in sorted(tried, key=merit, reverse=True):
        if not any(other.sureness and one.label.has_copy(other.label.column) for other in kept):
            kept.append(one)
    return kept


def _is_spelled_out(outputs: Outputs) -> bool:
    """Whether the outputs spell classes that only this label has, or its own name, as churn_prob does."""
    label = outputs.label
    for found in outputs.by_class:
        # Predictions of 0 and 1 are also values of any input that counts from 0.
        are_many = len(found.classes) > 2 and (found in outputs.class_scores or found.fit.is_clear)
        if found.basis == "name" and (label.has_distinctive_classes or (are_many and not label.is_binary)):
            return True
    own = hints.words(label.name).removeprefix("is ").removesuffix(" flag")
    return len(own) > 2 and any(own in hints.words(name) for name in outputs.columns)


def _follows_from_scores(outputs: Outputs) -> bool:
    label = outputs.label
    if len(label.codes) < ENOUGH_ROWS:
        return False
    if any((found.codes == label.codes).all() for found in outputs.class_scores):
        return True
    scores = [score.numbers for score in outputs.scores] + [found.of_class(1) for found in outputs.class_scores]
    return label.is_binary and any(is_threshold_of(one, label.codes) for one in scores)


def _is_derived(outputs: Outputs, tried: list[Outputs]) -> bool:
    """Whether a candidate is rather a prediction: it follows from the scores, or has a confidence beside it."""
    confident = [found.column for one in tried if one.fit.is_clear for found in one.predictions if found.confidence]
    return _follows_from_scores(outputs) or (outputs.label.column in confident and outputs.sureness == 2)


def _is_unlikely(outputs: Outputs) -> bool:
    """Whether the name is rather an attribute's, a right-or-wrong flag's, or a bare output's such as `decision`."""
    column = outputs.label.column
    is_output = column.may_be_output and not hints.model_words(column.name)
    return column.is_named(hints.ATTRIBUTE) or ((is_output or column.tells_correctness) and not column.sureness)


def _is_predicted(outputs: Outputs) -> bool:
    return outputs.fit.is_clear or _is_spelled_out(outputs)


def _favourites(tried: list[Outputs]) -> tuple[list[Outputs], str]:
    """The candidates that their names or the data favour, and the reason if that is just one."""
    surest = max(one.sureness for one in tried)
    if surest >= 2:
        named = [one for one in tried if one.sureness == surest]
        return [one for one in named if _is_predicted(one)] or named, "its name says so"
    field = [one for one in tried if not _follows_from_scores(one)] or tried
    spelled = [one for one in field if _is_spelled_out(one) and not one.label.column.tells_correctness]
    if len(spelled) == 1:
        return spelled, "the models' columns name it or its classes"
    likely = [one for one in spelled or field if not _is_unlikely(one)]
    best, *others = sorted(likely or field, key=lambda one: -one.fit.z)
    if len(field) > 1 and not _stands_out(best, others):
        return field, ""
    return [best], "no other likely column is predicted nearly as well"


def _doubt(favourites: list[Outputs], tried: list[Outputs], sample: Sample) -> str | None:
    """Why the user has to choose or confirm the label. None if the one favourite is sure."""
    if len(favourites) > 1:
        return "neither names nor scores single out a label"
    (best,) = favourites
    column, name = best.label.column, quote(best.label.name)
    rivals = [one for one in tried if one is not best and one.fit.is_clear]
    if best.sureness < 3 and _is_derived(best, tried):  # pipelines call their prediction `label`
        return f"{name} goes with the scores as a prediction would"
    if best.sureness >= 2:
        rivals = [one for one in rivals if one.fit.z > 3 and one.label.name not in best.columns]
        rivals = [one for one in rivals if not _is_unlikely(one) and not _follows_from_scores(one)]
    if rivals and not _is_predicted(best):
        return f"the models do not predict {name}, but they do {quote(rivals[0].label.name)}"
    if column.tells_correctness:
        return f"{name} may say whether an answer was right"
    if best.sureness >= 2 or _is_spelled_out(best):
        return None
    if unfit := [other for other in sample.names if hints.label_sureness(other) >= 2 and other not in best.columns]:
        return f"{quoted(unfit, 3)} sounds like the label, but has no classes that the models predict"
    return f"{name} is not named like a label" if _is_unlikely(best) else None


def _stands_out(best: Outputs, others: list[Outputs]) -> bool:
    rivals = [one.fit.strength for one in others if one.fit.is_clear]
    if not best.fit.is_clear or best.fit.strength < _CLEAR_LEAD * max(rivals, default=0):
        return False
    if not others:
        return True
    # A model can follow one of its inputs more closely than the label. Only probabilities give that away.
    shares = [score.numbers for score in best.scores if score.is_probability]
    shares += [found.of_class(1) for found in best.class_scores if found.group.add_up_to_one]
    for found in best.predictions:
        if found.confidence and found.confidence.is_probability:
            shares.append(np.where(found.codes == 1, found.confidence.numbers, 1 - found.confidence.numbers))
    if not shares or not best.label.is_binary:
        return not rivals and best.are_named
    return not any(_is_too_easy(one, best.label) for one in shares)


def _is_too_easy(probabilities: Floats, label: Label) -> bool:
    """Whether probabilities tell two classes apart far better than they claim to, as they do an input of their model.

    A calibrated probability explains as large a share of its label's variance as its own variance makes up.
    """
    used = (label.codes != BLANK) & ~np.isnan(probabilities)
    probabilities, inside = probabilities[used], label.codes[used] == 1
    if len(inside) < ENOUGH_ROWS or inside.all() or not inside.any() or probabilities.var() == 0:
        return False
    claimed = probabilities.var() / (probabilities.mean() * (1 - probabilities.mean()))
    return bool(np.corrcoef(probabilities, inside)[0, 1] ** 2 > 2 * claimed)


def draft_classes(draft: Draft, outputs: Outputs) -> int | None:
    """Drafts the task's keys. Gives the position of the likeliest positive class, or None for a multiclass task."""
    label, positive = outputs.label, None
    known = set(label.classes).union(*(found.classes for found in outputs.by_class))
    known.update(*(found.unmatched for found in outputs.predictions if not found.abstentions))
    classes = sorted(known, key=natural_order)
    if not outputs.cover_all_classes:
        best_first = sorted(range(len(classes)), key=lambda klass: -outputs.fit_of(outputs.scores[0], klass).z)
        why = f"there are {len(classes):,} classes and no score for each; the first option has the highest scores"
        draft.ask("positive", (classes[klass] for klass in best_first), why)
        draft.guess("negative", "rest", "all other labels; use `where` to leave some out")
        positive = best_first[0]
    elif len(classes) == 2:
        positive = _draft_positive(draft, outputs)
    elif label.merges_spellings and not outputs.class_scores:
        apart = sorted({*classes, *label.column.values}, key=natural_order)
        why = f"{quoted(label.case_variants)} are one class in the first option, and two in the second"
        draft.ask("classes", [classes, apart], why)
    else:
        draft.guess("classes", classes, "the classes of the labels and the models")
    _draft_vector_order(draft, outputs)
    _draft_class_map(draft, outputs)
    if positive is None and not (label.column.is_numeric and draft.keys["classes"].value == classes):
        draft.guess("ordinal", False, "if the classes are grades, list them in their own order and set this to true")
    elif positive is None and len(classes) <= _MOST_GRADES:
        draft.suggestions["ordinal"] = Guess(True, "if the classes are grades, to judge by how far off a model is")
    return positive


def _draft_positive(draft: Draft, outputs: Outputs) -> int:
    label = outputs.label
    usual, rarer = hints.usual_positive(label.classes), int(label.sizes.argmin())
    scores = [score for score in outputs.scores if not score.may_be_confidence]
    fits = {score.name: outputs.fit_of(score) for score in scores}
    favoured = {int(fit.is_clear) if fit.either_way.is_clear else label.class_in(name) for name, fit in fits.items()}
    if usual is not None:
        positive, why = usual, f"the usual one beside {quote(label.classes[1 - usual])}"
    elif not scores:
        positive, why = rarer, "the rarer class; the models treat both alike"
    elif len(favoured - {None}) == 1:
        positive, why = int(1 in favoured), "the class that higher scores stand for"
    else:
        draft.ask("positive", label.classes, "nothing shows which class the higher scores stand for")
        return rarer
    draft.guess("positive", label.classes[positive], why)
    if label.case_variants and not label.merges_spellings:
        draft.guess("negative", label.classes[1 - positive], "named, since only its letter case differs")
    elif label.merges_spellings and len(label.case_variants[0]) == 1 and usual is None and not outputs.class_scores:
        why = f"{quoted(label.case_variants)} would be one class. If they are two, list all in `classes` instead"
        draft.ask("positive", [label.classes[positive]], why)
    return positive


def _draft_vector_order(draft: Draft, outputs: Outputs) -> None:
    matches = [found for found in outputs.class_scores if found.group.is_vector]
    orders = list(map(list, dict.fromkeys(tuple(order) for match in matches for order in match.options)))
    if len(orders) > 1 or (orders and all(match.basis == "doubt" for match in matches)):
        why = "nothing settles the order of the scores in a vector. The first option fits the labels best"
        draft.ask("classes", orders, why)
    elif orders:
        draft.guess("classes", orders[0], "in the order of the scores in a vector; keep it")


def _draft_class_map(draft: Draft, outputs: Outputs) -> None:
    mappings = [found for found in outputs.class_scores if not found.group.members and not found.group.is_vector]
    coded, names = [*outputs.predictions, *mappings], outputs.label.names

    def is_same_class(key: str, klass: str) -> bool:
        return key in names and names.find(key) == names.find(klass)

    def pairs(option: int) -> list[tuple[str, str]]:
        found = {pair for one in coded for pair in zip(one.keys, one.options[option], strict=True)}
        renamed = [(key, klass) for key, klass in found if key != klass and not is_same_class(key, klass)]
        return sorted(renamed, key=lambda pair: (natural_order(pair[0]), pair[1]))

    best, other = dict(pairs(0)), dict(pairs(-1))
    models_disagree = len(best) < len(pairs(0))
    if best and (models_disagree or any(one.basis == "doubt" for one in coded)):
        why = "the models call the classes by other names. The first option fits the labels best"
        draft.ask("class_map", [best] if best == other else [best, other], why)
    elif best:
        draft.guess("class_map", best, "the models call the classes by these names")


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
    if column.is_log_probability:
        model.set("scale", "raw", "the logarithm of a probability is no logit, so it is only ranked")
    elif column.is_named(hints.LOGIT):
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
