"""The search of one model's errors at one operating point, a slice in each round.

A *test* sets a candidate against the rest among the cases of one true class, so that a slice is not weak merely for
holding more of a hard class. Past two classes there is one more test, over all classes in the same mix.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reportgen.measure.search.clustered import ClusteredCases
from reportgen.measure.search.rows import Region, SearchRows
from reportgen.stats.arrays import Floats, Ints, Mask
from reportgen.stats.search.errors import Errors
from reportgen.stats.search.fisher import ErrorRates, log_p_of_more_errors, over_classes
from reportgen.stats.search.lattice import Lattice

LEAST_CASES = 20  # of the class, inside a slice and outside it


class Rules(NamedTuple):
    lattice: Lattice
    min_slice: int  # cases of all classes
    repeats: int  # of a cross-validation
    tests_all_classes: bool  # whether there is the test over all classes


class Clustering(NamedTuple):
    rows: SearchRows
    cluster: Ints  # of each row, numbered from 0
    strand: int
    quarry: int


class Catch(NamedTuple):
    """A weak slice. The sums are of all its rows, also those that it shares with an earlier one."""

    region: Region
    cases: float  # of all classes
    inside: Errors
    outside: Errors
    log_p: float  # without the rows of the earlier ones, and at least theirs


class _Sides(NamedTuple):
    """Arrays of (classes, candidates)."""

    inside: Errors
    outside: Errors


class _Suspect(NamedTuple):
    rank: float
    candidate: int
    test: int  # a class, or after the last one the test over all
    log_p: float
    inside: ErrorRates
    outside: ErrorRates

    def beats(self, other: "_Suspect") -> bool:
        return (self.rank, self.candidate, self.test) < (other.rank, other.candidate, other.test)


class Hunt:
    def __init__(self, rules: Rules, cells: Errors, clustering: Clustering | None) -> None:
        self._rules, self._clustering = rules, clustering
        self._all_cells = self._cells_left = cells
        self._classes = len(cells.all.cases)
        self.catches: list[Catch] = []
        sides = self._sides(cells)
        large = self._are_large(sides)
        self.tests = int(np.count_nonzero(large))
        # What is shown of a slice is of all its rows, so it must be worse on those too.
        self._may_be_shown = large & (self._by_test(sides.inside).rate > self._by_test(sides.outside).rate)

    @property
    def regions(self) -> list[Region]:
        return [catch.region for catch in self.catches]

    def remove(self, cells: Errors) -> None:
        """The rows of the last catch, which would make every slice that overlaps it look weak."""
        self._cells_left = self._cells_left.without(cells)

    def catch_next(self, log_alpha: float) -> bool:
        """Whether there was another."""
        sides = self._sides(self._cells_left)
        tests, candidates = np.nonzero(self._may_be_shown & self._are_large(sides))
        inside, outside = self._rates(sides, tests, candidates)
        log_p = log_p_of_more_errors(inside, outside, log_alpha)
        ranks = self._ranks(candidates, log_p)
        beyond_noise = np.flatnonzero(log_p <= log_alpha)
        # By rank, then candidate, then test: lexsort takes its main key last.
        in_order = beyond_noise[np.lexsort((tests[beyond_noise], candidates[beyond_noise], ranks[beyond_noise]))]
        suspects = (
            _Suspect(ranks[at], int(candidates[at]), int(tests[at]), log_p[at], _one(inside, at), _one(outside, at))
            for at in in_order
        )
        if self._clustering:
            best = self._best_among_clusters(self._clustering, suspects, log_alpha)
        else:
            best = next(suspects, None)
        if best:
            self.catches.append(self._catch(best))
        return best is not None

    def _sides(self, cells: Errors) -> _Sides:
        inside = cells.each(self._rules.lattice.of_candidates)
        return _Sides(inside, cells.each(self._rules.lattice.of_whole).without(inside))

    def _by_test(self, side: Errors) -> Errors:
        """Arrays of (tests, candidates)."""
        if not self._rules.tests_all_classes:
            return side
        return side.each(lambda sums: np.vstack([sums, sums.sum(axis=0)]))

    def _are_large(self, sides: _Sides) -> Mask:
        repeats = self._rules.repeats
        smaller = np.minimum(self._by_test(sides.inside).all.cases, self._by_test(sides.outside).all.cases)
        large: Mask = sides.inside.all.cases.sum(axis=0) >= self._rules.min_slice * repeats
        return large & (smaller >= LEAST_CASES * repeats)

    def _rates(self, sides: _Sides, tests: Ints, candidates: Ints) -> tuple[ErrorRates, ErrorRates]:
        """Inside and outside, for each pair of a test and a candidate."""
        inside = sides.inside.as_independent(self._rules.repeats)
        outside = sides.outside.as_independent(self._rules.repeats)
        if self._rules.tests_all_classes:
            mixed_inside, mixed_outside = over_classes(inside, outside)
            inside, outside = _with_row(inside, mixed_inside), _with_row(outside, mixed_outside)
        return _picked(inside, tests, candidates), _picked(outside, tests, candidates)

    def _ranks(self, candidates: Ints, log_p: Floats) -> Floats:
        """There are more pairs, so the best of them is luckier. It must beat a single column by that much."""
        lattice = self._rules.lattice
        rivals = np.where(candidates < lattice.singles, lattice.singles, lattice.candidates)
        ranks: Floats = np.round(log_p + np.log(rivals), 4)  # so that every engine orders equal ones alike
        return ranks

    def _best_among_clusters(
        self, clustering: Clustering, suspects: Iterator[_Suspect], log_alpha: float
    ) -> _Suspect | None:
        """Clusters only weaken the evidence, so it stops at the first suspect that could not win even without them."""
        rows, cluster, strand, quarry = clustering
        left = ~rows.within(self.regions, strand)
        cases: dict[int, ClusteredCases] = {}
        best: _Suspect | None = None
        for suspect in suspects:
            if best and best.beats(suspect):
                break
            if suspect.test not in cases:
                chosen = left if suspect.test == self._classes else left & (rows.labels[strand] == suspect.test)
                cases[suspect.test] = ClusteredCases(rows, cluster, rows.wrong[quarry], chosen)
            worth = cases[suspect.test].worth(self._rules.lattice.candidate(suspect.candidate), math.exp(log_alpha))
            inside, outside = _at_most(suspect.inside, worth.inside), _at_most(suspect.outside, worth.outside)
            log_p = np.maximum(log_p_of_more_errors(inside, outside, log_alpha), suspect.log_p)
            tested = suspect._replace(rank=self._ranks(np.array([suspect.candidate]), log_p).item(), log_p=log_p.item())
            if tested.log_p <= log_alpha and (best is None or tested.beats(best)):
                best = tested
        return best

    def _catch(self, suspect: _Suspect) -> Catch:
        def chosen(sums: Floats) -> Floats:
            return sums[suspect.test, suspect.candidate : suspect.candidate + 1].copy()

        sides = self._sides(self._all_cells)
        klass = None if suspect.test == self._classes else suspect.test
        return Catch(
            region=Region(self._rules.lattice.candidate(suspect.candidate), klass),
            cases=float(sides.inside.all.cases[:, suspect.candidate].sum()),
            inside=self._by_test(sides.inside).each(chosen),
            outside=self._by_test(sides.outside).each(chosen),
            log_p=max([suspect.log_p, *(catch.log_p for catch in self.catches)]),
        )


def _with_row(table: ErrorRates, row: ErrorRates) -> ErrorRates:
    return ErrorRates(np.vstack([table.rate, row.rate]), np.vstack([table.trials, row.trials]))


def _picked(table: ErrorRates, tests: Ints, candidates: Ints) -> ErrorRates:
    return ErrorRates(table.rate[tests, candidates], table.trials[tests, candidates])


def _one(rates: ErrorRates, at: int) -> ErrorRates:
    return ErrorRates(rates.rate[at : at + 1], rates.trials[at : at + 1])


def _at_most(rates: ErrorRates, trials: float) -> ErrorRates:
    return ErrorRates(rates.rate, np.minimum(rates.trials, trials))
