"""How the rows came to be in a dataset, which decides each estimate, interval and test."""

from reportgen.config.loading import Loaded
from reportgen.engine.sampling.base import Estimate, ModelEstimates, Sampling
from reportgen.engine.sampling.clustered import Clustered, UncountedClusters
from reportgen.engine.sampling.folds import CrossValidated
from reportgen.engine.sampling.independent import Independent
from reportgen.stats.intervals import Confidence

__all__ = ["Estimate", "Independent", "ModelEstimates", "Sampling", "sampling_of"]


def sampling_of(loaded: Loaded, dataset: str, confidence: Confidence | None) -> Sampling:
    """The sampling that a dataset's keys describe. Beside folds, clusters are only checked for leaks."""
    settings = loaded.config.dataset(dataset)
    if settings.folds:
        return CrossValidated(confidence)
    if settings.cluster and confidence:
        return Clustered(confidence, loaded.document.place("cluster"))
    if settings.cluster:
        return UncountedClusters(confidence)
    return Independent(confidence)
