import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from support import Found, config_with, evaluate, sample, small_frames

import reportgen
from reportgen.metrics import catalog
from reportgen.metrics.confusion import PointMetric

NAMES = [metric.name for metric in catalog.listed(betas=(2,)) if isinstance(metric, PointMetric)]
COMMON = {"negative": 0, "costs": {"fp": 1, "fn": 4}, "betas": 2, "intervals": False}
bounds = st.dictionaries(
    st.sampled_from(["recall", "precision", "fpr", "selection_rate", "npv", "mcc"]),
    st.dictionaries(st.sampled_from(["min", "max"]), st.sampled_from([0.2, 0.5, 0.75]), min_size=1, max_size=1),
    max_size=2,
)
rules = st.tuples(st.sampled_from(NAMES), st.sampled_from(["maximize", "minimize"]), bounds)


def allowed(values, name, subject_to):
    return all(values[metric] is not None for metric in (name, *subject_to)) and all(
        limit.get("min", -9) - 1e-13 <= values[metric] <= limit.get("max", 9) + 1e-13
        for metric, limit in subject_to.items()
    )


@settings(max_examples=40)
@given(
    small_frames(most=12),
    st.lists(rules, min_size=3, max_size=3),
    st.sampled_from(["higher", "lower"]),
    st.sampled_from([None, "w"]),
)
def test_a_rule_finds_what_trying_every_score_finds(frame, rules, direction, weight):
    common = COMMON | {"models": {"m": {"score": "s", "direction": direction}}, "weight": weight}
    tried = {threshold: {} for threshold in sorted(set(frame.s), reverse=direction == "higher")}  # strictest first
    for record in evaluate(frame, thresholds=list(tried), **common)["metrics"]:
        if record["threshold"] is not None:
            tried[record["threshold"]][record["metric"]] = record["value"]

    for name, goal, subject_to in rules:  # each in a run of its own, since one rule can make all try every score
        sign = 1 if goal == "maximize" else -1
        merits = {t: round(sign * values[name], 10) for t, values in tried.items() if allowed(values, name, subject_to)}
        expected = max(merits, key=merits.get, default=None)
        found = evaluate(frame, thresholds={"name": "best", goal: name, "subject_to": subject_to}, **common)
        assert found.metric(name)["threshold"] == expected
        assert found.value(name) == (None if expected is None else pytest.approx(tried[expected][name]))


def test_a_threshold_is_chosen_on_one_dataset_and_applied_unchanged_to_the_others():
    validation = pd.DataFrame({"y": [1, 1, 0, 1, 0, 0, 1, 0], "s": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2]})
    test = pd.DataFrame({"y": [1, 1, 0, 0], "s": [0.95, 0.55, 0.6, 0.1], "g": list("abab")})
    rule = {
        "name": "screening",
        "maximize": "precision",
        "subject_to": {"recall": {"min": 0.75}},
        "chosen_on": "validation",
    }
    data = {"test": test, "validation": validation.assign(g="a")}
    found = Found(reportgen.evaluate(config_with(thresholds=rule, slices="g"), data=data).to_dict())
    assert {r["threshold"] for r in found.all("metrics", operating_point="screening")} == {0.6}
    assert found.value("recall", dataset="test") == 0.5
    assert [f["dataset"] for f in found.all("findings", code="threshold_chosen_here")] == ["validation"]
    # `chosen_on` is set already, so the note must not ask for it.
    assert found.finding("threshold_chosen_here").code == "threshold_chosen_for_other_data"


def test_a_rule_that_nothing_meets_is_undefined():
    rule = {"name": "never", "maximize": "recall", "subject_to": {"precision": {"min": 0.9}}}
    found = evaluate({"y": [0, 1, 0], "s": [0.9, 0.5, 0.1]}, thresholds=rule)
    assert {(r["value"], found.coded(r["undefined"]).code) for r in found.all("metrics", operating_point="never")} == {
        (None, "rule_unmet")
    }
    assert "threshold_undefined" in found.codes()


@pytest.mark.parametrize("seed", range(4))
def test_a_threshold_chosen_on_logits_can_be_typed_into_a_config(seed):
    frame = sample(seed=seed).assign(s=lambda f: np.log(f.t / (1 - f.t)))
    models = {"m": {"score": "s", "scale": "logit"}}
    chosen = evaluate(frame, models=models, thresholds={"name": "best", "maximize": "f1"}).metric("tp")
    assert np.abs(expit(frame.s) - chosen["threshold"]).min() < 1e-15
    assert evaluate(frame, models=models, thresholds=chosen["threshold"]).value("tp") == chosen["value"]


def test_a_chosen_logit_survives_a_sigmoid_of_one():
    models = {"m": {"score": "s", "scale": "logit"}}
    found = evaluate(
        {"y": [0, 0, 1, 1], "s": [38, 39, 40, 41]}, models=models, thresholds={"name": "best", "maximize": "f1"}
    )
    assert found.value("f1") == 1


@pytest.mark.parametrize("scale", ["probability", "logit"])
@pytest.mark.parametrize("score", [0.3, 0.7])
@pytest.mark.parametrize("types", [("float32", "float64"), ("float64", "float32")])
def test_a_chosen_threshold_flags_its_score_in_another_precision(scale, score, types):
    frame = pd.DataFrame({"y": [1, 1, 0, 0], "s": [0.9, score, 0.2, 0.1]})
    rule = {"name": "best", "maximize": "f1", "chosen_on": types[0]}
    config = config_with(models={"m": {"score": "s", "scale": scale}}, thresholds=rule)
    found = Found(reportgen.evaluate(config, data={kind: frame.astype({"s": kind}) for kind in types}).to_dict())
    assert [found.value("tp", dataset=kind) for kind in types] == [2, 2]
