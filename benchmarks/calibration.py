"""Calibration: how often its intervals hold the true value, and how often a calibrated model gets a finding.

Each slice of one run is one simulated dataset. Its cards go to the report's own tests, as if it were a whole one.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from benchmarks import data, jobs, timing
from reportgen.analysis.calibration import Bands, CalibrationTests
from reportgen.analysis.estimates import metric_records
from reportgen.commands import pipeline as steps
from reportgen.engine.measure import Measurer
from reportgen.engine.runner import Runner
from reportgen.engine.sampling import ModelEstimates
from reportgen.io.store import Store

DATASETS, MOST_ROWS_IN_A_RUN = 2000, 2_000_000
METRICS = ("mean_score", "observed_expected", "calibration_intercept", "calibration_slope")
COMMON, RARE = -2.7, -5.3  # mean logits that give about 10% and 1% positives
SPREAD = 1.2
CLUSTER_SIZE, WITHIN_CLUSTER = 10, 0.4  # the correlation of the logits, and of the normal variable behind the labels
TOGETHER = 5  # so many datasets, or bands, make one larger report


class Setting(NamedTuple):
    title: str
    positives: int
    centre: float = COMMON
    slope: float = 1.0
    shift: float = 0.0
    spread: float = SPREAD
    weighted: bool = False
    clustered: bool = False
    folds: int = 0

    def risk(self, logits: np.ndarray) -> np.ndarray:
        return expit(self.centre + self.shift + self.slope * (logits - self.centre))


SETTINGS = (
    Setting("calibrated", 200),
    Setting("calibrated, weights", 200, weighted=True),
    Setting("calibrated, clusters", 200, clustered=True),
    Setting("calibrated, 1% positives", 200, centre=RARE),
    Setting("slope 0.6, too low", 200, slope=0.6, shift=0.6),
    Setting("slope 1.5, too high, weights", 200, slope=1.5, shift=-0.8, weighted=True),
    Setting("calibrated", 30),
    Setting("calibrated, weights", 30, weighted=True),
    Setting("calibrated, clusters", 30, clustered=True),
    Setting("calibrated, 5 folds", 100, folds=5),
)
BANDS = tuple(
    Setting(title, positives, centre=-3.5, spread=0.2, **how)
    for positives in (3, 30)
    for title, how in (("independent", {}), ("weights", {"weighted": True}), ("clusters", {"clustered": True}))
)


def true_values(setting: Setting) -> dict[str, float]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    logits, weights = setting.centre + setting.spread * nodes, weights / weights.sum()
    prevalence, mean_score = weights @ setting.risk(logits), weights @ expit(logits)
    intercept = brentq(lambda shift: weights @ expit(logits + shift) - prevalence, -5, 5)
    values = (mean_score, prevalence / mean_score, intercept, setting.slope)
    return dict(zip(METRICS, values, strict=True)) | {"prevalence": prevalence}


def simulated_rows(setting: Setting, datasets: int, rows: int, rng: np.random.Generator) -> pa.Table:
    """A weighted sample keeps a third of the negatives, and has log-normal weights that undo that."""
    row = np.arange(datasets * rows)
    cluster, correlation = row // CLUSTER_SIZE, WITHIN_CLUSTER if setting.clustered else 0.0

    def normal() -> np.ndarray:
        shared = rng.normal(size=cluster[-1] + 1)[cluster]
        return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * rng.normal(size=len(row))

    logits = setting.centre + setting.spread * normal()
    label = ndtr(normal()) < setting.risk(logits)
    columns = {"dataset": row // rows, "y": label.astype(np.int8), "s": expit(logits), "c": cluster}
    columns["fold"] = row % max(setting.folds, 1)
    if not setting.weighted:
        return pa.table(columns)
    columns["w"] = np.where(label, 1, 3) * rng.lognormal(0, 0.5, len(row))
    return pa.table(columns).filter(label | (rng.random(len(row)) < 1 / 3))


def cards(setting: Setting) -> Iterator[ModelEstimates]:
    config = {"label": "y", "positive": 1, "models": {"m": "s"}, "thresholds": []}
    config["slices"] = [{"column": "dataset", "calibration": True}]
    for key, column, is_used in (
        ("weight", "w", setting.weighted),
        ("cluster", "c", setting.clustered),
        ("folds", "fold", setting.folds),
    ):
        if is_used:
            config[key] = column
    rng = np.random.default_rng((*SETTINGS, *BANDS).index(setting))
    rows = round(setting.positives / true_values(setting)["prevalence"] / CLUSTER_SIZE) * CLUSTER_SIZE
    in_a_run = min(MOST_ROWS_IN_A_RUN // rows, 500)
    for start in range(0, DATASETS, in_a_run):
        loaded = steps.load(config, frames=["test"])
        table = simulated_rows(setting, min(in_a_run, DATASETS - start), rows, rng)
        with Store(loaded.document.folder, {"test": table}) as store:
            measured, sampling = Measurer(Runner(loaded, store, None), chosen={}).measure("test")
        for slice_id in list(measured.slices)[1:]:
            yield sampling.estimate(measured, measured.dataset_plan.models[0], slice_id)


def coverage() -> timing.Rows:
    """An absent interval counts as a miss."""
    yield "positives", "model", "mean score", "O:E", "intercept", "slope", "finding", f"finding in any of {TOGETHER}"
    for setting in SETTINGS:
        truth, covered, alone, together = true_values(setting), defaultdict(list), [], []
        for number, card in enumerate(cards(setting)):
            for record in metric_records(card):
                if record.metric in METRICS:
                    holds = record.lower is not None and record.lower <= truth[record.metric] <= record.upper
                    covered[record.metric].append(holds)
            alone.append(CalibrationTests())
            if number % TOGETHER == 0:
                together.append(CalibrationTests())
            for tests in (alone[-1], together[-1]):
                tests.add_whole(card)
        found = [np.mean([any(tests.findings()) for tests in reports]) for reports in (alone, together)]
        shares = [*(np.mean(covered[metric]) for metric in METRICS), *found]
        yield str(setting.positives), setting.title, *(f"{share:.1%}" for share in shares)


def bands() -> timing.Rows:
    yield "expected positives", "cases", "binomial p < 0.05", "Jeffreys p < 0.05", f"a mark in any of {TOGETHER} bands"
    for setting in BANDS:
        reports = []
        for number, card in enumerate(cards(setting)):
            if number % TOGETHER == 0:
                reports.append(Bands())
            reports[-1].add(card)
        binomial, jeffreys, marked = [], [], []
        for records in (report.records() for report in reports):
            binomial += [band.binomial_p < 0.05 for band in records]
            jeffreys += [band.jeffreys_p < 0.05 for band in records]
            marked.append(any(band.prediction for band in records))
        yield str(setting.positives), setting.title, *(f"{np.mean(hits):.1%}" for hits in (binomial, jeffreys, marked))


# The command line, in a process that knows none of the four metrics.
_WITHOUT = f"""
import runpy
from reportgen.metrics import catalog
for name in {METRICS}:
    del catalog.BUILT_IN[name]
runpy.run_module("reportgen", run_name="__main__")
"""


def speed() -> timing.Rows:
    yield "rows of CSV", "processor seconds without the metrics", "with them", "added"
    for title, path, settings, rounds in (
        ("10M", data.binary_file(10 * data.MILLION), {}, 5),
        ("1M in 1,000 slices", data.binary_file(data.MILLION, groups=1000), {"slices": "g"}, 3),
    ):
        python, _, _, *arguments = command = jobs.run_command("calibration", path, **settings)
        costs = timing.processes({"without": [python, "-c", _WITHOUT, *arguments], "with": command}, rounds)
        before, after = (cost.processor_seconds for cost in costs.values())
        yield title, f"{before:.2f}", f"{after:.2f}", f"{after / before - 1:.0%}"
