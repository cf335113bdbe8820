"""A slicing's `order`, and the tests of its predicted rates."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint
from support import assert_close, evaluate, multiclass_sample

GRADES = ["AAA", "A", "BB", "C"]
BANDS = {"slices": [{"column": "g", "order": GRADES, "calibration": True}], "thresholds": []}


def loans(rows=1200, seed=0):
    """BB defaults three times as often as predicted, and AAA never."""
    rng = np.random.default_rng(seed)
    grade = rng.integers(4, size=rows)
    s = np.array([0.0002, 0.02, 0.06, 0.3])[grade] * rng.uniform(0.8, 1.2, rows)
    y = (rng.random(rows) < s * np.array([0, 1, 3, 1])[grade]).astype(int)
    return pd.DataFrame({"y": y, "s": s, "g": np.array(GRADES)[grade], "w": rng.lognormal(0, 0.7, rows)})


def test_bands_have_the_binomial_and_the_jeffreys_test():
    frame = loans()
    found = evaluate(frame, **BANDS)
    assert [band["slice"]["g"] for band in found["bands"]] == GRADES
    two_sided = []
    for band in found["bands"]:
        rows = frame[frame.g == band["slice"]["g"]]
        n, d, q = len(rows), rows.y.sum(), rows.s.mean()
        assert [band["cases"], band["positives"], band["mean_score"]] == pytest.approx([n, d, q])
        assert band["binomial_p"] == pytest.approx(stats.binomtest(d, n, q, alternative="greater").pvalue)
        assert band["jeffreys_p"] == pytest.approx(stats.beta.cdf(q, d + 0.5, n - d + 0.5))
        assert [band["lower"], band["upper"]] == pytest.approx(proportion_confint(d, n, method="wilson"))
        two_sided.append(min(2 * stats.binom.sf(d - 1, n, q), 2 * stats.binom.cdf(d, n, q), 1))
    assert [band["p_adjusted"] for band in found["bands"]] == pytest.approx(multipletests(two_sided, method="holm")[1])
    assert [band["prediction"] for band in found["bands"]] == [None, None, "too_low", None]
    assert found.finding("bands_miscalibrated") == ("bands_too_low", {"model": "m", "slices": [{"g": "BB"}]})


def test_a_band_without_positives_is_never_called_too_low():
    found = evaluate({"y": [0, 1], "s": [1e-6, 0.5], "g": ["a", "b"]}, slices=[{"column": "g", "calibration": True}])
    band = found["bands"][0]
    assert band["jeffreys_p"] < 0.01
    assert (band["binomial_p"], band["prediction"]) == (1, None)


def test_counts_are_cases_and_equal_weights_are_none():
    frame = loans(300).assign(n=np.arange(300) % 3 + 1)
    expanded = evaluate(frame.loc[frame.index.repeat(frame.n)], **BANDS)
    assert_close(evaluate(frame.assign(w=40.0), count="n", weight="w", **BANDS)["bands"], expanded["bands"], 1e-9)


def test_weights_leave_as_many_trials_as_give_the_same_variance():
    frame = loans()
    band = evaluate(frame, weight="w", **BANDS).one("bands", slice={"g": "BB"})
    rows = frame[frame.g == "BB"]
    rate, q = np.average(rows.y, weights=rows.w), np.average(rows.s, weights=rows.w)
    trials = rate * (1 - rate) * rows.w.sum() ** 2 / (rows.w**2 * (rows.y - rate / q * rows.s) ** 2).sum()
    assert [band["observed"], band["mean_score"], band["trials"]] == pytest.approx([rate, q, trials])
    assert band["trials"] < band["cases"] == len(rows)
    assert band["binomial_p"] == pytest.approx(stats.beta.cdf(q, rate * trials, (1 - rate) * trials + 1))


@pytest.mark.parametrize("dependence", [{"cluster": "c"}, {"folds": {"fold": "fold", "repeat": "rep"}}])
def test_copies_of_a_case_add_no_trials(dependence):
    frame = loans(400).assign(c=range(400), fold=np.arange(400) % 5)
    once = evaluate(frame, **BANDS)
    copied = evaluate(pd.concat([frame.assign(rep=rep) for rep in range(5)]), **BANDS, **dependence)
    for plain, band in zip(once["bands"], copied["bands"], strict=True):
        assert band["trials"] <= plain["trials"] * 1.05
        assert band["observed"] == pytest.approx(plain["observed"])
    assert once["bands"][2]["binomial_p"] < copied["bands"][2]["binomial_p"] < 0.2


def test_bands_that_cannot_be_tested_say_why():
    frame = loans(200)
    one_each = evaluate(frame.assign(c=frame.g), cluster="c", **BANDS)
    assert {(band["binomial_p"], one_each.coded(band["undefined"]).code) for band in one_each["bands"]} == {
        (None, "band_in_one_cluster")
    }
    uncounted = evaluate(frame.assign(c=range(200)), cluster="c", intervals=False, **BANDS)["bands"]
    assert {band["binomial_p"] for band in uncounted} == {None}


def test_a_case_with_nearly_all_the_weight_is_one_trial():
    rows = {"y": [1, 0, 0], "s": [0.2, 0.1, 0.3], "w": [1e20, 1, 1], "g": "a"}
    (band,) = evaluate(rows, weight="w", slices=[{"column": "g", "calibration": True}])["bands"]
    assert [band["trials"], band["binomial_p"]] == pytest.approx([1, 0.2])


def test_a_dataset_without_labels_has_a_mean_score_and_no_bands(project):
    frame = loans(200)
    project.write("new.csv", frame.drop(columns="y"))
    project.configure(frame, datasets={"old": "data.csv", "new": {"path": "new.csv", "labelled": False}}, **BANDS)
    assert project.run("--format", "json").status == 0
    found = project.results()
    assert {band["dataset"] for band in found["bands"]} == {"old"}
    assert found.value("mean_score", dataset="new") == pytest.approx(frame.s.mean())
    assert not found.all("metrics", dataset="new", metric="calibration_slope")
    assert project.cli("verify", project.out).status == 0


def test_the_report_has_one_table_and_one_plot_in_the_order_given(project):
    frame = loans().assign(raw=lambda rows: rows.s * 100)
    frame.loc[:5, "g"] = None
    frame["g"] = frame.g.str.lower()
    models = {"m": {"score": "s"}, "points": {"score": "raw", "scale": "raw"}}
    project.configure(frame, models=models, report={"formats": ["markdown"]}, **BANDS)
    assert project.run().status == 0
    found, page = project.results(), (project.out / "report.md").read_text()
    assert [size["slice"]["g"] for size in found["slices"]] == ["aaa", "a", "bb", "c", None]
    part = page.partition("Predicted and observed by g")[2].partition("\n## ")[0]
    assert re.findall(r"^\| (\S+) \| m ", part, re.MULTILINE)[:4] == ["aaa", "a", "bb", "c"]
    assert part.count("Binomial p") == part.count("figures/calibration-bands") == 1
    assert "Left out for lack of probabilities: 'points'" in part
    assert project.cli("verify", project.out).status == 0


def test_order_alone_tests_nothing():
    found = evaluate(loans(100), slices=[{"column": "g", "order": GRADES[::-1]}])
    assert [size["slice"]["g"] for size in found["slices"]] == GRADES[::-1]
    assert found["bands"] == []


@pytest.mark.parametrize(
    ("slicing", "settings", "expected"),
    [
        ({"order": ["AAA", "A", "BB"]}, {}, "`order` lacks 'C', found in column 'g' of 'test'"),
        ({"order": ["AAA", "A", "BBB", "C"]}, {}, "It lists 'BBB', which no row there has"),
        ({"order": [*GRADES, "D"]}, {}, "`order` lists 'D', which no row"),
        ({"order": [*GRADES, "c"]}, {}, "appears twice"),
        ({"order": []}, {}, "order: lists nothing"),
        ({"order": GRADES, "bins": [1]}, {}, "only one of `bins`"),
        ({"calibration": True}, {"models": {"m": {"score": "s", "scale": "raw"}}}, "a probability or a logit"),
        ({"calibration": True}, {"models": {"m": {"prediction": "y"}}}, "a probability or a logit"),
    ],
)
def test_a_slicing_that_does_not_fit_is_refused_with_its_line(project, slicing, settings, expected):
    message = project.refusal(loans(100), slices=[{"column": "g", **slicing}], **settings)
    assert expected in message
    assert re.search(r"config\.yaml:\d+", message)


def test_other_tasks_have_no_bands(project):
    settings = {"classes": [0, 1, 2, 3], "models": {"m": {"scores": "p{class}"}}}
    message = project.refusal(multiclass_sample(20), slices=[{"column": "g", "calibration": True}], **settings)
    assert "needs a binary task" in message


def test_a_band_may_be_empty_in_one_dataset_or_in_one_run_of_a_history(project):
    frame = loans(100)
    project.write("few.csv", frame[frame.g != "A"])
    both = project.evaluate(frame, datasets={"all": "data.csv", "few": "few.csv"}, **BANDS)
    assert len(both["bands"]) == 7
    assert len(project.evaluate(frame[frame.g != "A"], history="past", **BANDS)["bands"]) == 3


def test_init_suggests_the_bands_in_the_order_of_their_risk(project):
    path = project.write("loans.csv", loans().rename(columns={"g": "grade", "s": "pd"}).drop(columns="w"))
    (hint,) = [line for line in project.cli("init", path).out.splitlines() if line.startswith("# slices:")]
    assert yaml.safe_load(hint[2:])["slices"] == [{"column": "grade", "order": GRADES, "calibration": True}]


@pytest.mark.parametrize("settings", [{}, {"weight": "w"}, {"folds": "fold"}])
def test_grades_that_are_cut_from_the_scores_are_not_weak_slices(settings):
    frame = loans(6000).assign(fold=np.arange(6000) % 5)
    frame.loc[frame.g == GRADES[0], "s"] = 0
    assert "slice_worse" in evaluate(frame, slices="g", thresholds=0.1, **settings).codes()
    assert "slice_worse" not in evaluate(frame, **BANDS | {"thresholds": 0.1}, **settings).codes()


def test_a_weak_region_is_found_although_its_calibration_is_tested():
    frame = loans(6000).assign(region=["north", "south"] * 3000)
    frame.loc[frame.region == "south", "s"] = frame.s[frame.region == "south"].to_numpy()[::-1]
    found = evaluate(frame, slices=[{"column": "region", "calibration": True}], thresholds=0.1)
    assert [finding["slice"] for finding in found.all("findings", code="slice_worse")] == [{"region": "south"}]
