"""A threshold that was chosen on the evaluated rows has intervals that are too narrow, and no check may trust them."""

import json

import pandas as pd
import pytest
from support import evaluate, sample

RULE = {"name": "best", "maximize": "youden_j"}
EASY = {"metric": "recall", "min": 0.05, "confident": True}


def statuses(found):
    return {check["status"] for check in found["checks"]}


@pytest.mark.parametrize(
    "check",
    [
        EASY,
        EASY | {"per": "g"},
        {"metric": "recall", "across": "g", "max_difference": 0.99, "confident": True},
        {"metric": "equalized_odds", "across": "g", "max_difference": 0.99, "confident": True},
        EASY | {"versus": "baseline", "min": -0.9},
    ],
)
def test_a_confident_check_passes_at_a_fixed_threshold_and_not_at_a_chosen_one(check):
    settings = {"models": {"a": "s", "b": "t"}, "thresholds": [RULE, 0.5], "slices": "g"}
    found = evaluate(sample(), **settings, checks=check)
    assert {(c["operating_point"], c["status"]) for c in found["checks"]} == {("0.5", "pass"), ("best", "inconclusive")}
    for record in found.all("checks", operating_point="best"):
        assert found.coded(record["reason"]).code == "chosen_on_these_rows"
    assert evaluate(sample(), **settings, checks=check | {"confident": False})["verdict"] == "pass"


def test_a_failure_stands_and_the_finding_names_the_threshold():
    found = evaluate(sample(), thresholds=[RULE], checks=[EASY | {"min": 0.999}, EASY | {"metric": "roc_auc"}])
    assert [check["status"] for check in found["checks"]] == ["fail", "pass"]
    assert found.finding("threshold_chosen_here") == ("threshold_chosen_here", {"model": "m", "rules": ["best"]})


def test_the_baselines_chosen_threshold_counts_too():
    models = {"a": {"score": "s", "thresholds": [RULE]}, "b": "t"}
    found = evaluate(sample(), models=models, checks=EASY | {"versus": "baseline", "min": -0.9})
    assert found.coded(found.one("checks")["reason"]) == ("for_the_baseline", {"reason": ("chosen_on_these_rows", {})})
    assert found["verdict"] == "inconclusive"


def test_it_holds_for_each_tag_and_their_average():
    first, second = sample(seed=1), sample(seed=2)
    rows = pd.DataFrame({"u": first.y, "v": second.y, "p_u": first.t, "p_v": second.t})
    settings = {"multilabel": ["u", "v"], "label": None, "positive": None, "models": {"m": {"scores": "p_{class}"}}}
    checks = [EASY, EASY | {"per": "class"}]
    assert statuses(evaluate(rows, **settings, checks=checks)) == {"pass"}
    assert statuses(evaluate(rows, **settings, checks=checks, thresholds=[RULE])) == {"inconclusive"}


FILES = {
    name: sample(seed=seed).to_csv(index=False) for name, seed in (("all.csv", 0), ("copy.csv", 0), ("other.csv", 1))
}
FILES["shuffled.parquet"] = sample().sample(frac=1, random_state=0).to_parquet()


def part(**where):
    return {"path": "all.csv", "where": where}


@pytest.mark.parametrize(
    ("validation", "test", "shared"),
    [
        ("all.csv", "other.csv", False),
        ("all.csv", "all.csv", True),
        ("all.csv", "copy.csv", True),
        ("all.csv", "shuffled.parquet", True),
        ("all.csv", "[ao]*.csv", True),
        (part(g="a"), "all.csv", True),
        (part(g=["a", "b"]), part(g=["B", "c"]), True),
        (part(g="a"), part(n=1), True),
        (part(g="a"), part(g=["b", "c"]), False),
        (part(n={"max": 1}), part(n={"min": 2}), False),
        (part(n=1), part(n={"min": 2}), False),
        (part(n={"max": 2}), part(n={"min": 2}), True),
    ],
)
def test_a_dataset_that_shares_rows_with_the_rules_is_not_held_out(project, validation, test, shared):
    for name, content in FILES.items():
        project.write(name, content)
    found = project.evaluate(
        datasets={"validation": validation, "test": test},
        thresholds=[RULE | {"chosen_on": "validation"}],
        checks=EASY | {"dataset": "test"},
    )
    assert found["verdict"] == ("inconclusive" if shared else "pass")
    assert bool(found.all("findings", code="threshold_chosen_here", dataset="test")) == shared


@pytest.mark.parametrize("path", ["scores.csv", "./scores.csv"])
def test_one_file_of_predictions_may_serve_datasets_of_different_cases(project, path):
    rows = sample().rename_axis("id").reset_index()
    project.write("scores.csv", rows[["id", "s"]])
    project.write("validation.csv", rows[["id", "y"]][:200])
    project.write("test.csv", rows[["id", "y"]][200:])
    found = project.evaluate(
        id="id",
        missing="drop",
        datasets={"validation": "validation.csv", "test": "test.csv"},
        models={"m": {"score": "s", "files": {"validation": path, "test": path}}},
        thresholds=[RULE | {"chosen_on": "validation"}],
        checks=EASY | {"dataset": "test"},
    )
    assert found["verdict"] == "pass"


def test_the_previous_runs_rows_count_too(project):
    project.write("validation.csv", sample())
    settings = {"datasets": {"validation": "validation.csv", "test": "data.csv"}, "history": "history"}
    check = EASY | {"versus": "previous", "min": -0.9, "dataset": "test"}
    verdicts = []
    for seed in range(3):  # the first test file is a copy of the validation file
        project.configure(sample(seed=seed), **settings, thresholds=[RULE | {"chosen_on": "validation"}], checks=check)
        project.run("--format", "json")
        verdicts.append(project.results().one("checks")["status"])
    assert verdicts == ["skipped", "inconclusive", "pass"]
    assert project.cli("verify", project.out).status == 0


def test_a_pass_that_release_1_0_gave_still_verifies(project):
    project.configure(sample(), thresholds=[RULE], checks=EASY)
    project.run("--format", "json")
    stored = project.results()
    stored["checks"][0].update(status="pass", reason=None)
    stored["verdict"] = "pass"

    def verify():
        project.write("out/results.json", json.dumps(stored))
        outcome = project.cli("verify", project.out)
        return outcome.out + outcome.err

    assert "status was pass, is inconclusive" in verify()
    stored["provenance"]["versions"]["reportgen"] = "1.0.0"
    for key in ("ranking", "decisions", "definitions", "messages"):
        del stored[key]
    assert "status was" not in verify()
