"""How often the truly best of eight models stays among those that could be the best, on simulated data."""

from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow as pa
from scipy.stats import norm

import reportgen
from benchmarks import timing

MODELS, SEPARATION, CORRELATION, THRESHOLD = 8, 1.5, 0.6, 1.0
FEATURES, REPEATS = 10, 2  # of a cross-validation
RUNS, DATASETS_PER_RUN = 8, 50


class Setting(NamedTuple):
    title: str
    metric: str = "roc_auc"
    rows: int = 500
    prevalence: float = 0.3
    weighted: bool = False
    cluster_size: int = 1
    declared: bool = True  # whether the config names the clusters
    lead: float = 0.0  # of the first model, in separation
    folds: int = 0


SETTINGS = [
    Setting("500 cases"),
    Setting("500 cases", metric="mcc"),
    Setting("300 cases, 30 positive", prevalence=0.1, rows=300),
    Setting("500 cases, log-normal weights", weighted=True),
    Setting("50 clusters of 10", cluster_size=10),
    Setting("the same, without `cluster`", cluster_size=10, declared=False),
    Setting("500 cases, one model a little better", lead=0.05),
    Setting("500 cases, one model much better", lead=0.3),
    Setting("500 cases, 5 folds, twice", folds=5),
]


def simulated_table(setting: Setting, rng: np.random.Generator) -> pa.Table:
    """In a cluster, the rows share their label and half of the variance of every score."""
    cluster = np.arange(setting.rows) // setting.cluster_size
    clusters = cluster[-1] + 1

    def noise() -> np.ndarray:
        return (rng.normal(size=clusters)[cluster] + rng.normal(size=setting.rows)) / np.sqrt(2)

    label, shared = (rng.random(clusters) < setting.prevalence)[cluster], noise()
    columns = {"y": label.astype(np.int8), "unit": cluster, "w": rng.lognormal(0, 0.5, setting.rows)}
    for model in range(MODELS):
        separation = SEPARATION + (setting.lead if model == 0 else 0)
        columns[f"m{model}"] = separation * label + np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * noise()
    return pa.table(columns)


def cross_validated_table(setting: Setting, rng: np.random.Generator) -> pa.Table:
    """Each model has features of its own, and weighs them by the difference of the class means in the other folds."""
    label = rng.random(setting.rows) < setting.prevalence
    shared, own = rng.normal(size=(setting.rows, FEATURES)), rng.normal(size=(MODELS, setting.rows, FEATURES))
    features = np.sqrt(CORRELATION) * shared + np.sqrt(1 - CORRELATION) * own
    features[:, label] += SEPARATION / np.sqrt(FEATURES)
    parts = []
    for repeat in range(REPEATS):
        folds = rng.permutation(setting.rows) % setting.folds
        for fold in range(setting.folds):
            held_out = folds == fold
            weights = features[:, ~held_out & label].mean(axis=1) - features[:, ~held_out & ~label].mean(axis=1)
            columns = {"y": label[held_out].astype(np.int8), "fold": folds[held_out]}
            columns["repeat"] = np.full(held_out.sum(), repeat)
            for model in range(MODELS):
                columns[f"m{model}"] = features[model, held_out] @ weights[model]
            parts.append(pa.table(columns))
    return pa.concat_tables(parts)


def simulated_rankings(setting: Setting, seed: int) -> list[dict]:
    rng = np.random.default_rng([SETTINGS.index(setting), seed])
    models = {f"m{model}": {"score": f"m{model}", "scale": "raw"} for model in range(MODELS)}
    config = {"label": "y", "positive": 1, "models": models, "decide": setting.metric}
    if setting.metric != "roc_auc":
        config["thresholds"] = THRESHOLD
    if setting.weighted:
        config["weight"] = "w"
    if setting.cluster_size > 1 and setting.declared:
        config["cluster"] = "unit"
    if setting.folds:
        config["folds"] = {"fold": "fold", "repeat": "repeat"}
    simulate = cross_validated_table if setting.folds else simulated_table
    tables = {f"d{number}": simulate(setting, rng) for number in range(DATASETS_PER_RUN)}
    # Tracing the curves would take two thirds of the time, and the ranking does not read them.
    with mock.patch("reportgen.analysis.curves.add_plot_data"):
        return reportgen.evaluate(config, tables).to_dict()["ranking"]


def best_of_eight() -> timing.Rows:
    yield "data", "metric", "a best model stays in", "models that stay", "the first's AUC is too high by"
    for setting in SETTINGS:
        standings = []
        for seed in range(RUNS):
            standings += simulated_rankings(setting, seed)
        best = [one for one in standings if not setting.lead or one["model"] == "m0"]
        stays = np.mean([bool(one["could_be_best"]) for one in best])
        staying = MODELS * np.mean([bool(one["could_be_best"]) for one in standings])
        flattery = "–"
        if setting.metric == "roc_auc" and not setting.folds:  # a trained model has no fixed true value
            flattery = (
                f"{np.mean([one['value'] - true_auc(setting, one) for one in standings if one['rank'] == 1]):.3f}"
            )
        yield setting.title, f"`{setting.metric}`", f"{stays:.1%}", f"{staying:.1f}", flattery


def true_auc(setting: Setting, standing: dict) -> float:
    return norm.cdf((SEPARATION + (setting.lead if standing["model"] == "m0" else 0)) / np.sqrt(2))
