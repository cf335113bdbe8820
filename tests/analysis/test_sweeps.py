"""The curves of costs and F-scores, and the slider, follow the scores however rare the positives are."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from support import assert_close, config_with, evaluate

import reportgen
from reportgen.report.sections.thresholds import threshold_axis
from reportgen.report.view import View

RARE = {"costs": {"fp": 1, "fn": 500}, "betas": [2], "intervals": False}


def rare(rows=20_000):
    """One case in a thousand is positive, and nearly every score is below 0.01."""
    rng = np.random.default_rng(3)
    y = (np.arange(rows) % 1000 == 0).astype(int)
    z = rng.normal(2.5 * y, 1) * 0.6 - 7.3
    return pd.DataFrame(
        {"y": y, "z": z, "s": expit(z), "w": rng.lognormal(0, 0.5, rows), "loss": rng.gamma(2, 250, rows)}
    )


def by_brute_force(frame, weight, loss):
    """The lowest cost, and the highest F1 and F2, of flagging the top case, the top two, and so on."""
    order = np.argsort(-frame.s.to_numpy())
    y, weight, loss = frame.y.to_numpy()[order], weight[order], loss[order]
    tp, fp = np.cumsum(weight * y), np.cumsum(weight * (1 - y))
    lost = (weight * y * loss).sum() - np.cumsum(weight * y * loss)
    fn = tp[-1] - tp
    return (
        ((fp + lost) / weight.sum()).min(),
        (2 * tp / (2 * tp + fn + fp)).max(),
        (5 * tp / (5 * tp + 4 * fn + fp)).max(),
    )


def extremes(sweep):
    values = {name: [value for value in column if value is not None] for name, column in sweep["values"].items()}
    return min(values["expected_cost"]), max(values["f1"]), max(values["f2"])


@pytest.mark.parametrize("weighted", [False, True])
def test_the_lowest_cost_and_the_highest_f_scores_are_exact_on_every_engine(project, engine, weighted):
    frame = rare()
    settings = RARE | ({"weight": "w", "costs": {"fp": 1, "fn": "loss"}} if weighted else {})
    weight, loss = (
        (frame.w.to_numpy(), frame.loss.to_numpy()) if weighted else (np.ones(len(frame)), np.full(len(frame), 500))
    )
    expected = by_brute_force(frame, weight, loss)
    found = project.evaluate(frame, engine=engine | {"batch_rows": 12_000}, **settings)
    sweep, stops = found.one("sweeps"), found.one("stops")
    assert extremes(sweep) == pytest.approx(expected)
    assert max(stops["values"]["f1"]) == pytest.approx(expected[1])
    assert set(sweep["best"].values()) <= set(stops["thresholds"])
    assert_close(sweep, evaluate(frame, **settings).one("sweeps"), 1e-9)


@pytest.mark.parametrize(
    ("model", "column"),
    [
        ({}, lambda f: f.s.astype(np.float32)),
        ({"direction": "lower"}, lambda f: 1 - f.s),
        ({"scale": "logit"}, lambda f: f.z),
        ({"scale": "raw"}, lambda f: np.where(f.z == f.z.max(), 1e6, f.z)),
    ],
)
def test_the_curves_follow_scores_of_any_kind(model, column):
    frame = rare()
    sweep = evaluate(frame.assign(x=column(frame)), models={"m": {"score": "x", **model}}, **RARE).one("sweeps")
    assert extremes(sweep) == pytest.approx(by_brute_force(frame, np.ones(len(frame)), np.full(len(frame), 500)))
    assert np.diff(sorted(sweep["values"]["recall"])).max() < 0.051  # one of the 20 positives
    assert len(sweep["thresholds"]) < 250


def test_the_decision_curve_is_fine_and_exact_below_one_percent():
    frame = rare()
    sweep = evaluate(frame, intervals=False).one("sweeps")
    low = {t: value for t, value in zip(sweep["thresholds"], sweep["values"]["net_benefit"], strict=True) if t < 0.01}
    assert len(low) > 30
    assert list(low.values()) == pytest.approx(
        [((frame.s >= t) * (frame.y - (1 - frame.y) * t / (1 - t))).mean() for t in low]
    )


def test_the_axis_opens_up_only_where_the_scores_crowd():
    def axis(frame):
        view = View(reportgen.evaluate(config_with(), data={"test": frame})._evaluation)
        return threshold_axis(view, view.results.sweeps)

    frame = rare()
    crowded = axis(frame)
    assert crowded.is_logit
    assert crowded.low < frame.s.median()
    assert not axis(pd.DataFrame({"y": [0, 0, 1, 1], "s": [0.1, 0.4, 0.6, 0.9]})).is_logit
