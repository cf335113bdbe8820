"""Partial AUC and recall at a false positive rate, against scikit-learn, the jackknife and the definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import trapezoid
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint
from support import (
    TWO_TAGGERS,
    assert_close,
    evaluate,
    jackknife_error,
    multiclass_sample,
    patients,
    sample,
    small_frames,
    tag_arrays,
    tagged,
)

MODELS = {"m": "s", "other": "t"}


def best_recall(y, scores, rate, weights=None):
    fpr, tpr, _ = sk.roc_curve(y, scores, sample_weight=weights, drop_intermediate=False)
    return tpr[fpr <= rate + 1e-12].max()


@given(small_frames(), st.sampled_from([0.05, 0.25, 0.5, 0.9]), st.sampled_from([None, "w"]))
def test_values_are_those_of_scikit_learn(frame, rate, weight):
    found = evaluate(frame, negative=0, max_fpr=rate, weight=weight, thresholds=[])
    area, recall = found.value(f"partial_auc_{rate}"), found.value(f"recall_at_fpr_{rate}")
    if frame.y.nunique() == 1:
        assert (area, recall) == (None, None)
        return
    weights = frame.w if weight else None
    assert area == pytest.approx(sk.roc_auc_score(frame.y, frame.s, max_fpr=rate, sample_weight=weights))
    assert recall == pytest.approx(best_recall(frame.y, frame.s, rate, weights))


def test_a_rate_that_is_met_exactly_counts():
    frame = pd.DataFrame({"y": [0, 0, 0, 1] + [0] * 7, "s": np.linspace(0.9, 0.1, 11)})
    assert evaluate(frame, max_fpr="30%").value("recall_at_fpr_0.3") == 1


def test_lower_scores_may_mean_positive():
    frame = sample()
    found = evaluate(frame.assign(s=1 - frame.s), max_fpr=0.1, models={"m": {"score": "s", "direction": "lower"}})
    assert found.value("partial_auc_0.1") == pytest.approx(sk.roc_auc_score(frame.y, frame.s, max_fpr=0.1))


def partial_auc(y, scores, rate):
    """The area up to the rate, as McClish standardises it. Quicker than scikit-learn's, for the jackknife."""
    flagged = scores >= np.append(np.inf, np.unique(scores)[::-1])[:, np.newaxis]
    fpr, tpr = (flagged[:, y == label].mean(axis=1) for label in (0, 1))
    area = trapezoid([*tpr[fpr <= rate], np.interp(rate, fpr, tpr)], [*fpr[fpr <= rate], rate])
    return (1 + (area - rate**2 / 2) / (rate - rate**2 / 2)) / 2


@pytest.mark.parametrize("cluster", [None, "patient"])
def test_errors_of_the_partial_area_are_near_the_jackknife(cluster):
    frame = patients(120)
    found = evaluate(frame, max_fpr=0.3, models=MODELS, cluster=cluster)
    units = frame.patient.to_numpy() if cluster else np.arange(len(frame)) % 150

    def area_and_gain(kept):
        s, t = (partial_auc(frame.y.to_numpy()[kept], frame[x].to_numpy()[kept], 0.3) for x in "st")
        return s, t - s

    assert found.value("partial_auc_0.3", model="m") == pytest.approx(partial_auc(frame.y, frame.s.to_numpy(), 0.3))
    own, paired = jackknife_error(area_and_gain, units)
    assert found.metric("partial_auc_0.3", model="m")["se"] == pytest.approx(own, rel=0.15)
    assert found.one("comparisons", metric="partial_auc_0.3")["se"] == pytest.approx(paired, rel=0.15)


def test_the_interval_of_recall_allows_for_the_threshold_being_estimated():
    frame = sample(2000)
    record = evaluate(frame, max_fpr=0.1, models={"m": "t"}).metric("recall_at_fpr_0.1")
    recall, positives, negatives = record["value"], frame.y.sum(), (1 - frame.y).sum()
    lower, upper = proportion_confint(recall * positives, positives, method="wilson")
    rates = proportion_confint(0.1 * negatives, negatives, method="wilson")
    at_lowest, at_highest = (best_recall(frame.y, frame.t, rate) for rate in rates)
    assert record["lower"] == pytest.approx(recall - np.hypot(recall - lower, recall - at_lowest))
    assert record["upper"] == pytest.approx(recall + np.hypot(upper - recall, at_highest - recall))


def test_the_paired_error_of_recall_is_near_the_bootstrap():
    frame, rng = sample(3000), np.random.default_rng(1)
    y, s, t = (frame[column].to_numpy() for column in "yst")
    draws = [rng.integers(0, len(frame), len(frame)) for _ in range(200)]
    differences = [best_recall(y[rows], t[rows], 0.2) - best_recall(y[rows], s[rows], 0.2) for rows in draws]
    found = evaluate(frame, max_fpr=0.2, models=MODELS).one("comparisons", metric="recall_at_fpr_0.2")
    assert found["se"] == pytest.approx(np.std(differences), rel=0.25)


def test_copies_of_a_row_in_one_cluster_do_not_narrow_the_interval_of_recall():
    frame = sample(600).assign(patient=range(600))
    single = evaluate(frame, max_fpr=0.1).metric("recall_at_fpr_0.1")
    copied = evaluate(pd.concat([frame] * 5), max_fpr=0.1, cluster="patient").metric("recall_at_fpr_0.1")
    assert copied["upper"] - copied["lower"] == pytest.approx(single["upper"] - single["lower"], rel=0.2)


def test_too_few_negatives_below_the_rate_give_no_interval_and_no_test():
    found = evaluate(sample(), max_fpr=0.005, models=MODELS)
    note = found.coded(found.metric("partial_auc_0.005", model="m")["note"])
    assert note == ("no_interval", {"reason": ("few_below_the_rate", {"fewest": 3})})
    assert found.one("comparisons", metric="partial_auc_0.005")["p_value"] is None


def test_other_thresholds_and_the_engine_change_nothing(project, engine):
    def numbers(found):
        return [r for name in ("metrics", "comparisons") for r in found[name] if r["metric"].endswith("_0.1")]

    settings = {"max_fpr": 0.1, "models": MODELS, "weight": "w", "slices": "g"}
    engine = engine | {"batch_rows": 300}
    other = project.evaluate(sample(), engine=engine, thresholds=np.linspace(0.5, 0.9, 30).tolist(), **settings)
    assert_close(numbers(other), numbers(evaluate(sample(), **settings)), 1e-9)


def test_capped_cuts_keep_within_their_bound():
    frame, rates = sample(6000), [0.02, 0.05, 0.1, 0.2, 0.3]
    found = evaluate(frame, max_fpr=rates, models={"m": "t"}, engine={"name": "streaming", "max_cuts": 8})
    for family in ("partial_auc", "recall_at_fpr"):
        errors = []
        for rate in rates:
            area, recall = sk.roc_auc_score(frame.y, frame.t, max_fpr=rate), best_recall(frame.y, frame.t, rate)
            record = found.metric(f"{family}_{rate}")
            errors.append(abs(record["value"] - (area if family == "partial_auc" else recall)))
            assert errors[-1] <= (record["error_bound"] or 0) + 1e-12
        assert max(errors) > 1e-6


def test_classes_and_tags_are_each_told_from_the_rest():
    frame = multiclass_sample()
    found = evaluate(frame, classes=[0, 1, 2, 3], max_fpr=0.2, models={"m": {"scores": "p{class}"}})
    areas = [sk.roc_auc_score(frame.y == k, frame[f"p{k}"], max_fpr=0.2) for k in range(4)]
    assert found.value("partial_auc_0.2", class_="1") == pytest.approx(areas[1])
    assert found.value("partial_auc_0.2", average="macro") == pytest.approx(np.mean(areas))

    frame = tagged()
    found = evaluate(frame, **TWO_TAGGERS, max_fpr=0.2)
    truth, scores = tag_arrays(frame)
    record = found.metric("partial_auc_0.2", model="m", average="macro")
    assert record["value"] == pytest.approx(sk.roc_auc_score(truth, scores, max_fpr=0.2))
    assert record["lower"] < record["value"]


def test_checks_and_decide_may_name_a_rate_that_the_config_does_not_list():
    frame = sample()
    checks = {"metric": "Recall_at_FPR_0.10", "min": 0.99, "model": "m"}
    found = evaluate(frame, models=MODELS, checks=checks, decide="partial_auc_0.2")
    assert found.one("checks")["value"] == pytest.approx(best_recall(frame.y, frame.s, 0.1))
    assert found.one("ranking", model="m")["value"] == pytest.approx(sk.roc_auc_score(frame.y, frame.s, max_fpr=0.2))


@pytest.mark.parametrize("key", ["max_fpr", "prevalences"])
@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, "nan", "lots"])
def test_a_rate_outside_0_to_1_is_refused_with_its_line(project, key, rate):
    message = project.refusal(sample(), **{key: [0.1, rate]})
    assert "config.yaml:" in message and key in message


def test_predictions_alone_have_no_curve(project):
    assert "needs a model with scores" in project.refusal(sample(), max_fpr=0.1, models={"m": {"prediction": "y"}})


def test_the_summary_shows_both_and_verify_accepts_them(project):
    project.configure(sample(), max_fpr=0.05, models=MODELS, slices="g", report={"formats": ["markdown"]})
    assert project.run().status == 0
    summary = (project.out / "report.md").read_text(encoding="utf-8").split("\n## ")[1]
    found = project.results()
    for name in ("partial_auc", "recall_at_fpr"):
        title = found.one("definitions", name=f"{name}_0.05")["title"]
        assert found.coded(title) == (f"{name}_title", {"rate": "5%"})
        assert title in summary
    assert project.cli("verify", project.out).status == 0
