"""Cross-validation: how often the corrected intervals hold the true value, and the tests reject a true null.

The models are really trained, since it is their shared training cases that the correction is about. Each sees features
of its own. The true value is the mean, on new cases, of models trained on as many cases as a fold's model is.
"""

import math
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.spatial.distance import cdist

import reportgen
from benchmarks import timing
from benchmarks.coverage import SEPARATION, config, shares

DATASETS, PREVALENCE = int(os.environ.get("DATASETS", 300)), 0.3
FOLDS_IN_A_RUN = 2500
TRUTH_FITS, NEW_CASES = 1000, 2000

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
    Setting(5, 5, 200),
    Setting(5, 5, 200, "linear, 50 features", features=50),
    Setting(5, 5, 200, "nearest neighbour", nearest_neighbour),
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
    return {metric: float(np.nanmean(values)) for metric, values in values_by_fold(labels, np.array(scores)).items()}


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


def simulated_results(setting: Setting, rng: np.random.Generator) -> dict:
    """One run, in which each slice is one cross-validated dataset."""
    tables = []
    for dataset in range(FOLDS_IN_A_RUN // (setting.folds * setting.repeats)):
        label, scores = cross_validate(rng, setting)
        repeat, fold = np.divmod(np.arange(len(label)).repeat(label.shape[1]), setting.folds)
        columns = {"y": label.ravel().astype(np.int8), "repeat": repeat, "fold": fold}
        columns |= {model: own.ravel() for model, own in scores.items()}
        tables.append(pa.table(columns | {"dataset": np.full(label.size, dataset)}))
    settings = config(weighted=False) | {"thresholds": 0, "folds": {"fold": "fold", "repeat": "repeat"}}
    return reportgen.evaluate(settings, {"test": pa.concat_tables(tables)}).to_dict()


def coverage() -> timing.Rows:
    yield "repeats × folds", "cases", "model", "share of datasets in which", "AUC", "AP", "recall", "F1", "MCC"
    for setting in SETTINGS:
        rng = np.random.default_rng(SETTINGS.index(setting))
        truths = {SEPARATION[model]: true_values(rng, setting, model) for model in ("baseline", "better")}
        runs = math.ceil(DATASETS / (FOLDS_IN_A_RUN // (setting.folds * setting.repeats)))
        for outcome, of_metrics in shares((simulated_results(setting, rng) for _ in range(runs)), truths.get):
            yield f"{setting.repeats} × {setting.folds}", f"{setting.cases:,}", setting.model, outcome, *of_metrics
