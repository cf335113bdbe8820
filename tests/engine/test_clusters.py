"""Rows in clusters, against statsmodels, the jackknife over clusters, and the definitions."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from support import (
    ONE_TAGGER,
    TAGS,
    TWO_TAGGERS,
    assert_close,
    auc,
    average_precision,
    evaluate,
    f1,
    hc2_error,
    jackknife_error,
    mcc,
    multiclass_sample,
    patients,
    tag_arrays,
    tagged,
)

MODELS = {"m": {"score": "s"}, "other": {"score": "t"}}
CLUSTERED = {"cluster": "patient", "models": MODELS}


def test_a_rate_has_the_hc2_error_of_its_denominator():
    frame = patients()
    found = evaluate(frame, **CLUSTERED)
    y, flagged, patient = frame["y"].to_numpy() == 1, frame["s"].to_numpy() >= 0.5, frame["patient"].to_numpy()
    everyone = np.ones(len(y), bool)
    rates = {"recall": (flagged, y), "precision": (y, flagged), "specificity": (~flagged, ~y)}
    rates |= {"accuracy": (flagged == y, everyone), "prevalence": (y, everyone)}
    for metric, (hit, among) in rates.items():
        record, sizes = found.metric(metric, model="m"), np.bincount(patient[among])
        assert record["se"] == pytest.approx(hc2_error(hit[among].astype(float), patient[among]))
        assert record["df"] == pytest.approx(sizes.sum() ** 2 / (sizes**2).sum() - 1)
        assert record["method"] == "cluster-wilson"


def test_equal_clusters_give_the_errors_of_statsmodels_and_a_t_test_of_their_means():
    frame = patients(200).groupby("patient").head(4).groupby("patient").filter(lambda rows: len(rows) == 4)
    found = evaluate(frame, **CLUSTERED)
    right = {name: ((frame[name] >= 0.5) == frame["y"]).astype(float) for name in "st"}
    fit = sm.OLS(right["s"].to_numpy(), np.ones(len(frame))).fit(
        cov_type="cluster", cov_kwds={"groups": frame["patient"]}
    )
    assert found.metric("accuracy", model="m")["se"] == pytest.approx(fit.bse[0])
    test = stats.ttest_rel(*(right[name].groupby(frame["patient"]).mean() for name in "ts"))
    compared = found.one("comparisons", metric="accuracy")
    assert [compared["p_value"], compared["lower"], compared["upper"]] == pytest.approx(
        [test.pvalue, *test.confidence_interval()]
    )


# The metrics from their definitions, since thousands of calls to scikit-learn take seconds. `y` is boolean.


ORACLES = {
    "roc_auc": auc,
    "average_precision": average_precision,
    "brier": lambda y, s, w: np.average((s - y) ** 2, weights=w),
    "f1": lambda y, s, w: f1(y, s >= 0.5, w),
    "mcc": lambda y, s, w: mcc(y, s >= 0.5, w),
}


@pytest.fixture(scope="module")
def weighted():
    frame = patients(120)
    return frame, evaluate(frame, **CLUSTERED, weight="w")


@pytest.mark.parametrize("metric", ORACLES)
def test_weighted_errors_and_differences_match_the_jackknife_over_clusters(weighted, metric):
    frame, found = weighted
    y, s, t, w, patient = (frame[name].to_numpy() for name in ("y", "s", "t", "w", "patient"))

    def value_and_gain(kept):
        first, second = (ORACLES[metric](y[kept] == 1, scores[kept], w[kept]) for scores in (s, t))
        return first, second - first

    own, paired = jackknife_error(value_and_gain, patient)
    assert found.metric(metric, model="m")["se"] == pytest.approx(own, rel=0.06)
    assert found.one("comparisons", metric=metric)["se"] == pytest.approx(paired, rel=0.06)


def copied(frame, times):
    return frame.assign(patient=range(len(frame))).loc[frame.index.repeat(times)]


SAMPLES = {
    "binary": (patients(60), {"models": MODELS}),
    "multiclass": (
        multiclass_sample(400, 5),
        {
            "classes": [0, 1, 2, 3, 4],
            "top_k": 2,
            "models": {"m": {"scores": "p{class}"}, "other": {"scores": "q{class}"}},
        },
    ),
    "multilabel": (tagged(250), TWO_TAGGERS),
}


@pytest.mark.parametrize("task", SAMPLES)
def test_copies_of_a_row_add_nothing(task):
    """Every number that has an error on the rows has about the same one on five copies of each."""
    frame, settings = SAMPLES[task]
    once, five = evaluate(frame, **settings), evaluate(copied(frame, 5), **settings, cluster="patient")
    for was, now in zip(once["metrics"], five["metrics"], strict=True):
        assert (was["lower"] is None) == (now["lower"] is None), now
        if was["se"] and was["metric"] in ("calibration_intercept", "calibration_slope"):
            # Independent rows get the regression's own error where that is larger than the sandwich.
            assert 0.7 * was["se"] < now["se"] < 1.08 * was["se"], now
        elif was["se"] and was["metric"] != "ece":
            assert now["se"] == pytest.approx(was["se"], rel=0.08), now
            assert now["widening"] == pytest.approx(np.sqrt(5), rel=0.08), now
        elif was["se"]:
            assert now["upper"] - now["lower"] == pytest.approx(was["upper"] - was["lower"], rel=0.25)
    for was, now in zip(once["comparisons"], five["comparisons"], strict=True):
        if was["se"]:
            assert now["se"] == pytest.approx(was["se"], rel=0.15), now
    for was, now in zip(once["calibration"][0]["bins"], five["calibration"][0]["bins"], strict=True):
        if was["lower"] is not None and was["cases"] >= 20:
            assert now["upper"] - now["lower"] == pytest.approx(was["upper"] - was["lower"], rel=0.15)


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_averages_over_tags_match_the_jackknife_over_clusters(average):
    frame = tagged(240).sort_values("p_cat")
    patient = np.arange(240) // 3
    y, p = tag_arrays(frame)
    found = evaluate(frame.assign(patient=patient), **ONE_TAGGER, cluster="patient", thresholds=[])

    def averaged(kept):
        tags = zip(y[kept].T, p[kept].T, strict=True) if average == "macro" else [(y[kept].ravel(), p[kept].ravel())]
        return np.mean([auc(truth == 1, scores, np.ones(len(scores))) for truth, scores in tags])

    expected = jackknife_error(averaged, patient)
    assert found.metric("roc_auc", model="m", average=average)["se"] == pytest.approx(expected, rel=0.06)
    assert len(found["datasets"][0]["clusters"]["holding"]) == len(TAGS)


def test_hand_till_matches_the_jackknife_over_clusters():
    frame = multiclass_sample(300, 3).sort_values("p0")
    patient = np.arange(300) // 3
    y, p = frame["y"].to_numpy(), frame[["p0", "p1", "p2"]].to_numpy()
    found = evaluate(
        frame.assign(patient=patient), classes=[0, 1, 2], models={"m": {"scores": "p{class}"}}, cluster="patient"
    )

    def hand_till(kept):
        pairs = [(i, kept & ((y == i) | (y == j))) for i in range(3) for j in range(3) if i != j]
        return np.mean([auc(y[rows] == i, p[rows, i], np.ones(rows.sum())) for i, rows in pairs])

    expected = jackknife_error(hand_till, patient)
    assert found.metric("roc_auc", model="m", average="hand_till")["se"] == pytest.approx(expected, rel=0.06)


def test_a_rate_has_the_hc2_error_among_many_classes_and_many_clusters():
    frame = multiclass_sample(12000, 6).assign(patient=lambda rows: (rows["p0"].rank() // 2.5).astype(int))
    found = evaluate(frame, classes="auto", models={"m": {"scores": "p{class}"}}, cluster="patient")
    flagged = frame[frame[[f"p{k}" for k in range(6)]].idxmax(axis=1) == "p0"]
    expected = hc2_error((flagged["y"] == 0).to_numpy(float), flagged["patient"].to_numpy())
    assert found["datasets"][0]["clusters"]["count"] == frame["patient"].nunique()
    assert found.metric("precision", class_="0")["se"] == pytest.approx(expected)


def test_counts_are_the_expanded_rows():
    frame = patients()
    counted = evaluate(frame, **CLUSTERED, count="n", slices=["g"])
    expanded = evaluate(frame.loc[frame.index.repeat(frame["n"])], **CLUSTERED, slices=["g"])
    for name in ("metrics", "comparisons", "gaps", "calibration"):
        assert_close(counted[name], expanded[name], 1e-9)


@cache
def in_order(task):
    """Rows, settings and their results, which serve every engine."""
    frame, settings = SAMPLES[task]
    frame = frame.head(130).assign(patient=lambda rows: np.arange(len(rows)) // 4)
    settings = settings | {"cluster": "patient", "weight": "w", "slices": ["g"]}
    return frame, settings, evaluate(frame, **settings)


@pytest.mark.parametrize("task", SAMPLES)
def test_every_engine_agrees_in_any_row_order(project, engine, task):
    frame, settings, expected = in_order(task)
    frame.sample(frac=1, random_state=0).to_parquet(project.folder / "data.parquet", row_group_size=40, index=False)
    found = project.evaluate(name="data.parquet", **settings, engine=engine)
    for name in ("metrics", "comparisons", "gaps", "calibration", "datasets"):
        assert_close(found[name], expected[name], 1e-7)


@pytest.mark.parametrize("task", SAMPLES)
def test_more_clusters_than_fit_the_cache_give_the_same_results(monkeypatch, task):
    frame, settings = SAMPLES[task]
    frame = frame.head(130).assign(patient=lambda rows: np.arange(len(rows)) % 33)
    settings = settings | {"cluster": "patient", "weight": "w"}
    expected = evaluate(frame, **settings)
    for module in ("stats.arrays", "engine.sampling.clustered"):
        monkeypatch.setattr(f"reportgen.{module}.IN_CACHE", 8)
    monkeypatch.setattr("reportgen.stats.clusters.IN_CACHE", 50)  # five clusters of ten bins
    found = evaluate(frame, **settings)
    for name in ("metrics", "comparisons", "calibration", "datasets"):
        assert_close(found[name], expected[name], 1e-7)


@pytest.mark.parametrize("rows", [255, 400])
@pytest.mark.parametrize("task", SAMPLES)
def test_the_rows_of_a_large_cluster_are_all_counted(task, rows):
    """Counts are kept in few bytes, and weights as floats."""
    frame, settings = SAMPLES[task]
    frame = frame.iloc[np.append(np.zeros(rows - 40, int), np.arange(40))]
    frame = frame.assign(patient=np.append(np.zeros(rows - 40, int), np.arange(40) // 4), w=1.0)
    settings = settings | {"cluster": "patient"}
    counted, weighed = evaluate(frame, **settings), evaluate(frame, **settings, weight="w")
    for name in ("se", "df"):
        assert_close([one[name] for one in counted["metrics"]], [one[name] for one in weighed["metrics"]], 1e-7)


def test_a_slice_has_the_errors_of_its_rows_alone():
    frame = patients()
    found = evaluate(frame, **CLUSTERED, slices=["g"])
    alone = evaluate(frame[frame["g"] == "a"], **CLUSTERED)
    assert_close(found.all("metrics", slice={"g": "a"}), [r | {"slice": {"g": "a"}} for r in alone["metrics"]], 1e-9)


def test_a_cluster_is_the_same_in_parts_of_other_types(project):
    frame = patients()
    project.write("parts/a.csv", frame[::2].assign(patient=lambda rows: rows["patient"].map(" {}.0".format)))
    project.write("parts/b.csv", frame[1::2])
    assert_close(project.evaluate(name="parts", **CLUSTERED)["metrics"], evaluate(frame, **CLUSTERED)["metrics"], 1e-9)


def test_a_rate_of_one_counts_each_cluster_as_one_trial():
    frame = pd.DataFrame({"patient": np.arange(16).repeat(10)}).assign(y=lambda rows: rows["patient"] % 2)
    record = evaluate(frame.assign(s=frame["y"] * 0.8 + 0.1), cluster="patient").metric("recall")
    assert record["lower"] == pytest.approx(8 / (8 + stats.t.ppf(0.975, 7) ** 2))


def test_clusters_keep_noise_from_failing_a_confident_check_or_marking_a_slice():
    """One patient with sixty misses is one piece of bad luck."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"patient": np.arange(12).repeat(60), "y": 1, "s": rng.choice([0.9, 0.1], 720, p=[0.95, 0.05])}
    )
    frame = frame.assign(g=frame["patient"] // 4, s=frame["s"].where(frame["patient"] > 0, 0.1))
    checks = [
        {"metric": "recall", "min": 0.8, "confident": True},
        {"metric": "recall", "across": "g", "max_difference": 0.1, "confident": True},
    ]
    settings = {"negative": 0, "slices": ["g"], "checks": checks}
    as_rows, as_clusters = evaluate(frame, **settings), evaluate(frame, **settings, cluster="patient")
    assert [check["status"] for check in as_rows["checks"]] == ["pass", "fail"]
    assert "slice_worse" in as_rows.codes()
    assert [check["status"] for check in as_clusters["checks"]] == ["inconclusive", "inconclusive"]
    assert "slice_worse" not in as_clusters.codes()


def test_a_slice_that_is_weak_in_many_clusters_is_still_found():
    frame = patients(200)
    frame["s"] = frame["s"].where(frame["g"] == "a", frame["s"] / 2)
    assert "slice_worse" in evaluate(frame, **CLUSTERED, slices=["g"]).codes()


def test_one_cluster_gives_no_interval_and_says_so():
    found = evaluate(patients().assign(patient="only"), **CLUSTERED)
    assert {record["lower"] for record in found["metrics"] + found["comparisons"]} == {None}
    assert {record["p_value"] for record in found["comparisons"]} == {None}
    assert found.coded(found.metric("roc_auc", model="m")["note"]) == (
        "no_interval",
        {"reason": ("single_cluster", {})},
    )
    assert found.finding("few_clusters") == ("one_cluster", {"column": "patient"})


def test_a_class_in_few_clusters_gets_a_caution():
    frame = patients(80)
    assert "few_clusters" not in evaluate(frame, **CLUSTERED).codes()
    found = evaluate(frame.assign(y=(frame["patient"] == 0).astype(int)), **CLUSTERED)
    assert found.finding("few_clusters") == ("few_clusters", {"name": "1", "count": 1})
    assert found.metric("recall", model="m")["lower"] is None
    assert found.metric("specificity", model="m")["lower"] is not None


@pytest.mark.parametrize("gap", ["", " ", "NA"])
def test_a_missing_cluster_follows_missing(project, gap):
    frame = patients().astype({"patient": str})
    frame.loc[5, "patient"] = gap
    assert "data.csv:7: column 'patient' has a missing value" in project.refusal(frame, **CLUSTERED)
    found = project.evaluate(frame, **CLUSTERED, missing="drop")
    assert found.dropped() == {("no_value_in", "patient"): 1}


def test_a_dataset_may_have_clusters_of_its_own(project):
    datasets = {"rows": "data.csv", "visits": {"path": "data.csv", "cluster": "patient"}}
    found = project.evaluate(patients(), datasets=datasets)
    assert [found.metric("roc_auc", dataset=name)["method"] for name in datasets] == ["delong-logit", "cluster-logit"]


def test_too_many_clusters_are_refused(project, monkeypatch):
    monkeypatch.setattr("reportgen.limits.CLUSTER_SUMS", 100)
    assert "40 clusters of 'test' would pass the limit" in project.refusal(patients(), **CLUSTERED)


def test_the_report_gives_the_clusters_and_their_widening(project):
    project.configure(patients(), **CLUSTERED, id="patient")
    assert project.run("--format", "markdown").status == 0
    page, found = (project.out / "report.md").read_text(), project.results()
    assert "in 40 clusters" in page
    assert f"× {found.metric('roc_auc', model='m')['widening']:.1f}" in page
    assert "assume independent rows" not in page
    assert not {"repeated_ids", "duplicate_ids"} & set(found.codes())
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize("rows_each", [1, 10])
@pytest.mark.parametrize(("differing", "outcome"), [(4, "unclear"), (5, "unclear"), (9, "better")])
def test_a_handful_of_clusters_is_no_more_proof_than_a_handful_of_cases(differing, outcome, rows_each):
    patient = np.arange(200)
    y, old = patient % 2, ((patient % 2 == 1) & (patient >= 60)) | (patient % 10 == 0)
    new = old | ((y == 1) & (patient < 2 * differing))
    frame = pd.DataFrame({"patient": patient, "y": y, "s": old * 1.0, "t": new * 1.0})
    found = evaluate(frame.loc[frame.index.repeat(rows_each)], **CLUSTERED)
    assert (stats.binomtest(differing, differing).pvalue < 0.05) == (outcome == "better")
    for metric in ("recall", "accuracy", "f1", "mcc"):
        assert found.one("comparisons", metric=metric)["outcome"] == outcome, metric


def test_clusters_that_agree_by_chance_do_not_make_a_rate_certain():
    right = np.tile(np.arange(60) < 43, 3)
    y = np.arange(180) % 2
    frame = {"patient": np.arange(3).repeat(60), "y": y, "s": np.where(right, y, 1 - y) * 1.0}
    accuracy = evaluate(frame, cluster="patient").metric("accuracy")
    as_independent = stats.binomtest(129, 180).proportion_ci(method="wilson")
    assert accuracy["lower"] < as_independent.low and accuracy["upper"] > as_independent.high


@pytest.mark.parametrize("seed", range(12))
def test_rounding_error_does_not_count_a_cluster_as_one_in_which_models_differ(seed):
    """The second model's precision is 1, so its influences are rounding error."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"y": [1, 0, 0, 1, 1, 0, 0, 1], "c": np.arange(8) // 2, "w": rng.lognormal(0, 0.6, 8)})
    frame = frame.assign(a=[0, 0, 1, 1, 0, 0, 0, 1], b=[1, 0, 0, 1, 1, 0, 0, 1])
    settings = {"weight": "w", "cluster": "c", "models": {name: {"prediction": name} for name in "ab"}}
    p_values = [
        evaluate(rows, **settings).one("comparisons", metric="precision")["p_value"]
        for rows in (frame, frame.assign(w=frame.w * 3), frame.assign(w=frame.w / 7))
    ]
    # They differ in three clusters of four, so the test is Student's t alone, whatever the unit of the weights.
    assert p_values == pytest.approx([p_values[0]] * 3)
