"""A multilabel model's results over all tags, and tag by tag."""

from collections.abc import Iterator

from reportgen.report.blocks import Block, Cell, Figure, Fold, Table
from reportgen.report.charts.intervals import Series, dots
from reportgen.report.plotting import plotted_value
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View
from reportgen.results.records import MetricRecord, OperatingPoint
from reportgen.words.saying import say, sentences, to_say

_TAGS_IN_VIEW = 15
_ENOUGH_CASES = 10  # with fewer, a low F1 says little
_COUNTS = {"positives": to_say("Cases"), "tp": to_say("Found"), "fp": to_say("False alarms")}
_AVERAGES = {
    "macro": (to_say("Macro"), to_say("each tag counts the same")),
    "weighted": (to_say("Weighted"), to_say("each tag counts by its cases")),
    "micro": (to_say("Micro"), to_say("all tags pooled")),
    "samples": (to_say("Samples"), to_say("over the cases that have or are given a tag")),
}


def tags(view: View) -> Iterator[Block]:
    if view.has_tags:
        intro = say("A case can have any number of tags, so each tag is judged as a yes-or-no question of its own.")
        yield from view.each_dataset(lambda dataset: _of_dataset(view, dataset), intro)


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    models = view.best_first(dataset)
    first = view.main_point(models[0])
    shown, which = _tags_in_view(view, dataset, models[0], first)
    yield _figure(view, dataset, shown, which)
    yield _tag_table(view, dataset, models[0], first, shown, which)
    yield _average_table(view, dataset, models[0], first)

    names = view.datasets[dataset].classes
    for model in models:
        points: list[OperatingPoint | None] = [*view.points(model)]
        for point in points or [None]:
            is_in_view = model == models[0] and point is first
            table = _tag_table(view, dataset, model, point, names, "")
            if not is_in_view:
                yield Fold(view.model_at(model, point), [table, _average_table(view, dataset, model, point)])
            elif len(shown) < len(names):
                yield Fold(say("All tags of {model}", model=view.model_at(model, point)), [table])


def _tags_in_view(view: View, dataset: str, model: str, point: OperatingPoint | None) -> tuple[list[str], str]:
    """All tags, or of many the weakest; and a sentence that says which."""
    summary = view.datasets[dataset]
    if len(summary.classes) <= _TAGS_IN_VIEW:
        return summary.classes, ""
    metric = "f1" if point else "roc_auc"
    value_of = {}
    for name, cases in zip(summary.classes, summary.cases, strict=True):
        record = view.metric(dataset, model, metric, point, class_=name)
        if record and record.value is not None and cases >= _ENOUGH_CASES:
            value_of[name] = record.value
    if not value_of:
        cases_of = dict(zip(summary.classes, summary.cases, strict=True))
        commonest = sorted(cases_of, key=lambda name: -cases_of[name])[:_TAGS_IN_VIEW]
        return commonest, say(
            "These are the {shown} most common of {count:count} tags.", shown=len(commonest), count=len(cases_of)
        )
    weakest = sorted(value_of, key=lambda name: value_of[name])[:_TAGS_IN_VIEW]
    return weakest, say(
        "Of {count:count} tags, these are the ones with at least {cases} cases on which {model} has the lowest"
        " {metric}.",
        count=len(summary.classes),
        cases=_ENOUGH_CASES,
        model=model,
        metric=view.title(metric),
    )


def _figure(view: View, dataset: str, names: list[str], which: str) -> Figure:
    models = view.models_of(dataset)
    metric = "f1" if view.has_points(dataset) else "roc_auc"
    series = []
    for model in models:
        point = view.main_point(model)
        records = [view.metric(dataset, model, metric, point, class_=name) for name in names]
        values = [plotted_value(record) for record in records]
        series.append(Series(view.model_at(model, point), view.series(model), values))
    title = view.title(metric)
    return Figure(
        topic="tags",
        caption=sentences(say("{metric} of each tag: {context}.", metric=title, context=view.context(dataset)), which),
        alternative=say("{metric} with intervals for {names:listed}", metric=title, names=names),
        svg=dots(names, series, title),
    )


def _rates(view: View, model: str, point: OperatingPoint | None) -> list[str]:
    rates = ["precision", "recall", *view.f_scores] if point else []
    if view.config.is_scored(model):
        rates += view.task.headlines.ranking
    return rates


def _tag_table(
    view: View, dataset: str, model: str, point: OperatingPoint | None, names: list[str], note: str
) -> Table:
    counts = list(_COUNTS) if point else ["positives"]
    rates = _rates(view, model, point)
    rows = []
    for name in names:
        records = [view.metric(dataset, model, metric, point, class_=name) for metric in counts + rates]
        rows.append([Cell(name), *map(view.cell, records)])
    header = [say("Tag"), *(say(_COUNTS[count]) for count in counts), *map(view.title, rates)]
    caption = view.caption(view.model_at(model, point), dataset)
    return Table(caption, header, rows, note=sentences(view.interval_note, note))


def _average_table(view: View, dataset: str, model: str, point: OperatingPoint | None) -> Table:
    rates = _rates(view, model, point)
    rows, notes = [], [view.interval_note]
    for average, (title, meaning) in _AVERAGES.items():
        records = [view.averaged(dataset, model, metric, point, average) for metric in rates]
        if any(records):
            rows.append([Cell(say(title), say(meaning)), *map(view.cell, records)])
        if average == "macro":
            notes += [_omission(view, record) for record in records if record and record.left_out]
    caption = view.caption(say("Averages of {model}", model=view.model_at(model, point)), dataset)
    return Table(caption, [say("Average"), *map(view.title, rates)], rows, note=sentences(*notes))


def _omission(view: View, record: MetricRecord) -> str:
    return say(
        "{metric} leaves out {names:quoted}.", metric=view.title(record.metric, record.average), names=record.left_out
    )


SECTION = SectionDefinition(name="tags", title=to_say("Tags"), position=61, build=tags)
