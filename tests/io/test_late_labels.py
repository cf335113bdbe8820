"""A table of outcomes that is joined to a log, against the same join in pandas."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import LATE, TODAY, WEEKLY, auc_of, chargebacks, payments

LOG = payments()
WHOLE = WEEKLY | {"history": None}


@pytest.fixture
def audit(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", TODAY)
    project.write("data.csv", LOG)
    project.write("chargebacks.csv", chargebacks(LOG))
    return project


def test_every_engine_joins_and_counts_the_labels_without_a_case(audit, engine):
    strays = pd.DataFrame({"id": ["9001", "9001", "9002", None], "y": "fraud"})
    audit.write("chargebacks.csv", pd.concat([chargebacks(LOG).sample(frac=1, random_state=0), strays]))
    found = audit.evaluate(dataset={"labels": LATE}, engine=engine, **WEEKLY)
    assert found.value("roc_auc") == approx(auc_of(LOG[LOG.week == "2026-W09"]))
    assert found.finding("labels_unmatched").values == {"count": 3, "total": len(chargebacks(LOG)) + 3}


def test_a_table_that_ends_before_the_period_keeps_it_from_passing(audit, engine):
    audit.write("chargebacks.csv", chargebacks(LOG[LOG.week < "2026-W09"]))
    settings = WEEKLY | {"checks": [{"metric": "accuracy", "min": 0.1}]}
    found = audit.evaluate(dataset={"labels": LATE}, engine=engine, **settings)
    assert (found["verdict"], found["checks"][0]["status"]) == ("inconclusive", "pass")
    assert found.finding("outcomes_missing").values == {"period": "2026-W09", "absent": "genuine"}


@pytest.mark.parametrize("models", [{"m": "s"}, {"m": {"score": "s", "files": {"test": "data.csv"}}}])
@pytest.mark.parametrize(
    ("log", "labelled", "where", "is_missing"),
    [
        (LOG, LOG, {}, False),
        (LOG, LOG, {"truth": "genuine"}, False),
        (LOG, LOG[LOG.week < "2026-W09"], {}, True),
        (LOG, LOG[LOG.truth == "fraud"][:3], {}, False),  # so rare that a week without any is usual
        (LOG[LOG.week == "2026-W09"], LOG, {}, False),
        (LOG[LOG.week == "2026-W09"], LOG[LOG.week < "2026-W09"], {}, True),
    ],
)
def test_outcomes_are_missing_only_where_some_are_expected(audit, models, log, labelled, where, is_missing):
    audit.write("chargebacks.csv", chargebacks(labelled))
    found = audit.evaluate(log, dataset={"labels": LATE, "where": where}, models=models, negative="genuine", **WEEKLY)
    assert ("outcomes_missing" in found.codes()) == is_missing


def test_a_log_past_the_limit_of_joins_streams(audit, monkeypatch):
    monkeypatch.setattr("reportgen.limits.IN_MEMORY_BYTES", 10)
    found = audit.evaluate(dataset={"labels": LATE}, **WHOLE)
    assert (found["provenance"]["engine"], found.value("roc_auc")) == ("streaming", approx(auc_of(LOG)))
    assert "labels_unmatched" not in found.codes()


def test_ids_of_two_columns_match_whatever_their_types_and_names(audit):
    log = LOG.assign(shop=LOG.id % 7, id=LOG.id // 7)
    log.astype({"id": float}).to_parquet(audit.folder / "log.parquet")
    table = log[log.truth == "fraud"].assign(ref=lambda rows: " " + rows.id.astype(str))
    audit.write("chargebacks.csv", table[["ref", "shop", "truth"]])
    labels = LATE | {"columns": {"id": "ref", "y": "truth"}}
    found = audit.evaluate(name="log.parquet", dataset={"labels": labels}, **WHOLE | {"id": ["shop", "id"]})
    assert found.value("roc_auc") == approx(auc_of(LOG))


def test_labels_come_from_a_query_and_verify(audit, monkeypatch):
    with closing(sqlite3.connect(audit.folder / "bank.db")) as connection:
        LOG.to_sql("log", connection)
        chargebacks(LOG).to_sql("disputes", connection)
    monkeypatch.setenv("DB", f"sqlite:///{audit.folder / 'bank.db'}")
    dataset = {
        "sql": "select * from log where at >= :first and at < :end",
        "url_env": "DB",
        "params": {"first": "${period_start}", "end": "${period_end}"},
        "labels": {"sql": "select id, y from disputes", "absent": "genuine"},
    }
    audit.configure(datasets={"test": dataset}, **WEEKLY | {"history": {"path": "past", "every": "week"}})
    outcome = audit.run("--period", "2026-W01..2026-W04")
    assert "2026-W01: is empty" in outcome.err
    assert audit.results().value("roc_auc") == approx(auc_of(LOG[LOG.week == "2026-W04"]))
    assert audit.results().one("findings", code="labels_unmatched")["level"] == "note"
    assert audit.cli("verify", "out").status == 0


def test_long_format_and_a_models_own_file_take_late_labels(audit):
    log, week = LOG.assign(t=LOG.s.to_numpy()[::-1]), LOG.week == "2026-W09"
    audit.write("t.csv", log[["id", "t"]])
    models = {"s": "s", "t": {"score": "t", "files": {"test": "t.csv"}}}
    joined = audit.evaluate(dataset={"labels": LATE}, models=models, **WEEKLY)
    long = log.melt(["id", "at"], ["s", "t"], "model", "p")
    settings = WEEKLY | {"models": None, "models_from": {"column": "model", "score": "p"}}
    paired = audit.evaluate(long, dataset={"labels": LATE}, **settings)
    for found in (joined, paired):
        assert found.value("roc_auc", model="t") == approx(auc_of(log[week], "t"))
        assert "labels_unmatched" not in found.codes()


def test_the_classes_of_a_multiclass_task_are_found_with_the_absent_one(audit):
    truth = np.where(LOG.id % 5 == 0, "error", LOG.truth)
    audit.write("chargebacks.csv", LOG[["id"]].assign(y=truth)[truth != "genuine"])
    settings = WHOLE | {"positive": None, "classes": "auto", "models": {"m": {"prediction": "truth"}}}
    assert audit.evaluate(dataset={"labels": LATE}, **settings).value("accuracy") == approx(np.mean(truth == LOG.truth))


def test_an_id_with_two_labels_is_refused_but_one_label_may_repeat(audit):
    audit.write("chargebacks.csv", "id,y\n3,\n3,fraud\n3,Fraud \n5,fraud\n")
    assert audit.evaluate(dataset={"labels": LATE}, **WHOLE).value("positives") == 2
    audit.write("chargebacks.csv", "id,y\n3,\n3,fraud\n5,fraud\n3,genuine\n")
    message = audit.refusal()
    assert "chargebacks.csv:5" in message
    assert "chargebacks.csv:3" in message


@pytest.mark.parametrize(
    ("log", "table", "labels", "dropped"),
    [
        ("1,.9\n2,.1\n3,.2\n", "1,fraud\n2,genuine\n", "chargebacks.csv", 1),
        ("1,.9\n2,.1\n3,.2\n", "1,fraud\n3,\n", LATE, 1),
        ("1,.9\n2,.1\n,.2\n,.3\n", "1,fraud\n", LATE, 2),
        ("1,.9\n2,.1\nNA,.2\n", "1,fraud\nNA,fraud\n", LATE, 1),
    ],
)
def test_a_case_of_unknown_class_is_a_missing_value(audit, log, table, labels, dropped):
    audit.write("chargebacks.csv", "id,y\n" + table)
    assert "data.csv:4" in audit.refusal("id,s\n" + log, dataset={"labels": labels}, **WHOLE)
    found = audit.evaluate(dataset={"labels": labels}, missing="drop", **WHOLE)
    assert found.dropped() == {("no_value_in", "y"): dropped}


def test_the_advice_on_outcomes_that_are_recorded_for_some_cases_names_absent(audit):
    assert "`absent`" in audit.refusal(LOG.merge(chargebacks(LOG), how="left"), **WHOLE)
    models = {"m": {"score": "s", "files": {"test": "data.csv"}}}
    assert "`absent`" in audit.refusal(name="chargebacks.csv", models=models, **WHOLE)


def test_the_advice_on_a_missing_late_label_fits_its_cause(audit):
    without_absent = audit.refusal(dataset={"labels": "chargebacks.csv"}, **WHOLE)
    assert "without a row in `labels`" in without_absent
    assert "`absent`" in without_absent
    audit.write("chargebacks.csv", "id,y\n3,\n5,fraud\n")
    empty_cell = audit.refusal(dataset={"labels": LATE}, **WHOLE)
    assert "its row in `labels` is empty" in empty_cell
    assert "`absent`" not in empty_cell


def test_a_table_of_ids_alone_is_refused(audit):
    audit.write("chargebacks.csv", "id\n3\n5\n")
    assert "needs both the id and the label" in audit.refusal(dataset={"labels": LATE}, **WHOLE)


def test_ids_that_match_nothing_do_not_make_every_case_genuine(audit):
    audit.write("chargebacks.csv", chargebacks(LOG).assign(id=lambda rows: "P" + rows.id.astype(str)))
    assert "no id in its `labels` matches" in audit.refusal(dataset={"labels": LATE}, negative="genuine", **WEEKLY)


@pytest.mark.parametrize(("days", "period"), [(0, "W09"), (3, "W09"), (4, "W08"), (17, "W07"), (18, "W06")])
def test_the_default_period_is_the_last_whose_youngest_case_is_old_enough(audit, days, period):
    found = audit.evaluate(dataset={"labels": LATE | {"mature_after_days": days}}, **WEEKLY)
    assert found["config"]["history"]["period"] == f"2026-{period}"
    assert found.value("roc_auc") == approx(auc_of(LOG[LOG.week == f"2026-{period}"]))


def test_a_young_period_is_not_judged_by_its_labels_until_it_is_run_again(audit, monkeypatch):
    checks = {"metric": "roc_auc", "min": 0.1}
    audit.configure(dataset={"labels": LATE | {"mature_after_days": 18}}, checks=checks, **WEEKLY)
    assert audit.run("--period", "2026-W07").status == 1
    young = audit.results()
    assert (young["verdict"], young.all("metrics", metric="roc_auc")) == ("inconclusive", [])
    assert young.finding("labels_immature").values == {"period": "2026-W07", "day": "2026-03-05"}
    monkeypatch.setenv("SOURCE_DATE_EPOCH", str(int(TODAY) + 86_400))
    assert audit.cli("verify", "out").status == 0
    assert audit.run("--period", "2026-W07").status == 0
    audit.write("chargebacks.csv", chargebacks(LOG)[1:])
    assert "input chargebacks.csv: SHA-256" in audit.cli("verify", "out").out


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"id": None}, "labels: "),
        ({"history": None}, "labels.mature_after_days: "),
        ({"multilabel": ["a", "b"], "positive": None, "models": {"m": {"scores": "p_{class}"}}}, "labels: "),
    ],
)
def test_labels_that_cannot_work_are_refused_at_their_key(audit, settings, key):
    dataset = {"labels": LATE | {"mature_after_days": 5}}
    assert f"datasets.test.{key}" in audit.refusal(dataset=dataset, **WEEKLY | settings)
