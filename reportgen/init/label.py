"""Which column is the label, and the keys that give its classes: `positive`, `negative`, `classes` and `class_map`.

Each candidate is tried: do the models' outputs name its classes, and predict it?
"""

from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.i18n.text import are_evenly_spaced, natural_order, quote, quoted
from reportgen.init import hints
from reportgen.init.classes import Label, is_same_label
from reportgen.init.draft import Draft, Guess
from reportgen.init.outputs import Outputs, find_outputs, may_be_confidence
from reportgen.init.sample import BLANK, ENOUGH_ROWS, Column, Sample, is_threshold_of
from reportgen.stats.arrays import Floats

_MOST_GRADES = 11  # as from 0 to 10
_MOST_TRIED = 100
_MOST_OPTIONS = 8
_CLEAR_LEAD = 2  # times the strength of the next best
_FOLLOWS = "follows from the scores in every row, as a prediction would"


class _Choice(NamedTuple):
    options: list[Outputs]  # the likeliest first
    why: str
    is_open: bool = False


def draft_label(draft: Draft, sample: Sample, chosen: str | None, path: str) -> Outputs:
    """Drafts `label`, and gives the outputs for the likeliest one. `chosen` is the user's own choice."""
    columns = _candidates(sample) if chosen is None else [one for one in sample.columns.values() if one.name == chosen]
    found = [find_outputs(Label(column, sample), sample) for column in columns if column.may_be_classes]
    tried = _plausible(found) if chosen is None else list(filter(None, found))
    if not tried:
        raise _refusal(sample, [one.label for one in found], chosen, path)
    options, why, is_open = _choose(tried, sample) if chosen is None else _Choice(tried, "you named it")
    names = [one.label.name for one in options[:_MOST_OPTIONS]]
    if is_open and len(names) > 1:
        why += f". The rest is drafted for {quote(names[0])}; for another, run `reportgen init` with --label"
    if is_open:
        draft.ask_for_label(names, why)
    else:
        draft.guess_column("label", names[0], why)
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
    return sorted(found, key=lambda column: -hints.label_sureness(column.name))[:_MOST_TRIED]


def _refusal(sample: Sample, labels: list[Label], chosen: str | None, path: str) -> ReportgenError:
    found = f"found: {quoted(sample.names, 20)}."
    if not labels:
        problem = f"{quote(chosen)} does not look" if chosen else "no column looks"
        fix = "Name it with --label, or give the file that holds the labels first."
        return ReportgenError(f"{path}: {problem} like a label, with 2 to {limits.CLASSES:,} classes\n  {found} {fix}")
    if flags := [name for name, column in sample.columns.items() if column.tells_correctness]:
        found += f" {quote(flags[0])} says whether an answer was right; save the answer itself too."
    elif flags := [name for name, column in sample.columns.items() if column.is_flag and name != labels[0].name]:
        found += f" If {quote(flags[0])} says whether an answer was right, save the answer itself too."
    return ReportgenError(
        f"{path}: no column looks like a score or a prediction of {quote(labels[0].name)}, which holds"
        f" {quoted(labels[0].classes, 6)}\n  {found} If another is the label, name it with --label."
    )


def _sureness(outputs: Outputs) -> int:
    return hints.label_sureness(outputs.label.name)


def _plausible(found: list[Outputs]) -> list[Outputs]:
    """The candidates that have outputs. Of a label and its copy in another code, one that the models name."""
    tried = [one for one in found if one.cover_all_classes or (one and _sureness(one) >= 2)]
    if not tried and len(found) == 1 and (only := found[0]).scores:
        classes = range(len(only.label.classes))
        return found if any(only.fit_of(only.scores[0], klass).is_clear for klass in classes) else []
    if any(one.are_named for one in tried):
        tried = [one for one in tried if one.are_named or _sureness(one) >= 2]

    def merit(one: Outputs) -> tuple[int, int, bool]:
        named = sum(output.match.basis == "name" for output in one.by_class)
        return named, _sureness(one), not one.label.column.is_numeric

    kept: list[Outputs] = []
    for one in sorted(tried, key=merit, reverse=True):
        if not any(_sureness(other) and is_same_label(one.label.column, other.label.column) for other in kept):
            kept.append(one)
    return sorted(kept, key=lambda one: (_is_spelled_out(one), one.fit.z), reverse=True)


def _is_spelled_out(outputs: Outputs) -> bool:
    """Whether the outputs spell classes that only this label has, or its own name, as churn_prob does."""
    label = outputs.label
    for found in outputs.by_class:
        # Predictions of 0 and 1 are also values of any input that counts from 0.
        are_many = len(found.match.classes) > 2 and (found in outputs.class_scores or found.fit.is_clear)
        if found.match.basis == "name" and (label.has_distinctive_classes or (are_many and not label.is_binary)):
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


def _is_unlikely(outputs: Outputs) -> bool:
    """Whether the name is rather an attribute's, a right-or-wrong flag's, or a bare output's such as `decision`."""
    column = outputs.label.column
    is_output = hints.may_be_output(column.name) and not hints.model_words(column.name) and not _sureness(outputs)
    return hints.ATTRIBUTE.fits(column.name) or _may_tell_correctness(outputs) or is_output


def _may_tell_correctness(outputs: Outputs) -> bool:
    """Whether a flag such as `correct` may mark right answers. It cannot if it mostly equals either prediction."""
    label = outputs.label
    if not label.column.tells_correctness:
        return False
    for found in outputs.by_class:
        true = [label.codes[found.codes == klass] == klass for klass in (0, 1)]
        if all(2 * own.sum() > len(own) for own in true):
            return False
    return True


def _choose(tried: list[Outputs], sample: Sample) -> _Choice:
    surest = max(map(_sureness, tried))
    if surest >= 2:
        return _by_name([one for one in tried if _sureness(one) == surest], tried)
    choice = _by_data(tried)
    best = choice.options[0]
    unfit = [name for name in sample.names if hints.label_sureness(name) >= 2 and name not in best.columns]
    if unfit and not choice.is_open and not _is_spelled_out(best):
        why = f"{quoted(unfit, 3)} sounds like the label, but has no classes that the models predict"
        return _Choice(tried, why, is_open=True)
    return choice


def _by_name(named: list[Outputs], tried: list[Outputs]) -> _Choice:
    predicted = [one for one in named if one.fit.is_clear or _is_spelled_out(one)]
    if len(named) > 1 and len(predicted) != 1:
        return _Choice(named, "several columns are named like a label", is_open=True)
    best = (predicted or named)[0]
    name = quote(best.label.name)
    others = [one for one in tried if one is not best and one.fit.is_clear]
    better = [one for one in others if one.fit.z > 3 and not _is_unlikely(one) and one.label.name not in best.columns]
    if not predicted and (better := [one for one in better if not _follows_from_scores(one)]):
        return _Choice([*better, best], f"{name} sounds like the label, but the models do not predict it", is_open=True)
    if _sureness(best) < 3:
        # Pipelines call their prediction `label`. Then it follows from the scores, or has a confidence beside it.
        follows = _follows_from_scores(best)
        rivals = []
        for other in others:
            has_confidence = any(one.column is best.label.column and one.confidence for one in other.predictions)
            if has_confidence or (follows and other.label.classes == best.label.classes):
                rivals.append(other)
        if rivals or follows:
            why = "sounds like the label, but behaves like a prediction" if rivals else _FOLLOWS
            return _Choice([*rivals, best], f"{name} {why}", is_open=True)
    return _Choice([best], "its name says so" + (", and the models predict it" if best.fit.is_clear else ""))


def _by_data(tried: list[Outputs]) -> _Choice:
    # What follows from the scores is a prediction, if anything else is predicted.
    derived = [one for one in tried if _follows_from_scores(one)]
    others = [one for one in tried if one not in derived]
    if derived and not any(one.fit.is_clear for one in others):
        return _Choice(others + derived, f"{quote(derived[0].label.name)} {_FOLLOWS}", is_open=True)
    spelled = [one for one in others if _is_spelled_out(one) and not _may_tell_correctness(one)]
    if len(spelled) == 1:
        return _Choice(spelled, "the models' columns name it or its classes")
    likely = sorted((one for one in spelled or others if not _is_unlikely(one)), key=lambda one: -one.fit.z)
    if likely and len(others) == 1:
        return _Choice(likely, "no other column could be")
    if likely and _stands_out(likely[0], likely[1:]):
        return _Choice(likely, "the models predict it, and no other likely column nearly as well")
    others.sort(key=lambda one: (one.fit.is_clear, one in likely, _sureness(one), one.fit.z), reverse=True)
    return _Choice(others, "neither names nor scores single out a label", is_open=True)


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
    known = set(label.classes).union(*(found.match.classes for found in outputs.by_class))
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
    if positive is None:
        _draft_ordinal(draft, outputs, classes)
    return positive


def _draft_ordinal(draft: Draft, outputs: Outputs, classes: list[str]) -> None:
    """Drafts `ordinal` where the names say that the classes are grades. `classes` are in natural order."""
    column, drafted = outputs.label.column, draft.keys["classes"].value
    grades = hints.as_grades(classes)
    may_reorder = drafted == classes and not any(found.group.is_vector for found in outputs.class_scores)
    if grades is None and hints.SCALE.fits(column.name) and are_evenly_spaced(classes):
        grades = classes
    if grades and (drafted == grades or may_reorder):
        if drafted != grades:
            draft.guess("classes", grades, "the classes of the labels and the models, from the lowest grade")
        draft.guess("ordinal", True, "the classes look like grades, so models are judged by how far off they are")
    elif not (column.is_numeric and drafted == classes):
        draft.guess("ordinal", False, "if the classes are grades, list them in their own order and set this to true")
    elif len(classes) <= _MOST_GRADES:
        draft.suggestions["ordinal"] = Guess(True, "if the classes are grades, to judge by how far off a model is")


def _draft_positive(draft: Draft, outputs: Outputs) -> int:
    label = outputs.label
    usual, rarer = hints.usual_positive(label.classes), int(label.sizes.argmin())
    scores = [score for score in outputs.scores if not may_be_confidence(score)]
    favoured = set()
    for score in scores:
        fit = outputs.fit_of(score)
        favoured.add(int(fit.is_clear) if fit.either_way.is_clear else label.class_in(score.name))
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
    matches = [found.match for found in outputs.class_scores if found.group.is_vector]
    orders = list(map(list, dict.fromkeys(tuple(order) for match in matches for order in match.options)))
    if len(orders) > 1 or (orders and all(match.basis == "doubt" for match in matches)):
        why = "nothing settles the order of the scores in a vector. The first option fits the labels best"
        draft.ask("classes", orders, why)
    elif orders:
        draft.guess("classes", orders[0], "in the order of the scores in a vector; keep it")


def _draft_class_map(draft: Draft, outputs: Outputs) -> None:
    coded = [(found.keys, found.match) for found in outputs.predictions]
    mappings = [found for found in outputs.class_scores if not found.group.members and not found.group.is_vector]
    coded += [(found.group.keys, found.match) for found in mappings]

    def is_renamed(key: str, klass: str) -> bool:
        names = outputs.label.names
        return names.find(key) != names.find(klass) if key in names else key != klass

    def pairs(option: int) -> list[tuple[str, str]]:
        found = {pair for keys, match in coded for pair in zip(keys, match.options[option], strict=True)}
        renamed = [(key, klass) for key, klass in found if is_renamed(key, klass)]
        return sorted(renamed, key=lambda pair: (natural_order(pair[0]), pair[1]))

    best, other = dict(pairs(0)), dict(pairs(-1))
    models_disagree = len(best) < len(pairs(0))
    if best and (models_disagree or any(match.basis == "doubt" for _, match in coded)):
        why = "the models call the classes by other names. The first option fits the labels best"
        draft.ask("class_map", [best] if best == other else [best, other], why)
    elif best:
        draft.guess("class_map", best, "the models call the classes by these names")
