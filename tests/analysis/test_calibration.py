"""The slope, the intercept, O:E, the smooth curve and the finding, against statsmodels."""

import decimal
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from support import assert_close, evaluate, multiclass_sample, regressions

import reportgen

METRICS = ("mean_score", "observed_expected", "calibration_intercept", "calibration_slope")
LEAN = {"thresholds": []}


def risks(rows=3000, *, shift=0.0, slope=1.0, centre=-1.0, spread=1.2, seed=0):
    """`s` is what the model says, and the true logit is `shift` + `slope` times its logit, around the centre."""
    rng = np.random.default_rng(seed)
    x = rng.normal(centre, spread, rows)
    y = (rng.random(rows) < expit(centre + shift + slope * (x - centre))).astype(int)
    columns = {"y": y, "s": expit(x), "t": expit(x + rng.normal(0, 0.5, rows)), "w": rng.lognormal(0, 0.6, rows)}
    return pd.DataFrame(columns | {"g": rng.choice(["a", "b"], rows), "c": np.arange(rows) // 10})


def ways(found):
    """The codes of the ways to err that the findings name."""
    named = []
    for finding in found.all("findings", code="miscalibrated"):
        named += [way.code for way in found.coded(finding["message"]).values["ways"]]
    return named


@pytest.mark.parametrize(("rows", "tolerance"), [(120, 1e-8), (30_000, 1e-6)])
@pytest.mark.parametrize("weight", [None, "w"])
def test_values_and_standard_errors_are_those_of_a_logistic_regression(rows, tolerance, weight):
    frame = risks(rows, shift=0.3, slope=0.7)
    found = evaluate(frame, weight=weight, **LEAN)
    usual = regressions(frame, weight=weight)
    for name, fit in regressions(frame, weight=weight, cov_type="HC0").items():
        record, se = found.metric(name), fit.bse[-1] if weight else max(fit.bse[-1], usual[name].bse[-1])
        assert record["value"] == pytest.approx(fit.params[-1], abs=tolerance)
        assert record["se"] == pytest.approx(se, rel=1e-5)
        assert record["upper"] == pytest.approx(record["value"] + 1.959964 * se, abs=1e-5)
    weights = frame[weight] if weight else None
    assert found.value("mean_score") == pytest.approx(np.average(frame.s, weights=weights))
    # O:E is the rate of a Poisson regression with the probabilities as exposure.
    poisson = sm.GLM(frame.y, np.ones(rows), sm.families.Poisson(), exposure=frame.s, var_weights=weights)
    fit, ratio = poisson.fit(cov_type="HC0", tol=1e-13), found.metric("observed_expected")
    expected = np.exp([fit.params.iloc[0], *fit.conf_int().iloc[0]])
    assert [ratio["value"], ratio["lower"], ratio["upper"]] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("times", "plus"),
    [(0.002, 0.0), (0.01, -4.0), (300.0, 0.0)],
    ids=["narrow", "narrow and rare", "far beyond floats"],
)
def test_the_slope_is_found_on_any_scale(times, plus):
    frame = risks(20_000)
    slope = regressions(frame)["calibration_slope"].params[-1]
    found = evaluate(frame.assign(z=logit(frame.s) * times + plus), models={"m": {"score": "z", "scale": "logit"}})
    assert found.value("calibration_slope") == pytest.approx(slope / times, rel=1e-5)


def test_a_few_far_scores_do_not_coarsen_the_rest():
    frame = risks(20_000)
    far = pd.DataFrame({"y": [0, 1], "s": [1e-300, 1 - 1e-15]})
    found = evaluate(pd.concat([frame, far]), **LEAN)
    assert found.value("calibration_slope") == pytest.approx(regressions(frame)["calibration_slope"].params[-1], 1e-5)


def test_logits_and_lower_scores_give_the_same():
    frame = risks(300)
    models = {
        "m": {"score": "s"},
        "logit": {"score": "z", "scale": "logit"},
        "lower": {"score": "r", "direction": "lower"},
    }
    found = evaluate(frame.assign(z=logit(frame.s), r=1 - frame.s), models=models, **LEAN)
    for name in METRICS:
        own, *others = (found.value(name, model=model) for model in models)
        assert others == pytest.approx([own, own])


def test_probabilities_of_0_and_1_that_came_true_do_not_move_the_fits():
    frame = risks(300).assign(n=1)
    everything = pd.concat([frame, pd.DataFrame({"y": [0, 1], "s": [0.0, 1.0], "n": [5, 2]})])
    found = evaluate(everything, count="n", **LEAN)
    for name, fit in regressions(frame).items():
        assert found.value(name) == pytest.approx(fit.params[-1])
        assert found.coded(found.metric(name)["note"]) == ("leaves_out_certain", {"count": 7})
    assert found["calibration"][0]["certain_cases"] == 7
    assert found.value("observed_expected") == pytest.approx((frame.y.sum() + 2) / (frame.s.sum() + 2))


def with_certain_errors():
    frame = risks(600, spread=0.8)
    certain = pd.DataFrame({"y": [0] * 80 + [1] * 20 + [1] * 80 + [0] * 20, "s": [0.0] * 100 + [1.0] * 100})
    frame = pd.concat([frame, certain.assign(w=1.5, c=np.arange(200) % 60)], ignore_index=True)
    return frame, frame.assign(s=frame.s.replace({0.0: 0.005, 1.0: 0.995}))


@pytest.mark.parametrize("weight", [None, "w"])
def test_probabilities_of_0_and_1_that_were_wrong_enter_the_fits_as_rounded_ones(weight, engine):
    frame, as_rounded = with_certain_errors()
    checks = [{"metric": "calibration_slope", "min": 0.8, "max": 1.25}]
    found = evaluate(frame, weight=weight, checks=checks, engine=engine, **LEAN)
    for name, fit in regressions(as_rounded, weight=weight).items():
        assert found.value(name) == pytest.approx(fit.params[-1], abs=1e-4)
    assert (found["calibration"][0]["certain_cases"], found["calibration"][0]["certain_cases_fitted"]) == (0, 200)
    assert found["verdict"] == "fail"
    assert {"too_extreme", "wrong_at_zero", "wrong_at_one"} <= set(ways(found))


def test_clusters_see_the_same_rounded_probabilities():
    frame, as_rounded = with_certain_errors()
    found, expected = (evaluate(rows, cluster="c", **LEAN).metric("calibration_slope") for rows in (frame, as_rounded))
    assert [found["value"], found["se"]] == pytest.approx([expected["value"], expected["se"]], rel=1e-4)


def test_a_model_that_is_always_certain_and_often_wrong_is_miscalibrated():
    found = evaluate({"y": [0, 1, 1, 0], "s": [0.0, 0.0, 1.0, 1.0], "n": [80, 20, 80, 20]}, count="n", **LEAN)
    assert ways(found) == ["wrong_at_zero", "wrong_at_one"]


@pytest.mark.parametrize("digits", [2, 3])
def test_true_risks_that_were_rounded_to_0_stay_calibrated(digits):
    frame = risks(60_000, centre=-5, spread=1.8)
    frame["s"] = frame.s.round(digits)
    assert frame.y[frame.s == 0].any()
    found = evaluate(frame, **LEAN)
    assert found.value("calibration_slope") == pytest.approx(1, abs=0.06)
    assert ways(found) == []


@pytest.mark.parametrize(
    ("y", "s", "reason", "has_intercept"),
    [
        ([0, 1, 0, 1], [0.3, 0.3, 0.3, 0.3], "constant_probability", True),
        ([0, 0, 1, 1], [0.1, 0.2, 0.7, 0.8], "classes_separated", True),
        ([0, 0, 1, 1], [0.1, 0.5, 0.5, 0.8], "classes_separated", True),
        ([1, 1, 0, 0], [0.1, 0.2, 0.7, 0.8], "classes_separated", True),
        ([0, 1, 0, 1], [0.0, 1.0, 1.0, 0.0], "all_certain", False),
        ([0, 0, 1, 1], [0.1, 0.2, 1.0, 1.0], "one_class_uncertain", False),
        ([0, 0, 0, 0], [0.1, 0.2, 0.3, 0.4], "no_positives", False),
    ],
)
def test_there_is_a_reason_where_there_is_no_slope(y, s, reason, has_intercept):
    found = evaluate({"y": y, "s": s}, negative=0, **LEAN)
    assert found.value("calibration_slope") is None
    assert found.coded(found.metric("calibration_slope")["undefined"]).code == reason
    assert (found.value("calibration_intercept") is not None) == has_intercept
    assert found["calibration"][0]["curve"] is None


def test_only_probabilities_of_one_class_have_these_metrics():
    raw = evaluate(risks(50), models={"m": {"score": "s", "scale": "raw"}})
    assert {raw.coded(raw.metric(name)["undefined"]).code for name in METRICS} == {"raw_scores"}
    classes = evaluate(multiclass_sample(50), classes=[0, 1, 2, 3], models={"m": {"scores": "p{class}"}})
    assert not {record["metric"] for record in classes["metrics"]} & set(METRICS)
    assert evaluate({"y": [0, 1], "s": [0.0, 0.0]}).value("observed_expected") is None


def test_clusters_get_the_cluster_sandwich():
    frame = risks(4000)
    frame["y"] = (np.random.default_rng(1).random(400)[frame.c] < frame.s).astype(int)
    found = evaluate(frame, cluster="c", **LEAN)
    fits = regressions(frame, cov_type="cluster", cov_kwds={"groups": frame.c})
    for name, fit in fits.items():
        # The two corrections for few clusters differ by about 1 / clusters.
        assert found.metric(name)["se"] == pytest.approx(fit.bse[-1], rel=0.01)
    assert found.metric("calibration_intercept")["widening"] > 2
    curve, plain = (run["calibration"][0]["curve"] for run in (found, evaluate(frame, **LEAN)))
    assert curve["observed"] == plain["observed"]
    assert (np.subtract(curve["lower"], plain["lower"]) < 0).all()


def test_folds_give_the_mean_of_their_fits():
    frame = risks(1200).assign(fold=np.arange(1200) % 4)
    slopes = [regressions(rows)["calibration_slope"].params[-1] for _, rows in frame.groupby("fold")]
    record = evaluate(frame, folds="fold", **LEAN).metric("calibration_slope")
    assert [record["value"], record["sd"]] == pytest.approx([np.mean(slopes), np.std(slopes, ddof=1)])


def test_every_engine_gives_the_same(project, engine):
    frame = risks(900, slope=0.6)
    settings = {"weight": "w", "slices": [{"column": "g", "calibration": True}], **LEAN}
    whole = project.evaluate(frame, **settings)
    batched = project.evaluate(engine=engine | {"batch_rows": 400}, **settings)
    for name in ("metrics", "calibration", "bands", "findings"):
        assert_close(whole[name], batched[name])


def test_checks_bound_them_by_slice_and_against_the_baseline():
    frame = risks(2000, slope=0.6)
    checks = [
        {"metric": "calibration_slope", "min": 0.8, "max": 1.2, "per": "g"},
        {"metric": "observed_expected", "min": 0.5, "max": 2, "confident": True},
        {"metric": "calibration_slope", "versus": "baseline", "min": -0.5},
    ]
    models = {"m": {"score": "s"}, "other": {"score": "t"}}
    found = evaluate(frame, models=models, slices="g", checks=checks, **LEAN)
    in_a = found.one("checks", model="m", slice={"g": "a"})
    assert in_a["status"] == "fail"
    assert in_a["value"] == pytest.approx(regressions(frame[frame.g == "a"])["calibration_slope"].params[-1])
    assert {check["status"] for check in found.all("checks", metric="observed_expected")} == {"pass"}
    influences = []
    for score in "st":
        fit = regressions(frame, score)["calibration_slope"]
        influences.append(fit.model.score_obs(fit.params) @ fit.cov_params()[-1])
    comparison = found.one("comparisons", metric="calibration_slope")
    assert comparison["se"] == pytest.approx(np.linalg.norm(influences[0] - influences[1]), rel=1e-3)
    assert comparison["outcome"] not in ("better", "worse")


def test_a_history_follows_the_slope_which_cannot_decide(project):
    settings = {"history": "past", "checks": [{"metric": "calibration_slope", "versus": "previous", "min": -0.2}]}
    slopes = []
    for frame in (risks(1000), risks(1000, slope=0.5, seed=1)):
        slopes.append(regressions(frame)["calibration_slope"].params[-1])
        project.configure(frame, report={"sections": ["history"], "formats": ["markdown"]}, **settings, **LEAN)
        project.run()
    (check,) = project.results()["checks"]
    assert (check["value"], check["status"]) == (pytest.approx(slopes[1] - slopes[0], abs=1e-6), "fail")
    assert "Calibration slope" in (project.out / "report.md").read_text()
    assert "cannot rank models" in project.cli("run", project.configure(decide="calibration_slope")).err


def test_the_curve_is_a_spline_regression_with_its_band():
    frame = risks(1000, centre=-1.5)
    frame["s"] = expit(logit(frame.s) + 0.15 * logit(frame.s) ** 2 - 0.5).round(2).clip(0.01, 0.99)
    curve = evaluate(frame, **LEAN)["calibration"][0]["curve"]
    x, balanced = logit(frame.s.to_numpy()), 1 / frame.groupby("y").y.transform("size").to_numpy()
    knots = np.quantile(x, [0.05, 0.35, 0.65, 0.95], weights=balanced, method="inverted_cdf")

    def basis(values):
        """That of Hastie, Tibshirani and Friedman for natural cubic splines."""
        cubes = np.maximum(values[:, np.newaxis] - knots, 0) ** 3
        bends = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones(len(values)), values, bends[:, :-1] - bends[:, -1:]])

    fit = sm.GLM(frame.y.to_numpy(), basis(x), sm.families.Binomial()).fit(cov_type="HC0")
    expected = fit.get_prediction(basis(logit(np.array(curve["predicted"])))).summary_frame()
    assert curve["knots"] == 4
    for key, column in (("observed", "mean"), ("lower", "mean_ci_lower"), ("upper", "mean_ci_upper")):
        assert curve[key] == pytest.approx(expected[column].tolist(), abs=2e-4)


def test_rare_positives_are_drawn_on_the_logit_scale(project):
    project.configure(risks(8000, centre=-5.3), report={"sections": ["calibration"], "formats": ["html"]})
    project.run()
    page = (project.out / "report.html").read_text()
    assert "restricted cubic spline" in page and "logit scale" in page
    ax = reportgen.load_results(project.out).plot("calibration")
    assert ax.get_xscale() == "logit" and "0.1%" in [label.get_text() for label in ax.get_yticklabels()]
    assert len(project.results()["calibration"][0]["curve"]["groups_predicted"]) == 10


@pytest.mark.parametrize(
    ("error", "named"),
    [
        ({}, []),
        ({"shift": 0.4}, ["too_low"]),
        ({"shift": -0.4}, ["too_high"]),
        ({"slope": 0.6, "centre": 0}, ["too_extreme"]),
        ({"slope": 1.6, "centre": 0}, ["too_cautious"]),
        ({"slope": -1, "centre": 0}, ["not_rising"]),
        ({"slope": 0.6, "shift": 0.5}, ["too_low", "too_extreme"]),
    ],
)
def test_the_finding_says_which_way_the_model_errs(error, named):
    assert ways(evaluate(risks(**error), **LEAN)) == named


def test_an_error_too_small_to_matter_is_no_finding():
    def counted(predicted, observed):
        cases = np.round(np.array([*(1 - np.array(observed)), *observed]) * 1e7)
        return evaluate({"y": [0, 0, 1, 1], "s": predicted * 2, "n": cases}, count="n", **LEAN)

    slight = counted([0.1, 0.4], [0.105, 0.405])
    assert slight.metric("observed_expected")["lower"] > 1 > slight.metric("calibration_slope")["upper"]
    assert ways(slight) == []
    # The slope is one half, over scores that hardly differ.
    assert ways(counted([0.098, 0.102], [0.099, 0.101])) == []
    rare = counted([0.029] * 2, [0.037] * 2).finding("miscalibrated")
    assert ("too_low", pytest.approx({"predicted": 0.029, "observed": 0.037})) in rare.values["ways"]


def test_copies_of_a_case_are_no_evidence():
    copied = pd.concat([risks(100, seed=3).assign(c=range(100), fold=np.arange(100) % 5, rep=rep) for rep in range(20)])
    assert ways(evaluate(copied, **LEAN))
    assert not ways(evaluate(copied, cluster="c", **LEAN))
    assert not ways(evaluate(copied, folds={"fold": "fold", "repeat": "rep"}, **LEAN))


def test_each_tag_has_its_own_numbers_and_is_named_in_the_finding():
    sound, timid = risks(), risks(shift=0.6, seed=1)
    frame = pd.DataFrame({"a": sound.y, "p_a": sound.s, "b": timid.y, "p_b": timid.s})
    found = evaluate(frame, label=None, positive=None, multilabel=["a", "b"], models={"m": {"scores": "p_{class}"}})
    for name, fit in regressions(timid).items():
        assert found.value(name, class_="b") == pytest.approx(fit.params[-1], abs=1e-6)
    assert ("too_low_for_tags", {"tags": ["b"]}) in found.finding("miscalibrated").values["ways"]


SHORT = decimal.Context(prec=40)  # only the sum needs hundreds of digits


def exact_intercept(logits, labels):
    """The root of Σ (y − p) by bisection, with enough digits that no term is lost beside a 1."""
    with decimal.localcontext(prec=900):
        odds_against = [SHORT.exp(-int(x)) for x in logits]
        low, high = Decimal("1e-435"), Decimal("1e435")  # of the factor on those odds
        for _ in range(45):
            middle = SHORT.sqrt(low * high)
            if sum(1 / (1 + middle * odds) for odds in odds_against) > sum(labels):
                low = middle
            else:
                high = middle
        return -float(SHORT.ln(low))


def test_an_intercept_of_errors_made_with_near_certainty_is_right_or_undefined():
    rng = np.random.default_rng(1)
    logits = np.vstack([[305, -305, -493, 123], rng.normal(size=(60, 4)) * np.geomspace(3, 200, 60)[:, None]]).round()
    labels = [0, 1, 0, 1]
    frame = {"y": labels * len(logits), "x": logits.ravel(), "g": np.arange(len(logits)).repeat(4)}
    found = evaluate(frame, models={"m": {"score": "x", "scale": "logit"}}, slices="g")
    values = [found.value("calibration_intercept", slice={"g": str(number)}) for number in range(len(logits))]
    assert values[0] is None
    assert sum(value is not None for value in values) > 30
    for value, own in zip(values, logits, strict=True):
        assert value is None or value == pytest.approx(exact_intercept(own, labels), abs=1e-4)
