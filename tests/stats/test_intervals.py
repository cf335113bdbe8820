from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import norm, ttest_rel
from sklearn import metrics as sk
from statsmodels.stats.contingency_tables import Table2x2, mcnemar
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint
from support import auc, average_precision, evaluate, f1, mcc, multiclass_sample, sample

PAIR = {"a": {"score": "s"}, "b": {"score": "t"}}


def limits(record):
    return record["lower"], record["upper"]


def placements(y, s):
    wins = (np.sign(s[y == 1].to_numpy()[:, np.newaxis] - s[y == 0].to_numpy()) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def delong_se(of_positives, of_negatives):
    return np.sqrt(sum(values.var(ddof=1) / len(values) for values in (of_positives, of_negatives)))


# Each row is counted this often, so that the corrections for small samples fade.
COPIES = 1_000_000


def sandwich_ses(first, second, w):
    """Of a statistic and of another's gain on it. The definition: nudge each row's weight, and square the effects."""

    def both(weights):
        value = first(weights)
        return np.array([value, second(weights) - value])

    step, plain = 1e-6, both(w)
    effects = [(both(w * (1 + step * (np.arange(len(w)) == row))) - plain) / step for row in range(len(w))]
    return np.sqrt(np.sum(np.square(effects), axis=0) / COPIES)


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_proportions_get_wilson_intervals(level):
    found = evaluate(sample(), intervals={"level": level})
    tp, fp, fn, tn = (found.value(name) for name in ("tp", "fp", "fn", "tn"))
    for name, hits, trials in (
        ("recall", tp, tp + fn),
        ("precision", tp, tp + fp),
        ("accuracy", tp + tn, 400),
        ("prevalence", tp + fn, 400),
    ):
        assert limits(found.metric(name)) == pytest.approx(proportion_confint(hits, trials, 1 - level, "wilson"))
        assert found.metric(name)["method"] == "wilson"


def test_five_hits_in_five_are_not_certainty():
    found = evaluate({"y": [1, 0], "p": [1, 0], "n": [5, 20]}, count="n", models={"m": {"prediction": "p"}})
    assert limits(found.metric("recall")) == pytest.approx(proportion_confint(5, 5, method="wilson"))


def test_auc_gets_delongs_variance_on_either_scale():
    frame = sample()
    area, se, z = sk.roc_auc_score(frame.y, frame.s), delong_se(*placements(frame.y, frame.s)), norm.ppf(0.975)
    on_logits = expit(logit(area) + np.array([-z, z]) * se / (area * (1 - area)))
    assert limits(evaluate(frame).metric("roc_auc")) == pytest.approx(tuple(on_logits))
    assert limits(evaluate(frame, intervals={"auc": "wald"}).metric("roc_auc")) == pytest.approx(
        (area - z * se, area + z * se)
    )


def test_the_ratings_of_hanley_and_mcneil():
    table = {"y": [0] * 5 + [1] * 5, "s": [1, 2, 3, 4, 5] * 2, "n": [33, 6, 6, 11, 2, 3, 2, 2, 11, 33]}
    assert evaluate(table, count="n", models={"m": {"score": "s", "scale": "raw"}}).value("roc_auc") == pytest.approx(
        0.893, abs=5e-4
    )


def test_ratios_and_kappa_match_statsmodels():
    found = evaluate(sample())
    table = np.array([found.value(name) for name in ("tp", "fn", "fp", "tn")]).reshape(2, 2)
    assert limits(found.metric("diagnostic_odds_ratio")) == pytest.approx(Table2x2(table).oddsratio_confint())
    assert limits(found.metric("lr_plus")) == pytest.approx(Table2x2(table).riskratio_confint())
    assert found.metric("kappa")["se"] == pytest.approx(cohens_kappa(table).std_kappa)


# The metrics from their definitions, since thousands of calls to scikit-learn take seconds. `y` is boolean.


def ks(y, s, w):
    flagged = s >= s[:, np.newaxis]
    return np.abs(flagged @ (w * y) / w[y].sum() - flagged @ (w * ~y) / w[~y].sum()).max()


BINARY_STATISTICS = {
    "roc_auc": auc,
    "average_precision": average_precision,
    "ks": ks,
    "f1": lambda y, s, w: f1(y, s >= 0.5, w),
    "mcc": lambda y, s, w: mcc(y, s >= 0.5, w),
    "recall": lambda y, s, w: np.average(s[y] >= 0.5, weights=w[y]),
    "log_loss": lambda y, s, w: np.average(-np.log(np.where(y, s, 1 - s)), weights=w),
}


@pytest.mark.parametrize("name", BINARY_STATISTICS)
def test_weighted_errors_match_the_sandwich_definition(name):
    frame, statistic = sample(90), BINARY_STATISTICS[name]
    y, s, t, w = (column.to_numpy() for column in (frame.y == 1, frame.s, frame.t, frame.w))
    check = {"metric": name, "versus": "baseline", "min": -9, "max": 9}
    found = evaluate(frame.assign(n=COPIES), count="n", weight="w", models=PAIR, checks=check)
    assert found.value(name, model="a") == pytest.approx(statistic(y, s, w))
    ours = [found.metric(name, model="a")["se"], found.one("comparisons", metric=name)["se"]]
    assert ours == pytest.approx(sandwich_ses(partial(statistic, y, s), partial(statistic, y, t), w), rel=1e-4)


def test_average_precision_nudges_each_positive_and_leaves_out_each_negative():
    frame = sample(90)
    steps = np.where(frame.y == 1, 1e-7, -1)
    scores = [sk.average_precision_score(frame.y, frame.s, sample_weight=1 + change) for change in np.diag(steps)]
    effects = (np.array(scores) - sk.average_precision_score(frame.y, frame.s)) / steps
    sizes = frame.groupby("y").y.transform("size")
    expected = np.sqrt(np.sum(effects**2 * sizes / (sizes - 1)))
    assert evaluate(frame).metric("average_precision")["se"] == pytest.approx(expected, rel=1e-5)


# In these, `y` has a column of flags for each class.


def hand_till(y, p, w):
    pairs = [(i, y[:, i] | y[:, j]) for i in range(3) for j in range(3) if i != j]
    return np.mean([auc(y[rows, i], p[rows, i], w[rows]) for i, rows in pairs])


def quadratic_kappa(y, p, w):
    true, predicted = y.argmax(axis=1), p.argmax(axis=1)
    by_chance = np.average(np.subtract.outer(true, predicted) ** 2, weights=np.outer(w, w))
    return 1 - np.average((true - predicted) ** 2, weights=w) / by_chance


def precision(y, flagged, w):
    return np.average(y[flagged], weights=w[flagged])


def top(p):
    return p == p.max(axis=1, keepdims=True)


def by_class(statistic, y, p, w):
    return [statistic(y[:, k], p[:, k], w) for k in range(3)]


MULTICLASS_STATISTICS = {
    ("f1", "macro"): lambda y, p, w: np.mean(by_class(f1, y, top(p), w)),
    ("precision", "weighted"): lambda y, p, w: np.average(by_class(precision, y, top(p), w), weights=w @ y),
    ("f1", "micro"): lambda y, p, w: f1(y.ravel(), top(p).ravel(), w.repeat(3)),
    ("mcc", None): lambda y, p, w: mcc(y, top(p), w),
    ("kappa_quadratic", None): quadratic_kappa,
    ("roc_auc", "weighted"): lambda y, p, w: np.average(by_class(auc, y, p, w), weights=w @ y),
    ("roc_auc", "micro"): lambda y, p, w: auc(y.ravel(), p.ravel(), w.repeat(3)),
    ("roc_auc", "hand_till"): hand_till,
    ("average_precision", "macro"): lambda y, p, w: np.mean(by_class(average_precision, y, p, w)),
}


@pytest.mark.parametrize(("name", "average"), MULTICLASS_STATISTICS)
def test_multiclass_errors_match_the_sandwich_definition(name, average):
    frame, statistic = multiclass_sample(70, 3, seed=3), MULTICLASS_STATISTICS[name, average]
    y, w = np.eye(3, dtype=bool)[frame.y], frame.w.to_numpy()
    p, q = (frame.filter(regex=f"^{prefix}").to_numpy() for prefix in "pq")
    check = {"metric": name, "average": average, "versus": "baseline", "min": -9, "max": 9}
    found = evaluate(
        frame.assign(n=COPIES),
        count="n",
        classes="auto",
        weight="w",
        models={"a": {"scores": "p{class}"}, "b": {"scores": "q{class}"}},
        checks=check,
    )
    assert found.value(name, model="a", average=average) == pytest.approx(statistic(y, p, w))
    records = found.metric(name, model="a", average=average), found.one("comparisons", metric=name, average=average)
    expected = sandwich_ses(partial(statistic, y, p), partial(statistic, y, q), w)
    assert [record["se"] for record in records] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("scores", "reason"), [([0.6, 0.7, 0.3, 0.2], "single_case"), ([0.9, 0.2, 0.1, 0.8], "at_the_edge")]
)
def test_an_interval_that_cannot_be_had_is_absent_with_its_reason(scores, reason):
    found = evaluate({"y": [1, 0, 0, int(reason == "at_the_edge")], "s": scores})
    assert limits(found.metric("roc_auc")) == (None, None)
    assert found.coded(found.metric("roc_auc")["note"]) == ("no_interval", {"reason": (reason, {})})
    assert "few_positives" in found.codes()


def test_intervals_can_be_turned_off():
    found = evaluate(sample(), intervals=False, models=PAIR)
    assert {record["lower"] for record in found["metrics"] + found["comparisons"]} == {None}
    assert found.one("comparisons", metric="roc_auc")["difference"] > 0


def test_the_seed_decides_the_simulated_interval():
    frame = sample(5000)
    lowers = [evaluate(frame, intervals={"seed": seed}).metric("ece")["lower"] for seed in (1, 1, 2)]
    assert lowers[0] == lowers[1] != lowers[2]


def test_paired_delong():
    frame = sample()
    differences = [b - a for a, b in zip(placements(frame.y, frame.s), placements(frame.y, frame.t), strict=True)]
    record = evaluate(frame, models=PAIR).one("comparisons", metric="roc_auc")
    assert record["difference"] == pytest.approx(differences[0].mean())
    assert record["se"] == pytest.approx(delong_se(*differences))
    assert record["p_value"] == pytest.approx(2 * norm.sf(abs(record["difference"]) / record["se"]))


@pytest.mark.parametrize(("name", "classes"), [("accuracy", [0, 1]), ("recall", [1]), ("specificity", [0])])
def test_exact_mcnemar(name, classes):
    frame = sample()
    rows = frame[frame.y.isin(classes)]
    table = pd.crosstab((rows.s >= 0.5) == rows.y, (rows.t >= 0.5) == rows.y)
    record = evaluate(frame, models=PAIR).one("comparisons", metric=name)
    assert (record["p_value"], record["method"]) == (pytest.approx(mcnemar(table, exact=True).pvalue), "mcnemar-exact")


def test_paired_brier_has_the_error_of_a_paired_t_test():
    frame = sample()
    record = evaluate(frame, models=PAIR).one("comparisons", metric="brier")
    assert record["difference"] / record["se"] == pytest.approx(
        ttest_rel((frame.t - frame.y) ** 2, (frame.s - frame.y) ** 2).statistic
    )


def test_holm_runs_over_the_challengers():
    frame = sample().assign(u=lambda f: (f.s + f.t) / 2, v=lambda f: f.s**2)
    family = evaluate(frame, models={name: {"score": name} for name in "stuv"}, baseline="t").all(
        "comparisons", metric="roc_auc"
    )
    assert [record["model"] for record in family] == ["s", "u", "v"]
    expected = multipletests([record["p_value"] for record in family], method="holm")[1]
    assert [record["p_adjusted"] for record in family] == pytest.approx(expected)


def test_hard_labels_are_compared_with_the_baselines_first_threshold():
    frame = sample().assign(p=lambda f: (f.t >= 0.5).astype(int))
    found = evaluate(frame, models=PAIR | {"rules": {"prediction": "p"}})
    of_labels, of_scores = (found.one("comparisons", metric="f1", model=model) for model in ("rules", "b"))
    assert (of_labels["operating_point"], of_labels["baseline_operating_point"]) == ("prediction", "0.5")
    assert of_labels["p_value"] == of_scores["p_value"]


@pytest.mark.parametrize("positives", [3, 50, 200])
@pytest.mark.parametrize(("found", "cleared"), [(1, 1), (2, 2), (1, 4)])
def test_five_differing_cases_prove_nothing(positives, found, cleared):
    # An exact test that swaps the two models' predictions cannot give less than 2 / 2^5.
    table = {"y": [1, 1, 0, 0], "a": [0, 0, 1, 0], "b": [1, 0, 0, 0], "n": [found, positives - found, cleared, 900]}
    records = evaluate(table, count="n", models={name: {"prediction": name} for name in "ab"})["comparisons"]
    assert {record["metric"] for record in records} >= {"mcc", "f1", "precision"}
    assert min(record["p_value"] for record in records) > 0.05
    assert max(record["lower"] for record in records) < 0


def test_equal_models_that_flag_few_cases_are_seldom_called_different():
    rng, runs = np.random.default_rng(0), 300
    y = np.tile(np.arange(1000) < 50, runs)
    columns = {name: rng.random(len(y)) < np.where(y, 0.1, 0.005) for name in "ab"} | {"y": y}
    frame = pd.DataFrame(columns).astype(int).assign(run=np.arange(runs).repeat(1000))
    found = evaluate(frame, slices="run", models={name: {"prediction": name} for name in "ab"})
    assert 0.01 < np.mean([record["p_value"] < 0.05 for record in found.all("comparisons", metric="mcc")]) < 0.07


def test_rounding_noise_makes_no_interval():
    scores = {"p0": [1, 1, 1, 1, 0, 0], "p1": [0, 0, 2, 2, 1, 1], "p2": [0, 0, 1, 1, 1, 1]}
    columns = scores | {"y": [0, 0, 1, 1, 2, 2], "w": [2.5, 40, 2.5, 1, 2.5, 40]}
    found = evaluate(columns, classes="auto", weight="w", models={"m": {"scores": "p{class}", "scale": "raw"}})
    assert limits(found.metric("roc_auc", average="hand_till")) == (None, None)
