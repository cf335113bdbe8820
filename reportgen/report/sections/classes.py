"""Results class by class, or tag by tag."""

from collections.abc import Iterator
from itertools import product

from reportgen.i18n.text import listing
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, sentences, with_detail
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Table
from reportgen.report.plots.charts import Series, dots
from reportgen.report.view import View, amount, plotted_value
from reportgen.results.records import MetricRecord, OperatingPoint

_ALL_IN_VIEW = 20  # classes or tags
_WEAKEST_IN_VIEW = 12  # of more than that
_ON_FIRST_PAGE = 6
_ENOUGH_CASES = 10  # with fewer, a low rate says little
_MODELS_WITH_THREE_RATES = 3
_COUNTS = {"positives": gettext_noop("Cases"), "tp": gettext_noop("Found"), "fp": gettext_noop("False alarms")}
# Each with its title, and what it means for tags.
_AVERAGES = {
    "macro": (gettext_noop("Macro average"), gettext_noop("each tag counts the same")),
    "weighted": (gettext_noop("Weighted average"), gettext_noop("each tag counts by its cases")),
    "micro": (gettext_noop("Micro average"), gettext_noop("all tags pooled")),
    "samples": (gettext_noop("Samples average"), gettext_noop("over the cases that have or are given a tag")),
}
_CLASS_AVERAGES = {name: title for name, (title, _) in _AVERAGES.items() if name != "samples"}
_CLASSES_INTRO = gettext_noop(
    "Each class is scored against all the others. A macro average weighs classes equally, a weighted one by their size,"
    " and a micro one pools their counts."
)
_TAGS_INTRO = gettext_noop(
    "A case can have any number of tags, so each tag is judged as a yes-or-no question of its own."
)


def _weakness_metric(view: View, model: str) -> str:
    """The metric by which a model's classes or tags are called weak."""
    if view.main_point(model) is None:
        return "roc_auc"
    return "f1" if view.has_tags else "recall"


def weakest(view: View, dataset: str, model: str) -> list[MetricRecord]:
    """A model's records of the classes or tags that have enough cases to be judged, the lowest first."""
    summary, point, metric = view.datasets[dataset], view.main_point(model), _weakness_metric(view, model)
    judged = [name for name, cases in zip(summary.classes, summary.cases, strict=True) if cases >= _ENOUGH_CASES]
    records = [view.metric(dataset, model, metric, point, class_=name) for name in judged]
    return sorted((one for one in records if one and one.value is not None), key=lambda one: one.value or 0)


def too_few_note(view: View, dataset: str) -> str:
    """Says how many classes or tags `weakest` leaves out, if any."""
    count = sum(cases < _ENOUGH_CASES for cases in view.datasets[dataset].cases)
    if not count:
        return ""
    return ngettext(
        "{count:count} other has fewer than {least} cases, too few to judge.",
        "{count:count} others have fewer than {least} cases each, too few to judge.",
        count,
        least=_ENOUGH_CASES,
    )


def _weakest_names(view: View, dataset: str, model: str, most: int) -> tuple[list[str], str]:
    """The weakest classes or tags, or if none can be judged the commonest; and a sentence that says which."""
    cases = dict(zip(view.datasets[dataset].classes, view.datasets[dataset].cases, strict=True))
    names = [str(record.class_) for record in weakest(view, dataset, model)[:most]]
    if not names:
        names = sorted(cases, key=lambda name: -cases[name])[:most]
        return names, gettext("These are the {shown} most common of {count:count}.", shown=len(names), count=len(cases))
    fields = {"shown": len(names), "count": len(cases), "metric": view.word(_weakness_metric(view, model))}
    which = gettext(
        "These are the {shown} of {count:count} on which {model} has the lowest {metric}.", model=model, **fields
    )
    return names, sentences(which, too_few_note(view, dataset))


def _in_view(view: View, dataset: str, model: str) -> tuple[list[str], str]:
    """All classes or tags, or of many the weakest; and a sentence that says which."""
    names = view.datasets[dataset].classes
    return (names, "") if len(names) <= _ALL_IN_VIEW else _weakest_names(view, dataset, model, _WEAKEST_IN_VIEW)


@views.per_dataset(_CLASSES_INTRO)
def classes_section(view: View, dataset: str) -> Iterator[Block]:
    if view.has_positive_class or view.has_tags or not (points := view.all_points(dataset)):
        return
    names = view.datasets[dataset].classes
    shown, which = _in_view(view, dataset, points[0].model)
    which = sentences(which, gettext("The averages are of all.")) if which else ""
    if len(points) > 1:
        yield _side_by_side(view, dataset, points, shown, which)
    else:
        yield _class_table(view, dataset, points[0], shown, which)
    if len(points) > 1 or len(shown) < len(names):
        for at in points:
            title = gettext("All {count:count} classes of {model}", count=len(names), model=view.model_at(at.model, at))
            yield Collapsible(title, [_class_table(view, dataset, at, names)])


def _side_by_side(view: View, dataset: str, points: list[OperatingPoint], names: list[str], which: str) -> Table:
    shown = points[: views.MODELS_SIDE_BY_SIDE]
    metrics = ["precision", "recall", "f1"] if len(shown) <= _MODELS_WITH_THREE_RATES else ["recall" if which else "f1"]
    titles, groups = views.side_by_side(view, [(point.model, point) for point in shown], list(map(view.title, metrics)))
    rows = _class_rows(view, dataset, names, [(shown[0], "positives"), *product(shown, metrics)])
    note = sentences(which, views.best_models_note(len(shown), len(points)), view.interval_note)
    for point in shown:
        if omissions := _omissions(view, dataset, point.model, point, metrics):
            note = sentences(note, gettext("For {model}: {notes}", model=point.model, notes=omissions))
    caption, header = view.caption(gettext("Class by class"), dataset), [gettext("Class"), gettext("Cases"), *titles]
    return Table(caption, header, rows, note=note, totals=len(_CLASS_AVERAGES), groups=groups, topic="classes-by-model")


def _class_table(view: View, dataset: str, point: OperatingPoint, names: list[str], which: str = "") -> Table:
    rates = _rates(view, point.model, point)
    rows = _class_rows(view, dataset, names, [(point, metric) for metric in (*_COUNTS, *rates)])
    header = [gettext("Class"), *map(gettext, _COUNTS.values()), *map(view.title, rates)]
    note = sentences(which, view.interval_note, _omissions(view, dataset, point.model, point, rates))
    caption, about = view.caption(view.model_at(point.model, point), dataset), {"model": point.model, "at": point.name}
    return Table(caption, header, rows, note=note, totals=len(_CLASS_AVERAGES), topic="classes", about=about)


def _class_rows(
    view: View, dataset: str, names: list[str], columns: list[tuple[OperatingPoint, str]]
) -> list[list[Cell]]:
    """A row for each class, and then one for each average."""
    rows = []
    for name in names:
        records = [view.metric(dataset, point.model, metric, point, class_=name) for point, metric in columns]
        rows.append([Cell(name), *map(view.cell, records)])
    for average, title in _CLASS_AVERAGES.items():
        records = [view.metric(dataset, point.model, metric, point, average=average) for point, metric in columns]
        rows.append([Cell(gettext(title)), *map(view.cell, records)])
    return rows


def _rates(view: View, model: str, point: OperatingPoint | None) -> list[str]:
    rates = ["precision", "recall", *view.f_scores] if point else []
    return [*rates, "roc_auc", "average_precision"] if view.config.is_scored(model) else rates


def _omissions(view: View, dataset: str, model: str, point: OperatingPoint | None, metrics: list[str]) -> str:
    """A sentence for each macro average that does not cover all classes or tags."""
    found = []
    for metric in metrics:
        record = view.metric(dataset, model, metric, point, average="macro")
        if record and record.left_out:
            title = view.title(metric, "macro")
            found.append(gettext("{metric} leaves out {names:quoted}.", metric=title, names=record.left_out))
    return sentences(*found)


@views.per_dataset(_TAGS_INTRO)
def tags_section(view: View, dataset: str) -> Iterator[Block]:
    if not view.has_tags:
        return
    models, names = view.best_first(dataset), view.datasets[dataset].classes
    first = view.main_point(models[0])
    shown, which = _in_view(view, dataset, models[0])
    yield from _figure(view, dataset, models, shown, which, "tags")
    yield from _tag_tables(view, dataset, models[0], first, shown, which)
    for model in models:
        points: list[OperatingPoint | None] = [*view.points(model)]
        for point in points or [None]:
            tables = _tag_tables(view, dataset, model, point, names)
            if (model, point) != (models[0], first):
                yield Collapsible(view.model_at(model, point), tables)
            elif len(shown) < len(names):
                yield Collapsible(gettext("All tags of {model}", model=view.model_at(model, point)), tables[:1])


def _tag_tables(
    view: View, dataset: str, model: str, point: OperatingPoint | None, names: list[str], which: str = ""
) -> list[Table]:
    """The table of some tags, and that of the averages over all."""
    counts, rates = list(_COUNTS) if point else ["positives"], _rates(view, model, point)
    subject, about = view.model_at(model, point), {"model": model, "at": point.name if point else ""}
    header = [gettext("Tag"), *(gettext(_COUNTS[count]) for count in counts), *map(view.title, rates)]
    rows = [[Cell(name), *view.cells(dataset, model, counts + rates, point, name)] for name in names]
    note = sentences(view.interval_note, which)
    of_tags = Table(view.caption(subject, dataset), header, rows, note=note, topic="tags", about=about)

    header, rows = [gettext("Average"), *map(view.title, rates)], []
    for average, (title, meaning) in _AVERAGES.items():
        records = [view.metric(dataset, model, metric, point, average=average) for metric in rates]
        if any(records):
            rows.append([Cell(gettext(title), gettext(meaning)), *map(view.cell, records)])
    caption = view.caption(gettext("Averages of {model}", model=subject), dataset)
    note = sentences(view.interval_note, _omissions(view, dataset, model, point, rates))
    return [of_tags, Table(caption, header, rows, note=note, topic="tag-averages", about=about)]


def weakest_figure(view: View, dataset: str, most_models: int) -> Iterator[Figure]:
    """For the first page: the weakest classes or tags, as their own section picks them, for the best models."""
    if models := [model for model in view.best_first(dataset) if view.main_point(model)][:most_models]:
        every_class = view.datasets[dataset].classes
        names, which = _weakest_names(view, dataset, models[0], _ON_FIRST_PAGE)
        if len(every_class) <= _ON_FIRST_PAGE:
            names, which = list(dict.fromkeys([*names, *every_class])), ""
        yield from _figure(view, dataset, models, names, which, "weakest")


def _figure(view: View, dataset: str, models: list[str], names: list[str], which: str, topic: str) -> Iterator[Figure]:
    """Some classes or tags, each with its cases, in the metric by which those of the first model are called weak."""
    summary, metric = view.datasets[dataset], _weakness_metric(view, models[0])
    series = []
    for model in models:
        point = view.main_point(model)
        values = [plotted_value(view.metric(dataset, model, metric, point, class_=name)) for name in names]
        series.append(Series(view.model_at(model, point), view.series(model), values))
    if not any(one.has_values for one in series):
        return
    title, cases_of = view.title(metric), dict(zip(summary.classes, summary.cases, strict=True))
    labels = [with_detail(name, amount(cases_of[name])) for name in names]
    subject = gettext("{metric} of each class, with its cases in brackets", metric=title)
    if view.has_tags:
        subject = gettext("{metric} of each tag, with its cases in brackets", metric=title)
    caption = view.figure_caption(subject, dataset, models, which)
    said = [f"{label} {view.number(one.value)}" for label, one in zip(labels, series[0].estimates, strict=True)]
    yield Figure(topic, caption, labelled(title, listing(said)), dots(labels, series, title))
