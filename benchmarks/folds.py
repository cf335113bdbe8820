"""Cross-validation: how often the corrected intervals hold the true value, and the tests reject a true null.

The models are really trained, since it is their shared training cases that the correction is about. Each sees features
of its own. The true value is the mean, on new cases, of models trained on as many cases as a fold's model is.

For speed the folds' values are worked out here and handed to the product's intervals and tests. The first dataset of
each setting also goes through `evaluate`, which must agree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.spatial.distance import cdist

import reportgen
from benchmarks import timing
from benchmarks.coverage import METRICS, SEPARATION
from reportgen.engine.sampling.folds import CrossValidated, corrected_t_test
from reportgen.metrics.catalog import named
from reportgen.stats.intervals import Confidence, Interval
from reportgen.stats.statistic import Statistic

DATASETS, PREVALENCE = 2000, 0.3
TRUTH_FITS, NEW_CASES = 1000, 2000
CONFIDENCE = Confidence(level=0.95, resamples=1, seed=0)

Array = np.ndarray
# From features, labels and which cases each fit is trained on (fits, cases), to the scores of (fits, tested, features).
Learner = Callable[[Array, Array, Array, Array], Array]


def linear(features: Array, label: Array, trains: Array, tested: Array) -> Array:
    """The log odds, if the classes are normal with unit variances."""
    positives, negatives = (trains & label).astype(float), (trains & ~label).astype(float)
    high = positives @ features / positives.sum(axis=1, keepdims=True)
    low = negatives @ features / negatives.sum(axis=1, keepdims=True)
    offset = np.log(positives.sum(axis=1) / negatives.sum(axis=1)) - (high**2 - low**2).sum(axis=1) / 2
    return np.einsum("ftd,fd->ft", tested, high - low) + offset[:, None]


def nearest_neighbour(features: Array, label: Array, trains: Array, tested: Array) -> Array:
    """How much nearer the nearest positive is than the nearest negative."""
    distances = cdist(tested.reshape(-1, features.shape[1]), features).reshape(*tested.shape[:2], -1)
    distances += np.where(trains, 0, np.inf)[:, None, :]
    return distances[:, :, ~label].min(axis=2) - distances[:, :, label].min(axis=2)


class Setting(NamedTuple):
    folds: int
    repeats: int
    cases: int
    model: str = "linear"
    learner: Learner = linear
    features: int = 5


SETTINGS = (
    Setting(10, 10, 1000),
    Setting(10, 10, 200),
    Setting(5, 5, 500),
    Setting(10, 10, 200, "linear, 50 features", features=50),
    Setting(10, 10, 200, "nearest neighbour", nearest_neighbour),
    Setting(2, 5, 500),
    Setting(10, 1, 500),
)


def draw_features(rng: np.random.Generator, label: Array, setting: Setting, model: str) -> Array:
    shift = SEPARATION[model] / np.sqrt(setting.features)
    return rng.normal(size=(len(label), setting.features)) + shift * label[:, None]


def stratified_folds(rng: np.random.Generator, label: Array, setting: Setting) -> Array:
    """The cases of each fold, repeat after repeat."""
    orders = np.argsort(label + rng.random((setting.repeats, setting.cases)), axis=1)
    dealt = orders.reshape(setting.repeats, -1, setting.folds).transpose(0, 2, 1)
    return dealt.reshape(setting.repeats * setting.folds, -1)


def values_by_fold(label: Array, scores: Array) -> dict[str, Array]:
    """Both are (folds, cases). No scores are tied, and the threshold is 0."""
    ranked = np.take_along_axis(label, np.argsort(-scores, axis=1), axis=1)
    found, size = ranked.cumsum(axis=1), label.shape[1]
    positives, flagged, tp = label.sum(axis=1), (scores >= 0).sum(axis=1), (label & (scores >= 0)).sum(axis=1)
    with np.errstate(invalid="ignore"):  # where nothing is flagged
        mcc = (size * tp - flagged * positives) / np.sqrt(flagged * (size - flagged) * positives * (size - positives))
    return {
        "roc_auc": (found * ~ranked).sum(axis=1) / (positives * (size - positives)),
        "average_precision": (ranked * found / np.arange(1, size + 1)).sum(axis=1) / positives,
        "recall": tp / positives,
        "f1": 2 * tp / (flagged + positives),
        "mcc": mcc,
    }


def true_values(rng: np.random.Generator, setting: Setting, model: str) -> dict[str, float]:
    trained = setting.cases - setting.cases // setting.folds
    labels, scores = rng.random((TRUTH_FITS, NEW_CASES)) < PREVALENCE, []
    for new_label in labels:
        label = rng.random(trained) < PREVALENCE
        features, new = draw_features(rng, label, setting, model), draw_features(rng, new_label, setting, model)
        scores.append(setting.learner(features, label, np.ones((1, trained), bool), new[None])[0])
    return {metric: float(values.mean()) for metric, values in values_by_fold(labels, np.array(scores)).items()}


def cross_validate(rng: np.random.Generator, setting: Setting) -> tuple[Array, dict[str, Array]]:
    """The labels, and each model's scores, as (folds, cases)."""
    label = rng.random(setting.cases) < PREVALENCE
    folds = stratified_folds(rng, label, setting)
    trains = np.ones((len(folds), setting.cases), bool)
    np.put_along_axis(trains, folds, values=False, axis=1)
    scores = {}
    for model in SEPARATION:
        features = draw_features(rng, label, setting, model)
        scores[model] = setting.learner(features, label, trains, features[folds])
    return label[folds], scores


class Judged(NamedTuple):
    baseline: Interval
    better: Interval  # of its difference from the baseline
    p_of_twin: float | None


def judge(setting: Setting, label: Array, scores: dict[str, Array]) -> Iterator[tuple[str, Judged]]:
    """Only the metrics that every model has in every fold."""
    values = {model: values_by_fold(label, own) for model, own in scores.items()}
    for metric in METRICS:
        if any(np.isnan(own[metric]).any() for own in values.values()):
            continue
        span, ratio, means = named(metric).span, 1 / (setting.folds - 1), {}
        for model, own in values.items():
            mean = Statistic(float(own[metric].mean()))
            means[model] = CrossValidated(CONFIDENCE).mean_of_folds(mean, own[metric], ratio, span)
        better, twin = (
            corrected_t_test(CONFIDENCE, means[model], means["baseline"], ratio, span) for model in ("better", "twin")
        )
        yield metric, Judged(means["baseline"].interval, better.interval, twin.p_value)


def require_agreement(setting: Setting, label: Array, scores: dict[str, Array]) -> None:
    repeat, fold = np.divmod(np.arange(len(label)).repeat(label.shape[1]), setting.folds)
    columns = {"y": label.ravel().astype(np.int8), "repeat": repeat, "fold": fold}
    columns |= {model: own.ravel() for model, own in scores.items()}
    config = {"label": "y", "positive": 1, "thresholds": 0, "folds": {"fold": "fold", "repeat": "repeat"}}
    config["models"] = {model: {"score": model, "scale": "raw"} for model in scores}
    results = reportgen.evaluate(config, {"test": pa.table(columns)}).to_dict()
    alone = {record["metric"]: record for record in results["metrics"] if record["model"] == "baseline"}
    paired = {(record["model"], record["metric"]): record for record in results["comparisons"]}
    for metric, judged in judge(setting, label, scores):
        theirs = alone[metric]["lower"], paired["better", metric]["upper"], paired["twin", metric]["p_value"]
        np.testing.assert_allclose((judged.baseline.lower, judged.better.upper, judged.p_of_twin), theirs)


def holds(interval: Interval, truth: float) -> bool:
    return interval.lower is not None and interval.lower <= truth <= interval.upper


def outcomes_of(setting: Setting) -> dict[str, dict[str, list[bool]]]:
    rng = np.random.default_rng(SETTINGS.index(setting))
    baseline, better = true_values(rng, setting, "baseline"), true_values(rng, setting, "better")
    outcomes: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for number in range(DATASETS):
        label, scores = cross_validate(rng, setting)
        if number == 0:
            require_agreement(setting, label, scores)
        for metric, judged in judge(setting, label, scores):
            outcomes["the interval covers"][metric].append(holds(judged.baseline, baseline[metric]))
            gain = better[metric] - baseline[metric]
            outcomes["the paired interval covers"][metric].append(holds(judged.better, gain))
            is_rejected = judged.p_of_twin is not None and judged.p_of_twin < 0.05
            outcomes["a true null is rejected"][metric].append(is_rejected)
    return outcomes


def _share(happened: list[bool]) -> str:
    share = f"{np.mean(happened):.1%}"
    return share if len(happened) == DATASETS else f"{share} of {len(happened):,}"


def coverage() -> timing.Rows:
    yield "repeats × folds", "cases", "model", "share of datasets in which", "AUC", "AP", "recall", "F1", "MCC"
    for setting in SETTINGS:
        for outcome, by_metric in outcomes_of(setting).items():
            shares = [_share(by_metric[metric]) for metric in METRICS]
            yield f"{setting.repeats} × {setting.folds}", f"{setting.cases:,}", setting.model, outcome, *shares
