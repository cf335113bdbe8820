"""How the rows were drawn: splits, counts, weights, the folds of a cross-validation, and clusters."""

import re
from math import prod
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.config.yaml import choose
from reportgen.i18n.text import natural_order, quote
from reportgen.init import hints
from reportgen.init.draft import Draft, Guess
from reportgen.init.sample import BLANK, YES, Column, Sample, combinations, count_combinations, determine
from reportgen.io.folds import FOLD_AND_REPEAT

# The last dataset decides which model is best, so the order matters.
_SPLITS = ("train(ing)?", "val(id|idation)?|dev|eval|calib(ration)?", "test(ing)?|hold ?out|oot")
_FOLD = re.compile(r"(fold|第)[ _]?\d+(\.rep\d+|折)?", re.IGNORECASE)
# As caret and tidymodels call bootstraps, random holdouts and the windows of a time series.
_RESAMPLE = re.compile(r"(resample|boot(strap)?|slice|training|testing)[ _]?\d+|apparent", re.IGNORECASE)
_REPEAT = re.compile(r"rep(eat)?[ _]?\d+", re.IGNORECASE)
_FEWEST_NAMED_CLUSTERS = 5
_HOLDOUT = Guess("holdout", "only reports how the chosen model did")
_FEWEST_CLUSTERS = 20  # of a column that is only named like an id. With fewer values it is rather a category


def draft_splits(draft: Draft, sample: Sample) -> None:
    """Drafts a dataset for each split, since rows that a model was trained on must not be pooled with the others."""
    for name, column in sample.columns.items():
        stages = {value: _stage(value) for value in column.values[:11]}
        is_split = len(set(stages.values()) - {None}) > 1 or (hints.SPLIT.fits(name) and 0 in stages.values())
        flagged = hints.words(name).removeprefix("is ")
        if is_split and 1 < column.distinct <= 10:
            splits = {value: value for value in sorted(column.values, key=lambda value: (stages[value] or 0, value))}
        elif column.is_flag and column.distinct == 2 and (_stage(flagged) == 0 or hints.words(name) == "is test"):
            no, yes = sorted(column.values, key=lambda value: value.lower() in YES)
            splits = {"train": no, "test": yes} if flagged == "test" else {"train": yes, "test": no}
        else:
            continue
        draft.splits = {split: {"where": {name: value}} for split, value in splits.items()}
        draft.partitions.append(column)
        _draft_roles(draft)
        return


def _draft_roles(draft: Draft) -> None:
    """Drafts `role` by the splits' names. Only with both validation and test data is there a choice to confirm."""
    train, validation, test = ([name for name in draft.splits if _stage(name) == stage] for stage in range(3))
    for name in train:
        draft.splits[name]["role"] = Guess("train", "the models were fitted on these rows, so they do not decide")
    if validation and test:
        draft.splits[validation[-1]]["role"] = Guess("selection", "the model and its threshold are chosen here")
        draft.splits[test[0]]["role"] = _HOLDOUT


def _stage(value: str) -> int | None:
    return next((stage for stage, names in enumerate(_SPLITS) if re.fullmatch(names, hints.words(value))), None)


def _is_amount(column: Column) -> bool:
    return column.is_numeric and bool(column.given.min() >= 0 and 0 < column.given.sum() < np.inf)


def draft_weight(draft: Draft, sample: Sample) -> None:
    for name, column in sample.columns.items():
        if hints.SAMPLING_WEIGHT.fits(name) and _is_amount(column):
            draft.guess_column("weight", name, "sampling weights, by their name")
        elif hints.WEIGHT.fits(name) and _is_amount(column) and not hints.may_be_output(name):
            draft.suggestions.setdefault("weight", Guess(name, "if these are sampling weights"))
            draft.leave_out([name], "it may hold sampling weights, or weigh something else")


def draft_count(draft: Draft, sample: Sample) -> Column | None:
    """Drafts `count`, and gives its column if that is sure. In a table of counts, no two rows are otherwise alike."""
    amounts = [column for column in sample.columns.values() if _is_amount(column) and not column.has_fractions]
    for column in sorted(amounts, key=lambda column: not hints.COUNT.fits(column.name)):
        name, others = column.name, [other for other in sample.columns.values() if other is not column]
        is_named = hints.COUNT.fits(name) and bool(others)
        may_be_cells = not (hints.ID.fits(name) or hints.may_be_output(name) or column.is_flag) and len(others) > 1
        is_crossed = may_be_cells and prod(other.distinct for other in others) == sample.rows
        is_unique = (is_named or is_crossed) and count_combinations(others) == sample.rows
        if is_named and is_unique and all(other.distinct < max(sample.rows, 3) for other in others):
            draft.guess_column("count", name, "each row stands for this many cases")
            return column
        if is_named or is_unique:
            draft.ask("count", [name], "if each row stands for this many cases; otherwise remove this line")
            draft.used.add(name)
            break
    return None


class Resampling(NamedTuple):
    """The columns that say in which fold or other resample, and in which repeat, a row was predicted."""

    fold: Column | None
    repeat: Column | None

    @property
    def columns(self) -> list[Column]:
        return [column for column in (self.repeat, self.fold) if column]

    @property
    def repeats(self) -> list[Column]:
        """The columns that tell the repeats apart. caret writes Fold01.Rep1 into one."""
        if self.fold and _all_match(self.fold, FOLD_AND_REPEAT):
            return self.columns
        return [self.repeat] if self.repeat else []


def find_resampling(sample: Sample) -> Resampling:
    """Goes by name, or by value: tidymodels calls them id and id2, and fills them with Repeat1 and Fold01."""
    columns = [column for column in sample.columns.values() if column.is_categorical]
    folds = [one for one in columns if _is_named_fold(one)] + [one for one in columns if _is_numbered(one)]
    folds += [
        one for one in columns if _all_match(one, _RESAMPLE) or (hints.RESAMPLE.fits(one.name) and not one.is_flag)
    ]
    others = [column for column in columns if column not in folds[:1]]
    repeats = [one for one in others if _all_match(one, _REPEAT) or hints.REPEAT.fits(one.name)]
    for column in others:
        may_repeat = folds and hints.MAYBE_REPEAT.fits(column.name) and column.distinct > 1 and _is_even(column)
        if may_repeat and count_combinations([column, folds[0]]) == column.distinct * folds[0].distinct:
            repeats.append(column)
    return Resampling(next(iter(folds), None), next(iter(repeats), None))


def _all_match(column: Column, pattern: re.Pattern[str]) -> bool:
    return all(pattern.fullmatch(value) for value in column.values)


def _is_named_fold(column: Column) -> bool:
    """Whether a column's name or its values say that they are the folds of a cross-validation."""
    return _all_match(column, _FOLD) or (hints.FOLD.fits(column.name) and not _all_match(column, _RESAMPLE))


def _is_numbered(column: Column) -> bool:
    """Whether a column such as `split` counts from 0 or 1. Three parts must be even, unlike train, dev and test."""
    if not hints.MAYBE_FOLD.fits(column.name) or not column.is_numeric or column.distinct < 3:
        return False
    counts_up = column.given.min() in (0, 1) and np.ptp(column.given) < column.distinct
    return bool(counts_up) and (column.distinct > 3 or _is_even(column))


def _is_even(column: Column) -> bool:
    """Whether all values have about as many rows, with room for a sample's noise."""
    return bool(column.sizes.max() <= 1.2 * column.sizes.min())


def draft_folds_and_cluster(draft: Draft, sample: Sample, labels: list[Column], resampling: Resampling) -> None:
    """Drafts `folds` for a cross-validation. Other resamples are pooled, with their cases as clusters."""
    fold = resampling.fold
    if fold and fold.distinct > 1 and fold not in (*labels, *draft.partitions):
        shared = _shared_id(draft, sample, labels, resampling, [*draft.partitions, *resampling.repeats])
        case = shared if shared and determine([shared], labels) else None
        folds = count_combinations(resampling.columns)
        if any(_orders_in_time(column, fold) for column in sample.columns.values()):
            draft.leave_out([fold.name], "windows of time, which are not the folds of one split, so they are pooled")
        elif not _is_named_fold(fold) and (case or not _is_numbered(fold)):
            _pool_resamples(draft, sample, fold, case)
        elif folds > limits.FOLDS or (labels and count_combinations([*resampling.columns, *labels]) < 1.5 * folds):
            draft.leave_out([fold.name], "folds too small to be measured, as in leave-one-out, so they are pooled")
        elif _draft_folds(draft, sample, labels, resampling, fold):
            if shared and shared.name not in draft.used:
                _suggest_cluster(draft, shared, "to warn if one lies in two folds")
            return
    shared = _shared_id(draft, sample, labels, resampling, draft.partitions)
    if shared and labels and determine([shared], labels) and not shared.has_blanks:
        draft.guess_column("cluster", shared.name, "several rows share it and its label, so they are no separate cases")
    elif shared:  # the data cannot show whether rows with different labels were drawn together
        _suggest_cluster(draft, shared, "if rows that share it are not independent")


def _pool_resamples(draft: Draft, sample: Sample, resample: Column, case: Column | None) -> None:
    """Pools bootstraps and random holdouts, unless their cases are unknown, or each holds them all as epochs do."""
    if case and count_combinations([case, resample]) == case.distinct * resample.distinct:
        draft.ask_for_one_value(resample, "each of its values has every case, so they may be models")
    elif case or any(hints.ID.fits(name) and name != resample.name for name in sample.columns):
        draft.leave_out([resample.name], "resamples as in a bootstrap, which are no folds, so they are pooled")
    else:
        draft.ask_for_one_value(resample, "its resamples may hold the same cases, and no id says which")


def _orders_in_time(column: Column, fold: Column) -> bool:
    """Whether the folds follow one another by a date, or by row numbers of which the first were only trained on."""
    is_row_number = hints.ROW_NUMBER.fits(column.name) and column.is_numeric
    skips_first_rows = is_row_number and column.given.min() >= fold.sizes.min() / 2 > 1
    if column.has_fractions or not (column.holds_dates or hints.TIME.fits(column.name) or skips_first_rows):
        return False
    # Dates such as 31/01/2024 do not sort as text. If they recur, it is enough that each lies in one fold.
    if column.holds_dates and column.distinct < len(fold.codes) / 2 and determine([column], [fold]):
        return True
    order = np.lexsort((fold.codes, column.numbers if column.is_numeric else column.codes))
    changes = np.count_nonzero(np.diff(fold.codes[order]))
    return column.distinct >= fold.distinct and int(changes) < 1.5 * fold.distinct <= len(order) / 3


def _draft_roles_with_folds(draft: Draft, folded: list[str]) -> None:
    """Redrafts the roles if the training split has folds: its predictions are then of rows that were held out."""
    cross_validated = [name for name in folded if _stage(name) == 0]
    if not cross_validated:
        return
    is_needed = all(_stage(name) != 1 for name in draft.splits)
    for name in cross_validated:
        role = "selection" if is_needed else "evaluation"
        draft.splits[name]["role"] = Guess(role, "with folds, no row was scored by a model that was fitted on it")
    if test := [name for name in draft.splits if _stage(name) == 2]:
        draft.splits[test[0]]["role"] = _HOLDOUT


def _draft_folds(draft: Draft, sample: Sample, labels: list[Column], resampling: Resampling, fold: Column) -> bool:
    """Drafts `folds` for the splits that have several, and says whether any does."""
    columns = [column for column in resampling.columns if column.distinct > 1]
    setting = {"fold": fold.name, "repeat": columns[0].name} if len(columns) > 1 else fold.name
    guess = Guess(setting, "a cross-validation; rates and areas are means over its folds")
    folded = {}
    for split, keys in draft.splits.items():
        ((name, value),) = keys["where"].items()
        own = fold.take(np.flatnonzero(sample.columns[name].codes == sample.columns[name].values.index(value)))
        if np.count_nonzero(own.sizes) > 1:
            folded[split] = own
    if draft.splits and not folded:
        return False
    _draft_roles_with_folds(draft, list(folded))
    if len(folded) < len(draft.splits):
        for split in folded:
            draft.splits[split]["folds"] = guess
        if not any(own.has_blanks for own in folded.values()):
            draft.may_be_empty.update(column.name for column in columns)
    else:
        draft.keys["folds"] = guess
        if "-1" in fold.values and fold.distinct > 2:
            others = sorted(set(fold.values) - {"-1"}, key=natural_order)
            draft.filters[fold.name] = Guess(choose([others, ["-1", *others]]), "-1 often marks the rows in no fold")
    draft.used.update(column.name for column in columns)
    if not draft.ids:
        _draft_id(draft, sample, labels, [*columns, *draft.partitions])
    return True


def _draft_id(draft: Draft, sample: Sample, labels: list[Column], parts: list[Column]) -> None:
    """Drafts an `id`, with which the run can tell when a case lies in two folds. `parts` tell the folds apart."""
    # A column with no more values than a fold has rows may only number the rows of each fold.
    largest_fold = np.bincount(combinations(parts)).max()
    for column in sorted(sample.without(draft.columns).columns.values(), key=lambda one: one.distinct):
        is_id = hints.ID.fits(column.name) and not column.has_blanks and column.distinct > largest_fold
        if is_id and count_combinations([column, *parts]) == sample.rows and determine([column], labels):
            draft.guess_column("id", column.name, "it names a case, so the run can warn of one in two folds")
            return


def _shared_id(
    draft: Draft, sample: Sample, labels: list[Column], resampling: Resampling, apart: list[Column]
) -> Column | None:
    """The likeliest column to name a patient or a case that has several rows, other than those kept `apart`."""
    found = []
    for column in (*sample.without(draft.columns).columns.values(), *draft.ids):
        name = column.name
        if column.has_fractions or column in resampling.columns or hints.label_sureness(name):
            continue
        if hints.CLUSTER.fits(name):
            is_id = column.distinct >= _FEWEST_NAMED_CLUSTERS
        elif column.distinct < _FEWEST_CLUSTERS or hints.may_be_output(name):
            is_id = False
        else:  # beside resamples, what always has the same label is a case under any name
            is_id = hints.ID.fits(name) or bool(resampling.fold and labels and determine([column], labels))
        given = np.flatnonzero(column.codes != BLANK)
        # By more rows than a few duplicates would explain.
        if is_id and count_combinations([one.take(given) for one in (column, *apart)]) < 0.98 * len(given):
            found.append(column)
    return max(
        found, key=lambda one: (hints.CLUSTER.fits(one.name), hints.ID.fits(one.name), one.distinct), default=None
    )


def _suggest_cluster(draft: Draft, column: Column, why: str) -> None:
    draft.suggestions["cluster"] = Guess(column.name, why)
    draft.leave_out([column.name], f"several rows share each {quote(column.name)}; see `cluster` above")
