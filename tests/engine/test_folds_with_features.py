"""Cross-validation together with the ranking, abstentions, own metrics and checks of counts."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk
from support import (
    BOTH,
    GAINS,
    REPEATED,
    answers,
    assert_mean_of,
    assert_test_of,
    binary,
    by_fold,
    by_model,
    corrected,
    cross_validated,
    evaluate,
    sample,
    with_three,
)


def auc(rows, model):
    return sk.roc_auc_score(rows.y, rows[model])


def f1(rows, model):
    return sk.f1_score(rows.y, rows[model] >= 0.5)


def accuracy(rows, model):
    return np.mean(rows.filter(regex=f"^{model}_").to_numpy().argmax(axis=1) == rows.y)


def f1_of_tags(rows, model):
    truth, logits = rows[["t0", "t1", "t2"]].to_numpy(), rows.filter(regex=f"^{model}_").to_numpy()
    return sk.f1_score(truth, logits >= 0, average="macro")


@pytest.mark.parametrize(
    ("task", "metric", "measure", "thresholds"),
    [
        ("binary", "roc_auc", auc, None),
        ("binary", "f1", f1, 0.5),
        ("multiclass", "accuracy", accuracy, None),
        ("multilabel", "f1", f1_of_tags, 0),
    ],
)
def test_the_ranking_tests_every_pair_fold_by_fold(task, metric, measure, thresholds):
    frame, settings = (binary(), {"models": {m: {"score": m} for m in GAINS}}) if task == "binary" else with_three(task)
    for model in settings["models"].values():
        model["scale"] = "raw"  # which spares fitting the calibration of every fold
    frame = cross_validated(frame, repeats=2, noisy=())
    found = evaluate(frame, folds=REPEATED, decide=metric, baseline="c", thresholds=thresholds, **settings)
    values = {model: by_fold(frame, lambda rows, m=model: measure(rows, m)) for model in GAINS}
    assert by_model(found, "value") == approx({model: own.mean() for model, own in values.items()})

    def is_beaten(model):
        leads = [values[rival] - values[model] for rival in GAINS if rival != model]
        return any(stats.t.sf(lead.mean() / corrected(lead)["se"], 9) < 0.05 / 4 for lead in leads)

    expected = {model: not is_beaten(model) for model in GAINS}
    assert by_model(found, "could_be_best") == expected
    assert 1 < sum(expected.values()) < len(GAINS)


def test_a_model_without_a_value_in_one_fold_has_no_rank():
    frame = cross_validated(binary(), noisy=())
    frame.loc[(frame.repeat == 3) & (frame.fold == 2), "b"] = 0.1
    found = evaluate(frame, folds=REPEATED, models={"a": "a", "b": "b"}, decide="mcc")
    last = found["ranking"][-1]
    assert (last["model"], last["rank"]) == ("b", None)
    assert found.coded(last["note"]).values["fold"] == ("a_fold_of_repeat", {"fold": "2", "repeat": "3"})


@pytest.mark.parametrize("task", [{"positive": "yes"}, {"classes": "auto"}])
def test_abstentions_are_measured_in_each_fold(project, task):
    cases = answers(["no", "yes"])
    frame = cross_validated(cases, noisy=())
    project.configure(frame, folds=REPEATED, models=BOTH, **({"positive": None} | task))
    assert project.run("--format", "markdown").status == 0
    found = project.results()
    assert_mean_of(found.metric("coverage", model="llm"), by_fold(frame, lambda f: f.llm.isin(["no", "yes"]).mean()))
    gains = by_fold(frame, lambda f: (f.llm == f.y).mean() - (f.plain == f.y).mean())
    assert_test_of(found.one("comparisons", metric="accuracy"), gains)
    matrix, answered = found.one("matrices", model="llm"), cases.llm.isin(["no", "yes"]).sum()
    assert (np.sum(matrix["counts"]), sum(matrix["abstained"])) == approx((answered, len(cases) - answered))


def test_an_own_metric_is_a_mean_over_the_folds():
    frame = cross_validated()
    found = evaluate(frame, folds=REPEATED, metrics={"profit": "(5 * tp - fp) / n"})
    assert_mean_of(found.metric("profit"), by_fold(frame, lambda f: ((f.s >= 0.5) * np.where(f.y, 5, -1)).mean()))


def test_a_check_on_cases_is_not_met_by_repeats():
    checks = [{"metric": "cases", "min": least} for least in (400, 401)]
    found = evaluate(cross_validated(), folds=REPEATED, checks=checks)
    assert [check["status"] for check in found["checks"]] == ["pass", "fail"]


def test_folds_with_few_positives_get_a_note():
    frame = pd.concat([sample().query("y == 1")[:60], sample().query("y == 0")])
    assert "small_folds" not in evaluate(cross_validated(frame, folds=2), folds=REPEATED).codes()
    assert "small_folds" in evaluate(cross_validated(frame, folds=3), folds=REPEATED).codes()


def test_another_prevalence_restates_the_mean_recall_and_specificity(project):
    frame = cross_validated(sample(), repeats=2, noisy=())
    settings = {"models": {"m": "s", "other": "t"}, "thresholds": [0.8], "prevalences": [0.001]}
    name = "precision_at_prevalence_0.001"
    project.configure(frame, folds=REPEATED, decide=name, **settings)
    assert project.run("--format", "markdown").status == 0
    found, influences = project.results(), {}
    for model, column in settings["models"].items():
        recall = by_fold(frame, lambda f, c=column: (f[c][f.y == 1] >= 0.8).mean())
        fpr = by_fold(frame, lambda f, c=column: (f[c][f.y == 0] >= 0.8).mean())
        precision = 0.001 * recall.mean() / (0.001 * recall.mean() + 0.999 * fpr.mean())
        influences[model] = precision * (1 - precision) * (recall / recall.mean() - fpr / fpr.mean())
        record = found.metric(name, model=model)
        assert (record["value"], record["se"]) == approx((precision, corrected(influences[model])["se"]))
        assert 0 < record["lower"] < precision < record["upper"] < 1
    assert 1 in [fold["value"] for fold in found.all("folds", metric=name)]
    compared = found.one("comparisons", metric=name)
    assert_test_of(compared, influences["other"] - influences["m"] + compared["difference"])


def test_another_prevalence_names_a_fold_without_a_class():
    frame = cross_validated(sample(), noisy=())
    frame = frame[~((frame.repeat == 3) & (frame.fold == 2) & (frame.y == 1))]
    found = evaluate(frame, folds=REPEATED, prevalences=[0.1])
    record = found.metric("npv_at_prevalence_0.1")
    assert record["value"] is None
    assert found.coded(record["undefined"]).values["fold"] == ("a_fold_of_repeat", {"fold": "2", "repeat": "3"})


def test_recall_at_a_rate_that_a_fold_cannot_resolve_passes_no_confident_check():
    checks = [{"metric": f"recall_at_fpr_{rate}", "min": 0.001, "confident": True} for rate in (0.001, 0.2)]
    found = evaluate(cross_validated(sample(), noisy=()), folds=REPEATED, max_fpr=[0.001, 0.2], checks=checks)
    assert [check["status"] for check in found["checks"]] == ["inconclusive", "pass"]
    note = found.coded(found.metric("recall_at_fpr_0.001")["note"])
    assert note.values["reason"].code == "few_below_the_rate_in_fold"


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_nor_has_its_average_over_classes_or_tags_an_interval(task):
    frame, settings = with_three(task)
    settings["models"] = {"a": settings["models"]["a"] | {"scale": "raw"}}
    found = evaluate(cross_validated(frame, repeats=2, noisy=()), folds=REPEATED, max_fpr=[0.001], **settings)
    record = found.metric("recall_at_fpr_0.001", average="macro")
    assert record["lower"] is None
    assert found.coded(record["note"]).values["reason"].code == "few_below_the_rate_in_fold"
