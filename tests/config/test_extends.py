import hashlib

import pytest
from support import CLEAN, config_with, sample

import reportgen
from reportgen import limits
from reportgen.commands.pipeline import load
from reportgen.config.fields import Settings
from reportgen.config.loading import PATH_KEYS
from reportgen.errors import ReportgenError

HOUSE = "label: y\npositive: 1\n"
AUDIT = "extends: house/policy.yaml\ndatasets: {test: data.csv}\nmodels: {m: s}\n"


def resolved(project, house, audit="", *settings):
    project.write("house/policy.yaml", HOUSE + house)
    project.write("config.yaml", AUDIT + audit)
    return load("config.yaml", settings).config


def test_mappings_merge_checks_add_up_and_other_values_replace(project):
    house = "title: House\nbetas: [2, 3]\nreport: {digits: 2, language: zh-CN}\nchecks: [{metric: f1, min: 0.1}]\n"
    config = resolved(project, house, "title: Own\nbetas: 4\nreport: {digits: 4}\nchecks: {metric: mcc, min: 0}\n")
    assert (config.title, config.betas, config.report.digits, config.report.language) == ("Own", [4], 4, "zh-CN")
    assert [check.metric for check in config.checks] == ["f1", "mcc"]


def test_a_bare_value_merges_as_the_mapping_that_it_stands_for(project):
    house = "datasets: {test: {encoding: gbk}}\ndecide: f1\nhistory: past\n"
    config = resolved(project, house, "decide: {dataset: test}\nhistory: {period: 2026-01}\n")
    assert (config.datasets["test"].path, config.datasets["test"].encoding) == ("data.csv", "gbk")
    assert (config.decide.metric, config.decide.dataset, config.history.path) == ("f1", "test", "house/past")


@pytest.mark.parametrize(
    ("house", "audit", "place"),
    [
        ("", "classes: [a, b, c]\n", "house/policy.yaml:2"),
        ("datasets:\n  test:\n    url_env: DB\n    sql: select 1\n", "", "house/policy.yaml:6"),
    ],
)
def test_a_clash_with_an_inherited_key_names_its_line(project, house, audit, place):
    with pytest.raises(ReportgenError, match=f"inherited from {place}"):
        resolved(project, house, audit)


def test_lone_items_of_a_list_are_not_merged(project):
    config = resolved(project, "thresholds: {name: best, maximize: f1}\n", "thresholds: {top: 5}\n")
    assert [threshold.point for threshold in config.thresholds] == ["top 5"]


def test_null_removes_an_inherited_key_but_no_check(project):
    house = "weight: w\nmodels: {old: t}\nchecks: [{metric: f1, min: 0.1}]\n"
    project.write("house/policy.yaml", HOUSE + house)
    project.write("config.yaml", AUDIT.replace("{m: s}", "{m: s, old: null}") + "weight: null\nchecks:\n")
    config = load("config.yaml").config
    assert (config.weight, list(config.models), len(config.checks)) == (None, ["m"], 1)


def test_each_path_starts_from_the_file_that_has_it(project, monkeypatch):
    monkeypatch.setenv("FAR", "/far")
    monkeypatch.setenv("NEAR", "near")
    project.write("firm/base.yaml", "report: {logo: logo.png, sections: [summary, {title: A, file: a.md}]}\n")
    house = """extends: ../firm/base.yaml
id: row
history: past/
report: {templates: look}
engine: {address: "scheduler:8786"}
class_map: map.json
models: {other: {score: p, files: {test: other.csv}}}
datasets:
  up: ../up.csv
  far: ${FAR}/d.csv
  near: {path: "${NEAR}/*.csv"}
  bucket: s3://bucket/d.csv
  query: {sql: select 1, url_env: DB}
"""
    config = resolved(project, house, "", "report.templates=mine")
    paths = {name: dataset.path for name, dataset in config.datasets.items()}
    assert paths == {
        "up": "up.csv",
        "far": "/far/d.csv",
        "near": "house/near/*.csv",
        "bucket": "s3://bucket/d.csv",
        "query": None,
        "test": "data.csv",
    }
    assert (config.report.logo, config.report.sections[1].file) == ("firm/logo.png", "firm/a.md")
    assert (config.history.path, config.class_map, config.report.templates) == ("house/past", "house/map.json", "mine")
    assert config.models["other"].files["test"].path == "house/other.csv"
    assert (config.datasets["query"].url_env, config.engine.address) == ("DB", "scheduler:8786")


def test_every_key_that_names_a_file_is_known_as_one():
    kinds, keys = [Settings], set()
    while kinds:
        kind = kinds.pop()
        kinds += kind.__subclasses__()
        keys |= {
            key for key, field in kind.model_fields.items() if "function redact" in repr(field.rebuild_annotation())
        }
    assert keys - {"extends", "url_env", "address"} == set(PATH_KEYS)


def test_a_bare_value_is_not_merged_into_a_mapping_of_names(project):
    project.write("house.yaml", HOUSE + "datasets: {test: data.csv}\n")
    with pytest.raises(ReportgenError, match="datasets: must be a mapping"):
        load({"extends": "house.yaml", "datasets": "other.csv", "models": {"m": "s"}})


def test_inherited_templates_start_from_the_house_unless_they_are_built_in(project):
    built_in = "builtin/documents/factsheet.html.j2"
    house = f"report:\n  documents: [a.md.j2, {built_in}]\n  sections: [{{title: A, template: b.md.j2}}]\n"
    report = resolved(project, house + "  figures: {style: c.mplstyle}\n").report
    assert report.documents == ["house/a.md.j2", built_in]
    assert (report.sections[0].template, report.figures.style) == ("house/b.md.j2", "house/c.mplstyle")


def test_a_pattern_is_found_in_a_folder_with_brackets_and_beyond_a_link(project):
    project.write("real/data [1]/a.csv", CLEAN)
    project.write("real/data [1]/house.yaml", HOUSE + "datasets: {test: '*.csv'}\n")
    project.write("real/audits/a.yaml", "extends: ../data [1]/house.yaml\nmodels: {m: s}\n")
    (project.folder / "link").symlink_to("real/audits")
    assert reportgen.evaluate("link/a.yaml").value("cases") == 5


def test_a_mapping_and_a_setting_can_extend_too(project):
    project.write("house/policy.yaml", HOUSE + "datasets: {test: data.csv}\n")
    project.write("house/data.csv", CLEAN)
    assert reportgen.evaluate({"extends": "house/policy.yaml", "models": {"m": "s"}}).value("cases") == 5
    project.write("config.yaml", "extends: missing.yaml\nmodels: {m: s}\n")
    assert load("config.yaml", ["extends=house/policy.yaml"]).config.label == "y"


def test_errors_name_the_file_and_the_line(project):
    house = "checks:\n  - {metric: f1, min: 0.1}\n  - {metric: nope, min: 0}\nreport:\n  digits: many\n"
    with pytest.raises(ReportgenError) as refused:
        resolved(project, house, "checks:\n  - {metric: f1, min: x}\nreport:\n  accent: red\n")
    places = [line.split(": ")[0] for line in str(refused.value).splitlines()]
    assert places == ["config.yaml:5", "config.yaml:7", "house/policy.yaml:5", "house/policy.yaml:7"]


@pytest.mark.parametrize(
    ("house", "place"),
    [
        ("title: a\ntitle: b\n", "house/policy.yaml:4"),
        ("title: a: b\n", "house/policy.yaml:3"),
        ("extends: gone.yaml\n", "house/policy.yaml:3"),
        ("extends: [a.yaml, b.yaml]\n", "house/policy.yaml:3"),
        ('extends: "a\\0b"\n', "house/policy.yaml:3"),
        ("extends: ${UNSET_PARENT}\n", "house/policy.yaml:3"),
    ],
)
def test_a_broken_parent_is_located(project, house, place):
    with pytest.raises(ReportgenError, match=f"^{place}: "):
        resolved(project, house, "title: own\n")


@pytest.mark.parametrize("parent", ["policy.yaml", "../config.yaml", "../house/./policy.yaml"])
def test_a_circle_is_refused(project, parent):
    with pytest.raises(ReportgenError, match=r"^house/policy.yaml:3: .*circle"):
        resolved(project, f"extends: {parent}\n")


def test_the_depth_has_a_limit(project):
    for level in range(limits.PARENTS + 1):
        project.write(f"{level}.yaml", f"extends: {level + 1}.yaml\nchecks: {{metric: f1, min: 0.{level}}}\n")
    project.write(f"{limits.PARENTS + 1}.yaml", HOUSE + "datasets: {test: data.csv}\nmodels: {m: s}\n")
    assert len(load("1.yaml").config.checks) == limits.PARENTS
    with pytest.raises(ReportgenError, match=f"limit of {limits.PARENTS}"):
        load("0.yaml")


@pytest.mark.parametrize(
    "key",
    [
        *("min_slice: 30", "top_k: 4", "thresholds: 0.3", "worst_errors: 5", "intervals: {auc: wald}"),
        *("ordinal: false", "stored_as: {y: keys}", "max_fpr: 0.1", "datasets: {test: {sheet: a}}"),
    ],
)
def test_an_idle_key_changes_nothing_if_inherited_and_is_refused_if_not(project, key):
    frame = sample(60)
    project.write("data.csv", frame.assign(p=(frame.s > 0.5).astype(int)))
    project.write("house.yaml", key + "\n")
    project.configure(models={"m": {"prediction": "p"}})
    plain = reportgen.evaluate("config.yaml").to_dict()["metrics"]
    assert project.run("--set", key.replace(": ", "=", 1).replace("{sheet", "{path: data.csv, sheet")).status == 2
    assert project.run("--set", "extends=house.yaml", "--format", "json").status == 0
    assert project.results()["metrics"] == plain
    assert project.cli("verify", "out").status == 0


@pytest.mark.parametrize("key", ["thresholds: 0.3", "costs: {fp: 1, fn: 5}", "prevalences: 0.1"])
def test_a_multiclass_audit_can_inherit_the_keys_of_binary_ones(project, key):
    project.write("house.yaml", key + "\n")
    config = config_with(classes="auto", models={"m": {"prediction": "p"}})
    data = {"test": {"y": list("abcab"), "p": list("abcba")}}
    plain = reportgen.evaluate(config, data).to_dict()["metrics"]
    assert reportgen.evaluate(config | {"extends": "house.yaml"}, data).to_dict()["metrics"] == plain


def test_results_hold_the_resolved_config_and_verify_names_a_changed_parent(project):
    project.write("data.csv", CLEAN)
    resolved(project, "checks: [{metric: f1, min: 0.1}]\n")
    assert project.run().status == 0
    policy, results = project.folder / "house/policy.yaml", project.results()
    assert "extends" not in results["config"]
    assert (results["config"]["label"], len(results["config"]["checks"])) == ("y", 1)
    assert results["provenance"]["parents"] == {"house/policy.yaml": hashlib.sha256(policy.read_bytes()).hexdigest()}
    assert project.cli("verify", "out").status == 0
    for change in (lambda: policy.write_text(HOUSE), policy.unlink):
        change()
        outcome = project.cli("verify", "out")
        assert outcome.status == 1
        assert "house/policy.yaml" in outcome.out
