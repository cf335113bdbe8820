"""Metrics by name: the registered ones, the F-beta and top-k families, and synonyms."""

import re
from functools import cache
from math import inf

from reportgen.stats import agreement, formulas, ranking  # noqa: F401  (importing them registers their metrics)
from reportgen.stats.registry import METRICS, Metric, register

SYNONYMS = {
    "auc": "roc_auc",
    "auroc": "roc_auc",
    "ap": "average_precision",
    "tpr": "recall",
    "sensitivity": "recall",
    "tnr": "specificity",
    "ppv": "precision",
    "fdr": "false_discovery_rate",
    "logloss": "log_loss",
    "brier_score": "brier",
    "f1_score": "f1",
}

for _described in (
    Metric("cases", "Cases", "size", "N", "Number of cases, whatever their weights.", None, high=inf),
    Metric("positives", "Positives", "size", "P", "Number of positive cases, whatever their weights.", None, high=inf),
    Metric("prevalence", "Prevalence", "size", "(TP + FN) / N", "Share of cases that are positive.", None),
    Metric(
        "majority_accuracy",
        "Majority-class accuracy",
        "size",
        "largest class / N",
        "Accuracy of always guessing the most common class.",
        None,
    ),
    Metric(
        "brier",
        "Brier score",
        "probability",
        "mean of (p − y)², summed over the classes when multiclass",
        "Mean squared error of the probabilities.",
        "lower",
        high=2,
    ),
    Metric(
        "log_loss",
        "Log loss",
        "probability",
        "mean of −ln p(true class)",
        "Punishes confident mistakes most. Probabilities are clipped at float64 epsilon.",
        "lower",
        high=inf,
    ),
    Metric(
        "ece",
        "Calibration error",
        "probability",
        "mean over cases of |observed − predicted| in ten equal-width bins",
        "How far predicted probabilities are from observed rates (ECE). Multiclass uses the top class.",
        "lower",
    ),
):
    register(_described)


@cache
def top_k(k: int) -> Metric:
    meaning = f"Share of cases whose true class is among the {k} highest scored."
    return Metric(f"top_{k}_accuracy", f"Top-{k} accuracy", "top", f"cases ranked {k} or better / N", meaning)


def beta_of(name: str) -> float | None:
    match = re.fullmatch(r"f(\d{1,6}(?:\.\d{1,17})?)", name)
    return float(match[1]) or None if match else None


def k_of(name: str) -> int | None:
    match = re.fullmatch(r"top_([1-9]\d{0,3})_accuracy", name)
    return int(match[1]) if match else None


def find(name: str) -> Metric | None:
    name = name.strip().lower()
    if beta := beta_of(name):
        return formulas.f_beta(beta)
    if k := k_of(name):
        return top_k(k)
    return METRICS.get(SYNONYMS.get(name, name))


@cache
def named(name: str) -> Metric:
    found = find(name)
    if found is None:
        raise KeyError(name)
    return found


def listed(betas: tuple[float, ...] = (1,), ks: tuple[int, ...] = ()) -> list[Metric]:
    """Every metric in display order, with the families spelled out."""
    metrics: list[Metric] = []
    for registered in METRICS.values():
        metrics += map(formulas.f_beta, sorted({1, *betas})) if registered.name == "f1" else [registered]
    order = ("size", "count", "point", "matrix", "ranking", "top", "probability")
    return sorted([*metrics, *map(top_k, sorted(ks))], key=lambda metric: order.index(metric.kind))
