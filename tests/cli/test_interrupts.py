"""Ctrl-C and a scheduler's SIGTERM stop a run, whenever they come."""

import io
import itertools
import json
import multiprocessing
import os
import pty
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest import mock

import pyarrow as pa
import pyarrow.csv
import pytest
from support import CLEAN, COMMAND, sample

import reportgen
from reportgen.cli.exits import keep_signals_from_arrow
from reportgen.config.schema import DataFile
from reportgen.io.chunk import Request
from reportgen.io.files import File
from reportgen.io.formats.csv import open_delimited

SIGNALS = [signal.SIGINT, signal.SIGTERM]
PATIENCE = 20  # seconds


# The command, with a step that meets the signal in the way that the test names.
MEETING_A_SIGNAL = """
import os, signal, sys, time
from reportgen import cli
from reportgen.commands import pipeline

def in_a_library():
    try:
        signal.raise_signal({number})
    except KeyboardInterrupt:
        pass
    raise ImportError("initialization failed")

def in_a_finalizer():
    class Doomed:
        def __del__(self):
            signal.raise_signal({number})
    Doomed()
    for _ in range({patience} * 100):
        time.sleep(0.01)

def in_a_library_that_goes_on():
    try:
        signal.raise_signal({number})
    except KeyboardInterrupt:
        pass

def in_the_open():
    signal.raise_signal({number})

def measure(*arguments, measure=pipeline.measure):
    {where}()
    return measure(*arguments)

pipeline.measure = measure
signal.signal(signal.SIGINT, signal.{inherited})
os.dup2(os.open("stderr.txt", os.O_WRONLY | os.O_CREAT), 2)
sys.argv = ["reportgen", "run", "config.yaml", "-o", "out", "-q", "--format=json"]
cli.main()
"""


def run_meeting(project, number, where, inherited=signal.SIG_DFL):
    """The exit status and standard error. A fork of a process that has the package loaded starts at once."""
    project.configure(CLEAN)
    script = MEETING_A_SIGNAL.format(number=int(number), where=where, patience=PATIENCE, inherited=inherited.name)
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["pytest", "reportgen.cli", "reportgen.commands.pipeline"])
    child = forks.Process(target=exec, args=(script, {}))
    child.start()
    child.join()
    return child.exitcode, (project.folder / "stderr.txt").read_text()


@pytest.mark.parametrize("where", ["in_the_open", "in_a_library", "in_a_finalizer"])
@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_stops_the_command_wherever_it_lands(project, number, where):
    assert run_meeting(project, number, where) == (130, "interrupted\n")
    assert not project.out.exists()


def test_a_swallowed_signal_still_shows_in_the_status(project):
    assert run_meeting(project, signal.SIGTERM, "in_a_library_that_goes_on") == (130, "interrupted\n")


def test_a_background_job_goes_on_at_ctrl_c(project):
    status, _ = run_meeting(project, signal.SIGINT, "in_the_open", inherited=signal.SIG_IGN)
    assert status == 0
    assert project.results().value("tp") == 2


@contextmanager
def handling(number, handler):
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


@contextmanager
def signalling(monkeypatch, number, changes_before):
    """Raises the signal when so many files have been moved or removed."""
    changes = itertools.count()

    def with_a_signal(change):
        def changing(*arguments, **options):
            if next(changes) == changes_before:
                signal.raise_signal(number)
            return change(*arguments, **options)

        return changing

    with monkeypatch.context() as patch, handling(number, signal.default_int_handler):
        for name in ("replace", "unlink", "rmdir"):
            patch.setattr(os, name, with_a_signal(getattr(os, name)))
        yield


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.integration
def test_a_run_stopped_at_any_step_leaves_a_whole_report_that_the_history_holds(project, monkeypatch, number):
    project.configure(CLEAN, history={"path": "past"}, report={"formats": ["csv"]})
    project.run()
    for step in itertools.count():
        project.write("data.csv", CLEAN + "1,0.8\n" * (step + 1))
        with signalling(monkeypatch, number, step):
            status = project.run().status
        entries = [entry.read_bytes() for entry in (project.folder / "past").glob("*.json")]
        assert (project.out / "results.json").read_bytes() in entries
        assert json.loads((project.out / "reportgen-manifest.json").read_bytes())["complete"]
        if status == 0:
            break
        assert status == 130
    assert step > 8


def test_a_thread_can_publish(project):
    with ThreadPoolExecutor(1) as thread:
        thread.submit(reportgen.run, project.configure(CLEAN), project.out).result()
    assert project.results().value("tp") == 2


@pytest.mark.parametrize("number", SIGNALS)
def test_no_signal_is_lost_while_blocks_are_parsed(tmp_path, number):
    keep_signals_from_arrow()
    (tmp_path / "a.csv").write_text(CLEAN)
    part = open_delimited(File.at(str(tmp_path / "a.csv"), "a.csv"), DataFile(), Request({"s": "number"}))
    arrived = threading.Semaphore(0)

    def signals_until_one_is_lost():
        for sent in range(300):
            time.sleep(0.001)
            os.kill(os.getpid(), number)
            if not arrived.acquire(timeout=PATIENCE):
                return sent
        return None

    with handling(number, lambda *_: arrived.release()), ThreadPoolExecutor(1) as sender:
        lost = sender.submit(signals_until_one_is_lost)
        while not lost.done():
            assert part.parse_with_arrow(b"1,0.5\n")
    assert lost.result() is None


def arrow_handles_signals():
    """pyarrow cannot be asked, but it looks at Python's handlers only when it is about to put in its own."""
    with mock.patch("signal.getsignal", wraps=signal.getsignal) as looked:
        pyarrow.csv.read_csv(io.BytesIO(CLEAN.encode()))
    return looked.called


@pytest.mark.parametrize("enabled", [False, True])
def test_a_run_leaves_arrows_signal_handlers_as_it_found_them(project, enabled):
    pa.enable_signal_handlers(enabled)
    reportgen.run(project.configure(CLEAN), project.out, formats=["json"])
    assert arrow_handles_signals() == enabled


def test_every_command_that_reads_data_keeps_signals_from_arrow(project, blank_figures):
    config = project.configure(CLEAN)
    for arguments in (["init", "data.csv"], ["run", config, "-o", project.out], ["verify", project.out]):
        pa.enable_signal_handlers(True)
        project.cli(*arguments)
        assert not arrow_handles_signals(), arguments


@pytest.mark.parametrize("number", SIGNALS)
@pytest.mark.integration
def test_a_long_run_shows_progress_on_a_terminal_and_stops_cleanly(project, number):
    config = project.configure(sample(100_000)[["y", "s"]], engine={"name": "streaming", "batch_rows": 1})
    screen, terminal = pty.openpty()
    run = subprocess.Popen(
        [*COMMAND, "run", config, "-o", project.out],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    deadline = threading.Timer(3 * PATIENCE, run.kill)  # after which the terminal cannot be read
    deadline.start()
    shown = b""
    try:
        while b"test: reading" not in shown:
            shown += os.read(screen, 4096)
        run.send_signal(number)
        while b"interrupted" not in shown:
            shown += os.read(screen, 4096)
    finally:
        deadline.cancel()
    assert run.wait() == 130
    assert b"Traceback" not in shown
    assert not project.out.exists()
