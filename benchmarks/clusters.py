"""Rows in clusters: how often intervals hold the true value.

Taken one by one, the rows are those of coverage.py, so the true values are the same.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.stats import norm

import reportgen
from benchmarks import coverage as rows
from benchmarks import timing

RUNS, DATASETS_PER_RUN = 4, 500
WITHIN_CLUSTER = 0.5  # the correlation of the scores of one class in one cluster


class Setting(NamedTuple):
    title: str
    clusters: int
    size: int = 10
    size_spread: float = 0.0  # of the logarithm
    label_correlation: float = 0.5  # of the normal variable behind the labels
    weighted: bool = False
    declared: bool = True


SETTINGS = (
    Setting("100 of 10 rows, without `cluster`", 100, declared=False),
    Setting("100 of 10 rows", 100),
    Setting("400 of 5 rows", 400, size=5),
    Setting("30 of 30 rows", 30, size=30),
    Setting("100 of log-normal size", 100, size_spread=1.0),
    Setting("100 of 10 rows, weighted", 100, weighted=True),
    Setting("60 of 10 rows, about 6 of them positive", 60, label_correlation=1.0),
)


def simulated_results(setting: Setting, seed: int) -> dict:
    rng = np.random.default_rng([SETTINGS.index(setting), seed])
    clusters = DATASETS_PER_RUN * setting.clusters
    sizes = setting.size * rng.lognormal(-(setting.size_spread**2) / 2, setting.size_spread, clusters)
    cluster = np.arange(clusters).repeat(np.ceil(sizes).astype(int))

    def noise(correlation: float, side: np.ndarray | int) -> np.ndarray:
        of_cluster = rng.normal(size=(clusters, 2))[cluster, side]
        return np.sqrt(correlation) * of_cluster + np.sqrt(1 - correlation) * rng.normal(size=len(cluster))

    label = (noise(setting.label_correlation, 0) > norm.isf(rows.PREVALENCE)).astype(np.int8)
    columns = {"dataset": cluster // setting.clusters, "cluster": cluster, "y": label}
    columns["w"] = rng.lognormal(0, 0.5, clusters)[cluster] * rng.lognormal(0, 0.3, len(cluster))
    shared = noise(WITHIN_CLUSTER, label) * np.sqrt(rows.CORRELATION)
    for model, separation in rows.SEPARATION.items():
        columns[model] = separation * label + shared + noise(WITHIN_CLUSTER, label) * np.sqrt(1 - rows.CORRELATION)
    models = {model: {"score": model, "scale": "raw"} for model in rows.SEPARATION}
    config = {"label": "y", "positive": 1, "models": models, "thresholds": rows.THRESHOLD, "slices": "dataset"}
    config |= {"weight": "w" if setting.weighted else None, "cluster": "cluster" if setting.declared else None}
    return reportgen.evaluate(config, {"test": pa.table(columns)}).to_dict()


def coverage() -> timing.Rows:
    yield "clusters", "share of datasets in which", "AUC", "AP", "recall", "F1", "MCC"
    for setting in SETTINGS:
        for outcome, shares in rows.shares(simulated_results(setting, seed) for seed in range(RUNS)):
            yield setting.title, outcome, *shares
