"""How often a slice is blamed for what is not its fault, and how often a faulty one is found."""

from itertools import product

import numpy as np
import pyarrow as pa
from scipy.special import expit

import reportgen
from benchmarks import timing

RUNS = 40
# Of the logit of the true risk, in the four groups of `g`.
SHIFTS, SPREADS = np.array([0, -1, 0.7, 0]), np.array([1.5, 1.5, 1.0, 2.0])
MODELS = {
    "probabilities": {"score": "risk"},
    "overstated probabilities": {"score": "overstated"},
    "hard predictions": {"prediction": "flag"},
}
FAULTS = ("shuffled", "lowered")
FAULTY = {"h": "0"}


def true_risk(rows: int, level: float, rng: np.random.Generator, *, spreads: bool, fault: str = "") -> pa.Table:
    """The groups of `g` differ in their base rates, and those of `h` in nothing but a `fault` in the first."""
    g, h = rng.integers(4, size=rows), rng.choice(4, rows, p=[0.15, 0.25, 0.3, 0.3])
    logit = level + SHIFTS[g] + (SPREADS[g] if spreads else SPREADS[0]) * rng.normal(size=rows)
    label = (rng.random(rows) < expit(logit)).astype(np.int8)
    if fault == "shuffled":
        chosen = np.flatnonzero((h == 0) & (rng.random(rows) < 0.6))
        logit[chosen] = rng.permutation(logit[chosen])
    elif fault == "lowered":
        logit[h == 0] -= 1
    scores = {"risk": expit(logit), "overstated": expit(logit + 1), "flag": (logit >= level + 1).astype(np.int8)}
    return pa.table({"y": label, "g": g, "h": h} | scores)


def blamed(model: str, level: float, table: pa.Table) -> tuple[list[dict], list[dict]]:
    """The slices that are called worse, and those that the search finds."""
    config = {"label": "y", "positive": 1, "models": {"m": MODELS[model]}, "slices": ["g", "h"]}
    config["find_slices"] = ["g", "h"]
    if "score" in MODELS[model]:
        config["thresholds"] = [float(expit(level + (2 if model.startswith("overstated") else 1)))]
    results = reportgen.evaluate(config, {"test": table}).to_dict()
    worse = [finding["slice"] for finding in results["findings"] if finding["code"] == "slice_worse"]
    return worse, [record["slice"] for record in results["weak_slices"]]


def weak_slices() -> timing.Rows:
    """Each cell is of `slice_worse`, and then of the search."""
    yield "model", "rows", "positive", "any slice is blamed", *(f"finds the {fault} one" for fault in FAULTS)
    for model, (rows, level) in product(MODELS, ((2000, -1.3), (20_000, -5.0))):
        rng, spreads = np.random.default_rng(rows), model == "probabilities"
        cells = []
        for fault in ("", *FAULTS):
            tables = [true_risk(rows, level, rng, spreads=spreads, fault=fault) for _ in range(RUNS)]
            runs = [blamed(model, level, table) for table in tables]
            found = [[FAULTY in slices if fault else bool(slices) for slices in run] for run in runs]
            cells.append(" / ".join(f"{share:.0%}" for share in np.mean(found, axis=0)))
        yield model, f"{rows:,}", f"{np.mean(tables[0]['y']):.0%}", *cells
