"""Rows that the ids show to belong together are clusters, although the config names none."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from support import ONE_TAGGER, assert_close, evaluate, hc2_error, patients, tagged

from reportgen import limits

ANSWERS = {"classes": [0, 1, 2], "models": {"m": {"prediction": "answer"}}}


def seeds(questions=40, each=5):
    rng = np.random.default_rng(0)
    question = np.tile(np.arange(questions), each)
    y, is_known = rng.integers(0, 3, questions)[question], rng.random(questions)[question] < 0.5
    answer = np.where(is_known, y, rng.integers(0, 3, len(y)))
    return pd.DataFrame({"question": question, "seed": np.arange(each).repeat(questions), "y": y, "answer": answer})


def error_by(frame, cluster):
    return approx(hc2_error((frame.y == frame.answer).to_numpy(float), np.asarray(cluster)))


def clusters_of(found):
    clusters = found.one("datasets")["clusters"]
    return clusters and (clusters["column"], clusters["count"])


def test_a_repeated_id_is_the_cluster(project, engine):
    engine = engine | {"batch_rows": 100}
    settings = {"engine": engine, "slices": ["g"], "weight": "w", "models": {"m": "s", "n": "t"}}
    inferred = project.evaluate(patients(), id="patient", **settings)
    declared = project.evaluate(cluster="patient", **settings)
    for name in ("metrics", "comparisons", "datasets"):
        assert_close(inferred[name], declared[name])
    assert inferred.one("findings", code="repeated_ids")["level"] == "warning"


def test_a_row_without_an_id_is_a_cluster_of_its_own(project, engine):
    frame = seeds()
    lacks_id = frame.question >= 20
    project.write("a.csv", frame.assign(question=frame.question.mask(lacks_id, np.where(frame.seed % 2, "", "NA"))))
    found = project.evaluate(name="a.csv", id="question", engine=engine, **ANSWERS)
    assert clusters_of(found) == ("question", 20 + 100)
    assert found.metric("accuracy")["se"] == error_by(frame, frame.question.mask(lacks_id, 100 + frame.index))


def test_the_seeds_of_a_question_are_a_cluster(project, engine):
    frame = seeds()
    found = project.evaluate(frame, id=["seed", "question"], engine=engine, **ANSWERS)
    assert found.metric("accuracy")["se"] == error_by(frame, frame.question)
    assert found.one("findings", code="clusters_inferred")["level"] == "note"
    assert "repeated_ids" not in found.codes()


def test_in_long_format():
    frame = seeds()
    stacked = pd.concat([frame.assign(model="a"), frame.assign(model="b", answer=0)])
    long = {"models": None, "models_from": {"column": "model", "prediction": "answer"}}
    found = evaluate(stacked, id=["question", "seed"], **(ANSWERS | long))
    assert found.metric("accuracy", model="a")["se"] == error_by(frame, frame.question)


def test_with_tags():
    frame = pd.concat([tagged(30).assign(case=range(30), seed=seed) for seed in range(3)])
    assert clusters_of(evaluate(frame, id=["case", "seed"], **ONE_TAGGER)) == ("case", 30)


def test_questions_may_be_numbered_within_their_task():
    frame = seeds().eval("task = question // 10").eval("number = question % 10")
    assert clusters_of(evaluate(frame, id=["task", "number", "seed"], **ANSWERS)) == ("task + number", 40)


def test_the_largest_clusters_are_taken():
    frame = seeds(each=6).eval("wording = question * 2 + seed % 2")
    assert clusters_of(evaluate(frame, id=["wording", "question", "seed"], **ANSWERS)) == ("question", 40)


def test_a_sample_of_the_values_is_enough(monkeypatch):
    monkeypatch.setattr(limits, "TRACKED_ID_PARTS", 15)
    found = evaluate(seeds(), id=["question", "seed"], engine={"batch_rows": 30}, **ANSWERS)
    assert clusters_of(found) == ("question", 40)


INDEPENDENT = {
    "numbered within a site": lambda rows: rows.assign(part=rows.index // 20),
    "the label under another name": lambda rows: rows.assign(part="folder " + rows.y.astype(str)),
    "all of one class, and numbered through": lambda rows: rows.assign(part=rows.index, y=0),
    "two pairs that agree by chance": lambda rows: rows.assign(
        part=rows.index.where(~rows.index.isin([40, 41]), rows.index - 40)
    ),
}


@pytest.mark.parametrize("kind", INDEPENDENT)
def test_other_columns_of_an_id_make_no_clusters(kind):
    frame = INDEPENDENT[kind](seeds(200, 1) if kind == "numbered within a site" else seeds())
    frame["row"] = frame.groupby("part").cumcount()
    found = evaluate(frame.assign(batch=frame.row % 7), id=["part", "row", "batch"], **ANSWERS)
    assert (clusters_of(found), found.metric("accuracy")["method"]) == (None, "wilson")


@pytest.mark.parametrize("id_", ["question", ["question", "seed"]])
def test_false_says_that_the_rows_are_independent(project, id_):
    plain = project.evaluate(seeds(), **ANSWERS)
    for opted_out in ({"cluster": False}, {"cluster": "question", "dataset": {"cluster": False}}):
        found = project.evaluate(id=id_, **opted_out, **ANSWERS)
        assert (found["metrics"], found.codes()) == (plain["metrics"], plain.codes())


def test_seeds_are_clustered_where_all_rows_have_one_label():
    frame = seeds().eval("answer = (answer == y) * 1").assign(y=1, row=lambda rows: rows.index)
    settings = {"positive": 1, "negative": 0, "models": ANSWERS["models"]}
    found = evaluate(frame, id=["seed", "question"], **settings)
    assert clusters_of(found) == ("question", 40)
    assert found.metric("recall")["se"] == error_by(frame, frame.question)
    assert clusters_of(evaluate(frame, id=["seed", "row"], **settings)) is None


def test_a_column_named_0_is_still_a_cluster():
    assert clusters_of(evaluate(seeds().rename(columns={"question": "0"}), cluster=0, **ANSWERS)) == ("0", 40)


def test_a_declared_cluster_wins_and_is_no_guard():
    found = evaluate(seeds().eval("topic = question // 2"), id="question", cluster="topic", **ANSWERS)
    assert clusters_of(found) == ("topic", 20)
    assert {"repeated_ids", "duplicate_ids"} & set(found.codes()) == {"duplicate_ids"}


@pytest.mark.parametrize(("version", "is_accepted"), [("1.2.0", True), (None, False)])
def test_only_an_earlier_release_may_have_taken_the_rows_as_independent(project, version, is_accepted):
    project.configure(seeds(), id="question", cluster=False, **ANSWERS)
    project.run("--format", "json")
    assert project.cli("verify", project.out).status == 0
    results = project.results()
    results["config"]["cluster"] = None
    results["provenance"]["versions"] |= {"reportgen": version} if version else {}
    project.write("out/results.json", json.dumps(results))
    assert ("metrics [" not in project.cli("verify", project.out).out) == is_accepted
