"""Which slices are weak: not those of the true risk, whatever their base rates and spreads."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from support import ONE_TAGGER, ROOT, evaluate

HARD = {"m": {"prediction": "flag"}}
BOTH = {"slices": "g", "find_slices": ["g"], "thresholds": 0.2}


def true_risk(levels=(-2.5, -1.0), spreads=(1.5, 1.5), rows=6000):
    rng = np.random.default_rng(0)
    group = np.arange(rows) % len(levels)
    logit = np.take(levels, group) + np.take(spreads, group) * rng.normal(size=rows)
    frame = pd.DataFrame({"y": (rng.random(rows) < expit(logit)).astype(int), "logit": logit})
    return scored(frame.assign(g=np.take(list("abc"), group)), logit)


def scored(frame, logit):
    return frame.assign(s=expit(logit), flag=(expit(logit) >= 0.2).astype(int))


def blamed(found):
    """The slices that are called worse, and those that the search found."""
    declared = [finding["slice"]["g"] for finding in found.all("findings", code="slice_worse")]
    return declared, [record["slice"]["g"] for record in found["weak_slices"]]


@pytest.mark.parametrize("model", [{"score": "s"}, {"score": "overstated"}, {"score": "logit", "scale": "raw"}])
def test_other_base_rates_are_no_weakness(model):
    frame = true_risk().assign(overstated=lambda frame: expit(frame.logit + 1))
    found = evaluate(frame, **BOTH, models={"m": model})
    low, high = (found.metric("recall", slice={"g": name}) for name in "ab")
    assert low["upper"] < high["lower"]
    assert blamed(found) == ([], [])


@pytest.mark.parametrize("levels", [(-2.5, -1.0), (-4.0, -2.5, -1.0)], ids=["two", "against two that are pooled"])
def test_nor_are_they_in_hard_predictions(levels):
    frame = true_risk(levels, spreads=[1.5] * 3, rows=30_000)
    assert blamed(evaluate(frame, slices="g", find_slices=["g"], models=HARD)) == ([], [])


def test_other_base_rates_do_not_hide_hard_predictions_without_skill():
    frame = true_risk((-4.0, -2.5, -1.0), spreads=[1.5] * 3, rows=30_000)
    frame.loc[frame.g == "a", "flag"] = np.random.default_rng(1).permutation(frame.flag[frame.g == "a"])
    assert blamed(evaluate(frame, slices="g", find_slices=["g"], models=HARD)) == (["a"], ["a"])


def test_a_narrower_spread_of_the_true_risk_is_a_note():
    found = evaluate(true_risk(levels=(-2, -2), spreads=(0.8, 2)), **BOTH)
    assert blamed(found) == ([], [])
    assert found.one("findings", code="slice_harder", slice={"g": "a"})["level"] == "note"


def test_a_slice_about_which_the_model_knows_nothing_is_weak_although_calibrated():
    assert blamed(evaluate(true_risk(levels=(-2, -2), spreads=(0, 2)), slices="g"))[0] == ["a"]


@pytest.mark.parametrize("shift, metric", [(-1.2, "recall"), (1.2, "fpr")])
@pytest.mark.parametrize("groups", [2, 3])
def test_only_the_slice_whose_scores_are_off_is_blamed(shift, metric, groups):
    frame = true_risk(levels=[-2] * groups, spreads=[1.5] * groups)
    frame = scored(frame, frame.logit + shift * (frame.g == "a"))
    found = evaluate(frame, **BOTH)
    assert blamed(found) == (["a"], ["a"])
    tested = frame[frame.y == (metric == "recall")]
    record = found.one("worse_slices", metric=metric, operating_point="0.2", slice={"g": "a"})
    rates = [tested.flag[tested.g == "a"].mean(), tested.flag[tested.g != "a"].mean()]
    assert [record["value"], record["rest"]] == pytest.approx(rates)


def test_hard_predictions_are_never_worse_on_both_of_two_groups():
    frame = true_risk(levels=(-2, -2))
    frame = scored(frame, frame.logit - 1.2 * (frame.g == "a"))
    declared, searched = blamed(evaluate(frame, slices="g", find_slices=["g"], models=HARD))
    assert (declared, len(searched)) == (["a"], 1)


def test_classes_that_are_harder_to_tell_apart_are_no_weakness_unless_the_probabilities_hide_it():
    rng = np.random.default_rng(0)
    is_a = np.arange(3000) % 2 == 0
    logits = rng.normal(size=(3000, 3)) * np.where(is_a, 1, 3)[:, np.newaxis]
    rows = pd.DataFrame({"y": (logits + rng.gumbel(size=(3000, 3))).argmax(axis=1), "g": np.where(is_a, "a", "b")})
    settings = {"positive": None, "classes": [0, 1, 2], "models": {"m": {"scores": "p{class}"}}}
    for boost, expected in ((1, []), (3, ["a"])):
        rows[["p0", "p1", "p2"]] = softmax(logits * np.where(is_a, boost, 1)[:, np.newaxis], axis=1)
        declared, searched = blamed(evaluate(rows, slices="g", find_slices=["g"], **settings))
        assert (declared, searched) == (expected, expected)


def test_more_of_a_hard_class_is_no_weakness():
    rows = [("a", 0, 0, 190), ("a", 0, 1, 10), ("a", 1, 1, 400), ("a", 1, 2, 400)]
    rows += [("b", 0, 0, 760), ("b", 0, 1, 40), ("b", 1, 1, 100), ("b", 1, 2, 100)]
    frame = pd.DataFrame(rows, columns=["g", "y", "flag", "n"])
    settings = {"positive": None, "classes": [0, 1, 2], "models": HARD, "count": "n", "slices": "g"}
    assert blamed(evaluate(frame, **settings))[0] == []
    frame.loc[2:3, "n"] = [200, 600]
    assert blamed(evaluate(frame, **settings))[0] == ["a"]


def test_more_tags_are_no_weakness():
    first, second = true_risk(), true_risk(levels=(-1.5, -0.5), rows=6002)[2:].reset_index()
    frame = pd.DataFrame({"g": first.g, "u": first.y, "v": second.y, "p_u": first.s, "p_v": second.s})
    settings = ONE_TAGGER | {"multilabel": ["u", "v"]}
    assert blamed(evaluate(frame, slices="g", **settings))[0] == []
    frame["p_u"] = frame.p_u.where(frame.g == "a", 1 - frame.p_u)
    assert blamed(evaluate(frame, slices="g", **settings))[0] == ["b"]


def test_a_row_is_marked_only_for_what_its_table_shows(project):
    frame = true_risk(levels=(-2, -2))
    frame = scored(frame, frame.logit - 1.2 * (frame.g == "a"))
    for thresholds, is_marked in (([0.2, 0.99999], True), ([0.99999, 0.2], False)):
        project.configure(frame, slices="g", thresholds=thresholds, report={"formats": ["markdown"]})
        project.run()
        assert blamed(project.results())[0] == ["a"]
        page = (project.out / "report.md").read_text()
        assert ("| a (worse than the rest in recall" in page, "(worse than the rest" in page) == (is_marked, is_marked)


def test_results_of_an_earlier_release_keep_their_marks(project):
    content = json.loads((ROOT / "tests/stored/release-1.1/audit.json").read_text())
    content["config"]["report"]["sections"] = ["slices"]
    stored = project.folder / "results.json"
    stored.write_text(json.dumps(content))
    assert project.cli("render", stored, "--output", project.out, "--format", "markdown").status == 1  # a check failed
    assert "| web (worse than the rest in recall" in (project.out / "report.md").read_text()
