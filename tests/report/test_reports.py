"""What the written files say."""

import csv
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import cmarkgfm
import markdown
import pandas as pd
import pytest
from huggingface_hub import ModelCard
from support import CLEAN, multiclass_sample, sample

from reportgen.i18n.text import rounded

HOSTILE = [
    "<script>alert(1)</script>",
    "_base | $$ <img src=x>",
    "{{ 7 * 191 }} *a* [b](http://c.test) `d` \\",
    "=1+2",
    "癌症 élevé",
]
EVERY_FORMAT = ("--format", "html,markdown,csv,junit,model-card")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.images, self.ids, self.tables, self.text = set(), [], [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.ids += [value for name, value in attributes if name == "id"]
        self.images += [dict(attributes)["src"]] if tag == "img" else []
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append(0)
        elif tag in ("td", "th"):
            self.tables[-1][-1] += 1

    def handle_data(self, data):
        self.text += data


def report(project, data=CLEAN, *arguments, **settings):
    project.configure(data, **settings)
    outcome = project.run(*(arguments or ("--format", "markdown")))
    assert outcome.status in (0, 1), outcome.err
    return (project.out / "report.md").read_text()


def hostile(project):
    frame = sample().assign(
        g=lambda f: f.g.map(dict(zip("abc", HOSTILE, strict=False))),
        y=lambda f: f.y.map({1: HOSTILE[4], 0: HOSTILE[1]}),
    )
    settings = {
        "title": HOSTILE[0],
        "description": HOSTILE[2],
        "positive": HOSTILE[4],
        "slices": "g",
        "worst_errors": {"columns": "g"},
    }
    settings |= {"models": dict(zip(HOSTILE[:4], "stst", strict=True)), "datasets": {HOSTILE[3]: "data.csv"}}
    settings |= {"checks": {"name": HOSTILE[0], "metric": "auc", "min": 0.99}, "model_card": {"owner": HOSTILE[2]}}
    return report(project, frame, *EVERY_FORMAT, **settings)


def test_users_text_stays_text_in_every_format(project):
    text = hostile(project)
    on_github = cmarkgfm.github_flavored_markdown_to_html(text, options=cmarkgfm.cmark.Options.CMARK_OPT_UNSAFE)
    for page in (Page(on_github), Page(markdown.markdown(text, extensions=["tables"]))):
        assert all(name in page.text for name in HOSTILE)
        assert not page.tags & {"script", "a", "code"}
        assert len(page.tables) == len(re.findall(r"^\| -", text, re.MULTILINE)) > 10
        assert sorted(page.images) == sorted(f"figures/{path.name}" for path in (project.out / "figures").iterdir())
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        assert len({line.count("|") for line in table.splitlines()}) == 1, table
    html = (project.out / "report.html").read_text()
    page = Page(html)
    assert all(name in page.text for name in HOSTILE)
    assert html.count("<script") == 1
    assert "img" not in page.tags
    assert len(page.ids) == len(set(page.ids))
    drawn = "".join(
        "".join(ElementTree.parse(path).getroot().itertext()) for path in (project.out / "figures").iterdir()
    )
    assert all(name in drawn for name in (HOSTILE[0], HOSTILE[1], HOSTILE[4]))
    with (project.out / "metrics.csv").open(newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert "'=1+2" in cells
    assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
    assert ElementTree.parse(project.out / "junit.xml").find(".//testcase").get("name").startswith(HOSTILE[0])
    assert ModelCard.load(project.out / "model-card.md").data.eval_results[0].dataset_name == HOSTILE[3]


def test_the_report_teaches_what_its_numbers_mean(project, blank_figures):
    data = "y,a,b,c\n1,0.9,0.9,0.7\n1,0.8,0.1,0.6\n0,0.3,0.5,0.9\n0,0.2,0.4,0.2\n"
    text = report(project, data, models={name: name for name in "abc"}, betas=[0.5, 2], costs={"fp": 1, "fn": 5})
    useless = project.results().one("findings", code="no_better_than_majority", model="b")["message"]
    values = project.results().coded(useless).values
    assert (values["accuracies"], values["majority"]) == ([("share_at", {"share": 0.5, "point": "0.5"})], 0.5)
    pieces = [
        "| 1 | 1 (TP · 50.0%) | 1 (FN · 50.0%) | 2 |",
        "| Total | 3 | 1 | 4 |",
        "Majority-class accuracy",
        useless,
        "F0.5 favours precision. F1 weighs precision and recall equally. F2 favours recall.",
        "The curves of a enclose those of b",
        "The curves of b and c cross",
        "depends on the threshold",
        "TP / (TP + FP)",
        project.results()["provenance"]["inputs"][0]["sha256"],
        *(
            f"{topic}--test"
            for topic in (
                "roc",
                "pr",
                "scores",
                "thresholds",
                "calibration",
                "decision",
                "cost",
                "gains",
                "lift",
                "differences",
            )
        ),
    ]
    assert [piece for piece in pieces if piece not in text] == []


@pytest.mark.parametrize(
    ("rows", "models", "sentence"),
    [
        (5000, {"old": "s", "new": "t"}, "It beats old"),
        (5000, {"old": "t", "new": "s"}, "It beats new"),
        (400, {"old": "s", "new": "s"}, "It is tied with new"),
    ],
)
def test_the_summary_concludes(project, rows, models, sentence, blank_figures):
    assert sentence in report(project, sample(rows), models=models, report={"sections": "summary"})


def test_one_model_brings_no_comparison_and_a_small_file(project):
    text = report(project, sample(100_000), "--format", "html,markdown", models={"m": "t"})
    assert not re.search("baseline|comparison|challenger", text, re.IGNORECASE)
    assert (project.out / "report.html").stat().st_size < 400_000


DEGENERATE = {
    "one row": ("y,s\n1,0.5\n", {}),
    "no positives": (
        "y,s\n0,0.5\n0,0.7\n",
        {"negative": 0, "models": {"a": "s", "b": "s"}, "costs": {"fp": 0, "fn": 0}},
    ),
    "constant raw scores": ("y,s\n1,0\n0,0\n", {"models": {"m": {"score": "s", "scale": "raw"}}, "slices": "y"}),
    "infinite scores": (
        "y,s\n1,inf\n0,-inf\n",
        {
            "models": {"m": {"score": "s", "scale": "raw"}},
            "thresholds": {"name": "r", "maximize": "f1"},
            "worst_errors": 1,
        },
    ),
    "unmet rule": (
        "y,s\n0,0.9\n1,0.1\n",
        {"thresholds": {"name": "r", "maximize": "f1", "subject_to": {"precision": {"min": 1}}}, "slices": "y"},
    ),
    "tiny multiclass": (
        multiclass_sample(2),
        {
            "classes": [0, 1, 2, 3],
            "models": {"a": {"scores": "p{class}"}, "b": {"prediction": "y"}},
            "slices": "g",
            "worst_errors": 1,
        },
    ),
}


@pytest.mark.parametrize("kind", DEGENERATE)
def test_degenerate_data_renders_and_shows_no_nan(project, kind):
    data, settings = DEGENERATE[kind]
    assert not re.search(r"\b(nan|None|inf)\b", report(project, data, *EVERY_FORMAT, **settings))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.9996, "0.9996"),
        (1, "1.000"),
        (0.00042, "0.0004"),
        (0, "0.000"),
        (-0.0, "0.000"),
        (3e-9, "3.00e−09"),
        (-0.25, "−0.250"),
        (1 - 1e-16, "1.000"),
        (12345.678, "12,345.7"),
    ],
)
def test_rounding_never_passes_a_value_off_as_0_or_1(value, text):
    assert rounded(value) == text


def test_sections_are_picked_and_ordered(project, blank_figures):
    text = report(project, report={"sections": ["data", "summary"], "digits": 5})
    assert re.findall("^## (.*)", text, re.MULTILINE) == ["Data", "Summary"]
    assert "0.83333" in text


def test_templates_are_overridden_or_extended(project, blank_figures):
    extension = (
        '{% extends "builtin/markdown/report.md.j2" %}{% block footer %}Ours: {{ results.config.title }}{% endblock %}'
    )
    project.write("mine/markdown/report.md.j2", extension)
    project.write("mine/html/style.css", "body { color: teal }")
    text = report(
        project, CLEAN, "--format", "html,markdown", title="*T*", report={"templates": "mine", "sections": "summary"}
    )
    assert "## Summary" in text
    assert text.endswith("Ours: \\*T\\*\n")
    assert "teal" in (project.out / "report.html").read_text()
    assert project.cli("render", project.out, "-o", "again").status == 0
    assert (project.folder / "again/report.md").read_text() == text


@pytest.mark.parametrize(
    ("template", "piece"),
    [
        ("\n{{ report.__class__.__mro__ }}", "report.md.j2:2: the template failed: SecurityError"),
        ("{{ absent }}", "'absent' is undefined"),
        ("{% if %}", "report.md.j2:1"),
        ('{% include "../config.yaml" %}', "TemplateNotFound"),
    ],
)
def test_a_faulty_template_is_the_users_error(project, template, piece, blank_figures):
    project.write("mine/markdown/report.md.j2", template)
    assert piece in project.refusal(CLEAN, report={"templates": "mine", "sections": "summary"})


def test_a_template_folder_that_overrides_nothing_is_refused(project):
    project.write("mine/report.md", "")
    assert "markdown/report.md.j2" in project.refusal(CLEAN, report={"templates": "mine"})


def test_junit_and_the_model_card(project, blank_figures):
    checks = [
        {"metric": "auc", "min": 0.5},
        {"metric": "auc", "min": 0.9},
        {"metric": "lr_plus", "min": 1},
        {"metric": "f1", "min": 0.9, "severity": "warn"},
    ]
    card = {"intended_use": "Triage.", "limitations": "Adults only.", "owner": "Model team", "reviewers": ["Risk team"]}
    text = report(
        project,
        CLEAN,
        "--format",
        "markdown,junit,model-card",
        checks=checks,
        model_card=card,
        report={"sign_off": True},
    )
    suite = ElementTree.parse(project.out / "junit.xml").find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["error"], ["skipped"]]
    parsed = ModelCard.load(project.out / "model-card.md")
    assert parsed.data.model_name == "m"
    assert {result.metric_type: result.metric_value for result in parsed.data.eval_results}["roc_auc"] == pytest.approx(
        5 / 6
    )
    for page in (text, parsed.text):
        assert all(piece in page for piece in ("Triage.", "Adults only.", "| Reviewer | Risk team |"))


def test_metrics_csv_holds_the_metrics_records(project, blank_figures):
    report(project, sample(), "--format", "markdown,csv", slices="g", report={"sections": "summary"})
    with (project.out / "metrics.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["value"]) if row["value"] else None for row in rows] == [
        r["value"] for r in project.results()["metrics"]
    ]
    assert rows[-1]["slice"] == '{"g": "c"}'


@pytest.mark.parametrize(
    ("scale", "scores", "is_crowded"),
    [
        ("raw", [1, 2, 3, 4, 5, 6], False),
        ("raw", [1, 2, 3, 4, 5, 1e9], True),
        ("probability", [0.001, 0.002, 0.003, 0.004, 0.005, 0.006], True),
        ("probability", [0.001, 0.002, 0.003, 0.004, 0.995, 0.996], True),
        ("probability", [0.001, 0.002, 0.003, 0.994, 0.995, 0.996], False),
    ],
)
def test_a_histogram_says_when_one_bar_hides_that_the_classes_are_apart(
    project, scale, scores, is_crowded, blank_figures
):
    rows = pd.DataFrame({"y": [0, 0, 0, 1, 1, 1], "s": scores})
    project.configure(rows, models={"m": {"score": "s", "scale": scale}}, thresholds=[scores[3]])
    project.run()
    assert project.results().value("roc_auc") == 1
    assert ("share a bar" in (project.out / "report.md").read_text()) is is_crowded
