"""The config's keys. Their descriptions are the reference manual. The rules between keys are in rules.py."""

import math
import re
from collections.abc import Sequence
from datetime import date, timedelta
from itertools import product
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import ConfigDict, Field, WrapSerializer, field_validator, model_validator

from reportgen import limits
from reportgen.config.fields import (
    ARGMAX,
    AUTO,
    CLASS,
    PREDICTION,
    AlsoWritten,
    Choice,
    Columns,
    Cost,
    Language,
    ListedSection,
    Location,
    Many,
    MetricName,
    Name,
    NameOrFalse,
    Number,
    OwnMetric,
    OwnName,
    PeriodName,
    Rate,
    ReportName,
    ReportNames,
    Settings,
    Text,
    Top,
    ValueOrMapping,
    as_number,
)
from reportgen.config.periods import Every, Period
from reportgen.i18n import ENGLISH
from reportgen.i18n.text import normalize, number_text
from reportgen.metrics import catalog
from reportgen.metrics.metric import Metric
from reportgen.metrics.tasks import Binary, Multiclass, Multilabel, Ordinal, Task

Average = Literal["macro", "micro", "weighted", "hand_till", "samples"]
DataFormat = Literal["csv", "tsv", "parquet", "feather", "jsonl", "json", "xlsx", "npy", "npz"]
Role = Literal["train", "selection", "holdout", "evaluation"]
Rates = Annotated[Many[Rate], Field(max_length=limits.RATES)]
Beta = Annotated[Number, Field(ge=0.001, le=1000)]

_TRAINING_NAMES = ("train", "training", "训练集")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")

DIALECT = "https://json-schema.org/draft/2020-12/schema"


class DataFile(Settings):
    shorthand = "path"

    path: Location | None = Field(None, description="A file, folder, glob or URL.")
    format: Choice[DataFormat] | None = Field(None, description="Overrides the file's ending.")
    encoding: str | None = Field(None, description="Of a text file, if not UTF-8: `cp1252`, `utf-16`, `gbk`.")
    delimiter: str | None = Field(
        None, description="One character, `tab`, or `space` for runs of blanks. Found from the header if absent."
    )
    header: Many[Name] | None = Field(
        None, description="Names all the columns of a text file or sheet without a header."
    )
    row_names: bool | None = Field(
        None, description="Whether each row starts with a name that the header has no cell for, as R writes it."
    )
    missing_values: Many[Name] = Field([], description='More spellings of an empty cell, such as `"?"` or `-999`.')
    quote: str | None = Field(None, description='The character around quoted cells, if not `"`; or `none`.')
    decimal: Literal[".", ","] | None = Field(None, description="Needed only where numbers such as 1,234 leave doubt.")
    sheet: Name | None = Field(None, description="Of a workbook. Needed if several sheets have the columns.")
    columns: dict[Name, Name] = Field({}, description="The config's name of a column, and its name in this data.")


class Folds(Settings):
    shorthand = "fold"

    fold: Name = Field(
        description="The column that names the fold in which a row was held out. A bare name means this."
    )
    repeat: Name | None = Field(None, description="The column that names the repeat, if the split was repeated.")

    @property
    def columns(self) -> list[str]:
        return [self.repeat, self.fold] if self.repeat else [self.fold]


class Range(Settings):
    min: Name | None = Field(None, description="The lowest number, or the first day, such as `2026-01-01`.")
    max: Name | None = Field(None, description="The highest number, or the last day, all of which counts.")
    timezone: str = Field("UTC", description="In which days begin, for times with an offset.")
    date_format: str | None = Field(None, description="Of the column's dates, as for a slice.")


class FileOrQuery(DataFile):
    sql: str | None = Field(None, description="A query to read instead of `path`.")
    url_env: Location | None = Field(None, description="The environment variable that holds the SQLAlchemy URL.")
    params: dict[Name, Name] = Field({}, description="The value that is bound to each `:name` in `sql`.")


class Labels(FileOrQuery):
    absent: Name | None = Field(None, description="The class of a case without a row. Default: a missing value.")
    mature_after_days: int = Field(
        0,
        ge=0,
        le=limits.MATURE_AFTER_DAYS,
        description="How many days after a period ends its labels are complete. Until then they are not used.",
    )


class Dataset(FileOrQuery):
    labels: Annotated[Labels, AlsoWritten("string")] | None = Field(
        None, description="A table of outcomes that holds the `label`, joined on `id`. A bare value is the `path`."
    )
    where: dict[Name, ValueOrMapping[Annotated[Many[Name], Field(min_length=1)], Range]] = Field(
        {}, description="Keeps the rows in which each column has one of its values, or lies in its range."
    )
    models: Many[Name] | None = Field(
        None, min_length=1, description="The models that scored this dataset, if not all."
    )
    role: Choice[Role] | None = Field(
        None,
        description="What the data is for in a comparison. Default: `train` for a dataset so named, else `evaluation`.",
    )
    labelled: bool = Field(True, description="`false` reads no labels, and gives only what needs none.")
    label: Name | None = Field(None, description="Overrides the top-level key.")
    positive: Name | None = Field(None, description="Overrides the top-level key.")
    negative: Many[Name] | None = Field(None, description="Overrides the top-level key.")
    weight: Name | None = Field(None, description="Overrides the top-level key.")
    count: Name | None = Field(None, description="Overrides the top-level key.")
    id: Columns | None = Field(None, description="Overrides the top-level key.")
    folds: Annotated[Folds, AlsoWritten("string")] | None = Field(None, description="Overrides the top-level key.")
    cluster: NameOrFalse | None = Field(None, description="Overrides the top-level key.")


class ModelFile(DataFile):
    join: Choice[Literal["id", "position"]] = Field("id", description="`position` pairs the rows in their order.")


class Bounds(Settings):
    min: Number | None = Field(None, description="Lowest allowed value, inclusive.")
    max: Number | None = Field(None, description="Highest allowed value, inclusive.")


class Threshold(Settings):
    shorthand = "value"

    value: Number | None = Field(None, description="A fixed threshold. A bare number means this.")
    name: Name | None = Field(None, description="Names the operating point. A rule needs one.")
    top: Top | None = Field(None, description="A queue: flag at most so many cases of each dataset, or a share: `1%`.")
    maximize: MetricName | None = Field(None, description="Choose the score at which this metric is highest.")
    minimize: MetricName | None = Field(None, description="Choose the score at which this metric is lowest.")
    subject_to: dict[MetricName, Bounds] = Field({}, description="Bounds that the chosen threshold must meet.")
    chosen_on: Name | None = Field(
        None, description="The dataset to choose on. Default: the one with `role: selection`, or the only one."
    )

    @property
    def point(self) -> str:
        if self.top is not None:
            return self.name or f"top {self.top}"
        return self.name or ("" if self.value is None else number_text(self.value))

    @property
    def objective(self) -> str | None:
        return self.maximize or self.minimize


Thresholds = Annotated[Many[Annotated[Threshold, AlsoWritten("number")]], Field(max_length=limits.THRESHOLDS)]


class Model(Settings):
    shorthand = "score"

    score: Name | None = Field(None, description="The column of scores, in a binary task.")
    prediction: Name | None = Field(None, description="The column of predicted classes. May stand beside scores.")
    abstain: Many[Name] | None = Field(
        None, description="The predictions that are no answer, or `rest` for all that are no class. Empty cells too."
    )
    scores: ValueOrMapping[Name, dict[Name, Name]] | None = Field(
        None, description='One column of vectors, a column for each class or tag, or a pattern such as `"p_{class}"`.'
    )
    confidence: Name | None = Field(None, description="The column of probabilities of the class in `prediction`.")
    scale: Choice[Literal["probability", "logit", "raw"]] = Field(
        "probability", description="Probabilities are checked. Logits go through a sigmoid or softmax."
    )
    direction: Choice[Literal["higher", "lower"]] = Field("higher", description="Which scores mean positive.")
    check_order: bool = Field(
        True, description="`false` accepts outputs that fit the labels far better with the classes in another order."
    )
    thresholds: Thresholds | None = Field(None, description="Replaces the top-level list for this model.")
    files: dict[Name, Annotated[ModelFile, AlsoWritten("string")]] = Field(
        {}, description="Per dataset, a file that holds this model's columns. It is joined on `id`, or by position."
    )

    @property
    def vector_column(self) -> str | None:
        """The column whose cells each hold the scores of all classes."""
        return self.scores if isinstance(self.scores, str) and CLASS not in self.scores else None


class ModelsFrom(Model):
    shorthand = "column"

    column: Columns = Field(description="The column that names each row's model. The values of several are joined.")
    names: Many[Name] | None = Field(
        None, min_length=1, max_length=limits.MODELS, description="Picks and orders the models. Default: all, sorted."
    )


class Costs(Settings):
    fp: Cost = Field(description="Cost of a false positive: a number, or the column that holds each case's.")
    fn: Cost = Field(description="Cost of a false negative, in the same way.")

    @property
    def columns(self) -> list[str]:
        return [cost for cost in (self.fp, self.fn) if isinstance(cost, str)]


class Intervals(Settings):
    shorthand = "enabled"

    enabled: bool = Field(True, description="`intervals: false` means `enabled: false`.")
    level: Number = Field(0.95, ge=0.5, le=0.999999, description="Confidence level. Tests use 1 − level.")
    auc: Choice[Literal["logit", "wald"]] = Field("logit", description="Scale of AUC's interval; `wald` matches pROC.")
    resamples: int = Field(1000, ge=100, le=limits.RESAMPLES, description="Draws for a simulated interval (`ece`).")
    seed: int = Field(0, ge=0, description="Seeds those draws.")


class SliceColumn(Settings):
    shorthand = "column"

    column: Name = Field(description="The column. A bare name means this.")
    name: Name | None = Field(None, description="Stands for the column in results and checks.")
    bins: Many[Number] | None = Field(None, description="Rising edges. A bin holds its lower edge.")
    every: Choice[Every] | None = Field(None, description="Slices dates by calendar period. Weeks are ISO weeks.")
    timezone: str = Field("UTC", description="Times with an offset are converted to it; others are taken as written.")
    date_format: str | None = Field(
        None, description="A `strptime` format, such as `'%d/%m/%Y'`, or `'%s'` for seconds since 1970."
    )

    order: Many[Name] | None = Field(None, description="Every value of the column, in the order in which to show them.")
    calibration: bool = Field(False, description="Tests each slice's predicted rate of positives, as for rating bands.")

    @property
    def title(self) -> str:
        return self.name or self.column


class CheckBounds(Bounds):
    no_worse_by: Number | None = Field(
        None, ge=0, description="With `versus`: how much worse the value may be, in the metric's own direction."
    )
    min_ratio: Number | None = Field(None, description="With `across`: lowest allowed min / max.")
    max_difference: Number | None = Field(None, description="With `across`: highest allowed max − min.")


class Check(CheckBounds):
    metric: MetricName = Field(description="The metric to bound.")
    name: Name | None = Field(None, description="Shown in reports. Default: a description of the check.")
    at: Many[Name] | None = Field(None, description="Operating points. Default: all.")
    dataset: Many[Name] | None = Field(None, description="Default: all.")
    model: Many[Name] | None = Field(None, description="Default: all.")
    per: Many[Name] | None = Field(None, description="Checks each slice of this slicing; `class` checks each class.")
    class_: Many[Name] | None = Field(None, alias="class", description="Checks these classes or tags.")
    average: Choice[Average] | None = Field(
        None, description="Over classes or tags. Default: `macro`, for a metric that has no value of the whole."
    )
    versus: Choice[Literal["baseline", "previous", "reference"]] | None = Field(
        None, description="Bounds the value minus the baseline's, the previous run's or the reference dataset's."
    )
    across: Many[Name] | None = Field(None, description="Bounds the gap between the slices of this slicing.")
    relative: bool = Field(False, description="With `versus`: the bounds are shares of the other's value.")
    confident: bool = Field(False, description="Judges the whole interval; one that straddles a bound is inconclusive.")
    tolerate_noise: bool = Field(False, description="Fails only if the whole interval misses a bound.")
    warn: CheckBounds | None = Field(None, description="Stricter bounds. Missing one only makes the light amber.")
    severity: Choice[Literal["error", "warn"]] = Field("error", description="`warn` leaves the verdict alone.")


class Decide(Settings):
    shorthand = "metric"

    metric: MetricName | None = Field(
        None, description="A bare name means this. Default: `roc_auc`, `mcc`, `accuracy` or `f1`, by task and models."
    )
    average: Choice[Average] | None = Field(None, description="Over classes or tags. Default: as in a check.")
    at: Name | None = Field(None, description="The operating point. Default: the first of each model.")
    dataset: Name | None = Field(None, description="Default: the one with `role: selection`; never training data.")


class WorstErrors(Settings):
    shorthand = "rows"

    rows: int = Field(10, ge=1, le=limits.WORST_ERRORS, description="Rows of each kind. A bare number means this.")
    columns: Many[Name] = Field([], description="Columns to show beside `id`.")


class HistorySettings(Settings):
    shorthand = "path"

    path: Location = Field(description="The folder. A bare value means this.")
    period: PeriodName | None = Field(
        None, description="What the run is about, such as `2026-03`. A later run restates it."
    )
    every: Choice[Every] | None = Field(None, description="Each run is about one calendar period. Weeks are ISO weeks.")
    column: Name | None = Field(None, description="The column of dates. A run keeps the rows of its period.")
    timezone: str = Field("UTC", description="In which days begin: today, and those of times with an offset.")
    date_format: str | None = Field(None, description="Of the column's dates, as for a slice.")

    @model_validator(mode="before")
    @classmethod
    def _keep_an_empty_period(cls, value: Any) -> Any:
        """Lets an empty period be refused. Taken as absent, it would put the run elsewhere in the history."""
        if isinstance(value, dict) and value.get("period", "") is None:
            return value | {"period": ""}
        return value


def _bare_without_period(history: HistorySettings, as_mapping: Any) -> Any:
    """Stores a history without a period as its bare path, as release 1.0 did."""
    written = as_mapping(history)
    return written if history.period or history.every else written["path"]


class EngineSettings(Settings):
    shorthand = "name"

    name: Choice[Literal["auto", "memory", "streaming", "dask"]] = Field("auto", description="A bare name means this.")
    batch_rows: int = Field(2_000_000, ge=1, description="Most rows in one batch.")
    max_cuts: int | None = Field(
        None, ge=2, description=f"Most distinct scores per curve. Default: {limits.STREAMED_CUTS:,}; none in memory."
    )
    address: Location | None = Field(None, description="Of a Dask scheduler. Default: a local cluster.")
    workers: int | None = Field(None, ge=1, le=1024, description="Of the local cluster. Default: one per core.")


class ModelCard(Settings):
    intended_use: Text | None = Field(None, description="What the models are for.")
    limitations: Text | None = Field(None, description="What they must not be trusted with.")
    owner: Text | None = Field(None, description="Who answers for them.")
    reviewers: Many[Name] = Field([], description="Who reviews this report.")
    task: Name = Field("tabular-classification", description="The Hugging Face task type in `model-index`.")


class FigureSettings(Settings):
    width: Text | None = Field(
        None, description="Of the files in `figures/`, in `mm`, `cm`, `in` or `pt`, such as `85mm`. Default: `330pt`."
    )
    dpi: int = Field(300, ge=72, le=1200, description="The resolution of PNG and TIFF.")
    formats: Many[Choice[Literal["png", "pdf", "svg", "tiff"]]] | None = Field(
        None, min_length=1, description="The files of the format `figures`, which this turns on. Default: PNG and PDF."
    )
    style: Location | None = Field(None, description="A matplotlib style sheet, laid over the built-in one.")

    @field_validator("width")
    @classmethod
    def _is_a_width(cls, width: str | None) -> str | None:
        if width is not None and not 50 <= _points(width) / _POINTS_IN["mm"] <= 500:
            raise ValueError(f"it must lie between 50mm and 500mm, and is {width}")
        return width

    @property
    def points(self) -> float | None:
        """The width in points."""
        return _points(self.width) if self.width else None


_POINTS_IN = {"mm": 72 / 25.4, "cm": 72 / 2.54, "in": 72, "pt": 1}


def _points(length: str) -> float:
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *(mm|cm|in|pt)", length.strip().lower())
    if parts is None:
        raise ValueError("it must be a number with its unit, such as 85mm, 8.5cm, 3.5in or 240pt")
    return float(parts[1]) * _POINTS_IN[parts[2]]


class ReportSettings(Settings):
    formats: Many[Choice[ReportName]] = Field(["html", "markdown", "csv"], description="`json` is always written.")
    sections: Many[ListedSection] | None = Field(
        None, description="Picks and orders them, with your own among them; a verdict is always shown. Default: all."
    )
    language: Language = Field(ENGLISH, description="Of the report: `en` or `zh-CN`. results.json stays English.")
    headline: Many[MetricName] | None = Field(
        None, min_length=1, max_length=limits.HEADLINE, description="The metrics of the first page, in order."
    )
    metric_titles: dict[MetricName, Name] = Field(
        {}, description="What to call each metric. Default: what the config calls it, such as `sensitivity`."
    )
    documents: Many[Location] = Field(
        [], max_length=limits.DOCUMENTS, description="Templates, each written under its name without `.j2`."
    )
    templates: Location | None = Field(None, description="A folder that is searched before the built-in templates.")
    digits: int = Field(3, ge=1, le=10, description="Decimals shown.")
    logo: Location | None = Field(None, description="A PNG, JPEG or SVG file for the HTML report.")
    accent: str | None = Field(
        None, pattern=r"^#[0-9a-fA-F]{6}$", description='The colour of the page and the first model: `"#0b6e4f"`.'
    )
    figures: FigureSettings = Field(default_factory=FigureSettings, description="The size, files and style of figures.")
    print: Choice[Literal["short", "all"]] = Field(
        "short", description="`all` also puts what is folded on screen into the printout and the PDF."
    )
    sign_off: bool = Field(False, description="Adds lines for the owner and the reviewers to sign.")


Slicing = Annotated[Many[Annotated[SliceColumn, AlsoWritten("string")]], Field(min_length=1)]


class Fairness(Settings):
    groups: Many[Slicing] = Field(
        min_length=1,
        max_length=limits.SLICINGS,
        description="Each item is a column, or a list of columns to cross, as in `slices`.",
    )
    favourable: Choice[Literal["positive", "negative"]] = Field(
        description="The prediction that is good for the person."
    )
    min_share: Number = Field(
        0, ge=0, lt=0.5, description="A group with a smaller share of the cases is shown, but not compared."
    )


class Config(Settings):
    """A reportgen config."""

    model_config = ConfigDict(title="reportgen config")

    # Loading merges the parent in and takes this key out, so results hold the resolved config.
    extends: Location | None = Field(None, exclude=True, description="A config whose keys this one inherits.")
    name: Name | None = Field(
        None, description="Of the audit, in its history and in a portfolio. Default: the config file's stem."
    )
    title: Text = Field("Evaluation report", description="Of the report.")
    description: Text | None = Field(None, description="Free text shown under the title.")
    label: Name | None = Field(None, description="The column of true classes.")
    positive: Name | None = Field(None, description="The positive class of a binary task.")
    negative: Many[Name] | None = Field(
        None, description="The negative classes, or `rest`. Needed if the labels hold more than two values."
    )
    classes: Many[Name] | None = Field(
        None,
        max_length=limits.CLASSES,
        description="The classes of a multiclass task in display order, or `auto`. "
        "Beside `positive`, the order of the scores in a vector.",
    )
    ordinal: bool | None = Field(
        None,
        description="`true` says that `classes` are grades, in this order. `false` says that they are in no order.",
    )
    class_map: ValueOrMapping[Location, dict[Name, Name]] | None = Field(
        None, description="The class that each value stands for, or a JSON file with `id2label`."
    )
    stored_as: dict[Name, Choice[Literal["keys", "classes"]]] = Field(
        {}, description="By column, whether it holds the `keys` of `class_map` or its `classes`, if it could be either."
    )
    multilabel: Many[Name] | None = Field(
        None,
        max_length=limits.CLASSES,
        description="The tags of a multilabel task, each a 0/1 column. If `label` names one column that lists each"
        " case's tags, this may be `auto`.",
    )
    weight: Name | None = Field(None, description="The column of sampling weights.")
    count: Name | None = Field(None, description="The column that says how many cases a row stands for.")
    id: Columns | None = Field(
        None, description="The column or columns that name a case: in joins, long format and the worst errors."
    )
    folds: Annotated[Folds, AlsoWritten("string")] | None = Field(
        None, description="For predictions from cross-validation. Each rate and area is then the mean over the folds."
    )
    cluster: NameOrFalse | None = Field(
        None,
        description="The column of a patient or the like, whose rows are not independent. Default: an `id` that"
        " repeats. `false` says that the rows are independent.",
    )
    missing: Choice[Literal["error", "drop"]] = Field(
        "error", description="`drop` leaves out rows without a label or a score, for all models, and counts them."
    )
    datasets: dict[Name, Annotated[Dataset, AlsoWritten("string")]] = Field(
        {}, max_length=limits.DATASETS, description="Required. By name; a bare value is the `path`."
    )
    models: dict[Name, Annotated[Model, AlsoWritten("string")]] = Field(
        {},
        max_length=limits.MODELS,
        description="By name; a bare value is the `score`. Required without `models_from`.",
    )
    models_from: ModelsFrom | None = Field(
        None, description="Long format: a model for each value of a column, all with these keys, paired on `id`."
    )
    betas: Many[Beta] = Field([], max_length=limits.BETAS, description="Of the F-scores. F1 is always computed.")
    metrics: dict[OwnName, Annotated[OwnMetric, AlsoWritten("string")]] = Field(
        {}, max_length=limits.OWN_METRICS, description="Your own metrics, by name; a bare value is the `formula`."
    )
    thresholds: Thresholds | None = Field(None, description="Numbers and rules. Default: 0.5, except on raw scores.")
    top_k: Many[Annotated[int, Field(ge=1)]] = Field(
        [2, 3, 5], max_length=limits.TOP_K, description="Multiclass: each k for which top-k accuracy is computed."
    )
    max_fpr: Rates = Field([], description="False positive rates, such as 0.01, for partial AUC and the recall there.")
    prevalences: Rates = Field([], description="Shares of positive cases at which precision and others are restated.")
    costs: Costs | None = Field(None, description="Turns on `expected_cost`.")
    reference: Name | None = Field(None, description="The dataset that the others are compared with.")
    baseline: Name | None = Field(None, description="The model that others are compared with. Default: the first.")
    decide: Annotated[Decide, AlsoWritten("string")] = Field(
        default_factory=Decide, description="What the models are ranked on, and so what “best” means."
    )
    intervals: Annotated[Intervals, AlsoWritten("boolean")] = Field(
        default_factory=Intervals, description="Confidence intervals and tests, or `false`."
    )
    slices: Many[Slicing] = Field(
        [], max_length=limits.SLICINGS, description="Each item is a column, or a list of columns to cross."
    )
    find_slices: Many[Name] = Field(
        [],
        max_length=limits.SEARCHED_COLUMNS,
        description="Columns to search for weak slices, alone and in pairs; or `auto` for every other one that suits.",
    )
    min_slice: int = Field(0, ge=0, description="Smaller slices are marked, left out of gaps and skipped by checks.")
    fairness: Fairness | None = Field(None, description="Compares how often groups get the favourable prediction.")
    worst_errors: Annotated[WorstErrors, AlsoWritten("integer")] | None = Field(
        None, description="Lists the most confident errors. Off by default, because it puts data rows in the report."
    )
    checks: Many[Check] = Field([], max_length=limits.CHECKS, description="Bounds that decide the verdict.")
    accept: dict[Name, Name] = Field(
        {}, description="By a finding's code, the reason why it needs no action. It becomes a note, and guards nothing."
    )
    history: Annotated[HistorySettings, AlsoWritten("string"), WrapSerializer(_bare_without_period)] | None = Field(
        None, description="A folder that keeps the results of each run."
    )
    engine: Annotated[EngineSettings, AlsoWritten("string")] = Field(
        default_factory=EngineSettings, description="How rows are read."
    )
    model_card: ModelCard = Field(default_factory=ModelCard, description="Your text, for the card and the report.")
    report: ReportSettings = Field(default_factory=ReportSettings, description="What is written, and how it looks.")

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
        return self.find_slices == AUTO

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
        inherited = ("label", "positive", "negative", "weight", "count", "id", "folds", "cluster")
        filled = {key: getattr(self, key) for key in inherited if getattr(own, key) is None}
        if not own.labelled:
            filled.pop("folds", None)
        models = [model for model in self.models if own.models is None or model in own.models]
        if own.labels and own.labels.sql and not own.labels.url_env:
            filled["labels"] = own.labels.model_copy(update={"url_env": own.url_env})
        return own.model_copy(update={**filled, "models": models})

    def follows_period(self, dataset: str) -> bool:
        """Whether the dataset is about the run's period. Those to compare with, train on or choose on stay whole."""
        fixed = {self.reference, *self.datasets_with_role("train"), *self.datasets_with_role("selection")}
        for model in self.models:
            fixed |= {self.chosen_on(rule) for rule in self.thresholds_of(model) if rule.objective}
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
            points.append(ARGMAX)
        if model.prediction:
            points.append(PREDICTION)
        return points

    def chosen_on(self, rule: Threshold) -> str:
        return rule.chosen_on or next(iter(self.datasets_with_role("selection") or self.datasets))

    @property
    def banded_slicings(self) -> list[int]:
        """The positions of the slicings with `calibration: true`."""
        return [index for index, slicing in enumerate(self.slices) if any(column.calibration for column in slicing)]

    @property
    def slicings_by_key(self) -> dict[tuple[str | int, ...], list[SliceColumn]]:
        """All that the data is sliced by, under its key: `slices`, then the other groups of `fairness`."""
        found: dict[tuple[str | int, ...], list[SliceColumn]] = {}
        for index, slicing in enumerate(self.slices):
            found["slices", index] = slicing
        sliced = [name_set(slicing) for slicing in self.slices]
        for index, slicing in enumerate(self.fairness.groups if self.fairness else ()):
            if name_set(slicing) not in sliced:
                found["fairness", "groups", index] = slicing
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
    for key in path:
        kind = _item_type(kind) if isinstance(key, str) else kind  # a lone item may stand for its list
        if get_origin(kind) in (list, dict):
            kind = _container_in(get_args(kind)[-1])
        elif kind and key in kind.model_fields:
            kind = _container_in(kind.model_fields[key].annotation)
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
    keys = set(kind.model_fields)
    for narrower in kind.__subclasses__():
        keys.update(keys_of_all_levels(narrower))
    return sorted(keys)


def range_end(text: str) -> float | date | None:
    """The number or the day at one end of a range in `where`. None if it is neither a finite number nor a day."""
    try:
        if _DAY.fullmatch(text.strip()):
            return date.fromisoformat(text.strip())
        number = float(as_number(text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def is_date_range(span: Range) -> bool:
    return isinstance(range_end(span.min or span.max or ""), date)


def exclude_each_other(first: Range | list[str], second: Range | list[str]) -> bool:
    """Whether no value can meet both of two conditions of `where`."""
    if isinstance(first, list) and isinstance(second, list):
        return set(map(normalize, first)).isdisjoint(map(normalize, second))
    for ours, theirs in product(_as_ranges(first), _as_ranges(second)):
        if not (_is_below(ours.max, theirs.min) or _is_below(theirs.max, ours.min)):
            return False
    return True


def _as_ranges(condition: Range | list[str]) -> list[Range]:
    return [condition] if isinstance(condition, Range) else [Range(min=value, max=value) for value in condition]


def _is_below(end: str | None, start: str | None) -> bool:
    low, high = range_end(end or ""), range_end(start or "")
    if isinstance(low, date) and isinstance(high, date):
        return low < high
    return isinstance(low, float) and isinstance(high, float) and low < high


def json_schema() -> dict[str, Any]:
    """The JSON Schema of a config, for editors."""
    schema = Config.model_json_schema(by_alias=True)
    required = {"required": ["datasets"], "anyOf": [{"required": ["models"]}, {"required": ["models_from"]}]}
    return {"$schema": DIALECT, **schema, "if": {"required": ["extends"]}, "else": required}


def with_report_names(schema: dict[str, Any], names: ReportNames) -> dict[str, Any]:
    """Lists the formats and the sections in a JSON Schema that holds the config, and returns that schema."""
    keys = schema["$defs"][ReportSettings.__name__]["properties"]
    for key, choices in names.items():
        keys[key] = _with_choices(keys[key], list(choices))
    return schema


def _with_choices(node: Any, choices: list[str]) -> Any:
    """Wherever `node` takes any text, it now takes one of `choices`."""
    if node == {"type": "string"}:
        return {"enum": choices, **node}
    if isinstance(node, dict):
        return {key: _with_choices(child, choices) for key, child in node.items()}
    if isinstance(node, list):
        return [_with_choices(child, choices) for child in node]
    return node
