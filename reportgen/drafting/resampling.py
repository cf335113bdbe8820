"""The columns that say which fold of a cross-validation a row was predicted in."""

import re
from typing import NamedTuple

from reportgen.data.parse.fold_names import FOLD_AND_REPEAT
from reportgen.drafting import hints
from reportgen.drafting.excerpt import Excerpt, Variable, count_combinations

_FOLD = re.compile(r"(fold|第)[ _]?\d+(\.rep\d+|折)?", re.IGNORECASE)
# As caret and tidymodels call bootstraps, random holdouts and the windows of a time series.
_RESAMPLE = re.compile(r"(resample|boot(strap)?|slice|training|testing)[ _]?\d+|apparent", re.IGNORECASE)
_REPEAT = re.compile(r"rep(eat)?[ _]?\d+", re.IGNORECASE)
_NUMBER = re.compile(r"\d+")


class Resampling(NamedTuple):
    fold: Variable | None
    repeat: Variable | None

    @property
    def columns(self) -> list[Variable]:
        return [column for column in (self.repeat, self.fold) if column]

    @property
    def repeating(self) -> list[Variable]:
        """The columns that tell the rows of one case apart."""
        if self.fold and _all_match(self.fold, FOLD_AND_REPEAT):
            return self.columns
        return [self.repeat] if self.repeat else []

    @property
    def is_named_fold(self) -> bool:
        """Whether the column's name or its values say that they are the folds of a cross-validation."""
        if self.fold is None or _all_match(self.fold, _RESAMPLE):
            return False
        return _all_match(self.fold, _FOLD) or hints.FOLD.fits(self.fold.name)

    @property
    def may_be_folds(self) -> bool:
        if self.fold is None or hints.BOOTSTRAP.fits(self.fold.name):
            return False
        return self.is_named_fold or self.fold.numbers is not None


def find_resampling(excerpt: Excerpt) -> Resampling:
    """By name, or by value: tidymodels calls them id and id2, and fills them with Repeat1 and Fold01."""
    columns = [column for column in excerpt.variables.values() if column.is_categorical]
    folds = [one for one in columns if Resampling(one, None).is_named_fold]
    folds += [one for one in columns if hints.MAYBE_FOLD.fits(one.name) and _is_numbered(one)]
    folds += [one for one in columns if _all_match(one, _RESAMPLE) or hints.RESAMPLE.fits(one.name)]
    folds += [one for one in columns if hints.BOOTSTRAP.fits(one.name) and one.distinct > 2]
    fold = next(iter(folds), None)
    others = [column for column in columns if column is not fold]
    repeats = [one for one in others if _all_match(one, _REPEAT) or hints.REPEAT.fits(one.name)]
    if fold:
        repeats += [one for one in others if hints.MAYBE_REPEAT.fits(one.name) and _repeats_all_folds(one, fold)]
    return Resampling(fold, next(iter(repeats), None))


def _all_match(column: Variable, pattern: re.Pattern[str]) -> bool:
    return all(pattern.fullmatch(value) for value in column.values)


def _is_numbered(column: Variable) -> bool:
    """From 0 or 1 on. Three parts must be of about one size, unlike train, validation and test."""
    if column.distinct < 3 or not _all_match(column, _NUMBER):
        return False
    numbers = sorted(map(int, column.values))
    return numbers[0] <= 1 and numbers[-1] - numbers[0] < len(numbers) and (len(numbers) > 3 or _has_even_sizes(column))


def _repeats_all_folds(column: Variable, fold: Variable) -> bool:
    is_crossed = count_combinations([column, fold]) == column.distinct * fold.distinct
    return column.distinct > 1 and is_crossed and _has_even_sizes(column)


def _has_even_sizes(column: Variable) -> bool:
    """With room for an excerpt that is a sample."""
    return bool(column.sizes.max() <= 1.2 * column.sizes.min())
