"""Whether the probabilities can be taken at their word."""

from collections.abc import Iterator

from reportgen.metrics.calibration import SLOPE
from reportgen.report.bands import band_blocks
from reportgen.report.blocks import Block, Cell, Figure, Fold, Grid, Table
from reportgen.report.calibration_curve import curve_figure, target_table
from reportgen.report.cells import count_cell, number_cell
from reportgen.report.charts.lines import ModelCalibration, reliability
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Calibration
from reportgen.words.saying import say, sentences, to_say

_LOSSES = ("brier", "log_loss", "ece")


def calibration(view: View) -> Iterator[Block]:
    guide = say(
        "Points below the diagonal promise too much. A Brier score above that of the base rate is worse than giving"
        " every case the same probability."
    )
    intro = sentences(say(view.task.calibration_words.promise), guide)
    return view.each_dataset(lambda dataset: _of_dataset(view, dataset), intro)


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.calibration, dataset)
    if records:
        figure = curve_figure if any(record.curve for record in records) else _reliability_figure
        table = target_table if view.has_positive_class and SLOPE.name in view.definitions else _loss_table
        yield Grid([figure(view, dataset, records), table(view, dataset, records)])
        yield Fold(say("The bins"), [_bin_table(view, dataset, records)])
    yield from band_blocks(view, dataset)


def _reliability_figure(view: View, dataset: str, records: list[Calibration]) -> Figure:
    words = view.task.calibration_words
    models = [ModelCalibration(record.model, view.series(record.model), record.bins) for record in records]
    errors = [f"{record.model} {view.number(view.value(dataset, record.model, 'ece'))}" for record in records]
    return Figure(
        topic="calibration",
        caption=say(
            "Reliability in ten bins, with the cases in each below: {context}.",
            context=view.context(dataset, pooled=True),
        ),
        alternative=say("Reliability plot. Calibration error: {errors:listed}", errors=errors),
        svg=reliability(models, say(words.x_label), say(words.y_label)),
    )


def _loss_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    rows = []
    for record in records:
        losses = [view.cell(view.metric(dataset, record.model, name)) for name in _LOSSES]
        rows.append([view.model_cell(record.model), *losses])
    rows.append([Cell(say("Base rate")), number_cell(view, records[0].base_brier), Cell("–"), Cell("–")])
    header = [say("Model"), *map(view.title, _LOSSES)]
    return Table(view.caption(say("Lower is better"), dataset), header, rows, note=view.interval_note)


def _bin_table(view: View, dataset: str, records: list[Calibration]) -> Table:
    rows = []
    for record in records:
        for bin_ in record.bins:
            rows.append(
                [
                    view.model_cell(record.model),
                    Cell(f"{bin_.low:.1f}–{bin_.high:.1f}"),
                    count_cell(bin_.cases),
                    number_cell(view, bin_.predicted),
                    Cell(view.number(bin_.observed), view.limits(bin_.lower, bin_.upper), order=bin_.observed),
                ]
            )
    header = [
        say("Model"),
        say("Bin"),
        say("Pairs of a case and a tag") if view.has_tags else say("Cases"),
        say("Predicted"),
        say("Observed"),
    ]
    return view.by_model(Table(view.caption(say("Calibration bins"), dataset, pooled=True), header, rows, labels=2))


SECTION = SectionDefinition(name="calibration", title=to_say("Calibration"), position=110, build=calibration)
