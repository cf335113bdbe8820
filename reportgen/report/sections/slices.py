"""Where a model fails: its results slice by slice, the gaps, and what `find_slices` found."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import accumulate, pairwise, product

from reportgen.config.schema import SliceColumn
from reportgen.i18n.text import in_sentence, percent, slice_name
from reportgen.i18n.translation import format_message, gettext, gettext_noop, ngettext, phrases, sentences, with_detail
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Heading, Table, Text
from reportgen.report.plots.lines import trend
from reportgen.report.plots.rows import PlottedValue, Series, dots
from reportgen.report.sections.conclusion import p_text
from reportgen.report.sections.fairness import folded_gaps
from reportgen.report.view import (
    MODELS_SIDE_BY_SIDE,
    View,
    best_models_note,
    count_cell,
    in_dataset,
    number_cell,
    plotted_value,
    side_by_side,
    slice_label,
    with_undrawn_models,
)
from reportgen.results.records import Addressed, FoundSlice, Slice, SliceSearch, SliceSize

_SLICES_IN_VIEW = 15
_ORDERED_SLICES_DRAWN = 30
_ROWS_IN_REPORT = 200
_SPAN_OF_GRADES = 5  # the highest predicted rate over the lowest
_PERIODS = {
    "day": gettext_noop("day"),
    "week": gettext_noop("week"),
    "month": gettext_noop("month"),
    "quarter": gettext_noop("quarter"),
    "year": gettext_noop("year"),
}

_WEAK_SLICES_IN_VIEW = 10

# By metric, and by whether it is of one class or tag.
_WEAK_SLICE_SENTENCES = {
    ("recall", False): gettext_noop(
        "Where {slice:slice}, {model} misses {wrong:percent} of the positive cases, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of the positive cases, but {errors:percent} of the misses."
    ),
    ("specificity", False): gettext_noop(
        "Where {slice:slice}, {model} gets {wrong:percent} of the negative cases wrong, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of the negative cases, but {errors:percent} of those errors."
    ),
    ("accuracy", False): gettext_noop(
        "Where {slice:slice}, {model} gets {wrong:percent} of the cases wrong, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of the cases, but {errors:percent} of the errors."
    ),
    ("recall", True): gettext_noop(
        "Where {slice:slice}, {model} misses {wrong:percent} of the {name:quote} cases, against {rest:percent}"
        " elsewhere. The slice has {cases:percent} of those cases, but {errors:percent} of the misses."
    ),
    ("specificity", True): gettext_noop(
        "Where {slice:slice}, {model} gives the tag {name:quote} to {wrong:percent} of the cases without it, against"
        " {rest:percent} elsewhere. The slice has {cases:percent} of those cases, but {errors:percent} of those errors."
    ),
}

# As a column of the data spells one: 2025-03, 2025/3/31, 2025-W09, 2025Q1 or 202503.
_A_PERIOD = re.compile(r"(19|20)\d\d(([-/]\d\d?){1,2}|-?[WQ]\d\d?|0[1-9]|1[0-2])")
_IN_A_YEAR = {"month": 12, "quarter": 4, "year": 1}

_LONGEST_STEP = 32  # so that one stray date does not squeeze all the others


def slices_section(view: View) -> Iterator[Block]:
    intro = gettext(
        "Each slice is scored at the same thresholds as the whole. A small slice has a wide interval, and can be far"
        " from the whole by chance."
    )
    return view.each_dataset(lambda dataset: _slicing_blocks(view, dataset), intro)


def _slicing_blocks(view: View, dataset: str) -> Iterator[Block]:
    for columns in view.config.slicings:
        if not _are_grades(view, dataset, [column.title for column in columns]):
            yield from _SlicingPart(view, dataset, columns).blocks()


def _are_grades(view: View, dataset: str, across: list[str]) -> bool:
    """Whether a slicing is validated as bands, and sorts the cases by score so that its rates are 0, 1 or undefined."""
    bands = [band for band in in_dataset(view.results.bands, dataset) if list(band.slice) == across]
    predicted = [band.mean_score for band in bands]
    if not bands or max(predicted) < _SPAN_OF_GRADES * min(predicted):
        return False
    for model in view.models_of(dataset):
        point = view.main_point(model)
        flagged = [
            view.metric(dataset, model, "selection_rate", point, band.slice)
            for band in bands
            if band.model == bands[0].model
        ]
        if sum(0 < (record.value or 0) < 1 for record in flagged if record) > 1:
            return False
    return True


def whole_tables(view: View, dataset: str) -> Iterator[Table]:
    """A table of every slice for each slicing."""
    for columns in view.config.slicings:
        part = _SlicingPart(view, dataset, columns)
        yield part.table(part.sizes)


class _SlicingPart:
    """The part of the section on one dataset, sliced by one column or one combination of columns."""

    def __init__(self, view: View, dataset: str, columns: list[SliceColumn]) -> None:
        self.view = view
        self.dataset = dataset
        self.models = view.models_of(dataset)
        self.across = [column.title for column in columns]
        self.title = " × ".join(_column_title(column) for column in columns)
        self.period = columns[0] if len(columns) == 1 and columns[0].every else None
        self.sizes = [size for size in in_dataset(view.results.slices, dataset) if list(size.slice) == self.across]
        names = [slice_label(size.slice) for size in self.sizes if None not in size.slice.values()]
        self.is_in_time = bool(self.period or (names and all(map(_A_PERIOD.fullmatch, names))))
        self.has_order = (
            self.is_in_time
            or any(column.order for column in columns)
            or all(column.every or column.bins for column in columns)
        )
        self.plotted = _plotted_metrics(view, dataset)
        self.tabled = _tabled_metrics(view, dataset)
        self._weak: dict[tuple[str, str], list[str]] = defaultdict(list)  # the metrics, by model and slice
        for record in in_dataset([*view.results.worse_slices, *view.results.weak_slices], dataset):
            if list(record.slice) == self.across and record.class_ is None and view.is_at_main_point(record):
                self._weak[record.model, slice_label(record.slice)].append(_as_tabled(view, record))

    def blocks(self) -> Iterator[Block]:
        yield Heading(gettext("By {columns}", columns=self.title))
        ordered = self.sizes
        if len(self.sizes) > _SLICES_IN_VIEW and not self.has_order:
            ordered = self._worst_first()
            yield Text(self._how_ordered())
        yield Grid(list(self._figures(ordered)))
        yield from self._tables(ordered)
        yield from folded_gaps(self.view, self.dataset, self.across, self.title)

    def _how_ordered(self) -> str:
        values = {"count": len(self.sizes), "metric": in_sentence(self.view.heading(self.plotted[0]))}
        if any(self._weak_in(model, size, self.tabled) for model, size in product(self.models, self.sizes)):
            return gettext(
                "There are {count:count} slices. First come those that are worse than the rest in some rate or in AUC,"
                " and then those most surely low in {metric}.",
                **values,
            )
        return gettext("There are {count:count} slices. Those most surely low in {metric} come first.", **values)

    def _weak_in(self, model: str, size: SliceSize, shown: Sequence[str]) -> list[str]:
        """The headings of those metrics among `shown` in which a model is weak on a slice."""
        weak = self._weak.get((model, slice_label(size.slice)), [])
        return [in_sentence(self.view.heading(metric)) for metric in shown if metric in weak]

    def _estimate(self, model: str, metric: str, within: Slice) -> PlottedValue:
        return plotted_value(self.view.metric(self.dataset, model, metric, self.view.main_point(model), within))

    def _worst_first(self) -> list[SliceSize]:
        """The slices in order: those that are worse than the rest first, and small ones last."""

        def rank(size: SliceSize) -> tuple[bool, bool, float]:
            is_weak = any(self._weak_in(model, size, self.tabled) for model in self.models)
            return not is_weak, size.small, self._lowest_upper_limit(size)

        return sorted(self.sizes, key=rank)

    def _lowest_upper_limit(self, size: SliceSize) -> float:
        """A slice's lowest upper limit of any model. Ranked by value, tiny slices would crowd out bad ones."""
        limits = []
        for model in self.models:
            estimate = self._estimate(model, self.plotted[0], size.slice)
            if estimate.value is not None:
                limits.append(estimate.value if estimate.upper is None else estimate.upper)
        return min(limits, default=math.inf)

    def _figures(self, ordered: list[SliceSize]) -> Iterator[Figure]:
        if self.is_in_time:
            sizes = [size for size in self.sizes if None not in size.slice.values()]
        else:
            sizes = ordered[: _ORDERED_SLICES_DRAWN if self.has_order else _SLICES_IN_VIEW]
        for metric in self.plotted:
            candidates = [self._series(model, metric, sizes) for model in self.models]
            if drawn := [series for series in candidates if series.has_values]:
                yield self._figure(metric, sizes, drawn)

    def _series(self, model: str, metric: str, sizes: list[SliceSize]) -> Series:
        point = self.view.main_point(model, self.dataset)
        return Series(
            label=self.view.model_at(model, point) if self.view.definitions[metric].at_point else model,
            index=self.view.series(model),
            estimates=[self._estimate(model, metric, size.slice) for size in sizes],
            overall=self._estimate(model, metric, {}).value,
        )

    def _figure(self, metric: str, sizes: list[SliceSize], series: list[Series]) -> Figure:
        title = self.view.heading(metric)
        names = [slice_label(size.slice) for size in sizes]
        if self.period and self.period.every:
            unit = gettext(_PERIODS[self.period.every]).capitalize()
            draw = trend(
                names, series, with_detail(unit, self.period.timezone), title, places_in_time(names, self.period.every)
            )
        elif self.is_in_time:
            draw = trend(names, series, self.title, title)
        else:
            draw = dots(names, series, title)
        context = self.view.context(self.dataset)
        caption = gettext("{metric} by {columns}: {context}.", metric=title, columns=self.title, context=context)
        drawn = [self.view.models[one.index] for one in series]
        records = [
            self.view.metric(self.dataset, model, metric, self.view.main_point(model), size.slice)
            for model, size in product(drawn, sizes)
        ]
        if omission := self.view.omission(*(record.address for record in records if record)):
            caption = sentences(caption, gettext("In some slices the average {omission}.", omission=omission))
        return Figure(
            topic="slices",
            about={"slicing": self.across, "metric": metric},
            caption=with_undrawn_models(caption, self.view, self.dataset, drawn),
            alternative=ngettext(
                "{metric} with its interval in {count:count} slice by {columns}",
                "{metric} with its interval in {count:count} slices by {columns}",
                len(sizes),
                metric=title,
                columns=self.title,
            ),
            draw=draw,
        )

    def _tables(self, ordered: list[SliceSize]) -> Iterator[Block]:
        """The tables of slices. All but the first slices, and with several models the main metrics, are collapsed."""
        in_view = ordered[:_SLICES_IN_VIEW]
        most = max(_ROWS_IN_REPORT // len(self.models), _SLICES_IN_VIEW)
        if len(self.models) > 1:
            yield self._side_by_side(in_view)
            title = gettext("Each model in full, by {columns}", columns=self.title)
            yield Collapsible(title, [self.table(ordered[:most])])
            return
        yield self.table(in_view)
        if rest := ordered[len(in_view) : most]:
            title = ngettext(
                "{count:count} more slice by {columns}",
                "{count:count} more slices by {columns}",
                len(rest),
                columns=self.title,
            )
            yield Collapsible(title, [self.table(rest)])

    def _side_by_side(self, sizes: list[SliceSize]) -> Table:
        view = self.view
        models = view.best_first(self.dataset)[:MODELS_SIDE_BY_SIDE]
        metrics = list(dict.fromkeys(self.plotted + self.tabled))[: MODELS_SIDE_BY_SIDE // len(models)]
        subjects = [(model, view.main_point(model, self.dataset)) for model in models]
        header, groups = side_by_side(view, subjects, [view.heading(metric) for metric in metrics])
        rows = []
        for size in sizes:
            weak = [model for model in models if self._weak_in(model, size, metrics)]
            mark = gettext("worse than the rest for {models:listed 3}", models=weak) if weak else ""
            row = [_slice_cell(size, mark), *_size_cells(size)]
            for model, point in subjects:
                row += [view.cell(view.metric(self.dataset, model, name, point, size.slice)) for name in metrics]
            rows.append(row)
        caption = view.caption(gettext("By {columns}", columns=self.title), self.dataset)
        note = sentences(best_models_note(len(models), len(self.models)), self._note(sizes))
        return Table(
            caption,
            [self.title, *self._size_titles(), *header],
            rows,
            note=note,
            groups=groups,
            topic="slices-by-model",
            about={"slicing": self.across},
        )

    def _size_titles(self) -> list[str]:
        titles = [gettext("Cases"), gettext("Positives")] if self.view.has_positive_class else [gettext("Cases")]
        if self._cluster_column:
            titles.insert(0, with_detail(gettext("Clusters"), self._cluster_column))
        return titles

    @property
    def _cluster_column(self) -> str | None:
        """The column of the clusters, if the results count them in each slice."""
        clusters = self.view.summaries[self.dataset].clusters
        return clusters.column if clusters and self.sizes and self.sizes[0].clusters is not None else None

    def _note(self, sizes: list[SliceSize]) -> str:
        notes = [self.view.interval_note]
        if any(size.small for size in sizes):
            notes.append(gettext("Small slices have fewer than {count:count} cases.", count=self.view.config.min_slice))
        if len(sizes) < len(self.sizes):
            notes.append(
                gettext("These are {shown:count} of {count:count} slices.", shown=len(sizes), count=len(self.sizes))
            )
            notes.append(gettext("results.json has every metric of every slice."))
        return sentences(*notes)

    def table(self, sizes: list[SliceSize]) -> Table:
        view = self.view
        subject = gettext("By {columns}", columns=self.title)
        labels = [self.title]
        if len(self.models) > 1:
            labels.append(gettext("Model"))
        elif point := view.main_point(self.models[0], self.dataset):
            subject = phrases(subject, view.model_at(self.models[0], point))
        header = [*labels, *self._size_titles(), *map(view.heading, self.tabled)]
        rows = []
        for size in sizes:
            rows += [self._row(size, model) for model in self.models]
        return Table(
            view.caption(subject, self.dataset),
            header,
            rows,
            labels=len(labels),
            note=self._note(sizes),
            topic="slices",
            about={"slicing": self.across},
        )

    def _row(self, size: SliceSize, model: str) -> list[Cell]:
        view = self.view
        point = view.main_point(model, self.dataset)
        weak = self._weak_in(model, size, self.tabled)
        row = [_slice_cell(size, gettext("worse than the rest in {metrics:listed}", metrics=weak) if weak else "")]
        if len(self.models) > 1:
            row.append(view.model_cell(model, view.point_name(point)))
        row += _size_cells(size)
        return row + [view.cell(view.metric(self.dataset, model, name, point, size.slice)) for name in self.tabled]


def _as_tabled(view: View, record: Addressed) -> str:
    """The metric of a slice's table that shows a weakness. Without abstentions, FPR is 1 − specificity."""
    coverage = view.metric(record.dataset, record.model, "coverage", record.operating_point)
    answers_all = coverage is None or coverage.value == 1
    return "fpr" if record.metric == "specificity" and answers_all else record.metric


def _column_title(column: SliceColumn) -> str:
    if column.every is None or column.every == column.title:
        return column.title
    return gettext("{period} of {column}", period=gettext(_PERIODS[column.every]), column=column.title)


def _plotted_metrics(view: View, dataset: str) -> list[str]:
    """The one or two metrics to plot. Slices are ranked by the first."""
    available = _tabled_metrics(view, dataset)
    return [metric for metric in view.task.headlines.plotted_by_slice if metric in available][:2]


def _tabled_metrics(view: View, dataset: str) -> list[str]:
    metrics = ["roc_auc", *view.low_fpr_metrics] if view.scored(dataset) else []
    if not view.has_points(dataset):
        return metrics
    return [*metrics, *view.task.headlines.by_slice, *view.added_metrics(dataset)]


def _slice_cell(size: SliceSize, mark: str) -> Cell:
    return Cell(slice_label(size.slice), phrases(mark, gettext("small") if size.small else "") or None)


def _size_cells(size: SliceSize) -> list[Cell]:
    return [count_cell(count) for count in (size.clusters, size.cases, size.positives) if count is not None]


def weak_slices_section(view: View) -> Iterator[Block]:
    return view.each_dataset(lambda dataset: _search_blocks(view, dataset))


def _search_blocks(view: View, dataset: str) -> Iterator[Block]:
    for search in in_dataset(view.results.slice_searches, dataset):
        if found := in_dataset(view.results.weak_slices, dataset):
            yield from _weak_slice_blocks(view, search, found)
        elif search.tests:
            yield Text(gettext("The search found no slice that is weaker than the rest beyond chance."), "lead")
            yield Text(
                gettext("A small slice can be weak without showing it, and so can one that takes three columns.")
            )
        else:
            nothing = gettext(
                "The search could test nothing: no slice has enough cases of a class, or enough clusters."
            )
            yield Text(nothing, "lead")
        yield from _search_method(view, search)


def _weak_slice_blocks(view: View, search: SliceSearch, found: list[FoundSlice]) -> Iterator[Block]:
    """The weak slices: those at the models' main operating points first, and then the clearest first."""
    order = view.best_first(search.dataset)
    ordered = sorted(found, key=lambda one: (not view.is_at_main_point(one), order.index(one.model), one.p_adjusted))
    in_view = [record for record in ordered if view.is_at_main_point(record)] or ordered
    in_view = in_view[:_WEAK_SLICES_IN_VIEW]
    yield Text(sentences(_weak_slice_sentence(in_view[0]), _rough_bounds(in_view[:1])), "lead")
    yield _weak_slice_table(view, search.dataset, in_view)
    if rest := ordered[len(in_view) : _ROWS_IN_REPORT]:
        blocks: list[Block] = [_weak_slice_table(view, search.dataset, rest)]
        if len(ordered) > _ROWS_IN_REPORT:
            blocks.append(Text(gettext("The others are not shown."), "aside"))
        title = (
            gettext("More weak slices")
            if any(map(view.is_at_main_point, rest))
            else gettext("At other operating points")
        )
        yield Collapsible(title, blocks)
    mentioned = {record.model for record in found}.union(search.models_left_out)
    if others := [model for model in order if model not in mentioned]:
        yield Text(gettext("No weak slice was found for {models:listed}.", models=others))


def _weak_slice_sentence(record: FoundSlice) -> str:
    return gettext(
        _WEAK_SLICE_SENTENCES[record.metric, record.class_ is not None],
        model=record.model,
        slice=record.slice,
        name=record.class_,
        wrong=1 - record.value,
        rest=1 - record.rest,
        errors=record.share_of_errors,
        cases=record.share_of_tested,
    )


def _rough_bounds(found: list[FoundSlice]) -> str:
    columns = list(dict.fromkeys(column for record in found for column in record.rough_bounds))
    return format_message("rough_bounds", {"columns": columns}) if columns else ""


def _weak_slice_table(view: View, dataset: str, found: list[FoundSlice]) -> Table:
    labels = [gettext("Model"), gettext("Slice"), gettext("Metric")]
    numbers = [
        gettext("Value"),
        gettext("The rest"),
        gettext("Cases"),
        gettext("Errors"),
        gettext("Share of errors"),
        gettext("Adjusted p"),
    ]
    notes = [
        gettext("Errors are counted among the cases that the metric is about, such as the positive ones for recall."),
        gettext("These slices were picked for being low, so expect them to do a little better on new data."),
        _rough_bounds(found),
    ]
    if len(found) > 1:
        notes.append(gettext("Slices may overlap, but each is still weak without the rows of those found before it."))
    summary = view.datasets[dataset]
    if summary.weighted:
        notes.append(gettext("Rates and shares are weighted; cases and errors are not."))
    if summary.folds and summary.folds.repeats > 1:
        notes.append(gettext("Counts are those of an average repeat."))
    caption = view.caption(gettext("Weak slices"), dataset, pooled=True)
    rows = [_weak_slice_row(view, record) for record in found]
    return view.by_model(
        Table(caption, labels + numbers, rows, labels=len(labels), note=sentences(*notes), topic="weak-slices")
    )


def _weak_slice_row(view: View, record: FoundSlice) -> list[Cell]:
    point = next(point for point in view.points(record.model) if point.name == record.operating_point)
    title = view.title(record.metric)
    if record.class_:
        title = gettext("{metric} of {name:quote}", metric=title, name=record.class_)
    errors = gettext("{errors:count} of {cases:count}", errors=record.errors, cases=record.tested_cases)
    among = gettext("in {share:percent} of cases", share=record.share_of_tested)
    return [
        view.model_cell(record.model),
        Cell(slice_name(record.slice)),
        Cell(title, view.at(point)),
        number_cell(view, record.value),
        number_cell(view, record.rest),
        count_cell(record.cases),
        Cell(errors, order=record.errors),
        Cell(percent(record.share_of_errors), among, order=record.share_of_errors),
        Cell(p_text(record.p_adjusted), order=record.p_adjusted),
    ]


def _search_method(view: View, search: SliceSearch) -> Iterator[Block]:
    text = []
    if search.columns:
        text.append(gettext("Columns searched, alone and in pairs: {columns:names}.", columns=search.columns))
    if search.tests:
        method = gettext(
            "Each slice was set against the rest among cases of the same true class, with at least {least} on both"
            " sides. The p-values allow for the number of tests, here {tests:count}: if no slice is weak, at least"
            " {level} of reports show none.",
            least=search.least_cases,
            tests=search.tests,
            level=view.level,
        )
        text.append(method)
    if models := search.models_left_out:
        text.append(gettext("Models without an operating point were not searched: {models:listed}.", models=models))
    if text:
        yield Text(sentences(*text), "aside")
    if search.left_out:
        rows = [[Cell(left_out.column), Cell(left_out.reason)] for left_out in search.left_out]
        caption = gettext("Not searched in {dataset}", dataset=search.dataset)
        table = Table(
            caption,
            [gettext("Column"), gettext("Left out because")],
            rows,
            labels=2,
            style="prose",
            topic="not-searched",
            dataset=search.dataset,
        )
        columns = [left_out.column for left_out in search.left_out]
        yield Collapsible(gettext("Columns left out: {columns:listed}", columns=columns), [table])


def places_in_time(periods: Sequence[str], every: str) -> list[int]:
    """The positions from 0 of ordered calendar periods on a time axis, with room for those without rows."""
    try:
        numbers = [_period_number(period, every) for period in periods]
    except ValueError:  # edited by hand
        return list(range(len(periods)))
    steps = [min(max(later - earlier, 1), _LONGEST_STEP) for earlier, later in pairwise(numbers)]
    return list(accumulate(steps, initial=0))


def _period_number(period: str, every: str) -> int:
    """Counts the periods up to one named like 2026-03-09, 2026-W11, 2026-03, 2026-Q1 or 2026."""
    if every == "day":
        return date.fromisoformat(period).toordinal()
    if every == "week":
        return date.fromisoformat(f"{period}-1").toordinal() // 7
    year, _, part = period.partition("-")
    return int(year) * _IN_A_YEAR[every] + int(part.removeprefix("Q") or 0)
