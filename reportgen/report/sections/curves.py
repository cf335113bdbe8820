"""ROC, precision-recall, decision, cost and gains curves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from reportgen.config.schema import Costs
from reportgen.i18n.text import listing, number_text, percent
from reportgen.i18n.translation import gettext, gettext_noop, labelled, sentences, with_detail
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Item, Items, Table, Text
from reportgen.report.plots.lines import Line, distribution, lines
from reportgen.report.plots.rows import RateAxis
from reportgen.report.sections.thresholds import axis_note, best_sentence, sweep_line, threshold_axis, threshold_label
from reportgen.report.view import View, drawable, in_dataset, in_tables, number_cell, side_by_side, with_undrawn_models
from reportgen.results.records import Curve, Distribution, Dominance, Gains, Sweep

_SCORE_LABELS = {
    "probability": gettext_noop("Score"),
    "logit": gettext_noop("Score, as a probability"),
    "raw": gettext_noop("Score, in its own units"),
}
_CLASSES_DRAWN = 10
_PAIRS_IN_VIEW = 3
_DISTRIBUTIONS_IN_VIEW = 2
_CROWDED_SHARE_OF_PAIRS = 0.25

# Gains are stored for the shares 0.01, 0.02, … 1. These are the positions of 0.1, 0.2, … 1.
_DECILES = range(9, 100, 10)
_FIGURES_IN_VIEW = 2
_MODELS_WITH_PRECISION = 3
_SHARE_FLAGGED = gettext_noop("Share of cases flagged, best scores first")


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
    title=gettext_noop("ROC curve"),
    x_metric="fpr",
    x_label=gettext_noop("False positive rate"),
    y_metric="recall",
    y_label=gettext_noop("True positive rate (recall)"),
    area_metric="roc_auc",
    area_label="AUC",
)
_PRECISION_RECALL = _CurveKind(
    name="pr",
    title=gettext_noop("Precision-recall curve"),
    x_metric="recall",
    x_label=gettext_noop("Recall"),
    y_metric="precision",
    y_label=gettext_noop("Precision"),
    area_metric="average_precision",
    area_label="AP",
)
_KINDS = (_ROC, _PRECISION_RECALL)


def curves_section(view: View) -> Iterator[Block]:
    intro = gettext(
        "Each curve follows a model through every threshold. A better ROC curve lies nearer the top left, and a better"
        " precision-recall curve nearer the top right; when positives are rare, the second tells more."
    )
    of_dataset = _binary_curves if view.has_positive_class else _class_curves
    return view.each_dataset(lambda dataset: of_dataset(view, dataset), intro)


def _binary_curves(view: View, dataset: str) -> Iterator[Block]:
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
        yield Collapsible(gettext("Scores by class, for each model"), [Grid(list(_distributions(view, dataset)))])


def _figure_of_models(view: View, dataset: str, kind: _CurveKind, drawn: list[Curve]) -> Figure:
    shapes = [_model_line(view, kind, curve) for curve in drawn]
    if kind is _PRECISION_RECALL:
        prevalence = view.value(dataset, drawn[0].model, "prevalence")
        chance = gettext("chance (prevalence {prevalence})", prevalence=view.number(prevalence))
        shapes.append(Line(chance, [0, 1], [prevalence, prevalence]))
    caption = gettext("{subject}: {context}.", subject=gettext(kind.title), context=view.context(dataset, pooled=True))
    if any(view.points(curve.model) for curve in drawn):
        caption = sentences(caption, gettext("Dots are the operating points."))
    caption = with_undrawn_models(caption, view, dataset, [curve.model for curve in drawn])
    return _curve_figure(view, kind, drawn, shapes, caption)


def _axis_label(view: View, metric: str, usual: str) -> str:
    return view.title(metric) if metric in view.config.report.metric_titles else gettext(usual)


def _model_line(view: View, kind: _CurveKind, curve: Curve) -> Line:
    value = partial(view.value, curve.dataset, curve.model)
    dots = [(value(kind.x_metric, point), value(kind.y_metric, point)) for point in view.points(curve.model)]
    break_even = value("break_even") if kind is _PRECISION_RECALL else None
    return Line(_label(view, kind, curve), curve.x, curve.y, view.series(curve.model), dots, break_even)


def _label(view: View, kind: _CurveKind, curve: Curve) -> str:
    area = view.metric(curve.dataset, curve.model, kind.area_metric, class_=curve.class_)
    size = view.number(area.value if area else None)
    return with_detail(curve.class_ or curve.model, f"{kind.area_label} {size}")


def _curve_figure(view: View, kind: _CurveKind, drawn: list[Curve], shapes: list[Line], caption: str) -> Figure:
    if kind is _ROC:
        shapes = [*shapes, Line(gettext("chance"), [0, 1], [0, 1])]
    labels = [_label(view, kind, curve) for curve in drawn]
    return Figure(
        topic=kind.name,
        about={} if view.has_positive_class else {"model": drawn[0].model},
        caption=caption,
        alternative=labelled(gettext(kind.title), listing(labels)),
        draw=lines(
            _axis_label(view, kind.x_metric, kind.x_label),
            _axis_label(view, kind.y_metric, kind.y_label),
            shapes,
            aspect=1,
        ),
    )


def _dominance(view: View, dataset: str) -> Iterator[Block]:
    # The results hold each pair of models in both orders, and for both curves.
    pairs = [
        pair
        for pair in in_dataset(view.results.dominance, dataset)
        if pair.curve == _ROC.name and view.series(pair.model) < view.series(pair.other)
    ]
    items = Items([Item(_dominance_sentence(view, pair)) for pair in pairs])
    if len(pairs) > _PAIRS_IN_VIEW:
        yield Collapsible(gettext("Which curves cross: {count:count} pairs", count=len(pairs)), [items])
    elif pairs:
        yield items
    if any(pair.relation == "crosses" for pair in pairs):
        yield Text(
            gettext(
                "Where curves cross, the ranking of the models depends on the threshold."
                " Compare {auc} or {area} for an overall view, and F1 at the threshold that you will use.",
                auc=view.word("roc_auc"),
                area=view.word("average_precision"),
            )
        )


def _dominance_sentence(view: View, pair: Dominance) -> str:
    if pair.relation == "crosses":
        return gettext("The curves of {model} and {other} cross.", model=pair.model, other=pair.other)
    if pair.relation == "equal":
        return gettext("{model} and {other} have the same curves.", model=pair.model, other=pair.other)
    outer, inner = (pair.model, pair.other) if pair.relation == "encloses" else (pair.other, pair.model)
    return gettext(
        "The curves of {outer} enclose those of {inner}:"
        " on this data, its {precision} is at least as high at every {recall}.",
        precision=view.word("precision"),
        recall=view.word("recall"),
        outer=outer,
        inner=inner,
    )


def score_figures(view: View) -> Iterator[Figure]:
    """The scores of each model on each dataset, of which a report with many models shows only some."""
    for dataset in view.datasets if view.has_positive_class else ():
        yield from _distributions(view, dataset)


def _distributions(view: View, dataset: str) -> Iterator[Figure]:
    negative, positive = view.datasets[dataset].classes
    context = view.context(dataset, pooled=True)
    for record in in_dataset(view.results.distributions, dataset):
        model = record.model
        x_label = gettext(_SCORE_LABELS[view.config.models[model].scale])
        thresholds = view.drawn_thresholds(model, dataset)
        caption = gettext(
            "Scores of {model} by class: {context}. The less they overlap, the better.", model=model, context=context
        )
        if _is_crowded(record):
            caution = gettext(
                "Many cases of both classes share a bar, and the picture does not show their order in it."
            )
            caption = sentences(caption, caution)
        yield Figure(
            topic="scores",
            dataset=dataset,
            about={"model": model},
            caption=caption,
            alternative=gettext(
                "Histograms of the scores of {model} for {positive} and {negative}",
                model=model,
                positive=positive,
                negative=negative,
            ),
            draw=distribution(record, x_label, [negative, positive], view.series(model), thresholds),
        )


def _is_crowded(record: Distribution) -> bool:
    """Whether many pairs of a positive and a negative share a bar, as when one far score stretches the axis."""
    bars = zip(record.positives, record.negatives, strict=True)
    pairs_in_one_bar = sum(positives * negatives for positives, negatives in bars)
    return pairs_in_one_bar > _CROWDED_SHARE_OF_PAIRS * sum(record.positives) * sum(record.negatives)


def _class_curves(view: View, dataset: str) -> Iterator[Block]:
    for position, model in enumerate(model for model in view.best_first(dataset) if model in view.scored(dataset)):
        figures = Grid(list(_figures_of_classes(view, dataset, model)))
        yield figures if position == 0 else Collapsible(model, [figures])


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
        shapes = [Line(_label(view, kind, curve), curve.x, curve.y, series) for series, curve in enumerate(drawn)]
        yield _curve_figure(view, kind, drawn, shapes, _caption_of_classes(view, dataset, model, kind, len(classes)))


def _caption_of_classes(view: View, dataset: str, model: str, kind: _CurveKind, with_curves: int) -> str:
    if view.has_tags:
        subject = gettext_noop("{curve} of each tag, {model}: {context}.")
        which = gettext_noop("The {count} tags with the lowest AUC are drawn.")
    else:
        subject = gettext_noop("{curve} of each class against the rest, {model}: {context}.")
        which = gettext_noop("The {count} classes with the lowest AUC are drawn.")
    caption = gettext(subject, curve=gettext(kind.title), model=model, context=view.context(dataset, pooled=True))
    return sentences(caption, gettext(which, count=_CLASSES_DRAWN)) if with_curves > _CLASSES_DRAWN else caption


def usefulness_section(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _usefulness_blocks(view, dataset))


def _usefulness_blocks(view: View, dataset: str) -> Iterator[Block]:
    gains = in_dataset(view.results.gains, dataset)
    sweeps = [drawable(sweep) for sweep in in_dataset(view.results.sweeps, dataset)]
    of_raw_scores = [sweep for sweep in sweeps if view.config.models[sweep.model].scale == "raw"]
    of_probabilities = [sweep for sweep in sweeps if view.config.models[sweep.model].scale != "raw"]

    figures = []
    if of_probabilities and gains:
        figures.append(_decision_figure(view, dataset, of_probabilities))
    if costs := view.config.costs:
        if of_probabilities:
            figures.append(_cost_figure(view, dataset, costs, of_probabilities))
        # Raw scores share no axis with any other model.
        figures += [_cost_figure(view, dataset, costs, [sweep]) for sweep in of_raw_scores]
    if gains:
        figures += [_gains_figure(view, dataset, gains), _lift_figure(view, dataset, gains)]

    yield Grid(figures[:_FIGURES_IN_VIEW])
    deciles = [_decile_table(view, dataset, of_models) for of_models in in_tables(gains)]
    yield Collapsible(gettext("More on what acting on the scores gains"), [Grid(figures[_FIGURES_IN_VIEW:]), *deciles])


def _decision_figure(view: View, dataset: str, sweeps: Sequence[Sweep]) -> Figure:
    first = sweeps[0]
    shapes = [sweep_line(view, sweep, "net_benefit", _risks(view, sweep)) for sweep in sweeps]
    in_use = [dot for line in shapes for dot in line.dots]
    x = _risk_axis(view, sweeps, [risk or 0 for risk, _ in in_use])
    highest = view.value(dataset, first.model, "prevalence") or 1  # no net benefit exceeds it
    lowest = min([-highest / 4, *(1.1 * benefit for _, benefit in in_use if benefit)])
    shapes.append(Line(gettext("flag all"), _risks(view, first), first.values["treat_all"]))
    shapes.append(Line(gettext("flag none"), [x.low, x.high], [0, 0], is_solid=True))
    caption = gettext(
        "Decision curve: {context}. If you would act at a given risk, a model helps where its line lies above both"
        " flagging all cases and flagging none.",
        context=view.context(dataset, pooled=True),
    )
    if in_use:
        caption = sentences(caption, gettext("Dots are the operating points."))
    return Figure(
        topic="decision",
        caption=with_undrawn_models(sentences(caption, axis_note(x)), view, dataset, [one.model for one in sweeps]),
        alternative=gettext("Net benefit of each model against the threshold"),
        draw=lines(
            gettext("Risk at which you would act"), gettext("Net benefit"), shapes, x=x, y=(lowest, highest * 1.02)
        ),
    )


def _risk_axis(view: View, sweeps: Sequence[Sweep], in_use: list[float]) -> RateAxis:
    """The axis of a decision curve: that of each model's thresholds if it is logit, or else twice those in use."""
    ends = []
    for sweep in sweeps:
        axis = threshold_axis(view, [sweep])
        if axis.is_logit:
            ends += _risks(view, replace(sweep, thresholds=[axis.low, axis.high]))
    if ends:
        return RateAxis.logit_over([*ends, *in_use])
    return RateAxis(high=min(2 * max(in_use, default=0), 1) or 1)


def _risks(view: View, sweep: Sweep) -> list[float]:
    """The thresholds, as probabilities of the positive class."""
    if view.config.models[sweep.model].direction == "lower":
        return [1 - threshold for threshold in sweep.thresholds]
    return sweep.thresholds


def _cost_figure(view: View, dataset: str, costs: Costs, sweeps: Sequence[Sweep]) -> Figure:
    cost_lines = [sweep_line(view, sweep, "expected_cost", sweep.thresholds) for sweep in sweeps]
    # Where positives are rare, flagging all cases costs so much that the differences which matter would not show.
    dearest = max(cost or 0 for line in cost_lines for cost in line.y)
    of_guessing = max(min(line.y[0] or 0, line.y[-1] or 0) for line in cost_lines)
    in_use = [cost or 0 for line in cost_lines for _, cost in line.dots]
    x, y = threshold_axis(view, sweeps), (0, min(dearest, 2 * max([of_guessing, *in_use])) or dearest)
    caption = gettext(
        "Expected cost per case, at {fp} for a false positive and {fn} for a false negative: {context}. Dots are the"
        " operating points.",
        fp=_price(costs.fp),
        fn=_price(costs.fn),
        context=view.context(dataset, pooled=True),
    )
    caption = sentences(caption, best_sentence(view, sweeps, "expected_cost"), axis_note(x))
    models = [sweep.model for sweep in sweeps]
    is_raw = view.config.models[models[0]].scale == "raw"
    return Figure(
        topic="cost",
        about={"model": models[0]} if is_raw else {},
        caption=with_undrawn_models(caption, view, dataset, models),
        alternative=gettext("Expected cost of each model against the threshold"),
        draw=lines(threshold_label(view, models), gettext("Expected cost"), cost_lines, x=x, y=y),
    )


def _price(cost: float | str) -> str:
    return gettext("the case's own {column:quote}", column=cost) if isinstance(cost, str) else number_text(cost)


def _gains_figure(view: View, dataset: str, gains: Sequence[Gains]) -> Figure:
    shapes = [Line(one.model, [0, *one.shares], [0, *one.recall], view.series(one.model)) for one in gains]
    shapes.append(Line(gettext("chance"), [0, 1], [0, 1]))
    in_top_tenth = [labelled(record.model, percent(record.recall[_DECILES[0]])) for record in gains]
    context = view.context(dataset, pooled=True)
    caption = gettext(
        "Cumulative gains: {context}. It shows how many positives a limited review would find.", context=context
    )
    return Figure(
        topic="gains",
        caption=with_undrawn_models(caption, view, dataset, [one.model for one in gains]),
        alternative=gettext(
            "Cumulative gains. Positives found in the top tenth: {shares}", shares=listing(in_top_tenth)
        ),
        draw=lines(gettext(_SHARE_FLAGGED), gettext("Share of positives found"), shapes),
    )


def _lift_figure(view: View, dataset: str, gains: Sequence[Gains]) -> Figure:
    shapes = [Line(one.model, one.shares, one.lift, view.series(one.model)) for one in gains]
    shapes.append(Line(gettext("chance"), [0, 1], [1, 1]))
    highest = max(max(record.lift) for record in gains)
    caption = gettext(
        "Lift: {context}. It shows how much richer in positives the flagged cases are than a random pick.",
        context=view.context(dataset, pooled=True),
    )
    return Figure(
        topic="lift",
        caption=with_undrawn_models(caption, view, dataset, [one.model for one in gains]),
        alternative=gettext("Lift of each model against the share of cases flagged"),
        draw=lines(gettext(_SHARE_FLAGGED), gettext("Lift"), shapes, y=(0, highest)),
    )


def _decile_table(view: View, dataset: str, gains: Sequence[Gains]) -> Table:
    """The gains by decile. Many models get only the share of positives found, from which the rest follows."""
    titles = [gettext("Positives found")]
    if len(gains) <= _MODELS_WITH_PRECISION:
        titles += [view.title("precision"), gettext("Lift")]
    rows = []
    for decile in _DECILES:
        share = gains[0].shares[decile]
        row = [Cell(f"{share:.0%}", order=share)]
        for record in gains:
            columns = [record.recall, record.precision, record.lift][: len(titles)]
            row += [number_cell(view, column[decile]) for column in columns]
        rows.append(row)
    header, groups = side_by_side(view, [(record.model, None) for record in gains], titles)
    caption = view.caption(gettext("Cumulative, by decile"), dataset, pooled=True)
    note = gettext("Tied scores are shared in proportion.")
    return Table(caption, [gettext("Top share of cases"), *header], rows, note=note, groups=groups, topic="gains")
