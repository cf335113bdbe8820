"""Cross-validation: the means over the folds, their intervals and tests, and counts that speak of cases."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk
from statsmodels.stats.proportion import proportion_confint
from support import (
    DASK,
    REPEATED,
    TWO_MODELS,
    assert_close,
    assert_mean_of,
    assert_test_of,
    by_fold,
    corrected,
    cross_validated,
    evaluate,
    multiclass_sample,
    sample,
)

MEASURES = {
    "roc_auc": lambda y, s, w: sk.roc_auc_score(y, s, sample_weight=w),
    "average_precision": lambda y, s, w: sk.average_precision_score(y, s, sample_weight=w),
    "brier": lambda y, s, w: sk.brier_score_loss(y, s, sample_weight=w),
    "recall": lambda y, s, w: sk.recall_score(y, s >= 0.5, sample_weight=w),
    "mcc": lambda y, s, w: sk.matthews_corrcoef(y, s >= 0.5, sample_weight=w),
}


RAW_MODELS = {name: model | {"scale": "raw"} for name, model in TWO_MODELS.items()}  # quicker: no calibration


def of_each_fold(frame, measure, score, weight=None):
    """On arrays, which scikit-learn checks faster than columns."""
    return by_fold(frame, lambda f: measure(f.y.to_numpy(), f[score].to_numpy(), weight and f[weight].to_numpy()))


@pytest.mark.parametrize("weight", [None, "w"])
def test_means_intervals_and_tests_follow_from_the_folds(weight):
    frame = cross_validated()
    found = evaluate(frame, folds=REPEATED, models=TWO_MODELS, weight=weight, slices="g")
    for name, measure in MEASURES.items():
        for within, rows in (({}, frame), ({"g": "b"}, frame[frame.g == "b"])):
            m = of_each_fold(rows, measure, "s", weight)
            if not within or name in ("roc_auc", "brier"):
                assert_mean_of(found.metric(name, model="m", slice=within), m)
            if name != "brier":
                gains = of_each_fold(rows, measure, "t", weight) - m
                assert_test_of(found.one("comparisons", metric=name, slice=within), gains)
            if not within:
                assert [record["value"] for record in found.all("folds", model="m", metric=name)] == approx(m)
    first = found.all("folds", model="m", metric="recall")[1]
    assert (first["repeat"], first["fold"], first["operating_point"]) == ("1", "2", "0.5")


def test_classes_and_averages_are_means_over_the_folds():
    frame = cross_validated(multiclass_sample(), noisy=())
    models = {"p": {"scores": "p{class}"}, "q": {"scores": "q{class}"}}
    found = evaluate(frame, classes=[0, 1, 2, 3], models=models, folds=REPEATED)

    def auc(rows, prefix):
        return sk.roc_auc_score(rows.y, rows.filter(regex=rf"^{prefix}\d"), multi_class="ovr")

    def top(rows, prefix):
        return rows.filter(regex=rf"^{prefix}\d").to_numpy().argmax(axis=1)

    assert_mean_of(found.metric("roc_auc", model="p", average="macro"), by_fold(frame, lambda f: auc(f, "p")))
    recalls = by_fold(frame, lambda f: sk.recall_score(f.y == 3, top(f, "p") == 3))
    assert_mean_of(found.metric("recall", model="p", class_="3"), recalls)
    gains = by_fold(frame, lambda f: (top(f, "q") == f.y).mean() - (top(f, "p") == f.y).mean())
    assert_test_of(found.one("comparisons", metric="accuracy"), gains)
    matrix = found.one("matrices", model="p")["counts"]
    assert matrix == approx(sk.confusion_matrix(frame.y, top(frame, "p")) / 3)


def test_tags_and_their_averages_are_means_over_the_folds():
    a, b = sample(seed=1), sample(seed=2)
    frame = pd.DataFrame({"a": a.y, "b": b.y, "s_a": a.s, "s_b": b.s, "t_a": a.t, "t_b": b.t})
    frame = cross_validated(frame.assign(g=a.g.replace("c", "b")), repeats=2, noisy=("s_a", "t_b"))
    raw = {"scale": "raw", "thresholds": 0.5}
    models = {"m": {"scores": "s_{class}"} | raw, "n": {"scores": "t_{class}"} | raw}
    found = evaluate(frame, label=None, positive=None, multilabel=["a", "b"], models=models, folds=REPEATED, slices="g")

    def f1(rows, model):
        return sk.f1_score(rows[["a", "b"]], rows[[f"{model}_a", f"{model}_b"]] >= 0.5, average="macro")

    assert_mean_of(found.metric("f1", model="m", average="macro"), by_fold(frame, lambda f: f1(f, "s")))
    of_slice = by_fold(frame[frame.g == "a"], lambda f: sk.roc_auc_score(f.b, f.s_b))
    assert_mean_of(found.metric("roc_auc", model="m", class_="b", slice={"g": "a"}), of_slice)
    gains = by_fold(frame, lambda f: f1(f, "t") - f1(f, "s"))
    assert_test_of(found.one("comparisons", metric="f1", average="macro"), gains)
    assert (found.value("cases", model="m"), found["datasets"][0]["cases"]) == (400, [a.y.sum(), b.y.sum()])


def test_repeats_of_the_same_predictions_add_no_cases():
    settings = {"slices": "g", "min_slice": 135, "id": "id", "worst_errors": 5, "count": "n"}
    settings["thresholds"] = [0.5, {"name": "few", "maximize": "recall", "subject_to": {"fp": {"max": 20}}}]
    frame = cross_validated(sample().assign(s=lambda f: f.t), noisy=())
    once, thrice = evaluate(frame[frame.repeat == 1], **settings), evaluate(frame, folds=REPEATED, **settings)
    for name in ("slices", "curves", "sweeps", "stops", "distributions", "gains", "operating_points"):
        assert_close(once[name], thrice[name], 1e-9)
    for name in ("cases", "positives", "tp", "fn"):
        assert_close(once.all("metrics", metric=name), thrice.all("metrics", metric=name))
    assert thrice["datasets"][0]["cases"] == once["datasets"][0]["cases"]
    assert [e["columns"]["id"] for e in thrice["worst_errors"]] == [e["columns"]["id"] for e in once["worst_errors"]]
    for pooled, plain in zip(thrice["calibration"][0]["bins"], once["calibration"][0]["bins"], strict=True):
        assert (pooled["cases"], pooled["observed"]) == (plain["cases"], approx(plain["observed"]))
        assert pooled["upper"] - pooled["lower"] >= plain["upper"] - plain["lower"]
    assert not {"duplicate_ids", "fold_leak", "repeats_differ"} & set(thrice.codes())


def test_few_positives_are_counted_as_cases():
    found = evaluate(cross_validated(sample(60), repeats=5, folds=2), folds=REPEATED)
    assert found.finding("few_positives").values == {"count": sample(60).y.sum()}


def test_counts_give_the_results_of_the_expanded_rows():
    frame = cross_validated()
    counted = evaluate(frame, folds=REPEATED, models=TWO_MODELS, count="n")
    expanded = evaluate(frame.loc[frame.index.repeat(frame.n)], folds=REPEATED, models=TWO_MODELS)
    for name in ("metrics", "comparisons", "folds"):
        assert_close(counted[name], expanded[name], 1e-9)


@pytest.mark.parametrize("engine", ["streaming", DASK], indirect=True)
def test_engines_and_row_orders_agree(project, engine):
    frame = cross_validated(repeats=2, folds=3)
    frame.loc[0, "id"] = frame.id[frame.fold != frame.fold[0]].iloc[0]
    settings = {"folds": REPEATED, "models": TWO_MODELS, "slices": "g", "id": "id"}
    expected = project.evaluate(frame, **settings)
    found = project.evaluate(frame.sample(frac=1, random_state=0), engine=engine | {"batch_rows": 600}, **settings)
    assert "fold_leak" in found.codes()
    for name in ("metrics", "comparisons", "folds", "gaps", "findings", "datasets", "calibration"):
        assert_close(found[name], expected[name], 1e-9)


def test_a_fold_without_a_value_is_named_and_no_check_passes():
    frame = cross_validated()
    frame.loc[(frame.repeat == 2) & (frame.fold == 4), "y"] = 0
    found = evaluate(frame, folds=REPEATED, checks=[{"metric": "roc_auc", "min": 0.1}])
    auc = found.metric("roc_auc")
    assert (auc["value"], auc["sd"]) == (None, None)
    fold = ("a_fold_of_repeat", {"fold": "4", "repeat": "2"})
    assert found.coded(auc["undefined"]) == ("undefined_in_fold", {"reason": ("no_positives", {}), "fold": fold})
    assert [r["value"] is None for r in found.all("folds", metric="roc_auc")] == [n == 8 for n in range(15)]
    assert found.value("accuracy") is not None and found["verdict"] == "inconclusive"
    assert found.finding("means_undefined").values["reason"].values["fold"] == fold


def test_a_slice_that_a_fold_lacks_keeps_only_its_counts():
    frame = cross_validated(repeats=1)
    frame.loc[(frame.g == "c") & (frame.fold > 3), "g"] = "a"
    found = evaluate(frame, folds="fold", slices="g")
    reason = ("undefined_in_folds", {"reason": ("no_cases", {}), "fold": ("a_fold", {"fold": "4"}), "count": 1})
    assert found.coded(found.metric("accuracy", slice={"g": "c"})["undefined"]) == reason
    assert found.value("cases", slice={"g": "c"}) == (frame.g == "c").sum()
    assert found.one("gaps", metric="recall")["undefined_in"] == [{"g": "c"}]
    assert "slice_means_undefined" in found.codes()


def test_folds_that_agree_by_chance_are_as_unsure_as_their_rows():
    frame = pd.DataFrame({"y": [1, 1, 0, 0] * 3, "s": [0.9, 0.3, 0.4, 0.1] * 3})
    found, of_rows = evaluate(frame.assign(fold=np.repeat([1, 2, 3], 4)), folds="fold"), evaluate(frame)
    for name in ("roc_auc", "recall", "mcc"):
        record, plain = found.metric(name), of_rows.metric(name)
        assert record["sd"] == 0 and record["lower"] < plain["lower"] and record["upper"] > plain["upper"]


@pytest.mark.parametrize("hits", [0, 12, 30])
def test_the_floor_of_a_rate_is_wilsons_interval_on_two_thirds_of_the_cases(hits):
    frame = pd.DataFrame({"y": [1] * 30 + [0] * 30, "s": np.arange(60) < hits, "fold": np.arange(60) % 3})
    recall = evaluate(frame.astype(int), folds="fold").metric("recall")
    expected = stats.binomtest(hits * 2 // 3, 20).proportion_ci(method="wilson")
    assert (recall["lower"], recall["upper"]) == approx(tuple(expected))


def gain_in_auc(rows):
    positive, scores = rows.y.to_numpy() == 1, rows[["s", "t"]].to_numpy()
    of_s, of_t = (np.sign(scores[positive, np.newaxis] - scores[~positive]).mean(axis=(0, 1)) + 1) / 2
    return of_t - of_s


@pytest.mark.parametrize(("repeats", "times"), [(1, 0.5), (3, 1.5)])
def test_a_paired_error_is_the_larger_of_that_of_the_folds_and_that_of_the_rows(repeats, times):
    floor_binds = set()
    for seed in range(8):
        frame = cross_validated(sample(150, seed), repeats=repeats, noisy=())
        gaps = by_fold(frame, gain_in_auc)
        of_folds = corrected(gaps)["se"]
        floor = evaluate(frame, models=RAW_MODELS).one("comparisons", metric="roc_auc")["se"] * (repeats * times) ** 0.5
        compared = evaluate(frame, folds=REPEATED, models=RAW_MODELS).one("comparisons", metric="roc_auc")
        assert compared["se"] == approx(max(of_folds, floor))
        floor_binds.add(floor > of_folds)
    assert False in floor_binds and (repeats == 1 or True in floor_binds)


def test_an_auc_just_under_one_is_as_unsure_as_a_share_with_its_variance():
    frame = pd.DataFrame({"y": [1] * 150 + [0] * 250, "s": np.linspace(1, 0, 400), "fold": np.arange(400) % 5})
    frame.loc[0, "s"] = 0.25  # one positive case ranks below most negative ones
    auc = evaluate(frame, folds="fold").metric("roc_auc")
    trials, alpha = auc["value"] * (1 - auc["value"]) / auc["se"] ** 2, 2 * stats.norm.sf(stats.t.isf(0.025, 4))
    lower, _ = proportion_confint(auc["value"] * trials, trials, alpha, method="wilson")
    assert auc["lower"] == approx(lower, abs=0.005)


def test_folds_and_rows_that_all_agree_give_no_interval_and_no_test():
    frame = pd.DataFrame({"y": [1, 1, 0, 0] * 3, "s": [0.9, 0.7, 0.4, 0.1] * 3, "t": [0.9, 0.8, 0.2, 0.1] * 3})
    found = evaluate(frame.assign(fold=np.repeat([1, 2, 3], 4)), folds="fold", models=TWO_MODELS)
    auc, test = found.metric("roc_auc", model="m"), found.one("comparisons", metric="roc_auc")
    assert (auc["value"], auc["sd"], auc["lower"]) == (1, 0, None)
    assert (test["difference"], test["p_value"], test["outcome"]) == (0, None, "untested")
    assert found.coded(auc["note"]) == found.coded(test["note"]) == ("no_interval", {"reason": ("folds_agree", {})})


def test_a_guess_is_one_class_for_all_folds():
    frame = {"y": [1, 1, 1, 0, 0, 0, 0, 0], "s": [0.6] * 8, "fold": [1] * 4 + [2] * 4}
    assert evaluate(frame, folds="fold").value("majority_accuracy") == 5 / 8


def test_what_the_spread_of_folds_cannot_judge_has_no_interval():
    found = evaluate(cross_validated(), folds=REPEATED)
    for record in map(found.metric, ("prevalence", "ece")):
        assert record["sd"] > 0 and record["lower"] is None and found.coded(record["note"]).code == "no_interval"


def test_without_intervals_there_is_still_a_mean_and_a_spread():
    frame = cross_validated()
    auc = evaluate(frame, folds=REPEATED, intervals=False).metric("roc_auc")
    values = by_fold(frame, lambda f: sk.roc_auc_score(f.y, f.s))
    assert (auc["value"], auc["sd"], auc["lower"]) == (approx(values.mean()), approx(values.std(ddof=1)), None)


def test_repeats_with_other_numbers_of_folds():
    frame = pd.concat([cross_validated(repeats=1, folds=2), cross_validated(repeats=1, folds=4).assign(repeat=2)])
    found = evaluate(frame, folds=REPEATED)
    values = by_fold(frame, lambda f: sk.roc_auc_score(f.y, f.s))
    assert found.metric("roc_auc")["se"] == approx(values.std(ddof=1) * np.sqrt(1 / 6 + (2 * 1 + 4 / 3) / 6))
    sizes = {"smallest": "1", "fewest": 2, "largest": "2", "most": 4}
    assert found.finding("repeats_differ") == ("repeats_differ_in_folds", sizes)


def test_a_confident_check_and_a_gap_use_the_corrected_intervals():
    frame = cross_validated()
    auc = evaluate(frame, folds=REPEATED).metric("roc_auc")
    checks = [{"metric": "roc_auc", "min": auc["lower"] + step, "confident": True} for step in (-1e-6, 1e-6)]
    found = evaluate(frame, folds=REPEATED, checks=checks, slices="g")
    assert [check["status"] for check in found["checks"]] == ["pass", "inconclusive"]
    rates = [found.metric("selection_rate", slice={"g": name}) for name in "abc"]
    values, lower, upper = (np.array([rate[key] for rate in rates]) for key in ("value", "lower", "upper"))
    bonferroni = stats.t.ppf(1 - 0.025 / 3, 14) / stats.t.ppf(1 - 0.025, 14)
    widest = max(values + bonferroni * (upper - values)) - min(values - bonferroni * (values - lower))
    assert found.one("gaps", metric="selection_rate")["difference_limits"][1] == approx(widest)


def test_repeats_do_not_make_a_slice_weak():
    frame = sample(1500)
    mild, severe = (
        frame.assign(s=frame.s.where((frame.g != "a") | (frame.y == 0), frame.s * by)) for by in (0.85, 0.4)
    )
    repeated = cross_validated(mild, repeats=10)
    assert "slice_worse" in evaluate(repeated, slices="g").codes()
    assert "slice_worse" not in evaluate(repeated, slices="g", folds=REPEATED).codes()
    found = evaluate(cross_validated(severe), slices="g", folds=REPEATED)
    weak = found.all("findings", code="slice_worse")
    assert [finding["slice"] for finding in weak] == [{"g": "a"}]
    assert found.coded(weak[0]["message"]).values["count"] == (frame.g == "a").sum()


def test_only_the_dataset_that_has_folds_is_averaged(project):
    project.write("cv.csv", cross_validated())
    project.write("test.csv", sample(seed=3))
    project.configure(datasets={"cv": {"path": "cv.csv", "folds": REPEATED}, "test": "test.csv"}, models=TWO_MODELS)
    assert project.run("--format", "markdown").status == 0
    found = project.results()
    methods = [found.metric("roc_auc", dataset=name, model="m")["method"] for name in ("cv", "test")]
    assert methods == ["nadeau-bengio", "delong-logit"]
    assert "On cv: Intervals are at 95%. They and all tests use Nadeau" in (project.out / "report.md").read_text()


def test_history_compares_means_and_tells_when_the_folds_are_new(project):
    frame = cross_validated(repeats=1)
    project.configure(frame, history="history")
    project.run()
    before = project.results().metric("roc_auc")
    project.configure(cross_validated(sample(seed=5)), history="history", folds=REPEATED)
    assert project.run().status == 0
    found = project.results()
    now, change = found.metric("roc_auc"), next(c for c in found["history"]["changes"] if c["metric"] == "roc_auc")
    reach = np.hypot(now["upper"] - now["value"], before["value"] - before["lower"])
    assert change["upper"] == approx(now["value"] - before["value"] + reach)
    assert found.finding("dataset_changed").values["keys"] == ["folds"]


def test_the_report_plots_the_folds_and_says_what_the_intervals_describe(project):
    project.configure(cross_validated(), folds=REPEATED, models=TWO_MODELS | {"hard": {"prediction": "y"}})
    assert project.run().status == 0
    page, auc = (project.out / "report.md").read_text(), project.results().metric("roc_auc", model="m")
    assert "400 cases" in page and "describe the training procedure, not one fitted model" in page
    assert f"{auc['value']:.3f} ± {auc['sd']:.3f}" in page
    assert len(list((project.out / "figures").glob("*folds*"))) == 4
    assert project.cli("verify", project.out).status == 0

    stored = project.results()
    del stored["folds"][0]
    project.write("out/results.json", json.dumps(stored))
    outcome = project.cli("verify", project.out)
    assert outcome.status == 1 and "folds [test, m" in outcome.out
