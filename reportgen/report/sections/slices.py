"""Where a model fails: its results slice by slice, and the gaps between slices."""

import math
from collections.abc import Iterator

from reportgen.config.schema import SliceColumn
from reportgen.report.blocks import Block, Cell, Figure, Fold, Grid, Heading, Table, Text
from reportgen.report.cells import (
    MODELS_SIDE_BY_SIDE,
    best_models_note,
    count_cell,
    side_by_side,
    slice_label,
)
from reportgen.report.charts.intervals import PlottedValue, Series, dots, trend
from reportgen.report.gaps import gap_table
from reportgen.report.plotting import plotted_value
from reportgen.report.sections import SectionDefinition
from reportgen.report.time_axis import places_in_time
from reportgen.report.view import View, in_dataset
from reportgen.results.records import Slice, SliceSize
from reportgen.words.saying import phrases, say, say_counted, sentences, to_say, with_detail
from reportgen.words.text import in_sentence

_SLICES_IN_VIEW = 15
_ORDERED_SLICES_DRAWN = 30
_ROWS_IN_REPORT = 200
_WORSE_THAN_THE_REST = ("slice_worse", "weak_slice_found")  # the codes of those findings
_PERIODS = {
    "day": to_say("day"),
    "week": to_say("week"),
    "month": to_say("month"),
    "quarter": to_say("quarter"),
    "year": to_say("year"),
}


def slices(view: View) -> Iterator[Block]:
    intro = say(
        "Each slice is scored at the same thresholds as the whole. A small slice has a wide interval, and can be far"
        " from the whole by chance."
    )
    return view.each_dataset(lambda dataset: _of_dataset(view, dataset), intro)


def _of_dataset(view: View, dataset: str) -> Iterator[Block]:
    for columns in view.config.slices:
        yield from _SlicingPart(view, dataset, columns).blocks()


def _column_title(column: SliceColumn) -> str:
    if column.every is None or column.every == column.title:
        return column.title
    return say("{period} of {column}", period=say(_PERIODS[column.every]), column=column.title)


def _tabled_metrics(view: View, dataset: str) -> list[str]:
    metrics = ["roc_auc", *view.low_fpr_metrics] if view.scored(dataset) else []
    if not view.has_points(dataset):
        return metrics
    return [*metrics, *view.task.headlines.by_slice, *view.added_metrics(dataset)]


def _plotted_metrics(view: View, dataset: str) -> list[str]:
    """At most two. Slices are ranked by the first."""
    available = _tabled_metrics(view, dataset)
    return [metric for metric in view.task.headlines.plotted_by_slice if metric in available][:2]


class _SlicingPart:
    """The part of the section on one dataset, sliced by one column or one combination of columns."""

    def __init__(self, view: View, dataset: str, columns: list[SliceColumn]) -> None:
        self.view = view
        self.dataset = dataset
        self.models = view.models_of(dataset)
        self.across = [column.title for column in columns]
        self.title = " × ".join(_column_title(column) for column in columns)
        self.has_order = any(column.order for column in columns)
        self.period = columns[0] if len(columns) == 1 and columns[0].every else None
        self.sizes = [size for size in in_dataset(view.results.slices, dataset) if list(size.slice) == self.across]
        self.plotted = _plotted_metrics(view, dataset)
        self.tabled = _tabled_metrics(view, dataset)
        self._weak = {
            (finding.model, slice_label(finding.slice))
            for finding in view.results.findings
            if finding.code in _WORSE_THAN_THE_REST
            and finding.dataset == dataset
            and list(finding.slice) == self.across
        }

    def blocks(self) -> Iterator[Block]:
        yield Heading(say("By {columns}", columns=self.title))
        ordered = self.sizes
        if len(self.sizes) > _SLICES_IN_VIEW and not self.has_order:
            ordered = self._worst_first()
            yield Text(self._how_ordered())
        yield Grid(list(self._figures(ordered)))
        yield from self._tables(ordered)
        if gaps := [gap for gap in in_dataset(self.view.results.gaps, self.dataset) if gap.across == self.across]:
            title = say("Gaps across {columns}", columns=self.title)
            yield Fold(title, [gap_table(self.view, self.view.caption(title, self.dataset), gaps)])

    def _how_ordered(self) -> str:
        values = {"count": len(self.sizes), "metric": in_sentence(self.view.heading(self.plotted[0]))}
        if self._weak:
            return say(
                "There are {count:count} slices. First come those that are worse than the rest in some rate or in AUC,"
                " and then those most surely low in {metric}.",
                **values,
            )
        return say("There are {count:count} slices. Those most surely low in {metric} come first.", **values)

    def _is_weak(self, model: str, size: SliceSize) -> bool:
        return (model, slice_label(size.slice)) in self._weak

    def _estimate(self, model: str, metric: str, within: Slice) -> PlottedValue:
        return plotted_value(self.view.metric(self.dataset, model, metric, self.view.main_point(model), within))

    def _worst_first(self) -> list[SliceSize]:
        """Those that are worse than the rest come first, and small ones last."""

        def rank(size: SliceSize) -> tuple[bool, bool, float]:
            is_weak = any(self._is_weak(model, size) for model in self.models)
            return not is_weak, size.small, self._lowest_upper_limit(size)

        return sorted(self.sizes, key=rank)

    def _lowest_upper_limit(self, size: SliceSize) -> float:
        """Over the models. Ranked by their values instead, tiny slices would crowd out those that are surely bad."""
        limits = []
        for model in self.models:
            estimate = self._estimate(model, self.plotted[0], size.slice)
            if estimate.value is not None:
                limits.append(estimate.value if estimate.upper is None else estimate.upper)
        return min(limits, default=math.inf)

    def _figures(self, ordered: list[SliceSize]) -> Iterator[Figure]:
        if self.period:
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
            unit = say(_PERIODS[self.period.every]).capitalize()
            svg = trend(
                names, series, with_detail(unit, self.period.timezone), title, places_in_time(names, self.period.every)
            )
        else:
            svg = dots(names, series, title)
        return Figure(
            topic="slices",
            about=[*self.across, metric],
            caption=say(
                "{metric} by {columns}: {context}.",
                metric=title,
                columns=self.title,
                context=self.view.context(self.dataset),
            ),
            alternative=say_counted(
                "{metric} with its interval in {count:count} slice by {columns}",
                "{metric} with its interval in {count:count} slices by {columns}",
                len(sizes),
                metric=title,
                columns=self.title,
            ),
            svg=svg,
        )

    def _tables(self, ordered: list[SliceSize]) -> Iterator[Block]:
        """The first slices are in the open. Of several models, so are only the main metrics."""
        in_view = ordered[:_SLICES_IN_VIEW]
        most = max(_ROWS_IN_REPORT // len(self.models), _SLICES_IN_VIEW)
        if len(self.models) > 1:
            yield self._side_by_side(in_view)
            title = say("Each model in full, by {columns}", columns=self.title)
            yield Fold(title, [self._table(ordered[:most])])
            return
        yield self._table(in_view)
        if folded := ordered[len(in_view) : most]:
            title = say_counted(
                "{count:count} more slice by {columns}",
                "{count:count} more slices by {columns}",
                len(folded),
                columns=self.title,
            )
            yield Fold(title, [self._table(folded)])

    def _side_by_side(self, sizes: list[SliceSize]) -> Table:
        view = self.view
        models = view.best_first(self.dataset)[:MODELS_SIDE_BY_SIDE]
        metrics = list(dict.fromkeys(self.plotted + self.tabled))[: MODELS_SIDE_BY_SIDE // len(models)]
        subjects = [(model, view.main_point(model, self.dataset)) for model in models]
        header, groups = side_by_side(view, subjects, [view.heading(metric) for metric in metrics])
        rows = []
        for size in sizes:
            weak = [model for model in self.models if self._is_weak(model, size)]
            mark = say("worse than the rest for {models:listed 3}", models=weak) if weak else ""
            row = [_slice_cell(size, mark), *_size_cells(size)]
            for model, point in subjects:
                row += [view.cell(view.metric(self.dataset, model, name, point, size.slice)) for name in metrics]
            rows.append(row)
        caption = view.caption(say("By {columns}", columns=self.title), self.dataset)
        note = sentences(best_models_note(len(models), len(self.models)), self._note(sizes))
        return Table(caption, [self.title, *self._size_titles(), *header], rows, note=note, groups=groups)

    def _size_titles(self) -> list[str]:
        return [say("Cases"), say("Positives")] if self.view.has_positive_class else [say("Cases")]

    def _note(self, sizes: list[SliceSize]) -> str:
        notes = [self.view.interval_note]
        if any(size.small for size in sizes):
            notes.append(say("Small slices have fewer than {count:count} cases.", count=self.view.config.min_slice))
        if len(sizes) < len(self.sizes):
            notes.append(
                say("These are {shown:count} of {count:count} slices.", shown=len(sizes), count=len(self.sizes))
            )
            notes.append(say("results.json has every metric of every slice."))
        return sentences(*notes)

    def _table(self, sizes: list[SliceSize]) -> Table:
        view = self.view
        subject = say("By {columns}", columns=self.title)
        labels = [self.title]
        if len(self.models) > 1:
            labels.append(say("Model"))
        elif point := view.main_point(self.models[0], self.dataset):
            subject = phrases(subject, view.model_at(self.models[0], point))
        header = [*labels, *self._size_titles(), *map(view.heading, self.tabled)]
        rows = []
        for size in sizes:
            rows += [self._row(size, model) for model in self.models]
        return Table(view.caption(subject, self.dataset), header, rows, labels=len(labels), note=self._note(sizes))

    def _row(self, size: SliceSize, model: str) -> list[Cell]:
        view = self.view
        point = view.main_point(model, self.dataset)
        row = [_slice_cell(size, say("worse than the rest") if self._is_weak(model, size) else "")]
        if len(self.models) > 1:
            row.append(view.model_cell(model, view.point_name(point)))
        row += _size_cells(size)
        return row + [view.cell(view.metric(self.dataset, model, name, point, size.slice)) for name in self.tabled]


def _slice_cell(size: SliceSize, mark: str) -> Cell:
    return Cell(slice_label(size.slice), phrases(mark, say("small") if size.small else "") or None)


def _size_cells(size: SliceSize) -> list[Cell]:
    return [count_cell(count) for count in (size.cases, size.positives) if count is not None]


SECTION = SectionDefinition(name="slices", title=to_say("Slices"), position=90, build=slices)
