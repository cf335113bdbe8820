"""Which column is the label, and the keys that give its classes: `positive`, `negative`, `classes` and `class_map`.

Each candidate is tried: do the models' outputs name its classes, and predict it?
"""

import numpy as np

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import natural_order, quote, quoted
from reportgen.init import hints
from reportgen.init.draft import Draft, Guess
from reportgen.init.outputs import Label, Outputs, find_outputs, is_threshold_of
from reportgen.init.sample import BLANK, ENOUGH_ROWS, Column, Sample
from reportgen.stats.arrays import Floats

_MOST_GRADES = 11  # as from 0 to 10
_MOST_TRIED = 100
_MOST_OPTIONS = 8
_CLEAR_LEAD = 2  # times the strength of the next best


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

    def pairs(option: int) -> list[tuple[str, str]]:
        found = {pair for one in coded for pair in zip(one.keys, one.options[option], strict=True)}
        respelled = {(key, klass) for key, klass in found if key in names and names.find(key) == names.find(klass)}
        renamed = [(key, klass) for key, klass in found - respelled if key != klass]
        return sorted(renamed, key=lambda pair: (natural_order(pair[0]), pair[1]))

    best, other = dict(pairs(0)), dict(pairs(-1))
    models_disagree = len(best) < len(pairs(0))
    if best and (models_disagree or any(one.basis == "doubt" for one in coded)):
        why = "the models call the classes by other names. The first option fits the labels best"
        draft.ask("class_map", [best] if best == other else [best, other], why)
    elif best:
        draft.guess("class_map", best, "the models call the classes by these names")
