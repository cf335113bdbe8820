"""How the rows were drawn: splits, weights, counts, models in long format, folds and clusters."""

import re
from itertools import combinations as subsets
from math import prod

import numpy as np

from reportgen import limits
from reportgen.config.yaml import MARK, choose
from reportgen.i18n.text import natural_order, quote, quoted
from reportgen.init import hints
from reportgen.init.draft import Draft, Guess
from reportgen.init.sample import BLANK, ENOUGH_ROWS, YES, Column, Sample, combinations, count_combinations, determine
from reportgen.io.slices import FOLD_AND_REPEAT
from reportgen.stats.arrays import Ints

# The last dataset decides which model is best, so the order matters.
_SPLITS = ("train(ing)?", "val(id|idation)?|dev|eval|calib(ration)?", "test(ing)?|hold ?out|oot")
_FOLD = re.compile(r"(fold|第)[ _]?\d+(\.rep\d+|折)?", re.IGNORECASE)
# As caret and tidymodels call bootstraps, random holdouts and the windows of a time series.
_RESAMPLE = re.compile(r"(resample|boot(strap)?|slice|training|testing)[ _]?\d+|apparent", re.IGNORECASE)
_REPEAT = re.compile(r"rep(eat)?[ _]?\d+", re.IGNORECASE)
_FEWEST_NAMED_CLUSTERS = 5
_FEWEST_CLUSTERS = 20  # of a column that is only named like an id. With fewer values it is rather a category
_MOST_TRIED = 8
_MOST_VALUES = 4 * limits.MODELS
_NEARLY_ALL = 0.99  # a few rows that stand twice are a fault for the run to name, and change no guess


class Design:
    """The columns that say how the rows were drawn. They are found first, so that none is taken for a label."""

    def __init__(self, draft: Draft, sample: Sample) -> None:
        """Finds the columns, and drafts the keys that do not depend on the label."""
        self.draft, self.sample = draft, sample
        self.models = [column for column in sample if _names_models(column)]
        self.fold, self.repeat = _fold_and_repeat(sample)  # the fold may be another resample
        self.resamples = [column for column in (self.repeat, self.fold) if column]
        self.partitions: list[Column] = []  # the run never pools rows that differ in these
        self.splits: dict[str, Ints] = {}  # the rows of each dataset, if there are several
        self.labels: list[Column] = []
        self.ids: list[Column] = []  # of long format
        self._draft_splits()
        for name, column in sample.columns.items():
            if hints.SAMPLING_WEIGHT.fits(name) and column.is_amount:
                draft.guess_column("weight", name, "sampling weights, by their name")
            elif hints.WEIGHT.fits(name) and column.is_amount and not column.may_be_output:
                draft.suggestions.setdefault("weight", Guess(name, "if these are sampling weights"))
                draft.leave_out([name], "it may hold sampling weights, or weigh something else")
        self.count = _draft_count(draft, sample)

    def draft_dependence(self, labels: list[Column]) -> None:
        """Drafts the keys that depend on the labels: `models_from`, `folds`, `id`, `cluster` and the roles."""
        draft, self.labels = self.draft, labels
        self._draft_long_format()
        folded = self._draft_folds() if self._is_cross_validation() else []
        _draft_roles(draft, folded)
        if folded and not self.ids:
            self._draft_id()
        shared = self._shared_id(per_repeat=bool(folded))
        if shared and not folded and self._names_cases(shared) and not shared.has_blanks:
            draft.guess_column("cluster", shared.name, "rows share it and its label, so they are no separate cases")
        elif shared:  # the data cannot show whether such rows were drawn together
            why = "to warn if one lies in two folds" if folded else "if rows that share it are not independent"
            draft.suggestions["cluster"] = Guess(shared.name, why)
            draft.leave_out([shared.name], f"several rows share each {quote(shared.name)}; see `cluster` above")

    def _ask_for_one_value(self, column: Column, why: str) -> None:
        """Has the user filter the rows by a column whose values should perhaps not be pooled."""
        fix = "Keep one value, or name it in `models_from` with an `id`; remove this line to pool them"
        self.draft.filters[column.name] = Guess(choose(sorted(column.values, key=natural_order)), f"{why}. {fix}")
        self.draft.used.add(column.name)
        self.partitions.append(column)

    def _names_cases(self, column: Column) -> bool:
        """Whether the rows that share a value also share their label."""
        return bool(self.labels) and determine([column], self.labels)

    def _draft_splits(self) -> None:
        """Drafts a dataset for each split, since rows that a model was trained on must not be pooled with the rest."""
        for name, column in self.sample.columns.items():
            stages = {value: _stage(value) for value in column.values[:11]}
            is_split = len(set(stages.values()) - {None}) > 1 or (hints.SPLIT.fits(name) and 0 in stages.values())
            flagged = hints.words(name).removeprefix("is ")
            if is_split and 1 < column.distinct <= 10:
                splits = {value: value for value in sorted(stages, key=lambda value: (stages[value] or 0, value))}
            elif column.is_flag and column.distinct == 2 and (_stage(flagged) == 0 or hints.words(name) == "is test"):
                no, yes = sorted(column.values, key=lambda value: value.lower() in YES)
                splits = {"train": no, "test": yes} if flagged == "test" else {"train": yes, "test": no}
            else:
                continue
            for split, value in splits.items():
                self.draft.datasets[split] = {"where": {name: value}}
                self.splits[split] = np.flatnonzero(column.codes == column.values.index(value))
            self.draft.used.add(name)
            self.partitions.append(column)
            return

    def _draft_long_format(self) -> None:
        """Drafts `id` and `models_from`, or asks before rows that may be of several models are pooled."""
        named = [column for column in self.models if column not in self.labels]
        free = [one for one in self.sample.without(self.draft.columns) if one not in (*self.resamples, *named)]
        case, varying = self._find_cases(named, free)
        if not case and named:
            self._ask_for_one_value(named[0], "it seems to name models, but no id pairs their rows")
        elif not case and (blocks := [column for column in free if _repeats_the_labels(column, self.labels)]):
            why = "its values have the same labels in the same order, so they may be models"
            self._ask_for_one_value(blocks[0], why)
        repeats = [column for column in varying if column.is_named(hints.OCCASION, hints.SEED)]
        # caret writes a model's tuning parameters between these two columns.
        is_tuning = {"rowIndex", "Resample"} <= self.sample.columns.keys()
        models = [column for column in varying if column not in repeats and (column in named or is_tuning)]
        if models and count_combinations(models) <= limits.MODELS:
            self.ids = case + repeats
            self.partitions += models
            _draft_models_from(self.draft, self.ids, models)
        for column in varying:
            if column not in (*repeats, *self.partitions):
                why = f"each {quoted(one.name for one in case)} has a row for several of its values, maybe models"
                self._ask_for_one_value(column, why)

    def _find_cases(self, named: list[Column], free: list[Column]) -> tuple[list[Column], list[Column]]:
        """The columns that name a case with one label and several rows, and those that tell these rows apart."""
        rows, few_valued = self.sample.rows, [one for one in free if 1 < one.distinct <= _MOST_VALUES]
        # Columns that are named like an id, then those with many values, such as a file's name. Alone, then in pairs.
        ids = [one for one in free if one.is_named(hints.ID) and one.distinct > 1][:_MOST_TRIED]
        others = [one for one in free if not (one in ids or one.has_fractions) and one.distinct >= (3 if named else 10)]
        others = sorted(others, key=lambda one: -one.distinct)[:3]
        for own in (*subsets(ids + others, 1), *subsets(ids + others if named else ids, 2)):
            case = [*self.resamples, *own]
            key = [*self.partitions, *case]
            if count_combinations(key) >= _NEARLY_ALL * rows or not determine(key, self.labels):
                continue
            candidates = [one for one in (*named, *few_valued) if not determine(key, [one])]
            if varying := _telling_apart(key, candidates[:_MOST_TRIED], rows):
                for column in case[:-1]:  # a fold adds nothing to an id that no other fold holds
                    fewer = [other for other in case if other is not column]
                    if count_combinations([*fewer, *self.partitions, *varying]) == rows:
                        case = fewer
                return case, varying
        return [], []

    def _is_cross_validation(self) -> bool:
        """Whether the resamples are folds. If they are not, the draft says why they are pooled, or asks."""
        fold, draft = self.fold, self.draft
        if not fold or fold.distinct < 2 or fold in (*self.labels, *self.partitions):
            return False
        shared = self._shared_id(per_repeat=True)
        case = shared if shared and self._names_cases(shared) else None
        folds = count_combinations(self.resamples)
        is_too_small = self.labels and count_combinations([*self.resamples, *self.labels]) < 1.5 * folds
        if any(_orders_in_time(column, fold) for column in self.sample):
            draft.leave_out([fold.name], "windows of time, which are not the folds of one split, so they are pooled")
        elif _is_named_fold(fold) or (_is_numbered(fold) and not case):
            if folds <= limits.FOLDS and not is_too_small:
                return True
            draft.leave_out([fold.name], "folds too small to be measured, as in leave-one-out, so they are pooled")
        elif case and _are_crossed(case, fold):
            self._ask_for_one_value(fold, "each of its values has every case, so they may be models")
        elif case or any(column.is_named(hints.ID) for column in self.sample if column is not fold):
            draft.leave_out([fold.name], "resamples as in a bootstrap, which are no folds, so they are pooled")
        else:
            self._ask_for_one_value(fold, "its resamples may hold the same cases, and no id says which")
        return False

    def _draft_folds(self) -> list[str]:
        """Drafts `folds` for the splits that have several, and gives their names. A file without splits is one."""
        *repeats, fold = columns = [column for column in self.resamples if column.distinct > 1]
        draft, setting = self.draft, {"fold": fold.name, "repeat": repeats[0].name} if repeats else fold.name
        guess = Guess(setting, "a cross-validation; rates and areas are means over its folds")
        by_split = {split: fold.take(rows) for split, rows in self.splits.items()} or {"": fold}
        folded = [split for split, own in by_split.items() if np.count_nonzero(own.sizes) > 1]
        if len(folded) == len(by_split):
            draft.keys["folds"] = guess
            if "-1" in fold.values and fold.distinct > 2:
                others = sorted(set(fold.values) - {"-1"}, key=natural_order)
                draft.filters[fold.name] = Guess(choose([others, ["-1", *others]]), "-1 often marks rows in no fold")
        else:
            for split in folded:
                draft.datasets[split]["folds"] = guess
            if not any(by_split[split].has_blanks for split in folded):
                draft.may_be_empty.update(column.name for column in columns)
        if folded:
            draft.used.update(column.name for column in columns)
        return folded

    def _draft_id(self) -> None:
        """Drafts an `id`, with which the run can tell when a case lies in two folds."""
        parts = [*self.resamples, *self.partitions]
        # A column with no more values than a fold has rows may only number the rows of each fold.
        largest_fold = np.bincount(combinations(parts)).max()
        for column in sorted(self.sample.without(self.draft.columns), key=lambda one: one.distinct):
            is_id = column.is_named(hints.ID) and not column.has_blanks and column.distinct > largest_fold
            if is_id and count_combinations([column, *parts]) == self.sample.rows and determine([column], self.labels):
                self.draft.guess_column("id", column.name, "it names a case, so the run can warn of one in two folds")
                return

    def _shared_id(self, *, per_repeat: bool) -> Column | None:
        """The likeliest column to name a patient or a case with several rows in a partition, and `per_repeat`."""
        apart = list(self.partitions)
        if per_repeat:  # caret writes Fold01.Rep1 into one column
            apart += [one for one in self.resamples if one is self.repeat or _all_match(one, FOLD_AND_REPEAT)]
        columns = [*self.sample.without(self.draft.columns), *self.ids]
        columns.sort(key=lambda one: (one.is_named(hints.CLUSTER), one.is_named(hints.ID), one.distinct), reverse=True)
        for column in columns:
            if column.has_fractions or column in self.resamples or column.sureness:
                continue
            if column.is_named(hints.CLUSTER):
                is_id = column.distinct >= _FEWEST_NAMED_CLUSTERS
            else:  # beside resamples, what always has the same label is a case under any name
                may_be_id = column.distinct >= _FEWEST_CLUSTERS and not column.may_be_output
                is_id = may_be_id and (column.is_named(hints.ID) or (bool(self.fold) and self._names_cases(column)))
            given = np.flatnonzero(column.codes != BLANK)
            # By more rows than a few duplicates would explain.
            if is_id and count_combinations([one.take(given) for one in (column, *apart)]) < 0.98 * len(given):
                return column
        return None


def _draft_roles(draft: Draft, folded: list[str]) -> None:
    """Drafts `role` by the splits' names. The predictions of a training split that is `folded` were held out."""
    train, validation, test = ([name for name in draft.datasets if _stage(name) == stage] for stage in range(3))
    for name in train:
        role = Guess("train", "the models were fitted on these rows, so they do not decide")
        if name in folded:
            why = "with folds, no row was scored by a model that was fitted on it"
            role = Guess("evaluation" if validation else "selection", why)
        draft.datasets[name]["role"] = role
    if test and validation:
        draft.datasets[validation[-1]]["role"] = Guess("selection", "the model and its threshold are chosen here")
    if test and (validation or any(name in folded for name in train)):
        draft.datasets[test[0]]["role"] = Guess("holdout", "only reports how the chosen model did")


def _stage(value: str) -> int | None:
    return next((stage for stage, names in enumerate(_SPLITS) if re.fullmatch(names, hints.words(value))), None)


def _draft_count(draft: Draft, sample: Sample) -> Column | None:
    """Drafts `count`, and gives its column if that is sure. In a table of counts, no two rows are otherwise alike."""
    amounts = [column for column in sample if column.is_amount and not column.has_fractions]
    for column in sorted(amounts, key=lambda column: not column.is_named(hints.COUNT)):
        name, others = column.name, [other for other in sample if other is not column]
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


def _names_models(column: Column) -> bool:
    if column.distinct < 2 or not column.is_categorical:
        return False
    may_be_predictions = column.is_flag and not column.is_named(hints.ID)
    is_named = column.is_named(hints.MODEL) and column.distinct < len(column.codes) and not may_be_predictions
    return is_named or all(hints.ALGORITHM.fits(value) for value in column.values)


def _telling_apart(key: list[Column], columns: list[Column], rows: int) -> list[Column]:
    """The fewest columns that make nearly every row unique, if most cases have a row for most of their values."""
    cases = count_combinations(key)
    for size in range(1, 5):
        for subset in map(list, subsets(columns, size)):
            is_unique = count_combinations(key + subset) >= _NEARLY_ALL * rows
            if is_unique and (hints.MODEL.fits(subset[0].name) or cases * count_combinations(subset) <= 2 * rows):
                return subset
    return []


def _repeats_the_labels(column: Column, labels: list[Column]) -> bool:
    """Whether each of a column's values has the same labels in the same order. With no id, only that shows cases."""
    if not labels or not 1 < column.distinct <= _MOST_VALUES or np.ptp(column.sizes) or column.is_named(hints.OCCASION):
        return False
    truth = combinations(labels)
    first, *others = (truth[column.codes == code] for code in range(column.distinct))
    # Labels that are sorted, or that take turns, repeat in any balanced design.
    is_irregular = len(first) >= ENOUGH_ROWS and len(set(np.diff(np.flatnonzero(np.diff(first))))) > 2
    return is_irregular and all(np.array_equal(first, other) for other in others)


def _draft_models_from(draft: Draft, case: list[Column], columns: list[Column]) -> None:
    model, *others = draft.models
    for other in others:  # `models_from` takes one score and one prediction
        if "prediction" not in model.settings and other.settings.keys() <= {"prediction", "abstain"}:
            model.settings |= other.settings
            model.columns = model.columns + other.columns
        else:
            why = f"the models of a long file take one kind of score, here that of {quote(model.name)}"
            draft.leave_out(other.columns, why)
    draft.models = [model]
    draft.used.update(column.name for column in (*case, *columns))
    draft.guess("id", _names(case), "the rows that share it have one label")
    why = f"a case has a row for each of {quoted(sorted(columns[0].values, key=natural_order), 4)}; {model.why}"
    options = [{"column": _names(columns), **settings} for settings in model.settings.get(MARK, [model.settings])]
    draft.guess("models_from", choose(options) if MARK in model.settings else options[0], why)


def _names(columns: list[Column]) -> str | list[str]:
    return [column.name for column in columns] if len(columns) > 1 else columns[0].name


def _fold_and_repeat(sample: Sample) -> tuple[Column | None, Column | None]:
    """Goes by name, or by value: tidymodels calls them id and id2, and fills them with Repeat1 and Fold01."""
    columns = [column for column in sample if column.is_categorical]
    folds = [*filter(_is_named_fold, columns), *filter(_is_numbered, columns)]
    folds += [one for one in columns if _all_match(one, _RESAMPLE)]
    folds += [one for one in columns if one.is_named(hints.RESAMPLE) and not one.is_flag]
    fold = next(iter(folds), None)
    repeats = [one for one in columns if _all_match(one, _REPEAT) or one.is_named(hints.REPEAT)]
    runs = [one for one in columns if one.is_named(hints.MAYBE_REPEAT) and one.distinct > 1 and _is_even(one)]
    repeats += [one for one in runs if fold and _are_crossed(one, fold)]
    return fold, next(iter(repeats), None)


def _all_match(column: Column, pattern: re.Pattern[str]) -> bool:
    return all(pattern.fullmatch(value) for value in column.values)


def _is_named_fold(column: Column) -> bool:
    """Whether a column's name or its values say that they are the folds of a cross-validation."""
    return _all_match(column, _FOLD) or (column.is_named(hints.FOLD) and not _all_match(column, _RESAMPLE))


def _is_numbered(column: Column) -> bool:
    """Whether a column such as `split` counts from 0 or 1. Three parts must be even, unlike train, dev and test."""
    if not column.is_named(hints.MAYBE_FOLD) or not column.is_numeric or column.distinct < 3:
        return False
    counts_up = column.given.min() in (0, 1) and np.ptp(column.given) < column.distinct
    return bool(counts_up) and (column.distinct > 3 or _is_even(column))


def _are_crossed(first: Column, second: Column) -> bool:
    """Whether each value of one column occurs with each value of the other."""
    return count_combinations([first, second]) == first.distinct * second.distinct


def _is_even(column: Column) -> bool:
    """Whether all values have about as many rows, with room for a sample's noise."""
    return bool(column.sizes.max() <= 1.2 * column.sizes.min())


def _orders_in_time(column: Column, fold: Column) -> bool:
    """Whether the folds follow one another by a date, or by row numbers of which the first were only trained on."""
    is_row_number = column.is_named(hints.ROW_NUMBER) and column.is_numeric
    skips_first_rows = is_row_number and column.given.min() >= fold.sizes.min() / 2 > 1
    if column.has_fractions or not (column.holds_dates or column.is_named(hints.TIME) or skips_first_rows):
        return False
    # Dates such as 31/01/2024 do not sort as text. If they recur, it is enough that each lies in one fold.
    if column.holds_dates and column.distinct < len(fold.codes) / 2 and determine([column], [fold]):
        return True
    order = np.lexsort((fold.codes, column.numbers if column.is_numeric else column.codes))
    changes = np.count_nonzero(np.diff(fold.codes[order]))
    return column.distinct >= fold.distinct and int(changes) < 1.5 * fold.distinct <= len(order) / 3
