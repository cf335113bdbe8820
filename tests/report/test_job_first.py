"""A report leads with what its config is about, and calls things as the config does."""

import re
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from support import config_with, sample

import reportgen
from reportgen.report.assembly import translated_results
from reportgen.report.blocks import Banner, Figure, Table, Text, Tiles, walk
from reportgen.report.sections import SECTIONS
from reportgen.report.sections.changes import main_change
from reportgen.report.view import View
from reportgen.results.records import Addressed, Decay


def view_of(results):
    return View(translated_results(results._evaluation))


def viewed(frame, **settings):
    return view_of(reportgen.evaluate(config_with(**settings), data={"test": frame}))


def blocks(view, kind, section="summary"):
    _, build = SECTIONS[section]
    return [block for block in walk(list(build(view))) if isinstance(block, kind)]


def words(view, section="summary"):
    return " ".join(block.text for block in blocks(view, Text, section))


def tiles(view):
    (block,) = blocks(view, Tiles)
    return {title: cell.order for title, cell in block.tiles}


def loans(defaults_in_b):
    rows = [("A", 0.002, 4), ("B", 0.01, defaults_in_b), ("C", 0.05, 100)]
    counts = [(grade, pd_, y, bad if y else 2000 - bad) for grade, pd_, bad in rows for y in (0, 1)]
    return pd.DataFrame(counts, columns=["grade", "s", "y", "n"])


GRADES = {"count": "n", "slices": [{"column": "grade", "calibration": True}]}


def test_grades_lead_and_have_no_counts_at_a_threshold_that_nobody_set():
    view = viewed(loans(60), **GRADES)
    assert blocks(view, Text)[0].text == "m predicts too low a rate in 1 of the 3 bands of 'grade': B."
    assert "1.00% positives, and 3.00% (60 of 2,000)" in words(view)
    assert "false alarm" not in words(view)
    assert [figure.topic for figure in blocks(view, Figure)] == ["bands"]
    assert tiles(view)["Observed / expected"] == pytest.approx(164 / 124)
    assert "Recall" not in tiles(view)
    assert not blocks(view, Table, "slices")
    assert not blocks(view, Table, "confusion")


def test_a_change_at_a_threshold_that_nobody_set_does_not_lead_grades():
    config = config_with(**GRADES, datasets={"old": {}, "new": {}}, reference="old")
    view = view_of(reportgen.evaluate(config, data={"old": loans(20), "new": loans(200)}))
    assert any(change.metric == "accuracy" and change.beyond_noise for change in view.results.changes)
    assert main_change(view).operating_point is None


def test_sound_grades_are_said_to_hold_before_the_counts_at_a_threshold_that_was_set():
    view = viewed(loans(20), thresholds=[0.03], **GRADES)
    assert "not clearly off in any of the 3 bands" in blocks(view, Text)[0].text
    assert "finds 100 of the 124" in words(view)


def test_several_models_are_compared_on_their_grades():
    view = viewed(loans(60).assign(t=lambda f: f.s * 2), models={"m": "s", "other": "t"}, **GRADES)
    assert "bands of 'grade'" in words(view)
    assert blocks(view, Table)[0].header == ["Model", "ROC AUC", "Observed / expected", "Brier score"]


def test_groups_that_are_no_grades_keep_their_table():
    assert blocks(viewed(sample(), slices=[{"column": "g", "calibration": True}]), Table, "slices")


@pytest.mark.parametrize("thresholds", [[{"top": 50}], [0.5, {"top": 50}]])
def test_a_queue_leads(thresholds):
    frame = sample().assign(s=lambda f: f.t)
    view = viewed(frame, thresholds=thresholds)
    assert f"finds {frame.nlargest(50, 's').y.sum()} '1' cases among the 50" in blocks(view, Text)[0].text
    assert ("Lift" in tiles(view)) == ("false alarm" not in words(view)) == (len(thresholds) == 1)


def test_the_metrics_of_a_rule_come_first_by_the_names_of_the_config():
    frame, rule = sample(), {"name": "screen", "maximize": "tnr", "subject_to": {"sensitivity": {"min": 0.9}}}
    view = viewed(frame, thresholds=[rule], betas=[2], prevalences=[0.01])
    fpr, tpr, _ = sk.roc_curve(frame.y, frame.s, drop_intermediate=False)
    assert list(tiles(view))[:2] == ["TNR", "Sensitivity"]
    assert tiles(view)["TNR"] == pytest.approx(1 - fpr[tpr >= 0.9].min())
    assert "highest TNR with sensitivity ≥ 0.9" in words(view)
    assert f"in TNR and {tiles(view)['Sensitivity']:.3f} in sensitivity" in words(view)
    for section in ("summary", "thresholds", "prevalence"):
        assert not re.search("recall|specificity", words(view, section))


def test_a_rule_that_is_not_the_main_point_is_told_with_its_value():
    frame = sample()
    view = viewed(frame, thresholds=[0.5, {"name": "cheap", "minimize": "expected_cost"}], costs={"fp": 1, "fn": 9})
    lowest = min(((frame.s >= t) * (1 - frame.y) + 9 * (frame.s < t) * frame.y).mean() for t in frame.s.unique())
    assert f"m reaches {lowest:.3f} in expected cost on the test data" in words(view)


def test_a_rule_that_no_threshold_meets_is_not_said_to_have_chosen_one():
    rule = {"name": "r", "maximize": "f1", "subject_to": {"precision": {"min": 1}, "recall": {"min": 1}}}
    said = words(viewed(sample(), thresholds=[rule]))
    assert "no threshold meets the rule 'r'" in said
    assert "was chosen" not in said


def test_trends_follow_the_deciding_metric_the_checked_ones_and_the_volume(tmp_path):
    checks = [{"metric": "npv", "min": 0.1}]
    config = config_with(history=str(tmp_path / "history"), decide="kappa", checks=checks, thresholds=[0.5, 0.3])
    for seed in (1, 2):
        results = reportgen.run(config, tmp_path / "out", data={"test": sample(300, seed)}, formats=["json"])
    drawn = [figure.about["metric"] for figure in blocks(view_of(results), Figure, "history")]
    assert drawn == ["kappa", "npv", "roc_auc", "recall", "precision", "prevalence", "cases"]
    assert "decay" not in [figure.topic for figure in blocks(view_of(results), Figure)]


def test_a_slow_decay_has_its_trend_on_the_first_page(tmp_path):
    config = config_with(history=str(tmp_path / "history"), count="n", models={"m": {"prediction": "p"}})
    for run in range(8):
        found = 880 - 18 * run
        frame = pd.DataFrame({"y": [1, 1, 0, 0], "p": [1, 0, 1, 0], "n": [found, 1000 - found, 500 + run, 4000]})
        results = reportgen.run(config, tmp_path / "out", data={"test": frame}, formats=["json"])
    view = view_of(results)
    (warning,) = (finding for finding in view.results.findings if finding.code == "slow_decay")
    first = blocks(view, Figure)[0]
    assert (first.topic, first.about["metric"]) == ("decay", "recall")
    assert "recall" in warning.message
    lead, *others = blocks(view, Text)
    assert (lead.tone, re.findall(r"0\.\d+", lead.text)) == ("lead", ["0.880", "0.754"])
    assert "lead" not in [text.tone for text in others]


def test_a_number_that_decays_has_its_trend_among_the_others(tmp_path):
    config = config_with(history=str(tmp_path / "history"))
    for seed in (1, 2):
        results = reportgen.run(config, tmp_path / "out", data={"test": sample(300, seed)}, formats=["json"])
    view = view_of(results)
    trend = next(one for one in view.results.history.trends if one.metric == "average_precision")
    address = {field.name: getattr(trend, field.name) for field in fields(Addressed)}
    view.results.history.decays.append(Decay(**address, start=0, before=0.9, after=0.8))
    assert "average_precision" in [figure.about["metric"] for figure in blocks(view, Figure, "history")]


def test_groups_that_fail_lead_although_others_differ_more_surely():
    rows = [("f", "a", 0.9, 48_000), ("f", "a", 0.1, 52_000), ("m", "a", 0.9, 50_000), ("m", "a", 0.1, 50_000)]
    frame = pd.DataFrame([*rows, ("f", "b", 0.9, 6), ("f", "b", 0.1, 14)], columns=["sex", "race", "s", "n"])
    frame["y"] = [1, 0, 0, 1, 1, 0]
    fairness = {"groups": ["sex", "race"], "favourable": "positive"}
    view = viewed(frame, count="n", fairness=fairness, checks={"metric": "impact_ratio", "min": 0.8})
    (lead,) = (text.text for text in blocks(view, Text) if text.tone == "lead")
    assert "30.0% of cases with race = b" in lead


def test_the_verdict_names_an_excluded_group_once():
    frame = sample().assign(g=lambda rows: rows.g.mask(rows.g == "a"))
    check = {"metric": "equalized_odds", "across": "g", "max_difference": 1}
    (banner,) = blocks(viewed(frame, fairness={"groups": "g", "favourable": "positive"}, checks=check), Banner)
    assert [item.status for item in banner.items] == ["note"]


def test_the_weakest_tags_are_the_same_everywhere_and_have_enough_cases():
    # The tag t{k} has 3k cases, of which the model finds fewer the lower k is.
    truth = [f"t{k}" for k in range(1, 26) for _ in range(3 * k)]
    given = [f"t{k}" if case < k * k // 10 else "" for k in range(1, 26) for case in range(3 * k)]
    frame = pd.DataFrame({"y": truth, "p": given})
    view = viewed(frame, multilabel="auto", positive=None, models={"m": {"prediction": "p"}})
    f1 = {
        tag: sk.f1_score(frame.y == tag, frame.p == tag) for tag, cases in frame.y.value_counts().items() if cases >= 10
    }
    expected = sorted(f1, key=lambda tag: (f1[tag], int(tag[1:])))

    (figure,) = (figure for figure in blocks(view, Figure) if figure.topic == "weakest")
    assert re.findall(r"(t\d+) \((\d+)\)", figure.alternative) == [(tag, str(3 * int(tag[1:]))) for tag in expected[:6]]
    assert [row[0].text for row in blocks(view, Table, "tags")[0].rows] == expected[:12]
    assert "the tag 't4', with an F1 of 0.154: it finds 1 of 12 and adds 0 wrongly. 3 others" in words(view)


def test_a_count_that_is_no_number_of_cases_says_so():
    frame = sample(90).assign(case=range(90))
    repeats = pd.concat([frame.assign(r=r, f=frame.case % 3, s=np.roll(frame.s, r)) for r in range(3)])
    folds = {"folds": {"fold": "f", "repeat": "r"}, "id": "case"}
    found = ((repeats.s >= 0.5) & (repeats.y == 1)).sum() / 3
    assert f"on average over 3 repeats, m finds {round(found, 1):g} of" in words(viewed(repeats, **folds))
    assert (
        "Finds (on average over 3 repeats)"
        in blocks(viewed(repeats, models={"m": "s", "o": "t"}, **folds), Table)[0].header
    )
    assert f"by weight, m finds {frame.w[(frame.s >= 0.5) & (frame.y == 1)].sum():.1f} of" in words(
        viewed(frame, weight="w")
    )


@pytest.mark.parametrize(
    "column, spelt", [({"column": "day", "every": "month"}, "%Y-%m"), ("m", "%Y-%m"), ("m", "%Y%m")]
)
def test_months_stay_in_order_however_many(column, spelt):
    frame = sample(600).assign(day=pd.date_range("2025-01-01", periods=600), m=lambda rows: rows.day.dt.strftime(spelt))
    tables = blocks(viewed(frame, slices=[column]), Table, "slices")
    months = [row[0].text for table in tables if table.topic == "slices" for row in table.rows]
    assert months == sorted(set(frame.m))
