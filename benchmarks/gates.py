"""How often a gate with `tolerate_noise` blocks an equal model, and a worse one, and how often a claim is false."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

import reportgen
from benchmarks import timing
from reportgen.commands import pipeline
from reportgen.monitoring.checks import judge

RUNS, ROWS, SLICES, CLASSES = 200, 1000, 6, 8
DATASETS = 500  # for each false claim. Each is a slice of one run
SKILL = {"old": 2.0, "equal": 2.0, "worse": 1.0}  # by how many standard deviations a model tells the classes apart
BINARY = {"positive": 1, "models": {name: name for name in SKILL}, "slices": "g", "thresholds": [0.3, 0.5, 0.7]}
MULTICLASS = {"classes": list(range(CLASSES)), "models": {name: {"prediction": name} for name in SKILL}}
GATE = {"versus": "baseline", "no_worse_by": 0, "tolerate_noise": True}
# By name, the checks of each gate.
OF_BINARY = {
    "ROC AUC": [{"metric": "roc_auc"}],
    f"ROC AUC in {SLICES} slices": [{"metric": "roc_auc", "per": "g"}],
    f"recall in {SLICES} slices at 3 thresholds": [{"metric": "recall", "per": "g"}],
    "4 metrics, 2 of them at 3 thresholds": [{"metric": name} for name in ("roc_auc", "log_loss", "f1", "precision")],
}
OF_MULTICLASS = {f"F1 of {CLASSES} classes": [{"metric": "f1", "per": "class"}]}


def binary(rng: np.random.Generator) -> pa.Table:
    """The models share half of their noise."""
    label, shared = (rng.random(ROWS) < 0.3).astype(np.int8), rng.normal(size=ROWS)
    columns = {"y": label, "g": rng.integers(SLICES, size=ROWS)}
    for name, skill in SKILL.items():
        noise = (shared + rng.normal(size=ROWS)) / 2**0.5
        columns[name] = 1 / (1 + np.exp(1 - skill * label - noise))
    return pa.table(columns)


def multiclass(rng: np.random.Generator) -> pa.Table:
    label, shared = rng.integers(CLASSES, size=ROWS), rng.normal(size=(ROWS, CLASSES))
    columns = {"y": label}
    for name, skill in SKILL.items():
        noise = (shared + rng.normal(size=shared.shape)) / 2**0.5
        columns[name] = (skill * np.eye(CLASSES)[label] + noise).argmax(axis=1)
    return pa.table(columns)


def blocked(settings: dict, gates: dict[str, list[dict]], data: Callable[..., pa.Table]) -> timing.Rows:
    """Measuring is the slow step, so one run serves every gate, and each is judged as if it were alone."""
    owners, checks = [], []
    for name, of_gate in gates.items():
        for model in ("equal", "worse"):
            owners += [(name, model)] * len(of_gate)
            checks += [check | GATE | {"model": model} for check in of_gate]
    loaded = pipeline.load({"label": "y", "checks": checks, **settings}, frames=["test"])
    times, rng = dict.fromkeys(owners, 0), np.random.default_rng(0)
    for _ in range(RUNS):
        results, plan, _ = pipeline.measure(loaded, {"test": data(rng)})
        for gate in times:
            alone = [check for owner, check in zip(owners, plan.checks, strict=True) if owner == gate]
            times[gate] += any(check.status != "pass" for check in judge(results, replace(plan, checks=alone)))
    for name in gates:
        yield name, f"{times[name, 'equal'] / RUNS:.1%}", f"{times[name, 'worse'] / RUNS:.1%}"


def block_rates() -> timing.Rows:
    yield "the gate covers", "blocks an equal model", "blocks a worse one"
    yield from blocked(BINARY, OF_BINARY, binary)
    yield from blocked(MULTICLASS, OF_MULTICLASS, multiclass)


def confident_passes(columns: dict[str, np.ndarray], models: dict, check: dict) -> str:
    """The share of the datasets in which a `confident` check against the baseline passes."""
    check = check | {"versus": "baseline", "confident": True, "per": "dataset"}
    settings = {"label": "y", "positive": 1, "negative": 0, "models": models, "slices": "dataset", "checks": check}
    settings |= {"count": "n"} if "n" in columns else {}
    results = reportgen.evaluate(settings, {"test": pa.table(columns)}).to_dict()
    return f"{np.mean([result['status'] == 'pass' for result in results['checks']]):.1%}"


def by_cells(cells: list[tuple[int, int, int, float]], check: dict) -> str:
    """Each cell is a label, the old and the new model's answer, and the expected number of such cases."""
    label, old, new, expected = (np.tile(values, DATASETS) for values in zip(*cells, strict=True))
    columns = {"y": label, "old": old, "new": new, "n": np.random.default_rng(0).poisson(expected)}
    columns["dataset"] = np.arange(DATASETS).repeat(len(cells))
    return confident_passes(columns, {name: {"prediction": name} for name in ("old", "new")}, check)


def with_raised_risks() -> str:
    """The new model adds 0.04 to each true risk. Its extra log loss is least where the old model's is greatest."""
    rng, rows = np.random.default_rng(0), 1000
    risk = rng.beta(2, 38, rows * DATASETS)
    losses = [-np.mean(risk * np.log(p) + (1 - risk) * np.log(1 - p)) for p in (risk, risk + 0.04)]
    columns = {"y": rng.binomial(1, risk), "old": risk, "new": risk + 0.04, "dataset": np.arange(len(risk)) // rows}
    check = {"metric": "log_loss", "relative": True, "no_worse_by": float(losses[1] / losses[0] - 1)}
    return confident_passes(columns, {"old": "old", "new": "new"}, check)


def false_claims() -> timing.Rows:
    """The true difference lies just at the bound, so a check should pass at most 2.5% of the time."""
    yield "a `confident` check that the new model", "passes"
    for positives in (40, 100):
        # It loses 1% of the positives and clears 1% more of the negatives, so most samples agree on all positives.
        cells = [(1, 1, 1, 0.89 * positives), (1, 1, 0, 0.01 * positives), (1, 0, 0, 0.1 * positives)]
        cells += [(0, 0, 0, 1880), (0, 1, 0, 20), (0, 1, 1, 100)]
        passes = by_cells(cells, {"metric": "balanced_accuracy", "min": 0})
        yield f"beats an equal one in balanced accuracy, with {positives} positives on which they mostly agree", passes
    cells = [(1, 1, 1, 144), (1, 1, 0, 16), (1, 0, 0, 40), (0, 0, 0, 800)]
    passes = by_cells(cells, {"metric": "recall", "relative": True, "no_worse_by": 0.1})
    yield "loses at most 10% of the recall, with 200 positives", passes
    yield "adds at most its true share to the log loss, with 50 positives", with_raised_risks()
