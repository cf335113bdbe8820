"""Whole processes, from the start of Python to the written report."""

import json
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np

from benchmarks import data, timing
from benchmarks.data import MILLION, WORK
from benchmarks.steps import CONFIG

PEERS = Path(__file__).parent / "peers"


def run_command(name: str, path: Path, **settings: object) -> list[object]:
    config = CONFIG | {"datasets": {"test": path.name}} | settings
    (WORK / f"{name}.yaml").write_text(json.dumps({key: value for key, value in config.items() if value is not None}))
    return [sys.executable, "-m", "reportgen", "run", f"{name}.yaml", "-o", name]


def peer(name: str, *requirements: str) -> list[object]:
    """The command of a script in peers/, which gets an environment of its own."""
    folder = WORK / f"env-{name}"
    if not (folder / "installed").exists():
        venv.create(folder, with_pip=True, clear=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *requirements], check=True, capture_output=True)
        (folder / "installed").touch()
    return [folder / "bin/python", PEERS / f"{name}.py"]


def _size(page: str) -> str:
    return f"{(WORK / page).stat().st_size / 1000:,.0f} kB"


def stored_auc(name: str) -> float:
    records = json.loads((WORK / name / "results.json").read_bytes())["metrics"]
    return next(record["value"] for record in records if record["metric"] == "roc_auc")


def evidently() -> timing.Rows:
    path = data.binary_file(MILLION)
    preset = peer("evidently_preset", "evidently>=0.7,<0.8", "pandas<3")
    costs = timing.processes({"reportgen": run_command("ours", path), "Evidently": [*preset, path, "evidently.html"]})
    yield "1M rows of CSV", "time", "peak memory", "HTML", "reportgen's share of the time"
    for (tool, cost), page in zip(costs.items(), ("ours/report.html", "evidently.html"), strict=True):
        yield tool, *cost.cells, _size(page), f"{costs['reportgen'].seconds / cost.seconds:.2f}"


def engines() -> timing.Rows:
    yield "rows of Parquet", "engine", "time", "peak memory", "HTML"
    for rows in (5 * MILLION, 50 * MILLION):
        path, names = data.binary_file(rows, "parquet"), ("memory", "streaming", "dask")
        for name, cost in timing.processes({name: run_command(name, path, engine=name) for name in names}).items():
            np.testing.assert_allclose(stored_auc(name), stored_auc("memory"), rtol=1e-12)
            yield f"{rows // MILLION}M", name, *cost.cells, _size(f"{name}/report.html")


def breadth() -> timing.Rows:
    grouped = data.binary_file(10 * MILLION, groups=20)
    jobs = {
        "10M rows, unsliced": run_command("unsliced", grouped),
        "10M rows, 20 slices": run_command("sliced", grouped, slices="g"),
    }
    yield "job", "time", "peak memory", "HTML"
    for job, cost in timing.processes(jobs).items():
        yield job, *cost.cells, _size(f"{jobs[job][-1]}/report.html")


def many_classes() -> timing.Rows:
    path = data.multiclass_file(50_000, 1000)
    by_class = {"classes": "auto", "models": {"model": {"scores": "p{class}"}}, "positive": None}
    commands = {
        "reportgen": run_command("classes", path, **by_class, thresholds=None),
        "scikit-learn": [*peer("many_classes", "pandas", "pyarrow", "scikit-learn"), path, "classes.txt"],
    }
    costs = timing.processes(commands)
    yield "50,000 rows of 1,000 classes", "time", "peak memory", "reportgen's share of the time"
    for tool, cost in costs.items():
        yield tool, *cost.cells, f"{costs['reportgen'].seconds / cost.seconds:.2f}"


def long_format() -> timing.Rows:
    """Against the same data in wide form."""
    yield "cases × models", "wide", "peak memory", "long", "peak memory", "long / wide", "in processor time"
    for cases, models, ending in ((MILLION, 2, "csv"), (200_000, 10, "csv"), (MILLION, 2, "parquet")):
        wide, long = data.paired_files(cases, models, ending)
        columns = {f"m{model}": f"m{model}" for model in range(models)}
        commands = {
            "wide": run_command("wide", wide, models=columns),
            "long": run_command("long", long, models=None, id="row", models_from={"column": "model", "score": "p"}),
        }
        costs = timing.processes(commands)
        np.testing.assert_allclose(stored_auc("long"), stored_auc("wide"), rtol=1e-12)
        ratio = costs["long"].seconds / costs["wide"].seconds
        busy = costs["long"].processor_seconds / costs["wide"].processor_seconds
        yield (
            f"{cases:,} × {models}, {ending}",
            *costs["wide"].cells,
            *costs["long"].cells,
            f"{ratio:.2f}",
            f"{busy:.2f}",
        )
