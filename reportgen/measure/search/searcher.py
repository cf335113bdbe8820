"""The order of the steps of one dataset's search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from reportgen import limits
from reportgen.errors import ReportgenError
from reportgen.measure.opening import Inputs
from reportgen.measure.points import Lineup
from reportgen.measure.search.clustered import LEAST_CLUSTERS
from reportgen.measure.search.hunt import LEAST_CASES, Catch, Clustering, Hunt, Rules
from reportgen.measure.search.levels import Levels, levels_of
from reportgen.measure.search.rows import Coder, CountCells, Keep, Kept, Quarry, Region, SearchRows
from reportgen.measure.search.survey import ColumnSurvey
from reportgen.measure.strands import Step
from reportgen.stats.arrays import Ints
from reportgen.stats.search.errors import Errors
from reportgen.stats.search.lattice import Lattice
from reportgen.words.message import Message
from reportgen.words.text import quote, quoted

MOST_SLICES = 5  # for a model at an operating point
_BYTES_BESIDE_LEVELS = 32  # for a row's weights and cluster


@dataclass
class Searched:
    """What the search of a dataset did and found."""

    columns: list[str]
    left_out: dict[str, Message]
    chosen: bool  # whether the config lists the columns
    lineups: Sequence[Lineup]
    repeats: int
    tests: int = 0
    catches: list[tuple[Quarry, Catch]] = field(default_factory=list)
    log_adjustment: float = 0.0  # Bonferroni's, over the whole report


class Searcher:
    """It refuses a search that is too large as soon as the columns have been surveyed."""

    def __init__(
        self, inputs: Inputs, lineups: Sequence[Lineup], surveys: Mapping[str, ColumnSurvey], repeats: int, place: str
    ) -> None:
        self._inputs, self._place = inputs, place
        self._dataset, self._plan = lineups[0].dataset, lineups[0].plan
        self._reader = inputs.readers[self._dataset]
        layout = self._reader.table.layout
        assert layout.searched
        levels: dict[str, Levels] = {}
        left_out = dict(layout.searched.left_out)
        least = max(LEAST_CASES, self._plan.min_slice) * repeats
        for title, survey in surveys.items():
            found = levels_of(title, survey, least, chosen=layout.searched.chosen)
            if isinstance(found, Message):
                left_out[title] = found
            else:
                levels[title] = found
        self._searched = Searched(list(levels), left_out, layout.searched.chosen, lineups, repeats)
        self._coder = Coder(levels, lineups, _quarries(lineups))
        self._lattice = Lattice([of_column.axis for of_column in levels.values()])
        self._refuse_too_many_candidates()

        rows = max((survey.rows for survey in surveys.values()), default=0)
        size = rows * (len(levels) + len(lineups) + len(self._coder.quarries) + _BYTES_BESIDE_LEVELS)
        # Rows that can be kept are collected in the pass that counts, which saves a reading.
        keeps_rows = levels and self._coder.quarries and (size <= limits.SEARCH_BYTES_KEPT or layout.cluster)
        self.keeping = Keep(self._coder) if keeps_rows else None
        self.rows: SearchRows | None = None  # what `keeping` has collected, once its pass has run
        if layout.cluster and size > limits.SEARCH_BYTES_WITH_CLUSTERS and inputs.passes.engine.name != "memory":
            raise ReportgenError(
                f"{place}: with `cluster`, the search keeps the {rows:,} rows of {quote(self._dataset)} in memory,"
                f" which would pass the limit of {limits.SEARCH_BYTES_WITH_CLUSTERS >> 20:,} MiB\n"
                "  Search fewer columns, or set `engine: memory` if it fits."
            )

    def _refuse_too_many_candidates(self) -> None:
        lattice = self._lattice
        candidates = max(lattice.candidates, lattice.cells) * self._plan.class_count * len(self._coder.quarries)
        if candidates > limits.SEARCH_CANDIDATES:
            widest = sorted(lattice.axes, key=lambda axis: -len(axis.in_pairs))
            raise ReportgenError(
                f"{self._place}: the search of {quote(self._dataset)} would have {candidates:,} candidates over all"
                f" classes, models and operating points, which is above the limit of {limits.SEARCH_CANDIDATES:,}\n"
                f"  Search fewer columns, or use fewer models or thresholds. The most come from"
                f" {quoted(axis.title for axis in widest[:3])}."
            )

    def count_steps(self, lineup: Lineup) -> list[Step]:
        """Collects the rows in the pass that counts, if they can be kept. `lineup` sees them whole."""
        return [Step(lineup, self.keeping, self._keep)] if self.keeping else []

    def _keep(self, kept: Kept) -> None:
        self.rows = kept.joined()

    def search(self) -> Searched:
        searched, quarries = self._searched, self._coder.quarries
        if not searched.columns or not quarries:
            return searched
        rows = self.rows
        cluster = None
        if rows is not None and rows.clusters is not None:
            keys, cluster = np.unique(rows.clusters, return_inverse=True)
            if len(keys) < LEAST_CLUSTERS:
                return searched
        hunts = self._start_hunts(rows, cluster)
        searched.tests = sum(hunt.tests for hunt in hunts.values())
        assert self._plan.search
        searched.log_adjustment = math.log(max(searched.tests, 1) * self._plan.search.datasets)
        log_alpha = math.log(self._plan.search.alpha) - searched.log_adjustment

        going_on = hunts
        for found in range(1, MOST_SLICES + 1):
            going_on = {quarry: hunt for quarry, hunt in going_on.items() if hunt.catch_next(log_alpha)}
            if not going_on or found == MOST_SLICES:
                break
            regions = {quarry: hunt.regions for quarry, hunt in going_on.items()}
            for quarry, cells in self._count(rows, regions).items():
                going_on[quarry].remove(cells)
        for quarry, hunt in hunts.items():
            searched.catches += [(quarries[quarry], catch) for catch in hunt.catches]
        return searched

    def _start_hunts(self, rows: SearchRows | None, cluster: Ints | None) -> dict[int, Hunt]:
        quarries = self._coder.quarries
        rules = Rules(
            self._lattice,
            self._plan.min_slice,
            self._searched.repeats,
            tests_all_classes=self._plan.task.positive is None,
        )
        hunts = {}
        no_regions = dict.fromkeys(range(len(quarries)), ())
        for quarry, cells in self._count(rows, no_regions).items():
            clustering = None
            if rows is not None and cluster is not None:
                clustering = Clustering(rows, cluster, quarries[quarry].strand, quarry)
            hunts[quarry] = Hunt(rules, cells, clustering)
        return hunts

    def _count(self, rows: SearchRows | None, found: Mapping[int, Sequence[Region]]) -> Mapping[int, Errors]:
        job = CountCells(self._coder, self._lattice, found)
        if rows is not None:
            return job.count(rows)
        return self._inputs.passes.run(self._dataset, "searching", self._reader, job).found


def _quarries(lineups: Sequence[Lineup]) -> list[Quarry]:
    quarries = []
    for strand, lineup in enumerate(lineups):
        for model in lineup.models:
            quarries += [Quarry(strand, model, point) for point in model.points if point.defined]
    return quarries
