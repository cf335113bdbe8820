"""A history whose runs name their period."""

import json
import shutil

import pandas as pd
import pytest
from support import ROOT

from reportgen.config.fields import period_key

NO_FALL = {"metric": "recall", "versus": "previous", "min": -0.05}


def week(found, positives=100):
    rows = [(1, 1, found), (1, 0, positives - found), (0, 1, 10), (0, 0, 190)]
    return pd.DataFrame(rows, columns=["y", "p", "n"])


def audit(project, period, frame, formats="json", **settings):
    history = {"path": "history", "period": period} if period else "history"
    models = {"m": {"prediction": "p"}}
    project.configure(frame, **({"history": history, "checks": NO_FALL, "models": models, "count": "n"} | settings))
    assert project.run("--format", formats, "--quiet").status in (0, 1)
    return project.results()


def entries(project):
    return sorted((project.folder / "history").glob("*.json"))


def recalls(found):
    values = next(trend["values"] for trend in found["history"]["trends"] if trend["metric"] == "recall")
    return list(zip(found["history"]["periods"], values, strict=True))


def test_a_late_run_restates_its_period_and_is_compared_with_the_one_before(project, request):
    for period, found in (("W1", 90), ("W2", 88), ("W3", 87), ("W4", 60)):
        audit(project, period, week(found))
    for _ in range(2):  # the retry gives the same report, and adds no entry
        restated = audit(project, "W2", week(88, positives=110), "markdown")
        assert (restated["verdict"], restated["checks"][0]["value"]) == ("fail", pytest.approx(0.8 - 0.9))
        assert recalls(restated) == [("W1", 0.9), ("W2", 0.8)]
        assert len(entries(project)) == 5
        (recall,) = (c for c in restated["history"]["restatement"]["changes"] if c["metric"] == "recall")
        assert (recall["previous"], recall["value"], recall["lower"]) == (0.88, 0.8, None)
    report = (project.out / "report.md").read_text()
    assert all(text in report for text in ("period W2, restated", "from pass to fail", "Change since W1", "W3"))
    assert project.cli("verify", project.out).status == 0
    assert project.cli("render", project.out / "results.json", "-o", "again", "--format", "markdown").status == 1
    assert (project.folder / "again/report.md").read_text() == report

    request.getfixturevalue("real_figures")  # only now, as only the trend of this run is read
    later = audit(project, "W5", week(61), "html", report={"sections": ["history"]})
    assert recalls(later) == [("W1", 0.9), ("W2", 0.8), ("W3", 0.87), ("W4", 0.6), ("W5", 0.61)]
    page = (project.out / "report.html").read_text()
    assert ">W4</text>" in page
    assert "Shown as restated: W2." in page


def test_the_last_run_of_a_period_stands_even_if_it_repeats_the_first(project):
    for found in (90, 70, 90):
        audit(project, "W1", week(found))
    assert recalls(audit(project, "W2", week(80)))[0] == ("W1", 0.9)


@pytest.mark.parametrize(
    "periods",
    [["W2", "W9", "W10"], ["2025-12", "2026-1", "2026-02"], ["2026.2", "2026.9", "2026.10"], ["9", "10", "100"]],
)
def test_periods_sort_naturally(periods):
    assert sorted([periods[2], periods[0], periods[1]], key=period_key) == periods
    assert period_key("w02") == period_key("W2")


def test_a_period_that_is_filled_in_later_takes_its_place(project):
    audit(project, "W10", week(70))
    first = audit(project, "W2", week(90))
    assert (first["checks"][0]["status"], "period_out_of_order" in first.codes()) == ("skipped", True)
    audit(project, "第 9/周", week(50))
    assert recalls(audit(project, "W11", week(71))) == [("W2", 0.9), ("W10", 0.7), ("W11", 0.71)]


def test_a_stale_export_is_a_period_of_its_own_and_is_flagged(project):
    audit(project, "W1", week(90))
    assert "stale_data" in audit(project, "W2", week(90)).codes()
    assert "stale_data" not in audit(project, "W3", week(91)).codes()
    assert len(entries(project)) == 3


def test_runs_without_a_period_count_as_older_than_every_period(project):
    audit(project, None, week(90))
    audit(project, None, week(70))
    named = audit(project, "W2", week(70))  # naming the period must not clear the failure
    assert (named["verdict"], recalls(named)) == ("fail", [(None, 0.9), ("W2", 0.7)])
    assert recalls(audit(project, "W3", week(72))) == [(None, 0.9), ("W2", 0.7), ("W3", 0.72)]
    audit(project, "W2", week(71))
    unnamed = audit(project, None, week(60))
    assert recalls(unnamed)[-3:] == [("W2", 0.71), ("W3", 0.72), (None, 0.6)]
    assert unnamed.one("findings", code="periods_mixed")["level"] == "warning"
    assert audit(project, "W4", week(73))["checks"][0]["value"] == pytest.approx(0.01)
    assert len(entries(project)) == 7


@pytest.mark.parametrize("renamed", [False, True])
def test_a_damaged_period_is_never_passed_over(project, renamed):
    for period, found in (("W1", 60), ("W2", 61), ("W2", 90), ("W4", 62)):
        audit(project, period, week(found))
    entry = entries(project)[2]
    entry.write_text(entry.read_text()[:300])
    if renamed:
        entry.rename(entry.with_name("old.json"))
    assert audit(project, "W3", week(63))["verdict"] == "inconclusive"


def test_a_renamed_entry_keeps_its_period(project):
    audit(project, "W2", week(90))
    audit(project, "W1", week(60))
    entries(project)[0].rename(project.folder / "history/second.json")
    assert audit(project, "W3", week(61))["verdict"] == "fail"


@pytest.mark.parametrize(
    ("period", "problem"),
    [
        ("${WEEK}", "it is empty"),
        (None, "it is empty"),
        ("March 2026", "order of time"),
        ("03/2026", "order of time"),
        ("Q1 2026", "order of time"),
        ("w" * 61, "limit of 60"),
    ],
)
def test_a_period_that_cannot_be_placed_is_refused(project, monkeypatch, period, problem):
    monkeypatch.setenv("WEEK", "")
    message = project.refusal("y,s\n1,1\n0,0\n", history={"path": "history", "period": period})
    assert "history.period" in message
    assert problem in message
    assert not (project.folder / "history").exists()


def test_a_period_can_be_set_on_a_history_of_release_1_0(project):
    shutil.copytree(ROOT / "tests/stored/reports-1.0/binary", project.folder, dirs_exist_ok=True)
    project.run("--format", "json", "--set", "history.period=2026-06")
    found = project.results()
    assert found["history"]["periods"] == [None, "2026-06"]
    assert [json.loads(entry.read_text())["config"]["history"] for entry in entries(project)][-1]["period"] == "2026-06"


def test_a_failed_check_quotes_the_previous_period_as_it_was_last_judged(project):
    for period, found in (("W1", 80), ("W2", 80), ("W1", 95), ("W2", 80), ("W2", 80)):
        audit(project, period, week(found))
    assert len(entries(project)) == 4
    found = audit(project, "W3", week(60))
    earlier = found["checks"][0]["earlier"]
    assert (earlier["status"], earlier["value"]) == ("fail", pytest.approx(-0.15))
    assert found["history"]["restated_periods"] == ["W1"]


def test_a_run_without_labels_does_not_quietly_replace_one_with_them(project):
    project.write("early.csv", week(50))
    early = {"datasets": {"d": {"path": "early.csv", "labelled": False}}}
    audit(project, "W1", None, **early)
    assert "period_lost_labels" not in audit(project, "W1", None, datasets={"d": "early.csv"}).codes()
    again = audit(project, "W1", None, "markdown", **early)
    assert again.one("findings", code="period_lost_labels")["level"] == "warning"
    assert "No headline number differs" not in (project.out / "report.md").read_text()
    assert project.cli("verify", project.out).status == 0
