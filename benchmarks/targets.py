"""The seven targets for speed and memory. Times are those of whole processes, by the clock."""

import sys
from typing import NamedTuple

import numpy as np

from benchmarks import data, timing
from benchmarks.data import MILLION, WORK
from benchmarks.jobs import peer, run_command, stored_auc
from benchmarks.timing import Cost


class Target(NamedTuple):
    work: str
    against: str
    ours: Cost
    other: Cost | None = None
    most_ratio: float | None = None  # of our time to the other's
    most_mebibytes: int | None = None

    def row(self) -> tuple[str, ...]:
        measured, bounds, met = [], [], True
        if self.other:
            ratio = self.ours.seconds / self.other.seconds
            measured.append(f"{ratio:.3f}")
            bounds.append(f"{self.most_ratio:.2f}")
            met &= ratio <= self.most_ratio
        if self.most_mebibytes:
            measured.append(f"{self.ours.mebibytes:,.0f} MiB")
            bounds.append(f"{self.most_mebibytes:,} MiB")
            met &= self.ours.mebibytes <= self.most_mebibytes
        costs = [", ".join(cost.cells) if cost else "" for cost in (self.ours, self.other)]
        return self.work, self.against, ", ".join(measured), ", ".join(bounds), "met" if met else "missed", *costs


def targets() -> timing.Rows:
    yield "work", "against", "measured", "target", "outcome", "reportgen", "the other"
    for measure in (one_million, ten_million, slices, clusters, portfolio, late_labels, workbook):
        yield measure().row()


def one_million() -> Target:
    return Target("1M rows of CSV to the report", "the plain script", *_beside_plain_script(MILLION, 5), 0.45)


def ten_million() -> Target:
    return Target(
        "10M rows of CSV to the report", "the plain script", *_beside_plain_script(10 * MILLION, 2), 0.13, 327
    )


def _beside_plain_script(rows: int, rounds: int) -> tuple[Cost, Cost]:
    path, script = data.binary_file(rows), peer("plain_script", "pandas", "scikit-learn", "matplotlib")
    costs = timing.processes({"ours": run_command("ours", path), "plain": [*script, path, "plain.html"]}, rounds)
    np.testing.assert_allclose(stored_auc("ours"), float((WORK / "plain.html").read_text().split()[1]), rtol=1e-12)
    return costs["ours"], costs["plain"]


def slices() -> Target:
    path = data.binary_file(MILLION, groups=1000)
    commands = {
        "ours": run_command("slices", path, slices="g", thresholds=None),
        "loop": [*peer("slice_loop", "pandas", "pyarrow", "scikit-learn"), path, "slices.txt"],
    }
    return Target("1M rows in 1,000 slices", "the pandas loop", *timing.processes(commands).values(), 0.5)


def clusters() -> Target:
    """At the default threshold. The rows of a cluster lie in random order."""
    path = data.binary_file(10 * MILLION, "parquet", groups=MILLION)
    commands = {
        "clusters": run_command("clusters", path, cluster="g", thresholds=None),
        "rows": run_command("rows", path, thresholds=None),
    }
    costs = timing.processes(commands, 5).values()
    return Target("10M rows of Parquet in 1M clusters", "the same without `cluster`", *costs, 2.5)


def portfolio() -> Target:
    path, checks = data.binary_file(5000), [{"metric": "roc_auc", "min": 0.5}]
    names = [f"audit-{number}" for number in range(12)]
    commands = {name: run_command(name, path, checks=checks) for name in names}
    configs = [f"{name}.yaml" for name in names]
    commands["portfolio"] = [sys.executable, "-m", "reportgen", "portfolio", *configs, "-o", "site"]
    *runs, together = timing.processes(commands, 1).values()
    seconds, mebibytes, processor_seconds = zip(*runs, strict=True)
    apart = Cost(sum(seconds), max(mebibytes), sum(processor_seconds))
    return Target("a portfolio of 12 audits of 5,000 rows", "12 runs", together, apart, 0.6)


def late_labels() -> Target:
    """The table lists the positives, and every other row counts as a negative."""
    log, labels = data.late_label_files(50 * MILLION, 100_000)
    dataset = {"path": log.name, "labels": {"path": labels.name, "absent": "0"}}
    command = run_command("late", log, id="id", datasets={"test": dataset}, engine="streaming")
    cost = timing.processes({"late": command}, 1)["late"]
    return Target("50M rows streamed, with a table of 100,000 late labels", "1 GiB", cost, most_mebibytes=1024)


def workbook() -> Target:
    """1M rows, at five thresholds."""
    command = run_command("workbook", data.binary_file(MILLION, groups=2000), slices="g", report={"formats": ["xlsx"]})
    cost = timing.processes({"workbook": command}, 1)["workbook"]
    return Target("a workbook of 2,000 slices", "1 GiB", cost, most_mebibytes=512)
