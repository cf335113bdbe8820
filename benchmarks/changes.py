"""How often a report warns of a change where nothing has changed, and how often it blames the right thing."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from benchmarks import timing
from reportgen.commands import pipeline as steps
from reportgen.monitoring.attribution import change_findings
from reportgen.monitoring.changes import RunComparison, add_metric_changes
from reportgen.monitoring.trends import add_decay
from reportgen.results.records import Evaluation, Finding, History

# Evaluating is the slow step, so each run is paired with several others.
RUNS, PARTNERS, EARLIER = 60, 4, 6
RUNS_FOR_POWER = 10  # on each side, in all their pairs
SHARES = [0.6, 0.25, 0.1, 0.05]  # of the slices of each of three slicings
BINARY = {"label": "y", "positive": 1, "models": {"model": "s"}, "slices": ["a", "b", "c"]}
CLASSES = BINARY | {"positive": None, "classes": [0, 1, 2, 3], "models": {"model": {"scores": "p{class}"}}}


def binary(
    rows: int,
    rng: np.random.Generator,
    prevalence: float = 0.3,
    size: int = 1,
    fall: float = 0,
    overall: float = 0,
    moved: float = 0,
) -> pa.Table:
    """Clusters of `size` share their slices and half of their noise.

    `fall` lowers the positives' scores in a = 2, and `overall` everywhere. A share of the cases is `moved` to a = 2.
    """
    cluster = np.arange(rows) // size
    slices = {name: rng.choice(len(SHARES), rows, p=SHARES)[cluster] for name in "abc"}
    slices["a"][: round(rows * moved)] = 2
    label = (rng.random(rows) < prevalence).astype(np.int8)
    noise = (rng.normal(size=rows) + rng.normal(size=rows)[cluster]) / 2**0.5
    score = 1 / (1 + np.exp(1 - (2.3 - overall - fall * (slices["a"] == 2)) * label - noise))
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


def warnings(old: Evaluation, new: Evaluation) -> list[Finding]:
    new = replace(new, changes=[], findings=[])
    comparison = RunComparison(old, new)
    findings = change_findings(new, comparison, add_metric_changes(new, comparison, set()))
    return [finding for finding in findings if finding.level == "warning"]


def decays(earlier: list[Evaluation], new: Evaluation) -> bool:
    runs = [run.provenance.created for run in (*earlier, new)]
    history = History(previous=runs[-2], doubt=None, runs=runs, changes=[], shifts=[], trends=[])
    add_decay(replace(new, changes=[], findings=[]), history, [RunComparison(old, new) for old in earlier])
    return bool(history.decays)


def false_alarms() -> timing.Rows:
    yield "unchanged data", "a warning against the previous run", f"`slow_decay` after {EARLIER} runs"
    yield from (alarms_in(scenario, seed) for seed, scenario in enumerate(SCENARIOS))


def alarms_in(scenario: Scenario, seed: int) -> tuple[str, ...]:
    rng = np.random.default_rng(seed)
    runs = [evaluated(scenario.config, scenario.table(rng)) for _ in range(RUNS)]
    previous, together = [], []
    for position, run in enumerate(runs):
        earlier = [runs[position - back] for back in range(1, EARLIER + 1)]
        previous += [bool(warnings(old, run)) for old in earlier[:PARTNERS]]
        together.append(decays(earlier, run))
    return scenario.name, f"{np.mean(previous):.1%}", f"{np.mean(together):.0%}"


def power() -> timing.Rows:
    yield "what changes", "rows", "a slice is blamed", "`slow_decay`"
    rng = np.random.default_rng(0)

    def runs(rows: int, **change: float) -> list[Evaluation]:
        return [evaluated(BINARY, binary(rows, rng, **change)) for _ in range(RUNS_FOR_POWER)]

    def blamed(before: list[Evaluation], after: list[Evaluation], wanted: dict | None = None) -> str:
        found = [[one.slice for one in warnings(old, new) if one.slice] for old, new in product(before, after)]
        return f"{np.mean([wanted in slices if wanted else bool(slices) for slices in found]):.0%}"

    def decayed(periods: list[list[Evaluation]]) -> str:
        found = []
        for _ in range(RUNS):
            *earlier, new = _drawn(periods, rng)
            found.append(decays(earlier, new))
        return f"{np.mean(found):.0%}"

    for rows in (2000, 5000):
        steady = runs(rows)
        yield "one slice's recall, from 0.90 to 0.66", f"{rows:,}", blamed(steady, runs(rows, fall=0.9), {"a": "2"}), ""
    yield "recall everywhere, from 0.90 to 0.84", f"{rows:,}", blamed(steady, runs(rows, overall=0.3)), ""
    before, after = runs(rows, fall=1.5), runs(rows, fall=1.5, moved=0.15)
    later = decayed([before] * 4 + [after] * 3)
    yield "only the share of a weak slice, from 10% to 24%", f"{rows:,}", blamed(before, after), later
    falling = [runs(rows, overall=overall) for overall in (0.05, 0.1, 0.15, 0.2)]
    yield "recall everywhere, to 0.86 over four runs", f"{rows:,}", "", decayed([steady] * 3 + falling)


def _drawn(periods: list[list[Evaluation]], rng: np.random.Generator) -> list[Evaluation]:
    """One run for each period, and none twice."""
    return [runs[at] for runs, at in zip(periods, rng.permutation(RUNS_FOR_POWER), strict=False)]
