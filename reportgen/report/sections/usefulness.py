"""What acting on the scores gains: decision curves, costs, and cumulative gains."""

from collections.abc import Iterator, Sequence

from reportgen.config.schema import Costs
from reportgen.report.blocks import Block, Cell, Figure, Fold, Grid, Table
from reportgen.report.cells import in_tables, number_cell, side_by_side
from reportgen.report.charts import style
from reportgen.report.charts.lines import AxisRange, Line, Values, lines
from reportgen.report.sections import SectionDefinition
from reportgen.report.sections.thresholds import threshold_label
from reportgen.report.view import View, drawable, in_dataset
from reportgen.results.records import Gains, Sweep
from reportgen.words.saying import labelled, say, to_say
from reportgen.words.text import listing, number_text, percent

# Gains are stored for the shares 0.01, 0.02, … 1. These are the positions of 0.1, 0.2, … 1.
_DECILES = range(9, 100, 10)
_FIGURES_IN_VIEW = 2
_MODELS_WITH_PRECISION = 3
_SHARE_FLAGGED = to_say("Share of cases flagged, best scores first")


def usefulness(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _of_dataset(view, dataset))


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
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
    yield Fold(say("More on what acting on the scores gains"), [Grid(figures[_FIGURES_IN_VIEW:]), *deciles])


def _model_line(view: View, model: str, x: Values, y: Values) -> Line:
    return Line(model, x, y, style.line(view.series(model)))


def _risks(view: View, sweep: Sweep) -> list[float]:
    """The thresholds, as probabilities of the positive class."""
    if view.config.models[sweep.model].direction == "lower":
        return [1 - threshold for threshold in sweep.thresholds]
    return sweep.thresholds


def _decision_figure(view: View, dataset: str, sweeps: Sequence[Sweep]) -> Figure:
    first = sweeps[0]
    shapes = [_model_line(view, sweep.model, _risks(view, sweep), sweep.values["net_benefit"]) for sweep in sweeps]
    shapes.append(Line(say("flag all"), _risks(view, first), first.values["treat_all"]))
    shapes.append(Line(say("flag none"), [0, 1], [0, 0], style.SOLID_REFERENCE))
    # No net benefit exceeds the prevalence.
    highest = view.value(dataset, first.model, "prevalence") or 1
    caption = say(
        "Decision curve: {context}. If you would act at a given risk, a model helps where its line lies above both"
        " flagging all cases and flagging none.",
        context=view.context(dataset, pooled=True),
    )
    return Figure(
        topic="decision",
        caption=caption,
        alternative=say("Net benefit of each model against the threshold"),
        svg=lines(
            say("Risk at which you would act"), say("Net benefit"), shapes, y=AxisRange(-highest / 4, highest * 1.02)
        ),
    )


def _cost_figure(view: View, dataset: str, costs: Costs, sweeps: Sequence[Sweep]) -> Figure:
    cost_lines = [_model_line(view, sweep.model, sweep.thresholds, sweep.values["expected_cost"]) for sweep in sweeps]
    dots = [_cost_dots(view, dataset, sweep.model) for sweep in sweeps]
    drawn_costs: list[float] = []
    for line in cost_lines:
        drawn_costs += [cost for cost in line.y if cost is not None]
    x = AxisRange(sweeps[0].thresholds[0], sweeps[0].thresholds[-1])
    y = AxisRange(0, max(drawn_costs, default=0))
    caption = say(
        "Expected cost per case, at {fp} for a false positive and {fn} for a false negative: {context}. Dots are the"
        " operating points.",
        fp=_price(costs.fp),
        fn=_price(costs.fn),
        context=view.context(dataset, pooled=True),
    )
    return Figure(
        topic="cost",
        about=[sweep.model for sweep in sweeps if view.config.models[sweep.model].scale == "raw"],
        caption=caption,
        alternative=say("Expected cost of each model against the threshold"),
        svg=lines(
            threshold_label(view, [sweep.model for sweep in sweeps]), say("Expected cost"), cost_lines + dots, x=x, y=y
        ),
    )


def _price(cost: float | str) -> str:
    return say("the case's own {column:quote}", column=cost) if isinstance(cost, str) else number_text(cost)


def _cost_dots(view: View, dataset: str, model: str) -> Line:
    drawn = view.drawn_thresholds(model, dataset)
    points = [point for point in view.points(model, dataset) if point.threshold in drawn]
    spent = [view.value(dataset, model, "expected_cost", point) for point in points]
    return Line(None, [point.threshold for point in points], spent, style.dot(view.series(model)))


def _gains_figure(view: View, dataset: str, gains: Sequence[Gains]) -> Figure:
    shapes = [_model_line(view, record.model, [0, *record.shares], [0, *record.recall]) for record in gains]
    shapes.append(Line(say("chance"), [0, 1], [0, 1]))
    in_top_tenth = [labelled(record.model, percent(record.recall[_DECILES[0]])) for record in gains]
    context = view.context(dataset, pooled=True)
    return Figure(
        topic="gains",
        caption=say(
            "Cumulative gains: {context}. It shows how many positives a limited review would find.", context=context
        ),
        alternative=say("Cumulative gains. Positives found in the top tenth: {shares}", shares=listing(in_top_tenth)),
        svg=lines(say(_SHARE_FLAGGED), say("Share of positives found"), shapes),
    )


def _lift_figure(view: View, dataset: str, gains: Sequence[Gains]) -> Figure:
    shapes = [_model_line(view, record.model, record.shares, record.lift) for record in gains]
    shapes.append(Line(say("chance"), [0, 1], [1, 1]))
    highest = max(max(record.lift) for record in gains)
    caption = say(
        "Lift: {context}. It shows how much richer in positives the flagged cases are than a random pick.",
        context=view.context(dataset, pooled=True),
    )
    return Figure(
        topic="lift",
        caption=caption,
        alternative=say("Lift of each model against the share of cases flagged"),
        svg=lines(say(_SHARE_FLAGGED), say("Lift"), shapes, y=AxisRange(0, highest)),
    )


def _decile_table(view: View, dataset: str, gains: Sequence[Gains]) -> Table:
    """Of many models only the share of positives found, from which the others follow."""
    titles = [say("Positives found")]
    if len(gains) <= _MODELS_WITH_PRECISION:
        titles += [say("Precision"), say("Lift")]
    rows = []
    for decile in _DECILES:
        share = gains[0].shares[decile]
        row = [Cell(f"{share:.0%}", order=share)]
        for record in gains:
            columns = [record.recall, record.precision, record.lift][: len(titles)]
            row += [number_cell(view, column[decile]) for column in columns]
        rows.append(row)
    header, groups = side_by_side(view, [(record.model, None) for record in gains], titles)
    caption = view.caption(say("Cumulative, by decile"), dataset, pooled=True)
    note = say("Tied scores are shared in proportion.")
    return Table(caption, [say("Top share of cases"), *header], rows, note=note, groups=groups)


SECTION = SectionDefinition(name="usefulness", title=to_say("Usefulness"), position=120, build=usefulness)
