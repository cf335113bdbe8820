"""The memory, streaming and Dask engines. Each maps batches to accumulators and merges them."""

import copy
import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from operator import attrgetter
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from reportgen import limits
from reportgen.config import schema
from reportgen.errors import ReportgenError, missing_extra, scrub
from reportgen.io.batches import BatchReader
from reportgen.io.chunk import Part
from reportgen.io.read_stats import ReadStats
from reportgen.io.source import Source
from reportgen.stats.arrays import Accumulator

Reader = BatchReader | Source  # gives batches, or the chunks as they were read
Advance = Callable[[int], None]  # told how many more rows have been read
Found = TypeVar("Found", bound=Accumulator)

# Few enough that accumulators the size of the cuts stay cheap to merge; enough to even out the load.
_TASKS_PER_THREAD = 3
_SECONDS_TO_CONNECT = 20

# Told what is being done, the rows read so far, and all rows if that is known.
Progress = Callable[[str, int, int | None], None]


class Job(Protocol[Found]):
    """A pass over the rows."""

    def start(self) -> Found: ...

    def add(self, found: Found, rows: Any, /) -> None: ...


class PassResult(NamedTuple, Generic[Found]):
    found: Found
    read_stats: ReadStats


def read_all(reader: Reader, parts: Iterable[Part]) -> Iterator[tuple[Any, ReadStats]]:
    for part in parts:
        yield from reader.read(part)


class Engine(ExitStack):
    """Reduces all the parts of a reader to one accumulator. This plainest engine reads them again for every pass."""

    name = "streaming"

    def __init__(self) -> None:
        super().__init__()
        self._kept: dict[int, list[Any]] = {}  # by reader, what later passes need not work out again

    def reduce(self, reader: Reader, job: Job[Found], advance: Advance) -> PassResult[Found]:
        return _reduce_batches(read_all(reader, reader.parts), job, advance)

    def release(self, reader: Reader) -> None:
        """Frees what is kept for `reader`, over which no more passes will follow."""
        self._kept.pop(id(reader), None)


class Memory(Engine):
    """Keeps the batches of the first pass for the later ones."""

    name = "memory"

    def reduce(self, reader: Reader, job: Job[Found], advance: Advance) -> PassResult[Found]:
        return _reduce_batches(self._kept.get(id(reader)) or self._read_and_keep(reader), job, advance)

    def _read_and_keep(self, reader: Reader) -> Iterator[tuple[Any, ReadStats]]:
        kept = self._kept[id(reader)] = []
        for item in read_all(reader, reader.parts):
            kept.append(item)
            yield item


class Dask(Engine):
    """Workers read their own parts and return accumulators, which are merged in the order of the data."""

    name = "dask"

    def __init__(self, settings: schema.EngineSettings) -> None:
        super().__init__()
        try:
            import distributed
        except ImportError:
            raise missing_extra("dask", "engine: dask") from None
        try:
            cluster = settings.address or self.enter_context(_local_cluster(settings.workers))
            client = distributed.Client(cluster, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
            self._client = self.enter_context(client)
            client.wait_for_workers(1, timeout=15 * _SECONDS_TO_CONNECT)
        except (OSError, ValueError, RuntimeError) as error:
            self.close()
            reason = scrub(str(error), settings.address or "")
            raise ReportgenError(
                f"engine: no Dask cluster at {settings.address or 'this machine'}: {reason}\n"
                "  Check `engine.address`. A script that starts a local cluster needs `if __name__ == '__main__':`."
            ) from None

    def reduce(self, reader: Reader, job: Job[Found], advance: Advance) -> PassResult[Found]:
        import cloudpickle
        import distributed

        if id(reader) not in self._kept:
            self._kept[id(reader)] = list(chain.from_iterable(part.split() for part in reader.parts))
        parts = self._kept[id(reader)]
        tasks = max(1, min(len(parts), _TASKS_PER_THREAD * sum(self._client.nthreads().values())))
        edges = [len(parts) * task // tasks for task in range(tasks + 1)]
        # The cuts travel once, as a task's result. Unlike scattered data, that is made again if its worker dies.
        # They stay bytes: a job fills its caches as it runs, and a worker that was sending it on would hang the run.
        shared = self._submit(bytes, cloudpickle.dumps((reader.without_parts(), job)))
        # The parts are pickled too, so that Dask does not walk through them looking for tasks.
        pieces = [self._submit(_reduce, shared, cloudpickle.dumps(parts[start:end])) for start, end in pairwise(edges)]
        counts = [self._submit(attrgetter("read_stats.read"), piece) for piece in pieces]
        while len(pieces) > 1:
            pieces = [self._submit(_merged, *pieces[at : at + 2]) for at in range(0, len(pieces), 2)]
        try:
            for count in counts:  # in order, so that of several bad rows the first is reported
                advance(count.result())
            merged: PassResult[Found] = pieces[0].result()
        except (distributed.KilledWorker, distributed.client.FutureCancelledError, OSError, ImportError) as error:
            raise ReportgenError(
                f"engine: the Dask cluster could not finish: {error}\n"
                "  Workers need this version of reportgen, access to the data, and memory for the cuts."
            ) from None
        return merged

    def _submit(self, function: Any, *arguments: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)


def start_engine(settings: schema.EngineSettings, input_bytes: int) -> Engine:
    if settings.name == "dask" or (settings.name == "auto" and settings.address):
        return Dask(settings)
    fits = settings.name == "auto" and input_bytes <= limits.IN_MEMORY_BYTES
    return Memory() if fits or settings.name == "memory" else Engine()


def _reduce_batches(items: Iterable[tuple[Any, ReadStats]], job: Job[Found], advance: Advance) -> PassResult[Found]:
    result = PassResult(job.start(), ReadStats())
    for rows, read_stats in items:
        result.read_stats.merge(read_stats)
        if rows:
            job.add(result.found, rows)
        advance(read_stats.read)
    return result


def _local_cluster(workers: int | None) -> Any:
    from distributed import LocalCluster

    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
    )


def _reduce(shared: bytes, parts: bytes) -> PassResult[Any]:
    reader, job = pickle.loads(shared)
    return _reduce_batches(read_all(reader, pickle.loads(parts)), job, advance=lambda _rows: None)


def _merged(*pieces: PassResult[Found]) -> PassResult[Found]:
    # A task must leave its inputs alone: it may be run again.
    merged, *others = copy.deepcopy(pieces)
    for other in others:
        merged.found.merge(other.found)
        merged.read_stats.merge(other.read_stats)
    return merged
