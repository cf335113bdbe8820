"""How the headline metrics vary between the folds of a cross-validation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from reportgen.report.blocks import Block, Cell, Figure, Fold, Grid, Table
from reportgen.report.cells import count_cell, in_tables, number_cell
from reportgen.report.charts.folds import ModelFolds, fold_strips
from reportgen.report.plotting import plotted_value
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import FoldRecord, MetricRecord
from reportgen.words.saying import labelled, say, to_say
from reportgen.words.text import listing

_METRICS_PLOTTED = 4
_FOLDS_LISTED = 200


def folds(view: View) -> Iterator[Block]:
    intro = say(
        "Each fold was scored by a model that was trained on the other folds. Those models share most of their training"
        " cases, so the folds agree more than new samples would, and the intervals are widened to allow for it."
    )
    return view.each_dataset(lambda dataset: FoldsPart(view, dataset).blocks(), intro)


class FoldsPart:
    """The part of the section on one dataset."""

    def __init__(self, view: View, dataset: str) -> None:
        self.view, self.dataset = view, dataset
        self.models = view.models_of(dataset)
        self._records: dict[tuple[object, ...], list[FoldRecord]] = defaultdict(list)
        for record in in_dataset(view.results.folds, dataset):
            if record.class_ is None:
                self._records[record.model, record.metric, record.average, record.operating_point].append(record)
        headlines = view.task.headlines
        wanted = dict.fromkeys((view.decisions[dataset].metric, *headlines.ranking, *headlines.at_point))
        self.metrics = [metric for metric in wanted if any(self._values(model, metric) for model in self.models)]

    def blocks(self) -> Iterator[Block]:
        if not self.metrics:
            return
        yield self._spread_table()
        figures = Grid([self._figure(metric) for metric in self.metrics[:_METRICS_PLOTTED]])
        yield Fold(say("The folds of each model, as plots"), [figures])
        tables = [self._fold_table(models) for models in in_tables(self.models)]
        yield Fold(say("{metric} in each fold", metric=self.view.heading(self.metrics[0])), tables)

    def first_figure(self) -> Figure | None:
        """Of the metric that decides."""
        return replace(self._figure(self.metrics[0]), topic="spread") if self.metrics else None

    def _mean(self, model: str, metric: str) -> MetricRecord | None:
        return self.view.metric(self.dataset, model, metric, self.view.main_point(model))

    def _folds(self, model: str, metric: str) -> list[FoldRecord]:
        mean = self._mean(model, metric)
        return self._records[model, metric, mean.average, mean.operating_point] if mean else []

    def _values(self, model: str, metric: str) -> list[float]:
        return [record.value for record in self._folds(model, metric) if record.value is not None]

    def _label(self, model: str, metric: str) -> str:
        point = self.view.main_point(model)
        return self.view.model_at(model, point if self.view.definitions[metric].at_point else None)

    def _figure(self, metric: str) -> Figure:
        view, title = self.view, self.view.heading(metric)
        drawn, described = [], []
        for model in self.models:
            mean, values = self._mean(model, metric), self._values(model, metric)
            if mean and values:
                of_folds = [record.value for record in self._folds(model, metric)]
                interval = plotted_value(mean)
                drawn.append(ModelFolds(self._label(model, metric), view.series(model), of_folds, interval))
                described.append(labelled(model, self._range(values)))
        subject = say("{metric} in each fold", metric=title)
        return Figure(
            topic="folds",
            about=[metric],
            caption=say("{subject}.", subject=view.caption(subject, self.dataset)),
            alternative=labelled(subject, listing(described)),
            svg=fold_strips(drawn, title),
        )

    def _spread_table(self) -> Table:
        view = self.view
        rows = []
        for model in self.models:
            name = view.model_cell(model, view.point_name(view.main_point(model)) if view.points(model) else None)
            rows.append([name, *(self._spread_cell(model, metric) for metric in self.metrics)])
        note = say(
            "Each cell has the mean ± the standard deviation of the folds, and below them the lowest and the highest"
            " fold. The standard deviation is no margin of error."
        )
        header = [say("Model"), *map(view.heading, self.metrics)]
        return Table(view.caption(say("Spread over the folds"), self.dataset), header, rows, note=note)

    def _spread_cell(self, model: str, metric: str) -> Cell:
        view, mean, values = self.view, self._mean(model, metric), self._values(model, metric)
        if mean is None or mean.sd is None or not values:
            return view.cell(mean)
        text = f"{view.number(mean.value)} ± {view.number(mean.sd)}"
        return Cell(text, self._range(values), order=mean.value)

    def _range(self, values: list[float]) -> str:
        return say("{low} to {high}", low=self.view.number(min(values)), high=self.view.number(max(values)))

    def _fold_table(self, models: list[str]) -> Table:
        view, metric = self.view, self.metrics[0]
        sizes = self._folds(models[0], "cases")
        labels = [say("Fold")] if sizes[0].repeat is None else [say("Repeat"), say("Fold")]
        rows = []
        for position, size in enumerate(sizes[:_FOLDS_LISTED]):
            row = [Cell(name) for name in (size.repeat, size.fold) if name is not None]
            row.append(count_cell(size.value or 0))
            for model in models:
                of_folds = self._folds(model, metric)
                row.append(number_cell(view, of_folds[position].value) if of_folds else Cell("–"))
            rows.append(row)
        note = say("The others are not shown.") if len(sizes) > len(rows) else ""
        header = [*labels, say("Cases"), *(self._label(model, metric) for model in models)]
        return Table(view.caption(view.heading(metric), self.dataset), header, rows, labels=len(labels), note=note)


SECTION = SectionDefinition(name="folds", title=to_say("Cross-validation"), position=35, build=folds)
