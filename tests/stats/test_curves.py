from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import precision_recall_curve, roc_curve
from support import evaluate, sample, small_frames


def farthest_from(points, curve):
    """The largest distance from any of the points to the drawn line."""
    line = np.array(curve["x"]) + 1j * np.array(curve["y"])
    start, chord = line[:-1][np.diff(line) != 0], np.diff(line)[np.diff(line) != 0]
    offsets = points[:, np.newaxis] - start
    return np.abs(offsets - np.clip((offsets / chord).real, 0, 1) * chord).min(axis=1).max()


@pytest.mark.parametrize("weight", [None, "w"])
def test_thinning_keeps_the_shape(weight):
    frame = sample(20_000)
    found = evaluate(frame, models={"m": {"score": "t"}}, weight=weight)
    w = frame[weight] if weight else None
    fpr, tpr, _ = roc_curve(frame.y, frame.t, sample_weight=w)
    precision, recall, _ = precision_recall_curve(frame.y, frame.t, sample_weight=w)
    for kind, points in (("roc", fpr + 1j * tpr), ("pr", (recall + 1j * precision)[:-1])):
        curve = found.one("curves", curve=kind)
        assert len(curve["x"]) < 400
        assert farthest_from(points, curve) < 0.004


def height_range(y, s, x):
    """The lowest and highest TP of the exact ROC curve at FP = x."""
    corners = [(0, 0)] + [
        (int(((s >= t) & (y == 0)).sum()), int(((s >= t) & (y == 1)).sum())) for t in sorted(set(s))[::-1]
    ]
    heights = [b for a, b in corners if a == x]
    heights += [b + Fraction(d - b, c - a) * (x - a) for (a, b), (c, d) in pairwise(corners) if a < x < c]
    return np.array([min(heights), max(heights)])


@given(small_frames(most=8).filter(lambda frame: frame.y.nunique() == 2))
def test_dominance_matches_exact_fractions(frame):
    negatives = range(int((frame.y == 0).sum()) + 1)
    y, s, t = (frame[column].to_numpy() for column in "yst")
    leads = np.array([height_range(y, s, x) - height_range(y, t, x) for x in negatives])
    relations = {(True, True): "crosses", (True, False): "encloses", (False, True): "enclosed", (False, False): "equal"}
    above, below = bool((leads > 0).any()), bool((leads < 0).any())
    found = evaluate(frame, models={"a": {"score": "s", "scale": "raw"}, "b": {"score": "t", "scale": "raw"}})
    for curve in ("roc", "pr"):
        assert found.one("dominance", curve=curve, model="a")["relation"] == relations[above, below]
        assert found.one("dominance", curve=curve, model="b")["relation"] == relations[below, above]


def test_a_crossing_too_small_to_draw_is_still_found():
    y = np.tile([1, 0], 20_000)
    worse = np.linspace(1, 0, len(y))
    better = worse + y * 0.2
    better[0] = worse[0] = 2
    better[-2] = -1  # the last positive now comes after the last negative
    models = {name: {"score": name, "scale": "raw"} for name in ("better", "worse")}
    found = evaluate({"y": y, "better": better, "worse": worse}, models=models)
    assert found.one("dominance", curve="roc", model="better")["relation"] == "crosses"
