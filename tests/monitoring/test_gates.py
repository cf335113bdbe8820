"""Checks that gate a change: `no_worse_by`, `relative`, `tolerate_noise`, and averages that leave out a class."""

import html

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from support import Found, config_with, evaluate, sample

import reportgen
from reportgen.config import rules

PAIR = {"good": "t", "poor": "s"}


def statuses(found):
    return [check["status"] for check in found["checks"]]


def judged(project, versus, checks, old, new):
    """The results of checks of the scores `new` against `old`, which are the baseline's, last run's or reference's."""
    data = sample()
    checks = [check | {"versus": versus} for check in checks]
    if versus == "baseline":
        return evaluate(data, models={"old": old, "new": new}, checks=checks)
    before, after = (data.assign(s=data[column]) for column in (old, new))
    if versus == "reference":
        config = config_with(reference="before", checks=checks)
        return Found(reportgen.evaluate(config, data={"before": before, "after": after}).to_dict())
    for frame in (before, after):
        project.configure(frame, history="history", checks=checks)
        project.run("--format", "json")
    return project.results()


@pytest.mark.parametrize("versus", ["baseline", "previous", "reference"])
@pytest.mark.parametrize(("factor", "status"), [(1.01, "pass"), (0.99, "fail")])
def test_a_margin_is_in_the_direction_of_the_metric(project, versus, factor, status):
    data, checks = sample(), []
    for metric, score in (("roc_auc", metrics.roc_auc_score), ("log_loss", metrics.log_loss)):
        before, after = score(data.y, data.t), score(data.y, data.s)
        for relative in (False, True):
            lost = abs(after - before) / (before if relative else 1)
            checks.append({"metric": metric, "no_worse_by": float(lost * factor), "relative": relative})
    found = judged(project, versus, checks, "t", "s")
    assert (statuses(found), found["verdict"]) == ([status] * 4, status)


def test_a_better_model_passes_a_margin_of_zero(project):
    assert judged(project, "baseline", [{"metric": "auc", "no_worse_by": 0}], "s", "t")["verdict"] == "pass"


@pytest.mark.parametrize(("scores", "status"), [([0.9, 0.4, 0.2, 0.1], "pass"), ([0.9, 0.4, 0.6, 0.1], "fail")])
def test_a_share_of_zero_is_zero(scores, status):
    columns = {"y": [1, 1, 0, 0], "t": [0.9, 0.1, 0.3, 0.2], "s": scores}
    check = {"metric": "fp", "versus": "baseline", "no_worse_by": 0.5, "relative": True}
    assert statuses(evaluate(columns, models=PAIR, checks=check)) == [status]


@pytest.mark.parametrize(
    ("check", "key"),
    [
        ({"metric": "log_loss", "versus": "baseline", "min": -0.1}, "min"),
        ({"metric": "auc", "versus": "baseline", "max": 0.1}, "max"),
        ({"metric": "auc", "no_worse_by": 0.1}, "no_worse_by"),
        ({"metric": "auc", "versus": "baseline", "no_worse_by": -0.1}, "no_worse_by"),
        ({"metric": "auc", "versus": "baseline", "no_worse_by": 5}, "no_worse_by"),
        ({"metric": "auc", "versus": "baseline", "no_worse_by": 5, "relative": True}, "no_worse_by"),
        ({"metric": "auc", "versus": "baseline", "no_worse_by": 0.1, "min": 0}, "no_worse_by"),
        ({"metric": "selection_rate", "versus": "baseline", "no_worse_by": 0.1}, "no_worse_by"),
        ({"metric": "auc", "min": 0.5, "relative": True}, "relative"),
        ({"metric": "auc", "min": 0.5, "tolerate_noise": True, "confident": True}, "tolerate_noise"),
        ({"metric": "fp", "max": 5, "tolerate_noise": True}, "tolerate_noise"),
        ({"metric": "auc", "min": 0.7, "warn": {"min": 0.6}}, "warn"),
        ({"metric": "auc", "min": 0.7, "warn": {}}, "warn"),
        ({"metric": "auc", "min": 0.7, "warn": {"min": 80}}, "warn.min"),
        ({"metric": "auc", "min": 0.7, "warn": {"min": 0.8}, "severity": "warn"}, "warn"),
        ({"metric": "recall", "across": "g", "min_ratio": 0.7, "warn": {"max_difference": 0.1}}, "warn"),
    ],
)
def test_a_check_that_cannot_do_its_job_is_refused_at_its_key(project, check, key):
    message = project.refusal(sample(), models=PAIR, slices="g", checks=[check])
    assert f"checks.0.{key}:" in message
    assert "no_worse_by" in message or key not in ("min", "max")


def test_a_stored_bound_on_the_good_side_still_verifies(project, monkeypatch):
    project.configure(sample(), models=PAIR, checks=[{"metric": "auc", "versus": "baseline", "max": 0.1}])
    with monkeypatch.context() as earlier:
        earlier.setattr(rules, "one_sided_problems", lambda _: [])
        assert project.run("--format", "json").status == 0
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize(("margin", "status"), [(-0.001, "pass"), (0.001, "fail")])
def test_noise_is_tolerated_up_to_the_end_of_the_interval(margin, status):
    columns = {"y": [1] * 40 + [0] * 10, "s": [0.9] * 25 + [0.1] * 25}
    upper = stats.binomtest(25, 40).proportion_ci(method="wilson").high
    check = {"metric": "recall", "min": float(upper + margin), "tolerate_noise": True}
    assert statuses(evaluate(columns, checks=check)) == [status]


@pytest.mark.parametrize("more", [{"per": "g"}, {}])
def test_tolerant_checks_share_their_false_alarms(more):
    """A loss that one test would call real is noise as the worst of several."""
    data = sample(3000)
    check = {"metric": "auc", "versus": "baseline", "tolerate_noise": True, **more}
    settings = {"models": PAIR, "slices": "g"}
    first = evaluate(data, checks=check | {"no_worse_by": 0}, **settings)["checks"][0]
    assert first["status"] == "fail"
    se = (first["upper"] - first["value"]) / stats.norm.isf(0.025)
    for errors, status in ((0.99, "pass"), (1.01, "fail")):
        margin = -first["value"] - errors * se * stats.norm.isf(0.025 / 3)
        checks = [check | {"no_worse_by": float(margin)}] * (1 if more else 3)
        assert statuses(evaluate(data, checks=checks, **settings))[0] == status


def test_without_an_interval_a_miss_is_not_put_down_to_noise():
    columns = {"y": [1, 1, 0, 0], "s": [0.9, 0.8, 0.2, 0.1]}
    checks = [{"metric": "roc_auc", "tolerate_noise": True, **bound} for bound in ({"min": 0.5}, {"max": 0.5})]
    found = evaluate(columns, checks=checks)
    assert found["checks"][0]["lower"] is None
    assert statuses(found) == ["pass", "inconclusive"]


def animals(*, foxes):
    """Neither model ever says fox."""
    rng = np.random.default_rng(0)
    y = np.array(["cat", "dog"] * 100 + ["fox"] * foxes)
    said = {name: np.where((rng.random(len(y)) < 0.1) | (y == "fox"), "cat", y) for name in "ab"}
    return pd.DataFrame({"y": y, "g": rng.choice(["p", "q"], len(y)), **said})


ANIMALS = {"classes": ["cat", "dog", "fox"], "models": {name: {"prediction": name} for name in "ab"}, "slices": "g"}


@pytest.mark.parametrize(("foxes", "status"), [(20, "inconclusive"), (0, "pass")])
def test_an_average_that_leaves_out_a_class_with_cases_passes_no_check(foxes, status):
    kinds = {
        "macro": {"min": 0.5},
        "weighted": {"min": 0.5, "average": "weighted"},
        "per slice": {"min": 0.5, "per": "g"},
        "baseline": {"versus": "baseline", "no_worse_by": 0.5},
        "tolerant": {"versus": "baseline", "no_worse_by": 0.5, "tolerate_noise": True},
        "gap": {"across": "g", "max_difference": 0.5},
    }
    checks = [{"name": name, "metric": "precision", **check} for name, check in kinds.items()]
    found = evaluate(animals(foxes=foxes), checks=checks, **ANIMALS)
    assert {(check["name"], check["status"]) for check in found["checks"]} == {(name, status) for name in kinds}


def test_such_an_average_can_still_fail():
    assert evaluate(animals(foxes=20), checks={"metric": "precision", "min": 0.99}, **ANIMALS)["verdict"] == "fail"


@pytest.mark.parametrize("foxes", [20, 0])
@pytest.mark.parametrize(
    ("models", "claims"),
    [
        ("a", ["Trained on data", "Precision (macro) in each fold: "]),
        ("ab", ["It is tied with", "not distinguishable from"]),
    ],
)
def test_such_an_average_is_marked_in_the_sentences_that_quote_it(project, foxes, models, claims):
    rows, model = animals(foxes=foxes), next(iter(ANIMALS["models"].values()))
    settings = ANIMALS | {"models": dict.fromkeys(models, model), "decide": "precision", "folds": "fold"}
    project.configure(rows.assign(fold=np.arange(len(rows)) % 3), **settings | {"slices": None})
    project.run("--format", "markdown")
    lines = [line for line in (project.out / "report.md").read_text().splitlines() if not line.startswith("![")]
    for claim in claims:
        assert {"leaves out 'fox'" in line for line in lines if claim in line} == {bool(foxes)}


@pytest.mark.parametrize("foxes", [20, 0])
def test_such_an_average_is_marked_in_every_format(project, foxes):
    report = {"headline": ["precision"], "sections": ["summary"]}
    project.configure(animals(foxes=foxes), report=report, **ANIMALS)
    shown = [project.run().out, *((project.out / name).read_text() for name in ("report.html", "report.md"))]
    assert ["leaves out 'fox'" in html.unescape(text) for text in shown] == [bool(foxes)] * 3


def test_diff_names_a_check_that_was_removed(project):
    kept, removed = {"metric": "roc_auc", "min": 0.5}, {"name": "floor", "metric": "recall", "min": 1}
    for folder, checks in (("old", [kept, removed]), ("new", [kept])):
        project.configure(sample(), checks=checks)
        project.cli("run", "config.yaml", "-o", folder, "--format", "json")
    assert "'floor'" in project.cli("diff", "old", "new").out
    assert "'floor'" not in project.cli("diff", "old", "old").out


def test_diff_reports_a_change_of_light_alone(project):
    data = sample()
    between = float(np.mean([metrics.roc_auc_score(data.y, data[column]) for column in "st"]))
    for folder, column in (("old", "t"), ("new", "s")):
        project.configure(
            data.assign(s=data[column]), checks={"metric": "roc_auc", "min": 0.5, "warn": {"min": between}}
        )
        assert project.cli("run", "config.yaml", "-o", folder, "--format", "json").status == 0
    said = project.cli("diff", "old", "new").out
    assert "Verdict: pass → pass. Light: green → amber." in said
    assert "was green, and is amber." in said
    assert "green" not in project.cli("diff", "old", "old").out
