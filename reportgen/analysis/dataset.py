"""The order of the analyses of one dataset."""

from collections.abc import Iterator
from itertools import chain

from reportgen.analysis import comparisons, curves, findings, ranking
from reportgen.analysis.calibration import CalibrationTests
from reportgen.analysis.data_quality import undefined_mean_findings
from reportgen.analysis.estimates import fold_records, matrix_records, metric_records, restated_rates
from reportgen.analysis.fairness import GroupRates, gaps
from reportgen.analysis.operating_points import round_thresholds
from reportgen.analysis.slices import WeakSlices
from reportgen.engine.sampling import ModelEstimates, Sampling
from reportgen.engine.statistics import DatasetStats
from reportgen.results.records import Comparison, Evaluation, SliceSize


def analyse(
    results: Evaluation, stats: DatasetStats, sampling: Sampling, weak: WeakSlices, calibration: CalibrationTests
) -> None:
    """Adds the dataset's records to `results`, and its tests to those that are judged over the whole report."""
    plan, first_record = stats.plan, len(results.metrics)
    compared: list[Comparison] = []
    groups = GroupRates(results.config, stats, sampling)
    for slice_id in stats.slices:
        by_part = []  # of each model: over the whole task, and then on each tag
        for part in (stats, *stats.tags):
            of_models = [sampling.estimate(part, model, slice_id) for model in part.dataset_plan.models]
            by_part.append(of_models)
            for estimates in of_models:
                results.metrics += metric_records(estimates)
            compared += comparisons.against_baseline(of_models)
        if slice_id is None:
            results.distributions += curves.distributions(by_part[0])
        groups.add(by_part[0])
        if not plan.labelled:
            continue
        for estimates in chain(*by_part):
            calibration.bands.add(estimates)
        for estimates, *tags in zip(*by_part, strict=True):
            weak.add(estimates, tags)
            if not tags:
                results.matrices += matrix_records(estimates)
        if slice_id is None:
            _analyse_whole(results, by_part, calibration)

    comparisons.adjust(compared)
    sizes = list(_slice_sizes(results, stats, sampling))
    round_thresholds(results, stats)
    metrics = results.metrics[first_record:]
    results.at_prevalence += restated_rates(plan, metrics)
    results.comparisons += compared
    results.slices += sizes
    results.gaps += gaps(plan, metrics, sizes, groups.excluded)
    groups.compare(results)
    if plan.labelled:
        results.findings += undefined_mean_findings(stats, metrics)
        results.findings += findings.approximation_findings(stats, metrics)
        results.findings += findings.label_findings(stats)


def _analyse_whole(results: Evaluation, by_part: list[list[ModelEstimates]], calibration: CalibrationTests) -> None:
    """Adds what is recorded of a whole dataset, but not of its slices."""
    for estimates in chain(*by_part):
        calibration.add_whole(estimates)
        results.folds += fold_records(estimates)
    for estimates, *tags in zip(*by_part, strict=True):
        curves.add_plot_data(results, estimates, tags)
        results.findings += findings.model_findings(estimates, tags)
    results.dominance += comparisons.dominance(by_part[0])
    ranking.add_ranking(results, by_part[0])


def _slice_sizes(results: Evaluation, stats: DatasetStats, sampling: Sampling) -> Iterator[SliceSize]:
    positive = stats.plan.task.positive if stats.plan.labelled else None
    is_weighted = results.config.dataset(stats.dataset).weight is not None
    for slice_id in filter(None, stats.slices):
        yield SliceSize(
            dataset=stats.dataset,
            slice=stats.slices[slice_id],
            cases=stats.size(slice_id),
            positives=None if positive is None else round(stats.cases(slice_id)[positive]),
            small=stats.size(slice_id) < stats.plan.min_slice,
            clusters=sampling.clusters_in(slice_id),
            weight=stats.of_cases(float(stats.labels[slice_id].weight.sum())) if is_weighted else None,
        )
