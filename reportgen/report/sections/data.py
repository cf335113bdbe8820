"""The rows and clusters behind the numbers, and the datasets without labels."""

from collections.abc import Iterator
from itertools import product

from reportgen.i18n.text import percent, quote, slice_name
from reportgen.i18n.translation import gettext, sentences
from reportgen.report.blocks import Block, Cell, Collapsible, Table
from reportgen.report.view import View, amount, count_cell, folds_text, in_dataset, omission_note
from reportgen.results.records import DatasetSummary

_MOST_ROWS = 100
_OF_OUTPUTS = ("selection_rate", "mean_score", "coverage")
_MOST_UNLABELLED_ROWS = 60


def data_section(view: View) -> Iterator[Block]:
    datasets = view.results.datasets
    yield _row_table(view)
    if clustered := [dataset for dataset in datasets if dataset.clusters]:
        yield _cluster_table(view, clustered)
        yield from (_widening_table(view, dataset) for dataset in clustered if dataset.labelled)
    yield from _changed_rows(datasets)
    if view.datasets and not view.has_positive_class:
        table = _class_table(view)
        yield Collapsible(table.caption, [table])


def _row_table(view: View) -> Table:
    datasets = view.results.datasets
    counts = {
        gettext("Rows read"): [dataset.rows_read for dataset in datasets],
        gettext("Filtered out"): [dataset.rows_filtered for dataset in datasets],
        gettext("Paired with another model's row"): [dataset.rows_paired for dataset in datasets],
        gettext("Zero weight"): [dataset.rows_weightless for dataset in datasets],
        gettext("Dropped"): [sum(dataset.rows_dropped.values()) for dataset in datasets],
        gettext("Rows used"): [dataset.rows_used for dataset in datasets],
        gettext("Cases"): [dataset.size for dataset in datasets],
    }
    columns = {gettext("Dataset"): [Cell(dataset.name) for dataset in datasets]}
    for title, values in counts.items():
        # That nothing was dropped is worth a column of zeros.
        if any(values) or title == gettext("Dropped"):
            columns[title] = [count_cell(value) for value in values]
    if any(dataset.folds for dataset in datasets):
        columns[gettext("Folds")] = [Cell(folds_text(one.folds) if one.folds else "–") for one in datasets]
    if view.has_positive_class:
        columns[gettext("Positive")] = [_class_share_cell(dataset, class_index=1) for dataset in datasets]
        columns[gettext("Negative")] = [_class_share_cell(dataset, class_index=0) for dataset in datasets]
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    weighted = any(dataset.weighted for dataset in datasets)
    note = gettext("Cases are counted here whatever their weights.") if weighted else ""
    return Table(gettext("Rows and cases"), list(columns), rows, note=note, topic="rows")


def _class_share_cell(dataset: DatasetSummary, class_index: int) -> Cell:
    if not dataset.labelled:
        return Cell("–", gettext("no labels"))
    cases = dataset.cases[class_index]
    detail = f"{quote(dataset.classes[class_index])} · {percent(cases / dataset.size)}"
    return Cell(amount(cases), detail, order=cases)


def _cluster_table(view: View, datasets: list[DatasetSummary]) -> Table:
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
    thinnest_title = gettext("Thinnest tag") if view.has_tags else gettext("Thinnest class")
    holding = gettext("With that tag") if view.has_tags else gettext("With that class")
    labels = [gettext("Dataset"), gettext("Column"), thinnest_title]
    header = [*labels, gettext("Clusters"), gettext("In effect"), holding, gettext("In effect")]
    note = gettext(
        "Clusters of unequal size tell as much as a smaller number of equal ones, which is their number in effect."
    )
    return Table(gettext("Clusters"), header, rows, labels=len(labels), note=note, topic="clusters")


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
    caption = view.caption(gettext("Width of the intervals, against taking the rows as independent"), dataset.name)
    return Table(caption, [gettext("Model"), *map(view.heading, names)], rows, topic="widening")


def _changed_rows(datasets: list[DatasetSummary]) -> Iterator[Block]:
    """The rows that were left out, and those whose spelling was read as another."""
    dropped, spelt = [], []
    for dataset in datasets:
        dropped += [[Cell(dataset.name), Cell(why), count_cell(count)] for why, count in dataset.rows_dropped.items()]
        for merged in dataset.merged:
            labels = [dataset.name, merged.column, f"“{merged.spelling}”", f"“{merged.read_as}”"]
            spelt.append([*map(Cell, labels), count_cell(merged.rows)])
    caption = gettext("Rows left out for all models, each under its first reason")
    yield Table(caption, [gettext("Dataset"), gettext("Reason"), gettext("Rows")], dropped, labels=2, topic="dropped")
    header = [gettext("Dataset"), gettext("Column"), gettext("Spelling"), gettext("Read as"), gettext("Rows")]
    caption, note = gettext("Spellings read as another"), omission_note(len(spelt), _MOST_ROWS)
    table = Table(caption, header, spelt[:_MOST_ROWS], labels=4, note=note, topic="spellings")
    yield Collapsible(gettext("Merged spellings"), [table])


def _class_table(view: View) -> Table:
    datasets = view.results.labelled_datasets
    names, cases = datasets[0].classes, list(zip(*(dataset.cases for dataset in datasets), strict=True))
    rarest = sorted(range(len(names)), key=lambda index: sum(cases[index]))[:_MOST_ROWS]
    rows = [[Cell(names[index]), *map(count_cell, cases[index])] for index in sorted(rarest)]
    caption = gettext("Cases with each tag") if view.has_tags else gettext("Cases in each class")
    header = [gettext("Tag") if view.has_tags else gettext("Class"), *view.datasets]
    note = gettext("These are the {count} rarest.", count=_MOST_ROWS) if len(names) > _MOST_ROWS else ""
    return Table(caption, header, rows, note=note, topic="class-sizes")


def unlabelled_section(view: View) -> Iterator[Block]:
    for position, dataset in enumerate(view.unlabelled):
        for table in _prediction_tables(view, dataset):
            table.dataset = dataset
            yield Collapsible(table.caption, [table]) if position else table


def _prediction_tables(view: View, dataset: str) -> Iterator[Table]:
    """What is predicted of each class, and in each slice."""
    classes, models = view.summaries[dataset].classes, view.models_of(dataset)
    if names := _metrics_with_values(view, dataset, _OF_OUTPUTS, classes[0]):
        rows = []
        for model, class_ in product(models, classes[:_MOST_UNLABELLED_ROWS]):
            cells = view.cells(dataset, model, names, view.main_point(model), class_)
            rows.append([view.model_cell(model), Cell(class_), *cells])
        header = [gettext("Model"), gettext("Tag") if view.has_tags else gettext("Class"), *map(view.title, names)]
        caption = view.caption(gettext("What is predicted"), dataset)
        note = sentences(view.interval_note, omission_note(len(classes), _MOST_UNLABELLED_ROWS))
        yield view.by_model(Table(caption, header, rows, labels=2, note=note, topic="predicted-classes"))
    if view.config.slices:  # the groups of `fairness` have tables of their own
        sizes, names = in_dataset(view.results.slices, dataset), _metrics_with_values(view, dataset, _OF_OUTPUTS)
        rows = []
        for model, size in product(models, sizes[:_MOST_UNLABELLED_ROWS]):
            records = [view.metric(dataset, model, name, view.main_point(model), size.slice) for name in names]
            where = Cell(slice_name(size.slice), gettext("small") if size.small else None)
            rows.append([view.model_cell(model), where, count_cell(size.cases), *map(view.cell, records)])
        header = [gettext("Model"), gettext("Slice"), gettext("Cases"), *map(view.heading, names)]
        caption = view.caption(gettext("What is predicted in each slice"), dataset)
        note = sentences(view.interval_note, omission_note(len(sizes), _MOST_UNLABELLED_ROWS))
        yield view.by_model(Table(caption, header, rows, labels=2, note=note, topic="predicted-slices"))


def overview(view: View, dataset: str) -> Table:
    names = ["cases", *_metrics_with_values(view, dataset, (*_OF_OUTPUTS, "psi"))]
    rows = []
    for model in view.models_of(dataset):
        point = view.main_point(model, dataset)
        rows.append([view.model_cell(model), Cell(view.point_name(point)), *view.cells(dataset, model, names, point)])
    header = [gettext("Model"), gettext("Decides by"), *map(view.heading, names)]
    note = sentences(gettext("Without labels, nothing shows whether the predictions are right."), view.interval_note)
    return Table(view.context(dataset), header, rows, labels=2, note=note, topic="unlabelled", dataset=dataset)


def _metrics_with_values(view: View, dataset: str, names: tuple[str, ...], class_: str | None = None) -> list[str]:
    points = {model: view.main_point(model) for model in view.models_of(dataset)}
    values = {name: [view.value(dataset, model, name, at, class_) for model, at in points.items()] for name in names}
    return [name for name in names if any(value is not None for value in values[name])]
