"""Where a model fails: its results slice by slice, the gaps, and what `find_slices` found."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, product

from reportgen.config.periods import Every, Period
from reportgen.config.schema import SliceColumn
from reportgen.i18n.text import in_sentence, percent, slice_name
from reportgen.i18n.translation import format_message, gettext, gettext_noop, ngettext, phrases, sentences, with_detail
from reportgen.report import view as views
from reportgen.report.blocks import Block, Cell, Collapsible, Figure, Grid, Heading, Table, Text
from reportgen.report.plots.charts import Series, dots, trend
from reportgen.report.sections.changes import cases_among
from reportgen.report.sections.conclusion import p_text
from reportgen.report.sections.fairness import gap_table
from reportgen.report.view import View, count_cell, in_dataset, number_cell, plotted_value, slice_label
from reportgen.results.records import FoundSlice, MetricRecord, Slice, SliceSearch, SliceSize

_SLICES_IN_VIEW = 15
_ORDERED_SLICES_DRAWN = 30
_ROWS_IN_REPORT = 200
_SPAN_OF_GRADES = 5  # the highest predicted rate over the lowest
_INTRO = gettext_noop(
    "Each slice is scored at the same thresholds as the whole. A small slice has a wide interval, and can be far from"
    " the whole by chance."
)
_HOW_ORDERED = gettext_noop(
    "There are {count:count} slices. First come any that are worse than the rest in some rate or in AUC, and then those"
    " most surely low in {metric}."
)
_WEAK_SLICES_IN_VIEW = 10
_TESTED_AMONG = {"recall": "positives", "specificity": "negatives", "accuracy": "all"}
_HOW_SEARCHED = gettext_noop(
    "Each slice was set against the rest among cases of the same true class, with at least {least} on both sides. The"
    " p-values allow for the number of tests, here {tests:count}: if no slice is weak, at least {level} of reports show"
    " none."
)

# As a column of the data spells one: 2025-03, 2025/3/31, 2025-W09, 2025Q1 or 202503.
_A_PERIOD = re.compile(r"(19|20)\d\d(([-/]\d\d?){1,2}|-?[WQ]\d\d?|0[1-9]|1[0-2])")
# Each kind of period with its mean length in days.
_DAYS = {gettext_noop("day"): 1, gettext_noop("week"): 7, gettext_noop("month"): 30.44}
_DAYS |= {gettext_noop("quarter"): 91.31, gettext_noop("year"): 365.25}
_LONGEST_STEP = 32  # so that one stray date does not squeeze all the others


@views.per_dataset(_INTRO)
def slices_section(view: View, dataset: str) -> Iterator[Block]:
    for columns in view.config.slicings:
        if not _are_grades(view, dataset, [column.title for column in columns]):
            yield from _SlicingPart(view, dataset, columns).blocks()


def _are_grades(view: View, dataset: str, across: list[str]) -> bool:
    """Whether a slicing is validated as bands, and sorts the cases by score so that its rates are 0, 1 or undefined."""
    bands = [band for band in in_dataset(view.results.bands, dataset) if list(band.slice) == across]
    predicted = [band.mean_score for band in bands]
    if not bands or max(predicted) < _SPAN_OF_GRADES * min(predicted):
        return False
    slices = [band.slice for band in bands if band.model == bands[0].model]
    for model in view.models_of(dataset):
        flagged = [view.metric(dataset, model, "selection_rate", view.main_point(model), one) for one in slices]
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
        self.view, self.dataset, self.models = view, dataset, view.models_of(dataset)
        self.across = [column.title for column in columns]
        self.title = " × ".join(map(_column_title, columns))
        self.period = columns[0] if len(columns) == 1 and columns[0].every else None
        self.sizes = [size for size in in_dataset(view.results.slices, dataset) if list(size.slice) == self.across]
        self.named = [size for size in self.sizes if None not in size.slice.values()]
        are_periods = self.named and all(_A_PERIOD.fullmatch(slice_label(size.slice)) for size in self.named)
        self.is_in_time = bool(self.period or are_periods)
        are_ranges = all(column.every or column.bins for column in columns)
        self.has_order = self.is_in_time or are_ranges or any(column.order for column in columns)
        self.tabled = ["roc_auc", *view.low_fpr_metrics] if view.scored(dataset) else []
        if view.all_points(dataset):
            self.tabled += [*view.task.headlines.by_slice, *view.added_metrics(dataset)]
        # Slices are ranked by the first of these.
        self.plotted = [metric for metric in view.task.headlines.plotted_by_slice if metric in self.tabled][:2]
        self._weak: set[tuple[str, str, str]] = set()  # a model, a slice and a metric
        for record in in_dataset([*view.results.worse_slices, *view.results.weak_slices], dataset):
            if list(record.slice) == self.across and record.class_ is None and view.is_at_main_point(record):
                coverage = view.metric(dataset, record.model, "coverage", record.operating_point)
                # The tables show FPR, which without abstentions is 1 − specificity.
                is_fpr = record.metric == "specificity" and (coverage is None or coverage.value == 1)
                self._weak.add((record.model, slice_label(record.slice), "fpr" if is_fpr else record.metric))

    def blocks(self) -> Iterator[Block]:
        """The figures and tables. All but the first slices, and with several models the main metrics, are collapsed."""
        yield Heading(gettext("By {columns}", columns=self.title))
        ordered = self.sizes
        if len(self.sizes) > _SLICES_IN_VIEW and not self.has_order:
            ordered = sorted(self.sizes, key=self._worst_first)
            metric = in_sentence(self.view.heading(self.plotted[0]))
            yield Text(gettext(_HOW_ORDERED, count=len(ordered), metric=metric))
        drawn = ordered[: _ORDERED_SLICES_DRAWN if self.has_order else _SLICES_IN_VIEW]
        figures = [self._figure(metric, self.named if self.is_in_time else drawn) for metric in self.plotted]
        yield Grid([figure for figure in figures if figure])
        in_view, most = ordered[:_SLICES_IN_VIEW], max(_ROWS_IN_REPORT // len(self.models), _SLICES_IN_VIEW)
        if len(self.models) > 1:
            yield self._side_by_side(in_view)
            title = gettext("Each model in full, by {columns}", columns=self.title)
            yield Collapsible(title, [self.table(ordered[:most])])
        else:
            yield self.table(in_view)
            rest = ordered[len(in_view) : most]
            title = ngettext("{count:count} more slice", "{count:count} more slices", len(rest))
            yield Collapsible(title, [self.table(rest)])
        if gaps := [gap for gap in in_dataset(self.view.results.gaps, self.dataset) if gap.across == self.across]:
            title = gettext("Gaps across {columns}", columns=self.title)
            yield Collapsible(title, [gap_table(self.view, title, gaps, "gaps")])

    def _record(self, model: str, metric: str, within: Slice) -> MetricRecord | None:
        return self.view.metric(self.dataset, model, metric, self.view.main_point(model), within)

    def _weak_in(self, model: str, size: SliceSize, shown: Sequence[str]) -> list[str]:
        """The headings of those metrics among `shown` in which a model is weak on a slice."""
        label = slice_label(size.slice)
        return [in_sentence(self.view.heading(metric)) for metric in shown if (model, label, metric) in self._weak]

    def _worst_first(self, size: SliceSize) -> tuple[bool, bool, float]:
        """Sorts weak slices first, small ones last, and others by upper limit: by value, tiny ones would come first."""
        is_weak = any(self._weak_in(model, size, self.tabled) for model in self.models)
        records = filter(None, (self._record(model, self.plotted[0], size.slice) for model in self.models))
        limits = [one.value if one.upper is None else one.upper for one in records if one.value is not None]
        return not is_weak, size.small, min(limits, default=math.inf)

    def _figure(self, metric: str, sizes: list[SliceSize]) -> Figure | None:
        view, series, addresses = self.view, {}, []
        for model in self.models:
            records = [self._record(model, metric, size.slice) for size in sizes]
            point = view.main_point(model, self.dataset) if view.definitions[metric].at_point else None
            overall = plotted_value(self._record(model, metric, {})).value
            own = Series(view.model_at(model, point), view.series(model), list(map(plotted_value, records)), overall)
            if own.has_values:
                series[model] = own
                addresses += [record.address for record in records if record]
        if not series:
            return None
        title, names, drawn = view.heading(metric), [slice_label(size.slice) for size in sizes], list(series.values())
        if self.period and self.period.every:
            unit = with_detail(gettext(self.period.every).capitalize(), self.period.timezone)
            draw = trend(names, drawn, unit, title, places_in_time(names, self.period.every))
        else:
            draw = trend(names, drawn, self.title, title) if self.is_in_time else dots(names, drawn, title)
        subject = gettext("{metric} by {columns}", metric=title, columns=self.title)
        omission = view.omission(*addresses)
        remark = gettext("In some slices the average {omission}.", omission=omission) if omission else ""
        caption = view.figure_caption(subject, self.dataset, series, remark)
        alternative = gettext("{subject}, with its interval in each slice", subject=subject)
        return Figure("slices", caption, alternative, draw, about={"slicing": self.across, "metric": metric})

    def _side_by_side(self, sizes: list[SliceSize]) -> Table:
        view = self.view
        models = view.best_first(self.dataset)[: views.MODELS_SIDE_BY_SIDE]
        metrics = list(dict.fromkeys(self.plotted + self.tabled))[: views.MODELS_SIDE_BY_SIDE // len(models)]
        subjects = [(model, view.main_point(model, self.dataset)) for model in models]
        header, groups = views.side_by_side(view, subjects, [view.heading(metric) for metric in metrics])
        rows = []
        for size in sizes:
            weak = [model for model in models if self._weak_in(model, size, metrics)]
            mark = gettext("worse than the rest for {models:listed 3}", models=weak) if weak else ""
            cells = [view.cell(self._record(model, metric, size.slice)) for model, metric in product(models, metrics)]
            rows.append([*_slice_cells(size, mark), *cells])
        caption = view.caption(gettext("By {columns}", columns=self.title), self.dataset)
        note = sentences(views.best_models_note(len(models), len(self.models)), self._note(sizes))
        header, about = [self.title, *self._size_titles(), *header], {"slicing": self.across}
        return Table(caption, header, rows, note=note, groups=groups, topic="slices-by-model", about=about)

    def table(self, sizes: list[SliceSize]) -> Table:
        view, subject, labels = self.view, gettext("By {columns}", columns=self.title), [self.title]
        if len(self.models) > 1:
            labels.append(gettext("Model"))
        elif point := view.main_point(self.models[0], self.dataset):
            subject = phrases(subject, view.model_at(self.models[0], point))
        rows = []
        for size, model in product(sizes, self.models):
            weak = self._weak_in(model, size, self.tabled)
            row = _slice_cells(size, gettext("worse than the rest in {metrics:listed}", metrics=weak) if weak else "")
            if len(self.models) > 1:
                row.insert(1, view.model_cell(model, view.point_name(view.main_point(model, self.dataset))))
            rows.append(row + [view.cell(self._record(model, metric, size.slice)) for metric in self.tabled])
        header = [*labels, *self._size_titles(), *map(view.heading, self.tabled)]
        caption, note = view.caption(subject, self.dataset), self._note(sizes)
        return Table(caption, header, rows, len(labels), note, topic="slices", about={"slicing": self.across})

    def _size_titles(self) -> list[str]:
        titles = [gettext("Cases"), gettext("Positives")] if self.view.has_positive_class else [gettext("Cases")]
        clusters = self.view.summaries[self.dataset].clusters
        if clusters and self.sizes and self.sizes[0].clusters is not None:  # earlier releases did not count them
            titles.insert(0, with_detail(gettext("Clusters"), clusters.column))
        return titles

    def _note(self, sizes: list[SliceSize]) -> str:
        notes = [self.view.interval_note]
        if any(size.small for size in sizes):
            notes.append(gettext("Small slices have fewer than {count:count} cases.", count=self.view.config.min_slice))
        shown, count = len(sizes), len(self.sizes)
        if shown < count:
            notes.append(gettext("These are {shown:count} of {count:count} slices.", shown=shown, count=count))
            notes.append(gettext("results.json has every metric of every slice."))
        return sentences(*notes)


def _column_title(column: SliceColumn) -> str:
    if column.every is None or column.every == column.title:
        return column.title
    return gettext("{period} of {column}", period=gettext(column.every), column=column.title)


def _slice_cells(size: SliceSize, mark: str) -> list[Cell]:
    """The name of a slice, and its sizes."""
    name = Cell(slice_label(size.slice), phrases(mark, gettext("small") if size.small else "") or None)
    return [name, *(count_cell(count) for count in (size.clusters, size.cases, size.positives) if count is not None)]


@views.per_dataset()
def weak_slices_section(view: View, dataset: str) -> Iterator[Block]:
    for search in in_dataset(view.results.slice_searches, dataset):
        if found := in_dataset(view.results.weak_slices, dataset):
            yield from _weak_slice_blocks(view, search, found)
        elif search.tests:
            yield Text(gettext("The search found no slice that is weaker than the rest beyond chance."), "lead")
            text = gettext("A small slice can be weak without showing it, and so can one that takes three columns.")
            yield Text(text)
        else:
            text = gettext("The search could test nothing: no slice has enough cases of a class, or enough clusters.")
            yield Text(text, "lead")
        yield from _search_method(view, search)


def _weak_slice_blocks(view: View, search: SliceSearch, found: list[FoundSlice]) -> Iterator[Block]:
    """The weak slices: those at the models' main operating points first, and then the clearest first."""
    order = view.best_first(search.dataset)
    ordered = sorted(found, key=lambda one: (not view.is_at_main_point(one), order.index(one.model), one.p_adjusted))
    in_view = [record for record in ordered if view.is_at_main_point(record)] or ordered
    in_view = in_view[:_WEAK_SLICES_IN_VIEW]
    yield Text(sentences(_weak_slice_sentence(view, in_view[0]), _rough_bounds(in_view[:1])), "lead")
    yield _weak_slice_table(view, search.dataset, in_view)
    if rest := ordered[len(in_view) : _ROWS_IN_REPORT]:
        table = _weak_slice_table(view, search.dataset, rest)
        table.note = sentences(table.note, views.omission_note(len(ordered), _ROWS_IN_REPORT))
        are_more = any(map(view.is_at_main_point, rest))
        yield Collapsible(gettext("More weak slices") if are_more else gettext("At other operating points"), [table])
    mentioned = {record.model for record in found}.union(search.models_left_out)
    if others := [model for model in order if model not in mentioned]:
        yield Text(gettext("No weak slice was found for {models:listed}.", models=others))


def _weak_slice_sentence(view: View, record: FoundSlice) -> str:
    return gettext(
        "Where {slice:slice}, {model} is wrong on {wrong:percent} of {among}, against {rest:percent} elsewhere. The"
        " slice has {cases:percent} of those cases, but {errors:percent} of those errors.",
        model=record.model,
        slice=record.slice,
        among=cases_among(view, record, _TESTED_AMONG[record.metric]),
        wrong=1 - record.value,
        rest=1 - record.rest,
        errors=record.share_of_errors,
        cases=record.share_of_tested,
    )


def _rough_bounds(found: list[FoundSlice]) -> str:
    columns = list(dict.fromkeys(column for record in found for column in record.rough_bounds))
    return format_message("rough_bounds", {"columns": columns}) if columns else ""


def _weak_slice_table(view: View, dataset: str, found: list[FoundSlice]) -> Table:
    header = [gettext("Model"), gettext("Slice"), gettext("Metric"), gettext("Value"), gettext("The rest")]
    header += [gettext("Cases"), gettext("Errors"), gettext("Share of errors"), gettext("Adjusted p")]
    notes = [
        gettext("Errors are counted among the cases that the metric is about, such as the positive ones."),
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
    return view.by_model(Table(caption, header, rows, labels=3, note=sentences(*notes), topic="weak-slices"))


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
        text.append(gettext(_HOW_SEARCHED, least=search.least_cases, tests=search.tests, level=view.level))
    if models := search.models_left_out:
        text.append(gettext("Models without an operating point were not searched: {models:listed}.", models=models))
    if text:
        yield Text(sentences(*text), "aside")
    rows = [[Cell(left_out.column), Cell(left_out.reason)] for left_out in search.left_out]
    caption = gettext("Not searched in {dataset}", dataset=search.dataset)
    header, columns = [gettext("Column"), gettext("Left out because")], [one.column for one in search.left_out]
    table = Table(caption, header, rows, labels=2, style="prose", topic="not-searched")
    yield Collapsible(gettext("Columns left out: {columns:listed}", columns=columns), [table])


def places_in_time(names: Sequence[str], every: Every) -> list[int]:
    """The positions from 0 of ordered calendar periods on a time axis, with room for those without rows."""
    starts = [period.start for name in names if (period := Period.named(name, every))]
    if len(starts) < len(names):  # edited by hand
        return list(range(len(names)))
    steps = [round((later - earlier).days / _DAYS[every]) for earlier, later in pairwise(starts)]
    return list(accumulate((min(max(step, 1), _LONGEST_STEP) for step in steps), initial=0))
