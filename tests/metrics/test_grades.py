"""Classes that are grades."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import cohen_kappa_score, mean_absolute_error
from statsmodels.stats.proportion import proportion_confint
from support import Drafted, by_model, evaluate, hc2_error, jackknife_error, named

GRADES = ["poor", "fair", "good", "very good", "excellent"]
MODELS = {"exact": {"prediction": "exact"}, "near": {"prediction": "near", "abstain": "rest"}}
REFERENCES = {
    "mean_absolute_error": mean_absolute_error,
    "within_one": lambda y, answer, sample_weight=None: np.average(abs(y - answer) <= 1, weights=sample_weight),
    "kappa_quadratic": lambda y, answer, **keys: cohen_kappa_score(y, answer, weights="quadratic", **keys),
}
ORDINAL = {"classes": [0, 1, 2, 3, 4], "ordinal": True, "models": MODELS}
NO_ANSWER = 9


def graded(rows=200):
    """One model is more often right, and the other is never far off but sometimes abstains."""
    rng = np.random.default_rng(0)
    y = rng.integers(0, 5, rows)
    exact = np.where(rng.random(rows) < 0.55, y, rng.integers(0, 5, rows))
    near = np.clip(y + rng.choice([-1, 0, 1, 2], rows, p=[0.3, 0.35, 0.3, 0.05]), 0, 4)
    columns = {"y": y, "exact": exact, "near": np.where(rng.random(rows) < 0.1, NO_ANSWER, near)}
    return pd.DataFrame(columns | {"w": rng.lognormal(0, 0.5, rows), "g": rng.choice(["a", "b"], rows)})


def reference(metric, rows, model, weight=None):
    rows = rows[rows[model] != NO_ANSWER]
    return REFERENCES[metric](rows.y, rows[model], sample_weight=rows[weight] if weight else None)


def test_values_are_those_of_the_answered_cases_and_say_so():
    frame = graded()
    found = evaluate(frame, weight="w", slices=["g"], **ORDINAL)
    for metric in REFERENCES:
        for model in MODELS:
            record = found.metric(metric, model=model, slice={"g": "a"})
            assert record["value"] == approx(reference(metric, frame[frame.g == "a"], model, "w"))
            assert found.coded(record["note"]) == (("among_answered", {}) if model == "near" else None)
        assert found.coded(found.one("definitions", name=metric)["title"]).code == "of_answered_title"
        assert found.all("gaps", metric=metric)


def test_the_nearer_model_wins_although_it_is_less_often_right():
    found = evaluate(graded(), **ORDINAL)
    assert found.value("accuracy", model="exact") > found.value("accuracy", model="near")
    assert by_model(found, "rank", metric="kappa_quadratic") == {"near": 1, "exact": 2}


@pytest.mark.parametrize("metric", ["kappa_quadratic", "mean_absolute_error"])
@pytest.mark.parametrize(("skipped", "model", "reason"), [(2, "picky", "clearly_best"), (100, "near", "leads")])
def test_skipping_cases_buys_no_lead(metric, skipped, model, reason):
    frame = graded(300)
    frame["near"] = frame.near.where(frame.near != NO_ANSWER, frame.y)
    frame["picky"] = frame.y.where(frame.index >= skipped, NO_ANSWER)
    models = {"near": {"prediction": "near"}, "picky": {"prediction": "picky", "abstain": "rest"}}
    found = evaluate(frame, **ORDINAL | {"models": models}, decide=metric)
    assert found.one("ranking", rank=1)["model"] == "picky"
    assert [(one["model"], one["reason"]) for one in found["recommendations"]] == [(model, reason)]


@pytest.mark.parametrize(
    ("skipped", "more", "status"),
    [(2, [], "pass"), (100, [], "inconclusive"), (100, [{"metric": "coverage", "min": 0.4}], "pass")],
)
def test_skipping_cases_passes_no_check_unless_coverage_is_bounded(skipped, more, status):
    frame = graded()
    frame["near"] = frame.y.where(frame.index >= skipped, NO_ANSWER)
    checks = [{"metric": "within_one", "min": 0.9}, {"metric": "mean_absolute_error", "max": 0.5}, *more]
    found = evaluate(frame, **ORDINAL | {"models": {"near": MODELS["near"]}}, checks=checks)
    assert [check["status"] for check in found["checks"][:2]] == [status] * 2


def test_errors_and_paired_errors_are_near_the_jackknife():
    frame = graded(100)
    found, rows = evaluate(frame, **ORDINAL), np.arange(100)

    def value_and_gain(metric, kept):
        y, *answers = frame[["y", "near", "exact"]].to_numpy()[kept].T
        near, exact = (REFERENCES[metric](y[own != NO_ANSWER], own[own != NO_ANSWER]) for own in answers)
        return near, near - exact

    for metric in REFERENCES:
        own, paired = jackknife_error(partial(value_and_gain, metric), rows)
        assert found.metric(metric, model="near")["se"] == approx(own, rel=0.05)
        # The paired variance also holds two imagined disagreements.
        assert 1 < found.one("comparisons", metric=metric)["se"] / paired < 1.15


def test_a_slice_whose_errors_are_far_off_is_weak():
    frame = graded(600)
    is_wrong = (frame.near != frame.y) & (frame.near != NO_ANSWER)
    frame["near"] = frame.near.mask(is_wrong & (frame.g == "a"), (frame.y + 2) % 5)
    frame["g"] = frame.g.mask((frame.g == "b") & (frame.near == NO_ANSWER) | (frame.index < 50) & (frame.g == "b"), "c")
    evidence = (
        evaluate(frame, slices=["g"], **ORDINAL)
        .finding("slice_worse", model="near", slice={"g": "a"})
        .values["evidence"]
    )
    assert approx(reference("within_one", frame[frame.g != "a"], "near")) in evidence.values.values()


def test_with_clusters():
    frame = graded().assign(essay=np.arange(200) // 4)
    answered = frame[frame.near != NO_ANSWER]
    expected = hc2_error(abs(answered.y - answered.near).to_numpy(float), answered.essay.to_numpy())
    found = evaluate(frame, cluster="essay", **ORDINAL)
    assert found.metric("mean_absolute_error", model="near")["se"] == approx(expected)


def test_with_folds():
    frame = graded().assign(fold=np.arange(200) % 4)
    expected = np.mean([reference("mean_absolute_error", rows, "near") for _, rows in frame.groupby("fold")])
    assert evaluate(frame, folds="fold", **ORDINAL).value("mean_absolute_error", model="near") == approx(expected)


def test_no_errors_still_leave_doubt_and_no_answers_leave_no_value():
    found = evaluate(graded(30).eval("exact = y").assign(near=NO_ANSWER), **ORDINAL)
    record = found.metric("mean_absolute_error", model="exact")
    assert (record["lower"], record["upper"]) == (0, approx(4 * proportion_confint(0, 30, method="wilson")[1]))
    assert {found.coded(found.metric(name, model="near")["undefined"]).code for name in REFERENCES} == {
        "nothing_answered"
    }


@pytest.mark.parametrize(
    ("labels", "settings", "key"),
    [
        (["low", "mid", "high"], {"classes": "auto", "ordinal": True}, "ordinal"),
        ([1, 2, 4], {"classes": "auto", "ordinal": True}, "ordinal"),
        ([0, 1, 1], {"ordinal": True}, "ordinal"),
        ([0, 1, 2], {"classes": [0, 1, 2], "decide": "within_one"}, "decide"),
        ([0, 1, 2], {"classes": [0, 1, 2], "checks": [{"metric": "within_one", "min": 0.5}]}, "checks"),
    ],
)
def test_grades_without_an_order_are_refused_at_their_line(project, labels, settings, key):
    message = project.refusal(pd.DataFrame({"y": labels, "p": labels}), models={"m": {"prediction": "p"}}, **settings)
    assert ("config.yaml:" in message, key in message, "ordinal" in message) == (True, True, True)


@pytest.mark.parametrize(("names", "drafted"), [(GRADES, "false"), (list("12345"), None)])
def test_init_suggests_grades(project, names, drafted):
    frame = graded()
    draft = Drafted(project, pd.DataFrame({"label": named(frame.y, *names), "pred": named(frame.exact, *names)}))
    assert (draft.config.get("ordinal"), draft.config["classes"]) == (drafted, sorted(names))
    assert ("# ordinal: true" in draft.text) == (drafted is None)
    assert draft.run(f"classes=[{', '.join(names)}]", "ordinal=true").all("metrics", metric="within_one")
