"""A record as the charts take it."""

from reportgen.report.charts.intervals import PlottedValue
from reportgen.results.records import MetricRecord


def plotted_value(record: MetricRecord | None) -> PlottedValue:
    return PlottedValue(record.value, record.lower, record.upper) if record else PlottedValue()
