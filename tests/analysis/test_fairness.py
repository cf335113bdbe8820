"""Impact ratios between groups, their checks, and what gaps do with missing and small slices."""

import csv
import json

import fairlearn.metrics as fair
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import binomtest
from support import Drafted, cross_validated, evaluate, sample

import reportgen

CHECK = {"metric": "impact_ratio", "min": 0.8}
BY_G = {"groups": "g", "favourable": "positive"}


def counted(groups):
    """A table of counts from each group's flagged cases and all its cases."""
    rows = []
    for name, (flagged, cases) in groups.items():
        rows += [{"g": name, "s": 0.9, "n": flagged}, {"g": name, "s": 0.1, "n": cases - flagged}]
    return pd.DataFrame(rows)


def audit(groups, checks=CHECK, settings=None, **fairness):
    keys = {"label": None, "count": "n", "datasets": {"test": {"labelled": False}}, "checks": checks}
    return evaluate(counted(groups), fairness=BY_G | fairness, **keys, **settings or {})


def of(found, group):
    return found.one("impact", slice={"g": group})


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("favourable", ["positive", "negative"])
def test_rates_ratios_and_odds_match_fairlearn(weight, favourable):
    frame = sample().assign(h=lambda rows: np.where(rows.n > 1, "many", "one"))
    found = evaluate(frame, fairness={"groups": ["g", ["g", "h"]], "favourable": favourable}, weight=weight)
    flagged, weights = (frame.s >= 0.5).astype(int), frame.w if weight else pd.Series(1, frame.index)
    favoured = flagged if favourable == "positive" else 1 - flagged
    for across in (["g"], ["g", "h"]):
        data = {"y_true": frame.y, "sensitive_features": frame[across]}
        rates = fair.MetricFrame(
            metrics=fair.selection_rate, y_pred=favoured, sample_params={"sample_weight": weights}, **data
        ).by_group
        for names, rows in frame.groupby(across):
            record = found.one("impact", slice=dict(zip(across, names, strict=True)))
            rate = rates[names if len(names) > 1 else names[0]]
            expected = (len(rows), (favoured * weights)[rows.index].sum(), rate, rate / rates.max())
            assert [record[key] for key in ("cases", "favoured", "rate", "impact_ratio")] == pytest.approx(expected)
        lowest = fair.demographic_parity_ratio(y_pred=favoured, sample_weight=weights, **data)
        assert found.one("gaps", across=across, metric="impact_ratio")["ratio"] == pytest.approx(lowest)
        odds = fair.equalized_odds_difference(y_pred=flagged, sample_weight=weights, **data)
        assert found.one("gaps", across=across, metric="equalized_odds")["difference"] == pytest.approx(odds)


def test_a_failed_check_is_of_the_favourable_outcome_and_names_both_groups():
    found = audit({"F": (800, 1000), "M": (660, 1000)}, favourable="negative")
    check = found.one("checks")
    assert (check["status"], check["value"]) == ("fail", pytest.approx(200 / 340))
    assert (check["lowest"], check["highest"]) == ({"g": "F"}, {"g": "M"})


@pytest.mark.parametrize("low", [0, 3, 20])
def test_the_limits_of_two_groups_solve_the_equation_of_mover(low):
    record = of(audit({"a": (low, 80), "b": (70, 100)}), "a")
    a, b = low / 80, 0.7
    (a_low, a_high), (b_low, b_high) = (binomtest(*n).proportion_ci(method="wilson") for n in ((low, 80), (70, 100)))
    lower = brentq(lambda r: a - r * b - np.hypot(a - a_low, r * (b_high - b)), 0, 1) if low else 0
    upper = brentq(lambda r: r * b - a - np.hypot(a_high - a, r * (b - b_low)), 0, 1)
    assert (record["lower"], record["upper"]) == pytest.approx((lower, upper))


def test_a_group_that_is_highest_by_chance_convicts_no_other():
    found = audit({"a": (500, 1000), "b": (500, 1000), "lucky": (8, 10)}, CHECK | {"confident": True})
    assert of(found, "a")["impact_ratio"] == pytest.approx(0.625)
    assert of(found, "a")["upper"] == 1
    assert of(found, "lucky")["lower"] < 1
    assert found["verdict"] == "inconclusive"


def test_people_of_unknown_group_are_counted_apart():
    found = audit({"a": (400, 1000), "b": (190, 500), None: (60, 100)})
    assert (found["verdict"], found["light"]) == ("pass", "green")
    assert of(found, "b")["impact_ratio"] == pytest.approx(0.95)
    assert [of(found, None)[key] for key in ("rate", "impact_ratio", "excluded")] == [0.6, None, "unknown"]
    assert found.one("checks")["unknown"] == [{"g": None}]


@pytest.mark.parametrize(
    ("min_share", "outcome"), [(0, ("fail", "red")), (0.02, ("fail", "red")), (0.021, ("pass", "amber"))]
)
def test_a_group_with_none_selected_fails_or_is_named(min_share, outcome):
    found = audit({"a": (200, 490), "b": (200, 490), "c": (0, 20)}, settings={"min_slice": 50}, min_share=min_share)
    assert (found["verdict"], found["light"]) == outcome
    assert found.one("checks")["small"] == ([{"g": "c"}] if outcome[0] == "pass" else [])
    assert not found.one("checks")["warns"]


@pytest.mark.parametrize(
    ("groups", "reason"),
    [
        ({"a": (5, 10)}, "too_few_groups"),
        ({"a": (50, 100), None: (50, 100), "b": (1, 2)}, "too_few_groups"),
        ({"a": (0, 10), "b": (0, 10)}, "nobody_favoured"),
    ],
)
def test_without_two_groups_to_compare_nothing_passes(groups, reason):
    found = audit(groups, min_share=0.05)
    assert (found["verdict"], found.coded(found.one("checks")["reason"])) == ("inconclusive", (reason, {}))
    assert {record["impact_ratio"] for record in found["impact"]} == {None}


@pytest.mark.parametrize(("lost", "status"), [("c", "inconclusive"), (None, "pass")])
def test_a_group_whose_rows_were_dropped_keeps_a_check_from_passing(lost, status):
    rows = pd.DataFrame({"y": [0, 1] * 20 + [0], "s": [0.9, 0.1] * 20 + [None], "g": [*"aabb" * 10, lost]})
    found = evaluate(rows, fairness=BY_G, checks=CHECK, missing="drop", min_slice=5)
    assert found.one("checks")["status"] == status


def test_a_rule_without_a_threshold_gives_its_reason():
    rule = {"name": "unmet", "maximize": "f1", "subject_to": {"recall": {"min": 1}, "precision": {"min": 1}}}
    found = evaluate(sample(60), thresholds=rule, fairness=BY_G, checks=CHECK)
    assert (found["verdict"], found.coded(found.one("checks")["reason"])) == ("inconclusive", ("rule_unmet", {}))


def test_a_warn_bound_and_the_choice_of_slicing():
    rows = counted({"a": (85, 100), "b": (100, 100)}).assign(y=[0, 1, 1, 0], h="x")
    settings = {"count": "n", "fairness": BY_G | {"groups": ["g", "h"]}}
    found = evaluate(rows, checks=CHECK | {"warn": {"min": 0.9}}, **settings)
    assert [(c["across"], c["status"], c["warns"]) for c in found["checks"]] == [
        (["g"], "pass", True),
        (["h"], "inconclusive", False),
    ]
    assert evaluate(rows, checks=CHECK | {"across": "g"}, **settings).one("checks")["status"] == "pass"


def test_queues_bins_and_groups_that_are_slices_too():
    frame = sample().assign(age=lambda rows: 20 + rows.index % 50)
    age = {"column": "age", "bins": [40]}
    found = evaluate(frame, models={"m": "t"}, thresholds={"top": 100}, slices=age, fairness=BY_G | {"groups": "age"})
    young = int((frame.nlargest(100, "t").age < 40).sum())
    assert [(one["slice"], one["favoured"]) for one in found["impact"]] == [
        ({"age": "<40"}, young),
        ({"age": ">=40"}, 100 - young),
    ]


def test_copies_of_a_case_in_clusters_or_repeats_narrow_no_interval():
    def width(frame, **settings):
        record = evaluate(frame, fairness=BY_G, **settings).one("gaps", metric="impact_ratio")
        return record["ratio"] - record["ratio_limits"][0]

    frame = sample()
    assert width(pd.concat([frame.reset_index()] * 4), cluster="index") == pytest.approx(width(frame), rel=0.05)
    assert width(cross_validated(frame, noisy=()), folds={"fold": "fold", "repeat": "repeat"}) > width(frame)


def test_groups_that_compete_within_clusters_get_the_interval_of_their_shares():
    first_wins = np.arange(150) < 60
    rows = {"s": np.r_[first_wins, ~first_wins] * 1.0, "g": np.repeat(["a", "b"], 150), "job": [*range(150)] * 2}
    record = of(evaluate(pd.DataFrame(rows).assign(y=[0, 1] * 150), cluster="job", fairness=BY_G), "a")
    odds = [share / (1 - share) for share in binomtest(60, 150).proportion_ci(method="wilson")]
    assert [record["lower"], record["upper"]] == pytest.approx(odds, rel=0.01)


def test_an_abstention_is_not_favoured():
    rows = {"y": [1, 0] * 4, "p": ["1", "1", "1", "0", "1", "?", "?", "0"], "g": list("aaaabbbb")}
    found = evaluate(rows, models={"m": {"prediction": "p", "abstain": ["?"]}}, fairness=BY_G)
    assert (of(found, "b")["favoured"], of(found, "b")["impact_ratio"]) == (1, pytest.approx(1 / 3))


ABSTAINING = {"m": {"prediction": "y", "abstain": ["?"]}}


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ({"fairness": {"groups": "g"}}, "favourable"),
        ({"fairness": BY_G | {"min_share": 2}}, "fairness.min_share"),
        ({"fairness": BY_G | {"groups": ["g", "g"]}}, "fairness.groups"),
        ({"fairness": BY_G | {"groups": [{"column": "w", "bins": [2, 1]}]}}, "fairness.groups"),
        ({"fairness": BY_G | {"groups": [{"column": "g", "order": ["a"]}]}}, "`order` lacks"),
        ({"fairness": BY_G | {"groups": [{"column": "w", "bins": [1]}]}, "slices": "w"}, "fairness.groups"),
        ({"fairness": BY_G, "thresholds": []}, "Add `thresholds`"),
        ({"fairness": BY_G | {"favourable": "negative"}, "models": ABSTAINING}, "fairness.favourable"),
        ({"checks": CHECK}, "needs `fairness`"),
        ({"fairness": BY_G, "checks": CHECK | {"versus": "baseline"}}, "takes a `min`"),
        ({"fairness": BY_G, "checks": {"metric": "impact_ratio", "min_ratio": 0.8}}, "takes a `min`"),
        ({"fairness": BY_G, "checks": CHECK | {"min": 80}}, "outside the range of impact_ratio"),
        ({"fairness": BY_G, "slices": "n", "checks": CHECK | {"across": "n"}}, "not in `fairness.groups`"),
        ({"fairness": BY_G, "decide": "impact_ratio"}, "a gap between slices"),
    ],
)
def test_what_cannot_work_is_refused_with_its_place(project, settings, key):
    message = project.refusal(sample(30), **settings)
    assert key in message
    assert "config.yaml:" in message


def test_a_multiclass_task_is_refused(project):
    settings = {"classes": ["a", "b", "c"], "models": {"m": {"prediction": "g"}}, "label": "g", "fairness": BY_G}
    assert "needs a binary task" in project.refusal(sample(30), **settings)


@pytest.mark.parametrize(("flagged", "status"), [(10, "pass"), (1, "fail")])
def test_a_missing_value_sets_no_standard_in_a_gap_but_may_lag(flagged, status):
    rows = counted({"a": (50, 100), "b": (45, 100), None: (flagged, 10)}).assign(y=1)
    found = evaluate(rows, count="n", slices="g", checks={"metric": "recall", "across": "g", "min_ratio": 0.8})
    check = found.one("checks")
    assert (check["status"], check["highest"]) == (status, {"g": "a"})
    assert check["unknown"] == ([{"g": None}] if status == "pass" else [])


def test_a_gap_that_leaves_out_a_small_slice_names_it_and_is_amber():
    rows = counted({"a": (50, 100), "b": (45, 100), "c": (0, 10)}).assign(y=[1, 0, 0, 1, 1, 0])
    check = {"metric": "selection_rate", "across": "g", "min_ratio": 0.8}
    found = evaluate(rows, count="n", slices="g", min_slice=20, checks=check)
    assert (found["verdict"], found["light"], found.one("checks")["small"]) == ("pass", "amber", [{"g": "c"}])


def test_arrays_give_the_groups_and_results_give_the_ratio():
    fairness = {"groups": {"sex": list("FFFFMMMM")}, "favourable": "positive"}
    results = reportgen.evaluate_arrays([0, 1] * 4, [0.9, 0.1, 0.1, 0.1, 0.9, 0.9, 0.1, 0.1], fairness=fairness)
    assert results.value("impact_ratio", slice={"sex": "F"}) == 0.5
    assert results.table("impact", slicing="sex")["Favoured"].tolist() == [1, 2]


def test_every_format_names_a_small_group_and_later_runs_look_back(project):
    settings = {
        "label": None,
        "count": "n",
        "dataset": {"labelled": False},
        "fairness": BY_G | {"min_share": 0.02},
        "checks": CHECK,
        "history": "history",
        "report": {"formats": ["html", "markdown", "csv", "junit", "model-card", "xlsx"], "documents": "ratio.txt.j2"},
    }
    project.write("ratio.txt.j2", '{{ metric("impact_ratio", slice={"g": "b"}) }}')
    project.configure(counted({"a": (400, 1000), "b": (380, 1000), "tiny": (0, 12)}), **settings)
    outcome = project.run()
    assert (outcome.status, "tiny (0 of 12" in outcome.out) == (0, True)
    for name in ("report.html", "report.md", "junit.xml", "model-card.md"):
        assert "g = tiny" in (project.out / name).read_text()
    rows = csv.DictReader((project.out / "metrics.csv").read_text().splitlines())
    ratios = {json.loads(row["slice"])["g"]: row["value"] for row in rows if row["metric"] == "impact_ratio"}
    assert (float(ratios["b"]), ratios["tiny"]) == (pytest.approx(0.95), "")
    assert (project.out / "ratio.txt").read_text().strip() == "0.950"
    first = project.write("first.json", (project.out / "results.json").read_text())

    project.write("data.csv", counted({"a": (400, 1000), "b": (200, 1000)}))
    assert project.run().status == 1
    assert project.results().one("checks")["earlier"]["value"] == pytest.approx(0.95)
    assert project.cli("verify", project.out).status == 0
    assert "0.950 (g = b)" in " ".join(project.cli("diff", first, project.out).out.split())


def test_only_a_config_about_fairness_speaks_of_the_rule(project):
    project.configure(sample(60), slices="g", report={"formats": "markdown"})
    project.run()
    assert "four-fifths" not in (project.out / "report.md").read_text()


def test_init_suggests_groups_but_not_what_is_favourable(project):
    frame = sample().rename(columns={"y": "label", "s": "score", "g": "性别"})[["label", "score", "性别"]]
    (line,) = [line for line in Drafted(project, frame).text.splitlines() if line.startswith("# fairness")]
    assert "groups: [性别], favourable: {CHOOSE: [positive, negative]}" in line
