"""Cases with several tags, against scikit-learn, the binary task and the jackknife."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from support import ONE_TAGGER, TAGS, TWO_TAGGERS, assert_close, evaluate, tag_arrays, tagged

AVERAGES = ["macro", "micro", "weighted"]


def listed(flags, write=";".join):
    return [write([tag for tag, has in zip(TAGS, row, strict=True) if has]) for row in flags]


@pytest.mark.parametrize("weight", [None, "w"])
def test_averages_match_scikit_learn(weight):
    frame = tagged()
    y, p = tag_arrays(frame)
    weights = {"sample_weight": frame[weight].to_numpy() if weight else None}
    found = evaluate(frame, **ONE_TAGGER, weight=weight, betas=[2])
    for average in AVERAGES:
        expected = {
            "precision": sk.precision_score(y, p >= 0.5, average=average, **weights),
            "recall": sk.recall_score(y, p >= 0.5, average=average, **weights),
            "f1": sk.f1_score(y, p >= 0.5, average=average, **weights),
            "f2": sk.fbeta_score(y, p >= 0.5, beta=2, average=average, **weights),
            "jaccard": sk.jaccard_score(y, p >= 0.5, average=average, **weights),
            "roc_auc": sk.roc_auc_score(y, p, average=average, **weights),
            "average_precision": sk.average_precision_score(y, p, average=average, **weights),
        }
        assert {name: found.value(name, average=average) for name in expected} == pytest.approx(expected)
    by_case = sk.f1_score(y, p >= 0.5, average="samples", zero_division=np.nan, **weights)
    assert found.value("f1", average="samples") == pytest.approx(by_case)
    assert found.value("hamming_loss") == pytest.approx(sk.hamming_loss(y, p >= 0.5, **weights))
    assert found.value("subset_accuracy") == pytest.approx(sk.accuracy_score(y, p >= 0.5, **weights))
    assert found.value("cases") == len(frame)


def test_each_tag_is_its_binary_task():
    frame = tagged()
    shared = {"weight": "w", "slices": ["g"], "thresholds": [0.4, {"name": "best", "maximize": "f1"}]}
    found = evaluate(frame, **TWO_TAGGERS, **shared)
    for tag in TAGS:
        alone = evaluate(
            frame, label=tag, models={"m": {"score": f"p_{tag}"}, "other": {"score": f"q_{tag}"}}, **shared
        )
        expected = [record | {"class": tag} for record in alone["metrics"] if record["metric"] != "cases"]
        assert_close(found.all("metrics", class_=tag), expected)
        p_values = [record["p_value"] for record in alone["comparisons"]]
        assert [record["p_value"] for record in found.all("comparisons", class_=tag)] == pytest.approx(p_values)
        chosen = alone.one("operating_points", model="m", name="best")["threshold"]
        assert found.one("operating_points", model="m", name="best")["by_tag"][tag] == chosen


@pytest.fixture(scope="module")
def two_taggers():
    return evaluate(tagged(150), **TWO_TAGGERS)


def auc(y, scores):
    return (np.sign(scores[y == 1, np.newaxis] - scores[y == 0]).mean() + 1) / 2


def f1(y, scores):
    return 2 * y[scores >= 0.5].sum() / (y.sum() + (scores >= 0.5).sum())


@cache
def without_each_row(metric, prefix):
    """By average, its value without each row in turn."""
    y, p = tag_arrays(tagged(150), prefix)
    oracle = auc if metric == "roc_auc" else f1
    values = {average: [] for average in AVERAGES}
    for kept in ~np.eye(len(y), dtype=bool):
        of_tags = list(map(oracle, y[kept].T, p[kept].T))
        values["macro"].append(np.mean(of_tags))
        values["weighted"].append(np.average(of_tags, weights=y[kept].sum(axis=0)))
        values["micro"].append(oracle(y[kept].ravel(), p[kept].ravel()))
    return {average: np.array(own) for average, own in values.items()}


def jackknife_error(values):
    return np.sqrt((len(values) - 1) * values.var())


@pytest.mark.parametrize("average", AVERAGES)
@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_errors_of_averages_allow_for_the_shared_rows(two_taggers, metric, average):
    own = without_each_row(metric, "p")[average]
    assert two_taggers.metric(metric, model="m", average=average)["se"] == pytest.approx(jackknife_error(own), rel=0.05)
    if average == "macro":
        paired = jackknife_error(without_each_row(metric, "q")[average] - own)
        assert two_taggers.one("comparisons", metric=metric, average=average)["se"] == pytest.approx(paired, rel=0.06)


def test_a_copy_of_a_tag_makes_an_average_no_surer():
    frame = tagged().assign(dog=lambda rows: rows["cat"], p_dog=lambda rows: rows["p_cat"])
    found = evaluate(frame, **(ONE_TAGGER | {"multilabel": ["cat", "dog"]}))
    for metric in ("roc_auc", "recall", "brier"):
        for average in AVERAGES:
            alone = found.metric(metric, class_="cat")["se"]
            assert found.metric(metric, average=average)["se"] == pytest.approx(alone, rel=0.01)


def test_counts_are_the_expanded_rows():
    frame = tagged(120)
    counted = evaluate(frame, **TWO_TAGGERS, count="n", slices=["g"])
    expanded = evaluate(frame.loc[frame.index.repeat(frame["n"])], **TWO_TAGGERS, slices=["g"])
    for name in ("metrics", "comparisons", "gaps"):
        assert_close(counted[name], expanded[name], 1e-9)


WITH_A_RULE = TWO_TAGGERS | {"weight": "w", "slices": ["g"], "thresholds": [{"name": "best", "maximize": "f1"}]}


@pytest.fixture(scope="module")
def from_a_frame():
    return evaluate(tagged(130), **WITH_A_RULE)


def test_every_engine_agrees(project, engine, from_a_frame):
    found = project.evaluate(tagged(130), **WITH_A_RULE, engine=engine | {"batch_rows": 150})
    for name in ("metrics", "comparisons", "gaps", "operating_points"):
        assert_close(found[name], from_a_frame[name], 1e-9)


WAYS_TO_LIST = {
    "semicolons": ";".join,
    "commas and spaces": ", ".join,
    "bars and capitals": lambda tags: "|".join(tags).upper(),
    "python": repr,
    "json": json.dumps,
    "numpy": lambda tags: str(np.array(tags, str)),
    "r": lambda tags: f"c({json.dumps(tags)[1:-1]})",
    "postgresql": lambda tags: "{" + json.dumps(tags)[1:-1] + "}",
}


@pytest.fixture(scope="module")
def from_flags():
    frame = tagged(60)
    flags = {f"said_{tag}": frame[f"p_{tag}"] >= 0.5 for tag in TAGS}
    return evaluate(frame.assign(**flags), **(ONE_TAGGER | {"models": {"m": {"prediction": "said_{class}"}}}))


@pytest.mark.parametrize("way", WAYS_TO_LIST)
def test_cells_that_list_tags_equal_a_column_for_each(project, from_flags, way):
    y, p = tag_arrays(tagged(60))
    lists = pd.DataFrame({"id": range(60), "tags": listed(y, WAYS_TO_LIST[way])})
    lists["said"] = listed(p >= 0.5, WAYS_TO_LIST[way])
    found = project.evaluate(lists, **(ONE_TAGGER | {"label": "tags", "models": {"m": {"prediction": "said"}}}))
    assert_close(found["metrics"], from_flags["metrics"])


@pytest.fixture(scope="module")
def from_columns():
    return evaluate(tagged(60), **ONE_TAGGER)


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "json", "feather"])
@pytest.mark.parametrize("as_flags", [False, True])
def test_stored_lists_equal_a_column_for_each(project, from_columns, ending, as_flags):
    frame = tagged(60)
    y, _ = tag_arrays(frame)
    stored = frame.drop(columns=TAGS).assign(tags=y.tolist() if as_flags else listed(y, list))
    path = project.folder / f"data.{ending}"
    if ending.startswith("json"):
        stored.to_json(path, orient="records", lines=ending == "jsonl")
    else:
        getattr(stored, f"to_{ending}")(path)
    settings = ONE_TAGGER | {"label": "tags", "multilabel": TAGS if as_flags else "auto"}
    assert_close(project.evaluate(name=path.name, **settings)["metrics"], from_columns["metrics"])


def test_logits_of_tags_go_through_a_sigmoid():
    frame = tagged()
    y, p = tag_arrays(frame)
    p = p.clip(0.001, 0.999)
    logits = {f"z_{tag}": column for tag, column in zip(TAGS, np.log(p / (1 - p)).T, strict=True)}
    found = evaluate(
        frame.assign(**logits), **(ONE_TAGGER | {"models": {"m": {"scores": "z_{class}", "scale": "logit"}}})
    )
    assert found.value("brier", average="micro") == pytest.approx(np.mean((p - y) ** 2))


def test_a_tag_without_cases_is_left_out_by_name():
    frame = tagged().assign(dog=0)
    y, p = tag_arrays(frame)
    record = evaluate(frame, **ONE_TAGGER).metric("recall", average="macro")
    assert record["left_out"] == ["dog"]
    assert record["value"] == pytest.approx(sk.recall_score(y[:, ::2], p[:, ::2] >= 0.5, average="macro"))


def test_a_rule_that_one_tag_cannot_meet_leaves_the_pooled_numbers_undefined():
    frame = tagged().assign(p_dog=lambda rows: 1 - rows["dog"])
    rule = {"name": "sure", "maximize": "recall", "subject_to": {"precision": {"min": 0.9}}}
    found = evaluate(frame, **ONE_TAGGER, thresholds=[rule])
    assert found.metric("recall", average="macro")["left_out"] == ["dog"]
    assert found.value("recall", average="micro") is None
    assert found.value("subset_accuracy") is None
    assert {"threshold_undefined", "worse_than_chance"} <= set(found.codes())


def test_checks_reach_tags_averages_and_slices():
    checks = [
        {"metric": "recall", "per": "class", "min": 0.1},
        {"metric": "f1", "average": "samples", "min": 0.99},
        {"metric": "hamming_loss", "per": "g", "max": 0.5, "confident": True},
        {"metric": "roc_auc", "average": "micro", "versus": "baseline", "min": 0, "confident": True},
        {"metric": "f1", "class": "dog", "across": "g", "max_difference": 0.5},
    ]
    found = evaluate(tagged(), **TWO_TAGGERS, slices=["g"], checks=checks)
    assert [check["class"] for check in found.all("checks", metric="recall", model="m")] == TAGS
    assert {check["metric"] for check in found.all("checks", status="fail")} == {"f1"}
    assert {check["status"] for check in found["checks"] if check["average"] != "samples"} == {"pass"}


@pytest.mark.parametrize(
    ("change", "settings", "said"),
    [
        ({"dog": 0.7}, {}, "holds neither 1 nor 0"),
        ({"dog": None}, {}, "has a missing value"),
        ({"p_dog": 1.7}, {}, "outside 0 to 1"),
        ({"tags": "cat;bird"}, {"label": "tags"}, "lists an unknown tag"),
        ({"tags": "[1, 0, 1]"}, {"label": "tags", "multilabel": "auto"}, "but not its name"),
        (
            {"tags": "cat;dog", "said": "LABEL_0"},
            {"label": "tags", "multilabel": "auto", "models": {"m": {"prediction": "said"}}},
            "no prediction in column 'said' is one of the labels",
        ),
        ({}, {"multilabel": "auto"}, "`auto` needs `label`"),
        ({}, {"multilabel": ["cat"]}, "at least two tags"),
        ({}, {"positive": 1}, "a task of its own"),
        ({}, {"models": {"m": {"score": "p_cat"}}}, "With `multilabel`, give `scores`"),
        ({}, {"checks": [{"metric": "top_2_accuracy", "min": 0.5}]}, "multiclass task only"),
    ],
)
def test_faults_are_refused_by_name(project, change, settings, said):
    assert said in project.refusal(tagged(20).assign(**change), **(ONE_TAGGER | settings))


def test_a_missing_tag_drops_its_row_for_all_tags():
    frame = tagged(50).astype({"dog": float})
    frame.loc[3, "dog"] = np.nan
    found = evaluate(frame, **ONE_TAGGER, missing="drop")
    assert found.dropped() == {("no_value_in", "dog"): 1}
    assert_close(found["metrics"], evaluate(frame.drop(3), **ONE_TAGGER)["metrics"])


def test_a_report_with_everything_renders_verifies_and_has_a_history(project):
    settings = TWO_TAGGERS | {
        "slices": ["g"],
        "thresholds": [0.5, {"name": "best", "maximize": "f1"}],
        "worst_errors": 3,
        "history": "past",
        "checks": [{"metric": "f1", "versus": "previous", "min": -0.5}],
        "report": {"formats": ["html", "markdown", "csv", "junit", "model-card"]},
    }
    project.configure(tagged(seed=0), **settings)
    assert project.run("--format", "json").status == 1  # the first run has nothing to check
    project.configure(tagged(seed=1), **settings)
    assert project.run().status == 0
    assert {check["status"] for check in project.results()["checks"]} == {"pass"}
    page = (project.out / "report.md").read_text()
    assert "300 cases" in page
    assert "3 tags" in page
    assert "sea lion" in page
    assert project.cli("verify", project.out).status == 0
    assert project.cli("render", project.out / "results.json", "-o", "again").status == 0
    assert (project.folder / "again/report.md").read_text() == page


def test_of_many_tags_the_report_shows_the_weakest(project):
    tags = [f"t{number}" for number in range(40)]
    frame = tagged(100, tags).assign(p_t7=lambda rows: 1 - rows["p_t7"])
    project.configure(frame, **(ONE_TAGGER | {"multilabel": tags}))
    assert project.run("--format", "markdown").status == 0
    section = (project.out / "report.md").read_text().split("## Tags")[1].split("All tags of")[0]
    shown = [line.split("|")[1].strip() for line in section.splitlines() if line.startswith("| t")]
    assert len(shown) == 12
    assert shown[0] == "t7"


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx"])
def test_a_row_that_may_be_a_case_without_tags_is_not_skipped(project, name):
    frame = pd.DataFrame({"tags": ["cat", "", "dog"], "said": ["cat", "", "cat"]})
    getattr(frame, "to_csv" if name == "data.csv" else "to_excel")(project.folder / name, index=False)
    settings = ONE_TAGGER | {"label": "tags", "models": {"m": {"prediction": "said"}}}
    assert "could be empty, or a case that has no tag" in project.refusal(name=name, **settings)
    assert project.evaluate(frame.assign(id=[1, 2, 3]), **settings).value("subset_accuracy") == pytest.approx(2 / 3)


@pytest.mark.parametrize("weight", [1, 0.1, 2.5])
def test_a_tag_at_an_infinite_slope_adds_no_rounding_error_to_a_mean(weight):
    """All that lack `a` are flagged, so its G-mean is 0 whatever the cases weigh, and only that of `z` varies."""
    rows = np.arange(12)
    has_z, flagged = rows % 2 == 0, np.isin(rows, [0, 1, 2, 4, 6, 7])
    columns = {"a": rows < 6, "sa": (rows > 3) * 0.9, "z": has_z, "sz": flagged * 0.9, "w": weight}
    models = {"m": {"scores": {"a": "sa", "z": "sz"}}}
    found = evaluate(columns, multilabel=["a", "z"], label=None, positive=None, models=models, weight="w")
    recall, specificity = flagged[has_z].mean(), 1 - flagged[~has_z].mean()
    of_z = (specificity * (1 - recall) + recall * (1 - specificity)) / 4 / 6  # the delta method, with 6 in each class
    assert found.metric("g_mean", average="macro")["se"] == pytest.approx(np.sqrt(of_z * 12 / 11) / 2)
