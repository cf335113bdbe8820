"""A new metric is one function, and gets all that a built-in one has."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from support import evaluate, multiclass_sample, sample

from reportgen.metrics import catalog, confusion, probability, ranking
from reportgen.metrics.metric import BUILT_IN

MULTICLASS = {"classes": [0, 1, 2, 3], "models": {"m": {"scores": "p{class}"}}}


@pytest.fixture(autouse=True)
def forget_new_metrics():
    before = dict(BUILT_IN)
    yield
    BUILT_IN.clear()
    BUILT_IN.update(before)
    catalog.named.cache_clear()


class Counts:
    def __init__(self, tp, fp, fn, tn):
        self.tp, self.fp, self.fn, self.tn, self.total = tp, fp, fn, tn, tp + fp + fn + tn


FORMULAS = {
    "abs": lambda c: abs(c.fp - c.fn) / c.total,
    "np.abs": lambda c: np.abs(c.fn - c.fp) / c.total,
    "minimum": lambda c: np.minimum(c.tp / (c.tp + c.fn), c.tn / (c.tn + c.fp)),
    "maximum": lambda c: np.maximum(c.fp, c.fn) / c.total,
    "where": lambda c: np.where(c.fp > c.fn, c.fp, 2 * c.fn) / c.total,
    "log and power": lambda c: np.log(1 + c.tp / c.total) ** 1.5,
}


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_a_formula_gets_the_standard_error_of_the_delta_method(formula):
    @confusion.metric("New", "")
    def new(c):
        return formula(c)

    found = evaluate(sample())
    counts = np.array([found.value(cell) for cell in ("tp", "fp", "fn", "tn")])
    slopes = np.array([formula(Counts(*counts + step)) - formula(Counts(*counts - step)) for step in np.eye(4) * 1e-4])
    assert found.metric("new")["se"] == pytest.approx(np.sqrt(((slopes / 2e-4) ** 2 * counts).sum()), rel=1e-6)


def test_a_formula_whose_slope_is_unknown_raises():
    @confusion.metric("New", "")
    def new(c):
        return np.floor(c.tp) / c.total

    with pytest.raises(TypeError, match="floor"):
        evaluate(sample())


def test_a_mean_of_the_probabilities_gets_its_value_interval_and_paired_test():
    @probability.metric("Miss", "", better="lower", compared=True)
    def miss(forecast):
        return 1 - forecast.truth

    rows = sample()
    found = evaluate(rows, models={"a": "s", "b": "t"}, checks={"metric": "miss", "max": 0.01, "model": "a"})
    of_a, of_b = (rows.y - rows.s).abs(), (rows.y - rows.t).abs()
    record, compared = found.metric("miss", model="a"), found.one("comparisons", metric="miss")
    assert [record["value"], record["se"]] == pytest.approx([of_a.mean(), stats.sem(of_a)])
    assert [compared["difference"], compared["se"]] == pytest.approx([(of_b - of_a).mean(), stats.sem(of_b - of_a)])
    assert found["verdict"] == "fail"

    rows = multiclass_sample()
    truth = [row[f"p{row.y}"] for _, row in rows.iterrows()]
    assert evaluate(rows, **MULTICLASS).value("miss") == pytest.approx(1 - np.mean(truth))


def test_a_ranking_metric_gets_its_averages_and_their_intervals():
    @ranking.metric("Misordered", "", better="lower")
    def misordered(r):
        area, influence = ranking.roc_auc(r)
        return ranking.ValueAndInfluence(1 - area, lambda: (-group for group in influence()))

    rows = multiclass_sample()
    found = evaluate(rows, **MULTICLASS)
    for average in ("macro", "weighted", "micro"):
        auc = sk.roc_auc_score(rows.y, rows[["p0", "p1", "p2", "p3"]], multi_class="ovr", average=average)
        record = found.metric("misordered", average=average)
        assert record["value"] == pytest.approx(1 - auc)
        assert record["se"] == pytest.approx(found.metric("roc_auc", average=average)["se"])


def test_a_rule_on_a_new_metric_tries_every_score():
    @confusion.metric("Error gap", "", better="lower")
    def error_gap(c):
        return abs(c.fp / c.negatives - c.fn / c.positives)

    rows = sample(60)
    found = evaluate(rows, models={"m": "t"}, thresholds={"name": "equal", "minimize": "error_gap"})
    gaps = [abs((rows.t[rows.y == 0] >= t).mean() - (rows.t[rows.y == 1] < t).mean()) for t in rows.t]
    assert found.value("error_gap") == pytest.approx(min(gaps))


def test_a_value_outside_the_declared_range_is_undefined_and_not_clipped():
    @confusion.metric("Too large", "")
    def too_large(c):
        return c.total / c.positives

    @confusion.metric("Infinite", "")
    def infinite(c):
        return c.tp / (c.fp - c.fp)

    @probability.metric("Large mean", "")
    def large_mean(forecast):
        return 1 + forecast.truth

    found = evaluate(sample())
    for name in ("too_large", "infinite", "large_mean"):
        assert found.coded(found.metric(name)["undefined"]).code == "out_of_range"
