"""The estimates of one model on one segment of a dataset, and their records."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Literal

from reportgen.analysis.cluster_sizes import effective_clusters
from reportgen.measure.measurements import Measurements
from reportgen.measure.points import Contestant, Point
from reportgen.metrics.metric import Key
from reportgen.metrics.sizes import CASES
from reportgen.results.records import Finding, MetricRecord
from reportgen.stats.batch import Segment
from reportgen.stats.inference.estimate import CertainCounts, Estimate
from reportgen.stats.inference.intervals import Interval
from reportgen.stats.inference.scatter import effective_size
from reportgen.words.message import Message

Estimates = dict[Key, Estimate]
_NO_INTERVAL = Interval()


class Card:
    overall: Estimates
    at: dict[str, Estimates]  # by operating point

    def __init__(self, measured: Measurements, segment: Segment, model: Contestant) -> None:
        self.measured, self.segment, self.model = measured, segment, model
        self.evidence = measured.evidence.on(segment, model.name)
        self.labels = measured.labels[segment]
        self._plan = measured.plan

    @property
    def size(self) -> int:
        return self.measured.size(self.segment)

    @property
    def effective_cases(self) -> float:
        """With clusters it is the least that it can be, as if all the rows of a cluster were alike."""
        if self.measured.clusters:
            return effective_clusters(self.measured.clusters[self.segment])
        return effective_size(float(self.labels.mass.sum()), float(self.labels.squares.sum())) / self.measured.repeats

    def estimates(self, point: Point | None) -> Estimates:
        return self.at[point.name] if point else self.overall

    def recorded(self, point: Point | None) -> Estimates:
        """All but the number of cases on a tag's card, which is the same for every tag."""
        estimates = self.estimates(point)
        if self.measured.lineup.tag:
            return {key: estimate for key, estimate in estimates.items() if key.metric != CASES.name}
        return estimates

    def metric_records(self) -> Iterator[MetricRecord]:
        for point in (None, *self.model.points):
            yield from self._records_at(point)

    def finding(
        self, message: Message, level: Literal["warning", "note"] = "warning", code: str | None = None
    ) -> Finding:
        dataset, model = self.measured.dataset, self.model.name
        return Finding(code=code or message.code, dataset=dataset, model=model, level=level, message=message)

    def _records_at(self, point: Point | None) -> Iterator[MetricRecord]:
        # Looked up once, since many slices or classes make a million records.
        dataset, within, lineup = self.measured.dataset, self.measured.slices[self.segment], self.measured.lineup
        point_name, threshold = (point.name, point.threshold) if point else (None, None)
        for key, estimate in self.recorded(point).items():
            interval = self._interval(key, estimate)
            left_out = tuple(self.measured.classes[klass] for klass in estimate.left_out) if estimate.left_out else ()
            has_note = interval.absent or left_out or estimate.certain
            yield MetricRecord(
                dataset=dataset,
                model=self.model.name,
                slice=within,
                class_=lineup.class_name(key),
                average=key.average,
                operating_point=point_name,
                threshold=threshold,
                metric=key.metric,
                value=None if estimate.undefined else estimate.value,
                undefined=estimate.undefined,
                se=interval.se,
                lower=interval.lower,
                upper=interval.upper,
                method=interval.method,
                note=_note(interval, left_out, estimate.certain, self.measured.repeats) if has_note else None,
                left_out=left_out,
                error_bound=estimate.error_bound or None,
                sd=estimate.sd,
                df=interval.df,
                widening=estimate.widening if interval.se else None,
            )

    def _interval(self, key: Key, estimate: Estimate) -> Interval:
        metric, sampling = self._plan.metrics[key.metric], self._plan.sampling
        if sampling is None or estimate.undefined or metric.is_count:
            return _NO_INTERVAL
        return sampling.interval(estimate, metric.span, plain_scale=metric.plain_scale)


def _note(interval: Interval, left_out: tuple[str, ...], certain: CertainCounts | None, repeats: int) -> Message | None:
    notes = []
    if interval.absent:
        notes.append(Message("no_interval", reason=interval.absent))
    if left_out:
        notes.append(Message("leaves_out", classes=left_out))
    if certain and certain.left_out:
        notes.append(Message("leaves_out_certain", count=math.ceil(certain.left_out / repeats)))
    if certain and certain.fitted:
        notes.append(Message("fits_certain", count=math.ceil(certain.fitted / repeats)))
    return reduce(lambda first, second: Message("two_notes", first=first, second=second), notes) if notes else None
