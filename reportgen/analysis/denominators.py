"""What each rate is a share of, and how much of that a slice holds. It reads the stored records alone."""

from reportgen.metrics import catalog
from reportgen.metrics.cases import CaseMetric
from reportgen.metrics.probability import MeanMetric
from reportgen.results.records import Address, Denominator, Evaluation, MetricRecord
from reportgen.stats.matrix.confusion import CELLS
from reportgen.words.text import slice_key

_DENOMINATORS: dict[str, Denominator] = {
    "prevalence": "all",
    "accuracy": "all",
    "error_rate": "all",
    "selection_rate": "all",
    "coverage": "all",
    "net_benefit": "all",
    "expected_cost": "all",
    "recall": "positives",
    "fnr": "positives",
    "specificity": "negatives",
    "fpr": "negatives",
    "precision": "flagged",
    "false_discovery_rate": "flagged",
    "npv": "cleared",
    "false_omission_rate": "cleared",
    "jaccard": "involved",
    "selective_accuracy": "answered",
}


def denominator_of(address: Address) -> Denominator | None:
    """None for what is no ratio of two sums over the cases: an area, MCC, or a mean of the classes' rates."""
    if isinstance(catalog.find(address.metric), MeanMetric | CaseMetric):
        return "all"
    denominator = "involved" if catalog.beta_of(address.metric) else _DENOMINATORS.get(address.metric)
    return denominator if denominator == "all" or address.average in (None, "micro") else None


class Denominators:
    """Of one run."""

    def __init__(self, run: Evaluation, index: dict[Address, MetricRecord]) -> None:
        self._config, self._index = run.config, index
        self._datasets = {dataset.name: dataset for dataset in run.datasets}
        self._sizes = {(size.dataset, slice_key(size.slice)): size for size in run.slices}

    def weight(self, address: Address, denominator: Denominator) -> float | None:
        """Of the rate at `address`, which names a slice. None if the records do not show it."""
        total = self._total(address)
        if total is None or denominator == "all":
            return total
        coverage = self._value(address._replace(metric="coverage", class_=None, average=None))
        unanswered = 0.0 if coverage is None else total * (1 - coverage)
        if denominator == "answered":
            return total - unanswered
        classes = self._datasets[address.dataset].classes if address.average == "micro" else [address.class_]
        counts = [self._counts(address._replace(class_=name, average=None)) for name in classes]
        if not all(counts):
            return None
        tp, fp, fn, tn = (sum(of_classes) for of_classes in zip(*counts, strict=True))
        # In a binary task an unanswered negative is in none of the four counts, and an unanswered positive in FN.
        is_apart = self._config.binary and unanswered > 0
        beta = catalog.beta_of(address.metric)
        weights = {
            "positives": tp + fn,
            "negatives": total - tp - fn if is_apart else fp + tn,
            "flagged": tp + fp,
            "cleared": total - unanswered - tp - fp if is_apart else fn + tn,
            "involved": beta**2 * (tp + fn) + tp + fp if beta else tp + fp + fn,
        }
        return weights[denominator]

    def _total(self, address: Address) -> float | None:
        size, dataset = self._sizes[address.dataset, address.slice], self._datasets[address.dataset]
        return size.weight if dataset.weighted else size.cases

    def _counts(self, address: Address) -> list[float]:
        """All four, or none."""
        values = [self._value(address._replace(metric=cell)) for cell in CELLS]
        return [] if None in values else [value or 0.0 for value in values]

    def _value(self, address: Address) -> float | None:
        record = self._index.get(address)
        return record.value if record else None
