"""A multiclass model's results class by class, and their averages."""

import math
from collections.abc import Iterator, Sequence
from itertools import product

from reportgen.report.blocks import Block, Cell, Fold, Table
from reportgen.report.cells import MODELS_SIDE_BY_SIDE, best_models_note, side_by_side
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View
from reportgen.results.records import OperatingPoint
from reportgen.words.saying import say, sentences, to_say
from reportgen.words.text import in_sentence

_CLASSES_IN_VIEW = 20
_WEAKEST_IN_VIEW = 12  # of more classes than that
_MODELS_WITH_THREE_RATES = 3
_COUNTS = {"tp": to_say("Found"), "fp": to_say("False alarms")}
_RANKING_METRICS = ("roc_auc", "average_precision")
_AVERAGES = {"macro": to_say("Macro average"), "weighted": to_say("Weighted average"), "micro": to_say("Micro average")}


def classes(view: View) -> Iterator[Block]:
    if not (view.has_positive_class or view.has_tags):
        intro = say(
            "Each class is scored against all the others. A macro average weighs classes equally, a weighted one by"
            " their size, and a micro one pools their counts."
        )
        yield from view.each_dataset(lambda dataset: _of_dataset(view, dataset), intro)


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    points = []
    for model in view.best_first(dataset):
        points += view.points(model)
    if not points:
        return
    every_class = view.datasets[dataset].classes
    shown, which = _classes_in_view(view, dataset, points[0])
    if len(points) > 1:
        yield _side_by_side(view, dataset, points, shown, which)
    else:
        yield _class_table(view, dataset, points[0], shown, which)
    if len(points) > 1 or len(shown) < len(every_class):
        for point in points:
            title = say("All {count:count} classes of {model}", count=len(every_class), model=_subject(view, point))
            yield Fold(title, [_class_table(view, dataset, point, every_class)])


def _subject(view: View, point: OperatingPoint) -> str:
    return view.model_at(point.model, point)


def _classes_in_view(view: View, dataset: str, point: OperatingPoint) -> tuple[list[str], str]:
    """All classes, or of many the weakest; and a sentence that says which."""
    names = view.datasets[dataset].classes
    if len(names) <= _CLASSES_IN_VIEW:
        return names, ""

    def f1_with_undefined_last(name: str) -> float:
        record = view.metric(dataset, point.model, "f1", point, class_=name)
        return math.inf if record is None or record.value is None else record.value

    which = say(
        "These are the {shown} of {count:count} classes on which {model} has the lowest F1. The averages are of all.",
        shown=_WEAKEST_IN_VIEW,
        count=len(names),
        model=point.model,
    )
    return sorted(names, key=f1_with_undefined_last)[:_WEAKEST_IN_VIEW], which


def _side_by_side(view: View, dataset: str, points: list[OperatingPoint], names: list[str], which: str) -> Table:
    shown = points[:MODELS_SIDE_BY_SIDE]
    metrics = ["precision", "recall", "f1"] if len(shown) <= _MODELS_WITH_THREE_RATES else ["f1"]
    titles = [view.title(metric) for metric in metrics]
    header, groups = side_by_side(view, [(point.model, point) for point in shown], titles)
    rows = _rows(view, dataset, names, [(shown[0], "positives"), *product(shown, metrics)])

    notes = [which, best_models_note(len(shown), len(points)), view.interval_note]
    for point in shown:
        if omissions := _omissions(view, dataset, point, metrics):
            notes.append(say("For {model}: {notes}", model=point.model, notes=sentences(*omissions)))
    caption = view.caption(say("Class by class"), dataset)
    header = [say("Class"), say("Cases"), *header]
    return Table(caption, header, rows, note=sentences(*notes), totals=len(_AVERAGES), groups=groups)


def _class_table(view: View, dataset: str, point: OperatingPoint, names: list[str], which: str = "") -> Table:
    metrics = ["precision", "recall", *view.f_scores]
    if view.config.is_scored(point.model):
        metrics += _RANKING_METRICS
    rows = _rows(view, dataset, names, [(point, metric) for metric in ("positives", *_COUNTS, *metrics)])
    header = [say("Class"), say("Cases"), *map(say, _COUNTS.values()), *map(view.title, metrics)]
    note = sentences(which, view.interval_note, *_omissions(view, dataset, point, metrics))
    return Table(view.caption(_subject(view, point), dataset), header, rows, note=note, totals=len(_AVERAGES))


def _rows(
    view: View, dataset: str, names: list[str], columns: Sequence[tuple[OperatingPoint, str]]
) -> list[list[Cell]]:
    """One for each class, and then one for each average."""
    rows = []
    for name in names:
        records = [view.metric(dataset, point.model, metric, point, class_=name) for point, metric in columns]
        rows.append([Cell(name), *map(view.cell, records)])
    for average, title in _AVERAGES.items():
        records = [view.averaged(dataset, point.model, metric, point, average) for point, metric in columns]
        rows.append([Cell(say(title)), *map(view.cell, records)])
    return rows


def _omissions(view: View, dataset: str, point: OperatingPoint, metrics: list[str]) -> list[str]:
    """A sentence for each macro average that does not cover all classes."""
    found = []
    for metric in metrics:
        record = view.averaged(dataset, point.model, metric, point, "macro")
        if record and record.left_out:
            title = in_sentence(view.title(metric))
            found.append(
                say("The macro average of {metric} leaves out {names:quoted}.", metric=title, names=record.left_out)
            )
    return found


SECTION = SectionDefinition(name="classes", title=to_say("Classes"), position=60, build=classes)
