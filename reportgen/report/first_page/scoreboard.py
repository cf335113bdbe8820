"""The headline numbers: a table of the models, or tiles for a lone one."""

from reportgen.report.blocks import Cell, Table, Tiles
from reportgen.report.cells import count_cell
from reportgen.report.first_page import counts
from reportgen.report.standings import deciding_metric
from reportgen.report.view import View, amount
from reportgen.results.records import OperatingPoint, Standing
from reportgen.words.saying import phrases, say, sentences

_RATES_BESIDE_COUNTS = 3


def _headline_metrics(view: View, dataset: str, *, brief: bool = False) -> list[str]:
    """`brief` leaves room for the counts."""
    if view.config.report.headline:
        return list(dict.fromkeys(name for name in view.config.report.headline if name in view.definitions))
    ranking, at_point = view.task.headlines.ranking, view.task.headlines.at_point
    if brief:
        ranking, at_point = ranking[:1], at_point[:_RATES_BESIDE_COUNTS]
    names = []
    if view.scored(dataset):
        names += [*ranking, *view.low_fpr_metrics]
    if view.has_points(dataset):
        names += [*at_point, *view.added_metrics(dataset)]
    return names


def tiles(view: View, dataset: str, model: str) -> Tiles:
    point = view.main_point(model, dataset)
    cells = [
        (view.heading(name), _cell(view, dataset, model, name, point)) for name in _headline_metrics(view, dataset)
    ]
    shown = say("{subject}.", subject=phrases(view.context(dataset), view.at(point) if point else ""))
    return Tiles(sentences(shown, view.interval_note, _weights_note(view, dataset)), cells)


def leaderboard(view: View, dataset: str) -> Table:
    """The metric that decides stands beside the name, where a narrow page does not cut it off."""
    standings = view.ranking(dataset)
    several, first = len(standings) > 1, standings[0]
    deciding = view.title(first.metric, first.average)
    metrics = _headline_metrics(view, dataset, brief=several)
    metrics = [name for name in metrics if not several or view.heading(name) != deciding]
    points = {one.model: view.point(one.model, one.operating_point, dataset) for one in standings}
    ways = {view.at(point) if point else "" for point in points.values()}

    columns = {say("Model"): [_model_cell(view, standing, several=several) for standing in standings]}
    if len(ways) > 1:
        columns[say("Decides by")] = [Cell(view.point_name(point)) for point in points.values()]
    labels = len(columns)
    if several:
        columns[deciding] = [_deciding_cell(view, standing) for standing in standings]
    columns |= _count_columns(view, dataset, list(points.values()))
    header, cells = list(columns), list(columns.values())
    for name in metrics:  # a title of the user's may be that of another column
        header.append(view.heading(name))
        cells.append([_cell(view, dataset, model, name, point) for model, point in points.items()])

    order = say("ordered by {metric}", metric=deciding_metric(view, first)) if several else ""
    caption = phrases(view.context(dataset), ways.pop() if len(ways) == 1 else "", order)
    rows = [list(row) for row in zip(*cells, strict=True)]
    return Table(
        caption, header, rows, labels=labels, note=sentences(view.interval_note, *_notes(view, dataset, metrics))
    )


def _cell(view: View, dataset: str, model: str, name: str, point: OperatingPoint | None) -> Cell:
    record = view.metric(dataset, model, name, point)
    lacks_scores = record and record.value is None and not view.config.is_scored(model) and not record.operating_point
    return view.cell(None if lacks_scores else record)


def _model_cell(view: View, standing: Standing, *, several: bool) -> Cell:
    if not several:
        return view.model_cell(standing.model)
    if standing.rank is None:
        verdict = say("no rank")
    elif standing.model == view.decisions[standing.dataset].leader:
        verdict = say("the best")
    else:
        verdict = say("may be best") if standing.could_be_best else say("ruled out")
    role = say("baseline") if standing.model == view.config.baseline_model else ""
    return view.model_cell(standing.model, phrases(verdict, role))


def _deciding_cell(view: View, standing: Standing) -> Cell:
    record = view.record_of(standing)
    return view.cell(record) if record else Cell("–", reason=standing.note)


def _count_columns(view: View, dataset: str, points: list[OperatingPoint | None]) -> dict[str, list[Cell]]:
    if not view.task.has_thresholds:
        answers = [counts.answers(view, dataset, point) for point in points]
        return {say("Right"): [_part(one.right, one.cases) if one else Cell("–") for one in answers]}
    finds = [counts.finds(view, dataset, point) for point in points]
    if not any(finds):
        return {}
    alarms = [count_cell(one.false_alarms) if one else Cell("–") for one in finds]
    return {
        say("Finds"): [_part(one.found, one.wanted) if one else Cell("–") for one in finds],
        say("Wrong tags") if view.has_tags else say("False alarms"): alarms,
    }


def _part(part: float, whole: float) -> Cell:
    return Cell(amount(part), say("of {whole}", whole=amount(whole)), part)


def _weights_note(view: View, dataset: str) -> str:
    return say("Counts are sums of weights.") if view.datasets[dataset].weighted else ""


def _notes(view: View, dataset: str, metrics: list[str]) -> list[str]:
    notes = [_weights_note(view, dataset)]
    majority = view.value(dataset, view.models_of(dataset)[0], "majority_accuracy")
    if majority is not None and "accuracy" in (*metrics, view.decisions[dataset].metric):
        notes.append(say("Always guessing the majority class has an accuracy of {value}.", value=view.number(majority)))
    return notes
