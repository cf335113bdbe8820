"""Which model is better, and how sure that is."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from reportgen.report.blocks import Block, Cell, Figure, Fold, Grid, Item, Items, Table
from reportgen.report.cells import in_tables, metric_name_cell
from reportgen.report.charts.intervals import PlottedValue, Series, dots
from reportgen.report.first_page.pictures import ranking_figure
from reportgen.report.sections import SectionDefinition
from reportgen.report.standings import against_baseline, at_point, deciding_metric, p_text, values_apart
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Address, Comparison, Outcome, Standing
from reportgen.words.saying import say, sentences, to_say

_DATASETS_ACROSS = 8  # in one table; more would run off the page
_IN_FOREST = ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc", "coverage")
_OUTCOMES: dict[Outcome, str] = {
    "better": to_say("better"),
    "worse": to_say("worse"),
    "borderline": to_say("borderline"),
    "unclear": to_say("not distinguishable"),
    "untested": to_say("not tested"),
}


def comparison(view: View) -> Iterator[Block]:
    if len(view.datasets) > 1:
        for datasets in in_tables(list(view.datasets), _DATASETS_ACROSS):
            yield _across_datasets(view, datasets)
    yield from view.each_dataset(lambda dataset: [*_ranking(view, dataset), *_against_baseline(view, dataset)])


def _overall(view: View, dataset: str) -> list[Comparison]:
    return [c for c in in_dataset(view.results.comparisons, dataset) if not c.slice and c.class_ is None]


def _across_datasets(view: View, datasets: list[str]) -> Table:
    """On the metric of the dataset that decides."""
    deciding = view.ranking(view.primary)
    metric, average = deciding[0].metric, deciding[0].average
    points = {standing.model: standing.operating_point for standing in deciding}
    rows = []
    for model in view.models:
        point = view.point(model, points.get(model)) if view.definitions[metric].at_point else None
        what = Cell(view.title(metric, average), view.at(point) if point else None)
        addresses = [Address(name, model, metric, point.name if point else None, average=average) for name in datasets]
        rows.append([view.model_cell(model), what, *(view.cell(view.index.get(address)) for address in addresses)])
    header = [say("Model"), say("Metric"), *datasets]
    return Table(say("Each model on each dataset"), header, rows, labels=2, note=view.interval_note)


def _ranking(view: View, dataset: str) -> Iterator[Block]:
    """Of two models, the comparison with the baseline says it all."""
    ranked = [standing for standing in view.ranking(dataset) if standing.rank]
    if len(ranked) < 3:
        return
    first = ranked[0]
    title, shown = view.title(first.metric, first.average), values_apart(view, ranked)
    rows = []
    for standing in ranked:
        value = replace(view.cell(view.record_of(standing)), text=shown[standing.model])
        rank = Cell(str(standing.rank), order=standing.rank)
        rows.append([view.model_cell(standing.model), Cell(_verdict(view, standing)), rank, value])
    subject = say("Ranked by {metric}", metric=deciding_metric(view, first))
    header = [say("Model"), say("Standing"), say("Rank"), title]
    table = Table(view.caption(subject, dataset), header, rows, labels=2, note=sentences(*_ranking_notes(view, ranked)))
    if dataset == view.primary:  # the first page has the answer and its picture
        yield Fold(subject, [table])
    elif figure := ranking_figure(view, dataset):
        yield Grid([table, figure])


def _ranking_notes(view: View, ranked: list[Standing]) -> Iterator[str]:
    if not view.interval_note:
        return
    yield view.interval_note
    yield say("The tests are paired, so they can tell apart two models whose intervals overlap.")
    if any(above.beaten_by and below.could_be_best for above, below in pairwise(ranked)):
        yield say("A model that ranks below one that is ruled out can still be the best, if its gap is less certain.")


def _verdict(view: View, standing: Standing) -> str:
    if standing.beaten_by and standing.narrowly:
        return say("narrowly ruled out by {rival}", rival=standing.beaten_by)
    if standing.beaten_by:
        return say("ruled out by {rival}", rival=standing.beaten_by)
    if standing.model == view.decisions[standing.dataset].leader:
        return say("the best")
    return say("could be the best") if standing.tested else say("could be the best; not fully tested")


def _against_baseline(view: View, dataset: str) -> Iterator[Block]:
    compared = _overall(view, dataset)
    if not compared:
        return
    if deciding := [Item(against_baseline(view, c), c.outcome) for c in compared if c.decides]:
        yield Items(deciding)
    yield Grid(list(_forests(view, dataset, compared)))
    caption = view.caption(say("Model minus {baseline}", baseline=compared[0].baseline), dataset)
    header = [say("Model"), say("Metric"), say("Result"), say("Difference"), "p", say("Adjusted p")]
    rows = [_row(view, c) for c in compared]
    adjustment = say("Holm's adjustment runs over all challengers, for each metric and operating point.")
    table = Table(caption, header, rows, labels=3, note=sentences(view.interval_note, adjustment))
    yield Fold(say("All differences and tests"), [table])


def _row(view: View, c: Comparison) -> list[Cell]:
    difference = Cell(
        view.number(c.difference, c.metric, signed=True),
        view.limits(c.lower, c.upper, signed=True),
        c.difference,
        reason=c.note if c.difference is None else None,
    )
    lacks_direction = c.p_value is not None and view.definitions[c.metric].better is None
    return [
        view.model_cell(c.model),
        metric_name_cell(view.title(c.metric, c.average), c.operating_point),
        Cell(say("has no direction") if lacks_direction else say(_OUTCOMES[c.outcome])),
        difference,
        Cell(p_text(c.p_value), order=c.p_value),
        Cell(p_text(c.p_adjusted), order=c.p_adjusted),
    ]


def _forests(view: View, dataset: str, compared: list[Comparison]) -> Iterator[Figure]:
    """One for the ranking metrics, and one for those at each model's main operating point, or else its first."""
    first: dict[str, dict[str, Comparison]] = {model: {} for model in view.models}  # by model, then by metric
    for c in sorted(compared, key=lambda c: not view.is_at_main_point(c)):
        if c.difference is not None:
            first[c.model].setdefault(c.metric, c)
    available = {c.metric for c in compared if c.difference is not None}
    subject = view.caption(say("Difference from {baseline}", baseline=compared[0].baseline), dataset)
    caption = say("{subject}. Right of the line is better.", subject=subject)
    for needs_point in (False, True):
        names = [name for name in _IN_FOREST if name in available and view.definitions[name].at_point == needs_point]
        if not names:
            continue
        titles = [view.heading(name) for name in names]
        svg = dots(titles, list(_series(view, first, names)), say("Model minus baseline"), zero=True)
        alternative = say("Forest plot of differences in {metrics:listed}", metrics=titles)
        yield Figure("differences", caption, alternative, svg, about=["rates" if needs_point else "areas"])


def _series(view: View, first: dict[str, dict[str, Comparison]], names: list[str]) -> Iterator[Series]:
    for model, by_metric in first.items():
        found = [by_metric.get(name) for name in names]
        if some := next(filter(None, found), None):
            values = [PlottedValue(c.difference, c.lower, c.upper) if c else PlottedValue() for c in found]
            yield Series(at_point(model, some.operating_point), view.series(model), values)


SECTION = SectionDefinition(name="comparison", title=to_say("Model comparison"), position=30, build=comparison)
