"""Runs by calendar period, and backfills."""

import json
import multiprocessing
import random
import shutil
import time

import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx
from support import LATE, TODAY, WEEKLY, Found, auc_of, chargebacks, payments

import reportgen
from reportgen.cli import status

LOG = payments()
SPAN = ("--period", "2026-W02..2026-W05")
# A forked run has the environment of the first test that forked one.
KILLED = "import os; os.environ['SOURCE_DATE_EPOCH'] = today; status(arguments)"


@pytest.fixture
def audit(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", TODAY)
    project.write("chargebacks.csv", chargebacks(LOG))
    project.configure(LOG, dataset={"labels": LATE}, **WEEKLY)
    return project


def entries(project):
    return {path.name: path.read_bytes() for path in sorted((project.folder / "past").glob("*.json"))}


def aucs(project):
    runs = (Found(json.loads(content)) for content in entries(project).values())
    return {run["config"]["history"]["period"]: run.value("roc_auc") for run in runs}


def expected(*weeks):
    return {f"2026-W{week:02}": approx(auc_of(LOG[LOG.week == f"2026-W{week:02}"])) for week in weeks}


def test_a_backfill_writes_the_bytes_of_one_run_after_another(audit):
    audit.configure(dataset={"labels": LATE, "where": {"s": {"min": 0}}}, slices="truth", **WEEKLY)
    for week in range(2, 6):
        assert audit.run("--period", f"2026-w{week}").status == 0
    singly, report = entries(audit), audit.results()
    shutil.rmtree(audit.folder / "past")
    for _ in range(2):
        assert audit.run(*SPAN).status == 0
        assert (entries(audit), audit.results()) == (singly, report)
    assert aucs(audit) == expected(2, 3, 4, 5)
    assert audit.cli("verify", "out").status == 0


@pytest.mark.parametrize("settings", [{}, {"engine": "streaming"}])
def test_a_backfill_names_its_empty_periods_and_reports_on_the_last_with_rows(audit, settings):
    audit.configure(LOG[~LOG.week.isin(["2026-W03", "2026-W05"])], dataset={"labels": LATE}, **WEEKLY | settings)
    outcome = audit.run(*SPAN, "--quiet")
    assert [line[:8] for line in outcome.err.splitlines() if "is empty" in line] == ["2026-W03", "2026-W05"]
    assert aucs(audit) == expected(2, 4)
    assert audit.results()["config"]["history"]["period"] == "2026-W04"


def test_each_period_may_have_its_own_file(audit):
    for week in ("2026-W02", "2026-W05"):
        audit.write(f"{week}.csv", LOG[LOG.week == week])
    audit.write("2026-W04.csv", LOG[:0])
    audit.configure(name="${period}.csv", dataset={"labels": LATE}, **WEEKLY)
    assert audit.run(*SPAN).err.count("is empty, and") == 2
    assert aucs(audit) == expected(2, 5)


def test_a_filter_on_the_periods_name_is_no_change_of_the_dataset(audit):
    settings = WEEKLY | {"history": {"path": "past", "every": "week"}}
    audit.configure(dataset={"labels": LATE, "where": {"week": "${period}"}}, **settings)
    audit.run(*SPAN)
    assert aucs(audit) == expected(2, 3, 4, 5)
    assert "dataset_changed" not in audit.results().codes()


def test_a_backfill_after_a_later_run_is_no_cause_for_a_warning(audit):
    audit.run()
    audit.run(*SPAN)
    assert aucs(audit) == expected(9, 2, 3, 4, 5)
    assert audit.results().one("findings", code="period_out_of_order")["level"] == "note"


def test_a_log_that_has_grown_restates_only_the_period_that_changed(audit):
    early = LOG[LOG.week <= "2026-W05"]
    audit.write("data.csv", early)
    audit.write("chargebacks.csv", chargebacks(early))
    audit.run(*SPAN)
    before = entries(audit)
    audit.write("data.csv", LOG[::-1])
    audit.write("chargebacks.csv", chargebacks(LOG))
    audit.run(*SPAN)
    assert entries(audit) == before
    assert (audit.results()["history"]["restatement"], audit.results()["history"]["restated_periods"]) == (None, [])
    assert audit.cli("verify", "out").status == 0
    withdrawn = LOG[(LOG.week == "2026-W03") & (LOG.truth == "fraud")].index[0]
    audit.write("chargebacks.csv", chargebacks(LOG.drop(withdrawn)))
    audit.run(*SPAN)
    assert len(entries(audit)) == len(before) + 1
    assert audit.results()["history"]["restated_periods"] == ["2026-W03"]


def test_the_index_says_when_the_labels_are_mature(audit):
    checks = [{"metric": "roc_auc", "min": 0.5}]
    audit.configure(LOG, dataset={"labels": LATE | {"mature_after_days": 30}}, checks=checks, **WEEKLY)
    audit.cli("portfolio", "config.yaml", "-o", "site", "--period", "2026-W09")
    (row,) = json.loads((audit.folder / "site/index.json").read_bytes())["audits"]
    assert (row["light"], "2026-03-31" in row["reason"]) == ("amber", True)


def test_bad_data_stops_a_backfill_at_its_period(audit):
    audit.write("data.csv", LOG.assign(s=LOG.s.where(LOG.week != "2026-W04")))
    outcome = audit.run(*SPAN)
    assert (outcome.status, "stopped at 2026-W04" in outcome.err) == (2, True)
    assert aucs(audit) == expected(2, 3)


def test_a_period_whose_labels_are_missing_is_not_passed_over(audit):
    audit.write("2026-W02.csv", chargebacks(LOG))
    audit.configure(dataset={"labels": LATE | {"path": "${period}.csv"}}, **WEEKLY)
    assert (audit.run(*SPAN).status, aucs(audit)) == (2, expected(2))


def test_a_period_without_positives_is_evaluated(audit):
    audit.write("chargebacks.csv", chargebacks(LOG[LOG.week != "2026-W09"]))
    assert audit.run().status == 0
    assert (audit.results().value("positives"), audit.results().value("roc_auc")) == (0, None)


def test_the_api_backfills_from_a_stream_and_warns_of_an_empty_period(audit):
    config, stream = audit.folder / "config.yaml", pa.Table.from_pandas(LOG).to_reader()
    with pytest.warns(UserWarning, match="2026-W01 is empty"):
        results = reportgen.run(config, "out", data={"test": stream}, period="2026-W01..2026-W03")
    assert aucs(audit) == expected(2, 3)
    assert results.value("roc_auc") == reportgen.evaluate(config, period="2026-W03").value("roc_auc")


@pytest.mark.parametrize(
    ("period", "piece"),
    [
        ("2026-W01", "2025-12-29 to 2026-01-04"),
        ("2026-W10", "has not ended"),
        ("2026-W02..2026-W11", "future"),
        ("2026-03", "like 2026-W09"),
        ("March 2026", "the year first"),
        ("2025-W53", "no week"),
        ("", "empty"),
        ("2026-W02..", "empty"),
        ("2026-W05..2026-W02", "2026-W02..2026-W05"),
        ("1900-W01..2026-W02", "limit"),
        ("2025-W01..2025-W02", "no period"),
    ],
)
def test_a_period_that_cannot_be_run_is_refused(audit, period, piece):
    outcome = audit.run("--period", period)
    assert (outcome.status, entries(audit)) == (2, {})
    assert piece in outcome.err


@pytest.mark.parametrize(("every", "period"), [("day", "2026-03-03"), ("month", "2026-02"), ("quarter", "2025-Q4")])
def test_the_default_period_is_the_last_whole_one(audit, every, period):
    found = audit.evaluate(dataset={"labels": LATE}, **WEEKLY | {"history": {"path": "past", "every": every}})
    assert found["config"]["history"]["period"] == period


@pytest.mark.parametrize(("zone", "day"), [("Asia/Tokyo", "2026-03-03"), ("America/Los_Angeles", "2026-03-02")])
def test_days_begin_in_the_historys_time_zone(audit, zone, day):
    times = pd.date_range("2026-03-01", periods=len(LOG), freq="9min", tz="UTC")
    log = LOG.assign(at=times.strftime("%d/%m/%Y %H:%M%z"))
    history = {"path": "past", "every": "day", "column": "at", "timezone": zone, "date_format": "%d/%m/%Y"}
    found = audit.evaluate(log, dataset={"labels": LATE}, **WEEKLY | {"history": history})
    assert found.value("roc_auc") == approx(auc_of(LOG[times.tz_convert(zone).strftime("%F") == day]))


def test_a_reference_stays_whole_and_rows_without_a_date_are_counted(audit):
    audit.write("data.csv", LOG.assign(at=LOG["at"].where(LOG.id > 2)))
    audit.write("before.csv", LOG[["s"]].assign(y=LOG.truth))
    datasets = {"before": "before.csv", "now": {"path": "data.csv", "labels": LATE}}
    found = audit.evaluate(datasets=datasets, reference="before", **WEEKLY)
    assert [dataset["rows_used"] for dataset in found["datasets"]] == [len(LOG), 56]
    assert found.finding("rows_undated").values == {"count": 3, "column": "at"}


@pytest.mark.integration
def test_a_backfill_that_is_killed_at_random_moments_loses_no_entry(audit):
    audit.run(*SPAN)
    whole, report = entries(audit), audit.results()
    arguments = ["run", str(audit.folder / "config.yaml"), "-o", str(audit.out), "-q", *SPAN]
    forks, rng = multiprocessing.get_context("forkserver"), random.Random(0)
    forks.set_forkserver_preload(["pytest", "reportgen.cli", "reportgen.commands.pipeline"])
    shutil.rmtree(audit.folder / "past")
    for reached in range(1, len(whole) + 1):
        before = entries(audit)
        child = forks.Process(target=exec, args=(KILLED, {"arguments": arguments, "today": TODAY, "status": status}))
        child.start()
        while child.is_alive() and len(entries(audit)) < reached:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.05))
        child.kill()
        child.join()
        assert len(entries(audit)) >= reached
        assert before.items() <= entries(audit).items() <= whole.items()
    assert audit.run(*SPAN).status == 0
    assert (entries(audit), audit.results()) == (whole, report)
