"""Every metric of the whole dataset."""

from collections import defaultdict
from collections.abc import Iterator

from reportgen.report.blocks import Block, Cell, Fold, Grid, Table, of_dataset
from reportgen.report.cells import in_tables
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import MetricRecord
from reportgen.words.saying import say, to_say
from reportgen.words.text import point_label

_MOST_MODELS_IN_GRID = 2  # with more, two tables do not fit side by side


def metrics(view: View) -> Iterator[Block]:
    for dataset in view.summaries:
        tables: list[Block] = []
        for point, records in _by_operating_point(view, dataset).items():
            tables += _tables(view, dataset, point, records)
        if len(view.models) <= _MOST_MODELS_IN_GRID:
            tables = [Grid(tables)]
        yield Fold(say("Every metric on {dataset}", dataset=dataset), of_dataset(dataset, tables), dataset=dataset)


def _by_operating_point(view: View, dataset: str) -> dict[str | None, list[MetricRecord]]:
    """The records of the whole dataset. Of the averages at an operating point, only the macro one."""
    found = defaultdict(list)
    for record in in_dataset(view.results.metrics, dataset):
        if record.slice or record.class_ is not None:
            continue
        if record.average in (None, "macro") or not view.definitions[record.metric].at_point:
            found[record.operating_point].append(record)
    return found


def _tables(view: View, dataset: str, point: str | None, records: list[MetricRecord]) -> Iterator[Table]:
    """A row for each metric and average, and a column for each model."""
    record_of = {(record.metric, record.average, record.model): record for record in records}
    quantities = dict.fromkeys((record.metric, record.average) for record in records)
    measured = {record.model for record in records}
    models = [model for model in view.models if model in measured]
    where = say("At {point}", point=point_label(point)) if point else say("Without a threshold")
    for shown in in_tables(models):
        rows = []
        for metric, average in quantities:
            values = [view.cell(record_of.get((metric, average, model))) for model in shown]
            rows.append([Cell(view.title(metric, average)), *values])
        yield Table(view.caption(where, dataset), [say("Metric"), *shown], rows, note=view.interval_note)


SECTION = SectionDefinition(name="metrics", title=to_say("All metrics"), position=130, build=metrics)
