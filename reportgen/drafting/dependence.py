"""Rows that are not independent: the folds of a cross-validation, and the clusters that rows may share."""

import numpy as np

from reportgen import limits
from reportgen.config.choices import choose
from reportgen.drafting import hints
from reportgen.drafting.excerpt import BLANK, Excerpt, Variable, combinations, count_combinations, determine
from reportgen.drafting.resampling import Resampling
from reportgen.drafting.sketch import Guess, Sketch
from reportgen.drafting.stacking import ask_for_one
from reportgen.words.text import natural_order, quote

_FEWEST_NAMED_CLUSTERS = 5
_FEWEST_CLUSTERS = 20  # of a column that is only named like an id. With fewer values it is rather a category


def draft_folds(sketch: Sketch, excerpt: Excerpt, labels: list[Variable], resampling: Resampling) -> None:
    fold = resampling.fold
    if fold is None or fold.distinct < 2 or fold in labels or fold in sketch.split_columns(excerpt):
        return
    columns = [column for column in resampling.columns if column.distinct > 1]
    setting = {"fold": fold.name, "repeat": columns[0].name} if len(columns) > 1 else fold.name
    repeated = _repeated_id(sketch, excerpt, labels, resampling)
    are_windows = _are_time_windows(fold, excerpt)
    if are_windows or not resampling.may_be_folds or (repeated and not resampling.is_named_fold):
        kind = "windows of time" if are_windows else "resamples, as in a bootstrap"
        sketch.reasons[fold.name] = f"{kind}, which are not the folds of one split, so they are pooled"
        if repeated:
            sketch.name_column(
                "cluster", repeated.name, "a case stands in several resamples, and is no new case in each"
            )
        elif not are_windows and not any(hints.ID.fits(name) and name != fold.name for name in excerpt.variables):
            ask_for_one(sketch, fold, "its resamples may hold the same cases, and no id says which")
        return
    if _are_too_small(columns, labels):
        sketch.reasons[fold.name] = "folds too small to be measured one by one, as in leave-one-out, so they are pooled"
        return
    folded = [split for split in sketch.splits if _has_folds(_in_split(fold, split, sketch, excerpt))]
    if sketch.splits and not folded:
        return
    guess = Guess(setting, "a cross-validation; rates and areas are means over its folds")
    if len(folded) == len(sketch.splits):
        sketch.keys["folds"] = guess
        _ask_about_negative_folds(sketch, fold)
    else:
        for split in folded:
            sketch.split_keys[split] = {"folds": guess}
        if not any(_in_split(fold, split, sketch, excerpt).has_blanks for split in folded):
            sketch.may_be_empty.update(column.name for column in columns)
    sketch.used.update(column.name for column in columns)
    _draft_id(sketch, excerpt, labels, columns)


def _repeated_id(sketch: Sketch, excerpt: Excerpt, labels: list[Variable], resampling: Resampling) -> Variable | None:
    """A column that names the cases, if one model has a case several times in a repeat."""
    apart = [*_layers(sketch, excerpt), *resampling.repeating]
    read = sketch.columns - set(np.ravel(sketch.keys["id"].value) if "id" in sketch.keys else ())
    ids = [one for name, one in excerpt.variables.items() if name not in read and one not in resampling.columns]
    ids = [one for one in ids if not one.has_fractions and one.distinct >= _FEWEST_CLUSTERS]
    ids = [one for one in ids if _is_shared(one, apart) and all(determine([one], label) for label in labels)]
    return max(ids, key=lambda one: (hints.ID.fits(one.name), one.distinct), default=None)


def _are_time_windows(fold: Variable, excerpt: Excerpt) -> bool:
    """Whether the folds follow one another in time, or in rows of which the first were only trained on."""
    for name, column in excerpt.variables.items():
        is_time = column.holds_dates or hints.TIME.fits(name)
        skips_first_rows = hints.ROW_NUMBER.fits(name) and column.given.min(initial=np.inf) >= fold.sizes.min() / 2 > 1
        if column is fold or column.has_fractions or not (is_time or (skips_first_rows and len(column.given))):
            continue
        if column.holds_dates and column.distinct < excerpt.rows / 2 and determine([column], fold):
            return True
        order = column.codes if column.numbers is None else column.numbers
        changes = np.count_nonzero(np.diff(fold.codes[np.lexsort((fold.codes, order))]))
        if column.distinct >= fold.distinct and changes < 2 * fold.distinct <= excerpt.rows / 2:
            return True
    return False


def _in_split(column: Variable, split: str, sketch: Sketch, excerpt: Excerpt) -> Variable:
    ((name, value),) = sketch.splits[split].items()
    splits = excerpt.variables[name]
    return column.take(np.flatnonzero(splits.codes == splits.values.index(value)))


def _has_folds(fold: Variable) -> bool:
    return bool(np.count_nonzero(fold.sizes) > 1)


def _are_too_small(columns: list[Variable], labels: list[Variable]) -> bool:
    """Whether most folds hold a single class."""
    folds = count_combinations(columns)
    return folds > limits.FOLDS or (bool(labels) and count_combinations([*columns, *labels]) < 1.5 * folds)


def _ask_about_negative_folds(sketch: Sketch, fold: Variable) -> None:
    if "-1" in fold.values and fold.distinct > 2:
        others = sorted((value for value in fold.values if value != "-1"), key=natural_order)
        why = "-1 often marks the rows that were in no fold"
        sketch.filters[fold.name] = Guess(choose([others, ["-1", *others]]), why)


def _layers(sketch: Sketch, excerpt: Excerpt) -> list[Variable]:
    """The columns that keep a case's rows apart in the run: those of the models, the filters and the splits."""
    names = list(sketch.filters)
    if models_from := sketch.keys.get("models_from"):
        column = models_from.value["column"]
        names += [column] if isinstance(column, str) else column
    return [excerpt.variables[name] for name in names] + sketch.split_columns(excerpt)


def _free_columns(sketch: Sketch, excerpt: Excerpt) -> list[Variable]:
    used = sketch.columns
    return [one for name, one in excerpt.variables.items() if name not in used and not one.has_fractions]


def _draft_id(sketch: Sketch, excerpt: Excerpt, labels: list[Variable], columns: list[Variable]) -> None:
    """With an id, the run can tell when a case lies in two folds."""
    if "id" in sketch.keys:
        return
    apart = [*columns, *_layers(sketch, excerpt)]
    largest_fold = np.bincount(combinations(apart)).max()
    named = [one for one in _free_columns(sketch, excerpt) if hints.ID.fits(one.name) and not one.has_blanks]
    # One with no more values than a fold has rows may only number the rows of each fold.
    for column in sorted((one for one in named if one.distinct > largest_fold), key=lambda one: one.distinct):
        if count_combinations([column, *apart]) == excerpt.rows and all(determine([column], one) for one in labels):
            sketch.name_column("id", column.name, "it names a case, so the run can warn of one in two folds")
            return


def suggest_cluster(sketch: Sketch, excerpt: Excerpt, resampling: Resampling) -> None:
    """Only as a comment: the data cannot show whether the rows that share a value were drawn together."""
    apart = _layers(sketch, excerpt)
    has_folds = "folds" in sketch.keys or bool(sketch.split_keys)
    if has_folds:
        apart += resampling.repeating
    candidates = [one for one in _free_columns(sketch, excerpt) if one not in resampling.columns]
    if "id" in sketch.keys and not has_folds:  # a case of a long file may stand in several resamples
        named = sketch.keys["id"].value
        ids = [excerpt.variables[name] for name in ([named] if isinstance(named, str) else named)]
        candidates += [one for one in ids if one not in resampling.columns]
    elif "id" in sketch.keys and isinstance(sketch.keys["id"].value, list):  # such as a patient and a visit
        candidates += [excerpt.variables[name] for name in sketch.keys["id"].value if hints.CLUSTER.fits(name)]
    found = [one for one in candidates if _is_named_like_a_cluster(one) and _is_shared(one, apart)]
    if not found or "cluster" in sketch.keys:
        return
    column = max(found, key=lambda one: (hints.CLUSTER.fits(one.name), one.distinct))
    why = "to warn if one lies in two folds" if has_folds else "if rows that share it are not independent"
    sketch.suggestions["cluster"] = Guess(column.name, why)
    sketch.reasons[column.name] = f"several rows share each {quote(column.name)}; see `cluster` above"


def _is_named_like_a_cluster(column: Variable) -> bool:
    if hints.CLUSTER.fits(column.name):
        return column.distinct >= _FEWEST_NAMED_CLUSTERS
    is_a_class = hints.label_sureness(column.name) or hints.sounds_like_output(column.name)
    return hints.ID.fits(column.name) and column.distinct >= _FEWEST_CLUSTERS and not is_a_class


def _is_shared(column: Variable, apart: list[Variable]) -> bool:
    """By more rows than a few duplicates would explain."""
    given = np.flatnonzero(column.codes != BLANK)
    return count_combinations([one.take(given) for one in (column, *apart)]) < 0.98 * len(given)
