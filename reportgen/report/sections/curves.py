"""How well the scores order the cases: ROC and precision-recall curves, and the scores of each class."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from reportgen.report.blocks import Block, Figure, Fold, Grid, Item, Items, Text
from reportgen.report.charts import style
from reportgen.report.charts.lines import Line, distribution, lines
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Curve, Distribution, Dominance
from reportgen.words.saying import labelled, say, sentences, to_say, with_detail
from reportgen.words.text import listing


@dataclass(frozen=True, kw_only=True)
class _CurveKind:
    name: str  # as in the results
    title: str
    x_metric: str
    x_label: str
    y_metric: str
    y_label: str
    area_metric: str
    area_label: str


_ROC = _CurveKind(
    name="roc",
    title=to_say("ROC curve"),
    x_metric="fpr",
    x_label=to_say("False positive rate"),
    y_metric="recall",
    y_label=to_say("True positive rate (recall)"),
    area_metric="roc_auc",
    area_label="AUC",
)
_PRECISION_RECALL = _CurveKind(
    name="pr",
    title=to_say("Precision-recall curve"),
    x_metric="recall",
    x_label=to_say("Recall"),
    y_metric="precision",
    y_label=to_say("Precision"),
    area_metric="average_precision",
    area_label="AP",
)
_KINDS = (_ROC, _PRECISION_RECALL)

_SCORE_LABELS = {
    "probability": to_say("Score"),
    "logit": to_say("Score, as a probability"),
    "raw": to_say("Score, in its own units"),
}
_CLASSES_DRAWN = 10
_PAIRS_IN_VIEW = 3
_DISTRIBUTIONS_IN_VIEW = 2
_CROWDED_SHARE_OF_PAIRS = 0.25
_BREAK_EVEN = style.Style(style.MUTED, marker="cross", marker_size=6)


def curves(view: View) -> Iterator[Block]:
    intro = say(
        "Each curve follows a model through every threshold. A better ROC curve lies nearer the top left, and a better"
        " precision-recall curve nearer the top right; when positives are rare, the second tells more."
    )
    of_dataset = _binary if view.has_positive_class else _multiclass
    return view.each_dataset(lambda dataset: of_dataset(view, dataset), intro)


def _label(view: View, kind: _CurveKind, curve: Curve) -> str:
    area = view.metric(curve.dataset, curve.model, kind.area_metric, class_=curve.class_)
    size = view.number(area.value if area else None)
    return with_detail(curve.class_ or curve.model, f"{kind.area_label} {size}")


def _figure(view: View, kind: _CurveKind, drawn: list[Curve], shapes: list[Line], caption: str) -> Figure:
    if kind is _ROC:
        shapes = [*shapes, Line(say("chance"), [0, 1], [0, 1])]
    labels = [_label(view, kind, curve) for curve in drawn]
    return Figure(
        topic=kind.name,
        about=[] if view.has_positive_class else [drawn[0].model],
        caption=caption,
        alternative=labelled(say(kind.title), listing(labels)),
        svg=lines(say(kind.x_label), say(kind.y_label), shapes, square=True),
    )


def _binary(view: View, dataset: str) -> Iterator[Block]:
    figures = []
    for kind in _KINDS:
        if drawn := [curve for curve in in_dataset(view.results.curves, dataset) if curve.curve == kind.name]:
            figures.append(_figure_of_models(view, dataset, kind, drawn))
    if figures:
        yield Grid(figures)
    yield from _dominance(view, dataset)
    if len(view.scored(dataset)) <= _DISTRIBUTIONS_IN_VIEW:
        yield Grid(list(_distributions(view, dataset)))
    elif dataset == view.primary:  # a figure for each model on each dataset would make the file too large to mail
        yield Fold(say("Scores by class, for each model"), [Grid(list(_distributions(view, dataset)))])


def _figure_of_models(view: View, dataset: str, kind: _CurveKind, drawn: list[Curve]) -> Figure:
    # The curves come first, so that the marks are drawn on top of them.
    shapes = [_model_line(view, kind, curve) for curve in drawn]
    for curve in drawn:
        shapes.append(_operating_point_dots(view, kind, curve))
        if kind is _PRECISION_RECALL:
            shapes.append(_break_even_cross(view, curve, in_legend=curve is drawn[-1]))
    if kind is _PRECISION_RECALL:
        prevalence = view.value(dataset, drawn[0].model, "prevalence")
        chance = say("chance (prevalence {prevalence})", prevalence=view.number(prevalence))
        shapes.append(Line(chance, [0, 1], [prevalence, prevalence]))
    caption = say("{subject}: {context}.", subject=say(kind.title), context=view.context(dataset, pooled=True))
    if any(view.points(curve.model) for curve in drawn):
        caption = sentences(caption, say("Dots are the operating points."))
    return _figure(view, kind, drawn, shapes, caption)


def _model_line(view: View, kind: _CurveKind, curve: Curve) -> Line:
    series = view.series(curve.model)
    key = style.line_with_dots(series) if view.points(curve.model) else None
    return Line(_label(view, kind, curve), curve.x, curve.y, style.line(series), key)


def _operating_point_dots(view: View, kind: _CurveKind, curve: Curve) -> Line:
    points = view.points(curve.model)
    x = [view.value(curve.dataset, curve.model, kind.x_metric, point) for point in points]
    y = [view.value(curve.dataset, curve.model, kind.y_metric, point) for point in points]
    return Line(None, x, y, replace(style.dot(view.series(curve.model), size=6.5), halo=0.8))


def _break_even_cross(view: View, curve: Curve, *, in_legend: bool) -> Line:
    value = view.value(curve.dataset, curve.model, "break_even")
    return Line(
        label=say("break-even") if in_legend else None,
        x=[value],
        y=[value],
        look=replace(_BREAK_EVEN, colour=style.colour(view.series(curve.model))),
        key=_BREAK_EVEN,
    )


def _dominance(view: View, dataset: str) -> Iterator[Block]:
    # The results hold each pair of models in both orders, and for both curves.
    pairs = [
        pair
        for pair in in_dataset(view.results.dominance, dataset)
        if pair.curve == _ROC.name and view.series(pair.model) < view.series(pair.other)
    ]
    items = Items([Item(_dominance_sentence(pair)) for pair in pairs])
    if len(pairs) > _PAIRS_IN_VIEW:
        yield Fold(say("Which curves cross: {count:count} pairs", count=len(pairs)), [items])
    elif pairs:
        yield items
    if any(pair.relation == "crosses" for pair in pairs):
        yield Text(
            say(
                "Where curves cross, the ranking of the models depends on the threshold."
                " Compare ROC AUC or average precision for an overall view, and F1 at the threshold that you will use."
            )
        )


def _dominance_sentence(pair: Dominance) -> str:
    if pair.relation == "crosses":
        return say("The curves of {model} and {other} cross.", model=pair.model, other=pair.other)
    if pair.relation == "equal":
        return say("{model} and {other} have the same curves.", model=pair.model, other=pair.other)
    outer, inner = (pair.model, pair.other) if pair.relation == "encloses" else (pair.other, pair.model)
    return say(
        "The curves of {outer} enclose those of {inner}:"
        " on this data, its precision is at least as high at every recall.",
        outer=outer,
        inner=inner,
    )


def _is_crowded(record: Distribution) -> bool:
    """Whether many pairs of a positive and a negative share a bar, as when one far score stretches the axis."""
    bars = zip(record.positives, record.negatives, strict=True)
    pairs_in_one_bar = sum(positives * negatives for positives, negatives in bars)
    return pairs_in_one_bar > _CROWDED_SHARE_OF_PAIRS * sum(record.positives) * sum(record.negatives)


def _distributions(view: View, dataset: str) -> Iterator[Figure]:
    negative, positive = view.datasets[dataset].classes
    context = view.context(dataset, pooled=True)
    for record in in_dataset(view.results.distributions, dataset):
        model = record.model
        svg = distribution(
            record,
            x_label=say(_SCORE_LABELS[view.config.models[model].scale]),
            positive=positive,
            negative=negative,
            series=view.series(model),
            thresholds=view.drawn_thresholds(record.model, dataset),
        )
        caption = say(
            "Scores of {model} by class: {context}. The less they overlap, the better.", model=model, context=context
        )
        if _is_crowded(record):
            caution = say("Many cases of both classes share a bar, and the picture does not show their order in it.")
            caption = sentences(caption, caution)
        yield Figure(
            topic="scores",
            about=[model],
            caption=caption,
            alternative=say(
                "Histograms of the scores of {model} for {positive} and {negative}",
                model=model,
                positive=positive,
                negative=negative,
            ),
            svg=svg,
        )


def _multiclass(view: View, dataset: str) -> Iterator[Block]:
    for position, model in enumerate(model for model in view.best_first(dataset) if model in view.scored(dataset)):
        figures = Grid(list(_figures_of_classes(view, dataset, model)))
        yield figures if position == 0 else Fold(model, [figures])


def _figures_of_classes(view: View, dataset: str, model: str) -> Iterator[Figure]:
    def auc(class_: str | None) -> float:
        record = view.metric(dataset, model, "roc_auc", class_=class_)
        return 0 if record is None or record.value is None else record.value

    of_model = [curve for curve in in_dataset(view.results.curves, dataset) if curve.model == model]
    classes = dict.fromkeys(curve.class_ for curve in of_model)
    weakest = sorted(classes, key=auc)[:_CLASSES_DRAWN]
    for kind in _KINDS:
        drawn = [curve for curve in of_model if curve.curve == kind.name and curve.class_ in weakest]
        if not drawn:
            continue
        shapes = [
            Line(_label(view, kind, curve), curve.x, curve.y, style.line(series)) for series, curve in enumerate(drawn)
        ]
        yield _figure(view, kind, drawn, shapes, _caption_of_classes(view, dataset, model, kind, len(classes)))


def _caption_of_classes(view: View, dataset: str, model: str, kind: _CurveKind, with_curves: int) -> str:
    if view.has_tags:
        subject = to_say("{curve} of each tag, {model}: {context}.")
        which = to_say("The {count} tags with the lowest AUC are drawn.")
    else:
        subject = to_say("{curve} of each class against the rest, {model}: {context}.")
        which = to_say("The {count} classes with the lowest AUC are drawn.")
    caption = say(subject, curve=say(kind.title), model=model, context=view.context(dataset, pooled=True))
    return sentences(caption, say(which, count=_CLASSES_DRAWN)) if with_curves > _CLASSES_DRAWN else caption


SECTION = SectionDefinition(name="curves", title=to_say("Ranking"), position=70, build=curves)
