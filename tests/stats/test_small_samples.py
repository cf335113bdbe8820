"""Intervals and tests with empty cells, small classes and pure noise, against exact limits and known truths."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from support import TAGS, TWO_TAGGERS, evaluate, multiclass_sample, patients, sample, tagged

ANSWERS = {"models": {"m": {"prediction": "p"}}, "count": "n", "negative": 0}
SAMPLINGS = [{}, {"cluster": "patient"}, {"folds": "fold"}]


def wilson(hits, trials):
    return stats.binomtest(hits, trials).proportion_ci(method="wilson")


def of_each_dataset(found, name, **which):
    """The records of the slices, each of which is one simulated dataset."""
    return [record for record in found.all(name, **which) if record["slice"]]


def coverage(records, truth):
    return np.mean([record["lower"] <= truth <= record["upper"] for record in records])


@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("balanced_accuracy", lambda recall, specificity: (recall + specificity) / 2),
        ("youden_j", lambda recall, specificity: recall + specificity - 1),
        ("g_mean", lambda recall, specificity: np.sqrt(recall * specificity)),
        ("weaker", min),
    ],
)
def test_a_recall_of_one_is_as_unsure_as_wilson_says(name, formula):
    counts = pd.DataFrame({"y": [1, 0, 0], "p": [1, 1, 0], "n": [40, 1, 9_999]})
    own = {"weaker": {"formula": "min(tp / (tp + fn), tn / (tn + fp))", "better": "higher", "min": 0, "max": 1}}
    record = evaluate(counts, metrics=own, **ANSWERS).metric(name)
    assert record["lower"] == pytest.approx(formula(wilson(40, 40).low, 0.9999), abs=0.002)
    assert record["value"] <= record["upper"] <= 1


def test_models_that_agree_on_all_positives_may_still_differ_there():
    # One more miss in 40 would undo the lead of 25 in 2,000 negatives twice over, and 40 cases cannot rule that out.
    counts = pd.DataFrame(
        {"y": [1, 1, 0, 0, 0], "p": [1, 0, 0, 0, 1], "q": [1, 0, 0, 1, 1], "n": [36, 4, 1900, 25, 75]}
    )
    settings = ANSWERS | {"models": {"m": {"prediction": "p"}, "other": {"prediction": "q"}}}
    found = evaluate(counts, decide="balanced_accuracy", **settings)
    assert [record["could_be_best"] for record in found["ranking"]] == [True, True]
    many = evaluate(counts.assign(n=counts.n * 100), decide="balanced_accuracy", **settings)
    assert [record["could_be_best"] for record in many["ranking"]] == [True, False]


def test_small_classes_without_errors_keep_a_macro_average_unsure():
    rng, sizes, recalls, datasets = np.random.default_rng(0), [400, 6, 6, 6], [0.95, 0.9, 0.9, 0.9], 150
    rows = [
        {"dataset": dataset, "y": klass, "p": answer, "n": count}
        for dataset in range(datasets)
        for klass, (size, hits) in enumerate(zip(sizes, rng.binomial(sizes, recalls), strict=True))
        for answer, count in ((klass, hits), ((klass + 1) % 4, size - hits))
    ]
    settings = {"classes": [0, 1, 2, 3], "models": ANSWERS["models"], "count": "n", "slices": "dataset"}
    records = of_each_dataset(evaluate(pd.DataFrame(rows), **settings), "metrics", metric="recall", average="macro")
    assert len(records) == datasets
    assert coverage(records, np.mean(recalls)) >= 0.92
    assert np.median([record["upper"] - record["lower"] for record in records]) < 0.25


def test_many_equal_classes_do_not_bias_a_weighted_mean_or_the_largest_share():
    rng, classes, size, datasets = np.random.default_rng(0), 20, 200, 25
    y = rng.integers(0, classes, size * datasets)
    frame = pd.DataFrame({"y": y, "p": rng.permutation(y), "dataset": np.arange(len(y)) // size})
    found = evaluate(frame, classes=list(range(classes)), models=ANSWERS["models"], slices="dataset")
    for metric, average, truth in (("npv", "weighted", 1 - 1 / classes), ("majority_accuracy", None, 1 / classes)):
        assert coverage(of_each_dataset(found, "metrics", metric=metric, average=average), truth) >= 0.9


def test_macro_average_precision_of_rare_tags_covers_that_of_guessing():
    rng, rows, tags = np.random.default_rng(0), 500, [f"t{number}" for number in range(30)]
    columns = {tag: (rng.random(rows) < 0.02).astype(int) for tag in tags}
    columns |= {f"p_{tag}": rng.random(rows) for tag in tags}
    models = {"m": {"scores": "p_{class}", "scale": "raw"}}
    found = evaluate(pd.DataFrame(columns), multilabel=tags, label=None, positive=None, models=models)
    record = found.metric("average_precision", average="macro")
    assert record["lower"] <= 0.02 < record["value"] * 0.8


@pytest.mark.parametrize("folds", [None, "fold"])
def test_noise_is_never_surely_better_than_guessing(folds):
    rng, rows, datasets = np.random.default_rng(0), np.arange(300 * 40), 40
    frame = pd.DataFrame({"y": (rows % 10 == 0).astype(int), "s": rng.random(len(rows))})
    frame = frame.assign(dataset=rows // 300, fold=rows // 10 % 5)
    found = evaluate(frame, folds=folds, slices="dataset", models={"m": {"score": "s", "scale": "raw"}})
    for name, guessing in (("ks", 0), ("average_precision", 0.1)):
        records = of_each_dataset(found, "metrics", metric=name)
        assert len(records) == datasets
        assert coverage(records, guessing) >= 0.9


GATED = ["roc_auc", "f1", "accuracy", "log_loss"]


@pytest.fixture(scope="module", params=SAMPLINGS)
def model_and_copy(request):
    frame = patients(60).assign(t=lambda rows: rows.s, fold=lambda rows: rows.patient % 3)
    checks = [{"metric": name, "versus": "baseline", "no_worse_by": 0.001, "confident": True} for name in GATED]
    return evaluate(frame, models={"m": "s", "copy": "t"}, checks=checks, **request.param)


@pytest.mark.parametrize("name", GATED)
def test_identical_models_are_equal_and_pass_a_confident_gate(model_and_copy, name):
    compared = model_and_copy.one("comparisons", metric=name)
    assert (compared["lower"], compared["upper"], compared["p_value"]) == (0, 0, 1)
    assert model_and_copy.one("checks", metric=name)["status"] == model_and_copy["verdict"] == "pass"


def test_models_are_identical_only_on_the_tags_on_which_they_agree():
    frame = tagged()
    same = TAGS[0]
    found = evaluate(frame.assign(**{f"q_{same}": frame[f"p_{same}"]}), **TWO_TAGGERS)
    assert {record["class"] for record in found.all("comparisons", method="identical")} == {same}


def test_one_changed_answer_makes_models_not_identical():
    frame = sample().assign(t=lambda rows: rows.s.where(rows.index > 0, 1 - rows.s))
    compared = evaluate(frame, models={"m": "s", "nearly": "t"}).one("comparisons", metric="f1")
    assert compared["lower"] < 0 < compared["upper"]


def test_a_ratio_to_one_false_positive_reaches_the_mid_p_limit():
    counts = pd.DataFrame({"y": [1, 1, 0, 0], "p": [1, 0, 1, 0], "n": [900, 100, 1, 9_999]})
    record = evaluate(counts, **ANSWERS).metric("lr_plus")
    fewest = optimize.brentq(lambda mean: stats.poisson.sf(1, mean) + stats.poisson.pmf(1, mean) / 2 - 0.025, 0.001, 1)
    assert record["upper"] == pytest.approx(record["value"] / fewest, rel=0.05)


def test_weighting_rare_tags_by_their_size_does_not_bias_their_loss():
    rng, rows, tags = np.random.default_rng(0), 150, [f"t{number}" for number in range(60)]
    columns = {tag: (rng.random(rows) < 0.02).astype(int) for tag in tags}
    columns |= {f"p_{tag}": np.full(rows, 0.02) for tag in tags}
    models = {"m": {"scores": "p_{class}"}}
    found = evaluate(pd.DataFrame(columns), multilabel=tags, label=None, positive=None, models=models, thresholds=[])
    record = found.metric("brier", average="weighted")
    assert record["lower"] <= 0.02 * 0.98 < record["value"] - 1.96 * record["se"]


@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "partial_auc_0.2"])
def test_an_all_but_perfect_ranking_allows_for_a_rare_bad_case(name):
    # A model that scores 2% of the positives at random shows none of them among 40 in nearly half of its samples.
    rng = np.random.default_rng(0)

    def ranked(positives, at_random):
        negatives = np.linspace(0, 1, 10 * positives)
        scores = np.where(np.arange(positives) < at_random, rng.random(positives), 1.1)
        scores[-1] = 0.999
        frame = pd.DataFrame({"y": [0] * len(negatives) + [1] * positives, "s": np.append(negatives, scores) / 2})
        return evaluate(frame, max_fpr=0.2).metric(name)

    assert ranked(40, 0)["lower"] <= ranked(2000, 40)["value"]


def test_a_reversed_score_has_the_mirrored_interval_of_auc():
    frame = pd.DataFrame(
        {"y": [0] * 100 + [1] * 20, "s": np.append(np.linspace(0, 0.5, 100), np.linspace(0.49, 1, 20))}
    )
    right, wrong = (evaluate(rows).metric("roc_auc") for rows in (frame, frame.assign(s=1 - frame.s)))
    assert (wrong["lower"], wrong["upper"]) == pytest.approx((1 - right["upper"], 1 - right["lower"]))


def test_rounding_does_not_choose_the_side_on_which_a_mean_leaves_room():
    """Here classes on both sides of guessing ask for the same room."""
    frame = multiclass_sample(14, seed=53)
    settings = {"classes": [0, 1, 2, 3], "models": {"m": {"scores": "q{class}"}}, "weight": "w"}
    runs = evaluate(frame, count="n", **settings), evaluate(frame.loc[frame.index.repeat(frame.n)], **settings)
    counted, expanded = (found.metric("roc_auc", average="hand_till") for found in runs)
    assert (counted["lower"], counted["upper"]) == pytest.approx((expanded["lower"], expanded["upper"]))


def test_a_relative_bound_allows_for_the_noise_of_the_value_that_it_is_a_share_of():
    frame = pd.DataFrame({"y": [1] * 50 + [0] * 950, "s": 0.05, "t": 0.09})
    old, new = (-np.log(np.where(frame.y, frame[name], 1 - frame[name])) for name in "st")
    least = optimize.brentq(
        lambda share: np.mean(new - (1 + share) * old) + 1.96 * stats.sem(new - (1 + share) * old), 0, 1
    )
    checks = [
        {"metric": "log_loss", "versus": "baseline", "relative": True, "confident": True, "no_worse_by": least * factor}
        for factor in (0.98, 1.02)
    ]
    found = evaluate(frame, models={"old": "s", "new": "t"}, checks=checks)
    assert [check["status"] for check in found["checks"]] == ["inconclusive", "pass"]
