"""A key that would have no effect is refused, unless it is in stored results."""

import re

import pytest
from support import config_with, multiclass_sample, sample

import reportgen
from reportgen import ReportgenError
from reportgen.commands import pipeline as steps
from reportgen.config import loading, rules
from reportgen.results import storage

DATA = sample(60).assign(p=lambda rows: (rows.s > 0.5).astype(int), case=range(60), model="a")
ANSWERS, RAW = {"m": {"prediction": "p"}}, {"m": {"score": "s", "scale": "raw"}}
CLASSES = {"classes": [0, 1], "models": {"m": {"scores": {0: "q", 1: "s"}}}}
# The key at fault, a config, and what is added to it in vain.
IDLE = [
    ("thresholds", {"models": ANSWERS}, {"thresholds": [0.3]}),
    ("worst_errors", {"models": ANSWERS}, {"worst_errors": 3}),
    ("worst_errors", {"models": RAW}, {"worst_errors": 3}),
    ("models.m.direction", {"models": ANSWERS}, {"models": {"m": {"prediction": "p", "direction": "lower"}}}),
    ("models.m.scale", {"models": ANSWERS}, {"models": {"m": {"prediction": "p", "scale": "logit"}}}),
    ("top_k", {}, {"top_k": [1]}),
    ("top_k", CLASSES, {"top_k": [2]}),
    ("top_k", CLASSES | {"classes": "auto"}, {"top_k": [2]}),
    ("top_k", {"classes": "auto", "models": ANSWERS}, {"top_k": [1]}),
    ("metrics", {"models": RAW}, {"metrics": {"mine": "tp / n"}}),
    ("min_slice", {}, {"min_slice": 1000}),
    ("intervals.auc", {"models": ANSWERS}, {"intervals": {"auc": "wald"}}),
    ("ordinal", {}, {"ordinal": False}),
    ("ordinal", CLASSES, {"ordinal": False}),
    ("models.m.check_order", {"models": RAW}, {"models": {"m": RAW["m"] | {"check_order": False}}}),
    ("stored_as", {}, {"stored_as": {"y": "keys"}}),
    ("stored_as.g", {"class_map": {"a": 1}}, {"stored_as": {"g": "keys"}}),
    ("datasets.test.sheet", {}, {"dataset": {"sheet": "first"}}),
]


def numbers(path):
    """All that was measured, whatever the config holds."""
    loaded = loading.load(path)
    found = storage.as_dict(steps.measure(loading.Loaded(loaded.config, loaded.document, is_stored=True))[0])
    found["metrics"] = [record for record in found["metrics"] if record["value"] is not None]
    return {
        key: value for key, value in found.items() if key not in ("config", "provenance", "definitions", "messages")
    }


@pytest.mark.parametrize(("key", "settings", "added"), IDLE)
def test_a_refused_key_changes_nothing(project, monkeypatch, key, settings, added):
    data = DATA.assign(q=1 - DATA.s)
    message = project.refusal(data, **settings | added)
    assert "config.yaml:" in message
    assert f" {key}: has no effect" in message
    monkeypatch.setattr(loading, "refuse_idle_keys", lambda *_: None)
    assert numbers(project.configure(**settings | added)) == numbers(project.configure(**settings))


def test_keys_that_serve_one_model_or_hold_their_default_stay(project):
    models = {"a": {"prediction": "p", "direction": "higher"}, "b": {"score": "s"}}
    found = project.evaluate(DATA, models=models, thresholds=[0.3], worst_errors=2, top_k=[2, 3, 5])
    assert found.value("tp", model="b") == ((DATA.s >= 0.3) & (DATA.y == 1)).sum()


@pytest.mark.parametrize("added", [{"betas": [2]}, {"costs": {"fp": 1, "fn": 5}}])
def test_keys_that_only_the_threshold_table_shows_stay(project, added):
    assert project.evaluate(DATA, models=RAW, **added)["sweeps"] != project.evaluate(DATA, models=RAW)["sweeps"]


@pytest.mark.parametrize(("added", "shown"), [({"betas": [2]}, "F2"), ({"costs": {"fp": 1, "fn": 5}}, "Expected cost")])
def test_and_the_report_draws_them(project, added, shown):
    drawn = []
    for settings in ({}, added):
        project.configure(DATA, models=RAW, **settings)
        assert project.run().status == 0
        figures = re.findall(r"(?s)<figure.*?</figure>", (project.out / "report.html").read_text(encoding="utf-8"))
        drawn.append(shown.lower() in re.sub(r"<[^>]*>", " ", "".join(figures)).lower())
    assert drawn == [False, True]


@pytest.mark.parametrize("engine", [{"workers": 2}, {"address": "tcp://127.0.0.1:1"}])
def test_a_config_for_dask_runs_on_another_engine(project, engine):
    project.configure(DATA, engine={"name": "dask"} | engine)
    assert project.run("--set", "engine.name=streaming").status == 0
    assert project.results()["provenance"]["engine"] == "streaming"


def test_thresholds_that_every_model_overrides_stay(project):
    found = project.evaluate(DATA, models={"m": {"score": "s", "thresholds": [0.2]}}, thresholds=[0.7])
    assert found.value("tp") == ((DATA.s >= 0.2) & (DATA.y == 1)).sum()


def test_long_format_names_the_key_as_written(project):
    models_from = {"column": "model", "prediction": "p", "scale": "raw"}
    assert "models_from.scale: has no effect" in project.refusal(DATA, id="case", models=None, models_from=models_from)


def test_a_file_for_a_dataset_that_the_model_did_not_score():
    models = {"a": "s", "b": {"score": "s", "files": {"one": "b.csv"}}}
    datasets = {"one": {"path": "one.csv", "models": ["a"]}, "two": "two.csv"}
    with pytest.raises(ReportgenError, match=r"models\.b\.files\.one: has no effect"):
        loading.load(config_with(id="case", models=models, datasets=datasets))


def test_a_scale_for_all_arrays_is_for_those_with_scores():
    rows = multiclass_sample(60)
    labels, scores = rows.y.astype(str), rows[["p0", "p1", "p2", "p3"]].to_numpy()
    found = reportgen.evaluate_arrays(labels, {"a": scores, "b": labels}, scale="logit")
    assert found.value("accuracy", model="b") == 1
    with pytest.raises(ReportgenError, match="scale: has no effect"):
        reportgen.evaluate_arrays(labels, labels, scale="logit")


def test_stored_results_with_what_is_now_refused_open_render_and_verify(project, monkeypatch):
    project.configure(DATA, models={"m": {"prediction": "p", "direction": "lower"}}, thresholds=[0.3], worst_errors=3)
    with monkeypatch.context() as earlier:
        earlier.setattr(rules, "idle_key_problems", lambda *_: [])
        assert project.run().status == 0
    assert project.cli("verify", project.out).status == 0
    assert project.cli("render", project.out, "-o", "again").status == 0
