"""How often a report warns of something that is not there, and how often it finds a fault that is."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy.optimize import brentq
from scipy.special import expit

import reportgen
from benchmarks import timing

RUNS = 300
SLICINGS, SLICES = 10, 5
CONFIG = {"label": "y", "positive": 1, "models": {"model": "s"}}

REPORTS, WEEKS, PLANTED = 50, 52, 40
ROWS = {0.001: 20_000, 0.01: 10_000, 0.05: 4000, 0.3: 2000}  # by prevalence
AGES = np.array([-0.8, 0, 0.8])  # what each age group adds to the log odds
SPREAD = 1.3  # of the log odds within a group, which gives an AUC of about 0.8
# The codes that tell of each fault, and what `cases` is given in each week up to the one that is judged.
FAULTS = {
    "one region ranks worse": (("slice_worse", "weak_slice_found"), [{"signal": [0.4, 1, 1, 1]}]),
    "odds 1.4 times too high": (("miscalibrated",), [{"bias": np.log(1.4)}]),
    "one region falls": (("slice_worse_than_previous",), [{}, {"signal": [0.1, 1, 1, 1]}]),
    "a slow fall": (("slow_decay",), [{}, {}, {}, {"signal": 0.85}, {"signal": 0.75}]),
    "the scores shift": (("scores_shifted",), [{}, {"shift": 0.8}]),
    "no skill": (("no_better_than_majority", "worse_than_chance"), [{"shuffled": True}]),
}


def noise(rows: int, rng: np.random.Generator) -> pa.Table:
    """One model, log-normal weights, and slicings that have nothing to do with either."""
    label = (rng.random(rows) < 0.3).astype(np.int8)
    score = 1 / (1 + np.exp(1 - 1.5 * label - rng.normal(size=rows)))
    columns = {"y": label, "s": score, "w": rng.lognormal(0, 0.5, rows)}
    return pa.table(columns | {f"g{number}": rng.integers(SLICES, size=rows) for number in range(SLICINGS)})


def has_finding(results: reportgen.Results, code: str) -> bool:
    return any(finding["code"] == code for finding in results.to_dict()["findings"])


def calls_a_slice_worse(config: dict, rows: int, rng: np.random.Generator) -> bool:
    slices = [f"g{number}" for number in range(SLICINGS)]
    return has_finding(reportgen.evaluate(config | {"slices": slices}, {"test": noise(rows, rng)}), "slice_worse")


def calls_the_scores_shifted(config: dict, rows: int, rng: np.random.Generator) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        config = config | {"history": str(Path(folder, "history"))}
        reportgen.run(config, Path(folder, "out"), data={"test": noise(rows, rng)}, formats=["json"])
        return has_finding(reportgen.evaluate(config, {"test": noise(rows, rng)}), "scores_shifted")


def false_alarms() -> timing.Rows:
    yield "finding", "rows", "without weights", "with weights"
    for finding, warns, sizes in (
        (f"`slice_worse`, {SLICINGS} slicings of {SLICES} slices", calls_a_slice_worse, (1000,)),
        ("`scores_shifted`", calls_the_scores_shifted, (30, 100)),
    ):
        for rows in sizes:
            shares = []
            for config in (CONFIG, CONFIG | {"weight": "w"}):
                rng = np.random.default_rng([rows, len(config)])
                shares.append(f"{np.mean([warns(config, rows, rng) for _ in range(RUNS)]):.1%}")
            yield finding, f"{rows:,}", *shares


@cache
def intercept(prevalence: float) -> float:
    offsets = AGES[:, None] + SPREAD * np.random.default_rng(0).normal(size=50_000)
    return brentq(lambda value: expit(value + offsets).mean() - prevalence, -20, 20)


def cases(
    rng: np.random.Generator,
    prevalence: float,
    signal: float | list[float] = 1,
    bias: float = 0,
    shift: float = 0,
    *,
    shuffled: bool = False,
) -> pa.Table:
    """By default the score is the true risk. Age groups differ in their base rates, and regions in nothing.

    `signal` is the correlation of what the model sees with what decides the outcome, in all regions or in each.
    `bias` moves the model's log odds alone, and `shift` the true ones too.
    """
    rows = ROWS[prevalence]
    age, region = rng.integers(len(AGES), size=rows), rng.integers(4, size=rows)
    seen, unseen = rng.normal(size=(2, rows))
    correlation = np.broadcast_to(signal, 4)[region]
    base = intercept(prevalence) + AGES[age] + shift
    risk = expit(base + SPREAD * (correlation * seen + np.sqrt(1 - correlation**2) * unseen))
    score = expit(base + SPREAD * seen + bias)
    columns = {"y": (rng.random(rows) < risk).astype(np.int8), "s": rng.permutation(score) if shuffled else score}
    return pa.table(columns | {"age": age, "region": region, "amount": rng.lognormal(size=rows)})


def sliced(prevalence: float, *, search: bool) -> dict:
    config = CONFIG | {"thresholds": [prevalence], "slices": ["age", "region"]}
    return config | {"find_slices": ["age", "region", "amount"]} if search else config


def findings_of_weeks(config: dict, weeks: Iterable[pa.Table]) -> Iterator[list[dict]]:
    with tempfile.TemporaryDirectory() as folder:
        for number, table in enumerate(weeks, 1):
            history = {"path": str(Path(folder, "history")), "period": f"2026-W{number:02}"}
            run = reportgen.run(config | {"history": history}, Path(folder, "out"), data={"a": table}, formats=["json"])
            yield run.to_dict()["findings"]


def findings_of(config: dict, weeks: list[pa.Table]) -> list[dict]:
    """The findings of the last week. A single one has no history."""
    if len(weeks) == 1:
        return reportgen.evaluate(config, {"a": weeks[0]}).to_dict()["findings"]
    return list(findings_of_weeks(config, weeks))[-1]


def warned_of(findings: list[dict]) -> set[str]:
    return {finding["code"] for finding in findings if finding["level"] == "warning"}


def healthy_row(*, has_history: bool, search: bool) -> tuple[str, ...]:
    shares, warnings = [], []
    for prevalence, rows in ROWS.items():
        rng, config = np.random.default_rng([rows, has_history, search]), sliced(prevalence, search=search)
        if has_history:
            reports = findings_of_weeks(config, (cases(rng, prevalence) for _ in range(WEEKS)))
        else:
            reports = (findings_of(config, [cases(rng, prevalence)]) for _ in range(REPORTS))
        found = [warned_of(findings) for findings in reports]
        shares.append(np.mean([bool(codes) for codes in found]))
        warnings += [code for codes in found for code in sorted(codes)]
    named = ", ".join(f"`{code}` {count}" for code, count in Counter(warnings).most_common())
    name = f"{WEEKS} weeks" if has_history else f"{REPORTS} single"
    return name, "yes" if search else "no", *(f"{share:.1%}" for share in [*shares, np.mean(shares)]), named or "none"


def healthy() -> timing.Rows:
    """The share of reports on the true risk that have any warning."""
    yield "reports", "`find_slices`", *(f"{prevalence:.1%}" for prevalence in ROWS), "all", "warnings"
    for has_history in (False, True):
        for search in (False, True):
            yield healthy_row(has_history=has_history, search=search)


def power() -> timing.Rows:
    """The share of reports that warn of a planted fault, and in brackets those with a warning or a note."""
    prevalences = (0.01, 0.3)
    yield "fault", *(f"{prevalence:.1%}" for prevalence in prevalences)
    for position, (fault, (codes, weeks)) in enumerate(FAULTS.items()):
        cells = []
        for prevalence in prevalences:
            rng, config = np.random.default_rng([position, ROWS[prevalence]]), sliced(prevalence, search=False)
            warned = told = 0
            for _ in range(PLANTED):
                findings = findings_of(config, [cases(rng, prevalence, **week) for week in weeks])
                # To blame an age group, or another region, is not to find the fault.
                found = [one for one in findings if one["code"] in codes and one["slice"] in ({}, {"region": "0"})]
                warned += bool(warned_of(found))
                told += bool(found)
            cells.append(f"{warned / PLANTED:.0%} ({told / PLANTED:.0%})")
        yield fault, *cells
