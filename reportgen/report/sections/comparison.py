"""The sections that compare the models, and the folds of a cross-validation."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from reportgen.i18n.text import listing
from reportgen.i18n.translation import gettext, gettext_noop, labelled, sentences
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Item, Items, Table
from reportgen.report.plots.charts import PlottedValue, Series, dots, fold_strips, ranked_dots
from reportgen.report.sections.conclusion import against_baseline, at_point, deciding_metric, p_text, values_apart
from reportgen.report.view import View, count_cell, in_dataset, in_tables, plotted_value
from reportgen.results.records import Address, Comparison, FoldRecord, MetricRecord, ModelRank, Outcome

_METRICS_PLOTTED = 4
_FOLDS_LISTED = 200
_MODELS_RANKED = 12
_DATASETS_ACROSS = 8  # in one table; more would run off the page
_IN_FOREST = ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc", "coverage")
_GRADES_IN_FOREST = ("kappa_quadratic", "within_one", "accuracy", "coverage")
_STILL_BEST = gettext_noop(
    "A model that ranks below one that is ruled out can still be the best, if its gap is less certain."
)
_OUTCOMES: dict[Outcome, str] = {
    "better": gettext_noop("better"),
    "worse": gettext_noop("worse"),
    "borderline": gettext_noop("borderline"),
    "unclear": gettext_noop("not distinguishable"),
    "untested": gettext_noop("not tested"),
}


def comparison_section(view: View) -> Iterator[Block]:
    if len(view.datasets) > 1:
        yield from (_across_datasets(view, some) for some in in_tables(list(view.datasets), _DATASETS_ACROSS))
    yield from view.each_dataset(lambda dataset: [*_ranking(view, dataset), *_against_baseline(view, dataset)])


def _across_datasets(view: View, datasets: list[str]) -> Table:
    """A table of each model on each dataset, in the metric of the dataset that decides."""
    deciding = view.ranking(view.primary)
    metric, average = deciding[0].metric, deciding[0].average
    points = {entry.model: entry.operating_point for entry in deciding}
    rows = []
    for model in view.models:
        point = view.point(model, points.get(model)) if view.definitions[metric].at_point else None
        what = Cell(view.title(metric, average), view.at(point) if point else None)
        addresses = [Address(name, model, metric, point.name if point else None, average=average) for name in datasets]
        rows.append([view.model_cell(model), what, *(view.cell(view.index.get(address)) for address in addresses)])
    caption, header = gettext("Each model on each dataset"), [gettext("Model"), gettext("Metric"), *datasets]
    return Table(caption, header, rows, labels=2, note=view.interval_note, topic="datasets")


def _ranking(view: View, dataset: str) -> Iterator[Block]:
    """The ranking of three or more models. With two, the comparison with the baseline says it all."""
    ranked = [entry for entry in view.ranking(dataset) if entry.rank]
    if len(ranked) < 3:
        return
    first = ranked[0]
    title, shown = view.title(first.metric, first.average), values_apart(view, ranked)
    rows = []
    for entry in ranked:
        value = replace(view.cell(view.record_of(entry)), text=shown[entry.model])
        rank = Cell(str(entry.rank), order=entry.rank)
        rows.append([view.model_cell(entry.model), Cell(_verdict(view, entry)), rank, value])
    subject = gettext("Ranked by {metric}", metric=deciding_metric(view, first))
    header = [gettext("Model"), gettext("Standing"), gettext("Rank"), title]
    notes = [gettext("The tests are paired, so they can tell apart two models whose intervals overlap.")]
    if any(above.beaten_by and below.could_be_best for above, below in pairwise(ranked)):
        notes.append(gettext(_STILL_BEST))
    note = sentences(view.interval_note, *notes) if view.interval_note else ""
    table = Table(view.caption(subject, dataset), header, rows, labels=2, note=note, topic="ranking")
    if dataset == view.primary:  # the first page has the answer and its picture
        yield Collapsible(subject, [table])
    elif figure := ranking_figure(view, dataset):
        yield Grid([table, figure])


def _verdict(view: View, entry: ModelRank) -> str:
    if entry.beaten_by and entry.narrowly:
        return gettext("narrowly ruled out by {rival}", rival=entry.beaten_by)
    if entry.beaten_by:
        return gettext("ruled out by {rival}", rival=entry.beaten_by)
    if entry.model == view.decisions[entry.dataset].leader:
        return gettext("the best")
    return gettext("could be the best") if entry.tested else gettext("could be the best; not fully tested")


def _against_baseline(view: View, dataset: str) -> Iterator[Block]:
    compared = [c for c in in_dataset(view.results.comparisons, dataset) if not c.slice and c.class_ is None]
    if not compared:
        return
    yield Items([Item(against_baseline(view, c), c.outcome) for c in compared if c.decides])
    yield Grid(list(_forest_plots(view, dataset, compared)))
    caption = view.caption(gettext("Model minus {baseline}", baseline=compared[0].baseline), dataset)
    header = [gettext("Model"), gettext("Metric"), gettext("Result"), gettext("Difference"), "p", gettext("Adjusted p")]
    rows = [_comparison_row(view, c) for c in compared]
    adjustment = gettext("Holm's adjustment runs over all challengers, for each metric and operating point.")
    table = Table(caption, header, rows, labels=3, note=sentences(view.interval_note, adjustment), topic="differences")
    yield Collapsible(gettext("All differences and tests"), [table])


def _forest_plots(view: View, dataset: str, compared: list[Comparison]) -> Iterator[Figure]:
    """Forest plots of the ranking metrics, and of the rates at each model's main or else first operating point."""
    first: dict[str, dict[str, Comparison]] = {model: {} for model in view.models}  # by model, then by metric
    for c in sorted(compared, key=lambda c: not view.is_at_main_point(c)):
        if c.difference is not None:
            first[c.model].setdefault(c.metric, c)
    available = {c.metric for c in compared if c.difference is not None}
    subject = gettext("Difference from {baseline}", baseline=compared[0].baseline)
    plotted = _GRADES_IN_FOREST if view.config.ordinal else _IN_FOREST
    for needs_point in (False, True):
        names = [name for name in plotted if name in available and view.definitions[name].at_point == needs_point]
        if not names:
            continue
        titles = [view.heading(name) for name in names]
        omissions = view.omissions(of_model.get(name) for of_model in first.values() for name in names)
        series, drawn = [], [compared[0].baseline]
        for model, by_metric in first.items():
            found = [by_metric.get(name) for name in names]
            if some := next(filter(None, found), None):
                values = [PlottedValue(c.difference, c.lower, c.upper) if c else PlottedValue() for c in found]
                series.append(Series(at_point(model, some.operating_point), view.series(model), values))
                drawn.append(model)
        said = view.figure_caption(subject, dataset, drawn, gettext("Right of the line is better."), omissions)
        alternative = gettext("Forest plot of differences in {metrics:listed}", metrics=titles)
        draw = dots(titles, series, gettext("Model minus baseline"), zero=True)
        yield Figure("differences", said, alternative, draw, about={"of": "rates" if needs_point else "areas"})


def _comparison_row(view: View, c: Comparison) -> list[Cell]:
    difference = views.difference_cell(view, c)
    difference.caveat = view.omission(c.address)
    lacks_direction = c.p_value is not None and view.definitions[c.metric].better is None
    return [
        view.model_cell(c.model),
        views.metric_name_cell(view.title(c.metric, c.average), c.operating_point),
        Cell(gettext("has no direction") if lacks_direction else gettext(_OUTCOMES[c.outcome])),
        difference,
        *(Cell(p_text(p), order=p) for p in (c.p_value, c.p_adjusted)),
    ]


def folds_section(view: View) -> Iterator[Block]:
    intro = gettext(
        "Each fold was scored by a model that was trained on the other folds. Those models share most of their training"
        " cases, so the folds agree more than new samples would, and the intervals are widened to allow for it."
    )
    return view.each_dataset(lambda dataset: FoldsPart(view, dataset).blocks(), intro)


class FoldsPart:
    """The part of the cross-validation section that is about one dataset."""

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
        yield Collapsible(gettext("The folds of each model, as plots"), [figures])
        tables = [self._fold_table(models) for models in in_tables(self.models)]
        yield Collapsible(gettext("{metric} in each fold", metric=self.view.heading(self.metrics[0])), tables)

    def first_figure(self) -> Figure | None:
        """The plot of the metric that decides."""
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
        drawn, series = [model for model in self.models if self._values(model, metric)], []
        for model in drawn:
            mean, of_folds = plotted_value(self._mean(model, metric)), [one.value for one in self._folds(model, metric)]
            series.append(Series(self._label(model, metric), view.series(model), [mean], folds=of_folds))
        subject = gettext("{metric} in each fold", metric=title)
        omissions = view.omissions(self._mean(model, metric) for model in self.models)
        caption = view.figure_caption(subject, self.dataset, drawn, omissions)
        ranges = listing([labelled(model, self._range(self._values(model, metric))) for model in drawn])
        return Figure("folds", caption, labelled(subject, ranges), fold_strips(series, title), about={"metric": metric})

    def _spread_table(self) -> Table:
        view = self.view
        rows = []
        for model in self.models:
            name = view.model_cell(model, view.point_name(view.main_point(model)) if view.points(model) else None)
            rows.append([name, *(self._spread_cell(model, metric) for metric in self.metrics)])
        note = gettext(
            "Each cell has the mean ± the standard deviation of the folds, and below them the lowest and the highest"
            " fold. The standard deviation is no margin of error."
        )
        header = [gettext("Model"), *map(view.heading, self.metrics)]
        caption = view.caption(gettext("Spread over the folds"), self.dataset)
        return Table(caption, header, rows, note=note, topic="spread")

    def _spread_cell(self, model: str, metric: str) -> Cell:
        view, mean, values = self.view, self._mean(model, metric), self._values(model, metric)
        if mean is None or mean.sd is None or not values:
            return view.cell(mean)
        text = f"{view.number(mean.value)} ± {view.number(mean.sd)}"
        detail = self._range(values)
        if mean.pooled is not None and view.number(mean.pooled) != view.number(mean.value):
            detail = gettext("{range}; pooled: {value}", range=detail, value=view.number(mean.pooled))
        return Cell(text, detail, order=mean.value, caveat=view.omission(mean.address))

    def _range(self, values: list[float]) -> str:
        return gettext("{low} to {high}", low=self.view.number(min(values)), high=self.view.number(max(values)))

    def _fold_table(self, models: list[str]) -> Table:
        view, metric = self.view, self.metrics[0]
        sizes = self._folds(models[0], "cases")
        labels = [gettext("Fold")] if sizes[0].repeat is None else [gettext("Repeat"), gettext("Fold")]
        rows = []
        for position, size in enumerate(sizes[:_FOLDS_LISTED]):
            row = [Cell(name) for name in (size.repeat, size.fold) if name is not None]
            row.append(count_cell(size.value or 0))
            for model in models:
                of_folds = self._folds(model, metric)
                row.append(views.number_cell(view, of_folds[position].value) if of_folds else Cell("–"))
            rows.append(row)
        omissions = view.omissions(self._mean(model, metric) for model in models)
        note = sentences(omissions, views.omission_note(len(sizes), len(rows)))
        header = [*labels, gettext("Cases"), *(self._label(model, metric) for model in models)]
        caption = view.caption(view.heading(metric), self.dataset)
        return Table(caption, header, rows, labels=len(labels), note=note, topic="folds")


def ranking_figure(view: View, dataset: str) -> Figure | None:
    ranked = [entry for entry in view.ranking(dataset) if entry.rank][:_MODELS_RANKED]
    if not ranked:
        return None
    title = view.title(ranked[0].metric, ranked[0].average)
    values = {one.model: plotted_value(view.record_of(one)) for one in ranked}
    said = [gettext("The models in order of {metric}, the best first.", metric=deciding_metric(view, ranked[0]))]
    if view.config.intervals.enabled:
        said.append(gettext("Lines are {level} intervals.", level=view.level))
    # A model that is ruled out by one whose interval overlaps its own looks like a contradiction.
    ends = {model: (v.lower, v.upper) for model, v in values.items() if v.lower is not None and v.upper is not None}
    pairs = [(ends[one.model], ends[one.beaten_by]) for one in ranked if one.model in ends and one.beaten_by in ends]
    if any(max(own[0], rival[0]) < min(own[1], rival[1]) for own, rival in pairs):
        said.append(gettext("Tested on the same cases, two models can be told apart although these overlap."))
    caption = sentences(*said, view.omissions(map(view.record_of, ranked)), view.undrawn(dataset, values))
    alternative = labelled(title, listing([f"{one.model} {view.number(one.value)}" for one in ranked]))
    series = [Series(model, view.series(model), [value]) for model, value in values.items()]
    return Figure("ranking", caption, alternative, ranked_dots(series, title))
