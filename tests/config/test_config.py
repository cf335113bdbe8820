import json
import re
import resource
import subprocess
import sys

import jsonschema
import pytest
import yaml
from support import CLEAN, CLEAN_NUMBERS, ROOT

from reportgen.config.loading import load
from reportgen.errors import ReportgenError

HEAD = "label: y\npositive: 1\ndatasets: {test: data.csv}\nmodels: {m: {score: s}}\n"


def refusal(project, text):
    project.write("data.csv", CLEAN)
    project.write("config.yaml", text)
    return project.refusal()


def test_all_errors_come_at_once_with_their_lines_and_nearest_names(project):
    text = "label: y\npositive: 1\ndatasets:\n  test: {path: data.csv, encodng: utf-8}\n"
    text += "models:\n  m: {score: s, scale: logits}\n"
    text += "treshold: [0.3]\nbetas: [0]\nlabel: z\nchecks: [{metric: recal, min: 1}]\n"
    lines = refusal(project, text).splitlines()
    expected = {
        4: "'encoding'",
        6: "'logit'",
        7: "'thresholds'",
        8: "betas",
        9: "repeats the key at config.yaml:1",
        10: "'recall'",
    }
    assert len(lines) == len(expected)
    for line, (number, piece) in zip(lines, expected.items(), strict=True):
        assert line.startswith(f"config.yaml:{number}: ")
        assert piece in line


def test_errors_between_keys_come_with_errors_within_them(project):
    message = refusal(project, HEAD + "baseline: mm\nmissing: skip\n")
    assert "config.yaml:5: baseline: there is no model 'mm'. Did you mean 'm'?" in message
    assert "config.yaml:6: missing" in message


@pytest.mark.parametrize(
    ("extra", "piece"),
    [
        ("thresholds: [50]", "scale: raw"),
        ("thresholds: [0.5, 0.50]", "appears twice"),
        ("thresholds: [.nan]", "number"),
        ("thresholds: [{maximize: f1}]", "needs a `name`"),
        ("thresholds: [{name: a, maximize: auc}]", "does not depend on a threshold"),
        ("thresholds: [{name: a, minimize: expected_cost}]", "needs `costs`"),
        ("thresholds: [{name: a, maximize: f1, chosen_on: tst}]", "Did you mean 'test'"),
        ("classes: [a, b]", "keep one"),
        ("negative: 1", "both positive and negative"),
        ("slices: [{column: s, bins: [2, 1]}]", "rising"),
        ("slices: [{column: s, every: day, timezone: Europe/Berln}]", "Europe/Berlin"),
        ("intervals: {level: 95}", "intervals.level"),
        ("report: {sections: [sumary]}", "Did you mean 'summary'"),
        ("report: {accent: 'red; }'}", "colour"),
        ("title: ${REPORTGEN_UNSET}", "REPORTGEN_UNSET is not set"),
        ("title: a: b", "not valid YAML"),
    ],
)
def test_refusals_name_the_line(project, extra, piece):
    message = refusal(project, HEAD + extra + "\n")
    assert "config.yaml:5: " in message
    assert piece in message


@pytest.mark.parametrize(
    ("extra", "tag"),
    [
        ("title: !ENV ${HOME}", "!ENV"),
        ("negative: [!not 0]", "!not"),
        ("negative: ! 0", "!"),
        ("report: !include {digits: 2}", "!include"),
        ("!key title: a", "!key"),
        ("title: !!binary YQ==", "!!binary"),
    ],
)
def test_a_tag_is_refused_and_not_dropped(project, extra, tag):
    assert f"config.yaml:5: the YAML tag '{tag}'" in refusal(project, HEAD + extra + "\n")


def test_tags_that_only_name_a_type_are_allowed(project):
    project.write("data.csv", CLEAN)
    project.write("config.yaml", HEAD + "title: '!ENV'\nnegative: !!str 0\nbetas: !!python/tuple [!!float 2]\n")
    assert project.run("--format", "json").status == 0
    assert project.run("--set", "title=!ENV a").err.startswith("--set title: the YAML tag '!ENV'")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("label=[a, b]", "must be a single value, not a list of 2 items"),
        ("title={a: b}", "must be a single value, not a mapping of 'a'"),
        ("title={month}", "not a mapping of 'month'. If the braces are part of the text, put quotes around it"),
        ("title=[draft]", "Remove the brackets, or put quotes around the text if they are part of it"),
        ("datasets.test.path=[a.csv, b.csv]", "name their folder or a pattern such as data/*.csv"),
        (
            "datasets.test.models={from: 1, to: 2}",
            "must be a value or a list of values, not a mapping of 'from', 'to'",
        ),
        ("datasets.test.where.s=", "it is empty; give a value or remove it"),
        ("models.m.scores=[a, b]", 'map each class to its column, or give a pattern such as "p_{class}"'),
        ("models.m.scores={a: [b, c]}", "scores.a: must be a single value, not a list of 2 items"),
        ("models=[a, b]", "must be a mapping of names to values, not a list of 2 items"),
    ],
)
def test_a_value_of_the_wrong_shape_is_told_what_it_is(project, setting, message):
    project.write("config.yaml", HEAD)
    (line,) = project.run("--set", setting).err.splitlines()
    assert line.endswith(message)


@pytest.mark.parametrize(
    ("keys", "is_a_colour"),
    [({"report": {"accent": "red"}}, True), ({"title": b"\xff"}, False), ({"missing": "\udcff"}, False)],
)
def test_only_a_colour_is_told_to_be_one(keys, is_a_colour):
    with pytest.raises(ReportgenError) as refused:
        load(yaml.safe_load(HEAD) | keys)
    assert ("colour" in str(refused.value)) == is_a_colour


@pytest.mark.parametrize(
    ("text", "piece"), [("", "mapping"), ("- a", "mapping"), (b"\xff\xfe", "UTF-8"), ("label: y", "datasets")]
)
def test_files_that_are_no_config(project, text, piece):
    assert piece in refusal(project, text)


@pytest.mark.parametrize("name", ["no", "010", "1e3", "2024-01-01", "1:30", "None", "NA"])
def test_a_class_name_is_the_text_that_was_typed(project, name):
    project.write("data.csv", CLEAN.replace("\n1,", f"\n{name},"))
    project.write("config.yaml", HEAD.replace("positive: 1", f"positive: {name}") + "thresholds: 5e-1\n")
    assert project.run("--format", "json").status == 0
    assert project.results().numbers() == CLEAN_NUMBERS
    assert project.results()["datasets"][0]["classes"] == ["0", name]


def test_anchors_and_merge_keys(project):
    project.write("data.csv", CLEAN)
    project.write(
        "config.yaml",
        HEAD.replace("{m: {score: s}}", "\n  a: &a {score: s, thresholds: 0.3}\n  b: {<<: *a, thresholds: 0.7}"),
    )
    assert project.run("--format", "json").status == 0
    assert [point["name"] for point in project.results()["operating_points"]] == ["0.3", "0.7"]


def test_paths_are_relative_to_the_config_and_take_variables(project, monkeypatch):
    monkeypatch.setenv("MONTH", "dec")
    project.write("audit/dec.csv", CLEAN)
    project.write(
        "audit/monthly.yaml", HEAD.replace("{test: data.csv}", "\n  test: ${MONTH}.csv") + "title: For ${MONTH}\n"
    )
    assert project.cli("run", "audit/monthly.yaml", "--format", "json").status == 0
    assert json.loads((project.folder / "outputs/monthly/results.json").read_text())["config"]["title"] == "For dec"


def test_bytes_that_are_not_utf_8_are_refused_in_the_config_and_borne_in_its_folder(project, monkeypatch):
    stray = "caf\udce9"
    monkeypatch.setenv("TITLE", stray)
    project.configure(CLEAN, title="${TITLE}")
    assert "the environment variable TITLE is not text in UTF-8" in project.run().err
    assert "--set title: is not text in UTF-8" in project.run("--set", f"title={stray}").err
    project.write(f"{stray}/data.csv", CLEAN)
    project.write(f"{stray}/audit.yaml", HEAD)
    assert project.cli("run", f"{stray}/audit.yaml", "-o", "out", "--format", "json").status == 0
    assert project.cli("verify", "out", "--config-folder", stray).status == 0


def test_set_overrides_dotted_keys(project):
    project.write("config.yaml", HEAD + "thresholds: [0.1, 0.2]\n")
    project.write("other.csv", CLEAN.replace("y,s", "y,p").encode("utf-16"))
    settings = [
        "datasets.test=other.csv",
        "datasets.test.encoding=utf-16",
        "models.m.score=p",
        "thresholds=[0.3]",
        "thresholds.0=0.5",
    ]
    assert project.run("--format", "json", *(word for setting in settings for word in ("--set", setting))).status == 0
    assert project.results().numbers() == CLEAN_NUMBERS
    assert project.run("--set", "titel=x").err.startswith("--set titel: titel: unknown key. Did you mean 'title'?")
    assert project.run("--set", "title").status == 2


@pytest.mark.parametrize(
    ("lone", "setting", "written_out"),
    [
        ("decide: f1", "decide.dataset=test", "decide: {metric: f1, dataset: test}"),
        ("folds: f", "folds.repeat=r", "folds: {fold: f, repeat: r}"),
        (
            "models: {m: {score: s, files: {test: m.csv}}}",
            "models.m.files.test.join=position",
            "models: {m: {score: s, files: {test: {path: m.csv, join: position}}}}",
        ),
        (
            "models: {m: {score: s, thresholds: [0.3]}}",
            "models.m.thresholds.0.name=low",
            "models: {m: {score: s, thresholds: [{value: 0.3, name: low}]}}",
        ),
    ],
)
def test_a_key_set_beside_a_lone_value_keeps_that_value(lone, setting, written_out):
    head = yaml.safe_load(HEAD)
    assert load(head | yaml.safe_load(lone), [setting]).config == load(head | yaml.safe_load(written_out)).config


def test_the_json_schema_accepts_the_examples_and_refuses_a_typo(project):
    schema = json.loads(project.cli("schema").out)
    validator = jsonschema.validators.validator_for(schema)(schema)
    validator.check_schema(schema)
    configs = [yaml.safe_load(example.read_text()) for example in ROOT.glob("configs/*.yaml")]
    assert configs
    for config in configs:
        validator.validate(config)
        assert not validator.is_valid(config | {"treshold": 1})
    for key, lone, wrong in (("intervals", False, 3), ("worst_errors", 5, "many"), ("history", "past", ["past"])):
        assert validator.is_valid(configs[0] | {key: lone})
        assert not validator.is_valid(configs[0] | {key: wrong})


ALIAS_BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
PAST_A_LIMIT = {
    "size": HEAD + "# padding\n" * 200_000,
    "aliases": HEAD + ALIAS_BOMB,
    "self-reference": HEAD + "betas: &loop [*loop]\n",
    "nesting": HEAD + "betas: " + "[" * 100 + "]" * 100,
    "endless-nesting": HEAD + "betas: " + "[" * 200_000,
    "nodes": HEAD + f"betas: [{'1,' * 300_000}]",
    "models": HEAD.replace("{m: {score: s}}", str({f"m{n}": "s" for n in range(51)})),
    "thresholds": HEAD + f"thresholds: {[n / 1000 for n in range(201)]}",
    "betas": HEAD + f"betas: {list(range(1, 22))}",
}
VALIDATE_EACH = """
import sys
from reportgen.cli import status
for name in sys.argv[1:]:
    print(name, status(["validate", name]))
"""


def test_limits_are_refused_under_a_cap_on_memory_and_time(project):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    for kind, text in PAST_A_LIMIT.items():
        project.write(kind, text)
    command = [sys.executable, "-c", VALIDATE_EACH, *PAST_A_LIMIT]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap)
    assert done.stdout.splitlines() == [f"{kind} 2" for kind in PAST_A_LIMIT], done.stderr
    # Some versions of libyaml refuse endless nesting themselves.
    assert re.findall(r"(?m)^([\w-]+):.*(?:limit|maximum nesting depth)", done.stderr) == list(PAST_A_LIMIT)


def test_a_backslash_and_zero_in_a_quoted_path_is_refused():
    with pytest.raises(ReportgenError, match="history: it holds a NUL"):
        load(yaml.safe_load(HEAD + r'history: "runs\01"'))
