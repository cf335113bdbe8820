import json
import random
import re
import subprocess
import time

import pytest
import yaml
from sklearn.metrics import recall_score, roc_auc_score
from support import COMMAND, ROOT, sample

from reportgen.commands import pipeline
from reportgen.report import index
from reportgen.report.templating import Templates
from reportgen.results.folder import MARK

HOUSE = "label: y\npositive: 1\nmodels: {m: s}\nreport: {formats: html, sections: data}\n"
GREEN = {"checks": [{"metric": "roc_auc", "min": 0.5}]}
AMBER = {"checks": [{"metric": "roc_auc", "min": 0.5, "warn": {"min": 0.99}}]}
RED = {"checks": [{"metric": "roc_auc", "min": 0.99}]}


def audits(project, house="", **settings):
    project.write("house.yaml", HOUSE + house)
    project.write("data.csv", sample(120))
    shared = {"extends": "house.yaml", "datasets": {"test": "data.csv"}}
    return [project.write(f"{stem}.yaml", yaml.safe_dump(shared | own)).name for stem, own in settings.items()]


def portfolio(project, *arguments):
    return project.cli("portfolio", *arguments, "-o", "out")


def listed(project):
    return {audit["name"]: audit for audit in json.loads((project.out / "index.json").read_bytes())["audits"]}


def test_the_troubled_come_first_and_a_failure_stops_no_other(project):
    configs = audits(project, e={"label": "absent"}, a=GREEN, b={}, c=AMBER, d=RED | {"name": "风险 #1"})
    assert portfolio(project, *configs).status == 2
    found = listed(project)
    assert [(name, audit["verdict"], audit["light"], audit["report"]) for name, audit in found.items()] == [
        ("e", None, "red", None),
        ("风险 #1", "fail", "red", "风险 #1/report.html"),
        ("c", "pass", "amber", "c/report.html"),
        ("b", None, None, "b/report.html"),
        ("a", "pass", "green", "a/report.html"),
    ]
    assert [bool(audit["reason"]) for audit in found.values()] == [False, True, True, False, False]
    assert "absent" in found["e"]["error"]
    assert not (project.out / "e").exists()
    frame = sample(120)
    assert found["a"]["metric"]["value"] == pytest.approx(roc_auc_score(frame.y, frame.s))
    for page in index.PAGES:
        assert "%E9%A3%8E%E9%99%A9%20%231/report.html" in (project.out / page).read_text()
    assert project.cli("verify", "out/c").status == 0


def test_the_status_is_the_highest_and_quiet_prints_only_what_is_not_green(project):
    green, amber, red = audits(project, alpha=GREEN, beta=AMBER, gamma=RED)
    outcome = portfolio(project, green, "-q")
    assert (outcome.status, outcome.out, outcome.err) == (0, "", "")
    outcome = portfolio(project, green, amber, "-q")
    assert (outcome.status, "alpha" in outcome.out, "beta" in outcome.out) == (0, False, True)
    assert portfolio(project, red, green).status == 1


def test_new_audits_that_share_a_history_have_lost_none_but_a_renamed_one_has(project):
    def has_lost_history(name):
        findings = json.loads((project.out / name / "results.json").read_bytes())["findings"]
        return any(finding["code"] == "history_lost" for finding in findings)

    portfolio(project, *audits(project, "history: past\n", a=GREEN, b=GREEN))
    assert [has_lost_history(name) for name in "ab"] == [False, False]
    portfolio(project, *audits(project, "history: past\n", a=GREEN, c=GREEN))
    assert [has_lost_history(name) for name in "ac"] == [False, True]


def test_a_bug_in_one_audit_stops_no_other(project, monkeypatch):
    measure = pipeline.measure
    monkeypatch.setattr(pipeline, "measure", lambda loaded, *rest: measure(loaded, *rest) if loaded.name == "b" else 0)
    assert portfolio(project, *audits(project, a=GREEN, b=GREEN)).status == 3
    assert [audit["verdict"] for audit in listed(project).values()] == [None, "pass"]


def test_a_refused_config_does_not_take_the_name_of_a_sound_one(project):
    assert portfolio(project, *audits(project, fraud=GREEN, second={"lable": "y", "name": "Fraud"})).status == 2
    assert {name: audit["verdict"] for name, audit in listed(project).items()} == {"second": None, "fraud": "pass"}
    assert not (project.out / "fraud" / MARK).exists()


def test_two_audits_of_one_name_are_refused_before_any_runs(project):
    outcome = portfolio(project, *audits(project, first=GREEN, fraud=GREEN, second={"name": "Fraud"}))
    assert outcome.status == 2
    assert "fraud.yaml and second.yaml" in outcome.err
    assert not project.out.exists()


@pytest.mark.parametrize("name", ["../up", "a/b", ".", "Index.html", "x" * 300])
def test_a_name_that_cannot_be_a_folder_fails_alone(project, name):
    assert portfolio(project, *audits(project, a={"name": name}, b=GREEN)).status == 2
    assert [path.parent.name for path in project.folder.rglob("results.json")] == ["b"]


@pytest.mark.parametrize("broken", ["label: [", "name: fraud\nlable: y\n", "name: fraud\nextends: gone.yaml\n"])
def test_the_earlier_verdict_of_a_broken_config_is_not_shown_as_new(project, broken):
    configs = audits(project, a=GREEN | {"name": "fraud"})
    portfolio(project, *configs)
    project.write("a.yaml", broken)
    for _ in range(2):
        assert portfolio(project, *configs).status == 2
        audit = listed(project)["fraud"]
        assert (audit["verdict"], audit["metric"], audit["report"]) == (None, None, "fraud/report.html")
        assert (project.out / "fraud" / MARK).exists()
    audits(project, a=GREEN | {"name": "fraud"})
    assert portfolio(project, *configs).status == 0
    assert not (project.out / "fraud" / MARK).exists()


def test_a_config_that_cannot_be_read_goes_by_its_stem_unless_that_is_another_audit_s_name(project):
    project.write("a.yaml", "label: [")
    project.write("b.yaml", "label: [")
    assert portfolio(project, "a.yaml", "b.yaml", *audits(project, c=GREEN | {"name": "b"})).status == 2
    assert {name: audit["verdict"] for name, audit in listed(project).items()} == {
        "a": None,
        "b.yaml": None,
        "b": "pass",
    }
    assert not (project.out / "b" / MARK).exists()


def test_the_house_file_among_the_configs_is_passed_over(project):
    assert portfolio(project, *audits(project, a=GREEN), "house.yaml").status == 0
    assert list(listed(project)) == ["a"]


@pytest.mark.parametrize("metric", ["roc_auc", "specificity"])
def test_the_trend_is_that_of_the_deciding_metric(project, metric):
    configs = audits(project, f"history: past\ndecide: {metric}\n", a=GREEN)
    frames = [sample(120, seed) for seed in range(3)]
    for month, frame in enumerate(frames, 1):
        project.write("data.csv", frame)
        portfolio(project, *configs, "--period", f"2026-0{month}")
    expected = {
        "roc_auc": [roc_auc_score(frame.y, frame.s) for frame in frames],
        "specificity": [recall_score(frame.y, frame.s >= 0.5, pos_label=0) for frame in frames],
    }
    audit = listed(project)["a"]
    assert (audit["period"], audit["metric"]["trend"]) == ("2026-03", pytest.approx(expected[metric]))


def test_a_gap_breaks_the_line():
    numbers = {"value": 1, "lower": None, "upper": None, "trend": [0, 0.5, None, None, 1]}
    metric = index.DecidingMetric(name="f1", title="F1", subject="", text="1", **numbers)
    pages = index.as_pages([index.Audit(name="a", config="a", metric=metric)], "", None, "en", Templates())
    assert b'"M0.0 24.0h0L25.0 12.0M100.0 0.0h0"' in pages["index.html"]


def test_the_index_is_in_the_language_of_its_audits_and_users_text_stays_text(project):
    configs = audits(project, a=RED | {"title": "<script>|x"}, b={"label": "<b>"})
    portfolio(project, *configs, "--set", "report.language=zh-CN")
    page, markdown = ((project.out / name).read_text() for name in index.PAGES)
    assert '<html lang="zh-CN">' in page
    assert re.search("[\u4e00-\u9fff]", listed(project)["a"]["reason"])
    assert "<script>" not in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in markdown
    portfolio(project, *configs, "--set", "report.language=zh-CN", "--language", "en")
    assert not re.search("[\u4e00-\u9fff]", (project.out / "index.html").read_text())


def test_templates_can_be_replaced_and_run_in_the_sandbox(project):
    configs = audits(project, a=GREEN)
    own = '{% extends "builtin/html/index.html.j2" %}{% block footer %}Ours: {{ index.audits[0].light }}{% endblock %}'
    project.write("look/html/index.html.j2", own)
    assert portfolio(project, *configs, "--set", "report.templates=look").status == 0
    assert "Ours: green" in (project.out / "index.html").read_text()
    project.write("look/html/index.html.j2", "{{ index.audits.append(1) }}")
    outcome = portfolio(project, *audits(project, a=RED), "--templates", "look")
    assert outcome.status == 2
    assert "index.html.j2:1" in outcome.err
    assert 'id="red"' in (project.out / "index.html").read_text()


def test_the_example_shows_each_light(project, blank_figures):
    configs = sorted(ROOT.glob("configs/portfolio/audits/*.yaml"))
    outcome = portfolio(project, *configs, "--period", "2026-04..2026-06", "--set", f"history.path={project.folder}/h")
    assert outcome.status == 1, outcome
    shown = [(audit["light"], len(audit["metric"]["trend"])) for audit in listed(project).values()]
    assert shown == [("red", 3), ("amber", 3), ("green", 3)]


@pytest.mark.integration
def test_killed_at_random_moments_it_loses_no_entry(project):
    configs = audits(project, "history: past\n", **{f"a{number}": GREEN for number in range(4)})
    moments, past, kept = random.Random(0), project.folder / "past", {}
    for month in range(1, 6):
        project.write("data.csv", sample(120, month))
        arguments = [*configs, "--period", f"2026-0{month}"]
        with subprocess.Popen([*COMMAND, "portfolio", *arguments, "-o", "out"], stdout=subprocess.PIPE) as process:
            began = time.monotonic()
            process.stdout.readline()
            time.sleep(moments.uniform(0, (time.monotonic() - began) / 4))
            process.kill()
        assert kept.items() <= {path: path.read_bytes() for path in past.glob("*.json")}.items()
        assert portfolio(project, *arguments).status == 0
        kept = {path: path.read_bytes() for path in past.glob("*.json")}
        assert len(kept) == len(configs) * month
    assert [len(audit["metric"]["trend"]) for audit in listed(project).values()] == [5] * len(configs)


def test_the_page_fits_a_phone_and_its_links_open_from_a_file(project, browser):
    portfolio(project, *audits(project, a=RED | {"name": "long_" * 20 + "#"}, b={"label": "absent" * 20}))
    page = browser.new_page(viewport={"width": 360, "height": 700})
    page.goto((project.out / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.click("#red a")
    assert page.locator(".banner").count()
