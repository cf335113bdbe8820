"""A `class_map` whose keys are also classes maps each value exactly once."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn import metrics
from support import evaluate

from reportgen import ReportgenError

STARS = {position: position + 1 for position in range(5)}
RNG = np.random.default_rng(0)
IDS = np.sort(RNG.integers(5, size=200))  # so most batches hold neither a 0 nor a 5
P = softmax(RNG.normal(size=(200, 5)) + 2 * np.eye(5)[IDS], axis=1)
GUESS = P.argmax(1)
ANSWERS = {"m": {"prediction": "p"}}


def assert_right(found, model="m"):
    assert found.value("accuracy", model=model) == pytest.approx(metrics.accuracy_score(IDS, GUESS))
    assert found.value("recall", model=model, class_="2") == pytest.approx((GUESS[IDS == 1] == 1).mean())


@pytest.mark.parametrize(("label_from", "guess_from"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_each_column_holds_keys_or_classes(project, engine, label_from, guess_from):
    data = pd.DataFrame({"y": IDS + label_from, "p": GUESS + guess_from})
    assert_right(project.evaluate(data, classes="auto", class_map=STARS, models=ANSWERS, engine=engine))


@pytest.mark.parametrize("label_from", [0, 1])
@pytest.mark.parametrize("keys", [None, "01234", "12345"])
def test_vectors_and_the_keys_of_scores(label_from, keys):
    cells = [dict(zip(keys, row, strict=True)) if keys else row for row in P.tolist()]
    columns, settings = {"y": IDS + label_from, "v": cells}, {"class_map": STARS, "models": {"m": {"scores": "v"}}}
    assert_right(evaluate(columns, classes="auto", **settings))
    binary = evaluate(columns, positive=2, negative="rest", **settings)
    assert binary.value("roc_auc") == pytest.approx(metrics.roc_auc_score(IDS == 1, P[:, 1]))


@pytest.mark.parametrize("label_from", [0, 1])
def test_a_pattern_names_the_classes(label_from):
    columns = {"y": IDS + label_from} | {f"p{position + 1}": P[:, position] for position in range(5)}
    assert_right(evaluate(columns, classes="auto", class_map=STARS, models={"m": {"scores": "p{class}"}}))


@pytest.mark.parametrize("printed", ["{:.18e}", "{:.2f}"])
def test_keys_printed_with_decimals(project, printed):
    data = pd.DataFrame({"y": [printed.format(key) for key in IDS], "p": GUESS + 1})
    assert_right(project.evaluate(data, classes="auto", class_map=STARS, models=ANSWERS))


@pytest.mark.parametrize("label_from", [0, 1])
def test_in_long_format_each_model_has_its_own_way(label_from):
    cases = {"id": range(200), "y": IDS + label_from}
    rows = pd.concat(pd.DataFrame(cases | {"model": f"from {start}", "p": GUESS + start}) for start in (0, 1))
    models_from = {"column": "model", "prediction": "p"}
    found = evaluate(rows, classes="auto", class_map=STARS, id="id", models=None, models_from=models_from)
    assert_right(found, "from 0")
    assert_right(found, "from 1")


@pytest.mark.parametrize("tags", ["auto", [1, 2, 3, 4, 5]])
@pytest.mark.parametrize(("label_from", "guess_from"), [(0, 1), (1, 0)])
def test_tags(tags, label_from, guess_from):
    truth, flagged = np.eye(5, dtype=bool)[IDS] | (P > 0.3), P > 0.2
    columns = {
        "y": [(np.flatnonzero(row) + label_from).tolist() for row in truth],
        "p": [(np.flatnonzero(row) + guess_from).tolist() for row in flagged],
    }
    found = evaluate(columns, positive=None, multilabel=tags, class_map=STARS, models=ANSWERS)
    assert found.value("hamming_loss") == pytest.approx(metrics.hamming_loss(truth, flagged))
    assert found.value("recall", class_="2") == pytest.approx(metrics.recall_score(truth[:, 1], flagged[:, 1]))


def test_rows_that_where_leaves_out_also_settle_it(project):
    data = pd.DataFrame({"y": IDS + 1, "p": GUESS})
    settings = {"classes": [1, 2, 3, 4, 5], "class_map": STARS, "models": ANSWERS}
    found = project.evaluate(data, dataset={"where": {"y": [2, 3]}}, **settings)
    assert found.value("accuracy") == pytest.approx((GUESS == IDS)[np.isin(IDS, [1, 2])].mean())


@pytest.mark.parametrize(("stored_as", "accuracy"), [("keys", 0.25), ("classes", 0.75)])
def test_what_the_data_leaves_open_is_asked(project, engine, stored_as, accuracy):
    data = pd.DataFrame({"y": [1, 2, 3, 4], "p": [1, 2, 3, 5]})
    settings = {"classes": [1, 2, 3, 4, 5], "class_map": STARS, "models": ANSWERS, "engine": engine}
    assert "`stored_as: {y: keys}`" in project.refusal(data, **settings)
    assert project.evaluate(data, stored_as={"y": stored_as}, **settings).value("accuracy") == accuracy


@pytest.mark.parametrize(
    ("labels", "settings"),
    [
        ([0, 2, 5], {"class_map": STARS}),
        ([0, 2, 5], {"class_map": STARS, "stored_as": {"y": "keys"}}),
        ([1, 2, 5], {"class_map": STARS, "stored_as": {"y": "keys"}}),
        (["a", "b", "a"], {"class_map": {"a": "b", "b": "a"}}),
    ],
)
def test_mixed_contradicted_and_swapped_values_are_refused(labels, settings):
    with pytest.raises(ReportgenError, match="could be keys of `class_map` or its classes"):
        evaluate({"y": labels, "p": labels}, classes="auto", models=ANSWERS, **settings)
