"""Which column is the label. Each candidate is tried: do the models' outputs name its classes, and predict it?"""

from typing import NamedTuple

from reportgen import limits
from reportgen.config.choices import choose
from reportgen.drafting import hints
from reportgen.drafting.agreement import is_too_easy
from reportgen.drafting.excerpt import Excerpt, Variable
from reportgen.drafting.outputs import Outputs, find_outputs
from reportgen.drafting.sketch import Guess, Sketch
from reportgen.drafting.truth import as_truth, is_recoding
from reportgen.errors import ReportgenError
from reportgen.words.text import natural_order, quote, quoted

_MOST_TRIED = 100
_MOST_OPTIONS = 8
_CLEAR_LEAD = 2  # times the strength of the next best


class LabelGuess(NamedTuple):
    outputs: Outputs  # for the likeliest label
    why: str
    options: list[str]  # if the user has to choose


def _name(outputs: Outputs) -> str:
    return outputs.truth.column.name


def _candidates(excerpt: Excerpt) -> list[Variable]:
    """The surest names first; then from the right, where labels stand more often than inputs."""
    found = []
    for name, column in reversed(excerpt.variables.items()):
        is_id = hints.ID.fits(name) and column.distinct > min(20, excerpt.rows / 2)
        is_other = (
            is_id
            or hints.is_surely_output(name)
            or (hints.SCORE.fits(name) and column.distinct > 2 and column.numbers is not None)
        )
        is_pipelines = name.endswith(".label") and name.removesuffix("label") + "score" in excerpt.variables
        if column.may_be_classes and not is_pipelines and (hints.label_sureness(name) or not is_other):
            found.append(column)
    return sorted(found, key=lambda column: -hints.label_sureness(column.name))[:_MOST_TRIED]


def draft_label(sketch: Sketch, excerpt: Excerpt, chosen: str | None, path: str) -> Outputs:
    """`chosen` is the user's own choice."""
    guess = _guess(excerpt) if chosen is None else _as_chosen(excerpt, chosen)
    if guess is None:
        raise _refusal(excerpt, chosen, path)
    name = _name(guess.outputs)
    sketch.name_column("label", name, guess.why)
    if guess.options:
        sketch.keys["label"] = Guess(choose(guess.options), guess.why)
        sketch.reasons.update(dict.fromkeys(guess.options, "it may be the label"))
        sketch.possible_labels = guess.options
    return guess.outputs


def keep_label_and_models_apart(sketch: Sketch) -> None:
    """Otherwise the user's choice of a label could leave a model that is judged against itself."""
    options = sketch.possible_labels
    for model in sketch.models:
        if "prediction" in model.settings and model.columns[-1] in options:
            model.name = "model"
            model.leave_open("prediction", options[::-1], "the one that is not the label")


def _as_chosen(excerpt: Excerpt, name: str) -> LabelGuess | None:
    column = excerpt.variables.get(name)
    if column is None or not column.may_be_classes:
        return None
    outputs = find_outputs(as_truth(column, excerpt), excerpt)
    return LabelGuess(outputs, "you named it", []) if outputs else None


def _refusal(excerpt: Excerpt, chosen: str | None, path: str) -> ReportgenError:
    possible = [column for column in excerpt.variables.values() if column.name == chosen] or _candidates(excerpt)
    found = f"found: {quoted(excerpt.names, 20)}."
    if not possible or not possible[0].may_be_classes:
        problem = f"{quote(chosen)} does not look" if chosen else "no column looks"
        fix = "Name it with --label, or give the file that holds the labels first."
        return ReportgenError(f"{path}: {problem} like a label, with 2 to {limits.CLASSES:,} classes\n  {found} {fix}")
    classes = quoted(sorted(possible[0].values, key=natural_order), 6)
    if flags := [name for name, column in excerpt.variables.items() if column.tells_correctness]:
        found += f" {quote(flags[0])} says whether an answer was right; save the answer itself too."
    return ReportgenError(
        f"{path}: no column looks like a score or a prediction of {quote(possible[0].name)}, which holds {classes}\n"
        f"  {found} If another is the label, name it with --label."
    )


def _guess(excerpt: Excerpt) -> LabelGuess | None:
    possible = [find_outputs(as_truth(column, excerpt), excerpt) for column in _candidates(excerpt)]
    tried = [one for one in possible if one.cover_all_classes or (one and hints.label_sureness(_name(one)) >= 2)]
    if not tried and len(possible) == 1 and possible[0].single_out_a_class:
        tried = possible
    if any(one.are_named for one in tried):
        tried = [one for one in tried if one.are_named or hints.label_sureness(_name(one)) >= 2]
    if not tried:
        return None
    tried = _without_twins(tried)
    tried.sort(key=lambda one: (one.name_the_label, one.fit.z), reverse=True)
    surest = max(hints.label_sureness(_name(one)) for one in tried)
    if surest >= 2:
        return _by_name([one for one in tried if hints.label_sureness(_name(one)) == surest], tried)
    guess = _by_data(tried)
    unfit = [name for name in excerpt.names if hints.label_sureness(name) >= 2 and name not in guess.outputs.columns]
    if unfit and not guess.options and not guess.outputs.name_the_label:
        return _doubt(tried, f"{quoted(unfit, 3)} sounds like the label, but has no classes that the models predict")
    return guess


def _without_twins(tried: list[Outputs]) -> list[Outputs]:
    """Of a label and its copy in another code, keep the one that the models' own names fit best."""

    def merit(one: Outputs) -> tuple[int, int]:
        pairings = [found.pairing for found in one.by_class] + [answers.pairing for answers in one.answers]
        return len([pairing for pairing in pairings if pairing.basis == "name"]), hints.label_sureness(_name(one))

    kept: list[Outputs] = []
    for one in sorted(tried, key=merit, reverse=True):
        if not any(is_recoding(one.truth.column, other.truth.column) for other in kept):
            kept.append(one)
    return kept


def _by_name(named: list[Outputs], tried: list[Outputs]) -> LabelGuess:
    predicted = [one for one in named if one.fit.is_clear or one.name_the_label]
    if len(named) > 1 and len(predicted) != 1:
        return _doubt(named, "several columns are named like a label")
    best = (predicted or named)[0]
    name = _name(best)
    others = [one for one in tried if one is not best and one.fit.is_clear]
    if not best.fit.is_clear and not best.name_the_label:
        rivals = [one for one in others if one.fit.z > 3 and not _is_unlikely(one.truth.column)]
        if rivals := [one for one in rivals if _name(one) not in best.columns]:
            return _doubt([*rivals, best], f"{quote(name)} sounds like the label, but the models do not predict it")
    if hints.label_sureness(name) < 3 and (rivals := [one for one in others if _may_be_its_prediction(best, one)]):
        return _doubt([*rivals, best], f"{quote(name)} sounds like the label, but behaves like a prediction")
    if hints.label_sureness(name) < 3 and best.give_the_label:
        return _doubt([best], f"{quote(name)} follows from the scores in every row, as a prediction would")
    if best.fit.is_clear:
        return LabelGuess(best, "its name says so, and the models predict it", [])
    return LabelGuess(best, "its name says so", [])


def _may_be_its_prediction(named: Outputs, other: Outputs) -> bool:
    """Pipelines call their prediction `label`. Then it follows from the scores, or has a confidence beside it."""
    if named.give_the_label and named.truth.classes == other.truth.classes:
        return True
    return any(answers.column is named.truth.column for answers in other.confidences)


def _by_data(tried: list[Outputs]) -> LabelGuess:
    # What follows from the scores is a prediction, if anything else is predicted.
    genuine = [one for one in tried if not one.give_the_label]
    if any(one.fit.is_clear for one in genuine):
        tried = genuine
    elif tried[0].give_the_label:
        why = f"{quote(_name(tried[0]))} follows from the scores in every row, as a prediction would"
        return _doubt(genuine + [one for one in tried if one.give_the_label], why)
    spelled = [one for one in tried if one.name_the_label]
    if len(spelled) == 1 and not spelled[0].truth.column.tells_correctness:
        return LabelGuess(spelled[0], "the models' columns name it or its classes", [])
    likely = [one for one in spelled or tried if not _is_unlikely(one.truth.column)]
    if not likely:
        return _doubt(tried, "no column is named like a label, and these seem to describe the cases or the answers")
    if len(tried) == 1:
        return LabelGuess(likely[0], "no other column could be", [])
    likely.sort(key=lambda one: one.fit.z, reverse=True)
    if _stands_out(likely[0], likely[1:]):
        return LabelGuess(likely[0], "the models predict it, and no other likely column nearly as well", [])
    tried = sorted(tried, key=lambda one: (one.fit.is_clear, one in likely, one.fit.z), reverse=True)
    return _doubt(tried, "neither names nor scores single out a label")


def _is_unlikely(column: Variable) -> bool:
    """Whether its name is rather that of an attribute, a right-or-wrong flag, or a bare output such as `decision`."""
    is_output = hints.sounds_like_output(column.name) and not hints.model_words(column.name)
    return hints.ATTRIBUTE.fits(column.name) or column.tells_correctness or is_output


def _stands_out(best: Outputs, others: list[Outputs]) -> bool:
    rivals = [one.fit.strength for one in others if one.fit.is_clear]
    if not best.fit.is_clear or best.fit.strength < _CLEAR_LEAD * max(rivals, default=0):
        return False
    if not others:
        return True
    # A model can follow one of its inputs more closely than the label. Only probabilities give that away.
    probabilities = best.probabilities
    if not probabilities:
        return not rivals and best.are_named
    return not any(is_too_easy(one, best.truth.codes) for one in probabilities)


def _doubt(likely: list[Outputs], why: str) -> LabelGuess:
    options = [_name(one) for one in likely[:_MOST_OPTIONS]]
    if len(options) > 1:
        why += f". The rest is drafted for {quote(options[0])}; for another, run `reportgen init` with --label"
    return LabelGuess(likely[0], why, options)
