"""What the threshold trades, and where it was set."""

from collections.abc import Iterator

from reportgen.metrics.catalog import beta_of
from reportgen.report.blocks import Block, Cell, Explorer, Figure, Fold, Grid, Table, Text
from reportgen.report.cells import threshold_cell
from reportgen.report.charts import style
from reportgen.report.charts.lines import AxisRange, Line, Panel, panels
from reportgen.report.sections import SectionDefinition
from reportgen.report.view import View, drawable, in_dataset, threshold_text
from reportgen.results.records import SLIDER_METRICS, OperatingPoint, Sweep
from reportgen.words.saying import labelled, listing_with_and, say, sentences, to_say
from reportgen.words.text import in_sentence

_SLIDERS_IN_VIEW = 3
_TAGS_IN_VIEW = 15
_F_SCORES_DRAWN = 5
_CHOSEN_NOTE = to_say(
    "Each is applied unchanged to the other datasets. On the data that it was chosen on, results are optimistic"
    " and intervals too narrow."
)
_AXIS_LABELS = {
    "probability": to_say("Threshold"),
    "logit": to_say("Threshold, as a probability"),
    "raw": to_say("Threshold, in its own units"),
}
# Nearer to 1 than this, one probability stands for logits that are more than 0.0001 apart.
_NEARLY_CERTAIN = 1 - 1e-12


def thresholds(view: View) -> Iterator[Block]:
    yield from _thresholds_of_tags(view)
    if not view.results.sweeps:
        return
    trade = say("A stricter threshold flags fewer cases: recall falls, and precision usually rises.")
    yield Text(sentences(trade, *(_leaning(view, name) for name in view.f_scores), _logit_note(view)), "aside")
    if chosen := [point for point in view.results.operating_points if point.chosen_on]:
        yield _rule_table(view, chosen)
    yield from view.each_dataset(lambda dataset: _of_dataset(view, dataset))


def _thresholds_of_tags(view: View) -> Iterator[Block]:
    chosen = [point for point in view.results.operating_points if point.by_tag]
    if not chosen:
        return
    for name, point in {point.name: point for point in chosen}.items():
        sentence = to_say("{name} chooses a threshold for each tag on {dataset}: {rule}.")
        yield Text(say(sentence, name=name, dataset=point.chosen_on, rule=point.rule))
    tags = list(chosen[0].by_tag)
    rows = []
    for tag in tags:
        of_tag = [point.by_tag[tag] for point in chosen]
        rows.append([Cell(tag), *(Cell("–" if one is None else threshold_text(one), order=one) for one in of_tag)])
    header = [say("Tag"), *(labelled(point.model, point.name) for point in chosen)]
    note = sentences(say(_CHOSEN_NOTE), _logit_note(view), _saturation_note(view, chosen))
    table = Table(say("Thresholds chosen by a rule"), header, rows, note=note)
    if len(tags) <= _TAGS_IN_VIEW:
        yield table
    else:
        yield Fold(say("The thresholds of {count:count} tags", count=len(tags)), [table])


def _leaning(view: View, f_score: str) -> str:
    beta, title = beta_of(f_score) or 1, view.title(f_score)
    if beta > 1:
        return say("{metric} favours recall.", metric=title)
    if beta < 1:
        return say("{metric} favours precision.", metric=title)
    return say("{metric} weighs precision and recall equally.", metric=title)


def _scale(view: View, model: str) -> str:
    return view.config.models[model].scale


def threshold_label(view: View, models: list[str]) -> str:
    """Of an axis that the models share."""
    scales = {_scale(view, model) for model in models}
    return say(_AXIS_LABELS["logit" if "logit" in scales else scales.pop()])


def _logit_note(view: View) -> str:
    of_logits = [model for model in view.models if _scale(view, model) == "logit"]
    if not of_logits:
        return ""
    return say("The scores of {models:listed} are logits, but the thresholds are probabilities.", models=of_logits)


def _saturation_note(view: View, chosen: list[OperatingPoint]) -> str:
    for point in chosen:
        for threshold in (point.threshold, *point.by_tag.values()):
            if _scale(view, point.model) == "logit" and threshold is not None and not 0 < threshold < _NEARLY_CERTAIN:
                return say(
                    "So near 0 or 1, a probability cannot tell large logits apart, and may flag more cases if you type"
                    " it in. To get the threshold as a logit, set `scale: raw`."
                )
    return ""


def _rule_table(view: View, chosen: list[OperatingPoint]) -> Table:
    rows = []
    for point in chosen:
        labels = [view.model_cell(point.model), Cell(point.name, point.rule), Cell(str(point.chosen_on))]
        rows.append([*labels, threshold_cell(point.threshold, point.undefined)])
    header = [say("Model"), say("Rule"), say("Chosen on"), say("Threshold")]
    note = sentences(say(_CHOSEN_NOTE), _saturation_note(view, chosen))
    return Table(say("Thresholds chosen by a rule"), header, rows, labels=3, note=note)


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    sweeps = in_dataset(view.results.sweeps, dataset)
    if not sweeps:
        return
    order = view.best_first(dataset)
    best_first = sorted(sweeps, key=lambda sweep: order.index(sweep.model))
    # Probabilities share an axis. Raw scores have one each.
    axes: dict[str | None, list[Sweep]] = {}
    for sweep in best_first:
        axis = sweep.model if _scale(view, sweep.model) == "raw" else None
        axes.setdefault(axis, []).append(drawable(sweep))
    first, *others = (Grid(_figures(view, on_axis)) for on_axis in axes.values())
    stops = {one.model: one for one in in_dataset(view.results.stops, dataset)}
    explorers = [_explorer(view, stops[sweep.model]) for sweep in best_first]
    yield first
    yield Grid(explorers[:_SLIDERS_IN_VIEW])
    if others or explorers[_SLIDERS_IN_VIEW:]:
        yield Fold(say("The other models"), [*others, Grid(explorers[_SLIDERS_IN_VIEW:])])


def _figures(view: View, sweeps: list[Sweep]) -> list[Figure]:
    """A panel for each metric, so that a colour still means a model. They are shared out between two figures."""
    f_scores = [name for name in sweeps[0].values if beta_of(name)][:_F_SCORES_DRAWN]
    metrics = [name for name in ("precision", "recall", "selection_rate", *f_scores) if name in sweeps[0].values]
    half = (len(metrics) + 1) // 2
    return [_figure(view, sweeps, metrics[:half], "thresholds"), _figure(view, sweeps, metrics[half:], "f-scores")]


def _figure(view: View, sweeps: list[Sweep], metrics: list[str], topic: str) -> Figure:
    models = [sweep.model for sweep in sweeps]
    x = AxisRange(min(sweep.thresholds[0] for sweep in sweeps), max(sweep.thresholds[-1] for sweep in sweeps))
    drawn = [Panel(view.title(metric), _lines(view, sweeps, metric)) for metric in metrics]
    first, *others = (view.title(metric) for metric in metrics)
    titles = listing_with_and([first, *map(in_sentence, others)])
    context = view.context(sweeps[0].dataset, pooled=True)
    caption = say("{metrics} against the threshold: {context}.", metrics=titles, context=context)
    if any(view.drawn_thresholds(sweep.model, sweep.dataset) for sweep in sweeps):
        caption = sentences(caption, say("Dots are the operating points."))
    return Figure(
        topic=topic,
        about=models if _scale(view, models[0]) == "raw" else [],
        caption=caption,
        alternative=say("{metrics} of {models:listed} over all thresholds", metrics=titles, models=models),
        svg=panels(threshold_label(view, models), drawn, x),
    )


def _lines(view: View, sweeps: list[Sweep], metric: str) -> list[Line]:
    curves, dots = [], []
    for sweep in sweeps:
        series, values = view.series(sweep.model), sweep.values[metric]
        in_use = [one for one in view.drawn_thresholds(sweep.model, sweep.dataset) if one in sweep.thresholds]
        key = style.line_with_dots(series) if in_use else None
        curves.append(Line(sweep.model, sweep.thresholds, values, style.line(series), key))
        dots.append(Line(None, in_use, [values[sweep.thresholds.index(one)] for one in in_use], style.dot(series)))
    return curves + dots


def _explorer(view: View, sweep: Sweep) -> Explorer:
    model = view.config.models[sweep.model]
    sign = "≤" if model.direction == "lower" else "≥"
    rows = []
    for index, threshold in enumerate(sweep.thresholds):
        values = [view.number(sweep.values[name][index], name) for name in SLIDER_METRICS]
        rows.append([f"{sign} {threshold_text(threshold)}", *values])
    point = view.main_point(sweep.model, sweep.dataset)
    start = len(rows) // 2
    if point and point.threshold is not None and point.threshold in sweep.thresholds:
        start = sweep.thresholds.index(point.threshold)
    return Explorer(
        caption=view.caption(say("Try a threshold for {model}", model=sweep.model), sweep.dataset, pooled=True),
        label=say("Flag probabilities") if model.scale == "logit" else say("Flag scores"),
        titles=[view.title(name) for name in SLIDER_METRICS if not view.definitions[name].is_count],
        rows=rows,
        start=start,
    )


SECTION = SectionDefinition(name="thresholds", title=to_say("Thresholds"), position=80, build=thresholds)
