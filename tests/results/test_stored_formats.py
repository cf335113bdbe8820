"""What a release stored opens whole in every later one. Never regenerate the files in stored/; add to them."""

import json
import shutil

import jsonschema
import pytest
from support import CLEAN, ROOT, multiclass_sample, sample

import reportgen

STORED = ROOT / "tests/stored/version-1"
FILES = [STORED / "binary.json", STORED / "multiclass.json", *STORED.glob("history/*.json")]
FILES += sorted(ROOT.glob("tests/stored/release-*/*.json"))
FILES += sorted(ROOT.glob("tests/stored/reports-1.2/*/out/results.json"))
SCHEMA = jsonschema.Draft202012Validator(json.loads((ROOT / "docs/results.schema.json").read_text()))
MANIFEST = "reportgen-manifest.json"
REPORTS = ["binary", "multiclass"]
ADDED_LISTS = ("definitions", "decisions", "recommendations", "ranking", "stops", "messages")  # since release 1.0
FOLDERS = sorted(config.parent for config in ROOT.glob("tests/stored/reports-*/*/config.yaml"))


def copy_of(project, name):
    """A config, its data and history, and the output folder that release 1.0 wrote."""
    return shutil.copytree(ROOT / "tests/stored/reports-1.0" / name, project.folder / name)


def name_of(path):
    return path.relative_to(STORED.parent).as_posix()


def filled_lists(results):
    return {key for key, value in results.items() if value and isinstance(value, list)}


def within(stored, loaded):
    """Later releases may add keys."""
    if isinstance(stored, dict):
        return all(key in loaded and within(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(loaded) and all(map(within, stored, loaded))
    return stored == loaded


@pytest.mark.parametrize("path", FILES, ids=name_of)
def test_version_1_loads_whole_and_renders(project, path):
    stored, results = json.loads(path.read_text()), reportgen.load_results(path)
    SCHEMA.validate(stored)
    assert within(stored, results.to_dict())
    reportgen.render(results, project.out, formats=["html", "markdown", "csv", "junit", "model-card"])
    accuracy = next(r["value"] for r in stored["metrics"] if r["metric"] == "accuracy" and not r["slice"])
    assert f"{accuracy:.3f}" in (project.out / "report.html").read_text()


def test_raw_scores_of_release_1_0_render_without_a_threshold(project):
    results = reportgen.load_results(STORED / "raw-scores.json")
    assert not results.to_dict()["operating_points"]
    reportgen.render(results, project.out, formats=["html", "markdown", "xlsx", "model-card"])
    assert "0.833" in (project.out / "report.html").read_text()  # its ROC AUC


def test_the_stored_files_hold_every_kind_of_record(project):
    """A release that writes a new list must add a file that holds it, so that later ones keep reading it."""
    stored = [json.loads(path.read_text()) for path in STORED.parent.rglob("*.json") if path.name != MANIFEST]
    lists = {key for key, value in project.evaluate(CLEAN).items() if isinstance(value, list)}
    unstored = lists - set().union(*map(filled_lists, stored))
    assert not unstored, "add a results.json that holds these lists to a new folder of tests/stored/"


@pytest.mark.parametrize("original", FOLDERS, ids=name_of)
def test_a_report_of_a_release_verifies_before_and_after_rendering(project, original):
    out = shutil.copytree(original, project.folder / "audit") / "out"
    saved = (out / "results.json").read_bytes()
    assert original.parent.name + ".0" == "reports-" + json.loads(saved)["provenance"]["versions"]["reportgen"]
    outcome = project.cli("verify", out)
    assert outcome.status == 0, outcome

    rendered = project.cli("render", out, "--format", "html,markdown,csv,junit,model-card")
    assert rendered.status == (0 if json.loads(saved)["verdict"] in (None, "pass") else 1), rendered
    reportgen.render(reportgen.load_results(out), project.out, formats=["csv"])
    for folder in (out, project.out):
        assert (folder / "results.json").read_bytes() == saved
        assert project.cli("verify", folder).status == 0


@pytest.mark.parametrize("name", REPORTS)
def test_results_of_release_1_0_gain_what_a_new_run_records(project, name):
    folder = copy_of(project, name)
    opened, fresh = (
        reportgen.load_results(folder / "out").to_dict(),
        reportgen.evaluate(folder / "config.yaml").to_dict(),
    )
    assert (opened["decisions"], opened["recommendations"]) == (fresh["decisions"], fresh["recommendations"])
    assert [point["main"] for point in opened["operating_points"]] == [p["main"] for p in fresh["operating_points"]]
    assert all(definition in fresh["definitions"] for definition in opened["definitions"])
    assert sum(c["decides"] for c in opened["comparisons"]) == sum(c["decides"] for c in fresh["comparisons"])


def as_release_1_0(results):
    old = {key: value for key, value in results.items() if key not in ADDED_LISTS}
    for name, added in (("metrics", "left_out"), ("slices", "weight"), ("checks", "across")):
        old[name] = [{key: value for key, value in record.items() if key != added} for record in results[name]]
    return json.dumps(old)


@pytest.mark.parametrize("task", [{}, {"classes": [0, 1], "models": {"m": {"prediction": "p"}}}])
def test_the_slice_weights_and_the_slicings_of_checks_of_release_1_0_are_found_again(project, task):
    frame = sample().assign(p=lambda f: (f.s > 0.5).astype(int), gn=lambda f: f.n)
    gap = {"metric": "accuracy", "min_ratio": 0.5}
    checks = [gap | {"across": "g"}, gap | {"across": "gn"}, gap | {"across": ["g", "gn"], "name": "fair"}]
    fresh = project.evaluate(frame, weight="w", slices=["g", "gn", ["g", "gn"]], checks=checks, **task)
    opened = reportgen.load_results(project.write("results.json", as_release_1_0(fresh))).to_dict()
    assert [check["across"] for check in opened["checks"]] == [["g"], ["gn"], ["g", "gn"]]
    assert [size["weight"] for size in opened["slices"][:3]] == pytest.approx(frame.groupby("g").w.sum().tolist())


def test_the_classes_that_an_average_of_release_1_0_left_out_are_found_again(project):
    data = "y,p,g\na,a,x\na,b,x\nb,b,x\nc,b,y\nc,a,y\n"
    fresh = project.evaluate(data, classes=list("abcd"), models={"m": {"prediction": "p"}}, slices="g")
    assert fresh.metric("precision", average="macro")["left_out"] == ["c", "d"]
    opened = reportgen.load_results(project.write("results.json", as_release_1_0(fresh))).to_dict()
    assert [r["left_out"] for r in opened["metrics"]] == [r["left_out"] for r in fresh["metrics"]]


@pytest.mark.parametrize("described", [True, False])
def test_a_metric_that_this_release_does_not_know_is_rendered(project, described):
    stored = project.evaluate(sample(), models={"a": "s", "b": "t"})
    stored["metrics"].append(stored.metric("mcc", model="a") | {"metric": "profit", "value": 12.345})
    stored["config"]["checks"] = [{"metric": "profit", "min": 0}]
    if described:
        own = {"name": "profit", "title": "Net profit", "high": None}
        stored["definitions"].append(stored.one("definitions", name="mcc") | own)
    outcome = project.cli("render", project.write("results.json", json.dumps(stored)), "-o", "out")
    assert outcome.status == 0, outcome
    report = (project.out / "report.md").read_text()
    assert "12.345" in report
    assert ("Net profit" in report) == described


def test_a_version_1_history_carries_on(project):
    shutil.copytree(STORED, project.folder / "audit")
    history = project.folder / "audit/history"
    (entry,) = history.glob("*.json")
    assert project.cli("run", "audit/config.yaml", "-o", "out").status == 1  # a first run, so nothing is judged
    assert list(history.glob("*.json")) == [entry], "the same data must still count as a retry"
    project.write("audit/data.csv", CLEAN.replace("0.2", "0.7"))
    project.cli("run", "audit/config.yaml", "-o", "out")
    assert project.results().one("checks")["value"] == pytest.approx(1 - 5 / 6)


def test_a_history_of_release_1_2_carries_on(project, monkeypatch):
    folder = shutil.copytree(ROOT / "tests/stored/reports-1.2/monitoring", project.folder / "audit")
    for name in ("test", "live"):
        shutil.copy(folder / f"{name}-2026-01.csv", folder / f"{name}-2026-03.csv")
    for month, entries, status in (("2026-02", 2, 0), ("2026-03", 3, 1)):  # a retry, then January's files again
        monkeypatch.setenv("MONTH", month)
        assert project.cli("run", folder / "config.yaml", "-o", "out").status == status
        assert len(list(folder.glob("history/*.json"))) == entries
    found, february = project.results(), json.loads((folder / "out/results.json").read_text())
    assert found["history"]["periods"] == ["2026-01", "2026-02", "2026-03"]
    assert (found["verdict"], found.finding("stale_data").values["previous"]) == ("inconclusive", "2026-01")
    assert found.one("checks", metric="roc_auc")["value"] == pytest.approx(-february["checks"][0]["value"])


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


INCONSISTENCIES = {
    "a renamed dataset": ("binary", lambda r: r["datasets"][0].update(name="other")),
    "a model without settings": ("binary", lambda r: r["config"]["models"].pop("new")),
    "an unknown model": ("binary", lambda r: r["distributions"][0].update(model="other")),
    "one class": ("binary", lambda r: r["datasets"][0]["classes"].pop()),
    "no cases": ("binary", lambda r: r["datasets"][0].update(cases=[0, 0])),
    "no operating points": ("binary", lambda r: r["operating_points"].clear()),
    "no counts": ("binary", lambda r: r.update(metrics=[m for m in r["metrics"] if m["metric"] != "tp"])),
    "no rungs": ("binary", lambda r: r["distributions"][0].update(rungs=[], below=[])),
    "an infinite value": ("binary", lambda r: r["metrics"][0].update(value="inf")),
    "half a character": ("binary", lambda r: r["config"].update(title="\ud800")),
    "a ragged matrix": ("multiclass", lambda r: r["matrices"][0]["counts"][0].pop()),
}


@pytest.mark.parametrize("inconsistency", INCONSISTENCIES)
def test_records_that_do_not_fit_together_are_named_as_damage(project, inconsistency):
    name, change = INCONSISTENCIES[inconsistency]
    file = copy_of(project, name) / "out/results.json"
    sound = shutil.copy(file, "sound.json")
    results = json.loads(file.read_text())
    change(results)
    file.write_text(json.dumps(results))
    for command in (["render", file, "-o", "out"], ["diff", file, sound], ["diff", sound, file]):
        outcome = project.cli(*command)
        assert (outcome.status, "results.json: is damaged" in outcome.err) == (2, True), outcome
    assert project.cli("verify", file.parent).status in (1, 2)


# No later run reads these, so they are no damage to a history.
EDITS = {
    "a moved threshold": ("binary", lambda r: r["operating_points"][0].update(threshold=0.123456)),
    "a short curve": ("binary", lambda r: r["curves"][0]["x"].pop()),
    "a sweep without costs": ("binary", lambda r: r["sweeps"][0]["values"].pop("expected_cost")),
    "a short trend": ("binary", lambda r: r["history"]["trends"][0]["lower"].pop()),
    "no history": ("binary", lambda r: r.update(history=None)),
    "no matrix": ("multiclass", lambda r: r["matrices"].pop()),
}


@pytest.mark.parametrize("edit", EDITS)
def test_other_edits_never_crash_a_command_and_are_not_verified(project, edit):
    name, change = EDITS[edit]
    file = copy_of(project, name) / "out/results.json"
    sound = shutil.copy(file, "sound.json")
    results = json.loads(file.read_text())
    change(results)
    file.write_text(json.dumps(results))
    for command in (["render", file, "-o", "out", "--format", "html"], ["diff", file, sound], ["diff", sound, file]):
        outcome = project.cli(*command)
        assert outcome.status < 2 or (outcome.status, "results.json: is damaged" in outcome.err) == (2, True), outcome
    assert project.cli("verify", file.parent).status == 1


def test_a_report_that_lacks_a_record_that_it_needs_is_refused(project):
    stored = project.evaluate(sample())
    stored["stops"].clear()
    outcome = project.cli("render", project.write("results.json", json.dumps(stored)), "-o", "out")
    assert (outcome.status, "results.json: is damaged" in outcome.err, project.out.exists()) == (2, True, False)
