"""What a threshold trades, what a queue finds, and the rates at another prevalence."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reportgen.i18n.text import in_sentence, number_text, percent, percent_text, slice_key, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, labelled, listing_with_and, sentences
from reportgen.metrics.catalog import beta_of
from reportgen.metrics.matrix import RESTATED
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Slider, Table, Text, marked
from reportgen.report.plots.charts import Line, RateAxis, panels
from reportgen.report.view import View, amount, in_dataset, omission_note, per_dataset, threshold_cell
from reportgen.results.records import SLIDER_METRICS, OperatingPoint, RestatedRate, Sweep
from reportgen.stats.arrays import ROUNDING
from reportgen.stats.scores import LARGEST_DRAWN

_SLIDERS_IN_VIEW = 3
_ROWS_IN_VIEW = 15  # of tags or queues
_SLICE_ROWS = 200
_F_SCORES_DRAWN = 5
_NEAR_AN_END = 0.05  # of the probabilities
_CLEARLY_BETTER = 0.1  # as a share of the value
_NEARLY_ALL = 0.99  # of the cases
# Nearer to 1 than this, one probability stands for logits that are more than 0.0001 apart.
_NEARLY_CERTAIN = 1 - 1e-12
_LONGEST_AXIS = 2 * LARGEST_DRAWN  # with larger numbers, the length of an axis would overflow
_ON_ITS_SCALE = {"logit": gettext_noop("{name}, as a probability"), "raw": gettext_noop("{name}, in its own units")}
_QUEUES_INTRO = gettext_noop(
    "A queue takes the top-ranked cases until it is full, so its threshold is set anew in each dataset. Tied cases"
    " enter together or not at all."
)


def thresholds_section(view: View) -> Iterator[Block]:
    logits = [model for model in view.models if scale_of(view, model) == "logit"]
    of_logits = gettext_noop("The scores of {models:listed} are logits, but the thresholds are probabilities.")
    logit_note = gettext(of_logits, models=logits) if logits else ""
    if chosen := [point for point in view.results.operating_points if point.by_tag]:
        yield from _thresholds_of_tags(view, chosen, logit_note)
    if not view.results.sweeps:
        return
    words = {"recall": view.word("recall"), "precision": view.word("precision")}
    said = [gettext("A stricter threshold flags fewer cases: {recall} falls, and {precision} usually rises.", **words)]
    for name in view.f_scores:
        if (beta := beta_of(name) or 1) == 1:
            said.append(gettext("{metric} weighs {precision} and {recall} equally.", metric=view.title(name), **words))
        else:
            favoured = words["recall" if beta > 1 else "precision"]
            said.append(gettext("{metric} favours {other}.", metric=view.title(name), other=favoured))
    yield Text(sentences(*said, logit_note), "aside")

    chosen, rows = [point for point in view.results.operating_points if point.chosen_on], []
    for point in chosen:
        labels = [view.model_cell(point.model), Cell(point.name, point.rule), Cell(str(point.chosen_on))]
        rows.append([*labels, threshold_cell(point.shown, point.undefined)])
    header = [gettext("Model"), gettext("Rule"), gettext("Chosen on"), gettext("Threshold")]
    note = _chosen_note(view, chosen)
    yield Table(gettext("Thresholds chosen by a rule"), header, rows, labels=3, note=note, topic="thresholds")
    yield from view.each_dataset(lambda dataset: _threshold_blocks(view, dataset))


def _thresholds_of_tags(view: View, chosen: list[OperatingPoint], logit_note: str) -> Iterator[Block]:
    for name, point in {point.name: point for point in chosen}.items():
        sentence = gettext_noop("{name} chooses a threshold for each tag on {dataset}: {rule}.")
        yield Text(gettext(sentence, name=name, dataset=point.chosen_on, rule=point.rule))
    rows = []
    for tag in chosen[0].by_tag:
        of_tag = [point.rounded_by_tag.get(tag, point.by_tag[tag]) for point in chosen]
        rows.append([Cell(tag), *(Cell("–" if one is None else number_text(one), order=one) for one in of_tag)])
    header = [gettext("Tag"), *(labelled(point.model, point.name) for point in chosen)]
    note = sentences(_chosen_note(view, chosen), logit_note)
    table = Table(gettext("Thresholds chosen by a rule"), header, rows, note=note, topic="tag-thresholds")
    title = gettext("The thresholds of {count:count} tags", count=len(rows))
    yield table if len(rows) <= _ROWS_IN_VIEW else Collapsible(title, [table])


def _chosen_note(view: View, chosen: list[OperatingPoint]) -> str:
    note = gettext(
        "Each is applied unchanged to the other datasets. On the data that it was chosen on, results are optimistic"
        " and intervals too narrow."
    )
    of_logits = [point for point in chosen if scale_of(view, point.model) == "logit"]
    thresholds = [one for point in of_logits for one in (point.threshold, *point.by_tag.values()) if one is not None]
    if all(0 < threshold < _NEARLY_CERTAIN for threshold in thresholds):
        return note
    saturated = gettext(
        "So near 0 or 1, a probability cannot tell large logits apart, and may flag more cases if you type it in."
        " To get the threshold as a logit, set `scale: raw`."
    )
    return sentences(note, saturated)


def _threshold_blocks(view: View, dataset: str) -> Iterator[Block]:
    order = view.best_first(dataset)
    sweeps = sorted(in_dataset(view.results.sweeps, dataset), key=lambda sweep: order.index(sweep.model))
    grids = []
    for on_axis in by_axis(view, sweeps):
        # Two figures hold a panel for each metric, so that a colour still means a model.
        f_scores = [name for name in on_axis[0].values if beta_of(name)][:_F_SCORES_DRAWN]
        metrics = [name for name in ("precision", "recall", "selection_rate", *f_scores) if name in on_axis[0].values]
        half = (len(metrics) + 1) // 2
        halves = {"thresholds": metrics[:half], "f-scores": metrics[half:]}
        grids.append(Grid([_figure(view, on_axis, names, topic) for topic, names in halves.items()]))
    stops = {sweep.model: sweep for sweep in in_dataset(view.results.stops, dataset)}
    sliders = [_slider(view, stops[sweep.model]) for sweep in sweeps]
    yield from grids[:1]
    yield Grid(sliders[:_SLIDERS_IN_VIEW])
    yield Collapsible(gettext("The other models"), [*grids[1:], Grid(sliders[_SLIDERS_IN_VIEW:])])


def by_axis(view: View, sweeps: list[Sweep]) -> list[list[Sweep]]:
    """What can be drawn of the sweeps. Probabilities share an axis, and raw scores have one each."""
    axes = defaultdict(list)
    for sweep in sweeps:
        kept = [index for index, threshold in enumerate(sweep.thresholds) if abs(threshold) <= _LONGEST_AXIS]
        values = {}
        for name, of_metric in sweep.values.items():
            values[name] = [of_metric[index] if abs(of_metric[index] or 0) <= _LONGEST_AXIS else None for index in kept]
        drawable = replace(sweep, thresholds=[sweep.thresholds[index] for index in kept], values=values)
        axes[sweep.model if scale_of(view, sweep.model) == "raw" else None].append(drawable)
    return list(axes.values())


def drawn_thresholds(view: View, model: str, dataset: str) -> list[float]:
    thresholds = [point.threshold for point in view.points(model, dataset) if point.threshold is not None]
    return [threshold for threshold in thresholds if abs(threshold) <= _LONGEST_AXIS]


def _figure(view: View, sweeps: list[Sweep], metrics: list[str], topic: str) -> Figure:
    dataset, models, x = sweeps[0].dataset, [sweep.model for sweep in sweeps], threshold_axis(view, sweeps)
    drawn = {view.title(name): [sweep_line(view, one, name, one.thresholds) for one in sweeps] for name in metrics}
    first, *others = map(view.title, metrics)
    titles = listing_with_and([first, *map(in_sentence, others)])
    dots = gettext("Dots are the operating points.") if any(drawn_thresholds(view, m, dataset) for m in models) else ""
    remarks = [dots, *(best_sentence(view, sweeps, metric) for metric in metrics), axis_note(x)]
    subject = gettext("{metrics} against the threshold", metrics=titles)
    caption = view.figure_caption(subject, dataset, models, *remarks, pooled=True)
    alternative = gettext("{metrics} of {models:listed} over all thresholds", metrics=titles, models=models)
    about = {"model": models[0]} if scale_of(view, models[0]) == "raw" else {}
    draw = panels(axis_label(view, gettext("Threshold"), models), drawn, x)
    return Figure(topic, caption, alternative, draw, about=about)


def threshold_axis(view: View, sweeps: Sequence[Sweep]) -> RateAxis:
    """The axis that some sweeps share. It is logit where an even one would squeeze what matters against an end."""
    dataset, model = sweeps[0].dataset, sweeps[0].model
    is_rare = 0 < (view.value(dataset, model, "prevalence") or 0) < _NEAR_AN_END
    if scale_of(view, model) == "raw" or not (is_rare or any(map(_is_best_near_an_end, sweeps))):
        return RateAxis(False, min(one.thresholds[0] for one in sweeps), max(one.thresholds[-1] for one in sweeps))
    shown = []
    for sweep in sweeps:
        shown += [*sweep.best.values(), *drawn_thresholds(view, sweep.model, dataset)]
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
    values, in_use = sweep.values[metric], drawn_thresholds(view, sweep.model, sweep.dataset)
    dots = [(x[index], values[index]) for index, threshold in enumerate(sweep.thresholds) if threshold in in_use]
    return Line(sweep.model, x, values, view.series(sweep.model), dots)


def axis_label(view: View, name: str, models: list[str]) -> str:
    """The label of an axis of scores or thresholds that `models` share."""
    unusual = [scale for model in models if (scale := scale_of(view, model)) in _ON_ITS_SCALE]
    return gettext(_ON_ITS_SCALE[unusual[0]], name=name) if unusual else name


def scale_of(view: View, model: str) -> str:
    return view.config.models[model].scale


def _slider(view: View, sweep: Sweep) -> Slider:
    model, points = view.config.models[sweep.model], view.points(sweep.model, sweep.dataset)
    sign = "≤" if model.direction == "lower" else "≥"
    rounded = {point.threshold: point.rounded for point in points if point.rounded is not None}
    stops = {rounded.get(threshold, threshold): index for index, threshold in enumerate(sweep.thresholds)}
    thresholds, rows = sorted(stops), []
    for threshold in thresholds:
        values = [view.number(sweep.values[name][stops[threshold]], name) for name in SLIDER_METRICS]
        rows.append([f"{sign} {number_text(threshold)}", *values])
    main = next((point.shown for point in points if point.main), None)
    start = thresholds.index(main) if main is not None and main in stops else len(rows) // 2
    caption = view.caption(gettext("Try a threshold for {model}", model=sweep.model), sweep.dataset, pooled=True)
    titles = [view.title(name) for name in SLIDER_METRICS if not view.definitions[name].is_count]
    label = gettext("Flag probabilities") if model.scale == "logit" else gettext("Flag scores")
    return Slider(caption, titles, rows, start, label)


@per_dataset(_QUEUES_INTRO)
def queues_section(view: View, dataset: str) -> Iterator[Block]:
    metrics = ["tp", "precision", "recall", "expected_cost"] if view.config.costs else ["tp", "precision", "recall"]
    labels, rows = 3 if view.has_tags else 2, []
    for queue in in_dataset(view.results.queues, dataset):
        point = view.point(queue.model, queue.operating_point)
        assert point
        row = [view.model_cell(queue.model), Cell(point.name, point.rule), Cell(str(queue.class_))][:labels]
        row.append(threshold_cell(queue.threshold if queue.rounded is None else queue.rounded, queue.undefined))
        flagged = percent(queue.flagged) if isinstance(point.top, str) else amount(queue.flagged)
        row.append(Cell(flagged, order=queue.flagged))
        rows.append(row + view.cells(dataset, queue.model, metrics, point, queue.class_))
    header = [gettext("Model"), gettext("Queue"), gettext("Tag")][:labels]
    header += [gettext("Threshold"), gettext("Flagged"), *map(view.title, metrics)]
    note = sentences(view.interval_note, gettext("They take the threshold as given.")) if view.interval_note else ""
    table = view.by_model(Table(view.context(dataset), header, rows, labels=labels, note=note, topic="queues"))
    title = gettext("{count:count} queues", count=len(rows))
    yield table if len(rows) <= _ROWS_IN_VIEW else Collapsible(title, [table])


def prevalence_section(view: View) -> Iterator[Block]:
    if view.results.at_prevalence:
        assumption = gettext_noop(
            "These figures assume that {recall} and {specificity} stay as measured, and that only the share of positive"
            " cases changes. They mislead if the cases there are of another kind, such as milder ones in a screening."
        )
        intro = gettext(assumption, recall=view.word("recall"), specificity=view.word("specificity"))
        yield from view.each_dataset(lambda dataset: _prevalence_blocks(view, dataset), intro)


def _prevalence_blocks(view: View, dataset: str) -> Iterator[Block]:
    records = in_dataset(view.results.at_prevalence, dataset)
    if not (overall := [record for record in records if not record.slice]):
        return
    yield from _prevalence_lead(view, dataset, overall)
    rows = []
    for point in (point for model in view.models_of(dataset) for point in view.points(model, dataset)):
        labels = [view.model_cell(point.model), Cell(view.point_name(point))]
        share = view.value(dataset, point.model, "prevalence")
        measured = Cell("–" if share is None else percent(share), gettext("as measured"))
        rows.append([*labels, measured, *view.cells(dataset, point.model, RESTATED, point)])
        at_point = [one for one in overall if (one.model, one.operating_point) == (point.model, point.name)]
        rows += [[*labels, Cell(at.text), *rates] for _, (at, *rates) in _restated_cells(view, at_point)]
    titles, note = [gettext("Prevalence"), *map(view.title, RESTATED)], view.interval_note
    caption, header = view.context(dataset), [gettext("Model"), gettext("Decides by"), *titles]
    yield view.by_model(Table(caption, header, rows, labels=3, note=note, style="prose", topic="prevalence"))

    found = _restated_cells(view, [record for record in records if record.slice and view.is_at_main_point(record)])
    rows = [[view.model_cell(one.model), Cell(slice_name(one.slice)), *cells] for one, cells in found[:_SLICE_ROWS]]
    caption = view.caption(gettext("At each model's main operating point"), dataset)
    header, note = [gettext("Model"), gettext("Slice"), *titles], sentences(note, omission_note(len(found), len(rows)))
    table = view.by_model(Table(caption, header, rows, labels=3, note=note, topic="prevalence-slices"))
    yield Collapsible(gettext("In each slice, at the same prevalences"), [table])


def _prevalence_lead(view: View, dataset: str, overall: list[RestatedRate]) -> Iterator[Text]:
    """A sentence on the precision at the first prevalence, for the best model that has an operating point."""
    point = next(point for point in view.all_points(dataset) if point.main)
    wanted = (point.model, point.name, "precision")  # a check may have asked for another rate alone
    restated = next((one for one in overall if (one.model, one.operating_point, one.metric) == wanted), None)
    measured, share = (view.value(dataset, point.model, name, point) for name in ("precision", "prevalence"))
    if restated and None not in (restated.value, measured, share):
        text = gettext(
            "Where {assumed} of cases are positive, {restated:percent} of those that {model} flags {at} would be"
            " positive. In this data {share:percent} of cases are positive, and {measured:percent} of the flagged"
            " ones.",
            assumed=percent_text(restated.prevalence),
            restated=restated.value,
            model=marked(point.model),
            at=view.at(point),
            share=share,
            measured=measured,
        )
        yield Text(text, "lead")


def _restated_cells(view: View, records: list[RestatedRate]) -> list[tuple[RestatedRate, list[Cell]]]:
    """For each model, slice and prevalence, one of its records, and the cells of the prevalence and the rates."""
    grouped: dict[object, dict[str, RestatedRate]] = defaultdict(dict)
    for record in records:
        grouped[record.model, slice_key(record.slice), record.prevalence][record.metric] = record
    rows = []
    for by_metric in grouped.values():
        first = next(iter(by_metric.values()))
        rates = [view.cell(by_metric.get(name)) for name in RESTATED]  # a check may ask for only some of them
        rows.append((first, [Cell(percent_text(first.prevalence), order=first.prevalence), *rates]))
    return rows
