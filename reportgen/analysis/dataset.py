"""The order of the analyses of one dataset."""

from collections.abc import Sequence

from reportgen.analysis import comparisons, findings, fold_findings, gaps, profiles, ranking, tags
from reportgen.analysis.estimates import fold_records, matrix_records, metric_records
from reportgen.analysis.miscalibration import CalibrationTests
from reportgen.analysis.prevalences import restated_rates
from reportgen.analysis.weak_slices import WeakSlices
from reportgen.measure.measurements import Measurements
from reportgen.measure.sampling import ModelEstimates, Sampling
from reportgen.results.records import Comparison, Evaluation, MetricRecord, SliceSize


def analyse(
    results: Evaluation, measured: Measurements, sampling: Sampling, weak: WeakSlices, calibration: CalibrationTests
) -> None:
    """Adds the dataset's records to `results`, and its tests to those that are judged over the whole report."""
    plan = measured.plan
    metrics: list[MetricRecord] = []
    compared: list[Comparison] = []
    for segment in measured.slices:
        estimates = []  # of each model: over the whole task, and then on each tag
        for part in (measured, *measured.tags):
            of_models = [sampling.estimate(part, model, segment) for model in part.lineup.models]
            estimates.append(of_models)
            for card in of_models:
                metrics += metric_records(card)
            compared += comparisons.against_baseline(of_models)
        cards, *of_tags = estimates
        if segment is None:
            results.distributions += profiles.distributions(cards)
        if not plan.labelled:
            continue
        for of_models in estimates:
            calibration.add(of_models)
        for card in cards:
            weak.add(card)
            if not of_tags:
                results.matrices += matrix_records(card)
        if segment is None:
            _analyse_whole(results, cards, of_tags)
            ranking.add_ranking(results, cards, metrics)

    comparisons.adjust(compared)
    sizes = _slice_sizes(measured, is_weighted=results.config.dataset(measured.dataset).weight is not None)
    results.metrics += metrics
    results.at_prevalence += restated_rates(plan, metrics)
    results.comparisons += compared
    results.slices += sizes
    results.gaps += gaps.gaps(plan, metrics, sizes)
    if plan.labelled:
        results.findings += fold_findings.of_undefined_means(measured, metrics)
        results.findings += findings.of_approximations(measured, metrics)
        results.findings += tags.rare_tags(measured) if measured.tags else findings.of_labels(measured)


def _analyse_whole(
    results: Evaluation, cards: Sequence[ModelEstimates], of_tags: Sequence[Sequence[ModelEstimates]]
) -> None:
    """Adds what is recorded of a whole dataset, but not of its slices."""
    for of_models in (cards, *of_tags):
        for card in of_models:
            results.folds += fold_records(card)
    for position, card in enumerate(cards):
        if of_tags:
            tags.analyse_the_whole(results, card, [of_models[position] for of_models in of_tags])
        else:
            profiles.add_profiles(results, card)
            results.findings += findings.of_model(card)
    results.dominance += comparisons.dominance(cards)


def _slice_sizes(measured: Measurements, *, is_weighted: bool) -> list[SliceSize]:
    positive = measured.plan.task.positive if measured.plan.labelled else None
    sizes = []
    for segment, names in measured.slices.items():
        if segment is None:
            continue
        cases = measured.cases(segment)
        size = SliceSize(
            dataset=measured.dataset,
            slice=names,
            cases=measured.size(segment),
            positives=None if positive is None else round(cases[positive]),
            small=measured.size(segment) < measured.plan.min_slice,
        )
        if is_weighted:
            size.weight = float(measured.labels[segment].mass.sum()) / measured.repeats
        sizes.append(size)
    return sizes
