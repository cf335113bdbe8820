"""How often a guard fires on healthy weeks."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.special import expit

import reportgen
from benchmarks import timing
from reportgen.results.records import GUARDS

AUDITS, WEEKS, CASES = 25, 12, 600
CONFIG = {"label": "y", "positive": 1, "id": "id", "models": {"model": "s"}, "missing": "drop", "intervals": False}
FLAGS = {"models": {"model": {"prediction": "s"}}}

Weeks = Iterator[dict[str, pa.Table]]
Rounding = Callable[[np.ndarray], np.ndarray]


def grades(scores: np.ndarray) -> np.ndarray:
    return (np.floor(scores * 5) + 0.5) / 5


def flags(scores: np.ndarray) -> np.ndarray:
    return (scores > 0.5).astype(int)


def cases(rng: np.random.Generator, ids: np.ndarray, risk: np.ndarray, rounding: Rounding) -> pa.Table:
    """A calibrated model, with an AUC of about 0.9. One label in 25 is missing."""
    scores = expit(2.3 * risk - 3)
    labels = pa.array((rng.random(len(ids)) < scores).astype(int), mask=rng.random(len(ids)) < 0.04)
    return pa.table({"id": ids, "y": labels, "s": rounding(scores)})


def new_cases(rng: np.random.Generator, rounding: Rounding = np.asarray, *, row_numbers: bool = False) -> Weeks:
    while True:
        size = round(CASES * rng.uniform(2 / 3, 4 / 3))
        ids = np.arange(size) if row_numbers else rng.integers(2**60, size=size)
        yield {"week": cases(rng, ids, rng.normal(size=size), rounding)}


def fixed_population(rng: np.random.Generator, rounding: Rounding = np.asarray) -> Weeks:
    """The same cases every week, whose risks have a correlation of 0.95 from one to the next."""
    risk = rng.normal(size=CASES)
    while True:
        risk = 0.95 * risk + np.sqrt(1 - 0.95**2) * rng.normal(size=CASES)
        yield {"week": cases(rng, np.arange(CASES), risk, rounding)}


def beside_training_set(rng: np.random.Generator) -> Weeks:
    weeks = new_cases(rng, row_numbers=True)
    train = next(weeks)["week"]
    for week in weeks:
        yield {"train": train, **week}


SCENARIOS = {
    "new cases": (new_cases, {}),
    "new cases, five distinct scores, row numbers as ids": (partial(new_cases, rounding=grades, row_numbers=True), {}),
    "new cases, classes only, no ids": (partial(new_cases, rounding=flags), FLAGS | {"id": None}),
    "a fixed population": (fixed_population, {}),
    "a fixed population, five distinct scores": (partial(fixed_population, rounding=grades), {}),
    "a fixed population, classes only": (partial(fixed_population, rounding=flags), FLAGS),
    "a fixed training set as the reference, row numbers as ids": (beside_training_set, {"reference": "train"}),
}


def guards_of_each_week(weeks: Weeks, settings: dict) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        for number, data in zip(range(1, WEEKS + 1), weeks, strict=False):
            history = {"path": str(Path(folder, "history")), "period": f"2026-W{number:02}"}
            config = CONFIG | settings | {"history": history}
            results = reportgen.run(config, Path(folder, "out"), data=data, formats=["json"]).to_dict()
            yield [finding["code"] for finding in results["findings"] if finding["code"] in GUARDS]


def false_alarms() -> timing.Rows:
    yield "weeks", "runs", "with a guard", "guards"
    for position, (name, (weeks, settings)) in enumerate(SCENARIOS.items()):
        runs = []
        for audit in range(AUDITS):
            runs += guards_of_each_week(weeks(np.random.default_rng([position, audit])), settings)
        codes = Counter(code for run in runs for code in run)
        named = ", ".join(f"`{code}` {count}" for code, count in codes.items())
        yield name, str(len(runs)), f"{np.mean([bool(run) for run in runs]):.1%}", named or "none"
