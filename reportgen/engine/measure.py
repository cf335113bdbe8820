"""The order of the passes over each dataset, and the limits on how much they may produce."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from reportgen import limits
from reportgen.engine.multilabel import CountCases, TagAverages, TagSums
from reportgen.engine.passes import CompareOutputs, Count, Gather, Gathered
from reportgen.engine.plan import Chosen, DatasetPlan, Plan, Tag, model_spec, models_over_tags
from reportgen.engine.runner import Runner, Step
from reportgen.engine.sampling import Sampling, sampling_of
from reportgen.engine.sketches import HashScores, SampleLabels, ScoreHashes
from reportgen.engine.slice_candidates import ColumnSurvey, Survey
from reportgen.engine.slice_search import Searcher
from reportgen.engine.statistics import DatasetStats, ThresholdGrid
from reportgen.engine.sufficient_stats import ModelSlice, StatsBySlice
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote
from reportgen.io.class_order import ScoresByClass, SumScores, refuse_other_orders
from reportgen.io.ids import IdCounter
from reportgen.io.inferred_clusters import infer_cluster
from reportgen.io.read_stats import ReadStats
from reportgen.io.slices import (
    check_orders,
    find_cross_validation,
    name_slices,
    refuse_id_slicings,
    refuse_leave_one_out,
)
from reportgen.results.records import Sketch, Slice
from reportgen.stats.arrays import Accumulators
from reportgen.stats.batch import SliceId
from reportgen.stats.curves import slider_candidates
from reportgen.stats.tally import POSITIVE

_WITHOUT_A_POINT, _AT_A_POINT = 16, 30
_MATRIX_CELLS_IN_A_RECORD = 50


class Measurer:
    """Runs the passes over each dataset: gather the cuts, count, and sum the influences."""

    def __init__(self, runner: Runner, chosen: Chosen) -> None:
        self._loaded, self._runner, self._plan, self._chosen = runner.loaded, runner, runner.plan, chosen
        self._numbers = 0
        self._slices_so_far: dict[SliceId, Slice] = {}
        self.sketches: list[Sketch] = []
        self.labelled_ids: Accumulators[str, IdCounter] = Accumulators()  # by dataset, if some must share no cases

    def measure(self, dataset: str) -> tuple[DatasetStats, Sampling]:
        """The sums of a dataset, and the sampling that makes estimates of them."""
        reader, config = self._runner.readers[dataset], self._loaded.config
        plan = self._plan if config.dataset(dataset).labelled else self._plan.without_labels()
        layout = reader.table.layout
        sampling = sampling_of(self._loaded, layout, plan.confidence)
        whole, problems = self._dataset_plans(plan, dataset)

        gathered = [Gathered() for _ in problems]
        surveys: Accumulators[str, ColumnSurvey] = Accumulators()
        by_class: Accumulators[str, ScoresByClass] = Accumulators()
        steps = []
        if not self._loaded.is_stored:  # `verify` refuses nothing that the run accepted
            steps.append(Step(whole, reader.slicer, lambda _seen: None))
            steps.append(Step(whole, SumScores.of(self._loaded, reader), by_class.merge))
        steps += [Step(one, Gather(one), found.merge) for one, found in zip(problems, gathered, strict=True)]
        if layout.searched:
            steps.append(Step(whole, Survey(), surveys.merge))
        if not layout.inferred_cluster:  # else they ran before the pass started again
            steps += self._sketch_steps(whole)
        read_stats = self._runner.first_pass(steps + sampling.gather_steps(whole))
        if not layout.inferred_cluster and (columns := infer_cluster(layout, read_stats)):
            # Starting again costs one pass here, and spares every other dataset the keys of its rows.
            layout.inferred_cluster = columns
            self._runner.engine.release(reader)
            return self.measure(dataset)
        reader.counts_ids = False
        dataset_stats = self._after_first_pass(whole, gathered[0], read_stats)
        refuse_other_orders(self._loaded, reader, by_class, dataset_stats.repeats)

        searcher, steps = None, []
        if layout.searched:
            searched = [dataset_plan for dataset_plan in problems if not dataset_plan.pools_tags]
            place = self._loaded.document.place("find_slices")
            searcher = Searcher(self._runner, searched, surveys, dataset_stats.repeats, place)
            steps += searcher.count_steps(whole)
        if plan.of_a_tag:
            *dataset_stats.tags, dataset_stats.pooled = (
                _binary_part(dataset_stats, *one) for one in zip(problems, gathered, strict=True)
            )
            steps.append(Step(whole, CountCases(whole), dataset_stats.sums.merge))
            counted = [*dataset_stats.tags, dataset_stats.pooled]
        else:
            counted = [dataset_stats]
        steps += [_count_step(one, found, sampling) for one, found in zip(counted, gathered, strict=True)]
        compare_outputs = CompareOutputs([model.name for model in whole.models])
        steps += [
            Step(one.dataset_plan, compare_outputs, one.sums.merge) for one in (*dataset_stats.tags, dataset_stats)
        ]
        self._runner.later_pass("counting", steps + sampling.count_steps(dataset_stats))

        if dataset_stats.pooled:
            dataset_stats.averages = _tag_averages(dataset_stats.tags, dataset_stats.pooled, dataset_stats)
        self._runner.later_pass("pairing", sampling.influence_steps(dataset_stats))
        if searcher:
            dataset_stats.searched = searcher.search()
        self._runner.engine.release(reader)
        return dataset_stats, sampling

    def _sketch_steps(self, whole: DatasetPlan) -> Iterator[Step]:
        """The steps by which the cases are known again, in a later period or in another dataset."""
        config, dataset = self._loaded.config, whole.dataset

        def keep_sketches(found: Mapping[str, ScoreHashes]) -> None:
            self.sketches += [found[model.name].record(dataset, model.name) for model in whole.models]

        if config.period:
            yield Step(whole, HashScores(), keep_sketches)
        if config.needs_separate_cases and config.datasets[dataset].labelled:
            yield Step(whole, SampleLabels(), partial(self.labelled_ids.absorb, dataset))

    def _dataset_plans(self, plan: Plan, dataset: str) -> tuple[DatasetPlan, list[DatasetPlan]]:
        """The plan of the whole task, and those whose curves are tallied: itself, or each tag and all tags pooled."""
        problems = [self._dataset_plan(plan.of_a_tag or plan, dataset, tag) for tag in plan.tags]
        first = problems[0]
        if plan.of_tags_pooled is None:
            return first, problems
        scored = tuple(replace(model, points=()) for model in first.scored)
        pooled = replace(first, plan=plan.of_tags_pooled, models=scored, tag=None, pools_tags=True)
        return replace(first, plan=plan, models=models_over_tags(problems), tag=None), [*problems, pooled]

    def _after_first_pass(self, whole: DatasetPlan, gathered: Gathered, read_stats: ReadStats) -> DatasetStats:
        """DatasetStats that know the dataset's classes, slices and folds. Too many of those are refused here."""
        table, labels = self._runner.readers[whole.dataset].table, dict(gathered.labels)
        if cross_validation := find_cross_validation(table, read_stats):
            refuse_leave_one_out(table, cross_validation, labels)
        refuse_id_slicings(table, labels)
        slices = name_slices(table, read_stats, labels)
        self._slices_so_far |= slices | name_slices(table, read_stats, read_stats.dropped_from.keys() - labels.keys())
        check_orders(self._loaded, whole.dataset, slices, self._slices_so_far)
        self._refuse_too_many_numbers(whole, slices, len(labels))
        if whole.plan.of_a_tag:
            labels = {slice_id: sizes.of_all() for slice_id, sizes in labels.items()}
        classes = self._plan.classes or self._runner.readers[whole.dataset].coder.binary_names(read_stats)
        return DatasetStats(whole, classes, slices, labels, {}, StatsBySlice(), read_stats, cross_validation)

    def _dataset_plan(self, plan: Plan, dataset: str, tag: Tag | None) -> DatasetPlan:
        reader = self._runner.readers[dataset]
        names = reader.table.layout.settings.models or ()
        models = tuple(model_spec(plan, dataset, name, reader.scales.get(name), self._chosen, tag) for name in names)
        return DatasetPlan(plan, dataset, models, self._runner.max_cuts, tag)

    def _refuse_too_many_numbers(
        self, dataset_plan: DatasetPlan, slices: Mapping[SliceId, Slice], slice_ids: int
    ) -> None:
        """Refuses results past the limit on records. `slice_ids` also counts each slice in each fold."""
        of_metrics, of_checks = _metric_records(dataset_plan, slice_ids), _check_records(dataset_plan, slices.values())
        self._numbers += of_metrics + of_checks
        if self._numbers > limits.METRIC_RECORDS:
            key, advice = "slices", "Use fewer slices, thresholds or models in one config."
            if slice_ids > len(slices):
                key, advice = "folds", f"Each number is measured in every fold. {advice}"
            if of_checks > of_metrics:
                key = "checks"
                advice = f"The checks alone give {of_checks:,} there. Use fewer, or narrow them with `model` or `at`."
            raise ReportgenError(
                f"{self._loaded.document.place(key)}: with {quote(dataset_plan.dataset)} the results would pass the"
                f" limit of {limits.METRIC_RECORDS:,} numbers\n  {advice}"
            )


def _metric_records(dataset_plan: DatasetPlan, slice_ids: int) -> int:
    """About how many metric records a dataset will give, known before the heavy passes."""
    classes = dataset_plan.plan.class_count
    per_point = _AT_A_POINT * len(dataset_plan.plan.task.classes_in_keys(classes))
    if dataset_plan.plan.of_a_tag is None:
        per_point += classes**2 // _MATRIX_CELLS_IN_A_RECORD
    return slice_ids * sum(_WITHOUT_A_POINT + per_point * max(len(model.points), 1) for model in dataset_plan.models)


def _check_records(dataset_plan: DatasetPlan, slices: Iterable[Slice]) -> int:
    slices_of = Counter(tuple(names) for names in slices)  # by the slicing's columns; the whole dataset has none
    records = 0
    for check in dataset_plan.plan.checks:
        targets = sum(target.dataset == dataset_plan.dataset for target in check.targets)
        records += targets * len(check.keys) * len(check.bounds) * slices_of[tuple(check.per or ())]
    return records


def _binary_part(whole: DatasetStats, dataset_plan: DatasetPlan, gathered: Gathered) -> DatasetStats:
    """The part of a multilabel task that is about one tag, or about all tags pooled."""
    tag, labels = dataset_plan.tag, dict(gathered.labels)
    classes = [f"not {tag.name}", tag.name] if tag else whole.classes
    return DatasetStats(
        dataset_plan, classes, whole.slices, labels, {}, StatsBySlice(), whole.read_stats, whole.cross_validation
    )


def _count_step(dataset_stats: DatasetStats, gathered: Gathered, sampling: Sampling) -> Step:
    """Settles the cuts of each curve and slider, and gives the step that counts over them.

    A curve's cuts are the positives' scores, the operating points and, on the whole dataset, a grid. A slider has
    tallies of its own, because its thresholds would move the points that are drawn of a curve.
    """
    dataset_plan, cuts, slider_cuts = dataset_stats.dataset_plan, {}, {}
    models = {model.name: model for model in dataset_plan.models}
    for key, found in gathered.cuts.items():
        model = models[key.model]
        of_points = [point.cut for point in model.points if point.cut is not None]
        if key.slice_id is not None or model.name not in gathered.score_samples:
            cuts[key] = found.finish(of_points)
            continue
        assert model.scale
        even = model.scale.grid(found.lowest, found.highest)
        refined = model.scale.refined_grid(even, gathered.score_samples[model.name].finish())
        dataset_stats.grids[model.name] = ThresholdGrid(even, refined)
        cuts[key] = found.finish(np.append(of_points, model.scale.cuts(refined)))
        if not (dataset_plan.tag or dataset_plan.pools_tags):
            tried = dataset_stats.slider_candidates[model.name] = slider_candidates(model.scale, cuts[key], refined)
            slider_cuts[model.name] = np.union1d(model.scale.cuts(tried), [-np.inf, *of_points])
    joint = sampling.needs_joint_counts
    count = Count(dataset_plan, cuts, dataset_stats.labels, dataset_stats.repeats, slider_cuts, joint=joint)
    return Step(dataset_plan, count, dataset_stats.sums.merge)


def _tag_averages(tags: list[DatasetStats], pooled: DatasetStats, cases: DatasetStats) -> dict[ModelSlice, TagAverages]:
    averages = {}
    for slice_id, all_cases in cases.labels.items():
        positives = np.array([tag.labels[slice_id].weight[POSITIVE] for tag in tags])
        for model in cases.dataset_plan.models:
            model_slice = ModelSlice(slice_id, model.name)
            of_tags = [tag.sums[model_slice] for tag in tags]
            sums = TagSums(of_tags, pooled.sums.on(*model_slice), cases.sums[model_slice], positives, all_cases)
            averages[model_slice] = TagAverages(cases.plan, model, sums)
    return averages
