"""How the rows came to be in a dataset, which decides each estimate, interval and test."""

from reportgen.config.loading import Loaded
from reportgen.engine.sampling.base import Estimate, Independent, ModelEstimates, Sampling
from reportgen.engine.sampling.clustered import Clustered, UncountedClusters
from reportgen.engine.sampling.folds import CrossValidated
from reportgen.io.layout import Layout
from reportgen.stats.intervals import Confidence

__all__ = ["Estimate", "Independent", "ModelEstimates", "Sampling", "sampling_of"]


def sampling_of(loaded: Loaded, layout: Layout, confidence: Confidence | None) -> Sampling:
    """The sampling that a dataset's keys or its ids describe. Beside folds, clusters are only checked for leaks."""
    if layout.folds:
        return CrossValidated(confidence)
    if layout.cluster_name and confidence:
        return Clustered(confidence, loaded.document.place("cluster" if layout.cluster else "id"))
    return UncountedClusters(confidence) if layout.cluster_name else Independent(confidence)
