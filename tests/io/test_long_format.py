"""A row for each model and case gives what a row for each case gives."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from support import DASK, assert_close, evaluate, multiclass_sample, sample

LONG = {"models": None, "id": "row", "models_from": {"column": "model", "score": "p"}}
WIDE = {"models": {"s": "s", "t": "t"}}
SMALL = "row,model,y,p\n1,a,1,0.9\n2,a,0,0.4\n3,a,1,0.2\n1,b,1,0.7\n2,b,0,0.1\n3,b,1,0.6\n"
LISTS = ("metrics", "comparisons", "operating_points", "checks", "gaps")


def cases(rows=120, seed=0):
    return sample(rows, seed).assign(row=np.arange(rows))


def melted(wide):
    kept = [column for column in wide if column not in ("s", "t")]
    return wide.melt(kept, ["s", "t"], "model", "p").sample(frac=1, random_state=1)


def assert_same(long, wide):
    for name in LISTS:
        assert_close(long[name], wide[name], 1e-9, name)


def test_long_rows_give_the_results_of_wide_ones_with_every_other_key():
    wide = cases()
    settings = {
        "weight": "w",
        "count": "n",
        "slices": ["g", {"column": "w", "bins": [1]}],
        "baseline": "t",
        "thresholds": [0.5, {"name": "best", "maximize": "f1"}],
        "checks": [{"metric": "roc_auc", "model": "s", "versus": "baseline", "min": -0.5}],
    }
    found = evaluate(melted(wide), **LONG, **settings)
    assert_same(found, evaluate(wide, **WIDE, **settings))
    assert found.value("roc_auc", model="t") == pytest.approx(
        roc_auc_score(wide.y, wide.t, sample_weight=wide.w * wide.n)
    )
    summary = found["datasets"][0]
    assert [summary[f"rows_{fate}"] for fate in ("read", "paired", "used")] == [240, 120, 120]
    assert "repeated_ids" not in found.codes()


@pytest.mark.parametrize("engine", ["streaming", DASK], indirect=True)
def test_every_engine_pairs_the_rows(project, engine):
    wide = cases()
    assert_same(project.evaluate(melted(wide), **LONG, engine=engine), evaluate(wide, **WIDE))


def test_tidymodels_classes_with_an_id_and_a_model_of_two_columns(project):
    wide = multiclass_sample(60, 3).assign(id=np.repeat(["Repeat1", "Repeat2"], 30), **{".row": [*range(30)] * 2})
    pieces = []
    for prefix, config in (("p", "Model1"), ("q", "Model2")):
        scores = wide.filter(regex=rf"^{prefix}\d").set_axis([".pred_0", ".pred_1", ".pred_2"], axis=1)
        piece = pd.concat([wide[["id", ".row", "y"]], scores], axis=1)
        pieces.append(piece.assign(wflow_id="tree", **{".config": config, ".pred_class": scores.values.argmax(1)}))
    models_from = {"column": ["wflow_id", ".config"], "scores": ".pred_{class}", "prediction": ".pred_class"}
    found = project.evaluate(pd.concat(pieces), models=None, classes="auto", id=["id", ".row"], models_from=models_from)
    assert found.value("log_loss", model="tree, Model2") == pytest.approx(log_loss(wide.y, wide[["q0", "q1", "q2"]]))
    right = (wide[["p0", "p1", "p2"]].values.argmax(1) == wide.y).mean()
    assert found.value("accuracy", model="tree, Model1", operating_point="prediction") == pytest.approx(right)


def test_a_file_for_each_model_may_store_and_print_its_values_in_its_own_way(project):
    wide = cases(40)
    project.write("runs/model=s/part.csv", wide.rename(columns={"s": "p"}).to_csv(sep=";", decimal=",", index=False))
    other = wide.assign(p=wide.t, y=wide.y == 1, row=wide.row.astype(float), g=wide.g.str.upper())
    project.write("runs/model=t/part.parquet", other.iloc[::-1].to_parquet())
    settings = {"weight": "w", "count": "n", "slices": "g"}
    assert_same(project.evaluate(name="runs/*/part.*", **LONG, **settings), evaluate(wide, **WIDE, **settings))


def test_a_float32_score_passes_the_threshold_that_it_prints_as():
    frame = pd.DataFrame({"row": [1, 2] * 2, "model": list("aabb"), "y": [1, 0] * 2, "p": np.float32([0.7, 0.1] * 2)})
    assert evaluate(frame, **LONG, thresholds=0.7).value("tp", model="b") == 1


def test_models_are_sorted_unless_names_picks_and_orders_them(project):
    text = "row,model,y,p\n" + "".join(f"1,{name},1,0.9\n2,{name},0,0.1\n" for name in ("k10", "k2", "k1"))
    assert list(project.evaluate(text, **LONG)["config"]["models"]) == ["k1", "k2", "k10"]
    found = project.evaluate(text, **LONG | {"models_from": LONG["models_from"] | {"names": ["k2", "k1"]}})
    assert (found["datasets"][0]["models"], found["datasets"][0]["rows_filtered"]) == (["k2", "k1"], 2)


def test_where_picks_rows_before_they_are_paired(project):
    wide = cases(40)
    rows = pd.concat([melted(wide).assign(mtry=2.0), melted(wide).assign(mtry=5.0, p=0.5, model="u")])
    found = project.evaluate(rows, dataset={"where": {"mtry": [2, 9], "row": {"max": 29}}}, **LONG)
    assert_same(found, evaluate(wide[:30], **WIDE))
    assert found["datasets"][0]["rows_filtered"] == 100
    assert "filter_unmatched" in found.codes()


def test_models_may_stand_beside_models_from(project):
    wide = cases(40)
    project.write("vendor.csv", wide[["row", "t"]][::-1])
    own = {"t": {"score": "p", "scale": "raw"}, "old": {"score": "w", "scale": "raw"}}
    own["vendor"] = {"score": "t", "files": {"test": "vendor.csv"}}
    found = project.evaluate(melted(wide), **LONG | {"models": own})
    assert found["datasets"][0]["models"] == ["old", "vendor", "s", "t"]
    for model, column in (("old", "w"), ("vendor", "t"), ("s", "s"), ("t", "t")):
        assert found.value("roc_auc", model=model) == pytest.approx(roc_auc_score(wide.y, wide[column]))
    assert found.all("operating_points", model="s")
    assert not found.all("operating_points", model="t")


@pytest.mark.parametrize(
    ("text", "settings", "pieces"),
    [
        (
            SMALL.replace("2,b,0", "2,b,1"),
            {},
            ["data.csv:6: the labels of the case row = '2' disagree", "'a' at data.csv:3"],
        ),
        (SMALL.replace("2,b,0", "2,b,1"), {"missing": "drop"}, ["disagree"]),
        (SMALL + "2,b,0,0.3\n", {}, ["data.csv:8: the model 'b' has the case row = '2' twice", "at data.csv:6"]),
        (SMALL + "2,b,0,0.3\n" * 3, {}, ["twice", "(and in 2 later rows)"]),
        ("row,model,y,p\n1,a,1,.9\n2,a,0,.1\n1,b,0,.9\n2,b,1,.1\n", {}, ["disagree", "(and in 1 other case)"]),
        (SMALL.replace("2,b,0,0.1\n", ""), {}, ["data.csv:3", "missing for the model 'b': '2'", "missing: drop"]),
        (SMALL.replace("2,b,0,0.1", "2,b,0,"), {}, ["data.csv:6", "has a missing value"]),
        (SMALL.replace("2,b,0", "2,b,"), {}, ["data.csv:6: column 'y' has a missing value"]),
        (SMALL.replace("2,b,0,0.1", "2,b,0,7"), {}, ["data.csv:6", "'7"]),
        (SMALL.replace("2,b", "2,"), {}, ["data.csv:6: column 'model' names no model"]),
        (SMALL.replace("2,b", ",b"), {}, ["data.csv:6: column 'row' has an empty id"]),
        (SMALL, {"id": "p", "missing": "drop"}, ["no case has a row for each of the models 'a', 'b'"]),
        (SMALL, {"id": None}, ["models_from: needs `id`"]),
        (SMALL, {"id": ["row", "model"]}, ["holds 'model', which names the model"]),
        (SMALL, {"baseline": "c"}, ["baseline: there is no model 'c'"]),
        (SMALL, {"checks": [{"metric": "auc", "model": "c", "min": 0.5}]}, ["there is no model 'c'"]),
        (SMALL, {"models_from": {"column": "model"}}, ["models_from: needs `score`"]),
        (SMALL, {"models_from": {"column": "model", "score": "p", "thresholds": 3}}, ["models_from.thresholds.0"]),
        (SMALL, {"models_from": {"column": "model", "score": "p", "names": "c"}}, ["the model 'c'", "found: 'a', 'b'"]),
        (SMALL, {"dataset": {"where": {"model": "c"}}}, ["6 rows left out by `where`"]),
        ("row,model,y,p\n" + "".join(f"1,m{n},1,0.5\n" for n in range(51)), {}, ["limit of 50 models"]),
    ],
)
def test_what_cannot_be_paired_is_refused_with_its_place(project, text, settings, pieces):
    message = project.refusal(text, **LONG | settings)
    for piece in pieces:
        assert piece in message


@pytest.mark.parametrize(
    ("column", "value", "settings"),
    [("w", 9.5, {"weight": "w"}), ("n", 9, {"count": "n"}), ("g", "z", {"slices": "g"}), ("g", None, {"slices": "g"})],
)
def test_all_that_describes_a_case_must_agree(project, column, value, settings):
    rows = melted(cases(10))
    rows.loc[(rows.row == 4) & (rows.model == "t"), column] = value
    assert f"the case row = '4' disagree: column '{column}'" in project.refusal(rows, **LONG, **settings)


def test_declared_classes_that_differ_only_in_case_disagree(project):
    text = "row,model,y,p\n1,m,a,a\n1,n,A,a\n2,m,A,a\n2,n,A,A\n"
    settings = LONG | {"models_from": {"column": "model", "prediction": "p"}, "classes": ["a", "A"]}
    assert "disagree" in project.refusal(text, **settings)


def test_a_case_that_one_model_lacks_is_dropped_for_all_and_counted(project):
    wide = cases(40)
    rows = melted(wide).astype({"y": float})
    rows = rows[~((rows.row < 3) & (rows.model == "s"))]
    rows.loc[(rows.row == 3) & (rows.model == "s"), "y"] = None
    rows = pd.concat([rows, rows[-1:].assign(model=None), rows[-1:].assign(row=None)])
    found = project.evaluate(rows, **LONG, missing="drop")
    assert_same(found, evaluate(wide[4:], **WIDE))
    summary = found["datasets"][0]
    empty = {("no_value_in", column): 1 for column in ("y", "model", "row")}
    assert found.dropped() == {("no_row_of_model", "s"): 3, **empty}
    examples = found.finding("rows_dropped").values["examples"]
    assert ("cases_model_lacks", {"model": "s"}) in [example.values["reason"] for example in examples]
    assert summary["rows_read"] == len(rows) == summary["rows_used"] + summary["rows_paired"] + 6


def test_several_datasets_with_history_validate_render_and_verify(project):
    project.write("tuning.csv", melted(cases(60)))
    project.write("late.csv", melted(cases(60, seed=2)).query("model == 't'"))
    datasets = {"tuning": "tuning.csv", "late": "late.csv"}
    settings = LONG | {"history": "past", "thresholds": {"name": "best", "maximize": "f1", "chosen_on": "tuning"}}
    assert "no row of 'late' has the model 's'" in project.refusal(datasets=datasets, **settings)
    datasets["late"] = {"path": "late.csv", "models": "t", "where": {"row": {"min": 1}}}
    check = {"metric": "auc", "dataset": "late", "versus": "previous", "min": -1}
    config = project.configure(datasets=datasets, checks=check, report={"formats": "csv"}, **settings)
    assert project.cli("validate", config).status == 0
    project.run()
    project.write("late.csv", melted(cases(60, seed=3)).query("model == 't'"))
    assert project.run().status == 0
    before, after = (roc_auc_score(frame.y[1:], frame.t[1:]) for frame in (cases(60, 2), cases(60, 3)))
    assert project.results().one("checks", model="t")["value"] == pytest.approx(after - before)
    verified = project.cli("verify", project.out)
    assert verified.status == 0, verified
    assert project.cli("render", project.out / "results.json", "-o", project.folder / "again").status == 0


def test_an_id_of_several_columns_joins_counts_repeats_and_names_errors(project):
    rows = "rep,row,y,s\n1,11,1,0.1\n11,1,0,0.2\n1,1,1,0.9\n"
    project.write("other.csv", "row,rep,t\n1,1.0,0.8\n11,1,0.7\n1,11,0.3\n")
    models = {"m": "s", "other": {"score": "t", "files": {"test": "other.csv"}}}
    found = project.evaluate(rows, id=["rep", "row"], models=models, worst_errors=1)
    assert found.value("brier", model="other") == pytest.approx((0.04 + 0.09 + 0.09) / 3)
    assert {"rep": "1", "row": "11"} in [value for error in found["worst_errors"] for value in error.values()]
    assert "repeated_ids" not in project.evaluate(rows, id=["rep", "row"]).codes()
    assert "repeated_ids" in project.evaluate(rows + "1,11,0,0.5\n", id=["rep", "row"]).codes()
    assert "column 'rep + row' repeats an id: '1, 11'" in project.refusal(
        rows + "1,11,0,0.5\n", id=["rep", "row"], models=models
    )


@pytest.mark.parametrize("tags", ["auto", ["cat", "dog"]])
def test_tags_agree_in_any_order(project, tags):
    text = "row,model,y,p\n1,a,cat;dog,cat\n2,a,dog,dog\n1,b,dog;cat,dog;cat\n2,b,dog,dog\n"
    settings = LONG | {"positive": None, "multilabel": tags, "models_from": {"column": "model", "prediction": "p"}}
    found = project.evaluate(text, **settings)
    assert [found.value("subset_accuracy", model=model) for model in "ab"] == [0.5, 1]
    assert "data.csv:5: the labels of the case row = '2'" in project.refusal(
        text.replace("2,b,dog", "2,b,cat"), **settings
    )


def test_a_column_for_each_tag(project):
    text = "row,model,cat,dog,p_cat,p_dog\n1,a,1,0,.9,.8\n2,a,0,1,.2,.6\n1,b,true,no,.7,.1\n2,b,0,1,.1,.9\n"
    models_from = {"column": "model", "scores": "p_{class}"}
    settings = LONG | {"label": None, "positive": None, "multilabel": ["cat", "dog"], "models_from": models_from}
    found = project.evaluate(text, **settings)
    assert [found.value("roc_auc", model=model, class_="dog") for model in "ab"] == [0, 1]
    assert "disagree: column 'dog'" in project.refusal(text.replace("no", "yes"), **settings)


def test_an_empty_answer_abstains_but_an_absent_row_is_missing(project):
    text = "row,model,y,p\n1,a,1,1\n2,a,0,\n3,a,0,0\n1,b,1,1\n2,b,0,0\n"
    settings = LONG | {"models_from": {"column": "model", "prediction": "p", "abstain": "rest"}}
    assert "missing for the model 'b'" in project.refusal(text, **settings)
    found = project.evaluate(text, **settings, missing="drop")
    assert [found.value("coverage", model=model) for model in "ab"] == [0.5, 1]


def test_a_joined_file_may_hold_the_cases_that_where_leaves_out(project):
    project.write("vendor.csv", "row,v\n3,0.5\n2,0.2\n1,0.6\n")
    settings = LONG | {"models": {"vendor": {"score": "v", "files": {"test": "vendor.csv"}}}}
    found = project.evaluate(SMALL, dataset={"where": {"row": {"max": 2}}}, **settings)
    assert found.value("brier", model="vendor") == pytest.approx((0.16 + 0.04) / 2)


def test_vectors_of_logits(project):
    wide = multiclass_sample(30, 3)
    pieces = []
    for name in "pq":
        logits = np.log(wide[[f"{name}{k}" for k in range(3)]].values)
        pieces.append(pd.DataFrame({"row": range(30), "model": name, "y": wide.y, "logits": logits.tolist()}))
    models_from = {"column": "model", "scores": "logits", "scale": "logit"}
    found = evaluate(pd.concat(pieces)[::-1], **LONG | {"models_from": models_from, "classes": "auto"})
    assert found.value("log_loss", model="q") == pytest.approx(log_loss(wide.y, wide[["q0", "q1", "q2"]]))
