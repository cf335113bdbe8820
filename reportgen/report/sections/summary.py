"""The first page: the answer, a picture, the headline numbers, and what needs attention."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from reportgen.config.fields import PREDICTION
from reportgen.i18n.text import in_sentence, listing, percent
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, phrases, sentences, with_detail
from reportgen.report.blocks import Block, Cell, Figure, Grid, Heading, Items, Table, Text, Tiles, marked, of_dataset
from reportgen.report.plots.charts import Line, SplitBar, lines, split_bars
from reportgen.report.sections import checks, classes, fairness, findings
from reportgen.report.sections.calibration import band_figure
from reportgen.report.sections.changes import main_change, why_it_moved
from reportgen.report.sections.comparison import FoldsPart, ranking_figure
from reportgen.report.sections.conclusion import ModelWording, counts_at, deciding_metric, how_counted, recommendation
from reportgen.report.sections.data import overview
from reportgen.report.sections.history import restatement_lead, slow_decay
from reportgen.report.view import View, folds_text, in_dataset
from reportgen.results.records import DatasetSummary, ModelRank, OperatingPoint

_RATES_BESIDE_COUNTS = 3
_FIGURES_SHOWN = 2
_MODELS_DRAWN = 3  # the best ones, where each has a line or a series of its own
_DATASETS_NAMED = 3
_RULES_TOLD = 3

_OF_GRADES = ("roc_auc", "observed_expected", "brier", "gini", "calibration_slope")
_OF_A_QUEUE = ("precision", "recall", "lift")
_NOTABLE_WIDENING = 1.05  # less would be shown as 1.0
_CURVE_ASPECT = 1 / 3


def summary_section(view: View) -> Iterator[Block]:
    yield from restatement_lead(view)
    if view.results.verdict:
        yield checks.banner(view)
    elif guards := findings.leading_alerts(view):
        yield Items([findings.item(view, guard) for guard in guards])
    opening = [*fairness.lead(view), *why_it_moved(view), *slow_decay(view)]
    yield from _primary_blocks(view, opening) if view.datasets else opening
    for dataset in view.unlabelled:
        yield overview(view, dataset)
    yield from _needs_attention(view)


def _primary_blocks(view: View, opening: list[Block]) -> Iterator[Block]:
    """The blocks on the dataset that decides. Those of `opening` come first, each among its kind."""
    dataset, models = view.primary, view.models_of(view.primary)
    yield from (block for block in opening if not isinstance(block, Figure))
    if (change := main_change(view)) and change.dataset != dataset:
        yield Text(gettext("The following numbers are those of {dataset}.", dataset=dataset), "aside")
    wording = ModelWording(view, dataset, _first_model(view, dataset))
    if len(models) > 1:
        yield from recommendation(view)
        said = list(wording.on_its_job())
    else:
        said = list(filter(None, wording.sentences()))
        if not opening:
            yield Text(said.pop(0), "lead")
    if said:
        yield Text(sentences(*said))
    figures = [block for block in opening if isinstance(block, Figure)] + first_page_figures(view, dataset)
    if view.is_about_grades_alone(dataset):
        figures = [figure for figure in figures if figure.topic not in ("outcomes", "trade-off")]
    board = leaderboard(view, dataset) if len(models) > 1 else _tiles(view, dataset, models[0])
    yield from of_dataset(dataset, [Grid(figures[:_FIGURES_SHOWN]), board])
    notes = [*_rule_notes(view, dataset), *_abstention_notes(view, dataset), *_sampling_notes(view, dataset)]
    if notes:
        yield Text(sentences(*notes), "aside")


def _first_model(view: View, dataset: str) -> str:
    """The model that the first page speaks of: the one to take, or else the best."""
    models = view.best_first(dataset)
    return view.recommended if view.recommended and view.recommended in models else models[0]


def first_page_figures(view: View, dataset: str) -> list[Figure]:
    """The figures of the first page: first any grades, then the answer itself, then where the errors lie."""
    bands = [band for model in view.models_of(dataset) for band in view.grades(dataset, model)]
    found: list[Figure | None] = [band_figure(view, dataset, bands)] if bands else []
    if view.datasets[dataset].folds:
        found.append(FoldsPart(view, dataset).first_figure())
    elif len(view.models_of(dataset)) > 1:
        found.append(ranking_figure(view, dataset))
    elif view.task.has_thresholds:
        found.append(_outcome_figure(view, dataset))
    if view.has_positive_class:
        found.append(_precision_and_recall(view, dataset))
    else:
        found += classes.weakest_figure(view, dataset, _MODELS_DRAWN)
    return [replace(figure, dataset=dataset) for figure in found if figure]


def _outcome_figure(view: View, dataset: str) -> Figure | None:
    model = view.models_of(dataset)[0]
    point = view.main_point(model, dataset)
    counts = counts_at(view, dataset, point)
    if not counts or not (counts.wanted or counts.false_alarms):
        return None
    texts, bars = counts.texts, []
    if view.has_tags:
        true = gettext("The {count} tags that the cases have", count=texts["wanted"])
        given = gettext("The {count} tags given", count=texts["flagged"])
    else:
        true = gettext("The {count} {name:quote} cases", count=texts["wanted"], name=view.datasets[dataset].classes[-1])
        given = gettext("The {count} flagged cases", count=texts["flagged"])
    if counts.wanted:
        found, missed = gettext("{count} found", count=texts["found"]), gettext("{count} missed", count=texts["missed"])
        bars.append(SplitBar(true, counts.found / counts.wanted, found, missed))
    if flagged := counts.found + counts.false_alarms:
        right, wrong = gettext("{count} right", count=texts["found"]), gettext("{count} wrong", count=texts["alarms"])
        bars.append(SplitBar(given, counts.found / flagged, right, wrong))
    subject = view.model_at(model, point) if len(view.points(model)) > 1 else model
    caption = gettext("How much {model} finds, and how often it is right when it flags.", model=subject)
    if counted := how_counted(view, dataset):
        caption = sentences(caption, gettext("Cases are counted {how}.", how=counted))
    alternative = listing([labelled(bar.title, listing([bar.right, bar.wrong])) for bar in bars])
    return Figure("outcomes", caption, alternative, split_bars(bars, view.series(model)))


def _precision_and_recall(view: View, dataset: str) -> Figure | None:
    curves = {curve.model: curve for curve in in_dataset(view.results.curves, dataset) if curve.curve == "pr"}
    if not (models := [model for model in view.best_first(dataset) if model in curves][:_MODELS_DRAWN]):
        return None
    shapes = []
    for model in models:
        label = model if len(view.models) > 1 else None
        x, y = (view.value(dataset, model, name, view.main_point(model)) for name in ("recall", "precision"))
        dots = [] if x is None or y is None else [(x, y)]
        shapes.append(Line(label, curves[model].x, curves[model].y, view.series(model), dots))
    sentence = gettext_noop("What finding more costs in {precision}. A better curve lies nearer the top right.")
    dot = gettext("A dot marks the operating point.") if any(line.dots for line in shapes) else ""
    caption = sentences(gettext(sentence, precision=view.word("precision")), dot, view.undrawn(dataset, models))
    alternative = gettext("Precision-recall curve of {models:listed}", models=models)
    draw = lines(view.title("recall"), view.title("precision"), shapes, aspect=_CURVE_ASPECT)
    return Figure("trade-off", caption, alternative, draw)


def _tiles(view: View, dataset: str, model: str) -> Tiles:
    point, metrics = _shown_point(view, dataset, model), _headline_metrics(view, dataset)
    cells = [(view.heading(name), _cell(view, dataset, model, name, point)) for name in metrics]
    shown = gettext("{subject}.", subject=phrases(view.context(dataset), view.at(point) if point else ""))
    return Tiles(sentences(shown, view.interval_note, _weights_note(view, dataset)), cells)


def _shown_point(view: View, dataset: str, model: str, name: str | None = None) -> OperatingPoint | None:
    """The operating point of the first page's numbers: the one of that name, or else the main one."""
    is_idle = view.is_about_grades_alone(dataset) and not (name or view.config.report.headline)
    return None if is_idle else view.point(model, name, dataset)


def _rule_notes(view: View, dataset: str) -> Iterator[str]:
    """What each rule optimises, and how far the model gets in that."""
    model = _first_model(view, dataset)
    for name, rule in islice(view.rules(model).items(), _RULES_TOLD):
        point = view.point(model, name)
        assert point and rule.objective
        values = {"name": name, "dataset": point.chosen_on, "rule": point.rule}
        if point.undefined:
            yield gettext("On the {dataset} data, no threshold meets the rule {name:quote}: {rule}.", **values)
            continue
        yield gettext("The threshold {name:quote} was chosen on the {dataset} data, for the {rule}.", **values)
        # On other data than it was chosen on, a threshold may miss its bounds, so those metrics are told too.
        found = [view.metric(dataset, model, name, point) for name in dict.fromkeys([rule.objective, *rule.subject_to])]
        records, reached = [record for record in found if record and record.value is not None], []
        for record in records:
            value, metric = view.number(record.value, record.metric), in_sentence(view.heading(record.metric))
            reached.append(gettext("{value} in {metric}", value=value, metric=metric))
        if reached:
            sentence = gettext_noop("With it, {model} reaches {values:all} on the {dataset} data.")
            yield gettext(sentence, model=marked(model), values=reached, dataset=dataset)
            yield view.omissions(records)


def _abstention_notes(view: View, dataset: str) -> Iterator[str]:
    data, abstaining = view.datasets[dataset], in_dataset(view.results.abstentions, dataset)
    for found in abstaining:
        coverage = view.value(dataset, found.model, "coverage", PREDICTION)
        how = gettext("by weight") if data.weighted else ""
        share = "" if coverage is None else phrases(percent(1 - coverage), how)
        rows = with_detail(gettext("{rows:count} of {all:count} rows", rows=found.rows, all=data.rows_used), share)
        said = gettext_noop("{model} abstained on {rows}.") if found.rows else gettext_noop("{model} never abstained.")
        yield gettext(said, model=marked(found.model), rows=rows)
    if abstaining:
        words = {name: view.word(name) for name in ("accuracy", "recall")}
        yield gettext("An abstention counts as a wrong answer in {accuracy} and {recall}.", **words)


def _sampling_notes(view: View, dataset: str) -> Iterator[str]:
    data = view.datasets[dataset]
    if (clusters := data.clusters) and clusters.count > 1:
        sizes = {"count": clusters.count, "column": clusters.column}
        yield gettext("The cases come in {count:count} clusters, by {column:quote}.", **sizes)
        by_class = list(zip(clusters.holding, data.classes, strict=True))
        holding, name = by_class[-1] if view.has_positive_class else min(by_class, key=lambda pair: pair[0] or math.inf)
        yield gettext("The {name:quote} cases lie in {count:count} of them.", name=name, count=holding)
        entry = next(entry for entry in view.ranking(dataset) if entry.model == _first_model(view, dataset))
        record = view.record_of(entry)
        if record and (record.widening or 0) >= _NOTABLE_WIDENING:
            yield gettext(
                "Cases of one cluster tend to be alike, so they tell less than as many separate cases: the interval of"
                " {metric} for {model} is {factor:.1f} times as wide.",
                metric=in_sentence(view.title(entry.metric, entry.average)),
                model=marked(entry.model),
                factor=record.widening,
            )
        elif view.config.intervals.enabled:
            yield gettext(
                "Cases of one cluster may be alike and so tell less than separate cases, which widens intervals."
            )
    if folds := data.folds:
        yield gettext("Rates and areas are means over {folds}.", folds=folds_text(folds))
        if folds.repeats > 1:
            yield gettext("Counts are means over the {count:count} repeats.", count=folds.repeats)
        yield gettext("The numbers describe the training procedure, not one fitted model.")


def _needs_attention(view: View) -> Iterator[Block]:
    first, rest = findings.other_warnings(view)
    if first:
        yield Heading(gettext("Needs attention"))
        yield Items([findings.item(view, finding) for finding in first])
    if view.sections is not None and "findings" not in view.sections:
        yield from findings.collapsed_findings(view, rest)  # no choice of sections hides one
    elif rest and first:
        text = ngettext(
            "{count:count} more warning is under “Other findings”.",
            "{count:count} more warnings are under “Other findings”.",
            len(rest),
        )
        yield Text(text, "aside")
    elif rest:
        yield Text(gettext("Warnings about the models that were not chosen are under “Other findings”."), "aside")


def scope(view: View) -> str:
    """The line under the title. Datasets may share cases, so their sizes are never added up."""
    datasets = view.results.datasets
    if len(datasets) == 1:
        parts = [_size(view, datasets[0])]
    else:
        named = datasets if len(datasets) <= _DATASETS_NAMED else [view.summaries[view.primary]]
        parts = [labelled(one.name, ngettext("{count:count} case", "{count:count} cases", one.size)) for one in named]
        if len(named) < len(datasets):
            parts.append(gettext("{count} more datasets", count=len(datasets) - len(named)))
    if view.results.history and view.results.history.restatement:
        parts.append(gettext("period {name}, restated", name=view.config.period))
    elif view.config.period:
        parts.append(gettext("period {name}", name=view.config.period))
    return " · ".join([*parts, f"{view.results.provenance.created[:16].replace('T', ' ')} UTC"])


def _size(view: View, data: DatasetSummary) -> str:
    parts = [ngettext("{count:count} case", "{count:count} cases", data.size)]
    if not data.labelled:
        parts.append(gettext("without labels"))
    elif view.has_positive_class:
        parts.append(gettext("{count:count} of them {name:quote}", count=data.cases[-1], name=data.classes[-1]))
    if data.clusters:
        parts.append(ngettext("in {count:count} cluster", "in {count:count} clusters", data.clusters.count))
    return phrases(*parts)


def leaderboard(view: View, dataset: str) -> Table:
    """The table of models. The deciding metric stands beside the name, where a narrow page does not cut it off."""
    entries = view.ranking(dataset)
    several, first = len(entries) > 1, entries[0]
    deciding = view.title(first.metric, first.average)
    metrics = _headline_metrics(view, dataset, brief=several)
    metrics = [name for name in metrics if not several or view.heading(name) != deciding]
    points = {one.model: _shown_point(view, dataset, one.model, one.operating_point) for one in entries}
    ways = {view.at(point) if point else "" for point in points.values()}

    names = [view.model_cell(entry.model, _standing(view, entry) if several else None) for entry in entries]
    columns = {gettext("Model"): names}
    if len(ways) > 1:
        columns[gettext("Decides by")] = [Cell(view.point_name(point)) for point in points.values()]
    labels = len(columns)
    if several:
        records = [(view.record_of(entry), entry.note) for entry in entries]
        columns[deciding] = [view.cell(record) if record else Cell("–", reason=why) for record, why in records]
    columns |= _count_columns(view, dataset, list(points.values()))
    header = [*columns, *map(view.heading, metrics)]  # a title of the user's may be that of another column
    rows = []
    for (model, point), first_cells in zip(points.items(), zip(*columns.values(), strict=True), strict=True):
        rows.append(list(first_cells) + [_cell(view, dataset, model, name, point) for name in metrics])

    order = gettext("ordered by {metric}", metric=deciding_metric(view, first)) if several else ""
    caption = phrases(view.context(dataset), ways.pop() if len(ways) == 1 else "", order)
    notes = [view.interval_note, _weights_note(view, dataset)]
    majority = view.value(dataset, view.models_of(dataset)[0], "majority_accuracy")
    if majority is not None and "accuracy" in (*metrics, view.decisions[dataset].metric):
        value = view.number(majority)
        notes.append(gettext("Always guessing the majority class has an accuracy of {value}.", value=value))
    return Table(caption, header, rows, labels=labels, note=sentences(*notes), topic="summary")


def whole_tables(view: View, dataset: str) -> Iterator[Table]:
    """The table of models, also for a lone one, and a paper's form of it, with a row for each metric."""
    yield leaderboard(view, dataset)
    points, rows = {model: _shown_point(view, dataset, model) for model in view.models_of(dataset)}, []
    for name in _headline_metrics(view, dataset):
        cells = [_cell(view, dataset, model, name, point) for model, point in points.items()]
        rows.append([Cell(view.heading(name)), *cells])
    caption = labelled(gettext("Performance"), phrases(view.context(dataset), _size(view, view.datasets[dataset])))
    header = [gettext("Metric"), *(view.model_at(model, point) for model, point in points.items())]
    yield Table(caption, header, rows, note=view.interval_note, topic="performance")


def _headline_metrics(view: View, dataset: str, *, brief: bool = False) -> list[str]:
    """The metrics of the first page, those that the config is about first. `brief` leaves room for the counts."""
    if view.config.report.headline:
        return list(dict.fromkeys(name for name in view.config.report.headline if name in view.definitions))
    model = _first_model(view, dataset)
    point = _shown_point(view, dataset, model)
    ranking, at_point = view.task.headlines.ranking, view.task.headlines.at_point
    if point and point.top:
        at_point = _OF_A_QUEUE
    if brief:
        ranking, at_point = ranking[:1], at_point[:_RATES_BESIDE_COUNTS]
    if in_dataset(view.results.bands, dataset):
        ranking = _OF_GRADES[:_RATES_BESIDE_COUNTS] if brief or point else _OF_GRADES

    names = [view.config.decide.metric] if view.config.decide.metric else []
    if point and (rule := view.rules(model).get(point.name)):
        names += [str(rule.objective), *rule.subject_to]
    if point and point.top:
        names += at_point
    names = [name for name in names if view.metric(dataset, model, name, point)]
    if view.scored(dataset):
        names += [*ranking, *view.low_fpr_metrics]
    if view.all_points(dataset) and not view.is_about_grades_alone(dataset):
        names += [*at_point, *view.added_metrics(dataset)]
    return [name for name in dict.fromkeys(names) if name in view.definitions]


def _standing(view: View, entry: ModelRank) -> str:
    if entry.rank is None:
        verdict = gettext("no rank")
    elif entry.model == view.decisions[entry.dataset].leader:
        verdict = gettext("the best")
    else:
        verdict = gettext("may be best") if entry.could_be_best else gettext("ruled out")
    return phrases(verdict, gettext("baseline") if entry.model == view.config.baseline_model else "")


def _count_columns(view: View, dataset: str, points: list[OperatingPoint | None]) -> dict[str, list[Cell]]:
    counts, how = [counts_at(view, dataset, point) for point in points], how_counted(view, dataset)
    found, alarms = [], []
    for one in counts:
        whole = gettext("of {whole}", whole=one.texts["wanted"]) if one else None
        found.append(Cell(one.texts["found"], whole, one.found) if one else Cell("–"))
        alarms.append(Cell(one.texts["alarms"], order=one.false_alarms) if one else Cell("–"))
    if not view.task.has_thresholds:
        return {with_detail(gettext("Right"), how): found}
    wrong = gettext("Wrong tags") if view.has_tags else gettext("False alarms")
    return {with_detail(gettext("Finds"), how): found, wrong: alarms} if any(counts) else {}


def _cell(view: View, dataset: str, model: str, name: str, point: OperatingPoint | None) -> Cell:
    record = view.metric(dataset, model, name, point)
    lacks_scores = record and record.value is None and not view.config.is_scored(model) and not record.operating_point
    return view.cell(None if lacks_scores else record)


def _weights_note(view: View, dataset: str) -> str:
    return gettext("Counts are sums of weights.") if view.datasets[dataset].weighted else ""
