"""The report says no more than the data supports, and warns of what makes its numbers doubtful."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics as sk
from support import evaluate, multiclass_sample, sample

PREDICTS = {"m": {"prediction": "p"}}


def test_a_micro_average_pools_all_classes_in_every_slice():
    rows = pd.DataFrame({"y": list("aabbabcd"), "p": list("abbbaacd"), "g": list("xxxxyyyy")})
    found = evaluate(rows, classes=list("abcde"), models=PREDICTS, slices="g")
    for group, part in rows.groupby("g"):
        (tn, fp), _ = sk.multilabel_confusion_matrix(part.y, part.p, labels=list("abcde")).sum(axis=0)
        assert found.value("fpr", average="micro", slice={"g": group}) == pytest.approx(fp / (fp + tn))


@pytest.mark.parametrize(
    ("names", "classes", "defined"),
    [
        (["low", "medium", "high"], "auto", False),
        (["low", "medium", "high"], ["low", "medium", "high"], True),
        (["-1", "2", "10"], "auto", True),
        ([".5", "1e1", "12"], "auto", True),
    ],
)
def test_weighted_kappa_needs_an_order(names, classes, defined):
    true, predicted = [0, 0, 1, 1, 2, 2, 2, 0], [0, 1, 1, 2, 2, 0, 2, 0]
    rows = {"y": [names[k] for k in true], "p": [names[k] for k in predicted]}
    found = evaluate(rows, classes=classes, models=PREDICTS)
    record = found.metric("kappa_quadratic")
    if defined:
        assert record["value"] == pytest.approx(sk.cohen_kappa_score(true, predicted, weights="quadratic"))
    else:
        assert (record["value"], found.coded(record["undefined"]).code) == (None, "classes_unordered")


def test_listed_classes_may_be_declared_to_have_no_order():
    rows = {"y": list("aabbccca"), "p": list("abbccaca")}
    found = evaluate(rows, classes=list("abc"), ordinal=False, models=PREDICTS)
    assert found.metric("kappa_quadratic")["value"] is None
    assert found.value("kappa") == pytest.approx(sk.cohen_kappa_score(rows["y"], rows["p"]))


@pytest.mark.parametrize(
    ("model", "warned"),
    [({"prediction": "y"}, True), ({"score": "leak", "scale": "raw"}, True), ({"score": "s"}, False)],
)
def test_a_perfect_model_is_a_warning(model, warned):
    rows = sample().assign(leak=lambda rows: rows.y + rows.s / 2)
    assert ("perfect_model" in evaluate(rows, models={"m": model}).codes()) == warned


def test_ties_that_decide_many_predictions_are_a_warning():
    rows = multiclass_sample()
    settings = {"classes": "auto", "models": {"m": {"scores": "p{class}", "scale": "raw"}}}
    assert "ties_decide" not in evaluate(rows, **settings).codes()
    rounded = rows.round(1)
    scores = np.sort(rounded[["p0", "p1", "p2", "p3"]], axis=1)
    found = evaluate(rounded, engine={"batch_rows": 70}, **settings)
    assert found.finding("ties_decide").values["share"] == pytest.approx(np.mean(scores[:, -1] == scores[:, -2]))


def test_a_weak_slice_must_stand_out_among_all_the_tests_of_the_report():
    # Alone, 58 of 100 against 80 of 100 is beyond noise; among the tests of fifteen more slicings it is not.
    scores = [0.9] * 58 + [0.1] * 42 + [0.9] * 80 + [0.1] * 20
    rows = pd.DataFrame({"y": 1, "s": scores, "g": ["A"] * 100 + ["B"] * 100})
    noise = {f"n{number}": np.roll(np.arange(200) % 10, number) for number in range(15)}
    assert "slice_worse" in evaluate(rows, slices="g").codes()
    assert "slice_worse" not in evaluate(rows.assign(**noise), slices=["g", *noise]).codes()


def test_the_report_shows_the_limits_of_a_gap(project):
    project.configure(sample(), slices="g")
    project.run()
    lower, upper = project.results().one("gaps", metric="recall")["difference_limits"]
    assert f"{lower:.3f}–{upper:.3f}" in (project.out / "report.md").read_text()


@pytest.mark.parametrize(("rows", "power", "warned"), [(40, 1, False), (2000, 2, True)])
def test_a_large_psi_is_a_warning_only_beyond_noise(project, rows, power, warned):
    project.configure(sample(rows, seed=1), models={"m": "t"}, history="history")
    project.run("--format", "json")
    project.write("data.csv", sample(rows, seed=2).assign(t=lambda frame: frame.t**power))
    project.run("--format", "json")
    found = project.results()
    (shift,) = found["history"]["shifts"]
    assert shift["psi"] > 0.25
    assert shift["noise"] == pytest.approx(2 / rows * stats.chi2.ppf(0.95, shift["bins"] - 1))
    assert ("scores_shifted" in found.codes()) == warned


LARGEST = float(np.finfo(float).max)


@pytest.mark.parametrize(
    ("scores", "settings"),
    [
        ([LARGEST, 2, 1, 0], {}),
        ([LARGEST, 2, 1, -LARGEST], {"thresholds": [{"name": "best", "maximize": "f1"}]}),
        ([LARGEST, 1.7e308, 1.6e308, 1.5e308], {"thresholds": [1.65e308]}),
        ([3, 2, 1, 0], {"thresholds": [-1e308, 1e308], "costs": {"fp": 1, "fn": 2}}),
        ([3e-323, 2e-323, 1e-323, 0], {"thresholds": [2e-323]}),
        ([3, 2, 1, 0], {"thresholds": [0.5, 2.5], "costs": {"fp": 1e308, "fn": 1e308}}),
    ],
)
def test_numbers_at_the_ends_of_float64_are_reported(project, scores, settings):
    models = {"a": {"score": "s", "scale": "raw"}, "b": {"score": "s", "scale": "raw", "direction": "lower"}}
    project.configure(pd.DataFrame({"y": [1, 1, 0, 0], "s": scores}), models=models, history="h", **settings)
    for _ in range(2):
        outcome = project.run()
        assert outcome.status == 0, outcome
        assert project.results().value("roc_auc", model="a") == 1
        project.write("data.csv", pd.DataFrame({"y": [1, 1, 0, 0] * 2, "s": scores * 2}))
