"""Whatever mix of features ran, its results open, render and verify. MIXES=300 tries more of them."""

import os
import random

import numpy as np
import pandas as pd
import pytest
import yaml

import reportgen
from reportgen.report.sections.findings import CODES

SEEDS = range(int(os.environ["MIXES"])) if "MIXES" in os.environ else range(13, 21)
TAGS = ["a", "b", "c"]
FORMATS = "html,markdown,csv,junit,model-card"


def rows(task, size, repeats, seed):
    """Two models' scores, a third's answers, and every column that a feature reads."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": range(size), "w": rng.lognormal(0, 0.5, size), "n": rng.integers(1, 4, size)})
    frame["patient"] = rng.integers(0, size // 3, size)
    frame["g"] = rng.choice(["north", "south", "rare", None], size, p=[0.5, 0.42, 0.03, 0.05])
    frame["age"] = rng.integers(18, 90, size)
    if task == "multilabel":
        truth = rng.random((size, 3)) < [0.5, 0.3, 0.1]
        frame[TAGS] = truth.astype(int)
    else:
        names = TAGS if task == "multiclass" else TAGS[:2]
        frame["y"] = rng.choice(names, size, p=[0.6, 0.3, 0.1] if task == "multiclass" else [0.3, 0.7])
        truth = frame.y.to_numpy()[:, None] == np.array(TAGS)
        frame["answer"] = np.where(rng.random(size) < 0.6, frame.y, rng.choice(names, size))
        frame["hedged"] = frame.answer.where(rng.random(size) < 0.8, "unsure")
    copies = []
    for repeat in range(repeats):
        copy = frame.assign(repeat=repeat, fold=rng.permutation(size) % 3)
        for model, gain in (("p", 2), ("q", 1)):
            odds = np.exp(rng.normal(size=(size, 3)) + gain * truth - 1)
            scores = odds / odds.sum(axis=1, keepdims=True) if task == "multiclass" else odds / (1 + odds)
            copy[[f"{model}_{tag}" for tag in TAGS]] = scores if task == "multiclass" else scores.round(2)
        copies.append(copy)
    return pd.concat(copies)


class Mix:
    """A valid config with each feature on or off by chance."""

    def __init__(self, seed):
        self._random = random.Random(seed)
        self.task = ["binary", "multiclass", "binary", "multilabel"][seed % 4]
        self.size, self.repeats = self._random.choice([24, 90, 200]), 1
        self.config = {"datasets": {"new": "new.csv"}, "checks": []}
        self._add_models()
        self._add_sampling()
        self._add_datasets()
        self._add_thresholds()
        self._add_slices()
        self._add_extras()

    def _maybe(self, chance=0.4):
        return self._random.random() < chance

    def _check(self, **keys):
        if self._maybe(0.6):
            is_confident = "intervals" not in self.config and self._maybe()
            self.config["checks"].append({"metric": "recall", "confident": is_confident, **keys})

    def _add_models(self):
        self.config |= {
            "binary": {"label": "y", "positive": "a"},
            "multiclass": {"label": "y", "classes": TAGS},
            "multilabel": {"multilabel": TAGS},
        }[self.task]
        key, ending = ("score", "a") if self.task == "binary" else ("scores", "{class}")
        models = self.config["models"] = {"p": {key: f"p_{ending}"}}
        if self._maybe(0.25):
            self.config["intervals"] = False
        self._check(min=0.5)
        if self._maybe(0.6):
            models["q"] = {key: f"q_{ending}"}
            self._check(versus="baseline", model="q", min=-0.1)
        if self.task != "multilabel" and self._maybe():
            abstaining = {"prediction": "hedged", "abstain": "unsure"}
            models["r"] = abstaining if self._maybe(0.6) else {"prediction": "answer"}

    def _add_sampling(self):
        if self._maybe():
            self.config["weight"] = "w"
        if self._maybe(0.25):
            self.config["count"] = "n"
        if self._maybe(0.3):
            self.config["cluster"] = "patient"
        elif self._maybe(0.5):
            self.repeats = self._random.choice([1, 2])
            self.config["folds"] = {"fold": "fold", "repeat": "repeat"} if self.repeats > 1 else "fold"

    def _add_datasets(self):
        datasets = self.config["datasets"]
        if self._maybe(0.6):
            datasets["old"] = "old.csv"
            if self._maybe(0.7):
                self.config["reference"] = "old"
                self._check(versus="reference", min=-0.1)
        if self._maybe(0.3):
            datasets["live"] = {"path": "live.csv", "labelled": False}
        if self._maybe():
            self.config["history"] = {"path": "past", "period": "${PERIOD}"} if self._maybe() else "past"
            self._check(versus="previous", min=-0.1)

    def _add_thresholds(self):
        if self.task == "multiclass":
            return
        thresholds = self.config["thresholds"] = [0.5]
        chosen_on = "old" if "old" in self.config["datasets"] else "new"
        if self._maybe():
            bounded = {"maximize": "recall", "subject_to": {"precision": {"min": 0.9}}}
            goal = bounded if self._maybe() else {"maximize": "f1"}
            thresholds.append({"name": "rule", "chosen_on": chosen_on, **goal})
        if self._maybe(0.3):
            thresholds.append({"name": "queue", "top": self._random.choice([5, "10%"])})
        self._random.shuffle(thresholds)

    def _add_slices(self):
        if self._maybe(0.6):
            self.config |= {"slices": ["g"], "min_slice": self._random.choice([0, 10])}
            self._check(per="g", min=0.3)
            self._check(across="g", max_difference=0.4)
            if self.task == "binary" and self._maybe():
                self.config["slices"].append({"column": "age", "bins": [50], "calibration": True})
        if self._maybe(0.3):
            self.config["find_slices"] = ["g", "age"]

    def _add_extras(self):
        extras = {"metrics": {"gain": {"formula": "(tp - fp) / n", "better": "higher"}}, "worst_errors": 2}
        extras["report"] = {"language": "zh-CN"}
        if self.task == "binary":
            extras |= {"costs": {"fp": 1, "fn": 4}, "prevalences": [0.05], "max_fpr": [0.2]}
        self.config |= {key: value for key, value in extras.items() if self._maybe(0.3)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.integration
def test_the_results_of_any_mix_open_render_and_verify(project, monkeypatch, seed):
    mix = Mix(seed)
    project.write("config.yaml", yaml.safe_dump(mix.config, sort_keys=False))
    for run in range(3 if "history" in mix.config else 1):
        monkeypatch.setenv("PERIOD", f"2026-0{run + 1}")
        for position, name in enumerate(mix.config["datasets"]):
            project.write(f"{name}.csv", rows(mix.task, mix.size, mix.repeats, [seed, run, position]))
        ran = project.run("--format", "json")
        assert ran.status in (0, 1), ran.err
    written = project.results()
    assert "history_damaged" not in written.codes()
    assert set(written.codes()) <= set(CODES), "`accept` must know every finding"
    assert reportgen.load_results(project.out).to_dict() == written

    rendered = project.cli("render", project.out, "--format", FORMATS)
    assert rendered.status == ran.status, rendered.err
    assert project.cli("diff", project.out, project.out).status == 0
    verified = project.cli("verify", project.out)
    assert verified.status == 0, verified.out
