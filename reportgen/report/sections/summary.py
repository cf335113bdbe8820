"""The first page: the answer, a picture, the headline numbers, and what needs attention."""

import math
from collections.abc import Iterator
from itertools import chain, islice

from reportgen.config.fields import PREDICTION
from reportgen.i18n.text import in_sentence, listing
from reportgen.i18n.translation import gettext, labelled, ngettext, phrases, sentences, with_detail
from reportgen.report.blocks import Block, Cell, Figure, Grid, Heading, Items, Table, Text, Tiles, marked, of_dataset
from reportgen.report.plots.lines import Line, lines
from reportgen.report.plots.rows import SplitBar, split_bars
from reportgen.report.sections import checks, classes, conclusion, fairness, findings
from reportgen.report.sections.calibration import band_figure
from reportgen.report.sections.changes import main_change, why_it_moved
from reportgen.report.sections.comparison import FoldsPart, ranking_figure
from reportgen.report.sections.conclusion import count_text, deciding_metric, how_counted, job_sentences, one_model
from reportgen.report.sections.data import overview
from reportgen.report.sections.findings import item
from reportgen.report.sections.history import restatement_lead, slow_decay
from reportgen.report.sections.recommendation import recommendation
from reportgen.report.view import View, folds_text, in_dataset, with_undrawn_models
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
        yield Items([item(view, guard) for guard in guards])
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
    if len(models) == 1:
        yield from one_model(view, dataset, models[0], leads=not opening)
    else:
        yield from recommendation(view)
        if of_the_job := job_sentences(view, dataset, _first_model(view, dataset)):
            yield Text(of_the_job)
    figures: Iterator[Figure] = chain(
        (block for block in opening if isinstance(block, Figure)), first_page_figures(view, dataset)
    )
    if view.is_about_grades_alone(dataset):
        figures = (figure for figure in figures if figure.topic not in ("outcomes", "trade-off"))
    if shown := list(islice(figures, _FIGURES_SHOWN)):
        yield Grid(of_dataset(dataset, shown))
    board = leaderboard(view, dataset) if len(models) > 1 else _tiles(view, dataset, models[0])
    yield from of_dataset(dataset, [board])
    if notes := sentences(
        *_rule_notes(view, dataset),
        *_abstention_notes(view, dataset),
        *_cluster_notes(view, dataset),
        *_fold_notes(view, dataset),
    ):
        yield Text(notes, "aside")


def _first_model(view: View, dataset: str) -> str:
    """The model that the first page speaks of: the one to take, or else the best."""
    models = view.best_first(dataset)
    return view.recommended if view.recommended and view.recommended in models else models[0]


def first_page_figures(view: View, dataset: str) -> Iterator[Figure]:
    """The figures of the first page: first any grades, then the answer itself, then where the errors lie."""
    if view.datasets[dataset].folds:
        answer = FoldsPart(view, dataset).first_figure()
    elif len(view.models_of(dataset)) > 1:
        answer = ranking_figure(view, dataset)
    else:
        answer = _outcome_figure(view, dataset)
    errors = (
        _precision_and_recall(view, dataset)
        if view.has_positive_class
        else classes.weakest_figure(view, dataset, _MODELS_DRAWN)
    )
    bands = [band for model in view.models_of(dataset) for band in view.grades(dataset, model)]
    grades = band_figure(view, dataset, " × ".join(bands[0].slice), bands) if bands else None
    for figure in filter(None, [grades, answer, errors]):
        figure.dataset = dataset
        yield figure


def _outcome_figure(view: View, dataset: str) -> Figure | None:
    model = view.models_of(dataset)[0]
    point = view.main_point(model, dataset)
    finds = conclusion.finds(view, dataset, point)
    groups = list(_outcome_bars(view, dataset, finds)) if finds else []
    if not groups:
        return None
    subject = view.model_at(model, point) if len(view.points(model)) > 1 else model
    caption = gettext("How much {model} finds, and how often it is right when it flags.", model=subject)
    if counted := how_counted(view, dataset):
        caption = sentences(caption, gettext("Cases are counted {how}.", how=counted))
    alternative = listing([labelled(group.title, listing([group.right, group.wrong])) for group in groups])
    return Figure("outcomes", caption, alternative, split_bars(groups, view.series(model)))


def _outcome_bars(view: View, dataset: str, finds: conclusion.Detections) -> Iterator[SplitBar]:
    found, wanted, flagged = count_text(finds.found), count_text(finds.wanted), count_text(finds.flagged)
    if view.has_tags:
        true = gettext("The {count} tags that the cases have", count=wanted)
        given = gettext("The {count} tags given", count=flagged)
    else:
        true = gettext("The {count} {name:quote} cases", count=wanted, name=view.datasets[dataset].classes[-1])
        given = gettext("The {count} flagged cases", count=flagged)
    if finds.wanted:
        missed = gettext("{count} missed", count=count_text(finds.wanted - finds.found))
        yield SplitBar(true, finds.found / finds.wanted, gettext("{count} found", count=found), missed)
    if finds.flagged:
        wrong = gettext("{count} wrong", count=count_text(finds.false_alarms))
        yield SplitBar(given, finds.found / finds.flagged, gettext("{count} right", count=found), wrong)


def _precision_and_recall(view: View, dataset: str) -> Figure | None:
    curves = {curve.model: curve for curve in in_dataset(view.results.curves, dataset) if curve.curve == "pr"}
    models = [model for model in view.best_first(dataset) if model in curves][:_MODELS_DRAWN]
    if not models:
        return None
    shapes = []
    for model in models:
        series, point = view.series(model), view.main_point(model)
        label = model if len(view.models) > 1 else None
        recall, precision = (view.value(dataset, model, name, point) for name in ("recall", "precision"))
        marks = [] if recall is None or precision is None else [(recall, precision)]
        shapes.append(Line(label, curves[model].x, curves[model].y, series, marks))
    caption = gettext(
        "What finding more costs in {precision}. A better curve lies nearer the top right.",
        precision=view.word("precision"),
    )
    if any(line.dots for line in shapes):
        caption = sentences(caption, gettext("A dot marks the operating point."))
    alternative = gettext("Precision-recall curve of {models:listed}", models=models)
    draw = lines(view.title("recall"), view.title("precision"), shapes, aspect=_CURVE_ASPECT)
    return Figure("trade-off", with_undrawn_models(caption, view, dataset, models), alternative, draw)


def _tiles(view: View, dataset: str, model: str) -> Tiles:
    point = _shown_point(view, dataset, model)
    cells = [
        (view.heading(name), _cell(view, dataset, model, name, point)) for name in _headline_metrics(view, dataset)
    ]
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
        found = [
            view.metric(dataset, model, metric, point) for metric in dict.fromkeys([rule.objective, *rule.subject_to])
        ]
        if records := [record for record in found if record and record.value is not None]:
            reached = [
                gettext(
                    "{value} in {metric}",
                    value=view.number(one.value, one.metric),
                    metric=in_sentence(view.heading(one.metric)),
                )
                for one in records
            ]
            yield gettext(
                "With it, {model} reaches {values:all} on the {dataset} data.",
                model=marked(model),
                values=reached,
                dataset=dataset,
            )
            yield view.omissions(records)


def _abstention_notes(view: View, dataset: str) -> Iterator[str]:
    data, abstaining = view.datasets[dataset], in_dataset(view.results.abstentions, dataset)
    for found in abstaining:
        values = {"model": marked(found.model), "rows": found.rows, "all": data.rows_used}
        coverage = view.value(dataset, found.model, "coverage", PREDICTION)
        if not found.rows:
            yield gettext("{model} never abstained.", **values)
        elif coverage is None:
            yield gettext("{model} abstained on {rows:count} of {all:count} rows.", **values)
        elif data.weighted:
            yield gettext(
                "{model} abstained on {rows:count} of {all:count} rows ({share:percent} of the weight).",
                share=1 - coverage,
                **values,
            )
        else:
            yield gettext(
                "{model} abstained on {rows:count} of {all:count} rows ({share:percent} of the cases).",
                share=1 - coverage,
                **values,
            )
    if abstaining:
        yield gettext(
            "An abstention counts as a wrong answer in {accuracy} and {recall}.",
            accuracy=view.word("accuracy"),
            recall=view.word("recall"),
        )


def _cluster_notes(view: View, dataset: str) -> Iterator[str]:
    data = view.datasets[dataset]
    clusters = data.clusters
    if clusters is None or clusters.count < 2:
        return
    yield gettext(
        "The cases come in {count:count} clusters, by {column:quote}.", count=clusters.count, column=clusters.column
    )
    if view.has_positive_class:
        holding, name = clusters.holding[-1], data.classes[-1]
    else:
        holding, name = min(zip(clusters.holding, data.classes, strict=True), key=lambda pair: pair[0] or math.inf)
    yield gettext("The {name:quote} cases lie in {count:count} of them.", name=name, count=holding)
    ranking = view.ranking(dataset)
    entry = next((entry for entry in ranking if entry.model == view.recommended), ranking[0])
    record = view.record_of(entry)
    if record and record.widening is not None and record.widening >= _NOTABLE_WIDENING:
        yield gettext(
            "Cases of one cluster tend to be alike, so they tell less than as many separate cases: the interval of"
            " {metric} for {model} is {factor:.1f} times as wide.",
            metric=in_sentence(view.title(entry.metric, entry.average)),
            model=marked(entry.model),
            factor=record.widening,
        )
    elif view.config.intervals.enabled:
        yield gettext("Cases of one cluster may be alike and so tell less than separate cases, which widens intervals.")


def _fold_notes(view: View, dataset: str) -> Iterator[str]:
    folds = view.datasets[dataset].folds
    if folds is None:
        return
    yield gettext("Rates and areas are means over {folds}.", folds=folds_text(folds))
    if folds.repeats > 1:
        yield gettext("Counts are means over the {count:count} repeats.", count=folds.repeats)
    yield gettext("The numbers describe the training procedure, not one fitted model.")


def _needs_attention(view: View) -> Iterator[Block]:
    first, rest = findings.other_warnings(view)
    if first:
        yield Heading(gettext("Needs attention"))
        yield Items([item(view, finding) for finding in first])
    chosen = view.sections
    if chosen is not None and "findings" not in chosen:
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
        parts = [
            labelled(data.name, ngettext("{count:count} case", "{count:count} cases", data.size)) for data in named
        ]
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

    columns = {gettext("Model"): [_model_cell(view, entry, several=several) for entry in entries]}
    if len(ways) > 1:
        columns[gettext("Decides by")] = [Cell(view.point_name(point)) for point in points.values()]
    labels = len(columns)
    if several:
        columns[deciding] = [_deciding_cell(view, entry) for entry in entries]
    columns |= _count_columns(view, dataset, list(points.values()))
    header, cells = list(columns), list(columns.values())
    for name in metrics:  # a title of the user's may be that of another column
        header.append(view.heading(name))
        cells.append([_cell(view, dataset, model, name, point) for model, point in points.items()])

    order = gettext("ordered by {metric}", metric=deciding_metric(view, first)) if several else ""
    caption = phrases(view.context(dataset), ways.pop() if len(ways) == 1 else "", order)
    rows = [list(row) for row in zip(*cells, strict=True)]
    return Table(
        caption,
        header,
        rows,
        labels=labels,
        note=sentences(view.interval_note, *_leaderboard_notes(view, dataset, metrics)),
        topic="summary",
    )


def whole_tables(view: View, dataset: str) -> Iterator[Table]:
    """The table of models, also for a lone one, and a paper's form of it, with a row for each metric."""
    yield leaderboard(view, dataset)
    points = {model: _shown_point(view, dataset, model) for model in view.models_of(dataset)}
    rows = []
    for name in _headline_metrics(view, dataset):
        rows.append(
            [Cell(view.heading(name)), *(_cell(view, dataset, model, name, at) for model, at in points.items())]
        )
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
    if view.has_points(dataset) and not view.is_about_grades_alone(dataset):
        names += [*at_point, *view.added_metrics(dataset)]
    return [name for name in dict.fromkeys(names) if name in view.definitions]


def _model_cell(view: View, entry: ModelRank, *, several: bool) -> Cell:
    if not several:
        return view.model_cell(entry.model)
    if entry.rank is None:
        verdict = gettext("no rank")
    elif entry.model == view.decisions[entry.dataset].leader:
        verdict = gettext("the best")
    else:
        verdict = gettext("may be best") if entry.could_be_best else gettext("ruled out")
    role = gettext("baseline") if entry.model == view.config.baseline_model else ""
    return view.model_cell(entry.model, phrases(verdict, role))


def _deciding_cell(view: View, entry: ModelRank) -> Cell:
    record = view.record_of(entry)
    return view.cell(record) if record else Cell("–", reason=entry.note)


def _count_columns(view: View, dataset: str, points: list[OperatingPoint | None]) -> dict[str, list[Cell]]:
    how = how_counted(view, dataset)
    if not view.task.has_thresholds:
        answers = [conclusion.answers(view, dataset, point) for point in points]
        return {
            with_detail(gettext("Right"), how): [_part(one.right, one.cases) if one else Cell("–") for one in answers]
        }
    finds = [conclusion.finds(view, dataset, point) for point in points]
    if not any(finds):
        return {}
    alarms = [Cell(count_text(one.false_alarms), order=one.false_alarms) if one else Cell("–") for one in finds]
    return {
        with_detail(gettext("Finds"), how): [_part(one.found, one.wanted) if one else Cell("–") for one in finds],
        gettext("Wrong tags") if view.has_tags else gettext("False alarms"): alarms,
    }


def _part(part: float, whole: float) -> Cell:
    return Cell(count_text(part), gettext("of {whole}", whole=count_text(whole)), part)


def _cell(view: View, dataset: str, model: str, name: str, point: OperatingPoint | None) -> Cell:
    record = view.metric(dataset, model, name, point)
    lacks_scores = record and record.value is None and not view.config.is_scored(model) and not record.operating_point
    return view.cell(None if lacks_scores else record)


def _leaderboard_notes(view: View, dataset: str, metrics: list[str]) -> list[str]:
    notes = [_weights_note(view, dataset)]
    majority = view.value(dataset, view.models_of(dataset)[0], "majority_accuracy")
    if majority is not None and "accuracy" in (*metrics, view.decisions[dataset].metric):
        notes.append(
            gettext("Always guessing the majority class has an accuracy of {value}.", value=view.number(majority))
        )
    return notes


def _weights_note(view: View, dataset: str) -> str:
    return gettext("Counts are sums of weights.") if view.datasets[dataset].weighted else ""
