"""Values against scikit-learn, scipy, published figures and definitions."""

import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from scipy.stats import ks_2samp
from sklearn import metrics as sk
from support import evaluate, sample, small_frames

from reportgen.stats.tally import CutFinder


def by_scikit_learn(y, s, w):
    p, k = (s >= 0.5).astype(int), {"sample_weight": w}
    nan = k | {"zero_division": np.nan}
    tn, fp, fn, tp = sk.confusion_matrix(y, p, labels=[0, 1], **k).ravel().astype(np.float64)
    both, mixed = len(set(y)) == 2, len(set(p)) == 2
    precision, recall = sk.precision_score(y, p, **nan), sk.recall_score(y, p, **nan)
    npv, specificity = sk.precision_score(1 - y, 1 - p, **nan), sk.recall_score(1 - y, 1 - p, **nan)
    auc = sk.roc_auc_score(y, s, **k) if both else np.nan
    fpr, tpr, _ = sk.roc_curve(y, s, **k)
    prevalence = np.average(y, weights=w)
    return {
        "tp": tp,
        "fp": fp,
        "fn": fn,
        "tn": tn,
        "precision": precision,
        "recall": recall,
        "npv": npv,
        "specificity": specificity,
        "fpr": 1 - specificity,
        "fnr": 1 - recall,
        "false_discovery_rate": 1 - precision,
        "false_omission_rate": 1 - npv,
        **{f"f{beta}": sk.fbeta_score(y, p, beta=beta, **nan) for beta in (0.5, 1, 2)},
        "accuracy": sk.accuracy_score(y, p, **k),
        "error_rate": sk.zero_one_loss(y, p, **k),
        "balanced_accuracy": sk.balanced_accuracy_score(y, p, **k) if both else np.nan,
        "youden_j": sk.balanced_accuracy_score(y, p, adjusted=True, **k) if both else np.nan,
        "mcc": sk.matthews_corrcoef(y, p, **k) if both and mixed else np.nan,
        "kappa": sk.cohen_kappa_score(y, p, labels=[0, 1], **k) if len({*y, *p}) == 2 else np.nan,
        "jaccard": sk.jaccard_score(y, p, **k) if tp + fp + fn else np.nan,
        "markedness": precision + npv - 1,
        "g_mean": np.sqrt(recall * specificity),
        "fowlkes_mallows": np.sqrt(precision * recall),
        "lr_plus": recall / (fp / (fp + tn)),
        "lr_minus": np.divide(1 - recall, specificity),
        "diagnostic_odds_ratio": (tp / fn) / (fp / tn) if fp and fn else np.nan,
        "selection_rate": np.average(p, weights=w),
        "lift": precision / prevalence,
        "net_benefit": np.average(p * (2 * y - 1), weights=w),
        "expected_cost": np.average(2 * (p > y) + 7 * (p < y), weights=w),
        "cases": len(y),
        "positives": y.sum(),
        "prevalence": prevalence,
        "majority_accuracy": max(prevalence, 1 - prevalence),
        "roc_auc": auc,
        "gini": 2 * auc - 1,
        "ks": np.abs(tpr - fpr).max() if both else np.nan,
        "average_precision": sk.average_precision_score(y, s, **k) if y.any() else np.nan,
        "break_even": break_even(y, s, np.ones(len(y)) if w is None else w),
        "brier": np.average((s - y) ** 2, weights=w),
        "log_loss": sk.log_loss(y, s, labels=[0, 1], **k),
        "ece": calibration_error(y, s, np.ones(len(y)) if w is None else w),
    }


def break_even(y, s, w):
    room, found = (w * y).sum(), 0
    for score in sorted(set(s), reverse=True):
        tie = s == score
        taken = min(room, w[tie].sum())
        found, room = found + taken * np.average(y[tie], weights=w[tie]), room - taken
    return found / (w * y).sum() if y.any() else np.nan


def calibration_error(y, s, w):
    bins = np.digitize(s, np.arange(1, 10) / 10)
    return sum(abs((w * (y - s))[bins == b].sum()) for b in range(10)) / w.sum()


@given(small_frames(), st.booleans())
def test_every_metric_matches_its_oracle(frame, weighted):
    found = evaluate(frame, negative=0, betas=[0.5, 2], costs={"fp": 2, "fn": 7}, weight="w" if weighted else None)
    with warnings.catch_warnings(action="ignore"):
        expected = by_scikit_learn(frame.y.to_numpy(), frame.s.to_numpy(), frame.w.to_numpy() if weighted else None)
    by_statsmodels = {"mean_score", "observed_expected", "calibration_intercept", "calibration_slope"}  # own file
    assert {record["metric"] for record in found["metrics"]} == set(expected) | by_statsmodels
    for name, value in expected.items():
        record = found.metric(name)
        if np.isfinite(value):
            assert record["value"] == pytest.approx(value, abs=1e-9), name
        else:
            assert record["value"] is None, name
            assert record["undefined"], name


@pytest.mark.parametrize("weight", [None, "w"])
def test_large_inputs_take_the_quick_searches_and_still_match(weight):
    frame = sample(250_000)
    found = evaluate(frame, models={"m": {"score": "t"}}, weight=weight, engine={"batch_rows": 70_000})
    w = frame[weight] if weight else None
    assert found.value("roc_auc") == pytest.approx(sk.roc_auc_score(frame.y, frame.t, sample_weight=w), abs=1e-12)
    expected = sk.average_precision_score(frame.y, frame.t, sample_weight=w)
    assert found.value("average_precision") == pytest.approx(expected, abs=1e-12)


SPREADS = {
    "even": lambda u: u,
    "crowded near zero": lambda u: u**30,
    "mostly zero": lambda u: np.where(u < 0.6, 0.0, u),
    "mostly tiny": lambda u: u**30 * 1e-40,
    "crowded on both sides of zero": lambda u: u**30 - 1e-12,
    "huge": lambda u: (2 * u - 1) * 1.7e308,
    "subnormal": lambda u: u * 1e-310,
}


@pytest.mark.parametrize("spread", SPREADS)
@pytest.mark.parametrize("step", [2, 300, 5000])
def test_the_table_of_cuts_finds_what_a_binary_search_does(spread, step):
    scores = np.append([np.inf, -np.inf, -0.0, -1.0], SPREADS[spread](np.random.default_rng(0).random(200_000)))
    cuts = np.unique(np.append(scores[::step], -np.inf))
    finder = CutFinder(cuts)
    for asked in (scores[:50], np.sort(scores)[-40_000:], scores):  # the table is made for scores unlike the rest
        index, above = finder.locate(asked)
        assert np.array_equal(index, np.digitize(asked, cuts) - 1)
        assert np.array_equal(above, ~np.isin(asked, cuts))
    assert np.array_equal(CutFinder(cuts).locate(scores)[0], index)


def test_ks_is_scipys():
    frame = sample()
    assert evaluate(frame).value("ks") == pytest.approx(
        ks_2samp(frame.s[frame.y == 1], frame.s[frame.y == 0]).statistic
    )


def test_calling_everything_negative_is_accurate_and_useless():
    found = evaluate({"y": [0, 1], "p": [0, 0], "n": [90, 10]}, count="n", models={"m": {"prediction": "p"}})
    assert [found.value(name) for name in ("accuracy", "majority_accuracy", "f1", "precision")] == [0.9, 0.9, 0, None]
    assert found.coded(found.metric("precision")["undefined"]).code == "nothing_flagged"
    assert "no_better_than_majority" in found.codes()


def test_counts_whose_products_overflow_integers():
    columns = {"y": [1, 0, 0, 1], "p": [1, 0, 1, 0], "n": [9e10, 9e10, 1e10, 1e10]}
    assert evaluate(columns, count="n", models={"m": {"prediction": "p"}}).value("mcc") == pytest.approx(0.8)


def test_logits_give_the_results_of_their_probabilities():
    frame = sample().assign(z=lambda f: logit(f.t))
    found = evaluate(frame, thresholds=[0.2, 0.5], models={"p": {"score": "t"}, "z": {"score": "z", "scale": "logit"}})
    values = [[r["value"] for r in found.all("metrics", model=model)] for model in "pz"]
    assert values[1] == pytest.approx(values[0])


def test_logits_are_ranked_before_the_sigmoid_saturates():
    assert expit(38) == expit(41)
    found = evaluate({"y": [0, 0, 1, 1], "s": [38, 39, 40, np.inf]}, models={"m": {"score": "s", "scale": "logit"}})
    assert found.value("roc_auc") == 1


def test_direction_lower_mirrors_the_scores():
    frame = sample().assign(u=lambda f: (1 - f.s).round(2))
    models = {"up": {"score": "s", "thresholds": 0.3}, "down": {"score": "u", "direction": "lower", "thresholds": 0.7}}
    found = evaluate(frame, models=models)
    values = [[r["value"] for r in found.all("metrics", model=model)] for model in models]
    assert values[1] == pytest.approx(values[0])


def test_a_direction_is_never_flipped():
    found = evaluate({"y": [1, 1, 0, 0], "s": [0.1, 0.4, 0.3, 0.8]})
    assert found.value("roc_auc") == 0.25
    assert "worse_than_chance" in found.codes()


def test_infinite_raw_scores_rank_normally():
    columns = {"y": [1, 1, 0, 0, 1], "s": [np.inf, 2, np.inf, -np.inf, -np.inf]}
    found = evaluate(columns, models={"m": {"score": "s", "scale": "raw"}})
    assert found.value("roc_auc") == pytest.approx(sk.roc_auc_score(columns["y"], [3, 2, 3, 1, 1]))
    assert found.value("brier") is None
    assert not found.all("metrics", metric="tp")


def test_a_float32_score_passes_the_threshold_that_is_written_like_it():
    found = evaluate({"y": [1, 0], "s": np.float32([0.7, 0.1])}, thresholds=0.7)
    assert found.value("tp") == 1
    assert found["calibration"][0]["bins"][1]["low"] == 0.7


def test_log_loss_says_how_many_cases_it_clipped():
    found = evaluate({"y": [1, 0, 1], "s": [0.0, 1.0, 0.8], "n": [2, 1, 5]}, count="n")
    assert found.finding("log_loss_clipped").values["count"] == 3


def test_a_score_that_no_threshold_turns_into_the_prediction_is_flagged():
    models = {"m": {"score": "s", "prediction": "p"}}
    confidence = {"y": [1, 0, 1, 0], "p": [1, 0, 1, 0], "s": [0.9, 0.95, 0.6, 0.7]}
    assert "score_prediction_mismatch" in evaluate(confidence, models=models).codes()
    assert "score_prediction_mismatch" not in evaluate(confidence | {"s": [0.9, 0.1, 0.6, 0.5]}, models=models).codes()


def test_gains_sweeps_and_bins_follow_their_definitions():
    frame = sample(1000)
    found = evaluate(frame, models={"m": {"score": "t"}})
    top = frame.nlargest(100, "t").y.sum()
    assert found["gains"][0]["recall"][9] == pytest.approx(top / frame.y.sum())
    assert found["gains"][0]["lift"][9] == pytest.approx(top / 100 / frame.y.mean())
    sweep = found["sweeps"][0]
    flagged, fifth = frame.t >= 0.2, sweep["thresholds"].index(0.2)
    assert sweep["values"]["net_benefit"][fifth] == pytest.approx((flagged * (frame.y - (1 - frame.y) / 4)).mean())
    assert sweep["values"]["treat_all"][fifth] == pytest.approx((frame.y - (1 - frame.y) / 4).mean())
    spread = found["distributions"][0]
    assert spread["positives"] == np.histogram(frame.t[frame.y == 1], spread["edges"])[0].tolist()
    by_bin = frame.groupby((frame.t * 10).astype(int))
    assert [b["observed"] for b in found["calibration"][0]["bins"]] == pytest.approx(by_bin.y.mean().tolist())
    assert [b["predicted"] for b in found["calibration"][0]["bins"]] == pytest.approx(by_bin.t.mean().tolist())
    assert found["calibration"][0]["base_brier"] == pytest.approx(((frame.y - frame.y.mean()) ** 2).mean())
