"""What the searched columns hold. It is gathered in the first pass, and never sees a label or a prediction."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from reportgen import limits
from reportgen.stats.arrays import Floats, total_by
from reportgen.stats.batch import Batch
from reportgen.stats.merging import Accumulators
from reportgen.stats.search.attribute import Attribute
from reportgen.stats.search.histogram import Histogram


@dataclass
class NumberSurvey:
    histogram: Histogram
    lowest: float
    highest: float
    whole: bool
    has_empty: bool

    @classmethod
    def of(cls, numbers: Floats, cases: Floats | None) -> NumberSurvey:
        is_empty = np.isnan(numbers)
        given = numbers[~is_empty]
        return cls(
            histogram=Histogram.of(numbers, cases),
            lowest=float(given.min(initial=np.inf)),
            highest=float(given.max(initial=-np.inf)),
            whole=bool((given == np.floor(given)).all()),
            has_empty=bool(is_empty.any()),
        )

    def merge(self, other: NumberSurvey) -> None:
        self.histogram.merge(other.histogram)
        self.lowest, self.highest = min(self.lowest, other.lowest), max(self.highest, other.highest)
        self.whole &= other.whole
        self.has_empty |= other.has_empty


@dataclass
class ColumnSurvey:
    rows: int
    spellings: Counter[str | None] | None  # the cases with each. None if there are too many
    numbers: NumberSurvey | None  # None if any cell is text
    marks: frozenset[str]
    nested: bool
    values: dict[str | None, float] = field(default_factory=dict)  # of the spellings, where those are numbers

    @classmethod
    def of(cls, attribute: Attribute, rows: int, cases: Floats | None) -> ColumnSurvey:
        survey = cls(rows, spellings=None, numbers=None, marks=attribute.marks, nested=attribute.nested)
        if attribute.codes is not None:
            cases = total_by(attribute.codes, cases, len(attribute.spellings))
            survey.spellings = Counter()
            for spelling, count in zip(attribute.spellings, cases.tolist(), strict=True):
                survey.spellings[spelling] += int(count)
            if attribute.numbers is not None:
                survey.values = dict(zip(attribute.spellings, attribute.numbers.tolist(), strict=True))
        if attribute.numbers is not None:
            survey.numbers = NumberSurvey.of(attribute.numbers, cases)
        return survey

    def merge(self, other: ColumnSurvey) -> None:
        self.rows += other.rows
        self.marks |= other.marks
        self.nested |= other.nested
        if self.numbers and other.numbers:
            self.numbers.merge(other.numbers)
        else:
            self.numbers = None
        if self.spellings is not None and other.spellings is not None:
            self.spellings.update(other.spellings)
            self.values |= other.values
        if self.spellings is None or other.spellings is None or len(self.spellings) > limits.SEARCHED_VALUES:
            self.spellings, self.values = None, {}


@dataclass(frozen=True)
class Survey:
    def start(self) -> Accumulators[str, ColumnSurvey]:
        return Accumulators()

    def add(self, found: Accumulators[str, ColumnSurvey], batch: Batch) -> None:
        if batch.searched is None:
            return
        for title, attribute in batch.searched().attributes.items():
            found.absorb(title, ColumnSurvey.of(attribute, len(batch), batch.weights.cases))
