"""The layouts that libraries write, filled with simulated values."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, log_loss, recall_score, roc_auc_score
from support import Drafted, columns_of, json_lines, many_classes, named, table, two_classes

Y, LOGIT, P = two_classes()
HARD = (P >= 0.5).astype(int)
CONFIDENCE = np.maximum(P, 1 - P)
BOTH = np.stack([1 - P, P], axis=1)
MARGINS = np.stack([-LOGIT / 2, LOGIT / 2], axis=1)
AUC = pytest.approx(roc_auc_score(Y, P))
K, LOGITS, SHARES = many_classes()
MOODS = ("negative", "neutral", "positive")
ROWS = np.arange(1, len(Y) + 1)
RANDOM = np.random.default_rng(1)
INPUTS = {"age": RANDOM.normal(50, 9, len(Y)), "sex": RANDOM.integers(0, 2, len(Y)), "store": ROWS % 2}


def ranked(shares, names, top=None):
    """As a pipeline lists them, best first."""
    return [[{"label": names[at], "score": row[at]} for at in np.argsort(-row)[:top]] for row in shares]


def best(shares, names):
    return [cell[0] for cell in ranked(shares, names)]


def zero_shot(shares, names):
    cells = ranked(shares, names)
    return [{"sequence": "t", "labels": pluck(cell, "label"), "scores": pluck(cell, "score")} for cell in cells]


def pluck(items, key):
    return [item[key] for item in items]


def spark(matrix):
    return [{"type": 1, "values": row} for row in matrix.tolist()]


def npz(**arrays):
    np.savez(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


NUMBERED = ("LABEL_0", "LABEL_1", "LABEL_2")
BINARY = {
    "pipeline.jsonl": json_lines(label=Y, out=best(BOTH, ("NEGATIVE", "POSITIVE"))),
    "pipeline in a list.jsonl": json_lines(label=Y, result=ranked(BOTH, NUMBERED, top=1)),
    "pipeline of all classes.jsonl": json_lines(label=Y, result=ranked(BOTH, NUMBERED)),
    "pipeline printed.csv": table(label=Y, result=[str(cell) for cell in best(BOTH, NUMBERED)]),
    "pipeline in columns.csv": table(true_label=Y, label=named(HARD, *NUMBERED), score=CONFIDENCE),
    "trainer.npz": npz(predictions=MARGINS + ROWS[:, None] % 5, label_ids=Y),
    "one logit in a list.jsonl": json_lines(label=Y, logits=LOGIT[:, None]),
    "nested label.jsonl": json_lines(case=[{"gold": y} for y in Y.tolist()], model=[{"out": {"p": p}} for p in P]),
    "table.npy": npy(np.stack([Y, P], axis=1)),
    "pycaret.csv": table(**INPUTS, Purchase=Y, prediction_label=HARD, prediction_score=CONFIDENCE),
    "pycaret with names.csv": table(
        **INPUTS, Purchase=named(Y, "MM", "CH"), prediction_label=named(HARD, "MM", "CH"), prediction_score=CONFIDENCE
    ),
    "pycaret raw_score.csv": table(
        **INPUTS, Purchase=Y, prediction_label=HARD, **columns_of(BOTH, "prediction_score_{}", (0, 1))
    ),
    "caret.csv": table(pred=named(HARD, "M", "R"), obs=named(Y, "M", "R"), M=1 - P, R=P, rowIndex=ROWS),
    "caret with valid names.csv": table(obs=Y, X0=1 - P, X1=P),
    "tidymodels.csv": table(
        **{".pred_class": named(HARD, "no", "yes"), ".pred_no": 1 - P, ".pred_yes": P, ".row": ROWS},
        **{"churn": named(Y, "no", "yes"), "id": "train/test split", ".config": "Preprocessor1_Model1"},
    ),
    "h2o.csv": table(predict=(P > 0.37).astype(int), p0=1 - P, p1=P, **INPUTS, CAPSULE=Y),
    "spark.json": json_lines(
        features=spark(RANDOM.normal(size=(len(Y), 2))),
        label=Y.astype(float),
        rawPrediction=spark(MARGINS),
        probability=spark(BOTH),
        prediction=HARD.astype(float),
    ),
    "spark as text.csv": table(label=Y * 1.0, probability=[f"[{a},{b}]" for a, b in BOTH], prediction=HARD * 1.0),
    "weka.csv": table(
        **{"inst#": ROWS % 40, "actual": named(Y, "2:no", "1:yes"), "predicted": named(HARD, "2:no", "1:yes")},
        error=np.where(Y == HARD, "", "+"),
        prediction=CONFIDENCE,
    ),
}


@pytest.mark.parametrize("name", BINARY)
def test_two_classes(project, name):
    found = Drafted(project, BINARY[name], name).run()
    assert (found.value("roc_auc"), found.value("log_loss")) == (AUC, pytest.approx(log_loss(Y, P)))


MULTICLASS = {
    "pipeline.jsonl": json_lines(label=named(K, *MOODS), out=ranked(SHARES, MOODS)),
    "pipeline with numbered labels.jsonl": json_lines(label=K, out=ranked(SHARES, MOODS)),
    "pipeline without id2label.jsonl": json_lines(label=K, out=ranked(SHARES, NUMBERED)),
    "zero-shot.jsonl": json_lines(label=named(K, *MOODS), out=zero_shot(SHARES, MOODS)),
    "trainer.npz": npz(predictions=LOGITS.astype(float), label_ids=K),
    "logits.parquet": table(label=K, logits=list(LOGITS), embedding=list(RANDOM.random((len(K), 3)))).to_parquet(),
    "predict_proba.jsonl": json_lines(species=named(K, *MOODS), proba=SHARES),
    "mapping.jsonl": json_lines(mood=named(K, *MOODS), scores=[dict(zip(MOODS, row, strict=True)) for row in SHARES]),
    "h2o.csv": table(predict=named(SHARES.argmax(1), *MOODS), **columns_of(SHARES, "{}", MOODS), C5=named(K, *MOODS)),
    "spark.json": json_lines(
        label=K * 1.0, rawPrediction=spark(SHARES * 20), probability=spark(SHARES), prediction=SHARES.argmax(1) * 1.0
    ),
}


@pytest.mark.parametrize("name", MULTICLASS)
def test_many_classes(project, name):
    found = Drafted(project, MULTICLASS[name], name).run()
    assert found.value("log_loss") == pytest.approx(log_loss(K, SHARES))
    assert found.value("accuracy") == pytest.approx(accuracy_score(K, SHARES.argmax(1)))


@pytest.mark.parametrize("top", [1, 2])
def test_a_pipeline_that_gives_only_its_best_classes(project, top):
    draft = Drafted(project, json_lines(label=named(K, *MOODS), out=ranked(SHARES, MOODS, top)), "data.jsonl")
    assert draft.run().value("accuracy") == pytest.approx(accuracy_score(K, SHARES.argmax(1)))


def test_h2o_keeps_the_decisions_of_its_own_threshold(project):
    found = Drafted(project, BINARY["h2o.csv"]).run()
    assert found.value("recall", operating_point="prediction") == pytest.approx(recall_score(Y, P > 0.37))


@pytest.mark.parametrize("classes", [("low", "mid", "high"), ("2", "0", "1")])
def test_vectors_in_another_order_than_the_sorted_one_are_left_to_the_user(project, classes):
    """As Spark numbers classes by their frequency."""
    draft = Drafted(project, json_lines(label=named(K, *classes), probability=spark(SHARES)), "data.json")
    assert draft.options("classes")[0] == list(classes)
    assert draft.run(f"classes=[{', '.join(classes)}]").value("log_loss") == pytest.approx(log_loss(K, SHARES))


def resampled(settings, write):
    """Two repeats of five folds for each setting. The first setting has the scores P."""
    frames = []
    for power, setting in enumerate(settings, 1):
        for repeat in (1, 2):
            folds = np.random.default_rng(repeat).permutation(len(Y)) % 5 + 1
            frames.append(write(P**power, folds, repeat).assign(**setting))
    return pd.concat(frames)


def as_caret(p, folds, repeat):
    classes = {"pred": named(p > 0.5, "no", "yes"), "obs": named(Y, "no", "yes"), "no": 1 - p, "yes": p}
    return table(**classes, rowIndex=ROWS, Resample=[f"Fold{fold}.Rep{repeat}" for fold in folds])


def as_tidymodels(p, folds, repeat):
    scores = {".pred_no": 1 - p, ".pred_yes": p, ".row": ROWS, ".pred_class": named(p > 0.5, "no", "yes")}
    return table(id=f"Repeat{repeat}", id2=[f"Fold{fold}" for fold in folds], **scores, Class=named(Y, "no", "yes"))


RESAMPLED = {
    "caret": (resampled([{"mtry": 2}, {"mtry": 8}], as_caret), "2"),
    "caret with a grid": (
        resampled([{"sigma": sigma, "C": cost} for sigma in (0.1, 0.2) for cost in (0.25, 1)], as_caret),
        "0.1, 0.25",
    ),
    "tune_grid": (
        resampled([{"penalty": n / 10, ".config": f"Preprocessor1_Model{n}"} for n in (1, 2)], as_tidymodels),
        "Preprocessor1_Model1",
    ),
    "workflow_set": (
        resampled([{"wflow_id": name, ".config": "Preprocessor1_Model1"} for name in ("a", "b")], as_tidymodels),
        "a",
    ),
}


@pytest.mark.parametrize("kind", RESAMPLED)
def test_tuning_results_give_a_model_for_each_setting(project, kind):
    frame, first = RESAMPLED[kind]
    found = Drafted(project, frame).run()
    assert found["datasets"][0]["folds"] == {"count": 10, "repeats": 2}
    assert found.value("brier", model=first) == pytest.approx(np.mean((P - Y) ** 2))


def harness(labels, shares, **others):
    """A multiple-choice task, as lm-evaluation-harness logs it."""
    pairs = [[[str(np.log(share) - 1), str(share > 0.9)] for share in row] for row in shares]
    right = (shares.argmax(1) == labels) * 1.0
    columns = {"doc_id": ROWS, "doc": [{"answer": int(one)} for one in labels], "target": labels.astype(str)}
    columns |= {"resps": [[[pair] for pair in row] for row in pairs], "filtered_resps": pairs}
    return json_lines(**columns | {"acc": right, "acc_norm": right} | others)


@pytest.mark.parametrize(
    ("labels", "shares", "others"), [(K, SHARES, {}), (K, SHARES, {"target": named(K, *"ABC")}), (Y, BOTH, {})]
)
def test_a_harness_is_judged_by_its_log_likelihoods(project, labels, shares, others):
    draft = Drafted(project, harness(labels, shares, **others), "samples.jsonl")
    assert list(draft.config["models"]) == ["filtered_resps"]
    assert draft.run().value("accuracy") == pytest.approx(accuracy_score(labels, shares.argmax(1)))


@pytest.mark.parametrize("classes", ["ABC", "012"])
def test_a_harness_keeps_a_generated_answer_in_a_list_of_one(project, classes):
    answers = np.where(ROWS % 10 == 0, "[invalid]", named(SHARES.argmax(1), *classes))
    right = answers == named(K, *classes)
    lists = {"resps": answers[:, None, None], "filtered_resps": answers[:, None]}
    rows = json_lines(target=named(K, *classes), **lists, exact_match=right * 1.0)
    assert Drafted(project, rows, "samples.jsonl").run().value("accuracy") == pytest.approx(right.mean())


def test_a_label_in_a_list_of_one(project):
    rows = json_lines(labels=named(K, *MOODS)[:, None], prediction=named(SHARES.argmax(1), *MOODS))
    found = Drafted(project, rows, "data.jsonl").run()
    assert found.value("accuracy") == pytest.approx(accuracy_score(K, SHARES.argmax(1)))


def test_partition_folders_are_columns(project):
    for model, p in (("forest", P), ("svm", P**2)):
        for label in (0, 1):
            project.write(
                f"out/model={model}/label={label}/part-0.parquet", table(id=ROWS, p=p)[label == Y].to_parquet()
            )
    (project.folder / "out").rename(project.folder / "scored")
    found = Drafted(project, None, "scored").run()
    assert (found.value("cases", model="svm"), found.value("roc_auc", model="forest")) == (len(Y), AUC)


CHINESE = {
    "actual and predicted": {"实际值": Y, "预测值": HARD, "患病概率": P},
    "traditional": {"編號": ROWS, "真實標籤": named(Y, "陰性", "陽性"), "預測機率": P},
    "a question for a name": {
        "性别": named(INPUTS["sex"], "男", "女"),
        "是否违约": named(Y, "否", "是"),
        "违约概率": P,
    },
    "a confidence": {"标签": named(Y, "正常", "异常"), "预测结果": named(HARD, "正常", "异常"), "置信度": CONFIDENCE},
    "a column for each class": {"诊断": named(Y, "未患病", "患病"), "未患病概率": 1 - P, "患病概率": P},
    "right or wrong": {
        "真实类别": Y,
        "模型得分": P,
        "预测是否正确": named(Y == HARD, "否", "是"),
        "年龄": INPUTS["age"],
    },
    "the negative class's": {"实际结果": named(Y, "未患病", "患病"), "未患病概率": 1 - P},
}


@pytest.mark.parametrize("kind", CHINESE)
def test_chinese_names(project, kind):
    draft = Drafted(project, table(**CHINESE[kind]))
    assert len(draft.config["models"]) == 1
    assert draft.run().value("roc_auc") == AUC


def test_chinese_names_of_classes_weights_splits_and_models(project):
    pets, weights = ("猫", "狗", "狐狸"), ROWS % 3 + 1
    frame = table(
        样本编号=ROWS, 真实类别=named(K, *pets), 样本权重=weights, 数据集=named(ROWS > 200, "训练集", "测试集")
    )
    frames = [frame.assign(模型名称=name, **columns_of(SHARES, "{}的概率", pets)) for name in ("甲", "乙")]
    found = Drafted(project, pd.concat(frames)).run()
    expected = accuracy_score(K[200:], SHARES.argmax(1)[200:], sample_weight=weights[200:])
    assert found.value("accuracy", model="乙", dataset="测试集") == pytest.approx(expected)
