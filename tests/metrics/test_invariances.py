"""What must hold for every registered metric, with its interval and its comparisons."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from support import assert_close, evaluate, multiclass_sample, sample, small_frames

from reportgen.metrics import catalog

BINARY = {"negative": 0, "costs": {"fp": 1, "fn": 3}, "models": {"a": {"score": "s"}, "b": {"score": "t"}}}
VALIDATION = BINARY | {"max_fpr": 0.4, "prevalences": 0.02, "costs": {"fp": 1, "fn": "t"}}
MULTICLASS = {"classes": [0, 1, 2, 3], "models": {"a": {"scores": "p{class}"}, "b": {"scores": "q{class}"}}}
GRADES = MULTICLASS | {"ordinal": True}
MULTILABEL = {"multilabel": ["y", "z"], "label": None, "positive": None}
MULTILABEL["models"] = {"a": {"scores": {"y": "s", "z": "t"}}, "b": {"scores": {"y": "t", "z": "s"}}}
ANSWERS = {"a": {"prediction": "a", "abstain": "rest"}, "b": {"prediction": "b", "abstain": "rest"}}


def with_answers(frame):
    """A middling score gives no answer."""
    a, b = ((frame[column] > 0.5).astype(int).mask(frame[column].between(0.3, 0.5)) for column in "st")
    return frame.assign(a=a, b=b)


def with_a_second_tag(frame):
    return frame.assign(z=frame.y.to_numpy()[::-1])


multiclass_frames = st.builds(multiclass_sample, st.integers(1, 30), seed=st.integers(0, 99))
tasks = st.tuples(small_frames(), st.sampled_from([BINARY, VALIDATION]))
tasks |= st.tuples(multiclass_frames, st.sampled_from([GRADES, MULTICLASS | {"max_fpr": 0.4}]))
tasks |= st.tuples(small_frames().map(with_a_second_tag), st.just(MULTILABEL))
tasks |= st.tuples(
    small_frames().map(with_answers),
    st.sampled_from([{"negative": 0, "models": ANSWERS}, {"classes": [0, 1], "models": ANSWERS}]),
)


def numbers(found, without=()):
    return [[r for r in found[name] if r["metric"] not in without] for name in ("metrics", "comparisons")]


def test_these_tests_reach_every_registered_metric():
    runs = [evaluate(sample(), **BINARY), evaluate(multiclass_sample(), **GRADES)]
    runs.append(evaluate(with_answers(sample()), models=ANSWERS))
    runs.append(evaluate(with_a_second_tag(sample()), **MULTILABEL))
    of_one_dataset = {metric.name for metric in catalog.listed(ks=(2, 3))} - {"psi"}
    assert {r["metric"] for found in runs for r in found["metrics"]} == of_one_dataset


@given(tasks, st.sampled_from([None, "w"]))
def test_counted_rows_in_any_order_give_the_results_of_the_expanded_rows(task, weight):
    frame, settings = task
    counted = evaluate(frame, count="n", weight=weight, **settings)
    expanded = frame.loc[frame.index.repeat(frame.n)].sample(frac=1, random_state=1)
    assert_close(numbers(counted), numbers(evaluate(expanded, weight=weight, **settings)), 1e-7)


@given(tasks, st.sampled_from([1e-6, 37.0]))
def test_weightless_rows_change_nothing_and_scaling_all_weights_only_the_counts(task, factor):
    frame, settings = task
    padded, scaled = pd.concat([frame, frame.assign(w=0.0, y=None)]), frame.assign(w=frame.w * factor)
    of_plain, of_padded, of_scaled = (evaluate(rows, weight="w", **settings) for rows in (frame, padded, scaled))
    assert_close(numbers(of_plain), numbers(of_padded))
    assert_close(*(numbers(found, without=("tp", "fp", "fn", "tn")) for found in (of_plain, of_scaled)), 1e-7)


@given(tasks)
def test_equal_weights_are_no_weights(task):
    frame, settings = task
    runs = evaluate(frame, **settings), evaluate(frame.assign(w=2.5), weight="w", **settings)
    assert_close(*(numbers(found, without=("tp", "fp", "fn", "tn")) for found in runs), 1e-7)


def codes_of(note):
    if note.code == "two_notes":
        return codes_of(note.values["first"]) + codes_of(note.values["second"])
    return [note.code]


def assert_values_and_intervals_keep_to_their_range(found):
    for record in found["metrics"]:
        metric = catalog.named(record["metric"])
        assert (record["value"] is None) == bool(record["undefined"]), record
        if record["lower"] is not None:
            assert metric.low <= record["lower"] <= record["value"] <= record["upper"] <= metric.high, record
            assert record["lower"] < record["upper"], record
            assert record["method"], record
        elif record["value"] is not None:
            assert metric.low <= record["value"] <= metric.high, record
            assert metric.is_count or "no_interval" in codes_of(found.coded(record["note"])), record
    for record in found["comparisons"]:
        if record["lower"] is not None:
            assert record["lower"] <= record["difference"] <= record["upper"], record
            assert 0 <= record["p_value"] <= record["p_adjusted"] <= 1, record


@given(tasks, st.sampled_from([None, "w"]))
def test_results_keep_to_their_range_and_a_slice_has_those_of_a_run_on_its_rows_alone(task, weight):
    frame, settings = task
    judged = {"slice": {}, "p_adjusted": 0, "outcome": None, "decides": None}  # depend on the other slices
    sliced = evaluate(frame, slices="g", weight=weight, **settings)
    assert_values_and_intervals_keep_to_their_range(sliced)
    for group, rows in frame.groupby("g"):
        alone = evaluate(rows, weight=weight, **settings)
        for name in ("metrics", "comparisons"):
            own = [r | judged for r in sliced.all(name, slice={"g": group})]
            for ours, theirs in zip(own, alone[name], strict=True):
                if theirs["method"] != "identical":  # models that agree on a slice may differ on the other rows
                    assert_close(ours, theirs | judged, 1e-7)


MEANT = {
    "auc": lambda rows: sk.roc_auc_score(rows.y, rows.s),
    "auroc": lambda rows: sk.roc_auc_score(rows.y, rows.s),
    "ap": lambda rows: sk.average_precision_score(rows.y, rows.s),
    "tpr": lambda rows: sk.recall_score(rows.y, rows.s >= 0.5),
    "TPR": lambda rows: sk.recall_score(rows.y, rows.s >= 0.5),
    "sensitivity": lambda rows: sk.recall_score(rows.y, rows.s >= 0.5),
    "tnr": lambda rows: sk.recall_score(rows.y, rows.s >= 0.5, pos_label=0),
    "ppv": lambda rows: sk.precision_score(rows.y, rows.s >= 0.5),
    "fdr": lambda rows: 1 - sk.precision_score(rows.y, rows.s >= 0.5),
    "logloss": lambda rows: sk.log_loss(rows.y, rows.s),
    "brier_score": lambda rows: sk.brier_score_loss(rows.y, rows.s),
    "f1_score": lambda rows: sk.f1_score(rows.y, rows.s >= 0.5),
    "f1.0": lambda rows: sk.f1_score(rows.y, rows.s >= 0.5),
    "f0.50": lambda rows: sk.fbeta_score(rows.y, rows.s >= 0.5, beta=0.5),
}


@pytest.mark.parametrize("name", sorted({*MEANT, *catalog.SYNONYMS}))
def test_a_check_on_a_synonym_gets_the_number_that_it_means(name):
    found = evaluate(sample(), checks={"metric": name, "min": 0})
    assert found.one("checks")["value"] == pytest.approx(MEANT[name](sample()))
