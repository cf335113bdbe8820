"""A year of weekly fraud audits that nobody watches, with everything that goes wrong in one."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from reportgen.results.folder import MARK
from reportgen.results.records import ALERTS

CONFIG = """
name: fraud
label: outcome
positive: fraud
id: id
missing: drop
intervals: false
datasets:
  train: train.csv
  payments:
    path: exports/${period}.csv
    labels: {path: chargebacks.csv, absent: genuine}
models: {model: score}
history: {path: history, every: week}
checks:
  - {metric: roc_auc, dataset: payments, min: 0.6}
  - {metric: roc_auc, dataset: payments, versus: previous, no_worse_by: 0.1}
report: {formats: [json]}
"""
WATCHED = {*ALERTS, "period_missing", "period_restated"}


def payments(week, rows=None, gain=2.0):
    rng = np.random.default_rng(week)
    rows = rows or round(900 * rng.uniform(2 / 3, 4 / 3))
    is_fraud = rng.random(rows) < 0.15
    score = expit(gain * is_fraud + rng.normal(size=rows) - 2).round(5)
    outcome = np.where(is_fraud, "fraud", "genuine")
    return pd.DataFrame({"id": week * 10_000 + np.arange(rows), "outcome": outcome, "score": score})


TRAIN = payments(0, rows=300)
EXPORTS = {week: payments(week) for week in range(1, 53)} | {
    10: payments(9),
    13: payments(13, rows=300),
    16: payments(16).assign(score=lambda frame: frame.score.where(frame.index % 4 > 0)),
    19: pd.concat([payments(19), TRAIN[:100]]),
    22: payments(22).assign(score=lambda frame: np.where(frame.outcome == "fraud", 0.99, 0.01)),
    23: payments(23, gain=2.4),  # so that the fall from the leak is within the bound
    **{week: payments(week, gain=0.8) for week in (30, 31, 32)},
    38: payments(38).assign(score=lambda frame: 1 - frame.score),
    44: payments(44, rows=300),
}
# By week: the verdict, the light, and the findings. Every other week is a green pass with none.
EXPECTED = {
    10: ("inconclusive", "amber", {"stale_data"}),
    13: ("inconclusive", "amber", {"volume_fell"}),
    16: ("inconclusive", "amber", {"many_rows_dropped"}),
    19: ("inconclusive", "amber", {"train_overlap"}),
    22: ("inconclusive", "amber", {"perfect_model"}),
    27: ("pass", "green", {"period_missing"}),
    30: ("fail", "red", set()),
    31: ("pass", "amber", {"not_recovered"}),
    32: ("pass", "amber", {"not_recovered"}),
    38: ("fail", "red", set()),
    50: ("pass", "amber", {"history_lost"}),
}


def run(project, period, *arguments):
    return project.run("--quiet", "--period", period, *arguments)


def outcome_of(project):
    found = project.results()
    warnings = {one["code"] for one in found["findings"] if one["level"] == "warning"}
    return found["verdict"], found["light"], warnings & WATCHED


def check_week(project, week):
    arguments = ["--set", "accept.volume_fell=The shops were closed."] if week == 44 else []
    printed = run(project, f"2025-W{week:02}", *arguments)
    verdict, light, _ = expected = EXPECTED.get(week, ("pass", "green", set()))
    assert outcome_of(project) == expected, week
    assert not (project.out / MARK).exists()
    assert (printed.status == 0, printed.out + printed.err == "") == (verdict == "pass", light == "green"), week


@pytest.mark.integration
def test_a_year_of_weekly_fraud_audits(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1769000000")  # in January 2026
    project.write("config.yaml", CONFIG)
    project.write("train.csv", TRAIN)
    everything = pd.concat(EXPORTS.values())
    project.write("chargebacks.csv", everything[everything.outcome == "fraud"][["id", "outcome"]].drop_duplicates())
    for week, export in EXPORTS.items():
        project.write(f"exports/2025-W{week:02}.csv", export[["id", "score"]][: 0 if week == 26 else None])

    assert run(project, "2025-W01..2025-W08").status == 0
    for week in range(9, 26):
        check_week(project, week)

    last_report = (project.out / "results.json").read_bytes()
    assert run(project, "2025-W26").status == 2  # its export is empty
    assert (project.out / "results.json").read_bytes() == last_report
    assert (project.out / MARK).exists()
    for week in range(27, 39):
        check_week(project, week)

    project.write("exports/2025-W38.csv", payments(38)[["id", "score"]])
    run(project, "2025-W38")
    assert (project.results()["history"]["restatement"]["verdict"], outcome_of(project)[0]) == ("fail", "pass")
    project.cli("run", "config.yaml", "-o", "other", "--period", "2025-W38", "--set", "name=other")
    for week in range(39, 50):
        check_week(project, week)

    history = project.results()["history"]
    trend = next(one for one in history["trends"] if (one["dataset"], one["metric"]) == ("payments", "roc_auc"))
    stood = EXPORTS | {38: payments(38)}
    areas = [roc_auc_score(stood[week].outcome == "genuine", -stood[week].score) for week in range(27, 50)]
    assert trend["values"][-len(areas) :] == pytest.approx(areas)
    assert (history["missing_periods"], history["restated_periods"]) == (["2025-W26"], ["2025-W38"])
    assert project.cli("verify", project.out).status == 0
    audits = [
        json.loads(entry.read_text())["history"]["audit"] for entry in (project.folder / "history").glob("*.json")
    ]
    assert (audits.count("fraud"), audits.count("other")) == (49, 1)

    shutil.rmtree(project.folder / "history")
    for week in (50, 51, 52):
        check_week(project, week)
