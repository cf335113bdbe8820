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
    config = {key: value for key, value in (CONFIG | settings).items() if value is not None}
    (WORK / f"{name}.yaml").write_text(json.dumps(config | {"datasets": {"test": path.name}}))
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


def _auc(name: str) -> float:
    records = json.loads((WORK / name / "results.json").read_bytes())["metrics"]
    return next(record["value"] for record in records if record["metric"] == "roc_auc")


def peers() -> timing.Rows:
    plain = peer("plain_script", "pandas", "scikit-learn", "matplotlib")
    evidently = peer("evidently_preset", "evidently>=0.7,<0.8", "pandas<3")
    yield "rows of CSV", "tool", "time", "peak memory", "HTML", "reportgen's share of the time"
    for rows in (MILLION, 10 * MILLION):
        path = data.binary_file(rows)
        commands = {"reportgen": run_command("ours", path), "plain script": [*plain, path, "plain.html"]}
        if rows == MILLION:
            commands["Evidently"] = [*evidently, path, "evidently.html"]
        costs = timing.processes(commands, 5 if rows == MILLION else 3)
        np.testing.assert_allclose(_auc("ours"), float((WORK / "plain.html").read_text().split()[1]), rtol=1e-12)
        for (tool, cost), page in zip(
            costs.items(), ("ours/report.html", "plain.html", "evidently.html"), strict=False
        ):
            yield (
                f"{rows // MILLION}M",
                tool,
                *cost.cells,
                _size(page),
                f"{costs['reportgen'].seconds / cost.seconds:.2f}",
            )


def engines() -> timing.Rows:
    yield "rows of Parquet", "engine", "time", "peak memory", "HTML"
    for rows in (5 * MILLION, 50 * MILLION):
        path, names = data.binary_file(rows, "parquet"), ("memory", "streaming", "dask")
        for name, cost in timing.processes({name: run_command(name, path, engine=name) for name in names}).items():
            np.testing.assert_allclose(_auc(name), _auc("memory"), rtol=1e-12)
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


def many() -> timing.Rows:
    """Many slices and many classes, at the default operating point."""
    libraries = ("pandas", "pyarrow", "scikit-learn")
    sliced, wide = data.binary_file(MILLION, groups=1000), data.multiclass_file(50_000, 1000)
    by_class = {"classes": "auto", "models": {"model": {"scores": "p{class}"}}, "positive": None}
    jobs = {
        "1M rows in 1,000 slices": {
            "reportgen": run_command("slices", sliced, slices="g", thresholds=None),
            "a loop over scikit-learn": [*peer("slice_loop", *libraries), sliced, "slices.txt"],
        },
        "50,000 rows of 1,000 classes": {
            "reportgen": run_command("classes", wide, **by_class, thresholds=None),
            "scikit-learn": [*peer("many_classes", *libraries), wide, "classes.txt"],
        },
    }
    yield "job", "tool", "time", "peak memory", "reportgen's share of the time"
    for job, commands in jobs.items():
        costs = timing.processes(commands)
        for tool, cost in costs.items():
            yield job, tool, *cost.cells, f"{costs['reportgen'].seconds / cost.seconds:.2f}"


def portfolio() -> timing.Rows:
    """Twelve small audits in one process, against a run of each."""
    path, checks = data.binary_file(5000), [{"metric": "roc_auc", "min": 0.5}]
    names = [f"audit-{number}" for number in range(12)]
    commands = {name: run_command(name, path, checks=checks) for name in names}
    configs = [f"{name}.yaml" for name in names]
    commands["portfolio"] = [sys.executable, "-m", "reportgen", "portfolio", *configs, "-o", "site"]
    costs = timing.processes(commands)
    together = costs.pop("portfolio")
    yield "12 audits of 5,000 rows", "portfolio", "12 runs", "share"
    for measure in ("seconds", "processor_seconds"):
        one, each = getattr(together, measure), sum(getattr(cost, measure) for cost in costs.values())
        yield measure.replace("_", " "), f"{one:.2f}", f"{each:.2f}", f"{one / each:.2f}"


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
        np.testing.assert_allclose(_auc("long"), _auc("wide"), rtol=1e-12)
        ratio = costs["long"].seconds / costs["wide"].seconds
        busy = costs["long"].processor_seconds / costs["wide"].processor_seconds
        yield (
            f"{cases:,} × {models}, {ending}",
            *costs["wide"].cells,
            *costs["long"].cells,
            f"{ratio:.2f}",
            f"{busy:.2f}",
        )
