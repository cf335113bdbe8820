"""The records of results.json. This is a stored format: add fields with defaults; never rename or remove one."""

from dataclasses import dataclass, field, fields, replace
from itertools import groupby, zip_longest
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from reportgen.config.fields import IMPACT_RATIO, period_key
from reportgen.config.schema import Config
from reportgen.i18n.text import slice_key

SCHEMA_VERSION = 1

Slice = dict[str, str | None]
ClassName = Annotated[str | None, Field(alias="class")]
CurveName = Literal["roc", "pr"]
CURVES: tuple[CurveName, ...] = ("roc", "pr")
# In the order that the slider's template expects.
SLIDER_METRICS = ("tp", "fn", "fp", "tn", "precision", "recall", "f1", "specificity", "accuracy", "mcc")
# The codes of the findings which say that the data may be unfit to judge by.
GUARDS = (
    "stale_data",
    "volume_fell",
    "many_rows_dropped",
    "outcomes_missing",
    "repeated_ids",
    "fold_leak",
    "train_overlap",
    "perfect_model",
)
# The findings that open a report and keep its light from green. Those that are no guards leave the verdict alone.
ALERTS = (*GUARDS, "history_lost", "not_recovered")
# Flaws that cast no doubt on a comparison. They matter for the model to take, on the data that it will meet.
FLAWS_IN_USE = (
    "slice_worse",
    "weak_slice_found",
    "miscalibrated",
    "bands_miscalibrated",
    "short_queue",
    "ties_decide",
    "no_better_than_majority",
)

Verdict = Literal["pass", "fail", "inconclusive"]
Level = Literal["warning", "note"]
Light = Literal["green", "amber", "red"]
Status = Literal["pass", "fail", "inconclusive", "skipped"]
Outcome = Literal["better", "worse", "borderline", "unclear", "untested"]
Against = Literal["reference", "previous", "earlier"]  # `earlier` is all the earlier runs together
Denominator = Literal["all", "positives", "negatives", "flagged", "cleared", "involved", "answered"]


class Address(NamedTuple):
    """Identifies one number of an evaluation."""

    dataset: str
    model: str
    metric: str
    point: str | None = None
    slice: tuple[tuple[str, str | None], ...] = ()
    class_: str | None = None
    average: str | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """The fields of a record about this number, but for its slice, whose columns a record has in their order."""
        subject = {"dataset": self.dataset, "model": self.model, "metric": self.metric}
        return subject | {"operating_point": self.point, "class_": self.class_, "average": self.average}


@dataclass(slots=True, kw_only=True)
class OfModel:
    """The first fields of a record about one model on one dataset."""

    dataset: str
    model: str


@dataclass(slots=True, kw_only=True)
class Addressed(OfModel):
    """The fields that say which number a record is about."""

    slice: Slice
    class_: ClassName
    average: str | None
    operating_point: str | None
    metric: str

    @property
    def address(self) -> Address:
        within = slice_key(self.slice)
        return Address(self.dataset, self.model, self.metric, self.operating_point, within, self.class_, self.average)

    @property
    def coordinates(self) -> dict[str, Any]:
        """The fields of the address, as keywords for another kind of record about the same number."""
        return {name.name: getattr(self, name.name) for name in fields(Addressed)}


@dataclass(slots=True, kw_only=True)
class MetricRecord(Addressed):
    """One metric. Without a value, `undefined` says why. `note` explains a missing interval or left-out classes."""

    threshold: float | None
    value: float | None
    undefined: str | None
    se: float | None
    lower: float | None
    upper: float | None
    method: str | None
    note: str | None
    left_out: tuple[str, ...] = ()  # the classes that an average does not cover
    error_bound: float | None = None  # how far the value can be from exact, past `engine.max_cuts`
    sd: float | None = None  # of the folds' values, if the value is their mean
    df: float | None = None  # of the interval's t distribution, where rows are not independent
    pooled: float | None = None  # beside a mean over folds: the value of all their rows together
    widening: float | None = None  # how many times wider clusters make the interval


@dataclass(slots=True, kw_only=True)
class FoldRecord(OfModel):
    """One metric in one fold of a cross-validation, over all the fold's cases."""

    repeat: str | None
    fold: str
    class_: ClassName
    average: str | None
    operating_point: str | None
    metric: str
    value: float | None


@dataclass(slots=True, kw_only=True)
class Comparison(Addressed):
    """The model minus the baseline, on the same cases. The one that `decides` is on what the models are ranked by.

    It is `borderline` where its own test and the ranking's, which allow for other numbers of tests, disagree.
    """

    baseline: str
    baseline_operating_point: str | None
    difference: float | None
    se: float | None
    lower: float | None
    upper: float | None
    p_value: float | None
    p_adjusted: float | None
    method: str | None
    note: str | None
    error_bound: float | None = None
    outcome: Outcome = "untested"
    decides: bool = False
    df: float | None = None


@dataclass(slots=True, kw_only=True)
class Change(Addressed):
    """This run minus an earlier one. Without a difference, `note` says why."""

    previous: float | None
    value: float | None
    difference: float | None
    lower: float | None
    upper: float | None
    note: str | None
    error_bound: float | None = None
    chosen_on_its_rows: bool = False  # the earlier run's threshold was


@dataclass(slots=True, kw_only=True)
class MetricChange(Addressed):
    """A number minus the same one in what it is set `against`. The interval is not adjusted; `beyond_noise` is."""

    against: Against
    before: float | None
    after: float | None
    difference: float | None
    lower: float | None
    upper: float | None
    p_adjusted: float | None = None  # null where it was not tested
    beyond_noise: bool = False
    outcome: Literal["better", "worse"] | None = None  # if it is beyond noise, and the metric has a direction
    note: str | None = None
    error_bound: float | None = None


@dataclass(slots=True, kw_only=True)
class SlicePart:
    """One slice in an explanation: its share of the rate's denominator, its rate, and what it adds to the change."""

    slice: Slice
    share_before: float
    share_after: float
    before: float | None
    after: float | None
    mix: float
    within: float


@dataclass(slots=True, kw_only=True)
class Explanation(OfModel):
    """The `change` of a rate, as `mix` + `within` over the slices of one slicing.

    Of the slicings of a rate, the one that explains most `leads`, and has its largest `parts`. If the change is
    `mostly` mix, or mostly in one slice, the first part is the slice that did most.
    """

    against: Against
    across: list[str]
    class_: ClassName
    average: str | None
    operating_point: str | None
    metric: str
    among: Denominator
    before: float
    after: float
    change: float
    mix: float
    within: float
    slices: int
    mostly: Literal["mix", "slice", "within"] = "within"
    leads: bool = False
    everywhere: bool = False  # of one that leads: it is not mix, and no slice of any slicing moved unlike the rest
    parts: list[SlicePart] = field(default_factory=list)

    @property
    def address(self) -> Address:
        return Address(self.dataset, self.model, self.metric, self.operating_point, (), self.class_, self.average)


@dataclass(slots=True, kw_only=True)
class PreviousCheck:
    """A check's value and status before. If it was not checked then, the value is set against today's bound."""

    against: Against
    value: float | None
    status: Status
    was_checked: bool


@dataclass(slots=True, kw_only=True)
class CheckResult(Addressed):
    name: str
    value: float | None
    lower: float | None
    upper: float | None
    min: float | None
    max: float | None
    status: Status
    severity: Literal["error", "warn"]
    quantity: str
    reason: str | None
    across: list[str] = field(default_factory=list)  # the slicing whose gap is bounded
    # With `versus: previous` or `reference`, and with `relative`, the two numbers of which the value is the difference.
    before: float | None = None
    after: float | None = None
    earlier: PreviousCheck | None = None  # of a check that did not pass
    light: Light | None = None  # amber beside a pass says that a `warn` bound was missed
    warn_min: float | None = None
    warn_max: float | None = None
    relative: bool = False  # the bounds are shares of the size of `before`
    warns: bool = False  # it missed a `warn` bound, or did not pass with `severity: warn`
    # With `across`, the slices at the two ends of the gap, and those that it leaves out.
    highest: Slice | None = None
    lowest: Slice | None = None
    unknown: list[Slice] = field(default_factory=list)
    small: list[Slice] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class Gap(OfModel):
    """The gap between the highest and the lowest slice of a slicing. The limits hold for all its slices at once."""

    across: list[str]
    class_: ClassName
    average: str | None
    operating_point: str | None
    metric: str
    difference: float | None = None
    ratio: float | None = None
    highest: Slice | None = None
    lowest: Slice | None = None
    difference_limits: tuple[float, float] | None = None
    ratio_limits: tuple[float, float] | None = None
    undefined: str | None = None
    undefined_in: list[Slice] = field(default_factory=list)  # slices that are large enough, but have no value
    difference_error_bound: float | None = None
    ratio_error_bound: float | None = None
    unknown: list[Slice] = field(default_factory=list)  # slices that are left out for their missing value
    small: list[Slice] = field(default_factory=list)  # and for their size

    @property
    def address(self) -> Address:
        """The address of the same metric on the whole dataset."""
        return Address(self.dataset, self.model, self.metric, self.operating_point, (), self.class_, self.average)


@dataclass(slots=True, kw_only=True)
class Impact(OfModel):
    """How often a group gets the favourable prediction, and the ratio to the highest rate of the groups that count.

    With weights, `favoured` is a sum of weights, and `cases` is not. `lower` and `upper` are the ratio's limits.
    """

    operating_point: str
    slice: Slice
    cases: int
    favoured: int | float | None
    rate: float | None
    rate_lower: float | None = None
    rate_upper: float | None = None
    impact_ratio: float | None = None
    lower: float | None = None
    upper: float | None = None
    excluded: Literal["unknown", "small"] | None = None
    undefined: str | None = None  # why there is no ratio

    @property
    def address(self) -> Address:
        return Address(self.dataset, self.model, IMPACT_RATIO, self.operating_point, slice_key(self.slice))


@dataclass(slots=True, kw_only=True)
class MatrixRecord(OfModel):
    """A confusion matrix. Rows are true classes. `abstained` is one more column, for a model with `abstain`."""

    slice: Slice
    operating_point: str
    classes: list[str]
    counts: list[list[int | float]]
    abstained: list[int | float] | None = None


@dataclass(slots=True, kw_only=True)
class AbstainingAnswer:
    answer: str | None  # null for an empty cell
    rows: int


@dataclass(slots=True, kw_only=True)
class Abstentions(OfModel):
    """The `rows` on which a model with `abstain` gave no class, and the most common of the `answers` it gave there."""

    rows: int
    answers: list[AbstainingAnswer]


@dataclass(slots=True, kw_only=True)
class Dominance:
    dataset: str
    curve: CurveName
    model: str
    other: str
    relation: Literal["encloses", "enclosed", "crosses", "equal"]


@dataclass(slots=True, kw_only=True)
class Occurrence:
    """What was found for one model on one dataset, as part of a finding about several."""

    dataset: str | None
    model: str | None
    message: str
    p_adjusted: float | None = None


@dataclass(slots=True, kw_only=True)
class Finding:
    """A warning asks for action, and a note does not. `dataset` and `model` are set if it is about just one."""

    code: str
    dataset: str | None = None
    model: str | None = None
    slice: Slice = field(default_factory=dict)
    level: Level = "warning"
    message: str
    accepted: str | None = None  # the reason that `accept` gives
    p_adjusted: float | None = None  # of the test that it rests on, adjusted for the others of its family
    occurrences: list[Occurrence] = field(default_factory=list)  # if there are several; the message tells the first

    def separately(self) -> list["Finding"]:
        """A finding for each occurrence."""
        own = [{name.name: getattr(one, name.name) for name in fields(one)} for one in self.occurrences]
        return [replace(self, **values, occurrences=[]) for values in own] or [self]


@dataclass(slots=True, kw_only=True)
class OperatingPoint:
    """A threshold, rule or queue of a model. Its `main` point is the one that summaries show."""

    model: str
    name: str
    threshold: float | None
    rule: str | None = None
    chosen_on: str | None = None
    undefined: str | None = None
    main: bool = False
    by_tag: dict[str, float | None] = field(default_factory=dict)  # what a rule chose for each tag
    top: int | str | None = None  # of a queue: a number of cases, or a share such as "1%"
    # A chosen threshold in the fewest digits that flag the same cases in every dataset.
    rounded: float | None = None
    rounded_by_tag: dict[str, float] = field(default_factory=dict)

    @property
    def shown(self) -> float | None:
        """The threshold that a reader is shown."""
        return self.threshold if self.rounded is None else self.rounded


@dataclass(slots=True, kw_only=True)
class QueueRecord(OfModel):
    """Where a queue ended in one dataset. `flagged` is a number of cases or a share, as its `top` is."""

    class_: ClassName
    operating_point: str
    threshold: float | None
    flagged: float
    undefined: str | None
    rounded: float | None = None  # the threshold in the fewest digits that flag the same cases


@dataclass(slots=True, kw_only=True)
class RestatedRate(OfModel):
    """A metric as it would be at another prevalence, if recall and specificity stayed the same."""

    slice: Slice
    operating_point: str
    prevalence: float
    metric: str
    value: float | None
    undefined: str | None
    lower: float | None
    upper: float | None


@dataclass(slots=True, kw_only=True)
class Curve(OfModel):
    """A ROC or precision-recall curve, thinned for drawing. Areas come from the exact curve."""

    class_: ClassName
    curve: CurveName
    x: list[float]
    y: list[float]


@dataclass(slots=True, kw_only=True)
class Sweep(OfModel):
    """Exact metrics at the operating points, at evenly spaced thresholds, and at more where the scores crowd.

    In `stops`, all thresholds follow the scores. `treat_all` is a net benefit.
    """

    thresholds: list[float]
    values: dict[str, list[float | None]]
    best: dict[str, float] = field(default_factory=dict)  # the thresholds of the lowest cost and highest F-scores


@dataclass(slots=True, kw_only=True)
class Distribution(OfModel):
    """Per class, the weight in each bin between `edges`; and for PSI, the share of all cases below each rung.

    Without labels there are only the rungs.
    """

    edges: list[float]
    positives: list[float]
    negatives: list[float]
    rungs: list[float]
    below: list[float]
    effective_cases: float | None = None  # as many equal cases would be as informative


@dataclass(slots=True, kw_only=True)
class Gains(OfModel):
    """The recall, precision and lift of each share of the highest-scored cases."""

    shares: list[float]
    recall: list[float]
    precision: list[float]
    lift: list[float]


@dataclass(slots=True, kw_only=True)
class CalibrationBin:
    low: float
    high: float
    cases: int
    predicted: float
    observed: float
    lower: float | None
    upper: float | None


@dataclass(slots=True, kw_only=True)
class SmoothCurve:
    """A calibration curve, from a logistic regression on a restricted cubic spline of the logit.

    With two `knots` that is a straight line. The groups are dots to hold it against. Each has an equal part of the
    positives' and the negatives' shares together.
    """

    knots: int
    predicted: list[float]
    observed: list[float]
    lower: list[float] | None
    upper: list[float] | None
    groups_predicted: list[float]
    groups_observed: list[float]


@dataclass(slots=True, kw_only=True)
class Calibration(OfModel):
    """A model's reliability diagram. `base_brier` is the Brier score of always predicting the classes' shares."""

    base_brier: float
    bins: list[CalibrationBin]
    curve: SmoothCurve | None = None
    certain_cases: int = 0  # with a probability of 0 or 1, which the curve, the intercept and the slope leave out
    certain_cases_fitted: int = 0  # those that they take in as rounded probabilities, because some were wrong


@dataclass(slots=True, kw_only=True)
class Band(OfModel):
    """One slice of a slicing with `calibration: true`. `cases` and `positives` ignore weights; the rates do not.

    A small `binomial_p` or `jeffreys_p` says that `mean_score` is too low. `p_adjusted` is two-sided, and Holm's.
    """

    slice: Slice
    cases: int
    positives: int
    mean_score: float
    observed: float
    lower: float | None
    upper: float | None
    trials: float | None  # of the tests: as many independent, equal cases would tell as much
    df: float | None
    binomial_p: float | None
    jeffreys_p: float | None
    undefined: str | None  # why there are no tests
    p_adjusted: float | None = None
    prediction: Literal["too_low", "too_high"] | None = None


@dataclass(slots=True, kw_only=True)
class WorstError(OfModel):
    operating_point: str
    kind: Literal["false_positive", "false_negative", "wrong_class"]
    label: str
    predicted: str
    score: float | None
    columns: dict[str, str | None]


@dataclass(slots=True, kw_only=True)
class SliceSize:
    dataset: str
    slice: Slice
    cases: int
    positives: int | None
    small: bool
    weight: float | None = None  # of its cases, in a dataset with weights
    clusters: int | None = None  # those with a case in it, in a dataset with clusters


@dataclass(slots=True, kw_only=True)
class WorseSlice(Addressed):
    """A metric in which one of the config's slices is weak, beside its value on the other slices."""

    value: float
    rest: float


@dataclass(slots=True, kw_only=True)
class FoundSlice(Addressed):
    """A weak slice that `find_slices` found. `cases` counts all its cases, and `tested_cases` those in the rate.

    The shares are weighted, and are of the dataset's cases in that rate and of its errors among them.
    """

    value: float
    rest: float
    cases: int
    tested_cases: int
    errors: int
    share_of_tested: float
    share_of_errors: float
    p_adjusted: float
    rough_bounds: list[str] = field(default_factory=list)  # the columns on which it is a range of numbers


@dataclass(slots=True, kw_only=True)
class UnsearchedColumn:
    column: str
    reason: str


@dataclass(slots=True, kw_only=True)
class SliceSearch:
    """What `find_slices` searched. A test needs the `least_cases` of a class on both sides; a model, a threshold."""

    dataset: str
    columns: list[str]
    left_out: list[UnsearchedColumn]
    models_left_out: list[str]
    tests: int
    least_cases: int


@dataclass(slots=True, kw_only=True)
class MergedSpelling:
    column: str
    spelling: str
    read_as: str
    rows: int


@dataclass(slots=True, kw_only=True)
class ClusterSummary:
    """The clusters of a dataset. The lists follow its classes.

    An effective number is that of equal clusters that would tell as much.
    """

    column: str
    count: int
    effective: float
    holding: list[int]  # the clusters that hold a case of the class
    effective_holding: list[float]


@dataclass(slots=True, kw_only=True)
class FoldSummary:
    count: int  # over all repeats
    repeats: int


@dataclass(slots=True, kw_only=True)
class DatasetSummary:
    """A dataset's classes, and what became of its rows.

    In a binary task `classes` is the negative class, then the positive one. `cases` counts each of them.
    """

    name: str
    models: list[str]
    classes: list[str]
    cases: list[int]
    weighted: bool
    rows_read: int
    rows_filtered: int
    rows_weightless: int
    rows_dropped: dict[str, int]
    rows_used: int
    merged: list[MergedSpelling]
    labelled: bool = True  # if not, no case is known to be of any class
    total_cases: int | None = None  # with tags it is not the sum of `cases`
    rows_paired: int = 0  # in long format, the rows that became one with another model's row of the same case
    sampling: str = "independent"  # or "clustered" or "cross-validated"
    clusters: ClusterSummary | None = None
    folds: FoldSummary | None = None
    # Slices that have rows but no results. `cases` counts what they lost.
    slices_dropped: list[SliceSize] = field(default_factory=list)
    missing_value_slices_dropped: list[SliceSize] = field(default_factory=list)
    slices_weightless: list[SliceSize] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(self.cases) if self.total_cases is None else self.total_cases

    @property
    def emptied_slices(self) -> list[SliceSize]:
        return self.slices_dropped + self.missing_value_slices_dropped


@dataclass(slots=True, kw_only=True)
class SheetRead:
    name: str
    empty_rows: int  # under the header; they are no cases


@dataclass(slots=True, kw_only=True)
class SkippedFile:
    """A file in a dataset's folder or glob that was not read."""

    dataset: str
    name: str
    reason: Literal["hidden", "ending", "link"]


@dataclass(slots=True, kw_only=True)
class Input:
    """One source of rows. A file has a SHA-256. A query or a DataFrame has a checksum of its rows."""

    dataset: str
    name: str
    bytes: int | None
    sha256: str | None
    checksum: str | None
    sheets: list[SheetRead] = field(default_factory=list)  # of a workbook


@dataclass(slots=True, kw_only=True)
class Provenance:
    created: str
    engine: str
    versions: dict[str, str]
    inputs: list[Input]
    skipped: list[SkippedFile] = field(default_factory=list)
    parents: dict[str, str] = field(default_factory=dict)  # the SHA-256 of each file that the config extends


@dataclass(slots=True, kw_only=True)
class Trend(Addressed):
    """One value and interval for each of the history's runs; null where a run has none that is comparable."""

    values: list[float | None]
    lower: list[float | None]
    upper: list[float | None]


@dataclass(slots=True, kw_only=True)
class Decay(Addressed):
    """A slow fall of a number, from the run at the position `start` of the history to this one."""

    start: int
    before: float
    after: float


@dataclass(slots=True, kw_only=True)
class Shift(OfModel):
    """The population stability index of a model's scores, against the earlier run or the reference.

    Chance alone can give `noise`.
    """

    psi: float | None
    bins: int
    noise: float | None = None
    beyond_noise: bool = False


@dataclass(slots=True, kw_only=True)
class Sketch(OfModel):
    """What a later period needs to tell that it repeats a model's scores. No id or score can be read from it."""

    scores: str  # a digest of them all, in any order
    chance: float  # that a new sample of as many cases has the same scores
    ties: float  # the chance that two cases have one score, but at least 1/256
    pairs: str | None = None  # a digest of the ids with their scores
    minhash: Annotated[str, Field(pattern="^[0-9a-f]{512}$")] | None = None  # of those pairs


@dataclass(slots=True, kw_only=True)
class PassedLevel(Addressed):
    """A checked number as it was when it last passed against the previous run. Null if it never has."""

    value: float | None
    run: str  # its period, or else its day


@dataclass(slots=True, kw_only=True)
class Restatement:
    """The earlier run of this run's period, and how the numbers differ from it. A damaged one has no `created`."""

    created: str | None
    verdict: Verdict | None
    changes: list[Change]


@dataclass(slots=True, kw_only=True)
class History:
    """A run beside the earlier ones.

    `runs` holds the times of the runs, this one last. `doubt` says why the previous run cannot be relied on.
    """

    previous: str | None
    doubt: str | None
    runs: list[str]
    changes: list[Change]
    shifts: list[Shift]
    trends: list[Trend]
    # What the previous run had and this one has not.
    slices_gone: list[SliceSize] = field(default_factory=list)
    classes_gone: list[str] = field(default_factory=list)
    periods: list[str | None] = field(default_factory=list)  # one for each of `runs`; empty if none has one
    restated_periods: list[str] = field(default_factory=list)  # the earlier ones that are shown as restated
    restatement: Restatement | None = None
    against_earlier: list[MetricChange] = field(default_factory=list)  # the headline numbers, against all earlier runs
    decays: list[Decay] = field(default_factory=list)
    audit: str | None = None  # its name. An entry without one belongs to every audit
    missing_periods: list[str] = field(default_factory=list)  # those of the calendar that `periods` skips
    last_passed: list[PassedLevel] = field(default_factory=list)  # of the numbers for which that is not this run

    def steps(self) -> list[tuple[str, int | None]]:
        """The steps of a trend, each with its name and its position in `runs`. A missing period has no position."""
        steps: list[tuple[str, int | None]] = []
        missing = list(self.missing_periods)
        for position, (period, run) in enumerate(zip_longest(self.periods, self.runs)):
            while period and missing and period_key(missing[0]) < period_key(period):
                steps.append((missing.pop(0), None))
            steps.append((period or run[: len("YYYY-MM-DD")], position))
        return steps


@dataclass(slots=True, kw_only=True)
class ModelRank(OfModel):
    """A model's place among those of a dataset. Equal values share a rank. Without a rank, `note` says why."""

    metric: str
    average: str | None
    operating_point: str | None
    value: float | None
    rank: int | None = None
    could_be_best: bool | None = None
    beaten_by: str | None = None  # the best of the models that rule it out
    narrowly: bool = False  # a two-sided test would not have ruled it out
    tested: bool = False  # against every other model whose value is as good or better
    cases_needed: int | None = None  # about so many would show its distance from the first, four times in five
    note: str | None = None
    worse_elsewhere: bool = False  # it could be the best, but a rival clearly beats it in another headline metric


@dataclass(slots=True, kw_only=True)
class Decision:
    """The models of a dataset from best to worst. The `leader` has ruled out all other models, and is not the only one.

    One dataset is `primary`: the summary speaks of it.
    """

    dataset: str
    metric: str
    order: list[str]
    leader: str | None
    primary: bool
    disagrees: bool = False  # with the primary dataset, about which model is ahead
    thresholds_chosen_here: bool = False  # some of those at which the models are ranked


@dataclass(slots=True, kw_only=True)
class Recommendation:
    """The model to take, by the dataset that decides. It is null if the datasets disagree or nothing can be ranked."""

    dataset: str
    model: str | None
    reason: Literal["clearly_best", "baseline_holds", "leads", "datasets_disagree", "not_comparable"]


@dataclass(slots=True, kw_only=True)
class Definition:
    """A metric of this run. A range without an end has null there. Without a class, `average` is its usual form."""

    name: str
    title: str
    formula: str
    meaning: str
    better: Literal["higher", "lower"] | None
    low: float | None
    high: float | None
    at_point: bool
    is_count: bool
    average: str | None


@dataclass(slots=True, kw_only=True)
class Wording:
    """The code and the values behind a finding or a reason, which other records hold as its English `text`."""

    text: str
    code: str
    values: dict[str, Any]


@dataclass(slots=True, kw_only=True)
class TextFile:
    """The text of a `file` that `report.sections` names, of a template, or of the figures' style sheet."""

    file: str
    text: str


@dataclass(kw_only=True)
class Evaluation:
    """The results of a reportgen run: all that a report shows."""

    schema_version: Literal[1] = 1
    verdict: Verdict | None = None
    light: Light | None = None
    config: Config
    provenance: Provenance
    datasets: list[DatasetSummary] = field(default_factory=list)
    operating_points: list[OperatingPoint] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    metrics: list[MetricRecord] = field(default_factory=list)
    folds: list[FoldRecord] = field(default_factory=list)
    matrices: list[MatrixRecord] = field(default_factory=list)
    abstentions: list[Abstentions] = field(default_factory=list)
    dominance: list[Dominance] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    slices: list[SliceSize] = field(default_factory=list)
    weak_slices: list[FoundSlice] = field(default_factory=list)
    worse_slices: list[WorseSlice] = field(default_factory=list)
    slice_searches: list[SliceSearch] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    impact: list[Impact] = field(default_factory=list)
    curves: list[Curve] = field(default_factory=list)
    sweeps: list[Sweep] = field(default_factory=list)
    stops: list[Sweep] = field(default_factory=list)  # of the sliders
    distributions: list[Distribution] = field(default_factory=list)
    gains: list[Gains] = field(default_factory=list)
    calibration: list[Calibration] = field(default_factory=list)
    queues: list[QueueRecord] = field(default_factory=list)
    at_prevalence: list[RestatedRate] = field(default_factory=list)
    bands: list[Band] = field(default_factory=list)
    worst_errors: list[WorstError] = field(default_factory=list)
    changes: list[MetricChange] = field(default_factory=list)
    explanations: list[Explanation] = field(default_factory=list)
    shifts: list[Shift] = field(default_factory=list)  # against the reference
    sketches: list[Sketch] = field(default_factory=list)  # in a run that has a period
    history: History | None = None
    logo: str | None = None
    texts: list[TextFile] = field(default_factory=list)
    ranking: list[ModelRank] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    recommendations: list[Recommendation] = field(default_factory=list)  # one, if there are several models
    definitions: list[Definition] = field(default_factory=list)
    messages: list[Wording] = field(default_factory=list)

    @property
    def labelled_datasets(self) -> list[DatasetSummary]:
        return [dataset for dataset in self.datasets if dataset.labelled]

    @property
    def separate_findings(self) -> list[Finding]:
        """The findings, with one for each model and dataset in place of one about several."""
        return [one for finding in self.findings for one in finding.separately()]

    @property
    def guards(self) -> list[Finding]:
        """The guards that stand. An accepted one is a note."""
        return [finding for finding in self.findings if finding.code in GUARDS and finding.level == "warning"]

    @property
    def alerts(self) -> list[Finding]:
        """The alerts that stand, among them the guards."""
        return [finding for finding in self.findings if finding.code in ALERTS and finding.level == "warning"]

    @property
    def is_first_run(self) -> bool:
        """Whether there is a history, but no earlier run in it. A history that was lost looks the same."""
        return self.history is not None and self.history.previous is None

    @property
    def nothing_judged(self) -> bool:
        """Whether no check had a value. Those with `severity: warn` count only if there are no others."""
        deciding = [check for check in self.checks if check.severity == "error"] or self.checks
        return all(check.value is None for check in deciding)

    def is_at_main_point(self, record: Addressed | Gap | Impact | RestatedRate) -> bool:
        """Whether a record is at its model's main operating point, or needs none."""
        main = ((point.model, point.name) for point in self.operating_points if point.main)
        return record.operating_point is None or (record.model, record.operating_point) in main

    def indexed(self) -> dict[Address, MetricRecord]:
        """The metric records by their address. Neighbours in one slice share its key, which saves memory."""
        index = {}
        for conditions, records in groupby(self.metrics, attrgetter("slice")):
            within = slice_key(conditions)
            for r in records:
                index[Address(r.dataset, r.model, r.metric, r.operating_point, within, r.class_, r.average)] = r
        return index
