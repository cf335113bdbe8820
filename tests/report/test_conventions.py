"""The outputs as other people's programs read them."""

import csv
import json
import re
import unicodedata
from xml.etree import ElementTree

import pytest
import yaml
from huggingface_hub import ModelCard
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, roc_auc_score
from support import CLEAN, sample

from reportgen.report.assembly import made_distinct

# From the Hub's own refusal of a card. In JavaScript, \w is ASCII.
HUB_DATASET_TYPE = re.compile(r"(?:[\w-]+/)?[\w\-.]+", re.ASCII)


def written(project, formats, data=CLEAN, **settings):
    project.configure(data, **settings)
    outcome = project.run("--format", formats)
    assert outcome.status in (0, 1), outcome.err
    return outcome


def model_card(project, data=CLEAN, **settings):
    written(project, "model-card", data, **settings)
    return ModelCard.load(project.out / "model-card.md")


@pytest.mark.parametrize("sections", [None, ["summary"], ["findings"], ["metrics"]])
def test_a_card_gives_each_warning_once_whatever_sections_the_report_has(project, sections):
    text = model_card(project, report={"sections": sections} if sections else {}).text
    warnings = [finding["message"] for finding in project.results().all("findings", level="warning")]
    assert warnings
    assert [text.count(warning) for warning in warnings] == [1] * len(warnings)


def junit_cases(project, data=CLEAN, **settings):
    written(project, "junit", data, **settings)
    return ElementTree.parse(project.out / "junit.xml").findall(".//testcase")


def test_the_metrics_on_a_card_are_those_of_the_model_that_it_names(project):
    frame = sample()
    card = model_card(project, frame, models={"old": "s", "new": "t"})
    assert card.data.model_name == "new"
    expected = {"roc_auc": roc_auc_score(frame.y, frame.t), "accuracy": accuracy_score(frame.y, frame.t >= 0.5)}
    for metric, value in expected.items():
        found = [result.metric_value for result in card.data.eval_results if result.metric_type == metric]
        assert found == [pytest.approx(value)]
    assert "the results of new only" in card.text


def test_dataset_types_suit_the_hub_and_stay_apart(project):
    names = ["owner/set.v2", "hold out (2026)", "hold-out-2026", "a/b/c", "测试", "验证", "été"]
    card = model_card(project, datasets=dict.fromkeys(names, "data.csv"))
    # Saved and read again, as by any tool that edits a card.
    results = ModelCard(str(card)).data.eval_results
    type_of = {result.dataset_name: result.dataset_type for result in results}
    assert list(type_of) == names
    assert all(HUB_DATASET_TYPE.fullmatch(dataset_type) for dataset_type in type_of.values())
    assert type_of["owner/set.v2"] == "owner/set.v2"


def test_names_that_yaml_1_2_reads_as_numbers_are_quoted(project):
    project.write("data.csv", CLEAN)
    project.write("config.yaml", "label: y\npositive: 1\ndatasets: {'09': data.csv}\nmodels: {'1e-3': {score: s}}")
    assert project.run("--format", "model-card").status == 0
    front_matter = (project.out / "model-card.md").read_text().split("---\n")[1]
    scalars = [token for token in yaml.scan(front_matter) if isinstance(token, yaml.ScalarToken)]
    assert [token.plain for token in scalars if token.value in ("09", "1e-3")] == [False, False, False]


def test_a_card_without_any_defined_metric_has_no_index(project):
    card = model_card(project, "y,s\n0,3\n0,7\n", negative=0, models={"m": {"score": "s", "scale": "raw"}})
    assert card.data.to_dict() == {}
    assert "Summary" in card.text


@pytest.mark.parametrize(
    "names",
    [(None, None), ("AUC", "AUC"), ("a b", "a\tb"), ("a\x01", "a\x02")],
    ids=["unnamed", "same", "tab", "controls"],
)
def test_a_pass_hides_no_failure_from_gitlab(project, names):
    """GitLab keeps the first case of each name, and shows the content of an element, not its `message`."""
    checks = [{"metric": "accuracy", "min": 0.5, "confident": confident} for confident in (False, True)]
    for check, name in zip(checks, names, strict=True):
        if name:
            check["name"] = name
    kept = {}
    for case in junit_cases(project, checks=checks):
        kept.setdefault(case.get("name"), case)
    passed, missed = kept.values()
    assert len(passed) == 0
    assert "Accuracy is 0.800" in missed.find("error").text


@given(st.lists(st.sampled_from(["a", "a-2", "a-3", "a-2-2", "b", "{name}"])))
def test_distinct_names_keep_the_first_of_each(names):
    distinct = made_distinct(names, "{name}-{number}")
    assert len(set(distinct)) == len(names)
    assert all(distinct[names.index(name)] == name for name in names)


def is_control(character):
    return character not in "\t\n" and (unicodedata.category(character) == "Cc" or character in "\ufffe\uffff")


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_control_characters_reach_no_output(project, task):
    odd = "\x07\x1b[31m\r\x7f\x9b\uffff!"
    groups = {"a": f"a{odd}", "b": "b\x01!", "c": "b\x02!"}
    frame = sample().assign(g=lambda f: f.g.map(groups), y=lambda f: f.y.map({1: f"yes{odd}", 0: "no"}))
    config = {
        "title": odd,
        "description": odd,
        "datasets": {f"test{odd}": "data.parquet"},
        "slices": f"g{odd}",
        "checks": {"name": odd, "metric": "accuracy", "per": f"g{odd}", "min": 0.99},
        "model_card": {"owner": odd, "task": odd},
    }
    if task == "binary":
        config |= {"label": "y", "positive": f"yes{odd}", "models": {f"m{odd}": "s"}}
        config |= {"thresholds": {"name": f"rule{odd}", "maximize": "f1"}, "worst_errors": {"columns": f"g{odd}"}}
    else:
        config |= {"label": "label", "classes": "auto", "models": {f"m{odd}": {"prediction": "guess"}}}
    frame = frame.assign(label=frame.g, guess=frame.g.to_numpy()[::-1])
    frame.rename(columns={"g": f"g{odd}"}).to_parquet(project.folder / "data.parquet")
    project.write("config.yaml", yaml.safe_dump(config))
    outcome = project.run("--format", "html,markdown,csv,junit,model-card")
    assert outcome.status == 1, outcome.err

    outputs = {path.name: path.read_bytes().decode() for path in project.out.rglob("*") if path.is_file()}
    outputs["metrics.csv"] = outputs["metrics.csv"].replace("\r\n", "\n")  # the end of a record
    outputs["terminal"] = outcome.out + outcome.err
    assert [name for name, text in outputs.items() if any(map(is_control, set(text)))] == []
    for path in [project.out / "junit.xml", *project.out.glob("figures/*")]:
        ElementTree.parse(path)
    assert not any(map(is_control, ModelCard.load(project.out / "model-card.md").data.model_name))

    # What programs read loses nothing.
    assert project.results()["config"]["title"] == odd
    with (project.out / "metrics.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {json.loads(row["slice"])[f"g{odd}"] for row in rows if row["slice"]} == set(groups.values())
    if task == "multiclass":
        assert {row["class"] for row in rows} >= {"b\\u0001!", "b\\u0002!"}
    assert project.cli("verify", project.out).status == 0
