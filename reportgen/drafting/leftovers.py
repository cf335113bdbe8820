"""Why each column that the draft does not use is left out."""

from reportgen.drafting import hints
from reportgen.drafting.excerpt import Excerpt, Variable, is_part_of
from reportgen.drafting.sketch import Guess, Sketch

_FEW_VALUES = "neither the label nor named like a prediction; it could serve in `slices`"
_OTHER_NUMBERS = "numbers, but not named like a score; if they are one, add a model"


def explain_leftovers(sketch: Sketch, excerpt: Excerpt) -> None:
    used = sketch.columns
    for name in excerpt.names:
        if name in used or name in sketch.reasons or _is_related(name, used):
            continue
        if name in excerpt.unreadable:
            sketch.reasons[name] = excerpt.unreadable[name]
        elif name in excerpt.variables:
            sketch.reasons[name] = _reason(excerpt.variables[name], excerpt.rows)
        else:
            sketch.reasons[name] = "several numbers in each cell, but not a score for each class"


def suggest_search(sketch: Sketch, excerpt: Excerpt) -> None:
    """If a column is left that describes the cases."""
    reasons = {sketch.reasons.get(name) for name in excerpt.variables if name not in sketch.columns}
    if reasons & {_FEW_VALUES, _OTHER_NUMBERS}:
        sketch.suggestions["find_slices"] = Guess("auto", "searches the other columns for slices where a model is weak")


def _is_related(name: str, used: set[str]) -> bool:
    """Whether it is a part of a nested column that is used, or holds such a part."""
    return is_part_of(name, used) or any(other.startswith(f"{name}.") for other in used)


def _reason(column: Variable, rows: int) -> str:
    if column.distinct == 0:
        return "empty"
    if column.distinct == 1:
        return "only one value"
    if hints.ID.fits(column.name) and not column.has_fractions:
        return "an id"
    if column.tells_correctness or hints.BYPRODUCT.fits(column.name):
        return "by its name, a figure about a prediction"
    if hints.sounds_like_output(column.name):
        return "named like a model's output, but its values do not fit the label's classes"
    if column.may_be_classes and column.distinct <= min(rows / 2, 20):
        return _FEW_VALUES
    if column.numbers is not None:
        return _OTHER_NUMBERS
    return "text that is no class"
