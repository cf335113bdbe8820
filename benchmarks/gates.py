"""How often a gate with `tolerate_noise` blocks an equal model, and a worse one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from benchmarks import timing
from reportgen.commands import pipeline
from reportgen.monitoring.checks import judge

RUNS, ROWS, SLICES, CLASSES = 200, 1000, 6, 8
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
