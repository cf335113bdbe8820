"""One line from a notebook: `evaluate_arrays` and `Results.value`."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn import metrics
from support import LABELS, LOGITS, NAMES, P, Y

from reportgen import ReportgenError, evaluate_arrays

TRUTH, OLD, NEW = Y == 1, 1 - P[:, 0], P[:, 1]
GROUP = np.arange(90) % 2


@pytest.mark.parametrize("convert", [np.asarray, list, pd.Series, pa.array, pd.DataFrame, lambda a: a[:, np.newaxis]])
@pytest.mark.parametrize("dtype", [bool, int, float])
def test_any_kind_of_array(convert, dtype):
    results = evaluate_arrays(convert(TRUTH.astype(dtype)), convert(NEW), intervals=False)
    assert results.value("auc") == pytest.approx(metrics.roc_auc_score(TRUTH, NEW))


@pytest.fixture(scope="module")
def several():
    outputs = {"old": OLD, "new": NEW, "hard": (NEW > 0.4).astype(int)}
    keys = {"thresholds": np.array([0.3, 1]), "weight": 1 + Y, "slices": {"g": GROUP}}
    return evaluate_arrays(TRUTH.astype(int), outputs, **keys)


def test_values_by_model_point_and_slice(several):
    expected = metrics.precision_score(TRUTH, NEW >= 0.3, sample_weight=1 + Y)
    assert several.value("precision", model="new", at=0.3) == pytest.approx(expected)
    assert several.value("recall", model="hard") == pytest.approx(metrics.recall_score(TRUTH, NEW > 0.4))
    expected = metrics.recall_score(TRUTH[1::2], OLD[1::2] >= 0.3)
    assert several.value("recall", model="old", at="0.3", slice={"g": np.int64(1)}) == pytest.approx(expected)
    assert several.value("precision", model="new", at=1) is None


@pytest.mark.parametrize(
    ("metric", "which", "expected"),
    [
        ("recall", {}, "model: 'old', 'new', 'hard'\n  at: '0.3', '1', 'prediction'"),
        ("recall", {"model": "new"}, "with\n  at: '0.3', '1'"),
        ("recal", {}, "Did you mean 'recall'"),
        ("recall", {"model": "neww"}, "Did you mean 'new'"),
        ("roc_auc", {"at": 0.3}, "takes no `at`"),
        ("recall", {"slice": {"g": 7}}, "no value for the slice"),
        ("recall", {"slice": "g"}, "maps columns to values"),
    ],
)
def test_value_says_what_to_change(several, metric, which, expected):
    with pytest.raises(ReportgenError) as refusal:
        several.value(metric, **which)
    assert expected in str(refusal.value)


@pytest.mark.parametrize(
    ("labels", "scores", "keys", "klass"),
    [
        (Y, P, {}, 1),
        (Y, P.tolist(), {}, 1),
        (Y, pd.DataFrame(P), {}, 1),
        (Y, LOGITS, {"scale": "logit"}, 1),
        (Y, LOGITS, {"models": {"model": {"scale": "logit"}}, "class_map": dict(enumerate(NAMES))}, "mid"),
        (LABELS, P, {"classes": np.array(NAMES)}, "mid"),
        (pd.Categorical(LABELS), pd.DataFrame(P, columns=NAMES), {}, "mid"),
    ],
)
def test_two_dimensions_make_a_multiclass_task(labels, scores, keys, klass):
    results = evaluate_arrays(labels, scores, intervals=False, **keys)
    assert results.value("log_loss") == pytest.approx(metrics.log_loss(Y, P))
    assert results.value("auc", class_=klass) == pytest.approx(metrics.roc_auc_score(TRUTH, NEW))
    assert results.value("f1", average="macro") == pytest.approx(metrics.f1_score(Y, P.argmax(1), average="macro"))
    with pytest.raises(ReportgenError, match=r"class_: .*\n  average: "):
        results.value("f1")


def test_predict_proba_of_two_classes_is_binary():
    results = evaluate_arrays(TRUTH, np.stack([1 - NEW, NEW], axis=1))
    assert results.value("recall") == pytest.approx(metrics.recall_score(TRUTH, NEW >= 0.5))


def test_predictions_and_points():
    guesses = P.argmax(1)
    for labels, guessed in ((Y, guesses), (LABELS, np.array(NAMES)[guesses]), (TRUTH, GROUP), (GROUP, TRUTH)):
        expected = metrics.accuracy_score(labels, guessed)
        assert evaluate_arrays(labels, guessed).value("accuracy") == pytest.approx(expected)
    points = (10 * NEW).astype(int)
    assert evaluate_arrays(TRUTH, points, scale="raw").value("auc") == pytest.approx(
        metrics.roc_auc_score(TRUTH, points)
    )


@pytest.mark.parametrize("convert", [np.asarray, lambda array: pd.DataFrame(array, columns=NAMES)])
def test_tags(convert):
    tags, guesses = (LOGITS + GROUP[:, np.newaxis] > 1).astype(int), LOGITS > 0
    outputs = {"soft": convert(LOGITS), "hard": convert(guesses)}
    results = evaluate_arrays(convert(tags), outputs, multilabel=NAMES, models={"soft": {"scale": "logit"}})
    for model in outputs:
        assert results.value("hamming_loss", model=model) == pytest.approx(metrics.hamming_loss(tags, guesses))


@pytest.mark.parametrize(
    ("labels", "outputs", "keys", "expected"),
    [
        (TRUTH, NEW[1:], {}, "'model' has 89 rows, and there are 90 labels"),
        (TRUTH, NEW, {"weight": "w"}, "must be an array"),
        (TRUTH, None, {}, "must be an array"),
        (TRUTH, {}, {}, "at least one model"),
        (TRUTH, NEW, {"models": {"model": "raw"}}, "maps some of the names"),
        (TRUTH, NEW, {"models": {"model": None}}, "maps some of the names"),
        (TRUTH, np.where(TRUTH, "1.0", "0.0"), {}, "column 'model' holds"),
        (TRUTH, {"label": NEW}, {}, "two arrays are named"),
        (LABELS, NEW, {}, "needs `positive`"),
        (LABELS, P, {}, "in which order"),
        (np.eye(3)[Y], P, {}, "argmax"),
        (TRUTH, NEW, {"treshold": 0.3}, "thresholds"),
        (TRUTH, NEW, {"label": "y"}, "takes no `label`"),
        (TRUTH, np.ma.masked_less(NEW, 0.1), {}, "has a missing value"),
        (TRUTH, np.zeros((90, 2, 2)), {}, "holds no scores by class"),
        ([], [], {}, "no rows"),
    ],
)
def test_refusals(labels, outputs, keys, expected):
    with pytest.raises(ReportgenError, match=expected):
        evaluate_arrays(labels, outputs, **keys)


@pytest.mark.parametrize(
    ("convert", "tags"), [(sparse.csr_matrix, list("abc")), (lambda a: pd.DataFrame(a, columns=list("abc")), "auto")]
)
def test_tags_in_a_sparse_matrix_or_a_frame(convert, tags):
    true, given = (P > 0.2).astype(int), (P[::-1] > 0.3).astype(int)
    results = evaluate_arrays(convert(true), convert(given), multilabel=tags, intervals=False)
    assert results.value("hamming_loss") == pytest.approx(metrics.hamming_loss(true, given))
