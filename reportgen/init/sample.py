"""The rows that guesses are tested on, and how well one of their columns predicts another.

These figures only steer the guesses; no report shows them.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from reportgen import limits
from reportgen.init import hints
from reportgen.io.chunk import Chunk
from reportgen.io.scores import sum_tolerance
from reportgen.stats.arrays import Floats, Ints, Mask

BLANK = -1
ENOUGH_ROWS = 30  # with fewer, a perfect fit may be luck
YES = {"1", "true", "yes", "是", "正确"}
_NO = {"0", "false", "no", "否", "错误"}
_LARGEST = 1e100  # infinite logits are cut to this, so that they can be subtracted
_CLEAR_Z = 2.0
_ROWS_TO_CALIBRATE = 200
_CALIBRATION_BINS = 5
_CALIBRATION_GAP = 0.05


@dataclass(eq=False)
class Column:
    """A column with one plain value in each cell."""

    name: str
    codes: Ints  # for each row, the position of its value in sorted order, or BLANK
    distinct: int
    values: list[str]  # by code; empty if there are too many to be classes
    numbers: Floats  # NaN where one is missing, and throughout unless all values are numbers
    holds_dates: bool = False

    def is_named(self, *likes: hints.Hint) -> bool:
        """Whether its name fits any of the hints."""
        return any(hint.fits(self.name) for hint in likes)

    @property
    def sureness(self) -> int:
        return hints.label_sureness(self.name)

    def take(self, rows: Ints) -> Column:
        return replace(self, codes=self.codes[rows], numbers=self.numbers[rows])

    def recoded(self, positions: list[int | None]) -> Ints:
        """For each row, the position that is given for its value."""
        lookup = [BLANK if position is None else position for position in positions]
        return np.array([*lookup, BLANK])[self.codes]

    @cached_property
    def sizes(self) -> Ints:
        """How many rows hold each value."""
        return np.bincount(self.codes[self.codes != BLANK], minlength=self.distinct)

    @cached_property
    def given(self) -> Floats:
        """The numbers, without the missing ones."""
        return self.numbers[~np.isnan(self.numbers)]

    @cached_property
    def ranks(self) -> Floats:
        return midranks(self.numbers)

    @property
    def is_numeric(self) -> bool:
        return len(self.given) > 0

    @property
    def has_blanks(self) -> bool:
        return bool((self.codes == BLANK).any())

    @cached_property
    def has_fractions(self) -> bool:
        return bool((self.given != np.round(self.given)).any())

    @cached_property
    def is_probability(self) -> bool:
        return bool(self.is_numeric and self.given.min() >= 0 and self.given.max() <= 1)

    @property
    def is_share(self) -> bool:
        """Whether it holds numbers from 0 to 1, and is not just a flag."""
        return self.is_probability and self.has_fractions

    @property
    def is_categorical(self) -> bool:
        return bool(self.values) and not self.has_fractions

    @property
    def may_be_classes(self) -> bool:
        return self.is_categorical and 2 <= self.distinct <= limits.CLASSES

    @property
    def is_flag(self) -> bool:
        """Whether it holds only 0 and 1, false and true, or no and yes."""
        return bool(self.values) and {value.lower() for value in self.values} <= YES | _NO

    @property
    def yes_or_no(self) -> Ints:
        """A flag as 1 and 0."""
        return self.recoded([int(value.lower() in YES) for value in self.values])

    @property
    def tells_correctness(self) -> bool:
        """Whether it is named like a flag that says if an answer was right, as an evaluation harness's `acc` is."""
        return self.is_flag and self.is_named(hints.CORRECTNESS) and self.sureness < 2


@dataclass(eq=False)
class ScoreGroup:
    """Several scores for each row: from several columns, or from one column of vectors or mappings."""

    name: str
    keys: list[str]  # what each score goes by; in a vector, its position
    scores: Floats  # (keys, rows)
    members: list[str] = field(default_factory=list)  # the column of each key, if there are several
    is_vector: bool = False

    @property
    def columns(self) -> list[str]:
        return self.members or [self.name]

    @cached_property
    def complete(self) -> Floats:
        """The scores of the rows that have them all."""
        return self.scores[:, ~np.isnan(self.scores).any(axis=0)]

    @property
    def centred(self) -> Floats:
        """Each score's lead over its row's mean."""
        scores = self.scores.clip(-_LARGEST, _LARGEST)
        return np.asarray(scores - scores.mean(axis=0))

    @property
    def standardised(self) -> Floats:
        """Each key's leads in standard deviations, so that a rare class can stand out too. A missing one is 0."""
        scores = np.nan_to_num(self.centred)
        spread = scores.std(axis=1, keepdims=True)
        return np.asarray((scores - scores.mean(axis=1, keepdims=True)) / np.where(spread > 0, spread, 1))

    @cached_property
    def are_probabilities(self) -> bool:
        return bool(self.complete.size and self.complete.min() >= 0 and self.complete.max() <= 1)

    @cached_property
    def add_up_to_one(self) -> bool:
        tolerance = sum_tolerance(len(self.keys))
        # A wide file gives thousands of groups to try, and a few rows rule out nearly all.
        if (np.abs(self.scores[:, :ENOUGH_ROWS].clip(0, 1).sum(axis=0) - 1) > tolerance).any():
            return False
        return self.are_probabilities and bool((np.abs(self.complete.sum(axis=0) - 1) <= tolerance).all())


@dataclass
class Sample:
    """Iterating over it gives its plain columns."""

    chunk: Chunk
    rows: int
    columns: dict[str, Column] = field(default_factory=dict)
    groups: list[ScoreGroup] = field(default_factory=list)  # the columns of vectors or mappings
    unreadable: list[str] = field(default_factory=list)
    marks: dict[str, list[str]] = field(default_factory=dict)  # by column, the values that stood for a missing one
    description: str = ""  # such as "400 rows"

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns.values())

    @property
    def names(self) -> list[str]:
        return [*self.columns, *(group.name for group in self.groups), *self.unreadable]

    def without(self, names: Collection[str]) -> Sample:
        return replace(self, columns={name: one for name, one in self.columns.items() if name not in names})

    def expanded(self, counts: Floats) -> Sample:
        """Each row as often as its count says. Large counts are scaled down, but none to zero."""
        counts = np.nan_to_num(counts)
        times = np.ceil(counts * min(1, limits.DRAFT_ROWS_TESTED / counts.sum())).astype(np.int64)
        rows = np.repeat(np.arange(self.rows), times)
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        groups = [replace(group, scores=group.scores[:, rows]) for group in self.groups]
        return replace(self, rows=len(rows), columns=columns, groups=groups)


def is_part_of(name: str, nested: Collection[str]) -> bool:
    """Whether a name is a path into one of these columns."""
    steps = name.split(".")
    return any(".".join(steps[:length]) in nested for length in range(1, len(steps)))


def combinations(columns: list[Column]) -> Ints:
    """For each row, a number from 0 that it shares with the rows that agree in all these columns."""
    codes: Ints = np.zeros(len(columns[0].codes), np.int64)
    for column in columns:
        codes = np.unique(codes * (column.distinct + 1) + column.codes + 1, return_inverse=True)[1]
    return codes


def count_combinations(columns: list[Column]) -> int:
    return int(combinations(columns).max(initial=-1)) + 1


def determine(columns: list[Column], others: list[Column]) -> bool:
    """Whether rows that agree in `columns` also agree in `others`."""
    return count_combinations([*columns, *others]) == count_combinations(columns)


class Fit(NamedTuple):
    """How well a model's output agrees with a label."""

    strength: float = 0.0  # 1 if perfect, 0 by chance, and negative if the wrong way round
    z: float = 0.0  # in standard errors from chance

    @property
    def is_clear(self) -> bool:
        return self.z >= _CLEAR_Z

    @property
    def is_reversed(self) -> bool:
        return self.z <= -_CLEAR_Z

    @property
    def either_way(self) -> Fit:
        return Fit(abs(self.strength), abs(self.z))


def midranks(scores: Floats) -> Floats:
    """Ranks in which ties share their mean. NaN stays NaN."""
    _, codes, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    return np.where(np.isnan(scores), np.nan, (np.cumsum(sizes) - (sizes - 1) / 2)[codes])


def ranking_fit(ranks: Floats, codes: Ints, klass: int = 1) -> Fit:
    """Whether the rows of a class rank higher: 2 AUC − 1, and the Mann-Whitney test. Blanks are left out."""
    used = (codes != BLANK) & ~np.isnan(ranks)
    ranks, inside = ranks[used], codes[used] == klass
    if inside.all() or not inside.any() or ranks.min() == ranks.max():
        return Fit()
    strength = 2 * (ranks[inside].mean() - ranks[~inside].mean()) / (len(ranks) if used.all() else ranks.max())
    return Fit(float(strength), float(np.corrcoef(ranks, inside)[0, 1] * np.sqrt(len(ranks) - 1)))


def matching_fit(predicted: Ints, codes: Ints) -> Fit:
    """Cohen's kappa, and its test. Blanks are left out."""
    used = (predicted != BLANK) & (codes != BLANK)
    if not used.any():
        return Fit()
    predicted, codes = predicted[used], codes[used]
    size = int(max(predicted.max(), codes.max())) + 1
    ours, theirs = (np.bincount(one, minlength=size) / len(one) for one in (predicted, codes))
    chance = ours @ theirs
    variance = (chance + chance**2 - (ours * theirs) @ (ours + theirs)) / len(codes)
    if variance < 1e-15:
        return Fit()
    excess = (predicted == codes).mean() - chance
    return Fit(float(excess / (1 - chance)), float(excess / np.sqrt(variance)))


def is_threshold_of(scores: Floats, codes: Ints, high: int | None = None) -> bool:
    """Whether some threshold on the scores gives the codes 0 and 1, with `high` above it, or else either of them."""
    if high is None:
        return is_threshold_of(scores, codes, 0) or is_threshold_of(scores, codes, 1)
    above, below = (scores[(codes == code) & ~np.isnan(scores)] for code in (high, 1 - high))
    # Rounded scores may tie at the threshold.
    return bool(len(above) and len(below) and above.min() >= below.max() and above.max() > below.min())


def is_calibrated(probabilities: Floats, happened: Mask) -> bool:
    """Whether there are enough rows to say that things happen about as often as the probabilities claim."""
    used = np.flatnonzero(~np.isnan(probabilities))
    if len(used) < _ROWS_TO_CALIBRATE:
        return False
    bins = np.array_split(used[np.argsort(probabilities[used])], _CALIBRATION_BINS)
    gaps = [abs(probabilities[rows].mean() - happened[rows].mean()) for rows in bins]
    return bool(np.mean(gaps) <= _CALIBRATION_GAP)
