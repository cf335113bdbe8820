"""One suite over all engines, with tiny batches. Dask is a real scheduler and two worker processes on loopback."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from support import CLEAN, COMMAND, assert_close, multiclass_sample, sample

from reportgen import limits
from reportgen.io import slices
from reportgen.io.chunk import Part
from reportgen.io.store import Store

RULES = [
    0.5,
    {"name": "best", "maximize": "f2"},
    {"name": "wide", "maximize": "precision", "subject_to": {"selection_rate": {"min": 0.6}}},
]
BINARY = {
    "models": {"a": "s", "b": "t", "rules": {"prediction": "p"}},
    "thresholds": RULES,
    "slices": ["g", [{"column": "t", "bins": 0.5}, {"column": "day", "every": "month"}]],
    "checks": [
        {"metric": "auc", "versus": "baseline", "min": 0, "confident": True},
        {"metric": "recall", "across": "g", "min_ratio": 0.8},
    ],
    "missing": "drop",
    "worst_errors": {"rows": 4, "columns": "g"},
}
MULTICLASS = {"classes": "auto", "models": {"a": {"scores": "p{class}"}, "b": {"scores": "q{class}"}}, "slices": "g"}
ROWS = sample(240).assign(
    p=lambda f: (f.t > 0.4).astype(int), day=pd.date_range("2025-01-01", periods=240, freq="6h").strftime("%d/%m/%Y")
)
ROWS.loc[::37, "s"] = np.nan
JOBS = {
    "binary csv": (ROWS, "csv", BINARY),
    "weighted parquet": (ROWS, "parquet", BINARY | {"weight": "w", "count": "n"}),
    "counted json lines": (ROWS, "jsonl", BINARY | {"count": "n"}),
    "multiclass csv": (multiclass_sample(150), "csv", MULTICLASS),
    "weighted multiclass parquet": (multiclass_sample(150), "parquet", MULTICLASS | {"weight": "w"}),
}


def write_parts(project, frame, kind):
    (project.folder / "parts").mkdir()
    for number, rows in enumerate(np.split(np.arange(len(frame)), [1, 100])):
        part, path = frame.iloc[rows], project.folder / f"parts/{number}.{kind}"
        if kind == "parquet":
            part.to_parquet(path, row_group_size=25)
        elif kind == "jsonl":
            part.to_json(path, orient="records", lines=True, double_precision=12)
        else:
            part.to_csv(path, index=False)


def numbers(found):
    return {key: value for key, value in found.items() if key not in ("config", "provenance")}


@pytest.fixture(scope="module")
def references():
    """The results of one file by job, which serve every engine."""
    return {}


@pytest.mark.parametrize("job", JOBS)
def test_engines_and_partitions_agree(project, references, engine, job):
    frame, kind, settings = JOBS[job]
    frame = frame.round(12)
    write_parts(project, frame, kind)
    if job not in references:
        frame.to_parquet(project.folder / "whole.parquet")
        references[job] = project.evaluate(name="whole.parquet", **settings)
    # Text is cut by bytes. Each of these gives batches of 15 to 50 rows.
    batch_rows = {"parquet": 40, "csv": 160, "jsonl": 240}[kind]
    found = project.evaluate(name="parts", engine=engine | {"batch_rows": batch_rows}, **settings)
    assert found["provenance"]["engine"] == engine["name"]
    assert_close(numbers(found), numbers(references[job]))


def test_a_bad_row_names_its_file_and_line(project, engine):
    frame = ROWS.dropna().astype({"s": str}).reset_index(drop=True)
    frame.loc[[190, 220], "s"] = "oops"
    write_parts(project, frame, "csv")
    assert project.refusal(name="parts", engine=engine).startswith("parts/2.csv:92: ")


def test_past_the_cap_counts_stay_exact_and_areas_keep_to_their_stated_bound(project, engine):
    frame, settings = sample(1500), {"models": {"m": "t"}, "thresholds": 0.437}
    found = project.evaluate(frame, engine=engine | {"max_cuts": 20}, **settings)
    assert found.value("tp") == (frame.y[frame.t >= 0.437]).sum()
    stated = found.finding("areas_approximate").values
    bounds = [stated["auc"], stated["precision"]]
    for name, exact, bound in zip(
        ("roc_auc", "average_precision"), (roc_auc_score, average_precision_score), bounds, strict=True
    ):
        assert 0 < abs(found.value(name) - exact(frame.y, frame.t)) <= bound < 0.1
    assert_close(numbers(found), numbers(project.evaluate(frame, engine={"max_cuts": 20}, **settings)))
    assert "max_cuts" in project.refusal(
        frame, engine=engine | {"max_cuts": 20}, models={"m": "t"}, thresholds=RULES[1]
    )


def test_the_stated_bound_holds_in_every_slice(project):
    frame = sample(6000)
    found = project.evaluate(frame, engine={"name": "streaming", "max_cuts": 20}, models={"m": "t"}, slices="g")
    bound = found.finding("areas_approximate").values["auc"]
    for name, rows in frame.groupby("g"):
        error = abs(found.value("roc_auc", slice={"g": name}) - roc_auc_score(rows.y, rows.t))
        assert 0 < error <= bound


def test_auto_streams_large_inputs(project, monkeypatch):
    assert project.evaluate(CLEAN)["provenance"]["engine"] == "memory"
    monkeypatch.setattr(limits, "IN_MEMORY_BYTES", 10)
    assert project.evaluate(CLEAN)["provenance"]["engine"] == "streaming"


def test_input_that_changes_between_passes_is_detected(project, engine, monkeypatch):
    path, name_slices = project.write("data.csv", CLEAN), slices.name_slices

    def between_the_passes(*arguments):
        before = path.stat()
        time.sleep(0.02)  # past the file system's clock tick
        path.write_text(CLEAN.replace("0.9", "0.8"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        return name_slices(*arguments)

    monkeypatch.setattr(slices, "name_slices", between_the_passes)
    assert "data.csv: the file changed" in project.refusal(engine=engine)


def test_results_survive_a_worker_that_is_killed_in_mid_run(project, cluster, monkeypatch):
    write_parts(project, ROWS, "csv")
    expected = project.evaluate(name="parts", **BINARY)
    marker, open_files, driver = project.folder / "killed", Store.open_files, os.getpid()

    @dataclass
    class Fatal(Part):
        """Kills the worker that reads it for the fourth time, in the pass that counts."""

        part: Part

        def chunks(self):
            if os.getpid() != driver:
                with Path(f"{marker}.reads").open("a") as reads:
                    reads.write("x")
                    if reads.tell() == 4:
                        reads.close()
                        marker.write_text(str(os.getpid()))
                        os.kill(os.getpid(), signal.SIGKILL)
            return self.part.chunks()

    def with_a_fatal_part(*arguments):
        opened = open_files(*arguments)
        opened.parts[-1] = Fatal(opened.parts[-1])
        return opened

    monkeypatch.setattr(Store, "open_files", with_a_fatal_part)
    found = project.evaluate(name="parts", engine={"name": "dask", "address": cluster.scheduler_address}, **BINARY)
    assert int(marker.read_text()) != os.getpid()
    assert_close(numbers(found), numbers(expected))


@pytest.mark.integration
def test_the_command_starts_and_stops_its_own_cluster(project):
    config = project.configure(CLEAN, engine={"name": "dask", "workers": 1})
    done = subprocess.run(
        [*COMMAND, "run", config, "-o", project.out, "--format", "json", "-q"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert project.results().value("tp") == 2


def test_what_dask_cannot_do_is_refused_by_name(project, monkeypatch):
    query = {"test": {"sql": "select 1", "url_env": "WAREHOUSE"}}
    assert "cannot read a query" in project.refusal(
        datasets=query, engine={"name": "dask", "address": "tcp://127.0.0.1:1"}
    )
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install '.[dask]'" in project.refusal(CLEAN, engine="dask")
