"""Results as sections need them: looked up by name, and put into words and cells."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

from reportgen.config.fields import ARGMAX, EQUALIZED_ODDS, IMPACT_RATIO, PREDICTION
from reportgen.config.schema import Threshold
from reportgen.i18n.text import in_sentence, metric_title, number_text, point_label, rounded, slice_key, slice_name
from reportgen.i18n.translation import gettext, gettext_noop, labelled, ngettext, phrases, sentences, with_detail
from reportgen.metrics.catalog import beta_of, of_rates
from reportgen.metrics.tasks import Multilabel
from reportgen.report import blocks
from reportgen.report.blocks import Block, Cell, Collapsible, ColumnGroup, Heading, IntervalText, Table, Text
from reportgen.report.plots.charts import PlottedValue
from reportgen.results import records
from reportgen.results.lookup import omitted_classes
from reportgen.results.records import Address, Addressed, MetricRecord, ModelRank, OperatingPoint, RestatedRate, Slice

UNDEFINED = gettext_noop("undefined")
# The operating points at which a model gives its own classes, with no threshold of the user's.
OWN_CLASSES = {PREDICTION: gettext_noop("prediction column"), ARGMAX: gettext_noop("top score")}
_BETWEEN_SLICES = {EQUALIZED_ODDS: gettext_noop("Equalized odds"), IMPACT_RATIO: gettext_noop("Impact ratio")}
_OWN_METRICS_SHOWN = 3
_LOW_FPR_METRICS_SHOWN = 2
_NAMED_IN_A_CAPTION = 100  # characters
MODELS_SIDE_BY_SIDE = 6

Record = TypeVar("Record", bound=Any)


class View:
    def __init__(self, results: records.Evaluation) -> None:
        self.results, self.config = results, results.config
        self.digest: str | None = None  # the SHA-256 of results.json, where a report is made
        self.task, self.digits = self.config.task, self.config.report.digits
        self.has_positive_class = self.task.positive is not None
        self.has_tags = isinstance(self.task, Multilabel)
        self.definitions = {definition.name: definition for definition in results.definitions}
        self.decisions = {decision.dataset: decision for decision in results.decisions}
        # Where no dataset has labels, none decides.
        self.primary = next((d.dataset for d in results.decisions if d.primary), results.datasets[-1].name)
        self.models = list(self.config.models)
        self.recommended = next((record.model for record in results.recommendations), None)
        self.sections = self.config.report.sections  # those of the report at hand; None is all
        self.index = results.indexed()
        self.is_at_main_point = results.is_at_main_point
        self.summaries = {dataset.name: dataset for dataset in results.datasets}
        self.datasets = {dataset.name: dataset for dataset in results.labelled_datasets}  # what most sections show
        self.unlabelled = [name for name in self.summaries if name not in self.datasets]
        self.level = f"{number_text(round(self.config.intervals.level * 100, 6))}%"
        self._queues = {(q.dataset, q.model, q.operating_point): q for q in results.queues if q.class_ is None}

    @cached_property
    def f_scores(self) -> list[str]:
        metrics = dict.fromkeys(address.metric for address in self.index)
        return [metric for metric in metrics if beta_of(metric)]

    @property
    def previous_period(self) -> str | None:
        history = self.results.history
        return history.periods[-2] if history and len(history.periods) > 1 else None

    @property
    def previous_name(self) -> str:
        return self.previous_period or gettext("the previous run")

    def models_of(self, dataset: str) -> list[str]:
        return self.summaries[dataset].models

    def best_first(self, dataset: str) -> list[str]:
        return self.decisions[dataset].order

    def ranking(self, dataset: str) -> list[ModelRank]:
        return in_dataset(self.results.ranking, dataset)

    def record_of(self, entry: ModelRank) -> MetricRecord | None:
        """The number by which a model is ranked."""
        at, average = entry.operating_point, entry.average
        return self.index.get(Address(entry.dataset, entry.model, entry.metric, at, average=average))

    def scored(self, dataset: str) -> list[str]:
        return [model for model in self.models_of(dataset) if self.config.is_scored(model)]

    def abstention_metrics(self, dataset: str) -> tuple[str, ...]:
        return ("coverage", "selective_accuracy") if in_dataset(self.results.abstentions, dataset) else ()

    def added_metrics(self, dataset: str) -> tuple[str, ...]:
        """The metrics shown beside the task's usual rates: the config's first own ones, and those of abstaining."""
        return (*list(self.config.metrics)[:_OWN_METRICS_SHOWN], *self.abstention_metrics(dataset))

    @cached_property
    def low_fpr_metrics(self) -> tuple[str, ...]:
        """The metrics at low false positive rates that stand beside ROC AUC."""
        return tuple(metric.name for metric in of_rates(self.config.max_fpr, ())[:_LOW_FPR_METRICS_SHOWN])

    def points(self, model: str, dataset: str | None = None) -> list[OperatingPoint]:
        """A model's operating points. With `dataset`, a queue has the threshold at which it ended there."""
        points = [point for point in self.results.operating_points if point.model == model]
        for index, point in enumerate(points):
            if dataset and (end := self._queues.get((dataset, model, point.name))):
                points[index] = replace(point, threshold=end.threshold, rounded=end.rounded, undefined=end.undefined)
        return points

    def all_points(self, dataset: str) -> list[OperatingPoint]:
        """The operating points of a dataset's models, the best model's first."""
        return [point for model in self.best_first(dataset) for point in self.points(model, dataset)]

    def main_point(self, model: str, dataset: str | None = None) -> OperatingPoint | None:
        return next((point for point in self.points(model, dataset) if point.main), None)

    def point(self, model: str, name: str | None, dataset: str | None = None) -> OperatingPoint | None:
        """A model's operating point of that name, or else its main one."""
        named = (point for point in self.points(model, dataset) if point.name == name)
        return next(named, self.main_point(model, dataset))

    def rules(self, model: str) -> dict[str, Threshold]:
        """The rules that choose a model's thresholds, by the name of their operating point."""
        return {rule.point: rule for rule in self.config.thresholds_of(model) if rule.objective}

    def grades(self, dataset: str, model: str) -> list[records.Band]:
        """A model's bands in the first slicing with `calibration: true`."""
        bands = [band for band in in_dataset(self.results.bands, dataset) if band.model == model]
        return [band for band in bands if band.slice.keys() == bands[0].slice.keys()]

    def is_about_grades_alone(self, dataset: str) -> bool:
        """Whether the config validates grades and names no threshold, so that no one acts on the default one."""
        models = [self.config.models[name] for name in self.models_of(dataset)]
        decides = self.config.thresholds or any(model.thresholds or model.prediction for model in models)
        return bool(in_dataset(self.results.bands, dataset)) and not decides

    def series(self, model: str) -> int:
        return self.models.index(model)

    def metric(
        self,
        dataset: str,
        model: str,
        name: str,
        point: OperatingPoint | str | None = None,
        within: Slice | None = None,
        class_: str | None = None,
        average: str | None = None,
    ) -> MetricRecord | None:
        """Looks up a record. Without a class or an average, it is the overall value or else the macro average."""
        if (definition := self.definitions.get(name)) is None:
            return None
        average = (average or definition.average) if class_ is None else None
        point_name = point.name if isinstance(point, OperatingPoint) else point
        at = point_name if definition.at_point else None
        return self.index.get(Address(dataset, model, name, at, slice_key(within or {}), class_, average))

    def matrix(self, dataset: str, point: OperatingPoint) -> records.MatrixRecord | None:
        whole = (matrix for matrix in in_dataset(self.results.matrices, dataset) if not matrix.slice)
        return next((one for one in whole if (one.model, one.operating_point) == (point.model, point.name)), None)

    def value(
        self, dataset: str, model: str, name: str, point: OperatingPoint | str | None = None, class_: str | None = None
    ) -> float | None:
        record = self.metric(dataset, model, name, point, class_=class_)
        return record.value if record else None

    def title(self, metric: str, average: str | None = None) -> str:
        title = gettext(_BETWEEN_SLICES[metric]) if metric in _BETWEEN_SLICES else self.definitions[metric].title
        return metric_title(title, average)

    def word(self, metric: str) -> str:
        """A metric's title within a sentence: "sensitivity", where the config calls recall that."""
        return in_sentence(self.title(metric))

    def heading(self, metric: str) -> str:
        """The title of what `metric()` returns."""
        return self.title(metric, self.definitions[metric].average)

    def number(self, value: float | None, metric: str | None = None, *, signed: bool = False) -> str:
        if value is None:
            return gettext(UNDEFINED)
        if metric in self.definitions and self.definitions[metric].is_count:
            return amount(value, signed=signed)
        return rounded(value, self.digits, signed=signed)

    def digits_apart(self, one: float, other: float) -> int:
        """The report's digits, or as many more as tell two numbers apart."""
        return next((n for n in range(self.digits, 12) if round(one, n) != round(other, n)), self.digits)

    def ends(self, lower: float, upper: float, *, signed: bool = False) -> tuple[str, str]:
        digits = self.digits_apart(lower, upper)
        return rounded(lower, digits, signed=signed), rounded(upper, digits, signed=signed)

    def limits(self, lower: float | None, upper: float | None, *, signed: bool = False) -> str | None:
        if lower is None or upper is None:
            return None
        low, high = self.ends(lower, upper, signed=signed)
        text = gettext("{low} to {high}", low=low, high=high) if signed or lower < 0 else f"{low}–{high}"
        return IntervalText.of(text, lower, upper)

    def cell(self, record: MetricRecord | RestatedRate | None) -> Cell:
        if record is None:
            return Cell("–")
        text = self.number(record.value, record.metric)
        caveat = self.omission(record.address) if isinstance(record, MetricRecord) and record.left_out else None
        return Cell(text, self.limits(record.lower, record.upper), record.value, reason=record.undefined, caveat=caveat)

    def cells(
        self, dataset: str, model: str, metrics: Iterable[str], point: OperatingPoint | None, class_: str | None = None
    ) -> list[Cell]:
        """A model's cell for each of `metrics`."""
        return [self.cell(self.metric(dataset, model, name, point, class_=class_)) for name in metrics]

    def omission(self, *addresses: Address) -> str | None:
        """The remark beside a number that rests on these averages, if any leaves out a class with cases."""
        omitted = [name for address in addresses for name in omitted_classes(address, self.index)]
        return gettext("leaves out {classes:quoted 3}", classes=list(dict.fromkeys(omitted))) if omitted else None

    def omissions(self, shown: Iterable[Addressed | None]) -> str:
        """The same as sentences, for a text or a figure that shows these numbers."""
        said = []
        for record in shown:
            if record and (omitted := omitted_classes(record.address, self.index)):
                values = {"metric": self.title(record.metric, record.average), "model": record.model}
                said.append(gettext("{metric} of {model} leaves out {classes:quoted 3}.", classes=omitted, **values))
        return sentences(*dict.fromkeys(said))

    def model_cell(self, model: str, detail: str | None = None) -> Cell:
        return Cell(model, detail, series=self.series(model) if len(self.models) > 1 else None)

    def by_model(self, table: Table) -> Table:
        """Drops a table's first column, which names the model, if there is only one model."""
        if len(self.models) > 1:
            return table
        rows = [row[1:] for row in table.rows]
        return replace(table, header=table.header[1:], rows=rows, labels=max(table.labels - 1, 1))

    def point_name(self, point: OperatingPoint | None) -> str:
        if point is None:
            return "–"
        if point.shown is None:
            return gettext(OWN_CLASSES[point.name]) if point.name in OWN_CLASSES else point.name
        sign = "≤" if self.config.models[point.model].direction == "lower" else "≥"
        shown = f"{sign} {number_text(point.shown)}"
        return shown if point.name == number_text(point.shown) else with_detail(point.name, shown)

    def at(self, point: OperatingPoint) -> str:
        """The phrase for an operating point that follows a model's or a metric's name, such as "at score ≥ 0.5"."""
        name = self.point_name(point)
        if point.name in OWN_CLASSES:
            return gettext("by its {rule}", rule=name)
        is_unnamed = point.shown is not None and point.name == number_text(point.shown)
        return gettext("at score {threshold}", threshold=name) if is_unnamed else gettext("at {point}", point=name)

    def model_at(self, model: str, point: OperatingPoint | None) -> str:
        return gettext("{model} {at}", model=model, at=self.at(point)) if point else model

    def class_name(self, name: str) -> str:
        return gettext("tag {name}", name=name) if self.has_tags else gettext("class {name}", name=name)

    def subject(self, record: Addressed, title: str = "") -> str:
        """Says what a number is about, without what all numbers of the report share or its `title` already shows."""
        parts = []
        if len(self.models) > 1:
            parts.append(record.model)
        if len(self.summaries) > 1:
            parts.append(record.dataset)
        if record.slice:
            parts.append(slice_name(record.slice))
        if record.class_:
            parts.append(self.class_name(record.class_))
        if record.operating_point and f" at {record.operating_point} " not in title:
            parts.append(gettext("at {point}", point=point_label(record.operating_point)))
        return " · ".join(parts)

    def context(self, dataset: str, *, pooled: bool = False) -> str:
        """Describes a dataset for a caption. `pooled` says that its folds are taken together, as in a curve."""
        summary = self.summaries[dataset]
        parts = [gettext("{dataset} data", dataset=dataset)]
        if self.has_tags:
            parts.append(ngettext("{count:count} tag", "{count:count} tags", len(summary.classes)))
        elif self.task.positive is None:
            parts.append(ngettext("{count:count} class", "{count:count} classes", len(summary.classes)))
        else:
            parts.append(gettext("positive class {name:quote}", name=summary.classes[self.task.positive]))
        if summary.folds:
            folds = summary.folds
            parts.append(gettext("{count:count} folds pooled", count=folds.count) if pooled else folds_text(folds))
        if summary.weighted:
            parts.append(gettext("weighted"))
        if not summary.labelled:
            parts.append(gettext("without labels"))
        return phrases(*parts)

    def caption(self, subject: str, dataset: str, *, pooled: bool = False) -> str:
        """What a table or a figure shows, and of which cases."""
        return labelled(subject, self.context(dataset, pooled=pooled))

    def figure_caption(
        self, subject: str, dataset: str, drawn: Iterable[str], *remarks: str, pooled: bool = False
    ) -> str:
        """A caption as a sentence, then the remarks, and then which models are not among those `drawn`."""
        opening = gettext("{subject}.", subject=self.caption(subject, dataset, pooled=pooled))
        return sentences(opening, *remarks, self.undrawn(dataset, drawn))

    def undrawn(self, dataset: str, drawn: Iterable[str]) -> str:
        """The end of a figure's caption, which names or counts the dataset's models that it leaves out, if any."""
        shown = set(drawn)
        others = [model for model in self.models_of(dataset) if model not in shown]
        if sum(map(len, others)) > _NAMED_IN_A_CAPTION:
            return gettext("It shows {shown} of the {count} models.", shown=len(shown), count=len(shown) + len(others))
        return gettext("Not drawn: {models:listed}.", models=others) if others else ""

    @property
    def interval_note(self) -> str:
        if not self.config.intervals.enabled:
            return ""
        if all(dataset.clusters for dataset in self.results.datasets):
            return gettext("Ranges are {level} confidence intervals that allow for the clusters.", level=self.level)
        if all(dataset.folds for dataset in self.results.datasets):
            return gettext("Ranges are {level} confidence intervals of the mean over the folds.", level=self.level)
        return gettext("Ranges are {level} confidence intervals.", level=self.level)

    def each_dataset(
        self, blocks_of: Callable[[str], Iterable[Block]], intro: str = "", *, needs_labels: bool = True
    ) -> Iterator[Block]:
        """The blocks of the primary dataset, then those of the others, collapsed. Without any there is no intro."""
        names = sorted(self.datasets if needs_labels else self.summaries, key=lambda name: name != self.primary)
        filled = {name: found for name in names if (found := blocks.pruned(blocks_of(name)))}
        if filled and intro:
            yield Text(intro, "aside")
        for position, (name, found) in enumerate(filled.items()):
            title, shown = gettext("On {dataset}", dataset=name), blocks.of_dataset(name, found)
            if position:
                yield Collapsible(title, shown, dataset=name)
            else:
                yield from [Heading(title, dataset=name), *shown] if len(self.summaries) > 1 else shown


SectionBuilder = Callable[[View], Iterable[Block]]


def per_dataset(intro: str = "") -> Callable[[Callable[[View, str], Iterable[Block]]], SectionBuilder]:
    """Decorates a function that gives the blocks of one labelled dataset, so that it builds the section of all."""
    return lambda blocks_of: lambda view: view.each_dataset(partial(blocks_of, view), gettext(intro))


def in_dataset(among: Iterable[Record], dataset: str) -> list[Record]:
    return [record for record in among if record.dataset == dataset]


def amount(value: float, *, signed: bool = False) -> str:
    """Formats a count, or a sum of weights."""
    if value == round(value) and abs(value) < 1e15:
        return f"{value:{'+' if signed and value else ''},.0f}".replace("-", "−")
    return rounded(value, 2, signed=signed)


def folds_text(folds: records.FoldSummary) -> str:
    if folds.repeats == 1:
        return gettext("{count:count} folds", count=folds.count)
    return gettext("{count:count} folds in {repeats:count} repeats", count=folds.count, repeats=folds.repeats)


def count_cell(count: float) -> Cell:
    return Cell(amount(count), order=count)


def number_cell(view: View, value: float | None, lower: float | None = None, upper: float | None = None) -> Cell:
    return Cell(view.number(value), view.limits(lower, upper), value)


def difference_cell(view: View, record: records.Comparison | records.Change | records.MetricChange) -> Cell:
    size, limits = record.difference, view.limits(record.lower, record.upper, signed=True)
    reason = record.note if size is None else None
    return Cell(view.number(size, record.metric, signed=True), limits, size, reason=reason)


def threshold_cell(threshold: float | None, undefined: str | None = None) -> Cell:
    if undefined:
        return Cell(gettext(UNDEFINED), reason=undefined)
    if threshold is None:
        return Cell(gettext("infinite"))
    return Cell(number_text(threshold), order=threshold)  # as it would be typed into a config


def slice_label(within: Slice | None) -> str:
    values = [gettext("(missing)") if value is None else value for value in (within or {}).values()]
    return " × ".join(values) or "–"


def metric_name_cell(title: str, operating_point: str | None) -> Cell:
    return Cell(title, gettext("at {point}", point=point_label(operating_point)) if operating_point else None)


def in_tables(columns: list[Record], most: int = MODELS_SIDE_BY_SIDE) -> list[list[Record]]:
    """Splits columns into groups of at most `most`, so that no table runs off the page."""
    return [columns[start : start + most] for start in range(0, len(columns), most)]


def side_by_side(
    view: View, models: Sequence[tuple[str, OperatingPoint | None]], titles: list[str]
) -> tuple[list[str], list[ColumnGroup]]:
    """The header and the groups of a table that has the columns `titles` for each model."""
    header, groups = [], []
    for model, point in models:
        header += [with_detail(title, view.model_at(model, point)) for title in titles]
        groups.append(ColumnGroup(view.model_cell(model, view.point_name(point) if point else None), titles))
    return header, groups


def best_models_note(shown: int, models: int) -> str:
    return gettext("The best {shown} of {count} models are shown.", shown=shown, count=models) if shown < models else ""


def plotted_value(record: MetricRecord | None) -> PlottedValue:
    return PlottedValue(record.value, record.lower, record.upper) if record else PlottedValue()


def omission_note(count: int, most: int) -> str:
    """The note for a table that shows at most `most` of `count` rows. It is empty if all are shown."""
    return gettext("The list ends after {most} of {count:count}.", most=most, count=count) if count > most else ""
