import hashlib
import json
import os
import shutil
import subprocess

import pytest
from support import CLEAN, COMMAND, sample

MANIFEST = "reportgen-manifest.json"


@pytest.fixture
def audited(project):
    project.configure(CLEAN, checks={"metric": "auc", "min": 0.9}, report={"sections": ["summary", "curves"]})
    assert project.run().status == 1
    return project


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_an_untouched_report_is_verified_even_after_a_move(audited, tmp_path_factory):
    assert audited.cli("verify", audited.out).status == 0
    elsewhere = tmp_path_factory.mktemp("archive")
    shutil.copytree(audited.folder, elsewhere / "project")
    shutil.copytree(audited.out, elsewhere / "alone")
    (audited.folder / "data.csv").unlink()
    assert audited.cli("verify", elsewhere / "project/out").status == 0
    assert audited.cli("verify", elsewhere / "alone", "--config-folder", elsewhere / "project").status == 0
    assert "input data.csv: is missing" in audited.cli("verify", audited.out).out


def test_a_tampered_input_is_named_with_the_numbers_that_it_moves(audited):
    edit(audited.folder / "data.csv", "1,0.2", "1,0.7")
    outcome = audited.cli("verify", audited.out)
    assert outcome.status == 1
    assert "input data.csv: SHA-256 was" in outcome.out
    assert "verdict: was fail, is pass" in outcome.out


@pytest.mark.parametrize(
    ("name", "old", "new", "piece"),
    [
        ("report.html", "Verdict: FAIL", "Verdict: PASS", "report file report.html"),
        ("figures/01-roc.svg", "0.833", "0.933", "report file figures/01-roc.svg"),
        ("metrics.csv", "0.8333", "0.9333", "report file metrics.csv"),
        (
            "results.json",
            '"roc_auc", "threshold": null, "value": 0.83',
            '"roc_auc", "threshold": null, "value": 0.93',
            "roc_auc]: value was 0.93",
        ),
    ],
)
@pytest.mark.parametrize("manifest_too", [False, True])
def test_a_tampered_report_is_named(audited, name, old, new, piece, manifest_too):
    edit(audited.out / name, old, new)
    if manifest_too:
        manifest = json.loads((audited.out / MANIFEST).read_text())
        manifest["files"][name] = hashlib.sha256((audited.out / name).read_bytes()).hexdigest()
        (audited.out / MANIFEST).write_text(json.dumps(manifest))
    outcome = audited.cli("verify", audited.out)
    assert (outcome.status, piece in outcome.out) == (1, True), outcome.out


def test_the_same_inputs_give_the_same_bytes(project):
    frame = sample().assign(g=lambda f: f.g.where(f.n > 1, f.g.str.upper()))
    config = project.configure(
        frame, models={"a": "s", "b": "t"}, weight="w", slices="g", checks={"metric": "auc", "min": 0.5}
    )
    for seed in "12":
        settings = {"SOURCE_DATE_EPOCH": "86400", "PYTHONHASHSEED": seed, "OPENBLAS_NUM_THREADS": seed}
        command = [*COMMAND, "run", config, "-o", seed, "--format", "html,markdown,csv,junit,model-card"]
        subprocess.run(command, env=os.environ | settings, check=True, capture_output=True)
    first, second = (
        {p.relative_to(out): p.read_bytes() for p in out.rglob("*.*")}
        for out in (project.folder / "1", project.folder / "2")
    )
    assert first == second
    assert b"1970-01-02T00:00:00Z" in (project.folder / "1/report.md").read_bytes()
