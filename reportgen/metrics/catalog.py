"""Metrics by name: the registered ones, the families with a number in their name, and synonyms."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import get_args

from reportgen import limits
from reportgen.i18n.translation import gettext_noop
from reportgen.metrics import labels  # noqa: F401  (to register its metrics)
from reportgen.metrics.confusion import MatrixMetric, PointMetric, f_beta
from reportgen.metrics.matrix import RESTATED, at_prevalence
from reportgen.metrics.metric import BUILT_IN, Metric, Reads
from reportgen.metrics.probability import SummedMetric, top_k
from reportgen.metrics.ranking import RankingMetric, partial_auc, recall_at_fpr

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
# The title of a metric whose config calls it by one of these.
SYNONYM_TITLES = {
    "sensitivity": gettext_noop("Sensitivity"),
    **{name: name.upper() for name in ("auroc", "ap", "tpr", "tnr", "ppv", "npv", "fdr")},
}
_BELOW_A_RATE: dict[str, Callable[[float], Metric]] = {"partial_auc": partial_auc, "recall_at_fpr": recall_at_fpr}


class MetricSet:
    """The metrics of one run, in display order, and by the sums that they are computed from."""

    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._by_name = {metric.name: metric for metric in metrics}
        self.of_matrix = [metric for metric in self if isinstance(metric, (PointMetric, MatrixMetric))]
        self.of_ranking = [metric for metric in self if isinstance(metric, RankingMetric)]
        self.summed = [metric for metric in self if isinstance(metric, SummedMetric)]

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._by_name.values())

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Metric:
        return self._by_name[name]


def beta_of(name: str) -> float | None:
    match = re.fullmatch(r"f(\d{1,6}(?:\.\d{1,17})?)", name)
    return float(match[1]) if match and float(match[1]) else None


def k_of(name: str) -> int | None:
    match = re.fullmatch(r"top_([1-9]\d{0,3})_accuracy", name)
    return int(match[1]) if match else None


def of_rates(max_fprs: Iterable[float], prevalences: Iterable[float]) -> list[Metric]:
    below = [family(rate) for rate in sorted(set(max_fprs)) for family in _BELOW_A_RATE.values()]
    return below + [at_prevalence(name, prevalence) for prevalence in sorted(set(prevalences)) for name in RESTATED]


def find(name: str) -> Metric | None:
    name = name.strip().lower()
    if beta := beta_of(name):
        return f_beta(beta)
    if k := k_of(name):
        return top_k(k)
    return BUILT_IN.get(SYNONYMS.get(name, name)) or _of_a_rate(name)


@cache
def named(name: str) -> Metric:
    found = find(name)
    if found is None:
        raise KeyError(name)
    return found


def point_metric(name: str) -> PointMetric:
    found = named(name)
    assert isinstance(found, PointMetric), name
    return found


def listed(betas: Iterable[float] = (), ks: Iterable[int] = (), others: Iterable[Metric] = ()) -> list[Metric]:
    """Every metric in display order, with the families spelled out."""
    metrics: list[Metric] = []
    for metric in BUILT_IN.values():
        metrics += map(f_beta, sorted({1, *betas})) if metric.name == "f1" else [metric]
    metrics += [*map(top_k, sorted(ks)), *others]
    return sorted(metrics, key=lambda metric: get_args(Reads).index(metric.reads))


def _of_a_rate(name: str) -> Metric | None:
    """The metric whose name ends in a rate, such as partial_auc_0.01 or npv_at_prevalence_0.02."""
    match = re.fullmatch(r"([a-z1_]+)_(0?\.\d{1,17}|\d(?:\.\d{1,17})?e-\d{1,2})", name)
    if match is None or not limits.SMALLEST_RATE <= float(match[2]) <= 1 - limits.SMALLEST_RATE:
        return None
    family, rate = match[1], float(match[2])
    if family in _BELOW_A_RATE:
        return _BELOW_A_RATE[family](rate)
    plain = family.removesuffix("_at_prevalence")
    restated = SYNONYMS.get(plain, plain)
    return at_prevalence(restated, rate) if plain != family and restated in RESTATED else None
