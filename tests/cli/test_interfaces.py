"""The command line and the Python API."""

import html
import subprocess
import sys

import pandas as pd
import pytest
from support import CLEAN, COMMAND, config_with, sample

import reportgen
from reportgen.cli import output
from reportgen.commands import pipeline as steps
from reportgen.metrics import catalog
from reportgen.report.formats import FORMATS


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}, done.stdout


@pytest.mark.parametrize(
    ("flag", "printed"), [("--help", "verify"), ("--version", f"reportgen {reportgen.__version__}")]
)
def test_help_and_version_import_nothing_heavy(flag, printed):
    modules, out = imported_by(flag)
    assert printed in out
    assert "click" in modules
    assert not modules & {"numpy", "pandas", "matplotlib", "pyarrow"}


def test_the_help_names_every_format(project):
    shown = "".join(project.cli("run", "--help").out.split())
    assert [name for name in FORMATS if name not in shown] == []


def test_a_line_printed_beside_the_progress_bar_stays_in_a_redirected_output(capsys, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    with output.progress_bar(hidden=False) as advance:
        advance("reading", 1, None)
        advance("counting", 1, 2)
        output.print_line("a period")
    printed = capsys.readouterr()
    assert (printed.out, "counting" in printed.err) == ("a period\n", True)


def test_a_clean_csv_needs_no_pandas_or_scipy(project):
    modules, _ = imported_by("run", project.configure(CLEAN), "-o", project.out)
    assert {"pyarrow", "matplotlib"} <= modules
    assert not modules & {"pandas", "scipy"}


@pytest.mark.parametrize("report", [{"formats": ["csv", "xlsx", "model-card"]}, {"sections": ["data", "metrics"]}])
def test_a_run_without_figures_does_not_import_matplotlib(project, report):
    modules, _ = imported_by("run", project.configure(CLEAN, report=report), "-o", project.out)
    assert "jinja2" in modules
    assert "matplotlib" not in modules


def test_the_summary_goes_to_standard_output_and_warnings_to_standard_error(project, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    project.configure(CLEAN, models={"[bold]\x1b[31m": "s"})
    outcome = project.run("--format", "json")
    assert "0.833" in outcome.out
    assert "[bold]" in outcome.out
    assert "only 3 positive cases" in outcome.err
    assert "\x1b" not in outcome.out + outcome.err
    quiet = project.run("--format", "json", "--quiet")
    assert (quiet.status, quiet.out, quiet.err) == (0, "", "")


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["runn"],
        ["run"],
        ["run", "absent.yaml"],
        ["run", "config.yaml", "--format", "docx"],
        ["render", "data.csv"],
        ["verify", "absent"],
    ],
)
def test_bad_arguments_exit_with_2(project, arguments):
    project.configure(CLEAN)
    outcome = project.cli(*arguments)
    assert (outcome.status, outcome.out, bool(outcome.err)) == (2, "", True)


def test_our_own_bug_exits_with_3(project, monkeypatch):
    monkeypatch.setattr(steps, "analyse", lambda *_: 1 / 0)
    project.configure(CLEAN)
    outcome = project.run()
    assert (outcome.status, "a bug in reportgen" in outcome.err) == (3, True)


def test_a_closed_pipe_does_not_change_the_exit_status(project):
    run = subprocess.Popen(
        [*COMMAND, "run", project.configure(CLEAN), "-o", project.out, "--format", "json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    run.stdout.close()
    assert run.wait() == 0


def test_validate_checks_the_columns_and_computes_nothing(project):
    project.configure(CLEAN + "1,not read\n")
    assert project.cli("validate", "config.yaml").status == 0
    assert "no column 'p'" in project.cli("validate", "config.yaml", "--set", "models.m.score=p").err
    assert sorted(path.name for path in project.folder.iterdir()) == ["config.yaml", "data.csv"]


def test_metrics_lists_every_name_with_its_formula(project):
    lines = project.cli("metrics").out.splitlines()
    for metric in catalog.listed():
        assert any(line.startswith(metric.name + " ") and metric.formula in line for line in lines), metric.name


def test_render_gives_the_same_report_without_the_data(project, real_figures):
    project.configure(sample(), models={"a": "s", "b": "t"}, slices="g")
    project.run()
    (project.folder / "data.csv").unlink()
    assert project.cli("render", project.out / "results.json", "-o", "again").status == 0
    for path in project.out.rglob("*.*"):
        assert path.read_bytes() == (project.folder / "again" / path.relative_to(project.out)).read_bytes(), path
    assert project.cli("render", project.out, "--format", "junit").status == 0
    assert {"junit.xml", "report.html", "report.md", "figures"} <= {path.name for path in project.out.iterdir()}


def test_the_public_api():
    assert reportgen.__all__ == [
        "ReportgenError",
        "Results",
        "__version__",
        "evaluate",
        "evaluate_arrays",
        "evaluate_estimators",
        "load_results",
        "render",
        "run",
    ]
    assert all(callable(getattr(reportgen, name)) for name in reportgen.__all__ if name[0] != "_")


def test_evaluate_writes_nothing_and_frames_replace_files(project):
    config = config_with(datasets={"test": "absent.csv"}, checks={"metric": "auc", "min": 0.5})
    results = reportgen.evaluate(config, data={"test": sample()})
    assert not list(project.folder.iterdir())
    assert results.verdict == "pass"
    frame = results.to_frame()
    assert isinstance(frame, pd.DataFrame)
    assert frame.set_index("metric").value["cases"] == 400
    assert {"dataset", "model", "slice", "class", "average", "operating_point", "threshold", "lower"} < set(frame)
    assert results.to_frame("checks").status.tolist() == ["pass"]
    with pytest.raises(reportgen.ReportgenError, match="Did you mean 'test'"):
        reportgen.evaluate(config, data={"tset": sample()})


def test_run_render_and_load_results(project, blank_figures):
    results = reportgen.run(project.configure(CLEAN), formats=["csv"])
    assert reportgen.load_results("outputs/config/results.json").to_dict() == results.to_dict()
    assert [path.name for path in reportgen.render(results, "again", formats="html")] == ["report.html", "results.json"]
    assert "Verdict" not in html.unescape(results._repr_html_())
    assert "<h1>Evaluation report</h1>" in html.unescape(results._repr_html_())
