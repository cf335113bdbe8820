"""The config's keys. Their descriptions are the reference manual. The rules between keys are in rules.py."""

import json
import math
import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import product
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import ConfigDict, Field, WrapSerializer, model_validator

from reportgen import limits
from reportgen.config import fields
from reportgen.config.fields import Choice, Location, Many, MetricName, Name, Number, Settings, ValueOrMapping, key
from reportgen.config.periods import Every, Period
from reportgen.i18n import ENGLISH
from reportgen.i18n.text import normalize, number_text
from reportgen.metrics import catalog
from reportgen.metrics.metric import Direction, Metric
from reportgen.metrics.tasks import Binary, Multiclass, Multilabel, Ordinal, Task

Average = Literal["macro", "micro", "weighted", "hand_till", "samples"]
DataFormat = Literal["csv", "tsv", "parquet", "feather", "jsonl", "json", "xlsx", "npy", "npz"]
Role = Literal["train", "selection", "holdout", "evaluation"]
Rates = Annotated[Many[fields.Rate], Field(max_length=limits.RATES)]
Classes = Annotated[Many[Name], Field(max_length=limits.CLASSES)]
Beta = Annotated[Number, Field(ge=0.001, le=1000)]

_TRAINING_NAMES = ("train", "training", "训练集")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_POINTS_IN = {"mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72, "pt": 1}
# The keys that name a column of the sampling. Its values reach the passes as hashes, in `Batch.design`.
DESIGN_KEYS = ("cluster",)
DIALECT = "https://json-schema.org/draft/2020-12/schema"


class DataFile(Settings):
    shorthand = "path"

    path: Location | None = key("A file, folder, glob or URL.")
    format: Choice[DataFormat] | None = key("Overrides the file's ending.")
    encoding: str | None = key("Of a text file, if not UTF-8: `cp1252`, `utf-16`, `gbk`.")
    delimiter: str | None = key("One character, `tab`, or `space` for runs of blanks. Found from the header if absent.")
    header: Many[Name] | None = key("Names all the columns of a text file or sheet without a header.")
    row_names: bool | None = key("Whether each row starts with a name that the header has no cell for, as R writes it.")
    missing_values: Many[Name] = key('More spellings of an empty cell, such as `"?"` or `-999`.', default=[])
    quote: str | None = key('The character around quoted cells, if not `"`; or `none`.')
    decimal: Literal[".", ","] | None = key("Needed only where numbers such as 1,234 leave doubt.")
    sheet: Name | None = key("Of a workbook. Needed if several sheets have the columns.")
    columns: dict[Name, Name] = key("The config's name of a column, and its name in this data.", default={})


class Folds(Settings):
    shorthand = "fold"

    fold: Name = key("The column that names the fold in which a row was held out. A bare name means this.", default=...)
    repeat: Name | None = key("The column that names the repeat, if the split was repeated.")

    @property
    def columns(self) -> list[str]:
        return [self.repeat, self.fold] if self.repeat else [self.fold]


class Range(Settings):
    min: Name | None = key("The lowest number, or the first day, such as `2026-01-01`.")
    max: Name | None = key("The highest number, or the last day, all of which counts.")
    timezone: fields.Zone = key("In which days begin, for times with an offset.", default="UTC")
    date_format: str | None = key("Of the column's dates, as for a slice.")


class FileOrQuery(DataFile):
    sql: str | None = key("A query to read instead of `path`.")
    url_env: Location | None = key("The environment variable that holds the SQLAlchemy URL.")
    params: dict[Name, Name] = key("The value that is bound to each `:name` in `sql`.", default={})


class Labels(FileOrQuery):
    absent: Name | None = key("The class of a case without a row. Default: a missing value.")
    mature_after_days: int = key(
        "How many days after a period ends its labels are complete. Until then they are not used.",
        default=0,
        ge=0,
        le=limits.MATURE_AFTER_DAYS,
    )


class Dataset(FileOrQuery):
    labels: Labels | None = key(
        "A table of outcomes that holds the `label`, joined on `id`. A bare value is the `path`."
    )
    where: dict[Name, ValueOrMapping[fields.SomeNames, Range]] = key(
        "Keeps the rows in which each column has one of its values, or lies in its range.", default={}
    )
    models: fields.SomeNames | None = key("The models that scored this dataset, if not all.")
    role: Choice[Role] | None = key(
        "What the data is for in a comparison. Default: `train` for a dataset so named, else `evaluation`."
    )
    labelled: bool = key("`false` reads no labels, and gives only what needs none.", default=True)
    label: Name | None = key("Overrides the top-level key.")
    positive: Name | None = key("Overrides the top-level key.")
    negative: Many[Name] | None = key("Overrides the top-level key.")
    weight: Name | None = key("Overrides the top-level key.")
    count: Name | None = key("Overrides the top-level key.")
    id: fields.Columns | None = key("Overrides the top-level key.")
    folds: Folds | None = key("Overrides the top-level key.")
    cluster: fields.NameOrFalse | None = key("Overrides the top-level key.")

    @property
    def design(self) -> dict[str, str]:
        """The column of each of `DESIGN_KEYS` that is set."""
        return {name: column for name in DESIGN_KEYS if (column := getattr(self, name))}


class ModelFile(DataFile):
    join: Choice[Literal["id", "position"]] = key("`position` pairs the rows in their order.", default="id")


class Bounds(Settings):
    min: Number | None = key("Lowest allowed value, inclusive.")
    max: Number | None = key("Highest allowed value, inclusive.")


class Threshold(Settings):
    shorthand = "value"

    value: Number | None = key("A fixed threshold. A bare number means this.")
    name: Name | None = key("Names the operating point. A rule needs one.")
    top: fields.Top | None = key("A queue: flag at most so many cases of each dataset, or a share: `1%`.")
    maximize: MetricName | None = key("Choose the score at which this metric is highest.")
    minimize: MetricName | None = key("Choose the score at which this metric is lowest.")
    subject_to: dict[MetricName, Bounds] = key("Bounds that the chosen threshold must meet.", default={})
    chosen_on: Name | None = key("The dataset to choose on. Default: the one with `role: selection`, or the only one.")

    @property
    def point(self) -> str:
        if self.top is not None:
            return self.name or f"top {self.top}"
        return self.name or ("" if self.value is None else number_text(self.value))

    @property
    def objective(self) -> str | None:
        return self.maximize or self.minimize


Thresholds = Annotated[Many[Threshold], Field(max_length=limits.THRESHOLDS)]


class Model(Settings):
    shorthand = "score"

    score: Name | None = key("The column of scores, in a binary task.")
    prediction: Name | None = key("The column of predicted classes. May stand beside scores.")
    abstain: Many[Name] | None = key(
        "The predictions that are no answer, or `rest` for all that are no class. Empty cells too."
    )
    scores: ValueOrMapping[Name, dict[Name, Name]] | None = key(
        'One column of vectors, a column for each class or tag, or a pattern such as `"p_{class}"`.'
    )
    confidence: Name | None = key("The column of probabilities of the class in `prediction`.")
    scale: Choice[Literal["probability", "logit", "raw"]] = key(
        "Probabilities are checked. Logits go through a sigmoid or softmax.", default="probability"
    )
    direction: Choice[Direction] = key("Which scores mean positive.", default="higher")
    check_order: bool = key(
        "`false` accepts outputs that fit the labels far better with the classes in another order.", default=True
    )
    thresholds: Thresholds | None = key("Replaces the top-level list for this model.")
    files: dict[Name, ModelFile] = key(
        "Per dataset, a file that holds this model's columns. It is joined on `id`, or by position.", default={}
    )

    @property
    def vector_column(self) -> str | None:
        """The column whose cells each hold the scores of all classes."""
        return self.scores if isinstance(self.scores, str) and fields.CLASS not in self.scores else None


class ModelsFrom(Model):
    shorthand = "column"

    column: fields.Columns = key(
        "The column that names each row's model. The values of several are joined.", default=...
    )
    names: fields.SomeNames | None = key("Picks and orders the models. Default: all, sorted.", max_length=limits.MODELS)


class Costs(Settings):
    fp: fields.Cost = key("Cost of a false positive: a number, or the column that holds each case's.", default=...)
    fn: fields.Cost = key("Cost of a false negative, in the same way.", default=...)

    @property
    def columns(self) -> list[str]:
        return [cost for cost in (self.fp, self.fn) if isinstance(cost, str)]


class Intervals(Settings):
    shorthand = "enabled"

    enabled: bool = key("`intervals: false` means `enabled: false`.", default=True)
    level: Number = key("Confidence level. Tests use 1 − level.", default=0.95, ge=0.5, le=0.999999)
    auc: Choice[Literal["logit", "wald"]] = key("Scale of AUC's interval; `wald` matches pROC.", default="logit")
    resamples: int = key("Draws for a simulated interval (`ece`).", default=1000, ge=100, le=limits.RESAMPLES)
    seed: int = key("Seeds those draws.", default=0, ge=0)


class SliceColumn(Settings):
    shorthand = "column"

    column: Name = key("The column. A bare name means this.", default=...)
    name: Name | None = key("Stands for the column in results and checks.")
    bins: Many[Number] | None = key("Rising edges. A bin holds its lower edge.")
    every: Choice[Every] | None = key("Slices dates by calendar period. Weeks are ISO weeks.")
    timezone: fields.Zone = key("Times with an offset are converted to it; others are taken as written.", default="UTC")
    date_format: str | None = key("A `strptime` format, such as `'%d/%m/%Y'`, or `'%s'` for seconds since 1970.")
    order: fields.SomeNames | None = key("Every value of the column, in the order in which to show them.")
    calibration: bool = key("Tests each slice's predicted rate of positives, as for rating bands.", default=False)

    @property
    def title(self) -> str:
        return self.name or self.column


class CheckBounds(Bounds):
    no_worse_by: Number | None = key(
        "With `versus`: how much worse the value may be, in the metric's own direction.", ge=0
    )
    min_ratio: Number | None = key("With `across`: lowest allowed min / max.")
    max_difference: Number | None = key("With `across`: highest allowed max − min.")


class Check(CheckBounds):
    metric: MetricName = key("The metric to bound.", default=...)
    name: Name | None = key("Shown in reports. Default: a description of the check.")
    at: Many[Name] | None = key("Operating points. Default: all.")
    dataset: Many[Name] | None = key("Default: all.")
    model: Many[Name] | None = key("Default: all.")
    per: Many[Name] | None = key("Checks each slice of this slicing; `class` checks each class.")
    class_: Many[Name] | None = key("Checks these classes or tags.", alias="class")
    average: Choice[Average] | None = key(
        "Over classes or tags. Default: `macro`, for a metric that has no value of the whole."
    )
    versus: Choice[Literal["baseline", "previous", "reference"]] | None = key(
        "Bounds the value minus the baseline's, the previous run's or the reference dataset's."
    )
    across: Many[Name] | None = key("Bounds the gap between the slices of this slicing.")
    relative: bool = key("With `versus`: the bounds are shares of the other's value.", default=False)
    confident: bool = key("Judges the whole interval; one that straddles a bound is inconclusive.", default=False)
    tolerate_noise: bool = key("Fails only if the whole interval misses a bound.", default=False)
    warn: CheckBounds | None = key("Stricter bounds. Missing one only makes the light amber.")
    severity: Choice[Literal["error", "warn"]] = key("`warn` leaves the verdict alone.", default="error")


class Decide(Settings):
    shorthand = "metric"

    metric: MetricName | None = key(
        "A bare name means this. Default: `roc_auc`, `mcc`, `accuracy` or `f1`, by task and models."
    )
    average: Choice[Average] | None = key("Over classes or tags. Default: as in a check.")
    at: Name | None = key("The operating point. Default: the first of each model.")
    dataset: Name | None = key("Default: the one with `role: selection`; never training data.")


class WorstErrors(Settings):
    shorthand = "rows"

    rows: int = key("Rows of each kind. A bare number means this.", default=10, ge=1, le=limits.WORST_ERRORS)
    columns: Many[Name] = key("Columns to show beside `id`.", default=[])


class HistorySettings(Settings):
    shorthand = "path"

    path: Location = key("The folder. A bare value means this.", default=...)
    period: fields.PeriodName | None = key("What the run is about, such as `2026-03`. A later run restates it.")
    every: Choice[Every] | None = key("Each run is about one calendar period. Weeks are ISO weeks.")
    column: Name | None = key("The column of dates. A run keeps the rows of its period.")
    timezone: fields.Zone = key("In which days begin: today, and those of times with an offset.", default="UTC")
    date_format: str | None = key("Of the column's dates, as for a slice.")


def _bare_without_period(history: HistorySettings, as_mapping: Any) -> Any:
    """Stores a history without a period as its bare path, as release 1.0 did."""
    written = as_mapping(history)
    return written if history.period or history.every else written["path"]


class EngineSettings(Settings):
    shorthand = "name"

    name: Choice[Literal["auto", "memory", "streaming", "dask"]] = key("A bare name means this.", default="auto")
    batch_rows: int = key("Most rows in one batch.", default=2_000_000, ge=1)
    max_cuts: int | None = key(
        f"Most distinct scores per curve. Default: {limits.STREAMED_CUTS:,}; none in memory.", ge=2
    )
    address: Location | None = key("Of a Dask scheduler. Default: a local cluster.")
    workers: int | None = key("Of the local cluster. Default: one per core.", ge=1, le=1024)


class ModelCard(Settings):
    intended_use: fields.Text | None = key("What the models are for.")
    limitations: fields.Text | None = key("What they must not be trusted with.")
    owner: fields.Text | None = key("Who answers for them.")
    reviewers: Many[Name] = key("Who reviews this report.", default=[])
    task: Name = key("The Hugging Face task type in `model-index`.", default="tabular-classification")


class FigureSettings(Settings):
    width: fields.Text | None = key(
        "Of the files in `figures/`, in `mm`, `cm`, `in` or `pt`, such as `85mm`. Default: `330pt`."
    )
    dpi: int = key("The resolution of PNG and TIFF.", default=300, ge=72, le=1200)
    formats: Many[Choice[Literal["png", "pdf", "svg", "tiff"]]] | None = key(
        "The files of the format `figures`, which this turns on. Default: PNG and PDF.", min_length=1
    )
    style: Location | None = key("A matplotlib style sheet, laid over the built-in one.")

    @property
    def points(self) -> float | None:
        """The width in points."""
        parts = re.fullmatch(r"(\d+(?:\.\d+)?) *(mm|cm|in|pt)", (self.width or "").strip().lower())
        return float(parts[1]) * _POINTS_IN[parts[2]] if parts else None

    @model_validator(mode="after")
    def _has_a_usable_width(self) -> Self:
        if self.width is not None and not 50 <= (self.points or 0) / _POINTS_IN["mm"] <= 500:
            raise ValueError("`width` must lie between 50mm and 500mm, with its unit: 85mm, 8.5cm, 3.5in or 240pt")
        return self


class ReportSettings(Settings):
    formats: Many[Choice[str]] = key("`json` is always written.", default=["html", "markdown", "csv"])
    sections: Many[ValueOrMapping[Choice[str], fields.OwnSection]] | None = key(
        "Picks and orders them, with your own among them; a verdict is always shown. Default: all."
    )
    language: fields.Language = key("Of the report: `en` or `zh-CN`. results.json stays English.", default=ENGLISH)
    headline: Many[MetricName] | None = key(
        "The metrics of the first page, in order.", min_length=1, max_length=limits.HEADLINE
    )
    metric_titles: dict[MetricName, Name] = key(
        "What to call each metric. Default: what the config calls it, such as `sensitivity`.", default={}
    )
    documents: Many[Location] = key(
        "Templates, each written under its name without `.j2`.", default=[], max_length=limits.DOCUMENTS
    )
    templates: Location | None = key("A folder that is searched before the built-in templates.")
    digits: int = key("Decimals shown.", default=3, ge=1, le=10)
    logo: Location | None = key("A PNG, JPEG or SVG file for the HTML report.")
    accent: str | None = key('The colour of the page and the first model: `"#0b6e4f"`.', pattern=r"^#[0-9a-fA-F]{6}$")
    figures: FigureSettings = key("The size, files and style of figures.", default_factory=FigureSettings)
    print: Choice[Literal["short", "all"]] = key(
        "`all` also puts what is folded on screen into the printout and the PDF.", default="short"
    )
    sign_off: bool = key("Adds lines for the owner and the reviewers to sign.", default=False)


Slicing = Annotated[Many[SliceColumn], Field(min_length=1)]
Slicings = Annotated[Many[Slicing], Field(max_length=limits.SLICINGS)]


class Fairness(Settings):
    groups: Slicings = key(
        "Each item is a column, or a list of columns to cross, as in `slices`.", default=..., min_length=1
    )
    favourable: Choice[Literal["positive", "negative"]] = key(
        "The prediction that is good for the person.", default=...
    )
    min_share: Number = key(
        "A group with a smaller share of the cases is shown, but not compared.", default=0, ge=0, lt=0.5
    )


class Config(Settings):
    """A reportgen config."""

    model_config = ConfigDict(title="reportgen config")

    # Loading merges the parent in and takes this key out, so results hold the resolved config.
    extends: Location | None = key("A config whose keys this one inherits.", exclude=True)
    name: Name | None = key("Of the audit, in its history and in a portfolio. Default: the config file's stem.")
    title: fields.Text = key("Of the report.", default="Evaluation report")
    description: fields.Text | None = key("Free text shown under the title.")
    label: Name | None = key("The column of true classes.")
    positive: Name | None = key("The positive class of a binary task.")
    negative: Many[Name] | None = key(
        "The negative classes, or `rest`. Needed if the labels hold more than two values."
    )
    classes: Classes | None = key(
        "The classes of a multiclass task in display order, or `auto`. "
        "Beside `positive`, the order of the scores in a vector."
    )
    ordinal: bool | None = key(
        "`true` says that `classes` are grades, in this order. `false` says that they are in no order."
    )
    class_map: ValueOrMapping[Location, dict[Name, Name]] | None = key(
        "The class that each value stands for, or a JSON file with `id2label`."
    )
    stored_as: dict[Name, Choice[Literal["keys", "classes"]]] = key(
        "By column, whether it holds the `keys` of `class_map` or its `classes`, if it could be either.", default={}
    )
    multilabel: Classes | None = key(
        "The tags of a multilabel task, each a 0/1 column. If `label` names one column that lists each"
        " case's tags, this may be `auto`."
    )
    weight: Name | None = key("The column of sampling weights.")
    count: Name | None = key("The column that says how many cases a row stands for.")
    id: fields.Columns | None = key(
        "The column or columns that name a case: in joins, long format and the worst errors."
    )
    folds: Folds | None = key(
        "For predictions from cross-validation. Each rate and area is then the mean over the folds."
    )
    cluster: fields.NameOrFalse | None = key(
        "The column of a patient or the like, whose rows are not independent. Default: an `id` that"
        " repeats. `false` says that the rows are independent."
    )
    missing: Choice[Literal["error", "drop"]] = key(
        "`drop` leaves out rows without a label or a score, for all models, and counts them.", default="error"
    )
    datasets: dict[Name, Dataset] = key(
        "Required. By name; a bare value is the `path`.", default={}, max_length=limits.DATASETS
    )
    models: dict[Name, Model] = key(
        "By name; a bare value is the `score`. Required without `models_from`.", default={}, max_length=limits.MODELS
    )
    models_from: ModelsFrom | None = key(
        "Long format: a model for each value of a column, all with these keys, paired on `id`."
    )
    betas: Many[Beta] = key("Of the F-scores. F1 is always computed.", default=[], max_length=limits.BETAS)
    metrics: dict[fields.OwnName, fields.OwnMetric] = key(
        "Your own metrics, by name; a bare value is the `formula`.", default={}, max_length=limits.OWN_METRICS
    )
    thresholds: Thresholds | None = key("Numbers and rules. Default: 0.5, except on raw scores.")
    top_k: Many[Annotated[int, Field(ge=1)]] = key(
        "Multiclass: each k for which top-k accuracy is computed.", default=[2, 3, 5], max_length=limits.TOP_K
    )
    max_fpr: Rates = key("False positive rates, such as 0.01, for partial AUC and the recall there.", default=[])
    prevalences: Rates = key("Shares of positive cases at which precision and others are restated.", default=[])
    costs: Costs | None = key("Turns on `expected_cost`.")
    reference: Name | None = key("The dataset that the others are compared with.")
    baseline: Name | None = key("The model that others are compared with. Default: the first.")
    decide: Decide = key("What the models are ranked on, and so what “best” means.", default_factory=Decide)
    intervals: Intervals = key("Confidence intervals and tests, or `false`.", default_factory=Intervals)
    slices: Slicings = key("Each item is a column, or a list of columns to cross.", default=[])
    find_slices: Many[Name] = key(
        "Columns to search for weak slices, alone and in pairs; or `auto` for every other one that suits.",
        default=[],
        max_length=limits.SEARCHED_COLUMNS,
    )
    min_slice: int = key("Smaller slices are marked, left out of gaps and skipped by checks.", default=0, ge=0)
    fairness: Fairness | None = key("Compares how often groups get the favourable prediction.")
    worst_errors: WorstErrors | None = key(
        "Lists the most confident errors. Off by default, because it puts data rows in the report."
    )
    checks: Many[Check] = key("Bounds that decide the verdict.", default=[], max_length=limits.CHECKS)
    accept: dict[Name, Name] = key(
        "By a finding's code, the reason why it needs no action. It becomes a note, and guards nothing.", default={}
    )
    history: Annotated[HistorySettings, WrapSerializer(_bare_without_period)] | None = key(
        "A folder that keeps the results of each run."
    )
    engine: EngineSettings = key("How rows are read.", default_factory=EngineSettings)
    model_card: ModelCard = key("Your text, for the card and the report.", default_factory=ModelCard)
    report: ReportSettings = key("What is written, and how it looks.", default_factory=ReportSettings)

    @property
    def task(self) -> Task:
        if self.multilabel is not None:
            return Multilabel()
        # Beside `positive`, `classes` only gives the order of a vector.
        has_positive = self.positive or any(dataset.positive for dataset in self.datasets.values())
        if self.classes is None or has_positive:
            return Binary()
        return Ordinal() if self.ordinal else Multiclass()

    @property
    def task_classes(self) -> list[str] | None:
        """The classes or the tags, as written. None in a binary task."""
        if self.binary:
            return None
        return self.classes if self.multilabel is None else self.multilabel

    @property
    def binary(self) -> bool:
        return isinstance(self.task, Binary)

    @property
    def searches_all_columns(self) -> bool:
        return self.find_slices == fields.AUTO

    @property
    def abstaining_models(self) -> list[str]:
        return [name for name, model in self.models.items() if model.abstain is not None]

    @property
    def period(self) -> str | None:
        return self.history.period if self.history else None

    @property
    def calendar_period(self) -> Period | None:
        """The run's period, where `history.every` makes it one of the calendar."""
        if self.history and self.history.every and self.history.period:
            return Period.named(self.history.period, self.history.every)
        return None

    @property
    def baseline_model(self) -> str:
        return self.baseline or next(iter(self.models))

    def dataset(self, name: str) -> Dataset:
        """A dataset's settings, filled in with the top-level keys that it does not override."""
        own = self.datasets[name]
        inherited = ("label", "positive", "negative", "weight", "count", "id", "folds", *DESIGN_KEYS)
        filled = {one: getattr(self, one) for one in inherited if getattr(own, one) is None}
        if not own.labelled:
            filled.pop("folds", None)
        models = [model for model in self.models if own.models is None or model in own.models]
        if own.labels and own.labels.sql and not own.labels.url_env:
            filled["labels"] = own.labels.model_copy(update={"url_env": own.url_env})
        return own.model_copy(update={**filled, "models": models})

    def follows_period(self, dataset: str) -> bool:
        """Whether the dataset is about the run's period. Those to compare with, train on or choose on stay whole."""
        fixed = {self.reference, *self.datasets_with_role("train"), *self.datasets_with_role("selection")}
        fixed |= self.tuning_datasets
        return dataset not in fixed or (fixed.issuperset(self.datasets) and dataset != self.reference)

    def days_to_mature(self, dataset: str) -> int:
        labels = self.datasets[dataset].labels
        return labels.mature_after_days if labels else 0

    def mature_from(self, dataset: str) -> date | None:
        """The day on which the youngest case of the run's period is `mature_after_days` old. None without that key."""
        period, days = self.calendar_period, self.days_to_mature(dataset)
        return period.last_day + timedelta(days) if period and days else None

    @property
    def labelled_datasets(self) -> list[str]:
        return [name for name, dataset in self.datasets.items() if dataset.labelled]

    def role_of(self, dataset: str) -> Role:
        """The role that a dataset is given, or else the one that its name implies."""
        return self.datasets[dataset].role or ("train" if dataset.lower() in _TRAINING_NAMES else "evaluation")

    @property
    def needs_separate_cases(self) -> bool:
        """Whether the roles say that some datasets share no cases."""
        return len(self.datasets) > 1 and bool(self.datasets_with_role("train") + self.datasets_with_role("holdout"))

    def datasets_with_role(self, role: Role) -> list[str]:
        return [name for name in self.datasets if self.role_of(name) == role]

    def models_of(self, dataset: str) -> list[str]:
        return self.dataset(dataset).models or []

    def long_models(self, dataset: str) -> list[str]:
        """The dataset's models that have rows of their own in it, once `models_from` has found them."""
        names = self.models_from.names if self.models_from else None
        return [model for model in self.models_of(dataset) if model in (names or ())]

    def gives_probabilities(self, model: str) -> bool:
        return self.is_scored(model) and self.models[model].scale != "raw"

    def is_scored(self, name: str) -> bool:
        """Whether the model has scores. A confidence gives them only in a binary task."""
        model = self.models[name]
        return bool(model.score or model.scores or (model.confidence and self.binary))

    def has_order(self, name: str) -> bool:
        """Whether the model's outputs may be paired with the wrong classes. Columns named for theirs cannot be."""
        model = self.models[name]
        has_mapped_scores = bool(self.class_map and model.scores)
        return has_mapped_scores or bool(model.prediction or model.vector_column) or isinstance(model.scores, dict)

    def takes_thresholds(self, name: str) -> bool:
        return self.task.has_thresholds and self.is_scored(name)

    def metric(self, name: str) -> Metric:
        """The metric of that name: one of the config's own, or else a built-in one."""
        return self.metrics[name].metric(name) if name in self.metrics else catalog.named(name)

    def thresholds_of(self, name: str) -> list[Threshold]:
        model = self.models[name]
        if not self.takes_thresholds(name):
            return []
        if model.thresholds is not None:
            return model.thresholds
        if self.thresholds is not None:
            return self.thresholds
        return [] if model.scale == "raw" else [Threshold(value=0.5)]

    def points_of(self, name: str) -> list[str]:
        model = self.models[name]
        points = [threshold.point for threshold in self.thresholds_of(name)]
        if model.scores and not self.task.has_thresholds:
            points.append(fields.ARGMAX)
        if model.prediction:
            points.append(fields.PREDICTION)
        return points

    def chosen_on(self, rule: Threshold) -> str:
        return rule.chosen_on or next(iter(self.datasets_with_role("selection") or self.datasets))

    @property
    def tuning_datasets(self) -> set[str]:
        """The datasets on which a threshold is chosen."""
        return {self.chosen_on(rule) for model in self.models for rule in self.thresholds_of(model) if rule.objective}

    @property
    def banded_slicings(self) -> list[int]:
        """The positions of the slicings with `calibration: true`."""
        return [index for index, slicing in enumerate(self.slices) if any(column.calibration for column in slicing)]

    @property
    def slicings_by_key(self) -> dict[tuple[str | int, ...], list[SliceColumn]]:
        """All that the data is sliced by, under its key: `slices`, then the other groups of `fairness`."""
        found: dict[tuple[str | int, ...], list[SliceColumn]]
        found = {("slices", index): slicing for index, slicing in enumerate(self.slices)}
        for index, group in enumerate(self.fairness.groups if self.fairness else ()):
            if name_set(group) not in map(name_set, self.slices):
                found["fairness", "groups", index] = group
        return found

    @property
    def slicings(self) -> list[list[SliceColumn]]:
        return list(self.slicings_by_key.values())

    def slicing_names(self) -> list[list[str]]:
        return [[column.title for column in slicing] for slicing in self.slicings]

    def group_names(self) -> list[list[str]]:
        """The column names of each slicing that `fairness` compares, as the results spell and order them."""
        groups = [name_set(slicing) for slicing in self.fairness.groups] if self.fairness else []
        names = dict(zip(map(name_set, self.slicings), self.slicing_names(), strict=True))
        return [names[group] for group in dict.fromkeys(groups)]


def name_set(slicing: list[SliceColumn]) -> frozenset[str]:
    """What a slicing is known by, whatever the order and the letter case of its columns."""
    return frozenset(normalize(column.title) for column in slicing)


def type_at(path: Sequence[str | int]) -> Any:
    """The settings class, `dict[...]` or `list[...]` that the schema takes at a path. None for any other key."""
    kind: Any = Config
    for step in path:
        kind = _item_type(kind) if isinstance(step, str) else kind  # a lone item may stand for its list
        if get_origin(kind) in (list, dict):
            kind = _container_in(get_args(kind)[-1])
        elif kind and step in kind.model_fields:
            kind = _container_in(kind.model_fields[step].annotation)
        else:
            return None
    return kind


def settings_at(path: Sequence[str | int]) -> type[Settings] | None:
    """The class of the mapping at a path, or of the items of the list there."""
    kind = _item_type(type_at(path))
    return kind if isinstance(kind, type) else None


def shorthand_at(path: Sequence[str | int]) -> str | None:
    """The key that a lone value at a path stands for."""
    settings = settings_at(path)
    return settings.shorthand if settings else None


def _container_in(annotation: Any) -> Any:
    """The last alternative of an annotation that holds other values: `list[Check]` in `Many[Check] | None`."""
    if get_origin(annotation) in (list, dict) or (isinstance(annotation, type) and issubclass(annotation, Settings)):
        return annotation
    return next(filter(None, map(_container_in, reversed(get_args(annotation)))), None)


def _item_type(kind: Any) -> Any:
    return _item_type(_container_in(get_args(kind)[0])) if get_origin(kind) is list else kind


def keys_of_all_levels(kind: type[Settings] = Settings) -> list[str]:
    """Every key that a config can hold, at any depth."""
    return sorted(set(kind.model_fields).union(*map(keys_of_all_levels, kind.__subclasses__())))


def range_end(text: str) -> float | date | None:
    """The number or the day at one end of a range in `where`. None if it is neither a finite number nor a day."""
    try:
        if _DAY.fullmatch(text.strip()):
            return date.fromisoformat(text.strip())
        number = float(fields.as_number(text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_date_range(span: Range) -> bool:
    return isinstance(range_end(span.min or span.max or ""), date)


def exclude_each_other(first: Range | list[str], second: Range | list[str]) -> bool:
    """Whether no value can meet both of two conditions of `where`."""
    if isinstance(first, list) and isinstance(second, list):
        return set(map(normalize, first)).isdisjoint(map(normalize, second))
    pairs = product(_spans(first), _spans(second))
    return all(_is_below(high, start) or _is_below(end, low) for (low, high), (start, end) in pairs)


def _spans(condition: Range | list[str]) -> list[tuple[str | None, str | None]]:
    return [(condition.min, condition.max)] if isinstance(condition, Range) else [(value, value) for value in condition]


def _is_below(end: str | None, start: str | None) -> bool:
    low, high = range_end(end or ""), range_end(start or "")
    return low is not None and type(low) is type(high) and low < high  # type: ignore[operator]


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a config, for editors."""
    schema = Config.model_json_schema(by_alias=True)
    required = {"required": ["datasets"], "anyOf": [{"required": ["models"]}, {"required": ["models_from"]}]}
    return {"$schema": DIALECT, **schema, "if": {"required": ["extends"]}, "else": required}


def with_report_names(schema: dict[str, Any], names: fields.ReportNames) -> dict[str, Any]:
    """Lists the formats and the sections in a JSON Schema that holds the config, and returns that schema."""
    keys = schema["$defs"][ReportSettings.__name__]["properties"]
    for name, choices in names.items():
        any_text = json.dumps({"type": "string"})
        one_of_them = json.dumps({"enum": list(choices), "type": "string"})
        keys[name] = json.loads(json.dumps(keys[name]).replace(any_text, one_of_them))
    return schema
