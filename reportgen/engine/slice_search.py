"""`find_slices`: a search in rounds, each of which finds one slice with too many errors.

A *test* sets a candidate against the rest among the cases of one true class, so that a slice is not weak merely for
holding more of a hard class. Past two classes there is one more test, over all classes in the same mix.

The true risk fails such tests wherever base rates or spreads differ. So a slice must also have more errors than the
model's probabilities foresee or, if it has none that hold on the rest, more than its base rate explains.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from reportgen import limits
from reportgen.config.fields import PREDICTION
from reportgen.engine.plan import DatasetPlan, ModelSpec, Point
from reportgen.engine.runner import Runner, summing
from reportgen.engine.slice_candidates import Axis, Candidate, ColumnSurvey, Lattice, axis_of, rows_in
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote, quoted
from reportgen.results.records import FoundSlice, SliceSearch, UnsearchedColumn
from reportgen.stats import error_rates
from reportgen.stats.arrays import Accumulators, Floats, Ints, Keys, Mask, Totals
from reportgen.stats.batch import Batch, Weights
from reportgen.stats.error_rates import LEAST_CLUSTERS, ClusteredErrors, ErrorRates, Errors, log_p_of_more_errors
from reportgen.stats.scores import Forecast

_LEAST_CASES = 20  # of the class, inside a slice and outside it
_MOST_SLICES = 5  # for a model at an operating point
_BYTES_BESIDE_LEVELS = 32  # for a row's weights and cluster

# The cases of one true class in a slice, or with None those of every class.
_Region = tuple[Candidate, int | None]


class Searched(NamedTuple):
    """What the search of a dataset did and found."""

    search: SliceSearch
    found: list[FoundSlice]


class _Target(NamedTuple):
    """Whose errors are searched: a model's at one operating point, on the dataset or on one of its tags."""

    problem: int  # the position of the tag, or else 0
    model: ModelSpec
    point: Point

    @property
    def has_probabilities(self) -> bool:
        return self.point.name != PREDICTION and self.model.scale is not None and self.model.scale.name != "raw"


class _Rows(NamedTuple):
    """The rows as a search needs them: a byte for each column, the true class, and whether each model is wrong."""

    levels: Ints  # (axes, rows)
    labels: Ints  # (problems, rows)
    wrong: Mask  # (targets, rows)
    doubts: dict[int, Any]  # the probability of being wrong as float32, for each target that gives one
    weights: Weights
    clusters: Keys | None

    def within(self, regions: Sequence[_Region], problem: int) -> Mask:
        """The rows that lie in any of the regions."""
        inside = np.zeros(self.levels.shape[1], bool)
        for candidate, klass in regions:
            of_slice = rows_in(candidate, self.levels)
            inside |= of_slice if klass is None else of_slice & (self.labels[problem] == klass)
        return inside


_Counter = Callable[[_Rows], Accumulators[int, Any]]  # gives sums in each cell, by target


class _Kept(list[_Rows]):
    """The rows of all batches, so that the rounds need not read them again."""

    def merge(self, other: Self) -> None:
        self.extend(other)

    def joined(self) -> _Rows:
        def end_to_end(pieces: Sequence[Any]) -> Any:
            return None if pieces[0] is None else np.concatenate(pieces, axis=-1)

        levels, labels, wrong, doubts, weights, clusters = zip(*self, strict=True)
        cases = weight = squares = end_to_end([own.cases for own in weights])
        if weights[0].sampled:
            weight, squares = end_to_end([own.weight for own in weights]), end_to_end([own.squares for own in weights])
        return _Rows(
            levels=end_to_end(levels),
            labels=end_to_end(labels),
            wrong=end_to_end(wrong),
            doubts={target: end_to_end([own[target] for own in doubts]) for target in doubts[0]},
            weights=Weights(cases, weight, squares),
            clusters=end_to_end(clusters),
        )


class _Space:
    """What is searched, and how rows are counted in it."""

    def __init__(self, axes: Sequence[Axis], problems: Sequence[DatasetPlan], repeats: int) -> None:
        self.lattice, self.problems, self.repeats = Lattice(axes), problems, repeats
        self.plan, self.is_binary = problems[0].plan, problems[0].plan.task.positive is not None
        self.targets: list[_Target] = []
        for problem, dataset_plan in enumerate(problems):
            for model in dataset_plan.models:
                self.targets += [_Target(problem, model, point) for point in model.points if point.defined]

    def keep(self, found: _Kept, batch: Batch) -> None:
        found.append(self.rows_of(batch))

    def recount(self, found: Accumulators[int, Any], batch: Batch, counter: _Counter) -> None:
        """Counts rows which were too many to keep."""
        found.merge(counter(self.rows_of(batch)))

    def rows_of(self, batch: Batch) -> _Rows:
        assert batch.searched
        attributes, clusters = batch.searched()
        views, task = [dataset_plan.view(batch) for dataset_plan in self.problems], self.plan.task
        wrong, doubts = [], {}
        for position, target in enumerate(self.targets):
            view, model = views[target.problem], target.model
            predicted = model.predicted(view, target.point)
            wrong.append(predicted != view.label)
            if model.scale and target.has_probabilities:
                claimed = Forecast(view.scores[model.name], view.label, model.scale).claims.probability
                is_claimed = task.positive is None or predicted == task.positive
                doubts[position] = np.where(is_claimed, 1 - claimed, claimed).astype(np.float32)
        levels = np.stack([axis.levels_of(attributes[axis.title]) for axis in self.lattice.axes])
        return _Rows(levels, np.stack([view.label for view in views]), np.stack(wrong), doubts, batch.weights, clusters)

    def count_errors(self, found: Mapping[int, Sequence[_Region]], rows: _Rows) -> Accumulators[int, Errors]:
        """The errors in each cell, by target. Once one has `found` regions, only the rows that its last adds count."""

        def totals(problem: int, chosen: Ints | slice = slice(None)) -> Totals:
            levels = rows.levels[:, chosen] if isinstance(chosen, slice) else rows.levels.take(chosen, axis=1)
            labels = rows.labels[problem][chosen]
            return self.lattice.count(levels, labels, self.plan.class_count, rows.weights.take(chosen))

        counted: Accumulators[int, Errors] = Accumulators()
        of_all_rows = cache(totals)  # the same for every model
        for target, regions in found.items():
            problem, wrong = self.targets[target].problem, rows.wrong[target]
            if regions:
                added = rows.within(regions[-1:], problem) & ~rows.within(regions[:-1], problem)
                sizes, wrong = totals(problem, np.flatnonzero(added)), wrong & added
            else:
                sizes = of_all_rows(problem)
            counted[target] = Errors(sizes, totals(problem, np.flatnonzero(wrong)))
        return counted

    def count_expected(self, rows: _Rows) -> Accumulators[int, Totals]:
        """The errors that the probabilities foresee, by the class that one would miss. Past two classes, all in one."""
        counted: Accumulators[int, Totals] = Accumulators()
        for target, doubt in rows.doubts.items():
            label = rows.labels[self.targets[target].problem]
            group = np.where(rows.wrong[target], label, 1 - label) if self.is_binary else np.zeros_like(label)
            weight = doubt.astype(float) * (1 if rows.weights.weight is None else rows.weights.weight)
            groups = 2 if self.is_binary else 1
            counted[target] = self.lattice.count(rows.levels, group, groups, Weights.of(None, weight))
        return counted


class Searcher:
    """Runs the search of one dataset. It refuses one that is too large as soon as the columns have been surveyed."""

    def __init__(self, runner: Runner, whole: DatasetPlan, surveys: Mapping[str, ColumnSurvey], repeats: int) -> None:
        plans = [one for one in whole.of_tags() if one.tag] or [whole]
        self._runner, self._whole, self._dataset, plan = runner, whole, whole.dataset, plans[0].plan
        self.alpha = 1 - runner.loaded.config.intervals.level  # the chance of a false finding in the whole report
        place = runner.loaded.document.place("find_slices")
        layout = runner.readers[self._dataset].table.layout
        assert layout.searched
        axes, self._left_out = [], dict(layout.searched.left_out)
        for title, survey in surveys.items():
            axis = axis_of(title, survey, max(_LEAST_CASES, plan.min_slice) * repeats, chosen=layout.searched.chosen)
            if isinstance(axis, Axis):
                axes.append(axis)
            else:
                self._left_out[title] = axis
        space = self.space = _Space(axes, plans, repeats)

        candidates = max(space.lattice.candidates, space.lattice.cells) * plan.class_count * len(space.targets)
        if candidates > limits.SEARCH_CANDIDATES:
            widest = sorted(axes, key=lambda axis: -len(axis.in_pairs))
            raise ReportgenError(
                f"{place}: the search of {quote(self._dataset)} would have {candidates:,} candidates over all"
                f" classes, models and operating points, which is above the limit of {limits.SEARCH_CANDIDATES:,}\n"
                f"  Search fewer columns, or use fewer models or thresholds. The most come from"
                f" {quoted(axis.title for axis in widest[:3])}."
            )
        rows = max((survey.rows for survey in surveys.values()), default=0)
        of_targets = sum(5 if target.has_probabilities else 1 for target in space.targets)
        size = rows * (len(axes) + len(plans) + of_targets + _BYTES_BESIDE_LEVELS)
        if layout.cluster_name and size > limits.SEARCH_BYTES_WITH_CLUSTERS and runner.engine.name != "memory":
            raise ReportgenError(
                f"{place}: with `cluster`, the search keeps the {rows:,} rows of {quote(self._dataset)} in memory,"
                f" which would pass the limit of {limits.SEARCH_BYTES_WITH_CLUSTERS >> 20:,} MiB\n"
                "  Search fewer columns, or set `engine: memory` if it fits."
            )
        self._kept, keeps_rows = _Kept(), size <= limits.SEARCH_BYTES_KEPT or layout.cluster_name
        # Rows that can be kept are collected in the pass that counts, which saves a reading.
        self.count_steps = [summing(whole, self._kept, space.keep)] if axes and space.targets and keeps_rows else []
        self.rows: _Rows | None = None
        self.cluster: Ints | None = None  # of each row, numbered from 0

    def search(self) -> Searched:
        space = self.space
        searched_models = {target.model.name for target in space.targets}
        record = SliceSearch(
            dataset=self._dataset,
            columns=[axis.title for axis in space.lattice.axes],
            left_out=[UnsearchedColumn(column=column, reason=reason) for column, reason in self._left_out.items()],
            models_left_out=[model.name for model in space.problems[0].models if model.name not in searched_models],
            tests=0,
            least_cases=_LEAST_CASES,
        )
        if self._kept:
            self.rows = self._kept.joined()
            self._kept.clear()
        if self.rows and self.rows.clusters is not None:
            self.cluster = np.unique(self.rows.clusters, return_inverse=True)[1]
        has_few_clusters = self.cluster is not None and self.cluster.max() + 1 < LEAST_CLUSTERS
        if not record.columns or not space.targets or has_few_clusters:
            return Searched(record, [])
        counted = self._count(partial(space.count_errors, dict.fromkeys(range(len(space.targets)), ())))
        searches = going_on = {target: _ErrorSearch(self, target, cells) for target, cells in counted.items()}
        record.tests = sum(search.tests for search in searches.values())
        datasets = len(self._runner.loaded.config.labelled_datasets)
        log_adjustment = math.log(max(record.tests, 1) * datasets)  # Bonferroni, over the report
        for found in range(1, _MOST_SLICES + 1):
            going_on = {target: search for target, search in going_on.items() if search.find_next(log_adjustment)}
            if not going_on or found == _MOST_SLICES:
                break
            # The rows of a weak slice would make every slice that overlaps it look weak.
            regions = {target: search.regions for target, search in going_on.items()}
            for target, cells in self._count(partial(space.count_errors, regions)).items():
                going_on[target].cells_left = going_on[target].cells_left.without(cells)
        return Searched(record, [one for search in searches.values() for one in search.found])

    @cached_property
    def expected(self) -> Mapping[int, Totals]:
        """The errors that each target's probabilities foresee in each cell. Most searches never ask."""
        return self._count(self.space.count_expected)

    def _count(self, counter: _Counter) -> Accumulators[int, Any]:
        if self.rows:
            return counter(self.rows)
        counted: Accumulators[int, Any] = Accumulators()
        self._runner.later_pass("searching", [summing(self._whole, counted, self.space.recount, counter)])
        return counted


class _Proposal(NamedTuple):
    """A candidate that fails a test. Proposals sort from the best down."""

    rank: float
    candidate: int
    test: int  # a class, or after the last one the test over all
    log_p: float


class _ErrorSearch:
    """The search of one target's errors, a slice in each round."""

    def __init__(self, searcher: Searcher, target: int, cells: Errors) -> None:
        space = self._space = searcher.space
        self._searcher, self._target, self._lattice = searcher, target, space.lattice
        self._alpha, self._classes = searcher.alpha, space.plan.class_count
        self._is_calibrated = False  # but for the weak slices
        self._all_cells = self.cells_left = cells
        self.regions: list[_Region] = []
        self.found: list[FoundSlice] = []
        inside, outside, are_large = self._sides(cells)
        self.tests = int(np.count_nonzero(are_large))
        # What is shown of a slice is of all its rows, so it must be worse on those too.
        self._may_be_shown = are_large & (inside.rate > outside.rate)

    def find_next(self, log_adjustment: float) -> bool:
        """Looks for one more weak slice, and says whether there was one."""
        log_alpha = math.log(self._alpha) - log_adjustment
        inside, outside, are_large = self._sides(self.cells_left)
        own, rest = inside.as_independent(self._space.repeats), outside.as_independent(self._space.repeats)
        if not self._space.is_binary:
            pooled = error_rates.over_classes(own.take(np.s_[:-1]), rest.take(np.s_[:-1]))
            (own.rate[-1], own.trials[-1]), (rest.rate[-1], rest.trials[-1]) = pooled
        tests, candidates = np.nonzero(self._may_be_shown & are_large)
        log_p = self._log_p(own, rest, tests, candidates, log_alpha)
        failed = np.flatnonzero(log_p <= log_alpha)
        if len(failed):
            failed = failed[self._are_to_blame(inside, outside, tests[failed], candidates[failed], math.exp(log_alpha))]
        tests, candidates, log_p = tests[failed], candidates[failed], log_p[failed]
        ranks = self._ranks(candidates, log_p)
        in_order = np.lexsort((tests, candidates, ranks))  # it takes its main key last
        proposals = (_Proposal(ranks[at], int(candidates[at]), int(tests[at]), log_p[at]) for at in in_order)
        if self._searcher.cluster is None:
            best = next(proposals, None)
        else:
            best = self._best_among_clusters(proposals, own, rest, log_alpha)
        if best:
            self._add(best, log_adjustment)
        return best is not None

    def _log_p(self, own: ErrorRates, rest: ErrorRates, tests: Ints, candidates: Ints, log_alpha: float) -> Floats:
        """The log p-value of each pair of a test and a candidate. Of two classes, the other's errors count too."""
        log_p = log_p_of_more_errors(own.take((tests, candidates)), rest.take((tests, candidates)), log_alpha / 2)
        if self._space.is_binary:
            near = np.flatnonzero(log_p <= log_alpha / 2)
            other_class = 1 - tests[near], candidates[near]
            of_other_class = log_p_of_more_errors(own.take(other_class), rest.take(other_class), 0)
            log_p[near] = error_rates.log_p_with_other_error(log_p[near], of_other_class)
        return log_p

    def _sides(self, cells: Errors) -> tuple[Errors, Errors, Mask]:
        """The errors inside and outside, and whether both sides are large enough, in arrays of (tests, candidates)."""
        space, inside = self._space, cells.each(self._lattice.of_candidates)
        outside = cells.each(self._lattice.of_whole).without(inside)
        is_large_slice = inside.all.cases.sum(axis=0) >= space.plan.min_slice * space.repeats
        if not space.is_binary:
            inside, outside = (one.each(lambda sums: np.vstack([sums, sums.sum(axis=0)])) for one in (inside, outside))
        smaller = np.minimum(inside.all.cases, outside.all.cases)
        return inside, outside, is_large_slice & (smaller >= _LEAST_CASES * space.repeats)

    def _are_to_blame(self, inside: Errors, outside: Errors, tests: Ints, candidates: Ints, far_alpha: float) -> Mask:
        """Which of the candidates with more errors than the rest would not have them if the model were sound."""
        lattice, classes, sizes = self._lattice, self._classes, self.cells_left.all
        if self._space.targets[self._target].has_probabilities:
            exceed = self._exceed_the_expected(tests, candidates, far_alpha)
            if self._is_calibrated:
                return exceed
        # The variance of the tested class's log odds over the levels of a candidate's columns.
        of_axes = [
            error_rates.variance_of_log_odds(sizes.each(partial(lattice.part_of, at=axis)))
            for axis in range(len(lattice.axes))
        ]
        pairs = zip(np.minimum(tests, classes - 1).tolist(), candidates.tolist(), strict=True)
        unevenness = np.array([sum(of_axes[axis][klass] for axis in lattice.candidate(one)) for klass, one in pairs])
        inside, outside = inside.take(np.s_[:classes, candidates]), outside.take(np.s_[:classes, candidates])
        alpha = self._alpha * error_rates.SECOND_TESTS / len(tests)
        beyond = error_rates.beyond_base_rates(inside, outside, tests, unevenness, self._space.repeats, alpha)
        beyond[tests == classes] = True  # that test is at one mix of the classes already
        return beyond

    def _exceed_the_expected(self, tests: Ints, candidates: Ints, alpha: float) -> Mask:
        """Which candidates have more errors, of the tested kind or in all, than the probabilities foresee.

        It also notes whether those hold elsewhere.
        """
        lattice, cells, expected = self._lattice, self._all_cells, self._searcher.expected[self._target].cases
        against_expected = partial(error_rates.against_expected, repeats=self._space.repeats)
        if self._space.is_binary:  # into the groups of `count_expected`
            right = cells.all.without(cells.wrong)
            cells = Errors(cells.wrong.each(lambda wrong, right: wrong + right[::-1], right), cells.wrong)
        else:
            cells = cells.each(lambda sums: sums.sum(axis=0, keepdims=True))
        whole, of_whole = cells.each(lattice.of_whole), lattice.of_whole(expected)
        inside = cells.each(lambda sums: lattice.of_candidates(sums)[:, candidates])
        of_inside = lattice.of_candidates(expected)[:, candidates]
        p_values, _ = against_expected(inside, of_inside)
        in_all, _ = against_expected(inside.each(lambda sums: sums.sum(axis=0)), of_inside.sum(axis=0))
        of_kind = p_values[tests if self._space.is_binary else 0, np.arange(len(tests))]
        exceed: Mask = np.minimum(of_kind, in_all) <= alpha
        _, rests_hold = against_expected(whole.without(inside), of_whole - of_inside)
        _, whole_holds = against_expected(whole, of_whole)
        self._is_calibrated |= bool(whole_holds.all() or (exceed & rests_hold.all(axis=0)).any())
        return exceed

    def _ranks(self, candidates: Ints, log_p: Floats | float) -> Floats:
        """The log p-values with a penalty for pairs of columns: there are more of them, so their best is luckier."""
        tried = np.where(candidates < self._lattice.singles, self._lattice.singles, self._lattice.candidates)
        ranks: Floats = np.round(log_p + np.log(tried), 4)  # so that every engine orders equal ones alike
        return ranks

    def _best_among_clusters(
        self, proposals: Iterator[_Proposal], own: ErrorRates, rest: ErrorRates, log_alpha: float
    ) -> _Proposal | None:
        """The best proposal with clusters. They only raise p, so it stops at one that would lose even without."""
        rows, cluster, problem = self._searcher.rows, self._searcher.cluster, self._space.targets[self._target].problem
        assert rows and cluster is not None
        left = ~rows.within(self.regions, problem)

        @cache
        def rows_of(test: int) -> tuple[Ints, ClusteredErrors]:
            taken = np.flatnonzero(left if test == self._classes else left & (rows.labels[problem] == test))
            errors = ClusteredErrors(cluster[taken], rows.wrong[self._target][taken], rows.weights.take(taken))
            return rows.levels.take(taken, axis=1), errors

        best = None
        for proposal in proposals:
            if best and best < proposal:
                break
            levels, errors = rows_of(proposal.test)
            inside = np.flatnonzero(rows_in(self._lattice.candidate(proposal.candidate), levels))
            place = [proposal.test], [proposal.candidate]
            log_p = max(errors.log_p(inside, own.take(place), rest.take(place), log_alpha), proposal.log_p)
            if log_p <= log_alpha:
                tested = proposal._replace(rank=self._ranks(np.array(proposal.candidate), log_p).item(), log_p=log_p)
                best = min(best or tested, tested)
        return best

    def _add(self, best: _Proposal, log_adjustment: float) -> None:
        """Records a weak slice. Its sums are of all its rows, also those that it shares with an earlier one."""
        space, axes, candidate = self._space, self._lattice.axes, self._lattice.candidate(best.candidate)
        problem, model, point = space.targets[self._target]
        dataset_plan = space.problems[problem]
        class_name = dataset_plan.tag.name if dataset_plan.tag else None
        if best.test == self._classes:
            metric, klass = "accuracy", None
        elif space.is_binary:  # the rows of both classes go, or the rest would be blamed for the opposite error
            metric, klass = "recall" if best.test == space.plan.task.positive else "specificity", None
        else:
            assert space.plan.classes
            metric, klass, class_name = "recall", best.test, space.plan.classes[best.test]
        self.regions.append((candidate, klass))
        all_inside, all_outside, _ = self._sides(self._all_cells)
        inside, outside = (side.take((best.test, [best.candidate])) for side in (all_inside, all_outside))
        p_adjusted = float(f"{math.exp(best.log_p + log_adjustment):.3g}")  # more digits would differ between engines
        found = FoundSlice(
            dataset=dataset_plan.dataset,
            model=model.name,
            slice={axes[axis].title: condition.name for axis, condition in candidate.items()},
            class_=class_name,
            average=None,
            operating_point=point.name,
            metric=metric,
            value=1 - inside.rate.item(),
            rest=1 - outside.rate.item(),
            cases=round(float(all_inside.all.cases[: self._classes, best.candidate].sum()) / space.repeats),
            tested_cases=round(inside.all.cases.item() / space.repeats),
            errors=round(inside.wrong.cases.item() / space.repeats),
            share_of_tested=(inside.all.weight / (inside.all.weight + outside.all.weight)).item(),
            share_of_errors=(inside.wrong.weight / (inside.wrong.weight + outside.wrong.weight)).item(),
            p_adjusted=max([p_adjusted, *(earlier.p_adjusted for earlier in self.found)]),
            rough_bounds=[axes[axis].title for axis, condition in candidate.items() if condition.is_range],
        )
        self.found.append(found)
