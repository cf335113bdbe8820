"""Scores in another order than the config says are refused, and no honest model is."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics
from support import evaluate

import reportgen
from reportgen import ReportgenError
from reportgen.io.class_order import ScoresByClass, misplaced

NAMES, SHIFTED = ["art", "law", "misc", "sport", "travel"], ["art", "law", "sport", "travel", "misc"]
RNG = np.random.default_rng(0)
Y = RNG.integers(5, size=300)
LOGITS = RNG.normal(size=(300, 5)) + 3 * np.eye(5)[Y]
P = softmax(LOGITS, axis=1)
LABELS = np.array(NAMES)[Y]
TWO = np.stack([1 - P[:, 0], P[:, 0]], axis=1)
COLUMNS = {"y": LABELS, "id": Y, "v": P.tolist(), "logits": LOGITS.tolist(), "guess": P.argmax(1), "two": TWO.tolist()}
COLUMNS |= {f"p{position}": P[:, position] for position in range(5)} | {"art": np.where(Y == 0, "yes", "no")}
COLUMNS |= {"tags": [[label] for label in LABELS]}


def ways(order):
    answers = ["no", "yes"] if order == NAMES else ["yes", "no"]
    numbered, tags = dict(enumerate(order)), {"positive": None, "label": "tags", "multilabel": order}
    return {
        "classes": ({"classes": order}, {"scores": "v"}),
        "logits": ({"classes": order}, {"scores": "logits", "scale": "logit"}),
        "raw": ({"classes": order}, {"scores": "logits", "scale": "raw"}),
        "class_map": ({"classes": "auto", "class_map": numbered}, {"scores": "v"}),
        "predictions": ({"classes": "auto", "class_map": numbered}, {"prediction": "guess"}),
        "columns": ({"classes": NAMES}, {"scores": {name: f"p{at}" for at, name in numbered.items()}}),
        "tags": (tags, {"scores": "logits", "scale": "logit"}),
        "binary": ({"label": "art", "positive": "yes", "classes": answers}, {"scores": "two"}),
        "one of many": ({"positive": "sport", "negative": "rest", "classes": order}, {"scores": "v"}),
    }


@pytest.mark.parametrize("way", ways(NAMES))
def test_only_the_wrong_order_is_refused_and_there_is_a_way_on(way):
    settings, model = ways(NAMES)[way]
    assert evaluate(COLUMNS, models={"m": model}, intervals=False, **settings)["metrics"]
    settings, model = ways(SHIFTED)[way]
    with pytest.raises(ReportgenError, match=r"(?s)another order.*`check_order: false`"):
        evaluate(COLUMNS, models={"m": model}, **settings)
    assert evaluate(COLUMNS, models={"m": model | {"check_order": False}}, intervals=False, **settings)["metrics"]


def test_every_engine_names_the_classes_that_moved(project, engine):
    data = pd.DataFrame(COLUMNS).sort_values("y")
    message = project.refusal(data, classes=SHIFTED, models={"m": {"scores": "v"}}, engine=engine)
    assert message.count("config.yaml:") == 1
    assert "'sport' fit 'misc', 'travel' fit 'sport', 'misc' fit 'travel'" in message


def test_arrays():
    with pytest.raises(ReportgenError, match="another order"):
        reportgen.evaluate_arrays(LABELS, P, classes=SHIFTED)
    found = reportgen.evaluate_arrays(LABELS, P, classes=SHIFTED, check_order=False)
    assert found.value("accuracy") == pytest.approx(metrics.accuracy_score(LABELS, np.array(SHIFTED)[P.argmax(1)]))


@pytest.mark.parametrize("dependence", [{"cluster": "case"}, {"folds": {"fold": "fold", "repeat": "repeat"}}])
def test_copies_of_a_case_add_no_evidence(dependence):
    few = pd.DataFrame(COLUMNS).head(10).assign(case=range(10), fold=[0, 1] * 5)
    copies = pd.concat(few.assign(repeat=repeat) for repeat in range(30))
    settings = {"classes": SHIFTED, "models": {"m": {"scores": "v"}}, "intervals": False}
    assert evaluate(copies, **dependence, **settings)["metrics"]
    with pytest.raises(ReportgenError, match="another order"):
        evaluate(copies, **settings)


@pytest.mark.parametrize("way", ["classes", "predictions", "tags", "binary", "one of many"])
def test_twenty_hospitals_are_protected(way):
    rows = pd.DataFrame(COLUMNS).assign(hospital=np.arange(300) % 20)
    settings, model = ways(SHIFTED)[way]
    with pytest.raises(ReportgenError, match="another order"):
        evaluate(rows, models={"m": model}, cluster="hospital", **settings)


def test_so_they_are_on_every_engine(project, engine):
    data = pd.DataFrame(COLUMNS).assign(hospital=np.arange(300) % 10)
    settings = {"classes": SHIFTED, "models": {"m": {"scores": "v"}}, "cluster": "hospital"}
    assert "another order" in project.refusal(data, engine=engine, **settings)


@pytest.mark.parametrize("clusters", [2, 4, 8, 20])
@pytest.mark.parametrize("classes_in_each", [1, 2])
@pytest.mark.parametrize("noise", [0, 1, 5])
def test_a_random_model_on_few_clusters_passes(clusters, classes_in_each, noise):
    rng = np.random.default_rng(3)
    group = np.arange(2000) % (clusters * classes_in_each)
    for _ in range(25):
        found = ScoresByClass(2)
        logits = rng.normal(size=(group.max() + 1, 2))[group] + noise * rng.normal(size=(2000, 2))
        keys = (group // classes_in_each).astype(np.uint64)
        found.add_scores(softmax(logits, axis=1).T, group % 2, np.ones(2000), keys)
        assert misplaced(found) == {}


GRADES = np.random.default_rng(4).integers(5, size=2000)
CHANCE = np.random.default_rng(5).random(2000)
GRADED = {"classes": "auto", "models": {"m": {"prediction": "p"}}, "intervals": False}


@pytest.mark.parametrize("highest", [3, 4])
def test_predictions_that_count_from_0_beside_labels_from_1(highest):
    guess = (GRADES + np.select([CHANCE < 0.2, CHANCE < 0.4], [-1, 1])).clip(0, highest)
    with pytest.raises(ReportgenError, match=r"(?s)another order.*`class_map`"):
        evaluate({"y": GRADES + 1, "p": guess}, **GRADED)
    found = evaluate({"y": GRADES + 1, "p": guess}, class_map={at: at + 1 for at in range(5)}, **GRADED)
    assert found.value("accuracy") == pytest.approx(metrics.accuracy_score(GRADES, guess))


@pytest.mark.parametrize("share", [0.4, 0.7, 0.9])
@pytest.mark.parametrize(("step", "highest"), [(1, 4), (-1, 4), (1, 5)])
def test_a_grader_that_is_often_one_grade_off_passes(share, step, highest):
    guess = (GRADES + step * (share > CHANCE)).clip(0, highest)
    found = evaluate({"y": GRADES, "p": guess}, **GRADED)
    assert found.value("accuracy") == pytest.approx(metrics.accuracy_score(GRADES, guess))


def moves(label, logits):
    found = ScoresByClass(logits.shape[1])
    found.add_scores(softmax(logits, axis=1).T, label, np.ones(len(label)))
    return misplaced(found)


@pytest.mark.parametrize(("classes", "rows"), [(2, 12), (2, 2000), (3, 60), (10, 300), (100, 500)])
@pytest.mark.parametrize("kind", ["random", "weak", "twins", "wrong prior", "constant"])
def test_honest_models_pass(kind, classes, rows):
    rng = np.random.default_rng(1)
    for _ in range(20):
        label = rng.choice(classes, rows, p=rng.dirichlet(np.full(classes, 2)))
        signal = {
            "weak": 0.3 * np.eye(classes)[label],
            "twins": 9.0 * (label[:, None] // 2 == np.arange(classes) // 2),
            "wrong prior": np.eye(classes)[label] + 3 * rng.normal(size=classes),
        }.get(kind, 0)
        noise = rng.normal(size=(rows, classes)) * (kind != "constant")
        assert moves(label, (signal + noise) * rng.choice([0.1, 1, 10])) == {}


def test_a_thousand_classes_with_five_cases_each():
    rng = np.random.default_rng(2)
    label, order = np.arange(5000) % 1000, rng.permutation(1000)
    logits = 3 * (rng.normal(size=(5000, 1000)) + 4 * np.eye(1000)[label])
    assert moves(label, logits) == {}
    found = moves(label, logits[:, order])
    assert len(found) > 950
    assert np.mean([order[position] == klass for klass, position in found.items()]) > 0.99
