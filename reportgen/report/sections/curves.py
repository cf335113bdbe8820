"""ROC, precision-recall, decision, cost and gains curves."""

from collections.abc import Iterator, Sequence
from functools import partial

from reportgen.config.schema import Costs
from reportgen.i18n.text import listing, number_text, percent
from reportgen.i18n.translation import gettext, gettext_noop, labelled, sentences, with_detail
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Item, Items, Table, Text
from reportgen.report.plots.charts import Line, RateAxis, distribution, lines
from reportgen.report.sections import thresholds
from reportgen.report.sections.thresholds import axis_label, axis_note, scale_of, sweep_line, threshold_axis
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Curve, Gains, Sweep

# Of each kind of curve: its title, the metrics of its axes, and the metric and the short name of its area.
_CURVES = {
    "roc": (gettext_noop("ROC curve"), ("fpr", "recall"), "roc_auc", "AUC"),
    "pr": (gettext_noop("Precision-recall curve"), ("recall", "precision"), "average_precision", "AP"),
}
_RELATIONS = {
    "crosses": gettext_noop("The curves of {model} and {other} cross."),
    "equal": gettext_noop("{model} and {other} have the same curves."),
}
_ENCLOSES = gettext_noop(
    "The curves of {outer} enclose those of {inner}:"
    " on this data, its {precision} is at least as high at every {recall}."
)
_CLASSES_DRAWN = 10
_PAIRS_IN_VIEW = 3
_DISTRIBUTIONS_IN_VIEW = 2
_CROWDED_SHARE_OF_PAIRS = 0.25

# Gains are stored for the shares 0.01, 0.02, … 1. These are the positions of 0.1, 0.2, … 1.
_DECILES = range(9, 100, 10)
_FIGURES_IN_VIEW = 2
_MODELS_WITH_PRECISION = 3


def curves_section(view: View) -> Iterator[Block]:
    intro = gettext(
        "Each curve follows a model through every threshold. A better ROC curve lies nearer the top left, and a better"
        " precision-recall curve nearer the top right; when positives are rare, the second tells more."
    )
    of_dataset = _binary_curves if view.has_positive_class else _class_curves
    return view.each_dataset(lambda dataset: of_dataset(view, dataset), intro)


def _binary_curves(view: View, dataset: str) -> Iterator[Block]:
    figures = []
    for kind, (title, *_) in _CURVES.items():
        if drawn := [curve for curve in in_dataset(view.results.curves, dataset) if curve.curve == kind]:
            dots = gettext("Dots are the operating points.") if any(view.points(one.model) for one in drawn) else ""
            caption = view.figure_caption(gettext(title), dataset, [one.model for one in drawn], dots, pooled=True)
            figures.append(_curve_figure(view, drawn, caption))
    yield Grid(figures)
    yield from _dominance(view, dataset)
    if len(view.scored(dataset)) <= _DISTRIBUTIONS_IN_VIEW:
        yield Grid(list(score_figures(view, dataset)))
    elif dataset == view.primary:  # a figure for each model on each dataset would make the file too large to mail
        yield Collapsible(gettext("Scores by class, for each model"), [Grid(list(score_figures(view, dataset)))])


def _class_curves(view: View, dataset: str) -> Iterator[Block]:
    if view.has_tags:
        subject = gettext_noop("{curve} of each tag, {model}: {context}.")
        which = gettext("The {count} tags with the lowest AUC are drawn.", count=_CLASSES_DRAWN)
    else:
        subject = gettext_noop("{curve} of each class against the rest, {model}: {context}.")
        which = gettext("The {count} classes with the lowest AUC are drawn.", count=_CLASSES_DRAWN)
    context = view.context(dataset, pooled=True)
    for position, model in enumerate(model for model in view.best_first(dataset) if view.config.is_scored(model)):
        of_model, figures = [curve for curve in in_dataset(view.results.curves, dataset) if curve.model == model], []
        areas = {curve.class_: view.value(dataset, model, "roc_auc", class_=curve.class_) or 0 for curve in of_model}
        weakest = sorted(areas, key=lambda name: areas[name])[:_CLASSES_DRAWN]
        for kind, (title, *_) in _CURVES.items():
            if drawn := [curve for curve in of_model if curve.curve == kind and curve.class_ in weakest]:
                said = gettext(subject, curve=gettext(title), model=model, context=context)
                figures.append(_curve_figure(view, drawn, sentences(said, which if len(areas) > len(weakest) else "")))
        yield Collapsible(model, [Grid(figures)]) if position else Grid(figures)


def _curve_figure(view: View, drawn: list[Curve], caption: str) -> Figure:
    """Curves of one kind: those of the models in a binary task, or else those of one model's classes."""
    kind, dataset, shapes = drawn[0].curve, drawn[0].dataset, []
    title, (x, y), area, area_label = _CURVES[kind]
    for position, curve in enumerate(drawn):
        value = partial(view.value, dataset, curve.model, class_=curve.class_)
        label = with_detail(curve.class_ or curve.model, f"{area_label} {view.number(value(area))}")
        if view.has_positive_class:
            dots = [(value(x, point), value(y, point)) for point in view.points(curve.model)]
            break_even = value("break_even") if kind == "pr" else None
            shapes.append(Line(label, curve.x, curve.y, view.series(curve.model), dots, break_even))
        else:
            shapes.append(Line(label, curve.x, curve.y, position))
    alternative = labelled(gettext(title), listing([str(line.label) for line in shapes]))
    usual = {"fpr": gettext("False positive rate"), "recall": gettext("Recall"), "precision": gettext("Precision")}
    if kind == "roc":
        usual["recall"] = gettext("True positive rate (recall)")
        shapes.append(Line(gettext("chance"), [0, 1], [0, 1]))
    elif view.has_positive_class:
        prevalence = view.value(dataset, drawn[0].model, "prevalence")
        chance = gettext("chance (prevalence {prevalence})", prevalence=view.number(prevalence))
        shapes.append(Line(chance, [0, 1], [prevalence, prevalence]))
    x_label, y_label = (view.title(one) if one in view.config.report.metric_titles else usual[one] for one in (x, y))
    about = {} if view.has_positive_class else {"model": drawn[0].model}
    return Figure(kind, caption, alternative, lines(x_label, y_label, shapes, aspect=1), about=about)


def _dominance(view: View, dataset: str) -> Iterator[Block]:
    # The results hold each pair of models in both orders, and for both curves.
    pairs = [pair for pair in in_dataset(view.results.dominance, dataset) if pair.curve == "roc"]
    pairs = [pair for pair in pairs if view.series(pair.model) < view.series(pair.other)]
    items = []
    for pair in pairs:
        outer, inner = (pair.model, pair.other) if pair.relation == "encloses" else (pair.other, pair.model)
        names = {"model": pair.model, "other": pair.other, "outer": outer, "inner": inner}
        sentence = _RELATIONS.get(pair.relation, _ENCLOSES)
        items.append(Item(gettext(sentence, precision=view.word("precision"), recall=view.word("recall"), **names)))
    title = gettext("Which curves cross: {count:count} pairs", count=len(pairs))
    yield Collapsible(title, [Items(items)]) if len(pairs) > _PAIRS_IN_VIEW else Items(items)
    if any(pair.relation == "crosses" for pair in pairs):
        advice = gettext_noop(
            "Where curves cross, the ranking of the models depends on the threshold."
            " Compare {auc} or {area} for an overall view, and F1 at the threshold that you will use."
        )
        yield Text(gettext(advice, auc=view.word("roc_auc"), area=view.word("average_precision")))


def score_figures(view: View, dataset: str) -> Iterator[Figure]:
    """Each model's scores by class, in a binary task."""
    classes = view.datasets[dataset].classes
    for record in in_dataset(view.results.distributions, dataset) if view.has_positive_class else ():
        model, negative, positive = record.model, *classes
        fields = {"model": model, "context": view.context(dataset, pooled=True)}
        caption = gettext("Scores of {model} by class: {context}. The less they overlap, the better.", **fields)
        # Many pairs of a positive and a negative share a bar when one far score stretches the axis.
        in_one_bar = sum(one * other for one, other in zip(record.positives, record.negatives, strict=True))
        if in_one_bar > _CROWDED_SHARE_OF_PAIRS * sum(record.positives) * sum(record.negatives):
            note = gettext("Many cases of both classes share a bar, and the picture does not show their order in it.")
            caption = sentences(caption, note)
        fields |= {"positive": positive, "negative": negative}
        alternative = gettext("Histograms of the scores of {model} for {positive} and {negative}", **fields)
        x_label = axis_label(view, gettext("Score"), [model])
        in_use = thresholds.drawn_thresholds(view, model, dataset)
        draw = distribution(record, x_label, classes, view.series(model), in_use)
        yield Figure("scores", caption, alternative, draw, dataset=dataset, about={"model": model})


@views.per_dataset()
def usefulness_section(view: View, dataset: str) -> Iterator[Block]:
    gains = in_dataset(view.results.gains, dataset)
    axes = thresholds.by_axis(view, in_dataset(view.results.sweeps, dataset))
    axes.sort(key=lambda sweeps: scale_of(view, sweeps[0].model) == "raw")
    figures = [_decision_figure(view, dataset, one) for one in axes if gains and scale_of(view, one[0].model) != "raw"]
    if costs := view.config.costs:
        figures += [_cost_figure(view, dataset, costs, sweeps) for sweeps in axes]
    if gains:
        figures += _gains_figures(view, dataset, gains)
    yield Grid(figures[:_FIGURES_IN_VIEW])
    deciles = [_decile_table(view, dataset, of_models) for of_models in views.in_tables(gains)]
    yield Collapsible(gettext("More on what acting on the scores gains"), [Grid(figures[_FIGURES_IN_VIEW:]), *deciles])


def _decision_figure(view: View, dataset: str, sweeps: Sequence[Sweep]) -> Figure:
    def risks(sweep: Sweep, cuts: list[float]) -> list[float]:
        """Thresholds as probabilities of the positive class."""
        return [1 - cut for cut in cuts] if view.config.models[sweep.model].direction == "lower" else cuts

    shapes, ends, first = [], [], sweeps[0]
    for sweep in sweeps:
        shapes.append(sweep_line(view, sweep, "net_benefit", risks(sweep, sweep.thresholds)))
        if (axis := threshold_axis(view, [sweep])).is_logit:
            ends += risks(sweep, [axis.low, axis.high])
    dots = [dot for line in shapes for dot in line.dots]
    in_use = [risk or 0 for risk, _ in dots]
    # The axis is that of the models' thresholds if any is logit, or else twice as long as those in use need.
    x = RateAxis.logit_over(ends + in_use) if ends else RateAxis(high=min(2 * max(in_use, default=0), 1) or 1)
    highest = view.value(dataset, first.model, "prevalence") or 1  # no net benefit exceeds it
    lowest = min([-highest / 4, *(1.1 * benefit for _, benefit in dots if benefit)])
    shapes.append(Line(gettext("flag all"), risks(first, first.thresholds), first.values["treat_all"]))
    shapes.append(Line(gettext("flag none"), [x.low, x.high], [0, 0], is_solid=True))
    guide = gettext("If you would act at a given risk, a model helps where it lies above “flag all” and “flag none”.")
    remarks = [guide, gettext("Dots are the operating points.") if dots else "", axis_note(x)]
    models = [sweep.model for sweep in sweeps]
    caption = view.figure_caption(gettext("Decision curve"), dataset, models, *remarks, pooled=True)
    x_label, y_label = gettext("Risk at which you would act"), gettext("Net benefit")
    draw = lines(x_label, y_label, shapes, x=x, y=(lowest, highest * 1.02))
    return Figure("decision", caption, gettext("Net benefit of each model against the threshold"), draw)


def _cost_figure(view: View, dataset: str, costs: Costs, sweeps: Sequence[Sweep]) -> Figure:
    shapes = [sweep_line(view, sweep, "expected_cost", sweep.thresholds) for sweep in sweeps]
    # Where positives are rare, flagging all cases costs so much that the differences which matter would not show.
    dearest = max(cost or 0 for line in shapes for cost in line.y)
    of_guessing = max(min(line.y[0] or 0, line.y[-1] or 0) for line in shapes)
    in_use = [cost or 0 for line in shapes for _, cost in line.dots]
    x, y = threshold_axis(view, sweeps), (0, min(dearest, 2 * max([of_guessing, *in_use])) or dearest)
    prices = {
        error: gettext("the case's own {column:quote}", column=cost) if isinstance(cost, str) else number_text(cost)
        for error, cost in (("fp", costs.fp), ("fn", costs.fn))
    }
    subject = gettext("Expected cost per case, at {fp} for a false positive and {fn} for a false negative", **prices)
    models, best = [sweep.model for sweep in sweeps], thresholds.best_sentence(view, sweeps, "expected_cost")
    remarks = [gettext("Dots are the operating points."), best, axis_note(x)]
    caption = view.figure_caption(subject, dataset, models, *remarks, pooled=True)
    alternative = gettext("Expected cost of each model against the threshold")
    draw = lines(axis_label(view, gettext("Threshold"), models), gettext("Expected cost"), shapes, x=x, y=y)
    about = {"model": models[0]} if scale_of(view, models[0]) == "raw" else {}
    return Figure("cost", caption, alternative, draw, about=about)


def _gains_figures(view: View, dataset: str, gains: Sequence[Gains]) -> Iterator[Figure]:
    """The cumulative gains, and the lift."""
    models, x_label = [one.model for one in gains], gettext("Share of cases flagged, best scores first")

    shapes = [Line(one.model, [0, *one.shares], [0, *one.recall], view.series(one.model)) for one in gains]
    draw = lines(x_label, gettext("Share of positives found"), [*shapes, Line(gettext("chance"), [0, 1], [0, 1])])
    guide = gettext("It shows how many positives a limited review would find.")
    caption = view.figure_caption(gettext("Cumulative gains"), dataset, models, guide, pooled=True)
    shares = listing([labelled(one.model, percent(one.recall[_DECILES[0]])) for one in gains])
    alternative = gettext("Cumulative gains. Positives found in the top tenth: {shares}", shares=shares)
    yield Figure("gains", caption, alternative, draw)

    shapes = [Line(one.model, one.shares, one.lift, view.series(one.model)) for one in gains]
    highest = max(max(one.lift) for one in gains)
    draw = lines(x_label, gettext("Lift"), [*shapes, Line(gettext("chance"), [0, 1], [1, 1])], y=(0, highest))
    guide = gettext("It shows how much richer in positives the flagged cases are than a random pick.")
    caption = view.figure_caption(gettext("Lift"), dataset, models, guide, pooled=True)
    yield Figure("lift", caption, gettext("Lift of each model against the share of cases flagged"), draw)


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
            row += [views.number_cell(view, column[decile]) for column in columns]
        rows.append(row)
    header, groups = views.side_by_side(view, [(record.model, None) for record in gains], titles)
    caption = view.caption(gettext("Cumulative, by decile"), dataset, pooled=True)
    note = gettext("Tied scores are shared in proportion.")
    return Table(caption, [gettext("Top share of cases"), *header], rows, note=note, groups=groups, topic="gains")
