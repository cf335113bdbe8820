"""The coverage of every interval, and the false differences of every paired test, in each task and sampling.

Each slice of one run is one simulated dataset. A true value is the metric on one very large sample. A dataset counts
where it has an interval, since a missing one claims nothing; the last column says how often one is missing.
"""

import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit, softmax
from scipy.stats import norm

import reportgen
from benchmarks import timing

DATASETS = int(os.environ.get("DATASETS", 200))
TRUTH_ROWS, MOST_ROWS_IN_A_RUN = 2_000_000, 1_000_000
AIM, MOST_FALSE = 0.92, 0.065
SEPARATION = {"chance": 0.0, "middle": 1.5, "high": 3.6}  # of a class from the rest, in standard deviations
CLUSTER_SIZE, WITHIN_CLUSTER, BETWEEN_MODELS = 5, 0.4, 0.6  # the last two are correlations
FOLDS = 5
PREVALENCES = {"binary": [0.1], "multiclass": [0.6, 0.25, 0.15], "multilabel": [0.1, 0.2, 0.4]}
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
        return self.task in ("multiclass", "30 classes")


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
    else:
        is_true = norm.cdf(normal(len(shares))) < shares
        columns |= {f"t{tag}": is_true[:, tag].astype(np.int8) for tag in range(len(shares))}
    common = np.sqrt(BETWEEN_MODELS) * normal(len(shares))
    for model in MODELS:
        evidence = separation * is_true + common + np.sqrt(1 - BETWEEN_MODELS) * normal(len(shares))
        slope = separation or 1.0  # a model without skill still claims some
        if setting.has_classes:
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
    if setting.has_classes:
        models = {model: {"scores": {klass: f"{model}_{name}" for klass, name in enumerate(names)}} for model in MODELS}
        return settings | {"label": "y", "classes": list(range(len(names))), "models": models}
    settings["thresholds"] = [float(setting.shares[0]) * 2]
    if setting.task != "binary":
        models = {model: {"scores": f"{model}_{{class}}"} for model in MODELS}
        return settings | {"multilabel": names, "models": models}
    settings |= {"prevalences": [0.02], "costs": {"fp": 2, "fn": "amount"}}
    return settings | {"label": "t0", "positive": 1, "models": {model: f"{model}_t0" for model in MODELS}}


def _name(record: dict) -> str:
    of_class = record["class"] and f"class {record['class']}"
    return " ".join(filter(None, (record["average"], record["metric"], of_class)))


def true_values(setting: Setting, known: dict[tuple[str, str], dict[str, float]]) -> dict[str, float]:
    """They depend on the task and the quality alone."""
    if (setting.task, setting.quality) not in known:
        plain = setting._replace(sampling="independent")
        rows = TRUTH_ROWS // max(len(setting.shares) // 3, 1)
        table = pa.table(simulated_rows(plain, rows, np.random.default_rng(0)))
        settings = config(plain) | {"intervals": False}
        settings["models"] = {"a": settings["models"]["a"]}
        records = reportgen.evaluate(settings, {"test": table}).to_dict()["metrics"]
        values = {_name(record): record["value"] for record in records if record["value"] is not None}
        if setting.quality == "chance" and "ks" in values:
            values["ks"] = 0.0  # a maximum is above 0 in any sample
        known[setting.task, setting.quality] = values
    return known[setting.task, setting.quality]


def simulated_results(setting: Setting) -> Iterator[dict]:
    rows = round(setting.positives / setting.shares.min() / CLUSTER_SIZE) * CLUSTER_SIZE
    settings = config(setting) | {"slices": "dataset"}
    settings |= {"weights": {"weight": "w"}, "clusters": {"cluster": "cluster"}, "folds": {"folds": "fold"}}.get(
        setting.sampling, {}
    )
    rng = np.random.default_rng([1, SETTINGS.index(setting)])
    in_a_run = min(MOST_ROWS_IN_A_RUN // rows, 1500 // len(setting.shares), 250)
    for start in range(0, DATASETS, in_a_run):
        size = rows * min(in_a_run, DATASETS - start)
        table = pa.table(simulated_rows(setting, size, rng) | {"dataset": np.arange(size) // rows})
        yield reportgen.evaluate(settings, {"test": table}).to_dict()


class Outcomes(NamedTuple):
    """By metric, in each dataset."""

    covered: dict[str, list[bool]]  # where there is an interval. Both models count
    missing: dict[str, list[bool]]  # where there is a value
    rejected: dict[str, list[bool]]  # where there is a p-value


def outcomes_of(setting: Setting, truth: dict[str, float]) -> Outcomes:
    found = Outcomes(defaultdict(list), defaultdict(list), defaultdict(list))
    # Of many alike classes, one stands for all.
    classes = (None, "0", "t0") if setting.task in MANY else None
    for results in simulated_results(setting):
        counts = {definition["name"] for definition in results["definitions"] if definition["is_count"]}
        for record in results["metrics"]:
            is_wanted = record["slice"] and record["metric"] not in counts and record["value"] is not None
            is_wanted = is_wanted and not record["left_out"]  # such an average is of other classes than the truth
            if is_wanted and (classes is None or record["class"] in classes) and (name := _name(record)) in truth:
                found.missing[name].append(record["lower"] is None)
                if record["lower"] is not None:
                    found.covered[name].append(record["lower"] - 1e-9 <= truth[name] <= record["upper"] + 1e-9)
        for record in results["comparisons"]:
            if record["slice"] and record["p_value"] is not None:
                found.rejected[_name(record)].append(record["p_value"] < 0.05)
    return found


def shares_of(outcomes: dict[str, list[bool]]) -> dict[str, float]:
    """Only where enough datasets count to tell."""
    return {name: float(np.mean(own)) for name, own in outcomes.items() if len(own) >= DATASETS / 2}


def coverage() -> timing.Rows:
    yield (
        *("task", "sampling", "intervals", "median coverage", f"under {AIM:.0%}", "lowest"),
        *("tests", f"over {MOST_FALSE:.1%} false", "highest", "no interval"),
    )
    truths: dict[tuple[str, str], dict[str, float]] = {}
    for group, settings in groupby(SETTINGS, lambda setting: (setting.task, setting.sampling)):
        covered, rejected, missing = {}, {}, []
        for setting in settings:
            found = outcomes_of(setting, true_values(setting, truths))
            where = f"{setting.quality}, {setting.positives}"
            covered |= {f"{name}; {where}": share for name, share in shares_of(found.covered).items()}
            rejected |= {f"{name}; {where}": share for name, share in shares_of(found.rejected).items()}
            missing += found.missing.values()
        lowest, highest = min(covered, key=covered.get), max(rejected, key=rejected.get)
        yield (
            *group,
            f"{len(covered):,}",
            f"{np.median(list(covered.values())):.1%}",
            str(sum(share < AIM for share in covered.values())),
            f"{covered[lowest]:.1%} ({lowest})",
            str(len(rejected)),
            str(sum(share > MOST_FALSE for share in rejected.values())),
            f"{rejected[highest]:.1%} ({highest})",
            f"{np.mean(np.concatenate(missing)):.1%}",
        )
