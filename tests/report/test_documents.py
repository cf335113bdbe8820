"""Documents and sections that are the user's templates, and the tables that they and `Results.table` can name."""

import json
import re

import numpy as np
import openpyxl
import pytest
from sklearn.metrics import confusion_matrix, recall_score, roc_auc_score
from support import ROOT, sample

import reportgen
from reportgen.report.names import FIGURES, TABLES

DATA = sample(120)
AUC = f"{roc_auc_score(DATA.y, DATA.s):.3f}"
NAME = "R&D_50% <b>"


def configure(project, templates, *, data=DATA, report=None, **settings):
    for name, text in templates.items():
        project.write(name, text)
    report = {"documents": list(templates), "formats": "json", **(report or {})}
    project.configure(data, **({"models": {NAME: "s"}, "report": report} | settings))


def written(project, text, name="a.txt", **settings):
    configure(project, {f"{name}.j2": text}, **settings)
    outcome = project.run()
    assert outcome.status in (0, 1), outcome.err
    return (project.out / name).read_text()


def files(project):
    found = {path.relative_to(project.out).as_posix() for path in project.out.rglob("*") if path.is_file()}
    return found - {"results.json", "reportgen-manifest.json", ".reportgen.lock"}


@pytest.mark.parametrize(
    ("name", "escaped"),
    [
        ("a.md", r"R&amp;D_50% &lt;b&gt;"),
        ("a.html", "R&amp;D_50% &lt;b&gt;"),
        ("a.tex", r"R\&D\_50\% \textless{}b\textgreater{}"),
        ("a.txt", NAME),
    ],
)
def test_text_is_escaped_once_for_its_format(project, name, escaped):
    macro = "{% macro m(x) %}{{ x }}{% endmacro %}"
    text = written(
        project, macro + f'{{{{ models[0] }}}}|{{{{ m(models[0]) }}}}|{{{{ "{NAME}" }}}}|{{{{ "a, " }}}}b', name
    )
    assert text.split("|") == [escaped, escaped, escaped, "a, b"]
    table = written(project, '{{ table("confusion") }}', name)
    assert escaped in table
    for count in confusion_matrix(DATA.y, DATA.s >= 0.5).ravel():
        assert f"{count} " in table


@pytest.mark.parametrize("name", ["a.md", "a.html", "a.tex", "a.txt"])
def test_text_that_is_joined_to_markup_is_escaped_for_its_format(project, name):
    uses = [
        "{{ models[0] }}&{{ models[0] }}",
        '{{ (models * 2) | join("&" | safe) }}',
        '{{ [{"m": models[0]}, {"m": models[0]}] | join("&" | safe, attribute="m") }}',
        '{{ models[0] ~ "&" | safe ~ models[0] }}',
        '{{ models[0] + "&" | safe + models[0] }}',
        "{{ models[0] | e }}&{{ models[0] | escape }}",
    ]
    plain, *others = written(project, "\n".join(uses), name).splitlines()
    assert others == [plain] * 5
    assert written(project, '{{ ["a" | safe, "b"] | join("\\n") }}', name) == "a\nb"


def test_the_format_method_takes_a_metric(project):
    text = written(project, '{{ "{0:.1%} {0} {0.lower}".format(metric("auc")) }} {{ metric("auc").lower }}')
    share, shown, lower, expected = text.split()
    assert (share, shown, lower) == (f"{roc_auc_score(DATA.y, DATA.s):.1%}", AUC, expected)


@pytest.mark.parametrize("name", ["summary", "findings"])
def test_a_section_placed_alone_hides_no_warning(project, name, blank_figures):
    models = {"good": "s", "shifted": "shifted", "reversed": "reversed"}
    data = DATA.assign(shifted=DATA.s**6, reversed=1 - DATA.s)
    template = f'{{{{ warnings | tojson }}}}\n{{{{ section("{name}") }}}}'
    warnings, text = written(project, template, data=data, models=models).split("\n", 1)
    assert len(json.loads(warnings)) > 1
    assert [warning for warning in json.loads(warnings) if warning not in text] == []


def test_a_metric_prints_as_in_the_report(project):
    text = written(project, '{% set m = metric("auc") %}{{ m }} {{ m.lower }} {{ m.upper }} {{ m.value }}')
    shown, lower, upper, value = text.split()
    (record,) = (
        one for one in json.loads((project.out / "results.json").read_text())["metrics"] if one["metric"] == "roc_auc"
    )
    assert (shown, lower, upper) == (AUC, f"{record['lower']:.3f}", f"{record['upper']:.3f}")
    assert float(value) == pytest.approx(roc_auc_score(DATA.y, DATA.s))


def test_an_undefined_value_never_prints_as_a_number(project):
    uses = [
        "m",
        "m.value",
        "m.lower",
        "m | float",
        "m.value | int",
        "m.value | round(2)",
        '"%.1f" | format(100 * m.value)',
        '"{:.1%}".format(m.value)',
        '"{p:.1%}".format(p=m)',
        '"" ~ m.value',
        "[m.value] | join",
        "verdict | upper",
        "light | title | replace('e', 'x')",
        "verdict | truncate(20)",
    ]
    template = '{% set m = metric("precision") %}' + " ".join(f"{{{{ {use} }}}}" for use in uses)
    assert written(project, template, data=DATA.assign(s=DATA.s / 3)).split() == ["undefined"] * len(uses)


def test_the_verdict_and_the_recommendation(project):
    data = DATA.assign(t=DATA.y * 0.8 + DATA.s * 0.1)
    settings = {"models": {"a": "s", "b": "t"}, "checks": [{"metric": "recall", "min": 0.999, "model": "a"}]}
    assert (
        written(project, "{{ verdict }} {{ light }} {{ recommendation.model }}", data=data, **settings) == "fail red b"
    )


@pytest.mark.parametrize(("name", "ending"), [("a.md", "svg"), ("a.tex", "pdf")])
def test_only_the_figures_in_use_are_written(project, name, ending):
    figure = f"figures/curves-roc--test.{ending}"
    assert figure in written(project, '{{ figure("roc") }}', name)
    assert files(project) == {name, figure}
    assert project.cli("verify", project.out).status == 0
    project.write(f"{name}.j2", "No figure")
    outcome = project.cli("verify", project.out)
    assert f"{name}.j2" in outcome.out + outcome.err
    assert project.cli("render", project.out).status == 0
    assert files(project) == {name}
    assert project.cli("verify", project.out).status == 0


def test_an_html_part_needs_none_of_our_css(project):
    page = written(project, '{{ figure("roc") }}{{ section("summary") }}', "a.html")
    assert "<svg" in page
    assert "var(--" not in page
    assert re.search(rf"{AUC}\s+0\.\d+–", re.sub("<[^>]*>", "", page))
    assert files(project) == {"a.html"}


def test_an_html_document_is_also_a_pdf(project):
    configure(project, {"a.html.j2": '{{ metric("auc") }}'}, report={"formats": "pdf", "sections": "methods"})
    assert project.run().status == 0
    assert (project.out / "a.pdf").read_bytes().startswith(b"%PDF")
    assert project.cli("verify", project.out).status == 0


def test_verify_sees_a_document_that_was_edited_along_with_the_manifest(project):
    written(project, '{{ metric("auc") }}')
    manifest = json.loads((project.out / "reportgen-manifest.json").read_text())
    del manifest["files"]["a.txt"]
    project.write("out/reportgen-manifest.json", json.dumps(manifest))
    project.write("out/a.txt", "0.999")
    assert project.cli("verify", project.out).status == 1


def test_a_former_document_goes_unless_it_was_edited(project):
    configure(project, {"a.txt.j2": "a", "b.txt.j2": "b"})
    project.run()
    project.write("out/b.txt", "mine now")
    configure(project, {})
    project.run()
    assert files(project) == {"b.txt"}


def test_render_takes_another_title_and_the_stored_template(project):
    written(project, "{{ title }}")
    (project.folder / "a.txt.j2").unlink()
    assert project.cli("render", project.out, "--set", "title=审计").status == 0
    assert (project.out / "a.txt").read_text() == "审计"
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize(
    "names", [["report.md.j2"], ["Results.JSON.j2"], ["a.md.j2", "b/a.md.j2"], [".a.j2"], ["a.md"]]
)
def test_a_name_that_is_not_free_is_refused(project, names):
    configure(project, dict.fromkeys(names, "text"))
    assert f"report.documents.{len(names) - 1}" in project.refusal()


@pytest.mark.parametrize("name", ["data.csv", "config.yaml"])
def test_no_input_is_overwritten(project, name):
    written(project, "text", name)
    before = (project.folder / name).read_bytes()
    assert project.cli("run", project.folder / "config.yaml", "-o", project.folder).status == 2
    assert project.cli("render", project.out, "-o", project.folder).status == 2
    assert (project.folder / name).read_bytes() == before


@pytest.mark.parametrize(
    ("mistake", "choice"),
    [
        ('{{ metric("recal", model="a") }}', "'recall'"),
        ('{{ metric("recall") }}', "'a', 'b'"),
        ('{{ metric("recall", model="c") }}', "'a', 'b'"),
        ('{{ metric("recall", modle="a") }}', "model"),
        ('{{ table("confusoin") }}', "'confusion'"),
        ('{{ figure("rock") }}', "'roc'"),
        ('{{ section("sumary") }}', "'summary'"),
        ("{{ verdic }}", "'verdict'"),
        ('{% include "data.csv" %}', ".j2"),
        ("{{ 1 | nothing }}", "nothing"),
        ("{% if %}", "expression"),
    ],
)
def test_validate_finds_a_mistake_without_the_data(project, mistake, choice):
    configure(project, {"a.md.j2": f"first\n{mistake}"}, data=None, models={"a": "s", "b": "t"})
    outcome = project.cli("validate", project.folder / "config.yaml")
    assert outcome.status == 2
    assert "a.md.j2:2:" in outcome.err
    assert choice in outcome.err


@pytest.mark.parametrize("call", ['metric("recall")', 'table("confusion")'])
def test_an_ambiguous_call_gives_its_line_and_the_choices(project, call):
    configure(project, {"a.md.j2": f"first\n{{{{ {call} }}}}"}, thresholds=[0.3, 0.6])
    assert re.search(r"a\.md\.j2:2: .*\n  at: '0.3', '0.6'", project.refusal())


def test_a_document_includes_only_templates_and_stays_in_the_sandbox(project):
    project.write("part.j2", '{% macro auc() %}{{ metric("auc") }}{% endmacro %}')
    for text in ['{% include "data" ~ ".csv" %}', "{{ table.func }}", '{{ metric("auc").__class__ }}']:
        configure(project, {"a.txt.j2": text})
        assert "a.txt.j2:1" in project.refusal()
    assert written(project, '{% from "part.j2" import auc %}{{ auc() }}') == AUC


def test_a_section_places_parts_in_every_format(project):
    project.write(
        "o.md.j2", '**{{ models[0] }}** has {{ metric("auc") }}.\n{{ table("confusion") }} {{ figure("roc") }}'
    )
    sections = [{"title": "Opinion", "template": "o.md.j2"}]
    configure(project, {}, report={"formats": ["html", "markdown", "xlsx"], "sections": sections})
    assert project.run().status == 0
    page = (project.out / "report.html").read_text()
    assert f"<strong>R&amp;D_50% &lt;b&gt;</strong> has {AUC}." in page
    assert (page.count("<svg"), page.count("<table")) == (1, 1)
    (figure,) = (name for name in files(project) if name.endswith(".svg"))
    assert figure in (project.out / "report.md").read_text()
    assert "Confusion matrix" in openpyxl.load_workbook(project.out / "report.xlsx").sheetnames
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize("example", ["screening", "digit-tags", "choice", "monthly", "language-model"])
def test_the_shipped_documents_and_every_table_serve_any_run(project, example, blank_figures):
    shipped = [f"builtin/documents/{path.name}" for path in (ROOT / "templates/documents").iterdir()]
    config = {"extends": str(ROOT / f"configs/{example}.yaml"), "report": {"documents": shipped}}
    results = reportgen.run(project.write("config.yaml", json.dumps(config)), project.out, formats=["json"])
    assert files(project) == {"factsheet.html", "validation-table.tex", "pull-request.md"}
    for table in results._context.tables:
        assert len(results.table(table.topic, **table.selectors)) == len(table.rows)
    assert {figure.topic for figure in results._context.figures} <= set(FIGURES)


def test_the_manual_names_every_table():
    assert not [name for name in TABLES if f"`{name}`" not in (ROOT / "docs/documents.md").read_text()]


def test_a_table_of_slices_is_whole_and_counts_clusters():
    data = DATA.assign(site=np.arange(120) % 20, patient=np.arange(120) % 60)
    results = reportgen.evaluate_arrays(data.y, data.s, slices=data[["site"]], cluster=data.patient)
    table = results.table("slices").set_index("site")
    assert len(table) == 20
    for site, rows in data.groupby(data.site.astype(str)):
        assert table.loc[site, "Clusters (cluster)"] == rows.patient.nunique()
        assert table.loc[site, "Cases"] == len(rows)
        expected = recall_score(rows.y, rows.s >= 0.5, zero_division=np.nan)
        assert table.loc[site, "Recall"] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("typed", [True, False])
def test_a_threshold_is_found_whichever_side_has_the_rounding_error(typed):
    spaced, plain = np.linspace(0.1, 0.9, 9), np.arange(1, 10) / 10
    results = reportgen.evaluate_arrays(DATA.y, DATA.s, thresholds=plain if typed else spaced)
    for at in spaced if typed else plain:
        assert results.value("recall", at=at) == pytest.approx(recall_score(DATA.y, at <= DATA.s))
        assert len(results.table("confusion", at=at)) == 3
    with pytest.raises(reportgen.ReportgenError):
        results.value("recall", at=0.3001)


def test_a_metric_has_the_configs_name_and_a_sheet_that_of_its_content(project):
    report = {"formats": "xlsx", "headline": ["sensitivity", "PPV"]}
    configure(
        project, {}, data=DATA.assign(site=DATA.index % 2, sex=DATA.index % 3), report=report, slices=["site", "sex"]
    )
    project.run()
    book = openpyxl.load_workbook(project.out / "report.xlsx")
    assert {"Slices site", "Slices sex", "Gaps sex"} <= set(book.sheetnames)
    header = {cell.value for cell in book["Slices sex"][3]}
    assert {"Sensitivity", "PPV"} <= header
    assert "Recall" not in header
    assert project.cli("verify", project.out).status == 0


@pytest.mark.parametrize(
    ("settings", "cited"),
    [
        ({"models": {"a": "s"}}, {"Wilson", "DeLong", "Van", "Vickers"}),
        ({"models": {"a": "s", "b": "t"}, "cluster": "patient"}, {"Bell", "Holm", "Van", "Vickers"}),
        ({"models": {"a": {"prediction": "flag"}}}, {"Wilson"}),
        ({"models": {"a": {"prediction": "flag"}}, "intervals": False}, set()),
    ],
)
def test_methods_cites_what_the_run_used(project, settings, cited):
    data = DATA.assign(patient=DATA.index // 2, flag=(DATA.s > 0.5).astype(int))
    text = written(project, '{{ section("methods") }}', data=data, **settings)
    assert set(re.findall(r"^- (\w+) .*\(\d{4}\)\.", text, re.MULTILINE)) == cited


@pytest.mark.parametrize(("release", "has_floor"), [("1.1.0", False), ("1.2.0", False), ("1.3.0", True)])
def test_methods_describes_the_folds_as_the_stored_release_treated_them(project, release, has_floor):
    stored = json.loads((ROOT / "tests/stored/release-1.1/folds.json").read_text())
    stored["provenance"]["versions"]["reportgen"] = release
    project.write("stored.json", json.dumps(stored))
    text = project.cli("render", "stored.json", "--stdout", "--set", "report.sections=[methods]").out
    assert ("a floor" in text, "still too narrow" in text) == (has_floor, not has_floor)


def test_a_wide_table_in_latex_has_its_intervals_under_its_values(project):
    settings = {"data": DATA.assign(site=DATA.index % 2), "slices": ["site"]}
    assert f"{AUC} (" in written(project, '{{ table("performance") }}', "a.tex", **settings)
    first = DATA[DATA.index % 2 == 0]
    wide = written(project, '{{ table("slices") }}', "a.tex", **settings)
    assert re.search(rf"{roc_auc_score(first.y, first.s):.3f}\\\\\\footnotesize \(0\.\d+--", wide)
