import errno
import itertools
import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import CLEAN, COMMAND, require

from reportgen.errors import ReportgenError
from reportgen.results.folder import MARK, locked, publish, write_whole

# Runs the command line on `arguments`, and kills it once it has made `left` changes inside the output folder.
KILLED = """
import os, signal, sys
from reportgen.cli import status

os.environ["SOURCE_DATE_EPOCH"] = "0"

def watch(event, details):
    global left
    writes = event == "open" and "w" in str(details[1])
    if (writes or event in ("os.rename", "os.remove")) and "/out/" in str(details[0]):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(watch)
sys.exit(status(arguments))
"""


def contents(folder):
    visible = (
        path for path in folder.rglob("*.*") if not any(part[0] == "." for part in path.relative_to(folder).parts)
    )
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in visible}


def test_stale_files_of_ours_go_and_other_files_stay(project):
    project.configure(CLEAN)
    project.run()
    project.write("out/notes.txt", "mine")
    project.write("out/figures/99-mine.svg", "mine")
    project.run("--format", "markdown", "--set", "report.sections=[calibration]")
    expected = [
        "figures/99-mine.svg",
        "figures/calibration--test.svg",
        "notes.txt",
        "report.md",
        "reportgen-manifest.json",
        "results.json",
    ]
    assert sorted(contents(project.out)) == expected


def test_an_edited_manifest_cannot_have_other_files_removed(project):
    project.configure(CLEAN)
    project.write("out/notes.txt", "mine")
    project.write("out/reportgen-manifest.json", json.dumps({"files": {"../data.csv": "", "notes.txt": ""}}))
    assert project.run("--format", "json").status == 0
    assert (project.folder / "data.csv").exists()
    assert (project.out / "notes.txt").exists()


def test_a_refusal_leaves_the_earlier_report_untouched(project):
    project.configure(CLEAN)
    project.run("--format", "csv")
    before = contents(project.out)
    project.write("data.csv", CLEAN + "1,oops\n")
    assert project.run().status == 2
    after = contents(project.out)
    assert after.pop(MARK)
    assert after == before


def test_an_input_is_never_overwritten(project):
    project.configure(CLEAN, "out/metrics.csv")
    assert "an input of this run" in project.run("--format", "csv").err
    assert (project.out / "metrics.csv").read_text() == CLEAN


def test_an_output_folder_that_cannot_be_made(project):
    project.configure(CLEAN)
    outcome = project.cli("run", "config.yaml", "-o", "data.csv/out", "--format", "json")
    assert (outcome.status, "cannot be written" in outcome.err) == (2, True)


@pytest.mark.integration
def test_a_run_killed_at_any_step_leaves_whole_files_of_one_run(project, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "0")
    project.configure(CLEAN.replace("0.9", "0.3"))
    project.run("--format", "csv,junit")
    old = contents(project.out)
    shutil.copytree(project.out, project.folder / "old")
    config = project.configure(CLEAN)
    project.run("--format", "csv")
    new = contents(project.out)
    arguments = ["run", str(config), "-o", str(project.out), "--format", "csv", "-q"]
    forks = multiprocessing.get_context("forkserver")  # so that the many runs share their imports
    forks.set_forkserver_preload(["pytest", "reportgen.cli", "reportgen.commands.pipeline"])
    for step in itertools.count():
        shutil.rmtree(project.out)
        shutil.copytree(project.folder / "old", project.out)
        child = forks.Process(target=exec, args=(KILLED, {"left": step, "arguments": arguments}))
        child.start()
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
        left = contents(project.out)
        is_complete = json.loads(left.pop("reportgen-manifest.json"))["complete"]
        (run,) = [run for run in (old, new) if left.items() <= run.items()][:1]
        if is_complete or "results.json" in left:
            assert len(left) == len(run) - 1
        assert project.run("--format", "csv").status == 0
        assert contents(project.out) == new
    assert step > 8


@pytest.mark.skipif(sys.platform != "linux", reason="mounts a tiny file system, which needs Linux")
@pytest.mark.integration
def test_a_full_disk_leaves_the_earlier_report(project):
    private = ["unshare", "--mount", *["--map-root-user"] * (os.geteuid() != 0)]
    require(
        shutil.which("unshare") and subprocess.run([*private, "true"]).returncode == 0, "the right to mount a tmpfs"
    )
    project.configure(CLEAN)
    project.out.mkdir()
    script = """
        mount -t tmpfs -o size=128k tmpfs out && "$@" --format csv && cp -r out before
        "$@" --set title=Later; echo "status $?"; cp -r out after
    """
    done = subprocess.run(
        [*private, "sh", "-c", script, "-", *COMMAND, "run", "config.yaml", "-o", "out", "-q"],
        capture_output=True,
        text=True,
    )
    assert "status 2" in done.stdout
    assert "No space left on device" in done.stderr
    (project.folder / "after" / MARK).unlink()
    assert "results.json" in contents(project.folder / "after")
    assert contents(project.folder / "after") == contents(project.folder / "before")
    assert not (project.folder / "after/.reportgen.staging").exists()


def everything(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["report.xlsx", "results.json", "reportgen-manifest.json"])
def test_a_file_that_is_open_on_windows_leaves_the_earlier_report_and_history(project, monkeypatch, name):
    project.configure(CLEAN, history="past", report={"formats": ["xlsx", "markdown"], "sections": "calibration"})
    assert project.run().status == 0
    project.write("data.csv", CLEAN.replace("0.9", "0.3"))
    before = everything(project.folder)

    def as_on_windows(real):
        def change(*paths, **options):
            if project.out / name in map(Path, paths):
                raise PermissionError(errno.EACCES, "It is in use", paths[0], 32, *paths[1:])
            return real(*paths, **options)

        return change

    with monkeypatch.context() as windows:
        for function in ("replace", "rename", "unlink"):
            windows.setattr(os, function, as_on_windows(getattr(os, function)))
        outcome = project.run()
    assert (outcome.status, name in outcome.err) == (2, True)
    (project.out / MARK).unlink()
    assert everything(project.folder) == before
    assert project.run().status == 0


PATTERNS = {"results.json": r"results\.json", "report.md": r"report\.md|figures/\w+\.svg"}


def publish_run(folder, run):
    names = ["results.json", "report.md", "figures/same.svg", f"figures/{run}.svg"]
    publish(folder, dict.fromkeys(names, run.encode()), PATTERNS, folder, {})


@pytest.mark.parametrize("has_earlier", [True, False])
@pytest.mark.parametrize("function", ["replace", "fsync", "mkdir"])
def test_a_failure_at_any_step_leaves_the_folder_as_it_was(tmp_path, monkeypatch, function, has_earlier):
    real, refusals = getattr(os, function), 0
    for step in itertools.count():
        folder, calls = tmp_path / str(step), itertools.count()
        with locked(folder):
            if has_earlier:
                publish_run(folder, "earlier")
        before = everything(folder)

        def failing(*arguments, calls=calls, step=step):
            if next(calls) == step:
                raise OSError(errno.EIO, "Input/output error")
            return real(*arguments)

        with monkeypatch.context() as faulty:
            faulty.setattr(os, function, failing)
            try:
                publish_run(folder, "later")
                assert (folder / "results.json").read_text() == "later"
            except ReportgenError:
                refusals += 1
                assert everything(folder) == before
        if next(calls) <= step:  # every call has had its turn
            break
    assert refusals >= 4


def test_files_that_cannot_be_put_back_are_kept(tmp_path, monkeypatch):
    publish_run(tmp_path, "earlier")
    calls, real = itertools.count(), os.replace

    def failing(*paths):
        if next(calls) >= 3:
            raise OSError(errno.EIO, "Input/output error")
        real(*paths)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(ReportgenError, match=r"\.reportgen\.staging"):
        publish_run(tmp_path, "later")
    assert (tmp_path / ".reportgen.staging/earlier/results.json").read_text() == "earlier"
    assert not (tmp_path / "results.json").exists()


def test_a_folder_in_place_of_a_stale_file_stays(tmp_path):
    publish_run(tmp_path, "earlier")
    (tmp_path / "figures/earlier.svg").unlink()
    (tmp_path / "figures/earlier.svg/mine").mkdir(parents=True)
    publish_run(tmp_path, "later")
    assert (tmp_path / "figures/earlier.svg/mine").is_dir()


GROUP = 54320


def as_member(account, work):
    """The exit status of `work` in a child with the usual umask, whose own group is not the shared one."""
    child = os.fork()
    if child == 0:
        status = 1
        try:
            os.setgroups([GROUP])
            os.setgid(account)
            os.setuid(account)
            os.umask(0o022)
            work()
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="only root can act as two accounts")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("mode", "within"), [(0o2770, "."), (0o770, "."), (0o2770, "outputs/audit")])
def test_two_accounts_share_a_groups_folder(tmp_path, mode, within):
    publish_run(tmp_path, "imports")  # the accounts may not be able to read the libraries
    with tempfile.TemporaryDirectory() as shared:  # pytest's own folders are private
        os.chown(shared, -1, GROUP)
        Path(shared).chmod(mode)
        folder = Path(shared, within)

        def killed():
            os.fsync = lambda _: os._exit(9)
            publish_run(folder, "killed")

        def entry(name):
            with locked(folder):
                write_whole(folder / name, b"entry")

        assert as_member(54321, lambda: publish_run(folder, "first")) == 0
        assert as_member(54321, killed) == 9
        assert as_member(54321, (folder / ".reportgen.draft").touch) == 0
        assert as_member(54322, lambda: entry("entry.json")) == 0
        assert as_member(54322, lambda: publish_run(folder, "second")) == 0
        assert {path.read_text() for path in folder.rglob("*.svg")} == {"second"}
        assert not (folder / ".reportgen.staging").exists()


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize("mode", [0o755, 0o2755, 0o1777])
def test_nothing_is_shared_outside_a_groups_folder(tmp_path, mode):
    tmp_path.chmod(mode)
    before = os.umask(0o022)
    try:
        publish_run(tmp_path / "out", "first")
    finally:
        os.umask(before)
    assert not any(path.stat().st_mode & 0o022 for path in tmp_path.rglob("*"))
