"""The coverage of every interval, and the false differences of every paired test, in each task and sampling.

Each slice of one run is one simulated dataset. A true value is the metric on one very large sample. A dataset counts
where it has an interval, since a missing one claims nothing; the last column says how often one is missing.

Of thousands of figures, many miss their aim by chance. Such suspects get fresh datasets, round after round, until all
their datasets together meet the aim or the rounds run out.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cache
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit, softmax
from scipy.stats import norm

from benchmarks import timing
from reportgen.analysis.comparisons import against_baseline
from reportgen.analysis.estimates import metric_records
from reportgen.commands import pipeline
from reportgen.engine.measure import Measurer
from reportgen.engine.plan import Plan
from reportgen.engine.runner import Runner
from reportgen.engine.thresholds import Chooser
from reportgen.io.store import Store
from reportgen.metrics.catalog import MetricSet
from reportgen.results.records import Comparison, MetricRecord

DATASETS, ROUNDS = int(os.environ.get("DATASETS", 100)), 10
TRUTH_ROWS, MOST_ROWS_IN_A_RUN = 2_000_000, 1_000_000
AIM, MOST_FALSE = 0.92, 0.065
SEPARATION = {"chance": 0.0, "middle": 1.5, "high": 3.6}  # of a class from the rest, in standard deviations
CLUSTER_SIZE, WITHIN_CLUSTER, BETWEEN_MODELS = 5, 0.4, 0.6  # the last two are correlations
FOLDS = 5
PREVALENCES = {"binary": [0.1], "multiclass": [0.6, 0.25, 0.15], "multilabel": [0.1, 0.2, 0.4]}
PREVALENCES["grades"] = [0.15, 0.2, 0.3, 0.2, 0.15]
OF_GRADES = ("mean_absolute_error", "within_one", "kappa_linear", "kappa_quadratic")
STRAY = 0.02  # the share of graded cases that look like a grade drawn at random
MANY = {"30 classes": [1 / 30] * 30, "30 tags": [0.02] * 30}
MODELS = ("a", "twin")  # equally good, on noise that is partly their own


class Setting(NamedTuple):
    task: str
    sampling: str  # independent, weights, clusters or folds
    quality: str
    positives: int  # of the rarest class

    @property
    def shares(self) -> np.ndarray:
        return np.array((PREVALENCES | MANY)[self.task])

    @property
    def has_classes(self) -> bool:
        return self.task in ("multiclass", "30 classes", "grades")


SETTINGS = [
    *(
        Setting(*values)
        for values in product(PREVALENCES, ("independent", "weights", "clusters", "folds"), SEPARATION, (30, 200))
    ),
    *(Setting(task, "independent", quality, 10) for task, quality in product(MANY, ("middle", "high"))),
]


def simulated_rows(setting: Setting, rows: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Scores are the true risks, given normal evidence for each class."""
    shares, separation, row = setting.shares, SEPARATION[setting.quality], np.arange(rows)
    within = WITHIN_CLUSTER if setting.sampling == "clusters" else 0.0

    def normal(width: int) -> np.ndarray:
        shared = rng.normal(size=(rows // CLUSTER_SIZE + 1, width))[row // CLUSTER_SIZE]
        return np.sqrt(within) * shared + np.sqrt(1 - within) * rng.normal(size=(rows, width))

    columns = {"cluster": row // CLUSTER_SIZE, "fold": rng.permutation(rows) % FOLDS, "w": rng.lognormal(0, 0.5, rows)}
    columns["amount"] = rng.lognormal(2, 1.5, rows)
    if setting.has_classes:
        columns["y"] = shares.cumsum().searchsorted(norm.cdf(normal(1)[:, 0])).clip(0, len(shares) - 1)
        is_true = np.eye(len(shares))[columns["y"]]
        looks = np.where(rng.random(rows) < STRAY, rng.integers(len(shares), size=rows), columns["y"])[:, None] - 2
    else:
        is_true = norm.cdf(normal(len(shares))) < shares
        columns |= {f"t{tag}": is_true[:, tag].astype(np.int8) for tag in range(len(shares))}
    common = np.sqrt(BETWEEN_MODELS) * normal(len(shares))
    for model in MODELS:
        evidence = separation * is_true + common + np.sqrt(1 - BETWEEN_MODELS) * normal(len(shares))
        slope = separation or 1.0  # a model without skill still claims some
        if setting.task == "grades":  # all lie on one scale, so that most errors are of one grade
            seen = separation * looks + (evidence - separation * is_true)[:, :1]
            risks = softmax(-((seen - slope * (np.arange(len(shares)) - 2)) ** 2) / 2 + np.log(shares), axis=1)
        elif setting.has_classes:
            risks = softmax(slope * evidence + np.log(shares), axis=1)
        else:
            risks = expit(slope * (evidence - separation / 2) + logit(shares))
        columns |= {f"{model}_t{klass}": risks[:, klass] for klass in range(len(shares))}
    return columns


def config(setting: Setting) -> dict:
    names = [f"t{klass}" for klass in range(len(setting.shares))]
    own = {"profit": {"formula": "(5 * tp - fp) / n", "better": "higher"}}
    own["weaker"] = {"formula": "min(tp / (tp + fn), tn / (tn + fp))", "better": "higher", "min": 0, "max": 1}
    settings = {"metrics": own, "betas": [2], "max_fpr": [0.2]}
    if setting.task == "grades":  # a check against the baseline makes a metric one that is compared
        settings |= {
            "ordinal": True,
            "checks": [{"metric": name, "versus": "baseline", "no_worse_by": 0} for name in OF_GRADES],
        }
    if setting.has_classes:
        models = {model: {"scores": {klass: f"{model}_{name}" for klass, name in enumerate(names)}} for model in MODELS}
        return settings | {"label": "y", "classes": list(range(len(names))), "models": models}
    settings["thresholds"] = [float(setting.shares[0]) * 2]
    if setting.task != "binary":
        models = {model: {"scores": f"{model}_{{class}}"} for model in MODELS}
        return settings | {"multilabel": names, "models": models}
    settings |= {"prevalences": [0.02], "costs": {"fp": 2, "fn": "amount"}}
    return settings | {"label": "t0", "positive": 1, "models": {model: f"{model}_t0" for model in MODELS}}


def narrowed(plan: Plan, names: set[str]) -> Plan:
    """The plan of only these metrics."""
    return replace(
        plan,
        metrics=MetricSet(metric for metric in plan.metrics if metric.name in names or metric.reads == "labels"),
        compared=[key for key in plan.compared if key.metric in names],
        ranking_keys={},
        of_a_tag=plan.of_a_tag and narrowed(plan.of_a_tag, names),
    )


def records_of(settings: dict, table: pa.Table, only: Collection[str] | None) -> Iterator[MetricRecord | Comparison]:
    """The estimates and tests of each slice, or of the whole if there are none. The other analyses would be slow.

    A tag's own numbers are left out, since a tag is a binary task.
    """
    loaded = pipeline.load(settings, frames=["test"])
    with Store(loaded.document.folder, {"test": table}) as store:
        runner = Runner(loaded, store, None)
        if only is not None:
            runner.plan = narrowed(runner.plan, {*only, "ece"} | ({"expected_cost"} if "costs" in settings else set()))
        stats, sampling = Measurer(runner, Chooser(runner).chosen).measure("test")
    for slice_id in list(stats.slices)[1:] or [None]:
        models = [sampling.estimate(stats, model, slice_id) for model in stats.dataset_plan.models]
        for estimates in models:
            yield from (one for one in metric_records(estimates) if not stats.plan.metrics[one.metric].is_count)
        yield from against_baseline(models)


class Figure(NamedTuple):
    is_test: bool
    metric: str
    average: str | None
    class_: str | None

    @staticmethod
    def of(record: MetricRecord | Comparison) -> "Figure":
        return Figure(isinstance(record, Comparison), record.metric, record.average, record.class_)

    def __str__(self) -> str:
        return " ".join(filter(None, (self.average, self.metric, self.class_ and f"of class {self.class_}")))

    def misses_aim(self, errors: list[bool]) -> bool:
        return np.mean(errors) > (MOST_FALSE if self.is_test else 1 - AIM) + 1e-9


@cache
def true_values(task: str, quality: str) -> dict[Figure, float]:
    setting = Setting(task, "independent", quality, 0)
    table = pa.table(simulated_rows(setting, TRUTH_ROWS // max(len(setting.shares) // 3, 1), np.random.default_rng(0)))
    settings = config(setting) | {"intervals": False, "checks": []}
    settings["models"] = {"a": settings["models"]["a"]}
    values = {Figure.of(record): record.value for record in records_of(settings, table, None)}
    if quality == "chance":  # a maximum is above 0 in any sample
        values |= {figure: 0.0 for figure in values if figure.metric == "ks"}
    return {figure: value for figure, value in values.items() if value is not None}


def simulated_records(
    setting: Setting, round_: int, only: Collection[str] | None
) -> Iterator[MetricRecord | Comparison]:
    rows = round(setting.positives / setting.shares.min() / CLUSTER_SIZE) * CLUSTER_SIZE
    settings = config(setting) | {"slices": "dataset"}
    settings |= {"weights": {"weight": "w"}, "clusters": {"cluster": "cluster"}, "folds": {"folds": "fold"}}.get(
        setting.sampling, {}
    )
    rng = np.random.default_rng([round_, SETTINGS.index(setting)])
    datasets = DATASETS // 4 if setting.sampling == "folds" else DATASETS  # folds are slow, and far from the aims
    in_a_run = min(MOST_ROWS_IN_A_RUN // rows, 1500 // len(setting.shares), 250)
    for start in range(0, datasets, in_a_run):
        size = rows * min(in_a_run, datasets - start)
        table = pa.table(simulated_rows(setting, size, rng) | {"dataset": np.arange(size) // rows})
        yield from records_of(settings, table, only)


class Outcomes(NamedTuple):
    errors: dict[Figure, list[bool]]  # whether each interval missed, or each test rejected. Both models count
    suspects: set[Figure]  # of the first round
    missing: list[bool]  # whether each value of the first round lacked an interval


def one_round(setting: Setting, round_: int, only: Collection[str] | None) -> Outcomes:
    found, truths = Outcomes(defaultdict(list), set(), []), true_values(setting.task, setting.quality)
    for record in simulated_records(setting, round_, only):
        if only is not None and record.metric not in only:
            continue
        own = Figure.of(record)
        figure = own._replace(class_="any") if own.class_ and setting.task in MANY else own  # alike classes are pooled
        if isinstance(record, Comparison):
            if record.p_value is not None:
                found.errors[figure].append(record.p_value < 0.05)
        # An average that leaves out a class is of other classes than the truth.
        elif record.value is not None and not record.left_out and own in truths:
            found.missing.append(record.lower is None)
            if record.lower is not None:
                found.errors[figure].append(not record.lower - 1e-9 <= truths[own] <= record.upper + 1e-9)
    return found


def outcomes_of(setting: Setting) -> Outcomes:
    first = one_round(setting, 0, OF_GRADES if setting.task == "grades" else None)
    enough = max(map(len, first.errors.values())) / 4 if setting.task not in MANY else DATASETS / 2
    errors = {figure: own for figure, own in first.errors.items() if len(own) >= enough}
    suspects = left = {figure for figure, own in errors.items() if figure.misses_aim(own)}
    for round_ in range(1, ROUNDS):
        if left:
            fresh = one_round(setting, round_, {figure.metric for figure in left})
            for figure in left:
                errors[figure] += fresh.errors[figure]
            left = {figure for figure in left if figure.misses_aim(errors[figure])}
    return Outcomes(errors, suspects, first.missing)


def summary(of_settings: dict[Setting, Outcomes]) -> tuple[str, ...]:
    misses, rejections, left = [], [], []
    for setting, found in of_settings.items():
        for figure, errors in found.errors.items():
            share = np.mean(errors)
            (rejections if figure.is_test else misses).append(share)
            if figure.misses_aim(errors):
                shown = f"{share:.1%} false" if figure.is_test else f"{1 - share:.1%}"
                left.append(f"{figure} {shown} ({setting.quality}, {setting.positives})")
    return (
        *(f"{len(misses):,}", f"{1 - np.median(misses):.1%}", str(len(rejections)), f"{np.median(rejections):.1%}"),
        f"{np.mean(np.concatenate([found.missing for found in of_settings.values()])):.1%}",
        str(sum(len(found.suspects) for found in of_settings.values())),
        "; ".join(left) or "none",
    )


def coverage() -> timing.Rows:
    yield (
        *("task", "sampling", "intervals", "median coverage", "tests", "median false"),
        *("no interval", "suspects", "still short of the aim"),
    )
    for group, settings in groupby(SETTINGS, lambda setting: (setting.task, setting.sampling)):
        yield *group, *summary({setting: outcomes_of(setting) for setting in settings})
