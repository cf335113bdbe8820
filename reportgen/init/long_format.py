"""Whether the rows of several models stand one above the other, and `models_from` if they do."""

from itertools import combinations as subsets

import numpy as np

from reportgen import limits
from reportgen.i18n.text import natural_order, quote, quoted
from reportgen.init import hints
from reportgen.init.draft import Draft
from reportgen.init.sample import ENOUGH_ROWS, Column, Sample, combinations, count_combinations, determine

_MOST_TRIED = 8
_NEARLY_ALL = 0.99
_MOST_VALUES = 4 * limits.MODELS


def model_columns(sample: Sample) -> list[Column]:
    """The columns whose name or values say that they name a model."""
    found = []
    for name, column in sample.columns.items():
        if column.distinct > 1 and column.is_categorical:
            holds_names = all(hints.ALGORITHM.fits(value) for value in column.values)
            may_be_predictions = column.is_flag and not hints.ID.fits(name)
            if holds_names or (hints.MODEL.fits(name) and column.distinct < sample.rows and not may_be_predictions):
                found.append(column)
    return found


def draft_long_format(draft: Draft, sample: Sample, labels: list[Column], resamples: list[Column]) -> None:
    """Drafts `id` and `models_from`, or asks before rows that may be of several models are pooled."""
    named = [column for column in model_columns(sample) if column not in labels]
    used = draft.columns
    free = [one for name, one in sample.columns.items() if name not in used and one not in (*resamples, *named)]
    case, varying = _find_cases(sample.rows, draft.partitions, resamples, labels, named, free)
    if not case and named:
        draft.ask_for_one_value(named[0], "it seems to name models, but no id pairs their rows")
    elif not case and labels and (blocks := _repeating_the_labels(free, labels)):
        draft.ask_for_one_value(blocks, "its values have the same labels in the same order, so they may be models")
    repeats = [column for column in varying if hints.OCCASION.fits(column.name) or hints.SEED.fits(column.name)]
    varying = [column for column in varying if column not in repeats]
    # caret writes a model's tuning parameters between these two columns.
    is_tuning = {"rowIndex", "Resample"} <= sample.columns.keys()
    models = [column for column in varying if column in named or is_tuning]
    if models and count_combinations(models) <= limits.MODELS:
        _draft_models_from(draft, case + repeats, models)
    for column in varying:
        if column not in draft.partitions:
            ids = quoted(one.name for one in case)
            draft.ask_for_one_value(column, f"each {ids} has a row for several of its values, which may be models")


def _find_cases(
    rows: int,
    splits: list[Column],
    resamples: list[Column],
    labels: list[Column],
    named: list[Column],
    free: list[Column],
) -> tuple[list[Column], list[Column]]:
    """The columns that name a case with one label and several rows, and those that tell these rows apart."""
    few_valued = [one for one in free if 1 < one.distinct <= _MOST_VALUES]
    for ids in _possible_ids(free, has_models=bool(named)):
        case = [*resamples, *ids]
        key = [*splits, *case]
        if count_combinations(key) >= _NEARLY_ALL * rows or not determine(key, labels):
            continue
        candidates = [one for one in (*named, *few_valued) if one not in ids and not determine(key, [one])]
        if varying := _telling_apart(key, candidates[:_MOST_TRIED], rows):
            for column in case[:-1]:  # a fold adds nothing to an id that no other fold holds
                fewer = [other for other in case if other is not column]
                if count_combinations([*fewer, *splits, *varying]) == rows:
                    case = fewer
            return case, varying
    return [], []


def _possible_ids(columns: list[Column], *, has_models: bool) -> list[list[Column]]:
    """Columns that are named like an id, then those with many values, such as a file's name. Alone, then in pairs."""
    named = [one for one in columns if hints.ID.fits(one.name) and one.distinct > 1][:_MOST_TRIED]
    fewest = 3 if has_models else 10
    others = [one for one in columns if one not in named and not one.has_fractions and one.distinct >= fewest]
    others = sorted(others, key=lambda one: -one.distinct)[:3]
    pairs = subsets(named + others if has_models else named, 2)
    return [[one] for one in named + others] + [list(pair) for pair in pairs]


def _telling_apart(key: list[Column], columns: list[Column], rows: int) -> list[Column]:
    """The fewest of the columns that make nearly every row unique, if most cases have a row for most of their values.

    A few rows that stand twice are a fault for the run to name, and no reason to pool the models.
    """
    cases = count_combinations(key)
    for size in range(1, 5):
        for subset in map(list, subsets(columns, size)):
            is_unique = count_combinations(key + subset) >= _NEARLY_ALL * rows
            if is_unique and (hints.MODEL.fits(subset[0].name) or cases * count_combinations(subset) <= 2 * rows):
                return subset
    return []


def _repeating_the_labels(columns: list[Column], labels: list[Column]) -> Column | None:
    """A column whose values each have the same labels in the same order. Without an id, only that shows the cases."""
    truth = combinations(labels)
    for column in columns:
        is_even = bool(column.values) and 1 < column.distinct <= _MOST_VALUES and np.ptp(column.sizes) == 0
        if is_even and not hints.OCCASION.fits(column.name):
            first, *others = (truth[column.codes == code] for code in range(column.distinct))
            # Labels that are sorted, or that take turns, repeat in any balanced design.
            is_irregular = len(first) >= ENOUGH_ROWS and len(set(np.diff(np.flatnonzero(np.diff(first))))) > 2
            if is_irregular and all(np.array_equal(first, other) for other in others):
                return column
    return None


def _draft_models_from(draft: Draft, case: list[Column], columns: list[Column]) -> None:
    model, *others = draft.models
    for other in others:  # `models_from` takes one score and one prediction
        if "prediction" not in model.settings and other.settings.keys() <= {"prediction", "abstain"}:
            model.settings |= other.settings
            model.columns = model.columns + other.columns
        else:
            why = f"the models of a long file take one kind of score, here that of {quote(model.name)}"
            draft.leave_out(other.columns, why)
    draft.models, draft.ids = [model], case
    draft.partitions += columns
    draft.guess("id", _names(case), "the rows that share it have one label")
    why = f"a case has a row for each of {quoted(sorted(columns[0].values, key=natural_order), 4)}; {model.why}"
    draft.guess("models_from", {"column": _names(columns), **model.settings}, why)


def _names(columns: list[Column]) -> str | list[str]:
    return [column.name for column in columns] if len(columns) > 1 else columns[0].name
