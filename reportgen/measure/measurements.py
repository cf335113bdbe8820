"""All that the passes found in one dataset."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from reportgen.data.census import Census
from reportgen.measure.evidence import Dossier, Subject
from reportgen.measure.folding import Folding
from reportgen.measure.plan import Plan
from reportgen.measure.points import Lineup
from reportgen.measure.search.searcher import Searched
from reportgen.measure.tag_averages import TagAverages
from reportgen.metrics.matrix import ConfusionMatrix
from reportgen.results.records import Slice
from reportgen.stats.arrays import Floats
from reportgen.stats.batch import Segment
from reportgen.stats.inference.statistic import Statistic
from reportgen.stats.sums import Totals
from reportgen.tasks.binary import POSITIVE


class Ladder(NamedTuple):
    """Thresholds at which a model's counts are known, for plots and for PSI."""

    grid: Floats  # evenly spaced
    rungs: Floats  # the grid, and more where the scores crowd


@dataclass
class Measurements:
    lineup: Lineup
    classes: list[str]
    slices: dict[Segment, Slice]  # in display order, the whole first
    labels: dict[Segment, Totals]  # the size of each class
    ladders: dict[str, Ladder]  # by model, where it has one score a row
    evidence: Dossier
    census: Census
    folding: Folding | None
    stops: dict[str, Floats] = field(default_factory=dict, kw_only=True)  # by model: thresholds tried for its slider
    # By model and operating point, or model and metric, once an analysis has asked for them.
    matrices: dict[tuple[str, str], dict[Segment, ConfusionMatrix]] = field(default_factory=dict, kw_only=True)
    summed: dict[tuple[str, str], dict[Segment, Statistic]] = field(default_factory=dict, kw_only=True)
    searched: Searched | None = field(default=None, kw_only=True)
    # In a multilabel task: each tag, and all tags pooled, as binary tasks. `labels` then counts all cases as one group.
    tags: list[Measurements] = field(default_factory=list, kw_only=True)
    pooled: Measurements | None = field(default=None, kw_only=True)
    averages: dict[Subject, TagAverages] = field(default_factory=dict, kw_only=True)

    @property
    def plan(self) -> Plan:
        return self.lineup.plan

    @property
    def dataset(self) -> str:
        return self.lineup.dataset

    @property
    def repeats(self) -> int:
        """How often a cross-validation holds each case. Every sum over the rows is so many times that of the cases."""
        return self.folding.repeats if self.folding else 1

    def cases(self, segment: Segment) -> Floats:
        """Of each class."""
        return self.labels[segment].cases / self.repeats

    def size(self, segment: Segment) -> int:
        """All its cases. Where repeats differ it is their mean, and never less than one."""
        return max(round(self.cases(segment).sum()), 1)

    @property
    def class_cases(self) -> list[int]:
        """How many cases of the whole dataset are of each class, or have each tag."""
        if self.tags:
            return [tag.class_cases[POSITIVE] for tag in self.tags]
        return [round(cases) for cases in self.cases(None)]
