"""The order of the passes over each dataset, and the limits on how much they may produce."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from reportgen import limits
from reportgen.engine.multilabel import TagAverages, TagSums, count_cases
from reportgen.engine.passes import Count, Gathered, ModelSlice, gather
from reportgen.engine.plan import Chosen, DatasetPlan, model_spec
from reportgen.engine.runner import Runner, Step, summing
from reportgen.engine.sampling import Sampling, sampling_of
from reportgen.engine.sketches import ScoreHashes, hash_scores, sample_labels
from reportgen.engine.slice_candidates import ColumnSurvey, survey_columns
from reportgen.engine.slice_search import Searcher
from reportgen.engine.statistics import DatasetStats
from reportgen.errors import ReportgenError
from reportgen.i18n.text import quote
from reportgen.io import slices as slicing
from reportgen.io.class_order import ScoresByClass, SumScores, refuse_other_orders
from reportgen.io.ids import IdCounter
from reportgen.io.inferred_clusters import infer_cluster
from reportgen.io.read_stats import ReadStats
from reportgen.results.records import Sketch, Slice
from reportgen.stats.arrays import Accumulators
from reportgen.stats.batch import SliceId
from reportgen.stats.curves import slider_candidates
from reportgen.stats.tally import POSITIVE

_WITHOUT_A_POINT, _AT_A_POINT = 16, 30  # about how many metric records a model has on a slice
_MATRIX_CELLS_IN_A_RECORD = 50


class Measurer:
    """Runs the passes over each dataset: gather the cuts, count, and sum the influences."""

    def __init__(self, runner: Runner, chosen: Chosen) -> None:
        self._loaded, self._runner, self._chosen = runner.loaded, runner, chosen
        self._numbers = 0
        self._slices_so_far: dict[SliceId, Slice] = {}
        self.sketches: list[Sketch] = []
        self.labelled_ids: Accumulators[str, IdCounter] = Accumulators()  # by dataset, if some must share no cases

    def measure(self, dataset: str) -> tuple[DatasetStats, Sampling]:
        """The sums of a dataset, and the sampling that makes estimates of them."""
        runner, loaded, reader = self._runner, self._loaded, self._runner.readers[dataset]
        plan = runner.plan if loaded.config.dataset(dataset).labelled else runner.plan.without_labels()
        layout = reader.table.layout
        sampling = sampling_of(loaded, layout, plan.confidence)
        names = layout.settings.models or ()
        models = [model_spec(plan, dataset, name, reader.scales.get(name), self._chosen) for name in names]
        whole = DatasetPlan(plan, dataset, models, runner.max_cuts)
        problems = [(one, Gathered()) for one in list(whole.of_tags()) or [whole]]  # whose curves are tallied

        surveys: Accumulators[str, ColumnSurvey] = Accumulators()
        by_class: Accumulators[str, ScoresByClass] = Accumulators()
        steps = []
        if not loaded.is_stored:  # `verify` refuses nothing that the run accepted
            sum_scores = SumScores(loaded, reader)
            steps.append(Step(whole, reader.slicer.start, reader.slicer.add, lambda _seen: None))
            steps.append(Step(whole, sum_scores.start, sum_scores.add, by_class.merge))
        steps += [summing(one, gathered, gather, one) for one, gathered in problems]
        if layout.searched:
            steps.append(summing(whole, surveys, survey_columns))
        read_stats = self._first_pass(whole, steps + sampling.gather_steps(whole))
        if not layout.inferred_cluster and (columns := infer_cluster(layout, read_stats)):
            # Starting again costs one pass here, and spares every other dataset the keys of its rows.
            layout.inferred_cluster = columns
            runner.engine.release(reader)
            return self.measure(dataset)
        reader.counts_ids = False
        stats = self._after_first_pass(whole, problems[0][1], read_stats)
        refuse_other_orders(loaded, reader, by_class, stats.repeats)

        searcher = Searcher(runner, whole, surveys, stats.repeats) if layout.searched else None
        steps, parts = [*searcher.count_steps] if searcher else [], [stats]
        if plan.of_a_tag:
            parts, folds = [], stats.cross_validation  # each tag, and last all tags pooled
            for one, gathered in problems:
                classes = [f"not {one.tag.name}", one.tag.name] if one.tag else stats.classes
                parts.append(DatasetStats(one, classes, stats.slices, gathered.labels, read_stats, folds))
            *stats.tags, stats.pooled = parts
            steps.append(summing(whole, stats.sums, count_cases, whole))
        steps += [_count_step(part, gathered, sampling) for part, (_, gathered) in zip(parts, problems, strict=True)]
        runner.later_pass("counting", steps + sampling.count_steps(stats))

        if stats.pooled:
            _add_tag_averages(stats, stats.pooled)
        runner.later_pass("pairing", sampling.influence_steps(stats))
        if searcher:
            stats.searched = searcher.search()
        runner.engine.release(reader)
        return stats, sampling

    def _first_pass(self, whole: DatasetPlan, steps: list[Step]) -> ReadStats:
        """Runs the steps, with those by which the cases are known again in a later period or in another dataset."""
        config, dataset = self._loaded.config, whole.dataset
        hashes: Accumulators[str, ScoreHashes] = Accumulators()
        if not self._runner.readers[dataset].table.layout.inferred_cluster:  # else they ran before it started again
            if config.period:
                steps.append(summing(whole, hashes, hash_scores))
            if config.needs_separate_cases and config.datasets[dataset].labelled:
                steps.append(summing(whole, self.labelled_ids.setdefault(dataset, IdCounter()), sample_labels))
        read_stats = self._runner.first_pass(steps)
        self.sketches += [hashes[model.name].record(dataset, model.name) for model in whole.models if hashes]
        return read_stats

    def _after_first_pass(self, whole: DatasetPlan, gathered: Gathered, read_stats: ReadStats) -> DatasetStats:
        """DatasetStats that know the dataset's classes, slices and folds. Too many of those are refused here."""
        reader, labels = self._runner.readers[whole.dataset], dict(gathered.labels)
        if cross_validation := slicing.find_cross_validation(reader.table, read_stats):
            slicing.refuse_leave_one_out(reader.table, cross_validation, labels)
        slicing.refuse_id_slicings(reader.table, labels)
        slices = slicing.name_slices(reader.table, read_stats, labels)
        emptied = read_stats.dropped_from.keys() - labels.keys()
        self._slices_so_far |= slices | slicing.name_slices(reader.table, read_stats, emptied)
        slicing.check_orders(self._loaded, whole.dataset, slices, self._slices_so_far)
        self._refuse_too_many_numbers(whole, slices, len(labels))
        if whole.plan.of_a_tag:
            labels = {slice_id: sizes.of_all() for slice_id, sizes in labels.items()}
        classes = whole.plan.classes or reader.coder.binary_names(read_stats)
        return DatasetStats(whole, classes, slices, labels, read_stats, cross_validation)

    def _refuse_too_many_numbers(self, whole: DatasetPlan, slices: Mapping[SliceId, Slice], slice_ids: int) -> None:
        """Refuses results past the limit on records, before the heavy passes. `slice_ids` counts each in each fold."""
        plan = whole.plan
        per_point = _AT_A_POINT * len(plan.task.classes_in_keys(plan.class_count))
        if plan.of_a_tag is None:
            per_point += plan.class_count**2 // _MATRIX_CELLS_IN_A_RECORD
        of_metrics = slice_ids * sum(_WITHOUT_A_POINT + per_point * max(len(model.points), 1) for model in whole.models)
        slices_of = Counter(map(tuple, slices.values()))  # by the slicing's columns; the whole dataset has none
        of_checks = 0
        for check in plan.checks:
            targets = sum(target.dataset == whole.dataset for target in check.targets)
            of_checks += targets * len(check.keys) * len(check.bounds) * slices_of[tuple(check.per or ())]
        self._numbers += of_metrics + of_checks
        if self._numbers > limits.METRIC_RECORDS:
            key, advice = "slices", "Use fewer slices, thresholds or models in one config."
            if slice_ids > len(slices):
                key, advice = "folds", f"Each number is measured in every fold. {advice}"
            if of_checks > of_metrics:
                key = "checks"
                advice = f"The checks alone give {of_checks:,} there. Use fewer, or narrow them with `model` or `at`."
            raise ReportgenError(
                f"{self._loaded.document.place(key)}: with {quote(whole.dataset)} the results would pass the"
                f" limit of {limits.METRIC_RECORDS:,} numbers\n  {advice}"
            )


def _count_step(stats: DatasetStats, gathered: Gathered, sampling: Sampling) -> Step:
    """Settles the cuts of each curve and slider, and gives the step that counts over them.

    A curve's cuts are the positives' scores, the operating points and, on the whole dataset, a grid. A slider has
    tallies of its own, because its thresholds would move the points that are drawn of a curve.
    """
    dataset_plan, cuts, slider_cuts = stats.dataset_plan, {}, {}
    models = {model.name: model for model in dataset_plan.models}
    for key, found in gathered.cuts.items():
        slice_id, name, _ = key
        scale, of_points = models[name].scale, [point.cut for point in models[name].points if point.cut is not None]
        if not (scale and slice_id is None and name in gathered.score_samples):
            cuts[key] = found.finish(of_points)
            continue
        even = scale.grid(found.lowest, found.highest)
        refined = scale.refined_grid(even, gathered.score_samples[name].finish())
        stats.grids[name] = even, refined
        cuts[key] = found.finish(np.append(of_points, scale.cuts(refined)))
        if not (dataset_plan.tag or dataset_plan.pools_tags):
            tried = stats.slider_candidates[name] = slider_candidates(scale, cuts[key], refined)
            slider_cuts[name] = np.union1d(scale.cuts(tried), [-np.inf, *of_points])
    joint = bool(sampling.confidence) and sampling.needs_joint_counts
    count = Count(dataset_plan, cuts, stats.labels, stats.repeats, slider_cuts, joint)
    return summing(dataset_plan, stats.sums, count.add)


def _add_tag_averages(whole: DatasetStats, pooled: DatasetStats) -> None:
    for slice_id, all_cases in whole.labels.items():
        positives = np.array([tag.labels[slice_id].weight[POSITIVE] for tag in whole.tags])
        for model in whole.dataset_plan.models:
            key = ModelSlice(slice_id, model.name)
            of_tags = [tag.sums[key] for tag in whole.tags]
            sums = TagSums(of_tags, pooled.sums.on(*key), whole.sums[key], positives, all_cases)
            whole.averages[key] = TagAverages(whole.plan, model, sums)
