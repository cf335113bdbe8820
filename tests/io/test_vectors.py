"""Scores that stand together in one cell give the numbers that scikit-learn gives, however they are stored."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from scipy.special import softmax
from sklearn import metrics
from support import LABELS, LOGITS, NAMES, VECTOR, P, Y, assert_multiclass, evaluate, json_lines

from reportgen import ReportgenError, limits

RNG = np.random.default_rng(4)


def assert_binary(found, truth, p):
    assert found.value("roc_auc") == pytest.approx(metrics.roc_auc_score(truth, p))
    assert found.value("brier") == pytest.approx(metrics.brier_score_loss(truth, p))
    assert found.value("tp", operating_point="0.5") == (truth & (p >= 0.5)).sum()


def best_first(row):
    return [{"label": NAMES[k], "score": row[k]} for k in np.argsort(row)[::-1]]


FORMS = {
    "vector": list,
    "batch of one": lambda row: [row],
    "mapping": lambda row: {pair["label"]: pair["score"] for pair in best_first(row)},
    "pipeline": best_first,
    "zero-shot": lambda row: {
        "sequence": "text",
        "labels": [pair["label"] for pair in best_first(row)],
        "scores": sorted(row, reverse=True),
    },
    "spark": lambda row: {"type": 1, "size": None, "indices": None, "values": row},
}


def store(project, monkeypatch, storage, columns):
    """Writes the columns, and gives the dataset's keys."""
    path = project.folder / f"data.{storage}"
    if storage == "jsonl":
        path.write_text(json_lines(**columns))
    elif storage == "json":
        path.write_text("[" + ",".join(json_lines(**columns).splitlines()) + "]")
    elif storage == "csv":
        pd.DataFrame(columns).to_csv(path, index=False)
    elif storage == "xlsx":
        pd.DataFrame(columns).astype(str).to_excel(path, index=False)
    elif storage == "parquet":
        pq.write_table(pa.table(columns), path, row_group_size=25)
    elif storage == "feather":
        pa.feather.write_feather(pa.table(columns), path, chunksize=25)
    else:
        frame = pd.DataFrame(columns).map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)
        connection = sqlite3.connect(path)
        frame.to_sql("t", connection, index=False, if_exists="replace")
        connection.close()
        monkeypatch.setenv("DB", f"sqlite:///{path}")
        return {"sql": "select * from t", "url_env": "DB"}
    return {"path": path.name}


STORAGES = ["jsonl", "json", "csv", "parquet", "feather", "sql"]
QUICK = {"intervals": False, "engine": {"name": "streaming", "batch_rows": 50}}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_in_every_storage(project, monkeypatch, form, storage):
    dataset = store(project, monkeypatch, storage, {"y": LABELS, "v": [FORMS[form](row) for row in P.tolist()]})
    assert_multiclass(project.evaluate(datasets={"test": dataset}, classes=NAMES, models=VECTOR, **QUICK))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_in_a_frame_and_a_binary_task(form):
    columns = {"y": LABELS, "v": [FORMS[form](row) for row in P.tolist()]}
    assert_binary(evaluate(columns, classes=NAMES, positive="mid", negative="rest", models=VECTOR), Y == 1, P[:, 1])


@pytest.mark.parametrize(
    "stored",
    [
        pa.array([list(zip(NAMES, row, strict=True)) for row in P], pa.map_(pa.string(), pa.float64())),
        pa.array(P.tolist(), pa.large_list(pa.float64())),
        pa.array(P.tolist(), pa.list_(pa.float64(), 3)),
        pa.array(P.tolist(), pa.list_view(pa.float64())),
        pa.FixedShapeTensorArray.from_numpy_ndarray(P),
    ],
    ids=lambda stored: str(stored.type)[:12],
)
def test_arrow_types(stored):
    assert_multiclass(evaluate(pa.table({"y": LABELS, "v": stored}), classes=NAMES, models=VECTOR, **QUICK))


@pytest.mark.parametrize(
    "printing",
    [
        str,
        repr,
        lambda row: str(list(row)),
        lambda row: str(tuple(row.tolist())),
        lambda row: f"tensor([{row.tolist()}], device='cuda:0', grad_fn=<SoftmaxBackward0>)",
        lambda row: "{" + ",".join(map(str, row)) + "}",
        lambda row: "c(" + ", ".join(map(str, row)) + ")",
        lambda row: f"DenseVector({row.tolist()})",
        lambda row: f"(3,[0,1,2],{row.tolist()})",
        lambda row: str(dict(zip(NAMES, row, strict=True))),
    ],
)
def test_vectors_as_they_are_printed(project, printing):
    frame = pd.DataFrame({"y": LABELS, "v": [printing(row) for row in P]})
    assert_multiclass(project.evaluate(frame, classes=NAMES, models=VECTOR, intervals=False), tolerance=1e-6)


@pytest.mark.parametrize("storage", ["jsonl", "parquet", "csv"])
def test_a_sparse_vector_has_zeros_elsewhere(project, monkeypatch, storage):
    cells = [
        {"type": 0, "size": 3, "indices": [2], "values": [1.0]},
        {"type": 1, "size": None, "indices": None, "values": [0.5, 0.25, 0.25]},
        {"type": 0, "size": 3, "indices": [0, 1], "values": [0.25, 0.75]},
    ]
    dataset = store(project, monkeypatch, storage, {"y": [2, 0, 1], "v": cells})
    found = project.evaluate(datasets={"test": dataset}, classes="auto", models=VECTOR)
    assert found.value("log_loss") == pytest.approx(-np.log([1, 0.5, 0.75]).mean())


@pytest.mark.parametrize("storage", ["jsonl", "parquet"])
def test_engines_with_a_path_to_vectors_a_class_map_and_weights(project, monkeypatch, engine, storage):
    weights = 1 + np.arange(90) % 4
    columns = {"y": Y.tolist(), "w": weights.tolist(), "out": [{"v": row} for row in LOGITS.tolist()]}
    found = project.evaluate(
        datasets={"test": store(project, monkeypatch, storage, columns)},
        classes="auto",
        class_map=dict(enumerate(NAMES)),
        models={"m": {"scores": "out.v", "scale": "logit"}},
        weight="w",
        engine=engine,
    )
    assert found.value("log_loss") == pytest.approx(metrics.log_loss(Y, P, sample_weight=weights))
    assert found.value("positives", class_="pos") == (Y == 2).sum()


# Order


def test_class_map_gives_the_positions_and_classes_the_display_order():
    settings = {"classes": NAMES[::-1], "class_map": dict(enumerate(NAMES)), "models": VECTOR}
    found = evaluate({"y": LABELS, "v": list(P)}, **settings)
    assert_multiclass(found)
    assert found["datasets"][0]["classes"] == NAMES[::-1]


def test_positions_count_past_nine_and_past_the_labels():
    found = evaluate({"y": [0, 2, 10], "v": list(np.eye(12)[[0, 2, 10]])}, classes="auto", models=VECTOR)
    assert found["datasets"][0]["classes"] == [str(k) for k in range(12)]
    assert found.value("accuracy") == 1


@pytest.mark.parametrize(
    ("labels", "length", "settings"),
    [
        (["a", "b"], 2, {"classes": "auto"}),
        ([1, 2], 2, {"classes": "auto"}),
        ([1, 2], 3, {"classes": "auto"}),
        (["a", "b"], 2, {"positive": "b"}),
        ([1, 2], 2, {"positive": 1}),
        ([1, 2], 2, {"positive": 2}),
        ([-1, 1], 2, {"positive": 1}),
        ([1, 2], 2, {"classes": ["b", "a"], "class_map": {1: "a", 2: "b"}}),
    ],
)
def test_an_order_that_nothing_settles_is_refused(project, labels, length, settings):
    data = json_lines(y=labels, v=[[1 / length] * length] * 2)
    message = project.refusal(data, "d.jsonl", models=VECTOR, **settings)
    assert "d.jsonl:" in message
    assert "in which order" in message
    assert "`class_map`" in message


# Binary tasks


@pytest.mark.parametrize("labels", [(0, 1), (False, True)])
@pytest.mark.parametrize("positive", [0, 1])
def test_two_logits_go_through_a_softmax(labels, positive):
    truth, logits = Y == 1, LOGITS[:, :2]
    columns = {"y": [labels[k] for k in truth.astype(int)], "v": list(logits)}
    found = evaluate(columns, positive=labels[positive], models={"m": {"scores": "v", "scale": "logit"}})
    assert_binary(found, truth == positive, softmax(logits, axis=1)[:, positive])


@pytest.mark.parametrize("scores", ["z{class}", {1: "z1", 0: "z0"}])
def test_two_logits_in_two_columns(scores):
    columns = {"y": (Y == 1).astype(int), "z0": LOGITS[:, 0], "z1": LOGITS[:, 1]}
    found = evaluate(columns, models={"m": {"scores": scores, "scale": "logit"}})
    assert_binary(found, Y == 1, softmax(LOGITS[:, :2], axis=1)[:, 1])


def test_logits_still_rank_where_their_shares_round_to_one():
    columns = {"y": [0, 1, 1], "v": [[0, 50], [0, 60], [-np.inf, 0]]}
    assert evaluate(columns, models={"m": {"scores": "v", "scale": "logit"}}).value("roc_auc") == 1


def test_raw_scores_give_the_lead_of_the_positive_class():
    models = {"m": {"scores": "v", "scale": "raw", "thresholds": 0}}
    found = evaluate({"y": Y, "v": list(LOGITS)}, negative="rest", models=models)
    assert found.value("tp") == ((Y == 1) & (LOGITS.argmax(1) == 1)).sum()


def test_a_vector_of_one_is_the_score():
    assert_binary(evaluate({"y": (Y == 1).astype(int), "v": list(P[:, [1]])}, models=VECTOR), Y == 1, P[:, 1])


@pytest.mark.parametrize("model", [{"scores": "v"}, {"score": "v.1"}])
def test_a_float32_meets_the_threshold_that_it_prints_as(model):
    columns = {"y": [1, 0], "v": list(np.array([[0.3, 0.7], [0.9, 0.1]], np.float32))}
    assert evaluate(columns, models={"m": model}, thresholds=0.7).value("tp") == 1


def test_rules_checks_and_the_report_take_a_vector(project):
    project.configure(
        json_lines(y=(Y == 1).tolist(), v=LOGITS[:, :2].tolist(), g=LABELS),
        "d.jsonl",
        positive=True,
        models={"m": {"scores": "v", "scale": "logit"}},
        thresholds={"name": "best", "maximize": "f1"},
        checks={"metric": "net_benefit", "min": -1},
        worst_errors={"columns": "v"},
    )
    assert project.run().status == 0
    precision, recall, _ = metrics.precision_recall_curve(Y == 1, LOGITS[:, 1] - LOGITS[:, 0])
    assert project.results().value("f1") == pytest.approx(
        (2 * precision * recall / (precision + recall + 1e-300)).max()
    )
    assert project.cli("verify", project.out).status == 0


# Confidence

CONFIDENT = {"m": {"prediction": "guess", "confidence": "c"}}


def test_a_confidence_is_that_of_the_predicted_class():
    p = P[:, 1]
    columns = {"y": np.where(Y == 1, "spam", "ham"), "guess": np.where(p > 0.5, "LABEL_1", "LABEL_0")}
    settings = {"positive": "spam", "class_map": {"LABEL_0": "ham", "LABEL_1": "spam"}, "models": CONFIDENT}
    assert_binary(evaluate(columns | {"c": np.maximum(p, 1 - p)}, **settings), Y == 1, p)


def test_the_complement_of_a_confidence_meets_its_threshold():
    found = evaluate({"y": [1, 0], "guess": [0, 0], "c": [0.9, 0.95]}, models=CONFIDENT, thresholds=0.1)
    assert found.value("tp", operating_point="0.1") == 1


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"models": {"m": {"confidence": "c"}}}, "needs `prediction`"),
        ({"models": CONFIDENT, "negative": "rest"}, "several classes"),
        ({"models": {"m": CONFIDENT["m"] | {"scale": "logit"}}}, "is a probability"),
        ({"models": {"m": CONFIDENT["m"] | {"score": "c"}}}, "keep one"),
        ({"models": CONFIDENT}, "data.csv:3: column 'c' holds scores outside 0 to 1"),
        ({"models": {"m": {"score": "c", "scores": "c"}}}, "not both"),
        ({"models": VECTOR, "classes": ["a", "b"], "positive": "c"}, "lacks the positive class 'c'"),
        ({"class_map": ["a", "b"]}, "Map each value to its class, or name a JSON file"),
    ],
)
def test_keys_that_do_not_fit(project, settings, expected):
    assert expected in project.refusal("y,guess,c\n1,1,0.9\n0,0,85\n", **settings)


# class_map


@pytest.mark.parametrize(("scale", "values"), [("probability", P), ("logit", LOGITS)])
@pytest.mark.parametrize("named", [False, True])
def test_values_of_one_class_add_up(scale, values, named):
    cells = [dict(zip("012", row, strict=True)) for row in values] if named else list(values)
    settings = {"positive": "yes", "class_map": {0: "yes", 1: "no", 2: "yes"}}
    found = evaluate({"y": Y, "v": cells}, models={"m": {"scores": "v", "scale": scale}}, **settings)
    assert_binary(found, Y != 1, P[:, 0] + P[:, 2])


def test_id2label_is_an_input_that_verify_covers(project):
    project.write("model/config.json", json.dumps({"id2label": {"2": "pos", "0": "neg", "1": "mid"}}))
    data = json_lines(y=Y.tolist(), v=P.tolist())
    project.configure(data, "d.jsonl", classes="auto", class_map="model/config.json", models=VECTOR)
    assert project.run("--format", "json").status == 0
    assert_multiclass(project.results())
    assert [source["name"] for source in project.results()["provenance"]["inputs"]] == ["d.jsonl", "model/config.json"]
    assert project.cli("verify", project.out).status == 0
    project.write("model/config.json", json.dumps({"id2label": dict(enumerate(NAMES)), "edited": True}))
    outcome = project.cli("verify", project.out)
    assert outcome.status == 1
    assert "input model/config.json: SHA-256 was" in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("content", "expected"),
    [("{}", "no `id2label`"), ("[1]", "no `id2label`"), ("{\nx", "map.json:2"), ("[" * 10**5, "nested too deeply")],
    ids=range(4),
)
def test_a_bad_class_map_file(project, content, expected):
    project.write("map.json", content)
    assert expected in project.refusal("y,s\n1,0.5\n", class_map="map.json")


# Paths


@pytest.mark.parametrize("storage", [*STORAGES, "xlsx"])
def test_paths_stand_wherever_a_column_does(project, monkeypatch, storage):
    rows = [
        {"truth": int(Y[k] == 1), "id": 2**60 + k, "w": 1 + k % 3, "who": {"a.b": "xy"[k % 2]}, "keep": k >= 10}
        for k in range(90)
    ]
    dataset = store(project, monkeypatch, storage, {"row": rows, "out": [[{"p": p}] for p in P[:, 1].tolist()]})
    found = project.evaluate(
        datasets={"test": dataset | {"where": {"row.keep": True}}},
        label="row.truth",
        id="row.id",
        weight="row.w",
        slices="row.who.a.b",
        models={"m": "out.0.p"},
        **QUICK,
    )
    odd = np.arange(11, 90, 2)
    expected = metrics.roc_auc_score(Y[odd] == 1, P[odd, 1], sample_weight=1 + odd % 3)
    assert found.value("roc_auc", slice={"row.who.a.b": "y"}) == pytest.approx(expected)
    assert "repeated_ids" not in found.codes()


def test_a_column_with_a_dot_wins_over_a_path(project):
    data = json_lines(**{"y": [1, 0], "out": [{"p": 0.1}, {"p": 0.9}], "out.p": [0.9, 0.1]})
    assert project.evaluate(data, "d.jsonl", models={"m": "out.p"}).value("roc_auc") == 1


def test_a_path_that_some_rows_lack_is_missing_and_one_that_all_lack_is_a_mistake(project):
    data = json_lines(y=[1, 0, 1], out=[{"q": 1}, {"p": 0.1}, {"p": 0.9}])
    assert "d.jsonl:1: column 'out.p' has a missing value" in project.refusal(data, "d.jsonl", models={"m": "out.p"})
    assert "no cell of 'out' holds 'r'" in project.refusal(data, "d.jsonl", models={"m": "out.r"}, missing="drop")
    assert project.evaluate(data, "d.jsonl", models={"m": "out.p"}, missing="drop").value("cases") == 2


def test_a_misspelt_column_with_a_dot_keeps_its_hint(project):
    assert "'p.yes'" in project.refusal("y,p,p.yes\n1,a,0.5\n", models={"m": "p.yez"})


@pytest.mark.parametrize("model", [{"scores": "v"}, {"score": "v.1"}])
def test_verify_sees_a_change_in_the_vectors_of_a_query(project, monkeypatch, model):
    dataset = store(project, monkeypatch, "sql", {"y": [0, 1], "v": [[0.6, 0.4], [0.2, 0.8]]})
    project.configure(datasets={"test": dataset}, models={"m": model})
    assert project.run("--format", "json").status == 0
    assert project.cli("verify", project.out).status == 0
    store(project, monkeypatch, "sql", {"y": [0, 1], "v": [[0.2, 0.8], [0.6, 0.4]]})
    assert "returns other rows" in str(project.cli("verify", project.out))


@pytest.mark.parametrize("form", FORMS)
def test_the_checksum_of_a_frame_covers_its_vectors(form):
    def checksum(p):
        columns = {"y": LABELS, "v": [FORMS[form](row) for row in p.tolist()]}
        return evaluate(columns, classes=NAMES, models=VECTOR, intervals=False)["provenance"]["inputs"][0]["checksum"]

    assert checksum(P) == checksum(P.copy()) != checksum(P[::-1])


# Bad cells

GOOD = {"neg": 0.5, "mid": 0.25, "pos": 0.25}


@pytest.mark.parametrize("storage", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(
    ("good", "bad", "expected"),
    [
        ([0.5, 0.25, 0.25], [0.5, 0.5], "holds a vector of 2 scores, not 3"),
        ([0.5, 0.25, 0.25], [0.5, 0.5, 0.5], "add up to 1.5"),
        ([0.5, 0.25, 0.25], [1.5, -0.5, 0], "outside 0 to 1"),
        ([0.5, 0.25, 0.25], [0.5, None, 0.5], "has a missing value"),
        ([0.5, 0.25, 0.25], None, "has a missing value"),
        ([0.5, 0.25, 0.25], [0.0] * (limits.CLASSES + 1), "limit of 2,000 scores"),
        (GOOD, GOOD | {"odd": 0.0}, "unknown class 'odd'"),
        (GOOD, {"neg": 0.5, "mid": 0.5}, "no score for the class 'pos'"),
        (best_first([0.5, 0.3, 0.2]), best_first([0.5, 0.3, 0.2])[:1], "top_k=None"),
        (best_first([0.5, 0.3, 0.2]), best_first([0.5, 0.3, 0.2]) * 2, "twice"),
        (FORMS["spark"]([1, 0, 0]), {"type": 0, "size": 2**40, "indices": [0], "values": [1]}, "limit of 2,000"),
    ],
    ids=range(11),
)
def test_a_bad_cell_is_located(project, monkeypatch, storage, good, bad, expected):
    dataset = store(project, monkeypatch, storage, {"y": LABELS, "v": [good] * 70 + [bad] + [good] * 19})
    message = project.refusal(datasets={"test": dataset}, classes=NAMES, models=VECTOR, **QUICK)
    assert {"jsonl": "data.jsonl:71:", "csv": "data.csv:72:", "parquet": "data.parquet row 71:"}[storage] in message
    assert expected in message


@pytest.mark.parametrize("task", [{"classes": "auto"}, {"positive": 1}])
def test_a_first_vector_of_the_wrong_length_is_the_one_blamed(project, task):
    data = json_lines(y=[0, 1, 0], v=[[0.2, 0.3, 0.5], [0.5, 0.5], [0.5, 0.5]])
    message = project.refusal(data, "d.jsonl", models=VECTOR, **task)
    assert "d.jsonl:1: column 'v' holds a vector of 3 scores, not 2" in message


@pytest.mark.parametrize("good_rows", [0, 2])
@pytest.mark.parametrize(
    "bad",
    [
        [True, False],
        ["0.1", "0.9"],
        {"label": 1, "score": 0.9},
        {"\ud800": 1},
        {"type": 0, "size": "a", "indices": [1], "values": [1]},
        {"type": 0, "size": -1, "indices": [], "values": []},
        {"type": 0, "size": 2, "indices": [0.5], "values": [1]},
        {"type": 0, "size": 2, "indices": [1, 1], "values": [0, 1]},
    ],
    ids=range(8),
)
def test_both_parsers_refuse_the_same_cells(project, bad, good_rows):
    """Arrow takes cells that are all built alike."""
    cells = [{"0": 0.5, "1": 0.5}] * good_rows + [bad]
    message = project.refusal(json_lines(y=[1] * len(cells), v=cells), "d.jsonl", models=VECTOR, classes=[0, 1])
    assert f"d.jsonl:{good_rows + 1}: column 'v'" in message
    assert "missing value" not in message


@pytest.mark.parametrize("settings", [{"positive": 0}, {"positive": 1, "classes": [0, 1, 2]}])
def test_a_single_output_is_not_taken_for_another_class(project, settings):
    assert "d.jsonl:" in project.refusal(json_lines(y=[0, 1], v=[[0.2], [0.8]]), "d.jsonl", models=VECTOR, **settings)


def test_a_huge_row_of_parquet_is_refused_from_its_metadata(project, monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 800)
    dataset = store(project, monkeypatch, "parquet", {"y": [0], "v": [[0.0] * 101]})
    assert "a row holds 101 values" in project.refusal(datasets={"test": dataset}, models=VECTOR)


def test_rows_without_a_vector_are_dropped_and_counted():
    columns = {"y": [*LABELS, "neg", "pos"], "v": [*P, None, np.array([0.5, np.nan, 0.5])]}
    found = evaluate(columns, classes=NAMES, models=VECTOR, missing="drop")
    assert_multiclass(found)
    assert found.dropped() == {("no_value_in", "v"): 2}


def test_rows_that_where_leaves_out_may_hold_other_vectors():
    columns = {"y": [0] * 5 + [0, 1], "v": [[0.2, 0.3, 0.5]] * 5 + [[1, 0], [0, 1]], "job": [*"aaaaabb"]}
    found = evaluate(columns, classes="auto", models=VECTOR, datasets={"test": {"where": {"job": "b"}}})
    assert found["datasets"][0]["classes"] == ["0", "1"]


def test_a_vector_that_numpy_shortened_is_refused(project):
    frame = pd.DataFrame({"y": [0, 1], "v": [str(np.zeros(1500))] * 2})
    assert "shortened vector" in project.refusal(frame, classes="auto", models=VECTOR)


@pytest.mark.parametrize("depth", [limits.NESTING + 2, 500, 100_000])
@pytest.mark.parametrize("name", ["d.jsonl", "d.json", "d.csv"])
def test_deep_nesting_is_refused(project, depth, name):
    cell = '{"a":' * depth + "1" + "}" * depth
    record = f'{{"y": 1, "v": {cell}}}\n'
    data = {"d.jsonl": record, "d.json": f"[{record}]", "d.csv": pd.DataFrame({"y": [1], "v": [cell]})}[name]
    message = project.refusal(data, name, models=VECTOR)
    assert message.startswith(name)
    assert "limit of 20 levels" in message


def test_score_and_scores_point_at_each_other():
    with pytest.raises(ReportgenError, match="takes vectors in `scores`"):
        evaluate({"y": [0], "s": [[0.5, 0.5]]})
    with pytest.raises(ReportgenError, match="takes vectors in `scores`"):
        evaluate({"y": [0], "s": ["[0.5, 0.5]"]})
    with pytest.raises(ReportgenError, match="a single one `score`"):
        evaluate({"y": [0], "v": [0.5]}, models=VECTOR)


# With the other shapes


def test_among_several_classes_a_confidence_is_said_to_be_unused():
    found = evaluate({"y": Y, "guess": P.argmax(1), "c": P.max(1)}, classes="auto", models=CONFIDENT)
    assert found.value("accuracy") == pytest.approx(metrics.accuracy_score(Y, P.argmax(1)))
    assert "confidence_unused" in found.codes()


def test_long_format_maps_its_classes_once(project):
    """Applied twice, this map would undo itself."""
    cases = {"id": range(90), "y": Y.tolist()}
    project.write("parts/a.jsonl", json_lines(**cases, model=["a"] * 90, v=P.tolist()))
    project.write("parts/b.csv", pd.DataFrame(cases | {"model": "b", "v": P[::-1].tolist()}))
    settings = {"id": "id", "models": None, "models_from": {"column": "model", "scores": "v"}}
    settings["stored_as"] = {"y": "keys"}
    found = project.evaluate(name="parts/*", classes="auto", class_map={0: 2, 1: 1, 2: 0}, **settings)
    assert found.value("log_loss", model="a") == pytest.approx(metrics.log_loss(Y, P))
    assert found.value("log_loss", model="b") == pytest.approx(metrics.log_loss(Y, P[::-1]))


TAGS = LOGITS + RNG.normal(size=(90, 3)) > 0
TAG_CELLS = {
    "names": [[NAMES[k] for k in np.flatnonzero(row)] for row in TAGS],
    "numbers": [np.flatnonzero(row).tolist() for row in TAGS],
    "flags": TAGS.astype(int).tolist(),
}


@pytest.mark.parametrize("labels", TAG_CELLS)
@pytest.mark.parametrize(("form", "tags"), [("vector", NAMES[::-1]), ("vector", "auto"), ("pipeline", "auto")])
def test_tags_take_vectors_without_a_softmax(project, labels, form, tags):
    data = json_lines(y=TAG_CELLS[labels], v=[FORMS[form](row) for row in LOGITS.tolist()])
    settings = {"positive": None, "multilabel": tags, "class_map": dict(enumerate(NAMES)), "intervals": False}
    found = project.evaluate(data, "d.jsonl", models={"m": {"scores": "v", "scale": "logit"}}, **settings)
    assert found.value("hamming_loss") == pytest.approx(metrics.hamming_loss(TAGS, LOGITS >= 0))
    assert found.value("roc_auc", class_="neg") == pytest.approx(metrics.roc_auc_score(TAGS[:, 0], LOGITS[:, 0]))


def test_answers_are_mapped_before_the_rest_abstains():
    columns = {"y": ["a", "b", "a", "b"], "guess": ["A.", "b", "no idea", "A."]}
    models = {"m": {"prediction": "guess", "abstain": "rest"}}
    found = evaluate(columns, classes=["a", "b"], class_map={"A.": "a"}, models=models)
    assert (found.value("coverage"), found.value("accuracy")) == (0.75, 0.5)
