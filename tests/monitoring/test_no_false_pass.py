"""A check passes only if all that it covers was measured and met its bound."""

import numpy as np
import pandas as pd
import pytest
from support import evaluate, multiclass_sample, sample

from reportgen import limits

SOUND = {"y": [1, 0, 1, 0], "s": [0.9, 0.1, 0.9, 0.1], "g": list("AABB"), "w": [1.0] * 4, "n": [1] * 4}
TOY = {"perfect_model": "Made up.", "many_rows_dropped": "Made up."}
CHECKS = [{"metric": "recall", "per": "g", "min": 0.5}, {"metric": "recall", "across": "g", "min_ratio": 0.8}]


def with_slice(**cells):
    extra = {"y": [1, 0], "s": [0.9, 0.1], "g": "C", "w": 1.0, "n": 1} | cells
    return pd.concat([pd.DataFrame(SOUND), pd.DataFrame(extra)])


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(
    ("cells", "reasons"),
    [
        ({"w": 0.0}, [("a_slice_weightless", {"slice": {"g": "C"}})]),
        ({"s": np.nan}, [("a_slice_dropped", {"slice": {"g": "C"}})]),
        ({"s": np.nan, "g": None}, [("a_slice_dropped", {"slice": {"g": None}})]),
        ({"y": [0, 0]}, [("no_positives", {}), ("undefined_in", {"metric": "recall", "slices": [{"g": "C"}]})]),
    ],
)
def test_a_slice_without_a_value_makes_a_check_inconclusive(check, cells, reasons):
    settings = {"slices": "g", "weight": "w", "missing": "drop", "checks": check, "accept": TOY}
    found = evaluate(with_slice(**cells), **settings)
    assert found["verdict"] == "inconclusive"
    assert any(found.coded(record["reason"]) in reasons for record in found["checks"])
    assert evaluate(with_slice(**cells).iloc[[0, 1, 2, 3] * 2 + [4, 5]], min_slice=3, **settings)["verdict"] == "pass"


@pytest.mark.parametrize("check", CHECKS)
def test_rows_that_stand_for_no_case_make_no_slice(check):
    assert evaluate(with_slice(n=0), slices="g", count="n", checks=check, accept=TOY)["verdict"] == "pass"


def test_a_gap_that_is_too_wide_fails_whatever_else_is_undefined():
    rows = with_slice(y=[0, 0]).assign(s=[0.9, 0.1, 0.1, 0.1, 0.1, 0.1])
    assert evaluate(rows, slices="g", checks=CHECKS[1])["verdict"] == "fail"


def test_equalized_odds_needs_both_rates_of_every_slice():
    check = {"metric": "equalized_odds", "across": "g", "max_difference": 0.1}
    assert evaluate(with_slice(y=[1, 1], s=0.9), slices="g", checks=check)["verdict"] == "inconclusive"


def test_a_slice_that_is_gone_since_the_previous_run_is_not_passed(project):
    check = {"metric": "recall", "per": "g", "versus": "previous", "min": -0.1}
    project.configure(with_slice(), slices="g", history="history", checks=check)
    project.run("--format", "json")
    project.write("data.csv", pd.DataFrame(SOUND))
    assert project.run().status == 1
    found = project.results()
    assert {record["slice"]["g"]: record["status"] for record in found["checks"]} == {
        "A": "pass",
        "B": "pass",
        "C": "inconclusive",
    }
    assert "slices_gone" in found.codes()
    assert project.cli("verify", project.out).status == 0


def test_a_class_that_is_gone_since_the_previous_run_is_not_passed(project):
    check = {"metric": "recall", "per": "class", "versus": "previous", "min": -0.1}
    project.configure(
        "y,p\na,a\nb,b\nc,c\n", classes="auto", models={"m": {"prediction": "p"}}, history="h", checks=check
    )
    project.run("--format", "json")
    project.write("data.csv", "y,p\na,a\nb,b\n")
    assert project.run().status == 1
    assert project.results().one("checks", class_="c")["status"] == "inconclusive"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("multiclass", [False, True])
def test_past_max_cuts_every_value_is_within_its_error_bound(seed, multiclass):
    rows, settings = sample(seed=seed), {"models": {"m": "t"}}
    if multiclass:
        rows, settings = multiclass_sample(seed=seed), {"classes": "auto", "models": {"m": {"scores": "p{class}"}}}
    exact, capped = (
        evaluate(rows, slices="g", weight="w", engine=engine, **settings) for engine in ({}, {"max_cuts": 4})
    )
    off = 0
    for truth, record in zip(exact["metrics"], capped["metrics"], strict=True):
        if truth["value"] is not None:
            assert abs(record["value"] - truth["value"]) <= (record["error_bound"] or 0) + 1e-12, record
            off += abs(record["value"] - truth["value"]) > 1e-6
    assert off > 5


@pytest.mark.parametrize("versus", [None, "baseline"])
def test_a_check_within_the_error_bound_is_inconclusive(versus):
    settings = {"models": {"a": "s", "b": "t"}, "engine": {"max_cuts": 4}}
    found = evaluate(sample(2000), **settings)
    record = found.one("comparisons", metric="roc_auc") if versus else found.metric("roc_auc", model="b")
    value, error = record["difference" if versus else "value"], record["error_bound"]
    check = {"metric": "roc_auc", "model": "b", "versus": versus}
    checks = [check | {"min": value + errors * error} for errors in (-1.1, -0.5, 0.5, 1.1)]
    judged = evaluate(sample(2000), checks=checks, **settings)
    assert [record["status"] for record in judged["checks"]] == ["pass", "inconclusive", "inconclusive", "fail"]
    assert judged.coded(judged["checks"][1]["reason"]) == ("too_approximate", {"error": pytest.approx(error)})


def test_check_records_count_toward_the_limit_on_numbers(project, monkeypatch):
    monkeypatch.setattr(limits, "METRIC_RECORDS", 500)
    assert len(project.evaluate(sample(), slices="g", checks=[CHECKS[0]] * 100)["checks"]) == 300
    message = project.refusal(sample(), slices="g", checks=[CHECKS[0]] * 120)
    assert "limit of 500 numbers" in message
    assert "The checks alone give 360" in message


def test_a_gate_that_only_training_data_can_measure_is_inconclusive(project):
    project.write("train.csv", sample())
    found = project.evaluate(
        sample()[:100],
        datasets={"train": "train.csv", "test": {"path": "data.csv", "models": ["a"]}},
        models={"a": "s", "b": "t"},
        checks={"metric": "roc_auc", "versus": "baseline", "no_worse_by": 0.01},
    )
    assert (found["verdict"], found.one("checks")["status"]) == ("inconclusive", "inconclusive")
