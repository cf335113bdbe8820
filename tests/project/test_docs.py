"""The examples run, and the manual matches the code."""

import doctest
import re
import runpy
import shutil
import subprocess
import sys

import pytest
import yaml
from support import ROOT, Found, require, sample

import reportgen
from reportgen import api
from reportgen.report.sections.findings import CODES

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def snippets(language, name=""):
    found = (
        (page, re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL))
        for page in PAGES
        if name in page.name
    )
    return {
        f"{str(page.relative_to(ROOT)).removeprefix('docs/')} {number}": text
        for page, texts in found
        for number, text in enumerate(texts, 1)
    }


# Those of the tutorial and the recipes run with their commands.
CONFIGS = {name: text for name, text in snippets("yaml").items() if not name.startswith(("recipes/", "tutorial"))}


@pytest.fixture
def examples(project):
    """The manual's configs stand in configs/, beside its data."""
    shutil.copytree(ROOT / "configs", project.folder / "configs")
    return project


@pytest.mark.integration
@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("configs/*.yaml")))
def test_every_example_runs_and_verifies(examples, name):
    outcome = examples.cli("run", f"configs/{name}", "-o", "out")
    assert outcome.status == 0, outcome
    assert {"report.html", "report.md", "metrics.csv"} <= {path.name for path in examples.out.iterdir()}
    assert examples.cli("verify", "out").status == 0


@pytest.mark.parametrize(
    ("name", "model", "counts"),
    [("digits-nine", "logistic regression", [403, 2, 9, 36]), ("screening", "screening test", [970, 5, 10, 15])],
)
def test_the_examples_give_their_known_matrices(name, model, counts):
    found = Found(reportgen.evaluate(ROOT / f"configs/{name}.yaml").to_dict())
    assert [found.value(cell, model=model) for cell in ("tn", "fp", "fn", "tp")] == counts


@pytest.mark.parametrize("name", CONFIGS)
def test_every_config_in_the_manual_runs(examples, name):
    """One that shows only some keys is laid over the cancer example, without its slices."""
    shown = yaml.safe_load(CONFIGS[name])
    rest = {} if "label" in shown else yaml.safe_load((ROOT / "configs/cancer.yaml").read_text())
    others = {key: value for key, value in rest.items() if key not in {*shown, "slices"}}
    examples.write("configs/journal.mplstyle", "font.size: 8")
    examples.write("configs/shown.yaml", CONFIGS[name] + (yaml.safe_dump(others) if others else ""))
    outcome = examples.cli("run", "configs/shown.yaml", "-o", "out", "--format", "json")
    assert outcome.status in (0, 1), outcome
    assert examples.results()["metrics"]


def test_the_tutorial_goes_as_it_says(examples, blank_figures):
    commands = [
        line.split()[1:]
        for text in snippets("sh", "tutorial").values()
        for line in text.splitlines()
        if line.startswith("reportgen")
    ]
    init, run, render, verify = commands
    assert [examples.cli(*command).status for command in (init, run)] == [0, 0]
    config, statuses = "", []
    for step in snippets("yaml", "tutorial").values():
        config += step
        examples.write("first.yaml", config)
        statuses.append(examples.cli(*run, "--format", "json").status)
    assert statuses == [0, 0, 1]
    results = reportgen.load_results("outputs/first")
    assert [results.value(cell, model="all features", dataset="test") for cell in ("tp", "fn")] == [56, 7]
    assert [examples.cli(*command).status for command in (render, verify)] == [1, 0]


@pytest.mark.integration
def test_the_site_builds_with_each_recipes_report(tmp_path):
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    for recipe in ROOT.glob("docs/recipes/*.md"):
        report = re.search(r'href="\.\./(outputs/.*?)"', (tmp_path / f"recipes/{recipe.stem}.html").read_text())[1]
        assert "<table" in (tmp_path / report).read_text()
    assert "backfill" in (tmp_path / "search/search_index.json").read_text()


def test_the_manual_explains_every_finding():
    explained = set(re.findall(r"`(\w+)`", (ROOT / "docs/findings.md").read_text()))
    assert set(CODES) - explained == set()


def test_the_python_page_runs(examples, blank_figures):
    script = "\n".join(snippets("python", "python.md").values())
    runpy.run_path(str(examples.write("script.py", script)))
    assert (examples.folder / "outputs/notebook/report.html").exists()


@pytest.mark.parametrize(
    "name",
    [
        *("evaluate", "evaluate_arrays", "evaluate_estimators", "run", "render", "load_results"),
        *(f"Results.{name}" for name in vars(api.Results) if not name.startswith("_")),
    ],
)
def test_the_example_in_each_public_docstring_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found = doctest.DocTestFinder().find(api, extraglobs={"reportgen": reportgen})
    (example,) = (test for test in found if test.name == f"reportgen.api.{name}")
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0


def test_the_template_in_the_manual_extends_the_report(examples, blank_figures):
    template = snippets("jinja")["outputs.md 1"]
    examples.write("configs/house/html/report.html.j2", template)
    examples.cli("run", "configs/screening.yaml", "-o", "out", "--set", "report.templates=house")
    page = (examples.out / "report.html").read_text()
    assert "Internal use only" in page
    assert "Confusion matrix" in page


def test_the_document_in_the_manual_is_written(examples):
    examples.write("a.md.j2", snippets("jinja")["documents.md 1"])
    examples.configure(
        sample(), models={"new": "s"}, thresholds=[0.3], report={"documents": "a.md.j2", "formats": "json"}
    )
    assert examples.run().status == 0
    recall = reportgen.load_results(examples.out).value("recall")
    assert f"Recall is {recall:.3f}" in (examples.out / "a.md").read_text()


@pytest.mark.integration
def test_the_workflow_passes_actionlint(project):
    program = require(
        shutil.which("actionlint") or shutil.which(ROOT / ".tools/actionlint/bin/actionlint"), "actionlint"
    )
    (workflow,) = (text for text in snippets("yaml").values() if "runs-on" in text)
    done = subprocess.run([program, project.write("audit.yml", workflow)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_generated_pages_are_current():
    pages = runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]()
    assert [path.name for path, text in pages.items() if path.read_text() != text] == [], "run `make docs`"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links_of(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    broken = [
        (file, anchor)
        for file, anchor in links_of(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_first_page_leads_to_every_page_and_example_in_one_step():
    index = ROOT / "docs/README.md"
    in_recipes = "".join(page.read_text() for page in ROOT.glob("docs/recipes/*.md"))
    examples = {path for path in ROOT.glob("configs/*.yaml") if f"configs/{path.name}" not in in_recipes}
    wanted = {*ROOT.glob("docs/**/*.md"), *examples} - {index}
    assert wanted - {file for file, _ in links_of(index)} == set()
