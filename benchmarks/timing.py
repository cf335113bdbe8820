"""Contenders take turns, so that a busy moment slows them all. Each gets its median."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from benchmarks.data import WORK

Rows = Iterator[Sequence[str]]  # of a table, the header first

# A child's peak memory starts at its parent's, so a small process stands between it and the benchmark.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
if done.returncode:
    sys.exit(done.stderr)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss, used.ru_utime + used.ru_stime)
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float  # of the largest process
    processor_seconds: float  # which other work on the machine changes less

    @property
    def cells(self) -> tuple[str, str]:
        return f"{self.seconds:.2f} s", f"{self.mebibytes:,.0f} MiB"


def calls(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 5, clock: Callable[[], float] = time.perf_counter
) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, call in contenders.items():
            start = clock()
            call()
            seconds[name].append(clock() - start)
    return {name: statistics.median(times) for name, times in seconds.items()}


def processes(commands: Mapping[str, Sequence[object]], rounds: int = 3) -> dict[str, Cost]:
    # Bytecode is cached for everyone, as it is in an installed package.
    environment = os.environ | {"DO_NOT_TRACK": "1", "PYTHONDONTWRITEBYTECODE": ""}
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
            seconds, peak, busy = map(float, subprocess.check_output(launch, cwd=WORK, env=environment).split())
            costs[name].append(Cost(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10), busy))
    return {name: Cost(*map(statistics.median, zip(*runs, strict=True))) for name, runs in costs.items()}
