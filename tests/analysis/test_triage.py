"""Which findings are warnings, and that one cause is one finding."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import reportgen
from tests.support import Found, config_with, evaluate


def risks(rows=3000, intercept=-3.5, seed=0):
    """`s` is the true risk, `high` has four times its odds, and `noise` knows nothing."""
    rng = np.random.default_rng(seed)
    logits = intercept + 1.3 * rng.normal(size=rows)
    frame = pd.DataFrame({"y": (rng.random(rows) < expit(logits)).astype(int), "s": expit(logits)})
    return frame.assign(high=expit(logits + np.log(4)), noise=rng.permutation(frame.s), g=rng.integers(2, size=rows))


def levels(found):
    return {finding["code"]: finding["level"] for finding in found["findings"]}


def warnings(found):
    return [finding["code"] for finding in found.all("findings", level="warning")]


def places(finding):
    return [(one["model"], one["dataset"]) for one in finding["occurrences"]]


@pytest.mark.parametrize(("intercept", "threshold"), [(-3.5, 0.02), (-3.5, 0.99), (-6.5, 0.002)])
def test_the_accuracy_paradox_is_a_note_for_the_true_risk_and_names_its_threshold(intercept, threshold):
    found = evaluate(risks(intercept=intercept), thresholds=[threshold])
    assert (levels(found)["no_better_than_majority"], warnings(found)) == ("note", [])
    assert found.finding("no_better_than_majority").values["accuracies"][0].values["point"] == str(threshold)


@pytest.mark.parametrize("seed", range(4))
def test_scores_without_skill_get_one_warning(seed):
    found = evaluate(risks(seed=seed), models={"m": "noise"}, thresholds=[0.05])
    assert warnings(found) in (["no_better_than_majority"], ["worse_than_chance"])
    assert levels(found)["miscalibrated"] == "note"


def test_a_weak_model_has_skill_if_there_are_enough_cases_to_show_it():
    frame = risks(rows=40_000)
    frame["weak"] = frame.s.rank() + 3 * frame.noise.rank()
    assert 0.55 < roc_auc_score(frame.y, frame.weak) < 0.62
    found = evaluate(frame, models={"m": {"score": "weak", "scale": "raw"}}, thresholds=[80_000])
    assert levels(found) == {"no_better_than_majority": "note"}


@pytest.mark.parametrize(
    ("column", "cut", "level"), [("s", 0.05, "note"), ("noise", 0.05, "warning"), ("s", 1, "warning")]
)
def test_hard_predictions_are_judged_by_their_agreement_with_the_labels(column, cut, level):
    frame = risks()
    found = evaluate(frame.assign(said=(frame[column] > cut).astype(int)), models={"m": {"prediction": "said"}})
    assert levels(found)["no_better_than_majority"] == level


@pytest.mark.parametrize(("share_right", "level"), [(0.6, "note"), (0, "warning")])
def test_a_multiclass_model_below_the_majority_warns_only_without_skill(share_right, level):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 1500, p=[0.9, 0.05, 0.05])
    said = np.where(rng.random(1500) < share_right, labels, rng.integers(3, size=1500))
    settings = {"positive": None, "classes": [0, 1, 2], "models": {"m": {"prediction": "said"}}}
    assert levels(evaluate(pd.DataFrame({"y": labels, "said": said}), **settings))["no_better_than_majority"] == level


def test_a_model_that_is_upside_down_gets_that_warning_alone():
    frame = risks()
    assert warnings(evaluate(frame.assign(s=1 - frame.s))) == ["worse_than_chance"]


@pytest.mark.parametrize(("positives", "level"), [(0, "warning"), (4, "warning"), (5, "note"), (30, None)])
def test_few_positives_warn_only_where_there_are_next_to_none(positives, level):
    frame = risks(rows=300)
    found = evaluate(frame.assign(y=(frame.index < positives).astype(int)), negative=0)
    assert levels(found).get("few_positives") == level


@pytest.mark.parametrize(("missing", "expected"), [(2, []), (20, ["rows_dropped"]), (400, ["many_rows_dropped"])])
def test_dropped_rows_warn_once_if_they_could_be_much_of_the_rare_class(missing, expected):
    frame = risks()
    frame.loc[: missing - 1, "s"] = None
    found = evaluate(frame, missing="drop")
    assert (warnings(found), "rows_dropped" in found.codes()) == (expected, True)


def test_a_result_near_the_error_rate_is_a_note_where_other_tests_share_it():
    # 125 positives for 100 expected: p is about 0.01, and twice that beside the test of the slope.
    labels = [1] * 35 + [0] * 465 + [1] * 90 + [0] * 410
    frame = pd.DataFrame({"y": labels, "s": [0.056] * 500 + [0.1448] * 500, "g": [0, 1] * 500})
    alone = evaluate(frame, thresholds=[]).one("findings", code="miscalibrated")
    assert alone["level"] == "warning" and 0.05 / 2 < alone["p_adjusted"] < 0.03
    shared = evaluate(frame, thresholds=[], slices=[{"column": "g", "calibration": True}])
    assert (levels(shared)["miscalibrated"], shared.finding("miscalibrated").code) == ("note", "may_be_chance")


@pytest.mark.parametrize("settings", [{"thresholds": 0.5}, {"models": {"m": {"score": "s", "scale": "raw"}}}])
def test_a_model_without_skill_warns_although_luck_or_no_threshold_spares_it_the_paradox(settings):
    frame = pd.DataFrame({"y": [1, 1, 0, 0], "s": [0.501, 0.499, 0.501, 0.499], "n": [505, 495, 495, 505]})
    assert warnings(evaluate(frame, count="n", **settings)) == ["no_better_than_majority"]


def test_a_rival_that_wins_a_rate_by_overstating_the_risk_is_no_warning_about_the_winner():
    frame = risks(intercept=-2)
    frame["high"] = expit(np.log(frame.high / (1 - frame.high)) + np.random.default_rng(1).normal(size=len(frame)) / 2)
    found = evaluate(frame, models={"true": "s", "high": "high"})
    assert (levels(found)["winner_worse_elsewhere"], warnings(found)) == ("note", ["miscalibrated"])


def test_a_found_part_of_a_weak_slice_is_no_second_warning():
    frame = risks(rows=8000, intercept=-1).assign(h=np.arange(8000) % 2)
    frame["flag"] = ((frame.s > 0.3) & ((frame.g == 0) | (frame.h == 0))).astype(int)
    found = evaluate(frame, models={"m": {"prediction": "flag"}}, slices="g", find_slices=["g", "h"])
    assert found.one("findings", code="weak_slice_found", slice={"g": "1", "h": "1"})["level"] == "note"
    assert warnings(found) == ["slice_worse"]


def comparison(project, names="abc", form="json", **settings):
    datasets = {}
    for seed, name in enumerate(names):
        datasets[name] = f"{name}.csv"
        risks(seed=seed).to_csv(project.folder / datasets[name], index=False)
    models = {"true": "s", "first": "high", "second": "high"}
    project.configure(**{"datasets": datasets, "models": models, "thresholds": [0.01, 0.02]} | settings)
    return project.run("--format", form)


def test_one_cause_is_one_finding_in_the_results_the_page_and_the_terminal(project):
    outcome, found = comparison(project, form="markdown"), project.results()
    assert sorted(found.codes()) == ["miscalibrated", "no_better_than_majority"]
    finding = found.one("findings", code="miscalibrated", level="warning", dataset=None, model=None)
    assert sorted(places(finding)) == [(model, dataset) for model in ("first", "second") for dataset in "abc"]
    page = (project.out / "report.md").read_text(encoding="utf-8")
    assert (outcome.err.count("warning: "), outcome.err.count(finding["message"])) == (1, 1)
    assert page.count("Such findings hold for first, second on") == 1
    assert page.count("second is miscalibrated") == 3


def test_a_finding_keeps_the_model_or_the_dataset_that_is_the_only_one(project):
    comparison(project, "ab", models={"true": "s", "first": "high"})
    assert places(project.results().one("findings", code="miscalibrated", model="first", dataset=None))
    found = evaluate(risks(), models={"first": "high", "second": "high"})
    assert len(places(found.one("findings", code="miscalibrated", model=None, dataset="test"))) == 2


def test_a_merged_finding_is_accepted_as_one_and_verified_in_its_parts(project):
    comparison(project, "ab", "markdown", models={"m": "high"}, accept={"miscalibrated": "Only ranks are used."})
    assert project.results().one("findings", code="miscalibrated", level="note")["accepted"]
    assert project.cli("verify", project.out).status == 0
    path = project.out / "results.json"
    stored = json.loads(path.read_text(encoding="utf-8"))
    stored["findings"][0]["occurrences"].pop()
    path.write_text(json.dumps(stored), encoding="utf-8")
    assert "occurrences" in project.cli("verify", project.out).out


@pytest.mark.parametrize(("now", "level", "count"), [("s", "note", 0), ("high", "warning", 2)])
def test_a_flaw_on_the_reference_alone_is_a_note(now, level, count):
    then, later = risks(), risks(seed=1)
    data = {"then": then.assign(s=then.high), "now": later.assign(s=later[now])}
    found = Found(reportgen.evaluate(config_with(reference="then"), data).to_dict())
    finding = found.one("findings", code="miscalibrated")
    assert (finding["level"], len(places(finding))) == (level, count)


def test_a_merged_guard_that_rests_on_the_history_holds_the_verdict_and_verifies(project):
    for week, rows in ((1, 900), (2, 300)):
        for name in "ab":
            project.write(f"{name}.csv", risks(rows, intercept=-1, seed=10 * week + ord(name)))
        history, checks = {"path": "history", "period": f"2026-W0{week}"}, {"metric": "roc_auc", "min": 0.5}
        project.configure(datasets={"a": "a.csv", "b": "b.csv"}, history=history, checks=checks)
        project.run("--format", "json")
    found = project.results()
    assert sorted(places(found.one("findings", code="volume_fell"))) == [(None, "a"), (None, "b")]
    assert (found["verdict"], project.cli("verify", project.out).status) == ("inconclusive", 0)
