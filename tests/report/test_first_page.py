"""The first page: its counts are those of the rows, and it says no more than the results."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from support import ONE_TAGGER, ROOT, multiclass_sample, sample, tag_arrays, tagged

from reportgen.report.sections.findings import ADVICE

pytestmark = pytest.mark.usefixtures("blank_figures")

TWO = {"m": "s", "other": "t"}


def first_page(project, frame=None, report=None, **settings):
    project.configure(frame, report={"formats": ["markdown"], **(report or {})}, **settings)
    assert project.run().status < 2
    return (project.out / "report.md").read_text(encoding="utf-8").split("\n## ")[1]


def test_one_model_is_told_by_its_counts_and_their_intervals(project):
    frame = pd.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, 0.1, 0.9, 0.1], "n": [15, 10, 1, 974]})
    page = first_page(project, frame, count="n")
    assert "m finds 15 of the 25 '1' cases and raises 1 false alarm.**" in page
    assert "60.0% (likely 40.7% to 76.6%)" in page  # Wilson's interval of 15 in 25
    assert page.count("![") == 2


def test_a_comparison_has_the_counts_of_each_model_in_the_order_of_the_ranking(project):
    frame = sample()
    rows = re.findall(
        r"^\| (\w+) \(.*?\) \| .*? \| (\d+) \(of (\d+)\) \| (\d+) \|", first_page(project, frame, models=TWO), re.M
    )
    expected = []
    for model in ("other", "m"):
        _, fp, fn, tp = sk.confusion_matrix(frame.y, frame[TWO[model]] >= 0.5).ravel()
        expected.append((model, str(tp), str(tp + fn), str(fp)))
    assert rows == expected


def test_classes_name_the_weakest_and_the_commonest_error(project):
    frame = pd.DataFrame(
        [("a", "a", 50), ("b", "b", 20), ("b", "c", 9), ("c", "c", 30), ("c", "a", 2)], columns=[*"ypn"]
    )
    page = first_page(project, frame, classes=[*"abc"], count="n", models={"m": {"prediction": "p"}})
    assert "m gets 100 of 111 cases right" in page
    assert "worst on class 'b', of which it finds 69.0%" in page
    assert "to take 'b' for 'c', in 9 cases" in page


def test_tags_are_counted_over_all_cases(project):
    frame = tagged()
    truth, scores = tag_arrays(frame)
    found, added = (truth & (scores >= 0.5)).sum(), (~truth.astype(bool) & (scores >= 0.5)).sum()
    assert f"finds {found} of the {truth.sum()} tags that the cases have, and adds {added}" in first_page(
        project, frame, **ONE_TAGGER
    )


def test_cross_validation_speaks_of_the_training_procedure(project):
    frame = sample().assign(fold=np.arange(400) % 5)
    mean = np.mean([sk.roc_auc_score(rows.y, rows.s) for _, rows in frame.groupby("fold")])
    assert f"Trained on data like this, m can be expected to reach {mean:.3f}" in first_page(
        project, frame, folds="fold"
    )


def test_a_model_without_any_number_still_gets_a_page(project, real_figures):
    frame = sample().assign(y=0)
    assert "could not be measured" in first_page(
        project, frame, negative=0, models={"m": {"score": "s", "scale": "raw"}}
    )


def test_at_most_three_things_need_attention_and_no_warning_is_lost(project):
    frame = sample(30).assign(s=lambda rows: 1 - rows.s, y=lambda rows: rows.y.where(rows.index > 0))
    unmatched = {"where": {"g": ["a", "b", "c", "d"]}}
    settings = {"missing": "drop", "dataset": unmatched, "thresholds": {"name": "best", "maximize": "f1"}}
    page = first_page(project, frame, **settings)
    warnings = [finding for finding in project.results()["findings"] if finding["level"] == "warning"]
    assert page.count("**Warning:**") == 3 < len(warnings)
    said = {finding["code"]: finding["message"] for finding in warnings}
    assert project.results().finding("rows_dropped").values["count"] == 1
    assert page.index(said["worse_than_chance"]) < page.index(said["rows_dropped"]) < page.index(ADVICE["rows_dropped"])
    assert (project.out / "report.md").read_text(encoding="utf-8").count("**Warning:**") == len(warnings)
    assert first_page(project, report={"sections": ["summary"]}, **settings).count("**Warning:**") == len(warnings)


def test_a_note_is_not_on_the_first_page(project):
    page = first_page(project, sample().assign(s=lambda rows: rows.s.round()))
    note = project.results().one("findings", code="log_loss_clipped")["message"]
    assert note not in page
    assert note in (project.out / "report.md").read_text(encoding="utf-8")


def test_advice_is_only_for_codes_that_the_source_gives():
    package = ROOT / "reportgen"
    files = set(package.rglob("*.py")) - {package / "report/sections/findings.py", package / "i18n/english.py"}
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    assert [code for code in ADVICE if f'"{code}"' not in source] == []


@pytest.mark.parametrize("models", [{"m": "s"}, TWO])
def test_headline_picks_the_metrics_and_may_name_new_ones(project, models):
    frame = sample()
    page = first_page(project, frame, {"headline": ["gini", "f3", "sensitivity"]}, models=models)
    header = next(line for line in page.splitlines() if line.startswith("|"))
    assert header.endswith("| Gini | F3 | Sensitivity |") and "Precision" not in header
    assert f"| {sk.fbeta_score(frame.y, frame.s >= 0.5, beta=3):.3f} (" in page


@pytest.mark.parametrize(
    ("metric", "problem"), [("tp", "each class only"), ("expected_cost", "does not apply"), ("ginni", "'gini'")]
)
def test_a_headline_metric_that_the_run_lacks_is_refused(project, metric, problem):
    settings = {"classes": [0, 1, 2, 3], "models": {"m": {"scores": "p{class}"}}, "report": {"headline": [metric]}}
    assert problem in project.refusal(multiclass_sample(), **settings)


@pytest.mark.parametrize(
    ("check", "sentence"),
    [
        ({"min": 0.9}, r"Recall for m is 0\.\d+ \(.*\); it must be at least 0\.9\."),
        ({"min": 0.9, "per": "g", "name": "Fair"}, r"Fair: Recall for m where g = a is .*; it must be at least 0\.9\."),
        (
            {"across": "g", "max_difference": 0.01},
            r"Recall for m differs between the slices of g by up to .* at most 0\.01\.",
        ),
        ({"versus": "baseline", "min": 0.5}, r"Recall for other differs from the baseline's by \+.* at least 0\.5\."),
    ],
)
def test_a_failed_check_reads_as_a_sentence(project, check, sentence):
    page = first_page(project, sample(), models=TWO, slices="g", checks={"metric": "recall", **check})
    assert re.search(sentence, page)
    assert "recall ≥" not in (project.out / "report.md").read_text(encoding="utf-8")


def test_a_name_is_set_off_in_html_and_stays_text(project):
    project.configure(sample(), models={"<a>\u2069b": "s"}, report={"formats": ["html", "markdown"]})
    project.run()
    assert '<i class="name">&lt;a&gt;b</i> finds' in (project.out / "report.html").read_text(encoding="utf-8")
    assert "\u2068" not in (project.out / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("bounds", "words"),
    [
        ({"min": -0.05}, "may be at most 0.05 below the baseline's"),
        ({"min": 0}, "must be no lower than the baseline's"),
        ({"min": 0.05}, "must be at least 0.05 above the baseline's"),
        ({"max": -0.05}, "must be at least 0.05 below the baseline's"),
        ({"max": 0}, "must be no higher than the baseline's"),
        ({"max": 0.05}, "may be at most 0.05 above the baseline's"),
        ({"min": 0, "max": 0.05}, "minus the baseline's must be from 0 to 0.05"),
    ],
)
def test_a_bound_on_a_difference_reads_as_a_margin(project, bounds, words):
    check = {"metric": "selection_rate", "versus": "baseline", **bounds}
    first_page(project, sample(), {"sections": ["checks"]}, models=TWO, checks=check)
    assert f"Selection rate {words}." in (project.out / "report.md").read_text(encoding="utf-8")


def test_a_setting_that_a_sentence_names_is_set_as_code(project):
    report = {"formats": ["html", "markdown"], "sections": ["summary"]}
    assert "with `chosen_on`." in first_page(project, sample(), report, thresholds=[{"name": "t", "maximize": "f1"}])
    assert "with <code>chosen_on</code>." in (project.out / "report.html").read_text(encoding="utf-8")
