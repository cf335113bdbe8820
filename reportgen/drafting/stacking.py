"""Long or wide: whether the rows of several models stand one above the other."""

from itertools import combinations as subsets
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.config.choices import choose
from reportgen.drafting import hints
from reportgen.drafting.agreement import ENOUGH_ROWS
from reportgen.drafting.excerpt import Excerpt, Variable, combinations, count_combinations, determine
from reportgen.drafting.resampling import Resampling
from reportgen.drafting.sketch import Guess, ModelSketch, Sketch
from reportgen.stats.arrays import Ints
from reportgen.words.text import natural_order, quote, quoted

_MOST_TRIED = 8
_NEARLY_ALL = 0.99
_MOST_LAYERS = 4 * limits.MODELS


class Stack(NamedTuple):
    case: list[Variable]  # together, these name a case
    layers: list[Variable]  # and these tell the rows of one case apart


def model_columns(excerpt: Excerpt) -> list[Variable]:
    """Those whose name or values say that they name a model."""
    found = []
    for name, column in excerpt.variables.items():
        if column.distinct > 1 and column.values and not column.has_fractions:
            holds_names = column.numbers is None and all(hints.ALGORITHM.fits(value) for value in column.values)
            is_named = hints.MODEL.fits(name) and column.distinct < excerpt.rows
            may_be_predictions = column.is_flag and not hints.ID.fits(name)
            if (is_named and not may_be_predictions) or holds_names:
                found.append(column)
    return found


def draft_stacking(sketch: Sketch, excerpt: Excerpt, labels: list[Variable], resampling: Resampling) -> None:
    named = [column for column in model_columns(excerpt) if column not in labels]
    stack = _find_stack(sketch, excerpt, labels, resampling, named)
    if stack is None:
        for column in named[:1]:
            ask_for_one(sketch, column, "it seems to name models, but no id pairs their rows")
        free = excerpt.without(sketch.columns | {column.name for column in resampling.columns})
        if not named and (blocks := _repeating_the_labels(free, labels)):
            ask_for_one(sketch, blocks, "its values have the same labels in the same order, so they may be models")
        return
    layers = [column for column in stack.layers if not hints.OCCASION.fits(column.name)]
    # caret writes a model's tuning parameters between these two columns.
    is_tuning = {"rowIndex", "Resample"} <= excerpt.variables.keys()
    models = [column for column in layers if column in named or is_tuning]
    if models and count_combinations(models) <= limits.MODELS:
        _draft_models_from(sketch, stack, models)
        layers = [column for column in layers if column not in models]
    for column in layers:
        case = quoted(one.name for one in stack.case)
        ask_for_one(sketch, column, f"each {case} has a row for several of its values, which may be models")


def _repeating_the_labels(excerpt: Excerpt, labels: list[Variable]) -> Variable | None:
    """Without an id, only the order of the rows can show that each value of a column holds the same cases."""
    if not labels:
        return None
    truth = combinations(labels)
    for name, column in excerpt.variables.items():
        is_even = bool(column.values) and 1 < column.distinct <= _MOST_LAYERS and np.ptp(column.sizes) == 0
        if is_even and not hints.OCCASION.fits(name):
            first, *others = (truth[column.codes == code] for code in range(column.distinct))
            if _is_irregular(first) and all(np.array_equal(first, other) for other in others):
                return column
    return None


def _is_irregular(labels: Ints) -> bool:
    """Labels that are sorted, or that take turns, repeat in any balanced design."""
    run_lengths = np.diff(np.flatnonzero(np.diff(labels)))
    return len(labels) >= ENOUGH_ROWS and len(set(run_lengths.tolist())) > 2


def _find_stack(
    sketch: Sketch, excerpt: Excerpt, labels: list[Variable], resampling: Resampling, named: list[Variable]
) -> Stack | None:
    """A case has one label and several rows, which a few columns with few values tell apart."""
    free = [one for name, one in excerpt.variables.items() if name not in sketch.columns and one not in labels]
    free = [one for one in free if one not in resampling.columns]
    splits = sketch.split_columns(excerpt)
    few_valued = [one for one in free if 1 < one.distinct <= _MOST_LAYERS and one not in named]
    for ids in _possible_ids([one for one in free if one not in named], has_models=bool(named)):
        case = [*resampling.columns, *ids]
        key = [*splits, *case]
        if count_combinations(key) >= _NEARLY_ALL * excerpt.rows or not all(determine(key, label) for label in labels):
            continue
        varying = [one for one in (*named, *few_valued) if one not in ids and not determine(key, one)]
        if layers := _telling_apart(key, varying[:_MOST_TRIED], excerpt.rows):
            return Stack(_without_needless(case, [*splits, *layers], excerpt.rows), layers)
    return None


def _possible_ids(columns: list[Variable], *, has_models: bool) -> list[list[Variable]]:
    """Those that are named so, alone and in pairs. Then columns with many values, such as a file's name."""
    named = [one for one in columns if hints.ID.fits(one.name) and one.distinct > 1][:_MOST_TRIED]
    others = [one for one in columns if one not in named and not one.has_fractions and one.distinct > 2]
    if not has_models:
        others = [one for one in others if one.distinct >= 10]
    others = sorted(others, key=lambda one: -one.distinct)[:3]
    ids = [[one] for one in (*named, *others)]
    return ids + [list(pair) for pair in subsets([*named, *others], 2) if has_models or set(pair) <= set(named)]


def _telling_apart(key: list[Variable], columns: list[Variable], rows: int) -> list[Variable]:
    """The fewest of the columns that make nearly every row unique, if most cases have a row for most of their values.

    A few rows that stand twice are a fault for the run to name, and no reason to pool the models.
    """
    cases = count_combinations(key)
    for size in range(1, 5):
        for layers in subsets(columns, size):
            is_unique = count_combinations([*key, *layers]) >= _NEARLY_ALL * rows
            if is_unique and (hints.MODEL.fits(layers[0].name) or cases * count_combinations(list(layers)) <= 2 * rows):
                return list(layers)
    return []


def _without_needless(case: list[Variable], layers: list[Variable], rows: int) -> list[Variable]:
    """A fold adds nothing to an id that no other fold holds."""
    for column in case[:-1]:
        fewer = [other for other in case if other is not column]
        if count_combinations([*fewer, *layers]) == rows:
            case = fewer
    return case


def _draft_models_from(sketch: Sketch, stack: Stack, columns: list[Variable]) -> None:
    first = _merged(sketch)
    sketch.keys["id"] = Guess(_names(stack.case), "the rows that share it have one label")
    why = f"a case has a row for each of {quoted(_values(columns[0]), 4)}; {first.why}"
    sketch.keys["models_from"] = Guess({"column": _names(columns), **first.settings}, why)
    sketch.used.update(first.columns, (column.name for column in (*stack.case, *columns)))
    sketch.models = []


def _names(columns: list[Variable]) -> str | list[str]:
    return [column.name for column in columns] if len(columns) > 1 else columns[0].name


def _merged(sketch: Sketch) -> ModelSketch:
    """`models_from` takes one score and one prediction."""
    first, *others = sketch.models
    for other in others:
        if "prediction" not in first.settings and other.settings.keys() <= {"prediction", "abstain"}:
            first.settings |= other.settings
            first.columns = first.columns + other.columns
        else:
            why = f"the models of a long file take one kind of score, here that of {quote(first.name)}"
            sketch.reasons.update(dict.fromkeys(other.columns, why))
    return first


def _values(column: Variable) -> list[str]:
    return sorted(np.array(column.values)[column.sizes > 0].tolist(), key=natural_order)


def ask_for_one(sketch: Sketch, column: Variable, why: str) -> None:
    fix = "Keep one value, or name it in `models_from` with an `id`; remove this line to pool them"
    sketch.filters[column.name] = Guess(choose(_values(column)), f"{why}. {fix}")
    sketch.used.add(column.name)
