"""Costs that differ from case to case, against sums over the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import TWO_TAGGERS, assert_close, evaluate, hc2_error, patients, sample, tagged

COSTS = {"fp": 5, "fn": "amount"}
MODELS = {"m": "s", "other": "t"}


def priced(frame):
    rng = np.random.default_rng(3)
    return frame.assign(amount=rng.lognormal(3, 1, len(frame)).round(2), fee=rng.integers(0, 9, len(frame)))


def losses(frame, flagged, fp=5):
    return np.where(flagged == frame.y, 0, np.where(frame.y, frame.amount, fp))


def test_expected_cost_is_the_weighted_mean_loss_on_every_engine(project, engine):
    frame = priced(sample())
    costs = {"fp": "fee", "fn": "amount"}
    found = project.evaluate(frame, costs=costs, weight="w", count="n", slices="g", engine=engine | {"batch_rows": 250})
    for within, rows in [({}, frame), ({"g": "b"}, frame[frame.g == "b"])]:
        expected = np.average(losses(rows, rows.s >= 0.5, rows.fee), weights=rows.w * rows.n)
        assert found.value("expected_cost", slice=within) == pytest.approx(expected)
    sweep = found.one("sweeps")
    swept = [np.average(losses(frame, frame.s >= t, frame.fee), weights=frame.w * frame.n) for t in sweep["thresholds"]]
    assert sweep["values"]["expected_cost"] == pytest.approx(swept)


def test_nothing_else_is_reweighted():
    frame = priced(sample())
    others = [record for record in evaluate(frame, costs=COSTS)["metrics"] if record["metric"] != "expected_cost"]
    assert_close(others, evaluate(frame)["metrics"])


def test_errors_are_those_of_a_mean_and_of_a_paired_mean():
    frame = priced(sample())
    frame["p"] = (frame.t >= 0.4).astype(int)
    found = evaluate(frame, costs=COSTS, models={"m": "s", "other": {"prediction": "p"}}, decide="expected_cost")
    ours, theirs = losses(frame, frame.s >= 0.5), losses(frame, frame.p)
    assert found.metric("expected_cost", model="m")["se"] == pytest.approx(stats.sem(ours))
    compared = found.one("comparisons", metric="expected_cost")
    assert (compared["difference"], compared["se"]) == pytest.approx(((theirs - ours).mean(), stats.sem(theirs - ours)))
    assert compared["p_value"] < 0.05
    assert [(one["model"], one["could_be_best"]) for one in found["ranking"]] == [("other", True), ("m", False)]


def test_clusters_give_the_hc2_error():
    frame = priced(patients(150))
    found = evaluate(frame, costs=COSTS, cluster="patient", models=MODELS)
    ours, theirs, patient = losses(frame, frame.s >= 0.5), losses(frame, frame.t >= 0.5), frame.patient.to_numpy()
    assert found.metric("expected_cost", model="m")["se"] == pytest.approx(hc2_error(ours, patient), rel=0.02)
    compared = found.one("comparisons", metric="expected_cost")
    assert compared["se"] == pytest.approx(hc2_error(theirs - ours, patient), rel=0.02)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_rule_finds_the_cheapest_threshold(project, engine, weight):
    frame = priced(sample())
    rule = {"name": "cheapest", "minimize": "expected_cost"}
    found = project.evaluate(frame, costs=COSTS, thresholds=rule, weight=weight, engine=engine | {"batch_rows": 250})
    spent = {t: np.average(losses(frame, frame.s >= t), weights=frame.w if weight else None) for t in set(frame.s)}
    assert found.one("operating_points")["threshold"] == min(spent, key=spent.get)
    assert found.value("expected_cost") == pytest.approx(min(spent.values()))


def test_long_format_carries_the_cost_of_each_case():
    frame = priced(sample()).assign(case=range(400))
    long = frame.melt(["case", "y", "amount"], ["s", "t"], "model", "p")
    found = evaluate(long, models=None, models_from={"column": "model", "score": "p"}, id="case", costs=COSTS)
    assert found.value("expected_cost", model="t") == pytest.approx(losses(frame, frame.t >= 0.5).mean())


@pytest.mark.parametrize(
    ("cell", "problem"), [("-3", "negative cost"), ("", "missing value"), ("inf", "limit"), ("lots", "lots")]
)
def test_a_bad_cost_is_located(project, cell, problem):
    message = project.refusal(f"y,s,amount\n1,0.9,10\n1,0.2,{cell}\n0,0.1,3\n", costs=COSTS)
    assert "data.csv:3" in message and "'amount'" in message and problem in message


def test_missing_drop_counts_the_rows_without_a_cost():
    frame = pd.DataFrame({"y": [1, 1, 0], "s": [0.1, 0.2, 0.3], "amount": [8, None, 1]})
    found = evaluate(frame, costs=COSTS, missing="drop")
    assert (found.value("expected_cost"), found.dropped()) == (4, {("no_value_in", "amount"): 1})


@pytest.mark.parametrize("cost", [-1, "-1", "1,000", "inf", [1]])
def test_a_bad_number_is_not_taken_for_a_column(project, cost):
    assert "a number from 0 up, or the name of a column" in project.refusal(sample(), costs={"fp": 1, "fn": cost})


def test_tags_refuse_a_column_by_name(project):
    settings = TWO_TAGGERS | {"costs": {"fp": 1, "fn": "w"}}
    assert "binary task only" in project.refusal(tagged(), **settings)


def test_the_report_names_the_column_and_verifies(project):
    project.configure(priced(sample()), costs=COSTS, thresholds=[0.5, {"top": 20}], report={"formats": ["markdown"]})
    assert project.run().status == 0
    assert "own 'amount' for a false negative" in (project.out / "report.md").read_text(encoding="utf-8")
    assert project.cli("verify", project.out).status == 0


def test_over_folds_each_of_a_validators_numbers_is_the_mean_of_the_folds():
    frame = priced(sample(900)).assign(fold=np.arange(900) % 3)
    settings = {"costs": COSTS, "max_fpr": 0.2, "metrics": {"profit": "(5 * tp - fp) / n"}}
    found = evaluate(frame, folds="fold", models=MODELS, **settings)
    alone = [evaluate(rows, **settings) for _, rows in frame.groupby("fold")]
    for name in ("expected_cost", "partial_auc_0.2", "recall_at_fpr_0.2", "profit"):
        values, record = [one.value(name) for one in alone], found.metric(name, model="m")
        assert (record["value"], record["se"]) == pytest.approx(
            (np.mean(values), np.std(values, ddof=1) * (5 / 6) ** 0.5)
        )
    assert found.one("comparisons", metric="expected_cost")["method"] == "paired-nadeau-bengio"


def without_a_miss():
    """One false alarm at a cost of 5, and 20 positive cases at 1,000 each that were all found."""
    frame = pd.DataFrame({"y": [1] * 20 + [0] * 180, "s": [0.9] * 21 + [0.1] * 179, "amount": 1000.0})
    return frame.assign(pair=np.arange(200) // 2)


@pytest.mark.parametrize("dependence", [{}, {"cluster": "pair"}])
@pytest.mark.parametrize("fn", ["amount", 1000])
def test_a_dear_error_that_was_never_made_is_allowed_for(fn, dependence):
    check = {"metric": "expected_cost", "max": 1, "confident": True}
    found = evaluate(without_a_miss(), costs={"fp": 5, "fn": fn}, checks=check, **dependence)
    exact = stats.beta.ppf(0.975, 1, 20) * 20 * 1000 / 200  # Clopper and Pearson's limit of no miss in 20
    assert exact < found.metric("expected_cost")["upper"] < 2 * exact
    assert found.one("checks")["status"] == "inconclusive"


@pytest.mark.parametrize("dependence", [{}, {"cluster": "pair"}])
@pytest.mark.parametrize(("misses", "is_proof"), [(4, False), (9, True)])
def test_a_handful_of_cases_is_no_proof_of_a_lower_cost(misses, is_proof, dependence):
    frame = without_a_miss()
    frame["t"] = frame.s.where(~frame.index.isin(range(0, 2 * misses, 2)), 0.1)
    found = evaluate(frame, costs=COSTS, models=MODELS, decide="expected_cost", **dependence)
    assert (found.one("comparisons", metric="expected_cost")["p_value"] < 0.05) == is_proof
    assert found.one("ranking", model="other")["could_be_best"] != is_proof


def test_costs_that_differ_by_rounding_error_show_no_difference_over_folds():
    frame = pd.DataFrame({"y": [0, 1] * 30, "f": np.arange(60) // 20, "amount": np.linspace(3e4, 5e4, 60)})
    frame["s"] = np.random.default_rng(0).random(60)
    models = {"m": {"score": "s"}, "other": {"score": "t"}}  # they flag the same cases
    found = evaluate(
        frame.assign(t=frame.s * 0.999 + 0.0005), models=models, folds="f", costs={"fp": 5, "fn": "amount"}
    )
    compared = found.one("comparisons", metric="expected_cost")
    assert (compared["difference"], compared["p_value"]) == pytest.approx((0, 1))
