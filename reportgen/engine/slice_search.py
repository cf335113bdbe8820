"""`find_slices`: a search in rounds, each of which finds one slice with too many errors.

A *test* sets a candidate against the rest among the cases of one true class, so that a slice is not weak merely for
holding more of a hard class. Past two classes there is one more test, over all classes in the same mix.

The true risk fails such tests wherever base rates or spreads differ. So a slice must also have more errors than the
model's probabilities foresee or, if it has none that hold on the rest, more than its base rate explains.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reportgen import limits
from reportgen.config.fields import PREDICTION
from reportgen.engine.plan import DatasetPlan, ModelSpec, Point
from reportgen.engine.runner import Runner, Step
from reportgen.engine.slice_candidates import Candidate, ColumnSurvey, Lattice, Levels, NumberLevels, levels_of, rows_in
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote, quoted
from reportgen.i18n.translation import Message
from reportgen.stats.arrays import Accumulators, Floats, Ints, Keys, Mask, Totals
from reportgen.stats.batch import Batch, Weights
from reportgen.stats.error_rates import (
    SECOND_TESTS,
    ByCluster,
    ErrorRates,
    Errors,
    against_expected,
    beyond_base_rates,
    log_p_of_more_errors,
    log_p_with_other_error,
    over_classes,
    variance_of_log_odds,
)

# A slice of fewer would show how the model does on one patient or device.
_LEAST_CLUSTERS = 5

LEAST_CASES = 20  # of the class, inside a slice and outside it

_MOST_SLICES = 5  # for a model at an operating point
_BYTES_BESIDE_LEVELS = 32  # for a row's weights and cluster


@dataclass
class Searched:
    """What the search of a dataset did and found."""

    columns: list[str]
    left_out: dict[str, Message]
    chosen: bool  # whether the config lists the columns
    dataset_plans: Sequence[DatasetPlan]
    repeats: int
    numeric: list[str]  # the columns of numbers
    tests: int = 0
    hits: list[tuple[SearchTarget, SearchHit]] = field(default_factory=list)
    log_adjustment: float = 0.0  # Bonferroni's, over the whole report


class Searcher:
    """Runs the search of one dataset. It refuses one that is too large as soon as the columns have been surveyed."""

    def __init__(
        self,
        runner: Runner,
        dataset_plans: Sequence[DatasetPlan],
        surveys: Mapping[str, ColumnSurvey],
        repeats: int,
        place: str,
    ) -> None:
        self._runner, self._place = runner, place
        self._dataset, self._plan = dataset_plans[0].dataset, dataset_plans[0].plan
        self._reader = runner.readers[self._dataset]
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
        numeric = [title for title, of_column in levels.items() if isinstance(of_column, NumberLevels)]
        self._searched = Searched(list(levels), left_out, layout.searched.chosen, dataset_plans, repeats, numeric)
        self._coder = _Coder(levels, dataset_plans, _targets(dataset_plans))
        self._lattice = Lattice([of_column.axis for of_column in levels.values()])
        self._refuse_too_many_candidates()

        rows = max((survey.rows for survey in surveys.values()), default=0)
        of_targets = sum(5 if target.has_probabilities else 1 for target in self._coder.targets)
        size = rows * (len(levels) + len(dataset_plans) + of_targets + _BYTES_BESIDE_LEVELS)
        # Rows that can be kept are collected in the pass that counts, which saves a reading.
        keeps_rows = levels and self._coder.targets and (size <= limits.SEARCH_BYTES_KEPT or layout.cluster_name)
        self._keeping = _Keep(self._coder) if keeps_rows else None
        self._rows: SearchRows | None = None  # what `_keeping` has collected, once its pass has run
        if layout.cluster_name and size > limits.SEARCH_BYTES_WITH_CLUSTERS and runner.engine.name != "memory":
            raise ReportgenError(
                f"{place}: with `cluster`, the search keeps the {rows:,} rows of {quote(self._dataset)} in memory,"
                f" which would pass the limit of {limits.SEARCH_BYTES_WITH_CLUSTERS >> 20:,} MiB\n"
                "  Search fewer columns, or set `engine: memory` if it fits."
            )

    def _refuse_too_many_candidates(self) -> None:
        lattice = self._lattice
        candidates = max(lattice.candidates, lattice.cells) * self._plan.class_count * len(self._coder.targets)
        if candidates > limits.SEARCH_CANDIDATES:
            widest = sorted(lattice.axes, key=lambda axis: -len(axis.in_pairs))
            raise ReportgenError(
                f"{self._place}: the search of {quote(self._dataset)} would have {candidates:,} candidates over all"
                f" classes, models and operating points, which is above the limit of {limits.SEARCH_CANDIDATES:,}\n"
                f"  Search fewer columns, or use fewer models or thresholds. The most come from"
                f" {quoted(axis.title for axis in widest[:3])}."
            )

    def count_steps(self, dataset_plan: DatasetPlan) -> list[Step]:
        """Collects the rows in the pass that counts, if they can be kept. `dataset_plan` sees them whole."""
        return [Step(dataset_plan, self._keeping, self._keep)] if self._keeping else []

    def _keep(self, kept: _Kept) -> None:
        self._rows = kept.joined()

    def search(self) -> Searched:
        searched, targets = self._searched, self._coder.targets
        if not searched.columns or not targets:
            return searched
        rows = self._rows
        cluster = None
        if rows is not None and rows.clusters is not None:
            keys, cluster = np.unique(rows.clusters, return_inverse=True)
            if len(keys) < _LEAST_CLUSTERS:
                return searched
        searches = self._start_searches(rows, cluster)
        searched.tests = sum(search.tests for search in searches.values())
        assert self._plan.search
        searched.log_adjustment = math.log(max(searched.tests, 1) * self._plan.search.datasets)
        log_alpha = math.log(self._plan.search.alpha) - searched.log_adjustment

        going_on = searches
        for found in range(1, _MOST_SLICES + 1):
            going_on = {target: search for target, search in going_on.items() if search.find_next(log_alpha)}
            if not going_on or found == _MOST_SLICES:
                break
            regions = {target: search.regions for target, search in going_on.items()}
            for target, cells in self._count(rows, regions).items():
                going_on[target].remove(cells)
        for target, search in searches.items():
            searched.hits += [(targets[target], hit) for hit in search.hits]
        return searched

    def _start_searches(self, rows: SearchRows | None, cluster: Ints | None) -> dict[int, ErrorSearch]:
        targets = self._coder.targets
        assert self._plan.search
        rules = _Rules(
            self._lattice,
            self._plan.min_slice,
            self._searched.repeats,
            tests_all_classes=self._plan.task.positive is None,
            alpha=self._plan.search.alpha,
        )
        searches = {}
        expected = cache(partial(self._count_expected, rows))  # most searches never ask
        no_regions = dict.fromkeys(range(len(targets)), ())
        for target, cells in self._count(rows, no_regions).items():
            clustering = None
            if rows is not None and cluster is not None:
                clustering = _Clustering(rows, cluster, targets[target].problem, target)
            of_target = partial(lambda at: expected()[at].cases, target) if targets[target].has_probabilities else None
            searches[target] = ErrorSearch(rules, cells, clustering, of_target)
        return searches

    def _count_expected(self, rows: SearchRows | None) -> Mapping[int, Totals]:
        job = _CountExpected(self._coder, self._lattice)
        if rows is not None:
            return job.count(rows)
        return self._runner.run(self._dataset, "searching", self._reader, job).found

    def _count(self, rows: SearchRows | None, found: Mapping[int, Sequence[Region]]) -> Mapping[int, Errors]:
        job = _CountCells(self._coder, self._lattice, found)
        if rows is not None:
            return job.count(rows)
        return self._runner.run(self._dataset, "searching", self._reader, job).found


class SearchTarget(NamedTuple):
    """Whose errors are searched: a model's at one operating point, on the dataset or on one of its tags."""

    problem: int
    model: ModelSpec
    point: Point

    @property
    def has_probabilities(self) -> bool:
        return self.point.name != PREDICTION and self.model.scale is not None and self.model.scale.name != "raw"


class Region(NamedTuple):
    """The cases of one true class in a slice, or with None those of every class."""

    candidate: Candidate
    klass: int | None


@dataclass(frozen=True)
class SearchRows:
    """The rows as a search needs them: a byte for each column, the true class, and whether each model is wrong."""

    levels: Ints  # (axes, rows)
    labels: Ints  # (problems, rows)
    wrong: Mask  # (targets, rows)
    doubts: dict[int, NDArray[np.float32]]  # the probability of being wrong, for each target that gives one
    weights: Weights
    clusters: Keys | None

    def within(self, regions: Sequence[Region], problem: int) -> Mask:
        """The rows that lie in any of the regions."""
        inside = np.zeros(self.levels.shape[1], bool)
        for candidate, klass in regions:
            of_slice = rows_in(candidate, self.levels)
            inside |= of_slice if klass is None else of_slice & (self.labels[problem] == klass)
        return inside


@dataclass(frozen=True)
class _Coder:
    levels: Mapping[str, Levels]
    dataset_plans: Sequence[DatasetPlan]  # one for the dataset, or for each of its tags
    targets: Sequence[SearchTarget]

    def rows_of(self, batch: Batch) -> SearchRows:
        assert batch.searched
        attributes, clusters = batch.searched()
        views = [dataset_plan.view(batch) for dataset_plan in self.dataset_plans]
        wrong, doubts = [], {}
        for position, target in enumerate(self.targets):
            view, task, model = views[target.problem], self.dataset_plans[target.problem].task, target.model
            predicted = model.predicted(view, target.point)
            wrong.append(predicted != view.label)
            if model.scale and target.has_probabilities:
                claimed = task.forecast(view.scores[model.name], view.label, model.scale).claims.probability
                is_claimed = task.positive is None or predicted == task.positive
                doubts[position] = np.where(is_claimed, 1 - claimed, claimed).astype(np.float32)
        return SearchRows(
            levels=np.stack([levels.of(attributes[title]) for title, levels in self.levels.items()]),
            labels=np.stack([view.label for view in views]),
            wrong=np.stack(wrong),
            doubts=doubts,
            weights=batch.weights,
            clusters=clusters,
        )


@dataclass
class _Kept:
    pieces: list[SearchRows] = field(default_factory=list)

    def merge(self, other: _Kept) -> None:
        self.pieces += other.pieces

    def joined(self) -> SearchRows:
        cases = _joined([piece.weights.cases for piece in self.pieces])
        weights = Weights(cases, cases, cases)
        if self.pieces[0].weights.sampled:
            weight = _joined([piece.weights.weight for piece in self.pieces])
            weights = Weights(cases, weight, _joined([piece.weights.squares for piece in self.pieces]))
        clusters = [piece.clusters for piece in self.pieces if piece.clusters is not None]
        return SearchRows(
            levels=np.concatenate([piece.levels for piece in self.pieces], axis=1),
            labels=np.concatenate([piece.labels for piece in self.pieces], axis=1),
            wrong=np.concatenate([piece.wrong for piece in self.pieces], axis=1),
            doubts={at: np.concatenate([piece.doubts[at] for piece in self.pieces]) for at in self.pieces[0].doubts},
            weights=weights,
            clusters=np.concatenate(clusters) if clusters else None,
        )


@dataclass(frozen=True)
class _Keep:
    """A pass that hands over the rows, so that the rounds need not read them again."""

    coder: _Coder

    def start(self) -> _Kept:
        return _Kept()

    def add(self, found: _Kept, batch: Batch) -> None:
        found.pieces.append(self.coder.rows_of(batch))


@dataclass(frozen=True)
class _CountCells:
    """One round's pass. Once a target has found regions, it counts only the rows that the last of them adds."""

    coder: _Coder
    lattice: Lattice
    found: Mapping[int, Sequence[Region]]  # by the position of each target that is still searched

    def start(self) -> Accumulators[int, Errors]:
        return Accumulators()

    def add(self, found: Accumulators[int, Errors], batch: Batch) -> None:
        found.merge(self.count(self.coder.rows_of(batch)))

    def count(self, rows: SearchRows) -> Accumulators[int, Errors]:
        counted: Accumulators[int, Errors] = Accumulators()
        of_problems: dict[int, Totals] = {}  # all the rows, which are the same for every model
        for target, regions in self.found.items():
            problem = self.coder.targets[target].problem
            if regions:
                added = rows.within(regions[-1:], problem) & ~rows.within(regions[:-1], problem)
                sizes = self._totals(rows, problem, np.flatnonzero(added))
                wrong = added & rows.wrong[target]
            else:
                if problem not in of_problems:
                    of_problems[problem] = self._totals(rows, problem, slice(None))
                sizes, wrong = of_problems[problem], rows.wrong[target]
            counted[target] = Errors(sizes, self._totals(rows, problem, np.flatnonzero(wrong)))
        return counted

    def _totals(self, rows: SearchRows, problem: int, chosen: Ints | slice) -> Totals:
        classes = self.coder.dataset_plans[problem].plan.class_count
        levels = rows.levels[:, chosen] if isinstance(chosen, slice) else rows.levels.take(chosen, axis=1)
        return self.lattice.count(levels, rows.labels[problem][chosen], classes, rows.weights.take(chosen))


@dataclass(frozen=True)
class _CountExpected:
    """The pass that sums the errors that the probabilities foresee, in the groups of `ErrorSearch._by_answer`."""

    coder: _Coder
    lattice: Lattice

    def start(self) -> Accumulators[int, Totals]:
        return Accumulators()

    def add(self, found: Accumulators[int, Totals], batch: Batch) -> None:
        found.merge(self.count(self.coder.rows_of(batch)))

    def count(self, rows: SearchRows) -> Accumulators[int, Totals]:
        counted: Accumulators[int, Totals] = Accumulators()
        for target, doubt in rows.doubts.items():
            problem = self.coder.targets[target].problem
            label, is_binary = rows.labels[problem], self.coder.dataset_plans[problem].task.positive is not None
            group = np.where(rows.wrong[target], label, 1 - label) if is_binary else np.zeros_like(label)
            weight = doubt.astype(float) * (1 if rows.weights.weight is None else rows.weights.weight)
            counted[target] = self.lattice.count(rows.levels, group, 2 if is_binary else 1, Weights.of(None, weight))
        return counted


class _EffectiveSizes(NamedTuple):
    """The effective sample sizes of a slice and its rest. Both are 0 if either has too few clusters."""

    inside: float
    outside: float


class _ClusteredCases:
    """The `chosen` rows of one target, of one class or of all, which give each candidate's effective size."""

    def __init__(self, rows: SearchRows, cluster: Ints, wrong: Mask, chosen: Mask) -> None:
        taken = np.flatnonzero(chosen)
        weights = rows.weights.take(taken)
        self._levels = rows.levels.take(taken, axis=1)
        self._weight = np.ones(len(taken)) if weights.weight is None else weights.weight
        self._squares = self._weight if weights.squares is None else weights.squares
        # The clusters that occur among these rows are numbered anew from 0, without a sort.
        occurs = np.bincount(cluster[taken]) > 0
        self._cluster = (occurs.cumsum() - 1)[cluster[taken]]
        self._clusters = int(occurs.sum())
        self._wrong_weight = self._weight * wrong[taken]
        self._whole = ByCluster.of(self._cluster, self._clusters, self._weight, self._wrong_weight)
        self._all_squares = float(self._squares.sum())
        residuals = wrong[taken] - self._wrong_weight.sum() / self._weight.sum()
        self._correlation = self._whole.correlation(self._all_squares, float((self._squares * residuals**2).sum()))

    def effective_sizes(self, candidate: Candidate, tail: float) -> _EffectiveSizes:
        rows = np.flatnonzero(rows_in(candidate, self._levels))
        inside = ByCluster.of(self._cluster[rows], self._clusters, self._weight[rows], self._wrong_weight[rows])
        outside = self._whole.without(inside)
        if min(np.count_nonzero(inside.weight), np.count_nonzero(outside.weight)) < _LEAST_CLUSTERS:
            return _EffectiveSizes(0, 0)
        squares = float(self._squares[rows].sum())
        return _EffectiveSizes(
            inside.trials(squares, self._correlation, tail),
            outside.trials(max(self._all_squares - squares, 0), self._correlation, tail),
        )


class _Rules(NamedTuple):
    lattice: Lattice
    min_slice: int  # cases of all classes
    repeats: int  # of a cross-validation
    tests_all_classes: bool  # whether there is the test over all classes
    alpha: float


class _Clustering(NamedTuple):
    rows: SearchRows
    cluster: Ints  # of each row, numbered from 0
    problem: int
    target: int


class SearchHit(NamedTuple):
    """A weak slice. The sums are of all its rows, also those that it shares with an earlier one."""

    region: Region
    cases: float  # of all classes
    inside: Errors
    outside: Errors
    log_p: float  # without the rows of the earlier ones, and at least theirs


class _Sides(NamedTuple):
    """The errors inside and outside each candidate, in arrays of (classes, candidates)."""

    inside: Errors
    outside: Errors


class _Proposal(NamedTuple):
    rank: float
    candidate: int
    test: int  # a class, or after the last one the test over all
    log_p: float
    inside: ErrorRates
    outside: ErrorRates

    def beats(self, other: _Proposal) -> bool:
        return (self.rank, self.candidate, self.test) < (other.rank, other.candidate, other.test)


class ErrorSearch:
    """The search of one model's errors at one operating point, a slice in each round."""

    def __init__(
        self, rules: _Rules, cells: Errors, clustering: _Clustering | None, expected: Callable[[], Floats] | None
    ) -> None:
        """`expected` gives the errors that the model's probabilities foresee in each cell, if it has any."""
        self._rules, self._clustering, self._expected = rules, clustering, expected
        self._is_calibrated = False  # but for the weak slices
        self._all_cells = self._cells_left = cells
        self._classes = len(cells.all.cases)
        self.hits: list[SearchHit] = []
        sides = self._sides(cells)
        large = self._are_large(sides)
        self.tests = int(np.count_nonzero(large))
        # What is shown of a slice is of all its rows, so it must be worse on those too.
        self._may_be_shown = large & (self._by_test(sides.inside).rate > self._by_test(sides.outside).rate)

    @property
    def regions(self) -> list[Region]:
        """The rows of the hits. Of two classes both go, or the rest would be blamed for the opposite error."""
        return [
            hit.region if self._rules.tests_all_classes else Region(hit.region.candidate, None) for hit in self.hits
        ]

    def remove(self, cells: Errors) -> None:
        """Takes out the rows of the last hit, which would make every slice that overlaps it look weak."""
        self._cells_left = self._cells_left.without(cells)

    def find_next(self, log_alpha: float) -> bool:
        """Looks for one more weak slice, and says whether there was one."""
        sides = self._sides(self._cells_left)
        tests, candidates = np.nonzero(self._may_be_shown & self._are_large(sides))
        inside, outside = self._rates(sides, tests, candidates)
        log_p = log_p_of_more_errors(inside, outside, log_alpha / 2)
        if not self._rules.tests_all_classes:
            near = np.flatnonzero(log_p <= log_alpha / 2)
            of_other_class = log_p_of_more_errors(*self._rates(sides, 1 - tests[near], candidates[near]), 0)
            log_p[near] = log_p_with_other_error(log_p[near], of_other_class)
        ranks = self._ranks(candidates, log_p)
        beyond_noise = np.flatnonzero(log_p <= log_alpha)
        if len(beyond_noise):
            are_to_blame = self._are_to_blame(sides, tests[beyond_noise], candidates[beyond_noise], math.exp(log_alpha))
            beyond_noise = beyond_noise[are_to_blame]
        # By rank, then candidate, then test: lexsort takes its main key last.
        in_order = beyond_noise[np.lexsort((tests[beyond_noise], candidates[beyond_noise], ranks[beyond_noise]))]
        proposals = (
            _Proposal(ranks[at], int(candidates[at]), int(tests[at]), log_p[at], inside.take([at]), outside.take([at]))
            for at in in_order
        )
        if self._clustering:
            best = self._best_among_clusters(self._clustering, proposals, log_alpha)
        else:
            best = next(proposals, None)
        if best:
            self.hits.append(self._hit(best))
        return best is not None

    def _are_to_blame(self, sides: _Sides, tests: Ints, candidates: Ints, far_alpha: float) -> Mask:
        """Which of the candidates with more errors than the rest would not have them if the model were sound."""
        if self._expected:
            exceed = self._exceed_the_expected(self._expected(), tests, candidates, far_alpha)
            if self._is_calibrated:
                return exceed
        inside, outside = (side.take(np.s_[:, candidates]) for side in sides)
        unevenness = self._unevenness(np.minimum(tests, self._classes - 1), candidates)
        alpha = self._rules.alpha * SECOND_TESTS / len(tests)
        beyond = beyond_base_rates(inside, outside, tests, unevenness, self._rules.repeats, alpha)
        are_to_blame: Mask = beyond | (tests == self._classes)  # that test is at one mix of the classes already
        return are_to_blame

    def _unevenness(self, classes: Ints, candidates: Ints) -> Floats:
        """The variance of each class's log odds over the levels of its candidate's columns."""
        lattice, sizes = self._rules.lattice, self._cells_left.all
        of_axes = [
            variance_of_log_odds(sizes.each(partial(lattice.of_axis, axis=at))) for at in range(len(lattice.axes))
        ]
        pairs = zip(classes.tolist(), candidates.tolist(), strict=True)
        return np.array([sum(of_axes[axis][klass] for axis, _ in lattice.candidate(one)) for klass, one in pairs])

    def _exceed_the_expected(self, expected: Floats, tests: Ints, candidates: Ints, alpha: float) -> Mask:
        """Which candidates have more errors, of the tested kind or in all, than the probabilities foresee.

        It also notes whether those hold elsewhere.
        """
        lattice, repeats, cells = self._rules.lattice, self._rules.repeats, self._by_answer(self._all_cells)
        whole, of_whole = cells.each(lattice.of_whole), lattice.of_whole(expected)
        inside = cells.each(lambda sums: lattice.of_candidates(sums)[:, candidates])
        of_inside = lattice.of_candidates(expected)[:, candidates]
        p_values, _ = against_expected(inside, of_inside, repeats)
        in_all, _ = against_expected(inside.each(lambda sums: sums.sum(axis=0)), of_inside.sum(axis=0), repeats)
        of_kind = p_values[0 if self._rules.tests_all_classes else tests, np.arange(len(tests))]
        exceed: Mask = np.minimum(of_kind, in_all) <= alpha
        _, rests_hold = against_expected(whole.without(inside), of_whole - of_inside, repeats)
        _, whole_holds = against_expected(whole, of_whole, repeats)
        self._is_calibrated |= bool(whole_holds.all() or (exceed & rests_hold.all(axis=0)).any())
        return exceed

    def _by_answer(self, cells: Errors) -> Errors:
        """Groups the cases by the class that an error would miss. Past two classes they are one group."""
        if self._rules.tests_all_classes:
            return cells.each(lambda sums: sums.sum(axis=0, keepdims=True))
        right = cells.all.without(cells.wrong)
        return Errors(cells.wrong.each(lambda wrong, right: wrong + right[::-1], right), cells.wrong)

    def _sides(self, cells: Errors) -> _Sides:
        inside = cells.each(self._rules.lattice.of_candidates)
        return _Sides(inside, cells.each(self._rules.lattice.of_whole).without(inside))

    def _by_test(self, side: Errors) -> Errors:
        """Turns arrays of (classes, candidates) into arrays of (tests, candidates)."""
        if not self._rules.tests_all_classes:
            return side
        return side.each(lambda sums: np.vstack([sums, sums.sum(axis=0)]))

    def _are_large(self, sides: _Sides) -> Mask:
        repeats = self._rules.repeats
        smaller = np.minimum(self._by_test(sides.inside).all.cases, self._by_test(sides.outside).all.cases)
        large: Mask = sides.inside.all.cases.sum(axis=0) >= self._rules.min_slice * repeats
        return large & (smaller >= LEAST_CASES * repeats)

    def _rates(self, sides: _Sides, tests: Ints, candidates: Ints) -> tuple[ErrorRates, ErrorRates]:
        """The error rates inside and outside, for each pair of a test and a candidate."""
        inside = sides.inside.as_independent(self._rules.repeats)
        outside = sides.outside.as_independent(self._rules.repeats)
        if self._rules.tests_all_classes:
            mixed_inside, mixed_outside = over_classes(inside, outside)
            inside, outside = _with_row(inside, mixed_inside), _with_row(outside, mixed_outside)
        return inside.take((tests, candidates)), outside.take((tests, candidates))

    def _ranks(self, candidates: Ints, log_p: Floats) -> Floats:
        """The log p-values with a penalty for pairs of columns: there are more of them, so their best is luckier."""
        lattice = self._rules.lattice
        tried = np.where(candidates < lattice.singles, lattice.singles, lattice.candidates)
        ranks: Floats = np.round(log_p + np.log(tried), 4)  # so that every engine orders equal ones alike
        return ranks

    def _best_among_clusters(
        self, clustering: _Clustering, proposals: Iterator[_Proposal], log_alpha: float
    ) -> _Proposal | None:
        """The best proposal with clusters. They only raise p, so it stops at one that would lose even without."""
        rows, cluster, problem, target = clustering
        left = ~rows.within(self.regions, problem)
        cases: dict[int, _ClusteredCases] = {}
        best: _Proposal | None = None
        for proposal in proposals:
            if best and best.beats(proposal):
                break
            if proposal.test not in cases:
                chosen = left if proposal.test == self._classes else left & (rows.labels[problem] == proposal.test)
                cases[proposal.test] = _ClusteredCases(rows, cluster, rows.wrong[target], chosen)
            sizes = cases[proposal.test].effective_sizes(
                self._rules.lattice.candidate(proposal.candidate), math.exp(log_alpha)
            )
            inside, outside = _at_most(proposal.inside, sizes.inside), _at_most(proposal.outside, sizes.outside)
            log_p = np.maximum(log_p_of_more_errors(inside, outside, log_alpha), proposal.log_p)
            tested = proposal._replace(
                rank=self._ranks(np.array([proposal.candidate]), log_p).item(), log_p=log_p.item()
            )
            if tested.log_p <= log_alpha and (best is None or tested.beats(best)):
                best = tested
        return best

    def _hit(self, proposal: _Proposal) -> SearchHit:
        def chosen(sums: Floats) -> Floats:
            return sums[proposal.test, proposal.candidate : proposal.candidate + 1].copy()

        sides = self._sides(self._all_cells)
        klass = None if proposal.test == self._classes else proposal.test
        return SearchHit(
            region=Region(self._rules.lattice.candidate(proposal.candidate), klass),
            cases=float(sides.inside.all.cases[:, proposal.candidate].sum()),
            inside=self._by_test(sides.inside).each(chosen),
            outside=self._by_test(sides.outside).each(chosen),
            log_p=max([proposal.log_p, *(hit.log_p for hit in self.hits)]),
        )


def _joined(pieces: list[Floats | None]) -> Floats | None:
    given = [piece for piece in pieces if piece is not None]
    return np.concatenate(given) if given else None


def _with_row(table: ErrorRates, row: ErrorRates) -> ErrorRates:
    return ErrorRates(np.vstack([table.rate, row.rate]), np.vstack([table.trials, row.trials]))


def _at_most(rates: ErrorRates, trials: float) -> ErrorRates:
    return ErrorRates(rates.rate, np.minimum(rates.trials, trials))


def _targets(dataset_plans: Sequence[DatasetPlan]) -> list[SearchTarget]:
    targets = []
    for problem, dataset_plan in enumerate(dataset_plans):
        for model in dataset_plan.models:
            targets += [SearchTarget(problem, model, point) for point in model.points if point.defined]
    return targets
