"""A backfill of 26 weeks against a run of one, on one log with late labels."""

import shutil
import sys

import yaml

from benchmarks import data, timing


def backfill() -> timing.Rows:
    yield "rows in the log", "CPU seconds, 1 week", "peak MiB", "CPU seconds, 26 weeks", "peak MiB", "ratio"
    for rows in (26_000, 1_300_000):
        log, chargebacks = data.weekly_files(rows)
        config = {
            "label": "outcome",
            "positive": "fraud",
            "id": "id",
            "datasets": {"payments": {"path": log.name, "labels": {"path": chargebacks.name, "absent": "genuine"}}},
            "models": {"m": "s"},
            "slices": "g",
            "history": {"path": "weekly-history", "every": "week", "column": "at"},
            "checks": {"metric": "roc_auc", "min": 0.5},
        }
        (data.WORK / "weekly.yaml").write_text(yaml.safe_dump(config))
        costs = []
        for period in ("2025-W26", "2025-W01..2025-W26"):
            shutil.rmtree(data.WORK / "weekly-history", ignore_errors=True)
            command = [sys.executable, "-m", "reportgen", "run", "weekly.yaml", "--period", period]
            costs.append(timing.processes({period: command}, rounds=1)[period])
        one, all_weeks = (cost.processor_seconds for cost in costs)
        peaks = [f"{cost.mebibytes:,.0f}" for cost in costs]
        yield f"{rows:,}", f"{one:.1f}", peaks[0], f"{all_weeks:.1f}", peaks[1], f"{all_weeks / one:.1f}"
