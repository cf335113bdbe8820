"""The estimates of the metrics that bring their own sums, on each segment of a dataset."""

from reportgen.measure.measurements import Measurements
from reportgen.metrics.probability import SummedMetric
from reportgen.stats.arrays import stretches
from reportgen.stats.batch import Segment
from reportgen.stats.inference.estimate import Estimate

_TOGETHER = 24  # segments, so that what a metric makes of their sums stays in the cache


def summed_estimate(measured: Measurements, segment: Segment, model: str, metric: SummedMetric) -> Estimate:
    """A card may change it, so a second card of the same segment gets a new one."""
    if (model, metric.name) not in measured.summed:
        measured.summed[model, metric.name] = _of_all_segments(measured, model, metric)
    if estimate := measured.summed[model, metric.name].pop(segment, None):
        return estimate
    return metric.estimate(measured.evidence.on(segment, model).sums[metric.sums_name], measured.labels[segment])


def _of_all_segments(measured: Measurements, model: str, metric: SummedMetric) -> dict[Segment, Estimate]:
    segments = list(measured.labels)
    sums = [(measured.evidence.on(one, model).sums[metric.sums_name], measured.labels[one]) for one in segments]
    estimates = []
    for some in stretches(len(sums), _TOGETHER):
        estimates += metric.estimates(sums[some])
    return dict(zip(segments, estimates, strict=True))
