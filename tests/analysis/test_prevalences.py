"""Rates at another prevalence, against Bayes' rule, Mercaldo's formula and reweighted rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn import metrics as sk
from support import assert_close, evaluate, jackknife_error, multiclass_sample, patients, sample

Z = 1.959963984540054
ANSWERS = {"models": {"m": {"prediction": "p"}}, "count": "n", "negative": 0}


def table(tp, fp, fn, tn):
    return pd.DataFrame({"y": [1, 0, 1, 0], "p": [1, 1, 0, 0], "n": [tp, fp, fn, tn]})


def mercaldo(tp, fp, fn, tn, prevalence):
    centre = logit(prevalence) + np.log(tp / (tp + fn) * (fp + tn) / fp)
    return expit(centre + np.array([-Z, Z]) * np.sqrt(fn / tp / (tp + fn) + tn / fp / (fp + tn)))


@pytest.mark.parametrize("weight", [None, "w"])
def test_values_are_those_of_rows_reweighted_to_the_prevalence(weight):
    frame = sample()
    found = evaluate(frame, prevalences=["2%", 0.6], weight=weight, slices="g")
    for within, rows in [({}, frame), ({"g": "a"}, frame[frame.g == "a"])]:
        weights = rows.w if weight else pd.Series(1.0, rows.index)
        for share in (0.02, 0.6):
            moved = weights / weights.groupby(rows.y).transform("sum") * np.where(rows.y, share, 1 - share)
            given = {"y_true": rows.y, "y_pred": rows.s >= 0.5, "sample_weight": moved}
            expected = {"precision": sk.precision_score(**given), "npv": sk.precision_score(**given, pos_label=0)}
            expected |= {"f1": sk.f1_score(**given), "accuracy": sk.accuracy_score(**given)}
            records = found.all("at_prevalence", prevalence=share, slice=within)
            assert {record["metric"]: record["value"] for record in records} == pytest.approx(expected)


def test_the_interval_of_precision_is_mercaldos():
    record = evaluate(table(80, 30, 20, 370), prevalences=0.01, **ANSWERS).one("at_prevalence", metric="precision")
    assert [record["lower"], record["upper"]] == pytest.approx(mercaldo(80, 30, 20, 370, 0.01))


@pytest.mark.parametrize("level", [0.8, 0.95, 0.99])
def test_no_false_alarm_in_the_sample_is_no_promise_of_none(level):
    found = evaluate(table(40, 0, 10, 200), prevalences=0.001, intervals={"level": level}, **ANSWERS)
    record = found.one("at_prevalence", metric="precision")
    highest_fpr = stats.binomtest(0, 200).proportion_ci(level, method="wilson").high
    lower = 0.001 * 0.8 / (0.001 * 0.8 + 0.999 * highest_fpr)
    assert (record["value"], record["lower"], record["upper"]) == (1, pytest.approx(lower), 1)


def test_copies_in_a_cluster_do_not_narrow_the_interval_of_an_empty_cell():
    rows = table(40, 0, 10, 200).pipe(lambda frame: frame.loc[frame.index.repeat(frame.n)]).assign(patient=range(250))
    single = evaluate(rows.assign(n=1), prevalences=0.01, **ANSWERS).one("at_prevalence", metric="precision")
    copied = evaluate(rows.assign(n=9), prevalences=0.01, cluster="patient", **ANSWERS)
    assert copied.one("at_prevalence", metric="precision")["lower"] == pytest.approx(single["lower"], rel=0.15)


def test_clusters_give_an_error_near_the_jackknife():
    frame = patients(150)

    def accuracy(kept):
        right = ((frame.s >= 0.5) == frame.y)[kept].groupby(frame.y).mean()
        return 0.1 * right[1] + 0.9 * right[0]

    record = evaluate(frame, prevalences=0.1, cluster="patient").metric("accuracy_at_prevalence_0.1")
    assert record["se"] == pytest.approx(jackknife_error(accuracy, frame.patient.to_numpy()), rel=0.05)


@pytest.mark.parametrize(
    ("counts", "undefined"), [((0, 0, 5, 5), {"precision"}), ((0, 3, 0, 5), {"precision", "npv", "f1", "accuracy"})]
)
def test_what_cannot_be_restated_is_undefined(counts, undefined):
    records = evaluate(table(*counts), prevalences=0.1, **ANSWERS)["at_prevalence"]
    assert {record["metric"] for record in records if record["value"] is None and record["undefined"]} == undefined


def test_an_abstention_stays_a_wrong_answer():
    frame = pd.DataFrame({"y": [1, 1, 1, 1, 0, 0, 0, 0, 0], "p": [1, 1, 0, "?", 0, 0, 0, 1, "?"]}).astype(str)
    found = evaluate(frame, prevalences=0.1, models={"m": {"prediction": "p", "abstain": "?"}})
    values = {record["metric"]: record["value"] for record in found["at_prevalence"]}
    assert values["accuracy"] == pytest.approx(0.1 * 2 / 4 + 0.9 * 3 / 5)
    assert values["npv"] == pytest.approx(0.9 * 3 / 5 / (0.9 * 3 / 5 + 0.1 / 4))


def test_a_rule_and_a_check_may_bound_it():
    frame = sample()
    rule = {"name": "r", "maximize": "recall", "subject_to": {"ppv_at_prevalence_0.05": {"min": 0.2}}}
    found = evaluate(frame, thresholds=rule, checks={"metric": "precision_at_prevalence_0.05", "min": 0.2})
    fpr, tpr, _ = (values[1:] for values in sk.roc_curve(frame.y, frame.s, drop_intermediate=False))
    assert found.value("recall") == pytest.approx(tpr[0.05 * tpr / (0.05 * tpr + 0.95 * fpr) >= 0.2].max())
    assert found["verdict"] == "pass"


def test_every_engine_agrees(project, engine):
    settings = {"prevalences": 0.02, "weight": "w", "slices": "g"}
    found = project.evaluate(sample(), engine=engine | {"batch_rows": 250}, **settings)
    assert_close(found["at_prevalence"], evaluate(sample(), **settings)["at_prevalence"], 1e-9)


def test_other_tasks_refuse_it_by_name(project):
    settings = {"classes": [0, 1, 2, 3], "models": {"m": {"scores": "p{class}"}}, "prevalences": 0.1}
    assert "prevalences: apply to a binary task only" in project.refusal(multiclass_sample(), **settings)


def test_the_report_states_the_assumption_and_only_if_asked(project):
    project.configure(sample(), prevalences=0.02, slices="g", report={"formats": ["markdown"]})
    project.run()
    report = (project.out / "report.md").read_text(encoding="utf-8")
    assert "assume that recall and specificity stay as measured" in report and "Where 2% of cases" in report
    assert project.cli("verify", project.out).status == 0
    project.configure(report={"formats": ["markdown"]})
    project.run()
    assert "another prevalence" not in (project.out / "report.md").read_text(encoding="utf-8")
