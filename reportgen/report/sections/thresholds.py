"""What a threshold trades, what a queue finds, and the rates at another prevalence."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from reportgen.i18n.text import in_sentence, number_text, percent, percent_text, slice_key, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, labelled, listing_with_and, sentences
from reportgen.metrics.catalog import beta_of
from reportgen.metrics.matrix import RESTATED
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Slider, Table, Text, marked
from reportgen.report.plots.lines import Line, panels
from reportgen.report.plots.rows import RateAxis
from reportgen.report.view import (
    View,
    amount,
    drawable,
    in_dataset,
    omission_note,
    threshold_cell,
    with_undrawn_models,
)
from reportgen.results.records import SLIDER_METRICS, OperatingPoint, QueueRecord, RestatedRate, Sweep
from reportgen.stats.arrays import ROUNDING

_SLIDERS_IN_VIEW = 3
_TAGS_IN_VIEW = 15
_F_SCORES_DRAWN = 5
_NEAR_AN_END = 0.05  # of the probabilities
_CLEARLY_BETTER = 0.1  # as a share of the value
_NEARLY_ALL = 0.99  # of the cases
_CHOSEN_NOTE = gettext_noop(
    "Each is applied unchanged to the other datasets. On the data that it was chosen on, results are optimistic"
    " and intervals too narrow."
)
_AXIS_LABELS = {
    "probability": gettext_noop("Threshold"),
    "logit": gettext_noop("Threshold, as a probability"),
    "raw": gettext_noop("Threshold, in its own units"),
}
# Nearer to 1 than this, one probability stands for logits that are more than 0.0001 apart.
_NEARLY_CERTAIN = 1 - 1e-12

_QUEUE_INTRO = gettext_noop(
    "A queue takes the top-ranked cases until it is full, so its threshold is set anew in each dataset. Tied cases"
    " enter together or not at all."
)
_QUEUES_IN_VIEW = 15

_PREVALENCE_INTRO = gettext_noop(
    "These figures assume that {recall} and {specificity} stay as measured, and that only the share of positive cases"
    " changes. They mislead if the cases there are of another kind, such as milder ones in a screening."
)
_SLICE_ROWS = 200


def thresholds_section(view: View) -> Iterator[Block]:
    yield from _thresholds_of_tags(view)
    if not view.results.sweeps:
        return
    trade = gettext(
        "A stricter threshold flags fewer cases: {recall} falls, and {precision} usually rises.",
        recall=view.word("recall"),
        precision=view.word("precision"),
    )
    yield Text(sentences(trade, *(_f_score_note(view, name) for name in view.f_scores), _logit_note(view)), "aside")
    if chosen := [point for point in view.results.operating_points if point.chosen_on]:
        yield _rule_table(view, chosen)
    yield from view.each_dataset(lambda dataset: _threshold_blocks(view, dataset))


def _thresholds_of_tags(view: View) -> Iterator[Block]:
    chosen = [point for point in view.results.operating_points if point.by_tag]
    if not chosen:
        return
    for name, point in {point.name: point for point in chosen}.items():
        sentence = gettext_noop("{name} chooses a threshold for each tag on {dataset}: {rule}.")
        yield Text(gettext(sentence, name=name, dataset=point.chosen_on, rule=point.rule))
    tags = list(chosen[0].by_tag)
    rows = []
    for tag in tags:
        of_tag = [point.rounded_by_tag.get(tag, point.by_tag[tag]) for point in chosen]
        rows.append([Cell(tag), *(Cell("–" if one is None else number_text(one), order=one) for one in of_tag)])
    header = [gettext("Tag"), *(labelled(point.model, point.name) for point in chosen)]
    note = sentences(gettext(_CHOSEN_NOTE), _logit_note(view), _saturation_note(view, chosen))
    table = Table(gettext("Thresholds chosen by a rule"), header, rows, note=note, topic="tag-thresholds")
    if len(tags) <= _TAGS_IN_VIEW:
        yield table
    else:
        yield Collapsible(gettext("The thresholds of {count:count} tags", count=len(tags)), [table])


def _logit_note(view: View) -> str:
    of_logits = [model for model in view.models if _scale(view, model) == "logit"]
    if not of_logits:
        return ""
    return gettext("The scores of {models:listed} are logits, but the thresholds are probabilities.", models=of_logits)


def _saturation_note(view: View, chosen: list[OperatingPoint]) -> str:
    for point in chosen:
        for threshold in (point.threshold, *point.by_tag.values()):
            if _scale(view, point.model) == "logit" and threshold is not None and not 0 < threshold < _NEARLY_CERTAIN:
                return gettext(
                    "So near 0 or 1, a probability cannot tell large logits apart, and may flag more cases if you type"
                    " it in. To get the threshold as a logit, set `scale: raw`."
                )
    return ""


def _f_score_note(view: View, f_score: str) -> str:
    beta, title = beta_of(f_score) or 1, view.title(f_score)
    recall, precision = view.word("recall"), view.word("precision")
    if beta == 1:
        return gettext(
            "{metric} weighs {precision} and {recall} equally.", metric=title, precision=precision, recall=recall
        )
    return gettext("{metric} favours {other}.", metric=title, other=recall if beta > 1 else precision)


def _rule_table(view: View, chosen: list[OperatingPoint]) -> Table:
    rows = []
    for point in chosen:
        labels = [view.model_cell(point.model), Cell(point.name, point.rule), Cell(str(point.chosen_on))]
        rows.append([*labels, threshold_cell(point.shown, point.undefined)])
    header = [gettext("Model"), gettext("Rule"), gettext("Chosen on"), gettext("Threshold")]
    note = sentences(gettext(_CHOSEN_NOTE), _saturation_note(view, chosen))
    return Table(gettext("Thresholds chosen by a rule"), header, rows, labels=3, note=note, topic="thresholds")


def _threshold_blocks(view: View, dataset: str) -> Iterator[Block]:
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
    slider_sweeps = {one.model: one for one in in_dataset(view.results.stops, dataset)}
    sliders = [_slider(view, slider_sweeps[sweep.model]) for sweep in best_first]
    yield first
    yield Grid(sliders[:_SLIDERS_IN_VIEW])
    if others or sliders[_SLIDERS_IN_VIEW:]:
        yield Collapsible(gettext("The other models"), [*others, Grid(sliders[_SLIDERS_IN_VIEW:])])


def _figures(view: View, sweeps: list[Sweep]) -> list[Figure]:
    """Two figures that hold a panel for each metric, so that a colour still means a model."""
    f_scores = [name for name in sweeps[0].values if beta_of(name)][:_F_SCORES_DRAWN]
    metrics = [name for name in ("precision", "recall", "selection_rate", *f_scores) if name in sweeps[0].values]
    half = (len(metrics) + 1) // 2
    return [_figure(view, sweeps, metrics[:half], "thresholds"), _figure(view, sweeps, metrics[half:], "f-scores")]


def _figure(view: View, sweeps: list[Sweep], metrics: list[str], topic: str) -> Figure:
    models = [sweep.model for sweep in sweeps]
    x = threshold_axis(view, sweeps)
    drawn = {
        view.title(name): [sweep_line(view, sweep, name, sweep.thresholds) for sweep in sweeps] for name in metrics
    }
    first, *others = (view.title(metric) for metric in metrics)
    titles = listing_with_and([first, *map(in_sentence, others)])
    context = view.context(sweeps[0].dataset, pooled=True)
    caption = gettext("{metrics} against the threshold: {context}.", metrics=titles, context=context)
    if any(view.drawn_thresholds(sweep.model, sweep.dataset) for sweep in sweeps):
        caption = sentences(caption, gettext("Dots are the operating points."))
    peaks = [best_sentence(view, sweeps, metric) for metric in metrics]
    caption = sentences(caption, *peaks, axis_note(x))
    return Figure(
        topic=topic,
        about={"model": models[0]} if _scale(view, models[0]) == "raw" else {},
        caption=with_undrawn_models(caption, view, sweeps[0].dataset, models),
        alternative=gettext("{metrics} of {models:listed} over all thresholds", metrics=titles, models=models),
        draw=panels(threshold_label(view, models), drawn, x),
    )


def threshold_axis(view: View, sweeps: Sequence[Sweep]) -> RateAxis:
    """The axis that some sweeps share. It is logit where an even one would squeeze what matters against an end."""
    dataset, model = sweeps[0].dataset, sweeps[0].model
    is_rare = 0 < (view.value(dataset, model, "prevalence") or 0) < _NEAR_AN_END
    if _scale(view, model) == "raw" or not (is_rare or any(map(_is_best_near_an_end, sweeps))):
        return RateAxis(False, min(one.thresholds[0] for one in sweeps), max(one.thresholds[-1] for one in sweeps))
    shown = []
    for sweep in sweeps:
        shown += [*sweep.best.values(), *view.drawn_thresholds(sweep.model, dataset)]
        for threshold, share in zip(sweep.thresholds, sweep.values["selection_rate"], strict=True):
            if share and share < _NEARLY_ALL:
                shown.append(threshold)
    return RateAxis.logit_over(shown)


def _is_best_near_an_end(sweep: Sweep) -> bool:
    """Whether a cost or an F-score is clearly better near 0 or 1 than anywhere between."""
    between = [index for index, threshold in enumerate(sweep.thresholds) if abs(threshold - 0.5) <= 0.5 - _NEAR_AN_END]
    for metric, threshold in sweep.best.items():
        values = sweep.values[metric]
        best = values[sweep.thresholds.index(threshold)] or 0
        if not any(math.isclose(values[index] or 0, best, rel_tol=_CLEARLY_BETTER) for index in between):
            return True
    return False


def axis_note(axis: RateAxis) -> str:
    return gettext("The horizontal axis is on the logit scale.") if axis.is_logit else ""


def best_sentence(view: View, sweeps: Sequence[Sweep], metric: str) -> str:
    """Says where a cost or an F-score is best, of all thresholds and of the models of `sweeps`."""
    found = []
    for sweep in sweeps:
        if (threshold := sweep.best.get(metric)) in sweep.thresholds:
            found.append((sweep.values[metric][sweep.thresholds.index(threshold)] or 0, sweep.model, threshold))
    if not found:
        return ""
    is_cost = view.definitions[metric].better == "lower"
    value, model, threshold = (min if is_cost else max)(found, key=lambda one: one[0])
    point = OperatingPoint(model=model, name=number_text(threshold), threshold=threshold)
    fields = {"metric": view.word(metric), "value": view.number(value), "model": view.model_at(model, point)}
    if not is_cost:
        return gettext("On these cases the highest {metric} is {value}, for {model}.", **fields)
    if any(cost is not None and cost < value * (1 - ROUNDING) for one in sweeps for cost in one.values[metric]):
        return gettext("On these cases, flagging none costs least.")
    return gettext("On these cases the lowest {metric} is {value}, for {model}.", **fields)


def sweep_line(view: View, sweep: Sweep, metric: str, x: list[float]) -> Line:
    """A metric along a sweep, with a dot at each threshold in use. `x` is where each of its thresholds is drawn."""
    values, in_use = sweep.values[metric], view.drawn_thresholds(sweep.model, sweep.dataset)
    dots = [(x[index], values[index]) for index, threshold in enumerate(sweep.thresholds) if threshold in in_use]
    return Line(sweep.model, x, values, view.series(sweep.model), dots)


def _slider(view: View, sweep: Sweep) -> Slider:
    model = view.config.models[sweep.model]
    sign = "≤" if model.direction == "lower" else "≥"
    points = view.points(sweep.model, sweep.dataset)
    rounded = {point.threshold: point.rounded for point in points if point.rounded is not None}
    stops = {rounded.get(threshold, threshold): index for index, threshold in enumerate(sweep.thresholds)}
    thresholds, rows = sorted(stops), []
    for threshold in thresholds:
        values = [view.number(sweep.values[name][stops[threshold]], name) for name in SLIDER_METRICS]
        rows.append([f"{sign} {number_text(threshold)}", *values])
    main = next((point.shown for point in points if point.main), None)
    start = thresholds.index(main) if main is not None and main in stops else len(rows) // 2
    return Slider(
        caption=view.caption(gettext("Try a threshold for {model}", model=sweep.model), sweep.dataset, pooled=True),
        label=gettext("Flag probabilities") if model.scale == "logit" else gettext("Flag scores"),
        titles=[view.title(name) for name in SLIDER_METRICS if not view.definitions[name].is_count],
        rows=rows,
        start=start,
    )


def queues_section(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _queue_blocks(view, dataset), gettext(_QUEUE_INTRO))


def _queue_blocks(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.queues, dataset)
    if not records:
        return
    metrics = ["tp", "precision", "recall"]
    if view.config.costs:
        metrics.append("expected_cost")
    labels = (
        [gettext("Model"), gettext("Queue"), gettext("Tag")] if view.has_tags else [gettext("Model"), gettext("Queue")]
    )
    header = [*labels, gettext("Threshold"), gettext("Flagged"), *map(view.title, metrics)]
    rows = [_queue_row(view, record, metrics) for record in records]
    note = sentences(view.interval_note, gettext("They take the threshold as given.")) if view.interval_note else ""
    table = view.by_model(Table(view.context(dataset), header, rows, labels=len(labels), note=note, topic="queues"))
    yield (
        table
        if len(rows) <= _QUEUES_IN_VIEW
        else Collapsible(gettext("{count:count} queues", count=len(rows)), [table])
    )


def _queue_row(view: View, record: QueueRecord, metrics: list[str]) -> list[Cell]:
    point = view.point(record.model, record.operating_point)
    assert point
    row = [view.model_cell(record.model), Cell(point.name, point.rule)]
    if record.class_ is not None:
        row.append(Cell(record.class_))
    flagged = percent(record.flagged) if isinstance(point.top, str) else amount(record.flagged)
    threshold = record.threshold if record.rounded is None else record.rounded
    row += [threshold_cell(threshold, record.undefined), Cell(flagged, order=record.flagged)]
    for name in metrics:
        row.append(view.cell(view.metric(record.dataset, record.model, name, point, class_=record.class_)))
    return row


def prevalence_section(view: View) -> Iterator[Block]:
    if view.results.at_prevalence:
        intro = gettext(_PREVALENCE_INTRO, recall=view.word("recall"), specificity=view.word("specificity"))
        yield from view.each_dataset(lambda dataset: _prevalence_blocks(view, dataset), intro)


def _prevalence_blocks(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.at_prevalence, dataset)
    overall = [record for record in records if not record.slice]
    if not overall:
        return
    yield from _prevalence_lead(view, dataset, overall)
    rows = []
    for model in view.models_of(dataset):
        for point in view.points(model, dataset):
            rows += _prevalence_rows(view, dataset, point, overall)
    header = [gettext("Model"), gettext("Decides by"), gettext("Prevalence"), *map(view.title, RESTATED)]
    yield view.by_model(
        Table(view.context(dataset), header, rows, labels=3, note=view.interval_note, style="prose", topic="prevalence")
    )
    if len(overall) < len(records):
        yield Collapsible(gettext("In each slice, at the same prevalences"), [_slice_table(view, dataset, records)])


def _prevalence_lead(view: View, dataset: str, overall: list[RestatedRate]) -> Iterator[Text]:
    """A sentence on the precision at the first prevalence, for the best model that has an operating point."""
    points = [view.main_point(model, dataset) for model in view.best_first(dataset)]
    point = next(point for point in points if point)
    found = [record for record in _records_at(point, overall) if record.metric == "precision"]
    measured = view.value(dataset, point.model, "precision", point)
    share = view.value(dataset, point.model, "prevalence")
    if found[0].value is not None and measured is not None and share is not None:
        text = gettext(
            "Where {assumed} of cases are positive, {restated:percent} of those that {model} flags {at} would be"
            " positive. In this data {share:percent} of cases are positive, and {measured:percent} of the flagged"
            " ones.",
            assumed=percent_text(found[0].prevalence),
            restated=found[0].value,
            model=marked(point.model),
            at=view.at(point),
            share=share,
            measured=measured,
        )
        yield Text(text, "lead")


def _records_at(point: OperatingPoint, records: list[RestatedRate]) -> list[RestatedRate]:
    return [record for record in records if (record.model, record.operating_point) == (point.model, point.name)]


def _prevalence_rows(view: View, dataset: str, point: OperatingPoint, overall: list[RestatedRate]) -> list[list[Cell]]:
    labels = [view.model_cell(point.model), Cell(view.point_name(point))]
    share = view.value(dataset, point.model, "prevalence")
    measured = [view.cell(view.metric(dataset, point.model, name, point)) for name in RESTATED]
    rows = [[*labels, Cell("–" if share is None else percent(share), gettext("as measured")), *measured]]
    by_prevalence = defaultdict(list)
    for record in _records_at(point, overall):
        by_prevalence[record.prevalence].append(record)
    for share, records in by_prevalence.items():
        rows.append([*labels, Cell(percent_text(share)), *_restated_cells(view, records)])
    return rows


def _restated_cells(view: View, records: list[RestatedRate]) -> list[Cell]:
    """A cell for each restated rate, with a dash where a check asked for only some of them."""
    cells = dict.fromkeys(RESTATED, Cell("–"))
    for record in records:
        cells[record.metric] = view.cell(record)
    return list(cells.values())


def _slice_table(view: View, dataset: str, records: list[RestatedRate]) -> Table:
    grouped = defaultdict(list)
    for record in records:
        if record.slice and view.is_at_main_point(record):
            grouped[record.model, slice_key(record.slice), record.prevalence].append(record)
    rows = []
    for (model, _, share), of_slice in list(grouped.items())[:_SLICE_ROWS]:
        name = Cell(slice_name(of_slice[0].slice))
        rows.append(
            [view.model_cell(model), name, Cell(percent_text(share), order=share), *_restated_cells(view, of_slice)]
        )
    note = sentences(view.interval_note, omission_note(len(grouped), _SLICE_ROWS))
    caption = view.caption(gettext("At each model's main operating point"), dataset)
    header = [gettext("Model"), gettext("Slice"), gettext("Prevalence"), *map(view.title, RESTATED)]
    return view.by_model(Table(caption, header, rows, labels=3, note=note, topic="prevalence-slices"))


def threshold_label(view: View, models: list[str]) -> str:
    """The label of a threshold axis that `models` share."""
    scales = {_scale(view, model) for model in models}
    return gettext(_AXIS_LABELS["logit" if "logit" in scales else scales.pop()])


def _scale(view: View, model: str) -> str:
    return view.config.models[model].scale
