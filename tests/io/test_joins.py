import numpy as np
import pandas as pd
import pytest
from support import CLEAN_NUMBERS

from reportgen import limits

LABELS = "id,y,land\na,1,DE\nb,1,DE\n3,1,DE\nd,0,DE\ne,0,DE\n"
SCORES = "id,s\ne,0.1\n3.0,0.2\n a,0.9\nd,0.4\nb,0.6\n"
JOINED = {"id": "id", "models": {"m": {"score": "s", "files": {"test": "scores.csv"}}}}


@pytest.mark.parametrize("batch_rows", [1, 100])
def test_rows_are_matched_by_id_not_by_position(project, batch_rows):
    project.write("scores.csv", SCORES)
    found = project.evaluate(LABELS, engine={"batch_rows": batch_rows}, **JOINED)
    assert found.numbers() == CLEAN_NUMBERS
    assert [source["name"] for source in found["provenance"]["inputs"]] == ["data.csv", "scores.csv"]


def test_models_may_use_one_column_name_in_their_own_files(project):
    pd.DataFrame({"key": [2**60 + 1, 2**60], "s": np.float32([0.1, 0.7])}).to_parquet(project.folder / "a.parquet")
    project.write("b.csv", f"id,s\n{2**60},0.1\n{2**60 + 1},0.7\n")
    models = {
        "a": {"score": "s", "files": {"test": {"path": "a.parquet", "columns": {"id": "key"}}}},
        "b": {"score": "s", "files": {"test": "b.csv"}},
    }
    found = project.evaluate(f"id,y\n{2**60},1\n{2**60 + 1},0\n", id="id", models=models, thresholds=0.7)
    assert [found.value("accuracy", model=model) for model in "ab"] == [1, 0]


@pytest.mark.parametrize(
    ("labels", "scores", "pieces"),
    [
        (LABELS, SCORES + "d,0.4\n", ["scores.csv:7", "repeats an id", "'d'"]),
        (LABELS + "b,0,DE\n", SCORES, ["data.csv:7", "repeats an id", "'b'"]),
        (LABELS + ",0,DE\n", SCORES, ["data.csv:7", "empty id"]),
        (LABELS, SCORES + ",0.3\n", ["scores.csv:7", "empty id"]),
        (LABELS + "A,0,DE\n", SCORES, ["data.csv:7", "missing from scores.csv", "'A'"]),
        (LABELS, SCORES + "z,0.3\n", ["scores.csv:7", "missing from the dataset", "'z'"]),
        (LABELS, SCORES.replace("0.4", "4"), ["scores.csv:5", "outside 0 to 1"]),
    ],
)
def test_faults_are_named(project, labels, scores, pieces):
    project.write("scores.csv", scores)
    message = project.refusal(labels, **JOINED)
    assert all(piece in message for piece in pieces), message


def test_unmatched_ids_count_as_missing_values(project):
    project.write("scores.csv", SCORES + "z,0.3\n,0.3\n")
    found = project.evaluate(LABELS + "f,0,DE\n,1,DE\n", missing="drop", **JOINED)
    assert found.numbers() == CLEAN_NUMBERS
    dropped = found.finding("rows_dropped").values
    assert dropped["count"] == 4
    examples = {example.values["reason"].code: example.values["ids"] for example in dropped["examples"]}
    assert examples == {"ids_not_in_file": ["f", ""], "ids_only_in_file": ["z", ""]}


def test_filtered_rows_need_no_match_and_leave_no_strays(project):
    project.write("scores.csv", SCORES + "f,0.3\n")
    found = project.evaluate(LABELS + "f,0,US\ng,0,US\na,0,US\n", dataset={"where": {"land": "DE"}}, **JOINED)
    assert found.numbers() == CLEAN_NUMBERS


def test_a_join_past_the_limit_is_refused_by_name(project, monkeypatch):
    monkeypatch.setattr(limits, "IN_MEMORY_BYTES", 10)
    project.write("scores.csv", SCORES)
    assert "the join of 'test'" in project.refusal(LABELS, engine="streaming", **JOINED)
    assert project.evaluate(LABELS, engine="memory", **JOINED).numbers() == CLEAN_NUMBERS


def test_datasets_may_name_their_models_and_their_own_labels(project):
    project.write("old.csv", "truth,s\nyes,0.9\nno,0.1\n")
    project.write("new.csv", "y,s,t\n1,0.9,0.1\n0,0.1,0.9\n")
    datasets = {"old": {"path": "old.csv", "models": "a", "label": "truth", "positive": "yes"}, "new": "new.csv"}
    found = project.evaluate(datasets=datasets, models={"a": "s", "b": "t"})
    areas = [(r["dataset"], r["model"], r["value"]) for r in found.all("metrics", metric="roc_auc")]
    assert areas == [("old", "a", 1), ("new", "a", 1), ("new", "b", 0)]
