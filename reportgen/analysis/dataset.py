"""The order of the analyses of one dataset."""

from collections.abc import Sequence

from reportgen.analysis import comparisons, findings, ranking
from reportgen.analysis.calibration import CalibrationTests
from reportgen.analysis.curves import add_profiles, distributions
from reportgen.analysis.data_quality import undefined_mean_findings
from reportgen.analysis.estimates import fold_records, matrix_records, metric_records, restated_rates
from reportgen.analysis.findings import analyse_the_whole, rare_tags
from reportgen.analysis.slices import WeakSlices, gaps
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
    for slice_id in dataset_stats.slices:
        estimates = []  # of each model: over the whole task, and then on each tag
        for part in (dataset_stats, *dataset_stats.tags):
            of_models = [sampling.estimate(part, model, slice_id) for model in part.dataset_plan.models]
            estimates.append(of_models)
            for card in of_models:
                metrics += metric_records(card)
            compared += comparisons.against_baseline(of_models)
        cards, *of_tags = estimates
        if slice_id is None:
            results.distributions += distributions(cards)
        if not plan.labelled:
            continue
        for of_models in estimates:
            calibration.add(of_models)
        for card in cards:
            weak.add(card)
            if not of_tags:
                results.matrices += matrix_records(card)
        if slice_id is None:
            _analyse_whole(results, cards, of_tags)
            ranking.add_ranking(results, cards, metrics)

    comparisons.adjust(compared)
    sizes = _slice_sizes(dataset_stats, is_weighted=results.config.dataset(dataset_stats.dataset).weight is not None)
    results.metrics += metrics
    results.at_prevalence += restated_rates(plan, metrics)
    results.comparisons += compared
    results.slices += sizes
    results.gaps += gaps(plan, metrics, sizes)
    if plan.labelled:
        results.findings += undefined_mean_findings(dataset_stats, metrics)
        results.findings += findings.approximation_findings(dataset_stats, metrics)
        results.findings += rare_tags(dataset_stats) if dataset_stats.tags else findings.label_findings(dataset_stats)


def _analyse_whole(
    results: Evaluation, cards: Sequence[ModelEstimates], of_tags: Sequence[Sequence[ModelEstimates]]
) -> None:
    """Adds what is recorded of a whole dataset, but not of its slices."""
    for of_models in (cards, *of_tags):
        for card in of_models:
            results.folds += fold_records(card)
    for position, card in enumerate(cards):
        if of_tags:
            analyse_the_whole(results, card, [of_models[position] for of_models in of_tags])
        else:
            add_profiles(results, card)
            results.findings += findings.model_findings(card)
    results.dominance += comparisons.dominance(cards)


def _slice_sizes(dataset_stats: DatasetStats, *, is_weighted: bool) -> list[SliceSize]:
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
        )
        if is_weighted:
            size.weight = float(dataset_stats.labels[slice_id].weight.sum()) / dataset_stats.repeats
        sizes.append(size)
    return sizes
