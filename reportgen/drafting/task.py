"""The keys that say what the classes are: `positive`, `negative`, `classes` and `class_map`."""

from reportgen.config.choices import choose
from reportgen.drafting import hints
from reportgen.drafting.confidences import may_be_confidence
from reportgen.drafting.excerpt import Variable
from reportgen.drafting.families import class_in_name
from reportgen.drafting.outputs import Outputs
from reportgen.drafting.pairing import Pairing
from reportgen.drafting.sketch import Guess, Sketch
from reportgen.drafting.truth import Truth, spelled_alike
from reportgen.words.text import natural_order, quote, quoted


def draft_task(sketch: Sketch, outputs: Outputs) -> int | None:
    """Gives the position of the likeliest positive class, or None for a multiclass task."""
    truth = outputs.truth
    classes = _all_classes(outputs)
    positive = None
    if not outputs.cover_all_classes:
        positive = _one_against_the_rest(sketch, outputs)
    elif len(classes) == 2:
        positive = _binary(sketch, outputs)
    else:
        sketch.keys["classes"] = _classes(outputs, classes)
    if positive is not None and truth.is_binary and not truth.merges_spellings and spelled_alike(truth.column):
        sketch.keys["negative"] = Guess(truth.classes[1 - positive], "named, since only its letter case differs")
    _order_of_vectors(sketch, outputs)
    _class_map(sketch, outputs)
    if positive is None and not (truth.column.numbers is not None and sketch.keys["classes"].value == classes):
        why = "for weighted kappa, list the classes in their own order and remove this line"
        sketch.keys["ordered"] = Guess(False, why)
    return positive


def _all_classes(outputs: Outputs) -> list[str]:
    """With those that only the models know."""
    classes = set(outputs.truth.classes)
    for found in outputs.by_class:
        classes.update(found.pairing.classes)
    for answers in outputs.answers:
        classes.update(answers.unseen_classes)
    return sorted(classes, key=natural_order)


def _binary(sketch: Sketch, outputs: Outputs) -> int:
    truth = outputs.truth
    positive, why = _positive(outputs)
    if positive is None:
        sketch.keys["positive"] = Guess(choose(truth.classes), why)
        return int(truth.sizes.argmin())
    sketch.keys["positive"] = Guess(truth.classes[positive], why)
    if truth.merges_spellings and hints.usual_positive(truth.classes) is None and not outputs.by_class:
        spellings = spelled_alike(truth.column)[0]
        if len(spellings[0]) == 1:
            why = f"{quoted(spellings)} would be one class. If they are two, list all in `classes` instead"
            sketch.keys["positive"] = Guess(choose([truth.classes[positive]]), why)
    return positive


def _positive(outputs: Outputs) -> tuple[int | None, str]:
    truth = outputs.truth
    usual = hints.usual_positive(truth.classes)
    if usual is not None:
        return usual, f"the usual one beside {quote(truth.classes[1 - usual])}"
    singles = [column for column in outputs.singles if not may_be_confidence(column)]
    if not singles:
        return int(truth.sizes.argmin()), "the rarer class; the models treat both alike"
    favoured = {_favoured_class(column, outputs) for column in singles} - {None}
    if len(favoured) == 1:
        return favoured.pop(), "the class that higher scores stand for"
    return None, "nothing shows which class the higher scores stand for"


def _favoured_class(column: Variable, outputs: Outputs) -> int | None:
    fit, named = outputs.fit_of(column), class_in_name(column.name, outputs.truth)
    if fit.either_way.is_clear:
        return int(fit.is_clear)
    return named


def _one_against_the_rest(sketch: Sketch, outputs: Outputs) -> int:
    truth, score = outputs.truth, outputs.singles[0]
    best_first = sorted(range(len(truth.classes)), key=lambda klass: -outputs.fit_of(score, klass).z)
    why = f"there are {len(truth.classes):,} classes and no score for each; the first option has the highest scores"
    sketch.keys["positive"] = Guess(choose(truth.classes[klass] for klass in best_first), why)
    sketch.keys["negative"] = Guess("rest", "all other labels; use `where` to leave some out")
    return best_first[0]


def _classes(outputs: Outputs, classes: list[str]) -> Guess:
    truth = outputs.truth
    if not truth.merges_spellings:
        return Guess(classes, "put them in display order")
    spellings = quoted(spelled_alike(truth.column)[0])
    if outputs.by_class:
        return Guess(classes, f"{spellings} are one class, since they have one score")
    apart = sorted({*classes, *truth.column.values}, key=natural_order)
    return Guess(choose([classes, apart]), f"{spellings} are one class in the first option, and two in the second")


def _order_of_vectors(sketch: Sketch, outputs: Outputs) -> None:
    pairings = [found.pairing for found in outputs.by_class if found.group.is_vector]
    if not pairings:
        return
    orders: list[list[str]] = []
    for pairing in pairings:
        orders += [order for order in pairing.options if order not in orders]
    if len(orders) > 1 or all(pairing.basis == "doubt" for pairing in pairings):
        why = "nothing settles the order of the scores in a vector. The first option fits the labels best"
        sketch.keys["classes"] = Guess(choose(orders), why)
    else:
        sketch.keys["classes"] = Guess(orders[0], "in the order of the scores in a vector; keep it")


def _class_map(sketch: Sketch, outputs: Outputs) -> None:
    coded = [(answers.keys, answers.pairing) for answers in outputs.answers]
    for found in outputs.by_class:
        if not found.group.members and not found.group.is_vector:
            coded.append((found.group.keys, found.pairing))
    best, rival = _mapped(coded, outputs.truth, option=0), _mapped(coded, outputs.truth, option=-1)
    if not best:
        return
    if any(pairing.basis == "doubt" for _, pairing in coded) or _disagree(coded, best):
        why = "the models call the classes by other names. The first option fits the labels best"
        sketch.keys["class_map"] = Guess(choose([best] if best == rival else [best, rival]), why)
    else:
        sketch.keys["class_map"] = Guess(best, "the models call the classes by these names")


def _mapped(coded: list[tuple[list[str], Pairing]], truth: Truth, option: int) -> dict[str, str]:
    mapped = {}
    for keys, pairing in coded:
        for key, klass in zip(keys, pairing.options[option], strict=True):
            if key != klass and key not in truth.names:
                mapped[key] = klass
    return dict(sorted(mapped.items(), key=lambda item: natural_order(item[0])))


def _disagree(coded: list[tuple[list[str], Pairing]], mapped: dict[str, str]) -> bool:
    """Whether one name stands for different classes in different models."""
    for keys, pairing in coded:
        if any(mapped.get(key, klass) != klass for key, klass in zip(keys, pairing.classes, strict=True)):
            return True
    return False
