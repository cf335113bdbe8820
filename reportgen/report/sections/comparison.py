"""Which model is better and how sure that is, also fold by fold."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from reportgen.i18n.text import listing
from reportgen.i18n.translation import gettext, gettext_noop, labelled, sentences
from reportgen.report.blocks import Block, Cell, Figure, Fold, Grid, Item, Items, Table
from reportgen.report.charts import style
from reportgen.report.charts.folds import ModelFolds, fold_strips
from reportgen.report.charts.intervals import PlottedValue, Series, dots, ranked_dots
from reportgen.report.charts.lines import Line, lines
from reportgen.report.charts.shares import SplitBar, split_bars
from reportgen.report.sections import conclusion
from reportgen.report.sections.conclusion import against_baseline, at_point, deciding_metric, p_text, values_apart
from reportgen.report.view import (
    View,
    amount,
    count_cell,
    in_dataset,
    in_tables,
    metric_name_cell,
    number_cell,
    plotted_value,
)
from reportgen.results.records import Address, Comparison, FoldRecord, MetricRecord, ModelRank, Outcome

_METRICS_PLOTTED = 4
_FOLDS_LISTED = 200


def folds_section(view: View) -> Iterator[Block]:
    intro = gettext(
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
        yield Fold(gettext("The folds of each model, as plots"), [figures])
        tables = [self._fold_table(models) for models in in_tables(self.models)]
        yield Fold(gettext("{metric} in each fold", metric=self.view.heading(self.metrics[0])), tables)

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
        subject = gettext("{metric} in each fold", metric=title)
        return Figure(
            topic="folds",
            about=[metric],
            caption=gettext("{subject}.", subject=view.caption(subject, self.dataset)),
            alternative=labelled(subject, listing(described)),
            svg=fold_strips(drawn, title),
        )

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
        return Table(view.caption(gettext("Spread over the folds"), self.dataset), header, rows, note=note)

    def _spread_cell(self, model: str, metric: str) -> Cell:
        view, mean, values = self.view, self._mean(model, metric), self._values(model, metric)
        if mean is None or mean.sd is None or not values:
            return view.cell(mean)
        text = f"{view.number(mean.value)} ± {view.number(mean.sd)}"
        return Cell(text, self._range(values), order=mean.value)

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
                row.append(number_cell(view, of_folds[position].value) if of_folds else Cell("–"))
            rows.append(row)
        note = gettext("The others are not shown.") if len(sizes) > len(rows) else ""
        header = [*labels, gettext("Cases"), *(self._label(model, metric) for model in models)]
        return Table(view.caption(view.heading(metric), self.dataset), header, rows, labels=len(labels), note=note)


_MODELS_RANKED = 12
_MODELS_DRAWN = 3  # the best ones, where each has a line or a series of its own
_CLASSES_DRAWN = 6
_CURVE_HEIGHT = 110  # points


def pictures(view: View, dataset: str) -> Iterator[Figure]:
    """First the answer itself, then where the errors lie."""
    if view.datasets[dataset].folds:
        answer = FoldsPart(view, dataset).first_figure()
    elif len(view.models_of(dataset)) > 1:
        answer = ranking_figure(view, dataset)
    else:
        answer = _outcomes(view, dataset)
    if answer:
        yield answer
    errors = _precision_and_recall(view, dataset) if view.has_positive_class else _weakest_classes(view, dataset)
    if errors:
        yield errors


def ranking_figure(view: View, dataset: str) -> Figure | None:
    ranked = [standing for standing in view.ranking(dataset) if standing.rank][:_MODELS_RANKED]
    if not ranked:
        return None
    title = view.title(ranked[0].metric, ranked[0].average)
    series = [Series(one.model, view.series(one.model), [plotted_value(view.record_of(one))]) for one in ranked]
    caption = gettext("The models in order of {metric}, the best first.", metric=deciding_metric(view, ranked[0]))
    if view.config.intervals.enabled:
        caption = sentences(
            caption, gettext("Lines are {level} intervals.", level=view.level), _overlap_note(view, ranked)
        )
    alternative = labelled(title, listing([f"{one.model} {view.number(one.value)}" for one in ranked]))
    return Figure("ranking", caption, alternative, ranked_dots(series, title))


def _overlap_note(view: View, ranked: list[ModelRank]) -> str:
    """Where the picture seems to contradict the words."""
    limits = {one.model: plotted_value(view.record_of(one)) for one in ranked}
    for one in ranked:
        own, rival = limits[one.model], limits.get(one.beaten_by or "", PlottedValue())
        if own.lower is None or own.upper is None or rival.lower is None or rival.upper is None:
            continue
        if max(own.lower, rival.lower) < min(own.upper, rival.upper):
            return gettext("Tested on the same cases, two models can be told apart although these overlap.")
    return ""


def _outcomes(view: View, dataset: str) -> Figure | None:
    model = view.models_of(dataset)[0]
    point = view.main_point(model, dataset)
    finds = conclusion.finds(view, dataset, point)
    groups = list(_splits(view, dataset, finds)) if finds else []
    if not groups:
        return None
    caption = gettext("How much {model} finds, and how often it is right when it flags.", model=model)
    alternative = listing([labelled(group.title, listing([group.right, group.wrong])) for group in groups])
    return Figure("outcomes", caption, alternative, split_bars(groups, view.series(model)))


def _splits(view: View, dataset: str, finds: conclusion.Finds) -> Iterator[SplitBar]:
    found, wanted, flagged = amount(finds.found), amount(finds.wanted), amount(finds.flagged)
    if view.has_tags:
        true = gettext("The {count} tags that the cases have", count=wanted)
        given = gettext("The {count} tags given", count=flagged)
    else:
        true = gettext("The {count} {name:quote} cases", count=wanted, name=view.datasets[dataset].classes[-1])
        given = gettext("The {count} flagged cases", count=flagged)
    if finds.wanted:
        missed = gettext("{count} missed", count=amount(finds.wanted - finds.found))
        yield SplitBar(true, finds.found / finds.wanted, gettext("{count} found", count=found), missed)
    if finds.flagged:
        wrong = gettext("{count} wrong", count=amount(finds.false_alarms))
        yield SplitBar(given, finds.found / finds.flagged, gettext("{count} right", count=found), wrong)


def _precision_and_recall(view: View, dataset: str) -> Figure | None:
    curves = {curve.model: curve for curve in in_dataset(view.results.curves, dataset) if curve.curve == "pr"}
    models = [model for model in view.best_first(dataset) if model in curves][:_MODELS_DRAWN]
    if not models:
        return None
    shapes, marks = [], []
    for model in models:
        series, point = view.series(model), view.main_point(model)
        label = model if len(view.models) > 1 else None
        shapes.append(Line(label, curves[model].x, curves[model].y, style.line(series)))
        recall, precision = (view.value(dataset, model, name, point) for name in ("recall", "precision"))
        if recall is not None and precision is not None:
            marks.append(Line(None, [recall], [precision], style.dot(series, size=7)))
    caption = gettext("What finding more costs in precision. A better curve lies nearer the top right.")
    if marks:
        caption = sentences(caption, gettext("A dot marks the operating point."))
    alternative = gettext("Precision-recall curve of {models:listed}", models=models)
    svg = lines(view.title("recall"), view.title("precision"), shapes + marks, height=_CURVE_HEIGHT)
    return Figure("trade-off", caption, alternative, svg)


def _weakest_classes(view: View, dataset: str) -> Figure | None:
    models = [model for model in view.best_first(dataset) if view.main_point(model)][:_MODELS_DRAWN]
    if not models:
        return None
    metric = "f1" if view.has_tags else "recall"

    def of_class(model: str, name: str) -> PlottedValue:
        return plotted_value(view.metric(dataset, model, metric, view.main_point(model), class_=name))

    values = {name: of_class(models[0], name).value for name in view.datasets[dataset].classes}
    measured = {name: value for name, value in values.items() if value is not None}
    names = sorted(measured, key=lambda name: measured[name])[:_CLASSES_DRAWN]
    if not names:
        return None
    series = [Series(model, view.series(model), [of_class(model, name) for name in names]) for model in models]
    fields = {"metric": view.title(metric), "model": models[0], "count": len(names), "all": len(values)}
    if len(names) == len(values):
        caption = (
            gettext("{metric} of each tag.", **fields)
            if view.has_tags
            else gettext("{metric} of each class.", **fields)
        )
    elif view.has_tags:
        caption = gettext("{metric} of the tags on which {model} does worst: {count:count} of {all:count}.", **fields)
    else:
        caption = gettext(
            "{metric} of the classes on which {model} does worst: {count:count} of {all:count}.", **fields
        )
    alternative = labelled(view.title(metric), listing([f"{name} {view.number(measured[name])}" for name in names]))
    return Figure("weakest", caption, alternative, dots(names, series, view.title(metric)))


_DATASETS_ACROSS = 8  # in one table; more would run off the page
_IN_FOREST = ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc", "coverage")
_OUTCOMES: dict[Outcome, str] = {
    "better": gettext_noop("better"),
    "worse": gettext_noop("worse"),
    "borderline": gettext_noop("borderline"),
    "unclear": gettext_noop("not distinguishable"),
    "untested": gettext_noop("not tested"),
}


def comparison_section(view: View) -> Iterator[Block]:
    if len(view.datasets) > 1:
        for datasets in in_tables(list(view.datasets), _DATASETS_ACROSS):
            yield _across_datasets(view, datasets)
    yield from view.each_dataset(lambda dataset: [*_ranking(view, dataset), *_against_baseline(view, dataset)])


def _overall(view: View, dataset: str) -> list[Comparison]:
    return [c for c in in_dataset(view.results.comparisons, dataset) if not c.slice and c.class_ is None]


def _across_datasets(view: View, datasets: list[str]) -> Table:
    """On the metric of the dataset that decides."""
    deciding = view.ranking(view.primary)
    metric, average = deciding[0].metric, deciding[0].average
    points = {standing.model: standing.operating_point for standing in deciding}
    rows = []
    for model in view.models:
        point = view.point(model, points.get(model)) if view.definitions[metric].at_point else None
        what = Cell(view.title(metric, average), view.at(point) if point else None)
        addresses = [Address(name, model, metric, point.name if point else None, average=average) for name in datasets]
        rows.append([view.model_cell(model), what, *(view.cell(view.index.get(address)) for address in addresses)])
    header = [gettext("Model"), gettext("Metric"), *datasets]
    return Table(gettext("Each model on each dataset"), header, rows, labels=2, note=view.interval_note)


def _ranking(view: View, dataset: str) -> Iterator[Block]:
    """Of two models, the comparison with the baseline says it all."""
    ranked = [standing for standing in view.ranking(dataset) if standing.rank]
    if len(ranked) < 3:
        return
    first = ranked[0]
    title, shown = view.title(first.metric, first.average), values_apart(view, ranked)
    rows = []
    for standing in ranked:
        value = replace(view.cell(view.record_of(standing)), text=shown[standing.model])
        rank = Cell(str(standing.rank), order=standing.rank)
        rows.append([view.model_cell(standing.model), Cell(_verdict(view, standing)), rank, value])
    subject = gettext("Ranked by {metric}", metric=deciding_metric(view, first))
    header = [gettext("Model"), gettext("Standing"), gettext("Rank"), title]
    table = Table(view.caption(subject, dataset), header, rows, labels=2, note=sentences(*_ranking_notes(view, ranked)))
    if dataset == view.primary:  # the first page has the answer and its picture
        yield Fold(subject, [table])
    elif figure := ranking_figure(view, dataset):
        yield Grid([table, figure])


def _ranking_notes(view: View, ranked: list[ModelRank]) -> Iterator[str]:
    if not view.interval_note:
        return
    yield view.interval_note
    yield gettext("The tests are paired, so they can tell apart two models whose intervals overlap.")
    if any(above.beaten_by and below.could_be_best for above, below in pairwise(ranked)):
        yield gettext(
            "A model that ranks below one that is ruled out can still be the best, if its gap is less certain."
        )


def _verdict(view: View, standing: ModelRank) -> str:
    if standing.beaten_by and standing.narrowly:
        return gettext("narrowly ruled out by {rival}", rival=standing.beaten_by)
    if standing.beaten_by:
        return gettext("ruled out by {rival}", rival=standing.beaten_by)
    if standing.model == view.decisions[standing.dataset].leader:
        return gettext("the best")
    return gettext("could be the best") if standing.tested else gettext("could be the best; not fully tested")


def _against_baseline(view: View, dataset: str) -> Iterator[Block]:
    compared = _overall(view, dataset)
    if not compared:
        return
    if deciding := [Item(against_baseline(view, c), c.outcome) for c in compared if c.decides]:
        yield Items(deciding)
    yield Grid(list(_forests(view, dataset, compared)))
    caption = view.caption(gettext("Model minus {baseline}", baseline=compared[0].baseline), dataset)
    header = [gettext("Model"), gettext("Metric"), gettext("Result"), gettext("Difference"), "p", gettext("Adjusted p")]
    rows = [_row(view, c) for c in compared]
    adjustment = gettext("Holm's adjustment runs over all challengers, for each metric and operating point.")
    table = Table(caption, header, rows, labels=3, note=sentences(view.interval_note, adjustment))
    yield Fold(gettext("All differences and tests"), [table])


def _row(view: View, c: Comparison) -> list[Cell]:
    difference = Cell(
        view.number(c.difference, c.metric, signed=True),
        view.limits(c.lower, c.upper, signed=True),
        c.difference,
        reason=c.note if c.difference is None else None,
    )
    lacks_direction = c.p_value is not None and view.definitions[c.metric].better is None
    return [
        view.model_cell(c.model),
        metric_name_cell(view.title(c.metric, c.average), c.operating_point),
        Cell(gettext("has no direction") if lacks_direction else gettext(_OUTCOMES[c.outcome])),
        difference,
        Cell(p_text(c.p_value), order=c.p_value),
        Cell(p_text(c.p_adjusted), order=c.p_adjusted),
    ]


def _forests(view: View, dataset: str, compared: list[Comparison]) -> Iterator[Figure]:
    """One for the ranking metrics, and one for those at each model's main operating point, or else its first."""
    first: dict[str, dict[str, Comparison]] = {model: {} for model in view.models}  # by model, then by metric
    for c in sorted(compared, key=lambda c: not view.is_at_main_point(c)):
        if c.difference is not None:
            first[c.model].setdefault(c.metric, c)
    available = {c.metric for c in compared if c.difference is not None}
    subject = view.caption(gettext("Difference from {baseline}", baseline=compared[0].baseline), dataset)
    caption = gettext("{subject}. Right of the line is better.", subject=subject)
    for needs_point in (False, True):
        names = [name for name in _IN_FOREST if name in available and view.definitions[name].at_point == needs_point]
        if not names:
            continue
        titles = [view.heading(name) for name in names]
        svg = dots(titles, list(_series(view, first, names)), gettext("Model minus baseline"), zero=True)
        alternative = gettext("Forest plot of differences in {metrics:listed}", metrics=titles)
        yield Figure("differences", caption, alternative, svg, about=["rates" if needs_point else "areas"])


def _series(view: View, first: dict[str, dict[str, Comparison]], names: list[str]) -> Iterator[Series]:
    for model, by_metric in first.items():
        found = [by_metric.get(name) for name in names]
        if some := next(filter(None, found), None):
            values = [PlottedValue(c.difference, c.lower, c.upper) if c else PlottedValue() for c in found]
            yield Series(at_point(model, some.operating_point), view.series(model), values)
