"""How often a report marks a change where nothing has changed, and how often it marks a real one."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks import timing
from reportgen.commands import pipeline as steps
from reportgen.monitoring.changes import RunComparison, is_headline
from reportgen.monitoring.metric_changes import add_metric_changes
from reportgen.monitoring.trends import against_earlier
from reportgen.results.records import Evaluation

# Evaluating is the slow step, so each run is paired with several others.
RUNS, PARTNERS, EARLIER = 100, 4, 6
RUNS_FOR_POWER = 15  # on each side, in all their pairs
SHARES = [0.6, 0.25, 0.1, 0.05]  # of the slices of each of three slicings
BINARY = {"label": "y", "positive": 1, "models": {"model": "s"}, "slices": ["a", "b", "c"]}
CLASSES = BINARY | {"positive": None, "classes": [0, 1, 2, 3], "models": {"model": {"scores": "p{class}"}}}


def binary(rows: int, rng: np.random.Generator, prevalence: float = 0.3, size: int = 1, fall: float = 0) -> pa.Table:
    """Clusters of `size` share their slices and half of their noise. `fall` lowers the positives' scores in a = 2."""
    cluster = np.arange(rows) // size
    slices = {name: rng.choice(len(SHARES), rows, p=SHARES)[cluster] for name in "abc"}
    label = (rng.random(rows) < prevalence).astype(np.int8)
    noise = (rng.normal(size=rows) + rng.normal(size=rows)[cluster]) / 2**0.5
    score = 1 / (1 + np.exp(1 - (2.3 - fall * (slices["a"] == 2)) * label - noise))
    others = {"w": rng.lognormal(0, 1, rows), "cluster": cluster, "many": rng.integers(40, size=rows)}
    return pa.table({"y": label, "s": score} | slices | others)


def multiclass(rows: int, rng: np.random.Generator) -> pa.Table:
    label = rng.choice(4, rows, p=SHARES)
    powers = np.exp(rng.normal(size=(rows, 4)) + 2 * np.eye(4)[label])
    scores = {f"p{klass}": column for klass, column in enumerate((powers / powers.sum(1, keepdims=True)).T)}
    return pa.table({"y": label, "a": rng.choice(len(SHARES), rows, p=SHARES)} | scores)


class Scenario(NamedTuple):
    name: str
    config: dict
    table: Callable[[np.random.Generator], pa.Table]


SCENARIOS = [
    Scenario("300 rows", BINARY, lambda rng: binary(300, rng)),
    Scenario("5,000 rows", BINARY, lambda rng: binary(5000, rng)),
    Scenario("5,000 rows, 2% positive", BINARY, lambda rng: binary(5000, rng, prevalence=0.02)),
    Scenario("200 or 10,000 rows", BINARY, lambda rng: binary(rng.choice([200, 10_000]), rng)),
    Scenario("2,000 rows, log-normal weights", BINARY | {"weight": "w"}, lambda rng: binary(2000, rng)),
    Scenario("100 clusters of 20", BINARY | {"cluster": "cluster"}, lambda rng: binary(2000, rng, size=20)),
    Scenario("2,000 rows, 4 classes, 4 slices", CLASSES | {"slices": "a"}, lambda rng: multiclass(2000, rng)),
    Scenario("5,000 rows, 40 equal slices", BINARY | {"slices": "many"}, lambda rng: binary(5000, rng)),
]


def evaluated(config: dict, table: pa.Table) -> Evaluation:
    return steps.evaluate(steps.load(config, frames=["test"]), {"test": table})


def marks(old: Evaluation, new: Evaluation) -> list:
    new = replace(new, changes=[], findings=[])
    return [change for change in add_metric_changes(new, RunComparison(old, new), set()) if change.beyond_noise]


def is_marked_against_earlier(earlier: list[Evaluation], new: Evaluation) -> bool:
    records = [record for record in new.metrics if is_headline(record, new)]
    return any(
        change.beyond_noise for change in against_earlier(new, records, [RunComparison(old, new) for old in earlier])
    )


def false_alarms() -> timing.Rows:
    yield "unchanged data", "any mark against the previous run", f"any against {EARLIER} earlier runs together"
    yield from (alarms_in(scenario, seed) for seed, scenario in enumerate(SCENARIOS))


def alarms_in(scenario: Scenario, seed: int) -> tuple[str, ...]:
    rng = np.random.default_rng(seed)
    runs = [evaluated(scenario.config, scenario.table(rng)) for _ in range(RUNS)]
    previous, together = [], []
    for position, run in enumerate(runs):
        earlier = [runs[position - back] for back in range(1, EARLIER + 1)]
        previous += [bool(marks(old, run)) for old in earlier[:PARTNERS]]
        together.append(is_marked_against_earlier(earlier, run))
    return scenario.name, f"{np.mean(previous):.1%}", f"{np.mean(together):.0%}"


def power() -> timing.Rows:
    yield "rows", "positives in the slice", "a fall in its recall from 0.90 to 0.66 is marked"
    for rows in (2000, 5000):
        rng, found = np.random.default_rng(rows), []
        before = [evaluated(BINARY, binary(rows, rng)) for _ in range(RUNS_FOR_POWER)]
        after = [evaluated(BINARY, binary(rows, rng, fall=0.9)) for _ in range(RUNS_FOR_POWER)]
        for old, new in product(before, after):
            found.append(any(change.slice == {"a": "2"} and change.outcome == "worse" for change in marks(old, new)))
        yield f"{rows:,}", f"{rows * 0.03:.0f}", f"{np.mean(found):.0%}"
