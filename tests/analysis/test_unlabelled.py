"""Datasets with `labelled: false`."""

import numpy as np
import pandas as pd
import pytest
from support import Found, assert_close, config_with, multiclass_sample, sample

import reportgen

FORMATS = "html,markdown,csv,junit,model-card"
FREE = {"cases", "selection_rate", "mean_score", "coverage", "psi"}


def binary(seed):
    frame = sample(600, seed).replace({"g": {"c": "b"}}).assign(id=range(600), c=np.arange(600) // 4, amount=3)
    return frame.assign(p=np.where(frame.index % 9 == 0, "?", (frame.s > 0.4).astype(int)))


def multiclass(seed):
    frame = multiclass_sample(600, 3, seed).assign(c=np.arange(600) // 4)
    vectors = frame[["p0", "p1", "p2"]].to_numpy()
    return frame.assign(answer=vectors.argmax(axis=1), vector=[str(row) for row in vectors.tolist()])


def tagged(seed):
    frame = binary(seed).assign(
        y_a=lambda f: f.y, y_b=lambda f: f.y[::-1].to_numpy(), p_a=lambda f: f.s, p_b=lambda f: f.t
    )
    return frame.assign(listed=np.where(frame.s > 0.4, "a", "b"), y=np.where(frame.y_a, "a", "b"))


def stacked(seed):
    return binary(seed).melt(["id", "y", "g"], ["s", "t"], "model", "score")


TAGS = {"positive": None, "multilabel": ["a", "b"]}
TASKS = {
    "binary": (binary, {"models": {"m": "s", "other": "t"}, "weight": "w", "count": "n"}),
    "clusters": (binary, {"cluster": "c", "models": {"m": {"score": "s", "prediction": "p", "abstain": "?"}}}),
    "everything that needs labels": (
        binary,
        {
            "costs": {"fp": 1, "fn": "amount"},
            "worst_errors": 2,
            "find_slices": "auto",
            "prevalences": 0.1,
            "max_fpr": 0.1,
            "thresholds": [{"name": "best", "maximize": "f1", "chosen_on": "then"}, {"name": "queue", "top": 50}],
            "engine": {"name": "streaming", "batch_rows": 800},
        },
    ),
    "long format": (stacked, {"models": None, "models_from": {"column": "model", "score": "score"}, "id": "id"}),
    "classes": (multiclass, {"classes": [0, 1, 2], "models": {"m": {"scores": "p{class}"}}, "cluster": "c"}),
    "auto classes": (multiclass, {"classes": "auto", "models": {"m": {"scores": "p{class}"}}}),
    "auto vectors": (
        multiclass,
        {"classes": "auto", "models": {"m": {"scores": "vector"}, "hard": {"prediction": "answer"}}},
    ),
    "tags": (tagged, TAGS | {"label": "y_{class}", "models": {"m": {"scores": "p_{class}"}}, "cluster": "c"}),
    "auto tags": (tagged, TAGS | {"multilabel": "auto", "models": {"m": {"prediction": "listed"}}}),
}


@pytest.mark.parametrize("name", TASKS)
def test_it_gives_what_needs_no_label_just_as_with_labels(project, name):
    make, settings = TASKS[name]
    settings = settings | {"reference": "then", "slices": "g"}
    project.write("then.csv", make(1))
    now = make(2)
    project.write("full.csv", now)
    project.write("now.csv", now.drop(columns=["y", "y_a", "y_b", "amount"], errors="ignore"))
    full = project.evaluate(datasets={"then": "then.csv", "now": "full.csv"}, **settings)
    project.configure(datasets={"then": "then.csv", "now": {"path": "now.csv", "labelled": False}}, **settings)
    outcome = project.run("--format", FORMATS)
    assert outcome.status == 0, outcome
    found = project.results()

    for records in ("metrics", "comparisons", "gaps"):
        of_full = full.all(records, dataset="now")
        expected = [r for r in of_full if r["metric"] in FREE and r["average"] in (None, "micro")]
        own = found.all(records, dataset="now")
        for record in own + expected:
            # With labels, the small-sample corrections of these go by the clusters of each class.
            if "cluster" in settings and (record["average"] or record["metric"] == "mean_score"):
                record.update(se=None, lower=None, upper=None, df=None, widening=None)
        assert_close(own, expected, 1e-9)
    assert any(record["value"] for record in found.all("metrics", dataset="now", metric="selection_rate"))
    assert {change["metric"] for change in found["changes"]} <= FREE
    with_now = {key for key, value in found.items() if isinstance(value, list) and found_in(value, "now")}
    assert with_now <= {"metrics", "comparisons", "gaps", "slices", "distributions", "abstentions", "queues"} | {
        *("changes", "explanations", "shifts")
    }
    assert [decision["dataset"] for decision in found["decisions"] if decision["primary"]] == ["then"]
    assert "without labels" in (project.out / "report.md").read_text()
    assert project.cli("verify", project.out).status == 0
    assert project.cli("render", project.out / "results.json", "-o", "again").status == 0
    assert project.cli("diff", project.out, project.out).status == 0


def found_in(records, dataset):
    return any(record.get("dataset") == dataset for record in records)


def waiting(checks, **settings):
    datasets = {"then": {}, "now": {"labelled": False}}
    config = config_with(**({"datasets": datasets, "reference": "then", "checks": checks} | settings))
    return Found(reportgen.evaluate(config, data={"then": sample(600, 1), "now": sample(600, 2)}).to_dict())


def test_a_check_that_needs_labels_is_skipped_with_that_reason():
    checks = [{"metric": "recall", "min": 0.1}, {"metric": "gini", "versus": "reference", "min": -1}]
    found = waiting([*checks, {"metric": "selection_rate", "versus": "reference", "max": 0.1}])
    assert [(c["dataset"], c["status"], found.coded(c["reason"])) for c in found["checks"]] == [
        ("then", "pass", None),
        ("now", "skipped", ("dataset_unlabelled", {})),
        ("now", "skipped", ("dataset_unlabelled", {})),
        ("now", "pass", None),
    ]
    assert found["verdict"] == "pass"


def test_an_audit_that_could_judge_nothing_does_not_pass():
    assert waiting({"metric": "recall", "dataset": "now", "min": 0.1})["verdict"] == "inconclusive"
    found = waiting({"metric": "auc", "versus": "reference", "min": -1}, reference="now")
    assert (found["verdict"], found.coded(found["checks"][0]["reason"]).code) == (
        "inconclusive",
        "reference_unlabelled",
    )


def test_a_change_in_the_selection_rate_is_explained_without_labels():
    def flags(*counts):
        return pd.DataFrame({"g": list("aabb"), "p": [1, 0, 1, 0], "w": 2.5, "n": counts})

    datasets = {"then": {"labelled": False}, "now": {"labelled": False}}
    models = {"m": {"prediction": "p"}}
    config = config_with(
        label=None, datasets=datasets, reference="then", models=models, slices="g", count="n", weight="w"
    )
    data = {"then": flags(80, 720, 100, 100), "now": flags(20, 180, 400, 400)}
    split = Found(reportgen.evaluate(config, data=data).to_dict()).one("explanations", metric="selection_rate")
    assert [split["mix"], split["within"]] == pytest.approx([0.6 * (0.5 - 0.1), 0])


def test_a_period_is_run_without_labels_and_restated_with_them(project):
    def audit(period, seed, labelled):
        frame = sample(600, seed)
        project.configure(
            frame if labelled else frame.drop(columns="y"),
            dataset={"labelled": labelled},
            history={"path": "history", "period": period},
            slices="g",
            checks=[{"metric": name, "versus": "previous", "min": -0.2} for name in ("recall", "selection_rate")],
        )
        assert project.run("--format", FORMATS).status in (0, 1)
        assert project.cli("verify", project.out).status == 0
        return [check["status"] for check in project.results()["checks"]]

    audit("W1", 1, labelled=True)
    assert audit("W2", 2, labelled=False) == ["skipped", "pass"]
    assert "Selection rate in each period" in (project.out / "report.md").read_text()
    assert audit("W3", 3, labelled=True) == ["inconclusive", "pass"]
    found = project.results()
    assert found.coded(found["checks"][0]["reason"]).code == "earlier_unlabelled"
    assert audit("W2", 2, labelled=True) == ["pass", "pass"]
    assert audit("W3", 3, labelled=True) == ["pass", "pass"]


def test_a_new_export_without_labels_does_not_clear_a_failed_check(project):
    check = {"metric": "selection_rate", "versus": "previous", "min": -0.05}
    halved = sample(600, 2).assign(s=lambda f: f.s / 2)
    for frame in (sample(600, 1), halved, halved[::-1]):
        project.configure(frame[["s"]], dataset={"labelled": False}, history="history", checks=check)
        status = project.run("--format", "json").status
    assert status == 1


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"decide": {"dataset": "test"}}, "has no labels"),
        ({"thresholds": {"name": "best", "maximize": "f1"}}, "cannot choose a threshold without labels"),
        ({"dataset": {"labelled": False, "folds": "s"}}, "cannot be used without labels"),
        ({"models": {"m": {"prediction": "p", "abstain": "rest"}}}, "name it in `negative`"),
        ({"models": {"m": {"prediction": "p"}}}, "Predictions must be spelled like `positive`"),
    ],
)
def test_refusals(project, settings, problem):
    assert problem in project.refusal("s,p\n0.9,yes\n0.1,no\n", **({"dataset": {"labelled": False}} | settings))
