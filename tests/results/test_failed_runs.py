import json

import pytest
from support import CLEAN

import reportgen
from reportgen.commands import pipeline
from reportgen.results.folder import MARK


@pytest.fixture
def passed(project):
    project.configure(CLEAN, checks=[{"metric": "f1", "min": 0.1}], report={"sections": ["summary", "checks"]})
    assert project.run().status == 0
    return project


def files(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "content"), [("data.csv", "y,other\n1,2\n"), ("config.yaml", "label: ["), ("config.yaml", "lable: y")]
)
def test_the_earlier_report_stays_whole_and_is_marked_until_the_next_good_run(passed, name, content):
    before, sound = files(passed.out), (passed.folder / name).read_bytes()
    passed.write(name, content)
    failed = passed.run()
    after = files(passed.out)
    assert failed.status == 2
    assert json.loads(after.pop(MARK))["error"] == failed.err.rstrip()
    assert after == before
    passed.write(name, sound)
    assert MARK in passed.cli("verify", "out").out
    assert passed.cli("render", "out").status == 1
    assert (passed.out / MARK).exists()
    assert passed.run().status == 0
    assert not (passed.out / MARK).exists()
    assert passed.cli("render", "out", "--stdout").status == 0


@pytest.mark.parametrize("name", ["markdown", "html", "model-card", "junit", "csv", "json"])
def test_render_says_so(passed, name):
    passed.run("--set", "label=absent")
    time = json.loads((passed.out / MARK).read_bytes())["time"]
    outcome = passed.cli("render", "out", "--stdout", "--format", name)
    assert outcome.status == 1
    assert time in outcome.err
    assert ("absent" in outcome.out) == (name not in ("csv", "json"))


def test_a_damaged_mark_still_counts(passed):
    passed.write(f"out/{MARK}", "")
    assert passed.cli("render", "out", "--stdout").status == 1


def test_without_an_earlier_report_nothing_is_written(project):
    project.configure("y,other\n1,2\n")
    project.out.mkdir()
    assert project.run().status == 2
    assert list(project.out.iterdir()) == []


def test_the_default_folder_is_marked_from_python_too(project):
    config = project.configure(CLEAN)
    reportgen.run(config)
    config.write_text("label: [")
    with pytest.raises(reportgen.ReportgenError):
        reportgen.run(config)
    assert (project.folder / "outputs/config" / MARK).exists()


@pytest.mark.parametrize(("error", "status"), [(ValueError("hunter2"), 3), (KeyboardInterrupt(), 130)])
def test_a_bug_or_a_stop_leaves_a_mark_without_another_library_s_words(passed, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr(pipeline, "measure", fail)
    assert passed.run().status == status
    assert "hunter2" not in (passed.out / MARK).read_text()
