"""Single steps of a run, each beside the least that it could cost and what it replaces."""

from collections import deque

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn import metrics

import reportgen
from benchmarks import data, timing
from reportgen.config.loading import load
from reportgen.engine.backends import read_all
from reportgen.io.batches import BatchReader
from reportgen.io.labels import ClassCoder
from reportgen.io.opening import open_tables
from reportgen.io.store import Store
from reportgen.metrics import ranking
from reportgen.stats.batch import Weights
from reportgen.stats.curves import CumulativeTally, drawn_curves
from reportgen.stats.tally import Cuts, Tally

THRESHOLDS = [0.1, 0.3, 0.5, 0.7, 0.9]
CONFIG = {"label": "y", "positive": 1, "models": {"model": "s"}, "thresholds": THRESHOLDS}


def _our_kernel(label: np.ndarray, scores: np.ndarray, weight: np.ndarray | None) -> list[float]:
    positive = label == 1
    tally = Tally(Cuts.of(scores, positive).finish(THRESHOLDS))
    tally.add(scores, positive, Weights.of(weight, None))
    ranked = CumulativeTally(tally)
    drawn_curves(ranked)
    found = [tally.at_cut(threshold).dense_weights()[1, 1] for threshold in THRESHOLDS]
    return [ranking.roc_auc(ranked).value, ranking.average_precision(ranked).value, *found]


def _scikit_learn(label: np.ndarray, scores: np.ndarray, *, curves: bool = True) -> list[float]:
    if curves:
        metrics.roc_curve(label, scores)
        metrics.precision_recall_curve(label, scores)
    found = [metrics.confusion_matrix(label, scores >= threshold)[1, 1] for threshold in THRESHOLDS]
    return [metrics.roc_auc_score(label, scores), metrics.average_precision_score(label, scores), *found]


def kernel() -> timing.Rows:
    label, scores = data.binary(10 * data.MILLION).values()
    weight = np.random.default_rng(1).lognormal(0, 0.5, len(label))
    seconds = timing.calls(
        {
            "one `np.sort`": lambda: np.sort(scores),
            "reportgen": lambda: _our_kernel(label, scores, None),
            "reportgen, weighted": lambda: _our_kernel(label, scores, weight),
        }
    )
    ours = _our_kernel(label, scores, None)
    seconds |= timing.calls({"scikit-learn": lambda: np.testing.assert_allclose(_scikit_learn(label, scores), ours)}, 1)
    yield "10M rows: AUC, AP, both curves, five thresholds", "time", "sorts"
    for name, time in seconds.items():
        yield name, f"{time:.2f} s", f"{time / seconds['one `np.sort`']:.1f}"


def loading() -> timing.Rows:
    path = data.binary_file(10 * data.MILLION)
    loaded = load(CONFIG | {"datasets": {"test": str(path)}})

    def validated_batches() -> None:
        with Store(data.WORK) as store:
            table, _ = open_tables(loaded, store, None)["test"]
            reader = BatchReader(table, loaded.config, ClassCoder(table.layout, None))
            deque(read_all(reader, reader.parts))

    bare = "`pyarrow.csv.read_csv`"
    seconds = timing.calls({bare: lambda: pa.csv.read_csv(path), "reportgen, validated": validated_batches}, 21)
    yield "loading 10M rows of CSV", "time", "ratio"
    for name, time in seconds.items():
        yield name, f"{time:.2f} s", f"{time / seconds[bare]:.2f}"


def intervals() -> timing.Rows:
    columns, rng = data.binary(data.MILLION), np.random.default_rng(1)
    frames = {"test": pa.table(columns)}

    def one_resample() -> None:
        rows = rng.integers(data.MILLION, size=data.MILLION)
        _scikit_learn(columns["y"][rows], columns["s"][rows], curves=False)

    seconds = timing.calls(
        {
            "loop": one_resample,
            "with": lambda: reportgen.evaluate(CONFIG, frames),
            "without": lambda: reportgen.evaluate(CONFIG | {"intervals": False}, frames),
        }
    )
    loop = 1000 * seconds["loop"]
    yield "1M rows", "time", "of the loop"
    yield "1,000 scikit-learn resamples, extrapolated from five", f"{loop:,.0f} s", "100%"
    for name in ("with", "without"):
        yield f"a whole `evaluate` {name} intervals", f"{seconds[name]:.2f} s", f"{seconds[name] / loop:.3%}"
