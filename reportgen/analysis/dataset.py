"""The order of the analyses of one dataset."""

from collections.abc import Sequence

from reportgen.analysis import comparisons, findings, ranking
from reportgen.analysis.calibration import CalibrationTests
from reportgen.analysis.curves import add_multilabel_plot_data, add_plot_data, distributions
from reportgen.analysis.data_quality import undefined_mean_findings
from reportgen.analysis.estimates import fold_records, matrix_records, metric_records, restated_rates
from reportgen.analysis.fairness import GroupRates, gaps
from reportgen.analysis.operating_points import round_thresholds
from reportgen.analysis.slices import WeakSlices
from reportgen.engine.sampling import ModelEstimates, Sampling
from reportgen.engine.statistics import DatasetStats
from reportgen.results.records import Comparison, Evaluation, MetricRecord, SliceSize


def analyse(
    results: Evaluation,
    dataset_stats: DatasetStats,
    sampling: Sampling,
    weak: WeakSlices,
    calibration: CalibrationTests,
) -> None:
    """Adds the dataset's records to `results`, and its tests to those that are judged over the whole report."""
    plan = dataset_stats.plan
    metrics: list[MetricRecord] = []
    compared: list[Comparison] = []
    groups = GroupRates(results.config, dataset_stats, sampling)
    for slice_id in dataset_stats.slices:
        by_part = []  # of each model: over the whole task, and then on each tag
        for part in (dataset_stats, *dataset_stats.tags):
            of_models = [sampling.estimate(part, model, slice_id) for model in part.dataset_plan.models]
            by_part.append(of_models)
            for estimates in of_models:
                metrics += metric_records(estimates)
            compared += comparisons.against_baseline(of_models)
        models, *of_tags = by_part
        if slice_id is None:
            results.distributions += distributions(models)
        groups.add(models)
        if not plan.labelled:
            continue
        for of_models in by_part:
            calibration.add(of_models)
        for estimates, *tags in zip(*by_part, strict=True):
            weak.add(estimates, tags)
            if not of_tags:
                results.matrices += matrix_records(estimates)
        if slice_id is None:
            _analyse_whole(results, models, of_tags)
            ranking.add_ranking(results, models, metrics)

    comparisons.adjust(compared)
    sizes = _slice_sizes(
        dataset_stats, sampling, is_weighted=results.config.dataset(dataset_stats.dataset).weight is not None
    )
    round_thresholds(results, dataset_stats)
    results.metrics += metrics
    results.at_prevalence += restated_rates(plan, metrics)
    results.comparisons += compared
    results.slices += sizes
    results.gaps += gaps(plan, metrics, sizes, groups.excluded)
    groups.compare(results)
    if plan.labelled:
        results.findings += undefined_mean_findings(dataset_stats, metrics)
        results.findings += findings.approximation_findings(dataset_stats, metrics)
        results.findings += findings.label_findings(dataset_stats)


def _analyse_whole(
    results: Evaluation, models: Sequence[ModelEstimates], of_tags: Sequence[Sequence[ModelEstimates]]
) -> None:
    """Adds what is recorded of a whole dataset, but not of its slices."""
    for of_models in (models, *of_tags):
        for estimates in of_models:
            results.folds += fold_records(estimates)
    for position, estimates in enumerate(models):
        if of_tags:
            tags = [of_models[position] for of_models in of_tags]
            add_multilabel_plot_data(results, estimates, tags)
            results.findings += findings.multilabel_findings(estimates, tags)
        else:
            add_plot_data(results, estimates)
            results.findings += findings.model_findings(estimates)
    results.dominance += comparisons.dominance(models)


def _slice_sizes(dataset_stats: DatasetStats, sampling: Sampling, *, is_weighted: bool) -> list[SliceSize]:
    positive = dataset_stats.plan.task.positive if dataset_stats.plan.labelled else None
    sizes = []
    for slice_id, names in dataset_stats.slices.items():
        if slice_id is None:
            continue
        cases = dataset_stats.cases(slice_id)
        size = SliceSize(
            dataset=dataset_stats.dataset,
            slice=names,
            cases=dataset_stats.size(slice_id),
            positives=None if positive is None else round(cases[positive]),
            small=dataset_stats.size(slice_id) < dataset_stats.plan.min_slice,
            clusters=sampling.clusters_in(slice_id),
        )
        if is_weighted:
            size.weight = float(dataset_stats.labels[slice_id].weight.sum()) / dataset_stats.repeats
        sizes.append(size)
    return sizes
