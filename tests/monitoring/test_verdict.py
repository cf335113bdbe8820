"""The verdict and the light: `warn` bounds, guards, `accept`, and runs that judged nothing."""

import json
from xml.etree import ElementTree as ET

import pytest
from support import ROOT, Found, config_with, evaluate, sample

import reportgen
from reportgen.report.sections.checks import banner, why_not_green
from reportgen.report.view import View
from reportgen.saved import read_results

MET, MISSED = {"metric": "auc", "min": 0.6}, {"metric": "auc", "min": 0.99}
PREVIOUS = {"metric": "auc", "versus": "previous", "no_worse_by": 0.02}
STORED = sorted([*ROOT.glob("tests/stored/release-*/*.json"), *ROOT.glob("tests/stored/reports-*/**/results.json")])
LEAKED = sample().assign(s=lambda data: data.y)


def view_of(project):
    return View(read_results(project.out / "results.json").evaluation)


def junit_errors(project):
    return [case.get("name") for case in ET.parse(project.out / "junit.xml").iterfind(".//testcase[error]")]


@pytest.mark.parametrize(
    ("checks", "verdict", "light", "lights"),
    [
        ([MET], "pass", "green", ["green"]),
        ([MET | {"warn": {"min": 0.7}}], "pass", "green", ["green"]),
        ([MET | {"warn": {"min": 0.99}}], "pass", "amber", ["amber"]),
        ([MET | {"warn": {"max": 0.7}}], "pass", "amber", ["amber"]),
        ([MISSED | {"warn": {"min": 0.999}}, MET], "fail", "red", ["red", "green"]),
        ([MISSED | {"severity": "warn"}], "pass", "amber", ["amber"]),
        ([{"metric": "auc", "min": 0.82, "confident": True}], "inconclusive", "amber", ["amber"]),
        ([{"metric": "recall", "across": "g", "min_ratio": 0.1, "warn": {"min_ratio": 1}}], "pass", "amber", ["amber"]),
        ([MET, PREVIOUS], "pass", "amber", ["green", "amber"]),
        ([PREVIOUS], "inconclusive", "amber", ["amber"]),
        ([PREVIOUS, MET | {"severity": "warn"}], "inconclusive", "amber", ["amber", "green"]),
        ([PREVIOUS | {"severity": "warn"}], "inconclusive", "amber", ["amber"]),
        ([], None, None, []),
    ],
)
def test_the_light_and_what_quiet_prints(project, checks, verdict, light, lights):
    needs_history = any("versus" in check for check in checks)
    slices = [check["across"] for check in checks if "across" in check]
    project.configure(sample(), slices=slices, history="history" if needs_history else None, checks=checks)
    outcome, found = project.run("--quiet", "--format", "junit"), project.results()
    assert (found["verdict"], found["light"], [check["light"] for check in found["checks"]]) == (verdict, light, lights)
    assert outcome.status == (verdict not in ("pass", None))
    assert bool(outcome.out) == bool(why_not_green(view_of(project))) == (light in ("amber", "red"))
    assert bool(junit_errors(project)) == (verdict == "inconclusive")


def test_a_skipped_slice_is_amber_and_a_model_without_the_metric_is_not():
    data = sample().assign(g=["small"] * 5 + ["large"] * 395, said=lambda data: (data.s > 0.5).astype(int))
    assert evaluate(data, slices="g", min_slice=10, checks=MET | {"per": "g"})["light"] == "amber"
    found = evaluate(data, models={"m": "s", "rule": {"prediction": "said"}}, checks=MET)
    assert ([check["status"] for check in found["checks"]], found["light"]) == (["pass", "skipped"], "green")


def test_a_guard_withholds_a_pass_and_leads_every_output(project):
    project.configure(LEAKED, checks=[MET])
    outcome, found = project.run("--quiet", "--format", "markdown,junit"), project.results()
    assert (outcome.status, found["verdict"], found["checks"][0]["status"]) == (1, "inconclusive", "pass")
    said = found.one("findings", code="perfect_model")["message"]
    assert said in outcome.out
    assert banner(view_of(project)).items[0].text.startswith(said)
    assert why_not_green(view_of(project)) == said
    assert (project.out / "report.md").read_text().count(said) == 1
    assert junit_errors(project) == ["perfect_model"]
    assert project.cli("verify", project.out).status == 0


def test_a_guard_hides_no_failure(project):
    project.configure(LEAKED, checks={"metric": "auc", "max": 0.9, "name": "Plausible"})
    project.run("--format", "json")
    assert project.results()["verdict"] == "fail"
    assert why_not_green(view_of(project)).startswith("Plausible")


@pytest.mark.parametrize("sections", [None, ["findings"]])
def test_without_checks_a_guard_is_shown_and_decides_nothing(project, sections):
    project.configure(LEAKED, report={"sections": sections})
    outcome, found = project.run("--quiet"), project.results()
    said = found.one("findings", code="perfect_model")["message"]
    assert (outcome.status, found["verdict"], said in outcome.err) == (0, None, True)
    assert (project.out / "report.md").read_text().count(said) == 1


def test_an_accepted_guard_is_a_note_beside_the_verdict(project):
    project.configure(LEAKED, checks=[MET], accept={"perfect_model": "A <b>control</b>"})
    outcome, found = project.run("--quiet"), project.results()
    assert (outcome.status, outcome.out + outcome.err, found["light"]) == (0, "", "green")
    assert found.one("findings", code="perfect_model")["level"] == "note"
    assert banner(view_of(project)).items[0].text.endswith("A <b>control</b>")
    assert "<b>control" not in (project.out / "report.html").read_text()
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize("accept", [{"perfect_modle": "Why not."}, {"perfect_model": " "}, {"perfect_model": None}])
def test_accept_needs_a_known_code_and_a_reason(project, accept):
    assert f"accept.{next(iter(accept))}:" in project.refusal(sample(), accept=accept)


def test_the_banner_puts_the_current_data_before_the_reference(project):
    datasets = {name: project.write(f"{name}.csv", sample(seed=seed)).name for seed, name in enumerate(["old", "new"])}
    project.configure(datasets=datasets, reference="old", checks=[MISSED])
    project.run("--format", "json")
    assert [" on new " in item.text for item in banner(view_of(project)).items] == [True, False]


@pytest.mark.parametrize("path", STORED, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_stored_results_get_a_light_and_keep_their_verdict(path):
    written = json.loads(path.read_bytes())
    found = Found(reportgen.load_results(path).to_dict())
    assert found["verdict"] == written["verdict"]
    lights = {None: [None], "fail": ["red"], "inconclusive": ["amber"], "pass": ["green", "amber"]}
    assert found["light"] in lights[written["verdict"]]
    assert all(check["light"] for check in found["checks"])


def test_a_stored_pass_stays_a_pass_under_a_guard(tmp_path):
    written = reportgen.evaluate(config_with(checks=[MET]), data={"test": LEAKED}).to_dict()
    del written["light"], written["checks"][0]["light"]
    (tmp_path / "results.json").write_text(json.dumps(written | {"verdict": "pass"}))
    opened = reportgen.load_results(tmp_path / "results.json")
    assert (opened.verdict, opened.light) == ("pass", "amber")
