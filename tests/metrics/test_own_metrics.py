"""The user's formulas, against the built-in metrics that they spell out and against plain arithmetic."""

import numpy as np
import pytest
from support import CLEAN, TWO_TAGGERS, assert_close, evaluate, multiclass_sample, sample, tagged

MODELS = {"m": {"score": "s"}, "other": {"score": "t"}}
PROFIT = {"profit": {"formula": "(5 * tp - fp) / n", "better": "higher", "title": "Profit per case"}}
MY_F1 = {"mine": {"formula": "2*TP / (2*TP + FP + FN)", "better": "higher", "min": 0, "max": 1}}
TASKS = {
    "binary": (sample(), {"models": MODELS}),
    "multiclass": (
        multiclass_sample(),
        {"classes": "auto", "models": {"m": {"scores": "p{class}"}, "other": {"scores": "q{class}"}}},
    ),
    "multilabel": (tagged(), TWO_TAGGERS),
}


def renamed(records, name):
    return [record | {"metric": name} for record in records if record.get("average") != "samples"]


@pytest.mark.parametrize("sampling", [{}, {"weight": "w", "count": "n"}, {"cluster": "patient"}])
@pytest.mark.parametrize("task", TASKS)
def test_a_formula_gets_all_that_the_built_in_metric_has(task, sampling):
    frame, settings = TASKS[task]
    frame = frame.assign(patient=np.arange(len(frame)) // 4, g=frame.g.replace("c", "b"))
    if task != "multiclass":  # raw scores spare the calibration of every slice
        raw = {name: model | {"scale": "raw"} for name, model in settings["models"].items()}
        settings = settings | {"models": raw, "thresholds": 0.5}
    found = evaluate(frame, **settings, **sampling, metrics=MY_F1, slices=["g"])
    for name in ("metrics", "comparisons"):
        mine = [record | {"decides": False} for record in found.all(name, metric="mine")]
        expected = [record | {"decides": False} for record in renamed(found.all(name, metric="f1"), "mine")]
        assert mine
        assert_close(mine, expected, 1e-9)
    assert len(found.all("gaps", metric="mine")) == 2


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("sqrt(tp * tn) - log(n)", 2 - np.log(5)),
        ("abs(fp - fn) + min(tp, fn, 7) * max(tn, 0.5)", 3),
        ("-tp ** 2 / +4", -1),
        ("2 ** -tp", 0.25),
        ("tp / fp", None),
        ("min(tp / fp, 1)", None),
        ("1 / (1 / fp)", None),
        ("(tp / fp) ** 0", None),
        ("log(fp)", None),
        ("sqrt(fp - fn)", None),
        ("n ** n ** n ** n", None),
    ],
)
def test_arithmetic_and_what_is_undefined(project, formula, expected):
    found = project.evaluate(CLEAN, metrics={"odd": formula})
    record = found.metric("odd")
    assert record["value"] == pytest.approx(expected)
    assert found.coded(record["undefined"]) == (("formula_undefined", {}) if expected is None else None)


def test_a_total_has_the_error_of_a_sum_over_the_given_cases():
    frame = sample()
    flagged = frame["s"] >= 0.5
    gains = 5.0 * (flagged & (frame["y"] == 1)) - (flagged & (frame["y"] == 0))
    record = evaluate(frame, metrics={"total": "5 * tp - fp"}).metric("total")
    assert [record["value"], record["se"]] == pytest.approx([gains.sum(), gains.std(ddof=0) * np.sqrt(len(frame))])


def test_a_corner_has_its_slope_and_a_root_of_zero_has_none(project):
    found = evaluate(
        sample(), metrics={"a": "abs(fp - fn) / n", "b": "max(fp - fn, fn - fp) / n", "c": "(fp - fn) / n"}
    )
    assert [found.metric(name)["se"] for name in "ab"] == pytest.approx([found.metric("c")["se"]] * 2)
    record = project.evaluate(CLEAN, metrics={"root": "sqrt(fp / n) + tp / n"}).metric("root")
    assert (record["value"], record["lower"]) == (pytest.approx(0.4), None)


def test_a_value_outside_its_stated_range_is_undefined(project):
    found = project.evaluate(CLEAN, metrics={"share": {"formula": "tp / n", "max": 0.395}})
    record = found.metric("share")
    assert record["value"] is None
    assert found.coded(record["undefined"]).code == "out_of_range"


def test_a_rule_tries_every_score(project, engine):
    """This one gains by false positives, so its best threshold is a negative's score."""
    frame, formula = sample(120), "tp - abs(fp - 31)"
    found = project.evaluate(
        frame, metrics={"odd": formula}, thresholds=[{"name": "best", "maximize": "ODD"}], engine=engine
    )
    counts = [np.bincount(frame["y"][frame["s"] >= score], minlength=2) for score in frame["s"]]
    assert found.value("odd") == max(tp - abs(fp - 31) for fp, tp in counts)


def test_without_a_direction_no_model_is_called_better():
    found = evaluate(
        sample(2000), models=MODELS, metrics={"plain": "tp / n", "cost": {"formula": "tp / n", "better": "lower"}}
    )
    assert [found.one("comparisons", metric=name)["outcome"] for name in ("plain", "cost")] == ["untested", "worse"]


@pytest.mark.parametrize(
    ("formula", "said"),
    [
        ("__import__('os').getcwd()", "the formula holds"),
        ("tp.real", "the formula holds 'tp.real'"),
        ("tp if fp else fn", "the formula holds"),
        ("tp > fp", "the formula holds"),
        ("tp // fp", "the formula holds"),
        ("recall * 2", "the formula holds 'recall'"),
        ("sqrt(tp, fp)", "the formula holds"),
        ("min(tp)", "the formula holds"),
        ("max()", "the formula holds"),
        ("min(*[tp, fp])", "the formula holds"),
        ("tp * True", "the formula holds"),
        ("tp * 1j", "the formula holds"),
        ("tp # fp", "the formula holds '#'"),
        ("tp ^ 2", "with **"),
        ("5 tp", "cannot be read"),
        ("", "cannot be read"),
        ("9**9**9", "too large"),
        ("tp * 1e999", "too large"),
        ("tp + 1 / 0", "has no value"),
        ("2 + 2", "none of tp"),
        ("tp + " * 50 + "fp", "limit of 200"),
    ],
)
def test_anything_but_the_listed_arithmetic_is_refused(project, formula, said):
    checks = [{"metric": "odd", "min": 0}]
    message = project.refusal(
        CLEAN, metrics={"odd": formula}, thresholds=[{"name": "a", "maximize": "odd"}], checks=checks
    )
    assert "metrics.odd" in message
    assert said in message
    assert len(message.splitlines()) == 1


@pytest.mark.parametrize("name", ["recall", "AUC", "f2", "top_3_accuracy", "tp", "psi", "equalized_odds"])
def test_a_name_that_is_taken_is_refused(project, name):
    assert "is taken" in project.refusal(CLEAN, metrics={name: "tp / n"})


def test_a_misspelt_name_gets_a_hint(project):
    assert "Did you mean 'profit'" in project.refusal(CLEAN, metrics=PROFIT, checks=[{"metric": "profits", "min": 0}])


def test_it_shows_in_the_report_renders_from_the_results_and_verifies(project):
    project.configure(sample(), metrics=PROFIT, slices=["g"], checks=[{"metric": "profit", "per": "g", "min": 100}])
    assert project.run().status == 1
    page = (project.out / "report.md").read_text()
    for section in ("Summary", "Slices", "Glossary"):
        assert "Profit per case" in page.split(f"## {section}")[1].split("\n## ")[0]
    assert project.cli("verify", project.out).status == 0
    (project.folder / "config.yaml").unlink()
    project.cli("render", project.out / "results.json", "-o", "again")
    assert (project.folder / "again/report.md").read_text() == page


def test_history_compares_only_the_same_formula(project):
    checks, statuses = [{"metric": "profit", "versus": "previous", "min": -9}], []
    for seed, formula in enumerate(["(5 * tp - fp) / n", "(5*TP-fp)/n", "(6 * tp - fp) / n"]):
        project.configure(sample(seed=seed), metrics={"profit": formula}, history="past", checks=checks)
        project.run("--format", "json")
        statuses.append(project.results()["checks"][0]["status"])
    assert statuses == ["skipped", "pass", "inconclusive"]


def test_a_total_is_refused_with_folds(project):
    assert "Make it a rate" in project.refusal(sample(), folds="g", metrics={"profit": "5 * tp - fp"})


def test_decide_may_name_one():
    frame = sample()
    profit = {"formula": "(5 * tp - fp) / n", "better": "higher"}
    found = evaluate(frame, models={"a": "s", "b": "t"}, metrics={"profit": profit}, decide="profit")
    assert found.one("ranking", model="b")["value"] == pytest.approx(((frame.t >= 0.5) * (6 * frame.y - 1)).mean())


def test_a_tested_difference_without_a_direction_is_not_called_untested(project):
    project.configure(sample(), models=MODELS, metrics={"load": "(tp + fp) / n"})
    project.run()
    (row,) = [line for line in (project.out / "report.md").read_text().splitlines() if "| load (at 0.5) |" in line]
    assert "| has no direction |" in row
