import pytest
from support import CLEAN, evaluate, multiclass_sample, sample

import reportgen

SMALL = {"y": [1, 1, 1, 0, 0], "s": [0.9, 0.6, 0.2, 0.4, 0.1], "t": [0.9, 0.6, 0.7, 0.4, 0.1], "g": list("aabab")}
PAIR = {"a": {"score": "s"}, "b": {"score": "t"}}


def statuses(found):
    return [check["status"] for check in found["checks"]]


@pytest.mark.parametrize(
    ("check", "status"),
    [
        ({"metric": "precision", "min": 1}, "pass"),
        ({"metric": "accuracy", "at": "0.50", "min": 0.8, "max": 0.8}, "pass"),
        ({"metric": "auc", "min": 0.84}, "fail"),
        ({"metric": "fn", "max": 0}, "fail"),
        ({"metric": "f3", "min": 20 / 29}, "pass"),
        ({"metric": "lr_plus", "min": 1}, "inconclusive"),
        # Wilson's interval for 2 of 3 runs from 0.208 to 0.939.
        ({"metric": "recall", "min": 0.2, "confident": True}, "pass"),
        ({"metric": "recall", "min": 0.5, "confident": True}, "inconclusive"),
        ({"metric": "recall", "min": 0.94, "confident": True}, "fail"),
        ({"metric": "recall", "max": 0.2, "confident": True}, "fail"),
        ({"metric": "recall", "min": 0.1, "max": 0.9, "confident": True}, "inconclusive"),
        ({"metric": "recall", "across": "g", "max_difference": 1}, "pass"),
        ({"metric": "selection_rate", "across": "g", "min_ratio": 0.8}, "fail"),
        ({"metric": "selection_rate", "across": "g", "min_ratio": 0.8, "confident": True}, "inconclusive"),
        ({"metric": "equalized_odds", "across": "g", "max_difference": 0.5}, "fail"),
        ({"metric": "precision", "across": "g", "max_difference": 1}, "inconclusive"),
    ],
)
def test_one_check_decides_the_verdict(check, status):
    found = evaluate(SMALL, slices="g", checks=check)
    assert (statuses(found), found["verdict"]) == ([status], status)


def test_a_bound_is_met_despite_rounding():
    assert 1 - 0.8 < 0.2
    found = evaluate(SMALL, models=PAIR, checks={"metric": "accuracy", "versus": "baseline", "min": 0.2})
    assert statuses(found) == ["pass"]


def test_a_confident_check_without_an_interval_is_inconclusive():
    assert (
        evaluate(SMALL, models={"m": "t"}, checks={"metric": "auc", "min": 0.5, "confident": True})["verdict"]
        == "inconclusive"
    )


def test_a_confident_gap_needs_enough_cases():
    check = {"metric": "selection_rate", "across": "g", "min_ratio": 0.8, "confident": True}
    assert [evaluate(sample(rows), slices="g", checks=check)["verdict"] for rows in (200, 30_000)] == [
        "inconclusive",
        "pass",
    ]


def test_a_failure_outranks_doubt_and_a_warning_counts_for_nothing():
    failing, doubtful = {"metric": "auc", "min": 0.9}, {"metric": "lr_plus", "min": 1}
    assert evaluate(SMALL, checks=[doubtful, failing])["verdict"] == "fail"
    found = evaluate(SMALL, checks=[check | {"severity": "warn"} for check in (doubtful, failing)])
    assert (statuses(found), found["verdict"]) == (["inconclusive", "fail"], "pass")
    assert evaluate(SMALL)["verdict"] is None


@pytest.mark.parametrize(
    ("min_slice", "expected", "verdict"),
    [
        (0, ["pass", "fail"], "fail"),
        (3, ["pass", "skipped"], "pass"),
        (4, ["skipped", "skipped", "inconclusive"], "inconclusive"),
    ],
)
def test_checks_per_slice(min_slice, expected, verdict):
    found = evaluate(SMALL, slices="g", min_slice=min_slice, checks={"metric": "recall", "per": "g", "min": 0.7})
    assert (statuses(found), found["verdict"]) == (expected, verdict)


def test_a_check_applies_to_every_model_and_point_and_shows_what_it_skips():
    models = PAIR | {"rules": {"prediction": "y"}}
    found = evaluate(
        SMALL,
        models=models,
        thresholds=[0.3, 0.5],
        checks=[{"metric": "recall", "min": 0.9}, {"metric": "auc", "min": 0.9}],
    )
    assert statuses(found) == ["fail", "fail", "pass", "pass", "pass", "fail", "pass", "skipped"]


def test_against_the_baseline_in_each_slice():
    check = {"metric": "recall", "versus": "baseline", "per": "g", "min": 0.5}
    found = evaluate(SMALL, models=PAIR, slices="g", checks=check)
    assert [(c["model"], c["slice"]["g"], c["value"], c["status"]) for c in found["checks"]] == [
        ("b", "a", 0, "fail"),
        ("b", "b", 1, "pass"),
    ]


def test_multiclass_checks():
    checks = [
        {"metric": "recall", "per": "class", "min": 0.7},
        {"metric": "recall", "class": "B", "min": 0.7},
        {"metric": "recall", "min": 0.75},
        {"metric": "recall", "average": "micro", "min": 0.75},
    ]
    found = evaluate(
        {"y": list("aab"), "p": list("acb")}, classes="auto", models={"m": {"prediction": "p"}}, checks=checks
    )
    assert statuses(found) == ["fail", "pass", "inconclusive", "pass", "pass", "fail"]
    top = evaluate(
        multiclass_sample(),
        classes="auto",
        models={"m": {"scores": "p{class}"}},
        checks={"metric": "top_4_accuracy", "min": 1},
    )
    assert top["verdict"] == "pass"


@pytest.mark.parametrize(
    ("check", "piece"),
    [
        ({"metric": "auc"}, "needs `min` or `max`"),
        ({"metric": "auc", "min": 80}, "outside the range"),
        ({"metric": "auc", "min": 0.8, "model": "challenger"}, "no model 'challenger'"),
        ({"metric": "auc", "min": 0.8, "dataset": "tset"}, "Did you mean 'test'"),
        ({"metric": "auc", "min": 0.8, "at": 0.5}, "remove `at`"),
        ({"metric": "auc", "min": 0.8, "model": "rules"}, "has no scores"),
        ({"metric": "auc", "min": 0, "versus": "baseline"}, "match nothing"),
        ({"metric": "auc", "min": 0, "versus": "previous"}, "needs `history`"),
        ({"metric": "recall", "min": 0.8, "at": 0.4}, "no operating point '0.4'"),
        ({"metric": "recall", "min": 0.8, "per": "region"}, "not in `slices`"),
        ({"metric": "recall", "min": 0.8, "class": "1"}, "multiclass"),
        ({"metric": "recall", "min_ratio": 0.8}, "needs `across`"),
        ({"metric": "tp", "min": 1, "confident": True}, "needs an interval"),
    ],
)
def test_a_check_that_can_match_nothing_is_a_config_error(check, piece):
    with pytest.raises(reportgen.ReportgenError, match=piece):
        evaluate(SMALL, models={"m": "s", "rules": {"prediction": "y"}}, checks=check)


def test_a_failure_sets_the_exit_status_and_opens_the_report(project):
    project.configure(CLEAN, checks={"name": "good enough", "metric": "auc", "min": 0.8334})
    outcome = project.run("--quiet")
    assert outcome.status == 1
    assert "FAIL" in outcome.out
    assert "good enough: ROC AUC is 0.833" in outcome.out
    top = (project.out / "report.md").read_text().split("## Checks")[0]
    assert "Verdict: FAIL" in top
    assert "good enough" in top


@pytest.mark.parametrize("engine", ["memory", {"name": "streaming", "batch_rows": 1}])
@pytest.mark.parametrize(("least", "status"), [(0, "inconclusive"), (2, "inconclusive"), (3, "skipped")])
@pytest.mark.parametrize("lost", ["s", "y"])
def test_a_slice_that_loses_all_its_rows_does_not_pass(engine, least, status, lost):
    columns = {"y": [1] * 7 + [None], "s": [0.9] * 7 + [None], "g": [*["EU"] * 3, "eu", "US", "US", None, "a footnote"]}
    columns[lost][3:7] = [None] * 4
    check = {"metric": "recall", "per": "g", "min": 0.5}
    found = evaluate(columns, slices="g", missing="drop", checks=check, min_slice=least, engine=engine)
    expected = [("EU", "pass"), ("US", status), (None, "skipped" if least else "inconclusive")]
    assert [(check["slice"]["g"], check["status"]) for check in found["checks"]] == expected
    assert {"g": "US"} in found.finding("slices_dropped").values["slices"]


def test_averages_over_different_classes_are_not_compared():
    columns = {"y": [0, 1, 2] * 4, "a": [0, 1, 2] * 4, "b": [0, 1, 0] * 4}
    checks = [{"metric": "precision", "model": "b", "min": 0} | extra for extra in ({}, {"versus": "baseline"})]
    found = evaluate(columns, classes="auto", models={name: {"prediction": name} for name in "ab"}, checks=checks)
    assert [(check["status"], found.coded(check["reason"])) for check in found["checks"]] == [
        ("inconclusive", ("omits_classes", {"classes": ["2"]})),
        ("inconclusive", ("unshared_classes", {"classes": ["2"]})),
    ]


def test_no_choice_of_sections_hides_the_verdict(project):
    project.configure(CLEAN, checks={"metric": "auc", "min": 0.99}, report={"sections": "curves"})
    assert project.run().status == 1
    assert "1 failed" in (project.out / "report.md").read_text().split("## Ranking")[0]


@pytest.mark.parametrize(("score", "status"), [(0.9, "inconclusive"), (0.1, "fail")])
def test_a_gap_without_a_dropped_slice_can_fail_but_not_pass(score, status):
    columns = {"y": [1, 1, 1], "s": [0.9, score, None], "g": list("abc")}
    check = {"metric": "recall", "across": "g", "min_ratio": 0.8}
    assert statuses(evaluate(columns, slices="g", missing="drop", checks=check)) == [status]


def test_a_dropped_row_need_not_have_a_readable_slice(project):
    data = "y,s,age\n1,0.9,20\n1,,unknown\n1,,50\n"
    found = project.evaluate(data, missing="drop", slices={"column": "age", "bins": [30]})
    assert [(size["slice"], size["cases"]) for size in found["datasets"][0]["slices_dropped"]] == [({"age": ">=30"}, 1)]
