"""The one or two figures that show the answer."""

from collections.abc import Iterator

from reportgen.report.blocks import Figure
from reportgen.report.charts import style
from reportgen.report.charts.intervals import PlottedValue, Series, dots, ranked_dots
from reportgen.report.charts.lines import Line, lines
from reportgen.report.charts.shares import SplitBar, split_bars
from reportgen.report.first_page import counts
from reportgen.report.plotting import plotted_value
from reportgen.report.sections.folds import FoldsPart
from reportgen.report.standings import deciding_metric
from reportgen.report.view import View, amount, in_dataset
from reportgen.results.records import Standing
from reportgen.words.saying import labelled, say, sentences
from reportgen.words.text import listing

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
    caption = say("The models in order of {metric}, the best first.", metric=deciding_metric(view, ranked[0]))
    if view.config.intervals.enabled:
        caption = sentences(caption, say("Lines are {level} intervals.", level=view.level), _overlap_note(view, ranked))
    alternative = labelled(title, listing([f"{one.model} {view.number(one.value)}" for one in ranked]))
    return Figure("ranking", caption, alternative, ranked_dots(series, title))


def _overlap_note(view: View, ranked: list[Standing]) -> str:
    """Where the picture seems to contradict the words."""
    limits = {one.model: plotted_value(view.record_of(one)) for one in ranked}
    for one in ranked:
        own, rival = limits[one.model], limits.get(one.beaten_by or "", PlottedValue())
        if own.lower is None or own.upper is None or rival.lower is None or rival.upper is None:
            continue
        if max(own.lower, rival.lower) < min(own.upper, rival.upper):
            return say("Tested on the same cases, two models can be told apart although these overlap.")
    return ""


def _outcomes(view: View, dataset: str) -> Figure | None:
    model = view.models_of(dataset)[0]
    point = view.main_point(model, dataset)
    finds = counts.finds(view, dataset, point)
    groups = list(_splits(view, dataset, finds)) if finds else []
    if not groups:
        return None
    caption = say("How much {model} finds, and how often it is right when it flags.", model=model)
    alternative = listing([labelled(group.title, listing([group.right, group.wrong])) for group in groups])
    return Figure("outcomes", caption, alternative, split_bars(groups, view.series(model)))


def _splits(view: View, dataset: str, finds: counts.Finds) -> Iterator[SplitBar]:
    found, wanted, flagged = amount(finds.found), amount(finds.wanted), amount(finds.flagged)
    if view.has_tags:
        true = say("The {count} tags that the cases have", count=wanted)
        given = say("The {count} tags given", count=flagged)
    else:
        true = say("The {count} {name:quote} cases", count=wanted, name=view.datasets[dataset].classes[-1])
        given = say("The {count} flagged cases", count=flagged)
    if finds.wanted:
        missed = say("{count} missed", count=amount(finds.wanted - finds.found))
        yield SplitBar(true, finds.found / finds.wanted, say("{count} found", count=found), missed)
    if finds.flagged:
        wrong = say("{count} wrong", count=amount(finds.false_alarms))
        yield SplitBar(given, finds.found / finds.flagged, say("{count} right", count=found), wrong)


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
    caption = say("What finding more costs in precision. A better curve lies nearer the top right.")
    if marks:
        caption = sentences(caption, say("A dot marks the operating point."))
    alternative = say("Precision-recall curve of {models:listed}", models=models)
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
        caption = say("{metric} of each tag.", **fields) if view.has_tags else say("{metric} of each class.", **fields)
    elif view.has_tags:
        caption = say("{metric} of the tags on which {model} does worst: {count:count} of {all:count}.", **fields)
    else:
        caption = say("{metric} of the classes on which {model} does worst: {count:count} of {all:count}.", **fields)
    alternative = labelled(view.title(metric), listing([f"{name} {view.number(measured[name])}" for name in names]))
    return Figure("weakest", caption, alternative, dots(names, series, view.title(metric)))
