"""`init` on rows that are not independent: it drafts folds, and suggests a cluster."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import Drafted, table, two_classes

Y, _, P = two_classes(200)
ROWS = np.arange(len(Y))


def predictions(repeats=1, folds=5):
    frames = []
    for repeat in range(1, repeats + 1):
        fold = np.random.default_rng(repeat).permutation(ROWS) % folds + 1
        frames.append(table(label=Y, score=P**repeat, row_id=ROWS, fold=fold, repeat=repeat))
    return pd.concat(frames, ignore_index=True)


def written_as(frame, **columns):
    patterns = {name: [pattern.format(**row) for row in frame.to_dict("records")] for name, pattern in columns.items()}
    return frame.drop(columns=["fold", "repeat"]).assign(**patterns)


@pytest.mark.parametrize(
    ("repeats", "columns", "drafted"),
    [
        (1, {"fold": "{fold}"}, "fold"),
        (1, {"kfold": "{fold}", "repeat": "1"}, "kfold"),
        (1, {"split": "{fold}"}, "split"),
        (1, {"id": "Fold{fold}"}, "id"),
        (3, {"Resample": "Fold{fold}.Rep{repeat}"}, "Resample"),
        (3, {"id": "Repeat{repeat}", "id2": "Fold{fold}"}, {"fold": "id2", "repeat": "id"}),
        (3, {"outer_fold": "{fold}", "rep": "{repeat}"}, {"fold": "outer_fold", "repeat": "rep"}),
        (3, {"cv_fold": "{fold}", "seed": "4{repeat}"}, {"fold": "cv_fold", "repeat": "seed"}),
    ],
)
def test_the_usual_columns_give_folds(project, repeats, columns, drafted):
    frame = predictions(repeats)
    draft = Drafted(project, written_as(frame, **columns))
    assert (draft.config["folds"], draft.config["id"]) == (drafted, "row_id")
    assert "cluster" not in draft.text
    found = draft.run()
    by_fold = [roc_auc_score(rows.label, rows.score) for _, rows in frame.groupby(["repeat", "fold"])]
    assert (found.value("roc_auc"), found.value("cases")) == (pytest.approx(np.mean(by_fold)), len(Y))
    assert "fold_leak" not in found.codes()


def test_repeats_without_a_column_are_found_out_by_the_run(project):
    frame = predictions(2).drop(columns="repeat").drop_duplicates(["row_id", "fold"])
    assert "fold_leak" in Drafted(project, frame).run().codes()


def test_leave_one_out_is_pooled(project):
    draft = Drafted(project, predictions(folds=len(Y)))
    assert "folds" not in draft.config and "leave-one-out" in draft.left_out
    assert draft.run().value("roc_auc") == pytest.approx(roc_auc_score(Y, P))


def test_a_bootstrap_has_no_folds_but_its_cases_are_clusters(project):
    frame = predictions(9).query("fold < 3")
    draft = Drafted(project, written_as(frame, Resample="Resample0{repeat}"))
    assert "folds" not in draft.config and "bootstrap" in draft.left_out
    assert draft.run("intervals={}")["datasets"][0]["clusters"]["count"] == frame.row_id.nunique()


@pytest.mark.parametrize("no_fold", [None, -1])
def test_only_the_split_that_has_folds_gets_them(project, no_fold):
    frame = predictions().assign(split=np.where(ROWS < 150, "train", "test")).astype({"fold": "Int64"})
    frame.loc[150:, "fold"] = no_fold
    draft = Drafted(project, frame)
    assert "missing" not in draft.config
    assert [dataset["folds"] for dataset in draft.run()["datasets"]] == [{"count": 5, "repeats": 1}, None]


def test_a_fold_of_minus_one_is_left_to_the_user(project):
    frame = predictions()
    frame.loc[150:, "fold"] = -1
    draft = Drafted(project, frame)
    assert draft.options("datasets", "data", "where", "fold")[0] == list("12345")
    assert draft.run("datasets.data.where.fold=[1, 2, 3, 4, 5]").value("cases") == 150


@pytest.mark.parametrize("name", ["patient", "subject_id", "scan_uuid"])
def test_a_shared_id_is_suggested_as_the_cluster(project, name):
    draft = Drafted(project, table(label=Y, score=P, **{name: [f"x{row // 4}" for row in ROWS]}))
    assert "cluster" not in draft.config
    project.write("config.yaml", draft.text.replace("# cluster:", "cluster:"))
    assert project.run("--format", "json").status == 0
    assert project.results()["datasets"][0]["clusters"]["count"] == 50


@pytest.mark.parametrize(
    "frame",
    [
        table(label=Y, score=P, patient_id=ROWS),
        table(label=Y, score=P, patient_age=ROWS % 50, site_id=ROWS % 3),
        pd.concat(table(label=Y, score=P**power, patient_id=ROWS, model=f"m{power}") for power in (1, 2)),
        predictions(2).rename(columns={"row_id": "patient"}),
    ],
)
def test_what_no_two_cases_share_is_no_cluster(project, frame):
    assert "cluster" not in Drafted(project, frame).text


def test_a_cluster_beside_folds_serves_the_warning(project):
    draft = Drafted(project, predictions(2).assign(patient=lambda frame: frame.row_id // 4))
    assert "# cluster: patient  # to warn if one lies in two folds" in draft.text
    assert "fold_leak" in draft.run("cluster=patient").codes()


def bootstraps(column, pattern, id_column="rowIndex"):
    """The cases that each of 25 bootstraps leaves out."""
    frames = []
    for number in range(1, 26):
        rows = np.setdiff1d(ROWS, np.random.default_rng(number).integers(0, len(Y), len(Y)))
        frames.append(table(obs=Y[rows], prob=P[rows], **{id_column: rows + 1, column: pattern.format(number)}))
    return pd.concat(frames)


@pytest.mark.parametrize(
    ("column", "pattern", "id_column"),
    [
        ("Resample", "Resample{:02}", "rowIndex"),
        ("id", "Bootstrap{:02}", ".row"),
        ("bootstrap", "{}", "patient"),
        ("iteration", "{}", "sample_id"),
        ("resample", "{}", "Nummer"),
        ("重抽样", "{}", "样本编号"),
    ],
)
def test_a_case_in_several_resamples_is_one_cluster(project, column, pattern, id_column):
    found = Drafted(project, bootstraps(column, pattern, id_column)).run("intervals={}")
    assert (found["datasets"][0]["clusters"]["count"], found["datasets"][0]["folds"]) == (len(Y), None)


def test_the_bootstraps_of_a_tuning_grid_are_clustered_too(project):
    frame = pd.concat(bootstraps("Resample", "Resample{:02}").assign(mtry=mtry) for mtry in (2, 8))
    found = Drafted(project, frame).run("intervals={}")
    assert found["datasets"][0]["clusters"]["count"] == len(Y)
    assert found.value("roc_auc", model="8") == pytest.approx(roc_auc_score(frame.obs, frame.prob))


def test_bootstraps_without_an_id_are_not_silently_pooled(project):
    draft = Drafted(project, bootstraps("Resample", "Resample{:02}").drop(columns="rowIndex"))
    assert len(draft.options("datasets", "data", "where", "Resample")) == 25


def test_iterations_that_each_hold_every_case_are_not_pooled(project):
    frame = pd.concat(table(id=ROWS, label=Y, score=P**power, iteration=power) for power in (1, 2, 3))
    assert Drafted(project, frame).options("datasets", "data", "where", "iteration") == ["1", "2", "3"]


DAYS = pd.date_range("2024-01-01", periods=len(Y))


@pytest.mark.parametrize(
    "columns",
    [
        {"Resample": [f"Training{100 + row // 40 * 40}" for row in ROWS], "rowIndex": ROWS + 101},
        {"id": [f"Slice{row // 40 + 1}" for row in ROWS], ".row": ROWS + 101},
        {"fold": ROWS // 40, "index": ROWS + 40},
        {"fold": ROWS // 40, "Stichtag": DAYS.strftime("%Y-%m-%d")},
        {"split": ROWS // 40, "day": DAYS[ROWS // 4].strftime("%d/%m/%Y")},
        {"fold": [f"2024Q{row // 50 + 1}" for row in ROWS]},
        {"fold": ROWS // 40, "year": 2000 + ROWS // 20},
    ],
)
def test_windows_of_time_are_not_folds(project, columns):
    found = Drafted(project, table(label=Y, score=P, **columns).sample(frac=1, random_state=0)).run()
    assert (found["datasets"][0]["folds"], found.value("roc_auc")) == (None, pytest.approx(roc_auc_score(Y, P)))


@pytest.mark.parametrize(
    "columns",
    [
        {"fold": ROWS % 5, "date": DAYS},
        {"fold": ROWS // 40, "index": ROWS},
        {"fold": ROWS % 2, "year": 2000 + ROWS // 100},
        {"fold": ROWS // 40, "run_date": "2024-01-01"},
        {"Resample": ROWS % 5 + 1, "rowIndex": ROWS + 1},
        {"折数": ROWS % 5 + 1},
        {"交叉验证": [f"第{row % 5 + 1}折" for row in ROWS]},
    ],
)
def test_folds_that_are_no_windows_of_time(project, columns):
    assert Drafted(project, table(label=Y, score=P, **columns)).config["folds"] == next(iter(columns))


@pytest.mark.parametrize("again", ["seed", "trial"])
@pytest.mark.parametrize("is_long", [False, True])
def test_the_seeds_of_one_question_are_pooled_as_a_cluster(project, again, is_long):
    frames = [table(question_id=ROWS, label=Y, score=P ** (1 + seed / 10), **{again: seed}) for seed in range(3)]
    rows = pd.concat(frames, ignore_index=True)
    if is_long:
        rows = pd.concat([rows.assign(model="small", score=rows.score**2), rows.assign(model="large")])
    found = Drafted(project, rows).run()
    assert (found["config"]["cluster"], found.one("datasets")["rows_used"]) == ("question_id", 3 * len(Y))
    assert len(found["config"]["models"]) == 1 + is_long


def test_a_long_file_without_a_named_score_leaves_the_choice_open(project):
    inputs = {f"f{number}": np.random.default_rng(number).normal(size=len(Y)) for number in range(7)}
    draft = Drafted(project, pd.concat([table(id=ROWS, label=Y, model=name, **inputs) for name in ("rf", "svm")]))
    assert draft.options("models_from")[0] == {"column": "model", "score": "f0", "scale": "raw"}
