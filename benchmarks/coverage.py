"""How often 95% intervals hold the true value, and how often the paired tests reject a true null hypothesis.

Scores are normal in each class, so the true values are integrals. Each slice of one run is one simulated dataset.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
from scipy.integrate import quad
from scipy.stats import norm

import reportgen
from benchmarks import timing

PREVALENCE, THRESHOLD, CORRELATION = 0.1, 1.2, 0.6
# How far positives score above negatives. The twin is as good as the baseline, on noise partly its own.
SEPARATION = {"baseline": 1.5, "better": 1.8, "twin": 1.5}
METRICS = ("roc_auc", "average_precision", "recall", "f1", "mcc")
RUNS, DATASETS_PER_RUN = 8, 500


def true_values(separation: float) -> dict[str, float]:
    def found(threshold: float) -> tuple[float, float]:
        return PREVALENCE * norm.sf(threshold - separation), (1 - PREVALENCE) * norm.sf(threshold)

    tp, fp = found(THRESHOLD)
    flagged = tp + fp
    return {
        "roc_auc": norm.cdf(separation / np.sqrt(2)),
        "average_precision": quad(lambda t: norm.pdf(t - separation) * found(t)[0] / sum(found(t)), -8, 12)[0],
        "recall": tp / PREVALENCE,
        "f1": 2 * tp / (flagged + PREVALENCE),
        "mcc": (tp - flagged * PREVALENCE) / np.sqrt(flagged * (1 - flagged) * PREVALENCE * (1 - PREVALENCE)),
    }


def simulated_columns(positives: int, weighted: bool, seed: int) -> dict[str, np.ndarray]:
    """A weighted sample has three times its share of positives, and log-normal weights that undo that."""
    rng = np.random.default_rng([positives, weighted, seed])
    share = PREVALENCE * (3 if weighted else 1)
    dataset = np.arange(DATASETS_PER_RUN).repeat(round(positives / share))
    label, shared = rng.random(len(dataset)) < share, rng.normal(size=len(dataset)) * np.sqrt(CORRELATION)
    columns = {"dataset": dataset, "y": label.astype(np.int8)}
    columns["w"] = np.where(label, PREVALENCE / share, (1 - PREVALENCE) / (1 - share)) * rng.lognormal(
        0, 0.5, len(label)
    )
    for model, separation in SEPARATION.items():
        columns[model] = separation * label + shared + rng.normal(size=len(label)) * np.sqrt(1 - CORRELATION)
    return columns


def config(weighted: bool) -> dict:
    models = {model: {"score": model, "scale": "raw"} for model in SEPARATION}
    settings = {"label": "y", "positive": 1, "models": models, "thresholds": THRESHOLD, "slices": "dataset"}
    return settings | ({"weight": "w"} if weighted else {})


def simulated_results(positives: int, weighted: bool, seed: int) -> dict:
    table = pa.table(simulated_columns(positives, weighted, seed))
    return reportgen.evaluate(config(weighted), {"test": table}).to_dict()


def holds(record: dict, truth: float) -> bool:
    """An absent interval counts as a miss."""
    return record["lower"] is not None and record["lower"] <= truth <= record["upper"]


def _outcome(record: dict, baseline: float, better: float) -> tuple[str, bool] | None:
    is_comparison = "baseline" in record
    if record["model"] == "baseline":
        return "the interval covers", holds(record, baseline)
    if is_comparison and record["model"] == "better":
        return "the paired interval covers", holds(record, better - baseline)
    if is_comparison:
        return "a true null is rejected", record["p_value"] is not None and record["p_value"] < 0.05
    return None


def shares(
    runs: Iterable[dict], truths: Callable[[float], dict[str, float]] = true_values
) -> Iterator[tuple[str, list[str]]]:
    """For each kind of outcome, its share of the simulated datasets, metric by metric."""
    baseline, better = truths(SEPARATION["baseline"]), truths(SEPARATION["better"])
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for results in runs:
        for record in results["metrics"] + results["comparisons"]:
            metric = record["metric"]
            has_value = record.get("value", record.get("difference")) is not None
            is_wanted = record["slice"] and metric in baseline and has_value
            if is_wanted and (found := _outcome(record, baseline[metric], better[metric])):
                kind, happened = found
                outcomes[kind][metric].append(happened)
    for kind, by_metric in outcomes.items():
        yield kind, [f"{np.mean(by_metric[metric]):.1%}" for metric in baseline]


def coverage() -> timing.Rows:
    yield "positives", "weights", "share of datasets in which", "AUC", "AP", "recall", "F1", "MCC"
    for positives in (1000, 200, 30):
        for weighted in (False, True):
            for outcome, of_metrics in shares(simulated_results(positives, weighted, seed) for seed in range(RUNS)):
                yield f"{positives:,}", "yes" if weighted else "no", outcome, *of_metrics
