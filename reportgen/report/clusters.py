"""How many clusters there are, and how much they widen the intervals."""

from collections.abc import Iterator

from reportgen.report.blocks import Block, Cell, Table
from reportgen.report.cells import count_cell
from reportgen.report.view import View
from reportgen.results.records import DatasetSummary
from reportgen.words.saying import say


def cluster_tables(view: View) -> Iterator[Block]:
    clustered = [dataset for dataset in view.results.datasets if dataset.clusters]
    if clustered:
        yield _size_table(view, clustered)
    for dataset in clustered:
        if dataset.labelled:
            yield _widening_table(view, dataset)


def _size_table(view: View, datasets: list[DatasetSummary]) -> Table:
    rows = []
    for dataset in datasets:
        clusters = dataset.clusters
        assert clusters
        present = [index for index, count in enumerate(clusters.holding) if count] or [0]
        thinnest = min(present, key=lambda index: round(clusters.effective_holding[index], 9))
        name = Cell(dataset.classes[thinnest])
        of_class = [count_cell(clusters.holding[thinnest]), count_cell(round(clusters.effective_holding[thinnest]))]
        if not dataset.labelled:
            name, of_class = Cell("–"), [Cell("–"), Cell("–")]
        of_all = [count_cell(clusters.count), count_cell(round(clusters.effective))]
        rows.append([Cell(dataset.name), Cell(clusters.column), name, *of_all, *of_class])
    if view.has_tags:
        thinnest_title, holding = say("Thinnest tag"), say("With that tag")
    else:
        thinnest_title, holding = say("Thinnest class"), say("With that class")
    header = [
        say("Dataset"),
        say("Column"),
        thinnest_title,
        say("Clusters"),
        say("In effect"),
        holding,
        say("In effect"),
    ]
    note = say(
        "Clusters of unequal size tell as much as a smaller number of equal ones, which is their number in effect."
    )
    return Table(say("Clusters"), header, rows, labels=3, note=note)


def _widening_table(view: View, dataset: DatasetSummary) -> Table:
    names = [*view.task.headlines.ranking, *view.task.headlines.at_point]
    rows = []
    for model in dataset.models:
        row = [view.model_cell(model)]
        for name in names:
            record = view.metric(dataset.name, model, name, view.main_point(model))
            widening = record.widening if record else None
            row.append(Cell("–" if widening is None else f"× {widening:.1f}", order=widening))
        rows.append(row)
    caption = view.caption(say("Width of the intervals, against taking the rows as independent"), dataset.name)
    return Table(caption, [say("Model"), *map(view.heading, names)], rows)
