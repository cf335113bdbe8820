"""Installed away from the checkout, the package finds its templates. Dependencies come from this environment."""

import os
import shutil
import subprocess
import sys

import pytest
from support import CLEAN, COMMAND, ROOT, require

pytestmark = pytest.mark.integration


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def as_wheel(source):
    """By way of an sdist, which is how `build` makes one."""
    call(sys.executable, "-m", "build", "--no-isolation", source)
    return next(source.glob("dist/*.whl"))


def as_git_url(source):
    git = [require(shutil.which("git"), "git"), "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add all"]):
        call(*git, *arguments, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.fixture
def source(project):
    copy = project.folder / "source"
    for name in ("reportgen", "templates"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, copy)
    return copy


def test_a_clone_without_symlinks_renders_a_report(project, source):
    """Git for Windows makes such clones. An editable install puts the clone on the path, as this does."""
    clone = project.folder / "clone"
    call("git", "clone", "--config", "core.symlinks=false", as_git_url(source).removeprefix("git+"), clone)
    editable = os.environ | {"PYTHONPATH": str(clone)}
    assert call(sys.executable, "-c", "import reportgen; print(reportgen.__file__)", env=editable).startswith(
        str(clone)
    )
    call(*COMMAND, "run", project.configure(CLEAN), "-o", project.out, env=editable)
    assert "0.833" in (project.out / "report.html").read_text()


@pytest.mark.parametrize("packed", [as_wheel, as_git_url])
def test_an_installed_copy_renders_a_report(project, source, packed):
    site = project.folder / "site"
    call(sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--target", site, packed(source))
    shutil.rmtree(source)
    installed = os.environ | {"PYTHONPATH": str(site)}
    assert call(sys.executable, "-c", "import reportgen; print(reportgen.__file__)", env=installed).startswith(
        str(site)
    )
    call(site / "bin/reportgen", "run", project.configure(CLEAN), "-o", project.out, env=installed)
    assert "0.833" in (project.out / "report.html").read_text()
    assert (site / "reportgen/py.typed").exists()
