"""The top N, or the top share, as an operating point, against its definition."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TAGS, TWO_TAGGERS, Found, config_with, evaluate, sample, small_frames, tag_arrays, tagged

import reportgen


def loosest(scores, sizes, room):
    return min((score for score in set(scores) if sizes[scores >= score].sum() <= room + 1e-9), default=None)


@given(small_frames(), st.sampled_from([1, 3, 8, 500, "10%", "50%", "100%"]), st.booleans())
def test_the_threshold_is_the_loosest_score_that_flags_at_most_so_many(frame, top, weighted):
    settings = {"intervals": False} | ({"weight": "w", "count": "n"} if weighted else {})
    engine = {"name": "streaming", "batch_rows": 4}
    found = evaluate(frame, negative=0, thresholds={"name": "q", "top": top}, engine=engine, **settings)
    cases = frame.n if weighted else pd.Series(1, frame.index)
    mass = frame.w * frame.n if weighted else cases
    if isinstance(top, str):
        threshold = loosest(frame.s, mass, mass.sum() * float(top[:-1]) / 100)
    else:
        threshold = loosest(frame.s, cases, top)
    assert found.one("queues")["threshold"] == found.metric("tp")["threshold"] == threshold
    if threshold is None:
        assert found.value("recall") is None and "short_queue" in found.codes()
    else:
        assert found.value("tp") == pytest.approx(mass[(frame.s >= threshold) & (frame.y == 1)].sum())


def test_a_share_that_is_met_exactly_counts():
    found = evaluate(sample(300), models={"m": "t"}, thresholds={"top": "7%"})
    assert found.value("tp", operating_point="top 7%") + found.value("fp") == 21
    assert "short_queue" not in found.codes()


@pytest.mark.parametrize(
    "model", [{"score": "lower", "direction": "lower"}, {"score": "logit", "scale": "logit"}, {"score": "small"}]
)
def test_it_takes_the_same_cases_on_any_scale(model):
    frame = sample()
    frame = frame.assign(lower=1 - frame.t, logit=frame.t * 200, small=frame.t.astype(np.float32))
    found = evaluate(frame, models={"m": model}, thresholds={"top": 40})
    assert (found.value("tp"), found.value("fp")) == (frame.nlargest(40, "t").y.sum(), 40 - found.value("tp"))


def test_each_dataset_and_model_has_its_own_threshold_and_slices_share_it(project, engine):
    frames = {"a": sample(seed=1), "b": sample(seed=2)}
    for name, frame in frames.items():
        project.write(f"{name}.csv", frame.assign(u=frame.t**2))
    datasets, models = {name: f"{name}.csv" for name in frames}, {"m": "t", "other": "u"}
    engine = engine | {"batch_rows": 300}
    found = project.evaluate(datasets=datasets, models=models, thresholds={"top": 25}, slices="g", engine=engine)
    for name, frame in frames.items():
        queue = frame.nlargest(25, "t")
        assert found.one("queues", dataset=name, model="m")["threshold"] == pytest.approx(queue.t.min())
        assert found.value("tp", dataset=name, model="other") == queue.y.sum()
        assert found.value("tp", dataset=name, model="m", slice={"g": "a"}) == queue.y[queue.g == "a"].sum()


def test_no_label_chooses_it_so_a_confident_check_may_pass():
    found = evaluate(sample(), thresholds={"top": 50}, checks={"metric": "precision", "min": 0.3, "confident": True})
    assert found["verdict"] == "pass"
    assert "threshold_chosen_here" not in found.codes()


def test_a_queue_that_ties_empty_in_one_dataset_is_undefined_there_alone():
    frames = {"fine": sample(), "coarse": sample().assign(s=lambda frame: frame.s.round())}
    config = config_with(thresholds={"name": "q", "top": 20}, checks={"metric": "recall", "min": 0}, prevalences=0.1)
    results = reportgen.evaluate(config, data=frames)
    found = Found(results.to_dict())
    assert found.value("recall", dataset="fine") > 0
    reason = found.metric("recall", dataset="coarse")["undefined"]
    assert found.coded(reason).code == "queue_unmet"
    assert found.one("checks", dataset="coarse")["status"] != "pass"
    assert reason in results._repr_html_()


def test_ties_that_leave_it_short_are_reported():
    frame = pd.DataFrame({"y": [1, 1, 0, 0, 1, 0, 0], "s": [0.9, 0.8, 0.5, 0.5, 0.5, 0.5, 0.1]})
    assert evaluate(frame, thresholds={"top": 4}).finding("short_queue").values["share"] == 0.5


def test_each_tag_has_its_own_queue(project):
    frame = tagged()
    project.configure(frame, **TWO_TAGGERS, thresholds={"top": 30})
    assert project.run().status == 0
    found = project.results()
    truth, scores = tag_arrays(frame)
    for tag, of_tag, own in zip(TAGS, truth.T, scores.T, strict=True):
        threshold = loosest(own, np.ones(len(own)), 30)
        assert found.value("tp", model="m", class_=tag) == of_tag[own >= threshold].sum()


def test_history_compares_queues_whose_thresholds_differ(project):
    settings = {"thresholds": {"top": "10%"}, "history": "past", "models": {"m": "t"}}
    settings["checks"] = {"metric": "precision", "versus": "previous", "min": -1}
    frames = sample(seed=1), sample(seed=2)
    for frame, status in zip(frames, (1, 0), strict=True):  # the first run has nothing to check
        project.configure(frame, **settings)
        assert project.run().status == status
    before, after = (frame.nlargest(40, "t").y.mean() for frame in frames)
    assert project.results().one("checks")["value"] == pytest.approx(after - before)
    assert "threshold_changed" not in project.results().codes()


@pytest.mark.parametrize("top", [0, -5, 2.5, 0.01, "0%", "101%", "many", True, [3]])
def test_a_length_that_is_no_count_and_no_percentage_is_refused(project, top):
    message = project.refusal(sample(), thresholds=[{"top": top}])
    assert "config.yaml:" in message and "such as 500" in message


@pytest.mark.parametrize("other", [{"value": 0.5}, {"maximize": "f1"}, {"chosen_on": "test"}])
def test_it_takes_no_other_way_to_a_threshold(project, other):
    assert "`maximize`" in project.refusal(sample(), thresholds=[{"name": "q", "top": 5, **other}])


def test_with_repeats_its_length_speaks_of_cases():
    frame = pd.concat([sample().assign(repeat=repeat, fold=np.arange(400) % (4 + repeat)) for repeat in range(3)])
    found = evaluate(frame, models={"m": "t"}, thresholds={"top": 30}, folds={"fold": "fold", "repeat": "repeat"})
    assert found.one("queues")["flagged"] == 30
    assert found.value("tp") == sample().nlargest(30, "t").y.sum()
