"""What became of the rows that were read, and how their values were spelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np

from reportgen import limits
from reportgen.io.ids import IdCounter, LeakCounter
from reportgen.io.spellings import usual_spellings
from reportgen.stats.arrays import Ints, Mask
from reportgen.stats.batch import SliceId, SliceKey


@dataclass
class AnswerCounter:
    """Counts free text in bounded memory.

    Past a limit it keeps the shortest answers. Their counts stay exact, whatever the order of the rows.
    """

    rows: int = 0
    _counts: Counter[str] = field(default_factory=Counter)

    def add(self, answer: str, rows: int) -> None:
        if len(answer) > limits.ANSWER_LENGTH:
            answer = f"{answer[: limits.ANSWER_LENGTH]}…"
        self.rows += rows
        self._counts[answer] += rows
        if len(self._counts) > 2 * limits.TRACKED_ANSWERS:
            self._counts = self.counts()

    def merge(self, other: Self) -> None:
        self.rows += other.rows - other._counts.total()  # those of the answers that it no longer keeps
        for answer, rows in other._counts.items():
            self.add(answer, rows)

    def counts(self) -> Counter[str]:
        shortest = sorted(self._counts, key=lambda answer: (len(answer), answer))[: limits.TRACKED_ANSWERS]
        return Counter({answer: self._counts[answer] for answer in shortest})


class Matches:
    """Which of the `total` rows of a table some case has matched."""

    def __init__(self, total: int = 0, rows: Ints | None = None) -> None:
        self.total = total
        # One chunk has its rows, since a mask for each would be as large as the table. Merging makes a mask.
        self._matched: Ints | Mask = np.empty(0, np.intp) if rows is None else rows

    @property
    def unmatched(self) -> int:
        return self.total - int(np.count_nonzero(self._as_mask()))

    def merge(self, other: Self) -> None:
        if other.total:
            self.total = other.total
            self._as_mask()[other._matched] = True

    def _as_mask(self) -> Ints | Mask:
        if self.total and self._matched.dtype != bool:
            rows, self._matched = self._matched, np.zeros(self.total, bool)
            self._matched[rows] = True
        return self._matched


@dataclass
class ReadStats:
    read: int = 0
    filtered: int = 0
    of_other_periods: int = 0  # of those filtered
    undated: int = 0  # of those filtered, the rows that are in no period
    paired: int = 0  # in long format, the rows of a case after its first
    weightless: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # by reason
    # Per column, the rows in use that hold each spelling. A spelling seen only in unused rows counts zero.
    spellings: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # Per column of a model with `abstain`, the answers that are no class. They are not among the spellings.
    abstentions: defaultdict[str, AnswerCounter] = field(default_factory=lambda: defaultdict(AnswerCounter))
    wanted_seen: set[tuple[str, str]] = field(default_factory=set)  # the `where` values that some row holds
    dropped_from: Counter[SliceId] = field(default_factory=Counter)  # the cases dropped from each slice
    weightless_in: Counter[SliceId] = field(default_factory=Counter)  # the cases of each slice that weigh nothing
    # The rows whose value another file prints otherwise: by column, spelling, and what that is read as.
    read_as: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    labels: Matches = field(default_factory=Matches)  # of the dataset's `labels`
    labels_in_period: int = 0  # the period's rows that have a row there, whether or not `where` keeps them
    ids: IdCounter = field(default_factory=IdCounter)  # of the rows in use
    # By some columns of a composite id, the rows of each pair of their values and a label.
    id_parts: defaultdict[tuple[str, ...], IdCounter] = field(
        default_factory=lambda: defaultdict(partial(IdCounter, limits.TRACKED_ID_PARTS))
    )
    folds: set[SliceKey] = field(default_factory=set)  # the values of the fold columns, in the rows in use
    leaks: defaultdict[str, LeakCounter] = field(default_factory=lambda: defaultdict(LeakCounter))  # of id and cluster
    separators: set[str] = field(default_factory=set)  # the possible decimal separators, until they are inferred
    # Per column, the spellings that `where` left out, although they are one of its values in another spelling.
    nearly_wanted: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))

    @property
    def used(self) -> int:
        return self.read - self.filtered - self.paired - self.weightless - self.dropped.total()

    def merge(self, other: Self) -> None:
        for name, theirs in vars(other).items():
            setattr(self, name, _merged(getattr(self, name), theirs))

    def note_unused(self, column: str, spellings: Iterable[str]) -> None:
        self.spellings[column].update(dict.fromkeys(spellings, 0))

    def usual_spellings(self, column: str) -> dict[str, str]:
        return usual_spellings(self.with_abstentions(column))

    def with_abstentions(self, column: str) -> Counter[str]:
        counts = Counter(self.spellings.get(column))
        if column in self.abstentions:
            counts.update(self.abstentions[column].counts())
        return counts


def _merged(ours: Any, theirs: Any) -> Any:
    """One field of two `ReadStats` together. Only a number is not changed in place."""
    if isinstance(ours, int | np.integer):
        return ours + theirs
    if isinstance(ours, Counter | set):
        ours.update(theirs)
    elif isinstance(ours, defaultdict):
        for key, value in theirs.items():
            _merged(ours[key], value)
    else:
        ours.merge(theirs)
    return ours
