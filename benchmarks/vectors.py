"""The same scores of 1,000 classes in Parquet, as one column of lists and as a column for each class."""

import time
from collections import deque
from functools import partial

import numpy as np

import reportgen
from benchmarks import data, timing
from reportgen.config.loading import load
from reportgen.engine.backends import read_all
from reportgen.engine.runner import Runner
from reportgen.io.store import Store

ROWS, CLASSES = 20_000, 1000


def _config(*, as_vectors: bool) -> dict[str, object]:
    path = data.multiclass_file(ROWS, CLASSES, as_vectors=as_vectors)
    model = {"scores": "p" if as_vectors else "p{class}"}
    return {"label": "y", "classes": "auto", "datasets": {"test": str(path)}, "models": {"model": model}}


def _validated_batches(config: dict[str, object]) -> None:
    with Store(data.WORK) as store:
        reader = Runner(load(config), store, None).readers["test"]
        deque(read_all(reader, reader.parts), maxlen=0)


def vectors() -> timing.Rows:
    configs = {"flat": _config(as_vectors=False), "list": _config(as_vectors=True)}
    losses = []

    def evaluate(config: dict[str, object]) -> None:
        losses.append(reportgen.evaluate(config).value("log_loss"))

    yield f"{ROWS:,} rows of {CLASSES:,} classes, in processor time", "flat columns", "list column", "ratio"
    for name, step, rounds in (("loading and validating", _validated_batches, 7), ("a whole `evaluate`", evaluate, 3)):
        contenders = {form: partial(step, config) for form, config in configs.items()}
        seconds = timing.calls(contenders, rounds, time.process_time)
        yield name, f"{seconds['flat']:.2f} s", f"{seconds['list']:.2f} s", f"{seconds['list'] / seconds['flat']:.2f}"
    np.testing.assert_allclose(losses, losses[0], rtol=1e-12)
