"""The manual's GitHub workflow, with its shell steps run against a repository on disk."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import CLEAN, ROOT, config_with, require

pytestmark = pytest.mark.integration


def workflow_steps():
    snippets = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/recipes/weekly.md").read_text(), re.DOTALL)
    (workflow,) = (text for text in snippets if "runs-on" in text)
    return yaml.safe_load(workflow)["jobs"]["audit"]["steps"]


class Repository:
    """A bare repository, and a colleague's clone of it."""

    def __init__(self, folder):
        self.folder = folder
        self.origin = folder / "origin.git"
        self.clone = folder / "colleague"
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
        }
        self.shell(f"git init --bare -b main {self.origin} && git init -b main {self.clone}", folder)
        self.shell(f"git remote add origin {self.origin}", self.clone)
        self.shell("git config user.name test && git config user.email test@example.invalid", self.clone)

    def shell(self, script, where):
        done = subprocess.run(["bash", "-ec", script], cwd=where, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def push(self, name, text):
        (self.clone / name).write_text(text)
        return self.shell(
            "git add . && git commit -qm Edit && git push -q origin main && git rev-parse HEAD", self.clone
        )

    def check_out(self, name, event_commit):
        """As actions/checkout does: without `ref`, the commit of the event, which a re-run keeps."""
        (step,) = (step for step in workflow_steps() if step.get("uses", "").startswith("actions/checkout"))
        wanted = "main" if step.get("with", {}).get("ref") == "${{ github.ref }}" else event_commit
        self.shell(f"git init {name}", self.folder)
        self.shell(
            f"git remote add origin {self.origin.as_uri()}\n"
            f"git fetch --depth=1 origin +{wanted}:refs/remotes/origin/main\n"
            "git checkout --force -B main refs/remotes/origin/main",
            self.folder / name,
        )
        return self.folder / name

    def run_steps(self, workspace):
        for step in workflow_steps():
            if "run" in step and "pip install" not in step["run"]:
                self.shell(step["run"], workspace)

    def files(self):
        return self.shell("git ls-tree -r --name-only main", self.origin).split()


@pytest.fixture
def repository(tmp_path):
    require(shutil.which("git") and shutil.which("bash"), "git and bash")
    return Repository(tmp_path)


def test_the_workflow_pushes_on_a_moved_branch_and_can_be_run_again(repository):
    config = config_with(datasets={"test": "data.csv"}, history="history", checks={"metric": "auc", "min": 0.5})
    repository.push("data.csv", CLEAN)
    event_commit = repository.push("audit.yaml", yaml.safe_dump(config))

    first_attempt = repository.check_out("first", event_commit)
    repository.push("notes.txt", "pushed while the audit runs")
    repository.run_steps(first_attempt)
    after_first = repository.files()
    assert "notes.txt" in after_first
    assert sum(name.startswith("history/") for name in after_first) == 1
    summary = (repository.folder / "summary.md").read_text()
    assert "Verdict: PASS" in summary
    assert "model-index" not in summary

    repository.run_steps(repository.check_out("second", event_commit))
    assert repository.files() == after_first
