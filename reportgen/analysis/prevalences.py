"""The list `at_prevalence`. Its numbers are metrics like any other, here under the names of those that they restate."""

from collections.abc import Iterable, Iterator

from reportgen.measure.plan import Plan
from reportgen.metrics.prevalence import AtPrevalence
from reportgen.results.records import MetricRecord, RestatedRate


def restated_rates(plan: Plan, metrics: Iterable[MetricRecord]) -> Iterator[RestatedRate]:
    restating = {metric.name: metric for metric in plan.metrics if isinstance(metric, AtPrevalence)}
    if not restating:
        return
    for record in metrics:
        if metric := restating.get(record.metric):
            yield RestatedRate(
                dataset=record.dataset,
                model=record.model,
                slice=record.slice,
                operating_point=str(record.operating_point),
                prevalence=metric.prevalence,
                metric=metric.plain_name,
                value=record.value,
                undefined=record.undefined,
                lower=record.lower,
                upper=record.upper,
            )
