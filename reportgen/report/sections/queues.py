"""What a review of only the highest-scored cases would find."""

from collections.abc import Iterator

from reportgen.report.blocks import Block, Cell, Fold, Table
from reportgen.report.cells import threshold_cell
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, amount, in_dataset
from reportgen.results.records import QueueRecord
from reportgen.words.saying import say, sentences, to_say
from reportgen.words.text import percent

_INTRO = to_say(
    "A queue takes the top-ranked cases until it is full, so its threshold is set anew in each dataset. Tied cases"
    " enter together or not at all."
)
_ROWS_IN_VIEW = 15


def queues(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _of_dataset(view, dataset), say(_INTRO))


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.queues, dataset)
    if not records:
        return
    metrics = ["tp", "precision", "recall"]
    if view.config.costs:
        metrics.append("expected_cost")
    labels = [say("Model"), say("Queue"), say("Tag")] if view.has_tags else [say("Model"), say("Queue")]
    header = [*labels, say("Threshold"), say("Flagged"), *map(view.title, metrics)]
    rows = [_row(view, record, metrics) for record in records]
    note = sentences(view.interval_note, say("They take the threshold as given.")) if view.interval_note else ""
    table = view.by_model(Table(view.context(dataset), header, rows, labels=len(labels), note=note))
    yield table if len(rows) <= _ROWS_IN_VIEW else Fold(say("{count:count} queues", count=len(rows)), [table])


def _row(view: View, record: QueueRecord, metrics: list[str]) -> list[Cell]:
    point = view.point(record.model, record.operating_point)
    assert point
    row = [view.model_cell(record.model), Cell(point.name, point.rule)]
    if record.class_ is not None:
        row.append(Cell(record.class_))
    flagged = percent(record.flagged) if isinstance(point.top, str) else amount(record.flagged)
    row += [threshold_cell(record.threshold, record.undefined), Cell(flagged, order=record.flagged)]
    for name in metrics:
        row.append(view.cell(view.metric(record.dataset, record.model, name, point, class_=record.class_)))
    return row


SECTION = SectionDefinition(name="queues", title=to_say("Queues"), position=78, build=queues)
