"""What a release stored opens whole in every later one. Never regenerate the files in stored/; add to them."""

import json
import shutil

import jsonschema
import pytest
from support import CLEAN, ROOT, multiclass_sample, sample

import reportgen

STORED = ROOT / "tests/stored/version-1"
FILES = [STORED / "binary.json", STORED / "multiclass.json", *STORED.glob("history/*.json")]
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/results.schema.json").read_text()))


def within(stored, loaded):
    """Later releases may add keys."""
    if isinstance(stored, dict):
        return all(key in loaded and within(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(within, stored, loaded))
    return stored == loaded


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_version_1_loads_whole_and_renders(project, path):
    stored, results = json.loads(path.read_text()), reportgen.load_results(path)
    SCHEMA.validate(stored)
    assert within(stored, results.to_dict())
    reportgen.render(results, project.out, formats=["html", "markdown", "csv", "junit", "model-card"])
    accuracy = next(r["value"] for r in stored["metrics"] if r["metric"] == "accuracy" and not r["slice"])
    assert f"{accuracy:.3f}" in (project.out / "report.html").read_text()


def test_the_stored_files_hold_every_kind_of_record():
    stored = [json.loads(path.read_text()) for path in FILES]
    assert {key for file in stored for key, value in file.items() if value} == set(stored[0])


def test_a_version_1_history_carries_on(project):
    shutil.copytree(STORED, project.folder / "audit")
    history = project.folder / "audit/history"
    (entry,) = history.glob("*.json")
    assert project.cli("run", "audit/config.yaml", "-o", "out").status == 0
    assert list(history.glob("*.json")) == [entry], "the same data must still count as a retry"
    project.write("audit/data.csv", CLEAN.replace("0.2", "0.7"))
    project.cli("run", "audit/config.yaml", "-o", "out")
    assert project.results().one("checks")["value"] == pytest.approx(1 - 5 / 6)


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (sample(), {"models": {"a": "s", "b": "t"}, "slices": "g", "worst_errors": 2, "history": "past"}),
        (multiclass_sample(), {"classes": "auto", "models": {"m": {"scores": "p{class}"}}, "weight": "w"}),
    ],
)
def test_new_results_meet_the_published_schema(project, data, settings):
    found = dict(project.evaluate(data, **settings))
    SCHEMA.validate(found)
    del found["metrics"][0]["value"]
    assert not SCHEMA.is_valid(found)


@pytest.mark.parametrize(
    ("edit", "piece"),
    [
        (lambda text: text.replace('"schema_version": 1', '"schema_version": 2'), "Upgrade reportgen"),
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"value": ', '"worth": '), "is damaged at"),
        (lambda text: "[]", "no schema_version"),
    ],
)
def test_newer_and_damaged_files_are_refused(project, edit, piece):
    outcome = project.cli("render", project.write("results.json", edit(FILES[0].read_text())), "-o", "out")
    assert (outcome.status, piece in outcome.err, project.out.exists()) == (2, True, False)
