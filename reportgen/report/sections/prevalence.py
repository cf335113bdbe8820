"""The rates that depend on the prevalence, as they would be where the model will be used."""

from collections import defaultdict
from collections.abc import Iterator

from reportgen.metrics.prevalence import RESTATED
from reportgen.report.blocks import Block, Cell, Fold, Table, Text
from reportgen.report.marks import marked
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import OperatingPoint, RestatedRate
from reportgen.words.saying import say, sentences, to_say
from reportgen.words.text import percent, percent_text, slice_key, slice_name

_ASSUMPTION = to_say(
    "These figures assume that recall and specificity stay as measured, and that only the share of positive cases"
    " changes. They mislead if the cases there are of another kind, such as milder ones in a screening."
)
_SLICE_ROWS = 200


def prevalence(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _of_dataset(view, dataset), say(_ASSUMPTION))


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.at_prevalence, dataset)
    overall = [record for record in records if not record.slice]
    if not overall:
        return
    yield from _lead(view, dataset, overall)
    rows = []
    for model in view.models_of(dataset):
        for point in view.points(model, dataset):
            rows += _rows(view, dataset, point, overall)
    header = [say("Model"), say("Decides by"), say("Prevalence"), *map(view.title, RESTATED)]
    yield view.by_model(Table(view.context(dataset), header, rows, labels=3, note=view.interval_note, style="prose"))
    if len(overall) < len(records):
        yield Fold(say("In each slice, at the same prevalences"), [_slice_table(view, dataset, records)])


def _lead(view: View, dataset: str, overall: list[RestatedRate]) -> Iterator[Text]:
    """Of the first-ranked model that has an operating point, at the first prevalence."""
    points = [view.main_point(model, dataset) for model in view.best_first(dataset)]
    point = next(point for point in points if point)
    found = [record for record in _at(point, overall) if record.metric == "precision"]
    measured = view.value(dataset, point.model, "precision", point)
    share = view.value(dataset, point.model, "prevalence")
    if found[0].value is not None and measured is not None and share is not None:
        told = say(
            "Where {assumed} of cases are positive, {restated:percent} of those that {model} flags {at} would be"
            " positive. In this data {share:percent} of cases are positive, and {measured:percent} of the flagged"
            " ones.",
            assumed=percent_text(found[0].prevalence),
            restated=found[0].value,
            model=marked(point.model),
            at=view.at(point),
            share=share,
            measured=measured,
        )
        yield Text(told, "lead")


def _at(point: OperatingPoint, records: list[RestatedRate]) -> list[RestatedRate]:
    return [record for record in records if (record.model, record.operating_point) == (point.model, point.name)]


def _rows(view: View, dataset: str, point: OperatingPoint, overall: list[RestatedRate]) -> list[list[Cell]]:
    labels = [view.model_cell(point.model), Cell(view.point_name(point))]
    share = view.value(dataset, point.model, "prevalence")
    measured = [view.cell(view.metric(dataset, point.model, name, point)) for name in RESTATED]
    rows = [[*labels, Cell("–" if share is None else percent(share), say("as measured")), *measured]]
    by_prevalence = defaultdict(list)
    for record in _at(point, overall):
        by_prevalence[record.prevalence].append(record)
    for share, records in by_prevalence.items():
        rows.append([*labels, Cell(percent_text(share)), *_cells(view, records)])
    return rows


def _cells(view: View, records: list[RestatedRate]) -> list[Cell]:
    """A check may have asked for one of the four only."""
    cells = dict.fromkeys(RESTATED, Cell("–"))
    for record in records:
        cells[record.metric] = view.cell(record)
    return list(cells.values())


def _slice_table(view: View, dataset: str, records: list[RestatedRate]) -> Table:
    grouped = defaultdict(list)
    for record in records:
        if record.slice and view.is_at_main_point(record):
            grouped[record.model, slice_key(record.slice), record.prevalence].append(record)
    rows = []
    for (model, _, share), of_slice in list(grouped.items())[:_SLICE_ROWS]:
        name = Cell(slice_name(of_slice[0].slice))
        rows.append([view.model_cell(model), name, Cell(percent_text(share), order=share), *_cells(view, of_slice)])
    note = view.interval_note
    if len(grouped) > _SLICE_ROWS:
        note = sentences(note, say("The others are not shown."))
    caption = view.caption(say("At each model's main operating point"), dataset)
    header = [say("Model"), say("Slice"), say("Prevalence"), *map(view.title, RESTATED)]
    return view.by_model(Table(caption, header, rows, labels=3, note=note))


SECTION = SectionDefinition(name="prevalence", title=to_say("At another prevalence"), position=85, build=prevalence)
